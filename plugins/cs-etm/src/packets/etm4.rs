//! Parses the packets of ETMv4 (Arm IHI 0064) and ETE (Arm DDI 0608).

use super::address_history::{AddressFormat, AddressHistory};
use super::cursor::{CONTINUATION, Cursor, PacketError};
use super::element::{Atoms, CodeAddress, Context, Element, Exception, ExceptionKind};
use crate::unit::{Protocol, TraceUnit};

/// Every header from here up is a whole Atom packet.
pub const MIN_ATOM_HEADER: u8 = 0xc0;

// The headers of the packets that have only one. `Parser::read` names the ranges of headers.
const EXTENSION: u8 = 0x00;
const TRACE_INFO: u8 = 0x01;
pub(super) const TIMESTAMP: u8 = 0x02;
const TIMESTAMP_WITH_CYCLES: u8 = 0x03;
const TRACE_ON: u8 = 0x04;
const FUNCTION_RETURN: u8 = 0x05;
const EXCEPTION: u8 = 0x06;
const EXCEPTION_RETURN: u8 = 0x07;
const INSTRUMENTATION: u8 = 0x09;
const TRANSACTION_START: u8 = 0x0a;
const TRANSACTION_COMMIT: u8 = 0x0b;
const COMMIT: u8 = 0x2d;
pub const IGNORE: u8 = 0x70;
const UNCHANGED_CONTEXT: u8 = 0x80;
const CONTEXT: u8 = 0x81;
const TIMESTAMP_MARKER: u8 = 0x88;

// The second bytes of the extension packets other than A-sync.
const DISCARD: u8 = 0x03;
const OVERFLOW: u8 = 0x05;

/// The distance from the header of an Address with Context packet to that of the Long Address
/// packet that holds its address in the same way.
const TO_LONG_ADDRESS_HEADER: u8 = 0x9a - 0x82;
/// For each Source Address header from 0xb0 on, the header of the Address packet that holds its
/// address in the same way.
const SOURCE_ADDRESS_FORMATS: [u8; 10] =
    [0x90, 0x91, 0x92, 0x93, 0x95, 0x96, 0x9a, 0x9b, 0x9d, 0x9e];

const MAX_TIMESTAMP_BYTES: u32 = 9;
const MAX_CYCLE_COUNT_BYTES: u32 = 3;

/// ETE reports a failed transaction as an exception of this type.
const TRANSACTION_FAILURE: u16 = 0x18;
/// An M-profile exception with this return address follows another one directly.
const TAIL_CHAIN: u64 = 0xffff_fffe;

/// Returns the atoms of the Atom packet with this header.
pub fn atoms(header: u8) -> Atoms {
    const FORMAT_4: [u8; 4] = [0b1110, 0b0000, 0b1010, 0b0101];
    const FORMAT_5: [u8; 3] = [0b00000, 0b01010, 0b10101];
    let pattern = |bits: u8, count| Atoms {
        bits: bits.into(),
        count,
    };
    match header {
        // Formats 1 to 3 have a bit for each atom.
        0xf6..=0xf7 => pattern(header & 1, 1),
        0xd8..=0xdb => pattern(header & 3, 2),
        0xf8..=0xff => pattern(header & 7, 3),
        // Formats 4 and 5 choose one of a few patterns.
        0xdc..=0xdf => pattern(FORMAT_4[usize::from(header & 3)], 4),
        0xd5..=0xd7 => pattern(FORMAT_5[usize::from(header - 0xd5)], 5),
        0xf5 => pattern(0b11110, 5),
        // Format 6 is three or more E atoms, and then one that is N if bit 5 is set.
        _ if header & 0x20 == 0 => Atoms::e_then_n((header & 0x1f) + 4, 0),
        _ => Atoms::e_then_n((header & 0x1f) + 3, 1),
    }
}

/// A packet that says at most what time it is, on a trace unit without speculation.
#[derive(Clone, Copy)]
pub enum TimingPacket {
    Timestamp(u64),
    CycleCount(u32),
    /// A Timestamp Marker, an unknown cycle count, or padding.
    Empty,
}

/// A packet that the next Address packet completes.
#[derive(Clone, Copy)]
enum Incomplete {
    Exception {
        number: u16,
        /// Whether the return address is also the target of the branch before the exception.
        at_branch_target: bool,
    },
    /// A Q packet, with its number of instructions if it has one.
    Q(Option<u32>),
}

/// A parser for the packets of ETMv4 and ETE.
#[derive(Clone)]
pub struct Parser<'a> {
    unit: &'a TraceUnit,
    /// This is public because the fast path reads Address packets itself.
    pub history: AddressHistory,
    incomplete: Option<Incomplete>,
    /// The last timestamp, which the next one is compressed against. The fast path reads
    /// Timestamp packets itself too.
    pub timestamp: u64,
    /// The number of cycles that Cycle Count packets leave out of their counts.
    cycle_threshold: u32,
}

impl<'a> Parser<'a> {
    /// Makes a parser for the packets that follow an A-sync.
    pub fn new(unit: &'a TraceUnit) -> Self {
        Parser {
            unit,
            history: AddressHistory::default(),
            incomplete: None,
            timestamp: 0,
            cycle_threshold: 0,
        }
    }

    /// Returns whether an Exception or Q packet still waits for its Address packet.
    pub fn awaits_address(&self) -> bool {
        self.incomplete.is_some()
    }

    /// Returns the packet at the start of `bytes` and its length, if it is a whole timing packet.
    /// `timestamp` is the newest one before it. The parser must not await an address.
    #[inline(never)]
    pub(super) fn peek_timing_packet(
        &self,
        bytes: &[u8],
        timestamp: u64,
    ) -> Option<(TimingPacket, usize)> {
        let mut cursor = Cursor::new(bytes);
        let header = cursor.byte().ok()?;
        let packet = match header {
            TIMESTAMP | TIMESTAMP_WITH_CYCLES => {
                TimingPacket::Timestamp(read_timestamp(header, timestamp, &mut cursor).ok()?)
            }
            0x0c..=0x1f => {
                let (_, cycles) = self.read_cycle_count(header, &mut cursor).ok()?;
                cycles.map_or(TimingPacket::Empty, TimingPacket::CycleCount)
            }
            IGNORE | TIMESTAMP_MARKER => TimingPacket::Empty,
            _ => return None,
        };
        Some((packet, bytes.len() - cursor.rest().len()))
    }

    /// Reads one packet, and appends its elements to `out`.
    pub(super) fn read(
        &mut self,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        let header = cursor.byte()?;
        let is_ete = self.unit.protocol == Protocol::Ete;
        match header {
            // Atom, Exception, Q and Source Address packets cannot come before an awaited address.
            MIN_ATOM_HEADER.. | EXCEPTION | 0xa0..=0xbf if self.awaits_address() => {
                return Err(PacketError::OutOfSequence);
            }
            MIN_ATOM_HEADER.. => out.push(Element::Atoms(atoms(header))),
            // Address.
            0x90..=0x9f => {
                let address = self.read_address(header, cursor)?;
                self.push_address(Some(address), None, out);
            }
            // Address with Context.
            0x82 | 0x83 | 0x85 | 0x86 => {
                let address = self.read_address(header + TO_LONG_ADDRESS_HEADER, cursor)?;
                let context = self.read_context(cursor)?;
                self.push_address(Some(address), Some(context), out);
            }
            EXTENSION => read_extension(cursor, out)?,
            TRACE_INFO => out.push(self.read_trace_info(cursor)?),
            TIMESTAMP | TIMESTAMP_WITH_CYCLES => {
                self.timestamp = read_timestamp(header, self.timestamp, cursor)?;
                out.push(Element::Timestamp(self.timestamp));
            }
            TRACE_ON => out.push(Element::TraceOn),
            FUNCTION_RETURN if self.unit.is_m_profile => out.push(Element::Placeholder),
            EXCEPTION => self.incomplete = Some(read_exception(cursor)?),
            EXCEPTION_RETURN if !is_ete => out.push(Element::ExceptionReturn),
            INSTRUMENTATION if is_ete => {
                let _level = cursor.byte()?;
                out.push(Element::Instrumentation(cursor.little_endian(8)?));
            }
            TRANSACTION_START if is_ete => out.push(Element::TransactionStart),
            TRANSACTION_COMMIT if is_ete => out.push(Element::TransactionCommit),
            0x0c..=0x1f => {
                let (committed, cycles) = self.read_cycle_count(header, cursor)?;
                if self.unit.cycle_counts_commit && committed != 0 {
                    out.push(Element::Commit(committed));
                }
                out.extend(cycles.map(Element::CycleCount));
            }
            COMMIT => out.push(Element::Commit(cursor.varint()?)),
            0x2e..=0x3f => read_cancel_or_mispredict(header, cursor, out)?,
            0x20..=0x2c | 0x40..=0x6f if self.unit.traces_data => skip_data(header, cursor)?,
            // After an Exception packet, ETE uses this header for an unknown address.
            IGNORE if is_ete && matches!(self.incomplete, Some(Incomplete::Exception { .. })) => {
                self.history.push(CodeAddress(0));
                self.push_address(None, None, out);
            }
            // These say nothing about the flow. The range is that of the Event packets.
            IGNORE | 0x71..=0x7f | UNCHANGED_CONTEXT | TIMESTAMP_MARKER => {}
            CONTEXT => out.push(Element::Context(self.read_context(cursor)?)),
            0xa0..=0xaf if self.unit.has_q_elements => self.read_q(header, cursor, out)?,
            // Source Address.
            0xb0..=0xb9 if is_ete => {
                let address_header = SOURCE_ADDRESS_FORMATS[usize::from(header & 0xf)];
                let address = self.read_address(address_header, cursor)?;
                out.push(Element::SourceAddress(address));
            }
            _ => return Err(PacketError::Reserved),
        }
        Ok(())
    }

    /// Reads an address in the format of the Address packet with this header, and adds it to the
    /// history.
    fn read_address(
        &mut self,
        header: u8,
        cursor: &mut Cursor,
    ) -> Result<CodeAddress, PacketError> {
        let first_payload_byte = cursor.rest().first().copied().unwrap_or(0);
        let format = AddressFormat::of(header, first_payload_byte);
        if format.length == 0 {
            return Err(PacketError::Reserved);
        }
        let payload = cursor.little_endian(usize::from(format.length) - 1)?;
        let address = self.history.decompress(format, payload);
        self.history.push(address);
        Ok(address)
    }

    /// Appends the elements of an Address packet, which may complete an Exception or Q packet.
    fn push_address(
        &mut self,
        address: Option<CodeAddress>,
        context: Option<Context>,
        out: &mut Vec<Element>,
    ) {
        let context = context.map(Element::Context);
        match (self.incomplete.take(), address) {
            (
                Some(Incomplete::Exception {
                    number,
                    at_branch_target,
                }),
                _,
            ) => {
                if number == TRANSACTION_FAILURE && self.unit.protocol == Protocol::Ete {
                    out.push(Element::TransactionFailure);
                    return;
                }
                let return_address = address.filter(|&address| !self.is_tail_chain(address));
                out.extend(context);
                if at_branch_target && let Some(target) = return_address {
                    out.push(Element::Address(target));
                }
                out.push(Element::Exception(Exception {
                    number,
                    kind: self.exception_kind(number),
                    return_address,
                }));
            }
            (Some(Incomplete::Q(instructions)), Some(next)) => {
                out.push(Element::Q { instructions, next });
                out.extend(context);
            }
            _ => {
                out.extend(context);
                out.extend(address.map(Element::Address));
            }
        }
    }

    fn is_tail_chain(&self, return_address: CodeAddress) -> bool {
        self.unit.is_m_profile && return_address.address() == TAIL_CHAIN
    }

    /// Classifies the type of an Exception packet.
    fn exception_kind(&self, number: u16) -> ExceptionKind {
        if self.unit.is_m_profile {
            match number {
                11 => ExceptionKind::SystemCall,
                // HardFault, MemManage, BusFault, UsageFault, SecureFault and DebugMonitor.
                3..=7 | 12 => ExceptionKind::Fault,
                _ => ExceptionKind::Interrupt,
            }
        } else {
            match number {
                2 => ExceptionKind::Call,
                // Reset, debug halt, system error, instruction debug, data debug, IRQ and FIQ.
                0 | 1 | 4 | 6 | 7 | 14 | 15 => ExceptionKind::Interrupt,
                _ => ExceptionKind::Fault,
            }
        }
    }

    /// Reads the payload of a Context packet.
    fn read_context(&self, cursor: &mut Cursor) -> Result<Context, PacketError> {
        const LEVEL: u8 = 0x03;
        const REALM_OR_ROOT: u8 = 0x08;
        const AARCH64: u8 = 0x10;
        const NON_SECURE: u8 = 0x20;
        const HAS_VMID: u8 = 0x40;
        const HAS_CONTEXT_ID: u8 = 0x80;

        let info = cursor.byte()?;
        let mut context = Context {
            level: info & LEVEL,
            security: u8::from(info & NON_SECURE == 0) | u8::from(info & REALM_OR_ROOT != 0) << 1,
            is_64_bit: info & AARCH64 != 0,
            context_id: None,
            vmid: None,
        };
        if info & HAS_VMID != 0 {
            context.vmid = Some(cursor.little_endian(self.unit.vmid_bytes)? as u32);
        }
        if info & HAS_CONTEXT_ID != 0 {
            context.context_id = Some(cursor.little_endian(self.unit.context_id_bytes)? as u32);
        }
        Ok(context)
    }

    /// Reads the payload of a Trace Info packet, which also resets the parser.
    fn read_trace_info(&mut self, cursor: &mut Cursor) -> Result<Element, PacketError> {
        const IN_TRANSACTION: u32 = 0x40;

        let present_fields = cursor.varint()?;
        let mut fields = [0; 5];
        for (index, field) in fields.iter_mut().enumerate() {
            if present_fields >> index & 1 != 0 {
                *field = cursor.varint()?;
            }
        }
        let [info, _key, speculation_depth, cycle_threshold, _window] = fields;
        *self = Parser {
            cycle_threshold,
            ..Parser::new(self.unit)
        };
        Ok(Element::TraceInfo {
            speculation_depth,
            in_transaction: info & IN_TRANSACTION != 0,
        })
    }

    /// Reads a Cycle Count packet, which on some trace units also commits elements. Returns their
    /// number, and the cycles if they are known.
    fn read_cycle_count(
        &self,
        header: u8,
        cursor: &mut Cursor,
    ) -> Result<(u32, Option<u32>), PacketError> {
        let mut committed = 0;
        let mut cycles = None;
        match header {
            // Format 2 has four bits for each number. The first counts up from 1 or down from the
            // maximum speculation depth.
            0x0c | 0x0d => {
                let payload = u32::from(cursor.byte()?);
                committed = if header == 0x0c {
                    (payload >> 4) + 1
                } else {
                    let max_depth = self.unit.max_speculation_depth;
                    max_depth.saturating_sub(15 - (payload >> 4))
                };
                cycles = Some(payload & 0xf);
            }
            // Format 1 has numbers of variable length. With 0x0f the cycle count is unknown.
            0x0e | 0x0f => {
                if self.unit.cycle_counts_commit {
                    committed = cursor.varint()?;
                }
                if header == 0x0e {
                    cycles = Some(cursor.varint_over(0, MAX_CYCLE_COUNT_BYTES)? as u32);
                }
            }
            // Format 3 has two bits of the header for each number.
            _ => {
                committed = u32::from(header >> 2 & 3) + 1;
                cycles = Some(u32::from(header & 3));
            }
        }
        let cycles = cycles.map(|cycles| cycles.saturating_add(self.cycle_threshold));
        Ok((committed, cycles))
    }

    /// Reads a Q packet. Its address is either part of it or in the next Address packet.
    fn read_q(
        &mut self,
        header: u8,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        match header & 0xf {
            0xf => self.incomplete = Some(Incomplete::Q(None)),
            0xc => self.incomplete = Some(Incomplete::Q(Some(cursor.varint()?))),
            0xd | 0xe => return Err(PacketError::Reserved),
            address_format => {
                let next = self.read_address(0x90 | address_format, cursor)?;
                let instructions = Some(cursor.varint()?);
                out.push(Element::Q { instructions, next });
            }
        }
        Ok(())
    }
}

/// Reads the payload of a Timestamp packet, which is compressed against `previous`.
fn read_timestamp(header: u8, previous: u64, cursor: &mut Cursor) -> Result<u64, PacketError> {
    let timestamp = cursor.varint_over(previous, MAX_TIMESTAMP_BYTES)?;
    if header == TIMESTAMP_WITH_CYCLES {
        // The next Cycle Count packet includes these cycles, so they are skipped.
        cursor.varint_over(0, MAX_CYCLE_COUNT_BYTES)?;
    }
    Ok(timestamp)
}

/// Reads a packet whose header is zero: Discard, Overflow, A-sync or padding.
fn read_extension(cursor: &mut Cursor, out: &mut Vec<Element>) -> Result<(), PacketError> {
    match cursor.rest().first() {
        Some(&DISCARD) => {
            cursor.byte()?;
            out.push(Element::Discard);
        }
        Some(&OVERFLOW) => {
            cursor.byte()?;
            out.extend([Element::Overflow, Element::Discard]);
        }
        _ => cursor.skip_zeros()?,
    }
    Ok(())
}

/// Reads the payload of an Exception packet.
fn read_exception(cursor: &mut Cursor) -> Result<Incomplete, PacketError> {
    // These two bits say what the address that follows means.
    const E0: u8 = 0x01;
    const E1: u8 = 0x40;

    let first = cursor.byte()?;
    let mut number = u16::from(first >> 1 & 0x1f);
    if first & CONTINUATION != 0 {
        number |= u16::from(cursor.byte()? & 0x1f) << 5;
    }
    Ok(Incomplete::Exception {
        number,
        at_branch_target: first & (E1 | E0) == E1,
    })
}

/// Reads a Cancel or Mispredict packet. Some formats start with atoms of their own.
fn read_cancel_or_mispredict(
    header: u8,
    cursor: &mut Cursor,
    out: &mut Vec<Element>,
) -> Result<(), PacketError> {
    /// This is the only one of these packets that has no Mispredict element.
    const CANCEL_ONLY: u8 = 0x2e;
    /// The atoms that a header can choose: none, E, EE and N.
    const ATOMS: [Atoms; 4] = [
        Atoms::e_then_n(0, 0),
        Atoms::e_then_n(1, 0),
        Atoms::e_then_n(2, 0),
        Atoms::e_then_n(0, 1),
    ];

    let (atoms_index, cancelled) = match header {
        // Cancel format 1.
        0x2e | 0x2f => (0, cursor.varint()?),
        // Mispredict, and Cancel format 2, which cancels one element.
        0x30..=0x37 => (header & 3, u32::from(header >> 2 & 1)),
        // Cancel format 3.
        _ => (header & 1, u32::from(header >> 1 & 3) + 2),
    };
    let atoms = ATOMS[usize::from(atoms_index)];
    if atoms.count != 0 {
        out.push(Element::Atoms(atoms));
    }
    if cancelled != 0 {
        out.push(Element::Cancel(cancelled));
    }
    if header != CANCEL_ONLY {
        out.push(Element::Mispredict);
    }
    Ok(())
}

/// Skips a data synchronisation marker, or a packet about conditional instructions. Neither
/// affects the flow.
fn skip_data(header: u8, cursor: &mut Cursor) -> Result<(), PacketError> {
    match header {
        0x47 | 0x4b | 0x4f | 0x60..=0x67 => return Err(PacketError::Reserved),
        0x50..=0x5f | 0x6d => {
            cursor.byte()?;
        }
        0x68..=0x6b => {
            cursor.varint()?;
            cursor.varint()?;
        }
        0x6c | 0x6e | 0x6f => {
            cursor.varint()?;
        }
        _ => {}
    }
    Ok(())
}
