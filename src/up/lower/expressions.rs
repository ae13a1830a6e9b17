//! The spec's expressions as terms. What a term cannot say is done by statements that go before it.
//!
//! A term has the value that the interpreter gives, unless those statements have ended the run.

use super::{
    Lowering, Result,
    variables::{Aspect, Located},
};
use crate::{
    spec::{BinaryOp, Expr, ExprKind, Place, Root, Type, UnaryOp, arithmetic::pointer::OBJECT_SHIFT, fold},
    up::{
        block::Block,
        control::OUT_OF_RANGE,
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
        match expr.kind() {
            ExprKind::Unary(UnaryOp::Not, a) => Ok(self.condition(a)?.not()),
            ExprKind::Binary(Implies, a, b) => self.condition(&fold::implies(a.clone(), b.clone())),
            ExprKind::Binary(op @ (And | Or), a, b) => self.short_circuit(*op, a, b),
            _ => self.by_cases(&[expr], &|this| this.test(expr)),
        }
    }

    /// A condition that is not made of others.
    fn test(&mut self, expr: &Expr) -> Result<Term> {
        Ok(match expr.kind() {
            ExprKind::Unary(UnaryOp::IsSet, a) => self.is_set(a)?.differs(0),
            ExprKind::Unary(UnaryOp::IsAddress, a) => self.is_address(a)?,
            ExprKind::Unary(UnaryOp::IsValid, a) => self.is_valid(a)?,
            ExprKind::Unary(UnaryOp::IsCell, a) => self.is_cell(a)?,
            ExprKind::Binary(op, a, b) if op.is_comparison() => {
                if a.ty().is_pointer() && !matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
                    self.require_order(a, b)?;
                }
                let [a, b] = as_pointers(a, b).unwrap_or([a, b]);
                let (left, right) = (self.unwrapped(a)?, self.unwrapped(b)?);
                self.block.comparison(*op, a.ty().representation(), &left, &right)
            }
            ExprKind::Overflows(op, a, b) => self.overflows(*op, a, b)?,
            ExprKind::Held(mutex) => {
                let mut is_held = Term::truth(false);
                for at in self.locate(mutex)? {
                    is_held = is_held.or(at.inside.and(self.holds(&at)?));
                }
                is_held
            }
            ExprKind::Unary(UnaryOp::SearchBound, a) => self.condition(a)?,
            ExprKind::HoldsAnyLock => self.holds_any_lock(&self.me),
            _ => {
                let value = self.integer(expr)?;
                self.block.decided(value.differs(0))
            }
        })
    }

    /// A guard has no statements to read through a pointer with, so its condition is repeated for each cell
    /// that such a read in the operands may be of.
    pub(super) fn by_cases(&mut self, operands: &[&Expr], lower: &dyn Fn(&mut Self) -> Result<Term>) -> Result<Term> {
        let is_open =
            |place: &&Place| matches!(place.root, Root::Deref(_)) && self.assumed.iter().all(|(it, _)| it != *place);
        let mut reads = operands.iter().filter(|_| self.block.is_guard).flat_map(|operand| operand.reads());
        let Some(innermost) = reads.rfind(is_open) else { return lower(self) };
        let (cells, mut any) = (self.locate(innermost)?, Term::truth(false));
        let nowhere = (Term::any(cells.iter().map(|at| at.inside.clone())).not(), None);
        let somewhere =
            cells.into_iter().map(|at| (at.inside.clone(), Some(Located { inside: Term::truth(true), ..at })));
        for (when, cell) in somewhere.chain([nowhere]) {
            self.assumed.push((innermost.clone(), cell));
            self.when(&when, |this| {
                any = any.or(when.and(this.by_cases(operands, lower)?));
                Ok(())
            })?;
            self.assumed.pop();
        }
        Ok(any)
    }

    /// A number that is congruent to the expression's value, modulo the size of its type.
    fn unwrapped(&mut self, expr: &Expr) -> Result<Term> {
        let ty = expr.ty().representation();
        Ok(match expr.kind() {
            ExprKind::Const(value, _) if !Range::ALL.contains(*value) || (*value < 0 && !ty.signed) => {
                Term::huge(*value < 0 && ty.signed)
            }
            ExprKind::Const(value, _) if expr.ty().is_pointer() => self.plain_pointer(&Term::from(*value)),
            ExprKind::Const(value, Some(name)) => {
                let declare = || Term::constant(&self.names.fresh(&["c", name]), *value);
                self.constants.entry((name.clone(), *value)).or_insert_with(declare).clone()
            }
            ExprKind::Const(value, None) => Term::from(*value),
            ExprKind::Unset => 0.into(),
            ExprKind::Read(place) => self.argument(place)?.map_or_else(|| self.read(place, Aspect::Value), Ok)?,
            ExprKind::Address(_) => self.address(expr)?,
            ExprKind::Binary(BinaryOp::Add, ..) if expr.ty().is_pointer() => self.address(expr)?,
            ExprKind::Cast(a) if expr.ty().is_pointer() && !a.ty().is_pointer() => {
                let number =
                    if ty.bits <= a.ty().representation().bits { self.unwrapped(a)? } else { self.integer(a)? };
                self.plain_pointer(&number)
            }
            ExprKind::Cast(a) if a.ty().is_pointer() && !expr.ty().is_pointer() => {
                let is_address = self.is_address(a)?;
                self.block.stop_if(&is_address, OUT_OF_RANGE);
                self.integer(a)?
            }
            ExprKind::Quantified(_) | ExprKind::Bound(_) => {
                return Err(self.refusal("a quantifier over a long or varying range"));
            }
            ExprKind::Linked(_) => return Err(self.refusal("a rule that follows a list")),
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
            return Err(self.refusal("this operation on a pointer"));
        }
        // The C reader takes the distance between two pointers once it has compared their objects.
        if let (BinaryOp::Shr, Some([pointer, _])) = (op, as_pointers(a, a))
            && b.as_const() == Some(OBJECT_SHIFT.into())
        {
            let pointer = self.integer(pointer)?;
            return Ok(self.object_number(&pointer));
        }
        let [a, b] = as_pointers(a, b).filter(|_| op == BinaryOp::Sub).unwrap_or([a, b]);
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

    /// What is outside every object reads as a 0 that is set.
    fn read(&mut self, place: &Place, aspect: Aspect) -> Result<Term> {
        let (cells, outside) = (self.locate(place)?, Term::from(i128::from(aspect == Aspect::IsSet)));
        let mut value = outside;
        for at in cells {
            let content = self.load(&at, aspect)?;
            if content.value().is_none() || content.value() != value.value() {
                value = self.block.select(&at.inside, content, value);
            }
        }
        Ok(value)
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
        let outer = std::mem::replace(&mut self.block, Block::for_guard());
        Ok((lower(self)?, std::mem::replace(&mut self.block, outer)))
    }
}

/// The pointers, if both numbers are pointers that were cast with no loss.
fn as_pointers<'e>(a: &'e Expr, b: &'e Expr) -> Option<[&'e Expr; 2]> {
    let pointer = |number: &'e Expr| match number.kind() {
        ExprKind::Cast(it) if it.ty().is_pointer() && number.ty().representation().bits >= 64 => Some(it),
        _ => None,
    };
    Some([pointer(a)?, pointer(b)?]).filter(|_| !a.ty().is_pointer())
}
