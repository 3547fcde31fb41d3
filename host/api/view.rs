//! A part of a trace, and the one way in which any result is decoded from it.

use crate::error::{Error, ErrorKind, OfKind, Result};
use crate::losses::Losses;
use crate::selection::Selection;
use crate::trace::Trace;
use ptframe_engine::{Decoding, PluginInput, Settings, WANTS_NO_ADDRESSES};
use std::sync::atomic::AtomicBool;
use std::{fmt, io};

/// The part of a [`Trace`] that a [`Selection`] includes. It has the same results as a trace.
#[derive(Clone)]
pub struct View<'a> {
    pub(crate) trace: &'a Trace,
    selection: Selection,
    progress: &'a (dyn Fn(u64, u64) + Sync),
    is_cancelled: Option<&'a AtomicBool>,
    pub(crate) segment_bytes: Option<u64>,
}

impl Trace {
    /// A part of the trace. Nothing is decoded until one of its results is asked for.
    pub fn select(&self, selection: &Selection) -> View<'_> {
        View {
            trace: self,
            selection: selection.clone(),
            progress: &|_, _| {},
            is_cancelled: None,
            segment_bytes: None,
        }
    }

    pub(crate) fn whole(&self) -> View<'_> {
        self.select(&Selection::default())
    }

    /// What could not be decoded, and why. This decodes the trace, as [`Trace::counts`] does. Every
    /// other result has the losses of its own decode.
    pub fn losses(&self) -> Result<Losses> {
        self.whole().losses()
    }
}

impl<'a> View<'a> {
    /// Has `progress` called while the view is decoded, from any thread. It gets the bytes of trace
    /// that were just decoded, and the number that will be in all.
    pub fn on_progress(self, progress: &'a (dyn Fn(u64, u64) + Sync)) -> View<'a> {
        View { progress, ..self }
    }

    /// Has any decode of the view end soon after `flag` is set, with [`ErrorKind::Cancelled`].
    pub fn cancel_on(self, flag: &'a AtomicBool) -> View<'a> {
        View {
            is_cancelled: Some(flag),
            ..self
        }
    }

    /// See [`Trace::losses`].
    pub fn losses(&self) -> Result<Losses> {
        let (_, losses) = self.decode(WANTS_NO_ADDRESSES, |decoding| decoding.count(drop))?;
        Ok(losses)
    }

    /// Opens the plugin for `wants`, bits of `Settings::wants`, and lends the decoding to `work`.
    pub(crate) fn with_decoding<T>(
        &self,
        mut wants: u32,
        work: impl FnOnce(&Decoding) -> T,
    ) -> Result<T> {
        if self.trace.trusts_timestamps {
            wants |= ptframe_sdk::wants::TRUST_TIMESTAMPS;
        }
        let Trace {
            recording,
            plugin,
            inputs,
            jobs,
            ..
        } = self.trace;
        let input = PluginInput::new(recording, &inputs.plugin_options);
        let settings = Settings {
            jobs: *jobs,
            wants,
            selection: self.selection.to_engine(),
            segment_bytes: self.segment_bytes,
            progress: self.progress,
            is_cancelled: self.is_cancelled,
        };
        let decoding = Decoding::open(recording, &input, plugin.clone()?, settings)
            .of_kind(ErrorKind::Plugin)?;
        let result = work(&decoding);
        if decoding.settings().has_been_cancelled() {
            return Err(Error::new(ErrorKind::Cancelled, "the decode was cancelled"));
        }
        Ok(result)
    }

    /// Runs one decode, and gives its result with what it has lost.
    pub(crate) fn decode<T>(
        &self,
        wants: u32,
        work: impl FnOnce(&Decoding) -> io::Result<T>,
    ) -> Result<(T, Losses)> {
        self.with_decoding(wants, |decoding| {
            let result = work(decoding).of_kind(ErrorKind::Io)?;
            Ok((result, Losses::of(decoding)))
        })?
    }
}

impl fmt::Debug for View<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("View")
            .field("trace", self.trace)
            .field("selection", &self.selection)
            .finish_non_exhaustive()
    }
}

/// Why a decode with a callback has ended early.
pub(crate) enum Interruption {
    /// The callback has seen enough.
    Break,
    Io(io::Error),
}

impl From<io::Error> for Interruption {
    fn from(error: io::Error) -> Interruption {
        Interruption::Io(error)
    }
}

impl Interruption {
    /// What a callback's answer means for the decode.
    pub fn of(answer: std::ops::ControlFlow<()>) -> std::result::Result<(), Interruption> {
        if answer.is_break() {
            Err(Interruption::Break)
        } else {
            Ok(())
        }
    }

    /// A decode that the callback has ended has not failed.
    pub fn allow_break<T>(result: std::result::Result<T, Interruption>) -> io::Result<()> {
        match result {
            Ok(_) | Err(Interruption::Break) => Ok(()),
            Err(Interruption::Io(error)) => Err(error),
        }
    }
}
