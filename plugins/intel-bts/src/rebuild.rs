//! Rebuilds what ran between two records. No branch was taken there, so it is the code from one address to the next.

use ptframe_sdk::branch::{ASYNC, BRANCH, CALL, INTERRUPT, SYSCALL, TAKEN, TRACE_END};
use ptframe_sdk::{BlockCache, Edge, Exit, Host, NO_LEVEL, Place, Scope, Shape};

/// Beyond these, a gap in the trace is likelier than so long a run without a taken branch.
const MAX_RUN_BYTES: u64 = 1 << 20;
const MAX_RUN_BLOCKS: usize = 4096;

/// Where the code that a record needs is missing.
#[derive(Clone, Copy)]
pub enum Missing {
    /// At the branch, whose kind is thus unknown.
    Source,
    /// On the way to the branch, at this address.
    Run(u64),
}

/// What one record stands for. The last edge is its branch.
pub struct Rebuilt {
    pub edges: Vec<Edge>,
    pub missing: Option<Missing>,
}

pub struct Rebuilder<'r, 'a> {
    pub blocks: &'r mut BlockCache,
    pub host: &'r Host<'a>,
    pub scope: &'r Scope,
}

impl Rebuilder<'_, '_> {
    /// The edges from `start`, the target of the record before or 0, through the branch from `source` to `target`.
    pub fn rebuild(&mut self, start: u64, source: u64, target: u64) -> Rebuilt {
        if source == 0 {
            let edges = vec![Edge::trace_begin(
                target,
                self.scope.space(target),
                NO_LEVEL,
            )];
            return Rebuilt {
                edges,
                missing: None,
            };
        }
        // A trace of user space has the returns from the kernel but not the entries. The thread left where it resumes.
        let resumes = self.is_kernel(source) && !self.is_kernel(start) && !self.is_kernel(target);
        let (mut edges, mut missing) = match self.run(start, if resumes { target } else { source })
        {
            Ok(edges) => (edges, None),
            Err(missing) => (Vec::new(), missing),
        };
        let mut branch = self.branch(source, target).unwrap_or_else(|| {
            missing = Some(Missing::Source);
            self.bare_branch(source, target)
        });
        if !resumes && let Some(lead_in) = edges.pop() {
            branch.start = lead_in.start;
            branch.instructions += lead_in.instructions;
        }
        edges.retain(|edge| edge.instructions > 0);
        edges.push(branch);
        Rebuilt { edges, missing }
    }

    /// The branch alone, with perf's flags, if its code is there.
    fn branch(&self, source: u64, target: u64) -> Option<Edge> {
        let bare = self.bare_branch(source, target);
        if target == 0 {
            return Some(Edge {
                flags: TAKEN | BRANCH | TRACE_END,
                ..bare
            });
        }
        let instruction = ptframe_x86::instruction_at(self.host, self.place(source))?;
        let flags = TAKEN | instruction.flags;
        let ran = Edge {
            end: instruction.end(),
            instructions: 1,
            last_length: instruction.length,
            flags,
            ..bare
        };
        if self.is_kernel(source)
            || !self.is_kernel(target)
            || instruction.flags == BRANCH | CALL | SYSCALL
        {
            return Some(ran);
        }
        // Any other entry to the kernel is an interrupt. It comes before the instruction, unless that raised it.
        let edge = if instruction.flags == BRANCH | CALL | INTERRUPT {
            ran
        } else {
            bare
        };
        Some(Edge {
            flags: TAKEN | BRANCH | CALL | ASYNC | INTERRUPT,
            ..edge
        })
    }

    /// A transfer of control without instructions or a kind.
    fn bare_branch(&self, source: u64, target: u64) -> Edge {
        let edge = cut_run(self.place(source), source, 0);
        let target_space = if target == 0 {
            edge.space
        } else {
            self.scope.space(target)
        };
        Edge {
            target,
            target_space,
            flags: TAKEN,
            ..edge
        }
    }

    /// The edges from `start` to just before `stop`, if the code leads there without a taken branch. The last one has
    /// no branch and may be empty.
    fn run(&mut self, start: u64, stop: u64) -> Result<Vec<Edge>, Option<Missing>> {
        if start == 0
            || start > stop
            || stop - start > MAX_RUN_BYTES
            || self.is_kernel(start) != self.is_kernel(stop)
        {
            return Err(None);
        }
        let mut place = self.place(start);
        let mut edges = Vec::new();
        while edges.len() < MAX_RUN_BLOCKS && (start..=stop).contains(&place.address) {
            let id = self.blocks.at(place);
            if self.blocks[id].shape.exit == Exit::Unread {
                self.blocks
                    .fill(id, ptframe_x86::read_block(self.host, place));
            }
            let shape = self.blocks[id].shape;
            if stop <= shape.end.wrapping_sub(shape.last_length.into()) {
                edges.push(cut_run(
                    place,
                    stop,
                    self.count_before(place, &shape, stop).ok_or(None)?,
                ));
                return Ok(edges);
            }
            edges.push(match shape.exit {
                Exit::Conditional | Exit::FallThrough => self.blocks[id].edge_not_taken(),
                Exit::NoCode => return Err(Some(Missing::Run(shape.end))),
                _ if goes_on_unrecorded(&shape) => cut_run(place, shape.end, shape.instructions),
                _ => return Err(None),
            });
            place.address = shape.end;
        }
        Err(None)
    }

    fn count_before(&self, place: Place, shape: &Shape, stop: u64) -> Option<u32> {
        if shape.last_length > 0 && stop == shape.end.wrapping_sub(shape.last_length.into()) {
            Some(shape.instructions - 1)
        } else {
            ptframe_x86::count_until(self.host, place, stop)
        }
    }

    /// BTS does not record the CPU's mode, so the image tells the width of its code.
    fn place(&self, address: u64) -> Place {
        let space = self.scope.space(address);
        let isa = if self.host.code(space, address).bitness == 32 {
            32
        } else {
            64
        };
        Place {
            address,
            space,
            isa,
            level: NO_LEVEL,
            flags: 0,
        }
    }

    fn is_kernel(&self, address: u64) -> bool {
        address >= self.scope.split
    }
}

/// Whether execution can reach the end of a block's unconditional branch without a record: by a call to an untraced
/// kernel, or a branch to the next instruction.
fn goes_on_unrecorded(shape: &Shape) -> bool {
    let calls_kernel = shape.flags & CALL != 0 && shape.flags & (SYSCALL | INTERRUPT) != 0;
    calls_kernel || (shape.exit == Exit::Direct && shape.target == shape.end)
}

fn cut_run(place: Place, end: u64, instructions: u32) -> Edge {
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
