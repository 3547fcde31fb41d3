//! Reads and prints the raw samples of Linux tracepoints, kprobes and uprobes.
//!
//! The kernel describes each of them in a `format` file of tracefs. The file lists the fields of a
//! sample, and ends with a `print fmt`: a printf format whose arguments are C expressions.
//!
//! ```text
//! field:pid_t pid;  offset:8;  size:4;  signed:1;
//! print fmt: "pid=%d %s", REC->pid, REC->pid ? "task" : "idle"
//! ```
//!
//! [`Tracepoint::parse`] reads such a file once, and [`Tracepoint::print`] evaluates the format for
//! each sample. This crate knows nothing of perf.data.
//!
//! # Why the interpreter is hand-written
//! - perf uses libtraceevent, which is C under the LGPL. ptframe is under MIT OR Apache-2.0, and
//!   would either take on that licence's terms or need the library wherever it runs.
//! - The crate `tracepoint_decode` 0.5 reads the fields, but keeps `print fmt` as a string.
//! - The `traceevent` library in Arm's LISA has an interpreter in Rust, but is not on crates.io.

mod bytes;
mod evaluate;
mod expression;
mod field;
mod kernel;
mod pointer;
mod printf;
mod tokens;

use std::sync::Arc;

use ptframe_text::{append, escape};

pub use bytes::ByteOrder;
use expression::PrintFormat;
pub use field::{Field, FieldKind};
pub use kernel::{Kernel, KernelSymbols};

/// A probe has at most 128 arguments.
const MAX_FIELDS: usize = 512;

#[derive(Debug)]
pub struct Tracepoint {
    /// The `config` of the event's attribute.
    pub id: u64,
    pub system: String,
    pub name: String,
    pub fields: Vec<Field>,
    /// `None` when it uses C that we do not interpret.
    print_format: Option<PrintFormat>,
    kernel: Arc<Kernel>,
}

impl Tracepoint {
    /// Parses a `format` file of tracefs.
    pub fn parse(system: &str, description: &str, kernel: &Arc<Kernel>) -> Option<Self> {
        let (layout, print_format) = description
            .split_once("\nprint fmt:")
            .unwrap_or((description, ""));
        let value = |key| {
            layout
                .lines()
                .find_map(|line| line.strip_prefix(key))
                .map(str::trim)
        };
        let fields: Vec<_> = layout
            .lines()
            .filter_map(|line| Field::parse(line, kernel))
            .take(MAX_FIELDS)
            .collect();
        Some(Self {
            id: value("ID:")?.parse().ok()?,
            system: system.into(),
            name: value("name:")?.into(),
            print_format: PrintFormat::parse(print_format, &fields, kernel.long_size),
            fields,
            kernel: Arc::clone(kernel),
        })
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// Appends perf's `trace` field for a sample's raw data: the event's own format, or else `name=value` pairs.
    pub fn print(&self, out: &mut Vec<u8>, raw: &[u8], symbols: KernelSymbols<'_>) {
        let mut text = Vec::new();
        let sample = evaluate::RawSample {
            tracepoint: self,
            raw,
        };
        if self
            .print_format
            .as_ref()
            .and_then(|format| printf::print(&mut text, format, &sample, symbols))
            .is_none()
        {
            text.clear();
            self.print_fields(&mut text, raw);
        }
        escape(out, text.strip_suffix(b"\n").unwrap_or(&text));
    }

    fn print_fields(&self, out: &mut Vec<u8>, raw: &[u8]) {
        for field in self
            .fields
            .iter()
            .filter(|field| !field.name.starts_with("common_"))
        {
            separate(out, b' ');
            append!(out, "{}=", field.name);
            match (field.integer(raw), field.bytes(raw)) {
                (Some(number), _) if field.signed => append!(out, "{}", number as i64),
                (Some(number), _) if field.size == 8 => append!(out, "{number:#x}"),
                (Some(number), _) => append!(out, "{number}"),
                (None, Some(_)) if field.is_text() => {
                    out.extend(field.text(raw).unwrap_or_default())
                }
                (None, Some(bytes)) => append!(out, "ARRAY{bytes:02x?}"),
                (None, None) => out.push(b'?'),
            }
            if out.len() > printf::MAX_TEXT {
                break;
            }
        }
    }
}

/// Appends a separator, unless nothing comes before it.
fn separate(out: &mut Vec<u8>, separator: u8) {
    if !out.is_empty() {
        out.push(separator);
    }
}
