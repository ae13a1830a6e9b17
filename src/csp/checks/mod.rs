//! Answers each kind of assertion.

mod determinism;
mod divergence;
mod exploration;
mod lasso;
mod normal_form;
mod refinement;
mod states;
mod story;
mod temporal;

use std::{fmt, time::Instant};

use indexmap::IndexMap;
use itertools::Itertools;

use self::exploration::Job;
use super::{
    MAX_ATOMS,
    syntax::{Assertion, Claim, Kind, Model},
};
use crate::{search::Resources, spec::Source};

/// With a time limit, every search first has an equal share of one part in so many, so that a long one cannot cost
/// the short ones their answers.
const FIRST_PART_OF_TIME: u32 = 8;

#[derive(Clone, Default)]
pub struct Options {
    pub resources: Resources,
    pub fairness: Fairness,
}

/// Which runs a formula must hold on. All silent steps count as one event.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fairness {
    #[default]
    None,
    /// An event that stays enabled happens.
    Weak,
    /// An event that is enabled again and again happens again and again.
    Strong,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub verdict: Verdict,
    /// How many were visited.
    pub states: usize,
    /// What the trace shows, or why there is no verdict.
    pub reason: Option<String>,
    /// The line of a run-time error.
    pub error: Option<Source>,
    pub trace: Vec<TraceStep>,
    /// Of `with min` or `with max`.
    pub optimum: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    Holds,
    Fails,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TraceStep {
    /// The definitions that take it.
    pub process: String,
    pub source: Source,
    /// A hidden event is in brackets, and another silent step says in parentheses what it is.
    pub event: String,
    /// Such as `x = 1`.
    pub changes: Vec<String>,
}

impl fmt::Display for TraceStep {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.event)?;
        if self.changes.is_empty() { Ok(()) } else { write!(f, " {{{}}}", self.changes.join(", ")) }
    }
}

impl Answer {
    fn new(verdict: Verdict, reason: Option<String>) -> Self {
        Self { verdict, states: 0, reason, error: None, trace: Vec::new(), optimum: None }
    }
}

/// One answer for each of these assertions of the model.
pub fn check(model: &Model, assertions: &[&Assertion], options: &Options) -> Vec<Answer> {
    let mut answers = vec![Answer::new(Verdict::Unknown, None); assertions.len()];
    let groups = groups(assertions);
    let slice =
        options.resources.deadline.filter(|_| groups.len() > 1).map(|deadline| {
            deadline.saturating_duration_since(Instant::now()) / FIRST_PART_OF_TIME / groups.len() as u32
        });
    let is_endless = model.nodes.iter().any(|node| matches!(node.kind, Kind::Copies(None, _)));
    let mut is_open = vec![true; assertions.len()];
    for slice in slice.map(Some).into_iter().chain([None]) {
        for (group, &blurs) in groups.iter().cartesian_product(if is_endless { &[true, false][..] } else { &[false] }) {
            let open = group.iter().copied().filter(|&it| is_open[it]).collect_vec();
            let deadline = slice.map(|slice| Instant::now() + slice).or(options.resources.deadline);
            let job = Job { model, resources: Resources { deadline, ..options.resources.clone() }, blurs };
            let found = answer(&job, &open.iter().map(|&it| assertions[it]).collect_vec(), options.fairness);
            let is_cut_short = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            for (position, answer) in open.into_iter().zip(found) {
                is_open[position] = answer.verdict == Verdict::Unknown && (blurs || is_cut_short);
                let is_worse = is_open[position] && (blurs || answer.states < answers[position].states);
                answers[position] = if is_worse { continue } else { answer };
            }
        }
    }
    answers
}

/// The positions of the assertions that one search can answer.
fn groups(assertions: &[&Assertion]) -> Vec<Vec<usize>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (position, assertion) in assertions.iter().enumerate() {
        let is_of_states = matches!(assertion.claim, Claim::OfStates(_));
        groups.entry(if is_of_states { Ok(assertion.subject) } else { Err(position) }).or_default().push(position);
    }
    groups.values().flat_map(|group| group.chunks(MAX_ATOMS)).map(<[_]>::to_vec).collect()
}

fn answer(job: &Job, group: &[&Assertion], fairness: Fairness) -> Vec<Answer> {
    let Some(Assertion { subject, claim, .. }) = group.first() else { return Vec::new() };
    vec![match claim {
        Claim::OfStates(_) => return states::check(job, *subject, group),
        Claim::DivergenceFree => divergence::check(job, *subject),
        // Different states could be blurred into one.
        Claim::Deterministic if job.blurs => return Vec::new(),
        Claim::Deterministic => determinism::check(job, *subject),
        Claim::Satisfies(formula) => temporal::check(job, *subject, formula, fairness),
        Claim::Refines(refinement, specification) => refinement::check(job, *subject, *specification, *refinement),
    }]
}
