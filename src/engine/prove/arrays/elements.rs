//! The elements of an array, as the code picks them and as a quantifier does.

use itertools::Itertools;

use crate::spec::{
    BinaryOp, BuiltIn, Exit, Expr, ExprKind, Function, Layout, Place, Projection, Quantified, Quantifier, Type,
    UnaryOp, fold,
};

/// Any element of an array, or the same field of any.
pub struct Elements {
    pub element: Place,
    pub index: Expr,
    pub length: u64,
    /// A pointer leads to it, so that its length is not known.
    pub is_block: bool,
}

impl Elements {
    /// Those like the place, which must have one index that varies. A block is taken to be as long as it can be.
    pub fn of(place: &Place, layout: &Layout) -> Option<Self> {
        let own = indexes(place).exactly_one().ok()?;
        let ty = if own.ty().representation().bits < 32 { &Type::I32 } else { own.ty() };
        let index = Expr::bound("k".into(), ty.clone());
        let mut lengths = place.projections().filter_map(|pair| match pair {
            (Type::Array(_, length), Projection::Index(it)) if it.as_const().is_none() => Some(*length),
            _ => None,
        });
        let declared = lengths.next();
        let element = place.map(&mut |operand| match operand.kind() {
            ExprKind::Binary(op, base, _) if base.ty().is_pointer() && indexes_of(operand).is_some() => {
                Expr::binary(*op, base.clone(), fold::cast(index.clone(), &Type::I64))
            }
            _ if indexes_of(operand).is_some() => index.clone(),
            _ => operand.clone(),
        });
        Some(Self {
            element,
            index,
            length: declared.unwrap_or_else(|| layout.most_elements(&place.root_ty)),
            is_block: declared.is_none(),
        })
    }

    pub fn range(&self, quantifier: Quantifier, body: Expr) -> Quantified {
        let [from, to] = [0, self.length].map(|end| Expr::constant(end.into(), self.index.ty().clone()));
        Quantified { quantifier, variable: "k".into(), from, to, body }
    }

    pub fn each(&self, body: Expr) -> Expr {
        fold::quantified(self.range(Quantifier::Forall, body))
    }

    pub fn below(&self, end: &Expr, body: Expr) -> Expr {
        let to = fold::cast(end.clone(), self.index.ty());
        fold::quantified(Quantified { to, ..self.range(Quantifier::Forall, body) })
    }
}

/// The indexes of a place that are not constants, with no cast round them.
pub fn indexes(place: &Place) -> impl Iterator<Item = &Expr> {
    place.operands().filter_map(indexes_of)
}

fn indexes_of(operand: &Expr) -> Option<&Expr> {
    let mut index = match operand.kind() {
        ExprKind::Binary(BinaryOp::Add, base, count) if base.ty().is_pointer() => count,
        _ if operand.ty().is_pointer() => return None,
        _ => operand,
    };
    while let ExprKind::Cast(inner) = index.kind()
        && matches!(inner.ty(), Type::Int(int) if int.bits <= index.ty().representation().bits)
    {
        index = inner;
    }
    index.as_const().is_none().then_some(index)
}

/// Whether the two differ only in their indexes, and have some.
pub fn is_same_array(a: &Place, b: &Place) -> bool {
    let outline = |place: &Place| {
        place.map(&mut |operand| match operand.kind() {
            ExprKind::Binary(BinaryOp::Add, base, _) if base.ty().is_pointer() => base.clone(),
            _ if operand.ty().is_pointer() => operand.clone(),
            _ => Expr::bool(false),
        })
    };
    indexes(a).next().is_some() && indexes(b).next().is_some() && outline(a) == outline(b)
}

/// Rather than about whether there are any.
pub fn is_about_values(test: &Expr) -> bool {
    !test.any(&|part| {
        matches!(
            part.kind(),
            ExprKind::Overflows(..) | ExprKind::Unary(UnaryOp::IsSet | UnaryOp::IsValid | UnaryOp::IsCell, _)
        )
    })
}

pub fn is_set_of(expr: &Expr) -> Option<&Place> {
    if let ExprKind::Unary(UnaryOp::IsSet, operand) = expr.kind() { operand.as_read() } else { None }
}

/// `by` is converted to the type of `part`.
pub fn replaced(expr: &Expr, part: &Expr, by: &Expr) -> Expr {
    fold::rewrite(expr, &mut |it| (it == part).then(|| fold::cast(by.clone(), part.ty())))
}

/// By how much storing the value moves the place, if by a constant.
pub fn step_of(place: &Place, value: &Expr) -> Option<i128> {
    let sum = if let ExprKind::Cast(sum) = value.kind() { sum } else { value };
    let ExprKind::Binary(op, base, step) = sum.kind() else { return None };
    let step = step.as_const().filter(|_| *fold::unwidened(base) == place.read() && !place.ty().is_pointer())?;
    match op {
        BinaryOp::Add => Some(step),
        BinaryOp::Sub => step.checked_neg(),
        _ => None,
    }
}

/// When each of the function's assertions fails.
pub fn failures(function: &Function) -> impl Iterator<Item = &Expr> {
    let cases = function.steps.values().flat_map(|step| &step.cases);
    cases.filter(|case| matches!(case.exit, Exit::Fail(BuiltIn::Assertion, _))).map(|case| &case.guard)
}

/// What each says, without the way to it.
pub fn assertions(function: &Function) -> impl Iterator<Item = Expr> {
    failures(function).filter_map(|fails| fails.chain(BinaryOp::And).last().map(|&it| fold::not(it.clone())))
}
