//! Runs the user's own copy of FDR on the CSPM model.
//!
//! `refines --format framed_json` prints one JSON document a line, one for each assertion, so those that
//! were decided survive a time-out. It exits with 0 when assertions fail.

use std::{collections::BTreeMap, fs, io, path::PathBuf, time::Instant};

use itertools::Itertools;
use serde::Deserialize;

use super::{Engine, Task};
use crate::{
    engine::export::{Export, Kind, Outcome, mentions, ran_out_of},
    evidence::Evidence,
    process,
    up::Target,
};

pub struct Fdr {
    /// Of `refines`.
    pub path: PathBuf,
}

impl Fdr {
    pub fn find() -> Option<Self> {
        process::find("fdr", &["refines"]).map(|path| Self { path })
    }

    fn run(&self, model: &str, deadline: Instant) -> io::Result<process::Finished> {
        let (folder, name) = (tempfile::tempdir()?, Target::Cspm.file_name());
        fs::write(folder.path().join(name), model)?;
        let command = process::command(&std::path::absolute(&self.path)?, ["--format", "framed_json", name]);
        process::run(&command.dir(folder.path()), deadline.saturating_duration_since(Instant::now()), None)
    }
}

impl Engine for Fdr {
    fn name(&self) -> &'static str {
        "fdr"
    }

    fn follows_handlers(&self) -> bool {
        true
    }

    fn check(&self, task: &Task) -> Result<Vec<Evidence>, String> {
        let export = Export::new(Target::Cspm, task)?;
        let queries = export.queries();
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        let model = export.with_assertions("assert ", &queries)?;
        let finished = self.run(&model, export.deadline()).map_err(|error| format!("cannot run FDR: {error}"))?;
        let documents = documents(&finished)?;
        let results =
            documents.iter().flat_map(|document| document.results.iter().map(move |result| (document, result)));
        let outcomes = queries.iter().map(|query| {
            match results
                .clone()
                .filter(|(_, result)| mentions(&result.assertion_string, words(query.kind)))
                .at_most_one()
            {
                Ok(Some((document, result))) => Ok(result.outcome(document)),
                Ok(None) if finished.timed_out => Ok(ran_out_of("FDR", "time")),
                _ => Err(format!("FDR's output does not have exactly one verdict for `{}`", words(query.kind))),
            }
        });
        Ok(export.evidence(outcomes.try_collect()?))
    }
}

/// What tells this assertion from the others, however FDR spaces it.
fn words(kind: Kind<'_>) -> &str {
    match kind {
        Kind::DeadlockFree => "deadlock free",
        Kind::DivergenceFree => "divergence free",
        Kind::Deterministic => "deterministic",
        Kind::Reaches(name) => name,
    }
}

pub fn documents(finished: &process::Finished) -> Result<Vec<Document>, String> {
    let mut documents = Vec::new();
    for document in serde_json::Deserializer::from_slice(&finished.stdout).into_iter::<Document>() {
        match document {
            Ok(Document { errors, .. }) if !errors.is_empty() => {
                return Err(format!("FDR could not load the model: {}", one_line(&errors)));
            }
            Ok(document) => documents.push(document),
            Err(error) if error.is_eof() && finished.timed_out => break,
            Err(error) => return Err(format!("FDR's output is not the JSON that was expected: {error}")),
        }
    }
    if finished.code != Some(0) && !finished.timed_out {
        let complaint = String::from_utf8_lossy(&finished.stderr);
        return Err(format!(
            "FDR ended abnormally: {}",
            complaint.trim().lines().last().unwrap_or("it gave no reason")
        ));
    }
    Ok(documents)
}

fn one_line(errors: &[String]) -> String {
    errors.iter().flat_map(|error| error.split_whitespace()).join(" ")
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Document {
    errors: Vec<String>,
    results: Vec<Verdict>,
    /// The label of each event, under its number.
    event_map: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Verdict {
    assertion_string: String,
    errors: Vec<String>,
    is_negated: u8,
    /// 1 if the assertion holds, and 0 if it fails.
    result: Option<u8>,
    counterexamples: Vec<Counterexample>,
}

#[derive(Deserialize)]
struct Counterexample {
    implementation_behaviour: Option<Behaviour>,
}

#[derive(Deserialize)]
struct Behaviour {
    trace: Option<Vec<u64>>,
}

impl Verdict {
    fn outcome(&self, document: &Document) -> Outcome {
        match (self.result, self.is_negated) {
            _ if !self.errors.is_empty() => Outcome::Undecided(format!("FDR met an error: {}", one_line(&self.errors))),
            (Some(1), 0) if self.counterexamples.is_empty() => Outcome::NotFound,
            (Some(0), 0) => Outcome::Found(self.labels(document)),
            _ => Outcome::Undecided("FDR's verdict was not recognised".into()),
        }
    }

    /// Leaves out hidden events, and those that only say that a condition holds.
    fn labels(&self, document: &Document) -> Option<Vec<String>> {
        let trace = self.counterexamples.first()?.implementation_behaviour.as_ref()?.trace.as_ref()?;
        let labels: Option<Vec<_>> = trace.iter().map(|event| document.event_map.get(&event.to_string())).collect();
        Some(labels?.into_iter().filter(|label| *label != "τ" && !label.starts_with("reached.")).cloned().collect())
    }
}
