//! The tables that give ids to names: of events, machines, threads, binaries and symbols.
//!
//! A row is written when the trace first comes to it, so ids follow the order of the trace.

use crate::branch_types;
use crate::schema::Table;
use crate::store::{Rows, Store, Value, row};
use ptframe_engine::ThreadContext;
use ptframe_session::{ImageId, MachineId, Session, SpaceId};
use ptframe_stacks::{Function, Naming};
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::Hash;
use std::sync::Arc;

/// perf's pid for the host in `machines`.
const HOST: i32 = -1;
const LOCAL_BINDING: u32 = 0;
const GLOBAL_BINDING: u32 = 1;

/// The ids of a thread's rows in `machines`, `threads` and `comms`.
#[derive(Clone, Copy, Default)]
pub(crate) struct ThreadIds {
    pub machine: u64,
    pub thread: u64,
    pub comm: u64,
}

/// An address, with the ids of its rows in `dsos` and `symbols`.
#[derive(Clone, Copy, Default)]
pub(crate) struct AddressIds {
    pub dso: u64,
    pub symbol: u64,
    /// The distance from the start of the symbol.
    pub offset: u64,
    pub address: u64,
}

#[derive(PartialEq, Eq, Hash)]
struct ThreadKey {
    machine: u64,
    pid: i32,
    tid: i32,
}

/// The threads of one process share the row of a name.
#[derive(PartialEq, Eq, Hash)]
struct CommKey {
    machine: u64,
    pid: i32,
    name: Arc<str>,
}

/// What tells the symbols of one binary apart.
#[derive(PartialEq, Eq, Hash)]
enum SymbolKey {
    Function(Naming),
    /// As in perf, an address without a symbol gets one of its own, from which the viewer finds the
    /// code.
    Unnamed(u64),
}

/// A row of `comms`.
struct Comm {
    name: Arc<str>,
    /// The thread that had the name first, and when.
    thread: u64,
    time: u64,
    is_of_process: bool,
    has_calls: bool,
}

/// Numbers keys from 1, because row 0 stands for "unknown".
struct Ids<K>(FxHashMap<K, u64>);

impl<K: Eq + Hash> Ids<K> {
    fn new() -> Self {
        Ids(FxHashMap::default())
    }

    /// Returns the key's id. If the key is new, it also passes the id to `when_new`.
    fn get(&mut self, key: K, when_new: impl FnOnce(u64)) -> u64 {
        let next = self.0.len() as u64 + 1;
        *self.0.entry(key).or_insert_with(|| {
            when_new(next);
            next
        })
    }
}

/// Looks up ids, and adds the rows of those that are new.
pub(crate) struct NameTables<'a, S> {
    session: &'a Session,
    pub rows: Rows<S>,
    events: Ids<&'a str>,
    machines: Ids<i32>,
    threads: Ids<ThreadKey>,
    comm_ids: Ids<CommKey>,
    /// These rows are written last, when it is known which of them have calls.
    comms: Vec<Comm>,
    /// The pairs of a comm's id and a thread's id.
    comm_threads: Ids<(u64, u64)>,
    dsos: Ids<ImageId>,
    /// The symbols, each with the id of its binary.
    symbols: Ids<(u64, SymbolKey)>,
    branch_types: FxHashSet<u32>,
}

impl<'a, S: Store> NameTables<'a, S> {
    pub fn new(session: &'a Session, store: S) -> Self {
        let mut names = NameTables {
            session,
            rows: Rows::new(store),
            events: Ids::new(),
            machines: Ids::new(),
            threads: Ids::new(),
            comm_ids: Ids::new(),
            comms: Vec::new(),
            comm_threads: Ids::new(),
            dsos: Ids::new(),
            symbols: Ids::new(),
            branch_types: FxHashSet::default(),
        };
        names.add_fixed_rows();
        names
    }

    /// Adds the rows that every database has.
    fn add_fixed_rows(&mut self) {
        let rows = &mut self.rows;
        rows.add(Table::SelectedEvents, row![0, "unknown"]);
        rows.add(Table::Machines, row![0, 0, "unknown"]);
        rows.add(Table::Threads, row![0, 0, 0, -1, -1]);
        rows.add(Table::Comms, row![0, "unknown", 0, 0, false, false]);
        rows.add(Table::Dsos, row![0, 0, "unknown", "unknown", ""]);
        rows.add(Table::Symbols, row![0, 0, 0, 0, 0, "unknown"]);
        for table in [Table::Samples, Table::CallPaths, Table::Calls] {
            rows.add(table, &vec![Value::Number(0); table.columns().count()]);
        }
        // The viewer looks for the host even if nothing ran.
        self.machine(HOST);
        for kind in branch_types::standard() {
            self.branch_type(kind);
        }
    }

    /// Returns the id of an event.
    pub fn event(&mut self, name: &'a str) -> u64 {
        let add = |id| self.rows.add(Table::SelectedEvents, row![id, name]);
        self.events.get(name, add)
    }

    fn machine(&mut self, pid: i32) -> u64 {
        let add = |id| self.rows.add(Table::Machines, row![id, pid, ""]);
        self.machines.get(pid, add)
    }

    /// Returns the ids of a thread. If its name is new, `time` becomes the name's `c_time`.
    pub fn thread(&mut self, context: &ThreadContext, time: u64) -> ThreadIds {
        let ThreadContext { pid, tid, .. } = *context;
        let machine = self.machine(context.guest.map_or(HOST, |(pid, _)| pid));
        let rows = &mut self.rows;
        let key = |tid| ThreadKey { machine, pid, tid };
        let process = self.threads.get(key(pid), |id| {
            rows.add(Table::Threads, row![id, machine, id, pid, pid]);
        });
        let thread = self.threads.get(key(tid), |id| {
            rows.add(Table::Threads, row![id, machine, process, pid, tid]);
        });
        let name = context.comm.clone();
        let comm = self.comm_ids.get(CommKey { machine, pid, name }, |_| {
            self.comms.push(Comm {
                name: context.comm.clone(),
                thread,
                time,
                is_of_process: pid == tid,
                has_calls: false,
            });
        });
        self.comm_threads.get((comm, thread), |id| {
            rows.add(Table::CommThreads, row![id, comm, thread]);
        });
        ThreadIds {
            machine,
            thread,
            comm,
        }
    }

    /// Notes that a row of `calls` has this comm.
    pub fn note_calls(&mut self, comm: u64) {
        self.comms[comm as usize - 1].has_calls = true;
    }

    /// Returns the id of a branch's type. Every mix of flags gets a row, because the viewer hides a
    /// sample whose type has none.
    pub fn branch_type(&mut self, flags: u32) -> u32 {
        let kind = branch_types::of_flags(flags);
        if self.branch_types.insert(kind) {
            let name = branch_types::name(kind);
            self.rows.add(Table::BranchTypes, row![kind, name.as_str()]);
        }
        kind
    }

    fn dso(&mut self, image: ImageId) -> u64 {
        let Some(binary) = self.session.image(image) else {
            return 0;
        };
        let machine = match binary.machine {
            MachineId::Guest(pid) => self.machine(pid),
            _ => self.machine(HOST),
        };
        self.dsos.get(image, |id| {
            let name = binary.name();
            let short_name = name.rsplit('/').next().unwrap_or(name);
            let image = binary.image();
            let build_id = image.build_id().map_or(String::new(), |id| id.to_string());
            let row = row![id, machine, short_name, image.long_name(), &*build_id];
            self.rows.add(Table::Dsos, row);
        })
    }

    fn symbol(&mut self, dso: u64, symbol: ptframe_images::Symbol) -> u64 {
        let key = SymbolKey::Function(Naming::Symbol(symbol.index));
        self.symbols.get((dso, key), |id| {
            let binding = if symbol.is_local() {
                LOCAL_BINDING
            } else {
                GLOBAL_BINDING
            };
            let row = row![id, dso, symbol.start, symbol.end, binding, symbol.name()];
            self.rows.add(Table::Symbols, row);
        })
    }

    /// Returns the id of a symbol that the binary does not have. Its size is 0.
    fn made_up_symbol(&mut self, dso: u64, key: SymbolKey, start: u64, name: &str) -> u64 {
        self.symbols.get((dso, key), |id| {
            let row = row![id, dso, start, start, LOCAL_BINDING, name];
            self.rows.add(Table::Symbols, row);
        })
    }

    /// Returns the ids of the binary and the symbol at an address.
    pub fn address(&mut self, space: SpaceId, address: u64) -> AddressIds {
        let location = self.session.locate(space, address);
        let mut ids = AddressIds {
            address,
            ..AddressIds::default()
        };
        if address != 0
            && let Some((id, image)) = location.image
        {
            ids.dso = self.dso(id);
            let at = location.offset;
            if let Some(symbol) = image.symbol(at) {
                ids.symbol = self.symbol(ids.dso, symbol);
                ids.offset = at.wrapping_sub(symbol.start);
            } else {
                ids.symbol = self.made_up_symbol(ids.dso, SymbolKey::Unnamed(at), at, "unknown");
            }
        }
        ids
    }

    /// Returns the id of the symbol of a function on a call stack.
    pub fn function(&mut self, function: &Function) -> u64 {
        let Some((id, image)) = function.image else {
            return 0;
        };
        let dso = self.dso(id);
        let key = SymbolKey::Function(function.naming);
        match function.naming {
            Naming::Symbol(index) => match image.symbols().get(index) {
                Some(symbol) => self.symbol(dso, symbol),
                None => 0,
            },
            Naming::Unwind(start) | Naming::CallTarget(start) => {
                self.made_up_symbol(dso, key, start, &function.name())
            }
            Naming::Inlined(_) | Naming::Rest => self.made_up_symbol(dso, key, 0, &function.name()),
        }
    }

    /// Adds the rows of `comms`, and completes the database.
    pub fn finish(mut self) -> std::io::Result<()> {
        for (id, comm) in (1u64..).zip(&self.comms) {
            #[rustfmt::skip]
            let row = row![
                id, &*comm.name, comm.thread, comm.time, comm.is_of_process, comm.has_calls,
            ];
            self.rows.add(Table::Comms, row);
        }
        self.rows.finish()
    }
}
