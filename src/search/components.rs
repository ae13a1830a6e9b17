//! Strongly connected components, by Pearce's form of Tarjan's algorithm, with no recursion.
//!
//! petgraph's would need a copy of the graph, at several times its size, and could not be stopped.

use super::{Edge, Graph, Search, StateId, Stop};

const UNSEEN: u32 = 0;
/// Also the mark of a state that is not among those asked about.
const DONE: u32 = u32::MAX;
const STATES_BETWEEN_CHECKS: u32 = 1 << 14;

/// Working memory, which may serve many calls.
pub struct Components<'s> {
    search: &'s Search,
    graph: &'s Graph,
    /// The order of discovery, lowered to the least that the state is known to reach.
    marks: Vec<u32>,
    ignored: u32,
}

struct Frame<'g> {
    edges: &'g [Edge],
    state: StateId,
    order: u32,
}

impl<'s> Components<'s> {
    pub fn new(search: &'s Search) -> Self {
        Self { search, graph: search.graph(), marks: vec![DONE; search.numbers()], ignored: 0 }
    }

    /// Leaves out the edges that have any of these bits in their labels.
    pub fn without(self, ignored: u32) -> Self {
        Self { ignored, ..self }
    }

    /// Visits each component of the graph on these states, after those that it leads to.
    pub fn each(
        &mut self,
        states: impl Iterator<Item = StateId> + Clone,
        mut visit: impl FnMut(&[StateId]),
    ) -> Result<(), Stop> {
        states.clone().for_each(|state| self.marks[state as usize] = UNSEEN);
        let (mut path, mut open, mut order) = (Vec::new(), Vec::new(), UNSEEN);
        for root in states {
            let mut next = (self.marks[root as usize] == UNSEEN).then_some(root);
            loop {
                if let Some(state) = next {
                    order += 1;
                    if order.is_multiple_of(STATES_BETWEEN_CHECKS) {
                        self.search.check()?;
                    }
                    self.marks[state as usize] = order;
                    let edges = self.graph.edges(state);
                    edges.iter().for_each(|edge| self.graph.expect(edge.target));
                    path.push(Frame { edges, state, order });
                }
                let Some(frame) = path.last_mut() else { break };
                next = self.first_unseen(frame);
                if next.is_none() {
                    self.leave(frame, &mut open, &mut visit);
                    path.pop();
                }
            }
        }
        Ok(())
    }

    /// The edge to that state stays, to be read again once the state has its mark.
    fn first_unseen(&mut self, frame: &mut Frame) -> Option<StateId> {
        let mut lowest = self.marks[frame.state as usize];
        while let [edge, rest @ ..] = frame.edges
            && let mark = if edge.label & self.ignored == 0 { self.marks[edge.target as usize] } else { DONE }
            && mark != UNSEEN
        {
            lowest = lowest.min(mark);
            frame.edges = rest;
        }
        self.marks[frame.state as usize] = lowest;
        frame.edges.first().map(|edge| edge.target)
    }

    fn leave(&mut self, frame: &Frame, open: &mut Vec<StateId>, visit: &mut impl FnMut(&[StateId])) {
        open.push(frame.state);
        if self.marks[frame.state as usize] == frame.order {
            let members = open.iter().rev().take_while(|&&state| self.marks[state as usize] >= frame.order).count();
            let first = open.len() - members;
            visit(&open[first..]);
            open.drain(first..).for_each(|state| self.marks[state as usize] = DONE);
        }
    }
}

impl Graph {
    /// Whether a run can stay in a strongly connected component for ever.
    pub fn is_cyclic(&self, component: &[StateId]) -> bool {
        let &[only] = component else { return true };
        self.edges(only).iter().any(|edge| edge.target == only)
    }
}
