//! Says in words which case of which function has changed.

use itertools::Itertools;

use super::{Difference, with_parameters_of};
use crate::spec::{Case, EffectKind, Exit, Expr, Function, Operation, Source, Spec, Update, c_name, text::Printer};

const MOST_OF_A_FUNCTION: usize = 6;

/// A case with no line and no step's name in it, since those shift with any edit.
struct Told {
    when: String,
    does: String,
    source: Source,
}

/// The two specs declare the same functions.
pub fn changes(reviewed: &Spec, fresh: &Spec) -> Vec<Difference> {
    let twins = fresh.functions.values().filter_map(|now| Some((reviewed.function_named(&now.name)?, now)));
    let changes = twins.flat_map(|(id, now)| {
        let before = with_parameters_of(&reviewed.functions[id], now);
        let mut changes = compare(c_name(&now.name), cases(reviewed, &before), cases(fresh, now), &now.source);
        if changes.is_empty() && shape(&before) != shape(now) {
            let text = format!("`{}` has the same cases, but they follow one another in other ways", c_name(&now.name));
            changes.push((now.source.clone(), text));
        }
        if let Some(more @ 2..) = changes.len().checked_sub(MOST_OF_A_FUNCTION) {
            changes.truncate(MOST_OF_A_FUNCTION);
            changes.push((now.source.clone(), format!("{more} more cases of `{}` differ", c_name(&now.name))));
        }
        changes.into_iter().map(|(source, message)| Difference { name: now.name.clone(), source, message })
    });
    changes.collect()
}

fn shape(function: &Function) -> Vec<impl PartialEq + use<>> {
    function.steps.values().map(|step| (step.inner, step.atomic, step.successors().collect_vec())).collect()
}

fn compare(name: &str, mut before: Vec<Told>, mut now: Vec<Told>, start: &Source) -> Vec<(Source, String)> {
    let mut pair_off = |key: fn(&Told) -> [&str; 2]| {
        let mut waiting = before.iter().enumerate().rev().map(|(at, it)| (key(it), at)).into_group_map();
        let partners = now.iter().map(|it| waiting.get_mut(&key(it))?.pop()).collect_vec();
        let mut left = before.drain(..).map(Some).collect_vec();
        let matched = now.drain(..).zip(partners).map(|(new, at)| (at.and_then(|at| left[at].take()), new));
        let (pairs, unmatched): (Vec<_>, Vec<_>) = matched.partition(|(old, _)| old.is_some());
        (before, now) = (left.into_iter().flatten().collect(), unmatched.into_iter().map(|(_, new)| new).collect());
        pairs.into_iter().filter_map(|(old, new)| Some((old?, new))).collect_vec()
    };
    pair_off(|it| [&it.when, &it.does]);
    let other_effect = pair_off(|it| [&it.when, ""]).into_iter().map(|(old, new)| {
        (new.source, format!("{}, `{name}` now {}; in the spec it {}", new.when, new.does, old.does))
    });
    let other_guard = pair_off(|it| ["", &it.does]).into_iter().map(|(old, new)| {
        (new.source, format!("`{name}` {} {}; in the spec it does so {}", new.does, new.when, old.when))
    });
    let added = now.into_iter().map(|it| (it.source, format!("`{name}` has a new case: {}, it {}", it.when, it.does)));
    let lost =
        before.into_iter().map(|it| (start.clone(), format!("`{name}` has lost a case: {}, it {}", it.when, it.does)));
    other_effect.chain(other_guard).chain(added).sorted().chain(lost).collect()
}

fn cases(spec: &Spec, function: &Function) -> Vec<Told> {
    let words = Words { spec, function, printer: Printer::new(spec, Some(function)) };
    let cases = function.steps.values().flat_map(|step| step.cases.iter().map(move |case| (step, case)));
    let told = cases.map(|(step, case)| {
        let deeds = step.operation.iter().map(|it| words.operation(it)).chain(words.deeds(case)).collect_vec();
        let when =
            if case.guard.is_true() { "in any state".into() } else { format!("when {}", words.code(&case.guard)) };
        let does = match deeds.split_last() {
            Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
            _ => deeds.concat(),
        };
        Told { when, does, source: case.updates.first().map_or(&case.source, |it| &it.source).clone() }
    });
    told.collect()
}

struct Words<'a> {
    spec: &'a Spec,
    function: &'a Function,
    printer: Printer<'a>,
}

impl Words<'_> {
    fn code(&self, expr: &Expr) -> String {
        format!("`{}`", self.printer.expr(expr))
    }

    fn operation(&self, operation: &Operation) -> String {
        let place = |place| self.printer.place(place);
        let call = |function: &_, arguments: &[Expr]| {
            let callee: &Function = &self.spec.functions[*function];
            format!("`{}({})`", c_name(&callee.name), arguments.iter().map(|it| self.printer.expr(it)).join(", "))
        };
        match operation {
            Operation::Acquire(mutex) => format!("locks `{}`", place(mutex)),
            Operation::AcquireShared(mutex) => format!("locks `{}` for reading", place(mutex)),
            Operation::TryAcquire { mutex, .. } => format!("tries to lock `{}`", place(mutex)),
            Operation::Await(condition) => format!("waits until {}", self.code(condition)),
            Operation::Choose { into, .. } => format!("gets any value for `{}`", place(into)),
            Operation::Spawn { function, arguments, .. } => format!("starts a thread in {}", call(function, arguments)),
            Operation::Join { thread, .. } => format!("joins {}", self.code(thread)),
            Operation::Call { function, arguments, .. } => format!("calls {}", call(function, arguments)),
            Operation::Allocate { element, count, .. } => format!("allocates {} of `{element}`", self.code(count)),
        }
    }

    fn deeds(&self, case: &Case) -> Vec<String> {
        let place = |place| self.printer.place(place);
        let is_returned = |it: &&Update| {
            case.exit == Exit::Return
                && it.place.path.is_empty()
                && it.place.local().is_some_and(|it| Some(it) == self.function.result())
        };
        let (results, updates): (Vec<_>, Vec<_>) = case.updates.iter().partition(is_returned);
        let reads = case.reads.iter().map(|it| format!("reads `{}`", place(&it.place)));
        let updates = updates.iter().map(|it| format!("sets `{}` to {}", place(&it.place), self.code(&it.value)));
        let effects = case.effects.iter().map(|effect| match &effect.kind {
            EffectKind::Release(it) => format!("unlocks `{}`", place(it)),
            EffectKind::Initialise(it) => format!("initialises `{}`", place(it)),
            EffectKind::Destroy(it) => format!("destroys `{}`", place(it)),
            EffectKind::Sleep { cond, timed: false, .. } => format!("waits on `{}`", place(cond)),
            EffectKind::Sleep { cond, timed: true, .. } => format!("waits on `{}` for a time", place(cond)),
            EffectKind::Signal(it) => format!("signals `{}`", place(it)),
            EffectKind::Broadcast(it) => format!("broadcasts `{}`", place(it)),
            EffectKind::Free(pointer, _) => format!("frees {}", self.code(pointer)),
        });
        let exit = match &case.exit {
            Exit::Goto(_) => "goes on".into(),
            Exit::Return => results.last().map_or("returns".into(), |it| format!("returns {}", self.code(&it.value))),
            Exit::EndThread => "ends its thread".into(),
            Exit::EndProcess => "ends the process".into(),
            Exit::Discard => "is ruled out by an assumption".into(),
            Exit::Fail(property, _) => format!("violates {}", property.id()),
            Exit::Unsupported(_) => "does what is not modelled".into(),
        };
        reads.chain(updates).chain(effects).chain([exit]).collect()
    }
}
