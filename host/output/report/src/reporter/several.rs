//! Adds a recording to a sum, and answers from a sum.

use super::{Reporter, Result};
use crate::sum::{Results, Sum, Summand};
use crate::{Error, NameError, Query, Weight};
use ptframe_engine::Decoding;

impl<'a> Reporter<'a> {
    /// A reporter for the one answer whose summands `sum` has. `decodings` has a recording of each
    /// plugin, to read instructions with, and must not be empty.
    pub fn of_sum(decodings: &'a [Decoding<'a>], query: &Query, sum: Sum) -> Result<Reporter<'a>> {
        let is_timed = !sum.is_untimed;
        let (summed, sources) = sum.finish(query.function.as_deref())?;
        Ok(Reporter {
            decodings,
            summed,
            is_of_sum: true,
            is_timed,
            sources,
            ..Reporter::new(&decodings[0], query)
        })
    }

    /// Whether it answers for several recordings.
    pub fn is_of_sum(&self) -> bool {
        self.is_of_sum
    }

    /// Decodes the trace, and adds it to `sum`. After an error, that is as it was. `decoder` is the
    /// place of the trace's plugin among the decodings of [`Self::of_sum`].
    pub fn add_to(
        mut self,
        sum: &mut Sum,
        summand: Summand,
        recording: &str,
        decoder: u32,
    ) -> Result<()> {
        if let Some(latency) = &sum.latency {
            if latency.weight == Weight::Time && !self.is_timed {
                return Err(Error::NoTimeForSum);
            }
            self.query.weight = Some(latency.weight);
        }
        let mut results = match self.results(summand) {
            Err(Error::Name(unknown @ NameError::Unknown { .. })) => {
                sum.unknown_name.get_or_insert(unknown);
                return Ok(());
            }
            results => results?,
        };
        for call in results.latency.iter_mut().flat_map(|it| &mut it.slowest) {
            call.recording = Some(recording.into());
        }
        sum.add(results, self.decoding.session(), decoder)?;
        sum.is_untimed |= !self.is_timed;
        std::mem::swap(&mut self.sources, &mut sum.sources);
        self.note_binaries();
        sum.sources = self.sources;
        Ok(())
    }

    fn results(&mut self, summand: Summand) -> Result<Results> {
        let mut results = Results::default();
        match summand {
            Summand::Profile => results.profile = Some(self.profile()?),
            Summand::ProfileThatHas(name) => results.profile = Some(self.profile_that_has(name)?),
            Summand::Latency(keep) => results.latency = Some(self.latency(keep)?),
            Summand::Counts => results.executed = Some(self.executed()?),
            Summand::Flow => {
                self.require_flow()?;
                results.executed = Some(self.executed()?);
            }
            Summand::Annotation => results.executed = Some(self.executed_to_annotate()?),
            Summand::Page => {
                let (executed, profile) = self.page()?;
                results.executed = Some(executed);
                results.profile = Some(profile);
            }
        }
        Ok(results)
    }
}
