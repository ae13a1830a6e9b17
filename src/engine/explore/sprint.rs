//! Seeded runs for the faults that lie too far for any search: after a long loop, after the same call has been made
//! a billion times, or once dozens of threads are at one place.

use std::hash::BuildHasher;

use hashbrown::HashMap;

use super::{
    haul::Haul,
    menu::{Menu, Picker},
    mover::RACE,
    program::Program,
    rivals::Rivals,
    runner::{Runner, Turn},
    world::Frame,
};
use crate::{
    limits::Limits,
    spec::{
        Call,
        interpret::{Pacer, Phase},
    },
};

const CROWD: usize = 48;
/// The threads that a program gets to start before any of them moves.
const HORDE: usize = 25_000;
/// The moves of a short run, from its start or from its last leap.
const SHORT_RUN: usize = 600;
const MOST_LEAPS: usize = 64;
/// For so many moves after a leap, other calls and values are mixed in, since some limit is near.
const STRAYING_MOVES: usize = 16;

/// Who moves next.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    /// Each thread for as long as it can.
    Marathon,
    /// Each in turn, for so many moves that others can see.
    Crowd(usize),
    /// The first few and the last few, at random.
    Few,
}

/// Runs until `budget` is spent or nothing is undecided. Gives the number of runs.
pub fn sprint(program: &Program, menus: &[Menu; 2], haul: &mut Haul, limits: &Limits, budget: u64) -> usize {
    let (mut work, mut long_work, mut runs, mut rivals) = (0, 0, 0, Rivals::default());
    while work < budget && haul.is_undecided() && !limits.expired() {
        let mut sprint = Sprint::new(program, menus, limits, runs, budget);
        sprint.is_long &= program.is_sequential() || long_work < budget / 2;
        rivals.restart();
        sprint.run(haul, &mut rivals);
        (work, runs) = (work + sprint.runner.mover.work, runs + 1);
        long_work += if sprint.is_long { sprint.runner.mover.work } else { 0 };
        let is_forced = program.is_sequential() && sprint.runner.threads.len() == 1 && !sprint.has_chosen;
        if is_forced && (sprint.runner.leaps == 0 || !limits.exhaustive) {
            break;
        }
    }
    runs
}

struct Sprint<'s, 'm> {
    runner: Runner<'s, 'm>,
    menu: &'s Menu,
    picker: Picker,
    order: Order,
    is_long: bool,
    /// Once it has started the others, `main` moves only when they cannot.
    main_waits: bool,
    /// A thread that is starting others keeps its turn until there are so many.
    gathering: usize,
    /// The calls that are made, one after another, again and again.
    habits: Vec<Call>,
    calls: usize,
    /// What each choice gave last time, if it keeps to that.
    sticky: HashMap<Frame, Option<Vec<i128>>>,
    /// The chance in 2 that a choice does.
    stickiness: usize,
    /// The moves after which all choices are made afresh.
    restless_at: usize,
    has_chosen: bool,
    /// Since the start or the last leap.
    moves: usize,
}

impl<'s, 'm> Sprint<'s, 'm> {
    fn new(program: &'s Program<'m>, menus: &'s [Menu; 2], limits: &Limits, number: usize, budget: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(number as u64);
        let is_single = program.model.spec.has_one_client();
        let is_threaded = program.starts_threads || !is_single;
        let order = match number % 4 {
            _ if !is_threaded => Order::Marathon,
            1 => Order::Crowd(1 + number / 8 % 6),
            0 | 2 if program.starts_threads && !number.is_multiple_of(16) => Order::Few,
            3 if program.is_whole => Order::Few,
            _ => Order::Marathon,
        };
        let clients = if is_single || order == Order::Marathon { 1 } else { limits.clients.unwrap_or(CROWD) };
        let (is_sequential, is_long) = (program.is_sequential(), order == Order::Marathon);
        let most_work = budget / if is_sequential { 2 + 2 * number.min(3) as u64 } else { 4 };
        let mut runner = Runner::new(program, clients, limits.calls, most_work);
        runner.may_leap = !is_sequential || number % 4 != 3;
        let menu = &menus[usize::from(program.is_whole || random.bool())];
        let gathering = if number < 2 { HORDE } else { [HORDE, HORDE, CROWD, 4, 0][random.usize(..5)] };
        let restless_at = if random.bool() { usize::MAX } else { 1 << random.usize(3..16) };
        let stickiness = if is_sequential { [2, 0, 1][number % 3] } else { random.usize(1..=2) };
        let mut picker = Picker::Random { random, habits: Vec::new(), most_habits: 0, strays: number % 8 >= 4 };
        // Each function gets its turn to be the first habit.
        let (offers, habits) = (menu.repeatable(), 1 + picker.pick(3) / 2);
        let positions = [number / 4 + number % 4, picker.pick(offers.len().max(1))].into_iter().take(habits);
        let offered = positions.filter_map(|it| offers.get(it.checked_rem(offers.len())?));
        let habits = offered.map(|it| picker.call(std::slice::from_ref(it), &runner.mover.world)).collect();
        Self {
            runner,
            menu,
            picker,
            order,
            is_long,
            main_waits: program.is_whole && number % 8 == 1,
            gathering,
            habits,
            calls: 0,
            sticky: HashMap::new(),
            stickiness,
            restless_at,
            has_chosen: false,
            moves: 0,
        }
    }

    fn run(&mut self, haul: &mut Haul, rivals: &mut Rivals) {
        let mut refusals = 0;
        while refusals < 16 + 2 * self.runner.live.len() && !self.runner.mover.program.is_late() {
            let live = &mut self.runner.live;
            let position = match self.order {
                Order::Few if refusals < 16 => (self.picker.pick(5) + 2 * live.len() - 2) % live.len(),
                Order::Few => refusals % live.len(),
                _ => 0,
            };
            let (index, has_company) = (live[position], refusals < live.len());
            let sits_out =
                self.main_waits && index == 0 && has_company && !self.runner.run.moves.is_empty() && !self.starts(0);
            match if sits_out { Turn::Refused } else { self.take_turn(index, haul, rivals) } {
                Turn::Ended => return,
                turn => refusals = if turn == Turn::Moved { 0 } else { refusals + 1 },
            }
            let Runner { live, threads, mover, .. } = &mut self.runner;
            if index >= mover.clients && threads[index].frames.is_empty() {
                live.remove(position);
            } else if self.order != Order::Few {
                live.rotate_left(1);
            }
        }
        if self.runner.threads.iter().any(|it| !it.frames.is_empty()) && self.runner.leaps == 0 {
            haul.offer_jam(|| self.runner.run.clone());
        }
    }

    fn take_turn(&mut self, index: usize, haul: &mut Haul, rivals: &mut Rivals) -> Turn {
        let mut left = match self.order {
            Order::Marathon if self.runner.live.len() == 1 => usize::MAX,
            Order::Marathon => SHORT_RUN / 2,
            Order::Crowd(moves) => moves,
            Order::Few => 1 + self.picker.pick(2) * self.picker.pick(8),
        };
        let (mut pacer, mut result) = (Pacer::default(), Turn::Refused);
        // Nothing moves while a handler does.
        while left > 0 || self.is_in_handler(index) {
            let leaps = self.runner.leaps;
            let mut turn = self.make(index);
            if turn == Turn::Refused {
                break;
            }
            self.look(index, haul, rivals);
            let mark = (self.runner.run.moves.last(), self.runner.threads[index].frames.last());
            if let Some(length) = pacer.note(foldhash::fast::FixedState::default().hash_one(mark))
                && turn == Turn::Moved
                && self.runner.may_leap
            {
                match self.runner.repeat(index, length) {
                    Some(next) => turn = next,
                    None if self.runner.mover.program.is_whole && self.has_chosen => self.sticky.clear(),
                    None => return if self.runner.live.len() == 1 { Turn::Ended } else { Turn::Moved },
                }
                self.look(index, haul, rivals);
            }
            if self.runner.leaps > leaps {
                (pacer, self.moves) = (Pacer::default(), 0);
            }
            let is_over = (!self.is_long && self.moves > SHORT_RUN) || self.runner.leaps > MOST_LEAPS;
            if turn == Turn::Ended || is_over || !haul.is_undecided() {
                return Turn::Ended;
            }
            let is_gathering = self.runner.threads.len() < self.gathering && self.starts(index);
            self.moves += usize::from(!is_gathering);
            left = left.saturating_sub(usize::from(!is_gathering && self.runner.mover.log.was_seen));
            result = Turn::Moved;
        }
        result
    }

    fn is_in_handler(&self, index: usize) -> bool {
        let functions = &self.runner.mover.program.model.spec.functions;
        self.runner.threads[index].frames.first().is_some_and(|it| functions[it.function].priority.is_some())
    }

    /// Whether the thread may yet start another.
    fn starts(&self, index: usize) -> bool {
        let functions = &self.runner.mover.program.functions;
        self.runner.threads[index].frames.iter().any(|it| functions[it.function].steps[it.step].gathers)
    }

    fn make(&mut self, index: usize) -> Turn {
        let is_straying = self.runner.leaps > 0 && self.moves < STRAYING_MOVES && self.picker.pick(3) == 0;
        let is_idle = self.runner.threads[index].frames.is_empty();
        let call = is_idle.then(|| self.next_call(index, is_straying)).flatten();
        if is_straying || self.moves == self.restless_at {
            self.sticky.clear();
        }
        let Self { runner, menu, picker, sticky, stickiness, has_chosen, .. } = self;
        runner.make(index, call, &mut |frame, cells, values| {
            let first = values.len();
            *has_chosen = true;
            if let Some(Some(kept)) = sticky.get(&frame) {
                return values.extend(kept);
            }
            picker.choose(menu, frame, cells, values);
            sticky.entry(frame).or_insert_with(|| (picker.pick(2) < *stickiness).then(|| values[first..].to_vec()));
        })
    }

    fn next_call(&mut self, index: usize, is_straying: bool) -> Option<Call> {
        let mover = &self.runner.mover;
        let (world, offers) = (&mover.world, self.menu.repeatable());
        let has_calls = mover.max_calls.is_none_or(|most| (self.runner.threads[index].calls as usize) < most);
        match world.rest.phase {
            Phase::Starting if !world.rest.begun && index == 0 && !self.menu.openers().is_empty() => {
                Some(self.picker.call(self.menu.openers(), world))
            }
            Phase::Running if index < mover.clients && has_calls && !offers.is_empty() => {
                self.calls += 1;
                let call = match is_straying {
                    true => self.picker.call(offers, world),
                    false => self.habits[self.calls % self.habits.len()].clone(),
                };
                let is_handler = mover.program.model.spec.functions[call.function].priority.is_some();
                (is_handler || index == 0 || !mover.program.model.spec.serial).then_some(call)
            }
            _ => None,
        }
    }

    /// Offers what the last move reached.
    fn look(&mut self, index: usize, haul: &mut Haul, rivals: &mut Rivals) {
        let Runner { mover, run, threads, .. } = &self.runner;
        for &(target, at) in &mover.log.reached {
            haul.offer_far(target, at, mover.work, || run.clone());
        }
        if threads.len() > 1 && haul.seeks(RACE) && rivals.meet(mover, &threads[index], index, threads.len()) {
            haul.offer_race(true, [run.clone()]);
        }
    }
}
