//! Expressions and places, and what each may name where it stands.

use super::Checker;
use crate::spec::{
    Expr, ExprKind, Function, LocalKind, Place, Projection, Root, Type,
    text::{
        is_name,
        typing::{self, is_integer},
    },
};

/// Where an expression stands.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub function: Option<&'a Function>,
    /// The kinds of that function's locals that it may read.
    pub locals: fn(LocalKind) -> bool,
    pub has_math: bool,
    pub has_old: bool,
}

impl<'a> Context<'a> {
    pub const GLOBAL: Self = Self { function: None, locals: |_| false, has_math: false, has_old: false };
    pub const STATE_RULE: Self = Self { has_math: true, ..Self::GLOBAL };

    pub fn step(function: &'a Function) -> Self {
        Self { function: Some(function), locals: |_| true, ..Self::GLOBAL }
    }

    pub fn contract(function: &'a Function, locals: fn(LocalKind) -> bool) -> Self {
        Self { function: Some(function), locals, ..Self::STATE_RULE }
    }
}

impl Checker<'_> {
    /// `what` names the expression in a message.
    pub(super) fn value(&mut self, expr: &Expr, context: Context, wanted: &Type, what: &str) {
        if self.expr(expr, context) {
            self.require(expr.ty() == wanted, format_args!("{what} must be `{wanted}`, not `{}`", expr.ty()));
        }
    }

    /// Whether it is sound. Only its first fault is reported.
    pub(super) fn expr(&mut self, expr: &Expr, context: Context) -> bool {
        let has_sound_parts = match expr.kind() {
            ExprKind::Read(place) | ExprKind::Address(place) | ExprKind::Held(place) => self.place(place, context),
            ExprKind::Quantified(it) => {
                let body = it.instance(&Expr::constant(0, it.from.ty().clone()));
                [&it.from, &it.to, &body].into_iter().all(|part| self.expr(part, context))
                    && self.require(is_name(&it.variable), format_args!("`{}` is not a name", it.variable))
            }
            kind => kind.operands().all(|operand| self.expr(operand, context)),
        };
        has_sound_parts && self.known(expr.ty()) && self.node(expr, context)
    }

    fn node(&mut self, expr: &Expr, context: Context) -> bool {
        let misplaced = match expr.kind() {
            _ if *expr.ty() == Type::Math && !context.has_math => Some("only rules may compute with `integer`".into()),
            ExprKind::Old(_) if !context.has_old => Some("only a rule about a call or a change has `old`".into()),
            ExprKind::Bound(name) => Some(format!("no quantifier binds `{name}`")),
            ExprKind::HoldsAnyLock => Some("`holds_any_lock` is only for bimap's own monitors".into()),
            ExprKind::Const(value, Some(name)) if self.spec.constants.get(name) != Some(value) => {
                Some(format!("`{name}` is not declared as the constant {value}"))
            }
            _ => None,
        };
        misplaced.or_else(|| typing::fault(expr)).map(|cause| self.report(cause)).is_none()
    }

    /// Whether it is sound.
    pub(super) fn place(&mut self, place: &Place, context: Context) -> bool {
        if !place.operands().all(|operand| self.expr(operand, context)) {
            return false;
        }
        let declared = match &place.root {
            Root::Global(id) => self.spec.globals.get(*id).map(|global| &global.ty),
            Root::Local(id) => match context.function.and_then(|function| function.locals.get(*id)) {
                Some(local) if !(context.locals)(local.kind) => {
                    return self.require(false, format_args!("`{}` cannot be named here", local.name));
                }
                local => local.map(|local| &local.ty),
            },
            Root::Deref(pointer) => pointer.ty().element().filter(|_| pointer.ty().is_pointer()),
        };
        let layout = &self.spec.layout;
        let leads_to = |(base, projection): (&Type, &Projection), ty: &Type| match (base, projection) {
            (Type::Array(element, _), Projection::Index(index)) => is_integer(index.ty()) && **element == *ty,
            (_, Projection::Field(name)) => layout.field(base, name).is_some_and(|field| field.ty == *ty),
            _ => false,
        };
        self.require(
            declared == Some(&place.root_ty),
            "a place starts from no declared variable or pointer of its type",
        ) && self.require(
            place.projections().zip(&place.path).all(|(pair, (_, ty))| leads_to(pair, ty)),
            "a place has a field or an index that its type does not",
        )
    }

    /// A mutex or condition variable of one of these types.
    pub(super) fn lock(&mut self, place: &Place, context: Context, wanted: &[Type]) {
        if self.place(place, context) {
            let names = itertools::join(wanted, "` or a `");
            self.require(wanted.contains(place.ty()), format_args!("a `{names}` is needed, not `{}`", place.ty()));
            self.require(place.is_shared(), "a mutex or condition variable cannot be a local");
        }
    }
}
