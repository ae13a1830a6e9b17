//! How much one attempt at the analysis may do. It is four times more where budgets are lifted.

use std::cell::Cell;

use super::{Result, Stop};
use crate::engine::{Task, symbolic::session::Budget};

const EVALUATIONS: u64 = 500_000;
/// As much work as so many evaluations, however easy it is.
const COST_OF_A_QUESTION: u64 = 20;
/// In Z3's resource units, for all questions together.
const EFFORT: u64 = 8_000_000;
/// Code with a heap but no list gets this part, as it has little to gain.
const WITHOUT_LISTS: u64 = 8;

pub struct Allowance<'l> {
    evaluations: Cell<u64>,
    effort: Budget<'l>,
}

impl<'l> Allowance<'l> {
    pub fn new(task: &Task<'l>) -> Self {
        let divisor = if task.spec.involves_lists() { 1 } else { WITHOUT_LISTS };
        let evaluations = EVALUATIONS / divisor * if task.limits.exhaustive { 4 } else { 1 };
        Self { evaluations: evaluations.into(), effort: Budget::new(task.limits, EFFORT / divisor) }
    }

    pub fn is_spent(&self) -> bool {
        self.evaluations.get() == 0 || self.effort.is_spent()
    }

    pub fn pay_for_evaluation(&self) -> Result<()> {
        self.evaluations.set(self.evaluations.get().checked_sub(1).ok_or_else(too_many)?);
        Ok(())
    }

    pub fn pay_for_question(&self) -> Result<()> {
        self.evaluations.update(|it| it.saturating_sub(COST_OF_A_QUESTION));
        if self.is_spent() { Err(too_many()) } else { Ok(()) }
    }
}

fn too_many() -> Stop {
    Stop::GiveUp("there are too many shapes".into())
}
