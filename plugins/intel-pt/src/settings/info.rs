//! The AUXTRACE_INFO record that perf writes for Intel PT.

use std::fmt::{self, Write};

/// The record's words, in order. Older versions of perf write fewer. The words whose names end in
/// `Bit` or `Bits` are masks for the event's `config`.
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
    #[expect(dead_code, reason = "the decoder uses MTC packets whenever they come")]
    MtcBit,
    MtcPeriodBits,
    TscPerCtcNumerator,
    TscPerCtcDenominator,
    CycBit,
    NominalRatio,
    FilterLength,
}

/// perf's label for each [`InfoWord`].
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

/// A parsed AUXTRACE_INFO record.
pub struct AuxtraceInfo<'a> {
    /// The words that [`InfoWord`] names, as far as the record has them.
    words: &'a [u64],
    /// The address filters, as text.
    pub filter: String,
    /// Whether the CPU has event trace, if the record says.
    pub event_trace: Option<bool>,
}

impl<'a> AuxtraceInfo<'a> {
    /// Parses the record's words. The fixed ones are followed by the filter's text, and then by a
    /// word for event trace.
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
        // The text ends with a zero byte, and is padded to whole words.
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

    /// The value of `word`, or 0 if the record is too old to have it.
    pub fn get(&self, word: InfoWord) -> u64 {
        self.words.get(word as usize).copied().unwrap_or(0)
    }

    /// Prints the record as `perf report -D` does.
    pub fn dump(&self, out: &mut dyn Write) -> fmt::Result {
        for (label, &word) in LABELS.iter().zip(self.words) {
            if label.contains(" bit") && word != 0 {
                writeln!(out, "  {label:20}{word:#x}")?;
            } else {
                writeln!(out, "  {label:20}{word}")?;
            }
        }
        if self.words.len() == LABELS.len() {
            let filter = self.filter.replace(char::is_control, "?");
            writeln!(out, "  {:20}{filter}", "Filter string")?;
        }
        if let Some(has_event_trace) = self.event_trace {
            writeln!(
                out,
                "  {:20}{}",
                "Cap Event Trace",
                u8::from(has_event_trace)
            )?;
        }
        Ok(())
    }
}
