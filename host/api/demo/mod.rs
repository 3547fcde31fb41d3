//! The recordings of `--demo`: a real run of a small program of ours, in each format's encoding.
//!
//! The files are those of the crate `ptframe-fixtures`. They are linked into this folder, because a
//! packaged crate holds no file of another.

/// The name that the recordings give to the program.
pub const PROGRAM_NAME: &str = "/ptframe/demo";

/// The name that the program's debug information gives to its source, and that source.
pub const SOURCE: (&str, &[u8]) = ("/ptframe/src/demo.c", include_bytes!("demo.c"));

pub struct Demo {
    pub plugin: &'static str,
    pub recording: &'static [u8],
    pub program: &'static [u8],
}

macro_rules! fixture {
    ($name:literal) => {
        include_bytes!(concat!("fixtures/", $name))
    };
}

static X86_PROGRAM: &[u8] = fixture!("demo-x86-64");
static ARM_PROGRAM: &[u8] = fixture!("demo-arm64");
static RISCV_PROGRAM: &[u8] = fixture!("demo-riscv64");

/// The first is the default.
pub static DEMOS: [Demo; 6] = [
    Demo {
        plugin: "intel-pt",
        recording: fixture!("intel-pt.data"),
        program: X86_PROGRAM,
    },
    Demo {
        plugin: "intel-bts",
        recording: fixture!("intel-bts.data"),
        program: X86_PROGRAM,
    },
    Demo {
        plugin: "cs-etm",
        recording: fixture!("cs-etm.data"),
        program: ARM_PROGRAM,
    },
    Demo {
        plugin: "arm-spe",
        recording: fixture!("arm-spe.data"),
        program: ARM_PROGRAM,
    },
    Demo {
        plugin: "riscv-etrace",
        recording: fixture!("riscv-etrace.data"),
        program: RISCV_PROGRAM,
    },
    Demo {
        plugin: "riscv-ntrace",
        recording: fixture!("riscv-ntrace.data"),
        program: RISCV_PROGRAM,
    },
];
