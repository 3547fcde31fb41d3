//! ETMv4 (Arm IHI 0064) and ETE (Arm DDI 0608).

use super::address_history::{AddressFormat, AddressHistory};
use super::{Atoms, CodeAddress, Context, Cursor, Element, Exception, ExceptionKind, PacketError};
use crate::unit::{Protocol, TraceUnit};

/// Every header from here up is a whole packet of atoms.
pub const FIRST_ATOM_HEADER: u8 = 0xc0;
const IGNORE: u8 = 0x70;
const TRANSACTION_FAILURE: u16 = 0x18;
/// An M-profile exception with this return address follows another directly.
const TAIL_CHAIN: u64 = 0xffff_fffe;

pub fn atoms(header: u8) -> Atoms {
    let pattern = |bits: u8, count| Atoms {
        bits: bits.into(),
        count,
    };
    match header {
        0xf6..=0xf7 => pattern(header & 1, 1),
        0xd8..=0xdb => pattern(header & 3, 2),
        0xf8..=0xff => pattern(header & 7, 3),
        0xdc..=0xdf => pattern([0b1110, 0b0000, 0b1010, 0b0101][usize::from(header & 3)], 4),
        0xd5..=0xd7 => pattern([0b00000, 0b01010, 0b10101][usize::from(header - 0xd5)], 5),
        0xf5 => pattern(0b11110, 5),
        _ if header & 0x20 == 0 => Atoms::run((header & 0x1f) + 4, 0),
        _ => Atoms::run((header & 0x1f) + 3, 1),
    }
}

/// A packet that the next Address packet completes.
#[derive(Clone, Copy)]
enum Incomplete {
    Exception { number: u16, at_branch_target: bool },
    Q(Option<u32>),
}

#[derive(Clone)]
pub struct Parser<'a> {
    unit: &'a TraceUnit,
    pub history: AddressHistory,
    incomplete: Option<Incomplete>,
    timestamp: u64,
    cycle_threshold: u32,
}

impl<'a> Parser<'a> {
    pub fn new(unit: &'a TraceUnit) -> Self {
        Parser {
            unit,
            history: AddressHistory::default(),
            incomplete: None,
            timestamp: 0,
            cycle_threshold: 0,
        }
    }

    pub fn awaits_address(&self) -> bool {
        self.incomplete.is_some()
    }

    pub(super) fn read(
        &mut self,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        let (header, is_ete) = (cursor.byte()?, self.unit.protocol == Protocol::Ete);
        match header {
            FIRST_ATOM_HEADER.. | 0x06 | 0xa0..=0xbf if self.awaits_address() => {
                return Err(PacketError::OutOfOrder);
            }
            FIRST_ATOM_HEADER.. => out.push(Element::Atoms(atoms(header))),
            0x90..=0x9f => {
                let target = self.address(header, cursor)?;
                self.complete(Some(target), None, out);
            }
            0x82 | 0x83 | 0x85 | 0x86 => {
                let target = self.address(header + (0x9a - 0x82), cursor)?;
                let context = self.context(cursor)?;
                self.complete(Some(target), Some(context), out);
            }
            0x00 => match cursor.rest().first() {
                Some(0x03) => out.extend(cursor.byte().map(|_| Element::Discard)),
                Some(0x05) => out.extend(
                    cursor
                        .byte()
                        .map(|_| [Element::Overflow, Element::Discard])?,
                ),
                _ => cursor.zeros()?,
            },
            0x01 => out.push(self.trace_info(cursor)?),
            0x02 | 0x03 => {
                self.timestamp = cursor.low_bits(9, self.timestamp)?;
                out.push(Element::Timestamp(self.timestamp));
                if header == 0x03 {
                    // These cycles are part of the next cycle count packet's too.
                    cursor.low_bits(3, 0)?;
                }
            }
            0x04 => out.push(Element::TraceOn),
            0x05 if self.unit.microcontroller => out.push(Element::Placeholder),
            0x06 => self.incomplete = Some(exception(cursor)?),
            0x07 if !is_ete => out.push(Element::ExceptionReturn),
            0x09 if is_ete => out.push(Element::Instrumentation(
                cursor.byte().and_then(|_level| cursor.number(8))?,
            )),
            0x0a if is_ete => out.push(Element::TransactionStart),
            0x0b if is_ete => out.push(Element::TransactionCommit),
            0x0c..=0x1f => self.cycle_count(header, cursor, out)?,
            0x2d => out.push(Element::Commit(cursor.count()?)),
            0x2e..=0x3f => correction(header, cursor, out)?,
            0x20..=0x2c | 0x40..=0x6f if self.unit.traces_data => skip_data(header, cursor)?,
            // In ETE it stands for an exception's unknown address.
            IGNORE if is_ete && matches!(self.incomplete, Some(Incomplete::Exception { .. })) => {
                self.history.push(CodeAddress(0));
                self.complete(None, None, out);
            }
            // Ignore, events, an unchanged context and the timestamp marker.
            IGNORE..=0x80 | 0x88 => {}
            0x81 => out.push(Element::Context(self.context(cursor)?)),
            0xa0..=0xaf if self.unit.has_q_elements => self.unexplained(header, cursor, out)?,
            0xb0..=0xb9 if is_ete => {
                let like = [0x90, 0x91, 0x92, 0x93, 0x95, 0x96, 0x9a, 0x9b, 0x9d, 0x9e]
                    [usize::from(header & 0xf)];
                out.push(Element::SourceAddress(self.address(like, cursor)?));
            }
            _ => return Err(PacketError::Reserved),
        }
        Ok(())
    }

    /// Reads an address in the form of the Address packet with this header.
    fn address(&mut self, header: u8, cursor: &mut Cursor) -> Result<CodeAddress, PacketError> {
        let form = AddressFormat::of(header, cursor.rest().first().copied().unwrap_or(0));
        let payload = cursor.number(
            usize::from(form.length)
                .checked_sub(1)
                .ok_or(PacketError::Reserved)?,
        )?;
        let target = self.history.expand(form, payload);
        self.history.push(target);
        Ok(target)
    }

    fn complete(
        &mut self,
        target: Option<CodeAddress>,
        context: Option<Context>,
        out: &mut Vec<Element>,
    ) {
        let context = context.map(Element::Context);
        match (self.incomplete.take(), target) {
            (
                Some(Incomplete::Exception {
                    number: TRANSACTION_FAILURE,
                    ..
                }),
                _,
            ) if self.unit.protocol == Protocol::Ete => {
                out.push(Element::TransactionFailure);
            }
            (
                Some(Incomplete::Exception {
                    number,
                    at_branch_target,
                }),
                _,
            ) => {
                let is_tail_chain = |target: &CodeAddress| {
                    self.unit.microcontroller && target.address() == TAIL_CHAIN
                };
                let returns_to = target.filter(|target| !is_tail_chain(target));
                out.extend(context);
                out.extend(
                    returns_to
                        .filter(|_| at_branch_target)
                        .map(Element::Address),
                );
                out.push(Element::Exception(Exception {
                    number,
                    kind: self.exception_kind(number),
                    returns_to,
                }));
            }
            (Some(Incomplete::Q(instructions)), Some(next)) => {
                out.push(Element::Q { instructions, next });
                out.extend(context);
            }
            _ => out.extend(context.into_iter().chain(target.map(Element::Address))),
        }
    }

    fn exception_kind(&self, number: u16) -> ExceptionKind {
        match (self.unit.microcontroller, number) {
            (false, 2) => ExceptionKind::Call,
            (false, 0 | 1 | 4 | 6 | 7 | 14 | 15) => ExceptionKind::Interrupt,
            (true, 11) => ExceptionKind::SystemCall,
            (false, _) | (true, 3..=7 | 12) => ExceptionKind::Fault,
            (true, _) => ExceptionKind::Interrupt,
        }
    }

    fn context(&self, cursor: &mut Cursor) -> Result<Context, PacketError> {
        let info = cursor.byte()?;
        let mut id = |bit: u8, bytes| {
            (info & bit != 0)
                .then(|| cursor.number(bytes).map(|id| id as u32))
                .transpose()
        };
        let vmid = id(0x40, self.unit.vmid_bytes)?;
        let context_id = id(0x80, self.unit.context_id_bytes)?;
        let security = u8::from(info & 0x20 == 0) | u8::from(info & 0x08 != 0) << 1;
        Ok(Context {
            level: info & 3,
            security,
            is_64_bit: info & 0x10 != 0,
            context_id,
            vmid,
        })
    }

    fn trace_info(&mut self, cursor: &mut Cursor) -> Result<Element, PacketError> {
        let present = cursor.count()?;
        let mut fields = [0; 5];
        for (index, field) in fields.iter_mut().enumerate() {
            if present >> index & 1 != 0 {
                *field = cursor.count()?;
            }
        }
        let [info, _key, speculative, cycle_threshold, _window] = fields;
        *self = Parser {
            cycle_threshold,
            ..Parser::new(self.unit)
        };
        Ok(Element::TraceInfo {
            speculative,
            in_transaction: info & 0x40 != 0,
        })
    }

    fn cycle_count(
        &self,
        header: u8,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        let commits = self.unit.cycle_counts_commit;
        let (commit, cycles) = match header {
            0x0c | 0x0d => {
                let payload = u32::from(cursor.byte()?);
                let commit = match header {
                    0x0c => (payload >> 4) + 1,
                    _ => self
                        .unit
                        .speculation_depth
                        .saturating_sub(15 - (payload >> 4)),
                };
                (commit, Some(payload & 0xf))
            }
            0x0e | 0x0f => {
                let commit = if commits { cursor.count()? } else { 0 };
                (
                    commit,
                    (header == 0x0e)
                        .then(|| cursor.low_bits(3, 0))
                        .transpose()?
                        .map(|count| count as u32),
                )
            }
            _ => (u32::from(header >> 2 & 3) + 1, Some(u32::from(header & 3))),
        };
        out.extend((commits && commit != 0).then_some(Element::Commit(commit)));
        out.extend(
            cycles.map(|count| Element::CycleCount(count.saturating_add(self.cycle_threshold))),
        );
        Ok(())
    }

    /// A Q packet.
    fn unexplained(
        &mut self,
        header: u8,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        match header & 0xf {
            0xf => self.incomplete = Some(Incomplete::Q(None)),
            0xc => self.incomplete = Some(Incomplete::Q(Some(cursor.count()?))),
            0xd | 0xe => return Err(PacketError::Reserved),
            form => {
                let next = self.address(0x90 | form, cursor)?;
                out.push(Element::Q {
                    instructions: Some(cursor.count()?),
                    next,
                });
            }
        }
        Ok(())
    }
}

fn exception(cursor: &mut Cursor) -> Result<Incomplete, PacketError> {
    let first = cursor.byte()?;
    let second = if first & 0x80 != 0 { cursor.byte()? } else { 0 };
    let number = u16::from(first >> 1 & 0x1f) | u16::from(second & 0x1f) << 5;
    Ok(Incomplete::Exception {
        number,
        at_branch_target: first & 0x41 == 0x40,
    })
}

/// Cancel and Mispredict packets, some of which bring atoms first.
fn correction(header: u8, cursor: &mut Cursor, out: &mut Vec<Element>) -> Result<(), PacketError> {
    let brought = [
        Atoms::run(0, 0),
        Atoms::run(1, 0),
        Atoms::run(2, 0),
        Atoms::run(0, 1),
    ];
    let (atoms, cancelled) = match header {
        0x2e | 0x2f => (brought[0], cursor.count()?),
        0x30..=0x37 => (brought[usize::from(header & 3)], u32::from(header >> 2 & 1)),
        _ => (
            brought[usize::from(header & 1)],
            u32::from(header >> 1 & 3) + 2,
        ),
    };
    out.extend((atoms.count != 0).then_some(Element::Atoms(atoms)));
    out.extend((cancelled != 0).then_some(Element::Cancel(cancelled)));
    out.extend((header != 0x2e).then_some(Element::Mispredict));
    Ok(())
}

/// Data markers and the results of conditional instructions do not bear on the flow.
fn skip_data(header: u8, cursor: &mut Cursor) -> Result<(), PacketError> {
    match header {
        0x47 | 0x4b | 0x4f | 0x60..=0x67 => Err(PacketError::Reserved),
        0x50..=0x5f | 0x6d => cursor.byte().map(drop),
        0x68..=0x6b => cursor.count().and_then(|_| cursor.count()).map(drop),
        0x6c | 0x6e | 0x6f => cursor.count().map(drop),
        _ => Ok(()),
    }
}
