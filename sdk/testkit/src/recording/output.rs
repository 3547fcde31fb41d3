//! Lays a recording out as a file or as a pipe's stream.

use super::record::{Record, record_type};
use super::{Descriptor, Event, EventId, Fields, Recording, features};
use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
const HEADER_BYTES: usize = 104;
const PIPE_HEADER_BYTES: u64 = 16;
/// The size of a `perf_file_section`: an offset and a size.
const SECTION_BYTES: usize = 16;
/// The number of ids in one ID_INDEX record, which keeps it within its 16-bit size.
const IDS_PER_RECORD: usize = 1000;

/// The form in which a recording is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    pipe: bool,
    killed: bool,
    big_endian: bool,
    attr_size: usize,
}

impl Output {
    /// A file, as `perf record` writes it.
    pub const FILE: Output = Output {
        pipe: false,
        killed: false,
        big_endian: false,
        attr_size: 128,
    };
    /// A stream, as `perf record -o -` writes it.
    pub const PIPE: Output = Output {
        pipe: true,
        ..Output::FILE
    };
    /// A file as a killed recorder leaves it: its data size is zero, and it has no feature
    /// sections.
    pub const KILLED: Output = Output {
        killed: true,
        ..Output::FILE
    };

    /// Changes the byte order to big-endian. Trace data is left as it is.
    pub const fn big_endian(self) -> Output {
        Output {
            big_endian: true,
            ..self
        }
    }

    /// Sets the size in bytes of each `perf_event_attr`, which differs in older and newer kernels.
    /// The default is 128.
    pub const fn attr_size(self, attr_size: usize) -> Output {
        Output { attr_size, ..self }
    }
}

/// An event with its encoded attributes and its sample ids.
struct EncodedEvent<'a> {
    event: &'a Event,
    attr: Fields,
    ids: Vec<u64>,
}

impl Recording {
    /// Returns the bytes of an ordinary perf.data file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode(Output::FILE)
    }

    /// Writes an ordinary perf.data file.
    pub fn write(&self, path: impl AsRef<Path>) -> io::Result<()> {
        fs::write(path, self.to_bytes())
    }

    /// Returns the bytes of the recording in the form that `output` describes.
    pub fn encode(&self, output: Output) -> Vec<u8> {
        let ids = self.all_ids();
        let mut events = Vec::new();
        for (event_id, event) in self.all_events() {
            let own_ids = ids
                .iter()
                .filter(|(descriptor, _)| descriptor.event == event_id);
            events.push(EncodedEvent {
                event,
                attr: event.attr(self.common_sample_type(), output.attr_size),
                ids: own_ids.map(|(_, &id)| id).collect(),
            });
        }
        let id_index = self.id_index(&ids);
        let finished_round = Record::new(record_type::FINISHED_ROUND, 0, Fields::new());
        let mut records: Vec<&Record> = id_index.iter().chain(&self.records).collect();
        if !output.killed {
            records.push(&finished_round);
        }
        if output.pipe {
            self.encode_pipe(&events, &records, output)
        } else {
            self.encode_file(&events, &records, output)
        }
    }

    fn all_events(&self) -> impl Iterator<Item = (EventId, &Event)> {
        let added = (0..).map(EventId).zip(&self.events);
        added.chain([(EventId::TRACKING, &self.tracking)])
    }

    /// Returns all the sample ids. Every event is open on every queue, whether or not it wrote a
    /// record there.
    fn all_ids(&self) -> BTreeMap<Descriptor, u64> {
        let mut ids = self.ids.clone();
        let owners = if self.queues.is_empty() {
            &[self.owner()][..]
        } else {
            &self.queues
        };
        for (event, _) in self.all_events() {
            for &owner in owners {
                let descriptor = Descriptor {
                    event,
                    owner,
                    guest: None,
                };
                let next_id = ids.len() as u64 + 1;
                ids.entry(descriptor).or_insert(next_id);
            }
        }
        ids
    }

    /// Returns the ID_INDEX records, which give each sample id its queue, CPU, thread and guest.
    fn id_index(&self, ids: &BTreeMap<Descriptor, u64>) -> Vec<Record> {
        let queues: BTreeMap<u32, u64> = self.queues.iter().copied().zip(0..).collect();
        let entries: Vec<_> = ids.iter().collect();
        let mut records = Vec::new();
        for entries in entries.chunks(IDS_PER_RECORD) {
            let mut body = Fields::new().u64(entries.len() as u64);
            for &(descriptor, &id) in entries {
                let queue = queues.get(&descriptor.owner).copied().unwrap_or(0);
                let mut cpu = u64::MAX;
                let mut tid = u64::MAX;
                if self.cpus.is_some() {
                    cpu = descriptor.owner.into();
                } else {
                    tid = descriptor.owner.into();
                }
                if let Some(guest) = descriptor.guest {
                    tid = guest.host_tid.into();
                }
                body = body.words(&[id, queue, cpu, tid]);
            }
            // If any entry has a guest, a second array follows, with an item for every entry.
            if entries
                .iter()
                .any(|(descriptor, _)| descriptor.guest.is_some())
            {
                for (descriptor, _) in entries {
                    let words = match descriptor.guest {
                        Some(guest) => [guest.machine_pid.into(), guest.vcpu.into()],
                        None => [0, 0],
                    };
                    body = body.words(&words);
                }
            }
            records.push(Record::new(record_type::ID_INDEX, 0, body));
        }
        records
    }

    /// Lays out a file: the header, the sample ids, the attributes, the records, and then the
    /// feature sections.
    fn encode_file(&self, events: &[EncodedEvent], records: &[&Record], output: Output) -> Vec<u8> {
        let mut ids = Fields::new();
        let mut attrs = Fields::new();
        for event in events {
            let ids_section = section(HEADER_BYTES + ids.len(), size_of_val(&*event.ids));
            attrs = attrs.append(event.attr.clone()).append(ids_section);
            ids = ids.words(&event.ids);
        }
        let attrs_section = section(HEADER_BYTES + ids.len(), attrs.len());
        // The header is filled in last, when the sections' positions are known.
        let start = Fields::new().resize(HEADER_BYTES).append(ids).append(attrs);
        let mut file = start.to_bytes(output.big_endian).to_vec();

        let data_start = file.len();
        let mut auxtrace_records = Vec::new();
        for record in records {
            if record.kind == record_type::AUXTRACE {
                auxtrace_records.push([file.len() as u64, record.size() as u64]);
            }
            record.write(&mut file, output.big_endian);
        }
        let data_size = if output.killed {
            0
        } else {
            file.len() - data_start
        };

        let mut auxtrace_index = None;
        if self.trace_event.is_some() {
            let count = Fields::new().u64(auxtrace_records.len() as u64);
            auxtrace_index = Some(count.words(auxtrace_records.as_flattened()));
        }
        let sections = self.feature_sections(event_desc(events, output), auxtrace_index);
        let mut feature_bits = [0u64; 4];
        for &number in sections.keys() {
            feature_bits[usize::from(number / 64)] |= 1 << (number % 64);
        }
        if !output.killed {
            write_feature_sections(&mut file, &sections, output.big_endian);
        }

        let event_types_section = section(0, 0);
        let header = Fields::new()
            .u64(MAGIC)
            .u64(HEADER_BYTES as u64)
            .u64((output.attr_size + SECTION_BYTES) as u64)
            .append(attrs_section)
            .append(section(data_start, data_size))
            .append(event_types_section)
            .words(&feature_bits);
        file[..HEADER_BYTES].copy_from_slice(header.to_bytes(output.big_endian));
        file
    }

    /// Lays out a pipe's stream. A pipe cannot seek, so the attributes and the feature sections
    /// come first, as records.
    fn encode_pipe(&self, events: &[EncodedEvent], records: &[&Record], output: Output) -> Vec<u8> {
        let mut header_records = Vec::new();
        for event in events {
            let body = event.attr.clone().words(&event.ids);
            header_records.push(Record::new(record_type::HEADER_ATTR, 0, body));
        }
        let mut sections = self.feature_sections(event_desc(events, output), None);
        // These two sections have types of record of their own.
        let tracing_data = sections.remove(&features::TRACING_DATA);
        let has_build_ids = sections.remove(&features::BUILD_ID).is_some();
        for (number, contents) in sections {
            let body = Fields::new().u64(number.into()).append(contents).align(8);
            header_records.push(Record::new(record_type::HEADER_FEATURE, 0, body));
        }
        if let Some(data) = tracing_data {
            let payload = data.align(8).to_bytes(output.big_endian).to_vec();
            let body = Fields::new().u32(payload.len() as u32).align(8);
            header_records.push(Record {
                payload,
                ..Record::new(record_type::HEADER_TRACING_DATA, 0, body)
            });
        }
        if has_build_ids {
            for entry in &self.features.build_ids {
                let body = entry.body.clone().align(8);
                header_records.push(Record::new(record_type::HEADER_BUILD_ID, entry.misc, body));
            }
        }

        let header = Fields::new().words(&[MAGIC, PIPE_HEADER_BYTES]);
        let mut stream = header.to_bytes(output.big_endian).to_vec();
        for record in header_records.iter().chain(records.iter().copied()) {
            record.write(&mut stream, output.big_endian);
        }
        stream
    }
}

/// Returns a `perf_file_section`.
fn section(offset: usize, size: usize) -> Fields {
    Fields::new().words(&[offset as u64, size as u64])
}

/// Appends a table of the sections' offsets and sizes, and then their contents.
fn write_feature_sections(file: &mut Vec<u8>, sections: &BTreeMap<u8, Fields>, big_endian: bool) {
    let mut offset = file.len() + SECTION_BYTES * sections.len();
    for contents in sections.values() {
        file.extend_from_slice(section(offset, contents.len()).to_bytes(big_endian));
        offset += contents.len();
    }
    for contents in sections.values() {
        file.extend_from_slice(contents.to_bytes(big_endian));
    }
}

/// Returns the contents of the EVENT_DESC section, which names the events.
fn event_desc(events: &[EncodedEvent], output: Output) -> Fields {
    let mut list = Fields::new()
        .u32(events.len() as u32)
        .u32(output.attr_size as u32);
    for encoded in events {
        list = list
            .append(encoded.attr.clone())
            .u32(encoded.ids.len() as u32)
            .counted_text(&encoded.event.name)
            .words(&encoded.ids);
    }
    list
}
