//! The fields of a line, their names, and sets of them.

macro_rules! fields {
    ($($field:ident $name:literal,)*) => {
        /// A field that `-F` can name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field {
            $(#[doc = concat!("The field `", $name, "`.")] $field,)*
        }

        /// Each field with its name, in the order of [`Field`].
        const NAMES: &[(Field, &str)] = &[$((Field::$field, $name),)*];
    };
}

fields! {
    Comm "comm",
    Tid "tid",
    Pid "pid",
    Time "time",
    Cpu "cpu",
    Event "event",
    Trace "trace",
    Ip "ip",
    Sym "sym",
    Dso "dso",
    DsoOffset "dsoff",
    Addr "addr",
    SymOffset "symoff",
    SourceLine "srcline",
    SourceCode "srccode",
    Period "period",
    InterruptRegisters "iregs",
    UserRegisters "uregs",
    BranchStack "brstack",
    BranchStackSym "brstacksym",
    BranchStackOffset "brstackoff",
    BranchStackInsn "brstackinsn",
    BranchStackInsnLength "brstackinsnlen",
    BranchStackDisasm "brstackdisasm",
    DataSource "data_src",
    Weight "weight",
    CallIndent "callindent",
    Insn "insn",
    Disasm "disasm",
    InsnLength "insnlen",
    Synth "synth",
    PhysicalAddress "phys_addr",
    Misc "misc",
    Ipc "ipc",
    TimeOfDay "tod",
    DataPageSize "data_page_size",
    CodePageSize "code_page_size",
    InstructionLatency "ins_lat",
    RetireLatency "retire_lat",
    MachinePid "machine_pid",
    Vcpu "vcpu",
    Cgroup "cgroup",
    Flags "flags",
    Level "el",
}

impl Field {
    /// The fields that list the instructions between a sample's last branches.
    pub(crate) const BRANCH_STACK_CODE: [Field; 3] = [
        Field::BranchStackInsn,
        Field::BranchStackInsnLength,
        Field::BranchStackDisasm,
    ];

    pub(crate) fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub(crate) fn from_name(wanted: &str) -> Option<Field> {
        let (field, _) = NAMES.iter().find(|(_, name)| *name == wanted)?;
        Some(*field)
    }

    /// Lists all names, for a message.
    pub(crate) fn all_names() -> String {
        let names: Vec<&str> = NAMES.iter().map(|(_, name)| *name).collect();
        names.join(", ")
    }
}

/// A set of fields, with a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FieldSet(u64);

impl FieldSet {
    pub fn of(fields: &[Field]) -> FieldSet {
        FieldSet(fields.iter().fold(0, |set, &field| set | 1 << field as u32))
    }

    #[inline]
    pub fn has(self, field: Field) -> bool {
        self.0 >> field as u32 & 1 != 0
    }

    pub fn has_any(self, fields: &[Field]) -> bool {
        self.0 & FieldSet::of(fields).0 != 0
    }

    /// Whether there is no line to print. As in perf, `flags` alone does not make one.
    pub fn is_empty(self) -> bool {
        self.0 & !FieldSet::of(&[Field::Flags]).0 == 0
    }

    pub fn insert_all(&mut self, fields: &[Field]) {
        self.0 |= FieldSet::of(fields).0;
    }

    pub fn set(&mut self, field: Field, is_on: bool) {
        let bit = 1 << field as u32;
        if is_on {
            self.0 |= bit;
        } else {
            self.0 &= !bit;
        }
    }
}
