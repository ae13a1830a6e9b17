//! Conditions: clauses joined by *and*, or by *or*.

use nom::{
    Parser,
    branch::alt,
    combinator::{consumed, not, opt, peek, value, verify},
    multi::many_m_n,
    sequence::{preceded, terminated},
};

use super::{
    MAX_LIST, NO_MATCH, Parsed, Reader,
    clauses::{self, Clause, Joiner},
    values::Test,
};
use crate::{
    requirements::{Formula, Term},
    spec::{BinaryOp, Happening},
};

pub struct Condition {
    pub formula: Formula,
    /// What joins its clauses, if it has several.
    pub joiner: Option<BinaryOp>,
    /// The functions whose calls it speaks of. `None` is *it*.
    pub functions: Vec<Option<Term>>,
}

impl<'a> Reader<'a> {
    /// Takes "`a`, `b` and `c`" too.
    pub(super) fn condition(&self, text: &'a str) -> Parsed<'a, Condition> {
        let words = &self.words.conditions;
        let listed = many_m_n(1, MAX_LIST, preceded(self.words(&words.comma), self.part(Self::later_clause)));
        let series = consumed((self.part(Self::first_clause), listed, self.joined_clauses(1)))
            .map(|(written, (first, listed, joined))| self.joined(written, first, listed, joined));
        alt((series, self.part(Self::condition_without_commas))).parse(text)
    }

    /// A condition on the state and the arguments alone.
    pub(super) fn plain_condition(&self, text: &'a str) -> Parsed<'a, Condition> {
        self.condition(text).and_then(|found| if found.1.functions.is_empty() { Ok(found) } else { Err(NO_MATCH) })
    }

    pub(super) fn condition_without_commas(&self, text: &'a str) -> Parsed<'a, Condition> {
        let clauses = consumed((self.part(Self::first_clause), self.joined_clauses(0)));
        clauses.map(|(written, (first, joined))| self.joined(written, first, Vec::new(), joined)).parse(text)
    }

    /// What follows *on*: *success*, *failure*, *any error*, or a term.
    pub(super) fn occasion(&self, text: &'a str) -> Parsed<'a, Condition> {
        let words = &self.words.outcomes;
        let own = |words, is_failure| self.words(words).map(move |()| Clause::Call(None, self.outcome(is_failure)));
        let occasion = alt((
            |text| self.defined_clause(text, true),
            own(&words.success, false),
            own(&words.failure, true),
            self.words(&words.an_error).map(|()| Clause::Call(None, Formula::Happens(self.glossary.any_error()))),
        ));
        occasion.map(|clause| self.joined("", clause, Vec::new(), Vec::new())).parse(text)
    }

    fn joined(&self, written: &str, first: Clause, listed: Vec<Clause>, joined: Vec<(Joiner, Clause)>) -> Condition {
        clauses::join(first, listed, joined, |code| {
            let sentence = self.sentence.text.replacen(written.trim(), &format!("`{code}`"), 1);
            crate::requirements::passage::one_line(&sentence)
        })
    }

    fn joined_clauses(&self, least: usize) -> impl Parser<&'a str, Output = Vec<(Joiner, Clause)>, Error = ()> {
        let words = &self.words.conditions;
        let joiner = alt((
            value(Joiner::Or, self.words(&words.or)),
            value(Joiner::And, self.words(&words.and)),
            value(Joiner::AsWellAs, self.words(&words.as_well_as)),
        ));
        // In "return 1 if `P` and 0 otherwise", the condition ends at `P`.
        let is_last_value = (self.words(&self.words.rules.otherwise), self.part(Self::end));
        many_m_n(least, MAX_LIST, (joiner, terminated(self.part(Self::later_clause), not(is_last_value))))
    }

    fn first_clause(&self, text: &'a str) -> Parsed<'a, Clause> {
        let opened = preceded(self.words(&self.words.conditions.opener), self.part(Self::clause));
        alt((|text| self.defined_clause(text, false), opened, self.part(Self::clause))).parse(text)
    }

    /// It may go on from the clause before: "`x` is 0 or *negative*", "`x` is 0 or *1*".
    fn later_clause(&self, text: &'a str) -> Parsed<'a, Clause> {
        let ends = || not(self.part(Self::predicate));
        let verbless = terminated(alt((self.part(Self::relation), self.part(Self::kind))), ends());
        alt((
            |text| self.defined_clause(text, false),
            verbless.map(|test| Clause::Continued { test, has_verb: false }),
            self.part(Self::predicate).map(|test| Clause::Continued { test, has_verb: true }),
            terminated(self.part(Self::constant), ends()).map(Clause::Alone),
            self.part(Self::clause),
        ))
        .parse(text)
    }

    /// A term that stands for a whole clause. One that is only a value is left to the other rules, unless it `must_be` one.
    fn defined_clause(&self, text: &'a str, must_be: bool) -> Parsed<'a, Clause> {
        let (rest, (meaning, definition)) = self.defined_either_way(text, Self::condition)?;
        let is_value = matches!(meaning.formula, Formula::Term(_)) && !definition.is_statement && !must_be;
        if is_value || self.predicate(rest).is_ok() {
            return Err(NO_MATCH);
        }
        let formula = if definition.is_negated { meaning.formula.negated() } else { meaning.formula };
        Ok((rest, if meaning.functions.is_empty() { Clause::Holds(formula) } else { Clause::Call(None, formula) }))
    }

    fn clause(&self, text: &'a str) -> Parsed<'a, Clause> {
        let words = &self.words.conditions;
        let compared = |(subject, test)| match test {
            Some(test) => Clause::Compared(subject, test),
            None => Clause::Alone(subject),
        };
        let unheld = self.phrase(&words.is_not_held, Self::subject).map(|mutex| held(mutex).negated());
        let stated = alt((
            self.phrase(&words.is_held, Self::subject).map(held),
            unheld,
            self.phrase(&words.not, Self::subject).map(|term| Formula::Term(term).negated()),
            self.phrase(&words.holds, Self::subject).map(Formula::Term),
        ));
        alt((
            |text| self.defined_clause(text, false),
            self.part(Self::mishap).map(|formula| Clause::Call(None, formula)),
            self.part(Self::about_a_call),
            stated.map(Clause::Holds),
            self.phrase(&words.does_not_hold, Self::subject).map(Clause::DoesNotHold),
            (self.part(Self::subject), opt(self.part(Self::predicate))).map(compared),
        ))
        .parse(text)
    }

    /// What may go wrong in any call.
    fn mishap(&self, text: &'a str) -> Parsed<'a, Formula> {
        let words = &self.words.outcomes;
        let error = || Formula::Happens(self.glossary.any_error());
        let no_memory = || Formula::happens(Happening::AllocationFails, []);
        let is_blank = |it: &(bool, bool)| it.0 || it.1;
        let blank = (
            opt(self.words(&self.words.values.null)).map(|it| it.is_some()),
            opt((opt(self.words(&self.words.conditions.or)), self.words(&self.words.values.zero)))
                .map(|it| it.is_some()),
        );
        alt((
            self.words(&words.any_error).map(|()| error()),
            self.words(&words.no_error).map(|()| error().negated()),
            self.words(&words.allocation_fails).map(|()| no_memory()),
            self.words(&words.allocation_succeeds).map(|()| no_memory().negated()),
            preceded(self.words(&self.words.conditions.any_argument_is), verify(blank, is_blank))
                .map(|(is_null, is_zero)| Formula::AnyArgument { is_null, is_zero }),
        ))
        .parse(text)
    }

    fn about_a_call(&self, text: &'a str) -> Parsed<'a, Clause> {
        let (words, outcomes) = (&self.words.conditions, &self.words.outcomes);
        let result = |words| self.pair(words, Self::callee, Self::returned);
        let ends = |words, is_failure: bool| {
            self.phrase(words, Self::callee).map(move |callee| match callee {
                Some(other) if !self.is_subject(Some(&other)) => {
                    let fails = Formula::Happens(self.glossary.failure_of(other));
                    Clause::Call(None, if is_failure { fails } else { fails.negated() })
                }
                own => Clause::Call(own, self.outcome(is_failure)),
            })
        };
        let gives = |callee: Option<Term>, result: Formula| match callee.as_ref().zip(result.in_c()) {
            Some((other, code)) if !self.is_subject(Some(other)) => {
                let condition = Term { text: code, quoted: false, ..other.clone() };
                Clause::Call(None, Formula::happens(Happening::Fails, [other.clone(), condition]))
            }
            _ => Clause::Call(callee, result),
        };
        alt((
            result(&words.returns).map(|(function, result)| gives(function, result)),
            result(&words.does_not_return).map(|(function, result)| gives(function, result.negated())),
            ends(&outcomes.fails, true),
            ends(&outcomes.succeeds, false),
            (self.phrase(&words.is_called, Self::callee))
                .map(|function| Clause::Call(function, Formula::Term(self.bare("true", text)))),
        ))
        .parse(text)
    }

    fn predicate(&self, text: &'a str) -> Parsed<'a, Test> {
        let words = &self.words.conditions;
        let test = alt((
            preceded(self.words(&words.is_not), self.part(Self::quality)).map(Test::negated),
            preceded(self.words(&words.does_not), self.part(Self::relation)).map(Test::negated),
            preceded(self.words(&words.is), self.part(Self::quality)),
            self.part(Self::relation),
        ));
        (opt(peek(self.words(&words.plural))), test).map(|(plural, test)| test.of_several(plural.is_some())).parse(text)
    }

    /// A function, or `None` for *it*.
    pub(super) fn callee(&self, text: &'a str) -> Parsed<'a, Option<Term>> {
        let named = self.part(Self::function).map(Some);
        let word_for_it = self.words(&self.words.values.it).map(|()| None);
        alt((named, word_for_it)).parse(text)
    }
}

fn held(mutex: Term) -> Formula {
    Formula::Term(Term { text: format!("held({})", mutex.text), ..mutex })
}
