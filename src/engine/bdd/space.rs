//! The states that a model can reach, as one diagram. A move is played once for all the states that agree on what it reads.

use std::cell::Cell;

use biodivine_lib_bdd::Bdd;
use itertools::Itertools;

use super::{
    code::{Code, Relation},
    lore::Lore,
};
use crate::{
    limits::Limits,
    up::play::{Board, Fact, Values},
};

/// Counts the nodes of the diagrams that are made.
pub struct Budget<'b> {
    pub left: Cell<usize>,
    pub limits: &'b Limits,
}

impl Budget<'_> {
    /// A diagram may have so many nodes.
    const LARGEST: usize = 2_000_000;
    /// What it costs to make any at all.
    const LEAST: usize = 100;

    /// Once it is spent, no set that is worked out means anything.
    pub fn spend(&self, set: &Bdd) -> Option<()> {
        let left = self.left.get().saturating_sub(set.size() + Self::LEAST);
        self.left.set(if set.size() > Self::LARGEST || self.limits.expired() { 0 } else { left });
        self.lasts()
    }

    pub fn lasts(&self) -> Option<()> {
        (self.left.get() > 0).then_some(())
    }
}

pub struct Actor {
    pub relation: Relation,
    /// Where it can move.
    pub able: Bdd,
    /// Where its moves are known.
    known: Bdd,
}

pub struct Space<'s> {
    pub board: &'s Board<'s>,
    pub budget: &'s Budget<'s>,
    pub code: Code,
    pub actors: Vec<Actor>,
    pub reached: Bdd,
    /// What was new at each step, with the actor whose move led there. The first is the start.
    layers: Vec<(usize, Bdd)>,
    /// States that moves lead to, but that the code or the relations are too narrow for.
    beyond: Vec<Vec<i32>>,
}

impl<'s> Space<'s> {
    pub fn new(board: &'s Board, budget: &'s Budget) -> Option<Self> {
        let (mut lore, mut seeds) = (Lore::new(board), vec![board.start.clone()]);
        loop {
            seeds.iter().step_by(seeds.len().div_ceil(3)).for_each(|it| lore.wander(board, it));
            let mut space = Self::of(board, budget, &lore)?;
            space.grow(&mut lore)?;
            if space.beyond.is_empty() {
                return Some(space);
            }
            seeds = space.beyond;
        }
    }

    fn of(board: &'s Board, budget: &'s Budget, lore: &Lore) -> Option<Self> {
        let code = Code::new(lore)?;
        let actors = lore.moves.iter().map(|moves| {
            let changed = moves.values().flatten().flatten().map(|it| it.0).sorted().dedup().collect();
            Actor { relation: code.relation(changed), able: code.none(), known: code.none() }
        });
        let (actors, reached) = (actors.collect(), code.only(&board.start));
        let mut space =
            Self { board, budget, actors, layers: vec![(0, reached.clone())], reached, code, beyond: Vec::new() };
        for (actor, moves) in lore.moves.iter().enumerate() {
            moves.iter().try_for_each(|(reads, ways)| space.add(actor, reads, ways).map(drop))?;
        }
        Some(space)
    }

    /// Gives the ways that could not be added.
    fn add<'w>(&mut self, actor: usize, reads: &Values, ways: &'w [Values]) -> Option<Vec<&'w Values>> {
        let (from, Actor { relation, able, known }) =
            (self.code.cube(reads.iter().copied(), false)?, &mut self.actors[actor]);
        let (pairs, unsaid): (Vec<_>, Vec<_>) =
            ways.iter().map(|it| self.code.pair(relation, &from, it).ok_or(it)).partition_result();
        if let Some(pairs) = pairs.into_iter().tree_reduce(|a, b| a.or(&b)) {
            (relation.pairs, *able) = (relation.pairs.or(&pairs), able.or(&from));
        }
        *known = known.or(&from);
        self.budget.spend(&relation.pairs).map(|()| unsaid)
    }

    fn grow(&mut self, lore: &mut Lore) -> Option<()> {
        saturate(self.actors.len(), |actor| {
            let (mut fresh, layers) = (self.reached.clone(), self.layers.len());
            loop {
                self.cover(lore, actor, &fresh)?;
                fresh = self.code.after(&self.actors[actor].relation, &fresh).and_not(&self.reached);
                self.budget.spend(&self.reached)?;
                if fresh.is_false() {
                    return Some(self.layers.len() > layers);
                }
                self.reached = self.reached.or(&fresh);
                self.layers.push((actor, fresh.clone()));
            }
        })
    }

    fn cover(&mut self, lore: &mut Lore, actor: usize, states: &Bdd) -> Option<()> {
        let mut unknown = states.and_not(&self.actors[actor].known);
        while let Some(state) = self.code.pick(&unknown) {
            let at = lore.learn(self.board, &state, actor);
            let (reads, ways) = lore.moves[actor].get_index(at)?;
            for writes in self.add(actor, reads, ways)? {
                self.beyond.push(applied(&state, writes));
            }
            unknown = unknown.and_not(&self.code.cube(reads.iter().copied(), false)?);
            self.budget.spend(&unknown)?;
        }
        Some(())
    }

    /// Those of the reached states of which it is true.
    pub fn states(&self, fact: Fact) -> Bdd {
        let (mut unknown, mut found) = (self.reached.clone(), self.code.none());
        while let Some(state) = self.code.pick(&unknown).filter(|_| self.budget.spend(&unknown).is_some()) {
            let (reads, holds) = self.board.test(&state, fact);
            let alike = self.code.cube(reads, false).unwrap_or_else(|| self.code.only(&state));
            (unknown, found) = (unknown.and_not(&alike), if holds { found.or(&alike) } else { found });
        }
        found.and(&self.reached)
    }

    /// Adds to `goals` each state from which moves lead to one, if each actor moves only from where it `may`.
    pub fn reaching(&self, mut goals: Bdd, may: impl Fn(usize) -> Bdd) -> Bdd {
        saturate(self.actors.len(), |actor| {
            let (mut fresh, sources, mut has_grown) = (goals.clone(), may(actor), false);
            loop {
                fresh = self.code.before(&self.actors[actor].relation, &fresh).and(&sources).and_not(&goals);
                self.budget.spend(&goals)?;
                if fresh.is_false() {
                    return Some(has_grown);
                }
                (goals, has_grown) = (goals.or(&fresh), true);
            }
        });
        goals
    }

    /// The labels of the events of a run to one of these states.
    pub fn run_to(&self, goals: &Bdd) -> Option<Vec<String>> {
        let first = |set: &Bdd, end: usize| {
            let mut layers = self.layers[..end].iter().enumerate();
            layers.find_map(|(at, (_, layer))| Some((at, self.code.pick(&layer.and(set))?)))
        };
        let ((mut at, mut state), mut moves) = (first(goals, self.layers.len())?, Vec::new());
        while at > 0 && !self.budget.limits.expired() {
            let actor = self.layers[at].0;
            let earlier = first(&self.code.before(&self.actors[actor].relation, &self.code.only(&state)), at)?;
            let mut ways = self.board.moves(&earlier.1, actor).1.into_iter();
            moves.push(ways.find(|it| applied(&earlier.1, &it.writes) == state)?.labels);
            (at, state) = earlier;
        }
        (at == 0).then(|| moves.into_iter().rev().flatten().collect())
    }
}

/// Each actor in turn moves as far as it can alone, and says whether that gave news, until none does. The turns go to
/// and fro, so that a chain of threads that wait for each other is followed in one round, whichever way it runs.
fn saturate(actors: usize, mut work: impl FnMut(usize) -> Option<bool>) -> Option<()> {
    let (mut is_done, mut turns) = (vec![false; actors], (0..actors).chain((0..actors).rev()).cycle());
    while is_done.contains(&false) {
        let actor = turns.find(|&it| !is_done[it])?;
        if work(actor)? {
            is_done.fill(false);
        }
        is_done[actor] = true;
    }
    Some(())
}

fn applied(state: &[i32], writes: &Values) -> Vec<i32> {
    let mut next = state.to_vec();
    writes.iter().for_each(|&(cell, value)| next[cell] = value);
    next
}
