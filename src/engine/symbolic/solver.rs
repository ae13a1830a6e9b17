//! Asks Z3 which of some conditions can hold. Its effort is counted, not timed, so that answers repeat.
//!
//! Each question goes first to integers, then to bits, and last to a solver that simplifies before it starts.

use std::{cell::RefCell, time::Instant};

use z3::{Params, SatResult, ast::Bool};

use super::{integers::Integers, quantifiers::ground, session::Budget, term::Term};
use crate::{analysis::flow::Truth, limits::Limits, spec::IntType};

/// In Z3's resource units, of which it gets through a few million a second on bits, and fewer on integers.
const INTEGER_EFFORT: u32 = 40_000;
/// Where bits would take many gates, so that integers are the better hope.
const LARGE_INTEGER_EFFORT: u32 = 600_000;
const QUICK_EFFORT: u32 = 150_000;
const FULL_EFFORT: u32 = 3_000_000;
const VALUE_PATIENCE: u32 = FULL_EFFORT / 2;
/// Z3 does not count the work of turning a formula into gates, so a larger one is not tried on bits.
pub(super) const MAX_GATES: u64 = 150_000;

pub struct Solver<'l> {
    limits: &'l Limits,
    on_integers: z3::Solver,
    on_bits: z3::Solver,
    /// How much more effort it may spend on questions that it does not settle.
    patience: u64,
    is_for_proofs: bool,
    /// What `on_integers` is now allowed.
    integer_effort: u32,
    /// Once this is spent, it settles nothing more.
    pub allowance: Option<Budget<'l>>,
}

/// Values under which some condition holds.
pub struct Solution<'i> {
    pub(super) model: z3::Model,
    /// Set if the model is of the translation.
    pub(super) integers: Option<&'i RefCell<Integers>>,
}

impl Solution<'_> {
    pub fn holds(&self, condition: &Term) -> bool {
        self.satisfies(&self.integers.map_or_else(|| condition.bool(), |it| it.borrow_mut().bool(&condition.bool())))
    }

    /// The formula is in the model's own terms.
    pub(super) fn satisfies(&self, formula: &Bool) -> bool {
        // Z3 forgets what it has worked out whenever it is asked to make up missing values.
        [false, true].into_iter().find_map(|completes| self.model.eval(formula, completes)?.as_bool()) == Some(true)
    }

    pub fn value(&self, term: &Term, int: IntType) -> i128 {
        let number = match self.integers {
            Some(integers) => Some(integers.borrow_mut().unsigned(&term.bits(int))),
            None => Some(term.bits(int).to_int(false)),
        };
        int.wrap(number.and_then(|number| self.model.eval(&number, true)?.as_u128()).unwrap_or(0) as i128)
    }
}

impl<'l> Solver<'l> {
    pub fn for_proofs(limits: &'l Limits) -> Self {
        Self { is_for_proofs: true, ..Self::new(limits, 3 * FULL_EFFORT) }
    }

    /// It gives up sooner, since it mostly looks for what is not there.
    pub fn for_values(limits: &'l Limits) -> Self {
        Self::new(limits, VALUE_PATIENCE)
    }

    fn new(limits: &'l Limits, patience: u32) -> Self {
        let [on_integers, on_bits] = [INTEGER_EFFORT, QUICK_EFFORT].map(|effort| solver(effort, None));
        let patience = u64::from(patience) * if limits.exhaustive { 4 } else { 1 };
        Self {
            limits,
            on_integers,
            on_bits,
            patience,
            is_for_proofs: false,
            integer_effort: INTEGER_EFFORT,
            allowance: None,
        }
    }

    /// Counts effort that went into making formulas.
    pub fn spend(&mut self, effort: usize) {
        self.patience = self.patience.saturating_sub(effort as u64);
    }

    pub fn is_tired(&self) -> bool {
        self.patience == 0 || self.has_stopped()
    }

    pub fn has_stopped(&self) -> bool {
        self.allowance.as_ref().map_or(self.limits.expired(), Budget::is_spent)
    }

    /// Takes back what lifted budgets add to the search for values.
    pub fn be_brief(&mut self) {
        self.patience = self.patience.min(VALUE_PATIENCE.into());
    }

    /// Whether each condition can hold along with `facts`. `found` sees a solution for each that can.
    pub fn decide(
        &mut self,
        facts: &[Bool],
        conditions: &[Term],
        mut found: impl FnMut(usize, &Solution),
    ) -> Vec<Truth> {
        let grounded = ground(facts, conditions);
        let (facts, conditions) = grounded.as_ref().map_or((facts, conditions), |(facts, it)| (facts, it));
        let mut answers = vec![Truth::No; conditions.len()];
        let open: Vec<_> = (0..conditions.len()).filter(|&index| !conditions[index].is_false()).collect();
        if open.is_empty() {
            return answers;
        }
        // The formulas are given once, each behind a flag, since reading them costs more than most checks.
        let (integers, facts) = (RefCell::new(Integers::given(facts)), Bool::and(facts));
        let flags: Vec<_> = conditions.iter().map(|_| Bool::fresh_const("c")).collect();
        self.on_integers.push();
        self.on_integers.assert(integers.borrow_mut().bool(&facts));
        open.iter().for_each(|&index| {
            self.on_integers.assert(flags[index].implies(integers.borrow_mut().bool(&conditions[index].bool())))
        });
        integers.borrow().ranges.iter().for_each(|range| self.on_integers.assert(range));
        let is_large = self.is_for_proofs && !self.is_tired() && integers.borrow().gates > MAX_GATES / 8;
        self.integer_effort = if is_large { LARGE_INTEGER_EFFORT } else { INTEGER_EFFORT };
        self.on_integers.set_params(&parameters(self.integer_effort, None));

        let mut batches = vec![open];
        while let Some(mut batch) = batches.pop() {
            let (size, any) = (batch.len(), Term::any(batch.iter().map(|&index| conditions[index].clone())));
            let flagged = Bool::or(&batch.iter().map(|&index| flags[index].clone()).collect::<Vec<_>>());
            match self.check(&flagged, &Bool::and(&[facts.clone(), any.bool()]), &integers, size == 1) {
                Ok(solution) => {
                    for index in batch.extract_if(.., |index| size == 1 || solution.holds(&conditions[*index])) {
                        answers[index] = Truth::Yes;
                        found(index, &solution);
                    }
                    batches.extend(batch.chunks(if batch.len() < size { size } else { 1 }).map(<[usize]>::to_vec));
                }
                Err(Truth::No) => {}
                Err(_) if size == 1 || self.is_tired() => {
                    batch.into_iter().for_each(|index| answers[index] = Truth::Maybe)
                }
                Err(_) => batches.extend(batch.chunks(size.div_ceil(4)).map(<[usize]>::to_vec)),
            }
        }
        self.on_integers.pop(1);
        answers
    }

    /// `flagged` asks on integers what `formula` asks on bits.
    fn check<'i>(
        &mut self,
        flagged: &Bool,
        formula: &Bool,
        integers: &'i RefCell<Integers>,
        tries_hard: bool,
    ) -> Result<Solution<'i>, Truth> {
        if self.has_stopped() {
            return Err(Truth::Maybe);
        }
        let exactly = Bool::and(&integers.borrow().exact_if);
        let is_exact = |model: &z3::Model| model.eval(&exactly, true).and_then(|it| it.as_bool()) == Some(true);
        let first = ask_within(&self.on_integers, flagged);
        let is_unsettled = matches!(first, Err(Truth::Maybe));
        match first {
            Ok(model) if is_exact(&model) => return Ok(Solution { model, integers: Some(integers) }),
            Ok(_) if let Ok(model) = ask_within(&self.on_integers, &Bool::and(&[flagged.clone(), exactly.clone()])) => {
                return Ok(Solution { model, integers: Some(integers) });
            }
            Err(Truth::No) => return Err(Truth::No),
            Err(_) => self.spend((self.integer_effort - INTEGER_EFFORT) as usize),
            Ok(_) => {}
        }
        let gates = integers.borrow().gates;
        let mut answer = Err(Truth::Maybe);
        if gates <= if self.is_tired() { MAX_GATES / 16 } else { MAX_GATES } {
            answer = ask_within(&self.on_bits, formula);
            self.patience = self.patience.saturating_sub(gates.saturating_sub(MAX_GATES / 16));
        }
        if matches!(answer, Err(Truth::Maybe)) && is_unsettled && self.is_refuted_at_length(flagged) {
            return Err(Truth::No);
        }
        let mut wasted = QUICK_EFFORT;
        if tries_hard && matches!(answer, Err(Truth::Maybe)) && !self.is_tired() && gates <= 8 * MAX_GATES {
            wasted = self.patience.min(FULL_EFFORT.into()) as u32;
            answer = ask(&solver(wasted, self.limits.deadline), formula);
        }
        if matches!(answer, Err(Truth::Maybe)) {
            self.patience = self.patience.saturating_sub(wasted.into());
        }
        answer.map(|model| Solution { model, integers: None })
    }

    /// Sums of a few wide numbers take few gates, yet only integers settle them.
    fn is_refuted_at_length(&mut self, flagged: &Bool) -> bool {
        if !self.is_for_proofs || self.is_tired() || self.integer_effort == LARGE_INTEGER_EFFORT {
            return false;
        }
        self.integer_effort = LARGE_INTEGER_EFFORT;
        self.on_integers.set_params(&parameters(self.integer_effort, None));
        matches!(ask_within(&self.on_integers, flagged), Err(Truth::No))
    }
}

pub fn solver(effort: u32, deadline: Option<Instant>) -> z3::Solver {
    let solver = z3::Solver::new();
    solver.set_params(&parameters(effort, deadline));
    solver
}

pub(super) fn parameters(effort: u32, deadline: Option<Instant>) -> Params {
    let mut params = Params::new();
    params.set_u32("rlimit", effort);
    // Cuts multiply coefficients; see `integers`.
    params.set_bool("arith.enable_hnf", false);
    params.set_u32("arith.branch_cut_ratio", 1 << 30);
    if let Some(deadline) = deadline {
        params.set_u32(
            "timeout",
            deadline.saturating_duration_since(Instant::now()).as_millis().clamp(1, 1 << 30) as u32,
        );
    }
    params
}

/// Leaves the solver as it was.
pub fn ask_within(solver: &z3::Solver, formula: &Bool) -> Result<z3::Model, Truth> {
    solver.push();
    let answer = ask(solver, formula);
    solver.pop(1);
    answer
}

fn ask(solver: &z3::Solver, formula: &Bool) -> Result<z3::Model, Truth> {
    solver.assert(formula);
    match solver.check() {
        SatResult::Sat => solver.get_model().ok_or(Truth::Maybe),
        SatResult::Unsat => Err(Truth::No),
        SatResult::Unknown => Err(Truth::Maybe),
    }
}
