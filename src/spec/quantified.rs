//! `forall`, `exists` and `sum` over a range of integers, and how a short one is written out.

use itertools::Itertools;

use super::{BinaryOp, Expr, ExprKind, Name, Place, Projection, Type, fold};

/// A range with more values than this is not written out.
const MAX_UNFOLDED: i128 = 64;
/// Nor is one that would take more nodes than this.
const MAX_UNFOLDED_SIZE: u64 = 6_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quantifier {
    Forall,
    Exists,
    /// It has its body's type, and wraps in that.
    Sum,
}

impl Quantifier {
    pub fn word(self) -> &'static str {
        match self {
            Self::Forall => "forall",
            Self::Exists => "exists",
            Self::Sum => "sum",
        }
    }

    /// What joins the instances.
    pub fn operator(self) -> BinaryOp {
        match self {
            Self::Forall => BinaryOp::And,
            Self::Exists => BinaryOp::Or,
            Self::Sum => BinaryOp::Add,
        }
    }

    /// Its value over an empty range.
    pub fn neutral(self) -> i128 {
        (self == Self::Forall).into()
    }
}

/// It does not short-circuit: in a rule, it is defined only if every instance is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quantified {
    pub quantifier: Quantifier,
    /// The body reads it as an [`ExprKind::Bound`], with the one type of `from` and `to`.
    pub variable: Name,
    pub from: Expr,
    /// Excluded.
    pub to: Expr,
    pub body: Expr,
}

impl Quantified {
    /// No engine goes through more instances than this, one by one, for one value.
    pub const MAX_INSTANCES: u32 = 1 << 18;

    /// As an expression, not simplified.
    pub fn expr(self) -> Expr {
        let ty = self.body.ty().clone();
        Expr::new(ExprKind::Quantified(self), ty)
    }

    /// The variable's value.
    pub fn bound(&self) -> Expr {
        Expr::bound(self.variable.clone(), self.from.ty().clone())
    }

    /// The same range, with something else said of it.
    pub fn with(&self, quantifier: Quantifier, body: Expr) -> Self {
        Self { quantifier, body, ..self.clone() }
    }

    /// The body at one value, not simplified. No quantifier in the body may bind a variable of `value`.
    pub fn instance(&self, value: &Expr) -> Expr {
        fn put(expr: &Expr, variable: &Name, value: &Expr) -> Expr {
            let mut inside = |operand: &Expr| put(operand, variable, value);
            match expr.kind() {
                ExprKind::Bound(name) if name == variable => value.clone(),
                ExprKind::Quantified(inner) if inner.variable == *variable => {
                    Quantified { from: inside(&inner.from), to: inside(&inner.to), ..inner.clone() }.expr()
                }
                other => Expr::new(other.map(&mut inside), expr.ty().clone()),
            }
        }
        put(&self.body, &self.variable, value)
    }

    pub fn contains(&self, value: &Expr) -> Expr {
        let is_past_start = fold::binary(BinaryOp::Ge, value.clone(), self.from.clone());
        fold::and(is_past_start, fold::binary(BinaryOp::Lt, value.clone(), self.to.clone()))
    }

    /// Written out, if its range is short and constant.
    pub fn unfolded(&self) -> Option<Expr> {
        self.unfolded_within(self.from.as_const()?, self.to.as_const()?)
    }

    /// The instances that are also from `start` up to `end`, written out, if those are few.
    pub fn unfolded_within(&self, start: i128, end: i128) -> Option<Expr> {
        let count = end.checked_sub(start).filter(|&count| count <= MAX_UNFOLDED)?.max(0) as u64;
        if count.saturating_mul(weight(&self.body, count)) > MAX_UNFOLDED_SIZE {
            return None;
        }
        let (neutral, ty) = (Expr::constant(self.quantifier.neutral(), self.body.ty().clone()), self.from.ty());
        let instances = (start..end).filter(|&value| ty.representation().contains(value)).map(|value| {
            let value = Expr::constant(value, ty.clone());
            let (counts, instance) = (self.contains(&value), fold::unfold(&self.instance(&value)));
            match self.quantifier {
                Quantifier::Forall => fold::implies(counts, instance),
                Quantifier::Exists => fold::and(counts, instance),
                Quantifier::Sum => fold::select(counts, instance, neutral.clone()),
            }
        });
        Some(instances.tree_reduce(|a, b| fold::binary(self.quantifier.operator(), a, b)).unwrap_or(neutral))
    }

    /// The length of the shortest array in which every instance reads the element that the variable picks.
    pub fn array_length(&self) -> Option<u64> {
        fn surely_read<'e>(expr: &'e Expr, places: &mut Vec<&'e Place>) {
            places.extend(expr.as_read());
            let sure = match expr.kind() {
                ExprKind::Binary(op, ..) if op.is_logical() => 1,
                ExprKind::Select(..) => 1,
                ExprKind::Quantified(_) => 2,
                _ => usize::MAX,
            };
            expr.kind().operands().take(sure).for_each(|operand| surely_read(operand, places));
        }
        let mut places = Vec::new();
        surely_read(&self.body, &mut places);
        places.into_iter().flat_map(|place| self.lengths_in(place)).min()
    }

    /// The lengths of the arrays on the way to the place that the variable picks from.
    pub fn lengths_in(&self, place: &Place) -> Vec<u64> {
        let lengths = place.projections().filter_map(|pair| match pair {
            (Type::Array(_, length), Projection::Index(index)) if *fold::unwidened(index) == self.bound() => {
                Some(*length)
            }
            _ => None,
        });
        lengths.collect()
    }
}

/// About how many nodes it has once written out, if each range in it that is not constant has `usual` values.
fn weight(expr: &Expr, usual: u64) -> u64 {
    let ExprKind::Quantified(inner) = expr.kind() else {
        return expr.kind().operands().fold(1, |sum, operand| sum.saturating_add(weight(operand, usual)));
    };
    let ends = inner.from.as_const().zip(inner.to.as_const());
    let count = ends.map_or(usual, |(from, to)| to.saturating_sub(from).clamp(1, MAX_UNFOLDED) as u64);
    weight(&inner.body, usual).saturating_mul(count)
}

impl Expr {
    pub fn bound(variable: Name, ty: Type) -> Self {
        Self::new(ExprKind::Bound(variable), ty)
    }

    /// The variables in it that no quantifier in it binds. A part of a quantifier's body that has some means nothing
    /// by itself.
    pub fn free_variables(&self) -> Vec<&Expr> {
        match self.kind() {
            ExprKind::Bound(_) => vec![self],
            ExprKind::Quantified(it) => {
                let is_other = |free: &&Expr| !matches!(free.kind(), ExprKind::Bound(name) if *name == it.variable);
                let in_body = it.body.free_variables().into_iter().filter(is_other);
                [&it.from, &it.to].into_iter().flat_map(Self::free_variables).chain(in_body).collect()
            }
            other => other.operands().flat_map(Self::free_variables).collect(),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.free_variables().is_empty()
    }

    pub fn has_quantifier(&self) -> bool {
        self.any(&|part| matches!(part.kind(), ExprKind::Quantified(_)))
    }
}
