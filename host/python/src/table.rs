//! Tables and their batches, in Arrow's PyCapsule interface. That needs no Python package.

use crate::decoding::Decode;
use crate::errors::exception;
use crate::trace::Trace;
use arrow_array::ffi::{FFI_ArrowSchema, to_ffi};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, RecordBatch, RecordBatchIterator, StructArray};
use ptframe::TableOptions;
use ptframe::arrow_schema::{ArrowError, SchemaRef};
use ptframe::internal::diagnosis::Demand;
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use std::ffi::{c_int, c_void};
use std::io;
use std::sync::{Mutex, PoisonError};

type Capsule<'py> = Bound<'py, PyCapsule>;

/// A table of a trace. It holds no rows: each reader has the trace decoded anew, batch by batch.
#[pyclass(frozen, module = "ptframe")]
#[derive(Clone)]
pub struct Table {
    trace: Trace,
    options: TableOptions,
    schema: SchemaRef,
}

impl Table {
    pub fn new(trace: Trace, options: TableOptions) -> PyResult<Table> {
        let schema = options.request(trace.opened.name()).schema();
        Ok(Table {
            schema: schema
                .map_err(ptframe::Error::of_table)
                .map_err(exception)?,
            trace,
            options,
        })
    }

    fn decode(&self) -> PyResult<Decode<RecordBatch>> {
        let options = self.options.clone();
        let demand = Demand::of_table(options.table);
        Decode::start(&self.trace, options.wants(), demand, move |job, give| {
            let mut take = |batch| {
                let is_taken = give(batch);
                is_taken
                    .then_some(())
                    .ok_or(io::ErrorKind::Interrupted.into())
            };
            job.read_batches(&options, &mut take)
                .map_err(ptframe::Error::of_table)
        })
    }
}

#[pymethods]
impl Table {
    /// The names of its columns.
    #[getter]
    fn columns(&self) -> Vec<&String> {
        self.schema
            .fields()
            .iter()
            .map(|field| field.name())
            .collect()
    }

    fn __iter__(&self) -> PyResult<Batches> {
        Ok(Batches(Mutex::new(self.decode()?)))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Capsule<'py>> {
        schema_capsule(py, &self.schema)
    }

    /// The interface lets a producer pass over `requested_schema`.
    #[pyo3(signature = (requested_schema = None))]
    #[allow(unused_variables, reason = "its name is part of the interface")]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Capsule<'py>> {
        let table = self.clone();
        // Readers also ask for a stream only to see its schema, so the decode starts late.
        let mut decode = None;
        let mut next = move |py: Python| match &mut decode {
            Some(decode) => Decode::next(decode, py),
            None => decode.insert(table.decode()?).next(py),
        };
        let mut has_failed = false;
        let mut next_or_error = move |py: Python| {
            next(py).map_err(|error| {
                let message = error.to_string();
                if !std::mem::replace(&mut has_failed, true) {
                    repeat_interrupt(py, &error);
                }
                ArrowError::ExternalError(message.into())
            })
        };
        let batches =
            std::iter::from_fn(move || Python::try_attach(&mut next_or_error)?.transpose());
        let reader = RecordBatchIterator::new(batches, self.schema.clone());
        let stream = FFI_ArrowArrayStream::new(Box::new(reader));
        PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
    }

    fn __repr__(&self) -> String {
        let table = self.options.table;
        let recording = self.trace.opened.name();
        format!("<ptframe.Table {table} of {recording:?}>")
    }
}

/// Only the text of an exception gets through a stream. So Ctrl-C is raised again, for the moment
/// at which the reader has returned.
fn repeat_interrupt(py: Python, error: &PyErr) {
    extern "C" fn raise(_: *mut c_void) -> c_int {
        Python::attach(|py| PyKeyboardInterrupt::new_err(()).restore(py));
        -1
    }
    if error.is_instance_of::<PyKeyboardInterrupt>(py) {
        // A signal would also strike in C code, such as that which prints the reader's exception.
        // SAFETY: `raise` lives as long as the process, and does not read its argument.
        unsafe { pyo3::ffi::Py_AddPendingCall(Some(raise), std::ptr::null_mut()) };
    }
}

#[pyclass(frozen, module = "ptframe")]
struct Batches(Mutex<Decode<RecordBatch>>);

#[pymethods]
impl Batches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python) -> PyResult<Option<Batch>> {
        let locked = pyo3::sync::MutexExt::lock_py_attached(&self.0, py);
        let batch = locked.unwrap_or_else(PoisonError::into_inner).next(py)?;
        Ok(batch.map(Batch))
    }
}

/// Some rows of a table, which `pyarrow.record_batch` and `polars.DataFrame` take without a copy.
#[pyclass(frozen, module = "ptframe")]
pub struct Batch(RecordBatch);

#[pymethods]
impl Batch {
    fn __len__(&self) -> usize {
        self.0.num_rows()
    }

    #[pyo3(signature = (requested_schema = None))]
    #[allow(unused_variables, reason = "its name is part of the interface")]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Capsule<'py>, Capsule<'py>)> {
        let rows = StructArray::from(self.0.clone());
        let (array, _) = to_ffi(&rows.into_data()).map_err(value_error)?;
        let array = PyCapsule::new_with_value(py, array, c"arrow_array")?;
        Ok((schema_capsule(py, self.0.schema_ref())?, array))
    }
}

fn schema_capsule<'py>(py: Python<'py>, schema: &SchemaRef) -> PyResult<Capsule<'py>> {
    let schema = FFI_ArrowSchema::try_from(&**schema).map_err(value_error)?;
    PyCapsule::new_with_value(py, schema, c"arrow_schema")
}

fn value_error(error: ArrowError) -> PyErr {
    PyValueError::new_err(error.to_string())
}
