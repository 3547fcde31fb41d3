//! `ptframe._native`, a thin layer on the library. `ptframe/_native.pyi` describes it.

#![cfg(feature = "extension")]

mod decoding;
mod errors;
mod keywords;
mod profiles;
mod table;
mod trace;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::errors::{DecodeWarning, Error, InputError, OptionsError, PluginError, QueryError};
    #[pymodule_export]
    use crate::profiles::merge_profiles;
    #[pymodule_export]
    use crate::table::{Batch, Table};
    #[pymodule_export]
    use crate::trace::{Trace, demo, open};
}
