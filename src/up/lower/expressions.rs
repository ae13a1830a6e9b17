//! The spec's expressions as terms. What a term cannot say is done by statements that go before it.
//!
//! A term has the value that the interpreter gives, unless those statements have ended the run.

use super::{Lowering, Result, variables::Aspect};
use crate::{
    spec::{BinaryOp, Expr, ExprKind, Place, Type, UnaryOp, fold},
    up::{
        block::Block,
        control::{LOANS, LOCKS},
        term::{Range, Term},
    },
};

impl Lowering<'_> {
    /// A `Bool` is 0 or 1, and what is unset is 0.
    pub(super) fn integer(&mut self, expr: &Expr) -> Result<Term> {
        let value = self.unwrapped(expr)?;
        Ok(self.block.wrapped(&value, expr.ty().representation()))
    }

    /// 1 if the value is set, else 0.
    pub(super) fn is_set(&mut self, expr: &Expr) -> Result<Term> {
        match expr.kind() {
            ExprKind::Unset => Ok(0.into()),
            ExprKind::Read(place) if self.argument(place)?.is_none() => self.read(place, Aspect::IsSet),
            ExprKind::Select(condition, a, b) => self.select(condition, [a, b], Self::is_set),
            _ => Ok(1.into()),
        }
    }

    pub(super) fn condition(&mut self, expr: &Expr) -> Result<Term> {
        use BinaryOp::*;
        Ok(match expr.kind() {
            ExprKind::Unary(UnaryOp::Not, a) => self.condition(a)?.not(),
            ExprKind::Unary(UnaryOp::IsSet, a) => self.is_set(a)?.differs(0),
            // Code that takes an address is refused, so every pointer here is a plain number.
            ExprKind::Unary(UnaryOp::IsAddress | UnaryOp::IsValid | UnaryOp::IsCell, _) => Term::truth(false),
            ExprKind::Binary(Implies, a, b) => self.condition(&fold::implies(a.clone(), b.clone()))?,
            ExprKind::Binary(op @ (And | Or), a, b) => self.short_circuit(*op, a, b)?,
            ExprKind::Binary(op, a, b) if op.is_comparison() => {
                let (left, right) = (self.unwrapped(a)?, self.unwrapped(b)?);
                self.block.comparison(*op, a.ty().representation(), &left, &right)
            }
            ExprKind::Overflows(op, a, b) => self.overflows(*op, a, b)?,
            ExprKind::Held(mutex) => {
                let mutex = self.locate(mutex)?;
                mutex.inside.and(self.load(&mutex, Aspect::Value)?.equals(&self.me))
            }
            ExprKind::HoldsAnyLock => {
                let counts = [Some(LOCKS), (!self.lent.is_empty()).then_some(LOANS)].into_iter().flatten();
                Term::any(counts.map(|count| count.read_of(&self.me).differs(0)))
            }
            _ => {
                let value = self.integer(expr)?;
                self.block.decided(value.differs(0))
            }
        })
    }

    /// A number that is congruent to the expression's value, modulo the size of its type.
    fn unwrapped(&mut self, expr: &Expr) -> Result<Term> {
        let ty = expr.ty().representation();
        Ok(match expr.kind() {
            ExprKind::Const(value, _) if !Range::ALL.contains(*value) || (*value < 0 && !ty.signed) => {
                Term::huge(*value < 0 && ty.signed)
            }
            ExprKind::Const(value, Some(name)) => {
                let declare = || Term::constant(&self.names.fresh(&["c", name]), *value);
                self.constants.entry((name.clone(), *value)).or_insert_with(declare).clone()
            }
            ExprKind::Const(value, None) => Term::from(*value),
            ExprKind::Unset => 0.into(),
            ExprKind::Read(place) => self.argument(place)?.map_or_else(|| self.read(place, Aspect::Value), Ok)?,
            ExprKind::Address(_) => return Err(self.refusal("the address of an object")),
            ExprKind::Old(_) => return Err(self.refusal("`old` outside a requirement")),
            ExprKind::Cast(a) if ty.bits <= a.ty().representation().bits => self.unwrapped(a)?,
            ExprKind::Cast(a) => self.integer(a)?,
            ExprKind::Select(condition, a, b) => self.select(condition, [a, b], Self::integer)?,
            ExprKind::Unary(UnaryOp::Neg, a) => self.unwrapped(a)?.negated(),
            ExprKind::Unary(UnaryOp::BitNot, a) => Term::from(-1).minus(self.unwrapped(a)?),
            ExprKind::Binary(op, a, b) if !op.is_comparison() && !op.is_logical() => self.arithmetic(*op, a, b)?,
            _ => {
                let condition = self.condition(expr)?;
                self.block.select(&condition, 1, 0)
            }
        })
    }

    fn arithmetic(&mut self, op: BinaryOp, a: &Expr, b: &Expr) -> Result<Term> {
        if a.ty().is_pointer() {
            return Err(self.refusal("pointer arithmetic"));
        }
        if let (BinaryOp::BitAnd, ExprKind::Unary(UnaryOp::BitNot, cleared)) = (op, b.kind()) {
            let (kept, cleared) = (self.integer(a)?, self.integer(cleared)?);
            return Ok(self.block.without_bits(&kept, &cleared));
        }
        let (left, right) = (self.integer(a)?, self.integer(b)?);
        Ok(self.block.operate(op, a.ty().representation(), &left, &right))
    }

    fn overflows(&mut self, op: BinaryOp, a: &Expr, b: &Expr) -> Result<Term> {
        let (left, right, ty) = (self.integer(a)?, self.integer(b)?, a.ty().representation());
        let range = Range::of(ty);
        let condition = match (op, left.value(), right.value()) {
            (BinaryOp::Div | BinaryOp::Rem, ..) => left.equals(range.low).and(right.equals(-1)),
            // The sum with a constant near the type's end may not fit in a word, but its test does.
            (BinaryOp::Add, Some(fixed), _) => right.outside(Range::new(range.low - fixed, range.high - fixed)),
            (BinaryOp::Add, _, Some(fixed)) => left.outside(Range::new(range.low - fixed, range.high - fixed)),
            (BinaryOp::Sub, Some(fixed), _) => right.outside(Range::new(fixed - range.high, fixed - range.low)),
            (BinaryOp::Sub, _, Some(fixed)) => left.outside(Range::new(range.low + fixed, range.high + fixed)),
            _ => self.block.operate(op, Type::Math.representation(), &left, &right).outside(range),
        };
        Ok(self.block.decided(condition))
    }

    fn short_circuit(&mut self, op: BinaryOp, a: &Expr, b: &Expr) -> Result<Term> {
        let connect = |a: &Term, b| if op == BinaryOp::And { a.and(b) } else { a.or(b) };
        let goes_on = |a: &Term| if op == BinaryOp::And { a.clone() } else { a.not() };
        let mut left = self.condition(a)?;
        if goes_on(&left).value() == Some(0) {
            return Ok(left);
        }
        let outer = self.block.open(&goes_on(&left));
        let right = self.condition(b)?;
        let before_right = self.block.close(outer);
        if !before_right.is_empty() {
            left = self.block.short_condition(&left);
            self.block.branch(&goes_on(&left), before_right, Vec::new());
        }
        Ok(connect(&left, right))
    }

    fn select(
        &mut self,
        condition: &Expr,
        arms: [&Expr; 2],
        lower: fn(&mut Self, &Expr) -> Result<Term>,
    ) -> Result<Term> {
        let condition = self.condition(condition)?;
        if let Some(value) = condition.value() {
            return lower(self, arms[usize::from(value == 0)]);
        }
        let slot = self.block.new_scratch();
        let mut arm = |when: &Term, expr| -> Result<_> {
            let outer = self.block.open(when);
            let value = lower(self, expr)?;
            let value = self.block.confined(&value, Range::WORD);
            self.block.set(slot.clone(), &value);
            Ok((self.block.close(outer), value.range))
        };
        let (then, otherwise) = (arm(&condition, arms[0])?, arm(&condition.not(), arms[1])?);
        self.block.branch(&condition, then.0, otherwise.0);
        Ok(slot.read(then.1.join(otherwise.1)))
    }

    /// Outside every object, a monitor reads a 0 that is set.
    fn read(&mut self, place: &Place, aspect: Aspect) -> Result<Term> {
        let at = self.locate(place)?;
        let content = self.load(&at, aspect)?;
        Ok(self.block.select(&at.inside, content, i128::from(aspect == Aspect::IsSet)))
    }

    /// The input that stands for a parameter while its call has not started.
    fn argument(&self, place: &Place) -> Result<Option<Term>> {
        let found = self.arguments.iter().find(|(cell, _)| cell == place).map(|(_, value)| value.clone());
        if found.is_none() && self.arguments.iter().any(|(cell, _)| cell.root == place.root) {
            return Err(self.refusal("an assumption that picks an argument by a variable index"));
        }
        Ok(found)
    }

    /// Lowers a term for a transition's guard, unless it needs statements. Gives the condition under which
    /// it is out of range, and its value otherwise.
    pub(super) fn in_guard(&mut self, lower: impl FnOnce(&mut Self) -> Result<Term>) -> Result<Option<(Term, Term)>> {
        let (value, block) = self.aside(lower)?;
        Ok(block.stop_condition().map(|stops| (stops, value)))
    }

    /// Lowers into a block of its own.
    pub(super) fn aside<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Block)> {
        let outer = std::mem::take(&mut self.block);
        Ok((lower(self)?, std::mem::replace(&mut self.block, outer)))
    }
}
