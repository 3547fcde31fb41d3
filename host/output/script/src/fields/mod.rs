//! The `-F` option: which fields each type of event prints.

mod event_type;
mod field;
mod selection;

pub(crate) use event_type::EventType;
pub use field::Field;
pub(crate) use field::FieldSet;
pub(crate) use selection::TypeFields;
pub use selection::{FieldError, FieldSelection};
