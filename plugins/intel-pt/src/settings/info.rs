//! The AUXTRACE_INFO record that perf writes for Intel PT.

use std::fmt::{self, Write};

/// The record's words, in order. Older versions of perf write fewer.
#[derive(Clone, Copy)]
pub enum InfoWord {
    PmuType,
    TimeShift,
    TimeMultiplier,
    TimeZero,
    HasTimeZero,
    TscBit,
    NoReturnCompressionBit,
    SwitchSource,
    Snapshot,
    PerCpu,
    #[expect(dead_code, reason = "MTC packets speak for themselves")]
    MtcBit,
    MtcPeriodBits,
    TscPerCtcNumerator,
    TscPerCtcDenominator,
    CycBit,
    NominalRatio,
    FilterLength,
}

const LABELS: [&str; 17] = [
    "PMU Type",
    "Time Shift",
    "Time Muliplier", // perf's spelling
    "Time Zero",
    "Cap Time Zero",
    "TSC bit",
    "NoRETComp bit",
    "Have sched_switch",
    "Snapshot mode",
    "Per-cpu maps",
    "MTC bit",
    "MTC freq bits",
    "TSC:CTC numerator",
    "TSC:CTC denominator",
    "CYC bit",
    "Max non-turbo ratio",
    "Filter string len.",
];

pub struct AuxtraceInfo<'a> {
    words: &'a [u64],
    pub filter: String,
    /// Whether the CPU has event trace, if the record says.
    pub event_trace: Option<bool>,
}

impl<'a> AuxtraceInfo<'a> {
    pub fn parse(words: &'a [u64]) -> Result<Self, String> {
        if words.len() < InfoWord::PerCpu as usize {
            return Err(format!(
                "the AUXTRACE_INFO record has {} words, too few for Intel PT",
                words.len()
            ));
        }
        let (words, tail) = words.split_at(words.len().min(LABELS.len()));
        let length = words
            .get(InfoWord::FilterLength as usize)
            .copied()
            .unwrap_or(0);
        let filter_words = if length == 0 {
            0
        } else {
            usize::try_from(length / 8 + 1).unwrap_or(usize::MAX)
        };
        let (filter, tail) = tail.split_at_checked(filter_words).ok_or_else(|| {
            format!("the AUXTRACE_INFO record ends inside its address filter of {length} bytes")
        })?;
        let filter: Vec<u8> = filter
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .take_while(|&byte| byte != 0)
            .collect();
        let event_trace = tail.first().map(|&word| word != 0);
        Ok(AuxtraceInfo {
            words,
            filter: String::from_utf8_lossy(&filter).into_owned(),
            event_trace,
        })
    }

    /// Zero if the record is too old to have it.
    pub fn get(&self, word: InfoWord) -> u64 {
        self.words.get(word as usize).copied().unwrap_or(0)
    }

    pub fn dump(&self, out: &mut dyn Write) -> fmt::Result {
        for (label, &word) in LABELS.iter().zip(self.words) {
            if label.contains(" bit") && word != 0 {
                writeln!(out, "  {label:20}{word:#x}")?;
            } else {
                writeln!(out, "  {label:20}{word}")?;
            }
        }
        if self.words.len() == LABELS.len() {
            writeln!(
                out,
                "  {:20}{}",
                "Filter string",
                self.filter.replace(char::is_control, "?")
            )?;
        }
        self.event_trace.map_or(Ok(()), |has| {
            writeln!(out, "  {:20}{}", "Cap Event Trace", u8::from(has))
        })
    }
}
