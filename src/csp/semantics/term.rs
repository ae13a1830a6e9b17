//! Processes as they stand between steps. Each is built in one normal form, so that equal states compare equal.

use std::{collections::BTreeSet, sync::Arc};

use itertools::Itertools;

use super::{Env, Halt, network::Wiring, run::Run};
use crate::csp::{
    syntax::{At, Composition, EventSet, Index, Kind, Process},
    value::{Label, Value, Values},
};

/// Only a process that grows without end gets so deep.
pub const MAX_NESTING: usize = 1_000;
pub const MAX_PARTS: usize = 10_000;
/// Counts in a [`Term::Bag`]: without end, and any number above [`FEW`].
pub const ENDLESS: u32 = u32::MAX;
pub const SEVERAL: u32 = u32::MAX - 1;
/// Which steps are enabled depends only on whether there are none, one or more of each term.
pub const FEW: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Term {
    /// It has terminated. This is also what a cell holds while no process is in it.
    Done,
    Stop,
    Skip,
    Closure(Closure),
    /// The second is not settled until its turn comes.
    Sequence(Arc<(Term, Closure)>),
    Interrupt(Arc<[Term; 2]>),
    Hide(Arc<(Term, Arc<BTreeSet<Label>>)>),
    Atomic(Arc<Term>),
    External(Arc<Vec<Term>>),
    Network(Network),
    /// An interleaving whose parts have no order, and so may come and go.
    Bag(Arc<Vec<(Term, u32)>>),
}

/// A process in the model's text, with the values of its free names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Closure {
    pub process: Process,
    pub values: Values,
}

/// A fixed number of processes under `|||` or `||`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Network {
    pub(super) wiring: Arc<Wiring>,
    /// None if it is spread: each part has a cell of its own.
    pub parts: Option<Arc<Vec<Term>>>,
}

impl Term {
    /// The network whose steps are this term's, whatever wraps it.
    pub fn network(&self) -> Option<&Network> {
        match self {
            Self::Network(network) => Some(network),
            Self::Sequence(pair) => pair.0.network(),
            Self::Interrupt(pair) => pair[0].network(),
            Self::Hide(pair) => pair.0.network(),
            Self::Atomic(inner) => inner.network(),
            _ => None,
        }
    }

    /// With that network spread.
    pub fn spread(&self) -> Self {
        match self {
            Self::Network(network) => Self::Network(Network { wiring: network.wiring.clone(), parts: None }),
            Self::Sequence(pair) => Self::Sequence(Arc::new((pair.0.spread(), pair.1.clone()))),
            Self::Interrupt(pair) => Self::Interrupt(Arc::new([pair[0].spread(), pair[1].clone()])),
            Self::Hide(pair) => Self::Hide(Arc::new((pair.0.spread(), pair.1.clone()))),
            Self::Atomic(inner) => Self::Atomic(Arc::new(inner.spread())),
            other => other.clone(),
        }
    }

    pub(super) fn hide(self, hidden: &Arc<BTreeSet<Label>>) -> Self {
        Self::Hide(Arc::new(match &self {
            Self::Hide(inner) => (inner.0.clone(), Arc::new(&*inner.1 | hidden)),
            _ => (self, hidden.clone()),
        }))
    }

    pub(super) fn atomic(self) -> Self {
        if matches!(self, Self::Skip | Self::Stop | Self::Atomic(_)) { self } else { Self::Atomic(Arc::new(self)) }
    }

    pub(super) fn external(branches: impl Iterator<Item = Self>) -> Self {
        let flat = branches.flat_map(|it| if let Self::External(inner) = it { inner.to_vec() } else { vec![it] });
        match flat.filter(|it| *it != Self::Stop).sorted().dedup().at_most_one() {
            Ok(only) => only.unwrap_or(Self::Stop),
            Err(several) => Self::External(Arc::new(several.collect())),
        }
    }

    /// Nested interleavings are flattened, and finished parts dropped. If it `blurs`, a bag with no end to its parts
    /// does not count beyond a few.
    pub(super) fn bag(mut members: Vec<(Self, u32)>, blurs: bool) -> Self {
        let mut flat = Vec::with_capacity(members.len());
        while let Some((member, count)) = members.pop() {
            match member {
                _ if count == 0 => {}
                Self::Skip => {}
                Self::Bag(inner) => {
                    members.extend(inner.iter().map(|(it, each)| (it.clone(), count.saturating_mul(*each))))
                }
                Self::Network(Network { wiring, parts: Some(parts) }) if wiring.is_interleaving => {
                    members.extend(parts.iter().map(|part| (part.clone(), count)));
                }
                member => flat.push((member, count)),
            }
        }
        flat.sort_unstable();
        let add = |a: u32, b: u32| if a.max(b) >= SEVERAL { a.max(b) } else { a.saturating_add(b) };
        let alike = flat.chunk_by(|a, b| a.0 == b.0);
        let mut merged = alike.map(|all| (all[0].0.clone(), all.iter().map(|it| it.1).fold(0, add))).collect_vec();
        let blurs = blurs && merged.iter().any(|(_, count)| *count == ENDLESS);
        for (member, count) in merged.iter_mut().filter(|(_, count)| *count != ENDLESS) {
            if *member == Self::Stop {
                *count = 1;
            } else if blurs && *count > FEW {
                *count = SEVERAL;
            }
        }
        Self::Bag(Arc::new(merged))
    }
}

impl Run<'_> {
    pub(super) fn closure(&self, process: Process, env: &Env) -> Result<Closure, Halt> {
        let values = self.model.node(process).free.iter().map(|&name| env.get(name).cloned().ok_or(Halt::Unbound));
        Ok(Closure { process, values: values.collect::<Result<_, _>>()? })
    }

    /// The body of a call, unless an argument names a variable: that is read only when the body first moves.
    fn callee(&mut self, process: Process, env: &Env) -> Option<Closure> {
        let Kind::Call(definition, arguments) = &self.model.node(process).kind else { return None };
        let (definition, values) =
            (&self.model.definitions[*definition], self.stateless(|it| it.values(arguments, env)).ok()?);
        self.closure(definition.body, &Env::new(&definition.parameters, &values)).ok()
    }

    pub(super) fn resume(&mut self, closure: &Closure, depth: usize) -> Result<Term, Halt> {
        self.settle(closure.process, &Env::new(&self.model.node(closure.process).free, &closure.values), depth)
    }

    /// The normal form of a process, which is the same in every state.
    pub(super) fn settle(&mut self, process: Process, env: &Env, depth: usize) -> Result<Term, Halt> {
        let node = self.model.node(process);
        let depth = deeper(depth, node.at)?;
        self.eval.spend(1, node.at)?;
        Ok(match &node.kind {
            Kind::Stop => Term::Stop,
            Kind::Skip => Term::Skip,
            Kind::Call(..) if let Some(body) = self.callee(process, env) => self.resume(&body, depth)?,
            Kind::Sequence(first, second) => {
                let second = self.callee(*second, env).map_or_else(|| self.closure(*second, env), Ok)?;
                let first = self.settle(*first, env, depth)?;
                self.sequence(first, &second, depth)?
            }
            Kind::Interrupt(first, second) => {
                Term::Interrupt(Arc::new([self.settle(*first, env, depth)?, self.settle(*second, env, depth)?]))
            }
            Kind::Hide(inner, events) => {
                let hidden = Arc::new(self.labels(events, env)?);
                self.settle(*inner, env, depth)?.hide(&hidden)
            }
            Kind::Atomic(inner) => self.settle(*inner, env, depth)?.atomic(),
            Kind::Compose(Composition::External, indexes, operands) => {
                let branches = self.operands(indexes, operands, env, node.at)?;
                Term::external(self.resume_all(&branches, depth)?.into_iter())
            }
            Kind::Compose(Composition::Interleave | Composition::Parallel, ..) => {
                let network = Term::Network(self.network(self.closure(process, env)?, depth)?);
                if self.model.respawning.contains(&process.shape) {
                    Term::bag(vec![(network, 1)], self.blurs)
                } else {
                    network
                }
            }
            Kind::Copies(count, inner) => {
                let count = count.as_ref().map(|count| self.eval.int(count, env, node.at)).transpose()?;
                let count = count.map_or(ENDLESS, |count| count.max(0) as u32);
                Term::bag(vec![(self.settle(*inner, env, depth)?, count)], self.blurs)
            }
            _ => Term::Closure(self.closure(process, env)?),
        })
    }

    pub(super) fn resume_all(&mut self, closures: &[Closure], depth: usize) -> Result<Vec<Term>, Halt> {
        closures.iter().map(|closure| self.resume(closure, depth)).collect()
    }

    pub(super) fn sequence(&mut self, first: Term, second: &Closure, depth: usize) -> Result<Term, Halt> {
        match first {
            Term::Skip => self.resume(second, depth),
            Term::Stop => Ok(Term::Stop),
            first => Ok(Term::Sequence(Arc::new((first, second.clone())))),
        }
    }

    pub(super) fn operands(
        &mut self,
        indexes: &[Index],
        operands: &[Process],
        env: &Env,
        at: At,
    ) -> Result<Vec<Closure>, Halt> {
        let mut closures = Vec::new();
        self.for_each_index(indexes, env, at, &mut |run, env| {
            for &operand in operands {
                closures.push(run.closure(operand, env)?);
            }
            let too_many = || Halt::exhausted(at, format!("this composes more than {MAX_PARTS} processes"));
            if closures.len() > MAX_PARTS { Err(too_many()) } else { Ok(()) }
        })?;
        Ok(closures)
    }

    pub(super) fn labels(&mut self, events: &[EventSet], env: &Env) -> Result<BTreeSet<Label>, Halt> {
        let mut labels = BTreeSet::new();
        for EventSet(indexes, event) in events {
            self.for_each_index(indexes, env, event.at, &mut |run, env| {
                run.eval.label(event, env).map(|label| _ = labels.insert(label))
            })?;
        }
        Ok(labels)
    }

    pub(super) fn for_each_index(
        &mut self,
        indexes: &[Index],
        env: &Env,
        at: At,
        visit: &mut dyn FnMut(&mut Self, &Env) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let [Index(name, domain), rest @ ..] = indexes else { return visit(self, env) };
        let span = self.stateless(|it| it.span(domain, env))?;
        self.eval.spend(span.len(), at)?;
        span.values().try_for_each(|value: Value| self.for_each_index(rest, &env.with(&[*name], &[value]), at, visit))
    }
}

pub(super) fn deeper(depth: usize, at: At) -> Result<usize, Halt> {
    let cause =
        || format!("this process is nested more than {MAX_NESTING} deep: it recurses with no event, or grows for ever");
    if depth < MAX_NESTING { Ok(depth + 1) } else { Err(Halt::exhausted(at, cause())) }
}
