//! From a tool's trace back to a run of the spec.

use std::collections::BTreeMap;

use super::system::{Meaning, System};
use crate::spec::{Call, Move, Run};

/// The run that these event labels stand for, unless one of them is not the model's.
pub fn lift(system: &System, labels: &[String]) -> Option<Run> {
    let meanings: BTreeMap<_, _> = system.transitions().map(|it| (&*it.event, it.meaning)).collect();
    let (mut moves, mut has_just_called) = (Vec::<Move>::new(), false);
    for label in labels {
        let mut parts = label.split('.');
        let meaning = *meanings.get(parts.next()?)?;
        if matches!(meaning, Meaning::Return | Meaning::Chore | Meaning::Bookkeeping) {
            continue;
        }
        let mut numbers = parts.map(|part| part.trim_matches(['(', ')', ' ']).parse::<i128>().ok());
        if meaning == Meaning::Wake {
            moves.last_mut()?.choices.push(numbers.next()??);
            continue;
        }
        let actor = system.bounds.actor(usize::try_from(numbers.next()??).ok()?)?;
        let values: Vec<_> = numbers.collect::<Option<_>>()?;
        match (meaning, moves.last_mut().filter(|last| last.actor == actor)) {
            (Meaning::Call(function), _) => {
                moves.push(Move::new(actor, Some(Call { function, arguments: values }), Vec::new()));
            }
            // A first step that had to wait comes after another thread's move.
            (Meaning::Step { inner, .. }, Some(last)) if inner || has_just_called => last.choices.extend(values),
            _ => moves.push(Move::new(actor, None, values)),
        }
        has_just_called = matches!(meaning, Meaning::Call(_));
    }
    Some(Run { moves })
}
