//! What the interpreter does, as a decision tree over cells. It grows as states come that need more of it.
//!
//! Alternatives share a question only while they read the same cells, so the tree is no larger than theirs would be
//! apart.

use std::{collections::BTreeMap, ops::Range};

use hashbrown::HashMap;

use super::{Effect, Machine, codes::Unpacked};
use crate::{
    csp::{
        semantics::{Outcome, Path, Signal, Workspace, Write},
        syntax::Cell,
    },
    search::Layout,
};

/// So many replies are learnt the first time that they are missed.
const EAGER_REPLIES: usize = 1 << 14;
/// After those, only if they are missed so often, and only one for so many states.
const MISSES_TO_LEARN: u8 = 4;
const STATES_FOR_A_REPLY: usize = 64;
const MISS_COUNTERS: usize = 1 << 16;
/// Each question runs its alternatives again from the start.
const MAX_DEPTH: usize = 96;

pub type QuestionId = usize;
/// It reads no cell, and its alternatives are all that there are.
pub const ROOT: QuestionId = 0;

pub struct Tree {
    pub questions: Vec<Question>,
    replies: HashMap<(QuestionId, u32), Reply>,
    misses: Vec<u8>,
    pub workspace: Workspace,
    pub states_expanded: usize,
}

/// What is in this cell, given the answers to the questions above?
pub struct Question {
    pub cell: Option<Cell>,
    parent: QuestionId,
    pub alternatives: Box<[Path]>,
}

/// The alternatives that need nothing more, and the questions of the others.
pub struct Reply {
    pub effects: Box<[KeptEffect]>,
    pub questions: Range<QuestionId>,
}

pub struct KeptEffect {
    flags: u64,
    step: Option<(Signal, Vec<Write>)>,
}

impl KeptEffect {
    pub(super) fn effect(&self) -> Effect<'_> {
        Effect { flags: self.flags, step: self.step.as_ref().map(|(signal, writes)| (signal, &**writes)) }
    }
}

impl Default for Tree {
    fn default() -> Self {
        let root = Question { cell: None, parent: ROOT, alternatives: Box::default() };
        Self {
            questions: vec![root],
            replies: HashMap::new(),
            misses: Vec::new(),
            workspace: Workspace::default(),
            states_expanded: 0,
        }
    }
}

impl Tree {
    pub fn code(&self, question: QuestionId, layout: &Layout, row: &[u64]) -> u32 {
        self.questions[question].cell.map_or(0, |cell| layout.field(cell).get(row))
    }

    /// For a row that has come as far as this question. None if it is not worth learning.
    pub fn reply(&mut self, question: QuestionId, machine: &Machine, layout: &Layout, row: &[u64]) -> Option<&Reply> {
        let key = (question, self.code(question, layout, row));
        if !self.replies.contains_key(&key) && self.is_worth_learning(key) {
            let above = std::iter::successors(Some(question), |&it| Some(self.questions[it].parent));
            let known: Vec<_> = above.map_while(|it| self.questions[it].cell).collect();
            if known.len() <= MAX_DEPTH {
                let state = Unpacked { codes: &machine.codes, layout, row, is_known: |cell| known.contains(&cell) };
                let reply = self.learn(question, machine, &state);
                self.replies.insert(key, reply);
            }
        }
        self.replies.get(&key)
    }

    fn is_worth_learning(&mut self, (question, code): (QuestionId, u32)) -> bool {
        if self.replies.len() < EAGER_REPLIES {
            return true;
        }
        // Replies that share a counter are learnt a little sooner.
        self.misses.resize(MISS_COUNTERS, 0);
        let misses = &mut self.misses[(question * 31 + code as usize) % MISS_COUNTERS];
        *misses = (*misses + 1) % MISSES_TO_LEARN;
        *misses == 0 && self.replies.len() < 2 * EAGER_REPLIES + self.states_expanded / STATES_FOR_A_REPLY
    }

    fn learn(&mut self, question: QuestionId, machine: &Machine, state: &Unpacked<impl Fn(Cell) -> bool>) -> Reply {
        let (mut effects, mut needs) = (Vec::new(), BTreeMap::<Cell, Vec<Path>>::new());
        machine.interpret(state, &mut self.workspace, &self.questions[question].alternatives, &mut |outcome| {
            match outcome {
                Outcome::Needs(cell, path) => needs.entry(cell).or_default().push(path.into()),
                outcome => {
                    let Effect { flags, step } = Effect::of(outcome);
                    effects
                        .push(KeptEffect { flags, step: step.map(|(signal, writes)| (signal.clone(), writes.into())) });
                }
            }
        });
        let first = self.questions.len();
        let asked = needs.into_iter().map(|(cell, paths)| Question {
            cell: Some(cell),
            parent: question,
            alternatives: paths.into(),
        });
        self.questions.extend(asked);
        Reply { effects: effects.into(), questions: first..self.questions.len() }
    }
}
