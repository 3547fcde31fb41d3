//! `--format jsonl`: one object a line, with addresses as strings, which JSON's numbers cannot hold.

use crate::append;
use crate::digits::{decimal, hex};
use crate::print::Print;
use crate::text::{flag_text, level_name, synthetic_text};
use ptframe_engine::Decoding;
use ptframe_perf_data::AuxtraceError;
use ptframe_samples::{Address, EventList, Sample};
use ptframe_sdk::NO_LEVEL;
use ptframe_session::Session;
use rustc_hash::FxHashMap;

/// About 50 MiB of text.
const MAX_PLACES: usize = 300_000;

pub struct Printer<'a> {
    session: &'a Session,
    events: &'a EventList,
    places: FxHashMap<Address, Box<[u8]>>,
}

impl<'a> Printer<'a> {
    pub fn new(decoding: &Decoding<'a>, events: &'a EventList) -> Self {
        Printer {
            session: decoding.session(),
            events,
            places: FxHashMap::default(),
        }
    }

    /// `{"address":"0x401000","sym":"main","symoff":0,"dso":"/bin/true"}`, with null for what is unknown.
    fn place(&mut self, text: &mut Vec<u8>, address: Address) {
        if self.places.len() > MAX_PLACES {
            self.places.clear();
        }
        text.extend_from_slice(self.places.entry(address).or_insert_with(|| {
            let location = self.session.locate(address.space, address.value);
            let symbol = self.session.symbol(&location);
            let mut text = b"{\"address\":\"0x".to_vec();
            hex(&mut text, address.value, 0);
            text.push(b'"');
            member(&mut text, "sym", symbol.as_ref().map(|symbol| symbol.name));
            member(
                &mut text,
                "symoff",
                symbol.as_ref().map(|symbol| symbol.offset),
            );
            member(&mut text, "dso", location.image.map(|_| location.dso));
            text.push(b'}');
            text.into()
        }));
    }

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
            text.extend((index != 0).then_some(b','));
            print(self, text, item);
        }
        text.push(b']');
    }
}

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
        let actor = sample.thread;
        text.extend_from_slice(b"{\"type\":\"sample\"");
        member(text, "event", &self.events.attrs[sample.event].name);
        member(text, "comm", &*actor.comm);
        thread_and_time(text, actor.pid, actor.tid, actor.cpu, sample.time);
        if let Some((machine_pid, vcpu)) = actor.guest {
            member(text, "machine_pid", machine_pid);
            member(text, "vcpu", vcpu);
        }
        member(text, "period", sample.period);
        member(
            text,
            "flags",
            flag_text(sample.flags)
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
        );
        if sample.level != NO_LEVEL {
            member(text, "el", level_name(sample.level));
        }
        key(text, "ip");
        self.place(text, sample.ip);
        if sample.addr.value != 0 || Some(sample.event) == self.events.branches {
            key(text, "addr");
            self.place(text, sample.addr);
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
            self.list(text, "callchain", chain, Self::place);
        }
        if let Some(branches) = sample.branches {
            self.list(text, "brstack", branches, |printer, text, branch| {
                text.extend_from_slice(b"{\"from\":");
                printer.place(text, branch.from);
                key(text, "to");
                printer.place(text, branch.to);
                member(text, "mispredicted", branch.flags.mispredicted());
                text.push(b'}');
            });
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
