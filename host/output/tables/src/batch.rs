//! Some rows of a table, with each distinct value stored once.

use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The value of one column in one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value<'a> {
    Null,
    /// The bits of any integer or truth value. The column's kind says which it is.
    Number(u64),
    Text(&'a str),
    Numbers(&'a [u64]),
    Texts(&'a [Option<Arc<str>>]),
}

impl Value<'_> {
    pub fn number(self) -> Option<u64> {
        match self {
            Value::Number(number) => Some(number),
            _ => None,
        }
    }
}

macro_rules! from_numbers {
    ($($number:ty),*) => {$(
        impl From<$number> for Value<'_> {
            fn from(number: $number) -> Self {
                Value::Number(number as u64)
            }
        }
    )*};
}
from_numbers!(bool, i32, u32, u64);

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Value::Text(text)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}

/// The entries of a part of the rows, such as their threads, and which entry each row has.
pub struct Part<E> {
    pub entries: Vec<E>,
    /// An index into `entries` for each row. It is empty if there is one entry, or one for each row.
    pub keys: Vec<u32>,
    /// The entry of the rows after those in `keys`.
    current: u32,
}

impl<E> Default for Part<E> {
    fn default() -> Self {
        Part::one_each(Vec::new())
    }
}

impl<E> Part<E> {
    /// A part with an entry for each row.
    pub fn one_each(entries: Vec<E>) -> Part<E> {
        Part {
            entries,
            keys: Vec::new(),
            current: 0,
        }
    }

    /// Adds an entry, and returns its key.
    #[inline]
    pub fn add(&mut self, entry: E) -> u32 {
        self.entries.push(entry);
        self.entries.len() as u32 - 1
    }

    /// Gives the entry `key` to the rows from `row` on.
    #[inline]
    pub fn switch_to(&mut self, key: u32, row: usize) {
        if key != self.current {
            self.keys.resize(row, self.current);
            self.current = key;
        }
    }

    /// Ends a part that was made with [`Self::switch_to`].
    pub fn end_at(&mut self, rows: usize) {
        if self.entries.len() > 1 {
            self.keys.resize(rows, self.current);
        }
    }
}

/// One column of a batch.
pub struct Keyed<'a> {
    /// That of each entry of its part.
    pub values: Vec<Value<'a>>,
    /// As in [`Part::keys`].
    pub keys: &'a [u32],
}

/// The distinct values of a column, apart from null.
pub struct Dictionary<'a> {
    /// In the order of their first entries.
    pub values: Vec<Value<'a>>,
    /// For each entry, its index in `values`, or [`Dictionary::NULL`].
    pub indexes: Vec<u32>,
}

impl Dictionary<'_> {
    pub const NULL: u32 = u32::MAX;
}

impl<'a> Keyed<'a> {
    /// What `of_entries` has for the entry of each row.
    pub fn gather<T: Copy>(&self, of_entries: &[T], rows: usize) -> Vec<T> {
        match of_entries {
            [only] => vec![*only; rows],
            _ if self.keys.is_empty() => of_entries.to_vec(),
            _ => Vec::from_iter(self.keys.iter().map(|&key| of_entries[key as usize])),
        }
    }

    pub fn dictionary(&self) -> Dictionary<'a> {
        let mut values = Vec::new();
        let mut known = FxHashMap::default();
        if matches!(self.values.last(), Some(Value::Number(_))) {
            known.reserve(self.values.len());
        }
        // Entries come as they ran, so most have the very name of the one before.
        let mut last = ("", Dictionary::NULL);
        let mut look_up = |value: Value<'a>| match value {
            Value::Null => Dictionary::NULL,
            _ => *known.entry(value).or_insert_with(|| {
                values.push(value);
                values.len() as u32 - 1
            }),
        };
        let index_of = |&value: &Value<'a>| match value {
            Value::Text(text) if std::ptr::eq(text, last.0) && !text.is_empty() => last.1,
            Value::Text(text) => {
                last = (text, look_up(value));
                last.1
            }
            _ => look_up(value),
        };
        let indexes = self.values.iter().map(index_of).collect();
        Dictionary { values, indexes }
    }
}

/// Some rows of any table, with the columns that were chosen.
pub trait Batch: Send {
    fn rows(&self) -> usize;

    fn column(&self, index: usize) -> Keyed<'_>;
}
