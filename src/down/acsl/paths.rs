//! A function's cases joined end to end, as they run when the call is alone. Each path becomes a behaviour.

use itertools::Itertools;

use super::{
    expr::{can_name, can_print},
    pointers,
};
use crate::{
    analysis::region::may_alias,
    down::{Outline, client, needs, order},
    spec::{
        BinaryOp, Case, EffectKind, Exit, Expr, ExprKind, Function, FunctionId, LocalKind, Operation, Place, Source,
        StepId, UnaryOp, fold,
    },
};

const MAX_PATHS: usize = 24;
/// Over all paths.
const MAX_CASES: usize = 400;
const MAX_SIZE: u32 = 300;

/// Its expressions read the parameters and the state before the call.
#[derive(Clone)]
pub struct Path {
    pub condition: Expr,
    /// No two are in the same cell.
    pub stores: Vec<(Place, Expr)>,
    /// The mutexes and condition variables that it acts on, and the cells that the clients forget.
    pub touched: Vec<Place>,
    /// In order. A wait is the last, since what comes after it depends on other threads.
    pub effects: Vec<EffectKind>,
    pub exit: Exit,
    /// Of its last case.
    pub source: Source,
}

/// The function whose paths are followed.
#[derive(Clone, Copy)]
pub struct Walk<'a> {
    pub outline: &'a Outline<'a>,
    pub id: FunctionId,
    pub function: &'a Function,
}

impl Walk<'_> {
    /// `None` if there are too many, or if what happens is not a function of the arguments and the state.
    pub fn paths(self) -> Option<Vec<Path>> {
        let (function, spec, opening) = (self.function, self.outline.spec, client::opening(self.function));
        let mut pending = vec![Path {
            condition: Expr::bool(true),
            stores: Vec::new(),
            touched: Vec::new(),
            effects: Vec::new(),
            exit: Exit::Goto(StepId::ENTRY),
            source: function.source.clone(),
        }];
        let (mut finished, mut budget) = (Vec::new(), MAX_CASES);
        while let Some(mut path) = pending.pop() {
            let (Exit::Goto(next), false) = (&path.exit, path.waits()) else {
                finished.push(path);
                continue;
            };
            let (step, is_clients) = (&function.steps[*next], opening.contains(next));
            budget = budget.checked_sub(step.cases.len()).filter(|_| finished.len() + pending.len() < MAX_PATHS)?;
            match &step.operation {
                Some(Operation::Acquire(mutex) | Operation::AcquireShared(mutex)) => {
                    path.touched.push(path.place(self, mutex)?)
                }
                Some(operation) if is_clients => path.stores.extend(pointers::provided(spec, function, operation)?),
                Some(_) => return None,
                None => {}
            }
            let (mut earlier, first) = (Vec::new(), pending.len());
            for (_, case) in order::live_cases(step).iter().filter(|(_, case)| !refuses_opaque(case)) {
                let guard = path.value(self, &case.guard)?;
                let rivals = earlier.iter().filter(|other| !excludes(&guard, other)).cloned().map(fold::not);
                let condition = fold::all([path.condition.clone()].into_iter().chain(rivals).chain([guard.clone()]));
                let conjuncts = condition.chain(BinaryOp::And).into_iter().unique().cloned().collect_vec();
                if !condition.is_false() && !excludes(&guard, &path.condition) {
                    pending.insert(first, path.then(self, case, fold::all(conjuncts))?);
                }
                earlier.push(guard);
            }
        }
        finished.iter_mut().for_each(|path| self.keep_what_shows(path));
        let is_printable = finished.iter().all(|path| path.expressions().iter().all(can_print));
        let is_nameable = finished.iter().flat_map(Path::places).all(can_name);
        (is_printable && is_nameable).then_some(finished)
    }

    fn keep_what_shows(self, path: &mut Path) {
        let is_unset = |value: &Expr| *value.kind() == ExprKind::Unset;
        path.stores.retain(|(place, value)| match place.local() {
            None => !self.is_bookkeeping(place) && value.as_read() != Some(place),
            local => local == self.function.result() && !is_unset(value),
        });
        let of_clients = |place: &Place| place.global().is_some_and(|it| self.outline.spec.globals[it].of_clients);
        let forgotten = path.stores.extract_if(.., |(place, value)| of_clients(place) && is_unset(value));
        path.touched.extend(forgotten.map(|(place, _)| place));
    }

    /// Whether only the clients keep it, and it is not their object.
    fn is_bookkeeping(self, place: &Place) -> bool {
        place
            .global()
            .map(|it| &self.outline.spec.globals[it])
            .is_some_and(|it| it.of_clients && !client::is_object(it))
    }

    /// Whether no run has the two in one object.
    pub fn are_apart(self, a: &Place, b: &Place) -> bool {
        self.outline.heap.as_ref().is_some_and(|heap| {
            let [a, b] = [a, b].map(|place| heap.sharing.points_to.objects(self.id, place));
            !a.is_empty() && !b.is_empty() && a.is_disjoint(&b)
        })
    }

    fn may_alias(self, a: &Place, b: &Place) -> bool {
        may_alias(a, b) && !self.are_apart(a, b)
    }
}

/// The C goes on as it would with any other invalid pointer.
fn refuses_opaque(case: &Case) -> bool {
    matches!(case.exit, Exit::Unsupported(_))
        && case.guard.any(&|part| matches!(part.kind(), ExprKind::Unary(UnaryOp::IsAddress, _)))
}

/// Whether it is plain from their form that the two are never both true.
fn excludes(a: &Expr, b: &Expr) -> bool {
    let conjuncts = a.chain(BinaryOp::And);
    conjuncts.contains(&&fold::not(b.clone()))
        || b.chain(BinaryOp::And).into_iter().any(|it| conjuncts.contains(&&fold::not(it.clone())))
}

impl Path {
    pub fn waits(&self) -> bool {
        matches!(self.effects.last(), Some(EffectKind::Sleep { .. }))
    }

    /// What it stores in and acts on.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.stores.iter().map(|(place, _)| place).chain(&self.touched)
    }

    pub fn expressions(&self) -> Vec<Expr> {
        let operands = self.places().flat_map(Place::operands).chain(self.stores.iter().map(|(_, value)| value));
        operands
            .chain([&self.condition])
            .chain(self.effects.iter().flat_map(EffectKind::expressions))
            .cloned()
            .collect()
    }

    fn then(&self, walk: Walk, case: &Case, condition: Expr) -> Option<Self> {
        let mut next = Self { condition, exit: case.exit.clone(), source: case.source.clone(), ..self.clone() };
        let is_argument = |place: &Place| {
            place.local().is_some_and(|it| matches!(walk.function.locals[it].kind, LocalKind::Argument(_)))
        };
        for update in &case.updates {
            let (place, value) = (self.place(walk, &update.place)?, self.value(walk, &update.value)?);
            // The client's content is what the memory already holds.
            let is_idle = value.as_read() == Some(&place) && next.stores.iter().all(|(other, _)| *other != place);
            if is_idle || (is_argument(&place) && value.reads().into_iter().any(is_argument)) {
                continue;
            }
            next.stores.retain(|(other, _)| *other != place);
            if next.stores.iter().any(|(other, _)| walk.may_alias(other, &place)) {
                return None;
            }
            next.stores.push((place, value));
        }
        for effect in &case.effects {
            let mut is_known = true;
            let kind = effect.kind.map(&mut |expr: &Expr| {
                let value = self.value(walk, expr);
                is_known &= value.is_some();
                value.unwrap_or(expr.clone())
            });
            next.touched.extend(kind.places().cloned());
            next.effects.push(is_known.then_some(kind)?);
        }
        (next.condition.size() <= MAX_SIZE).then_some(next)
    }

    fn place(&self, walk: Walk, place: &Place) -> Option<Place> {
        let mut operands = place.operands().map(|it| self.value(walk, it)).collect::<Option<Vec<_>>>()?.into_iter();
        Some(fold::place(place.map(&mut |operand| operands.next().unwrap_or(operand.clone()))))
    }

    fn value(&self, walk: Walk, expr: &Expr) -> Option<Expr> {
        let mut is_known = true;
        let value = fold::rewrite(expr, &mut |inner| {
            let value = match inner.kind() {
                ExprKind::Read(place) => self.read(walk, place),
                ExprKind::Unary(UnaryOp::IsSet, operand) => self.value(walk, operand).map(|it| is_set(&it)),
                ExprKind::Select(test, null, pointer) if null.as_const() == Some(0) && inner.ty().is_pointer() => {
                    let parts = self.value(walk, test).zip(self.value(walk, pointer));
                    parts.map(|(test, pointer)| {
                        match test == Expr::binary(BinaryOp::Eq, pointer.clone(), null.clone()) {
                            true => pointer,
                            false => fold::select(test, null.clone(), pointer),
                        }
                    })
                }
                _ => return None,
            };
            is_known &= value.is_some();
            Some(value.unwrap_or(inner.clone()))
        });
        (is_known && value.size() <= MAX_SIZE).then_some(value)
    }

    fn read(&self, walk: Walk, place: &Place) -> Option<Expr> {
        let place = self.place(walk, place)?;
        match self.stores.iter().find(|(stored, _)| walk.may_alias(stored, &place)) {
            Some((stored, value)) => (*stored == place).then(|| value.clone()),
            None if place.local().is_some_and(|local| !walk.function.locals[local].kind.is_passed()) => {
                Some(Expr::unset(place.ty().clone()))
            }
            None if walk.is_bookkeeping(&place) && !needs::is_in_memory(walk.outline.spec, &place) => {
                Some(Expr::constant(0, place.ty().clone()))
            }
            None => Some(place.read()),
        }
    }
}

/// Arguments and the state before the call are set.
fn is_set(value: &Expr) -> Expr {
    match value.kind() {
        ExprKind::Select(condition, a, b) => fold::select(condition.clone(), is_set(a), is_set(b)),
        other => Expr::bool(*other != ExprKind::Unset),
    }
}
