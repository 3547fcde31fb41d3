//! Address filters, which tell whether a direct branch ended tracing.

use super::number;
use std::ops::Range;

#[derive(Debug, Default)]
pub struct Filters(Vec<Filter>);

#[derive(Debug)]
struct Filter {
    /// Tracing stops inside the range. Otherwise it runs only there.
    stops: bool,
    /// Offsets in `file`, or addresses if there is none.
    range: Range<u64>,
    file: Option<String>,
}

impl Filters {
    /// Reads perf's form: `filter|start|stop|tracestop START[/SIZE][@FILE]`, separated by commas or spaces.
    pub fn parse(text: &str) -> Result<Filters, String> {
        let spaced = text.replace('@', " @ ");
        let mut words = spaced
            .split([' ', ',', '\t', '\r', '\n'])
            .filter(|word| !word.is_empty())
            .peekable();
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
            let mut span = words.next().unwrap_or_default().to_owned();
            while let Some(word) =
                words.next_if(|word| span.ends_with('/') || word.starts_with('/'))
            {
                span.push_str(word);
            }
            let (start, size) = span.split_once('/').unwrap_or((&span, "0"));
            let (start, size) = number(start)
                .zip(number(size))
                .ok_or_else(|| format!("address filter `{span}` is not START/SIZE"))?;
            let file = words
                .next_if_eq(&"@")
                .and_then(|_| words.next())
                .map(str::to_owned);
            filters.push(Filter {
                stops,
                range: start..start.saturating_add(size),
                file,
            });
        }
        Ok(Filters(filters))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether tracing is off at `address`, which lies at `offset` in the mapped `file`.
    pub fn exclude(&self, address: u64, file: &[u8], offset: u64) -> bool {
        let hit = |filter: &Filter| match &filter.file {
            Some(name) => name.as_bytes() == file && filter.range.contains(&offset),
            None => filter.range.contains(&address),
        };
        let with = |stops| self.0.iter().filter(move |filter| filter.stops == stops);
        with(true).any(hit) || with(false).next().is_some() && !with(false).any(hit)
    }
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
    fn a_symbol_in_place_of_an_address_is_named() {
        assert_eq!(
            Filters::parse("filter main").unwrap_err(),
            "address filter `main` is not START/SIZE"
        );
    }
}
