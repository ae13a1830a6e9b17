//! Breadth-first search, so that the first run to a target is a shortest one.
//!
//! The [core](crate::search) expands each level from the [`Table`], on all cores. Whatever the table lacks is
//! [learnt](super::learn) in between, and whatever looks wrong is offered to the haul, both in the order of the states' rows.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::{
    census,
    haul::Haul,
    kin::Kin,
    menu::Menu,
    mover::{LEAK, Mover},
    stuck,
    table::{ALL_ASLEEP, LEAKS, Pad, RACES, STUCK, TRAPPED, Table, View},
    world::Frame,
};
use crate::{
    evidence::Target,
    limits::Limits,
    search::{self, Keep, StateId},
    spec::{BuiltIn, Run},
};

const WORK_BETWEEN_CHECKS: u64 = 1_000;
/// Near the end of a budget, a level is expanded in parts of no fewer states.
const LEAST_RATION: usize = 16;

pub struct Search<'s, 'p, 'm> {
    pub(super) mover: &'s mut Mover<'p, 'm>,
    pub(super) menu: &'s Menu,
    pub(super) table: Table,
    pub(super) core: search::Search,
    pub(super) pad: Pad,
}

/// How far a search got.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    pub states: usize,
    /// Every run of this many moves was tried. `None` if every run was.
    pub depth: Option<usize>,
    pub used_samples: bool,
    pub was_cut: bool,
    /// The fewest clients that were idle in any state. More clients would add nothing to two of those.
    pub spare_clients: usize,
    /// See [`census::ranges`]. Only a search that [`Self::is_complete`] has any.
    pub ranges: Vec<RangeInclusive<i128>>,
}

impl Reach {
    /// Whether every run with this many clients was tried.
    pub fn is_complete(&self) -> bool {
        self.depth.is_none() && !self.used_samples && !self.was_cut
    }
}

/// Goes on until no state is left, a limit is met, or `budget` says of the haul, and of whether the search is still
/// exact, that the mover's work is spent.
pub fn run(
    mover: &mut Mover,
    menu: &Menu,
    haul: &mut Haul,
    limits: &Limits,
    budget: impl Fn(&Haul, bool) -> u64,
) -> Reach {
    let codes = mover.start().into_iter().map(|component| component + 1).collect_vec();
    mover.log.reached.iter().for_each(|&(target, at)| haul.offer(target, at, Run::default));
    let can_stick =
        [BuiltIn::Deadlock, BuiltIn::Divergence].into_iter().any(|it| !haul.is_excluded(Target::BuiltIn(it)));
    let minds_cycles = can_stick && (mover.program.has_cycles || mover.program.model.spec.has_handlers());
    let table = Table::new(mover, menu, minds_cycles);
    match search::Search::new(&codes, Keep::All, &limits.resources()) {
        Ok(core) => Search { mover, menu, table, core, pad: Pad::default() }.run(haul, budget),
        Err(_) => Reach { depth: Some(0), ..Reach::default() },
    }
}

impl Search<'_, '_, '_> {
    fn run(&mut self, haul: &mut Haul, budget: impl Fn(&Haul, bool) -> u64) -> Reach {
        let left = |this: &Self, haul: &Haul| match this.core.depth() {
            _ if this.mover.is_revised() || this.mover.codec.is_full() => 0,
            0 => u64::MAX,
            _ => budget(haul, !this.mover.used_samples && !this.mover.was_cut).saturating_sub(this.mover.work),
        };
        let mut pads = std::iter::repeat_with(Pad::default).take(self.core.jobs()).collect_vec();
        let (mut work_for_each, mut is_whole) = (1, true);
        while !self.core.is_done() && is_whole && left(self, haul) > 0 {
            self.table.forget_if_large();
            let affordable = usize::try_from(left(self, haul) / work_for_each).unwrap_or(usize::MAX);
            let (states, work) = (self.core.ration(affordable.max(LEAST_RATION)), self.mover.work);
            is_whole = self.expand(&mut pads, states, haul, |this, haul| left(this, haul) > 0).unwrap_or(false);
            work_for_each = (self.mover.work - work) / states.max(1) as u64 + 1;
        }
        let mut is_done = is_whole && self.core.is_done();
        if self.table.minds_cycles && !self.mover.is_revised() {
            is_done &= self.look_for_traps(haul).is_ok();
        }
        let reach = Reach {
            states: self.core.states(),
            depth: (!is_done).then_some(self.core.depth()),
            used_samples: self.mover.used_samples,
            was_cut: self.mover.was_cut,
            spare_clients: self.mover.clients - pads.iter().map(|pad| pad.most_busy).max().unwrap_or(0),
            ranges: Vec::new(),
        };
        if reach.is_complete() { Reach { ranges: census::ranges(self.mover), ..reach } } else { reach }
    }

    /// Says whether it expanded all of the `states` that wait.
    fn expand(
        &mut self,
        pads: &mut [Pad],
        states: usize,
        haul: &mut Haul,
        may_go_on: impl Fn(&Self, &Haul) -> bool,
    ) -> Result<bool, search::Stop> {
        let (edges, mut checked_at) = (self.core.graph().len(), self.mover.work);
        let mut deferred = self.core.expand(&View { table: &self.table, roll: self.mover.roll() }, pads)?;
        if !deferred.is_empty() {
            for id in deferred {
                if self.mover.work > checked_at + WORK_BETWEEN_CHECKS {
                    checked_at = self.mover.work;
                    self.core.check()?;
                }
                if !may_go_on(self, haul) {
                    break;
                }
                self.learn_all_of(id, haul);
            }
            self.make_room();
            deferred = self.core.expand(&View { table: &self.table, roll: self.mover.roll() }, pads)?;
        }
        // Threads are looked at in pairs, for races and for rings of waits.
        let width = self.core.layout().cells();
        let edges = states.max(self.core.graph().len() - edges);
        self.mover.work += (edges * (1 + width / 8) + states * (width * width / 32)) as u64;
        let mut flagged = self.core.take_flagged();
        flagged.sort_unstable_by(|a, b| self.core.order(a.0, b.0));
        for (id, flags) in flagged {
            if self.mover.has_given_up(haul) {
                return Ok(false);
            }
            self.examine(id, flags, haul);
        }
        Ok(deferred.is_empty())
    }

    pub(super) fn view(&self) -> View<'_> {
        View { table: &self.table, roll: self.mover.roll() }
    }

    pub(super) fn state(&self, id: StateId) -> Vec<u32> {
        stuck::state(&self.core, id)
    }

    /// Cells grow by several bits at a time, since every row is then packed again.
    fn make_room(&mut self) {
        let roomy = |count: usize| u32::MAX >> ((count as u32).leading_zeros() / 3 * 3);
        let codec = &self.mover.codec;
        self.core.fit(0, roomy(codec.shared_components() as usize));
        (1..=self.mover.clients + self.mover.most_threads)
            .for_each(|it| self.core.fit(it, roomy(codec.outlines.len())));
    }

    fn examine(&mut self, id: StateId, flags: u64, haul: &mut Haul) {
        let state = self.state(id);
        if flags & LEAKS != 0 {
            haul.offer(LEAK, Frame::NOWHERE, || self.run_to_leak(id, &state).unwrap_or_default());
        }
        let trap = (flags & TRAPPED != 0).then(|| self.view().new_trap(&state)).flatten();
        self.table.traps.extend(trap);
        if flags & STUCK != 0 || trap.is_some() {
            haul.offer_stuck(self.mover.is_coarse, || self.way_to(id).run);
        }
        if flags & ALL_ASLEEP != 0 && self.mover.has_lost_wakeup(&state, self.menu) {
            haul.offer(Target::BuiltIn(BuiltIn::LostWakeup), Frame::NOWHERE, || self.way_to(id).run);
        }
        if flags & RACES != 0 {
            let (view, mut moves, mut races) =
                (View { table: &self.table, roll: self.mover.roll() }, Vec::new(), Vec::new());
            view.visit(&state, &mut moves, &mut self.pad, |_, _| {});
            view.new_races(&state, &moves, |sides| races.push(sides.map(|(index, touch)| (index, touch.clone()))));
            for sides in races {
                if self.table.races.insert(sides[0].1.race_with(&sides[1].1)) {
                    let runs = self.runs_to_race(id, &state, sides);
                    haul.offer_race(self.mover.is_coarse, runs.into_iter().flatten());
                }
            }
        }
    }

    fn look_for_traps(&mut self, haul: &mut Haul) -> Result<(), search::Stop> {
        let roll = self.mover.roll();
        let has_families = !roll.kin.is_none();
        for id in stuck::suspects(&self.core, self.view())? {
            if has_families {
                // Whether each thread gets on cannot be told where they change places.
                self.mover.revise(Kin::NONE);
            }
            if self.mover.has_given_up(haul) {
                break;
            }
            haul.offer_stuck(self.mover.is_coarse, || self.way_to(id).run);
        }
        Ok(())
    }
}
