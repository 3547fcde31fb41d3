//! `export --format sqlite` and `postgres`.

use crate::profiles::{LOOP, TOP};
use crate::support::Case;
use ptframe_fixtures::packets::pt;
use ptframe_fixtures::{Format, Isa, Program, Tracer};
use ptframe_testkit::recording::{Elf, Machine};
use rusqlite::Connection;
use rusqlite::types::Value;

const HOSTILE: &str = "</script>'; --\\.\t\"\r\n\\N";

fn export(case: &Case, options: &str) -> Connection {
    case.output(&format!("export --format sqlite -o db {options}"));
    Connection::open(case.folder.path().join("db")).unwrap()
}

/// Each row with its values joined by spaces.
fn rows(database: &Connection, query: &str) -> Vec<String> {
    let mut statement = database.prepare(query).unwrap();
    let columns = statement.column_count();
    let text = |value| match value {
        Value::Integer(number) => number.to_string(),
        Value::Text(text) => text,
        other => format!("{other:?}"),
    };
    let join = |row: &rusqlite::Row| {
        Ok((0..columns)
            .map(|at| text(row.get_unwrap(at)))
            .collect::<Vec<_>>()
            .join(" "))
    };
    statement
        .query_map([], join)
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn the_log_of_an_old_database_is_not_applied_to_the_new_one() {
    let case = Case::of_program("demo", Isa::X86, Format::PT);
    let path = |name: &str| case.folder.path().join(name);
    let old = Connection::open(path("old")).unwrap();
    old.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE mine (x);")
        .unwrap();
    std::fs::copy(path("old"), path("db")).unwrap();
    std::fs::copy(path("old-wal"), path("db-wal")).unwrap();
    let database = export(&case, "");
    assert_eq!(rows(&database, "PRAGMA integrity_check"), ["ok"]);
    assert_ne!(rows(&database, "SELECT count(*) FROM calls"), ["0"]);
}

#[test]
fn samples_are_the_branches_that_ran_and_calls_hold_every_instruction() {
    for format in [Format::PT, Format::PT_CYC, Format::ETM_CPU] {
        let truth = Program::load("demo", format.isa()).truth();
        let case = Case::of_program("demo", format.isa(), format);
        let database = export(&case, "");
        let expected: Vec<_> = truth
            .pairs()
            .iter()
            .map(|(from, to)| format!("{from:x} {to:x}"))
            .collect();
        let whole = "SELECT ip_hex, to_ip_hex FROM samples_view \
            WHERE ip_hex != '0' AND to_ip_hex != '0' ORDER BY id";
        assert_eq!(rows(&database, whole), expected);
        let outermost =
            "SELECT sum(insn_count) FROM calls WHERE parent_call_path_id = 1 AND parent_id = 0";
        assert_eq!(rows(&database, outermost), [truth.instructions.to_string()]);
        assert_eq!(
            rows(&database, "SELECT comm FROM comms WHERE has_calls = 1"),
            ["demo"]
        );
    }
}

#[test]
fn a_call_joins_its_two_branches_its_path_and_its_caller() {
    let case = Case::of_program("recursion", Isa::X86, Format::PT_CPU);
    let database = export(&case, "");
    let fitting = "SELECT count(*) FROM calls c JOIN call_paths p ON p.id = c.call_path_id
        JOIN samples first ON first.id = c.call_id JOIN samples last ON last.id = c.return_id
        JOIN calls up ON up.id = c.parent_id
        WHERE c.flags = 0 AND first.to_symbol_id = p.symbol_id AND last.symbol_id = p.symbol_id
            AND last.branch_type = 5
        AND (first.time, last.time) = (c.call_time, c.return_time) AND c.branch_count =
            (SELECT count(*) FROM samples
             WHERE id > c.call_id AND id <= c.return_id AND branch_type != 0)
        AND up.call_path_id = p.parent_id AND p.parent_id = c.parent_call_path_id";
    let returns = rows(
        &database,
        "SELECT count(*) FROM samples_view WHERE branch_type_name = 'return'",
    );
    assert_ne!(returns, ["0"]);
    assert_eq!(rows(&database, fitting), returns);
    for view in rows(
        &database,
        "SELECT name FROM sqlite_master WHERE type = 'view'",
    ) {
        rows(&database, &format!("SELECT * FROM {view} LIMIT 3"));
    }
    assert_ne!(
        rows(
            &database,
            "SELECT count(*) FROM context_switches_view WHERE comm_in = 'recursion'"
        ),
        ["0"]
    );
}

#[test]
fn a_filter_keeps_the_callers_of_what_it_shows() {
    let case = Case::of_program("demo", Isa::X86, Format::PT_CPU);
    let all = export(&case, "");
    let middle = "SELECT printf('%d.%09d', time / 1000000000, time % 1000000000) FROM samples
        WHERE id = (SELECT max(id) / 2 FROM samples)";
    let range = format!("--time {},", rows(&all, middle)[0]);
    let part = export(&case, &range);
    let branches = case.lines(&format!("decode --itrace=b {range}")).len();
    assert_eq!(
        rows(&part, "SELECT count(*) FROM samples WHERE branch_type != 0"),
        [branches.to_string()]
    );
    assert_eq!(
        rows(
            &part,
            "SELECT symbol FROM calls_view WHERE id != 0 AND parent_id = 0"
        ),
        ["_start"]
    );
    assert_eq!(
        rows(
            &part,
            "SELECT count(*) FROM calls WHERE parent_id NOT IN (SELECT id FROM calls)"
        ),
        ["0"]
    );
}

#[test]
fn the_script_is_the_same_for_any_thread_count() {
    let case = Case::of_program(
        "demo",
        Isa::X86,
        Format {
            sync_period: 100,
            ..Format::PT_CPU
        },
    );
    let [one, many] = ["-j1", "-j4"].map(|jobs| {
        case.output(&format!(
            "export --format postgres -o - --segment-bytes 1 {jobs}"
        ))
    });
    assert!(one == many);
}

#[test]
fn names_stay_text_and_events_fill_their_tables() {
    let program = Elf::program(Machine::X86_64, TOP, LOOP).symbol(HOSTILE, TOP, 9);
    let trace = pt()
        .psb()
        .mode64()
        .cbr(24)
        .enable(TOP)
        .tnt("10")
        .disable()
        .mwait(0x21, 1)
        .power_exit(1, 6, 1);
    let mut recording = Tracer::pt().recording();
    recording
        .exec("a'\tb")
        .mmap2(&program.mapping("/app"))
        .itrace_start()
        .aux(&trace)
        .exit();
    let case = Case::of_bytes(&recording.to_bytes(), &[("/app", &program.to_bytes())]);
    let database = export(&case, "");
    assert_eq!(
        rows(
            &database,
            "SELECT command, symbol FROM calls_view WHERE id != 0"
        ),
        [format!("a'\tb {HOSTILE}")]
    );
    assert_eq!(rows(&database, "SELECT cbr FROM cbr_view"), ["24"]);
    let script = case.output("export --format postgres -o -");
    assert!(
        script.contains("\t</script>'; --\\\\.\\011\"\\015\\012\\\\N\n"),
        "{script}"
    );
}
