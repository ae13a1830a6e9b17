//! Checks the SMT-LIB files of certificates again, from their text and exactly to the bit.
//!
//! It has its own Z3 contexts, and uses nothing of `symbolic` or `prove`. Its effort is counted, not timed.

mod numbers;

use std::time::Instant;

use rayon::prelude::*;
use z3::{
    DeclKind, Params, SatResult, Solver, Tactic,
    ast::{Ast, Bool},
};

use super::with_own_context;
use crate::{limits::Limits, templates::Generated};

pub const NAME: &str = "recheck";

const ASK: &str = "(check-sat-assuming (";

/// The ways to try in turn, each with its effort in Z3's resource units.
const LADDER: [(Way, u32); 3] = [(Way::AsItIs, 30_000), (Way::AsNumbers, 600_000), (Way::Simplified, 3_000_000)];
/// For the scripts that those leave undecided, if they are few or the budgets are lifted.
const LONG_LADDER: [(Way, u32); 3] = [LADDER[0], (Way::AsNumbers, 5_000_000), (Way::Simplified, 20_000_000)];
const MAX_HARD_SCRIPTS: usize = 3;
/// An obligation with more ways to go wrong is taken way by way, unless it is soon settled whole.
const MOST_WAYS_AT_ONCE: usize = 16;
/// To make a context takes as long as to check a small script.
const SCRIPTS_PER_CONTEXT: usize = 6;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// On bits. Most obligations take less time than any simplifier would.
    AsItIs,
    /// See [`numbers`].
    AsNumbers,
    /// On bits, by the solver that Z3 picks for the formula.
    Simplified,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// No obligation is satisfiable.
    Confirmed,
    /// The effort or the time ran out.
    Undecided,
    /// Some obligation is satisfiable, or the text is not a list of obligations.
    Refuted,
}

/// One outcome for each script. They are checked side by side on rayon's current pool.
pub fn check(scripts: &[Generated], limits: &Limits) -> Vec<Outcome> {
    let climb = |scripts: &[Generated], ladder: &[_]| -> Vec<_> {
        with_own_context(|| scripts.iter().map(|it| outcome(&it.text, ladder, limits)).collect())
    };
    let mut outcomes: Vec<_> = scripts.par_chunks(SCRIPTS_PER_CONTEXT).flat_map_iter(|it| climb(it, &LADDER)).collect();
    if limits.exhaustive || outcomes.iter().filter(|it| **it == Outcome::Undecided).count() <= MAX_HARD_SCRIPTS {
        let hard = outcomes.par_iter_mut().zip(scripts).filter(|(it, _)| **it == Outcome::Undecided);
        hard.for_each(|(outcome, script)| *outcome = climb(std::slice::from_ref(script), &LONG_LADDER)[0]);
    }
    outcomes
}

fn outcome(text: &str, ladder: &[(Way, u32)], limits: &Limits) -> Outcome {
    let Some(obligations) = obligations(text) else { return Outcome::Refuted };
    let climb = |obligation: &Bool, ladder: &[(Way, u32)]| {
        let mut tries = ladder.iter().take_while(|_| !limits.expired()).map(|&rung| attempt(obligation, rung, limits));
        tries.find(|it| *it != Outcome::Undecided).unwrap_or(Outcome::Undecided)
    };
    let decide = |obligation: &Bool| match obligation.children() {
        ways if obligation.decl().kind() == DeclKind::Or && ways.len() > MOST_WAYS_AT_ONCE => {
            match climb(obligation, &LADDER[..2]) {
                Outcome::Undecided => first_failure(
                    ways.iter().map(|way| way.as_bool().map_or(Outcome::Refuted, |it| climb(&it, ladder))),
                ),
                outcome => outcome,
            }
        }
        _ => climb(obligation, ladder),
    };
    first_failure(obligations.iter().map(decide))
}

fn first_failure(mut outcomes: impl Iterator<Item = Outcome>) -> Outcome {
    outcomes.find(|it| *it != Outcome::Confirmed).unwrap_or(Outcome::Confirmed)
}

/// What the script asks. It may assert nothing, since that could make every answer `unsat`.
fn obligations(text: &str) -> Option<Vec<Bool>> {
    let (mut asserting, mut count) = (String::new(), 0);
    for line in text.lines() {
        match line.strip_prefix(ASK).and_then(|rest| rest.strip_suffix("))")) {
            Some(name) => (asserting, count) = (asserting + &format!("(assert {name})\n"), count + 1),
            None => asserting = asserting + line + "\n",
        }
    }
    let reader = Solver::new();
    reader.from_string(Some(asserting).filter(|it| !it.contains('\0'))?);
    Some(reader.get_assertions()).filter(|it| count > 0 && it.len() == count)
}

fn attempt(obligation: &Bool, (way, effort): (Way, u32), limits: &Limits) -> Outcome {
    let (solver, mut params) =
        (if way == Way::Simplified { Solver::new() } else { Tactic::new("smt").solver() }, Params::new());
    params.set_u32("rlimit", effort);
    if way == Way::AsNumbers {
        // Cuts make numbers on which Z3 5.5 can crash.
        params.set_bool("arith.enable_hnf", false);
        params.set_u32("arith.branch_cut_ratio", 1 << 30);
    }
    if let Some(end) = limits.deadline {
        params.set_u32("timeout", end.saturating_duration_since(Instant::now()).as_millis().clamp(1, 1 << 30) as u32);
    }
    solver.set_params(&params);
    solver.assert(if way == Way::AsNumbers { numbers::relaxed(obligation) } else { obligation.clone() });
    match solver.check() {
        SatResult::Unsat => Outcome::Confirmed,
        SatResult::Sat if way != Way::AsNumbers => Outcome::Refuted,
        _ => Outcome::Undecided,
    }
}
