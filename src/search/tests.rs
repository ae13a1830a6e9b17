//! The search against a plain one, on seeded graphs.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};

use super::*;

/// Each of the cells holds a number, and a step changes one.
struct Maze {
    seed: u64,
    cells: usize,
    values: u32,
    /// The greatest code that the search has room for.
    known: u32,
}

impl Maze {
    fn steps(&self, state: &[u32]) -> Vec<Vec<u32>> {
        let mut random =
            fastrand::Rng::with_seed(state.iter().fold(self.seed, |all, &it| all * 31 % 1_000_003 + it as u64));
        let step = |cell: usize| {
            let mut next = state.to_vec();
            // Most cells follow the first three, so that rows are long and states are few.
            next[cell] = (state[cell] + random.u32(..4)) % self.values;
            (3..self.cells).for_each(|follower| next[follower] = next[follower % 3]);
            (random.u32(..4) > 0).then_some(next)
        };
        [0, 1, 2, 0, 1].into_iter().filter_map(step).collect()
    }

    fn depths(&self) -> BTreeMap<Vec<u32>, usize> {
        let (mut depths, mut queue) = (BTreeMap::new(), VecDeque::from([(vec![0; self.cells], 0)]));
        while let Some((state, depth)) = queue.pop_front() {
            depths.entry(state).or_insert_with_key(|state| {
                queue.extend(self.steps(state).into_iter().map(|next| (next, depth + 1)));
                depth
            });
        }
        depths
    }

    fn search(&mut self, jobs: usize, keep: Keep) -> Search {
        let mut search = Search::new(&[], keep, &Resources { jobs, ..Resources::default() }).unwrap();
        self.known = 0;
        while !search.is_done() {
            if !search.expand(self, &mut vec![(); jobs]).unwrap().is_empty() {
                self.known += 1;
                (0..self.cells).for_each(|cell| search.fit(cell, self.known));
            }
        }
        search
    }

    fn codes(&self, search: &Search, state: StateId) -> Vec<u32> {
        (0..self.cells).map(|cell| search.code(state, cell)).collect()
    }
}

impl Space for Maze {
    type Worker = ();

    fn expand(&self, _: &mut (), layout: &Layout, rows: &[u64], successors: &mut Successors) {
        for (source, row) in (0..).zip(rows.chunks(layout.words())) {
            for next in self.steps(&(0..self.cells).map(|cell| layout.field(cell).get(row)).collect_vec()) {
                if next.iter().all(|&code| code <= self.known) {
                    successors.push(Arrow { source, label: next[0] }, &layout.pack(&next));
                } else {
                    successors.flags[source as usize] = DEFERRED;
                }
            }
        }
    }
}

#[test]
fn it_finds_the_states_depths_and_components_of_a_plain_search() {
    for (seed, cells, values) in [(1, 3, 2), (2, 3, 9), (3, 20, 12), (4, 70, 7), (5, 4, 21)] {
        let mut maze = Maze { seed, cells, values, known: 0 };
        let (search, depths) = (maze.search(2, Keep::All), maze.depths());
        let found = search.expanded().map(|state| (maze.codes(&search, state), search.depth_of(state)));
        assert_eq!(found.collect::<BTreeMap<_, _>>(), depths);
        assert_eq!(search.states(), depths.len());

        let mut plain = DiGraphMap::<StateId, ()>::new();
        for state in search.expanded() {
            let targets = search.graph().edges(state).iter().map(|edge| edge.target);
            let wanted = maze.steps(&maze.codes(&search, state)).into_iter().sorted();
            assert!(targets.clone().map(|target| maze.codes(&search, target)).sorted().eq(wanted));
            plain.add_node(state);
            targets.for_each(|target| _ = plain.add_edge(state, target, ()));
        }
        let (mut components, sorted) = (BTreeSet::new(), |it: &[StateId]| it.iter().copied().sorted().collect_vec());
        Components::new(&search).each(search.expanded(), |it| _ = components.insert(sorted(it))).unwrap();
        assert_eq!(components, kosaraju_scc(&plain).iter().map(|it| sorted(it)).collect());
    }
}

#[test]
fn a_path_is_the_same_whatever_the_threads() {
    let mut maze = Maze { seed: 7, cells: 3, values: 44, known: 0 };
    let paths = [(1, Keep::None), (3, Keep::None), (3, Keep::All)].map(|(jobs, keep)| {
        let mut search = maze.search(jobs, keep);
        let widths = (0..search.depth()).map(|depth| search.level(depth).iter().map(Range::len).sum::<usize>());
        assert!(widths.max() > Some(2048), "no level was wide enough to share");
        let deepest = search.level(search.depth() - 1).iter().flat_map(Clone::clone);
        let last = deepest.min_by(|&a, &b| search.order(a, b)).unwrap();
        let path = search.path_to(last, &maze, &mut vec![(); jobs]);
        assert_eq!(path.len(), search.depth() - 1);
        (search.states(), path.iter().map(|edge| maze.codes(&search, edge.target)).collect_vec())
    });
    assert!(paths[0].1.iter().tuple_windows().all(|(state, next)| maze.steps(state).contains(next)));
    assert!(paths.iter().all_equal());
}
