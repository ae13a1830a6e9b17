//! Joins clauses into one condition. A clause may leave out its subject, or its comparison, and take a neighbour's.

use itertools::Itertools;

use super::{conditions::Condition, values::Test};
use crate::{
    requirements::{Formula, Term},
    spec::BinaryOp::{self, And, Or},
};

pub const MIXED: &str = "it mixes \"and\" with \"or\"";
const AFTER_NOT: &str = "the \"not\" could cover what follows it, or not; repeat the subject";
const BEFORE_NOT: &str = "the denial could cover what comes before it, or not; write the condition as one C expression";

pub enum Clause {
    Alone(Term),
    Compared(Term, Test),
    /// About the subject of the comparison before it.
    Continued {
        test: Test,
        has_verb: bool,
    },
    Holds(Formula),
    DoesNotHold(Term),
    Call(Option<Term>, Formula),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Joiner {
    And,
    Or,
    /// An *and* that joins only subjects.
    AsWellAs,
}

impl Joiner {
    fn op(self) -> BinaryOp {
        if self == Self::Or { Or } else { And }
    }
}

/// `listed` are joined by commas. `reworded` gives the sentence with this C in the condition's place.
pub fn join(
    first: Clause,
    listed: Vec<Clause>,
    joined: Vec<(Joiner, Clause)>,
    reworded: impl Fn(&str) -> String,
) -> Condition {
    let joiner = joined.first().map(|(joiner, _)| *joiner);
    let ops =
        listed.iter().map(|_| joiner.map_or(And, Joiner::op)).chain(joined.iter().map(|it| it.0.op())).collect_vec();
    let clauses = [first].into_iter().chain(listed).chain(joined.into_iter().map(|it| it.1)).collect_vec();
    let functions =
        clauses.iter().filter_map(|it| if let Clause::Call(function, _) = it { Some(function.clone()) } else { None });
    let formulas = (0..clauses.len()).map(|at| formula(&clauses, at, joiner)).collect_vec();
    let grouped = |inner: BinaryOp| {
        let marked = [inner].into_iter().chain(ops.iter().copied()).zip(formulas.iter().cloned()).collect_vec();
        let joined = |(first, a), (op, b)| (first, Formula::binary(op, a, b));
        let groups = marked.chunk_by(|_, (next, _)| *next == inner).filter_map(|it| it.iter().cloned().reduce(joined));
        groups.reduce(joined).map(|(_, whole)| whole)
    };
    let mixed = || {
        let choices = [And, Or].into_iter().filter_map(|inner| grouped(inner)?.in_c());
        let choices = choices.map(|code| format!("\"{}\"", reworded(&code))).join(" or ");
        let advice =
            if choices.is_empty() { "write a sentence for each case".into() } else { format!("try {choices}") };
        Formula::Unclear(format!("{MIXED}; {advice}"))
    };
    let formula = ops.iter().all_equal().then(|| grouped(And)).flatten().unwrap_or_else(mixed);
    Condition { formula, joiner: joiner.map(Joiner::op), functions: functions.collect() }
}

fn formula(clauses: &[Clause], at: usize, joiner: Option<Joiner>) -> Formula {
    let before = last_comparison(&clauses[..at]);
    match &clauses[at] {
        Clause::Compared(subject, test) => test.clone().of(&Formula::Term(subject.clone())),
        Clause::Holds(formula) | Clause::Call(_, formula) => formula.clone(),
        Clause::DoesNotHold(term) => Formula::Term(term.clone()).negated(),
        Clause::Continued { test, has_verb } => match before {
            Some((_, earlier)) if earlier.is_negated() && !has_verb => Formula::Unclear(AFTER_NOT.into()),
            Some((subject, _)) => test.clone().of(&Formula::Term(subject.clone())),
            None => Formula::Unclear("one of its comparisons has no subject; name it".into()),
        },
        Clause::Alone(term) => {
            let next = clauses[at..].iter().find(|it| !matches!(it, Clause::Alone(_)));
            let after = next.and_then(comparison);
            // As in "`a > 0` or `b > 0` is false".
            let is_denied = after.is_some_and(|(subject, test)| subject.is_condition() && !test.is_truth());
            if is_denied || matches!(next, Some(Clause::DoesNotHold(_))) {
                return Formula::Unclear(BEFORE_NOT.into());
            }
            let joins_subjects = |(_, test): &(_, &Test)| joiner != Some(Joiner::And) || test.is_plural();
            let (after, is_or) = (after.filter(joins_subjects), joiner == Some(Joiner::Or));
            let is_worded = |it: &Clause| !matches!(it, Clause::Alone(_) | Clause::Holds(_) | Clause::DoesNotHold(_));
            let is_doubtful = match is_or {
                true => clauses.iter().any(is_worded),
                false => after.is_some() || before.is_some_and(|(_, test)| !test.is_equality()),
            };
            let as_operand = before.filter(|(_, test)| is_or && test.is_one_of_a_choice());
            let as_subject = after.filter(|_| before.is_none_or(|(_, test)| test.has_only_literals()));
            let equals =
                |(subject, _): (&Term, _)| Test::new(BinaryOp::Eq, term.clone()).of(&Formula::Term(subject.clone()));
            let joined = Formula::Joined {
                term: term.clone(),
                as_operand: as_operand.map(equals).map(Box::new),
                as_subject: as_subject.map(|(_, test)| Box::new(test.clone().of(&Formula::Term(term.clone())))),
            };
            if is_doubtful { joined } else { Formula::Term(term.clone()) }
        }
    }
}

/// The subject that the clauses end on, with the last thing that they say of it.
fn last_comparison(clauses: &[Clause]) -> Option<(&Term, &Test)> {
    clauses.iter().fold(None, |last, clause| match clause {
        Clause::Alone(_) => last,
        Clause::Continued { test, .. } => last.map(|(subject, _)| (subject, test)),
        whole => comparison(whole),
    })
}

fn comparison(clause: &Clause) -> Option<(&Term, &Test)> {
    if let Clause::Compared(subject, test) = clause { Some((subject, test)) } else { None }
}
