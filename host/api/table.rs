//! A trace as tables: Arrow batches, and Parquet files.

use crate::error::{Error, ErrorKind, Result};
use crate::losses::Losses;
use crate::samples::Itrace;
use crate::trace::Trace;
use crate::view::View;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use ptframe_report::Query;
use ptframe_tables::{Request, Table};
use std::io::{self, Write};
use std::ops::ControlFlow;

/// A table, and which of its rows and columns are wanted.
///
/// ```
/// use ptframe::{Table, TableOptions};
/// use std::ops::ControlFlow;
///
/// let trace = ptframe::Trace::demo(&ptframe::Options::default())?;
/// let mut options = TableOptions::new(Table::Calls);
/// options.columns = vec!["function".into(), "duration".into()];
/// let mut calls = 0;
/// trace.batches(&options, |batch| {
///     calls += batch.num_rows();
///     ControlFlow::Continue(())
/// })?;
/// assert!(calls > 1000);
/// # Ok::<(), ptframe::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableOptions {
    /// The table.
    pub table: Table,
    /// The names of the columns, or changes to the usual ones, such as `+line` and `-comm`.
    pub columns: Vec<String>,
    /// Which samples to make. By default they are the branches, and a plugin's usual kinds. Gaps
    /// are always among them.
    pub itrace: Option<Itrace>,
    /// Which calls or functions, and whether inlined ones count.
    pub query: Query,
}

impl TableOptions {
    /// All rows of a table, with the usual columns.
    pub fn new(table: Table) -> TableOptions {
        TableOptions {
            table,
            columns: Vec::new(),
            itrace: None,
            query: Query::default(),
        }
    }

    /// The table's columns, which are the same for every recording.
    ///
    /// # Errors
    /// If it has no such column, or a setting does not apply to it.
    pub fn schema(&self) -> Result<SchemaRef> {
        self.request("").schema().map_err(Error::of_table)
    }

    /// What the decoder must report for it.
    #[doc(hidden)]
    pub fn wants(&self) -> u32 {
        self.request("").wants()
    }

    /// The request for the recording with this name.
    #[doc(hidden)]
    pub fn request(&self, recording: &str) -> Request {
        Request {
            table: self.table,
            recording: recording.into(),
            itrace: self.itrace.clone().map(|itrace| itrace.0),
            columns: self.columns.clone(),
            query: self.query.clone(),
        }
    }
}

impl Error {
    #[doc(hidden)]
    pub fn of_table(error: ptframe_tables::Error) -> Error {
        match error {
            ptframe_tables::Error::Io(cause) => Error::new(ErrorKind::Io, cause),
            ptframe_tables::Error::Report(cause) => Error::of_report(cause),
            ptframe_tables::Error::Request(cause) => Error::new(ErrorKind::Options, cause),
        }
    }
}

impl Trace {
    /// Calls `visit` with each batch of a table, until that breaks. The same holds of threads and
    /// losses as for [`Trace::samples`].
    pub fn batches(
        &self,
        options: &TableOptions,
        visit: impl FnMut(RecordBatch) -> ControlFlow<()> + Send,
    ) -> Result<Losses> {
        self.whole().batches(options, visit)
    }

    /// Writes a table as a Parquet file.
    pub fn write_parquet(&self, options: &TableOptions, out: impl Write + Send) -> Result<Losses> {
        self.whole().write_parquet(options, out)
    }
}

impl View<'_> {
    /// See [`Trace::batches`].
    pub fn batches(
        &self,
        options: &TableOptions,
        mut visit: impl FnMut(RecordBatch) -> ControlFlow<()> + Send,
    ) -> Result<Losses> {
        let request = options.request(self.trace.name());
        self.with_decoding(request.wants(), |decoding| {
            let mut has_broken = false;
            let read = ptframe_tables::read_batches(decoding, &request, &mut |batch| {
                has_broken = visit(batch).is_break();
                if has_broken {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                Ok(())
            });
            match read {
                Err(error) if !has_broken => Err(Error::of_table(error)),
                _ => Ok(Losses::of(decoding)),
            }
        })?
    }

    /// See [`Trace::write_parquet`].
    pub fn write_parquet(
        &self,
        options: &TableOptions,
        mut out: impl Write + Send,
    ) -> Result<Losses> {
        let request = options.request(self.trace.name());
        self.with_decoding(request.wants(), |decoding| {
            ptframe_tables::write_parquet(decoding, &request, &mut out).map_err(Error::of_table)?;
            Ok(Losses::of(decoding))
        })?
    }
}
