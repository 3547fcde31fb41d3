//! The `--itrace` option.

use ptframe_sdk::driver::DeclaredKind;
use ptframe_sdk::{SampleKind, wants};
use std::str::FromStr;

const DEFAULT_PERIOD: Period = Period::Nanoseconds(100_000);
const DEFAULT_CHAIN_LENGTH: usize = 16;
const DEFAULT_LAST_BRANCHES: usize = 64;
const ACCESS_LETTERS: &str = "fmtaM";
/// The most entries of a call chain or a branch stack.
const MAX_STACK_SIZE: u64 = 1024;

/// The distance between two samples of instructions or cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Instructions(u64),
    Ticks(u64),
    Nanoseconds(u64),
}

/// The decoder's log, `d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Log {
    /// `+o`: to standard output, not to a file.
    pub to_output: bool,
    /// `+e`: only the part before each error.
    pub only_on_error: bool,
}

/// Which samples to make. Each field names the letter of `--itrace` that sets it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Itrace {
    /// `i`: a sample of instructions in each period.
    pub instructions: bool,
    /// `y`: a sample of cycles in each period.
    pub cycles: bool,
    /// The number after `i` or `y`, which share it.
    pub period: Period,
    /// `b`: a sample for each taken branch.
    pub branches: bool,
    /// `c`: of the branches, only calls, and returns if `returns` is set.
    pub calls: bool,
    /// `r`: of the branches, only returns, and calls if `calls` is set.
    pub returns: bool,
    /// `x`: the starts, commits and aborts of transactions.
    pub transactions: bool,
    /// `w`: values that the program wrote to the trace.
    pub payloads: bool,
    /// `p`: sleeps, changes of frequency, and sync points.
    pub power: bool,
    /// `o`: samples that the hardware wrote to the trace.
    pub hardware_samples: bool,
    /// `I`: interrupt events, and changes of the interrupt flag.
    pub interrupts: bool,
    /// `f`, `m`, `t`, `a` and `M`, in that order: a plugin's samples of the first and the last
    /// level of cache, the TLB, remote accesses, and memory.
    pub accesses: [bool; ACCESS_LETTERS.len()],
    /// The plugin's samples are those that it shows by default, whatever their letters.
    pub default_kinds: bool,
    /// `e`: errors.
    pub errors: bool,
    /// `e-o`: no errors for overflows.
    pub hide_overflow: bool,
    /// `e-l`: no errors for lost data.
    pub hide_lost_data: bool,
    /// `d`: the decoder's log.
    pub log: Option<Log>,
    /// `g`: call chains on synthesized samples.
    pub chains: bool,
    /// `G`: call chains on recorded samples.
    pub add_chains: bool,
    /// The number after `g` or `G`.
    pub chain_length: usize,
    /// `l`: last branches on synthesized samples.
    pub last_branches: bool,
    /// `L`: last branches on recorded samples.
    pub add_last_branches: bool,
    /// The number after `l` or `L`.
    pub last_branch_count: usize,
    /// Give each sample the depth of its call stack. No letter asks for this.
    pub depths: bool,
    /// Report each straight run of instructions, in place of all samples of the flow. No letter
    /// asks for this.
    pub runs: bool,
    /// `s`: how many samples to leave out at the start.
    pub skip: u64,
    /// How often `q` was given.
    pub quick: u8,
    /// `A`: report instructions per cycle even where the count of cycles is not exact.
    pub approximate_ipc: bool,
    /// `Z`: ignore timestamps.
    pub timeless: bool,
    /// `T`: take the trace's timestamps for the kernel's time.
    pub trust_timestamps: bool,
}

/// A mistake in the letters of `--itrace`, and where it is.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}, at `{rest}`")]
pub struct ItraceError {
    problem: &'static str,
    rest: String,
}

impl Itrace {
    /// Asks for nothing.
    pub const NONE: Itrace = Itrace {
        instructions: false,
        cycles: false,
        period: DEFAULT_PERIOD,
        branches: false,
        calls: false,
        returns: false,
        transactions: false,
        payloads: false,
        power: false,
        hardware_samples: false,
        interrupts: false,
        accesses: [false; ACCESS_LETTERS.len()],
        default_kinds: false,
        errors: false,
        hide_overflow: false,
        hide_lost_data: false,
        log: None,
        chains: false,
        add_chains: false,
        chain_length: DEFAULT_CHAIN_LENGTH,
        last_branches: false,
        add_last_branches: false,
        last_branch_count: DEFAULT_LAST_BRANCHES,
        depths: false,
        runs: false,
        skip: 0,
        quick: 0,
        approximate_ipc: false,
        timeless: false,
        trust_timestamps: false,
    };

    /// What `perf script` does without the option: calls, errors, and every kind of event.
    pub const SCRIPT_DEFAULT: Itrace = Itrace {
        branches: true,
        calls: true,
        transactions: true,
        payloads: true,
        power: true,
        hardware_samples: true,
        interrupts: true,
        default_kinds: true,
        errors: true,
        ..Itrace::NONE
    };

    /// Whether samples show what their threads did before.
    pub fn needs_history(&self) -> bool {
        self.chains
            || self.add_chains
            || self.last_branches
            || self.add_last_branches
            || self.depths
    }

    /// Which one in how many samples of a plugin's own kind is wanted, if any is.
    ///
    /// For example, `--itrace=fi10i` wants every sample of a kind with the letter `f`, and every
    /// tenth of a periodic kind with the letter `i`.
    pub(crate) fn period_of(&self, kind: &DeclaredKind) -> Option<u64> {
        let has_letter = match kind.letter {
            'i' => self.instructions,
            'y' => self.cycles,
            // The other letters were then not given by the user.
            _ if self.default_kinds => false,
            'b' => self.branches,
            'x' => self.transactions,
            'w' => self.payloads,
            'p' => self.power,
            'o' => self.hardware_samples,
            'I' => self.interrupts,
            other => ACCESS_LETTERS
                .find(other)
                .is_some_and(|index| self.accesses[index]),
        };
        match self.period {
            Period::Instructions(period) if has_letter && kind.has(SampleKind::PERIODIC) => {
                Some(period)
            }
            _ if has_letter && !kind.has(SampleKind::PERIODIC) => Some(1),
            _ => (self.default_kinds && kind.has(SampleKind::DEFAULT)).then_some(1),
        }
    }

    /// The [`wants`] bits for the plugin. Ask for `CYCLES` as well to get instructions per cycle.
    pub fn wants(&self) -> u32 {
        let samples_by_time =
            (self.instructions || self.cycles) && !matches!(self.period, Period::Instructions(_));
        let bits = [
            (true, wants::TIME | ptframe_engine::WANTS_FAMILIES),
            (self.needs_history(), ptframe_engine::WANTS_HISTORY),
            (self.cycles, wants::CYCLES),
            (samples_by_time, wants::CLOCK),
            (self.power, wants::POWER),
            (self.payloads, wants::PAYLOADS),
            (self.transactions, wants::TRANSACTIONS),
            (self.interrupts, wants::INTERRUPTS),
            (self.hardware_samples, wants::SAMPLES),
            (self.log.is_some(), wants::LOG),
            (self.quick >= 1, wants::QUICK),
            (self.quick >= 2, wants::QUICKER),
            (self.timeless, wants::TIMELESS),
            (self.trust_timestamps, wants::TRUST_TIMESTAMPS),
        ];
        bits.into_iter()
            .filter(|&(wanted, _)| wanted)
            .map(|(_, bit)| bit)
            .sum()
    }
}

impl FromStr for Itrace {
    type Err = ItraceError;

    fn from_str(text: &str) -> Result<Itrace, ItraceError> {
        let mut options = Itrace::NONE;
        options.add(text)?;
        Ok(options)
    }
}

impl Itrace {
    /// Adds what more letters ask for.
    pub fn add(&mut self, letters: &str) -> Result<(), ItraceError> {
        let mut rest = Letters(letters);
        loop {
            let before = rest;
            let Some(letter) = rest.next() else { break };
            match letter {
                'i' => {
                    self.instructions = true;
                    self.period = rest.period()?.unwrap_or(self.period);
                }
                'y' => {
                    self.cycles = true;
                    self.period = rest.period()?.unwrap_or(self.period);
                }
                'b' => self.branches = true,
                'c' => self.calls = true,
                'r' => self.returns = true,
                'x' => self.transactions = true,
                'w' => self.payloads = true,
                'p' => self.power = true,
                'o' => self.hardware_samples = true,
                'I' => self.interrupts = true,
                'A' => self.approximate_ipc = true,
                'Z' => self.timeless = true,
                'T' => self.trust_timestamps = true,
                'q' => self.quick = self.quick.saturating_add(1),
                'g' | 'G' => {
                    self.chains |= letter == 'g';
                    self.add_chains |= letter == 'G';
                    self.chain_length = rest.stack_size()?.unwrap_or(DEFAULT_CHAIN_LENGTH);
                }
                'l' | 'L' => {
                    self.last_branches |= letter == 'l';
                    self.add_last_branches |= letter == 'L';
                    self.last_branch_count = rest.stack_size()?.unwrap_or(DEFAULT_LAST_BRANCHES);
                }
                's' => {
                    let count = rest.number()?;
                    self.skip = count.ok_or_else(|| before.error("`s` needs a number"))?;
                }
                'e' => {
                    self.errors = true;
                    let flags = rest.flags()?;
                    self.hide_overflow |= flags.contains("-o");
                    self.hide_lost_data |= flags.contains("-l");
                }
                'd' => {
                    let flags = rest.flags()?;
                    self.log = Some(Log {
                        to_output: flags.contains("+o"),
                        only_on_error: flags.contains("+e"),
                    });
                }
                ' ' | ',' => {}
                _ => {
                    let index = ACCESS_LETTERS.find(letter);
                    self.accesses[index.ok_or_else(|| before.error("no such letter"))?] = true;
                }
            }
        }
        self.branches |= self.calls || self.returns;
        Ok(())
    }
}

/// What is left to parse.
#[derive(Clone, Copy)]
struct Letters<'a>(&'a str);

impl Letters<'_> {
    fn error(self, problem: &'static str) -> ItraceError {
        ItraceError {
            problem,
            rest: self.0.into(),
        }
    }

    fn next(&mut self) -> Option<char> {
        let letter = self.0.chars().next()?;
        self.0 = &self.0[letter.len_utf8()..];
        Some(letter)
    }

    fn skip_separators(&mut self) {
        self.0 = self.0.trim_start_matches([' ', ',']);
    }

    /// Consumes `prefix` if it comes next, and returns whether it did.
    fn take(&mut self, prefix: &str) -> bool {
        self.skip_separators();
        let Some(rest) = self.0.strip_prefix(prefix) else {
            return false;
        };
        self.0 = rest;
        true
    }

    fn number(&mut self) -> Result<Option<u64>, ItraceError> {
        self.skip_separators();
        let length = self.0.bytes().take_while(u8::is_ascii_digit).count();
        if length == 0 {
            return Ok(None);
        }
        let (digits, rest) = self.0.split_at(length);
        let number = digits
            .parse()
            .map_err(|_| self.error("the number is too large"))?;
        self.0 = rest;
        Ok(Some(number))
    }

    fn period(&mut self) -> Result<Option<Period>, ItraceError> {
        let Some(number) = self.number()? else {
            return Ok(None);
        };
        let period = if self.take("i") {
            Period::Instructions(number)
        } else if self.take("t") {
            Period::Ticks(number)
        } else if self.take("ms") {
            Period::Nanoseconds(number.saturating_mul(1_000_000))
        } else if self.take("us") {
            Period::Nanoseconds(number.saturating_mul(1_000))
        } else if self.take("ns") || self.0.is_empty() {
            Period::Nanoseconds(number)
        } else {
            return Err(self.error("a period's unit is i, t, ms, us or ns"));
        };
        if number == 0 {
            return Ok(Some(Period::Instructions(1)));
        }
        Ok(Some(period))
    }

    fn stack_size(&mut self) -> Result<Option<usize>, ItraceError> {
        let before = *self;
        match self.number()? {
            Some(size) if !(1..=MAX_STACK_SIZE).contains(&size) => {
                Err(before.error("a size is from 1 to 1024"))
            }
            size => Ok(size.map(|size| size as usize)),
        }
    }

    /// Consumes the flags after a letter, such as `-o-l`.
    fn flags(&mut self) -> Result<String, ItraceError> {
        let mut flags = String::new();
        while let Some(sign) = ["+", "-"].into_iter().find(|sign| self.take(sign)) {
            let before = *self;
            let Some(letter @ 'a'..='z') = self.next() else {
                return Err(before.error("a flag is a letter"));
            };
            flags.push_str(sign);
            flags.push(letter);
        }
        Ok(flags)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Itrace {
        text.parse().unwrap()
    }

    #[test]
    fn periods_have_units() {
        assert_eq!(parse("i").period, Period::Nanoseconds(100_000));
        assert_eq!(parse("i10ie").period, Period::Instructions(10));
        assert_eq!(parse("y3t").period, Period::Ticks(3));
        assert_eq!(parse("i2ms").period, Period::Nanoseconds(2_000_000));
        assert_eq!(parse("i500").period, Period::Nanoseconds(500));
        assert_eq!(parse("i0ns").period, Period::Instructions(1));
    }

    #[test]
    fn letters_take_their_sizes_and_flags() {
        let options = parse("i100usg32l8cs5e-oqq");
        assert_eq!(
            (
                options.chain_length,
                options.last_branch_count,
                options.skip,
                options.quick
            ),
            (32, 8, 5, 2)
        );
        assert!(options.branches && options.calls && !options.returns);
        assert!(options.hide_overflow && !options.hide_lost_data);
    }

    #[test]
    fn mistakes_are_pointed_at() {
        let message = |text: &str| text.parse::<Itrace>().unwrap_err().to_string();
        assert_eq!(message("bk"), "no such letter, at `k`");
        assert_eq!(
            message("i10b"),
            "a period's unit is i, t, ms, us or ns, at `b`"
        );
        assert_eq!(message("g2000"), "a size is from 1 to 1024, at `2000`");
    }
}
