//! The pointers that clients keep between calls: those that the API handed out, and those that they lent it.
//!
//! Clients have no state of their own, so the pointers lie in a table. A call takes its pointer out, and puts it back
//! once it has returned. So each is in one call at a time, as it is with the one client that has it.

use itertools::Itertools;

use super::{
    Interface, Making, Pointer,
    edit::{has_part, null, uncast},
    interface::{MAKERS, result_type, words},
    script::{ONWARD, Script},
};
use crate::spec::{BinaryOp, Exit, Expr, FunctionId, Lifetime, Operation, Place, Spec, Type, UnaryOp, c_name, fold};

/// In the name of a function that takes a pointer back.
const TAKERS: [&str; 14] = [
    "remove",
    "del",
    "delete",
    "erase",
    "unlink",
    "cancel",
    "unregister",
    "unsubscribe",
    "detach",
    "release",
    "free",
    "destroy",
    "close",
    "stop",
];
/// These mean the same only of a pointer that the API handed out.
const RETURNERS: [&str; 7] = ["put", "return", "give", "unref", "recycle", "dispose", "dealloc"];

/// How a client comes by a pointer that it passes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Provenance {
    HandedOut,
    /// It is to the client's own memory, which an earlier call kept.
    Lent,
}

pub struct Table {
    pub provenance: Provenance,
    pub pointee: Type,
    pub slots: Vec<Place>,
}

impl Interface<'_> {
    /// How the client has come by the pointer, if it is not to fresh memory, and whether the call takes it back.
    pub fn provenance(
        &self,
        function: FunctionId,
        pointer: &Pointer,
        object: Option<&Type>,
    ) -> Option<(Provenance, bool)> {
        let (pointee, usage) = (self.kept_type(pointer), &pointer.usage);
        let ends = self.is_named(function, &TAKERS) || self.is_named(function, &RETURNERS) || usage.is_freed;
        if Some(&pointee) != object && self.is_lent(&pointee) {
            return self.is_named(function, &TAKERS).then_some((Provenance::Lent, true));
        }
        let is_block =
            pointee != Type::Void || (ends || usage.is_accessed()) && self.length(function, pointer).is_none();
        (is_block && self.hands_out(&pointee, object)).then_some((Provenance::HandedOut, ends || usage.escapes))
    }

    /// What the pointers in its table point to.
    pub fn kept_type(&self, pointer: &Pointer) -> Type {
        let is_typed = |pointee: &Type| !pointer.is_untyped || self.handed_out.contains(pointee);
        pointer.pointee.clone().filter(is_typed).unwrap_or(Type::Void)
    }

    /// Whether some call that clients may make gives them such a pointer.
    pub fn hands_out(&self, pointee: &Type, object: Option<&Type>) -> bool {
        let spec = &self.program.spec;
        let mut returning = self.api().filter(|&id| result_type(spec, id).and_then(Type::element) == Some(pointee));
        match pointee {
            Type::Void => returning
                .any(|id| returns_own_memory(spec, id) && object.is_none_or(|ty| self.making(id, ty).is_none())),
            _ if Some(pointee) == object => {
                returning.any(|id| self.taken(id, pointee).is_some() || self.can_make_another(id, pointee))
            }
            _ => self.handed_out.contains(pointee),
        }
    }

    /// Whether calling the constructor again does no more than make a second object.
    pub(super) fn can_make_another(&self, function: FunctionId, ty: &Type) -> bool {
        let steps = self.reached_steps(function);
        let mut stored = steps.iter().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
        self.making(function, ty) == Some(Making::Returns)
            && self.allocates(function, ty)
            && stored.all(|update| update.place.global().is_none())
            && steps.iter().all(|step| !matches!(step.operation, Some(Operation::Spawn { .. })))
    }

    /// Whether clients make such structs for the library to link in, as an intrusive list has them do.
    pub fn is_lent(&self, ty: &Type) -> bool {
        let spec = &self.program.spec;
        let has_many = |whole: &Type| {
            has_part(&spec.layout, whole, |part| spec.layout.fields(part).iter().any(|it| is_array_of(&it.ty, ty)))
        };
        let allocated = spec.steps().filter_map(|step| match &step.operation {
            Some(Operation::Allocate { element, lifetime: Lifetime::Heap, .. }) => Some(element),
            _ => None,
        });
        let keeps = |id| {
            !self.is_named(id, &TAKERS)
                && !self.is_named(id, &RETURNERS)
                && self.taken(id, ty).is_some_and(|it| it.usage.escapes)
        };
        matches!(ty, Type::Struct(_))
            && self.api().any(keeps)
            && !allocated.into_iter().any(|element| element == ty || has_many(element))
            && !spec.globals.values().any(|global| is_array_of(&global.ty, ty) || has_many(&global.ty))
            && !self
                .api()
                .any(|id| self.is_named(id, &MAKERS) && result_type(spec, id).and_then(Type::element) == Some(ty))
    }

    fn is_named(&self, function: FunctionId, stems: &[&str]) -> bool {
        words(c_name(&self.program.spec.functions[function].name)).iter().any(|word| stems.contains(&word.as_str()))
    }
}

fn is_array_of(whole: &Type, ty: &Type) -> bool {
    matches!(whole, Type::Array(element, _) if **element == *ty)
}

/// A container gives back the `void *` that it was given. A pool makes one of a pointer of its own.
fn returns_own_memory(spec: &Spec, function: FunctionId) -> bool {
    let is_void = |ty: &Type| ty.is_pointer() && ty.element() == Some(&Type::Void);
    let mut updates =
        spec.functions[function].steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
    updates.any(|update| {
        let value = uncast(&update.value);
        !update.place.is_shared()
            && is_void(update.place.ty())
            && value.ty().is_pointer()
            && !is_void(value.ty())
            && value.as_const().is_none()
    })
}

impl Table {
    /// Moves the live pointer at position `which` to `into`, unless NULL is passed. With none there, no call is made.
    pub fn take(&self, script: &mut Script, which: &Place, is_null: Expr, into: &Place) {
        let takes = (0..).zip(&self.slots).map(|(position, slot)| {
            let is_picked = Expr::binary(BinaryOp::Eq, which.read(), Expr::constant(position, which.ty().clone()));
            script.case(
                fold::and(is_picked, is_live(slot.read())),
                vec![(into.clone(), slot.read()), (slot.clone(), null(slot.ty()))],
                ONWARD,
            )
        });
        let skip = (!is_null.is_false()).then(|| script.case(is_null, Vec::new(), ONWARD));
        let cases = skip.into_iter().chain(takes).chain([script.case(Expr::bool(true), Vec::new(), Exit::Discard)]);
        script.add_atomic(cases.collect());
    }

    /// Puts the pointer in the first free slot, if the condition holds. If none is free, it is never passed again.
    pub fn keep(&self, script: &mut Script, pointer: &Expr, condition: Expr) {
        let pointer = fold::cast(pointer.clone(), self.slots[0].ty());
        let is_known = self.slots.iter().map(|slot| Expr::binary(BinaryOp::Eq, slot.read(), pointer.clone()));
        let is_unwanted =
            fold::any([fold::not(condition), fold::not(is_live(pointer.clone()))].into_iter().chain(is_known));
        let stores =
            self.slots.iter().map(|slot| (fold::not(is_live(slot.read())), vec![(slot.clone(), pointer.clone())]));
        let cases = [(is_unwanted, Vec::new())].into_iter().chain(stores).chain([(Expr::bool(true), Vec::new())]);
        script.add_atomic(cases.map(|(guard, stores)| script.case(guard, stores, ONWARD)).collect_vec());
    }

    pub fn forget(&self, script: &mut Script, pointer: &Expr) {
        let pointer = fold::cast(pointer.clone(), self.slots[0].ty());
        let emptied = self.slots.iter().map(|slot| {
            let is_it = Expr::binary(BinaryOp::Eq, slot.read(), pointer.clone());
            (slot.clone(), fold::select(is_it, null(slot.ty()), slot.read()))
        });
        script.add_atomic(vec![script.case(Expr::bool(true), emptied.collect(), ONWARD)]);
    }
}

fn is_live(pointer: Expr) -> Expr {
    fold::unary(UnaryOp::IsValid, pointer)
}
