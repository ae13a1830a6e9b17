//! Turns what a rule reads through pointers into reads of the clients' own variables.

use super::{
    Argument, Client, Harness, Making, Memory, Object,
    edit::{Places, non_null, pointer_of, same_part, uncast},
};
use crate::spec::{
    BinaryOp, Expr, ExprKind, FunctionId, Lifetime, LocalKind, Place, Quantified, Rewriter, Spec, Type, fold,
};

/// Where in a rule an expression stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    Condition,
    /// Inside `old`.
    Before,
    After,
    /// After, even of memory that the function never writes.
    Return,
}

impl Harness {
    /// The same condition, with no read through a local. Fails with why there is none.
    pub fn observed(&self, spec: &Spec, function: Option<FunctionId>, expr: &Expr, at: Moment) -> Result<Expr, String> {
        let nobody = Client::default();
        let client = function.and_then(|function| self.clients.get(&function)).unwrap_or(&nobody);
        let mut expr = copied(client, expr, at, &[]);
        if let Some(object) = &self.object {
            let result = function.filter(|_| client.making == Some(Making::Returns)).map(|id| &spec.functions[id]);
            let is_result = |pointer: &Expr| {
                let local = uncast(pointer).as_read().and_then(Place::local);
                result.zip(local).is_some_and(|(function, local)| function.locals[local].kind == LocalKind::Result)
            };
            expr = object.named_in(&object.named_for(&expr, &is_result), client);
        }
        let is_through_local = |place: &Place| {
            let pointer = pointer_of(place).map(|pointer| uncast(base(pointer).0));
            pointer.is_some_and(|it| it.as_read().is_none_or(|read| !read.is_shared()) && has_local_pointer(it))
        };
        match expr.any(&|it| matches!(it.kind(), ExprKind::Read(it) | ExprKind::Held(it) if is_through_local(it))) {
            true => Err("a rule can read only through the shared object, and through a pointer argument to \
                         memory of the caller's own, as the type that it points to"
                .into()),
            false => Ok(expr),
        }
    }

    /// That the arguments which these expressions read through are not NULL, if any may be.
    /// In `p == NULL || p->n == 0`, NULL is a case of the rule, and is not read through.
    pub fn non_null(&self, function: FunctionId, exprs: &[&Expr]) -> Option<Expr> {
        let client = self.clients.get(&function)?;
        let is_read_through = |argument: &&Argument| {
            let is_it = |pointer: &Expr| uncast(base(pointer).0).as_read() == Some(&argument.place);
            let mut if_null = |part: &Expr| match part.kind() {
                ExprKind::Read(place) if pointer_of(place).is_some_and(is_it) => Some(part.clone()),
                ExprKind::Read(place) if *place == argument.place => Some(Expr::constant(0, part.ty().clone())),
                _ => None,
            };
            let reads_through = |expr: &Expr| expr.reads().into_iter().filter_map(pointer_of).any(is_it);
            exprs
                .iter()
                .filter(|it| reads_through(it))
                .map(|it| fold::rewrite(it, &mut if_null))
                .any(|it| it.is_false() || reads_through(&it))
        };
        let nullable = client.arguments.iter().filter(|argument| argument.may_be_null).filter(is_read_through);
        nullable.map(|argument| non_null(argument.place.read())).reduce(|a, b| Expr::binary(BinaryOp::And, a, b))
    }
}

impl Object {
    /// Reads the object through the clients' variable, rather than through an argument.
    pub(super) fn named_in(&self, expr: &Expr, client: &Client) -> Expr {
        self.named_for(expr, &|pointer| client.argument(pointer).is_some_and(Argument::is_object))
    }

    fn named_for(&self, expr: &Expr, is_object: &dyn Fn(&Expr) -> bool) -> Expr {
        let (own, whole) = (self.pointer(), fold::place(Place::deref(self.pointer())));
        // The clients' pointer is the same before and after any call that can use it.
        let is_own = |pointer: &Expr| *pointer == own || *pointer == own.clone().old();
        Places(|place: Place| match pointer_of(&place) {
            Some(pointer) if place.root_ty == *whole.ty() && (is_own(pointer) || is_object(pointer)) => {
                same_part(whole.clone(), &place)
            }
            _ => place,
        })
        .expr(expr)
    }
}

/// Reads the copies of the caller's memory, rather than the memory. `ranges` are those of the variables in scope.
fn copied(client: &Client, expr: &Expr, moment: Moment, ranges: &[&Quantified]) -> Expr {
    match expr.kind() {
        ExprKind::Old(inner) => match copied(client, inner, Moment::Before, ranges) {
            copy if copy != *inner && copy.reads().iter().all(|place| !place.is_shared()) => copy,
            copy => copy.old(),
        },
        ExprKind::Read(place) => {
            let place = place.map(&mut |operand| copied(client, operand, moment, ranges));
            let copy = pointer_of(&place).map(base).and_then(|(pointer, offset)| {
                let memory = client.argument(pointer)?.memory().filter(|memory| memory.element == place.root_ty)?;
                Some(same_part(memory.copy(moment, offset, ranges)?, &place))
            });
            copy.unwrap_or(place).read()
        }
        ExprKind::Quantified(it) => {
            let [from, to] = [&it.from, &it.to].map(|end| copied(client, end, moment, ranges));
            let inner = ranges.iter().copied().filter(|outer| outer.variable != it.variable).chain([it]);
            Quantified { from, to, body: copied(client, &it.body, moment, &inner.collect::<Vec<_>>()), ..it.clone() }
                .expr()
        }
        // That the memory is unchanged would otherwise be true of any code.
        ExprKind::Binary(BinaryOp::Eq, a, b) if moment == Moment::After && a != b => {
            let [left, right] = [a, b].map(|it| copied(client, it, moment, ranges));
            let [left, right] =
                if left == right { [a, b].map(|it| copied(client, it, Moment::Return, ranges)) } else { [left, right] };
            Expr::binary(BinaryOp::Eq, left, right)
        }
        other => Expr::new(other.map(&mut |operand| copied(client, operand, moment, ranges)), expr.ty().clone()),
    }
}

impl Memory {
    /// A condition reads what the function is given, or else what it gives back.
    fn copy(&self, moment: Moment, offset: Option<&Expr>, ranges: &[&Quantified]) -> Option<Place> {
        let is_before = match moment {
            Moment::Before => true,
            Moment::Condition => self.is_read || !self.is_written,
            Moment::After => !self.is_written,
            Moment::Return => self.lifetime == Lifetime::Heap,
        };
        if *self.before.ty() != self.element && self.before.ty().is_scalar() {
            return None;
        }
        let whole = if is_before { &self.before } else { &self.after }.clone();
        let number = |value| Expr::constant(value, Type::Math);
        let index = match offset.map(Expr::kind) {
            None => number(0),
            Some(ExprKind::Cast(index)) if *index.ty() == Type::Math => index.clone(),
            Some(_) => return None,
        };
        if *whole.ty() == self.element {
            return index.is_false().then_some(whole);
        }
        // Past the length there is nothing to read, however long the copy is.
        let length = self
            .count
            .clone()
            .filter(|it| it.as_const() != Some(self.capacity.into()) && it.reads().iter().all(|it| !it.is_shared()));
        let length = length.filter(|length| !ranges.iter().any(|it| it.bound() == index && it.to == *length));
        let within =
            |length| Expr::select(Expr::binary(BinaryOp::Lt, index.clone(), length), index.clone(), number(-1));
        Some(fold::place(whole.index(length.map_or(index.clone(), within))))
    }
}

/// A pointer as the one that it was moved from, and by how much.
fn base(pointer: &Expr) -> (&Expr, Option<&Expr>) {
    match pointer.kind() {
        ExprKind::Binary(BinaryOp::Add, base, offset) => (base, Some(offset)),
        _ => (pointer, None),
    }
}

fn has_local_pointer(expr: &Expr) -> bool {
    expr.reads().iter().any(|read| !read.is_shared() && read.ty().is_pointer())
}
