//! Floating point, where it is exact.
//!
//! A value is a whole number of sixteenths that its type holds with no rounding, or else it is unknown. An unknown
//! one may be computed with and stored, but a run that tests it or makes it an integer stops there. A program that
//! never does either has only unknown values, so that they cost it no states.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::compare,
    primitives::UNKNOWN,
    value::{Value, shape},
};
use crate::{
    c::{
        ctype::CType,
        tree::{Term, TermKind},
    },
    spec::{BinaryOp, Expr, Type, UnaryOp, fold},
};

const ONE: i128 = 16;
const INEXACT: &str = "the value of a floating point number that was rounded, or that comes from outside";

/// The cell of a type with so many bits in its significand. Its least value stands for an unknown one.
pub const fn cell(digits: u8) -> Type {
    Type::int(digits + 1, true)
}

/// No integer type has the width of one of these.
pub const CELLS: [Type; 2] = [cell(f32::MANTISSA_DIGITS as u8), cell(f64::MANTISSA_DIGITS as u8)];

pub fn is_cell(ty: &Type) -> bool {
    CELLS.contains(ty)
}

struct Real {
    is_known: Expr,
    /// A signed integer of 64 bits or more.
    sixteenths: Expr,
}

fn scaled(op: BinaryOp, value: Expr) -> Expr {
    let one = Expr::constant(ONE, value.ty().clone());
    fold::binary(op, value, one)
}

fn is_within(value: &Expr, least: i128, most: i128) -> Expr {
    let int = value.ty().representation();
    fold::all(
        [(BinaryOp::Ge, least), (BinaryOp::Le, most)]
            .into_iter()
            .filter(|(_, end)| int.contains(*end))
            .map(|(op, end)| compare(op, value, end)),
    )
}

impl Real {
    fn apply(self, op: BinaryOp, other: Self) -> Self {
        let (a, b) = (self.sixteenths, other.sixteenths);
        let divides = |a: &Expr, b: Expr| compare(BinaryOp::Eq, &fold::binary(BinaryOp::Rem, a.clone(), b), 0);
        let (is_exact, sixteenths) = match op {
            BinaryOp::Mul => {
                let wide = Type::int(128, true);
                let product = fold::binary(op, fold::cast(a, &wide), fold::cast(b, &wide));
                (divides(&product, Expr::constant(ONE, wide)), scaled(BinaryOp::Div, product))
            }
            BinaryOp::Div => {
                let a = scaled(BinaryOp::Mul, a);
                (fold::and(compare(BinaryOp::Ne, &b, 0), divides(&a, b.clone())), fold::binary(op, a, b))
            }
            _ => (Expr::bool(true), fold::binary(op, a, b)),
        };
        Self { is_known: fold::all([self.is_known, other.is_known, is_exact]), sixteenths }
    }
}

impl Lowering<'_, '_> {
    /// An operation that gives or takes a floating-point value.
    pub(super) fn floating(&mut self, term: &Term) -> Lowered<Value> {
        if let TermKind::Modify { op, target, operand, computed, gives_old } = &term.kind {
            if target.ty.is_atomic {
                return Err(Unsupported::because("floating-point arithmetic on an atomic"));
            }
            let (place, amount) = self.sides(target, operand)?;
            let old = self.load_term(target, &place, true)?;
            let old = self.freeze(&old);
            let left = self.real(old.clone()).and_then(|it| self.converted(it, computed))?;
            let new = self.real(left)?.apply(*op, self.real(amount)?);
            let new = self.converted(new, computed).and_then(|it| self.real(it))?;
            let new = self.converted(new, &target.ty)?;
            let new = self.assign_value(target, &place, new, true)?;
            return Ok(if *gives_old { old } else { new });
        }
        let values = self.operands(&term.operands())?;
        let mut reals = values.into_iter().map(|value| self.real(value)).collect::<Lowered<Vec<_>>>()?.into_iter();
        let truth = match (&term.kind, reals.next(), reals.next()) {
            (TermKind::Binary(op, ..), Some(a), Some(b)) if op.is_comparison() => {
                fold::binary(*op, self.exact(a), self.exact(b))
            }
            (TermKind::Binary(op, ..), Some(a), Some(b)) => return self.converted(a.apply(*op, b), &term.ty),
            (TermKind::Unary(UnaryOp::Not, _), Some(a), _) => compare(BinaryOp::Eq, &self.exact(a), 0),
            (TermKind::Unary(UnaryOp::Neg, _), Some(a), _) => {
                return self.converted(Real { sixteenths: fold::unary(UnaryOp::Neg, a.sixteenths), ..a }, &term.ty);
            }
            (TermKind::Cast(_), Some(a), _) => return self.converted(a, &term.ty),
            _ => return Err(Unsupported::because("complex numbers")),
        };
        Ok(Value::Scalar(fold::cast(truth, &self.module.types.scalar(&term.ty)?)))
    }

    pub(super) fn is_nonzero(&mut self, value: Value) -> Lowered<Expr> {
        self.real(value).map(|real| compare(BinaryOp::Ne, &self.exact(real), 0))
    }

    pub(super) fn real_constant(&mut self, number: f64, ty: &CType) -> Lowered<Value> {
        let sixteenths = number * ONE as f64;
        let real = Real {
            is_known: Expr::bool(sixteenths.fract() == 0.0),
            sixteenths: Expr::constant((sixteenths as i64).into(), Type::I64),
        };
        self.converted(real, ty)
    }

    pub(super) fn real_difference(&mut self, [a, b]: [Value; 2], ty: &CType) -> Lowered<Value> {
        let difference = self.real(a)?.apply(BinaryOp::Sub, self.real(b)?);
        self.converted(difference, ty)
    }

    pub(super) fn unknown_real(&self, ty: Type) -> Value {
        let cells = self.scalars(&shape(ty)).into_iter();
        Value::Cells(cells.map(|cell| Expr::constant(cell.ty().representation().min(), cell.ty().clone())).collect())
    }

    /// Of an integer or a floating-point value.
    fn real(&mut self, value: Value) -> Lowered<Real> {
        let value = if self.facts.tests_floats { self.freeze(&value) } else { value };
        let number = value.cells()?.pop().unwrap_or(Expr::constant(0, UNKNOWN));
        let wide = fold::cast(number.clone(), &Type::I64);
        Ok(match number.ty() {
            ty if *ty == UNKNOWN || !self.facts.tests_floats => {
                Real { is_known: Expr::bool(false), sixteenths: Expr::constant(0, Type::I64) }
            }
            // What a client's memory holds in place of floating point is never set.
            ty if is_cell(ty) => {
                let is_number = compare(BinaryOp::Ne, &number, ty.representation().min());
                Real { is_known: fold::and(fold::unary(UnaryOp::IsSet, number), is_number), sixteenths: wide }
            }
            _ => {
                let most = (1 << f64::MANTISSA_DIGITS) / ONE;
                Real { is_known: is_within(&number, -most, most), sixteenths: scaled(BinaryOp::Mul, wide) }
            }
        })
    }

    fn exact(&mut self, real: Real) -> Expr {
        self.graph.unsupported_if(fold::not(real.is_known), || INEXACT.into());
        real.sixteenths
    }

    /// As a value of this type, which may be an integer's.
    fn converted(&mut self, real: Real, to: &CType) -> Lowered<Value> {
        let ty = self.module.types.object(to)?;
        if ty == Type::Bool {
            return Ok(Value::Scalar(compare(BinaryOp::Ne, &self.exact(real), 0)));
        }
        if let Type::Int(int) = ty {
            let whole = scaled(BinaryOp::Div, self.exact(real));
            let fits = is_within(&whole, int.min(), if int.bits < 64 { int.max() } else { i64::MAX.into() });
            self.graph
                .unsupported_if(fold::not(fits), || "a floating point number that its integer cannot hold".into());
            return Ok(Value::Scalar(fold::cast(whole, &ty)));
        }
        let unknown = self.unknown_real(ty).cells()?.into_iter().map(|unknown| {
            let most = unknown.ty().representation().max();
            let is_exact = fold::all([
                Expr::bool(is_cell(unknown.ty())),
                real.is_known.clone(),
                is_within(&real.sixteenths, -most, most),
            ]);
            fold::select(is_exact, fold::cast(real.sixteenths.clone(), unknown.ty()), unknown)
        });
        Ok(self.freeze(&Value::Cells(unknown.collect())))
    }
}
