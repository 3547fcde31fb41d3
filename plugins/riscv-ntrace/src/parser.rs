//! Reads messages.
//!
//! Each byte has six bits of data above two that mark the end of a field or of the message. So the
//! start of a message can be found from any place, and damage stays within one message.

use crate::message::{Branch, Cause, Context, History, Kind, Message, SyncReason, tcode};
use crate::settings::Settings;
use ptframe_riscv::{Privilege, Trap};
use ptframe_sdk::Reader;

const DATA_BITS: u32 = 6;
const MARK_BITS: u32 = 2;
const MARK: u8 = 0b11;
const WITHIN_FIELD: u8 = 0b00;
const END_OF_FIELD: u8 = 0b01;
const END_OF_MESSAGE: u8 = 0b11;
/// What an idle trace port sends, and what a buffer is padded with.
const FILLERS: [u8; 2] = [0xff, 0];

/// The messages of a stream, from a place where one starts.
pub struct Messages<'a> {
    reader: Reader<'a>,
    settings: &'a Settings,
    /// The hart whose messages are wanted, if not all are.
    source: Option<u32>,
    /// The bits that have been read and not yet used, and their number.
    bits: u64,
    width: u32,
    /// The mark of the last byte, or `None` if the trace has ended.
    mark: Option<u8>,
}

impl<'a> Messages<'a> {
    pub fn new(reader: Reader<'a>, settings: &'a Settings, source: Option<u32>) -> Self {
        Messages {
            reader,
            settings,
            source,
            bits: 0,
            width: 0,
            mark: Some(WITHIN_FIELD),
        }
    }

    /// Skips to the end of the message that the reader is in.
    #[inline]
    pub fn skip_rest(&mut self) {
        if self.mark.is_some_and(|mark| mark != END_OF_MESSAGE) {
            self.mark = self
                .reader
                .find(|byte| byte & MARK == END_OF_MESSAGE)
                .map(|byte| byte & MARK);
        }
    }

    /// The data of the next byte of the same field.
    #[inline]
    fn data(&mut self) -> Option<u64> {
        if self.mark != Some(WITHIN_FIELD) {
            return None;
        }
        let byte = self.reader.next();
        self.mark = byte.map(|byte| byte & MARK);
        Some(u64::from(byte? >> MARK_BITS))
    }

    #[inline]
    fn fixed(&mut self, width: u32) -> Option<u64> {
        while self.width < width {
            self.bits |= self.data()? << self.width;
            self.width += DATA_BITS;
        }
        let value = self.bits & ((1 << width) - 1);
        self.bits >>= width;
        self.width -= width;
        Some(value)
    }

    /// A field of variable length, and the number of bits that it was sent in.
    #[inline]
    fn variable_with_width(&mut self) -> Option<(u64, u32)> {
        let mut value = std::mem::take(&mut self.bits);
        let mut width = std::mem::take(&mut self.width);
        while width == 0 || self.mark == Some(WITHIN_FIELD) {
            value |= self.data()?.checked_shl(width)?;
            width += DATA_BITS;
        }
        match self.mark? {
            END_OF_FIELD => self.mark = Some(WITHIN_FIELD),
            END_OF_MESSAGE => {}
            _ => return None,
        }
        Some((value, width))
    }

    #[inline]
    fn variable(&mut self) -> Option<u64> {
        Some(self.variable_with_width()?.0)
    }

    /// An address, which is sent without its lowest bit.
    #[inline]
    fn address(&mut self) -> Option<u64> {
        let (mut value, width) = self.variable_with_width()?;
        if self.settings.extends_addresses && width < u64::BITS && value >> (width - 1) != 0 {
            value |= u64::MAX << width;
        }
        let unsent = self.settings.unsent_address_bits;
        Some(((value << 1 << unsent).cast_signed() >> unsent).cast_unsigned())
    }

    #[inline]
    fn history(&mut self) -> Option<History> {
        self.variable().filter(|&bits| bits != 0).map(History)
    }

    /// All that comes after a message's TCODE and SRC.
    #[inline]
    fn body(&mut self, code: u8) -> Option<(Kind, Option<u64>)> {
        let kind = match code {
            tcode::DIRECT_BRANCH
            | tcode::INDIRECT_BRANCH
            | tcode::SYNC
            | tcode::DIRECT_BRANCH_SYNC
            | tcode::INDIRECT_BRANCH_SYNC
            | tcode::INDIRECT_BRANCH_HISTORY
            | tcode::INDIRECT_BRANCH_HISTORY_SYNC => Kind::Branch(self.branch(code)?),
            tcode::RESOURCE_FULL => self.resource_full()?,
            tcode::REPEAT_BRANCH => Kind::Repeat(self.variable()?),
            tcode::CORRELATION => self.correlation()?,
            tcode::OWNERSHIP => self.ownership()?,
            tcode::ERROR => Kind::Error {
                kind: self.fixed(4)? as u8,
                code: self.variable()?,
            },
            tcode::DATA_ACQUISITION | tcode::AUXILIARY_WRITE => {
                self.variable()?;
                self.variable()?;
                Kind::Other
            }
            // Without their layout, a timestamp cannot be told from other fields.
            tcode::DEVICE_ID
            | tcode::WATCHPOINT
            | tcode::IN_CIRCUIT_TRACE
            | tcode::IN_CIRCUIT_TRACE_SYNC
            | tcode::FIRST_VENDOR..=tcode::LAST_VENDOR => return Some((Kind::Other, None)),
            _ => return None,
        };
        if self.mark == Some(END_OF_MESSAGE) {
            return Some((kind, None));
        }
        let timestamp = self.variable()?;
        (self.mark == Some(END_OF_MESSAGE)).then_some((kind, Some(timestamp)))
    }

    /// The seven messages differ only in which of the same fields they have.
    #[inline]
    fn branch(&mut self, code: u8) -> Option<Branch> {
        let sync = match code {
            tcode::DIRECT_BRANCH | tcode::INDIRECT_BRANCH | tcode::INDIRECT_BRANCH_HISTORY => None,
            _ => Some(SyncReason(self.fixed(4)? as u8)),
        };
        let cause = match code {
            tcode::DIRECT_BRANCH | tcode::DIRECT_BRANCH_SYNC => Cause::Direct,
            tcode::SYNC => Cause::Indirect,
            _ => match self.fixed(2)? {
                0 => Cause::Indirect,
                1 => Cause::Trap(Trap::Either),
                2 => Cause::Trap(Trap::Exception),
                _ => Cause::Trap(Trap::Interrupt),
            },
        };
        let count = self.variable()?;
        let address = match code {
            tcode::DIRECT_BRANCH => None,
            _ => Some(self.address()?),
        };
        let history = match code {
            tcode::INDIRECT_BRANCH_HISTORY | tcode::INDIRECT_BRANCH_HISTORY_SYNC => {
                Some(self.history()?)
            }
            _ => None,
        };
        Some(Branch {
            sync,
            cause,
            count,
            address,
            history,
        })
    }

    #[inline]
    fn resource_full(&mut self) -> Option<Kind> {
        Some(match self.fixed(4)? {
            0 => Kind::CountFull(self.variable()?),
            1 => Kind::HistoryFull {
                history: self.history()?,
                times: 1,
            },
            2 => Kind::HistoryFull {
                history: self.history()?,
                times: self.variable()?,
            },
            // SiFive's encoders count branches in a row that were all not taken, or all taken.
            8 => Kind::HistoryFull {
                history: History(0b10),
                times: self.variable()?,
            },
            9 => Kind::HistoryFull {
                history: History(0b11),
                times: self.variable()?,
            },
            _ => return None,
        })
    }

    fn correlation(&mut self) -> Option<Kind> {
        let reason = self.fixed(4)? as u8;
        let more_fields = self.fixed(2)?;
        let count = self.variable()?;
        let history = match more_fields {
            0 => None,
            1 => Some(self.history()?),
            _ => return None,
        };
        Some(Kind::Stop {
            reason,
            count,
            history,
        })
    }

    fn ownership(&mut self) -> Option<Kind> {
        let process = self.variable()?;
        let privilege = Privilege::of_bits((process >> 2 & 0b11) as u8, process >> 4 & 1 != 0);
        let context = match process & 0b11 {
            0b10 => Some(Context::Supervisor(process >> 5)),
            0b11 => Some(Context::Hypervisor(process >> 5)),
            _ => None,
        };
        Some(Kind::Ownership { privilege, context })
    }

    /// The next message of a wanted hart. One that is cut off by the end of the trace is none.
    #[inline]
    fn next_before_gap(&mut self) -> Option<Message> {
        loop {
            let first = self.reader.find(|byte| !FILLERS.contains(byte))?;
            let offset = self.reader.offset() - 1;
            let tcode = first >> MARK_BITS;
            self.mark = Some(first & MARK);
            self.bits = 0;
            self.width = 0;
            // A message that is too short to name its hart counts as the first hart's.
            let source = self.fixed(self.settings.common.source_bits).unwrap_or(0) as u32;
            if self.source.is_some_and(|wanted| wanted != source) {
                self.skip_rest();
                continue;
            }
            let (kind, timestamp) = self.body(tcode).unwrap_or((Kind::Malformed, None));
            self.skip_rest();
            self.mark?;
            let size = self.reader.offset() - offset;
            return Some(Message {
                offset,
                size,
                tcode,
                source,
                kind,
                timestamp,
            });
        }
    }
}

impl Iterator for Messages<'_> {
    type Item = Message;

    #[inline]
    fn next(&mut self) -> Option<Message> {
        self.next_before_gap().or_else(|| {
            let offset = self.reader.offset();
            let gap = Message {
                offset,
                size: 0,
                tcode: 0,
                source: 0,
                kind: Kind::Gap,
                timestamp: None,
            };
            self.reader.cross_gap().then_some(gap)
        })
    }
}
