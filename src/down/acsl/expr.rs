//! The spec's expressions as ACSL, whose integers are unbounded and whose conditions are predicates.

use itertools::Itertools;

use super::pointers;
use crate::{
    down::{
        Outline, Target, claims, needs,
        state::suffix,
        text::{Code, identifier, integer_type},
    },
    spec::{
        BinaryOp, Expr, ExprKind, Function, IntType, LocalKind, Place, Quantified, Quantifier, Root, Type, UnaryOp,
        c_name, fold,
    },
};

#[derive(Clone, Copy)]
pub struct Printer<'a> {
    pub outline: &'a Outline<'a>,
    /// Whose parameters and result are in scope.
    pub function: Option<&'a Function>,
    /// A pointer to the object that clients share.
    pub object: &'a str,
    pub in_old: bool,
    /// It may say more than the expression does.
    pub is_goal: bool,
    /// It goes before a loop of the sources, where `old` is the loop's entry and later names are not yet declared.
    pub in_loop: bool,
}

impl<'a> Printer<'a> {
    pub fn new(outline: &'a Outline<'a>) -> Self {
        Self { outline, function: None, object: "", in_old: false, is_goal: false, in_loop: false }
    }

    /// A predicate, if the expression is a `Bool`.
    pub fn code(&self, expr: &Expr) -> Code {
        let ty = expr.ty();
        match expr.kind() {
            ExprKind::Const(value, _) if *ty == Type::Bool => {
                Code::atom(if *value == 0 { r"\false" } else { r"\true" })
            }
            ExprKind::Const(0, _) if ty.is_pointer() => Code::atom(r"\null"),
            ExprKind::Const(value, _) if ty.is_pointer() => Code::number(*value, "").cast("void *"),
            ExprKind::Const(value, name) => {
                let named = name
                    .as_deref()
                    .filter(|name| !self.in_loop && self.outline.spec.constants.get(*name) == Some(value));
                named.map_or(Code::number(*value, ""), |name| Code::atom(identifier(name)))
            }
            ExprKind::Read(place) if *ty == Type::Bool => self.place(place).binary(BinaryOp::Ne, Code::atom("0")),
            ExprKind::Read(place) if ty.is_pointer() => self.place(place).cast("void *"),
            ExprKind::Read(place) => self.place(place),
            ExprKind::Address(_) => self.pointer(expr).cast("void *"),
            ExprKind::Unary(UnaryOp::Not, operand) => self.code(operand).prefix("!"),
            ExprKind::Unary(UnaryOp::Neg, operand) => wrapped(self.code(operand).prefix("-"), ty),
            ExprKind::Unary(UnaryOp::BitNot, operand) => wrapped(self.code(operand).prefix("~"), ty),
            // WP forgets what is valid at a return. What was valid still is, since no claim is made if it may be freed.
            ExprKind::Unary(UnaryOp::IsValid, pointer) => {
                let label = if self.is_goal || self.in_old { "{Pre}" } else { "" };
                Code::atom(format!(r"\valid{label}({})", self.pointer(pointer)))
            }
            // WP knows less of a pointer that was cast.
            ExprKind::Binary(op, left, right) if op.is_comparison() && are_alike(left, right) => {
                self.pointer(left).binary(*op, self.pointer(right))
            }
            ExprKind::Binary(..) if ty.is_pointer() => self.pointer(expr).cast("void *"),
            ExprKind::Binary(op, left, right) if op.is_logical() => self.code(left).binary(*op, self.code(right)),
            ExprKind::Binary(op, left, right) => {
                let result = self.number(left).binary(*op, self.number(right));
                if matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl) {
                    wrapped(result, ty)
                } else {
                    result
                }
            }
            ExprKind::Overflows(op, left, right) => self.code(&claims::exact_overflow(*op, left, right)),
            ExprKind::Cast(operand) if fold::unwidened(expr) != expr || *ty == Type::Math => self.number(operand),
            ExprKind::Cast(operand) => converted(self.number(operand), ty.representation()),
            ExprKind::Select(condition, a, b) => self.code(condition).select(self.code(a), self.code(b)),
            ExprKind::Old(operand) if self.in_loop => at_entry(self.code(operand)),
            ExprKind::Old(operand) => Self { in_old: true, ..*self }.code(operand),
            ExprKind::Bound(name) => Code::atom(bound_name(name)),
            ExprKind::Quantified(it) => match it.quantifier {
                Quantifier::Forall => self.quantified(it, r"\forall", BinaryOp::Implies),
                Quantifier::Exists => self.quantified(it, r"\exists", BinaryOp::And),
                Quantifier::Sum => self.code(&claims::without(Target::Acsl.lacks(), expr)),
            },
            // What is left asks whether a value is set or what a pointer is. `can_print` keeps it out of claims.
            _ => Code::atom(r"\true"),
        }
    }

    fn quantified(&self, it: &Quantified, word: &str, joint: BinaryOp) -> Code {
        let name = || Code::atom(bound_name(&it.variable));
        let [from, to] = [&it.from, &it.to].map(|end| self.number(end));
        let range = from.binary(BinaryOp::Le, name()).binary(BinaryOp::And, name().binary(BinaryOp::Lt, to));
        Code::atom(format!("({word} integer {}; {})", name(), range.binary(joint, self.code(&it.body))))
    }

    /// A term, whatever the expression's type.
    pub fn number(&self, expr: &Expr) -> Code {
        match (expr.ty(), expr.kind()) {
            (Type::Bool, ExprKind::Const(value, _)) => Code::number(*value, ""),
            (Type::Bool, _) => self.code(expr).select(Code::atom("1"), Code::atom("0")),
            _ => self.code(expr),
        }
    }

    /// With the type that the C gives it.
    pub fn pointer(&self, expr: &Expr) -> Code {
        match expr.kind() {
            ExprKind::Read(place) => self.place(place),
            ExprKind::Address(place) if !self.in_old => self.place(place).prefix("&"),
            ExprKind::Address(_) => Code::atom(self.at_moment(|now| now.pointer(expr).to_string())),
            ExprKind::Binary(op, start, count) => self.pointer(start).binary(*op, self.offset(count)),
            ExprKind::Old(operand) if self.in_loop => at_entry(self.pointer(operand)),
            ExprKind::Old(operand) => Self { in_old: true, ..*self }.pointer(operand),
            _ => self.code(expr),
        }
    }

    /// The spec makes it signed, where the C adds it as it is.
    fn offset(&self, count: &Expr) -> Code {
        match count.kind() {
            ExprKind::Cast(inner) if matches!(inner.ty(), &Type::U64 | Type::Math) => self.number(inner),
            ExprKind::Old(inner) if !self.in_loop => Self { in_old: true, ..*self }.offset(inner),
            _ => self.number(count),
        }
    }

    fn at_moment(&self, text: impl FnOnce(Self) -> String) -> String {
        let text = text(Self { in_old: false, ..*self });
        if self.in_old { format!(r"\old({text})") } else { text }
    }

    /// A place that a pointer leads to, or that the clients keep.
    fn in_memory(&self, place: &Place) -> String {
        let rest = suffix(&place.path, |index| self.number(index).to_string());
        let pointer = match &place.root {
            Root::Deref(pointer) if let ExprKind::Binary(_, start, index) = pointer.kind() => {
                return format!("{}[{}]{rest}", self.pointer(start).bracketed(), self.offset(index));
            }
            Root::Deref(pointer) => self.pointer(pointer).bracketed(),
            _ if place.root_ty.is_pointer() => return self.object.into(),
            _ => self.object.into(),
        };
        rest.strip_prefix('.').map_or(format!("(*{pointer}){rest}"), |fields| format!("{pointer}->{fields}"))
    }

    /// `\old` goes round a whole part, since an index may use `\result`.
    pub fn place(&self, place: &Place) -> Code {
        if needs::is_in_memory(self.outline.spec, place) {
            return Code::atom(self.at_moment(|now| now.in_memory(place)));
        }
        for (ending, in_old) in [("_before", true), ("_after", false)] {
            let is_output = |it: &&Function| place.local().is_some_and(|id| it.locals[id].kind == LocalKind::Output);
            if let Some(cell) = self.function.filter(is_output).and_then(|it| pointers::copied(it, place, ending)) {
                return Self { in_old, ..*self }.place(&cell);
            }
        }
        let state = &self.outline.state;
        let root = match (&place.root, self.function) {
            (Root::Global(global), _) => self.outline.global_name(*global),
            (Root::Local(local), Some(function)) if function.locals[*local].kind.is_passed() => {
                identifier(c_name(&function.locals[*local].name))
            }
            _ => r"\result".into(),
        };
        let path = |path| suffix(path, |index| self.number(index).to_string());
        match state.part_of(place).filter(|_| self.in_old) {
            Some(part) => {
                let (fields, rest) = place.path.split_at(state.parts[part].place.path.len());
                Code::atom(format!(r"\old({root}{}){}", path(fields), path(rest)))
            }
            None => Code::atom(root + &path(&place.path)),
        }
    }
}

fn at_entry(code: Code) -> Code {
    Code::atom(format!(r"\at({code}, LoopEntry)"))
}

/// It may hide no name of the C's.
fn bound_name(name: &str) -> String {
    format!("bimap_{}_", identifier(name))
}

/// Whether the two are pointers that ACSL compares with no cast.
fn are_alike(a: &Expr, b: &Expr) -> bool {
    let is_to_struct = matches!(a.ty().element(), Some(Type::Struct(_))) && !is_untyped(a) && !is_untyped(b);
    a.ty().is_pointer() && ((is_to_struct && a.ty() == b.ty()) || a.as_const() == Some(0) || b.as_const() == Some(0))
}

/// Unsigned arithmetic wraps. Signed arithmetic that would is a behaviour of its own.
fn wrapped(result: Code, ty: &Type) -> Code {
    match ty {
        Type::Int(int) if !int.signed => converted(result, *int),
        _ => result,
    }
}

/// A type that C lacks is one that [`never_wraps`].
fn converted(value: Code, int: IntType) -> Code {
    integer_type(int).into_iter().fold(value, Code::cast)
}

/// Invariants do their arithmetic in types of any width, most of which are just wide enough for it.
fn never_wraps(expr: &Expr) -> bool {
    let int = expr.ty().representation();
    exact_range(expr).is_some_and(|[low, high]| int.contains(low) && int.contains(high))
}

/// The least and the greatest that the outermost operator could give if it did not wrap.
fn exact_range(expr: &Expr) -> Option<[i128; 2]> {
    let whole = |expr: &Expr| Some([expr.ty().representation().min(), expr.ty().representation().max()]);
    let of = |operand: &Expr| match operand.ty() {
        Type::Int(int) if integer_type(*int).is_none() => exact_range(operand),
        _ => operand.as_const().map(|it| [it, it]).or(whole(operand)),
    };
    match expr.kind() {
        ExprKind::Const(value, _) => Some([*value; 2]),
        ExprKind::Cast(inner) | ExprKind::Old(inner) => of(inner),
        ExprKind::Bound(_) => whole(expr),
        ExprKind::Select(_, a, b) => of(a).zip(of(b)).map(|(a, b)| [a[0].min(b[0]), a[1].max(b[1])]),
        ExprKind::Binary(BinaryOp::Rem, a, _) => of(a).map(|[low, high]| [low.min(0), high.max(0)]),
        ExprKind::Binary(op, a, b) => {
            let apply = match op {
                BinaryOp::Add => i128::checked_add,
                BinaryOp::Sub => i128::checked_sub,
                BinaryOp::Mul => i128::checked_mul,
                _ => return None,
            };
            let ends = of(a)?.into_iter().cartesian_product(of(b)?).map(|(a, b)| apply(a, b));
            ends.collect::<Option<Vec<_>>>()?.into_iter().minmax().into_option().map(Into::into)
        }
        _ => None,
    }
}

/// Whether [`Printer`] says just what the expression does.
pub fn can_print(expr: &Expr) -> bool {
    !expr.any(&|inner| match (inner.kind(), inner.ty()) {
        (ExprKind::Unset | ExprKind::Held(_) | ExprKind::HoldsAnyLock, _) => true,
        (ExprKind::Quantified(it), _) => it.quantifier == Quantifier::Sum,
        (ExprKind::Unary(UnaryOp::IsValid, pointer), _) => is_untyped(pointer),
        (ExprKind::Read(place) | ExprKind::Address(place), _) if !can_name(place) => true,
        (ExprKind::Binary(op, a, _), Type::Bool) if a.ty().is_pointer() => !matches!(op, BinaryOp::Eq | BinaryOp::Ne),
        (ExprKind::Binary(_, start, _), Type::Pointer(_)) => is_untyped(start),
        (ExprKind::Unary(op, _), _) if !matches!(op, UnaryOp::Not | UnaryOp::Neg | UnaryOp::BitNot) => true,
        (ExprKind::Cast(_), Type::Pointer(_)) => true,
        (ExprKind::Cast(operand), _) if operand.ty().is_pointer() => true,
        (_, Type::Int(int)) => integer_type(*int).is_none() && !never_wraps(inner),
        _ => false,
    })
}

pub fn can_name(place: &Place) -> bool {
    !matches!(&place.root, Root::Deref(pointer) if is_untyped(pointer) || pointer.ty().element() != Some(&place.root_ty))
}

/// In ACSL, that is also a choice that may be NULL.
fn is_untyped(pointer: &Expr) -> bool {
    let is_choice = |part: &Expr| part.ty().is_pointer() && matches!(part.kind(), ExprKind::Select(..));
    pointer.ty().element() == Some(&Type::Void) || pointer.as_const().is_some() || pointer.any(&is_choice)
}
