//! Positions, names and context switches.

use ptframe_perf_data::{CpuMode, kind};
use ptframe_session::SidebandPosition;
use ptframe_testkit::recording::{Output, Tracepoint};

use crate::*;

fn on_cpu(session: &Session, cpu: u32, time: u64) -> Placement {
    session.resolve(&Query {
        position: session.position_at(time),
        cpu: Some(cpu),
        ..Query::default()
    })
}

#[test]
fn a_child_of_the_idle_thread_has_its_name() {
    let session = Root::new().session(traced().thread(0, 0).time(10).fork(1, 1));
    assert_eq!(who(&at(&session, 10, 1)), "swapper 1/1");
}

#[test]
fn a_position_includes_records_at_exactly_its_time() {
    let session = Root::new().session(traced().time(10).comm("one").time(20).comm("two"));
    let names = [9, 10, 19, 20].map(|time| who(&at(&session, time, PID)));
    assert_eq!(
        names,
        [
            ":1000 1000/1000",
            "one 1000/1000",
            "one 1000/1000",
            "two 1000/1000"
        ]
    );
    assert_eq!(
        at(&session, 10, PID)
            .until
            .map(|until| session.time_of(until)),
        Some(20)
    );
    assert_eq!(at(&session, 20, PID).until, None);
    assert_eq!(
        [SidebandPosition::START, SidebandPosition::END].map(|position| session.time_of(position)),
        [0, 20]
    );
}

#[test]
fn sideband_with_time_zero_comes_before_everything() {
    let root = Root::new();
    let app = root.program("/app", 1).mapping("/app");
    let session = root.session(
        traced()
            .time(10)
            .fork(2000, 2000)
            .time(0)
            .comm("shell")
            .mmap2(&app),
    );
    assert_eq!(who(&at(&session, 10, 2000)), "shell 2000/2000");
    assert_eq!(bytes(&session, at(&session, 10, 2000).low, TEXT, 1), [1]);
}

#[test]
fn unknown_threads_have_perfs_names() {
    let session = Root::new().session(&traced());
    assert_eq!(who(&on_cpu(&session, 0, 5)), ":-1 -1/-1");
    assert_eq!(who(&at(&session, 5, 1234)), ":1234 -1/1234");
    assert_eq!(who(&at(&session, 5, 0)), "swapper 0/0");
    assert_eq!(at(&session, 5, 1234).low, SpaceId::EMPTY);
}

#[test]
fn a_sample_of_an_unannounced_thread_uses_its_process() {
    let root = Root::new();
    let session = root.session(
        traced()
            .comm("app")
            .mmap2(&root.program("/app", 1).mapping("/app")),
    );
    let placement = session.place_sample(session.end(), PID, 1001, CpuMode::User, None);
    assert_eq!(who(&placement), ":1001 1000/1001");
    assert_eq!(name(&session, placement.low, TEXT), "app+0x0 (/app)");
}

#[test]
fn a_child_inherits_the_name_until_it_execs() {
    let session = Root::new().session(
        traced()
            .comm("sh")
            .time(10)
            .fork(7, 7)
            .thread(7, 7)
            .time(20)
            .exec("ls"),
    );
    assert_eq!(
        [15, 25].map(|time| who(&at(&session, time, 7))),
        ["sh 7/7", "ls 7/7"]
    );
    let threads: Vec<_> = session
        .threads()
        .into_iter()
        .map(|(_, thread)| (thread.tid, thread.comm))
        .collect();
    assert_eq!(threads, [(7, "ls".into()), (PID, "sh".into())]);
}

#[test]
fn an_exited_thread_keeps_its_name_only_where_perf_keeps_it() {
    let mut recording = traced();
    recording.comm("app").time(10).exit();
    assert_eq!(
        who(&at(&Root::new().session(&recording), 11, PID)),
        "app 1000/1000"
    );
    let piped = PerfData::from_reader(&recording.encode(Output::PIPE)[..]).unwrap();
    let session = Session::from_perf_data(&piped, Options::default()).unwrap();
    assert_eq!(who(&at(&session, 11, PID)), ":1000 1000/1000");
    assert_eq!(&*session.threads()[0].1.comm, "app");
}

#[test]
fn an_untimed_trace_is_decoded_just_before_its_thread_exits() {
    let mut recording = Recording::per_thread();
    recording
        .trace(Event::pmu("tracer", 8), 1, &[])
        .comm("first")
        .comm("last")
        .exit()
        .thread(5, 5)
        .comm("other");
    let data = open(&recording);
    let session = Session::from_perf_data(&data, Options::default()).unwrap();
    let position = session.untimed_position(PID);
    assert_eq!(
        data.records()[session.records_before(position)].kind,
        kind::EXIT
    );
    assert_eq!(
        who(&session.resolve(&Query {
            position,
            tid: Some(PID),
            ..Query::default()
        })),
        "last 1000/1000"
    );
    assert_eq!(session.untimed_position(5), session.end());
}

#[test]
fn a_task_switch_changes_the_thread_on_the_way_in() {
    let mut recording = traced();
    recording
        .comm("a")
        .time(5)
        .itrace_start()
        .time(10)
        .switch_out()
        .thread(7, 8)
        .time(20)
        .switch_in();
    let session = Root::new().session(&recording);
    assert_eq!(
        [4, 5, 15, 20].map(|time| on_cpu(&session, 0, time).thread.tid),
        [-1, PID, PID, 8]
    );
    assert_eq!(who(&on_cpu(&session, 0, 20)), ":8 7/8");
    assert_eq!(on_cpu(&session, 1, 20).thread.tid, -1);
}

#[test]
fn a_cpu_wide_switch_changes_the_thread_on_the_way_out() {
    let mut recording = traced();
    recording
        .time(5)
        .itrace_start()
        .time(10)
        .switch_cpu_wide(true, 7, 7);
    recording
        .thread(7, 7)
        .time(12)
        .switch_cpu_wide(false, 1000, 1000)
        .time(30)
        .switch_to(0, 0);
    // The record on the way out is lost.
    recording.thread(9, 9).time(50).switch_cpu_wide(false, 0, 0);
    let session = Root::new().session(&recording);
    assert_eq!(
        [9, 10, 30, 50].map(|time| on_cpu(&session, 0, time).thread.tid),
        [PID, 7, 0, 9]
    );
    assert_eq!(
        on_cpu(&session, 0, 10)
            .until
            .map(|until| session.time_of(until)),
        Some(30)
    );
    let near = [0, 13, 21, 99].map(|time| session.switch_near(0, time).unwrap());
    assert_eq!(near, [(10, 7), (10, 7), (30, 0), (50, 9)]);
    assert_eq!(session.switch_near(1, 10), None);
}

#[test]
fn a_switch_lasts_from_its_first_record_to_its_second() {
    let mut recording = traced();
    recording.time(10).switch_cpu_wide(true, 7, 7);
    recording.thread(7, 7).time(40).switch_cpu_wide(false, 1, 1);
    recording.time(50).switch_to(8, 8);
    let session = Root::new().session(&recording);
    let near = [39, 44, 46].map(|time| session.switch_near(0, time).unwrap());
    assert_eq!(near, [(10, 7), (10, 7), (50, 8)]);
}

#[test]
fn sched_switch_samples_stand_in_for_switch_records() {
    let mut recording = traced();
    let event = recording.add_event(Event::tracepoint(Tracepoint::sched_switch()));
    recording
        .thread(7, 8)
        .comm("worker")
        .thread(1, 1)
        .cpu(1)
        .time(10)
        .sched_switch(event, 7, 8);
    let session = Root::new().session(&recording);
    assert_eq!(who(&on_cpu(&session, 1, 10)), "worker 7/8");
    assert!(session.has_switches());
}

#[test]
fn other_threads_and_cpus_do_not_shorten_an_answer() {
    let root = Root::new();
    let mut recording = traced();
    recording
        .comm("app")
        .time(5)
        .switch_in()
        .time(10)
        .mmap2(&root.program("/app", 1).mapping("/app"));
    recording
        .time(20)
        .fork(7, 7)
        .thread(7, 7)
        .cpu(1)
        .time(30)
        .switch_in()
        .exec("ls")
        .exit();
    assert_eq!(on_cpu(&root.session(&recording), 0, 5).until, None);
}
