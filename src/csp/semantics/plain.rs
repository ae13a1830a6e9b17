//! All the steps of a whole state, with no cache and no packing. Traces are told from these, and so confirmed by them.

use super::{Content, Fault, Mover, Outcome, Run, Signal, Workspace, Write};
use crate::csp::syntax::Model;

#[derive(Default)]
pub struct Moves {
    pub steps: Vec<Step>,
    /// The first.
    pub fault: Option<Fault>,
    pub has_ended: bool,
}

pub struct Step {
    pub signal: Signal,
    pub writes: Vec<Write>,
    pub movers: Vec<Mover>,
}

impl Moves {
    pub fn of(model: &Model, state: &Vec<Content>, workspace: &mut Workspace) -> Self {
        let mut by_priority: [Self; 2] = Default::default();
        let mut report = |outcome: Outcome| match outcome {
            Outcome::Step { signal, writes, is_atomic, movers } => {
                let step = Step { signal: signal.clone(), writes: writes.to_vec(), movers: movers.to_vec() };
                by_priority[usize::from(is_atomic)].steps.push(step);
            }
            Outcome::Fault { fault, is_atomic, .. } => {
                by_priority[usize::from(is_atomic)].fault.get_or_insert_with(|| fault.clone());
            }
            Outcome::Ended => by_priority[0].has_ended = true,
            Outcome::Holds(_) | Outcome::Needs(..) | Outcome::Split(..) => {}
        };
        let mut run = Run::new(model, state, workspace);
        run.tells = true;
        run.all(&[], &[], &mut report);
        let [others, atomic] = by_priority;
        if atomic.steps.is_empty() && atomic.fault.is_none() { others } else { atomic }
    }
}

impl Step {
    pub fn applied_to(&self, state: &[Content]) -> Vec<Content> {
        let mut next = state.to_vec();
        self.writes.iter().for_each(|(cell, content)| next[*cell] = content.clone());
        next
    }
}
