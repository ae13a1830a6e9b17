//! From a sentence's formula to a typed expression on mathematical integers.

use super::{
    Binding, Refusal,
    names::{InScope, Symbols},
    pitfalls,
};
use crate::{
    error::Diagnostic,
    extract::harness::{has_part, is_stand_in},
    model,
    requirements::{Formula, Term},
    spec::{
        BinaryOp, Expr, ExprKind, FunctionId, Layout, Place, Source, Type, UnaryOp, fold,
        text::{self, Elaborator, Form, Meaning, Mode, Names, Problem, Syntax, TextError, promote},
    },
};

/// The most cells that a rule compares one by one.
pub const MAX_CELLS: u64 = 4096;

pub struct Lowering<'a> {
    names: InScope<'a>,
    source: &'a Source,
}

impl<'a> Lowering<'a> {
    /// For a sentence at `source`, which is about calls of `function` if that is given.
    pub fn new(symbols: &'a Symbols, function: Option<FunctionId>, source: &'a Source) -> Self {
        Self { names: symbols.within(function), source }
    }

    /// For a sentence about an outside function, whose `result` is this value.
    pub fn returning(symbols: &'a Symbols, result: &'a Expr, source: &'a Source) -> Self {
        let mut names = symbols.within(None);
        names.outside_result = Some(result);
        Self { names, source }
    }

    pub fn source(&self) -> &Source {
        self.source
    }

    /// A value of any type, in one state.
    pub fn operand(&self, term: &Term) -> Binding<Expr> {
        let value = self.value(&Formula::Term(term.clone()))?;
        Ok(without_old(&value))
    }

    pub fn equal(&self, a: Expr, b: Expr) -> Binding<Expr> {
        self.operated(BinaryOp::Eq, a, b)
    }

    /// In words, a number that is "NULL" is 0.
    fn operated(&self, op: BinaryOp, a: Expr, b: Expr) -> Binding<Expr> {
        let is_null = b.ty().is_pointer() && b.is_false() && !a.ty().is_pointer();
        let b = if is_null { Expr::constant(0, Type::Math) } else { b };
        self.typed(Form::Binary(op, operand(0), operand(1)).into(), vec![Meaning::Value(a), Meaning::Value(b)])
    }

    pub fn number(&self, formula: &Formula) -> Binding<Expr> {
        let number = self.value(formula)?;
        match *number.ty() == Type::Math && !reads_old(&number) {
            true => Ok(number),
            false => Err(Refusal::Unread("a whole number is needed there, with no `old` in it".into())),
        }
    }

    /// `None` if the number is not a constant.
    pub fn constant(&self, formula: &Formula) -> Binding<Option<i128>> {
        Ok(fold::rewrite(&self.number(formula)?, &mut |_| None).as_const())
    }

    pub fn place(&self, term: &Term) -> Binding<Place> {
        self.elaborator().place(&self.parse(term)?).map(fold::place).map_err(|error| self.refusal(term, error))
    }

    pub fn condition(&self, formula: &Formula) -> Binding<Expr> {
        let condition = self.truth(formula)?;
        if condition.any(&|part| *part.kind() == ExprKind::HoldsAnyLock) {
            return Err(Refusal::Unread("a rule cannot use `holds_any_lock()`; write `held(m)`".into()));
        }
        Ok(condition)
    }

    /// A condition that has no state before it.
    pub fn in_one_state(&self, formula: &Formula) -> Binding<Expr> {
        let condition = self.condition(formula)?;
        match reads_old(&condition) {
            true => Err(Refusal::Unread("this condition speaks of one state, so it cannot use `old`".into())),
            false => Ok(condition),
        }
    }

    fn truth(&self, formula: &Formula) -> Binding<Expr> {
        match formula {
            Formula::Before(inner) => Ok(before(&self.truth(inner)?)),
            Formula::Term(term) => {
                let value = self.value(formula)?;
                if value.as_const().is_some() && *value.ty() != Type::Bool {
                    let text = &term.text;
                    return Err(Refusal::Unread(format!(
                        "`{text}` is a constant, not a condition; compare a variable with it"
                    )));
                }
                self.elaborator().condition(&self.parse(term)?).map_err(|error| self.refusal(term, error))
            }
            Formula::Joined { term, as_operand, as_subject } => {
                let alone = Formula::Term(term.clone());
                let value = self.value(&alone)?;
                let is_constant = value.reads().is_empty();
                let other = if is_constant { as_operand } else { as_subject };
                match other {
                    _ if *value.ty() == Type::Bool && value.as_read().is_none() && !is_constant => self.truth(&alone),
                    Some(other) if is_constant || *value.ty() != Type::Bool => self.truth(other),
                    _ => Err(Refusal::Unread(format!(
                        "`{}` could be a condition of its own, or part of the comparison beside it; write the condition \
                         as one C expression",
                        term.text
                    ))),
                }
            }
            _ => self.value(formula),
        }
    }

    fn value(&self, formula: &Formula) -> Binding<Expr> {
        match formula {
            Formula::Joined { .. } => self.truth(formula),
            Formula::Term(term) => {
                let value = self.elaborator().value(&self.parse(term)?).map_err(|error| self.refusal(term, error))?;
                if value.any(&|part| matches!(part.kind(), ExprKind::Old(it) if self.names.reads_errno(it))) {
                    return Err(Refusal::Unsupported(
                        "`errno` is read only as the call returns, so it has no `old`".into(),
                    ));
                }
                Ok(value)
            }
            Formula::Happens(event) => Ok(self.names.noted(event)?.expr),
            Formula::AnyArgument { is_null, is_zero } => {
                let counts =
                    |it: &Expr| if it.ty().is_pointer() { *is_null } else { *is_zero && *it.ty() != Type::Bool };
                let blank = self
                    .names
                    .arguments()
                    .into_iter()
                    .filter(counts)
                    .map(|it| self.equal(it, Expr::constant(0, Type::Math)));
                let any =
                    blank.collect::<Binding<Vec<_>>>()?.into_iter().reduce(|a, b| Expr::binary(BinaryOp::Or, a, b));
                any.ok_or_else(|| Refusal::Unread("the function has no such argument".into()))
            }
            Formula::NeverBlocks => Err(Refusal::Unread("\"never block\" takes no condition".into())),
            Formula::Target(term) => {
                let value = self.value(&Formula::Term(term.clone()))?;
                if !self.names.reads_errno(&value) {
                    self.require_state(term, &value)?;
                }
                Ok(self.picked_before(&value))
            }
            Formula::Unchanged(term) => self.unchanged(term),
            Formula::Result => self.typed(operand(0), vec![self.names.result()?]),
            Formula::Before(inner) => Ok(before(&self.value(inner)?)),
            Formula::Not(inner) => match inner.events().find_map(|it| self.names.noted(it).ok()?.unseen) {
                Some(why) => Err(Refusal::Unsupported(why)),
                None => Ok(not(self.truth(inner)?)),
            },
            Formula::Binary(op, a, b) if op.is_logical() => Ok(Expr::binary(*op, self.truth(a)?, self.truth(b)?)),
            Formula::Binary(op, a, b) => self.operated(*op, self.value(a)?, self.value(b)?),
            Formula::Unclear(reason) => Err(Refusal::Unread(reason.clone())),
        }
    }

    fn unchanged(&self, term: &Term) -> Binding<Expr> {
        let layout = self.names.layout();
        let values = match self.elaborator().place(&self.parse(term)?) {
            Ok(place) if matches!(place.ty(), Type::Array(..) | Type::Struct(_)) => {
                let unsupported = |why| Err(Refusal::Unsupported(format!("`{}` {why}", term.text)));
                if layout.cell_count(place.ty()) > MAX_CELLS {
                    return unsupported(format!("has more than {MAX_CELLS} cells; name the elements that matter"));
                } else if has_part(layout, place.ty(), |ty| matches!(ty, Type::Opaque(_)) || is_stand_in(ty)) {
                    return unsupported("has a part that is not modelled; name the other fields".into());
                }
                place
                    .scalars(layout)
                    .iter()
                    .filter(|cell| !cell.ty().is_sync())
                    .map(|cell| promote(cell.read()))
                    .collect()
            }
            _ => vec![self.value(&Formula::Term(term.clone()))?],
        };
        self.require_state(term, values.first().unwrap_or(&Expr::bool(true)))?;
        let is_same = |value: &Expr| Expr::binary(BinaryOp::Eq, self.picked_before(value), before(value));
        Ok(conjunction(&values.iter().map(is_same).collect::<Vec<_>>()))
    }

    fn require_state(&self, term: &Term, value: &Expr) -> Binding<()> {
        let is_result = |place: &Place| matches!(self.names.result(), Ok(Meaning::Place(it)) if it.root == place.root);
        match value.any(&is_state) || value.reads().into_iter().any(is_result) {
            true => Ok(()),
            false => Err(Refusal::Unread(format!("`{}` is not state, so nothing can change it", term.text))),
        }
    }

    /// In a call, a target is the cell that its indexes and pointers picked before the call.
    fn picked_before(&self, value: &Expr) -> Expr {
        match value.kind() {
            _ if self.names.function.is_none() => value.clone(),
            ExprKind::Read(place) => place.map(&mut before).read(),
            _ => map(value, |part| self.picked_before(part)),
        }
    }

    /// Has the elaborator check and convert the operands of an operator that was written in words.
    fn typed(&self, syntax: Syntax, operands: Vec<Meaning>) -> Binding<Expr> {
        let names = Operands { layout: self.names.layout(), operands };
        Elaborator::new(&names, Mode::Math).value(&syntax).map_err(|error| Refusal::Unread(error.to_string()))
    }

    fn elaborator(&self) -> Elaborator<'_> {
        Elaborator::new(&self.names, Mode::Math)
    }

    fn parse(&self, term: &Term) -> Binding<Syntax> {
        let syntax = text::parse(&term.text).map_err(|error| self.refusal(term, error))?;
        let pitfall = pitfalls::find(&syntax, &term.text);
        pitfall.map_or(Ok(syntax), |why| Err(Refusal::Unread(format!("in `{}`: {why}", term.text))))
    }

    fn refusal(&self, term: &Term, error: TextError) -> Refusal {
        let help = error.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
        let reason = format!("in `{}`: {error}{help}", term.text);
        match &error.problem {
            Problem::UnknownName(name) => self.names.resolve(name).err().unwrap_or(Refusal::Unread(reason)),
            Problem::UnknownField { of, .. } if *of != Type::Void.to_string() => {
                let source = term.source(self.source);
                Refusal::BadInput(vec![Diagnostic {
                    help: error.help.clone(),
                    ..Diagnostic::at(&source, error.to_string())
                }])
            }
            Problem::Unsupported(_) | Problem::UnknownField { .. } => Refusal::Unsupported(reason),
            Problem::Syntax(_) | Problem::UnknownType(_) | Problem::Type(_) => Refusal::Unread(reason),
        }
    }
}

/// Values that are already typed, named by position.
struct Operands<'a> {
    layout: &'a Layout,
    operands: Vec<Meaning>,
}

fn operand(position: usize) -> Syntax {
    Form::Name(position.to_string()).into()
}

impl Names for Operands<'_> {
    fn layout(&self) -> &Layout {
        self.layout
    }

    fn lookup(&self, name: &str) -> Option<Meaning> {
        self.operands.get(name.parse::<usize>().ok()?).cloned()
    }
}

/// What a call ensures if it must meet the first of these branches whose condition holds before it.
pub fn first_that_applies(branches: Vec<(Option<Expr>, Expr)>) -> Expr {
    let joined = branches.into_iter().rev().fold(None, |otherwise, (when, ensures)| {
        let Some(when) = when else { return Some(ensures) };
        // A condition that is not defined is false, where a response would be broken.
        let when = before(&guarded(model::Formula::new(&when).defined, when));
        let then = Expr::binary(BinaryOp::Implies, when.clone(), ensures);
        let otherwise = otherwise.map(|otherwise| Expr::binary(BinaryOp::Implies, not(when), otherwise));
        Some(otherwise.into_iter().fold(then, |then, otherwise| Expr::binary(BinaryOp::And, then, otherwise)))
    });
    joined.unwrap_or_else(|| Expr::bool(true))
}

/// The opposite of a condition on a call, which also holds where an index is out of range or a divisor is zero.
pub fn unless(condition: Expr) -> Expr {
    // The clients see to their own pointers.
    let mut is_valid =
        |part: &Expr| matches!(part.kind(), ExprKind::Unary(UnaryOp::IsCell, _)).then(|| Expr::bool(true));
    not(guarded(fold::rewrite(&model::Formula::new(&condition).defined, &mut is_valid), condition))
}

fn guarded(guard: Expr, condition: Expr) -> Expr {
    if guard.is_true() { condition } else { Expr::binary(BinaryOp::And, guard, condition) }
}

pub fn is_as_before(cell: &Place) -> Expr {
    let value = promote(cell.read());
    Expr::binary(BinaryOp::Eq, value.clone(), before(&value))
}

pub fn reads_old(expr: &Expr) -> bool {
    expr.any(&|part| matches!(part.kind(), ExprKind::Old(_)))
}

pub fn without_old(expr: &Expr) -> Expr {
    match expr.kind() {
        ExprKind::Old(inner) => without_old(inner),
        _ => map(expr, without_old),
    }
}

/// Puts `old` round each read of the state, and round nothing else.
pub fn before(expr: &Expr) -> Expr {
    match expr.kind() {
        ExprKind::Old(inner) => before(inner),
        ExprKind::Cast(inner) if is_state(inner) && promote(inner.clone()) == *expr => without_old(expr).old(),
        _ if is_state(expr) => without_old(expr).old(),
        _ => map(expr, before),
    }
}

fn is_state(expr: &Expr) -> bool {
    match expr.kind() {
        ExprKind::Read(place) | ExprKind::Held(place) => place.is_shared(),
        ExprKind::Unary(op, _) => matches!(op, UnaryOp::IsValid | UnaryOp::IsCell),
        _ => false,
    }
}

/// The same node over other operands. It is not simplified, so that a rule prints as it was written.
fn map(expr: &Expr, mut f: impl FnMut(&Expr) -> Expr) -> Expr {
    Expr::new(expr.kind().map(&mut f), expr.ty().clone())
}

pub fn replaced(expr: &Expr, part: &Expr, by: &Expr) -> Expr {
    if expr == part { by.clone() } else { map(expr, |operand| replaced(operand, part, by)) }
}

fn not(condition: Expr) -> Expr {
    Expr::unary(UnaryOp::Not, condition)
}

/// Its depth grows slowly with its length.
pub fn conjunction(conditions: &[Expr]) -> Expr {
    const FLAT: usize = 8;
    let both = |a, b| Expr::binary(BinaryOp::And, a, b);
    if conditions.len() <= FLAT {
        return conditions.iter().cloned().reduce(both).unwrap_or_else(|| Expr::bool(true));
    }
    let (left, right) = conditions.split_at(conditions.len() / 2);
    both(conjunction(left), conjunction(right))
}
