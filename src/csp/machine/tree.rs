//! What the interpreter does, as a decision tree over cells. It grows as states come that need more of it.
//!
//! Alternatives share a question only while they read the same cells, so the tree is no larger than theirs would be
//! apart. If it still grows too fast, it starts again, and merges the paths of the guards and blocks that are to blame
//! at their [`Checkpoint`]s.

use std::{collections::BTreeMap, sync::Arc};

use hashbrown::HashMap;

use super::{Effect, Machine, codes::Unpacked};
use crate::{
    csp::{
        semantics::{Checkpoint, Outcome, Path, Signal, Splits, Splitter, State, Workspace, Write},
        syntax::Cell,
    },
    search::Layout,
};

/// Learning a reply costs as much as expanding a dozen states. So many are learnt the first time that they are missed.
const EAGER_REPLIES: Allowance = Allowance { free: 1 << 13, states_for_one: 64 };
/// Up to so many, they are learnt once they have been missed a few times.
const MOST_REPLIES: Allowance = Allowance { free: 1 << 16, states_for_one: 8 };
/// Beyond so many, only the table has them, and a new layout costs learning them again.
const KEPT_REPLIES: Allowance = Allowance { free: 1 << 14, states_for_one: 256 };
const MISSES_TO_LEARN: u8 = 3;
const MISS_COUNTERS: usize = 1 << 16;
const NEEDS_TO_SPLIT: u32 = if cfg!(test) { 1 } else { 128 };
/// Each question runs its alternatives again from the start.
const MAX_DEPTH: usize = 96;

pub type QuestionId = usize;
/// It reads no cell, and its alternatives are all that there are.
pub const ROOT: QuestionId = 0;

/// A question, and the code that answers it.
type Key = (QuestionId, u32);

pub struct Allowance {
    pub free: usize,
    pub states_for_one: usize,
}

pub struct Tree {
    pub questions: Vec<Question>,
    replies: HashMap<Key, Reply>,
    /// The last that was learnt, if it is not kept.
    passing: Reply,
    /// By where their guard or block started.
    merges: HashMap<(Path, Resumption), QuestionId>,
    splits: Splits,
    learnt: usize,
    next_review: usize,
    misses: Vec<u8>,
    pub workspace: Workspace,
    pub states_expanded: usize,
}

/// What is in this cell, given the answers to the questions above? Where paths merge, there is no cell to ask about.
#[derive(Default)]
pub struct Question {
    pub cell: Option<Cell>,
    parent: QuestionId,
    pub alternatives: Box<[Path]>,
    /// Of the nearest merge.
    resumption: Option<Resumption>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Resumption {
    /// The reply in which the guard or block started.
    start: Key,
    checkpoint: Arc<Checkpoint>,
}

/// The alternatives that need nothing more, and the questions of the others.
#[derive(Default)]
pub struct Reply {
    pub effects: Vec<KeptEffect>,
    pub questions: Vec<QuestionId>,
}

pub struct KeptEffect {
    flags: u64,
    step: Option<(Signal, Vec<Write>)>,
}

impl Allowance {
    pub fn after(&self, states: usize) -> usize {
        // Unit tests run out of every allowance, on small models.
        (if cfg!(test) { self.free >> 10 } else { self.free }) + states / self.states_for_one
    }
}

impl KeptEffect {
    pub(super) fn effect(&self) -> Effect<'_> {
        Effect { flags: self.flags, step: self.step.as_ref().map(|(signal, writes)| (signal, &**writes)) }
    }
}

impl Default for Tree {
    fn default() -> Self {
        let (replies, passing, merges, splits, misses, workspace) = Default::default();
        let questions = vec![Question::default()];
        Self {
            questions,
            replies,
            passing,
            merges,
            splits,
            learnt: 0,
            next_review: 0,
            misses,
            workspace,
            states_expanded: 0,
        }
    }
}

impl Tree {
    pub fn code(&self, question: QuestionId, layout: &Layout, row: &[u64]) -> u32 {
        self.questions[question].cell.map_or(0, |cell| layout.field(cell).get(row))
    }

    /// Call between batches. Says whether it has started again, so that no question is what it was.
    pub fn review(&mut self) -> bool {
        if self.learnt < EAGER_REPLIES.after(self.states_expanded).max(self.next_review) {
            return false;
        }
        self.next_review = 2 * self.learnt;
        let starts_again = self.splits.choose_more(NEEDS_TO_SPLIT);
        if starts_again {
            let Self { splits, workspace, states_expanded, .. } = std::mem::take(self);
            *self = Self { splits, workspace, states_expanded, ..Self::default() };
        }
        starts_again
    }

    /// For a row that has come as far as this question. None if it is not worth learning.
    pub fn reply(&mut self, question: QuestionId, machine: &Machine, layout: &Layout, row: &[u64]) -> Option<&Reply> {
        let key = (question, self.code(question, layout, row));
        if self.replies.contains_key(&key) {
            return self.replies.get(&key);
        }
        let reply = self.is_worth_learning(key).then(|| self.learn(key, machine, layout, row))??;
        if reply.questions.is_empty() && self.replies.len() > KEPT_REPLIES.after(self.states_expanded) {
            self.passing = reply;
            return Some(&self.passing);
        }
        Some(self.replies.entry(key).or_insert(reply))
    }

    fn is_worth_learning(&mut self, (question, code): Key) -> bool {
        if self.learnt < EAGER_REPLIES.after(self.states_expanded) || self.questions[question].cell.is_none() {
            return true;
        }
        // Replies that share a counter are learnt a little sooner.
        self.misses.resize(MISS_COUNTERS, 0);
        let misses = &mut self.misses[(question * 40_503 + code as usize) % MISS_COUNTERS];
        *misses = (*misses + 1) % MISSES_TO_LEARN;
        *misses == 0 && self.learnt < MOST_REPLIES.after(self.states_expanded)
    }

    fn learn(&mut self, key @ (question, _): Key, machine: &Machine, layout: &Layout, row: &[u64]) -> Option<Reply> {
        let above = std::iter::successors(Some(question), |&it| (it != ROOT).then(|| self.questions[it].parent));
        let known: Vec<_> = above.filter_map(|it| self.questions[it].cell).collect();
        if known.len() > MAX_DEPTH {
            return None;
        }
        self.learnt += 1;
        let Question { alternatives, resumption, .. } = &self.questions[question];
        let partial = Unpacked { codes: &machine.codes, layout, row, is_known: |cell| known.contains(&cell) };
        let (whole, ahead) =
            (machine.unpack(layout, row), resumption.as_ref().map(|it| (&*it.checkpoint, &partial as _)));
        let state: &dyn State = if ahead.is_some() { &whole } else { &partial };
        let (mut reply, mut needs, mut merges) = (Reply::default(), BTreeMap::<Cell, Vec<Path>>::new(), Vec::new());
        let mut report = |outcome: Outcome| match outcome {
            Outcome::Needs(cell, path) => needs.entry(cell).or_default().push(path.into()),
            Outcome::Split(checkpoint, path) => merges.push((Path::from(path), Arc::new(checkpoint.clone()))),
            outcome => {
                let Effect { flags, step } = Effect::of(outcome);
                reply
                    .effects
                    .push(KeptEffect { flags, step: step.map(|(signal, writes)| (signal.clone(), writes.into())) });
            }
        };
        let run = machine.run(state, &mut self.workspace).with(Splitter::new(&mut self.splits, ahead));
        run.all(&machine.conditions, alternatives, &mut report);

        let resumption = resumption.clone();
        for (cell, paths) in needs {
            reply.questions.push(self.questions.len());
            self.questions.push(Question {
                cell: Some(cell),
                parent: question,
                alternatives: paths.into(),
                resumption: resumption.clone(),
            });
        }
        for (path, checkpoint) in merges {
            let start =
                resumption.as_ref().filter(|it| it.checkpoint.is_beside(&checkpoint)).map_or(key, |it| it.start);
            reply.questions.push(self.merge(path, Resumption { start, checkpoint }));
        }
        Some(reply)
    }

    fn merge(&mut self, path: Path, resumption: Resumption) -> QuestionId {
        *self.merges.entry((path, resumption)).or_insert_with_key(|(path, resumption)| {
            let (parent, alternatives) = (resumption.start.0, [path.clone()].into());
            self.questions.push(Question { cell: None, parent, alternatives, resumption: Some(resumption.clone()) });
            self.questions.len() - 1
        })
    }
}
