//! Quantifiers over long or varying ranges. Z3 never sees one.
//!
//! Each becomes a *marker*: a function with no meaning, applied to a variable of its own and to its body. Just before
//! a question is asked, [`ground`] puts a plain unknown in each marker's place, and says what it needs of that unknown.

mod ground;
mod patterns;
mod sums;

use std::cell::Cell;

use z3::{
    DeclKind, FuncDecl, Sort,
    ast::{Ast, BV, Dynamic},
};

pub use self::ground::{ground, without_markers};
use super::{
    evaluate::Scope,
    term::{BIT, FALSE, Term},
};
use crate::spec::{BinaryOp, IntType, Name, Quantified, Quantifier, fold};

thread_local! {
    /// Until it is set, no formula need be searched for markers.
    static HAS_MADE_MARKER: Cell<bool> = const { Cell::new(false) };
}

/// A marker's operands.
#[derive(Clone)]
struct Marker {
    /// That of an `exists` stands for its negation, which is a `forall`.
    quantifier: Quantifier,
    variable: BV,
    from: BV,
    to: BV,
    /// It is true, or 0, outside the range.
    body: Dynamic,
    /// Of a sum: that it cannot wrap, whatever its instances are.
    is_exact: Dynamic,
}

impl Marker {
    fn name(quantifier: Quantifier) -> String {
        format!("marker!{}", quantifier.word())
    }

    fn term(&self) -> Dynamic {
        HAS_MADE_MARKER.set(true);
        let operands: [&dyn Ast; 5] = [&self.variable, &self.from, &self.to, &self.body, &self.is_exact];
        let (index, value) = (self.variable.get_sort(), self.body.get_sort());
        FuncDecl::new(Self::name(self.quantifier), &[&index, &index, &index, &value, &Sort::bool()], &value)
            .apply(&operands)
    }

    fn of(term: &Dynamic) -> Option<Self> {
        if term.num_children() != 5 || term.decl().kind() != DeclKind::Uninterpreted {
            return None;
        }
        let [variable, from, to, body, is_exact] = term.children().try_into().ok()?;
        let mut quantifiers = [Quantifier::Forall, Quantifier::Exists, Quantifier::Sum].into_iter();
        let quantifier = quantifiers.find(|&it| Self::name(it) == term.decl().name())?;
        Some(Self { quantifier, variable: variable.as_bv()?, from: from.as_bv()?, to: to.as_bv()?, body, is_exact })
    }

    fn at(&self, value: &BV) -> Dynamic {
        self.body.substitute(&[(&self.variable, value)])
    }

    fn any_value(&self) -> BV {
        // A name says whether the number is signed.
        let name = self.variable.decl().name();
        BV::fresh_const(name.split('!').next().unwrap_or_default(), self.variable.get_size())
    }

    /// What takes its place.
    fn unknown(&self) -> Dynamic {
        let int = self.body.as_bv().map_or(BIT, |sum| IntType { bits: sum.get_size() as u8, signed: true });
        Term::fresh(int).as_open().expect("an unknown is no constant")
    }
}

impl Scope<'_, '_> {
    pub(super) fn quantified(&self, it: &Quantified) -> Term {
        let (int, result) = (it.from.ty().representation(), it.body.ty().representation());
        let (from, to) = (self.value(&it.from), self.value(&it.to));
        if let Some(short) = from.as_const().zip(to.as_const()).and_then(|(from, to)| it.unfolded_within(from, to)) {
            return self.value(&short);
        }
        // A short array's cells are listed, so that no read would show where to instantiate.
        let length = it.body.reads().into_iter().flat_map(|place| it.lengths_in(place)).min();
        if let Some((length, short)) = length.and_then(|length| Some((length, it.unfolded_within(0, length.into())?))) {
            let is_inside = from.is_below(int, length + 1).and(&to.is_below(int, length + 1));
            let is_all = is_inside.or(&to.binary(BinaryOp::Le, int, &from));
            let rest = is_all.select(result, &Term::Const(it.quantifier.neutral()), &Term::fresh(result));
            return match it.quantifier {
                Quantifier::Forall => self.value(&short).and(&rest),
                Quantifier::Exists => self.value(&short).or(&rest),
                Quantifier::Sum => self.value(&short).binary(BinaryOp::Add, result, &rest),
            };
        }
        if int == BIT || (it.quantifier == Quantifier::Sum && result.bits == 1) {
            return Term::fresh(result);
        }
        self.marked(it, &from, &to)
    }

    fn marked(&self, it: &Quantified, from: &Term, to: &Term) -> Term {
        let (int, result) = (it.from.ty().representation(), it.body.ty().representation());
        let variable = Term::fresh(int);
        self.memory.bound.borrow_mut().push((it.variable.clone(), variable.clone()));
        let instance = self.value(&it.body);
        self.memory.bound.borrow_mut().pop();
        let counts = variable.binary(BinaryOp::Ge, int, from).and(&variable.binary(BinaryOp::Lt, int, to));
        let (body, is_exact) = match it.quantifier {
            Quantifier::Forall => (counts.not().or(&instance).bool().into(), FALSE),
            Quantifier::Exists => (counts.and(&instance).not().bool().into(), FALSE),
            Quantifier::Sum => {
                (counts.select(result, &instance, &FALSE).bits(result).into(), cannot_wrap(it, from, to))
            }
        };
        let [variable, from, to] = [&variable, from, to].map(|term| term.bits(int));
        let marker = Marker { quantifier: it.quantifier, variable, from, to, body, is_exact: is_exact.bool().into() };
        match (marker.term().as_bool().map(Term::Bool), it.quantifier) {
            (Some(all), Quantifier::Forall) => all,
            (Some(none), _) => none.not(),
            (None, _) => marker.term().as_bv().map_or_else(|| Term::fresh(result), Term::Bits),
        }
    }

    pub(super) fn bound(&self, variable: &Name, int: IntType) -> Term {
        let bound = self.memory.bound.borrow();
        bound.iter().rfind(|(name, _)| name == variable).map_or_else(|| Term::fresh(int), |(_, term)| term.clone())
    }
}

/// Whether the sum has a signed type that holds it even if each instance is as great as it can be.
fn cannot_wrap(it: &Quantified, from: &Term, to: &Term) -> Term {
    let [int, result, each] = [&it.from, &it.body, fold::unwidened(&it.body)].map(|it| it.ty().representation());
    let ends = [(result.max(), each.max()), (result.min(), each.min())];
    let most = ends.into_iter().filter_map(|(sum, each)| sum.checked_div(each)).min().unwrap_or(0);
    let count = to.binary(BinaryOp::Sub, int, from);
    let is_short = count.is_below(int, most.clamp(0, i64::MAX.into()) as u64 + 1);
    Term::Const((result.signed && each != IntType::U128).into()).and(&is_short.or(&to.binary(BinaryOp::Le, int, from)))
}
