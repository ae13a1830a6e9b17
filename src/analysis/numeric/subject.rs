//! One function, ready to be followed.

use std::{collections::BTreeMap, rc::Rc};

use super::{
    Mode, Program,
    cells::Spellings,
    evaluate::Evaluator,
    linear::Var,
    packing::{Packing, Ties},
    plan::Plan,
};
use crate::spec::Expr;

/// In edges taken, over all the rounds. Past that, nothing is known at a loop's head, which takes only one round.
const BASE_FUEL: usize = 3_000;
const FUEL_PER_EDGE: usize = 60;

pub struct Subject {
    pub plan: Plan,
    pub cells: Spellings,
    pub packing: Rc<Packing>,
    /// The packs of shared cells that it uses, each with whether it writes one.
    pub shared: BTreeMap<usize, bool>,
    pub fuel: usize,
}

impl Subject {
    pub fn new(program: &Program, of_shared: &Packing, plan: Plan, ties: &Ties) -> Self {
        let (cells, mut shared) = (program.cells.spellings[plan.function].clone(), BTreeMap::new());
        let used = cells.values().map(|&var| (var, false)).chain(plan.written.iter().map(|&var| (var, true)));
        for (var, is_written) in used.filter(|&(var, _)| program.cells.is_shared(var)) {
            *shared.entry(of_shared.home(var)).or_default() |= is_written;
        }
        let packing = Rc::new(Packing::of_function(&program.cells, of_shared, &plan, ties));
        let fuel = BASE_FUEL + FUEL_PER_EDGE * plan.stages.values().map(|it| it.edges.len()).sum::<usize>();
        Self { plan, cells, packing, shared, fuel }
    }

    pub fn evaluator(&self, mode: Mode) -> Evaluator<'_> {
        Evaluator { cells: &self.cells, mode }
    }

    /// The same without the packs that bear on no shared cell, since it is followed again each time that those grow.
    /// There is none if it writes no shared cell.
    pub fn shared_part(&self, program: &Program) -> Option<Self> {
        self.shared.values().any(|&is_written| is_written).then_some(())?;
        let succeeds = program.spec.functions[self.plan.function].succeeds.iter().flat_map(Expr::reads);
        let outcomes: Vec<_> = succeeds.filter_map(|place| self.cells.get(place)).collect();
        let matters = |var: &Var| program.cells.is_shared(*var) || outcomes.contains(&var);
        let is_kept = |var: Var| self.packing.members(self.packing.home(var)).iter().any(matters);
        let cells =
            self.cells.iter().filter(|(_, var)| is_kept(**var)).map(|(place, &var)| (place.clone(), var)).collect();
        let plan = self.plan.only(is_kept, &cells);
        Some(Self { plan, cells, packing: self.packing.clone(), shared: self.shared.clone(), fuel: self.fuel })
    }
}
