//! Adds a row for each sample. That of a branch which is known costs one look-up and one key.

use super::extras::Extras;
use super::{MappedSite, Samples, SiteFacts};
use crate::columns::Columns;
use crate::rows::Take;
use crate::rows::place::Places;
use ptframe_engine::{Decoding, EdgeId, RealAddresses, ThreadContext, ThreadContextId};
use ptframe_perf_data::AuxtraceError;
use ptframe_samples::{self as samples, Address, EventList, Sample, SampleSink, Stamp};
use ptframe_sdk::NO_LEVEL;
use ptframe_sdk::abi::token;
use ptframe_session::{FamilyId, SpaceId};
use rustc_hash::FxHashMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

/// A row that is no plain sample takes about this many times the memory of one.
const RARE_ROW_SIZE: usize = 8;

/// Where a site was last among the mapped sites of a batch.
#[derive(Clone, Copy, Default)]
struct LastUse {
    /// Batches count from 1.
    batch: u32,
    family: Option<FamilyId>,
    key: u32,
}

/// The batch that is being filled, and the keys of what is in it.
#[derive(Default)]
struct OpenBatch {
    rows: Samples,
    /// How many rows fewer it may have, because some of them are large.
    excess: usize,
    /// The keys of sites whose [`LastUse`] another family has taken since.
    displaced: FxHashMap<(u32, Option<FamilyId>), u32>,
    threads: FxHashMap<ThreadContextId, u32>,
    /// The extras that are only a period.
    periods: FxHashMap<u64, u32>,
    last_thread: Option<ThreadContextId>,
    last_period: Option<u64>,
}

pub struct Sink<'a, 't> {
    pub has_only_gaps: bool,
    decoding: &'a Decoding<'a>,
    events: &'a EventList,
    columns: Arc<Columns<Samples>>,
    batch_rows: usize,
    take: &'a mut Take<'t>,
    places: Places<'a>,
    /// The text of each set of flags.
    flags: FxHashMap<u32, Option<Arc<str>>>,
    sites: Vec<Arc<SiteFacts>>,
    /// One for each of `sites`.
    last_uses: Vec<LastUse>,
    /// The index in `sites`, by event and site.
    site_numbers: FxHashMap<(usize, samples::Site), u32>,
    /// For each step that is known, its part of `step_sites`.
    steps: Vec<Option<Range<u32>>>,
    step_sites: Vec<u32>,
    batch_number: u32,
    batch: OpenBatch,
}

impl<'a, 't> Sink<'a, 't> {
    pub fn new(
        decoding: &'a Decoding<'a>,
        events: &'a EventList,
        columns: Columns<Samples>,
        batch_rows: usize,
        take: &'a mut Take<'t>,
    ) -> Self {
        Sink {
            has_only_gaps: false,
            decoding,
            events,
            places: Places::new(decoding.session(), columns.has_lines()),
            columns: Arc::new(columns),
            batch_rows,
            take,
            flags: FxHashMap::default(),
            sites: Vec::new(),
            last_uses: Vec::new(),
            site_numbers: FxHashMap::default(),
            steps: Vec::new(),
            step_sites: Vec::new(),
            batch_number: 1,
            batch: OpenBatch::default(),
        }
    }

    /// Hands over the rows so far, if there are any.
    pub fn end_batch(&mut self) -> io::Result<()> {
        let count = self.batch.len();
        if count == 0 {
            return Ok(());
        }
        let mut rows = std::mem::take(&mut self.batch).rows;
        rows.threads.part.end_at(count);
        rows.times.end_at(count);
        rows.extras.end_at(count);
        self.batch.rows.mapped.keys.reserve(count);
        self.batch_number += 1;
        (self.take)(self.columns.batch(rows, count))
    }

    /// How many more rows the batch can take.
    #[inline]
    fn room(&self) -> usize {
        let used = self.batch.len() + self.batch.excess;
        self.batch_rows.saturating_sub(used)
    }

    fn make_room(&mut self) -> io::Result<()> {
        if self.room() == 0 {
            self.end_batch()?;
        }
        Ok(())
    }

    /// The key of a site as it is mapped in the process that runs.
    #[inline]
    fn mapped_key(&mut self, site: u32, family: Option<FamilyId>) -> u32 {
        let last = self.last_uses[site as usize];
        if last.batch == self.batch_number && last.family == family {
            return last.key;
        }
        self.look_up_mapped(site, family)
    }

    #[inline(never)]
    fn look_up_mapped(&mut self, site: u32, family: Option<FamilyId>) -> u32 {
        let last = self.last_uses[site as usize];
        let mut known = None;
        if last.batch == self.batch_number {
            self.batch.displaced.insert((site, last.family), last.key);
            known = self.batch.displaced.get(&(site, family)).copied();
        }
        let key = known.unwrap_or_else(|| {
            let session = self.decoding.session();
            let site = self.sites[site as usize].clone();
            let mapped = MappedSite::of(site, RealAddresses { session, family });
            self.batch.rows.mapped.add(mapped)
        });
        self.last_uses[site as usize] = LastUse {
            batch: self.batch_number,
            family,
            key,
        };
        key
    }

    fn site_number(&mut self, sample: &Sample, site: samples::Site) -> u32 {
        if let Some(&number) = self.site_numbers.get(&(sample.event, site)) {
            return number;
        }
        let number = self.sites.len() as u32;
        let described = self.describe(sample);
        self.sites.push(described);
        self.last_uses.push(LastUse::default());
        self.site_numbers.insert((sample.event, site), number);
        number
    }

    fn describe(&mut self, sample: &Sample) -> Arc<SiteFacts> {
        let session = self.decoding.session();
        let has_addr = sample.addr.value != 0 || Some(sample.event) == self.events.branches;
        let flags = self.flags.entry(sample.flags).or_insert_with(|| {
            let words = ptframe_script::flag_words(sample.flags);
            (!words.is_empty()).then(|| words.into())
        });
        let levels = self.decoding.level_names();
        let places = &mut self.places;
        Arc::new(SiteFacts {
            event: places.name(&self.events.attrs[sample.event].name),
            flags: flags.clone(),
            level: (sample.level != NO_LEVEL).then(|| places.name(levels.text(sample.level))),
            ip: sample.ip,
            addr: has_addr.then_some(sample.addr),
            at_ip: places.at(&session.locate(sample.ip.space, sample.ip.value)),
            at_addr: places.at(&session.locate(sample.addr.space, sample.addr.value)),
        })
    }
}

impl MappedSite {
    fn of(site: Arc<SiteFacts>, real: RealAddresses) -> MappedSite {
        MappedSite {
            ip: site.ip.in_thread(real).value,
            addr: site.addr.map(|addr| addr.in_thread(real).value),
            site,
        }
    }
}

/// The setters apply to the rows that are added next.
impl OpenBatch {
    #[inline]
    fn len(&self) -> usize {
        self.rows.mapped.keys.len()
    }

    #[inline]
    fn set_thread(&mut self, thread: &ThreadContext, id: Option<ThreadContextId>) {
        if id.is_some() && id == self.last_thread {
            return;
        }
        self.last_thread = id;
        let row = self.len();
        let threads = &mut self.rows.threads;
        let key = match id {
            Some(id) => *self
                .threads
                .entry(id)
                .or_insert_with(|| threads.key_of(thread)),
            None => threads.key_of(thread),
        };
        threads.part.switch_to(key, row);
    }

    #[inline]
    fn set_time(&mut self, time: u64) {
        if self.rows.times.entries.last() != Some(&time) {
            let key = self.rows.times.add(time);
            self.rows.times.switch_to(key, self.len());
        }
    }

    #[inline]
    fn set_period(&mut self, period: u64) {
        if self.last_period.replace(period) != Some(period) {
            let row = self.len();
            let extras = &mut self.rows.extras;
            let known = self.periods.entry(period);
            let key = *known.or_insert_with(|| extras.add(Extras::of_period(period)));
            extras.switch_to(key, row);
        }
    }

    fn set_extras(&mut self, extras: Extras) {
        self.last_period = None;
        self.excess += RARE_ROW_SIZE;
        let key = self.rows.extras.add(extras);
        self.rows.extras.switch_to(key, self.len());
    }
}

impl SampleSink for Sink<'_, '_> {
    type Stop = io::Error;

    const TAKES_RELOCATED: bool = true;

    fn sample(&mut self, sample: &Sample) -> io::Result<()> {
        if self.has_only_gaps {
            return Ok(());
        }
        self.make_room()?;
        let real = RealAddresses::of(self.decoding.session(), sample.thread);
        self.batch.set_thread(sample.thread, sample.thread_id);
        self.batch.set_time(sample.time);
        if Extras::are_plain(sample) {
            self.batch.set_period(sample.period);
        } else {
            let extras = Extras::of(sample, real, &mut self.places);
            self.batch.set_extras(extras);
        }
        // A plugin's sample has a site, but each has its own address of data.
        let key = if let (Some(site), None) = (sample.site, sample.extras) {
            let number = self.site_number(sample, site);
            self.mapped_key(number, real.family)
        } else {
            let mapped = MappedSite::of(self.describe(sample), real);
            self.batch.rows.mapped.add(mapped)
        };
        self.batch.rows.mapped.keys.push(key);
        Ok(())
    }

    #[inline]
    fn repeat_steps(&mut self, tokens: &[u32], stamp: &Stamp) -> io::Result<usize> {
        let mut is_stamped = false;
        for (taken, &word) in tokens.iter().enumerate() {
            let is_step = word & token::KIND == token::STEP;
            let sites = match self.steps.get(word as usize) {
                Some(Some(sites)) if is_step && sites.len() <= self.room() => sites.clone(),
                _ => return Ok(taken),
            };
            if !is_stamped && !sites.is_empty() {
                is_stamped = true;
                self.batch.set_thread(stamp.thread, Some(stamp.thread_id));
                self.batch.set_time(stamp.time);
                self.batch.set_period(1);
            }
            for index in sites {
                let key = self.mapped_key(self.step_sites[index as usize], stamp.thread.family);
                self.batch.rows.mapped.keys.push(key);
            }
        }
        Ok(tokens.len())
    }

    fn keep_step(&mut self, step: u32, event: usize, edges: impl Iterator<Item = EdgeId>) {
        let step = step as usize;
        self.steps.resize(self.steps.len().max(step + 1), None);
        if self.steps[step].is_some() {
            return;
        }
        let first = self.step_sites.len();
        for edge in edges {
            match self.site_numbers.get(&(event, samples::Site::Branch(edge))) {
                Some(&number) => self.step_sites.push(number),
                None => return self.step_sites.truncate(first),
            }
        }
        self.steps[step] = Some(first as u32..self.step_sites.len() as u32);
    }

    fn quiet_gap(&mut self, error: &AuxtraceError) -> io::Result<()> {
        self.error(error)
    }

    fn error(&mut self, error: &AuxtraceError) -> io::Result<()> {
        self.make_room()?;
        let mut thread = ThreadContext::new(error.pid, error.tid, "".into(), error.cpu);
        thread.guest = (error.machine_pid > 0).then_some((error.machine_pid, error.vcpu as u32));
        self.batch.set_thread(&thread, None);
        self.batch.set_time(error.time);
        self.batch.set_extras(Extras::of_gap(error.message));
        let site = SiteFacts {
            event: self.places.name("gap"),
            flags: None,
            level: None,
            ip: Address {
                value: error.ip,
                space: SpaceId::EMPTY,
            },
            addr: None,
            at_ip: self.places.nowhere.clone(),
            at_addr: self.places.nowhere.clone(),
        };
        let real = RealAddresses::of(self.decoding.session(), &thread);
        let key = self
            .batch
            .rows
            .mapped
            .add(MappedSite::of(Arc::new(site), real));
        self.batch.rows.mapped.keys.push(key);
        Ok(())
    }
}
