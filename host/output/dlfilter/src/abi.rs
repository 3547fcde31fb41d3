//! The structures that perf shares with a filter, as its manual `perf-dlfilter` describes them.

use ptframe_perf_data::Attr;
use std::ffi::{c_char, c_int, c_void};

/// The filter's `start`, which may store a pointer to its state in `data`.
pub type Start = unsafe extern "C" fn(data: *mut *mut c_void, context: *mut c_void) -> c_int;
/// The filter's `stop`.
pub type Stop = unsafe extern "C" fn(data: *mut c_void, context: *mut c_void) -> c_int;
/// The filter's `filter_event` or `filter_event_early`. It returns 0 to keep the sample, 1 to drop
/// it, and a negative number for an error.
pub type FilterEvent =
    unsafe extern "C" fn(data: *mut c_void, sample: *const Sample, context: *mut c_void) -> c_int;

/// A sample: perf's `perf_dlfilter_sample`.
#[repr(C)]
#[derive(Default)]
pub struct Sample {
    pub size: u32,
    pub ins_lat: u16,
    pub p_stage_cyc: u16,
    pub ip: u64,
    pub pid: i32,
    pub tid: i32,
    pub time: u64,
    pub addr: u64,
    pub id: u64,
    pub stream_id: u64,
    pub period: u64,
    pub weight: u64,
    pub transaction: u64,
    pub insn_cnt: u64,
    pub cyc_cnt: u64,
    pub cpu: i32,
    pub flags: u32,
    pub data_src: u64,
    pub phys_addr: u64,
    pub data_page_size: u64,
    pub code_page_size: u64,
    pub cgroup: u64,
    pub cpumode: u8,
    pub addr_correlates_sym: u8,
    pub misc: u16,
    pub raw_size: u32,
    pub raw_data: *const u8,
    pub brstack_nr: u64,
    /// The source, the target and the flags of each branch.
    pub brstack: *const [u64; 3],
    pub raw_callchain_nr: u64,
    pub raw_callchain: *const u64,
    pub event: *const c_char,
    pub machine_pid: i32,
    pub vcpu: i32,
}

/// A resolved address: perf's `perf_dlfilter_al`. Filters that were built for a perf before 6.6
/// know it without `private`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Location {
    pub size: u32,
    pub symoff: u32,
    pub sym: *const c_char,
    pub addr: u64,
    pub sym_start: u64,
    pub sym_end: u64,
    pub dso: *const c_char,
    pub sym_binding: u8,
    pub is_64_bit: u8,
    pub is_kernel_ip: u8,
    pub buildid_size: u32,
    pub buildid: *const u8,
    pub filtered: u8,
    pub comm: *const c_char,
    pub private: *mut c_void,
}

/// The functions that a filter can call: perf's `perf_dlfilter_fns`, without the reserved entries
/// at its end. The first argument of each is the context.
#[repr(C)]
pub struct Functions {
    pub resolve_ip: unsafe extern "C" fn(*mut c_void) -> *const Location,
    pub resolve_addr: unsafe extern "C" fn(*mut c_void) -> *const Location,
    pub args: unsafe extern "C" fn(*mut c_void, *mut c_int) -> *const *const c_char,
    pub resolve_address: unsafe extern "C" fn(*mut c_void, u64, *mut Location) -> i32,
    pub insn: unsafe extern "C" fn(*mut c_void, *mut u32) -> *const u8,
    pub srcline: unsafe extern "C" fn(*mut c_void, *mut u32) -> *const c_char,
    pub attr: unsafe extern "C" fn(*mut c_void) -> *const EventAttr,
    pub object_code: unsafe extern "C" fn(*mut c_void, u64, *mut u8, u32) -> i32,
    pub al_cleanup: unsafe extern "C" fn(*mut c_void, *mut Location),
}

/// The kernel's `perf_event_attr`, in this machine's byte order.
#[repr(C)]
pub struct EventAttr {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    wakeup_events: u32,
    bp_type: u32,
    config1: u64,
    config2: u64,
    branch_sample_type: u64,
    sample_regs_user: u64,
    sample_stack_user: u32,
    clockid: i32,
    sample_regs_intr: u64,
    aux_watermark: u32,
    sample_max_stack: u16,
    reserved_2: u16,
    aux_sample_size: u32,
    aux_action: u32,
    sig_data: u64,
    config3: u64,
}

impl From<&Attr> for EventAttr {
    fn from(attr: &Attr) -> Self {
        EventAttr {
            size: size_of::<EventAttr>() as u32,
            kind: attr.kind,
            config: attr.config,
            sample_period: attr.sample_period,
            sample_type: attr.sample_type,
            read_format: attr.read_format,
            flags: attr.flags,
            wakeup_events: attr.wakeup_events,
            bp_type: attr.bp_type,
            config1: attr.config1,
            config2: attr.config2,
            branch_sample_type: attr.branch_sample_type,
            sample_regs_user: attr.sample_regs_user,
            sample_stack_user: attr.sample_stack_user,
            clockid: attr.clockid,
            sample_regs_intr: attr.sample_regs_intr,
            aux_watermark: attr.aux_watermark,
            sample_max_stack: attr.sample_max_stack,
            reserved_2: attr.reserved_2,
            aux_sample_size: attr.aux_sample_size,
            aux_action: attr.aux_action,
            sig_data: attr.sig_data,
            config3: attr.config3,
        }
    }
}
