//! Resolves speculation.
//!
//! Some trace units trace instructions before the core knows whether they will complete. Later
//! packets then commit the oldest elements or cancel the newest. They count only the *P0 elements*,
//! which are mostly atoms and exceptions; other elements share the fate of their neighbours.

use std::collections::VecDeque;

use crate::packets::{Atoms, Element, PacketError};
use crate::unit::TraceUnit;

/// The most elements that may wait. Real cores hold a few hundred; more is a sign of damage, and
/// must not fill the memory.
const MAX_WAITING: usize = 4096;

/// A queue that holds elements back until they are committed.
///
/// Its methods pass the elements that leave the queue to the callback `emit`, in order.
pub struct Speculation<'a> {
    unit: &'a TraceUnit,
    /// The speculative elements, oldest first. Each atom is an element of its own.
    waiting: VecDeque<Element>,
    /// How many of them are P0 elements.
    depth: u32,
    /// Until the first Trace Info element, `depth` lacks the elements from before the A-sync.
    has_trace_info: bool,
}

impl<'a> Speculation<'a> {
    pub fn new(unit: &'a TraceUnit, has_trace_info: bool) -> Self {
        Speculation {
            unit,
            waiting: VecDeque::new(),
            depth: 0,
            has_trace_info,
        }
    }

    /// Takes one element, and emits those that are now committed.
    #[inline]
    pub fn push(
        &mut self,
        element: &Element,
        emit: &mut impl FnMut(&Element),
    ) -> Result<(), PacketError> {
        if self.unit.max_speculation_depth == 0 {
            emit(element);
            return Ok(());
        }
        self.push_speculative(*element, emit)
    }

    fn push_speculative(
        &mut self,
        element: Element,
        emit: &mut impl FnMut(&Element),
    ) -> Result<(), PacketError> {
        match element {
            Element::Commit(count) => return self.commit(count, emit),
            Element::Cancel(count) => self.cancel(count)?,
            Element::Mispredict => self.mispredict()?,
            Element::CycleCount(_) => emit(&element),
            Element::Overflow | Element::Discard => {
                self.discard(emit);
                emit(&element);
            }
            Element::Atoms(atoms) => {
                for taken in atoms.iter() {
                    self.enqueue(Element::Atoms(Atoms::one(taken)));
                }
            }
            Element::TraceInfo {
                speculation_depth, ..
            } if !self.has_trace_info => {
                // The elements from before the A-sync will be committed or cancelled too.
                for _ in 0..speculation_depth.min(MAX_WAITING as u32) {
                    self.enqueue(Element::Placeholder);
                }
                self.has_trace_info = true;
                self.enqueue(element);
            }
            _ => self.enqueue(element),
        }
        if self.waiting.len() > MAX_WAITING {
            return Err(PacketError::OutOfSequence);
        }
        // Elements beyond the maximum depth are committed without a packet.
        let excess = self.depth.saturating_sub(self.unit.max_speculation_depth);
        self.commit(excess, emit)
    }

    /// Empties the queue, and emits only the elements that no cancel affects.
    pub fn discard(&mut self, emit: &mut impl FnMut(&Element)) {
        for element in self.waiting.drain(..) {
            if survives_cancel(&element) {
                emit(&element);
            }
        }
        self.depth = 0;
    }

    fn is_p0(&self, element: &Element) -> bool {
        match element {
            Element::Atoms(_) | Element::Exception(_) | Element::SourceAddress(_) => true,
            Element::Q { .. } | Element::Placeholder => true,
            Element::TransactionStart => self.unit.transaction_start_is_p0,
            Element::ExceptionReturn => self.unit.is_m_profile,
            _ => false,
        }
    }

    fn enqueue(&mut self, element: Element) {
        self.depth += u32::from(self.is_p0(&element));
        self.waiting.push_back(element);
    }

    /// Emits the oldest `count` P0 elements, and all other elements before the next P0 element.
    fn commit(
        &mut self,
        mut count: u32,
        emit: &mut impl FnMut(&Element),
    ) -> Result<(), PacketError> {
        while let Some(&element) = self.waiting.front() {
            if self.is_p0(&element) {
                if count == 0 {
                    break;
                }
                count -= 1;
                self.depth -= 1;
            }
            self.waiting.pop_front();
            emit(&element);
        }
        if count != 0 {
            return Err(PacketError::OutOfSequence);
        }
        Ok(())
    }

    /// Drops the newest `count` P0 elements, and the elements that depend on them.
    fn cancel(&mut self, count: u32) -> Result<(), PacketError> {
        let Some(new_depth) = self.depth.checked_sub(count) else {
            return Err(PacketError::OutOfSequence);
        };
        let mut survivors = Vec::new();
        while self.depth > new_depth
            && let Some(element) = self.waiting.pop_back()
        {
            self.depth -= u32::from(self.is_p0(&element));
            if survives_cancel(&element) {
                survivors.push(element);
            }
        }
        self.waiting.extend(survivors.into_iter().rev());
        Ok(())
    }

    /// Inverts the newest atom, and drops the addresses that it led to.
    fn mispredict(&mut self) -> Result<(), PacketError> {
        for index in (0..self.waiting.len()).rev() {
            match &mut self.waiting[index] {
                Element::Atoms(atom) => {
                    atom.bits ^= 1;
                    return Ok(());
                }
                Element::Placeholder => return Ok(()),
                Element::Address(_) => {
                    self.waiting.remove(index);
                }
                _ => {}
            }
        }
        Err(PacketError::OutOfSequence)
    }
}

/// Returns whether an element still holds when the P0 element before it is cancelled.
fn survives_cancel(element: &Element) -> bool {
    matches!(
        element,
        Element::Timestamp(_) | Element::Instrumentation(_) | Element::TraceInfo { .. }
    )
}
