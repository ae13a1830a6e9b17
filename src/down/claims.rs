//! The rules and the shared invariants as claims about one call that runs alone, in a form that both targets can print.

use std::collections::HashSet;

use itertools::Itertools;

use super::Target;
use crate::spec::{
    BinaryOp, Expr, ExprKind, FunctionId, Place, Projection, Quantified, Quantifier, Question, Root, Rule, RuleId,
    Scope, Spec, Type, UnaryOp, fold,
};

/// After a call, `holds` is true if `given` is. Both may use `old`, and neither is ever undefined.
pub struct Claim {
    /// Names it in the generated file.
    pub number: usize,
    /// An invariant has none.
    pub rule: Option<RuleId>,
    pub kind: Kind,
    /// The claim applies only from the first state in which this is true.
    pub once: Option<Expr>,
    /// The number of the claim whose variable says that it has been.
    pub memory: usize,
    /// It is no rule, only a help to the others.
    pub is_lemma: bool,
    pub given: Expr,
    pub holds: Expr,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Call(FunctionId),
    /// About every function, and assumed before each call: so it counts only if all of them keep it.
    State,
    /// About every function.
    Change,
}

impl Claim {
    pub fn all_of(spec: &Spec) -> Vec<Self> {
        let mut claims: Vec<_> = spec.rules().zip(1..).filter_map(|((id, rule), n)| Self::new(n, id, rule)).collect();
        let numbers = spec.rules().count() + 1..;
        let lemmas: Vec<_> = claims.iter().filter_map(Self::lemma).zip(numbers).collect();
        claims.extend(lemmas.into_iter().map(|(lemma, number)| Self { number, ..lemma }));
        claims
    }

    /// Those that hold between calls, unless a rule says just the same.
    pub fn add_invariants(claims: &mut Vec<Self>, spec: &Spec, invariants: impl Iterator<Item = Expr>) {
        let is_plain = |it: &&Self| it.kind == Kind::State && it.once.is_none() && it.given.is_true();
        let stated = claims.iter().filter(is_plain).flat_map(|it| it.holds.chain(BinaryOp::And));
        let mut known: HashSet<_> = stated.map(widened).collect();
        // A number for an address means something only to the prover.
        let has_name = |place: &Place| !matches!(&place.root, Root::Deref(pointer) if pointer.reads().is_empty());
        let invariants = invariants.collect_vec();
        let parts = invariants.iter().flat_map(|it| it.chain(BinaryOp::And));
        let parts = parts.filter(|it| it.reads().into_iter().all(has_name) && known.insert(widened(it)));
        let first = claims.iter().map(|it| it.number).fold(spec.rules().count(), usize::max) + 1;
        claims.extend(parts.zip(first..).map(|(holds, number)| {
            let (given, holds) = (Expr::bool(true), holds.clone());
            Self { number, rule: None, kind: Kind::State, once: None, memory: number, is_lemma: true, given, holds }
        }));
    }

    /// "Once `P`" mostly speaks of a `P` that stays true, and then its rule may hold only for that reason.
    fn lemma(&self) -> Option<Self> {
        let (once, holds) = (self.once.clone(), self.once.clone().filter(|once| !once.reads().is_empty())?);
        Some(Self { kind: Kind::State, is_lemma: true, once, given: Expr::bool(true), holds, ..*self })
    }

    /// `None` for a rule that is not about calls, states or changes.
    fn new(number: usize, id: RuleId, rule: &Rule) -> Option<Self> {
        let given = |condition: &Option<Expr>| condition.as_ref().map_or(Expr::bool(true), total);
        let once = |scope: &Scope| scope.once.as_ref().map(total);
        let (kind, once, given, holds) = match rule {
            Rule::Call { function, when, ensures } => (Kind::Call(*function), None, old(given(when)), ensures),
            Rule::State { scope, holds } => (Kind::State, once(scope), given(&scope.during), holds),
            Rule::Change { scope, holds } if scope.exempt.is_empty() => {
                (Kind::Change, once(scope), old(given(&scope.during)), holds)
            }
            _ => return None,
        };
        Some(Self { number, rule: Some(id), kind, once, memory: number, is_lemma: false, given, holds: total(holds) })
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.once.iter().chain([&self.given, &self.holds])
    }

    pub fn is_about_all(&self) -> bool {
        !matches!(self.kind, Kind::Call(_))
    }

    pub fn id<'a>(&self, spec: &'a Spec) -> &'a str {
        self.rule.map_or("invariant", |rule| &spec.requirements[rule.requirement].id)
    }

    pub fn question(&self) -> Option<Question> {
        self.rule.filter(|_| !self.is_lemma).map(Question::Rule)
    }
}

/// A comparison of integers as a rule would have it.
fn widened(condition: &Expr) -> Expr {
    let wide = |operand: &Expr| match fold::unwidened(operand) {
        number if let Some(value) = number.as_const() => Expr::constant(value, Type::Math),
        other => fold::cast(other.clone(), &Type::Math),
    };
    match condition.kind() {
        ExprKind::Binary(op, a, b) if op.is_comparison() && !a.ty().is_pointer() => Expr::binary(*op, wide(a), wide(b)),
        _ => condition.clone(),
    }
}

fn old(expr: Expr) -> Expr {
    if expr.as_const().is_some() { expr } else { expr.old() }
}

/// The condition, but false where it reads invalid memory, divides by zero or shifts by a negative amount.
pub fn total(condition: &Expr) -> Expr {
    fold::and(fold::unfold(&defined(condition)), fold::unfold(condition))
}

pub fn defined(expr: &Expr) -> Expr {
    use BinaryOp::*;
    let compare = |op, value: &Expr, bound: i128| {
        fold::binary(op, fold::cast(value.clone(), &Type::Math), Expr::constant(bound, Type::Math))
    };
    let only_if = |condition: &Expr, operand| fold::implies(condition.clone(), defined(operand));
    let own = match expr.kind() {
        ExprKind::Old(inner) => return old(defined(inner)),
        ExprKind::Binary(And | Implies, a, b) => return fold::and(defined(a), only_if(a, b)),
        ExprKind::Binary(Or, a, b) => return fold::and(defined(a), only_if(&fold::not(a.clone()), b)),
        ExprKind::Select(test, a, b) => {
            return fold::all([defined(test), only_if(test, a), only_if(&fold::not(test.clone()), b)]);
        }
        ExprKind::Quantified(it) => {
            let each = it.with(Quantifier::Forall, defined(&it.body));
            let in_array = it.array_length().and_then(|length| {
                let is_inside = fold::and(compare(Ge, &it.from, 0), compare(Le, &it.to, length.into()));
                let is_empty = fold::binary(Ge, it.from.clone(), it.to.clone());
                Some(fold::and(fold::or(is_empty, is_inside), each.unfolded_within(0, length.into())?))
            });
            return fold::all([defined(&it.from), defined(&it.to), in_array.unwrap_or_else(|| fold::quantified(each))]);
        }
        ExprKind::Binary(Div | Rem, _, divisor) => compare(Ne, divisor, 0),
        ExprKind::Binary(Shl | Shr, _, amount) => compare(Ge, amount, 0),
        ExprKind::Read(place) => {
            let in_range = place.projections().filter_map(|pair| match pair {
                (Type::Array(_, length), Projection::Index(index)) => {
                    Some(fold::and(compare(Ge, index, 0), compare(Lt, index, (*length).into())))
                }
                _ => None,
            });
            let is_valid = matches!(place.root, Root::Deref(_)).then(|| Expr::unary(UnaryOp::IsValid, place.address()));
            fold::all(in_range.chain(is_valid))
        }
        _ => Expr::bool(true),
    };
    fold::all(expr.kind().operands().map(defined).chain([own]))
}

/// Why a condition from the document cannot be put to an outside tool, if it cannot.
pub fn obstacle(target: Target, condition: &Expr) -> Option<&'static str> {
    let mut found = None;
    condition.walk(&mut |expr| {
        found = found.or(match expr.kind() {
            ExprKind::Held(_) | ExprKind::HoldsAnyLock => Some("speaks of the locks that are held"),
            ExprKind::Linked(_) => Some("follows a list"),
            ExprKind::Unset | ExprKind::Unary(UnaryOp::IsSet, _) => Some("speaks of values that are not set"),
            _ if target == Target::Cbmc && *expr.ty() == Type::Math && magnitude(expr) > 126 => {
                Some("may need numbers of over 128 bits")
            }
            _ => None,
        })
    });
    found
}

/// The instances that lie in the array which each of them reads, if those are few. [`total`] rules out any others.
fn written_out(quantified: &Quantified) -> Option<Expr> {
    quantified.unfolded().or_else(|| quantified.unfolded_within(0, quantified.array_length()?.into()))
}

/// The expression with each quantifier of these kinds [`written_out`], where that can be done.
pub fn without(quantifiers: &[Quantifier], expr: &Expr) -> Expr {
    fold::rewrite(expr, &mut |part| match part.kind() {
        ExprKind::Quantified(it) if quantifiers.contains(&it.quantifier) => {
            Some(without(quantifiers, &written_out(it)?))
        }
        _ => None,
    })
}

/// The value lies within two to this power of zero.
fn magnitude(expr: &Expr) -> u32 {
    match expr.kind() {
        ExprKind::Const(value, _) => 128 - value.unsigned_abs().leading_zeros(),
        _ if *expr.ty() != Type::Math => expr.ty().representation().bits.into(),
        ExprKind::Binary(BinaryOp::Mul, a, b) => magnitude(a).saturating_add(magnitude(b)),
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shr, a, _) => magnitude(a),
        ExprKind::Binary(BinaryOp::Shl, a, b) => {
            let amount = b.as_const().unwrap_or(1 << magnitude(b).min(8));
            magnitude(a).saturating_add(amount.clamp(0, 256) as u32)
        }
        ExprKind::Cast(inner) | ExprKind::Old(inner) => magnitude(inner),
        other => other.operands().map(magnitude).max().unwrap_or(128).saturating_add(1),
    }
}

/// [`ExprKind::Overflows`] in terms of mathematical integers.
pub fn exact_overflow(op: BinaryOp, a: &Expr, b: &Expr) -> Expr {
    let range = a.ty().representation();
    if matches!(op, BinaryOp::Div | BinaryOp::Rem) {
        let is =
            |operand: &Expr, value| fold::binary(BinaryOp::Eq, operand.clone(), Expr::constant(value, a.ty().clone()));
        return fold::and(is(a, range.min()), is(b, -1));
    }
    let exact = Expr::binary(op, fold::cast(a.clone(), &Type::Math), fold::cast(b.clone(), &Type::Math));
    let beyond = |op, end| Expr::binary(op, exact.clone(), Expr::constant(end, Type::Math));
    fold::or(beyond(BinaryOp::Lt, range.min()), beyond(BinaryOp::Gt, range.max()))
}
