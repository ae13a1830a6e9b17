//! Every access to shared memory, with the locks that protect it, and which of them may conflict.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{PrimaryMap, SecondaryMap};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::{
    flow::Flow,
    locks::{Habits, Held},
    points_to::{Object, PointsTo},
    region::{Region, Shape},
    threads::{Runner, Threads},
};
use crate::spec::{
    Case, CaseId, EffectKind, Expr, ExprKind, FunctionId, GlobalId, Operation, Place, Priority, Root, Spec, Step,
    StepId, Type, UnaryOp, may_race,
};

pub struct Sharing {
    pub flows: PrimaryMap<FunctionId, Flow>,
    pub points_to: PointsTo,
    pub threads: Threads,
    habits: Habits,
    /// The objects that there is only one of, with their types.
    singletons: BTreeMap<Object, Type>,
    held: PrimaryMap<FunctionId, SecondaryMap<StepId, Option<Held>>>,
    /// Accesses that are alike are kept once, so that the pairs to compare stay few.
    accesses: BTreeMap<Object, IndexMap<Access, Vec<Site>>>,
    /// Where a read may give an unset cell its value, which no access counts as a write.
    settled: IndexSet<Region>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub shape: Shape,
    pub kind: Kind,
    pub runner: Runner,
    /// The mutexes held that are the same for every thread.
    pub locks: Vec<Place>,
    /// The same, for read locks.
    read_locks: Vec<Place>,
    pub is_atomic: bool,
    /// The mutexes held that are picked as the place itself is: `row[i].lock` for `row[i].count`.
    own_locks: Vec<OwnLock>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Read,
    Write,
    /// Asks whether a pointer is valid, which only a free changes.
    Probe,
    /// Initialises or destroys a mutex or a condition variable.
    Manage,
    Free,
    /// Waits on or signals a condition variable.
    Signal,
    TryLock,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct OwnLock {
    global: Option<GlobalId>,
    shape: Shape,
    /// For each pointer or index of the mutex that is not constant, which of the accessed place's it equals.
    operands: Vec<usize>,
}

pub type Site = (FunctionId, StepId);

/// Where some accesses are made, by whom and how.
#[derive(Clone, Copy)]
struct Occasion<'h> {
    site: Site,
    runner: Runner,
    is_atomic: bool,
    held: &'h Held,
}

impl Access {
    pub fn shares_fixed_lock(&self, other: &Self) -> bool {
        let excludes =
            |a: &Self, b: &Self| a.locks.iter().any(|lock| b.locks.contains(lock) || b.read_locks.contains(lock));
        excludes(self, other) || excludes(other, self)
    }

    /// Whether the two may touch one cell at once, in a way whose order matters.
    fn conflicts_with(&self, other: &Self) -> bool {
        let order_matters = match (self.kind, other.kind) {
            (Kind::Free, _) | (_, Kind::Free) => true,
            (Kind::Read, Kind::Read) | (Kind::Probe, _) | (_, Kind::Probe) => false,
            _ => true,
        };
        let shares_own_lock =
            || self.shape.is_aligned_with(&other.shape) && self.own_locks.iter().any(|it| other.own_locks.contains(it));
        order_matters
            && self.runner.may_meet(other.runner)
            && self.shape.overlaps(&other.shape)
            && !self.shares_fixed_lock(other)
            && !shares_own_lock()
    }

    fn races_with(&self, other: &Self) -> bool {
        self.is_data() && other.is_data() && may_race(self.standing(), other.standing()) && self.conflicts_with(other)
    }

    fn standing(&self) -> (Priority, bool) {
        (self.runner.priority(), self.is_atomic)
    }

    pub fn is_data(&self) -> bool {
        matches!(self.kind, Kind::Read | Kind::Write)
    }
}

impl Sharing {
    pub fn new(spec: &Spec) -> Self {
        let flows: PrimaryMap<_, _> = spec.functions.values().map(Flow::new).collect();
        let (threads, habits) = (Threads::new(spec, &flows), Habits::of(spec));
        let held = spec
            .functions
            .iter()
            .map(|(id, it)| Held::throughout(it, &flows[id], habits, threads.called.contains(&id)));
        let held = held.collect();
        let singletons = singletons(spec, &flows, &threads);
        let mut sharing = Self {
            singletons,
            flows,
            points_to: PointsTo::new(spec),
            threads,
            habits,
            held,
            accesses: BTreeMap::new(),
            settled: IndexSet::new(),
        };
        for (function, code) in &spec.functions {
            // A function that is called runs at its caller's priority, where being atomic may be no help.
            let may_preempt = spec.interrupt_depth() > 1 && sharing.threads.called.contains(&function);
            for id in sharing.flows[function].order.clone() {
                sharing.add_step((function, id), &code.steps[id], code.steps[id].atomic.is_some() && !may_preempt);
            }
        }
        sharing
    }

    fn add_step(&mut self, site: Site, step: &Step, is_atomic: bool) {
        let unlocked = Occasion { site, runner: self.runner(site), is_atomic, held: &Held::default() };
        if let Some(operation) = &step.operation {
            let before = Occasion { runner: unlocked.runner.before(step), held: &self.held_at(site), ..unlocked };
            operation.expressions().for_each(|expr| self.add_reads(before, expr));
            operation.target().into_iter().for_each(|target| self.add(before, target, Kind::Write));
            if let Operation::TryAcquire { mutex, .. } = operation {
                self.add(unlocked, mutex, Kind::TryLock);
            }
        }
        for case in &step.cases {
            let during = Occasion { held: &self.held_during(site, step, case), ..unlocked };
            case.expressions().for_each(|expr| self.add_reads(during, expr));
            case.reads.iter().for_each(|read| self.add(during, &read.place, Kind::Read));
            for update in &case.updates {
                match update.only_settles() {
                    true => self.settled.extend(Region::all_of(&self.points_to, site.0, &update.place)),
                    false => self.add(during, &update.place, Kind::Write),
                }
            }
            for effect in &case.effects {
                match &effect.kind {
                    EffectKind::Release(_) => {}
                    EffectKind::Initialise(it) | EffectKind::Destroy(it) => self.add(unlocked, it, Kind::Manage),
                    EffectKind::Sleep { cond, .. } | EffectKind::Signal(cond) | EffectKind::Broadcast(cond) => {
                        self.add(during, cond, Kind::Signal);
                    }
                    EffectKind::Free(pointer, _) => {
                        for object in self.points_to.targets(site.0, pointer) {
                            self.insert(during, Region::whole(object), Kind::Free, Vec::new());
                        }
                    }
                }
            }
        }
    }

    fn add_reads(&mut self, occasion: Occasion, expr: &Expr) {
        expr.walk(&mut |part| match part.kind() {
            ExprKind::Read(place) => self.add(occasion, place, Kind::Read),
            ExprKind::Unary(UnaryOp::IsValid | UnaryOp::IsCell, pointer) => {
                self.add(occasion, &Place::deref(pointer.clone()), Kind::Probe);
            }
            _ => {}
        });
    }

    fn add(&mut self, occasion: Occasion, place: &Place, kind: Kind) {
        for region in Region::all_of(&self.points_to, occasion.site.0, place) {
            let varying = occasion.held.surely.iter().filter(|lock| !lock.is_fixed());
            self.insert(occasion, region, kind, varying.filter_map(|lock| OwnLock::new(lock, place)).collect());
        }
    }

    fn insert(&mut self, occasion: Occasion, Region { object, shape }: Region, kind: Kind, own_locks: Vec<OwnLock>) {
        let Occasion { site, runner, is_atomic, held } = occasion;
        let [locks, read_locks] =
            [&held.surely, &held.shared].map(|locks| locks.iter().filter_map(|it| self.identify(site.0, it)).collect());
        let runner = if self.points_to.is_shared(object) { runner } else { Runner::Alone };
        let access = Access { shape, kind, runner, locks, read_locks, is_atomic, own_locks };
        let sites = self.accesses.entry(object).or_default().entry(access).or_default();
        if sites.last() != Some(&site) {
            sites.push(site);
        }
    }

    /// One name for the mutex, if it is the same for every thread. A pointer to the only object of its kind
    /// is named by a number.
    pub fn identify(&self, function: FunctionId, mutex: &Place) -> Option<Place> {
        let Root::Deref(pointer) = &mutex.root else { return mutex.is_fixed().then(|| mutex.clone()) };
        let object = self.points_to.targets(function, pointer).into_iter().exactly_one().ok()?;
        let root = match object {
            Object::Global(global) => Root::Global(global),
            Object::Allocated(function, step) => Root::Deref(Expr::constant(
                i128::from(function.as_u32()) << 32 | i128::from(step.as_u32()),
                Type::Mutex.pointer_to(),
            )),
        };
        let is_whole = self.singletons.get(&object) == Some(&mutex.root_ty);
        (is_whole && mutex.operands().skip(1).all(|index| index.as_const().is_some()))
            .then(|| Place { root, ..mutex.clone() })
    }

    pub fn runner(&self, (function, step): Site) -> Runner {
        self.threads.runners[function][step]
    }

    /// Who may rest at the step.
    pub fn runner_before(&self, spec: &Spec, site: Site) -> Runner {
        self.runner(site).before(&spec.functions[site.0].steps[site.1])
    }

    /// Whether another thread may move while one rests at the step.
    pub fn is_cut(&self, spec: &Spec, site: Site) -> bool {
        let runner = self.runner_before(spec, site);
        let is_highest = runner.priority().is_some() && spec.handlers().all(|(_, it)| it.priority <= runner.priority());
        !spec.functions[site.0].steps[site.1].inner && !runner.is_solo() && !is_highest
    }

    /// Whether neither another thread nor a rule about states sees the step before its call is over.
    pub fn is_unobserved(&self, site: Site) -> bool {
        let runner = self.runner(site);
        runner == Runner::First || (runner == Runner::Alone && self.threads.started.is_empty())
    }

    /// As the step starts.
    pub fn held_at(&self, (function, step): Site) -> Held {
        self.held[function][step].clone().unwrap_or_default()
    }

    /// While the case reads and stores.
    pub fn held_during(&self, site: Site, step: &Step, case: &Case) -> Held {
        self.held_at(site).during(step, case, self.habits)
    }

    pub fn held_in(&self, spec: &Spec, id: CaseId) -> Held {
        self.held_during((id.function, id.step), &spec.functions[id.function].steps[id.step], spec.case(id))
    }

    /// The accesses that may touch the region.
    pub fn touching(&self, region: &Region) -> impl Iterator<Item = (&Access, &Vec<Site>)> {
        self.accesses
            .get(&region.object)
            .into_iter()
            .flatten()
            .filter(|(access, _)| access.shape.overlaps(&region.shape))
    }

    /// Whether an unset cell of the region may take a value with no write.
    pub fn may_settle(&self, region: &Region) -> bool {
        self.settled.iter().any(|it| it.overlaps(region))
    }

    pub fn objects(&self) -> impl Iterator<Item = Object> {
        self.accesses.keys().copied()
    }

    /// The accesses whose order against another thread's may matter.
    pub fn contested(&self) -> impl Iterator<Item = (Object, &Vec<Site>)> {
        self.with_rival(Access::conflicts_with)
    }

    /// Each pair of such accesses, in both orders.
    pub fn conflicts(&self) -> impl Iterator<Item = [(&Access, &Vec<Site>); 2]> {
        let pairs = self.accesses.values().flat_map(|accesses| {
            let concurrent = accesses.iter().filter(|(access, _)| !access.runner.is_solo());
            concurrent.clone().cartesian_product(concurrent)
        });
        pairs.filter(|((a, _), (b, _))| a.conflicts_with(b)).map(<[_; 2]>::from)
    }

    /// The accesses to a place of this step that another thread may make beside it.
    pub fn beside(&self, site: Site, place: &Place) -> Vec<(&Access, &Vec<Site>)> {
        let regions = Region::all_of(&self.points_to, site.0, place);
        let others = regions.iter().flat_map(|region| self.touching(region));
        others.filter(|(other, _)| other.runner.may_meet(self.runner(site))).collect()
    }

    pub fn racy(&self) -> impl Iterator<Item = (Object, &Vec<Site>)> {
        self.with_rival(Access::races_with)
    }

    /// Whether some access to the region is among the [`Self::racy`] ones.
    pub fn is_racy(&self, region: &Region) -> bool {
        let rivals = || self.touching(region).map(|(it, _)| it).filter(|it| !it.runner.is_solo());
        rivals().any(|access| rivals().any(|rival| access.races_with(rival)))
    }

    /// The pairs of steps whose accesses may race, each once.
    pub fn racing_sites(&self) -> BTreeSet<[Site; 2]> {
        let pairs = self.accesses.values().flat_map(|accesses| accesses.iter().cartesian_product(accesses));
        let racing = pairs.filter(|((a, _), (b, _))| a.races_with(b));
        racing.flat_map(|((_, a), (_, b))| a.iter().cartesian_product(b)).map(|(&a, &b)| [a.min(b), a.max(b)]).collect()
    }

    fn with_rival(&self, clash: fn(&Access, &Access) -> bool) -> impl Iterator<Item = (Object, &Vec<Site>)> {
        self.accesses.iter().flat_map(move |(&object, accesses)| {
            let rivals: Vec<_> = accesses.keys().filter(|access| !access.runner.is_solo()).collect();
            let clashing = accesses.iter().filter(move |(access, _)| rivals.iter().any(|rival| clash(access, rival)));
            clashing.map(move |(_, sites)| (object, sites))
        })
    }

    /// The mutexes held at every concurrent access to a global that is written concurrently.
    pub fn guards(&self, global: GlobalId) -> Vec<Place> {
        let whole = Region::whole(Object::Global(global));
        let concurrent: Vec<_> =
            self.touching(&whole).map(|(it, _)| it).filter(|it| it.is_data() && !it.runner.is_solo()).collect();
        let written = concurrent.iter().find(|access| access.kind == Kind::Write);
        let candidates = written.into_iter().flat_map(|access| &access.locks).filter(|lock| lock.is_fixed());
        candidates.filter(|lock| concurrent.iter().all(|access| access.locks.contains(lock))).cloned().collect()
    }
}

fn singletons(spec: &Spec, flows: &PrimaryMap<FunctionId, Flow>, threads: &Threads) -> BTreeMap<Object, Type> {
    let mut singletons: BTreeMap<_, _> =
        spec.globals.iter().map(|(id, it)| (Object::Global(id), it.ty.clone())).collect();
    for &id in &threads.run_once {
        for (step, code) in spec.functions[id].steps.iter().filter(|(step, _)| !flows[id].in_cycle.contains(*step)) {
            if let Some(Operation::Allocate { element, count, .. }) = &code.operation {
                singletons
                    .extend((count.as_const() == Some(1)).then(|| (Object::Allocated(id, step), element.clone())));
            }
        }
    }
    singletons
}

impl OwnLock {
    fn new(lock: &Place, accessed: &Place) -> Option<Self> {
        let position = |operand: &Expr| accessed.operands().position(|other| other == operand);
        let operands =
            lock.operands().filter(|operand| operand.as_const().is_none()).map(position).collect::<Option<_>>()?;
        Some(Self { global: lock.global(), shape: Shape::of(lock), operands })
    }
}
