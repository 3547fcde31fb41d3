//! Holds back elements that the core may yet cancel, until the trace commits them.

use std::collections::VecDeque;

use crate::packets::{Atoms, Element, PacketError};
use crate::unit::TraceUnit;

/// Real cores hold a few hundred elements; more is damage, and must not fill the memory.
const LIMIT: usize = 4096;

pub struct Speculation<'a> {
    unit: &'a TraceUnit,
    /// Oldest first, with one atom in each.
    waiting: VecDeque<Element>,
    /// How many of them a commit or a cancel counts (the specification's P0 elements).
    depth: u32,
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

    /// Takes one element, and passes those that are now certain to `certain`.
    #[inline]
    pub fn push(
        &mut self,
        element: Element,
        certain: &mut impl FnMut(Element),
    ) -> Result<(), PacketError> {
        if self.unit.speculation_depth == 0 {
            certain(element);
            return Ok(());
        }
        self.hold(element, certain)
    }

    fn hold(
        &mut self,
        element: Element,
        certain: &mut impl FnMut(Element),
    ) -> Result<(), PacketError> {
        match element {
            Element::Commit(count) => return self.commit(count, certain),
            Element::Cancel(count) => self.cancel(count)?,
            Element::Mispredict => self.mispredict()?,
            Element::CycleCount(_) => certain(element),
            Element::Overflow | Element::Discard => {
                self.abandon(certain);
                certain(element);
            }
            Element::Atoms(atoms) => atoms
                .iter()
                .for_each(|taken| self.add(Element::Atoms(Atoms::one(taken)))),
            Element::TraceInfo { speculative, .. } if !self.has_trace_info => {
                // Elements from before the sync will be committed or cancelled too.
                (0..speculative.min(LIMIT as u32)).for_each(|_| self.add(Element::Placeholder));
                self.has_trace_info = true;
                self.add(element);
            }
            _ => self.add(element),
        }
        if self.waiting.len() > LIMIT {
            return Err(PacketError::OutOfOrder);
        }
        self.commit(
            self.depth.saturating_sub(self.unit.speculation_depth),
            certain,
        )
    }

    /// Drops what is still speculative.
    pub fn abandon(&mut self, certain: &mut impl FnMut(Element)) {
        self.waiting
            .drain(..)
            .filter(survives_cancel)
            .for_each(certain);
        self.depth = 0;
    }

    fn counts(&self, element: &Element) -> bool {
        match element {
            Element::Atoms(_) | Element::Exception(_) | Element::SourceAddress(_) => true,
            Element::Q { .. } | Element::Placeholder => true,
            Element::TransactionStart => self.unit.transactions_commit,
            Element::ExceptionReturn => self.unit.microcontroller,
            _ => false,
        }
    }

    fn add(&mut self, element: Element) {
        self.depth += u32::from(self.counts(&element));
        self.waiting.push_back(element);
    }

    fn commit(
        &mut self,
        mut count: u32,
        certain: &mut impl FnMut(Element),
    ) -> Result<(), PacketError> {
        while let Some(&element) = self.waiting.front() {
            if self.counts(&element) {
                if count == 0 {
                    break;
                }
                (count, self.depth) = (count - 1, self.depth - 1);
            }
            self.waiting.pop_front();
            certain(element);
        }
        if count == 0 {
            Ok(())
        } else {
            Err(PacketError::OutOfOrder)
        }
    }

    fn cancel(&mut self, count: u32) -> Result<(), PacketError> {
        let depth = self
            .depth
            .checked_sub(count)
            .ok_or(PacketError::OutOfOrder)?;
        let mut survivors = Vec::new();
        while self.depth > depth
            && let Some(element) = self.waiting.pop_back()
        {
            self.depth -= u32::from(self.counts(&element));
            survivors.extend(Some(element).filter(survives_cancel));
        }
        self.waiting.extend(survivors.into_iter().rev());
        Ok(())
    }

    /// Turns the newest atom round, and drops the addresses that it led to.
    fn mispredict(&mut self) -> Result<(), PacketError> {
        for index in (0..self.waiting.len()).rev() {
            match &mut self.waiting[index] {
                Element::Atoms(atom) => {
                    atom.bits ^= 1;
                    return Ok(());
                }
                Element::Placeholder => return Ok(()),
                Element::Address(_) => drop(self.waiting.remove(index)),
                _ => {}
            }
        }
        Err(PacketError::OutOfOrder)
    }
}

fn survives_cancel(element: &Element) -> bool {
    matches!(
        element,
        Element::Timestamp(_) | Element::Instrumentation(_) | Element::TraceInfo { .. }
    )
}
