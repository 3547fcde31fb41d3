//! Numbers the functions of all images, with or without symbols.

use crate::address_cache::AddressCache;
use crate::roles::Role;
use crate::unwind_table::UnwindTable;
use ptframe_images::{Image, Scope, SourceLine, Symbol};
use ptframe_session::{ImageId, Location, Session, SpaceId};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::Arc;

/// A function's number, counted from 0 in the order in which the trace comes to them. A function
/// has the same number in all processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(pub u32);

/// What a function is known by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Naming {
    /// The symbol with this index in its image. A part that the compiler split off as `NAME.cold`
    /// belongs to `NAME`.
    Symbol(u32),
    /// It has no symbol, but the unwind table says that it starts at this offset.
    Unwind(u64),
    /// Only a call to this offset tells of it.
    CallTarget(u64),
    /// The inlined call whose scope has this number in its image.
    Inlined(u32),
    /// Whatever else is in the image.
    Rest,
}

/// A function, which need not have a symbol.
#[derive(Clone)]
pub struct Function<'a> {
    /// The binary that holds it, unless it is at an unmapped address.
    pub image: Option<(ImageId, &'a Image)>,
    /// The binary's name, as perf prints it.
    pub dso: &'a str,
    /// What it is known by within the binary.
    pub naming: Naming,
    /// Its scope, if it is an inlined call.
    pub inlined: Option<Arc<Scope>>,
    /// One of its addresses in `space`: its start, if it has one.
    pub address: u64,
    /// The first address space in which it was seen.
    pub space: SpaceId,
    /// Whether that space is a kernel's.
    pub is_kernel: bool,
    /// Whether that space is a guest's.
    pub(crate) is_guest: bool,
    pub(crate) role: Role,
}

impl<'a> Function<'a> {
    /// Its symbol, or else a name such as `libc.so.6+0x29d90` or `[libc.so.6]`.
    pub fn name(&self) -> Cow<'a, str> {
        let file = self.dso.rsplit('/').next().unwrap_or(self.dso);
        match self.naming {
            Naming::Symbol(index) => {
                let symbol = self.image.and_then(|(_, image)| image.symbols().get(index));
                symbol.map_or("[unknown]", |symbol| symbol.name()).into()
            }
            Naming::Unwind(offset) | Naming::CallTarget(offset) => {
                format!("{file}+{offset:#x}").into()
            }
            Naming::Inlined(_) => {
                let name = self.inlined.as_ref().map(|scope| &scope.function.name);
                name.cloned().unwrap_or_default().into()
            }
            Naming::Rest if file.starts_with('[') => file.into(),
            Naming::Rest => format!("[{file}]").into(),
        }
    }

    /// The same, with what perf leaves mangled demangled too.
    pub fn full_name(&self) -> Cow<'a, str> {
        match self.symbol() {
            Some(symbol) => symbol.full_name(),
            None => self.name(),
        }
    }

    /// The line at which its definition starts. This reads DWARF.
    pub fn first_line(&self) -> Option<SourceLine> {
        if let Some(scope) = &self.inlined {
            return scope.function.line.clone();
        }
        let (_, image) = self.image?;
        let position = image.position(self.symbol()?.start);
        let real = position.scope.iter().flat_map(Scope::outwards).last();
        let declared = real.and_then(|scope| scope.function.line.as_ref());
        declared.or(position.line_at(0)).cloned()
    }

    /// The offset in its image at which a real function starts, if that is known.
    pub fn start(&self) -> Option<u64> {
        match self.naming {
            Naming::Unwind(offset) | Naming::CallTarget(offset) => Some(offset),
            _ => Some(self.symbol()?.start),
        }
    }

    /// Its symbol, if it has one.
    pub fn symbol(&self) -> Option<Symbol<'a>> {
        symbol_of(self.image, self.naming)
    }

    /// The other symbols that start where its own does.
    pub fn aliases(&self) -> Vec<Cow<'a, str>> {
        match self.symbol() {
            Some(symbol) => symbol.aliases().collect(),
            None => Vec::new(),
        }
    }

    pub(crate) fn image_id(&self) -> Option<ImageId> {
        self.image.map(|(id, _)| id)
    }
}

/// An address, as a place in a function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub function: FunctionId,
    pub is_start: bool,
}

/// What makes two places one function.
#[derive(PartialEq, Eq, Hash)]
struct FunctionKey {
    image: Option<ImageId>,
    naming: Naming,
    is_kernel: bool,
    is_guest: bool,
}

/// The functions that the trace has come to.
pub struct Functions<'a> {
    pub(crate) session: &'a Session,
    /// Those of the thread that runs.
    pub(crate) addresses: AddressCache<'a>,
    list: Vec<Function<'a>>,
    ids: FxHashMap<FunctionKey, FunctionId>,
    unwind_tables: FxHashMap<ImageId, UnwindTable>,
    /// The symbol that each cold part belongs to, for the images in which one has run.
    cold_owners: FxHashMap<ImageId, FxHashMap<u32, u32>>,
}

impl<'a> Functions<'a> {
    /// Starts with no functions.
    pub fn new(session: &'a Session) -> Self {
        Functions {
            session,
            addresses: AddressCache::new(session),
            list: Vec::new(),
            ids: FxHashMap::default(),
            unwind_tables: FxHashMap::default(),
            cold_owners: FxHashMap::default(),
        }
    }

    /// The function with this number.
    #[inline]
    pub fn get(&self, id: FunctionId) -> &Function<'a> {
        &self.list[id.0 as usize]
    }

    /// All functions, indexed by [`FunctionId`].
    pub fn all(&self) -> &[Function<'a>] {
        &self.list
    }

    /// The function at an address. It searches, so keep the answer.
    pub fn at(&mut self, space: SpaceId, address: u64) -> FunctionId {
        self.place(space, address).function
    }

    pub(crate) fn place(&mut self, space: SpaceId, address: u64) -> Place {
        self.find_or_add(space, address, false)
    }

    /// The place to which a call leads. If nothing else tells of a function there, the call does.
    pub(crate) fn callee(&mut self, space: SpaceId, address: u64) -> Place {
        self.find_or_add(space, address, true)
    }

    /// The inlined call `scope`, which has an instruction at `location`.
    pub(crate) fn inlined(
        &mut self,
        space: SpaceId,
        location: &Location,
        scope: &Arc<Scope>,
    ) -> FunctionId {
        let real = self.at(space, location.address);
        let real = &self.list[real.0 as usize];
        let key = FunctionKey {
            image: real.image_id(),
            naming: Naming::Inlined(scope.id),
            is_kernel: real.is_kernel,
            is_guest: real.is_guest,
        };
        let function = Function {
            naming: key.naming,
            inlined: Some(scope.clone()),
            role: Role::Ordinary,
            ..real.clone()
        };
        *self.ids.entry(key).or_insert_with(|| {
            self.list.push(function);
            FunctionId(self.list.len() as u32 - 1)
        })
    }

    fn find_or_add(&mut self, space: SpaceId, address: u64, is_called: bool) -> Place {
        let location = self.session.locate(space, address);
        let (naming, start) = match self.identify(&location) {
            Some(known) => known,
            None if is_called && location.image.is_some() => {
                (Naming::CallTarget(location.offset), location.offset)
            }
            None => (Naming::Rest, location.offset),
        };
        let is_kernel = self.session.space(space).is_kernel;
        let is_guest = self.session.space(space).machine.is_guest();
        let key = FunctionKey {
            image: location.image.map(|(id, _)| id),
            naming,
            is_kernel,
            is_guest,
        };
        let function = *self.ids.entry(key).or_insert_with(|| {
            let (space, address) = self.addresses.place(space, address);
            self.list.push(Function {
                image: location.image,
                dso: location.dso,
                naming,
                inlined: None,
                address: address.wrapping_sub(location.offset).wrapping_add(start),
                space,
                is_kernel,
                is_guest,
                role: role_of(&location, naming),
            });
            FunctionId(self.list.len() as u32 - 1)
        });
        Place {
            function,
            is_start: naming != Naming::Rest && start == location.offset,
        }
    }

    /// The function at a location, and the offset of its start.
    fn identify(&mut self, location: &Location<'a>) -> Option<(Naming, u64)> {
        let (id, image) = location.image?;
        let symbols = image.symbols();
        let Some(mut symbol) = symbols.find(location.offset) else {
            let start = self.unwind_table(id, image).start_of(location.offset)?;
            return Some((Naming::Unwind(start), start));
        };
        if symbol.is_cold_part() {
            let owners = self.cold_owners.entry(id);
            let owners = owners.or_insert_with(|| symbols.owners_of_cold_parts());
            let owner = owners.get(&symbol.index);
            symbol = owner.and_then(|&it| symbols.get(it)).unwrap_or(symbol);
        }
        Some((Naming::Symbol(symbol.index), symbol.start))
    }

    fn unwind_table(&mut self, id: ImageId, image: &Image) -> &UnwindTable {
        self.unwind_tables
            .entry(id)
            .or_insert_with(|| image.bytes().map(UnwindTable::read).unwrap_or_default())
    }

    /// Whether a new program starts at this address.
    pub(crate) fn is_program_entry(&mut self, space: SpaceId, address: u64) -> bool {
        let location = self.session.locate(space, address);
        location
            .image
            .is_some_and(|(id, image)| self.unwind_table(id, image).entry == Some(location.offset))
    }

    /// Whether code that was found to be in `found` may be part of `function`. A function that is
    /// known only as a call's target has no end, so any nameless code of its image may be.
    pub(crate) fn may_contain(&self, function: FunctionId, found: FunctionId) -> bool {
        if function == found {
            return true;
        }
        let function = self.get(function);
        let found = self.get(found);
        matches!(function.naming, Naming::CallTarget(_))
            && found.naming == Naming::Rest
            && function.image_id() == found.image_id()
    }
}

fn symbol_of(image: Option<(ImageId, &Image)>, naming: Naming) -> Option<Symbol<'_>> {
    let (Naming::Symbol(index), Some((_, image))) = (naming, image) else {
        return None;
    };
    image.symbols().get(index)
}

/// A function has the role of any of its names. A kernel's function may be listed under the name of
/// the section that starts with it.
fn role_of(location: &Location, naming: Naming) -> Role {
    let Some(symbol) = symbol_of(location.image, naming) else {
        return Role::Ordinary;
    };
    let names = std::iter::once(symbol.linkage_name()).chain(symbol.aliases());
    let mut roles = names.map(|name| Role::of(&name));
    roles
        .find(|&role| role != Role::Ordinary)
        .unwrap_or(Role::Ordinary)
}
