//! Lends code to a plugin, which mostly asks about the same region many times in a row.

use crate::losses::Cause;
use ptframe_sdk::{Code, Slice, Text};
use ptframe_session::{MissingCode, Session, SpaceId};
use std::ops::Range;

/// Within this many bytes of a region's end, an instruction may reach into the next region. The
/// copy that the session lends for such a place is no longer than this, and so is never reused.
const NEAR_END: usize = 64;

/// Finds code, and remembers the last region that had some and the last that had none.
pub(crate) struct Lender<'a> {
    session: &'a Session,
    last: Option<(SpaceId, Code<'a>)>,
    last_hole: Option<Hole<'a>>,
}

/// A range without code.
struct Hole<'a> {
    space: SpaceId,
    range: Range<u64>,
    cause: Option<Cause>,
    /// What is lent for one of its addresses.
    code: Code<'a>,
}

impl<'a> Lender<'a> {
    pub fn new(session: &'a Session) -> Self {
        Lender {
            session,
            last: None,
            last_hole: None,
        }
    }

    /// The region around an address. Without code there, it is empty and starts at the address.
    #[inline]
    pub fn code(&mut self, space: SpaceId, address: u64) -> Code<'a> {
        if let Some((last_space, code)) = self.last
            && last_space == space
            && code.from(address).len() > NEAR_END
        {
            return code;
        }
        if let Some(&Hole { code, .. }) = self.hole(space, address) {
            let distance = address.wrapping_sub(code.start);
            return Code {
                start: address,
                file_offset: code.file_offset.wrapping_add(distance),
                ..code
            };
        }
        self.look_up(space, address)
    }

    /// Why there is no code at an address, or `None` if there is some.
    pub fn why_missing(&self, space: SpaceId, address: u64) -> Option<Cause> {
        let known = self.hole(space, address).and_then(|hole| hole.cause);
        known.or_else(|| self.session.code(space, address).err().map(Cause::from))
    }

    fn hole(&self, space: SpaceId, address: u64) -> Option<&Hole<'a>> {
        let hole = self.last_hole.as_ref()?;
        (hole.space == space && hole.range.contains(&address)).then_some(hole)
    }

    fn look_up(&mut self, space: SpaceId, address: u64) -> Code<'a> {
        let found = self.session.code(space, address);
        let location = self.session.locate(space, address);
        let mut lent = Code {
            start: address,
            ..Code::default()
        };
        if let Ok(code) = found {
            lent.start = code.start;
            lent.bytes = Slice::new(code.bytes);
            lent.bitness = code.bitness.unwrap_or(0).into();
        }
        if location.image.is_some() {
            lent.file = Text::of(location.dso);
        }
        let distance = address.wrapping_sub(lent.start);
        lent.file_offset = location.offset.wrapping_sub(distance);
        match found {
            Ok(_) => self.last = Some((space, lent)),
            Err(missing) => {
                let range = self.session.span_without_code(space, address);
                self.last_hole = range.map(|range| Hole {
                    space,
                    range,
                    // Without a file, the cause depends on the address.
                    cause: matches!(missing, MissingCode::Image { .. }).then(|| missing.into()),
                    code: lent,
                });
            }
        }
        lent
    }
}
