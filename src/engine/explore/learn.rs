//! Works out what a search's table lacks, on one thread.

use super::{
    execute::Wait,
    haul::Haul,
    memo::Deeds,
    menu::{Menu, Picker},
    mover::{Company, Mover, Outcome, Script},
    races::{Touch, Touches},
    search::Search,
    table::{Key, Miss, Moves, View, packed},
    world::Frame,
};
use crate::{evidence::Target, search::StateId};

/// A target that a move reaches, with the component of the thread that makes it.
type Sighting = (Target, Frame, (u32, Script, Outcome));

impl Search<'_, '_, '_> {
    /// Offers what the new moves reach.
    pub(super) fn learn_all_of(&mut self, id: StateId, haul: &mut Haul) {
        let (state, mut way) = (self.state(id), None);
        while !self.mover.is_revised()
            && (View { table: &self.table, roll: self.mover.roll() }).misses(&state, &mut self.pad)
        {
            for (target, at, (thread, script, outcome)) in self.learn(|target, at| haul.wants(target, at)) {
                haul.offer(target, at, || {
                    let way = way.get_or_insert_with(|| self.way_to(id));
                    self.run_through(way, &[(thread, &script, &outcome)])
                });
            }
        }
    }

    /// Works out what the pad has missed. Gives what is reached and `wanted`.
    pub(super) fn learn(&mut self, wanted: impl Fn(Target, Frame) -> bool) -> Vec<Sighting> {
        let mut sightings = Vec::new();
        for miss in self.pad.misses.split_off(0) {
            match miss {
                Miss::Moves(key) if self.table.moves(key).is_some() => {}
                Miss::Moves(key) => self.learn_moves(key, &wanted, &mut sightings),
                Miss::Tidied(state) if self.table.tidied.contains_key(&state) => {}
                Miss::Tidied(state) => {
                    let mut tidy = state.clone();
                    let leaks = self.mover.tidy(&mut tidy, |_, _| {});
                    self.table.tidied.insert(state, (tidy, leaks));
                }
                Miss::Gathering(key, family) => self.learn_gathering(key, family),
                Miss::Kin(kin) => self.mover.revise(kin),
            }
        }
        sightings
    }

    /// Loads the key's shared component.
    fn framed(&mut self, ([shared, thread], company): Key) -> u128 {
        packed(([self.mover.load_frame(shared), thread], company))
    }

    fn learn_moves(&mut self, key: Key, wanted: impl Fn(Target, Frame) -> bool, sightings: &mut Vec<Sighting>) {
        let (framed, first) = (self.mover.fusion.is_some().then(|| self.framed(key)), self.table.outcomes.len());
        let (wait, touches, are_ample) = match framed.and_then(|it| self.table.deeds.get(&it, &self.mover.world)) {
            Some(deeds) => {
                for (outcome, changes) in &deeds.outcomes {
                    let shared = if changes.is_empty() { key.0[0] } else { self.mover.changed(changes) };
                    self.table.outcomes.push(Outcome { shared, ..outcome.clone() });
                }
                (deeds.wait, deeds.touches.clone(), deeds.are_ample)
            }
            None => {
                let menu = self.menu;
                let ((deeds, is_whole), used) = self.mover.tracing(|mover| deeds(mover, menu, key, wanted, sightings));
                self.table.outcomes.extend(deeds.outcomes.iter().map(|(outcome, _)| outcome.clone()));
                let found = (deeds.wait, deeds.touches.clone(), deeds.are_ample);
                if let Some((framed, used)) = framed.zip(used).filter(|_| is_whole) {
                    self.table.deeds.insert(framed, &used, &self.mover.world, deeds);
                }
                found
            }
        };
        self.table.add_moves(key, Moves { outcomes: first..self.table.outcomes.len(), wait, touches, are_ample });
    }

    /// Splits the family unless the thread would join all of it in silence.
    fn learn_gathering(&mut self, key: Key, family: Vec<usize>) {
        let (framed, menu) = ((self.framed(key), family.clone()), self.menu);
        if self.table.silent_joins.get(&framed, &self.mover.world).is_none() {
            let (joined, used) = self.mover.tracing(|mover| mover.try_out(|it| silent_joins(it, menu, key, &family)));
            if joined.len() < family.len() {
                let mut kin = self.mover.roll().kin.clone();
                kin.split_off(joined);
                return self.mover.revise(kin);
            }
            self.mover.load(key.0[0]);
            used.into_iter().zip([framed]).for_each(|(used, framed)| {
                self.table.silent_joins.insert(framed, &used, &self.mover.world, ());
            });
        }
        self.table.add_gathering(key, family);
    }
}

/// Also says whether their changes are all that they do to the shared state.
fn deeds(
    mover: &mut Mover,
    menu: &Menu,
    (at @ [shared, thread], company): Key,
    wanted: impl Fn(Target, Frame) -> bool,
    sightings: &mut Vec<Sighting>,
) -> (Deeds, bool) {
    let (mut outcomes, mut touches, mut are_ample, mut is_whole) = (Vec::new(), Vec::new(), true, true);
    let is_new = mover.roll().outline(thread).is_new;
    let wait = mover.expand(at, company, menu, &mut Picker::in_turn(), |mover, outcome| {
        touches.extend(Touch::all_of(mover));
        let reached = mover.log.reached.iter().filter(|&&(target, at)| wanted(target, at));
        sightings.extend(reached.map(|&(target, at)| (target, at, (thread, mover.script(), outcome.clone()))));
        // A thread starts, ends and is joined only once.
        are_ample &= mover.was_silent() && (is_new || company.ended.is_some() || mover.world.thread.result.is_some());
        // Many arguments lead to the same place.
        let is_like = |(other, _): &(Outcome, _)| other.is_like(&outcome);
        if outcome.others.is_some() || !outcomes.iter().rev().take(4).any(is_like) {
            let changes = if outcome.shared == shared { Some(Vec::new()) } else { mover.changes(shared) };
            is_whole &= changes.is_some();
            outcomes.push((outcome, changes.unwrap_or_default()));
        }
    });
    (Deeds { are_ample: are_ample && !outcomes.is_empty(), outcomes, wait, touches: Touches::new(touches) }, is_whole)
}

/// Those of the family that the thread would join, were they all ended, before it did anything that others could tell.
fn silent_joins(mover: &mut Mover, menu: &Menu, (mut at, company): Key, family: &[usize]) -> Vec<usize> {
    let mut joined = Vec::new();
    while let Some(Wait::Thread(handle)) = mover.expand(at, Company::default(), menu, &mut Picker::in_turn(), |_, _| {})
        && family.contains(&(handle as usize))
    {
        joined.push(handle as usize);
        let mut next = Vec::new();
        if joined.len() < family.len() {
            mover.expand(at, company, menu, &mut Picker::in_turn(), |mover, outcome| {
                // A block that leaks here must be seen to, even if the rest of the family never ends.
                next.push((mover.was_silent() && !outcome.needs_tidying).then_some([outcome.shared, outcome.thread]));
            });
        }
        let [Some(next)] = next[..] else { break };
        at = next;
    }
    joined
}
