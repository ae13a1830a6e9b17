//! What has been learnt of a model's moves by playing them: the values of cells, and which go together.

use std::collections::BTreeSet;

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
    pub fn order(&self) -> Vec<Cell> {
        let mut users = vec![BTreeSet::new(); self.values.len()];
        for (actor, moves) in self.moves.iter().enumerate() {
            let cells = moves.iter().flat_map(|(reads, ways)| ways.iter().flatten().chain(reads));
            cells.for_each(|(cell, _)| _ = users[*cell].insert(actor));
        }
        let is_hub = |cell: Cell| users[cell].len() > 3.max(self.moves.len() / 2);
        let place = |&cell: &Cell| (!is_hub(cell)).then(|| (users[cell].range(1..).next().copied(), users[cell].len()));
        (0..self.values.len()).filter(|&it| self.values[it].len() > 1).sorted_by_key(place).collect()
    }
}
