//! Address filters, which tell whether a direct branch ended tracing.

use super::number::parse_number;
use std::ops::Range;

/// The address filters with which the trace was recorded.
#[derive(Debug, Default)]
pub struct Filters(Vec<Filter>);

#[derive(Debug)]
struct Filter {
    /// Whether tracing stops inside the range. Otherwise it runs only there.
    stops: bool,
    /// These are offsets in `file`, or addresses if there is no file.
    range: Range<u64>,
    file: Option<String>,
}

impl Filter {
    /// Whether the range holds `address`, which lies at `offset` in the mapped `file`.
    fn contains(&self, address: u64, file: &[u8], offset: u64) -> bool {
        match &self.file {
            Some(name) => name.as_bytes() == file && self.range.contains(&offset),
            None => self.range.contains(&address),
        }
    }
}

impl Filters {
    /// Parses filters in perf's form, `filter|start|stop|tracestop START[/SIZE][@FILE]`, separated
    /// by commas or spaces.
    pub fn parse(text: &str) -> Result<Filters, String> {
        let mut words = split_words(text).into_iter().peekable();
        let mut filters = Vec::new();
        while let Some(action) = words.next() {
            let stops = match action.to_ascii_lowercase().as_str() {
                "filter" | "start" => false,
                "stop" | "tracestop" => true,
                _ => {
                    return Err(format!(
                        "address filter `{action}` is not `filter`, `start`, `stop` or `tracestop`"
                    ));
                }
            };
            // There may be spaces around the slash.
            let mut range = words.next().unwrap_or_default().to_owned();
            while let Some(word) =
                words.next_if(|word| range.ends_with('/') || word.starts_with('/'))
            {
                range.push_str(word);
            }
            let range = parse_range(&range)
                .ok_or_else(|| format!("address filter `{range}` is not START/SIZE"))?;
            let mut file = None;
            if words.next_if_eq(&"@").is_some() {
                file = words.next().map(str::to_owned);
            }
            filters.push(Filter { stops, range, file });
        }
        Ok(Filters(filters))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether tracing is off at `address`, which lies at `offset` in the mapped `file`.
    pub fn exclude(&self, address: u64, file: &[u8], offset: u64) -> bool {
        let mut has_traced_ranges = false;
        let mut in_traced_range = false;
        for filter in &self.0 {
            let contains = filter.contains(address, file, offset);
            if !filter.stops {
                has_traced_ranges = true;
                in_traced_range |= contains;
            } else if contains {
                return true;
            }
        }
        has_traced_ranges && !in_traced_range
    }
}

/// Splits filters into words. The `@` before a file is a word of its own, but one inside the file's
/// name is not, as in `/opt/python@3.12/app`.
fn split_words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for word in text.split([' ', ',', '\t', '\r', '\n']) {
        let is_file = words.last() == Some(&"@");
        let parts = match word.split_once('@') {
            Some((range, file)) if !is_file => [range, "@", file],
            _ => [word, "", ""],
        };
        words.extend(parts.into_iter().filter(|part| !part.is_empty()));
    }
    words
}

/// Parses `START/SIZE`, or `START` alone for an empty range.
fn parse_range(text: &str) -> Option<Range<u64>> {
    let (start, size) = text.split_once('/').unwrap_or((text, "0"));
    let start = parse_number(start)?;
    let size = parse_number(size)?;
    Some(start..start.saturating_add(size))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tracing_runs_inside_filters_and_outside_stops() {
        let filters = Filters::parse(
            "filter 0x100/0x100@/bin/a,filter 0x9000 / 16 tracestop 0x180/8 @ /bin/a",
        )
        .unwrap();
        assert!(!filters.exclude(0x5100, b"/bin/a", 0x100));
        assert!(filters.exclude(0x5100, b"/bin/b", 0x100));
        assert!(filters.exclude(0x5180, b"/bin/a", 0x180));
        assert!(!filters.exclude(0x900f, b"", 0));
        assert!(filters.exclude(0x9010, b"", 0));
    }

    #[test]
    fn the_name_of_a_file_may_hold_an_at_sign() {
        let text = "filter 0x100/4@/python@3.12/a,filter 0x200/4 @ /@scope/b@ filter 0x300/4@ /c@d";
        let filters = Filters::parse(text).unwrap();
        assert!(!filters.exclude(0, b"/python@3.12/a", 0x100));
        assert!(!filters.exclude(0, b"/@scope/b@", 0x200));
        assert!(!filters.exclude(0, b"/c@d", 0x300));
        assert!(filters.exclude(0, b"/python", 0x100));
    }

    #[test]
    fn a_symbol_in_place_of_an_address_is_named() {
        assert_eq!(
            Filters::parse("filter main").unwrap_err(),
            "address filter `main` is not START/SIZE"
        );
    }
}
