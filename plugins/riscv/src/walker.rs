//! Moves from block to block as a decoder directs, and reports the edges.

use crate::block::{MAX_INSTRUCTION_BYTES, Prefix, prefix_until, read_block, tag};
use crate::instruction::{Isa, length};
use crate::privilege::Privilege;
use crate::settings::Settings;
use ptframe_sdk::branch::{ASYNC, BRANCH, CALL, INDIRECT_JUMP, INTERRUPT, TAKEN, TRACE_END};
use ptframe_sdk::{BlockCache, BlockId, Context, Edge, Exit, Host, NO_LEVEL, Place, Scope, Shape};

/// After this many steps, they are reported without waiting for the trace to confirm them.
const MAX_UNCONFIRMED_STEPS: usize = 1 << 16;
/// The opcodes `custom-0` to `custom-3`, and the length of their instructions.
const CUSTOM_OPCODES: [u8; 4] = [0x0b, 0x2b, 0x5b, 0x7b];
const CUSTOM_LENGTH: u8 = 4;

/// What one decoding thread keeps from segment to segment.
#[derive(Default)]
pub struct Worker {
    blocks: BlockCache,
    unconfirmed: Vec<u32>,
    /// The index in `unconfirmed` of each step that ends at a new time, and that time.
    unconfirmed_times: Vec<(usize, u64)>,
}

/// Who runs on a hart, as far as its trace tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    pub privilege: Option<Privilege>,
    /// The value of `scontext`, which is taken for the thread's id. 0 names none.
    pub context: u32,
}

/// A place that the trace names, with who runs there and when.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    pub address: u64,
    pub owner: Owner,
    /// In ticks, or 0 if it is unknown.
    pub time: u64,
}

/// The cause of a trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    Exception,
    Interrupt,
    /// The encoder does not tell the two apart.
    Either,
}

/// The position of one hart in its code.
///
/// [`Walker::follow`] and [`Walker::jump`] take branches that a decoder infers. Their edges are
/// held back until a method that takes a time confirms them, so that damage invents none.
pub struct Walker<'a, 'h> {
    pub host: &'a mut Host<'h>,
    settings: &'a Settings,
    worker: &'a mut Worker,
    /// The block that runs next.
    block: BlockId,
    owner: Owner,
    scope: Scope,
    /// The instruction set of the last code whose file has told its width.
    isa: Option<Isa>,
    time: u64,
}

impl<'a, 'h> Walker<'a, 'h> {
    /// A walker that is nowhere yet, at the start of a segment.
    pub fn new(host: &'a mut Host<'h>, settings: &'a Settings, worker: &'a mut Worker) -> Self {
        worker.blocks.trim();
        worker.unconfirmed.clear();
        worker.unconfirmed_times.clear();
        let block = worker.blocks.at(Place::default());
        let scope = Scope::default();
        Walker {
            host,
            settings,
            worker,
            block,
            owner: Owner::default(),
            scope,
            isa: None,
            time: 0,
        }
    }

    /// The address of the next instruction.
    #[inline]
    pub fn address(&self) -> u64 {
        self.place().address
    }

    #[inline]
    pub(crate) fn place(&self) -> Place {
        self.worker.blocks[self.block].place
    }

    /// The time of the last edge, in ticks.
    pub fn time(&self) -> u64 {
        self.time
    }

    /// Whether an arrival is at this address. In RV32, an encoder may have extended its top bit.
    pub fn is_at(&self, arrival: &Arrival, address: u64) -> bool {
        Isa(self.place().isa).wrap(arrival.address) == address
    }

    /// The block that runs next.
    #[inline]
    pub fn shape(&mut self) -> Shape {
        self.shape_of(self.block)
    }

    #[inline]
    fn shape_of(&mut self, block: BlockId) -> Shape {
        if self.worker.blocks[block].shape.exit == Exit::Unread {
            self.read_block(block);
        }
        self.worker.blocks[block].shape
    }

    #[cold]
    fn read_block(&mut self, block: BlockId) {
        let shape = read_block(self.host, self.worker.blocks[block].place);
        self.worker.blocks.fill(block, shape);
    }

    /// The part of the block before `end`, unless that lies inside an instruction.
    pub fn prefix_until(&self, end: u64) -> Option<Prefix> {
        prefix_until(self.host, self.place(), end)
    }

    /// The block at any address, for whoever runs now.
    #[inline]
    pub fn shape_at(&mut self, address: u64) -> Shape {
        let block = self.worker.blocks.at(self.place_at(address));
        self.shape_of(block)
    }

    /// The length of the instruction at any address, for whoever runs now.
    pub fn length_at(&self, address: u64) -> Option<usize> {
        length(self.host.read(
            self.scope.space(address),
            address,
            &mut [0; MAX_INSTRUCTION_BYTES],
        ))
    }

    #[inline]
    fn place_at(&self, address: u64) -> Place {
        Place {
            address,
            space: self.scope.space(address),
            ..self.place()
        }
    }

    /// Runs the block, whose branch is direct or is not taken.
    #[inline]
    pub fn follow(&mut self, taken: bool) {
        let link = self.worker.blocks.follow(self.block, taken, self.host);
        self.hold(link.step);
        self.block = link.to;
    }

    /// Runs the block, whose branch leads to `address` and changes nothing else.
    #[inline]
    pub fn jump(&mut self, address: u64) {
        let to = self.place_at(address);
        let link = self.worker.blocks.jump(self.block, to, self.host);
        self.hold(link.step);
        self.block = link.to;
    }

    /// Runs a part of the block. What is left of it becomes the next block.
    pub fn cut(&mut self, prefix: Prefix) {
        if prefix.instructions != 0 {
            let step = self.host.define_edge(&self.edge_of(prefix));
            self.hold(step);
            self.block = self.worker.blocks.at(Place {
                address: prefix.end,
                ..self.place()
            });
        }
    }

    fn edge_of(&self, prefix: Prefix) -> Edge {
        self.worker.blocks[self.block].edge_until(prefix.end, prefix.instructions)
    }

    #[inline]
    fn hold(&mut self, step: u32) {
        self.worker.unconfirmed.push(step);
        if self.worker.unconfirmed.len() == MAX_UNCONFIRMED_STEPS {
            self.confirm(0);
        }
    }

    /// Notes that the last edge that is held back has ended at `time`, unless that is 0.
    #[inline]
    pub fn set_time_of_last_edge(&mut self, time: u64) {
        if time != 0
            && let Some(last) = self.worker.unconfirmed.len().checked_sub(1)
        {
            self.worker.unconfirmed_times.push((last, time));
        }
    }

    /// Reports the edges that were held back, and then moves on to `time`, unless that is 0.
    #[inline]
    pub fn confirm(&mut self, time: u64) {
        let mut reported = 0;
        for &(index, time) in &self.worker.unconfirmed_times {
            report(self.host, &self.worker.unconfirmed[reported..index]);
            self.host.time(time);
            self.time = time;
            reported = index;
        }
        report(self.host, &self.worker.unconfirmed[reported..]);
        self.discard();
        if time != 0 && time != self.time {
            self.time = time;
            self.host.time(time);
        }
    }

    /// Drops the edges that were held back.
    #[inline]
    pub fn discard(&mut self) {
        self.worker.unconfirmed.clear();
        self.worker.unconfirmed_times.clear();
    }

    /// Runs the block, whose branch leads to an arrival.
    #[inline]
    pub fn branch(&mut self, to: &Arrival) {
        let place = self.arrive(to);
        let link = self.worker.blocks.jump(self.block, place, self.host);
        self.host.step(link.step);
        self.host.enter(&self.scope);
        self.block = link.to;
    }

    /// Runs the block, whose conditional branch is taken at the time of an arrival.
    #[inline]
    pub fn take_branch(&mut self, to: &Arrival) {
        if !self.keeps_scope(to) {
            return self.branch(to);
        }
        self.confirm(to.time);
        let link = self.worker.blocks.follow(self.block, true, self.host);
        self.host.step(link.step);
        self.block = link.to;
    }

    /// Runs a part of the block, after which a trap leads to its handler.
    pub fn trap(&mut self, prefix: Prefix, trap: Trap, handler: &Arrival) {
        if trap != Trap::Interrupt && self.reaches_ecall(prefix) {
            return self.branch(handler);
        }
        let kind = if trap == Trap::Exception { 0 } else { ASYNC };
        self.transfer(self.edge_of(prefix), CALL | INTERRUPT | kind, handler);
    }

    /// Runs a part of the block that ends with a jump of a vendor's own. Returns false, and does
    /// nothing, if the opcode of its last instruction is not one of those for vendors.
    pub fn custom_jump(&mut self, prefix: Prefix, to: &Arrival) -> bool {
        let last = prefix.end.wrapping_sub(CUSTOM_LENGTH.into());
        let is_whole = self
            .prefix_until(last)
            .is_some_and(|before| before.instructions + 1 == prefix.instructions);
        let opcode = self
            .host
            .read(self.place().space, last, &mut [0])
            .first()
            .map(|byte| byte & 0x7f);
        if !is_whole || !opcode.is_some_and(|opcode| CUSTOM_OPCODES.contains(&opcode)) {
            return false;
        }
        let edge = Edge {
            last_length: CUSTOM_LENGTH,
            ..self.edge_of(prefix)
        };
        self.transfer(edge, INDIRECT_JUMP, to);
        true
    }

    /// Reports an edge that leads to an arrival, with a branch of this kind.
    fn transfer(&mut self, edge: Edge, kind: u32, to: &Arrival) {
        let place = self.arrive(to);
        self.host.edge(&Edge {
            target: place.address,
            target_space: place.space,
            target_level: place.level,
            flags: TAKEN | BRANCH | kind,
            ..edge
        });
        self.enter(place);
    }

    /// Whether a prefix ends just before or just after an `ecall`. That traps, so encoders differ
    /// in whether it retires. Like a system call on any other machine, it counts here.
    pub fn reaches_ecall(&mut self, prefix: Prefix) -> bool {
        let shape = self.shape();
        shape.tag & tag::ECALL != 0 && prefix.instructions + 1 >= shape.instructions
    }

    /// Runs a part of the block, after which tracing ends.
    pub fn end(&mut self, prefix: Prefix, time: u64) {
        self.confirm(time);
        let edge = self.edge_of(prefix);
        self.host.edge(&Edge {
            target: 0,
            flags: TAKEN | BRANCH | ASYNC | TRACE_END,
            ..edge
        });
    }

    /// Runs the block, whose branch leads out of the trace.
    pub fn end_with_branch(&mut self, time: u64) {
        self.confirm(time);
        let edge = self.worker.blocks[self.block].edge_not_taken();
        self.host.edge(&Edge {
            target: 0,
            flags: edge.flags | TAKEN | TRACE_END,
            ..edge
        });
    }

    /// Reports that tracing begins.
    pub fn begin(&mut self, at: &Arrival) {
        self.resume(at);
        let Place {
            address,
            space,
            level,
            ..
        } = self.place();
        self.host.edge(&Edge::trace_begin(address, space, level));
    }

    /// Goes on at an arrival without an edge, and forgets all that a sync point does not tell.
    pub fn resume(&mut self, at: &Arrival) {
        self.isa = None;
        self.scope.until = 0;
        let place = self.arrive(at);
        self.enter(place);
    }

    /// Whether there is code at an arrival. It must not be asked while tracing runs.
    pub fn has_code_at(&mut self, at: &Arrival) -> bool {
        if !self.keeps_scope(at) {
            self.resolve(at);
        }
        self.length_at(Isa(self.place().isa).wrap(at.address))
            .is_some()
    }

    fn enter(&mut self, place: Place) {
        self.host.enter(&self.scope);
        self.block = self.worker.blocks.at(place);
    }

    #[inline]
    fn keeps_scope(&self, at: &Arrival) -> bool {
        at.owner == self.owner && at.time < self.scope.until
    }

    /// Moves on to an arrival's time and scope, and returns its place. Its thread is not entered.
    #[inline]
    fn arrive(&mut self, at: &Arrival) -> Place {
        self.confirm(at.time);
        if !self.keeps_scope(at) {
            self.resolve(at);
        }
        let space = self.scope.space(at.address);
        let isa = self.isa.unwrap_or_else(|| {
            let bitness = self.host.code(space, at.address).bitness as u8;
            self.isa = (bitness != 0).then(|| self.settings.isa(bitness));
            self.settings.isa(bitness)
        });
        let level = match at.owner.privilege {
            Some(privilege) if self.settings.names_guest_levels => privilege as u8,
            Some(privilege) => privilege.rank(),
            None => NO_LEVEL,
        };
        Place {
            address: isa.wrap(at.address),
            space,
            isa: isa.0,
            level,
            flags: 0,
        }
    }

    #[cold]
    fn resolve(&mut self, at: &Arrival) {
        let mut context = Context {
            time: at.time,
            ..Context::default()
        };
        match at.owner.privilege {
            // The context is then the guest's own.
            Some(privilege) if privilege.is_virtual() => context.flags = Context::GUEST,
            _ if at.owner.context != 0 => context.tid = at.owner.context as i32,
            _ => {}
        }
        // A kernel and its programs are told apart by address, but firmware has any address.
        if at.owner.privilege == Some(Privilege::Machine) {
            context.level = Privilege::Machine.rank();
        }
        self.owner = at.owner;
        self.scope = self.host.resolve(&context);
        // A kernel may run programs of another width.
        self.isa = None;
    }
}

#[inline]
fn report(host: &mut Host, steps: &[u32]) {
    steps.iter().for_each(|&step| host.step(step));
}
