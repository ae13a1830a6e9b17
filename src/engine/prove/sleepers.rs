//! Ghost counts of the threads in each wait, with which no wake-up is shown to be lost.
//!
//! A thread counts as `asleep` until a signal surely reaches its wait, and then as `woken` until it has the mutex
//! again. `woken` is never more than the truth, so where every thread sleeps, both counts are exact. It is then
//! enough that a wait with some asleep and none woken would be gone into again.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{
    candidates::{Candidate, WIDE},
    heap::{self, Namer},
    induction::Obligations,
    setting::ghost,
};
use crate::{
    analysis::{
        flow::Truth,
        region::{Region, may_alias},
        sharing::Sharing,
        threads::Runner,
        waits,
    },
    model::{Action, Model},
    spec::{BinaryOp, Case, CaseId, EffectKind, Expr, ExprKind, Function, FunctionId, Place, Role, StepId, Type, fold},
};

/// How many steps a wait's test is followed for.
const MAX_TEST_STEPS: usize = 8;
const COUNT: Type = Type::U64;

/// The waits on one condition variable that have one test. Residents are spelt by their addresses.
pub struct Wait {
    pub mutex: Place,
    /// Where this holds, a sleeper that woke would sleep again.
    test: Expr,
    /// Where this does not, it would leave the wait's loop.
    pub may_sleep_again: Expr,
    /// It sleeps with no other mutex held.
    pub holds_nothing: bool,
    /// The API functions that signal it.
    pub wakers: BTreeSet<FunctionId>,
    pub asleep: Place,
    woken: Place,
}

struct Sleep<'m> {
    id: CaseId,
    wake: StepId,
    cond: &'m Place,
}

/// The model with two counts for each wait that may last for good, and those waits, unless one cannot be counted.
pub fn count(model: &Model, sharing: &Sharing) -> Option<(Model, Vec<Wait>)> {
    let spec = &model.spec;
    let cases = || spec.functions.keys().flat_map(|id| spec.cases_of(id)).filter(|(_, case)| !case.exit.stops_run());
    let effects = || cases().flat_map(|(id, case)| case.effects.iter().map(move |effect| (id, case, &effect.kind)));
    // The counts come first, since the residents' addresses follow the globals'.
    let mut counted = model.clone();
    let lasting = effects().filter(|(.., effect)| matches!(effect, EffectKind::Sleep { timed: false, .. }));
    let counts: Vec<_> = lasting
        .map(|(_, case, _)| {
            ["asleep", "woken"]
                .map(|role| ghost(&mut counted.spec, &format!("{role}_{}", case.source.line), COUNT, &case.source))
        })
        .collect();
    let memory = heap::with_residents(&counted.spec, sharing).ok()?;
    let namer = Namer { memory: &memory, sharing };

    let mut alike: IndexMap<_, Vec<Sleep>> = IndexMap::new();
    for (id, case, effect) in effects() {
        let EffectKind::Sleep { cond, mutex, timed: false } = effect else { continue };
        let (function, wake) = (&spec.functions[id.function], case.next()?);
        (waits::retests(function, wake) && !sharing.runner((id.function, id.step)).is_solo()).then_some(())?;
        let tests = [false, true].map(|if_unsure| Retest { function, wake, if_unsure }.from(wake, MAX_TEST_STEPS));
        let tests = tests.map(|test| namer.expr(id.function, &test));
        tests.iter().flat_map(Expr::reads).all(|place| memory.home(place).is_some()).then_some(())?;
        let key = (sharing.identify(id.function, cond)?, namer.place(id.function, mutex), tests);
        alike.entry(key).or_default().push(Sleep { id, wake, cond });
    }
    let mut found = Vec::new();
    for (((identity, mutex, [test, may_sleep_again]), sleeps), [asleep, woken]) in alike.into_iter().zip(counts) {
        let holds_nothing = sleeps.iter().all(|it| sharing.held_at((it.id.function, it.wake)).any() == Truth::No);
        let mut wait = Wait { mutex, test, may_sleep_again, holds_nothing, wakers: BTreeSet::new(), asleep, woken };
        let runner = |sleep: &Sleep| sharing.runner((sleep.id.function, sleep.id.step));
        let first = runner(&sleeps[0]);
        let is_single =
            matches!(first, Runner::Client | Runner::Thread(_)) && sleeps.iter().all(|it| runner(it) == first);
        let is_own = |id: CaseId| sleeps.iter().any(|sleep| sleep.id == id);
        let regions = Region::all_of(&sharing.points_to, sleeps[0].id.function, sleeps[0].cond);
        // A signal may go to another wait on the same condition variable.
        let has_rivals = effects().any(|(id, _, effect)| {
            let EffectKind::Sleep { cond, .. } = effect else { return false };
            let theirs = Region::all_of(&sharing.points_to, id.function, cond);
            !is_own(id) && theirs.iter().any(|region| regions.iter().any(|it| it.overlaps(region)))
        });
        for (id, _, effect) in effects() {
            let is_aimed = |cond| sharing.identify(id.function, cond).as_ref() == Some(&identity);
            let actions = match effect {
                EffectKind::Sleep { .. } if is_own(id) => wait.fall_asleep(is_single),
                EffectKind::Signal(cond) if is_aimed(cond) && !has_rivals => wait.signal(),
                EffectKind::Broadcast(cond) if is_aimed(cond) => wait.broadcast(),
                _ => continue,
            };
            counted.monitors.entry(id).or_default().after.extend(actions);
            let is_waker = effect.released().is_none() && spec.functions[id.function].role == Role::Api;
            wait.wakers.extend(is_waker.then_some(id.function));
        }
        for (id, _) in
            cases().filter(|(id, _)| sleeps.iter().any(|it| (it.id.function, it.wake) == (id.function, id.step)))
        {
            // Only a thread that has slept here may be counted out.
            let from = &sharing.flows[id.function].predecessors[id.step];
            let entering = from
                .iter()
                .flat_map(|&step| cases().filter(move |(it, _)| (it.function, it.step) == (id.function, step)));
            entering.filter(|(_, case)| case.next() == Some(id.step)).all(|(it, _)| is_own(it)).then_some(())?;
            counted.monitors.entry(id).or_default().before.extend(wait.wake(is_single));
        }
        found.push(wait);
    }
    Some((counted, found))
}

/// What a thread does once it has woken.
struct Retest<'f> {
    function: &'f Function,
    wake: StepId,
    /// What to say of a way that is not followed.
    if_unsure: bool,
}

impl Retest<'_> {
    /// When it goes from this step back into the wait, unless it fails.
    fn from(&self, step: StepId, steps_left: usize) -> Expr {
        let (mut ways, mut passed) = (Vec::new(), Expr::bool(true));
        for case in self.function.steps[step].cases.iter().filter(|case| !case.exit.stops_run()) {
            ways.push(fold::all([passed.clone(), case.guard.clone(), self.after(case, steps_left)]));
            passed = fold::and(passed, fold::not(case.guard.clone()));
        }
        fold::any(ways)
    }

    fn after(&self, case: &Case, steps_left: usize) -> Expr {
        let onwards = |step: StepId| self.function.steps[step].successors().collect();
        match case.next() {
            Some(next) if next == self.wake => Expr::bool(self.if_unsure || case.effects.len() == 1),
            Some(next) if waits::behind(next, onwards).contains(&self.wake) => {
                let is_plain =
                    steps_left > 0 && case.effects.is_empty() && self.function.steps[next].operation.is_none();
                let is_stale = |test: &Expr| {
                    test.reads().into_iter().any(|read| case.updates.iter().any(|it| may_alias(read, &it.place)))
                };
                let test = is_plain.then(|| self.from(next, steps_left - 1)).filter(|test| !is_stale(test));
                test.unwrap_or(Expr::bool(self.if_unsure))
            }
            _ => Expr::bool(false),
        }
    }
}

fn number(value: i128) -> Expr {
    Expr::constant(value, COUNT)
}

pub fn is_zero(count: &Place) -> Expr {
    fold::binary(BinaryOp::Eq, count.read(), number(0))
}

/// A count stays at its greatest value, which no real run reaches.
fn step_up(count: &Place) -> Action {
    let has_room = fold::binary(BinaryOp::Ne, count.read(), number(u64::MAX.into()));
    Action::If(has_room, vec![Action::Assign(count.clone(), fold::binary(BinaryOp::Add, count.read(), number(1)))])
}

fn step_down(count: &Place) -> Action {
    let less = fold::binary(BinaryOp::Sub, count.read(), number(1));
    Action::If(fold::not(is_zero(count)), vec![Action::Assign(count.clone(), less)])
}

impl Wait {
    fn set(&self, asleep: i128) -> Vec<Action> {
        vec![Action::Assign(self.asleep.clone(), number(asleep)), Action::Assign(self.woken.clone(), number(0))]
    }

    fn fall_asleep(&self, is_single: bool) -> Vec<Action> {
        if is_single { self.set(1) } else { vec![step_up(&self.asleep)] }
    }

    /// A spurious wake-up is taken for that of a thread that was signalled, if there is one.
    fn wake(&self, is_single: bool) -> Vec<Action> {
        let unless_signalled = Action::If(is_zero(&self.woken), vec![step_down(&self.asleep)]);
        if is_single { self.set(0) } else { vec![unless_signalled, step_down(&self.woken)] }
    }

    fn signal(&self) -> Vec<Action> {
        vec![Action::If(fold::not(is_zero(&self.asleep)), vec![step_down(&self.asleep), step_up(&self.woken)])]
    }

    fn broadcast(&self) -> Vec<Action> {
        let all = fold::binary(BinaryOp::Add, self.woken.read(), self.asleep.read());
        vec![Action::Assign(self.woken.clone(), all), Action::Assign(self.asleep.clone(), number(0))]
    }

    /// That no wake-up is lost here.
    pub fn goal(&self) -> Expr {
        fold::any([is_zero(&self.asleep), fold::not(is_zero(&self.woken)), self.test.clone()])
    }

    /// The flag of a candidate that has survived and that says the goal.
    pub fn kept_by(&self, obligations: &Obligations, alive: &[bool]) -> Option<usize> {
        obligations.candidates.iter().zip(alive).position(|(it, &is_alive)| is_alive && self.is_kept_by(it))
    }

    /// Whether the goal follows if the candidate is an invariant.
    pub fn is_kept_by(&self, candidate: &Candidate) -> bool {
        candidate.condition == self.goal() && candidate.unless_locked.iter().all(|mutex| *mutex == self.mutex)
    }

    /// What may make the goal inductive: part of the test holds while any sleep, or a thread has been woken for each
    /// unit by which it does not. Within the loop, one of those may be the thread itself.
    pub fn lemmas(&self) -> Vec<Expr> {
        let mut claims = vec![self.test.clone()];
        self.test.walk(&mut |part| match part.kind() {
            ExprKind::Binary(op, a, b) if op.is_comparison() && matches!(a.ty(), Type::Int(it) if it.bits <= 64) => {
                claims.extend([part.clone(), fold::not(part.clone())]);
                let wide = |it: &Expr| fold::cast(it.clone(), &WIDE);
                for (gap, spare) in itertools::iproduct!([(a, b), (b, a)], [0, 1]) {
                    let woken = fold::binary(BinaryOp::Add, wide(&self.woken.read()), Expr::constant(spare, WIDE));
                    claims.push(fold::binary(
                        BinaryOp::Le,
                        fold::binary(BinaryOp::Sub, wide(gap.0), wide(gap.1)),
                        woken,
                    ));
                }
            }
            ExprKind::Read(_) if *part.ty() == Type::Bool => claims.extend([part.clone(), fold::not(part.clone())]),
            _ => {}
        });
        claims.into_iter().map(|claim| fold::or(is_zero(&self.asleep), claim)).collect()
    }
}
