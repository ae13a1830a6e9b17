//! Which objects a pointer may point to, and which allocations another thread may reach.
//!
//! Andersen's analysis, blind to the order of steps and to fields.

use std::collections::{BTreeMap, BTreeSet};

use crate::spec::{Expr, ExprKind, FunctionId, GlobalId, LocalId, Operation, Place, Root, Spec, StepId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Object {
    Global(GlobalId),
    /// Every block that this step allocates.
    Allocated(FunctionId, StepId),
}

/// Somewhere that pointers are kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Object(Object),
    Local(FunctionId, LocalId),
    /// What threads are started with and end with.
    Threads,
}

pub type Objects = BTreeSet<Object>;

#[derive(Default)]
pub struct PointsTo {
    contents: BTreeMap<Holder, Objects>,
    escaped: Objects,
    grew: bool,
}

impl PointsTo {
    pub fn new(spec: &Spec) -> Self {
        let mut analysis = Self { grew: true, ..Self::default() };
        while std::mem::take(&mut analysis.grew) {
            for (place, value) in spec.globals.values().flat_map(|global| &global.initial) {
                analysis.store(FunctionId::NONE, place, analysis.targets(FunctionId::NONE, value));
            }
            for (id, function) in &spec.functions {
                for (step_id, step) in &function.steps {
                    step.operation.iter().for_each(|operation| analysis.operate(spec, id, step_id, operation));
                    for update in step.cases.iter().flat_map(|case| &case.updates) {
                        analysis.store(id, &update.place, analysis.targets(id, &update.value));
                    }
                }
            }
        }
        let mut pending: Vec<_> = spec.globals.keys().map(|id| Holder::Object(Object::Global(id))).collect();
        pending.push(Holder::Threads);
        while let Some(holder) = pending.pop() {
            let reached = analysis.content(holder).into_iter().filter(|&object| analysis.escaped.insert(object));
            pending.extend(reached.map(Holder::Object));
        }
        analysis
    }

    fn operate(&mut self, spec: &Spec, function: FunctionId, step: StepId, operation: &Operation) {
        let result = match operation {
            Operation::Allocate { .. } => Objects::from([Object::Allocated(function, step)]),
            Operation::Join { .. } => self.content(Holder::Threads),
            Operation::Call { function: callee, arguments, .. }
            | Operation::Spawn { function: callee, arguments, .. } => {
                let code = &spec.functions[*callee];
                let passed: Vec<_> = arguments.iter().map(|argument| self.targets(function, argument)).collect();
                for (parameter, targets) in code.parameter_cells(&spec.layout).iter().zip(&passed) {
                    self.store(*callee, parameter, targets.clone());
                }
                let result = code.result().map(|local| self.content(Holder::Local(*callee, local))).unwrap_or_default();
                if matches!(operation, Operation::Spawn { .. }) {
                    self.add(Holder::Threads, passed.into_iter().flatten().chain(result).collect());
                    return;
                }
                result
            }
            _ => return,
        };
        operation.target().into_iter().for_each(|into| self.store(function, into, result.clone()));
    }

    fn store(&mut self, function: FunctionId, place: &Place, targets: Objects) {
        if !targets.is_empty() {
            self.holders(function, place).into_iter().for_each(|holder| self.add(holder, targets.clone()));
        }
    }

    fn add(&mut self, holder: Holder, targets: Objects) {
        let content = self.contents.entry(holder).or_default();
        self.grew |= !targets.is_subset(content);
        content.extend(targets);
    }

    fn content(&self, holder: Holder) -> Objects {
        self.contents.get(&holder).cloned().unwrap_or_default()
    }

    fn holders(&self, function: FunctionId, place: &Place) -> Vec<Holder> {
        match place.root {
            Root::Local(local) => vec![Holder::Local(function, local)],
            _ => self.objects(function, place).into_iter().map(Holder::Object).collect(),
        }
    }

    /// The objects that a place may be part of. A local is part of none.
    pub fn objects(&self, function: FunctionId, place: &Place) -> Objects {
        match &place.root {
            Root::Global(global) => Objects::from([Object::Global(*global)]),
            Root::Local(_) => Objects::new(),
            Root::Deref(pointer) => self.targets(function, pointer),
        }
    }

    pub fn targets(&self, function: FunctionId, expr: &Expr) -> Objects {
        match expr.kind() {
            ExprKind::Address(place) => self.objects(function, place),
            // A cell holds values of its own type, and only an integer this wide can hide a pointer.
            _ if expr.ty().representation().bits < 64 => Objects::new(),
            ExprKind::Read(place) => {
                self.holders(function, place).into_iter().flat_map(|it| self.content(it)).collect()
            }
            other => other.operands().flat_map(|operand| self.targets(function, operand)).collect(),
        }
    }

    /// Whether a thread other than the one that made it may reach it.
    pub fn is_shared(&self, object: Object) -> bool {
        matches!(object, Object::Global(_)) || self.escaped.contains(&object)
    }
}
