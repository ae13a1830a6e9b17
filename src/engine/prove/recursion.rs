//! Recursion in a proof. A call that constants soon end is followed. Otherwise the function is executed once, from any
//! state that guesses about its entry allow, and each call of it is replaced by guesses about its return.

use std::{cell::RefCell, rc::Rc};

use itertools::{Itertools, iproduct};

use super::{
    candidates::guesses,
    guesses::{Changes, Guess, Guesses, attempt, measures},
    induction::{Measures, Prover},
};
use crate::{
    engine::symbolic::{
        Concern, Exits, Path,
        evaluate::Frame,
        memory::{Aspect, Key, Owner},
    },
    evidence::proof::Site,
    spec::{BinaryOp, Expr, Function, FunctionId, Operation, Place, Spec, Step, StepId, Type, UnaryOp, fold},
};

/// What stands for the calls of a function while its body is being executed.
pub struct Summary {
    function: FunctionId,
    changes: Changes,
    at_entry: Guesses,
    at_return: Guesses,
    measures: Guesses,
    /// As the outermost call starts, and as the body does.
    outermost: (Frame, Path),
    body: (Frame, Path),
    /// As each call within the body starts.
    inner_calls: RefCell<Vec<Path>>,
}

/// The path has the call's arguments in `frame`. Gives the runs that return.
pub fn call(prover: &mut Prover, frame: Frame, path: Path) -> Option<Path> {
    let function = prover.function_id(frame);
    if let Some(summary) = prover.strategy.summaries.iter().find(|it| it.function == function).cloned() {
        summary.measures.show(prover, frame, &seen_from(frame, &summary.body), &path);
        summary.inner_calls.borrow_mut().push(path.clone());
        return Some(summary.apply(prover, frame, path));
    }
    if prover.strategy.is_unfolding || !prover.sharing.threads.recursive.contains(&function) {
        return prover.follow_call(frame, path);
    }
    if let Some(returned) = attempt(prover, &mut Exits::default(), |prover, _| unfold(prover, frame, path.clone())) {
        return returned;
    }
    let mut returned = None;
    Changes::settle(prover, &mut Exits::default(), |prover, changes, _| {
        returned = Some(summarise(prover, frame, &path, changes)?.apply(prover, frame, path.clone()));
        Some(())
    });
    returned
}

/// The fuel that a failed try took is given back, but for a tenth.
fn unfold(prover: &mut Prover, frame: Frame, path: Path) -> Option<Option<Path>> {
    let (concerns, spared) = (prover.concerns.len(), prover.fuel - prover.fuel / 10);
    (prover.strategy.is_unfolding, prover.fuel) = (true, prover.fuel - spared);
    let returned = prover.follow_call(frame, path);
    (prover.strategy.is_unfolding, prover.fuel) = (false, prover.fuel + spared);
    let is_whole = !prover.concerns[concerns..].iter().any(|it| matches!(it.0, Concern::Abandons(..)));
    is_whole.then_some(returned)
}

fn summarise(prover: &mut Prover, outer: Frame, path: &Path, changes: &mut Changes) -> Option<Rc<Summary>> {
    let (function, code, blocks) = (prover.function_id(outer), prover.function(outer), prover.memory.blocks.len());
    let (frame, parameters) = (prover.new_frame(function, outer.thread), numbers(&prover.model.spec, code));
    let threads = prover.threads;
    let of_state = [changes.shared(prover, frame), changes.trends(prover)].concat();
    let holds = |claims: Vec<Expr>| claims.into_iter().map(Guess::Holds).chain(of_state.clone());
    let at_entry = Guesses::new(prover, Site::Entry { function }, holds(entry_guesses(&prover.model.spec, code)));
    let at_return =
        Guesses::new(prover, Site::Return { function }, holds(return_guesses(&prover.model.spec, function)));
    let round = Site::Round { function, head: StepId::ENTRY };
    let measures = Guesses::new(prover, round, measures([parameters, changes.scalars(prover)].concat()));
    prover.strategy.measures.push(Measures { flags: measures.flags(), is_clients: frame.thread == 0 });

    let (outermost, mut start) = ((outer, path.clone()), path.clone());
    changes.forget(prover, &mut start);
    code.parameters().for_each(|local| forget_local(prover, Owner::Local { frame: frame.number, local }, &mut start));
    at_entry.assume(prover, frame, &seen_from(frame, &outermost), &mut start);
    let (body, inner_calls) = ((frame, start.clone()), RefCell::default());
    let summary = Rc::new(Summary {
        function,
        changes: changes.clone(),
        at_entry,
        at_return,
        measures,
        outermost,
        body,
        inner_calls,
    });
    prover.strategy.summaries.push(summary.clone());
    let returned = prover.follow_call(frame, start.clone());
    prover.strategy.summaries.pop();
    if prover.memory.blocks.len() > blocks {
        prover.abandon(&code.source, "this recursive function allocates, or takes a local's address", path);
        return Some(summary);
    }
    let is_outer = |key: &Key| match key.owner {
        Owner::Thread(number) => number <= threads,
        owner => !matches!(owner, Owner::Local { .. }),
    };
    let ends = summary.inner_calls.take();
    changes.cover(prover, &start, ends.iter().chain(&returned), is_outer)?;
    if let Some(returned) = returned {
        summary.at_return.show(prover, frame, &start, &returned);
    }
    Some(summary)
}

impl Summary {
    fn apply(&self, prover: &mut Prover, frame: Frame, called: Path) -> Path {
        self.at_entry.show(prover, frame, &seen_from(frame, &self.outermost), &called);
        let mut returned = called.clone();
        self.changes.forget(prover, &mut returned);
        if let Some(local) = prover.function(frame).result() {
            forget_local(prover, Owner::Local { frame: frame.number, local }, &mut returned);
        }
        self.at_return.assume(prover, frame, &called, &mut returned);
        returned
    }
}

fn forget_local(prover: &Prover, owner: Owner, path: &mut Path) {
    for (key, aspect) in iproduct!(prover.memory.keys(owner), [Aspect::Value, Aspect::Set]) {
        prover.memory.forget(&mut path.state, key.with(aspect));
    }
}

/// The state of another call of the same function, with its locals as this frame's.
fn seen_from(frame: Frame, (other, path): &(Frame, Path)) -> Path {
    let moved = path.state.iter().filter_map(|(&key, column)| match key.owner {
        Owner::Local { frame: number, local } if number == other.number => {
            Some((Key { owner: Owner::Local { frame: frame.number, local }, ..key }, column.clone()))
        }
        Owner::Local { .. } => None,
        _ => Some((key, column.clone())),
    });
    Path { guard: path.guard.clone(), state: moved.collect() }
}

fn numbers(spec: &Spec, function: &Function) -> Vec<Place> {
    function.parameter_cells(&spec.layout).into_iter().filter(|it| matches!(it.ty(), Type::Int(_))).collect()
}

fn is_set(place: &Place) -> Expr {
    Expr::unary(UnaryOp::IsSet, place.read())
}

fn around(a: Expr, b: Expr) -> [Expr; 2] {
    [BinaryOp::Le, BinaryOp::Ge].map(|op| fold::binary(op, a.clone(), b.clone()))
}

fn reads_only_visible(function: &Function, expr: &Expr) -> bool {
    expr.reads().into_iter().all(|it| it.local().is_none_or(|local| function.locals[local].kind.is_visible()))
}

/// What the function tests of its arguments, and how they compare with those of the outermost call.
pub fn entry_guesses(spec: &Spec, function: &Function) -> Vec<Expr> {
    let (cells, numbers) = (function.parameter_cells(&spec.layout), numbers(spec, function));
    let tests = function.steps.values().flat_map(Step::expressions).flat_map(guesses);
    let signs = numbers.iter().map(|it| fold::binary(BinaryOp::Ge, it.read(), Expr::constant(0, it.ty().clone())));
    let sums = numbers.iter().array_combinations().filter(|[a, b]| a.ty() == b.ty());
    let sums = sums.map(|[a, b]| fold::binary(BinaryOp::Add, a.read(), b.read()));
    let trends = cells.iter().map(Place::read).chain(sums).flat_map(|it| around(it.clone(), it.old()));
    cells
        .iter()
        .map(is_set)
        .chain(tests.filter(|it| reads_only_visible(function, it)))
        .chain(signs)
        .chain(trends)
        .collect()
}

/// How the result compares with the arguments, with what the function returns, and with what its callers expect.
pub fn return_guesses(spec: &Spec, id: FunctionId) -> Vec<Expr> {
    let function = &spec.functions[id];
    let Some(whole) = function.result().map(|it| function.local_place(it)) else { return Vec::new() };
    let mut found = whole.scalars(&spec.layout).iter().map(is_set).collect_vec();
    if matches!(whole.ty(), Type::Int(_)) {
        let updates = spec.cases_of(id).flat_map(|(_, case)| &case.updates);
        let returned = updates.filter(|it| it.place == whole && reads_only_visible(function, &it.value));
        let arguments = numbers(spec, function).into_iter().map(|it| fold::cast(it.read(), whole.ty()));
        let bounds =
            returned.map(|it| it.value.clone()).chain(arguments).chain([Expr::constant(0, whole.ty().clone())]);
        found.extend(bounds.flat_map(|it| around(whole.read(), it)));
    }
    found.extend(spec.functions.values().flat_map(|caller| expectations(spec, caller, id, &whole)));
    found.retain(|it| it.as_const().is_none());
    found
}

/// The caller's tests of what each call of the function returns, in the function's own terms.
fn expectations(spec: &Spec, caller: &Function, id: FunctionId, result: &Place) -> Vec<Expr> {
    let parameters = spec.functions[id].parameter_cells(&spec.layout);
    let mut found = Vec::new();
    for step in caller.steps.values().filter(|step| step.callee() == Some(id)) {
        let Some(Operation::Call { arguments, into: Some(into), .. }) = &step.operation else { continue };
        let updates = step.cases.iter().flat_map(|case| &case.updates);
        let copies = updates.filter(|it| it.value.as_read() == Some(into)).map(|it| it.place.read());
        let results = copies.chain([into.read()]).map(|it| (it, result.read()));
        let passed = arguments.iter().cloned().zip(parameters.iter().map(Place::read));
        let names = results.chain(passed.filter(|(argument, _)| argument.as_const().is_none())).collect_vec();
        let translate = |test: Expr| {
            let mut is_whole = true;
            let translated = fold::rewrite(&test, &mut |part| {
                let name = names.iter().find(|(theirs, _)| theirs == part).map(|(_, ours)| ours.clone());
                is_whole &= name.is_some() || part.as_read().and_then(Place::local).is_none();
                name
            });
            Some(translated).filter(|it| is_whole && it.reads().contains(&result))
        };
        found.extend(caller.steps.values().flat_map(Step::expressions).flat_map(guesses).filter_map(translate));
    }
    found
}
