//! The counts of one binary, and their text.

use ptframe_images::BuildId;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// For `perf2bolt --pa` and `llvm-bolt --pa`.
    Bolt,
    /// For `create_gcov` and `create_llvm_prof` with `--profiler=text`.
    AutoFdo,
    /// For `llvm-profgen --unsymbolized-profile`.
    Llvm,
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Format::Bolt => "bolt",
            Format::AutoFdo => "autofdo",
            Format::Llvm => "llvm",
        })
    }
}

/// Which binary a profile is of. Only AutoFDO's text keeps this.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BinaryIdentity {
    pub path: String,
    pub build_id: Option<BuildId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchCount {
    pub count: u64,
    pub mispredicted: u64,
}

/// A branch's source and target. `None` is BOLT's `X:`, a place in another binary.
pub type BranchEnds = (Option<u64>, Option<u64>);

/// Addresses are the numbers that `format` has in its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub format: Format,
    pub origin: BinaryIdentity,
    /// By first and last instruction.
    pub ranges: BTreeMap<(u64, u64), u64>,
    /// Samples of single instructions, which only other tools' AutoFDO profiles have.
    pub addresses: BTreeMap<u64, u64>,
    pub branches: BTreeMap<BranchEnds, BranchCount>,
}

impl BranchCount {
    pub(crate) fn add(&mut self, more: BranchCount) {
        add(&mut self.count, more.count);
        add(&mut self.mispredicted, more.mispredicted);
    }
}

/// BOLT reads counts as signed numbers, so a sum stops at the largest of those.
pub(crate) fn add(count: &mut u64, more: u64) {
    *count = count.saturating_add(more).min(i64::MAX as u64);
}

/// Several times faster than inserting the entries one by one.
pub(crate) fn sum<K: Ord + Copy, V: Copy + Default>(
    mut entries: Vec<(K, V)>,
    add: impl Fn(&mut V, V),
) -> BTreeMap<K, V> {
    entries.sort_unstable_by_key(|entry| entry.0);
    let total = |alike: &[(K, V)]| {
        let mut total = V::default();
        alike.iter().for_each(|entry| add(&mut total, entry.1));
        (alike[0].0, total)
    };
    entries.chunk_by(|a, b| a.0 == b.0).map(total).collect()
}

impl Profile {
    pub fn new(format: Format, origin: BinaryIdentity) -> Profile {
        Profile {
            format,
            origin,
            ranges: BTreeMap::new(),
            addresses: BTreeMap::new(),
            branches: BTreeMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.addresses.is_empty() && self.branches.is_empty()
    }

    /// Adds a profile of the same binary in the same format.
    pub fn add(&mut self, other: Profile) {
        self.origin.build_id = self.origin.build_id.or(other.origin.build_id);
        // The least of the paths, so that the order of the inputs does not show.
        if self.origin.path.is_empty()
            || !other.origin.path.is_empty() && other.origin.path < self.origin.path
        {
            self.origin.path = other.origin.path;
        }
        other
            .ranges
            .into_iter()
            .for_each(|(range, count)| add(self.ranges.entry(range).or_default(), count));
        other
            .addresses
            .into_iter()
            .for_each(|(at, count)| add(self.addresses.entry(at).or_default(), count));
        other
            .branches
            .into_iter()
            .for_each(|(ends, taken)| self.branches.entry(ends).or_default().add(taken));
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        if self.format == Format::Bolt {
            self.write_lines(out)
        } else {
            self.write_sections(out)
        }
    }

    fn write_lines(&self, out: &mut impl Write) -> io::Result<()> {
        for (&(from, to), taken) in &self.branches {
            writeln!(
                out,
                "B {} {} {} {}",
                BoltPlace(from),
                BoltPlace(to),
                taken.count,
                taken.mispredicted
            )?;
        }
        self.ranges
            .iter()
            .try_for_each(|((first, last), count)| writeln!(out, "F {first:x} {last:x} {count}"))
    }

    fn write_sections(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{}", self.ranges.len())?;
        self.ranges
            .iter()
            .try_for_each(|((first, last), count)| writeln!(out, "{first:x}-{last:x}:{count}"))?;
        if self.format == Format::AutoFdo {
            writeln!(out, "{}", self.addresses.len())?;
            self.addresses
                .iter()
                .try_for_each(|(address, count)| writeln!(out, "{address:x}:{count}"))?;
        }
        writeln!(out, "{}", self.branches.len())?;
        for ((from, to), taken) in &self.branches {
            writeln!(
                out,
                "{:x}->{:x}:{}",
                from.unwrap_or(0),
                to.unwrap_or(0),
                taken.count
            )?;
        }
        // AutoFDO reads no further than the sections, and simpleperf puts these comments after them.
        if self.format == Format::AutoFdo {
            if let Some(id) = self.origin.build_id {
                writeln!(out, "// build_id: 0x{:0<40}", id.to_string())?;
            }
            if !self.origin.path.is_empty() {
                writeln!(
                    out,
                    "// {}\n",
                    self.origin.path.replace(char::is_control, "?")
                )?;
            }
        }
        Ok(())
    }
}

struct BoltPlace(Option<u64>);

impl fmt::Display for BoltPlace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(address) => write!(formatter, "{address:x}"),
            // BOLT 19 drops the prefix and looks the address up in its own binary, where 0 is in no function.
            None => formatter.write_str("X:0"),
        }
    }
}
