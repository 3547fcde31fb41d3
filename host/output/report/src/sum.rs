//! What several recordings have run, added up one recording at a time.

use crate::{Error, FunctionName, Latency, NameError, Profile, ProfileSum};
use ptframe_images::BuildId;
use ptframe_session::Session;
use ptframe_source::{Executed, SourceFiles};
use ptframe_stacks::Target;
use rustc_hash::{FxHashMap, FxHashSet};

/// What each recording gives to a [`Sum`], which depends on the answer that is wanted.
#[derive(Clone, Copy)]
pub enum Summand<'a> {
    Profile,
    /// A profile in which the function with this name is a frame.
    ProfileThatHas(&'a str),
    /// With so many of the slowest calls.
    Latency(usize),
    /// Counts, or a plugin's samples.
    Counts,
    /// Counts that tell where branches went.
    Flow,
    /// The counts that an annotation takes.
    Annotation,
    /// The counts and the profile of an HTML page.
    Page,
}

/// What one recording gives, or all of them together.
#[derive(Default)]
pub(crate) struct Results {
    pub profile: Option<Profile>,
    pub executed: Option<Executed>,
    pub latency: Option<Latency>,
}

/// The results so far. A [`Reporter`](crate::Reporter) adds to it, and another answers from it.
#[derive(Default)]
pub struct Sum {
    pub(crate) sources: SourceFiles,
    /// The first error that says that the query's function did not run. It may have in the others.
    pub(crate) unknown_name: Option<NameError>,
    pub(crate) latency: Option<Latency>,
    pub(crate) is_untimed: bool,
    binaries: BinaryNames,
    profile: Option<ProfileSum>,
    executed: Option<Executed>,
}

impl Sum {
    /// `decoder` numbers the plugin, as the decodings of [`Reporter::of_sum`](crate::Reporter) do.
    pub(crate) fn add(
        &mut self,
        results: Results,
        session: &Session,
        decoder: u32,
    ) -> Result<(), Error> {
        if let (Some(sum), Some(new)) = (&self.executed, &results.executed)
            && sum.is_sampled != new.is_sampled
        {
            return Err(Error::SamplesAndFlow);
        }
        let of_profile = results.profile.iter().flat_map(|it| &it.functions);
        let of_latency = results.latency.iter().flat_map(|it| &it.functions);
        let of_counts = results.executed.iter().flat_map(Executed::functions);
        let all = of_profile
            .chain(of_latency)
            .chain(of_counts.map(|it| it.name()));
        let names = self
            .binaries
            .of(session, all.map(|it| &*it.binary).collect());
        let rename = |function: &FunctionName| {
            let binary = names.get(&function.binary).unwrap_or(&function.binary);
            FunctionName::new(&function.name, binary, function.is_inlined)
        };
        if let Some(profile) = &results.profile {
            self.profile.get_or_insert_default().add(profile, rename);
        }
        if let Some(mut executed) = results.executed {
            executed.relabel(decoder, rename);
            match &mut self.executed {
                Some(sum) => sum.add(executed),
                None => self.executed = Some(executed),
            }
        }
        if let Some(mut latency) = results.latency {
            latency.functions = latency.functions.iter().map(rename).collect();
            match &mut self.latency {
                Some(sum) => sum.add(latency),
                None => self.latency = Some(latency),
            }
        }
        Ok(())
    }

    /// `name` is that of the query's function.
    pub(crate) fn finish(
        mut self,
        name: Option<&str>,
    ) -> Result<(Results, SourceFiles), NameError> {
        let is_empty = self.profile.is_none() && self.executed.is_none() && self.latency.is_none();
        if is_empty && let Some(error) = self.unknown_name {
            return Err(error);
        }
        // In each recording alone the name may have fitted one function, but not the same one.
        if let Some((name, latency)) = name.zip(self.latency.as_mut()) {
            Target::among(name, &latency.functions)?;
            latency.keep_slowest();
        }
        let results = Results {
            profile: self.profile.map(ProfileSum::finish),
            executed: self.executed,
            latency: self.latency,
        };
        Ok((results, self.sources))
    }
}

/// A binary's name without what [`BinaryNames`] has added to it.
pub(crate) fn without_build(binary: &str) -> &str {
    binary.rsplit_once(" [").map_or(binary, |(path, _)| path)
}

/// Gives each build one name in all recordings: the first path that it was seen at. If another
/// build had that path before, the start of the build id follows, as in `/bin/app [4f1c9a02]`.
#[derive(Default)]
pub struct BinaryNames {
    by_build: FxHashMap<BuildId, String>,
    taken: FxHashSet<String>,
}

impl BinaryNames {
    /// The names of those binaries of a recording that have one of these paths.
    pub fn of(&mut self, session: &Session, paths: FxHashSet<&str>) -> FxHashMap<String, String> {
        let mut names = FxHashMap::default();
        for binary in session.images_outside_kernels() {
            let path = binary.name();
            if paths.contains(path)
                && let Some(id) = binary.image().build_id()
            {
                let name = self.by_build.entry(id).or_insert_with(|| {
                    if self.taken.insert(path.into()) {
                        path.into()
                    } else {
                        format!("{path} [{:.8}]", id.to_string())
                    }
                });
                names.entry(path.into()).or_insert_with(|| name.clone());
            }
        }
        names
    }
}
