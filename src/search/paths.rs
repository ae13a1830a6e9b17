//! Shortest runs, found again once they are wanted, so that no state need keep its parent.
//!
//! States are numbered as threads happen to meet them, so every tie is broken by rows and labels instead.

use hashbrown::HashMap;

use super::{Edge, Hand, Keep, PASSING, Search, Space, StateId, Stop, crew::Batches};

impl Search {
    /// From the first state, which is number 0. Unless all edges are kept, this expands the levels before it again, so
    /// `space` must defer none of their states.
    pub fn path_to<S: Space>(&mut self, state: StateId, space: &S, workers: &mut [S::Worker]) -> Vec<Edge> {
        if self.keep == Keep::All {
            return self.path_in_graph(state);
        }
        let (mut path, mut target) = (Vec::new(), state);
        for depth in (0..self.depth_of(state)).rev() {
            let ways = self.ways_to(target, depth, space, workers);
            target = self.take_least(ways.into_iter(), target, &mut path);
        }
        path.reverse();
        path
    }

    /// The same, for a search that keeps all edges.
    pub fn path_in_graph(&self, state: StateId) -> Vec<Edge> {
        let (mut path, mut target) = (Vec::new(), state);
        for depth in (0..self.depth_of(state)).rev() {
            let ways = self.level(depth).iter().flat_map(Clone::clone).flat_map(|source| {
                self.graph.edges(source).iter().filter(move |it| it.target == target).map(move |it| (source, it.label))
            });
            target = self.take_least(ways, target, &mut path);
        }
        path.reverse();
        path
    }

    fn take_least(&self, ways: impl Iterator<Item = (StateId, u32)>, target: StateId, path: &mut Vec<Edge>) -> StateId {
        let least = ways.min_by(|a, b| self.order(a.0, b.0).then(a.1.cmp(&b.1)));
        debug_assert!(least.is_some(), "a state has a parent in the level before it");
        let (source, label) = least.unwrap_or_default();
        path.push(Edge { target, label });
        source
    }

    fn ways_to<S: Space>(
        &mut self,
        target: StateId,
        depth: usize,
        space: &S,
        workers: &mut [S::Worker],
    ) -> Vec<(StateId, u32)> {
        let (batches, wanted) = (Batches::of(self.level(depth)), self.row(target));
        let mut found = vec![Vec::new(); self.hands.len()];
        let hands = self.hands.iter_mut().zip(workers).zip(&mut found);
        batches.share(hands, |((hand, worker), found), batch, _| {
            let Hand { rows, successors, .. } = hand;
            rows.clear();
            rows.extend(self.store.rows.of(batch.clone()));
            successors.restart(batch.len());
            space.expand(worker, &self.layout, rows, successors);
            let each = successors.rows.chunks_exact(wanted.len()).zip(&successors.arrows);
            let ways = each.filter(|(row, _)| row[0] == wanted[0] && *row == wanted);
            found.extend(ways.map(|(_, arrow)| (batch.start + arrow.source, arrow.label & !PASSING)));
            Ok::<_, Stop>(())
        });
        found.concat()
    }

    /// The shortest way along kept edges, of one edge or more, that stays `within` and ends with a `wanted` edge.
    pub fn way_from(
        &self,
        start: StateId,
        within: impl Fn(StateId) -> bool,
        wanted: impl Fn(Edge) -> bool,
    ) -> Option<Vec<Edge>> {
        let (mut parents, mut layer) = (HashMap::<StateId, (StateId, u32)>::new(), vec![start]);
        while !layer.is_empty() {
            for source in std::mem::take(&mut layer) {
                let mut edges: Vec<_> = self.graph.edges(source).iter().filter(|it| within(it.target)).collect();
                edges.sort_unstable_by(|a, b| self.order(a.target, b.target).then(a.label.cmp(&b.label)));
                if let Some(&&last) = edges.iter().find(|edge| wanted(***edge)) {
                    let (mut path, mut target) = (vec![last], source);
                    while let Some(&(parent, label)) = parents.get(&target) {
                        path.push(Edge { target: std::mem::replace(&mut target, parent), label });
                    }
                    path.reverse();
                    return Some(path);
                }
                for edge in edges.into_iter().filter(|edge| edge.target != start) {
                    parents.entry(edge.target).or_insert_with(|| {
                        layer.push(edge.target);
                        (source, edge.label)
                    });
                }
            }
        }
        None
    }
}
