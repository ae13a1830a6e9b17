//! A protocol's process in the shape that the templates read.

use itertools::Itertools;
use serde::Serialize;

use super::{
    names::comment,
    system::{self, Meaning, System, Transition, Variant},
    term::Range,
    view::{Span, number},
};
use crate::spec::Name;

#[derive(Serialize)]
pub struct Refinement {
    name: Name,
    note: String,
    threads: Option<Span>,
    states: Vec<Vec<Cue>>,
    /// The events that it does not limit.
    others: Vec<Event>,
}

#[derive(Serialize)]
struct Cue {
    /// With `me` for the thread.
    label: String,
    threads: Span,
    next: usize,
}

#[derive(Serialize)]
struct Event {
    name: Name,
    /// The values of each, the thread first: a list, or `low..high`.
    fields: Vec<String>,
}

impl Refinement {
    pub fn new(system: &System, refinement: &system::Refinement) -> Self {
        let cue = |it: &system::Cue| Cue {
            label: [it.event.to_string(), "me".into()]
                .into_iter()
                .chain(it.values.iter().copied().map(number))
                .join("."),
            threads: it.threads.into(),
            next: it.next,
        };
        let start = system.starts.iter().filter(|(variant, _)| *variant == Variant::Plain).map(|(_, it)| (None, it));
        let later =
            system.processes.iter().flat_map(|process| process.transitions.iter().map(|it| (process.threads, it)));
        let others = start.chain(later).filter(|(_, it)| !refinement.events.contains(&it.event));
        Self {
            name: refinement.name.clone(),
            note: comment(&refinement.note),
            threads: refinement.threads.map(Span::from),
            states: refinement.states.iter().map(|cues| cues.iter().map(cue).collect()).collect(),
            others: others.map(|(threads, it)| Event::new(threads, it)).collect(),
        }
    }
}

impl Event {
    fn new(threads: Option<Range>, transition: &Transition) -> Self {
        let span = |it: Range| format!("{}..{}", number(it.low), number(it.high));
        let mut fields = Vec::from_iter(threads.map(span));
        match transition.meaning {
            Meaning::Return => fields.extend(transition.fields.iter().map(|it| span(it.range))),
            _ => fields.extend(transition.inputs.iter().map(|it| it.values.iter().copied().map(number).join(", "))),
        }
        Self { name: transition.event.clone(), fields }
    }
}
