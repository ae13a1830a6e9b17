//! CTL on a graph.

use itertools::Itertools;

use super::{
    cycles::Cycles,
    graph::{Edge, Graph, NodeId},
    letters::Letters,
    linear::within,
};
use crate::{
    engine::ctl::{self, Reading, Sets},
    spec::temporal::{Paths, Temporal},
};

pub enum Verdict {
    Proved,
    /// Of the nodes far enough from the graph's edge.
    Holds,
    /// With a node that shows it.
    Violated(NodeId),
    /// The same, but what the graph lacks might make up for it.
    Doubtful(NodeId),
}

pub fn judge(graph: &Graph<Letters>, formula: &Temporal<usize>) -> Verdict {
    let starts = graph.starts();
    let culprit = |nodes: &Nodes, is_generous| {
        let truth = nodes.truth(formula, is_generous);
        let start = starts.iter().copied().find(|&it| !truth[it])?;
        let each = ctl::invariant(formula).map(|[each, _]| nodes.truth(each, is_generous));
        Some(
            each.and_then(|each| (0..each.len()).find(|&it| !each[it] && nodes.counts(it, Paths::All)))
                .unwrap_or(start),
        )
    };
    let (strict, lenient) = (Nodes { graph, is_lenient: false }, Nodes { graph, is_lenient: true });
    let has_every_start = (0..graph.nodes.len()).all(|it| graph.letter(it).is_some() || !graph.nodes[it].is_open);
    if let Some(node) = culprit(&strict, true) {
        Verdict::Violated(node)
    } else if has_every_start && (graph.is_exact() || culprit(&strict, false).is_none()) {
        Verdict::Proved
    } else {
        culprit(&lenient, false).map_or(Verdict::Holds, Verdict::Doubtful)
    }
}

struct Nodes<'n, 'g, 'p, 'm, 's> {
    graph: &'n Graph<'g, 'p, 'm, Letters<'s>>,
    /// The graph is taken for all that there is, and `A` speaks only of its inner nodes.
    is_lenient: bool,
}

impl Nodes<'_, '_, '_, '_, '_> {
    fn each(&self, test: impl Fn(NodeId) -> bool) -> Vec<bool> {
        (0..self.graph.nodes.len()).map(test).collect()
    }

    fn counts(&self, node: NodeId, paths: Paths) -> bool {
        self.graph.is_judged(node) && (!self.is_lenient || paths == Paths::Some || self.graph.is_inner(node))
    }
}

fn may_take(edge: &Edge, reading: Reading) -> bool {
    !edge.is_spurious || reading.paths == Paths::All
}

impl Sets for Nodes<'_, '_, '_, '_, '_> {
    type Set = Vec<bool>;

    fn atom(&self, position: usize) -> Vec<bool> {
        self.each(|node| self.graph.letter(node).is_some_and(|it| it >> position & 1 == 1))
    }

    fn all(&self) -> Vec<bool> {
        self.each(|_| true)
    }

    fn not(&self, set: &Vec<bool>) -> Vec<bool> {
        self.each(|node| !set[node])
    }

    fn and(&self, a: &Vec<bool>, b: &Vec<bool>) -> Vec<bool> {
        self.each(|node| a[node] && b[node])
    }

    fn judged(&self, paths: Option<Paths>) -> Vec<bool> {
        self.each(|node| self.counts(node, paths.unwrap_or(Paths::Some)))
    }

    fn letters(&self) -> Vec<Vec<bool>> {
        let letters = (0..self.graph.nodes.len()).map(|node| self.graph.letter(node)).unique();
        letters.map(|letter| self.each(|node| self.graph.letter(node) == letter)).collect()
    }

    fn reaching(&self, region: &Vec<bool>, goals: Vec<bool>, reading: Reading) -> Vec<bool> {
        let is_unknown = |node: NodeId| reading.is_generous && !self.is_lenient && self.graph.nodes[node].is_open;
        let goals = self.each(|node| goals[node] || (region[node] && is_unknown(node)));
        self.graph.reaching(goals, |edge| region[edge.source] && may_take(edge, reading))
    }

    fn staying(&self, region: &Vec<bool>, reading: Reading) -> Vec<bool> {
        let product = within(self.graph, |edge| region[edge.source] && region[edge.target] && may_take(edge, reading));
        let mut goals = vec![false; region.len()];
        Cycles::new(&product).nodes().for_each(|node| goals[node.index()] = true);
        self.reaching(region, goals, reading)
    }
}
