//! Finds the offset of a guest's clock, by laying what the host's trace shows of the guest's
//! threads over the guest's own records of its context switches.
//!
//! Each sighting fits some windows of the guest's time, and so some ranges of offsets. For example,
//! the trace shows switches at the host's times 100 and 170, and the guest has recorded switches
//! from 1000 to 1002, 1030 to 1032 and 1100 to 1102. The first sighting allows the offsets around
//! 901, 931 and 1001, and the second those around 831, 861 and 931. Only 931 fits both.

use std::ops::RangeInclusive;

use ptframe_perf_data::{PerfData, Record, kind};
use rustc_hash::FxHashMap;

use super::clock::Clock;
use crate::options::GuestData;

/// How far a sighting's time may be off, in nanoseconds. That depends on how dense the trace's
/// timestamps are, so each value is tried in turn.
const TOLERANCES: [u64; 3] = [500, 5_000, 50_000];
/// An offset that is less certain than this, in nanoseconds, would confuse threads and maps.
const MAX_UNCERTAINTY: u64 = 1_000_000;
/// So many sightings do not fit by chance. With fewer, all must fit.
const CONVINCING_SIGHTINGS: usize = 8;
/// This bounds the memory, for a guest with very many switches.
const MAX_PAIRS: usize = 1 << 22;

/// A moment of a guest, as the host's trace shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuestSighting {
    /// The host's time.
    pub nanoseconds: u64,
    /// The guest's CPU.
    pub vcpu: u32,
    /// The guest's thread that runs, or `None` if the guest is switching threads.
    pub tid: Option<i32>,
}

/// The windows in which a sighting of a virtual CPU and a thread can lie, in the guest's ticks.
type Windows = FxHashMap<(u32, Option<i32>), Vec<RangeInclusive<i64>>>;

impl GuestData {
    /// The value for `tsc_offset` that the sightings agree on, if there is just one.
    pub fn find_offset(&self, host: &PerfData, sightings: &[GuestSighting]) -> Option<u64> {
        let host_clock = Clock::new(host.time_conv())?;
        let guest_clock = Clock::new(self.data.time_conv())?;
        let windows = windows(&self.data, guest_clock);
        let most_windows = windows.values().map(Vec::len).max()?;
        let count = (MAX_PAIRS / most_windows).max(CONVINCING_SIGHTINGS);
        let place = |sighting: &GuestSighting| {
            let mut ticks = host_clock.ticks(sighting.nanoseconds);
            if self.tsc_scale != 1.0 {
                ticks = (ticks as f64 * self.tsc_scale) as u64;
            }
            let windows = windows.get(&(sighting.vcpu, sighting.tid));
            Candidates {
                ticks: ticks as i64,
                windows: windows.map_or(&[], Vec::as_slice),
            }
        };
        let sightings: Vec<_> = sightings.iter().take(count).map(place).collect();
        let first = windows.values().map(|list| *list[0].start()).min()?;
        let last = windows.values().flatten().map(|it| *it.end()).max()?;
        let ticks_in = |nanoseconds| guest_clock.ticks_in(nanoseconds).min(u32::MAX.into()) as i64;
        TOLERANCES.into_iter().find_map(|tolerance| {
            let (fitting, offsets) = best_offsets(&sightings, ticks_in(tolerance).max(1))?;
            let width = offsets.end().saturating_sub(*offsets.start());
            let offset = offsets.start() + width / 2;
            // The guest's recording need not cover the whole trace.
            let is_covered =
                |it: &&Candidates| (first..=last).contains(&it.ticks.wrapping_add(offset));
            let covered = sightings.iter().filter(is_covered).count();
            let is_sure = fitting >= CONVINCING_SIGHTINGS.min(sightings.len())
                && fitting * 10 >= covered * 9
                && width <= ticks_in(MAX_UNCERTAINTY);
            is_sure.then_some(offset as u64)
        })
    }
}

/// A sighting's time, at the rate of the guest's clock, and the windows that it may lie in.
struct Candidates<'a> {
    ticks: i64,
    windows: &'a [RangeInclusive<i64>],
}

/// A switch happens between its two records. A thread may be seen from the first record of the
/// switch to it until the second record of the switch from it.
fn windows(guest: &PerfData, clock: Clock) -> Windows {
    let mut windows = Windows::default();
    let mut switched_out = FxHashMap::default();
    let mut running = FxHashMap::default();
    let mut now = 0;
    for &record in guest.records() {
        if record.time == 0 {
            continue;
        }
        now = clock.ticks(record.time) as i64;
        if !matches!(record.kind, kind::SWITCH | kind::SWITCH_CPU_WIDE) {
            continue;
        }
        let origin = guest.origin(record);
        let Some((cpu, tid)) = origin.cpu.zip(origin.tid) else {
            continue;
        };
        if matches!(guest.parse(record), Ok(Record::Switch(switch)) if switch.out) {
            switched_out.insert(cpu, now);
            continue;
        }
        let start = switched_out.remove(&cpu).unwrap_or(now);
        windows.entry((cpu, None)).or_default().push(start..=now);
        if let Some((previous, since)) = running.insert(cpu, (tid, start)) {
            let list = windows.entry((cpu, Some(previous))).or_default();
            list.push(since..=now);
        }
    }
    for (cpu, (tid, since)) in running {
        let list = windows.entry((cpu, Some(tid))).or_default();
        list.push(since..=now);
    }
    windows
}

/// The most sightings that any offset fits, and the offsets that do. `None` if those lie apart.
fn best_offsets(sightings: &[Candidates], tolerance: i64) -> Option<(usize, RangeInclusive<i64>)> {
    let mut starts = Vec::new();
    let mut ends: Vec<i64> = Vec::new();
    for sighting in sightings {
        let own_ranges = ends.len();
        for window in sighting.windows {
            let start = window.start().wrapping_sub(sighting.ticks);
            let start = start.saturating_sub(tolerance);
            let end = window.end().wrapping_sub(sighting.ticks);
            let end = end.saturating_add(tolerance).max(start);
            // A sighting counts once, even where its ranges overlap.
            match ends[own_ranges..].last_mut() {
                Some(last) if *last >= start => *last = end.max(*last),
                _ => {
                    starts.push(start);
                    ends.push(end);
                }
            }
        }
    }
    starts.sort_unstable();
    ends.sort_unstable();

    let mut best: Option<(usize, RangeInclusive<i64>)> = None;
    let mut is_ambiguous = false;
    let mut ended = 0;
    for (index, &start) in starts.iter().enumerate() {
        while ends[ended] < start {
            ended += 1;
        }
        let fitting = index + 1 - ended;
        match &mut best {
            Some((most, _)) if fitting < *most => {}
            Some((most, offsets)) if fitting == *most => {
                is_ambiguous |= start.saturating_sub(*offsets.end()) > tolerance;
                *offsets = *offsets.start()..=ends[ended];
            }
            _ => {
                best = Some((fitting, start..=ends[ended]));
                is_ambiguous = false;
            }
        }
    }
    if is_ambiguous { None } else { best }
}
