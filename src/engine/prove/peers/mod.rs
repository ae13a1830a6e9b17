//! Invariants about any two threads.
//!
//! Ghost globals hold where two *watched* threads rest, and their locals. A candidate that reads them is a claim about
//! every pair of threads. A thread that moves must keep it true of any two others, and of itself with any one, so no
//! number of threads appears. A client that is in no call, and a thread that has ended, rest at place 0.

mod quiet;
mod races;
mod shares;

use std::{collections::BTreeSet, rc::Rc};

use indexmap::IndexMap;
use itertools::Itertools;

use self::{quiet::Stops, shares::Tally};
use super::{
    candidates::is_locked,
    heap::{self, Namer},
    induction::Prover,
    setting::ghost,
};
use crate::{
    analysis::{
        liveness::Liveness,
        sharing::{Sharing, Site},
        threads::Runner,
        waits::behind,
    },
    engine::symbolic::{
        Path,
        column::Column,
        evaluate::Frame,
        memory::{Aspect, Key, Owner},
        term::{BIT, FALSE, Term},
    },
    model::{Action, Model},
    spec::{
        BinaryOp, BuiltIn, Exit, Expr, FunctionId, IntType, LocalId, Place, Role, Root, Spec, StepId, Type, c_name,
        fold,
    },
};

pub const PLACE: IntType = IntType { bits: 32, signed: false };
/// A place's number is its line times this, plus one for each earlier place on that line.
const MAX_PLACES: usize = 100;

/// What a watched thread is, or might be: the values of its ghosts.
type Values = Vec<Term>;

pub struct Ghosts {
    /// If it is 1, the second thread is always one that has not started.
    watched: usize,
    rests: IndexMap<Site, Rest>,
    /// The locals that are watched.
    locals: Vec<(FunctionId, LocalId)>,
    /// For each of the two threads: where it rests, each of those locals, and its share of each tally.
    of_peers: [Vec<Place>; 2],
    tallies: Vec<[Place; 2]>,
}

/// A step before which a thread may be waiting.
struct Rest {
    number: i128,
    runner: Runner,
    live: BTreeSet<LocalId>,
}

pub struct Peers {
    ghosts: Ghosts,
    tallies: Vec<Tally>,
    stops: Vec<Stops>,
    /// What is true of any two threads whatever the code does, such as that they do not hold one mutex.
    given: Expr,
    /// When they are about to race, if that was asked and can be said.
    pub clash: Option<Expr>,
}

pub fn declare(model: &mut Model, sharing: &Sharing, watched: usize) -> Result<Ghosts, String> {
    let (spec, mut rests) = (&mut model.spec, IndexMap::<Site, Rest>::new());
    for (id, function) in &spec.functions {
        let liveness = Liveness::new(spec, function, &sharing.flows[id], false);
        for &step in sharing.flows[id].order.iter().filter(|&&step| sharing.is_cut(spec, (id, step))) {
            let first = i128::from(function.steps[step].source.line.max(1)) * MAX_PLACES as i128;
            let number = first
                + rests.values().filter(|it| it.number / MAX_PLACES as i128 == first / MAX_PLACES as i128).count()
                    as i128;
            let live = liveness.at[step].iter().copied().filter(|&it| function.locals[it].ty.is_scalar()).collect();
            rests.insert((id, step), Rest { number, runner: sharing.runner_before(spec, (id, step)), live });
            if rests.len() >= MAX_PLACES || !PLACE.contains(number) {
                return Err("threads can rest at too many places for an invariant about two of them".into());
            }
        }
    }
    let locals = rests.iter().flat_map(|(site, rest)| rest.live.iter().map(|&it| (site.0, it))).unique().collect_vec();
    let forms = {
        let memory = heap::with_residents(spec, sharing)?;
        shares::forms(&Namer { memory: &memory, sharing })
    };
    let Some(source) = spec.functions.values().next().map(|it| it.source.clone()) else {
        return Err("there is no code".into());
    };
    let of_locals = locals.iter().map(|&(function, local)| &spec.functions[function].locals[local]);
    let parts = [("at".to_string(), Type::Int(PLACE))].into_iter();
    let parts = parts.chain(of_locals.map(|it| (c_name(&it.name).to_string(), it.ty.clone())));
    let parts =
        parts.chain(forms.iter().map(|it| (format!("share_of_{}", it.name), it.sum.ty().clone()))).collect_vec();
    let of_peers = ["one", "other"].map(|peer| {
        parts.iter().map(|(name, ty)| ghost(spec, &format!("{peer}_{name}"), ty.clone(), &source)).collect()
    });
    let tallies = forms.iter().map(|form| {
        ["first", "rest_of"].map(|role| ghost(spec, &format!("{role}_{}", form.name), form.sum.ty().clone(), &source))
    });
    Ok(Ghosts { watched, rests, locals, of_peers, tallies: tallies.collect() })
}

impl Peers {
    pub fn new(ghosts: Ghosts, namer: &Namer, is_asked: impl Fn(BuiltIn) -> bool) -> Self {
        let shares = (1 + ghosts.locals.len()..).map(|index| ghosts.of_peers.each_ref().map(|it| it[index].clone()));
        let tallies = shares::forms(namer).into_iter().zip(&ghosts.tallies).zip(shares);
        let tallies = tallies.map(|((form, [first, rest]), shares)| Tally::new(form, first, rest, shares)).collect();
        let mut peers = Self { ghosts, tallies, stops: Vec::new(), given: Expr::bool(true), clash: None };
        peers.given = fold::all([peers.may_meet(), peers.respect_locks(namer)]);
        if is_asked(BuiltIn::Deadlock) || is_asked(BuiltIn::Divergence) {
            peers.stops = peers.find_stops(namer);
        }
        peers.clash = is_asked(BuiltIn::DataRace).then(|| races::clash(&peers, namer)).flatten();
        peers
    }

    /// That a watched thread has got past some place, and so can be only at those that follow it.
    pub fn stages(&self, spec: &Spec) -> Vec<Expr> {
        let onwards = |(function, step): Site| {
            let code = &spec.functions[function].steps[step];
            code.successors().map(|next| (function, next)).chain(code.callee().map(|it| (it, StepId::ENTRY))).collect()
        };
        let stages = self.ghosts.rests.keys().map(|&site| behind(site, onwards));
        let stages = stages.flat_map(|later| [0, 1].map(|peer| self.is_where(peer, |site, _| later.contains(&site))));
        stages.filter(|it| it.chain(BinaryOp::Or).len() > 1).unique().collect()
    }

    pub fn count(&self) -> usize {
        self.ghosts.watched
    }

    pub fn places(&self) -> [Expr; 2] {
        self.ghosts.of_peers.each_ref().map(|it| it[0].read())
    }

    pub fn numbers(&self) -> impl Iterator<Item = i128> {
        self.ghosts.rests.values().map(|rest| rest.number).chain([0])
    }

    pub fn watches(&self, function: FunctionId, local: LocalId) -> bool {
        self.ghosts.locals.contains(&(function, local))
    }

    pub fn is_about_them(&self, expr: &Expr) -> bool {
        expr.reads().into_iter().any(|place| self.ghosts.of_peers.iter().any(|it| it.contains(place)))
    }

    pub fn is_about_nobody(&self, expr: &Expr) -> bool {
        expr.reads().into_iter().any(|place| self.ghosts.of_peers[self.count()..].iter().any(|it| it.contains(place)))
    }

    pub fn is_ghost(&self, place: &Place) -> bool {
        self.ghosts.of_peers.iter().flatten().chain(self.ghosts.tallies.iter().flatten()).any(|it| it == place)
    }

    pub fn reads_places(&self, expr: &Expr) -> bool {
        expr.reads().into_iter().any(|place| self.ghosts.of_peers.iter().any(|it| it[0] == *place))
    }

    /// Whether the test reads a local that the watched thread has no use for at that place.
    pub fn is_idle(&self, peer: usize, number: i128, test: &Expr) -> bool {
        let rest = self.ghosts.rests.iter().find(|(_, rest)| rest.number == number);
        let is_live = |&(function, local): &(FunctionId, LocalId)| {
            rest.is_some_and(|(site, rest)| site.0 == function && rest.live.contains(&local))
        };
        let (reads, mut ghosts) = (test.reads(), self.ghosts.locals.iter().zip(&self.ghosts.of_peers[peer][1..]));
        ghosts.any(|(local, ghost)| reads.contains(&ghost) && !is_live(local))
    }

    /// The expression with the function's locals as those of a watched thread, if they are all watched.
    pub fn said_of(&self, peer: usize, function: FunctionId, expr: &Expr) -> Option<Expr> {
        let ghost = |local| self.ghosts.locals.iter().position(|&it| it == (function, local));
        let said = fold::rewrite(expr, &mut |part| {
            Some(self.ghosts.of_peers[peer][1 + ghost(part.as_read()?.local()?)?].read())
        });
        said.reads().into_iter().all(Place::is_shared).then_some(said)
    }

    fn is_where(&self, peer: usize, test: impl Fn(Site, &Rest) -> bool) -> Expr {
        let is_at = |rest: &Rest| {
            fold::binary(BinaryOp::Eq, self.places()[peer].clone(), Expr::constant(rest.number, Type::Int(PLACE)))
        };
        fold::any(self.ghosts.rests.iter().filter(|(site, rest)| test(**site, rest)).map(|(_, rest)| is_at(rest)))
    }

    fn may_meet(&self) -> Expr {
        let runners = self.ghosts.rests.values().map(|rest| rest.runner).unique().collect_vec();
        let apart = runners.iter().map(|&ours| {
            fold::and(self.is_where(0, |_, it| it.runner == ours), self.is_where(1, |_, it| !it.runner.may_meet(ours)))
        });
        let is_idle = fold::binary(BinaryOp::Eq, self.places()[0].clone(), Expr::constant(0, Type::Int(PLACE)));
        fold::and(fold::not(fold::any(apart)), fold::or(is_idle, self.is_where(0, |_, _| true)))
    }

    fn respect_locks(&self, namer: &Namer) -> Expr {
        let held = |site: Site| {
            let surely = namer.sharing.held_at(site).surely.into_iter();
            let fixed = surely.filter(|mutex| namer.sharing.identify(site.0, mutex).is_some());
            fixed.map(|mutex| namer.place(site.0, &mutex)).filter(|it| namer.memory.home(it).is_some()).collect_vec()
        };
        let mutexes = self.ghosts.rests.keys().flat_map(|&site| held(site)).unique();
        fold::all(mutexes.map(|mutex| {
            let [ours, theirs] = [0, 1].map(|peer| self.is_where(peer, |site, _| held(site).contains(&mutex)));
            fold::implies(ours, fold::and(is_locked(&mutex), fold::not(theirs)))
        }))
    }

    /// Where a thread stops being the only one, there is nobody to watch yet, and no thread has a share.
    pub fn add_fresh_starts(&self, model: &mut Model, sharing: &Sharing) {
        for (function, code) in &model.spec.functions {
            for (id, case) in
                model.spec.cases_of(function).filter(|(id, _)| sharing.runner((function, id.step)).is_solo())
            {
                let is_last = match case.exit {
                    Exit::Goto(next) => !sharing.runner((function, next)).is_solo(),
                    Exit::Return => code.role == Role::Initialiser,
                    _ => false,
                };
                if is_last {
                    model.monitors.entry(id).or_default().after.extend(self.fresh_start());
                }
            }
        }
    }

    pub fn fresh_start(&self) -> Vec<Action> {
        let cleared = self.ghosts.of_peers.iter().flatten();
        let cleared = cleared.map(|ghost| Action::Assign(ghost.clone(), Expr::constant(0, ghost.ty().clone())));
        cleared.chain(self.tallies.iter().flat_map(Tally::restart)).collect()
    }
}

fn key_of(ghost: &Place) -> Key {
    let number = if let Root::Global(global) = ghost.root { global.as_u32() as usize } else { 0 };
    Key { owner: Owner::Object(number), leaf: 0, aspect: Aspect::Value }
}

fn set(ghost: &Place, value: Term, path: &mut Path) {
    path.state.insert(key_of(ghost), Rc::new(Column::uniform(value)));
}

impl Peers {
    fn watched(&self, prover: &Prover, frame: Frame, path: &Path) -> [Values; 2] {
        let scope = prover.scope(frame, path);
        self.ghosts.of_peers.each_ref().map(|ghosts| ghosts.iter().map(|it| scope.value(&it.read())).collect())
    }

    /// The acting thread, at this step or else in no call.
    fn acting(&self, prover: &Prover, frame: Frame, step: Option<StepId>, path: &Path) -> Values {
        let (function, scope) = (prover.function_id(frame), prover.scope(frame, path));
        let rest = step.and_then(|step| self.ghosts.rests.get(&(function, step)));
        let locals = self.ghosts.locals.iter().map(|&(owner, local)| match rest {
            Some(rest) if owner == function && rest.live.contains(&local) => {
                scope.value(&prover.function(frame).local_place(local).read())
            }
            _ => FALSE,
        });
        let shares = self.tallies.iter().map(|tally| scope.value(&tally.own_share()));
        [Term::Const(rest.map_or(0, |it| it.number))].into_iter().chain(locals).chain(shares).collect()
    }

    fn watching(&self, pair: [&Values; 2], mut path: Path) -> Path {
        let ghosts = self.ghosts.of_peers.iter().flatten();
        ghosts.zip(pair.into_iter().flatten()).for_each(|(ghost, value)| set(ghost, value.clone(), &mut path));
        path
    }

    /// The state with the acting thread in the place of each watched one.
    pub fn to_show(&self, prover: &Prover, frame: Frame, step: Option<StepId>, path: &Path) -> Vec<Path> {
        let ([one, other], own) = (self.watched(prover, frame, path), self.acting(prover, frame, step, path));
        let pairs = [[&own, &other], [&one, &own]].into_iter().take(self.count());
        pairs.map(|pair| self.watching(pair, path.clone())).collect()
    }

    /// Watches any two other threads from here on. Gives the state with each other pair of the three.
    pub fn watch_anew(&self, prover: &Prover, frame: Frame, step: Option<StepId>, path: &mut Path) -> Vec<Path> {
        self.ghosts.of_peers[..self.count()]
            .iter()
            .flatten()
            .for_each(|ghost| prover.memory.forget(&mut path.state, key_of(ghost)));
        let ([one, other], own) = (self.watched(prover, frame, path), self.acting(prover, frame, step, path));
        let pairs = [[&own, &other], [&own, &one], [&one, &own], [&other, &one], [&other, &own]];
        let views = pairs.map(|pair| self.watching(pair, path.clone()));
        for view in [path.clone()].iter().chain(&views) {
            path.assume(&prover.scope(frame, view).value(&self.given));
        }
        views.into_iter().take(if self.count() == 1 { 1 } else { usize::MAX }).collect()
    }

    /// When the acting thread, at this step, is about to race with the first that is watched.
    pub fn races(&self, prover: &Prover, frame: Frame, step: StepId, path: &Path) -> Term {
        let Some(clash) = &self.clash else { return FALSE };
        let ([one, _], own) = (self.watched(prover, frame, path), self.acting(prover, frame, Some(step), path));
        let view = self.watching([&own, &one], path.clone());
        prover.scope(frame, &view).value(&fold::and(self.given.clone(), clash.clone()))
    }

    /// A thread that has just been started may be either of those that are watched.
    pub fn perhaps_watch(&self, prover: &Prover, thread: Frame, path: &mut Path) {
        let (mut started, is_new, is_first) = (path.clone(), Term::fresh(BIT), Term::fresh(BIT));
        self.keep_shares(prover, thread, &[], &mut started);
        let newcomer = self.acting(prover, thread, Some(StepId::ENTRY), &started);
        let replaced = [is_new.and(&is_first), is_new.and(&is_first.not())];
        for ((ghosts, old), is_replaced) in
            self.ghosts.of_peers.iter().zip(self.watched(prover, thread, path)).zip(replaced).take(self.count())
        {
            for ((ghost, old), new) in ghosts.iter().zip(old).zip(&newcomer) {
                set(ghost, is_replaced.select(ghost.ty().representation(), new, &old), path);
            }
        }
    }
}
