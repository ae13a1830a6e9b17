//! Folds inner steps into the cases that lead to them, so that a step reads as guards and simultaneous
//! updates of the old state. The same schedule gives the same run before and after.
//!
//! Paths are followed in step order. Where they would multiply, grow large, or read a cell that they may
//! have stored through another name, the step stays as an inner one, so the spec grows in step with the code.

use std::collections::HashMap;

use cranelift_entity::SecondaryMap;

use crate::{
    analysis::{
        flow::Flow,
        liveness::{Liveness, Locals, has_heap},
        region::may_alias,
    },
    spec::{
        BinaryOp, Case, Exit, Expr, ExprKind, Function, LocalKind, Ordering, Place, Spec, Step, StepId, Type, UnaryOp,
        Update, fold,
    },
};

const MAX_PATHS: usize = 8;
const MAX_GUARD_SIZE: u32 = 64;
const MAX_VALUE_SIZE: u32 = 48;
const MAX_UPDATES: usize = 48;

pub fn merge_cases(spec: &mut Spec) {
    let has_heap = has_heap(spec);
    spec.functions = spec.functions.values().map(|function| merge_function(spec, function, has_heap)).collect();
}

fn merge_function(spec: &Spec, function: &Function, has_heap: bool) -> Function {
    let flow = Flow::new(function);
    let liveness = Liveness::new(spec, function, &flow, has_heap);
    let mut arriving: SecondaryMap<StepId, Vec<Path>> = SecondaryMap::new();
    let mut finished: SecondaryMap<StepId, Vec<Path>> = SecondaryMap::new();
    for &id in &flow.order {
        let step = &function.steps[id];
        let paths = combine(std::mem::take(&mut arriving[id]));
        if paths.is_empty() && id != StepId::ENTRY {
            continue;
        }
        let can_fold = step.inner && step.operation.is_none() && id != StepId::ENTRY && !flow.loop_heads.contains(id);
        let fold_into = |path: &Path| {
            let longer = path.through(step, function.steps[path.start].atomic)?;
            longer.iter().all(|it| it.keeps_arguments_of(path, function)).then_some(longer)
        };
        let folded = (can_fold && paths.len() <= MAX_PATHS).then(|| paths.iter().map(fold_into).collect());
        let leaving: Vec<Vec<Path>> = folded.flatten().unwrap_or_else(|| {
            paths.into_iter().for_each(|path| finished[path.start].push(path));
            vec![Path::starts(id, step)]
        });
        for mut path in leaving.into_iter().flatten() {
            let live = liveness.after(&path.case);
            path.drop_dead_updates(live);
            match path.case.exit {
                Exit::Goto(next) if !flow.is_back_edge(id, next) => arriving[next].push(path),
                _ => finished[path.start].push(path),
            }
        }
    }
    let mut merged = function.clone();
    for (id, step) in &mut merged.steps {
        // A check comes before the cases that rely on it, and checks keep the order in which they ran.
        let (checks, others): (Vec<_>, Vec<_>) =
            std::mem::take(&mut finished[id]).into_iter().partition(|path| path.case.exit.stops_run());
        step.cases = without_repeats(checks).into_iter().chain(combine(others)).map(Path::into_case).collect();
    }
    merged
}

/// Drops each check that could only fail where an earlier one has.
fn without_repeats(checks: Vec<Path>) -> Vec<Path> {
    let mut by_last: HashMap<Option<Expr>, Vec<Vec<Expr>>> = HashMap::new();
    let is_new = |check: &Path| {
        let earlier = by_last.entry(check.conditions.last().cloned()).or_default();
        let is_repeat = earlier.iter().any(|conditions| conditions.iter().all(|it| check.conditions.contains(it)));
        earlier.extend((!is_repeat).then(|| check.conditions.clone()));
        !is_repeat
    };
    checks.into_iter().filter(is_new).collect()
}

/// A case in the making, in terms of the state at `start`.
#[derive(Clone)]
struct Path {
    start: StepId,
    /// The branches taken. That no check failed is left unsaid, since the checks' cases come first.
    conditions: Vec<Expr>,
    case: Case,
}

impl Path {
    fn starts(start: StepId, step: &Step) -> Vec<Self> {
        let empty = Self { start, conditions: Vec::new(), case: Case::new(step.source.clone(), Exit::Return) };
        empty.branch(step.cases.iter().cloned())
    }

    /// The paths that this one becomes by taking the step, unless it cannot be folded in.
    fn through(&self, step: &Step, atomic: Option<Ordering>) -> Option<Vec<Self>> {
        // The code side looks at the state at each lock operation, so nothing shared moves across one.
        // Nor does an access become more or less atomic than it was.
        if (!self.case.effects.is_empty() || atomic != step.atomic) && step.cases.iter().any(Case::touches_memory) {
            return None;
        }
        let mut is_ambiguous = false;
        let cases: Vec<_> = step
            .cases
            .iter()
            .map(|case| case.map(&mut |expr: &Expr| self.in_old_terms(expr, &mut is_ambiguous)))
            .collect();
        let paths = self.branch(cases);
        (!is_ambiguous && paths.iter().all(Self::is_small)).then_some(paths)
    }

    fn in_old_terms(&self, expr: &Expr, is_ambiguous: &mut bool) -> Expr {
        fold::rewrite(expr, &mut |part| {
            let place = fold::place(part.as_read()?.map(&mut |operand| self.in_old_terms(operand, is_ambiguous)));
            let stored = self.case.updates.iter().rev().find(|update| may_alias(&update.place, &place));
            *is_ambiguous |= stored.is_some_and(|update| update.place != place);
            Some(stored.map_or_else(|| place.read(), |update| update.value.clone()))
        })
    }

    /// One path for each of the cases, which are already in terms of the old state.
    fn branch(&self, cases: impl IntoIterator<Item = Case>) -> Vec<Self> {
        let (mut paths, mut passed) = (Vec::new(), Some(self.conditions.clone()));
        for case in cases {
            let Some(conditions) = passed.clone() else { break };
            let guard = given(&case.guard, &conditions);
            if !case.exit.stops_run() || guard.is_true() {
                passed = with(conditions.clone(), &fold::not(guard.clone()));
            }
            paths.extend(with(conditions, &guard).map(|conditions| self.then(conditions, case)));
        }
        paths
    }

    fn then(&self, conditions: Vec<Expr>, next: Case) -> Self {
        let mut case = self.case.clone();
        for update in next.updates {
            case.updates.retain(|earlier| earlier.place != update.place);
            case.updates.push(Update { value: given(&update.value, &conditions), ..update });
        }
        case.reads.extend(next.reads);
        case.effects.extend(next.effects);
        // A case that goes on keeps the line of its last branch.
        if !matches!(next.exit, Exit::Goto(_)) || conditions.len() != self.conditions.len() {
            case.source = next.source;
        }
        Self { start: self.start, conditions, case: Case { exit: next.exit, ..case } }
    }

    /// The code side learns what a client has put in its memory from those stores, so none may be overwritten.
    fn keeps_arguments_of(&self, earlier: &Self, function: &Function) -> bool {
        let is_argument = |it: &Update| {
            it.place.local().is_some_and(|local| matches!(function.locals[local].kind, LocalKind::Argument(_)))
        };
        let mut stores = earlier.case.updates.iter().filter(|it| it.place.is_shared());
        !earlier.case.updates.iter().any(is_argument) || stores.all(|it| self.case.updates.contains(it))
    }

    fn is_small(&self) -> bool {
        self.conditions.iter().map(Expr::size).sum::<u32>() <= MAX_GUARD_SIZE
            && self.case.updates.len() + self.case.effects.len() <= MAX_UPDATES
            && self
                .case
                .updates
                .iter()
                .all(|update| update.place.operands().chain([&update.value]).all(|it| it.size() <= MAX_VALUE_SIZE))
    }

    fn drop_dead_updates(&mut self, live: &Locals) {
        let is_dead = |place: &Place| place.local().is_some_and(|local| !live.contains(&local));
        self.case.updates.retain(|update| !is_dead(&update.place));
    }

    /// Whether the two do the same. Lines matter only where a trace or a race could show them.
    fn acts_like(&self, other: &Self) -> bool {
        let (a, b) = (&self.case, &other.case);
        let same =
            |(x, y): (&Update, &Update)| x == y || (!x.place.is_shared() && x.place == y.place && x.value == y.value);
        (self.start, &a.exit, &a.reads, &a.effects, a.updates.len())
            == (other.start, &b.exit, &b.reads, &b.effects, b.updates.len())
            && (a.next().is_some() || a.source == b.source)
            && a.updates.iter().zip(&b.updates).all(same)
    }

    fn into_case(mut self) -> Case {
        if self.start == StepId::ENTRY {
            // Locals start unset.
            let stored: Vec<_> = self
                .case
                .updates
                .iter()
                .filter(|update| !update.place.is_fixed())
                .map(|update| update.place.clone())
                .collect();
            let is_idle = |update: &Update| !update.place.is_shared() && matches!(update.value.kind(), ExprKind::Unset);
            self.case
                .updates
                .retain(|update| !is_idle(update) || stored.iter().any(|place| may_alias(place, &update.place)));
        }
        Case { guard: fold::all(self.conditions), ..self.case }
    }
}

/// The expression, simplified by the conditions that are known to hold.
fn given(expr: &Expr, conditions: &[Expr]) -> Expr {
    fold::rewrite(expr, &mut |part| {
        let is_condition = *part.ty() == Type::Bool && part.as_const().is_none() && !conditions.is_empty();
        let is_false =
            || conditions.contains(&fold::not(part.clone())) || conditions.iter().any(|it| excludes(it, part));
        let is_true =
            || conditions.contains(part) || conditions.iter().any(|it| excludes(it, &fold::not(part.clone())));
        match part.kind() {
            // What is known of a flag's value does not say whether it is set.
            ExprKind::Unary(UnaryOp::IsSet, _) => Some(part.clone()),
            _ if !is_condition => None,
            _ if is_true() => Some(Expr::bool(true)),
            _ => is_false().then(|| Expr::bool(false)),
        }
    })
}

/// Whether `known` is `x == a`, and `other` is `x == b` for another constant.
fn excludes(known: &Expr, other: &Expr) -> bool {
    match (known.kind(), other.kind()) {
        (ExprKind::Binary(BinaryOp::Eq, x, a), ExprKind::Binary(BinaryOp::Eq, y, b)) => {
            x == y && a.as_const().zip(b.as_const()).is_some_and(|(a, b)| a != b)
        }
        _ => false,
    }
}

/// The conditions and one more, unless that one is false.
fn with(mut conditions: Vec<Expr>, added: &Expr) -> Option<Vec<Expr>> {
    for part in added.chain(BinaryOp::And).into_iter().filter(|part| !part.is_true()) {
        // `x == 2` says all that the `x != 0` and `x != 1` of earlier switch arms did.
        while conditions.last().is_some_and(|last| excludes(part, &fold::not(last.clone()))) {
            conditions.pop();
        }
        conditions.push(part.clone());
    }
    (!added.is_false()).then_some(conditions)
}

/// Joins the paths that do the same.
fn combine(paths: Vec<Path>) -> Vec<Path> {
    let mut combined: Vec<Path> = Vec::new();
    for mut path in paths {
        let recent = combined.len().saturating_sub(2 * MAX_PATHS);
        let twin = combined[recent..].iter().rposition(|other| other.acts_like(&path)).map(|index| recent + index);
        if let Some(index) = twin {
            let conditions = either(&combined[index].conditions, &path.conditions);
            if conditions.iter().map(Expr::size).sum::<u32>() <= MAX_GUARD_SIZE {
                path = Path { conditions, ..combined.remove(index) };
            }
        }
        combined.push(path);
    }
    combined
}

/// The conditions under which one or the other list holds.
fn either(a: &[Expr], b: &[Expr]) -> Vec<Expr> {
    let shared = a.iter().zip(b).take_while(|(x, y)| x == y).count();
    let (short, long) = if a.len() <= b.len() { (&a[shared..], &b[shared..]) } else { (&b[shared..], &a[shared..]) };
    let first = fold::all(short.iter().cloned());
    let unless: Vec<_> = fold::not(first.clone()).chain(BinaryOp::And).into_iter().cloned().collect();
    let rest = fold::or(first, given(&fold::all(long.iter().cloned()), &unless));
    with(a[..shared].to_vec(), &rest).unwrap_or_else(|| vec![rest])
}
