//! Which operands each kind of expression takes. The elaborator and the validator both ask here.

use crate::spec::{BinaryOp, Expr, ExprKind, Place, Quantified, Quantifier, Type, UnaryOp, arithmetic::sync};

/// Whether a conversion between machine types keeps every value, and so may be left unsaid.
pub fn widens(from: &Type, to: &Type) -> bool {
    from != to
        && matches!((from, to), (Type::Int(_) | Type::Bool, Type::Int(_)))
        && to.representation().includes(from.representation())
}

pub fn is_integer(ty: &Type) -> bool {
    matches!(ty, Type::Int(_) | Type::Math)
}

/// Whether expressions may compute with values of this type.
pub fn is_data(ty: &Type) -> bool {
    ty.is_scalar() && !ty.is_sync()
}

/// Why the outermost node is ill-typed, if it is. Its operands and its place are taken to be sound.
pub fn fault(expr: &Expr) -> Option<String> {
    let ty = expr.ty();
    let result = match expr.kind() {
        ExprKind::Const(value, name) => constant(*value, name.is_some(), ty),
        ExprKind::Unset => require(ty.is_scalar(), ty, || format!("a whole `{ty}` cannot be `unset`")),
        ExprKind::Read(place) => read(place),
        ExprKind::Address(place) if place.local().is_some() => Err("a local has no address".into()),
        ExprKind::Address(place) => Ok(place.ty().clone().pointer_to()),
        ExprKind::Unary(op, operand) => unary(*op, operand.ty()),
        ExprKind::Binary(op, left, right) => binary(*op, left.ty(), right.ty()),
        ExprKind::Overflows(op, left, right) => overflows(*op, left.ty(), right.ty()),
        ExprKind::Cast(operand) => require(is_data(operand.ty()) && is_data(ty) && *ty != Type::Bool, ty, || {
            format!("`{}` cannot be cast to `{ty}`", operand.ty())
        }),
        ExprKind::Select(condition, a, b) => {
            require(*condition.ty() == Type::Bool && a.ty() == b.ty() && is_data(a.ty()), a.ty(), || {
                format!("`?:` cannot choose between `{}` and `{}` by `{}`", a.ty(), b.ty(), condition.ty())
            })
        }
        ExprKind::Held(place) => {
            require(*place.ty() == Type::Mutex, &Type::Bool, || format!("`held` takes a mutex, not `{}`", place.ty()))
        }
        ExprKind::HoldsAnyLock => Ok(Type::Bool),
        ExprKind::Old(operand) => Ok(operand.ty().clone()),
        ExprKind::Quantified(it) => quantified(it),
        ExprKind::Linked(it) => Ok(it.ty()),
        ExprKind::Bound(name) => require(is_integer(ty), ty, || format!("`{name}` must be an integer")),
    };
    match result {
        Ok(found) => (found != *ty).then(|| format!("a value of type `{found}` is marked as `{ty}`")),
        Err(cause) => Some(cause),
    }
}

fn require(condition: bool, ty: &Type, cause: impl FnOnce() -> String) -> Result<Type, String> {
    if condition { Ok(ty.clone()) } else { Err(cause()) }
}

fn constant(value: i128, named: bool, ty: &Type) -> Result<Type, String> {
    let fits = match ty {
        Type::Mutex | Type::Cond => value == sync::READY && !named,
        _ => ty.is_scalar() && ty.representation().wrap(value) == value,
    };
    require(fits, ty, || format!("{value} is not a value of `{ty}`"))
}

fn read(place: &Place) -> Result<Type, String> {
    require(is_data(place.ty()), place.ty(), || match place.ty() {
        Type::Mutex => "a mutex has no value, but `held(m)` tests it".into(),
        Type::Struct(_) => format!("a whole `{}` has no value, but each of its fields has", place.ty()),
        other => format!("`{other}` has no value that can be read"),
    })
}

fn quantified(it: &Quantified) -> Result<Type, String> {
    let (from, to, body) = (it.from.ty(), it.to.ty(), it.body.ty());
    require(is_integer(from) && from == to, from, || format!("a range cannot run from `{from}` to `{to}`"))?;
    let fits = if it.quantifier == Quantifier::Sum { is_integer(body) } else { *body == Type::Bool };
    require(fits, body, || format!("`{}` cannot be taken of `{body}`", it.quantifier.word()))
}

fn unary(op: UnaryOp, ty: &Type) -> Result<Type, String> {
    let (fits, wanted, result) = match op {
        UnaryOp::Not | UnaryOp::SearchBound => (*ty == Type::Bool, "a `bool`", &Type::Bool),
        UnaryOp::Neg | UnaryOp::BitNot => (is_integer(ty), "an integer", ty),
        UnaryOp::IsSet => (is_data(ty), "a number or a pointer", &Type::Bool),
        UnaryOp::IsAddress | UnaryOp::IsValid | UnaryOp::IsCell => (ty.is_pointer(), "a pointer", &Type::Bool),
    };
    require(fits, result, || format!("this takes {wanted}, not `{ty}`"))
}

fn binary(op: BinaryOp, left: &Type, right: &Type) -> Result<Type, String> {
    use BinaryOp::*;
    let fits = match op {
        Add if left.is_pointer() => *right == Type::I64,
        Shl | Shr => is_integer(left) && is_integer(right),
        _ if left != right => false,
        And | Or | Implies => *left == Type::Bool,
        BitAnd | BitOr | BitXor => is_integer(left) || *left == Type::Bool,
        _ if op.is_comparison() => is_data(left),
        _ => is_integer(left),
    };
    let result = if op.is_comparison() { &Type::Bool } else { left };
    require(fits, result, || format!("`{}` cannot join `{left}` and `{right}`", op.symbol()))
}

fn overflows(op: BinaryOp, left: &Type, right: &Type) -> Result<Type, String> {
    use BinaryOp::*;
    binary(op, left, right)?;
    let fits = matches!(op, Add | Sub | Mul | Div | Rem | Shl) && matches!(left, Type::Int(int) if int.signed);
    require(fits, &Type::Bool, || "`overflows` takes `+`, `-`, `*`, `/`, `%` or `<<` on signed integers".into())
}
