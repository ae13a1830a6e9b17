//! A generalised Büchi automaton for the runs that break a formula, built one letter at a time.
//!
//! A state is a set of formulas that the rest of the run must satisfy. A run is accepted if it postpones no `U` for ever.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;

use super::Stop;

/// Of LTL. A condition is a bit of a letter, and the events have the bits after those.
pub enum Formula {
    Constant(bool),
    Condition(usize),
    Event(usize),
    Not(Box<Formula>),
    Next(Box<Formula>),
    And(Box<[Formula; 2]>),
    Or(Box<[Formula; 2]>),
    Same(Box<[Formula; 2]>),
    Until(Box<[Formula; 2]>),
    Release(Box<[Formula; 2]>),
}

/// Fails once the work should stop.
pub type Check<'c> = &'c dyn Fn() -> Result<(), Stop>;

/// A position in [`Automaton::parts`].
type Id = usize;

/// A formula with negation only on its atoms.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Constant(bool),
    /// Its bit in a letter, and whether that is set.
    Atom(usize, bool),
    Next(Id),
    And(Id, Id),
    Or(Id, Id),
    Until(Id, Id),
    Release(Id, Id),
}

#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Debt {
    obligations: BTreeSet<Id>,
    /// A bit for each `U` that the last step postponed.
    pub pending: u64,
}

pub struct Automaton {
    parts: IndexSet<Part>,
    untils: IndexSet<Id>,
    /// Events have the bits from here on.
    conditions: usize,
}

impl Debt {
    /// Whatever follows, the formula is broken.
    pub fn is_settled(&self) -> bool {
        self.obligations.is_empty()
    }

    fn is_within(&self, other: &Self) -> bool {
        self.pending & !other.pending == 0 && self.obligations.is_subset(&other.obligations)
    }
}

impl Automaton {
    /// Also gives the first state.
    pub fn against(formula: &Formula, conditions: usize) -> (Self, Debt) {
        let mut automaton = Self { parts: IndexSet::new(), untils: IndexSet::new(), conditions };
        let [_, negation] = automaton.both_ways(formula);
        (automaton, Debt { obligations: [negation].into(), pending: 0 })
    }

    /// The formula, and its negation.
    fn both_ways(&mut self, formula: &Formula) -> [Id; 2] {
        let mut operands = |pair: &[Formula; 2]| pair.each_ref().map(|it| self.both_ways(it));
        let parts = match formula {
            Formula::Constant(truth) => [*truth, !truth].map(Part::Constant),
            Formula::Condition(bit) => [true, false].map(|is_set| Part::Atom(*bit, is_set)),
            Formula::Event(event) => [true, false].map(|is_set| Part::Atom(self.conditions + event, is_set)),
            Formula::Not(inner) => {
                let [plain, negated] = self.both_ways(inner);
                return [negated, plain];
            }
            Formula::Next(inner) => self.both_ways(inner).map(Part::Next),
            Formula::And(pair) | Formula::Or(pair) | Formula::Until(pair) | Formula::Release(pair) => {
                let [[a, not_a], [b, not_b]] = operands(pair);
                match formula {
                    Formula::And(_) => [Part::And(a, b), Part::Or(not_a, not_b)],
                    Formula::Or(_) => [Part::Or(a, b), Part::And(not_a, not_b)],
                    Formula::Until(_) => [Part::Until(a, b), Part::Release(not_a, not_b)],
                    _ => [Part::Release(a, b), Part::Until(not_a, not_b)],
                }
            }
            Formula::Same(pair) => {
                let [[a, not_a], [b, not_b]] = operands(pair);
                [(b, not_b), (not_b, b)]
                    .map(|(b, not_b)| Part::Or(self.add(Part::And(a, b)), self.add(Part::And(not_a, not_b))))
            }
        };
        parts.map(|part| self.add(part))
    }

    fn add(&mut self, part: Part) -> Id {
        let id = self.parts.insert_full(part).0;
        self.untils.extend(matches!(part, Part::Until(..)).then_some(id));
        id
    }

    /// What may be owed after a position where the atoms in `letter` hold. None owes all that another does.
    pub fn after(&self, debt: &Debt, letter: u64, check: Check) -> Result<Vec<Debt>, Stop> {
        let mut reading = Reading { automaton: self, letter, check, known: HashMap::new() };
        let mut debts = vec![Debt::default()];
        for &obligation in &debt.obligations {
            let ways = reading.ways(obligation)?;
            debts = reading.both(&debts, &ways)?;
        }
        for debt in &mut debts {
            // `a R b` asks for `b` anyway.
            let implied = debt
                .obligations
                .iter()
                .filter_map(|&it| if let Part::Release(_, b) = self.parts[it] { Some(b) } else { None });
            debt.obligations = &debt.obligations - &implied.collect();
        }
        reading.least(debts)
    }

    /// Whether it is paid by this letter over and over.
    pub fn is_paid_by(&self, debt: &Debt, letter: u64) -> bool {
        let mut truths: Vec<bool> = Vec::new();
        for part in &self.parts {
            truths.push(match *part {
                Part::Constant(truth) => truth,
                Part::Atom(bit, is_set) => is_set == (letter >> bit & 1 == 1),
                Part::Next(last) | Part::Until(_, last) | Part::Release(_, last) => truths[last],
                Part::And(a, b) => truths[a] && truths[b],
                Part::Or(a, b) => truths[a] || truths[b],
            });
        }
        debt.obligations.iter().all(|&it| truths[it])
    }

    /// Whether an accepted run could come back to it. Only a `R` brings back what has been met.
    pub fn can_recur(&self, debt: &Debt) -> bool {
        let mut renewed = BTreeSet::new();
        let mut waiting =
            debt.obligations.iter().copied().filter(|&it| matches!(self.parts[it], Part::Release(..))).collect_vec();
        while let Some(id) = waiting.pop() {
            match self.parts[id] {
                _ if !renewed.insert(id) => {}
                Part::Constant(_) | Part::Atom(..) => {}
                Part::Next(a) => waiting.push(a),
                Part::And(a, b) | Part::Or(a, b) | Part::Until(a, b) | Part::Release(a, b) => waiting.extend([a, b]),
            }
        }
        debt.obligations.is_subset(&renewed)
    }
}

struct Reading<'r> {
    automaton: &'r Automaton,
    letter: u64,
    check: Check<'r>,
    known: HashMap<Id, Vec<Debt>>,
}

impl Reading<'_> {
    /// The ways to satisfy a formula from this position on.
    fn ways(&mut self, id: Id) -> Result<Vec<Debt>, Stop> {
        if let Some(ways) = self.known.get(&id) {
            return Ok(ways.clone());
        }
        let owing = |obligation: Id, pending: u64| vec![Debt { obligations: [obligation].into(), pending }];
        let ways = match self.automaton.parts[id] {
            Part::Constant(truth) => Vec::from_iter(truth.then(Debt::default)),
            Part::Atom(bit, is_set) => Vec::from_iter((is_set == (self.letter >> bit & 1 == 1)).then(Debt::default)),
            Part::Next(a) => owing(a, 0),
            Part::And(a, b) | Part::Or(a, b) | Part::Until(a, b) | Part::Release(a, b) => {
                let (a, b) = (self.ways(a)?, self.ways(b)?);
                let bit = self.automaton.untils.get_index_of(&id).map_or(0, |bit| 1 << bit);
                match self.automaton.parts[id] {
                    Part::And(..) => self.both(&a, &b)?,
                    Part::Or(..) => self.least([a, b].concat())?,
                    Part::Until(..) => self.least([b, self.both(&a, &owing(id, bit))?].concat())?,
                    _ => self.both(&b, &[a, owing(id, 0)].concat())?,
                }
            }
        };
        self.known.insert(id, ways.clone());
        Ok(ways)
    }

    fn both(&self, left: &[Debt], right: &[Debt]) -> Result<Vec<Debt>, Stop> {
        let mut joined = Vec::new();
        for a in left {
            (self.check)()?;
            joined.extend(
                right
                    .iter()
                    .map(|b| Debt { obligations: &a.obligations | &b.obligations, pending: a.pending | b.pending }),
            );
        }
        self.least(joined)
    }

    fn least(&self, mut debts: Vec<Debt>) -> Result<Vec<Debt>, Stop> {
        debts.sort_by_key(|debt| debt.obligations.len() + debt.pending.count_ones() as usize);
        let mut least: Vec<Debt> = Vec::new();
        for debt in debts {
            (self.check)()?;
            least.extend((!least.iter().any(|it| it.is_within(&debt))).then_some(debt));
        }
        Ok(least)
    }
}
