//! The names of slices. Each goes into the trace once, when a slice first uses it.

use super::packets::{Interned, Packets};
use ptframe_images::SourceLine;
use rustc_hash::FxHashMap;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(u32);

/// A name, a category, and where the function is defined.
type Text = (Arc<str>, Arc<str>, Option<SourceLine>);

#[derive(Default)]
pub struct Labels {
    by_text: FxHashMap<Text, Label>,
    labels: Vec<(Text, Option<Interned>)>,
    categories: FxHashMap<Arc<str>, u32>,
}

impl Labels {
    pub fn get(&mut self, name: &str, category: &str, line: Option<SourceLine>) -> Label {
        *self
            .by_text
            .entry((name.into(), category.into(), line))
            .or_insert_with_key(|text| {
                self.labels.push((text.clone(), None));
                Label(self.labels.len() as u32 - 1)
            })
    }

    #[inline]
    pub fn intern(&mut self, label: Label, packets: &mut Packets) -> Interned {
        let ((name, category, line), interned) = &mut self.labels[label.0 as usize];
        *interned.get_or_insert_with(|| Interned {
            name: packets.new_name(name),
            category: *self
                .categories
                .entry(category.clone())
                .or_insert_with(|| packets.new_category(category)),
            location: line.as_ref().map(|line| packets.new_location(line)),
        })
    }
}
