//! The graph of states, kept only where threads can loop or wait, to find those that never get on.

use petgraph::{
    algo::kosaraju_scc,
    graph::{DiGraph, NodeIndex},
};

#[derive(Default)]
pub struct Graph {
    /// Each state's edges end here, and the next state's start.
    ends: Vec<u32>,
    targets: Vec<u32>,
    /// For each edge, the thread that makes progress on it, or 0.
    progress: Vec<u16>,
    states: Vec<State>,
    has_way_out: bool,
}

struct State {
    /// Some move ends the run, or is not followed.
    has_way_out: bool,
    /// No further client could do more than those in this state.
    is_judged: bool,
    /// No thread that is in a call can move.
    is_still: bool,
    /// The threads that must get on. The last bit stands for all those from there up.
    unfinished: u32,
}

fn bit(thread: usize) -> u32 {
    1 << thread.min(31)
}

impl Graph {
    /// From the state being expanded.
    pub fn add_edge(&mut self, target: u32, progress: Option<usize>) {
        self.targets.push(target);
        self.progress.push(progress.unwrap_or(0) as u16);
    }

    pub fn add_way_out(&mut self) {
        self.has_way_out = true;
    }

    pub fn close_state(&mut self, unfinished: impl Iterator<Item = usize>, is_judged: bool, is_still: bool) {
        self.ends.push(self.targets.len() as u32);
        let unfinished = unfinished.map(bit).fold(0, |all, one| all | one);
        self.states.push(State { has_way_out: std::mem::take(&mut self.has_way_out), is_judged, is_still, unfinished });
    }

    pub fn bytes(&self) -> usize {
        self.targets.len() * 6 + self.states.len() * (4 + size_of::<State>())
    }

    fn edges(&self, state: usize) -> std::ops::Range<usize> {
        state.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[state] as usize
    }

    /// States to suspect. In a library, those from which the calls in progress cannot all return. In a whole
    /// program, those that lead nowhere else but round and round, with some thread making no progress.
    pub fn stuck(&self, is_whole: bool) -> Vec<u32> {
        let count = self.states.len();
        let mut can_end = vec![false; count];
        let mut suspects = Vec::new();
        for component in self.components() {
            let members = || component.iter().map(|&state| state as usize);
            let edges = || members().flat_map(|state| self.edges(state));
            let ends = members().any(|state| self.states[state].has_way_out || self.states[state].unfinished == 0)
                || edges().any(|edge| can_end.get(self.targets[edge] as usize).is_none_or(|&ends| ends));
            members().for_each(|state| can_end[state] = ends);
            if ends {
                continue;
            }
            if !is_whole {
                suspects.extend(members().filter(|&state| self.states[state].is_judged));
            } else if edges().all(|edge| component.binary_search(&self.targets[edge]).is_ok()) {
                let progressing = edges().fold(0, |all, edge| all | bit(self.progress[edge].into()));
                let first = component[0] as usize;
                suspects.extend((self.states[first].unfinished & !(progressing & !bit(31)) != 0).then_some(first));
            }
        }
        // It is easiest to show that nothing helps where nothing is under way.
        suspects.sort_unstable_by_key(|&state| (!self.states[state].is_still, state));
        suspects.into_iter().map(|state| state as u32).collect()
    }

    /// The strongly connected components, each sorted, and each after those that it leads to.
    fn components(&self) -> Vec<Vec<u32>> {
        let count = self.states.len() as u32;
        let mut graph = DiGraph::<(), ()>::with_capacity(count as usize, self.targets.len());
        (0..count).for_each(|_| _ = graph.add_node(()));
        let edges =
            (0..count).flat_map(|state| self.edges(state as usize).map(move |edge| (state, self.targets[edge])));
        graph.extend_with_edges(edges.filter(|&(from, to)| to < count && to != from));
        let sorted = |component: Vec<NodeIndex>| {
            let mut states: Vec<_> = component.into_iter().map(|node| node.index() as u32).collect();
            states.sort_unstable();
            states
        };
        kosaraju_scc(&graph).into_iter().map(sorted).collect()
    }
}
