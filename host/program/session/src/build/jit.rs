//! Code from jitdump files. A JIT maps its dump once, so that the recording names it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ptframe_images::JitCode;
use ptframe_perf_data::attr_flag;
use rustc_hash::FxHashSet;

use super::clock::Clock;
use super::{Builder, Source};
use crate::binaries::BinaryKind;
use crate::machine::MachineId;
use crate::notes::Topic;
use crate::spaces::{Content, Mapping};

/// The loads that have been read but are not yet due.
#[derive(Default)]
pub(super) struct Pending {
    dumps: FxHashSet<(MachineId, i32, String)>,
    loads: Vec<Load>,
    /// A time and an index into `loads`.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
}

struct Load {
    machine: MachineId,
    pid: i32,
    mapping: Mapping,
    /// Whether the load's time is on the recording's clock.
    is_on_time: bool,
}

impl Pending {
    pub fn next_time(&self) -> Option<u64> {
        self.queue.peek().map(|Reverse((time, _))| *time)
    }
}

impl Builder<'_> {
    /// `pid` is the process as the recording knows it. The dump's own may be from another namespace.
    pub(super) fn read_jitdump(
        &mut self,
        source: &Source<'_>,
        machine: MachineId,
        pid: i32,
        name: &str,
    ) {
        if !self.jit.dumps.insert((machine, pid, name.into())) {
            return;
        }
        let dump = match self.finder_for(machine).jitdump(name) {
            Ok(dump) => dump,
            Err(missing) => {
                return self.notes.add(
                    Topic::JitDump,
                    &format!("JIT code is missing: {name}: {missing}"),
                );
            }
        };
        if let Some(damage) = &dump.damage {
            self.notes.add(
                Topic::JitDump,
                &format!("some JIT code is missing: {name}: {damage}"),
            );
        }
        let clock = Clock::new(source.data.time_conv()).filter(|_| dump.arch_timestamps);
        let has_clock_id = source
            .data
            .attrs()
            .iter()
            .any(|attr| attr.has_flag(attr_flag::USE_CLOCKID));
        let is_on_time = !machine.is_guest()
            && if dump.arch_timestamps {
                clock.is_some()
            } else {
                has_clock_id
            };
        for JitCode {
            time,
            address,
            size,
            image,
            ..
        } in dump.code
        {
            let image = self.binaries.add(machine, BinaryKind::Jit, image);
            let mapping = Mapping {
                start: address,
                end: address.saturating_add(size),
                offset: 0,
                image,
            };
            let time = clock.map_or(time, |clock| clock.nanoseconds(time));
            self.jit.queue.push(Reverse((time, self.jit.loads.len())));
            self.jit.loads.push(Load {
                machine,
                pid,
                mapping,
                is_on_time,
            });
        }
    }

    pub(super) fn load_next_jit_code(&mut self) {
        let Some(Reverse((_, index))) = self.jit.queue.pop() else {
            return;
        };
        let Load {
            machine,
            pid,
            mapping,
            is_on_time,
        } = self.jit.loads[index];
        let now = self.timeline.now();
        let (machine, spaces) = self.machine(machine);
        let Some(space) = machine.user_space(spaces, pid) else {
            return;
        };
        let before = *space.latest();
        spaces.map(space, now, mapping, Content::Generated);
        // The time matters only where code replaces code.
        if *space.latest() != before && !(is_on_time && self.timeline.latest_time() != 0) {
            self.notes.add(Topic::JitClock, WRONG_CLOCK);
        }
    }
}

const WRONG_CLOCK: &str = "JIT code replaces other code, but the jitdump file and the recording share no clock, so \
    the wrong version may be decoded; record with timestamps, and set JITDUMP_USE_ARCH_TIMESTAMP=1 for the JIT";
