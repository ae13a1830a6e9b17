//! An obligation on bits, relaxed to one on natural numbers, where long sums are easy.
//!
//! Each vector becomes its unsigned value, with every wrap written out. What cannot be said linearly becomes any value
//! that fits. So each solution on bits is one here, and if there is none here, there is none on bits. The search has a
//! translation too. This one is kept apart from it on purpose, so that a mistake in either is caught by the other.

use indexmap::IndexMap;
use z3::{
    AstKind, DeclKind, Sort,
    ast::{Array, Ast, BV, Bool, Dynamic, Int},
};

/// Z3 5.5 can crash on large coefficients.
const MAX_FACTOR: u128 = 1 << 16;

pub fn relaxed(obligation: &Bool) -> Bool {
    let mut relaxer = Relaxer::default();
    let formula = relaxer.formula(&obligation.into());
    Bool::and(&[formula, Bool::and(&relaxer.facts)])
}

#[derive(Clone)]
struct Number {
    value: Int,
    /// It is no more than this, unless this is `u128::MAX`.
    most: u128,
}

#[derive(Default)]
struct Relaxer {
    formulas: IndexMap<Dynamic, Bool>,
    numbers: IndexMap<Dynamic, Number>,
    arrays: IndexMap<Dynamic, Array>,
    facts: Vec<Bool>,
}

fn width(term: &Dynamic) -> u32 {
    term.as_bv().map_or(0, |it| it.get_size())
}

/// 2 to that power.
fn span(bits: u32) -> Int {
    Int::from_bv(&BV::from_u64(1, bits + 1).bvshl(BV::from_u64(bits.into(), bits + 1)), false).simplify()
}

fn greatest(bits: u32) -> u128 {
    1u128.checked_shl(bits).map_or(u128::MAX, |it| it - 1)
}

impl Number {
    fn of(value: Int, bits: u32) -> Self {
        Self { value, most: greatest(bits) }
    }

    /// Whether it is sure to be below 2 to that power.
    fn fits(&self, bits: u32) -> bool {
        self.most < u128::MAX && self.most <= greatest(bits)
    }

    /// As two's complement.
    fn signed(&self, bits: u32) -> Int {
        match self.fits(bits - 1) {
            true => self.value.clone(),
            false => self.value.lt(span(bits - 1)).ite(&self.value, &(&self.value - span(bits))),
        }
    }

    /// Its value as two's complement, if that is a small constant.
    fn factor(&self, bits: u32) -> Option<i64> {
        let constant = Some(self).filter(|it| it.value.kind() == AstKind::Numeral)?;
        constant.signed(bits).simplify().as_i64().filter(|it| u128::from(it.unsigned_abs()) <= MAX_FACTOR)
    }
}

impl Relaxer {
    fn formula(&mut self, term: &Dynamic) -> Bool {
        if let Some(known) = self.formulas.get(term) {
            return known.clone();
        }
        let (kind, parts) = (term.decl().kind(), term.children());
        let formula = match (kind, parts.as_slice()) {
            (DeclKind::True | DeclKind::False, _) => Bool::from_bool(kind == DeclKind::True),
            (DeclKind::Not, [a]) => self.formula(a).not(),
            (DeclKind::And, all) => Bool::and(&all.iter().map(|it| self.formula(it)).collect::<Vec<_>>()),
            (DeclKind::Or, all) => Bool::or(&all.iter().map(|it| self.formula(it)).collect::<Vec<_>>()),
            (DeclKind::Ite, [test, a, b]) => self.formula(test).ite(&self.formula(a), &self.formula(b)),
            (DeclKind::Eq, [a, b]) if a.as_bool().is_some() => self.formula(a).eq(self.formula(b)),
            (DeclKind::Eq, [a, b]) if width(a) > 0 => self.number(a).value.eq(self.number(b).value),
            (DeclKind::Ult, [a, b]) => self.number(a).value.lt(self.number(b).value),
            (DeclKind::Slt, [a, b]) => self.number(a).signed(width(a)).lt(self.number(b).signed(width(b))),
            _ => Bool::fresh_const("b"),
        };
        self.formulas.insert(term.clone(), formula.clone());
        formula
    }

    fn number(&mut self, term: &Dynamic) -> Number {
        if let Some(known) = self.numbers.get(term) {
            return known.clone();
        }
        let number = self.exactly(term).unwrap_or_else(|| self.any(Int::fresh_const("n"), width(term)));
        self.numbers.insert(term.clone(), number.clone());
        number
    }

    fn any(&mut self, value: Int, bits: u32) -> Number {
        self.facts.extend([value.ge(0), value.lt(span(bits))]);
        Number::of(value, bits)
    }

    /// The low bits of a value that is most likely no more than one span out of range.
    fn wrapped(&mut self, value: Int, bits: u32) -> Number {
        let span = span(bits);
        if greatest(bits) < MAX_FACTOR {
            return Number::of(value.modulo(span), bits);
        }
        let (far, near) = (self.any(Int::fresh_const("n"), bits).value, once_wrapped(&value, bits));
        Number::of(Bool::and(&[near.ge(0), near.lt(span)]).ite(&near, &far), bits)
    }

    fn exactly(&mut self, term: &Dynamic) -> Option<Number> {
        let (kind, parts, bits) = (term.decl().kind(), term.children(), width(term));
        match (kind, parts.as_slice()) {
            (DeclKind::Bnum, _) => {
                let value = Int::from_bv(&term.as_bv()?, false).simplify();
                Some(Number { most: value.as_u128().unwrap_or(u128::MAX), value })
            }
            (_, [_, ..]) if parts.iter().all(|it| it.decl().kind() == DeclKind::Bnum) => {
                Some(term.simplify()).filter(|it| it.decl().kind() == DeclKind::Bnum).map(|it| self.number(&it))
            }
            (DeclKind::Ite, [test, a, b]) => {
                let (test, a, b) = (self.formula(test), self.number(a), self.number(b));
                Some(Number { value: test.ite(&a.value, &b.value), most: a.most.max(b.most) })
            }
            (DeclKind::Select, [array, index]) => {
                let index = self.number(index).value;
                let cells = self
                    .arrays
                    .entry(array.clone())
                    .or_insert_with(|| Array::fresh_const("a", &Sort::int(), &Sort::int()));
                let cell = cells.select(&index).as_int()?;
                Some(self.any(cell, bits))
            }
            (DeclKind::ZeroExt, [a]) => Some(self.number(a)),
            (DeclKind::SignExt, [a]) => match self.number(a) {
                natural if natural.fits(width(a) - 1) => Some(natural),
                other => Some(Number::of(once_wrapped(&other.signed(width(a)), bits), bits)),
            },
            (DeclKind::Extract, [a]) if term.as_bv()? == a.as_bv()?.extract(bits - 1, 0) => match self.number(a) {
                narrow if narrow.fits(bits) => Some(narrow),
                other => Some(self.wrapped(other.signed(width(a)), bits)),
            },
            (DeclKind::Concat, [high, low]) if high.decl().kind() == DeclKind::Bnum => {
                let value = (self.number(high).value * span(width(low))).simplify() + self.number(low).value;
                Some(Number::of(value, bits))
            }
            (_, [a, b]) if width(a) == bits && width(b) == bits => {
                let (a, b) = (self.number(a), self.number(b));
                self.binary(kind, a, b, bits)
            }
            _ => None,
        }
    }

    fn binary(&mut self, kind: DeclKind, a: Number, b: Number, bits: u32) -> Option<Number> {
        let divisor = b.factor(bits).filter(|&it| it > 0);
        let power = b.factor(bits).filter(|&it| (0..i64::from(bits).min(17)).contains(&it)).map(|it| 1i64 << it);
        let negated_if = |test: Bool, value: Int| test.ite(&value.unary_minus(), &value);
        let size = |it: &Number| negated_if(it.signed(bits).lt(0), it.signed(bits));
        let with_sign_of_a =
            |value: Int| Number::of(once_wrapped(&negated_if(a.signed(bits).lt(0), value), bits), bits);
        Some(match kind {
            DeclKind::Badd => match (Number { value: &a.value + &b.value, most: a.most.saturating_add(b.most) }) {
                sum if sum.fits(bits) => sum,
                Number { value, .. } => Number::of(value.lt(span(bits)).ite(&value, &(&value - span(bits))), bits),
            },
            DeclKind::Bsub => {
                let value = &a.value - &b.value;
                Number::of(value.ge(0).ite(&value, &(&value + span(bits))), bits)
            }
            DeclKind::Bmul | DeclKind::Bshl => {
                let scaled = if kind == DeclKind::Bshl {
                    power.zip(Some(&a))
                } else {
                    b.factor(bits).zip(Some(&a)).or(a.factor(bits).zip(Some(&b)))
                };
                let (factor, other) = scaled?;
                let most = u128::try_from(factor).map_or(u128::MAX, |it| it.saturating_mul(other.most));
                let product = Number { value: &other.value * factor, most };
                if product.fits(bits) { product } else { self.wrapped(other.signed(bits) * factor, bits) }
            }
            DeclKind::Budiv => Number { value: a.value.div(divisor?), most: a.most },
            DeclKind::Blshr => Number { value: a.value.div(power?), most: a.most },
            DeclKind::Bashr => Number::of(once_wrapped(&a.signed(bits).div(power?), bits), bits),
            DeclKind::Bsdiv => with_sign_of_a(size(&a).div(divisor?)),
            DeclKind::Burem => Number { value: self.remainder(&a.value, &b.value, divisor), most: a.most },
            DeclKind::Bsrem => with_sign_of_a(self.remainder(&size(&a), &size(&b), divisor)),
            DeclKind::Band => {
                let mask = b
                    .value
                    .as_u128()
                    .filter(|it| it.checked_add(1).is_some_and(|it| it > 1 && it.is_power_of_two()))?;
                self.wrapped(a.value.clone(), mask.count_ones())
            }
            _ => return None,
        })
    }

    /// Of natural numbers. By 0 it is the dividend, as in SMT-LIB.
    fn remainder(&mut self, a: &Int, b: &Int, constant: Option<i64>) -> Int {
        constant.map(|it| a.modulo(it)).unwrap_or_else(|| {
            let rest = Int::fresh_const("n");
            let reduced = Bool::and(&[rest.ge(0), rest.lt(b), rest.le(a - b), a.lt(b + b).implies(rest.eq(a - b))]);
            self.facts.push(Bool::or(&[a.lt(b), b.eq(0)]).ite(&rest.eq(a), &reduced));
            rest
        })
    }
}

/// The value, moved by one span if it is out of range.
fn once_wrapped(value: &Int, bits: u32) -> Int {
    let span = span(bits);
    value.lt(0).ite(&(value + &span), &value.lt(&span).ite(value, &(value - &span)))
}

#[cfg(test)]
mod tests {
    use z3::{SatResult, Solver};

    use super::*;

    /// What an operation gives on bits must be possible on numbers.
    #[test]
    fn no_solution_is_lost() {
        let operations: [fn(&BV, &BV) -> BV; 15] = [
            |a, b| a.bvadd(b),
            |a, b| a.bvsub(b),
            |a, b| a.bvmul(b),
            |a, b| b.sign_ext(20).bvmul(a.zero_ext(20)).extract(17, 0),
            |a, b| a.bvshl(b),
            |a, b| a.bvlshr(b),
            |a, b| a.bvashr(b),
            |a, b| a.bvudiv(b),
            |a, b| a.bvsdiv(b),
            |a, b| a.bvurem(b),
            |a, b| a.bvsrem(b),
            |a, b| a.bvand(b),
            |a, b| b.concat(a).extract(a.get_size(), 1),
            |a, b| a.sign_ext(70).bvadd(b.zero_ext(70)).extract(a.get_size() + 1, 0),
            |a, b| a.bvslt(b).ite(a, b),
        ];
        let (solver, mut random) = (Solver::new(), fastrand::Rng::with_seed(1));
        for (operation, _) in itertools::iproduct!(operations, 0..40) {
            let bits = random.choice([4, 20, 64]).unwrap();
            let [a, b] = [(); 2].map(|()| {
                let near = random.choice([0, 0, 1i64 << (bits - 1), random.clone().i64(..)]).unwrap();
                BV::from_i64(near.wrapping_add(random.i64(-4..8)), bits)
            });
            let [x, y] = ["x", "y"].map(|name| BV::new_const(name, bits));
            let open = operation(&x, if random.bool() { &y } else { &b });
            let formula = Bool::and(&[x.eq(&a), y.eq(&b), open.eq(operation(&a, &b).simplify())]);
            solver.push();
            solver.assert(relaxed(&formula));
            assert_eq!(solver.check(), SatResult::Sat, "{formula}");
            solver.pop(1);
        }
    }
}
