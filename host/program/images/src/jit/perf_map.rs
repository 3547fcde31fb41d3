//! `/tmp/perf-PID.map`, in which a JIT writes lines of `START SIZE NAME`. The offsets of its image
//! are addresses in the process.

use std::path::Path;

use crate::contents::Contents;
use crate::file::{LoadedFile, open_first};
use crate::find::Finder;
use crate::missing::{Missing, Reason};
use crate::symbols::{Entry, SymbolTable, TableBuilder};
use crate::text::{first_word, lines, parse_hex};
use crate::used_file::{Role, UsedFile};

pub(crate) fn is_perf_map(name: &str) -> bool {
    let pid = name
        .strip_prefix("/tmp/perf-")
        .and_then(|rest| rest.strip_suffix(".map"));
    pid.is_some_and(|pid| pid.parse::<i32>().is_ok())
}

/// Looks for a perf map. The result has its names, and never any code.
pub(crate) fn open(finder: &Finder, name: &str) -> Contents {
    let mut paths = Vec::from_iter(finder.perf_map_in_pid_namespace());
    paths.extend(finder.paths_by_name(name));
    // perf reads the map from this machine's /tmp even with --symfs.
    if finder.guest_root.is_none() {
        paths.push(name.into());
    }
    let read = |path: &Path| Ok((path.to_owned(), finder.opener.read(path)?));
    let mut tried = Vec::new();
    let Some((path, bytes)) = open_first(paths, &mut tried, read) else {
        let reason = Reason::Anonymous;
        return Contents::new(Err(Missing { reason, tried }));
    };
    let file = LoadedFile::new(Some(&path), bytes);
    let mut contents = Contents::new(Err(Missing::at(&path, Reason::PerfMapOnly)));
    contents.used_files = vec![UsedFile::new(Role::PerfMap, &file)];
    contents.with_symbols(move || parse(&ptframe_text::decode(&file.bytes)))
}

fn parse(text: &str) -> SymbolTable {
    let mut builder = TableBuilder::new(false);
    for line in lines(text) {
        let (start, rest) = first_word(line);
        let (size, name) = first_word(rest);
        if let Some(start) = parse_hex(start)
            && let Some(size) = parse_hex(size)
            && !name.is_empty()
        {
            let name = builder.copy_name(name.as_bytes());
            builder.add(Entry::new(start, size, name));
        }
    }
    builder.finish()
}
