//! The feature sections of a new recording: the input's, brought in line with what was written.

use std::collections::BTreeMap;
use std::io;

use super::Writer;
use super::encoder::Encoder;
use crate::{Attr, feature, misc, sample_type};

/// Features that describe how the input was stored, or that we write anew.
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

impl<W> Writer<'_, W> {
    pub(super) fn feature_sections(&self) -> io::Result<BTreeMap<u32, Vec<u8>>> {
        let (features, order) = (self.input.features(), self.input.byte_order());
        let copied = features.raw.iter().filter(|(number, _)| {
            **number < feature::SIMPLEPERF_FILE && !NOT_COPIED.contains(number)
        });
        let mut sections: BTreeMap<_, _> = copied
            .map(|(number, bytes)| (*number, bytes.clone()))
            .collect();

        let mut events = Encoder {
            out: sections.entry(feature::EVENT_DESC).or_default(),
            order,
        };
        events
            .u32(self.attrs.len() as u32)
            .u32(Attr::KNOWN_SIZE as u32);
        for attr in &self.attrs {
            events
                .attr(attr)
                .u32(attr.ids.len() as u32)
                .counted_string(&attr.name)
                .words(&attr.ids);
        }
        for build_id in &features.build_ids {
            let misc = build_id.cpumode as u16
                | if build_id.exact_length {
                    misc::BUILD_ID_SIZE
                } else {
                    0
                };
            Encoder {
                out: sections.entry(feature::BUILD_ID).or_default(),
                order,
            }
            .record(0, misc, |body| {
                body.i32(build_id.pid)
                    .padded(&build_id.id, 20)
                    .padded(&[build_id.id.len().min(20) as u8], 4);
                body.padded(
                    &build_id.path,
                    (build_id.path.len() + 1).next_multiple_of(64),
                );
            })?;
        }
        if self
            .attrs
            .iter()
            .any(|attr| attr.samples(sample_type::BRANCH_STACK))
        {
            sections.insert(feature::BRANCH_STACK, Vec::new());
        }
        // Groups are ranges of the list of events, so they hold only while every event keeps its place.
        if self
            .copied_attrs
            .iter()
            .enumerate()
            .all(|(index, copy)| *copy == Some(index))
        {
            sections.extend(
                features
                    .raw
                    .get(&feature::GROUP_DESC)
                    .map(|bytes| (feature::GROUP_DESC, bytes.clone())),
            );
        }
        if let Some(index) = &self.trace_index {
            let mut section = Encoder {
                out: sections.entry(feature::AUXTRACE).or_default(),
                order,
            };
            section.u64(index.len() as u64).words(index.as_flattened());
        }
        Ok(sections)
    }
}
