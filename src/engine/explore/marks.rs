//! What the [fusion](super::fusion) of moves needs to know of each step: whether it commutes with other threads' steps.

use std::collections::BTreeSet;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::world::Frame;
use crate::{
    analysis::{
        clusters::Footprint,
        points_to::Objects,
        sharing::{Access, Kind, Sharing, Site},
        slice::Observer,
        waits,
    },
    model::Model,
    spec::{Case, CaseId, EffectKind, Exit, FunctionId, Operation, Place, Role, Step, StepId},
};

#[derive(PartialEq)]
pub struct Marks {
    /// By each case's position among all the program's.
    pub cases: Vec<Mark>,
    stretches: PrimaryMap<FunctionId, SecondaryMap<StepId, Stretch>>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Mark {
    /// Other threads can tell that it was taken.
    pub commits: bool,
    /// Some case of its step makes an access that another thread's may conflict with.
    pub is_contested: bool,
    pub touches_memory: bool,
    /// Its step, if it frees a block, or initialises or destroys a mutex or a condition variable.
    pub manages: Option<Site>,
}

/// A step and the inner steps after it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stretch {
    /// It may be made earlier than any other thread's move, and it neither blocks nor ends the run, unless by a fault.
    pub may_follow: bool,
    pub chooses: bool,
    pub may_exit: bool,
}

impl Marks {
    /// Of the steps that free, initialise or destroy, only `disturbers` are taken to run beside other threads.
    pub fn new(model: &Model, sharing: &Sharing, disturbers: &BTreeSet<Site>) -> Self {
        let (spec, survey) = (&model.spec, Survey::new(model, sharing, disturbers));
        let (mut cases, mut stretches) = (Vec::new(), PrimaryMap::new());
        for (id, function) in &spec.functions {
            let mut own = SecondaryMap::<StepId, Stretch>::new();
            for (step, code) in &function.steps {
                let site = (id, step);
                let (is_pinned, is_contested) = (survey.is_pinned(site, code), survey.contested.contains(&site));
                let spawns = matches!(code.operation, Some(Operation::Spawn { .. }));
                cases.extend(code.cases.iter().map(|case| Mark {
                    commits: is_pinned || spawns || case.effects.iter().any(|it| it.kind.released().is_some()),
                    is_contested,
                    touches_memory: case.touches_memory(),
                    manages: case.effects.iter().any(|it| manages(&it.kind)).then_some(site),
                }));
                let exits = |exit: Exit| code.cases.iter().any(|case| case.exit == exit);
                let (returns, is_called) = (exits(Exit::Return), sharing.threads.called.contains(&id));
                // What lies past a call or a return is not looked into.
                let may_exit = exits(Exit::EndProcess)
                    || exits(Exit::Discard)
                    || code.callee().is_some()
                    || (returns && is_called);
                let is_eager = spawns || matches!(code.operation, None | Some(Operation::Allocate { .. }));
                let ends_main = returns && function.role == Role::Main;
                own[step] = Stretch {
                    may_follow: is_eager && !(is_pinned || is_contested || may_exit || ends_main),
                    chooses: matches!(code.operation, Some(Operation::Choose { .. })),
                    may_exit,
                };
            }
            let inner =
                |step: StepId| function.steps[step].successors().filter(|&it| function.steps[it].inner).collect();
            let cuts = function.steps.iter().filter(|(_, code)| !code.inner).map(|(step, _)| step);
            let stretch =
                |first| waits::behind(first, inner).into_iter().map(|it| own[it]).fold(own[first], Stretch::then);
            stretches.push(cuts.map(|first| (first, stretch(first))).collect());
        }
        Self { cases, stretches }
    }

    pub fn stretch(&self, frame: Frame) -> Stretch {
        self.stretches[frame.function][frame.step]
    }
}

impl Stretch {
    fn then(self, other: Self) -> Self {
        Self {
            may_follow: self.may_follow && other.may_follow,
            chooses: self.chooses || other.chooses,
            may_exit: self.may_exit || other.may_exit,
        }
    }
}

fn manages(effect: &EffectKind) -> bool {
    matches!(effect, EffectKind::Initialise(_) | EffectKind::Destroy(_) | EffectKind::Free(..))
}

struct Survey<'a> {
    model: &'a Model,
    sharing: &'a Sharing,
    disturbers: &'a BTreeSet<Site>,
    contested: BTreeSet<Site>,
    /// Those whose conflicts no search for races would show.
    synchronising: BTreeSet<Site>,
    /// What the monitors read.
    watched: Objects,
    /// Handles then count up in one order only.
    only_main_spawns: bool,
}

impl<'a> Survey<'a> {
    fn new(model: &'a Model, sharing: &'a Sharing, disturbers: &'a BTreeSet<Site>) -> Self {
        let mut watched = Footprint::default();
        model.reads().into_iter().for_each(|(function, expr)| watched.add_reads(sharing, function, expr));
        let is_main = |&(function, _): &Site| Some(function) == model.spec.main();
        let mut survey = Self {
            model,
            sharing,
            disturbers,
            contested: BTreeSet::new(),
            synchronising: BTreeSet::new(),
            watched: watched.used,
            only_main_spawns: sharing.threads.started.values().flatten().all(is_main)
                && model.spec.main().is_some_and(|main| !sharing.threads.called.contains(&main))
                && model.spec.main().is_some_and(|main| !sharing.threads.started.contains_key(&main)),
        };
        for [own @ (access, sites), rival] in sharing.conflicts() {
            if survey.counts(own) && survey.counts(rival) {
                survey.contested.extend(sites);
                if access.is_atomic || !(access.is_data() || access.kind == Kind::Probe) {
                    survey.synchronising.extend(sites);
                }
            }
        }
        survey
    }

    fn counts(&self, (access, sites): (&Access, &Vec<Site>)) -> bool {
        !matches!(access.kind, Kind::Manage | Kind::Free) || sites.iter().any(|site| self.disturbers.contains(site))
    }

    /// Whether the step must stay where it is among other threads' steps, even in a program with no race.
    fn is_pinned(&self, site @ (function, step): Site, code: &Step) -> bool {
        let is_seen_by = |mutex: &Place, kinds: &[Kind]| {
            self.sharing.beside(site, mutex).into_iter().any(|it| kinds.contains(&it.0.kind) && self.counts(it))
        };
        let operates = match &code.operation {
            Some(Operation::Await(_) | Operation::TryAcquire { .. }) => true,
            Some(Operation::Spawn { .. }) => !self.only_main_spawns,
            other => other.iter().filter_map(Operation::mutex).any(|it| is_seen_by(it, &[Kind::TryLock, Kind::Manage])),
        };
        let is_pinned = |(index, case): (usize, &Case)| {
            let mut released = case.effects.iter().filter_map(|effect| effect.kind.released());
            released.any(|mutex| is_seen_by(mutex, &[Kind::TryLock, Kind::Manage, Kind::Free]))
                || self.manages_shared_lock(site, case)
                || self.model.watches(CaseId { function, step, case: index })
                || self.changes_watched(function, case)
        };
        operates || self.synchronising.contains(&site) || code.cases.iter().enumerate().any(is_pinned)
    }

    /// Taking a lock is no access, so nothing is known to conflict with initialising or destroying it.
    fn manages_shared_lock(&self, site: Site, case: &Case) -> bool {
        let points_to = &self.sharing.points_to;
        let managed = case.effects.iter().filter(|it| manages(&it.kind)).flat_map(|it| it.kind.places());
        self.disturbers.contains(&site)
            && managed.flat_map(|lock| points_to.objects(site.0, lock)).any(|it| points_to.is_shared(it))
    }

    fn changes_watched(&self, function: FunctionId, case: &Case) -> bool {
        let points_to = &self.sharing.points_to;
        let stored = case.updates.iter().flat_map(|update| points_to.objects(function, &update.place));
        let freed = case.effects.iter().filter_map(|effect| match &effect.kind {
            EffectKind::Free(pointer, _) => Some(points_to.targets(function, pointer)),
            _ => None,
        });
        !self.watched.is_empty() && stored.chain(freed.flatten()).any(|object| self.watched.contains(&object))
    }
}
