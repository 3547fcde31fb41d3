//! x86 guests.

use std::sync::Arc;

use ptframe_session::{GuestData, MachineId, MissingCode};
use ptframe_testkit::recording::{Clock, CpuMode, Mapping};

use crate::*;

fn in_guest(session: &Session, time: u64, tid: i32) -> Placement {
    session.resolve(&Query {
        guest: true,
        ..query(session, time, tid)
    })
}

#[test]
fn each_machine_has_its_own_kernel() {
    let root = Root::new();
    let mut recording = traced();
    recording
        .comm("vcpu")
        .mmap(&Mapping::kernel(KERNEL, 0x1000))
        .mmap(&Mapping::guest_kernel(KERNEL, 0x1000));
    let vmlinux = root.vmlinux("host", 1);
    let guest_vmlinux = root.vmlinux("guest", 2);
    let session = session(
        &recording,
        Options {
            vmlinux,
            guest_vmlinux,
            ..root.options()
        },
    );
    let host = at(&session, 0, PID);
    let guest = in_guest(&session, 0, PID);
    assert_eq!(
        name(&session, host.high, KERNEL + 0x10),
        "host+0x0 ([kernel.kallsyms])"
    );
    assert_eq!(
        name(&session, guest.high, KERNEL + 0x10),
        "guest+0x0 ([guest.kernel.kallsyms])"
    );
    assert_eq!(
        (who(&guest).as_str(), guest.machine_pid),
        (":1000 1000/1000", None)
    );
    assert_eq!(session.space(guest.high).machine, MachineId::DEFAULT_GUEST);
    let sample = session.place_sample(
        session.end(),
        PID,
        PID,
        ptframe_perf_data::CpuMode::GuestKernel,
        None,
    );
    assert_eq!(sample, guest);
}

#[test]
fn without_a_guest_image_one_message_says_what_to_supply() {
    let root = Root::new();
    let options = Options {
        vmlinux: root.vmlinux("host", 1),
        ..root.options()
    };
    let unmapped = session(
        traced().mmap(&Mapping::kernel(KERNEL, 0x1000)),
        options.clone(),
    );
    let mapped = session(
        traced().mmap(&Mapping::guest_kernel(KERNEL, 0x1000)),
        options,
    );
    for session in [unmapped, mapped] {
        assert!([0, 4].iter().all(|at| {
            session
                .code(in_guest(&session, 0, PID).high, KERNEL + at)
                .is_err()
        }));
        match session.code(in_guest(&session, 0, PID).high, KERNEL) {
            Err(MissingCode::NoGuestImage) => {}
            Err(MissingCode::Image { binary, .. }) => assert!(binary.machine.is_guest()),
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn guest_code_is_read_from_the_hypervisors_process_only_on_request() {
    let root = Root::new();
    let mut recording = traced();
    recording
        .comm("selftest")
        .mmap2(&root.program("/test", 1).mapping("/test"))
        .fork(1000, 1001);
    let plain = root.session(&recording);
    assert!(matches!(
        plain.code(in_guest(&plain, 0, PID).low, TEXT),
        Err(MissingCode::NoGuestProcess)
    ));
    let session = session(
        &recording,
        Options {
            guest_code: true,
            ..root.options()
        },
    );
    let guest = in_guest(&session, 0, PID);
    assert_eq!(who(&guest), "[guest/1000] 1000/1000");
    assert_eq!(name(&session, guest.low, TEXT), "test+0x0 (/test)");
    assert!(session.space(guest.low).machine.is_guest());
    assert_eq!(who(&in_guest(&session, 0, 1001)), "[guest/1000] 1000/1001");
}

#[test]
fn mounted_guests_are_told_apart_by_pid() {
    let root = Root::new();
    for (pid, function) in [(7, "first"), (8, "second")] {
        root.write(
            &format!("mount/{pid}/proc/kallsyms"),
            format!("{KERNEL:x} T _text\n{:x} T {function}\n", KERNEL + 16),
        );
    }
    let mut recording = traced();
    recording
        .thread(7, 70)
        .comm("qemu")
        .mmap(&Mapping::guest_kernel(KERNEL, 0x1000))
        .thread(8, 80)
        .comm("qemu");
    let session = session(
        &recording,
        Options {
            guest_mount: Some(root.path("mount")),
            ..root.options()
        },
    );
    let names = [70, 80].map(|tid| name(&session, in_guest(&session, 0, tid).high, KERNEL + 16));
    assert_eq!(
        names,
        [
            "first+0x0 ([guest.kernel.kallsyms.7])",
            "second+0x0 ([guest.kernel.kallsyms.8])"
        ]
    );
}

#[test]
fn injected_sideband_gives_the_guests_threads() {
    let root = Root::new();
    let mut recording = traced();
    recording
        .thread(1000, 1001)
        .comm("CPU 3/KVM")
        .guest(1000, 3);
    recording.thread(50, 51).time(5).comm("uname");
    recording
        .mmap2(
            &root
                .program("/uname", 1)
                .mapping("/uname")
                .mode(CpuMode::GuestUser),
        )
        .time(10)
        .switch_in();
    let session = root.session(&recording);
    let guest = in_guest(&session, 10, 1001);
    assert_eq!(
        (who(&guest).as_str(), guest.machine_pid, guest.vcpu),
        ("uname 50/51", Some(1000), Some(3))
    );
    assert_eq!(name(&session, guest.low, TEXT), "uname+0x0 (/uname)");
    assert_eq!(
        who(&at(&session, 10, 51)),
        ":51 -1/51",
        "the host knows nothing of it"
    );
}

#[test]
fn a_guests_own_recording_is_played_on_the_hosts_clock() {
    let root = Root::new();
    let mut inside = Recording::per_cpu(2);
    inside
        .time_conv(Clock {
            shift: 0,
            multiplier: 2,
            zero: 0,
        })
        .mmap(&Mapping::kernel(KERNEL, 0x1000));
    inside
        .thread(50, 50)
        .comm("uname")
        .mmap2(&root.program("/uname", 1).mapping("/uname"));
    inside
        .cpu(1)
        .time(2 * 5100)
        .switch_in()
        .time(2 * 5200)
        .switch_to(0, 0);
    let mut host = traced();
    host.time_conv(Clock::IDENTITY)
        .thread(1000, 1001)
        .comm("CPU 1/KVM")
        .time(900)
        .exit();
    let guest_data = Some(GuestData {
        tsc_offset: 5000,
        ..GuestData::new(Arc::new(open(&inside)))
    });
    let options = Options {
        guest_data,
        guest_vmlinux: root.vmlinux("guest", 2),
        ..root.options()
    };
    let session = session(&host, options.clone());
    assert_eq!(
        [99, 100, 199, 200].map(|time| in_guest(&session, time, 1001).thread.tid),
        [1001, 50, 50, 0]
    );
    let guest = in_guest(&session, 150, 1001);
    assert_eq!((guest.machine_pid, guest.vcpu), (Some(1000), Some(1)));
    assert_eq!(
        [
            bytes(&session, guest.low, TEXT, 1),
            bytes(&session, guest.high, KERNEL, 1)
        ],
        [[1], [2]]
    );

    let refused = Session::from_perf_data(&open(&traced()), options).unwrap_err();
    assert!(refused.to_string().contains("debug-threads=on"));
}
