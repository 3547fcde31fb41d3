//! Runs filters that were written for `perf script --dlfilter`.
//!
//! A filter sees the samples one at a time and in order, while the other threads decode ahead. It never sees the
//! trace's errors, so it cannot hide them.

mod abi;
mod c_stdout;
mod callbacks;
mod library;
mod locations;
mod samples;

pub use library::Library;

use c_stdout::CStdout;
use callbacks::Context;
use locations::Locations;
use ptframe_engine::{Decoding, Written};
use ptframe_samples::{EventList, Sample};
use ptframe_script::Options;
use samples::Samples;
use std::ffi::{c_int, c_void};
use std::io::{self, Write};
use std::path::PathBuf;
use std::ptr;

/// How many samples pass between looks at whether the filter's own text can still be written.
const SAMPLES_PER_CHECK: u32 = 1024;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is not a usable filter: {why}", path.display())]
    Load { path: PathBuf, why: String },
    #[error("the filter's function `{function}` failed with {status}")]
    Failed {
        function: &'static str,
        status: c_int,
    },
    #[error(transparent)]
    Script(#[from] ptframe_script::Error),
}

/// Prints the samples that the filter keeps to standard output, with what the filter itself prints among them.
pub fn write(
    library: Library,
    arguments: &[&[u8]],
    decoding: &Decoding,
    options: &Options,
) -> Result<Written, Error> {
    let samples = Samples::new(decoding, &EventList::new(decoding, &options.itrace));
    let locations = Locations::new(decoding.session(), options.text.kernel_paths);
    let (mut context, mut out) = (
        Context::new(decoding, samples, locations, arguments),
        CStdout::open(),
    );
    let mut run = Run {
        library,
        context: &raw mut context,
        data: ptr::null_mut(),
        out,
        seen: 0,
    };
    // SAFETY: the ABI gives the functions these arguments, and the context outlives every call.
    let status = library.start.map_or(0, |start| unsafe {
        start(&raw mut run.data, run.context.cast())
    });
    if status != 0 {
        return Err(Error::Failed {
            function: "start",
            status,
        });
    }
    let written = ptframe_script::write(decoding, options, Some(&mut run), &mut out);
    // SAFETY: as above.
    let status = library
        .stop
        .map_or(0, |stop| unsafe { stop(run.data, run.context.cast()) });
    let written = written.map_err(|error| match error {
        // The filter's own failure has come back inside an I/O error.
        ptframe_script::Error::Io(error) => error
            .downcast()
            .unwrap_or_else(|other| Error::Script(other.into())),
        other => other.into(),
    })?;
    out.flush().map_err(ptframe_script::Error::from)?;
    if status < 0 {
        Err(Error::Failed {
            function: "stop",
            status,
        })
    } else {
        Ok(written)
    }
}

struct Run<'a> {
    library: Library,
    context: *mut Context<'a>,
    /// The filter's own, from `start`.
    data: *mut c_void,
    out: CStdout,
    seen: u32,
}

// SAFETY: the pointers lead to what this run alone uses, and it makes one call at a time.
unsafe impl Send for Run<'_> {}

impl Run<'_> {
    /// Returns whether the function, if the filter has it, keeps the sample.
    #[inline]
    fn ask(
        &mut self,
        name: &'static str,
        function: Option<abi::FilterEvent>,
        sample: &abi::Sample,
    ) -> io::Result<bool> {
        // SAFETY: the ABI gives the function these arguments, and they outlive the call.
        match function.map_or(0, |function| unsafe {
            function(self.data, sample, self.context.cast())
        }) {
            status @ ..0 => Err(io::Error::other(Error::Failed {
                function: name,
                status,
            })),
            status => Ok(status == 0),
        }
    }
}

impl ptframe_script::Filter for Run<'_> {
    fn keeps(&mut self, sample: &Sample, is_selected: bool) -> io::Result<bool> {
        // SAFETY: the filter is not running, so nothing else uses the context.
        let context = unsafe { &mut *self.context };
        (context.sample, context.is_selected) = (ptr::from_ref(sample).cast(), is_selected);
        let converted = context.samples.convert(sample);
        let verdict = match self.ask(
            "filter_event_early",
            self.library.filter_event_early,
            &converted,
        ) {
            Ok(true) if is_selected => {
                self.ask("filter_event", self.library.filter_event, &converted)
            }
            early => early.map(|_| false),
        };
        // SAFETY: as above.
        unsafe { (*self.context).sample = ptr::null() };
        self.seen = self.seen.wrapping_add(1);
        if self.seen.is_multiple_of(SAMPLES_PER_CHECK) {
            self.out.check()?;
        }
        verdict
    }

    fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        self.out.write_all(lines)
    }
}
