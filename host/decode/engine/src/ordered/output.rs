//! Writes the text of windows in their order, whichever thread finishes first.

use super::progress::SharedProgress;
use crate::parallel::lock;
use std::io::{self, Write};
use std::sync::Mutex;

/// A window with more text than this waits for its turn and writes as it goes, which bounds memory.
const MAX_BUFFER_BYTES: usize = 8 << 20;
/// The window whose turn it is writes after this much, while its text is still in the CPU's cache.
const FLUSH_BYTES: usize = 256 << 10;

/// Where the text of all windows goes.
pub(super) struct Destination<'a> {
    progress: &'a SharedProgress,
    out: Mutex<&'a mut (dyn Write + Send)>,
}

impl<'a> Destination<'a> {
    pub fn new(progress: &'a SharedProgress, out: &'a mut (dyn Write + Send)) -> Self {
        Destination {
            progress,
            out: Mutex::new(out),
        }
    }

    pub fn output_of(&self, window: u64) -> Output<'_, 'a> {
        let text = self.progress.lock().spare_buffers.pop().unwrap_or_default();
        Output {
            text,
            next_flush: FLUSH_BYTES,
            was_diverted: false,
            window,
            destination: self,
        }
    }

    pub fn flush(&self) -> io::Result<()> {
        lock(&self.out).flush()
    }

    /// Writes the text of the window whose turn it is, and empties it.
    fn write(&self, text: &mut Vec<u8>) -> io::Result<()> {
        let mut progress = self.progress.lock();
        progress.has_text |= !text.is_empty();
        let is_abandoned = progress.is_abandoned;
        drop(progress);
        if !is_abandoned {
            lock(&self.out).write_all(text)?;
        }
        text.clear();
        Ok(())
    }
}

/// Where a consumer puts one window's text.
pub struct Output<'a, 'b> {
    /// Append to this, and call [`Output::flush_if_full`] after each line or so.
    pub text: Vec<u8>,
    next_flush: usize,
    was_diverted: bool,
    window: u64,
    destination: &'a Destination<'b>,
}

impl Output<'_, '_> {
    /// Writes the text so far if there is much of it.
    #[inline]
    pub fn flush_if_full(&mut self) -> io::Result<()> {
        if self.text.len() >= self.next_flush {
            self.flush_in_turn()
        } else {
            Ok(())
        }
    }

    /// Hands the text so far to `write`, for a serial consumer that has its own way to the output.
    pub fn divert(&mut self, write: impl FnOnce(&[u8]) -> io::Result<()>) -> io::Result<()> {
        if !self.text.is_empty() {
            self.was_diverted = true;
            write(&self.text)?;
            self.text.clear();
        }
        Ok(())
    }

    #[cold]
    fn flush_in_turn(&mut self) -> io::Result<()> {
        let shared = self.destination.progress;
        let mut progress = shared.lock();
        let may_write = loop {
            let may_write = progress.windows_written == self.window || progress.is_abandoned;
            if may_write || self.text.len() < MAX_BUFFER_BYTES {
                break may_write;
            }
            progress = shared.wait(progress);
        };
        drop(progress);
        if may_write {
            self.destination.write(&mut self.text)?;
        }
        self.next_flush = self.text.len() + FLUSH_BYTES;
        Ok(())
    }

    /// If it is this window's turn, writes it and the finished windows after it. Otherwise the text
    /// is left for the thread that writes the window before.
    pub(super) fn finish(self) -> io::Result<()> {
        let shared = self.destination.progress;
        let mut due = shared.change(|progress| {
            progress.has_text |= self.was_diverted;
            if progress.windows_written == self.window {
                return Some(self.text);
            }
            progress.waiting_text.insert(self.window, self.text);
            None
        });
        while let Some(mut text) = due {
            self.destination.write(&mut text)?;
            due = shared.change(|progress| {
                progress.spare_buffers.push(text);
                progress.windows_written += 1;
                progress.waiting_text.remove(&progress.windows_written)
            });
        }
        Ok(())
    }
}
