//! Arm exception levels. The two kernels have different code at the same addresses.

use ptframe_session::{MachineId, MissingCode, RawImage};
use ptframe_testkit::recording::Mapping;

use crate::*;

fn machine(root: &Root, options: Options) -> Session {
    let mut recording = traced();
    recording
        .comm("vcpu")
        .mmap2(&root.program("/app", 3).mapping("/app"))
        .mmap(&Mapping::kernel(KERNEL, 0x1000));
    session(
        &recording,
        Options {
            vmlinux: root.vmlinux("host", 1),
            ..options
        },
    )
}

fn with_guest(root: &Root) -> Options {
    Options {
        guest_vmlinux: root.vmlinux("guest", 2),
        ..root.options()
    }
}

fn level(session: &Session, level: u8, outer_level: u8, host_level: Option<u8>) -> Placement {
    let level = Some(level);
    let outer_level = Some(outer_level);
    session.resolve(&Query {
        level,
        outer_level,
        host_level,
        security: Some(0),
        ..query(session, 0, PID)
    })
}

fn kernel_byte(session: &Session, placement: Placement) -> Option<u8> {
    session
        .code(placement.space_of(KERNEL), KERNEL)
        .ok()
        .map(|code| code.bytes[0])
}

#[test]
fn under_a_host_at_el2_el1_is_a_guests_kernel() {
    let root = Root::new();
    let session = machine(&root, with_guest(&root));
    assert_eq!(
        [1, 2].map(|at| kernel_byte(&session, level(&session, at, at, Some(2)))),
        [Some(2), Some(1)]
    );
    let guest = level(&session, 1, 1, Some(2));
    assert_eq!(
        name(&session, guest.high, KERNEL + 0x10),
        "guest+0x0 ([guest.kernel.kallsyms])"
    );
    assert_eq!(
        (who(&guest).as_str(), guest.machine),
        ("vcpu 1000/1000", MachineId::DEFAULT_GUEST)
    );
    assert_eq!(session.notes(), [""; 0]);
}

#[test]
fn el0_entered_from_a_guests_kernel_is_not_the_hosts() {
    let root = Root::new();
    let session = machine(&root, with_guest(&root));
    assert_eq!(
        bytes(&session, level(&session, 0, 2, Some(2)).low, TEXT, 1),
        [3]
    );
    assert_eq!(
        bytes(&session, level(&session, 0, 1, Some(1)).low, TEXT, 1),
        [3]
    );
    assert!(matches!(
        session.code(level(&session, 0, 1, Some(2)).low, TEXT),
        Err(MissingCode::NoGuestProcess)
    ));
}

#[test]
fn above_a_host_at_el1_its_image_is_never_read() {
    let root = Root::new();
    let session = machine(&root, root.options());
    assert_eq!(
        [1, 2, 3].map(|at| kernel_byte(&session, level(&session, at, at, Some(1)))),
        [Some(1), None, None]
    );
    let secure = session.resolve(&Query {
        level: Some(1),
        security: Some(1),
        ..query(&session, 0, PID)
    });
    assert!(matches!(
        session.code(secure.high, KERNEL),
        Err(MissingCode::ForeignLevel)
    ));
}

#[test]
fn a_hypervisors_code_can_be_given_as_an_image() {
    let root = Root::new();
    let hypervisor = RawImage {
        levels: 1 << 2,
        ..RawImage::new(root.write("hyp", [7; 64]), KERNEL)
    };
    let session = machine(
        &root,
        Options {
            images: vec![hypervisor],
            ..root.options()
        },
    );
    assert_eq!(
        [1, 2].map(|at| kernel_byte(&session, level(&session, at, at, Some(1)))),
        [Some(1), Some(7)]
    );
}

#[test]
fn without_a_stated_level_a_lone_kernel_is_the_hosts() {
    let root = Root::new();
    let session = machine(&root, root.options());
    assert_eq!(
        [1, 2].map(|at| kernel_byte(&session, level(&session, at, at, None))),
        [Some(1), Some(1)]
    );
    let session = machine(&root, with_guest(&root));
    assert_eq!(kernel_byte(&session, level(&session, 1, 1, None)), Some(2));
    assert!(has_one_note(&session, "--host-level"));
}

#[test]
fn the_option_overrides_the_trace() {
    let root = Root::new();
    let session = machine(
        &root,
        Options {
            host_level: Some(1),
            ..with_guest(&root)
        },
    );
    assert_eq!(
        kernel_byte(&session, level(&session, 1, 1, Some(2))),
        Some(1)
    );
    let refused = Session::from_perf_data(
        &open(&traced()),
        Options {
            host_level: Some(3),
            ..Options::default()
        },
    );
    assert_eq!(
        refused.unwrap_err().to_string(),
        "the host's kernel runs at level 1 or 2, not 3"
    );
}

#[test]
fn a_conflict_between_level_and_address_is_reported_once() {
    let root = Root::new();
    let session = machine(&root, root.options());
    for (at, address) in [(0, KERNEL), (0, KERNEL + 4), (1, TEXT)] {
        let space = level(&session, at, 1, Some(1)).space_of(address);
        assert!(matches!(
            session.code(space, address),
            Err(MissingCode::LevelConflict)
        ));
    }
    assert!(has_one_note(&session, "kernel address at EL0"));
}
