//! From a tool's trace back to a run of the spec, and what the interpreter sees when it plays that run.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::system::{Meaning, System};
use crate::{
    engine::TraceLine,
    spec::{
        Actor, Call, FunctionId, Move, Run, Spec,
        interpret::{Machine, Observer, Record},
    },
};

/// The run that these event labels stand for, unless one of them is not the model's.
pub fn lift(system: &System, labels: &[String]) -> Option<Run> {
    let meanings: BTreeMap<_, _> = system.transitions().map(|it| (&*it.event, it.meaning)).collect();
    let (mut moves, mut has_just_called) = (Vec::<Move>::new(), false);
    for label in labels {
        let mut parts = label.split('.');
        let meaning = *meanings.get(parts.next()?)?;
        if matches!(meaning, Meaning::Return | Meaning::Bookkeeping) {
            continue;
        }
        let mut numbers = parts.map(|part| part.trim_matches(['(', ')', ' ']).parse::<i128>().ok());
        let (thread, clients) = (u32::try_from(numbers.next()??).ok()?, system.bounds.clients as u32);
        let actor = if thread < clients { Actor::Client(thread) } else { Actor::Thread(thread - clients + 1) };
        let values: Vec<_> = numbers.collect::<Option<_>>()?;
        match (meaning, moves.last_mut().filter(|last| last.actor == actor)) {
            (Meaning::Call(function), _) => {
                moves.push(Move { actor, call: Some(Call { function, arguments: values }), choices: Vec::new() });
            }
            // A first step that had to wait comes after another thread's move.
            (Meaning::Step { inner, .. }, Some(last)) if inner || has_just_called => last.choices.extend(values),
            _ => moves.push(Move { actor, call: None, choices: values }),
        }
        has_just_called = matches!(meaning, Meaning::Call(_));
    }
    Some(Run { moves })
}

pub struct Replay<'a> {
    pub end: Machine<'a>,
    /// A line for each call, and for each step that the spec's author would count as one.
    pub trace: Vec<TraceLine>,
    /// The function that took the last step.
    pub function: Option<FunctionId>,
}

/// Plays the run, unless the spec does not allow it.
pub fn replay<'a>(spec: &'a Spec, run: &Run) -> Option<Replay<'a>> {
    let (mut end, mut teller) = (Machine::new(spec), Teller::default());
    for turn in &run.moves {
        end.play(turn, &mut teller).ok()?;
    }
    Some(Replay { end, trace: teller.trace, function: teller.function })
}

#[derive(Default)]
struct Teller {
    trace: Vec<TraceLine>,
    function: Option<FunctionId>,
}

impl<'a> Observer<'a> for Teller {
    fn called(&mut self, machine: &Machine<'a>, actor: Actor, call: &Call) {
        let function = &machine.spec.functions[call.function];
        let text = format!("{}({})", function.name, call.arguments.iter().join(", "));
        self.trace.push(TraceLine { actor, source: function.source.clone(), text });
        self.function = Some(call.function);
    }

    fn stepped(&mut self, before: &Machine<'a>, record: &Record, _after: &Machine<'a>) {
        let function = &before.spec.functions[record.function];
        let step = &function.steps[record.step];
        if !step.inner {
            let source = record.case.map_or(&step.source, |case| &before.spec.case(case).source).clone();
            self.trace.push(TraceLine { actor: record.actor, source, text: format!("a step of {}", function.name) });
        }
        self.function = Some(record.function);
    }
}
