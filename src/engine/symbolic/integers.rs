//! Bit-vector formulas as formulas on integers, where Z3 settles sums and comparisons a hundred times sooner.
//!
//! A vector is a [`Number`], and a wrap is written out as a choice between sums. What is not linear, or may wrap many
//! times, becomes any value of its type. So "cannot hold" is always true of the bits too, and "can" is if the solution
//! meets `exact_if`.
//!
//! No coefficient is large. Large ones give fractions of large numbers, on which Z3 5.5 can crash.

use indexmap::IndexMap;
use num_bigint::BigInt;
use z3::{
    DeclKind, Sort,
    ast::{Array, Ast, BV, Bool, Dynamic, Int},
};

use super::{
    number::{Number, Window, numeral, power},
    term::{SIGNED_PREFIX, as_clamped},
};

#[derive(Default)]
pub struct Integers {
    formulas: IndexMap<Dynamic, Dynamic>,
    numbers: IndexMap<BV, Number>,
    /// The values of vectors, as unsigned or as signed.
    values: IndexMap<(BV, bool), Number>,
    /// That each unknown lies within its type.
    pub ranges: Vec<Bool>,
    pub exact_if: Vec<Bool>,
    /// About how many gates the same formulas take as bits.
    pub gates: u64,
}

const MAX_COEFFICIENT_BITS: u32 = 16;
const MAX_WRAPS: u32 = 2;

fn width(term: &Dynamic) -> u32 {
    term.as_bv().map_or(0, |bits| bits.get_size())
}

impl Integers {
    pub fn bool(&mut self, formula: &Bool) -> Bool {
        self.formula(&formula.into()).as_bool().unwrap_or_else(|| formula.clone())
    }

    /// Takes the facts that are flags, or their negations, as constants, so that what they turn off is never translated.
    pub fn given(facts: &[Bool]) -> Self {
        let literals = facts.iter().map(|fact| match fact.decl().kind() {
            DeclKind::Not => (fact.children().remove(0), false),
            _ => (fact.into(), true),
        });
        let flags = literals.filter(|(it, _)| it.decl().kind() == DeclKind::Uninterpreted && it.num_children() == 0);
        Self { formulas: flags.map(|(it, value)| (it, Bool::from_bool(value).into())).collect(), ..Self::default() }
    }

    pub fn unsigned(&mut self, bits: &BV) -> Int {
        self.value(bits, false).term
    }

    /// A condition, or an array of unsigned values.
    fn formula(&mut self, term: &Dynamic) -> Dynamic {
        if let Some(done) = self.formulas.get(term) {
            return done.clone();
        }
        let (kind, parts) = self.take_apart(term);
        let translated = self.connect(term, kind, &parts).unwrap_or_else(|| {
            self.exact_if
                .extend((kind != DeclKind::Uninterpreted || !parts.is_empty()).then(|| Bool::from_bool(false)));
            match term.as_array() {
                Some(_) => Array::fresh_const("a", &Sort::int(), &Sort::int()).into(),
                None => Bool::fresh_const("b").into(),
            }
        });
        self.formulas.insert(term.clone(), translated.clone());
        translated
    }

    fn number(&mut self, bits: &BV) -> Number {
        if let Some(done) = self.numbers.get(bits) {
            return done.clone();
        }
        let (kind, parts) = self.take_apart(&bits.into());
        let number = self.arithmetic(bits, kind, &parts).unwrap_or_else(|| {
            let is_plain = kind == DeclKind::Uninterpreted && parts.is_empty();
            self.exact_if.extend((!is_plain).then(|| Bool::from_bool(false)));
            let signed = is_plain && bits.decl().name().starts_with(SIGNED_PREFIX);
            self.within(Int::fresh_const("n"), Window { bits: bits.get_size(), signed })
        });
        self.numbers.insert(bits.clone(), number.clone());
        number
    }

    fn value(&mut self, bits: &BV, signed: bool) -> Number {
        if let Some(done) = self.values.get(&(bits.clone(), signed)) {
            return done.clone();
        }
        let number = self.number(bits);
        let value = self.wrapped(&number, Window { bits: bits.get_size(), signed });
        self.values.insert((bits.clone(), signed), value.clone());
        value
    }

    /// The value as whichever type it is less likely to wrap in.
    fn plainest(&mut self, operands: &[&BV]) -> Vec<Number> {
        let numbers: Vec<_> = operands.iter().map(|it| self.number(it)).collect();
        let excess = |signed| {
            let window = Window { bits: operands[0].get_size(), signed };
            let wrapping = numbers.iter().filter(|it| it.wraps(window) != BigInt::ZERO);
            wrapping.map(|it| (window.low() - &it.low).max(&it.high - window.high())).sum::<BigInt>()
        };
        let signed = excess(true) <= excess(false);
        operands.iter().map(|it| self.value(it, signed)).collect()
    }

    fn take_apart(&mut self, term: &Dynamic) -> (DeclKind, Vec<Dynamic>) {
        use DeclKind::*;
        let (kind, parts) = (term.decl().kind(), term.children());
        let bits = u64::from(parts.iter().map(width).max().unwrap_or(0).max(1));
        self.gates += if matches!(kind, Bmul | Budiv | Bsdiv | Burem | Bsrem) { bits * bits } else { bits };
        (kind, parts)
    }

    fn connect(&mut self, term: &Dynamic, kind: DeclKind, parts: &[Dynamic]) -> Option<Dynamic> {
        Some(match (kind, parts) {
            (DeclKind::True | DeclKind::False | DeclKind::Uninterpreted, []) => term.as_bool()?.into(),
            (DeclKind::Eq, [a, b]) if let Some((a, b)) = a.as_bv().zip(b.as_bv()) => self.equal(&a, &b).into(),
            (DeclKind::Not, [part]) => {
                let part = self.bool(&part.as_bool()?);
                part.as_bool().map_or_else(|| part.not(), |it| Bool::from_bool(!it)).into()
            }
            (DeclKind::And | DeclKind::Or, _) => self.join(kind == DeclKind::Or, parts)?.into(),
            (DeclKind::Eq, [a, b]) => self.formula(a).eq(self.formula(b)).into(),
            (DeclKind::Ite, [condition, a, b]) => {
                self.bool(&condition.as_bool()?).ite(&self.formula(a), &self.formula(b))
            }
            (DeclKind::Ult | DeclKind::Slt, [a, b]) => {
                let signed = kind == DeclKind::Slt;
                self.value(&a.as_bv()?, signed).is_below(&self.value(&b.as_bv()?, signed)).into()
            }
            (DeclKind::ConstArray, [value]) => Array::const_array(&Sort::int(), &self.unsigned(&value.as_bv()?)).into(),
            (DeclKind::Store, [array, index, value]) => {
                let array = self.formula(array).as_array()?;
                array.store(&self.unsigned(&index.as_bv()?), &self.unsigned(&value.as_bv()?)).into()
            }
            _ => return None,
        })
    }

    fn join(&mut self, is_any: bool, parts: &[Dynamic]) -> Option<Bool> {
        let mut open = Vec::new();
        for part in parts {
            let part = self.bool(&part.as_bool()?);
            match part.as_bool() {
                Some(value) if value == is_any => return Some(part),
                Some(_) => {}
                None => open.push(part),
            }
        }
        Some(match open.len() {
            0 => Bool::from_bool(!is_any),
            1 => open.remove(0),
            _ if is_any => Bool::or(&open),
            _ => Bool::and(&open),
        })
    }

    fn equal(&mut self, a: &BV, b: &BV) -> Bool {
        let (x, y, size) = (self.number(a), self.number(b), power(a.get_size()));
        let (x, y) = (x.beside(&y, a.get_size()), y.beside(&x.beside(&y, a.get_size()), a.get_size()));
        if &x.high - &y.low < size && &y.high - &x.low < size {
            return if x.high < y.low || y.high < x.low { Bool::from_bool(false) } else { x.term.eq(&y.term) };
        }
        let values = self.plainest(&[a, b]);
        values[0].term.eq(&values[1].term)
    }

    fn within(&mut self, term: Int, window: Window) -> Number {
        let (low, high) = (window.low(), window.high());
        self.ranges.extend([term.ge(numeral(&low)), term.le(numeral(&high))]);
        Number { term, low, high }
    }

    fn wrapped(&mut self, number: &Number, window: Window) -> Number {
        let (size, start) = (power(window.bits), Number::constant(window.low()));
        if number.wraps(window) <= MAX_WRAPS.into() {
            return number.wrapped(window);
        }
        if window.bits <= MAX_COEFFICIENT_BITS {
            return number.plus(&start.negated()).modulo(&size).plus(&start);
        }
        let near = Number { term: number.term.clone(), low: window.low() - &size, high: window.high() + &size };
        let is_near = Bool::and(&[number.term.ge(numeral(&near.low)), number.term.le(numeral(&near.high))]);
        self.exact_if.push(is_near.clone());
        Number::either(&is_near, &near.wrapped(window), &self.within(Int::fresh_const("n"), window))
    }

    /// Of natural numbers. It is exact for the index of a ring, which wraps at most once.
    fn remainder(&mut self, a: &Number, b: &Number) -> Number {
        let (high, zero, a, b) = (a.high.clone(), Int::from_u64(0), &a.term, &b.term);
        let (is_near, any) = (a.lt(b + b), Int::fresh_const("n"));
        self.ranges.extend([any.ge(&zero), any.le(a), b.gt(&zero).implies(any.lt(b))]);
        self.exact_if.push(Bool::or(&[is_near.clone(), b.eq(&zero)]));
        Number::new(|| Bool::or(&[a.lt(b), b.eq(&zero)]).ite(a, &is_near.ite(&(a - b), &any)), BigInt::ZERO, high)
    }

    /// Unwrapped, unless the result could then wrap more often than is written out.
    fn sum(&mut self, a: &BV, b: &BV, subtracts: bool) -> Number {
        let (window, zero) = (Window { bits: a.get_size(), signed: false }, Number::constant(BigInt::ZERO));
        let add = |x: &Number, y: &Number| {
            let [x, y] = [x, y].map(|it| it.beside(&zero, window.bits));
            x.plus(&if subtracts { y.negated() } else { y })
        };
        let sum = add(&self.number(a), &self.number(b));
        if &sum.high - &sum.low <= power(window.bits) * MAX_WRAPS {
            return sum;
        }
        let values = self.plainest(&[a, b]);
        add(&values[0], &values[1])
    }

    /// If it is a constant that may be a coefficient.
    fn factor(&mut self, bits: &BV, signed: bool) -> Option<BigInt> {
        self.number(bits).as_constant()?;
        self.value(bits, signed)
            .as_constant()
            .filter(|it| *it.magnitude() <= *power(MAX_COEFFICIENT_BITS).magnitude())
            .cloned()
    }

    fn arithmetic(&mut self, whole: &BV, kind: DeclKind, parts: &[Dynamic]) -> Option<Number> {
        let bits = whole.get_size();
        match (kind, parts) {
            (DeclKind::Bnum, _) => return Some(Number::constant(whole.as_u64()?.into())),
            (DeclKind::Ite, [condition, ..]) if let Some((number, end)) = as_clamped(&whole.into()) => {
                let (is_below, number) = (self.bool(&condition.as_bool()?), self.value(&number, false));
                return Some(Number::new(
                    || is_below.ite(&number.term, &Int::from_u64(0)),
                    BigInt::ZERO,
                    (end - 1).into(),
                ));
            }
            (DeclKind::Ite, [condition, a, b]) => {
                let (condition, zero) = (self.bool(&condition.as_bool()?), Number::constant(BigInt::ZERO));
                let (a, b) = (self.number(&a.as_bv()?), self.number(&b.as_bv()?).beside(&zero, bits));
                let a = a.beside(&b, bits);
                return Some(Number::either(&condition, &a, &b.beside(&a, bits)));
            }
            (DeclKind::Select, [array, index]) => {
                let cell = self.formula(array).as_array()?.select(&self.unsigned(&index.as_bv()?)).as_int()?;
                return Some(self.within(cell, Window { bits, signed: false }));
            }
            _ => {}
        }
        let (a, b) = (&parts.first()?.as_bv()?, &parts.last()?.as_bv()?);
        let scale = |it: &mut Self| {
            let amount = u32::try_from(it.factor(b, false)?).ok()?;
            (amount < bits && amount <= MAX_COEFFICIENT_BITS).then(|| power(amount))
        };
        let is_signed = matches!(kind, DeclKind::Bsdiv | DeclKind::Bsrem | DeclKind::Bashr | DeclKind::SignExt);
        Some(match kind {
            DeclKind::Badd | DeclKind::Bsub if parts.len() == 2 => self.sum(a, b, kind == DeclKind::Bsub),
            DeclKind::Bmul if parts.len() == 2 => {
                let (factor, other) =
                    self.factor(b, true).zip(Some(a)).or_else(|| self.factor(a, true).zip(Some(b)))?;
                self.plainest(&[other])[0].times(&factor)
            }
            DeclKind::Budiv | DeclKind::Bsdiv => {
                let divisor = self.factor(b, is_signed).filter(|it| *it != BigInt::ZERO)?;
                let (a, size) = (self.value(a, is_signed), BigInt::from(divisor.magnitude().clone()));
                let quotient = a.magnitude().over(&size).flipped_if(&a.is_negative());
                if size == divisor { quotient } else { quotient.negated() }
            }
            DeclKind::Burem | DeclKind::Bsrem => {
                let (x, divisor) =
                    (self.value(a, is_signed), self.factor(b, is_signed).filter(|it| *it != BigInt::ZERO));
                let y = self.value(b, is_signed).magnitude();
                let size =
                    if divisor.is_some() { x.magnitude().modulo(&y.low) } else { self.remainder(&x.magnitude(), &y) };
                size.flipped_if(&x.is_negative())
            }
            DeclKind::Bshl => self.plainest(&[a])[0].times(&scale(self)?),
            DeclKind::Blshr | DeclKind::Bashr => self.value(a, is_signed).over(&scale(self)?),
            DeclKind::Band if parts.len() == 2 => {
                let kept = b.as_u64()?.checked_add(1).filter(|it| it.is_power_of_two())?.ilog2();
                let value = self.value(a, false);
                self.wrapped(&value, Window { bits: kept, signed: false })
            }
            DeclKind::ZeroExt | DeclKind::SignExt => self.value(a, is_signed),
            // Terms only ever keep a vector's low bits.
            DeclKind::Extract => self.plainest(&[a]).remove(0),
            DeclKind::Concat if parts.len() == 2 => {
                let high = self.number(a).as_constant()? * power(b.get_size());
                self.value(b, false).plus(&Number::constant(high))
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use z3::SatResult;

    use super::*;
    use crate::{
        engine::symbolic::term::Term,
        spec::{BinaryOp, IntType},
    };

    /// Makes a term twice: of unknowns, and of the values that they are given.
    struct Maker {
        random: fastrand::Rng,
        given: Vec<Term>,
    }

    impl Maker {
        fn int(&mut self) -> IntType {
            IntType { bits: [8, 16, 32, 64, 67][self.random.usize(..5)], signed: self.random.bool() }
        }

        fn condition(&mut self, depth: u32) -> [Term; 2] {
            use BinaryOp::*;
            let (int, op) = (self.int(), [Eq, Lt, Le, Add, Sub][self.random.usize(..5)]);
            let (a, b) = (self.term(int, depth), self.term(int, depth));
            [0, 1]
                .map(|i| if op.is_comparison() { a[i].binary(op, int, &b[i]) } else { a[i].overflows(op, int, &b[i]) })
        }

        fn term(&mut self, int: IntType, depth: u32) -> [Term; 2] {
            use BinaryOp::*;
            let ends = [0, 3, 7, int.min(), int.max(), int.max() / 2];
            let value = Term::Const(int.wrap(ends[self.random.usize(..6)] + self.random.i128(-2..=2)));
            match self.random.u32(..if depth == 0 { 2 } else { 8 }) {
                0 => [value.clone(), value],
                1 => {
                    let unknown = Term::fresh(IntType { signed: self.random.bool(), ..int });
                    self.given.push(unknown.binary(Eq, int, &value));
                    [unknown, value]
                }
                2 | 3 => {
                    let from = self.int();
                    self.term(from, depth - 1).map(|it| it.cast(from, int))
                }
                4 => {
                    let (test, a, b) =
                        (self.condition(depth - 1), self.term(int, depth - 1), self.term(int, depth - 1));
                    [0, 1].map(|i| test[i].select(int, &a[i], &b[i]))
                }
                _ => {
                    let op = [Add, Add, Sub, Sub, Mul, Div, Rem, Shl, Shr, BitAnd][self.random.usize(..10)];
                    let right = if matches!(op, Add | Sub) { depth - 1 } else { 0 };
                    let (a, b) = (self.term(int, depth - 1), self.term(int, right));
                    [0, 1].map(|i| a[i].binary(op, int, &b[i]))
                }
            }
        }
    }

    #[test]
    fn the_true_value_is_always_allowed_and_no_other_is_exact() {
        let (solver, mut exact) = (z3::Solver::new(), 0);
        for seed in 0..600 {
            let (mut maker, mut integers) =
                (Maker { random: fastrand::Rng::with_seed(seed), given: Vec::new() }, Integers::default());
            let int = maker.int();
            let [term, value] = maker.term(int, 4);
            let is_right = integers.bool(&term.binary(BinaryOp::Eq, int, &value).bool());
            let given: Vec<_> = maker.given.iter().map(|it| integers.bool(&it.bool())).collect();
            let allows = |more: &[Bool]| {
                solver.push();
                given.iter().chain(&integers.ranges).chain(more).for_each(|it| solver.assert(it));
                let answer = solver.check();
                solver.pop(1);
                answer == SatResult::Sat
            };
            assert!(allows(std::slice::from_ref(&is_right)), "seed {seed}");
            assert!(!allows(&[is_right.not(), Bool::and(&integers.exact_if)]), "seed {seed}");
            exact += usize::from(!allows(&[is_right.not()]));
        }
        assert!(exact > 300, "{exact}");
    }
}
