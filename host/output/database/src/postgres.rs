//! Writes rows as a script for `psql`.

use crate::schema::{self, INDEXES, Table};
use crate::store::{Store, Value};
use std::io::{self, Write};

/// The size of a COPY block. The rows of all tables come mixed, so each table has many blocks.
const BLOCK_BYTES: usize = 1 << 20;

/// A script that creates and fills the tables.
pub(crate) struct PsqlScript<W> {
    out: W,
    /// For each table, the rows that wait for a full block.
    blocks: Vec<Vec<u8>>,
}

impl<W: Write> PsqlScript<W> {
    /// Writes the start of the script. It is one transaction, so a script that fails or is cut
    /// short leaves the database as it was.
    pub fn start(mut out: W) -> io::Result<Self> {
        out.write_all(
            b"\\set ON_ERROR_STOP on\n\\set QUIET on\nSET client_encoding = 'UTF8';\nBEGIN;\n",
        )?;
        for table in Table::all() {
            out.write_all(table.definition("bigint NOT NULL").as_bytes())?;
        }
        Ok(PsqlScript {
            out,
            blocks: Table::all().map(|_| Vec::new()).collect(),
        })
    }

    fn write_block(&mut self, table: Table) -> io::Result<()> {
        let block = &mut self.blocks[table as usize];
        if !block.is_empty() {
            writeln!(self.out, "COPY {} FROM stdin;", table.name())?;
            block.extend(b"\\.\n");
            self.out.write_all(block)?;
            block.clear();
        }
        Ok(())
    }
}

impl<W: Write + Send> Store for PsqlScript<W> {
    fn insert(&mut self, table: Table, row: &[Value]) -> io::Result<()> {
        let block = &mut self.blocks[table as usize];
        for (column, value) in (1..).zip(row) {
            match *value {
                Value::Number(number) => {
                    block.extend(itoa::Buffer::new().format(number).as_bytes())
                }
                Value::Text(text) => escape(block, text),
            }
            block.push(if column == row.len() { b'\n' } else { b'\t' });
        }
        if block.len() >= BLOCK_BYTES {
            self.write_block(table)
        } else {
            Ok(())
        }
    }

    fn finish(mut self) -> io::Result<()> {
        for table in Table::all() {
            self.write_block(table)?;
        }
        for table in Table::all() {
            let name = table.name();
            writeln!(self.out, "ALTER TABLE {name} ADD PRIMARY KEY (id);")?;
        }
        writeln!(
            self.out,
            "{INDEXES}\n{}\nCOMMIT;\nANALYZE samples, calls, call_paths, symbols;",
            schema::views("to_hex(")
        )
    }
}

/// Appends a string in COPY's text format.
fn escape(block: &mut Vec<u8>, text: &str) {
    for byte in text.bytes() {
        match byte {
            b'\\' => block.extend(b"\\\\"),
            // PostgreSQL's text cannot hold a zero.
            0 => block.extend("\u{fffd}".as_bytes()),
            _ if byte.is_ascii_control() => block.extend(format!("\\{byte:03o}").as_bytes()),
            _ => block.push(byte),
        }
    }
}
