//! What could still happen from one state, however many clients come and whatever they pass.
//!
//! Every call is followed with its arguments unknown, until no more cells are found that it might change.
//! The others keep their values for good, and so may rule out the signal that a sleeper needs.

use std::collections::{BTreeSet, HashMap};

use crate::{
    analysis::{flow::Fact, region::may_alias, sharing::Sharing},
    spec::{
        Actor, Case, Choice, EffectKind, Exit, Expr, ExprKind, FunctionId, Operation, Place, Role, Root, StepId, Type,
        UnaryOp,
        arithmetic::pointer,
        fold,
        interpret::{Location, Machine, Phase},
    },
};

const MAX_FLAGS: usize = 4;

pub struct Prospects<'m, 'a> {
    machine: &'m Machine<'a>,
    sharing: &'m Sharing,
    varying: BTreeSet<Location>,
    signalled: BTreeSet<Location>,
    /// The functions that may be called or started.
    entered: BTreeSet<FunctionId>,
    /// The process may end, or do what is not modelled.
    is_open: bool,
}

/// The locals whose values are known.
#[derive(Clone, Default, PartialEq)]
struct Known(HashMap<Place, i128>);

impl Fact for Known {
    fn join(&self, other: &Self) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(place, value)| other.0.get(place) == Some(value))
                .map(|(it, value)| (it.clone(), *value))
                .collect(),
        )
    }
}

impl<'m, 'a> Prospects<'m, 'a> {
    /// `None` if nothing can be said.
    pub fn new(machine: &'m Machine<'a>, sharing: &'m Sharing) -> Option<Self> {
        let (varying, signalled) = (BTreeSet::new(), BTreeSet::new());
        let (spec, level) = (machine.spec, machine.level());
        let may_start = |&id: &FunctionId| match spec.functions[id].priority {
            None => !spec.serial && level.is_none(),
            priority => priority > level,
        };
        let entered = spec.with_role(Role::Api).filter(|id| machine.phase == Phase::Running && may_start(id)).collect();
        let mut prospects = Self { machine, sharing, varying, signalled, entered, is_open: false };
        loop {
            let size = |it: &Self| it.varying.len() + it.signalled.len() + it.entered.len();
            let before = size(&prospects);
            for function in prospects.entered.clone() {
                let mut enabled =
                    spec.functions[function].requires.iter().filter(|_| spec.functions[function].priority.is_some());
                if enabled.all(|it| prospects.value(it, &Known::default()) != Some(0)) {
                    prospects.follow_call(function);
                }
            }
            for actor in machine.busy().filter(|&actor| !machine.is_preempted(actor)) {
                if !prospects.sleeps_for_ever(actor) {
                    prospects.resume(actor);
                }
            }
            if prospects.is_open || size(&prospects) == before {
                return (!prospects.is_open).then_some(prospects);
            }
        }
    }

    pub fn may_change(&self, cell: Location) -> bool {
        self.varying.contains(&cell)
    }

    pub fn sleeps_for_ever(&self, actor: Actor) -> bool {
        let (thread, view) = (&self.machine.threads[&actor], self.machine.view(actor));
        match self.machine.next_step(actor).and_then(|step| step.operation.as_ref()) {
            Some(Operation::Await(condition)) => {
                !view.holds(condition) && !view.notes.borrow().reads.iter().any(|&it| self.may_change(it))
            }
            _ => thread.sleeps_for_good() && thread.asleep_on.is_some_and(|cond| !self.signalled.contains(&cond)),
        }
    }

    fn resume(&mut self, actor: Actor) {
        let (spec, frames) = (self.machine.spec, &self.machine.threads[&actor].frames);
        // Once this call is over, the next may come even where calls are never concurrent.
        self.entered.extend(
            spec.with_role(Role::Api)
                .filter(|_| spec.serial && self.machine.phase == Phase::Running && matches!(actor, Actor::Client(_))),
        );
        self.is_open |= self.machine.phase == Phase::Starting && matches!(actor, Actor::Client(_));
        for frame in frames {
            let (function, view) = (&spec.functions[frame.function], self.machine.view_in(&frame.locals, &[]));
            let scalars =
                function.locals.keys().map(|local| function.local_place(local)).filter(|place| place.ty().is_scalar());
            self.follow(
                frame.function,
                frame.step,
                Known(scalars.filter_map(|it| Some((it.clone(), view.value(&it.read())?))).collect()),
                &Known::default(),
            );
        }
    }

    /// Follows a call apart for each way of passing NULL, so that its other pointers stay known.
    fn follow_call(&mut self, function: FunctionId) {
        let flags = self.machine.spec.functions[function].steps.values().filter_map(|step| match &step.operation {
            Some(Operation::Choose { into, choice: Choice::Argument(_) }) if *into.ty() == Type::Bool => Some(into),
            _ => None,
        });
        let flags: Vec<_> = flags.take(MAX_FLAGS).collect();
        for way in 0..1 << flags.len() {
            let chosen = flags.iter().enumerate().map(|(bit, &flag)| (flag.clone(), way >> bit & 1));
            self.follow(function, StepId::ENTRY, Known::default(), &Known(chosen.collect()));
        }
    }

    fn follow(&mut self, function: FunctionId, first: StepId, known: Known, chosen: &Known) {
        let (steps, flow) = (&self.machine.spec.functions[function].steps, &self.sharing.flows[function]);
        flow.solve_from(first, known, |id, known| {
            let (mut known, mut edges) = (known.clone(), Vec::new());
            match &steps[id].operation {
                Some(Operation::Await(condition)) if self.value(condition, &known) == Some(0) => return edges,
                Some(Operation::Call { function, .. } | Operation::Spawn { function, .. }) => {
                    _ = self.entered.insert(*function)
                }
                _ => {}
            }
            for target in steps[id].operation.iter().filter_map(Operation::target) {
                self.store(function, target, chosen.0.get(target).copied(), &known.clone(), &mut known);
            }
            for case in &steps[id].cases {
                let applies = self.value(&case.guard, &known);
                edges.extend((applies != Some(0)).then(|| self.take(function, case, &known)).flatten());
                if applies == Some(1) {
                    break;
                }
            }
            edges
        });
    }

    fn take(&mut self, function: FunctionId, case: &Case, old: &Known) -> Option<(StepId, Known)> {
        let mut known = old.clone();
        for update in &case.updates {
            self.store(function, &update.place, self.value(&update.value, old), old, &mut known);
        }
        for effect in &case.effects {
            if let EffectKind::Signal(cond) | EffectKind::Broadcast(cond) = &effect.kind {
                self.signalled.extend(self.cells(function, cond, old));
            }
        }
        self.is_open |= case.exit == Exit::EndProcess
            || (case.exit == Exit::Return && self.machine.spec.functions[function].role == Role::Main)
            || (matches!(case.exit, Exit::Unsupported(_)) && !is_about_layout(&case.guard));
        Some((case.next()?, known))
    }

    fn store(&mut self, function: FunctionId, place: &Place, value: Option<i128>, old: &Known, known: &mut Known) {
        known.0.retain(|other, _| !may_alias(other, place));
        known
            .0
            .extend(value.filter(|_| !place.is_shared() && place.path.is_empty()).map(|value| (place.clone(), value)));
        let view = self.machine.view_in(&[], &[]);
        let changed =
            self.cells(function, place, old).into_iter().filter(|&cell| value.is_none() || view.load(cell) != value);
        self.varying.extend(changed.collect::<Vec<_>>());
    }

    /// The cells that exist now and that the place may stand for.
    fn cells(&self, function: FunctionId, place: &Place, known: &Known) -> Vec<Location> {
        let (machine, points_to) = (self.machine, &self.sharing.points_to);
        if let Some(cell) = self.locate(place, known) {
            return vec![cell];
        }
        let objects = match &place.root {
            Root::Global(global) => Some(global.as_u32() as usize).into_iter().collect(),
            Root::Deref(address)
                if points_to.objects(function, place).into_iter().any(|it| points_to.is_shared(it)) =>
            {
                self.value(address, known)
                    .and_then(pointer::split)
                    .map_or(0..machine.objects.len(), |(it, _)| it..it + 1)
                    .collect()
            }
            _ => Vec::new(),
        };
        let cells = objects.into_iter().flat_map(|object| {
            let cells = machine.objects.get(object).into_iter().flat_map(|it| it.cells.iter().enumerate());
            cells
                .filter(|(_, cell)| !place.ty().is_scalar() || cell.ty.aliases(place.ty()))
                .map(move |(cell, _)| Location::Shared { object, cell })
        });
        cells.collect()
    }

    fn locate(&self, place: &Place, known: &Known) -> Option<Location> {
        let place = place.map(&mut |operand| self.simplify(operand, known));
        let is_known = place.is_shared() && place.operands().all(|operand| operand.as_const().is_some());
        is_known.then(|| self.machine.view_in(&[], &[]).locate(&place))?
    }

    fn value(&self, expr: &Expr, known: &Known) -> Option<i128> {
        self.simplify(expr, known).as_const()
    }

    fn simplify(&self, expr: &Expr, known: &Known) -> Expr {
        let view = self.machine.view_in(&[], &[]);
        let simple = fold::rewrite(expr, &mut |part| {
            let place = part.as_read()?;
            let shared = || view.load(self.locate(place, known).filter(|&cell| !self.may_change(cell))?);
            Some(Expr::constant(known.0.get(place).copied().or_else(shared)?, part.ty().clone()))
        });
        let varies = |part: &Expr| {
            matches!(
                part.kind(),
                ExprKind::Read(_)
                    | ExprKind::Held(_)
                    | ExprKind::Unset
                    | ExprKind::Bound(_)
                    | ExprKind::Unary(UnaryOp::IsValid | UnaryOp::IsCell, _)
            )
        };
        if simple.any(&varies) { simple } else { Expr::constant(view.number(&simple), simple.ty().clone()) }
    }
}

/// Every access through a pointer has a case for reading memory as another type, which no value here rules out.
fn is_about_layout(guard: &Expr) -> bool {
    guard.any(&|part| matches!(part.kind(), ExprKind::Unary(UnaryOp::IsCell, _)))
}
