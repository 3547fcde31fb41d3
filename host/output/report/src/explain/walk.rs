//! Follows one call branch by branch, and the slow call beside the typical one.
//!
//! A branch is known by its *site*: its line, and the calls that it runs under. So the copies that
//! a compiler makes of one test are one site. Where the slow call goes from a site that both calls
//! have to one that never came next in the typical call, a *detour* begins. It ends at the next site
//! that the typical call has too:
//!
//! ```text
//! typical   if (id % 10 == 0)            if (used == N)                  return
//! slow      if (id % 10 == 0)  [strtol]  if (used == N)  [for, while]    return
//! ```

use crate::SlowCall;
use ptframe_engine::{At, Decoding, EdgeId, ThreadContext, ThreadContextId};
use ptframe_sdk::{Edge, branch};
use ptframe_session::{ImageId, SpaceId};
use ptframe_source::{EdgeTally, Executed};
use ptframe_stacks::{
    CallSink, Change, Entry, Exit, Focus, Frame, Framing, FunctionId, Inlining, Naming, Now,
    Observer, Run, Selected, Target,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::io;

/// The calls are compared in order for this many branches, which take 64 MiB.
const MAX_ORDERED_BRANCHES: usize = 1 << 24;

/// An offset in an image, or without one an address.
pub(super) type Spot = (Option<ImageId>, u64);

/// Numbers the chains of calls below the explained one, which is 0.
#[derive(Default)]
pub(super) struct Contexts {
    /// By the site of the call, and the callee.
    numbers: FxHashMap<(Site, Option<ImageId>, Naming), u32>,
    /// The depth of each but the first.
    depths: Vec<u32>,
}

impl Contexts {
    pub fn depth(&self, context: u32) -> u32 {
        let index = context.checked_sub(1);
        index.map_or(0, |index| self.depths[index as usize])
    }

    fn child(&mut self, call: Site, image: Option<ImageId>, naming: Naming) -> u32 {
        let depth = self.depth(call.context) + 1;
        let entry = self.numbers.entry((call, image, naming));
        *entry.or_insert_with(|| {
            self.depths.push(depth);
            self.depths.len() as u32
        })
    }
}

/// The branches of one line in one context, or without a line a single branch.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Site {
    pub context: u32,
    /// The id of its scope, and its number.
    line: Option<(u32, u32)>,
    /// With a line, the offset is 0.
    place: Spot,
}

/// One way that a branch has gone.
pub(super) struct Way {
    pub site: Site,
    pub source: Spot,
    pub target: Spot,
    /// The first edge that went this way.
    pub edge: Edge,
    pub count: u64,
    /// How many instructions of the call had run by then.
    pub first_after: u64,
    /// The instructions of the detours that began here, by the last edge in this context before
    /// them. So those of a callee count for its call.
    pub detours: FxHashMap<EdgeId, (Edge, u64)>,
}

/// What one call has done.
#[derive(Default)]
pub(super) struct Walked {
    pub executed: Executed,
    /// In the order in which they were first taken.
    pub ways: Vec<Way>,
    /// The indexes of each site's ways.
    pub sites: FxHashMap<Site, Vec<u32>>,
    /// Each site that has come right after another.
    successions: FxHashSet<(Site, Site)>,
    /// The ways in the order in which they were taken, without those in traps.
    order: Vec<u32>,
    /// The first way that the typical call did not take at that point, and the instructions by then.
    pub first_parting: Option<(u32, u64)>,
}

impl Walked {
    pub fn ways_of(&self, site: Site) -> impl Iterator<Item = &Way> {
        let indexes = self.sites.get(&site).into_iter().flatten();
        indexes.map(|&index| &self.ways[index as usize])
    }
}

/// Decodes the trace, and follows `call`.
pub(super) fn follow(
    decoding: &Decoding,
    target: &Target,
    call: &SlowCall,
    typical: Option<&Walked>,
    contexts: &mut Contexts,
) -> io::Result<Walked> {
    let focus = Focus {
        function: Some(target.clone()),
        call: Some(call.chosen()),
        instructions: None,
    };
    let mut sink = Sink {
        decoding,
        contexts,
        typical,
        walked: Walked::default(),
        tally: EdgeTally::default(),
        first_instruction: call.after_instruction,
        is_selected: false,
        frames: Vec::new(),
        edge: EdgeId::default(),
        known: FxHashMap::default(),
        last_way: None,
        compared: Some(0),
        detour: None,
    };
    let framing = Framing {
        inline: false,
        focus,
    };
    ptframe_stacks::follow_frames(decoding, &framing, &mut sink)?;
    sink.walked.executed = sink.tally.finish(decoding, true);
    Ok(sink.walked)
}

#[derive(Clone, Copy, Default)]
struct FrameState {
    context: u32,
    /// It runs in a kernel or in a signal's handler, which may come at any time.
    is_in_trap: bool,
}

struct Sink<'a> {
    decoding: &'a Decoding<'a>,
    contexts: &'a mut Contexts,
    typical: Option<&'a Walked>,
    walked: Walked,
    tally: EdgeTally,
    first_instruction: u64,
    is_selected: bool,
    frames: Vec<FrameState>,
    /// The edge that runs.
    edge: EdgeId,
    /// The way of each edge in each context.
    known: FxHashMap<(u32, EdgeId), u32>,
    /// The way of the last branch in any frame.
    last_way: Option<u32>,
    /// How many branches have gone as in the typical call. `None` after the first that has not.
    compared: Option<usize>,
    /// The way at which the current detour began, and its last edge in that context.
    detour: Option<(u32, Option<(EdgeId, Edge)>)>,
}

impl Sink<'_> {
    /// The index of the way that an edge has gone.
    fn way_of(&mut self, context: u32, edge: &Edge, after: u64) -> u32 {
        let session = self.decoding.session();
        let spot = |space: u32, address: u64| {
            let location = session.locate(SpaceId(space), address);
            (location.image.map(|(id, _)| id), location.offset)
        };
        let Walked { ways, sites, .. } = &mut self.walked;
        *self.known.entry((context, self.edge)).or_insert_with(|| {
            let source = spot(edge.space, edge.source());
            let position = session
                .locate(SpaceId(edge.space), edge.source())
                .position();
            let line = position.scope.zip(position.line);
            let line = line.map(|(scope, line)| (scope.id, line.line));
            let place = if line.is_some() {
                (source.0, 0)
            } else {
                source
            };
            let site = Site {
                context,
                line,
                place,
            };
            // A return goes where its call was, which the context has told already.
            let is_return = edge.flags & (branch::RETURN | branch::INDIRECT_JUMP) == branch::RETURN;
            let target = if is_return && edge.is_taken() {
                (None, 0)
            } else {
                spot(edge.target_space, edge.target)
            };
            let of_site = sites.entry(site).or_default();
            let is_same = |way: &Way| way.source == source && way.target == target;
            let same = of_site.iter().find(|&&it| is_same(&ways[it as usize]));
            same.copied().unwrap_or_else(|| {
                of_site.push(ways.len() as u32);
                ways.push(Way {
                    site,
                    source,
                    target,
                    edge: *edge,
                    count: 0,
                    first_after: after,
                    detours: FxHashMap::default(),
                });
                ways.len() as u32 - 1
            })
        })
    }

    /// Looks whether the typical call took the same way at this point.
    fn compare_in_order(&mut self, typical: &Walked, index: u32, after: u64) {
        let way = &self.walked.ways[index as usize];
        if let Some(done) = self.compared {
            let other = typical
                .order
                .get(done)
                .map(|&it| &typical.ways[it as usize]);
            let other = other.filter(|other| other.site == way.site && other.source == way.source);
            let is_same = other.is_some_and(|other| other.target == way.target);
            self.compared = is_same.then_some(done + 1);
            if other.is_some() && !is_same {
                self.walked.first_parting = Some((index, after));
            }
        }
    }

    /// Begins or ends a detour, where the slow call has come to the way `index`.
    fn follow_detour(&mut self, typical: &Walked, index: u32) {
        let site = self.walked.ways[index as usize].site;
        if typical.sites.contains_key(&site) {
            self.detour = None;
        }
        let Some(last) = self.last_way else {
            return;
        };
        let before = &self.walked.ways[last as usize];
        let is_elsewhere =
            |other: &Way| other.source == before.source && other.target != before.target;
        let is_indirect_call =
            before.edge.flags & branch::CALL != 0 && typical.ways_of(before.site).any(is_elsewhere);
        let could_differ = before.edge.flags & (branch::CONDITIONAL | branch::INDIRECT_JUMP) != 0;
        if (could_differ || is_indirect_call)
            && typical.sites.contains_key(&before.site)
            && !typical.successions.contains(&(before.site, site))
        {
            self.detour = Some((last, None));
        }
    }

    /// Counts the edge that has run for the current detour.
    fn extend_detour(&mut self, context: u32, edge: &Edge) {
        let Some((index, last)) = &mut self.detour else {
            return;
        };
        let way = &mut self.walked.ways[*index as usize];
        if last.is_none() || self.contexts.depth(context) <= self.contexts.depth(way.site.context) {
            *last = Some((self.edge, *edge));
        }
        if let Some((id, last)) = *last {
            way.detours.entry(id).or_insert((last, 0)).1 += u64::from(edge.instructions);
        }
    }
}

impl Observer for Sink<'_> {
    type Data = ();

    fn enter(&mut self, change: Change<()>, id: FunctionId, entry: Entry) {
        let function = change.functions.get(id);
        let mut state = self.frames.last().copied().unwrap_or_default();
        let is_explained = change.now.instructions == self.first_instruction;
        if function.inlined.is_none() && !is_explained {
            let image = function.image.map(|(id, _)| id);
            let last = self.last_way.map(|it| self.walked.ways[it as usize].site);
            let call = Site {
                // After a tail call, the last branch was in a frame that has gone.
                context: state.context,
                ..last.unwrap_or_default()
            };
            state.context = self.contexts.child(call, image, function.naming);
        }
        state.is_in_trap |= !self.frames.is_empty() && matches!(entry, Entry::Trap | Entry::Signal);
        self.frames.push(state);
    }

    fn leave(&mut self, change: Change<()>, frame: Frame<()>, exit: Exit) {
        self.frames.pop();
        self.tally.leave(change, frame, exit);
    }
}

impl CallSink for Sink<'_> {
    type Stop = io::Error;

    const BY_EDGE: bool = true;
    const INLINING: Inlining = Inlining::Exact;

    fn turn(
        &mut self,
        before: Option<&Now>,
        id: ThreadContextId,
        thread: &ThreadContext,
        selected: Selected,
    ) {
        self.is_selected = selected.run;
        self.tally.turn(before, id, thread, selected);
    }

    fn run(&mut self, now: &Now, run: &Run) {
        self.edge = run.id;
        self.tally.run(now, run);
    }

    fn branch(&mut self, start: &Now, _: &At, edge: &Edge) {
        let Some(&frame) = self.frames.last() else {
            return;
        };
        if !self.is_selected || edge.instructions == 0 {
            return;
        }
        if !ptframe_stacks::ends_with_branch(edge) {
            self.extend_detour(frame.context, edge);
            // What an interrupt runs is no choice of the branch before it.
            if edge.is_taken() {
                self.last_way = None;
            }
            return;
        }
        let end = start.after(edge.instructions).instructions;
        let after = end.saturating_sub(self.first_instruction);
        let index = self.way_of(frame.context, edge, after);
        self.walked.ways[index as usize].count += 1;
        if let Some(typical) = self.typical {
            self.follow_detour(typical, index);
            self.extend_detour(frame.context, edge);
        } else if let Some(last) = self.last_way {
            let [before, now] = [last, index].map(|it| self.walked.ways[it as usize].site);
            self.walked.successions.insert((before, now));
        }
        self.last_way = Some(index);
        if frame.is_in_trap {
            return;
        }
        if let Some(typical) = self.typical {
            self.compare_in_order(typical, index, after);
        } else if self.walked.order.len() < MAX_ORDERED_BRANCHES {
            self.walked.order.push(index);
        }
    }
}
