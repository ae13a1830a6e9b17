//! Judges one run against one rule, keeping whole states rather than ghost variables.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use itertools::Itertools;

use super::{Wrong, instances::Instances, names::Names, slice::Focus};
use crate::{
    analysis::named::{are_alarms, is_boundless, named_state},
    spec::{
        Actor, Call, Expr, FunctionId, Linked, Place, Rule, Scope, Source, Spec,
        arithmetic::pointer,
        interpret::{Event, Frame, Halt, Leap, Location, Machine, Object, Observer, Phase, Record, View},
    },
};

pub struct Judge<'a> {
    pub wrong: Option<Wrong>,
    pub is_witnessed: bool,
    /// Of a formula, which atoms held in each judged state in which that changed.
    pub letters: Vec<Vec<bool>>,
    rule: &'a Rule,
    named: Vec<Place>,
    names: Names<'a>,
    /// What each thread has written since it last held no lock.
    updates: BTreeMap<Actor, BTreeSet<Location>>,
    /// The cells of named state that have been written.
    written: BTreeSet<Location>,
    /// The last write of named state.
    culprit: Option<(FunctionId, Source)>,
    last_judged: Option<Machine<'a>>,
    /// Since then, a call that the rule does not exempt has changed named state.
    is_answerable: bool,
    is_latched: bool,
    calls: BTreeMap<Actor, Watched<'a>>,
}

/// A call of the rule's function that is in progress.
struct Watched<'a> {
    call: Call,
    frame: Frame,
    held: Vec<Location>,
    /// The states before its first write and after its last.
    written: Option<(Machine<'a>, Machine<'a>)>,
    seen: Vec<Machine<'a>>,
}

impl<'a> Judge<'a> {
    pub fn new(spec: &'a Spec, rule: &'a Rule) -> Self {
        let (updates, calls, named, names) =
            (BTreeMap::new(), BTreeMap::new(), named_state(spec, rule), Names::new(spec));
        let mut judge = Self {
            wrong: None,
            is_witnessed: false,
            letters: Vec::new(),
            rule,
            named,
            names,
            updates,
            written: BTreeSet::new(),
            culprit: None,
            last_judged: None,
            is_answerable: false,
            is_latched: false,
            calls,
        };
        judge.look(&Machine::new(spec));
        judge
    }

    /// These threads are blocked for good, which ends their updates.
    pub fn abandon(&mut self, machine: &Machine<'a>, actors: &[Actor]) {
        if actors.iter().filter_map(|actor| self.updates.remove(actor)).count() > 0 {
            self.look(machine);
        }
    }

    /// The values that the rule reads in this state, and the last write of one.
    pub fn latest(&self, machine: &Machine) -> (String, Option<(FunctionId, Source)>) {
        let shown = Instances::of(&machine.view_in(&[], &[]), self.rule.expressions());
        (self.bindings(&shown, machine, &[]), self.culprit.clone())
    }

    fn is_named(&self, machine: &Machine, locals: &[Arc<Object>], location: Location) -> bool {
        lies_in(machine, locals, location, &self.named)
    }

    pub fn is_quiet(&self, machine: &Machine, locals: &[Arc<Object>]) -> bool {
        !self.updates.values().flatten().any(|&location| self.is_named(machine, locals, location))
    }

    /// Takes note of a state, if it is a judged one.
    fn look(&mut self, machine: &Machine<'a>) {
        let quiet: Vec<_> = self
            .calls
            .iter()
            .filter(|(_, it)| self.is_quiet(machine, &it.frame.locals))
            .map(|(actor, _)| *actor)
            .collect();
        quiet.into_iter().for_each(|actor| self.remember(actor, machine));
        let is_judged = || machine.phase == Phase::Running && self.is_quiet(machine, &[]);
        if self.rule.function().is_some() || !(are_alarms(machine.spec, &self.named) || is_judged()) {
            return;
        }
        let last = self.last_judged.replace(machine.clone());
        let [held, held_before] = [machine, last.as_ref().unwrap_or(machine)]
            .map(|it| it.threads.values().flat_map(|it| it.held.clone()).collect_vec());
        let before = last.as_ref().map(|last| last.view_in(&[], &held_before));
        let now = View { old: before.as_ref(), ..machine.view_in(&[], &held) };
        let (was_latched, is_answerable) = (self.is_latched, std::mem::take(&mut self.is_answerable));
        let applies = |scope: &Scope, is_latched, view: &View| {
            is_latched && scope.during.iter().all(|it| is_true(view, it) == Some(true))
        };
        let shown = LazyCell::new(|| Instances::of(&now, self.rule.expressions()));
        let broken = match self.rule {
            Rule::State { scope, holds } => {
                self.is_latched |= scope.once.iter().all(|it| is_true(&now, it) == Some(true));
                let is_broken = applies(scope, self.is_latched, &now) && is_true(&now, holds) == Some(false);
                is_broken.then(|| format!("a state is reached with {}", self.bindings(&shown, machine, &[])))
            }
            Rule::Change { scope, holds } => {
                self.is_latched |= scope.once.iter().all(|it| is_true(&now, it) == Some(true));
                let change = last.as_ref().zip(before.as_ref()).filter(|(last, before)| {
                    applies(scope, was_latched, before)
                        && (is_answerable || scope.exempt.is_empty())
                        && self.has_changed(last, machine)
                        && is_true(&now, holds) == Some(false)
                });
                change.map(|(last, _)| {
                    format!(
                        "the state goes from {} to {}",
                        self.bindings(&shown, last, &[]),
                        self.bindings(&shown, machine, &[])
                    )
                })
            }
            Rule::Possible(condition) => {
                self.is_witnessed |= is_true(&now, condition) == Some(true);
                None
            }
            Rule::Temporal(formula) => {
                let letter = formula.atoms().into_iter().map(|it| is_true(&now, it) == Some(true)).collect_vec();
                self.letters.extend(Some(letter).filter(|it| self.letters.last() != Some(it)));
                None
            }
            _ => None,
        };
        if let Some(message) = broken {
            let first = machine.spec.functions.iter().next().map(|(id, function)| (id, function.source.clone()));
            let declared = self.named.iter().find_map(Place::global).map(|it| machine.spec.globals[it].source.clone());
            if let Some((function, source)) =
                self.culprit.clone().or(first.map(|(id, source)| (id, declared.unwrap_or(source))))
            {
                self.fail(message + &shown.in_words(), function, source, self.cells(&shown, machine, &[]));
            }
        }
    }

    fn remember(&mut self, actor: Actor, machine: &Machine<'a>) {
        if let Some(watched) = self.calls.get_mut(&actor).filter(|it| it.written.is_none())
            && watched.seen.last().is_none_or(|last| last.objects != machine.objects)
        {
            watched.seen.push(machine.clone());
        }
    }

    fn has_changed(&self, last: &Machine, now: &Machine) -> bool {
        let [before, after] = [last, now].map(|machine| machine.view_in(&[], &[]));
        let (blocks, places): (Vec<_>, Vec<_>) = self.named.iter().partition(|it| is_boundless(&now.spec.layout, it));
        let mut cells = places.iter().flat_map(|place| place.scalars(&now.spec.layout)).map(|cell| cell.read());
        let existed = |it: &&Location| matches!(it, Location::Shared { object, .. } if *object < last.objects.len());
        let mut stored = self.written.iter().filter(|_| !blocks.is_empty()).filter(existed);
        cells.any(|cell| before.number(&cell) != after.number(&cell))
            || stored.any(|&it| before.load(it) != after.load(it))
    }

    /// The first few cells that the rule reads in a state, but for pointers that only lead to others.
    fn cells(&self, shown: &Instances, machine: &Machine, locals: &[Arc<Object>]) -> Vec<Location> {
        let (view, read) = (machine.view_in(locals, &[]), &shown.reads);
        let bases = read.iter().flat_map(|place| place.operands()).flat_map(Expr::reads).collect_vec();
        let is_followed = |place: &Place| {
            place.ty().is_pointer() && bases.contains(&place) && pointer::split(view.number(&place.read())).is_some()
        };
        let shown = read.iter().filter(|place| place.is_shared() && !is_followed(place));
        let cells = |place: &Place| {
            Linked::behind(place).map_or_else(|| Vec::from_iter(view.locate(place)), |it| view.links(it))
        };
        shown.flat_map(cells).unique().take(MAX_BINDINGS).collect()
    }

    /// The values that the rule reads in a state.
    fn bindings(&self, shown: &Instances, machine: &Machine, locals: &[Arc<Object>]) -> String {
        Some(self.cells(shown, machine, locals).into_iter().map(|cell| self.names.binding(machine, cell)).join(", "))
            .filter(|it| !it.is_empty())
            .unwrap_or("any values".into())
    }

    fn fail(&mut self, message: String, function: FunctionId, source: Source, cells: Vec<Location>) {
        let state = self.written.iter().copied().chain(cells).collect();
        let focus = Focus { state, is_omission: self.rule.function().is_some(), ..Focus::default() };
        self.wrong.get_or_insert(Wrong {
            message,
            source,
            function,
            object: String::new(),
            epilogue: Vec::new(),
            focus,
        });
    }

    fn judge_call(
        &mut self,
        watched: Watched<'a>,
        frame: &Frame,
        held: &[Location],
        machine: &Machine,
        source: &Source,
    ) {
        let Rule::Call { when, ensures, .. } = self.rule else { return };
        let is_broken = |before: &Machine, after: &Machine| {
            let before = before.view_in(&frame.locals, &watched.held);
            let after = View { old: Some(&before), ..after.view_in(&frame.locals, held) };
            when.iter().all(|it| is_true(&before, it) == Some(true)) && is_true(&after, ensures) == Some(false)
        };
        let call = self.names.call(machine, &watched.call);
        let result =
            self.names.result(machine, frame).map(|result| format!(" and returns {result}")).unwrap_or_default();
        let instances = |before: &Machine, after: &Machine| {
            let before = before.view_in(&frame.locals, &watched.held);
            Instances::of(&View { old: Some(&before), ..after.view_in(&frame.locals, held) }, self.rule.expressions())
        };
        match (&watched.written, watched.seen.first()) {
            (Some((before, after)), _) if is_broken(before, after) => {
                let shown = instances(before, after);
                let [from, to] = [before, after].map(|machine| self.bindings(&shown, machine, &frame.locals));
                let message = format!("`{call}` takes the state from {from} to {to}{result}{}", shown.in_words());
                self.fail(
                    message,
                    frame.function,
                    self.culprit.clone().filter(|it| it.0 == frame.function).map_or(source.clone(), |it| it.1),
                    self.cells(&shown, before, &frame.locals),
                );
            }
            (None, Some(seen)) if watched.seen.iter().all(|seen| is_broken(seen, seen)) => {
                let shown = instances(seen, seen);
                let found = if self.named.is_empty() {
                    "is called".into()
                } else {
                    format!("finds {}, leaves that as it is", self.bindings(&shown, seen, &frame.locals))
                };
                self.fail(
                    format!("`{call}` {found}{result}{}", shown.in_words()),
                    frame.function,
                    source.clone(),
                    self.cells(&shown, seen, &frame.locals),
                );
            }
            _ => {}
        }
    }
}

pub(super) const MAX_BINDINGS: usize = 8;

pub(super) fn lies_in(machine: &Machine, locals: &[Arc<Object>], location: Location, places: &[Place]) -> bool {
    let (Location::Shared { object, cell }, view) = (location, machine.view_in(locals, &[])) else { return false };
    let Some(offset) = machine.objects.get(object).map(|it| it.cells[cell].offset as i64) else { return false };
    places.iter().any(|place| {
        if let Some(list) = Linked::behind(place) {
            return view.links(list).contains(&location);
        }
        let size = machine.spec.layout.size_of(place.ty()) as i64;
        pointer::split(view.number(&place.address()))
            .is_some_and(|(it, start)| it == object && (start..start + size).contains(&offset))
    })
}

/// What is not defined is false. `None` if a number is too large to tell.
pub(super) fn is_true(view: &View, condition: &Expr) -> Option<bool> {
    let take_notes = || [Some(view), view.old].into_iter().flatten().map(|it| it.notes.take()).collect_vec();
    take_notes();
    let holds = view.holds(condition);
    let notes = take_notes();
    notes.iter().all(|it| !it.too_large).then(|| holds && notes.iter().all(|it| !it.undefined))
}

impl<'a> Observer<'a> for Judge<'a> {
    /// The skipped states are not the next of any, and one of them might justify a call that writes nothing.
    fn leaps(&mut self, leap: &Leap) -> bool {
        if !leap.is_private {
            self.last_judged = None;
            self.calls.retain(|_, watched| watched.written.is_some());
        }
        true
    }

    fn called(&mut self, machine: &Machine<'a>, actor: Actor, call: &Call) {
        if let Some(frame) = machine.top(actor).filter(|_| self.rule.function() == Some(call.function)) {
            let held = machine.held(actor).to_vec();
            self.calls.insert(
                actor,
                Watched { call: call.clone(), frame: frame.clone(), held, written: None, seen: Vec::new() },
            );
            self.look(machine);
        }
    }

    fn stepped(&mut self, before: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        let actor = record.actor;
        let returned = record.events.iter().find_map(|(event, source)| match event {
            Event::Returned(frame) => Some((frame, source)),
            _ => None,
        });
        if matches!(after.halt, Some(Halt::Fault(..) | Halt::Unsupported(..) | Halt::Discarded)) && returned.is_none() {
            return;
        }
        // The client works out some arguments in the call's first steps.
        if let Some((watched, frame)) = self.calls.get_mut(&actor).zip(before.threads[&actor].frames.first()) {
            watched.frame = frame.clone();
        }
        let locals = self.calls.get(&actor).map(|watched| watched.frame.locals.clone());
        let is_named = |this: &Self, location| {
            (locals.is_some() || this.rule.function().is_none())
                && this.is_named(before, locals.as_deref().unwrap_or(&[]), location)
        };
        for (event, source) in &record.events {
            let (location, is_change) = match *event {
                Event::Read { location, .. } if is_named(self, location) => {
                    self.remember(actor, before);
                    continue;
                }
                Event::Wrote { location: location @ Location::Shared { .. }, old, new } => (location, old != new),
                // To take named state away is part of an update too, though it is no write of a call's.
                Event::Freed(object) if self.rule.function().is_none() => {
                    let mut cells =
                        (0..before.objects[object].cells.len()).map(|cell| Location::Shared { object, cell });
                    let Some(location) = cells.find(|&it| is_named(self, it)) else { continue };
                    (location, true)
                }
                _ => continue,
            };
            self.updates.entry(actor).or_default().insert(location);
            if is_named(self, location) {
                let caller = before.threads[&actor].frames.first().map_or(record.function, |it| it.function);
                let is_exempt = matches!(self.rule, Rule::Change { scope, .. } if scope.exempt.contains(&caller));
                self.is_answerable |= is_change && !is_exempt && before.phase == Phase::Running;
                self.written.insert(location);
                self.culprit = Some((record.function, source.clone()));
                if let Some(watched) = self.calls.get_mut(&actor) {
                    watched.written.get_or_insert_with(|| (before.clone(), after.clone())).1 = after.clone();
                }
            }
        }
        let (spec, outermost) = (before.spec, before.threads[&actor].frames.first());
        let stays_in_section = spec.functions[record.function].steps[record.step].atomic.is_some()
            && after.top(actor).is_some_and(|frame| spec.functions[frame.function].is_in_section(frame.step));
        let counts_as_locked =
            stays_in_section || outermost.is_some_and(|it| spec.is_exclusive(&spec.functions[it.function]));
        if returned.is_some() || (after.held(actor).is_empty() && !counts_as_locked) {
            self.updates.remove(&actor);
        }
        self.look(after);
        if let Some((frame, source)) = returned
            && let Some(watched) = self.calls.remove(&actor)
        {
            self.judge_call(watched, frame, after.held(actor), after, source);
        }
    }
}
