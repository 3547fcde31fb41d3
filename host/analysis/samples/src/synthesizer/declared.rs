//! Samples of the kinds that a plugin has declared.

use super::walk::Walk;
use crate::details::Details;
use crate::event_list::{DeclaredEvent, EventList};
use crate::itrace::Itrace;
use crate::sample::{Address, Extras, Sample, Site};
use crate::sink::SampleSink;
use ptframe_engine::{At, Decoding};
use ptframe_sdk::SampleKind;
use rustc_hash::FxHashMap;

/// Past this many, further places get no site, which keeps memory flat.
const MAX_SITES: usize = 1 << 20;

/// What a synthesizer keeps for these samples.
#[derive(Default)]
pub(super) struct DeclaredState {
    /// A number for each address, with its flags, level and instruction set.
    sites: FxHashMap<(Address, u32, u8, u8), u32>,
    /// Whether each sample is shown, so that none needs to be counted.
    shows_all: bool,
    /// The named values of each wanted kind, which are filled in for each sample.
    details: Vec<Details>,
    /// For each stream and periodic kind, how many samples have passed since the last one shown.
    passed: FxHashMap<(u32, usize), u64>,
    /// What that count starts with.
    passed_at_first: u64,
}

impl DeclaredState {
    pub fn new(decoding: &Decoding, itrace: &Itrace, events: &[DeclaredEvent]) -> Self {
        let quirks = decoding.recording().format().quirks;
        let details = |event: &DeclaredEvent| {
            Details::Values(
                event
                    .kind
                    .values
                    .iter()
                    .map(|(_, name)| (name.clone(), 0))
                    .collect(),
            )
        };
        DeclaredState {
            shows_all: itrace.skip == 0 && events.iter().all(|event| event.period == 1),
            details: events.iter().map(details).collect(),
            passed_at_first: (quirks.first_untimed_period_is_short
                && !decoding.timing().orders_streams)
                .into(),
            ..DeclaredState::default()
        }
    }

    #[inline]
    fn site_of(&mut self, ip: Address, reported: &ptframe_sdk::Sample) -> Option<Site> {
        let key = (ip, reported.flags, reported.level, reported.isa);
        if let Some(&number) = self.sites.get(&key) {
            return Some(Site::Instruction(number));
        }
        let number = self.sites.len();
        if number == MAX_SITES {
            return None;
        }
        self.sites.insert(key, number as u32);
        Some(Site::Instruction(number as u32))
    }

    /// Counts a sample of an event, and says whether its period ends with it.
    #[inline]
    fn ends_period(&mut self, stream: u32, event: &DeclaredEvent) -> bool {
        if event.period == 1 {
            return true;
        }
        let passed = self
            .passed
            .entry((stream, event.index))
            .or_insert(self.passed_at_first);
        *passed = (*passed + 1) % event.period;
        *passed == 0
    }
}

impl<S: SampleSink> Walk<'_, '_, S> {
    /// Delivers a sample for each wanted kind that a plugin's sample is of.
    #[inline]
    pub(super) fn declared_samples(
        &mut self,
        at: &At,
        reported: &ptframe_sdk::Sample,
    ) -> Result<(), S::Stop> {
        let events = self.state.events;
        if reported.kinds & events.declared_bits == 0 {
            return Ok(());
        }
        let ip = Address::new(reported.address, reported.space);
        let common = Sample {
            ip,
            flags: reported.flags,
            level: reported.level,
            isa: reported.isa,
            site: self.state.declared.site_of(ip, reported),
            ..self.blank_sample(events.declared[0].index, at, at.time)
        };
        let needs_nothing_more = self.state.declared.shows_all && self.state.history.is_none();
        if needs_nothing_more
            && at.is_selected()
            && self.state.decoding.selection().has_level(reported.level)
            && self.selects_address(ip)
        {
            let indexes = events_of(events, reported.kinds);
            if self.sink.sample_of_kinds(&common, indexes)? {
                return Ok(());
            }
        }
        self.deliver_each_kind(at, reported, &common)
    }

    #[inline(never)]
    fn deliver_each_kind(
        &mut self,
        at: &At,
        reported: &ptframe_sdk::Sample,
        common: &Sample,
    ) -> Result<(), S::Stop> {
        let events = self.state.events;
        let mut all_details = std::mem::take(&mut self.state.declared.details);
        let mut wanted = events.declared.iter().zip(&mut all_details);
        let result = wanted.try_for_each(|(event, details)| {
            if reported.kinds & event.bit == 0 || !self.state.declared.ends_period(at.stream, event)
            {
                return Ok(());
            }
            // perf skips none of SPE's samples.
            if !event.kind.has(SampleKind::HARDWARE) && self.skip_sample() {
                return Ok(());
            }
            if let Details::Values(values) = details {
                for ((_, value), &(index, _)) in values.iter_mut().zip(&event.kind.values) {
                    *value = reported.values[index];
                }
            }
            let extras = extras(event, reported);
            let sample = Sample {
                event: event.index,
                period: event.period,
                addr: second_address(event, reported),
                details: Some(details),
                extras: Some(&extras),
                ..*common
            };
            self.deliver(&sample, at.is_selected())
        });
        self.state.declared.details = all_details;
        result
    }
}

/// The index of each wanted event among these kinds. It visits only the bits that are set, because
/// a test of each kind would often be mispredicted.
#[inline]
fn events_of(events: &EventList, kinds: u32) -> impl Iterator<Item = usize> {
    let mut left = kinds & events.declared_bits;
    std::iter::from_fn(move || {
        let lower_bits = left.checked_sub(1)? & !left;
        left &= left - 1;
        let position = (events.declared_bits & lower_bits).count_ones();
        Some(events.declared[position as usize].index)
    })
}

#[inline]
fn second_address(event: &DeclaredEvent, reported: &ptframe_sdk::Sample) -> Address {
    if event.kind.has(SampleKind::TARGET) {
        Address::new(reported.target, reported.target_space)
    } else if event.kind.has(SampleKind::DATA_ADDRESS) {
        Address::new(reported.data_address, reported.data_space)
    } else {
        Address::NONE
    }
}

#[inline]
fn extras(event: &DeclaredEvent, reported: &ptframe_sdk::Sample) -> Extras<'static> {
    let if_kind_has = |flag: u32, value: u64| if event.kind.has(flag) { value } else { 0 };
    Extras {
        weight: if_kind_has(SampleKind::WEIGHT, reported.weight),
        data_source: if_kind_has(SampleKind::DATA_SOURCE, reported.data_source),
        physical_address: if_kind_has(SampleKind::PHYSICAL_ADDRESS, reported.physical_address),
        ..Extras::default()
    }
}
