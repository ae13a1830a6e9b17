//! Sorts the calls of a function by what they do, by following its paths on symbolic values.
//!
//! This only proposes. It passes over aliasing, other threads and what loops do, and the engines check the outcome.

use std::collections::HashMap;

use itertools::Itertools;

use super::facts::Facts;
use crate::spec::{
    BinaryOp, Case, Choice, EffectKind, Exit, Expr, ExprKind, Function, Lifetime, Operation, Place, Projection, Root,
    Spec, StepId, arithmetic::pointer, fold,
};

const MAX_STEPS: usize = 20_000;
const MAX_EXPRESSION_SIZE: u32 = 40;

/// In terms of the state before the call.
#[derive(Clone, Default, PartialEq)]
pub struct Behaviour {
    /// Whether an outside call failed, if one could have.
    pub has_error: Option<bool>,
    pub result: Option<Expr>,
    pub stores: Vec<(Place, Expr)>,
    /// It changes nothing but what `stores` says.
    pub is_complete: bool,
}

/// Each with the condition under which a call shows it.
pub type Behaviours = Vec<(Behaviour, Expr)>;

pub fn behaviours(spec: &Spec, function: &Function) -> Behaviours {
    let passed = function.parameter_cells(&spec.layout).into_iter().map(|it| (it.clone(), it.read()));
    let path = Path { locals: passed.collect(), ..Path::default() };
    Walker { spec, function, fuel: MAX_STEPS }.walk(StepId::ENTRY, path)
}

/// Whether it is the address of a block that the call has allocated.
pub fn is_new(value: &Expr) -> bool {
    value.ty().is_pointer() && value.as_const().and_then(pointer::split).is_some()
}

#[derive(Clone, Default)]
struct Path {
    /// Those whose values are known.
    locals: HashMap<Place, Expr>,
    /// In order. A value may be unknown.
    stores: Vec<(Place, Option<Expr>)>,
    /// Anything shared may have changed.
    is_lost: bool,
    has_effects: bool,
    has_error: Option<bool>,
    forks: Vec<StepId>,
    facts: Facts,
}

struct Walker<'a> {
    spec: &'a Spec,
    function: &'a Function,
    fuel: usize,
}

impl Walker<'_> {
    fn walk(&mut self, mut at: StepId, mut path: Path) -> Behaviours {
        while let Some(fuel) = self.fuel.checked_sub(1).filter(|_| !path.forks.contains(&at)) {
            self.fuel = fuel;
            let step = &self.function.steps[at];
            if let Some(Operation::Choose { into, choice: Choice::Failure(_) }) = &step.operation {
                path.forks.push(at);
                let way = |fails: bool| {
                    let mut path = Path { has_error: path.has_error.max(Some(fails)), ..path.clone() };
                    path.locals.insert(into.clone(), Expr::bool(fails));
                    self.choose(&step.cases, path)
                };
                return joined([false, true].map(way).concat());
            }
            step.operation.iter().for_each(|operation| self.operate(operation, &mut path));
            let is_open = |case: &&Case| !is_fault(case) && path.value(&case.guard).is_none_or(|it| !it.is_false());
            let first =
                step.cases.iter().find(is_open).filter(|case| path.value(&case.guard).is_some_and(|it| it.is_true()));
            match first.and_then(|case| Some((case, case.next()?))).filter(|(case, _)| !sleeps(case)) {
                Some((case, next)) => {
                    path.take(case);
                    at = next;
                }
                None => {
                    path.forks.push(at);
                    return self.choose(&step.cases, path);
                }
            }
        }
        vec![(Behaviour { has_error: path.has_error, ..Behaviour::default() }, Expr::bool(true))]
    }

    fn operate(&self, operation: &Operation, path: &mut Path) {
        let known = |into: &Place| match operation {
            Operation::Choose { choice: Choice::Order, .. } => Some(Expr::bool(false)),
            Operation::Allocate { .. } => {
                Some(Expr::constant(pointer::new(self.spec.globals.len() + self.fuel, 0), into.ty().clone()))
            }
            _ => None,
        };
        path.is_lost |= matches!(operation, Operation::Call { .. });
        path.has_effects |= matches!(operation, Operation::Spawn { .. } | Operation::Join { .. });
        for cell in operation.target().into_iter().flat_map(|it| it.scalars(&self.spec.layout)) {
            path.store(path.place(&cell), known(&cell));
        }
    }

    /// Of the first of these cases that applies.
    fn choose(&mut self, cases: &[Case], path: Path) -> Behaviours {
        let Some((case, others)) = cases.split_first() else { return Vec::new() };
        match path.value(&case.guard) {
            Some(guard) if guard.is_true() => self.follow(case, path),
            guard if is_fault(case) || guard.as_ref().is_some_and(Expr::is_false) => self.choose(others, path),
            guard => {
                let (mut taking, mut passing) = (path.clone(), path);
                if let Some(guard) = &guard {
                    taking.facts.learn(guard);
                    passing.facts.learn(&fold::not(guard.clone()));
                }
                let (taken, passed) = (self.follow(case, taking), self.choose(others, passing));
                guard.map_or_else(|| in_common([&taken[..], &passed].concat()), |guard| either(&guard, &taken, &passed))
            }
        }
    }

    /// A call that waits is judged by the state in which it goes on.
    fn follow(&mut self, case: &Case, mut path: Path) -> Behaviours {
        path.take(case);
        match case.exit {
            Exit::Goto(next) if !sleeps(case) => self.walk(next, path),
            Exit::Return => vec![(self.shown_by(path), Expr::bool(true))],
            _ => Vec::new(),
        }
    }

    fn shown_by(&self, path: Path) -> Behaviour {
        let variable = self.function.result().map(|it| self.function.local_place(it));
        let result = variable.as_ref().and_then(|it| Some(path.facts.applied_to(path.locals.get(it)?.clone())));
        let made = result.as_ref().filter(|it| is_new(it)).zip(variable.as_ref());
        let is_complete =
            !path.is_lost && !path.has_effects && made.is_none() && path.stores.iter().all(|it| it.1.is_some());
        let through_result = |place: Place| {
            place.map(&mut |it| made.filter(|(block, _)| *block == it).map_or(it.clone(), |(_, result)| result.read()))
        };
        let stores = path.stores.into_iter().filter_map(|(place, value)| Some((through_result(place), value?)));
        let stores = stores.filter(|_| !path.is_lost).collect();
        Behaviour { has_error: path.has_error, result, stores, is_complete }
    }
}

fn is_fault(case: &Case) -> bool {
    case.exit.stops_run() && case.exit != Exit::EndProcess && !case.guard.is_true()
}

fn sleeps(case: &Case) -> bool {
    case.effects.iter().any(|it| matches!(it.kind, EffectKind::Sleep { .. }))
}

fn either(guard: &Expr, taken: &Behaviours, passed: &Behaviours) -> Behaviours {
    let within = |side: &Behaviours, wanted: &Behaviour| {
        side.iter().find(|(it, _)| it == wanted).map_or(Expr::bool(false), |(_, condition)| condition.clone())
    };
    let condition = |behaviour: &Behaviour| match (within(taken, behaviour), within(passed, behaviour)) {
        (a, b) if a == b => a,
        (a, b) if a.is_true() => fold::or(guard.clone(), b),
        (a, b) if b.is_true() => fold::or(fold::not(guard.clone()), a),
        (a, b) => fold::or(fold::and(guard.clone(), a), fold::and(fold::not(guard.clone()), b)),
    };
    let only_passed = passed.iter().filter(|(it, _)| within(taken, it).is_false());
    taken.iter().chain(only_passed).map(|(it, _)| (it.clone(), condition(it))).collect()
}

fn joined(behaviours: Behaviours) -> Behaviours {
    behaviours.into_iter().fold(Vec::new(), |mut all, (behaviour, condition)| {
        match all.iter_mut().find(|(it, _)| *it == behaviour) {
            Some((_, known)) => *known = fold::or(known.clone(), condition),
            None => all.push((behaviour, condition)),
        }
        all
    })
}

/// Where no sentence could tell them apart.
fn in_common(behaviours: Behaviours) -> Behaviours {
    let common = |a: Behaviour, b: Behaviour| Behaviour {
        has_error: a.has_error.max(b.has_error),
        is_complete: a.is_complete && b.is_complete && a.stores == b.stores,
        result: a.result.filter(|it| b.result.as_ref() == Some(it)),
        stores: a.stores.into_iter().filter(|it| b.stores.contains(it)).collect(),
    };
    let (failed, sound): (Vec<_>, Vec<_>) =
        behaviours.into_iter().map(|it| it.0).partition(|it| it.has_error == Some(true));
    [sound, failed].into_iter().filter_map(|all| Some((all.into_iter().reduce(common)?, Expr::bool(true)))).collect()
}

impl Path {
    fn take(&mut self, case: &Case) {
        let updates = case.updates.iter().filter(|it| !it.only_settles());
        let stores = updates.map(|it| (self.place(&it.place), self.value(&it.value))).collect_vec();
        stores.into_iter().for_each(|(place, value)| self.store(place, value));
        self.has_effects |= case.effects.iter().any(|it| matches!(it.kind, EffectKind::Free(_, Lifetime::Heap)));
    }

    fn store(&mut self, place: Option<Place>, value: Option<Expr>) {
        match (place, value) {
            (None, _) => self.is_lost = true,
            (Some(place), value) if place.is_shared() => {
                self.stores.retain(|(it, _)| *it != place);
                self.stores.push((place, value));
            }
            (Some(place), Some(value)) if place.is_fixed() => drop(self.locals.insert(place, value)),
            (Some(place), _) => self.locals.retain(|it, _| !may_overlap(it, &place)),
        }
    }

    fn place(&self, place: &Place) -> Option<Place> {
        let mut operands = place.operands().map(|it| self.value(it)).collect::<Option<Vec<_>>>()?.into_iter();
        Some(fold::place(place.map(&mut |it| operands.next().unwrap_or(it.clone()))))
    }

    fn value(&self, expr: &Expr) -> Option<Expr> {
        let value = match expr.kind() {
            ExprKind::Read(place) => self.load(self.place(place)?)?,
            ExprKind::Unset | ExprKind::Held(_) => return None,
            kind => {
                let mut operands = kind.operands().map(|it| self.value(it)).collect::<Option<Vec<_>>>()?.into_iter();
                fold::node(kind.map(&mut |it| operands.next().unwrap_or(it.clone())), expr.ty().clone())
            }
        };
        (value.size() <= MAX_EXPRESSION_SIZE).then(|| self.facts.applied_to(value))
    }

    fn load(&self, place: Place) -> Option<Expr> {
        if !place.is_shared() {
            return self.locals.get(&place).cloned();
        }
        match self.stores.iter().rfind(|(it, _)| may_overlap(it, &place)) {
            _ if self.is_lost => None,
            Some((stored, value)) => value.clone().filter(|_| *stored == place),
            None => place.operands().all(|it| !it.any(&is_new)).then(|| place.read()),
        }
    }
}

/// Different pointers are taken to lead to different objects.
fn may_overlap(a: &Place, b: &Place) -> bool {
    let base = |place: &Place| match &place.root {
        Root::Deref(pointer) => Root::Deref(pointer.chain(BinaryOp::Add)[0].clone()),
        other => other.clone(),
    };
    let may_agree = |((a, _), (b, _)): (&(Projection, _), &(Projection, _))| match (a, b) {
        (Projection::Index(a), Projection::Index(b)) => a.as_const().zip(b.as_const()).is_none_or(|(a, b)| a == b),
        _ => a == b,
    };
    base(a) == base(b) && a.path.iter().zip(&b.path).all(may_agree)
}
