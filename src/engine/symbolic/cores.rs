//! Finds a few assumptions, among many, that are enough to rule a condition out.

use std::cell::Cell;

use itertools::Itertools;
use z3::{SatResult, ast::Bool};

use super::{
    integers::Integers,
    solver::{MAX_GATES, parameters, solver},
};
use crate::limits::Limits;

/// In Z3's resource units, to try fewer assumptions and to try them all.
const QUICK_EFFORT: u32 = 60_000;
const FULL_EFFORT: u32 = 600_000;
/// How much it may spend on questions that it does not settle. After that, every assumption counts as needed.
const PATIENCE: u32 = 6_000_000;

pub struct Cores<'l> {
    limits: &'l Limits,
    on_integers: z3::Solver,
    on_bits: z3::Solver,
    integers: Integers,
    patience: Cell<u32>,
}

impl<'l> Cores<'l> {
    pub fn new(limits: &'l Limits) -> Self {
        let [on_integers, on_bits] = [(); 2].map(|()| solver(QUICK_EFFORT, None));
        Self { limits, on_integers, on_bits, integers: Integers::default(), patience: PATIENCE.into() }
    }

    /// The next conditions share nothing with those before.
    pub fn start_afresh(&mut self) {
        self.integers = Integers::default();
    }

    /// The positions of some `flags` under which the condition cannot hold, given that it cannot under them all.
    /// Earlier ones are preferred: the first `free` cost nothing, and the first `cheap` little.
    pub fn needed(&mut self, condition: &Bool, flags: &[Bool], [free, cheap]: [usize; 2]) -> Vec<usize> {
        let translated = [self.integers.bool(condition)].into_iter().chain(self.integers.ranges.clone()).collect_vec();
        let on_bits = (self.integers.gates <= MAX_GATES).then(|| (&self.on_bits, vec![condition.clone()]));
        let found = [(&self.on_integers, translated)].into_iter().chain(on_bits).find_map(|(solver, facts)| {
            solver.push();
            facts.iter().for_each(|fact| solver.assert(fact));
            let mut sizes = [free, cheap, flags.len()].into_iter().dedup();
            let core = sizes.find_map(|size| self.refute(solver, flags, &(0..size).collect_vec()));
            let core = core.map(|core| self.shrink(solver, flags, core, free));
            solver.pop(1);
            core
        });
        found.unwrap_or_else(|| (0..flags.len()).collect())
    }

    fn shrink(&self, solver: &z3::Solver, flags: &[Bool], mut core: Vec<usize>, free: usize) -> Vec<usize> {
        for flag in core.clone().into_iter().rev().filter(|&it| it >= free) {
            let others = (0..free).chain(core.iter().copied().filter(|&it| it >= free && it != flag)).collect_vec();
            if core.contains(&flag) && others.len() > free {
                core = self.refute(solver, flags, &others).unwrap_or(core);
            }
        }
        core
    }

    /// Those of the chosen flags that Z3 used, if they rule out what the solver holds.
    fn refute(&self, solver: &z3::Solver, flags: &[Bool], chosen: &[usize]) -> Option<Vec<usize>> {
        if self.patience.get() == 0 || self.limits.expired() {
            return None;
        }
        let effort = if chosen.len() == flags.len() { FULL_EFFORT } else { QUICK_EFFORT };
        solver.set_params(&parameters(effort, None));
        match solver.check_assumptions(&chosen.iter().map(|&it| flags[it].clone()).collect_vec()) {
            SatResult::Unsat => {
                let core = solver.get_unsat_core();
                return Some(chosen.iter().copied().filter(|&it| core.contains(&flags[it])).collect());
            }
            SatResult::Unknown => self.patience.update(|it| it.saturating_sub(effort)),
            SatResult::Sat => {}
        }
        None
    }
}
