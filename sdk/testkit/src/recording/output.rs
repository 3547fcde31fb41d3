//! Lays a recording out as a file or as a pipe's stream.

use super::aux_area::AUXTRACE;
use super::{Event, EventId, Fields, Record, Recording, Source, features};
use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
const HEADER_BYTES: usize = 104;
const SECTION_BYTES: usize = 16;
/// Keeps an ID_INDEX record within its 16-bit size.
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
    /// What `perf record` writes.
    pub const FILE: Output = Output {
        pipe: false,
        killed: false,
        big_endian: false,
        attr_size: 128,
    };
    /// What `perf record -o -` writes.
    pub const PIPE: Output = Output {
        pipe: true,
        ..Output::FILE
    };
    /// What a killed recorder leaves: a data size of zero, and no feature sections.
    pub const KILLED: Output = Output {
        killed: true,
        ..Output::FILE
    };

    /// As a big-endian machine writes it. Trace data is left as it is.
    pub const fn big_endian(self) -> Output {
        Output {
            big_endian: true,
            ..self
        }
    }

    /// With attributes of another size, as older and newer kernels have.
    pub const fn attr_size(self, attr_size: usize) -> Output {
        Output { attr_size, ..self }
    }
}

/// An event with its encoded attributes and its sample ids.
struct Opened<'a> {
    event: &'a Event,
    attr: Fields,
    ids: Vec<u64>,
}

impl Recording {
    /// The bytes of an ordinary perf.data file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode(Output::FILE)
    }

    /// Writes an ordinary perf.data file.
    pub fn write(&self, path: impl AsRef<Path>) -> io::Result<()> {
        fs::write(path, self.to_bytes())
    }

    /// The bytes of any form.
    pub fn encode(&self, output: Output) -> Vec<u8> {
        let ids = self.all_ids();
        let open = |(id, event): (EventId, _)| Opened {
            event,
            attr: Event::attr(event, self.common_sample_type(), output.attr_size),
            ids: ids
                .iter()
                .filter(|(source, _)| source.event == id)
                .map(|(_, &id)| id)
                .collect(),
        };
        let events: Vec<Opened> = self.all_events().map(open).collect();
        let (id_index, last) = (self.id_index(&ids), Record::new(68, 0, Fields::new()));
        let records = id_index
            .iter()
            .chain(&self.records)
            .chain((!output.killed).then_some(&last));
        if output.pipe {
            self.pipe(&events, records, output)
        } else {
            self.file(&events, records, output)
        }
    }

    fn all_events(&self) -> impl Iterator<Item = (EventId, &Event)> {
        let added = self
            .events
            .iter()
            .enumerate()
            .map(|(index, event)| (EventId(index), event));
        added.chain([(EventId::TRACKING, &self.tracking)])
    }

    /// Every event is open on every queue, whether or not it wrote a record there.
    fn all_ids(&self) -> BTreeMap<Source, u64> {
        let mut ids = self.ids.clone();
        let owners = if self.queues.is_empty() {
            &[self.owner()][..]
        } else {
            &self.queues
        };
        for (event, _) in self.all_events() {
            for &owner in owners {
                let unused = ids.len() as u64 + 1;
                ids.entry(Source {
                    event,
                    owner,
                    guest: None,
                })
                .or_insert(unused);
            }
        }
        ids
    }

    fn id_index(&self, ids: &BTreeMap<Source, u64>) -> Vec<Record> {
        let queues: BTreeMap<u32, u64> = self.queues.iter().copied().zip(0..).collect();
        let record = |entries: &[(&Source, &u64)]| {
            let mut body = Fields::new().u64(entries.len() as u64);
            for &(source, &id) in entries {
                let owner = u64::from(source.owner);
                let (cpu, tid) = if self.cpus.is_some() {
                    (owner, u64::MAX)
                } else {
                    (u64::MAX, owner)
                };
                let tid = source.guest.map_or(tid, |guest| guest.host_tid.into());
                body = body.words(&[
                    id,
                    queues.get(&source.owner).copied().unwrap_or(0),
                    cpu,
                    tid,
                ]);
            }
            if entries.iter().any(|(source, _)| source.guest.is_some()) {
                for (source, _) in entries {
                    body = body.words(&source.guest.map_or([0, 0], |guest| {
                        [guest.machine_pid.into(), guest.vcpu.into()]
                    }));
                }
            }
            Record::new(69, 0, body)
        };
        ids.iter()
            .collect::<Vec<_>>()
            .chunks(IDS_PER_RECORD)
            .map(record)
            .collect()
    }

    fn file<'a>(
        &self,
        events: &[Opened],
        records: impl Iterator<Item = &'a Record>,
        output: Output,
    ) -> Vec<u8> {
        let (mut ids, mut attrs) = (Fields::new(), Fields::new());
        for event in events {
            attrs = attrs
                .append(event.attr.clone())
                .append(section(HEADER_BYTES + ids.len(), 8 * event.ids.len()));
            ids = ids.words(&event.ids);
        }
        let attrs_section = section(HEADER_BYTES + ids.len(), attrs.len());
        let mut file = Fields::new()
            .resize(HEADER_BYTES)
            .append(ids)
            .append(attrs)
            .to_bytes(output.big_endian)
            .to_vec();

        let (data_start, mut index) = (file.len(), Vec::new());
        for record in records {
            if record.kind == AUXTRACE {
                index.extend([file.len() as u64, record.body.len() as u64 + 8]);
            }
            record.write(&mut file, output.big_endian);
        }
        let data_section = section(
            data_start,
            if output.killed {
                0
            } else {
                file.len() - data_start
            },
        );

        let index = self
            .trace_event
            .map(|_| Fields::new().u64(index.len() as u64 / 2).words(&index));
        let sections = self.feature_sections(event_desc(events, output), index);
        let mut present = [0u64; 4];
        sections
            .keys()
            .for_each(|&number| present[usize::from(number / 64)] |= 1 << (number % 64));
        if !output.killed {
            let mut next = file.len() + SECTION_BYTES * sections.len();
            for contents in sections.values() {
                file.extend_from_slice(section(next, contents.len()).to_bytes(output.big_endian));
                next += contents.len();
            }
            sections
                .values()
                .for_each(|contents| file.extend_from_slice(contents.to_bytes(output.big_endian)));
        }

        let header = Fields::new().words(&[
            MAGIC,
            HEADER_BYTES as u64,
            (output.attr_size + SECTION_BYTES) as u64,
        ]);
        let header = header
            .append(attrs_section)
            .append(data_section)
            .append(section(0, 0))
            .words(&present);
        file[..HEADER_BYTES].copy_from_slice(header.to_bytes(output.big_endian));
        file
    }

    /// A pipe cannot seek, so what a file has in its header comes first, as records.
    fn pipe<'a>(
        &self,
        events: &[Opened],
        records: impl Iterator<Item = &'a Record>,
        output: Output,
    ) -> Vec<u8> {
        let mut stream = Fields::new()
            .words(&[MAGIC, 16])
            .to_bytes(output.big_endian)
            .to_vec();
        for event in events {
            Record::new(64, 0, event.attr.clone().words(&event.ids))
                .write(&mut stream, output.big_endian);
        }
        let mut sections = self.feature_sections(event_desc(events, output), None);
        let (tracing_data, build_ids) = (
            sections.remove(&features::TRACING_DATA),
            sections.remove(&features::BUILD_ID),
        );
        for (number, contents) in sections {
            Record::new(
                80,
                0,
                Fields::new().u64(number.into()).append(contents).align(8),
            )
            .write(&mut stream, output.big_endian);
        }
        if let Some(data) = tracing_data {
            let payload = data.align(8).to_bytes(output.big_endian).to_vec();
            let body = Fields::new().u32(payload.len() as u32).align(8);
            Record {
                payload,
                ..Record::new(66, 0, body)
            }
            .write(&mut stream, output.big_endian);
        }
        for entry in self
            .features
            .build_ids
            .iter()
            .filter(|_| build_ids.is_some())
        {
            Record::new(67, entry.misc, entry.body.clone().align(8))
                .write(&mut stream, output.big_endian);
        }
        records.for_each(|record| record.write(&mut stream, output.big_endian));
        stream
    }
}

fn section(offset: usize, size: usize) -> Fields {
    Fields::new().words(&[offset as u64, size as u64])
}

fn event_desc(events: &[Opened], output: Output) -> Fields {
    events.iter().fold(
        Fields::new()
            .u32(events.len() as u32)
            .u32(output.attr_size as u32),
        |list, opened| {
            list.append(opened.attr.clone())
                .u32(opened.ids.len() as u32)
                .counted_text(&opened.event.name)
                .words(&opened.ids)
        },
    )
}
