//! The state that a rule names.

use itertools::Itertools;

use crate::spec::{Expr, ExprKind, Function, Place, Projection, Role, Rule, Spec};

/// The variables and fields in the rule. Of an array, that is the elements picked by constants or
/// arguments, or else all of it.
pub fn named_state(spec: &Spec, rule: &Rule) -> Vec<Place> {
    let function = rule.function().map(|function| &spec.functions[function]);
    let reads = rule.expressions().into_iter().flat_map(Expr::reads).filter(|place| place.is_shared());
    // Only the initialiser sets the clients' pointer to their object.
    let is_made = function.is_some_and(|it| it.role == Role::Initialiser);
    let is_handle =
        |place: &Place| place.root_ty.is_pointer() && place.global().is_some_and(|it| spec.globals[it].of_clients);
    let reads = reads.filter(|place| is_made || !is_handle(place));
    reads.map(|place| picked_part(&place.map(&mut without_old), function)).unique().collect()
}

fn picked_part(place: &Place, function: Option<&Function>) -> Place {
    let is_argument = |read: &Place| read.local().zip(function).is_some_and(|(it, f)| f.locals[it].kind.is_passed());
    let picked = place.path.iter().take_while(|(projection, _)| match projection {
        Projection::Index(index) => index.is_closed() && index.reads().into_iter().all(is_argument),
        Projection::Field(_) => true,
    });
    Place { path: picked.cloned().collect(), ..place.clone() }
}

pub fn without_old(expr: &Expr) -> Expr {
    match expr.kind() {
        ExprKind::Old(inner) => without_old(inner),
        other => Expr::new(other.map(&mut without_old), expr.ty().clone()),
    }
}

/// Whether a rule about states speaks of who holds a mutex, which changes inside any step.
pub fn watches_locks(rule: &Rule) -> bool {
    let mentions_held = |expr: &&Expr| expr.any(&|part| matches!(part.kind(), ExprKind::Held(_)));
    !matches!(rule, Rule::Call { .. }) && rule.expressions().iter().any(mentions_held)
}
