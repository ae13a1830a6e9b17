//! Z3 looks for calls, made one at a time, after which two specs of the same C disagree.

use itertools::Itertools;

use super::values::{Follow, Follower, begin_with, run_in};
use crate::{
    analysis::{points_to::Object, sharing::Sharing},
    engine::{
        Task,
        symbolic::{
            Executor, Path,
            evaluate::Frame,
            solver::Solver,
            term::{OFFSET, Term},
        },
        with_own_context,
    },
    model::Model,
    spec::{Actor, BinaryOp, FunctionId, Place, Role, Run, Spec, StepId},
};

const CALLS: usize = 3;
const FUEL: usize = 100_000;
const MAX_COMPARED_CELLS: u64 = 256;

/// Runs of `other`. Only the compiled C can say which spec is right about them.
pub fn differing_runs(task: &Task, other: &Model) -> Vec<Run> {
    with_own_context(|| {
        let sharings = [task.model, other].map(|model| Sharing::new(&model.spec));
        let (mut ours, mut our_path) = Executor::new(task.model, &sharings[0], Follower::default());
        let (mut theirs, mut their_path) = Executor::new(other, &sharings[1], Follower::default());
        (ours.fuel, theirs.fuel) = (FUEL, FUEL);
        let (mut solver, mut runs) = (Solver::for_values(task.limits), Vec::new());
        let opening = other.spec.with_role(Role::Initialiser).next().map(|_| Role::Initialiser);
        for role in opening
            .into_iter()
            .chain([Role::Api; CALLS])
            .filter(|_| sharings.iter().all(|it| it.threads.started.is_empty()))
        {
            let (which, mut differences, mut paths) = (Term::fresh(OFFSET), Vec::new(), Vec::new());
            for (index, function) in (0..).zip(other.spec.with_role(role)) {
                let Some(twin) = task.spec.function_named(&other.spec.functions[function].name) else { continue };
                let cells = other.spec.functions[function].parameter_cells(&other.spec.layout);
                let arguments = cells.iter().map(|cell| Term::fresh(cell.ty().representation())).collect_vec();
                let guard = our_path.guard.and(&their_path.guard).and(&which.equals(OFFSET, index));
                let ends = (
                    call(&mut ours, twin, &arguments, &guard, &our_path),
                    call(&mut theirs, function, &arguments, &guard, &their_path),
                );
                let (Some(our_end), Some(their_end)) = ends else { continue };
                differences.push(
                    our_end.1.guard.and(&their_end.1.guard).and(&differ((&ours, &our_end), (&theirs, &their_end))),
                );
                paths.extend(ours.finish(our_end.0, our_end.1).zip(theirs.finish(their_end.0, their_end.1)));
            }
            solver.decide(&[], &differences, |_, solution| runs.push(run_in(solution, &theirs.strategy)));
            let (our_paths, their_paths): (Vec<_>, Vec<_>) = paths.into_iter().unzip();
            let Some(merged) = ours.merge(our_paths).zip(theirs.merge(their_paths)).filter(|_| runs.is_empty()) else {
                break;
            };
            (our_path, their_path) = merged;
        }
        runs
    })
}

type End = (Frame, Path);

fn call(executor: &mut Follow, function: FunctionId, arguments: &[Term], guard: &Term, from: &Path) -> Option<End> {
    let mut path = Path { guard: guard.clone(), state: from.state.clone() };
    let frame = begin_with(executor, Actor::Client(0), function, arguments, &mut path);
    executor.concerns.clear();
    Some((frame, executor.run(frame, StepId::ENTRY, path)?))
}

/// Whether the two calls left different results or different globals.
fn differ(ours: (&Follow, &End), theirs: (&Follow, &End)) -> Term {
    let (our_spec, their_spec) = (&ours.0.model.spec, &theirs.0.model.spec);
    let result = |(executor, (frame, _)): (&Follow, &End)| {
        executor.function(*frame).result().map(|it| executor.function(*frame).local_place(it))
    };
    let twin = |place: &Place, spec: &Spec| {
        let name = &our_spec.globals[place.global()?].name;
        spec.globals
            .iter()
            .find(|(_, it)| it.name == *name && it.ty == *place.ty())
            .map(|(id, _)| spec.global_place(id))
    };
    let changed = ours.0.model.footprint(ours.0.sharing, ours.0.function_id(ours.1.0)).changed;
    let globals =
        our_spec.globals.keys().take(ours.0.model.real_globals).filter(|&id| changed.contains(&Object::Global(id)));
    let pairs = globals
        .map(|id| our_spec.global_place(id))
        .filter_map(|place| Some((twin(&place, their_spec)?, place)))
        .map(|(b, a)| (a, b));
    let pairs = pairs
        .chain(result(ours).zip(result(theirs)))
        .filter(|(it, _)| our_spec.layout.cell_count(it.ty()) <= MAX_COMPARED_CELLS);
    let cells = pairs.flat_map(|(a, b)| a.scalars(&our_spec.layout).into_iter().zip(b.scalars(&their_spec.layout)));
    let value =
        |(executor, (frame, path)): (&Follow, &End), cell: &Place| executor.scope(*frame, path).value(&cell.read());
    let comparable = cells.filter(|(a, b)| a.ty() == b.ty() && !a.ty().is_pointer());
    Term::any(
        comparable.map(|(a, b)| value(ours, &a).binary(BinaryOp::Ne, a.ty().representation(), &value(theirs, &b))),
    )
}
