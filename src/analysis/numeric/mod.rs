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
mod strides;
mod subject;
mod wording;
mod zone;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

pub use self::range::Range;
use self::{
    cells::Cells,
    iterate::Findings,
    linear::Var,
    packing::{Packing, Ties},
    plan::Plan,
    rest::Rest,
    subject::Subject,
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

    /// Of the shared cells that change once start-up is over, whenever their mutexes are free. Nothing is said of a
    /// cell that gets no name.
    pub fn shared(&self, name: impl Fn(FunctionId, &Place) -> Option<Place>) -> Vec<Expr> {
        let Analysis { cells, rest, names, .. } = &self.0;
        let members = rest.packs.keys().flat_map(|&id| rest.packing.members(id));
        let places: BTreeMap<_, _> =
            members.filter_map(|&var| Some((var, name(cells[var].function, &cells[var].spelling)?))).collect();
        let wording = Wording { place: &|var| places[&var].clone(), names };
        let packs = rest.packs.values().map(|pack| pack.only(|var| places.contains_key(&var)));
        let facts = packs.flat_map(|pack| facts::about_changes(&pack, |var| cells[var].changes_after_start()));
        facts.map(|fact| wording.fact(&fact)).collect()
    }

    /// Each time that the head is reached. `old` reads the state in which the loop was entered.
    pub fn at_loop(&self, function: FunctionId, head: StepId, name: impl Fn(FunctionId, &Place) -> Place) -> Vec<Expr> {
        let Some((subject, findings)) = self.0.examined.get(&function) else { return Vec::new() };
        let spellings: BTreeMap<_, _> = subject.cells.iter().rev().map(|(place, &var)| (var, place)).collect();
        let wording = Wording { place: &|var| name(function, spellings[&var]), names: &self.0.names };
        findings.heads.get(&head).map_or(Vec::new(), |known| loops::facts(subject, head, known, &wording))
    }
}

/// Integer locals and globals, and their fields, each with all that it holds in any run. An unset one holds 0.
pub fn ranges(spec: &Spec, sharing: &Sharing) -> Vec<(FunctionId, Place, Range)> {
    let Analysis { cells, rest, examined, .. } = Analysis::new(spec, sharing, Mode::Sure);
    let first = rest
        .initial
        .iter()
        .flat_map(|(&id, pack)| rest.packing.members(id).iter().map(|&it| (it, pack.zone.range(it))));
    let mut ranges: BTreeMap<_, _> = first.collect();
    for (&var, &stored) in examined.values().flat_map(|(_, findings)| &findings.ranges) {
        let range = ranges.entry(var).or_insert(Range::new(0, 0));
        *range = range.join(stored);
    }
    let numbers = ranges.into_iter().filter(|&(var, _)| !cells[var].place.ty().is_pointer());
    numbers.map(|(var, range)| (cells[var].function, cells[var].place.clone(), range)).collect()
}

struct Analysis {
    cells: Cells,
    rest: Rest,
    /// For guesses, only the functions that have loops.
    examined: BTreeMap<FunctionId, (Subject, Findings)>,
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
        let subjects = functions.into_iter().map(|(ties, plan)| Subject::new(&program, &rest.packing, plan, &ties));
        let subjects = subjects.collect_vec();
        program.settle(&mut rest, subjects.iter().filter_map(|it| it.shared_part(&program)).collect());
        let wanted = subjects.into_iter().filter(|it| mode == Mode::Sure || !it.plan.loops.is_empty());
        let examined = wanted.map(|mut subject| {
            let findings = subject.examine(&program, &mut rest);
            (subject.plan.function, (subject, findings))
        });
        Self { examined: examined.collect(), cells: program.cells, rest, names }
    }
}

impl Program<'_> {
    /// Follows the functions that write shared cells until they publish nothing new.
    fn settle(&self, rest: &mut Rest, mut writers: Vec<Subject>) {
        let spec = self.spec;
        let openers = spec.with_role(Role::Initialiser).chain(spec.main()).collect_vec();
        writers.sort_by_key(|it| !openers.contains(&it.plan.function));
        for (&id, pack) in &rest.initial {
            // Other code sees what start-up does not write, and a handler may come before `main` has.
            let starters = writers.iter().take_while(|it| openers.contains(&it.plan.function));
            let is_written = starters.filter(|it| it.shared.get(&id) == Some(&true)).count() == openers.len().max(1);
            if !is_written || (spec.main().is_some() && spec.has_handlers()) {
                rest.packs.insert(id, pack.clone());
            }
        }
        rest.widen();
        let mut pending = (0..writers.len()).collect_vec();
        while !pending.is_empty() {
            pending.into_iter().for_each(|index| writers[index].contribute(self, rest));
            let grown = rest.widen();
            pending = writers.iter().positions(|it| it.shared.keys().any(|id| grown.contains(id))).collect();
        }
    }
}
