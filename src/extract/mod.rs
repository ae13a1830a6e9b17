//! C and requirements to spec: read, bind the sentences, reduce, condense.

pub mod draft;
mod drift;
mod harness;
pub mod passes;
pub mod rules;
pub mod theorems;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

pub use self::drift::{Difference, Drift};
use self::{
    rules::Reading,
    theorems::{Library, Theorem},
};
use crate::{
    c,
    error::{Diagnostic, Error, Result},
    files,
    requirements::{self, Documents},
    spec::{Origin, Spec, c_name, yaml},
};

pub struct Extraction {
    /// With only the lengths that searches keep to.
    pub spec: Spec,
    /// The spec as it is written, if that allows longer buffers.
    pub any_length: Option<Spec>,
    /// The same runs with each statement a step of its own, for traces.
    pub detailed: Option<Spec>,
    pub warnings: Vec<Diagnostic>,
    pub readings: Vec<Reading>,
    /// The guesses that leave out runs. They are not the user's, so nothing is proved beyond them.
    pub limits: Vec<String>,
    /// How short searches keep the buffers, in sentences.
    pub search_bounds: Vec<String>,
    /// Set if the spec is one that the user gave, and the C would now give another.
    pub drift: Option<Drift>,
    /// How it would differ, in words.
    pub changes: Vec<Difference>,
    pub library: Library,
    /// The spec with theorems in place of calls, if any is in force.
    pub abridged: Option<Spec>,
    reduce: bool,
}

impl Extraction {
    fn new(written: Spec, detailed: Option<Spec>, reduce: bool) -> Self {
        Self {
            any_length: written.has_search_bounds().then(|| written.clone()),
            spec: written.narrowed(),
            detailed: detailed.map(Spec::narrowed),
            warnings: Vec::new(),
            readings: Vec::new(),
            limits: Vec::new(),
            search_bounds: Vec::new(),
            drift: None,
            changes: Vec::new(),
            library: Library::default(),
            abridged: None,
            reduce,
        }
    }

    /// For `spec.yaml`.
    pub fn written(&self) -> &Spec {
        self.any_length.as_ref().unwrap_or(&self.spec)
    }

    /// Where the C is for another machine, its spec for this one, with the same assumptions and properties.
    pub fn on_host(&self) -> Option<std::result::Result<Spec, String>> {
        let origin = c::on_host(&self.spec.origin)?;
        let settled = rules::assume_as(&Spec { origin, ..self.spec.clone() });
        Some(settled.map_err(|error| error.0[0].to_string()).and_then(|(rules::Settled { spec, harness, .. }, _)| {
            let mut spec = drift::carry_over(&self.spec, spec).map_err(|differences| differences[0].message.clone())?;
            harness.install(&mut spec);
            Ok(refine(spec, self.reduce).0.narrowed())
        }))
    }
}

/// With `reduce` off, each shared access stays a step.
pub fn extract(origin: &Origin, documents: &[PathBuf], reduce: bool) -> Result<Extraction> {
    extract_using(origin, documents, &[], reduce)
}

pub fn extract_using(origin: &Origin, documents: &[PathBuf], theorems: &[Theorem], reduce: bool) -> Result<Extraction> {
    let with_those_of_the_c =
        |problems: Error| Error(c::read(origin).err().into_iter().flat_map(|it| it.0).chain(problems.0).collect());
    extract_with(origin, &requirements::read(documents).map_err(with_those_of_the_c)?, theorems, reduce)
}

pub fn extract_with(origin: &Origin, documents: &Documents, stored: &[Theorem], reduce: bool) -> Result<Extraction> {
    let mut program = rules::read_for(origin, documents)?;
    let rules::Bound { spec, mut warnings, readings, limits, search_bounds } = rules::bind_to(&program, documents)?;
    let ruled: BTreeSet<_> =
        spec.rules().filter_map(|(_, it)| Some(c_name(&spec.functions[it.function()?].name))).collect();
    let (library, in_force, refusals) = Library::new(&program, |it| ruled.contains(it), stored);
    warnings.extend(refusals);
    let mut abridged = None;
    if !in_force.is_empty() {
        program.spec = theorems::abridged(&mut program, &in_force);
        // A rule that watches a call which is gone reads otherwise.
        let bound =
            rules::bind_to(&program, documents).ok().filter(|it| it.readings == readings && spec.watches.is_empty());
        abridged = bound.map(|it| refine(it.spec, reduce).0.widened());
    }
    let (spec, detailed) = refine(spec, reduce);
    Ok(Extraction {
        warnings,
        readings,
        limits,
        search_bounds,
        library,
        abridged,
        ..Extraction::new(spec, Some(detailed), reduce)
    })
}

/// Takes a spec as the user reviewed it, and sees how the C that it names differs from it now.
pub fn compare(spec: Spec, reduce: bool) -> Result<Extraction> {
    let (rules::Settled { spec: code, harness, limits, search_bounds, .. }, program) = rules::assume_as(&spec)?;
    let (library, ..) = Library::new(&program, |_| false, &[]);
    let fresh = drift::transplant(&spec, code).map(|mut fresh| {
        harness.install(&mut fresh);
        refine(fresh, reduce)
    });
    let changes = fresh.as_ref().map_or_else(Vec::clone, |(fresh, _)| drift::changes(&spec, fresh));
    let (drift, detailed) = match fresh {
        Ok((fresh, detailed)) if fresh == spec => (None, Some(detailed)),
        Ok((fresh, _)) => (Some(Drift::Steps(Box::new(fresh.narrowed()))), None),
        Err(differences) => (Some(Drift::Declarations(differences)), None),
    };
    Ok(Extraction { limits, search_bounds, drift, changes, library, ..Extraction::new(spec, detailed, reduce) })
}

fn refine(mut detailed: Spec, reduce: bool) -> (Spec, Spec) {
    passes::reduce(&mut detailed, reduce);
    let mut spec = detailed.clone();
    passes::condense(&mut spec);
    (spec, detailed)
}

pub fn read_spec(path: &Path) -> Result<Spec> {
    yaml::read(&files::text(path, "spec", yaml::MAX_BYTES)?, &path.display().to_string())
}
