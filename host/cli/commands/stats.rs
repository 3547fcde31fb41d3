//! `ptframe stats`.

use crate::arguments::DecodingArguments;
use crate::run::{self, Needs};
use anyhow::Result;
use ptframe_engine::{CountedPart, Counts, Decoding, ThreadCount};
use ptframe_sdk::Edge;
use ptframe_session::{Location, Session, SpaceId};
use ptframe_text::escape;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::iter;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    decoding: DecodingArguments,
}

#[derive(Serialize)]
struct Stats {
    plugin: Option<String>,
    #[serde(flatten)]
    total: Amount,
    errors: u64,
    trace_bytes: u64,
    undecoded_bytes: u64,
    binaries: Vec<Binary>,
    threads: Vec<Thread>,
}

#[derive(Serialize, Clone, Copy, Default)]
struct Amount {
    instructions: u64,
    /// Those with both ends traced.
    taken_branches: u64,
}

#[derive(Serialize)]
struct Binary {
    name: String,
    #[serde(flatten)]
    amount: Amount,
}

#[derive(Serialize)]
struct Thread {
    pid: i32,
    tid: i32,
    comm: String,
    #[serde(flatten)]
    amount: Amount,
}

impl Amount {
    fn add(&mut self, instructions: u64, taken_branches: u64) {
        self.instructions += instructions;
        self.taken_branches += taken_branches;
    }

    fn rank(&self) -> Reverse<(u64, u64)> {
        Reverse((self.instructions, self.taken_branches))
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (stats, outcome) = run::decode(&arguments.decoding, Needs::default(), |decoding| {
        Ok(count(decoding))
    })?;
    let mut out = BufWriter::new(io::stdout().lock());
    if arguments.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&stats)?)?;
    } else {
        print(&stats, &mut out)?;
    }
    out.flush()?;
    Ok(outcome.tell())
}

fn count(decoding: &Decoding) -> Stats {
    let (mut total, mut binaries, mut threads) =
        (Amount::default(), BTreeMap::new(), BTreeMap::new());
    for (by_binary, by_thread) in
        decoding.count_in_parts(|part| (by_binary(decoding.session(), &part), part.threads))
    {
        for (
            name,
            Amount {
                instructions,
                taken_branches,
            },
        ) in by_binary
        {
            total.add(instructions, taken_branches);
            Amount::add(
                binaries.entry(name).or_default(),
                instructions,
                taken_branches,
            );
        }
        for ThreadCount {
            actor,
            instructions,
            taken_branches,
        } in by_thread
        {
            Amount::add(
                threads
                    .entry((actor.pid, actor.tid, actor.comm))
                    .or_default(),
                instructions,
                taken_branches,
            );
        }
    }
    let mut binaries: Vec<_> = binaries
        .into_iter()
        .map(|(name, amount)| Binary {
            name: name.into(),
            amount,
        })
        .collect();
    let mut threads: Vec<_> = threads
        .into_iter()
        .map(|((pid, tid, comm), amount)| Thread {
            pid,
            tid,
            comm: comm.to_string(),
            amount,
        })
        .collect();
    binaries.sort_by_key(|binary| binary.amount.rank());
    threads.sort_by_key(|thread| thread.amount.rank());
    let losses = decoding.losses();
    let plugin = decoding
        .plugin()
        .map(|plugin| plugin.info().name.to_text().into());
    Stats {
        plugin,
        total,
        errors: losses.errors(),
        trace_bytes: losses.trace_bytes,
        undecoded_bytes: losses.lost_bytes(),
        binaries,
        threads,
    }
}

fn by_binary<'a>(session: &'a Session, part: &CountedPart) -> BTreeMap<&'a str, Amount> {
    let address = |edge: &Edge| {
        if edge.instructions == 0 {
            edge.source()
        } else {
            edge.start
        }
    };
    let counts_anything =
        |(edge, _): &(&Edge, u64)| edge.instructions != 0 || Counts::is_whole_branch(edge);
    let (mut binaries, mut edges) = (
        BTreeMap::<_, Amount>::new(),
        part.edges().filter(counts_anything).peekable(),
    );
    while let Some(first @ (edge, _)) = edges.next() {
        // Edges come as they first ran, so most lie in the mapping of the one before.
        let Location { dso, span, .. } = session.locate(SpaceId(edge.space), address(edge));
        let is_near =
            |(next, _): &(&Edge, u64)| next.space == edge.space && span.contains(&address(next));
        let amount = binaries.entry(dso).or_default();
        for (edge, runs) in iter::once(first).chain(iter::from_fn(|| edges.next_if(is_near))) {
            amount.add(
                u64::from(edge.instructions) * runs,
                u64::from(Counts::is_whole_branch(edge)) * runs,
            );
        }
    }
    binaries
}

fn print(stats: &Stats, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{:>15} instructions", stats.total.instructions)?;
    writeln!(out, "{:>15} taken branches", stats.total.taken_branches)?;
    writeln!(out, "{:>15} errors", stats.errors)?;
    writeln!(out, "{:>15} bytes of trace", stats.trace_bytes)?;
    let binaries = stats
        .binaries
        .iter()
        .map(|binary| (binary.amount, binary.name.clone()));
    let threads = stats.threads.iter().map(|thread| {
        (
            thread.amount,
            format!("{} {}/{}", thread.comm, thread.pid, thread.tid),
        )
    });
    table(out, "binary", stats.total, binaries)?;
    table(out, "thread", stats.total, threads)
}

fn table(
    out: &mut impl Write,
    title: &str,
    total: Amount,
    rows: impl Iterator<Item = (Amount, String)>,
) -> io::Result<()> {
    writeln!(
        out,
        "\n{:>15} {:>7} {:>15}  {title}",
        "instructions", "share", "taken branches"
    )?;
    for (amount, name) in rows {
        let share = 100.0 * amount.instructions as f64 / total.instructions.max(1) as f64;
        let mut line = format!(
            "{:>15} {share:>6.2}% {:>15}  ",
            amount.instructions, amount.taken_branches
        )
        .into_bytes();
        escape(&mut line, name.as_bytes());
        line.push(b'\n');
        out.write_all(&line)?;
    }
    Ok(())
}
