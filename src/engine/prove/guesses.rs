//! Guesses about a place that a thread comes back to: a loop's head, or either end of a recursive function.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::induction::{Flag, Prover};
use crate::{
    engine::symbolic::{
        Concern, Exits, Path,
        evaluate::{Frame, Scope},
        memory::{Key, Owner},
        term::{BIT, TRUE, Term},
    },
    evidence::proof::{Invariant, Site},
    spec::{BinaryOp, Expr, Place, Root},
};

#[derive(PartialEq, Eq, Hash, Clone)]
pub enum Guess {
    Holds(Expr),
    /// The column is as it was.
    Stays(Key),
}

/// Each has a flag, which keeps it assumed until it is shown to break.
pub struct Guesses {
    site: Site,
    first_flag: usize,
    guesses: Vec<Guess>,
}

impl Guesses {
    pub fn new(prover: &mut Prover, site: Site, guesses: impl IntoIterator<Item = Guess>) -> Self {
        let learnt =
            prover.strategy.plan.learnt.iter().filter(|it| it.site == site).map(|it| Guess::Holds(it.claim.clone()));
        let (first_flag, guesses) =
            (prover.strategy.flags.len(), guesses.into_iter().chain(learnt).unique().collect_vec());
        for guess in &guesses {
            let term = Term::fresh(BIT);
            if let Guess::Stays(key) = guess {
                prover.memory.label(*key, None, term.as_open());
            }
            prover.strategy.flags.push(Flag { term, meaning: guess.at(&site) });
        }
        Self { site, first_flag, guesses }
    }

    pub fn assume(&self, prover: &mut Prover, frame: Frame, old: &Path, path: &mut Path) {
        for (index, guess) in (self.first_flag..).zip(&self.guesses) {
            path.assume(&prover.strategy.flags[index].term.not().or(&guess.holds(prover, frame, old, path)));
        }
        prover.probe_assumed(&self.site, frame, old, path).inspect(|switch| path.assume(switch));
    }

    pub fn show(&self, prover: &mut Prover, frame: Frame, old: &Path, path: &Path) {
        for (index, guess) in (self.first_flag..).zip(&self.guesses) {
            prover.note(Concern::Breaks(index), path, &guess.holds(prover, frame, old, path).not());
        }
        prover.probe_shown(&self.site, frame, old, path);
    }

    pub fn flags(&self) -> std::ops::Range<usize> {
        self.first_flag..self.first_flag + self.guesses.len()
    }
}

impl Guess {
    fn at(&self, site: &Site) -> Option<Invariant> {
        if let Self::Holds(claim) = self { Some(Invariant { site: site.clone(), claim: claim.clone() }) } else { None }
    }

    fn holds(&self, prover: &Prover, frame: Frame, old: &Path, path: &Path) -> Term {
        let key = match self {
            Self::Holds(condition) => return Scope { old: &old.state, ..prover.scope(frame, path) }.value(condition),
            Self::Stays(key) => *key,
        };
        let (leaves, int) = prover.memory.describe(key);
        let [now, then] = [path, old]
            .map(|path| prover.memory.column(&path.state, key).listed(int, &leaves[key.leaf]).unwrap_or_default());
        now.iter().zip(&then).fold(TRUE, |all, ((_, now), (_, then))| all.and(&now.binary(BinaryOp::Eq, int, then)))
    }
}

/// The columns that some code changes. They are found by running it, until a run from a state with all of them
/// unknown changes no more.
#[derive(Clone, Default)]
pub struct Changes(pub BTreeSet<Key>);

impl Changes {
    /// Runs `execute` until it succeeds, which it must once the changes have stopped growing.
    pub fn settle(
        prover: &mut Prover,
        exits: &mut Exits,
        mut execute: impl FnMut(&mut Prover, &mut Self, &mut Exits) -> Option<()>,
    ) {
        let mut changes = Self::default();
        while attempt(prover, exits, |prover, exits| execute(prover, &mut changes, exits)).is_none() {}
    }

    /// Fails if some end differs from the start in a further column that `counts`.
    pub fn cover<'p>(
        &mut self,
        prover: &Prover,
        start: &Path,
        ends: impl IntoIterator<Item = &'p Path>,
        counts: impl Fn(&Key) -> bool,
    ) -> Option<()> {
        let known = self.0.len();
        self.0.extend(
            ends.into_iter().flat_map(|end| prover.memory.differences(&start.state, &end.state)).filter(counts),
        );
        (self.0.len() == known).then_some(())
    }

    pub fn forget(&self, prover: &Prover, path: &mut Path) {
        self.0.iter().for_each(|&key| prover.memory.forget(&mut path.state, key));
    }

    pub fn may_affect(&self, frame: Frame, expr: &Expr) -> bool {
        let has = |owner: Owner| self.0.iter().any(|key| key.owner == owner);
        expr.reads().into_iter().any(|place| match place.root {
            Root::Global(global) => has(Owner::Object(global.as_u32() as usize)),
            Root::Local(local) => has(Owner::Local { frame: frame.number, local }),
            Root::Deref(_) => self.0.iter().any(|key| matches!(key.owner, Owner::Object(_))),
        })
    }

    /// The numbers and pointers among them.
    pub fn scalars(&self, prover: &Prover) -> Vec<Place> {
        let is_own = |place: &Place| prover.strategy.peers.as_ref().is_none_or(|it| !it.is_ghost(place));
        self.0.iter().filter_map(|&key| scalar(prover, key)).filter(is_own).collect()
    }

    /// That each number only grows or only shrinks, and that each other column comes back to what it was.
    pub fn trends(&self, prover: &Prover) -> Vec<Guess> {
        let kept = self.0.iter().copied().filter(|&key| scalar(prover, key).is_none()).map(Guess::Stays);
        let shares = prover.strategy.peers.iter().flat_map(|it| it.trends_of_shares()).map(Guess::Holds);
        against_old(self.scalars(prover), [BinaryOp::Ge, BinaryOp::Le]).chain(kept).chain(shares).collect()
    }

    /// That what is guessed of the shared state holds here too.
    pub fn shared(&self, prover: &Prover, frame: Frame) -> Vec<Guess> {
        let candidates = prover.strategy.relevant.iter().map(|&(index, _)| &prover.strategy.candidates[index]);
        let claims = candidates.flat_map(|candidate| {
            [candidate.claim(), candidate.condition.clone()].into_iter().chain(candidate.consequence.clone())
        });
        claims.filter(|it| self.may_affect(frame, it)).map(Guess::Holds).collect()
    }
}

fn scalar(prover: &Prover, key: Key) -> Option<Place> {
    prover.memory.place_of(key).filter(|place| !place.ty().is_sync() && place.ty().representation().bits > 1)
}

fn against_old(places: Vec<Place>, ways: [BinaryOp; 2]) -> impl Iterator<Item = Guess> {
    places
        .into_iter()
        .cartesian_product(ways)
        .map(|(it, op)| Guess::Holds(Expr::binary(op, it.read(), it.read().old())))
}

/// A machine integer that grows on every round, or shrinks on every round, cannot do so for ever. Nor is there
/// another round if `false` holds of it.
pub fn measures(places: Vec<Place>) -> impl Iterator<Item = Guess> {
    against_old(places, [BinaryOp::Gt, BinaryOp::Lt]).chain([Guess::Holds(Expr::bool(false))])
}

/// Keeps what `execute` noted only if it succeeds.
pub fn attempt<T>(
    prover: &mut Prover,
    exits: &mut Exits,
    execute: impl FnOnce(&mut Prover, &mut Exits) -> Option<T>,
) -> Option<T> {
    let (strategy, mut left) = (&prover.strategy, Exits::default());
    let (concerns, blocks) = (prover.concerns.len(), prover.memory.blocks.len());
    let (spawned, measures, flags) = (strategy.spawned.len(), strategy.measures.len(), strategy.flags.len());
    let (probes, handles) = (strategy.probes.len(), strategy.handles.len());
    let outcome = execute(prover, &mut left);
    if outcome.is_some() {
        exits.jumps.extend(left.jumps);
        exits.returns.extend(left.returns);
    } else {
        prover.concerns.truncate(concerns);
        prover.memory.blocks.truncate(blocks);
        prover.strategy.spawned.truncate(spawned);
        prover.strategy.measures.truncate(measures);
        prover.strategy.flags.truncate(flags);
        prover.strategy.probes.truncate(probes);
        prover.strategy.handles.truncate(handles);
    }
    outcome
}
