//! `/tmp/perf-PID.map`: lines of `START SIZE NAME` that a JIT writes. Its offsets are addresses in the process.

use crate::bytes::Bytes;
use crate::find::File;
use crate::image::Contents;
use crate::symbols::{Builder, Candidate};
use crate::text::{decode, first_word, hex, lines};
use crate::{Attempt, Finder, Missing, Reason, Role, SymbolTable, UsedFile};

pub(crate) fn is_perf_map(name: &str) -> bool {
    let process = name
        .strip_prefix("/tmp/perf-")
        .and_then(|rest| rest.strip_suffix(".map"));
    process.is_some_and(|process| process.parse::<i32>().is_ok())
}

pub(crate) fn open(finder: &Finder, name: &str) -> Contents {
    // perf reads the map from this machine's /tmp even with --symfs.
    let paths = finder
        .by_path(name)
        .into_iter()
        .chain(finder.guest_root.is_none().then(|| name.into()));
    let mut tried = Vec::new();
    let Some((path, text)) = File::first(paths, &mut tried, |path| {
        Ok((path.to_owned(), Bytes::read(path)?))
    }) else {
        return Contents::of(Err(Missing {
            reason: Reason::Anonymous,
            tried,
        }));
    };
    let sources = vec![UsedFile::new(
        Role::PerfMap,
        &File::new(Some(&path), text.clone()),
    )];
    let missing = Missing::after(vec![Attempt {
        path,
        reason: Reason::PerfMapOnly,
    }]);
    Contents {
        sources,
        ..Contents::of(Err(missing))
    }
    .with_symbols(move || parse(&decode(&text)))
}

fn parse(text: &[u8]) -> SymbolTable {
    let mut builder = Builder::new(false);
    for line in lines(text) {
        let (start, rest) = first_word(line);
        let (size, name) = first_word(rest);
        if let (Some(start), Some(size), false) = (hex(start), hex(size), name.is_empty()) {
            let name = builder.own_name(name);
            builder.add(Candidate::new(start, size, name));
        }
    }
    builder.finish()
}
