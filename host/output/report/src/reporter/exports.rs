//! The files that a reporter writes.

use super::{Reporter, Result};
use crate::formats::{callgrind, folded, lcov, pprof};
use crate::html::{self, PageSource};
use crate::profile::LineProfile;
use crate::{Profile, TimelineOptions, Weight, perfetto};
use ptframe_source::{Code, Executed};
use std::io::Write;

impl Reporter<'_> {
    /// Writes coverage for lcov, and returns the number of gaps that make it a lower bound.
    pub fn write_lcov(&mut self, all_files: bool, out: &mut dyn Write) -> Result<u64> {
        let mut executed = self.executed()?;
        if executed.is_sampled {
            return Err(crate::Error::NoFlow);
        }
        executed.add_functions_that_never_ran();
        let code = &mut Code::new(self.decodings);
        lcov::write(&executed, code, &mut self.sources, all_files, out)?;
        Ok(executed.gaps)
    }

    pub fn write_html(&mut self, with_source: bool, out: &mut dyn Write) -> Result<()> {
        let weight = self.weight(Weight::Instructions)?;
        let (executed, profile) = self.page()?;
        let mut source = PageSource::default();
        if with_source {
            source = PageSource::of(&executed, &mut Code::new(self.decodings), &mut self.sources);
        }
        Ok(html::write_html(&profile, &source, weight, out)?)
    }

    /// What a page is made of.
    pub(super) fn page(&mut self) -> Result<(Executed, Profile)> {
        if let Some(both) = self.summed.executed.take().zip(self.summed.profile.take()) {
            return Ok(both);
        }
        let mut framing = self.framing()?;
        let executed = Executed::of(self.decoding, &framing.focus, false)?;
        // Following the trace edge by edge would find nothing.
        framing.inline &= executed.has_lines();
        Ok((executed, Profile::of(self.decoding, &framing)?))
    }

    pub fn write_folded(&mut self, mark_guesses: bool, out: &mut dyn Write) -> Result<()> {
        let profile = self.profile()?;
        let weight = self.weight(Weight::Instructions)?;
        Ok(folded::write_folded(&profile, weight, mark_guesses, out)?)
    }

    pub fn write_callgrind(&mut self, out: &mut dyn Write) -> Result<()> {
        Ok(callgrind::write(&self.line_profile()?, out)?)
    }

    pub fn write_pprof(&mut self, out: &mut dyn Write) -> Result<()> {
        let weight = self.weight(Weight::Instructions)?;
        Ok(pprof::write(&self.line_profile()?, weight, out)?)
    }

    /// About how many bytes a timeline will have, if that can be told without making it.
    pub fn timeline_bytes(&self, options: TimelineOptions) -> Result<Option<u64>> {
        self.require_flow()?;
        let is_trimmed = options.min_duration != 0 || options.max_depth != usize::MAX;
        if is_trimmed || self.query.function.is_some() || self.query.instructions.is_some() {
            return Ok(None);
        }
        let bytes = perfetto::estimate_bytes(self.decoding, self.query.inline)?;
        Ok(Some(bytes))
    }

    pub fn write_perfetto(
        &mut self,
        options: TimelineOptions,
        out: &mut (dyn Write + Send),
    ) -> Result<()> {
        let framing = self.framing()?;
        Ok(perfetto::write_perfetto(
            self.decoding,
            &framing,
            options,
            out,
        )?)
    }

    fn line_profile(&mut self) -> Result<LineProfile> {
        let profile = LineProfile::of(self.decoding, &self.framing()?)?;
        let session = self.decoding.session();
        self.sources.note_binaries_without_dwarf(session);
        Ok(profile)
    }
}
