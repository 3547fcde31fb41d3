//! Rebuilds what ran between two records. No branch was taken there, so it is the code from the
//! target of one record to the source of the next.

use ptframe_sdk::branch::{ASYNC, BRANCH, CALL, INTERRUPT, SYSCALL, TAKEN, TRACE_END};
use ptframe_sdk::{BlockCache, Edge, Exit, Host, NO_LEVEL, Place, Scope, Shape};

/// Beyond these limits, a gap in the trace is likelier than so long a run without a taken branch.
const MAX_RUN_BYTES: u64 = 1 << 20;
const MAX_RUN_BLOCKS: usize = 4096;

/// The place at which the code that a record needs is missing.
#[derive(Clone, Copy)]
pub enum MissingCode {
    /// The branch itself is missing, so its kind is unknown.
    AtBranch,
    /// The code is missing at this address, on the way to the branch.
    BeforeBranch(u64),
}

/// The reason why the run of instructions before a branch cannot be rebuilt.
enum RunError {
    /// The code does not lead to the branch without a taken branch on the way.
    Unreachable,
    /// The code is missing at this address.
    NoCode(u64),
}

/// The edges that one record stands for. The last of them is its branch.
pub struct Rebuilt {
    pub edges: Vec<Edge>,
    pub missing: Option<MissingCode>,
}

/// Turns records into edges, with the code of one scope.
pub struct Rebuilder<'r, 'a> {
    pub blocks: &'r mut BlockCache,
    pub host: &'r Host<'a>,
    pub scope: &'r Scope,
}

impl Rebuilder<'_, '_> {
    /// Returns the edges from `start` up to and including the branch from `source` to `target`.
    /// `start` is the target of the record before, or 0 if there is none.
    pub fn rebuild(&mut self, start: u64, source: u64, target: u64) -> Rebuilt {
        if source == 0 {
            let space = self.scope.space(target);
            return Rebuilt {
                edges: vec![Edge::trace_begin(target, space, NO_LEVEL)],
                missing: None,
            };
        }
        // A trace of user space has the returns from the kernel, but not the entries to it. So the
        // thread must have run up to the address at which it resumes.
        let leaves_untraced_kernel =
            self.is_kernel(source) && !self.is_kernel(start) && !self.is_kernel(target);
        let run_end = if leaves_untraced_kernel {
            target
        } else {
            source
        };
        let mut edges = Vec::new();
        let mut missing = None;
        match self.rebuild_run(start, run_end) {
            Ok(run) => edges = run,
            Err(RunError::NoCode(address)) => missing = Some(MissingCode::BeforeBranch(address)),
            Err(RunError::Unreachable) => {}
        }
        let mut branch = match self.branch_edge(source, target) {
            Some(branch) => branch,
            None => {
                missing = Some(MissingCode::AtBranch);
                self.empty_edge(source, target)
            }
        };
        // The instructions just before the branch belong to the same edge.
        if !leaves_untraced_kernel && let Some(before_branch) = edges.pop() {
            branch.start = before_branch.start;
            branch.instructions += before_branch.instructions;
        }
        edges.retain(|edge| edge.instructions > 0);
        edges.push(branch);
        Rebuilt { edges, missing }
    }

    /// The edge of the branch alone, with perf's flags, or `None` if its code is missing.
    fn branch_edge(&self, source: u64, target: u64) -> Option<Edge> {
        let empty = self.empty_edge(source, target);
        if target == 0 {
            return Some(Edge {
                flags: TAKEN | BRANCH | TRACE_END,
                ..empty
            });
        }
        let instruction = ptframe_x86::instruction_at(self.host, self.place(source))?;
        let executed = Edge {
            end: instruction.end(),
            instructions: 1,
            last_length: instruction.length,
            flags: TAKEN | instruction.flags,
            ..empty
        };
        let enters_kernel = !self.is_kernel(source) && self.is_kernel(target);
        let is_system_call = instruction.flags == BRANCH | CALL | SYSCALL;
        if !enters_kernel || is_system_call {
            return Some(executed);
        }
        // Any other entry to the kernel is an interrupt. It comes before the instruction runs,
        // unless the instruction raised it.
        let raises_interrupt = instruction.flags == BRANCH | CALL | INTERRUPT;
        let mut edge = if raises_interrupt { executed } else { empty };
        edge.flags = TAKEN | BRANCH | CALL | ASYNC | INTERRUPT;
        Some(edge)
    }

    /// A taken edge from `source` to `target` that has no instructions and no kind.
    fn empty_edge(&self, source: u64, target: u64) -> Edge {
        let mut edge = edge_without_branch(self.place(source), source, 0);
        edge.target = target;
        edge.flags = TAKEN;
        if target != 0 {
            edge.target_space = self.scope.space(target);
        }
        edge
    }

    /// Returns the edges from `start` to just before `stop`, if the code leads there without a
    /// taken branch. The last edge has no branch, and may be empty.
    fn rebuild_run(&mut self, start: u64, stop: u64) -> Result<Vec<Edge>, RunError> {
        if start == 0
            || start > stop
            || stop - start > MAX_RUN_BYTES
            || self.is_kernel(start) != self.is_kernel(stop)
        {
            return Err(RunError::Unreachable);
        }
        let mut place = self.place(start);
        let mut edges = Vec::new();
        while edges.len() < MAX_RUN_BLOCKS && (start..=stop).contains(&place.address) {
            let block = self.blocks.at(place);
            if self.blocks[block].shape.exit == Exit::Unread {
                let shape = ptframe_x86::read_block(self.host, place);
                self.blocks.fill(block, shape);
            }
            let shape = self.blocks[block].shape;
            if stop <= branch_address(&shape) {
                let instructions = self
                    .instructions_before(place, &shape, stop)
                    .ok_or(RunError::Unreachable)?;
                edges.push(edge_without_branch(place, stop, instructions));
                return Ok(edges);
            }
            let edge = match shape.exit {
                Exit::Conditional | Exit::FallThrough => self.blocks[block].edge_not_taken(),
                Exit::NoCode => return Err(RunError::NoCode(shape.end)),
                _ if can_pass_without_record(&shape) => {
                    edge_without_branch(place, shape.end, shape.instructions)
                }
                _ => return Err(RunError::Unreachable),
            };
            edges.push(edge);
            place.address = shape.end;
        }
        Err(RunError::Unreachable)
    }

    /// Counts the instructions of the block at `place` that come before `stop`. Mostly `stop` is
    /// the block's branch, and then the code need not be read again.
    fn instructions_before(&self, place: Place, shape: &Shape, stop: u64) -> Option<u32> {
        if shape.last_length > 0 && stop == branch_address(shape) {
            Some(shape.instructions - 1)
        } else {
            ptframe_x86::count_until(self.host, place, stop)
        }
    }

    /// The place of `address`. BTS does not record the CPU's mode, so the image gives the width of
    /// the code.
    fn place(&self, address: u64) -> Place {
        let space = self.scope.space(address);
        let is_32_bit = self.host.code(space, address).bitness == 32;
        Place {
            address,
            space,
            isa: if is_32_bit { 32 } else { 64 },
            level: NO_LEVEL,
            flags: 0,
        }
    }

    fn is_kernel(&self, address: u64) -> bool {
        address >= self.scope.split
    }
}

/// The address of the branch that ends a block, or the block's end if it has no branch.
fn branch_address(shape: &Shape) -> u64 {
    shape.end.wrapping_sub(shape.last_length.into())
}

/// Whether execution can get past a block's unconditional branch without a record. It can after a
/// call to an untraced kernel, and after a branch to the next instruction.
fn can_pass_without_record(shape: &Shape) -> bool {
    let calls_kernel = shape.flags & CALL != 0 && shape.flags & (SYSCALL | INTERRUPT) != 0;
    calls_kernel || (shape.exit == Exit::Direct && shape.target == shape.end)
}

/// The edge for `instructions` that run from `place` to `end`, and do not end in a branch.
fn edge_without_branch(place: Place, end: u64, instructions: u32) -> Edge {
    Edge {
        start: place.address,
        end,
        target: end,
        instructions,
        space: place.space,
        target_space: place.space,
        isa: place.isa,
        level: NO_LEVEL,
        target_level: NO_LEVEL,
        ..Edge::default()
    }
}
