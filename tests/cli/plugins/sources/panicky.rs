//! A plugin that reports a jump for each byte of trace, and panics at the byte `!`, or where
//! `--option` says.

#![forbid(unsafe_code)]

use ptframe_sdk::*;

export!(Panicky);

struct Panicky([Stream; 1]);

impl Decoder for Panicky {
    const INFO: Info = Info {
        name: Text::of("panicky"),
        version: Text::of("1"),
        summary: Text::of("Panics"),
        auxtrace_types: Slice::EMPTY,
        options: Slice::new(&[Property::new("in", "open or next-sync")]),
    };

    type Worker = ();

    fn open(input: &Input) -> Result<Self, Error> {
        assert!(input.option("in") != Some("open"), "cannot open");
        Ok(Panicky([Queue::all(input)
            .first()
            .ok_or("no trace")?
            .stream()]))
    }

    fn streams(&self) -> &[Stream] {
        &self.0
    }

    fn next_sync(&self, input: &Input, _stream: usize, offset: u64) -> Option<SyncPoint> {
        assert!(input.option("in") != Some("next-sync"), "cannot sync");
        Some(SyncPoint {
            offset,
            ..SyncPoint::default()
        })
    }

    fn decode(
        &self,
        _: &mut (),
        input: &Input,
        segment: &Segment,
        host: &mut Host,
    ) -> Result<(), Error> {
        for offset in segment.start..segment.end {
            assert!(
                input.buffers[0].bytes[offset as usize] != b'!',
                "cannot\ndecode byte {offset}"
            );
            host.edge(&Edge::trace_begin(0x1000 + offset, 0, NO_LEVEL));
        }
        Ok(())
    }
}
