//! The text of `report --last`.

use super::names::{Names, Style, excerpt};
use super::table::Align::{Left, Right};
use super::table::{Table, count, counted, plain, seconds};
use super::{indent, notes, thread_name};
use crate::{CallEvent, Ending, Endings, Place};
use std::io::{self, Write};

/// Writes the report of `--last`.
pub fn endings(endings: &Endings, style: Style, out: &mut dyn Write) -> io::Result<()> {
    if endings.threads.is_empty() {
        writeln!(out, "No thread ran.")?;
    }
    for (index, thread) in endings.threads.iter().enumerate() {
        if index != 0 {
            writeln!(out)?;
        }
        ending(thread, style, out)?;
    }
    let has_guesses = |ending: &Ending| {
        ending.stack.iter().any(|frame| frame.guessed)
            || ending.events.iter().any(|event| event.guessed)
    };
    notes(endings.threads.iter().any(has_guesses), endings.gaps, out)
}

fn ending(ending: &Ending, style: Style, out: &mut dyn Write) -> io::Result<()> {
    let time = ending
        .time_ns
        .map_or(String::new(), |time| format!(" at {}", seconds(time)));
    let instructions = counted(ending.instructions, "instruction");
    writeln!(
        out,
        "Thread {} ends{time} after {instructions}\n",
        plain(&thread_name(&ending.thread))
    )?;
    let in_events = ending
        .events
        .iter()
        .filter_map(|event| event.function.as_ref());
    let functions = in_events.chain(ending.stack.iter().map(|frame| &frame.function));
    let places = ending
        .events
        .iter()
        .flat_map(|event| [&event.at, &event.to]);
    let symbols = places.flatten().filter_map(|place| place.symbol.as_deref());
    let names = Names::of(functions.map(|it| &*it.name).chain(symbols), style);
    let symbol = |place: &Option<Place>| match place {
        Some(Place {
            symbol: Some(symbol),
            ..
        }) => names.get(symbol),
        Some(place) => format!("{:#x}", place.address),
        None => String::new(),
    };
    let source = |place: &Option<Place>| {
        place
            .as_ref()
            .and_then(|place| place.source.clone())
            .unwrap_or_default()
    };
    let shallowest = ending
        .events
        .iter()
        .map(|event| event.depth)
        .min()
        .unwrap_or(0);
    let what = |event: &CallEvent| match (&event.function, event.cause) {
        (Some(function), _) if event.kind == "line" => names.marked(function, false),
        (Some(function), _) if event.kind.ends_with("taken") => {
            format!("{} in {}", event.kind, names.marked(function, false))
        }
        (Some(function), _) => format!("{} {}", event.kind, names.marked(function, event.guessed)),
        (None, Some(cause)) => format!("[{}: {cause}]", event.kind),
        (None, None) => format!("[{}]", event.kind),
    };
    Table::of(&ending.events)
        .column("time", Left, |event| {
            event.time_ns.map(seconds).unwrap_or_default()
        })
        .column("instruction", Right, |event| count(event.instructions))
        .column("event", Left, |event| {
            indent(event.depth - shallowest) + &what(event)
        })
        .column("at", Left, |event| symbol(&event.at))
        .column("line", Left, |event| source(&event.at))
        .column("to", Left, |event| symbol(&event.to))
        .column("line", Left, |event| source(&event.to))
        .column("source", Left, |event| excerpt(event.text.as_deref()))
        .write(out)?;
    if !ending.events.is_empty() {
        writeln!(out)?;
    }
    let frames: Vec<_> = ending.stack.iter().enumerate().collect();
    Table::of(&frames)
        .column("", Left, |(index, _)| format!("#{index}"))
        .column("final stack", Left, |(_, frame)| {
            names.marked(&frame.function, frame.guessed)
        })
        .column("address", Right, |(_, frame)| {
            frame
                .at
                .as_ref()
                .map(|at| format!("{:#x}", at.address))
                .unwrap_or_default()
        })
        .column("line", Left, |(_, frame)| source(&frame.at))
        .column("binary", Left, |(_, frame)| {
            frame.function.short_binary().into()
        })
        .write(out)
}
