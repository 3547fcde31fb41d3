//! The kernel's extensions of `%p`: symbols and network addresses.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::KernelSymbols;
use super::evaluate::Value;
use super::field::read_integer;
use crate::ByteOrder;

const AF_INET: u64 = 2;
const AF_INET6: u64 = 10;

/// `extension` is the letters after `%p`.
pub fn text(
    extension: &[u8],
    value: &Value<'_>,
    order: ByteOrder,
    symbols: KernelSymbols<'_>,
) -> Option<String> {
    let bytes = match value {
        Value::Number(address) => return Some(address_text(extension, *address as u64, symbols)),
        Value::Bytes(bytes) => bytes,
    };
    Some(match extension {
        b"I4" => Ipv4Addr::from(*bytes.first_chunk()?).to_string(),
        b"I6c" => Ipv6Addr::from(*bytes.first_chunk::<16>()?).to_string(),
        b"I6" => hex_groups(bytes, &[2; 8], ":")?,
        b"M" => hex_groups(bytes, &[1; 6], ":")?,
        b"m" => hex_groups(bytes, &[6], "")?,
        b"U" | b"Ub" => hex_groups(bytes, &[4, 2, 2, 2, 6], "-")?,
        [b'I', b'S', options @ ..] => {
            let port = read_integer(bytes.get(2..4)?, ByteOrder::Big)?;
            match (read_integer(&bytes[..2], order)?, options.contains(&b'p')) {
                (AF_INET, false) => Ipv4Addr::from(*bytes[4..].first_chunk()?).to_string(),
                (AF_INET, true) => format!("{}:{port}", Ipv4Addr::from(*bytes[4..].first_chunk()?)),
                (AF_INET6, false) => {
                    Ipv6Addr::from(*bytes.get(8..)?.first_chunk::<16>()?).to_string()
                }
                (AF_INET6, true) => format!(
                    "[{}]:{port}",
                    Ipv6Addr::from(*bytes.get(8..)?.first_chunk::<16>()?)
                ),
                _ => return None,
            }
        }
        _ => return None,
    })
}

fn address_text(extension: &[u8], address: u64, symbols: KernelSymbols<'_>) -> String {
    match extension {
        [b's' | b'f', ..] if let Some((name, _)) = symbols(address) => name,
        [b'S' | b'F', ..] if let Some((name, offset)) = symbols(address) => {
            format!("{name}+{offset:#x}")
        }
        [] if address == 0 => "(nil)".into(),
        _ => format!("{address:#x}"),
    }
}

fn hex_groups(mut bytes: &[u8], lengths: &[usize], separator: &str) -> Option<String> {
    let group = |&length| {
        Some(
            bytes
                .split_off(..length)?
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect(),
        )
    };
    Some(
        lengths
            .iter()
            .map(group)
            .collect::<Option<Vec<String>>>()?
            .join(separator),
    )
}
