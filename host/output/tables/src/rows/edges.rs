//! The table of edges: how often each branch went to each target, in all processes together.

use super::place::{Place, Places};
use super::{Take, take_all};
use crate::batch::Part;
use crate::columns::{Columns, Kind};
use crate::request::{Error, Request};
use ptframe_engine::Decoding;
use ptframe_report::Reporter;
use ptframe_session::SpaceId;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

/// A place, and the address that its file is linked at.
type End = (Arc<Place>, u64);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Branch {
    source: End,
    target: End,
    flags: String,
}

type Edge = (Branch, u64);

pub fn columns(request: &Request) -> Result<Columns<Part<Edge>>, Error> {
    let mut columns = Columns::<Part<Edge>>::new(request);
    let edges: fn(&Part<Edge>) -> &Part<Edge> = |rows| rows;
    columns.add("flags", Kind::Name, edges, |(it, _)| (*it.flags).into());
    columns.add("ip", Kind::UInt64, edges, |(it, _)| it.source.1.into());
    columns.add_address("", edges, |(it, _)| &it.source.0);
    columns.add("addr", Kind::UInt64, edges, |(it, _)| it.target.1.into());
    columns.add_address("addr_", edges, |(it, _)| &it.target.0);
    columns.add("count", Kind::Int64, edges, |&(_, count)| count.into());
    columns.choose(request)
}

pub fn fill(
    decoding: &Decoding,
    request: &Request,
    batch_rows: usize,
    take: &mut Take,
) -> Result<(), Error> {
    Reporter::new(decoding, &request.query).require_flow()?;
    let columns = columns(request)?;
    let session = decoding.session();
    let state = Mutex::new((Places::new(session, columns.has_lines()), BTreeMap::new()));
    decoding.count(|part| {
        let (places, counts) = &mut *state.lock().unwrap_or_else(PoisonError::into_inner);
        let mut end = |space: u32, address: u64| {
            let location = session.locate(SpaceId(space), address);
            let image = location.image.filter(|(_, image)| image.layout().is_some());
            let linked = image.map(|(_, image)| image.linked_address(location.offset));
            (places.at(&location), linked.unwrap_or(address))
        };
        for count in part.edges().filter(|it| it.amount.taken_branches != 0) {
            let branch = Branch {
                source: end(count.edge.space, count.edge.source()),
                target: end(count.edge.target_space, count.edge.target),
                flags: ptframe_script::flag_words(count.edge.flags),
            };
            *counts.entry(branch).or_default() += count.amount.taken_branches;
        }
    })?;
    let (_, counts) = state.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(take_all(counts, columns, batch_rows, take)?)
}
