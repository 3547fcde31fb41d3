//! A decoder's view of the host.

use crate::burst::{BATCH, Burst};
use crate::{Code, Context, Edge, Event, Extension, NONE, Scope, Slice, Text, event};
use ptframe_abi::HostTable;

/// Answers a decoder's questions about one segment, and takes its results in order.
pub struct Host<'a> {
    table: &'a HostTable,
    tokens: [u32; BATCH],
    token_count: usize,
    time: Option<u64>,
    actor: u32,
}

impl<'a> Host<'a> {
    /// # Safety
    /// The table's functions must be callable with its handle for all of `'a`, and lend code for as long.
    pub(crate) unsafe fn new(table: &'a HostTable) -> Self {
        Host {
            table,
            tokens: [0; BATCH],
            token_count: 0,
            time: None,
            actor: NONE,
        }
    }

    /// Finds who runs in `context`, and in which address spaces. It has no effect on the output.
    pub fn resolve(&self, context: &Context) -> Scope {
        // SAFETY: see `new`.
        unsafe { (self.table.resolve)(self.table.handle, context) }
    }

    /// Says that what follows runs as `scope`'s thread.
    pub fn enter(&mut self, scope: &Scope) {
        if std::mem::replace(&mut self.actor, scope.actor) != scope.actor {
            self.event(&Event::new(event::ENTER, [scope.actor.into(), 0, 0]));
        }
    }

    /// The region of code around `address`; its bytes are empty if there is none.
    pub fn code(&self, space: u32, address: u64) -> Code<'a> {
        // SAFETY: see `new`.
        unsafe { (self.table.code)(self.table.handle, space, address) }
    }

    /// Copies as much code at `address` as there is, across regions, for an instruction that straddles two.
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

    /// The step that stands for `edge`. It holds in all later segments, so keep it.
    pub fn define_edge(&self, edge: &Edge) -> u32 {
        // SAFETY: see `new`.
        unsafe { (self.table.edge)(self.table.handle, edge) }
    }

    /// The step that stands for several edges in a row, given by their steps.
    pub fn define_path(&self, edges: &[u32]) -> u32 {
        // SAFETY: see `new`.
        unsafe { (self.table.path)(self.table.handle, Slice::new(edges)) }
    }

    /// Reports that an edge or a path ran.
    #[inline]
    pub fn step(&mut self, step: u32) {
        _ = self.burst(|burst| burst.step(step));
    }

    /// Reports that many steps ran. It calls the host, without copying them.
    pub fn steps(&mut self, steps: &[u32]) {
        self.flush();
        self.send(steps);
    }

    /// Reports that `edge` ran. This costs a look-up, which [`BlockCache`](crate::BlockCache) avoids.
    pub fn edge(&mut self, edge: &Edge) {
        self.step(self.define_edge(edge));
    }

    /// Dates the end of the next edge, and all that follows.
    #[inline]
    pub fn time(&mut self, ticks: u64) {
        if !self.burst(|burst| burst.time(ticks)) {
            self.event(&Event::new(event::TIME, [ticks, 0, 0]));
            self.time = Some(ticks);
        }
    }

    /// Reports a timing packet that comes before the next edge starts.
    #[inline]
    pub fn clock(&mut self, ticks: u64) {
        if !self.burst(|burst| burst.clock(ticks)) {
            self.event(&Event::new(event::CLOCK, [ticks, 0, 0]));
        }
    }

    /// Reports that `count` more cycles have passed by the end of the next edge.
    #[inline]
    pub fn cycles(&mut self, count: u64) {
        _ = self.burst(|burst| burst.cycles(count));
    }

    /// Lets `report` fill the current batch, which has room for at least one token.
    #[inline(always)]
    pub fn burst<T>(&mut self, report: impl FnOnce(&mut Burst) -> T) -> T {
        let mut burst = Burst {
            tokens: &mut self.tokens,
            count: self.token_count,
            time: self.time,
        };
        let result = report(&mut burst);
        (self.token_count, self.time) = (burst.count, burst.time);
        if self.token_count == BATCH {
            self.flush();
        }
        result
    }

    pub fn event(&mut self, event: &Event) {
        self.flush();
        // SAFETY: see `new`.
        unsafe { (self.table.event)(self.table.handle, event) }
    }

    /// Reports that decoding lost the flow, for a reason from [`error`](crate::error), at `offset` in the stream.
    pub fn error(&mut self, kind: u64, space: u32, address: u64, offset: u64) {
        self.event(&Event {
            space,
            address,
            ..Event::new(event::ERROR, [kind, offset, 0])
        });
    }

    /// Reports how many bytes of trace an error cost.
    pub fn skipped(&mut self, kind: u64, space: u32, address: u64, bytes: u64) {
        self.event(&Event {
            space,
            address,
            ..Event::new(event::SKIPPED, [kind, bytes, 0])
        });
    }

    /// Tells the user something, once however often it is said.
    pub fn note(&mut self, line: &str) {
        self.event(&Event {
            data: Text::of(line),
            ..Event::new(event::NOTE, [0; 3])
        });
    }

    /// Adds lines to the decoder's log.
    pub fn log(&mut self, lines: &str) {
        self.event(&Event {
            data: Text::of(lines),
            ..Event::new(event::LOG, [0; 3])
        });
    }

    /// The table of a later addition to the ABI, if this host has it.
    pub fn extension<E: Extension>(&self) -> Option<&'a E> {
        // SAFETY: see `new`; and `Extension` promises that the table with this id is an `E`.
        unsafe {
            (self.table.extension)(self.table.handle, Text::of(E::ID))
                .cast::<E>()
                .as_ref()
        }
    }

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
