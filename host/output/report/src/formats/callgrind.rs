//! Valgrind's callgrind format: the cost of each line, and of each call that a line makes.

use super::Numbers;
use crate::profile::{LineProfile, Subject};
use crate::{Cost, FunctionName};
use ptframe_images::SourceLine;
use ptframe_text::escaped;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// What the format calls a file that is not known.
const NO_FILE: &str = "???";

/// A function, and the line at which it starts.
type Function<'a> = (&'a FunctionName, Option<&'a SourceLine>);

/// What one line of a function has cost.
#[derive(Default)]
struct LineCosts<'a> {
    own: Cost,
    /// The number of calls of each callee, and their whole cost.
    calls: BTreeMap<Function<'a>, (u64, Cost)>,
}

type Functions<'a> = BTreeMap<Function<'a>, BTreeMap<Option<&'a SourceLine>, LineCosts<'a>>>;

/// Writes the profile, with the event `Ir` for instructions and `ns` for any time.
pub(crate) fn write(profile: &LineProfile, out: &mut dyn Write) -> io::Result<()> {
    let mut file = File {
        out,
        timed: profile.timed,
        names: Default::default(),
    };
    writeln!(file.out, "# callgrind format\nversion: 1\ncreator: ptframe")?;
    if profile.gaps != 0 {
        writeln!(file.out, "desc: Gaps in the trace: {}", profile.gaps)?;
    }
    let events = if profile.timed { "Ir ns" } else { "Ir" };
    writeln!(file.out, "positions: line\nevents: {events}")?;
    file.cost("summary:", profile.nodes[0].total)?;
    for (function, lines) in by_function(profile) {
        file.function(function, &lines)?;
    }
    file.cost("\ntotals:", profile.nodes[0].total)
}

fn by_function(profile: &LineProfile) -> Functions<'_> {
    let mut functions = Functions::new();
    // The function and the line at each depth of the current path.
    let mut path: Vec<Option<(Function, Option<&SourceLine>)>> = Vec::new();
    // Where the subtree of each function's last outermost call ends.
    let mut counted_until = vec![0; profile.subjects.len()];
    for (index, node) in (0..).zip(&profile.nodes) {
        path.truncate(node.depth as usize);
        let parent = path.last().copied().flatten();
        let here = match profile.subject(node) {
            Subject::Function(name, line) => Some(((name, line.as_ref()), None)),
            Subject::Line(line) => parent.map(|(function, _)| (function, Some(line))),
            Subject::Root | Subject::Thread(_) => None,
        };
        path.push(here);
        let Some((function, line)) = here else {
            continue;
        };
        let lines = functions.entry(function).or_default();
        lines.entry(line).or_default().own += node.own;
        if line.is_some() {
            continue;
        }
        // Readers add up the calls of a function, so a recursive one must not count again.
        let until = &mut counted_until[node.function as usize];
        let mut cost = Cost::default();
        if index >= *until {
            cost = node.total;
            *until = node.end;
        }
        if let Some((caller, line)) = parent {
            let costs = functions
                .entry(caller)
                .or_default()
                .entry(line)
                .or_default();
            let call = costs.calls.entry(function).or_default();
            call.0 += node.calls;
            call.1 += cost;
        }
    }
    functions
}

/// The three kinds of name. Each is written once, and then known by its number.
#[derive(Clone, Copy)]
enum Kind {
    Binary,
    File,
    Function,
}

struct File<'a> {
    out: &'a mut dyn Write,
    timed: bool,
    names: [Numbers<String>; 3],
}

impl File<'_> {
    fn function(
        &mut self,
        function: Function,
        lines: &BTreeMap<Option<&SourceLine>, LineCosts>,
    ) -> io::Result<()> {
        writeln!(self.out)?;
        let own_file = file_of(function.1);
        self.name("ob", Kind::Binary, &function.0.binary)?;
        self.name("fl", Kind::File, own_file)?;
        self.function_name("fn", function.0)?;
        let mut file = own_file;
        for (&line, costs) in lines {
            let line_file = line.map_or(own_file, |line| &line.file);
            if line_file != file {
                file = line_file;
                self.name(if file == own_file { "fe" } else { "fi" }, Kind::File, file)?;
            }
            let number = number_of(line);
            if costs.own != Cost::default() {
                self.cost(&number.to_string(), costs.own)?;
            }
            for (&callee, &(calls, cost)) in &costs.calls {
                if callee.0.binary != function.0.binary {
                    self.name("cob", Kind::Binary, &callee.0.binary)?;
                }
                // `callgrind_annotate` takes its own folder off a function's file, but not off this.
                if file_of(callee.1) != file {
                    self.name("cfi", Kind::File, file_of(callee.1))?;
                }
                self.function_name("cfn", callee.0)?;
                // Readers take the cost of no calls for the caller's own.
                writeln!(self.out, "calls={} {}", calls.max(1), number_of(callee.1))?;
                self.cost(&number.to_string(), cost)?;
            }
        }
        Ok(())
    }

    fn function_name(&mut self, key: &str, function: &FunctionName) -> io::Result<()> {
        let name = format!("{}{}", function.name, function.mark());
        self.name(key, Kind::Function, &name)
    }

    fn name(&mut self, key: &str, kind: Kind, name: &str) -> io::Result<()> {
        let (number, is_new) = self.names[kind as usize].of(name.into());
        write!(self.out, "{key}=({})", number + 1)?;
        if is_new {
            write!(self.out, " {}", escaped(name))?;
        }
        writeln!(self.out)
    }

    fn cost(&mut self, start: &str, cost: Cost) -> io::Result<()> {
        write!(self.out, "{start} {}", cost.instructions)?;
        if self.timed {
            write!(self.out, " {}", cost.nanoseconds)?;
        }
        writeln!(self.out)
    }
}

fn file_of(line: Option<&SourceLine>) -> &str {
    line.map_or(NO_FILE, |line| &line.file)
}

fn number_of(line: Option<&SourceLine>) -> u32 {
    line.map_or(0, |line| line.line)
}
