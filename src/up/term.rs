//! Expressions on mathematical integers that know their range, and simplify by it as they are built.

use std::rc::Rc;

pub use crate::analysis::numeric::Range;
use crate::spec::{BinaryOp, Name, fold::mirrored};

impl Range {
    /// The integers that PAT, FDR and SPIN all compute with.
    pub const WORD: Self = Self::around_zero(i32::MAX as i128);
}

/// A number or a truth value. A truth value has the range of 0 and 1, but is never used as a number.
#[derive(Clone, Debug)]
pub struct Term {
    node: Rc<Node>,
    pub range: Range,
    /// Some part of it may leave [`Range::WORD`], so it can be compared by its range but not emitted.
    pub wide: bool,
    pub size: usize,
}

#[derive(Debug, PartialEq)]
pub enum Node {
    Truth(bool),
    Number(i128),
    Constant(Name, i128),
    /// A parameter of the process, or an input of the transition.
    Bound(Name),
    Read(Slot),
    PowerOfTwo(Term),
    Not(Term),
    /// Arithmetic, a comparison, `And` or `Or`. The last two short-circuit.
    Binary(BinaryOp, Term, Term),
}

/// A variable, or a cell of an array.
#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub variable: Name,
    pub index: Option<Term>,
}

impl Slot {
    pub fn scalar(variable: &str) -> Self {
        Self { variable: variable.into(), index: None }
    }

    pub fn cell(variable: &str, index: &Term) -> Self {
        Self { variable: variable.into(), index: Some(index.clone()) }
    }

    pub fn read(&self, range: Range) -> Term {
        Term::new(Node::Read(self.clone()), range)
    }
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        self.node == other.node
    }
}

impl From<i128> for Term {
    fn from(value: i128) -> Self {
        Self::new(Node::Number(value), Range::new(value, value))
    }
}

impl From<&Term> for Term {
    fn from(term: &Term) -> Self {
        term.clone()
    }
}

impl Node {
    fn operands(&self) -> impl Iterator<Item = &Term> {
        let operands = match self {
            Self::Read(slot) => [slot.index.as_ref(), None],
            Self::PowerOfTwo(a) | Self::Not(a) => [Some(a), None],
            Self::Binary(_, a, b) => [Some(a), Some(b)],
            _ => [None, None],
        };
        operands.into_iter().flatten()
    }
}

impl Term {
    fn new(node: Node, range: Range) -> Self {
        let wide = !Range::WORD.includes(range) || node.operands().any(|operand| operand.wide);
        let size = 1 + node.operands().map(|operand| operand.size).sum::<usize>();
        Self { node: Rc::new(node), range, wide, size }
    }

    pub fn truth(value: bool) -> Self {
        Self::new(Node::Truth(value), Range::new(value.into(), value.into()))
    }

    pub fn constant(name: &str, value: i128) -> Self {
        Self::new(Node::Constant(name.into(), value), Range::new(value, value))
    }

    pub fn bound(name: &str, range: Range) -> Self {
        Self::new(Node::Bound(name.into()), range)
    }

    /// A number of which only the sign is known, and that it lies outside [`Range::ALL`].
    pub fn huge(negative: bool) -> Self {
        let (near, far) = (Range::ALL.high / 2, Range::ALL.high);
        Self::new(Node::Number(0), if negative { Range::new(-far, -near) } else { Range::new(near, far) })
    }

    /// The exponent is from 0 to 30.
    pub fn power_of_two(exponent: &Term) -> Self {
        Self::computed(
            Node::PowerOfTwo(exponent.clone()),
            Range::new(1 << exponent.range.low, 1 << exponent.range.high),
        )
    }

    fn computed(node: Node, range: Range) -> Self {
        if range.low == range.high { range.low.into() } else { Self::new(node, range) }
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    /// Its only possible value.
    pub fn value(&self) -> Option<i128> {
        (self.range.low == self.range.high).then_some(self.range.low)
    }

    /// The same term, where it is known to lie in `range`.
    pub fn within(&self, range: Range) -> Self {
        let range = Some(self.range.meet(range)).filter(|range| !range.is_empty()).unwrap_or(self.range);
        Self { range, ..self.clone() }
    }

    pub fn reads(&self, is_wanted: &impl Fn(&Name) -> bool) -> bool {
        matches!(self.node(), Node::Read(slot) if is_wanted(&slot.variable))
            || self.node.operands().any(|operand| operand.reads(is_wanted))
    }

    /// Whether it depends on this parameter or input.
    pub fn mentions(&self, bound: &str) -> bool {
        matches!(self.node(), Node::Bound(name) if &**name == bound)
            || self.node.operands().any(|it| it.mentions(bound))
    }

    /// With numbers in place of the parameters and inputs that have one.
    pub fn given(&self, value: &impl Fn(&Name) -> Option<i128>) -> Self {
        let node = match self.node() {
            Node::Bound(name) if let Some(value) = value(name) => return value.into(),
            Node::Read(Slot { variable, index: Some(index) }) => Node::Read(Slot::cell(variable, &index.given(value))),
            Node::PowerOfTwo(exponent) => Node::PowerOfTwo(exponent.given(value)),
            Node::Not(condition) => return condition.given(value).not(),
            Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) => {
                return a.given(value).connect(*op, b.given(value));
            }
            Node::Binary(op, a, b) if op.is_comparison() => return a.given(value).compare(*op, b.given(value)),
            Node::Binary(op, a, b) => Node::Binary(*op, a.given(value), b.given(value)),
            _ => return self.clone(),
        };
        Self::new(node, self.range)
    }

    pub fn plus(&self, other: impl Into<Term>) -> Self {
        let other = other.into();
        match (self.node(), other.node()) {
            (_, Node::Number(_)) if let Some(sum) = other.value().and_then(|it| self.shifted(it)) => sum,
            _ if self.value() == Some(0) => other,
            (_, Node::Number(value @ ..=0)) if other.value().is_some() => self.minus(-value),
            _ => self.arithmetic(BinaryOp::Add, other, i128::saturating_add),
        }
    }

    pub fn minus(&self, other: impl Into<Term>) -> Self {
        let other = other.into();
        match (other.node(), other.value()) {
            (_, Some(0)) => self.clone(),
            (Node::Number(_), Some(value)) if let Some(difference) = self.shifted(-value) => difference,
            (Node::Number(_), Some(value @ ..0)) => self.plus(-value),
            _ => self.arithmetic(BinaryOp::Sub, other, i128::saturating_sub),
        }
    }

    /// `x + (a + b)` for `(x + a) + b`, if all are small.
    fn shifted(&self, b: i128) -> Option<Self> {
        let Node::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), x, a) = self.node() else { return None };
        let (Node::Number(a), small) = (a.node(), Range::around_zero(1 << 28)) else { return None };
        let is_small = !self.wide && small.includes(x.range) && small.contains(*a) && small.contains(b);
        let range = Range::new(self.range.low.saturating_add(b), self.range.high.saturating_add(b));
        is_small.then(|| x.plus(if *op == BinaryOp::Add { b + a } else { b - a }).within(range))
    }

    /// The `x` of `x * factor`.
    fn without_factor(&self, factor: &Term) -> Option<&Term> {
        match self.node() {
            Node::Binary(BinaryOp::Mul, x, it) if it.value().is_some() && it.value() == factor.value() => Some(x),
            _ => None,
        }
    }

    pub fn negated(&self) -> Self {
        Self::from(0).minus(self)
    }

    pub fn times(&self, other: impl Into<Term>) -> Self {
        let other = other.into();
        match (self.value(), other.value()) {
            (Some(1), _) => other,
            (_, Some(1)) => self.clone(),
            _ => self.arithmetic(BinaryOp::Mul, other, i128::saturating_mul),
        }
    }

    /// Of a number that is not negative, by one that is positive.
    pub fn over(&self, divisor: impl Into<Term>) -> Self {
        let divisor = divisor.into();
        if divisor.value() == Some(1) {
            return self.clone();
        }
        let quotient = self.arithmetic(BinaryOp::Div, divisor.clone(), |a, b| a / b.max(1));
        self.without_factor(&divisor).map_or(quotient.clone(), |exact| exact.within(quotient.range))
    }

    /// Of a number that is not negative, by one that is positive.
    pub fn modulo(&self, divisor: impl Into<Term>) -> Self {
        let divisor = divisor.into();
        match (self.value(), divisor.value()) {
            _ if self.without_factor(&divisor).is_some() => 0.into(),
            _ if self.range.high < divisor.range.low => self.clone(),
            (Some(a), Some(b)) => (a % b.max(1)).into(),
            _ => {
                let range = Range::new(0, self.range.high.min(divisor.range.high - 1));
                Self::computed(Node::Binary(BinaryOp::Rem, self.clone(), divisor), range)
            }
        }
    }

    /// The operator is monotone in each operand, so the ends of their ranges give the ends of its own.
    fn arithmetic(&self, op: BinaryOp, other: Term, compute: impl Fn(i128, i128) -> i128) -> Self {
        let (a, b) = (self.range, other.range);
        let ends = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)].map(|(a, b)| compute(a, b));
        let range =
            Range::new(ends.into_iter().fold(i128::MAX, i128::min), ends.into_iter().fold(i128::MIN, i128::max));
        Self::computed(Node::Binary(op, self.clone(), other), range)
    }

    pub fn compare(&self, op: BinaryOp, other: impl Into<Term>) -> Self {
        let other = other.into();
        if solutions(op, other.range).meet(self.range).is_empty() {
            return Self::truth(false);
        }
        if solutions(op.opposite(), other.range).meet(self.range).is_empty() {
            return Self::truth(true);
        }
        if let (Some(a), Some(b), BinaryOp::Eq | BinaryOp::Ne) = (self.value(), other.value(), op) {
            return Self::truth((a == b) == (op == BinaryOp::Eq));
        }
        Self::new(Node::Binary(op, self.clone(), other), Range::FLAG)
    }

    pub fn equals(&self, other: impl Into<Term>) -> Self {
        self.compare(BinaryOp::Eq, other)
    }

    pub fn differs(&self, other: impl Into<Term>) -> Self {
        self.compare(BinaryOp::Ne, other)
    }

    pub fn below(&self, other: impl Into<Term>) -> Self {
        self.compare(BinaryOp::Lt, other)
    }

    pub fn outside(&self, range: Range) -> Self {
        self.below(range.low).or(self.compare(BinaryOp::Gt, range.high))
    }

    pub fn not(&self) -> Self {
        match self.node() {
            Node::Truth(value) => Self::truth(!value),
            Node::Not(inner) => inner.clone(),
            Node::Binary(op, a, b) if op.is_comparison() => a.compare(op.opposite(), b),
            _ => Self::new(Node::Not(self.clone()), Range::FLAG),
        }
    }

    pub fn and(&self, other: Term) -> Self {
        self.connect(BinaryOp::And, other)
    }

    pub fn or(&self, other: Term) -> Self {
        self.connect(BinaryOp::Or, other)
    }

    pub fn any(conditions: impl IntoIterator<Item = Term>) -> Self {
        conditions.into_iter().fold(Self::truth(false), |any, condition| any.or(condition))
    }

    pub fn all(conditions: impl IntoIterator<Item = Term>) -> Self {
        conditions.into_iter().fold(Self::truth(true), |all, condition| all.and(condition))
    }

    fn connect(&self, op: BinaryOp, other: Term) -> Self {
        let deciding = i128::from(op == BinaryOp::Or);
        match (self.value(), other.value()) {
            (Some(value), _) if value == deciding => self.clone(),
            (_, Some(value)) if value != deciding => self.clone(),
            (Some(_), _) | (_, Some(_)) => other,
            _ => Self::new(Node::Binary(op, self.clone(), other), Range::FLAG),
        }
    }

    /// The ranges that cells and conditions lie in whenever this condition has the value `holds`.
    pub fn implications(&self, holds: bool) -> Vec<(Term, Range)> {
        match self.node() {
            Node::Not(inner) => inner.implications(!holds),
            Node::Binary(op, a, b) if *op == if holds { BinaryOp::And } else { BinaryOp::Or } => {
                [a.implications(holds), b.implications(holds)].concat()
            }
            Node::Binary(op, a, b) if op.is_comparison() => {
                let op = if holds { *op } else { op.opposite() };
                let sides = [(a, op, b), (b, mirrored(op), a)].into_iter();
                let cells = sides.filter(|(cell, ..)| matches!(cell.node(), Node::Read(_)));
                let range = |cell: &Term, op, other: &Term| match other.value() {
                    Some(end) if op == BinaryOp::Ne && end == cell.range.low => Range::new(end + 1, cell.range.high),
                    _ => solutions(op, other.range),
                };
                let itself = (a.compare(op, b), Term::truth(true).range);
                cells.map(|(cell, op, other)| (cell.clone(), range(cell, op, other))).chain([itself]).collect()
            }
            _ => vec![(self.clone(), Term::truth(holds).range)],
        }
    }
}

/// A range with every `x` for which `x op y` holds of some `y` in `other`.
fn solutions(op: BinaryOp, other: Range) -> Range {
    match op {
        BinaryOp::Eq => other,
        BinaryOp::Lt => Range::new(i128::MIN, other.high - 1),
        BinaryOp::Le => Range::new(i128::MIN, other.high),
        BinaryOp::Gt => Range::new(other.low + 1, i128::MAX),
        BinaryOp::Ge => Range::new(other.low, i128::MAX),
        _ => Range::new(i128::MIN, i128::MAX),
    }
}
