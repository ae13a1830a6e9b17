//! What other threads and earlier calls may have done to the globals and the residents.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    analysis::{
        points_to::Object,
        region::{Region, Shape},
        sharing::{Kind, Sharing},
        threads::Runner,
    },
    engine::symbolic::memory::{Aspect, Key, Memory, Owner, State},
    model::Model,
    spec::{Expr, ExprKind, LocalKind, Place, Role, Root, Spec, StepId, UnaryOp},
};

/// For each column of each lasting object, who writes it once clients or threads have started.
pub struct Interference {
    writers: BTreeMap<usize, Vec<(Key, Vec<Writer>)>>,
    unsettable: BTreeSet<Object>,
    /// For each lasting object, the columns in which a read may give an unset cell its value.
    settled: BTreeMap<usize, Vec<Key>>,
}

#[derive(Clone, PartialEq)]
struct Writer {
    runner: Runner,
    locks: Vec<Place>,
    /// It is an initialiser, which has returned before any client calls.
    is_opening: bool,
}

impl Writer {
    fn unlocked(runner: Runner) -> Self {
        Self { runner, locks: Vec::new(), is_opening: false }
    }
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
        let (spec, ghosts, unsettable) = (&model.spec, ghost_writers(model, sharing), unsettable(&model.spec, sharing));
        let has_threads = sharing.threads.are_several || spec.has_handlers();
        let is_last = |runner: Runner, function| runner.is_solo() && spec.functions[function].role == Role::Destructor;
        let opens = |id| spec.functions[id].role == Role::Initialiser && sharing.threads.run_once.contains(&id);
        let writers_of = |region: &Region, kind| {
            let accesses = sharing
                .touching(region)
                .filter(|(it, sites)| it.kind == kind && sites.iter().any(|site| !is_last(it.runner, site.0)));
            let writers = accesses.map(|(it, sites)| Writer {
                runner: it.runner,
                locks: it.locks.clone(),
                is_opening: sites.iter().all(|site| opens(site.0)),
            });
            let ghostly = ghosts.get(&region.object).into_iter().flatten().cloned();
            writers.chain(ghostly).filter(|it| it.runner != Runner::First).collect::<Vec<_>>()
        };
        let columns = |number: usize| {
            let (owner, object, is_block) =
                (Owner::Object(number), memory.object(number), memory.block(number).is_some());
            let mut columns =
                Vec::from_iter(is_block.then(|| (Key::live(owner), writers_of(&Region::whole(object), Kind::Free))));
            for (key, leaf) in memory.keys(owner).zip(memory.leaves(owner).iter()) {
                let writers = |kind| writers_of(&Region { object, shape: shape_of(memory, key) }, kind);
                if leaf.place.ty().is_sync() {
                    columns.push((key, Vec::from_iter(has_threads.then(|| Writer::unlocked(Runner::Many)))));
                    columns.push((key.with(Aspect::Set), writers(Kind::Manage)));
                } else {
                    columns.push((key, writers(Kind::Write)));
                    columns.extend(
                        (is_block || unsettable.contains(&object))
                            .then(|| (key.with(Aspect::Set), writers(Kind::Write))),
                    );
                }
            }
            columns.retain(|(_, writers)| !writers.is_empty());
            (number, columns)
        };
        let settled = |number: usize| {
            let region = |key| Region { object: memory.object(number), shape: shape_of(memory, key) };
            (number, memory.keys(Owner::Object(number)).filter(|&key| sharing.may_settle(&region(key))).collect())
        };
        Self {
            writers: memory.lasting().map(columns).collect(),
            unsettable,
            settled: memory.lasting().map(settled).collect(),
        }
    }

    /// The columns of these objects that may have changed.
    pub fn changed(&self, objects: &BTreeSet<usize>, viewer: Viewer) -> Vec<Key> {
        let may_have_run = |writer: &Writer| match viewer {
            Viewer::NewCall => !writer.is_opening,
            Viewer::Thread(runner, held) => {
                writer.runner.may_interrupt(runner) && !writer.locks.iter().any(|lock| held.contains(lock))
            }
        };
        let columns = objects.iter().flat_map(|object| &self.writers[object]);
        columns.filter(|(_, writers)| writers.iter().any(may_have_run)).map(|(key, _)| *key).collect()
    }

    /// The columns of these objects in which an unset cell may have taken a value.
    pub fn settled(&self, objects: &BTreeSet<usize>) -> impl Iterator<Item = Key> {
        objects.iter().flat_map(|object| &self.settled[object]).copied()
    }

    pub fn is_mutable(&self, object: usize) -> bool {
        !self.writers[&object].is_empty() || !self.settled[&object].is_empty()
    }

    pub fn may_be_unset(&self, memory: &Memory, place: &Place) -> bool {
        memory.home(place).is_some_and(|number| self.unsettable.contains(&memory.object(number)))
    }

    /// Whether the column says of each cell that it is set, and nothing could undo that.
    pub fn stays_set(&self, memory: &Memory, state: &State, key: Key) -> bool {
        let Key { owner: Owner::Object(number), aspect: Aspect::Set, .. } = key else { return false };
        !self.unsettable.contains(&memory.object(number))
            && !memory.leaves(key.owner)[key.leaf].place.ty().is_sync()
            && memory.column(state, key).is_all_true()
    }

    /// Whether the place may change once clients or threads have started.
    pub fn changes(&self, memory: &Memory, place: &Place) -> bool {
        let mut columns = memory.home(place).into_iter().flat_map(|object| &self.writers[&object]);
        columns.any(|(key, _)| key.aspect != Aspect::Live && shape_of(memory, *key).overlaps(&Shape::of(place)))
    }

    /// Whether no other thread changes what the expression reads while the mutex is held.
    pub fn protects(&self, memory: &Memory, mutex: &Place, expr: &Expr) -> bool {
        expr.reads().into_iter().all(|place| {
            let Some(object) = memory.home(place) else { return false };
            let is_read = |key: &Key| key.aspect == Aspect::Live || shape_of(memory, *key).overlaps(&Shape::of(place));
            !self
                .changed(&BTreeSet::from([object]), Viewer::Thread(Runner::Many, std::slice::from_ref(mutex)))
                .iter()
                .any(is_read)
        })
    }
}

/// The C reaches a block's elements through pointers to them.
fn shape_of(memory: &Memory, key: Key) -> Shape {
    let place = &memory.leaves(key.owner)[key.leaf].place;
    match (key.owner, place.path.split_first()) {
        (Owner::Object(number), Some(((_, element), path))) if memory.block(number).is_some() => {
            Shape::of(&Place { path: path.to_vec(), ..Place::deref(Expr::unset(element.clone().pointer_to())) })
        }
        _ => Shape::of(place),
    }
}

fn ghost_writers(model: &Model, sharing: &Sharing) -> BTreeMap<Object, Vec<Writer>> {
    let in_cases = model.monitors.iter().map(|(&id, monitor)| {
        let locks =
            sharing.held_in(&model.spec, id).surely.iter().filter_map(|it| sharing.identify(id.function, it)).collect();
        (
            monitor.before.iter().chain(&monitor.after).collect::<Vec<_>>(),
            Writer { runner: sharing.runner((id.function, id.step)), locks, is_opening: false },
        )
    });
    let at_calls = model
        .on_call
        .iter()
        .map(|(&id, actions)| (actions.iter().collect(), Writer::unlocked(sharing.runner((id, StepId::ENTRY)))));
    // A thread that an initialiser starts is already running when that returns.
    let is_late = model.spec.main().is_none() && !sharing.threads.started.is_empty();
    let at_start = is_late.then(|| (model.on_start.iter().collect(), Writer::unlocked(Runner::Many)));
    let mut writers: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (actions, writer) in in_cases.chain(at_calls).chain(at_start) {
        for global in
            actions.into_iter().flat_map(|action| action.flattened()).filter_map(|action| action.target()?.global())
        {
            let known = writers.entry(Object::Global(global)).or_default();
            known.extend((!known.contains(&writer)).then(|| writer.clone()));
        }
    }
    writers
}

/// The objects in which a cell may come to be unset, where that would be noticed.
fn unsettable(spec: &Spec, sharing: &Sharing) -> BTreeSet<Object> {
    fn may_be_unset(value: &Expr, is_set: &impl Fn(&Place) -> bool) -> bool {
        match value.kind() {
            ExprKind::Unset => true,
            ExprKind::Select(_, a, b) => may_be_unset(a, is_set) || may_be_unset(b, is_set),
            ExprKind::Read(place) => !is_set(place),
            _ => false,
        }
    }
    let is_test = |part: &Expr| matches!(part.kind(), ExprKind::Unary(UnaryOp::IsSet, _));
    let unset_at_first = spec.globals.iter().filter(|(_, global)| {
        global.initial.iter().any(|(place, value)| !place.ty().is_sync() && *value.kind() == ExprKind::Unset)
    });
    let mut found: BTreeSet<_> = unset_at_first.map(|(id, _)| Object::Global(id)).collect();
    let mut grew = spec.steps().flat_map(|step| step.expressions()).any(|it| it.any(&is_test));
    while std::mem::take(&mut grew) {
        for (id, function) in &spec.functions {
            for update in function.steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.updates) {
                let is_set = |place: &Place| match place.root {
                    Root::Global(global) => !found.contains(&Object::Global(global)),
                    Root::Local(local) => {
                        function.role != Role::Internal && function.locals[local].kind == LocalKind::Parameter
                    }
                    Root::Deref(_) => false,
                };
                if may_be_unset(&update.value, &is_set) {
                    sharing.points_to.objects(id, &update.place).into_iter().for_each(|it| grew |= found.insert(it));
                }
            }
        }
    }
    found
}
