//! Plays a [`System`] on numbers, and notes which cells each outcome depends on.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use itertools::Itertools;

use super::{
    control::{self, ASLEEP, OUTCOME, PHASE, TIMED, TURN},
    system::{Formula, Meaning, Statement, System, Transition, Variant},
    term::{Node, Slot, Term},
};
use crate::spec::BinaryOp;

pub type Cell = usize;
/// Cells with their values, in rising order of cell.
pub type Values = Vec<(Cell, i32)>;

/// A move with more steps than this, in all its ways, ends the run as out of range.
const MAX_STEPS: usize = 4_096;

/// One way in which a move can go.
pub struct Way {
    pub writes: Values,
    pub labels: Vec<String>,
}

/// What there is to know of a state, apart from the model's own conditions.
#[derive(Clone, Copy)]
pub enum Fact<'f> {
    Holds(&'f Term),
    /// The run has left the model's bounds, or met what is not modelled.
    IsCutShort,
    /// No run-time error has stopped it either.
    IsSound,
    HasStarted,
    /// Only a signal is sure to wake this actor.
    Sleeps(usize),
    /// The model allows that nobody moves.
    MayRest,
}

pub struct Board<'s> {
    system: &'s System,
    first_cells: HashMap<&'s str, Cell>,
    /// Of each thread, and last of what no thread does.
    transitions: Vec<Vec<&'s Transition>>,
    /// A move ends where it changes one of these.
    watched: Vec<Cell>,
    pub start: Vec<i32>,
}

impl<'s> Board<'s> {
    pub fn new(system: &'s System) -> Self {
        let (mut first_cells, mut start) = (HashMap::new(), Vec::new());
        for variable in &system.variables {
            first_cells.insert(&*variable.name, start.len());
            start.extend(variable.initial.iter().map(|it| it.range.low as i32));
        }
        let of = |thread: Option<usize>| {
            let own = system.processes.iter().filter(|it| {
                it.threads.map_or(thread.is_none(), |all| thread.is_some_and(|it| all.contains(it as i128)))
            });
            own.flat_map(|it| &it.transitions).filter(|it| it.meaning != Meaning::Bookkeeping).collect()
        };
        let transitions = (0..system.bounds.threads()).map(Some).chain([None]).map(of).collect();
        let watched = system.formulas.iter().flat_map(|it| it.claim.atoms()).map(|it| first_cells[&**it]).collect();
        let mut board = Self { system, first_cells, transitions, watched, start };
        let mut play = Play::new(&board, &board.start, 0);
        system.starts.iter().filter(|it| it.0 == Variant::Plain).for_each(|it| play.run(&it.1.block.statements));
        play.writes.into_iter().for_each(|(cell, value)| board.start[cell] = value);
        board
    }

    pub fn actors(&self) -> usize {
        self.transitions.len()
    }

    /// The cells that decide it, and whether it is so.
    pub fn test(&self, state: &[i32], fact: Fact) -> (Values, bool) {
        let (mut play, has) = (Play::new(self, state, 0), |name| self.first_cells.contains_key(name));
        let outcome = |symbols: [control::Symbol; 2]| Term::any(symbols.map(|it| OUTCOME.read().equals(it)));
        let condition = match fact {
            Fact::Holds(condition) => condition.clone(),
            Fact::IsCutShort => outcome([control::OUT_OF_RANGE, control::NOT_MODELLED]),
            Fact::IsSound => outcome([control::GOING, control::ENDED]),
            Fact::HasStarted => PHASE.read().equals(control::RUNNING),
            Fact::Sleeps(actor) => {
                let is_set = |it: control::Control| {
                    Term::truth(has(it.name) && actor + 1 < self.actors())
                        .and(it.read_of(&(actor as i128).into()).differs(0))
                };
                is_set(ASLEEP).and(is_set(TIMED).not())
            }
            Fact::MayRest => {
                let own = self.system.processes.iter().filter(|it| it.threads.is_none()).flat_map(|it| &it.transitions);
                Term::any(
                    own.filter(|it| it.meaning == Meaning::Bookkeeping && it.inputs.is_empty())
                        .map(|it| it.guard.clone()),
                )
            }
        };
        let holds = play.value(&condition) != 0;
        (play.into_reads(), holds)
    }

    /// The cells that decide how the actor can move, and each way. A move goes on while no other thread may come between.
    pub fn moves(&self, state: &[i32], actor: usize) -> (Values, Vec<Way>) {
        let (mut play, mut ways) = (Play::new(self, state, actor), Vec::new());
        let (mut pending, mut seen) = (vec![(BTreeMap::new(), Vec::new())], BTreeSet::new());
        while let Some((mut writes, labels)) = pending.pop() {
            let before = pending.len();
            play.writes.clone_from(&writes);
            let mut goes_on = labels.is_empty() || play.keeps_turn();
            // A thread that comes round with no choice to make loops for ever, and the others go on. With a choice, the
            // move is not followed.
            if goes_on && (!seen.insert(writes.clone()) || seen.len() > MAX_STEPS) {
                let is_trapped = before + ways.len() == 0 && seen.len() <= MAX_STEPS;
                let (variable, value) =
                    if is_trapped { (TURN, control::NOBODY) } else { (OUTCOME, control::OUT_OF_RANGE) };
                writes.insert(self.first_cells[variable.name], value.1 as i32);
                goes_on = false;
            }
            // A return stays apart, so that it shows whether a call gets there.
            let is_next = |it: &&&Transition| goes_on && (labels.is_empty() || it.meaning != Meaning::Return);
            for transition in self.transitions[actor].iter().filter(is_next) {
                for inputs in transition
                    .inputs
                    .iter()
                    .map(|it| it.values.iter().map(|value| (&*it.name, *value as i64)))
                    .multi_cartesian_product()
                {
                    play.named = inputs;
                    if play.value(&transition.guard) != 0 {
                        let thread = (actor + 1 < self.actors()).then_some(actor as i64);
                        let values =
                            thread.into_iter().chain(play.named.iter().map(|it| it.1)).map(|it| format!(".{it}"));
                        let label = format!("{}{}", transition.event, values.format(""));
                        play.run(&transition.block.statements);
                        pending.push((
                            std::mem::replace(&mut play.writes, writes.clone()),
                            [&labels[..], &[label]].concat(),
                        ));
                    }
                }
            }
            if pending.len() == before && !labels.is_empty() {
                ways.push(Way { writes: writes.into_iter().collect(), labels });
            }
        }
        (play.into_reads(), ways)
    }
}

struct Play<'p> {
    board: &'p Board<'p>,
    state: &'p [i32],
    actor: usize,
    writes: BTreeMap<Cell, i32>,
    /// Of cells that it had not written.
    reads: Vec<Cell>,
    /// The inputs and the scratch variables.
    named: Vec<(&'p str, i64)>,
}

impl<'p> Play<'p> {
    fn new(board: &'p Board, state: &'p [i32], actor: usize) -> Self {
        Self { board, state, actor, writes: BTreeMap::new(), reads: Vec::new(), named: Vec::new() }
    }

    fn into_reads(self) -> Values {
        self.reads.into_iter().sorted_unstable().dedup().map(|it| (it, self.state[it])).collect()
    }

    /// The first judged state is one that must be seen, whatever its atoms are.
    fn keeps_turn(&mut self) -> bool {
        let has_turn = self.value(&TURN.read()) == self.actor as i64;
        let stage = |it: &Formula| self.board.first_cells[&*it.stage];
        let mut stages = self.board.system.formulas.iter().map(stage).filter(|it| self.writes.contains_key(it));
        let mut atoms = self.board.watched.iter().filter_map(|cell| Some((*cell, *self.writes.get(cell)?)));
        let mut before = |cell: Cell| {
            self.reads.push(cell);
            self.state[cell]
        };
        has_turn && stages.all(|it| before(it) != 0) && atoms.all(|(cell, now)| before(cell) == now)
    }

    fn cell(&mut self, slot: &Slot) -> Option<Cell> {
        let first = *self.board.first_cells.get(&*slot.variable)?;
        Some(first + slot.index.as_ref().map_or(0, |it| self.value(it) as usize))
    }

    fn name(&self, name: &str) -> Option<i64> {
        self.named.iter().rev().find(|it| it.0 == name).map(|it| it.1)
    }

    fn value(&mut self, term: &Term) -> i64 {
        match term.node() {
            Node::Truth(value) => (*value).into(),
            Node::Number(value) | Node::Constant(_, value) => *value as i64,
            Node::Bound(name) => self.name(name).unwrap_or(self.actor as i64),
            Node::Read(slot) => match self.cell(slot) {
                Some(cell) if let Some(&written) = self.writes.get(&cell) => written.into(),
                Some(cell) => {
                    self.reads.push(cell);
                    self.state[cell].into()
                }
                None => self.name(&slot.variable).unwrap_or(0),
            },
            Node::PowerOfTwo(exponent) => 1 << self.value(exponent),
            Node::Not(condition) => (self.value(condition) == 0).into(),
            Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) => {
                let (deciding, start) = (i64::from(*op == BinaryOp::Or), self.reads.len());
                if self.value(a) == deciding {
                    return deciding;
                }
                let (middle, value) = (self.reads.len(), self.value(b));
                if value == deciding {
                    self.reads.drain(start..middle);
                }
                value
            }
            Node::Binary(op, a, b) => match (op, self.value(a), self.value(b)) {
                (BinaryOp::Add, a, b) => a + b,
                (BinaryOp::Sub, a, b) => a - b,
                (BinaryOp::Mul, a, b) => a * b,
                (BinaryOp::Div, a, b) => a / b,
                (BinaryOp::Rem, a, b) => a % b,
                (BinaryOp::Lt | BinaryOp::Ge, a, b) => ((a < b) == (*op == BinaryOp::Lt)).into(),
                (BinaryOp::Gt | BinaryOp::Le, a, b) => ((a > b) == (*op == BinaryOp::Gt)).into(),
                (_, a, b) => ((a == b) == (*op == BinaryOp::Eq)).into(),
            },
        }
    }

    fn run(&mut self, statements: &'p [Statement]) {
        for statement in statements {
            match statement {
                Statement::Note(_) => {}
                Statement::If(condition, then, otherwise) => {
                    let arm = if self.value(condition) != 0 { then } else { otherwise };
                    self.run(arm);
                }
                Statement::Stop(outcome) => {
                    let outcome = self.value(outcome) as i32;
                    self.writes.insert(self.board.first_cells[OUTCOME.name], outcome);
                }
                Statement::Set(slot, value) => match (self.cell(slot), self.value(value)) {
                    (Some(cell), value) => _ = self.writes.insert(cell, value as i32),
                    (None, value) => self.named.push((&slot.variable, value)),
                },
            }
        }
    }
}
