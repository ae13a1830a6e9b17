//! What a function does with a pointer that it is passed, and with its copies of it.

use std::collections::{HashMap, HashSet};

use super::edit::{last_field, pointer_of, uncast};
use crate::spec::{
    BinaryOp, BuiltIn, Case, EffectKind, Exit, Expr, ExprKind, Function, FunctionId, GlobalId, Lifetime, LocalId, Name,
    Operation, Place, Spec, Step, StepId, Type, UnaryOp, fold,
};

#[derive(Clone, Default)]
pub struct Usage {
    /// It is compared with NULL, other than in an assertion.
    pub is_tested: bool,
    /// It is tested for being equal to a pointer that is no copy of it, and no constant.
    pub is_compared: bool,
    pub is_read: bool,
    pub is_written: bool,
    pub is_freed: bool,
    pub initialises_lock: bool,
    pub destroys_lock: bool,
    /// It is stored where it may outlive the call, or is lost sight of.
    pub escapes: bool,
    /// It goes to a function that is not inlined.
    pub is_passed_on: bool,
    /// It is moved by other than a constant.
    pub is_indexed: bool,
    /// The greatest constant that it is moved by.
    pub last_index: u64,
    pub copies: Copies,
}

/// What may point into the same object as the pointer does, in one function.
#[derive(Clone, Default)]
pub struct Copies(HashMap<Holder, Kinship>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Holder {
    Local(LocalId),
    Global(GlobalId),
    /// That field of any such struct.
    Field(Type, Name),
}

impl Holder {
    fn of(place: &Place) -> Option<Self> {
        let field = last_field(place).map(|(whole, name)| Self::Field(whole.clone(), name.clone()));
        field.or(variable(place).map(Self::Local)).or(place.global().map(Self::Global))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kinship {
    Same,
    /// To another element.
    Moved,
    /// To a part of an element.
    Inside,
}

impl Copies {
    fn of(function: &Function, parameter: LocalId) -> Self {
        Self(HashMap::from([(Holder::Local(parameter), Kinship::Same)]))
            .spread(function, |place| variable(place).map(Holder::Local))
    }

    fn spread(self, function: &Function, holder: fn(&Place) -> Option<Holder>) -> Self {
        let (mut copies, mut grew) = (self, true);
        while std::mem::take(&mut grew) {
            for update in function.steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.updates) {
                let (local, kinship) = (holder(&update.place), copies.kinship(&update.value));
                if let Some(local) = local.filter(|local| copies.0.get(local).copied() < kinship) {
                    copies.0.extend(kinship.map(|kinship| (local, kinship)));
                    grew = true;
                }
            }
        }
        copies
    }

    fn kinship(&self, pointer: &Expr) -> Option<Kinship> {
        match pointer.kind() {
            _ if !pointer.ty().is_pointer() => None,
            ExprKind::Read(place) => self.0.get(&Holder::of(place)?).copied(),
            ExprKind::Cast(inner) => self.kinship(inner),
            ExprKind::Binary(_, base, _) => self.kinship(base).map(|kinship| kinship.max(Kinship::Moved)),
            ExprKind::Address(place) => self.reach(place).then_some(Kinship::Inside),
            ExprKind::Select(_, a, b) => self.kinship(a).max(self.kinship(b)),
            _ => None,
        }
    }

    /// Whether the place may be part of what the parameter points to.
    pub fn reach(&self, place: &Place) -> bool {
        pointer_of(place).is_some_and(|pointer| self.kinship(pointer).is_some())
    }

    fn include(&self, pointer: &Expr) -> bool {
        self.kinship(pointer).is_some_and(|kinship| kinship < Kinship::Inside)
    }

    pub fn are_measured_from(&self, function: &Function, whole: &Type, field: &Name) -> bool {
        let origins = Self(HashMap::from([(Holder::Field(whole.clone(), field.clone()), Kinship::Same)]));
        let origins = origins.spread(function, |place| variable(place).map(Holder::Local));
        let has = |copies: &Self, number: &Expr| matches!(number.kind(), ExprKind::Cast(it) if copies.include(it));
        let is_distance = |part: &Expr| matches!(part.kind(), ExprKind::Binary(BinaryOp::Sub, a, b) if has(self, a) && has(&origins, b));
        function.steps.values().flat_map(Step::expressions).any(|it| it.any(&is_distance))
    }

    /// Order does not count, since the reader's `memmove` asks for that.
    fn are_compared_by(&self, step: &Step) -> bool {
        let is_other = |it: &Expr| self.kinship(it).is_none() && !it.reads().is_empty();
        let compares = |part: &Expr| match part.kind() {
            ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, a, b) => {
                [(a, b), (b, a)].iter().any(|(own, other)| self.include(own) && is_other(other))
            }
            _ => false,
        };
        written_expressions(step).any(|it| it.any(&compares))
    }

    pub fn are_freed_by(&self, case: &Case) -> bool {
        case.effects.iter().any(|it| matches!(&it.kind, EffectKind::Free(block, Lifetime::Heap) if self.include(block)))
    }
}

fn variable(place: &Place) -> Option<LocalId> {
    place.local().filter(|_| place.path.is_empty())
}

/// Those of the C, without the reader's checks.
fn written_expressions(step: &Step) -> impl Iterator<Item = &Expr> {
    let cases = step.cases.iter().filter(|case| !matches!(case.exit, Exit::Fail(..) | Exit::Unsupported(_)));
    step.operation.iter().flat_map(Operation::expressions).chain(cases.flat_map(Case::expressions))
}

/// The pointers that the step compares with NULL, other than to assert or to check something.
fn tested<'a>(function: &Function, step: &'a Step) -> Vec<&'a Expr> {
    let asserts = step.successors().any(|next| {
        let first = function.steps[next].cases.first();
        first.is_some_and(|case| case.guard.is_true() && matches!(case.exit, Exit::Fail(BuiltIn::Assertion, _)))
    });
    let mut pointers = Vec::new();
    for expr in written_expressions(step).filter(|_| !asserts) {
        expr.walk(&mut |part| match part.kind() {
            ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, pointer, other) if other.is_false() => pointers.push(pointer),
            _ => {}
        });
    }
    pointers
}

/// Whether the local is the pointer, or one of the two that it is picked from.
fn is_copy_of(pointer: &Expr, local: LocalId) -> bool {
    match uncast(pointer).kind() {
        ExprKind::Read(place) => variable(place) == Some(local),
        ExprKind::Select(_, a, b) => is_copy_of(a, local) || is_copy_of(b, local),
        _ => false,
    }
}

/// Whether the parameter is compared with NULL as it was passed. A test of what `strchr` found in it is no such test.
fn is_tested(spec: &Spec, function: FunctionId, parameter: LocalId) -> bool {
    let (mut pending, mut seen) = (vec![(function, StepId::ENTRY, parameter)], HashSet::new());
    while let Some((id, at, holder)) = pending.pop() {
        let (function, step) = (&spec.functions[id], &spec.functions[id].steps[at]);
        if !seen.insert((id, at, holder)) {
            continue;
        } else if tested(function, step).into_iter().any(|pointer| is_copy_of(pointer, holder)) {
            return true;
        }
        if let Some(Operation::Call { function, arguments, .. } | Operation::Spawn { function, arguments, .. }) =
            &step.operation
        {
            let passed = arguments.iter().zip(spec.functions[*function].parameter_cells(&spec.layout));
            let copies = passed.filter(|(it, _)| is_copy_of(it, holder)).filter_map(|(_, cell)| variable(&cell));
            pending.extend(copies.map(|local| (*function, StepId::ENTRY, local)));
        }
        for (case, next) in step.cases.iter().filter_map(|case| Some((case, case.next()?))) {
            let copies = case.updates.iter().filter(|it| is_copy_of(&it.value, holder));
            let is_kept = case.updates.iter().all(|it| variable(&it.place) != Some(holder));
            let holders = copies.filter_map(|it| variable(&it.place)).chain(is_kept.then_some(holder));
            pending.extend(holders.map(|local| (id, next, local)));
        }
    }
    false
}

impl Usage {
    pub fn of(spec: &Spec, function: FunctionId, parameter: LocalId) -> Self {
        let copies = Copies::of(&spec.functions[function], parameter);
        let mut usage = Self { copies, is_tested: is_tested(spec, function, parameter), ..Self::default() };
        let (mut pending, mut seen) = (vec![(function, usage.copies.clone())], HashSet::new());
        while let Some((id, copies)) = pending.pop() {
            // What becomes of a callee's result is not followed.
            let result = spec.functions[id].result().filter(|_| !seen.is_empty());
            usage.escapes |= result.is_some_and(|it| copies.0.contains_key(&Holder::Local(it)));
            for step in spec.functions[id].steps.values() {
                usage.note(step, &copies);
                usage.is_compared |= copies.are_compared_by(step);
                let Some(Operation::Call { function, arguments, .. } | Operation::Spawn { function, arguments, .. }) =
                    &step.operation
                else {
                    continue;
                };
                let callee = &spec.functions[*function];
                for (argument, cell) in arguments.iter().zip(callee.parameter_cells(&spec.layout)) {
                    let Some(kinship) = copies.kinship(argument) else { continue };
                    let local = variable(&cell).filter(|_| kinship < Kinship::Inside);
                    usage.is_passed_on = true;
                    usage.is_indexed |= kinship == Kinship::Moved;
                    usage.escapes |= local.is_none() || step.callee().is_none();
                    let unseen = local.filter(|&local| seen.insert((*function, local)));
                    pending.extend(unseen.map(|local| (*function, Copies::of(callee, local))));
                }
            }
        }
        usage
    }

    /// What the whole library does with the pointers in this field, wherever it copies them. `None` if it reads none.
    pub fn of_field(spec: &Spec, whole: &Type, name: &Name) -> Option<Self> {
        let field = Holder::Field(whole.clone(), name.clone());
        let mut reads = spec.steps().flat_map(Step::expressions).flat_map(Expr::reads);
        reads.find(|place| Holder::of(place).as_ref() == Some(&field))?;
        let mut shared = HashMap::from([(field, Kinship::Same)]);
        loop {
            let (known, mut usage) = (shared.clone(), Self { escapes: true, ..Self::default() });
            for function in spec.functions.values() {
                let copies = Copies(shared.clone()).spread(function, Holder::of);
                function.steps.values().for_each(|step| usage.note(step, &copies));
                let mut tests = function.steps.values().flat_map(|step| tested(function, step));
                usage.is_tested |= tests.any(|pointer| copies.kinship(pointer) == Some(Kinship::Same));
                // Nothing is known of what a function that is not inlined does with it.
                let mut passed = function
                    .steps
                    .values()
                    .filter(|it| it.callee().is_some())
                    .flat_map(|it| it.operation.iter().flat_map(Operation::expressions));
                usage.is_indexed |= passed
                    .any(|argument| copies.kinship(argument).is_some() && argument.ty().element() != Some(&Type::Void));
                shared.extend(copies.0.into_iter().filter(|(holder, _)| !matches!(holder, Holder::Local(_))));
            }
            if shared == known {
                return Some(usage);
            }
        }
    }

    pub fn is_accessed(&self) -> bool {
        self.is_read || self.is_written || self.is_freed || self.is_indexed
    }

    fn note(&mut self, step: &Step, copies: &Copies) {
        if let Some(operation) = &step.operation {
            self.is_written |= operation.target().into_iter().chain(operation.mutex()).any(|it| copies.reach(it));
            operation.expressions().for_each(|expr| self.note_expression(expr, copies));
        }
        for case in &step.cases {
            case.expressions().for_each(|expr| self.note_expression(expr, copies));
            for update in &case.updates {
                self.is_written |= copies.reach(&update.place);
                self.escapes |= variable(&update.place).is_none() && copies.kinship(&update.value).is_some();
            }
            self.is_freed |= copies.are_freed_by(case);
            for effect in case.effects.iter().filter(|effect| effect.kind.places().any(|it| copies.reach(it))) {
                self.is_written = true;
                self.initialises_lock |= matches!(effect.kind, EffectKind::Initialise(_));
                self.destroys_lock |= matches!(effect.kind, EffectKind::Destroy(_));
            }
        }
    }

    fn note_expression(&mut self, expr: &Expr, copies: &Copies) {
        // The check for a dangling pointer looks one byte back. A real access there shows elsewhere too.
        let looks_back = |part: &Expr| {
            matches!(part.kind(), ExprKind::Unary(UnaryOp::IsValid, it)
                if matches!(it.kind(), ExprKind::Binary(BinaryOp::Add, _, by) if by.as_const() == Some(-1)))
        };
        let expr = fold::rewrite(expr, &mut |part| looks_back(part).then(|| Expr::bool(false)));
        expr.walk(&mut |part| match part.kind() {
            ExprKind::Read(place) => self.is_read |= copies.reach(place),
            ExprKind::Binary(BinaryOp::Add, base, offset) if copies.include(base) => {
                let index = offset.as_const().and_then(|index| u64::try_from(index).ok());
                match index.filter(|_| copies.kinship(base) == Some(Kinship::Same)) {
                    Some(index) => self.last_index = self.last_index.max(index),
                    None => self.is_indexed = true,
                }
            }
            _ => {}
        });
    }
}
