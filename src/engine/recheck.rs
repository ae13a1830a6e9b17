//! Checks the SMT-LIB files of certificates again, from their text and on bits.
//!
//! It has its own Z3 contexts, and uses nothing of `symbolic` or `prove`. Its effort is counted, not timed.

use std::time::Instant;

use rayon::prelude::*;
use z3::{Config, Model, Params, SatResult, Solver, Tactic, ast::Bool};

use super::Limits;
use crate::templates::Generated;

pub const NAME: &str = "recheck";

const ASK: &str = "(check-sat-assuming (";

/// The ways to try in turn, each with its effort in Z3's resource units.
const LADDER: [(Way, u32); 5] = [
    (Way::AsItIs, 40_000),
    (Way::AsIntegers, 100_000),
    (Way::Simplified, 3_000_000),
    (Way::AsIntegers, 1_500_000),
    (Way::Simplified, 15_000_000),
];

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// On bits. Most obligations take less time than any simplifier would.
    AsItIs,
    /// By Z3's own exact translation, which is quick on wide sums.
    AsIntegers,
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
    let check_one = |script: &Generated| z3::with_z3_config(&Config::new(), || outcome(&script.text, limits));
    scripts.par_iter().map(check_one).collect()
}

fn outcome(text: &str, limits: &Limits) -> Outcome {
    let Some(obligations) = obligations(text) else { return Outcome::Refuted };
    let mut outcomes = obligations.iter().map(|it| decide(it, limits));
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

fn decide(obligation: &Bool, limits: &Limits) -> Outcome {
    let mut answers = LADDER.into_iter().take_while(|_| !limits.expired()).map(|(way, effort)| {
        let (solver, mut params) =
            (if way == Way::Simplified { Solver::new() } else { Tactic::new("smt").solver() }, Params::new());
        params.set_u32("rlimit", effort * if limits.exhaustive && effort > 1_000_000 { 4 } else { 1 });
        if way == Way::AsIntegers {
            params.set_u32("bv.solver", 2);
            // Cuts make numbers on which Z3 5.5 can crash.
            params.set_bool("arith.enable_hnf", false);
            params.set_u32("arith.branch_cut_ratio", 1 << 30);
        }
        if let Some(end) = limits.deadline {
            params
                .set_u32("timeout", end.saturating_duration_since(Instant::now()).as_millis().clamp(1, 1 << 30) as u32);
        }
        solver.set_params(&params);
        solver.assert(obligation);
        let holds = |model: Model| model.eval(obligation, true)?.as_bool();
        match solver.check() {
            SatResult::Unsat => Outcome::Confirmed,
            SatResult::Sat if solver.get_model().and_then(holds) == Some(true) => Outcome::Refuted,
            _ => Outcome::Undecided,
        }
    });
    answers.find(|it| *it != Outcome::Undecided).unwrap_or(Outcome::Undecided)
}
