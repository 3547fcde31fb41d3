//! A plugin's checked table, and the calls that need no recording.

use super::declarations::{ARM_LEVELS, check_levels};
use super::failure::{Failure, checked, with_writer};
use super::name::{NAME_RULE, is_name};
use crate::{Extension, Info, Slice, Syntax, Text};
use ptframe_abi::{ABI_VERSION, ArchitectureTable, PluginTable, syntax};
use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Mutex, PoisonError};

/// The values of [`Plugin::first_failure`], by the address of each plugin's table.
static FIRST_FAILURES: Mutex<BTreeMap<usize, Failure>> = Mutex::new(BTreeMap::new());

/// A plugin's table, which is known to have this ABI's version and every required function.
#[derive(Clone, Copy)]
pub struct Plugin(pub(crate) &'static PluginTable);

impl Plugin {
    /// Returns the plugin of a decoder that is linked into this program.
    pub fn of<D: crate::Decoder>() -> Plugin {
        Plugin(crate::table::<D>())
    }

    /// Checks the table that a library's entry point returned. The error says what is wrong with
    /// it.
    ///
    /// # Safety
    /// `table` must be null, or start with two readable `u32`. If those are this ABI's version and
    /// size, it must be a table that follows the contract for the rest of the process.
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
        for (field, is_present) in required {
            if !is_present {
                return Err(format!("its table has no `{field}`"));
            }
        }
        let name = table.info.name.to_text();
        if !is_name(&name) {
            return Err(format!("its name {name:?} is not made of {NAME_RULE}"));
        }
        let plugin = Plugin(table);
        check_levels(plugin.declared_levels())?;
        Ok(plugin)
    }

    /// Returns the plugin's name, and the recordings and options that it accepts.
    pub fn info(&self) -> &'static Info {
        &self.0.info
    }

    /// Returns the name of each privilege level by its number, or an empty one if it is not used.
    pub fn level_names(&self) -> Vec<String> {
        match self.declared_levels() {
            [] => ARM_LEVELS.map(String::from).into(),
            names => names.iter().map(|name| name.to_text().into()).collect(),
        }
    }

    /// Returns the names that the plugin itself gives to levels, which may be none.
    pub fn declared_levels(&self) -> &'static [Text<'static>] {
        let table = self.trusted_extension::<ArchitectureTable>();
        table.map_or(&[], |table| table.levels.get_all())
    }

    /// Returns the plugin's table of C functions.
    pub fn table(&self) -> &'static PluginTable {
        self.0
    }

    /// Returns the length in bytes of the instruction at the start of `code`.
    ///
    /// There is none if the plugin does not know it, fails, or answers with more bytes than `code`
    /// has. A failure is kept for [`Plugin::first_failure`].
    pub fn instruction_length(&self, isa: u8, code: &[u8]) -> Option<usize> {
        match self.try_instruction_length(isa, code) {
            Ok(length) => length,
            Err(failure) => {
                self.record_failure(failure);
                None
            }
        }
    }

    /// Does what [`Plugin::instruction_length`] does, but returns a failure and keeps nothing.
    pub fn try_instruction_length(&self, isa: u8, code: &[u8]) -> Result<Option<usize>, Failure> {
        let Some(measure) = self.0.instruction_length else {
            return Ok(None);
        };
        let mut length = 0;
        // SAFETY: the slice and the pointers are valid during the call.
        checked(|error| unsafe { measure(isa, Slice::new(code), &mut length, error) })?;
        let length = length as usize;
        Ok((1..=code.len()).contains(&length).then_some(length))
    }

    /// Appends the disassembly of the instruction at the start of `code` to `out`, or nothing if
    /// the plugin does not know it. A failure is kept for [`Plugin::first_failure`].
    pub fn disassemble(
        &self,
        isa: u8,
        style: Syntax,
        address: u64,
        code: &[u8],
        out: &mut Vec<u8>,
    ) {
        if let Err(failure) = self.try_disassemble(isa, style, address, code, out) {
            self.record_failure(failure);
        }
    }

    /// Does what [`Plugin::disassemble`] does, but returns a failure and keeps nothing.
    pub fn try_disassemble(
        &self,
        isa: u8,
        style: Syntax,
        address: u64,
        code: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let Some(disassemble) = self.0.disassemble else {
            return Ok(());
        };
        let style = syntax_number(style);
        with_writer(&mut |text| out.extend(text), |out| {
            // SAFETY: the slice and the writers are valid during the call.
            checked(|error| unsafe {
                disassemble(isa, style, address, Slice::new(code), out, error)
            })
        })
    }

    /// Returns the table of an [`Extension`], if the plugin offers it.
    pub fn extension<E: Extension>(&self) -> Option<&'static E> {
        let extension = self.0.extension?;
        // SAFETY: the id is valid during the call, and `Extension` promises that the table with
        // this id is an `E`.
        unsafe { extension(Text::of(E::ID)).cast::<E>().as_ref() }
    }

    /// Like [`Plugin::extension`], for a table that the host asks every plugin for. One that
    /// answers every id has none: a host of ABI 1.0 never asked, so that fault did no harm there.
    pub(super) fn trusted_extension<E: Extension>(&self) -> Option<&'static E> {
        let extension = self.0.extension?;
        // SAFETY: the id is valid during the call, and the answer is not read.
        let answers_every_id =
            !unsafe { extension(Text::of("ptframe.never-assigned.1")) }.is_null();
        if answers_every_id {
            None
        } else {
            self.extension()
        }
    }

    /// Returns the first failure of `next_sync`, `instruction_length` or `disassemble` **in the
    /// whole process**. Their callers go on without an answer, so the failure is kept here to be
    /// reported at the end.
    ///
    /// All instances of the plugin share this value, and it is never cleared. A program that
    /// decodes more than one recording should use
    /// [`Instance::first_failure`](super::Instance::first_failure).
    pub fn first_failure(&self) -> Option<Failure> {
        let failures = FIRST_FAILURES
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        failures.get(&self.table_address()).cloned()
    }

    /// Keeps `failure` for [`Plugin::first_failure`], unless there was an earlier one.
    pub(super) fn record_failure(&self, failure: Failure) {
        let mut failures = FIRST_FAILURES
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        failures.entry(self.table_address()).or_insert(failure);
    }

    fn table_address(&self) -> usize {
        ptr::from_ref(self.0).addr()
    }
}

pub(super) fn syntax_number(style: Syntax) -> u32 {
    match style {
        Syntax::Usual => syntax::USUAL,
        Syntax::Vendor => syntax::VENDOR,
    }
}
