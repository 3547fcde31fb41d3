//! Parses the packets of ETMv3 (Arm IHI 0014) and PTM (Arm IHI 0035). They share most packets, but
//! ETMv3 has an atom for every instruction, and PTM only for waypoints.

use ptframe_sdk::NO_LEVEL;

use super::cursor::{CONTINUATION, Cursor, PacketError};
use super::element::{Atoms, CodeAddress, Context, Element, Exception, ExceptionKind};
use crate::unit::{Protocol, TraceUnit};

// Packet headers. An odd header starts a Branch Address packet, and an even one from
// `MIN_ATOM_HEADER` up holds atoms.
const A_SYNC: u8 = 0x00;
const CYCLE_COUNT: u8 = 0x04;
const I_SYNC: u8 = 0x08;
const TRIGGER: u8 = 0x0c;
const VMID: u8 = 0x3c;
const TIMESTAMP: u8 = 0x42;
const TIMESTAMP_AFTER_CLOCK_CHANGE: u8 = 0x46;
pub const IGNORE: u8 = 0x66;
const CONTEXT_ID: u8 = 0x6e;
const I_SYNC_WITH_CYCLES: u8 = 0x70;
const WAYPOINT_UPDATE: u8 = 0x72;
const EXCEPTION_RETURN: u8 = 0x76;
const EXCEPTION_ENTRY: u8 = 0x7e;
const MIN_ATOM_HEADER: u8 = 0x80;

/// The exception level of Hyp mode.
const HYPERVISOR_LEVEL: u8 = 2;

/// The instruction sets that a packet can name. Each value is the number of low bits that packets
/// leave out of the set's addresses.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InstructionSet {
    Jazelle = 0,
    T32 = 1,
    A32 = 2,
}

/// A parser for the packets of ETMv3 and PTM.
#[derive(Clone)]
pub struct Parser<'a> {
    unit: &'a TraceUnit,
    /// The last address, which the next one is compressed against.
    address: u32,
    /// The instruction set at `address`.
    instruction_set: InstructionSet,
    /// The current context. Its IDs stay `None`, because only the packet that gives one has it.
    context: Context,
    /// The last timestamp as it was encoded, which the next one is compressed against.
    timestamp: u64,
}

/// Where a Branch Address packet has its information about an exception.
enum ExceptionInfo {
    Absent,
    /// Exception information bytes follow the address.
    InNextBytes,
    /// The information is in this fifth byte of the address, as in ETMv3.0.
    InFifthByte(u8),
}

/// What a Branch Address packet says about an exception.
#[derive(Default)]
struct BranchException {
    /// The type of the exception, or 0 if there was none.
    number: u16,
    cancels_last_instruction: bool,
}

impl<'a> Parser<'a> {
    /// Makes a parser for the packets that follow an A-sync.
    pub fn new(unit: &'a TraceUnit) -> Self {
        Parser {
            unit,
            address: 0,
            instruction_set: instruction_set(false, unit.is_m_profile),
            context: Context {
                level: NO_LEVEL,
                ..Context::default()
            },
            timestamp: 0,
        }
    }

    fn is_ptm(&self) -> bool {
        self.unit.protocol == Protocol::Ptm
    }

    /// Reads one packet, and appends its elements to `out`.
    pub(super) fn read(
        &mut self,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        let header = cursor.byte()?;
        match header {
            _ if header & 1 != 0 => self.read_branch(header, cursor, out)?,
            MIN_ATOM_HEADER.. if self.is_ptm() => self.read_ptm_atoms(header, cursor, out)?,
            MIN_ATOM_HEADER.. => self.read_p_header(header, out)?,
            A_SYNC => cursor.skip_zeros()?,
            CYCLE_COUNT if !self.is_ptm() => out.push(Element::CycleCount(cursor.varint()?)),
            I_SYNC => self.read_i_sync(cursor, out)?,
            I_SYNC_WITH_CYCLES if !self.is_ptm() => {
                out.push(Element::CycleCount(cursor.varint()?));
                self.read_i_sync(cursor, out)?;
            }
            WAYPOINT_UPDATE if self.is_ptm() => {
                let first = cursor.byte()?;
                if let ExceptionInfo::InNextBytes = self.read_address(first, cursor)? {
                    cursor.byte()?;
                }
                out.extend(self.code_address().map(Element::WaypointUpdate));
            }
            CONTEXT_ID => {
                let context_id = cursor.little_endian(self.unit.context_id_bytes)?;
                out.push(Element::Context(Context {
                    context_id: Some(context_id as u32),
                    ..self.context
                }));
            }
            VMID => {
                let vmid = cursor.byte()?;
                out.push(Element::Context(Context {
                    vmid: Some(vmid.into()),
                    ..self.context
                }));
            }
            TIMESTAMP | TIMESTAMP_AFTER_CLOCK_CHANGE => self.read_timestamp(cursor, out)?,
            EXCEPTION_RETURN => out.push(Element::ExceptionReturn),
            // These say nothing about the flow. The last is only a mark for data trace.
            TRIGGER | IGNORE | EXCEPTION_ENTRY => {}
            _ if self.unit.traces_data => self.skip_data(header, cursor)?,
            _ => return Err(PacketError::Reserved),
        }
        Ok(())
    }

    /// Returns the last address, or `None` in Java bytecode, which this decoder cannot follow.
    fn code_address(&self) -> Option<CodeAddress> {
        if self.instruction_set == InstructionSet::Jazelle {
            return None;
        }
        let is_t32 = self.instruction_set == InstructionSet::T32;
        Some(CodeAddress::new(self.address.into(), is_t32))
    }

    /// Returns the element that moves execution to the last address, or that breaks the flow if
    /// the code there cannot be followed.
    fn address_element(&self) -> Element {
        match self.code_address() {
            Some(address) => Element::Address(address),
            None => Element::TraceOn,
        }
    }

    /// Reads an address of up to five bytes, which replace the low bits of the last one. The
    /// caller has read the first byte.
    fn read_address(
        &mut self,
        first: u8,
        cursor: &mut Cursor,
    ) -> Result<ExceptionInfo, PacketError> {
        const BITS_IN_FOUR_BYTES: u32 = 27;
        const EXCEPTION_FOLLOWS: u8 = 0x40;
        // These are in the fifth byte.
        const JAZELLE: u8 = 0x20;
        const T32: u8 = 0x10;

        let mut byte = first;
        let mut bits = u64::from(first >> 1 & 0x3f);
        let mut width = 6;
        let mut exception = ExceptionInfo::Absent;
        while byte & CONTINUATION != 0 && width < BITS_IN_FOUR_BYTES {
            byte = cursor.byte()?;
            if byte & CONTINUATION == 0 && self.unit.has_alternative_branch_encoding {
                // In this encoding the last byte gives up an address bit for the flag.
                if byte & EXCEPTION_FOLLOWS != 0 {
                    exception = ExceptionInfo::InNextBytes;
                }
                bits |= u64::from(byte & 0x3f) << width;
                width += 6;
            } else {
                bits |= u64::from(byte & 0x7f) << width;
                width += 7;
            }
        }
        if byte & CONTINUATION != 0 {
            let fifth = cursor.byte()?;
            if fifth & CONTINUATION != 0 {
                self.instruction_set = InstructionSet::A32;
                exception = ExceptionInfo::InFifthByte(fifth);
            } else {
                self.instruction_set = instruction_set(fifth & JAZELLE != 0, fifth & T32 != 0);
                if fifth & EXCEPTION_FOLLOWS != 0 {
                    exception = ExceptionInfo::InNextBytes;
                }
            }
            // The byte's flags end up above bit 31, and are dropped below.
            bits |= u64::from(fifth) << BITS_IN_FOUR_BYTES;
            width = 32;
        }
        let shift = self.instruction_set as u32;
        let unchanged = u64::from(self.address) & !0 << (width + shift);
        self.address = (unchanged | bits << shift) as u32;
        Ok(exception)
    }

    /// Reads a Branch Address packet, which also reports exceptions and changes of context.
    fn read_branch(
        &mut self,
        header: u8,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        /// The exception number for each of ETMv3.0's codes.
        const OLD_EXCEPTION_NUMBERS: [u16; 8] = [13, 14, 13, 13, 5, 15, 4, 1];
        const OLD_CANCEL: u8 = 0x40;

        let old_context = self.context;
        let exception = match self.read_address(header, cursor)? {
            ExceptionInfo::Absent => BranchException::default(),
            ExceptionInfo::InNextBytes => self.read_exception_bytes(cursor)?,
            ExceptionInfo::InFifthByte(byte) => BranchException {
                number: OLD_EXCEPTION_NUMBERS[usize::from(byte >> 3 & 7)],
                cancels_last_instruction: byte & OLD_CANCEL != 0,
            },
        };
        if exception.cancels_last_instruction {
            out.push(Element::Retract);
        }
        if exception.number != 0 {
            out.push(Element::Exception(Exception {
                number: exception.number,
                kind: self.exception_kind(exception.number),
                return_address: None,
            }));
        } else if self.is_ptm() {
            // In PTM the packet implies the branch's atom.
            out.push(Element::Atoms(Atoms::one(true)));
        }
        self.read_trailing_cycle_count(cursor, out)?;
        if self.context != old_context {
            out.push(Element::Context(self.context));
        }
        out.push(self.address_element());
        Ok(())
    }

    /// Reads the exception information bytes of a Branch Address packet, and updates the context.
    /// They may report only a change of context, with the exception number 0.
    fn read_exception_bytes(
        &mut self,
        cursor: &mut Cursor,
    ) -> Result<BranchException, PacketError> {
        // These are in the first byte.
        const NON_SECURE: u8 = 0x01;
        const CANCEL: u8 = 0x20;
        // These are in a later byte.
        const HYP: u8 = 0x20;
        const IS_RESUME_BYTE: u8 = 0x40;

        let first = cursor.byte()?;
        self.context.security = u8::from(first & NON_SECURE == 0);
        let mut number = u16::from(first >> 1 & 0xf);
        let mut byte = first;
        let max_later_bytes = if self.is_ptm() { 1 } else { 2 };
        for _ in 0..max_later_bytes {
            if byte & CONTINUATION == 0 {
                break;
            }
            byte = cursor.byte()?;
            if byte & IS_RESUME_BYTE == 0 {
                number |= u16::from(byte & 0x1f) << 4;
                self.set_hyp_mode(byte & HYP != 0);
            }
        }
        Ok(BranchException {
            number,
            cancels_last_instruction: first & CANCEL != 0 && !self.is_ptm(),
        })
    }

    /// Sets the exception level. Outside Hyp mode it is unknown, because these protocols do not
    /// tell EL0 from EL1.
    fn set_hyp_mode(&mut self, is_hyp: bool) {
        self.context.level = if is_hyp { HYPERVISOR_LEVEL } else { NO_LEVEL };
    }

    /// Classifies an exception number.
    fn exception_kind(&self, number: u16) -> ExceptionKind {
        if self.unit.is_m_profile {
            match number {
                11 => ExceptionKind::SystemCall,
                // UsageFault, DebugMonitor, MemManage, HardFault and BusFault.
                9 | 12 | 13 | 19 | 21 => ExceptionKind::Fault,
                _ => ExceptionKind::Interrupt,
            }
        } else {
            match number {
                10 => ExceptionKind::SystemCall,
                // Debug halt, asynchronous data abort, reset, IRQ and FIQ.
                1 | 4 | 8 | 14 | 15 => ExceptionKind::Interrupt,
                _ => ExceptionKind::Fault,
            }
        }
    }

    /// Reads the payload of an I-sync packet, which restates the address and the context.
    fn read_i_sync(
        &mut self,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        // These are the bits of the information byte. Only ETMv3 has the last two.
        const HYP: u8 = 0x02;
        const NON_SECURE: u8 = 0x08;
        const JAZELLE: u8 = 0x10;
        const LOAD_OR_STORE_IN_PROGRESS: u8 = 0x80;
        // These are two of the reasons for the packet that the byte can give.
        const PERIODIC: u8 = 0;
        const AFTER_OVERFLOW: u8 = 2;
        let reason = |info: u8| info >> 5 & 3;

        let context_id_bytes = self.unit.context_id_bytes;
        let address;
        let info;
        let context_id;
        if self.is_ptm() {
            address = cursor.little_endian(4)? as u32;
            info = cursor.byte()?;
            if reason(info) != PERIODIC {
                self.read_trailing_cycle_count(cursor, out)?;
            }
            context_id = cursor.little_endian(context_id_bytes)? as u32;
        } else {
            context_id = cursor.little_endian(context_id_bytes)? as u32;
            info = cursor.byte()?;
            address = cursor.little_endian(4)? as u32;
        }

        let is_jazelle = !self.is_ptm() && info & JAZELLE != 0;
        let is_t32 = address & 1 != 0;
        self.address = address & !1;
        self.instruction_set = instruction_set(is_jazelle, is_t32);
        if !self.is_ptm() && info & LOAD_OR_STORE_IN_PROGRESS != 0 {
            // The first address was that of the load or store, and the current one follows.
            let first = cursor.byte()?;
            self.read_address(first, cursor)?;
        }
        self.context.security = u8::from(info & NON_SECURE == 0);
        self.set_hyp_mode(info & HYP != 0);

        if reason(info) == AFTER_OVERFLOW {
            out.push(Element::Overflow);
        }
        out.push(Element::TraceInfo {
            speculation_depth: 0,
            in_transaction: false,
        });
        if reason(info) != PERIODIC {
            out.push(Element::TraceOn);
        }
        out.push(Element::Context(Context {
            context_id: (context_id_bytes != 0).then_some(context_id),
            ..self.context
        }));
        out.push(self.address_element());
        Ok(())
    }

    /// Reads the payload of a Timestamp packet.
    fn read_timestamp(
        &mut self,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        let max_length = if self.unit.has_64_bit_timestamps {
            9
        } else {
            7
        };
        self.timestamp = cursor.varint_over(self.timestamp, max_length)?;
        let ticks = if self.unit.has_gray_coded_timestamps {
            from_gray_code(self.timestamp)
        } else {
            self.timestamp
        };
        out.push(Element::Timestamp(ticks));
        self.read_trailing_cycle_count(cursor, out)
    }

    /// Reads PTM's Atom packet, in which a set bit means N.
    fn read_ptm_atoms(
        &self,
        header: u8,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        if self.unit.is_cycle_accurate {
            let atom = Atoms::one(header & 2 == 0);
            let cycles = read_ptm_cycle_count(header, cursor)?;
            out.extend([Element::Atoms(atom), Element::CycleCount(cycles)]);
            return Ok(());
        }
        // The highest set bit of this field is a marker. The atoms are below it, oldest first.
        let field = header >> 1 & 0x3f;
        let count = field.checked_ilog2().unwrap_or(0);
        if count == 0 {
            return Err(PacketError::Reserved);
        }
        out.push(Element::Atoms(Atoms {
            bits: u32::from(!field).reverse_bits() >> (32 - count),
            count: count as u8,
        }));
        Ok(())
    }

    /// Reads the cycle count that a cycle-accurate PTM adds to several kinds of packet.
    fn read_trailing_cycle_count(
        &self,
        cursor: &mut Cursor,
        out: &mut Vec<Element>,
    ) -> Result<(), PacketError> {
        if self.is_ptm() && self.unit.is_cycle_accurate {
            let first = cursor.byte()?;
            out.push(Element::CycleCount(read_ptm_cycle_count(first, cursor)?));
        }
        Ok(())
    }

    /// Reads a P-header, which is ETMv3's packet of atoms. In a cycle-accurate trace it also counts
    /// cycles.
    fn read_p_header(&self, header: u8, out: &mut Vec<Element>) -> Result<(), PacketError> {
        let field = |low: u8, width: u8| header >> low & ((1 << width) - 1);
        // Format 2 has two atoms, in bits 3 and 2. A set bit means N.
        let two_atoms = Atoms {
            bits: u32::from(!header >> 3 & 1 | !header >> 1 & 2),
            count: 2,
        };
        let (atoms, cycles) = if self.unit.is_cycle_accurate {
            if header == 0x80 {
                // Format 0 is a cycle without an instruction.
                (Atoms::default(), 1)
            } else if header & 0x23 == 0x00 {
                // Format 1 has a cycle for each atom.
                let atoms = Atoms::e_then_n(field(2, 3), field(6, 1));
                (atoms, atoms.count)
            } else if header & 0x23 == 0x20 {
                // Format 3 has some cycles, and at most one E.
                (Atoms::e_then_n(field(6, 1), 0), field(2, 3) + 1)
            } else if header & 0x73 == 0x02 {
                (two_atoms, 1)
            } else if header & 0x7b == 0x12 {
                // Format 4 is one more atom in the same cycle.
                (Atoms::one(header & 4 == 0), 0)
            } else {
                return Err(PacketError::Reserved);
            }
        } else if header & 0x03 == 0x00 {
            // Format 1 has up to 15 E atoms, and at most one N.
            (Atoms::e_then_n(field(2, 4), field(6, 1)), 0)
        } else if header & 0x73 == 0x02 {
            (two_atoms, 0)
        } else {
            return Err(PacketError::Reserved);
        };
        if atoms.count != 0 {
            out.push(Element::InstructionAtoms(atoms));
        }
        if cycles != 0 {
            out.push(Element::CycleCount(cycles.into()));
        }
        Ok(())
    }

    /// Skips a packet with the address or value of a load or store. Neither affects the flow.
    fn skip_data(&self, header: u8, cursor: &mut Cursor) -> Result<(), PacketError> {
        let value_bytes = [0, 1, 2, 4][usize::from(header >> 2 & 3)];
        let (has_address, value_bytes) = match header {
            // Store failed, and Data suppressed.
            0x50 | 0x62 => (false, 0),
            // Value not traced.
            0x6a | 0x7a => (header & 0x10 != 0, 0),
            // Normal data.
            _ if header & 0xd3 == 0x02 => (header & 0x20 != 0, value_bytes),
            // Out-of-order placeholder.
            _ if header & 0xd3 == 0x50 => (header & 0x20 != 0, 0),
            // Out-of-order data.
            _ if header & 0x93 == 0x00 => (false, value_bytes),
            _ => return Err(PacketError::Reserved),
        };
        if has_address && self.unit.traces_data_addresses {
            cursor.varint()?;
        }
        cursor.take(value_bytes)?;
        Ok(())
    }
}

/// Returns the instruction set that a packet's two flags name.
fn instruction_set(is_jazelle: bool, is_t32: bool) -> InstructionSet {
    if is_jazelle {
        InstructionSet::Jazelle
    } else if is_t32 {
        InstructionSet::T32
    } else {
        InstructionSet::A32
    }
}

/// Reads PTM's cycle count. The caller has read the first byte, which has the low four bits.
fn read_ptm_cycle_count(first: u8, cursor: &mut Cursor) -> Result<u32, PacketError> {
    const CONTINUES: u8 = 0x40;

    let mut count = u32::from(first >> 2 & 0xf);
    if first & CONTINUES != 0 {
        count |= (cursor.varint_over(0, 4)? as u32) << 4;
    }
    Ok(count)
}

/// Converts Gray code to binary, in which each bit is the XOR of the code's bits from there up.
fn from_gray_code(code: u64) -> u64 {
    let mut value = code;
    for shift in [1, 2, 4, 8, 16, 32] {
        value ^= value >> shift;
    }
    value
}
