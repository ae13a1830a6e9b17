//! What CBMC and Frama-C share: they check rules one call at a time, from any state that the state rules and the
//! invariants allow.
//!
//! Such a state need not be reachable, so a check that fails shows nothing. One that passes counts only if every
//! state rule and invariant that it assumed has passed too.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use super::Task;
use crate::{
    cancel,
    down::{
        Outline, Target,
        claims::{Claim, Kind},
    },
    evidence::{Answer, Evidence, Side},
    limits::Limits,
    process::{self, Finished},
    spec::Question,
    templates::{Generated, NotGenerated},
};

pub const SCOPE: &str = "one call at a time";
/// After this many rounds in which some state rule failed, none is assumed.
const MAX_ROUNDS: usize = 3;

/// What one round of checks found, by the claims' numbers.
#[derive(Default)]
pub struct Round {
    pub passed: BTreeSet<usize>,
    /// A doubt outweighs any number of passes.
    pub doubts: BTreeMap<usize, String>,
    /// What some of the checks were limited to, in words.
    pub bounds: Option<String>,
}

impl Round {
    pub fn doubt(&mut self, claim: usize, reason: &str) {
        self.doubts.entry(claim).or_insert_with(|| reason.into());
    }
}

/// Drops the state rules that fail and checks again, until all that was assumed has been shown.
pub fn judge(
    task: &Task,
    outline: &Outline,
    target: Target,
    mut check: impl FnMut(&[&Claim]) -> Result<Round, String>,
) -> Result<Vec<Evidence>, String> {
    let questions: BTreeSet<_> = task.questions.iter().collect();
    let is_asked = |claim: &Claim| claim.question().is_some_and(|it| questions.contains(&it));
    let wanted: Vec<_> = outline.claims.iter().filter(|claim| is_asked(claim) || claim.kind == Kind::State).collect();
    let (mut open, mut unknown) = outline.sort_claims(target, &wanted);
    let mut bounds = None;
    for number in 1.. {
        if !open.iter().any(|claim| is_asked(claim)) {
            break;
        }
        let (round, settled) = (check(&open)?, unknown.len());
        bounds.clone_from(&round.bounds);
        open.retain(|&claim| {
            let unreported = (!round.passed.contains(&claim.number)).then(|| "the tool gave no result for it".into());
            let doubt = round.doubts.get(&claim.number).cloned().or(unreported);
            doubt.map(|reason| unknown.push((claim, reason))).is_none()
        });
        if unknown[settled..].iter().all(|(claim, _)| claim.kind != Kind::State) {
            break;
        }
        let given_up = open.extract_if(.., |claim| number >= MAX_ROUNDS && claim.kind == Kind::State);
        unknown.extend(given_up.map(|claim| (claim, "it was shown only by assuming rules that then failed".into())));
    }
    let unknown = unknown.into_iter().map(|(claim, reason)| (claim, Answer::Unknown(reason)));
    let passed = bounds.map_or(Answer::Proved, Answer::Bounded);
    let mut answers: Vec<_> = open.into_iter().map(|claim| (claim, passed.clone())).chain(unknown).collect();
    answers.sort_by_key(|(claim, _)| claim.number);
    let asked = answers.into_iter().filter(|(claim, _)| is_asked(claim));
    Ok(asked.filter_map(|(claim, answer)| Some(evidence(claim.question()?, answer))).collect())
}

pub fn evidence(question: Question, answer: Answer) -> Evidence {
    Evidence { question, side: Side::Code, scope: Some(SCOPE.into()), answer }
}

/// Runs a tool on generated files, in a temporary folder and within one allowance of time.
pub struct Workshop {
    root: tempfile::TempDir,
    each_run: Duration,
    deadline: Option<Instant>,
    jobs: usize,
}

impl Workshop {
    /// Unless the user has lifted the budgets, a run gets `each_run`, and all together get `in_all`.
    pub fn new(limits: &Limits, each_run: Duration, in_all: Duration) -> Result<Self, String> {
        let own_deadline = (!limits.exhaustive).then(|| Instant::now() + in_all);
        Ok(Self {
            root: tempfile::tempdir().map_err(|error| format!("no temporary folder could be made: {error}"))?,
            each_run: if limits.exhaustive { each_run * 30 } else { each_run },
            deadline: limits.deadline.into_iter().chain(own_deadline).min(),
            jobs: limits.jobs.max(1),
        })
    }

    pub fn outline<'a>(&self, task: &Task<'a>) -> Result<Outline<'a>, String> {
        // Each run has a folder of its own, and they are all as deep as this one.
        let folder = self.root.path().join("run");
        Outline::new(task.spec, task.lessons, &folder, task.templates).map_err(not_generated)
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// Gives `None` if time ran out. The folder is gone once `read` has looked at it.
    pub fn run<T>(
        &self,
        outline: &Outline,
        file: &Generated,
        command: &duct::Expression,
        read: impl FnOnce(Finished, &Path) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        if cancel::is_due(self.deadline) {
            return Ok(None);
        }
        let run = || {
            let folder = tempfile::tempdir_in(self.root())?;
            fs::write(folder.path().join(&file.name), &file.text)?;
            // Frama-C believes `PWD`.
            let command = command.dir(folder.path()).env("PWD", folder.path()).env("TMPDIR", folder.path());
            let command = outline.include_path().map_or(command.clone(), |path| command.env("CPATH", path));
            Ok((process::run(&command, self.each_run, self.deadline)?, folder))
        };
        let (finished, folder) = run().map_err(|error: std::io::Error| format!("it could not be run: {error}"))?;
        if finished.timed_out { Ok(None) } else { read(finished, folder.path()).map(Some) }
    }

    /// Does the work on as many items at once as the limits allow, and gives the results in order.
    pub fn each<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        let (queue, results) = (Mutex::new(items.iter().enumerate()), Mutex::new(BTreeMap::new()));
        let next = || queue.lock().ok()?.next();
        thread::scope(|scope| {
            for _ in 0..self.jobs.min(items.len()) {
                scope.spawn(|| {
                    while let Some((position, item)) = next() {
                        let result = work(item);
                        _ = results.lock().map(|mut results| results.insert(position, result));
                    }
                });
            }
        });
        results.into_inner().unwrap_or_default().into_values().collect()
    }
}

pub fn not_generated(reason: NotGenerated) -> String {
    reason.into_diagnostic().to_string()
}
