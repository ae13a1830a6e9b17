//! Expressions and types as text, for requirements and for `spec.yaml`.
//!
//! [`parse`] gives an untyped [`Syntax`], an [`Elaborator`] gives that its meaning over some [`Names`],
//! and a [`Printer`] goes back. Elaborating what was printed gives the very same expression.

mod describe;
mod elaborate;
mod exact;
mod names;
mod parse;
mod print;
mod syntax;
mod token;
mod type_name;
pub(super) mod typing;

use std::fmt;

pub use describe::describe_rule;
pub use elaborate::{Elaborator, promote};
pub use exact::{exact, exact_place};
pub use names::{BitField, Meaning, Names, SpecNames};
pub use parse::{MAX_HEIGHT, MAX_NESTING, parse, parse_type};
pub use print::Printer;
pub use syntax::{Form, Function, Prefix, Syntax};
pub use token::is_name;
pub use type_name::TypeName;

/// What arithmetic means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// For rules, `requires` and `succeeds`: every integer is a mathematical one.
    Math,
    /// For steps: each operator works, and wraps, in the one type of its operands.
    Machine,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TextError {
    /// In bytes from the start of the text.
    pub at: usize,
    pub problem: Problem,
    pub help: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    /// The text is not an expression.
    Syntax(String),
    /// A form that is understood, but cannot be checked yet.
    Unsupported(String),
    UnknownName(String),
    UnknownType(String),
    UnknownField {
        of: String,
        name: String,
    },
    /// The parts do not fit together.
    Type(String),
}

impl TextError {
    fn new(at: usize, problem: Problem) -> Self {
        Self { at, problem, help: None }
    }

    fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl fmt::Display for TextError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.problem {
            Problem::Syntax(cause) | Problem::Type(cause) => f.write_str(cause),
            Problem::Unsupported(form) => write!(f, "{form} is not supported yet"),
            Problem::UnknownName(name) => write!(f, "unknown name `{name}`"),
            Problem::UnknownType(name) => write!(f, "unknown type `{name}`"),
            Problem::UnknownField { of, name } => write!(f, "`{of}` has no field `{name}`"),
        }
    }
}

impl std::error::Error for TextError {}
