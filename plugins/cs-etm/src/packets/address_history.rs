//! ETMv4's addresses, which are compressed against the last three.

use super::CodeAddress;

/// How one kind of address packet holds its address. A table of these reads every kind without a branch.
#[derive(Clone, Copy)]
pub struct AddressFormat {
    /// The bits that stay as they are in the history.
    kept: u64,
    /// The payload's bits that are address bits as they stand.
    upper: u64,
    /// The address bits in the payload's second byte.
    second: u8,
    /// The bits of alignment: 2, or 1 for T32.
    shift: u8,
    slot: u8,
    /// The length of the packet with its header; 0 if no packet has this form.
    pub length: u8,
}

impl AddressFormat {
    /// The form of the Address packet with this header, whose payload starts with `first`.
    #[inline]
    pub fn of(header: u8, first: u8) -> &'static AddressFormat {
        &FORMS[usize::from(header & 0xf | first >> 7 << 4)]
    }

    const fn new(header: u8, continues: bool) -> AddressFormat {
        const fn short(shift: u8, continues: bool) -> AddressFormat {
            let (bits, second, length) = if continues { (15, 0xff, 3) } else { (7, 0, 2) };
            AddressFormat {
                kept: !0 << (bits + shift),
                upper: 0,
                second,
                shift,
                slot: 0,
                length,
            }
        }
        const fn long(shift: u8, bytes: u8) -> AddressFormat {
            let given = !0 >> (64 - 8 * bytes);
            let second = if shift == 2 { 0x7f } else { 0xff };
            AddressFormat {
                kept: !given,
                upper: given & !0xffff,
                second,
                shift,
                slot: 0,
                length: bytes + 1,
            }
        }
        match header {
            0x90..=0x92 => AddressFormat {
                kept: !0,
                upper: 0,
                second: 0,
                shift: 2,
                slot: header & 3,
                length: 1,
            },
            0x95 => short(2, continues),
            0x96 => short(1, continues),
            0x9a => long(2, 4),
            0x9b => long(1, 4),
            0x9d => long(2, 8),
            0x9e => long(1, 8),
            _ => AddressFormat {
                kept: !0,
                upper: 0,
                second: 0,
                shift: 2,
                slot: 0,
                length: 0,
            },
        }
    }
}

static FORMS: [AddressFormat; 32] = {
    let mut forms = [AddressFormat::new(0, false); 32];
    let mut index = 0;
    while index < 32 {
        forms[index] = AddressFormat::new(0x90 | index as u8 & 0xf, index >= 16);
        index += 1;
    }
    forms
};

#[derive(Clone, Copy, Default)]
pub struct AddressHistory([CodeAddress; 3]);

impl AddressHistory {
    /// The address in a packet. `payload` is the 8 bytes after its header, whether or not they belong to it.
    #[inline]
    pub fn expand(&self, form: &AddressFormat, payload: u64) -> CodeAddress {
        use std::hint::select_unpredictable as select;
        let [newest, middle, oldest] = self.0;
        let base = select(
            form.slot == 0,
            newest,
            select(form.slot == 1, middle, oldest),
        );
        let low = (payload & 0x7f | (payload >> 8 & u64::from(form.second)) << 7) << form.shift;
        let given = low | payload & form.upper | u64::from(form.shift & 1);
        CodeAddress(base.0 & form.kept | given & !form.kept)
    }

    #[inline]
    pub fn push(&mut self, target: CodeAddress) {
        self.0 = [target, self.0[0], self.0[1]];
    }
}
