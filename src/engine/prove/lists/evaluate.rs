//! The value of an expression on one path. Where that depends on more than the path says, it asks for a split.

use z3::ast::Bool;

use super::{
    Result, Stop,
    custody::{Custody, WHOLE},
    forms::is_bulk,
    heap::{Address, Life, Value},
    number::Number::{self, Known},
    path::Path,
};
use crate::spec::{
    BinaryOp, Expr, ExprKind, IntType, Layout, Linked, Place, Projection, Root, Type, UnaryOp, Walk,
    arithmetic::{self, pointer},
};

/// An index with more values than this is not split on.
const MAX_INDEXES: u64 = 32;

/// An object and one of its cells.
pub type Spot = (usize, usize);

pub struct Reader<'r> {
    pub layout: &'r Layout,
    pub custody: &'r mut Custody,
    pub path: &'r mut Path,
    /// Ghost code sees shared memory with no lock.
    pub is_ghost: bool,
    /// The node that a test is about.
    pub subject: Option<usize>,
}

fn give_up<T>(reason: &str) -> Result<T> {
    Err(Stop::GiveUp(reason.into()))
}

impl Reader<'_> {
    pub fn any(&mut self, int: IntType) -> Result<Number> {
        if int == IntType::U128 {
            return give_up("it has a number of 128 bits");
        }
        Ok(self.between(int.min(), int.max()))
    }

    fn between(&mut self, low: i128, high: i128) -> Number {
        let number = Number::fresh(low, high);
        self.path.known.extend(number.is_in_range());
        number
    }

    fn decide(&self, condition: &Number) -> Result<bool> {
        let earlier = || self.path.decided.iter().find(|(it, _)| it == condition).map(|(_, holds)| *holds);
        condition.known().map(|it| it != 0).or_else(earlier).ok_or_else(|| Stop::Decide(condition.clone()))
    }

    /// Its value, unless that is not below `count`.
    fn one_of(&self, index: &Number, count: u64) -> Result<Option<i128>> {
        if let Known(index) = index {
            return Ok((0..count.into()).contains(index).then_some(*index));
        } else if count > MAX_INDEXES {
            return give_up("it picks from a large array");
        }
        for value in 0..count.into() {
            if self.decide(&index.compare(BinaryOp::Eq, &Known(value)))? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    pub fn number(&mut self, expr: &Expr) -> Result<Number> {
        self.value(expr)?.number().map_or_else(|| give_up("it computes with an address"), Ok)
    }

    pub fn value(&mut self, expr: &Expr) -> Result<Value> {
        let int = expr.ty().representation();
        if int == IntType::U128 {
            return give_up("it has a number of 128 bits");
        }
        Ok(Value::Number(match expr.kind() {
            ExprKind::Const(value, _) => Known(*value),
            ExprKind::Unset => return Ok(Value::Unset),
            ExprKind::Read(place) => return self.read(place),
            ExprKind::Address(place) => return self.address(place),
            ExprKind::Old(operand) => return self.value(operand),
            ExprKind::Bound(_) if let Some(object) = self.subject => {
                return Ok(Value::Address(Address { object, offset: 0, end: 0 }));
            }
            ExprKind::Cast(operand) => return self.value(operand).and_then(|it| self.converted(it, int, false)),
            ExprKind::Select(condition, then, otherwise) => return self.select(condition, then, otherwise),
            ExprKind::Binary(BinaryOp::Add, base, count) if let Type::Pointer(element) = base.ty() => {
                let (base, count) = (self.value(base)?, self.number(count)?);
                return self.moved(base, &count, self.layout.size_of(element));
            }
            ExprKind::Binary(op, a, b) => self.binary(*op, a, b)?,
            ExprKind::Unary(op, operand) => self.unary(*op, operand)?,
            ExprKind::Overflows(op, a, b) => {
                let (ty, op) = (a.ty().representation(), if *op == BinaryOp::Rem { BinaryOp::Div } else { *op });
                match (self.number(a)?, self.number(b)?) {
                    (Known(a), Known(b)) => arithmetic::overflows(op, ty, a, b).into(),
                    (a, b) => a.exactly(op, &b).map_or_else(Number::fresh_truth, |it| it.lies_in(ty).not()),
                }
            }
            ExprKind::HoldsAnyLock if self.path.thread.hold.is_some() => Known(1),
            ExprKind::Linked(it) if it.walk == Walk::Node => return self.value(&it.start),
            ExprKind::Linked(it) => self.follow(it)?,
            ExprKind::Quantified(_) if !self.is_ghost => return give_up("it has a quantifier"),
            ExprKind::Held(_) | ExprKind::HoldsAnyLock | ExprKind::Quantified(_) | ExprKind::Bound(_) => {
                self.any(int)?
            }
        }))
    }

    /// A store or a read passes on what is not set, and a cast does not.
    pub fn converted(&mut self, value: Value, int: IntType, may_be_unset: bool) -> Result<Value> {
        let Some(number) = value.number() else {
            return if int.bits >= 64 { Ok(value) } else { give_up("it cuts an address short") };
        };
        let number = number.wrapped(int).map_or_else(|| self.any(int), Ok)?;
        Ok(match value {
            Value::Unset if may_be_unset => Value::Unset,
            Value::Doubtful(_, is_set) if may_be_unset => Value::Doubtful(number, is_set),
            _ => Value::Number(number),
        })
    }

    fn select(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Result<Value> {
        let condition = self.number(condition)?;
        if condition.known().is_none()
            && let Some(either) = Value::select(&condition, &self.value(then)?, &self.value(otherwise)?)
        {
            return Ok(either);
        }
        self.value(if self.decide(&condition)? { then } else { otherwise })
    }

    fn unary(&mut self, op: UnaryOp, operand: &Expr) -> Result<Number> {
        let (int, target) = (operand.ty().representation(), operand.ty().element().unwrap_or(&Type::Void));
        Ok(match (op, self.value(operand)?) {
            (UnaryOp::IsSet, value) => value.is_set(),
            (UnaryOp::IsAddress, value) => value.number().is_none().into(),
            (UnaryOp::IsValid | UnaryOp::IsCell, Value::Stale) => Number::fresh_truth(),
            (UnaryOp::IsValid, value) => value.address().map_or(Ok(false), |it| self.holds(it, target))?.into(),
            (UnaryOp::IsCell, value) => {
                value.address().map_or(Ok(None), |it| self.cell_at(it, target))?.is_some().into()
            }
            (_, value) => match (op, value.number()) {
                (_, None) => return give_up("it computes with an address"),
                (UnaryOp::Not, Some(number)) => number.not(),
                (UnaryOp::Neg, Some(number)) => self.compute(BinaryOp::Sub, int, &Known(0), &number)?,
                (UnaryOp::BitNot, Some(number)) => self.compute(BinaryOp::Sub, int, &Known(-1), &number)?,
                (_, Some(number)) => number,
            },
        })
    }

    fn binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr) -> Result<Number> {
        if op.is_logical() {
            // It is `a && b`, with some of the three negated.
            let negated = |it: Number, is_negated: bool| if is_negated { it.not() } else { it };
            let first = negated(self.number(left)?, op == BinaryOp::Or);
            let second = if first == Known(0) { Known(0) } else { negated(self.number(right)?, op != BinaryOp::And) };
            return Ok(negated(first.and(&second), op != BinaryOp::And));
        }
        let (a, b) = (self.value(left)?, self.value(right)?);
        let (a, b) = match (a.address(), b.address()) {
            (Some(a), Some(b)) if a.object != b.object => {
                return self.across_objects(op, a.object, b.object, left.ty());
            }
            (Some(a), Some(b)) if op.is_comparison() || op == BinaryOp::Sub => {
                (Known(a.offset.into()), Known(b.offset.into()))
            }
            _ if op.is_comparison() => (self.as_number(&a), self.as_number(&b)),
            _ => a.number().zip(b.number()).map_or_else(|| give_up("it computes with an address"), Ok)?,
        };
        if op.is_comparison() { Ok(a.compare(op, &b)) } else { self.compute(op, left.ty().representation(), &a, &b) }
    }

    fn as_number(&mut self, value: &Value) -> Number {
        value.number().unwrap_or_else(|| {
            self.between(pointer::TAG << pointer::TAG_SHIFT, (pointer::TAG + 1) << pointer::TAG_SHIFT)
        })
    }

    /// Objects lie far apart, in any order.
    fn across_objects(&mut self, op: BinaryOp, a: usize, b: usize, ty: &Type) -> Result<Number> {
        let is_first = Number::Truth(Bool::new_const(format!("{} before {}", a.min(b), a.max(b))));
        Ok(match op {
            BinaryOp::Eq | BinaryOp::Ne => (op == BinaryOp::Ne).into(),
            _ if op.is_comparison() && matches!(op, BinaryOp::Lt | BinaryOp::Le) == (a < b) => is_first,
            _ if op.is_comparison() => is_first.not(),
            BinaryOp::Sub if *ty == Type::U64 => self.between(pointer::BIAS, i128::from(u64::MAX) - pointer::BIAS),
            _ => return give_up("it computes with an address"),
        })
    }

    fn compute(&mut self, op: BinaryOp, int: IntType, a: &Number, b: &Number) -> Result<Number> {
        if let (Known(a), Known(b)) = (a, b) {
            return Ok(Known(arithmetic::binary(op, int, int.wrap(*a), *b)));
        }
        a.exactly(op, b).and_then(|it| it.wrapped(int)).map_or_else(|| self.any(int), Ok)
    }

    fn moved(&mut self, base: Value, count: &Number, size: u64) -> Result<Value> {
        match base {
            Value::Address(address) => {
                let room = self.layout.size_of(&self.path.heap.0[address.object].form.ty) / size.max(1) + 1;
                let count = count.known().map_or_else(|| self.one_of(count, room), |it| Ok(Some(it)))?;
                let offset =
                    count.and_then(|it| i32::try_from(it.checked_mul(size.into())? + i128::from(address.offset)).ok());
                offset.map_or_else(
                    || give_up("a pointer may leave its object"),
                    |it| Ok(Value::Address(Address { offset: it.into(), ..address })),
                )
            }
            other => match other.number() {
                Some(number) => {
                    let bytes = self.compute(BinaryOp::Mul, Type::U64.representation(), count, &Known(size.into()))?;
                    self.compute(BinaryOp::Add, Type::U64.representation(), &number, &bytes).map(Value::Number)
                }
                None => Ok(other),
            },
        }
    }

    fn root(&mut self, place: &Place) -> Result<Value> {
        let object = match &place.root {
            Root::Global(global) => global.as_u32() as usize,
            Root::Local(local) => self.custody.object_of(*local),
            Root::Deref(pointer) => return self.value(pointer),
        };
        Ok(Value::Address(Address { object, offset: 0, end: 0 }))
    }

    fn address(&mut self, place: &Place) -> Result<Value> {
        place.projections().try_fold(self.root(place)?, |base, pair| match pair {
            (ty, Projection::Field(name)) => self.moved(base, &Known(1), self.layout.field_position(ty, name).0),
            (ty, Projection::Index(index)) => {
                let index = self.number(index)?;
                self.moved(base, &index, ty.element().map_or(0, |it| self.layout.size_of(it)))
            }
        })
    }

    /// `None` if it is outside every object.
    pub fn locate(&mut self, place: &Place) -> Result<Option<Spot>> {
        let mut address = match self.root(place)? {
            Value::Address(address) => address,
            Value::Stale => return give_up("it follows a pointer that it has kept since it let go of the lock"),
            _ => return Ok(None),
        };
        for pair in place.projections() {
            address.offset += match pair {
                (ty, Projection::Field(name)) => self.layout.field_position(ty, name).0 as i64,
                (ty @ Type::Array(element, length), Projection::Index(index)) => {
                    let index = self.number(index)?;
                    let Some(index) = (if is_bulk(ty) { Some(0) } else { self.one_of(&index, *length)? }) else {
                        return Ok(None);
                    };
                    index as i64 * self.layout.size_of(element) as i64
                }
                _ => return Ok(None),
            };
        }
        self.cell_at(address, place.ty())
    }

    /// Whether all of a `ty` there lies in a live object.
    fn holds(&mut self, address: Address, ty: &Type) -> Result<bool> {
        self.note_read((address.object, WHOLE))?;
        let object = &self.path.heap.0[address.object];
        let fits = |offset: u64| offset + self.layout.size_of(ty) <= self.layout.size_of(&object.form.ty);
        Ok(object.life != Life::Freed && u64::try_from(address.offset).is_ok_and(fits))
    }

    fn cell_at(&mut self, address: Address, ty: &Type) -> Result<Option<Spot>> {
        if !self.holds(address, ty)? {
            return Ok(None);
        }
        let (cells, offset, size) =
            (&self.path.heap.0[address.object].form.cells, address.offset as u64, self.layout.size_of(ty).max(1));
        let cell = cells.partition_point(|it| it.offset <= offset).checked_sub(1).filter(|&it| {
            let distance = offset - cells[it].offset;
            cells[it].ty.aliases(ty) && distance % size == 0 && distance / size < cells[it].elements
        });
        Ok(cell.map(|cell| (address.object, cell)))
    }

    fn note_read(&mut self, (object, cell): Spot) -> Result<()> {
        let Path { heap, owns, .. } = &*self.path;
        if self.is_ghost || *owns || !self.custody.is_shared(heap, object) {
            return Ok(());
        }
        let is_pointer = heap.0[object]
            .values
            .get(cell)
            .is_none_or(|it| it.number().is_none() || heap.0[object].form.cells[cell].ty.is_pointer());
        self.custody.note_free_read((heap.0[object].form.id, cell), is_pointer)
    }

    /// Where the pointer leads is plain by the time that it is given.
    pub fn read(&mut self, place: &Place) -> Result<Value> {
        let int = place.ty().representation();
        let Some((object, cell)) = self.locate(place)? else { return Ok(Value::Number(Known(0))) };
        if place.ty().is_sync() {
            return Ok(Value::Doubtful(self.any(int)?, Number::fresh_truth()));
        }
        self.note_read((object, cell))?;
        let holder = &self.path.heap.0[object];
        let (value, is_bulk) = (holder.values[cell].clone(), holder.form.cells[cell].elements > 1);
        if is_bulk || self.custody.loose.contains(&(holder.form.id, cell)) {
            let number = if value.number().is_some() {
                self.any(int)?
            } else {
                return give_up("it keeps an address as a number");
            };
            return Ok(if value.is_set() == Known(1) {
                Value::Number(number)
            } else {
                Value::Doubtful(number, Number::fresh_truth())
            });
        }
        match value.address() {
            Some(address) if self.path.heap.0[address.object].summary.is_some() => Err(Stop::Unfold(address)),
            _ => self.converted(value, int, true),
        }
    }

    fn follow(&mut self, list: &Linked) -> Result<Number> {
        let (mut node, goal, offset) = (self.value(&list.start)?, self.value(&list.goal)?, list.offset(self.layout));
        let (mut length, mut seen) = (Known(0), Vec::new());
        let has_arrived = loop {
            let address = match (&node, &goal) {
                (Value::Unset, _) if !seen.is_empty() => break Known(0),
                (Value::Stale | Value::Doubtful(..), _) | (_, Value::Stale) => return self.unknown(list),
                (Value::Address(here), Value::Address(goal)) if here == goal => break Known(1),
                (Value::Address(here), _) if seen.contains(here) => break Known(0),
                (Value::Address(here), _) => *here,
                (_, _) => {
                    break node.number().zip(goal.number()).map_or(Known(0), |(a, b)| a.compare(BinaryOp::Eq, &b));
                }
            };
            seen.push(address);
            let link = self.cell_at(Address { offset: address.offset + offset as i64, ..address }, list.start.ty())?;
            let Some((object, cell)) = link else { break Known(0) };
            self.note_read((object, cell))?;
            let object = &self.path.heap.0[object];
            let count = match &object.summary {
                Some(it) if (it.links[address.end].cell, it.links[address.end].offset) == (cell, address.offset) => {
                    &it.length
                }
                Some(_) => return Err(Stop::Unfold(address)),
                None => &Known(1),
            };
            let Some(longer) = length.exactly(BinaryOp::Add, count) else { return self.unknown(list) };
            (length, node) = (longer, object.values[cell].clone());
        };
        Ok(if list.walk == Walk::Length { has_arrived.select(&length, &Known(0)) } else { has_arrived })
    }

    fn unknown(&mut self, list: &Linked) -> Result<Number> {
        self.any(if list.walk == Walk::Length { Type::I64 } else { Type::Bool }.representation())
    }
}
