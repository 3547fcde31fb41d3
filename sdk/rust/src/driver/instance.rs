//! The calls that a plugin takes once it has opened a recording.

use super::declarations::{DeclaredKind, check_sample_kinds};
use super::failure::{Failure, checked, with_writer};
use super::plugin::Plugin;
use super::services::{Services, host_table};
use crate::{Description, Input, Instruction, NONE, Segment, Slice, Stream, SyncPoint, Syntax};
use ptframe_abi::{ArchitectureTable, Opaque, SampleKindsTable};
use std::ptr;
use std::sync::OnceLock;

/// A plugin that has opened a recording. Many threads may use it at once, and dropping it calls the
/// plugin's `close`.
pub struct Instance<'a> {
    plugin: Plugin,
    handle: *mut Opaque,
    input: Input<'a>,
    description: Description,
    streams: Vec<Stream>,
    sample_kinds: Vec<DeclaredKind>,
    architecture: Option<&'static ArchitectureTable>,
    first_failure: OnceLock<Failure>,
}

// SAFETY: the contract lets any thread use an instance, and many at once.
unsafe impl Send for Instance<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Instance<'_> {}

impl Plugin {
    /// Lets the plugin read a recording's settings and find its streams.
    pub fn open(self, input: Input<'_>) -> Result<Instance<'_>, Failure> {
        Instance::open(self, input)
    }
}

impl<'a> Instance<'a> {
    fn open(plugin: Plugin, input: Input<'a>) -> Result<Self, Failure> {
        let mut handle = ptr::null_mut();
        let mut description = Description::default();
        let mut streams = Slice::EMPTY;
        let open = plugin
            .0
            .open
            .expect("a `Plugin` has the required functions");
        // SAFETY: the pointers are valid during the call.
        checked(|error| unsafe {
            open(&input, &mut handle, &mut description, &mut streams, error)
        })?;
        let mut instance = Instance {
            plugin,
            handle,
            input,
            description,
            streams: streams.to_vec(),
            sample_kinds: Vec::new(),
            architecture: plugin.trusted_extension(),
            first_failure: OnceLock::new(),
        };
        if let Some(table) = plugin.trusted_extension::<SampleKindsTable>() {
            // SAFETY: the handle came from `open`.
            let kinds = unsafe { (table.kinds)(handle) };
            let has_flow = description.flags & Description::NO_FLOW == 0;
            check_sample_kinds(&kinds, has_flow).map_err(|message| Failure {
                message,
                panicked: false,
            })?;
            instance.sample_kinds = kinds.iter().map(DeclaredKind::of).collect();
        }
        Ok(instance)
    }

    /// Returns the plugin that this is an instance of.
    pub fn plugin(&self) -> Plugin {
        self.plugin
    }

    /// Returns the input that the instance was opened with.
    pub fn input(&self) -> &Input<'a> {
        &self.input
    }

    /// Returns what the plugin found out about the recording.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// Returns the recording's streams. Other calls name a stream by its index here.
    pub fn streams(&self) -> &[Stream] {
        &self.streams
    }

    /// Returns the kinds of sample that the plugin has declared, which are well formed.
    pub fn sample_kinds(&self) -> &[DeclaredKind] {
        &self.sample_kinds
    }

    /// Returns what the instruction at the start of `code` does to the flow.
    ///
    /// There is no answer if the plugin has none, fails, or gives more bytes than `code` has. A
    /// failure is kept for [`Instance::first_failure`].
    pub fn classify(&self, isa: u8, address: u64, code: &[u8]) -> Option<Instruction> {
        let classify = self.architecture?.classify?;
        let mut found = Instruction::default();
        // SAFETY: the handle came from `open`, and the pointers are valid during the call.
        let result = checked(|error| unsafe {
            classify(
                self.handle,
                isa,
                address,
                Slice::new(code),
                &mut found,
                error,
            )
        });
        if let Err(failure) = result {
            self.record_failure(failure);
            return None;
        }
        (1..=code.len())
            .contains(&(found.length as usize))
            .then_some(found)
    }

    /// Returns the first sync point of a stream at or after the offset `from`.
    ///
    /// There is none if the plugin finds none, fails, or answers with an offset outside that part
    /// of the stream. A failure is kept for [`Instance::first_failure`].
    pub fn next_sync(&self, stream: u32, from: u64) -> Option<SyncPoint> {
        let length = self.streams.get(stream as usize)?.length;
        let next_sync = self.plugin.0.next_sync?;
        // A plugin that finds no sync point leaves this offset, which is out of range.
        let mut point = SyncPoint {
            offset: u64::MAX,
            buffer: NONE,
            ..SyncPoint::default()
        };
        // SAFETY: the handle came from `open`, the stream exists, and the pointers are valid during
        // the call.
        let result = checked(|error| unsafe {
            next_sync(self.handle, &self.input, stream, from, &mut point, error)
        });
        if let Err(failure) = result {
            self.record_failure(failure);
            return None;
        }
        (from..length).contains(&point.offset).then_some(point)
    }

    /// Makes a worker, with empty caches, for one decoding thread.
    pub fn worker(&self) -> Worker<'_> {
        Worker {
            instance: self,
            handle: ptr::null_mut(),
        }
    }

    /// Writes the packets of the input buffer with this index as text, or for `None` the contents
    /// of AUXTRACE_INFO. It writes nothing if the plugin has no `dump`.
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
            // SAFETY: the handle came from `open`, the buffer exists, and the pointers are valid
            // during the call.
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

    /// Does what [`Plugin::disassemble`] does, with the recording's settings. It keeps a failure
    /// for [`Instance::first_failure`].
    pub fn disassemble(
        &self,
        isa: u8,
        style: Syntax,
        address: u64,
        code: &[u8],
        out: &mut Vec<u8>,
    ) {
        let result = match self.architecture.and_then(|table| table.disassemble) {
            Some(disassemble) => with_writer(&mut |text| out.extend(text), |out| {
                let style = super::plugin::syntax_number(style);
                // SAFETY: the handle came from `open`, and the rest is valid during the call.
                checked(|error| unsafe {
                    disassemble(
                        self.handle,
                        isa,
                        style,
                        address,
                        Slice::new(code),
                        out,
                        error,
                    )
                })
            }),
            None => self.plugin.try_disassemble(isa, style, address, code, out),
        };
        if let Err(failure) = result {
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

/// The caches that a plugin keeps for one decoding thread.
pub struct Worker<'a> {
    instance: &'a Instance<'a>,
    handle: *mut Opaque,
}

impl Worker<'_> {
    /// Decodes one segment into `services`.
    ///
    /// The plugin caches steps in the worker. So the `services` of every call must share one
    /// numbering of steps.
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
        let exists = streams
            .get(segment.stream as usize)
            .is_some_and(|stream| segment.start <= segment.end && segment.end <= stream.length);
        if !exists {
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
        // SAFETY: the handles came from this plugin, the segment exists, and the pointers are valid
        // during the call.
        checked(|error| unsafe { decode(*handle, &mut self.handle, input, segment, &host, error) })
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        if self.handle.is_null() {
            return;
        }
        if let Some(free) = self.instance.plugin.0.free_worker {
            // SAFETY: the handle came from `decode`, and is used no more.
            unsafe { free(self.handle) }
        }
    }
}
