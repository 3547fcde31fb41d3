//! Calls a plugin's table from safe Rust. ptframe and the test kit use this; a plugin does not.

mod failure;
mod instance;
mod services;

pub use failure::Failure;
pub use instance::{Instance, Worker};
pub use services::Services;

use crate::{Extension, Info, Input, Slice, Syntax, Text};
use failure::{checked, with_writer};
use ptframe_abi::{ABI_VERSION, PluginTable, Writer, syntax};
use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Mutex, PoisonError};

/// What [`is_name`] accepts, for messages.
pub const NAME_RULE: &str =
    "a lower-case letter and then up to 63 lower-case letters, digits and hyphens";

/// Whether `text` can name a plugin or an option.
pub fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    text.len() <= 64
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(is_allowed)
}

/// See [`Plugin::first_failure`]. The key is the address of the table.
static FIRST_FAILURES: Mutex<BTreeMap<usize, Failure>> = Mutex::new(BTreeMap::new());

/// A table that has this ABI's version and every required function.
#[derive(Clone, Copy)]
pub struct Plugin(pub(crate) &'static PluginTable);

impl Plugin {
    /// A decoder that is linked into this program.
    pub fn of<D: crate::Decoder>() -> Plugin {
        Plugin(crate::table::<D>())
    }

    /// The error says what is wrong with the table.
    ///
    /// # Safety
    /// `table` must be null or start with two readable `u32`, and if they describe this ABI, be a table that keeps
    /// the contract for the rest of the process.
    pub unsafe fn from_table(table: *const PluginTable) -> Result<Plugin, String> {
        if table.is_null() {
            return Err("its entry point returned no table".into());
        }
        // SAFETY: the caller's promise.
        let [version, size] = unsafe { table.cast::<[u32; 2]>().read_unaligned() };
        if version != ABI_VERSION {
            return Err(format!(
                "it is built for plugin ABI {version}, and this ptframe has ABI {ABI_VERSION}"
            ));
        }
        if size as usize != size_of::<PluginTable>() || !table.is_aligned() {
            return Err(format!(
                "its table has {size} bytes, and ABI 1 has {}",
                size_of::<PluginTable>()
            ));
        }
        // SAFETY: the caller's promise, now that version and size are right.
        let table = unsafe { &*table };
        let required = [
            ("name", !table.info.name.is_empty()),
            ("open", table.open.is_some()),
            ("close", table.close.is_some()),
            ("decode", table.decode.is_some()),
        ];
        match required.iter().find(|(_, present)| !present) {
            Some((name, _)) => Err(format!("its table has no `{name}`")),
            None if !is_name(&table.info.name.to_text()) => Err(format!(
                "its name {:?} is not made of {NAME_RULE}",
                table.info.name.to_text()
            )),
            None => Ok(Plugin(table)),
        }
    }

    pub fn info(&self) -> &'static Info {
        &self.0.info
    }

    pub fn table(&self) -> &'static PluginTable {
        self.0
    }

    pub fn open(self, input: Input<'_>) -> Result<Instance<'_>, Failure> {
        Instance::open(self, input)
    }

    /// The length of the instruction at the start of `code`. An answer beyond the end of `code` counts as none.
    pub fn instruction_length(&self, isa: u8, code: &[u8]) -> Option<usize> {
        let (measure, mut length) = (self.0.instruction_length?, 0);
        // SAFETY: the slice and the pointers are valid during the call.
        self.noted(|error| unsafe { measure(isa, Slice::new(code), &mut length, error) })?;
        Some(length as usize).filter(|length| (1..=code.len()).contains(length))
    }

    pub fn disassemble(
        &self,
        isa: u8,
        style: Syntax,
        address: u64,
        code: &[u8],
        out: &mut Vec<u8>,
    ) {
        let Some(disassemble) = self.0.disassemble else {
            return;
        };
        let style = if style == Syntax::Vendor {
            syntax::VENDOR
        } else {
            syntax::USUAL
        };
        with_writer(&mut |text| out.extend(text), |out| {
            // SAFETY: the slice and the writers are valid during the call.
            self.noted(|error| unsafe {
                disassemble(isa, style, address, Slice::new(code), out, error)
            })
        });
    }

    /// The table of a later addition to the ABI, if the plugin has it.
    pub fn extension<E: Extension>(&self) -> Option<&'static E> {
        // SAFETY: the id is valid during the call, and `Extension` promises that the table with this id is an `E`.
        unsafe { self.0.extension?(Text::of(E::ID)).cast::<E>().as_ref() }
    }

    /// The first failure, in this process, of `next_sync`, `instruction_length` or `disassemble`. Their callers can go
    /// on without an answer, so the failure waits here to be told at the end.
    pub fn first_failure(&self) -> Option<Failure> {
        FIRST_FAILURES
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&ptr::from_ref(self.0).addr())
            .cloned()
    }

    fn noted(&self, call: impl FnOnce(&mut Writer) -> u32) -> Option<()> {
        let Err(failure) = checked(call) else {
            return Some(());
        };
        let mut failures = FIRST_FAILURES
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        failures
            .entry(ptr::from_ref(self.0).addr())
            .or_insert(failure);
        None
    }
}
