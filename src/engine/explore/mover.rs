//! The moves that one thread can make from one state, and the states that they lead to.
//!
//! A state is a row of component numbers: the shared memory, the clients, then the threads that the C started.

use std::{cell::RefCell, rc::Rc};

use super::{
    codec::{Codec, Outline},
    execute::{Bounds, Execution, Log, PAUSE, Signal, Stop, Wait},
    menu::{Menu, Picker},
    program::Program,
    world::{Rest, Slot, Thread, World},
};
use crate::{
    analysis::waits,
    engine::Target,
    spec::{Actor, BuiltIn, Call, GlobalId, Move, Priority, Role, interpret::Phase},
};

/// A move is followed for at most this many steps. Each move that needs more lowers the limit, so that a
/// loop over a huge sampled argument does not take all of a search's budget.
const FUEL: std::ops::Range<usize> = 4_096..1 << 20;
/// The choices within one move multiply. Past this many ways, each call that is left is made in only one.
const MAX_WAYS: usize = 1 << 14;
/// A thread with more cells than this has arrays among them.
const FEW_LOCALS: usize = 1_024;
/// The clock is read after a move of more work than this.
const COSTLY_MOVE: u64 = 1_024;

pub struct Mover<'p, 'm> {
    pub program: &'p Program<'m>,
    pub codec: Codec,
    /// With one more for each handler that can be in progress.
    pub clients: usize,
    /// For each client.
    pub max_calls: Option<usize>,
    pub world: World,
    pub log: Log,
    /// The call that the last move started.
    pub call: Option<Call>,
    /// Threads switch only where they synchronise. That leaves out runs, so it serves only to find faults.
    pub is_coarse: bool,
    /// Of the last move.
    pub priority: Priority,
    /// A measure of the time spent that is the same on every machine.
    pub work: u64,
    pub used_samples: bool,
    pub was_cut: bool,
    pub bounds: Bounds,
    fuel: usize,
    pub covered: Vec<bool>,
    stores: Vec<(Slot, i128)>,
    rest: Rest,
}

/// What a thread's moves depend on, of the other threads.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Company {
    /// No client is in a call, which a destructor and a call that is never concurrent wait for.
    pub is_calm: bool,
    /// Nothing of a lower priority moves.
    pub level: Priority,
}

/// Where a move leads, in terms of the two components that it reads.
#[derive(Clone)]
pub struct Outcome {
    pub shared: u32,
    pub thread: u32,
    pub stop: Option<Stop>,
    pub progressed: bool,
    /// The process or the client's call ended with no fault.
    pub returned: bool,
    pub has_blocks: bool,
    pub others: Option<Rc<Others>>,
}

/// What a move does to other threads.
pub struct Others {
    spawned: Vec<u32>,
    signals: Vec<Signal>,
}

/// A global, or a field of any block that one step allocates. Races are told apart by these.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Variable {
    Global(Option<GlobalId>),
    Field { element: u32, cell: usize },
}

/// A move as it can be played again.
#[derive(Clone)]
pub struct Script {
    call: Option<Call>,
    choices: Vec<i128>,
    priority: Priority,
}

impl<'p, 'm> Mover<'p, 'm> {
    pub fn new(program: &'p Program<'m>, clients: usize, max_calls: Option<usize>) -> Self {
        let rest = Rest { phase: Phase::Starting, begun: false, blocks: Vec::new(), ends: Vec::new() };
        let (shapes, thread, touched) = (program.shapes.clone(), Thread::default(), RefCell::default());
        let world = World {
            shapes,
            globals: Vec::new(),
            undo: Vec::new(),
            rest: rest.clone(),
            thread,
            base: 0,
            touched,
            ranges: Default::default(),
            signature: Default::default(),
        };
        let (codec, log, covered, stores) = (Codec::default(), Log::default(), vec![false; program.cases], Vec::new());
        Self {
            program,
            codec,
            clients: clients + program.model.spec.interrupt_depth(),
            max_calls,
            world,
            log,
            call: None,
            is_coarse: false,
            priority: None,
            work: 0,
            used_samples: false,
            was_cut: false,
            bounds: Bounds::STORED,
            fuel: FUEL.end,
            covered,
            stores,
            rest,
        }
    }

    pub fn execution(&mut self) -> Execution<'_, 'm> {
        let Self { program, world, log, covered, stores, fuel, bounds, .. } = self;
        Execution { program, world, log, covered, stores, fuel: *fuel, bounds: *bounds }
    }

    /// Makes the world as it is at the start.
    pub fn set_up(&mut self) {
        let program = self.program;
        self.world.globals = program.shapes.globals.iter().flat_map(|(_, shape)| shape.fresh_cells(true)).collect();
        for (place, value) in &program.initial {
            let (slot, value) = place.for_store(&self.world, value.value(&self.world));
            self.world.store(slot, value);
        }
        if !program.functions.values().any(|function| matches!(function.role, Role::Initialiser | Role::Main)) {
            self.world.rest.begun = true;
            self.execution().start();
        }
    }

    /// The first state. The log then says what it reaches.
    pub fn start(&mut self) -> Vec<u32> {
        self.set_up();
        let (shared, idle) =
            (self.codec.save_first(&mut self.world), self.codec.save_thread(self.program, &Thread::default()));
        std::iter::once(shared).chain(std::iter::repeat_n(idle, self.clients)).collect()
    }

    /// A handler runs in the place of any idle client, and is no call.
    pub fn company(&self, state: &[u32]) -> Company {
        let outlines = || state[1..].iter().map(|&thread| &self.codec.outlines[thread as usize]);
        let is_calm = outlines().take(self.clients).all(|client| client.is_idle || client.priority.is_some());
        Company { is_calm, level: outlines().map(|it| it.level).max().flatten() }
    }

    /// Whether no thread at all is in a call.
    pub fn is_idle(&self, state: &[u32]) -> bool {
        state[1..].iter().all(|&thread| self.codec.outlines[thread as usize].is_idle)
    }

    /// Calls `visit` on each move that the picker leads to, while the world and the log still show it.
    /// Gives what the thread waits for, if it cannot move.
    pub fn expand(
        &mut self,
        [shared, thread]: [u32; 2],
        Company { is_calm, level }: Company,
        menu: &Menu,
        picker: &mut Picker,
        mut visit: impl FnMut(&mut Self, Outcome),
    ) -> Option<Wait> {
        self.codec.load_shared(shared, &mut self.world);
        self.rest.clone_from(&self.world.rest);
        let outline = &self.codec.outlines[thread as usize];
        let may_call = self.max_calls.is_none_or(|most| (outline.calls as usize) < most);
        let offers = match (outline.is_idle, self.rest.phase) {
            _ if outline.looping.is_some() => return None,
            (false, _) => None,
            (true, Phase::Starting) if !self.rest.begun => Some(menu.openers()),
            (true, Phase::Running) => Some(menu.calls(may_call, is_calm)),
            (true, _) => return None,
        };
        let (mut ways, own_priority, own_level) = (0usize, outline.priority, outline.level);
        while offers.is_none_or(|offers| !offers.is_empty()) {
            self.log.clear();
            self.world.touched.get_mut().clear();
            self.world.base = self.codec.load_thread(self.program, thread, &mut self.world.thread);
            self.call = offers.map(|offers| picker.call(offers, &self.world));
            self.used_samples |= self.call.as_ref().is_some_and(|call| menu.is_sampled(call.function));
            if let Some(wait) = self.call.is_none().then(|| self.execution().wait()).flatten() {
                return Some(wait);
            }
            let called = self.call.as_ref().map(|call| self.program.model.spec.functions[call.function].priority);
            self.priority = called.unwrap_or(own_priority);
            if let Some(mut stop) = self.play(menu, picker) {
                if self.priority.max(own_level) < level || (level.is_some() && called == Some(level)) {
                    self.execution().take_back(0);
                    (stop, self.log.result) = (Err(Stop::Preempted), None);
                }
                let outcome = self.outcome(stop.err(), shared);
                visit(self, outcome);
            }
            // Globals are packed only where they have changed, and a local array is packed whole.
            let heap: usize = self.rest.blocks.iter().flatten().map(|block| block.cells.len()).sum();
            let locals = self.world.thread.locals.len();
            let bulk = (self.world.globals.len() + locals) / 512 + heap / 64 + locals.saturating_sub(FEW_LOCALS) / 16;
            let cost = 1 + (self.log.steps + bulk) as u64;
            self.work += cost;
            let (instances, is_cut) = self.world.ranges.take_work();
            (self.work, self.used_samples) = (self.work + instances / 4, self.used_samples || is_cut);
            self.world.roll_back();
            self.world.rest.clone_from(&self.rest);
            ways += 1;
            if ways > MAX_WAYS {
                self.used_samples |= picker.skip_choices(offers.is_some());
            }
            if !picker.advance() {
                break;
            }
            if (cost > COSTLY_MOVE || ways.is_multiple_of(COSTLY_MOVE as usize)) && self.program.is_late() {
                picker.skip_choices(false);
                self.log.clear();
                self.was_cut = true;
                let outcome = self.outcome(Some(Stop::Cut), shared);
                visit(self, outcome);
                break;
            }
        }
        None
    }

    /// Starts the call, unless an assumption forbids it.
    pub fn begin(&mut self, Call { function, arguments }: &Call) -> bool {
        let is_allowed = self.execution().begin(*function, arguments);
        let function = &self.program.model.spec.functions[*function];
        let is_counted = self.max_calls.is_some() && function.priority.is_none() && function.role == Role::Api;
        self.world.thread.calls += u32::from(is_allowed && is_counted);
        is_allowed
    }

    /// `None` if an assumption forbids the call.
    fn play(&mut self, menu: &Menu, picker: &mut Picker) -> Option<Result<(), Stop>> {
        let (call, mut used_samples) = (self.call.take(), false);
        call.iter().all(|call| self.begin(call)).then_some(())?;
        let mut choose = |frame, cells: &_, values: &mut _| used_samples |= picker.choose(menu, frame, cells, values);
        let (is_coarse, mut execution) = (self.is_coarse, self.execution());
        let may_start_later = call.as_ref().is_some_and(|it| !execution.program.functions[it.function].requires_state);
        let is_blocked = call.is_some() && execution.wait().is_some();
        let mut outcome = if is_blocked { Ok(()) } else { execution.advance(&mut choose) };
        let mut passed = Vec::new();
        while outcome.is_ok() && execution.may_go_on() && !passed.contains(&execution.frame()) {
            // Nobody can tell that a call has started until it touches what others do.
            let is_unseen = may_start_later && !execution.log.was_seen && passed.is_empty();
            let is_second_sync = execution.log.has_synchronised && execution.step().synchronises;
            if !(is_unseen || (is_coarse && !is_second_sync)) || execution.wait().is_some() {
                break;
            }
            passed.push(execution.frame());
            execution.log.choices.push(PAUSE);
            outcome = execution.advance(&mut choose);
        }
        if outcome.is_ok() {
            execution.hurry();
        }
        if outcome == Err(Stop::Cut) {
            (self.was_cut, self.fuel) =
                (true, if self.log.steps > self.fuel { FUEL.start.max(self.fuel / 4) } else { self.fuel });
        }
        (self.call, self.used_samples) = (call, self.used_samples || used_samples || is_coarse);
        Some(outcome)
    }

    fn outcome(&mut self, stop: Option<Stop>, shared: u32) -> Outcome {
        let (program, log) = (self.program, &self.log);
        let (has_blocks, returned) = (!self.world.rest.blocks.is_empty(), log.result.is_some());
        let mut outcome =
            Outcome { shared, thread: 0, stop, progressed: log.progressed, returned, has_blocks, others: None };
        if stop.is_none() || returned {
            if !self.world.undo.is_empty() || self.world.rest != self.rest {
                outcome.shared = self.codec.save_shared(&self.world);
            }
            outcome.thread = self.codec.save_thread(program, &self.world.thread);
            if !log.spawned.is_empty() || !log.signals.is_empty() {
                let spawned = log.spawned.iter().map(|thread| self.codec.save_thread(program, thread)).collect();
                outcome.others = Some(Rc::new(Others { spawned, signals: log.signals.clone() }));
            }
        }
        outcome
    }

    /// Whether the cell was there before the last move.
    pub fn existed(&self, slot: Slot) -> bool {
        match slot {
            Slot::Heap(block, _) => self.rest.blocks.get(block as usize).is_some_and(Option::is_some),
            other => matches!(other, Slot::Global(_)),
        }
    }

    /// Of a cell that was there before the last move.
    pub fn variable(&self, slot: Slot) -> Variable {
        let Slot::Heap(block, cell) = slot else { return Variable::Global(self.program.global_of(slot)) };
        let element = self.rest.blocks[block as usize].as_ref().map_or(0, |block| block.element);
        let cells = self.program.shapes.elements[element as usize].0.cells.len();
        Variable::Field { element, cell: cell as usize % cells.max(1) }
    }

    /// What a shared component holds but for the states of threads and locks, as a number.
    pub fn data(&mut self, shared: u32) -> u32 {
        self.codec.load_shared(shared, &mut self.world);
        self.rest.clone_from(&self.world.rest);
        self.world.rest.ends.clear();
        for (first, shape) in &self.program.shapes.globals {
            let locks = (*first..).zip(&shape.cells).filter(|(_, cell)| cell.ty.is_sync());
            locks.for_each(|(cell, _)| _ = self.world.store(Slot::Global(cell), 0));
        }
        for block in self.world.rest.blocks.iter_mut().flatten() {
            let shape = self.program.shapes.elements[block.element as usize].0.cells.iter().cycle();
            block.cells.iter_mut().zip(shape).filter(|(_, cell)| cell.ty.is_sync()).for_each(|(value, _)| *value = 0);
        }
        let data = self.codec.save_shared(&self.world);
        self.world.roll_back();
        self.world.rest.clone_from(&self.rest);
        data
    }

    pub fn script(&self) -> Script {
        Script { call: self.call.clone(), choices: self.log.choices.clone(), priority: self.priority }
    }

    /// Puts a move's outcome into the state. `picker` says which sleeper each signal wakes, and `woken` records
    /// that. Says whether a block has leaked.
    pub fn apply(
        &mut self,
        state: &mut Vec<u32>,
        index: usize,
        outcome: &Outcome,
        picker: &mut Picker,
        woken: &mut Vec<(usize, i128)>,
    ) -> bool {
        (state[0], state[index]) = (outcome.shared, outcome.thread);
        woken.clear();
        for signal in outcome.others.iter().flat_map(|others| &others.signals) {
            let is_sleeper = |&other: &usize| {
                other != index && self.codec.outlines[state[other] as usize].asleep_on == Some(signal.cond)
            };
            let mut sleepers: Vec<_> = (1..state.len()).filter(is_sleeper).collect();
            if !signal.all && sleepers.len() > 1 {
                let picked = picker.pick(sleepers.len());
                woken.push((signal.position, picked as i128));
                sleepers = vec![sleepers[picked]];
            }
            for sleeper in sleepers {
                let mut thread = Thread::default();
                self.codec.load_thread(self.program, state[sleeper], &mut thread);
                state[sleeper] = self.codec.save_thread(self.program, &Thread { asleep_on: None, ..thread });
            }
        }
        state.extend(outcome.others.iter().flat_map(|others| &others.spawned));
        outcome.has_blocks && self.collect_garbage(state)
    }

    fn collect_garbage(&mut self, state: &mut [u32]) -> bool {
        self.codec.load_shared(state[0], &mut self.world);
        self.rest.clone_from(&self.world.rest);
        let roots = state[1..].iter().flat_map(|&thread| &self.codec.outlines[thread as usize].pointers);
        let leaks = self.world.collect_garbage(roots.copied());
        if self.world.rest != self.rest {
            state[0] = self.codec.save_shared(&self.world);
            self.world.rest.clone_from(&self.rest);
        }
        self.work += 1 + self.rest.blocks.iter().flatten().map(|block| block.cells.len() as u64).sum::<u64>() / 16;
        leaks && !self.program.model.spec.allows_leaks
    }

    /// Whether a call loops for ever, or a thread waits, through others, for itself or for one that never lets go.
    pub fn is_stuck(&self, state: &[u32], waits: &[Option<Wait>]) -> bool {
        let outline = |index: usize| &self.codec.outlines[state[index] as usize];
        let blockers = |index: usize| -> Vec<usize> {
            match waits[index] {
                Some(Wait::Mutex(mutex)) => {
                    (1..state.len()).filter(|&other| outline(other).held.contains(&mutex)).collect()
                }
                Some(Wait::Thread(handle)) => vec![self.clients + handle as usize],
                _ => Vec::new(),
            }
        };
        // In a whole program, the end of the process may still free those that are not in a ring.
        let loops = |index| !self.program.is_whole && outline(index).looping.is_some();
        let has_ended = |index| !self.program.is_whole && index > self.clients && outline(index).is_idle;
        (1..state.len()).any(|index| {
            loops(index)
                || (waits[index].is_some()
                    && waits::behind(index, blockers).into_iter().any(|it| it == index || has_ended(it)))
        })
    }

    /// A call that a library's assumptions rule out is simply not made.
    pub fn ends_run(&self, outcome: &Outcome) -> bool {
        outcome.stop.is_some_and(|stop| stop != Stop::Preempted && (stop != Stop::Discarded || self.program.is_whole))
    }

    /// Whether every thread in a call is asleep, and one of them would leave its wait loop if it woke.
    pub fn has_lost_wakeup(&mut self, state: &[u32], menu: &Menu) -> bool {
        let outlines = &self.codec.outlines;
        let busy = || state[1..].iter().copied().filter(|&thread| !outlines[thread as usize].is_idle);
        if !busy().all(|thread| outlines[thread as usize].sleeps_for_good) {
            return false;
        }
        let sleepers: Vec<_> = busy().filter(|&thread| outlines[thread as usize].retests).collect();
        // What is only tried out here must not count as seen.
        let covered = self.covered.clone();
        let is_lost = sleepers.into_iter().any(|sleeper| self.would_go_on([state[0], sleeper], menu));
        self.covered = covered;
        is_lost
    }

    fn would_go_on(&mut self, mut at: [u32; 2], menu: &Menu) -> bool {
        const MAX_MOVES: usize = 100;
        let Outline { asleep_on: cond, ref held, .. } = self.codec.outlines[at[1] as usize];
        let held = held.len();
        for _ in 0..MAX_MOVES {
            let mut next = None;
            self.expand(at, Company::default(), menu, &mut Picker::in_turn(), |_, outcome| {
                _ = next.get_or_insert(outcome)
            });
            let Some(outcome) = next.filter(|outcome| outcome.stop.is_none()) else { break };
            let outline = &self.codec.outlines[outcome.thread as usize];
            if outline.asleep_on.is_some() || outline.held.len() <= held {
                return outline.asleep_on != cond;
            }
            at = [outcome.shared, outcome.thread];
        }
        false
    }

    /// A number for the thread at this place in the state. In a whole program, it is the same in every state.
    pub fn worker(&self, state: &[u32], index: usize) -> usize {
        let outline = &self.codec.outlines[state[index] as usize];
        match self.program.is_whole && index <= self.clients {
            true if outline.is_idle || outline.priority.is_some() => self.clients,
            true => 1,
            false => index,
        }
    }

    pub fn actor(&self, index: usize) -> Actor {
        if index <= self.clients {
            Actor::Client(index as u32 - 1)
        } else {
            Actor::Thread((index - self.clients) as u32)
        }
    }
}

pub const RACE: Target = Target::BuiltIn(BuiltIn::DataRace);
pub const LEAK: Target = Target::BuiltIn(BuiltIn::Memory);

impl Script {
    pub fn moves(&self, actor: Actor, woken: &[(usize, i128)]) -> Vec<Move> {
        let (actor, mut choices) = (self.priority.map_or(actor, Actor::Interrupt), self.choices.clone());
        woken.iter().rev().for_each(|&(position, sleeper)| choices.insert(position, sleeper));
        let mut call = self.call.clone();
        choices.split(|&it| it == PAUSE).map(|part| Move::new(actor, call.take(), part.to_vec())).collect()
    }
}
