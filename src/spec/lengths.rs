//! Buffers of any length. A spec says what clients may really pass, and marks the part of it that searches keep to.
//! Proofs are given [`Spec::widened`] and all else [`Spec::narrowed`], which number their steps and cases alike.

use super::{Expr, ExprKind, Function, Layout, Name, Place, Rewriter, Rule, Spec, Type, UnaryOp, arithmetic, fold};

/// A client's block of any length, whose cells are all set, to any values. The steps fill and copy only as many
/// elements as searches need, and this says the same of the rest. Each name is a local's.
#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    /// What its allocation goes into.
    pub memory: Name,
    /// Its first elements, as it is allocated.
    pub content: Option<Name>,
    /// All its elements, as it is allocated.
    pub before: Option<Name>,
    /// All its elements, as the call returns.
    pub after: Option<Name>,
    /// Its last element starts as 0.
    pub is_string: bool,
}

impl Layout {
    /// The most elements that a block can have, since its offsets fit in 31 bits and in the target's `ptrdiff_t`.
    pub fn most_elements(&self, element: &Type) -> u64 {
        let bytes = (arithmetic::pointer::BIAS as u64).min(1 << (8 * self.pointer_size.clamp(1, 4) - 1));
        (bytes - 1) / self.size_of(element).max(1)
    }
}

impl Function {
    pub fn local_named(&self, name: &str) -> Option<Place> {
        self.locals.iter().find(|(_, local)| *local.name == *name).map(|(id, _)| self.local_place(id))
    }

    fn rewrite(&mut self, rewriter: &mut impl Rewriter) {
        self.requires.iter_mut().for_each(|it| *it = rewriter.expr(it));
        self.steps.values_mut().for_each(|step| *step = step.map(rewriter));
    }

    fn has_search_bounds(&self) -> bool {
        let mut exprs = self.requires.iter().chain(self.steps.values().flat_map(|step| step.expressions()));
        !self.buffers.is_empty() || exprs.any(Expr::has_search_bound)
    }
}

impl Expr {
    pub fn has_search_bound(&self) -> bool {
        self.any(&|part| matches!(part.kind(), ExprKind::Unary(UnaryOp::SearchBound, _)))
    }
}

impl Spec {
    /// Whether searches cover less than it allows.
    pub fn has_search_bounds(&self) -> bool {
        self.functions.values().any(Function::has_search_bounds)
    }

    /// With only the runs that searches keep to.
    pub fn narrowed(mut self) -> Self {
        for function in self.functions.values_mut().filter(|it| it.has_search_bounds()) {
            function.buffers.clear();
            function.rewrite(&mut |expr: &Expr| settled(expr, &Expr::clone));
        }
        self
    }

    /// With all its runs, and copies that are long enough for them. Only symbolic execution can follow it.
    pub fn widened(mut self) -> Self {
        for (id, function) in self.functions.iter_mut().filter(|(_, it)| it.has_search_bounds()) {
            function.rewrite(&mut |expr: &Expr| settled(expr, &|_| Expr::bool(true)));
            let copies: Vec<_> = function.buffers.iter().flat_map(|it| it.before.iter().chain(&it.after)).collect();
            for local in function.locals.values_mut().filter(|local| copies.contains(&&local.name)) {
                if let Type::Array(element, length) = &mut local.ty {
                    *length = self.layout.most_elements(element);
                }
            }
            let mut retyping = Retyping(&function.clone());
            function.rewrite(&mut retyping);
            let of_calls = self.requirements.iter_mut().flat_map(|it| &mut it.rules).flat_map(Rule::of_calls_mut);
            of_calls.filter(|(function, _)| *function == id).for_each(|(_, it)| *it = retyping.expr(it));
        }
        self
    }
}

/// With what `meaning` makes of each search bound's operand in its place.
fn settled(expr: &Expr, meaning: &impl Fn(&Expr) -> Expr) -> Expr {
    match expr.kind() {
        ExprKind::Unary(UnaryOp::SearchBound, bound) => meaning(&settled(bound, meaning)),
        _ if !expr.has_search_bound() => expr.clone(),
        other => fold::node(other.map(&mut |operand| settled(operand, meaning)), expr.ty().clone()),
    }
}

/// Gives each place the type that its local now has.
struct Retyping<'a>(&'a Function);

impl Rewriter for Retyping<'_> {
    fn expr(&mut self, expr: &Expr) -> Expr {
        match expr.kind() {
            ExprKind::Read(place) => self.place(place).read(),
            other => Expr::new(other.map(&mut |operand| self.expr(operand)), expr.ty().clone()),
        }
    }

    fn place(&mut self, place: &Place) -> Place {
        let place = place.map(&mut |operand| self.expr(operand));
        Place { root_ty: place.local().map_or(&place.root_ty, |local| &self.0.locals[local].ty).clone(), ..place }
    }
}
