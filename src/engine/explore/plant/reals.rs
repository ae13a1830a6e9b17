//! What a plant's expressions are worth in one state of the C.

use itertools::{Itertools, iproduct};
use num_traits::Zero;

use super::zone::{Bound, Linear, Number, Zone, whole};
use crate::spec::{
    BinaryOp, Expr, Spec, Type,
    interpret::Machine,
    plant,
    text::{Elaborator, Form, Mode, Prefix, SpecNames, Syntax},
};

/// Why a plant cannot be followed.
pub type Result<T> = std::result::Result<T, String>;

pub enum Real {
    Number(Number),
    Variable(usize),
    /// It names only what the C does, and so has whole numbers.
    Code(Expr),
    Not(Box<Real>),
    Binary(BinaryOp, Box<[Real; 2]>),
    Select(Expr, Box<[Real; 2]>),
}

pub struct Reader<'r> {
    names: SpecNames<'r>,
    variables: &'r [&'r str],
    /// All that has been read of the C's state.
    pub code: Vec<Expr>,
}

impl<'r> Reader<'r> {
    pub fn new(spec: &'r Spec, variables: &'r [&'r str]) -> Self {
        Self { names: SpecNames::new(spec), variables, code: Vec::new() }
    }

    pub fn real(&mut self, syntax: &Syntax) -> Result<Real> {
        let names = syntax.names();
        if !names.is_empty() && !names.iter().any(|it| self.is_real(it)) {
            return self.code(syntax).map(Real::Code);
        }
        let zero = || Real::Number(Number::zero());
        Ok(match &*syntax.form {
            Form::Number(number) => Real::Number(Number::from_integer((*number).into())),
            Form::Name(name) => match self.variables.iter().position(|it| it == name) {
                Some(variable) => Real::Variable(variable),
                None => Real::Number(plant::decimal(name).unwrap_or_default()),
            },
            Form::Prefix(Prefix::Plus, inner) => self.real(inner)?,
            Form::Prefix(Prefix::Minus, inner) => Real::Binary(BinaryOp::Sub, [zero(), self.real(inner)?].into()),
            Form::Prefix(Prefix::Not, inner) => Real::Not(self.real(inner)?.into()),
            Form::Binary(op, a, b) => Real::Binary(*op, [self.real(a)?, self.real(b)?].into()),
            Form::Select(condition, a, b) => Real::Select(self.code(condition)?, [self.real(a)?, self.real(b)?].into()),
            _ => return Err(NOT_LINEAR.into()),
        })
    }

    fn is_real(&self, name: &str) -> bool {
        self.variables.contains(&name) || plant::decimal(name).is_some()
    }

    pub fn code(&mut self, syntax: &Syntax) -> Result<Expr> {
        if syntax.names().iter().any(|it| self.is_real(it)) {
            return Err("the condition of `while`, or of `?`, can name only the C's state".into());
        }
        let code = Elaborator::new(&self.names, Mode::Math).value(syntax).map_err(|it| it.to_string())?;
        if !matches!(code.ty(), Type::Math | Type::Int(_) | Type::Bool) {
            return Err("of the C's state, it can use only integers and conditions".into());
        }
        self.code.push(code.clone());
        Ok(code)
    }
}

const NOT_LINEAR: &str = "a real number can only be compared, added to another, or multiplied or divided by a constant";

pub struct Scene<'s> {
    pub machine: &'s Machine<'s>,
    /// For each variable, itself or the number that it is fixed at.
    pub variables: &'s [Linear],
}

impl Scene<'_> {
    pub fn number(&self, code: &Expr) -> Result<i128> {
        let view = self.machine.view_in(&[], &[]);
        let value = view.value(code).filter(|_| !view.notes.borrow().undefined && !view.notes.borrow().too_large);
        value.ok_or_else(|| "what it reads of the C's state can be undefined".into())
    }

    pub fn sum(&self, real: &Real) -> Result<Linear> {
        Ok(match real {
            Real::Number(number) => number.clone().into(),
            Real::Variable(variable) => self.variables[*variable].clone(),
            Real::Code(code) => whole(self.number(code)?).into(),
            Real::Select(condition, pair) => self.sum(&pair[usize::from(self.number(condition)? == 0)])?,
            Real::Not(_) => return Err(NOT_LINEAR.into()),
            Real::Binary(op, pair) => {
                let (a, b) = (self.sum(&pair[0])?, self.sum(&pair[1])?);
                match (op, a.as_number(), b.as_number()) {
                    (BinaryOp::Add, ..) => &a + &b,
                    (BinaryOp::Sub, ..) => &a - &b,
                    (BinaryOp::Mul, Some(factor), _) => &b * factor,
                    (BinaryOp::Mul, _, Some(factor)) => &a * factor,
                    (BinaryOp::Div, _, Some(divisor)) if !divisor.is_zero() => &a * &divisor.recip(),
                    _ => return Err(NOT_LINEAR.into()),
                }
            }
        })
    }

    /// The parts of `zone` in which the condition has this truth.
    pub fn split(&self, zone: &Zone, condition: &Real, truth: bool) -> Result<Vec<Zone>> {
        use BinaryOp::{And, Eq, Ge, Gt, Implies, Le, Lt, Ne, Or};
        let (op, [a, b]) = match condition {
            Real::Not(inner) => return self.split(zone, inner, !truth),
            Real::Select(first, pair) => return self.split(zone, &pair[usize::from(self.number(first)? == 0)], truth),
            Real::Binary(op @ (And | Or | Implies), pair) => {
                // The truth of the first that leaves the second to decide.
                let goes_on = *op != Or;
                let rest = self.split(zone, &pair[0], goes_on)?;
                let mut parts: Vec<_> =
                    rest.iter().map(|it| self.split(it, &pair[1], truth)).flatten_ok().try_collect()?;
                if truth == (*op != And) {
                    parts.extend(self.split(zone, &pair[0], !goes_on)?);
                }
                return Ok(parts);
            }
            Real::Binary(op @ (Eq | Ne | Lt | Le | Gt | Ge), pair) => (*op, [self.sum(&pair[0])?, self.sum(&pair[1])?]),
            number => (Ne, [self.sum(number)?, Linear::default()]),
        };
        let side = |bound: Bound| vec![Zone::from(if truth { bound } else { bound.negated() })];
        let sides = match op {
            Lt => side(a.below(&b)),
            Le => side(a.at_most(&b)),
            Gt => side(b.below(&a)),
            Ge => side(b.at_most(&a)),
            _ if truth == (op == Eq) => vec![a.equal_to(&b)],
            _ => vec![a.below(&b).into(), b.below(&a).into()],
        };
        Ok(iproduct!([zone], sides).map(|(zone, side)| zone.and(&side)).filter(|it| !it.is_empty()).collect())
    }
}

impl Real {
    pub fn is_condition(&self) -> bool {
        use BinaryOp::{And, Eq, Ge, Gt, Implies, Le, Lt, Ne, Or};
        matches!(self, Self::Not(_) | Self::Binary(And | Or | Implies | Eq | Ne | Lt | Le | Gt | Ge, _))
    }
}
