//! Which name an address gets. The expected names are those that perf 6.12 gives.

use ptframe_images::{Finder, Options};

use crate::elf_writer::*;
use crate::{in_memory, name_at, xz};

const TEXT: u64 = 0x40_1000;

fn program() -> Elf {
    Elf::new(TEXT, &[0x90; 0x100])
}

/// The names at these distances from the start of `.text`.
fn names<const N: usize>(elf: Elf, distances: [u64; N]) -> [String; N] {
    let image = in_memory(elf.bytes());
    distances.map(|distance| name_at(&image, FIRST + distance))
}

#[test]
fn offsets_and_addresses_convert_through_the_segments() {
    let image = in_memory(program().bytes());
    let layout = image.layout().unwrap();
    assert_eq!(
        (layout.address_of(FIRST + 5), layout.offset_of(TEXT + 5)),
        (Some(TEXT + 5), Some(FIRST + 5))
    );
    assert_eq!(
        (layout.address_of(FIRST + 0x100), layout.offset_of(TEXT - 1)),
        (None, None)
    );
    assert_eq!((layout.base(), layout.code_base()), (TEXT, Some(TEXT)));
}

#[test]
fn symbol_without_a_size_lasts_until_the_next() {
    let elf = program()
        .function("sized", TEXT, 4)
        .symbol("label", LOCAL | LABEL, TEXT + 8, 0)
        .function("next", TEXT + 32, 1);
    assert_eq!(
        names(elf, [3, 4, 31, 32, 33]),
        ["sized+3", "?", "label+17", "next+0", "?"]
    );
}

#[test]
fn labels_count_only_in_text_and_data_sections() {
    let elf = program()
        .symbol("thread_local", GLOBAL | TLS, TEXT, 8)
        .code(".init", 0x5000, &[0; 8]);
    assert_eq!(
        names(elf.symbol("label", GLOBAL | LABEL, 0x5000, 0), [0, 0x100]),
        ["?", "?"]
    );
}

#[test]
fn one_of_several_aliases_is_chosen_in_either_order() {
    let cases = [
        (("strong", LOCAL), ("weak_and_longer", WEAK)),
        (("__global", GLOBAL), ("local_and_longer", LOCAL)),
        (("read", GLOBAL), ("__libc_read", GLOBAL)),
        (("open@@GLIBC_2.2.5", GLOBAL), ("open", GLOBAL)),
        (("sys_read", GLOBAL), ("SyS_read", GLOBAL)),
    ];
    for (winner, loser) in cases {
        for pair in [[winner, loser], [loser, winner]] {
            let elf = pair.iter().fold(program(), |elf, (name, binding)| {
                elf.symbol(name, binding | FUNCTION, TEXT, 8)
            });
            assert_eq!(names(elf, [0]), [format!("{}+0", winner.0)]);
        }
    }
}

#[test]
fn aliases_are_compared_by_their_demangled_names() {
    assert_eq!(
        names(
            program()
                .function("_Z5afterv", TEXT, 8)
                .function("_Z1fy", TEXT, 8),
            [0]
        ),
        ["f(unsigned long long)+0"]
    );
}

#[test]
fn overlapping_symbols_follow_perfs_tree() {
    // With two symbols the first is the root, and hides the second. A third makes the middle one
    // the root.
    let two = program()
        .function("outer", TEXT, 0x40)
        .function("inner", TEXT + 8, 8);
    assert_eq!(names(two.clone(), [9, 0x20]), ["outer+9", "outer+20"]);
    assert_eq!(
        names(two.function("last", TEXT + 0x80, 8), [1, 9, 0x20]),
        ["outer+1", "inner+1", "?"]
    );
}

#[test]
fn answer_is_the_same_throughout_its_span() {
    let mut random = crate::mutation::Random(7);
    let elf = (0..200).fold(program(), |elf, number| {
        elf.function(
            &format!("f{number}"),
            TEXT + random.below(0x400) as u64,
            [0, 1, 4, 60][random.below(4)],
        )
    });
    let image = in_memory(elf.bytes());
    let index_at = |offset| image.symbol(offset).map(|symbol| symbol.index);
    for offset in FIRST..FIRST + 0x400 {
        let (span, symbol) = image.symbols().find_span(offset);
        assert!(
            span.contains(&offset)
                && symbol.is_none_or(|symbol| (symbol.start..symbol.end).contains(&offset))
        );
        assert!(
            span.take(100)
                .all(|other| index_at(other) == index_at(offset)),
            "{offset:#x}"
        );
    }
}

#[test]
fn arm_mapping_symbols_and_the_thumb_bit_are_dropped() {
    let mut elf = program()
        .function("thumb", TEXT + 1, 16)
        .symbol("$t", LABEL, TEXT, 0)
        .symbol("$d.1", LABEL, TEXT + 32, 0);
    elf.machine = ARM;
    assert_eq!(names(elf, [0, 15, 32]), ["thumb+0", "thumb+f", "?"]);
}

#[test]
fn stubs_are_named_after_their_imports() {
    for (machine, header, entry) in [(X86_64, 16, 16), (ARM64, 32, 16), (ARM, 20, 12)] {
        let mut elf = program().function("_init", TEXT, 0).code(
            ".plt",
            TEXT + 0x100,
            &vec![0; header + 2 * entry],
        );
        elf.machine = machine;
        let [first, second] = [0x100 + header as u64, 0x100 + (header + entry) as u64];
        assert_eq!(
            names(
                elf.imports(&["puts", "_Znwm"]),
                [0xff, 0x100, first, second + 4]
            ),
            [
                "_init+ff",
                ".plt+0",
                "puts@plt+0",
                "operator new(unsigned long)@plt+4"
            ]
        );
    }
}

#[test]
fn stubs_with_branch_tracking_are_in_their_own_section() {
    let elf = program()
        .function("main", TEXT, 8)
        .code(".plt", 0x5000, &[0; 32])
        .code(".plt.sec", 0x5020, &[0; 16]);
    assert_eq!(
        names(elf.imports(&["puts"]), [0x11f, 0x120]),
        [".plt+1f", "puts@plt+0"]
    );
}

#[test]
fn compressed_symbol_table_is_read() {
    let mini = program().function("hidden", TEXT, 8).debug_only();
    assert_eq!(
        names(
            program()
                .stripped()
                .section(".gnu_debugdata", 1, &xz(&mini.bytes())),
            [2]
        ),
        ["hidden+2"]
    );
}

#[test]
fn symbol_is_found_by_either_name() {
    let image = in_memory(program().function("_Z4worki", TEXT + 8, 8).bytes());
    for name in ["_Z4worki", "work(int)"] {
        assert_eq!(image.symbols().by_name(name).unwrap().start, FIRST + 8);
    }
}

#[test]
fn demangling_can_be_turned_off() {
    let file = Elf::new(0x1000, b"x").function("_Z1fv", 0x1000, 1).bytes();
    let finder = Finder::new(Options {
        demangle: false,
        memory_files: vec![("a".into(), file.leak())],
        ..Options::default()
    });
    assert_eq!(
        finder.image("a", None).symbol(FIRST).unwrap().name(),
        "_Z1fv"
    );
}
