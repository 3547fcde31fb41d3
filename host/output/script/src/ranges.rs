//! `--format ranges`: a line for each straight run, `STREAM START END INSTRUCTIONS LEVEL`.

use crate::digits::{decimal, hex};
use ptframe_engine::{At, Decoding, EdgeTable, Event, Order, Output, Visitor, Window};
use std::io::{self, Write};

const WINDOW_TOKENS: usize = 4096;

pub fn write(decoding: &Decoding, out: &mut (dyn Write + Send)) -> io::Result<()> {
    decoding.write_in_parallel(out, WINDOW_TOKENS, || {
        |window: &Window, edge_table: &EdgeTable, output: &mut Output| {
            window.visit(
                Order::Time,
                &mut Printer {
                    decoding,
                    edge_table,
                    output,
                },
            );
        }
    })
}

struct Printer<'a, 'b, 'c> {
    decoding: &'a Decoding<'a>,
    edge_table: &'a EdgeTable,
    output: &'a mut Output<'b, 'c>,
}

impl Visitor for Printer<'_, '_, '_> {
    fn step(&mut self, at: &At, step: u32) {
        let (filter, timing) = (&self.decoding.settings().filter, self.decoding.timing());
        let actor = self.edge_table.actor(at.actor);
        if !filter.shows_actor(actor)
            || timing.matches_records && !filter.shows_time(timing.nanoseconds(at.time))
        {
            return;
        }
        let text = &mut self.output.text;
        let edges = self
            .edge_table
            .edges_of(self.edge_table.step(step))
            .iter()
            .map(|&id| self.edge_table.edge(id));
        for edge in edges.filter(|edge| edge.instructions != 0 && filter.shows_level(edge.level)) {
            for number in [actor.source.into(), edge.start, edge.end] {
                hex(text, number, 0);
                text.push(b' ');
            }
            decimal(text, edge.instructions);
            text.push(b' ');
            text.extend_from_slice(crate::text::level_name(edge.level).as_bytes());
            text.push(b'\n');
        }
        self.output.flush_if_full();
    }

    fn event(&mut self, _at: &At, _event: &Event) {}
}
