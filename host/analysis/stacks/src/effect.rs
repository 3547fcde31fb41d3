//! What an edge does to a stack, worked out once for each edge and each step.

use crate::functions::{Place, Role};
use crate::{FunctionId, Functions, Naming, ReturnAddress};
use ptframe_engine::{EdgeId, EdgeTable};
use ptframe_sdk::abi::token;
use ptframe_sdk::{Edge, branch, prefetch};
use ptframe_session::SpaceId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Nothing,
    Call,
    Return,
    /// To another function.
    Jump,
    /// Through a register to the middle of another function, which may be one of the callers.
    NonLocalJump,
    /// The call with which a retpoline catches speculation.
    Retpoline,
    EnterKernel,
    Interrupt,
    LeaveKernel,
    LeaveInterrupt,
    EnterGuest,
    Begin,
    LeaveGuest,
    /// The trace ends, and should begin again after this edge.
    Pause,
    /// The trace ends with a jump to code that is not traced.
    JumpOut,
    ReturnOut,
}

impl Action {
    /// Whether the thread's next edge may lie anywhere.
    #[inline]
    pub fn ends_trace(self) -> bool {
        matches!(
            self,
            Action::Pause | Action::JumpOut | Action::ReturnOut | Action::LeaveGuest
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Effect {
    pub action: Action,
    pub target: u64,
    pub target_space: SpaceId,
    /// Of the target.
    pub place: Place,
    /// What follows the edge in memory.
    pub next: ReturnAddress,
}

impl Effect {
    const NOTHING: Effect = Effect {
        action: Action::Nothing,
        target: 0,
        target_space: SpaceId::EMPTY,
        place: Place {
            function: FunctionId(0),
            is_start: false,
        },
        next: ReturnAddress::UNKNOWN,
    };

    fn of(edge: &Edge, functions: &mut Functions) -> Effect {
        if !edge.is_taken() {
            return Effect::NOTHING;
        }
        let (space, target_space) = (SpaceId(edge.space), SpaceId(edge.target_space));
        let mut action = action_by_flags(edge, functions);
        if action == Action::Call && catches_speculation(edge, functions) {
            action = Action::Retpoline;
        }
        let is_called = matches!(
            action,
            Action::Call | Action::EnterKernel | Action::Interrupt
        );
        let place = functions.place(target_space, edge.target, is_called);
        if matches!(action, Action::Jump | Action::NonLocalJump) {
            let source = functions.at(space, edge.source());
            let (from, to) = (functions.get(source), functions.get(place.function));
            // Without symbols, a `switch` between the hot and the cold part of a function looks like a leap.
            let has_symbols = matches!(
                (from.naming, to.naming),
                (Naming::Symbol(_), Naming::Symbol(_))
            );
            if source == place.function || to.role == Role::Thunk {
                action = Action::Nothing;
            } else if place.is_start || from.image_id() == to.image_id() && !has_symbols {
                action = Action::Jump;
            }
        }
        Effect {
            action,
            target: edge.target,
            target_space,
            place,
            next: ReturnAddress {
                address: edge.end,
                space,
            },
        }
    }
}

fn action_by_flags(edge: &Edge, functions: &Functions) -> Action {
    let has = |flags: u32| edge.flags & flags != 0;
    let is_special = has(branch::SYSCALL
        | branch::INTERRUPT
        | branch::ASYNC
        | branch::VM_ENTRY
        | branch::VM_EXIT);
    let is_return = has(branch::RETURN) && !has(branch::INDIRECT_JUMP);
    if has(branch::TRACE_BEGIN) || edge.end == 0 {
        return if edge.target == 0 {
            Action::Nothing
        } else {
            Action::Begin
        };
    }
    if has(branch::TRACE_END) || edge.target == 0 {
        return match () {
            _ if has(branch::VM_EXIT) => Action::LeaveGuest,
            _ if is_return => Action::ReturnOut,
            _ if is_special || has(branch::CALL) || edge.last_length == 0 => Action::Pause,
            _ => Action::JumpOut,
        };
    }
    // The spaces tell more than the flags: Arm enters a guest with an exception return, and BTS may lack the code.
    let [from, to] =
        [edge.space, edge.target_space].map(|space| functions.session.space(SpaceId(space)));
    match () {
        _ if has(branch::VM_EXIT) || from.machine.is_guest() && !to.machine.is_guest() => {
            Action::LeaveGuest
        }
        _ if has(branch::VM_ENTRY) || !from.machine.is_guest() && to.machine.is_guest() => {
            Action::EnterGuest
        }
        _ if !from.is_kernel && to.is_kernel => Action::EnterKernel,
        _ if from.is_kernel && !to.is_kernel => Action::LeaveKernel,
        _ if has(branch::TRANSACTION_ABORT) => Action::NonLocalJump,
        _ if is_special && is_return => Action::LeaveInterrupt,
        _ if is_special && has(branch::CALL) => Action::Interrupt,
        // A call to the next instruction only reads the IP.
        _ if has(branch::CALL) && edge.target == edge.end => Action::Nothing,
        _ if has(branch::CALL) => Action::Call,
        _ if is_return => Action::Return,
        _ if has(branch::INDIRECT_JUMP) => Action::NonLocalJump,
        _ => Action::Jump,
    }
}

/// Whether a call skips a few instructions that only speculation can reach.
fn catches_speculation(edge: &Edge, functions: &Functions) -> bool {
    let distance = edge.target.wrapping_sub(edge.end);
    if distance > 32 {
        return false;
    }
    let mut buffer = [0; ptframe_isa::SPECULATION_TRAP_BYTES];
    let wanted = buffer.len().min(distance as usize);
    let length = functions
        .session
        .read(SpaceId(edge.space), edge.end, &mut buffer[..wanted]);
    ptframe_isa::is_speculation_trap(&buffer[..length])
}

/// A step, as the edges in it that have an effect.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    /// Those after the last such edge.
    pub instructions: u32,
    /// A range of [`Effects::moves`]. It is empty for most steps.
    pub first: u32,
    pub end: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Move {
    /// Since the move before it.
    pub instructions: u32,
    pub effect: Effect,
}

/// Filled in when a step first runs, so that functions are numbered alike however the threads were timed.
#[derive(Default)]
pub(crate) struct Effects {
    by_edge: Vec<Option<Effect>>,
    plans: Vec<Plan>,
    pub moves: Vec<Move>,
}

const UNPLANNED: Plan = Plan {
    instructions: 0,
    first: 0,
    end: u32::MAX,
};

impl Effects {
    #[inline]
    pub fn of_edge(&mut self, id: EdgeId, table: &EdgeTable, functions: &mut Functions) -> &Effect {
        if id.0 as usize >= self.by_edge.len() {
            self.by_edge.resize(table.edges().len(), None);
        }
        self.by_edge[id.0 as usize].get_or_insert_with(|| Effect::of(table.edge(id), functions))
    }

    /// Starts to load the plan of a token that is far ahead, and the moves of one that is near.
    #[inline]
    pub fn expect(&self, tokens: &[u32]) {
        if let Some(ahead) = tokens.first_chunk::<25>() {
            let step_or_0 = |word: u32| {
                if word & token::KIND == token::STEP {
                    word as usize
                } else {
                    0
                }
            };
            prefetch(&self.plans, step_or_0(ahead[24]));
            prefetch(
                &self.moves,
                self.plans
                    .get(step_or_0(ahead[12]))
                    .map_or(0, |plan| plan.first as usize),
            );
        }
    }

    /// The instructions of a step that is known to leave the stack alone.
    #[inline]
    pub fn quiet(&self, step: u32) -> Option<u32> {
        self.plans
            .get(step as usize)
            .filter(|plan| plan.end == 0)
            .map(|plan| plan.instructions)
    }

    #[inline]
    pub fn of_step(&mut self, step: u32, table: &EdgeTable, functions: &mut Functions) -> Plan {
        match self.plans.get(step as usize) {
            Some(&plan) if plan.end != UNPLANNED.end => plan,
            _ => self.plan(step, table, functions),
        }
    }

    #[cold]
    fn plan(&mut self, step: u32, table: &EdgeTable, functions: &mut Functions) -> Plan {
        let (first, mut instructions) = (self.moves.len() as u32, 0);
        for &id in table.edges_of(table.step(step)) {
            instructions += table.edge(id).instructions;
            let effect = *self.of_edge(id, table, functions);
            if effect.action != Action::Nothing {
                self.moves.push(Move {
                    instructions: std::mem::take(&mut instructions),
                    effect,
                });
            }
        }
        let end = self.moves.len() as u32;
        let plan = if first == end {
            Plan {
                instructions,
                first: 0,
                end: 0,
            }
        } else {
            Plan {
                instructions,
                first,
                end,
            }
        };
        self.plans
            .resize(table.steps().len().max(self.plans.len()), UNPLANNED);
        self.plans[step as usize] = plan;
        plan
    }
}
