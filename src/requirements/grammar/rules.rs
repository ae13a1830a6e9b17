//! Requirements: a claim, with conditions before or after it.

use nom::{
    Parser,
    branch::alt,
    combinator::{opt, peek, value},
    multi::many_m_n,
    sequence::{preceded, terminated},
};

use super::{
    MAX_LIST, NO_MATCH, Parsed, Reader,
    conditions::Condition,
    meaning::{Claim, Limit, Statement},
    values::Test,
};
use crate::{
    requirements::{Formula, Term, pattern::Pattern},
    spec::{
        BinaryOp::{self, *},
        BuiltIn,
    },
};

/// How many conditions may stand before a claim.
const MAX_LIMITS: usize = 3;

const NEVER_BOTH: &str =
    "it could forbid each of these, or only all at once; write two sentences, or \"shall never both hold\"";

type Part<'a, T> = fn(&Reader<'a>, &'a str) -> Parsed<'a, T>;

impl<'a> Reader<'a> {
    /// The whole sentence: a statement, and any that are joined to it by *otherwise*.
    pub(super) fn statements(&self) -> Result<Vec<Statement>, nom::Err<()>> {
        let statements = many_m_n(1, MAX_LIST, self.part(Self::statement));
        Ok(terminated(statements, self.part(Self::end)).parse(&self.sentence.text)?.1)
    }

    fn statement(&self, text: &'a str) -> Parsed<'a, Statement> {
        let words = &self.words.rules;
        let (text, otherwise) = opt(self.words(&words.otherwise)).parse(text)?;
        let claims: [Part<Claim>; 7] = [
            Self::only_changes,
            Self::call,
            Self::change,
            Self::state,
            Self::result_only_if,
            Self::possibility,
            Self::freedom,
        ];
        // In "While `a`, `b` and `c` shall hold", the comma ends the condition.
        for condition in [Self::condition as Part<Condition>, Self::condition_without_commas] {
            let leading = self.limit([&words.when, &words.unless, &words.once], condition);
            let (text, mut limits) = many_m_n(0, MAX_LIMITS, leading).parse(text)?;
            for claim in claims {
                let trailing = [&words.trailing_when, &words.trailing_unless, &words.trailing_once];
                let end = peek(alt((self.part(Self::end), self.words(&words.otherwise))));
                let whole = (self.part(claim), opt(self.limit(trailing, Self::condition)), end).parse(text);
                if let Ok((rest, (claim, limit, ()))) = whole {
                    limits.extend(limit);
                    return Ok((rest, Statement { is_otherwise: otherwise.is_some(), limits, claim }));
                }
            }
        }
        Err(NO_MATCH)
    }

    fn limit(
        &self,
        [when, unless, once]: [&'a Pattern; 3],
        condition: Part<'a, Condition>,
    ) -> impl Parser<&'a str, Output = Limit, Error = ()> {
        let negated = |it: Condition| Limit::When(Condition { formula: it.formula.negated(), ..it });
        alt((
            self.phrase(when, condition).map(Limit::When),
            self.phrase(unless, condition).map(negated),
            self.phrase(once, condition).map(Limit::Once),
        ))
    }

    fn call(&self, text: &'a str) -> Parsed<'a, Claim> {
        let call = (opt(self.part(Self::callee)), self.part(Self::responses));
        call.map(|(function, ensures)| Claim::Call(function.flatten(), ensures)).parse(text)
    }

    fn result_only_if(&self, text: &'a str) -> Parsed<'a, Claim> {
        let returns: Part<_> =
            |reader, text| reader.pair(&reader.words.rules.may_return, Self::callee, Self::returned).parse(text);
        let claim = |((function, result), condition): ((_, _), Condition)| Claim::OnlyIf {
            function,
            result,
            condition: condition.formula,
        };
        self.pair(&self.words.rules.only_if, returns, Self::plain_condition).map(claim).parse(text)
    }

    fn only_changes(&self, text: &'a str) -> Parsed<'a, Claim> {
        let rule = self.pair(&self.words.rules.only_changes, Self::any_of, Self::none_changed);
        rule.map(|(functions, unchanged)| Claim::OnlyChanges(functions, unchanged)).parse(text)
    }

    fn state(&self, text: &'a str) -> Parsed<'a, Claim> {
        let words = &self.words.rules;
        let holds = |modal, verb| terminated(self.part(Self::plain_condition), (self.words(modal), self.words(verb)));
        let never_holds = |it: Condition| match it.joiner {
            Some(And) => Formula::Ambiguous(NEVER_BOTH),
            _ => it.formula.negated(),
        };
        let crosses = |words, op| self.phrase(words, Self::term).map(move |bound| Test::new(op, bound));
        let forbidden = alt((self.part(Self::being), crosses(&words.fall_below, Lt), crosses(&words.rise_above, Gt)));
        let test = alt((
            preceded(self.words(&words.shall_not), forbidden).map(Test::negated),
            preceded(self.words(&words.shall), self.part(Self::being)),
        ));
        alt((
            holds(&words.shall_not, &words.hold_together).map(|it| it.formula.negated()),
            holds(&words.shall_not, &words.hold).map(never_holds),
            holds(&words.shall, &words.hold).map(|it| it.formula),
            (self.part(Self::subject), test).map(|(subject, test)| test.of(&Formula::Term(subject))),
        ))
        .map(Claim::Always)
        .parse(text)
    }

    /// *be at most `E`*, *exceed `E`*
    fn being(&self, text: &'a str) -> Parsed<'a, Test> {
        alt((preceded(self.words(&self.words.rules.be), self.part(Self::quality)), self.part(Self::relation)))
            .parse(text)
    }

    fn change(&self, text: &'a str) -> Parsed<'a, Claim> {
        let words = &self.words.rules;
        let (text, (first, others)) = self.list(Self::subject, &self.words.values.and).parse(text)?;
        let each = |rule: &dyn Fn(Term) -> Formula| {
            Claim::Always(Formula::chain(And, rule(first.clone()), others.iter().cloned().map(rule)))
        };
        let kept = alt((
            preceded(self.words(&words.shall_not), self.part(Self::trend)),
            value(Eq, (self.words(&words.shall), self.words(&words.stay_unchanged))),
        ));
        let moves = many_m_n(1, MAX_LIST, self.pair(&words.from_to, Self::term, Self::term));
        alt((
            kept.map(|op| each(&|x| compared_with_before(x, op))),
            preceded(self.words(&words.change_only), moves).map(|moves| each(&|x| changes_only(x, &moves))),
        ))
        .parse(text)
    }

    /// A way to change, as how the new value compares with the old if that never happens.
    fn trend(&self, text: &'a str) -> Parsed<'a, BinaryOp> {
        let words = &self.words.rules;
        let trend = |words, op| value(op, self.words(words));
        alt((trend(&words.decrease, Ge), trend(&words.increase, Le), trend(&words.change, Eq))).parse(text)
    }

    fn possibility(&self, text: &'a str) -> Parsed<'a, Claim> {
        let words = &self.words.rules;
        alt((
            (self.pair(&words.possible_for, Self::subject, Self::being))
                .map(|(subject, test)| Claim::Possible(test.of(&Formula::Term(subject)))),
            self.phrase(&words.possible, Self::plain_condition).map(|it| Claim::Possible(it.formula)),
            self.phrase(&words.impossible, Self::plain_condition).map(|it| Claim::Always(it.formula.negated())),
        ))
        .parse(text)
    }

    fn freedom(&self, text: &'a str) -> Parsed<'a, Claim> {
        let words = &self.words.rules;
        alt((
            self.phrase(&words.free_of, Self::faults),
            self.phrase(&words.never_does, Self::faults),
            value(vec![BuiltIn::Determinism], self.words(&words.deterministic)),
        ))
        .map(Claim::BuiltIn)
        .parse(text)
    }

    fn faults(&self, text: &'a str) -> Parsed<'a, Vec<BuiltIn>> {
        let (words, values) = (&self.words.rules, &self.words.values);
        let fault = || {
            alt((
                value(BuiltIn::Deadlock, self.words(&words.deadlock)),
                value(BuiltIn::DataRace, self.words(&words.data_race)),
                value(BuiltIn::Divergence, self.words(&words.divergence)),
            ))
        };
        let others = many_m_n(0, MAX_LIST, preceded(alt((self.words(&values.or), self.words(&values.and))), fault()));
        (fault(), others).map(|(first, others)| [vec![first], others].concat()).parse(text)
    }
}

fn compared_with_before(x: Term, op: BinaryOp) -> Formula {
    match op {
        Eq => Formula::Unchanged(x),
        _ => Formula::binary(op, Formula::Term(x.clone()), Formula::Term(x).before()),
    }
}

fn changes_only(x: Term, moves: &[(Term, Term)]) -> Formula {
    let is = |value: &Term| Formula::binary(Eq, Formula::Term(x.clone()), Formula::Term(value.clone()));
    Formula::chain(Or, Formula::Unchanged(x.clone()), moves.iter().map(|(from, to)| is(from).before().and(is(to))))
}
