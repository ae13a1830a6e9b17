//! What a sentence says of states and calls, before its names are looked up.

use super::passage::tokens;
use crate::spec::{
    BinaryOp, Happening, Source, Watch,
    text::{self, Form, Prefix},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Term(Term),
    /// A term that is joined to a comparison in words. Unless it is plainly a condition, it is one more operand of that
    /// comparison ("`x` is `A` or `B`"), or one more subject ("`p` or `q` is NULL").
    Joined {
        term: Term,
        as_operand: Option<Box<Formula>>,
        as_subject: Option<Box<Formula>>,
    },
    /// What a response stores to. Its indexes read the state before the call.
    Target(Term),
    /// Each cell of it has the value that it had before.
    Unchanged(Term),
    Result,
    /// Some pointer argument is NULL, or some integer one is 0.
    AnyArgument {
        is_null: bool,
        is_zero: bool,
    },
    Happens(Event),
    /// The call waits on no condition or semaphore.
    NeverBlocks,
    /// Reads the state before the call or the change.
    Before(Box<Formula>),
    Not(Box<Formula>),
    Binary(BinaryOp, Box<Formula>, Box<Formula>),
    /// The words have two readings, or none, for this reason.
    Unclear(String),
}

/// Something that no single state shows.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub happening: Happening,
    pub operands: Vec<Term>,
}

/// A C expression, as text.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub text: String,
    pub line: u32,
    /// It was in backticks, so it is meant as C. Any other word may be mere prose.
    pub quoted: bool,
    /// The row of a glossary that it comes from.
    pub defined_at: Option<Source>,
}

impl Term {
    pub fn code(text: impl Into<String>, line: u32) -> Self {
        Self { text: text.into(), line, quoted: true, defined_at: None }
    }

    /// Whether its form alone shows that it is true or false.
    pub(super) fn is_condition(&self) -> bool {
        text::parse(&self.text).is_ok_and(|syntax| match *syntax.form {
            Form::Binary(op, ..) => op.is_comparison() || op.is_logical(),
            ref other => matches!(other, Form::Prefix(Prefix::Not, _)),
        })
    }

    pub(super) fn is_literal(&self) -> bool {
        self.text == "NULL" || self.text.parse::<i128>().is_ok()
    }

    pub(super) fn names_result(&self) -> bool {
        tokens(&self.text).any(|it| it.text == "result")
    }

    /// Where it is written, if it is part of a sentence at `sentence`.
    pub fn source(&self, sentence: &Source) -> Source {
        self.defined_at.clone().unwrap_or(Source { line: self.line, ..sentence.clone() })
    }
}

impl Event {
    pub fn new(happening: Happening, operands: impl IntoIterator<Item = Term>) -> Self {
        Self { happening, operands: operands.into_iter().collect() }
    }

    pub fn watch(&self, function: Option<&str>) -> Watch {
        let operands = self.operands.iter().map(|operand| operand.text.clone()).collect();
        Watch { function: function.map(String::from), happening: self.happening, operands }
    }

    /// A glossary may serve several modules, so the functions that it lists need not all exist.
    pub(super) fn terms(&self) -> &[Term] {
        if self.happening == Happening::Error { &[] } else { &self.operands }
    }
}

impl Formula {
    /// It and all that is in it.
    fn parts(&self) -> Vec<&Self> {
        let inner = match self {
            Self::Before(inner) | Self::Not(inner) => inner.parts(),
            Self::Binary(_, left, right) => [left.parts(), right.parts()].concat(),
            _ => Vec::new(),
        };
        [vec![self], inner].concat()
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.parts().into_iter().flat_map(|part| match part {
            Self::Term(term) | Self::Joined { term, .. } | Self::Target(term) | Self::Unchanged(term) => {
                std::slice::from_ref(term)
            }
            Self::Happens(event) => event.terms(),
            _ => &[],
        })
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.parts().into_iter().filter_map(|part| if let Self::Happens(event) = part { Some(event) } else { None })
    }

    pub(super) fn events_mut(&mut self) -> Vec<&mut Event> {
        match self {
            Self::Happens(event) => vec![event],
            Self::Before(inner) | Self::Not(inner) => inner.events_mut(),
            Self::Binary(_, left, right) => left.events_mut().into_iter().chain(right.events_mut()).collect(),
            _ => Vec::new(),
        }
    }

    /// What is left of a list of responses without "never block", if anything, and whether that was in it.
    pub(super) fn without_blocking(self) -> (Option<Self>, bool) {
        match self {
            Self::NeverBlocks => (None, true),
            Self::Binary(BinaryOp::And, left, right) => {
                let ((left, in_left), (right, in_right)) = (left.without_blocking(), right.without_blocking());
                (left.into_iter().chain(right).reduce(Self::and), in_left || in_right)
            }
            other => (Some(other), false),
        }
    }

    /// Of a list of responses, whether the last is about what is returned.
    pub(super) fn ends_with_result(&self) -> bool {
        match self {
            Self::Binary(BinaryOp::And, _, last) => last.ends_with_result(),
            _ => {
                self.parts().contains(&&Self::Result)
                    || self.terms().any(Term::names_result)
                    || self.events().any(|it| it.happening == Happening::ReturnsNew)
            }
        }
    }

    /// As one C expression, if it is only terms and operators.
    pub(super) fn in_c(&self) -> Option<String> {
        let operand = |it: &Self| {
            let text = it.in_c()?;
            let is_tight = match *text::parse(&text).ok()?.form {
                Form::Binary(op, ..) => op.is_comparison() && matches!(self, Self::Binary(op, ..) if op.is_logical()),
                ref other => !matches!(other, Form::Select(..) | Form::Quantified(..)),
            };
            Some(if is_tight { text } else { format!("({text})") })
        };
        match self {
            Self::Term(term) => Some(term.text.clone()),
            Self::Joined { term, .. } if term.is_condition() => Some(term.text.clone()),
            Self::Result => Some("result".into()),
            Self::Before(inner) => inner.in_c(),
            Self::Not(inner) => Some(format!("!({})", inner.in_c()?)),
            Self::Binary(op, left, right) => Some(format!("{} {} {}", operand(left)?, op.symbol(), operand(right)?)),
            _ => None,
        }
    }

    /// The same, of one state, and in brackets wherever they could matter. Its terms need not be C.
    pub fn bracketed(&self) -> Option<String> {
        match self {
            Self::Term(term) | Self::Joined { term, as_operand: None, as_subject: None } => Some(term.text.clone()),
            Self::Not(inner) => Some(format!("!({})", inner.bracketed()?)),
            Self::Binary(op, left, right) => {
                let is_word = |it: &String| it.chars().all(|it| it.is_alphanumeric() || "_.".contains(it));
                let [left, right] =
                    [left, right].map(|it| it.bracketed().map(|it| if is_word(&it) { it } else { format!("({it})") }));
                Some(format!("{} {} {}", left?, op.symbol(), right?))
            }
            _ => None,
        }
    }

    pub fn happens(happening: Happening, operands: impl IntoIterator<Item = Term>) -> Self {
        Self::Happens(Event::new(happening, operands))
    }

    pub fn binary(op: BinaryOp, left: Self, right: Self) -> Self {
        Self::Binary(op, Box::new(left), Box::new(right))
    }

    pub fn and(self, other: Self) -> Self {
        Self::binary(BinaryOp::And, self, other)
    }

    pub fn or(self, other: Self) -> Self {
        Self::binary(BinaryOp::Or, self, other)
    }

    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub fn before(self) -> Self {
        Self::Before(Box::new(self))
    }

    /// `first op rest[0] op rest[1]`, and so on.
    pub fn chain(op: BinaryOp, first: Self, rest: impl IntoIterator<Item = Self>) -> Self {
        rest.into_iter().fold(first, |left, right| Self::binary(op, left, right))
    }
}
