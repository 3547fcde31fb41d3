//! One tracepoint, as its `format` file describes it.

use std::sync::Arc;

use ptframe_text::{append, escape};

use crate::bytes::append_separator;
use crate::evaluate::{MAX_TEXT, RawSample};
use crate::expression::PrintFormat;
use crate::field::Field;
use crate::kernel::{Kernel, KernelSymbols};
use crate::{parser, printf};

/// The most fields that are read. A probe has at most 128 arguments.
const MAX_FIELDS: usize = 512;

/// A tracepoint, kprobe or uprobe: the fields of its samples, and how to print them.
#[derive(Debug)]
pub struct Tracepoint {
    /// The kernel's number for it, which is the `config` of the event's attribute.
    pub id: u64,
    /// The subsystem, such as `sched`.
    pub system: String,
    /// The name within the subsystem, such as `sched_switch`.
    pub name: String,
    /// The fields, including the `common_*` ones that every tracepoint has.
    pub fields: Vec<Field>,
    /// The `print fmt`, or `None` if it uses C that the parser does not know.
    print_format: Option<PrintFormat>,
    kernel: Arc<Kernel>,
}

impl Tracepoint {
    /// Parses the text of a `format` file. Returns `None` if it lacks the id or the name.
    pub fn parse(system: &str, description: &str, kernel: &Arc<Kernel>) -> Option<Self> {
        let (declarations, print_format) = description
            .split_once("\nprint fmt:")
            .unwrap_or((description, ""));
        let value_of = |key| {
            let value = declarations
                .lines()
                .find_map(|line| line.strip_prefix(key))?;
            Some(value.trim())
        };
        let fields: Vec<_> = declarations
            .lines()
            .filter_map(|line| Field::parse(line, kernel))
            .take(MAX_FIELDS)
            .collect();
        Some(Self {
            id: value_of("ID:")?.parse().ok()?,
            system: system.into(),
            name: value_of("name:")?.into(),
            print_format: parser::parse(print_format, &fields, kernel.long_size),
            fields,
            kernel: Arc::clone(kernel),
        })
    }

    /// Finds a field by its name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// Appends the `trace` field of `perf script` for a sample's raw data, escaped for a terminal.
    ///
    /// The text follows the tracepoint's `print fmt`. If that cannot be evaluated, the text is a
    /// list of `name=value` pairs.
    pub fn print(&self, out: &mut Vec<u8>, raw: &[u8], symbols: KernelSymbols<'_>) {
        let mut text = Vec::new();
        if self.print_formatted(&mut text, raw, symbols).is_none() {
            text.clear();
            self.print_pairs(&mut text, raw);
        }
        escape(out, text.strip_suffix(b"\n").unwrap_or(&text));
    }

    fn print_formatted(
        &self,
        out: &mut Vec<u8>,
        raw: &[u8],
        symbols: KernelSymbols<'_>,
    ) -> Option<()> {
        let format = self.print_format.as_ref()?;
        let sample = RawSample {
            kernel: &self.kernel,
            fields: &self.fields,
            raw,
        };
        printf::print(out, format, &sample, symbols)
    }

    fn print_pairs(&self, out: &mut Vec<u8>, raw: &[u8]) {
        for field in &self.fields {
            if field.name.starts_with("common_") {
                continue;
            }
            append_separator(out, b' ');
            append!(out, "{}=", field.name);
            print_value(out, field, raw);
            if out.len() > MAX_TEXT {
                break;
            }
        }
    }
}

/// Appends a field's value in the form that suits its type, or `?` if the sample is too short.
fn print_value(out: &mut Vec<u8>, field: &Field, raw: &[u8]) {
    if let Some(number) = field.integer(raw) {
        if field.signed {
            append!(out, "{}", number as i64);
        } else if field.size == 8 {
            append!(out, "{number:#x}");
        } else {
            append!(out, "{number}");
        }
    } else if let Some(bytes) = field.bytes(raw) {
        if field.is_text() {
            out.extend(field.text(raw).unwrap_or_default());
        } else {
            append!(out, "ARRAY{bytes:02x?}");
        }
    } else {
        out.push(b'?');
    }
}
