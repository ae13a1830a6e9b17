//! From typed expressions to text. It leaves out only what the elaborator puts back.

use super::{
    Form, Function as BuiltInFunction, Meaning, Mode, Names, Prefix, SpecNames, Syntax, TypeName,
    names::{Word, is_untyped},
    typing::widens,
};
use crate::spec::{
    BinaryOp, Expr, ExprKind, Function, IntType, Name, Place, Projection, Quantified, Root, Spec, Type, UnaryOp, Walk,
};

#[derive(Clone)]
pub struct Printer<'a> {
    names: SpecNames<'a>,
    mode: Mode,
    marks_old: bool,
}

impl<'a> Printer<'a> {
    /// For a function's steps. [`Self::math`] gives the printer for rules.
    pub fn new(spec: &'a Spec, function: Option<&'a Function>) -> Self {
        let printer = Self { names: SpecNames::new(spec), mode: Mode::Machine, marks_old: false };
        function.map_or_else(|| printer.clone(), |function| printer.within(function))
    }

    /// Takes no longer for a large spec than for a small one, unlike [`Self::new`].
    pub fn within(&self, function: &'a Function) -> Self {
        Self { names: self.names.within(function), ..*self }
    }

    /// For rules, `requires` and `succeeds`.
    pub fn math(&self) -> Self {
        Self { mode: Mode::Math, ..self.clone() }
    }

    /// For an update's value: reads of shared memory are written as `old(...)`.
    pub fn marking_old(&self) -> Self {
        Self { marks_old: true, ..self.clone() }
    }

    /// As [`super::Elaborator::value`] reads it, or `condition` if it is a `Bool`.
    pub fn expr(&self, expr: &Expr) -> String {
        self.value(expr).to_string()
    }

    /// As [`super::Elaborator::value_of`] reads it, for a place of the expression's own type.
    pub fn stored(&self, expr: &Expr) -> String {
        match self.mode {
            Mode::Math => self.expr(expr),
            Mode::Machine => self.widened(expr).to_string(),
        }
    }

    pub fn place(&self, place: &Place) -> String {
        self.location(place).to_string()
    }

    fn value(&self, expr: &Expr) -> Syntax {
        match self.mode {
            Mode::Math => self.plain_math(expr).unwrap_or_else(|| self.escaped(expr)),
            Mode::Machine => self.term(expr, Some(&Type::I32)),
        }
    }

    fn location(&self, place: &Place) -> Syntax {
        let mut path = place.path.iter().map(|(projection, _)| projection).peekable();
        let root = match &place.root {
            Root::Global(id) => Form::Name(self.names.spec.globals[*id].name.to_string()),
            Root::Local(id) => {
                let local = self.names.function.and_then(|function| function.locals.get(*id));
                Form::Name(local.map_or_else(|| id.to_string(), |local| local.name.to_string()))
            }
            Root::Deref(pointer) => match (self.moved(pointer), path.peek().copied()) {
                (Some((base, offset)), _) => Form::Index(base, offset),
                (None, Some(Projection::Field(name))) => {
                    path.next();
                    Form::Arrow(self.value(pointer), name.to_string())
                }
                (None, _) => Form::Prefix(Prefix::Deref, self.value(pointer)),
            },
        };
        path.fold(root.into(), |base, projection| match projection {
            Projection::Field(name) => Form::Field(base, name.to_string()).into(),
            Projection::Index(index) => Form::Index(base, self.index(index)).into(),
        })
    }

    fn index(&self, index: &Expr) -> Syntax {
        match (self.mode, index.kind(), index.ty()) {
            (Mode::Machine, ..) => self.value(index),
            (_, ExprKind::Const(0.., None), &Type::I32) => self.machine().value(index),
            (_, ExprKind::Const(0.., None), _) | (_, _, Type::Int(_)) => self.escaped(index),
            _ => match self.number(index) {
                escaped if escaped.is_call_of(BuiltInFunction::Machine) => self.escaped(index),
                plain => plain,
            },
        }
    }

    /// The two sides of `pointer + offset`.
    fn moved(&self, pointer: &Expr) -> Option<(Syntax, Syntax)> {
        let ExprKind::Binary(BinaryOp::Add, base, offset) = pointer.kind() else { return None };
        let offset = match (self.mode, offset.kind()) {
            (Mode::Machine, _) => self.widened(offset),
            (Mode::Math, ExprKind::Cast(count)) if *count.ty() == Type::Math => self.number(count),
            _ => return None,
        };
        Some((self.value(base), offset))
    }

    /// In machine arithmetic. `context` is the type that a literal here would be given.
    fn term(&self, expr: &Expr, context: Option<&Type>) -> Syntax {
        match expr.kind() {
            ExprKind::Const(value, name) => self.constant(*value, name.as_ref(), expr.ty(), context),
            ExprKind::Unset => self.typed(Word::Unset.syntax(&self.names), expr.ty(), context),
            ExprKind::Read(place) => self.read(place),
            ExprKind::Address(place) => Form::Prefix(Prefix::Address, self.location(place)).into(),
            ExprKind::Unary(op, operand) => self.unary(*op, operand, context),
            ExprKind::Binary(..) if expr.ty().is_pointer() => {
                self.pointer_sum(expr).unwrap_or_else(|| self.escaped(expr))
            }
            ExprKind::Binary(op, a, b) => self.binary(*op, a, b, context),
            ExprKind::Overflows(op, a, b) => call(BuiltInFunction::Overflows, self.binary(*op, a, b, Some(&Type::I32))),
            ExprKind::Cast(operand) => self.cast(expr.ty(), self.term(operand, None)),
            ExprKind::Select(condition, a, b) => self.select(condition, a, b, context),
            ExprKind::Held(mutex) => call(BuiltInFunction::Held, self.location(mutex)),
            ExprKind::HoldsAnyLock => Form::HoldsAnyLock.into(),
            ExprKind::Old(operand) => call(BuiltInFunction::Old, self.term(operand, context)),
            ExprKind::Quantified(it) => {
                self.quantified(it, self.pair(&it.from, &it.to, Some(&Type::I32)), |body| self.value(body))
            }
            ExprKind::Linked(it) => {
                let goal = (it.walk == Walk::Reaches).then(|| self.value(&it.goal));
                Form::Linked(it.walk, self.value(&it.start), goal, it.link.to_string()).into()
            }
            ExprKind::Bound(name) => Form::Name(name.to_string()).into(),
        }
    }

    /// The variable gets another name if it would hide one that the body needs.
    fn quantified(&self, it: &Quantified, (from, to): (Syntax, Syntax), print: impl Fn(&Expr) -> Syntax) -> Syntax {
        let nameless = print(&it.instance(&Expr::bound("".into(), it.from.ty().clone())));
        let is_taken = |name: &String| nameless.names().contains(&name.as_str());
        let others = (2..).map(|number| format!("{}${number}", it.variable));
        let variable = std::iter::once(it.variable.to_string()).chain(others).find(|name| !is_taken(name));
        let variable = variable.unwrap_or_default();
        let body = print(&it.instance(&Expr::bound(variable.as_str().into(), it.from.ty().clone())));
        Form::Quantified(it.quantifier, variable, [from, to, body]).into()
    }

    fn pointer_sum(&self, sum: &Expr) -> Option<Syntax> {
        self.moved(sum).map(|(base, offset)| Form::Binary(BinaryOp::Add, base, offset).into())
    }

    fn read(&self, place: &Place) -> Syntax {
        if self.marks_old && place.is_shared() {
            return call(BuiltInFunction::Old, Self { marks_old: false, ..self.clone() }.location(place));
        }
        self.location(place)
    }

    fn constant(&self, value: i128, name: Option<&Name>, ty: &Type, context: Option<&Type>) -> Syntax {
        let name = name.filter(|name| self.names.lookup(name) == Some(Meaning::Constant(value)));
        let word = |word: Word| word.syntax(&self.names);
        let literal = match (name, ty) {
            (Some(name), _) => Form::Name(name.to_string()).into(),
            (_, Type::Bool) => return word(if value == 0 { Word::False } else { Word::True }),
            (_, Type::Mutex) => return word(Word::Unlocked),
            (_, Type::Cond) => return word(Word::Ready),
            (_, Type::Pointer(_)) if value == 0 => word(Word::Null),
            (_, Type::Pointer(_)) => return self.cast(ty, Form::Number(value.cast_unsigned()).into()),
            _ if value >= 0 || *ty == Type::Int(IntType::U128) => Form::Number(value.cast_unsigned()).into(),
            _ => Form::Prefix(Prefix::Minus, Form::Number(value.unsigned_abs()).into()).into(),
        };
        self.typed(literal, ty, context)
    }

    fn typed(&self, literal: Syntax, ty: &Type, context: Option<&Type>) -> Syntax {
        if context == Some(ty) { literal } else { self.cast(ty, literal) }
    }

    fn cast(&self, ty: &Type, operand: Syntax) -> Syntax {
        let mut name = TypeName::of(ty);
        name.is_guessed = self.names.lookup(&name.base).is_none();
        Form::Cast(name, operand).into()
    }

    fn unary(&self, op: UnaryOp, operand: &Expr, context: Option<&Type>) -> Syntax {
        let prefix = |op, context| Form::Prefix(op, self.term(operand, context)).into();
        match op {
            UnaryOp::Not => prefix(Prefix::Not, Some(&Type::Bool)),
            // `-5` would be one constant.
            UnaryOp::Neg if matches!(operand.kind(), ExprKind::Const(_, None)) => prefix(Prefix::Minus, None),
            UnaryOp::Neg => prefix(Prefix::Minus, context),
            UnaryOp::BitNot => prefix(Prefix::Complement, context),
            UnaryOp::IsSet => call(BuiltInFunction::IsSet, self.value(operand)),
            UnaryOp::IsAddress => call(BuiltInFunction::IsAddress, self.value(operand)),
            UnaryOp::IsValid => call(BuiltInFunction::Valid, self.value(operand)),
            UnaryOp::IsCell => call(BuiltInFunction::IsCell, self.value(operand)),
            UnaryOp::SearchBound => call(BuiltInFunction::SearchBound, self.term(operand, Some(&Type::Bool))),
        }
    }

    fn binary(&self, op: BinaryOp, a: &Expr, b: &Expr, context: Option<&Type>) -> Syntax {
        let (a, b) = match op {
            _ if op.is_logical() => (self.term(a, Some(&Type::Bool)), self.term(b, Some(&Type::Bool))),
            _ if op.is_shift() => (self.term(a, context), self.value(b)),
            _ if op.is_comparison() => self.pair(a, b, Some(&Type::I32)),
            _ => self.pair(a, b, context),
        };
        Form::Binary(op, a, b).into()
    }

    fn select(&self, condition: &Expr, a: &Expr, b: &Expr, context: Option<&Type>) -> Syntax {
        let (a, b) = self.pair(a, b, context);
        Form::Select(self.term(condition, Some(&Type::Bool)), a, b).into()
    }

    /// Two operands of one type, which at least one of them must show unless the context does.
    fn pair(&self, a: &Expr, b: &Expr, context: Option<&Type>) -> (Syntax, Syntax) {
        if narrower(b).is_some() && narrower(a).is_none() {
            let left = self.term(a, Some(a.ty()));
            let right = if is_untyped(&left, &self.names) { self.term(b, None) } else { self.widened(b) };
            return (left, right);
        }
        let right = self.term(b, Some(b.ty()));
        let shows_type = !is_untyped(&right, &self.names);
        let left = match shows_type {
            true if narrower(b).is_none() => self.widened(a),
            true => self.term(a, Some(a.ty())),
            false => self.term(a, context),
        };
        (left, right)
    }

    /// Where the reader already knows the type.
    fn widened(&self, expr: &Expr) -> Syntax {
        narrower(expr).map_or_else(|| self.term(expr, Some(expr.ty())), |inner| self.term(inner, None))
    }

    /// On mathematical integers, if it has the shape that the elaborator gives to such text.
    fn plain_math(&self, expr: &Expr) -> Option<Syntax> {
        let is_math = |it: &Expr| *it.ty() == Type::Math;
        Some(match expr.kind() {
            _ if matches!(expr.ty(), Type::Int(_)) || expr.ty().is_sync() => return None,
            ExprKind::Const(_, Some(_)) if !is_math(expr) => return None,
            ExprKind::Const(value, name) => self.constant(*value, name.as_ref(), expr.ty(), Some(&Type::Math)),
            ExprKind::Read(_)
            | ExprKind::Address(_)
            | ExprKind::Held(_)
            | ExprKind::HoldsAnyLock
            | ExprKind::Linked(_)
            | ExprKind::Bound(_) => self.term(expr, None),
            ExprKind::Unset => return None,
            ExprKind::Unary(UnaryOp::Neg, a) if matches!(a.kind(), ExprKind::Const(_, None)) => return None,
            ExprKind::Unary(UnaryOp::Neg, a) => Form::Prefix(Prefix::Minus, self.number(a)).into(),
            ExprKind::Unary(UnaryOp::BitNot, a) => Form::Prefix(Prefix::Complement, self.number(a)).into(),
            ExprKind::Unary(UnaryOp::Not, a) => Form::Prefix(Prefix::Not, self.value(a)).into(),
            ExprKind::Unary(UnaryOp::SearchBound, a) => call(BuiltInFunction::SearchBound, self.value(a)),
            ExprKind::Quantified(it) if is_math(&it.from) => {
                self.quantified(it, (self.number(&it.from), self.number(&it.to)), |body| self.number(body))
            }
            ExprKind::Quantified(_) => return None,
            ExprKind::Unary(..) | ExprKind::Overflows(..) => self.machine().value(expr),
            ExprKind::Binary(..) if expr.ty().is_pointer() => self.pointer_sum(expr)?,
            ExprKind::Binary(op, a, b) => self.math_binary(*op, a, b)?,
            ExprKind::Cast(operand) => self.math_cast(expr.ty(), operand)?,
            ExprKind::Select(condition, a, b) => {
                let (a, b) = self.math_pair(a, b)?;
                Form::Select(self.value(condition), a, b).into()
            }
            ExprKind::Old(operand) => call(BuiltInFunction::Old, self.value(operand)),
        })
    }

    fn math_binary(&self, op: BinaryOp, a: &Expr, b: &Expr) -> Option<Syntax> {
        let (a, b) = match (a.ty(), b.ty()) {
            _ if op.is_logical() => (self.value(a), self.value(b)),
            (ty, _) if matches!(op, BinaryOp::Eq | BinaryOp::Ne) || ty.is_pointer() => self.math_pair(a, b)?,
            (Type::Math, Type::Math) => (self.number(a), self.number(b)),
            _ => return None,
        };
        Some(Form::Binary(op, a, b).into())
    }

    /// The operands of `==` or `?:`, which stay `Bool`s if both are.
    fn math_pair(&self, a: &Expr, b: &Expr) -> Option<(Syntax, Syntax)> {
        match (a.ty(), b.kind()) {
            (Type::Int(_), _) => None,
            (Type::Pointer(_), ExprKind::Const(0, None)) => Some((self.value(a), Word::Null.syntax(&self.names))),
            _ if counted(a).is_some() => Some((self.number(a), self.value(b))),
            _ => Some((self.value(a), self.number(b))),
        }
    }

    fn math_cast(&self, ty: &Type, operand: &Expr) -> Option<Syntax> {
        let is_plain = |it: &Expr| !matches!(it.ty(), Type::Int(_));
        match (ty, operand.kind()) {
            (Type::Math, ExprKind::Read(place)) if !is_plain(operand) => Some(self.location(place)),
            (Type::Math, ExprKind::Cast(inner)) if !is_plain(operand) => {
                Some(self.cast(operand.ty(), self.value(inner)))
            }
            (Type::Pointer(_), kind) if !matches!(kind, ExprKind::Const(..)) => {
                Some(self.cast(ty, self.value(operand)))
            }
            _ => None,
        }
    }

    /// An operand of arithmetic on mathematical integers.
    fn number(&self, expr: &Expr) -> Syntax {
        self.value(counted(expr).unwrap_or(expr))
    }

    fn escaped(&self, expr: &Expr) -> Syntax {
        call(BuiltInFunction::Machine, self.machine().value(expr))
    }

    fn machine(&self) -> Self {
        Self { mode: Mode::Machine, ..self.clone() }
    }
}

fn call(function: BuiltInFunction, operand: Syntax) -> Syntax {
    Form::Call(function, operand).into()
}

/// What it widens, if that is all it does.
fn narrower(expr: &Expr) -> Option<&Expr> {
    match expr.kind() {
        ExprKind::Cast(inner) if widens(inner.ty(), expr.ty()) => Some(inner),
        _ => None,
    }
}

/// The truth value that it counts as 0 or 1, if that is all it does.
fn counted(expr: &Expr) -> Option<&Expr> {
    match (expr.kind(), expr.ty()) {
        (ExprKind::Cast(inner), Type::Math) if *inner.ty() == Type::Bool => Some(inner),
        _ => None,
    }
}
