//! Monitors for rules about calls.
//!
//! A call that writes the named state saves it before its first write and after its last. One that writes
//! none needs some state during the call of which the rule is true. The monitor looks at the states in which
//! the call itself takes a step, so it may raise a false alarm, but never misses a violation.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{
    Action, Formula, GoalKind,
    ghosts::{Builder, Flag, Named, raised, when},
    snapshot::{Moment, Slots, Snapshots},
};
use crate::{
    analysis::{flow::Truth, named::named_state},
    spec::{
        Case, CaseId, EffectKind, Exit, Expr, ExprKind, FunctionId, Lifetime, Place, Role, Rule, RuleId, StepId, Type,
        fold,
    },
};

/// `is_quiet` says that no thread is part-way through an update of what the rule names.
pub fn lower(builder: &mut Builder, id: RuleId, rule: &Rule, is_quiet: &Expr) -> Result<(), String> {
    let Rule::Call { function, when: condition, ensures } = rule else { return Ok(()) };
    let (spec, function) = (builder.spec, *function);
    let (given, claim) = (Formula::new(condition.as_ref().unwrap_or(&Expr::bool(true))), Formula::new(ensures));
    let [applies, given_too_large] =
        [given.surely(), given.too_large].map(|it| fold::node(ExprKind::Old(it), Type::Bool));
    let broken = fold::and(applies.clone(), claim.fails());
    let too_large = fold::or(given_too_large, fold::and(applies.clone(), claim.too_large));
    let snapshots = Snapshots::new(builder, Some(&spec.functions[function]), &[&applies, &broken, &too_large])?;

    let named: Vec<_> = named_state(spec, rule).iter().map(|place| Named::new(place, Some(function))).collect();
    let wrote = builder.sharing.flows[function].solve(Truth::No, |step, &wrote| {
        let edge = |case: &Case| Some((case.next()?, raised(wrote, &builder.writes(function, case, &named))));
        spec.functions[function].steps[step].cases.iter().filter_map(edge).collect()
    });
    let cases: Vec<_> = (spec.cases_of(function))
        .filter(|(_, case)| matches!(case.exit, Exit::Goto(_) | Exit::Return))
        .filter_map(|(id, case)| {
            Some(Watched { id, case, wrote: wrote[id.step]?, writes: builder.writes(function, case, &named) })
        })
        .collect();
    let is_quiet = if spec.functions[function].role == Role::Api { is_quiet.clone() } else { Expr::bool(true) };
    let mut slots = |role, moment| snapshots.slots(builder, Some(function), id, role, &[moment]);
    let (at_call, before) = (slots("held", Moment::Call), slots("old", Moment::Before));
    let is_late =
        cases.iter().any(|it| it.case.exit == Exit::Return && it.has_written() != Truth::No && !it.writes.is_true());
    let after = if is_late { slots("new", Moment::After) } else { Slots::default() };
    let is_uncertain = cases.iter().any(|it| it.wrote == Truth::Maybe || it.has_written() == Truth::Maybe);
    let flag = Flag(is_uncertain.then(|| builder.ghost(Some(function), id, "wrote", Type::Bool)));

    let saved = snapshots.save(builder, &at_call);
    builder.model.on_call.entry(function).or_default().extend(saved);
    builder.reach(id, GoalKind::Violation, Expr::bool(false));
    builder.reach(id, GoalKind::Trigger, Expr::bool(false));
    let mut monitor = CallMonitor {
        builder,
        id,
        function,
        named,
        snapshots,
        applies,
        broken,
        too_large,
        is_quiet,
        at_call,
        sightings: Vec::new(),
    };
    monitor.add_sightings(&cases);
    monitor.builder.model.overcautious.extend((!monitor.sightings.is_empty()).then_some(id));
    cases.iter().for_each(|case| monitor.instrument(case, &flag, &before, &after));
    Ok(())
}

struct Watched<'a> {
    id: CaseId,
    case: &'a Case,
    /// Whether the call has written the named state before this case, and when this case does.
    wrote: Truth,
    writes: Expr,
}

impl Watched<'_> {
    fn has_written(&self) -> Truth {
        raised(self.wrote, &self.writes)
    }
}

struct CallMonitor<'a, 'b> {
    builder: &'a mut Builder<'b>,
    id: RuleId,
    function: FunctionId,
    named: Vec<Named>,
    snapshots: Snapshots<'b>,
    applies: Expr,
    broken: Expr,
    too_large: Expr,
    is_quiet: Expr,
    at_call: Slots,
    /// The earlier states that a call which writes nothing may point to, each with whether it was seen.
    sightings: Vec<(Place, Option<Slots>)>,
}

impl CallMonitor<'_, '_> {
    fn instrument(&mut self, watched: &Watched, flag: &Flag, before: &Slots, after: &Slots) {
        let is_first = fold::and(watched.writes.clone(), fold::not(flag.read(watched.wrote)));
        let mut early = when(is_first, self.snapshots.save(self.builder, before).into_iter().chain(flag.set(true)));
        let returns = watched.case.exit == Exit::Return;
        let is_last = returns && watched.writes.is_true();
        let save_after = if is_last { Vec::new() } else { self.snapshots.save(self.builder, after) };
        let mut late = when(self.remembered(&watched.writes, &mut early), save_after);
        if returns {
            let has_written = flag.read(watched.has_written());
            if !has_written.is_false() {
                let slots = [&self.at_call.clone(), before, if is_last { &Slots::default() } else { after }];
                let mut checks = self.observe(&slots);
                checks.extend(self.builder.reach(
                    self.id,
                    GoalKind::Violation,
                    self.snapshots.recall(&self.broken, &slots),
                ));
                late.extend(when(has_written.clone(), checks));
            }
            if !has_written.is_true() {
                let counts = self.counts(watched.case);
                let counts = self.remembered(&counts, &mut early);
                late.extend(when(fold::not(has_written), self.judge_without_write(counts)));
            }
        }
        if !early.is_empty() || !late.is_empty() {
            let monitor = self.builder.model.monitors.entry(watched.id).or_default();
            monitor.before.splice(0..0, early);
            monitor.after.extend(late);
        }
    }

    /// The value that a condition has before the case's updates, for use after them.
    fn remembered(&mut self, condition: &Expr, early: &mut Vec<Action>) -> Expr {
        if condition.as_const().is_some() {
            return condition.clone();
        }
        let saved = self.builder.ghost(Some(self.function), self.id, "touches", Type::Bool);
        early.insert(0, Action::Assign(saved.clone(), condition.clone()));
        saved.read()
    }

    fn observe(&mut self, slots: &[&Slots]) -> Vec<Action> {
        let goals = [(GoalKind::TooLarge, &self.too_large), (GoalKind::Trigger, &self.applies)];
        goals
            .into_iter()
            .filter_map(|(kind, it)| self.builder.reach(self.id, kind, self.snapshots.recall(it, slots)))
            .collect()
    }

    /// Whether the state in which the case is taken is one that the rule may be true of.
    fn counts(&self, case: &Case) -> Expr {
        let reads = self.builder.touches(self.function, case.reads.iter().map(|read| &read.place), &self.named);
        fold::or(reads, self.is_quiet.clone())
    }

    fn judge_without_write(&mut self, counts_now: Expr) -> Vec<Action> {
        let at_call = self.at_call.clone();
        let mut actions = when(counts_now.clone(), self.observe(&[&at_call]));
        let broken_now = self.snapshots.recall(&self.broken, &[&at_call]);
        // With no earlier sighting the call was one stretch, and so is not judged unless this state counts.
        let mut unmet = if self.sightings.is_empty() {
            fold::and(counts_now, broken_now)
        } else {
            fold::implies(counts_now, broken_now)
        };
        for (seen, slots) in self.sightings.clone() {
            let Some(slots) = slots else {
                unmet = fold::and(unmet, fold::not(seen.read()));
                continue;
            };
            actions.extend(when(seen.read(), self.observe(&[&at_call, &slots])));
            unmet =
                fold::and(unmet, fold::implies(seen.read(), self.snapshots.recall(&self.broken, &[&at_call, &slots])));
        }
        actions.extend(self.builder.reach(self.id, GoalKind::Violation, unmet));
        actions
    }

    /// Notes the state at the entry and at each step that reads it, if the call may then go on through
    /// another stretch and return without a write. A rule that ignores the result needs only one flag.
    fn add_sightings(&mut self, cases: &[Watched]) {
        let (ends_unwritten, is_interrupted) = self.ways_to_return(cases);
        let needs_values = self.snapshots.uses(&self.broken, Moment::End);
        // The code may learn of a list through another pointer than the rule names.
        let follows_links = self.builder.spec.involves_lists();
        let mut at_step = SecondaryMap::<StepId, Option<usize>>::new();
        for Watched { id, case, .. } in
            cases.iter().filter(|it| it.has_written() != Truth::Yes && !self.named.is_empty()).collect::<Vec<_>>()
        {
            let Some(next) = case.next().filter(|&next| ends_unwritten.contains(next)) else { continue };
            let read = case.expressions().flat_map(Expr::reads).chain(case.reads.iter().map(|read| &read.place));
            let locks = self.builder.spec.functions[id.function].steps[id.step]
                .operation
                .as_ref()
                .is_some_and(|it| it.mutex().is_some());
            let looks = id.step == StepId::ENTRY
                || (locks && follows_links)
                || !self.builder.touches(self.function, read, &self.named).is_false();
            let counts = self.counts(case);
            if !looks || !(is_interrupted.contains(next) || counts != self.is_quiet) {
                continue;
            }
            let index = *at_step[if needs_values { id.step } else { StepId::ENTRY }].get_or_insert_with(|| {
                let moments = [Moment::Before, Moment::After];
                let slots = needs_values
                    .then(|| self.snapshots.slots(self.builder, Some(self.function), self.id, "saw", &moments));
                self.sightings.push((self.builder.ghost(Some(self.function), self.id, "seen", Type::Bool), slots));
                self.sightings.len() - 1
            });
            let (seen, slots) = self.sightings[index].clone();
            let (noted, at_call) = (Action::Assign(seen, Expr::bool(true)), self.at_call.clone());
            let actions = match slots {
                Some(slots) => [self.snapshots.save(self.builder, &slots), vec![noted]].concat(),
                None => [
                    self.observe(&[&at_call]),
                    when(fold::not(self.snapshots.recall(&self.broken, &[&at_call])), [noted]),
                ]
                .concat(),
            };
            self.builder.model.monitors.entry(*id).or_default().before.splice(0..0, when(counts, actions));
        }
    }

    /// The steps from which the call may return with no further write, and those of them from which other
    /// threads may run, or a block may be freed, on the way.
    fn ways_to_return(&self, cases: &[Watched]) -> (EntitySet<StepId>, EntitySet<StepId>) {
        let steps = &self.builder.spec.functions[self.function].steps;
        let (mut returns, mut interrupted, mut grew) = (EntitySet::new(), EntitySet::new(), true);
        while std::mem::take(&mut grew) {
            for Watched { id, case, .. } in cases.iter().rev().filter(|it| !it.writes.is_true()) {
                if case.next().is_none_or(|next| returns.contains(next)) {
                    let step = &steps[id.step];
                    let yields = (!step.inner || step.callee().is_some())
                        && !self.builder.sharing.runner((id.function, id.step)).is_solo();
                    // A free changes what can be read, with no write.
                    let yields =
                        yields || case.effects.iter().any(|it| matches!(it.kind, EffectKind::Free(_, Lifetime::Heap)));
                    grew |= returns.insert(id.step);
                    grew |= (yields || case.next().is_some_and(|next| interrupted.contains(next)))
                        && interrupted.insert(id.step);
                }
            }
        }
        (returns, interrupted)
    }
}
