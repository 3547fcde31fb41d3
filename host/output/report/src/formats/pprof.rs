//! pprof's format: a sample for each call path and line. Field numbers are those of
//! `profile.proto`.

use super::Numbers;
use super::protobuf::{message, number, text, varint};
use crate::profile::{LineProfile, Subject};
use crate::{Cost, Weight};
use flate2::Compression;
use flate2::write::GzEncoder;
use ptframe_images::SourceLine;
use std::io::{self, Write};

mod profile {
    pub const SAMPLE_TYPE: u64 = 1;
    pub const SAMPLE: u64 = 2;
    pub const MAPPING: u64 = 3;
    pub const LOCATION: u64 = 4;
    pub const FUNCTION: u64 = 5;
    pub const STRING_TABLE: u64 = 6;
    pub const COMMENT: u64 = 13;
    pub const DEFAULT_SAMPLE_TYPE: u64 = 14;
}

mod sample {
    pub const LOCATION_ID: u64 = 1;
    pub const VALUE: u64 = 2;
    pub const LABEL: u64 = 3;
}

mod mapping {
    pub const FILENAME: u64 = 5;
    /// `has_functions`, `has_filenames`, `has_line_numbers` and `has_inline_frames`. They keep
    /// pprof from looking for the binary.
    pub const IS_SYMBOLIZED: [u64; 4] = [7, 8, 9, 10];
}

mod location {
    pub const MAPPING_ID: u64 = 2;
    pub const LINE: u64 = 4;
}

mod function {
    pub const NAME: u64 = 2;
    pub const FILENAME: u64 = 4;
    pub const START_LINE: u64 = 5;
}

/// The field with the number of a mapping, a location or a function.
const ID: u64 = 1;
/// The bytes that are gathered before they are compressed.
const BUFFER_BYTES: usize = 256 << 10;

/// A function on a path, by its index among the places, and the line that it has reached.
type Frame<'a> = (u32, Option<&'a SourceLine>);

/// Writes the profile. `weight` is what pprof shows first.
pub(crate) fn write(profile: &LineProfile, weight: Weight, out: &mut dyn Write) -> io::Result<()> {
    let mut out = GzEncoder::new(out, Compression::fast());
    let mut encoder = Encoder::new(profile, weight);
    let mut thread = 0;
    // The frames, each with the depth of its node, and the location of all but the last few.
    let mut frames: Vec<(u32, Frame)> = Vec::new();
    let mut stack = Vec::new();
    for node in &profile.nodes {
        while frames.pop_if(|(depth, _)| *depth >= node.depth).is_some() {}
        if let Some((depth, (_, line))) = frames.last_mut()
            && *depth + 1 == node.depth
        {
            *line = None;
        }
        match (profile.subject(node), frames.last_mut()) {
            (Subject::Thread(name), _) => thread = encoder.string(name),
            (Subject::Function(..), _) => frames.push((node.depth, (node.function, None))),
            (Subject::Line(line), Some((_, frame))) => frame.1 = Some(line),
            _ => {}
        }
        // Only the last real frame, with those inlined into it, can have changed.
        let is_real = |(_, (place, _)): &(u32, Frame)| !is_inlined(profile, *place);
        let last_real = frames.iter().rposition(is_real).unwrap_or(0);
        while stack.pop_if(|(first, _)| *first >= last_real).is_some() {}
        if !frames.is_empty() {
            let group = frames[last_real..].iter().map(|&(_, frame)| frame);
            stack.push((last_real, encoder.location(group.collect())));
        }
        if node.own != Cost::default() {
            encoder.sample(stack.iter().rev().map(|&(_, id)| id), node.own, thread);
        }
        if encoder.bytes.len() >= BUFFER_BYTES {
            out.write_all(&encoder.bytes)?;
            encoder.bytes.clear();
        }
    }
    out.write_all(&encoder.bytes)?;
    out.finish()?;
    Ok(())
}

fn is_inlined(profile: &LineProfile, place: u32) -> bool {
    matches!(&profile.subjects[place as usize], Subject::Function(name, _) if name.is_inlined)
}

/// Appends the fields of a profile, each when it is first needed. Their order does not matter.
struct Encoder<'a> {
    profile: &'a LineProfile,
    bytes: Vec<u8>,
    strings: Numbers<String>,
    mappings: Numbers<&'a str>,
    functions: Numbers<(u32, &'a str)>,
    locations: Numbers<Vec<Frame<'a>>>,
    thread_key: u64,
}

impl<'a> Encoder<'a> {
    fn new(profile: &'a LineProfile, weight: Weight) -> Encoder<'a> {
        let mut encoder = Encoder {
            profile,
            bytes: Vec::new(),
            strings: Numbers::default(),
            mappings: Numbers::default(),
            functions: Numbers::default(),
            locations: Numbers::default(),
            thread_key: 0,
        };
        // The first string must be the empty one.
        encoder.string("");
        encoder.thread_key = encoder.string("thread");
        let mut default = encoder.sample_type("instructions", "count");
        if profile.timed {
            let time = encoder.sample_type("cpu", "nanoseconds");
            default = if weight == Weight::Time {
                time
            } else {
                default
            };
        }
        number(&mut encoder.bytes, profile::DEFAULT_SAMPLE_TYPE, default);
        if profile.gaps != 0 {
            let comment = encoder.string(&format!("Gaps in the trace: {}", profile.gaps));
            number(&mut encoder.bytes, profile::COMMENT, comment);
        }
        encoder
    }

    fn sample_type(&mut self, name: &str, unit: &str) -> u64 {
        let name = self.string(name);
        let unit = self.string(unit);
        pair(&mut self.bytes, profile::SAMPLE_TYPE, name, unit);
        name
    }

    fn string(&mut self, string: &str) -> u64 {
        let (index, is_new) = self.strings.of(string.into());
        if is_new {
            text(&mut self.bytes, profile::STRING_TABLE, string);
        }
        index
    }

    fn sample(&mut self, locations: impl Iterator<Item = u64>, cost: Cost, thread: u64) {
        message(&mut self.bytes, profile::SAMPLE, |out| {
            message(out, sample::LOCATION_ID, |out| {
                locations.for_each(|id| varint(out, id));
            });
            number(out, sample::VALUE, cost.instructions);
            if self.profile.timed {
                number(out, sample::VALUE, cost.nanoseconds.min(i64::MAX as u64));
            }
            pair(out, sample::LABEL, self.thread_key, thread);
        });
    }

    /// The location of a real frame and those that are inlined into it.
    fn location(&mut self, frames: Vec<Frame<'a>>) -> u64 {
        let (index, is_new) = self.locations.of(frames.clone());
        if is_new {
            let mut mapping = 0;
            let mut lines = Vec::new();
            for &(place, line) in frames.iter().rev() {
                if let Subject::Function(name, first) = &self.profile.subjects[place as usize] {
                    mapping = self.mapping(&name.binary);
                    let file = line.or(first.as_ref()).map_or("", |line| &line.file);
                    let function = self.function(place, &name.name, file, first.as_ref());
                    lines.push((function, line.map_or(0, |line| line.line)));
                }
            }
            message(&mut self.bytes, profile::LOCATION, |out| {
                number(out, ID, index + 1);
                number(out, location::MAPPING_ID, mapping);
                for (function, line) in lines {
                    pair(out, location::LINE, function, line.into());
                }
            });
        }
        index + 1
    }

    fn mapping(&mut self, binary: &'a str) -> u64 {
        let (index, is_new) = self.mappings.of(binary);
        if is_new {
            let name = self.string(binary);
            message(&mut self.bytes, profile::MAPPING, |out| {
                number(out, ID, index + 1);
                number(out, mapping::FILENAME, name);
                for flag in mapping::IS_SYMBOLIZED {
                    number(out, flag, 1);
                }
            });
        }
        index + 1
    }

    fn function(
        &mut self,
        place: u32,
        name: &str,
        file: &'a str,
        first: Option<&SourceLine>,
    ) -> u64 {
        let (index, is_new) = self.functions.of((place, file));
        if is_new {
            let name = self.string(name);
            let file = self.string(file);
            message(&mut self.bytes, profile::FUNCTION, |out| {
                number(out, ID, index + 1);
                number(out, function::NAME, name);
                number(out, function::FILENAME, file);
                let line = first.map_or(0, |line| line.line);
                number(out, function::START_LINE, line.into());
            });
        }
        index + 1
    }
}

/// A message with the fields 1 and 2: a sample's type, a label, or a line.
fn pair(out: &mut Vec<u8>, field: u64, first: u64, second: u64) {
    message(out, field, |out| {
        number(out, 1, first);
        number(out, 2, second);
    });
}
