//! The tables of the trace's own events: `ptwrite`, the five for power, and a plugin's samples.

use crate::schema::Table;
use crate::store::{Rows, Store, row};
use ptframe_samples::{Details, Extras};

/// Adds the row of an event whose sample has this `id`, if its kind has a table.
pub(crate) fn add_event_row<S: Store>(
    rows: &mut Rows<S>,
    id: u64,
    details: &Details,
    extras: Option<&Extras>,
) {
    match *details {
        Details::Payload {
            value,
            has_exact_ip,
        } => rows.add(Table::Ptwrite, row![id, value, has_exact_ip]),
        Details::Frequency(frequency) => {
            let megahertz = frequency.megahertz();
            let percent = frequency.percent().unwrap_or(0);
            rows.add(Table::Cbr, row![id, frequency.ratio, megahertz, percent]);
        }
        Details::SleepRequest(request) => {
            let row = row![id, request.hints(), request.extensions()];
            rows.add(Table::Mwait, row);
        }
        Details::SleepEntry(entry) => {
            let is_by_hardware = entry.is_by_hardware();
            let row = row![id, entry.c_state(), entry.sub_c_state(), is_by_hardware];
            rows.add(Table::Pwre, row);
        }
        Details::ExecutionStop { has_exact_ip } => rows.add(Table::Exstop, row![id, has_exact_ip]),
        Details::SleepExit(exit) => {
            let deepest = exit.deepest_c_state();
            let row = row![id, deepest, exit.last_c_state(), exit.wake_reason()];
            rows.add(Table::Pwrx, row);
        }
        Details::Values(ref values) => {
            let extras = extras.cloned().unwrap_or_default();
            let [first, second, third] =
                [0, 1, 2].map(|index| values.get(index).map_or(0, |&(_, value)| value));
            let row = row![
                id,
                extras.weight,
                extras.data_source,
                extras.physical_address,
                first,
                second,
                third
            ];
            rows.add(Table::PluginSamples, row);
        }
        _ => {}
    }
}
