//! The state that a rule names.

use itertools::Itertools;

use crate::spec::{
    BinaryOp, Expr, ExprKind, Function, Layout, Linked, Place, Projection, Role, Root, Rule, Spec, Type, Walk, fold,
};

/// The variables and fields in the rule. Of an array, that is the elements picked by constants or
/// arguments, or else all of it.
pub fn named_state(spec: &Spec, rule: &Rule) -> Vec<Place> {
    let function = rule.function().map(|function| &spec.functions[function]);
    let reads = rule.expressions().into_iter().flat_map(|expr| reads(&spec.layout, expr)).filter(Place::is_shared);
    // Only the initialiser sets the clients' pointer to their object.
    let is_made = function.is_some_and(|it| it.role == Role::Initialiser);
    let is_handle =
        |place: &Place| place.root_ty.is_pointer() && place.global().is_some_and(|it| spec.globals[it].of_clients);
    let reads = reads.filter(|place| is_made || !is_handle(place));
    reads.map(|place| picked_part(&place.map(&mut without_old), function)).unique().collect()
}

/// What a quantifier picks through a pointer is each element of a short range, or else the rest of the block. A place
/// that still has a variable in its pointer cannot be named.
fn reads(layout: &Layout, expr: &Expr) -> Vec<Place> {
    let is_open = |place: &&Place| matches!(&place.root, Root::Deref(pointer) if !pointer.is_closed());
    let (open, closed): (Vec<_>, Vec<_>) = expr.reads().into_iter().partition(is_open);
    let unfolded = (!open.is_empty()).then(|| fold::unfold(expr));
    let pointed = unfolded.iter().flat_map(Expr::reads).filter(|place| matches!(place.root, Root::Deref(_)));
    let whole = |place: &Place| match place.operands().next().map(Expr::kind) {
        Some(ExprKind::Binary(BinaryOp::Add, start, _)) if is_open(&place) => {
            let block = Type::Array(place.root_ty.clone().into(), layout.most_elements(&place.root_ty));
            Place::deref(start.clone().cast(block.pointer_to()))
        }
        _ => place.clone(),
    };
    closed.into_iter().cloned().chain(pointed.map(whole)).collect()
}

/// Whether it has too many cells to list.
pub fn is_boundless(layout: &Layout, place: &Place) -> bool {
    is_whole_block(layout, place) || Linked::behind(place).is_some()
}

/// Whether it stands for all of a block from some element on.
fn is_whole_block(layout: &Layout, place: &Place) -> bool {
    matches!(place.ty(), Type::Array(element, length) if *length == layout.most_elements(element))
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

/// When the cell lies in `whole`, given that it may.
pub fn is_part_of(layout: &Layout, cell: &Place, whole: &Place) -> Expr {
    if let Some(list) = Linked::behind(whole) {
        let bytes = fold::cast(cell.address(), &Type::int(8, false).pointer_to());
        let node = fold::binary(BinaryOp::Add, bytes, Expr::constant(-i128::from(list.offset(layout)), Type::I64));
        return list.with(Walk::Reaches, Some(fold::cast(node, list.start.ty()))).expr();
    }
    // No pointer can be moved to its end.
    if is_whole_block(layout, whole) {
        let [start, at] = [whole, cell].map(|place| fold::cast(place.address(), &Type::U64));
        let size = Expr::constant(layout.size_of(whole.ty()).into(), Type::U64);
        return fold::binary(BinaryOp::Lt, fold::binary(BinaryOp::Sub, at, start), size);
    }
    if (&cell.root, &cell.root_ty) != (&whole.root, &whole.root_ty) {
        let end = fold::binary(BinaryOp::Add, whole.address(), Expr::constant(1, Type::I64));
        let [start, at, end] = [whole.address(), cell.address(), end].map(|pointer| fold::cast(pointer, &Type::U64));
        return fold::and(fold::binary(BinaryOp::Le, start, at.clone()), fold::binary(BinaryOp::Lt, at, end));
    }
    let wide = |index: &Expr| fold::cast(index.clone(), &Type::int(128, true));
    let indexes = cell.operands().zip(whole.operands()).filter(|(index, _)| !index.ty().is_pointer());
    fold::all(indexes.map(|(a, b)| fold::binary(BinaryOp::Eq, wide(a), wide(b))))
}

/// Whether these are all flags of the clients'. No write to one is part of an update, so it is judged at once.
pub fn are_alarms<'p>(spec: &Spec, named: impl IntoIterator<Item = &'p Place>) -> bool {
    let is_alarm =
        |place: &Place| place.root_ty == Type::Bool && place.global().is_some_and(|it| spec.globals[it].of_clients);
    named.into_iter().map(is_alarm).all_equal_value() == Ok(true)
}
