//! Judges a run by its whole history of calls: whether an item is invented, doubled, overtaken or lost.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, iproduct};

use super::{Patience, Player, names::Names, rules::is_true, tell};
use crate::{
    evidence::Finding,
    spec::{
        Actor, Call, Choice, Delivery, FunctionId, Operation, Rule, RuleId, Run, Source, Spec, Type,
        arithmetic::pointer,
        c_name,
        interpret::{Event, Machine, Observer, Record},
    },
};

/// One call of either end, or of a callback.
struct Turn {
    is_inlet: bool,
    start: usize,
    /// Once it has returned: when, and the item if it handed one over.
    end: Option<(usize, Option<i128>)>,
    function: FunctionId,
    source: Source,
}

struct History<'a> {
    delivery: &'a Delivery,
    turns: Vec<Turn>,
    in_progress: BTreeMap<Actor, Vec<usize>>,
    clock: usize,
}

/// With `is_hopeless`, a search has found no way to deliver all that is owed, so an item that is nowhere in memory is lost.
pub fn misdelivery(spec: &Spec, id: RuleId, run: &Run, is_hopeless: bool) -> Option<Finding> {
    let Rule::Delivery(delivery) = spec.rule(id) else { return None };
    let mut history = History { delivery, turns: Vec::new(), in_progress: BTreeMap::new(), clock: 0 };
    let mut player = Player::within(spec, Patience::default());
    run.moves.iter().try_for_each(|turn| player.advance(turn, &mut history))?;
    let (machine, is_pointer) = (&player.machine, delivery.inlets[0].item.ty().is_pointer());
    let item = |value: i128| match &delivery.callback {
        Some(name) => format!("`{name}`"),
        None if is_pointer => {
            format!("the item {}", Names::new(spec).value(machine, &Type::Void.pointer_to(), Some(value)))
        }
        None => format!("the item {value}"),
    };
    let name = |turn: &Turn| c_name(&spec.functions[turn.function].name);
    let (object, turn, message) = if let Some((turn, value, accepted)) = history.surplus() {
        let how = if accepted == 0 { "was never accepted" } else { "has come out as often as it was accepted" };
        ("surplus", turn, format!("`{}` delivers {}, which {how}", name(turn), item(value)))
    } else if let Some((turn, [first, second])) = history.overtaking() {
        (
            "order",
            turn,
            format!("`{}` delivers {} before {}, which was accepted first", name(turn), item(second), item(first)),
        )
    } else {
        let (turn, value) = history.loss(machine, is_pointer).filter(|_| is_hopeless)?;
        (
            "loss",
            turn,
            format!(
                "{}, which `{}` accepted, is lost: it has not come out, and is no longer in memory",
                item(value),
                name(turn)
            ),
        )
    };
    let (function, source) = (spec.functions[turn.function].name.clone(), turn.source.clone());
    Some(Finding { message, source, function, object: object.into(), trace: tell(spec, run), run: Some(run.clone()) })
}

impl History<'_> {
    /// Each with its end, and its item. Callbacks are all alike.
    fn handed(&self, is_inlet: bool) -> impl Iterator<Item = (&Turn, usize, i128)> + Clone {
        let own = self.turns.iter().filter(move |it| it.is_inlet == is_inlet);
        own.filter_map(|it| it.end.and_then(|(end, item)| Some((it, end, item?))))
    }

    fn count(&self, is_inlet: bool, value: i128, by: usize) -> usize {
        let is_alike = |it: i128| it == value || self.delivery.callback.is_some();
        let is_in_time = |turn: &Turn, end| if is_inlet { turn.start <= by } else { end <= by };
        self.handed(is_inlet).filter(|&(turn, end, it)| is_alike(it) && is_in_time(turn, end)).count()
    }

    fn unfinished(&self, is_inlet: bool, by: usize) -> usize {
        self.turns.iter().filter(|it| it.is_inlet == is_inlet && it.end.is_none() && it.start <= by).count()
    }

    /// A delivery that the offers made by then cannot account for, with how many of those were accepted.
    fn surplus(&self) -> Option<(&Turn, i128, usize)> {
        self.handed(false).find_map(|(turn, end, value)| {
            let accepted = self.count(true, value, end);
            (self.count(false, value, end) > accepted + self.unfinished(true, end)).then_some((turn, value, accepted))
        })
    }

    fn overtaking(&self) -> Option<(&Turn, [i128; 2])> {
        let single = self.handed(true).filter(|it| self.delivery.is_ordered && self.count(true, it.2, usize::MAX) == 1);
        iproduct!(single.clone(), single, self.handed(false)).find_map(|(first, second, (turn, end, value))| {
            let has_begun =
                self.handed(false).any(|it| it.2 == first.2 && it.0.start <= end) || self.unfinished(false, end) > 0;
            (first.1 < second.0.start && value == second.2 && !has_begun).then_some((turn, [first.2, second.2]))
        })
    }

    fn loss(&self, machine: &Machine, is_pointer: bool) -> Option<(&Turn, i128)> {
        let cells = reachable_cells(machine);
        self.handed(true).filter(|_| self.in_progress.is_empty()).find_map(|(turn, _, value)| {
            let copies = cells.iter().filter(|&&it| it == (is_pointer, value)).count();
            (self.count(false, value, usize::MAX) + copies < self.count(true, value, usize::MAX))
                .then_some((turn, value))
        })
    }
}

/// The values that globals and threads hold or lead to, each with whether it is a pointer.
fn reachable_cells(machine: &Machine) -> Vec<(bool, i128)> {
    let locals = machine.threads.values().flat_map(|it| &it.frames).flat_map(|it| &it.locals);
    let mut pending = machine.objects.iter().take(machine.spec.globals.len()).chain(locals).collect_vec();
    let (mut seen, mut cells) = (BTreeSet::from_iter(0..machine.spec.globals.len()), Vec::new());
    while let Some(object) = pending.pop() {
        for (cell, value) in object.cells.iter().zip(&object.values).filter_map(|(cell, it)| Some((cell, (*it)?))) {
            cells.push((cell.ty.is_pointer(), value));
            let target = pointer::split(value).filter(|(it, _)| seen.insert(*it));
            pending.extend(target.and_then(|(it, _)| machine.objects.get(it)).filter(|it| it.live));
        }
    }
    cells
}

impl<'a> Observer<'a> for History<'a> {
    fn called(&mut self, machine: &Machine<'a>, actor: Actor, &Call { function, .. }: &Call) {
        self.clock += 1;
        for (is_inlet, ends) in [(true, &self.delivery.inlets), (false, &self.delivery.outlets)] {
            if ends.iter().any(|it| it.function == function) {
                let source = machine.spec.functions[function].source.clone();
                self.in_progress.entry(actor).or_default().push(self.turns.len());
                self.turns.push(Turn { is_inlet, start: self.clock, end: None, function, source });
            }
        }
    }

    fn stepped(&mut self, _: &Machine<'a>, record: &Record, machine: &Machine<'a>) {
        self.clock += 1;
        let (now, step) = (self.clock, &machine.spec.functions[record.function].steps[record.step]);
        if let Some(Operation::Choose { choice: Choice::Outside(name), .. }) = &step.operation
            && Some(name) == self.delivery.callback.as_ref()
        {
            let (function, source) = (record.function, step.source.clone());
            self.turns.push(Turn { is_inlet: false, start: now, end: Some((now, Some(0))), function, source });
        }
        for (event, source) in &record.events {
            let Event::Returned(frame) = event else { continue };
            for at in self.in_progress.remove(&record.actor).unwrap_or_default() {
                let (turn, view) = (&mut self.turns[at], machine.view_in(&frame.locals, &[]));
                let ends = if turn.is_inlet { &self.delivery.inlets } else { &self.delivery.outlets };
                let end = ends.iter().find(|it| it.function == turn.function && is_true(&view, &it.when) == Some(true));
                (turn.end, turn.source) = (Some((now, end.map(|it| view.number(&it.item)))), source.clone());
            }
        }
    }

    fn looks_back(&self) -> bool {
        false
    }
}
