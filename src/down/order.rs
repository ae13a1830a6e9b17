//! A function's steps in an order that CBMC unwinds well: loops nest, and each has one backward jump.

use std::collections::BTreeSet;

use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};

use crate::{
    analysis::flow::Flow,
    spec::{Expr, ExprKind, Function, StepId},
};

/// How often a loop is followed round when nothing says how long it is.
const USUAL_ROUNDS: u32 = 3;
const MAX_ROUNDS: u32 = 64;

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
pub fn rounds(function: &Function) -> u32 {
    let flow = Flow::new(function);
    let mut rounds = if flow.loop_heads.is_empty() { 0 } else { USUAL_ROUNDS };
    let mut note = |expr: &Expr| {
        if let ExprKind::Binary(op, _, bound) = expr.kind()
            && let Some(bound) = bound.as_const().and_then(|bound| u32::try_from(bound).ok())
            && op.is_comparison()
            && bound <= MAX_ROUNDS
        {
            rounds = rounds.max(bound + 1);
        }
    };
    flow.in_cycle.iter().flat_map(|step| &function.steps[step].cases).for_each(|case| case.guard.walk(&mut note));
    rounds
}
