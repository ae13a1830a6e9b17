//! A function's steps in an order that CBMC unwinds well: loops nest, and each has one backward jump.

use std::collections::BTreeSet;

use itertools::Itertools;
use petgraph::{
    algo::{is_cyclic_directed, kosaraju_scc},
    graphmap::DiGraphMap,
};

use super::obstacles;
use crate::{
    analysis::flow::Flow,
    spec::{Case, EffectKind, Expr, ExprKind, Function, Place, Step, StepId, UnaryOp, fold},
};

/// How often a loop is followed round when nothing says how long it is: at least, and if that costs little.
const USUAL_ROUNDS: [u32; 2] = [2, 4];

/// How large a function may be with its loops written out, where a plain step counts as one.
#[derive(Clone, Copy)]
pub enum Effort {
    Usual = 320,
    Exhaustive = 5000,
}

#[derive(Clone, Copy)]
pub enum Item {
    Step(StepId),
    /// Of the loop that has this head.
    LoopStart(StepId),
    LoopEnd(StepId),
}

pub fn arrange(function: &Function) -> Vec<Item> {
    let (flow, mut items) = (Flow::new(function), Vec::new());
    arrange_among(function, &flow, flow.order.iter().copied().collect(), &mut items);
    items
}

/// Bourdoncle's weak topological order.
fn arrange_among(function: &Function, flow: &Flow, steps: BTreeSet<StepId>, items: &mut Vec<Item>) {
    let mut graph = DiGraphMap::<StepId, ()>::new();
    for &from in &steps {
        graph.add_node(from);
        graph.extend(function.steps[from].successors().filter(|to| steps.contains(to)).map(|to| (from, to)));
    }
    for component in kosaraju_scc(&graph).into_iter().rev() {
        let Some(&head) = component.iter().min_by_key(|&&step| flow.position[step]) else { continue };
        if component.len() == 1 && !graph.contains_edge(head, head) {
            items.push(Item::Step(head));
        } else {
            items.extend([Item::LoopStart(head), Item::Step(head)]);
            arrange_among(function, flow, component.into_iter().filter(|&step| step != head).collect(), items);
            items.push(Item::LoopEnd(head));
        }
    }
}

/// How often to follow the function's loops round: 0 if it has none. It is a guess from the constants that
/// they test, and the checks say when it was too few.
pub fn rounds(function: &Function, effort: Effort) -> u32 {
    let flow = Flow::new(function);
    let mut candidates = suggested_rounds(flow.in_cycle.iter().map(|step| &function.steps[step]));
    candidates.extend(USUAL_ROUNDS);
    let cost = |step: &Step| {
        let indexed = obstacles::places(step).filter(|place| !place.is_fixed()).count() as u64;
        1 + 2 * indexed + 6 * operations(step)
    };
    let items = arrange(function);
    let affordable = candidates.into_iter().take_while(|&it| unrolled(function, &items, it, cost) <= effort as u64);
    if flow.loop_heads.is_empty() { 0 } else { affordable.last().unwrap_or(0).max(USUAL_ROUNDS[0]) }
}

/// One more than each constant that the steps compare something with.
pub fn suggested_rounds<'a>(steps: impl Iterator<Item = &'a Step>) -> BTreeSet<u32> {
    let mut rounds = BTreeSet::new();
    let mut note = |expr: &Expr| {
        if let ExprKind::Binary(op, _, bound) = expr.kind()
            && op.is_comparison()
        {
            rounds.extend(bound.as_const().and_then(|bound| u16::try_from(bound).ok()).map(|it| u32::from(it) + 1));
        }
    };
    steps.flat_map(|step| &step.cases).for_each(|case| case.guard.walk(&mut note));
    rounds
}

/// Whether it has loops, and each round of each of them waits on a condition.
pub fn only_waits(function: &Function) -> bool {
    always_waits(function, &function.steps.keys().collect_vec())
}

/// The same, of some of its steps.
pub fn always_waits(function: &Function, steps: &[StepId]) -> bool {
    let edges = |keeps: &dyn Fn(&Case) -> bool| -> DiGraphMap<StepId, ()> {
        let cases = steps.iter().flat_map(|&id| function.steps[id].cases.iter().map(move |case| (id, case)));
        cases.filter(|(_, case)| keeps(case)).filter_map(|(id, case)| Some((id, case.next()?))).collect()
    };
    is_cyclic_directed(&edges(&|_| true)) && !is_cyclic_directed(&edges(&|case| !sleeps(case)))
}

pub fn waits(function: &Function) -> bool {
    function.steps.values().flat_map(|step| &step.cases).any(sleeps)
}

fn sleeps(case: &Case) -> bool {
    case.effects.iter().any(|effect| matches!(effect.kind, EffectKind::Sleep { .. }))
}

pub fn has_nested_loops(function: &Function) -> bool {
    let ends = arrange(function).into_iter().filter(|item| !matches!(item, Item::Step(_)));
    ends.tuple_windows().any(|pair| matches!(pair, (Item::LoopStart(_), Item::LoopStart(_))))
}

/// How many operations one call may log, leaving aside those of the functions that it calls.
pub fn most_operations(function: &Function, rounds: u32) -> u64 {
    unrolled(function, &arrange(function), rounds, operations).saturating_add(1)
}

/// A measure of how long CBMC takes on a heap, with the loops followed so many times.
pub fn weight(function: &Function, rounds: u32) -> u64 {
    let ways_on = |step: &Step| step.cases.iter().filter(|case| !case.exit.stops_run()).count() as u64;
    unrolled(function, &arrange(function), rounds, |step| 2 * operations(step) + ways_on(step))
}

fn operations(step: &Step) -> u64 {
    let effects = step.cases.iter().map(|case| case.effects.len()).max().unwrap_or(0);
    effects as u64 + u64::from(step.operation.is_some())
}

/// The sum of the steps' weights, once each loop is written out so many times.
fn unrolled(function: &Function, items: &[Item], rounds: u32, weight: impl Fn(&Step) -> u64) -> u64 {
    let (mut depth, mut total) = (0, 0u64);
    for item in items {
        match *item {
            Item::LoopStart(_) => depth += 1,
            Item::LoopEnd(_) => depth -= 1,
            Item::Step(id) => {
                let copies = u64::from(rounds + 1).saturating_pow(depth);
                total = total.saturating_add(weight(&function.steps[id]).saturating_mul(copies));
            }
        }
    }
    total
}

/// The cases that may be taken, each with its number. Shared cells count as set and as of the type that they
/// are used as, which leaves many of the checks before an access with nothing to test.
pub fn live_cases(step: &Step) -> Vec<(usize, Case)> {
    let mut cases = Vec::<(usize, Case)>::new();
    for (case, number) in step.cases.iter().zip(1..) {
        let guard = fold::rewrite(&case.guard, &mut |part| match part.kind() {
            ExprKind::Unary(UnaryOp::IsSet, value) if value.as_read().is_some_and(Place::is_shared) => {
                Some(Expr::bool(true))
            }
            ExprKind::Unary(UnaryOp::IsCell, pointer) => Some(fold::unary(UnaryOp::IsValid, pointer.clone())),
            _ => None,
        });
        if !guard.is_false() && !cases.iter().any(|(_, it)| it.guard.is_true() || it.guard == guard) {
            cases.push((number, Case { guard, ..case.clone() }));
        }
    }
    cases
}
