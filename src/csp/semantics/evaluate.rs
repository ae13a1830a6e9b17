//! Expressions and statements. Integers have 32 bits and wrap.

use std::{ops::RangeInclusive, sync::Arc};

use itertools::Either;

use super::{Content, Env, Halt, Splitter, State, Write};
use crate::csp::{
    MAX_CELLS,
    syntax::{At, Cell, Channel, Domain, Event, Expr, Item, Operator, Query, Statement, Variable},
    value::{Label, Value, Values},
};

/// The loop rounds and alternatives that the steps of one state may take.
pub const FUEL: u32 = 2_000_000;

/// An array that holds itself doubles at each step.
const MAX_ARRAY_NESTING: usize = 4;

pub struct Evaluator<'a> {
    pub(super) state: &'a dyn State,
    pub(super) journal: &'a mut Journal,
    pub(super) fuel: u32,
    pub(super) splitter: Option<Splitter<'a>>,
    /// The guards and blocks on the way here, while there is a splitter.
    pub(super) evaluations: u32,
}

/// What the step under way has written so far.
#[derive(Default)]
pub struct Journal {
    pub(super) writes: Vec<Write>,
    /// For each cell, one more than the position of its last write, or 0.
    latest: Vec<u32>,
    /// For each write, what it replaced in `latest`.
    earlier: Vec<u32>,
    /// The writes before this one belong to other alternatives too.
    pub(super) shared: usize,
    pub(super) locals: Vec<Value>,
}

pub enum Span {
    Range(RangeInclusive<i32>),
    List(Vec<Value>),
}

/// The value of an expression while the model is still being read.
pub fn evaluate_early(expr: &Expr, initial: &[Value]) -> Result<Value, Halt> {
    let mut state = Vec::new();
    loop {
        match Evaluator::new(&state, &mut Journal::default(), FUEL).value(expr, &Env::default()) {
            Err(Halt::Needs(_)) if state.len() < initial.len() => {
                state.extend(initial.iter().cloned().map(Content::Value))
            }
            outcome => return outcome,
        }
    }
}

impl Journal {
    pub fn write(&mut self, cell: Cell, content: Content) {
        if self.latest.len() <= cell {
            self.latest.resize(cell + 1, 0);
        }
        match self.latest[cell] as usize {
            last if last > self.shared => self.writes[last - 1].1 = content,
            _ => {
                self.writes.push((cell, content));
                self.earlier.push(std::mem::replace(&mut self.latest[cell], self.writes.len() as u32));
            }
        }
    }

    /// Leaves the first so many writes.
    #[inline]
    pub fn undo_to(&mut self, kept: usize) {
        while self.writes.len() > kept
            && let Some(((cell, _), earlier)) = self.writes.pop().zip(self.earlier.pop())
        {
            self.latest[cell] = earlier;
        }
    }
}

impl Span {
    pub fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.size_hint().0,
            Self::List(values) => values.len(),
        }
    }

    pub fn get(&self, position: usize) -> Value {
        match self {
            Self::Range(range) => Value::Int(range.start().wrapping_add(position as i32)),
            Self::List(values) => values[position].clone(),
        }
    }

    /// Different for spans of one domain that differ.
    fn summary(&self) -> Value {
        match self {
            Self::Range(range) => Value::array([*range.start(), *range.end()].map(Value::Int)),
            Self::List(_) => Value::array(self.values()),
        }
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        (0..self.len()).map(|position| self.get(position))
    }
}

/// Where `SPLITS` is true, the evaluation passes [checkpoints](super::checkpoint).
impl<'a> Evaluator<'a> {
    pub(super) fn new(state: &'a dyn State, journal: &'a mut Journal, fuel: u32) -> Self {
        Self { state, journal, fuel, splitter: None, evaluations: 0 }
    }

    #[inline]
    pub(super) fn spend(&mut self, fuel: usize, at: At) -> Result<(), Halt> {
        let spent =
            || Halt::exhausted(at, format!("this takes more than {FUEL} rounds of loops and choices in one step"));
        self.fuel = (self.fuel as usize).checked_sub(fuel).ok_or_else(spent)? as u32;
        Ok(())
    }

    #[inline]
    pub(super) fn read(&self, cell: Cell) -> Result<&Value, Halt> {
        let content = match self.journal.latest.get(cell) {
            Some(&last @ 1..) => Some(&self.journal.writes[last as usize - 1].1),
            _ => self.state.content(cell),
        };
        if let Some(Content::Value(value)) = content { Ok(value) } else { Err(Halt::Needs(cell)) }
    }

    #[inline(always)]
    pub(super) fn value(&mut self, expr: &Expr, env: &Env) -> Result<Value, Halt> {
        self.operand::<false>(expr, env)
    }

    #[inline(always)]
    fn operand<const SPLITS: bool>(&mut self, expr: &Expr, env: &Env) -> Result<Value, Halt> {
        match expr {
            Expr::Value(value) => Ok(value.clone()),
            Expr::Bound(name) => env.get(*name).cloned().ok_or(Halt::Unbound),
            _ => self.compound::<SPLITS>(expr, env),
        }
    }

    fn compound<const SPLITS: bool>(&mut self, expr: &Expr, env: &Env) -> Result<Value, Halt> {
        match expr {
            Expr::Value(_) | Expr::Bound(_) => self.value(expr, env),
            Expr::Local(local) => self.journal.locals.get(*local).cloned().ok_or(Halt::Unbound),
            Expr::Variable(variable) if variable.dimensions.is_empty() => self.read(variable.cells.start).cloned(),
            Expr::Variable(array) => {
                array.cells.clone().map(|it| self.read(it).cloned()).collect::<Result<Vec<_>, _>>().map(Value::array)
            }
            Expr::Element(parts, at) => match &parts[0] {
                Expr::Variable(array) if !array.dimensions.is_empty() => {
                    let cell = self.cell_in(array, &parts[1], env, *at)?;
                    self.read(cell).cloned()
                }
                array => {
                    let array = self.value(array, env)?;
                    Ok(array.elements()[self.position_in(&array, &parts[1], env, *at)?].clone())
                }
            },
            Expr::Not(inner, at) => Ok(Value::Bool(!self.truth::<SPLITS>(inner, env, *at)?)),
            Expr::Chain(first, rest) => {
                let mut left = self.operand::<SPLITS>(first, env)?;
                for (operator, right, at) in rest {
                    if settles(*operator, &left) {
                        break;
                    }
                    self.hold::<SPLITS>(|| left.clone());
                    self.checkpoint::<SPLITS>(right);
                    left = apply(*operator, &left, &self.operand::<SPLITS>(right, env)?, *at)?;
                    self.release::<SPLITS>();
                }
                Ok(left)
            }
            Expr::List(items, at) => self.list(items, env, *at),
            Expr::Quantified { operator, local, domain, body, at } => {
                let mut truth = Value::Bool(*operator == Operator::And);
                let span = self.span(domain, env)?;
                for (value, round) in span.values().zip(0..) {
                    self.spend(1, *at)?;
                    self.set_local(*local, value);
                    self.hold::<SPLITS>(|| Value::array([span.summary(), Value::Int(round), truth.clone()]));
                    self.checkpoint::<SPLITS>(&**body);
                    truth = apply(*operator, &truth, &self.operand::<SPLITS>(body, env)?, *at)?;
                    self.release::<SPLITS>();
                    if settles(*operator, &truth) {
                        break;
                    }
                }
                Ok(truth)
            }
            Expr::Query(query, channel) => self.query(*query, channel, env),
        }
    }

    #[inline]
    pub(super) fn truth<const SPLITS: bool>(&mut self, expr: &Expr, env: &Env, at: At) -> Result<bool, Halt> {
        match self.operand::<SPLITS>(expr, env)? {
            Value::Bool(truth) => Ok(truth),
            other => Err(Halt::fault(at, format!("a condition must be true or false, but this is {other}"))),
        }
    }

    #[inline]
    pub(super) fn int(&mut self, expr: &Expr, env: &Env, at: At) -> Result<i32, Halt> {
        match self.value(expr, env)? {
            Value::Int(number) => Ok(number),
            other => Err(Halt::fault(at, format!("a number is needed here, but this is {other}"))),
        }
    }

    pub(super) fn values(&mut self, exprs: &[Expr], env: &Env) -> Result<Values, Halt> {
        exprs.iter().map(|expr| self.value(expr, env)).collect()
    }

    pub(super) fn span(&mut self, domain: &Domain, env: &Env) -> Result<Span, Halt> {
        Ok(match domain {
            Domain::Range(low, high, at) => Span::Range(self.int(low, env, *at)?..=self.int(high, env, *at)?),
            Domain::List(values) => Span::List(self.values(values, env)?.into_vec()),
        })
    }

    pub(super) fn label(&mut self, event: &Event, env: &Env) -> Result<Label, Halt> {
        let index = event.index.as_ref().map(|index| self.int(index, env, event.at)).transpose()?;
        Ok(Label { name: event.name, index, form: event.form, fields: self.values(&event.fields, env)? })
    }

    pub(super) fn buffer_of(&mut self, channel: &Channel, env: &Env) -> Result<Cell, Halt> {
        let Channel { buffers, index, at, .. } = channel;
        index.as_ref().map_or(Ok(buffers.cells.start), |index| self.cell_in(buffers, index, env, *at))
    }

    #[inline]
    fn cell_in(&mut self, array: &Variable, index: &Expr, env: &Env, at: At) -> Result<Cell, Halt> {
        let (index, length) = (self.int(index, env, at)?, array.cells.len());
        let outside =
            || Halt::fault(at, format!("index {index} is outside `{}`, which has {length} elements", array.name));
        usize::try_from(index).ok().and_then(|index| array.cells.clone().nth(index)).ok_or_else(outside)
    }

    fn position_in(&mut self, array: &Value, index: &Expr, env: &Env, at: At) -> Result<usize, Halt> {
        let index = self.int(index, env, at)?;
        usize::try_from(index).ok().filter(|&index| index < array.elements().len()).ok_or_else(|| match array {
            Value::Array(_) => Halt::fault(at, format!("index {index} is outside {array}")),
            _ => Halt::fault(at, format!("only an array has elements, but this is {array}")),
        })
    }

    fn list(&mut self, items: &[Item], env: &Env, at: At) -> Result<Value, Halt> {
        let mut elements = Vec::new();
        for item in items {
            let span;
            let more = match item {
                Item::Repeated(value, count) => Either::Left(std::iter::repeat_n(
                    self.value(value, env)?,
                    self.int(count, env, at)?.max(0) as usize,
                )),
                Item::Values(domain) => {
                    span = self.span(domain, env)?;
                    Either::Right(span.values())
                }
            };
            if elements.len() + more.size_hint().0 > MAX_CELLS {
                return Err(Halt::fault(at, format!("this list has more than {MAX_CELLS} elements")));
            }
            self.spend(more.size_hint().0, at)?;
            for element in more {
                elements.push(as_element(element, at)?);
            }
        }
        Ok(Value::array(elements))
    }

    fn query(&mut self, query: Query, channel: &Channel, env: &Env) -> Result<Value, Halt> {
        let buffer = self.buffer_of(channel, env)?;
        let messages = self.read(buffer)?.elements();
        Ok(match query {
            Query::IsEmpty => Value::Bool(messages.is_empty()),
            Query::IsFull => Value::Bool(messages.len() >= channel.capacity),
            Query::Count => Value::Int(messages.len() as i32),
            Query::Size => Value::Int(channel.capacity as i32),
            Query::Peek => {
                let is_empty =
                    || Halt::fault(channel.at, format!("`{}` has no message to peek at", channel.buffers.name));
                messages.first().ok_or_else(is_empty)?.clone()
            }
        })
    }

    fn set_local(&mut self, local: usize, value: Value) {
        let locals = &mut self.journal.locals;
        locals.resize(locals.len().max(local + 1), Value::Int(0));
        locals[local] = value;
    }

    pub(super) fn execute<const SPLITS: bool>(&mut self, statement: &Statement, env: &Env) -> Result<(), Halt> {
        self.checkpoint::<SPLITS>(statement);
        match statement {
            Statement::Assign(target, value, at) => {
                let value = self.operand::<SPLITS>(value, env)?;
                self.assign(target, value, env, *at)?;
            }
            Statement::Block(statements) => statements.iter().try_for_each(|it| self.execute::<SPLITS>(it, env))?,
            Statement::If(arms) => {
                for (test, then, at) in arms {
                    if self.truth::<SPLITS>(test, env, *at)? {
                        return self.execute::<SPLITS>(then, env);
                    }
                }
            }
            Statement::While(test, body, at) => {
                while self.truth::<SPLITS>(test, env, *at)? {
                    self.spend(1, *at)?;
                    self.execute::<SPLITS>(body, env)?;
                    self.count_round::<SPLITS>();
                    self.checkpoint::<SPLITS>(statement);
                }
            }
        }
        Ok(())
    }

    fn assign(&mut self, target: &Expr, value: Value, env: &Env, at: At) -> Result<(), Halt> {
        match target {
            Expr::Local(local) => self.set_local(*local, value),
            Expr::Variable(variable) if variable.dimensions.is_empty() => {
                self.journal.write(variable.cells.start, Content::Value(value));
            }
            Expr::Variable(array) if value.elements().len() == array.cells.len() => {
                let elements = array.cells.clone().zip(value.elements());
                elements.for_each(|(cell, element)| self.journal.write(cell, Content::Value(element.clone())));
            }
            Expr::Variable(array) => {
                let cause =
                    format!("`{}` has {} elements, so it cannot be set to {value}", array.name, array.cells.len());
                return Err(Halt::fault(at, cause));
            }
            Expr::Element(parts, at) => match &parts[0] {
                Expr::Variable(array) if !array.dimensions.is_empty() => {
                    let cell = self.cell_in(array, &parts[1], env, *at)?;
                    self.journal.write(cell, Content::Value(as_element(value, *at)?));
                }
                whole => {
                    let mut array = self.value(whole, env)?;
                    let position = self.position_in(&array, &parts[1], env, *at)?;
                    if let Value::Array(elements) = &mut array {
                        Arc::make_mut(elements)[position] = as_element(value, *at)?;
                    }
                    self.assign(whole, array, env, *at)?;
                }
            },
            _ => return Err(Halt::fault(at, "only a variable can be assigned")),
        }
        Ok(())
    }
}

#[inline]
pub(super) fn as_element(value: Value, at: At) -> Result<Value, Halt> {
    fn fits(value: &Value, nesting: usize, room: &mut usize) -> bool {
        let Value::Array(elements) = value else { return true };
        *room = room.saturating_sub(elements.len());
        nesting > 0 && *room > 0 && elements.iter().all(|element| fits(element, nesting - 1, room))
    }
    let too_large =
        || format!("arrays within arrays may be {MAX_ARRAY_NESTING} deep, with {MAX_CELLS} elements in all");
    if fits(&value, MAX_ARRAY_NESTING, &mut (MAX_CELLS + 1)) { Ok(value) } else { Err(Halt::fault(at, too_large())) }
}

/// Whether the operands after this one are skipped.
#[inline]
fn settles(operator: Operator, left: &Value) -> bool {
    matches!((operator, left), (Operator::And, Value::Bool(false)) | (Operator::Or, Value::Bool(true)))
}

#[inline]
fn apply(operator: Operator, left: &Value, right: &Value, at: At) -> Result<Value, Halt> {
    use Operator::*;
    use Value::{Bool, Int};
    Ok(match (operator, left, right) {
        (Equal, ..) => Bool(left == right),
        (Unequal, ..) => Bool(left != right),
        (And, &Bool(a), &Bool(b)) => Bool(a && b),
        (Or, &Bool(a), &Bool(b)) => Bool(a || b),
        (Xor, &Bool(a), &Bool(b)) => Bool(a != b),
        (BitAnd, &Int(a), &Int(b)) => Int(a & b),
        (BitOr, &Int(a), &Int(b)) => Int(a | b),
        (BitXor, &Int(a), &Int(b)) => Int(a ^ b),
        (Less, &Int(a), &Int(b)) => Bool(a < b),
        (Greater, &Int(a), &Int(b)) => Bool(a > b),
        (AtMost, &Int(a), &Int(b)) => Bool(a <= b),
        (AtLeast, &Int(a), &Int(b)) => Bool(a >= b),
        (Add, &Int(a), &Int(b)) => Int(a.wrapping_add(b)),
        (Subtract, &Int(a), &Int(b)) => Int(a.wrapping_sub(b)),
        (Multiply, &Int(a), &Int(b)) => Int(a.wrapping_mul(b)),
        (Divide | Remainder, Int(_), Int(0)) => return Err(Halt::fault(at, "division by zero")),
        (Divide, &Int(a), &Int(b)) => Int(a.wrapping_div(b)),
        (Remainder, &Int(a), &Int(b)) => {
            let remainder = a.wrapping_rem(b);
            Int(if remainder < 0 { remainder.wrapping_add(b) } else { remainder })
        }
        _ => return Err(mismatch(operator, [left, right], at)),
    })
}

#[cold]
fn mismatch(operator: Operator, [left, right]: [&Value; 2], at: At) -> Halt {
    let wanted =
        if matches!(operator, Operator::And | Operator::Or | Operator::Xor) { "true or false" } else { "numbers" };
    Halt::fault(at, format!("this operator needs {wanted}, but has {left} and {right}"))
}
