//! Why loops end: on each cycle of states, a number moves one way, or a pointer gets nearer to the end of its list.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use petgraph::{algo::tarjan_scc, graphmap::DiGraphMap};

use super::{
    Stop,
    fixpoint::{Analysis, Station},
    heap::{Address, Heap},
    number::Number::{self, Known},
    path::Path,
};
use crate::spec::BinaryOp;

/// The object and the cell of a variable, and how its value is measured.
type Measure = (usize, usize, Way);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    Down,
    Up,
    /// Along the link in this cell of each node.
    Along(usize),
}

#[derive(Default)]
pub struct Ranking {
    globals: usize,
    /// The state that is being followed, with its measures.
    start: (usize, BTreeMap<Measure, Number>),
    edges: Vec<Edge>,
}

struct Edge {
    from: usize,
    to: usize,
    /// The measures that do not grow, each with whether it shrinks.
    kept: BTreeMap<Measure, bool>,
}

impl Ranking {
    pub fn leave(&mut self, state: usize, path: &Path) {
        self.start = (state, self.measures(path));
    }

    /// Other threads change what is shared, unless the path owns that.
    fn measures(&self, Path { heap, owns, .. }: &Path) -> BTreeMap<Measure, Number> {
        let variables = heap.variables();
        let (order, mut measures) = (heap.reached(0..variables), BTreeMap::new());
        let foreign = if *owns { Vec::new() } else { heap.reached(0..self.globals) };
        for object in (0..variables).filter(|it| !foreign.contains(it)) {
            for (cell, value) in heap.0[object].values.iter().enumerate() {
                let is_pointer = heap.0[object].form.cells[cell].ty.is_pointer();
                if let Some(number) =
                    value.number().filter(|_| !is_pointer && heap.0[object].form.cells[cell].elements == 1)
                {
                    measures.extend(Known(0).exactly(BinaryOp::Sub, &number).map(|it| ((object, cell, Way::Up), it)));
                    measures.insert((object, cell, Way::Down), number);
                }
                let Some(start) = value.address() else { continue };
                for link in heap.0[start.object].form.cells.iter().positions(|it| it.ty.is_pointer()) {
                    measures.extend(
                        distance(heap, start, link, &order, &foreign).map(|it| ((object, cell, Way::Along(link)), it)),
                    );
                }
            }
        }
        measures
    }

    fn has_cycle(mut edges: Vec<&Edge>) -> bool {
        let components = tarjan_scc(&DiGraphMap::<_, ()>::from_edges(edges.iter().map(|it| (it.from, it.to))));
        components.into_iter().map(BTreeSet::from_iter).any(|states| {
            let mut inner =
                edges.extract_if(.., |it| states.contains(&it.from) && states.contains(&it.to)).collect_vec();
            let mut shrinking =
                inner.iter().flat_map(|it| &it.kept).filter(|(_, shrinks)| **shrinks).map(|(it, _)| *it);
            let Some(measure) = shrinking.find(|it| inner.iter().all(|edge| edge.kept.contains_key(it))) else {
                return !inner.is_empty();
            };
            inner.retain(|it| !it.kept[&measure]);
            Self::has_cycle(inner)
        })
    }
}

/// How many nodes like the first lie ahead. In a ring, that is up to the one which comes first in `order`.
fn distance(heap: &Heap, start: Address, link: usize, order: &[usize], foreign: &[usize]) -> Option<Number> {
    let (form, mut nodes, mut next) = (heap.0[start.object].form.id, Vec::new(), Some(start));
    while let Some(Address { object, end, .. }) = next.filter(|it| heap.0[it.object].form.id == form) {
        if let Some(again) = nodes.iter().position(|&it| it == object) {
            let first = order.iter().find_map(|it| nodes[again..].iter().position(|node| node == it))? + again;
            nodes.truncate(if first == 0 { nodes.len() } else { first });
            break;
        }
        let is_followed = heap.0[object].summary.as_ref().is_none_or(|it| it.links[end].cell == link);
        (is_followed && !foreign.contains(&object)).then_some(())?;
        nodes.push(object);
        next = heap.0[object].values.get(link).and_then(|it| it.address());
    }
    let mut lengths = nodes.into_iter().map(|it| heap.0[it].summary.as_ref().map_or(Known(1), |it| it.length.clone()));
    lengths.try_fold(Known(0), |sum, it| sum.exactly(BinaryOp::Add, &it))
}

impl Analysis<'_> {
    /// Once it is complete. A loop that sleeps on each round is blocked, and counts as one that ends.
    pub fn loops_end(&mut self) -> Result<bool, Stop> {
        self.ranking = Some(Ranking { globals: self.custody.globals, ..Ranking::default() });
        let inside = (0..self.states.len()).filter(|&it| self.place_of(it) != Station::Shared);
        let is_in_loop = |&it: &usize| match self.place_of(it) {
            Station::Owning(thread) | Station::Parked(thread) => {
                self.sharing.flows[thread.function].in_cycle.contains(thread.step)
            }
            Station::Shared => false,
        };
        for job in inside.filter(is_in_loop).flat_map(|it| self.jobs(it)).collect_vec() {
            self.follow(job)?;
        }
        Ok(self.ranking.take().is_some_and(|it| !Ranking::has_cycle(it.edges.iter().collect())))
    }

    pub fn rank(&mut self, to: usize, path: &Path) -> Result<(), Stop> {
        let Some(ranking) = self.ranking.as_ref().filter(|_| !path.has_slept) else { return Ok(()) };
        let ((from, before), mut kept) = (ranking.start.clone(), BTreeMap::new());
        for (measure, now) in ranking.measures(path) {
            let Some(then) = before.get(&measure) else { continue };
            if !self.is_possible(path, &now.compare(BinaryOp::Gt, then))? {
                kept.insert(measure, !self.is_possible(path, &now.compare(BinaryOp::Ge, then))?);
            }
        }
        self.ranking.iter_mut().for_each(|it| it.edges.push(Edge { from, to, kept: kept.clone() }));
        Ok(())
    }
}
