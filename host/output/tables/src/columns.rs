//! The columns that a table can have, and the user's choice among them.

use crate::batch::{Batch, Keyed, Part, Value};
use crate::request::{Error, Request};
use arrow_schema::{DataType, Field};
use std::sync::Arc;

/// The type of a column. Counts and times are signed, because not every reader knows unsigned ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int32,
    Int64,
    /// An address, an offset or other bits.
    UInt64,
    Name,
    UInt64List,
    NameList,
}

impl Kind {
    fn data_type(self) -> DataType {
        match self {
            Kind::Bool => DataType::Boolean,
            Kind::Int32 => DataType::Int32,
            Kind::Int64 => DataType::Int64,
            Kind::UInt64 => DataType::UInt64,
            Kind::Name => DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()),
            Kind::UInt64List => DataType::new_list(DataType::UInt64, true),
            Kind::NameList => DataType::new_list(DataType::Utf8, true),
        }
    }
}

type Read<R> = Arc<dyn for<'a> Fn(&'a R) -> Keyed<'a> + Send + Sync>;

struct Column<R> {
    name: String,
    kind: Kind,
    is_usual: bool,
    /// `None` for the recording's name.
    read: Option<Read<R>>,
}

/// The columns of a table whose batches are of the type `R`.
pub struct Columns<R> {
    recording: Arc<str>,
    list: Vec<Column<R>>,
}

impl<R: Send + 'static> Columns<R> {
    /// A table that has only the column `recording` so far.
    pub fn new(request: &Request) -> Columns<R> {
        let recording = Column {
            name: "recording".into(),
            kind: Kind::Name,
            is_usual: true,
            read: None,
        };
        Columns {
            recording: request.recording.clone(),
            list: vec![recording],
        }
    }

    /// Adds a column that has a value for each entry of `part`.
    pub fn add<E: 'static>(
        &mut self,
        name: &str,
        kind: Kind,
        part: fn(&R) -> &Part<E>,
        value: impl for<'a> Fn(&'a E) -> Value<'a> + Send + Sync + 'static,
    ) -> &mut Self {
        let read: Read<R> = Arc::new(move |rows| Keyed {
            values: part(rows).entries.iter().map(&value).collect(),
            keys: &part(rows).keys,
        });
        self.list.push(Column {
            name: name.into(),
            kind,
            is_usual: true,
            read: Some(read),
        });
        self
    }

    /// Says whether the column that was added last is there without being asked for.
    pub fn usual_if(&mut self, is_usual: bool) {
        if let Some(last) = self.list.last_mut() {
            last.is_usual = is_usual;
        }
    }

    /// Makes these the only usual columns.
    pub fn keep_usual(&mut self, names: &[&str]) {
        for column in &mut self.list {
            column.is_usual = names.contains(&&*column.name);
        }
    }

    /// Keeps the columns that the request names, in its order.
    pub fn choose(mut self, request: &Request) -> Result<Columns<R>, Error> {
        let words = request.columns.iter().map(|word| word.trim());
        let is_change = |word: &str| word.starts_with(['+', '-']);
        let mut chosen = Vec::new();
        if words.clone().all(is_change) {
            chosen.extend((0..self.list.len()).filter(|&index| self.list[index].is_usual));
        }
        for word in words {
            let index = self.index_of(word.trim_start_matches(['+', '-']), request)?;
            if word.starts_with('-') {
                chosen.retain(|&other| other != index);
            } else if !chosen.contains(&index) {
                chosen.push(index);
            }
        }
        if chosen.is_empty() {
            return Err(Error::Request("no column is left".into()));
        }
        let mut all = Vec::from_iter(self.list.into_iter().map(Some));
        self.list = Vec::from_iter(chosen.into_iter().filter_map(|index| all[index].take()));
        Ok(self)
    }

    fn index_of(&self, name: &str, request: &Request) -> Result<usize, Error> {
        let mut names = self.list.iter().map(|column| &*column.name);
        let all = Vec::from_iter(names.clone()).join(", ");
        names.position(|known| known == name).ok_or_else(|| {
            let table = request.table;
            Error::Request(format!(
                "the table {table} has no column `{name}`; it has {all}"
            ))
        })
    }

    pub fn fields(&self) -> Vec<Field> {
        let field = |column: &Column<R>| Field::new(&column.name, column.kind.data_type(), true);
        self.list.iter().map(field).collect()
    }

    /// Whether any column needs DWARF.
    pub fn has_lines(&self) -> bool {
        let mut names = self.list.iter().map(|column| &column.name);
        names.any(|name| name.ends_with("file") || name.ends_with("line"))
    }

    /// Joins `count` rows to their columns.
    pub fn batch(self: &Arc<Self>, rows: R, count: usize) -> Box<dyn Batch> {
        Box::new(Rows {
            columns: self.clone(),
            rows,
            count,
        })
    }
}

struct Rows<R> {
    columns: Arc<Columns<R>>,
    rows: R,
    count: usize,
}

impl<R: Send> Batch for Rows<R> {
    fn rows(&self) -> usize {
        self.count
    }

    fn column(&self, index: usize) -> Keyed<'_> {
        match &self.columns.list[index].read {
            Some(read) => read(&self.rows),
            None => Keyed {
                values: vec![Value::Text(&self.columns.recording)],
                keys: &[],
            },
        }
    }
}
