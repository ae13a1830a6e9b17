//! CBMC, on the harness that `down` generates. It answers `conformance`, and the rules one call at a time.
//!
//! Functions are checked in batches, each with a harness of its own, so that time grows with their number.

mod conformance;
mod foreign;
pub mod output;
mod rules;
mod survey;
mod trace;

use std::{path::PathBuf, time::Duration};

use self::{output::Property, survey::Survey};
use super::{
    Engine, Task,
    one_call::{self, Workshop, not_generated},
};
use crate::{
    analysis::flow::Flow,
    down::{
        Effort, Outline, Target,
        cbmc::{self, Earlier, Harness, Request},
        claims::Claim,
    },
    error::Diagnostic,
    evidence::Evidence,
    process,
    spec::{BinaryOp, BuiltIn, Expr, ExprKind, FunctionId, Operation, Question, Role, Spec, Step},
    templates::Generated,
};

/// In milliseconds: for one run, for all of them, and more for each function.
type Allowance = (u64, u64, u64);
const USUAL: Allowance = (10_000, 20_000, 300);
/// If threads are started and something loops, CBMC is quick, or does not finish at all.
const WITH_THREAD_LOOPS: Allowance = (10_000, 5_000, 300);
/// The answer is within bounds at best, so it is not worth a long wait.
const WITH_HEAP: Allowance = (4_000, 5_000, 100);
/// See [`Outline::weight`].
const MAX_WEIGHT: u64 = 90;
const BATCH_SIZE: usize = 12;
/// Adds the assertions that say what was reached, and where the spec was followed no further.
const REACH: &str = "-DBIMAP_REACH=0";
const OUT_OF_TIME: &str = "CBMC ran out of time; `--timeout` gives it more";

pub struct Cbmc {
    pub path: PathBuf,
}

impl Cbmc {
    pub fn find() -> Option<Self> {
        process::find("cbmc", &["cbmc"]).map(|path| Self { path })
    }

    fn command(&self, arguments: &[String], more: &[&str]) -> duct::Expression {
        let arguments = arguments.iter().map(String::as_str).chain(more.iter().copied());
        process::command(&self.path, [cbmc::FILE].into_iter().chain(arguments))
    }
}

impl Engine for Cbmc {
    fn name(&self) -> &'static str {
        "cbmc"
    }

    fn check(&self, task: &Task) -> Result<Vec<Evidence>, String> {
        let (each_run, in_all, for_each_function) = match () {
            _ if task.spec.steps().any(allocates) || task.spec.globals.values().any(|it| it.of_clients) => WITH_HEAP,
            _ if has_thread_loops(task.spec) => WITH_THREAD_LOOPS,
            _ => USUAL,
        };
        let in_all = in_all + for_each_function * task.spec.functions.len() as u64;
        let workshop = Workshop::new(task.limits, Duration::from_millis(each_run), Duration::from_millis(in_all))?;
        let mut outline = workshop.outline(task)?;
        if let Some(reason) = outline.against_all() {
            return Err(reason.to_string());
        }
        let survey = Survey::of(self, &workshop, &outline)?;
        outline.leave_out(survey.left_out.clone());
        if !task.limits.exhaustive {
            outline.leave_out(too_large(&outline));
        }
        let session = Session { tool: self, workshop: &workshop, outline: &outline, survey };

        let batches = batches(&outline, if task.limits.exhaustive { Effort::Exhaustive } else { Effort::Usual });
        let asked = task.questions.contains(&Question::BuiltIn(BuiltIn::Conformance));
        let conformance = asked.then(|| conformance::check(&session, &batches)).transpose()?;
        let rules =
            one_call::judge(task, &outline, Target::Cbmc, |claims| Ok(rules::check(&session, &batches, claims)))?;
        Ok(rules.into_iter().chain(conformance).collect())
    }
}

struct Session<'a> {
    tool: &'a Cbmc,
    workshop: &'a Workshop,
    outline: &'a Outline<'a>,
    survey: Survey,
}

/// What one run of CBMC checks.
#[derive(Clone, Default)]
struct Batch {
    functions: Vec<FunctionId>,
    start: bool,
    rounds: u32,
    /// See [`Request::earlier`].
    earlier: Option<Earlier>,
}

/// A function that may be slow goes alone, so that it costs the others nothing.
fn batches(outline: &Outline, effort: Effort) -> Vec<Batch> {
    let mut functions = outline.checked_functions(Target::Cbmc);
    let is_initialiser = |function: FunctionId| outline.spec.functions[function].role == Role::Initialiser;
    functions.sort_by_cached_key(|&function| {
        (!is_initialiser(function), outline.needs(function).memory.then(|| outline.weight(function)))
    });
    let (mut plain, mut slow) = (vec![Batch { start: true, ..Batch::default() }], Vec::new());
    for function in functions {
        let rounds = outline.rounds(function, effort);
        let mut steps = outline.run_by(function).into_iter().flat_map(|function| function.steps.values());
        let is_slow = steps.any(|step| step.callee().is_some() || step.expressions().any(|it| it.any(&is_hard)));
        let alone = Batch { functions: vec![function], start: is_initialiser(function), rounds, earlier: None };
        match plain.last_mut() {
            _ if is_slow || rounds > 0 || outline.needs(function).any() => slow.push(alone),
            Some(batch) if batch.functions.len() < BATCH_SIZE => batch.functions.push(function),
            _ => plain.push(alone),
        }
    }
    plain.into_iter().chain(slow).collect()
}

/// These would use up the time, and not finish.
fn too_large(outline: &Outline) -> Vec<(FunctionId, Diagnostic)> {
    let functions = outline.checked_functions(Target::Cbmc).into_iter();
    let large = functions.filter(|&id| outline.needs(id).memory && outline.weight(id) > MAX_WEIGHT).map(|id| {
        let function = &outline.spec.functions[id];
        let cause = format!("`{}` is too large to check on a heap without `--timeout`", function.name);
        (id, Diagnostic::at(&function.source, cause))
    });
    large.collect()
}

fn allocates(step: &Step) -> bool {
    matches!(step.operation, Some(Operation::Allocate { .. }))
}

fn has_thread_loops(spec: &Spec) -> bool {
    spec.starts_threads() && spec.functions.values().any(|function| !Flow::new(function).loop_heads.is_empty())
}

/// For a SAT solver.
fn is_hard(expr: &Expr) -> bool {
    matches!(expr.kind(), ExprKind::Binary(BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem, _, factor)
        if factor.as_const().is_none_or(|factor| factor.count_ones() > 1))
}

impl Session<'_> {
    fn harness(&self, batch: &Batch, claims: &[&Claim]) -> Result<Harness, String> {
        let (Batch { functions, start, rounds, .. }, earlier) = (batch, batch.earlier.as_ref());
        let request =
            Request { functions, start: *start, claims, rounds: *rounds, symbols: Some(&self.survey.symbols), earlier };
        let mut harness = cbmc::harness(self.outline, &request).map_err(not_generated)?;
        // From the start, only a mismatch is of interest.
        for arguments in [&mut harness.rule_arguments, &mut harness.conformance_arguments] {
            arguments.extend(earlier.is_none().then(|| REACH.into()));
        }
        Ok(harness)
    }

    /// The status of every property, or `None` if time ran out. It is read from plain text, because JSON
    /// comes with a trace for each of the many assertions that are meant to fail.
    fn properties(&self, file: &Generated, arguments: &[String]) -> Result<Option<Vec<Property>>, String> {
        self.workshop.run(self.outline, file, &self.tool.command(arguments, &["--slice-formula"]), |finished, _| {
            output::properties(&finished)
        })
    }

    fn function_name(&self, function: FunctionId) -> &str {
        &self.outline.spec.functions[function].name
    }
}
