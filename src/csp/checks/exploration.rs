//! One search of a process, with an observer that looks for one kind of thing in it.

use itertools::Itertools;

use super::{Answer, Verdict, story::Story};
use crate::{
    csp::{
        machine::{Cache, Codes, FAULT, Machine},
        semantics::{Content, Fault, Run, Workspace},
        syntax::{Condition, Model, Process},
    },
    search::{DEFERRED, Dive, Edge, Keep, Layout, Resources, Search, Space, StateId, Stop, Successors},
};

/// In a state's flags: the observer has seen what it looks for.
pub const FOUND: u64 = 1 << 62;
/// What an observer must leave in a state's flags.
pub const PASSED_ON: u64 = FAULT | DEFERRED;

pub struct Job<'m> {
    pub model: &'m Model,
    pub resources: Resources,
    /// Endless copies are counted only up to a few, so no trace that is found need be real.
    pub blurs: bool,
}

#[derive(Clone)]
pub struct Plan {
    pub process: Process,
    pub conditions: Vec<Condition>,
    /// Each event has a code of its own.
    pub tells_labels: bool,
    pub keep: Keep,
}

pub trait Observer: Sync {
    /// What one thread keeps.
    type Notes: Default + Send;

    /// Turns the process's successors and flags into those of the search.
    fn observe(&self, notes: &mut Self::Notes, layout: &Layout, rows: &[u64], successors: &mut Successors);

    /// After it, or the machine, has deferred states.
    fn learn(&mut self, _: Vec<&mut Self::Notes>, _: &mut Codes, _: &mut Search) -> Result<(), Interruption> {
        Ok(())
    }
}

pub enum Interruption {
    Stopped(Stop),
    /// By a run-time error, with its trace.
    Faulted(Box<Answer>),
    /// The plain interpreter does not show what the search found.
    Unconfirmed,
}

pub struct Exploration<'m, O: Observer> {
    pub search: Search,
    pub space: Observed<'m, O>,
    workers: Vec<(Cache, O::Notes)>,
    first: Vec<Content>,
    /// Of the last level, the states with a step that has a run-time error.
    faulty: Vec<StateId>,
    pub dive: Option<Dive>,
}

pub struct Observed<'m, O> {
    pub machine: Machine<'m>,
    pub observer: O,
}

impl<O: Observer> Space for Observed<'_, O> {
    type Worker = (Cache, O::Notes);

    fn expand(&self, (cache, notes): &mut Self::Worker, layout: &Layout, rows: &[u64], successors: &mut Successors) {
        self.machine.expand(cache, layout, rows, successors);
        self.observer.observe(notes, layout, rows, successors);
    }
}

impl Job<'_> {
    pub fn explore<O: Observer>(
        &self,
        plan: Plan,
        observer: impl FnOnce(&Codes) -> Result<O, Interruption>,
        conclude: impl FnOnce(&mut Exploration<O>) -> Result<Answer, Interruption>,
    ) -> Answer {
        match Exploration::new(self, plan, observer) {
            Ok(mut exploration) => {
                let answer = conclude(&mut exploration).unwrap_or_else(|it| it.answer(Some(&exploration.search)));
                Answer { states: exploration.search.states(), ..answer }
            }
            Err(interruption) => interruption.answer(None),
        }
    }
}

impl<'m, O: Observer> Exploration<'m, O> {
    pub fn new(
        job: &Job<'m>,
        plan: Plan,
        observer: impl FnOnce(&Codes) -> Result<O, Interruption>,
    ) -> Result<Self, Interruption> {
        let (model, nothing) = (job.model, Vec::new());
        let first = Run::new(model, &nothing, &mut Workspace::default()).start(plan.process);
        let first = first.map_err(|fault| Story::new(model, Vec::new()).fault(&fault))?;
        let (codes, search) = (Codes::new(&first, plan.tells_labels), Search::new(&[], plan.keep, &job.resources)?);
        let observer = observer(&codes)?;
        let space =
            Observed { machine: Machine { model, conditions: plan.conditions, codes, blurs: job.blurs }, observer };
        let workers = (0..search.jobs()).map(|_| Default::default()).collect();
        Ok(Self { search, space, workers, first, faulty: Vec::new(), dive: None })
    }

    /// Expands one level, and gives the states that the observer has flagged. None if all have been expanded.
    pub fn next_level(&mut self) -> Result<Option<Vec<(StateId, u64)>>, Interruption> {
        self.report_fault()?;
        if self.search.is_done() {
            return Ok(None);
        }
        while !self.search.expand(&self.space, &mut self.workers)?.is_empty() {
            let Observed { machine, observer } = &mut self.space;
            machine.learn(self.workers.iter_mut().map(|worker| &mut worker.0), &mut self.search)?;
            let notes = self.workers.iter_mut().map(|worker| &mut worker.1).collect();
            observer.learn(notes, &mut machine.codes, &mut self.search)?;
        }
        self.dive.iter_mut().for_each(|dive| dive.steer(&mut self.search));
        let flagged = self.search.take_flagged();
        self.faulty.extend(flagged.iter().filter(|(_, flags)| flags & FAULT != 0).map(|&(state, _)| state));
        // A thread that has passed a limit has given up on its other states, so their flags mean nothing.
        if self.workers.iter().any(|worker| worker.0.is_exhausted()) {
            self.workers.fill_with(Default::default);
            self.report_fault()?;
        }
        Ok(Some(flagged))
    }

    pub fn report_fault(&mut self) -> Result<(), Interruption> {
        let faulty = std::mem::take(&mut self.faulty);
        let is_real = |&state: &StateId| self.space.machine.has_fault(self.search.layout(), &self.search.row(state));
        let Some(state) = faulty.iter().copied().sorted_by(|&a, &b| self.search.order(a, b)).find(is_real) else {
            return if faulty.is_empty() { Ok(()) } else { Err(Interruption::Unconfirmed) };
        };
        let mut story = self.story_to(state)?;
        let fault = story.moves().fault.ok_or(Interruption::Unconfirmed)?;
        Err(story.fault(&fault))
    }

    /// Of those with any of these flags.
    pub fn least(&self, flagged: &[(StateId, u64)], wanted: u64) -> Option<StateId> {
        let states = flagged.iter().filter(|(_, flags)| flags & wanted != 0).map(|&(state, _)| state);
        states.min_by(|&a, &b| self.search.order(a, b))
    }

    pub fn evaluate<T>(&self, state: StateId, work: impl FnOnce(Run) -> Result<T, Fault>) -> Result<T, Fault> {
        let (machine, row) = (&self.space.machine, self.search.row(state));
        work(Run::new(machine.model, &machine.unpack(self.search.layout(), &row), &mut Workspace::default()))
    }

    /// Plays a shortest run to a state on the plain interpreter.
    pub fn story_to(&mut self, state: StateId) -> Result<Story<'m>, Interruption> {
        if self.space.machine.blurs {
            return Err(Interruption::Unconfirmed);
        }
        let mut story = Story::new(self.space.machine.model, self.first.clone());
        let path = match self.dive {
            Some(_) => self.search.way_from(0, |_| true, |edge| edge.target == state).unwrap_or_default(),
            None => self.search.path_to(state, &self.space, &mut self.workers),
        };
        self.play(&mut story, 0, &path).map(|()| story)
    }

    pub fn play(&self, story: &mut Story, from: StateId, path: &[Edge]) -> Result<(), Interruption> {
        let sources = std::iter::once(from).chain(path.iter().map(|edge| edge.target));
        sources.zip(path).try_for_each(|(source, edge)| {
            let rows = [source, edge.target].map(|state| self.search.row(state));
            story.follow(&self.space.machine.codes, self.search.layout(), rows, edge.label)
        })
    }
}

impl Interruption {
    pub fn answer(&self, search: Option<&Search>) -> Answer {
        let (states, depth) = search.map_or((0, 0), |search| (search.states(), search.depth()));
        let reason = match self {
            Self::Faulted(answer) => return Answer { states, ..*answer.clone() },
            Self::Unconfirmed => {
                "the search found a run that the interpreter did not confirm, which is a fault in bimap".into()
            }
            Self::Stopped(stop) => {
                let (what, option) = if *stop == Stop::Time { ("time", "--timeout") } else { ("memory", "--memory") };
                format!(
                    "{what} ran out with no answer in {states} states, {depth} steps deep; raise {option}, or make the model smaller"
                )
            }
        };
        Answer { states, ..Answer::new(Verdict::Unknown, Some(reason)) }
    }
}

impl From<Stop> for Interruption {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

/// Only the process's own run-time errors are flagged.
impl Observer for () {
    type Notes = ();

    fn observe(&self, (): &mut (), _: &Layout, _: &[u64], successors: &mut Successors) {
        successors.flags.iter_mut().for_each(|flags| *flags &= PASSED_ON);
    }
}
