//! All instructions of a function, with those that never ran.

use crate::executed::{ExecutedFunction, Instruction};
use ptframe_engine::Decoding;
use ptframe_images::Image;
use ptframe_sdk::driver::Instance;
use ptframe_sdk::{Syntax, branch};
use ptframe_stacks::Naming;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// A larger symbol is no function, or has lost its size. Only what ran of it is listed.
const MAX_FUNCTION_BYTES: u64 = 4 << 20;

/// Reads the code of functions with a plugin's help.
pub struct Code<'a> {
    /// By [`ExecutedFunction::decoder`].
    instances: Vec<Option<&'a Instance<'a>>>,
    /// For each image, by its address, the cold parts of its functions by their symbols.
    cold_parts: FxHashMap<*const Image, FxHashMap<u32, Vec<Range<u64>>>>,
}

impl<'a> Code<'a> {
    /// Reads the instruction sets that the plugins of `decodings` know.
    pub fn new(decodings: &'a [Decoding<'a>]) -> Code<'a> {
        Code {
            instances: decodings.iter().map(Decoding::instance).collect(),
            cold_parts: FxHashMap::default(),
        }
    }

    /// The instructions of a function that have run, each with all that is known of its kind.
    pub fn instructions_that_ran(&self, function: &ExecutedFunction) -> Vec<Instruction> {
        let mut all = function.instructions.clone();
        for instruction in &mut all {
            self.describe(function, instruction);
        }
        all
    }

    /// All instructions of a function, by their offsets.
    pub fn instructions(&mut self, function: &ExecutedFunction) -> Vec<Instruction> {
        let mut all = self.instructions_that_ran(function);
        let Some(image) = &function.image else {
            return all;
        };
        let ran = all.len();
        for extent in self.extents(image, function.naming) {
            let mut next = all[..ran].partition_point(|it| it.offset < extent.start);
            let mut offset = extent.start;
            while offset < extent.end {
                let known = all[..ran].get(next);
                if let Some(known) = known.filter(|known| known.offset <= offset) {
                    offset = known.offset + u64::from(known.length.max(1));
                    next += 1;
                    continue;
                }
                let limit = known.map_or(extent.end, |known| known.offset);
                let mut instruction = Instruction {
                    offset,
                    isa: function.isa,
                    ..Instruction::default()
                };
                self.describe(function, &mut instruction);
                offset += u64::from(instruction.length);
                // After data, or bytes that are not understood, only code that ran is certain.
                if instruction.length == 0 || offset > limit {
                    offset = limit;
                } else {
                    all.push(instruction);
                }
            }
        }
        all.sort_by_key(|instruction| instruction.offset);
        all.dedup_by_key(|instruction| instruction.offset);
        all
    }

    /// An instruction as text, with the addresses that its file is linked at.
    pub fn disassembly(
        &self,
        function: &ExecutedFunction,
        instruction: &Instruction,
        syntax: Syntax,
    ) -> String {
        let mut text = Vec::new();
        if let Some((instance, address, bytes)) = self.read(function, instruction.offset) {
            instance.disassemble(instruction.isa, syntax, address, bytes, &mut text);
        }
        String::from_utf8_lossy(&text).into()
    }

    /// Adds what the bytes of an instruction say. Edges do not tell of a branch that never ran, nor
    /// in all formats of one that was never taken.
    fn describe(&self, function: &ExecutedFunction, instruction: &mut Instruction) {
        instruction.is_indirect = instruction.taken.len() > 1 && !instruction.is_return();
        let Some((instance, address, bytes)) = self.read(function, instruction.offset) else {
            return;
        };
        let Some(found) = instance.classify(instruction.isa, address, bytes) else {
            if instruction.length == 0 {
                let length = instance.instruction_length(instruction.isa, bytes);
                instruction.length = length.unwrap_or(0) as u8;
            }
            return;
        };
        if instruction.length == 0 {
            instruction.length = found.length as u8;
        }
        instruction.flags |= found.flags;
        let is_plain_call =
            found.flags & (branch::CALL | branch::SYSCALL | branch::INTERRUPT) == branch::CALL;
        instruction.is_indirect |=
            found.flags & branch::INDIRECT_JUMP != 0 || is_plain_call && found.target == 0;
    }

    /// A function's plugin, and the linked address and the bytes at `offset` in its image.
    fn read<'f>(
        &self,
        function: &'f ExecutedFunction,
        offset: u64,
    ) -> Option<(&'a Instance<'a>, u64, &'f [u8])> {
        let instance = (*self.instances.get(function.decoder as usize)?)?;
        let image = function.image.as_ref()?;
        let bytes = image.bytes().ok()?.get(usize::try_from(offset).ok()?..)?;
        Some((instance, image.linked_address(offset), bytes))
    }

    /// The offsets of a function's symbol, and of the parts that the compiler split off as cold.
    fn extents(&mut self, image: &Arc<Image>, naming: Naming) -> Vec<Range<u64>> {
        let Naming::Symbol(index) = naming else {
            return Vec::new();
        };
        let Some(symbol) = image.symbols().get(index) else {
            return Vec::new();
        };
        let cold_parts = self.cold_parts.entry(Arc::as_ptr(image));
        let cold_parts = cold_parts.or_insert_with(|| cold_parts_of(image));
        let cold = cold_parts.get(&index);
        let mut extents = cold.cloned().unwrap_or_default();
        extents.push(symbol.start..symbol.end);
        extents.retain(|extent| extent.end.saturating_sub(extent.start) <= MAX_FUNCTION_BYTES);
        extents
    }
}

fn cold_parts_of(image: &Image) -> FxHashMap<u32, Vec<Range<u64>>> {
    let mut parts = FxHashMap::<u32, Vec<_>>::default();
    for (part, owner) in image.symbols().owners_of_cold_parts() {
        let extent = image.symbols().get(part).map(|it| it.start..it.end);
        parts.entry(owner).or_default().extend(extent);
    }
    parts
}
