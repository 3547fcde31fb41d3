//! Which table is wanted, and with which columns.

use crate::rows;
use arrow_schema::{Schema, SchemaRef};
use ptframe_report::{Query, Reporter};
use ptframe_samples::Itrace;
use ptframe_sdk::wants;
use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, io};

/// It changes when a column changes its meaning or its type, and not when one is added.
pub const SCHEMA_VERSION: u32 = 1;

/// What a row stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Table {
    /// A branch, an instruction, an event or a gap, in order of time.
    Samples,
    /// A call of a function, in the order in which they ended.
    Calls,
    /// A taken branch in a binary, and how often it was taken.
    Edges,
    /// A function, and its costs.
    Functions,
    /// A place where trace is missing.
    Gaps,
}

impl Table {
    /// All of them.
    pub const ALL: &[Table] = &[
        Table::Samples,
        Table::Calls,
        Table::Edges,
        Table::Functions,
        Table::Gaps,
    ];
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Table {
    type Err = String;

    fn from_str(name: &str) -> Result<Table, String> {
        let is_named = |table: &&Table| table.to_string().eq_ignore_ascii_case(name.trim());
        Table::ALL.iter().find(is_named).copied().ok_or_else(|| {
            let all: Vec<String> = Table::ALL.iter().map(Table::to_string).collect();
            format!("there is no table `{name}`; there are {}", all.join(", "))
        })
    }
}

/// A table of one recording.
#[derive(Clone, Debug)]
pub struct Request {
    pub table: Table,
    /// What the recording is called in its column, and in the metadata.
    pub recording: Arc<str>,
    /// For samples. By default they are the branches, and a plugin's usual kinds.
    pub itrace: Option<Itrace>,
    /// Names, or changes to the usual columns such as `+line` and `-comm`.
    pub columns: Vec<String>,
    /// For calls and functions.
    pub query: Query,
}

/// Why a table cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Report(#[from] ptframe_report::Error),
    #[error("{0}")]
    Request(String),
}

impl Request {
    /// The bits of `Settings::wants` for it.
    pub fn wants(&self) -> u32 {
        let clock = self.itrace.iter().map(Itrace::wants).sum::<u32>() & wants::TRUST_TIMESTAMPS;
        clock
            | match self.table {
                Table::Samples | Table::Gaps => self.samples().wants(),
                Table::Calls | Table::Functions => Reporter::WANTS,
                Table::Edges => ptframe_engine::WANTS_NO_ADDRESSES,
            }
    }

    /// Its columns and its metadata. This checks the request, and needs no decode.
    pub fn schema(&self) -> Result<SchemaRef, Error> {
        let refusal = if self.chosen_samples().is_some() && self.table != Table::Samples {
            "--itrace applies only to the table of samples"
        } else if self.samples().log.is_some() {
            "the decoder's log, `d`, is only for `ptframe decode`"
        } else if self.query != Query::default()
            && !matches!(self.table, Table::Calls | Table::Functions)
        {
            "--function, --call, --instructions and --inline apply only to calls and functions"
        } else {
            let schema = Schema::new_with_metadata(rows::fields(self)?, self.metadata());
            return Ok(Arc::new(schema));
        };
        Err(Error::Request(refusal.into()))
    }

    pub(crate) fn metadata(&self) -> BTreeMap<String, String> {
        BTreeMap::from([
            ("ptframe.schema_version".into(), SCHEMA_VERSION.to_string()),
            ("ptframe.table".into(), self.table.to_string()),
            ("ptframe.recording".into(), self.recording.to_string()),
        ])
    }

    /// The samples to make. Gaps are always among them.
    pub(crate) fn samples(&self) -> Itrace {
        let usual = Itrace {
            branches: self.table == Table::Samples,
            default_kinds: self.table == Table::Samples,
            ..Itrace::NONE
        };
        Itrace {
            errors: true,
            hide_overflow: false,
            hide_lost_data: false,
            ..self.chosen_samples().cloned().unwrap_or(usual)
        }
    }

    /// `T` alone is about the clock, and chooses no samples.
    fn chosen_samples(&self) -> Option<&Itrace> {
        let only_clock = "T".parse().ok();
        self.itrace
            .as_ref()
            .filter(|&it| Some(it) != only_clock.as_ref())
    }
}
