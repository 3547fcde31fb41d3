//! What an edge does to a stack, as far as that follows from the edge and the code alone.

use crate::address_cache::AddressCache;
use crate::frame::ReturnAddress;
use crate::functions::{FunctionId, Functions, Naming, Place};
use crate::roles::Role;
use ptframe_sdk::abi::GUEST_LEVELS;
use ptframe_sdk::{Edge, NO_LEVEL, branch};
use ptframe_session::SpaceId;

/// A retpoline's call skips at most this many bytes.
const MAX_RETPOLINE_SKIP: u64 = 32;

/// The flags of transfers that are no ordinary call, return or jump.
const SPECIAL: u32 =
    branch::SYSCALL | branch::INTERRUPT | branch::ASYNC | branch::VM_ENTRY | branch::VM_EXIT;

/// The kind of an edge, as a stack sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// The edge stays in its frame.
    Nothing,
    Call,
    Return,
    /// A jump to another function.
    Jump,
    /// An indirect jump to the middle of another function, which may be one of the callers.
    NonLocalJump,
    /// An indirect jump that is known to go on with another stack.
    SwitchStack,
    /// The call with which a retpoline catches speculation.
    Retpoline,
    /// A system call, an interrupt or a fault in user space.
    EnterKernel,
    /// An interrupt or a fault in the kernel, or its call to firmware.
    Interrupt,
    LeaveKernel,
    LeaveInterrupt,
    EnterGuest,
    /// Tracing begins at the target.
    Begin,
    LeaveGuest,
    /// Tracing ends with a call or a trap, and should begin again just after it.
    Pause,
    JumpToUntraced,
    ReturnToUntraced,
}

impl Action {
    /// Whether the thread's next edge may lie anywhere.
    #[inline]
    pub fn ends_trace(self) -> bool {
        matches!(
            self,
            Action::Pause | Action::JumpToUntraced | Action::ReturnToUntraced | Action::LeaveGuest
        )
    }
}

/// All that a stack needs to know of an edge.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Effect {
    pub action: Action,
    pub target: u64,
    pub target_space: SpaceId,
    /// The function that the target is in.
    pub place: Place,
    /// The address after the edge's last instruction, to which a call returns.
    pub next: ReturnAddress,
    /// The length of that instruction.
    pub last_length: u8,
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
        last_length: 0,
    };

    /// The address of the branch, in the space of [`Effect::next`].
    #[inline]
    pub fn source(&self) -> u64 {
        self.next.address.wrapping_sub(self.last_length.into())
    }

    /// The effect with the real addresses of a thread. If the output shows addresses, a stack holds
    /// only those, because the edges of a call and of its return need not both be relocated.
    #[inline(always)]
    pub fn in_thread(&self, real: &mut AddressCache) -> Effect {
        let (target_space, target) = real.place(self.target_space, self.target);
        let (space, address) = real.place(self.next.space, self.next.address);
        Effect {
            target,
            target_space,
            next: ReturnAddress { address, space },
            ..*self
        }
    }

    /// Works out an edge's effect. This looks up symbols, so keep the answer.
    pub fn of(edge: &Edge, functions: &mut Functions) -> Effect {
        if !edge.is_taken() {
            return Effect::NOTHING;
        }
        let target_space = SpaceId(edge.target_space);
        let mut action = action_by_flags(edge, functions);
        if action == Action::Call && catches_speculation(edge, functions) {
            action = Action::Retpoline;
        }
        let place = match action {
            Action::Call | Action::EnterKernel | Action::Interrupt => {
                functions.callee(target_space, edge.target)
            }
            _ => functions.place(target_space, edge.target),
        };
        if matches!(action, Action::Jump | Action::NonLocalJump) {
            action = refine_jump(action, edge, place, functions);
        }
        Effect {
            action,
            target: edge.target,
            target_space,
            place,
            next: ReturnAddress {
                address: edge.end,
                space: SpaceId(edge.space),
            },
            last_length: edge.last_length,
        }
    }
}

/// Decides what a jump is by the functions at its two ends.
fn refine_jump(action: Action, edge: &Edge, target: Place, functions: &mut Functions) -> Action {
    let source = functions.at(SpaceId(edge.space), edge.source());
    let from = functions.get(source);
    let to = functions.get(target.function);
    if source == target.function || to.role == Role::Thunk {
        return Action::Nothing;
    }
    if action == Action::NonLocalJump && from.role == Role::SwitchesStack {
        return Action::SwitchStack;
    }
    // Without symbols, a `switch` from the hot part of a function to its cold part would look like
    // a `longjmp`.
    let has_symbols =
        matches!(from.naming, Naming::Symbol(_)) && matches!(to.naming, Naming::Symbol(_));
    let may_be_one_function = from.image_id() == to.image_id() && !has_symbols;
    if target.is_start || may_be_one_function {
        Action::Jump
    } else {
        action
    }
}

/// Whether tracing begins with an edge. An exception at address 0 follows a call through a null
/// pointer, and is no beginning.
pub fn begins_trace(edge: &Edge) -> bool {
    edge.flags & branch::TRACE_BEGIN != 0
        || edge.end == 0 && edge.flags & (branch::ASYNC | branch::INTERRUPT) == 0
}

/// Whether a taken edge leads to code that is not traced. An ordinary branch to address 0 that does
/// not say so has really gone there, through a null pointer.
pub fn ends_trace(edge: &Edge) -> bool {
    let is_ordinary = edge.flags & SPECIAL == 0 && edge.last_length != 0;
    edge.flags & branch::TRACE_END != 0 || edge.target == 0 && !is_ordinary
}

/// Whether the edge's flags and target are those of its last instruction. CoreSight gives those of
/// an interrupt or a fault to whatever ran before it, such as a branch that was not taken.
pub fn ends_with_branch(edge: &Edge) -> bool {
    const EXCEPTION: u32 = branch::CALL | branch::INTERRUPT;
    edge.last_length != 0 && edge.flags & EXCEPTION != EXCEPTION
}

fn action_by_flags(edge: &Edge, functions: &Functions) -> Action {
    let has = |flags: u32| edge.flags & flags != 0;
    if begins_trace(edge) {
        return if edge.target == 0 {
            Action::Nothing
        } else {
            Action::Begin
        };
    }
    if ends_trace(edge) {
        return action_at_trace_end(edge);
    }
    // The spaces tell more than the flags: Arm enters a guest with an exception return, and BTS may
    // lack the code.
    let from = functions.session.space(SpaceId(edge.space));
    let to = functions.session.space(SpaceId(edge.target_space));
    if has(branch::VM_EXIT) || from.machine.is_guest() && !to.machine.is_guest() {
        Action::LeaveGuest
    } else if has(branch::VM_ENTRY) || !from.machine.is_guest() && to.machine.is_guest() {
        Action::EnterGuest
    } else if crosses_privileged_levels(edge) {
        action_within_mode(edge)
    } else if !from.is_kernel && to.is_kernel {
        Action::EnterKernel
    } else if from.is_kernel && !to.is_kernel {
        Action::LeaveKernel
    } else {
        action_within_mode(edge)
    }
}

/// Whether an edge goes between a kernel and a hypervisor or firmware. Their code is in no kernel's
/// space, but it is not user space either.
fn crosses_privileged_levels(edge: &Edge) -> bool {
    let is_privileged = |level: u8| !level.is_multiple_of(GUEST_LEVELS) && level != NO_LEVEL;
    edge.level != edge.target_level && is_privileged(edge.level) && is_privileged(edge.target_level)
}

fn action_at_trace_end(edge: &Edge) -> Action {
    if edge.flags & branch::VM_EXIT != 0 {
        Action::LeaveGuest
    } else if is_return(edge) {
        Action::ReturnToUntraced
    } else if edge.flags & (SPECIAL | branch::CALL) != 0 || edge.last_length == 0 {
        Action::Pause
    } else {
        Action::JumpToUntraced
    }
}

/// The action of an edge that neither enters nor leaves user space or a guest.
fn action_within_mode(edge: &Edge) -> Action {
    let has = |flags: u32| edge.flags & flags != 0;
    if has(branch::TRANSACTION_ABORT) {
        Action::NonLocalJump
    } else if has(SPECIAL) && is_return(edge) {
        Action::LeaveInterrupt
    } else if has(SPECIAL) && has(branch::CALL) {
        Action::Interrupt
    } else if has(branch::CALL) && edge.target == edge.end {
        // A call to the next instruction only reads the IP.
        Action::Nothing
    } else if has(branch::CALL) {
        Action::Call
    } else if is_return(edge) {
        Action::Return
    } else if has(branch::INDIRECT_JUMP) {
        Action::NonLocalJump
    } else {
        Action::Jump
    }
}

fn is_return(edge: &Edge) -> bool {
    edge.flags & branch::RETURN != 0 && edge.flags & branch::INDIRECT_JUMP == 0
}

/// Whether a call skips a few instructions that only speculation can reach.
fn catches_speculation(edge: &Edge, functions: &Functions) -> bool {
    let distance = edge.target.wrapping_sub(edge.end);
    if distance > MAX_RETPOLINE_SKIP {
        return false;
    }
    let mut buffer = [0; ptframe_isa::SPECULATION_TRAP_BYTES];
    let wanted = buffer.len().min(distance as usize);
    let length = functions
        .session
        .read(SpaceId(edge.space), edge.end, &mut buffer[..wanted]);
    ptframe_isa::is_speculation_trap(&buffer[..length])
}
