//! Code from jitdump files. A JIT maps its dump once, so that the recording names it.

use ptframe_perf_data::attr_flag;

use super::builder::Builder;
use super::clock::Clock;
use super::jit_queue::{JitLoad, MappedDump};
use super::recording::Recording;
use crate::binaries::BinaryKind;
use crate::ids::MachineId;
use crate::notes::Topic;
use crate::spaces::{Mapping, MappingKind};

const NO_SHARED_CLOCK: &str = "JIT code replaces other code, but the jitdump file and the \
    recording share no clock, so the wrong version may be decoded";
const NEEDS_TIMESTAMPS: &str = "record per CPU with timestamps";
/// V8 always stamps its dump with CLOCK_MONOTONIC, and perf takes no `--clockid` with trace.
const NEEDS_ARCH_TIMESTAMP: &str = "node cannot use the trace's clock, so run it with --jitless or \
    trace a shorter run; for the JVM's perf agent, set JITDUMP_USE_ARCH_TIMESTAMP=1";

impl Builder<'_> {
    /// Reads a jitdump file, and queues its loads. `pid` is the process as the recording knows it;
    /// the pid in the file may be from another namespace.
    pub(super) fn read_jitdump(
        &mut self,
        recording: &Recording<'_>,
        machine: MachineId,
        pid: i32,
        path: &[u8],
    ) {
        let name = &*String::from_utf8_lossy(path);
        let mapped = MappedDump {
            machine,
            pid,
            name: name.into(),
        };
        let is_new = self.jit_queue.dumps.insert(mapped);
        if !is_new {
            return;
        }
        let finder = self.finder_for(machine).for_mapping(Some(pid), path);
        let dump = match finder.jitdump(name) {
            Ok(dump) => dump,
            Err(missing) => {
                let text = format!("JIT code is missing: {name}: {missing}");
                self.notes.add(Topic::JitDump, &text);
                return;
            }
        };
        if let Some(damage) = &dump.damage {
            let text = format!("some JIT code is missing: {name}: {damage}");
            self.notes.add(Topic::JitDump, &text);
        }

        // The file's times are either ticks of the TSC, or nanoseconds of a clock that the
        // recording has only if it was made with `--clockid`.
        let mut tsc = None;
        let times_are_comparable = if dump.arch_timestamps {
            tsc = Clock::new(recording.data.time_conv());
            tsc.is_some()
        } else {
            let mut attrs = recording.data.attrs().iter();
            attrs.any(|attr| attr.has_flag(attr_flag::USE_CLOCKID))
        };
        let shares_clock = times_are_comparable && !machine.is_guest();
        for code in dump.code {
            let mapping = Mapping {
                start: code.address,
                end: code.address.saturating_add(code.size),
                offset: 0,
                image: self.binaries.add(machine, BinaryKind::Jit, code.image),
            };
            let time = tsc.map_or(code.time, |tsc| tsc.nanoseconds(code.time));
            let load = JitLoad {
                machine,
                pid,
                mapping,
                shares_clock,
            };
            self.jit_queue.push(time, load);
        }
    }

    /// Maps the next function of the queue.
    pub(super) fn load_next_jit_code(&mut self) {
        let Some(load) = self.jit_queue.pop() else {
            return;
        };
        let now = self.timeline.now();
        let (machine, spaces) = self.machine_and_spaces(load.machine);
        let Some(space) = machine.user_space(spaces, load.pid) else {
            return;
        };
        let version_before = *space.latest();
        spaces.map(space, now, load.mapping, MappingKind::Generated);
        // The time matters only where code replaces code.
        let replaced_code = *space.latest() != version_before;
        let time_is_right = load.shares_clock && self.timeline.is_timed();
        if replaced_code && !time_is_right {
            let mut note = NO_SHARED_CLOCK.to_owned();
            if !self.timeline.is_timed() {
                note += &format!("; {NEEDS_TIMESTAMPS}");
            }
            if !load.shares_clock {
                note += &format!("; {NEEDS_ARCH_TIMESTAMP}");
            }
            self.notes.add(Topic::JitClock, &note);
        }
    }
}
