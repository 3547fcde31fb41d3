//! Profiles for compilers, as text that can travel between processes.

use crate::decoding::answer;
use crate::errors::{InputError, OptionsError, warn};
use crate::trace::Trace;
use ptframe::internal::WANTS_NO_ADDRESSES;
use ptframe::internal::diagnosis::Demand;
use ptframe_pgo::{BinaryIdentity, Options, ProfileSet};
use pyo3::prelude::*;

/// One binary's profile, as a `dict`. Most formats do not say which build they are of.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Profile {
    name: String,
    binary: String,
    build_id: Option<String>,
    text: String,
}

pub type Profiles = Vec<Profile>;

pub fn of_trace(py: Python, trace: &Trace, format: &str) -> PyResult<Profiles> {
    let options = Options {
        format: format.parse().map_err(OptionsError::new_err)?,
        from_first_segment: false,
    };
    let demand = Demand::TraceOrBranchStacks;
    let collected = answer(py, trace, WANTS_NO_ADDRESSES, demand, move |job| {
        job.compiler_profiles(options)
            .map_err(ptframe::Error::of_io)
    })?;
    warn(py, trace.opened.name(), &collected.warnings)?;
    let mut set = ProfileSet::default();
    for profile in collected.profiles {
        set.add(profile);
    }
    texts(set)
}

/// Sums the profiles of each build.
#[pyfunction]
#[pyo3(signature = (*profiles))]
pub fn merge_profiles(py: Python, profiles: Vec<Profiles>) -> PyResult<Profiles> {
    py.detach(|| {
        let mut set = ProfileSet::default();
        let mut format = None;
        for given in profiles.into_iter().flatten() {
            let refuse = |cause: String| InputError::new_err(format!("{}: {cause}", given.name));
            let parsed = ptframe_pgo::parse(given.text.as_bytes());
            let mut profile = parsed.map_err(|cause| refuse(cause.to_string()))?;
            let wanted = *format.get_or_insert(profile.format);
            if profile.format != wanted {
                return Err(refuse(format!(
                    "it is for {}, not {wanted}",
                    profile.format
                )));
            }
            profile.origin = BinaryIdentity {
                path: given.binary,
                build_id: given
                    .build_id
                    .and_then(|id| ptframe_images::BuildId::from_hex(&id)),
            };
            set.add(profile);
        }
        texts(set)
    })
}

fn texts(set: ProfileSet) -> PyResult<Profiles> {
    let mut profiles = Profiles::new();
    for (name, profile) in set.into_files() {
        let mut text = Vec::new();
        profile.write(&mut text)?;
        profiles.push(Profile {
            name,
            binary: profile.origin.path,
            build_id: profile.origin.build_id.map(|id| id.to_string()),
            text: String::from_utf8_lossy(&text).into(),
        });
    }
    Ok(profiles)
}
