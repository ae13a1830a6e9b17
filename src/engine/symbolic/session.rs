//! Asks about many formulas that have most of their parts in common, as a learner does. It only ever finds solutions.

use std::{cell::RefCell, rc::Rc};

use indexmap::IndexMap;
use itertools::Itertools;
use z3::{SatResult, StatisticsValue, ast::Bool};

use super::{
    integers::Integers,
    solver::{Solution, ask_within, solver},
    term::Term,
};
use crate::{analysis::flow::Truth, limits::Limits};

/// In Z3's resource units, for one question on integers or on bits.
const INTEGER_EFFORT: u32 = 600_000;
const BIT_EFFORT: u32 = 150_000;
/// A solution that only integers have is asked for again on bits, if they take no more gates than this.
const MAX_GATES: u64 = 20_000;
const LEAST_RETIRED: usize = 40;

/// An allowance of effort, which every solver's work counts against.
#[derive(Clone)]
pub struct Budget<'l> {
    limits: &'l Limits,
    meter: Rc<z3::Solver>,
    until: u64,
}

impl<'l> Budget<'l> {
    pub fn new(limits: &'l Limits, effort: u64) -> Self {
        Self { limits, meter: Rc::new(z3::Solver::new()), until: u64::MAX }.part(effort)
    }

    /// So much from now on, if that much is left. It is four times more where budgets are lifted.
    pub fn part(&self, effort: u64) -> Self {
        let until = self.spent() + effort * if self.limits.exhaustive { 4 } else { 1 };
        Self { until: until.min(self.until), ..self.clone() }
    }

    /// So much from now on, whatever is left.
    pub fn renewed(&self, effort: u64) -> Self {
        Self { until: u64::MAX, ..self.clone() }.part(effort)
    }

    pub fn is_spent(&self) -> bool {
        self.spent() >= self.until || self.limits.expired()
    }

    fn spent(&self) -> u64 {
        match self.meter.get_statistics().value("rlimit count") {
            Some(StatisticsValue::UInt(count)) => count.into(),
            Some(StatisticsValue::Double(count)) => count as u64,
            None => 0,
        }
    }
}

pub struct Session {
    on_integers: z3::Solver,
    on_bits: z3::Solver,
    integers: RefCell<Integers>,
    /// How many of the translation's ranges the solver has.
    ranges: usize,
    /// For each part of the last formula, the flag that stands for it.
    flags: IndexMap<Bool, Bool>,
    /// How many flags the solver has that are of no more use.
    retired: usize,
}

impl Session {
    /// The facts are part of every formula.
    pub fn new(facts: &[Bool]) -> Self {
        let [on_integers, on_bits] = [INTEGER_EFFORT, BIT_EFFORT].map(|effort| solver(effort, None));
        let (facts, mut integers) = (Bool::and(facts), Integers::given(facts));
        let translated = integers.bool(&facts);
        integers.ranges.push(translated);
        on_bits.assert(facts);
        Self { on_integers, on_bits, integers: integers.into(), ranges: 0, retired: 0, flags: IndexMap::new() }
    }

    /// Values under which all the parts hold, if some are soon found. They may do so only as integers.
    pub fn find(&mut self, parts: &[Term], budget: &Budget) -> Option<Solution<'_>> {
        (!budget.is_spent() && !parts.iter().any(Term::is_false)).then_some(())?;
        let parts = parts.iter().map(Term::bool).unique().collect_vec();
        // Z3 gives a value to every part that it has ever had, so it starts again when most are of no more use.
        if self.retired > parts.len().max(LEAST_RETIRED) {
            (self.on_integers, self.flags, self.ranges, self.retired) =
                (solver(INTEGER_EFFORT, None), IndexMap::new(), 0, 0);
        }
        let mut unused = std::mem::take(&mut self.flags);
        for part in &parts {
            let flag = unused.swap_remove(part).unwrap_or_else(|| {
                let flag = Bool::fresh_const("p");
                self.on_integers.assert(flag.implies(self.integers.get_mut().bool(part)));
                flag
            });
            self.flags.insert(part.clone(), flag);
        }
        self.retired += unused.len();
        let retired = unused.into_values().map(|flag| flag.not());
        let Integers { ranges, exact_if, gates, .. } = &*self.integers.borrow();
        retired.chain(ranges[self.ranges..].iter().cloned()).for_each(|fact| self.on_integers.assert(fact));
        self.ranges = ranges.len();

        let answer = self.on_integers.check_assumptions(&parts.iter().map(|it| self.flags[it].clone()).collect_vec());
        let model = (answer == SatResult::Sat).then(|| self.on_integers.get_model()).flatten();
        let mut found = model.map(|model| Solution { model, integers: Some(&self.integers) });
        if *gates <= MAX_GATES && found.as_ref().is_some_and(|it| !it.satisfies(&Bool::and(exact_if))) {
            match ask_within(&self.on_bits, &Bool::and(&parts)) {
                Err(Truth::Maybe) => {}
                answer => found = answer.ok().map(|model| Solution { model, integers: None }),
            }
        }

        found
    }
}
