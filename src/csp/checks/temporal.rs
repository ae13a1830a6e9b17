//! `|=`: searches the product of the process and the automaton for a run that breaks the formula.
//!
//! One cell of a state holds what the automaton is owed there, and one holds which event atom the state was entered by.

use hashbrown::{HashMap, HashSet};
use indexmap::IndexSet;
use itertools::Itertools;

use super::{
    Answer, Fairness, Verdict,
    exploration::{Exploration, FOUND, Interruption, Job, Observer, PASSED_ON, Plan},
    lasso::{Lassos, Repetition},
};
use crate::{
    csp::{
        machine::{CONDITION_FAULT, CONDITIONS, Codes, FAULT, IDLE, MOVES},
        syntax::{Cell, Process, Temporal},
    },
    search::{
        Arrow, DEFERRED, Keep, Layout, PASSING, Search, Successors,
        automaton::{Automaton, Debt},
        known_length, with_known_length,
    },
};

struct Product<'t> {
    temporal: &'t Temporal,
    automaton: Automaton,
    /// The cells of the debt and of the event.
    cells: [Cell; 2],
    debts: IndexSet<Debt>,
    /// By a debt's code and a letter: a range of `choices`, or None if the formula is then broken.
    transitions: HashMap<(u32, u64), Option<[u32; 2]>>,
    choices: Vec<Choice>,
    /// By a label's code: one more than its position among the event atoms, or 0.
    events: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Choice {
    debt: u32,
    /// [`PASSING`], unless it could be on an accepted cycle.
    passing: u32,
}

#[derive(Default)]
struct Notes {
    wanted: HashSet<(u32, u64)>,
    choices: Vec<[u32; 2]>,
    spare: Successors,
}

pub fn check(job: &Job, process: Process, temporal: &Temporal, fairness: Fairness) -> Answer {
    let tells_labels = fairness != Fairness::None || !temporal.events.is_empty();
    let plan = Plan { process, conditions: temporal.conditions.clone(), tells_labels, keep: Keep::Some };
    let product = |codes: &Codes| {
        let (automaton, first) = Automaton::against(&temporal.formula, temporal.conditions.len());
        let (cells, debts, (transitions, choices, events)) =
            (codes.observers_cells(), [first].into(), Default::default());
        Ok(Product { temporal, automaton, cells, debts, transitions, choices, events })
    };
    job.explore(plan, product, |exploration| search(exploration, fairness))
}

fn search(exploration: &mut Exploration<Product>, fairness: Fairness) -> Result<Answer, Interruption> {
    let mut lassos = Lassos::new(fairness);
    while let Some(flagged) = exploration.next_level()? {
        if let Some(state) = exploration.least(&flagged, FOUND) {
            return Ok(exploration
                .story_to(state)?
                .answer(Verdict::Fails, "this run breaks the formula, whatever follows"));
        }
        if let Some(state) = exploration.least(&flagged, CONDITION_FAULT) {
            let mut story = exploration.story_to(state)?;
            let fault = exploration.space.machine.conditions.iter().find_map(|it| story.run().holds(it).err());
            return Err(fault.map_or(Interruption::Unconfirmed, |fault| story.fault(&fault)));
        }
        let (search, product) = (&exploration.search, &exploration.space.observer);
        let pending = |state| product.debts[search.code(state, product.cells[0]) as usize].pending;
        if let Some(lasso) = lassos.look(search, pending)? {
            let (story, Repetition(repetition)) = lasso.tell(exploration)?;
            return Ok(story.answer(Verdict::Fails, format!("this run breaks the formula: {repetition}")));
        }
    }
    Ok(Answer::new(Verdict::Holds, None))
}

impl Product<'_> {
    fn multiply<const LENGTH: usize>(
        &self,
        layout: &Layout,
        steps: &Successors,
        choices: &[[u32; 2]],
        product: &mut Successors,
    ) {
        let [debt, event] = self.cells.map(|cell| layout.field(cell));
        for (&Arrow { source, label }, row) in
            steps.arrows.iter().zip(steps.rows.chunks_exact(known_length::<LENGTH>(layout.words())))
        {
            let ([start, end], atom) =
                (choices[source as usize], self.events.get(label as usize).copied().unwrap_or(0));
            for choice in &self.choices[start as usize..end as usize] {
                let row = product.push(Arrow { source, label: label | choice.passing }, row);
                debt.set(row, choice.debt);
                event.set(row, atom);
            }
        }
    }
}

impl Observer for Product<'_> {
    type Notes = Notes;

    fn observe(&self, notes: &mut Notes, layout: &Layout, rows: &[u64], successors: &mut Successors) {
        let ([debt, event], Notes { wanted, choices, spare: steps }) =
            (self.cells.map(|cell| layout.field(cell)), notes);
        std::mem::swap(steps, successors);
        successors.restart(steps.flags.len());
        choices.clear();
        for ((source, row), new_flags) in (0..).zip(rows.chunks_exact(layout.words())).zip(&mut successors.flags) {
            let flags = steps.flags[source as usize];
            let key =
                (debt.get(row), flags & CONDITIONS | (1 << event.get(row) >> 1) << self.temporal.conditions.len());
            let (more, range) = match self.transitions.get(&key) {
                _ if flags & CONDITION_FAULT != 0 => (CONDITION_FAULT, [0; 2]),
                Some(Some(range)) => (0, *range),
                Some(None) => (FOUND, [0; 2]),
                None => {
                    wanted.insert(key);
                    (DEFERRED, [0; 2])
                }
            };
            // An error in a step that the formula no longer cares about is not met.
            *new_flags = more | flags & if range[0] == range[1] { DEFERRED } else { PASSED_ON };
            choices.push(range);
            if flags & (MOVES | FAULT) == 0 {
                steps.push(Arrow { source, label: IDLE }, row);
            }
        }
        with_known_length!(LENGTH = layout.words() => self.multiply::<LENGTH>(layout, steps, choices, successors));
    }

    fn learn(&mut self, notes: Vec<&mut Notes>, codes: &mut Codes, search: &mut Search) -> Result<(), Interruption> {
        if self.events.is_empty() {
            for (atom, label) in (1..).zip(&self.temporal.events) {
                let code = codes.admit_label(label.clone()) as usize;
                self.events.resize(self.events.len().max(code + 1), 0);
                self.events[code] = atom;
                search.fit(self.cells[1], atom);
            }
        }
        for key @ (code, letter) in notes.into_iter().flat_map(|notes| notes.wanted.drain()).sorted_unstable().dedup() {
            let (start, debt) = (self.choices.len() as u32, &self.debts[code as usize]);
            let (recurs, debts) =
                (self.automaton.can_recur(debt), self.automaton.after(debt, letter, &|| search.check())?);
            if debts.iter().any(Debt::is_settled) {
                self.transitions.insert(key, None);
                continue;
            }
            for next in debts {
                let passing = if recurs && self.automaton.can_recur(&next) { 0 } else { PASSING };
                let debt = self.debts.insert_full(next).0 as u32;
                search.fit(self.cells[0], debt);
                self.choices.push(Choice { debt, passing });
            }
            self.transitions.insert(key, Some([start, self.choices.len() as u32]));
        }
        Ok(())
    }
}
