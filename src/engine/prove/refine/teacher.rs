//! Finds the runs on which a learner's clauses are not kept, or do not rule a goal out.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use z3::ast::Bool;

use super::{
    clauses::{Bits, Clause, Example, Learner, Outcome, Point, each_bit},
    probes::{Probe, Sites},
};
use crate::engine::{
    prove::{
        induction::{Obligations, Unit},
        peers::PLACE,
    },
    symbolic::{
        Concern,
        quantifiers::ground,
        session::{Budget, Session},
        solver::Solution,
        term::{TRUE, Term},
    },
};

/// One unit, as it is asked again and again.
pub struct Teacher<'o> {
    sites: &'o Sites,
    /// What start-up assumed, since later units go on from there.
    earlier: Vec<&'o Probe>,
    probes: &'o [Probe],
    /// Those of `earlier` and `probes` in turn, without quantifiers.
    guards: Vec<Term>,
    /// Each way to a goal, after the position of its concern and the goal's number.
    goals: Vec<(usize, usize, Term)>,
    /// When each clause is false where it is assumed, and where it must be shown.
    clauses: IndexMap<Clause, [Term; 2]>,
    session: Session,
}

impl<'o> Teacher<'o> {
    pub fn new(obligations: &'o Obligations, unit: &'o Unit, alive: &[bool], goals: &IndexSet<Concern>) -> Self {
        let start_up = obligations.units.first().filter(|first| !std::ptr::eq(*first, unit));
        let earlier = start_up.iter().flat_map(|it| &it.probes).filter(|it| it.switch.is_some()).collect_vec();
        let ways = unit.in_order.iter().enumerate();
        let ways = ways.filter_map(|(at, (concern, way))| Some((at, goals.get_index_of(concern)?, way))).collect_vec();
        let guards = earlier.iter().copied().chain(&unit.probes).map(|it| &it.guard);
        let (facts, conditions) =
            (unit.facts(obligations, alive), guards.chain(ways.iter().map(|it| it.2)).cloned().collect_vec());
        let (facts, mut guards) = ground(&facts, &conditions).unwrap_or((facts, conditions));
        let goals =
            ways.iter().zip(guards.split_off(guards.len() - ways.len())).map(|(it, way)| (it.0, it.1, way)).collect();
        let (sites, session) = (&obligations.sites, Session::new(&facts));
        Self { sites, earlier, probes: &unit.probes, guards, goals, clauses: IndexMap::new(), session }
    }

    /// Gives none if there is none, or if the solver cannot tell.
    pub fn examples(&mut self, learner: &Learner, wanted: &BTreeSet<usize>, budget: &Budget) -> Vec<Example> {
        let goals = self
            .goals
            .iter()
            .filter(|(_, goal, _)| wanted.contains(goal) && !learner.lost.contains(goal))
            .collect_vec();
        let somewhere = |clause: &Clause, is_assumed: bool| {
            let probes = self.earlier.iter().copied().chain(self.probes).zip(&self.guards);
            let probes = probes.filter(|(it, _)| it.site == clause.site && it.switch.is_some() == is_assumed);
            Term::any(probes.map(|(it, guard)| it.switch.as_ref().unwrap_or(guard).and(&meets(it, clause))))
        };
        let (mut known, mut parts, mut failures) = (std::mem::take(&mut self.clauses), Vec::new(), Vec::new());
        for clause in &learner.clauses {
            let [cheats, breaks] =
                known.entry(*clause).or_insert_with(|| [true, false].map(|it| somewhere(clause, it)));
            parts.push(cheats.not());
            failures.push(breaks.clone());
        }
        self.clauses = known;
        parts.push(Term::any(failures.into_iter().chain(goals.iter().map(|it| it.2.clone()))));
        let Some(solution) = self.session.find(&parts, budget) else { return Vec::new() };

        let mut reader = Reader { sites: self.sites, solution: &solution, known: IndexMap::new() };
        let mut premises =
            vec![self.earlier.iter().zip(&self.guards).filter_map(|(it, guard)| reader.point(it, guard)).collect_vec()];
        let mut reached = goals.into_iter().filter(|it| solution.holds(&it.2)).peekable();
        let (mut examples, mut last) = (Vec::new(), None);
        let example = |premises: &[Vec<Point>], outcome| Example { premises: premises.to_vec(), outcome };
        for (probe, guard) in self.probes.iter().zip(&self.guards[self.earlier.len()..]) {
            let before = reached.peeking_take_while(|(position, ..)| *position < probe.position);
            examples.extend(before.map(|it| example(&premises, Outcome::Goal(it.1))));
            match (reader.point(probe, guard), &probe.switch) {
                (Some(point), Some(_)) => {
                    if last.replace(probe.position) != Some(probe.position) {
                        premises.push(Vec::new());
                    }
                    premises.last_mut().into_iter().for_each(|group| group.push(point));
                }
                (Some(point), None) if !premises.iter().flatten().contains(&point) => {
                    examples.push(example(&premises, Outcome::Point(point)))
                }
                _ => {}
            }
        }
        examples.extend(reached.map(|it| example(&premises, Outcome::Goal(it.1))));
        examples.into_iter().unique().collect()
    }
}

/// When the clause rules out the state at the probe.
fn meets(probe: &Probe, clause: &Clause) -> Term {
    let places = probe.places.iter().zip(clause.places).filter_map(|(place, at)| Some(place.equals(PLACE, at?)));
    let value = |index: usize| match clause.bits >> index & 1 {
        1 => probe.values[index].clone(),
        _ => probe.values[index].not(),
    };
    places.chain(each_bit(clause.mask).map(value)).fold(TRUE, |all, part| all.and(&part))
}

struct Reader<'r> {
    sites: &'r Sites,
    solution: &'r Solution<'r>,
    /// Probes share most of their terms.
    known: IndexMap<Bool, bool>,
}

impl Reader<'_> {
    /// If the solution's run passes there.
    fn point(&mut self, probe: &Probe, guard: &Term) -> Option<Point> {
        self.solution.holds(guard).then_some(())?;
        let places = probe.places.each_ref().map(|it| it.as_const().unwrap_or_else(|| self.solution.value(it, PLACE)));
        let mut holds = |value: &Term| match value.as_const() {
            Some(value) => value != 0,
            None => *self.known.entry(value.bool()).or_insert_with(|| self.solution.holds(value)),
        };
        let bits = probe.values.iter().rev().fold(0, |bits: Bits, value| bits << 1 | Bits::from(holds(value)));
        Some(Point { site: probe.site, places, bits, usable: self.sites[probe.site].usable(places) })
    }
}
