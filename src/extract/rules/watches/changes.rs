//! *Change nothing.* The variables and the shared object's fields that a function may write are compared before and
//! after. In any other block, a flag notes each store of a different value, and each free.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Noted, Watcher, heap::freed};
use crate::{
    analysis::{points_to::Object, region::Region, waits},
    extract::{
        harness::{has_part, is_float, is_stand_in, non_null, pointer_of, same_part},
        rules::{Binding, formula},
    },
    spec::{
        BinaryOp, CaseId, Expr, ExprKind, Function, FunctionId, Lifetime, LocalId, MADE_UP, Operation, Place,
        Projection, Role, Type, UnaryOp, fold,
    },
};

pub enum Change {
    /// It may store somewhere in this part of the state, which a rule can name.
    Named(Place),
    /// This case changes some other block, if the condition holds. A free has no place.
    Other(CaseId, Option<Place>, Expr),
}

impl Watcher<'_> {
    pub(super) fn changes_nothing(&mut self, function: FunctionId) -> Binding<Noted> {
        let (mut named, mut raisers, mut stores) = (Vec::new(), Vec::new(), Vec::new());
        for change in self.changes(function)? {
            match change {
                Change::Named(place) => named.push(place),
                Change::Other(case, place, condition) => {
                    raisers.push((case, condition));
                    stores.extend(place.map(|place| (case, place)));
                }
            }
        }
        let cells = named.iter().unique().flat_map(|place| place.scalars(&self.spec.layout)).unique();
        let mut kept = cells.filter(|cell| !cell.ty().is_sync()).map(|cell| formula::is_as_before(&cell)).collect_vec();
        let doubt = self.may_be_undone(function, &stores);
        if kept.is_empty() || !raisers.is_empty() {
            kept.push(Expr::unary(UnaryOp::Not, self.flag(function, "changed_other_memory", raisers)));
        }
        Ok(Noted { doubt, ..formula::conjunction(&kept).into() })
    }

    pub(super) fn changes(&self, function: FunctionId) -> Binding<Vec<Change>> {
        match self.callees(function).find(|&callee| !self.own_changes(callee).is_empty()) {
            Some(callee) => Err(self.unseen(callee, "changes state")),
            None => Ok(self.own_changes(function)),
        }
    }

    fn own_changes(&self, function: FunctionId) -> Vec<Change> {
        let (fresh, mut changes) = (fresh_pointers(self.code(function)), Vec::new());
        let is_old = |pointer: &Expr| !is_fresh(pointer, &fresh);
        for (id, (step, case)) in self.found(function, |_, step, case| Some((step, case))) {
            let updates = case.updates.iter().filter(|it| !it.only_settles()).map(|it| (&it.place, Some(&it.value)));
            let stores = updates.chain(step.operation.iter().filter_map(Operation::target).map(|place| (place, None)));
            for (place, value) in
                stores.filter(|(it, _)| it.is_shared() && !is_in_lock(it) && pointer_of(it).is_none_or(is_old))
            {
                let (named, is_elsewhere) = self.parts_written(function, place);
                let differs =
                    value.filter(|_| !is_float(place)).map(|it| fold::binary(BinaryOp::Ne, place.read(), it.clone()));
                let differs = fold::and(is_elsewhere, differs.unwrap_or(Expr::bool(true)));
                changes.extend(named.into_iter().map(Change::Named));
                changes.extend((!differs.is_false()).then(|| Change::Other(id, Some(place.clone()), differs)));
            }
            let is_state = |it: &&Expr| {
                is_old(it)
                    && self.whole().sharing.points_to.targets(function, it).into_iter().any(|it| self.is_state(it))
            };
            changes
                .extend(freed(case).filter(is_state).map(|pointer| Change::Other(id, None, non_null(pointer.clone()))));
        }
        changes
    }

    /// The parts that can be named of what a store may go to, and when it goes to other state.
    fn parts_written(&self, function: FunctionId, place: &Place) -> (Vec<Place>, Expr) {
        let (spec, points_to) = (self.symbols.spec, &self.whole().sharing.points_to);
        let is_fixed =
            |(it, _): &&(Projection, Type)| !matches!(it, Projection::Index(index) if index.as_const().is_none());
        let fixed = Place { path: place.path.iter().take_while(is_fixed).cloned().collect(), ..place.clone() };
        let can_be_named = |it: &Place| {
            spec.layout.cell_count(it.ty()) <= formula::MAX_CELLS
                && !is_float(it)
                && !has_part(&spec.layout, it.ty(), |ty| matches!(ty, Type::Opaque(_)) || is_stand_in(ty))
        };
        let object = self.harness.shared_object();
        let object_is = object.as_ref().map(|it| points_to.objects(function, it)).unwrap_or_default();
        let (mut named, mut is_elsewhere, mut unless_at) = (Vec::new(), false, None);
        for target in points_to.objects(function, place) {
            let whole = match (target, &object) {
                _ if object_is.contains(&target) && self.code(function).role == Role::Initialiser => continue,
                (_, Some(object)) if object_is.contains(&target) => Some(object.clone()),
                (Object::Global(global), _) if spec.globals[global].name.starts_with(MADE_UP) => continue,
                (Object::Global(global), _) => Some(spec.global_place(global)),
                _ if self.is_state(target) => None,
                _ => continue,
            };
            let part =
                whole.clone().map(|whole| if *whole.ty() == place.root_ty { same_part(whole, &fixed) } else { whole });
            match part.filter(can_be_named) {
                Some(part) => {
                    named.push(part);
                    unless_at = whole.filter(|it| *it.ty() == place.root_ty);
                }
                None => is_elsewhere = true,
            }
        }
        let is_other = pointer_of(place)
            .zip(unless_at)
            .map(|(pointer, whole)| fold::binary(BinaryOp::Ne, pointer.clone(), whole.address()));
        (named, fold::and(Expr::bool(is_elsewhere), is_other.unwrap_or(Expr::bool(true))))
    }

    /// A call's own variables are not, nor is the memory that its caller passes.
    fn is_state(&self, object: Object) -> bool {
        let Object::Allocated(function, step) = object else { return true };
        let whole = self.whole();
        let operation = &whole.spec.functions[function].steps[step].operation;
        whole.sharing.points_to.is_shared(object)
            && !matches!(operation, Some(Operation::Allocate { lifetime: Lifetime::Stack, .. }))
    }

    /// The flag cannot tell whether a later store puts the old value back, nor whether a floating-point one differs.
    fn may_be_undone(&self, function: FunctionId, stores: &[(CaseId, Place)]) -> Option<String> {
        let (code, points_to) = (self.code(function), &self.whole().sharing.points_to);
        let regions = stores.iter().map(|(_, place)| Region::all_of(points_to, function, place)).collect_vec();
        let doubted = stores.iter().zip(&regions).find(|((first, place), own)| {
            let later = waits::behind(first.step, |step| code.steps[step].successors().collect());
            let undoes = |((second, _), other): (&(CaseId, Place), &Vec<Region>)| {
                second.step != first.step
                    && later.contains(&second.step)
                    && own.iter().any(|a| other.iter().any(|b| a.overlaps(b)))
            };
            is_float(place) || stores.iter().zip(&regions).any(undoes)
        });
        doubted.map(|((case, _), _)| {
            format!("what is stored at {} may end up as it was", self.symbols.spec.case(*case).source)
        })
    }
}

pub(super) fn is_in_lock(place: &Place) -> bool {
    place.ty().is_sync() || (place.projections().any(|(whole, _)| is_stand_in(whole)) && !is_float(place))
}

/// The locals that only ever point into what the call itself has allocated.
fn fresh_pointers(function: &Function) -> BTreeSet<LocalId> {
    let own = function.locals.iter().filter(|(_, it)| it.ty.is_pointer() && !it.kind.is_passed());
    let mut fresh: BTreeSet<_> = own.map(|(id, _)| id).collect();
    let operations = function.steps.values().filter_map(|step| step.operation.as_ref());
    for target in operations.filter(|it| !matches!(it, Operation::Allocate { .. })).filter_map(Operation::target) {
        target.local().map(|local| fresh.remove(&local));
    }
    let updates = function.steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
    loop {
        let stale =
            updates.clone().filter(|it| !is_fresh(&it.value, &fresh)).filter_map(|it| it.place.local()).collect_vec();
        if stale.iter().filter(|local| fresh.remove(local)).count() == 0 {
            return fresh;
        }
    }
}

fn is_fresh(pointer: &Expr, fresh: &BTreeSet<LocalId>) -> bool {
    !pointer.any(&|part| match part.kind() {
        ExprKind::Read(place) if part.ty().is_pointer() => place.local().is_none_or(|it| !fresh.contains(&it)),
        ExprKind::Address(place) => place.global().is_some(),
        ExprKind::Cast(inner) => part.ty().is_pointer() && !inner.ty().is_pointer(),
        _ => false,
    })
}
