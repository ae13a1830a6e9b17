//! A model compiled for the explorer: its steps and monitors as closures, and the cells live at each step.

use std::{collections::BTreeSet, ops::Range, rc::Rc, time::Instant};

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};

use super::{
    compile::{Cells, Code, Compiler},
    world::{Shape, Shapes, Slot},
};
use crate::{
    analysis::{
        flow::Flow,
        liveness::{self, Liveness},
        points_to::Object,
        sharing::{Sharing, Site},
        slice::Observer,
        waits,
    },
    cancel,
    model::{self, GoalId, Model, Told},
    spec::{self, CaseId, EffectKind, Exit, FunctionId, GlobalId, IntType, Lifetime, LocalKind, Place, Role, StepId},
};

pub struct Program<'m> {
    pub model: &'m Model,
    pub shapes: Rc<Shapes>,
    pub functions: PrimaryMap<FunctionId, Function<'m>>,
    pub initial: Vec<(Cells, Code)>,
    pub on_start: Vec<Action>,
    /// By their numbers.
    pub cases: Vec<CaseId>,
    pub is_whole: bool,
    pub starts_threads: bool,
    /// It is a whole program that starts threads in a loop.
    pub gathers_threads: bool,
    pub has_heap: bool,
    /// Some join takes its thread's result.
    pub uses_results: bool,
    /// For each of the shapes' elements.
    pub made_by_main: Vec<bool>,
    /// A thread can wait, or go round a loop, while others move.
    pub has_cycles: bool,
    pub handed_back_locks: BTreeSet<Option<GlobalId>>,
    deadline: Option<Instant>,
}

pub struct Function<'m> {
    pub role: Role,
    pub cells: usize,
    pub result: Range<usize>,
    pub handed_over: Vec<Range<usize>>,
    pub requires: Option<Code>,
    pub succeeds: Option<Code>,
    /// The call starts at a moment that other threads can tell from its next step.
    pub requires_state: bool,
    pub on_call: Vec<Action>,
    pub steps: PrimaryMap<StepId, Step<'m>>,
}

pub struct Step<'m> {
    pub inner: bool,
    pub is_atomic: bool,
    /// It is atomic, or may block.
    pub synchronises: bool,
    /// Another thread or a rule could tell when it was taken.
    pub is_seen: bool,
    /// The move that starts here touches nothing shared and chooses nothing.
    pub is_private: bool,
    /// It ends a wait whose condition is then tested again.
    pub retests: bool,
    /// The call can neither return nor block from here on.
    pub is_trap: bool,
    /// It is a trap, and nobody could tell what the call does from here on, so that is not followed.
    pub is_oblivion: bool,
    /// The call may yet start a thread.
    pub gathers: bool,
    /// The cells of the frame that matter while the thread rests here.
    pub live: Vec<Range<usize>>,
    /// The same, but for pointers that only keep their blocks from leaking.
    pub used: Vec<Range<usize>>,
    /// The first step that takes the same mutex and then does the same, which may be this one.
    pub twin: StepId,
    pub operation: Option<Operation>,
    pub cases: Vec<Case<'m>>,
}

pub enum Operation {
    /// With `tried`, it does not wait, and says there whether it took the mutex.
    Acquire {
        mutex: Cells,
        shared: bool,
        tried: Option<Cells>,
    },
    Await(Code),
    Choose {
        into: Cells,
        cells: Vec<IntType>,
        /// The client chooses it, as part of its call.
        is_passed: bool,
    },
    Spawn(FunctionId, Vec<Code>, Cells),
    Join(Code, Option<Cells>),
    Call(FunctionId, Vec<Code>, Option<Cells>),
    Allocate {
        element: u32,
        count: Code,
        zeroed: bool,
        into: Cells,
    },
}

pub struct Case<'m> {
    pub id: CaseId,
    /// Its position among all the program's cases.
    pub number: usize,
    pub guard: Code,
    pub reads: Vec<Cells>,
    pub before: Vec<Action>,
    pub updates: Vec<Update>,
    pub effects: Vec<Effect>,
    pub after: Vec<Action>,
    pub exit: &'m Exit,
}

pub struct Update {
    pub place: Cells,
    pub value: Code,
    pub may_race: bool,
    /// Changing it is progress, since it is a variable of the C.
    pub is_variable: bool,
}

pub enum Effect {
    Release(Cells),
    Initialise(Cells),
    Destroy(Cells),
    Sleep(Cells, Cells, bool),
    Wake { cond: Cells, all: bool },
    Free(Code, Lifetime),
}

pub enum Action {
    Assign(Cells, Code),
    Reach(GoalId, Code),
    If(Code, Vec<Action>),
    Tell(Told, Code),
}

impl<'m> Program<'m> {
    pub fn new(model: &'m Model, sharing: &Sharing, deadline: Option<Instant>) -> Self {
        let spec = &model.spec;
        let mut shapes = Shapes::default();
        for global in spec.globals.values() {
            let first = shapes.globals.last().map_or(0, |(first, shape)| first + shape.cells.len() as u32);
            shapes.globals.push((first, Shape::new(&spec.layout, &global.ty)));
        }
        let mut made_by_main = Vec::new();
        for function in spec.functions.values() {
            for step in function.steps.values() {
                if let Some(spec::Operation::Allocate { element, lifetime, .. }) = &step.operation {
                    shapes.elements.push((Shape::new(&spec.layout, element), *lifetime));
                    made_by_main.push(function.role == Role::Main);
                }
            }
        }
        let racy = sharing.racy().flat_map(|(object, ..)| match object {
            Object::Global(global) => [Some(global), None],
            Object::Allocated(..) => [None, None],
        });
        let (racy, no_locals) = (racy.collect(), SecondaryMap::new());
        let compiler = Compiler { layout: &spec.layout, shapes: &shapes, locals: &no_locals, racy: &racy };
        let contested = sharing.contested().flat_map(|(_, sites)| sites).copied().collect();
        let mut builder = Builder {
            model,
            sharing,
            compiler,
            contested,
            has_heap: liveness::has_heap(spec),
            cases: Vec::new(),
            elements: 0,
        };
        let functions = spec.functions.keys().map(|id| builder.function(id)).collect();
        let initial = spec.globals.values().flat_map(|global| &global.initial);
        let rests_in_loop = |(id, function): (FunctionId, &spec::Function)| {
            function.steps.iter().any(|(step, code)| !code.inner && sharing.flows[id].in_cycle.contains(step))
        };
        let starts_in_loop = |(id, function): (FunctionId, &spec::Function)| {
            function.steps.iter().any(|(step, code)| starts_thread(code) && sharing.flows[id].in_cycle.contains(step))
        };
        Self {
            model,
            functions,
            initial: initial.map(|(place, value)| (compiler.place(place), compiler.expr(value))).collect(),
            on_start: actions(compiler, &model.on_start),
            cases: builder.cases,
            is_whole: spec.main().is_some(),
            starts_threads: !sharing.threads.started.is_empty(),
            gathers_threads: spec.main().is_some() && spec.functions.iter().any(starts_in_loop),
            deadline,
            has_heap: builder.has_heap,
            uses_results: spec
                .steps()
                .any(|it| matches!(it.operation, Some(spec::Operation::Join { into: Some(_), .. }))),
            made_by_main,
            has_cycles: spec.functions.iter().any(rests_in_loop)
                || !sharing.threads.called.is_empty()
                || spec.has_waits()
                || spec.has_awaits(),
            handed_back_locks: spec.handed_back_locks(),
            shapes: Rc::new(shapes),
        }
    }

    pub fn is_sequential(&self) -> bool {
        self.is_whole && !self.starts_threads
    }

    pub fn is_late(&self) -> bool {
        cancel::is_due(self.deadline)
    }

    pub fn global_of(&self, slot: Slot) -> Option<GlobalId> {
        let Slot::Global(cell) = slot else { return None };
        Some(GlobalId::from_u32(self.shapes.globals.partition_point(|(first, _)| *first <= cell) as u32 - 1))
    }
}

struct Builder<'m, 'a> {
    model: &'m Model,
    sharing: &'a Sharing,
    compiler: Compiler<'a>,
    contested: BTreeSet<Site>,
    has_heap: bool,
    cases: Vec<CaseId>,
    elements: u32,
}

impl<'m> Builder<'m, '_> {
    fn function(&mut self, id: FunctionId) -> Function<'m> {
        let (model, flow) = (self.model, &self.sharing.flows[id]);
        let (spec, function) = (&model.spec, &model.spec.functions[id]);
        let (mut positions, mut cells) = (SecondaryMap::new(), 0);
        for (local, declared) in &function.locals {
            positions[local] = cells as u32;
            cells += spec.layout.cell_count(&declared.ty) as usize;
        }
        let range = |local| {
            positions[local] as usize
                ..positions[local] as usize + spec.layout.cell_count(&function.locals[local].ty) as usize
        };
        let compiler = Compiler { locals: &positions, ..self.compiler };
        let may_drop = self.has_heap && function.role == Role::Internal && spec.main().is_some();
        let (liveness, usage) =
            (model.liveness(id, flow, self.has_heap), may_drop.then(|| model.liveness(id, flow, false)));
        let gathering = leading_to(flow, function.steps.keys().filter(|&it| starts_thread(&function.steps[it])));
        let is_trap = |step| !matches!(function.role, Role::Internal | Role::Main) && flow.traps.contains(step);
        let traps = || function.steps.keys().filter(|&it| is_trap(it));
        let showing = leading_to(flow, traps().filter(|&it| self.is_seen((id, it))));
        let resting = leading_to(flow, traps().filter(|&it| self.sharing.is_cut(spec, (id, it))));
        let steps = function.steps.iter().map(|(step_id, step)| {
            let may_rest =
                !step.inner || step_id == StepId::ENTRY || step.callee().is_some() || flow.in_cycle.contains(step_id);
            let cases = step.cases.iter().enumerate();
            let cells = |it: &Liveness| it.at[step_id].iter().filter(|_| may_rest).map(|&local| range(local)).collect();
            Step {
                inner: step.inner,
                is_atomic: step.atomic.is_some(),
                synchronises: step.atomic.is_some() || step.may_block(),
                is_seen: self.is_seen((id, step_id)),
                retests: waits::retests(function, step_id),
                is_private: !step.inner && self.is_private(id, step_id),
                is_trap: is_trap(step_id),
                is_oblivion: is_trap(step_id) && !(showing.contains(step_id) && resting.contains(step_id)),
                gathers: gathering.contains(step_id),
                live: cells(&liveness),
                used: cells(usage.as_ref().unwrap_or(&liveness)),
                twin: self.twin((id, step_id)),
                cases: cases
                    .map(|(case, _)| self.case(compiler, CaseId { function: id, step: step_id, case }))
                    .collect(),
                operation: step.operation.as_ref().map(|operation| self.operation(compiler, operation)),
            }
        });
        let steps = steps.collect();
        let no_races = BTreeSet::new();
        let ghostly = Compiler { racy: &no_races, ..compiler };
        Function {
            role: function.role,
            cells,
            handed_over: spec.handed_over(function).map(range).collect(),
            result: function.result().map_or(0..0, range),
            requires: function.requires.as_ref().map(|it| ghostly.expr(it)),
            succeeds: function.succeeds.as_ref().map(|it| ghostly.expr(it)),
            requires_state: function.requires_state(),
            on_call: actions(compiler, model.on_call.get(&id).map_or(&[], Vec::as_slice)),
            steps,
        }
    }

    fn is_seen(&self, site @ (function, step): Site) -> bool {
        let (code, points_to) = (&self.model.spec.functions[function].steps[step], &self.sharing.points_to);
        let is_shared =
            |place: &Place| points_to.objects(function, place).into_iter().any(|it| points_to.is_shared(it));
        let is_own = |operation: &spec::Operation| {
            matches!(operation, spec::Operation::Choose { .. } | spec::Operation::Allocate { .. })
                && !operation.target().is_some_and(is_shared)
        };
        let shows = |(index, case): (usize, &spec::Case)| {
            let is_watched = self.model.watches(CaseId { function, step, case: index });
            !case.effects.is_empty()
                || case.updates.iter().any(|update| is_shared(&update.place))
                || (case.touches_memory() && (is_watched || (!case.reads.is_empty() && !case.exit.stops_run())))
        };
        self.contested.contains(&site)
            || code.atomic.is_some()
            || !code.operation.iter().all(is_own)
            || code.cases.iter().enumerate().any(shows)
    }

    /// A thread that is woken then stands where it did before its first wait.
    fn twin(&self, (function, step): Site) -> StepId {
        let steps = &self.model.spec.functions[function].steps;
        let only_locks = |step: StepId| match (&steps[step].operation, &steps[step].cases[..]) {
            (Some(spec::Operation::Acquire(mutex)), [case]) => {
                let is_plain = spec::Case::new(case.source.clone(), case.exit.clone()) == *case
                    && !self.model.watches(CaseId { function, step, case: 0 });
                Some((mutex, case.next().filter(|_| is_plain)?))
            }
            _ => None,
        };
        let Some(own @ (_, next)) = only_locks(step) else { return step };
        let before = self.sharing.flows[function].predecessors[next].iter().copied();
        before.filter(|&it| only_locks(it) == Some(own)).min().unwrap_or(step)
    }

    fn is_private(&self, function: FunctionId, first: StepId) -> bool {
        let (steps, flow) = (&self.model.spec.functions[function].steps, &self.sharing.flows[function]);
        let inner = |step: StepId| steps[step].successors().filter(|&next| steps[next].inner).collect();
        let is_quiet = |step: StepId| {
            let mut cases = steps[step].cases.iter().enumerate();
            let is_watched = |case| self.model.watches(CaseId { function, step, case });
            steps[step].operation.is_none() && cases.all(|(index, case)| !case.touches_shared() && !is_watched(index))
        };
        is_quiet(first)
            && waits::behind(first, inner).into_iter().all(|step| is_quiet(step) && !flow.traps.contains(step))
    }

    fn operation(&mut self, compiler: Compiler, operation: &spec::Operation) -> Operation {
        let place = |place: &Place| compiler.place(place);
        let all = |arguments: &[spec::Expr]| arguments.iter().map(|argument| compiler.expr(argument)).collect();
        match operation {
            spec::Operation::Acquire(mutex)
            | spec::Operation::AcquireShared(mutex)
            | spec::Operation::TryAcquire { mutex, .. } => Operation::Acquire {
                mutex: place(mutex),
                shared: operation.is_shared(),
                tried: operation.target().map(place),
            },
            spec::Operation::Await(condition) => Operation::Await(compiler.expr(condition)),
            spec::Operation::Choose { into, choice } => Operation::Choose {
                into: place(into),
                cells: compiler.layout.cells(into.ty()).iter().map(|cell| cell.ty.representation()).collect(),
                is_passed: matches!(choice, spec::Choice::Argument(_)),
            },
            spec::Operation::Spawn { function, arguments, into } => {
                Operation::Spawn(*function, all(arguments), place(into))
            }
            spec::Operation::Join { thread, into } => Operation::Join(compiler.expr(thread), into.as_ref().map(place)),
            spec::Operation::Call { function, arguments, into } => {
                Operation::Call(*function, all(arguments), into.as_ref().map(place))
            }
            spec::Operation::Allocate { count, zeroed, into, .. } => {
                self.elements += 1;
                Operation::Allocate {
                    element: self.elements - 1,
                    count: compiler.expr(count),
                    zeroed: *zeroed,
                    into: place(into),
                }
            }
        }
    }

    fn case(&mut self, compiler: Compiler, id: CaseId) -> Case<'m> {
        let (case, monitor, locals) =
            (self.model.spec.case(id), self.model.monitor(id), &self.model.spec.functions[id.function].locals);
        let place = |place: &Place| compiler.place(place);
        let updates = case.updates.iter().map(|update| Update {
            place: place(&update.place),
            value: compiler.expr(&update.value),
            may_race: compiler.may_race(&update.place) && !update.only_settles(),
            is_variable: update.place.local().is_none_or(|local| locals[local].kind != LocalKind::Temporary),
        });
        let effects = case.effects.iter().map(|effect| match &effect.kind {
            EffectKind::Release(mutex) => Effect::Release(place(mutex)),
            EffectKind::Initialise(it) => Effect::Initialise(place(it)),
            EffectKind::Destroy(it) => Effect::Destroy(place(it)),
            EffectKind::Sleep { cond, mutex, timed } => Effect::Sleep(place(cond), place(mutex), *timed),
            EffectKind::Signal(cond) => Effect::Wake { cond: place(cond), all: false },
            EffectKind::Broadcast(cond) => Effect::Wake { cond: place(cond), all: true },
            EffectKind::Free(pointer, lifetime) => Effect::Free(compiler.expr(pointer), *lifetime),
        });
        self.cases.push(id);
        Case {
            id,
            number: self.cases.len() - 1,
            guard: compiler.expr(&case.guard),
            reads: case
                .reads
                .iter()
                .filter(|read| compiler.may_race(&read.place))
                .map(|read| place(&read.place))
                .collect(),
            before: actions(compiler, &monitor.before),
            updates: updates.collect(),
            effects: effects.collect(),
            after: actions(compiler, &monitor.after),
            exit: &case.exit,
        }
    }
}

/// These steps, and those from which one of them can be reached.
fn leading_to(flow: &Flow, steps: impl Iterator<Item = StepId>) -> EntitySet<StepId> {
    let (mut pending, mut found) = (Vec::from_iter(steps), EntitySet::new());
    while let Some(step) = pending.pop() {
        if found.insert(step) {
            pending.extend(&flow.predecessors[step]);
        }
    }
    found
}

fn starts_thread(step: &spec::Step) -> bool {
    matches!(step.operation, Some(spec::Operation::Spawn { .. }))
}

/// What a monitor reads takes no part in a race.
fn actions(compiler: Compiler, ghost_code: &[model::Action]) -> Vec<Action> {
    let no_races = BTreeSet::new();
    let compiler = Compiler { racy: &no_races, ..compiler };
    let compiled = ghost_code.iter().map(|action| match action {
        model::Action::Assign(place, value) => Action::Assign(compiler.place(place), compiler.expr(value)),
        model::Action::Reach(goal, condition) => Action::Reach(*goal, compiler.expr(condition)),
        model::Action::Tell(told, value) => Action::Tell(*told, compiler.expr(value)),
        model::Action::If(condition, body) => Action::If(compiler.expr(condition), actions(compiler, body)),
    });
    compiled.collect()
}
