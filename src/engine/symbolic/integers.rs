//! Bit-vector formulas as formulas on integers, where Z3 settles sums and comparisons a hundred times sooner.
//!
//! A vector of `n` bits is its unsigned value, and a wrap is written out as a choice between sums. What is not
//! linear, or wraps more than once, becomes any value of its type. So "cannot hold" is always true of the bits
//! too, and "can" is if the solution meets `exact_if`.
//!
//! No coefficient is large. Large ones give fractions of large numbers, on which Z3 5.5 can crash.

use indexmap::IndexMap;
use z3::{
    AstKind, DeclKind, Sort,
    ast::{Array, Ast, Bool, Dynamic, Int},
};

#[derive(Default)]
pub struct Integers {
    done: IndexMap<Dynamic, Dynamic>,
    /// That each unknown lies within its type.
    pub ranges: Vec<Bool>,
    pub exact_if: Vec<Bool>,
    /// About how many gates the same formulas take as bits.
    pub gates: u64,
}

const MAX_COEFFICIENT_BITS: u32 = 16;

fn power(bits: u32) -> Int {
    if bits < 128 { Int::from_u128(1 << bits) } else { (power(127) * power(bits - 127)).simplify() }
}

fn zero() -> Int {
    Int::from_u64(0)
}

fn signed(value: &Int, bits: u32) -> Int {
    value.lt(power(bits - 1)).ite(value, &(value - power(bits)))
}

/// For a value that is less than one whole range below zero.
fn unsigned(value: Int, bits: u32) -> Int {
    value.lt(zero()).ite(&(&value + power(bits)), &value)
}

fn magnitude(value: &Int) -> Int {
    value.lt(zero()).ite(&value.unary_minus(), value)
}

fn width(term: &Dynamic) -> u32 {
    term.as_bv().map_or(0, |bits| bits.get_size())
}

impl Integers {
    pub fn bool(&mut self, formula: &Bool) -> Bool {
        self.translate(&formula.into()).as_bool().unwrap_or_else(|| formula.clone())
    }

    pub fn translate(&mut self, term: &Dynamic) -> Dynamic {
        if let Some(done) = self.done.get(term) {
            return done.clone();
        }
        let children = term.children();
        let parts: Vec<_> = children.iter().map(|child| self.translate(child)).collect();
        let (kind, numbers) = (term.decl().kind(), parts.iter().map(Dynamic::as_int).collect::<Option<Vec<_>>>());
        let translated = match numbers.filter(|numbers| !numbers.is_empty()) {
            Some(numbers) if term.as_array().is_none() => {
                self.arithmetic(kind, &numbers, width(&children[0]), width(term))
            }
            _ => self.structure(term, kind, &parts),
        };
        let bits = u64::from(children.iter().map(width).max().unwrap_or(0).max(1));
        self.gates +=
            if matches!(kind, DeclKind::Bmul | DeclKind::Budiv | DeclKind::Bsdiv | DeclKind::Burem | DeclKind::Bsrem) {
                bits * bits
            } else {
                bits
            };
        let is_ground = !parts.is_empty() && parts.iter().all(|part| part.kind() == AstKind::Numeral);
        let translated = translated.map(|it| if is_ground { it.simplify() } else { it }).unwrap_or_else(|| {
            self.exact_if.extend((kind != DeclKind::Uninterpreted).then(|| Bool::from_bool(false)));
            self.unknown(term)
        });
        self.done.insert(term.clone(), translated.clone());
        translated
    }

    fn structure(&mut self, term: &Dynamic, kind: DeclKind, parts: &[Dynamic]) -> Option<Dynamic> {
        Some(match (kind, parts) {
            (DeclKind::Bnum, _) => Int::from_bv(&term.as_bv()?, false).simplify().into(),
            (DeclKind::True | DeclKind::False | DeclKind::Uninterpreted, []) => term.as_bool()?.into(),
            (DeclKind::And | DeclKind::Or | DeclKind::Not, _) => {
                term.decl().apply(&parts.iter().map(|part| part as &dyn Ast).collect::<Vec<_>>())
            }
            (DeclKind::Eq, [a, b]) => a.eq(b).into(),
            (DeclKind::Ite, [condition, a, b]) => condition.as_bool()?.ite(a, b),
            (DeclKind::ConstArray, [value]) => Array::const_array(&Sort::int(), value).into(),
            (DeclKind::Store, [array, index, value]) => array.as_array()?.store(index, value).into(),
            (DeclKind::Select, [array, index]) => self.within(array.as_array()?.select(index).as_int()?, width(term)),
            _ => return None,
        })
    }

    fn unknown(&mut self, term: &Dynamic) -> Dynamic {
        match width(term) {
            0 if term.as_array().is_some() => Array::fresh_const("a", &Sort::int(), &Sort::int()).into(),
            0 => Bool::fresh_const("b").into(),
            bits => self.within(Int::fresh_const("n"), bits),
        }
    }

    fn within(&mut self, value: Int, bits: u32) -> Dynamic {
        self.ranges.extend([value.ge(zero()), value.lt(power(bits))]);
        value.into()
    }

    /// The value's low bits.
    fn wrapped(&mut self, value: Int, bits: u32, is_ground: bool) -> Int {
        if bits <= MAX_COEFFICIENT_BITS || is_ground {
            return value.modulo(power(bits));
        }
        let (is_near, any) =
            (Bool::and(&[value.ge(power(bits).unary_minus()), value.lt(power(bits + 1))]), Int::fresh_const("n"));
        self.within(any.clone(), bits);
        self.exact_if.push(is_near.clone());
        is_near.ite(&value.lt(power(bits)).ite(&unsigned(value.clone(), bits), &(&value - power(bits))), &any)
    }

    /// Of natural numbers. It is exact for the index of a ring, which wraps at most once.
    fn remainder(&mut self, a: &Int, b: &Int) -> Int {
        let (is_near, any) = (a.lt(b + b), Int::fresh_const("n"));
        self.ranges.extend([any.ge(zero()), any.le(a), b.gt(zero()).implies(any.lt(b))]);
        self.exact_if.push(Bool::or(&[is_near.clone(), b.eq(zero())]));
        Bool::or(&[a.lt(b), b.eq(zero())]).ite(a, &is_near.ite(&(a - b), &any))
    }

    /// The first operand has `from` bits, and the result `bits`.
    fn arithmetic(&mut self, kind: DeclKind, operands: &[Int], from: u32, bits: u32) -> Option<Dynamic> {
        let (a, b) = (&operands[0], operands.last()?);
        let is_ground = operands.iter().all(is_constant);
        let is_small = |value: &Int| value.as_i64().is_some_and(|it| it.unsigned_abs() <= 1 << MAX_COEFFICIENT_BITS);
        let coefficient = |value: Int| Some(value.simplify()).filter(|it| is_ground || is_small(it));
        let factor = |value: &Int| coefficient(Some(value).filter(|it| is_constant(it)).map(|it| signed(it, from))?);
        let divisor = || factor(b).filter(|it| it.as_i64() != Some(0));
        let natural_divisor = || divisor().filter(|it| it == b);
        let scale = || coefficient(power(b.as_u64().filter(|&amount| amount < bits.into())? as u32));
        let value = match kind {
            DeclKind::Eq => return Some(a.eq(b).into()),
            DeclKind::Ult => return Some(a.lt(b).into()),
            DeclKind::Slt => return Some(signed(a, from).lt(signed(b, from)).into()),
            DeclKind::Badd => unsigned(a + b - power(bits), bits),
            DeclKind::Bsub => unsigned(a - b, bits),
            DeclKind::Bmul => {
                let (factor, other) = factor(b).zip(Some(a)).or_else(|| factor(a).zip(Some(b)))?;
                self.wrapped(factor * signed(other, bits), bits, is_ground)
            }
            DeclKind::Budiv => a.div(natural_divisor()?),
            DeclKind::Burem if !is_constant(b) => self.remainder(a, b),
            DeclKind::Bsrem if !is_constant(b) => {
                let a = signed(a, bits);
                let size = self.remainder(&magnitude(&a), &magnitude(&signed(b, bits)));
                unsigned(a.lt(zero()).ite(&size.unary_minus(), &size), bits)
            }
            DeclKind::Burem => a.modulo(natural_divisor()?),
            DeclKind::Bsdiv | DeclKind::Bsrem => {
                let (a, b) = (signed(a, bits), divisor()?);
                let (size, is_negative) = match kind {
                    DeclKind::Bsdiv => (magnitude(&a).div(magnitude(&b).simplify()), a.lt(zero()).xor(b.lt(zero()))),
                    _ => (magnitude(&a).modulo(magnitude(&b).simplify()), a.lt(zero())),
                };
                unsigned(is_negative.ite(&size.unary_minus(), &size), bits)
            }
            DeclKind::Bshl => self.wrapped(signed(a, bits) * scale()?, bits, is_ground),
            DeclKind::Blshr => a.div(scale()?),
            DeclKind::Bashr => unsigned(signed(a, bits).div(scale()?), bits),
            DeclKind::Band => self.wrapped(
                a.clone(),
                b.as_u64()?.checked_add(1).filter(|it| it.is_power_of_two())?.ilog2(),
                is_ground,
            ),
            DeclKind::ZeroExt => a.clone(),
            DeclKind::SignExt => unsigned(signed(a, from), bits),
            // Terms only ever keep a vector's low bits.
            DeclKind::Extract => self.wrapped(signed(a, from), bits, is_ground),
            DeclKind::Concat if is_constant(a) => (a * power(bits - from)).simplify() + b,
            _ => return None,
        };
        Some(value.into())
    }
}

fn is_constant(value: &Int) -> bool {
    value.kind() == AstKind::Numeral
}
