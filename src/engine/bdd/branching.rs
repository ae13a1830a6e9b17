//! CTL on diagrams.

use biodivine_lib_bdd::Bdd;
use itertools::Itertools;

use super::space::Space;
use crate::{
    engine::ctl::{Reading, Sets},
    spec::temporal::Paths,
    up::{play::Fact, system::Formula},
};

pub struct States<'s> {
    space: &'s Space<'s>,
    atoms: Vec<Bdd>,
    sound: Bdd,
    judged: Bdd,
    /// The first judged state is behind them.
    started: Bdd,
    pub cut_short: Bdd,
    /// For each actor, where only a spurious wake-up moves it.
    asleep: Vec<Bdd>,
}

impl<'s> States<'s> {
    pub fn new(space: &'s Space, formula: &Formula) -> Self {
        let (holding, sound) = (|it| space.states(Fact::Holds(&it)), space.states(Fact::IsSound));
        Self {
            space,
            atoms: formula.conditions().atoms().into_iter().cloned().map(holding).collect(),
            judged: holding(formula.is_judged()).and(&sound),
            started: holding(formula.has_started()),
            sound,
            cut_short: space.states(Fact::IsCutShort),
            asleep: (0..space.actors.len()).map(|it| space.states(Fact::Sleeps(it))).collect(),
        }
    }

    /// The first judged states, and whether those are all.
    pub fn starts(&self) -> (Bdd, bool) {
        let (space, early) = (self.space, self.not(&self.started));
        let entered = space.actors.iter().map(|it| space.code.after(&it.relation, &early));
        let entered = entered.fold(space.code.only(&space.board.start), |all, it| all.or(&it));
        (entered.and(&self.started), early.and(&self.cut_short).is_false())
    }

    fn sources(&self, actor: usize, region: &Bdd, reading: Reading) -> Bdd {
        if reading.paths == Paths::All { region.clone() } else { region.and_not(&self.asleep[actor]) }
    }
}

impl Sets for States<'_> {
    type Set = Bdd;

    fn atom(&self, position: usize) -> Bdd {
        self.atoms[position].clone()
    }

    fn all(&self) -> Bdd {
        self.space.reached.clone()
    }

    fn not(&self, set: &Bdd) -> Bdd {
        self.space.reached.and_not(set)
    }

    fn and(&self, a: &Bdd, b: &Bdd) -> Bdd {
        a.and(b)
    }

    fn judged(&self, _: Option<Paths>) -> Bdd {
        self.judged.clone()
    }

    fn letters(&self) -> Vec<Bdd> {
        let split = |sets: Vec<Bdd>, atom| {
            sets.iter()
                .flat_map(|it| [it.and(atom), it.and_not(atom)])
                .filter(|it| !it.is_false() && self.space.budget.spend(it).is_some())
                .collect()
        };
        self.atoms.iter().fold(vec![self.started.clone()], split)
    }

    fn reaching(&self, region: &Bdd, goals: Bdd, reading: Reading) -> Bdd {
        let goals = if reading.is_generous { goals.or(&region.and(&self.cut_short)) } else { goals };
        self.space.reaching(goals, |actor| self.sources(actor, region, reading))
    }

    /// Drops each state from which the run must leave, or in which a thread is owed a move that it cannot get.
    fn staying(&self, region: &Bdd, reading: Reading) -> Bdd {
        let (space, mut core) = (self.space, region.and(&self.sound));
        let owed = space.actors.iter().zip(&self.asleep).map(|(it, asleep)| it.able.and_not(asleep)).collect_vec();
        let resting = owed.iter().fold(self.sound.clone(), |rest, it| rest.and_not(it));
        loop {
            let (before, mut going_on) = (core.clone(), resting.clone());
            for (index, actor) in space.actors.iter().enumerate() {
                let moving = space.code.before(&actor.relation, &core).and(&self.sources(index, &core, reading));
                going_on = going_on.or(&moving);
                if !core.and(&owed[index]).and_not(&moving).is_false() {
                    core = core
                        .and_not(&owed[index].and_not(&space.reaching(moving, |it| self.sources(it, &core, reading))));
                }
            }
            core = core.and(&going_on);
            if core == before || space.budget.spend(&core).is_none() {
                return self.reaching(region, core, reading);
            }
        }
    }
}
