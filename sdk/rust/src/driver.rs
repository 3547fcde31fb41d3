//! Calls a plugin's table from safe Rust. ptframe and the test kit use this; a plugin does not.

use crate::{Code, Context, Description, Edge, Event, Info, Input, NONE, Scope, Segment, Slice, Stream, SyncPoint};
use crate::{Syntax, Text};
use ptframe_abi::{ABI_VERSION, HostTable, Opaque, PluginTable, Writer, status, syntax};
use std::{fmt, ptr};

/// The host's side of a `decode` call: see [`HostTable`]. Code is lent for `'a`.
pub trait Services<'a> {
    fn resolve(&mut self, context: &Context) -> Scope;
    fn code(&mut self, space: u32, address: u64) -> Code<'a>;
    fn edge(&mut self, edge: &Edge) -> u32;
    fn path(&mut self, edges: &[u32]) -> u32;
    fn tokens(&mut self, tokens: &[u32]);
    fn event(&mut self, event: &Event);
}

/// A call that a plugin gave up on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub message: String,
    pub panicked: bool,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.panicked { "the plugin panicked: " } else { "" }, self.message)
    }
}

impl std::error::Error for Failure {}

/// A table that has this ABI's version and every required function.
#[derive(Clone, Copy)]
pub struct Plugin(&'static PluginTable);

impl Plugin {
    pub fn of<D: crate::Decoder>() -> Plugin {
        Plugin(crate::table::<D>())
    }

    /// # Safety
    /// `table` must be null or start with two readable `u32`, and if they describe this ABI, be a table that keeps
    /// the contract for the rest of the process.
    pub unsafe fn from_table(table: *const PluginTable) -> Result<Plugin, String> {
        if table.is_null() {
            return Err("its entry point returned no table".into());
        }
        // SAFETY: the caller's promise.
        let [version, size] = unsafe { table.cast::<[u32; 2]>().read_unaligned() };
        if version != ABI_VERSION {
            return Err(format!("it is built for plugin ABI {version}, and this ptframe has ABI {ABI_VERSION}"));
        }
        if size as usize != size_of::<PluginTable>() || !table.is_aligned() {
            return Err(format!("its table has {size} bytes, and ABI 1 has {}", size_of::<PluginTable>()));
        }
        // SAFETY: the caller's promise, now that version and size are right.
        let table = unsafe { &*table };
        let required = [
            ("name", !table.info.name.is_empty()),
            ("open", table.open.is_some()),
            ("close", table.close.is_some()),
            ("streams", table.streams.is_some()),
            ("decode", table.decode.is_some()),
        ];
        match required.iter().find(|(_, present)| !present) {
            Some((name, _)) => Err(format!("its table has no `{name}`")),
            None => Ok(Plugin(table)),
        }
    }

    pub fn info(&self) -> &'static Info {
        &self.0.info
    }

    pub fn open<'a>(self, input: Input<'a>) -> Result<Instance<'a>, Failure> {
        let (mut handle, mut description) = (ptr::null_mut(), Description::default());
        // SAFETY: the pointers are valid during the call.
        checked(|error| self.0.open.map(|open| unsafe { open(&input, &mut handle, &mut description, error) }))?;
        // SAFETY: the handle came from `open`; the streams are copied at once.
        let streams = self.0.streams.map(|streams| unsafe { streams(handle) }.to_vec()).unwrap_or_default();
        Ok(Instance { plugin: self, handle, input, description, streams })
    }

    pub fn instruction_length(&self, isa: u8, code: &[u8]) -> Option<usize> {
        // SAFETY: the slice is valid during the call.
        let length = unsafe { self.0.instruction_length?(isa, Slice::new(code)) } as usize;
        (1..=code.len()).contains(&length).then_some(length)
    }

    pub fn disassemble(&self, isa: u8, style: Syntax, address: u64, code: &[u8], out: &mut Vec<u8>) {
        let style = if style == Syntax::Vendor { syntax::VENDOR } else { syntax::USUAL };
        if let Some(disassemble) = self.0.disassemble {
            // SAFETY: the slice and the writer are valid during the call.
            with_writer(&mut |text| out.extend(text), |out| unsafe {
                disassemble(isa, style, address, Slice::new(code), out)
            });
        }
    }
}

/// A plugin that has opened a recording.
pub struct Instance<'a> {
    plugin: Plugin,
    handle: *mut Opaque,
    input: Input<'a>,
    description: Description,
    streams: Vec<Stream>,
}

// SAFETY: the contract lets any thread use an instance, and many at once.
unsafe impl Send for Instance<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Instance<'_> {}

impl<'a> Instance<'a> {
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
        let mut point = SyncPoint { buffer: NONE, ..SyncPoint::default() };
        // SAFETY: the handle came from `open`, the stream exists, and the pointers are valid during the call.
        let found = unsafe { self.plugin.0.next_sync?(self.handle, &self.input, stream, from, &mut point) };
        (found != 0 && (from..length).contains(&point.offset)).then_some(point)
    }

    pub fn worker(&self) -> Worker<'_> {
        Worker { instance: self, handle: ptr::null_mut() }
    }

    /// Writes a buffer's packets, or for `None` the contents of AUXTRACE_INFO.
    pub fn dump(&self, buffer: Option<u32>, out: &mut dyn FnMut(&[u8])) -> Result<(), Failure> {
        let Some(dump) = self.plugin.0.dump else { return Ok(()) };
        if buffer.is_some_and(|buffer| buffer as usize >= self.input.buffers.len()) {
            return Err(Failure { message: "no such buffer".into(), panicked: false });
        }
        // SAFETY: the handle came from `open`, the buffer exists, and the pointers are valid during the call.
        match with_writer(out, |out| unsafe { dump(self.handle, &self.input, buffer.unwrap_or(NONE), out) }) {
            status::OK => Ok(()),
            other => Err(Failure { message: "its dump ends early".into(), panicked: other == status::PANICKED }),
        }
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
    pub fn decode<'c, S: Services<'c>>(&mut self, segment: &Segment, services: &mut S) -> Result<(), Failure> {
        let Instance { plugin, handle, input, streams, .. } = self.instance;
        if streams.get(segment.stream as usize).is_none_or(|s| segment.start > segment.end || segment.end > s.length) {
            return Err(Failure { message: "no such segment".into(), panicked: false });
        }
        let host = host_table(services);
        checked(|error| {
            // SAFETY: the handles came from this plugin, the segment exists, and the pointers are valid during the call.
            plugin.0.decode.map(|run| unsafe { run(*handle, &mut self.handle, input, segment, &host, error) })
        })
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        if let Some(free) = self.instance.plugin.0.free_worker.filter(|_| !self.handle.is_null()) {
            // SAFETY: the handle came from `decode`, and is used no more.
            unsafe { free(self.handle) }
        }
    }
}

fn host_table<'c, S: Services<'c>>(services: &mut S) -> HostTable {
    unsafe extern "C" fn resolve<'c, S: Services<'c>>(host: *mut Opaque, context: *const Context) -> Scope {
        // SAFETY: the plugin passes back the table's handle, and a valid pointer.
        unsafe { (*host.cast::<S>()).resolve(&*context) }
    }
    unsafe extern "C" fn code<'c, S: Services<'c>>(host: *mut Opaque, space: u32, address: u64) -> Code<'static> {
        // SAFETY: as above. The contract ends the loan with the `decode` call, which `'c` outlives.
        unsafe { std::mem::transmute::<Code<'c>, Code<'static>>((*host.cast::<S>()).code(space, address)) }
    }
    unsafe extern "C" fn edge<'c, S: Services<'c>>(host: *mut Opaque, edge: *const Edge) -> u32 {
        // SAFETY: as above.
        unsafe { (*host.cast::<S>()).edge(&*edge) }
    }
    unsafe extern "C" fn path<'c, S: Services<'c>>(host: *mut Opaque, edges: Slice<u32>) -> u32 {
        // SAFETY: as above.
        unsafe { (*host.cast::<S>()).path(&edges) }
    }
    unsafe extern "C" fn tokens<'c, S: Services<'c>>(host: *mut Opaque, tokens: Slice<u32>) {
        // SAFETY: as above.
        unsafe { (*host.cast::<S>()).tokens(&tokens) }
    }
    unsafe extern "C" fn event<'c, S: Services<'c>>(host: *mut Opaque, event: *const Event) {
        // SAFETY: as above.
        unsafe { (*host.cast::<S>()).event(&*event) }
    }
    extern "C" fn extension(_host: *mut Opaque, _id: Text) -> *const Opaque {
        ptr::null()
    }
    HostTable {
        handle: ptr::from_mut(services).cast(),
        resolve: resolve::<S>,
        code: code::<S>,
        edge: edge::<S>,
        path: path::<S>,
        tokens: tokens::<S>,
        event: event::<S>,
        extension,
    }
}

fn with_writer<T>(mut out: &mut dyn FnMut(&[u8]), call: impl FnOnce(&mut Writer) -> T) -> T {
    unsafe extern "C" fn write(handle: *mut Opaque, text: Text) {
        // SAFETY: the handle is the `out` of the enclosing call, which is still running.
        unsafe { (*handle.cast::<&mut dyn FnMut(&[u8])>())(&text) }
    }
    call(&mut Writer { handle: ptr::from_mut(&mut out).cast(), write })
}

fn checked(call: impl FnOnce(&mut Writer) -> Option<u32>) -> Result<(), Failure> {
    let mut message = Vec::new();
    match with_writer(&mut |text| message.extend(text), call) {
        Some(status::OK) => Ok(()),
        other => Err(Failure {
            message: String::from_utf8_lossy(&message).into_owned(),
            panicked: other == Some(status::PANICKED),
        }),
    }
}
