//! `ptframe.open`, and the class `Trace`.

use crate::decoding::{answer, wait_for};
use crate::errors::{OptionsError, exception, warn};
use crate::keywords::{self, Keywords};
use crate::profiles::{self, Profiles};
use crate::table::Table;
use ptframe::internal::diagnosis::Demand;
use ptframe::internal::{self, Job, WANTS_NO_ADDRESSES};
use ptframe::{Loss, NoteKind, Options, Query, Selection, TableOptions};
use ptframe_report::Reporter;
use pyo3::prelude::*;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::Arc;

/// An open recording, or a part of one. Each result decodes it anew, on all cores.
#[pyclass(frozen, module = "ptframe")]
#[derive(Clone)]
pub struct Trace {
    pub opened: Arc<ptframe::Trace>,
    pub selection: Selection,
}

/// Opens a perf.data file or folder, an archive, an Arm snapshot or a raw trace.
#[pyfunction]
#[pyo3(signature = (path, **options))]
pub fn open(py: Python, path: PathBuf, options: Option<Keywords>) -> PyResult<Trace> {
    Trace::open(py, options, move |options| {
        ptframe::Trace::open(path, options)
    })
}

/// Opens the synthetic recording that is built in. `plugin` chooses its format.
#[pyfunction]
#[pyo3(signature = (**options))]
pub fn demo(py: Python, options: Option<Keywords>) -> PyResult<Trace> {
    Trace::open(py, options, ptframe::Trace::demo)
}

impl Trace {
    fn open(
        py: Python,
        keywords: Option<Keywords>,
        open: impl FnOnce(&Options) -> ptframe::Result<ptframe::Trace> + Send + 'static,
    ) -> PyResult<Trace> {
        let options = keywords::options(keywords)?;
        let opened = wait_for(py, move || open(&options))?.map_err(exception)?;
        // Damage is among the warnings of each result.
        let notes = opened
            .notes()
            .iter()
            .filter(|it| it.kind != NoteKind::Damage);
        warn(
            py,
            opened.name(),
            &Vec::from_iter(notes.map(|it| it.text.clone())),
        )?;
        Ok(Trace {
            opened: Arc::new(opened),
            selection: Selection::default(),
        })
    }
}

#[pymethods]
impl Trace {
    /// The same trace with these filters, in place of any earlier ones of the same names.
    #[pyo3(signature = (**filters))]
    fn select(&self, filters: Option<Keywords>) -> PyResult<Trace> {
        let mut part = self.clone();
        keywords::narrow(&mut part.selection, &self.opened, filters)?;
        Ok(part)
    }

    /// The machine, events, streams and binaries, as `ptframe info --json` has them.
    fn description(&self, py: Python) -> PyResult<Py<PyAny>> {
        let trace = self.opened.clone();
        let description = wait_for(py, move || {
            let description = trace.description();
            let mut object = json!(description);
            object["path"] = trace.name().into();
            object["warnings"] = internal::diagnosis::of_description(&trace, &description).into();
            object
        })?;
        loads(py, description.to_string().as_bytes())
    }

    /// Instructions and branches, as `ptframe stats --json` has them.
    fn counts(&self, py: Python) -> PyResult<Py<PyAny>> {
        let counts = self.count(py)?;
        let object = json!({
            "plugin": self.opened.plugin(),
            "instructions": counts.instructions,
            "taken_branches": counts.taken_branches,
            "samples": counts.samples,
            "sample_kinds": counts.sample_kinds,
            "errors": counts.losses.errors,
            "trace_bytes": counts.losses.trace_bytes,
            "undecoded_bytes": counts.losses.undecoded_bytes,
            "binaries": counts.binaries,
            "threads": counts.threads,
        });
        loads(py, object.to_string().as_bytes())
    }

    /// What cannot be decoded: one entry for each cause.
    fn losses(&self, py: Python) -> PyResult<Py<PyAny>> {
        let losses: Value = self.count(py)?.losses.iter().map(loss_object).collect();
        loads(py, losses.to_string().as_bytes())
    }

    /// How long the calls of a function took, as `ptframe report --function --json` has it.
    #[pyo3(signature = (function, *, slowest = 10, inline = false, weight = None))]
    fn latency(
        &self,
        py: Python,
        function: String,
        slowest: usize,
        inline: bool,
        weight: Option<&str>,
    ) -> PyResult<Py<PyAny>> {
        let mut query = Query::default();
        query.function = Some(function);
        query.inline = inline;
        query.weight = weight.map(keywords::weight).transpose()?;
        let text = answer(py, self, Reporter::WANTS, Demand::Trace, move |job| {
            let latency = job.reporter(&query).latency(slowest);
            let mut text = Vec::new();
            let latency = latency.map_err(ptframe::Error::of_report)?;
            ptframe_report::json::latency(&latency, &mut text).map_err(ptframe::Error::of_io)?;
            Ok(text)
        })?;
        loads(py, &text)
    }

    /// A table, which DuckDB, Polars and pyarrow read as a stream of Arrow batches.
    #[pyo3(signature = (name = "samples", *, columns = None, itrace = None, function = None, inline = false))]
    fn table(
        &self,
        name: &str,
        columns: Option<Vec<String>>,
        itrace: Option<&str>,
        function: Option<String>,
        inline: bool,
    ) -> PyResult<Table> {
        let mut options = TableOptions::new(name.parse().map_err(OptionsError::new_err)?);
        options.columns = columns.unwrap_or_default();
        options.itrace = itrace.map(str::parse).transpose().map_err(exception)?;
        options.query.function = function;
        options.query.inline = inline;
        Table::new(self.clone(), options)
    }

    /// A compiler's profile for each binary that ran.
    fn profiles(&self, py: Python, format: &str) -> PyResult<Profiles> {
        profiles::of_trace(py, self, format)
    }

    /// Fails if the plugin refuses the recording, or with `needs_flow` if that has no branches. It
    /// decodes nothing.
    fn _check(&self, py: Python, needs_flow: bool) -> PyResult<()> {
        let check = |job: &Job| match job.reporter(&Query::default()).require_flow() {
            Err(error) if needs_flow => Err(ptframe::Error::of_report(error)),
            _ => Ok(()),
        };
        let view = || self.opened.select(&self.selection);
        let checked = py.detach(|| internal::run(view(), 0, None, check).and_then(|it| it.0));
        checked.map_err(exception)
    }

    fn __repr__(&self) -> String {
        format!("<ptframe.Trace {:?}>", self.opened.name())
    }
}

impl Trace {
    fn count(&self, py: Python) -> PyResult<ptframe::Counts> {
        answer(py, self, WANTS_NO_ADDRESSES, Demand::Trace, |job| {
            job.counts().map_err(ptframe::Error::of_io)
        })
    }
}

fn loss_object(loss: &Loss) -> Value {
    let whole = format!("{:?}", loss.cause);
    let binary = match &loss.cause {
        ptframe::Cause::MissingCode(missing) => Some(&missing.name),
        ptframe::Cause::PastEndOfFile(name) => Some(name),
        _ => None,
    };
    json!({
        "cause": whole.split(|letter: char| !letter.is_alphabetic()).next(),
        "binary": binary,
        "bytes": loss.bytes,
        "count": loss.count,
        "lowest_address": loss.lowest_address,
    })
}

fn loads(py: Python, text: &[u8]) -> PyResult<Py<PyAny>> {
    Ok(py.import("json")?.call_method1("loads", (text,))?.unbind())
}
