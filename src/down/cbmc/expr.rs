//! The spec's types and expressions as CBMC's C. Like the spec's, each operator here is total.

use std::{cell::RefCell, collections::BTreeSet};

use serde::Serialize;

use super::{blocks::Memory, names::Names};
use crate::{
    down::{
        Target, claims, needs,
        state::suffix,
        text::{Code, identifier, integer_type},
    },
    spec::{
        BinaryOp, Expr, ExprKind, Function, Layout, Place, Projection, Root, Type, UnaryOp, fold::unwidened as narrow,
    },
};

const WIDE: &str = "__int128";

/// Every pointer is a `void *`, since the spec does not know what the C calls its target.
pub fn scalar_type(ty: &Type) -> String {
    match ty {
        Type::Bool => "_Bool".into(),
        Type::Int(_) | Type::Math => {
            let int = ty.representation();
            let sign = if int.signed { "" } else { "unsigned " };
            let unusual = || if int.bits == 128 { WIDE.into() } else { format!("__CPROVER_bitvector[{}]", int.bits) };
            integer_type(int).map_or_else(|| format!("{sign}{}", unusual()), String::from)
        }
        _ => "void *".into(),
    }
}

/// Declares `name` in the shape of `ty`, with `cell` giving the type of each scalar.
pub fn declaration(layout: &Layout, ty: &Type, name: &str, cell: fn(&Type) -> String) -> String {
    match ty {
        Type::Array(element, length) => declaration(layout, element, &format!("{name}[{length}]"), cell),
        Type::Struct(_) => {
            let fields = layout.fields(ty).iter().map(|it| declaration(layout, &it.ty, &identifier(&it.name), cell));
            format!("struct {{ {}}} {name}", fields.map(|field| field + "; ").collect::<String>())
        }
        _ => format!("{} {name}", cell(ty)).replace("* ", "*"),
    }
}

pub fn any_value(ty: &Type) -> Code {
    if ty.is_pointer() {
        Code::atom("nondet_bimap_pointer()")
    } else {
        Code::atom("nondet_bimap_number()").cast(&scalar_type(ty))
    }
}

/// What expressions have read as it was before the call.
#[derive(Default)]
pub struct Olds {
    pub parts: BTreeSet<usize>,
    /// A value in memory is copied before the call.
    pub copies: Vec<Snapshot>,
    /// How many of those have been taken.
    pub taken: usize,
}

#[derive(Serialize)]
pub struct Snapshot {
    name: String,
    ty: String,
    value: String,
}

#[derive(Clone, Copy)]
pub struct Printer<'a> {
    pub names: &'a Names<'a>,
    /// Whose locals are in scope.
    pub function: Option<&'a Function>,
    pub olds: &'a RefCell<Olds>,
    pub memory: Option<&'a Memory<'a>>,
    pub in_old: bool,
    /// It goes in a loop of the sources, whose variables keep their names. `old` is the loop's entry.
    pub in_loop: bool,
}

impl Printer<'_> {
    pub fn text(&self, expr: &Expr) -> String {
        self.code(expr).to_string()
    }

    /// What has been read as it was since the last time.
    pub fn take_olds(&self) -> Olds {
        let olds = self.olds.take();
        self.olds.borrow_mut().taken = olds.taken + olds.copies.len();
        olds
    }

    pub fn code(&self, expr: &Expr) -> Code {
        let ty = expr.ty();
        match expr.kind() {
            ExprKind::Read(place) if self.in_old && needs::is_in_memory(self.names.outline.spec, place) => {
                self.copy(expr)
            }
            ExprKind::Old(operand) if self.in_loop => self.copy(operand),
            ExprKind::Quantified(_) => self.code(&claims::without(Target::Cbmc.lacks(), expr)),
            ExprKind::Unary(UnaryOp::IsValid, _) if self.in_old => self.copy(expr),
            ExprKind::Const(value, name) => constant(*value, ty).named(name.as_deref()),
            ExprKind::Unset | ExprKind::HoldsAnyLock | ExprKind::Bound(_) | ExprKind::Linked(_) => constant(0, ty),
            ExprKind::Held(mutex) => Code::atom(format!("bimap_holds({})", self.address(mutex))),
            ExprKind::Read(place) => self.place(place),
            ExprKind::Address(place) => self.address(place),
            ExprKind::Unary(op, operand) => self.unary(*op, operand),
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right),
            ExprKind::Overflows(op, left, right) => self.overflows(*op, left, right),
            ExprKind::Cast(operand) if ty.is_pointer() && operand.ty().is_pointer() => self.code(operand),
            ExprKind::Cast(operand) => self.code(operand).cast(&scalar_type(ty)),
            ExprKind::Select(condition, a, b) => self.code(condition).select(self.typed(a), self.typed(b)),
            ExprKind::Old(operand) => Self { in_old: true, ..*self }.code(operand),
        }
    }

    fn copy(&self, expr: &Expr) -> Code {
        let value = Self { in_old: false, ..*self }.text(expr);
        let olds = &mut *self.olds.borrow_mut();
        if let Some(known) = olds.copies.iter().find(|copy| copy.value == value) {
            return Code::atom(&known.name);
        }
        let name = format!("bimap_was_{}", olds.taken + olds.copies.len());
        olds.copies.push(Snapshot { name: name.clone(), ty: scalar_type(expr.ty()), value });
        Code::atom(name)
    }

    /// With a C type that can hold all the values of its own, and that other pointers convert to.
    fn typed(&self, expr: &Expr) -> Code {
        let needs_cast = expr.ty().is_pointer() || (*expr.ty() == Type::Math && expr.as_const().is_some());
        if needs_cast { self.code(expr).cast(&scalar_type(expr.ty())) } else { self.code(expr) }
    }

    fn unary(&self, op: UnaryOp, operand: &Expr) -> Code {
        let ty = operand.ty();
        match op {
            UnaryOp::Not => self.code(operand).prefix("!"),
            UnaryOp::Neg => wrapped(self.typed(operand).prefix("-"), ty),
            UnaryOp::BitNot => wrapped(self.typed(operand).prefix("~"), ty),
            UnaryOp::SearchBound => self.code(operand),
            UnaryOp::IsSet => self.is_set(operand),
            UnaryOp::IsAddress => Code::atom(format!("BIMAP_IS_ADDRESS({})", self.code(operand))),
            UnaryOp::IsValid | UnaryOp::IsCell => {
                let test = if self.memory.is_some() { "bimap_is_valid" } else { "__CPROVER_r_ok" };
                Code::atom(format!("{test}({}, {})", self.code(operand), self.target_size(ty)))
            }
        }
    }

    fn binary(&self, op: BinaryOp, left: &Expr, right: &Expr) -> Code {
        let ty = left.ty();
        if op.is_comparison() && ty.is_pointer() {
            let is_number = [left, right].iter().any(|it| it.as_const().is_some_and(|number| number != 0));
            let common = if is_number { "unsigned long" } else { "char *" };
            return self.code(left).cast(common).binary(op, self.code(right).cast(common));
        } else if op.is_comparison() || op.is_logical() {
            return self.code(left).binary(op, self.code(right));
        } else if ty.is_pointer() {
            return self.pointer(left).binary(op, self.code(narrow(right)));
        }
        let result = match self.small_operands(op, left, right) {
            Some([left, right]) => left.binary(op, right).cast(&scalar_type(ty)),
            None => wrapped(self.typed(left).binary(op, self.code(right)), ty),
        };
        let bits = i128::from(ty.representation().bits);
        let is_defined = match (op, right.as_const()) {
            (BinaryOp::Div | BinaryOp::Rem, None | Some(0)) => self.code(right).binary(BinaryOp::Ne, Code::atom("0")),
            (BinaryOp::Shl | BinaryOp::Shr, amount)
                if *ty != Type::Math && !amount.is_some_and(|amount| (0..bits).contains(&amount)) =>
            {
                self.code(right).cast("unsigned __int128").binary(BinaryOp::Lt, Code::number(bits, ""))
            }
            _ => return result,
        };
        is_defined.select(result, constant(0, ty))
    }

    /// On a heap, what a SAT solver finds hard is followed only for small operands.
    fn small_operands(&self, op: BinaryOp, left: &Expr, right: &Expr) -> Option<[Code; 2]> {
        let is_hard = matches!(op, BinaryOp::Div | BinaryOp::Rem) || (op == BinaryOp::Mul && left.as_const().is_none());
        self.memory.filter(|_| is_hard && right.as_const().is_none())?.has_small_operands.set(true);
        Some([left, right].map(|operand| Code::atom(format!("bimap_small({})", self.code(operand)))))
    }

    fn overflows(&self, op: BinaryOp, left: &Expr, right: &Expr) -> Code {
        let test = match op {
            BinaryOp::Add => "plus",
            BinaryOp::Sub => "minus",
            BinaryOp::Mul => "mult",
            _ => return self.code(&claims::exact_overflow(op, left, right)),
        };
        let [left, right] =
            (self.small_operands(op, left, right).unwrap_or_else(|| [left, right].map(|it| self.code(it))))
                .map(|operand| operand.cast(&scalar_type(left.ty())));
        Code::atom(format!("__CPROVER_overflow_{test}({left}, {right})"))
    }

    /// Whether the value is not an unset one. Shared cells are taken to be set.
    pub fn is_set(&self, expr: &Expr) -> Code {
        match expr.kind() {
            ExprKind::Unset => Code::atom("0"),
            ExprKind::Read(place) => self.set_flag(place).unwrap_or(Code::atom("1")),
            ExprKind::Select(condition, a, b) => match (self.is_set(a), self.is_set(b)) {
                (a, b) if a.to_string() == b.to_string() => a,
                (a, b) => self.code(condition).select(a, b),
            },
            _ => Code::atom("1"),
        }
    }

    /// Where it is noted whether a cell of a local is set. A parameter always is.
    pub fn set_flag(&self, place: &Place) -> Option<Code> {
        let flag = Names::set_flag(&self.function?.locals[place.local()?])?;
        Some(Code::atom(flag + &self.suffix(&place.path)))
    }

    pub fn place(&self, place: &Place) -> Code {
        let state = &self.names.outline.state;
        let (start, path) = match (&place.root, state.part_of(place)) {
            (Root::Deref(pointer), _) => {
                let (pointer, rest) = (self.pointer(pointer), self.suffix(&place.path));
                return match rest.strip_prefix('.') {
                    Some(fields) => Code::atom(format!("{}->{fields}", pointer.bracketed())),
                    None if rest.is_empty() => pointer.prefix("*"),
                    None => Code::atom(pointer.prefix("*").bracketed() + &rest),
                };
            }
            (Root::Global(_), Some(part)) if self.in_old && state.parts[part].is_written => {
                self.olds.borrow_mut().parts.insert(part);
                let whole = &state.parts[part].place;
                let member = if whole.ty().is_scalar() { "" } else { ".cells" };
                (self.names.old(part) + member, &place.path[whole.path.len()..])
            }
            (Root::Global(global), _) => (self.names.global(*global), &place.path[..]),
            (Root::Local(local), _) => {
                let name = |it: &Function| match self.in_loop {
                    true => identifier(&it.locals[*local].name),
                    false => self.names.local(it, &it.locals[*local]),
                };
                (self.function.map_or(String::new(), name), &place.path[..])
            }
        };
        Code::atom(start + &self.suffix(path))
    }

    pub fn address(&self, place: &Place) -> Code {
        match &place.root {
            Root::Global(global) => Code::atom(self.names.global(*global) + &self.suffix(&place.path)),
            _ => self.place(place),
        }
        .prefix("&")
    }

    /// With the C type that the spec's has.
    fn pointer(&self, pointer: &Expr) -> Code {
        let code = self.code(pointer);
        match pointer.kind() {
            ExprKind::Binary(..) => code,
            _ => code.cast(&format!("{} *", self.names.types.name(pointer.ty().element().unwrap_or(&Type::Void)))),
        }
    }

    fn suffix(&self, path: &[(Projection, Type)]) -> String {
        suffix(path, |index| self.text(index))
    }

    fn target_size(&self, ty: &Type) -> u64 {
        self.names.outline.spec.layout.size_of(ty.element().unwrap_or(&Type::Void))
    }
}

/// C computes in `int` at least, so a narrower result has to be cut down.
fn wrapped(result: Code, ty: &Type) -> Code {
    if matches!(ty.representation().bits, 32 | 64 | 128) { result } else { result.cast(&scalar_type(ty)) }
}

fn constant(value: i128, ty: &Type) -> Code {
    let int = ty.representation();
    let in_halves = || {
        let high = Code::number((value as u128 >> 64) as i128, "ull").cast("unsigned __int128");
        let high = high.binary(BinaryOp::Shl, Code::atom("64"));
        high.binary(BinaryOp::BitOr, Code::number(i128::from(value as u64), "ull")).cast(&scalar_type(ty))
    };
    match (int.bits, int.signed) {
        _ if ty.is_pointer() && value == 0 => Code::atom("0"),
        _ if ty.is_pointer() => Code::number(value, "ull").cast("void *"),
        // The least value has no literal: its digits alone are of a wider type.
        (32 | 64, true) if value == int.min() => constant(value + 1, ty).binary(BinaryOp::Sub, Code::atom("1")),
        (32, false) => Code::number(value, "u"),
        (64, signed) => Code::number(value, if signed { "ll" } else { "ull" }),
        _ if value.unsigned_abs() > i64::MAX as u128 => in_halves(),
        (33.., _) if *ty != Type::Math => Code::number(value, "").cast(&scalar_type(ty)),
        _ => Code::number(value, ""),
    }
}
