//! Runs a plugin through its table, under the mock host.

use ptframe_sdk::driver::Plugin;
use ptframe_sdk::{Buffer, Input, Property, Slice};
use ptframe_testkit::MockHost;

/// The bytes before the trace in a decoder's input, which choose its settings.
pub const SETTINGS: usize = 6;

/// Hands out the settings a few bits at a time.
pub struct Choices(u64);

impl Choices {
    pub fn split(input: &[u8]) -> Option<(Choices, &[u8])> {
        let (settings, trace) = input.split_first_chunk::<SETTINGS>()?;
        Some((
            Choices(
                settings
                    .iter()
                    .fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
            ),
            trace,
        ))
    }

    pub fn bits(&mut self, count: u32) -> u32 {
        let value = self.0 & ((1 << count) - 1);
        self.0 >>= count;
        value as u32
    }

    pub fn flag(&mut self) -> bool {
        self.bits(1) != 0
    }

    pub fn one_of<T: Copy, const N: usize>(&mut self, values: [T; N]) -> T {
        values[self.bits(N.next_power_of_two().ilog2()) as usize % N]
    }

    /// Any of the `wants` bits.
    pub fn wants(&mut self) -> u32 {
        self.bits(13)
    }

    /// The trace as one buffer, or cut in two.
    pub fn buffers<'a>(&mut self, trace: &'a [u8]) -> Vec<Buffer<'a>> {
        let cut = trace.len() * self.bits(4) as usize / 16;
        let parts = [(0, &trace[..cut]), (cut, &trace[cut..])]
            .into_iter()
            .filter(|part| !part.1.is_empty());
        parts
            .map(|(offset, bytes)| Buffer {
                offset: offset as u64,
                ..Buffer::new(bytes)
            })
            .collect()
    }
}

/// Each trace under a few settings.
pub fn seeds(traces: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let settings = [
        [0; SETTINGS],
        [0, 0, 0, 0, 0, 0xff],
        [0, 0, 0x55, 0x54, 0, 0x7b],
        [0, 0, 0x2a, 0xaa, 0xa0, 3],
    ];
    traces
        .iter()
        .flat_map(|trace| settings.map(|settings| [&settings[..], trace].concat()))
        .collect()
}

/// Does [`check`] for raw trace, with the plugin's options as keys and values.
pub fn check_raw(
    plugin: Plugin,
    wants: u32,
    buffers: &[Buffer],
    options: &[(&str, &str)],
    host: impl Fn() -> MockHost<'static>,
) {
    let options: Vec<_> = options
        .iter()
        .map(|(key, value)| Property::new(key, value))
        .collect();
    let input = Input {
        wants,
        buffers: Slice::new(buffers),
        options: Slice::new(&options),
        properties: Slice::new(MockHost::PROPERTIES),
        ..Input::default()
    };
    check(plugin, input, host);
}

/// The plugin may refuse the input. If it does not, it must decode it to the same reports however
/// it is split.
pub fn check(plugin: Plugin, input: Input, host: impl Fn() -> MockHost<'static>) {
    let instance = match plugin.open(input) {
        Ok(instance) => instance,
        Err(failure) => return assert!(!failure.panicked, "{failure}"),
    };
    let mut whole_host = host();
    let whole = whole_host.decode(&instance).unwrap();
    let mut seams = 0;
    let mut split_host = host();
    let everywhere = split_host.decode_split(&instance, |_| {
        seams += 1;
        true
    });
    let samples = |host: &mut MockHost| {
        Vec::from_iter(host.take_samples().into_iter().map(|(sample, _)| sample))
    };
    assert!(
        samples(&mut whole_host) == samples(&mut split_host),
        "a split changes the samples"
    );
    let mut splits = vec![everywhere];
    if seams > 1 {
        splits.push(host().decode_split(&instance, |offset| offset.count_ones() % 2 == 0));
    }
    for split in splits.into_iter().map(Result::unwrap) {
        let same = whole
            .iter()
            .zip(&split)
            .take_while(|(left, right)| left == right)
            .count();
        assert_eq!(
            whole.get(same),
            split.get(same),
            "a split changes report {same}"
        );
    }
    for buffer in (0..input.buffers.len() as u32).map(Some).chain([None]) {
        instance.dump(buffer, &mut |_| {}).unwrap();
    }
}
