//! Turns a model into a [`System`], whose every run is a run of the spec.
//!
//! A call, each step and each return is one transition. A thread keeps the `turn` from one to the next
//! until the spec lets others run, so inner steps stay atomic.

mod aims;
mod assertions;
mod assignments;
mod calls;
mod contents;
mod expressions;
mod formulas;
mod heap;
mod interrupts;
mod locks;
mod objects;
mod pointers;
mod protocols;
mod races;
mod steps;
mod threads;
mod variables;
mod waits;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use self::{
    aims::Aiming,
    contents::Contents,
    interrupts::Interrupts,
    objects::{Column, Space},
    variables::{Located, Numbering, Variables, root_name},
    waits::Waits,
};
use super::{
    block::Block,
    bounds::Bounds,
    control::{self, Control},
    names::Names,
    system::{Formula, Input, Meaning, Process, System, Transition, Variable},
    term::{Range, Term},
};
use crate::{
    analysis::{flow::Flow, liveness::Liveness, points_to::Object, sharing::Sharing},
    error::Diagnostic,
    limits::Limits,
    model::Model,
    spec::{Exit, Function, FunctionId, GlobalId, Name, Operation, Place, Role, Source, Spec, StepId},
};

type Result<T> = std::result::Result<T, Diagnostic>;

/// Each state of a model has a cell for each thread, and some conditions list them all.
const MAX_THREADS: usize = 64;
/// An address and an offset must fit in a word.
const MAX_ADDRESS: i128 = 1 << 29;

pub fn lower(model: &Model, limits: &Limits) -> Result<System> {
    let mut lowering = Lowering::new(model, limits)?;
    lowering.declare_formulas();
    let functions = lowering.threads.keys().copied().collect_vec();
    let mut processes = Vec::new();
    for &function in &functions {
        processes.push(lowering.process(function)?);
    }
    // A return clears the function's variables, which are all known only now.
    for (&function, process) in functions.iter().zip(&mut processes) {
        lowering.enter(function);
        for position in [Position::Return, Position::Exit] {
            process.transitions.extend(lowering.end_transition(position)?);
        }
    }
    let starts = lowering.starts()?;
    let mut transitions = lowering.signal_transitions();
    transitions.extend(lowering.watch_transition());
    transitions.extend(lowering.sweep_transition());
    transitions.push(lowering.rest_transition());
    processes.push(Process { name: "Watch".into(), note: "What no thread does.".into(), threads: None, transitions });
    if lowering.needs_fairness() {
        lowering.add_fairness(&mut processes);
    }
    let assertions = lowering.assertions();
    let unasked = lowering.unasked(&assertions);
    let refinements = lowering.refinements(&functions, &processes);
    let mut variables = lowering.control_variables();
    variables.extend(lowering.variables.declared);
    Ok(System {
        bounds: lowering.bounds,
        variables,
        starts,
        processes,
        assertions,
        formulas: lowering.formulas,
        refinements,
        unasked,
    })
}

/// Where a thread is in its function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Position {
    Step(StepId),
    Return,
    /// It is about to end, as by `pthread_exit`.
    Exit,
}

struct Lowering<'a> {
    model: &'a Model,
    spec: &'a Spec,
    bounds: Bounds,
    /// The threads that may run each function. One that none may run is left out.
    threads: BTreeMap<FunctionId, Range>,
    /// As [`Spec::handed_back_locks`] gives them.
    lent: BTreeSet<Option<GlobalId>>,
    /// The mutexes that may be taken as read locks.
    read_locked: BTreeSet<Column>,
    aiming: Aiming<'a>,
    contents: Contents,
    waits: Waits,
    interrupts: Interrupts,
    sync_numbers: Numbering,
    names: Names,
    variables: Variables,
    /// The values of `pc`.
    positions: BTreeMap<(FunctionId, Position), Term>,
    constants: BTreeMap<(Name, i128), Term>,
    flags: assertions::Flags,
    formulas: Vec<Formula>,
    races: races::Races,

    block: Block,
    function: FunctionId,
    /// Of that function.
    liveness: Option<Liveness>,
    /// The acting thread.
    me: Term,
    /// The line that a refusal names.
    source: Source,
    /// The parameters of a call that has not started yet.
    arguments: Vec<(Place, Term)>,
    /// The cell, if any, that each of these places is taken to be while one case of a guard is lowered.
    assumed: Vec<(Place, Option<Located>)>,
    /// An index may be out of bounds. In the code itself, an earlier case has ruled that out.
    may_stray: bool,
}

impl<'a> Lowering<'a> {
    fn new(model: &'a Model, limits: &Limits) -> Result<Self> {
        let spec = &model.spec;
        let bounds = Bounds::new(spec, limits);
        let source = spec.functions.values().next().map_or(Source::new("spec", 0), |first| first.source.clone());
        if bounds.threads() > MAX_THREADS {
            let cause = format!("the model would have {} threads, and the limit is {MAX_THREADS}", bounds.threads());
            return Err(Diagnostic::at(&source, cause).help("lower `--clients`, or use the built-in engines"));
        }
        let (threads, sharing, mut names) = (threads_of_functions(spec, &bounds), Sharing::new(spec), Names::default());
        let space = Space::new(model, &sharing, &bounds, &threads, &mut names);
        if space.pointers().high > MAX_ADDRESS {
            let largest = space.extents.iter().max_by_key(|(_, extent)| extent.size);
            let source = match largest {
                Some((Object::Global(global), _)) => &spec.globals[*global].source,
                _ => largest.and_then(|(_, extent)| extent.pool.as_ref()).map_or(&source, |pool| &pool.source),
            };
            return Err(refusal(source, "pointers to an object this large"));
        }
        let assignments = assignments::assignments(model);
        let aiming = Aiming::new(&spec.layout, space, &assignments);
        let operations = spec.functions.iter().flat_map(|(id, function)| {
            function.steps.values().filter_map(move |step| Some((id, step.operation.as_ref()?)))
        });
        let read_locks = operations.filter(|(_, it)| it.is_shared()).filter_map(|(id, it)| Some((id, it.mutex()?)));
        Ok(Self {
            model,
            spec,
            lent: spec.handed_back_locks(),
            read_locked: read_locks.flat_map(|(id, mutex)| aiming.columns(id, mutex)).collect(),
            contents: Contents::new(model, &sharing, &aiming, &assignments),
            aiming,
            waits: Waits::new(spec),
            interrupts: Interrupts::new(spec),
            sync_numbers: Numbering::default(),
            races: races::Races::new(spec, &sharing),
            threads,
            bounds,
            names,
            variables: Variables::default(),
            positions: BTreeMap::new(),
            constants: BTreeMap::new(),
            flags: assertions::Flags::default(),
            formulas: Vec::new(),
            block: Block::default(),
            function: FunctionId::from_u32(0),
            liveness: None,
            me: 0.into(),
            source,
            arguments: Vec::new(),
            assumed: Vec::new(),
            may_stray: false,
        })
    }

    fn enter(&mut self, function: FunctionId) {
        self.function = function;
        self.me = Term::bound("me", self.threads[&function]);
        self.source = self.code().source.clone();
    }

    fn code(&self) -> &'a Function {
        &self.spec.functions[self.function]
    }

    fn process(&mut self, function: FunctionId) -> Result<Process> {
        self.enter(function);
        let code = self.code();
        let flow = Flow::new(code);
        self.liveness = Some(self.model.liveness(function, &flow, self.aiming.space.blocks > 0));
        let mut transitions = Vec::from_iter(self.call_transition()?);
        transitions.extend(self.step_transitions(&flow)?);
        transitions.extend(self.retest_transition());
        let name = self.names.fresh(&["P", &code.name]);
        Ok(Process { name, note: format!("{}, {}", code.name, code.source), threads: Some(self.me.range), transitions })
    }

    /// Ends the block that is being built, as a transition that shows nothing but its thread.
    fn transition(&mut self, name: &[&str], meaning: Meaning, note: String, guard: Term) -> Transition {
        let guard = guard.and(self.is_swept()).and(Self::are_delivered(self.waits.signals));
        self.unguarded_transition(name, meaning, note, guard)
    }

    /// The same, for one that does not wait until the last step's chores are done.
    fn unguarded_transition(&mut self, name: &[&str], meaning: Meaning, note: String, guard: Term) -> Transition {
        let (event, block) = (self.names.fresh(name), self.block.finish());
        Transition { event, meaning, note, inputs: Vec::new(), guard, fields: Vec::new(), block }
    }

    fn is_swept(&self) -> Term {
        Term::truth(self.aiming.space.blocks == 0).or(control::UNSWEPT.read().equals(0))
    }

    /// Lowers the statements for when the condition holds, and those for when it does not.
    fn either(&mut self, condition: &Term, mut lower: impl FnMut(&mut Self, bool) -> Result<()>) -> Result<()> {
        let mut arm = |when: &Term, holds| {
            let outer = self.block.open(when);
            if when.value() != Some(0) {
                lower(self, holds)?;
            }
            Ok::<_, Diagnostic>(self.block.close(outer))
        };
        let (then, otherwise) = (arm(condition, true)?, arm(&condition.not(), false)?);
        self.block.branch(condition, then, otherwise);
        Ok(())
    }

    fn when(&mut self, condition: &Term, mut lower: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.either(condition, |this, holds| if holds { lower(this) } else { Ok(()) })
    }

    /// An input for each of these cells, and its value.
    fn inputs(&self, cells: &[Place]) -> Result<(Vec<Input>, Vec<Term>)> {
        const MAX_INPUTS: usize = 32;
        if cells.len() > MAX_INPUTS {
            return Err(self.refusal(&format!("an event with more than {MAX_INPUTS} arguments or outside values")));
        }
        let samples = self.bounds.samples(self.code(), &cells.iter().map(|cell| cell.ty().clone()).collect_vec());
        let mut names = Names::default();
        let inputs = cells.iter().zip(samples).map(|(cell, values)| {
            let name = names.fresh(&["in", root_name(self.spec, self.function, cell)]);
            let range = values.iter().fold(Range::new(0, 0), |range, &value| range.join(Range::new(value, value)));
            let value = Term::bound(&name, range);
            (Input { name, values }, value)
        });
        Ok(inputs.unzip())
    }

    /// The value of `pc` there.
    fn position(&mut self, function: FunctionId, position: Position) -> Term {
        let (code, number) = (&self.spec.functions[function], self.positions.len() as i128 + 1);
        let label = match position {
            Position::Step(step) => &code.steps[step].name,
            Position::Return => "return",
            Position::Exit => "exit",
        };
        let name = || Term::constant(&self.names.fresh(&["at", &code.name, label]), number);
        self.positions.entry((function, position)).or_insert_with(name).clone()
    }

    fn every_thread(&self) -> impl Iterator<Item = Term> + use<> {
        (0..self.bounds.threads() as i128).map(Term::from)
    }

    fn every_client(&self) -> impl Iterator<Item = Term> + use<> {
        self.every_thread().take(self.bounds.clients)
    }

    fn refusal(&self, what: &str) -> Diagnostic {
        refusal(&self.source, what)
    }

    /// Adds to a count that the model's own structure keeps small.
    fn count(&mut self, counter: Control, amount: i128) {
        self.block.set(counter.slot_of(&self.me), counter.read_of(&self.me).plus(amount));
    }

    fn control_variables(&self) -> Vec<Variable> {
        use control::*;
        let starts = self.spec.functions.values().any(|it| matches!(it.role, Role::Initialiser | Role::Main));
        let (threads, spawns, races) = (Some(self.bounds.threads()), self.bounds.pool > 0, self.races.is_possible());
        let (blocks, signals) = (self.aiming.space.blocks as usize, self.waits.signals);
        let (sleeps, retests) = (self.waits.are_possible(), self.waits.are_retested());
        let handlers = self.interrupts.handlers.len();
        let named = |symbol: Symbol| Term::from(symbol);
        let variables = [
            (true, OUTCOME, None, named(GOING)),
            (true, TURN, None, named(NOBODY)),
            (true, PHASE, None, named(if starts { STARTING } else { RUNNING })),
            (true, PC, threads, named(IDLE)),
            (self.flags.awaits, AWAITED, threads, 0.into()),
            (true, LOCKS, threads, 0.into()),
            (!self.lent.is_empty(), LOANS, threads, 0.into()),
            (self.bounds.calls.is_some(), CALLS, threads, 0.into()),
            (spawns, SPAWNED, None, 0.into()),
            (spawns, JOINED, threads, 0.into()),
            (spawns, EXIT_VALUE, threads, 0.into()),
            (spawns && self.contents.may_be_unset(&Column::EXIT_VALUES), EXIT_VALUE_SET, threads, 0.into()),
            (true, SHOWN, None, 1.into()),
            (self.interrupts.rests_masked, MASKING, threads, 0.into()),
            (sleeps, ASLEEP, threads, 0.into()),
            (self.waits.has_timers, TIMED, threads, 0.into()),
            (signals > 0, SIGNALLED, Some(signals), 0.into()),
            (signals > 0, SIGNALLER, Some(signals), 0.into()),
            (signals > 0, RIVALS, None, 0.into()),
            (sleeps, SPURIOUS, None, named(ALWAYS)),
            (retests, RETESTING, None, 0.into()),
            (retests, LOST_WAKEUP, None, 0.into()),
            (blocks > 0, BLOCKS, Some(blocks), named(UNUSED)),
            (self.aiming.space.pools().any(|(_, _, pool)| pool.varies), SIZES, Some(blocks), 0.into()),
            (blocks > 0, UNSWEPT, None, 0.into()),
            (blocks > 0, MARKS, Some(blocks), 0.into()),
            (self.may_leak(), LEAKED, None, 0.into()),
            (races, WATCHED, None, 0.into()),
            (races, WATCH, None, named(OFF)),
            (races && self.races.has_atomics, SAW_ATOMIC, None, 0.into()),
            (races && handlers > 0, SAW_LEVEL, None, 0.into()),
            (races, ORDERED, threads, 0.into()),
            (races && self.races.fence.is_some(), LOADED, threads, 0.into()),
            (races && self.races.fence.is_some(), FENCED, threads, 0.into()),
            (races && handlers > 0, STARTS_AFTER, Some(handlers), 0.into()),
            (races && handlers > 0, ENDED_AFTER, Some(handlers), 0.into()),
            (true, RACED, None, 0.into()),
            (self.needs_fairness(), FAIR, None, 0.into()),
            (self.needs_fairness(), RETIRED, threads, 0.into()),
            (self.needs_fairness(), AUDITED, None, 0.into()),
            (self.needs_fairness(), MOVED, threads, 0.into()),
            (self.needs_fairness(), LAP, None, 0.into()),
        ];
        let declare = |(_, control, length, initial): (bool, Control, Option<usize>, Term)| Variable {
            name: control.name.into(),
            is_array: length.is_some(),
            initial: vec![initial; length.unwrap_or(1)],
            range: Control::RANGE,
            note: control.note.into(),
        };
        variables.into_iter().filter(|(is_needed, ..)| *is_needed).map(declare).collect()
    }
}

fn refusal(source: &Source, what: &str) -> Diagnostic {
    Diagnostic::at(source, format!("the exported models cannot express {what}"))
        .help("the built-in engines check this code without them")
}

fn threads_of_functions(spec: &Spec, bounds: &Bounds) -> BTreeMap<FunctionId, Range> {
    let (clients, threads) = (bounds.clients as i128, (bounds.clients + bounds.pool) as i128);
    let is_program = spec.main().is_some();
    let called = spec.functions.iter().filter_map(|(id, function)| match function.role {
        _ if let Some(level) = bounds.priorities.iter().position(|&it| Some(it) == function.priority) => {
            Some((id, Range::new(threads + level as i128, threads + level as i128)))
        }
        Role::Internal => None,
        Role::Api if is_program => None,
        Role::Api => Some((id, Range::new(0, clients - 1))),
        _ => Some((id, Range::new(0, 0))),
    });
    let mut ranges: BTreeMap<_, _> = called.collect();
    for step in spec.steps() {
        if let Some(Operation::Spawn { function, .. }) = step.operation {
            let pool = Range::new(clients, threads - 1);
            ranges.entry(function).and_modify(|range| *range = range.join(pool)).or_insert(pool);
        }
    }
    ranges
}

fn has_exit(function: &Function, exit: &Exit) -> bool {
    function.steps.values().flat_map(|step| &step.cases).any(|case| case.exit == *exit)
}
