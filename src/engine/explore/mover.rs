//! The moves that one thread can make from one state, and the states that they lead to.

use std::{cell::RefCell, sync::Arc};

use super::{
    codec::{Codec, IDLE},
    execute::{Bounds, Chooser, Execution, PAUSE, Stop, Wait},
    fusion::{Fusion, Guesses},
    haul::Haul,
    kin::Kin,
    log::{Log, Signal},
    menu::{Menu, Picker},
    program::Program,
    roll::{Roll, Woken},
    world::{ANONYMOUS, End, Rest, Slot, Thread, World},
};
use crate::{
    analysis::sharing::Sharing,
    evidence::Target,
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
    /// Moves are fused, and the threads that the C starts are anonymous.
    pub fusion: Option<Fusion<'p>>,
    /// The most that the C has started.
    pub most_threads: usize,
    /// Of the last move.
    pub priority: Priority,
    /// A measure of the time spent that is the same on every machine.
    pub work: u64,
    pub used_samples: bool,
    pub was_cut: bool,
    pub bounds: Bounds,
    fuel: usize,
    pub covered: Vec<bool>,
    pub(super) stores: Vec<(Slot, i128)>,
    /// See [`Self::load_frame`].
    pub(super) frame: Option<u32>,
    /// As it was loaded.
    pub(super) rest: Rest,
}

/// What a thread's moves depend on, of the other threads.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Company {
    /// No client is in a call, which a destructor and a call that is never concurrent wait for.
    pub is_calm: bool,
    /// Nothing of a lower priority moves.
    pub level: Priority,
    /// The component of the anonymous thread that it waits for, once that has ended.
    pub ended: Option<u32>,
}

/// Where a move leads, in terms of the two components that it reads.
#[derive(Clone)]
pub struct Outcome {
    pub shared: u32,
    pub thread: u32,
    pub stop: Option<Stop>,
    pub progressed: bool,
    pub needs_tidying: bool,
    pub others: Option<Arc<Others>>,
}

impl Outcome {
    pub fn is_like(&self, other: &Self) -> bool {
        (self.shared, self.thread, self.stop) == (other.shared, other.thread, other.stop) && self.others == other.others
    }

    /// Whether it leads to a state, if only to one in which leaks are looked for.
    pub fn has_state(&self) -> bool {
        matches!(self.stop, None | Some(Stop::Ended | Stop::Failed))
    }
}

/// What a move does to other threads.
#[derive(PartialEq)]
pub struct Others {
    pub spawned: Vec<u32>,
    pub signals: Vec<Signal>,
    pub joined: Option<u32>,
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
            trace: RefCell::default(),
            ranges: Default::default(),
            signature: Default::default(),
        };
        let (codec, log, covered, stores) =
            (Codec::default(), Log::default(), vec![false; program.cases.len()], Vec::new());
        Self {
            program,
            codec,
            clients: clients + program.model.spec.interrupt_depth(),
            max_calls,
            world,
            log,
            call: None,
            is_coarse: false,
            fusion: None,
            most_threads: 0,
            priority: None,
            work: 0,
            used_samples: false,
            was_cut: false,
            bounds: Bounds::STORED,
            fuel: FUEL.end,
            covered,
            stores,
            frame: None,
            rest,
        }
    }

    /// For a whole program.
    pub fn reducing(program: &'p Program<'m>, sharing: &'p Sharing, guesses: Guesses) -> Self {
        let mut mover = Self::new(program, 1, None);
        mover.codec.drops_pointers = guesses.drops_pointers;
        Self { fusion: Some(Fusion::new(program, sharing, guesses)), ..mover }
    }

    pub fn is_revised(&self) -> bool {
        self.fusion.as_ref().is_some_and(|it| it.is_revised)
    }

    pub fn was_silent(&self) -> bool {
        self.fusion.as_ref().is_some_and(|it| it.was_silent)
    }

    pub fn renumbers(&self) -> bool {
        self.fusion.as_ref().is_some_and(|it| it.renumbers)
    }

    pub fn has_given_up(&self, haul: &Haul) -> bool {
        self.fusion.as_ref().is_some_and(|it| it.is_revised || haul.is_troubled())
    }

    pub fn revise(&mut self, kin: Kin) {
        if let Some(fusion) = &mut self.fusion {
            (fusion.guesses.kin, fusion.is_revised) = (kin, true);
        }
    }

    pub fn roll(&self) -> Roll<'_> {
        static NO_KIN: Kin = Kin::NONE;
        let kin = self.fusion.as_ref().map_or(&NO_KIN, |it| &it.guesses.kin);
        Roll { outlines: &self.codec.outlines, kin, clients: self.clients, is_whole: self.program.is_whole }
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
        self.rest.clone_from(&self.world.rest);
        let (shared, idle) =
            (self.codec.save_first(&mut self.world), self.codec.save_thread(self.program, &Thread::default()));
        std::iter::once(shared).chain(std::iter::repeat_n(idle, self.clients)).collect()
    }

    pub(super) fn load(&mut self, shared: u32) {
        if !self.codec.is_loaded(shared) {
            self.codec.load_shared(shared, &mut self.world);
            self.rest.clone_from(&self.world.rest);
            self.frame = None;
        }
    }

    /// The work of packing the shared memory. Globals are packed only where they have changed.
    pub(super) fn bulk(&self) -> usize {
        let heap: usize = self.rest.blocks.iter().flatten().map(|block| block.cells.len()).sum();
        self.world.globals.len() / 512 + heap / 64
    }

    pub(super) fn has_changed_shared(&self) -> bool {
        !self.world.undo.is_empty() || self.world.rest != self.rest
    }

    /// Makes the shared state as it was loaded.
    pub(super) fn restore(&mut self) {
        self.world.roll_back();
        if self.world.rest != self.rest {
            self.world.rest.clone_from(&self.rest);
        }
    }

    /// Calls `visit` on each move that the picker leads to, while the world and the log still show it.
    /// Gives what the thread waits for, if it cannot move.
    pub fn expand(
        &mut self,
        [shared, thread]: [u32; 2],
        Company { is_calm, level, ended }: Company,
        menu: &Menu,
        picker: &mut Picker,
        mut visit: impl FnMut(&mut Self, Outcome),
    ) -> Option<Wait> {
        self.load(shared);
        let result = ended.and_then(|it| self.codec.outlines[it as usize].result);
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
            match (self.call.is_none().then(|| self.execution().wait()).flatten(), result) {
                (Some(Wait::Thread(handle)), Some(result)) => {
                    (self.world.rest.ends[handle as usize - 1], self.log.joined) = (End::Ended(result), Some(handle));
                }
                (Some(wait), _) => return Some(wait),
                (None, _) => {}
            }
            let called = self.call.as_ref().map(|call| self.program.model.spec.functions[call.function].priority);
            self.priority = called.unwrap_or(own_priority);
            if let Some(mut stop) = self.play(menu, picker) {
                if self.priority.max(own_level) < level || (level.is_some() && called == Some(level)) {
                    self.execution().take_back(0);
                    (stop, self.log.result) = (Err(Stop::Preempted), None);
                }
                let mut outcome = self.outcome(stop.err(), [shared, thread]);
                outcome.needs_tidying |= ended.is_some_and(|it| self.codec.outlines[it as usize].names_blocks());
                visit(self, outcome);
            }
            // A local array is packed whole.
            let locals = self.world.thread.locals.len();
            let bulk = self.bulk() + locals / 512 + locals.saturating_sub(FEW_LOCALS) / 16;
            let cost = 1 + (self.log.steps + bulk) as u64;
            self.work += cost;
            let (instances, is_cut) = self.world.ranges.take_work();
            (self.work, self.used_samples) = (self.work + instances / 4, self.used_samples || is_cut);
            self.restore();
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
                let outcome = self.outcome(Some(Stop::Cut), [shared, thread]);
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
        let (call, mut used_samples, fuel, bounds) = (self.call.take(), false, self.fuel, self.bounds);
        call.iter().all(|call| self.begin(call)).then_some(())?;
        let mut choose = |frame, cells: &_, values: &mut _| used_samples |= picker.choose(menu, frame, cells, values);
        let (is_coarse, Self { program, world, log, covered, stores, fusion, .. }) = (self.is_coarse, &mut *self);
        let mut execution = Execution { program, world, log, covered, stores, fuel, bounds };
        let outcome = match fusion {
            Some(fusion) if call.is_none() || execution.wait().is_none() => fusion.advance(&mut execution, &mut choose),
            _ => advance(&mut execution, call.as_ref(), is_coarse, &mut choose),
        };
        if outcome == Err(Stop::Cut) {
            (self.was_cut, self.fuel) =
                (true, if self.log.steps > self.fuel { FUEL.start.max(self.fuel / 4) } else { self.fuel });
        }
        (self.call, self.used_samples) = (call, self.used_samples || used_samples || is_coarse);
        Some(outcome)
    }

    fn outcome(&mut self, stop: Option<Stop>, [shared, thread]: [u32; 2]) -> Outcome {
        let (program, progressed) = (self.program, self.log.progressed);
        let mut outcome = Outcome { shared, thread: IDLE, stop, progressed, needs_tidying: false, others: None };
        if outcome.has_state() {
            if self.has_changed_shared() {
                outcome.shared = self.codec.save_shared(&self.world);
            }
            outcome.thread = self.codec.save_thread(program, &self.world.thread);
            outcome.needs_tidying = self.has_disturbed_heap([thread, outcome.thread]);
            self.most_threads = self.most_threads.max(self.world.rest.ends.len());
            let Log { spawned, signals, joined, .. } = &mut self.log;
            if !spawned.is_empty() || !signals.is_empty() || joined.is_some() {
                spawned.iter_mut().filter(|_| self.fusion.is_some()).for_each(|it| it.handle = ANONYMOUS);
                let spawned = spawned.iter().map(|thread| self.codec.save_thread(program, thread)).collect();
                outcome.others = Some(Arc::new(Others { spawned, signals: signals.clone(), joined: *joined }));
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
        self.load(shared);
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
        self.restore();
        data
    }

    pub fn script(&self) -> Script {
        Script { call: self.call.clone(), choices: self.log.choices.clone(), priority: self.priority }
    }

    /// [Applies](Roll::apply) an outcome to a state in which no thread changes places. Says whether a block has leaked.
    pub fn apply(&mut self, state: &mut Vec<u32>, step: (usize, &Outcome), picks: (&mut Picker, &mut Woken)) -> bool {
        self.roll().apply(state, step, picks, |place| place);
        step.1.needs_tidying && self.tidy(state, |_, _| {})
    }

    /// For moves that may never be made, and so must not count as seen.
    pub fn try_out<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let covered = self.covered.clone();
        let result = work(self);
        self.covered = covered;
        result
    }

    pub fn actor(&self, index: usize) -> Actor {
        if index <= self.clients {
            Actor::Client(index as u32 - 1)
        } else {
            Actor::Thread((index - self.clients) as u32)
        }
    }
}

/// One move, and those after it that no other thread could tell from it, or that a coarse search takes with it.
fn advance(execution: &mut Execution, call: Option<&Call>, is_coarse: bool, choose: &mut Chooser) -> Result<(), Stop> {
    let may_start_later = call.is_some_and(|it| !execution.program.functions[it.function].requires_state);
    let is_blocked = call.is_some() && execution.wait().is_some();
    let mut outcome = if is_blocked { Ok(()) } else { execution.advance(choose) };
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
        outcome = execution.advance(choose);
    }
    if outcome.is_ok() {
        execution.hurry();
    }
    outcome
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
