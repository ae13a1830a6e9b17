//! Finds every shape that each loop head and each hand-over of shared memory can have, with facts about its numbers.
//!
//! A thread that owns shared memory is followed with all of the heap. Any other is *parked* with its own part, and goes
//! on from each shape that an owner may leave behind. No number of threads appears in that.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::PrimaryMap;
use indexmap::IndexMap;
use itertools::Itertools;
use z3::ast::Bool;

use super::{
    Result, Stop,
    allowance::Allowance,
    custody::Custody,
    evaluate::Reader,
    facts::{Facts, Reading},
    fold::Shape,
    forms::Forms,
    heap::{Heap, Life, Object, Value},
    number::Number,
    path::{Path, Thread},
    ranking::Ranking,
};
use crate::{
    analysis::{flow::Truth, liveness::Liveness, sharing::Sharing},
    engine::{
        Task,
        symbolic::solver::{ask_within, solver},
    },
    evidence::Target,
    model::Model,
    spec::{BuiltIn, Expr, FunctionId, Question, Role, Source, StepId},
};

/// More blocks than this in one shape mean that something other than a list grows.
const MAX_BLOCKS: usize = 24;
/// Of one place.
const MAX_SHAPES: usize = 500;
/// In Z3's resource units, for one question.
const EFFORT: u32 = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Station {
    /// The globals and what they lead to, as an owner leaves them.
    Shared,
    Owning(Thread),
    Parked(Thread),
}

pub struct State {
    /// With an unknown for each dimension.
    pub heap: Heap,
    pub facts: Facts,
    pub reading: Reading,
}

pub struct Analysis<'a> {
    pub task: &'a Task<'a>,
    pub model: &'a Model,
    pub sharing: &'a Sharing,
    pub forms: &'a Forms,
    pub custody: &'a mut Custody,
    pub states: IndexMap<(Station, Shape), State>,
    /// What a run may reach, each with where that was first met.
    pub possible: BTreeMap<Target, Source>,
    /// It looks for leaks.
    pub minds_leaks: bool,
    /// Some thread blocks on more than the lock.
    pub may_be_held_up: bool,
    /// Of what is being followed.
    pub source: &'a Source,
    /// Set once the states are all known, to find why loops end.
    pub ranking: Option<Ranking>,
    liveness: PrimaryMap<FunctionId, Liveness>,
    /// Each with the shared state that it is to go on from, if it is parked.
    pending: BTreeSet<(usize, Option<usize>)>,
    solver: z3::Solver,
    pub allowance: &'a Allowance<'a>,
}

impl<'a> Analysis<'a> {
    pub fn new(
        task: &'a Task,
        (sharing, forms): (&'a Sharing, &'a Forms),
        custody: &'a mut Custody,
        allowance: &'a Allowance<'a>,
    ) -> Option<Self> {
        let model = task.model;
        // A pointer that is never read again still keeps its block from being a leak.
        let minds_leaks = !model.spec.allows_leaks && task.questions.contains(&Question::BuiltIn(BuiltIn::Memory));
        Some(Self {
            task,
            model,
            sharing,
            forms,
            custody,
            states: IndexMap::new(),
            possible: BTreeMap::new(),
            minds_leaks,
            may_be_held_up: model.spec.has_waits(),
            source: &model.spec.functions.values().next()?.source,
            ranking: None,
            liveness: model
                .spec
                .functions
                .keys()
                .map(|id| model.liveness(id, &sharing.flows[id], minds_leaks))
                .collect(),
            pending: BTreeSet::new(),
            solver: solver(EFFORT, task.limits.deadline),
            allowance,
        })
    }

    /// It stops early once `is_hopeless` says so of what is possible.
    pub fn complete(&mut self, is_hopeless: impl Fn(&BTreeMap<Target, Source>) -> bool) -> Result<()> {
        let (spec, globals) =
            (&self.model.spec, self.forms.globals.iter().map(|it| Object::new(it, Life::Variable, true)));
        let thread = Thread { function: FunctionId::NONE, step: StepId::ENTRY, hold: None, has_started: false };
        let mut path = Path::new(Heap(globals.collect()), thread, true);
        for (place, value) in spec.globals.values().flat_map(|it| &it.initial) {
            let mut reader = self.reader(&mut path, true);
            if let (Some(spot), value) = (reader.locate(place)?, reader.value(value)?) {
                self.write(&mut path, spot, value)?;
            }
        }
        let starters = spec.with_role(Role::Initialiser).chain(spec.main()).collect_vec();
        for &function in &starters {
            self.call(&path.heap, function, false)?;
        }
        if starters.is_empty() {
            self.start(path)?.into_iter().try_for_each(|mut it| self.let_go(&mut it))?;
        }
        while let Some(job) = self.pending.pop_first() {
            self.follow(job)?;
            if is_hopeless(&self.possible) {
                return Err(Stop::Hopeless);
            }
        }
        Ok(())
    }

    /// With each shared state that a parked one may go on from.
    pub fn jobs(&self, state: usize) -> Vec<(usize, Option<usize>)> {
        let all = |is_wanted: fn(&Station) -> bool| self.states.keys().positions(move |(place, _)| is_wanted(place));
        match self.place_of(state) {
            Station::Shared => {
                all(|it| matches!(it, Station::Parked(_))).map(|it| (it, Some(state))).chain([(state, None)]).collect()
            }
            Station::Owning(_) => vec![(state, None)],
            Station::Parked(_) => all(|it| *it == Station::Shared).map(|it| (state, Some(it))).collect(),
        }
    }

    pub fn place_of(&self, state: usize) -> Station {
        self.states.get_index(state).map_or(Station::Shared, |((place, _), _)| *place)
    }

    pub fn follow(&mut self, (state, shared): (usize, Option<usize>)) -> Result<()> {
        self.solver.push();
        let (heap, shared, spec) = (self.assumed(state), shared.map(|it| self.assumed(it)), &self.model.spec);
        let start = match (self.place_of(state), shared) {
            (Station::Owning(thread), _) => Some(Path::new(heap, thread, true)),
            (Station::Parked(thread), Some(shared)) => {
                let locals = self.forms.locals[thread.function].len();
                self.custody.joined(&shared, &heap, locals)?.map(|heap| Path::new(heap, thread, false))
            }
            _ => {
                for function in spec.with_role(Role::Api).chain(spec.with_role(Role::Destructor)) {
                    self.call(&heap, function, true)?;
                }
                None
            }
        };
        if let Some(path) = start {
            self.ranking.iter_mut().for_each(|it| it.leave(state, &path));
            self.run(vec![path])?;
        }
        self.solver.pop(1);
        Ok(())
    }

    /// Its heap, with its facts given to the solver.
    fn assumed(&mut self, state: usize) -> Heap {
        let State { heap, facts, reading } = &self.states[state];
        let ranges = reading.dimensions.iter().filter_map(|it| it.number.is_in_range());
        let (mut heap, facts) = (heap.clone(), Bool::and(&ranges.chain([facts.of_reading(reading)]).collect_vec()));
        heap.0.iter_mut().flat_map(|it| &mut it.summary).for_each(|it| it.facts = facts.clone());
        self.solver.assert(&facts);
        heap
    }

    pub fn is_alone(&self, thread: Thread) -> bool {
        let spec = &self.model.spec;
        thread.function == FunctionId::NONE
            || (spec.has_one_client() && self.sharing.threads.started.is_empty())
            || self.sharing.runner((thread.function, thread.step)).is_solo()
    }

    pub fn allow(&mut self, target: Target) {
        self.possible.entry(target).or_insert_with(|| self.source.clone());
    }

    fn ask(&mut self, path: &Path, condition: Bool) -> Result<Result<z3::Model, Truth>> {
        self.allowance.pay_for_question()?;
        Ok(ask_within(&self.solver, &Bool::and(&path.known.iter().chain([&condition]).collect_vec())))
    }

    pub fn is_possible(&mut self, path: &Path, condition: &Number) -> Result<bool> {
        match condition.known() {
            Some(0) => Ok(false),
            Some(_) if path.is_checked => Ok(true),
            _ => Ok(self.ask(path, condition.bool())?.err() != Some(Truth::No)),
        }
    }

    /// The path ends, before its thread's step.
    pub fn arrive(&mut self, mut path: Path) -> Result<()> {
        let (thread, globals) = (path.thread, self.custody.globals);
        let live = &self.liveness[thread.function].at[thread.step];
        for local in self.model.spec.functions[thread.function].locals.keys().filter(|it| !live.contains(it)) {
            path.heap.0[self.custody.object_of(local)].values.fill(Value::Unset);
        }
        self.note_leaks(&path, self.real_locals(thread.function));
        let locals = self.forms.locals[thread.function].len();
        let state = if path.owns {
            self.join(Station::Owning(thread), path.heap.folded(globals + locals), &path)?
        } else {
            let mut heap = path.heap.clone();
            self.custody.detach(&mut heap, |route, it| Value::Anchored(route.clone(), it.offset));
            self.join(Station::Parked(thread), heap.gathered(globals..globals + locals).folded(locals), &path)?
        };
        state.map_or(Ok(()), |it| self.rank(it, &path))
    }

    /// Makes the state of that shape allow every run of the path. Gives its number, unless there is none.
    pub fn join(&mut self, place: Station, heap: Heap, path: &Path) -> Result<Option<usize>> {
        if heap.0.iter().filter(|it| it.life != Life::Variable).count() > MAX_BLOCKS {
            return Err(Stop::GiveUp("its blocks are linked in another way than as lists".into()));
        }
        if self.states.len() > MAX_SHAPES && self.states.keys().filter(|(it, _)| *it == place).count() > MAX_SHAPES {
            return Err(Stop::GiveUp("there are too many shapes".into()));
        }
        let (key, mut path) = ((place, heap.shape()), path.clone());
        let reading = self.read(&heap, &mut path)?;
        let mut has_grown = false;
        loop {
            let is_new = self.states.get(&key).map_or(Bool::from_bool(true), |it| it.facts.of_reading(&reading).not());
            let model = match self.ask(&path, is_new)? {
                Err(Truth::No) => break,
                other => other.ok(),
            };
            match (self.states.get_mut(&key), &model) {
                (Some(state), Some(model)) => state.facts.allow(&reading, model, self.forms),
                (Some(state), None) => state.facts = Facts::default(),
                (None, _) => {
                    let facts = model.as_ref().map(|it| Facts::of(&reading, it, self.forms)).unwrap_or_default();
                    let heap = heap.clone().generalised();
                    let reading = self.read(&heap, &mut path.clone())?;
                    self.states.insert(key.clone(), State { heap, facts, reading });
                }
            }
            has_grown = true;
            if model.is_none() {
                break;
            }
        }
        let state = self.states.get_index_of(&key);
        self.pending.extend(state.filter(|_| has_grown).map(|it| self.jobs(it)).unwrap_or_default());
        Ok(state)
    }

    fn read(&mut self, heap: &Heap, path: &mut Path) -> Result<Reading> {
        let (mut tests, forms) = (Vec::new(), self.forms);
        path.heap = heap.clone();
        for (test, (object, node)) in forms.tests.iter().cartesian_product(heap.0.iter().enumerate().collect_vec()) {
            let is_about = |it: &Expr| it.reads().iter().all(|it| it.root_ty == node.form.ty);
            if matches!(node.life, Life::Block(_)) && is_about(test) {
                let mut reader = Reader { subject: Some(object), ..self.reader(path, true) };
                tests.push(reader.number(test).unwrap_or(Number::Known(1)));
            }
        }
        Ok(Reading { dimensions: heap.dimensions(), tests })
    }
}
