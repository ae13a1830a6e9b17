//! From a state of a search back to a run. Only states and edges are kept, so the moves are found again.

use itertools::Itertools;

use super::{
    menu::Picker,
    mover::{Mover, Outcome, Script},
    races::Touch,
    search::Search,
    table::{Key, View},
};
use crate::{search::StateId, spec::Run};

/// A run, and where it ends.
pub struct Way {
    pub run: Run,
    state: Vec<u32>,
    /// For each place in the state, the place where its thread started.
    origins: Vec<usize>,
}

impl Way {
    /// In the order of their actors.
    fn places(&self) -> impl Iterator<Item = usize> + use<> {
        (1..self.state.len()).sorted_by_key(|&place| self.origins[place])
    }
}

impl Search<'_, '_, '_> {
    /// What finding it takes is no work of the search's.
    pub(super) fn way_to(&mut self, id: StateId) -> Way {
        let (state, work) = (self.state(0), self.mover.work);
        let mut way = Way { run: Run::default(), origins: (0..state.len()).collect(), state };
        for edge in self.core.path_in_graph(id) {
            let wanted = self.state(edge.target);
            if !way.places().any(|place| self.step(&mut way, place, &wanted).is_some()) {
                break;
            }
        }
        self.mover.work = work;
        way
    }

    /// Takes the way on by a move of the thread at this place, if one leads to `wanted`.
    fn step(&mut self, way: &mut Way, place: usize, wanted: &[u32]) -> Option<()> {
        let key = self.key_of(&way.state, place)?;
        let (mut picker, mut woken) = (Picker::in_turn(), Vec::new());
        for position in self.table.moves(key)?.outcomes.clone() {
            let outcome = self.table.outcomes[position].clone();
            while outcome.stop.is_none() {
                let (mut state, mut origins, roll) = (way.state.clone(), way.origins.clone(), self.mover.roll());
                roll.apply(&mut state, (place, &outcome), (&mut picker, &mut woken), |it| way.origins[it]);
                origins.extend(origins.len()..state.len());
                roll.arrange(&mut state, |a, b| origins.swap(a, b));
                if outcome.needs_tidying {
                    self.mover.tidy(&mut state, |a, b| origins.swap(a, b));
                }
                if state == wanted {
                    let (script, _) = self.find_move(key, |_, it| it.is_like(&outcome))?;
                    way.run.moves.extend(script.moves(self.mover.actor(way.origins[place]), &woken));
                    (way.state, way.origins) = (state, origins);
                    return Some(());
                }
                if !picker.advance() {
                    break;
                }
            }
        }
        None
    }

    /// That of the thread's moves, which are then in the table.
    fn key_of(&mut self, state: &[u32], place: usize) -> Option<Key> {
        loop {
            let view = View { table: &self.table, roll: self.mover.roll() };
            self.pad.misses.clear();
            let key = view.look_up(state, place, view.roll.company(state), &mut self.pad).map(|(key, _)| key);
            if self.pad.misses.is_empty() || self.mover.is_revised() {
                return key;
            }
            // The search has met these moves before, and the table has forgotten them.
            self.learn(|_, _| false);
        }
    }

    fn find_move(&mut self, (at, company): Key, test: impl Fn(&Mover, &Outcome) -> bool) -> Option<(Script, Outcome)> {
        let (work, mut found) = (self.mover.work, None);
        self.mover.expand(at, company, self.menu, &mut Picker::in_turn(), |mover, outcome| {
            if found.is_none() && test(mover, &outcome) {
                found = Some((mover.script(), outcome));
            }
        });
        self.mover.work = work;
        found
    }

    /// The way's run, and then these moves, each by another thread with that component.
    pub(super) fn run_through(&self, way: &Way, last: &[(u32, &Script, &Outcome)]) -> Run {
        let (mut run, mut places, mut woken) = (way.run.clone(), way.places().collect_vec(), Vec::new());
        for &(thread, script, outcome) in last {
            let Some(found) = places.iter().position(|&place| way.state[place] == thread) else { break };
            let (place, picks) = (places.remove(found), (&mut Picker::in_turn(), &mut woken));
            self.mover.roll().apply(&mut way.state.clone(), (place, outcome), picks, |it| way.origins[it]);
            run.moves.extend(script.moves(self.mover.actor(way.origins[place]), &woken));
        }
        run
    }

    pub(super) fn run_to_leak(&mut self, id: StateId, state: &[u32]) -> Option<Run> {
        View { table: &self.table, roll: self.mover.roll() }.visit(state, &mut Vec::new(), &mut self.pad, |_, _| {});
        let (place, leaking) = (self.pad.leak.0, self.table.outcomes.get(self.pad.leak.1)?.clone());
        let key = self.key_of(state, place)?;
        let (script, outcome) = self.find_move(key, |_, it| it.is_like(&leaking))?;
        let way = self.way_to(id);
        Some(self.run_through(&way, &[(state[place], &script, &outcome)]))
    }

    /// The two moves in both orders.
    pub(super) fn runs_to_race(&mut self, id: StateId, state: &[u32], sides: [(usize, Touch); 2]) -> Option<[Run; 2]> {
        let [a, b] = sides.map(|(place, touch)| {
            let key = self.key_of(state, place)?;
            Some((state[place], self.find_move(key, |mover, _| Touch::all_of(mover).contains(&touch))?))
        });
        let (way, [a, b]) =
            (self.way_to(id), [&a, &b].map(|it| it.as_ref().map(|(thread, it)| (*thread, &it.0, &it.1))));
        Some([[a?, b?], [b?, a?]].map(|pair| self.run_through(&way, &pair)))
    }
}
