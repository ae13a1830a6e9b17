//! C and requirements to spec: read, bind the sentences, reduce, condense.

mod drift;
mod harness;
pub mod passes;
pub mod rules;

use std::{
    fs,
    path::{Path, PathBuf},
};

use itertools::Itertools;

pub use self::drift::Drift;
use self::rules::Reading;
use crate::{
    c,
    error::{Diagnostic, Error, Result},
    requirements,
    spec::{Origin, Source, Spec, yaml},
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
        Some(settled.map_err(|error| error.0[0].to_string()).and_then(|rules::Settled { spec, harness, .. }| {
            let mut spec = drift::carry_over(&self.spec, spec).map_err(|differences| differences[0].message.clone())?;
            harness.install(&mut spec);
            Ok(refine(spec, self.reduce).0.narrowed())
        }))
    }
}

/// With `reduce` off, each shared access stays a step.
pub fn extract(origin: &Origin, documents: &[PathBuf], reduce: bool) -> Result<Extraction> {
    let (documents, problems): (Vec<_>, Vec<Error>) =
        documents.iter().unique().map(|path| requirements::read(path)).partition_result();
    let sentences = documents.iter().flat_map(|it| &it.items).flat_map(|item| &item.sentences);
    let program = c::read_with(origin, &rules::stated_interrupts(sentences));
    let problems = program.as_ref().err().cloned().into_iter().chain(problems);
    Error::unless_empty(problems.flat_map(|error| error.0).collect())?;
    let rules::Bound { spec, warnings, readings, limits, search_bounds } = rules::bind(&program?, &documents)?;
    let (spec, detailed) = refine(spec, reduce);
    Ok(Extraction { warnings, readings, limits, search_bounds, ..Extraction::new(spec, Some(detailed), reduce) })
}

/// Takes a spec as the user reviewed it, and sees how the C that it names differs from it now.
pub fn compare(spec: Spec, reduce: bool) -> Result<Extraction> {
    let rules::Settled { spec: code, harness, limits, search_bounds, .. } = rules::assume_as(&spec)?;
    let fresh = drift::transplant(&spec, code).map(|mut fresh| {
        harness.install(&mut fresh);
        refine(fresh, reduce)
    });
    let (drift, detailed) = match fresh {
        Ok((fresh, detailed)) if fresh == spec => (None, Some(detailed)),
        Ok((fresh, _)) => (Some(Drift::Steps(Box::new(fresh.narrowed()))), None),
        Err(differences) => (Some(Drift::Declarations(differences)), None),
    };
    Ok(Extraction { limits, search_bounds, drift, ..Extraction::new(spec, detailed, reduce) })
}

fn refine(mut detailed: Spec, reduce: bool) -> (Spec, Spec) {
    passes::reduce(&mut detailed, reduce);
    let mut spec = detailed.clone();
    passes::condense(&mut spec);
    (spec, detailed)
}

pub fn read_spec(path: &Path) -> Result<Spec> {
    let file = path.display().to_string();
    let text = fs::read_to_string(path).map_err(|error| {
        Diagnostic::at(&Source::new(&file, 0), format!("cannot read this spec: {error}"))
            .help("name a spec.yaml that `bimap extract` wrote, saved as UTF-8")
    })?;
    yaml::read(&text, &file)
}
