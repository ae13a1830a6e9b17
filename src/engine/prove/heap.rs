//! The blocks that a proof follows: those that stay within one call, and *residents*, which start-up makes once
//! and which then count as globals do. Others go into *pools*, about which no invariant says anything.

use std::{collections::BTreeSet, rc::Rc};

use indexmap::IndexMap;
use itertools::Itertools;

use super::induction::Induction;
use crate::{
    analysis::{flow::Truth, liveness::has_heap, points_to::Object, sharing::Sharing, threads::Runner, waits::waits},
    engine::symbolic::{
        Concern, Executor, Path,
        evaluate::Frame,
        memory::{Block, Key, Memory, Owner},
        solver::Solver,
        term::{FALSE, OFFSET, POINTER, TRUE, Term},
    },
    evidence::Target,
    spec::{
        BuiltIn, EffectKind, Exit, Expr, Function, FunctionId, Lifetime, Operation, Place, Role, Root, Spec, Step,
        Type, arithmetic::pointer, fold,
    },
};

/// A block that is more pointers than this from every variable is not shown to be reachable.
const MAX_LINKS: usize = 4;
const MAX_POOLED_BYTES: i128 = 1 << 14;

/// A memory with the residents in it, and a pool for each step whose blocks may pile up.
pub fn with_residents<'a>(spec: &'a Spec, sharing: &Sharing) -> Result<Memory<'a>, String> {
    let mut memory = Memory::new(spec);
    for (function, code) in &spec.functions {
        for (id, step) in &code.steps {
            let Some(Operation::Allocate { element, count, lifetime, .. }) = &step.operation else { continue };
            let (site, object) = ((function, id), Object::Allocated(function, id));
            let is_repeated = sharing.flows[function].in_cycle.contains(id);
            let is_shared = sharing.points_to.is_shared(object);
            let is_small = |count: i128| {
                (1..=MAX_POOLED_BYTES).contains(&count.saturating_mul(spec.layout.size_of(element).into()))
            };
            let fits_pool =
                count.as_const().is_some_and(is_small) && !spec.layout.cells(element).iter().any(|it| it.ty.is_sync());
            let piles_up =
                || sharing.threads.recursive.contains(&function) || (is_repeated && is_linked(spec, sharing, object));
            if is_shared && sharing.runner(site) == Runner::First && !is_repeated {
                let count = count.as_const().map_or_else(|| Term::fresh(OFFSET), Term::Const);
                memory.blocks.push(Block::new(&spec.layout, element, count, site, *lifetime));
            } else if fits_pool && (is_shared || piles_up()) {
                let count = Term::Const(Block::most_elements(&spec.layout, element).into());
                memory
                    .blocks
                    .push(Block { is_pool: true, ..Block::new(&spec.layout, element, count, site, *lifetime) });
            } else if is_shared {
                let reason = "induction follows a shared block that has a mutex in it, or whose size varies, only if start-up allocates it, once";
                return Err(format!("{}: {reason}", step.source));
            }
        }
    }
    memory.residents = memory.blocks.len();
    Ok(memory)
}

pub fn has_pools(spec: &Spec, sharing: &Sharing) -> bool {
    with_residents(spec, sharing).is_ok_and(|memory| memory.blocks.iter().any(|block| block.is_pool))
}

/// Whether some block may point to the object.
fn is_linked(spec: &Spec, sharing: &Sharing, object: Object) -> bool {
    spec.functions.keys().any(|id| {
        let mut stores = spec.cases_of(id).flat_map(|(_, case)| &case.updates).filter(|it| it.place.is_shared());
        stores.any(|it| sharing.points_to.targets(id, &it.value).contains(&object))
    })
}

/// Spells the fields of residents alike in every function, by their addresses. An access that does not fail is the
/// same access so spelt.
pub struct Namer<'n> {
    pub memory: &'n Memory<'n>,
    pub sharing: &'n Sharing,
}

impl Namer<'_> {
    pub fn expr(&self, function: FunctionId, expr: &Expr) -> Expr {
        if self.memory.residents == 0 {
            return expr.clone();
        }
        fold::rewrite(expr, &mut |part| Some(self.place(function, part.as_read()?).read()))
    }

    pub fn place(&self, function: FunctionId, place: &Place) -> Place {
        let mut named = place.map(&mut |operand| self.expr(function, operand));
        if let Root::Deref(address) = &place.root
            && let Ok(object) = self.sharing.points_to.targets(function, address).into_iter().exactly_one()
            && let Some(number) = self.memory.number_of(object)
            && self.sharing.points_to.is_well_typed(function, address)
            && *self.memory.type_of(Owner::Object(number)) == Type::Array(place.root_ty.clone().into(), 1)
        {
            named.root = Root::Deref(Expr::constant(pointer::new(number, 0), address.ty().clone()));
        }
        named
    }
}

impl Executor<'_, Induction> {
    /// Drops from the state the choices that go the same way on all of the path's runs. An initialiser's failures are
    /// merged into it, and would make every later formula large. Gives the ways that it has ruled out.
    pub(super) fn settle_choices(&self, path: &mut Path, solver: &mut Solver) -> Vec<Term> {
        let columns = path.state.iter_mut().filter(|_| self.memory.residents > 0);
        let terms = columns.flat_map(|(key, column)| {
            let int = self.memory.describe(*key).1;
            Rc::make_mut(column).terms_mut().map(move |term| (term, int))
        });
        let (mut open, mut ruled_out) = (terms.collect_vec(), Vec::new());
        while !open.is_empty() {
            let conditions =
                open.iter().filter_map(|(term, int)| Some(term.as_select(*int)?[0].bool())).unique().collect_vec();
            let ways = conditions.iter().flat_map(|it| [Term::Bool(it.clone()), Term::Bool(it.not())]).collect_vec();
            let answers = solver.decide(&[path.guard.bool()], &ways, |_, _| {});
            let never = ways.iter().zip(&answers).filter(|(_, answer)| **answer == Truth::No);
            ruled_out.extend(never.map(|(way, _)| path.guard.and(way)));
            let answers: IndexMap<_, _> = conditions.into_iter().zip(answers.chunks(2)).collect();
            open.retain_mut(|(term, int)| {
                let Some([condition, a, b]) = term.as_select(*int) else { return false };
                match answers[&condition.bool()] {
                    [_, Truth::No] => **term = a,
                    [Truth::No, _] => **term = b,
                    _ => return false,
                }
                true
            });
        }
        ruled_out
    }

    /// As a client's call returns. [`may_leak_unseen`] says whether that is all that there is to look at.
    pub(super) fn note_leaks(&mut self, frame: Frame, path: &Path) {
        let (memory, function) = (&self.memory, self.function(frame));
        let first = memory.spec.globals.len();
        let is_live = |object| memory.read(&path.state, Key::live(Owner::Object(object)), &FALSE);
        let own = first + if function.role == Role::Api { memory.residents } else { 0 }..first + memory.blocks.len();
        let blocks = own.map(|it| (it, is_live(it))).filter(|(_, is_live)| !is_live.is_false()).collect_vec();
        let is_heap = |object: usize| memory.blocks[object - first].lifetime == Lifetime::Heap;
        if memory.spec.allows_leaks || !blocks.iter().any(|&(object, _)| is_heap(object)) {
            return;
        }
        let points_into = |owner: Owner, object: usize| {
            let leaves = memory.leaves(owner);
            let keys = memory.keys(owner).filter(|key| leaves[key.leaf].place.ty().is_pointer());
            let cells = keys.filter_map(|key| memory.column(&path.state, key).listed(POINTER, &leaves[key.leaf]));
            Term::any(cells.flatten().map(|(_, address)| address.offset_in(object).0))
        };
        let handed = memory.spec.handed_over(function).map(|local| Owner::Local { frame: frame.number, local });
        let roots = handed.chain((0..first).map(Owner::Object).filter(|_| function.role != Role::Api));
        let roots = roots.map(|root| (root, TRUE)).collect_vec();
        let mut reached: Vec<(Owner, Term)> = Vec::new();
        for _ in 0..blocks.len().min(MAX_LINKS) {
            let holders = || roots.iter().chain(&reached).filter(|(_, is_reached)| !is_reached.is_false());
            let is_held = |object| Term::any(holders().map(|(holder, it)| it.and(&points_into(*holder, object))));
            reached = blocks.iter().map(|(it, is_live)| (Owner::Object(*it), is_live.and(&is_held(*it)))).collect();
        }
        let lost = blocks.iter().zip(&reached).filter(|((object, _), _)| is_heap(*object));
        let leaks = Term::any(lost.map(|((_, is_live), (_, is_reached))| is_live.and(&is_reached.not())));
        self.reach(Target::BuiltIn(BuiltIn::Memory), path, &leaks);
    }
}

/// Whether a block might be lost in a call that never returns, or a resident after start-up and before the destructor.
pub fn may_leak_unseen(
    spec: &Spec,
    sharing: &Sharing,
    possible: &BTreeSet<Concern>,
    excluded: &BTreeSet<Target>,
) -> bool {
    if spec.allows_leaks || !has_heap(spec) {
        return false;
    }
    let is_ruled_out = |property| excluded.contains(&Target::BuiltIn(property));
    let surely_returns = |id: FunctionId, function: &Function| {
        let is_alone = function.role != Role::Api && sharing.threads.started.is_empty();
        let fails = |concern: &Concern| matches!(concern, Concern::Reaches(Target::Case(case)) if case.function == id);
        let mut cases = function.steps.values().flat_map(|step| &step.cases);
        !matches!(function.role, Role::Main | Role::Internal)
            && [BuiltIn::Divergence, BuiltIn::LockMisuse].into_iter().all(is_ruled_out)
            && (is_ruled_out(BuiltIn::Deadlock) || is_alone && !function.steps.values().any(waits))
            && !function.steps.values().any(|step| step.callee().is_some())
            && !cases.any(|case| matches!(case.exit, Exit::EndProcess | Exit::EndThread))
            && !possible.iter().any(fails)
    };
    let disturbs_residents = |id: FunctionId, function: &Function| {
        let points_to = &sharing.points_to;
        let is_resident = |it: &Object| matches!(it, Object::Allocated(..)) && points_to.is_shared(*it);
        let holds_resident = |place: &Place| {
            points_to.objects(id, place).into_iter().any(|it| points_to.is_shared(it))
                && points_to.targets(id, &place.read()).iter().any(is_resident)
        };
        let frees_resident = |kind: &EffectKind| matches!(kind, EffectKind::Free(it, _) if points_to.targets(id, it).iter().any(is_resident));
        let mut cases = function.steps.values().flat_map(|step| &step.cases);
        function.steps.values().filter_map(|step| step.operation.as_ref()?.target()).any(holds_resident)
            || cases.any(|case| {
                case.updates.iter().any(|update| holds_resident(&update.place))
                    || case.effects.iter().any(|effect| frees_resident(&effect.kind))
            })
    };
    spec.functions.iter().any(|(id, function)| {
        owns_blocks(function) && !surely_returns(id, function)
            || !owns_residents(function) && disturbs_residents(id, function)
    })
}

/// Whether a block may be lost if it does not return.
pub fn owns_blocks(function: &Function) -> bool {
    owns_residents(function) || function.steps.values().any(allocates)
}

fn owns_residents(function: &Function) -> bool {
    matches!(function.role, Role::Initialiser | Role::Destructor)
}

pub fn allocates(step: &Step) -> bool {
    matches!(step.operation, Some(Operation::Allocate { lifetime: Lifetime::Heap, .. }))
}
