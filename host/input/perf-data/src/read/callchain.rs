//! Joins the two parts of a deferred call chain.
//!
//! With `perf record --call-graph fp,defer`, a sample in the kernel has only the kernel's frames,
//! and then a cookie. The kernel unwinds user space when the thread returns there, and writes those
//! frames in one CALLCHAIN_DEFERRED record for all samples with that cookie.

use super::perf_data::PerfData;
use super::scan::RecordRef;
use crate::{Record, Result, Sample, Words, callchain_context, kind};

/// The number of words that stand for deferred frames: the marker and the cookie.
const PLACEHOLDER_WORDS: usize = 2;

impl PerfData {
    /// Returns a sample's whole call chain, with the leaf first and the markers of
    /// [`callchain_context`]. Deferred frames follow the marker `USER`, as others do. If their
    /// record is missing, the chain ends with that marker.
    pub fn callchain<'a>(
        &'a self,
        sample: &Sample<'a>,
    ) -> Option<impl Iterator<Item = u64> + use<'a>> {
        let recorded = sample.callchain?;
        let mut own_words = recorded.len();
        let mut marker = None;
        let mut deferred = Words::default();
        if let Some(cookie) = sample.deferred_cookie() {
            own_words -= PLACEHOLDER_WORDS;
            marker = Some(callchain_context::USER);
            deferred = self
                .deferred_frames(sample.origin.tid, cookie)
                .unwrap_or_default();
        }
        let own = recorded.iter().take(own_words);
        Some(own.chain(marker).chain(deferred.iter()))
    }

    /// Notes where the deferred frames of each thread and cookie are.
    pub(super) fn index_deferred_frames(&mut self, records: &[RecordRef]) -> Result<()> {
        for &record in records {
            if record.kind == kind::CALLCHAIN_DEFERRED
                && let Record::CallchainDeferred { cookie, .. } = self.parse(record)?
            {
                let tid = self.origin(record).tid;
                self.deferred_frames.insert((tid, cookie), record);
            }
        }
        Ok(())
    }

    fn deferred_frames(&self, tid: Option<i32>, cookie: u64) -> Option<Words<'_>> {
        let &record = self.deferred_frames.get(&(tid, cookie))?;
        match self.parse(record) {
            Ok(Record::CallchainDeferred { chain, .. }) => Some(chain),
            _ => None,
        }
    }
}
