//! One pass of the interpreter over the alternatives of a state.

use hashbrown::HashMap;

use super::{
    Checkpoint, Content, Env, Fault, Halt, Splitter, State, Write,
    evaluate::{Evaluator, FUEL, Journal},
    steps::{Place, Want},
    term::{Closure, Network, Term},
};
use crate::csp::{
    syntax::{At, Cell, Condition, Expr, Model, Process},
    value::{Label, Value},
};

/// An alternative: the branch taken at each fork on the way to it.
pub type Path = Box<[u32]>;

pub(super) type Flow = Result<(), Halt>;

pub enum Outcome<'o> {
    Step {
        signal: &'o Signal,
        writes: &'o [Write],
        is_atomic: bool,
        movers: &'o [Mover],
    },
    /// The whole process has terminated.
    Ended,
    /// Of one of the conditions that are watched.
    Holds(usize),
    Fault {
        fault: &'o Fault,
        is_atomic: bool,
        condition: Option<usize>,
    },
    Needs(Cell, &'o [u32]),
    Split(&'o Checkpoint, &'o [u32]),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Signal {
    /// With what a trace calls it.
    Tau(&'static str),
    Hidden(Label),
    Terminate,
    /// The other parts of a `||` may have to join in.
    Event(Label),
    /// An event with a block, or what a channel does.
    Alone(Label),
    /// Half a handshake. Neither is a step by itself.
    Offer(Label),
    Taken,
}

/// A place in the model that a step comes from.
#[derive(Clone)]
pub struct Mover {
    pub process: Process,
    /// Of its definition's parameters, as far as it still uses them.
    pub arguments: Vec<Option<Value>>,
}

/// What one thread keeps from run to run.
#[derive(Default)]
pub struct Workspace {
    journal: Journal,
    memo: Memo,
}

#[derive(Default)]
pub(super) struct Memo {
    pub networks: HashMap<Closure, Network>,
    path: Vec<u32>,
    /// Once a limit has been passed the search is about to end, and need not pay to pass it again.
    exhausted: Option<Fault>,
}

pub struct Run<'a> {
    pub(super) model: &'a Model,
    pub(super) eval: Evaluator<'a>,
    pub(super) memo: &'a mut Memo,
    /// Counts of endless copies are cut off, which gives more runs, but finitely many states.
    pub blurs: bool,
    /// Steps say where they come from.
    pub tells: bool,
    /// The alternatives to try, sorted; they share the path so far. With none, all are.
    wanted: &'a [Path],
    report: Option<&'a mut dyn FnMut(Outcome)>,
    pub(super) trail: Trail,
    movers: Vec<Mover>,
}

/// What an alternative has passed through.
#[derive(Clone, Copy, Default)]
pub(super) struct Trail {
    pub is_atomic: bool,
    pub calls: usize,
    /// The last line of the model.
    pub at: At,
    condition: Option<usize>,
}

impl Workspace {
    pub fn is_exhausted(&self) -> bool {
        self.memo.exhausted.is_some()
    }
}

impl Signal {
    pub fn is_tau(&self) -> bool {
        matches!(self, Self::Tau(_) | Self::Hidden(_))
    }

    pub fn visible(&self) -> Option<&Label> {
        if let Self::Event(label) | Self::Alone(label) = self { Some(label) } else { None }
    }
}

impl<'a> Run<'a> {
    pub fn new(model: &'a Model, state: &'a dyn State, Workspace { journal, memo }: &'a mut Workspace) -> Self {
        let eval = Evaluator::new(state, journal, FUEL);
        let (trail, movers) = (Trail::default(), Vec::new());
        Self { model, eval, memo, blurs: false, tells: false, wanted: &[], report: None, trail, movers }
    }

    pub fn with(mut self, splitter: Splitter<'a>) -> Self {
        self.eval.splitter = Some(splitter);
        self
    }

    /// The first state, with nothing spread. The process comes after the variables.
    pub fn start(mut self, process: Process) -> Result<Vec<Content>, Fault> {
        let term = self.settle(process, &Env::default(), 0).map_err(|halt| self.fault_of(halt))?;
        Ok(self.model.initial.iter().cloned().map(Content::Value).chain([Content::Term(term)]).collect())
    }

    /// In a state that refuses no cell.
    pub fn number(mut self, expr: &Expr, at: At) -> Result<i32, Fault> {
        self.eval.int(expr, &Env::default(), at).map_err(|halt| self.fault_of(halt))
    }

    pub fn holds(mut self, condition: &Condition) -> Result<bool, Fault> {
        self.eval.guard(&condition.test, &Env::default(), condition.at).map_err(|halt| self.fault_of(halt))
    }

    fn fault_of(&self, halt: Halt) -> Fault {
        match halt {
            Halt::Fault(fault) | Halt::Exhausted(fault) => *fault,
            _ => Fault { at: self.trail.at, cause: "a value is not known here".into() },
        }
    }

    /// Reports what comes of the `wanted` alternatives, or of all. Priority is left to the caller: if any outcome is
    /// atomic, only those count.
    pub fn all(mut self, conditions: &[Condition], wanted: &'a [Path], report: &'a mut dyn FnMut(Outcome)) {
        (self.wanted, self.report) = (wanted, Some(report));
        let tried = self.memo.exhausted.clone().map_or(Ok(()), |fault| Err(Halt::Exhausted(Box::new(fault))));
        let tried = tried.and_then(|()| {
            self.fork(1 + conditions.len(), |run, branch| match branch.checked_sub(1) {
                None => run.whole_process(),
                Some(condition) => run.watch(condition, &conditions[condition]),
            })
        });
        if let Err(halt) = tried {
            let fault = self.fault_of(halt);
            self.tell(Outcome::Fault { fault: &fault, is_atomic: true, condition: None });
            self.memo.exhausted = Some(fault);
        }
    }

    fn whole_process(&mut self) -> Flow {
        let home = self.model.initial.len();
        let term = self.term_in(home)?;
        if *term == Term::Done {
            self.tell(Outcome::Ended);
            return Ok(());
        }
        self.steps(term, Place { home, depth: 0 }, Want::Any, &|run, signal, next| {
            match (&signal, next) {
                (Signal::Offer(_), _) => return Ok(()),
                (Signal::Terminate, _) => run.eval.journal.write(home, Content::Term(Term::Done)),
                (_, Some(next)) => run.eval.journal.write(home, Content::Term(next)),
                (_, None) => {}
            }
            let (writes, is_atomic, movers) = (&run.eval.journal.writes, run.trail.is_atomic, &run.movers);
            run.report
                .iter_mut()
                .for_each(|report| report(Outcome::Step { signal: &signal, writes, is_atomic, movers }));
            Ok(())
        })
    }

    fn watch(&mut self, position: usize, condition: &Condition) -> Flow {
        self.trail.condition = Some(position);
        if self.eval.guard(&condition.test, &Env::default(), condition.at)? {
            self.tell(Outcome::Holds(position));
        }
        Ok(())
    }

    fn tell(&mut self, outcome: Outcome) {
        if let Some(report) = &mut self.report {
            report(outcome);
        }
    }

    pub(super) fn term_in(&self, cell: Cell) -> Result<&'a Term, Halt> {
        if let Some(Content::Term(term)) = self.eval.state.content(cell) { Ok(term) } else { Err(Halt::Needs(cell)) }
    }

    /// Tries each branch from the same start. Whatever goes on in more than one way must do so through here.
    #[inline]
    pub(super) fn fork(&mut self, branches: usize, mut branch: impl FnMut(&mut Self, usize) -> Flow) -> Flow {
        let (wanted, depth) = (self.wanted, self.memo.path.len());
        if wanted.first().is_none_or(|path| path.len() <= depth) {
            self.eval.spend(branches, self.trail.at)?;
            return (0..branches).try_for_each(|index| self.attempt(index, &[], &mut branch));
        }
        let mut groups = wanted.chunk_by(|a, b| a[depth] == b[depth]);
        groups.try_for_each(|group| self.attempt(group[0][depth] as usize, group, &mut branch))
    }

    #[inline]
    fn attempt(&mut self, index: usize, wanted: &'a [Path], branch: &mut impl FnMut(&mut Self, usize) -> Flow) -> Flow {
        let (trail, movers, writes) = (self.trail, self.movers.len(), self.eval.journal.writes.len());
        let shared = std::mem::replace(&mut self.eval.journal.shared, writes);
        let evaluations = self.eval.evaluations;
        self.wanted = wanted;
        self.memo.path.push(index as u32);
        let flow = branch(self, index).or_else(|halt| self.catch(halt));
        self.memo.path.pop();
        self.eval.journal.undo_to(writes);
        self.movers.truncate(movers);
        (self.trail, self.eval.journal.shared, self.eval.evaluations) = (trail, shared, evaluations);
        flow
    }

    fn catch(&mut self, halt: Halt) -> Flow {
        match halt {
            Halt::Exhausted(_) => return Err(halt),
            Halt::Needs(cell) => {
                self.report.iter_mut().for_each(|report| report(Outcome::Needs(cell, &self.memo.path)))
            }
            Halt::Split(checkpoint) => {
                self.report.iter_mut().for_each(|report| report(Outcome::Split(&checkpoint, &self.memo.path)))
            }
            _ => {
                let (fault, Trail { is_atomic, condition, .. }) = (self.fault_of(halt), self.trail);
                self.tell(Outcome::Fault { fault: &fault, is_atomic, condition });
            }
        }
        Ok(())
    }

    pub(super) fn note_mover(&mut self, process: Process, env: &Env) {
        if self.tells {
            let parameters = &self.model.definitions[self.model.node(process).owner.0].parameters;
            self.movers
                .push(Mover { process, arguments: parameters.iter().map(|&name| env.get(name).cloned()).collect() });
        }
    }

    /// Evaluates with no variable to read.
    pub(super) fn stateless<T>(&mut self, work: impl FnOnce(&mut Evaluator) -> T) -> T {
        let (nothing, mut journal) = (Vec::new(), Journal::default());
        let mut eval = Evaluator::new(&nothing, &mut journal, self.eval.fuel);
        let done = work(&mut eval);
        self.eval.fuel = eval.fuel;
        done
    }
}
