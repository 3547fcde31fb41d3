//! The feature sections of a new recording: the input's, brought in line with what was written.

use std::collections::BTreeMap;
use std::io;

use super::encoder::{Encoder, STRING_ALIGNMENT};
use super::events::attr_size;
use crate::format::header::Section;
use crate::{Attr, BuildId, PerfData, feature, misc, sample_type};

/// The features that describe how the input was stored, or that are written anew.
const NOT_COPIED: [u32; 8] = [
    feature::BUILD_ID,
    feature::EVENT_DESC,
    feature::BRANCH_STACK,
    feature::GROUP_DESC,
    feature::AUXTRACE,
    feature::SAMPLE_TIME,
    feature::DIR_FORMAT,
    feature::COMPRESSED,
];

/// Returns the sections of the new recording, by feature number.
///
/// `attrs` are its events, `kept_attrs` gives the index there of each of the input's events, and
/// `trace_index` locates the records that carry trace.
pub fn sections(
    input: &PerfData,
    attrs: &[Attr],
    kept_attrs: &[Option<usize>],
    trace_index: Option<&[Section]>,
) -> io::Result<BTreeMap<u32, Vec<u8>>> {
    let features = input.features();
    let order = input.byte_order();
    let mut sections = BTreeMap::new();
    for (&number, bytes) in &features.raw {
        let is_simpleperfs = number >= feature::SIMPLEPERF_FILE;
        if !is_simpleperfs && !NOT_COPIED.contains(&number) {
            sections.insert(number, bytes.clone());
        }
    }

    let section = sections.entry(feature::EVENT_DESC).or_default();
    event_descriptions(&mut Encoder::new(section, order), attrs);
    for entry in &features.build_ids {
        let section = sections.entry(feature::BUILD_ID).or_default();
        build_id(&mut Encoder::new(section, order), entry)?;
    }
    if attrs
        .iter()
        .any(|attr| attr.samples(sample_type::BRANCH_STACK))
    {
        sections.insert(feature::BRANCH_STACK, Vec::new());
    }
    // Groups are ranges of the list of events, so they hold only while every event keeps its place.
    let keeps_places = kept_attrs
        .iter()
        .enumerate()
        .all(|(index, kept)| *kept == Some(index));
    if keeps_places && let Some(groups) = features.raw.get(&feature::GROUP_DESC) {
        sections.insert(feature::GROUP_DESC, groups.clone());
    }
    if let Some(records) = trace_index {
        let mut out = Encoder::new(sections.entry(feature::AUXTRACE).or_default(), order);
        out.u64(records.len() as u64);
        for record in records {
            out.section(record.offset, record.size);
        }
    }
    Ok(sections)
}

/// Appends the EVENT_DESC section, which names the events.
fn event_descriptions(out: &mut Encoder<'_>, attrs: &[Attr]) {
    out.u32(attrs.len() as u32);
    let size = attr_size(attrs);
    out.u32(size as u32);
    for attr in attrs {
        out.attr(attr, size);
        out.u32(attr.ids.len() as u32);
        out.counted_string(&attr.name);
        out.words(&attr.ids);
    }
}

/// Appends an entry of the BUILD_ID section, which is laid out like a record of type 0.
fn build_id(out: &mut Encoder<'_>, entry: &BuildId) -> io::Result<()> {
    let mut misc = entry.cpumode as u16;
    if entry.exact_length {
        misc |= misc::BUILD_ID_SIZE;
    }
    let id_length = entry.id.len().min(BuildId::MAX_SIZE) as u8;
    let path_size = (entry.path.len() + 1).next_multiple_of(STRING_ALIGNMENT);
    out.record(0, misc, |body| {
        body.i32(entry.pid);
        body.padded(&entry.id, BuildId::MAX_SIZE);
        body.bytes(&[id_length, 0, 0, 0]);
        body.padded(&entry.path, path_size);
    })
}
