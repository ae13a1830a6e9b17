//! The shape of a function's graph of steps, and forward data flow over it.

use std::collections::BTreeSet;

use cranelift_entity::{EntitySet, SecondaryMap};
use petgraph::{
    algo::kosaraju_scc,
    graph::{DiGraph, NodeIndex},
    visit::{DfsPostOrder, Walker},
};

use crate::spec::{Function, Step, StepId};

pub struct Flow {
    /// The reachable steps in reverse post-order: each comes before its successors, but for back edges.
    pub order: Vec<StepId>,
    pub position: SecondaryMap<StepId, usize>,
    /// One entry for each case that leads here.
    pub predecessors: SecondaryMap<StepId, Vec<StepId>>,
    /// The targets of back edges. Every cycle has one.
    pub loop_heads: EntitySet<StepId>,
    pub in_cycle: EntitySet<StepId>,
    /// The steps from which no case leads to an exit, or to a step that blocks or calls.
    pub traps: EntitySet<StepId>,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        let step = |node: NodeIndex| StepId::from_u32(node.index() as u32);
        let edges = function
            .steps
            .iter()
            .flat_map(|(from, code)| code.successors().map(move |to| (from.as_u32(), to.as_u32())));
        let mut graph = DiGraph::<(), ()>::new();
        graph.add_node(());
        graph.extend_with_edges(edges);
        let mut order: Vec<_> = DfsPostOrder::new(&graph, 0.into()).iter(&graph).map(step).collect();
        order.reverse();

        let mut flow = Self {
            position: order.iter().enumerate().map(|(position, &id)| (id, position)).collect(),
            order,
            predecessors: SecondaryMap::new(),
            loop_heads: EntitySet::new(),
            in_cycle: EntitySet::new(),
            traps: EntitySet::new(),
        };
        for &from in &flow.order {
            for to in function.steps[from].successors() {
                flow.predecessors[to].push(from);
                if flow.is_back_edge(from, to) {
                    flow.loop_heads.insert(to);
                    flow.in_cycle.insert(to);
                }
            }
        }
        let cycles = kosaraju_scc(&graph).into_iter().filter(|component| component.len() > 1);
        flow.in_cycle.extend(cycles.flatten().map(step));
        flow.traps.extend(flow.order.iter().copied());
        let lets_go = |step: &Step| {
            step.may_block() || step.callee().is_some() || step.cases.iter().any(|case| case.next().is_none())
        };
        let mut free: Vec<_> = flow.order.iter().copied().filter(|&id| lets_go(&function.steps[id])).collect();
        while let Some(id) = free.pop() {
            if flow.traps.remove(id) {
                free.extend(&flow.predecessors[id]);
            }
        }
        flow
    }

    pub fn is_back_edge(&self, from: StepId, to: StepId) -> bool {
        self.position[to] <= self.position[from]
    }

    /// The steps of the loop with this head, in order, or `None` if it can be entered elsewhere too.
    pub fn loop_body(&self, head: StepId) -> Option<Vec<StepId>> {
        let mut body = BTreeSet::from([self.position[head]]);
        let mut pending: Vec<_> =
            self.predecessors[head].iter().copied().filter(|&from| self.is_back_edge(from, head)).collect();
        while let Some(step) = pending.pop() {
            if self.position[step] < self.position[head] {
                return None;
            }
            if body.insert(self.position[step]) {
                pending.extend(&self.predecessors[step]);
            }
        }
        Some(body.into_iter().map(|position| self.order[position]).collect())
    }

    /// The fixed point of a forward analysis: what is known as each step starts, or `None` if it never
    /// does. `transfer` gives what is known on each edge out of a step.
    pub fn solve<F: Fact>(
        &self,
        at_entry: F,
        transfer: impl FnMut(StepId, &F) -> Vec<(StepId, F)>,
    ) -> SecondaryMap<StepId, Option<F>> {
        self.solve_from(StepId::ENTRY, at_entry, transfer)
    }

    pub fn solve_from<F: Fact>(
        &self,
        first: StepId,
        at_first: F,
        mut transfer: impl FnMut(StepId, &F) -> Vec<(StepId, F)>,
    ) -> SecondaryMap<StepId, Option<F>> {
        let mut facts: SecondaryMap<StepId, Option<F>> = SecondaryMap::new();
        facts[first] = Some(at_first);
        let mut pending = BTreeSet::from([self.position[first]]);
        while let Some(step) = pending.pop_first().map(|position| self.order[position]) {
            for (next, fact) in facts[step].as_ref().map(|fact| transfer(step, fact)).unwrap_or_default() {
                let joined = Some(match &facts[next] {
                    Some(known) => known.join(&fact),
                    None => fact,
                });
                if facts[next] != joined {
                    facts[next] = joined;
                    pending.insert(self.position[next]);
                }
            }
        }
        facts
    }
}

pub trait Fact: Clone + PartialEq {
    /// What is known where either of two paths may have been taken.
    fn join(&self, other: &Self) -> Self;
}

/// A truth value that may depend on the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    No,
    Maybe,
    Yes,
}

impl Fact for Truth {
    fn join(&self, other: &Self) -> Self {
        if self == other { *self } else { Self::Maybe }
    }
}

impl<A: Fact, B: Fact> Fact for (A, B) {
    fn join(&self, other: &Self) -> Self {
        (self.0.join(&other.0), self.1.join(&other.1))
    }
}
