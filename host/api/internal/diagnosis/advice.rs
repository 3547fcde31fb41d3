//! What to do about each loss. No advice names a step that the user has already taken.

use crate::internal::Setup;

const MIB: u64 = 1 << 20;
/// The sizes to suggest for perf's two buffers, unless the recording had them already.
const AMPLE_RECORD_BUFFER: u64 = 4 * MIB;
const AMPLE_TRACE_BUFFER: u64 = 64 * MIB;
/// The unit of a size in perf's `-m` that has no suffix, on most machines.
const PAGE_BYTES: u64 = 4096;

/// Returns the steps that have not been taken. Each comes with whether it has.
fn untried<const N: usize>(steps: [(bool, &str); N]) -> Vec<&str> {
    let left = steps.into_iter().filter(|&(is_done, _)| !is_done);
    left.map(|(_, step)| step).collect()
}

/// Returns the untried steps as "a, or b", or else `last_resort`.
fn any_of<const N: usize>(steps: [(bool, &str); N], last_resort: &str) -> String {
    let steps = untried(steps);
    if steps.is_empty() {
        return last_resort.into();
    }
    steps.join(", or ")
}

/// Returns "pass --a, --b or --c" for the options that are not in use, or "" if all are.
fn pass<const N: usize>(options: [(bool, &str); N]) -> String {
    match &untried(options)[..] {
        [] => String::new(),
        [only] => format!("pass {only}"),
        [others @ .., last] => format!("pass {} or {last}", others.join(", ")),
    }
}

fn pass_search_options(setup: &Setup) -> String {
    pass([
        (setup.symfs, "--symfs"),
        (setup.search, "--search"),
        (setup.debuginfod, "--debuginfod"),
    ])
}

/// For a program or a library that is missing.
pub fn file(setup: &Setup) -> String {
    let options = pass_search_options(setup);
    let steps = [
        (
            setup.is_archive,
            "run `ptframe archive` on the traced machine",
        ),
        (options.is_empty(), &options),
    ];
    any_of(
        steps,
        "copy the traced file to one of the places that were looked in",
    )
}

/// Whether `--kcore` is used up: it was given, or the recorder is simpleperf, which lacks it.
fn kcore_is_no_help(setup: &Setup) -> bool {
    let recorder = setup.recorder_arguments.first();
    setup.has_kcore || recorder.is_some_and(|program| program.contains("simpleperf"))
}

const RECORD_KCORE: &str = "record with `perf record --kcore`";

/// For the host's kernel.
pub fn kernel(setup: &Setup) -> String {
    if setup.has_kcore && setup.kallsyms && !setup.vmlinux {
        return "for the kernel, leave out --kallsyms, to use the recording's own kcore".into();
    }
    let steps = [
        (kcore_is_no_help(setup), RECORD_KCORE),
        (setup.vmlinux, "pass --vmlinux"),
    ];
    let last_resort = "check that the files given are those of the kernel that ran";
    format!("for the kernel, {}", any_of(steps, last_resort))
}

/// For a module, which is not in vmlinux.
pub fn module(setup: &Setup) -> String {
    let options = pass_search_options(setup);
    let steps = [
        (kcore_is_no_help(setup), RECORD_KCORE),
        (options.is_empty(), &options),
    ];
    let last_resort = "copy their files to one of the places that were looked in";
    format!("for modules, {}", any_of(steps, last_resort))
}

/// For code that the kernel has made.
pub fn generated_code(setup: &Setup) -> String {
    let step = if setup.has_kcore {
        "load them before perf starts, which is when it copies the kernel's code"
    } else {
        "record as root with `perf record --kcore`"
    };
    format!("for BPF programs and trampolines, {step}")
}

/// For a guest's kernel.
pub fn guest_kernel(setup: &Setup) -> String {
    let with_kcore = pass([
        (setup.guest_kallsyms, "--guestkallsyms"),
        (setup.guest_mount, "--guestmount"),
    ]);
    let kcore = if setup.guest_kallsyms || setup.guest_mount {
        "put a copy of the guest's kcore beside its kallsyms".into()
    } else {
        format!("{with_kcore} with a copy of the guest's kcore")
    };
    let steps = [
        (setup.guest_vmlinux, "pass --guestvmlinux"),
        (false, &kcore),
    ];
    untried(steps).join(", or ")
}

/// For a guest's user space.
pub fn guest_processes(setup: &Setup) -> String {
    let steps = [
        (
            setup.guest_data,
            "record sideband in the guest and pass it as --guest-data",
        ),
        (
            setup.guest_code,
            "pass --guest-code if the code is in the hypervisor's process",
        ),
    ];
    any_of(
        steps,
        "check that the guest's recording covers all its CPUs, for the whole time",
    )
}

/// For code in anonymous memory.
pub fn jit_code(setup: &Setup) -> String {
    if setup.has_jitdump {
        return "this code is in no jitdump file that was found; `ptframe info` lists those".into();
    }
    "for JIT code, have the JIT write a jitdump file, as `node --perf-prof` does".into()
}

/// For addresses at which nothing is mapped.
pub fn unmapped_code(setup: &Setup) -> String {
    if setup.image {
        return "the placed images do not cover this code: check their addresses, or add one"
            .into();
    }
    "for code that the recording does not map, pass --image FILE@ADDRESS".into()
}

/// For a hypervisor, firmware or the secure world.
pub fn foreign_level(setup: &Setup) -> String {
    let steps = [
        (setup.image, "pass it with --image"),
        (
            setup.host_level,
            "pass --host-level if the host's kernel runs at that level",
        ),
    ];
    any_of(
        steps,
        "the placed images do not cover this code: check their addresses",
    )
}

/// For trace that contradicts files which are known to be the traced ones.
pub fn changed_code(setup: &Setup) -> String {
    let mut text = "code may have changed while it ran".to_owned();
    if !setup.is_user_only && !kcore_is_no_help(setup) {
        text += "; for a kernel, record with --kcore";
    }
    text
}

/// For overflows inside the CPU.
pub fn overflows(setup: &Setup) -> String {
    let mut arguments = setup.recorder_arguments.iter();
    let has_filter = arguments.any(|word| word.starts_with("--filter"));
    let steps = untried([
        (setup.is_user_only, "only user space"),
        (has_filter, "an address filter"),
        (false, "fewer timing packets"),
    ]);
    format!("against overflows, trace less: {}", steps.join(", or "))
}

/// Returns a value for perf's `-m` with a larger buffer of trace than the recording had.
pub fn larger_trace_buffer(setup: &Setup) -> String {
    let (_, trace) = buffer_sizes(&setup.recorder_arguments);
    format!(
        ",{}M",
        AMPLE_TRACE_BUFFER.max(trace.saturating_mul(2)) / MIB
    )
}

/// Returns a value for perf's `-m` with a larger buffer of records than the recording had.
pub fn larger_record_buffer(setup: &Setup) -> String {
    let (records, trace) = buffer_sizes(&setup.recorder_arguments);
    let records = AMPLE_RECORD_BUFFER.max(records.saturating_mul(2));
    format!(
        "{}M,{}M",
        records / MIB,
        AMPLE_TRACE_BUFFER.max(trace) / MIB
    )
}

/// Returns the bytes that `-m RECORDS,TRACE` gave to each buffer, or 0 where it is not known.
fn buffer_sizes(arguments: &[String]) -> (u64, u64) {
    let mut value = "";
    for (index, word) in arguments.iter().enumerate() {
        if word == "-m" || word == "--mmap-pages" {
            value = arguments.get(index + 1).map_or("", String::as_str);
        } else if let Some(rest) = word
            .strip_prefix("--mmap-pages=")
            .or(word.strip_prefix("-m"))
        {
            value = rest;
        }
    }
    let (records, trace) = value.split_once(',').unwrap_or((value, ""));
    (buffer_bytes(records), buffer_bytes(trace))
}

fn buffer_bytes(text: &str) -> u64 {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[digits.len()..] {
        "B" => 1,
        "K" => 1 << 10,
        "M" => MIB,
        "G" => 1 << 30,
        _ => PAGE_BYTES,
    };
    digits.parse::<u64>().unwrap_or(0).saturating_mul(unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_perfs_buffer_sizes_is_read() {
        let sizes = |line: &str| buffer_sizes(&Vec::from_iter(line.split(' ').map(String::from)));
        assert_eq!(sizes("perf record -m 512K,64M"), (512 << 10, 64 * MIB));
        assert_eq!(sizes("perf record -m,1G"), (0, 1 << 30));
        assert_eq!(sizes("perf record --mmap-pages=256"), (MIB, 0));
        assert_eq!(sizes("perf record"), (0, 0));
    }
}
