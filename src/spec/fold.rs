//! Constructors that simplify as they build. Each gives the value that the plain constructor would.

use super::{
    BinaryOp, Expr, ExprKind, IntType, Place, Projection, Quantified, Quantifier, Root, Type, UnaryOp, arithmetic,
};

/// Rebuilds `expr` from the outside in, simplifying. `replace` gives a part's replacement, or `None`
/// to look inside it.
pub fn rewrite(expr: &Expr, replace: &mut impl FnMut(&Expr) -> Option<Expr>) -> Expr {
    replace(expr).unwrap_or_else(|| node(expr.kind().map(&mut |operand| rewrite(operand, replace)), expr.ty().clone()))
}

/// One node over operands that are already simple.
pub fn node(kind: ExprKind, ty: Type) -> Expr {
    match kind {
        ExprKind::Unary(op, a) => unary(op, a),
        ExprKind::Binary(op, a, b) => binary(op, a, b),
        ExprKind::Overflows(op, a, b) => overflows(op, a, b),
        ExprKind::Cast(a) => cast(a, &ty),
        ExprKind::Select(condition, a, b) => select(condition, a, b),
        ExprKind::Read(target) => place(target).read(),
        ExprKind::Held(target) => Expr::new(ExprKind::Held(place(target)), ty),
        ExprKind::Address(target) => match place(target) {
            Place { root: Root::Deref(pointer), path, .. } if path.is_empty() => pointer,
            target => target.address(),
        },
        ExprKind::Old(a) if a.as_const().is_some() => a,
        ExprKind::Quantified(it) => quantified(it),
        other => Expr::new(other, ty),
    }
}

pub fn quantified(it: Quantified) -> Expr {
    let neutral = Expr::constant(it.quantifier.neutral(), it.body.ty().clone());
    let is_empty = compare(BinaryOp::Le, it.to.clone(), it.from.clone());
    match it.body.as_const() {
        _ if is_empty.is_true() || it.body == neutral => neutral,
        Some(_) if it.quantifier == Quantifier::Forall => is_empty,
        Some(_) if it.quantifier == Quantifier::Exists => not(is_empty),
        _ => it.expr(),
    }
}

/// Writes out each quantifier whose range is short and constant. What is defined of a rule may grow by that.
pub fn unfold(expr: &Expr) -> Expr {
    rewrite(expr, &mut |part| {
        let ExprKind::Quantified(it) = part.kind() else { return None };
        Quantified { from: unfold(&it.from), to: unfold(&it.to), ..it.clone() }.unfolded()
    })
}

/// Turns `*&x` into `x`, and gives indexes one spelling so that equal places compare equal.
pub fn place(mut place: Place) -> Place {
    for (projection, _) in &mut place.path {
        if let Projection::Index(index) = projection {
            *index = match unwidened(index).as_const() {
                Some(value) if index.ty().representation().contains(value) && i32::try_from(value).is_ok() => {
                    Expr::constant(value, Type::I32)
                }
                _ if matches!(unwidened(index).ty(), Type::Int(_)) => unwidened(index).clone(),
                _ => index.clone(),
            };
        }
    }
    if let Root::Deref(pointer) = &place.root
        && let ExprKind::Address(target) = pointer.kind()
        && is_within_bounds(target)
    {
        return Place { path: [target.path.clone(), place.path].concat(), ..target.clone() };
    }
    place
}

/// Whether the place is part of a global, picked by constants that are in range.
pub(super) fn is_within_bounds(place: &Place) -> bool {
    place.global().is_some()
        && place.projections().all(|pair| match pair {
            (Type::Array(_, length), Projection::Index(index)) => {
                index.as_const().is_some_and(|index| (0..i128::from(*length)).contains(&index))
            }
            _ => true,
        })
}

/// Strips the conversions that keep every value.
pub fn unwidened(expr: &Expr) -> &Expr {
    match (expr.kind(), expr.ty()) {
        (ExprKind::Cast(inner), Type::Int(_) | Type::Math) if widens(inner.ty(), expr.ty()) => unwidened(inner),
        _ => expr,
    }
}

fn widens(from: &Type, to: &Type) -> bool {
    matches!(from, Type::Int(_) | Type::Bool) && to.representation().includes(from.representation())
}

pub fn not(a: Expr) -> Expr {
    use BinaryOp::*;
    match a.kind() {
        ExprKind::Const(value, _) => Expr::bool(*value == 0),
        ExprKind::Unary(UnaryOp::Not, inner) if is_computed(inner) || inner.as_read().is_some() => inner.clone(),
        ExprKind::Binary(And, x, y) => or(not(x.clone()), not(y.clone())),
        ExprKind::Binary(Or, x, y) => and(not(x.clone()), not(y.clone())),
        ExprKind::Binary(op, x, y) if op.is_comparison() => Expr::binary(op.opposite(), x.clone(), y.clone()),
        _ => Expr::unary(UnaryOp::Not, a),
    }
}

pub fn and(a: Expr, b: Expr) -> Expr {
    connect(BinaryOp::And, a, b)
}

pub fn or(a: Expr, b: Expr) -> Expr {
    connect(BinaryOp::Or, a, b)
}

pub fn implies(a: Expr, b: Expr) -> Expr {
    or(not(a), b)
}

pub fn all(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    conditions.into_iter().fold(Expr::bool(true), and)
}

pub fn any(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    conditions.into_iter().fold(Expr::bool(false), or)
}

/// Chains lean left, keep their order, and hold no operand twice.
fn connect(op: BinaryOp, a: Expr, b: Expr) -> Expr {
    let deciding = i128::from(op == BinaryOp::Or);
    match (a.as_const(), b.kind()) {
        (Some(value), _) => {
            if value == deciding {
                a
            } else {
                b
            }
        }
        (_, ExprKind::Const(value, _)) => {
            if *value == deciding {
                b
            } else {
                a
            }
        }
        (_, ExprKind::Binary(found, x, y)) if *found == op => connect(op, connect(op, a, x.clone()), y.clone()),
        _ => {
            let earlier = a.chain(op);
            if earlier.contains(&&b) {
                a
            } else if b.size() < 16 && earlier.contains(&&not(b.clone())) {
                Expr::constant(deciding, Type::Bool)
            } else {
                Expr::binary(op, a, b)
            }
        }
    }
}

/// Whether the value comes from an operator, and so is never unset.
fn is_computed(expr: &Expr) -> bool {
    !matches!(expr.kind(), ExprKind::Unset | ExprKind::Read(_) | ExprKind::Select(..) | ExprKind::Old(_))
}

pub fn unary(op: UnaryOp, a: Expr) -> Expr {
    let ty = a.ty().clone();
    match (op, a.kind()) {
        (UnaryOp::Not, _) => not(a),
        (UnaryOp::Neg, ExprKind::Const(value, _)) if *value != i128::MIN => Expr::constant(-value, ty),
        (UnaryOp::BitNot, ExprKind::Const(value, _)) => Expr::constant(!value, ty),
        (UnaryOp::IsSet, ExprKind::Unset) => Expr::bool(false),
        (UnaryOp::IsSet, ExprKind::Select(condition, x, y)) => {
            select(condition.clone(), unary(op, x.clone()), unary(op, y.clone()))
        }
        (UnaryOp::IsSet, _) if is_computed(&a) => Expr::bool(true),
        (UnaryOp::IsAddress | UnaryOp::IsValid | UnaryOp::IsCell, ExprKind::Const(0, _)) => Expr::bool(false),
        (UnaryOp::IsAddress | UnaryOp::IsValid, ExprKind::Address(target)) if is_within_bounds(target) => {
            Expr::bool(true)
        }
        (UnaryOp::IsCell, ExprKind::Address(target)) if is_within_bounds(target) => Expr::bool(target.ty().is_scalar()),
        _ => Expr::unary(op, a),
    }
}

pub fn binary(op: BinaryOp, a: Expr, b: Expr) -> Expr {
    use BinaryOp::*;
    let ty = a.ty().clone();
    if op.is_logical() {
        return if op == Implies { implies(a, b) } else { connect(op, a, b) };
    }
    if op.is_comparison() {
        return compare(op, a, b);
    }
    match (op, a.as_const(), b.as_const()) {
        (Add | Sub | BitOr | BitXor | Shl | Shr, _, Some(0)) | (Mul | Div, _, Some(1)) => a,
        _ if ty.is_pointer() => Expr::binary(op, a, b),
        (Add | BitOr | BitXor, Some(0), _) | (Mul, Some(1), _) => b,
        // A requirement that divides by zero must still be seen to do so.
        (Div | Rem, _, Some(0)) | (Shl | Shr, _, Some(..0)) if ty == Type::Math => Expr::binary(op, a, b),
        (_, Some(x), Some(y)) if ty == Type::Math => match arithmetic::exact(op, x, y) {
            Some(value) => Expr::constant(value, ty),
            None => Expr::binary(op, a, b),
        },
        (_, Some(x), Some(y)) => Expr::constant(arithmetic::binary(op, ty.representation(), x, y), ty),
        _ => Expr::binary(op, a, b),
    }
}

/// Compares at the narrowest type that gives the same answer, so that C's promotions do not show.
fn compare(op: BinaryOp, a: Expr, b: Expr) -> Expr {
    let int = a.ty().representation();
    let decide = |x, y| arithmetic::binary(op, int, x, y) == 1;
    match (a.as_const(), b.as_const()) {
        (Some(x), Some(y)) => return Expr::bool(decide(x, y)),
        (Some(_), None) => return compare(mirrored(op), b, a),
        _ if a == b => return Expr::bool(decide(0, 0)),
        _ => {}
    }
    let narrow = unwidened(&a);
    if let ExprKind::Const(value, name) = b.kind() {
        if let ExprKind::Select(condition, x, y) = narrow.kind()
            && x.as_const().and(y.as_const()).is_some()
        {
            let side = |branch: &Expr| compare(op, cast(branch.clone(), a.ty()), b.clone());
            return select(condition.clone(), side(x), side(y));
        }
        if let (ExprKind::Address(target), 0) = (a.kind(), *value)
            && is_within_bounds(target)
        {
            return Expr::bool(decide(1, 0));
        }
        if *narrow.ty() == Type::Bool {
            return select(narrow.clone(), Expr::bool(decide(1, *value)), Expr::bool(decide(0, *value)));
        }
        if let Type::Int(range) = *narrow.ty() {
            let (lowest, highest) = (decide(range.min(), *value), decide(range.max(), *value));
            let fits = range.contains(*value) || range == int;
            if !fits || (lowest == highest && !matches!(op, BinaryOp::Eq | BinaryOp::Ne)) {
                return Expr::bool(lowest);
            }
            return Expr::binary(
                op,
                narrow.clone(),
                Expr::new(ExprKind::Const(*value, name.clone()), narrow.ty().clone()),
            );
        }
    }
    let other = unwidened(&b);
    let common = [narrow.ty(), other.ty()]
        .into_iter()
        .find(|ty| matches!(ty, Type::Int(_)) && widens(narrow.ty(), ty) && widens(other.ty(), ty));
    match common {
        Some(ty) => Expr::binary(op, cast(narrow.clone(), ty), cast(other.clone(), ty)),
        None => Expr::binary(op, a, b),
    }
}

/// The comparison that says the same of swapped operands.
pub fn mirrored(comparison: BinaryOp) -> BinaryOp {
    use BinaryOp::*;
    match comparison {
        Lt => Gt,
        Gt => Lt,
        Le => Ge,
        Ge => Le,
        symmetric => symmetric,
    }
}

pub fn overflows(op: BinaryOp, a: Expr, b: Expr) -> Expr {
    let int = a.ty().representation();
    let ends = |operand: &Expr| match (operand.as_const(), unwidened(operand).ty().representation()) {
        (Some(value), _) => [value, value],
        (None, range) => [range.min(), range.max()],
    };
    let extremes = || itertools::iproduct!(ends(&a), ends(&b));
    // Each of these operators is monotone in each operand, so the ends of the ranges decide.
    let never = match op {
        BinaryOp::Div | BinaryOp::Rem => ends(&a)[0] > int.min() || ends(&b)[0] > -1 || ends(&b)[1] < -1,
        _ => b.ty().representation() != IntType::U128 && extremes().all(|(x, y)| !arithmetic::overflows(op, int, x, y)),
    };
    match (a.as_const(), b.as_const()) {
        (Some(x), Some(y)) => Expr::bool(arithmetic::overflows(op, int, x, y)),
        _ if never => Expr::bool(false),
        _ => Expr::new(ExprKind::Overflows(op, a, b), Type::Bool),
    }
}

/// Converts as C does, so a conversion to `Bool` compares with zero.
pub fn cast(a: Expr, ty: &Type) -> Expr {
    let keeps_value = |value: i128| ty.representation().contains(value) && a.ty().representation().contains(value);
    match a.kind() {
        _ if a.ty() == ty => a,
        _ if *ty == Type::Bool => compare(BinaryOp::Ne, a.clone(), Expr::constant(0, a.ty().clone())),
        ExprKind::Const(value, name) if keeps_value(*value) && !ty.is_pointer() => {
            Expr::new(ExprKind::Const(*value, name.clone()), ty.clone())
        }
        ExprKind::Const(value, _) if *ty != Type::Math => Expr::constant(*value, ty.clone()),
        ExprKind::Cast(inner) if widens(inner.ty(), a.ty()) || (inner.ty().is_pointer() && a.ty().is_pointer()) => {
            cast(inner.clone(), ty)
        }
        ExprKind::Select(condition, x, y) if x.as_const().and(y.as_const()).is_some() => {
            select(condition.clone(), cast(x.clone(), ty), cast(y.clone(), ty))
        }
        _ => a.cast(ty.clone()),
    }
}

pub fn select(condition: Expr, a: Expr, b: Expr) -> Expr {
    let is_bool = *a.ty() == Type::Bool;
    match (condition.as_const(), a.as_const(), b.as_const()) {
        (Some(value), ..) => {
            if value == 1 {
                a
            } else {
                b
            }
        }
        _ if a == b => a,
        (_, Some(1), _) if is_bool && is_computed(&b) => or(condition, b),
        (_, Some(0), _) if is_bool && is_computed(&b) => and(not(condition), b),
        (_, _, Some(1)) if is_bool && is_computed(&a) => or(not(condition), a),
        (_, _, Some(0)) if is_bool && is_computed(&a) => and(condition, a),
        _ => Expr::select(condition, a, b),
    }
}
