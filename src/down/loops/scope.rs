//! What the spec's expressions are in terms of the variables that a loop sees.
//!
//! An expression is first put in terms of the unreduced function, which has a local for each variable of each call
//! that is inlined. A local that is out of scope is then replaced by a variable that was given its value.

use std::collections::HashMap;

use cranelift_entity::PrimaryMap;
use itertools::Itertools;

use super::matching::stores;
use crate::{
    analysis::region::may_alias,
    c::loops::{Loop, Variable},
    down::{acsl::pointers, client},
    spec::{
        BinaryOp, Expr, ExprKind, Function, GlobalId, Local, LocalId, LocalKind, Place, Projection, Root, Spec, StepId,
        Type, c_name, fold,
    },
};

/// How many assignments are followed back from a variable.
const MAX_LINKS: usize = 12;

/// For each local, the steps that store in it. Each has the value, if that is all of the local's.
pub type Assignments = HashMap<LocalId, Vec<(StepId, Option<Expr>)>>;

pub fn assignments(function: &Function) -> Assignments {
    let all = function.steps.iter().flat_map(|(id, step)| {
        let updates = step.cases.iter().flat_map(|case| &case.updates).filter(|it| *it.value.kind() != ExprKind::Unset);
        let updates = updates.map(|it| (&it.place, it.place.path.is_empty().then(|| it.value.clone())));
        let target = step.operation.iter().filter_map(|it| Some((it.target()?, None)));
        updates.chain(target).filter_map(move |(place, value)| Some((place.local()?, (id, value))))
    });
    all.into_group_map()
}

pub struct Scope<'a> {
    pub spec: &'a Spec,
    function: &'a Function,
    pub original: &'a Function,
    assigned: &'a Assignments,
    /// Of the original.
    pub body: &'a [StepId],
    pub stored: Vec<&'a Place>,
    c_loop: &'a Loop,
    /// The loop has other copies, with which this one should agree. So it speaks of its parameters where it can.
    has_copies: bool,
    pub variables: Function,
    pub others: Vec<String>,
    /// Each variable's place in the original, and in `variables`.
    places: Vec<(Place, Place)>,
    /// Values in the original, each with what stands for it here.
    equals: Vec<(Expr, Expr)>,
}

impl<'a> Scope<'a> {
    pub fn new(
        spec: &'a Spec,
        function: &'a Function,
        original: &'a Function,
        assigned: &'a Assignments,
        c_loop: &'a Loop,
        body: &'a [StepId],
        has_copies: bool,
    ) -> Self {
        let variables = Function {
            name: function.name.clone(),
            source: function.source.clone(),
            role: function.role,
            priority: None,
            locals: PrimaryMap::new(),
            requires: None,
            succeeds: None,
            buffers: Vec::new(),
            steps: PrimaryMap::new(),
        };
        let (stored, others, places, equals) = (stores(original, body).unique().collect(), vec![], vec![], vec![]);
        let mut scope = Self {
            spec,
            function,
            original,
            assigned,
            body,
            stored,
            c_loop,
            has_copies,
            variables,
            others,
            places,
            equals,
        };
        for (name, variable) in &c_loop.variables {
            let mut declare = |ty: &Type| {
                let local = Local { name: name.clone(), ty: ty.clone(), kind: LocalKind::Parameter };
                let id = scope.variables.locals.push(local);
                scope.variables.local_place(id)
            };
            match variable {
                Variable::At(place) => {
                    let own = declare(place.ty());
                    scope.note_origins(place, &own);
                    scope.places.push((place.clone(), own));
                }
                Variable::Equals(value) => {
                    let own = declare(value.ty());
                    scope.equals.push((value.clone(), own.read()));
                }
                Variable::Unused => scope.others.push(name.to_string()),
                Variable::Constant => {}
            }
        }
        scope
    }

    /// If just one assignment comes before the loop, the variable starts as what that gave it.
    fn note_origins(&mut self, place: &Place, own: &Place) {
        let before = place.local().and_then(|it| self.assigned.get(&it)).into_iter().flatten();
        let before = before.filter(|(step, _)| !self.body.contains(step));
        let first = before.exactly_one().ok().and_then(|(_, value)| value.as_ref());
        let is_kept = !self.stored.contains(&place);
        let values = std::iter::successors(first, |&value| self.only_value(value.as_read()?));
        for value in values.take(MAX_LINKS).collect_vec() {
            let is_local = value.as_read().is_some_and(|it| !it.is_shared());
            if is_local || (is_kept && value.as_const().is_some_and(|it| it > 1)) {
                self.equals.push((value.clone(), if is_kept { own.read() } else { own.read().old() }));
            }
        }
    }

    fn only_value(&self, place: &Place) -> Option<&'a Expr> {
        let all = self.assigned.get(&place.local()?).filter(|_| place.path.is_empty())?;
        all.iter().exactly_one().ok()?.1.as_ref()
    }

    /// An expression of the spec's function.
    pub fn translate(&self, expr: &Expr) -> Option<Expr> {
        self.name(&self.in_original(expr)?)
    }

    fn in_original(&self, expr: &Expr) -> Option<Expr> {
        try_rewrite(expr, &|part| {
            let (ExprKind::Read(place) | ExprKind::Address(place)) = part.kind() else { return None };
            // Unless something has stored there first, the loop finds the client's memory as the call did.
            if let Some(cell) = pointers::copied(self.function, place, "_before") {
                return Some(self.in_original(&cell.read()).map(Expr::old));
            }
            let found = self.original_root(place).and_then(|root| join(root, place, &|it| self.in_original(it)));
            Some(found.map(|it| if part.as_read().is_some() { it.read() } else { it.address() }))
        })
    }

    /// The original knows the client's memory only by its parameters.
    fn original_root(&self, place: &Place) -> Option<Place> {
        let whole = Place::new(place.root.clone(), place.root_ty.clone());
        match &place.root {
            Root::Deref(pointer) => Some(Place { root: Root::Deref(self.in_original(pointer)?), ..whole }),
            Root::Global(id) if client::is_handle(&self.spec.globals[*id]) => self.object(whole.ty()),
            Root::Global(id) if client::is_object(&self.spec.globals[*id]) => {
                Some(Place::deref(self.object(whole.address().ty())?.read()))
            }
            Root::Global(_) => Some(whole),
            Root::Local(_) => self.original_local(&pointers::argument_for(self.function, &whole).unwrap_or(whole)),
        }
    }

    fn original_local(&self, place: &Place) -> Option<Place> {
        let name = &self.function.locals[place.local()?].name;
        // A local is renamed if the clients have a global of its name.
        let mut named = [name, c_name(name)].into_iter().flat_map(|name| {
            self.original.locals.iter().filter(move |(_, it)| *it.name == *name && it.ty == place.root_ty)
        });
        named.next().map(|(id, _)| self.original.local_place(id))
    }

    /// What points to the object that clients share. A constructor has it in a variable.
    fn object(&self, ty: &Type) -> Option<Place> {
        let passed = pointers::passed_object(self.spec, self.function);
        let made = || self.places.iter().map(|(it, _)| it).filter(|it| it.ty() == ty).exactly_one().ok().cloned();
        passed.and_then(|it| self.original_local(&it)).or_else(made)
    }

    /// An expression of the original.
    pub fn name(&self, expr: &Expr) -> Option<Expr> {
        try_rewrite(expr, &|part| {
            let equal = || self.equals.iter().find(|(value, _)| value == part).map(|(_, own)| own.clone());
            match part.kind() {
                ExprKind::Read(place) => Some(self.name_place(place).map(|it| it.read()).or_else(equal)),
                ExprKind::Address(place) => Some(equal().or_else(|| Some(self.name_place(place)?.address()))),
                ExprKind::Const(..) if self.has_copies => equal().map(Some),
                _ => None,
            }
        })
    }

    pub fn name_place(&self, place: &Place) -> Option<Place> {
        let with_root = |root| join(root, place, &|it| self.name(it));
        if let Some(own) = self.variable_at(place) {
            return with_root(own.clone());
        }
        let direct = || match &place.root {
            Root::Global(id) if self.is_visible(*id) => with_root(self.spec.global_place(*id)),
            Root::Deref(pointer) => with_root(Place::new(Root::Deref(self.name(pointer)?), place.root_ty.clone())),
            _ => None,
        };
        let indirect = || self.equals.iter().find_map(|(value, own)| self.through(own, value, place));
        if self.has_copies { indirect().or_else(direct) } else { direct().or_else(indirect) }
    }

    /// The variable that the place is part of.
    pub fn variable_at(&self, place: &Place) -> Option<&Place> {
        self.places.iter().find(|(it, _)| it.root == place.root && it.path.is_empty()).map(|(_, own)| own)
    }

    /// The place as a pointer leads to it, if that has the address of it or of the first element of its array.
    fn through(&self, pointer: &Expr, value: &Expr, place: &Place) -> Option<Place> {
        let ExprKind::Address(target) = value.kind() else { return None };
        let (inside, rest) = place.path.split_at_checked(target.path.len()).filter(|_| target.root == place.root)?;
        let start = match (target.path.split_last(), inside.split_last()) {
            _ if target.path == inside => pointer.clone(),
            (Some(((Projection::Index(first), _), array)), Some(((Projection::Index(index), _), same)))
                if array == same && first.as_const() == Some(0) =>
            {
                Expr::binary(BinaryOp::Add, pointer.clone(), fold::cast(self.name(index)?, &Type::I64))
            }
            _ => return None,
        };
        join(Place::deref(start), &Place { path: rest.to_vec(), ..place.clone() }, &|it| self.name(it))
    }

    fn is_visible(&self, global: GlobalId) -> bool {
        let name = &self.spec.globals[global].name;
        (global.as_u32() as usize) < self.c_loop.globals
            && !name.contains("::")
            && self.c_loop.variables.iter().all(|(other, _)| **other != *c_name(name))
    }

    /// An expression of the original, with each local that is out of scope replaced by its only value.
    pub fn resolve(&self, expr: &Expr) -> Expr {
        let once = |expr: &Expr| {
            fold::rewrite(expr, &mut |part| {
                self.only_value(part.as_read().filter(|it| self.variable_at(it).is_none())?).cloned()
            })
        };
        let versions = std::iter::successors(Some(expr.clone()), |last| Some(once(last)).filter(|next| next != last));
        versions.take(MAX_LINKS).last().unwrap_or(expr.clone())
    }

    /// Whether no round changes an expression of the original.
    pub fn is_steady(&self, expr: &Expr) -> bool {
        // C may store in a struct through any pointer to a type that it has, but a client's buffer is apart.
        let is_meant = |read: &Place, stored: &Place| read.path.is_empty() == stored.path.is_empty();
        let changes = |read: &Place| self.stored.iter().any(|it| may_alias(read, it) && is_meant(read, it));
        !expr.reads().into_iter().any(changes)
    }
}

/// The root, and then the path of the place with its indexes replaced.
fn join(root: Place, place: &Place, replace: &impl Fn(&Expr) -> Option<Expr>) -> Option<Place> {
    place.path.iter().try_fold(root, |whole, (projection, ty)| match projection {
        Projection::Field(name) => Some(whole.field(name.clone(), ty.clone())),
        Projection::Index(index) => Some(whole.index(replace(index)?)),
    })
}

/// As [`fold::rewrite`], but a replacement may fail.
fn try_rewrite(expr: &Expr, replace: &impl Fn(&Expr) -> Option<Option<Expr>>) -> Option<Expr> {
    let mut is_whole = true;
    let rewritten = fold::rewrite(expr, &mut |part| {
        let replacement = replace(part)?;
        is_whole &= replacement.is_some();
        Some(replacement.unwrap_or(part.clone()))
    });
    is_whole.then_some(rewritten)
}
