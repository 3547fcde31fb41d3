//! The table of samples, and that of gaps, which has only some of its rows.

mod extras;
mod sink;

use super::Take;
use super::place::Place;
use super::thread::Threads;
use crate::batch::Part;
use crate::columns::{Columns, Kind};
use crate::request::{Error, Request, Table};
use extras::Extras;
use ptframe_engine::Decoding;
use ptframe_samples::{Address, EventList, Synthesizer};
use std::sync::Arc;

/// The usual columns of the table of gaps.
const OF_GAPS: [&str; 7] = ["recording", "time", "pid", "tid", "cpu", "ip", "error"];

/// A batch of samples.
#[derive(Default)]
pub struct Samples {
    mapped: Part<MappedSite>,
    threads: Threads,
    /// In nanoseconds, or 0.
    times: Part<u64>,
    extras: Part<Extras>,
}

/// What the samples of one branch or instruction have in common in all processes.
struct SiteFacts {
    event: Arc<str>,
    flags: Option<Arc<str>>,
    level: Option<Arc<str>>,
    /// These two may be relocated.
    ip: Address,
    addr: Option<Address>,
    at_ip: Arc<Place>,
    at_addr: Arc<Place>,
}

/// A site, with the addresses that it has in one process.
struct MappedSite {
    site: Arc<SiteFacts>,
    ip: u64,
    addr: Option<u64>,
}

pub fn columns(request: &Request) -> Result<Columns<Samples>, Error> {
    let mut columns = Columns::<Samples>::new(request);
    let mapped: fn(&Samples) -> &Part<MappedSite> = |rows| &rows.mapped;
    columns.add("event", Kind::Name, mapped, |it| (*it.site.event).into());
    columns.add(
        "time",
        Kind::Int64,
        |rows| &rows.times,
        |&time| (time != 0).then_some(time).into(),
    );
    columns.add_thread(|rows| &rows.threads.part);
    columns.add("level", Kind::Name, mapped, |it| {
        it.site.level.as_deref().into()
    });
    columns.add("flags", Kind::Name, mapped, |it| {
        it.site.flags.as_deref().into()
    });
    columns.add("ip", Kind::UInt64, mapped, |it| it.ip.into());
    columns.add_address("", mapped, |it| &it.site.at_ip);
    columns.add("addr", Kind::UInt64, mapped, |it| it.addr.into());
    columns.add_address("addr_", mapped, |it| &it.site.at_addr);
    extras::add_columns(&mut columns, &request.samples());
    if request.table == Table::Gaps {
        columns.keep_usual(&OF_GAPS);
    }
    columns.choose(request)
}

pub fn fill(
    decoding: &Decoding,
    request: &Request,
    batch_rows: usize,
    take: &mut Take,
) -> Result<(), Error> {
    let itrace = request.samples();
    let events = EventList::new(decoding, &itrace);
    decoding.want_only_sample_kinds(events.declared_bits);
    let mut sink = sink::Sink::new(decoding, &events, columns(request)?, batch_rows, take);
    sink.has_only_gaps = request.table == Table::Gaps;
    Synthesizer::new(decoding, &itrace, &events).run(&mut sink)?;
    Ok(sink.end_batch()?)
}
