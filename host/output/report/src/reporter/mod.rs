//! Turns a query into the decodes that answer it.

mod exports;
mod several;

use crate::diff::Measurement;
use crate::latency::{Keep, Latency};
use crate::source::{self, Annotation, AnnotationOptions, By, SourceTable};
use crate::sum::Results;
use crate::text::counted;
use crate::{CallChoice, Endings, Error, Explanation, Grain, Profile, Query, Sampled, Weight};
use ptframe_engine::Decoding;
use ptframe_source::{Code, Executed, SourceFiles};
use ptframe_stacks::{Focus, Framing, Target};

type Result<T> = std::result::Result<T, Error>;

/// Answers a query about one trace. Each method decodes it, some of them several times.
pub struct Reporter<'a> {
    decoding: &'a Decoding<'a>,
    /// That alone, or for a sum one of each plugin.
    decodings: &'a [Decoding<'a>],
    /// The results of several recordings, which take the place of a decode.
    summed: Results,
    is_of_sum: bool,
    is_timed: bool,
    query: Query,
    /// The query as the stacks take it, once that has been worked out.
    framing: Option<Framing>,
    sources: SourceFiles,
}

impl<'a> Reporter<'a> {
    /// The bits of `Settings::wants` for an answer that needs the call stacks, or times.
    pub const WANTS: u32 = ptframe_stacks::WANTS | ptframe_engine::WANTS_NO_ADDRESSES;

    /// The bits for an answer that is made of counts of instructions.
    pub fn wants_for_counts(query: &Query) -> u32 {
        let is_plain = query.call.is_none() && query.instructions.is_none();
        if is_plain && query.function.is_none() && query.weight != Some(Weight::Time) {
            ptframe_engine::WANTS_NO_ADDRESSES
        } else {
            Self::WANTS
        }
    }

    /// The same for an annotation, in which a function alone does not narrow the counts.
    pub fn wants_for_annotation(query: &Query) -> u32 {
        Self::wants_for_counts(&Query {
            function: None,
            ..query.clone()
        })
    }

    pub fn new(decoding: &'a Decoding<'a>, query: &Query) -> Reporter<'a> {
        Reporter {
            decoding,
            decodings: std::slice::from_ref(decoding),
            summed: Results::default(),
            is_of_sum: false,
            is_timed: decoding.timing().matches_records,
            query: query.clone(),
            framing: None,
            sources: SourceFiles::default(),
        }
    }

    /// What the answers so far lack for want of debug information or sources.
    pub fn note(&mut self) -> Option<String> {
        self.note_binaries();
        self.sources.note()
    }

    fn note_binaries(&mut self) {
        let session = self.decoding.session();
        if self.query.inline {
            self.sources.note_binaries_without_dwarf(session);
        }
        self.sources.note_split_dwarf(session);
    }

    /// The weight that was asked for, or else `default` if the trace allows it.
    pub fn weight(&self, default: Weight) -> Result<Weight> {
        match self.query.weight {
            Some(Weight::Time) if !self.is_timed => Err(Error::NoTime),
            Some(weight) => Ok(weight),
            None if self.is_timed => Ok(default),
            None => Ok(Weight::Instructions),
        }
    }

    /// The cost of each call path.
    pub fn profile(&mut self) -> Result<Profile> {
        match self.summed.profile.take() {
            Some(profile) => Ok(profile),
            None => Ok(Profile::of(self.decoding, &self.framing()?)?),
        }
    }

    /// The same, with inlined frames if `name` is found only among those.
    pub fn profile_that_has(&mut self, name: &str) -> Result<Profile> {
        let profile = self.profile()?;
        if self.query.inline || self.is_of_sum || profile.has_function(name) {
            return Ok(profile);
        }
        let framing = Framing {
            inline: true,
            ..self.framing()?
        };
        Ok(Profile::of(self.decoding, &framing)?)
    }

    /// How long the function's calls took, with the `keep` slowest of them.
    pub fn latency(&mut self, keep: usize) -> Result<Latency> {
        match self.summed.latency.take() {
            Some(latency) => Ok(latency),
            None => Ok(self.measure("a latency", Keep::Slowest(keep))?.1),
        }
    }

    /// The slowest call, or the one that the query chooses, against a typical one.
    pub fn explain(&mut self, max_lines: usize) -> Result<Explanation> {
        let choice = self.query.call.unwrap_or(CallChoice::Slowest);
        let (target, latency) = self.measure_for_choice("--explain", choice)?;
        let framing = self.framing_of_calls();
        let median = Keep::NearestTo(latency.percentile(500));
        let typical = Latency::of(self.decoding, &framing, &target, latency.weight, median)?;
        let calls = [&latency, &typical].map(|it| it.slowest.last());
        let [Some(slow), Some(typical)] = calls else {
            return Err(self.too_few_calls("--explain needs a call".into(), 0));
        };
        let calls = [slow, typical];
        let mut explanation = Explanation::of(
            self.decoding,
            &target,
            &latency,
            calls,
            max_lines,
            &mut self.sources,
        )?;
        explanation.is_slowest = choice == CallChoice::Slowest;
        Ok(explanation)
    }

    /// Each thread's last `count` events, and its final stack.
    pub fn endings(&mut self, count: usize, grain: Grain) -> Result<Endings> {
        let framing = self.framing()?;
        Ok(Endings::of(
            self.decoding,
            &framing,
            count,
            grain,
            &mut self.sources,
        )?)
    }

    /// A plugin's own samples.
    pub fn sampled(&mut self, by_weight: bool) -> Result<Sampled> {
        let mut sampled = Sampled::of(self.decoding, by_weight, self.query.inline)?;
        if let Some(name) = &self.query.function
            && !self.decoding.has_flow()
        {
            sampled.keep_function(name)?;
        }
        Ok(sampled)
    }

    /// The cost of each line, file or binary, or the counts of each branch.
    pub fn table(&mut self, by: By, limit: usize) -> Result<SourceTable> {
        if by == By::Branch {
            self.require_flow()?;
        }
        let weight = self.weight(Weight::Instructions)?;
        let executed = self.executed()?;
        let code = &mut Code::new(self.decodings);
        let inline = self.query.inline;
        Ok(SourceTable::of(
            &executed,
            by,
            weight,
            inline,
            limit,
            code,
            &mut self.sources,
        ))
    }

    /// The function's source with its counts, or else that of the hottest functions.
    pub fn annotate(&mut self, options: &AnnotationOptions) -> Result<Annotation> {
        let name = self.query.function.clone();
        let mut executed = self.executed_to_annotate()?;
        let inline = self.query.inline;
        let target = name.map(|name| source::find_function(&mut executed, &name, inline));
        let target = target.transpose()?;
        let code = &mut Code::new(self.decodings);
        Ok(Annotation::of(
            &executed,
            target.as_ref(),
            options,
            code,
            &mut self.sources,
        ))
    }

    /// This trace's side of a [`Difference`](crate::Difference), by function or else `by`.
    pub fn measurement(&mut self, by: Option<By>) -> Result<Measurement> {
        let Some(by) = by else {
            return Ok(Measurement::of_functions(&self.profile()?));
        };
        if by == By::Branch {
            return Err(Error::UnpairedBranches);
        }
        let executed = self.executed()?;
        Ok(Measurement::of_source(&executed, by, &mut self.sources))
    }

    /// A function alone does not narrow these counts.
    fn executed_to_annotate(&mut self) -> Result<Executed> {
        if self.query.call.is_some() || self.is_of_sum {
            return self.executed();
        }
        self.executed_within(&self.framing_of_calls().focus)
    }

    fn executed(&mut self) -> Result<Executed> {
        if let Some(executed) = self.summed.executed.take() {
            return Ok(executed);
        }
        let query = &self.query;
        if query.function.is_none() && query.call.is_none() {
            return self.executed_within(&self.framing_of_calls().focus);
        }
        let focus = self.framing()?.focus;
        self.executed_within(&focus)
    }

    fn executed_within(&self, focus: &Focus) -> Result<Executed> {
        self.decoding.instance().ok_or(Error::NoTrace)?;
        let with_time = self.weight(Weight::Instructions)? == Weight::Time;
        if with_time || !focus.is_everything() {
            self.require_flow()?;
        }
        Ok(Executed::of(self.decoding, focus, with_time)?)
    }

    /// Fails unless the trace shows the way that execution took.
    pub fn require_flow(&self) -> Result<()> {
        self.decoding.instance().ok_or(Error::NoTrace)?;
        self.decoding.has_flow().then_some(()).ok_or(Error::NoFlow)
    }

    /// The frames among which calls are looked for: the query without its function.
    fn framing_of_calls(&self) -> Framing {
        let focus = Focus {
            instructions: self.query.instructions.clone(),
            ..Focus::default()
        };
        Framing {
            inline: self.query.inline,
            focus,
        }
    }

    /// The whole query. A function or a call takes a decode to find.
    pub fn framing(&mut self) -> Result<Framing> {
        self.require_flow()?;
        self.weight(Weight::Instructions)?;
        if let Some(framing) = &self.framing {
            return Ok(framing.clone());
        }
        let mut framing = self.framing_of_calls();
        if let Some(choice) = self.query.call {
            let (target, latency) = self.measure_for_choice("--call", choice)?;
            framing.focus.function = Some(target);
            framing.focus.call = latency.slowest.last().map(|call| call.chosen());
        } else if let Some(name) = &self.query.function {
            let target = Target::find(self.decoding, name, self.query.inline)??;
            framing.focus.function = Some(target);
        }
        Ok(self.framing.insert(framing).clone())
    }

    /// Measures the function's calls, so that the last one that is kept is the chosen one.
    fn measure_for_choice(
        &self,
        option: &'static str,
        choice: CallChoice,
    ) -> Result<(Target, Latency)> {
        let (keep, needed) = match choice {
            CallChoice::Slowest => (Keep::Slowest(1), 1),
            CallChoice::Nth(number) => (Keep::First(number.get() as usize), number.get()),
        };
        let (target, latency) = self.measure(option, keep)?;
        if latency.calls() < needed {
            let wanted = format!("{option} needs {}", counted(needed, "call"));
            return Err(self.too_few_calls(wanted, latency.calls()));
        }
        Ok((target, latency))
    }

    fn too_few_calls(&self, wanted: String, calls: u64) -> Error {
        Error::TooFewCalls {
            wanted,
            name: self.query.function.clone().unwrap_or_default(),
            calls: counted(calls, "call"),
        }
    }

    /// `what` names the thing that needs the function.
    fn measure(&self, what: &'static str, keep: Keep) -> Result<(Target, Latency)> {
        self.require_flow()?;
        let name = self.query.function.as_ref();
        let name = name.ok_or(Error::NoFunction(what))?;
        let weight = self.weight(Weight::Time)?;
        let framing = self.framing_of_calls();
        let measure = |target| Latency::of(self.decoding, &framing, target, weight, keep);
        // Most users type a whole name, which takes one decode less.
        let whole = Target::whole(name);
        if !self.query.inline {
            let latency = measure(&whole)?;
            if !latency.functions.is_empty() {
                return Ok((whole, latency));
            }
        }
        let target = Target::find(self.decoding, name, self.query.inline)??;
        let latency = measure(&target)?;
        Ok((target, latency))
    }
}
