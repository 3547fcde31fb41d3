//! Where inlined calls begin and end.
//!
//! DWARF says which inlined call each instruction was made for. But a compiler mixes the
//! instructions of neighbouring calls, so one call is often in several pieces:
//!
//! ```text
//! instruction    load   xor     cmp  je  |  store  mov     store  call
//! made for       push   handle  push     |  push   handle  push   handle
//! open           push ---------------------------------------->   handle
//! ```
//!
//! Only a conditional branch, a call or a return shows for sure where the program is. So between
//! two of those:
//!
//! - An open call goes on through instructions of its callers if more of its own follow, and always
//!   through instructions that have no line.
//! - A call begins at most once: with its last piece if that has the branch, or else with its first.

use crate::functions::{FunctionId, Functions};
use ptframe_engine::{Decoding, EdgeId};
use ptframe_sdk::{Edge, branch};
use ptframe_session::{ImageId, SpaceId};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// An inlined call, which also stands for those around it. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Call(u32);

struct Node {
    function: FunctionId,
    caller: Call,
    depth: u32,
}

/// Instructions of an edge that were made for one call.
#[derive(Clone, Copy)]
pub struct Piece {
    /// The index of the first in the edge.
    pub first: u32,
    pub call: Call,
    kind: PieceKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PieceKind {
    Plain,
    WithoutLine,
    /// It ends with a branch that shows where the program is.
    Decisive,
}

/// The inlined calls of each edge that has run.
pub struct InlinedCalls {
    nodes: Vec<Node>,
    by_function: FxHashMap<FunctionId, Call>,
    /// Each instruction's call, and whether it has a line.
    by_place: FxHashMap<(ImageId, u64), (Call, bool)>,
    /// For each edge that has run, its part of `pieces`.
    by_edge: Vec<Option<Range<u32>>>,
    pieces: Vec<Piece>,
}

impl InlinedCalls {
    pub fn new() -> InlinedCalls {
        let none = Node {
            function: FunctionId(0),
            caller: Call::default(),
            depth: 0,
        };
        InlinedCalls {
            nodes: vec![none],
            by_function: FxHashMap::default(),
            by_place: FxHashMap::default(),
            by_edge: Vec::new(),
            pieces: Vec::new(),
        }
    }

    pub fn function(&self, call: Call) -> FunctionId {
        self.nodes[call.0 as usize].function
    }

    pub fn caller(&self, call: Call) -> Call {
        self.nodes[call.0 as usize].caller
    }

    pub fn depth(&self, call: Call) -> u32 {
        self.nodes[call.0 as usize].depth
    }

    /// The call around `call`, or itself, that has this depth.
    pub fn at_depth(&self, mut call: Call, depth: u32) -> Call {
        while self.depth(call) > depth {
            call = self.caller(call);
        }
        call
    }

    /// The innermost call that holds both.
    pub fn common(&self, one: Call, other: Call) -> Call {
        let mut other = self.at_depth(other, self.depth(one));
        let mut one = self.at_depth(one, self.depth(other));
        while one != other {
            one = self.caller(one);
            other = self.caller(other);
        }
        one
    }

    pub fn holds(&self, outer: Call, inner: Call) -> bool {
        self.at_depth(inner, self.depth(outer)) == outer
    }

    /// Looks an edge up, if this is the first time.
    #[inline]
    pub fn learn(&mut self, id: EdgeId, edge: &Edge, decoding: &Decoding, known: &mut Functions) {
        if !matches!(self.by_edge.get(id.0 as usize), Some(Some(_))) {
            self.split(id, edge, decoding, known);
        }
    }

    /// The pieces of an edge that has been learnt.
    #[inline]
    pub fn pieces(&self, id: EdgeId) -> &[Piece] {
        match &self.by_edge[id.0 as usize] {
            Some(part) => &self.pieces[part.start as usize..part.end as usize],
            None => &[],
        }
    }

    /// The call that is open during `pieces[index]`, if `open` was before it.
    pub fn open_during(&self, pieces: &[Piece], index: usize, open: Call) -> Call {
        let piece = pieces[index];
        match piece.kind {
            PieceKind::Decisive => return piece.call,
            PieceKind::WithoutLine => return open,
            PieceKind::Plain => {}
        }
        // The piece begins as many of the calls that it is in as may begin here.
        let shared = self.common(open, piece.call);
        let mut reached = shared;
        for depth in self.depth(shared) + 1..=self.depth(piece.call) {
            let call = self.at_depth(piece.call, depth);
            if !self.may_begin(call, pieces, index) {
                break;
            }
            reached = call;
        }
        if reached != shared {
            return reached;
        }
        // Only code of its callers follows, but the edge does not show that the open call is over.
        let mut later = with_lines(&pieces[index + 1..]);
        if !is_decisive(pieces) && later.all(|piece| self.holds(piece.call, open)) {
            return open;
        }
        // Those of the open calls stay open that have more code to come.
        with_lines(&pieces[index..])
            .map(|piece| self.common(open, piece.call))
            .max_by_key(|&call| self.depth(call))
            .unwrap_or(shared)
    }

    fn may_begin(&self, call: Call, pieces: &[Piece], index: usize) -> bool {
        let is_own = |piece: &Piece| self.holds(call, piece.call);
        if is_decisive(pieces) && pieces.last().is_some_and(is_own) {
            let is_callers = |piece: &Piece| self.holds(piece.call, call);
            with_lines(&pieces[index..]).all(|piece| is_own(piece) || is_callers(piece))
        } else {
            !with_lines(&pieces[..index]).any(is_own)
        }
    }

    #[cold]
    fn split(&mut self, id: EdgeId, edge: &Edge, decoding: &Decoding, known: &mut Functions) {
        const DECISIVE: u32 =
            branch::CONDITIONAL | branch::CALL | branch::RETURN | branch::INDIRECT_JUMP;
        let first = self.pieces.len();
        for (index, instruction) in (0..).zip(decoding.instructions(edge)) {
            let (call, has_line) = self.call_at(SpaceId(edge.space), instruction.address, known);
            let is_branch = index + 1 == edge.instructions && crate::ends_with_branch(edge);
            let kind = if is_branch && edge.flags & DECISIVE != 0 {
                PieceKind::Decisive
            } else if has_line {
                PieceKind::Plain
            } else {
                PieceKind::WithoutLine
            };
            match self.pieces[first..].last_mut() {
                Some(last) if last.call == call && kind == PieceKind::Decisive => last.kind = kind,
                Some(last) if last.call == call && kind == last.kind => {}
                _ => self.pieces.push(Piece {
                    first: index,
                    call,
                    kind,
                }),
            }
        }
        let length = self.by_edge.len().max(id.0 as usize + 1);
        self.by_edge.resize(length, None);
        self.by_edge[id.0 as usize] = Some(first as u32..self.pieces.len() as u32);
    }

    fn call_at(&mut self, space: SpaceId, address: u64, known: &mut Functions) -> (Call, bool) {
        let location = known.session.locate(space, address);
        let Some((image_id, image)) = location.image else {
            return (Call::default(), false);
        };
        if let Some(&found) = self.by_place.get(&(image_id, location.offset)) {
            return found;
        }
        let position = image.position(location.offset);
        let mut call = Call::default();
        for scope in position.inlined_calls() {
            let function = known.inlined(space, &location, scope);
            call = *self.by_function.entry(function).or_insert_with(|| {
                self.nodes.push(Node {
                    function,
                    caller: call,
                    depth: scope.depth,
                });
                Call(self.nodes.len() as u32 - 1)
            });
        }
        let found = (call, position.line.is_some());
        self.by_place.insert((image_id, location.offset), found);
        found
    }
}

fn with_lines(pieces: &[Piece]) -> impl Iterator<Item = &Piece> {
    pieces
        .iter()
        .filter(|piece| piece.kind != PieceKind::WithoutLine)
}

fn is_decisive(pieces: &[Piece]) -> bool {
    pieces
        .last()
        .is_some_and(|piece| piece.kind == PieceKind::Decisive)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The call that is open during each piece of an edge. `-` is the real function, `a` and `b`
    /// are inlined into it, and `0` is its code without a line. `!` ends a decisive edge.
    fn open_calls(before: char, edge: &str) -> String {
        const NAMES: [char; 3] = ['-', 'a', 'b'];
        let mut calls = InlinedCalls::new();
        for function in [1, 2].map(FunctionId) {
            calls.nodes.push(Node {
                function,
                caller: Call::default(),
                depth: 1,
            });
        }
        let call = |name| Call(NAMES.iter().position(|&it| it == name).unwrap_or(0) as u32);
        let mut pieces: Vec<Piece> = Vec::new();
        for name in edge.chars() {
            let kind = match name {
                '!' => {
                    pieces.last_mut().unwrap().kind = PieceKind::Decisive;
                    continue;
                }
                '0' => PieceKind::WithoutLine,
                _ => PieceKind::Plain,
            };
            pieces.push(Piece {
                first: 0,
                call: call(name),
                kind,
            });
        }
        let mut open = call(before);
        let during = (0..pieces.len()).map(|index| {
            open = calls.open_during(&pieces, index, open);
            NAMES[open.0 as usize]
        });
        during.collect()
    }

    #[test]
    fn a_call_goes_on_through_stray_instructions_of_its_caller() {
        assert_eq!(open_calls('-', "-a-a!"), "-aaa");
        assert_eq!(open_calls('a', "0a-a-!"), "aaaa-");
        assert_eq!(open_calls('a', "-"), "a");
        assert_eq!(open_calls('a', "-!"), "-");
    }

    #[test]
    fn mixed_calls_each_begin_once() {
        assert_eq!(open_calls('-', "abab-!"), "abbb-");
        assert_eq!(open_calls('-', "aba!"), "-ba");
    }
}
