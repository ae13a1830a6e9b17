//! The spec's expressions as ACSL, whose integers are unbounded and whose conditions are predicates.

use crate::{
    down::{
        Outline, claims,
        state::suffix,
        text::{Code, identifier, integer_type},
    },
    spec::{BinaryOp, Expr, ExprKind, Function, LocalKind, Place, Root, Type, UnaryOp, c_name, fold},
};

#[derive(Clone, Copy)]
pub struct Printer<'a> {
    pub outline: &'a Outline<'a>,
    /// Whose parameters and result are in scope.
    pub function: Option<&'a Function>,
    pub in_old: bool,
}

impl Printer<'_> {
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
                let named = name.as_deref().filter(|name| self.outline.spec.constants.get(*name) == Some(value));
                named.map_or(Code::number(*value, ""), |name| Code::atom(identifier(name)))
            }
            ExprKind::Read(place) if *ty == Type::Bool => self.place(place).binary(BinaryOp::Ne, Code::atom("0")),
            ExprKind::Read(place) if ty.is_pointer() => self.place(place).cast("void *"),
            ExprKind::Read(place) => self.place(place),
            ExprKind::Address(place) => Self { in_old: false, ..*self }.place(place).prefix("&").cast("void *"),
            ExprKind::Unary(UnaryOp::Not, operand) => self.code(operand).prefix("!"),
            ExprKind::Unary(UnaryOp::Neg, operand) => wrapped(self.code(operand).prefix("-"), ty),
            ExprKind::Unary(UnaryOp::BitNot, operand) => wrapped(self.code(operand).prefix("~"), ty),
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
            ExprKind::Cast(operand) => {
                self.number(operand).cast(integer_type(ty.representation()).unwrap_or("integer"))
            }
            ExprKind::Select(condition, a, b) => self.code(condition).select(self.code(a), self.code(b)),
            ExprKind::Old(operand) => Self { in_old: true, ..*self }.code(operand),
            // What is left asks whether a value is set or a pointer valid. `can_print` keeps it out of claims.
            _ => Code::atom(r"\true"),
        }
    }

    /// A term, whatever the expression's type.
    pub fn number(&self, expr: &Expr) -> Code {
        match (expr.ty(), expr.kind()) {
            (Type::Bool, ExprKind::Const(value, _)) => Code::number(*value, ""),
            (Type::Bool, _) => self.code(expr).select(Code::atom("1"), Code::atom("0")),
            _ => self.code(expr),
        }
    }

    /// `\old` goes round a whole part, since an index may use `\result`.
    pub fn place(&self, place: &Place) -> Code {
        let state = &self.outline.state;
        let root = match (&place.root, self.function) {
            (Root::Global(global), _) => self.outline.global_name(*global),
            (Root::Local(local), Some(function)) if function.locals[*local].kind == LocalKind::Parameter => {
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

/// Unsigned arithmetic wraps. Signed arithmetic that would is a behaviour of its own.
fn wrapped(result: Code, ty: &Type) -> Code {
    match ty {
        Type::Int(int) if !int.signed => result.cast(integer_type(*int).unwrap_or("integer")),
        _ => result,
    }
}

/// Whether [`Printer`] says just what the expression does.
pub fn can_print(expr: &Expr) -> bool {
    !expr.any(&|inner| match (inner.kind(), inner.ty()) {
        (ExprKind::Unset | ExprKind::Held(_) | ExprKind::HoldsAnyLock, _) => true,
        (ExprKind::Unary(op, _), _) if !matches!(op, UnaryOp::Not | UnaryOp::Neg | UnaryOp::BitNot) => true,
        (ExprKind::Binary(..) | ExprKind::Cast(_), Type::Pointer(_)) => true,
        (ExprKind::Cast(operand), _) if operand.ty().is_pointer() => true,
        (_, Type::Int(int)) => integer_type(*int).is_none(),
        _ => false,
    })
}
