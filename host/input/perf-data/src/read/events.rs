//! The events of a recording. A record's event decides which fields the record has.

use rustc_hash::FxHashMap;

use crate::format::cursor::Cursor;
use crate::{
    Attr, Features, IdEntry, SampleId, Tracepoint, attr_flag, attr_type, branch_sample_type,
    sample_type::*,
};

/// The most characters that are kept of a name that several events may share.
const MAX_NAME_LENGTH: usize = 255;

/// The events, and the tables that lead from the id in a record to its event.
#[derive(Default)]
pub struct Events {
    pub attrs: Vec<Attr>,
    pub id_entries: Vec<IdEntry>,
    attr_by_id: FxHashMap<u64, usize>,
    entry_by_id: FxHashMap<u64, usize>,
    /// Whether any of `id_entries` belongs to a guest.
    has_guests: bool,
    /// The tracepoints by their id, which is the `config` of their events.
    pub tracepoints: FxHashMap<u64, Tracepoint>,
    /// For each attribute, whether its branch stacks end with counters.
    pub has_branch_counters: Vec<bool>,
}

impl Events {
    pub fn add_attr(&mut self, attr: Attr) {
        let index = self.attrs.len();
        self.attr_by_id
            .extend(attr.ids.iter().map(|&id| (id, index)));
        let has_counters = attr.branch_sample_type & branch_sample_type::COUNTERS != 0;
        self.has_branch_counters.push(has_counters);
        self.attrs.push(attr);
    }

    /// Gives one more id to an event, if that event exists.
    pub fn add_id(&mut self, attr: usize, id: u64) {
        if attr >= self.attrs.len() {
            return;
        }
        let previous = self.attr_by_id.insert(id, attr);
        if previous.is_none() {
            self.attrs[attr].ids.push(id);
        }
    }

    pub fn add_id_entry(&mut self, entry: IdEntry) {
        self.has_guests |= entry.machine_pid.is_some();
        self.entry_by_id.insert(entry.id, self.id_entries.len());
        self.id_entries.push(entry);
    }

    #[inline]
    pub fn attr_index(&self, id: u64) -> Option<usize> {
        self.attr_by_id.get(&id).copied()
    }

    pub fn id_entry(&self, id: u64) -> Option<&IdEntry> {
        self.entry_by_id
            .get(&id)
            .map(|&index| &self.id_entries[index])
    }

    pub fn tracepoint(&self, attr: &Attr) -> Option<&Tracepoint> {
        if attr.kind != attr_type::TRACEPOINT {
            return None;
        }
        self.tracepoints.get(&attr.config)
    }

    /// Names the events that no EVENT_UPDATE has named, and applies the settings of groups.
    pub fn apply_features(&mut self, features: &Features) {
        self.apply_recorded_names(features);
        self.name_the_rest(features);
        self.spread_branch_counters(features);
    }

    /// Takes names from the EVENT_DESC feature.
    fn apply_recorded_names(&mut self, features: &Features) {
        for (position, recorded) in features.event_names.iter().enumerate() {
            let index = match recorded.first_id {
                Some(id) => self.attr_index(id),
                None => Some(position),
            };
            if let Some(index) = index
                && let Some(attr) = self.attrs.get_mut(index)
                && attr.name.is_empty()
            {
                attr.name.clone_from(&recorded.name);
            }
        }
    }

    /// Names each remaining event after its tracepoint, simpleperf's list, or its settings.
    fn name_the_rest(&mut self, features: &Features) {
        let simpleperf_names = simpleperf_names(features);
        for index in 0..self.attrs.len() {
            let attr = &self.attrs[index];
            if !attr.name.is_empty() {
                continue;
            }
            let key = simpleperf_key(attr.kind, attr.config);
            self.attrs[index].name = if let Some(tracepoint) = self.tracepoint(attr) {
                format!(
                    "{}:{:.MAX_NAME_LENGTH$}",
                    tracepoint.system, tracepoint.name
                )
            } else if let Some(name) = simpleperf_names.get(&key) {
                format!("{name:.MAX_NAME_LENGTH$}")
            } else {
                attr.derived_name()
            };
        }
    }

    /// If one member of a group logs branch counters, the branch stacks of all members have them.
    fn spread_branch_counters(&mut self, features: &Features) {
        // No event is visited twice, so that a file with many overlapping groups stays quick.
        let mut done_up_to = 0;
        for group in &features.groups {
            let start = (group.leader as usize).max(done_up_to);
            let end = start.saturating_add(group.members as usize);
            if let Some(members) = self.has_branch_counters.get_mut(start..end) {
                members.fill(members.contains(&true));
                done_up_to = end;
            }
        }
    }

    /// Returns the event of a sample, or `None` if no event has its id.
    ///
    /// All events keep the id in the same place, so the first event tells where it is.
    #[inline]
    pub fn of_sample(&self, body: Cursor<'_>) -> Option<usize> {
        let first = self.attrs.first()?;
        if self.attrs.len() == 1 || !first.samples(IDENTIFIER | ID) {
            return Some(0);
        }
        let fields_before_id = if first.samples(IDENTIFIER) {
            0
        } else {
            first.sample_type & (IP | TID | TIME | ADDR)
        };
        let words_before_id = fields_before_id.count_ones() as usize;
        match body.rest_as_words().get(words_before_id) {
            None | Some(0) => Some(0),
            Some(id) => self.attr_index(id),
        }
    }

    /// Returns the event of a sideband record, or `None` if the recording has no events.
    ///
    /// The records that perf makes up have id 0, and the layout of the first event.
    #[inline(always)]
    pub fn of_sideband(&self, body: Cursor<'_>) -> Option<usize> {
        let first = self.attrs.first()?;
        if self.attrs.len() == 1
            || !first.has_flag(attr_flag::SAMPLE_ID_ALL)
            || !first.samples(IDENTIFIER | ID)
        {
            return Some(0);
        }
        let fields_after_id = if first.samples(IDENTIFIER) {
            0
        } else {
            first.sample_type & (STREAM_ID | CPU)
        };
        let words_after_id = fields_after_id.count_ones() as usize;
        let id = body.rest_as_words().iter().nth_back(words_after_id);
        Some(id.and_then(|id| self.attr_index(id)).unwrap_or(0))
    }

    /// Fills in the fields that the record itself does not hold: its event, and its guest.
    #[inline]
    pub fn complete(&self, sample_id: &mut SampleId, attr: usize) {
        sample_id.attr = attr;
        if self.has_guests
            && let Some(entry) = sample_id.id.and_then(|id| self.id_entry(id))
        {
            sample_id.machine_pid = entry.machine_pid;
            sample_id.vcpu = entry.vcpu;
        }
    }
}

/// Reads simpleperf's list of events, which has a line of `name,type,config` for each.
fn simpleperf_names(features: &Features) -> FxHashMap<(u32, u64), &str> {
    let Some(list) = features.meta_info.get("event_type_info") else {
        return FxHashMap::default();
    };
    list.lines()
        .filter_map(|line| {
            let mut fields = line.rsplitn(3, ',');
            let config = fields.next()?.parse().ok()?;
            let kind = fields.next()?.parse().ok()?;
            let name = fields.next()?;
            Some((simpleperf_key(kind, config), name))
        })
        .collect()
}

/// Returns what identifies an event in simpleperf's list.
///
/// simpleperf sets the `config` of a trace PMU after it has made the list, so that of a PMU that is
/// numbered at boot is ignored.
fn simpleperf_key(kind: u32, config: u64) -> (u32, u64) {
    if kind > attr_type::BREAKPOINT {
        (kind, 0)
    } else {
        (kind, config)
    }
}
