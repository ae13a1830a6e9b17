//! The ways through a function when it runs alone, in terms of the state that it was called in.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::spec::{
    BinaryOp, Case, Exit, Expr, ExprKind, Function, FunctionId, Operation, Place, Role, Spec, StepId, fold,
};

/// Limits for one function. A diagram that meets one says that it is partial.
const MAX_STEPS: usize = 400;
const MAX_STEPS_PER_PATH: usize = 60;
const MAX_PATHS: usize = 48;
const MAX_EXPRESSION_SIZE: u32 = 200;

#[derive(Clone)]
pub struct Path {
    pub function: FunctionId,
    /// The tests that the author wrote.
    pub tests: Vec<Expr>,
    /// What is assumed, and that no run-time error occurs.
    pub provisos: Vec<Expr>,
    stores: IndexMap<Place, Expr>,
    pub changes_state: bool,
}

#[derive(Default)]
pub struct Paths {
    pub found: Vec<Path>,
    pub is_partial: bool,
}

impl Paths {
    /// Adds those that return. A path through `main` ends where it starts a thread.
    pub fn add(&mut self, spec: &Spec, id: FunctionId) {
        let (function, limit) = (&spec.functions[id], self.found.len() + MAX_PATHS);
        let mut pending =
            vec![(Path { provisos: Vec::from_iter(function.requires.clone()), ..Path::new(id) }, StepId::ENTRY, 0)];
        for _ in 0..MAX_STEPS {
            let Some((mut path, step, length)) = pending.pop() else { break };
            let step = &function.steps[step];
            if function.role == Role::Main && matches!(step.operation, Some(Operation::Spawn { .. })) {
                self.found.push(path);
                continue;
            }
            self.is_partial |= matches!(step.operation, Some(Operation::Call { .. }));
            if let Some(target) = step.operation.as_ref().and_then(Operation::target) {
                path.stores.retain(|place, _| place.root != target.root);
            }
            let first_pending = pending.len();
            for (case, path) in path.through(&step.cases) {
                match case.exit {
                    _ if !path.is_small() || length >= MAX_STEPS_PER_PATH || self.found.len() >= limit => {
                        self.is_partial = true
                    }
                    Exit::Goto(next) => pending.insert(first_pending, (path, next, length + 1)),
                    Exit::Return | Exit::EndThread => self.found.extend(path.returned(function)),
                    Exit::Unsupported(_) => self.is_partial = true,
                    _ => {}
                }
            }
        }
        self.is_partial |= !pending.is_empty();
    }
}

impl Path {
    pub fn new(function: FunctionId) -> Self {
        Self { function, tests: Vec::new(), provisos: Vec::new(), stores: IndexMap::new(), changes_state: false }
    }

    /// What the expression is at the path's end.
    pub fn after(&self, expr: &Expr) -> Expr {
        fold::rewrite(expr, &mut |part| self.stores.get(&self.place(part.as_read()?)).cloned())
    }

    pub fn global_stores(&self) -> impl Iterator<Item = (&Place, &Expr)> {
        self.stores.iter().filter(|(place, _)| place.global().is_some())
    }

    fn place(&self, place: &Place) -> Place {
        fold::place(place.map(&mut |operand| self.after(operand)))
    }

    fn is_small(&self) -> bool {
        self.stores.values().chain(&self.tests).chain(&self.provisos).all(|expr| expr.size() <= MAX_EXPRESSION_SIZE)
    }

    /// The path after each case that may be the first to apply.
    fn through(self, cases: &[Case]) -> Vec<(&Case, Self)> {
        let (mut rest, mut taken) = (Some(self), Vec::new());
        for case in cases.iter().take(MAX_PATHS) {
            let Some(path) = rest.take() else { break };
            let guard = path.after(&case.guard);
            let paths = path.clone().given(&guard, true).into_iter().flat_map(|path| path.updated(case));
            taken.extend(paths.map(|path| (case, path)));
            rest = path.given(&fold::not(guard), !case.exit.stops_run());
        }
        taken
    }

    /// Adds a condition, unless it plainly cannot hold.
    fn given(mut self, condition: &Expr, is_test: bool) -> Option<Self> {
        for part in condition.chain(BinaryOp::And) {
            let is_known = |fact: &Expr| fact.is_true() || self.tests.contains(fact) || self.provisos.contains(fact);
            if is_known(&fold::not(part.clone())) {
                return None;
            }
            if !is_known(part) {
                if is_test { &mut self.tests } else { &mut self.provisos }.push(part.clone());
            }
        }
        Some(self)
    }

    /// A store of one constant or another is a path for each.
    fn updated(self, case: &Case) -> Vec<Self> {
        let stores: Vec<_> = case.updates.iter().map(|it| (self.place(&it.place), self.after(&it.value))).collect();
        stores.into_iter().fold(vec![self], |paths, (place, value)| {
            let splits = place.is_shared() && paths.len() < MAX_PATHS;
            paths.into_iter().flat_map(|path| path.stored(&place, &value, splits)).collect()
        })
    }

    fn stored(mut self, place: &Place, value: &Expr, splits: bool) -> Vec<Self> {
        if let (ExprKind::Select(condition, a, b), true) = (value.kind(), splits) {
            let arms = [(condition.clone(), a), (fold::not(condition.clone()), b)].into_iter();
            let paths = arms
                .filter_map(|(condition, arm)| Some(self.clone().given(&condition, true)?.stored(place, arm, true)));
            return paths.flatten().collect();
        }
        if place.operands().any(|operand| operand.as_const().is_none()) {
            self.stores.retain(|other, _| other.root != place.root);
        }
        self.changes_state |= place.is_shared();
        self.stores.insert(place.clone(), value.clone());
        vec![self]
    }

    fn returned(self, function: &Function) -> Option<Self> {
        let succeeds = function.succeeds.as_ref().map_or(Expr::bool(true), |condition| self.after(condition));
        self.given(&succeeds, false).map(Self::tidied)
    }

    /// Leaves out each alternative that another test rules out, and each test that another implies.
    fn tidied(mut self) -> Self {
        let known = self.tests.clone();
        let tidy = |test: &Expr| match &test.chain(BinaryOp::Or)[..] {
            [_] => Some(test.clone()),
            parts if parts.iter().any(|part| known.contains(part)) => None,
            parts => {
                Some(fold::any(parts.iter().copied().filter(|it| !known.contains(&fold::not((*it).clone()))).cloned()))
            }
        };
        self.tests = known.iter().filter_map(tidy).unique().collect();
        self
    }
}
