//! N-Trace and E-Trace: logged runs, and traces that are written by hand for one small program.

mod etrace;
mod logged_runs;
mod ntrace;

use crate::support::{Run, ptframe};
use ptframe_fixtures::Elf;
use std::fs;
use tempfile::TempDir;

const MAIN: u64 = 0x1000;
const AFTER_CALL: u64 = 0x1008;
const FAR_CALL: u64 = 0x1010;
const HANDLER: u64 = 0x1024;

/// The instructions of one round of the loop in `main`.
const ROUND: [&str; 6] = ["1000", "1002", "1004", "1020", "1022", "1008"];

fn program_at(base: u64) -> Elf {
    let code: [u32; 13] = [
        0x0001_0001, // 1000 c.nop, c.nop
        0x01c0_00ef, // 1004 jal leaf
        0xfe05_1ce3, // 1008 bnez a0, main
        0x0001_0001, // 100c c.nop, c.nop
        0x0000_0317, // 1010 auipc t1, 0
        0x0103_00e7, // 1014 jalr 16(t1), which is leaf
        0x0001_0001, // 1018 c.nop, c.nop
        0xa001_0001, // 101c c.nop, c.j to itself
        0x8082_0001, // 1020 c.nop, c.ret
        0x0001_0001, // 1024 c.nop, c.nop
        0x3020_0073, // 1028 mret
        0x0001_0001, // 102c c.nop, c.nop
        0x0000_0073, // 1030 ecall
    ];
    Elf::riscv64(base, code.map(u32::to_le_bytes).as_flattened())
        .symbol("main", base, 0x20)
        .symbol("leaf", base + 0x20, 4)
        .symbol("handler", base + 0x24, 8)
}

/// Raw traces of that program, each in a file of its own.
struct Raw {
    folder: TempDir,
    input: String,
}

impl Raw {
    /// `plugin` is the plugin's name, and any options.
    fn new(plugin: &str, traces: &[&[u8]]) -> Raw {
        let folder = TempDir::new().unwrap();
        program_at(MAIN).write(folder.path().join("app")).unwrap();
        let mut input = format!("--image app --plugin {plugin}");
        for (hart, trace) in traces.iter().enumerate() {
            fs::write(folder.path().join(format!("hart{hart}")), trace).unwrap();
            input += &format!(" --raw hart{hart}");
        }
        Raw { folder, input }
    }

    fn run(&self, line: &str) -> Run {
        let words = line.split_whitespace().chain(self.input.split_whitespace());
        Run::of(ptframe().current_dir(&self.folder).args(words))
    }

    /// The output's lines, with single spaces between their words.
    #[track_caller]
    fn lines(&self, line: &str) -> Vec<String> {
        let output = self.run(line).success();
        let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        output.lines().map(squeeze).collect()
    }

    /// The address of each instruction, and any errors.
    #[track_caller]
    fn instructions(&self) -> Vec<String> {
        self.lines("decode --itrace=i1ie -F ip")
    }

    #[track_caller]
    fn branches(&self) -> Vec<String> {
        self.lines("decode --itrace=be -F flags,ip,addr")
    }
}
