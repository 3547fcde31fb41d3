//! User address spaces and their versions.

use ptframe_images::Reason;
use ptframe_session::{BinaryKind, MissingCode};
use ptframe_testkit::recording::{Fields, Mapping};

use crate::*;

fn reason(session: &Session, space: SpaceId, address: u64) -> Reason {
    match session.code(space, address) {
        Err(MissingCode::Image { why, .. }) => why.reason.clone(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn code_and_names_follow_the_mapping() {
    let root = Root::new();
    root.program("/app", 1);
    let session = root.session(traced().mmap2(&Mapping::user("/app", 0x7000, 0x1000, 0x1000)));
    let space = at(&session, 0, PID).low;
    let code = session.code(space, 0x7800).unwrap();
    assert_eq!(
        (code.start, code.bytes, code.bitness),
        (0x7000, &[1; 0x1000][..], Some(64))
    );
    let location = session.locate(space, 0x7010);
    assert_eq!(
        (
            location.offset,
            location.mapping_start,
            location.dso_with_offset()
        ),
        (0x1010, 0x7000, Some("/app"))
    );
    let symbol = session.symbol(&location).unwrap();
    assert_eq!(
        (symbol.name, symbol.start, symbol.end, symbol.span),
        ("app", 0x7000, 0x8000, 0x7000..0x8000)
    );
    assert_eq!(name(&session, space, 0x8000), "[unknown] ([unknown])");
    assert!(matches!(
        session.code(space, 0x8000),
        Err(MissingCode::Unmapped)
    ));
    assert_eq!(
        (session.space(space).pid, session.space(space).is_kernel),
        (PID, false)
    );
}

#[test]
fn a_mapping_in_a_hole_starts_no_version() {
    let root = Root::new();
    let app = root.program("/app", 1).mapping("/app");
    let anonymous = Mapping::user("//anon", 0x9000, 0x2000, 0);
    let mut recording = traced();
    recording
        .time(10)
        .mmap2(&app)
        .mmap2(&anonymous)
        .time(20)
        .mmap2(&app)
        .mmap2(&anonymous)
        .mmap2(&anonymous.data());
    let session = root.session(&recording);
    let early = at(&session, 0, PID);
    assert_eq!((early.low, early.until), (at(&session, 30, PID).low, None));
    assert_eq!(session.locate(early.low, 0x9000).dso, "/tmp/perf-1000.map");
}

#[test]
fn a_library_replaced_at_the_same_address_is_read_by_time() {
    let root = Root::new();
    let old = root.program("/old", 1).mapping("/old");
    let new = root.program("/new", 2).mapping("/new");
    let session = root.session(traced().time(10).mmap2(&old).time(20).mmap2(&new));
    let spaces = [19, 20].map(|time| at(&session, time, PID).low);
    assert_eq!(
        spaces.map(|space| bytes(&session, space, TEXT, 1)[0]),
        [1, 2]
    );
    assert_eq!(
        spaces.map(|space| name(&session, space, TEXT)),
        ["old+0x0 (/old)", "new+0x0 (/new)"]
    );
}

#[test]
fn a_mapping_in_the_middle_of_another_leaves_both_ends() {
    let root = Root::new();
    let outer = root.program("/outer", 1).mapping("/outer");
    root.program("/inner", 2);
    let session = root.session(traced().mmap2(&outer).mmap2(&Mapping::user(
        "/inner",
        TEXT + 0x100,
        0x100,
        0x1000,
    )));
    let space = at(&session, 0, PID).low;
    let parts: Vec<_> = session
        .mappings(space)
        .iter()
        .map(|map| (map.start - TEXT, map.offset))
        .collect();
    assert_eq!(parts, [(0, 0x1000), (0x100, 0x1000), (0x200, 0x1200)]);
    assert_eq!(name(&session, space, TEXT + 0x200), "outer+0x200 (/outer)");
    assert_eq!(bytes(&session, space, TEXT + 0xfe, 4), [1, 1, 2, 2]);
    let mut buffer = [0; 8];
    assert_eq!(session.read(space, TEXT + 0xffd, &mut buffer), 3);
}

#[test]
fn threads_share_a_space_and_a_child_gets_a_copy() {
    let root = Root::new();
    let app = root.program("/app", 1).mapping("/app");
    let other = root.program("/other", 2).mapping("/other");
    let mut recording = traced();
    recording.mmap2(&app).time(10).fork(1000, 1001).fork(7, 7);
    recording
        .time(20)
        .mmap2(&Mapping::user("/late", 0x1000, 0x1000, 0))
        .thread(7, 7)
        .time(30)
        .exec("other");
    let session = root.session(recording.time(40).mmap2(&other));
    assert_eq!(at(&session, 50, 1001).low, at(&session, 50, PID).low);
    let byte = |time, tid| bytes(&session, at(&session, time, tid).low, TEXT, 1)[0];
    assert_eq!([byte(25, 7), byte(50, 7), byte(50, PID)], [1, 2, 1]);
    assert_eq!(
        session.locate(at(&session, 25, 7).low, 0x1000).dso,
        "[unknown]"
    );
    assert_eq!(
        at(&session, 30, 7).until,
        None,
        "what the exec left behind counts as a hole"
    );
}

#[test]
fn a_synthesized_fork_inherits_no_mappings() {
    let root = Root::new();
    let fork = Fields::new().u32(7).u32(1000).u32(7).u32(1000).u64(0);
    let app = root.program("/app", 1).mapping("/app");
    let session = root.session(traced().mmap2(&app).kernel_record(7, 1 << 13, fork));
    assert_eq!(session.mappings(at(&session, 0, 7).low), []);
}

#[test]
fn a_reused_pid_is_a_new_process() {
    let root = Root::new();
    let mut recording = traced();
    recording
        .comm("old")
        .mmap2(&root.program("/app", 1).mapping("/app"))
        .time(10)
        .exit();
    let session = root.session(
        recording
            .thread(1, 1)
            .comm("init")
            .time(20)
            .fork(1000, 1000),
    );
    assert_eq!(who(&at(&session, 20, PID)), "init 1000/1000");
    assert_eq!(
        [5, 20].map(|time| session.mappings(at(&session, time, PID).low).len()),
        [1, 0]
    );
}

#[test]
fn a_binary_that_is_not_the_traced_one_gives_no_code() {
    let root = Root::new();
    let elf = root.program("/app", 1).build_id(&[1; 20]);
    root.write("/app", elf.to_bytes());
    let listed = root.session(
        traced()
            .build_id("/app", &[2; 20])
            .mmap2(&elf.mapping("/app")),
    );
    let inline = root.session(traced().mmap2(&elf.mapping("/app").build_id(&[2; 20])));
    for session in [listed, inline] {
        assert!(matches!(
            reason(&session, at(&session, 0, PID).low, TEXT),
            Reason::WrongBuildId { .. }
        ));
    }
}

#[test]
fn missing_and_short_files_are_told_apart() {
    let root = Root::new();
    root.write("/short", [1; 16]);
    let mut recording = traced();
    recording
        .mmap2(&Mapping::user("/gone", 0x1000, 0x1000, 0))
        .mmap2(&Mapping::user("/short", 0x2000, 0x1000, 0));
    let session = root.session(recording.mmap2(&Mapping::user("/table", 0x3000, 0x1000, 0).data()));
    let space = at(&session, 0, PID).low;
    assert_eq!(reason(&session, space, 0x1000), Reason::NotFound);
    assert!(matches!(
        session.code(space, 0x2010),
        Err(MissingCode::PastEnd { .. })
    ));
    let listed: Vec<_> = session
        .images()
        .map(|binary| (binary.id.0, binary.name(), binary.kind))
        .collect();
    let file = BinaryKind::File;
    let data = BinaryKind::Data;
    assert_eq!(
        listed,
        [(0, "/gone", file), (1, "/short", file), (2, "/table", data)]
    );
}

#[test]
fn a_perf_map_has_names_but_no_code_and_says_so() {
    let root = Root::new();
    root.write("/tmp/perf-1000.map", "9000 20 hot_loop\n");
    let session = root.session(traced().mmap2(&Mapping::user("//anon", 0x8000, 0x2000, 0)));
    let space = at(&session, 0, PID).low;
    assert_eq!(
        name(&session, space, 0x9004),
        "hot_loop+0x4 (/tmp/perf-1000.map)"
    );
    assert_eq!(reason(&session, space, 0x9004), Reason::PerfMapOnly);
}

#[test]
fn extreme_numbers_are_safe() {
    let root = Root::new();
    root.program("/app", 1);
    let extremes = [0, 1, 0x1000, u64::MAX - 8, u64::MAX];
    let mut recording = traced();
    for (start, length, offset) in extremes
        .iter()
        .flat_map(|&a| extremes.map(|b| extremes.map(|c| (a, b, c))))
        .flatten()
    {
        recording
            .mmap2(&Mapping::user("/app", start, length, offset))
            .text_poke(start, &[1; 20], &[2; 20]);
        recording
            .ksymbol("f", offset, length as u32, 1)
            .ksymbol_unregister("f", length, 1, 1);
    }
    let session = root.session(&recording);
    for (space, address) in
        (0..=session.space_count() as u32).flat_map(|id| extremes.map(|at| (SpaceId(id), at)))
    {
        if let Ok(code) = session.code(space, address) {
            assert!(address - code.start < code.bytes.len() as u64);
        }
        session.symbol(&session.locate(space, address));
        assert!(
            session
                .mappings(space)
                .is_sorted_by(|one, next| one.end <= next.start)
        );
    }
}

#[test]
fn code_that_became_data_is_not_lost_to_the_next_library() {
    let root = Root::new();
    let old = root.program("/old", 1).mapping("/old");
    let new = root.program("/new", 2).mapping("/new");
    let session = root.session(
        traced()
            .time(10)
            .mmap2(&old)
            .time(20)
            .mmap2(&old.data())
            .time(30)
            .mmap2(&new),
    );
    assert_eq!(
        [15, 35].map(|time| bytes(&session, at(&session, time, PID).low, TEXT, 1)[0]),
        [1, 2]
    );
}
