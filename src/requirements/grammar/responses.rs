//! What a function shall do.

use nom::{
    Parser,
    branch::alt,
    combinator::{consumed, opt, value},
    multi::many_m_n,
    sequence::preceded,
};

use super::{MAX_LIST, NO_MATCH, Parsed, Part, Reader, clauses::MIXED};
use crate::{
    requirements::{Formula, Term, language::Counted, passage::Passage},
    spec::{
        BinaryOp::{self, *},
        Happening,
    },
};

const OPEN_COMPARISON: &str =
    "the value after \"or\" could be part of the comparison before it, or not; write \"ensure `…`\" with `result`";

struct Response {
    /// `None` is a bare *return*.
    ensures: Option<Formula>,
    /// It has an *or* in words.
    is_choice: bool,
}

impl From<Formula> for Response {
    fn from(ensures: Formula) -> Self {
        Self { ensures: Some(ensures), is_choice: false }
    }
}

impl<'a> Reader<'a> {
    /// *shall RESPONSE, RESPONSE and RESPONSE*
    pub(super) fn responses(&self, text: &'a str) -> Parsed<'a, Formula> {
        let joiner = self.words(&self.words.responses.and);
        let needs_modal = !self.is_present && self.defined_at.is_none();
        let further = || alt((self.part(Self::demanded), self.part(Self::without_modal)));
        // In "`f` clears `x` and shall return 0", the last response has it.
        let is_demanded = |written: &str| !needs_modal || Passage::new(0, written).demands();
        let all = |(first, rest): (Response, Vec<Response>)| {
            if !rest.is_empty() && (first.is_choice || rest.iter().any(|response| response.is_choice)) {
                return Formula::Unclear(format!("{MIXED}; write a sentence for each response"));
            }
            let ensured = [first].into_iter().chain(rest).filter_map(|response| response.ensures);
            ensured.reduce(Formula::and).unwrap_or_else(changes_nothing)
        };
        let mut responses = consumed((further(), many_m_n(0, MAX_LIST, preceded(joiner, further()))));
        let (rest, (written, responses)) = responses.parse(text)?;
        if is_demanded(written) { Ok((rest, all(responses))) } else { Err(NO_MATCH) }
    }

    fn without_modal(&self, text: &'a str) -> Parsed<'a, Response> {
        let words = &self.words.responses;
        let nothing = value(changes_nothing(), self.words(&words.change_nothing)).map(Response::from);
        alt((
            nothing,
            preceded(self.words(&words.not), self.part(Self::forbidden)),
            preceded(opt(self.words(&words.future)), self.part(Self::response)),
        ))
        .parse(text)
    }

    /// A term that stands for responses, or for what they ensure. One that is only a verb is not it.
    fn defined_response(&self, text: &'a str) -> Parsed<'a, Formula> {
        let meaning: Part<Formula> = |reader, text| {
            let ensured = reader.part(Self::plain_condition).map(|it| it.formula);
            alt((reader.part(Self::responses), ensured)).parse(text)
        };
        self.defined(text, meaning).and_then(|found| if self.term(found.0).is_ok() { Err(NO_MATCH) } else { Ok(found) })
    }

    /// *succeed* or *fail*
    pub(super) fn ending(&self, text: &'a str) -> Parsed<'a, Formula> {
        let words = &self.words.responses;
        let ends = |words, is_failure| self.words(words).map(move |()| self.outcome(is_failure));
        alt((ends(&words.succeed, false), ends(&words.fail, true))).parse(text)
    }

    /// What no state shows.
    fn deed(&self, text: &'a str) -> Parsed<'a, Formula> {
        let words = &self.words.responses;
        let arguments: Part<_> = |reader, text| reader.list(Self::term, &reader.words.values.and).parse(text);
        let call_with = self.pair(&words.call_with, Self::function, arguments);
        let owner: Part<_> = |reader, text| {
            let named = reader.part(Self::subject).map(Some);
            alt((value(None, reader.words(&reader.words.responses.owner)), named)).parse(text)
        };
        let everything = preceded(self.words(&words.free_everything), opt(self.phrase(&words.owned_by, owner)));
        alt((
            value(changes_nothing(), self.words(&words.change_nothing)),
            self.counted(&self.words.resources.at_most, Le),
            self.pair(&self.words.resources.calls_exactly, Self::function, Self::count).map(|it| calls(Eq, it)),
            call_with.map(|(callee, (first, rest))| {
                Formula::happens(Happening::Calls, [callee, first].into_iter().chain(rest))
            }),
            self.phrase(&words.call, Self::all_of).map(|callees| each(And, Happening::Calls, callees)),
            everything.map(|owner| Formula::happens(Happening::FreesAll, owner.flatten())),
            self.phrase(&words.free, Self::subjects).map(|pointers| each(And, Happening::Frees, pointers)),
        ))
        .parse(text)
    }

    /// A limit on calls, on bytes or on the cost.
    fn counted(&self, words: &'a Counted, op: BinaryOp) -> impl Parser<&'a str, Output = Formula, Error = ()> {
        let total = |words, happening| self.phrase(words, Self::term).map(move |it| compared(happening, None, op, it));
        alt((
            self.pair(&words.calls, Self::function, Self::count).map(move |it| calls(op, it)),
            total(&words.bytes, Happening::CountsBytes),
            total(&words.cost, Happening::CountsCost),
        ))
    }

    fn count(&self, text: &'a str) -> Parsed<'a, Term> {
        let word = |words, number| self.words(words).map(move |()| self.bare(number, text));
        let words = &self.words.resources;
        alt((word(&words.once, "1"), word(&words.twice, "2"), self.part(Self::term))).parse(text)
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
            .map(|condition| Response { is_choice: condition.joiner == Some(Or), ..condition.formula.into() });
        let ending = alt((self.words(&words.succeed), self.words(&words.fail)));
        alt((
            self.part(Self::defined_response).map(Response::from),
            preceded(ending, self.phrase(&words.and_return, Self::any_returned)),
            alt((self.part(Self::ending), self.part(Self::deed))).map(Response::from),
            self.phrase(&words.returns, Self::any_returned),
            update.map(Response::from),
            ensure,
            self.words(&words.only_return).map(|()| Response { ensures: None, is_choice: false }),
        ))
        .parse(text)
    }

    /// What follows *not*.
    fn forbidden(&self, text: &'a str) -> Parsed<'a, Response> {
        let words = &self.words.responses;
        let bounded = |words, op| {
            (self.phrase(words, Self::subject))
                .map(move |x| Formula::binary(op, Formula::Target(x.clone()), Formula::Term(x).before()))
        };
        alt((
            self.part(Self::defined_response).map(Formula::negated),
            self.part(Self::ending).map(Formula::negated),
            self.phrase(&words.returns, Self::any_returned).map_opt(|response| response.ensures.map(Formula::negated)),
            self.counted(&self.words.resources.more_than, Le),
            self.phrase(&words.call, Self::any_of).map(|callees| each(Or, Happening::Calls, callees).negated()),
            self.phrase(&words.change, Self::none_changed),
            self.words(&words.block).map(|()| Formula::NeverBlocks),
            bounded(&words.increase, Le),
            bounded(&words.decrease, Ge),
        ))
        .map(Response::from)
        .parse(text)
    }

    fn any_returned(&self, text: &'a str) -> Parsed<'a, Response> {
        let choice = |(first, rest): (_, Vec<_>)| {
            if [&first].into_iter().chain(&rest).zip(&rest).any(|(before, next)| may_go_on(before, next)) {
                return Formula::Unclear(OPEN_COMPARISON.into()).into();
            }
            Response { is_choice: !rest.is_empty(), ..Formula::chain(Or, first, rest).into() }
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

/// Whether the second returned value could be one more operand of the first: "other than 0 or 1", "above `a` or `b`".
fn may_go_on(first: &Formula, second: &Formula) -> bool {
    let is_literal = |operand: &Formula| operand.terms().all(Term::is_literal);
    match (first, second) {
        (Formula::Binary(Ne, ..), Formula::Binary(Eq, ..)) => true,
        (Formula::Binary(Lt | Le | Gt | Ge, _, a), Formula::Binary(Eq, _, b)) => !is_literal(a) && !is_literal(b),
        _ => false,
    }
}

fn calls(op: BinaryOp, (callee, count): (Term, Term)) -> Formula {
    compared(Happening::CountsCalls, Some(callee), op, count)
}

fn compared(tally: Happening, operand: Option<Term>, op: BinaryOp, limit: Term) -> Formula {
    Formula::binary(op, Formula::happens(tally, operand), Formula::Term(limit).before())
}

fn changes_nothing() -> Formula {
    Formula::happens(Happening::ChangesNothing, [])
}

/// That it happens to each of these, or to any.
fn each(op: BinaryOp, happening: Happening, operands: Vec<Term>) -> Formula {
    let events = operands.into_iter().map(|operand| Formula::happens(happening, [operand]));
    events.reduce(|a, b| Formula::binary(op, a, b)).unwrap_or(Formula::Result)
}

/// `x == old(x) op amount`
fn moved(x: Term, op: BinaryOp, amount: Term) -> Formula {
    let value = Formula::binary(op, Formula::Term(x.clone()), Formula::Term(amount));
    Formula::binary(Eq, Formula::Target(x), value.before())
}
