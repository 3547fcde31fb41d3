//! Recordings that would not fit in time or memory if versions and children did not share their
//! mappings.

use ptframe_testkit::recording::Mapping;

use crate::*;

#[test]
fn many_mappings_versions_and_forks() {
    const MAPPINGS: u64 = 100_000;
    const FORKS: u32 = 20_000;
    let mut recording = traced();
    // Each mapping replaces half of the one before, and so starts a version.
    for index in 0..MAPPINGS {
        recording.time(1 + index).mmap2(&Mapping::user(
            ["/a", "/b"][index as usize % 2],
            index << 12,
            0x2000,
            0,
        ));
    }
    // Each child replaces nearly all that it inherits.
    let cover = Mapping::user("/c", 0x1000, MAPPINGS << 12, 0);
    for child in 2000..2000 + FORKS {
        recording
            .thread(1000, 1000)
            .time(MAPPINGS + u64::from(child))
            .fork(child, child);
        recording.thread(child, child).switch_in().mmap2(&cover);
    }
    let session = Root::new().session(&recording);
    let dso = |time, tid, address| session.locate(at(&session, time, tid).low, address).dso;
    for index in 1..MAPPINGS {
        let (old, new) = if index % 2 == 0 {
            ("/b", "/a")
        } else {
            ("/a", "/b")
        };
        assert_eq!(
            [index, index + 1].map(|time| dso(time, PID, index << 12)),
            [old, new]
        );
    }
    for child in 2000..2000 + FORKS as i32 {
        assert_eq!(
            [0, 0x1000].map(|address| dso(u64::MAX, child, address)),
            ["/a", "/c"]
        );
    }
}

#[test]
fn many_pokes() {
    const POKES: u64 = 100_000;
    let mut recording = traced();
    for index in 0..POKES {
        recording
            .time(1 + index)
            .text_poke(KERNEL + index * 64, &[1; 5], &[2; 5]);
    }
    let session = Root::new().session(&recording);
    for index in 0..POKES {
        let byte = |time| {
            bytes(
                &session,
                at(&session, time, PID).high,
                KERNEL + index * 64,
                1,
            )[0]
        };
        assert_eq!([index, index + 1].map(byte), [1, 2]);
    }
}
