//! `--format jsonl`: one object on each line. Addresses are strings, because JSON's numbers cannot
//! hold 64 bits.

use crate::digits::{decimal, hex};
use crate::print::Print;
use crate::text::{flag_text, level_name, synthetic_text};
use ptframe_engine::Decoding;
use ptframe_perf_data::AuxtraceError;
use ptframe_samples::{Address, Branch, EventList, Sample};
use ptframe_sdk::NO_LEVEL;
use ptframe_session::Session;
use ptframe_text::append;
use rustc_hash::FxHashMap;

/// The most addresses whose objects are cached. They are about 50 MiB of text.
const MAX_CACHED_ADDRESSES: usize = 300_000;

/// Prints samples and errors as JSON.
pub struct Printer<'a> {
    session: &'a Session,
    events: &'a EventList,
    address_objects: FxHashMap<Address, Box<[u8]>>,
}

impl<'a> Printer<'a> {
    pub fn new(decoding: &Decoding<'a>, events: &'a EventList) -> Self {
        Printer {
            session: decoding.session(),
            events,
            address_objects: FxHashMap::default(),
        }
    }

    fn address(&mut self, text: &mut Vec<u8>, address: Address) {
        if self.address_objects.len() > MAX_CACHED_ADDRESSES {
            self.address_objects.clear();
        }
        let entry = self.address_objects.entry(address);
        text.extend_from_slice(entry.or_insert_with(|| address_object(self.session, address)));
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

/// Renders `{"address":"0x401000","sym":"main","symoff":0,"dso":"/bin/true"}`, with null for what
/// is unknown.
fn address_object(session: &Session, address: Address) -> Box<[u8]> {
    let location = session.locate(address.space, address.value);
    let symbol = session.symbol(&location);
    let name = symbol.as_ref().map(|symbol| symbol.name);
    let offset = symbol.as_ref().map(|symbol| symbol.offset);
    let mut text = b"{\"address\":\"0x".to_vec();
    hex(&mut text, address.value, 0);
    text.push(b'"');
    member(&mut text, "sym", name);
    member(&mut text, "symoff", offset);
    member(&mut text, "dso", location.image.map(|_| location.dso));
    text.push(b'}');
    text.into()
}

/// Starts a member that is not the first of its object.
fn key(text: &mut Vec<u8>, name: &str) {
    text.extend_from_slice(b",\"");
    text.extend_from_slice(name.as_bytes());
    text.extend_from_slice(b"\":");
}

fn member(text: &mut Vec<u8>, name: &str, value: impl serde::Serialize) {
    key(text, name);
    _ = serde_json::to_writer(text, &value);
}

fn thread_and_time(text: &mut Vec<u8>, pid: i32, tid: i32, cpu: i32, time: u64) {
    member(text, "pid", pid);
    member(text, "tid", tid);
    member(text, "cpu", (cpu >= 0).then_some(cpu));
    member(text, "time", (time != 0).then_some(time));
}

impl Print for Printer<'_> {
    fn sample(&mut self, text: &mut Vec<u8>, sample: &Sample) {
        let thread = sample.thread;
        text.extend_from_slice(b"{\"type\":\"sample\"");
        member(text, "event", &self.events.attrs[sample.event].name);
        member(text, "comm", &*thread.comm);
        thread_and_time(text, thread.pid, thread.tid, thread.cpu, sample.time);
        if let Some((machine_pid, vcpu)) = thread.guest {
            member(text, "machine_pid", machine_pid);
            member(text, "vcpu", vcpu);
        }
        member(text, "period", sample.period);
        let padded_flags = flag_text(sample.flags);
        let flag_words: Vec<&str> = padded_flags.split_whitespace().collect();
        member(text, "flags", flag_words.join(" "));
        if sample.level != NO_LEVEL {
            member(text, "el", level_name(sample.level));
        }
        key(text, "ip");
        self.address(text, sample.ip);
        if sample.addr.value != 0 || Some(sample.event) == self.events.branches {
            key(text, "addr");
            self.address(text, sample.addr);
        }
        if let Some(ipc) = sample.ipc {
            member(text, "instructions", ipc.instructions);
            member(text, "cycles", ipc.cycles);
        }
        if let Some(details) = sample.details {
            let mut synthetic = Vec::new();
            synthetic_text(&mut synthetic, details);
            member(text, "synth", String::from_utf8_lossy(&synthetic).trim());
        }
        if let Some(chain) = sample.chain {
            self.list(text, "callchain", chain, Self::address);
        }
        if let Some(branches) = sample.branches {
            self.list(text, "brstack", branches, Self::branch);
        }
        text.extend_from_slice(b"}\n");
    }

    fn error(&mut self, text: &mut Vec<u8>, error: &AuxtraceError) {
        text.extend_from_slice(b"{\"type\":\"error\",\"code\":");
        decimal(text, error.code);
        member(text, "message", String::from_utf8_lossy(error.message));
        thread_and_time(text, error.pid, error.tid, error.cpu, error.time);
        append!(text, ",\"address\":\"{:#x}\"}}\n", error.ip);
    }
}
