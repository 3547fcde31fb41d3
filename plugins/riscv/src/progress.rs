//! Whether a decoder knows where its hart is, and how much trace it has lost while it did not.

use crate::walker::{Arrival, Walker};
use ptframe_sdk::{Event, Place, Text, error, event};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    /// No sync point has come yet. What comes before the first is the rest of overwritten trace.
    #[default]
    Starting,
    Running,
    /// Tracing has ended, so only a sync point can follow.
    Stopped,
    /// An error of this kind has been reported.
    Lost(u64),
    /// Trace was missing between two buffers.
    AfterGap,
}

#[derive(Default)]
pub struct Progress {
    state: State,
    skipped_bytes: u64,
    /// Where the last error was.
    lost_at: Place,
}

impl Progress {
    #[inline]
    pub fn is_running(&self) -> bool {
        self.state == State::Running
    }

    /// Whether the hart was lost in missing code. The trace is then sound, so any address that it
    /// names will do to go on.
    #[inline]
    pub fn lacks_code(&self) -> bool {
        self.state == State::Lost(error::NO_CODE)
    }

    /// Starts at a sync point that the segment before has handled.
    pub fn resume(&mut self, walker: &mut Walker, at: &Arrival) {
        self.state = State::Running;
        walker.resume(at);
    }

    /// Goes on at a sync point, at which tracing begins unless it is running.
    pub fn synchronize(&mut self, walker: &mut Walker, at: &Arrival) {
        match self.state {
            State::Running => return walker.resume(at),
            State::Starting if self.skipped_bytes != 0 => restart(walker),
            _ => {}
        }
        self.report_skipped(walker);
        self.state = State::Running;
        walker.begin(at);
    }

    /// Notes that the trace has told of its end.
    pub fn stop(&mut self) {
        self.state = State::Stopped;
    }

    /// Reports an error that the trace at `offset` has shown. Nothing is known until a sync point.
    pub fn lose(&mut self, walker: &mut Walker, kind: u64, offset: u64) {
        if matches!(kind, error::MISMATCH | error::ENDLESS_LOOP) {
            walker.discard();
        }
        walker.confirm(0);
        self.report_skipped(walker);
        self.lost_at = walker.place();
        walker
            .host
            .error(kind, self.lost_at.space, self.lost_at.address, offset);
        self.state = State::Lost(kind);
    }

    /// Reports that the hart is lost again, for want of what it did in the missing code before.
    pub fn lose_again(&mut self, walker: &mut Walker) {
        walker.confirm(0);
        let Place { space, address, .. } = self.lost_at;
        walker.host.event(&Event {
            space,
            address,
            ..Event::new(event::GAP, [error::NO_CODE, 0, 0])
        });
        self.state = State::Lost(error::NO_CODE);
    }

    /// Counts trace that cannot be used before the next sync point.
    pub fn skip(&mut self, walker: &mut Walker, offset: u64, bytes: u64) {
        if self.state == State::Stopped {
            self.lose(walker, error::BAD_PACKET, offset);
        }
        self.skipped_bytes += bytes;
    }

    /// Reports that trace is missing between two buffers.
    pub fn gap(&mut self, walker: &mut Walker) {
        walker.confirm(0);
        self.report_skipped(walker);
        restart(walker);
        self.state = State::AfterGap;
    }

    /// Ends a segment. `if_never_synchronized` is the message for a trace without a sync point.
    pub fn finish(&mut self, walker: &mut Walker, if_never_synchronized: &str) {
        walker.confirm(0);
        if self.state == State::Starting && self.skipped_bytes != 0 {
            let data = Text::of(if_never_synchronized);
            walker.host.event(&Event {
                data,
                ..Event::new(event::ERROR, [error::BAD_PACKET, 0, 0])
            });
            self.state = State::Lost(error::BAD_PACKET);
        }
        self.report_skipped(walker);
    }

    fn report_skipped(&mut self, walker: &mut Walker) {
        let bytes = std::mem::take(&mut self.skipped_bytes);
        if let State::Lost(kind) = self.state
            && bytes != 0
        {
            walker
                .host
                .skipped(kind, self.lost_at.space, self.lost_at.address, bytes);
        }
    }
}

fn restart(walker: &mut Walker) {
    walker.host.event(&Event::new(event::RESTART, [0; 3]));
}
