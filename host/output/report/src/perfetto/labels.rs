//! The names of slices. Each goes into the trace once, when a slice first uses it.

use super::packets::{Interned, Packets};
use rustc_hash::FxHashMap;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(u32);

type Text = (Arc<str>, Arc<str>);

#[derive(Default)]
pub struct Labels {
    by_text: FxHashMap<Text, Label>,
    labels: Vec<(Text, Option<Interned>)>,
    categories: FxHashMap<Arc<str>, u32>,
}

impl Labels {
    pub fn get(&mut self, name: &str, category: &str) -> Label {
        *self
            .by_text
            .entry((name.into(), category.into()))
            .or_insert_with_key(|text| {
                self.labels.push((text.clone(), None));
                Label(self.labels.len() as u32 - 1)
            })
    }

    #[inline]
    pub fn intern(&mut self, label: Label, packets: &mut Packets) -> Interned {
        let ((name, category), interned) = &mut self.labels[label.0 as usize];
        *interned.get_or_insert_with(|| Interned {
            name: packets.new_name(name),
            category: *self
                .categories
                .entry(category.clone())
                .or_insert_with(|| packets.new_category(category)),
        })
    }
}
