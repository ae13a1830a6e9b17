//! Turns a model into a [`System`], whose every run is a run of the spec.
//!
//! A call, each step and each return is one transition. A thread keeps the `turn` from one to the next
//! until the spec lets others run, so inner steps stay atomic.

mod assertions;
mod calls;
mod expressions;
mod locks;
mod races;
mod steps;
mod unset;
mod variables;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use self::{unset::MaybeUnset, variables::Variables};
use super::{
    block::Block,
    bounds::Bounds,
    control::{self, Control},
    names::Names,
    system::{Input, Meaning, Process, System, Transition, Variable},
    term::{Range, Term},
};
use crate::{
    engine::Limits,
    error::Diagnostic,
    model::Model,
    spec::{Exit, Function, FunctionId, GlobalId, Name, Operation, Place, Role, Source, Spec, StepId},
};

type Result<T> = std::result::Result<T, Diagnostic>;

/// Each state of a model has a cell for each thread, and some conditions list them all.
const MAX_THREADS: usize = 64;

pub fn lower(model: &Model, limits: &Limits) -> Result<System> {
    if let Some((_, handler)) = model.spec.handlers().next() {
        return Err(Diagnostic::at(
            &handler.source,
            "a model cannot say how this interrupt handler preempts other code",
        ));
    }
    let mut lowering = Lowering::new(model, limits)?;
    let functions = lowering.threads.keys().copied().collect_vec();
    let mut processes = Vec::new();
    for &function in &functions {
        processes.push(lowering.process(function)?);
    }
    // A return clears the function's variables, which are all known only now.
    for (&function, process) in functions.iter().zip(&mut processes) {
        lowering.enter(function);
        process.transitions.extend(lowering.return_transition()?);
    }
    let starts = lowering.starts()?;
    let transitions = lowering.watch_transition().into_iter().chain([lowering.rest_transition()]).collect();
    processes.push(Process { name: "Watch".into(), note: "What no thread does.".into(), threads: None, transitions });
    let assertions = lowering.assertions();
    let mut variables = lowering.control_variables();
    variables.extend(lowering.variables.declared);
    Ok(System { bounds: lowering.bounds, variables, starts, processes, assertions })
}

struct Lowering<'a> {
    model: &'a Model,
    spec: &'a Spec,
    bounds: Bounds,
    /// The threads that may run each function. One that none may run is left out.
    threads: BTreeMap<FunctionId, Range>,
    /// The globals with a mutex that a client may keep between calls.
    lent: BTreeSet<GlobalId>,
    maybe_unset: MaybeUnset,
    names: Names,
    variables: Variables,
    /// The value of `pc` at each step, and with no step, at the function's return.
    positions: BTreeMap<(FunctionId, Option<StepId>), Term>,
    constants: BTreeMap<(Name, i128), Term>,
    flags: assertions::Flags,
    races: races::Races,

    block: Block,
    function: FunctionId,
    /// The acting thread.
    me: Term,
    /// The line that a refusal names.
    source: Source,
    /// The parameters of a call that has not started yet.
    arguments: Vec<(Place, Term)>,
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
        let acquired: BTreeSet<_> =
            spec.steps().filter_map(|step| step.operation.as_ref()?.mutex()?.global()).collect();
        let threads = threads_of_functions(spec, &bounds);
        Ok(Self {
            model,
            spec,
            lent: acquired.into_iter().filter(|&global| spec.may_stay_held(Some(global))).collect(),
            maybe_unset: MaybeUnset::new(model),
            races: races::Races::new(spec),
            threads,
            bounds,
            names: Names::default(),
            variables: Variables::default(),
            positions: BTreeMap::new(),
            constants: BTreeMap::new(),
            flags: assertions::Flags::default(),
            block: Block::default(),
            function: FunctionId::from_u32(0),
            me: 0.into(),
            source,
            arguments: Vec::new(),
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
        let mut transitions = Vec::from_iter(self.call_transition()?);
        transitions.extend(self.step_transitions()?);
        let name = self.names.fresh(&["P", &code.name]);
        Ok(Process { name, note: format!("{}, {}", code.name, code.source), threads: Some(self.me.range), transitions })
    }

    /// Ends the block that is being built, as a transition that shows nothing but its thread.
    fn transition(&mut self, name: &[&str], meaning: Meaning, note: String, guard: Term) -> Transition {
        let (event, block) = (self.names.fresh(name), self.block.finish());
        Transition { event, meaning, note, inputs: Vec::new(), guard, fields: Vec::new(), block }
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
            let name = names.fresh(&["in", self.root_name(cell)]);
            let range = values.iter().fold(Range::new(0, 0), |range, &value| range.join(Range::new(value, value)));
            let value = Term::bound(&name, range);
            (Input { name, values }, value)
        });
        Ok(inputs.unzip())
    }

    /// The value of `pc` at a step of the function, or else at its return.
    fn position(&mut self, function: FunctionId, step: Option<StepId>) -> Term {
        let (code, number) = (&self.spec.functions[function], self.positions.len() as i128 + 1);
        let label = step.map_or("return", |step| &code.steps[step].name);
        let name = || Term::constant(&self.names.fresh(&["at", &code.name, label]), number);
        self.positions.entry((function, step)).or_insert_with(name).clone()
    }

    fn every_thread(&self) -> impl Iterator<Item = Term> + use<> {
        (0..self.bounds.threads() as i128).map(Term::from)
    }

    fn every_client(&self) -> impl Iterator<Item = Term> + use<> {
        self.every_thread().take(self.bounds.clients)
    }

    fn refusal(&self, what: &str) -> Diagnostic {
        Diagnostic::at(&self.source, format!("the CSP models cannot express {what}"))
            .help("the built-in engines check this code without them")
    }

    /// Adds to a count that the model's own structure keeps small.
    fn count(&mut self, counter: Control, amount: i128) {
        self.block.set(counter.slot_of(&self.me), counter.read_of(&self.me).plus(amount));
    }

    fn control_variables(&self) -> Vec<Variable> {
        use control::*;
        let starts = self.spec.functions.values().any(|it| matches!(it.role, Role::Initialiser | Role::Main));
        let (threads, spawns, races) = (Some(self.bounds.threads()), self.bounds.pool > 0, self.races.is_possible());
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
            (spawns && self.maybe_unset.exit_values(), EXIT_VALUE_SET, threads, 0.into()),
            (true, SHOWN, None, 1.into()),
            (races, WATCHED, None, 0.into()),
            (races, WATCH, None, named(OFF)),
            (races, ORDERED, threads, 0.into()),
            (true, RACED, None, 0.into()),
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

fn threads_of_functions(spec: &Spec, bounds: &Bounds) -> BTreeMap<FunctionId, Range> {
    let (clients, threads) = (bounds.clients as i128, bounds.threads() as i128);
    let is_program = spec.main().is_some();
    let called = spec.functions.iter().filter_map(|(id, function)| match function.role {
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
