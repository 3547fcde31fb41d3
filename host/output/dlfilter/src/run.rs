//! Calls a filter's functions: `start`, the two filters for each sample, and `stop`.

use crate::abi;
use crate::c_stdout::CStdout;
use crate::callbacks::Context;
use crate::error::Error;
use crate::library::Library;
use crate::locations::Locations;
use crate::samples::SampleConverter;
use ptframe_engine::{Decoding, Written};
use ptframe_samples::{EventList, Sample};
use ptframe_script::Options;
use std::ffi::{c_int, c_void};
use std::io::{self, Write};
use std::ptr;

/// After this many samples, a run checks whether the filter's own text could be written.
const SAMPLES_PER_CHECK: u32 = 1024;

/// Prints the samples that the filter keeps to standard output, with what the filter itself prints
/// among them.
pub fn write(
    library: Library,
    arguments: &[&[u8]],
    decoding: &Decoding,
    options: &Options,
) -> Result<Written, Error> {
    let converter = SampleConverter::new(decoding, &EventList::new(decoding, &options.itrace));
    let locations = Locations::new(decoding.session(), options.text.kernel_paths);
    let mut context = Context::new(decoding, converter, locations, arguments);
    let mut out = CStdout::open();
    let mut filter = RunningFilter {
        library,
        context: &raw mut context,
        data: ptr::null_mut(),
        out,
        samples_seen: 0,
    };
    let status = filter.start();
    if status != 0 {
        let function = "start";
        return Err(Error::Failed { function, status });
    }
    let written = ptframe_script::write(decoding, options, Some(&mut filter), &mut out);
    let status = filter.stop();
    let written = written.map_err(unwrap_failure)?;
    out.flush().map_err(ptframe_script::Error::from)?;
    if status < 0 {
        let function = "stop";
        return Err(Error::Failed { function, status });
    }
    Ok(written)
}

/// Takes the filter's own failure out of the I/O error in which it has come back.
fn unwrap_failure(error: ptframe_script::Error) -> Error {
    let ptframe_script::Error::Io(error) = error else {
        return error.into();
    };
    match error.downcast() {
        Ok(failure) => failure,
        Err(other) => Error::Script(other.into()),
    }
}

/// A filter with all that its functions are given.
struct RunningFilter<'a> {
    library: Library,
    /// A raw pointer, because the filter's callbacks use it too.
    context: *mut Context<'a>,
    /// The filter's own state, which its `start` has set.
    data: *mut c_void,
    out: CStdout,
    samples_seen: u32,
}

// SAFETY: the pointers lead to what this run alone uses, and it makes one call at a time.
unsafe impl Send for RunningFilter<'_> {}

impl RunningFilter<'_> {
    fn start(&mut self) -> c_int {
        let Some(start) = self.library.start else {
            return 0;
        };
        // SAFETY: the ABI gives the function these arguments, and the context outlives every call.
        unsafe { start(&raw mut self.data, self.context.cast()) }
    }

    fn stop(&mut self) -> c_int {
        let Some(stop) = self.library.stop else {
            return 0;
        };
        // SAFETY: as in `start`.
        unsafe { stop(self.data, self.context.cast()) }
    }

    /// Returns whether a function keeps the sample. One that the filter lacks keeps them all.
    #[inline]
    fn ask(
        &mut self,
        name: &'static str,
        function: Option<abi::FilterEvent>,
        sample: &abi::Sample,
    ) -> io::Result<bool> {
        let Some(function) = function else {
            return Ok(true);
        };
        // SAFETY: the ABI gives the function these arguments, and they outlive the call.
        let status = unsafe { function(self.data, sample, self.context.cast()) };
        if status < 0 {
            return Err(io::Error::other(Error::Failed {
                function: name,
                status,
            }));
        }
        Ok(status == 0)
    }

    /// As in perf, `filter_event_early` sees every sample, and `filter_event` only selected ones.
    #[inline]
    fn ask_both(&mut self, sample: &abi::Sample, is_selected: bool) -> io::Result<bool> {
        let early = self.library.filter_event_early;
        let is_kept = self.ask("filter_event_early", early, sample)?;
        if !is_kept || !is_selected {
            return Ok(false);
        }
        self.ask("filter_event", self.library.filter_event, sample)
    }
}

impl ptframe_script::Filter for RunningFilter<'_> {
    fn keeps(&mut self, sample: &Sample, is_selected: bool) -> io::Result<bool> {
        // SAFETY: the filter is not running, so nothing else uses the context.
        let context = unsafe { &mut *self.context };
        context.sample = ptr::from_ref(sample).cast();
        context.is_selected = is_selected;
        let converted = context.converter.convert(sample);
        let verdict = self.ask_both(&converted, is_selected);
        // SAFETY: as above.
        unsafe { (*self.context).sample = ptr::null() };
        self.samples_seen = self.samples_seen.wrapping_add(1);
        if self.samples_seen.is_multiple_of(SAMPLES_PER_CHECK) {
            self.out.check()?;
        }
        verdict
    }

    fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        self.out.write_all(lines)
    }
}
