//! Drops the steps and locals that nothing uses, and names the steps that remain.

use std::collections::{BTreeMap, HashMap};

use cranelift_entity::SecondaryMap;

use crate::{
    analysis::flow::Flow,
    spec::{
        Choice, Exit, Expr, ExprKind, Function, LocalId, Operation, Place, Rewriter, Root, Rule, Spec, Step, StepId,
        c_name,
    },
};

pub fn drop_unreachable_steps(spec: &mut Spec) {
    for function in spec.functions.values_mut() {
        let flow = Flow::new(function);
        let mut uses = HashMap::new();
        let steps = flow.order.iter().map(|&id| {
            let mut step = function.steps[id].clone();
            for case in &mut step.cases {
                if let Exit::Goto(next) = &mut case.exit {
                    *next = StepId::from_u32(flow.position[*next] as u32);
                }
            }
            // Names hold no line, so that an edit elsewhere in the file changes none of them.
            let stem = stem(&step, id, &flow);
            let count = *uses.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1);
            step.name = if count == 1 { stem } else { format!("{stem}_{count}") }.into();
            step
        });
        function.steps = steps.collect();
    }
}

fn stem(step: &Step, id: StepId, flow: &Flow) -> String {
    let stem = match &step.operation {
        _ if id == StepId::ENTRY => "entry",
        Some(Operation::Acquire(_) | Operation::AcquireShared(_) | Operation::TryAcquire { .. }) => "lock",
        Some(Operation::Await(_)) => "wait",
        Some(Operation::Choose { choice: Choice::Argument(_), .. }) => "argument",
        Some(Operation::Choose { choice: Choice::Outside(name) | Choice::Failure(name), .. }) => {
            return format!("{}_call", c_name(name));
        }
        Some(Operation::Choose { choice: Choice::Order, .. }) => "order",
        Some(Operation::Spawn { .. }) => "start",
        Some(Operation::Join { .. }) => "join",
        Some(Operation::Call { .. }) => "call",
        Some(Operation::Allocate { .. }) => "allocate",
        None if flow.loop_heads.contains(id) => "loop",
        None => "next",
    };
    stem.into()
}

pub fn drop_unused_locals(spec: &mut Spec) {
    let mut renumberings = BTreeMap::new();
    for (id, function) in &mut spec.functions {
        let mut renumbering = Renumbering::of(function);
        function.locals =
            function.locals.iter().filter(|(id, _)| renumbering.0[*id].is_some()).map(|(_, it)| it.clone()).collect();
        function.steps.values_mut().for_each(|step| *step = step.map(&mut renumbering));
        function.requires.iter_mut().chain(&mut function.succeeds).for_each(|expr| *expr = renumbering.expr(expr));
        renumberings.insert(id, renumbering);
    }
    for (function, expr) in spec.requirements.iter_mut().flat_map(|it| &mut it.rules).flat_map(Rule::of_calls_mut) {
        renumberings.get_mut(&function).into_iter().for_each(|renumbering| *expr = renumbering.expr(expr));
    }
}

struct Renumbering(SecondaryMap<LocalId, Option<LocalId>>);

impl Renumbering {
    fn of(function: &Function) -> Self {
        let mut used = SecondaryMap::<LocalId, bool>::new();
        for step in function.steps.values() {
            let stored = step.cases.iter().flat_map(|case| &case.updates).map(|update| &update.place);
            let places = step
                .expressions()
                .flat_map(Expr::reads)
                .chain(stored)
                .chain(step.operation.iter().filter_map(Operation::target));
            places.filter_map(Place::local).for_each(|local| used[local] = true);
        }
        let kept = function.locals.iter().filter(|(id, local)| used[*id] || local.kind.is_visible());
        Self(kept.enumerate().map(|(position, (id, _))| (id, Some(LocalId::from_u32(position as u32)))).collect())
    }
}

impl Rewriter for Renumbering {
    fn expr(&mut self, expr: &Expr) -> Expr {
        match expr.kind() {
            ExprKind::Read(place) => self.place(place).read(),
            other => Expr::new(other.map(&mut |operand| self.expr(operand)), expr.ty().clone()),
        }
    }

    fn place(&mut self, place: &Place) -> Place {
        let mut place = place.map(&mut |operand| self.expr(operand));
        if let Root::Local(local) = &mut place.root {
            *local = self.0[*local].unwrap_or(*local);
        }
        place
    }
}
