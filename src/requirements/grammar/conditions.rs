//! Conditions: clauses joined by *and*, or by *or*.

use nom::{
    Parser,
    branch::alt,
    combinator::{opt, value},
    multi::many_m_n,
    sequence::preceded,
};

use super::{MAX_LIST, NO_MATCH, Parsed, Reader, values::Test};
use crate::{
    requirements::{Formula, Term},
    spec::BinaryOp,
};

pub const MIXED: &str = "it mixes \"and\" with \"or\"; write the condition as one C expression, with brackets";

pub struct Condition {
    pub formula: Formula,
    /// What joins its clauses, if it has several.
    pub joiner: Option<BinaryOp>,
    /// The functions whose calls it speaks of. `None` is *it*.
    pub functions: Vec<Option<Term>>,
}

enum Clause {
    Alone(Term),
    Compared(Term, Test),
    Holds(Formula),
    Call(Option<Term>, Formula),
}

impl<'a> Reader<'a> {
    /// Takes "`a`, `b` and `c`" too.
    pub(super) fn condition(&self, text: &'a str) -> Parsed<'a, Condition> {
        alt((self.part(Self::series), self.part(Self::condition_without_commas))).parse(text)
    }

    /// A condition on the state and the arguments alone.
    pub(super) fn plain_condition(&self, text: &'a str) -> Parsed<'a, Condition> {
        self.condition(text).and_then(|found| if found.1.functions.is_empty() { Ok(found) } else { Err(NO_MATCH) })
    }

    pub(super) fn condition_without_commas(&self, text: &'a str) -> Parsed<'a, Condition> {
        let clauses = (self.part(Self::clause), self.joined_clauses(0));
        clauses.map(|(first, joined)| join(first, Vec::new(), joined)).parse(text)
    }

    fn series(&self, text: &'a str) -> Parsed<'a, Condition> {
        let clauses = (self.list(Self::clause, &self.words.conditions.comma), self.joined_clauses(1));
        clauses.map(|((first, listed), joined)| join(first, listed, joined)).parse(text)
    }

    fn joined_clauses(&self, least: usize) -> impl Parser<&'a str, Output = Vec<(BinaryOp, Clause)>, Error = ()> {
        let words = &self.words.conditions;
        let joiner = alt((value(BinaryOp::And, self.words(&words.and)), value(BinaryOp::Or, self.words(&words.or))));
        many_m_n(least, MAX_LIST, (joiner, self.part(Self::clause)))
    }

    fn clause(&self, text: &'a str) -> Parsed<'a, Clause> {
        let words = &self.words.conditions;
        let result = |words| self.pair(words, Self::callee, Self::returned);
        let compared = |(subject, test)| match test {
            Some(test) => Clause::Compared(subject, test),
            None => Clause::Alone(subject),
        };
        alt((
            result(&words.returns).map(|(function, result)| Clause::Call(function, result)),
            result(&words.does_not_return).map(|(function, result)| Clause::Call(function, result.negated())),
            (self.phrase(&words.is_called, Self::callee))
                .map(|function| Clause::Call(function, Formula::Term(self.bare("true", text)))),
            self.phrase(&words.does_not_hold, Self::subject).map(|term| Clause::Holds(Formula::Term(term).negated())),
            self.phrase(&words.holds, Self::subject).map(|term| Clause::Holds(Formula::Term(term))),
            (self.part(Self::subject), opt(self.part(Self::predicate))).map(compared),
        ))
        .parse(text)
    }

    fn predicate(&self, text: &'a str) -> Parsed<'a, Test> {
        let words = &self.words.conditions;
        alt((
            preceded(self.words(&words.is_not), self.part(Self::quality)).map(Test::negated),
            preceded(self.words(&words.does_not), self.part(Self::relation)).map(Test::negated),
            preceded(self.words(&words.is), self.part(Self::quality)),
            self.part(Self::relation),
        ))
        .parse(text)
    }

    /// A function, or `None` for *it*.
    pub(super) fn callee(&self, text: &'a str) -> Parsed<'a, Option<Term>> {
        let named = self.part(Self::function).map(Some);
        let word_for_it = self.words(&self.words.values.it).map(|()| None);
        alt((named, word_for_it)).parse(text)
    }
}

fn join(first: Clause, listed: Vec<Clause>, joined: Vec<(BinaryOp, Clause)>) -> Condition {
    let joiner = joined.first().map(|(op, _)| *op);
    let is_mixed = joined.iter().any(|(op, _)| Some(*op) != joiner);
    let rest: Vec<Clause> = listed.into_iter().chain(joined.into_iter().map(|(_, clause)| clause)).collect();

    // "`a` or `b` is zero" and "`x` exceeds `a` and `b`" are not two clauses each.
    let is_worded = |clause: &Clause| matches!(clause, Clause::Compared(..) | Clause::Call(..));
    let mut is_doubtful = joiner == Some(BinaryOp::Or) && (is_worded(&first) || rest.iter().any(is_worded));
    let mut functions = Vec::new();
    let mut formula = |clause| match clause {
        Clause::Alone(term) if is_doubtful => Formula::Clause(term),
        Clause::Alone(term) => Formula::Term(term),
        Clause::Compared(subject, test) => {
            is_doubtful |= !test.is_equality();
            test.of(&Formula::Term(subject))
        }
        Clause::Holds(formula) => formula,
        Clause::Call(function, formula) => {
            functions.push(function);
            formula
        }
    };
    let formula = Formula::chain(joiner.unwrap_or(BinaryOp::And), formula(first), rest.into_iter().map(formula));
    Condition { formula: if is_mixed { Formula::Ambiguous(MIXED) } else { formula }, joiner, functions }
}
