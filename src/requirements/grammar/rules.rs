//! Requirements: a claim, with conditions before or after it.

use nom::{
    Parser,
    branch::alt,
    combinator::{cond, opt, peek, value},
    multi::many_m_n,
    sequence::{preceded, terminated},
};

use super::{
    MAX_LIST, NO_MATCH, Parsed, Part, Reader,
    conditions::Condition,
    meaning::{Claim, Limit, Statement},
    values::Test,
};
use crate::{
    requirements::{Formula, Term, passage::is_wide, pattern::Pattern},
    spec::{
        BinaryOp::{self, *},
        BuiltIn,
    },
};

/// How many conditions may stand before a claim.
const MAX_LIMITS: usize = 3;

const NEVER_BOTH: &str =
    "it could forbid each of these, or only all at once; write two sentences, or \"shall never both hold\"";

impl<'a> Reader<'a> {
    /// The whole sentence: a statement, and any that are joined to it by *otherwise*.
    pub(super) fn statements(&self) -> Result<Vec<Statement>, nom::Err<()>> {
        let mut statements = many_m_n(1, MAX_LIST, alt((self.part(Self::statement), self.part(Self::topic_first))));
        let or_else = self.phrase(&self.words.rules.or_else, Self::returned);
        let last = or_else.map(|result| Statement {
            is_otherwise: true,
            limits: Vec::new(),
            claim: Claim::Call(None, result),
        });
        let (rest, statements) = statements.parse(&self.sentence.text)?;
        // In "set `x` to 1 if `P`, and 0 otherwise", the 0 is no result.
        let returns =
            matches!(statements.last(), Some(Statement { claim: Claim::Call(_, it), .. }) if it.ends_with_result());
        let (_, last) = terminated(cond(returns, opt(last)).map(Option::flatten), self.part(Self::end)).parse(rest)?;
        Ok(statements.into_iter().chain(last).collect())
    }

    fn statement(&self, text: &'a str) -> Parsed<'a, Statement> {
        let words = &self.words.rules;
        let (text, otherwise) = opt(self.words(&words.otherwise)).parse(text)?;
        // The words for a lock that is held can be those of a condition too.
        if let Ok((rest, claim)) = terminated(self.part(Self::locking), peek(self.part(Self::end))).parse(text) {
            return Ok((rest, Statement { is_otherwise: otherwise.is_some(), limits: Vec::new(), claim }));
        }
        let claims: [Part<Claim>; 9] = [
            Self::over_time,
            Self::freedom,
            Self::locking,
            Self::only_changes,
            Self::call,
            Self::change,
            Self::state,
            Self::result_only_if,
            Self::possibility,
        ];
        // In "While `a`, `b` and `c` shall hold", the comma ends the condition.
        for condition in [Self::condition as Part<Condition>, Self::condition_without_commas] {
            let leading = self.limit([&words.when, &words.unless, &words.once, &words.on], condition);
            let (text, mut limits) = many_m_n(0, MAX_LIMITS, leading).parse(text)?;
            for claim in claims {
                let trailing = [&words.trailing_when, &words.trailing_unless, &words.trailing_once, &words.trailing_on];
                let or_else = self.phrase(&words.or_else, Self::returned).map(drop);
                let end = peek(alt((self.part(Self::end), self.words(&words.otherwise), or_else)));
                let whole = (self.part(claim), opt(self.limit(trailing, Self::condition)), end).parse(text);
                if let Ok((rest, (claim, limit, ()))) = whole {
                    limits.extend(limit);
                    return Ok((rest, Statement { is_otherwise: otherwise.is_some(), limits, claim }));
                }
            }
        }
        Err(NO_MATCH)
    }

    /// The function, and perhaps *shall*, come before the condition: "`f` shall, if `P`, return 0". Chinese needs no comma.
    fn topic_first(&self, text: &'a str) -> Parsed<'a, Statement> {
        let (text, (topic, modal)) =
            (self.part(Self::function), opt(self.words(&self.words.rules.shall))).parse(text)?;
        let (text, comma) = opt(self.words(&self.words.conditions.comma)).parse(text)?;
        if comma.is_none() && !text.trim_start().starts_with(is_wide) {
            return Err(NO_MATCH);
        }
        let reader = Reader { is_present: self.is_present || modal.is_some(), ..*self };
        let (rest, mut statement) = reader.statement(text)?;
        match &mut statement.claim {
            Claim::Call(function @ None, _) if !statement.limits.is_empty() => *function = Some(topic),
            Claim::OnlyIf { function: function @ None, .. } => *function = Some(topic),
            _ => return Err(NO_MATCH),
        }
        Ok((rest, statement))
    }

    fn limit(
        &self,
        [when, unless, once, on]: [&'a Pattern; 4],
        condition: Part<'a, Condition>,
    ) -> impl Parser<&'a str, Output = Limit, Error = ()> {
        let negated = |it: Condition| Limit::When(Condition { formula: it.formula.negated(), ..it });
        alt((
            self.phrase(on, Self::occasion).map(Limit::When),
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
        let returns: Part<_> = |reader, text| {
            let words = &reader.words.rules;
            let callee: Part<_> = |reader, text| opt(reader.part(Self::callee)).map(Option::flatten).parse(text);
            let ends = reader.pair(&words.may_end, callee, Self::ending);
            alt((ends, reader.pair(&words.may_return, callee, Self::returned))).parse(text)
        };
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
            Some(And) => Formula::Unclear(NEVER_BOTH.into()),
            _ => it.formula.negated(),
        };
        let crosses = |words, op| self.phrase(words, Self::term).map(move |bound| Test::new(op, bound));
        let forbidden = alt((
            self.part(Self::being),
            crosses(&words.fall_below, Lt),
            crosses(&words.rise_above, Gt),
            self.phrase(&words.turn, Self::quality),
        ));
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
        let step =
            self.pair(&words.from_to, Self::term, Self::term).map(|(from, to)| [Some(vec![from]), Some(vec![to])]);
        let moves = alt((many_m_n(1, MAX_LIST, step).map(Some), value(None, self.words(&words.as_follows))));
        let variables = || [first.clone()].into_iter().chain(others.clone()).collect();
        alt((
            kept.map(|op| each(&|x| compared_with_before(x, op))),
            preceded(self.words(&words.change_only), moves).map(|moves| Claim::Moves(variables(), moves)),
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
