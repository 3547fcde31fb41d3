//! A decoder's view of the host.

use crate::burst::{BATCH_TOKENS, Burst};
use crate::{Code, Context, Edge, Event, Extension, NONE, Sample, Scope, Slice, Text, event};
use ptframe_abi::{HostTable, SamplesTable, SharedCodeTable, SharedRegion};

/// The host, as a decoder sees it during one segment. It answers questions about threads and code,
/// and takes the decoder's reports in order.
///
/// It collects steps, times and cycles as tokens, and sends them to the host in batches.
pub struct Host<'a> {
    table: &'a HostTable,
    tokens: [u32; BATCH_TOKENS],
    token_count: usize,
    /// The current time in ticks, or `None` if this segment has not set it.
    time: Option<u64>,
    /// The actor of the last `ENTER` event, or `NONE`.
    actor: u32,
}

impl<'a> Host<'a> {
    /// Wraps the table that the host passed to `decode`.
    ///
    /// # Safety
    /// The table's functions must be callable with its handle for all of `'a`, and the code that
    /// they return must be valid for as long.
    pub(crate) unsafe fn new(table: &'a HostTable) -> Self {
        Host {
            table,
            tokens: [0; BATCH_TOKENS],
            token_count: 0,
            time: None,
            actor: NONE,
        }
    }

    /// Finds the thread that runs in `context`, and its address spaces. It has no effect on the
    /// output.
    pub fn resolve(&self, context: &Context) -> Scope {
        // SAFETY: see `new`.
        unsafe { (self.table.resolve)(self.table.handle, context) }
    }

    /// Reports that what follows runs as `scope`'s thread. It does nothing if that is already so.
    pub fn enter(&mut self, scope: &Scope) {
        if self.actor != scope.actor {
            self.actor = scope.actor;
            self.event(&Event::new(event::ENTER, [scope.actor.into(), 0, 0]));
        }
    }

    /// Returns the region of code that holds `address`. Its bytes are empty if there is no code
    /// there.
    pub fn code(&self, space: u32, address: u64) -> Code<'a> {
        // SAFETY: see `new`.
        unsafe { (self.table.code)(self.table.handle, space, address) }
    }

    /// Returns where the code around `address` is in a space that several spaces share. In a host
    /// that shares none, that is in `space` itself. [`SharedCode`](crate::SharedCode) caches this.
    pub fn shared_region(&self, space: u32, address: u64) -> SharedRegion {
        match self.extension::<SharedCodeTable>() {
            // SAFETY: see `new`.
            Some(table) => unsafe { (table.region)(self.table.handle, space, address) },
            None => SharedRegion::unshared(space),
        }
    }

    /// Copies the code at `address` into `buffer`, and returns the part that it could fill. It
    /// reads across regions, for an instruction that straddles two.
    pub fn read<'b>(&self, space: u32, address: u64, buffer: &'b mut [u8]) -> &'b [u8] {
        let mut filled = 0;
        while filled < buffer.len() {
            let at = address.wrapping_add(filled as u64);
            let bytes = self.code(space, at).from(at);
            let count = bytes.len().min(buffer.len() - filled);
            if count == 0 {
                break;
            }
            buffer[filled..][..count].copy_from_slice(&bytes[..count]);
            filled += count;
        }
        &buffer[..filled]
    }

    /// Returns the step that stands for `edge`, without reporting that it ran. The step stays valid
    /// in all later segments, so cache it.
    pub fn define_edge(&self, edge: &Edge) -> u32 {
        // SAFETY: see `new`.
        unsafe { (self.table.edge)(self.table.handle, edge) }
    }

    /// Returns the step that stands for 1 to [`MAX_PATH_EDGES`](crate::MAX_PATH_EDGES) edges in a
    /// row, which are given by their steps.
    pub fn define_path(&self, edges: &[u32]) -> u32 {
        // SAFETY: see `new`.
        unsafe { (self.table.path)(self.table.handle, Slice::new(edges)) }
    }

    /// Reports that an edge or a path ran.
    #[inline]
    pub fn step(&mut self, step: u32) {
        // This cannot fail, because a new burst has room for one token.
        _ = self.burst(|burst| burst.step(step));
    }

    /// Reports that many steps ran. It passes them straight to the host, without copying them.
    pub fn steps(&mut self, steps: &[u32]) {
        self.flush();
        self.send(steps);
    }

    /// Reports that `edge` ran. The host has to look the edge up each time, which
    /// [`BlockCache`](crate::BlockCache) avoids.
    pub fn edge(&mut self, edge: &Edge) {
        self.step(self.define_edge(edge));
    }

    /// Sets the current time, in ticks. The next edge ends at that time, and so does all that
    /// follows until the time is set again.
    #[inline]
    pub fn time(&mut self, ticks: u64) {
        if !self.burst(|burst| burst.time(ticks)) {
            self.event(&Event::new(event::TIME, [ticks, 0, 0]));
            self.time = Some(ticks);
        }
    }

    /// Reports that a timing packet set the hardware's clock to `ticks`, before the next edge
    /// starts. The host uses this to sample by time. The current time does not change.
    #[inline]
    pub fn clock(&mut self, ticks: u64) {
        if !self.burst(|burst| burst.clock(ticks)) {
            self.event(&Event::new(event::CLOCK, [ticks, 0, 0]));
        }
    }

    /// Reports that `count` more cycles have passed by the end of the next edge. A count of 2^30 or
    /// more is reported as 2^30 - 1.
    #[inline]
    pub fn cycles(&mut self, count: u64) {
        _ = self.burst(|burst| burst.cycles(count));
    }

    /// Lets `report` write tokens straight into the current batch, which has room for at least one.
    /// See [`Burst`].
    #[inline(always)]
    pub fn burst<T>(&mut self, report: impl FnOnce(&mut Burst) -> T) -> T {
        let mut burst = Burst {
            tokens: &mut self.tokens,
            count: self.token_count,
            time: self.time,
        };
        let result = report(&mut burst);
        self.token_count = burst.count;
        self.time = burst.time;
        if self.token_count == BATCH_TOKENS {
            self.flush();
        }
        result
    }

    /// Reports an event, which comes after everything reported so far.
    pub fn event(&mut self, event: &Event) {
        self.flush();
        // SAFETY: see `new`.
        unsafe { (self.table.event)(self.table.handle, event) }
    }

    /// Reports samples of the [kinds](crate::Decoder::sample_kinds) that the decoder has declared,
    /// after everything reported so far. Some hundreds make a good batch.
    ///
    /// A host without [`SAMPLES_ID`](crate::abi::SAMPLES_ID) drops them. A decoder that is of no
    /// use then should ask [`Input::host_knows`](crate::Input::host_knows) in `open`, and fail.
    pub fn samples(&mut self, samples: &[Sample]) {
        if samples.is_empty() {
            return;
        }
        self.flush();
        if let Some(table) = self.extension::<SamplesTable>() {
            // SAFETY: see `new`.
            unsafe { (table.samples)(self.table.handle, Slice::new(samples)) }
        }
        // The samples may have moved the current time, so the next one is sent whole.
        self.time = None;
    }

    /// Reports that the decoder lost track of execution at `address`. `kind` is one of the
    /// constants in [`error`](crate::error), and `offset` is the position in the stream.
    pub fn error(&mut self, kind: u64, space: u32, address: u64, offset: u64) {
        self.event(&Event {
            space,
            address,
            ..Event::new(event::ERROR, [kind, offset, 0])
        });
    }

    /// Reports that `bytes` bytes of trace were not decoded, because of an error of this `kind` at
    /// `address`.
    pub fn skipped(&mut self, kind: u64, space: u32, address: u64, bytes: u64) {
        self.event(&Event {
            space,
            address,
            ..Event::new(event::SKIPPED, [kind, bytes, 0])
        });
    }

    /// Gives the user one line of information. The host shows it once, however often it is
    /// reported.
    pub fn note(&mut self, line: &str) {
        self.event(&Event {
            data: Text::of(line),
            ..Event::new(event::NOTE, [0; 3])
        });
    }

    /// Adds lines to the decoder's log (`--itrace=d`).
    pub fn log(&mut self, lines: &str) {
        self.event(&Event {
            data: Text::of(lines),
            ..Event::new(event::LOG, [0; 3])
        });
    }

    /// Returns the table of an [`Extension`], if this host offers it.
    pub fn extension<E: Extension>(&self) -> Option<&'a E> {
        // SAFETY: see `new`. `Extension` promises that the table with this id is an `E`.
        unsafe {
            (self.table.extension)(self.table.handle, Text::of(E::ID))
                .cast::<E>()
                .as_ref()
        }
    }

    /// Sends the tokens collected so far to the host.
    #[cold]
    pub(crate) fn flush(&mut self) {
        let count = std::mem::take(&mut self.token_count);
        self.send(&self.tokens[..count]);
    }

    fn send(&self, tokens: &[u32]) {
        if !tokens.is_empty() {
            // SAFETY: see `new`.
            unsafe { (self.table.tokens)(self.table.handle, Slice::new(tokens)) }
        }
    }
}
