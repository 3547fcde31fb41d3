//! Gives a plugin empty, truncated and corrupt input. The plugin may refuse to open it, and must
//! otherwise decode it to the end.

use super::machine::Machine;
use super::observer::{Observer, Verdict};
use super::random::Random;
use super::strict_host::StrictHost;
use super::wants::WANTS_EVERYTHING;
use ptframe_sdk::driver::Plugin;
use ptframe_sdk::{Buffer, Input, Slice};
use std::sync::Mutex;

/// Only this much of a long trace is used, so that many tries take little time.
const MAX_TRACE_BYTES: usize = 32 << 10;
const TRIES: usize = 100;
/// In this many of the first tries, the length of a cut is the try's number. Later ones are random.
const SHORT_CUT_TRIES: usize = 40;
const MAX_OVERWRITTEN_BYTES: usize = 64;
const MAX_FLIPPED_BITS: usize = 32;

/// A copy of the parts of a recording that get damaged.
#[derive(Clone)]
struct InputCopy {
    info: Vec<u64>,
    buffers: Vec<Vec<u8>>,
}

/// A way to damage a copy. It gets the number of the try and the index of the buffer to damage,
/// and returns a description of what it did.
type Damage = fn(&mut InputCopy, usize, usize, &mut Random) -> String;

impl InputCopy {
    fn of(input: &Input) -> InputCopy {
        let mut room = MAX_TRACE_BYTES;
        let mut buffers = Vec::new();
        for buffer in input.buffers.iter() {
            if room == 0 {
                break;
            }
            let length = buffer.bytes.len().min(room);
            buffers.push(buffer.bytes[..length].to_vec());
            room -= length;
        }
        InputCopy {
            info: input.info.to_vec(),
            buffers,
        }
    }

    /// A [`Damage`]. Of ten tries, one cuts AUXTRACE_INFO, two cut off the start of the buffer, and
    /// the others cut off its end.
    fn cut(&mut self, attempt: usize, index: usize, random: &mut Random) -> String {
        let bytes = &mut self.buffers[index];
        let length = if attempt < SHORT_CUT_TRIES {
            attempt.min(bytes.len())
        } else {
            random.below(bytes.len())
        };
        match attempt % 10 {
            9 if !self.info.is_empty() => {
                self.info.truncate(random.below(self.info.len()));
                format!("AUXTRACE_INFO cut to {} words", self.info.len())
            }
            3 | 6 => {
                bytes.drain(..length);
                format!("buffer {index} without its first {length} bytes")
            }
            _ => {
                bytes.truncate(length);
                format!("buffer {index} cut to {length} bytes")
            }
        }
    }

    /// A [`Damage`]. Of five tries, one overwrites a word of AUXTRACE_INFO, two overwrite a range
    /// of the buffer, and the others flip bits in it.
    fn corrupt(&mut self, attempt: usize, index: usize, random: &mut Random) -> String {
        let bytes = &mut self.buffers[index];
        let start = random.below(bytes.len());
        let length = 1 + random.below(MAX_OVERWRITTEN_BYTES);
        let range = start..bytes.len().min(start + length);
        match attempt % 5 {
            0 if !self.info.is_empty() => {
                let word = random.below(self.info.len());
                let value = [0, u64::MAX, random.next()][attempt % 3];
                self.info[word] = value;
                format!("word {word} of AUXTRACE_INFO set to {value:#x}")
            }
            1 => {
                let value = [0, 0xff][attempt % 2];
                bytes[range.clone()].fill(value);
                format!("bytes {range:?} of buffer {index} set to {value:#x}")
            }
            2 => {
                bytes[range.clone()].fill_with(|| random.next() as u8);
                format!("bytes {range:?} of buffer {index} made random")
            }
            _ => {
                let count = bytes.len().min(1 + random.below(MAX_FLIPPED_BITS));
                for _ in 0..count {
                    let at = random.below(bytes.len());
                    bytes[at] ^= 1 << random.below(8);
                }
                format!("{count} bits of buffer {index} flipped")
            }
        }
    }
}

/// Checks inputs with no settings and no trace, as each of the plugin's types and as raw trace.
pub fn empty<'a>(
    plugin: Plugin,
    machine: &Mutex<impl Machine<'a>>,
    observer: &mut dyn Observer,
) -> Verdict {
    for &auxtrace_type in plugin.info().auxtrace_types.iter().chain(&[0]) {
        for buffers in [&[][..], &[Buffer::new(&[])]] {
            let what = format!("AUXTRACE type {auxtrace_type} with no settings and no trace");
            let input = Input {
                auxtrace_type,
                wants: WANTS_EVERYTHING,
                buffers: Slice::new(buffers),
                ..Input::default()
            };
            observer.trying(&what);
            check_ends_cleanly(plugin, input, machine)
                .map_err(|fault| format!("{what}: {fault}"))?;
        }
    }
    Ok("it is refused or decoded".into())
}

/// Checks copies of `input` in which a buffer or AUXTRACE_INFO is cut short.
pub fn cut<'a>(
    plugin: Plugin,
    input: Input,
    machine: &Mutex<impl Machine<'a>>,
    observer: &mut dyn Observer,
) -> Verdict {
    check_damaged_copies(plugin, input, machine, observer, InputCopy::cut)
}

/// Checks copies of `input` in which bits are flipped or bytes are overwritten.
pub fn corrupt<'a>(
    plugin: Plugin,
    input: Input,
    machine: &Mutex<impl Machine<'a>>,
    observer: &mut dyn Observer,
) -> Verdict {
    check_damaged_copies(plugin, input, machine, observer, InputCopy::corrupt)
}

fn check_damaged_copies<'a>(
    plugin: Plugin,
    input: Input,
    machine: &Mutex<impl Machine<'a>>,
    observer: &mut dyn Observer,
    damage: Damage,
) -> Verdict {
    let intact = InputCopy::of(&input);
    if intact.buffers.is_empty() {
        return Err("the recording has no buffer of trace".into());
    }
    let mut random = Random(3);
    for attempt in 0..TRIES {
        let mut copy = intact.clone();
        let index = random.below(copy.buffers.len());
        let what = damage(&mut copy, attempt, index, &mut random);
        let mut buffers = Vec::new();
        for (buffer, bytes) in input.buffers.iter().zip(&mut copy.buffers) {
            // With no spare capacity, a memory checker sees a read past the end.
            bytes.shrink_to_fit();
            buffers.push(Buffer {
                bytes: Slice::new(bytes),
                ..*buffer
            });
        }
        let damaged = Input {
            info: Slice::new(&copy.info),
            buffers: Slice::new(&buffers),
            ..input
        };
        observer.trying(&what);
        check_ends_cleanly(plugin, damaged, machine)
            .map_err(|fault| format!("with {what}: {fault}"))?;
    }
    Ok(format!("{TRIES} tries end cleanly"))
}

/// Checks that the plugin refuses an input without a panic, or else decodes, splits and dumps it
/// without a failure or a breach of the contract.
fn check_ends_cleanly<'a>(
    plugin: Plugin,
    input: Input,
    machine: &Mutex<impl Machine<'a>>,
) -> Result<(), String> {
    let host = match StrictHost::open(plugin, input, machine) {
        Ok(host) => host,
        Err(failure) if failure.panicked => return Err(failure.to_string()),
        Err(_) => return Ok(()),
    };
    let mut worker = host.instance.worker();
    for stream in host.streams() {
        host.decode(stream, &[], Some(&mut worker), None)?;
        let sync_points = host.sync_points(stream)?;
        host.decode(stream, &sync_points, Some(&mut worker), None)?;
    }
    let buffers = (0..input.buffers.len() as u32).map(Some);
    // `None` dumps AUXTRACE_INFO.
    for buffer in buffers.chain([None]) {
        let dumped = host.instance.dump(buffer, &mut |_| ());
        dumped.map_err(|failure| format!("dump: {failure}"))?;
    }
    Ok(())
}
