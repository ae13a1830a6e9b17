//! The accesses of a symbolic run that would race if open values made their indexes or pointers meet.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::{
    analysis::points_to::Object,
    engine::symbolic::{
        evaluate::{Hit, Scope},
        memory::Owner,
        term::{OFFSET, Term},
    },
    spec::{BinaryOp, Case, Expr, Place},
};

const MOST_ACCESSES: usize = 200;
const MOST_ASKED: usize = 8;

#[derive(Default)]
pub struct Clashes {
    /// What no lock protects at every access.
    racy: BTreeSet<Object>,
    /// Each with its thread, and whether it writes.
    accesses: Vec<(Hit, usize, bool)>,
    /// So many have been paired with those before them.
    paired: usize,
}

impl Clashes {
    pub fn among(racy: BTreeSet<Object>) -> Self {
        Self { racy, ..Self::default() }
    }

    /// The accesses of a case that is taken on the runs where `guard` holds.
    pub fn of_case(&self, scope: Scope, case: &Case, guard: &Term) -> Vec<(Hit, usize, bool)> {
        if self.racy.is_empty() || self.accesses.len() >= MOST_ACCESSES {
            return Vec::new();
        }
        let reads = case.reads.iter().map(|it| &it.place).chain(case.expressions().flat_map(Expr::reads));
        let places = reads.map(|it| (it, false)).chain(case.updates.iter().map(|it| (&it.place, true)));
        let is_picked = |(place, _): &(&Place, bool)| place.is_shared() && place.operands().next().is_some();
        let is_racy =
            |hit: &Hit| matches!(hit.key.owner, Owner::Object(it) if self.racy.contains(&scope.memory.object(it)));
        let hits = places.filter(is_picked).unique().flat_map(|(place, writes)| {
            let hits = scope.locate(place).into_iter().filter(is_racy);
            hits.map(move |hit| (Hit { condition: guard.and(&hit.condition), ..hit }, scope.frame.thread, writes))
        });
        hits.collect()
    }

    pub fn add(&mut self, accesses: Vec<(Hit, usize, bool)>) {
        self.accesses.extend(accesses);
    }

    /// For some of the accesses since it was last asked, when another thread's has been to the same cell.
    pub fn take(&mut self) -> Vec<Term> {
        let new = std::mem::replace(&mut self.paired, self.accesses.len())..self.accesses.len();
        let clash = |later: usize| {
            let (hit, thread, writes) = &self.accesses[later];
            let rivals =
                self.accesses[..later].iter().filter(|it| it.0.key == hit.key && it.1 != *thread && (it.2 || *writes));
            let meetings = rivals.map(|(other, ..)| (other, other.offset.binary(BinaryOp::Eq, OFFSET, &hit.offset)));
            let open = meetings.filter(|(_, meets)| meets.as_const().is_none());
            hit.condition.and(&Term::any(open.map(|(other, meets)| other.condition.and(&meets))))
        };
        new.map(clash).filter(|it| !it.is_false()).take(MOST_ASKED).collect()
    }
}
