//! Breadth-first search, so that the first run to a target is a shortest one.
//!
//! Clients are interchangeable, so a state lists them in order of their component numbers. What a thread does
//! depends only on its own component and the shared one, so each such pair is worked out once.

use std::{
    ops::{Range, RangeInclusive},
    rc::Rc,
};

use hashbrown::{HashMap, HashSet};

use super::{
    census,
    execute::{Stop, Wait},
    graph::Graph,
    haul::Haul,
    menu::{Menu, Picker},
    mover::{Company, LEAK, Mover, Outcome, Script, Variable},
    store::{Packed, Store},
    world::{Frame, Slot},
};
use crate::{
    engine::{Limits, Target},
    spec::{BuiltIn, FunctionId, Priority, Role, Run, may_race},
};

/// The cache of moves is emptied when it holds this many.
const MAX_CACHED: usize = 1 << 20;
const WORK_BETWEEN_CHECKS: u64 = 10_000;

pub struct Search<'s, 'p, 'm> {
    mover: Mover<'p, 'm>,
    menu: &'s Menu,
    first: Vec<u32>,
    states: Store,
    parents: Vec<u32>,
    cache: HashMap<(u32, u32, Company), Moves>,
    outcomes: Vec<Outcome>,
    raced: HashSet<(Variable, Option<FunctionId>, Option<FunctionId>)>,
    graph: Option<Graph>,
    picker: Picker,
    row: Packed,
    expanded: usize,
    /// The depth of the next state to expand, and the first state that is deeper.
    depth: (usize, usize),
    most_busy: usize,
}

#[derive(Clone)]
struct Moves {
    outcomes: Range<usize>,
    wait: Option<Wait>,
    touches: Option<Rc<[Touch]>>,
}

/// An access that may race, made under the `lock` that its move starts by taking.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Touch {
    slot: Slot,
    variable: Variable,
    writes: bool,
    is_atomic: bool,
    priority: Priority,
    lock: Option<(Slot, bool)>,
    function: Option<FunctionId>,
    /// It starts the initialiser or the destructor, so no other client can start a call too.
    is_sole: bool,
}

impl Touch {
    fn races_with(&self, other: &Self) -> bool {
        let excludes = self
            .lock
            .zip(other.lock)
            .is_some_and(|((a, is_shared), (b, is_shared_too))| a == b && !(is_shared && is_shared_too));
        (self.writes || other.writes)
            && may_race((self.priority, self.is_atomic), (other.priority, other.is_atomic))
            && !excludes
    }
}

/// How far a search got.
#[derive(Clone, Debug)]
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

impl<'s, 'p, 'm> Search<'s, 'p, 'm> {
    pub fn new(mut mover: Mover<'p, 'm>, menu: &'s Menu, haul: &mut Haul) -> Self {
        let first = mover.start();
        mover.log.reached.iter().for_each(|&(target, at)| haul.offer(target, at, Run::default));
        let can_stick =
            [BuiltIn::Deadlock, BuiltIn::Divergence].into_iter().any(|it| !haul.is_excluded(Target::BuiltIn(it)));
        let graph =
            (can_stick && (mover.program.has_cycles || mover.program.model.spec.has_handlers())).then(Graph::default);
        let (states, cache, raced, picker, row) =
            (Store::default(), HashMap::new(), HashSet::new(), Picker::in_turn(), Packed::default());
        let (parents, outcomes) = (Vec::new(), Vec::new());
        let mut search = Self {
            mover,
            menu,
            first,
            states,
            parents,
            cache,
            outcomes,
            raced,
            graph,
            picker,
            row,
            expanded: 0,
            depth: (0, 1),
            most_busy: 0,
        };
        search.add(&mut search.first.clone(), 0);
        search
    }

    /// Goes on until no state is left, the haul wants nothing more, or `budget` says of the work done and
    /// of whether the search is still exact that it is spent.
    pub fn run(&mut self, haul: &mut Haul, limits: &Limits, budget: impl Fn(&Haul, bool) -> u64) -> Reach {
        let (mut scratch, mut checked_at) = (Scratch::default(), 0);
        while self.expanded < self.states.len() {
            if self.expanded == self.depth.1 {
                self.depth = (self.depth.0 + 1, self.states.len());
            }
            let is_exact = !self.mover.used_samples && !self.mover.was_cut;
            let is_full = || {
                self.states.bytes() + self.mover.codec.bytes() + self.graph.as_ref().map_or(0, Graph::bytes)
                    > Store::MAX_BYTES
            };
            let is_due = self.expanded.is_multiple_of(64) || self.mover.work > checked_at + WORK_BETWEEN_CHECKS;
            if (self.mover.work > budget(haul, is_exact) && self.expanded > 0)
                || (is_due && (limits.expired() || is_full()))
            {
                break;
            }
            if is_due {
                checked_at = self.mover.work;
            }
            self.expand(self.expanded as u32, haul, &mut scratch);
            self.expanded += 1;
        }
        let is_whole = self.mover.program.is_whole;
        for state in self.graph.iter().flat_map(|graph| graph.stuck(is_whole)).collect::<Vec<_>>() {
            self.offer_stuck(state, haul);
        }
        let reach = Reach {
            states: self.states.len(),
            depth: (self.expanded < self.states.len()).then_some(self.depth.0),
            used_samples: self.mover.used_samples,
            was_cut: self.mover.was_cut,
            spare_clients: self.mover.clients - self.most_busy,
            ranges: Vec::new(),
        };
        if reach.is_complete() { Reach { ranges: census::ranges(&mut self.mover), ..reach } } else { reach }
    }

    fn offer_stuck(&mut self, state: u32, haul: &mut Haul) {
        let is_hunch = self.mover.is_coarse;
        haul.offer_stuck(is_hunch, || self.run_to(state).0);
    }

    fn add(&mut self, state: &mut [u32], parent: u32) -> u32 {
        state[1..=self.mover.clients].sort_unstable();
        self.row.restart();
        state.iter().for_each(|&component| _ = self.row.count(component));
        let (id, is_new) = self.states.intern(&self.row);
        if is_new {
            self.parents.push(parent);
        }
        id
    }

    fn expand(&mut self, id: u32, haul: &mut Haul, scratch: &mut Scratch) {
        let Scratch { state, next, moves, waits, woken } = scratch;
        state.clear();
        state.extend(self.states.row(id).counts());
        if self.outcomes.len() > MAX_CACHED {
            self.cache.clear();
            self.outcomes.clear();
        }
        moves.clear();
        let company = self.mover.company(state);
        moves.extend((1..state.len()).map(|index| self.moves(id, state, index, company, haul)));

        let (clients, mut can_move, mut call_can_move) = (self.mover.clients, false, false);
        for (index, moves) in (1..)
            .zip(moves.iter())
            .filter(|&(index, _)| index == 1 || index > clients || state[index] != state[index - 1])
        {
            // Progress never counts on a spurious wake-up.
            let outline = &self.mover.codec.outlines[state[index] as usize];
            let is_awake = !outline.sleeps_for_good;
            let outcomes = &self.outcomes[moves.outcomes.clone()];
            // A call that an assumption rules out part-way was never made, so it is not stuck.
            let is_ruled_out =
                !outline.is_idle && !outcomes.is_empty() && outcomes.iter().all(|it| it.stop == Some(Stop::Discarded));
            self.graph.iter_mut().filter(|_| is_ruled_out).for_each(Graph::add_way_out);
            let moves_on =
                is_ruled_out || (is_awake && outcomes.iter().any(|it| it.stop.is_none() || self.mover.ends_run(it)));
            (can_move, call_can_move) = (can_move || moves_on, call_can_move || (moves_on && !outline.is_idle));
            for position in moves.outcomes.clone() {
                let outcome = self.outcomes[position].clone();
                while outcome.stop.is_none() || (outcome.returned && outcome.has_blocks) {
                    next.clone_from(state);
                    if self.mover.apply(next, index, &outcome, &mut self.picker, woken) {
                        self.offer_leak(id, state[index], &outcome, haul);
                    }
                    let target = outcome.stop.is_none().then(|| self.add(next, id));
                    if let Some((graph, target)) = self.graph.as_mut().zip(target).filter(|_| is_awake) {
                        graph.add_edge(target, outcome.progressed.then(|| self.mover.worker(state, index)));
                    }
                    if !self.picker.advance() {
                        break;
                    }
                }
                self.graph
                    .iter_mut()
                    .filter(|_| is_awake && self.mover.ends_run(&outcome))
                    .for_each(Graph::add_way_out);
            }
            self.mover.work += (moves.outcomes.len() * (1 + state.len() / 8)) as u64;
        }
        // Threads are looked at in pairs, for races and for rings of waits.
        self.mover.work += (state.len() * state.len() / 32) as u64;
        waits.clear();
        waits.extend(std::iter::once(None).chain(moves.iter().map(|moves| moves.wait)));
        self.inspect(id, state, waits, [can_move, call_can_move], haul);
        if self.mover.program.has_waits && self.mover.has_lost_wakeup(state, self.menu) {
            haul.offer(Target::BuiltIn(BuiltIn::LostWakeup), Frame::NOWHERE, || self.run_to(id).0);
        }
        if self.mover.program.may_race {
            self.look_for_races(id, state, moves, company.level, haul);
        }
    }

    /// `can_move` is of any thread, and `call_can_move` of one that is in a call.
    fn inspect(
        &mut self,
        id: u32,
        state: &[u32],
        waits: &[Option<Wait>],
        [can_move, call_can_move]: [bool; 2],
        haul: &mut Haul,
    ) {
        let (outlines, clients, is_whole) =
            (&self.mover.codec.outlines, self.mover.clients, self.mover.program.is_whole);
        let is_busy = |&index: &usize| !outlines[state[index] as usize].is_idle;
        let busy =
            (1..=clients).filter(|index| is_busy(index) || !outlines[state[*index] as usize].held.is_empty()).count();
        self.most_busy = self.most_busy.max(busy);
        // Where every client is in a call or out of calls, one more might have helped.
        let leaves_none_out = |&client: &u32| {
            let outline = &outlines[client as usize];
            outline.is_sole
                || (outline.is_idle && self.mover.max_calls.is_none_or(|most| (outline.calls as usize) < most))
        };
        let is_judged =
            self.mover.program.model.spec.serial || is_whole || state[1..=clients].iter().any(leaves_none_out);
        // A thread of a whole program may well work for ever.
        let works_on = |&index: &usize| is_whole && outlines[state[index] as usize].looping == Some(true);
        let unfinished =
            (1..if is_whole { state.len() } else { clients + 1 }).filter(|index| is_busy(index) && !works_on(index));
        let unfinished = unfinished.map(|index| self.mover.worker(state, index));
        let is_stuck = match &mut self.graph {
            Some(graph) => {
                graph.close_state(unfinished, is_judged, !call_can_move);
                false
            }
            None => !can_move && is_judged && unfinished.count() > 0,
        };
        if is_stuck || self.mover.is_stuck(state, waits) {
            self.offer_stuck(id, haul);
        }
    }

    fn moves(&mut self, id: u32, state: &[u32], index: usize, company: Company, haul: &mut Haul) -> Moves {
        let is_idle = self.mover.codec.outlines[state[index] as usize].is_idle;
        if is_idle && index > self.mover.clients {
            return Moves { outcomes: 0..0, wait: None, touches: None };
        }
        let is_calm = is_idle && self.menu.minds_others() && company.is_calm;
        let key = (state[0], state[index], Company { is_calm, ..company });
        if let Some(moves) = self.cache.get(&key) {
            return moves.clone();
        }
        let (first, mut touches, mut sightings) = (self.outcomes.len(), Vec::new(), Vec::new());
        let wait = self.mover.expand([key.0, key.1], key.2, self.menu, &mut self.picker, |mover, outcome| {
            touches.extend(touches_of(mover));
            let wanted = mover.log.reached.iter().filter(|&&(target, at)| haul.wants(target, at));
            sightings.extend(wanted.map(|&(target, at)| (target, at, mover.script(), outcome.clone())));
            // Many arguments lead to the same place.
            let is_like = |other: &Outcome| {
                (other.shared, other.thread, other.stop) == (outcome.shared, outcome.thread, outcome.stop)
                    && other.others.is_none()
            };
            if outcome.others.is_some() || !self.outcomes[first..].iter().rev().take(4).any(is_like) {
                self.outcomes.push(outcome);
            }
        });
        for (target, at, script, outcome) in sightings {
            haul.offer(target, at, || self.run_through(id, &[(state[index], &script, &outcome)]));
        }
        touches.sort_unstable();
        touches.dedup();
        let moves = Moves {
            outcomes: first..self.outcomes.len(),
            wait,
            touches: (!touches.is_empty()).then(|| touches.into()),
        };
        self.cache.insert(key, moves.clone());
        moves
    }

    /// A race is two moves that are both possible, conflict, and do not start by taking the same mutex.
    /// One of them may be held up by a handler.
    fn look_for_races(&mut self, id: u32, state: &[u32], moves: &[Moves], level: Priority, haul: &mut Haul) {
        let is_serial = self.mover.program.model.spec.serial;
        let touching: Vec<_> =
            (1..).zip(moves).filter_map(|(index, moves)| Some((index, moves.touches.as_ref()?))).collect();
        for (&(i, mine), &(j, theirs)) in
            touching.iter().enumerate().flat_map(|(n, a)| touching[..n].iter().map(move |b| (a, b)))
        {
            let own_level =
                [i, j].map(|it| self.mover.codec.outlines[state[it] as usize].level).into_iter().max().flatten();
            let are_clients = i.max(j) <= self.mover.clients;
            for a in mine.iter() {
                let same_slot =
                    theirs[theirs.partition_point(|b| b.slot < a.slot)..].iter().take_while(|b| b.slot == a.slot);
                let can_meet = |b: &Touch| match a.priority.max(b.priority) {
                    _ if are_clients && (a.is_sole || b.is_sole) => false,
                    None if are_clients && is_serial => false,
                    higher => higher.max(own_level) >= level,
                };
                for b in same_slot.filter(|b| a.races_with(b) && can_meet(b)) {
                    if self.raced.insert((a.variable, a.function.min(b.function), a.function.max(b.function))) {
                        self.offer_race(id, state, [(i, *a), (j, *b)], haul);
                    }
                }
            }
        }
    }

    fn offer_race(&mut self, id: u32, state: &[u32], sides: [(usize, Touch); 2], haul: &mut Haul) {
        let [Some(a), Some(b)] =
            sides.map(|(index, touch)| self.find_move(state, index, |mover, _| touches_of(mover).contains(&touch)))
        else {
            return;
        };
        let [a, b] = [(state[sides[0].0], &a.0, &a.1), (state[sides[1].0], &b.0, &b.1)];
        haul.offer_race(self.mover.is_coarse, [[a, b], [b, a]].map(|pair| self.run_through(id, &pair)));
    }

    fn offer_leak(&mut self, id: u32, thread: u32, leaking: &Outcome, haul: &mut Haul) {
        haul.offer(LEAK, Frame::NOWHERE, || {
            let state: Vec<_> = self.states.row(id).counts().collect();
            let index = state.iter().skip(1).position(|&it| it == thread).map_or(1, |index| index + 1);
            let found = self.find_move(&state, index, |_, it| {
                (it.shared, it.thread, it.returned) == (leaking.shared, leaking.thread, leaking.returned)
            });
            found.map_or_else(Run::default, |(script, outcome)| self.run_through(id, &[(thread, &script, &outcome)]))
        });
    }

    fn find_move(
        &mut self,
        state: &[u32],
        index: usize,
        test: impl Fn(&Mover, &Outcome) -> bool,
    ) -> Option<(Script, Outcome)> {
        self.scripts(state, index, test).into_iter().next()
    }

    fn scripts(
        &mut self,
        state: &[u32],
        index: usize,
        test: impl Fn(&Mover, &Outcome) -> bool,
    ) -> Vec<(Script, Outcome)> {
        let (company, work, mut found) = (self.mover.company(state), self.mover.work, Vec::new());
        if index <= self.mover.clients || !self.mover.codec.outlines[state[index] as usize].is_idle {
            self.mover.expand(
                [state[0], state[index]],
                company,
                self.menu,
                &mut Picker::in_turn(),
                |mover, outcome| {
                    found.extend(test(mover, &outcome).then(|| (mover.script(), outcome)));
                },
            );
        }
        self.mover.work = work;
        found
    }

    /// The run to a state, and then these moves, each by another thread with that component.
    fn run_through(&mut self, id: u32, last: &[(u32, &Script, &Outcome)]) -> Run {
        let (mut run, state) = self.run_to(id);
        let (mut moved, mut woken) = (Vec::new(), Vec::new());
        for &(thread, script, outcome) in last {
            let Some(index) = (1..state.len()).find(|index| state[*index] == thread && !moved.contains(index)) else {
                break;
            };
            self.mover.apply(&mut state.clone(), index, outcome, &mut Picker::in_turn(), &mut woken);
            run.moves.extend(script.moves(self.mover.actor(index), &woken));
            moved.push(index);
        }
        run
    }

    /// Finds the moves again, since only each state's parent was kept. Gives the state with its clients unsorted.
    fn run_to(&mut self, id: u32) -> (Run, Vec<u32>) {
        let path: Vec<_> =
            std::iter::successors(Some(id), |&id| Some(self.parents[id as usize])).take_while(|&id| id != 0).collect();
        let (mut run, mut state, mut woken) = (Run::default(), self.first.clone(), Vec::new());
        'path: for &wanted in path.iter().rev() {
            for index in 1..state.len() {
                for (script, outcome) in self.scripts(&state, index, |_, outcome| outcome.stop.is_none()) {
                    let mut picker = Picker::in_turn();
                    loop {
                        let mut next = state.clone();
                        self.mover.apply(&mut next, index, &outcome, &mut picker, &mut woken);
                        let mut sorted = next.clone();
                        sorted[1..=self.mover.clients].sort_unstable();
                        if self.states.row(wanted).counts().eq(sorted) {
                            run.moves.extend(script.moves(self.mover.actor(index), &woken));
                            state = next;
                            continue 'path;
                        }
                        if !picker.advance() {
                            break;
                        }
                    }
                }
            }
        }
        (run, state)
    }
}

#[derive(Default)]
struct Scratch {
    state: Vec<u32>,
    next: Vec<u32>,
    moves: Vec<Moves>,
    waits: Vec<Option<Wait>>,
    woken: Vec<(usize, i128)>,
}

/// A block that the move itself allocated is not yet another thread's to touch.
fn touches_of(mover: &Mover) -> Vec<Touch> {
    let touched = mover.world.touched.borrow();
    let is_sole = mover.call.as_ref().is_some_and(|call| mover.program.functions[call.function].role != Role::Api);
    let shared = touched.iter().enumerate().filter(|(_, (slot, _))| mover.existed(*slot));
    let is_atomic = |index| mover.log.atomic.iter().any(|range| range.contains(&index));
    shared
        .map(|(index, &(slot, writes))| Touch {
            slot,
            variable: mover.variable(slot),
            writes,
            is_atomic: is_atomic(index),
            lock: mover.log.acquired.filter(|_| mover.log.locked.contains(&index)),
            function: mover.log.function,
            priority: mover.priority,
            is_sole,
        })
        .collect()
}
