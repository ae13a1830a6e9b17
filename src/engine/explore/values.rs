//! Z3 picks the arguments and outside values that sampling would not hit on.
//!
//! It follows a run that the search found, with the values left open, and then lets clients make a few more
//! calls of any function, one at a time. Whatever it finds is a real run.

use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;

use super::{clashes::Clashes, haul::Haul, menu::Tips, mover::RACE, world::Frame as Site};
use crate::{
    analysis::sharing::Sharing,
    engine::symbolic::{
        Concern, Executor, Exits, Loop, Path, Strategy,
        evaluate::Frame,
        solver::{Solution, Solver},
        term::{FALSE, OFFSET, Term},
    },
    evidence::Target,
    limits::Limits,
    model::Model,
    spec::{
        Actor, Call, Case, FunctionId, IntType, Move, Role, Run, Spec, StepId,
        interpret::{Machine, Phase},
    },
};

/// Only this many of the last moves that have values have them left open.
const OPEN_MOVES: usize = 12;
const MORE_MOVES: usize = 60;
const MAX_OPEN_ROUNDS: usize = 10;
/// Merging the ways out of a loop takes time as the square of their number, where each round adds to the state.
const MAX_EXITS: usize = 64;
const FUEL: usize = 30_000;
const EFFORT_PER_GUESS: usize = 100;

pub struct Seeker<'a> {
    pub model: &'a Model,
    pub sharing: &'a Sharing,
    pub functions: &'a [FunctionId],
    pub limits: &'a Limits,
}

#[derive(Default)]
pub struct Follower {
    /// All that any path does that a run must record, each with the runs that do it.
    events: Vec<(Term, Event)>,
    /// Values for the next choices, if they are not left open.
    given: Option<VecDeque<i128>>,
    /// While it follows a run, a thread stops at each cut, and its paths are kept here.
    paused: Option<Vec<(Frame, StepId, Path)>>,
    spawned: Vec<Frame>,
    results: BTreeMap<i128, Term>,
    clashes: Clashes,
    limits: Limits,
}

enum Event {
    Moves(Actor, Option<(FunctionId, Vec<(Term, IntType)>)>),
    GoesOn,
    Chooses(Term, IntType),
}

pub type Follow<'a> = Executor<'a, Follower>;

impl Seeker<'_> {
    /// Looks along `seed` and up to `calls` calls past it.
    pub fn seek(&self, seed: &Run, calls: usize, solver: &mut Solver, haul: &mut Haul, tips: &mut Tips) {
        let racy = self.sharing.racy().map(|(object, ..)| object).filter(|_| haul.seeks(RACE));
        let (mut guesses, follower) = (
            0,
            Follower { clashes: Clashes::among(racy.collect()), limits: self.limits.clone(), ..Follower::default() },
        );
        self.follow_and_call(follower, seed, calls, |executor| {
            harvest(executor, solver, haul, tips);
            let total = executor.memory.guesses.get();
            solver.spend(EFFORT_PER_GUESS * (total - std::mem::replace(&mut guesses, total)));
            if !haul.is_undecided() && !haul.wants_example() {
                solver.be_brief();
            }
            !haul.is_content() && !solver.is_tired()
        });
    }

    /// `look` sees what the seed reaches, and then what each call does, and says whether to go on.
    fn follow_and_call(&self, follower: Follower, seed: &Run, calls: usize, mut look: impl FnMut(&mut Follow) -> bool) {
        let spec = &self.model.spec;
        let (mut executor, mut path) = Executor::new(self.model, self.sharing, follower);
        let mut machine = Machine::new(spec);
        executor.fuel = FUEL;
        if machine.phase == Phase::Running {
            let frame = executor.new_frame(FunctionId::NONE, 0);
            executor.start(frame, &mut path);
        }
        let mut followed = follow(&mut executor, &mut machine, seed, path);
        let mut goes_on = look(&mut executor);
        if !self.sharing.threads.started.is_empty() && spec.main().is_none() || machine.busy().next().is_some() {
            return;
        }
        let opening = (machine.phase == Phase::Starting).then_some([Role::Initialiser, Role::Main]);
        for roles in opening.into_iter().chain(std::iter::repeat_n([Role::Api, Role::Destructor], calls)) {
            let Some(path) = followed.filter(|_| goes_on) else { return };
            let (which, callable) =
                (Term::fresh(OFFSET), self.functions.iter().filter(|&&id| roles.contains(&spec.functions[id].role)));
            let paths = (0..).zip(callable).filter_map(|(index, &function)| {
                let mut path = Path { guard: path.guard.and(&which.equals(OFFSET, index)), state: path.state.clone() };
                let frame = begin(&mut executor, Actor::Client(0), function, None, &mut path);
                executor.run(frame, StepId::ENTRY, path).and_then(|path| executor.finish(frame, path))
            });
            let paths = paths.collect_vec();
            followed = executor.merge(paths);
            goes_on = look(&mut executor);
        }
    }
}

/// A run of a whole program, taken further by one of many schedules, so that what one thread has chosen comes to where
/// another tests it.
pub fn with_more_moves(spec: &Spec, seed: &Run, schedule: usize) -> Run {
    let (mut machine, mut random, mut run) =
        (Machine::new(spec), fastrand::Rng::with_seed(schedule as u64), seed.clone());
    let main = spec.main().map(|function| Call { function, arguments: Vec::new() });
    run.moves.extend(seed.moves.is_empty().then(|| Move::new(Actor::Client(0), main, Vec::new())));
    let (mut actor, is_allowed) = (Actor::Client(0), run.moves.iter().all(|turn| machine.play(turn, &mut ()).is_ok()));
    for _ in (0..MORE_MOVES).filter(|_| is_allowed) {
        let ready = machine.busy().filter(|&it| !machine.is_blocked(it) && !machine.threads[&it].sleeps_for_good());
        let ready = ready.collect_vec();
        if !ready.contains(&actor) || random.u8(..3) == 0 {
            actor = random.choice(ready).unwrap_or(actor);
        }
        if machine.play(&Move::onward(actor), &mut ()).is_err() {
            break;
        }
        run.moves.push(Move::onward(actor));
    }
    run
}

fn parameter_types(executor: &Follow, function: FunctionId) -> Vec<IntType> {
    let spec = &executor.model.spec;
    spec.functions[function].parameter_cells(&spec.layout).iter().map(|cell| cell.ty().representation()).collect()
}

fn begin(executor: &mut Follow, actor: Actor, function: FunctionId, given: Option<&[i128]>, path: &mut Path) -> Frame {
    let arguments = match given {
        Some(given) => given.iter().copied().map(Term::Const).collect_vec(),
        None => parameter_types(executor, function).into_iter().map(Term::fresh).collect(),
    };
    begin_with(executor, actor, function, &arguments, path)
}

pub fn begin_with(
    executor: &mut Follow,
    actor: Actor,
    function: FunctionId,
    arguments: &[Term],
    path: &mut Path,
) -> Frame {
    let thread = executor.new_thread();
    let frame = executor.begin(function, thread, arguments, path);
    let actor = executor.model.spec.functions[function].caller(actor);
    let arguments = arguments.iter().cloned().zip(parameter_types(executor, function)).collect();
    executor.strategy.events.push((path.guard.clone(), Event::Moves(actor, Some((function, arguments)))));
    frame
}

/// Gives the runs that end each move where the seed does.
fn follow(executor: &mut Follow, machine: &mut Machine, seed: &Run, mut path: Path) -> Option<Path> {
    let mut frames = BTreeMap::new();
    let valued = seed.moves.iter().positions(|turn| turn.call.is_some() || !turn.choices.is_empty()).collect_vec();
    let first_open = valued.len().checked_sub(OPEN_MOVES).map_or(0, |it| valued[it]);
    for (index, turn) in seed.moves.iter().enumerate() {
        let (actor, is_open) = (turn.actor, index >= first_open || index == 0 && seed.moves.len() < 4 * OPEN_MOVES);
        let step = machine.top(actor).map_or(StepId::ENTRY, |frame| frame.step);
        machine.play(turn, &mut ()).ok()?;
        executor.strategy.given = (!is_open).then(|| turn.choices.iter().copied().collect());
        executor.strategy.paused = Some(Vec::new());
        match &turn.call {
            Some(call) => {
                _ = frames.insert(
                    actor,
                    begin(executor, actor, call.function, (!is_open).then_some(&call.arguments), &mut path),
                )
            }
            None => executor.strategy.events.push((path.guard.clone(), Event::Moves(actor, None))),
        }
        let (frame, next) = (*frames.get(&actor)?, machine.top(actor).map(|frame| frame.step));
        if turn.call.is_some() && next == Some(StepId::ENTRY) {
            continue;
        }
        let returned = executor.run(frame, step, path);
        let paused =
            executor.strategy.paused.take()?.into_iter().filter(|(it, step, _)| *it == frame && Some(*step) == next);
        path = match (next, actor) {
            (Some(_), _) => executor.merge(paused.map(|(.., path)| path))?,
            (None, Actor::Client(_) | Actor::Interrupt(_)) => executor.finish(frame, returned?)?,
            (None, Actor::Thread(handle)) => {
                let result = executor.result(frame, returned.as_ref()?).pop().map_or(FALSE, |(value, _)| value);
                executor.strategy.results.insert(handle.into(), result);
                returned?
            }
        };
        // A thread that only some of the paths start would make the handles differ between them.
        let started = machine.threads.keys().filter(|actor| matches!(actor, Actor::Thread(_))).count();
        (executor.strategy.spawned.len() == started).then_some(())?;
        frames.extend((1..).map(Actor::Thread).zip(executor.strategy.spawned.iter().copied()));
    }
    (executor.strategy.given, executor.strategy.paused) = (None, None);
    machine.halt.is_none().then_some(path)
}

fn harvest(executor: &mut Follow, solver: &mut Solver, haul: &mut Haul, tips: &mut Tips) {
    let wanted = std::mem::take(&mut executor.concerns).into_iter().filter_map(|(concern, condition)| match concern {
        Concern::Reaches(target) if haul.seeks(target) && !matches!(target, Target::BuiltIn(_)) => {
            Some((target, condition))
        }
        _ => None,
    });
    let (targets, conditions): (Vec<_>, Vec<_>) = wanted
        .into_group_map()
        .into_iter()
        .sorted_by_key(|(it, _)| *it)
        .map(|(it, ways)| (it, Term::any(ways)))
        .unzip();
    let model = executor.model;
    solver.decide(&[], &conditions, |index, solution| {
        let run = run_in(solution, &executor.strategy);
        tips.learn(&run);
        match targets[index] {
            // The solver knows nothing of lists, so its run is a guess.
            target @ Target::Goal(it) if model.spec.rule(model.goals[it].rule).follows_links() => {
                haul.offer_far(target, Site::NOWHERE, 0, || run)
            }
            target => haul.offer(target, Site::NOWHERE, || run),
        }
    });
    solver.decide(&[], &executor.strategy.clashes.take(), |_, solution| {
        let run = run_in(solution, &executor.strategy);
        tips.learn(&run);
        haul.offer_race(true, [run]);
    });
}

pub fn run_in(solution: &Solution, follower: &Follower) -> Run {
    let mut moves: Vec<Move> = Vec::new();
    for (_, event) in follower.events.iter().filter(|(happens, _)| solution.holds(happens)) {
        match event {
            Event::Moves(actor, call) => {
                let values = |arguments: &[(Term, IntType)]| {
                    arguments.iter().map(|(term, int)| solution.value(term, *int)).collect()
                };
                let call = call
                    .as_ref()
                    .map(|(function, arguments)| Call { function: *function, arguments: values(arguments) });
                moves.push(Move::new(*actor, call, Vec::new()));
            }
            Event::GoesOn => moves.extend(moves.last().map(|last| Move::onward(last.actor))),
            Event::Chooses(term, int) => {
                moves.last_mut().into_iter().for_each(|last| last.choices.push(solution.value(term, *int)))
            }
        }
    }
    Run { moves }
}

impl Strategy for Follower {
    const FOLLOWS_ANY_SIZE: bool = false;

    fn pause(executor: &mut Follow, frame: Frame, step: StepId, path: Path) -> Option<Path> {
        let Some(paused) = &mut executor.strategy.paused else {
            executor.strategy.events.push((path.guard.clone(), Event::GoesOn));
            return Some(path);
        };
        paused.push((frame, step, path));
        None
    }

    fn repeat(executor: &mut Follow, frame: Frame, looping: &Loop, path: Path, exits: &mut Exits) {
        let (mut back, mut open_rounds, least_fuel) = (Some(path), 0, executor.fuel - executor.fuel / 4);
        while let Some(path) = back.filter(|_| open_rounds < MAX_OPEN_ROUNDS && executor.fuel > least_fuel) {
            back = executor.run_round(frame, looping, path, exits);
            open_rounds += usize::from(!exits.is_counted);
            back.take_if(|_| exits.jumps.len() + exits.returns.len() > MAX_EXITS);
        }
    }

    fn takes(executor: &mut Follow, frame: Frame, case: &Case, path: &Path) {
        let accesses = executor.strategy.clashes.of_case(executor.scope(frame, path), case, &path.guard);
        executor.strategy.clashes.add(accesses);
        if executor.strategy.limits.expired() {
            executor.fuel = 0;
        }
    }

    fn spawn(executor: &mut Follow, thread: Frame, _: &mut Path) -> Term {
        executor.strategy.spawned.push(thread);
        Term::Const(executor.strategy.spawned.len() as i128)
    }

    fn join(executor: &mut Follow, handle: &Term, path: &mut Path) -> Term {
        let result = handle.as_const().and_then(|handle| executor.strategy.results.get(&handle));
        path.assume(&Term::Const(result.is_some().into()));
        result.cloned().unwrap_or(FALSE)
    }

    fn choose(executor: &mut Follow, cells: &[IntType], path: &Path) -> Vec<Term> {
        let Follower { given, events, .. } = &mut executor.strategy;
        let choose = |&int: &IntType| {
            let term = given
                .as_mut()
                .map_or_else(|| Term::fresh(int), |given| Term::Const(int.wrap(given.pop_front().unwrap_or(0))));
            events.push((path.guard.clone(), Event::Chooses(term.clone(), int)));
            term
        };
        cells.iter().map(choose).collect()
    }
}
