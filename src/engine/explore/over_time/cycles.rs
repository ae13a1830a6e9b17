//! Cycles that meet all that they demand. Strong fairness and an automaton's acceptance are both of that form.

use std::collections::VecDeque;

use hashbrown::HashMap;
use petgraph::{
    algo::kosaraju_scc,
    graph::{DiGraph, EdgeIndex, NodeIndex},
    visit::{EdgeFiltered, EdgeRef},
};

use super::graph::Edge;

/// An edge of a product with a [`super::graph::Graph`].
#[derive(Clone, Copy)]
pub struct Arc {
    /// The edge that it follows there, if any.
    pub edge: Option<usize>,
    pub demands: u128,
    pub meets: u128,
}

impl Arc {
    pub fn along(id: usize, edge: &Edge) -> Self {
        Self { edge: Some(id), demands: edge.demands.into(), meets: edge.meets.into() }
    }
}

pub struct Cycles<'p, N> {
    product: &'p DiGraph<N, Arc>,
    /// For each arc, whether it is on such a cycle.
    is_fair: Vec<bool>,
}

impl<'p, N> Cycles<'p, N> {
    /// Drops each arc that demands what its component never meets, until none does.
    pub fn new(product: &'p DiGraph<N, Arc>) -> Self {
        let (mut is_fair, mut component) = (vec![true; product.edge_count()], vec![0; product.node_count()]);
        loop {
            let components = kosaraju_scc(&EdgeFiltered::from_fn(product, |arc| is_fair[arc.id().index()]));
            for (id, nodes) in components.iter().enumerate() {
                nodes.iter().for_each(|node| component[node.index()] = id);
            }
            let (mut met, mut has_dropped) = (vec![0; components.len()], false);
            for arc in product.edge_references() {
                let (own, is_fair) = (component[arc.source().index()], &mut is_fair[arc.id().index()]);
                *is_fair &= own == component[arc.target().index()];
                met[own] |= if *is_fair { arc.weight().meets } else { 0 };
            }
            for arc in
                product.edge_references().filter(|it| it.weight().demands & !met[component[it.source().index()]] != 0)
            {
                has_dropped |= std::mem::take(&mut is_fair[arc.id().index()]);
            }
            if !has_dropped {
                return Self { product, is_fair };
            }
        }
    }

    /// Those on such a cycle, in order.
    pub fn nodes(&self) -> impl Iterator<Item = NodeIndex> {
        self.product.node_indices().filter(|&node| self.product.edges(node).any(|arc| self.is_fair[arc.id().index()]))
    }

    /// From one of those, it walks to each thing that it has demanded and not met, and then home.
    pub fn round(&self, home: NodeIndex) -> Option<Vec<Arc>> {
        let (mut cycle, mut here, mut demanded, mut met) = (Vec::new(), home, 0, 0);
        while cycle.is_empty() || here != home || demanded & !met != 0 {
            let owed = demanded & !met;
            let way = self.way(here, |arc, target| if owed == 0 { target == home } else { arc.meets & owed != 0 })?;
            for arc in way {
                (demanded, met) = (demanded | self.product[arc].demands, met | self.product[arc].meets);
                here = self.product.edge_endpoints(arc)?.1;
                cycle.push(self.product[arc]);
            }
        }
        Some(cycle)
    }

    fn way(&self, from: NodeIndex, is_last: impl Fn(&Arc, NodeIndex) -> bool) -> Option<Vec<EdgeIndex>> {
        let (mut pending, mut parents) = (VecDeque::from([from]), HashMap::<_, (NodeIndex, EdgeIndex)>::new());
        while let Some(node) = pending.pop_front() {
            for arc in self.product.edges(node).filter(|arc| self.is_fair[arc.id().index()]) {
                if is_last(arc.weight(), arc.target()) {
                    let back = std::iter::successors(Some((node, arc.id())), |(node, _)| parents.get(node).copied());
                    return Some(back.map(|(_, arc)| arc).collect::<Vec<_>>().into_iter().rev().collect());
                } else if arc.target() != from && parents.try_insert(arc.target(), (node, arc.id())).is_ok() {
                    pending.push_back(arc.target());
                }
            }
        }
        None
    }
}
