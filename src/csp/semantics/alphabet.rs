//! The events in a process's text, and in that of the definitions that it calls.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::{HashMap, HashSet};
use indexmap::IndexSet;
use itertools::Itertools;

use super::{Env, Halt, run::Run, steps::label_on, term::Closure};
use crate::csp::{
    syntax::{Action, At, EventSet, Kind, Model, Process, Symbol},
    value::{Form, Label, Value, Values},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// What `||` makes a part join in.
    Alphabet,
    /// All that a part could join in or take, whatever `#alphabet` says.
    Repertoire,
}

/// Which parts have each label. An input is filed under [`Label::any_input`].
#[derive(Default)]
pub struct Directory {
    exact: HashMap<Label, Vec<u32>>,
    /// By name, where the fields depend on what is not known until a run.
    vague: BTreeMap<Symbol, Vec<(u32, Process, At)>>,
}

/// A process, with the values of those of its free names that are known, under some hiding.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Visit {
    process: Process,
    names: Vec<Symbol>,
    values: Values,
    hidden: usize,
}

struct Survey<'s> {
    purpose: Purpose,
    part: u32,
    directory: &'s mut Directory,
    hidings: IndexSet<BTreeSet<Label>>,
    /// The different arguments that each definition has had.
    calls: HashMap<usize, HashSet<Vec<Option<Value>>>>,
    seen: HashSet<Visit>,
    waiting: Vec<Visit>,
}

impl Purpose {
    /// After so many different calls of one definition, the arguments that differ are taken as unknown.
    fn most_calls(self) -> usize {
        if self == Self::Alphabet { 1024 } else { 64 }
    }
}

impl Directory {
    pub fn doers(&self, label: &Label) -> Vec<u32> {
        let vague = self.vague.get(&label.name).into_iter().flatten().map(|it| it.0);
        self.exact.get(label).into_iter().flatten().copied().merge(vague).dedup().collect()
    }

    /// The labels that several parts have. An event whose label is not known must be one part's alone.
    pub fn shared(mut self, model: &Model) -> Result<HashMap<Label, Vec<u32>>, Halt> {
        for (&name, vague) in &self.vague {
            let (part, process, at) = vague[0];
            let exact = self.exact.iter().filter(|(label, _)| label.name == name).flat_map(|(_, parts)| parts);
            if exact.chain(vague.iter().map(|it| &it.0)).any(|&other| other != part) {
                let (event, owner) =
                    (model.name(name), model.name(model.definitions[model.node(process).owner.0].name));
                return Err(Halt::exhausted(
                    at,
                    format!(
                        "`||` needs an alphabet, but the fields of `{event}` here depend on a variable, an input or an \
                     endless recursion; list the events with `#alphabet {owner} {{...}};`"
                    ),
                ));
            }
        }
        self.exact.retain(|_, parts| parts.len() > 1);
        Ok(self.exact)
    }
}

impl Survey<'_> {
    fn add(&mut self, model: &Model, process: Process, env: &Env, hidden: usize) {
        let known = model.node(process).free.iter().filter_map(|&name| Some((name, env.get(name)?.clone())));
        let (names, values) = known.unzip();
        let visit = Visit { process, names, values, hidden };
        if self.seen.insert(visit.clone()) {
            self.waiting.push(visit);
        }
    }

    fn file(&mut self, label: Label, visit: &Visit) {
        if !self.hidings[visit.hidden].contains(&label) {
            let parts = self.directory.exact.entry(label).or_default();
            parts.extend((parts.last() != Some(&self.part)).then_some(self.part));
        }
    }

    fn file_vaguely(&mut self, name: Symbol, visit: &Visit, at: At) {
        let parts = self.directory.vague.entry(name).or_default();
        parts.extend(parts.last().is_none_or(|last| last.0 != self.part).then_some((self.part, visit.process, at)));
    }

    fn widen(&mut self, definition: usize, mut arguments: Vec<Option<Value>>) -> Vec<Option<Value>> {
        let calls = self.calls.entry(definition).or_default();
        if calls.len() < self.purpose.most_calls() {
            calls.insert(arguments.clone());
        } else if !calls.contains(&arguments) {
            for (position, argument) in arguments.iter_mut().enumerate() {
                argument.take_if(|value| calls.iter().any(|call| call[position].as_ref() != Some(value)));
            }
        }
        arguments
    }
}

impl Run<'_> {
    pub(super) fn directory(&mut self, parts: &[Closure], purpose: Purpose) -> Result<Directory, Halt> {
        let (mut directory, fuel) = (Directory::default(), self.eval.fuel);
        for (part, closure) in (0..).zip(parts) {
            let hidings = IndexSet::from([BTreeSet::new()]);
            let (calls, seen, waiting) = Default::default();
            let mut survey = Survey { purpose, part, directory: &mut directory, hidings, calls, seen, waiting };
            survey.add(
                self.model,
                closure.process,
                &Env::new(&self.model.node(closure.process).free, &closure.values),
                0,
            );
            while let Some(visit) = survey.waiting.pop() {
                self.survey(&visit, &mut survey)?;
            }
            self.eval.fuel = fuel;
        }
        Ok(directory)
    }

    fn survey(&mut self, visit: &Visit, survey: &mut Survey) -> Result<(), Halt> {
        let (model, env, mut hidden) = (self.model, Env::new(&visit.names, &visit.values), visit.hidden);
        let node = model.node(visit.process);
        self.eval.spend(1, node.at)?;
        match &node.kind {
            Kind::Prefix { action: Action::Event(event), block: None, .. } => {
                match self.stateless(|it| it.label(event, &env)) {
                    Ok(label) => survey.file(label, visit),
                    // No run can do an event whose label is a fault.
                    Err(Halt::Fault(_)) => {}
                    Err(_) => survey.file_vaguely(event.name, visit, event.at),
                }
            }
            Kind::Prefix { action: Action::Receive { channel, .. }, .. } if survey.purpose == Purpose::Repertoire => {
                match self.stateless(|it| it.buffer_of(channel, &env)) {
                    Ok(buffer) => survey.file(label_on(channel, buffer, Form::Received, Values::new()), visit),
                    Err(_) => survey.file_vaguely(channel.name, visit, channel.at),
                }
            }
            Kind::Call(called, arguments) => {
                let definition = &model.definitions[*called];
                let arguments =
                    arguments.iter().map(|argument| self.stateless(|it| it.value(argument, &env)).ok()).collect();
                let known = definition.parameters.iter().zip(survey.widen(*called, arguments));
                let (names, values): (Vec<_>, Vec<_>) = known.filter_map(|(&name, value)| Some((name, value?))).unzip();
                let env = Env::new(&names, &values);
                match definition.alphabet.as_ref().filter(|_| survey.purpose == Purpose::Alphabet) {
                    Some(events) => {
                        self.known_labels(events, &env, visit, survey).into_iter().for_each(|it| survey.file(it, visit))
                    }
                    None => survey.add(model, definition.body, &env, hidden),
                }
            }
            Kind::Hide(_, events) if survey.purpose == Purpose::Alphabet => {
                let more = self.known_labels(events, &env, visit, survey);
                hidden = survey.hidings.insert_full(&survey.hidings[hidden] | &more).0;
            }
            Kind::Compose(_, indexes, operands) => {
                let mut add_all = |_: &mut Self, env: &Env| {
                    operands.iter().for_each(|&it| survey.add(model, it, env, hidden));
                    Ok(())
                };
                match self.for_each_index(indexes, &env, node.at, &mut add_all) {
                    Err(Halt::Needs(_) | Halt::Unbound) => {}
                    Err(Halt::Fault(_)) | Ok(()) => return Ok(()),
                    Err(exhausted) => return Err(exhausted),
                }
            }
            _ => {}
        }
        // What the process binds is unknown, even if an outer name is spelt the same.
        let bound = node.kind.binds();
        let inner = env.with(&bound, &[]);
        node.kind.operands().into_iter().for_each(|operand| survey.add(model, operand, &inner, hidden));
        Ok(())
    }

    fn known_labels(&mut self, events: &[EventSet], env: &Env, visit: &Visit, survey: &mut Survey) -> BTreeSet<Label> {
        let labels_of = |set: &EventSet| {
            let labels = self.labels(std::slice::from_ref(set), env);
            labels.inspect_err(|_| survey.file_vaguely(set.1.name, visit, set.1.at)).unwrap_or_default()
        };
        events.iter().flat_map(labels_of).collect()
    }
}
