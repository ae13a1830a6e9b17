//! A run, played on the plain interpreter and told in the model's terms.

use itertools::Itertools;

use super::{Answer, TraceStep, Verdict, exploration::Interruption};
use crate::{
    csp::{
        machine::{Codes, IDLE, Novelties},
        semantics::{Content, Fault, Mover, Moves, Run, Signal, Step, Workspace},
        syntax::{Aside, Cell, Line, Model},
    },
    search::Layout,
};

pub struct Story<'m> {
    model: &'m Model,
    pub state: Vec<Content>,
    workspace: Workspace,
    pub trace: Vec<TraceStep>,
}

impl<'m> Story<'m> {
    pub fn new(model: &'m Model, state: Vec<Content>) -> Self {
        Self { model, state, workspace: Workspace::default(), trace: Vec::new() }
    }

    pub fn moves(&mut self) -> Moves {
        Moves::of(self.model, &self.state, &mut self.workspace)
    }

    pub fn run(&mut self) -> Run<'_> {
        Run::new(self.model, &self.state, &mut self.workspace)
    }

    /// Takes the step with this label that leads from the one row to the other.
    pub fn follow(
        &mut self,
        codes: &Codes,
        layout: &Layout,
        [mut from, to]: [Vec<u64>; 2],
        label: u32,
    ) -> Result<(), Interruption> {
        let steps = self.moves().steps;
        if label == IDLE && steps.is_empty() {
            return Ok(());
        }
        codes
            .observers_cells()
            .map(|cell| layout.field(cell))
            .iter()
            .for_each(|field| field.set(&mut from, field.get(&to)));
        let is_wanted = |step: &&Step| {
            let (mut row, novelties) = (from.clone(), &mut Novelties::new());
            codes.encode_label(&step.signal, novelties) == Some(label)
                && codes.encode(&step.writes, novelties, &mut |cell, code| layout.field(cell).set(&mut row, code))
                && row == to
        };
        self.take(steps.iter().find(is_wanted).ok_or(Interruption::Unconfirmed)?);
        Ok(())
    }

    pub fn take(&mut self, step: &Step) {
        self.trace.push(self.tell(step));
        step.writes.iter().for_each(|(cell, content)| self.state[*cell] = content.clone());
    }

    pub fn tell(&self, step: &Step) -> TraceStep {
        let last_writes = step.writes.iter().rev().unique_by(|(cell, _)| cell).sorted_by_key(|(cell, _)| cell);
        let changes =
            last_writes.filter(|(cell, content)| self.state[*cell] != *content).filter_map(|(cell, content)| {
                match content {
                    Content::Value(value) => Some(format!("{} = {value}", self.name_of(*cell))),
                    Content::Term(_) => None,
                }
            });
        let at = step.movers.first().map_or(Aside(Line::default()), |mover| self.model.node(mover.process).at);
        TraceStep {
            process: step.movers.iter().map(|mover| self.process(mover)).unique().join(", "),
            source: self.model.source(at),
            event: self.event(&step.signal),
            changes: changes.collect(),
        }
    }

    pub fn event(&self, signal: &Signal) -> String {
        match signal {
            Signal::Tau(name) => (*name).into(),
            Signal::Hidden(label) => format!("[{}]", label.text(self.model)),
            visible => visible.visible().map_or("terminate".into(), |label| label.text(self.model)),
        }
    }

    fn process(&self, mover: &Mover) -> String {
        let name = self.model.name(self.model.definitions[self.model.node(mover.process).owner.0].name);
        let arguments = mover.arguments.iter().map(|it| it.as_ref().map_or("_".into(), ToString::to_string)).join(", ");
        if arguments.is_empty() { name.to_string() } else { format!("{name}({arguments})") }
    }

    fn name_of(&self, cell: Cell) -> String {
        let variable = &self.model.variables[self.model.variables.partition_point(|it| it.cells.end <= cell)];
        let (mut offset, mut indexes) = (cell - variable.cells.start, String::new());
        for length in variable.dimensions.iter().rev() {
            indexes.insert_str(0, &format!("[{}]", offset % length));
            offset /= length;
        }
        format!("{}{indexes}", variable.name)
    }

    pub fn answer(self, verdict: Verdict, reason: impl Into<String>) -> Answer {
        Answer { trace: self.trace, ..Answer::new(verdict, Some(reason.into())) }
    }

    pub fn fault(self, fault: &Fault) -> Interruption {
        let error = Some(self.model.source(fault.at));
        Interruption::Faulted(Box::new(Answer { error, ..self.answer(Verdict::Unknown, &fault.cause) }))
    }
}
