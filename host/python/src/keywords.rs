//! Keyword arguments as the library's options and selections.

use crate::errors::{OptionsError, exception};
use ptframe::{Options, Selection};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::collections::BTreeMap;
use std::path::PathBuf;

pub type Keywords<'a, 'py> = &'a Bound<'py, PyDict>;

/// Calls `set` with each keyword that is not `None`. That says whether it knows the keyword.
fn each(
    keywords: Option<Keywords>,
    mut set: impl FnMut(&str, &Bound<PyAny>) -> PyResult<bool>,
) -> PyResult<()> {
    for (key, value) in keywords.into_iter().flatten() {
        let key: String = key.extract()?;
        let named = |error: PyErr| {
            let py = value.py();
            PyErr::from_type(error.get_type(py), format!("{key}: {}", error.value(py)))
        };
        if !value.is_none() && !set(&key, &value).map_err(named)? {
            return Err(PyTypeError::new_err(format!(
                "unexpected keyword argument '{key}'"
            )));
        }
    }
    Ok(())
}

pub fn options(keywords: Option<Keywords>) -> PyResult<Options> {
    let mut options = Options::default();
    each(keywords, |key, value| {
        let path = || value.extract::<PathBuf>().map(Some);
        match key {
            "plugin" => options.plugin = Some(value.str()?.extract()?),
            "plugin_options" => {
                let pairs: BTreeMap<String, String> = value.extract()?;
                options.plugin_options = pairs.into_iter().collect();
            }
            "raw" => options.raw = value.extract()?,
            "more_raw_files" => options.more_raw_files = value.extract()?,
            "buffer" => options.buffer = value.extract()?,
            "jobs" => options.jobs = value.extract()?,
            "symfs" => options.symfs = path()?,
            "build_id_cache" => options.build_id_cache = path()?,
            "search" => options.search = value.extract()?,
            "debuginfod" => options.debuginfod = value.extract()?,
            "images" => {
                for text in value.extract::<Vec<String>>()? {
                    options.images.push(text.parse().map_err(exception)?);
                }
            }
            "vmlinux" => options.vmlinux = path()?,
            "prefer_kcore" => options.prefer_kcore = value.extract()?,
            "kallsyms" => options.kallsyms = path()?,
            "guest_vmlinux" => options.guest_vmlinux = path()?,
            "guest_kallsyms" => options.guest_kallsyms = path()?,
            "guest_modules" => options.guest_modules = path()?,
            "guest_mount" => options.guest_mount = path()?,
            "guest_code" => options.guest_code = value.extract()?,
            "guest_data" => {
                options.guest_data = Some(value.str()?.to_str()?.parse().map_err(exception)?);
            }
            "host_level" => options.host_level = value.extract()?,
            "trust_timestamps" => options.trust_timestamps = value.extract()?,
            "no_demangle" => options.no_demangle = value.extract()?,
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    Ok(options)
}

/// Replaces the filters of `selection` that the keywords name.
pub fn narrow(
    selection: &mut Selection,
    trace: &ptframe::Trace,
    keywords: Option<Keywords>,
) -> PyResult<()> {
    each(keywords, |key, value| {
        // The library would take an empty list for no filter.
        if value.is_empty()? {
            return Err(OptionsError::new_err("an empty list selects nothing"));
        }
        match key {
            "times" => {
                let pairs: Vec<(u64, u64)> = value.extract()?;
                selection.times = pairs.into_iter().map(|(start, end)| start..=end).collect();
            }
            "cpus" => {
                let cpus: Vec<u32> = value.extract()?;
                selection.cpus = cpus.into_iter().map(|cpu| cpu..=cpu).collect();
            }
            "pids" => selection.pids = value.extract()?,
            "tids" => selection.tids = value.extract()?,
            "comms" => selection.comms = value.extract()?,
            "levels" => selection.levels = value.extract()?,
            "binaries" => selection.binaries = value.extract()?,
            "symbols" => {
                selection.symbols.clear();
                for name in value.extract::<Vec<String>>()? {
                    let found = value.py().detach(|| trace.symbols_named(&name));
                    selection.symbols.extend(found.map_err(exception)?);
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    })
}

pub fn weight(name: &str) -> PyResult<ptframe::Weight> {
    match name {
        "time" => Ok(ptframe::Weight::Time),
        "instructions" => Ok(ptframe::Weight::Instructions),
        _ => Err(OptionsError::new_err(
            "the weight is `time` or `instructions`",
        )),
    }
}
