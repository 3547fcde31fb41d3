//! Programs from the C compiler, with its real stubs and DWARF.

use std::process::Command;

use ptframe_images::{Frame, Image};

use crate::Folder;

const SOURCE: &str = "int puts(const char *);
static inline __attribute__((always_inline)) void greet(void) {
    puts(\"hello\");
}
int main(void) {
    greet();
    return 0;
}
";

pub fn compile(flags: &[&str]) -> Vec<u8> {
    let folder = Folder::new();
    let source = folder.write("hello.c", SOURCE);
    let program = folder.path("hello");
    assert!(
        Command::new(std::env::var_os("CC").unwrap_or("cc".into()))
            .args(flags)
            .arg(source)
            .arg("-o")
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    std::fs::read(program).unwrap()
}

fn offsets_of_main(image: &Image) -> std::ops::Range<u64> {
    let main = image.symbols().by_name("main").unwrap();
    main.start..main.end
}

#[test]
fn programs_have_names_stubs_and_lines_wherever_they_load() {
    for (flags, position_independent) in [
        (["-g", "-fPIE", "-pie"], true),
        (["-g", "-gz", "-no-pie"], false),
    ] {
        let image = crate::in_memory(compile(&flags));
        let layout = image.layout().unwrap();
        assert_eq!(layout.base() == 0, position_independent);
        assert!(image.symbols().by_name("puts@plt").unwrap().is_stub());
        let start = offsets_of_main(&image).start;
        assert_eq!(image.source_line_text(start, false), "hello.c:5");
        assert!(image.source_line_text(start, true).ends_with("/hello.c:5"));
        assert_eq!(
            image.source_line_text(image.symbols().by_name("_start").unwrap().start, false),
            "??:0"
        );
    }
}

#[test]
fn inlined_call_has_a_frame_of_its_own() {
    let image = crate::in_memory(compile(&["-g"]));
    let frames = offsets_of_main(&image)
        .map(|offset| image.frames(offset))
        .find(|frames| frames.len() == 2)
        .unwrap();
    let describe = |frame: &Frame| {
        format!(
            "{} {}",
            frame.function.as_ref().unwrap(),
            frame.source.as_ref().unwrap()
        )
    };
    assert_eq!(
        frames.iter().map(describe).collect::<Vec<_>>(),
        ["greet hello.c:3", "main hello.c:6"]
    );
}

#[test]
fn code_without_lines_shows_its_address() {
    let image = crate::in_memory(crate::elf_writer::Elf::new(0x40_1000, &[0x90; 4]).bytes());
    assert_eq!(
        image.source_line_text(crate::elf_writer::FIRST + 1, false),
        "file[401001]"
    );
}
