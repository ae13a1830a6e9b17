//! Where in which objects a pointer may point, and which allocations another thread may reach.
//!
//! Andersen's analysis. It is blind to the order of steps and to indexes, and tells fields apart by their offsets.

use std::collections::{BTreeMap, BTreeSet};

use super::offsets::{Offsets, Span};
use crate::spec::{
    BinaryOp, Exit, Expr, ExprKind, FunctionId, GlobalId, Layout, Linked, LocalId, Operation, Place, Role, Root, Spec,
    StepId, Type, arithmetic::pointer,
};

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
    /// What threads end with.
    Threads,
}

pub type Objects = BTreeSet<Object>;

/// What a pointer may be, other than NULL plus an offset.
#[derive(Clone, Default, PartialEq)]
struct Value {
    targets: BTreeMap<Object, Offsets>,
    /// It may have been made from a number, or have come from outside.
    is_foreign: bool,
}

impl Value {
    const FOREIGN: Self = Self { targets: BTreeMap::new(), is_foreign: true };

    fn join(mut self, other: &Self) -> Self {
        for (&object, &offsets) in &other.targets {
            self.targets.entry(object).and_modify(|known| *known = known.join(offsets)).or_insert(offsets);
        }
        Self { is_foreign: self.is_foreign || other.is_foreign, ..self }
    }

    fn moved(mut self, by: impl Fn(Offsets) -> Offsets) -> Self {
        self.targets.values_mut().for_each(|offsets| *offsets = by(*offsets));
        self
    }
}

pub struct PointsTo {
    layout: Layout,
    /// Each object is an array of these, perhaps of one.
    elements: BTreeMap<Object, Type>,
    contents: BTreeMap<Holder, BTreeMap<Span, Value>>,
    /// What threads are started with.
    passed_to_threads: Objects,
    escaped: Objects,
    grew: bool,
}

impl PointsTo {
    pub fn new(spec: &Spec) -> Self {
        let mut elements: BTreeMap<_, _> =
            spec.globals.iter().map(|(id, global)| (Object::Global(id), innermost(&global.ty).clone())).collect();
        for (function, code) in &spec.functions {
            elements.extend(code.steps.iter().filter_map(|(id, step)| match &step.operation {
                Some(Operation::Allocate { element, .. }) => Some((Object::Allocated(function, id), element.clone())),
                _ => None,
            }));
        }
        let (layout, contents) = (spec.layout.clone(), BTreeMap::new());
        let mut analysis =
            Self { layout, elements, contents, passed_to_threads: Objects::new(), escaped: Objects::new(), grew: true };
        for (place, value) in spec.globals.values().flat_map(|global| &global.initial) {
            analysis.store(FunctionId::NONE, place, &analysis.value(FunctionId::NONE, value));
        }
        for (id, function) in spec.functions.iter().filter(|(_, function)| function.role != Role::Internal) {
            function.parameters().for_each(|it| analysis.store(id, &function.local_place(it), &Value::FOREIGN));
        }
        while std::mem::take(&mut analysis.grew) {
            for (id, function) in &spec.functions {
                for (step_id, step) in &function.steps {
                    step.operation.iter().for_each(|operation| analysis.operate(spec, id, step_id, operation));
                    for update in step.cases.iter().flat_map(|case| &case.updates) {
                        analysis.store(id, &update.place, &analysis.value(id, &update.value));
                    }
                }
            }
        }
        let mut pending: Vec<_> = spec.globals.keys().map(Object::Global).collect();
        pending.extend(
            analysis.passed_to_threads.iter().chain(analysis.content(Holder::Threads, Span::ALL).targets.keys()),
        );
        while let Some(object) = pending.pop() {
            if analysis.escaped.insert(object) {
                pending.extend(analysis.content(Holder::Object(object), Span::ALL).targets.keys());
            }
        }
        analysis
    }

    fn operate(&mut self, spec: &Spec, function: FunctionId, step: StepId, operation: &Operation) {
        let result = match operation {
            Operation::Allocate { .. } => self.start_of(Object::Allocated(function, step)),
            Operation::Choose { .. } => Value::FOREIGN,
            Operation::Join { .. } => self.content(Holder::Threads, Span::ALL),
            Operation::Call { function: callee, arguments, .. }
            | Operation::Spawn { function: callee, arguments, .. } => {
                let code = &spec.functions[*callee];
                let passed: Vec<_> = arguments.iter().map(|argument| self.value(function, argument)).collect();
                for (parameter, value) in code.parameter_cells(&spec.layout).iter().zip(&passed) {
                    self.store(*callee, parameter, value);
                }
                let result =
                    code.result().map(|it| self.content(Holder::Local(*callee, it), Span::ALL)).unwrap_or_default();
                let is_spawn = matches!(operation, Operation::Spawn { .. });
                if is_spawn || code.steps.values().flat_map(|step| &step.cases).any(|case| case.exit == Exit::EndThread)
                {
                    self.add(Holder::Threads, Span::ALL, &result);
                }
                if is_spawn {
                    return self.passed_to_threads.extend(passed.iter().flat_map(|value| value.targets.keys()));
                }
                result
            }
            _ => return,
        };
        operation.target().into_iter().for_each(|into| self.store(function, into, &result));
    }

    fn store(&mut self, function: FunctionId, place: &Place, value: &Value) {
        if *value != Value::default() && (!place.ty().is_scalar() || can_hold_pointer(place.ty())) {
            self.cells(function, place).into_iter().for_each(|(holder, span)| self.add(holder, span, value));
        }
    }

    fn add(&mut self, holder: Holder, span: Span, value: &Value) {
        let content = self.contents.entry(holder).or_default().entry(span).or_default();
        let joined = content.clone().join(value);
        self.grew |= joined != *content;
        *content = joined;
    }

    fn content(&self, holder: Holder, span: Span) -> Value {
        let stored = self.contents.get(&holder).into_iter().flatten().filter(|(other, _)| span.meets(**other));
        stored.fold(Value::default(), |all, (_, value)| all.join(value))
    }

    /// Where the place's cells may start.
    fn cells(&self, function: FunctionId, place: &Place) -> Vec<(Holder, Span)> {
        match place.root {
            Root::Local(local) => {
                let size = self.layout.size_of(innermost(&place.root_ty)).max(1);
                vec![(Holder::Local(function, local), Offsets::start(size).span(&self.layout, place, size))]
            }
            _ => self.cells_behind(self.root(function, place), place),
        }
    }

    fn cells_behind(&self, root: Value, place: &Place) -> Vec<(Holder, Span)> {
        let span =
            |(object, at): (_, Offsets)| (Holder::Object(object), at.span(&self.layout, place, self.size(object)));
        root.targets.into_iter().map(span).collect()
    }

    /// Every node that the links may lead to.
    fn nodes(&self, function: FunctionId, list: &Linked) -> Value {
        let (link, mut nodes) = (list.link_of(list.start.clone()), self.value(function, &list.start));
        loop {
            let links = self.cells_behind(nodes.clone(), &link).into_iter();
            let more = links.fold(nodes.clone(), |all, (holder, span)| all.join(&self.content(holder, span)));
            if more == nodes {
                return nodes;
            }
            nodes = more;
        }
    }

    fn size(&self, object: Object) -> u64 {
        self.elements.get(&object).map_or(1, |element| self.layout.size_of(element).max(1))
    }

    fn start_of(&self, object: Object) -> Value {
        Value { targets: BTreeMap::from([(object, Offsets::start(self.size(object)))]), is_foreign: false }
    }

    fn root(&self, function: FunctionId, place: &Place) -> Value {
        match &place.root {
            Root::Global(global) => self.start_of(Object::Global(*global)),
            Root::Local(_) => Value::default(),
            Root::Deref(pointer) => self.value(function, pointer),
        }
    }

    fn value(&self, function: FunctionId, expr: &Expr) -> Value {
        let value = |operand| self.value(function, operand);
        match expr.kind() {
            ExprKind::Address(place) => self.root(function, place).moved(|at| at.along(&self.layout, place)),
            _ if !can_hold_pointer(expr.ty()) => Value::default(),
            ExprKind::Const(number, _) => Value { is_foreign: *number >= pointer::NULL_PAGE, ..Value::default() },
            ExprKind::Linked(it) if expr.ty().is_pointer() => self.nodes(function, it),
            ExprKind::Read(place) => {
                let contents = self.cells(function, place).into_iter().map(|(holder, span)| self.content(holder, span));
                contents.fold(Value::default(), |all, content| all.join(&content))
            }
            ExprKind::Binary(BinaryOp::Add, base, count) if let Type::Pointer(element) = base.ty() => {
                value(base).moved(|at| at.plus(count.as_const(), self.layout.size_of(element)))
            }
            ExprKind::Cast(operand) if !operand.ty().is_pointer() => value(operand).join(&Value::FOREIGN),
            ExprKind::Cast(_) | ExprKind::Select(..) | ExprKind::Old(_) => {
                expr.kind().operands().fold(Value::default(), |all, operand| all.join(&value(operand)))
            }
            _ => expr.kind().operands().fold(Value::default(), |all, it| all.join(&value(it))).moved(|_| Offsets::ANY),
        }
    }

    /// The objects that a place may be part of. A local is part of none.
    pub fn objects(&self, function: FunctionId, place: &Place) -> Objects {
        self.root(function, place).targets.into_keys().collect()
    }

    pub fn targets(&self, function: FunctionId, expr: &Expr) -> Objects {
        self.value(function, expr).targets.into_keys().collect()
    }

    /// The objects that the pointers in this one may point to.
    pub fn kept_by(&self, object: Object) -> Objects {
        self.content(Holder::Object(object), Span::ALL).targets.into_keys().collect()
    }

    /// Whether it may be neither an address nor NULL plus an offset.
    pub fn may_be_foreign(&self, function: FunctionId, pointer: &Expr) -> bool {
        self.value(function, pointer).is_foreign
    }

    /// Whether, wherever it points into an object, there is what its type says.
    pub fn is_well_typed(&self, function: FunctionId, pointer: &Expr) -> bool {
        let fits = |(object, offsets): (Object, Offsets)| {
            let (element, target) = (self.elements.get(&object)?, pointer.ty().element()?);
            offsets.are_all_of(&self.layout, element, target).then_some(())
        };
        self.value(function, pointer).targets.into_iter().all(|target| fits(target).is_some())
    }

    /// Whether it may lay a struct over other memory, such as a buffer, at some offset. Two such structs can overlap
    /// in part. One with pointers, in an object that has its type, has been found from a field, as by `container_of`.
    pub fn is_overlay(&self, function: FunctionId, pointer: &Expr) -> bool {
        let Some(target @ Type::Struct(_)) = pointer.ty().element() else { return false };
        let is_numbers = || self.layout.cells(target).iter().all(|cell| matches!(cell.ty, Type::Int(_) | Type::Bool));
        let is_adrift = |(object, offsets): (Object, Offsets)| {
            self.elements.get(&object).is_some_and(|element| {
                let is_at_start = matches!(element, Type::Struct(_)) && offsets == Offsets::start(self.size(object));
                !is_at_start
                    && !offsets.are_all_of(&self.layout, element, target)
                    && (!self.has_part(element, target) || is_numbers())
            })
        };
        self.value(function, pointer).targets.into_iter().any(is_adrift)
    }

    fn has_part(&self, whole: &Type, part: &Type) -> bool {
        let whole = innermost(whole);
        whole == part || self.layout.fields(whole).iter().any(|field| self.has_part(&field.ty, part))
    }

    /// Whether a thread other than the one that made it may reach it.
    pub fn is_shared(&self, object: Object) -> bool {
        self.escaped.contains(&object)
    }
}

/// A cell holds values of its own type, and only an integer this wide can hide a pointer.
fn can_hold_pointer(ty: &Type) -> bool {
    ty.representation().bits >= 64
}

fn innermost(ty: &Type) -> &Type {
    if let Type::Array(element, _) = ty { innermost(element) } else { ty }
}
