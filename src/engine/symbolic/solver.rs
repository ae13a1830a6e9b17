//! Asks Z3 which of some conditions can hold. Its effort is counted, not timed, so that answers repeat.

use std::time::Instant;

use z3::{Model, Params, SatResult, ast::Bool};

use super::term::Term;
use crate::{analysis::flow::Truth, engine::Limits};

/// In Z3's resource units, of which it gets through a few million a second.
const QUICK_EFFORT: u32 = 150_000;
const FULL_EFFORT: u32 = 3_000_000;
/// After this many questions that the full effort did not settle, only the quick one is spent.
const PATIENCE: usize = 3;

pub struct Solver<'l> {
    limits: &'l Limits,
    quick: z3::Solver,
    failures: usize,
    pub queries: usize,
}

impl<'l> Solver<'l> {
    pub fn new(limits: &'l Limits) -> Self {
        Self { limits, quick: z3::Solver::new(), failures: 0, queries: 0 }
    }

    pub fn is_tired(&self) -> bool {
        self.failures >= PATIENCE * if self.limits.exhaustive { 4 } else { 1 } || self.limits.expired()
    }

    /// Whether each condition can hold along with `facts`. `found` sees a model for each that can.
    pub fn decide(&mut self, facts: &[Bool], conditions: &[Term], mut found: impl FnMut(usize, &Model)) -> Vec<Truth> {
        let mut answers = vec![Truth::No; conditions.len()];
        let mut batches =
            vec![(0..conditions.len()).filter(|&index| !conditions[index].is_false()).collect::<Vec<_>>()];
        while let Some(mut batch) = batches.pop() {
            let any = Term::any(batch.iter().map(|&index| conditions[index].clone()));
            match if any.is_false() { Err(Truth::No) } else { self.check(facts, &any.bool(), batch.len() == 1) } {
                Ok(model) => {
                    let (size, is_single) = (batch.len(), batch.len() == 1);
                    for index in batch.extract_if(.., |index| is_single || conditions[*index].holds_in(&model)) {
                        answers[index] = Truth::Yes;
                        found(index, &model);
                    }
                    if batch.len() < size {
                        batches.push(batch)
                    } else {
                        batches.extend(batch.into_iter().map(|index| vec![index]))
                    }
                }
                Err(Truth::No) => {}
                Err(_) if batch.len() == 1 || self.limits.expired() => {
                    batch.into_iter().for_each(|index| answers[index] = Truth::Maybe)
                }
                Err(_) => batches.extend(batch.chunks(batch.len().div_ceil(4)).map(<[usize]>::to_vec)),
            }
        }
        answers
    }

    fn check(&mut self, facts: &[Bool], condition: &Bool, tries_hard: bool) -> Result<Model, Truth> {
        self.queries += 1;
        self.quick.push();
        let mut answer = self.ask(&self.quick, facts, condition, QUICK_EFFORT);
        self.quick.pop(1);
        if tries_hard && matches!(answer, Err(Truth::Maybe)) && !self.is_tired() {
            // A solver that is used only once simplifies first, which is slow to start but settles more.
            let effort = FULL_EFFORT * if self.limits.exhaustive { 8 } else { 1 };
            answer = self.ask(&z3::Solver::new(), facts, condition, effort);
            self.failures += usize::from(matches!(answer, Err(Truth::Maybe)));
        }
        answer
    }

    fn ask(&self, solver: &z3::Solver, facts: &[Bool], condition: &Bool, effort: u32) -> Result<Model, Truth> {
        if self.limits.expired() {
            return Err(Truth::Maybe);
        }
        let mut params = Params::new();
        params.set_u32("rlimit", effort);
        if let Some(deadline) = self.limits.deadline.filter(|_| effort > QUICK_EFFORT) {
            params.set_u32(
                "timeout",
                deadline.saturating_duration_since(Instant::now()).as_millis().clamp(1, 1 << 30) as u32,
            );
        }
        solver.set_params(&params);
        facts.iter().chain([condition]).for_each(|fact| solver.assert(fact));
        match solver.check() {
            SatResult::Sat => solver.get_model().ok_or(Truth::Maybe),
            SatResult::Unsat => Err(Truth::No),
            SatResult::Unknown => Err(Truth::Maybe),
        }
    }
}
