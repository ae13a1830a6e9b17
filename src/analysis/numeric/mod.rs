//! Abstract interpretation: the ranges of integer variables, and the relations between them.
//!
//! The domain is the reduced product of intervals, zones and linear equalities, on small packs of related variables.
//! Each function is followed by itself, from the shared state as any thread may find it, until that stops growing.

mod cells;
mod equalities;
mod evaluate;
mod facts;
mod iterate;
mod linear;
mod loops;
mod pack;
mod packing;
mod plan;
mod range;
mod rest;
mod state;
mod wording;
mod zone;

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::PrimaryMap;
use itertools::Itertools;

pub use self::range::Range;
use self::{
    cells::{Cell, Cells},
    evaluate::Evaluator,
    iterate::Subject,
    linear::Var,
    packing::{Packing, Ties},
    plan::Plan,
    rest::Rest,
    wording::Wording,
};
use super::sharing::Sharing;
use crate::spec::{Expr, FunctionId, Name, Place, Role, Spec, StepId};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// What it finds is true of every run.
    Sure,
    /// It also takes signed arithmetic to have been checked, a pointer to the only object of its kind to be valid,
    /// and an equality to outlast a wrap.
    Likely,
}

/// Conditions that are very likely invariants, for a prover to check. Each is on machine integers, and cannot wrap
/// unless it is meant to. `name` spells a place of a function as the caller wants it.
pub struct Guesses(Analysis);

impl Guesses {
    pub fn new(spec: &Spec, sharing: &Sharing) -> Self {
        Self(Analysis::new(spec, sharing, Mode::Likely))
    }

    /// Of the shared cells that change once start-up is over, whenever their mutexes are free.
    pub fn shared(&self, name: impl Fn(FunctionId, &Place) -> Place) -> Vec<Expr> {
        let Analysis { cells, rest, names, .. } = &self.0;
        let wording = Wording { place: &|var| name(cells[var].function, &cells[var].spelling), names };
        let facts =
            rest.packs.values().flat_map(|pack| facts::about_changes(pack, |var| cells[var].changes_after_start()));
        facts.map(|fact| wording.fact(&fact)).collect()
    }

    /// Each time that the head is reached. `old` reads the state in which the loop was entered.
    pub fn at_loop(&self, function: FunctionId, head: StepId, name: impl Fn(FunctionId, &Place) -> Place) -> Vec<Expr> {
        let Analysis { cells, subjects, names, .. } = &self.0;
        let spellings: BTreeMap<_, _> =
            cells.spellings[function].iter().rev().map(|(place, &var)| (var, place)).collect();
        let wording = Wording { place: &|var| name(function, spellings[&var]), names };
        loops::facts(
            &subjects[function],
            Evaluator { cells: &cells.spellings[function], mode: Mode::Likely },
            head,
            &wording,
        )
    }
}

/// Integer locals and globals, and their fields, each with all that it holds in any run. An unset one holds 0.
pub fn ranges(spec: &Spec, sharing: &Sharing) -> Vec<(FunctionId, Place, Range)> {
    let Analysis { cells, ranges, .. } = Analysis::new(spec, sharing, Mode::Sure);
    let entry = |(var, range): (Var, Range)| {
        let Cell { function, place, .. } = &cells[var];
        (*function, place.clone(), if place.is_shared() { range } else { range.join(Range::new(0, 0)) })
    };
    ranges.into_iter().map(entry).filter(|(_, place, _)| !place.ty().is_pointer()).collect()
}

struct Analysis {
    cells: Cells,
    rest: Rest,
    subjects: PrimaryMap<FunctionId, Subject>,
    /// Of what each cell starts as or is given.
    ranges: BTreeMap<Var, Range>,
    names: BTreeMap<(Var, i128), Name>,
}

/// What stays the same while functions are followed.
struct Program<'a> {
    spec: &'a Spec,
    sharing: &'a Sharing,
    mode: Mode,
    cells: Cells,
    written_by_callees: BTreeSet<Var>,
}

impl Program<'_> {
    fn evaluator(&self, function: FunctionId) -> Evaluator<'_> {
        Evaluator { cells: &self.cells.spellings[function], mode: self.mode }
    }
}

impl Analysis {
    fn new(spec: &Spec, sharing: &Sharing, mode: Mode) -> Self {
        let cells = Cells::new(spec, sharing, mode);
        let plans = spec.functions.keys().map(|id| Plan::new(spec, sharing, &cells, id));
        let functions = plans.map(|plan| (Ties::new(&plan, &cells.spellings[plan.function]), plan)).collect_vec();
        let mut rest = Rest::new(spec, &cells, Packing::of_shared(spec, &cells, &functions));
        let names = functions.iter().flat_map(|(ties, _)| ties.names.iter().cloned()).collect();
        let callees = functions.iter().filter(|(_, plan)| sharing.threads.called.contains(&plan.function));
        let written_by_callees = callees.flat_map(|(_, plan)| plan.written.iter().copied()).collect();
        let program = Program { spec, sharing, mode, cells, written_by_callees };
        let subjects = functions.into_iter().map(|(ties, plan)| {
            let packing = Packing::of_function(&program.cells, &rest.packing, &plan, &ties);
            Subject::new(&program, &rest, plan, packing)
        });
        let mut subjects: PrimaryMap<FunctionId, _> = subjects.collect();

        let (first, others): (Vec<_>, Vec<_>) =
            spec.functions.keys().partition(|&id| matches!(spec.functions[id].role, Role::Initialiser | Role::Main));
        let mut ranges = BTreeMap::new();
        for (&id, pack) in &rest.initial {
            ranges.extend(rest.packing.members(id).iter().map(|&var| (var, pack.zone.range(var))));
            // Other code sees what start-up does not write, and a handler may come before `main` has.
            let is_written = |&function: &FunctionId| subjects[function].shared.get(&id) == Some(&true);
            if first.is_empty() || !first.iter().all(is_written) || (spec.main().is_some() && spec.has_handlers()) {
                rest.packs.insert(id, pack.clone());
            }
        }
        rest.widen();
        let mut pending = [first, others].concat();
        let order = pending.clone();
        while !pending.is_empty() {
            pending.into_iter().for_each(|id| subjects[id].analyse(&program, &mut rest, &mut ranges));
            let grown = rest.widen();
            pending =
                order.iter().copied().filter(|&id| subjects[id].shared.keys().any(|it| grown.contains(it))).collect();
        }
        Self { cells: program.cells, rest, subjects, ranges, names }
    }
}
