//! Spreads the counts of edges over their instructions.

use super::{BinaryKey, Executed, ExecutedFunction, Instruction, Taken};
use ptframe_engine::Decoding;
use ptframe_images::Image;
use ptframe_sdk::{Edge, branch};
use ptframe_session::{ImageId, Location, SpaceId};
use ptframe_stacks::{FunctionId, FunctionName, Functions, ends_with_branch};
use rustc_hash::FxHashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

/// The flags that describe an instruction, and not one run of it.
const KIND: u32 = branch::BRANCH
    | branch::CALL
    | branch::RETURN
    | branch::CONDITIONAL
    | branch::SYSCALL
    | branch::INTERRUPT
    | branch::INDIRECT_JUMP;

pub(super) struct Builder<'a> {
    decoding: &'a Decoding<'a>,
    functions: Functions<'a>,
    /// Each function's name, once a branch has led to it.
    names: FxHashMap<FunctionId, Arc<FunctionName>>,
    instructions: Vec<(FunctionId, Instruction)>,
    /// The index in `instructions`, by image and offset.
    indexes: FxHashMap<(Option<ImageId>, u64), u32>,
}

impl<'a> Builder<'a> {
    pub fn new(decoding: &'a Decoding<'a>) -> Self {
        Builder {
            decoding,
            functions: Functions::new(decoding.session()),
            names: FxHashMap::default(),
            instructions: Vec::new(),
            indexes: FxHashMap::default(),
        }
    }

    /// Adds `count` runs of a part of an edge. They share `nanoseconds` equally.
    pub fn add(&mut self, edge: &Edge, part: Range<u32>, count: u64, nanoseconds: u64) {
        if count == 0 || part.is_empty() {
            return;
        }
        let decoding = self.decoding;
        let space = SpaceId(edge.space);
        let has_branch = part.end == edge.instructions && ends_with_branch(edge);
        let length = part.len() as u64;
        let mut shares =
            (0..).map(|at| nanoseconds / length + u64::from(at < nanoseconds % length));
        let mut location = decoding.session().locate(space, edge.start);
        let others = part.start..part.end - u32::from(has_branch);
        for found in decoding.instructions_in(edge, others) {
            if !location.span.contains(&found.address) {
                location = decoding.session().locate(space, found.address);
            }
            let (_, instruction) = self.instruction(space, &location, found.address);
            instruction.length = found.length as u8;
            instruction.isa = edge.isa;
            instruction.cost.instructions += count;
            instruction.add_time(shares.next());
        }
        if has_branch {
            self.add_branch(edge, count).add_time(shares.next());
        }
    }

    fn add_branch(&mut self, edge: &Edge, count: u64) -> &mut Instruction {
        let session = self.decoding.session();
        let space = SpaceId(edge.space);
        let target = SpaceId(edge.target_space);
        let is_taken = edge.is_taken() && edge.flags & branch::FALLS_THROUGH == 0;
        let destination = is_taken.then(|| {
            let id = self.functions.at(target, edge.target);
            let name = || Arc::new(FunctionName::of(self.functions.get(id)));
            (id, self.names.entry(id).or_insert_with(name).clone())
        });
        let location = session.locate(space, edge.source());
        let (own_function, instruction) = self.instruction(space, &location, edge.source());
        instruction.length = edge.last_length;
        instruction.isa = edge.isa;
        instruction.cost.instructions += count;
        instruction.flags |= edge.flags & KIND;
        // Arm's calls and returns can have a condition too.
        if !edge.is_taken() && edge.flags & branch::BRANCH != 0 {
            instruction.flags |= branch::CONDITIONAL;
        }
        if let Some((id, function)) = destination {
            instruction.taken.push(Taken {
                function,
                offset: session.locate(target, edge.target).offset,
                is_local: id == own_function,
                count,
            });
        }
        instruction
    }

    /// Adds samples of one instruction.
    pub fn add_samples(&mut self, space: SpaceId, address: u64, count: u64) {
        let location = self.decoding.session().locate(space, address);
        let (_, instruction) = self.instruction(space, &location, address);
        instruction.cost.instructions += count;
    }

    /// The instruction at an address in the same mapping as `near`.
    fn instruction(
        &mut self,
        space: SpaceId,
        near: &Location,
        address: u64,
    ) -> (FunctionId, &mut Instruction) {
        let offset = near.offset.wrapping_add(address.wrapping_sub(near.address));
        let key = (near.image.map(|(id, _)| id), offset);
        let index = *self.indexes.entry(key).or_insert_with(|| {
            let instruction = Instruction {
                offset,
                ..Instruction::default()
            };
            let function = self.functions.at(space, address);
            self.instructions.push((function, instruction));
            self.instructions.len() as u32 - 1
        });
        let (function, instruction) = &mut self.instructions[index as usize];
        (*function, instruction)
    }

    pub fn finish(self, is_timed: bool) -> Executed {
        let mut by_function = vec![Vec::new(); self.functions.all().len()];
        for (function, instruction) in self.instructions {
            by_function[function.0 as usize].push(instruction);
        }
        let mut executed = Executed {
            is_timed,
            is_sampled: !self.decoding.has_flow(),
            gaps: self.decoding.losses().gaps(),
            ..Executed::default()
        };
        let mut hashes = FxHashMap::default();
        for (function, instructions) in self.functions.all().iter().zip(by_function) {
            if instructions.is_empty() {
                continue;
            }
            let id = function.image.map(|(id, _)| id);
            let binary = id.and_then(|id| self.decoding.session().image(id));
            let image = binary.map(|binary| binary.shared_image());
            let built = image.as_ref().and_then(|image| {
                Some(BinaryKey::Built(
                    image.build_id()?.to_string(),
                    image.bytes().ok()?.len(),
                ))
            });
            let key = built.unwrap_or_else(|| {
                let hash = hashes
                    .entry(id)
                    .or_insert_with(|| content_hash(image.as_deref()));
                BinaryKey::Other(function.dso.into(), *hash)
            });
            let function = ExecutedFunction {
                names: FunctionName::all_of(function),
                image,
                naming: function.naming,
                decoder: 0,
                isa: instructions[0].isa,
                instructions,
            };
            executed.add_function(key, function);
        }
        executed
    }
}

/// What tells apart images without build ids. A JIT's functions may differ only in their names.
fn content_hash(image: Option<&Image>) -> u64 {
    let mut hasher = DefaultHasher::new();
    if let Some(image) = image {
        image.bytes().ok().hash(&mut hasher);
        for symbol in image.symbols().iter() {
            (symbol.start, symbol.linkage_name()).hash(&mut hasher);
        }
    }
    hasher.finish()
}

impl Instruction {
    fn add_time(&mut self, nanoseconds: Option<u64>) {
        let time = &mut self.cost.nanoseconds;
        *time = time.saturating_add(nanoseconds.unwrap_or(0));
    }
}
