//! Finds the variables of which the spec asks whether they are set. Only those get a flag for it.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    model::{Action, Model},
    spec::{Expr, ExprKind, FunctionId, GlobalId, LocalId, Operation, Place, Root, UnaryOp},
};

/// Something that holds values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Global(GlobalId),
    Local(FunctionId, LocalId),
    /// The results of threads that have ended.
    ExitValues,
}

impl Holder {
    pub fn of(function: FunctionId, place: &Place) -> Option<Self> {
        match place.root {
            Root::Global(global) => Some(Self::Global(global)),
            Root::Local(local) => Some(Self::Local(function, local)),
            Root::Deref(_) => None,
        }
    }
}

pub struct MaybeUnset(BTreeSet<Holder>);

impl MaybeUnset {
    pub fn new(model: &Model) -> Self {
        let mut flow = Flow::default();
        for (id, function) in model.spec.functions.iter() {
            for step in function.steps.values() {
                step.expressions().for_each(|expr| flow.tests(id, expr));
                let updates = step.cases.iter().flat_map(|case| &case.updates);
                updates.for_each(|update| flow.copy(Holder::of(id, &update.place), id, &update.value));
                match &step.operation {
                    Some(Operation::Spawn { function: started, arguments, .. }) => {
                        let code = &model.spec.functions[*started];
                        for (parameter, argument) in code.parameters().zip(arguments) {
                            flow.copy(Some(Holder::Local(*started, parameter)), id, argument);
                        }
                        let result = code.result().map(|result| Holder::Local(*started, result));
                        flow.sources.entry(Some(Holder::ExitValues)).or_default().extend(result);
                    }
                    Some(Operation::Join { into: Some(into), .. }) => {
                        flow.sources.entry(Holder::of(id, into)).or_default().push(Holder::ExitValues);
                    }
                    _ => {}
                }
            }
            function.requires.iter().chain(&function.succeeds).for_each(|expr| flow.tests(id, expr));
            model.actions_of(id).for_each(|action| flow.action(id, action));
        }
        model.on_start.iter().for_each(|action| flow.action(FunctionId::from_u32(0), action));
        let (mut found, mut pending) = (BTreeSet::new(), flow.tested);
        while let Some(holder) = pending.pop() {
            if found.insert(holder) {
                pending.extend(flow.sources.get(&Some(holder)).into_iter().flatten());
            }
        }
        Self(found)
    }

    pub fn includes(&self, function: FunctionId, place: &Place) -> bool {
        Holder::of(function, place).is_some_and(|holder| self.0.contains(&holder))
    }

    pub fn exit_values(&self) -> bool {
        self.0.contains(&Holder::ExitValues)
    }
}

#[derive(Default)]
struct Flow {
    tested: Vec<Holder>,
    /// Where each holder's values are copied from.
    sources: BTreeMap<Option<Holder>, Vec<Holder>>,
}

impl Flow {
    fn tests(&mut self, function: FunctionId, expr: &Expr) {
        expr.walk(&mut |part| {
            if let ExprKind::Unary(UnaryOp::IsSet, operand) = part.kind() {
                passed_on(function, operand, &mut self.tested);
            }
        });
    }

    fn copy(&mut self, target: Option<Holder>, function: FunctionId, value: &Expr) {
        passed_on(function, value, self.sources.entry(target).or_default());
    }

    fn action(&mut self, function: FunctionId, action: &Action) {
        for action in action.flattened() {
            self.tests(function, action.expr());
            if let Some(place) = action.target() {
                self.copy(Holder::of(function, place), function, action.expr());
            }
        }
    }
}

/// Adds the holders whose content may be the expression's value as it is.
fn passed_on(function: FunctionId, expr: &Expr, holders: &mut Vec<Holder>) {
    match expr.kind() {
        ExprKind::Read(place) => holders.extend(Holder::of(function, place)),
        ExprKind::Select(_, a, b) => [a, b].into_iter().for_each(|arm| passed_on(function, arm, holders)),
        _ => {}
    }
}
