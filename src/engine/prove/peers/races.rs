//! When the two watched threads are about to race.
//!
//! Among sequentially consistent runs, the first race has a state in which both accesses are next. What each thread did
//! since it last rested commutes with the other's moves, so there is also a state in which both rest just before.

use itertools::{Itertools, iproduct};

use super::Peers;
use crate::{
    analysis::{
        region::{Region, Shape},
        sharing::{self, Kind, Site},
        waits::behind,
    },
    engine::prove::heap::Namer,
    spec::{BinaryOp, Expr, ExprKind, Operation, Place, Root, Step, StepId, UnaryOp, fold},
};

const MAX_PAIRS: usize = 400;

/// Unless some access that may race does not follow a rest of its own function, or a mutex is tried. A try that fails
/// can keep two accesses apart, and yet orders nothing.
pub fn clash(peers: &Peers, namer: &Namer) -> Option<Expr> {
    let pairs = namer.sharing.racing_sites();
    let tries = namer.memory.spec.steps().any(|step| matches!(step.operation, Some(Operation::TryAcquire { .. })));
    (pairs.is_empty() || (pairs.len() <= MAX_PAIRS && !tries)).then_some(())?;
    let ways = pairs.into_iter().map(|sites| {
        let rests = [rests_before(peers, namer, sites[0])?, rests_before(peers, namer, sites[1])?];
        let [ours, theirs] = [0, 1].map(|peer| peers.is_where(peer, |site, _| rests[peer].contains(&site)));
        let [first, second] = [0, 1].map(|peer| Accessor { peers, namer, peer, site: sites[peer] });
        Some(fold::all([ours, theirs, first.conflicts_with(&second)]))
    });
    ways.collect::<Option<Vec<_>>>().map(fold::any)
}

/// The rests from which a thread may come to the step with no other thread moving.
fn rests_before(peers: &Peers, namer: &Namer, (function, step): Site) -> Option<Vec<Site>> {
    let (steps, flow) = (&namer.memory.spec.functions[function].steps, &namer.sharing.flows[function]);
    let is_rest = |step: StepId| peers.ghosts.rests.contains_key(&(function, step));
    let mut stretch = behind(step, |it| if is_rest(it) { Vec::new() } else { flow.predecessors[it].clone() });
    stretch.insert(step);
    // A callee may have rested last, and a function's caller before it.
    let is_whole = stretch.iter().all(|&it| steps[it].callee().is_none() && (is_rest(it) || it != StepId::ENTRY));
    is_whole.then(|| stretch.into_iter().filter(|&it| is_rest(it)).map(|it| (function, it)).collect())
}

/// A watched thread that is on its way to a step.
struct Accessor<'a> {
    peers: &'a Peers,
    namer: &'a Namer<'a>,
    peer: usize,
    site: Site,
}

struct Access<'s> {
    place: &'s Place,
    is_write: bool,
    when: Expr,
}

impl Accessor<'_> {
    fn step(&self) -> &Step {
        &self.namer.memory.spec.functions[self.site.0].steps[self.site.1]
    }

    fn conflicts_with(&self, other: &Self) -> Expr {
        let regions = |it: &Self, place| Region::all_of(&it.namer.sharing.points_to, it.site.0, place);
        let may_overlap = |a, b| iproduct!(regions(self, a), regions(other, b)).any(|(a, b)| a.overlaps(&b));
        let (ours, theirs) = (self.accesses(), other.accesses());
        let pairs =
            iproduct!(&ours, &theirs).filter(|(a, b)| (a.is_write || b.is_write) && may_overlap(a.place, b.place));
        fold::any(
            pairs
                .map(|(a, b)| fold::all([a.when.clone(), b.when.clone(), self.meets(a.place, other, b.place)]))
                .unique(),
        )
    }

    fn accesses(&self) -> Vec<Access<'_>> {
        let (step, always) = (self.step(), |place, is_write| Access { place, is_write, when: Expr::bool(true) });
        let mut accesses = Vec::new();
        for case in &step.cases {
            let when = fold::all(case.guard.chain(BinaryOp::And).into_iter().filter_map(|it| self.at_rest(it)));
            let (reads, writes) = (case.reads.iter().map(|it| &it.place), case.updates.iter().map(|it| &it.place));
            let listed = reads.map(|it| (it, false)).chain(writes.map(|it| (it, true)));
            accesses.extend(listed.map(|(place, is_write)| Access { place, is_write, when: when.clone() }));
        }
        let is_listed = |place: &&Place| step.cases.iter().flat_map(|case| &case.reads).any(|it| it.place == **place);
        accesses
            .extend(step.expressions().flat_map(Expr::reads).filter(|it| !is_listed(it)).map(|it| always(it, false)));
        accesses.extend(step.operation.iter().filter_map(Operation::target).map(|it| always(it, true)));
        accesses.retain(|access| access.place.is_shared());
        accesses
    }

    /// The value that the step will find, if it follows from the thread's own state as it rests.
    fn at_rest(&self, expr: &Expr) -> Option<Expr> {
        let rest = self.peers.ghosts.rests.get(&self.site)?;
        let target = self.step().operation.as_ref().and_then(Operation::target).and_then(Place::local);
        let named = self.namer.expr(self.site.0, expr);
        let may_differ = |part: &Expr| match part.kind() {
            ExprKind::Read(place) => match place.local() {
                Some(local) => !rest.live.contains(&local) || Some(local) == target,
                None => !self.is_constant(place),
            },
            ExprKind::Unary(op, _) => matches!(op, UnaryOp::IsSet | UnaryOp::IsValid | UnaryOp::IsCell),
            kind => matches!(kind, ExprKind::Held(_) | ExprKind::HoldsAnyLock),
        };
        (!named.any(&may_differ)).then_some(())?;
        self.peers.said_of(self.peer, self.site.0, &named)
    }

    /// Whether it is a global's or a resident's, and is written only while there is one thread.
    fn is_constant(&self, place: &Place) -> bool {
        let Namer { memory, sharing } = self.namer;
        let region = memory.home(place).map(|it| Region { object: memory.object(it), shape: Shape::of(place) });
        let is_harmless = |it: &sharing::Access| it.runner.is_solo() || matches!(it.kind, Kind::Read | Kind::Probe);
        !place.ty().is_sync() && region.is_some_and(|region| sharing.touching(&region).all(|(it, _)| is_harmless(it)))
    }

    /// What must hold if the two places share a cell.
    fn meets(&self, ours: &Place, other: &Self, theirs: &Place) -> Expr {
        let equal = |(a, b): (&Expr, &Expr)| {
            let (a, b) = (self.at_rest(a)?, other.at_rest(b)?);
            let (a, b) = match (a.kind(), b.kind()) {
                (ExprKind::Binary(BinaryOp::Add, base, i), ExprKind::Binary(BinaryOp::Add, same, j))
                    if a.ty().is_pointer() && base == same =>
                {
                    (i.clone(), j.clone())
                }
                _ => (a, b),
            };
            (a.ty() == b.ty()).then(|| fold::binary(BinaryOp::Eq, a, b))
        };
        let is_one_cell = |place: &Place| matches!(place.root, Root::Deref(_)) && place.path.is_empty();
        let is_aligned = Shape::of(ours).is_aligned_with(&Shape::of(theirs)) && ours.path.len() == theirs.path.len();
        match is_aligned || (is_one_cell(ours) && is_one_cell(theirs) && ours.ty() == theirs.ty()) {
            true => fold::all(ours.operands().zip(theirs.operands()).filter_map(equal)),
            false => Expr::bool(true),
        }
    }
}
