//! Each assertion as a textbook would check it, with no thought for speed.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use itertools::Itertools;
use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};

use crate::csp::{
    Fairness, Model,
    semantics::{Content, Moves, Run, Signal, Term, Workspace},
    syntax::{Condition, Formula, Objective, Process, Refinement, StateClaim, Temporal},
    value::Label,
};

const MAX_STATES: usize = 150;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Event {
    Tau,
    Terminate,
    Idle,
    Visible(Label),
}

/// States are in breadth-first order.
pub struct Graph<'m> {
    model: &'m Model,
    states: IndexSet<Vec<Content>>,
    edges: Vec<Vec<(Event, usize)>>,
    depths: Vec<usize>,
}

/// A state, the event atom that it was entered by, and which temporal subformulas hold from the next position.
type Guess = (usize, Option<usize>, u32);

impl<'m> Graph<'m> {
    /// None if it is large.
    pub fn of(model: &'m Model, process: Process) -> Option<Self> {
        let mut workspace = Workspace::default();
        let first = Run::new(model, &Vec::new(), &mut workspace).start(process).unwrap();
        let mut graph = Self { model, states: [first].into(), edges: Vec::new(), depths: vec![0] };
        while let Some(state) = graph.states.get_index(graph.edges.len()).cloned() {
            let moves = Moves::of(model, &state, &mut workspace);
            assert!(moves.fault.is_none(), "{:?}", moves.fault);
            let edges = moves.steps.iter().map(|step| {
                let silent = if step.signal == Signal::Terminate { Event::Terminate } else { Event::Tau };
                (
                    step.signal.visible().cloned().map_or(silent, Event::Visible),
                    graph.states.insert_full(step.applied_to(&state)).0,
                )
            });
            let edges = edges.collect();
            graph.depths.resize(graph.len(), graph.depths[graph.edges.len()] + 1);
            graph.edges.push(edges);
            if graph.len() > MAX_STATES {
                return None;
            }
        }
        Some(graph)
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    fn holds(&self, condition: &Condition, state: usize) -> bool {
        Run::new(self.model, &self.states[state], &mut Workspace::default()).holds(condition).unwrap()
    }

    /// To the nearest state that the claim looks for.
    pub fn distance(&self, claim: &StateClaim) -> Option<usize> {
        let found = (0..self.len()).find(|&state| match claim {
            StateClaim::DeadlockFree => {
                self.edges[state].is_empty() && self.states[state].last() != Some(&Content::Term(Term::Done))
            }
            StateClaim::NonTerminating => self.edges[state].is_empty(),
            StateClaim::Reaches(condition, _) | StateClaim::Avoids(condition) => self.holds(condition, state),
        });
        found.map(|state| self.depths[state])
    }

    pub fn satisfies(&self, claim: &StateClaim) -> bool {
        self.distance(claim).is_some() == matches!(claim, StateClaim::Reaches(..))
    }

    pub fn optimum(&self, goal: &Condition, objective: &Objective) -> Option<i32> {
        let measure = |state: usize| {
            Run::new(self.model, &self.states[state], &mut Workspace::default())
                .number(&objective.measure, objective.at)
        };
        let values = (0..self.len()).filter(|&state| self.holds(goal, state)).map(|state| measure(state).unwrap());
        if objective.is_least { values.min() } else { values.max() }
    }

    pub fn is_deterministic(&self) -> bool {
        self.edges.iter().all(|edges| edges.iter().unique().map(|(event, _)| event).all_unique())
    }

    /// By one event, and then by any number of silent steps.
    fn after(&self, states: &BTreeSet<usize>, event: &Event) -> BTreeSet<usize> {
        self.closure(
            states.iter().flat_map(|&state| &self.edges[state]).filter(|it| it.0 == *event).map(|it| it.1).collect(),
        )
    }

    fn closure(&self, mut waiting: Vec<usize>) -> BTreeSet<usize> {
        let mut closure = BTreeSet::new();
        while let Some(state) = waiting.pop() {
            if closure.insert(state) {
                waiting.extend(self.edges[state].iter().filter(|it| it.0 == Event::Tau).map(|it| it.1));
            }
        }
        closure
    }

    /// Whether it is on a silent cycle.
    pub fn diverges(&self, state: usize) -> bool {
        self.after(&[state].into(), &Event::Tau).contains(&state)
    }

    fn offers(&self, state: usize) -> BTreeSet<&Event> {
        self.edges[state].iter().map(|it| &it.0).collect()
    }

    pub fn refines(&self, specification: &Self, refinement: Refinement) -> bool {
        let diverging = [self, specification].map(|graph| (0..graph.len()).map(|it| graph.diverges(it)).collect_vec());
        let mut pairs = IndexSet::from([(0, specification.closure(vec![0]))]);
        for next in 0.. {
            let Some((state, others)) = pairs.get_index(next).cloned() else { break };
            let minds_divergence = refinement == Refinement::FailuresDivergences;
            if minds_divergence && others.iter().any(|&other| diverging[1][other]) {
                continue;
            }
            let offers = self.offers(state);
            let refuses_more =
                !offers.contains(&Event::Tau) && !others.iter().any(|&it| specification.offers(it).is_subset(&offers));
            if others.is_empty()
                || (minds_divergence && diverging[0][state])
                || (refinement != Refinement::Traces && refuses_more)
            {
                return false;
            }
            for (event, target) in &self.edges[state] {
                pairs.insert((
                    *target,
                    if *event == Event::Tau { others.clone() } else { specification.after(&others, event) },
                ));
            }
        }
        true
    }

    /// By the tableau that guesses the truth of every temporal subformula.
    pub fn models(&self, temporal: &Temporal, fairness: Fairness) -> bool {
        let mut modal = Vec::new();
        collect_modal(&temporal.formula, &mut modal);
        let conditions =
            (0..self.len()).map(|state| temporal.conditions.iter().map(|it| self.holds(it, state)).collect()).collect();
        let tableau = Tableau { modal, conditions };
        let guesses = |state, atom| (0..1 << tableau.modal.len()).map(move |bits| (state, atom, bits));
        let mut nodes: IndexSet<Guess> = guesses(0, None).filter(|&it| !tableau.value(&temporal.formula, it)).collect();
        let mut edges = Vec::new();
        while let Some(&(state, _, bits)) = nodes.get_index(edges.len()) {
            let idle = self.edges[state].is_empty().then_some((Event::Idle, state));
            let mut own = Vec::new();
            for (event, target) in self.edges[state].iter().cloned().chain(idle) {
                let atom = temporal.events.iter().position(|it| event == Event::Visible(it.clone()));
                own.extend(
                    guesses(target, atom)
                        .filter(|&it| tableau.promised(it) == bits)
                        .map(|it| (event.clone(), nodes.insert_full(it).0)),
                );
            }
            edges.push(own);
        }
        let mut regions = vec![(0..nodes.len()).collect::<BTreeSet<_>>()];
        while let Some(region) = regions.pop() {
            let inner = region
                .iter()
                .flat_map(|&from| edges[from].iter().map(move |it| (from, it.1)))
                .filter(|it| region.contains(&it.1));
            for component in kosaraju_scc(&DiGraphMap::<_, ()>::from_edges(inner)).into_iter().map(BTreeSet::from_iter)
            {
                let taken: BTreeSet<_> = component
                    .iter()
                    .flat_map(|&it| &edges[it])
                    .filter(|it| component.contains(&it.1))
                    .map(|it| &it.0)
                    .collect();
                let untaken = |node: &usize| &self.offers(nodes[*node].0) - &taken;
                let is_fair = match fairness {
                    Fairness::None => true,
                    Fairness::Weak => component.iter().map(untaken).reduce(|a, b| &a & &b).unwrap().is_empty(),
                    Fairness::Strong => component.iter().all(|node| untaken(node).is_empty()),
                };
                if taken.is_empty()
                    || !tableau
                        .modal
                        .iter()
                        .all(|formula| component.iter().any(|&it| tableau.is_met(formula, nodes[it])))
                {
                    continue;
                }
                if is_fair {
                    return false;
                }
                regions.extend(
                    (fairness == Fairness::Strong)
                        .then(|| component.iter().copied().filter(|it| untaken(it).is_empty()).collect()),
                );
            }
        }
        true
    }
}

struct Tableau<'t> {
    modal: Vec<&'t Formula>,
    conditions: Vec<Vec<bool>>,
}

impl Tableau<'_> {
    fn value(&self, formula: &Formula, guess @ (state, atom, bits): Guess) -> bool {
        let later = || bits >> self.modal.iter().position(|&it| std::ptr::eq(it, formula)).unwrap() & 1 == 1;
        let value = |inner| self.value(inner, guess);
        match formula {
            Formula::Constant(truth) => *truth,
            Formula::Condition(condition) => self.conditions[state][*condition],
            Formula::Event(event) => atom == Some(*event),
            Formula::Not(inner) => !value(inner),
            Formula::Next(_) => later(),
            Formula::And(pair) => pair.iter().all(value),
            Formula::Or(pair) => pair.iter().any(value),
            Formula::Same(pair) => pair.iter().map(value).all_equal(),
            Formula::Until(pair) => value(&pair[1]) || (value(&pair[0]) && later()),
            Formula::Release(pair) => value(&pair[1]) && (value(&pair[0]) || later()),
        }
    }

    /// What the position before must have guessed.
    fn promised(&self, guess: Guess) -> u32 {
        let holds =
            |&formula: &&Formula| self.value(if let Formula::Next(inner) = formula { inner } else { formula }, guess);
        self.modal.iter().positions(holds).map(|bit| 1 << bit).sum()
    }

    /// A guess that is only ever put off is wrong.
    fn is_met(&self, formula: &Formula, guess: Guess) -> bool {
        match formula {
            Formula::Until(pair) => !self.value(formula, guess) || self.value(&pair[1], guess),
            Formula::Release(pair) => self.value(formula, guess) || !self.value(&pair[1], guess),
            _ => true,
        }
    }
}

fn collect_modal<'f>(formula: &'f Formula, modal: &mut Vec<&'f Formula>) {
    modal.extend(matches!(formula, Formula::Next(_) | Formula::Until(_) | Formula::Release(_)).then_some(formula));
    match formula {
        Formula::Constant(_) | Formula::Condition(_) | Formula::Event(_) => {}
        Formula::Not(inner) | Formula::Next(inner) => collect_modal(inner, modal),
        Formula::And(pair)
        | Formula::Or(pair)
        | Formula::Same(pair)
        | Formula::Until(pair)
        | Formula::Release(pair) => {
            pair.iter().for_each(|inner| collect_modal(inner, modal));
        }
    }
}
