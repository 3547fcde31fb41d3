//! The `--itrace` option.

use ptframe_sdk::wants;
use std::str::FromStr;

const DEFAULT_PERIOD: Period = Period::Nanoseconds(100_000);
const DEFAULT_CHAIN_LENGTH: usize = 16;
const DEFAULT_LAST_BRANCHES: usize = 64;
const LONGEST_STACK: u64 = 1024;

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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Itrace {
    pub instructions: bool,
    pub cycles: bool,
    /// Shared by both of those.
    pub period: Period,
    pub branches: bool,
    /// If either is set, only those branches.
    pub calls: bool,
    pub returns: bool,
    pub transactions: bool,
    pub payloads: bool,
    pub power: bool,
    pub hardware_samples: bool,
    pub interrupts: bool,
    pub errors: bool,
    pub hide_overflow: bool,
    pub hide_lost_data: bool,
    pub log: Option<Log>,
    /// Put call chains on synthesized samples (`g`) and on recorded ones (`G`), with this many frames.
    pub chains: bool,
    pub add_chains: bool,
    pub chain_length: usize,
    /// The same for last branches (`l` and `L`).
    pub last_branches: bool,
    pub add_last_branches: bool,
    pub last_branch_count: usize,
    /// Give each sample the depth of its call stack. No letter asks for this.
    pub depths: bool,
    /// Report each straight run of instructions, in place of all samples of the flow. No letter
    /// asks for this.
    pub runs: bool,
    /// How many samples to leave out at the start.
    pub skip: u64,
    /// How often `q` was given.
    pub quick: u8,
    pub approximate_ipc: bool,
    pub timeless: bool,
    pub trust_timestamps: bool,
}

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
        errors: true,
        ..Itrace::NONE
    };

    /// Whether samples show what their threads did before.
    pub(crate) fn needs_history(&self) -> bool {
        self.chains
            || self.add_chains
            || self.last_branches
            || self.add_last_branches
            || self.depths
    }

    /// The [`wants`] bits for the plugin. Ask for `CYCLES` as well to get instructions per cycle.
    pub fn wants(&self) -> u32 {
        let samples_by_time =
            (self.instructions || self.cycles) && !matches!(self.period, Period::Instructions(_));
        let bits = [
            (true, wants::TIME),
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
        let (options, mut rest) = (self, Letters(letters));
        loop {
            let before = rest;
            let Some(letter) = rest.next() else { break };
            let flag = match letter {
                'i' => &mut options.instructions,
                'y' => &mut options.cycles,
                'b' => &mut options.branches,
                'c' => &mut options.calls,
                'r' => &mut options.returns,
                'x' => &mut options.transactions,
                'w' => &mut options.payloads,
                'p' => &mut options.power,
                'o' => &mut options.hardware_samples,
                'I' => &mut options.interrupts,
                'e' => &mut options.errors,
                'g' => &mut options.chains,
                'G' => &mut options.add_chains,
                'l' => &mut options.last_branches,
                'L' => &mut options.add_last_branches,
                'A' => &mut options.approximate_ipc,
                'Z' => &mut options.timeless,
                'T' => &mut options.trust_timestamps,
                // Set below, or perf's letters for memory traces, which have no effect on a branch trace.
                'd' | 's' | 'q' | 'f' | 'm' | 't' | 'a' | 'M' | ' ' | ',' => &mut false,
                _ => return Err(before.error("no such letter")),
            };
            *flag = true;
            match letter {
                'i' | 'y' => options.period = rest.period()?.unwrap_or(options.period),
                'g' | 'G' => {
                    options.chain_length = rest.stack_size()?.unwrap_or(DEFAULT_CHAIN_LENGTH)
                }
                'l' | 'L' => {
                    options.last_branch_count = rest.stack_size()?.unwrap_or(DEFAULT_LAST_BRANCHES)
                }
                's' => {
                    options.skip = rest
                        .number()?
                        .ok_or_else(|| before.error("`s` needs a number"))?
                }
                'q' => options.quick = options.quick.saturating_add(1),
                'e' => {
                    let flags = rest.flags()?;
                    options.hide_overflow |= flags.contains("-o");
                    options.hide_lost_data |= flags.contains("-l");
                }
                'd' => {
                    let flags = rest.flags()?;
                    options.log = Some(Log {
                        to_output: flags.contains("+o"),
                        only_on_error: flags.contains("+e"),
                    });
                }
                _ => {}
            }
        }
        options.branches |= options.calls || options.returns;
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

    fn take(&mut self, prefix: &str) -> bool {
        self.0 = self.0.trim_start_matches([' ', ',']);
        self.0
            .strip_prefix(prefix)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    fn number(&mut self) -> Result<Option<u64>, ItraceError> {
        self.take("");
        let (digits, rest) = self.0.split_at(
            self.0
                .find(|c: char| !c.is_ascii_digit())
                .unwrap_or(self.0.len()),
        );
        let number = (!digits.is_empty()).then(|| {
            digits
                .parse()
                .map_err(|_| self.error("the number is too large"))
        });
        self.0 = rest;
        number.transpose()
    }

    fn period(&mut self) -> Result<Option<Period>, ItraceError> {
        let Some(number) = self.number()? else {
            return Ok(None);
        };
        let period = match () {
            _ if self.take("i") => Period::Instructions(number),
            _ if self.take("t") => Period::Ticks(number),
            _ if self.take("ms") => Period::Nanoseconds(number.saturating_mul(1_000_000)),
            _ if self.take("us") => Period::Nanoseconds(number.saturating_mul(1_000)),
            _ if self.take("ns") || self.0.is_empty() => Period::Nanoseconds(number),
            _ => return Err(self.error("a period's unit is i, t, ms, us or ns")),
        };
        Ok(Some(if number == 0 {
            Period::Instructions(1)
        } else {
            period
        }))
    }

    fn stack_size(&mut self) -> Result<Option<usize>, ItraceError> {
        let before = *self;
        match self.number()? {
            Some(size) if !(1..=LONGEST_STACK).contains(&size) => {
                Err(before.error("a size is from 1 to 1024"))
            }
            size => Ok(size.map(|size| size as usize)),
        }
    }

    /// Such as `-o-l`.
    fn flags(&mut self) -> Result<String, ItraceError> {
        let mut flags = String::new();
        while let Some(sign) = ["+", "-"].into_iter().find(|sign| self.take(sign)) {
            let before = *self;
            flags.push_str(sign);
            flags.push(
                self.next()
                    .filter(char::is_ascii_lowercase)
                    .ok_or_else(|| before.error("a flag is a letter"))?,
            );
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
