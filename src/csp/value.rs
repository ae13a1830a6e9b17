//! Values, and the labels of visible events.

use std::{fmt, sync::Arc};

use itertools::Itertools;
use smallvec::SmallVec;

use super::syntax::{Model, Symbol};

/// No kind converts to another, as in PAT.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value {
    Int(i32),
    Bool(bool),
    Array(Arc<Vec<Value>>),
}

pub type Values = SmallVec<[Value; 2]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label {
    pub name: Symbol,
    /// In an array of channels.
    pub index: Option<i32>,
    pub form: Form,
    pub fields: Values,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Form {
    /// An event, or a handshake.
    Plain,
    Sent,
    Received,
}

impl Value {
    pub fn array(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::Array(Arc::new(elements.into_iter().collect()))
    }

    /// None, unless it is an array.
    pub fn elements(&self) -> &[Self] {
        if let Self::Array(elements) = self { elements } else { &[] }
    }
}

impl Label {
    /// Stands for any input from the channel that this label is of.
    pub fn any_input(&self) -> Self {
        Self { name: self.name, index: self.index, form: Form::Received, fields: Values::new() }
    }

    pub fn text(&self, model: &Model) -> String {
        let index = self.index.map(|index| format!("[{index}]")).unwrap_or_default();
        let mark = match self.form {
            Form::Plain if self.fields.is_empty() => "",
            Form::Plain => ".",
            Form::Sent => "!",
            Form::Received => "?",
        };
        format!("{}{index}{mark}{}", model.name(self.name), self.fields.iter().format("."))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::Bool(truth) => truth.fmt(f),
            Self::Array(elements) => write!(f, "[{}]", elements.iter().format(", ")),
        }
    }
}
