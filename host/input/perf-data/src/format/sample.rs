//! Samples, and the `sample_id` that ends sideband records.
//!
//! An event's attribute says which fields its records have.

use super::attr::{Attr, branch_sample_type, read_format, sample_type::*};
use super::branch::{BranchStack, WORDS_PER_ENTRY};
use super::cursor::{Cursor, Words};
use crate::Result;

/// The markers in a call chain that give the privilege level of the addresses after them. The
/// kernel names them `PERF_CONTEXT_*`.
pub mod callchain_context {
    pub const HYPERVISOR: u64 = -32i64 as u64;
    pub const KERNEL: u64 = -128i64 as u64;
    pub const USER: u64 = -512i64 as u64;
    /// A cookie follows, in place of the user's frames. See [`crate::PerfData::callchain`].
    pub const USER_DEFERRED: u64 = -640i64 as u64;
    pub const GUEST: u64 = -2048i64 as u64;
    pub const GUEST_KERNEL: u64 = -2176i64 as u64;
    pub const GUEST_USER: u64 = -2560i64 as u64;
    /// Entries from here up are not addresses.
    pub const MAX: u64 = -4095i64 as u64;
}

/// The event, thread, time and CPU of a record. What was not recorded is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleId {
    /// The event, as an index into [`crate::PerfData::attrs`].
    pub attr: usize,
    /// The process.
    pub pid: Option<i32>,
    /// The thread.
    pub tid: Option<i32>,
    /// The time in nanoseconds, on the recording's clock.
    pub time: Option<u64>,
    /// The number of the CPU.
    pub cpu: Option<u32>,
    /// One of the event's [`Attr::ids`].
    pub id: Option<u64>,
    /// The id of the very counter that fired. It differs from `id` if that was inherited.
    pub stream_id: Option<u64>,
    /// The guest's process on the host, for a guest's record that `perf inject` added.
    pub machine_pid: Option<i32>,
    /// The guest's CPU, for such a record.
    pub vcpu: Option<u32>,
}

/// A SAMPLE record. A field is `None` if the event does not sample it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sample<'a> {
    /// The event, thread, time and CPU.
    pub origin: SampleId,
    /// The `misc` of the record's header.
    pub misc: u16,
    /// The address of the instruction.
    pub ip: Option<u64>,
    /// The address of the data, or a branch's target.
    pub addr: Option<u64>,
    /// The number of events that the sample stands for. If samples do not carry it, this is the
    /// event's fixed period.
    pub period: u64,
    /// The values of the event's counter, or of its whole group's.
    pub read: Option<ReadValues>,
    /// The call chain, with the leaf first and the markers of [`callchain_context`].
    pub callchain: Option<Words<'a>>,
    /// Data whose layout depends on the event, such as a tracepoint's fields.
    pub raw: Option<&'a [u8]>,
    /// The last branches.
    pub branch_stack: Option<BranchStack<'a>>,
    /// The registers of user space.
    pub user_regs: Option<Registers<'a>>,
    /// The part of the copied stack that was filled.
    pub user_stack: Option<&'a [u8]>,
    /// The cost of the event, such as the latency of a load.
    pub weight: Option<u64>,
    /// The second part of `PERF_SAMPLE_WEIGHT_STRUCT`, which is the instruction's latency.
    pub weight2: Option<u16>,
    /// The third part of `PERF_SAMPLE_WEIGHT_STRUCT`, which is the retire latency.
    pub weight3: Option<u16>,
    /// Where a memory access found its data, as a `perf_mem_data_src`.
    pub data_src: Option<u64>,
    /// Why a hardware transaction aborted.
    pub transaction: Option<u64>,
    /// The registers at the time of the interrupt.
    pub intr_regs: Option<Registers<'a>>,
    /// The physical address of `addr`.
    pub phys_addr: Option<u64>,
    /// The id of the thread's cgroup.
    pub cgroup: Option<u64>,
    /// The size of the page that holds `addr`.
    pub data_page_size: Option<u64>,
    /// The size of the page that holds `ip`.
    pub code_page_size: Option<u64>,
    /// The trace that leads up to the sample, with `perf record --aux-sample`.
    pub aux: Option<&'a [u8]>,
}

/// The values of one counter or of a group of them, as the event's `read_format` asks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReadValues {
    /// The nanoseconds for which the event was enabled.
    pub time_enabled: Option<u64>,
    /// The nanoseconds for which it had a hardware counter, which events may take in turns.
    pub time_running: Option<u64>,
    /// A value for each counter.
    pub values: Vec<ReadValue>,
}

/// The value of one counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReadValue {
    /// The count so far.
    pub value: u64,
    /// The id of the counter's event.
    pub id: Option<u64>,
    /// The number of samples that the event has lost.
    pub lost: Option<u64>,
}

/// The values of some of the CPU's registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers<'a> {
    /// This is 1 for 32-bit code, 2 for 64-bit code, and 0 if there are no values.
    pub abi: u64,
    /// A bit for each register that has a value.
    pub mask: u64,
    /// The values, in the order of the bits.
    pub values: Words<'a>,
}

impl<'a> Registers<'a> {
    fn parse(body: &mut Cursor<'a>, mask: u64) -> Result<Self> {
        let abi = body.u64()?;
        let mask = if abi == 0 { 0 } else { mask };
        Ok(Self {
            abi,
            mask,
            values: body.words(mask.count_ones().into())?,
        })
    }

    /// Returns each register's number in `asm/perf_regs.h`, and its value.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u64)> + use<'a> {
        let mask = self.mask;
        (0..64)
            .filter(move |number| mask >> number & 1 != 0)
            .zip(self.values.iter())
    }
}

impl ReadValues {
    pub(crate) fn parse(body: &mut Cursor<'_>, format: u64) -> Result<Self> {
        let has = |bit| format & bit != 0;
        // A group starts with its number of counters, and a lone counter with its value.
        let first = body.u64()?;
        let time_enabled = body.u64_if(has(read_format::TOTAL_TIME_ENABLED))?;
        let time_running = body.u64_if(has(read_format::TOTAL_TIME_RUNNING))?;
        let mut values = Vec::new();
        let is_group = has(read_format::GROUP);
        let count = if is_group { first } else { 1 };
        for _ in 0..count {
            values.push(ReadValue {
                value: if is_group { body.u64()? } else { first },
                id: body.u64_if(has(read_format::ID))?,
                lost: body.u64_if(has(read_format::LOST))?,
            });
        }
        Ok(Self {
            time_enabled,
            time_running,
            values,
        })
    }
}

impl SampleId {
    /// Parses the `sample_id` at the end of a sideband record. It is empty if the event has none.
    #[inline]
    pub(crate) fn parse(mut fields: Cursor<'_>, attr: &Attr) -> Result<Self> {
        let mut sample_id = Self::default();
        if !fields.rest().is_empty() {
            sample_id.read_thread_and_time(&mut fields, attr)?;
            sample_id.read_ids_and_cpu(&mut fields, attr)?;
            if attr.samples(IDENTIFIER) {
                sample_id.id = Some(fields.u64()?);
            }
        }
        Ok(sample_id)
    }

    #[inline]
    fn read_thread_and_time(&mut self, body: &mut Cursor<'_>, attr: &Attr) -> Result<()> {
        if attr.samples(TID) {
            self.pid = Some(body.i32()?);
            self.tid = Some(body.i32()?);
        }
        self.time = body.u64_if(attr.samples(TIME))?;
        Ok(())
    }

    #[inline]
    fn read_ids_and_cpu(&mut self, body: &mut Cursor<'_>, attr: &Attr) -> Result<()> {
        self.id = body.u64_if(attr.samples(ID))?.or(self.id);
        self.stream_id = body.u64_if(attr.samples(STREAM_ID))?;
        if attr.samples(CPU) {
            let cpu = body.u32()?;
            self.cpu = (cpu != u32::MAX).then_some(cpu);
            let _reserved = body.u32()?;
        }
        Ok(())
    }
}

impl<'a> Sample<'a> {
    /// Returns the cookie that ends the call chain, if its user's part comes in a later record.
    pub fn deferred_cookie(&self) -> Option<u64> {
        let mut backwards = self.callchain?.iter().rev();
        let cookie = backwards.next()?;
        (backwards.next()? == callchain_context::USER_DEFERRED).then_some(cookie)
    }

    /// Parses what follows the record's header. `has_branch_counters` depends on the event's whole
    /// group, so `attr` cannot tell it.
    pub(crate) fn parse(
        misc: u16,
        mut body: Cursor<'a>,
        attr: &Attr,
        has_branch_counters: bool,
    ) -> Result<Self> {
        let mut sample = Self {
            misc,
            ..Self::default()
        };
        sample.origin.id = body.u64_if(attr.samples(IDENTIFIER))?;
        sample.ip = body.u64_if(attr.samples(IP))?;
        sample.origin.read_thread_and_time(&mut body, attr)?;
        sample.addr = body.u64_if(attr.samples(ADDR))?;
        sample.origin.read_ids_and_cpu(&mut body, attr)?;
        sample.period = body
            .u64_if(attr.samples(PERIOD))?
            .unwrap_or(attr.sample_period);
        if attr.samples(READ) {
            sample.read = Some(ReadValues::parse(&mut body, attr.read_format)?);
        }
        if let Some(depth) = body.u64_if(attr.samples(CALLCHAIN))? {
            sample.callchain = Some(body.words(depth)?);
        }
        if attr.samples(RAW) {
            let size = body.u32()?;
            sample.raw = Some(body.bytes(size.into())?);
        }
        if let Some(count) = body.u64_if(attr.samples(BRANCH_STACK))? {
            sample.branch_stack = Some(BranchStack {
                hw_index: body
                    .u64_if(attr.branch_sample_type & branch_sample_type::HW_INDEX != 0)?,
                entries: body.words(count.saturating_mul(WORDS_PER_ENTRY as u64))?,
                counters: body.words(if has_branch_counters { count } else { 0 })?,
            });
        }
        if attr.samples(REGS_USER) {
            sample.user_regs = Some(Registers::parse(&mut body, attr.sample_regs_user)?);
        }
        if let Some(size) = body.u64_if(attr.samples(STACK_USER))? {
            let mut stack = body.take(size)?;
            let filled = if size == 0 { 0 } else { body.u64()? };
            sample.user_stack = Some(stack.bytes(filled)?);
        }
        sample.weight = body.u64_if(attr.samples(WEIGHT | WEIGHT_STRUCT))?;
        if attr.samples(WEIGHT_STRUCT)
            && let Some(parts) = sample.weight
        {
            sample.weight = Some(parts & 0xffff_ffff);
            sample.weight2 = Some((parts >> 32) as u16);
            sample.weight3 = Some((parts >> 48) as u16);
        }
        sample.data_src = body.u64_if(attr.samples(DATA_SRC))?;
        sample.transaction = body.u64_if(attr.samples(TRANSACTION))?;
        if attr.samples(REGS_INTR) {
            sample.intr_regs = Some(Registers::parse(&mut body, attr.sample_regs_intr)?);
        }
        sample.phys_addr = body.u64_if(attr.samples(PHYS_ADDR))?;
        sample.cgroup = body.u64_if(attr.samples(CGROUP))?;
        sample.data_page_size = body.u64_if(attr.samples(DATA_PAGE_SIZE))?;
        sample.code_page_size = body.u64_if(attr.samples(CODE_PAGE_SIZE))?;
        if let Some(size) = body.u64_if(attr.samples(AUX))? {
            sample.aux = Some(body.bytes(size)?);
        }
        Ok(sample)
    }
}
