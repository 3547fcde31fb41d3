//! The tables. Their names and the order of their columns are perf's.

/// A table of the database.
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
    /// These two are ptframe's own.
    PluginSamples,
    PluginValues,
}

/// The indexes by which the viewer finds a call's children. They are made last, which is faster
/// than keeping them up to date.
pub(crate) const INDEXES: &str = "CREATE INDEX pcpid_idx ON calls (parent_call_path_id);\n\
                                  CREATE INDEX pid_idx ON calls (parent_id);\n";

impl Table {
    /// Lists the tables in the order of their numbers.
    pub fn all() -> impl Iterator<Item = Table> {
        [
            Self::SelectedEvents,
            Self::Machines,
            Self::Threads,
            Self::Comms,
            Self::CommThreads,
            Self::Dsos,
            Self::Symbols,
            Self::BranchTypes,
            Self::Samples,
            Self::CallPaths,
            Self::Calls,
            Self::Ptwrite,
            Self::Cbr,
            Self::Mwait,
            Self::Pwre,
            Self::Exstop,
            Self::Pwrx,
            Self::ContextSwitches,
            Self::PluginSamples,
            Self::PluginValues,
        ]
        .into_iter()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::SelectedEvents => "selected_events",
            Self::Machines => "machines",
            Self::Threads => "threads",
            Self::Comms => "comms",
            Self::CommThreads => "comm_threads",
            Self::Dsos => "dsos",
            Self::Symbols => "symbols",
            Self::BranchTypes => "branch_types",
            Self::Samples => "samples",
            Self::CallPaths => "call_paths",
            Self::Calls => "calls",
            Self::Ptwrite => "ptwrite",
            Self::Cbr => "cbr",
            Self::Mwait => "mwait",
            Self::Pwre => "pwre",
            Self::Exstop => "exstop",
            Self::Pwrx => "pwrx",
            Self::ContextSwitches => "context_switches",
            Self::PluginSamples => "plugin_samples",
            Self::PluginValues => "plugin_values",
        }
    }

    /// Returns the columns after `id`, each as `NAME:TYPE`, or as `NAME` if it is a `bigint`.
    fn column_list(self) -> &'static str {
        match self {
            Self::SelectedEvents => "name:text",
            Self::Machines => "pid:integer root_dir:text",
            Self::Threads => "machine_id process_id pid:integer tid:integer",
            Self::Comms => "comm:text c_thread_id c_time exec_flag:boolean has_calls:boolean",
            Self::CommThreads => "comm_id thread_id",
            Self::Dsos => "machine_id short_name:text long_name:text build_id:text",
            Self::Symbols => "dso_id sym_start sym_end binding:integer name:text",
            Self::BranchTypes => "name:text",
            Self::Samples => {
                "evsel_id machine_id thread_id comm_id dso_id symbol_id sym_offset ip time \
                 cpu:integer to_dso_id to_symbol_id to_sym_offset to_ip branch_type:integer \
                 in_tx:boolean call_path_id insn_count cyc_count flags:integer"
            }
            Self::CallPaths => "parent_id symbol_id ip",
            Self::Calls => {
                "thread_id comm_id call_path_id call_time return_time branch_count call_id \
                 return_id parent_call_path_id flags:integer parent_id insn_count cyc_count"
            }
            Self::Ptwrite => "payload exact_ip:boolean",
            Self::Cbr => "cbr:integer mhz:integer percent:integer",
            Self::Mwait => "hints:integer extensions:integer",
            Self::Pwre => "cstate:integer subcstate:integer hw:boolean",
            Self::Exstop => "exact_ip:boolean",
            Self::Pwrx => "deepest_cstate:integer last_cstate:integer wake_reason:integer",
            Self::PluginSamples => "weight data_src phys_addr value_1 value_2 value_3",
            Self::PluginValues => "evsel_id position:integer name:text",
            Self::ContextSwitches => {
                "machine_id time cpu:integer thread_out_id comm_out_id thread_in_id comm_in_id \
                 flags:integer"
            }
        }
    }

    /// Returns the name and type of each column.
    pub fn columns(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let columns = std::iter::once("id").chain(self.column_list().split_whitespace());
        columns.map(|column| column.split_once(':').unwrap_or((column, "bigint")))
    }

    /// Returns the statement that creates the table, with this type for its `id`.
    pub fn definition(self, id_type: &str) -> String {
        let columns: String = self
            .columns()
            .skip(1)
            .map(|(name, kind)| format!(", {name} {kind}"))
            .collect();
        format!("CREATE TABLE {} (id {id_type}{columns});\n", self.name())
    }
}

/// Returns the statements that create the views, which put names in place of ids. `hex` opens the
/// dialect's call that prints a number in hexadecimal.
pub(crate) fn views(hex: &str) -> String {
    include_str!("views.sql").replace("to_hex(", hex)
}
