//! `--format jsonl`: one object on each line. Addresses are strings, because JSON's numbers cannot
//! hold 64 bits.
//!
//! As in `text`, a line has a head and a body, and each site's body is rendered only once:
//!
//! ```text
//! {"type":"sample","event":"branches",...,"period":1,"flags":"jcc","ip":{...},"addr":{...}}
//! |---------------------- head --------------------||--------------- body ----------------|
//! ```
//!
//! Members that no site fixes, such as a call chain, go before the body's closing brace.

mod declared;
mod head;
mod members;

use crate::digits::{decimal, hex};
use crate::print::Print;
use crate::text::{
    Placeholders, RepeatQueue, SiteCache, details_text, flag_words, mark_if_relocated,
};
use head::{HEAD_BLOCK, Head};
use members::{key, member, thread_members, time_member};
use ptframe_engine::{Decoding, EdgeId, LevelNames, RealAddresses};
use ptframe_perf_data::AuxtraceError;
use ptframe_samples::{Address, Branch, Details, EventList, Sample, Site, Stamp};
use ptframe_sdk::NO_LEVEL;
use ptframe_session::{FamilyId, Session};
use ptframe_text::append;
use rustc_hash::FxHashMap;

/// The most addresses whose objects are cached. They are about 50 MiB of text.
const MAX_CACHED_ADDRESSES: usize = 300_000;

/// The size of the block in which a body is copied.
const BODY_BLOCK: usize = 256;

const ADDRESS_PREFIX: &[u8] = b"{\"address\":\"0x";
const LINE_END: &[u8] = b"}\n";

/// Prints samples and errors as JSON.
pub struct Printer<'a> {
    session: &'a Session,
    level_names: &'a LevelNames,
    events: &'a EventList,
    address_objects: FxHashMap<Address, Box<[u8]>>,
    head: Head<'a>,
    bodies: SiteCache,
    repeats: RepeatQueue<HEAD_BLOCK, BODY_BLOCK>,
    /// The family of all the steps in `repeats`.
    queued_family: Option<FamilyId>,
    placeholders: Placeholders<'a>,
}

impl<'a> Printer<'a> {
    pub fn new(decoding: &'a Decoding<'a>, events: &'a EventList) -> Self {
        Printer {
            session: decoding.session(),
            level_names: decoding.level_names(),
            events,
            address_objects: FxHashMap::default(),
            head: Head::new(events),
            bodies: SiteCache::default(),
            repeats: RepeatQueue::default(),
            queued_family: None,
            placeholders: Placeholders::after(decoding.session(), ADDRESS_PREFIX),
        }
    }

    /// Renders a line's body, and caches it if the sample has a site.
    #[inline(never)]
    fn uncached_body(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        let start = text.len();
        member(text, "flags", flag_words(sample.flags));
        if sample.level != NO_LEVEL {
            member(text, "el", self.level_names.text(sample.level));
        }
        self.address_member(text, "ip", sample.ip, sample);
        let has_addr = sample.addr.value != 0 || Some(sample.event) == self.events.branches;
        if has_addr && self.events.declared_kind(sample.event).is_none() {
            self.address_member(text, "addr", sample.addr, sample);
        }
        text.extend_from_slice(LINE_END);
        if let Some(site) = sample.site {
            self.bodies.insert(sample.event, site, &text[start..]);
        }
    }

    /// Appends one of a sample's own addresses. That of a site is cached only as part of the body.
    fn address_member(
        &mut self,
        text: &mut Vec<u8>,
        name: &str,
        address: Address,
        sample: &Sample,
    ) {
        key(text, name);
        let real = address.in_thread(RealAddresses::of(self.session, sample.thread));
        if sample.site.is_some() {
            address_object(text, self.session, address, real.value);
        } else {
            self.address(text, real);
        }
    }

    /// Appends the members that differ between the samples of one site.
    fn varying_members(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        if let Some(ipc) = sample.ipc {
            member(text, "instructions", ipc.instructions);
            member(text, "cycles", ipc.cycles);
        }
        if let Some(kind) = self.events.declared_kind(sample.event) {
            declared::members(text, self.session, kind, sample);
        }
        if let Some(Details::Values(values)) = sample.details {
            declared::values(text, values);
        } else if let Some(details) = sample.details {
            member(text, "synth", details_text(details));
        }
        if let Some(chain) = sample.chain {
            self.list(text, "callchain", chain, Self::address);
        }
        if let Some(branches) = sample.branches {
            self.list(text, "brstack", branches, Self::branch);
        }
    }

    fn address(&mut self, text: &mut Vec<u8>, address: Address) {
        if self.address_objects.len() > MAX_CACHED_ADDRESSES {
            self.address_objects.clear();
        }
        let entry = self.address_objects.entry(address);
        let object = entry.or_insert_with(|| {
            let mut object = Vec::new();
            address_object(&mut object, self.session, address, address.value);
            object.into()
        });
        text.extend_from_slice(object);
    }

    fn branch(&mut self, text: &mut Vec<u8>, branch: Branch) {
        text.extend_from_slice(b"{\"from\":");
        self.address(text, branch.from);
        key(text, "to");
        self.address(text, branch.to);
        member(text, "mispredicted", branch.flags.mispredicted());
        text.push(b'}');
    }

    /// Appends a member whose value is an array.
    fn list<T: Copy>(
        &mut self,
        text: &mut Vec<u8>,
        name: &str,
        items: &[T],
        print: fn(&mut Self, &mut Vec<u8>, T),
    ) {
        key(text, name);
        text.push(b'[');
        for (index, &item) in items.iter().enumerate() {
            if index != 0 {
                text.push(b',');
            }
            print(self, text, item);
        }
        text.push(b']');
    }
}

/// Appends `{"address":"0x401000","sym":"main","symoff":0,"dso":"/bin/true"}`, with null for what
/// is unknown. A relocated address gets a placeholder that is as long as the `real` one.
fn address_object(text: &mut Vec<u8>, session: &Session, address: Address, real: u64) {
    let location = session.locate(address.space, address.value);
    let symbol = session.symbol(&location);
    let name = symbol.as_ref().map(|symbol| symbol.name);
    let offset = symbol.as_ref().map(|symbol| symbol.offset);
    text.extend_from_slice(ADDRESS_PREFIX);
    hex(text, real, 0);
    mark_if_relocated(text, session, address);
    text.push(b'"');
    member(text, "sym", name);
    member(text, "symoff", offset);
    member(text, "dso", location.image.map(|_| location.dso));
    text.push(b'}');
}

impl Print for Printer<'_> {
    fn sample(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        self.head.print(text, sample);
        let body_start = text.len();
        let cached = sample
            .site
            .and_then(|site| self.bodies.get(sample.event, site));
        match cached {
            Some(body) => text.extend_from_slice(body),
            None => self.uncached_body(text, sample),
        }
        if let Some(family) = sample.thread.family {
            self.placeholders.fill_in(&mut text[body_start..], family);
        }
        text.truncate(text.len() - LINE_END.len());
        self.varying_members(text, sample);
        text.extend_from_slice(LINE_END);
    }

    #[inline]
    fn repeat_steps(&mut self, text: &mut Vec<u8>, tokens: &[u32], stamp: &Stamp) -> usize {
        let Some(&first) = tokens.first() else {
            return 0;
        };
        if !self.bodies.has_step(first) {
            return 0;
        }
        if stamp.thread.family != self.queued_family {
            self.print_queued(text);
            self.queued_family = stamp.thread.family;
        }
        let head = match self.head.cached_for_branch(stamp) {
            Some(head) => head,
            // A new head is rendered only when a line needs it.
            None if self.bodies.has_no_lines(first) => return 1,
            None => self.head.render_for_branch(stamp),
        };
        let taken = self.repeats.queue(head, tokens, &self.bodies);
        if self.repeats.is_full() {
            self.print_queued(text);
        }
        taken
    }

    #[inline]
    fn print_queued(&mut self, text: &mut Vec<u8>) {
        if !self.repeats.is_empty() {
            self.head.drain_branch_text(|heads| {
                let start = text.len();
                let lines = self.repeats.print(text, heads, &self.bodies);
                if let Some(family) = self.queued_family {
                    let copies = &mut text[start..];
                    self.placeholders
                        .fill_in_copies(copies, lines, &self.bodies, family);
                }
            });
        }
    }

    fn keep_step(&mut self, step: u32, event: usize, edges: impl Iterator<Item = EdgeId>) {
        self.bodies
            .insert_step(step, event, edges.map(Site::Branch));
    }

    fn error(&mut self, text: &mut Vec<u8>, error: &AuxtraceError) {
        text.extend_from_slice(b"{\"type\":\"error\",\"code\":");
        decimal(text, error.code);
        member(text, "message", String::from_utf8_lossy(error.message));
        thread_members(text, error.pid, error.tid, error.cpu);
        time_member(text, error.time);
        append!(text, ",\"address\":\"{:#x}\"}}\n", error.ip);
    }
}
