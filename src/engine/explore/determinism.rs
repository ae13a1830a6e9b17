//! Looks for one call, made alone from one state, that can end in two ways.

use std::collections::VecDeque;

use hashbrown::{HashMap, HashSet};

use super::{
    execute::Stop,
    menu::{Menu, Picker},
    mover::{Company, Mover},
    program::Program,
    world::Block,
};
use crate::{
    evidence::{Finding, TraceLine},
    limits::Limits,
    replay,
    spec::{Call, Lifetime, Move, Run, Spec, c_name},
};

pub enum Verdict {
    Differs(Finding),
    /// With the number of states, and whether the search was complete and exact.
    Same(usize, bool),
}

/// One state and the moves that led to it from its parent.
struct Node {
    state: Vec<u32>,
    parent: usize,
    moves: Vec<Move>,
    /// What the client chose in them to pass through pointers.
    passed: Vec<i128>,
}

/// How a call ended: the shared state, which of a whole program nobody sees, and what it [`gave`].
type Ending = (u32, Vec<i128>);

/// The program must have no ghosts, since they would count as state.
pub fn search(spec: &Spec, program: &Program, menu: &Menu, limits: &Limits, budget: u64) -> Verdict {
    let mut mover = Mover::new(program, 1, None);
    let mut nodes = vec![Node { state: mover.start(), parent: 0, moves: Vec::new(), passed: Vec::new() }];
    let (mut between_calls, mut seen) = (VecDeque::from([0]), HashSet::new());
    while let Some(origin) = between_calls.pop_front() {
        let mut endings: HashMap<Call, (Ending, usize)> = HashMap::new();
        let (mut pending, mut during) = (vec![(origin, None)], HashSet::new());
        while let Some((parent, call)) = pending.pop() {
            if mover.work > budget || limits.expired() {
                return Verdict::Same(nodes.len(), false);
            }
            for (node, result, goes_on) in successors(&mut mover, menu, &nodes[parent].state, parent) {
                let mut call: Option<Call> = call.clone().or_else(|| node.moves[0].call.clone());
                call.iter_mut().for_each(|call| call.arguments.extend(&node.passed));
                let (id, ending) = (
                    nodes.len(),
                    result.map(|result| (if program.is_whole { 0 } else { mover.data(node.state[0]) }, result)),
                );
                if let Some((ending, call)) = ending.zip(call.clone()) {
                    let is_new = goes_on && seen.insert(node.state.clone());
                    nodes.push(node);
                    between_calls.extend(is_new.then_some(id));
                    let (first, other) = endings.entry(call.clone()).or_insert((ending.clone(), id));
                    if *first != ending {
                        let finding = finding(spec, &nodes, origin, [*other, id], &call, first.1 != ending.1);
                        return finding.map_or(Verdict::Same(nodes.len(), false), Verdict::Differs);
                    }
                } else if during.insert((node.state.clone(), call.clone())) {
                    nodes.push(node);
                    pending.push((id, call));
                }
            }
        }
    }
    let is_interrupted = program.is_whole && spec.has_handlers();
    Verdict::Same(nodes.len(), !mover.used_samples && !mover.was_cut && !is_interrupted)
}

/// Each with the call's result if it has ended, and whether the run goes on.
fn successors(mover: &mut Mover, menu: &Menu, state: &[u32], parent: usize) -> Vec<(Node, Option<Vec<i128>>, bool)> {
    let mut found = Vec::new();
    for index in 1..state.len() {
        let (outline, mut moves) = (&mover.codec.outlines[state[index] as usize], Vec::new());
        if outline.sleeps_for_good || (outline.is_idle && index > 1) {
            continue;
        }
        mover.expand(
            [state[0], state[index]],
            Company { is_calm: true, ..Company::default() },
            menu,
            &mut Picker::in_turn(),
            |mover, outcome| {
                mover.was_cut |= outcome.stop == Some(Stop::Unsupported);
                if outcome.stop.is_none() || mover.log.result.is_some() {
                    moves.push((mover.script(), gave(mover), mover.log.passed.clone(), outcome));
                }
            },
        );
        for (script, result, passed, outcome) in moves {
            let (mut picker, mut woken) = (Picker::in_turn(), Vec::new());
            loop {
                let mut state = state.to_vec();
                mover.apply(&mut state, (index, &outcome), (&mut picker, &mut woken));
                mover.work += 8;
                found.push((
                    Node { state, parent, moves: script.moves(mover.actor(index), &woken), passed: passed.clone() },
                    result.clone(),
                    outcome.stop.is_none(),
                ));
                if !picker.advance() {
                    break;
                }
            }
        }
    }
    found
}

/// If the last move ended a call, its result, and what is in the memory that its client passed.
fn gave(mover: &Mover) -> Option<Vec<i128>> {
    let is_passed = |block: &&Block| mover.program.shapes.elements[block.element as usize].1 == Lifetime::Caller;
    let passed = mover.world.rest.blocks.iter().flatten().filter(is_passed).flat_map(|block| &block.cells);
    Some(mover.log.result.as_ref()?.iter().chain(passed).copied().collect())
}

/// There is none unless the interpreter agrees.
fn finding(
    spec: &Spec,
    nodes: &[Node],
    origin: usize,
    ends: [usize; 2],
    call: &Call,
    results_differ: bool,
) -> Option<Finding> {
    let run_to = |end: usize| {
        let path: Vec<_> = std::iter::successors(Some(end), |&id| (id != 0).then(|| nodes[id].parent)).collect();
        Run { moves: path.iter().rev().flat_map(|&id| nodes[id].moves.clone()).collect() }
    };
    let runs = ends.map(run_to);
    replay::end_differently(spec, runs.each_ref()).then_some(())?;
    let (function, shared) = (&spec.functions[call.function], replay::tell(spec, &run_to(origin)).len());
    let [mut trace, second] = runs.map(|run| replay::tell(spec, &run));
    let again = second.get(shared..).unwrap_or(&second);
    trace.extend(again.first().map(|line| TraceLine { text: "or else, from the same state:".into(), ..line.clone() }));
    trace.extend_from_slice(again);
    let difference = if results_differ { "return different results" } else { "leave different states" };
    let message = format!("the same call of `{}`, from the same state, can {difference}", c_name(&function.name));
    Some(Finding {
        message,
        source: function.source.clone(),
        function: function.name.clone(),
        object: String::new(),
        trace,
        run: None,
    })
}
