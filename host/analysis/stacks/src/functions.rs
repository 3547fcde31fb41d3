//! Numbers the functions of all images, with or without symbols.

use crate::unwind_table::UnwindTable;
use ptframe_images::Image;
use ptframe_session::{ImageId, Location, Session, SpaceId};
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// Dense, in the order in which the trace comes to them. A function has one id in all processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(pub u32);

/// What a function is known by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Naming {
    /// The symbol with this index in its image. A part that the compiler split off as `NAME.cold` belongs to `NAME`.
    Symbol(u32),
    /// It has no symbol, but the unwind table says that it starts at this offset.
    Unwind(u64),
    /// Only a call to this offset tells of it.
    CallTarget(u64),
    /// Whatever else is in the image.
    Rest,
}

#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub image: Option<(ImageId, &'a Image)>,
    /// As perf prints it.
    pub dso: &'a str,
    pub naming: Naming,
    /// One of its addresses, in the first space where it was seen: its start, if it has one.
    pub address: u64,
    pub space: SpaceId,
    pub is_kernel: bool,
    pub(crate) role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Ordinary,
    /// It stands for one jump or return, so a jump to it stays in the frame.
    Thunk,
    /// Its caller has run its destructors, and the exception goes on outwards.
    ResumesUnwinding,
}

impl<'a> Function<'a> {
    /// The symbol, or else `libc.so.6+0x29d90` or `[libc.so.6]`.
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
            Naming::Rest if file.starts_with('[') => file.into(),
            Naming::Rest => format!("[{file}]").into(),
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

pub struct Functions<'a> {
    pub(crate) session: &'a Session,
    list: Vec<Function<'a>>,
    ids: FxHashMap<(Option<ImageId>, Naming, bool), FunctionId>,
    unwind_tables: FxHashMap<ImageId, UnwindTable>,
    /// The symbols of the images in which a cold part has run.
    by_name: FxHashMap<ImageId, FxHashMap<Cow<'a, str>, u32>>,
}

impl<'a> Functions<'a> {
    pub fn new(session: &'a Session) -> Self {
        let (ids, unwind_tables, by_name) = Default::default();
        Functions {
            session,
            list: Vec::new(),
            ids,
            unwind_tables,
            by_name,
        }
    }

    #[inline]
    pub fn get(&self, id: FunctionId) -> &Function<'a> {
        &self.list[id.0 as usize]
    }

    /// Indexed by [`FunctionId`].
    pub fn all(&self) -> &[Function<'a>] {
        &self.list
    }

    /// The function at an address. It searches, so keep the answer.
    pub fn at(&mut self, space: SpaceId, address: u64) -> FunctionId {
        self.place(space, address, false).function
    }

    pub(crate) fn place(&mut self, space: SpaceId, address: u64, is_called: bool) -> Place {
        let location = self.session.locate(space, address);
        let (naming, start) = self.identify(&location).unwrap_or(match location.image {
            Some(_) if is_called => (Naming::CallTarget(location.offset), location.offset),
            _ => (Naming::Rest, location.offset),
        });
        let is_kernel = self.session.space(space).is_kernel;
        let key = (location.image.map(|(id, _)| id), naming, is_kernel);
        let function = *self.ids.entry(key).or_insert_with(|| {
            let address = address.wrapping_sub(location.offset).wrapping_add(start);
            let (image, dso, role) = (location.image, location.dso, role_of(&location, naming));
            self.list.push(Function {
                image,
                dso,
                naming,
                address,
                space,
                is_kernel,
                role,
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
        let Some(symbol) = symbols.find(location.offset) else {
            let start = self.unwind_table(id, image).start_of(location.offset)?;
            return Some((Naming::Unwind(start), start));
        };
        let name = symbol.linkage_name();
        let whole = name.split_once(".cold").and_then(|(whole, _)| {
            let all = || {
                symbols
                    .iter()
                    .map(|symbol| (symbol.linkage_name(), symbol.index))
                    .collect()
            };
            symbols.get(*self.by_name.entry(id).or_insert_with(all).get(whole)?)
        });
        let symbol = whole.unwrap_or(symbol);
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

    /// Whether code that was found to be in `found` may be that of a frame of `function`.
    pub(crate) fn holds(&self, function: FunctionId, found: FunctionId) -> bool {
        function == found || {
            let (function, found) = (self.get(function), self.get(found));
            matches!(
                (function.naming, found.naming),
                (Naming::CallTarget(_), Naming::Rest)
            ) && function.image_id() == found.image_id()
        }
    }
}

fn role_of(location: &Location, naming: Naming) -> Role {
    let (Naming::Symbol(index), Some((_, image))) = (naming, location.image) else {
        return Role::Ordinary;
    };
    match image
        .symbols()
        .get(index)
        .map(|symbol| symbol.linkage_name())
        .as_deref()
    {
        Some("_Unwind_Resume") => Role::ResumesUnwinding,
        Some(name) if ptframe_isa::is_thunk(name) => Role::Thunk,
        _ => Role::Ordinary,
    }
}
