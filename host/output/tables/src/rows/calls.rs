//! The table of calls.

use super::Take;
use super::place::{Place, Places};
use super::thread::Threads;
use crate::batch::Part;
use crate::columns::{Columns, Kind};
use crate::request::{Error, Request};
use ptframe_engine::{Decoding, ThreadContext};
use ptframe_report::Reporter;
use ptframe_stacks::{EndedCall, Function, FunctionId};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A call takes about this many times the memory of a sample.
const ROW_SIZE: usize = 4;

/// A batch of calls.
#[derive(Default)]
pub struct Calls {
    calls: Part<EndedCall>,
    pairs: Part<Pair>,
    pair_keys: FxHashMap<(FunctionId, Option<FunctionId>), u32>,
    threads: Threads,
}

/// A function, and whether it is inlined.
type Callee = (Arc<Place>, bool);

struct Pair {
    callee: Callee,
    caller: Arc<Place>,
}

pub fn columns(request: &Request) -> Result<Columns<Calls>, Error> {
    let mut columns = Columns::<Calls>::new(request);
    let calls: fn(&Calls) -> &Part<EndedCall> = |rows| &rows.calls;
    let pairs: fn(&Calls) -> &Part<Pair> = |rows| &rows.pairs;
    columns.add_thread(|rows| &rows.threads.part);
    columns.add_function("function", "", pairs, |it| &it.callee.0);
    columns.add("inlined", Kind::Bool, pairs, |it| it.callee.1.into());
    columns.add_function("caller", "caller_", pairs, |it| &it.caller);
    columns.add("depth", Kind::Int32, calls, |it| (it.depth as u32).into());
    columns.add("start_time", Kind::Int64, calls, |it| it.start_time.into());
    columns.add("end_time", Kind::Int64, calls, |it| it.end_time.into());
    columns.add("duration", Kind::Int64, calls, |it| {
        let times = it.start_time.zip(it.end_time);
        times.map(|(start, end)| end.saturating_sub(start)).into()
    });
    columns.add("after_instruction", Kind::Int64, calls, |it| {
        it.after_instruction.into()
    });
    columns.add("instructions", Kind::Int64, calls, |it| {
        it.instructions.into()
    });
    columns.add("has_start", Kind::Bool, calls, |it| it.has_start.into());
    columns.add("has_end", Kind::Bool, calls, |it| it.has_end.into());
    columns.add("has_gap", Kind::Bool, calls, |it| it.has_gap.into());
    columns.choose(request)
}

pub fn fill(
    decoding: &Decoding,
    request: &Request,
    batch_rows: usize,
    take: &mut Take,
) -> Result<(), Error> {
    let columns = Arc::new(columns(request)?);
    let framing = Reporter::new(decoding, &request.query).framing()?;
    let mut places = Places::new(decoding.session(), columns.has_lines());
    let nowhere = places.nowhere.clone();
    let mut end_batch = |mut rows: Calls| {
        let count = rows.calls.entries.len();
        rows.threads.part.end_at(count);
        if count == 0 {
            return Ok(());
        }
        take(columns.batch(rows, count))
    };
    let mut rows = Calls::default();
    let mut last_context = None;
    let mut describe = |it: &Function| (places.of_function(it), it.inlined.is_some());
    let mut add = |call: &EndedCall, functions: &[Callee], thread: &ThreadContext| {
        let row = rows.calls.add(*call) as usize;
        if last_context.replace(call.context) != Some(call.context) || row == 0 {
            let key = rows.threads.key_of(thread);
            rows.threads.part.switch_to(key, row);
        }
        let known = rows.pair_keys.entry((call.function, call.caller));
        let key = *known.or_insert_with(|| {
            let caller = call.caller.map(|id| &functions[id.0 as usize].0);
            rows.pairs.add(Pair {
                callee: functions[call.function.0 as usize].clone(),
                caller: caller.unwrap_or(&nowhere).clone(),
            })
        });
        rows.pairs.keys.push(key);
        if (row + 1) * ROW_SIZE >= batch_rows {
            end_batch(std::mem::take(&mut rows))?;
        }
        Ok::<(), std::io::Error>(())
    };
    ptframe_stacks::follow_ended_calls(decoding, &framing, &mut describe, &mut add)?;
    Ok(end_batch(rows)?)
}
