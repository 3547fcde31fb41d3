//! The kernel's extensions of `%p`: symbols, network addresses and UUIDs.

use std::net::{Ipv4Addr, Ipv6Addr};

use crate::bytes::{ByteOrder, read_integer};
use crate::evaluate::Value;
use crate::kernel::KernelSymbols;

const AF_INET: u64 = 2;
const AF_INET6: u64 = 10;
/// The offset of the address in a `sockaddr_in`.
const IPV4_OFFSET: usize = 4;
/// The offset of the address in a `sockaddr_in6`.
const IPV6_OFFSET: usize = 8;

/// Formats the argument of a `%p`. `extension` is the letters that follow, such as `I4`.
pub fn format(
    extension: &[u8],
    value: &Value<'_>,
    order: ByteOrder,
    symbols: KernelSymbols<'_>,
) -> Option<String> {
    let bytes = match value {
        Value::Number(address) => return Some(kernel_address(extension, *address as u64, symbols)),
        Value::Bytes(bytes) => bytes,
    };
    match extension {
        b"I4" => Some(ipv4(bytes)?.to_string()),
        b"I6c" => Some(ipv6(bytes)?.to_string()),
        b"I6" => hex_groups(bytes, &[2; 8], ":"),
        // A MAC address.
        b"M" => hex_groups(bytes, &[1; 6], ":"),
        b"m" => hex_groups(bytes, &[6], ""),
        // A UUID.
        b"U" | b"Ub" => hex_groups(bytes, &[4, 2, 2, 2, 6], "-"),
        [b'I', b'S', options @ ..] => socket_address(bytes, order, options.contains(&b'p')),
        _ => None,
    }
}

/// Formats an address as `symbol` for `%ps`, as `symbol+offset` for `%pS`, and else as a number.
fn kernel_address(extension: &[u8], address: u64, symbols: KernelSymbols<'_>) -> String {
    let text = match extension {
        [b's' | b'f', ..] => symbols(address).map(|(name, _)| name),
        [b'S' | b'F', ..] => symbols(address).map(|(name, offset)| format!("{name}+{offset:#x}")),
        [] if address == 0 => Some("(nil)".into()),
        _ => None,
    };
    text.unwrap_or_else(|| format!("{address:#x}"))
}

/// Formats a `sockaddr`, which starts with the family and then the port in network byte order.
fn socket_address(bytes: &[u8], order: ByteOrder, with_port: bool) -> Option<String> {
    let family = read_integer(bytes.get(..2)?, order)?;
    let port = read_integer(bytes.get(2..4)?, ByteOrder::Big)?;
    match family {
        AF_INET => {
            let address = ipv4(bytes.get(IPV4_OFFSET..)?)?;
            Some(if with_port {
                format!("{address}:{port}")
            } else {
                address.to_string()
            })
        }
        AF_INET6 => {
            let address = ipv6(bytes.get(IPV6_OFFSET..)?)?;
            Some(if with_port {
                format!("[{address}]:{port}")
            } else {
                address.to_string()
            })
        }
        _ => None,
    }
}

fn ipv4(bytes: &[u8]) -> Option<Ipv4Addr> {
    Some(Ipv4Addr::from(*bytes.first_chunk::<4>()?))
}

fn ipv6(bytes: &[u8]) -> Option<Ipv6Addr> {
    Some(Ipv6Addr::from(*bytes.first_chunk::<16>()?))
}

/// Formats bytes in hexadecimal, in groups that have these lengths in bytes.
fn hex_groups(mut bytes: &[u8], lengths: &[usize], separator: &str) -> Option<String> {
    let mut groups: Vec<String> = Vec::new();
    for &length in lengths {
        let group = bytes.split_off(..length)?;
        groups.push(group.iter().map(|byte| format!("{byte:02x}")).collect());
    }
    Some(groups.join(separator))
}
