//! What has been learnt of a model's moves by playing them: the values of cells, and which go together.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use itertools::Itertools;

use crate::up::play::{Board, Cell, Values};

pub struct Lore {
    /// For each actor, the cells that decide a move, and what each of its ways writes.
    pub moves: Vec<IndexMap<Values, Vec<Values>>>,
    pub values: Vec<BTreeSet<i32>>,
    random: fastrand::Rng,
}

impl Lore {
    pub fn new(board: &Board) -> Self {
        let values = board.start.iter().map(|&it| [it].into()).collect();
        Self { moves: vec![IndexMap::new(); board.actors()], values, random: fastrand::Rng::with_seed(0) }
    }

    /// Gives the move's position among the actor's.
    pub fn learn(&mut self, board: &Board, state: &[i32], actor: usize) -> usize {
        let (reads, ways) = board.moves(state, actor);
        ways.iter().flat_map(|it| &it.writes).for_each(|&(cell, value)| _ = self.values[cell].insert(value));
        self.moves[actor].insert_full(reads, ways.into_iter().map(|it| it.writes).unique().collect()).0
    }

    /// Random runs show most values, which spares starting again each time that a cell needs another bit.
    pub fn wander(&mut self, board: &Board, from: &[i32]) {
        let mut state = from.to_vec();
        let (mut refusals, mut since_news) = (0, 0);
        for _ in 0..1_000 * board.actors() {
            let actor = self.random.usize(..board.actors());
            let (known, at) = (self.moves[actor].len(), self.learn(board, &state, actor));
            let way = self.random.choice(&self.moves[actor][at]);
            way.into_iter().flatten().for_each(|&(cell, value)| state[cell] = value);
            (refusals, since_news) =
                (if way.is_some() { 0 } else { refusals + 1 }, if at < known { since_news + 1 } else { 0 });
            if since_news > 50 * board.actors() {
                break;
            } else if refusals > 8 * board.actors() {
                (state, refusals) = (from.to_vec(), 0);
            }
        }
    }

    /// The cells that can change. Those that many threads use come first, and each other with the first thread
    /// that uses it, but for the one that starts them.
    ///
    /// A count of that one's own, as of the threads that it has started, would have to be remembered all the way down.
    /// So each of its values has a place of its own, with the thread that the moves which read it are about.
    pub fn order(&self) -> Vec<(Cell, Option<i32>)> {
        const FEW_VALUES: usize = 8;
        let cells_of =
            |(reads, ways): (&Values, &Vec<Values>)| ways.iter().flatten().chain(reads).map(|it| it.0).collect_vec();
        let mut users = vec![BTreeSet::new(); self.values.len()];
        for (actor, moves) in self.moves.iter().enumerate() {
            moves.iter().flat_map(cells_of).for_each(|cell| _ = users[cell].insert(actor));
        }
        let is_hub = |cell: Cell| users[cell].len() > 3.max(self.moves.len() / 2);
        let home = |cell: Cell| users[cell].range(1..).next().copied().filter(|_| !is_hub(cell));
        let mut homes = BTreeMap::new();
        for each @ (reads, _) in &self.moves[0] {
            let about = cells_of(each).into_iter().filter_map(home).max();
            homes.extend(about.into_iter().flat_map(|home| reads.iter().map(move |&read| (read, home))));
        }
        let parts = self.values.iter().enumerate().filter(|(_, it)| it.len() > 1).flat_map(|(cell, values)| {
            let has_homes = values.iter().filter_map(|&it| homes.get(&(cell, it))).unique().count() > FEW_VALUES;
            match has_homes && users[cell].iter().all(|&it| it == 0) {
                true => values.iter().map(|&it| (cell, Some(it))).collect(),
                false => vec![(cell, None)],
            }
        });
        let place = |&(cell, value): &(Cell, Option<i32>)| {
            let home = value.map_or(home(cell), |it| homes.get(&(cell, it)).copied());
            (!is_hub(cell)).then_some((home, users[cell].len()))
        };
        parts.sorted_by_key(place).collect()
    }
}
