//! Small tools for changing a spec.

use std::collections::HashSet;

use crate::spec::{
    BinaryOp, Case, Exit, Expr, ExprKind, Function, Layout, Local, LocalKind, Name, Place, Projection, Rewriter, Root,
    Spec, Step, StepId, Type, Unmodelled, c_name,
};

/// Replaces each place, inner ones first. Nothing is simplified, so a rule still prints as it was written.
pub struct Places<F>(pub F);

impl<F: FnMut(Place) -> Place> Rewriter for Places<F> {
    fn expr(&mut self, expr: &Expr) -> Expr {
        let kind = match expr.kind() {
            ExprKind::Read(place) => ExprKind::Read(self.place(place)),
            ExprKind::Address(place) => ExprKind::Address(self.place(place)),
            ExprKind::Held(place) => ExprKind::Held(self.place(place)),
            other => other.map(&mut |operand| self.expr(operand)),
        };
        Expr::new(kind, expr.ty().clone())
    }

    fn place(&mut self, place: &Place) -> Place {
        let place = place.map(&mut |operand| self.expr(operand));
        self.0(place)
    }
}

/// The names that no new local may have.
pub struct Namer(HashSet<Name>);

impl Namer {
    pub fn new(spec: &Spec) -> Self {
        Self(spec.globals.values().map(|global| &global.name).chain(spec.constants.keys()).cloned().collect())
    }

    pub fn is_taken(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// `wanted`, or else the first of `wanted$2` and so on that neither the spec nor the function has.
    pub fn fresh(&self, wanted: &str, function: Option<&Function>) -> Name {
        let is_local = |name: &str| function.is_some_and(|it| it.locals.values().any(|local| &*local.name == name));
        let (mut name, mut number) = (wanted.to_string(), 1);
        while self.is_taken(&name) || is_local(&name) {
            number += 1;
            name = format!("{}${number}", c_name(wanted));
        }
        name.into()
    }

    pub fn add_local(&self, function: &mut Function, wanted: &str, ty: Type, kind: LocalKind) -> Place {
        let name = self.fresh(wanted, Some(function));
        let local = function.locals.push(Local { name, ty, kind });
        function.local_place(local)
    }
}

/// Adds a copy of the step under a name that no other has.
pub fn add_step(function: &mut Function, step: Step) -> StepId {
    let name = format!("client_{}", function.steps.len()).into();
    function.steps.push(Step { name, ..step })
}

/// Makes the step leave by `exit` if the condition holds, before it looks at its own cases.
pub fn leave_first(step: &mut Step, condition: Expr, exit: Exit) {
    step.cases.insert(0, Case { guard: condition, ..Case::new(step.source.clone(), exit) });
}

/// Makes the step one that is not modelled.
pub fn refuse(step: &mut Step, reason: impl Into<Unmodelled>) {
    step.operation = None;
    step.cases = vec![Case::new(step.source.clone(), Exit::Unsupported(reason.into()))];
}

pub fn also(conditions: &mut Option<Expr>, more: Expr) {
    *conditions = Some(conditions.take().map_or(more.clone(), |first| Expr::binary(BinaryOp::And, first, more)));
}

pub fn uncast(pointer: &Expr) -> &Expr {
    match pointer.kind() {
        ExprKind::Cast(inner) if inner.ty().is_pointer() => uncast(inner),
        _ => pointer,
    }
}

/// The pointer that the place is reached through.
pub fn pointer_of(place: &Place) -> Option<&Expr> {
    match &place.root {
        Root::Deref(pointer) => Some(pointer),
        _ => None,
    }
}

/// The part of `whole` that `part` is of its own root.
pub fn same_part(whole: Place, part: &Place) -> Place {
    Place { path: [whole.path.clone(), part.path.clone()].concat(), ..whole }
}

/// The struct and the name of the last field on the way to the place.
pub fn last_field(place: &Place) -> Option<(&Type, &Name)> {
    let fields = place.projections().filter_map(|(whole, projection)| match projection {
        Projection::Field(name) => Some((whole, name)),
        Projection::Index(_) => None,
    });
    fields.last()
}

pub fn null(ty: &Type) -> Expr {
    Expr::constant(0, ty.clone())
}

pub fn non_null(pointer: Expr) -> Expr {
    let null = null(pointer.ty());
    Expr::binary(BinaryOp::Ne, pointer, null)
}

/// Whether the test holds of the type or of any part of it.
pub fn has_part(layout: &Layout, ty: &Type, test: impl Fn(&Type) -> bool + Copy) -> bool {
    match ty {
        Type::Array(element, _) => has_part(layout, element, test),
        _ => test(ty) || layout.fields(ty).iter().any(|field| has_part(layout, &field.ty, test)),
    }
}
