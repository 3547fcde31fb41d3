//! Runs a decode on a thread of its own, so that Python's thread can wait without the GIL and still
//! notice Ctrl-C.

use crate::errors::{Error, PluginError, exception, warn};
use crate::trace::Trace;
use ptframe::internal::diagnosis::{self, Demand};
use ptframe::internal::{self, Job};
use pyo3::prelude::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

/// How often the waiting thread looks for a signal.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// The message after a panic, which has printed its own.
const NO_RESULT: &str = "ptframe has failed without a result";

enum Message<T> {
    Item(T),
    End {
        warnings: Vec<String>,
        error: Option<PyErr>,
    },
}

/// Hands an item to Python's thread. It returns false once that wants no more.
pub type Give<'a, T> = dyn Fn(T) -> bool + Sync + 'a;

/// A decode that yields items. Dropping it ends the decode.
pub struct Decode<T> {
    recording: String,
    messages: Receiver<Message<T>>,
    is_cancelled: Arc<AtomicBool>,
    has_ended: bool,
    /// A reader with several threads may ask again after an error.
    failure: Option<PyErr>,
}

impl<T: Send + 'static> Decode<T> {
    /// `wants` has the bits that the output asks of the decoder.
    pub fn start(
        trace: &Trace,
        wants: u32,
        demand: Demand,
        work: impl FnOnce(&Job, &Give<T>) -> ptframe::Result<()> + Send + 'static,
    ) -> PyResult<Decode<T>> {
        // One item waits while the next is made, which bounds memory.
        let (sender, messages): (SyncSender<Message<T>>, _) = mpsc::sync_channel(1);
        let decode = Decode {
            recording: trace.opened.name().into(),
            messages,
            is_cancelled: Arc::default(),
            has_ended: false,
            failure: None,
        };
        let is_cancelled = decode.is_cancelled.clone();
        let Trace { opened, selection } = trace.clone();
        std::thread::Builder::new().spawn(move || {
            let view = opened.select(&selection).cancel_on(&is_cancelled);
            let give = |item| sender.send(Message::Item(item)).is_ok();
            let ran = internal::run(view, wants, None, |job| work(job, &give));
            let (warnings, error) = match ran {
                Ok((Ok(()), findings)) => {
                    let outcome = diagnosis::outcome(&opened, &selection, &findings, demand, false);
                    let failure = || PluginError::new_err(outcome.warnings.join("\n"));
                    (outcome.warnings.clone(), outcome.failed.then(failure))
                }
                // What was lost is often why there is no answer.
                Ok((Err(error), findings)) => (
                    diagnosis::of_losses(&opened, &findings),
                    Some(exception(error)),
                ),
                Err(error) => (Vec::new(), Some(exception(error))),
            };
            _ = sender.send(Message::End { warnings, error });
        })?;
        Ok(decode)
    }

    /// Waits for the next item. At the end it warns of what was not decoded.
    pub fn next(&mut self, py: Python) -> PyResult<Option<T>> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone_ref(py));
        }
        self.receive(py).inspect_err(|error| {
            self.is_cancelled.store(true, Ordering::Relaxed);
            self.failure = Some(error.clone_ref(py));
        })
    }

    fn receive(&mut self, py: Python) -> PyResult<Option<T>> {
        while !self.has_ended {
            py.check_signals()?;
            let messages = &mut self.messages;
            match py.detach(move || messages.recv_timeout(SIGNAL_PERIOD)) {
                Ok(Message::Item(item)) => return Ok(Some(item)),
                Ok(Message::End { warnings, error }) => {
                    self.has_ended = true;
                    warn(py, &self.recording, &warnings)?;
                    return error.map_or(Ok(None), Err);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::new_err(NO_RESULT));
                }
            }
        }
        Ok(None)
    }
}

impl<T> Drop for Decode<T> {
    fn drop(&mut self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }
}

/// Waits in the same way for work that cannot be cancelled. After Ctrl-C it runs on by itself.
pub fn wait_for<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    let (sender, mut results) = mpsc::channel();
    std::thread::Builder::new().spawn(move || _ = sender.send(work()))?;
    loop {
        let results = &mut results;
        match py.detach(move || results.recv_timeout(SIGNAL_PERIOD)) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => return Err(Error::new_err(NO_RESULT)),
        }
    }
}

/// Runs a decode that has one result.
pub fn answer<T: Send + 'static>(
    py: Python,
    trace: &Trace,
    wants: u32,
    demand: Demand,
    work: impl FnOnce(&Job) -> ptframe::Result<T> + Send + 'static,
) -> PyResult<T> {
    let mut decode = Decode::start(trace, wants, demand, |job, give| {
        give(work(job)?);
        Ok(())
    })?;
    let result = decode.next(py)?;
    decode.next(py)?;
    result.ok_or_else(|| Error::new_err(NO_RESULT))
}
