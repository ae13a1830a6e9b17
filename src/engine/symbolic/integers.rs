//! Bit-vector formulas as formulas on integers, where Z3 settles sums and comparisons a hundred times sooner.
//!
//! A vector of `n` bits is its unsigned value, and every wrap is written out, so the translation is exact.
//! An operator that is not linear becomes any value of its type. That keeps "cannot hold" true, but not "can".

use std::collections::HashMap;

use z3::{
    DeclKind, Sort,
    ast::{Array, Ast, Bool, Dynamic, Int},
};

#[derive(Default)]
pub struct Integers {
    done: HashMap<Dynamic, Dynamic>,
    /// That each unknown lies within its type.
    pub ranges: Vec<Bool>,
    /// Some operator was not translated.
    pub is_loose: bool,
    /// About how many gates the same formulas take as bits.
    pub gates: u64,
}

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
            Some(numbers) if term.as_array().is_none() => arithmetic(kind, &numbers, width(&children[0]), width(term)),
            _ => self.structure(term, kind, &parts),
        };
        let bits = u64::from(children.iter().map(width).max().unwrap_or(0).max(1));
        self.gates +=
            if matches!(kind, DeclKind::Bmul | DeclKind::Budiv | DeclKind::Bsdiv | DeclKind::Burem | DeclKind::Bsrem) {
                bits * bits
            } else {
                bits
            };
        let is_constant = !parts.is_empty() && parts.iter().all(|part| part.kind() == z3::AstKind::Numeral);
        let translated = translated.map(|it| if is_constant { it.simplify() } else { it }).unwrap_or_else(|| {
            self.is_loose |= kind != DeclKind::Uninterpreted;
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
}

/// The first operand has `from` bits, and the result `bits`.
fn arithmetic(kind: DeclKind, operands: &[Int], from: u32, bits: u32) -> Option<Dynamic> {
    let (a, b) = (&operands[0], operands.last()?);
    let is_constant = |value: &Int| value.kind() == z3::AstKind::Numeral;
    let amount = || b.as_u64().filter(|&amount| amount < bits.into()).map(|amount| power(amount as u32));
    let divides = is_constant(b) && b.as_u64() != Some(0);
    let value = match kind {
        DeclKind::Eq => return Some(a.eq(b).into()),
        DeclKind::Ult => return Some(a.lt(b).into()),
        DeclKind::Slt => return Some(signed(a, from).lt(signed(b, from)).into()),
        DeclKind::Badd => unsigned(a + b - power(bits), bits),
        DeclKind::Bsub => unsigned(a - b, bits),
        DeclKind::Bmul if is_constant(a) || is_constant(b) => {
            (signed(a, bits).simplify() * signed(b, bits).simplify()).modulo(power(bits))
        }
        DeclKind::Budiv if divides => a.div(b),
        DeclKind::Burem if divides => a.modulo(b),
        DeclKind::Bsdiv | DeclKind::Bsrem if divides => {
            let (a, b) = (signed(a, bits), signed(b, bits).simplify());
            let (size, is_negative) = match kind {
                DeclKind::Bsdiv => (magnitude(&a).div(magnitude(&b).simplify()), a.lt(zero()).xor(b.lt(zero()))),
                _ => (magnitude(&a).modulo(magnitude(&b).simplify()), a.lt(zero())),
            };
            unsigned(is_negative.ite(&size.unary_minus(), &size), bits)
        }
        DeclKind::Bshl => (a * amount()?).modulo(power(bits)),
        DeclKind::Blshr => a.div(amount()?),
        DeclKind::Bashr => unsigned(signed(a, bits).div(amount()?), bits),
        DeclKind::Band => a.modulo(Int::from_u64(b.as_u64()?.checked_add(1).filter(|it| it.is_power_of_two())?)),
        DeclKind::ZeroExt => a.clone(),
        DeclKind::SignExt => unsigned(signed(a, from), bits),
        // Terms only ever keep a vector's low bits.
        DeclKind::Extract => a.modulo(power(bits)),
        DeclKind::Concat => a * power(bits - from) + b,
        _ => return None,
    };
    Some(value.into())
}
