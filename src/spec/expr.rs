//! Typed expressions and places. They have no side effects, and every conversion is explicit.
//!
//! The constructors here build exactly what they are given; those in [`super::fold`] simplify.

use std::sync::Arc;

use super::{GlobalId, Layout, Linked, LocalId, Name, Quantified, Type};

/// A scalar value. Cloning is cheap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr(Arc<Node>);

#[derive(Debug, PartialEq, Eq, Hash)]
struct Node {
    size: u32,
    ty: Type,
    kind: ExprKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExprKind {
    /// A number, with the name of the [`super::Spec::constants`] entry that it was written as.
    Const(i128, Option<Name>),
    /// The content of a cell that was never set. Reading, `?:` and storing pass it on; any other
    /// operator takes it as 0.
    Unset,
    /// A place outside every object reads as 0.
    Read(Place),
    Address(Place),
    Unary(UnaryOp, Expr),
    /// Both operands have one type, except that a shift's amount is any integer, and that `Add` moves
    /// a pointer by an `i64` number of elements.
    Binary(BinaryOp, Expr, Expr),
    /// Whether that arithmetic, on signed operands, has a result that their type cannot hold.
    Overflows(BinaryOp, Expr, Expr),
    /// To this expression's type, wrapping. Never to `Bool`, which is a comparison with zero.
    Cast(Expr),
    /// `condition ? then : otherwise`
    Select(Expr, Expr, Expr),
    /// Whether the acting thread holds this mutex.
    Held(Place),
    /// Whether the acting thread holds any mutex. Only monitors have it.
    HoldsAnyLock,
    /// The value before the call or the change. Only properties have it.
    Old(Expr),
    Quantified(Quantified),
    /// The variable of the nearest quantifier round it that has this name.
    Bound(Name),
    /// Only properties have it.
    Linked(Linked),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Not,
    Neg,
    BitNot,
    /// The operand is not [`ExprKind::Unset`].
    IsSet,
    /// The pointer was derived from an object's address, so it is neither NULL nor a cast integer.
    IsAddress,
    /// All of the pointer's target lies within a live object.
    IsValid,
    /// A cell that may be accessed as the pointer's scalar target starts there.
    IsCell,
    /// True, but searches keep to the runs on which the operand holds. No engine sees it: each is given the spec
    /// with that operand, or with `true`, in its place.
    SearchBound,
}

/// `And`, `Or` and `Implies` take `Bool`s and short-circuit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
    Implies,
}

impl BinaryOp {
    #[inline]
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }

    pub fn is_logical(self) -> bool {
        matches!(self, Self::And | Self::Or | Self::Implies)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr)
    }

    /// The comparison that holds just when this one does not.
    pub fn opposite(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Ge => Self::Lt,
            Self::Gt => Self::Le,
            _ => Self::Gt,
        }
    }

    /// As C spells it.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Sub => "-",
            Self::Mul => "*",
            Self::Div => "/",
            Self::Rem => "%",
            Self::Shl => "<<",
            Self::Shr => ">>",
            Self::BitAnd => "&",
            Self::BitOr => "|",
            Self::BitXor => "^",
            Self::Eq => "==",
            Self::Ne => "!=",
            Self::Lt => "<",
            Self::Le => "<=",
            Self::Gt => ">",
            Self::Ge => ">=",
            Self::And => "&&",
            Self::Or => "||",
            Self::Implies => "==>",
        }
    }
}

/// An object or a part of one: a root, then fields and indexes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub root: Root,
    pub root_ty: Type,
    /// Each projection, with the type that it leads to.
    pub path: Vec<(Projection, Type)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    Global(GlobalId),
    /// Private to one call: its address is never taken.
    Local(LocalId),
    Deref(Expr),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Projection {
    Field(Name),
    /// Of any integer type.
    Index(Expr),
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Type) -> Self {
        let size = kind.operands().fold(1u32, |sum, operand| sum.saturating_add(operand.size()));
        Self(Arc::new(Node { size, ty, kind }))
    }

    pub fn constant(value: i128, ty: Type) -> Self {
        Self::new(ExprKind::Const(ty.representation().wrap(value), None), ty)
    }

    pub fn bool(value: bool) -> Self {
        Self::constant(value.into(), Type::Bool)
    }

    pub fn unset(ty: Type) -> Self {
        Self::new(ExprKind::Unset, ty)
    }

    pub fn unary(op: UnaryOp, operand: Expr) -> Self {
        let ty = if matches!(op, UnaryOp::Neg | UnaryOp::BitNot) { operand.ty().clone() } else { Type::Bool };
        Self::new(ExprKind::Unary(op, operand), ty)
    }

    pub fn binary(op: BinaryOp, left: Expr, right: Expr) -> Self {
        let ty = if op.is_comparison() { Type::Bool } else { left.ty().clone() };
        Self::new(ExprKind::Binary(op, left, right), ty)
    }

    pub fn cast(self, ty: Type) -> Self {
        Self::new(ExprKind::Cast(self), ty)
    }

    pub fn select(condition: Expr, then: Expr, otherwise: Expr) -> Self {
        let ty = then.ty().clone();
        Self::new(ExprKind::Select(condition, then, otherwise), ty)
    }

    pub fn old(self) -> Self {
        let ty = self.ty().clone();
        Self::new(ExprKind::Old(self), ty)
    }

    pub fn kind(&self) -> &ExprKind {
        &self.0.kind
    }

    pub fn ty(&self) -> &Type {
        &self.0.ty
    }

    /// The number of nodes, as a tree.
    pub fn size(&self) -> u32 {
        self.0.size
    }

    pub fn as_const(&self) -> Option<i128> {
        match self.kind() {
            ExprKind::Const(value, _) => Some(*value),
            _ => None,
        }
    }

    pub fn as_read(&self) -> Option<&Place> {
        match self.kind() {
            ExprKind::Read(place) => Some(place),
            _ => None,
        }
    }

    pub fn is_true(&self) -> bool {
        self.as_const() == Some(1)
    }

    pub fn is_false(&self) -> bool {
        self.as_const() == Some(0)
    }

    /// Calls `visit` on this expression and everything in it, outermost first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.kind().operands().for_each(|operand| operand.walk(visit));
    }

    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.kind().operands().any(|operand| operand.any(test))
    }

    /// The places that it may read.
    pub fn reads(&self) -> Vec<&Place> {
        let mut places = Vec::new();
        self.walk(&mut |expr| places.extend(expr.as_read()));
        places
    }

    /// The operands of a chain of `&&`, or of `||`.
    pub fn chain(&self, op: BinaryOp) -> Vec<&Expr> {
        match self.kind() {
            ExprKind::Binary(found, left, right) if *found == op => [left.chain(op), right.chain(op)].concat(),
            _ => vec![self],
        }
    }
}

impl ExprKind {
    /// The expressions directly inside, those in a place included.
    pub fn operands(&self) -> impl Iterator<Item = &Expr> {
        let (place, direct) = match self {
            Self::Const(..) | Self::Unset | Self::HoldsAnyLock | Self::Bound(_) => (None, [None, None, None]),
            Self::Linked(it) => (None, it.operands()),
            Self::Quantified(it) => (None, [Some(&it.from), Some(&it.to), Some(&it.body)]),
            Self::Read(place) | Self::Address(place) | Self::Held(place) => (Some(place), [None, None, None]),
            Self::Unary(_, a) | Self::Cast(a) | Self::Old(a) => (None, [Some(a), None, None]),
            Self::Binary(_, a, b) | Self::Overflows(_, a, b) => (None, [Some(a), Some(b), None]),
            Self::Select(a, b, c) => (None, [Some(a), Some(b), Some(c)]),
        };
        place.into_iter().flat_map(Place::operands).chain(direct.into_iter().flatten())
    }

    /// The same node over other operands.
    pub fn map(&self, f: &mut impl FnMut(&Expr) -> Expr) -> Self {
        match self {
            Self::Const(..) | Self::Unset | Self::HoldsAnyLock | Self::Bound(_) => self.clone(),
            Self::Quantified(it) => {
                Self::Quantified(Quantified { from: f(&it.from), to: f(&it.to), body: f(&it.body), ..it.clone() })
            }
            Self::Linked(it) => Self::Linked(it.map(f)),
            Self::Read(place) => Self::Read(place.map(f)),
            Self::Address(place) => Self::Address(place.map(f)),
            Self::Held(place) => Self::Held(place.map(f)),
            Self::Unary(op, a) => Self::Unary(*op, f(a)),
            Self::Cast(a) => Self::Cast(f(a)),
            Self::Old(a) => Self::Old(f(a)),
            Self::Binary(op, a, b) => Self::Binary(*op, f(a), f(b)),
            Self::Overflows(op, a, b) => Self::Overflows(*op, f(a), f(b)),
            Self::Select(a, b, c) => Self::Select(f(a), f(b), f(c)),
        }
    }
}

impl Place {
    pub fn new(root: Root, ty: Type) -> Self {
        Self { root, root_ty: ty, path: Vec::new() }
    }

    /// `*pointer`
    pub fn deref(pointer: Expr) -> Self {
        let ty = pointer.ty().element().cloned().unwrap_or(Type::Void);
        Self::new(Root::Deref(pointer), ty)
    }

    pub fn field(mut self, name: Name, ty: Type) -> Self {
        self.path.push((Projection::Field(name), ty));
        self
    }

    pub fn index(mut self, index: Expr) -> Self {
        let ty = self.ty().element().cloned().unwrap_or(Type::Void);
        self.path.push((Projection::Index(index), ty));
        self
    }

    pub fn ty(&self) -> &Type {
        self.path.last().map_or(&self.root_ty, |(_, ty)| ty)
    }

    /// Each projection, with the type that it applies to.
    pub fn projections(&self) -> impl Iterator<Item = (&Type, &Projection)> {
        let bases = std::iter::once(&self.root_ty).chain(self.path.iter().map(|(_, ty)| ty));
        bases.zip(self.path.iter().map(|(projection, _)| projection))
    }

    pub fn read(&self) -> Expr {
        Expr::new(ExprKind::Read(self.clone()), self.ty().clone())
    }

    pub fn address(&self) -> Expr {
        Expr::new(ExprKind::Address(self.clone()), self.ty().clone().pointer_to())
    }

    pub fn local(&self) -> Option<LocalId> {
        match self.root {
            Root::Local(local) => Some(local),
            _ => None,
        }
    }

    pub fn global(&self) -> Option<GlobalId> {
        match self.root {
            Root::Global(global) => Some(global),
            _ => None,
        }
    }

    /// Whether another thread might reach it.
    pub fn is_shared(&self) -> bool {
        self.local().is_none()
    }

    /// Whether it is the same cell in every state: it is reached by no pointer and only constant indexes.
    pub fn is_fixed(&self) -> bool {
        !matches!(self.root, Root::Deref(_)) && self.operands().all(|index| index.as_const().is_some())
    }

    /// The pointer and the indexes that pick it.
    pub fn operands(&self) -> impl Iterator<Item = &Expr> {
        let pointer = match &self.root {
            Root::Deref(pointer) => Some(pointer),
            _ => None,
        };
        pointer.into_iter().chain(self.path.iter().filter_map(|(projection, _)| match projection {
            Projection::Index(index) => Some(index),
            Projection::Field(_) => None,
        }))
    }

    /// The same place over another pointer and other indexes.
    pub fn map(&self, f: &mut impl FnMut(&Expr) -> Expr) -> Self {
        let root = match &self.root {
            Root::Deref(pointer) => Root::Deref(f(pointer)),
            other => other.clone(),
        };
        let path = self.path.iter().map(|(projection, ty)| match projection {
            Projection::Index(index) => (Projection::Index(f(index)), ty.clone()),
            Projection::Field(_) => (projection.clone(), ty.clone()),
        });
        Self { root, root_ty: self.root_ty.clone(), path: path.collect() }
    }

    /// The scalar places inside it, in the order of [`Layout::cells`].
    pub fn scalars(&self, layout: &Layout) -> Vec<Place> {
        match self.ty() {
            Type::Array(element, length) if layout.cell_count(element) > 0 => (0..*length)
                .flat_map(|index| self.clone().index(Expr::constant(index.into(), Type::I32)).scalars(layout))
                .collect(),
            ty if ty.is_scalar() => vec![self.clone()],
            ty => (layout.fields(ty).iter())
                .flat_map(|field| self.clone().field(field.name.clone(), field.ty.clone()).scalars(layout))
                .collect(),
        }
    }
}
