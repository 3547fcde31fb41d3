//! Follows the messages of one hart through a segment.
//!
//! A segment starts at a synchronizing message, which also ends a run. So each segment handles the
//! message at its end, and takes only the address from the one at its start.

use crate::message::{Branch, Cause, Context, History, Kind, Message, SyncReason};
use crate::parser::Messages;
use crate::run::{End, Lost, Run, UNKNOWN_RETURN};
use crate::settings::Settings;
use ptframe_riscv::{Arrival, Owner, Progress, Walker};
use ptframe_sdk::{Exit, Segment, error};
use std::iter::Peekable;

/// Bounds the branches, and the halfwords, that one message can stand for by repeating. The
/// standard's counts of repeats have 18 bits, and SiFive's may have more.
const MAX_REPEATED_BRANCHES: u64 = 1 << 24;
const MAX_REPEATED_HALFWORDS: u64 = 1 << 28;
/// The EVCODE for which the hart goes on running.
const TRACE_DISABLED: u8 = 4;

pub struct Flow<'a, 'h> {
    messages: Peekable<Messages<'a>>,
    settings: &'a Settings,
    is_timed: bool,
    run: Run<'a, 'h>,
    progress: Progress,
    /// The last address that was sent.
    address: u64,
    time: u64,
    owner: Owner,
    /// The message that a repeat stands for.
    last_branch: Option<Branch>,
    /// Whether calls have passed unseen in missing code, since the last synchronizing message.
    has_missed_calls: bool,
}

impl<'a, 'h> Flow<'a, 'h> {
    pub fn new(
        messages: Messages<'a>,
        walker: Walker<'a, 'h>,
        settings: &'a Settings,
        is_timed: bool,
    ) -> Self {
        Flow {
            messages: messages.peekable(),
            settings,
            is_timed,
            run: Run::new(walker),
            progress: Progress::default(),
            address: 0,
            time: 0,
            owner: Owner::default(),
            last_branch: None,
            has_missed_calls: false,
        }
    }

    pub fn decode(mut self, segment: &Segment) {
        let first = self.messages.peek().copied();
        match first {
            Some(
                message @ Message {
                    kind: Kind::Branch(branch),
                    ..
                },
            ) if segment.start != 0 => {
                self.messages.next();
                self.advance_time(&message);
                let arrival = self.arrival(&branch);
                self.progress.resume(&mut self.run.walker, &arrival);
            }
            _ => self.run.walker.resume(&Arrival::default()),
        }
        while let Some(message) = self.messages.next() {
            self.advance_time(&message);
            self.handle(&message);
            if message.offset >= segment.end && message.is_sync() {
                break;
            }
        }
        self.cut_short();
        self.progress
            .finish(&mut self.run.walker, "no synchronizing message");
    }

    #[inline]
    fn advance_time(&mut self, message: &Message) {
        match message.timestamp {
            _ if !self.is_timed => {}
            Some(time) if message.is_sync() => self.time = time,
            Some(change) if self.settings.xors_timestamps => self.time ^= change,
            Some(change) => self.time = self.time.wrapping_add(change),
            None if message.is_sync() => self.time = 0,
            None => {}
        }
    }

    #[inline]
    fn handle(&mut self, message: &Message) {
        let walker = &mut self.run.walker;
        let result = match message.kind {
            Kind::Branch(
                branch @ Branch {
                    sync: Some(reason), ..
                },
            ) => {
                return self.synchronize(reason, &branch, message.offset);
            }
            Kind::Ownership { .. } => return self.set_owner(message),
            Kind::Other => {
                let code = message.tcode;
                return walker
                    .host
                    .note(&format!("messages with TCODE {code} are not decoded"));
            }
            Kind::Gap => {
                self.cut_short();
                return self.progress.gap(&mut self.run.walker);
            }
            Kind::Error { .. } => {
                self.cut_short();
                return self.lose(error::OVERFLOW, message.offset);
            }
            Kind::Branch(branch) if self.progress.lacks_code() => {
                let arrival = self.arrival(&branch);
                return self.resume_if_there_is_code(&branch, &arrival, message);
            }
            Kind::Malformed if self.progress.lacks_code() => Err(error::BAD_PACKET),
            // A trace can start with this, and it comes again if an untraced hart halts.
            Kind::Stop { count: 0, .. } if !self.progress.is_running() => return,
            _ if !self.progress.is_running() => {
                return self.progress.skip(walker, message.offset, message.size);
            }
            Kind::Branch(branch) => {
                self.last_branch = Some(branch);
                let arrival = self.arrival(&branch);
                let result = self.branch(&branch, &arrival);
                if let Err(kind) = result {
                    self.lose(kind, message.offset);
                    self.resume_if_there_is_code(&branch, &arrival, message);
                }
                return;
            }
            Kind::Repeat(times) => self.repeat_branch(times),
            Kind::CountFull(count) => self.run.add_full_counter(count),
            Kind::HistoryFull { history, times } => self.repeat_history(history, times),
            Kind::Stop {
                reason,
                count,
                history,
            } => self.stop(count, history, reason == TRACE_DISABLED, self.time),
            Kind::Malformed => Err(error::BAD_PACKET),
        };
        if let Err(kind) = result {
            self.lose(kind, message.offset);
            self.progress
                .skip(&mut self.run.walker, message.offset, message.size);
        }
    }

    #[cold]
    fn lose(&mut self, kind: Lost, offset: u64) {
        let walker = &mut self.run.walker;
        match kind {
            UNKNOWN_RETURN if self.has_missed_calls => self.progress.lose_again(walker),
            UNKNOWN_RETURN => self.progress.lose(walker, error::MISMATCH, offset),
            _ => self.progress.lose(walker, kind, offset),
        }
    }

    /// Skips a branch message, and goes on at its target if that leads out of missing code.
    fn resume_if_there_is_code(&mut self, branch: &Branch, to: &Arrival, message: &Message) {
        let walker = &mut self.run.walker;
        self.last_branch = Some(*branch);
        self.progress.skip(walker, message.offset, message.size);
        if self.progress.lacks_code() && branch.address.is_some() && walker.has_code_at(to) {
            self.progress.synchronize(walker, to);
            self.run.reset();
            self.has_missed_calls = true;
        }
    }

    fn cut_short(&mut self) {
        if self.progress.is_running() {
            self.run.cut_short();
        }
    }

    fn set_owner(&mut self, message: &Message) {
        if let Kind::Ownership { privilege, context } = message.kind {
            self.owner.privilege = privilege;
            if let Some(Context::Supervisor(context)) = context {
                self.owner.context = context as u32;
            }
        }
    }

    /// Where a branch message leads. Who runs there is in the messages that follow it.
    #[inline]
    fn arrival(&mut self, branch: &Branch) -> Arrival {
        if branch.sync.is_some() {
            self.address = 0;
            self.owner = Owner::default();
        }
        self.address ^= branch.address.unwrap_or(0);
        let time = self.time;
        while let Some(message) = self
            .messages
            .next_if(|next| matches!(next.kind, Kind::Ownership { .. }))
        {
            self.advance_time(&message);
            self.set_owner(&message);
        }
        Arrival {
            address: self.address,
            owner: self.owner,
            time,
        }
    }

    #[inline]
    fn branch(&mut self, branch: &Branch, to: &Arrival) -> Result<(), Lost> {
        let end = self.run.finish(branch.count, branch.history)?;
        match (branch.cause, end) {
            (Cause::Trap(trap), _) => {
                let prefix = self.run.settle(end)?;
                self.run.walker.trap(prefix, trap, to);
            }
            (Cause::Direct, End::Branch(shape))
                if shape.exit == Exit::Conditional && branch.sync.is_none() =>
            {
                self.run.walker.take_branch(&Arrival {
                    address: shape.target,
                    ..*to
                });
            }
            // Encoders from before N-Trace 1.0 report direct jumps too.
            (Cause::Direct, End::Branch(shape))
                if shape.exit == Exit::Direct && branch.sync.is_none() =>
            {
                self.run.branch(
                    &shape,
                    &Arrival {
                        address: shape.target,
                        ..*to
                    },
                );
            }
            _ if branch.address.is_none() => return Err(error::MISMATCH),
            (_, End::Branch(shape)) if shape.exit == Exit::Indirect => self.run.branch(&shape, to),
            (_, End::Branch(shape)) if self.run.walker.is_at(to, shape.target) => {
                self.run.branch(&shape, to)
            }
            _ => {
                let prefix = self.run.settle(end)?;
                if branch.sync.is_some() && self.run.walker.is_at(to, prefix.end) {
                    self.run.walker.cut(prefix);
                } else if !self.run.walker.custom_jump(prefix, to) {
                    return Err(error::MISMATCH);
                }
            }
        }
        Ok(())
    }

    fn synchronize(&mut self, reason: SyncReason, branch: &Branch, offset: u64) {
        let arrival = self.arrival(branch);
        if self.progress.is_running() {
            // SiFive's encoders have reasons of their own for a restart, and others use those too.
            let has_moved =
                branch.count == 0 && !self.run.walker.is_at(&arrival, self.run.walker.address());
            let result = if reason == SyncReason::AFTER_OVERRUN {
                Err(error::OVERFLOW)
            } else if reason.is_restart() || reason.is_vendors() && has_moved {
                self.stop(branch.count, branch.history, false, 0)
            } else {
                self.branch(branch, &arrival)
            };
            if let Err(kind) = result {
                self.lose(kind, offset);
            }
        }
        self.run.reset();
        self.last_branch = None;
        self.has_missed_calls = false;
        self.progress.synchronize(&mut self.run.walker, &arrival);
    }

    fn repeat_branch(&mut self, times: u64) -> Result<(), Lost> {
        let branch = self.last_branch.ok_or(error::BAD_PACKET)?;
        if times > MAX_REPEATED_BRANCHES
            || times.saturating_mul(branch.count) > MAX_REPEATED_HALFWORDS
        {
            return Err(error::BAD_PACKET);
        }
        for left in (0..times).rev() {
            let time = if left == 0 {
                self.time
            } else {
                self.run.walker.time()
            };
            self.branch(
                &branch,
                &Arrival {
                    address: self.address,
                    owner: self.owner,
                    time,
                },
            )?;
        }
        Ok(())
    }

    #[inline]
    fn repeat_history(&mut self, history: History, times: u64) -> Result<(), Lost> {
        let times = if history.len() == 0 { 0 } else { times };
        if times.saturating_mul(history.len().into()) > MAX_REPEATED_BRANCHES {
            return Err(error::BAD_PACKET);
        }
        (0..times).try_for_each(|_| self.run.follow_history(history))?;
        self.run.walker.set_time_of_last_edge(self.time);
        Ok(())
    }

    /// Ends the trace after a last run. If the hart `runs_on`, that may be in an untraced kernel.
    fn stop(
        &mut self,
        count: u64,
        history: Option<History>,
        runs_on: bool,
        time: u64,
    ) -> Result<(), Lost> {
        match self.run.finish(count, history)? {
            End::Branch(shape) if shape.exit == Exit::Indirect => {
                self.run.walker.end_with_branch(time)
            }
            End::Inside(prefix) if runs_on && self.run.walker.reaches_ecall(prefix) => {
                self.run.walker.end_with_branch(time);
            }
            end => {
                let prefix = self.run.settle(end)?;
                self.run.walker.end(prefix, time);
            }
        }
        self.progress.stop();
        Ok(())
    }
}
