//! What a function shall do.

use nom::{Parser, branch::alt, combinator::opt, multi::many_m_n, sequence::preceded};

use super::{MAX_LIST, Parsed, Reader, conditions::MIXED};
use crate::{
    requirements::{Formula, Term},
    spec::BinaryOp::{self, *},
};

struct Response {
    ensures: Formula,
    /// It has an *or* in words.
    is_choice: bool,
}

impl From<Formula> for Response {
    fn from(ensures: Formula) -> Self {
        Self { ensures, is_choice: false }
    }
}

impl<'a> Reader<'a> {
    /// *shall RESPONSE, RESPONSE and RESPONSE*
    pub(super) fn responses(&self, text: &'a str) -> Parsed<'a, Formula> {
        let words = &self.words.responses;
        let joiner = alt((self.words(&words.and), self.words(&words.then)));
        let further = alt((
            self.part(Self::demanded),
            preceded(self.words(&words.not), self.part(Self::forbidden)),
            self.part(Self::response),
        ));
        let all = |(first, rest): (Response, Vec<Response>)| {
            if !rest.is_empty() && (first.is_choice || rest.iter().any(|response| response.is_choice)) {
                return Formula::Ambiguous(MIXED);
            }
            Formula::chain(And, first.ensures, rest.into_iter().map(|response| response.ensures))
        };
        (self.part(Self::demanded), many_m_n(0, MAX_LIST, preceded(joiner, further))).map(all).parse(text)
    }

    fn demanded(&self, text: &'a str) -> Parsed<'a, Response> {
        let words = &self.words.rules;
        alt((
            preceded(self.words(&words.shall_not), self.part(Self::forbidden)),
            preceded(self.words(&words.shall), self.part(Self::response)),
        ))
        .parse(text)
    }

    fn response(&self, text: &'a str) -> Parsed<'a, Response> {
        let words = &self.words.responses;
        let by = |words, op| self.pair(words, Self::subject, Self::term).map(move |(x, amount)| moved(x, op, amount));
        let by_one = |words, op| self.phrase(words, Self::subject).map(move |x| moved(x, op, self.bare("1", text)));
        let set = |(x, value)| Formula::binary(Eq, Formula::Target(x), Formula::Term(value).before());
        let update = alt((
            by(&words.increase_by, Add),
            by(&words.decrease_by, Sub),
            by_one(&words.increment, Add),
            by_one(&words.decrement, Sub),
            self.pair(&words.set, Self::subject, Self::term).map(set),
            self.phrase(&words.leave_unchanged, Self::each_unchanged),
        ));
        let ensure = (self.phrase(&words.ensure, Self::plain_condition))
            .map(|condition| Response { ensures: condition.formula, is_choice: condition.joiner == Some(Or) });
        alt((self.phrase(&words.returns, Self::any_returned), update.map(Response::from), ensure)).parse(text)
    }

    /// What follows *not*.
    fn forbidden(&self, text: &'a str) -> Parsed<'a, Response> {
        let words = &self.words.responses;
        let bounded = |words, op| {
            (self.phrase(words, Self::subject))
                .map(move |x| Formula::binary(op, Formula::Target(x.clone()), Formula::Term(x).before()))
        };
        alt((
            self.phrase(&words.returns, Self::any_returned).map(|response| response.ensures.negated()),
            self.phrase(&words.change, Self::none_changed),
            self.words(&words.block).map(|()| Formula::NeverBlocks),
            bounded(&words.increase, Le),
            bounded(&words.decrease, Ge),
        ))
        .map(Response::from)
        .parse(text)
    }

    fn any_returned(&self, text: &'a str) -> Parsed<'a, Response> {
        let choice = |(first, rest): (_, Vec<_>)| Response {
            is_choice: !rest.is_empty(),
            ensures: Formula::chain(Or, first, rest),
        };
        self.list(Self::returned, &self.words.values.or).map(choice).parse(text)
    }

    /// "`x` and `y`"
    fn each_unchanged(&self, text: &'a str) -> Parsed<'a, Formula> {
        let all = |(x, rest): (_, Vec<_>)| {
            Formula::chain(And, Formula::Unchanged(x), rest.into_iter().map(Formula::Unchanged))
        };
        self.list(Self::subject, &self.words.values.and).map(all).parse(text)
    }

    /// "`x`, `y` or `z`"
    pub(super) fn none_changed(&self, text: &'a str) -> Parsed<'a, Formula> {
        let others = opt(preceded(self.words(&self.words.values.or), self.part(Self::each_unchanged)));
        let all = |(first, others): (_, Option<_>)| Formula::chain(And, first, others);
        (self.part(Self::each_unchanged), others).map(all).parse(text)
    }
}

/// `x == old(x) op amount`
fn moved(x: Term, op: BinaryOp, amount: Term) -> Formula {
    let value = Formula::binary(op, Formula::Term(x.clone()), Formula::Term(amount));
    Formula::binary(Eq, Formula::Target(x), value.before())
}
