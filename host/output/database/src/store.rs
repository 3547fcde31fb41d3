//! The interface between the rows of an export and the database that takes them.

use crate::schema::Table;
use std::io;

/// The value of one column.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Number(i64),
    Text(&'a str),
}

#[cfg(feature = "sqlite")]
impl Value<'_> {
    #[inline(always)]
    pub fn number(self) -> Option<i64> {
        match self {
            Value::Number(number) => Some(number),
            Value::Text(_) => None,
        }
    }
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

/// A database that is being written.
pub(crate) trait Store: Send {
    /// Adds a row. `row` has a value for each of the table's columns.
    fn insert(&mut self, table: Table, row: &[Value]) -> io::Result<()>;

    /// Writes the rows that still wait, and then the indexes and views.
    fn finish(self) -> io::Result<()>;
}

/// Adds rows, and keeps the first error for [`Rows::check`]. One sample or call adds rows to
/// several tables, and is checked once.
pub(crate) struct Rows<S> {
    store: S,
    error: Option<io::Error>,
}

impl<S: Store> Rows<S> {
    pub fn new(store: S) -> Self {
        Rows { store, error: None }
    }

    /// Adds a row, unless an earlier one has failed.
    #[inline(always)]
    pub fn add(&mut self, table: Table, row: &[Value]) {
        debug_assert_eq!(row.len(), table.columns().count(), "{}", table.name());
        if self.error.is_none() {
            self.error = self.store.insert(table, row).err();
        }
    }

    /// Returns the first error since the last check.
    #[inline]
    pub fn check(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// Completes the database.
    pub fn finish(mut self) -> io::Result<()> {
        self.check()?;
        self.store.finish()
    }
}

/// Makes a row from numbers, booleans and strings.
macro_rules! row {
    ($($value:expr),* $(,)?) => { &[$($crate::store::Value::from($value)),*] };
}
pub(crate) use row;
