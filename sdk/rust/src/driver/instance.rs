//! A plugin at work on one recording.

use super::failure::{Failure, checked, with_writer};
use super::plugin::Plugin;
use super::services::{Services, host_table};
use crate::{Description, Input, NONE, Segment, Slice, Stream, SyncPoint, Syntax};
use ptframe_abi::Opaque;
use std::ptr;
use std::sync::OnceLock;

/// A plugin that has opened a recording.
pub struct Instance<'a> {
    plugin: Plugin,
    handle: *mut Opaque,
    input: Input<'a>,
    description: Description,
    streams: Vec<Stream>,
    first_failure: OnceLock<Failure>,
}

// SAFETY: the contract lets any thread use an instance, and many at once.
unsafe impl Send for Instance<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Instance<'_> {}

impl Plugin {
    pub fn open(self, input: Input<'_>) -> Result<Instance<'_>, Failure> {
        Instance::open(self, input)
    }
}

impl<'a> Instance<'a> {
    fn open(plugin: Plugin, input: Input<'a>) -> Result<Self, Failure> {
        let (mut handle, mut description, mut streams) =
            (ptr::null_mut(), Description::default(), Slice::EMPTY);
        let open = plugin
            .0
            .open
            .expect("a `Plugin` has the required functions");
        // SAFETY: the pointers are valid during the call.
        checked(|error| unsafe {
            open(&input, &mut handle, &mut description, &mut streams, error)
        })?;
        Ok(Instance {
            plugin,
            handle,
            input,
            description,
            streams: streams.to_vec(),
            first_failure: OnceLock::new(),
        })
    }

    pub fn plugin(&self) -> Plugin {
        self.plugin
    }

    pub fn input(&self) -> &Input<'a> {
        &self.input
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    pub fn streams(&self) -> &[Stream] {
        &self.streams
    }

    /// The first sync point at or after `from`. An answer outside that part of the stream counts as none.
    pub fn next_sync(&self, stream: u32, from: u64) -> Option<SyncPoint> {
        let length = self.streams.get(stream as usize)?.length;
        let next_sync = self.plugin.0.next_sync?;
        let mut point = SyncPoint {
            offset: u64::MAX,
            buffer: NONE,
            ..SyncPoint::default()
        };
        // SAFETY: the handle came from `open`, the stream exists, and the pointers are valid during the call.
        let result = checked(|error| unsafe {
            next_sync(self.handle, &self.input, stream, from, &mut point, error)
        });
        if let Err(failure) = result {
            self.record_failure(failure);
            return None;
        }
        (from..length).contains(&point.offset).then_some(point)
    }

    /// A set of caches for one thread.
    pub fn worker(&self) -> Worker<'_> {
        Worker {
            instance: self,
            handle: ptr::null_mut(),
        }
    }

    /// Writes a buffer's packets, or for `None` the contents of AUXTRACE_INFO.
    pub fn dump(&self, buffer: Option<u32>, out: &mut dyn FnMut(&[u8])) -> Result<(), Failure> {
        let Some(dump) = self.plugin.0.dump else {
            return Ok(());
        };
        if buffer.is_some_and(|buffer| buffer as usize >= self.input.buffers.len()) {
            return Err(Failure {
                message: "no such buffer".into(),
                panicked: false,
            });
        }
        let result = with_writer(out, |out| {
            // SAFETY: the handle came from `open`, the buffer exists, and the pointers are valid during the call.
            checked(|error| unsafe {
                dump(self.handle, &self.input, buffer.unwrap_or(NONE), out, error)
            })
        });
        if let Err(failure) = &result {
            // The caller gets this failure, so it does not belong in `Plugin::first_failure`.
            self.first_failure.get_or_init(|| failure.clone());
        }
        result
    }

    /// Does what [`Plugin::instruction_length`] does, and also keeps a failure for
    /// [`Instance::first_failure`].
    pub fn instruction_length(&self, isa: u8, code: &[u8]) -> Option<usize> {
        match self.plugin.try_instruction_length(isa, code) {
            Ok(length) => length,
            Err(failure) => {
                self.record_failure(failure);
                None
            }
        }
    }

    /// Does what [`Plugin::disassemble`] does, and also keeps a failure for
    /// [`Instance::first_failure`].
    pub fn disassemble(
        &self,
        isa: u8,
        style: Syntax,
        address: u64,
        code: &[u8],
        out: &mut Vec<u8>,
    ) {
        if let Err(failure) = self.plugin.try_disassemble(isa, style, address, code, out) {
            self.record_failure(failure);
        }
    }

    /// Returns the first failure of [`next_sync`](Self::next_sync), [`dump`](Self::dump),
    /// [`instruction_length`](Self::instruction_length) or [`disassemble`](Self::disassemble) on
    /// this instance. Other instances of the plugin do not affect it.
    ///
    /// A failure of [`Worker::decode`] is not kept here. It belongs to one segment, and a caller
    /// that reports it there would otherwise count it twice.
    pub fn first_failure(&self) -> Option<Failure> {
        self.first_failure.get().cloned()
    }

    /// Keeps a failure that the caller is not told of, for this instance and for the process.
    fn record_failure(&self, failure: Failure) {
        self.first_failure.get_or_init(|| failure.clone());
        self.plugin.record_failure(failure);
    }
}

impl Drop for Instance<'_> {
    fn drop(&mut self) {
        if let Some(close) = self.plugin.0.close {
            // SAFETY: the handle came from `open`, and no worker borrows it any more.
            unsafe { close(self.handle) }
        }
    }
}

/// One thread's caches in a plugin.
pub struct Worker<'a> {
    instance: &'a Instance<'a>,
    handle: *mut Opaque,
}

impl Worker<'_> {
    /// Steps that the plugin has cached stay in use, so every call must number them from the same table.
    pub fn decode<'c, S: Services<'c>>(
        &mut self,
        segment: &Segment,
        services: &mut S,
    ) -> Result<(), Failure> {
        let Instance {
            plugin,
            handle,
            input,
            streams,
            ..
        } = self.instance;
        if streams
            .get(segment.stream as usize)
            .is_none_or(|s| segment.start > segment.end || segment.end > s.length)
        {
            return Err(Failure {
                message: "no such segment".into(),
                panicked: false,
            });
        }
        let host = host_table(services);
        let decode = plugin
            .0
            .decode
            .expect("a `Plugin` has the required functions");
        // SAFETY: the handles came from this plugin, the segment exists, and the pointers are valid during the call.
        checked(|error| unsafe { decode(*handle, &mut self.handle, input, segment, &host, error) })
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        if let Some(free) = self
            .instance
            .plugin
            .0
            .free_worker
            .filter(|_| !self.handle.is_null())
        {
            // SAFETY: the handle came from `decode`, and is used no more.
            unsafe { free(self.handle) }
        }
    }
}
