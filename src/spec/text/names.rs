//! What the names in an expression stand for.

use std::{collections::HashMap, sync::Arc};

use super::{Form, Prefix, Syntax, syntax::Function as BuiltInFunction};
use crate::spec::{Expr, Function, GlobalId, Layout, LocalId, Name, Place, Spec, Type};

pub trait Names {
    fn layout(&self) -> &Layout;

    fn lookup(&self, name: &str) -> Option<Meaning>;

    /// A typedef, or a name such as `enum state`. It comes before the built-in type of that name.
    fn type_named(&self, _name: &str) -> Option<Type> {
        None
    }

    /// Those of this name, in any struct.
    fn bit_fields(&self, _name: &str) -> Vec<BitField> {
        Vec::new()
    }
}

pub struct BitField {
    /// The struct's name in the C.
    pub owner: Name,
    /// The field that holds it and its neighbours.
    pub cell: Name,
    pub shift: u64,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    Place(Place),
    /// The expression keeps its name, so it must end up in [`Spec::constants`].
    Constant(i128),
    /// What it abbreviates.
    Value(Expr),
}

/// A spec's globals and constants, and perhaps one function's locals.
#[derive(Clone)]
pub struct SpecNames<'a> {
    pub(super) spec: &'a Spec,
    pub(super) function: Option<&'a Function>,
    globals: Arc<HashMap<&'a str, GlobalId>>,
    locals: Arc<HashMap<&'a str, LocalId>>,
}

impl<'a> SpecNames<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        let globals = spec.globals.iter().map(|(id, global)| (&*global.name, id)).collect();
        Self { spec, function: None, globals: Arc::new(globals), locals: Arc::default() }
    }

    /// Takes no longer for a large spec than for a small one.
    pub fn within(&self, function: &'a Function) -> Self {
        let locals = function.locals.iter().map(|(id, local)| (&*local.name, id)).collect();
        Self { function: Some(function), locals: Arc::new(locals), ..self.clone() }
    }

    /// Every name that it knows, innermost first.
    pub fn all(&self) -> impl Iterator<Item = &'a str> {
        let locals = self.function.into_iter().flat_map(|function| function.locals.values()).map(|local| &*local.name);
        let globals = self.spec.globals.values().map(|global| &*global.name);
        locals.chain(globals).chain(self.spec.constants.keys().map(|name| &**name))
    }
}

impl Names for SpecNames<'_> {
    fn layout(&self) -> &Layout {
        &self.spec.layout
    }

    fn lookup(&self, name: &str) -> Option<Meaning> {
        let local = self.function.zip(self.locals.get(name)).map(|(function, id)| function.local_place(*id));
        let place = local.or_else(|| self.globals.get(name).map(|id| self.spec.global_place(*id)));
        place.map(Meaning::Place).or_else(|| self.spec.constants.get(name).copied().map(Meaning::Constant))
    }
}

/// Other names, and a quantifier's variable, which hides any of its name.
pub(super) struct Binding<'a> {
    pub outer: &'a dyn Names,
    pub variable: &'a str,
    pub ty: &'a Type,
}

impl Names for Binding<'_> {
    fn layout(&self) -> &Layout {
        self.outer.layout()
    }

    fn lookup(&self, name: &str) -> Option<Meaning> {
        match name == self.variable {
            true => Some(Meaning::Value(Expr::bound(name.into(), self.ty.clone()))),
            false => self.outer.lookup(name),
        }
    }

    fn type_named(&self, name: &str) -> Option<Type> {
        self.outer.type_named(name)
    }

    fn bit_fields(&self, name: &str) -> Vec<BitField> {
        self.outer.bit_fields(name)
    }
}

/// A built-in value. The program's own names come first, so `$`s before the word can tell it from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Word {
    True,
    False,
    Null,
    Unset,
    Unlocked,
    Ready,
}

impl Word {
    fn text(self) -> &'static str {
        match self {
            Self::True => "true",
            Self::False => "false",
            Self::Null => "NULL",
            Self::Unset => "unset",
            Self::Unlocked => "unlocked",
            Self::Ready => "ready",
        }
    }

    pub(super) fn of(name: &str, names: &dyn Names) -> Option<Self> {
        let text = name.trim_start_matches('$');
        let all = [Self::True, Self::False, Self::Null, Self::Unset, Self::Unlocked, Self::Ready];
        all.into_iter().find(|word| word.text() == text).filter(|_| names.lookup(name).is_none())
    }

    pub(super) fn syntax(self, names: &dyn Names) -> Syntax {
        let mut name = self.text().to_string();
        while names.lookup(&name).is_some() {
            name.insert(0, '$');
        }
        Form::Name(name).into()
    }
}

/// Whether it is one value with no type of its own: a number, a constant, `NULL` or `unset`.
pub(super) fn is_literal(syntax: &Syntax, names: &dyn Names) -> bool {
    match &*syntax.form {
        Form::Number(_) => true,
        Form::Prefix(Prefix::Minus, operand) => matches!(*operand.form, Form::Number(_)),
        Form::Name(name) => match names.lookup(name) {
            Some(meaning) => matches!(meaning, Meaning::Constant(_)),
            None => matches!(Word::of(name, names), Some(Word::Null | Word::Unset)),
        },
        Form::SizeOfType(_) | Form::Call(BuiltInFunction::SizeOf, _) => true,
        _ => false,
    }
}

/// Whether it is made of literals, so that in machine arithmetic its context gives it its type.
pub(super) fn is_untyped(mut syntax: &Syntax, names: &dyn Names) -> bool {
    loop {
        syntax = match &*syntax.form {
            Form::Prefix(Prefix::Minus | Prefix::Plus | Prefix::Complement, a)
            | Form::Call(BuiltInFunction::Old, a) => a,
            Form::Binary(op, ..) if op.is_comparison() || op.is_logical() => return false,
            Form::Binary(op, a, _) if op.is_shift() => a,
            Form::Binary(_, a, b) | Form::Select(_, a, b) if is_untyped(b, names) => a,
            _ => return is_literal(syntax, names),
        };
    }
}
