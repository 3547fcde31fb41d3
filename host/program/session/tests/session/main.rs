//! Each test builds a small recording, and asks the session about it.

mod changing_code;
mod guests;
mod kernels;
mod levels;
mod mappings;
mod opened_files;
mod raw_images;
mod right_code;
mod scale;
mod threads;

use std::path::PathBuf;

use ptframe_perf_data::PerfData;
use ptframe_session::{Options, Placement, Query, Session, SpaceId};
use ptframe_testkit::recording::{Elf, Event, Machine, Recording};

const KERNEL: u64 = 0xffff_ffff_8100_0000;
const TEXT: u64 = 0x40_0000;
const PID: i32 = 1000;

/// A folder that stands for the traced machine's root.
struct Root(tempfile::TempDir);

impl Root {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name.trim_start_matches('/'))
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    /// A page of `fill` at [`TEXT`], all of it one function with the file's name.
    fn program(&self, path: &str, fill: u8) -> Elf {
        let elf =
            Elf::program(Machine::X86_64, TEXT, &[fill; 0x1000]).symbol(&path[1..], TEXT, 0x1000);
        self.write(path, elf.to_bytes());
        elf
    }

    /// A page of `fill` linked at [`KERNEL`], with one function from offset 0x10 to 0x110.
    fn vmlinux(&self, function: &str, fill: u8) -> Option<PathBuf> {
        let elf = Elf::vmlinux(Machine::X86_64, KERNEL, &[fill; 0x1000]).symbol(
            function,
            KERNEL + 0x10,
            0x100,
        );
        Some(self.write(&format!("{function}-vmlinux"), elf.to_bytes()))
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        options.finder.symfs = Some(self.0.path().into());
        options
    }

    fn session(&self, recording: &Recording) -> Session {
        session(recording, self.options())
    }
}

/// A timed recording of two CPUs that holds a trace.
fn traced() -> Recording {
    let mut recording = Recording::per_cpu(2);
    recording
        .trace(Event::pmu("tracer", 8), 1, &[])
        .aux(b"trace");
    recording
}

fn open(recording: &Recording) -> PerfData {
    PerfData::from_reader(&recording.to_bytes()[..]).unwrap()
}

fn session(recording: &Recording, options: Options) -> Session {
    Session::from_perf_data(&open(recording), options).unwrap()
}

fn query(session: &Session, time: u64, tid: i32) -> Query {
    Query {
        position: session.position_at(time),
        tid: Some(tid),
        ..Query::default()
    }
}

fn at(session: &Session, time: u64, tid: i32) -> Placement {
    session.resolve(&query(session, time, tid))
}

/// `COMM PID/TID`.
fn who(placement: &Placement) -> String {
    format!(
        "{} {}/{}",
        placement.thread.comm, placement.thread.pid, placement.thread.tid
    )
}

/// `SYMBOL+OFFSET (DSO)`, as perf prints it.
fn name(session: &Session, space: SpaceId, address: u64) -> String {
    let location = session.locate(space, address);
    let symbol = session
        .symbol(&location)
        .map(|symbol| format!("{}+{:#x}", symbol.name, symbol.offset));
    format!(
        "{} ({})",
        symbol.as_deref().unwrap_or("[unknown]"),
        location.dso
    )
}

/// The bytes that a decoder would see at `address`, from a single region.
fn bytes(session: &Session, space: SpaceId, address: u64, length: usize) -> Vec<u8> {
    let code = session.code(space, address).unwrap();
    code.bytes[(address - code.start) as usize..][..length].into()
}

fn has_one_note(session: &Session, words: &str) -> bool {
    matches!(&session.notes()[..], [note] if note.contains(words))
}

#[test]
fn a_session_can_be_shared_between_threads() {
    let session = std::sync::Arc::new(Root::new().session(traced().comm("app")));
    assert_eq!(
        std::thread::spawn(move || who(&at(&session, 0, PID)))
            .join()
            .unwrap(),
        "app 1000/1000"
    );
}
