//! Builds recordings in either byte order, independently of the crate's writer.

use ptframe_perf_data::sample_type::*;
use ptframe_perf_data::{ByteOrder, PerfData, Record, Result, attr_flag, feature, kind};

pub const BOTH_ORDERS: [ByteOrder; 2] = [ByteOrder::Little, ByteOrder::Big];
/// The `misc` of a record from user space.
pub const USER: u16 = 2;
/// What every event of [`Recording::new`] samples.
pub const FIELDS: u64 = IP | TID | TIME | CPU | IDENTIFIER;
pub const TRACE_ID: u64 = 10;
pub const CLOCK_ID: u64 = 20;

/// A buffer to which numbers are appended in one byte order.
#[derive(Clone, Default)]
pub struct Bytes {
    pub order: ByteOrder,
    pub data: Vec<u8>,
}

impl Bytes {
    fn number(mut self, value: u64, size: usize) -> Self {
        match self.order {
            ByteOrder::Little => self.data.extend(&value.to_le_bytes()[..size]),
            ByteOrder::Big => self.data.extend(&value.to_be_bytes()[8 - size..]),
        }
        self
    }

    pub fn u16s(self, values: &[u16]) -> Self {
        values
            .iter()
            .fold(self, |bytes, &value| bytes.number(value.into(), 2))
    }

    pub fn u32s(self, values: &[u32]) -> Self {
        values
            .iter()
            .fold(self, |bytes, &value| bytes.number(value.into(), 4))
    }

    pub fn u64s(self, values: &[u64]) -> Self {
        values
            .iter()
            .fold(self, |bytes, &value| bytes.number(value, 8))
    }

    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.data.extend(bytes);
        self
    }

    /// Text that ends with a zero and fills whole words.
    pub fn text(mut self, text: &str) -> Self {
        self.data.extend(text.as_bytes());
        self.data
            .resize((self.data.len() + 1).next_multiple_of(8), 0);
        self
    }

    /// Text that follows its length, as in a feature section.
    pub fn counted(self, text: &str) -> Self {
        self.u32s(&[text.len() as u32 + 1])
            .raw(text.as_bytes())
            .raw(&[0])
    }
}

/// The settings of an event that the tests vary.
#[derive(Clone, Default)]
pub struct Event {
    pub kind: u32,
    pub config: u64,
    pub fields: u64,
    /// One-bit flags only.
    pub flags: u64,
    pub read_format: u64,
    pub branch_sample_type: u64,
    pub registers: u64,
    pub ids: Vec<u64>,
}

/// The contents of a recording, which can be laid out as a file or as a pipe.
#[derive(Clone)]
pub struct Recording {
    pub order: ByteOrder,
    pub attr_size: usize,
    pub events: Vec<Event>,
    pub records: Vec<u8>,
    /// In the order of their numbers.
    pub features: Vec<(u32, Vec<u8>)>,
}

impl Recording {
    /// A trace event and `cpu-clock:u`, without records.
    pub fn new(order: ByteOrder) -> Self {
        let flags = attr_flag::SAMPLE_ID_ALL | attr_flag::EXCLUDE_KERNEL | attr_flag::EXCLUDE_HV;
        let event = |kind, id| Event {
            kind,
            fields: FIELDS,
            flags,
            ids: vec![id],
            ..Event::default()
        };
        let hostname = Bytes {
            order,
            data: vec![],
        }
        .counted("box")
        .data;
        let events = vec![event(8, TRACE_ID), event(1, CLOCK_ID)];
        Self {
            order,
            attr_size: 136,
            events,
            records: vec![],
            features: vec![(feature::HOSTNAME, hostname)],
        }
    }

    pub fn little() -> Self {
        Self::new(ByteOrder::Little)
    }

    pub fn bytes(&self) -> Bytes {
        Bytes {
            order: self.order,
            data: vec![],
        }
    }

    pub fn record(&mut self, kind: u32, misc: u16, body: impl FnOnce(Bytes) -> Bytes) -> &mut Self {
        let body = body(self.bytes()).data;
        self.records.extend(
            self.bytes()
                .u32s(&[kind])
                .u16s(&[misc, body.len() as u16 + 8])
                .raw(&body)
                .data,
        );
        self
    }

    /// A record of thread 7/8 on CPU 3.
    pub fn sideband(
        &mut self,
        kind: u32,
        misc: u16,
        time: u64,
        body: impl FnOnce(Bytes) -> Bytes,
    ) -> &mut Self {
        self.record(kind, misc, |bytes| {
            body(bytes)
                .u32s(&[7, 8])
                .u64s(&[time])
                .u32s(&[3, 0])
                .u64s(&[TRACE_ID])
        })
    }

    pub fn comm(&mut self, time: u64, name: &str) -> &mut Self {
        self.sideband(kind::COMM, 0, time, |bytes| bytes.u32s(&[7, 8]).text(name))
    }

    /// A sample of the second event. `more` adds the fields that follow the CPU.
    pub fn sample(&mut self, time: u64, more: impl FnOnce(Bytes) -> Bytes) -> &mut Self {
        self.record(kind::SAMPLE, USER, |bytes| {
            more(
                bytes
                    .u64s(&[CLOCK_ID, 0x1000])
                    .u32s(&[7, 8])
                    .u64s(&[time])
                    .u32s(&[3, 0]),
            )
        })
    }

    pub fn round(&mut self) -> &mut Self {
        self.record(kind::FINISHED_ROUND, 0, |bytes| bytes)
    }

    pub fn trace(&mut self, data: &[u8]) -> &mut Self {
        self.record(kind::AUXTRACE, 0, |bytes| {
            bytes
                .u64s(&[data.len() as u64, 0x100, 0x200])
                .u32s(&[1, u32::MAX, 3, 0])
        });
        self.records.extend(data);
        self
    }

    pub fn feature(&mut self, number: u32, section: impl FnOnce(Bytes) -> Bytes) -> &mut Self {
        self.features.push((number, section(self.bytes()).data));
        self.features.sort();
        self
    }

    fn attr(&self, event: &Event) -> Vec<u8> {
        let flags = if self.order == ByteOrder::Big {
            event.flags.reverse_bits()
        } else {
            event.flags
        };
        let mut attr = self.bytes().u32s(&[event.kind, self.attr_size as u32]);
        attr = attr.u64s(&[
            event.config,
            4000,
            event.fields,
            event.read_format,
            flags,
            0,
            0,
            0,
        ]);
        attr = attr.u64s(&[
            event.branch_sample_type,
            event.registers,
            0,
            event.registers,
        ]);
        attr.data.resize(self.attr_size, 0);
        attr.data
    }

    fn magic(&self) -> Bytes {
        self.bytes().u64s(&[u64::from_le_bytes(*b"PERFILE2")])
    }

    pub fn data_offset(&self) -> usize {
        104 + self
            .events
            .iter()
            .map(|event| self.attr_size + 16 + event.ids.len() * 8)
            .sum::<usize>()
    }

    pub fn file(&self) -> Vec<u8> {
        let entry = self.attr_size as u64 + 16;
        let data = self.data_offset() as u64;
        let size = self.records.len() as u64;
        let table = entry * self.events.len() as u64;
        let mut bitmap = [0; 4];
        for (number, _) in &self.features {
            bitmap[*number as usize / 64] |= 1 << (number % 64);
        }
        let mut file = self
            .magic()
            .u64s(&[104, entry, 104, table, data, size, 0, 0])
            .u64s(&bitmap);
        let mut offset = 104 + table;
        for event in &self.events {
            file = file
                .raw(&self.attr(event))
                .u64s(&[offset, event.ids.len() as u64 * 8]);
            offset += event.ids.len() as u64 * 8;
        }
        file = self
            .events
            .iter()
            .fold(file, |file, event| file.u64s(&event.ids))
            .raw(&self.records);
        offset = data + size + 16 * self.features.len() as u64;
        for (_, section) in &self.features {
            file = file.u64s(&[offset, section.len() as u64]);
            offset += section.len() as u64;
        }
        self.features
            .iter()
            .fold(file, |file, (_, section)| file.raw(section))
            .data
    }

    pub fn pipe(&self) -> Vec<u8> {
        let mut head = Self {
            records: vec![],
            ..self.clone()
        };
        for event in &self.events {
            head.record(kind::HEADER_ATTR, 0, |bytes| {
                bytes.raw(&self.attr(event)).u64s(&event.ids)
            });
        }
        for (number, section) in &self.features {
            if *number == feature::TRACING_DATA {
                head.record(kind::HEADER_TRACING_DATA, 0, |bytes| {
                    bytes.u32s(&[section.len() as u32, 0])
                })
                .records
                .extend(section);
            } else {
                head.record(kind::HEADER_FEATURE, 0, |bytes| {
                    bytes.u64s(&[(*number).into()]).raw(section)
                });
            }
        }
        self.magic()
            .u64s(&[16])
            .raw(&head.records)
            .raw(&self.records)
            .data
    }

    pub fn open(&self) -> PerfData {
        open(self.file()).unwrap()
    }

    /// Moves the records into one zstd stream, cut into records of `kind` with `piece` bytes each.
    pub fn compress(&mut self, kind: u32, piece: usize) -> &mut Self {
        let stream = zstd::encode_all(std::mem::take(&mut self.records).as_slice(), 1).unwrap();
        for piece in stream.chunks(piece) {
            self.record(kind, 0, |bytes| match kind {
                kind::COMPRESSED => bytes.raw(piece),
                _ => bytes.u64s(&[piece.len() as u64]).raw(piece).text(""),
            });
        }
        self
    }
}

pub fn open(bytes: Vec<u8>) -> Result<PerfData> {
    PerfData::from_static(bytes.leak())
}

/// The names in the COMM records, in the order of processing.
pub fn comms(data: &PerfData) -> Vec<String> {
    let name = |record| match data.parse(record).unwrap() {
        Record::Comm(comm) => Some(String::from_utf8(comm.name.to_vec()).unwrap()),
        _ => None,
    };
    data.records().iter().copied().filter_map(name).collect()
}
