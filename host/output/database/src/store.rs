//! Where rows go.

use crate::schema::Table;
use std::io;

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Number(i64),
    Text(&'a str),
}

/// Neither database has unsigned numbers, so a kernel address keeps its bits and reads as negative.
impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Value::Number(number as i64)
    }
}

impl From<u32> for Value<'_> {
    fn from(number: u32) -> Self {
        Value::Number(number.into())
    }
}

impl From<i32> for Value<'_> {
    fn from(number: i32) -> Self {
        Value::Number(number.into())
    }
}

impl From<bool> for Value<'_> {
    fn from(truth: bool) -> Self {
        Value::Number(truth.into())
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Value::Text(text)
    }
}

pub(crate) trait Store: Send {
    /// `row` has a value for each of the table's columns.
    fn insert(&mut self, table: Table, row: &[Value]) -> io::Result<()>;

    fn finish(self) -> io::Result<()>;
}

/// Adds rows, and keeps the first error for [`Rows::check`]. One sample or call adds rows to
/// several tables, and is checked once.
pub(crate) struct Rows<S> {
    pub store: S,
    pub error: Option<io::Error>,
}

impl<S: Store> Rows<S> {
    pub fn add(&mut self, table: Table, row: &[Value]) {
        debug_assert_eq!(row.len(), table.columns().count(), "{}", table.name());
        if self.error.is_none() {
            self.error = self.store.insert(table, row).err();
        }
    }

    pub fn check(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }
}

macro_rules! row {
    ($($value:expr),* $(,)?) => { &[$($crate::store::Value::from($value)),*] };
}
pub(crate) use row;
