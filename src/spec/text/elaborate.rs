//! From [`Syntax`] to typed expressions and places. It builds what is written, and simplifies nothing.

use itertools::Itertools;

use super::{
    BitField, Form, Function, Meaning, Mode, Names, Prefix, Problem, Syntax, TextError, TypeName,
    names::{Binding, Word, is_literal, is_untyped},
    typing::{self, is_integer, widens},
};
use crate::{
    error::nearest,
    spec::{
        BinaryOp, Expr, ExprKind, Field, IntType, Linked, Place, Quantified, Quantifier, Type, UnaryOp, Walk,
        arithmetic::{pointer::OBJECT_SHIFT, sync},
        c_name,
    },
};

type Result<T> = std::result::Result<T, TextError>;

#[derive(Clone, Copy)]
pub struct Elaborator<'a> {
    names: &'a dyn Names,
    mode: Mode,
    ignores_old: bool,
    /// It stays so inside `machine(...)`.
    is_in_rule: bool,
}

/// A machine integer as a mathematical one. Any other value stays as it is.
pub fn promote(expr: Expr) -> Expr {
    if matches!(expr.ty(), Type::Int(_)) { expr.cast(Type::Math) } else { expr }
}

impl<'a> Elaborator<'a> {
    pub fn new(names: &'a dyn Names, mode: Mode) -> Self {
        Self { names, mode, ignores_old: false, is_in_rule: mode == Mode::Math }
    }

    /// For a case, where everything reads the old state, so that `old(E)` is `E`.
    pub fn ignoring_old(self) -> Self {
        Self { ignores_old: true, ..self }
    }

    /// A value of whatever type it has.
    pub fn value(&self, syntax: &Syntax) -> Result<Expr> {
        self.term(syntax, &Type::I32)
    }

    /// A `Bool`. As in C, a number or a pointer is compared with zero.
    pub fn condition(&self, syntax: &Syntax) -> Result<Expr> {
        self.term(syntax, &Type::Bool).and_then(|value| truth(value, syntax))
    }

    /// A value for a place of this type.
    pub fn value_of(&self, syntax: &Syntax, ty: &Type) -> Result<Expr> {
        let value = self.convert(self.term(syntax, ty)?, ty);
        if value.ty() == ty {
            return Ok(value);
        }
        let error = mistyped(syntax, format!("this is `{}`, but `{ty}` is needed", value.ty()));
        Err(if typing::is_data(ty) { error.help(format!("cast it with `({ty})`")) } else { error })
    }

    pub fn place(&self, syntax: &Syntax) -> Result<Place> {
        self.as_place(syntax)?.ok_or_else(|| match &*syntax.form {
            Form::Name(name) if self.names.lookup(name).is_none() => unknown(name, syntax),
            Form::Call(Function::Old, _) => misplaced_old(syntax),
            _ => mistyped(syntax, format!("`{syntax}` is not a variable, or a part of one")),
        })
    }

    pub fn ty(&self, name: &TypeName) -> Result<Type> {
        name.resolve(self.names).map_err(|problem| TextError::new(0, problem))
    }

    fn as_place(&self, syntax: &Syntax) -> Result<Option<Place>> {
        Ok(Some(match &*syntax.form {
            Form::Name(name) => match self.names.lookup(name) {
                Some(Meaning::Place(place)) => place,
                _ => return Ok(None),
            },
            Form::Prefix(Prefix::Deref, pointer) => Place::deref(self.pointer(pointer)?),
            Form::Field(base, name) => self.field(self.place(base)?, name, syntax)?,
            Form::Arrow(base, name) => self.field(Place::deref(self.pointer(base)?), name, syntax)?,
            Form::Index(base, index) => self.element(base, index)?,
            Form::Call(Function::Old, inner) if self.ignores_old => return self.as_place(inner),
            _ => return Ok(None),
        }))
    }

    fn field(&self, base: Place, name: &str, syntax: &Syntax) -> Result<Place> {
        let layout = self.names.layout();
        if let Some(field) = layout.field(base.ty(), name) {
            return Ok(base.field(field.name.clone(), field.ty.clone()));
        }
        let help = match nearest(name, layout.fields(base.ty()).iter().map(|field| &*field.name)) {
            _ if base.ty().is_pointer() => Some(format!("write `->{name}` after a pointer")),
            found => found.map(|field| format!("did you mean `{field}`?")),
        };
        let problem = match base.ty() {
            Type::Opaque(_) => Problem::Unsupported(format!("the field `{name}`, of a type that is not modelled,")),
            ty => Problem::UnknownField { of: ty.to_string(), name: name.into() },
        };
        Err(TextError { at: syntax.at, problem, help })
    }

    fn element(&self, base: &Syntax, index: &Syntax) -> Result<Place> {
        let pointer = match self.as_place(base)? {
            Some(array) if matches!(array.ty(), Type::Array(..)) => return Ok(array.index(self.index(index)?)),
            Some(place) => require_pointer(self.read(place, base)?, base)?,
            None => self.pointer(base)?,
        };
        Ok(Place::deref(Expr::binary(BinaryOp::Add, pointer, self.offset(index)?)))
    }

    /// A plain number is an `i32` in either mode, so that a rule and a step spell a cell alike.
    fn index(&self, syntax: &Syntax) -> Result<Expr> {
        let index = match *syntax.form {
            Form::Number(number) if i32::try_from(number).is_ok() => self.machine().value(syntax)?,
            Form::Call(Function::Machine, _) => self.value(syntax)?,
            _ => self.number(self.value(syntax)?),
        };
        if is_integer(index.ty()) { Ok(index) } else { Err(mistyped(syntax, "an index must be an integer".into())) }
    }

    /// How many elements a pointer moves by.
    fn offset(&self, syntax: &Syntax) -> Result<Expr> {
        match self.mode {
            Mode::Math => Ok(self.value_of(syntax, &Type::Math)?.cast(Type::I64)),
            Mode::Machine => self.value_of(syntax, &Type::I64),
        }
    }

    fn pointer(&self, syntax: &Syntax) -> Result<Expr> {
        require_pointer(self.value(syntax)?, syntax)
    }

    /// `context` is the type that literals take in machine arithmetic, if no operand beside them has one.
    fn term(&self, syntax: &Syntax, context: &Type) -> Result<Expr> {
        let built = match &*syntax.form {
            _ if is_literal(syntax, self.names) => self.literal(syntax, context),
            Form::Name(name) => self.name(name, syntax),
            Form::Prefix(op, operand) if *op != Prefix::Deref => self.prefix(*op, operand, context),
            Form::Binary(op, left, right) if op.is_logical() => self.logical(*op, left, right),
            Form::Binary(op, left, right) => self.binary(*op, left, right, context),
            Form::Select(condition, a, b) => self.select(condition, a, b, context),
            Form::Cast(name, operand) => self.cast(name, operand, syntax),
            Form::Call(function, operand) => self.call(*function, operand, context),
            Form::Linked(kind, start, goal, link) => self.linked(*kind, (start, goal.as_ref()), link, syntax),
            Form::HoldsAnyLock => Ok(Expr::new(ExprKind::HoldsAnyLock, Type::Bool)),
            Form::Quantified(quantifier, variable, parts) => self.quantified(*quantifier, variable, parts),
            _ => self.bit_field(syntax).and_then(|found| found.map_or_else(|| self.content(syntax), Ok)),
        };
        built.and_then(|expr| checked(expr, syntax))
    }

    fn bit_field(&self, syntax: &Syntax) -> Result<Option<Expr>> {
        let (Form::Field(base, name) | Form::Arrow(base, name)) = &*syntax.form else { return Ok(None) };
        let namesakes = self.names.bit_fields(name);
        let whole = match *syntax.form {
            _ if namesakes.is_empty() || self.mode != Mode::Math => return Ok(None),
            Form::Field(..) => self.place(base)?,
            _ => Place::deref(self.pointer(base)?),
        };
        let (layout, Type::Struct(owner)) = (self.names.layout(), whole.ty()) else { return Ok(None) };
        let fitting = namesakes.iter().filter_map(|it| Some((it, layout.field(whole.ty(), &it.cell)?)));
        let nearest = fitting.max_set_by_key(|(it, _)| *it.owner == *c_name(owner));
        let value = |(it, cell): (&BitField, &Field)| {
            let bits = promote(whole.clone().field(cell.name.clone(), cell.ty.clone()).read());
            promote(Expr::binary(BinaryOp::Shr, bits, Expr::constant(it.shift.into(), Type::Math)).cast(it.ty.clone()))
        };
        Ok(nearest.into_iter().map(value).all_equal_value().ok().filter(|_| layout.field(whole.ty(), name).is_none()))
    }

    fn quantified(&self, quantifier: Quantifier, variable: &str, [from, to, body]: &[Syntax; 3]) -> Result<Expr> {
        if Word::of(variable, self.names).is_some() {
            return Err(mistyped(from, format!("`{variable}` cannot be a quantifier's variable")));
        }
        let (start, end) = self.pair(from, to, &Type::I32).map(|(a, b)| self.unify(self.number(a), self.number(b)))?;
        if !is_integer(start.ty()) {
            return Err(mistyped(from, "a range must be of integers".into()));
        }
        let names = Binding { outer: self.names, variable, ty: start.ty() };
        let inner = Elaborator { names: &names, ..*self };
        let body =
            if quantifier == Quantifier::Sum { inner.number(inner.value(body)?) } else { inner.condition(body)? };
        Ok(Quantified { quantifier, variable: variable.into(), from: start, to: end, body }.expr())
    }

    fn linked(
        &self,
        walk: Walk,
        (start, goal): (&Syntax, Option<&Syntax>),
        link: &str,
        syntax: &Syntax,
    ) -> Result<Expr> {
        let start = self.pointer(start)?;
        let first = self.field(Place::deref(start.clone()), link, syntax)?;
        if first.ty() != start.ty() || !self.is_in_rule {
            return Err(mistyped(syntax, format!("`{link}` must point to the next `{}`, in a rule", first.root_ty)));
        }
        let goal = goal.map(|goal| self.value_of(goal, start.ty())).transpose()?;
        Ok(Linked::new(walk, start, goal, link.into()).expr())
    }

    fn content(&self, syntax: &Syntax) -> Result<Expr> {
        self.read(self.place(syntax)?, syntax)
    }

    fn read(&self, place: Place, syntax: &Syntax) -> Result<Expr> {
        let value = match place.ty() {
            Type::Array(..) => place.index(Expr::constant(0, Type::I32)).address(),
            Type::Opaque(_) => {
                let problem = Problem::Unsupported(format!("reading `{syntax}`, whose type is not modelled,"));
                return Err(TextError::new(syntax.at, problem));
            }
            _ => place.read(),
        };
        Ok(self.promote(checked(value, syntax)?))
    }

    fn name(&self, name: &str, syntax: &Syntax) -> Result<Expr> {
        match (self.names.lookup(name), Word::of(name, self.names)) {
            (Some(Meaning::Value(value)), _) => Ok(self.promote(value)),
            (_, Some(word @ (Word::True | Word::False))) => Ok(Expr::bool(word == Word::True)),
            // In a rule, these are far more likely to be misspelt variables.
            (_, Some(Word::Unlocked)) if self.mode == Mode::Machine => Ok(Expr::constant(sync::READY, Type::Mutex)),
            (_, Some(Word::Ready)) if self.mode == Mode::Machine => Ok(Expr::constant(sync::READY, Type::Cond)),
            _ => self.content(syntax),
        }
    }

    fn literal(&self, syntax: &Syntax, context: &Type) -> Result<Expr> {
        let ty = if self.mode == Mode::Math { &Type::Math } else { context };
        if let Form::Name(name) = &*syntax.form {
            match (Word::of(name, self.names), self.mode) {
                (None, _) => {}
                (Some(Word::Null), Mode::Math) => return Ok(Expr::constant(0, Type::Void.pointer_to())),
                (Some(Word::Null), Mode::Machine) if ty.is_pointer() => return Ok(Expr::constant(0, ty.clone())),
                (Some(Word::Null), _) => return Err(mistyped(syntax, format!("`NULL` is not a value of `{ty}`"))),
                (Some(_), Mode::Math) => return Err(unknown(name, syntax)),
                (Some(_), Mode::Machine) => return Ok(Expr::unset(ty.clone())),
            }
        }
        let (negative, magnitude) = self.magnitude(syntax)?;
        let value = signed(negative, magnitude);
        let name = if let Form::Name(name) = &*syntax.form { Some(name.as_str().into()) } else { None };
        let fits = match ty.representation() {
            IntType::U128 => !negative || name.is_some(),
            int => int.contains(value) && (value < 0) == negative,
        };
        if fits && typing::is_data(ty) {
            return Ok(Expr::new(ExprKind::Const(value, name), ty.clone()));
        }
        Err(mistyped(syntax, format!("`{syntax}` is not a value of `{ty}`")))
    }

    /// Whether a numeric literal is negative, and its size. An `i128` could not hold every `u128`.
    fn magnitude(&self, syntax: &Syntax) -> Result<(bool, u128)> {
        let size = |ty: &Type| (false, self.names.layout().size_of(ty).into());
        match &*syntax.form {
            Form::Number(number) => Ok((false, *number)),
            Form::Prefix(_, operand) => self.magnitude(operand).map(|(_, number)| (number != 0, number)),
            Form::Name(name) if let Some(Meaning::Constant(value)) = self.names.lookup(name) => {
                Ok((value < 0, value.unsigned_abs()))
            }
            Form::SizeOfType(name) => self.resolve(name, syntax).map(|ty| size(&ty)),
            Form::Call(_, operand) => match self.lone_type(operand) {
                Some(ty) => Ok(size(&ty)),
                None => self.place(operand).map(|place| size(place.ty())),
            },
            _ => Err(mistyped(syntax, format!("`{syntax}` is not a number"))),
        }
    }

    /// The type that it names, if it is a name that no value has.
    fn lone_type(&self, syntax: &Syntax) -> Option<Type> {
        match &*syntax.form {
            Form::Name(name) if self.names.lookup(name).is_none() => {
                TypeName::new(name.clone(), Vec::new()).resolve(self.names).ok()
            }
            _ => None,
        }
    }

    fn resolve(&self, name: &TypeName, syntax: &Syntax) -> Result<Type> {
        self.ty(name).map_err(|error| TextError { at: syntax.at, ..error })
    }

    fn prefix(&self, op: Prefix, operand: &Syntax, context: &Type) -> Result<Expr> {
        let number = || self.term(operand, context).map(|value| self.number(value));
        match op {
            Prefix::Not => Ok(Expr::unary(UnaryOp::Not, self.condition(operand)?)),
            Prefix::Minus => Ok(Expr::unary(UnaryOp::Neg, number()?)),
            Prefix::Complement => Ok(Expr::unary(UnaryOp::BitNot, number()?)),
            Prefix::Address => Ok(self.place(operand)?.address()),
            Prefix::Plus | Prefix::Deref => number(),
        }
    }

    fn logical(&self, op: BinaryOp, left: &Syntax, right: &Syntax) -> Result<Expr> {
        Ok(Expr::binary(op, self.condition(left)?, self.condition(right)?))
    }

    fn binary(&self, op: BinaryOp, left: &Syntax, right: &Syntax, context: &Type) -> Result<Expr> {
        let context = if op.is_comparison() { &Type::I32 } else { context };
        if !op.is_shift() && self.follows(left, right) {
            return self.pair(left, right, context).map(|(a, b)| self.join(op, a, b));
        }
        self.term(left, context).and_then(|a| self.binary_after(op, a, right))
    }

    fn binary_after(&self, op: BinaryOp, a: Expr, right: &Syntax) -> Result<Expr> {
        match op {
            BinaryOp::Add if a.ty().is_pointer() => Ok(Expr::binary(op, a, self.offset(right)?)),
            BinaryOp::Sub if a.ty().is_pointer() => match self.value(right) {
                Ok(b) if b.ty() == a.ty() && self.mode == Mode::Math => Ok(self.distance(a, b)),
                Ok(b) if b.ty().is_pointer() => {
                    Err(TextError::new(right.at, Problem::Unsupported("the difference of these two pointers".into())))
                }
                _ => Ok(Expr::binary(BinaryOp::Add, a, Expr::unary(UnaryOp::Neg, self.offset(right)?))),
            },
            _ if op.is_shift() => Ok(Expr::binary(op, self.number(a), self.number(self.value(right)?))),
            _ => self.term(right, a.ty()).map(|b| self.join(op, a, b)),
        }
    }

    /// In elements. Between different objects it is a quotient by zero, and so has no value.
    fn distance(&self, a: Expr, b: Expr) -> Expr {
        let size = self.names.layout().size_of(a.ty().element().unwrap_or(&Type::Void)).max(1);
        let number = |value: u64| Expr::constant(value.into(), Type::Math);
        let [a, b] = [a, b].map(|it| it.cast(Type::U64).cast(Type::Math));
        let [first, second] = [&a, &b].map(|it| Expr::binary(BinaryOp::Shr, it.clone(), number(OBJECT_SHIFT.into())));
        let stride = Expr::select(Expr::binary(BinaryOp::Eq, first, second), number(size), number(0));
        Expr::binary(BinaryOp::Div, Expr::binary(BinaryOp::Sub, a, b), stride)
    }

    fn join(&self, op: BinaryOp, a: Expr, b: Expr) -> Expr {
        let (a, b) = if matches!(op, BinaryOp::Eq | BinaryOp::Ne) { (a, b) } else { (self.number(a), self.number(b)) };
        let (a, b) = if op.is_comparison() || self.mode == Mode::Machine { self.unify(a, b) } else { (a, b) };
        Expr::binary(op, a, b)
    }

    /// Whether the left operand takes its type from the right one.
    fn follows(&self, left: &Syntax, right: &Syntax) -> bool {
        self.mode == Mode::Machine && !is_untyped(right, self.names) && is_untyped(left, self.names)
    }

    fn pair(&self, left: &Syntax, right: &Syntax, context: &Type) -> Result<(Expr, Expr)> {
        if self.follows(left, right) {
            let b = self.term(right, context)?;
            return Ok((self.term(left, b.ty())?, b));
        }
        let a = self.term(left, context)?;
        self.term(right, a.ty()).map(|b| (a, b))
    }

    fn select(&self, condition: &Syntax, a: &Syntax, b: &Syntax, context: &Type) -> Result<Expr> {
        let condition = self.condition(condition)?;
        let (a, b) = self.pair(a, b, context).map(|(a, b)| self.unify(a, b))?;
        Ok(Expr::select(condition, a, b))
    }

    /// Gives two values one type, where that changes neither.
    fn unify(&self, a: Expr, b: Expr) -> (Expr, Expr) {
        if a.ty() == b.ty() {
            return (a, b);
        }
        let (a, b) = (self.number(a), self.number(b));
        if a.as_const() == Some(0) && b.as_const().is_none() {
            return (self.convert(a, b.ty()), b);
        }
        let b = self.convert(b, a.ty());
        (self.convert(a, b.ty()), b)
    }

    /// The conversions that need no cast. Where none applies, the value stays as it is.
    fn convert(&self, value: Expr, ty: &Type) -> Expr {
        match self.mode {
            _ if value.ty() == ty => value,
            Mode::Machine if widens(value.ty(), ty) => value.cast(ty.clone()),
            Mode::Math if *ty == Type::Math => self.number(value),
            Mode::Math if ty.is_pointer() && value.as_const() == Some(0) => Expr::constant(0, ty.clone()),
            Mode::Math if ty.is_pointer() && value.ty().is_pointer() => value.cast(ty.clone()),
            _ => value,
        }
    }

    fn cast(&self, name: &TypeName, operand: &Syntax, syntax: &Syntax) -> Result<Expr> {
        if name.is_guessed && self.names.lookup(&name.base).is_some() {
            return Err(mistyped(syntax, format!("`({name})` could be a cast or a variable"))
                .help("drop the brackets round a variable, or put brackets round what is cast"));
        }
        let ty = self.resolve(name, syntax)?;
        if is_literal(operand, self.names) && (self.mode == Mode::Machine || ty.is_pointer()) {
            return self.machine().literal(operand, &ty).or_else(|error| match (self.magnitude(operand), &ty) {
                (Ok((negative, size)), Type::Int(_) | Type::Pointer(_)) => {
                    Ok(Expr::constant(signed(negative, size), ty))
                }
                _ => Err(error),
            });
        }
        let value = self.value(operand)?;
        if ty == Type::Bool {
            return truth(value, operand);
        }
        Ok(self.promote(checked(value.cast(ty), syntax)?))
    }

    fn call(&self, function: Function, operand: &Syntax, context: &Type) -> Result<Expr> {
        let test = |op| self.machine().value(operand).map(|value| Expr::unary(op, value));
        match function {
            Function::Old if self.ignores_old => self.term(operand, context),
            Function::Old => self.old(operand, context),
            Function::Held => self.held(operand),
            Function::Overflows => match self.machine().value(operand)?.kind() {
                ExprKind::Binary(op, a, b) => Ok(Expr::new(ExprKind::Overflows(*op, a.clone(), b.clone()), Type::Bool)),
                _ => Err(mistyped(operand, "`overflows` takes one operation, such as `a + b`".into())),
            },
            Function::IsSet => test(UnaryOp::IsSet),
            Function::IsAddress => test(UnaryOp::IsAddress),
            Function::Valid => test(UnaryOp::IsValid),
            Function::IsCell => test(UnaryOp::IsCell),
            Function::SearchBound => Ok(Expr::unary(UnaryOp::SearchBound, self.condition(operand)?)),
            Function::Machine | Function::SizeOf => self.machine().value(operand),
        }
    }

    /// The old address of an array would lead to its new elements, which nobody means.
    fn old(&self, operand: &Syntax, context: &Type) -> Result<Expr> {
        let value = self.term(operand, context)?;
        let is_written_as_address = matches!(*operand.form, Form::Prefix(Prefix::Address, _) | Form::Call(..));
        let has_decayed = matches!(value.kind(), ExprKind::Address(_)) && !is_written_as_address;
        if has_decayed { Err(misplaced_old(operand)) } else { Ok(value.old()) }
    }

    /// It takes the mutex, or a pointer to it as C's lock functions do.
    fn held(&self, operand: &Syntax) -> Result<Expr> {
        let mutex = match (&*operand.form, self.as_place(operand)?) {
            (Form::Prefix(Prefix::Address, target), _) => self.place(target)?,
            (_, Some(place)) if place.ty().is_pointer() => Place::deref(place.read()),
            (_, Some(place)) => place,
            (_, None) => Place::deref(self.pointer(operand)?),
        };
        // The reader keeps a mutex that has a kind, such as a recursive one, as a field of a struct of its own.
        let is_stand_in = matches!(mutex.ty(), Type::Struct(name) if name.starts_with("__bimap_"));
        let inner = self.names.layout().fields(mutex.ty()).iter().find(|it| is_stand_in && it.ty == Type::Mutex);
        let mutex = inner.into_iter().fold(mutex, |whole, field| whole.field(field.name.clone(), Type::Mutex));
        Ok(Expr::new(ExprKind::Held(mutex), Type::Bool))
    }

    fn machine(&self) -> Self {
        Self { mode: Mode::Machine, ..*self }
    }

    fn promote(&self, value: Expr) -> Expr {
        if self.mode == Mode::Math { promote(value) } else { value }
    }

    /// An operand of arithmetic. In a rule, a truth value counts as 0 or 1.
    fn number(&self, value: Expr) -> Expr {
        if self.mode == Mode::Math && *value.ty() == Type::Bool { value.cast(Type::Math) } else { self.promote(value) }
    }
}

fn signed(negative: bool, magnitude: u128) -> i128 {
    if negative { magnitude.cast_signed().wrapping_neg() } else { magnitude.cast_signed() }
}

fn truth(value: Expr, syntax: &Syntax) -> Result<Expr> {
    if *value.ty() == Type::Bool {
        return Ok(value);
    }
    let zero = Expr::constant(0, value.ty().clone());
    checked(Expr::binary(BinaryOp::Ne, value, zero), syntax)
}

fn require_pointer(value: Expr, syntax: &Syntax) -> Result<Expr> {
    if value.ty().is_pointer() { Ok(value) } else { Err(mistyped(syntax, format!("`{syntax}` is not a pointer"))) }
}

fn checked(expr: Expr, syntax: &Syntax) -> Result<Expr> {
    let Some(cause) = typing::fault(&expr) else { return Ok(expr) };
    let error = mistyped(syntax, cause);
    Err(match expr.kind() {
        ExprKind::Binary(_, a, b) | ExprKind::Select(_, a, b) if is_integer(a.ty()) && is_integer(b.ty()) => {
            error.help("cast one of them to the other's type")
        }
        _ => error,
    })
}

fn mistyped(syntax: &Syntax, cause: String) -> TextError {
    TextError::new(syntax.at, Problem::Type(cause))
}

fn unknown(name: &str, syntax: &Syntax) -> TextError {
    TextError::new(syntax.at, Problem::UnknownName(name.into()))
}

fn misplaced_old(syntax: &Syntax) -> TextError {
    mistyped(syntax, "`old` takes one value, not a whole array or struct".into())
        .help("put the index or the field inside it, as in `old(a[i])`")
}
