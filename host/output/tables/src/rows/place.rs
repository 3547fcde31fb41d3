//! What an address is in its binary, which is the same on every machine.

use crate::batch::{Part, Value};
use crate::columns::{Columns, Kind};
use ptframe_images::{Image, Role, SourceLine, UsedFile};
use ptframe_session::{BinaryKind, ImageId, Location, Session};
use ptframe_stacks::Function;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// Sampled addresses of data can be ever new, so past this many the places are forgotten.
const MAX_PLACES: usize = 1 << 20;

/// An address's function, binary and line. All are `None` where nothing is mapped.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub binary: Option<Arc<str>>,
    pub build_id: Option<Arc<str>>,
    pub file_offset: Option<u64>,
    pub symbol: Option<Arc<str>>,
    pub symbol_offset: Option<u64>,
    pub line: Option<SourceLine>,
}

/// Looks places up, and holds each name once.
pub struct Places<'a> {
    session: &'a Session,
    with_lines: bool,
    known: FxHashMap<(ImageId, u64), Arc<Place>>,
    /// What all places of an image have in common.
    images: FxHashMap<ImageId, Place>,
    names: FxHashSet<Arc<str>>,
    pub nowhere: Arc<Place>,
}

impl<'a> Places<'a> {
    pub fn new(session: &'a Session, with_lines: bool) -> Places<'a> {
        Places {
            session,
            with_lines,
            known: FxHashMap::default(),
            images: FxHashMap::default(),
            names: FxHashSet::default(),
            nowhere: Arc::default(),
        }
    }

    pub fn at(&mut self, location: &Location) -> Arc<Place> {
        let Some((id, image)) = location.image else {
            return self.nowhere.clone();
        };
        if let Some(known) = self.known.get(&(id, location.offset)) {
            return known.clone();
        }
        if self.known.len() >= MAX_PLACES {
            *self = Places::new(self.session, self.with_lines);
        }
        let found = self.session.symbol(location);
        let name = found.as_ref().map(|found| {
            let symbol = image.symbols().get(found.id);
            self.name(&symbol.map_or(found.name.into(), |it| it.full_name()))
        });
        let place = Arc::new(Place {
            file_offset: self.is_in_file(id, image).then(|| location.file_offset()),
            symbol: name,
            symbol_offset: found.map(|found| found.offset),
            line: self.with_lines.then(|| location.position().line).flatten(),
            ..self.of_image(id, image, location.dso)
        });
        self.known.insert((id, location.offset), place.clone());
        place
    }

    /// The start of a function, which has a name even without a symbol.
    pub fn of_function(&mut self, function: &Function) -> Arc<Place> {
        let mut place = Place::default();
        if let Some((id, image)) = function.image {
            place = self.of_image(id, image, function.dso);
            if self.is_in_file(id, image) {
                place.file_offset = function.start().map(|start| image.file_offset(start));
            }
        }
        place.symbol = Some(self.name(&function.full_name()));
        place.line = self.with_lines.then(|| function.first_line()).flatten();
        Arc::new(place)
    }

    pub fn name(&mut self, name: &str) -> Arc<str> {
        if let Some(known) = self.names.get(name) {
            return known.clone();
        }
        let name: Arc<str> = name.into();
        self.names.insert(name.clone());
        name
    }

    /// Whether an image's offsets are those of its file. Without its file, a kernel's are in a copy
    /// of its memory, or are addresses, and both differ from boot to boot.
    fn is_in_file(&self, id: ImageId, image: &Image) -> bool {
        let kind = self.session.image(id).map(|binary| binary.kind);
        let is_own = |file: &UsedFile| {
            matches!(file.role, Role::Vmlinux | Role::Binary)
                && file.path.as_deref() == image.path()
        };
        !matches!(kind, Some(BinaryKind::Kernel | BinaryKind::Module))
            || image.path().is_some() && image.files().iter().any(is_own)
    }

    fn of_image(&mut self, id: ImageId, image: &Image, name: &str) -> Place {
        let new = || Place {
            binary: Some(name.into()),
            build_id: image.build_id().map(|id| id.to_string().into()),
            ..Place::default()
        };
        self.images.entry(id).or_insert_with(new).clone()
    }
}

impl<R: Send + 'static> Columns<R> {
    /// Adds the columns of an address, with names that start with `prefix`.
    pub fn add_address<E: 'static>(
        &mut self,
        prefix: &str,
        part: fn(&R) -> &Part<E>,
        place: fn(&E) -> &Place,
    ) {
        self.add(&format!("{prefix}symbol"), Kind::Name, part, move |it| {
            place(it).symbol.as_deref().into()
        });
        let name = format!("{prefix}symbol_offset");
        self.add(&name, Kind::UInt64, part, move |it| {
            place(it).symbol_offset.into()
        })
        .usual_if(false);
        self.add_binary(prefix, part, place);
    }

    /// Adds the columns of a function: `name`, and others that start with `prefix`.
    pub fn add_function<E: 'static>(
        &mut self,
        name: &str,
        prefix: &str,
        part: fn(&R) -> &Part<E>,
        place: fn(&E) -> &Place,
    ) {
        self.add(name, Kind::Name, part, move |it| {
            place(it).symbol.as_deref().into()
        });
        self.add_binary(prefix, part, place);
    }

    fn add_binary<E: 'static>(
        &mut self,
        prefix: &str,
        part: fn(&R) -> &Part<E>,
        place: fn(&E) -> &Place,
    ) {
        let mut add = |name: &str, kind, is_usual, value: fn(&Place) -> Value| {
            self.add(&format!("{prefix}{name}"), kind, part, move |it| {
                value(place(it))
            })
            .usual_if(is_usual);
        };
        // `binary` is a keyword of SQL.
        add("dso", Kind::Name, true, |it| it.binary.as_deref().into());
        add("build_id", Kind::Name, true, |it| {
            it.build_id.as_deref().into()
        });
        add("file_offset", Kind::UInt64, true, |it| {
            it.file_offset.into()
        });
        add("file", Kind::Name, false, |it| {
            it.line.as_ref().map(|line| &*line.file).into()
        });
        add("line", Kind::Int32, false, |it| {
            it.line.as_ref().map(|line| line.line).into()
        });
    }
}
