//! Monitors for rules about states and changes.
//!
//! An *update* lasts from a thread's write to the named state, or its free of it, until it holds no lock or returns. The rules
//! are judged when the last update in progress ends, and `old` reads what the first one saved.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    Action, Formula, GoalKind, Told, calls,
    ghosts::{Builder, Flag, Named, raised, when},
    snapshot::{Moment, Snapshots, now},
};
use crate::{
    analysis::{
        flow::{Fact, Truth},
        named::{self, is_boundless, named_state, watches_locks},
        threads::Runner,
        waits,
    },
    spec::{
        BinaryOp, Case, CaseId, Exit, Expr, ExprKind, FunctionId, LocalKind, Place, Role, Rule, RuleId, Scope, Spec,
        Step, StepId, Type, arithmetic::sync, fold,
    },
};

type Rules<'a> = Vec<(RuleId, &'a Rule)>;

/// Rules that name the same state share one account of who is updating it.
pub fn by_named_state<'a>(
    spec: &Spec,
    rules: impl Iterator<Item = (RuleId, &'a Rule)>,
) -> IndexMap<Vec<Named>, Rules<'a>> {
    let mut groups: IndexMap<_, Rules> = IndexMap::new();
    for (id, rule) in rules {
        let named =
            named_state(spec, rule).into_iter().map(|place| Named::new(&place, rule.function()).for_any_arguments());
        groups.entry(named.unique().sorted_by_key(|it| it.place.global()).collect()).or_default().push((id, rule));
    }
    groups
}

pub fn lower(builder: &mut Builder, named: &[Named], rules: &Rules) {
    let watches_locks = rules.iter().any(|(_, rule)| watches_locks(rule));
    let mut writers = builder.writers(named);
    writers.extend(builder.spec.functions.keys().filter(|&id| watches_locks || frees_any(builder, id, named)));
    let is_alone = |id: FunctionId| matches!(builder.spec.functions[id].role, Role::Initialiser | Role::Destructor);
    writers.retain(|&id| !is_alone(id) || are_alarms(builder, named));
    let writers: BTreeMap<_, _> = writers.into_iter().map(|id| (id, Writer::new(builder, id, named))).collect();
    if let Some(reason) = obstacle(builder, named, &writers) {
        return builder.model.declined.extend(rules.iter().map(|(id, _)| (*id, reason.clone())));
    }

    // The count is needed only if another thread can run during an update.
    let first = rules[0].0;
    let overlaps = writers
        .iter()
        .any(|(&id, writer)| writer.is_updating_at(builder, id, |step| !step.inner || step.callee().is_some()));
    let updaters = overlaps.then(|| builder.ghost(None, first, "updaters", Type::U64));
    let is_quiet = updaters.as_ref().map_or(Expr::bool(true), |count| fold::not(fold::cast(count.read(), &Type::Bool)));
    builder.model.hints.push(is_quiet.clone());

    let mut judgement = Judgement::default();
    for &(id, rule) in rules {
        let lowered = match rule {
            Rule::Call { .. } => calls::lower(builder, id, rule, &is_quiet),
            _ => judgement.add(builder, id, rule, &is_quiet),
        };
        if let Err(reason) = lowered {
            builder.model.declined.insert(id, reason);
        } else if writers.iter().any(|(&id, writer)| writer.may_block_in_update(builder, id)) {
            builder.model.judged_in_deadlock.insert(id);
        }
    }
    let tracker = Tracker { named, first, updaters, is_quiet, judgement, watches_locks };
    for (id, writer) in writers {
        tracker.instrument(builder, id, &writer);
    }
    builder.model.on_start.extend(when(tracker.is_quiet, tracker.judgement.at_start));
}

/// An update is followed within one call, so a free in a function that is not inlined is not seen.
fn frees_any(builder: &Builder, function: FunctionId, named: &[Named]) -> bool {
    named.iter().any(|it| it.may_dangle(builder.spec))
        && !builder.sharing.threads.called.contains(&function)
        && builder.spec.cases_of(function).any(|(id, _)| !builder.frees(id, named).is_false())
}

/// When the case is part of an update: it writes named state, or takes that away.
fn changes(builder: &Builder, id: CaseId, named: &[Named]) -> Expr {
    fold::or(builder.writes(id.function, builder.spec.case(id), named), builder.frees(id, named))
}

fn are_alarms(builder: &Builder, named: &[Named]) -> bool {
    named::are_alarms(builder.spec, named.iter().map(|it| &it.place))
}

/// An update is followed within one call, so it may not start or end in a function that is not inlined.
fn obstacle(builder: &Builder, named: &[Named], writers: &BTreeMap<FunctionId, Writer>) -> Option<String> {
    if are_alarms(builder, named) {
        return None;
    } else if named.iter().any(|it| !it.place.operands().all(Expr::is_closed)) {
        return Some("it reads through each of a long or varying range of pointers".into());
    }
    let (spec, called) = (builder.spec, &builder.sharing.threads.called);
    let has_effects = |id: &&FunctionId| {
        spec.functions[**id].steps.values().flat_map(|it| &it.cases).any(|it| !it.effects.is_empty())
    };
    let calls_during_update =
        writers.iter().any(|(&id, writer)| writer.is_updating_at(builder, id, |step| step.callee().is_some()));
    let written_in = builder.writers(named);
    let callee = called.iter().find(|id| written_in.contains(id) || (calls_during_update && has_effects(id)))?;
    let function = &spec.functions[*callee];
    Some(format!(
        "{}: `{}` is recursive or too large to inline, and it takes part in updates of what the rule names",
        function.source, function.name
    ))
}

/// Where in one function its thread is part-way through an update.
struct Writer {
    updating: SecondaryMap<StepId, Option<Truth>>,
}

impl Writer {
    fn new(builder: &Builder, function: FunctionId, named: &[Named]) -> Self {
        let updating = builder.sharing.flows[function].solve(Truth::No, |step, &updating| {
            let cases = builder.spec.functions[function].steps[step].cases.iter().enumerate();
            let edges = cases.filter_map(|(index, case)| {
                let id = CaseId { function, step, case: index };
                let updating = raised(updating, &changes(builder, id, named));
                let after = match update_ends(builder, id, named).as_const() {
                    Some(0) => updating,
                    Some(_) => Truth::No,
                    None => updating.join(&Truth::No),
                };
                Some((case.next()?, after))
            });
            edges.collect()
        });
        Self { updating }
    }

    fn is_updating_at(&self, builder: &Builder, function: FunctionId, test: impl Fn(&Step) -> bool) -> bool {
        let mut steps = builder.spec.functions[function].steps.iter();
        steps.any(|(id, step)| self.updating[id].is_some_and(|it| it != Truth::No) && test(step))
    }

    /// A loop that polls what others store, or that may change nothing, counts as blocked too.
    fn may_block_in_update(&self, builder: &Builder, function: FunctionId) -> bool {
        let (code, looped) = (&builder.spec.functions[function], &builder.sharing.flows[function].in_cycle);
        let polls = |step: &Step| step.atomic.is_some() || step.cases.iter().any(|case| !case.reads.is_empty());
        let is_idle = |case: &&Case| {
            case.updates
                .iter()
                .all(|it| it.place.local().is_some_and(|it| code.locals[it].kind == LocalKind::Temporary))
        };
        let idly = |id: StepId| code.steps[id].cases.iter().filter(is_idle).filter_map(Case::next).collect();
        let may_spin = |id| {
            polls(&code.steps[id]) || (code.steps[id].operation.is_none() && waits::behind(id, idly).contains(&id))
        };
        let is_updating = |id| self.updating[id].is_some_and(|it| it != Truth::No);
        self.is_updating_at(builder, function, Step::may_block)
            || looped.iter().any(|id| is_updating(id) && may_spin(id))
    }
}

/// When an update in progress is over once the case is done.
fn update_ends(builder: &Builder, id: CaseId, named: &[Named]) -> Expr {
    let (spec, case, function) = (builder.spec, builder.spec.case(id), &builder.spec.functions[id.function]);
    match (&case.exit, builder.sharing.held_in(spec, id).after(case).any()) {
        (Exit::Return | Exit::EndThread, _) => Expr::bool(true),
        _ if are_alarms(builder, named) => Expr::bool(true),
        _ if spec.is_exclusive(function) => Expr::bool(false),
        (Exit::Goto(next), _) if function.steps[id.step].atomic.is_some() && function.is_in_section(*next) => {
            Expr::bool(false)
        }
        (_, Truth::Maybe) => fold::not(Expr::new(ExprKind::HoldsAnyLock, Type::Bool)),
        (_, held) => Expr::bool(held == Truth::No),
    }
}

struct Tracker<'a> {
    named: &'a [Named],
    first: RuleId,
    updaters: Option<Place>,
    is_quiet: Expr,
    judgement: Judgement,
    watches_locks: bool,
}

impl Tracker<'_> {
    fn instrument(&self, builder: &mut Builder, function: FunctionId, writer: &Writer) {
        if self.updaters.is_none() && self.judgement.at_end.is_empty() {
            return;
        }
        let spec = builder.spec;
        let cases: Vec<_> = (spec.cases_of(function))
            .filter(|(_, case)| !case.exit.stops_run())
            .filter_map(|(id, case)| Some((id, case, writer.updating[id.step]?, changes(builder, id, self.named))))
            .collect();
        let is_uncertain =
            cases.iter().any(|(_, _, was, writes)| *was == Truth::Maybe || raised(*was, writes) == Truth::Maybe);
        let flag = Flag(is_uncertain.then(|| builder.ghost(Some(function), self.first, "updating", Type::Bool)));
        for (id, case, was, writes) in cases {
            let begin = when(self.is_quiet.clone(), self.judgement.at_begin.clone())
                .into_iter()
                .chain(self.count(BinaryOp::Add));
            let answerable = self.judgement.exemptions.iter().filter(|(exempt, _)| !exempt.contains(&function));
            let answerable = answerable.map(|(_, flag)| Action::Assign(flag.clone(), Expr::bool(true)));
            let before = when(
                fold::and(writes.clone(), fold::not(flag.read(was))),
                begin.chain(answerable).chain(flag.set(true)),
            );

            let ends = fold::and(flag.read(raised(was, &writes)), update_ends(builder, id, self.named));
            let locks = spec.functions[function].steps[id.step].operation.is_some() || !case.effects.is_empty();
            let judges_anyway = self.watches_locks && locks;
            if before.is_empty() && ends.is_false() && !judges_anyway {
                continue;
            }
            let is_due =
                if are_alarms(builder, self.named) { Expr::bool(true) } else { is_judging(builder, id, self.first) };
            let is_judged = fold::and(self.is_quiet.clone(), is_due);
            let mut after = flag.set(false).into_iter().chain(self.count(BinaryOp::Sub)).collect_vec();
            after.extend(when(is_judged.clone(), self.judgement.at_end.clone()));
            after.extend(when(self.is_quiet.clone(), self.judgement.clean_up.clone()));
            let monitor = builder.model.monitors.entry(id).or_default();
            monitor.before.extend(before);
            monitor.after.extend(when(ends, after));
            monitor
                .after
                .extend(when(fold::and(Expr::bool(judges_anyway), is_judged), self.judgement.at_start.clone()));
        }
    }

    fn count(&self, op: BinaryOp) -> Option<Action> {
        let count = self.updaters.as_ref()?;
        Some(Action::Assign(count.clone(), fold::binary(op, count.read(), Expr::constant(1, Type::U64))))
    }
}

/// Whether the initialiser is over and the destructor has not begun.
fn is_judging(builder: &mut Builder, id: CaseId, rule: RuleId) -> Expr {
    let (spec, runner) = (builder.spec, builder.sharing.runner((id.function, id.step)));
    match spec.functions[id.function].role {
        _ if runner == Runner::First => return Expr::bool(false),
        Role::Api => return Expr::bool(true),
        Role::Internal if spec.main().is_some() => return Expr::bool(true),
        _ => {}
    }
    if builder.judging.is_none() {
        let flag = builder.ghost(None, rule, "judging", Type::Bool);
        builder.model.on_start.insert(0, Action::Assign(flag.clone(), Expr::bool(true)));
        for destructor in spec.with_role(Role::Destructor) {
            builder.model.on_call.entry(destructor).or_default().push(Action::Assign(flag.clone(), Expr::bool(false)));
        }
        builder.judging = Some(flag);
    }
    builder.judging.as_ref().map_or(Expr::bool(true), Place::read)
}

/// The ghost code of the rules that name one state.
#[derive(Default)]
struct Judgement {
    at_start: Vec<Action>,
    at_begin: Vec<Action>,
    at_end: Vec<Action>,
    clean_up: Vec<Action>,
    /// The functions that a rule exempts, and the flag that an update by any other raises.
    exemptions: Vec<(Vec<FunctionId>, Place)>,
}

impl Judgement {
    fn add(&mut self, builder: &mut Builder, id: RuleId, rule: &Rule, is_quiet: &Expr) -> Result<(), String> {
        let (scope, claim) = match rule {
            Rule::State { scope, holds } | Rule::Change { scope, holds } => (scope, holds),
            Rule::Possible(condition) => (&Scope::default(), condition),
            Rule::Temporal(formula) => {
                self.add_atoms(builder, id, formula.atoms());
                return Ok(());
            }
            _ => return Ok(()),
        };
        let formula = |expr: &Expr| Formula::new(&held_by_anyone(expr));
        let [once, during] = [&scope.once, &scope.during].map(|it| formula(it.as_ref().unwrap_or(&Expr::bool(true))));
        let claim = formula(claim);
        let latch = scope.once.as_ref().map(|_| builder.ghost(None, id, "once", Type::Bool));
        let latched = latch.as_ref().map_or(Expr::bool(true), Place::read);
        let in_scope = fold::and(latched.clone(), during.surely());

        let mut on_state = Vec::from_iter(builder.reach(
            id,
            GoalKind::TooLarge,
            fold::or(once.too_large.clone(), during.too_large.clone()),
        ));
        on_state.extend(
            latch.iter().flat_map(|latch| when(once.surely(), [Action::Assign(latch.clone(), Expr::bool(true))])),
        );
        if *scope != Scope::default() {
            on_state.extend(builder.reach(id, GoalKind::Trigger, in_scope.clone()));
        }
        let mut hints = vec![fold::implies(latched.clone(), once.holds()), fold::not(in_scope.clone())];
        if let Rule::Change { .. } = rule {
            if watches_locks(rule) {
                return Err("a rule about changes cannot speak of `held`".into());
            }
            let applies = fold::all([
                latched,
                self.is_answerable(builder, id, scope, is_quiet),
                fold::node(ExprKind::Old(during.surely()), Type::Bool),
                changed(builder, rule, &claim),
            ]);
            let [broken, too_large] = [claim.fails(), claim.too_large].map(|it| fold::and(applies.clone(), it));
            self.add_change(builder, id, &broken, &too_large)?;
        } else {
            let (kind, reached) = match rule {
                Rule::Possible(_) => (GoalKind::Witness, claim.surely()),
                _ => (GoalKind::Violation, fold::and(in_scope.clone(), claim.fails())),
            };
            on_state.extend(builder.reach(id, GoalKind::TooLarge, fold::and(in_scope, claim.too_large)));
            on_state.extend(builder.reach(id, kind, reached.clone()));
            hints.push(fold::not(reached));
        }
        builder.model.hints.extend(hints.into_iter().map(|hint| fold::implies(is_quiet.clone(), hint)));
        self.at_start.extend(on_state.clone());
        self.at_end.extend(on_state);
        Ok(())
    }

    fn add_atoms(&mut self, builder: &mut Builder, id: RuleId, atoms: Vec<&Expr>) {
        let atoms = atoms.into_iter().map(|it| Formula::new(&held_by_anyone(it))).collect_vec();
        let too_large = builder.reach(id, GoalKind::TooLarge, fold::any(atoms.iter().map(|it| it.too_large.clone())));
        let told = atoms.iter().enumerate().map(|(at, it)| Action::Tell(Told::Atom(id, at), it.holds()));
        let on_state = too_large.into_iter().chain(told).collect_vec();
        builder.model.formulas.push(id);
        self.at_begin.push(Action::Tell(Told::Updating(id), Expr::bool(true)));
        self.at_start.extend(on_state.clone());
        self.at_end.extend(on_state);
    }

    /// That a function which the rule does not exempt took part in the change.
    fn is_answerable(&mut self, builder: &mut Builder, id: RuleId, scope: &Scope, is_quiet: &Expr) -> Expr {
        if scope.exempt.is_empty() {
            return Expr::bool(true);
        }
        let flag = builder.ghost(None, id, "answerable", Type::Bool);
        builder.model.hints.extend([fold::not(flag.read()), fold::implies(is_quiet.clone(), fold::not(flag.read()))]);
        self.clean_up.push(Action::Assign(flag.clone(), Expr::bool(false)));
        self.exemptions.push((scope.exempt.clone(), flag.clone()));
        flag.read()
    }

    fn add_change(&mut self, builder: &mut Builder, id: RuleId, broken: &Expr, too_large: &Expr) -> Result<(), String> {
        let snapshots = Snapshots::new(builder, None, &[broken, too_large])?;
        let slots = snapshots.slots(builder, None, id, "old", &[Moment::Before]);
        self.at_begin.extend(snapshots.save(builder, &slots));
        self.at_end.extend(builder.reach(id, GoalKind::TooLarge, snapshots.recall(too_large, &[&slots])));
        self.at_end.extend(builder.reach(id, GoalKind::Violation, snapshots.recall(broken, &[&slots])));
        self.clean_up.extend(slots.clear(builder));
        Ok(())
    }
}

/// Storing the same value is no change. That needs saying only if the claim is not true of no change anyway. A whole
/// block or list is taken to have changed, which may be a false alarm.
fn changed(builder: &Builder, rule: &Rule, claim: &Formula) -> Expr {
    let (named, layout) = (named_state(builder.spec, rule), &builder.spec.layout);
    if now(&claim.holds()).is_true() || named.iter().any(|place| is_boundless(layout, place)) {
        return Expr::bool(true);
    }
    let cells = named.into_iter().flat_map(|place| Formula::place(&place).scalars(layout));
    let differences = cells.map(|cell| Expr::binary(BinaryOp::Ne, cell.read(), cell.read().old()));
    differences.tree_reduce(|a, b| Expr::binary(BinaryOp::Or, a, b)).unwrap_or(Expr::bool(false))
}

/// No thread acts in a state, so there a mutex is held if any thread holds it.
fn held_by_anyone(expr: &Expr) -> Expr {
    match expr.kind() {
        ExprKind::Held(mutex) => {
            let is = |op, state| Expr::binary(op, mutex.read(), Expr::constant(state, Type::Mutex));
            Expr::binary(BinaryOp::Or, is(BinaryOp::Eq, sync::LOCKED), is(BinaryOp::Ge, sync::SHARED))
        }
        other => Expr::new(other.map(&mut held_by_anyone), expr.ty().clone()),
    }
}
