//! The tables. Their names and the order of their columns are perf's.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Table {
    SelectedEvents,
    Machines,
    Threads,
    Comms,
    CommThreads,
    Dsos,
    Symbols,
    BranchTypes,
    Samples,
    CallPaths,
    Calls,
    Ptwrite,
    Cbr,
    Mwait,
    Pwre,
    Exstop,
    Pwrx,
    ContextSwitches,
}

use Table::*;

/// In the order of [`Table`], each with the columns after `id`. A column without a type is a `bigint`.
pub(crate) const TABLES: [(Table, &str, &str); 18] = [
    (SelectedEvents, "selected_events", "name:text"),
    (Machines, "machines", "pid:integer root_dir:text"),
    (
        Threads,
        "threads",
        "machine_id process_id pid:integer tid:integer",
    ),
    (
        Comms,
        "comms",
        "comm:text c_thread_id c_time exec_flag:boolean has_calls:boolean",
    ),
    (CommThreads, "comm_threads", "comm_id thread_id"),
    (
        Dsos,
        "dsos",
        "machine_id short_name:text long_name:text build_id:text",
    ),
    (
        Symbols,
        "symbols",
        "dso_id sym_start sym_end binding:integer name:text",
    ),
    (BranchTypes, "branch_types", "name:text"),
    (
        Samples,
        "samples",
        "evsel_id machine_id thread_id comm_id dso_id symbol_id sym_offset ip time cpu:integer to_dso_id to_symbol_id \
         to_sym_offset to_ip branch_type:integer in_tx:boolean call_path_id insn_count cyc_count flags:integer",
    ),
    (CallPaths, "call_paths", "parent_id symbol_id ip"),
    (
        Calls,
        "calls",
        "thread_id comm_id call_path_id call_time return_time branch_count call_id return_id parent_call_path_id \
         flags:integer parent_id insn_count cyc_count",
    ),
    (Ptwrite, "ptwrite", "payload exact_ip:boolean"),
    (Cbr, "cbr", "cbr:integer mhz:integer percent:integer"),
    (Mwait, "mwait", "hints:integer extensions:integer"),
    (Pwre, "pwre", "cstate:integer subcstate:integer hw:boolean"),
    (Exstop, "exstop", "exact_ip:boolean"),
    (
        Pwrx,
        "pwrx",
        "deepest_cstate:integer last_cstate:integer wake_reason:integer",
    ),
    (
        ContextSwitches,
        "context_switches",
        "machine_id time cpu:integer thread_out_id comm_out_id thread_in_id comm_in_id flags:integer",
    ),
];

/// The viewer finds a call's children by these. They are made last, which is faster than keeping them up to date.
pub(crate) const INDEXES: &str = "CREATE INDEX pcpid_idx ON calls (parent_call_path_id);\nCREATE INDEX pid_idx ON calls (parent_id);\n";

impl Table {
    pub fn all() -> impl Iterator<Item = Table> {
        TABLES.iter().map(|entry| entry.0)
    }

    pub fn name(self) -> &'static str {
        TABLES[self as usize].1
    }

    /// Names and types.
    pub fn columns(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let columns = ["id"]
            .into_iter()
            .chain(TABLES[self as usize].2.split_whitespace());
        columns.map(|column| column.split_once(':').unwrap_or((column, "bigint")))
    }

    pub fn definition(self, id_type: &str) -> String {
        let columns: String = self
            .columns()
            .skip(1)
            .map(|(name, kind)| format!(", {name} {kind}"))
            .collect();
        format!("CREATE TABLE {} (id {id_type}{columns});\n", self.name())
    }
}

/// The views put names in place of ids. `hex` opens the dialect's call that prints a number in hexadecimal.
pub(crate) fn views(hex: &str) -> String {
    include_str!("views.sql").replace("to_hex(", hex)
}
