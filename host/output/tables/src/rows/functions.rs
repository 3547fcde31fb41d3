//! The table of functions, which has the rows of `report`.

use super::place::{Place, Places};
use super::{Take, take_all};
use crate::batch::{Part, Value};
use crate::columns::{Columns, Kind};
use crate::request::{Error, Request};
use ptframe_engine::Decoding;
use ptframe_report::{Cost, FunctionName, Profile, Reporter, Sort, Weight};
use rustc_hash::FxHashMap;
use std::sync::Arc;

pub struct Row {
    place: Arc<Place>,
    is_inlined: bool,
    is_timed: bool,
    is_guessed: bool,
    calls: u64,
    own: Cost,
    total: Cost,
}

impl Row {
    fn time(&self, cost: Cost) -> Value<'static> {
        self.is_timed.then_some(cost.nanoseconds).into()
    }
}

pub fn columns(request: &Request) -> Result<Columns<Part<Row>>, Error> {
    let mut columns = Columns::<Part<Row>>::new(request);
    let rows: fn(&Part<Row>) -> &Part<Row> = |rows| rows;
    columns.add_function("function", "", rows, |it| &it.place);
    columns.add("inlined", Kind::Bool, rows, |it| it.is_inlined.into());
    columns.add("calls", Kind::Int64, rows, |it| it.calls.into());
    columns.add("own_instructions", Kind::Int64, rows, |it| {
        it.own.instructions.into()
    });
    columns.add("total_instructions", Kind::Int64, rows, |it| {
        it.total.instructions.into()
    });
    columns.add("own_time", Kind::Int64, rows, |it| it.time(it.own));
    columns.add("total_time", Kind::Int64, rows, |it| it.time(it.total));
    columns.add("guessed", Kind::Bool, rows, |it| it.is_guessed.into());
    columns.choose(request)
}

pub fn fill(
    decoding: &Decoding,
    request: &Request,
    batch_rows: usize,
    take: &mut Take,
) -> Result<(), Error> {
    let columns = columns(request)?;
    let framing = Reporter::new(decoding, &request.query).framing()?;
    let (profile, functions) = Profile::with_functions(decoding, &framing)?;
    let mut places = Places::new(decoding.session(), columns.has_lines());
    // Functions of one name in one binary share a row, which gets the place of the first.
    let mut by_name = FxHashMap::default();
    for function in functions.all() {
        let place = places.of_function(function);
        let known = by_name
            .entry(FunctionName::of(function))
            .or_insert(place.clone());
        *known = place.min(known.clone());
    }
    let rows = profile.by_function(Sort::Own, Weight::Instructions);
    let rows = rows.iter().map(|row| Row {
        place: by_name.get(row.function).unwrap_or(&places.nowhere).clone(),
        is_inlined: row.function.is_inlined,
        is_timed: decoding.timing().matches_records,
        is_guessed: row.guessed,
        calls: row.calls,
        own: row.own,
        total: row.total,
    });
    Ok(take_all(rows, columns, batch_rows, take)?)
}
