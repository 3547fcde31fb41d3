//! The counts of one binary, and their text.

use ptframe_images::BuildId;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};

/// The text in which a profile is written.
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

impl std::str::FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Format, &'static str> {
        let is_named = |format: &Format| format.to_string().eq_ignore_ascii_case(name);
        [Format::Bolt, Format::AutoFdo, Format::Llvm]
            .into_iter()
            .find(is_named)
            .ok_or("expected bolt, autofdo or llvm")
    }
}

/// Which binary a profile is of. Only AutoFDO's text keeps this.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BinaryIdentity {
    /// Its path on the traced machine, or empty if that is unknown.
    pub path: String,
    /// Its build id, if that is known.
    pub build_id: Option<BuildId>,
}

/// How often a branch was taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchCount {
    /// The number of times.
    pub count: u64,
    /// How many of those the CPU had not predicted.
    pub mispredicted: u64,
}

/// A branch's source and target. `None` is BOLT's `X:`, a place in another binary.
pub type BranchEnds = (Option<u64>, Option<u64>);

/// The counts of one binary. Its addresses are the numbers that its format has in the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    /// The format, which decides what the addresses mean.
    pub format: Format,
    /// The binary that ran.
    pub origin: BinaryIdentity,
    /// How often each range ran, by its first and its last instruction.
    pub ranges: BTreeMap<(u64, u64), u64>,
    /// Samples of single instructions, which only other tools' AutoFDO profiles have.
    pub addresses: BTreeMap<u64, u64>,
    /// How often each branch was taken.
    pub branches: BTreeMap<BranchEnds, BranchCount>,
}

impl BranchCount {
    pub(crate) fn add(&mut self, more: BranchCount) {
        add(&mut self.count, more.count);
        add(&mut self.mispredicted, more.mispredicted);
    }
}

/// Adds to a count. BOLT reads counts as signed numbers, so a sum stops at the largest of those.
pub(crate) fn add(count: &mut u64, more: u64) {
    *count = count.saturating_add(more).min(i64::MAX as u64);
}

/// Sums the values of equal keys. This is several times faster than inserting them one by one.
pub(crate) fn sum<K: Ord + Copy, V: Copy + Default>(
    mut entries: Vec<(K, V)>,
    add: impl Fn(&mut V, V),
) -> BTreeMap<K, V> {
    entries.sort_unstable_by_key(|entry| entry.0);
    let total = |alike: &[(K, V)]| {
        let mut total = V::default();
        for &(_, value) in alike {
            add(&mut total, value);
        }
        (alike[0].0, total)
    };
    entries.chunk_by(|a, b| a.0 == b.0).map(total).collect()
}

impl Profile {
    /// Makes a profile without counts.
    pub fn new(format: Format, origin: BinaryIdentity) -> Profile {
        Profile {
            format,
            origin,
            ranges: BTreeMap::new(),
            addresses: BTreeMap::new(),
            branches: BTreeMap::new(),
        }
    }

    /// Whether it has no counts.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.addresses.is_empty() && self.branches.is_empty()
    }

    /// Adds a profile of the same binary in the same format.
    pub fn add(&mut self, other: Profile) {
        self.origin.build_id = self.origin.build_id.or(other.origin.build_id);
        // The path that sorts first is kept, so that the order of the inputs does not show.
        let path = other.origin.path;
        if self.origin.path.is_empty() || (!path.is_empty() && path < self.origin.path) {
            self.origin.path = path;
        }
        for (range, count) in other.ranges {
            add(self.ranges.entry(range).or_default(), count);
        }
        for (address, count) in other.addresses {
            add(self.addresses.entry(address).or_default(), count);
        }
        for (ends, taken) in other.branches {
            self.branches.entry(ends).or_default().add(taken);
        }
    }

    /// Writes the profile's text.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        match self.format {
            Format::Bolt => self.write_bolt(out),
            Format::Llvm => self.write_sections(out),
            Format::AutoFdo => {
                self.write_sections(out)?;
                self.write_comments(out)
            }
        }
    }

    fn write_bolt(&self, out: &mut impl Write) -> io::Result<()> {
        for (&(from, to), taken) in &self.branches {
            write!(out, "B {} {}", BoltAddress(from), BoltAddress(to))?;
            writeln!(out, " {} {}", taken.count, taken.mispredicted)?;
        }
        for ((first, last), count) in &self.ranges {
            writeln!(out, "F {first:x} {last:x} {count}")?;
        }
        Ok(())
    }

    /// Writes each kind of count after the number of its lines.
    fn write_sections(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{}", self.ranges.len())?;
        for ((first, last), count) in &self.ranges {
            writeln!(out, "{first:x}-{last:x}:{count}")?;
        }
        if self.format == Format::AutoFdo {
            writeln!(out, "{}", self.addresses.len())?;
            for (address, count) in &self.addresses {
                writeln!(out, "{address:x}:{count}")?;
            }
        }
        writeln!(out, "{}", self.branches.len())?;
        for ((from, to), taken) in &self.branches {
            let from = from.unwrap_or(0);
            let to = to.unwrap_or(0);
            writeln!(out, "{from:x}->{to:x}:{}", taken.count)?;
        }
        Ok(())
    }

    /// Names the binary as simpleperf does. AutoFDO reads no further than the sections.
    fn write_comments(&self, out: &mut impl Write) -> io::Result<()> {
        if let Some(id) = self.origin.build_id {
            writeln!(out, "// build_id: 0x{:0<40}", id.to_string())?;
        }
        if !self.origin.path.is_empty() {
            let path = self.origin.path.replace(char::is_control, "?");
            writeln!(out, "// {path}\n")?;
        }
        Ok(())
    }
}

/// One end of a branch in BOLT's text. `None` is in another binary.
struct BoltAddress(Option<u64>);

impl fmt::Display for BoltAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(address) => write!(formatter, "{address:x}"),
            // BOLT 19 drops the prefix and looks the address up in its own binary, where 0 is in
            // no function.
            None => formatter.write_str("X:0"),
        }
    }
}
