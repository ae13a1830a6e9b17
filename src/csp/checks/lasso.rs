//! Runs that end in a cycle of kept edges: one that is fair, and that leaves nothing pending for ever.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;

use super::{
    Fairness,
    exploration::{Exploration, Interruption, Observer},
    story::Story,
};
use crate::search::{Components, Edge, Graph, Search, StateId, Stop};

/// Cycles are looked for at the end, and each time that the states have multiplied by so much.
const GROWTH_BETWEEN_LOOKS: usize = 8;

pub struct Lassos {
    fairness: Fairness,
    next_look: usize,
}

pub struct Lasso {
    entry: StateId,
    cycle: Vec<Edge>,
}

/// What goes on for ever, in words.
pub struct Repetition(pub String);

impl Lassos {
    pub fn new(fairness: Fairness) -> Self {
        Self { fairness, next_look: GROWTH_BETWEEN_LOOKS * GROWTH_BETWEEN_LOOKS }
    }

    /// Call after each level. `pending` gives a state's unmet eventualities, as bits.
    pub fn look(&mut self, search: &Search, pending: impl Fn(StateId) -> u64) -> Result<Option<Lasso>, Interruption> {
        if (search.states() < self.next_look && !search.is_done()) || search.graph().is_empty() {
            return Ok(None);
        }
        self.next_look = search.states() * GROWTH_BETWEEN_LOOKS;
        let component_of = self.fair_components(search, &pending)?;
        let nearest = (0..search.depth()).filter(|_| !component_of.is_empty()).find_map(|depth| {
            let level = search.level(depth).iter().flat_map(Clone::clone);
            level.filter(|state| component_of.contains_key(state)).min_by(|&a, &b| search.order(a, b))
        });
        let Some(entry) = nearest else { return Ok(None) };
        let within = |state| component_of.get(&state) == component_of.get(&entry);
        let cycle = self.cycle(search, entry, within, pending).ok_or(Interruption::Unconfirmed)?;
        Ok(Some(Lasso { entry, cycle }))
    }

    /// For each state in one, the first state of its component.
    fn fair_components(
        &self,
        search: &Search,
        pending: impl Fn(StateId) -> u64,
    ) -> Result<HashMap<StateId, StateId>, Stop> {
        let (graph, mut components, mut fair) = (search.graph(), Components::new(search), HashMap::new());
        let mut regions = vec![search.expanded().filter(|&state| !graph.edges(state).is_empty()).collect_vec()];
        while let Some(region) = regions.pop() {
            components.each(region.iter().copied(), |component| {
                if !graph.is_cyclic(component) || component.iter().fold(u64::MAX, |all, &it| all & pending(it)) != 0 {
                    return;
                }
                let starved = self.starved(graph, component);
                if starved.is_empty() {
                    fair.extend(component.iter().map(|&state| (state, component[0])));
                } else if self.fairness == Fairness::Strong {
                    let avoids = |state: &StateId| !enabled(graph, *state).any(|label| starved.contains(&label));
                    regions.push(component.iter().copied().filter(avoids).collect());
                }
            })?;
        }
        Ok(fair)
    }

    /// The labels that fairness demands of a run through all of a component, but that would leave it.
    fn starved(&self, graph: &Graph, component: &[StateId]) -> HashSet<u32> {
        let mut owed: HashSet<_> = match self.fairness {
            Fairness::None => return HashSet::new(),
            Fairness::Strong => component.iter().flat_map(|&state| enabled(graph, state)).collect(),
            Fairness::Weak => {
                let stays = |label: &u32| component.iter().all(|&state| enabled(graph, state).contains(label));
                enabled(graph, component[0]).filter(stays).collect()
            }
        };
        if !owed.is_empty() {
            let members: HashSet<_> = component.iter().collect();
            let inner =
                component.iter().flat_map(|&state| graph.edges(state)).filter(|edge| members.contains(&edge.target));
            inner.for_each(|edge| _ = owed.remove(&edge.label));
        }
        owed
    }

    /// Walks to each thing that the cycle still lacks, and then home.
    fn cycle(
        &self,
        search: &Search,
        entry: StateId,
        within: impl Fn(StateId) -> bool + Copy,
        pending: impl Fn(StateId) -> u64,
    ) -> Option<Vec<Edge>> {
        let (graph, mut cycle, mut unmet) = (search.graph(), Vec::<Edge>::new(), pending(entry));
        let mut owed: BTreeSet<_> = enabled(graph, entry).filter(|_| self.fairness != Fairness::None).collect();
        let mut taken = HashSet::new();
        loop {
            let here = cycle.last().map_or(entry, |edge| edge.target);
            let pays = |edge: Edge| {
                let disables = || owed.iter().any(|label| !enabled(graph, edge.target).contains(label));
                unmet & !pending(edge.target) != 0
                    || owed.contains(&edge.label)
                    || (self.fairness == Fairness::Weak && disables())
            };
            let way = match unmet == 0 && owed.is_empty() {
                true if here == entry && !cycle.is_empty() => return Some(cycle),
                true => search.way_from(here, within, |edge| edge.target == entry)?,
                false => search.way_from(here, within, pays)?,
            };
            for edge in &way {
                unmet &= pending(edge.target);
                taken.insert(edge.label);
                match self.fairness {
                    Fairness::Strong => owed.extend(enabled(graph, edge.target)),
                    _ => owed.retain(|label| enabled(graph, edge.target).contains(label)),
                }
                owed.retain(|label| !taken.contains(label));
            }
            cycle.extend(way);
        }
    }
}

fn enabled(graph: &Graph, state: StateId) -> impl Iterator<Item = u32> {
    graph.edges(state).iter().map(|edge| edge.label)
}

impl Lasso {
    pub fn tell<'m, O: Observer>(
        &self,
        exploration: &mut Exploration<'m, O>,
    ) -> Result<(Story<'m>, Repetition), Interruption> {
        let mut story = exploration.story_to(self.entry)?;
        let (first, entry) = (story.trace.len() + 1, story.state.clone());
        exploration.play(&mut story, self.entry, &self.cycle)?;
        let repetition = match story.trace.len() {
            _ if story.state != entry => return Err(Interruption::Unconfirmed),
            last if last < first => "it ends, and stays in its last state for ever".into(),
            last if last == first => format!("step {last} repeats for ever"),
            last => format!("steps {first} to {last} repeat for ever"),
        };
        Ok((story, Repetition(repetition)))
    }
}
