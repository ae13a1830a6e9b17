//! What a formula of CTL means, for any engine that can work out where some path of each of three kinds starts.
//!
//! An engine may not know all the moves of some states, so each formula has two sets: where it surely holds, and where it may.

use super::Task;
use crate::{
    evidence::{Answer, Target},
    spec::{
        BuiltIn, RuleId,
        temporal::{Bond, Connective, Paths, Temporal, Tense},
    },
};

#[derive(Clone, Copy)]
pub struct Reading {
    /// Whatever is not known counts as true.
    pub is_generous: bool,
    /// As the operator is written. A spurious wake-up can break what `A` says, but `E` cannot count on one.
    pub paths: Paths,
}

/// Sets of judged states. What they say of other states means nothing.
pub trait Sets {
    type Set: Clone;

    fn atom(&self, position: usize) -> Self::Set;
    fn all(&self) -> Self::Set;
    fn not(&self, set: &Self::Set) -> Self::Set;
    fn and(&self, a: &Self::Set, b: &Self::Set) -> Self::Set;
    /// The states that are judged, or with `paths`, those that such an operator may speak of.
    fn judged(&self, paths: Option<Paths>) -> Self::Set;
    /// The states, in sets that agree on every atom.
    fn letters(&self) -> Vec<Self::Set>;
    /// Where a path starts that keeps to `region` until it is in `goals`, or where more may happen than is known.
    fn reaching(&self, region: &Self::Set, goals: Self::Set, reading: Reading) -> Self::Set;
    /// Where a fair path starts that keeps to `region`.
    fn staying(&self, region: &Self::Set, reading: Reading) -> Self::Set;

    /// `E[a U b]`
    fn until(&self, a: &Self::Set, b: &Self::Set, reading: Reading) -> Self::Set {
        let region = self.or(a, &self.not(&self.judged(None)));
        self.reaching(&region, self.and(b, &self.judged(Some(reading.paths))), reading)
    }

    /// `EG a`
    fn globally(&self, a: &Self::Set, reading: Reading) -> Self::Set {
        self.staying(&self.or(a, &self.not(&self.judged(None))), reading)
    }

    /// `EX a`, where the next state is the next in which some atom has changed.
    fn next(&self, a: &Self::Set, reading: Reading) -> Self::Set {
        let goals = self.and(a, &self.judged(Some(reading.paths)));
        self.letters().iter().fold(self.not(&self.all()), |found, same| {
            let changes = self.reaching(same, self.and(&goals, &self.not(same)), reading);
            let either = self.or(&changes, &self.and(&self.staying(same, reading), a));
            self.or(&found, &self.and(same, &either))
        })
    }

    fn or(&self, a: &Self::Set, b: &Self::Set) -> Self::Set {
        self.not(&self.and(&self.not(a), &self.not(b)))
    }

    /// Where the formula may hold if `is_generous`, and else where it surely does.
    fn truth(&self, formula: &Temporal<usize>, is_generous: bool) -> Self::Set {
        let (truth, falsity) = (|it| self.truth(it, is_generous), |it| self.not(&self.truth(it, !is_generous)));
        // `A` is the opposite of an `E` on the opposites of its operands.
        let of_paths = |paths: &Option<Paths>| {
            let paths = paths.unwrap_or(Paths::All);
            (paths == Paths::Some, Reading { is_generous: is_generous == (paths == Paths::Some), paths })
        };
        let operand = |it, is_plain| if is_plain { truth(it) } else { self.not(&truth(it)) };
        let (is_plain, found) = match formula {
            Temporal::Atom(position) => return self.atom(*position),
            Temporal::Not(inner) => return falsity(inner),
            Temporal::Logic(connective, pair) => {
                let implies = |a, b| self.or(&falsity(a), &truth(b));
                return match (connective, &**pair) {
                    (Connective::And, [a, b]) => self.and(&truth(a), &truth(b)),
                    (Connective::Or, [a, b]) => self.or(&truth(a), &truth(b)),
                    (Connective::Implies, [a, b]) => implies(a, b),
                    (Connective::Same, [a, b]) => self.and(&implies(a, b), &implies(b, a)),
                };
            }
            Temporal::Prefix(paths, tense, inner) => {
                let (is_plain, reading) = of_paths(paths);
                let inner = operand(inner, is_plain);
                match (tense, is_plain) {
                    (Tense::Next, _) => (is_plain, self.next(&inner, reading)),
                    (Tense::Finally, true) | (Tense::Globally, false) => {
                        (is_plain, self.until(&self.all(), &inner, reading))
                    }
                    _ => (is_plain, self.globally(&inner, reading)),
                }
            }
            Temporal::Infix(paths, bond, pair) => {
                let (is_plain, reading) = of_paths(paths);
                let [a, b] = pair.each_ref().map(|it| operand(it, is_plain));
                let (kept, goal) = match (bond, is_plain) {
                    (Bond::Until | Bond::Unless, true) | (Bond::Release, false) => (a, b),
                    _ => (b.clone(), self.and(&a, &b)),
                };
                let (until, must_end) = (self.until(&kept, &goal, reading), (*bond == Bond::Until) == is_plain);
                (is_plain, if must_end { until } else { self.or(&until, &self.globally(&kept, reading)) })
            }
        };
        if is_plain { found } else { self.not(&found) }
    }
}

/// Of `AG (p -> q)`, the part that must hold in each state, and `q`. Of any other formula, there is none.
pub fn invariant<A>(formula: &Temporal<A>) -> Option<[&Temporal<A>; 2]> {
    let Temporal::Prefix(Some(Paths::All), Tense::Globally, inner) = formula else { return None };
    Some([inner, if let Temporal::Logic(Connective::Implies, pair) = &**inner { &pair[1] } else { inner }])
}

/// A proof about the runs of the task's model, with the bounds that it has as one about the C.
pub fn qualified(task: &Task, id: RuleId, answer: Answer) -> Answer {
    let may_deadlock = !task.lessons.excluded.contains(&Target::BuiltIn(BuiltIn::Deadlock));
    match (answer, &task.model.weak_atomic) {
        (Answer::Proved, Some(source)) => {
            Answer::Bounded(format!("every sequentially consistent run; the atomic at {source} allows others"))
        }
        (Answer::Proved, _) if may_deadlock && task.model.judged_in_deadlock.contains(&id) => {
            Answer::Bounded("every run in which no thread blocks for good part-way through an update".into())
        }
        (answer, _) => answer,
    }
}
