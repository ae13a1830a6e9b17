//! A function's cases joined end to end, as they run when the call is alone. Each path becomes a behaviour.

use super::expr::can_print;
use crate::{
    analysis::region::may_alias,
    spec::{
        BinaryOp, Case, Exit, Expr, ExprKind, Function, LocalKind, Operation, Place, Source, StepId, UnaryOp, fold,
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
    pub exit: Exit,
    /// Of its last case.
    pub source: Source,
}

/// `None` if there are too many, or if what happens is not a function of the arguments and the state.
pub fn paths(function: &Function) -> Option<Vec<Path>> {
    let exit = Exit::Goto(StepId::ENTRY);
    let mut pending =
        vec![Path { condition: Expr::bool(true), stores: Vec::new(), exit, source: function.source.clone() }];
    let (mut finished, mut budget) = (Vec::new(), MAX_CASES);
    while let Some(path) = pending.pop() {
        let Exit::Goto(next) = path.exit else {
            finished.push(path);
            continue;
        };
        let step = &function.steps[next];
        budget = budget.checked_sub(step.cases.len())?;
        if !matches!(step.operation, None | Some(Operation::Acquire(_))) || finished.len() + pending.len() >= MAX_PATHS
        {
            return None;
        }
        let (mut earlier, first) = (Vec::new(), pending.len());
        for case in &step.cases {
            let guard = path.value(function, &case.guard)?;
            let rivals = earlier.iter().filter(|other| !excludes(&guard, other)).cloned().map(fold::not);
            let condition = fold::all([path.condition.clone()].into_iter().chain(rivals).chain([guard.clone()]));
            if !condition.is_false() {
                pending.insert(first, path.then(function, case, condition)?);
            }
            earlier.push(guard);
        }
    }
    let is_shown = |place: &Place| place.is_shared() || place.local() == function.result();
    for path in &mut finished {
        path.stores.retain(|(place, value)| is_shown(place) && (place.is_shared() || *value.kind() != ExprKind::Unset));
    }
    let stored = finished.iter().flat_map(|path| &path.stores);
    let exprs = stored.flat_map(|(place, value)| place.operands().chain([value]));
    let is_printable = exprs.chain(finished.iter().map(|path| &path.condition)).all(can_print);
    is_printable.then_some(finished)
}

/// Whether it is plain from their form that the two are never both true.
fn excludes(a: &Expr, b: &Expr) -> bool {
    let conjuncts = a.chain(BinaryOp::And);
    conjuncts.contains(&&fold::not(b.clone()))
        || b.chain(BinaryOp::And).into_iter().any(|it| conjuncts.contains(&&fold::not(it.clone())))
}

impl Path {
    fn then(&self, function: &Function, case: &Case, condition: Expr) -> Option<Self> {
        let mut stores = self.stores.clone();
        for update in &case.updates {
            let place = self.place(function, &update.place)?;
            stores.retain(|(other, _)| *other != place);
            if stores.iter().any(|(other, _)| may_alias(other, &place)) {
                return None;
            }
            stores.push((place, self.value(function, &update.value)?));
        }
        (condition.size() <= MAX_SIZE).then(|| Self {
            condition,
            stores,
            exit: case.exit.clone(),
            source: case.source.clone(),
        })
    }

    fn place(&self, function: &Function, place: &Place) -> Option<Place> {
        let mut operands = place.operands().map(|it| self.value(function, it)).collect::<Option<Vec<_>>>()?.into_iter();
        Some(fold::place(place.map(&mut |operand| operands.next().unwrap_or(operand.clone()))))
    }

    fn value(&self, function: &Function, expr: &Expr) -> Option<Expr> {
        let mut is_known = true;
        let value = fold::rewrite(expr, &mut |inner| {
            let value = match inner.kind() {
                ExprKind::Read(place) => self.read(function, place),
                ExprKind::Unary(UnaryOp::IsSet, operand) => self.value(function, operand).map(|it| is_set(&it)),
                _ => return None,
            };
            is_known &= value.is_some();
            Some(value.unwrap_or(inner.clone()))
        });
        (is_known && value.size() <= MAX_SIZE).then_some(value)
    }

    fn read(&self, function: &Function, place: &Place) -> Option<Expr> {
        let place = self.place(function, place)?;
        match self.stores.iter().find(|(stored, _)| may_alias(stored, &place)) {
            Some((stored, value)) => (*stored == place).then(|| value.clone()),
            None if place.local().is_some_and(|local| function.locals[local].kind != LocalKind::Parameter) => {
                Some(Expr::unset(place.ty().clone()))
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
