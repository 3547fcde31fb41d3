//! Columns and numbers for a terminal.

use ptframe_text::escape;
use std::io::{self, Write};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

/// A table with a row for each item. It is filled a column at a time, so that a heading stands
/// beside the code for its cells.
pub struct Table<'a, T> {
    items: &'a [T],
    columns: Vec<(Align, Vec<String>)>,
}

impl<'a, T> Table<'a, T> {
    pub fn of(items: &'a [T]) -> Self {
        Table {
            items,
            columns: Vec::new(),
        }
    }

    pub fn column(
        &mut self,
        heading: &str,
        align: Align,
        cell: impl Fn(&T) -> String,
    ) -> &mut Self {
        let cells = self.items.iter().map(|item| plain(&cell(item)));
        self.columns.push((
            align,
            std::iter::once(heading.into()).chain(cells).collect(),
        ));
        self
    }

    /// Writes the table. Columns with nothing under their heading are left out.
    pub fn write(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.columns
            .retain(|(_, cells)| cells[1..].iter().any(|cell| !cell.is_empty()));
        let length = |cell: &String| cell.chars().count();
        let widths: Vec<usize> = self
            .columns
            .iter()
            .map(|(_, cells)| cells.iter().map(length).max().unwrap_or(0))
            .collect();
        for row in 0..=self.items.len() {
            let mut line = String::new();
            for ((align, cells), width) in self.columns.iter().zip(&widths) {
                let padding = " ".repeat(width - length(&cells[row]));
                line.extend(if *align == Align::Left {
                    ["  ", &cells[row], &padding]
                } else {
                    ["  ", &padding, &cells[row]]
                });
            }
            if !line.trim_end().is_empty() {
                writeln!(out, "{}", line.trim_end())?;
            }
        }
        Ok(())
    }
}

/// Text from a recording, made safe for a terminal.
pub fn plain(text: &str) -> String {
    let mut bytes = Vec::new();
    escape(&mut bytes, text.as_bytes());
    String::from_utf8_lossy(&bytes).into()
}

/// A number with its digits grouped: `1,234,567`.
pub fn count(number: u64) -> String {
    let mut text = number.to_string();
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

/// A number and its noun: `1 gap`, `2 gaps`.
pub fn counted(number: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        count(number),
        if number == 1 { "" } else { "s" }
    )
}

/// A duration in the largest unit that fits: `1.50 us`.
pub fn duration(nanoseconds: u64) -> String {
    match [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "us")]
        .into_iter()
        .find(|&(size, _)| nanoseconds >= size)
    {
        Some((size, unit)) => format!("{:.2} {unit}", nanoseconds as f64 / size as f64),
        None => format!("{nanoseconds} ns"),
    }
}

/// A moment as `decode --ns` prints it and `--time` reads it.
pub fn seconds(nanoseconds: u64) -> String {
    format!(
        "{}.{:09}",
        nanoseconds / 1_000_000_000,
        nanoseconds % 1_000_000_000
    )
}

/// By how much `new` exceeds `old`, with its sign: `+1,200`.
pub fn signed(old: u64, new: u64, amount: fn(u64) -> String) -> String {
    let sign = if new < old { '-' } else { '+' };
    format!("{sign}{}", amount(new.abs_diff(old)))
}

/// `part` as a percentage of `whole`.
pub fn share(part: u64, whole: u64) -> String {
    format!("{:.2}%", 100.0 * part as f64 / whole.max(1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_scaled() {
        assert_eq!(
            [0, 999, 1000, 123_456, 1_234_567].map(count),
            ["0", "999", "1,000", "123,456", "1,234,567"]
        );
        assert_eq!(
            [999, 1500, 2_000_000_000].map(duration),
            ["999 ns", "1.50 us", "2.00 s"]
        );
    }
}
