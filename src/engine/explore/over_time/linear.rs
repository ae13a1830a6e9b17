//! Fair runs that break a formula of LTL, or in which a call never returns.
//!
//! The automaton reads a letter only when that changes. A run whose letter stops changing goes on in a *frozen* copy.

use indexmap::IndexSet;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{
    cycles::{Arc, Cycles},
    graph::{Deed, Graph, NodeId, Watcher},
    letters::Letters,
};
use crate::{
    limits::Limits,
    replay::Lasso,
    search::{
        Stop,
        automaton::{Automaton, Debt, Formula},
    },
    spec::{
        FunctionId, Run,
        temporal::{Bond, Connective, Temporal, Tense},
    },
};

/// Of the bits above those of fairness, one is for the reading of a letter, and the others for each `U`.
const READS: u128 = 1 << 127;
const ACCEPTS: u128 = !0 << 64;

/// A node, with what the automaton is owed after its letter. A frozen one owes nothing.
type Spot = (NodeId, Option<usize>);

struct Product<'a> {
    automaton: Automaton,
    debts: IndexSet<Debt>,
    known: hashbrown::HashMap<(usize, u64), Vec<usize>>,
    spots: IndexSet<Spot>,
    /// Each node with the arc that it was first reached by, and where that came from.
    graph: DiGraph<Option<(NodeIndex, Arc)>, Arc>,
    limits: &'a Limits,
}

/// Fails if the time runs out, or the product has more than `budget` arcs.
pub fn breaking(
    graph: &mut Graph<Letters>,
    formula: &Temporal<usize>,
    budget: u64,
    limits: &Limits,
) -> Result<Option<Lasso>, Stop> {
    let (automaton, first) = Automaton::against(&translated(formula), formula.atoms().len());
    let (debts, (known, spots, product)) = ([first].into(), Default::default());
    let mut product = Product { automaton, debts, known, spots, graph: product, limits };
    product.add((0, Some(0)), None, (None, graph.letter(0)))?;
    let mut next = 0;
    while let Some(&(node, debt)) = product.spots.get_index(next) {
        let (from, letter) = (NodeIndex::new(next), graph.letter(node));
        if debt.is_some_and(|it| product.debts[it].is_settled()) {
            return Ok(Some(Lasso { stem: product.run_to(graph, from), cycle: None }));
        } else if product.graph.edge_count() as u64 > budget {
            return Err(Stop::Memory);
        }
        if debt.zip(letter).is_some_and(|(debt, letter)| product.automaton.is_paid_by(&product.debts[debt], letter)) {
            product.link((node, None), Some((from, Arc { edge: None, demands: 0, meets: 0 })));
        }
        for id in graph.nodes[node].edges.clone() {
            let edge = &graph.edges[id];
            product.add(
                (edge.target, debt),
                Some((from, Arc::along(id, edge))),
                (letter, graph.letter(edge.target)),
            )?;
        }
        next += 1;
    }
    let cycles = Cycles::new(&product.graph);
    let found = cycles.nodes().next().and_then(|home| Some((home, cycles.round(home)?)));
    Ok(found.map(|(home, cycle)| Lasso { stem: product.run_to(graph, home), cycle: Some(moves(graph, &cycle).moves) }))
}

impl Product<'_> {
    /// With the debt from before the letter.
    fn add(
        &mut self,
        (node, debt): Spot,
        way: Option<(NodeIndex, Arc)>,
        letters: (Option<u64>, Option<u64>),
    ) -> Result<(), Stop> {
        let marked = |meets: u128| {
            way.map(|(from, arc)| (from, Arc { demands: arc.demands | ACCEPTS, meets: arc.meets | meets, ..arc }))
        };
        match (debt, letters.1.filter(|_| letters.0 != letters.1)) {
            (None, None) => self.link((node, None), way),
            (None, Some(_)) => {}
            (Some(_), None) => self.link((node, debt), marked(0)),
            (Some(debt), Some(letter)) => {
                for next in self.after(debt, letter)? {
                    self.link((node, Some(next)), marked(READS | u128::from(!self.debts[next].pending) << 64));
                }
            }
        }
        Ok(())
    }

    fn after(&mut self, debt: usize, letter: u64) -> Result<Vec<usize>, Stop> {
        if !self.known.contains_key(&(debt, letter)) {
            let check = || if self.limits.expired() { Err(Stop::Time) } else { Ok(()) };
            let debts = self.automaton.after(&self.debts[debt], letter, &check)?;
            self.known.insert((debt, letter), debts.into_iter().map(|it| self.debts.insert_full(it).0).collect());
        }
        Ok(self.known[&(debt, letter)].clone())
    }

    fn link(&mut self, spot: Spot, way: Option<(NodeIndex, Arc)>) {
        let (index, is_new) = self.spots.insert_full(spot);
        if is_new {
            self.graph.add_node(way);
        }
        way.into_iter().for_each(|(from, arc)| _ = self.graph.add_edge(from, NodeIndex::new(index), arc));
    }

    fn run_to(&self, graph: &mut Graph<Letters>, spot: NodeIndex) -> Run {
        let back = std::iter::successors(self.graph[spot], |(from, _)| self.graph[*from]);
        moves(graph, &back.map(|(_, arc)| arc).collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>())
    }
}

fn moves<W: Watcher>(graph: &mut Graph<W>, arcs: &[Arc]) -> Run {
    Run { moves: graph.moves(&arcs.iter().filter_map(|it| it.edge).collect::<Vec<_>>()) }
}

fn translated(formula: &Temporal<usize>) -> Formula {
    let not = |it| Formula::Not(Box::new(it));
    let both = |[a, b]: [&Temporal<usize>; 2]| Box::new([translated(a), translated(b)]);
    match formula {
        Temporal::Atom(bit) => Formula::Condition(*bit),
        Temporal::Not(inner) => not(translated(inner)),
        Temporal::Logic(Connective::And, pair) => Formula::And(both(pair.each_ref())),
        Temporal::Logic(Connective::Or, pair) => Formula::Or(both(pair.each_ref())),
        Temporal::Logic(Connective::Same, pair) => Formula::Same(both(pair.each_ref())),
        Temporal::Logic(Connective::Implies, pair) => {
            Formula::Or(Box::new([not(translated(&pair[0])), translated(&pair[1])]))
        }
        Temporal::Prefix(_, Tense::Next, inner) => Formula::Next(Box::new(translated(inner))),
        Temporal::Prefix(_, Tense::Finally, inner) => {
            Formula::Until(Box::new([Formula::Constant(true), translated(inner)]))
        }
        Temporal::Prefix(_, Tense::Globally, inner) => {
            Formula::Release(Box::new([Formula::Constant(false), translated(inner)]))
        }
        Temporal::Infix(_, Bond::Until, pair) => Formula::Until(both(pair.each_ref())),
        Temporal::Infix(_, Bond::Release, pair) => Formula::Release(both(pair.each_ref())),
        Temporal::Infix(_, Bond::Unless, pair) => {
            Formula::Release(Box::new([translated(&pair[1]), Formula::Or(both(pair.each_ref()))]))
        }
    }
}

/// Remembers the places of the clients that are in a call of this function.
pub struct Callers(pub FunctionId);

impl Watcher for Callers {
    type Memory = u32;

    fn after(&self, inside: &u32, deed: &Deed) -> Option<u32> {
        Some(
            (inside | u32::from(deed.called == Some(self.0)) << deed.place)
                & !(u32::from(deed.has_returned) << deed.place),
        )
    }
}

pub fn never_returning(graph: &mut Graph<Callers>) -> Option<Lasso> {
    let places = (0..graph.nodes.len()).fold(0, |all, node| all | graph.memory(node));
    let of_place = |place: u32| {
        let is_inside = |node| graph.memory(node) >> place & 1 == 1;
        let product = within(graph, |edge| is_inside(edge.source) && is_inside(edge.target));
        let cycles = Cycles::new(&product);
        cycles.nodes().next().and_then(|home| Some((home.index(), cycles.round(home)?)))
    };
    let (home, cycle) = (0..32).filter(|place| places >> place & 1 == 1).filter_map(of_place).min_by_key(|it| it.0)?;
    Some(Lasso { stem: graph.run_to(home), cycle: Some(moves(graph, &cycle).moves) })
}

/// The same nodes, with only these edges.
pub fn within<W: Watcher>(graph: &Graph<W>, is_kept: impl Fn(&super::graph::Edge) -> bool) -> DiGraph<(), Arc> {
    let mut product = DiGraph::new();
    graph.nodes.iter().for_each(|_| _ = product.add_node(()));
    for (id, edge) in graph.edges.iter().enumerate().filter(|(_, edge)| is_kept(edge)) {
        product.add_edge(NodeIndex::new(edge.source), NodeIndex::new(edge.target), Arc::along(id, edge));
    }
    product
}
