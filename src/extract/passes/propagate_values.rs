//! Replaces locals by the constants and locals that they are known to equal, and drops the checks that
//! this decides. Above all, it drops the check that a local is set wherever it must be.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::{
    analysis::{
        flow::{Fact, Flow},
        liveness::{Liveness, Locals},
        points_to::{Object, PointsTo},
        region::may_alias,
    },
    spec::{Case, Expr, ExprKind, Function, Operation, Place, Role, Spec, Step, UnaryOp, fold},
};

pub fn propagate_values(spec: &mut Spec) {
    let points_to = PointsTo::new(spec);
    // Globals are taken to be set until some store shows otherwise, as the copy of a half-filled struct does.
    let mut unset = BTreeSet::new();
    loop {
        let (mut functions, mut found) = (spec.functions.clone(), unset.clone());
        for (id, function) in &mut functions {
            let stores = propagate_in(spec, function, &unset);
            found.extend(stores.iter().flat_map(|place| points_to.objects(id, place)));
        }
        if found == unset {
            spec.functions = functions;
            return;
        }
        unset = found;
    }
}

/// Gives the shared places that may be left unset.
fn propagate_in(spec: &Spec, function: &mut Function, unset: &BTreeSet<Object>) -> Vec<Place> {
    let flow = Flow::new(function);
    let liveness = Liveness::new(spec, function, &flow, false);
    // Only a struct that is passed by value can be partly unset.
    let passed = function.parameter_cells(&spec.layout).into_iter();
    let passed = passed.filter(|cell| function.role != Role::Internal || cell.path.is_empty());
    let known = flow.solve(Known(passed.map(|cell| (cell, None)).collect()), |id, known| {
        let (step, mut facts) = known.simplify(&function.steps[id], unset);
        let edge = |(case, facts): (&Case, Facts)| Some((case.next()?, facts.after(case, liveness.after(case))));
        step.cases.iter().zip(facts.drain(..)).filter_map(edge).collect()
    });
    let mut unset_stores = Vec::new();
    for (id, step) in &mut function.steps {
        let Some(known) = &known[id] else { continue };
        let (simple, facts) = known.simplify(step, unset);
        for (case, facts) in simple.cases.iter().zip(facts) {
            let stores = case.updates.iter().filter(|update| update.place.is_shared() && !facts.is_set(&update.value));
            unset_stores.extend(stores.map(|update| update.place.clone()));
        }
        *step = simple;
    }
    unset_stores
}

/// The cells of locals that are set, each with what it equals if that is known.
#[derive(Clone, PartialEq)]
struct Known(HashMap<Place, Option<Expr>>);

impl Fact for Known {
    fn join(&self, other: &Self) -> Self {
        let common = |(place, value): (&Place, &Option<Expr>)| {
            Some((place.clone(), other.0.get(place)?.clone().filter(|other| Some(other) == value.as_ref())))
        };
        Self(self.0.iter().filter_map(common).collect())
    }
}

impl Known {
    /// The step with what is known put in, and what is known in each of the cases that remain.
    fn simplify<'u>(&self, step: &Step, unset: &'u BTreeSet<Object>) -> (Step, Vec<Facts<'u>>) {
        let mut facts = Facts { known: self.clone(), checked: Vec::new(), unset };
        let operation = step.operation.as_ref().map(|operation| operation.map(&mut |expr: &Expr| facts.rewrite(expr)));
        if let Some(target) = operation.as_ref().and_then(Operation::target) {
            facts.known.forget(target, false);
            if !matches!(operation, Some(Operation::Call { .. } | Operation::Join { .. })) {
                facts.known.learn(target, None);
            }
        }
        let (mut cases, mut in_cases) = (Vec::new(), Vec::new());
        for case in &step.cases {
            let case = case.map(&mut |expr: &Expr| facts.rewrite(expr));
            let guard = case.guard.clone();
            if !guard.is_false() {
                cases.push(case);
                in_cases.push(facts.clone());
            }
            match fold::not(guard).kind() {
                ExprKind::Const(0, _) => break,
                ExprKind::Unary(UnaryOp::IsSet, operand) => facts.checked.extend(operand.as_read().cloned()),
                _ => {}
            }
        }
        (
            Step {
                operation,
                cases,
                name: step.name.clone(),
                source: step.source.clone(),
                inner: step.inner,
                atomic: step.atomic,
            },
            in_cases,
        )
    }

    fn learn(&mut self, place: &Place, value: Option<Expr>) {
        if !place.is_shared() && place.is_fixed() {
            self.0.insert(place.clone(), value);
        }
    }

    fn forget(&mut self, stored: &Place, stays_set: bool) {
        if stored.is_shared() {
            return;
        }
        self.0.retain(|place, value| {
            let hit = may_alias(place, stored);
            value.take_if(|value| hit || value.reads().into_iter().any(|read| may_alias(read, stored)));
            stays_set || !hit
        });
    }
}

#[derive(Clone)]
struct Facts<'u> {
    known: Known,
    /// What the step's earlier cases have shown to be set.
    checked: Vec<Place>,
    unset: &'u BTreeSet<Object>,
}

impl Facts<'_> {
    fn rewrite(&self, expr: &Expr) -> Expr {
        fold::rewrite(expr, &mut |part| match part.kind() {
            ExprKind::Read(place) => self.known.0.get(&fold::place(place.map(&mut |it| self.rewrite(it))))?.clone(),
            ExprKind::Unary(UnaryOp::IsSet, operand) => self.is_set(&self.rewrite(operand)).then(|| Expr::bool(true)),
            _ => None,
        })
    }

    fn is_set(&self, value: &Expr) -> bool {
        match value.kind() {
            ExprKind::Unset => false,
            ExprKind::Select(_, a, b) => self.is_set(a) && self.is_set(b),
            ExprKind::Read(place) => {
                place.global().is_some_and(|global| !self.unset.contains(&Object::Global(global)))
                    || self.known.0.contains_key(place)
                    || self.checked.contains(place)
                    // It may be dead itself, and be read only in the place of its copy.
                    || self.known.0.values().flatten().any(|copied| copied == value)
            }
            _ => true,
        }
    }

    fn after(self, case: &Case, live: &Locals) -> Known {
        let mut known = self.known.clone();
        self.checked
            .iter()
            .filter(|place| !self.known.0.contains_key(place))
            .for_each(|place| known.learn(place, None));
        for update in &case.updates {
            let is_set = self.is_set(&update.value);
            known.forget(&update.place, is_set);
            let stays = |read: &Place| case.updates.iter().all(|other| !may_alias(read, &other.place));
            let is_simple = match update.value.kind() {
                ExprKind::Const(..) => true,
                ExprKind::Address(place) => place.is_fixed(),
                ExprKind::Read(place) => !place.is_shared() && place.is_fixed() && stays(place),
                _ => false,
            };
            // A table of constants would make every step's facts as large as itself.
            if is_set && (update.place.path.is_empty() || known.0.len() < MAX_CELLS_KNOWN) {
                known.learn(&update.place, is_simple.then(|| update.value.clone()));
            }
        }
        known.0.retain(|place, _| place.local().is_some_and(|local| live.contains(&local)));
        known
    }
}

const MAX_CELLS_KNOWN: usize = 64;
