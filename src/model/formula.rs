//! A rule's expression on machine integers, each wide enough that it never wraps.

use crate::spec::{
    BinaryOp, Expr, ExprKind, IntType, Linked, Place, Projection, Quantified, Quantifier, Root, Type, UnaryOp, Walk,
    arithmetic, fold,
};

/// All three may still hold `old`.
#[derive(Clone, Debug)]
pub struct Formula {
    pub value: Expr,
    /// It reads no invalid memory, divides by no zero and shifts by no negative amount.
    pub defined: Expr,
    /// A number in it needs more than 128 bits, so `value` means nothing.
    pub too_large: Expr,
}

/// The least and the greatest value.
type Range = (i128, i128);

const WIDEST: Type = Type::int(128, true);

impl Formula {
    pub fn new(expr: &Expr) -> Self {
        lower(expr).0
    }

    /// A condition that is not defined is false, and a claim that is not defined is broken.
    pub fn holds(&self) -> Expr {
        fold::and(self.defined.clone(), self.value.clone())
    }

    /// It holds, and can be judged.
    pub fn surely(&self) -> Expr {
        fold::and(self.holds(), fold::not(self.too_large.clone()))
    }

    /// It does not hold, and can be judged.
    pub fn fails(&self) -> Expr {
        fold::and(fold::not(self.holds()), fold::not(self.too_large.clone()))
    }

    /// What may be assumed of an assumption.
    pub fn assumed(expr: &Expr) -> Expr {
        let formula = Self::new(expr);
        fold::or(formula.too_large.clone(), formula.holds())
    }

    pub fn place(place: &Place) -> Place {
        fold::place(place.map(&mut |operand| Self::new(operand).value))
    }

    fn total(value: Expr) -> Self {
        Self { value, defined: Expr::bool(true), too_large: Expr::bool(false) }
    }

    /// Takes on the side conditions of a part that is evaluated when `reached`.
    fn absorb(&mut self, reached: &Expr, part: &Self) {
        self.defined = fold::and(self.defined.clone(), fold::implies(reached.clone(), part.defined.clone()));
        self.too_large = fold::or(self.too_large.clone(), fold::and(reached.clone(), part.too_large.clone()));
    }

    fn require(&mut self, condition: Expr) {
        self.defined = fold::and(self.defined.clone(), condition);
    }
}

fn lower(expr: &Expr) -> (Formula, Range) {
    let mut whole = Formula::total(expr.clone());
    let mut part = |reached: &Expr, operand: &Expr| {
        let (formula, range) = lower(operand);
        whole.absorb(reached, &formula);
        (formula.value, range)
    };
    let (always, is_math) = (Expr::bool(true), *expr.ty() == Type::Math);
    let (value, range) = match expr.kind() {
        ExprKind::Const(value, name) if is_math => {
            (Expr::new(ExprKind::Const(*value, name.clone()), type_for(&[(*value, *value)])), Some((*value, *value)))
        }
        ExprKind::Old(inner) => {
            let (formula, range) = lower(inner);
            let [value, defined, too_large] = [formula.value, formula.defined, formula.too_large].map(before);
            return (Formula { value, defined, too_large }, range);
        }
        ExprKind::Linked(it) => {
            let [start, goal] = [&it.start, &it.goal].map(|end| part(&always, end).0);
            let linked = Linked::new(it.walk, start, Some(goal), it.link.clone());
            if it.walk == Walk::Length {
                whole.require(linked.with(Walk::List, None).expr());
            }
            (Expr::new(ExprKind::Linked(linked), if is_math { Type::I64 } else { expr.ty().clone() }), None)
        }
        ExprKind::Quantified(it) => {
            let (from, to) = (part(&always, &it.from), part(&always, &it.to));
            quantify(it, from, to, &mut whole)
        }
        ExprKind::Cast(inner) if is_math => {
            let (value, range) = part(&always, inner);
            if *value.ty() != Type::Int(IntType::U128) {
                let ty = if *value.ty() == Type::Bool { Type::I32 } else { value.ty().clone() };
                (fold::cast(value, &ty), Some(range))
            } else {
                let signed = fold::cast(value, &WIDEST);
                whole.too_large = fold::or(whole.too_large, compare(BinaryOp::Lt, &signed, 0));
                (signed, None)
            }
        }
        ExprKind::Binary(op, a, b) if op.is_logical() => {
            let (a, _) = part(&always, a);
            let reached = if *op == BinaryOp::Or { fold::not(a.clone()) } else { a.clone() };
            (fold::binary(*op, a, part(&reached, b).0), None)
        }
        ExprKind::Select(condition, a, b) => {
            let (condition, _) = part(&always, condition);
            let ((a, x), (b, y)) = (part(&condition, a), part(&fold::not(condition.clone()), b));
            let ty = if is_math { type_for(&[x, y]) } else { expr.ty().clone() };
            (
                fold::select(condition, fold::cast(a, &ty), fold::cast(b, &ty)),
                is_math.then(|| (x.0.min(y.0), x.1.max(y.1))),
            )
        }
        ExprKind::Binary(op, a, b) if *a.ty() == Type::Math => {
            let (a, b) = (part(&always, a), part(&always, b));
            operate(*op, a, b, &mut whole)
        }
        ExprKind::Unary(op @ (UnaryOp::Neg | UnaryOp::BitNot), a) if is_math => {
            let from = if *op == UnaryOp::Neg { 0 } else { -1 };
            let a = part(&always, a);
            operate(BinaryOp::Sub, (Expr::constant(from, Type::I32), (from, from)), a, &mut whole)
        }
        other => {
            let kind = other.map(&mut |operand| part(&always, operand).0);
            if let ExprKind::Read(place) | ExprKind::Held(place) = &kind {
                whole.require(is_accessible(place));
            }
            (fold::node(kind, expr.ty().clone()), None)
        }
    };
    let int = value.ty().representation();
    let range = range.or(value.as_const().map(|value| (value, value))).unwrap_or((int.min(), int.max()));
    (Formula { value, ..whole }, range)
}

/// A short range is written out, and so is one that must lie within a short array.
fn quantify(
    it: &Quantified,
    (from, x): (Expr, Range),
    (to, y): (Expr, Range),
    whole: &mut Formula,
) -> (Expr, Option<Range>) {
    let fits = |ty: &&Type| [x.0, x.1, y.0, y.1].iter().all(|&end| ty.representation().contains(end));
    let ty = Some(to.ty()).filter(fits).cloned().unwrap_or_else(|| type_for(&[x, y]));
    let variable = fold::cast(Expr::bound(it.variable.clone(), ty.clone()), it.from.ty());
    let (body, each) = lower(&it.instance(&variable));
    let range = Quantified { from: fold::cast(from, &ty), to: fold::cast(to, &ty), ..it.clone() };
    let length = it.array_length().map(i128::from);
    let over = |quantifier, body| {
        let all = range.with(quantifier, body);
        let short = all.unfolded().or_else(|| all.unfolded_within(0, length?));
        short.unwrap_or_else(|| fold::quantified(all))
    };
    if let Some(length) = length {
        let is_inside = fold::and(compare(BinaryOp::Ge, &range.from, 0), compare(BinaryOp::Le, &range.to, length));
        whole.require(fold::or(fold::binary(BinaryOp::Le, range.to.clone(), range.from.clone()), is_inside));
    }
    whole.require(over(Quantifier::Forall, body.defined));
    whole.too_large = fold::or(whole.too_large.clone(), over(Quantifier::Exists, body.too_large));
    if *it.body.ty() != Type::Math {
        return (over(it.quantifier, body.value), None);
    }
    let most = y.1.saturating_sub(x.0).clamp(0, length.unwrap_or(i128::MAX));
    let total = range_of(BinaryOp::Mul, (0, most), each);
    // The prover sees only the instances' type, and must see from that that the sum cannot wrap.
    let int = fold::unwidened(&body.value).ty().representation();
    let roomy = range_of(BinaryOp::Mul, (0, most), (int.min(), int.max()));
    if total.is_none() {
        let safe = i128::MAX / each.0.saturating_abs().max(each.1) / 2;
        let is_long = fold::or(compare(BinaryOp::Lt, &range.from, -safe), compare(BinaryOp::Gt, &range.to, safe));
        whole.too_large = fold::or(whole.too_large.clone(), is_long);
    }
    let ty = total.and(roomy).map_or(WIDEST, |roomy| type_for(&[roomy, each]));
    (over(Quantifier::Sum, fold::cast(body.value, &ty)), total)
}

fn before(expr: Expr) -> Expr {
    if expr.as_const().is_some() { expr } else { expr.old() }
}

fn operate(op: BinaryOp, (a, x): (Expr, Range), (b, y): (Expr, Range), whole: &mut Formula) -> (Expr, Option<Range>) {
    if op.is_comparison() {
        let ty = type_for(&[x, y]);
        return (fold::binary(op, fold::cast(a, &ty), fold::cast(b, &ty)), None);
    }
    match op {
        BinaryOp::Div | BinaryOp::Rem => whole.require(compare(BinaryOp::Ne, &b, 0)),
        BinaryOp::Shl | BinaryOp::Shr => whole.require(compare(BinaryOp::Ge, &b, 0)),
        _ => {}
    }
    let range = range_of(op, x, y);
    // Z3 cannot tell that two divisions of different widths agree, so the C's own width is kept.
    if let (BinaryOp::Div | BinaryOp::Rem, Type::Int(int), Some(range)) = (op, a.ty().clone(), range)
        && [y.0, y.1].iter().all(|&end| int.contains(end))
    {
        let (b, ty) = (fold::cast(b, a.ty()), type_for(&[x, range]));
        let wraps = if op == BinaryOp::Div && int.signed {
            fold::overflows(op, a.clone(), b.clone())
        } else {
            Expr::bool(false)
        };
        return (
            fold::select(
                wraps,
                Expr::constant(int.min().wrapping_neg(), ty.clone()),
                fold::cast(fold::binary(op, a, b), &ty),
            ),
            Some(range),
        );
    }
    let ty = range.map_or(WIDEST, |range| type_for(&[x, y, range]));
    let (a, mut b) = (fold::cast(a, &ty), fold::cast(b, &ty));
    let top_bit = i128::from(ty.representation().bits - 1);
    if range.is_none() {
        whole.too_large = fold::or(whole.too_large.clone(), fold::overflows(op, a.clone(), b.clone()));
    }
    if op == BinaryOp::Shr && y.1 > top_bit {
        b = fold::select(compare(BinaryOp::Gt, &b, top_bit), Expr::constant(top_bit, ty.clone()), b);
    }
    (fold::binary(op, a, b), range)
}

/// `None` if the result may need more than 128 bits.
fn range_of(op: BinaryOp, x: Range, y: Range) -> Option<Range> {
    let magnitude = |range: Range| Some(range.0.checked_abs()?.max(range.1.checked_abs()?));
    match op {
        BinaryOp::Div | BinaryOp::Shr => magnitude(x).map(|most| (-most, most)),
        BinaryOp::Rem => magnitude(x).zip(magnitude(y)).map(|(a, b)| (-a.min(b), a.min(b))),
        BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor => {
            let int = type_for(&[x, y]).representation();
            Some((int.min(), int.max()))
        }
        _ => {
            let amounts = if op == BinaryOp::Shl { (y.0.max(0), y.1.max(0)) } else { y };
            let corners = itertools::iproduct!([x.0, x.1], [amounts.0, amounts.1]);
            let values: Vec<_> = corners.map(|(a, b)| arithmetic::exact(op, a, b)).collect::<Option<_>>()?;
            Some((*values.iter().min()?, *values.iter().max()?))
        }
    }
}

/// The narrowest signed type, from `int` up, that holds all these ranges.
fn type_for(ranges: &[Range]) -> Type {
    let bits = |value: i128| 129 - if value < 0 { value.leading_ones() } else { value.leading_zeros() };
    let needed = ranges.iter().flat_map(|range| [range.0, range.1]).map(bits).max().unwrap_or(0);
    Type::int(needed.clamp(32, 128) as u8, true)
}

fn compare(op: BinaryOp, expr: &Expr, number: i128) -> Expr {
    let int = expr.ty().representation();
    let ty = type_for(&[(int.min(), int.max()), (number, number)]);
    fold::binary(op, fold::cast(expr.clone(), &ty), Expr::constant(number, ty))
}

fn is_accessible(place: &Place) -> Expr {
    let in_range = place.projections().filter_map(|pair| match pair {
        (Type::Array(_, length), Projection::Index(index)) => {
            Some(fold::and(compare(BinaryOp::Ge, index, 0), compare(BinaryOp::Lt, index, (*length).into())))
        }
        _ => None,
    });
    let is_cell = matches!(place.root, Root::Deref(_)).then(|| fold::unary(UnaryOp::IsCell, place.address()));
    fold::all(in_range.chain(is_cell))
}
