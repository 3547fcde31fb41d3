//! Prints messages, with the specification's names for their fields.

use crate::message::{Branch, Cause, Context, History, Kind, Message, tcode};
use ptframe_riscv::Trap;
use std::fmt::{self, Write};

/// Prints a heading, and then a line for each message of one buffer.
pub fn messages(
    size: usize,
    messages: impl Iterator<Item = Message>,
    has_sources: bool,
    out: &mut dyn Write,
) -> fmt::Result {
    writeln!(out, ".\n. ... RISC-V N-Trace data: size {size} bytes")?;
    // Each write to `out` crosses the plugin boundary, so a whole line goes in one write.
    let mut line = String::new();
    for message in messages {
        line.clear();
        write!(line, ".  {:08x}:  {}", message.offset, name(&message))?;
        if has_sources {
            write!(line, " SRC={}", message.source)?;
        }
        fields(&message, &mut line)?;
        if let Some(timestamp) = message.timestamp {
            write!(line, " TSTAMP={timestamp}")?;
        }
        line.push('\n');
        out.write_str(&line)?;
    }
    Ok(())
}

fn name(message: &Message) -> &'static str {
    match message.tcode {
        _ if message.kind == Kind::Malformed => "Malformed",
        tcode::OWNERSHIP => "Ownership",
        tcode::DIRECT_BRANCH => "DirectBranch",
        tcode::INDIRECT_BRANCH => "IndirectBranch",
        tcode::ERROR => "Error",
        tcode::SYNC => "ProgTraceSync",
        tcode::DIRECT_BRANCH_SYNC => "DirectBranchSync",
        tcode::INDIRECT_BRANCH_SYNC => "IndirectBranchSync",
        tcode::RESOURCE_FULL => "ResourceFull",
        tcode::INDIRECT_BRANCH_HISTORY => "IndirectBranchHist",
        tcode::INDIRECT_BRANCH_HISTORY_SYNC => "IndirectBranchHistSync",
        tcode::REPEAT_BRANCH => "RepeatBranch",
        tcode::CORRELATION => "ProgTraceCorrelation",
        _ => "Other",
    }
}

fn fields(message: &Message, line: &mut String) -> fmt::Result {
    match message.kind {
        Kind::Branch(branch) => branch_fields(&branch, line),
        Kind::Repeat(times) => write!(line, " B-CNT={times}"),
        Kind::CountFull(count) => run(count, None, line),
        Kind::HistoryFull { history, times: 1 } => write!(line, " HIST={:#x}", history.0),
        Kind::HistoryFull { history, times } => {
            write!(line, " HIST={:#x} HREPEAT={times}", history.0)
        }
        Kind::Stop {
            reason,
            count,
            history,
        } => {
            write!(line, " EVCODE={reason}")?;
            run(count, history, line)
        }
        Kind::Ownership { privilege, context } => {
            write!(
                line,
                " PRV={}",
                privilege.map_or("reserved".into(), |privilege| privilege.name())
            )?;
            match context {
                Some(Context::Supervisor(value)) => write!(line, " scontext={value}"),
                Some(Context::Hypervisor(value)) => write!(line, " hcontext={value}"),
                None => Ok(()),
            }
        }
        Kind::Error { kind, code } => write!(line, " ETYPE={kind} ECODE={code:#x}"),
        Kind::Other | Kind::Malformed | Kind::Gap => write!(line, " TCODE={}", message.tcode),
    }
}

fn branch_fields(branch: &Branch, line: &mut String) -> fmt::Result {
    if let Some(reason) = branch.sync {
        write!(line, " SYNC={}", reason.0)?;
    }
    match branch.cause {
        Cause::Trap(Trap::Either) => line.push_str(" B-TYPE=trap"),
        Cause::Trap(Trap::Exception) => line.push_str(" B-TYPE=exception"),
        Cause::Trap(Trap::Interrupt) => line.push_str(" B-TYPE=interrupt"),
        Cause::Direct | Cause::Indirect => {}
    }
    run(branch.count, branch.history, line)?;
    let field = if branch.sync.is_some() {
        "F-ADDR"
    } else {
        "U-ADDR"
    };
    branch
        .address
        .map_or(Ok(()), |address| write!(line, " {field}={address:#x}"))
}

fn run(count: u64, history: Option<History>, line: &mut String) -> fmt::Result {
    write!(line, " I-CNT={count}")?;
    history.map_or(Ok(()), |history| write!(line, " HIST={:#x}", history.0))
}
