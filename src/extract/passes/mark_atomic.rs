//! Lipton's reduction: marks as `inner` each step that other threads need not run before.
//!
//! A stretch is atomic if it is one acquire, then accesses that commute with everything, at most one that
//! does not, then releases. From that one access or the first release it is *committed*: others could
//! already see its work, so it must reach its end without blocking, looping or failing.

use cranelift_entity::{EntitySet, SecondaryMap};
use itertools::Itertools;

use super::movers::Movers;
use crate::{
    analysis::{
        flow::{Flow, Truth},
        named::watches_locks,
        sharing::{Sharing, Site},
        waits,
    },
    spec::{Access, Case, EffectKind, Exit, Expr, Function, Operation, Role, Spec, Step, StepId},
};

/// With `reduce` off, every shared access and every lock operation stays a step of its own.
pub fn mark_atomic(spec: &mut Spec, reduce: bool) {
    spec.functions.values_mut().for_each(add_loop_entrances);
    let sharing = Sharing::new(spec);
    let movers = Movers::new(spec, &sharing);
    let reduce = reduce && !spec.rules().any(|(_, rule)| watches_locks(rule));
    let highest = spec.handlers().map(|(_, handler)| handler.priority).max().filter(|_| reduce);
    let marked = spec.functions.iter().map(|(id, function)| {
        let mut marked = function.clone();
        let mut conduct = SecondaryMap::new();
        for &step in &sharing.flows[id].order {
            let code = &mut marked.steps[step];
            let opens_section = code.atomic.is_some() && code.successors().any(|next| function.is_in_section(next));
            let contested = movers.is_pinned(spec, (id, step)) || opens_section;
            let pinned =
                contested || (!reduce && (code.operation.is_some() || code.cases.iter().any(Case::touches_shared)));
            if contested {
                code.cases.iter_mut().filter(|case| !case.exit.stops_run()).for_each(list_reads);
            }
            conduct[step] = if function.is_in_section(step) {
                let starts =
                    spec.has_handlers() && chooses_in_loop(code, &sharing.flows[id], step) && polls(function, step);
                Conduct { starts, ..Conduct::default() }
            } else if highest == Some(function.priority) {
                // Nothing preempts it.
                Conduct { starts: chooses_in_loop(code, &sharing.flows[id], step), ..Conduct::default() }
            } else {
                Conduct::of(spec, &sharing, (id, step), pinned)
            };
        }
        let cuts = place_cuts(function, &sharing.flows[id], &conduct);
        marked.steps.iter_mut().for_each(|(step, code)| code.inner = !cuts.contains(step));
        let entry = &mut marked.steps[StepId::ENTRY];
        entry.inner =
            function.role == Role::Internal && sharing.threads.called.contains(&id) && !conduct[StepId::ENTRY].starts;
        marked
    });
    spec.functions = marked.collect();
    for (id, global) in &mut spec.globals {
        global.guarded_by = sharing.guards(id);
    }
}

/// An empty step before each loop gives a place to cut once, rather than on every round.
fn add_loop_entrances(function: &mut Function) {
    let flow = Flow::new(function);
    for head in flow.loop_heads.iter() {
        let source = function.steps[head].source.clone();
        let cases = vec![Case::new(source.clone(), Exit::Goto(head))];
        let entrance = function.steps.push(Step { source, operation: None, cases, ..function.steps[head].clone() });
        for &from in flow.predecessors[head].iter().filter(|&&from| !flow.is_back_edge(from, head)) {
            let entering = function.steps[from].cases.iter_mut().filter(|case| case.next() == Some(head));
            entering.for_each(|case| case.exit = Exit::Goto(entrance));
        }
    }
}

/// Cutting at such a step lets a search see that it has been here before.
fn chooses_in_loop(step: &Step, flow: &Flow, id: StepId) -> bool {
    matches!(step.operation, Some(Operation::Choose { .. })) && flow.in_cycle.contains(id)
}

/// Whether the step can come round again without leaving its section.
fn polls(function: &Function, step: StepId) -> bool {
    let onward = |id: StepId| function.steps[id].successors().filter(|&next| function.is_in_section(next)).collect();
    waits::behind(step, onward).contains(&step)
}

fn list_reads(case: &mut Case) {
    let shared = case.expressions().flat_map(Expr::reads).filter(|place| place.is_shared()).unique();
    case.reads = shared.map(|place| Access { place: place.clone(), source: case.source.clone() }).collect();
}

#[derive(Clone, Copy, Default)]
struct Conduct {
    /// It always starts a stretch.
    starts: bool,
    /// It starts a stretch if the one before it has committed.
    must_precede_commit: bool,
    commits: bool,
}

impl Conduct {
    fn of(spec: &Spec, sharing: &Sharing, site: Site, pinned: bool) -> Self {
        let (function, flow) = (&spec.functions[site.0], &sharing.flows[site.0]);
        let step = &function.steps[site.1];
        let may_stop = step.cases.iter().any(|case| {
            let held = sharing.held_during(site, step, case);
            let may_fail =
                |kind: &EffectKind| !matches!(kind, EffectKind::Release(mutex) if held.certain().contains(mutex));
            case.effects.iter().any(|effect| may_fail(&effect.kind))
                || match case.exit {
                    Exit::Goto(next) => flow.loop_heads.contains(next) && !flow.is_back_edge(site.1, next),
                    Exit::Return => {
                        function.role != Role::Api && function.role != Role::Internal
                            || held.after(case).any() != Truth::No
                    }
                    Exit::EndThread => false,
                    _ => true,
                }
        });
        let operation = step.operation.as_ref();
        let publishes = matches!(operation, Some(Operation::Spawn { .. }))
            || step.callee().is_some_and(|it| !sharing.threads.private.contains(&it))
            || step.cases.iter().flat_map(|case| &case.effects).any(|effect| effect.kind.released().is_some());
        let follows_assumption = function.requires_state() && flow.predecessors[site.1] == [StepId::ENTRY];
        Self {
            starts: operation.is_some_and(Operation::may_block)
                || chooses_in_loop(step, flow, site.1)
                || (follows_assumption && !sharing.runner(site).is_solo()),
            must_precede_commit: pinned
                || may_stop
                || flow.loop_heads.contains(site.1)
                || matches!(
                    operation,
                    Some(Operation::Call { .. } | Operation::TryAcquire { .. } | Operation::Allocate { .. })
                ),
            commits: pinned || (publishes && !sharing.is_unobserved(site)),
        }
    }
}

fn place_cuts(function: &Function, flow: &Flow, conduct: &SecondaryMap<StepId, Conduct>) -> EntitySet<StepId> {
    let mut cuts = EntitySet::new();
    cuts.extend(flow.order.iter().copied().filter(|&step| conduct[step].starts));
    // Each sweep settles one more depth of loops. A cut is never taken back, so the sweeps end.
    let mut committed_after = SecondaryMap::<StepId, bool>::with_capacity(function.steps.len());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &step in &flow.order {
            let arrives_committed = flow.predecessors[step].iter().any(|&from| committed_after[from]);
            if arrives_committed && conduct[step].must_precede_commit {
                cuts.insert(step);
            }
            let committed = conduct[step].commits || (arrives_committed && !cuts.contains(step));
            changed |= std::mem::replace(&mut committed_after[step], committed) != committed;
        }
    }
    cuts
}
