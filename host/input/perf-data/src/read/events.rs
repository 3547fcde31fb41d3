//! Tells which event a record belongs to, which decides its layout.

use rustc_hash::FxHashMap;

use crate::format::cursor::Cursor;
use crate::{
    Attr, Features, IdEntry, SampleId, Tracepoint, attr_flag, attr_type, branch_sample_type,
    sample_type::*,
};

#[derive(Default)]
pub struct Events {
    pub attrs: Vec<Attr>,
    pub id_entries: Vec<IdEntry>,
    attr_by_id: FxHashMap<u64, usize>,
    entry_by_id: FxHashMap<u64, usize>,
    has_guests: bool,
    pub tracepoints: FxHashMap<u64, Tracepoint>,
    /// For each attribute, whether its branch stacks end with counters.
    pub has_branch_counters: Vec<bool>,
}

impl Events {
    pub fn add_attr(&mut self, attr: Attr) {
        self.attr_by_id
            .extend(attr.ids.iter().map(|&id| (id, self.attrs.len())));
        self.has_branch_counters
            .push(attr.branch_sample_type & branch_sample_type::COUNTERS != 0);
        self.attrs.push(attr);
    }

    pub fn add_id(&mut self, attr: usize, id: u64) {
        if attr < self.attrs.len() && self.attr_by_id.insert(id, attr).is_none() {
            self.attrs[attr].ids.push(id);
        }
    }

    pub fn add_id_entry(&mut self, entry: IdEntry) {
        self.has_guests |= entry.machine_pid.is_some();
        self.entry_by_id.insert(entry.id, self.id_entries.len());
        self.id_entries.push(entry);
    }

    pub fn attr_index(&self, id: u64) -> Option<usize> {
        self.attr_by_id.get(&id).copied()
    }

    pub fn id_entry(&self, id: u64) -> Option<&IdEntry> {
        self.entry_by_id
            .get(&id)
            .map(|&index| &self.id_entries[index])
    }

    pub fn tracepoint(&self, attr: &Attr) -> Option<&Tracepoint> {
        self.tracepoints
            .get(&attr.config)
            .filter(|_| attr.kind == attr_type::TRACEPOINT)
    }

    /// Names the events that no EVENT_UPDATE has named, and applies what the features say about groups.
    pub fn describe(&mut self, features: &Features) {
        for (position, described) in features.event_names.iter().enumerate() {
            let index = described
                .first_id
                .map_or(Some(position), |id| self.attr_index(id));
            if let Some(attr) = index
                .and_then(|index| self.attrs.get_mut(index))
                .filter(|attr| attr.name.is_empty())
            {
                attr.name.clone_from(&described.name);
            }
        }
        // simpleperf has a line of `name,type,config` for each event. It sets a trace PMU's config afterwards.
        let key = |kind: u32, config: u64| {
            (
                kind,
                if kind > attr_type::BREAKPOINT {
                    0
                } else {
                    config
                },
            )
        };
        let lines = features
            .meta_info
            .get("event_type_info")
            .map_or("", String::as_str)
            .lines();
        let known: FxHashMap<(u32, u64), &str> = lines
            .filter_map(|line| {
                let mut fields = line.rsplitn(3, ',');
                let (config, kind) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
                Some((key(kind, config), fields.next()?))
            })
            .collect();
        for index in 0..self.attrs.len() {
            let attr = &self.attrs[index];
            self.attrs[index].name = match (
                self.tracepoint(attr),
                known.get(&key(attr.kind, attr.config)),
            ) {
                _ if !attr.name.is_empty() => continue,
                (Some(tracepoint), _) => format!("{}:{:.255}", tracepoint.system, tracepoint.name),
                (None, Some(name)) => format!("{name:.255}"),
                (None, None) => attr.derived_name(),
            };
        }
        // One member that logs counters gives them to the branch stacks of its whole group.
        let mut checked = 0;
        for group in &features.groups {
            let start = (group.leader as usize).max(checked);
            if let Some(members) = self
                .has_branch_counters
                .get_mut(start..start.saturating_add(group.members as usize))
            {
                members.fill(members.contains(&true));
                checked = start + members.len();
            }
        }
    }

    /// The event of a sample, or `None` if no event has its id. All events keep the id in the same place.
    #[inline]
    pub fn of_sample(&self, body: Cursor<'_>) -> Option<usize> {
        let first = self.attrs.first()?;
        if self.attrs.len() == 1 || !first.samples(IDENTIFIER | ID) {
            return Some(0);
        }
        let before = if first.samples(IDENTIFIER) {
            0
        } else {
            first.sample_type & (IP | TID | TIME | ADDR)
        };
        match body.rest_as_words().get(before.count_ones() as usize) {
            None | Some(0) => Some(0),
            Some(id) => self.attr_index(id),
        }
    }

    /// The event of another record of the kernel's. The ones that perf makes up have id 0 and the first layout.
    #[inline]
    pub fn of_sideband(&self, body: Cursor<'_>) -> Option<usize> {
        let first = self.attrs.first()?;
        if self.attrs.len() == 1
            || !first.has_flag(attr_flag::SAMPLE_ID_ALL)
            || !first.samples(IDENTIFIER | ID)
        {
            return Some(0);
        }
        let after = if first.samples(IDENTIFIER) {
            0
        } else {
            first.sample_type & (STREAM_ID | CPU)
        };
        let id = body
            .rest_as_words()
            .iter()
            .nth_back(after.count_ones() as usize);
        Some(id.and_then(|id| self.attr_index(id)).unwrap_or(0))
    }

    /// Adds to an origin what only the events know.
    #[inline]
    pub fn complete(&self, origin: &mut SampleId, attr: usize) {
        origin.attr = attr;
        if self.has_guests
            && let Some(entry) = origin.id.and_then(|id| self.id_entry(id))
        {
            (origin.machine_pid, origin.vcpu) = (entry.machine_pid, entry.vcpu);
        }
    }
}
