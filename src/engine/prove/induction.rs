//! Executes each function once, from any state that the candidate invariants allow.
//!
//! Wherever other threads may run, the candidates must hold; then whatever those threads could write takes
//! any value that the candidates allow. No number of clients or calls appears, so what follows from the
//! candidates that survive holds for all of them. State that is written only at the start keeps the very
//! terms that the initialiser gave it.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ops::Range,
    rc::Rc,
};

use itertools::Itertools;
use z3::ast::Bool;

use super::{
    candidates::{Candidate, candidates},
    heap, hints,
    interference::{Interference, Viewer},
    joins::Endings,
    loops,
    peers::Peers,
    recursion::{self, Summary},
    refine::{
        probes::{Probe, Sites},
        relevance::Relevance,
    },
    rescue,
    setting::Setting,
};
use crate::{
    analysis::{numeric, sharing::Sharing, threads::Runner},
    engine::symbolic::{
        Concern, Executor, Exits, Loop, Path, Strategy,
        evaluate::Frame,
        legend::Legend,
        memory::{Aspect, Owner},
        solver::Solver,
        term::{BIT, OFFSET, POINTER, TRUE, Term},
    },
    evidence::proof::Invariant,
    spec::{Exit, FunctionId, IntType, Role, Spec, StepId},
};

/// The most steps that one function is followed for, its unrolled loops included.
pub const FUEL: usize = 20_000;

/// How one attempt goes about it.
#[derive(Clone, Default)]
pub struct Plan {
    /// Of how many threads an invariant may speak: none, one or two.
    pub watched: usize,
    /// So many rounds of a loop are assumed to have gone well before the one that is checked: k-induction.
    pub assumed_rounds: usize,
    /// It also guesses what holds of all the elements of shared arrays.
    pub minds_arrays: bool,
    /// It is made to learn from, and proves nothing.
    pub is_probing: bool,
    /// Further guesses, and guesses not to make again.
    pub learnt: Vec<Invariant>,
    pub refuted: HashSet<Invariant>,
}

/// All that must be shown, in units that are checked one at a time.
pub struct Obligations {
    pub candidates: Vec<Candidate>,
    /// One for each candidate, and then one for each other guess.
    pub flags: Vec<Flag>,
    pub units: Vec<Unit>,
    /// For each loop and recursion that was not unrolled.
    pub measures: Vec<Measures>,
    /// See [`crate::evidence::Lessons::unrolled`].
    pub unrolled: BTreeMap<(FunctionId, StepId), usize>,
    pub sites: Sites,
    pub legend: Legend,
    /// The ways that choices were found never to go at start-up, and that later units leave out.
    pub settled: Vec<Term>,
    /// The guesses that come from hints.
    pub hinted: Vec<hints::Claim>,
}

pub struct Flag {
    /// It makes the guess assumed.
    pub term: Term,
    /// Unless no expression says it, as none does that a loop leaves the same mutexes held.
    pub meaning: Option<Invariant>,
}

/// The guesses of which any one shows that a loop can always end.
pub struct Measures {
    pub flags: Range<usize>,
    /// It is in a client's call, and not in a thread that the C started.
    pub is_clients: bool,
}

#[derive(Default)]
pub struct Unit {
    /// Whose call it follows. The first unit is start-up.
    pub function: Option<FunctionId>,
    pub concerns: BTreeMap<Concern, Vec<Term>>,
    /// The flags that its terms mention.
    pub assumes: BTreeSet<usize>,
    /// If it was made to learn from: its probes, and its concerns as they arose.
    pub probes: Vec<Probe>,
    pub in_order: Vec<(Concern, Term)>,
}

impl Unit {
    /// That just the guesses which are alive are assumed.
    pub fn facts(&self, obligations: &Obligations, alive: &[bool]) -> Vec<Bool> {
        let flags = self.assumes.iter().map(|&flag| (&obligations.flags[flag].term, alive[flag]));
        let facts = flags.map(|(term, is_alive)| if is_alive { term.clone() } else { term.not() });
        facts.filter(|fact| fact.as_const().is_none()).map(|fact| fact.bool()).collect()
    }
}

pub type Prover<'a> = Executor<'a, Induction>;

pub struct Induction {
    pub plan: Plan,
    pub peers: Option<Rc<Peers>>,
    /// Those of the present unit.
    pub probes: Vec<Probe>,
    pub sites: Sites,
    pub relevance: Rc<Relevance>,
    pub endings: Endings,
    pub minds_awaits: bool,
    /// Of each thread that has been started.
    pub handles: Vec<(Frame, Term)>,
    pub candidates: Vec<Candidate>,
    pub flags: Vec<Flag>,
    pub hinted: Vec<hints::Claim>,
    pub measures: Vec<Measures>,
    pub unrolled: BTreeMap<(FunctionId, StepId), usize>,
    /// The loops that may not be unrolled.
    pub summarised: BTreeSet<(FunctionId, StepId)>,
    /// The candidates that the present unit assumes, each with whether it might break it.
    pub relevant: Vec<(usize, bool)>,
    pub spawned: Vec<(Frame, Path)>,
    /// It follows one particular call, made alone, rather than all that a function may do.
    pub is_trying: bool,
    /// It follows recursive calls one by one.
    pub is_unfolding: bool,
    /// Of the recursive functions whose bodies are being executed.
    pub summaries: Vec<Rc<Summary>>,
    pub interference: Interference,
    pub numeric: Rc<numeric::Guesses>,
    /// The globals and residents that the present unit can see.
    pub objects: BTreeSet<usize>,
    by_object: BTreeMap<usize, Vec<usize>>,
}

pub fn obligations(
    setting: &Setting,
    sharing: &Sharing,
    plan: Plan,
    solver: &mut Solver,
) -> Result<Obligations, String> {
    let (model, counted, waits) = (setting.plain, &*setting.model, setting.waits.as_deref().unwrap_or_default());
    let memory = heap::with_residents(&counted.spec, sharing)?;
    let interference = Interference::new(counted, sharing, &memory);
    let numeric = setting.numeric(sharing);
    let (candidates, hinted) = candidates(setting, &plan, sharing, &memory, &interference, &numeric);
    let flags = candidates.iter().map(|it| Flag { term: Term::fresh(BIT), meaning: Some(it.invariant()) }).collect();
    let uses =
        candidates.iter().enumerate().flat_map(|(index, it)| it.objects.iter().map(move |&object| (object, index)));
    let by_object = uses.filter(|(object, _)| interference.is_mutable(*object)).into_group_map().into_iter().collect();
    let (measures, relevant, spawned, objects) = (Vec::new(), Vec::new(), Vec::new(), BTreeSet::new());
    let strategy = Induction {
        candidates,
        flags,
        hinted,
        measures,
        unrolled: BTreeMap::new(),
        summarised: setting.summarised.clone(),
        relevant,
        spawned,
        interference,
        numeric,
        objects,
        by_object,
        plan,
        peers: setting.peers.clone(),
        probes: Vec::new(),
        sites: Sites::new(),
        relevance: setting.relevance.clone(),
        minds_awaits: setting.minds_awaits,
        endings: setting.endings.clone(),
        handles: Vec::new(),
        is_trying: false,
        is_unfolding: false,
        summaries: Vec::new(),
    };
    let (mut executor, first) = Executor::with_memory(counted, sharing, memory, strategy);

    let (mut started, mut settled) = (None, Vec::new());
    let mut units = vec![executor.unit(None, |executor| started = executor.start_up(first))];
    if let Some(mut started) = started {
        let early = std::mem::take(&mut executor.strategy.relevant);
        let assumed = if sharing.threads.started.is_empty() { early.len() } else { 0 }..executor.strategy.flags.len();
        settled = executor.settle_choices(&mut started, solver);
        executor.settle(&mut started);
        for (id, _) in model.spec.functions.iter().filter(|(_, it)| is_called_later(&model.spec, it.role)) {
            let mut unit = executor.unit(Some(id), |executor| executor.any_call(id, started.clone()));
            unit.assumes.extend(assumed.clone());
            units.push(unit);
        }
        for wait in waits.iter().filter(|_| rescue::applies(&model.spec, sharing, waits)) {
            let mut unit = executor.unit(None, |executor| executor.try_rescues(wait, started.clone()));
            unit.assumes.extend(assumed.clone());
            units.push(unit);
        }
    }
    let Induction { candidates, flags, measures, sites, unrolled, hinted, .. } = executor.strategy;
    let legend = executor.memory.into_legend(&sharing.points_to);
    Ok(Obligations { candidates, flags, units, measures, sites, unrolled, legend, settled, hinted })
}

/// Handlers may run from the moment that `main` is called, so it is then one call among others.
fn is_called_later(spec: &Spec, role: Role) -> bool {
    matches!(role, Role::Api | Role::Destructor) || (role == Role::Main && spec.has_handlers())
}

impl Prover<'_> {
    fn unit(&mut self, function: Option<FunctionId>, execute: impl FnOnce(&mut Self)) -> Unit {
        let (threads, plan) = (&self.sharing.threads, &self.strategy.plan);
        let is_apart = threads.started.is_empty() && threads.called.is_empty() && plan.watched == 0 && !plan.is_probing;
        self.focus(function.filter(|_| is_apart && !self.strategy.minds_awaits));
        let first_flag = self.strategy.flags.len();
        self.fuel = FUEL;
        self.memory.guesses.set(0);
        execute(self);
        self.run_threads();
        let assumes = self
            .strategy
            .relevant
            .iter()
            .map(|&(index, _)| index)
            .chain(first_flag..self.strategy.flags.len())
            .collect();
        Unit {
            function,
            probes: std::mem::take(&mut self.strategy.probes),
            in_order: if self.strategy.plan.is_probing { self.concerns.clone() } else { Vec::new() },
            concerns: std::mem::take(&mut self.concerns).into_iter().into_group_map().into_iter().collect(),
            assumes,
        }
    }

    /// Leaves out the globals and candidates that the function has nothing to do with.
    fn focus(&mut self, function: Option<FunctionId>) {
        let (strategy, memory) = (&mut self.strategy, &self.memory);
        let Some(footprint) = function.map(|id| self.model.footprint(self.sharing, id)) else {
            strategy.objects = memory.lasting().collect();
            strategy.relevant = (0..strategy.candidates.len()).map(|index| (index, true)).collect();
            return;
        };
        strategy.objects = footprint.used.iter().filter_map(|&object| memory.number_of(object)).collect();
        let relevant: BTreeSet<_> =
            strategy.objects.iter().filter_map(|object| strategy.by_object.get(object)).flatten().copied().collect();
        let may_break = |it: &Candidate| {
            it.unless_locked.is_some()
                || it.claim().reads().iter().any(|it| it.ty().is_sync())
                || it.objects.iter().any(|&it| footprint.changed.contains(&memory.object(it)))
        };
        strategy.relevant = relevant.iter().map(|&index| (index, may_break(&strategy.candidates[index]))).collect();
        for candidate in relevant.iter().map(|&index| &strategy.candidates[index]) {
            let lock = candidate.unless_locked.as_ref().and_then(|mutex| memory.home(mutex));
            strategy.objects.extend(candidate.objects.iter().copied().chain(lock));
        }
    }

    fn any_arguments(&self, function: FunctionId) -> Vec<Term> {
        let cells = self.model.spec.functions[function].parameter_cells(&self.model.spec.layout);
        cells.iter().map(|cell| Term::fresh(cell.ty().representation())).collect()
    }

    /// Runs `main` or any one initialiser. Gives the runs on which clients start.
    fn start_up(&mut self, mut first: Path) -> Option<Path> {
        let spec = &self.model.spec;
        let openers =
            spec.with_role(Role::Initialiser).chain(spec.main().filter(|_| !spec.has_handlers())).collect_vec();
        let (frame, which) = (self.new_frame(FunctionId::NONE, 0), Term::fresh(OFFSET));
        self.haunt(frame, &self.strategy.peers.as_ref().map_or(Vec::new(), |it| it.fresh_start()), &mut first, &TRUE);
        let started = if openers.is_empty() {
            self.start(frame, &mut first);
            first
        } else {
            let paths = (0..).zip(openers).filter_map(|(index, function)| {
                let mut path = Path { guard: which.equals(OFFSET, index), ..first.clone() };
                let frame = self.begin(function, 0, &self.any_arguments(function), &mut path);
                self.note_waiting(frame, StepId::ENTRY, &path);
                self.run(frame, StepId::ENTRY, path).and_then(|path| self.hand_back(frame, path))
            });
            let paths = paths.collect_vec();
            self.merge(paths)?
        };
        self.check_invariants(frame, None, &started);
        Some(started)
    }

    fn any_call(&mut self, function: FunctionId, mut path: Path) {
        let frame = self.new_frame(function, 0);
        let is_alone =
            self.sharing.runner((function, StepId::ENTRY)).is_solo() && self.sharing.threads.started.is_empty();
        if self.function(frame).role != Role::Main {
            self.let_others_run(frame, None, Viewer::NewCall, is_alone, &mut path);
            self.assume_open(frame, &mut path);
        }
        let frame = self.begin(function, 0, &self.any_arguments(function), &mut path);
        // A call may wait at its entry, which shows only if its start looked at the state.
        let looks =
            self.function(frame).requires_state() || self.model.on_call.get(&function).is_some_and(|it| !it.is_empty());
        let waits = looks && self.function(frame).steps[StepId::ENTRY].may_block();
        if self.strategy.peers.is_some() && !waits {
            self.publish(frame, StepId::ENTRY, &path);
        }
        if !waits {
            self.note_waiting(frame, StepId::ENTRY, &path);
        }
        let entered = if waits { Induction::pause(self, frame, StepId::ENTRY, path) } else { Some(path) };
        let returned = entered.and_then(|path| self.run(frame, StepId::ENTRY, path));
        if let Some(path) = returned.and_then(|path| self.hand_back(frame, path)) {
            self.check_invariants(frame, None, &path);
        }
    }

    fn hand_back(&mut self, frame: Frame, path: Path) -> Option<Path> {
        self.note_leaks(frame, &path);
        // If `main` ends only its own thread, the others go on.
        if self.model.spec.cases_of(self.function_id(frame)).any(|(_, case)| case.exit == Exit::EndThread) {
            self.end_thread(frame, &path);
        }
        self.finish(frame, path)
    }

    /// Runs each thread that has been started, from any state that it could first see.
    fn run_threads(&mut self) {
        let mut runs = BTreeMap::<_, usize>::new();
        while let Some((first, _)) = self.strategy.spawned.first() {
            let (function, layout) = (self.function_id(*first), &self.model.spec.layout);
            let (starts, others) = std::mem::take(&mut self.strategy.spawned)
                .into_iter()
                .partition(|(it, _)| self.function_id(*it) == function);
            self.strategy.spawned = others;
            let (thread, which) = (self.new_thread(), Term::fresh(OFFSET));
            let (frame, starts): (_, Vec<(Frame, Path)>) = (self.new_frame(function, thread), starts);
            let cells = self.function(frame).parameter_cells(layout);
            let paths = (0..).zip(starts).map(|(index, (started, mut path))| {
                let scope = self.scope(started, &path);
                let arguments =
                    cells.iter().map(|cell| (scope.value(&cell.read()), scope.is_set(&cell.read()))).collect_vec();
                path.state.retain(|key, _| {
                    !matches!(key.owner, Owner::Local { .. }) && !matches!(key.aspect, Aspect::HeldBy(_))
                });
                path.assume(&which.equals(OFFSET, index));
                self.assign(frame, &mut path, &cells, arguments);
                path
            });
            let Some(mut path) = self.merge(paths) else { continue };
            // Threads that start their own kind would come round here for ever.
            if *runs.entry(function).and_modify(|it| *it += 1).or_default() > self.sharing.threads.started.len() {
                self.abandon(&self.function(frame).source, "this thread starts more of its own kind", &path);
                continue;
            }
            self.strategy.peers.iter().for_each(|it| it.keep_shares(self, frame, &[], &mut path));
            self.let_others_run(frame, Some(StepId::ENTRY), Viewer::Thread(Runner::Many, &[]), false, &mut path);
            self.note_waiting(frame, StepId::ENTRY, &path);
            if let Some(path) = self.run(frame, StepId::ENTRY, path) {
                self.end_thread(frame, &path);
            }
        }
    }

    fn end_thread(&mut self, frame: Frame, path: &Path) {
        self.check_invariants(frame, None, path);
        self.note_blocking_with_lock(frame, path);
    }
}

impl Strategy for Induction {
    const FOLLOWS_ANY_SIZE: bool = true;

    fn pause(executor: &mut Executor<Self>, frame: Frame, step: StepId, path: Path) -> Option<Path> {
        if executor.strategy.is_trying {
            return executor.go_on_alone(frame, step, path);
        }
        executor.publish(frame, step, &path);
        Some(executor.resume(frame, step, path))
    }

    fn call(executor: &mut Executor<Self>, frame: Frame, path: Path) -> Option<Path> {
        match executor.strategy.is_trying {
            true => executor.follow_call(frame, path),
            false => recursion::call(executor, frame, path),
        }
    }

    fn repeat(executor: &mut Executor<Self>, frame: Frame, looping: &Loop, path: Path, exits: &mut Exits) {
        match executor.strategy.is_trying {
            true => executor.repeat_alone(frame, looping, path, exits),
            false => loops::repeat(executor, frame, looping, path, exits),
        }
    }

    fn spawn(executor: &mut Executor<Self>, thread: Frame, path: &mut Path) -> Term {
        executor.strategy.peers.iter().for_each(|it| it.perhaps_watch(executor, thread, path));
        executor.strategy.spawned.push((thread, path.clone()));
        executor.new_handle(thread, path)
    }

    fn join(executor: &mut Executor<Self>, handle: &Term, path: &mut Path) -> Term {
        executor.await_thread(handle, path);
        Term::fresh(POINTER)
    }

    fn choose(executor: &mut Executor<Self>, cells: &[IntType], _: &Path) -> Vec<Term> {
        // In a call that is tried, nothing fails and nothing is NULL.
        cells.iter().map(|&int| if executor.strategy.is_trying { Term::Const(0) } else { Term::fresh(int) }).collect()
    }
}
