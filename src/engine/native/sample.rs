//! Seeded random runs, with values at the edges of the types and of the spec's own tests.

use std::{cell::RefCell, collections::BTreeSet};

use fastrand::Rng;

use super::{outside, player::Player};
use crate::spec::{
    Actor, Call, Choice, FunctionId, Move, Role, Spec, Type,
    arithmetic::pointer::OPAQUE_SAMPLES,
    interpret::{Machine, Phase},
};

const SEED: u64 = 0x6269_6d61;
/// How often arguments are drawn to meet a function's `requires`.
const ATTEMPTS: usize = 20;
/// Of one run. A thread may never end.
const MAX_MOVES: usize = 600;
/// Enough to fill a table whose index is a byte.
const REPEATS: i128 = 260;
const MAX_CALLS: usize = 16;

pub struct Dice {
    rng: RefCell<Rng>,
    constants: Vec<i128>,
    /// Some of the numbers in the present state.
    present: RefCell<Vec<i128>>,
}

impl Dice {
    pub fn new(spec: &Spec) -> Self {
        let mut constants = BTreeSet::from([0]);
        let assumed = spec.functions.values().flat_map(|function| &function.requires);
        for expr in spec.steps().flat_map(|step| step.expressions()).chain(assumed) {
            expr.walk(&mut |expr| constants.extend(expr.as_const()));
        }
        Self {
            rng: Rng::with_seed(SEED).into(),
            constants: constants.into_iter().collect(),
            present: Vec::new().into(),
        }
    }

    pub fn choose(&self, choice: &Choice, ty: &Type) -> i128 {
        match choice {
            Choice::Outside(_) | Choice::Argument(_) => self.value(ty),
            Choice::Failure(name) if outside::can_fail(name) => (self.below(8) == 0).into(),
            Choice::Failure(name) if outside::can_time_out(name) => (self.below(3) == 0).into(),
            Choice::Failure(_) | Choice::Order => 0,
        }
    }

    fn below(&self, bound: usize) -> usize {
        self.rng.borrow_mut().usize(..bound)
    }

    fn any_number(&self) -> i128 {
        self.rng.borrow_mut().i128(..)
    }

    fn pick<T: Copy>(&self, options: &[T]) -> Option<T> {
        self.rng.borrow_mut().choice(options).copied()
    }

    fn value(&self, ty: &Type) -> i128 {
        if *ty == Type::Bool {
            return self.below(2) as i128;
        }
        if ty.is_pointer() {
            return self.pick(&[0, OPAQUE_SAMPLES[0], OPAQUE_SAMPLES[1]]).unwrap_or(0);
        }
        let int = ty.representation();
        let constant = || self.pick(&self.constants).unwrap_or(0);
        let present = || self.pick(&self.present.borrow()).unwrap_or_else(constant);
        let edge = || self.pick(&[int.min(), int.max()]).unwrap_or(0);
        let centre = match self.below(16) {
            0..4 => return int.wrap(self.below(6) as i128),
            4..9 => constant(),
            9..11 => present(),
            // What it takes to bring a variable to a limit.
            11 => present().wrapping_sub(present()),
            12 => constant().wrapping_sub(present()),
            13 => edge().wrapping_sub(present()),
            14 => edge(),
            _ => self.any_number() >> self.below(128),
        };
        int.wrap(centre.wrapping_add(self.pick(&[-1, 0, 0, 1]).unwrap_or(0)))
    }

    fn look_at(&self, machine: &Machine) {
        let values = (0..8).filter_map(|_| {
            let object = self.rng.borrow_mut().choice(&machine.objects)?;
            let cell = self.rng.borrow_mut().choice(0..object.cells.len())?;
            object.values[cell].filter(|_| matches!(object.cells[cell].ty, Type::Int(_)))
        });
        *self.present.borrow_mut() = values.collect();
    }
}

/// Makes runs one after another. The first are short, so that a difference comes with a short trace.
pub struct Sampler<'a> {
    spec: &'a Spec,
    dice: &'a Dice,
    api: Vec<FunctionId>,
    runs: usize,
}

impl<'a> Sampler<'a> {
    pub fn new(spec: &'a Spec, dice: &'a Dice) -> Self {
        Self { spec, dice, api: spec.with_role(Role::Api).collect(), runs: 0 }
    }

    /// Lets the calls in progress finish, where they can.
    pub fn complete(&self, player: &mut Player<'_, 'a>) {
        self.extend(player, 0, &[]);
    }

    /// Plays a whole run on a player that has not moved yet.
    pub fn sample(&mut self, player: &mut Player<'_, 'a>) {
        // Each function has its turn, with a few others that may set the state up for it.
        let due = self.api.get(self.runs % self.api.len().max(1)).copied();
        let others = (0..self.dice.below(5)).filter_map(|_| self.dice.pick(&self.api));
        let functions: Vec<_> = due.into_iter().chain(others).collect();
        let calls = 1 + self.dice.below(1 + (self.runs / 6).min(MAX_CALLS - 1));
        self.runs += 1;

        self.start(player);
        self.extend(player, calls, &functions);
        if self.call_one(player, Role::Destructor) {
            self.complete(player);
        }
    }

    /// Plays a run that fills what this function fills: it is called again and again with new numbers, before any other.
    pub fn repeat(&self, player: &mut Player<'_, 'a>, function: FunctionId) {
        self.start(player);
        let code = &self.spec.functions[function];
        let (actor, cells) = (code.caller(Actor::Client(0)), code.parameter_cells(&self.spec.layout));
        for number in 1..=REPEATS {
            self.complete(player);
            let value = |ty: &Type| if let Type::Int(int) = ty { int.wrap(number) } else { self.dice.value(ty) };
            let call = Call { function, arguments: cells.iter().map(|cell| value(cell.ty())).collect() };
            let is_free = player.machine.top(actor).is_none();
            if !(is_free
                && (player.play(&Move::new(actor, Some(call), Vec::new())) || self.call(player, actor, function)))
            {
                break;
            }
        }
        self.extend(player, MAX_CALLS, &self.api);
    }

    fn start(&self, player: &mut Player<'_, 'a>) {
        player.choose_with(self.dice);
        if player.machine.phase == Phase::Starting {
            self.call_one(player, if self.spec.main().is_some() { Role::Main } else { Role::Initialiser });
        }
    }

    fn extend(&self, player: &mut Player<'_, 'a>, mut calls: usize, functions: &[FunctionId]) {
        player.choose_with(self.dice);
        // Some runs switch threads at every move, and others seldom.
        let (clients, patience) = (1 + self.dice.below(3) as u32, 1 + self.dice.below(4));
        let mut last = None;
        for _ in 0..MAX_MOVES {
            let machine = &player.machine;
            let may_wake = self.dice.below(10) == 0;
            let can_move = |actor: &Actor| {
                (may_wake || machine.threads[actor].asleep_on.is_none())
                    && !machine.is_blocked(*actor)
                    && !machine.is_preempted(*actor)
            };
            let mut ready: Vec<_> = machine.busy().filter(can_move).collect();
            let must_wait = self.spec.serial
                && machine.busy().any(|actor| matches!(actor, Actor::Client(_)))
                && !self.spec.has_handlers();
            if calls > 0 && machine.phase == Phase::Running && !must_wait && !functions.is_empty() {
                // When all are stuck, one more client may free them.
                let clients = if ready.is_empty() { u32::MAX } else { clients + self.spec.interrupt_depth() as u32 };
                ready.extend((0..clients).map(Actor::Client).find(|client| machine.top(*client).is_none()));
            }
            let stays = last.filter(|actor| ready.contains(actor) && self.dice.below(patience) > 0);
            last = stays.or_else(|| self.dice.pick(&ready));
            let Some(actor) = last.filter(|_| !player.is_over()) else { return };
            if machine.top(actor).is_some() {
                self.dice.look_at(machine);
                player.play(&Move::onward(actor));
            } else if let Some(function) = self.dice.pick(functions) {
                self.call(player, actor, function);
                calls -= 1;
            }
        }
    }

    fn call_one(&self, player: &mut Player, role: Role) -> bool {
        let function = self.dice.pick(&self.spec.with_role(role).collect::<Vec<_>>());
        function.is_some_and(|function| self.call(player, Actor::Client(0), function))
    }

    fn call(&self, player: &mut Player, actor: Actor, function: FunctionId) -> bool {
        self.dice.look_at(&player.machine);
        let code = &self.spec.functions[function];
        let (actor, cells) = (code.caller(actor), code.parameter_cells(&self.spec.layout));
        (0..if code.requires.is_some() { ATTEMPTS } else { 1 }).any(|_| {
            let arguments = cells.iter().map(|cell| self.dice.value(cell.ty())).collect();
            player.play(&Move::new(actor, Some(Call { function, arguments }), Vec::new()))
        })
    }
}
