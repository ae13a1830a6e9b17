//! What is known of an expression's value, and what follows from a condition.

use super::{
    Mode, Range,
    cells::Spellings,
    linear::{Linear, Var},
    pack::Value,
    state::State,
    zone::{Feasible, Unreachable},
};
use crate::spec::{BinaryOp, Expr, ExprKind, IntType, UnaryOp};

/// A number of a wider type is followed only while it is known to fit in this.
const MAX_BITS: u8 = 96;
const FOLLOWED: Range = Range::around_zero(1 << MAX_BITS);

#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub cells: &'a Spellings,
    pub mode: Mode,
}

impl Evaluator<'_> {
    /// `None` only for a very wide type.
    fn value(self, state: &State, expr: &Expr) -> Option<Value> {
        let int = expr.ty().representation();
        let is_checked = self.mode == Mode::Likely && int.signed && !matches!(expr.kind(), ExprKind::Cast(_));
        let is_leaf = matches!(expr.kind(), ExprKind::Read(_) | ExprKind::Const(..));
        let fitted =
            self.unwrapped(state, expr).and_then(|it| if is_leaf { Some(it) } else { fit(state, it, int, is_checked) });
        fitted.or_else(|| (int.bits <= MAX_BITS).then(|| Value::within(Range::of(int))))
    }

    /// What the variable holds once the expression is stored in it.
    pub fn stored(self, state: &State, var: Var, expr: &Expr) -> Value {
        let value = self.value(state, expr).filter(|_| expr.ty().representation() == var.int());
        let value = value.unwrap_or_else(|| Value::within(var.limits()));
        let keeps_residue = value.is_exact() || self.mode == Mode::Likely;
        Value { residue: value.residue.filter(|_| keeps_residue), ..value }
    }

    fn unwrapped(self, state: &State, expr: &Expr) -> Option<Value> {
        let int = expr.ty().representation();
        match expr.kind() {
            ExprKind::Const(number, _) => {
                (int.contains(*number) && FOLLOWED.contains(*number)).then(|| constant(*number))
            }
            ExprKind::Unset => Some(constant(0)),
            ExprKind::Read(place) => self.cells.get(place).map(|&var| Value::exactly(var.into(), state.range(var))),
            ExprKind::Cast(operand) => {
                let value = self.value(state, operand)?;
                let keeps_bits = value.is_exact() || int.bits <= operand.ty().representation().bits;
                Some(Value { residue: value.residue.filter(|_| keeps_bits), ..value })
            }
            ExprKind::Unary(UnaryOp::Neg, operand) => scaled(&self.value(state, operand)?, -1),
            ExprKind::Binary(op, a, b) if !op.is_comparison() && !op.is_logical() && !a.ty().is_pointer() => {
                arithmetic(*op, int, &self.value(state, a)?, &self.value(state, b)?)
            }
            ExprKind::Select(_, a, b) => {
                Some(Value::within(self.value(state, a)?.range.join(self.value(state, b)?.range)))
            }
            _ => None,
        }
    }

    /// Keeps the states in which the condition comes out so.
    pub fn assume(self, state: &mut State, condition: &Expr, truth: bool) -> Feasible {
        use BinaryOp::*;
        match condition.kind() {
            ExprKind::Unary(UnaryOp::Not, operand) => self.assume(state, operand, !truth),
            ExprKind::Binary(op @ (And | Or | Implies), a, b) => {
                let first = truth != (*op == Implies);
                if truth == (*op == And) {
                    return self.assume(state, a, first).and_then(|()| self.assume(state, b, truth));
                }
                let mut other = state.clone();
                match (self.assume(state, a, first), self.assume(&mut other, b, truth)) {
                    (Ok(()), Ok(())) => *state = state.join(&other),
                    (Err(_), Ok(())) => *state = other,
                    (outcome, Err(_)) => return outcome,
                }
                Ok(())
            }
            ExprKind::Binary(op, a, b) if op.is_comparison() => match (self.value(state, a), self.value(state, b)) {
                (Some(a), Some(b)) => compare(state, if truth { *op } else { op.opposite() }, &a, &b),
                _ => Ok(()),
            },
            ExprKind::Overflows(op @ (Add | Sub | Mul), a, b) if !truth && a.ty().representation().bits <= MAX_BITS => {
                let int = a.ty().representation();
                let operands = self.value(state, a).zip(self.value(state, b));
                let result = operands.and_then(|(a, b)| arithmetic(*op, int, &a, &b)).filter(is_followed);
                result.map_or(Ok(()), |result| compare(state, Eq, &result, &Value::within(Range::of(int))))
            }
            _ => self.value(state, condition).map_or(Ok(()), |it| compare(state, Eq, &it, &constant(truth.into()))),
        }
    }
}

fn constant(number: i128) -> Value {
    Value::within(Range::new(number, number))
}

fn is_followed(value: &Value) -> bool {
    FOLLOWED.includes(value.range) && value.low.is_small() && value.high.is_small()
}

/// Wraps the value to its type, unless the C has checked that there is no need.
fn fit(state: &State, value: Value, int: IntType, is_checked: bool) -> Option<Value> {
    let (limits, value) = (Range::of(int), Some(value).filter(is_followed)?);
    let range = value.range.meet(Range::new(state.lower(&value.low), state.upper(&value.high)));
    let residue = value.residue.filter(Linear::is_small);
    if !range.meet(limits).is_empty() && (is_checked || limits.includes(range)) {
        return Some(Value { range: range.meet(limits), residue, ..value });
    }
    let residue = residue.filter(|_| int.bits <= MAX_BITS)?;
    // Adding 0xffffffff takes 1 away.
    let residue = residue.part(|_| true).plus(&IntType { signed: true, ..int }.wrap(residue.constant()).into());
    let (least, most) = (state.lower(&residue), state.upper(&residue));
    let turns = least - int.wrap(least);
    let exact = Value::exactly(residue.minus(&turns.into()), Range::new(least - turns, most - turns));
    let fits = !exact.range.is_empty() && limits.includes(exact.range) && is_followed(&exact);
    Some(if fits { exact } else { Value { residue: Some(residue), ..Value::within(limits) } })
}

/// The result before it is wrapped.
fn arithmetic(op: BinaryOp, int: IntType, a: &Value, b: &Value) -> Option<Value> {
    use BinaryOp::*;
    let power =
        || b.range.value().filter(|amount| (0..int.bits.min(MAX_BITS).into()).contains(amount)).map(|it| 1 << it);
    // Between 0 and the form, which is at most that number.
    let below = |high: Linear, most: i128| Some(Value { high, residue: None, ..Value::within(Range::new(0, most)) });
    let (is_natural, most) = (a.range.low >= 0, a.range.high);
    match op {
        Add => Some(sum(a, b)),
        Sub => Some(sum(a, &scaled(b, -1)?)),
        Mul => match (a.range.value(), b.range.value()) {
            (_, Some(factor)) => scaled(a, factor),
            (Some(factor), _) => scaled(b, factor),
            _ => None,
        }
        .or_else(|| a.range.times(b.range).map(Value::within)),
        Shl => arithmetic(Mul, int, a, &constant(power()?)),
        Shr if is_natural => {
            power().map_or_else(|| below(a.high.clone(), most), |it| arithmetic(Div, int, a, &constant(it)))
        }
        Shr => power().map(|it| Value::within(Range::new(a.range.low.div_euclid(it), most.div_euclid(it)))),
        Div if is_natural && b.range.low > 0 => {
            // What a division takes off grows with the dividend.
            let high = a.high.minus(&(a.range.low - a.range.low / b.range.low).into());
            Some(Value {
                high,
                residue: None,
                ..Value::within(Range::new(a.range.low / b.range.high, most / b.range.low))
            })
        }
        Div => b.range.value().filter(|&it| it > 0).map(|it| Value::within(Range::new(a.range.low / it, most / it))),
        Rem if is_natural && b.range.low > 0 => below(b.high.minus(&1.into()), most.min(b.range.high - 1)),
        Rem => Some(Value::within(
            a.range.join(Range::new(0, 0)).meet(Range::around_zero((b.range.magnitude() - 1).max(0))),
        )),
        BitAnd if b.range.low >= 0 => {
            below(b.high.clone(), if is_natural { most.min(b.range.high) } else { b.range.high })
        }
        BitAnd if is_natural => below(a.high.clone(), most),
        BitOr | BitXor if is_natural && b.range.low >= 0 => {
            Some(Value::within(Range::new(0, (most.max(b.range.high) as u128 + 1).next_power_of_two() as i128 - 1)))
        }
        _ => None,
    }
}

fn sum(a: &Value, b: &Value) -> Value {
    Value {
        range: Range::new(a.range.low + b.range.low, a.range.high + b.range.high),
        low: a.low.plus(&b.low),
        high: a.high.plus(&b.high),
        residue: a.residue.as_ref().zip(b.residue.as_ref()).map(|(a, b)| a.plus(b)),
    }
}

fn scaled(value: &Value, factor: i128) -> Option<Value> {
    let (low, high) = if factor < 0 { (&value.high, &value.low) } else { (&value.low, &value.high) };
    Some(Value {
        range: value.range.times(Range::new(factor, factor))?,
        low: low.times(factor)?,
        high: high.times(factor)?,
        residue: value.residue.as_ref().and_then(|form| form.times(factor)),
    })
}

fn compare(state: &mut State, op: BinaryOp, a: &Value, b: &Value) -> Feasible {
    let gap = (a.is_exact() && b.is_exact()).then(|| a.low.minus(&b.low));
    match (op, gap) {
        (BinaryOp::Le, _) => order(state, a, b, 0),
        (BinaryOp::Lt, _) => order(state, a, b, 1),
        (BinaryOp::Ge, _) => order(state, b, a, 0),
        (BinaryOp::Gt, _) => order(state, b, a, 1),
        (BinaryOp::Eq, gap) => {
            order(state, a, b, 0)?;
            order(state, b, a, 0)?;
            gap.map_or(Ok(()), |gap| state.equate(&gap))
        }
        (_, Some(gap)) if state.upper(&gap) == 0 => order(state, a, b, 1),
        (_, Some(gap)) if state.lower(&gap) == 0 => order(state, b, a, 1),
        _ => Ok(()),
    }
}

/// Assumes that `a + margin <= b`.
fn order(state: &mut State, a: &Value, b: &Value, margin: i128) -> Feasible {
    if a.range.low + margin > b.range.high {
        return Err(Unreachable);
    }
    let least = a.low.plus(&margin.into());
    state.constrain(&least.minus(&b.high))?;
    if a.is_exact() && b.is_exact() {
        return Ok(());
    }
    state.constrain(&least.minus(&b.range.high.into()))?;
    state.constrain(&Linear::from(a.range.low + margin).minus(&b.high))
}
