//! What is known of the state that no call changes. The prover keeps the very values that start-up gave it, and so
//! has no invariant for it. A tool that starts each call from any state needs one.

use std::collections::HashSet;

use itertools::Itertools;

use super::{client, state::State};
use crate::{
    analysis::flow::{Fact, Flow},
    spec::{
        BinaryOp, Case, Exit, Expr, ExprKind, Function, LocalKind, Place, Projection, Role, Root, Spec, Type, fold,
    },
};

pub fn invariants(spec: &Spec, state: &State) -> Vec<Expr> {
    let read: HashSet<_> = state.footprints.values().flat_map(|it| &it.touched).collect();
    let fixed = state.parts.iter().enumerate().filter(|(number, part)| !part.is_written && read.contains(number));
    let fixed = fixed.filter_map(|(_, part)| initial_value(spec, &part.place));
    let later = spec.functions.values().filter(|it| !matches!(it.role, Role::Initialiser | Role::Destructor));
    let stored = later.flat_map(|it| it.steps.values()).flat_map(|it| &it.cases).flat_map(|it| &it.updates);
    let fields: HashSet<_> = stored.filter_map(|update| last_field(&update.place)).collect();
    let settled = |place: &Place| {
        let place = as_clients_see_it(spec, place).filter(|it| matches!(it.ty(), Type::Int(_) | Type::Bool))?;
        let is_settled = match state.part_of(&place) {
            Some(part) => !state.parts[part].is_written_concurrently,
            None => last_field(&place).is_some_and(|it| !fields.contains(&it)),
        };
        (is_settled && place.path.iter().all(|(it, _)| matches!(it, Projection::Field(_)))).then_some(place)
    };
    let each = spec.with_role(Role::Initialiser).map(|id| established(&spec.functions[id], &settled));
    fixed.chain(each.reduce(|a, b| a.join(&b)).into_iter().flat_map(|known| known.0)).collect()
}

/// That a number or a flag is as the program starts with it.
pub fn initial_value(spec: &Spec, place: &Place) -> Option<Expr> {
    let given = spec.globals[place.global()?].initial.iter().find(|(other, _)| other == place);
    let value = given.map_or(Expr::constant(0, place.ty().clone()), |(_, value)| value.clone());
    matches!(place.ty(), Type::Int(_) | Type::Bool).then(|| fold::binary(BinaryOp::Eq, place.read(), value))
}

fn last_field(place: &Place) -> Option<(&Type, &Projection)> {
    place.projections().last().filter(|(_, it)| matches!(it, Projection::Field(_)))
}

/// A struct that an initialiser reaches by a pointer of the handle's type is taken to be the shared object.
fn as_clients_see_it(spec: &Spec, place: &Place) -> Option<Place> {
    let Root::Deref(pointer) = &place.root else { return place.global().map(|_| place.clone()) };
    let (handle, _) = spec.globals.iter().find(|(_, it)| client::is_handle(it) && it.ty == *pointer.ty())?;
    Some(Place { root: Root::Deref(spec.global_place(handle).read()), ..place.clone() })
}

/// Conditions that hold on every path.
#[derive(Clone, PartialEq)]
struct Known(Vec<Expr>);

impl Fact for Known {
    fn join(&self, other: &Self) -> Self {
        Self(self.0.iter().filter(|it| other.0.contains(it)).cloned().collect())
    }
}

/// What an initialiser that succeeds has stored, and has found of the arguments that it stored.
fn established(function: &Function, settled: &impl Fn(&Place) -> Option<Place>) -> Known {
    let is_argument = |place: &Place| place.local().is_some_and(|it| function.locals[it].kind == LocalKind::Parameter);
    let is_of_arguments = |expr: &Expr| expr.reads().into_iter().all(is_argument);
    let conjuncts =
        |expr: &Expr| expr.chain(BinaryOp::And).into_iter().filter(|it| is_of_arguments(it)).cloned().collect_vec();
    let after = |cases: &[Case], taken: usize, before: &Known| {
        let tests = cases[..taken].iter().map(|it| fold::not(it.guard.clone())).chain([cases[taken].guard.clone()]);
        let mut known = before.0.iter().cloned().chain(tests.flat_map(|it| conjuncts(&it))).unique().collect_vec();
        for (place, value) in cases[taken].updates.iter().filter_map(|it| Some((settled(&it.place)?, &it.value))) {
            known.retain(|it| !it.reads().contains(&&place));
            let is_known = is_of_arguments(value) && *value.kind() != ExprKind::Unset;
            known.extend(is_known.then(|| Expr::binary(BinaryOp::Eq, place.read(), value.clone())));
        }
        Known(known)
    };
    let required = Known(function.requires.iter().flat_map(conjuncts).collect());
    let at = Flow::new(function).solve(required, |step, known| {
        let cases = &function.steps[step].cases;
        (0..cases.len()).filter_map(|taken| Some((cases[taken].next()?, after(cases, taken, known)))).collect()
    });
    let returns = function.steps.iter().filter_map(|(id, step)| Some((&step.cases, at[id].as_ref()?)));
    let returns = returns.flat_map(|(cases, known)| {
        (0..cases.len()).filter(|&it| may_succeed(function, &cases[it])).map(|it| after(cases, it, known))
    });
    let Known(known) = returns.reduce(|a, b| a.join(&b)).unwrap_or(Known(Vec::new()));

    let copy_of = |argument: &Expr| {
        known.iter().find_map(|it| match it.kind() {
            ExprKind::Binary(BinaryOp::Eq, place, value)
                if !is_of_arguments(place) && fold::unwidened(value) == argument =>
            {
                Some(fold::cast(place.clone(), argument.ty()))
            }
            _ => None,
        })
    };
    let of_state = known.iter().map(|it| fold::rewrite(it, &mut |part| part.as_read().and_then(|_| copy_of(part))));
    let is_useful = |it: &Expr| match it.kind() {
        ExprKind::Binary(BinaryOp::Eq, a, b) if fold::unwidened(a) == fold::unwidened(b) => false,
        _ => !it.reads().is_empty() && !it.reads().into_iter().any(is_argument),
    };
    Known(of_state.filter(is_useful).collect())
}

fn may_succeed(function: &Function, case: &Case) -> bool {
    let result = case.updates.iter().find(|it| it.place.local().is_some() && it.place.local() == function.result());
    let fails = function.succeeds.as_ref().zip(result).is_some_and(|(succeeds, result)| {
        fold::rewrite(succeeds, &mut |part| (part.as_read() == Some(&result.place)).then(|| result.value.clone()))
            .is_false()
    });
    case.exit == Exit::Return && !fails
}
