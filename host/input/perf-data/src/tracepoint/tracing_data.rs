//! The container in which perf stores its copies of tracefs files.

use std::sync::Arc;

use super::{Kernel, Tracepoint, tokens};
use crate::format::cursor::{Cursor, lossy};
use crate::{ByteOrder, Result};

const MAGIC: &[u8; 10] = b"\x17\x08\x44tracing";

pub fn parse_tracing_data(bytes: &[u8]) -> Result<Vec<Tracepoint>> {
    let mut data = Cursor::new(bytes, ByteOrder::Little, "tracing data", 0);
    if data.array()? != *MAGIC {
        return Err(data.error("wrong magic number"));
    }
    let _version = data.c_string()?;
    data.order = if data.u8()? == 0 {
        ByteOrder::Little
    } else {
        ByteOrder::Big
    };
    let long_size = if data.u8()? == 4 { 4 } else { 8 };
    let _page_size = data.u32()?;
    for _ring_buffer_header in 0..2 {
        data.c_string()?;
        file(&mut data)?;
    }
    let mut systems = vec![(&b"ftrace"[..], data.list(file)?)];
    systems.extend(data.list(|system| Ok((system.c_string()?, system.list(file)?)))?);

    let mut kernel = Kernel {
        order: data.order,
        long_size,
        ..Kernel::default()
    };
    // Without the strings, only some fields print as addresses.
    if let Ok(strings) = printk_formats(data) {
        kernel.strings = lossy(strings).lines().filter_map(constant_string).collect();
    }
    let kernel = Arc::new(kernel);
    let mut tracepoints = Vec::new();
    for (system, descriptions) in systems {
        // Each tracepoint has a copy of the name, which in tracefs is a folder's.
        let system = lossy(&system[..system.len().min(255)]);
        tracepoints.extend(
            descriptions
                .iter()
                .filter_map(|text| Tracepoint::parse(&system, &lossy(text), &kernel)),
        );
    }
    Ok(tracepoints)
}

fn file<'a>(data: &mut Cursor<'a>) -> Result<&'a [u8]> {
    let size = data.u64()?;
    data.bytes(size)
}

fn printk_formats(mut data: Cursor<'_>) -> Result<&[u8]> {
    let kallsyms_size = data.u32()?;
    data.bytes(kallsyms_size.into())?;
    let size = data.u32()?;
    data.bytes(size.into())
}

/// Parses `0xffffffff81e3a0b4 : "text"`.
fn constant_string(line: &str) -> Option<(u64, Vec<u8>)> {
    let (address, text) = line.split_once(" : \"")?;
    Some((
        u64::from_str_radix(address.strip_prefix("0x")?, 16).ok()?,
        tokens::quoted(text.as_bytes(), b'"')?.0,
    ))
}
