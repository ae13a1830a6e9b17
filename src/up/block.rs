//! Builds the statements of one transition, keeping track of what its tests have shown about cells.

use std::mem;

use super::{
    control::{OUT_OF_RANGE, going},
    system::{Body, Statement},
    term::{Range, Slot, Term},
};
use crate::spec::{BinaryOp, Name};

/// A term with more nodes than this is stored before it is used twice, so that text grows linearly.
const MAX_REPEATED_SIZE: usize = 16;
/// The same in a guard, which has nowhere to store it and so is given up on.
const MAX_REPEATED_SIZE_IN_GUARD: usize = 200;
/// How many checks may put the rest of a block in their `else`. The others are followed by a test.
const MAX_NESTED_CHECKS: usize = 3;

#[derive(Default)]
pub struct Block {
    statements: Vec<Statement>,
    facts: Vec<(Term, Range)>,
    scratch: Vec<Name>,
    /// It is of use only if it does nothing but stop the run.
    pub is_guard: bool,
}

/// What [`Block::open`] set aside.
pub struct Outer {
    statements: Vec<Statement>,
    facts: usize,
}

impl Block {
    pub fn for_guard() -> Self {
        Self { is_guard: true, ..Self::default() }
    }

    pub fn note(&mut self, text: String) {
        self.statements.push(Statement::Note(text));
    }

    pub fn set(&mut self, slot: Slot, value: impl Into<Term>) {
        for (cell, range) in &mut self.facts {
            if cell.reads(&|variable| *variable == slot.variable) {
                *range = Range::ALL;
            }
        }
        self.statements.push(Statement::Set(slot, value.into()));
    }

    pub fn set_if(&mut self, condition: &Term, slot: Slot, value: impl Into<Term>) {
        let outer = self.open(condition);
        self.set(slot, value);
        self.close_if(outer, condition);
    }

    /// Sets the slot to one value or the other.
    pub fn set_either(&mut self, condition: &Term, slot: Slot, then: impl Into<Term>, otherwise: impl Into<Term>) {
        let [then, otherwise] = [then.into(), otherwise.into()].map(|value| {
            let outer = self.open(&Term::truth(true));
            self.set(slot.clone(), value);
            self.close(outer)
        });
        self.branch(condition, then, otherwise);
    }

    pub fn stop(&mut self, outcome: impl Into<Term>) {
        self.statements.push(Statement::Stop(outcome.into()));
    }

    pub fn stop_if(&mut self, condition: &Term, outcome: impl Into<Term>) {
        self.branch(condition, vec![Statement::Stop(outcome.into())], Vec::new());
        self.facts.extend(condition.implications(false));
    }

    /// Starts an arm that runs only if the condition holds.
    pub fn open(&mut self, condition: &Term) -> Outer {
        let outer = Outer { statements: mem::take(&mut self.statements), facts: self.facts.len() };
        self.facts.extend(condition.implications(true));
        outer
    }

    /// Ends the arm, and gives its statements.
    pub fn close(&mut self, outer: Outer) -> Vec<Statement> {
        self.facts.truncate(outer.facts);
        mem::replace(&mut self.statements, outer.statements)
    }

    /// Ends an arm that has no `else`.
    pub fn close_if(&mut self, outer: Outer, condition: &Term) {
        let then = self.close(outer);
        self.branch(condition, then, Vec::new());
    }

    pub fn branch(&mut self, condition: &Term, then: Vec<Statement>, otherwise: Vec<Statement>) {
        let acts = |arm: &[Statement]| arm.iter().any(|statement| !matches!(statement, Statement::Note(_)));
        match (condition.value(), acts(&then), acts(&otherwise)) {
            (Some(value), ..) => self.statements.extend(if value == 1 { then } else { otherwise }),
            (_, false, false) => {}
            (_, false, true) => self.statements.push(Statement::If(condition.not(), otherwise, Vec::new())),
            (_, true, false) => self.statements.push(Statement::If(condition.clone(), then, Vec::new())),
            (_, true, true) => self.statements.push(Statement::If(condition.clone(), then, otherwise)),
        }
    }

    /// Reads a cell, with the range that the tests on the way here leave it.
    pub fn read(&self, slot: &Slot, range: Range) -> Term {
        let cell = slot.read(range);
        self.facts.iter().filter(|(known, _)| *known == cell).fold(cell.clone(), |cell, (_, range)| cell.within(*range))
    }

    /// The condition, or its value if a test on the way here has shown that.
    pub fn known(&self, condition: Term) -> Term {
        let shown = self.facts.iter().find(|(fact, range)| range.low == range.high && *fact == condition);
        shown
            .filter(|_| condition.value().is_none())
            .map_or(condition.clone(), |(_, range)| Term::truth(range.low == 1))
    }

    pub fn lies_in(&self, value: &Term, range: Range) -> Term {
        let ends = [(BinaryOp::Ge, range.low), (BinaryOp::Le, range.high)];
        Term::all(ends.map(|(op, end)| self.known(value.compare(op, end)))).and(Term::truth(!range.is_empty()))
    }

    pub fn new_scratch(&mut self) -> Slot {
        let slot = Slot::scalar(&format!("tmp{}", self.scratch.len() + 1));
        self.scratch.push(slot.variable.clone());
        slot
    }

    /// The number's present value, whatever is stored later.
    pub fn saved(&mut self, value: &Term) -> Term {
        let slot = self.new_scratch();
        self.set(slot.clone(), value);
        slot.read(value.range)
    }

    /// The number in a form that is short enough to repeat.
    pub fn short(&mut self, value: &Term) -> Term {
        let limit = if self.is_guard { MAX_REPEATED_SIZE_IN_GUARD } else { MAX_REPEATED_SIZE };
        if value.size > limit && !value.wide { self.saved(value) } else { value.clone() }
    }

    /// The condition in a form that is short enough to repeat.
    pub fn short_condition(&mut self, condition: &Term) -> Term {
        if condition.size > MAX_REPEATED_SIZE && !self.is_guard {
            self.select(condition, 1, 0).equals(1)
        } else {
            condition.clone()
        }
    }

    /// Neither number is wide. The one that is not chosen is not evaluated.
    pub fn select(&mut self, condition: &Term, then: impl Into<Term>, otherwise: impl Into<Term>) -> Term {
        let (then, otherwise) = (then.into(), otherwise.into());
        if let Some(value) = condition.value() {
            return if value == 1 { then } else { otherwise };
        }
        let (slot, range) = (self.new_scratch(), then.range.join(otherwise.range));
        self.set_either(condition, slot.clone(), then, otherwise);
        slot.read(range)
    }

    /// Ends the run as out of range unless the number lies in `range`. The result is never wide.
    pub fn confined(&mut self, value: &Term, range: Range) -> Term {
        let range = range.meet(Range::WORD);
        if value.wide || range.meet(value.range).is_empty() {
            self.stop(OUT_OF_RANGE);
            return 0.max(range.low).min(range.high).into();
        }
        if range.includes(value.range) {
            return value.clone();
        }
        let value = self.short(value);
        self.stop_if(&value.outside(range), OUT_OF_RANGE);
        value.within(range)
    }

    /// The condition under which the block stops the run, if it can do nothing else.
    pub fn stop_condition(&self) -> Option<Term> {
        only_stops(&self.statements)
    }

    /// Gives what was built, and starts afresh.
    pub fn finish(&mut self) -> Body {
        let Self { statements, scratch, .. } = mem::take(self);
        Body { scratch, statements: skip_after_stops(statements).0 }
    }
}

/// No target can leave a block early, so what follows a possible stop is put under a test. Also
/// says whether the statements may stop the run.
fn skip_after_stops(statements: Vec<Statement>) -> (Vec<Statement>, bool) {
    // Only the last statement of a group may stop the run.
    let (mut groups, mut group) = (Vec::new(), Vec::new());
    for statement in statements {
        let ends = matches!(statement, Statement::Stop(_));
        let (statement, may_stop) = match statement {
            Statement::If(condition, then, otherwise) => {
                let (then, otherwise) = (skip_after_stops(then), skip_after_stops(otherwise));
                (Statement::If(condition, then.0, otherwise.0), then.1 || otherwise.1)
            }
            other => (other, ends),
        };
        group.push(statement);
        if may_stop {
            groups.push(mem::take(&mut group));
        }
        if ends {
            break;
        }
    }
    let may_stop = !groups.is_empty();
    groups.push(group);
    groups.retain(|group| group.iter().any(|statement| !matches!(statement, Statement::Note(_))));
    for _ in 0..MAX_NESTED_CHECKS {
        let [.., checking, rest] = &mut groups[..] else { break };
        match checking.last_mut() {
            Some(Statement::If(_, then, otherwise))
                if matches!((&then[..], &otherwise[..]), ([Statement::Stop(_)], [])) =>
            {
                *otherwise = mem::take(rest);
            }
            _ => break,
        }
        groups.pop();
    }
    let mut groups = groups.into_iter();
    let mut flat = groups.next().unwrap_or_default();
    flat.extend(groups.map(|group| Statement::If(going(), group, Vec::new())));
    (flat, may_stop)
}

fn only_stops(statements: &[Statement]) -> Option<Term> {
    statements.iter().try_fold(Term::truth(false), |stops, statement| match statement {
        Statement::Stop(_) => Some(stops.or(Term::truth(true))),
        Statement::If(condition, then, otherwise) if otherwise.is_empty() => {
            Some(stops.or(condition.and(only_stops(then)?)))
        }
        _ => None,
    })
}
