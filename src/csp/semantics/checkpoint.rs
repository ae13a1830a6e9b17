//! Points inside a guard or a block at which it no longer matters what was read to get there.
//!
//! A loop that takes the maximum of an array has a path for each content of the array, but only a few states at each
//! round. So the explorer's cache can merge its paths there, where a tree would grow as large as the search.

use hashbrown::{HashMap, HashSet};

use super::{Env, Halt, State, Write, evaluate::Evaluator};
use crate::csp::{
    syntax::{At, Expr, Statement},
    value::Value,
};

/// A longer loop may be endless, and must then run out of fuel.
const MAX_ROUNDS: u32 = 256;
const START: usize = 0;
const END: usize = 1;

/// All that the rest of an evaluation depends on, given how it started.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Checkpoint {
    mark: Mark,
    locals: Vec<Value>,
    writes: Vec<Write>,
}

/// No two points of one alternative have the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Mark {
    /// How many guards and blocks have started.
    evaluation: u32,
    /// Of `while` loops.
    rounds: u32,
    /// Of the syntax that comes next.
    address: usize,
    /// Operands that wait for their operators.
    pending: Vec<Value>,
}

/// Guards and blocks, by their addresses.
#[derive(Default)]
pub struct Splits {
    /// Those that stop at their last checkpoint when they need a cell.
    chosen: HashSet<usize>,
    /// How often each of the others has needed one.
    needs: HashMap<usize, u32>,
}

pub struct Splitter<'a> {
    splits: &'a mut Splits,
    /// The checkpoint to go on from, and the state to read from then on.
    ahead: Option<(&'a Checkpoint, &'a dyn State)>,
    has_resumed: bool,
    mark: Mark,
    last: Option<Checkpoint>,
}

impl Checkpoint {
    pub fn is_beside(&self, other: &Self) -> bool {
        self.mark.evaluation == other.mark.evaluation
    }
}

impl Splits {
    /// Chooses those that have needed so many cells, and says whether there were any.
    pub fn choose_more(&mut self, least_needs: u32) -> bool {
        let before = self.chosen.len();
        self.chosen.extend(self.needs.drain().filter(|&(_, needs)| needs >= least_needs).map(|(address, _)| address));
        self.chosen.len() > before
    }
}

impl<'a> Splitter<'a> {
    /// With a checkpoint `ahead`, the run's own state is read until then, and must refuse no cell.
    pub fn new(splits: &'a mut Splits, ahead: Option<(&'a Checkpoint, &'a dyn State)>) -> Self {
        Self { splits, ahead, has_resumed: false, mark: Mark::default(), last: None }
    }
}

impl Evaluator<'_> {
    #[inline]
    pub(super) fn guard(&mut self, test: &Expr, env: &Env, at: At) -> Result<bool, Halt> {
        if self.splitter.is_none() {
            return self.truth::<false>(test, env, at);
        }
        let split = |it: &mut Self| {
            let truth = it.truth::<true>(test, env, at)?;
            it.end_with(truth).map(|()| truth)
        };
        self.evaluation(address_of(test), |it| it.truth::<false>(test, env, at), split)
    }

    #[inline]
    pub(super) fn block(&mut self, block: &Statement, env: &Env) -> Result<(), Halt> {
        if self.splitter.is_none() {
            return self.execute::<false>(block, env);
        }
        self.evaluation(address_of(block), |it| it.execute::<false>(block, env), |it| it.execute::<true>(block, env))
    }

    fn evaluation<T>(
        &mut self,
        address: usize,
        whole: impl FnOnce(&mut Self) -> Result<T, Halt>,
        split: impl FnOnce(&mut Self) -> Result<T, Halt>,
    ) -> Result<T, Halt> {
        self.evaluations += 1;
        let Some(splitter) = self.splitter.as_mut().filter(|it| it.splits.chosen.contains(&address)) else {
            let outcome = whole(self);
            if let (Err(Halt::Needs(_)), Some(splitter)) = (&outcome, &mut self.splitter) {
                *splitter.splits.needs.entry(address).or_default() += 1;
            }
            return outcome;
        };
        (splitter.mark, splitter.last) = (Mark { evaluation: self.evaluations, ..Mark::default() }, None);
        splitter.has_resumed = false;
        self.journal.locals.clear();
        self.pass(START);
        match (split(self), self.splitter.as_mut().and_then(|it| it.last.take())) {
            (Err(Halt::Needs(_)), Some(last)) => Err(Halt::Split(Box::new(last))),
            (outcome, _) => outcome,
        }
    }

    /// What follows a guard is shared by all the ways through it.
    fn end_with(&mut self, truth: bool) -> Result<(), Halt> {
        let was_split = self.splitter.as_ref().is_some_and(|it| it.has_resumed);
        self.journal.locals.clear();
        self.hold::<true>(|| Value::Bool(truth));
        self.pass(END);
        let last = self.splitter.as_mut().and_then(|it| it.last.take());
        last.filter(|_| was_split).map_or(Ok(()), |last| Err(Halt::Split(Box::new(last))))
    }

    /// Just before this piece of syntax.
    #[inline(always)]
    pub(super) fn checkpoint<const SPLITS: bool>(&mut self, next: &impl Sized) {
        if SPLITS {
            self.pass(address_of(next));
        }
    }

    fn pass(&mut self, address: usize) {
        let Some(splitter) = self.splitter.as_mut().filter(|it| it.mark.rounds <= MAX_ROUNDS) else { return };
        splitter.mark.address = address;
        if let Some((_, state)) = splitter.ahead.take_if(|(ahead, _)| ahead.mark == splitter.mark) {
            (self.state, splitter.has_resumed) = (state, true);
        } else if splitter.ahead.is_none() {
            let (locals, writes) = (self.journal.locals.clone(), self.journal.writes.clone());
            splitter.last = Some(Checkpoint { mark: splitter.mark.clone(), locals, writes });
        }
    }

    /// Until [`Self::release`], this value is part of every checkpoint.
    #[inline(always)]
    pub(super) fn hold<const SPLITS: bool>(&mut self, value: impl FnOnce() -> Value) {
        if SPLITS && let Some(splitter) = &mut self.splitter {
            splitter.mark.pending.push(value());
        }
    }

    #[inline(always)]
    pub(super) fn release<const SPLITS: bool>(&mut self) {
        if SPLITS && let Some(splitter) = &mut self.splitter {
            splitter.mark.pending.pop();
        }
    }

    #[inline(always)]
    pub(super) fn count_round<const SPLITS: bool>(&mut self) {
        if SPLITS && let Some(splitter) = &mut self.splitter {
            splitter.mark.rounds += 1;
        }
    }
}

fn address_of(syntax: &impl Sized) -> usize {
    std::ptr::from_ref(syntax).addr()
}
