//! An expression as it is written, before its names and types are known.

use std::fmt;

use itertools::Itertools;

use super::TypeName;
use crate::spec::{BinaryOp, Quantifier, Walk};

#[derive(Clone, Debug, PartialEq)]
pub struct Syntax {
    pub form: Box<Form>,
    /// Where its name, literal or operator starts, in bytes.
    pub at: usize,
    height: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    Number(u128),
    /// `true`, `false` and `NULL` too, since a program may give those words another meaning.
    Name(String),
    Prefix(Prefix, Syntax),
    Binary(BinaryOp, Syntax, Syntax),
    Select(Syntax, Syntax, Syntax),
    Cast(TypeName, Syntax),
    Field(Syntax, String),
    Arrow(Syntax, String),
    Index(Syntax, Syntax),
    Call(Function, Syntax),
    SizeOfType(TypeName),
    HoldsAnyLock,
    /// With the variable, the two ends of its range, and the body.
    Quantified(Quantifier, String, [Syntax; 3]),
    /// With the first node, the one to reach, and the field that links them.
    Linked(Walk, Syntax, Option<Syntax>, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    Not,
    Minus,
    Plus,
    Complement,
    Deref,
    Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Old,
    Held,
    SizeOf,
    Overflows,
    IsSet,
    IsAddress,
    Valid,
    IsCell,
    SearchBound,
    /// Its operand is read in [`super::Mode::Machine`].
    Machine,
}

impl Prefix {
    pub(super) const ALL: [Self; 6] =
        [Self::Not, Self::Minus, Self::Plus, Self::Complement, Self::Deref, Self::Address];

    pub(super) fn symbol(self) -> char {
        match self {
            Self::Not => '!',
            Self::Minus => '-',
            Self::Plus => '+',
            Self::Complement => '~',
            Self::Deref => '*',
            Self::Address => '&',
        }
    }
}

impl Function {
    pub(super) fn named(name: &str) -> Option<Self> {
        use Function::*;
        [Old, Held, SizeOf, Overflows, IsSet, IsAddress, Valid, IsCell, SearchBound, Machine]
            .into_iter()
            .find(|it| it.name() == name)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Old => "old",
            Self::Held => "held",
            Self::SizeOf => "sizeof",
            Self::Overflows => "overflows",
            Self::IsSet => "is_set",
            Self::IsAddress => "is_address",
            Self::Valid => "valid",
            Self::IsCell => "is_cell",
            Self::SearchBound => "search_bound",
            Self::Machine => "machine",
        }
    }
}

pub(super) const SELECT: u8 = 1;
const PREFIX: u8 = 12;
const POSTFIX: u8 = 13;

/// C's, with `==>` below all the others.
pub(super) fn precedence(op: BinaryOp) -> u8 {
    use BinaryOp::*;
    match op {
        Implies => 0,
        Or => 2,
        And => 3,
        BitOr => 4,
        BitXor => 5,
        BitAnd => 6,
        Eq | Ne => 7,
        Lt | Le | Gt | Ge => 8,
        Shl | Shr => 9,
        Add | Sub => 10,
        Mul | Div | Rem => 11,
    }
}

impl Form {
    fn operands(&self) -> impl Iterator<Item = &Syntax> {
        let operands = match self {
            Self::Number(_) | Self::Name(_) | Self::SizeOfType(_) | Self::HoldsAnyLock => [None, None, None],
            Self::Prefix(_, a) | Self::Cast(_, a) | Self::Field(a, _) | Self::Arrow(a, _) | Self::Call(_, a) => {
                [Some(a), None, None]
            }
            Self::Linked(_, a, b, _) => [Some(a), b.as_ref(), None],
            Self::Binary(_, a, b) | Self::Index(a, b) => [Some(a), Some(b), None],
            Self::Select(a, b, c) | Self::Quantified(_, _, [a, b, c]) => [Some(a), Some(b), Some(c)],
        };
        operands.into_iter().flatten()
    }
}

impl From<Form> for Syntax {
    fn from(form: Form) -> Self {
        Self::new(form, 0)
    }
}

impl Syntax {
    pub fn new(form: Form, at: usize) -> Self {
        let height = 1 + form.operands().map(Self::height).max().unwrap_or(0);
        Self { form: Box::new(form), at, height }
    }

    /// The number of levels in its tree.
    pub fn height(&self) -> usize {
        self.height
    }

    /// Calls `visit` on this expression and everything in it, outermost first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Syntax)) {
        visit(self);
        self.form.operands().for_each(|operand| operand.walk(visit));
    }

    /// The names that stand for values, each once, in order. Fields, types and the variables of its quantifiers are not
    /// among them.
    pub fn names(&self) -> Vec<&str> {
        let mut found = Vec::new();
        self.push_names(&mut Vec::new(), &mut found);
        found.into_iter().unique().collect()
    }

    fn push_names<'a>(&'a self, bound: &mut Vec<&'a str>, found: &mut Vec<&'a str>) {
        match &*self.form {
            Form::Name(name) if !bound.contains(&name.as_str()) => found.push(name),
            Form::Quantified(_, variable, [from, to, body]) => {
                [from, to].into_iter().for_each(|end| end.push_names(bound, found));
                bound.push(variable);
                body.push_names(bound, found);
                bound.pop();
            }
            other => other.operands().for_each(|operand| operand.push_names(bound, found)),
        }
    }

    /// The types that it names, such as `count_t`, `unsigned long` or `struct node`.
    pub fn type_names(&self) -> Vec<&str> {
        let mut found = Vec::new();
        self.walk(&mut |part| {
            if let Form::Cast(ty, _) | Form::SizeOfType(ty) = &*part.form {
                found.push(ty.base.as_str());
            }
        });
        found.into_iter().unique().collect()
    }

    pub(super) fn is_call_of(&self, function: Function) -> bool {
        matches!(*self.form, Form::Call(found, _) if found == function)
    }

    /// Whether its text starts with a sign that could also join two operands.
    pub(super) fn starts_like_infix(&self) -> bool {
        matches!(*self.form, Form::Prefix(Prefix::Minus | Prefix::Plus | Prefix::Deref | Prefix::Address, _))
    }

    fn precedence(&self) -> u8 {
        match *self.form {
            Form::Binary(op, ..) => precedence(op),
            Form::Select(..) => SELECT,
            Form::Quantified(Quantifier::Forall | Quantifier::Exists, ..) => precedence(BinaryOp::Implies),
            Form::Prefix(..) | Form::Cast(..) => PREFIX,
            _ => POSTFIX,
        }
    }
}

/// An operand, in brackets if it binds less tightly than the given level.
struct Operand<'a>(&'a Syntax, u8);

impl fmt::Display for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0.precedence() < self.1 { write!(f, "({})", self.0) } else { self.0.fmt(f) }
    }
}

impl fmt::Display for Syntax {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &*self.form {
            Form::Number(number) => write!(f, "{number}"),
            Form::Name(name) => f.write_str(name),
            Form::Prefix(op, a) => {
                let doubles = *op != Prefix::Deref && matches!(*a.form, Form::Prefix(inner, _) if inner == *op);
                write!(f, "{}{}", op.symbol(), Operand(a, if doubles { POSTFIX } else { PREFIX }))
            }
            Form::Binary(op, a, b) => write_binary(f, *op, a, b),
            Form::Select(a, b, c) => {
                write!(f, "{} ? {} : {}", Operand(a, SELECT + 1), Operand(b, SELECT + 1), Operand(c, SELECT))
            }
            Form::Cast(ty, a) => {
                let level = if a.starts_like_infix() && !ty.is_guessed && !ty.is_certain() { POSTFIX } else { PREFIX };
                write!(f, "({ty}){}", Operand(a, level))
            }
            Form::Field(a, name) => write!(f, "{}.{name}", Operand(a, POSTFIX)),
            Form::Arrow(a, name) => write!(f, "{}->{name}", Operand(a, POSTFIX)),
            Form::Index(a, index) => write!(f, "{}[{index}]", Operand(a, POSTFIX)),
            Form::Call(function, a) => write!(f, "{}({a})", function.name()),
            Form::Linked(kind, a, b, link) => {
                write!(f, "{}({}, {link})", kind.name(), [a].into_iter().chain(b).format(", "))
            }
            Form::SizeOfType(ty) => write!(f, "sizeof({ty})"),
            Form::HoldsAnyLock => f.write_str("holds_any_lock()"),
            Form::Quantified(quantifier, variable, [from, to, body]) => {
                let (open, close) = if *quantifier == Quantifier::Sum { ("(", ")") } else { (" ", "") };
                let [from, to] = [from, to].map(|end| Operand(end, SELECT + 1));
                write!(f, "{}{open}{variable} in {from}..{to}: {body}{close}", quantifier.word())
            }
        }
    }
}

/// Also brackets what C's precedence settles but few readers remember, as compilers advise.
fn write_binary(f: &mut fmt::Formatter, op: BinaryOp, left: &Syntax, right: &Syntax) -> fmt::Result {
    use BinaryOp::*;
    let own = precedence(op);
    let clear = match op {
        Implies => SELECT + 1,
        Or => precedence(And) + 1,
        BitOr | BitXor | BitAnd | Shl | Shr => PREFIX,
        _ if op.is_comparison() => precedence(Lt) + 1,
        _ => own + 1,
    };
    let level = |operand: &Syntax, may_chain| if may_chain && operand.precedence() == own { own } else { clear };
    let left = Operand(left, level(left, op != Implies && !op.is_comparison()));
    let right = Operand(right, level(right, op == Implies));
    write!(f, "{left} {} {right}", op.symbol())
}
