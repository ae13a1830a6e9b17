//! Everything that a model computes and stores, as lists for the analyses that ignore the order of steps.

use crate::{
    analysis::points_to::Object,
    model::{Action, Model},
    spec::{Expr, FunctionId, Operation, Place, Role, Spec, StepId},
};

pub struct Assignment {
    /// With none, it is what a thread leaves for its joiner.
    pub target: Option<(FunctionId, Place)>,
    pub value: Value,
}

pub enum Value {
    Of(FunctionId, Expr),
    /// The address of a new block.
    Block(Object),
    /// Any plain number.
    Number,
    /// What a thread has left for its joiner.
    Joined,
}

pub fn assignments(model: &Model) -> Vec<Assignment> {
    let (spec, mut all) = (&model.spec, Vec::new());
    let copy = |function, place: &Place, value: &Expr| Assignment {
        target: Some((function, place.clone())),
        value: Value::Of(function, value.clone()),
    };
    let initial = spec.globals.values().flat_map(|global| &global.initial);
    all.extend(initial.map(|(place, value)| copy(FunctionId::NONE, place, value)));
    all.extend(actions(model).filter_map(|(id, action)| Some(copy(id, action.target()?, action.expr()))));
    for (id, function) in &spec.functions {
        let passed = function.parameter_cells(&spec.layout).into_iter().filter(|_| function.role != Role::Internal);
        all.extend(passed.map(|cell| Assignment { target: Some((id, cell)), value: Value::Number }));
        for (step, code) in &function.steps {
            all.extend(code.cases.iter().flat_map(|case| &case.updates).map(|it| copy(id, &it.place, &it.value)));
            code.operation.iter().for_each(|operation| add_operation(spec, (id, step), operation, &mut all));
        }
    }
    all
}

fn add_operation(spec: &Spec, (id, step): (FunctionId, StepId), operation: &Operation, all: &mut Vec<Assignment>) {
    let mut results = Vec::new();
    if let Operation::Spawn { function: callee, arguments, .. } | Operation::Call { function: callee, arguments, .. } =
        operation
    {
        let cells = spec.functions[*callee].parameter_cells(&spec.layout).into_iter().zip(arguments);
        all.extend(
            cells.map(|(cell, it)| Assignment { target: Some((*callee, cell)), value: Value::Of(id, it.clone()) }),
        );
        results.extend(result_cells(spec, *callee).iter().map(|cell| Value::Of(*callee, cell.read())));
    }
    let mut results = results.into_iter();
    if let Operation::Spawn { .. } = operation {
        all.extend(results.next().map(|value| Assignment { target: None, value }));
    }
    for cell in operation.target().into_iter().flat_map(|into| into.scalars(&spec.layout)) {
        let value = match operation {
            Operation::Allocate { .. } => Value::Block(Object::Allocated(id, step)),
            Operation::Join { .. } => Value::Joined,
            Operation::Call { .. } => results.next().unwrap_or(Value::Number),
            _ => Value::Number,
        };
        all.push(Assignment { target: Some((id, cell)), value });
    }
}

pub fn result_cells(spec: &Spec, function: FunctionId) -> Vec<Place> {
    let code = &spec.functions[function];
    code.result().map_or(Vec::new(), |result| code.local_place(result).scalars(&spec.layout))
}

pub fn actions(model: &Model) -> impl Iterator<Item = (FunctionId, &Action)> {
    let in_functions = model.spec.functions.keys().flat_map(|id| model.actions_of(id).map(move |action| (id, action)));
    let all = model.on_start.iter().map(|action| (FunctionId::NONE, action)).chain(in_functions);
    all.flat_map(|(id, action)| action.flattened().into_iter().map(move |action| (id, action)))
}

/// Every outermost expression, with the function whose locals it reads.
pub fn expressions(model: &Model) -> impl Iterator<Item = (FunctionId, &Expr)> {
    let initial = model.spec.globals.values().flat_map(|global| &global.initial).map(|(_, it)| (FunctionId::NONE, it));
    let code = model.spec.functions.iter().flat_map(|(id, function)| {
        let steps = function.steps.values().flat_map(|step| step.expressions());
        steps.chain(&function.requires).chain(&function.succeeds).map(move |expr| (id, expr))
    });
    initial.chain(code).chain(actions(model).map(|(id, action)| (id, action.expr())))
}
