//! The few messages of Perfetto's trace format that a timeline needs, in protobuf's wire format.
//!
//! Field numbers are those of `perfetto_trace.proto`.

use crate::formats::protobuf::{message, number, text};
use ptframe_images::SourceLine;
use rustc_hash::FxHashSet;

mod trace {
    pub const PACKET: u64 = 1;
}

mod packet {
    pub const TIMESTAMP: u64 = 8;
    pub const SEQUENCE_ID: u64 = 10;
    pub const TRACK_EVENT: u64 = 11;
    pub const INTERNED_DATA: u64 = 12;
    pub const SEQUENCE_FLAGS: u64 = 13;
    pub const TRACK_DESCRIPTOR: u64 = 60;

    pub const STATE_CLEARED: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}

mod track_event {
    pub const CATEGORY_IIDS: u64 = 3;
    pub const DEBUG_ANNOTATIONS: u64 = 4;
    pub const TYPE: u64 = 9;
    pub const NAME_IID: u64 = 10;
    pub const TRACK_UUID: u64 = 11;
    pub const NAME: u64 = 23;
    pub const SOURCE_LOCATION_IID: u64 = 34;

    pub const SLICE_BEGIN: u64 = 1;
    pub const SLICE_END: u64 = 2;
    pub const INSTANT: u64 = 3;
}

mod annotation {
    pub const UINT_VALUE: u64 = 3;
    pub const NAME: u64 = 10;
}

mod interned {
    pub const EVENT_CATEGORIES: u64 = 1;
    pub const EVENT_NAMES: u64 = 2;
    pub const SOURCE_LOCATIONS: u64 = 4;

    pub const IID: u64 = 1;
    /// For a source location, this is its file.
    pub const NAME: u64 = 2;
    pub const LINE_NUMBER: u64 = 4;
}

mod track {
    pub const UUID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const PROCESS: u64 = 3;
    pub const THREAD: u64 = 4;

    pub const PID: u64 = 1;
    pub const TID: u64 = 2;
    pub const THREAD_NAME: u64 = 5;
    pub const PROCESS_NAME: u64 = 6;
}

const SEQUENCE: u64 = 1;
/// Set in the uuid of a process's track, to keep it apart from those of threads.
const PROCESS_TRACK: u64 = 1 << 32;

/// An interned name, with its category and its source location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interned {
    pub name: u32,
    pub category: u32,
    pub location: Option<u32>,
}

/// Appends packets to `bytes`, which the caller may drain at any time.
#[derive(Default)]
pub struct Packets {
    pub bytes: Vec<u8>,
    names: u32,
    categories: u32,
    locations: u32,
    processes: FxHashSet<i32>,
}

impl Packets {
    pub fn new() -> Packets {
        let mut packets = Packets::default();
        packets.packet(packet::STATE_CLEARED, |_| {});
        packets
    }

    /// Describes a thread's track, whose `uuid` is above 0. Describing it again renames it.
    pub fn thread(&mut self, uuid: u32, pid: i32, tid: i32, name: &str) {
        // A negative int32 is sign-extended on the wire.
        let pid_field = i64::from(pid) as u64;
        let tid_field = i64::from(tid) as u64;
        if self.processes.insert(pid) || pid == tid {
            self.describe(
                PROCESS_TRACK | u64::from(pid as u32),
                track::PROCESS,
                |out| {
                    number(out, track::PID, pid_field);
                    text(out, track::PROCESS_NAME, name);
                },
            );
        }
        self.describe(uuid.into(), track::THREAD, |out| {
            number(out, track::PID, pid_field);
            number(out, track::TID, tid_field);
            text(out, track::THREAD_NAME, name);
        });
    }

    /// Describes a track that belongs to no thread.
    pub fn global_track(&mut self, uuid: u32, name: &str) {
        self.packet(packet::NEEDS_STATE, |out| {
            message(out, packet::TRACK_DESCRIPTOR, |out| {
                number(out, track::UUID, uuid.into());
                text(out, track::NAME, name);
            });
        });
    }

    pub fn new_name(&mut self, name: &str) -> u32 {
        self.names += 1;
        self.intern(interned::EVENT_NAMES, self.names, name)
    }

    pub fn new_category(&mut self, name: &str) -> u32 {
        self.categories += 1;
        self.intern(interned::EVENT_CATEGORIES, self.categories, name)
    }

    pub fn new_location(&mut self, line: &SourceLine) -> u32 {
        self.locations += 1;
        let id = self.locations;
        self.packet(packet::NEEDS_STATE, |out| {
            message(out, packet::INTERNED_DATA, |out| {
                message(out, interned::SOURCE_LOCATIONS, |out| {
                    number(out, interned::IID, id.into());
                    text(out, interned::NAME, &line.file);
                    number(out, interned::LINE_NUMBER, line.line.into());
                });
            });
        });
        id
    }

    /// Writes a value that the program has put into the trace.
    pub fn payload(&mut self, track: u32, time: u64, value: u64) {
        self.event(track, time, track_event::INSTANT, |out| {
            text(out, track_event::NAME, &format!("ptwrite {value:#x}"));
            message(out, track_event::DEBUG_ANNOTATIONS, |out| {
                text(out, annotation::NAME, "payload");
                number(out, annotation::UINT_VALUE, value);
            });
        });
    }

    pub fn begin(&mut self, track: u32, time: u64, label: Interned) {
        self.event(track, time, track_event::SLICE_BEGIN, |out| {
            number(out, track_event::NAME_IID, label.name.into());
            number(out, track_event::CATEGORY_IIDS, label.category.into());
            if let Some(location) = label.location {
                number(out, track_event::SOURCE_LOCATION_IID, location.into());
            }
        });
    }

    pub fn end(&mut self, track: u32, time: u64) {
        self.event(track, time, track_event::SLICE_END, |_| {});
    }

    fn event(&mut self, track: u32, time: u64, kind: u64, rest: impl FnOnce(&mut Vec<u8>)) {
        self.packet(packet::NEEDS_STATE, |out| {
            // Perfetto's times are signed.
            number(out, packet::TIMESTAMP, time.min(i64::MAX as u64));
            message(out, packet::TRACK_EVENT, |out| {
                number(out, track_event::TYPE, kind);
                number(out, track_event::TRACK_UUID, track.into());
                rest(out);
            });
        });
    }

    fn intern(&mut self, table: u64, id: u32, name: &str) -> u32 {
        self.packet(packet::NEEDS_STATE, |out| {
            message(out, packet::INTERNED_DATA, |out| {
                message(out, table, |out| {
                    number(out, interned::IID, id.into());
                    text(out, interned::NAME, name);
                });
            });
        });
        id
    }

    fn describe(&mut self, uuid: u64, kind: u64, description: impl FnOnce(&mut Vec<u8>)) {
        self.packet(packet::NEEDS_STATE, |out| {
            message(out, packet::TRACK_DESCRIPTOR, |out| {
                number(out, track::UUID, uuid);
                message(out, kind, description);
            });
        });
    }

    fn packet(&mut self, flags: u64, content: impl FnOnce(&mut Vec<u8>)) {
        message(&mut self.bytes, trace::PACKET, |out| {
            number(out, packet::SEQUENCE_ID, SEQUENCE);
            number(out, packet::SEQUENCE_FLAGS, flags);
            content(out);
        });
    }
}
