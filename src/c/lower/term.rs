//! Expressions: what each kind of term does, and the value that it gives.

use super::{Lowered, Lowering, Unsupported, pointer, value::Value};
use crate::{
    c::{
        ctype::{CType, Kind},
        tree::{Storage, Term, TermKind, Written},
    },
    spec::{BinaryOp, Expr, ExprKind, Ordering, Place, Type, UnaryOp, fold},
};

/// A larger value is put in a temporary, since each check on it would repeat it.
const LARGEST_VALUE: u32 = 40;

impl Lowering<'_, '_> {
    /// The value of a place is its address.
    pub(super) fn value(&mut self, term: &Term) -> Lowered<Value> {
        self.evaluate(term, true)
    }

    pub(super) fn scalar(&mut self, term: &Term) -> Lowered<Expr> {
        self.value(term)?.scalar()
    }

    pub(super) fn condition(&mut self, term: &Term) -> Lowered<Expr> {
        let value = self.value(term)?;
        if term.ty.is_float() { self.is_nonzero(value) } else { Ok(self.truth(value.scalar()?)) }
    }

    pub(super) fn discard(&mut self, term: &Term) -> Lowered<()> {
        if term.text().is_some() { Ok(()) } else { self.evaluate(term, false).map(drop) }
    }

    pub(super) fn evaluate(&mut self, term: &Term, is_used: bool) -> Lowered<Value> {
        use TermKind::*;
        let is_floating = || term.ty.is_float() || term.operands().iter().any(|operand| operand.ty.is_float());
        let value = match &term.kind {
            Cast(operand) if !is_used || term.ty.is_void() => return self.evaluate(operand, false),
            Cast(_) | Binary(..) if let Some(value) = self.numbered(term) => value?,
            Binary(op, ..) if !op.is_logical() && is_floating() => return self.floating(term),
            Unary(..) | Cast(_) | Modify { .. } if is_floating() => return self.floating(term),
            Real(number) => return self.real_constant(*number, &term.ty),
            NextArgument => return self.next_argument(term),
            Decay(array) if array.ty.is_open_array() => {
                fold::cast(self.scalar(array)?, &self.module.types.scalar(&term.ty)?)
            }
            Variable(_) | Literal(..) | Text(_) | Member(..) | Index(..) | Deref(_) => {
                pointer::address(self.place(term)?)
            }
            Integer(number, written) => self.integer(*number, written, &term.ty)?,
            SizeOf(ty) => Expr::constant(self.module.types.size(ty)?.into(), self.module.types.scalar(&term.ty)?),
            Routine(routine) => self.routine_address(*routine)?,
            AddressOf(place) => self.scalar(place)?,
            Decay(array) => pointer::address(self.array(array)?.index(Expr::constant(0, Type::I32))),
            Unary(op, operand) => self.unary(*op, operand, term)?,
            Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => self.logical(*op, left, right, &term.ty)?,
            Binary(op, left, right) => {
                let [a, b] = self.scalar_operands([left, right])?;
                let value = self.binary(*op, (a, &left.ty), (b, &right.ty), term)?;
                fold::cast(value, &self.module.types.scalar(&term.ty)?)
            }
            Modify { op, target, operand, computed, gives_old } => {
                let gives = is_used.then_some(*gives_old);
                return self.modify(*op, [target, operand], computed, gives, term);
            }
            Load(place) => return self.content(place, is_used),
            Cast(operand) => return self.cast(operand, &term.ty),
            Assign(target, value) => return self.assign(target, value, is_used),
            Conditional(condition, then, otherwise) => {
                return self.conditional(condition, [then, otherwise], term, is_used);
            }
            Comma(first, second) => return self.discard(first).and_then(|()| self.evaluate(second, is_used)),
            Call(callee, arguments) => return self.call(term, callee, arguments, is_used, None),
            Statements(block, statements, last) => {
                return self.statement_value(*block, statements, last.as_deref(), is_used);
            }
            List(_) | Zero => return self.initial_value(&term.ty, term),
            Unsupported(reason) => return Err(super::Unsupported(reason.clone())),
        };
        Ok(Value::Scalar(if value.size() > LARGEST_VALUE { self.freeze_scalar(value)? } else { value }))
    }

    fn integer(&mut self, number: i128, written: &Written, ty: &CType) -> Lowered<Expr> {
        let plain = Expr::constant(number, self.module.types.scalar(ty)?);
        Ok(match written {
            Written::Enumerator(name) if self.module.name_constant(name, plain.as_const()) => {
                Expr::new(ExprKind::Const(number, Some(name.clone())), plain.ty().clone())
            }
            _ => plain,
        })
    }

    fn content(&mut self, place: &Term, is_used: bool) -> Lowered<Value> {
        match &place.kind {
            TermKind::Variable(variable) if let Some(value) = self.forwarded(*variable) => return Ok(value),
            TermKind::Variable(variable) => match &self.tree.variables[*variable].storage {
                _ if let Some(stream) = self.stream(place) => {
                    return Ok(Value::Scalar(self.stream_pointer(stream, &place.ty)));
                }
                // It can still be passed on.
                Storage::Outside if place.ty.is_pointer() => {
                    return Ok(Value::Opaque(self.module.why_no_place(*variable)));
                }
                // Clang lets a constant stand in a static's initialiser.
                Storage::Static(Some(initialiser)) if self.frames.is_empty() => {
                    return self.initial_value(&place.ty, initialiser);
                }
                Storage::Automatic if !is_used => return Ok(Value::Void),
                _ => {}
            },
            // This is the one way to copy a mutex's initialiser.
            TermKind::Literal(_, initialiser) if !place.ty.is_scalar() => {
                return self.initial_value(&place.ty, initialiser);
            }
            _ => {}
        }
        self.module.types.object(&place.ty)?;
        let (tree, found) = (self.tree, self.place(place)?);
        let value = self.load_term(place, &found, is_used)?;
        // What a client's memory holds in place of floating point is never set, so only locals are checked.
        let is_own = found.local().is_some_and(|local| self.locals[local].kind == crate::spec::LocalKind::Variable);
        if place.ty.is_float()
            && is_used
            && is_own
            && !tree.profiles.assume(crate::c::Convention::UnsetValuesAreArbitrary)
        {
            for cell in value.clone().cells()? {
                self.check_set(cell, || format!("{} is read before it is set", tree.quote(place)));
            }
        }
        Ok(value)
    }

    /// The value to store, and the place to store it in, in the order that clang works them out.
    pub(super) fn sides(&mut self, target: &Term, operand: &Term) -> Lowered<(Place, Value)> {
        self.module.types.object(&target.ty)?;
        let is_reversed = !target.ty.is_scalar();
        let mut values = self.operands(&if is_reversed { [target, operand] } else { [operand, target] })?;
        let (address, value) = (values.remove(usize::from(!is_reversed)), values.remove(0));
        Ok((pointer::target(address.scalar()?), value))
    }

    fn assign(&mut self, target: &Term, operand: &Term, is_used: bool) -> Lowered<Value> {
        let (place, value) = self.sides(target, operand)?;
        self.assign_value(target, &place, value, is_used)
    }

    /// Gives the value that the target has then.
    pub(super) fn assign_value(&mut self, target: &Term, place: &Place, value: Value, is_used: bool) -> Lowered<Value> {
        let value = if is_used { self.freeze(&value) } else { value };
        self.store_term(target, place, value.clone())?;
        Ok(match (self.slice(target), value) {
            (Some(slice), Value::Scalar(value)) => Value::Scalar(slice.narrowed(value)),
            (_, value) => value,
        })
    }

    /// `gives_old` is `None` if the value is not used.
    fn modify(
        &mut self,
        op: BinaryOp,
        [target, operand]: [&Term; 2],
        computed: &CType,
        gives_old: Option<bool>,
        whole: &Term,
    ) -> Lowered<Value> {
        let (tree, (place, amount)) = (self.tree, self.sides(target, operand)?);
        let (amount, wide) = (amount.scalar()?, self.module.types.scalar(computed)?);
        if target.ty.is_atomic {
            let (amount, ty) = (self.freeze_scalar(amount)?, place.ty().clone());
            let new = |this: &mut Self, old: Expr| match op {
                BinaryOp::Add | BinaryOp::Sub => Ok(fold::cast(Self::wrapping(op, old, amount.clone()), &ty)),
                _ => this
                    .binary(op, (fold::cast(old, &wide), computed), (amount.clone(), &operand.ty), whole)
                    .map(|new| fold::cast(new, &ty)),
            };
            let old = self
                .atomically(&place, Ordering::SeqCst, &|| tree.quote(target), |this, old| new(this, old).map(Some))?;
            return Ok(Value::Scalar(if gives_old == Some(false) { new(self, old)? } else { old }));
        }
        let old = self.load_term(target, &place, true)?;
        let old = if gives_old == Some(true) { self.freeze(&old) } else { old };
        let amount = if op.is_shift() || wide.is_pointer() { amount } else { fold::cast(amount, &wide) };
        let new =
            self.binary(op, (fold::cast(old.clone().scalar()?, &wide), computed), (amount, &operand.ty), whole)?;
        let new = Value::Scalar(fold::cast(new, &self.module.types.scalar(&target.ty)?));
        let new = self.assign_value(target, &place, new, gives_old == Some(false))?;
        Ok(if gives_old == Some(true) { old } else { new })
    }

    fn cast(&mut self, operand: &Term, ty: &CType) -> Lowered<Value> {
        let to = self.module.types.scalar(ty)?;
        let value = match &operand.kind {
            TermKind::Call(callee, arguments) => self.call(operand, callee, arguments, true, ty.element())?,
            _ => self.value(operand)?,
        };
        Ok(match value {
            Value::Opaque(_) => value,
            _ if operand.ty.result().is_some() && matches!(to, Type::Int(_)) => {
                return Err(Unsupported::because("the address of a function as an integer"));
            }
            Value::Scalar(number) if ty.result().is_some() && self.numbers_a_routine(&number) => {
                return Err(Unsupported::because("this number as the address of a function"));
            }
            _ => Value::Scalar(self.convert(value.scalar()?, &to)?),
        })
    }

    fn logical(&mut self, op: BinaryOp, left: &Term, right: &Term, ty: &CType) -> Lowered<Expr> {
        let (ty, first) = (self.module.types.scalar(ty)?, self.condition(left)?);
        let decided = Expr::bool(op == BinaryOp::Or);
        let holds = match first.as_const() {
            Some(_) if first == decided => decided,
            Some(_) => self.condition(right)?,
            None => {
                let (result, goes_on) =
                    (self.temporary(Type::Bool), if decided.is_true() { fold::not(first) } else { first });
                self.either(goes_on, |this, goes_on| {
                    let holds = if goes_on { this.condition(right)? } else { decided.clone() };
                    this.graph.store([(result.clone(), holds)]);
                    Ok(())
                });
                result.read()
            }
        };
        Ok(fold::cast(holds, &ty))
    }

    fn conditional(&mut self, condition: &Term, arms: [&Term; 2], whole: &Term, is_used: bool) -> Lowered<Value> {
        let holds = self.condition(condition)?;
        let arm = |holds: bool| arms[usize::from(!holds)];
        if holds.as_const().is_some() {
            return self.evaluate(arm(holds.is_true()), is_used);
        }
        let result = self.result_holder(&whole.ty, is_used)?;
        self.either(holds, |this, holds| {
            let value = this.evaluate(arm(holds), result.is_some())?;
            this.deliver(result.as_ref(), value)
        });
        Ok(result.map_or(Value::Void, |result| Value::of(&result, self)))
    }

    /// A temporary for a result that is used.
    pub(super) fn result_holder(&mut self, ty: &CType, is_used: bool) -> Lowered<Option<Place>> {
        let is_wanted = is_used && ty.kind != Kind::Void;
        is_wanted.then(|| self.module.types.object(ty).and_then(|ty| self.holder(ty))).transpose()
    }

    pub(super) fn deliver(&mut self, result: Option<&Place>, value: Value) -> Lowered<()> {
        result.map_or(Ok(()), |result| self.store(result, value, &|| "a result".into()))
    }

    fn unary(&mut self, op: UnaryOp, operand: &Term, whole: &Term) -> Lowered<Expr> {
        let ty = self.module.types.scalar(&whole.ty)?;
        Ok(match op {
            UnaryOp::Not => fold::cast(fold::not(self.condition(operand)?), &ty),
            UnaryOp::Neg => self.scalar(operand).map(|value| self.negate(value, Expr::bool(true), whole))?,
            _ => fold::unary(op, self.scalar(operand)?),
        })
    }
}
