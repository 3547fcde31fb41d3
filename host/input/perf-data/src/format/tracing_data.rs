//! The tracing data: the container in which perf stores its copies of tracefs files.
//!
//! The crate `ptframe-tracepoint` interprets the files that are inside.

use std::sync::Arc;

use ptframe_tracepoint::{Kernel, Tracepoint};

use super::cursor::{ByteOrder, Cursor, lossy};
use crate::Result;

const MAGIC: &[u8; 10] = b"\x17\x08\x44tracing";
/// The longest name of a subsystem. In tracefs it names a folder, and each tracepoint has a copy.
const MAX_SYSTEM_NAME: usize = 255;

/// A subsystem such as `sched`, with the `format` file of each of its recorded tracepoints.
struct System<'a> {
    name: &'a [u8],
    formats: Vec<&'a [u8]>,
}

/// Returns the tracepoints that the tracing data describes, except those that do not parse.
pub fn parse_tracing_data(bytes: &[u8]) -> Result<Vec<Tracepoint>> {
    let mut data = Cursor::new(bytes, ByteOrder::Little, "tracing data", 0);
    if data.array()? != *MAGIC {
        return Err(data.error("wrong magic number"));
    }
    let _version = data.c_string()?;
    let mut kernel_order = ptframe_tracepoint::ByteOrder::Little;
    let is_big_endian = data.u8()? != 0;
    if is_big_endian {
        data.order = ByteOrder::Big;
        kernel_order = ptframe_tracepoint::ByteOrder::Big;
    }
    let long_size = data.u8()?;
    let _page_size = data.u32()?;
    // `header_page` and `header_event` describe ftrace's ring buffer, which perf does not use.
    for _ in 0..2 {
        let _name = data.c_string()?;
        let _contents = file(&mut data)?;
    }
    let mut systems = vec![System {
        name: b"ftrace",
        formats: data.list(file)?,
    }];
    systems.extend(data.list(system)?);

    // Without the strings, the only loss is that some fields print as addresses.
    let strings = lossy(printk_formats(data).unwrap_or_default());
    let kernel = Arc::new(Kernel::new(kernel_order, long_size.into(), &strings));
    let mut tracepoints = Vec::new();
    for system in systems {
        let name = lossy(&system.name[..system.name.len().min(MAX_SYSTEM_NAME)]);
        for format in system.formats {
            tracepoints.extend(Tracepoint::parse(&name, &lossy(format), &kernel));
        }
    }
    Ok(tracepoints)
}

fn system<'a>(data: &mut Cursor<'a>) -> Result<System<'a>> {
    Ok(System {
        name: data.c_string()?,
        formats: data.list(file)?,
    })
}

/// Reads the copy of one file, which follows its 64-bit size.
fn file<'a>(data: &mut Cursor<'a>) -> Result<&'a [u8]> {
    let size = data.u64()?;
    data.bytes(size)
}

/// Skips the copy of `kallsyms`, and reads that of `printk_formats`.
fn printk_formats(mut data: Cursor<'_>) -> Result<&[u8]> {
    let kallsyms_size = data.u32()?;
    data.bytes(kallsyms_size.into())?;
    let size = data.u32()?;
    data.bytes(size.into())
}
