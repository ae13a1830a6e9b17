//! Lipton's reduction again, on what a whole program does rather than on what an analysis can show of it.
//!
//! A thread's moves are fused for as long as it only takes locks and makes plain accesses, then through one move that
//! others can tell, and then through those that only let go. That leaves out no state that matters, provided that:
//!
//! - No two plain accesses race. If any could, the first such two are in fused moves that are both possible in one
//!   state, where the search sees them.
//! - The locks taken within one fused move are always taken in one order. A move that finds a lock held ends there.
//! - Only the [`Guesses::disturbers`] free, initialise or destroy anything while other threads run.
//!
//! The last two are checked on each move, and a guess that turns out wrong is revised for the next search.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    execute::{Chooser, Execution, PAUSE, Stop, Wait},
    heap::sees_addresses,
    kin::Kin,
    marks::Marks,
    program::{Operation, Program},
    world::{End, Slot},
};
use crate::{
    analysis::{
        sharing::{Sharing, Site},
        waits,
    },
    spec::{Role, StepId},
};

/// A loop that never synchronises is cut after so many moves.
const MOST_MOVES: usize = 256;
/// Each choice multiplies the ways that a fused move can go.
const MOST_CHOICES: usize = 3;

/// What a reduced search takes for granted until it sees otherwise.
#[derive(Clone)]
pub struct Guesses {
    pub disturbers: BTreeSet<Site>,
    /// One fused move may take several locks.
    pub nests_locks: bool,
    /// No block is kept from leaking only by a pointer that its thread will never use.
    pub drops_pointers: bool,
    pub kin: Kin,
}

impl Guesses {
    pub fn hopeful(program: &Program) -> Self {
        let others = program.functions.iter().filter(|(_, function)| function.role != Role::Main);
        let disturbers = others.flat_map(|(id, function)| function.steps.keys().map(move |step| (id, step))).collect();
        Self { disturbers, nests_locks: true, drops_pointers: true, kin: Kin::ALL }
    }
}

pub struct Fusion<'s> {
    pub guesses: Guesses,
    /// A guess was wrong, so the search must start again.
    pub is_revised: bool,
    /// What `main` has returned.
    pub results: BTreeSet<Vec<i128>>,
    /// The last move commutes with all that other threads can do.
    pub was_silent: bool,
    /// Nothing in the program depends on where a block lies.
    pub renumbers: bool,
    sharing: &'s Sharing,
    marks: Marks,
    /// For each mutex, those that a fused move has asked for after it.
    order: BTreeMap<Slot, Vec<Slot>>,
}

impl<'s> Fusion<'s> {
    pub fn new(program: &Program, sharing: &'s Sharing, guesses: Guesses) -> Self {
        let marks = Marks::new(program.model, sharing, &guesses.disturbers);
        let renumbers = !sees_addresses(&program.model.spec, sharing);
        let (results, order) = (BTreeSet::new(), BTreeMap::new());
        Self { guesses, is_revised: false, results, was_silent: false, renumbers, sharing, marks, order }
    }

    /// Runs a thread that does not wait, through one fused move.
    pub fn advance(&mut self, execution: &mut Execution, choose: &mut Chooser) -> Result<(), Stop> {
        // A thread's first private steps are a move of their own, which the search makes at once.
        let first = execution.frame();
        let mut is_committed = first.step == StepId::ENTRY && self.marks.stretch(first).may_follow;
        let (mut is_silent, mut outcome) = (true, Ok(()));
        execution.log.keeps_reads = true;
        for moves in 1..=MOST_MOVES {
            execution.log.path.get_or_insert_default().clear();
            let touched = execution.world.touched.get_mut().len();
            outcome = execution.advance(choose);
            let has_touched = execution.world.touched.get_mut().len() > touched;
            for &number in execution.log.path.iter().flatten() {
                let Some(&mark) = self.marks.cases.get(number as usize) else {
                    is_silent = false;
                    continue;
                };
                is_committed |= mark.commits;
                is_silent &= !(mark.commits || (mark.is_contested && (mark.touches_memory || has_touched)));
                if let Some(site) = mark.manages.filter(|_| !is_alone(execution)) {
                    self.disturb(execution.program, site);
                }
            }
            if outcome.is_err() || moves == MOST_MOVES || !self.goes_on(execution, is_committed, moves) {
                break;
            }
            execution.log.choices.push(PAUSE);
        }
        let log = &execution.log;
        if let [earlier @ .., last] = &log.acquired[..] {
            earlier.iter().zip(&log.acquired[1..]).for_each(|(a, b)| self.note_order(a.mutex, b.mutex));
            let may_wait = outcome.is_ok() && !is_committed && execution.may_go_on() && self.guesses.nests_locks;
            if let Some(Wait::Mutex(wanted)) = may_wait.then(|| execution.wait()).flatten() {
                self.note_order(last.mutex, wanted);
            }
        }
        self.results.extend(log.result.clone());
        self.was_silent = is_silent
            && outcome.is_ok()
            && log.acquired.is_empty()
            && log.signals.is_empty()
            && execution.world.thread.looping.is_none();
        outcome
    }

    fn goes_on(&self, execution: &Execution, is_committed: bool, moves: usize) -> bool {
        if !execution.may_go_on() || execution.world.thread.asleep_on.is_some() {
            return false;
        }
        let (stretch, log) = (self.marks.stretch(execution.frame()), &*execution.log);
        match execution.step().operation {
            _ if is_committed => stretch.may_follow,
            Some(Operation::Join(..)) => false,
            Some(Operation::Acquire { .. }) if !log.acquired.is_empty() && !self.guesses.nests_locks => false,
            // No leak is looked for in the move that ends the process.
            _ if stretch.may_exit && execution.program.has_heap => false,
            _ if stretch.chooses && log.choices.len() + 1 >= moves + MOST_CHOICES => false,
            _ => execution.wait().is_none(),
        }
    }

    fn disturb(&mut self, program: &Program, site: Site) {
        if self.guesses.disturbers.insert(site) {
            self.is_revised |= Marks::new(program.model, self.sharing, &self.guesses.disturbers) != self.marks;
        }
    }

    fn note_order(&mut self, held: Slot, wanted: Slot) {
        let later = self.order.entry(held).or_default();
        if self.guesses.nests_locks && !later.contains(&wanted) {
            later.push(wanted);
            if waits::behind(held, |it| self.order.get(&it).cloned().unwrap_or_default()).contains(&held) {
                (self.guesses.nests_locks, self.is_revised) = (false, true);
            }
        }
    }
}

fn is_alone(execution: &Execution) -> bool {
    execution.world.rest.ends.iter().all(|&end| end == End::Joined)
}
