//! Damages recordings at random. Whatever opens must then parse, print and copy without a panic or
//! a big allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io;

use ptframe_perf_data::*;

use crate::builder::*;

thread_local!(static MAX_ALLOCATION: Cell<usize> = const { Cell::new(0) });

/// An allocator that notes the size of each thread's biggest allocation.
struct Measuring;

// SAFETY: every call is passed to the system's allocator unchanged.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        MAX_ALLOCATION.set(MAX_ALLOCATION.get().max(layout.size()));
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

fn seeds() -> Vec<Vec<u8>> {
    let format = r#""%-8s %#lx %pS %pI4 %s %s",
        __get_str(path), (u32)REC->ip >> 2, REC->ip, REC->address,
        REC->pid & 3 ? __print_flags(REC->args[1], "|", { 1, "S" }) : "R",
        __print_array(REC->args, 2, 2)"#;
    let mut recordings = Vec::new();
    for order in BOTH_ORDERS {
        let mut sideband = crate::text::sideband(order);
        sideband.feature(feature::EVENT_DESC, |bytes| {
            bytes.u32s(&[1, 0, 1]).counted("trace").u64s(&[TRACE_ID])
        });
        sideband.feature(feature::GROUP_DESC, |bytes| {
            bytes.u32s(&[1]).counted("group").u32s(&[0, 2])
        });
        sideband.feature(feature::BUILD_ID, |bytes| {
            bytes.u32s(&[0]).u16s(&[USER, 40]).raw(&[1; 28]).text("/a")
        });
        sideband.record(kind::ID_INDEX, 0, |bytes| {
            bytes.u64s(&[1, TRACE_ID, 0, 3, 8, 50, 1])
        });
        sideband
            .record(kind::CPU_MAP, 0, |bytes| {
                bytes.u16s(&[1, 1, 4]).u32s(&[0xb]).u16s(&[0; 3])
            })
            .trace(&[2; 16])
            .round();
        recordings.extend([
            sideband,
            crate::reading::full_sample(order),
            crate::tracepoints::tracepoint(order, format),
        ]);
    }
    recordings.push(
        recordings[2]
            .clone()
            .compress(kind::COMPRESSED2, 40)
            .clone(),
    );
    recordings
        .iter()
        .flat_map(|recording| [recording.file(), recording.pipe()])
        .collect()
}

fn use_fully(data: &PerfData) {
    text::dump(data, "perf.data", &mut (), &mut io::sink()).unwrap();
    assert!(
        data.records()
            .iter()
            .map(|record| record.time)
            .filter(|&time| time != 0)
            .is_sorted()
    );
    for sample in data
        .records()
        .iter()
        .filter_map(|&record| data.sample(record).ok())
    {
        text::DataSrcColumn::default().print(&mut Vec::new(), sample.data_src.unwrap_or(0));
        if let Some(tracepoint) = data.tracepoint(sample.origin.attr)
            && let Some(raw) = sample.raw
        {
            tracepoint.print(&mut Vec::new(), raw, &mut |_| None);
        }
    }
    if let Ok(mut writer) = Writer::new(io::Cursor::new(Vec::new()), data, data.attrs().to_vec()) {
        _ = data
            .records()
            .iter()
            .try_for_each(|&record| writer.copy(record))
            .and_then(|()| writer.finish());
    }
}

#[test]
fn damaged_recordings_open_or_fail_cleanly() {
    const ROUNDS: usize = 20_000;
    let mut state = 0x9e37_79b9_7f4a_7c15u64;
    let mut random = |below: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % below
    };
    let seeds = seeds();
    let mut opened = 0;
    MAX_ALLOCATION.set(0);
    for seed in seeds.iter().cycle().take(ROUNDS) {
        let mut bytes = seed.clone();
        for _ in 0..=random(3) {
            let length = bytes.len();
            let at = random(length);
            match random(10) {
                0 => bytes.truncate(at + 1),
                1 | 2 => bytes[at & !3..(at + 4).min(length)].fill([0, 0xff][random(2)]),
                3..6 => bytes[at] = bytes[random(length)],
                _ => bytes[at] ^= 1 << random(8),
            }
        }
        if let Ok(data) = open(bytes) {
            use_fully(&data);
            opened += 1;
        }
    }
    assert!((ROUNDS / 4..ROUNDS).contains(&opened), "{opened} opened");
    assert!(
        MAX_ALLOCATION.get() <= 1 << 20,
        "an allocation of {} bytes",
        MAX_ALLOCATION.get()
    );
}
