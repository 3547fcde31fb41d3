//! Finds the place at which to cache a block, so that it is learned only once, however many
//! processes run it and wherever they have it.

use crate::{Exit, Host, Place, Shape, branch};
use ptframe_abi::{RELOCATED_START, SHARED_SPACE, SharedRegion};
use rustc_hash::FxHashMap;

/// After this many crossings from one space's code to another's, learning all of a real space's code
/// anew has become the cheaper way.
const MAX_CROSSINGS: u32 = 16_384;
/// The number of spaces above which [`SharedCode::trim`] forgets them.
const MAX_SPACES: usize = 1024;
const PAGE_SHIFT: u32 = 12;
const CACHED_PAGES: usize = 256;

/// What is known of one of the spaces that scopes name.
#[derive(Default)]
struct KnownSpace {
    /// The relocated regions that have been met.
    relocated: Vec<SharedRegion>,
    /// The latest regions of any other kind, the newest first.
    others: [SharedRegion; 4],
    crossings: u32,
}

/// A page that lies wholly in one relocated region.
#[derive(Clone, Copy)]
struct CachedPage {
    number: u64,
    bias: u64,
}

const NO_PAGE: CachedPage = CachedPage {
    number: u64::MAX,
    bias: 0,
};

/// One worker's cache of the host's [shared regions](Host::shared_region).
///
/// A decoder converts each address that the trace gives with [`place`](Self::place), and follows
/// branches from there as usual. When it reads a block, it passes the shape through [`confine`]. If
/// a shared block then has no code, the decoder goes on at the real address in the real space.
///
/// [`confine`]: Self::confine
pub struct SharedCode {
    spaces: FxHashMap<u32, KnownSpace>,
    /// The space that `pages` and `relocated` belong to.
    selected: Option<u32>,
    relocated: Vec<SharedRegion>,
    pages: Box<[CachedPage; CACHED_PAGES]>,
}

impl Default for SharedCode {
    fn default() -> Self {
        SharedCode {
            spaces: FxHashMap::default(),
            selected: None,
            relocated: Vec::new(),
            pages: Box::new([NO_PAGE; CACHED_PAGES]),
        }
    }
}

impl Place {
    /// Whether the place is in a space that several of the recording's spaces share.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.space & SHARED_SPACE != 0
    }

    /// Whether it is shared, and has another address than the real one.
    #[inline]
    pub fn is_relocated(&self) -> bool {
        self.is_shared() && self.address.wrapping_sub(RELOCATED_START) >> 47 == 0
    }
}

impl SharedCode {
    /// Returns the place at which to cache the block at `real`. It may be `real` itself.
    #[inline]
    pub fn place(&mut self, host: &Host, real: Place) -> Place {
        let holds = |region: &&SharedRegion| (region.start..region.end).contains(&real.address);
        let cached = match self.spaces.get(&real.space) {
            Some(known) if known.crossings >= MAX_CROSSINGS => return real,
            Some(known) => known.others.iter().chain(&known.relocated).find(holds),
            None => None,
        };
        let region = match cached {
            Some(&region) => region,
            None => self.ask(host, real),
        };
        Place {
            address: real.address.wrapping_add(region.bias),
            space: region.space,
            ..real
        }
    }

    #[cold]
    fn ask(&mut self, host: &Host, real: Place) -> SharedRegion {
        let region = host.shared_region(real.space, real.address);
        let known = self.spaces.entry(real.space).or_default();
        if region.bias == 0 {
            known.others.rotate_right(1);
            known.others[0] = region;
        } else {
            known.relocated.push(region);
            if self.selected == Some(real.space) {
                self.relocated.push(region);
            }
        }
        region
    }

    /// Notes that a branch in a real space has led to code that is cached in another space than its
    /// source. That cannot be part of a cached path, so if it happens often,
    /// [`place`](Self::place) stops sharing that real space.
    pub fn count_crossing(&mut self, space: u32) {
        let known = self.spaces.entry(space).or_default();
        known.crossings = known.crossings.saturating_add(1);
    }

    /// Returns the shape of a block that has just been read, or one without code if the block may
    /// be another in one of the spaces that share it.
    pub fn confine(host: &Host, place: Place, shape: Shape) -> Shape {
        if SharedCode::branches_out(host, place, &shape) {
            return without_code(place);
        }
        SharedCode::confine_run(host, place, shape)
    }

    /// Like [`confine`](Self::confine), but does not look at the target of a direct branch.
    pub fn confine_run(host: &Host, place: Place, shape: Shape) -> Shape {
        if !place.is_shared() {
            return shape;
        }
        // The host names a call's return address by the space of the call.
        let returns_outside = shape.flags & branch::CALL != 0
            && host.code(place.space, shape.end).from(shape.end).is_empty();
        if shape.exit == Exit::NoCode || returns_outside {
            return without_code(place);
        }
        shape
    }

    /// Whether a shared block's direct branch leads to code that its space lacks. Such a block needs
    /// only [`confine_run`](Self::confine_run), if the decoder treats the branch like an indirect one.
    pub fn branches_out(host: &Host, place: Place, shape: &Shape) -> bool {
        if !place.is_shared() || !matches!(shape.exit, Exit::Direct | Exit::Conditional) {
            return false;
        }
        let code = host.code(place.space, shape.target);
        code.from(shape.target).is_empty()
    }

    /// The real space that [`relocate`](Self::relocate) and [`bias_at`](Self::bias_at) apply to.
    pub fn selected(&self) -> Option<u32> {
        self.selected
    }

    /// Chooses that space.
    pub fn select(&mut self, space: u32) {
        self.selected = Some(space);
        self.relocated.clear();
        if let Some(known) = self.spaces.get(&space) {
            self.relocated.extend(&known.relocated);
        }
        self.pages.fill(NO_PAGE);
    }

    /// Returns the relocated address for a real one, if [`place`](Self::place) has met its region.
    /// It is fast enough for an inner loop.
    #[inline(always)]
    pub fn relocate(&mut self, address: u64) -> Option<u64> {
        let number = address >> PAGE_SHIFT;
        let page = self.pages[number as usize % CACHED_PAGES];
        if page.number == number {
            return Some(address.wrapping_add(page.bias));
        }
        self.relocate_new_page(address)
    }

    #[cold]
    #[inline(never)]
    fn relocate_new_page(&mut self, address: u64) -> Option<u64> {
        let holds = |region: &&SharedRegion| (region.start..region.end).contains(&address);
        let &SharedRegion {
            start, end, bias, ..
        } = self.relocated.iter().find(holds)?;
        let number = address >> PAGE_SHIFT;
        if start <= number << PAGE_SHIFT && number < end >> PAGE_SHIFT {
            self.pages[number as usize % CACHED_PAGES] = CachedPage { number, bias };
        }
        Some(address.wrapping_add(bias))
    }

    /// Returns what has been added to a real address to get this relocated one.
    pub fn bias_at(&self, relocated: u64) -> Option<u64> {
        // The address after a region is included, because a call may be its last instruction.
        let holds = |region: &&SharedRegion| {
            (region.start..=region.end).contains(&relocated.wrapping_sub(region.bias))
        };
        Some(self.relocated.iter().find(holds)?.bias)
    }

    /// Forgets the spaces if there are many, as most are those of processes that have ended. Call
    /// it only where no relocated block is in use.
    pub fn trim(&mut self) {
        if self.spaces.len() > MAX_SPACES {
            self.spaces.clear();
            self.selected = None;
        }
    }
}

fn without_code(place: Place) -> Shape {
    Shape {
        end: place.address,
        exit: Exit::NoCode,
        ..Shape::default()
    }
}
