//! How often each instruction ran, and where each branch went.

mod builder;
mod by_edge;

pub use by_edge::EdgeTally;

use builder::Builder;
use ptframe_engine::{At, CountedPart, Decoding};
use ptframe_images::{Image, Symbol};
use ptframe_sdk::branch;
use ptframe_stacks::{Cost, Focus, Framing, FunctionName, Naming};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

/// All that has run, by function. It knows code by file and offset, so the processes that run one
/// binary add up.
#[derive(Default)]
pub struct Executed {
    functions: BTreeMap<(BinaryKey, Naming), ExecutedFunction>,
    /// Whether the instructions have times.
    pub is_timed: bool,
    /// Whether the counts are a plugin's samples, so that nothing is known of the flow.
    pub is_sampled: bool,
    /// The number of places at which trace is missing.
    pub gaps: u64,
}

/// What makes two images one binary.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum BinaryKey {
    /// The size tells a kernel's file from a copy of its memory.
    Built(String, usize),
    /// A name, and a hash of the content.
    Other(String, u64),
}

/// A real function, with the code that is inlined into it.
#[derive(Clone)]
pub struct ExecutedFunction {
    /// Its own name, and then any others.
    pub names: Vec<FunctionName>,
    /// Its binary, unless nothing is mapped where it ran.
    pub image: Option<Arc<Image>>,
    /// What it is known by in the binary.
    pub naming: Naming,
    /// The number of the plugin that knows its instructions, among those of a [`Code`](crate::Code).
    pub decoder: u32,
    /// Its instruction set. If it never ran, that of another function of its binary.
    pub isa: u8,
    /// Those that ran, by their offsets.
    pub instructions: Vec<Instruction>,
}

/// An instruction and its counts.
#[derive(Clone, Default)]
pub struct Instruction {
    /// Its place in its image.
    pub offset: u64,
    /// Its length, or 0 if that is not known.
    pub length: u8,
    /// The plugin's number for its instruction set.
    pub isa: u8,
    /// What kind of branch it is, as bits from [`branch`], or 0.
    pub flags: u32,
    /// Whether it is a call or a jump whose target is not in the instruction.
    pub is_indirect: bool,
    /// How often it ran, and how long that took.
    pub cost: Cost,
    /// Where it has branched to.
    pub taken: Vec<Taken>,
}

/// One of the places that a branch has gone to.
#[derive(Clone)]
pub struct Taken {
    /// The function there.
    pub function: Arc<FunctionName>,
    /// The offset in that function's image.
    pub offset: u64,
    /// Whether that function is the branch's own.
    pub is_local: bool,
    /// How often.
    pub count: u64,
}

impl Executed {
    /// Decodes the trace, and counts what is in `focus`. Times, and any focus, make that several
    /// times slower.
    pub fn of(decoding: &Decoding, focus: &Focus, with_time: bool) -> io::Result<Executed> {
        if decoding.has_flow() && (with_time || !focus.is_everything()) {
            let framing = Framing {
                inline: false,
                focus: focus.clone(),
            };
            let mut tally = EdgeTally::default();
            ptframe_stacks::follow_frames(decoding, &framing, &mut tally)?;
            return Ok(tally.finish(decoding, with_time));
        }
        let builder = Mutex::new(Builder::new(decoding));
        decoding.count(|part| {
            let mut builder = builder.lock().unwrap_or_else(PoisonError::into_inner);
            add_part(&mut builder, &part, decoding.has_flow());
        })?;
        let builder = builder.into_inner();
        Ok(builder
            .unwrap_or_else(PoisonError::into_inner)
            .finish(false))
    }

    /// The functions, in no useful order.
    pub fn functions(&self) -> impl Iterator<Item = &ExecutedFunction> {
        self.functions.values()
    }

    /// The cost of everything.
    pub fn total(&self) -> Cost {
        let costs = self.functions().map(ExecutedFunction::cost);
        costs.fold(Cost::default(), |sum, cost| sum + cost)
    }

    /// Whether any binary that ran has source lines.
    pub fn has_lines(&self) -> bool {
        let mut images = self.functions().filter_map(|it| it.image.as_ref());
        images.any(|image| image.has_lines())
    }

    /// Adds a function without instructions for each other symbol of the binaries that have lines.
    pub fn add_functions_that_never_ran(&mut self) {
        let mut binaries = BTreeMap::new();
        for ((key, _), function) in &self.functions {
            if let Some(image) = function.image.as_ref().filter(|image| image.has_lines()) {
                binaries.insert(key.clone(), (image.clone(), function.without_code()));
            }
        }
        for (key, (image, neighbour)) in binaries {
            let binary = &neighbour.name().binary;
            for symbol in image.symbols().iter() {
                let naming = Naming::Symbol(symbol.index);
                let is_function = !symbol.is_stub() && !symbol.is_cold_part();
                if let Entry::Vacant(entry) = self.functions.entry((key.clone(), naming))
                    && is_function
                    && image.position(symbol.start).line.is_some()
                {
                    entry.insert(ExecutedFunction {
                        names: vec![FunctionName::new(&symbol.full_name(), binary, false)],
                        naming,
                        ..neighbour.without_code()
                    });
                }
            }
        }
    }

    /// Prepares it for [`Self::add`]: says who has decoded it, and renames its binaries.
    pub fn relabel(&mut self, decoder: u32, rename: impl Fn(&FunctionName) -> FunctionName) {
        for function in self.functions.values_mut() {
            function.decoder = decoder;
            function.names = function.names.iter().map(&rename).collect();
            let instructions = function.instructions.iter_mut();
            for taken in instructions.flat_map(|it| &mut it.taken) {
                let renamed = rename(&taken.function);
                if renamed != *taken.function {
                    taken.function = renamed.into();
                }
            }
        }
    }

    /// Adds what another recording has run.
    pub fn add(&mut self, other: Executed) {
        self.is_timed &= other.is_timed;
        self.gaps += other.gaps;
        for ((key, _), function) in other.functions {
            self.add_function(key, function);
        }
    }

    fn add_function(&mut self, key: BinaryKey, function: ExecutedFunction) {
        match self.functions.entry((key, function.naming)) {
            Entry::Vacant(entry) => entry.insert(function).sort(),
            Entry::Occupied(mut entry) => {
                let known = entry.get_mut();
                known.instructions.extend(function.instructions);
                // One binary may have several paths.
                if function.names < known.names {
                    known.names = function.names;
                }
                known.sort();
            }
        }
    }
}

fn add_part(builder: &mut Builder, part: &CountedPart, has_flow: bool) {
    for count in part.edges() {
        let edge = count.edge;
        // A range of time can take in a run without its branch, or the reverse.
        let before_branch = At::instructions_before_branch(edge);
        let of_branch = count.runs * u64::from(edge.instructions - before_branch);
        let of_others = count.amount.instructions.saturating_sub(of_branch);
        let runs = of_others / u64::from(before_branch.max(1));
        builder.add(edge, 0..before_branch, runs, 0);
        builder.add(edge, before_branch..edge.instructions, count.runs, 0);
    }
    if !has_flow {
        for (key, sum) in &part.samples {
            builder.add_samples(key.space, key.address, sum.count);
        }
    }
}

impl ExecutedFunction {
    /// Its own name.
    pub fn name(&self) -> &FunctionName {
        &self.names[0]
    }

    /// The cost of all its instructions.
    pub fn cost(&self) -> Cost {
        let costs = self.instructions.iter().map(|it| it.cost);
        costs.fold(Cost::default(), |sum, cost| sum + cost)
    }

    /// The offset of its first instruction, if that is known.
    pub fn start(&self) -> Option<u64> {
        match self.naming {
            Naming::Unwind(offset) | Naming::CallTarget(offset) => Some(offset),
            _ => Some(self.symbol()?.start),
        }
    }

    /// Its symbol, if it is known by one.
    pub fn symbol(&self) -> Option<Symbol<'_>> {
        match self.naming {
            Naming::Symbol(index) => self.image.as_ref()?.symbols().get(index),
            _ => None,
        }
    }

    fn without_code(&self) -> ExecutedFunction {
        ExecutedFunction {
            names: self.names.clone(),
            image: self.image.clone(),
            instructions: Vec::new(),
            ..*self
        }
    }

    /// Sorts the instructions, and adds up those that are there twice.
    fn sort(&mut self) {
        self.instructions.sort_by_key(|it| (it.offset, it.length));
        self.instructions.dedup_by(|next, kept| {
            if next.offset == kept.offset {
                kept.cost += next.cost;
                kept.flags |= next.flags;
                kept.taken.append(&mut next.taken);
            }
            next.offset == kept.offset
        });
        for Instruction { taken, .. } in &mut self.instructions {
            taken.sort_by(|a, b| (a.offset, &a.function).cmp(&(b.offset, &b.function)));
            taken.dedup_by(|next, kept| {
                let is_same = next.offset == kept.offset && next.function == kept.function;
                kept.count += if is_same { next.count } else { 0 };
                is_same
            });
        }
    }
}

impl Instruction {
    /// How often it ran.
    pub fn count(&self) -> u64 {
        self.cost.instructions
    }

    /// How often it branched.
    pub fn times_taken(&self) -> u64 {
        self.taken.iter().map(|taken| taken.count).sum()
    }

    /// Whether it is a branch that need not be taken.
    pub fn is_conditional(&self) -> bool {
        self.flags & branch::CONDITIONAL != 0
    }

    /// Whether it is a call, a system call or another trap.
    pub fn is_call(&self) -> bool {
        self.flags & branch::CALL != 0
    }

    /// Whether it is a branch that runs only if its line does.
    pub fn shows_position(&self) -> bool {
        self.flags & (branch::CONDITIONAL | branch::CALL | branch::RETURN) != 0 || self.is_indirect
    }

    /// Whether it returns from a function.
    pub fn is_return(&self) -> bool {
        self.flags & (branch::RETURN | branch::INDIRECT_JUMP) == branch::RETURN
    }
}
