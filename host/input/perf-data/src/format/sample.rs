//! Samples, and the `sample_id` that ends the kernel's other records. An event's attribute says which fields exist.

use super::attr::{Attr, branch_sample_type, read_format, sample_type::*};
use super::branch::BranchStack;
use super::cursor::{Cursor, Words};
use crate::Result;

/// Call chain entries that say which level the following addresses belong to.
pub mod callchain_context {
    pub const HYPERVISOR: u64 = -32i64 as u64;
    pub const KERNEL: u64 = -128i64 as u64;
    pub const USER: u64 = -512i64 as u64;
    pub const GUEST: u64 = -2048i64 as u64;
    pub const GUEST_KERNEL: u64 = -2176i64 as u64;
    pub const GUEST_USER: u64 = -2560i64 as u64;
    /// Entries from here up are not addresses.
    pub const MAX: u64 = -4095i64 as u64;
}

/// Where and when a record was made. What was not recorded is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleId {
    /// An index into [`crate::PerfData::attrs`].
    pub attr: usize,
    pub pid: Option<i32>,
    pub tid: Option<i32>,
    pub time: Option<u64>,
    pub cpu: Option<u32>,
    pub id: Option<u64>,
    pub stream_id: Option<u64>,
    /// The guest's process on the host, for a guest's record that `perf inject` added.
    pub machine_pid: Option<i32>,
    pub vcpu: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sample<'a> {
    pub origin: SampleId,
    pub misc: u16,
    pub ip: Option<u64>,
    pub addr: Option<u64>,
    /// The event's fixed period when samples do not carry one.
    pub period: u64,
    pub read: Option<ReadValues>,
    /// The leaf comes first. See [`callchain_context`].
    pub callchain: Option<Words<'a>>,
    pub raw: Option<&'a [u8]>,
    pub branch_stack: Option<BranchStack<'a>>,
    pub user_regs: Option<Registers<'a>>,
    /// The part of the copied stack that was filled.
    pub user_stack: Option<&'a [u8]>,
    pub weight: Option<u64>,
    /// The second and third parts of `PERF_SAMPLE_WEIGHT_STRUCT`: instruction latency, and retire latency.
    pub weight2: Option<u16>,
    pub weight3: Option<u16>,
    pub data_src: Option<u64>,
    pub transaction: Option<u64>,
    pub intr_regs: Option<Registers<'a>>,
    pub phys_addr: Option<u64>,
    pub cgroup: Option<u64>,
    pub data_page_size: Option<u64>,
    pub code_page_size: Option<u64>,
    pub aux: Option<&'a [u8]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReadValues {
    pub time_enabled: Option<u64>,
    pub time_running: Option<u64>,
    pub values: Vec<ReadValue>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReadValue {
    pub value: u64,
    pub id: Option<u64>,
    pub lost: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers<'a> {
    /// 1 for 32-bit code, 2 for 64-bit code, and 0 when there are no values.
    pub abi: u64,
    pub mask: u64,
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

    /// Each register's number in `asm/perf_regs.h`, and its value.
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
        let first = body.u64()?;
        let time_enabled = body.u64_if(has(read_format::TOTAL_TIME_ENABLED))?;
        let time_running = body.u64_if(has(read_format::TOTAL_TIME_RUNNING))?;
        let mut values = Vec::new();
        let is_group = has(read_format::GROUP);
        for _ in 0..if is_group { first } else { 1 } {
            values.push(ReadValue {
                value: body.u64_if(is_group)?.unwrap_or(first),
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
    #[inline]
    pub(crate) fn parse_trailer(mut trailer: Cursor<'_>, attr: &Attr) -> Result<Self> {
        let mut origin = Self::default();
        if !trailer.rest().is_empty() {
            origin.read_thread_and_time(&mut trailer, attr)?;
            origin.read_ids_and_cpu(&mut trailer, attr)?;
            origin.id = trailer.u64_if(attr.samples(IDENTIFIER))?.or(origin.id);
        }
        Ok(origin)
    }

    #[inline]
    fn read_thread_and_time(&mut self, body: &mut Cursor<'_>, attr: &Attr) -> Result<()> {
        if attr.samples(TID) {
            (self.pid, self.tid) = (Some(body.i32()?), Some(body.i32()?));
        }
        self.time = body.u64_if(attr.samples(TIME))?;
        Ok(())
    }

    #[inline]
    fn read_ids_and_cpu(&mut self, body: &mut Cursor<'_>, attr: &Attr) -> Result<()> {
        self.id = body.u64_if(attr.samples(ID))?.or(self.id);
        self.stream_id = body.u64_if(attr.samples(STREAM_ID))?;
        if attr.samples(CPU) {
            self.cpu = Some(body.u32()?).filter(|&cpu| cpu != u32::MAX);
            body.u32()?;
        }
        Ok(())
    }
}

impl<'a> Sample<'a> {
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
                entries: body.words(count.saturating_mul(3))?,
                counters: body.words(if has_branch_counters { count } else { 0 })?,
            });
        }
        if attr.samples(REGS_USER) {
            sample.user_regs = Some(Registers::parse(&mut body, attr.sample_regs_user)?);
        }
        if let Some(size) = body.u64_if(attr.samples(STACK_USER))? {
            let mut stack = body.take(size)?;
            sample.user_stack = Some(stack.bytes(body.u64_if(size != 0)?.unwrap_or(0))?);
        }
        sample.weight = body.u64_if(attr.samples(WEIGHT | WEIGHT_STRUCT))?;
        if let Some(parts) = sample.weight.filter(|_| attr.samples(WEIGHT_STRUCT)) {
            sample.weight = Some(parts & 0xffff_ffff);
            (sample.weight2, sample.weight3) =
                (Some((parts >> 32) as u16), Some((parts >> 48) as u16));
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
