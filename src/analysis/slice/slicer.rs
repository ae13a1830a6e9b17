//! Slices each function by what is needed so far, and adds what that in turn needs.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::SecondaryMap;
use itertools::Itertools;

use super::{Criterion, Observer, Slice, branches::Branches, needs::Need};
use crate::{
    analysis::{
        holder::Holder,
        liveness::has_heap,
        points_to::Object,
        region::Shape,
        sharing::{Sharing, Site},
    },
    spec::{
        BuiltIn, Case, CaseId, Exit, Expr, FunctionId, Operation, Place, Question, Role, Spec, Step, StepId, UnaryOp,
        Update, fold,
    },
};

pub struct Slicer<'s> {
    spec: &'s Spec,
    sharing: &'s Sharing,
    criterion: &'s Criterion<'s>,
    pub slice: Slice,
    branches: BTreeMap<Site, Branches>,
    /// The accesses that may race, if races are asked about.
    racy: BTreeSet<(Site, Object)>,
    /// Any pointer may be the last one to its block.
    minds_leaks: bool,
    /// A loop of a whole program counts as blocked only if it changes nothing at all.
    minds_progress: bool,
    minds_everything: bool,
}

/// For each step that does nothing that matters, where it is sure to lead.
type Shortcuts = SecondaryMap<StepId, Option<Exit>>;

impl<'s> Slicer<'s> {
    pub fn new(spec: &'s Spec, sharing: &'s Sharing, criterion: &'s Criterion, slice: Slice) -> Self {
        let asks = |property| criterion.questions.contains(&Question::BuiltIn(property));
        let racy = asks(BuiltIn::DataRace).then(|| sharing.racy()).into_iter().flatten();
        Self {
            spec,
            sharing,
            criterion,
            slice,
            branches: BTreeMap::new(),
            racy: racy.flat_map(|(object, sites)| sites.iter().map(move |&site| (site, object))).collect(),
            minds_leaks: has_heap(spec)
                && !spec.allows_leaks
                && (asks(BuiltIn::Memory) || criterion.observer.is_some()),
            minds_progress: spec.main().is_some() && (asks(BuiltIn::Deadlock) || asks(BuiltIn::Divergence)),
            minds_everything: asks(BuiltIn::Determinism) || asks(BuiltIn::Conformance),
        }
    }

    fn need(&mut self, function: FunctionId, expr: &Expr) {
        self.slice.needs.add_reads(&self.sharing.points_to, function, expr);
    }

    /// What is needed whatever the cases do.
    pub fn add_roots(&mut self) {
        let (spec, threads) = (self.spec, &self.sharing.threads);
        for question in self.criterion.questions {
            if let Question::Rule(id) = question {
                let rule = spec.rule(*id);
                rule.expressions()
                    .into_iter()
                    .for_each(|it| self.need(rule.function().unwrap_or(FunctionId::NONE), it));
            }
        }
        self.criterion.observer.iter().flat_map(|it| it.reads()).for_each(|(function, it)| self.need(function, it));
        for (id, function) in &spec.functions {
            let operands = function.steps.values().flat_map(|step| &step.operation).flat_map(|it| it.expressions());
            operands.chain(&function.requires).chain(&function.succeeds).for_each(|it| self.need(id, it));
            if let Some(result) = function.result().filter(|_| threads.is_invoked(id)) {
                self.slice.needs.add(&self.sharing.points_to, id, &function.local_place(result), Need::Value);
            }
        }
    }

    /// From the end backwards, so that it is known where each step's successors lead.
    pub fn slice_function(&mut self, function: FunctionId) {
        let (flow, mut shortcuts) = (&self.sharing.flows[function], Shortcuts::new());
        for &id in flow.order.iter().rev() {
            let (site, step) = ((function, id), &self.spec.functions[function].steps[id]);
            let mut cases = step.cases.iter().map(|case| self.slice_case(site, case)).collect_vec();
            let exit =
                |case: &Case| case.next().and_then(|next| shortcuts[next].clone()).unwrap_or_else(|| case.exit.clone());
            let exits = cases.iter().map(exit).collect_vec();
            let classes = self.classes(site, &cases, &exits);
            self.branches.entry(site).or_insert_with(|| Branches::new(step));
            let may_race = |atom: &Expr| atom.reads().into_iter().any(|place| self.may_race(site, place));
            let guards = self.branches[&site].guards(step, &classes, may_race);
            cases.iter_mut().zip(guards).for_each(|(case, guard)| case.guard = guard);

            let taken = (0..cases.len()).filter(|&index| !cases[index].guard.is_false());
            let first = taken.clone().next().filter(|&index| cases[index].guard.is_true());
            let taken = first.map_or_else(|| taken.collect(), |first| vec![first]);
            taken.iter().flat_map(|&index| cases[index].expressions()).for_each(|it| self.need(function, it));
            if let Some(index) = first.filter(|&index| self.is_idle(site, step, index, &cases[index])) {
                shortcuts[id] = Some(exits[index].clone());
            }
            self.note_lines(
                site,
                step,
                taken.iter().filter(|&&index| classes[index].is_some()).map(|&index| &cases[index]),
            );
            for (_, case) in cases.iter_mut().enumerate().filter(|(index, _)| !taken.contains(index)) {
                case.guard = Expr::bool(false);
            }
            self.slice.cases[function][id] = cases;
        }
    }

    fn may_race(&self, site: Site, place: &Place) -> bool {
        !self.racy.is_empty()
            && self
                .sharing
                .points_to
                .objects(site.0, place)
                .into_iter()
                .any(|object| self.racy.contains(&(site, object)))
    }

    fn slice_case(&mut self, site: Site, case: &Case) -> Case {
        let reads = case.reads.iter().filter(|read| self.may_race(site, &read.place)).cloned().collect();
        let updates = case.updates.iter().filter_map(|update| self.slice_update(site, update)).collect();
        Case { reads, updates, effects: case.effects.clone(), ..Case::new(case.source.clone(), case.exit.clone()) }
    }

    fn slice_update(&mut self, site @ (function, step): Site, update: &Update) -> Option<Update> {
        let (points_to, place, value) = (&self.sharing.points_to, &update.place, &update.value);
        let repeats =
            || self.sharing.flows[function].in_cycle.contains(step) || self.sharing.threads.called.contains(&function);
        let is_pinned = self.minds_everything
            || place.ty().is_sync()
            || (self.minds_progress && repeats())
            || (self.minds_leaks && !points_to.targets(function, &place.read()).is_empty())
            || [place]
                .into_iter()
                .chain(place.operands().chain([value]).flat_map(Expr::reads))
                .any(|it| self.may_race(site, it));
        if is_pinned {
            self.slice.needs.add(points_to, function, place, Need::Value);
        }
        let need = self.slice.needs.of(Holder::all_of(points_to, function, place), &Shape::of(place));
        if need? == Need::Value || update.only_settles() {
            return Some(update.clone());
        }
        // A client sets every parameter.
        let code = &self.spec.functions[function];
        let is_passed = |it: &Place| it.local().is_some_and(|local| code.parameters().contains(&local));
        let is_given = code.role != Role::Internal && !self.sharing.threads.called.contains(&function);
        let is_set = match value.as_read() {
            Some(read) if is_given && is_passed(read) => Expr::bool(true),
            _ => fold::unary(UnaryOp::IsSet, value.clone()),
        };
        let [zero, unset] = [Expr::constant(0, value.ty().clone()), Expr::unset(value.ty().clone())];
        Some(Update { value: fold::select(is_set, zero, unset), ..update.clone() })
    }

    /// For each case, the first that does the same.
    fn classes(&self, (function, step): Site, cases: &[Case], exits: &[Exit]) -> Vec<Option<usize>> {
        let id = |case| CaseId { function, step, case };
        let are_alike = |a: usize, b: usize| {
            let [stores, others] = [a, b].map(|it| cases[it].updates.iter().map(|it| (&it.place, &it.value)));
            exits[a] == exits[b]
                && stores.eq(others)
                && cases[a].effects.iter().map(|it| &it.kind).eq(cases[b].effects.iter().map(|it| &it.kind))
                && cases[a].reads.iter().map(|it| &it.place).eq(cases[b].reads.iter().map(|it| &it.place))
                && self.criterion.observer.is_none_or(|it| it.confuses(id(a), id(b)))
        };
        let possible = (0..cases.len()).filter(|&case| !self.is_impossible(id(case))).collect_vec();
        let class = |case| possible.iter().copied().find(|&first| possible.contains(&case) && are_alike(first, case));
        (0..cases.len()).map(class).collect()
    }

    /// Nor does a run take a case from which it could go straight on to one that no run takes.
    fn is_impossible(&self, id: CaseId) -> bool {
        let (case, is_impossible) = (self.spec.case(id), self.criterion.is_impossible);
        let is_dead_end = |step: StepId| {
            let Step { operation, cases, .. } = &self.spec.functions[id.function].steps[step];
            operation.is_none()
                && cases.first().is_some_and(|it| it.guard.is_true())
                && is_impossible(CaseId { step, case: 0, ..id })
        };
        is_impossible(id) || (case.effects.is_empty() && case.next().is_some_and(is_dead_end))
    }

    /// Whether a run could as well pass over the step, which always takes this case.
    fn is_idle(&self, (function, id): Site, step: &Step, index: usize, case: &Case) -> bool {
        let is_unseen =
            |observer: &dyn Observer| step.inner && !observer.watches(CaseId { function, step: id, case: index });
        step.operation.is_none()
            && (step.atomic.is_none() || self.racy.is_empty())
            && !self.sharing.flows[function].loop_heads.contains(id)
            && case.updates.is_empty()
            && case.effects.is_empty()
            && case.reads.is_empty()
            && self.criterion.observer.is_none_or(is_unseen)
    }

    fn note_lines<'c>(&mut self, site: Site, step: &Step, cases: impl Iterator<Item = &'c Case>) {
        let needs = &self.slice.needs;
        let is_needed = |place: &Place| {
            needs.of(Holder::all_of(&self.sharing.points_to, site.0, place), &Shape::of(place)) == Some(Need::Value)
        };
        let mut matters =
            step.operation.iter().any(|it| !matches!(it, Operation::Choose { into, .. } if !is_needed(into)));
        let mut lines = Vec::new();
        for case in cases {
            matters |= !case.guard.is_true();
            let accesses = case.updates.iter().map(|it| &it.source).chain(case.reads.iter().map(|it| &it.source));
            let own = (case.exit.stops_run() || !case.guard.is_true()).then_some(&case.source);
            lines.extend(accesses.chain(case.effects.iter().map(|it| &it.source)).chain(own).cloned());
        }
        lines.extend(matters.then(|| step.source.clone()));
        self.slice.lines.insert(site, lines);
    }
}
