//! From a sentence's phrases to its form: what *it* and *otherwise* refer to, and which conditions
//! suit which claims.

use itertools::{Either, Itertools};

use super::{MAX_LIST, conditions::Condition};
use crate::{
    requirements::{Branch, Event, Form, Formula, Term},
    spec::{
        BinaryOp, BuiltIn, Happening,
        temporal::{Connective, Paths, Temporal, Tense},
    },
};

pub struct Statement {
    pub is_otherwise: bool,
    pub limits: Vec<Limit>,
    pub claim: Claim,
}

pub enum Limit {
    When(Condition),
    Once(Condition),
}

/// A function of `None` is *it*, or is left out.
pub enum Claim {
    Call(Option<Term>, Formula),
    OnlyIf {
        function: Option<Term>,
        result: Formula,
        condition: Formula,
    },
    Always(Formula),
    OnlyChanges(Vec<Term>, Formula),
    /// How these variables may change. `None` is as the table that follows says.
    Moves(Vec<Term>, Option<Vec<Move>>),
    Never(Vec<Event>),
    Possible(Formula),
    Eventually(Formula),
    StaysPossible(Formula),
    BuiltIn(Vec<BuiltIn>),
    /// It takes no condition.
    Whole(Form),
}

/// From any of these values to any of those. `None` is any value at all.
pub type Move = [Option<Vec<Term>>; 2];

impl Statement {
    /// The function that it is about. `last` is that of the sentence before.
    pub(super) fn function<'s>(&'s self, last: Option<&'s str>) -> Option<&'s str> {
        let (Claim::Call(function, _) | Claim::OnlyIf { function, .. }) = &self.claim else { return None };
        let mentioned =
            self.limits.iter().flat_map(|(Limit::When(it) | Limit::Once(it))| it.functions.iter().flatten());
        function.iter().chain(mentioned).next().map(|it| it.text.as_str()).or(last)
    }
}

/// What the earlier sentences of an item have said.
#[derive(Default)]
pub struct Context {
    /// The item has an ID and no *shall*.
    pub is_present: bool,
    /// The function that the item before was about.
    pub inherited: Option<Term>,
    /// The table that follows the sentence, or why it cannot be read.
    pub moves: Option<Result<Vec<Move>, String>>,
    /// The last sentence, if it was a rule about a call.
    last_call: Option<(Term, Vec<Branch>)>,
    /// How many conditions the sentences have opened.
    conditions: usize,
    has_rule: bool,
    /// The first of them went on from the items before.
    is_otherwise: bool,
}

type Reading<T> = Result<T, &'static str>;

impl Context {
    pub fn has_rule(&self) -> bool {
        self.has_rule
    }

    pub fn after(inherited: Option<Term>) -> Self {
        Self { inherited, ..Self::default() }
    }

    pub(super) fn is_about_a_call(&self) -> bool {
        self.last_call.is_some()
    }

    pub(super) fn last_function(&self) -> Option<&str> {
        self.last_call.as_ref().map(|(function, _)| function).or(self.inherited.as_ref()).map(|it| it.text.as_str())
    }

    /// Notes a sentence that was not read, and that may have had a condition of its own.
    pub fn lose_track(&mut self) {
        (self.last_call, self.inherited) = (None, None);
        self.conditions += 1;
    }

    pub(super) fn interpret(&mut self, statement: Statement) -> Vec<Form> {
        let earlier = self.last_call.take();
        let forms = self.forms(statement, earlier);
        (self.has_rule, self.inherited) = (true, None);
        forms.unwrap_or_else(|reason| vec![Form::Unread(reason.into())])
    }

    fn forms(&mut self, statement: Statement, earlier: Option<(Term, Vec<Branch>)>) -> Reading<Vec<Form>> {
        let Statement { is_otherwise, limits, claim } = statement;
        self.conditions += if is_otherwise { 0 } else { limits.len() };
        let (when, once): (Vec<_>, Vec<_>) = limits.into_iter().partition_map(|limit| match limit {
            Limit::When(condition) => Either::Left(condition),
            Limit::Once(condition) => Either::Right(condition),
        });
        let mut functions: Vec<_> = when.iter().chain(&once).flat_map(|it| it.functions.clone()).collect();
        if once.len() > 1 {
            return Err("it has \"once\" twice; keep one");
        }
        let all = |conditions: Vec<Condition>| conditions.into_iter().map(|it| it.formula).reduce(Formula::and);
        let (when, once) = (all(when), all(once));
        match claim {
            Claim::Call(..) | Claim::OnlyIf { .. } if once.is_some() => {
                Err("\"once\" goes with a rule about states or changes; for a call, write \"when\"")
            }
            Claim::Call(function, ensures) => {
                functions.push(function);
                // An item's first sentence has only the items before it to go on from.
                self.is_otherwise = is_otherwise && (self.is_otherwise || !self.has_rule);
                let earlier = earlier.or(self.inherited.take().filter(|_| is_otherwise).map(|it| (it, Vec::new())));
                let goes_on = is_otherwise && self.has_rule;
                let (function, mut branches) = self.continued(functions, goes_on, when.is_some(), earlier)?;
                let (ensures, never_blocks) = ensures.without_blocking();
                if never_blocks && (when.is_some() || is_otherwise) {
                    return Err("\"never block\" takes no condition; say it in a sentence of its own");
                }
                let waits = never_blocks.then(|| Form::Never {
                    function: Some(function.clone()),
                    event: Event::new(Happening::Blocks, []),
                });
                branches.extend(ensures.map(|ensures| Branch { when, ensures }));
                self.last_call = Some((function.clone(), branches.clone()));
                Ok((!branches.is_empty())
                    .then_some(Form::Call { function, branches, is_otherwise: self.is_otherwise })
                    .into_iter()
                    .chain(waits)
                    .collect())
            }
            _ if is_otherwise => Err("\"otherwise\" goes with a rule about a call; write this one's condition out"),
            Claim::OnlyIf { function, result, condition } => {
                functions.push(function);
                let (function, _) = self.continued(functions, false, false, earlier)?;
                let when = Some(when.into_iter().fold(result, |result, when| when.and(result)));
                let branches = vec![Branch { when, ensures: condition.before() }];
                Ok(vec![Form::Call { function, branches, is_otherwise: false }])
            }
            _ if !functions.is_empty() => {
                Err("its condition is about a call, and the rest is not; write \"it shall ensure `Q`\"")
            }
            Claim::Always(holds) => Ok(vec![Form::Always { once, during: when, holds }]),
            Claim::Moves(variables, moves) => Ok(match moves.map(Ok).or_else(|| self.moves.take()) {
                Some(Ok(moves)) => {
                    let holds = variables.into_iter().map(|it| changes_only(it, &moves)).reduce(Formula::and);
                    Vec::from_iter(holds.map(|holds| Form::Always { once, during: when, holds }))
                }
                Some(Err(reason)) => vec![Form::Unread(reason)],
                None => return Err("no table follows it that has the columns \"from\" and \"to\""),
            }),
            Claim::Eventually(_) | Claim::StaysPossible(_) if once.is_some() => {
                Err("\"once\" could mean the first time or every time; write \"whenever\"")
            }
            Claim::Eventually(goal) if when.is_none() => {
                Ok(vec![Form::Temporal(Temporal::Atom(goal).prefixed(None, Tense::Finally))])
            }
            Claim::Eventually(goal) => Ok(vec![whenever(when, goal, [None, None])]),
            Claim::StaysPossible(goal) => Ok(vec![whenever(when, goal, [Some(Paths::All), Some(Paths::Some)])]),
            _ if when.is_some() || once.is_some() => Err("this kind of rule takes no condition"),
            Claim::OnlyChanges(functions, unchanged) => Ok(vec![Form::OnlyChanges { functions, unchanged }]),
            Claim::Never(events) => Ok(events.into_iter().map(|event| Form::Never { function: None, event }).collect()),
            Claim::Whole(form) => Ok(vec![form]),
            Claim::Possible(condition) => Ok(vec![Form::Possible(condition)]),
            Claim::BuiltIn(properties) => Ok(properties.into_iter().map(Form::BuiltIn).collect()),
        }
    }

    /// The function that a rule is about, and the branches that come before its own.
    fn continued(
        &self,
        mentioned: Vec<Option<Term>>,
        is_otherwise: bool,
        has_condition: bool,
        earlier: Option<(Term, Vec<Branch>)>,
    ) -> Reading<(Term, Vec<Branch>)> {
        let named = mentioned.into_iter().flatten().dedup_by(|a, b| a.text == b.text).at_most_one();
        let named = named.map_err(|_| "it speaks of two functions, and a rule can speak of one call only")?;
        let is_open = |branches: &[Branch]| branches.last().is_some_and(|branch| branch.when.is_some());
        match (named, earlier) {
            (named, Some((function, branches))) if is_otherwise && is_open(&branches) => {
                if named.is_some_and(|named| named.text != function.text) {
                    Err("\"otherwise\" is about another function than the sentence before; write its condition out")
                } else if self.conditions > 1 || branches.len() >= MAX_LIST {
                    Err("\"otherwise\" follows several conditions; write its own condition out")
                } else {
                    Ok((function, branches))
                }
            }
            _ if is_otherwise => Err("\"otherwise\" must follow a When or If sentence about a call, in the same item"),
            (Some(function), _) => Ok((function, Vec::new())),
            (None, Some((function, _))) if self.conditions == 0 || has_condition => Ok((function, Vec::new())),
            (None, _) => Err("it is not clear which function, or which calls of it, this is about; name the function"),
        }
    }
}

/// `G (when -> F goal)`, on these paths.
fn whenever(when: Option<Formula>, goal: Formula, [outer, inner]: [Option<Paths>; 2]) -> Form {
    let later = Temporal::Atom(goal).prefixed(inner, Tense::Finally);
    let now = when.into_iter().fold(later, |later, when| Temporal::Atom(when).joined(Connective::Implies, later));
    Form::Temporal(now.prefixed(outer, Tense::Globally))
}

fn changes_only(x: Term, moves: &[Move]) -> Formula {
    let is = |value: &Term| Formula::binary(BinaryOp::Eq, Formula::Term(x.clone()), Formula::Term(value.clone()));
    let is_any = |values: &Option<Vec<Term>>| values.iter().flatten().map(is).tree_reduce(Formula::or);
    let allowed = moves.iter().map(|[from, to]| {
        let ends = is_any(from).map(Formula::before).into_iter().chain(is_any(to));
        ends.reduce(Formula::and).unwrap_or(Formula::Term(Term::code("true", x.line)))
    });
    // A long chain would nest too deeply.
    let mut groups = allowed.collect_vec();
    while groups.len() > MAX_LIST {
        groups = groups.chunks(MAX_LIST).filter_map(|group| group.iter().cloned().reduce(Formula::or)).collect();
    }
    Formula::chain(BinaryOp::Or, Formula::Unchanged(x.clone()), groups)
}
