//! ETMv3 (Arm IHI 0014) and PTM (Arm IHI 0035). They share most packets, but ETMv3 has an atom for every instruction.

use ptframe_sdk::NO_LEVEL;

use super::{Atoms, CodeAddress, Context, Cursor, Element, Exception, ExceptionKind, PacketError};
use crate::unit::{Protocol, TraceUnit};

const HYPERVISOR_LEVEL: u8 = 2;

/// The bits of alignment of each instruction set's addresses.
const A32: u32 = 2;
const T32: u32 = 1;
const JAZELLE: u32 = 0;

#[derive(Clone)]
pub struct Parser<'a> {
    unit: &'a TraceUnit,
    address: u32,
    alignment: u32,
    context: Context,
    timestamp: u64,
}

/// What follows the address in a branch packet.
enum ExceptionInfo {
    Nothing,
    ExceptionBytes,
    /// ETMv3.0's exceptions, which lie in the fifth byte of the address.
    OldException(u8),
}

impl<'a> Parser<'a> {
    pub fn new(unit: &'a TraceUnit) -> Self {
        let context = Context {
            level: NO_LEVEL,
            ..Context::default()
        };
        Parser {
            unit,
            address: 0,
            alignment: A32,
            context,
            timestamp: 0,
        }
    }

    fn is_ptm(&self) -> bool {
        self.unit.protocol == Protocol::Ptm
    }

    pub(super) fn read(
        &mut self,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        match cursor.byte()? {
            header if header & 1 != 0 => self.branch(header, cursor, out)?,
            header @ 0x80.. if self.is_ptm() => self.waypoint_atoms(header, cursor, out)?,
            header @ 0x80.. => self.instruction_atoms(header, out)?,
            0x00 => cursor.zeros()?,
            0x04 if !self.is_ptm() => out.push(Element::CycleCount(cursor.count()?)),
            0x08 => self.instruction_sync(cursor, out)?,
            0x70 if !self.is_ptm() => {
                out.push(Element::CycleCount(cursor.count()?));
                self.instruction_sync(cursor, out)?;
            }
            0x72 if self.is_ptm() => {
                if let ExceptionInfo::ExceptionBytes = self.read_address(cursor.byte()?, cursor)? {
                    cursor.byte()?;
                }
                out.extend(self.target().map(Element::WaypointUpdate));
            }
            0x6e => {
                let context_id = Some(cursor.number(self.unit.context_id_bytes)? as u32);
                out.push(Element::Context(Context {
                    context_id,
                    ..self.context
                }));
            }
            0x3c => out.push(Element::Context(Context {
                vmid: Some(cursor.byte()?.into()),
                ..self.context
            })),
            0x42 | 0x46 => self.timestamp(cursor, out)?,
            0x76 => out.push(Element::ExceptionReturn),
            // A trigger, Ignore, and a mark for data trace.
            0x0c | 0x66 | 0x7e => {}
            header if self.unit.traces_data => self.skip_data(header, cursor)?,
            _ => return Err(PacketError::Reserved),
        }
        Ok(())
    }

    /// Java bytecodes cannot be followed.
    fn target(&self) -> Option<CodeAddress> {
        (self.alignment != JAZELLE)
            .then(|| CodeAddress::new(self.address.into(), self.alignment == T32))
    }

    fn go_to_target(&self) -> Element {
        self.target().map_or(Element::TraceOn, Element::Address)
    }

    /// Reads up to five bytes, which replace the low bits of the last address.
    fn read_address(
        &mut self,
        first: u8,
        cursor: &mut Cursor,
    ) -> Result<ExceptionInfo, PacketError> {
        let (mut byte, mut bits, mut width, mut sequel) = (
            first,
            u64::from(first >> 1 & 0x3f),
            6,
            ExceptionInfo::Nothing,
        );
        while byte & 0x80 != 0 && width < 27 {
            byte = cursor.byte()?;
            let has_flag = byte & 0x80 == 0 && self.unit.short_exceptions;
            if has_flag && byte & 0x40 != 0 {
                sequel = ExceptionInfo::ExceptionBytes;
            }
            bits |= u64::from(byte & if has_flag { 0x3f } else { 0x7f }) << width;
            width += if has_flag { 6 } else { 7 };
        }
        if byte & 0x80 != 0 {
            let fifth = cursor.byte()?;
            (self.alignment, sequel) = match fifth {
                0x80.. => (A32, ExceptionInfo::OldException(fifth)),
                _ => {
                    let alignment = if fifth & 0x20 != 0 {
                        JAZELLE
                    } else {
                        2 - u32::from(fifth >> 4 & 1)
                    };
                    (
                        alignment,
                        if fifth & 0x40 != 0 {
                            ExceptionInfo::ExceptionBytes
                        } else {
                            ExceptionInfo::Nothing
                        },
                    )
                }
            };
            (bits, width) = (bits | u64::from(fifth) << 27, 32);
        }
        self.address = (u64::from(self.address) & !0 << (width + self.alignment)
            | bits << self.alignment) as u32;
        Ok(sequel)
    }

    fn branch(
        &mut self,
        header: u8,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        let old_context = self.context;
        let (number, retracts) = match self.read_address(header, cursor)? {
            ExceptionInfo::Nothing => (0, false),
            ExceptionInfo::ExceptionBytes => self.exception_bytes(cursor)?,
            ExceptionInfo::OldException(byte) => (
                [13, 14, 13, 13, 5, 15, 4, 1][usize::from(byte >> 3 & 7)],
                byte & 0x40 != 0,
            ),
        };
        out.extend(retracts.then_some(Element::Retract));
        if number != 0 {
            out.push(Element::Exception(Exception {
                number,
                kind: self.exception_kind(number),
                returns_to: None,
            }));
        } else if self.is_ptm() {
            out.push(Element::Atoms(Atoms::one(true)));
        }
        self.waypoint_cycles(cursor, out)?;
        out.extend((self.context != old_context).then_some(Element::Context(self.context)));
        out.push(self.go_to_target());
        Ok(())
    }

    /// The exception's number, 0 if only the state changed, and whether it cancels the last instruction.
    fn exception_bytes(&mut self, cursor: &mut Cursor) -> Result<(u16, bool), PacketError> {
        let first = cursor.byte()?;
        self.context.security = !first & 1;
        let (mut number, mut byte) = (u16::from(first >> 1 & 0xf), first);
        for _ in 0..if self.is_ptm() { 1 } else { 2 } {
            if byte & 0x80 != 0 {
                byte = cursor.byte()?;
                if byte & 0x40 == 0 {
                    number |= u16::from(byte & 0x1f) << 4;
                    self.set_hypervisor(byte & 0x20 != 0);
                }
            }
        }
        Ok((number, first & 0x20 != 0 && !self.is_ptm()))
    }

    fn set_hypervisor(&mut self, is_on: bool) {
        self.context.level = if is_on { HYPERVISOR_LEVEL } else { NO_LEVEL };
    }

    fn exception_kind(&self, number: u16) -> ExceptionKind {
        match (self.unit.microcontroller, number) {
            (false, 10) | (true, 11) => ExceptionKind::SystemCall,
            (false, 1 | 4 | 8 | 14 | 15) => ExceptionKind::Interrupt,
            (false, _) | (true, 9 | 12 | 13 | 19 | 21) => ExceptionKind::Fault,
            (true, _) => ExceptionKind::Interrupt,
        }
    }

    fn instruction_sync(
        &mut self,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        const PERIODIC: u8 = 0;
        const AFTER_OVERFLOW: u8 = 2;
        let id_bytes = self.unit.context_id_bytes;
        let (address, info, context_id);
        if self.is_ptm() {
            (address, info) = (cursor.number(4)? as u32, cursor.byte()?);
            if info >> 5 & 3 != PERIODIC {
                self.waypoint_cycles(cursor, out)?;
            }
            context_id = cursor.number(id_bytes)?;
        } else {
            (context_id, info, address) = (
                cursor.number(id_bytes)?,
                cursor.byte()?,
                cursor.number(4)? as u32,
            );
        }
        let is_jazelle = !self.is_ptm() && info & 0x10 != 0;
        (self.address, self.alignment) = (
            address & !1,
            if is_jazelle {
                JAZELLE
            } else {
                2 - (address & 1)
            },
        );
        if !self.is_ptm() && info & 0x80 != 0 {
            // The first address was that of a load or store in progress.
            self.read_address(cursor.byte()?, cursor)?;
        }
        self.context.security = !info >> 3 & 1;
        self.set_hypervisor(info & 2 != 0);
        out.extend((info >> 5 & 3 == AFTER_OVERFLOW).then_some(Element::Overflow));
        out.push(Element::TraceInfo {
            speculative: 0,
            in_transaction: false,
        });
        out.extend((info >> 5 & 3 != PERIODIC).then_some(Element::TraceOn));
        out.push(Element::Context(Context {
            context_id: (id_bytes != 0).then_some(context_id as u32),
            ..self.context
        }));
        out.push(self.go_to_target());
        Ok(())
    }

    fn timestamp(
        &mut self,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        let limit = if self.unit.wide_timestamps { 9 } else { 7 };
        let code = cursor.low_bits(limit, self.timestamp)?;
        self.timestamp = code;
        let binary = (0..6).fold(code, |value, step| value ^ value >> (1 << step));
        out.push(Element::Timestamp(if self.unit.gray_timestamps {
            binary
        } else {
            code
        }));
        self.waypoint_cycles(cursor, out)
    }

    /// PTM's atoms, where a set bit means not taken.
    fn waypoint_atoms(
        &self,
        header: u8,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        if self.unit.cycle_accurate {
            out.extend([
                Element::Atoms(Atoms::one(header & 2 == 0)),
                cycles(header, cursor)?,
            ]);
        } else {
            // A marker bit stands above the atoms, and the oldest is next to it.
            let marked = header >> 1 & 0x3f;
            let count = marked
                .checked_ilog2()
                .filter(|&count| count != 0)
                .ok_or(PacketError::Reserved)?;
            let bits = u32::from(!marked).reverse_bits() >> (32 - count);
            out.push(Element::Atoms(Atoms {
                bits,
                count: count as u8,
            }));
        }
        Ok(())
    }

    fn waypoint_cycles(
        &self,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        if self.is_ptm() && self.unit.cycle_accurate {
            out.push(cycles(cursor.byte()?, cursor)?);
        }
        Ok(())
    }

    /// ETMv3's P-headers.
    fn instruction_atoms(&self, header: u8, out: &mut Vec<Element>) -> Result<(), PacketError> {
        let bits = |low: u8, width: u8| header >> low & ((1 << width) - 1);
        let pair = Atoms {
            bits: u32::from(!header >> 3 & 1 | !header >> 1 & 2),
            count: 2,
        };
        let (atoms, cycles) = match (self.unit.cycle_accurate, header) {
            (false, _) if header & 0x03 == 0x00 => (Atoms::run(bits(2, 4), bits(6, 1)), 0),
            (false, _) if header & 0x73 == 0x02 => (pair, 0),
            (true, 0x80) => (Atoms::default(), 1),
            (true, _) if header & 0x23 == 0x00 => {
                (Atoms::run(bits(2, 3), bits(6, 1)), bits(2, 3) + bits(6, 1))
            }
            (true, _) if header & 0x23 == 0x20 => (Atoms::run(bits(6, 1), 0), bits(2, 3) + 1),
            (true, _) if header & 0x73 == 0x02 => (pair, 1),
            (true, _) if header & 0x7b == 0x12 => (Atoms::one(header & 4 == 0), 0),
            _ => return Err(PacketError::Reserved),
        };
        out.extend((atoms.count != 0).then_some(Element::InstructionAtoms(atoms)));
        out.extend((cycles != 0).then_some(Element::CycleCount(cycles.into())));
        Ok(())
    }

    /// The addresses and values of loads and stores do not bear on the flow.
    fn skip_data(&self, header: u8, cursor: &mut Cursor) -> Result<(), PacketError> {
        let value_bytes = [0, 1, 2, 4][usize::from(header >> 2 & 3)];
        let (has_address, value_bytes) = match header {
            0x50 | 0x62 => (false, 0),
            0x6a | 0x7a => (header & 0x10 != 0, 0),
            _ if header & 0xd3 == 0x02 => (header & 0x20 != 0, value_bytes),
            _ if header & 0xd3 == 0x50 => (header & 0x20 != 0, 0),
            _ if header & 0x93 == 0x00 => (false, value_bytes),
            _ => return Err(PacketError::Reserved),
        };
        if has_address && self.unit.data_addresses {
            cursor.count()?;
        }
        cursor.take(value_bytes).map(drop)
    }
}

/// PTM's cycle count, which has four bits in its first byte.
fn cycles(first: u8, cursor: &mut Cursor) -> Result<Element, PacketError> {
    let upper = if first & 0x40 != 0 {
        cursor.low_bits(4, 0)? as u32
    } else {
        0
    };
    Ok(Element::CycleCount(
        upper << 4 | u32::from(first >> 2 & 0xf),
    ))
}
