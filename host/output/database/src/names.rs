//! The tables that give ids to names. A row is written when the trace first comes to it, so ids follow the trace's order.

use crate::schema::Table;
use crate::store::{Rows, Store, Value, row};
use ptframe_engine::ThreadContext;
use ptframe_sdk::branch::*;
use ptframe_session::{ImageId, MachineId, Session, SpaceId};
use ptframe_stacks::{Function, Naming};
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::Hash;
use std::sync::Arc;

/// perf's pid for the host in `machines`.
const HOST: i32 = -1;
const LOCAL_BINDING: u32 = 0;
const GLOBAL_BINDING: u32 = 1;

const BRANCH_TYPES: [(u32, &str); 16] = [
    (0, "no branch"),
    (BRANCH, "unconditional jump"),
    (BRANCH | CONDITIONAL, "conditional jump"),
    (BRANCH | CALL, "call"),
    (BRANCH | RETURN, "return"),
    (BRANCH | CALL | SYSCALL, "system call"),
    (BRANCH | RETURN | SYSCALL, "return from system call"),
    (BRANCH | CALL | INTERRUPT, "software interrupt"),
    (BRANCH | CALL | INTERRUPT | ASYNC, "hardware interrupt"),
    (BRANCH | RETURN | INTERRUPT, "return from interrupt"),
    (BRANCH | ASYNC, "asynchronous branch"),
    (BRANCH | TRANSACTION_ABORT, "transaction abort"),
    (BRANCH | CALL | VM_ENTRY, "vm entry"),
    (BRANCH | CALL | VM_EXIT, "vm exit"),
    (BRANCH | TRACE_BEGIN, "trace begin"),
    (BRANCH | TRACE_END, "trace end"),
];

#[derive(Clone, Copy, Default)]
pub(crate) struct ThreadIds {
    pub machine: u64,
    pub thread: u64,
    pub comm: u64,
}

/// One end of a branch.
#[derive(Clone, Copy, Default)]
pub(crate) struct AddressIds {
    pub dso: u64,
    pub symbol: u64,
    pub offset: u64,
    pub address: u64,
}

#[derive(PartialEq, Eq, Hash)]
enum SymbolKey {
    Function(Naming),
    /// As in perf, an address without a symbol gets one of its own, from which the viewer finds the code.
    Unnamed(u64),
}

struct Comm {
    name: Arc<str>,
    thread: u64,
    time: u64,
    is_of_process: bool,
    has_calls: bool,
}

/// Numbers keys from 1, as row 0 stands for "unknown".
struct Ids<K>(FxHashMap<K, u64>);

impl<K> Default for Ids<K> {
    fn default() -> Self {
        Ids(FxHashMap::default())
    }
}

impl<K: Eq + Hash> Ids<K> {
    fn get(&mut self, key: K, when_new: impl FnOnce(u64)) -> u64 {
        let next = self.0.len() as u64 + 1;
        *self.0.entry(key).or_insert_with(|| {
            when_new(next);
            next
        })
    }
}

pub(crate) struct NameTables<'a, S> {
    session: &'a Session,
    pub rows: Rows<S>,
    events: Ids<&'a str>,
    machines: Ids<i32>,
    threads: Ids<(u64, i32, i32)>,
    comm_ids: Ids<(u64, i32, Arc<str>)>,
    /// Written last, when it is known which have calls.
    comms: Vec<Comm>,
    comm_threads: Ids<(u64, u64)>,
    dsos: Ids<ImageId>,
    symbols: Ids<(u64, SymbolKey)>,
    branch_types: FxHashSet<u32>,
}

impl<'a, S: Store> NameTables<'a, S> {
    pub fn new(session: &'a Session, store: S) -> Self {
        let (events, machines, threads, comm_ids, comms, comm_threads, dsos, symbols, branch_types) =
            Default::default();
        let rows = Rows { store, error: None };
        let mut names = NameTables {
            session,
            rows,
            events,
            machines,
            threads,
            comm_ids,
            comms,
            comm_threads,
            dsos,
            symbols,
            branch_types,
        };
        names.add_fixed_rows();
        names
    }

    fn add_fixed_rows(&mut self) {
        self.rows.add(Table::SelectedEvents, row![0, "unknown"]);
        self.rows.add(Table::Machines, row![0, 0, "unknown"]);
        self.rows.add(Table::Threads, row![0, 0, 0, -1, -1]);
        self.rows
            .add(Table::Comms, row![0, "unknown", 0, 0, false, false]);
        self.rows
            .add(Table::Dsos, row![0, 0, "unknown", "unknown", ""]);
        self.rows
            .add(Table::Symbols, row![0, 0, 0, 0, 0, "unknown"]);
        for table in [Table::Samples, Table::CallPaths, Table::Calls] {
            self.rows
                .add(table, &vec![Value::Number(0); table.columns().count()]);
        }
        // The viewer looks for the host even if nothing ran.
        self.machine(HOST);
        for (flags, _) in BRANCH_TYPES {
            self.branch_type(flags);
            if flags & !(BRANCH | TRACE_BEGIN | TRACE_END) != 0 {
                self.branch_type(flags | TRACE_BEGIN);
                self.branch_type(flags | TRACE_END);
            }
        }
    }

    pub fn event(&mut self, name: &'a str) -> u64 {
        self.events.get(name, |id| {
            self.rows.add(Table::SelectedEvents, row![id, name])
        })
    }

    fn machine(&mut self, pid: i32) -> u64 {
        self.machines
            .get(pid, |id| self.rows.add(Table::Machines, row![id, pid, ""]))
    }

    pub fn who(&mut self, actor: &ThreadContext, time: u64) -> ThreadIds {
        let (pid, tid, rows) = (actor.pid, actor.tid, &mut self.rows);
        let machine_pid = actor.guest.map_or(HOST, |(pid, _)| pid);
        let machine = self.machines.get(machine_pid, |id| {
            rows.add(Table::Machines, row![id, machine_pid, ""])
        });
        let process = self.threads.get((machine, pid, pid), |id| {
            rows.add(Table::Threads, row![id, machine, id, pid, pid])
        });
        let thread = self.threads.get((machine, pid, tid), |id| {
            rows.add(Table::Threads, row![id, machine, process, pid, tid])
        });
        let comm = self.comm_ids.get((machine, pid, actor.comm.clone()), |_| {
            self.comms.push(Comm {
                name: actor.comm.clone(),
                thread,
                time,
                is_of_process: pid == tid,
                has_calls: false,
            });
        });
        self.comm_threads.get((comm, thread), |id| {
            rows.add(Table::CommThreads, row![id, comm, thread])
        });
        ThreadIds {
            machine,
            thread,
            comm,
        }
    }

    pub fn note_calls(&mut self, comm: u64) {
        self.comms[comm as usize - 1].has_calls = true;
    }

    /// The viewer hides a sample whose type has no row, so every mix of flags gets one.
    pub fn branch_type(&mut self, flags: u32) -> u32 {
        let kind = flags & PERF_BITS & !(IN_TRANSACTION | INTERRUPTS_DISABLED | INTERRUPTS_TOGGLED);
        if self.branch_types.insert(kind) {
            let find = |kind: u32| {
                BRANCH_TYPES
                    .iter()
                    .find(|entry| entry.0 == kind)
                    .map(|entry| entry.1)
            };
            let name = find(kind).map(String::from).unwrap_or_else(|| {
                let when = |flag: u32, text| if kind & flag != 0 { text } else { "" };
                let middle = find(kind & !(TRACE_BEGIN | TRACE_END)).unwrap_or("other branch");
                [
                    when(TRACE_BEGIN, "trace begin / "),
                    middle,
                    when(TRACE_END, " / trace end"),
                ]
                .concat()
            });
            self.rows.add(Table::BranchTypes, row![kind, name.as_str()]);
        }
        kind
    }

    fn dso(&mut self, image: ImageId) -> u64 {
        let Some(binary) = self.session.image(image) else {
            return 0;
        };
        let machine = self.machine(if let MachineId::Guest(pid) = binary.machine {
            pid
        } else {
            HOST
        });
        self.dsos.get(image, |id| {
            let (name, image) = (binary.name(), binary.image());
            let build_id = image
                .build_id()
                .map(|id| id.to_string())
                .unwrap_or_default();
            let short_name = name.rsplit('/').next().unwrap_or(name);
            self.rows.add(
                Table::Dsos,
                row![
                    id,
                    machine,
                    short_name,
                    image.long_name(),
                    build_id.as_str()
                ],
            );
        })
    }

    fn symbol(&mut self, dso: u64, symbol: ptframe_images::Symbol) -> u64 {
        self.symbols.get(
            (dso, SymbolKey::Function(Naming::Symbol(symbol.index))),
            |id| {
                let binding = if symbol.is_local() {
                    LOCAL_BINDING
                } else {
                    GLOBAL_BINDING
                };
                self.rows.add(
                    Table::Symbols,
                    row![id, dso, symbol.start, symbol.end, binding, symbol.name()],
                );
            },
        )
    }

    fn made_up_symbol(&mut self, dso: u64, key: SymbolKey, start: u64, name: &str) -> u64 {
        self.symbols.get((dso, key), |id| {
            self.rows.add(
                Table::Symbols,
                row![id, dso, start, start, LOCAL_BINDING, name],
            )
        })
    }

    pub fn end(&mut self, space: SpaceId, address: u64) -> AddressIds {
        let location = self.session.locate(space, address);
        let Some((id, image)) = location.image.filter(|_| address != 0) else {
            return AddressIds {
                address,
                ..AddressIds::default()
            };
        };
        let (dso, at) = (self.dso(id), location.offset);
        let (symbol, offset) = match image.symbol(at) {
            Some(symbol) => (self.symbol(dso, symbol), at.wrapping_sub(symbol.start)),
            None => (
                self.made_up_symbol(dso, SymbolKey::Unnamed(at), at, "unknown"),
                0,
            ),
        };
        AddressIds {
            dso,
            symbol,
            offset,
            address,
        }
    }

    pub fn function(&mut self, function: &Function) -> u64 {
        let Some((id, image)) = function.image else {
            return 0;
        };
        let (dso, key) = (self.dso(id), SymbolKey::Function(function.naming));
        match function.naming {
            Naming::Symbol(index) => image
                .symbols()
                .get(index)
                .map_or(0, |symbol| self.symbol(dso, symbol)),
            Naming::Unwind(start) | Naming::CallTarget(start) => {
                self.made_up_symbol(dso, key, start, &function.name())
            }
            Naming::Rest => self.made_up_symbol(dso, key, 0, &function.name()),
        }
    }

    pub fn finish(mut self) -> Rows<S> {
        for (id, comm) in (1u64..).zip(&self.comms) {
            self.rows.add(
                Table::Comms,
                row![
                    id,
                    &*comm.name,
                    comm.thread,
                    comm.time,
                    comm.is_of_process,
                    comm.has_calls
                ],
            );
        }
        self.rows
    }
}
