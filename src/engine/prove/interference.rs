//! What other threads and earlier calls may have done to the globals.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    analysis::{
        points_to::Object,
        region::{Region, Shape},
        sharing::{Kind, Sharing},
        threads::Runner,
    },
    engine::symbolic::memory::{Aspect, Key, Memory, Owner},
    model::Model,
    spec::{Expr, ExprKind, GlobalId, LocalKind, Place, Role, Spec, StepId, UnaryOp},
};

/// For each column of each global, who writes it once clients or threads have started.
pub struct Interference {
    writers: BTreeMap<GlobalId, Vec<(Key, Vec<Writer>)>>,
}

#[derive(Clone, PartialEq)]
struct Writer {
    runner: Runner,
    locks: Vec<Place>,
}

/// Who is about to look at the state.
#[derive(Clone, Copy)]
pub enum Viewer<'l> {
    /// A call that starts after any number of others.
    NewCall,
    /// A thread that starts, or that has paused while holding these mutexes.
    Thread(Runner, &'l [Place]),
}

impl Interference {
    pub fn new(model: &Model, sharing: &Sharing, memory: &Memory) -> Self {
        let (spec, ghosts, stores_unset) = (&model.spec, ghost_writers(model, sharing), stores_unset(&model.spec));
        let has_threads =
            !sharing.threads.started.is_empty() || !(spec.serial || spec.main().is_some()) || spec.has_handlers();
        let columns = |global: GlobalId| {
            let (owner, mut columns) = (Owner::Object(global.as_u32() as usize), Vec::new());
            for (key, leaf) in memory.keys(owner).zip(memory.leaves(owner).iter()) {
                let region = Region { object: Object::Global(global), shape: Shape::of(&leaf.place) };
                let is_last =
                    |runner: Runner, function| runner.is_solo() && spec.functions[function].role == Role::Destructor;
                let writers = |kind| {
                    let accesses = sharing
                        .touching(&region)
                        .filter(|(it, sites)| it.kind == kind && sites.iter().any(|site| !is_last(it.runner, site.0)));
                    let writers = accesses.map(|(it, _)| Writer { runner: it.runner, locks: it.locks.clone() });
                    writers
                        .chain(ghosts.get(&global).into_iter().flatten().cloned())
                        .filter(|it| it.runner != Runner::First)
                        .collect::<Vec<_>>()
                };
                if leaf.place.ty().is_sync() {
                    columns.push((
                        key,
                        Vec::from_iter(has_threads.then(|| Writer { runner: Runner::Many, locks: Vec::new() })),
                    ));
                    columns.push((key.with(Aspect::Set), writers(Kind::Manage)));
                } else {
                    columns.push((key, writers(Kind::Write)));
                    columns.extend(stores_unset.then(|| (key.with(Aspect::Set), writers(Kind::Write))));
                }
            }
            columns.retain(|(_, writers)| !writers.is_empty());
            (global, columns)
        };
        Self { writers: spec.globals.keys().map(columns).collect() }
    }

    /// The columns of these globals that may have changed.
    pub fn changed(&self, globals: &BTreeSet<GlobalId>, viewer: Viewer) -> Vec<Key> {
        let may_have_run = |writer: &Writer| match viewer {
            Viewer::NewCall => true,
            Viewer::Thread(runner, held) => {
                writer.runner.may_interrupt(runner) && !writer.locks.iter().any(|lock| held.contains(lock))
            }
        };
        let columns = globals.iter().flat_map(|global| &self.writers[global]);
        columns.filter(|(_, writers)| writers.iter().any(may_have_run)).map(|(key, _)| *key).collect()
    }

    pub fn is_mutable(&self, global: GlobalId) -> bool {
        !self.writers[&global].is_empty()
    }

    /// Whether no other thread changes what the expression reads while the mutex is held.
    pub fn protects(&self, memory: &Memory, mutex: &Place, expr: &Expr) -> bool {
        expr.reads().into_iter().all(|place| {
            let Some(global) = place.global() else { return false };
            let is_read = |key: &Key| Shape::of(&memory.leaves(key.owner)[key.leaf].place).overlaps(&Shape::of(place));
            !self
                .changed(&BTreeSet::from([global]), Viewer::Thread(Runner::Many, std::slice::from_ref(mutex)))
                .iter()
                .any(is_read)
        })
    }
}

fn ghost_writers(model: &Model, sharing: &Sharing) -> BTreeMap<GlobalId, Vec<Writer>> {
    let in_cases = model.monitors.iter().map(|(&id, monitor)| {
        let locks = sharing.held_in(&model.spec, id).surely.into_iter().filter(Place::is_fixed).collect();
        (
            monitor.before.iter().chain(&monitor.after).collect::<Vec<_>>(),
            Writer { runner: sharing.runner((id.function, id.step)), locks },
        )
    });
    let unlocked = |runner| Writer { runner, locks: Vec::new() };
    let at_calls = model
        .on_call
        .iter()
        .map(|(&id, actions)| (actions.iter().collect(), unlocked(sharing.runner((id, StepId::ENTRY)))));
    // A thread that an initialiser starts is already running when that returns.
    let is_late = model.spec.main().is_none() && !sharing.threads.started.is_empty();
    let at_start = is_late.then(|| (model.on_start.iter().collect(), unlocked(Runner::Many)));
    let mut writers: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (actions, writer) in in_cases.chain(at_calls).chain(at_start) {
        for global in
            actions.into_iter().flat_map(|action| action.flattened()).filter_map(|action| action.target()?.global())
        {
            let known = writers.entry(global).or_default();
            known.extend((!known.contains(&writer)).then(|| writer.clone()));
        }
    }
    writers
}

/// Whether a global may come to be unset, where that would be noticed.
fn stores_unset(spec: &Spec) -> bool {
    let is_tested = spec
        .steps()
        .flat_map(|step| step.expressions())
        .any(|it| it.any(&|part| matches!(part.kind(), ExprKind::Unary(UnaryOp::IsSet, _))));
    let stores = spec.functions.values().any(|function| {
        fn may_be_unset(value: &Expr, is_argument: &impl Fn(&Place) -> bool) -> bool {
            match value.kind() {
                ExprKind::Unset => true,
                ExprKind::Select(_, a, b) => may_be_unset(a, is_argument) || may_be_unset(b, is_argument),
                ExprKind::Read(place) => place.global().is_none() && !is_argument(place),
                _ => false,
            }
        }
        let is_argument = |place: &Place| {
            function.role != Role::Internal
                && place.local().is_some_and(|it| function.locals[it].kind == LocalKind::Parameter)
        };
        let mut updates = function.steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
        updates.any(|update| update.place.is_shared() && may_be_unset(&update.value, &is_argument))
    });
    is_tested && stores
}
