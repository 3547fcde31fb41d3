//! What only some samples have: all that a plain branch lacks.

use super::Samples;
use crate::batch::{Part, Value};
use crate::columns::{Columns, Kind};
use crate::rows::place::Places;
use ptframe_engine::RealAddresses;
use ptframe_samples::{Address, Details, Itrace, Sample};
use std::sync::Arc;

#[derive(Default)]
pub struct Extras {
    pub period: Option<u64>,
    pub error: Option<String>,
    rare: Option<Box<Rare>>,
}

#[derive(Default)]
struct Rare {
    payload: Option<u64>,
    weight: Option<u64>,
    data_source: Option<u64>,
    physical_address: Option<u64>,
    instructions: Option<u64>,
    cycles: Option<u64>,
    details: Option<String>,
    values: Option<Named>,
    chain: Option<Named>,
    /// The sources and the targets.
    branches: Option<(Vec<u64>, Vec<u64>)>,
}

/// Numbers, and a name for each.
type Named = (Vec<u64>, Vec<Option<Arc<str>>>);

impl Extras {
    /// Whether a sample has nothing but its period.
    #[inline]
    pub fn are_plain(sample: &Sample) -> bool {
        sample.details.is_none()
            && sample.extras.is_none()
            && sample.chain.is_none()
            && sample.branches.is_none()
            && sample.ipc.is_none()
    }

    pub fn of_period(period: u64) -> Extras {
        Extras {
            period: Some(period),
            ..Extras::default()
        }
    }

    pub fn of_gap(message: &[u8]) -> Extras {
        Extras {
            error: Some(String::from_utf8_lossy(message).into()),
            ..Extras::default()
        }
    }

    pub fn of(sample: &Sample, real: RealAddresses, places: &mut Places) -> Extras {
        let mut rare = Rare {
            instructions: sample.ipc.map(|ipc| ipc.instructions),
            cycles: sample.ipc.map(|ipc| ipc.cycles),
            ..Rare::default()
        };
        if let Some(extras) = sample.extras {
            let unless_zero = |number: u64| (number != 0).then_some(number);
            rare.weight = unless_zero(extras.weight);
            rare.physical_address = unless_zero(extras.physical_address);
            rare.data_source = unless_zero(extras.data_source)
                .filter(|&source| source != ptframe_samples::Extras::NO_DATA_SOURCE);
        }
        match sample.details {
            Some(Details::Payload { value, .. }) => rare.payload = Some(*value),
            Some(Details::Values(values)) => {
                let named = |(name, value): &(String, u64)| (*value, Some(places.name(name)));
                rare.values = Some(values.iter().map(named).unzip());
            }
            Some(details) => {
                let text = ptframe_script::details_text(details);
                rare.details = (!text.is_empty()).then_some(text);
            }
            None => {}
        }
        let mut with_symbol = |address: &Address| {
            let location = real.session.locate(address.space, address.value);
            (address.value, places.at(&location).symbol.clone())
        };
        rare.chain = sample
            .chain
            .map(|it| it.iter().map(&mut with_symbol).unzip());
        rare.branches = sample.branches.map(|branches| {
            let ends = branches.iter().map(|it| (it.from.value, it.to.value));
            ends.unzip()
        });
        Extras {
            rare: Some(Box::new(rare)),
            ..Extras::of_period(sample.period)
        }
    }
}

/// Adds the columns. Those that need a letter of `--itrace` are usual with that letter.
pub fn add_columns(columns: &mut Columns<Samples>, itrace: &Itrace) {
    let extras: fn(&Samples) -> &Part<Extras> = |rows| &rows.extras;
    columns.add("period", Kind::Int64, extras, |it| it.period.into());
    columns.add("error", Kind::Name, extras, |it| it.error.as_deref().into());
    let mut add = |name: &str, kind, is_usual, value: fn(&Rare) -> Value| {
        columns
            .add(name, kind, extras, move |it| {
                it.rare.as_deref().map(value).into()
            })
            .usual_if(is_usual);
    };
    add("payload", Kind::UInt64, true, |it| it.payload.into());
    add("details", Kind::Name, true, |it| {
        it.details.as_deref().into()
    });
    add("weight", Kind::Int64, true, |it| it.weight.into());
    add("data_source", Kind::UInt64, true, |it| {
        it.data_source.into()
    });
    add("physical_address", Kind::UInt64, false, |it| {
        it.physical_address.into()
    });
    add("values", Kind::UInt64List, false, |it| numbers(&it.values));
    add("value_names", Kind::NameList, false, |it| names(&it.values));
    add("instructions", Kind::Int64, itrace.cycles, |it| {
        it.instructions.into()
    });
    add("cycles", Kind::Int64, itrace.cycles, |it| it.cycles.into());
    let has_chains = itrace.chains || itrace.add_chains;
    add("call_chain", Kind::UInt64List, has_chains, |it| {
        numbers(&it.chain)
    });
    add("call_chain_symbols", Kind::NameList, has_chains, |it| {
        names(&it.chain)
    });
    let has_branches = itrace.last_branches || itrace.add_last_branches;
    add("branch_sources", Kind::UInt64List, has_branches, |it| {
        numbers(&it.branches)
    });
    add("branch_targets", Kind::UInt64List, has_branches, |it| {
        it.branches.as_ref().map(|it| Value::Numbers(&it.1)).into()
    });
}

fn numbers<T>(pair: &Option<(Vec<u64>, T)>) -> Value<'_> {
    pair.as_ref().map(|pair| Value::Numbers(&pair.0)).into()
}

fn names(named: &Option<Named>) -> Value<'_> {
    named.as_ref().map(|named| Value::Texts(&named.1)).into()
}
