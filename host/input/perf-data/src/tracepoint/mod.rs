//! Tracepoints, kprobes and uprobes: the layout of their raw samples, and how the kernel says to print them.

mod evaluate;
mod expression;
mod field;
mod pointer;
mod printf;
mod tokens;
mod tracing_data;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use field::{Field, FieldKind};
pub(crate) use tracing_data::parse_tracing_data;

use crate::ByteOrder;
use crate::text::{append, escape};
use expression::PrintFormat;

/// A probe has at most 128 arguments.
const MAX_FIELDS: usize = 512;

/// Gives the kernel symbol that holds an address, and the offset in it.
pub type KernelSymbols<'a> = &'a mut dyn FnMut(u64) -> Option<(String, u64)>;

/// What all the tracepoints of a recording share.
#[derive(Debug, Default)]
struct Kernel {
    order: ByteOrder,
    long_size: usize,
    /// Constant strings, which samples refer to by address.
    strings: FxHashMap<u64, Vec<u8>>,
}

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
    fn parse(system: &str, description: &str, kernel: &Arc<Kernel>) -> Option<Self> {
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
