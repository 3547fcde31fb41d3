//! What the command and the Python package need of tables, beyond the library's calls.

use super::Job;
use super::diagnosis::Demand;
use crate::{Table, TableOptions};
use arrow_array::RecordBatch;
use std::io::{self, Write};

impl Demand {
    /// That of a table.
    pub fn of_table(table: Table) -> Demand {
        match table {
            Table::Samples => Demand::TraceOrSamples,
            _ => Demand::Trace,
        }
    }
}

impl Job<'_> {
    /// Writes a table as a Parquet file.
    pub fn write_parquet(
        &self,
        options: &TableOptions,
        out: &mut (dyn Write + Send),
    ) -> Result<(), ptframe_tables::Error> {
        ptframe_tables::write_parquet(self.decoding, &options.request(self.trace().name()), out)
    }

    /// Hands each batch of a table to `take`.
    pub fn read_batches(
        &self,
        options: &TableOptions,
        take: &mut (dyn FnMut(RecordBatch) -> io::Result<()> + Send),
    ) -> Result<(), ptframe_tables::Error> {
        ptframe_tables::read_batches(self.decoding, &options.request(self.trace().name()), take)
    }
}
