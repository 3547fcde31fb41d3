//! Counts merged windows, so that a range of time ends exactly where it does for samples.

use super::counts::CountedPart;
use super::tallies::Tallies;
use crate::decoding::Decoding;
use crate::ordered::{At, Consumer, Order, Window};
use crate::table::EdgeTable;
use ptframe_sdk::Sample;
use ptframe_sdk::abi::token;
use std::io;

pub(super) fn count<T: Send>(
    decoding: &Decoding,
    digest: impl Fn(CountedPart) -> T + Sync,
) -> io::Result<Vec<T>> {
    let count_window = |tallies: &mut Tallies, window: &Window| {
        let table = window.table();
        tallies.learn_steps(table, decoding.selection().filters_edges());
        window.walk(
            Order::Thread,
            &mut Counter {
                decoding,
                table,
                tallies,
            },
        )
    };
    let parts = decoding.in_parallel(Tallies::default, count_window)?;
    let finish =
        |tallies: Tallies| digest(tallies.finish(decoding, decoding.with_table(Clone::clone)));
    Ok(parts.into_iter().map(finish).collect())
}

struct Counter<'a> {
    decoding: &'a Decoding<'a>,
    table: &'a EdgeTable,
    tallies: &'a mut Tallies,
}

impl Consumer for Counter<'_> {
    type Stop = io::Error;

    fn steps(&mut self, at: &At, tokens: &[u32]) -> io::Result<usize> {
        if at.cuts_edge() {
            return Ok(0);
        }
        let count = tokens
            .iter()
            .take_while(|&word| word & token::KIND == token::STEP)
            .count();
        if at.is_selected() {
            self.tallies.add(at.thread, &tokens[..count]);
        }
        Ok(count)
    }

    fn sample(&mut self, at: &At, sample: &Sample) -> io::Result<()> {
        if at.is_selected() {
            self.tallies
                .add_samples(self.decoding, at.thread, std::slice::from_ref(sample));
        }
        Ok(())
    }

    /// A step whose first edge is cut by an end of the range.
    fn step(&mut self, at: &At, step: u32) -> io::Result<()> {
        let id = self.table.edges_of(self.table.step(step))[0];
        let edge = self.table.edge(id);
        let mut correction = at.selected_instructions(edge).len() as i64;
        if at.is_selected() {
            self.tallies.add(at.thread, &[step]);
            correction -= i64::from(edge.instructions);
        }
        if self.table.edge_selection(id).run {
            self.tallies.correct(at.thread, id, correction);
        }
        Ok(())
    }
}
