//! Binds the documents' sentences to the C: assumptions become roles and preconditions, and requirements
//! become rules over the spec's own variables.

mod assumptions;
mod clients;
mod formula;
mod guess;
mod interrupts;
mod lengths;
mod names;
mod precedence;
mod reading;

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use self::{assumptions::Assumptions, formula::Lowering, names::Symbols, precedence::Precedence};
pub(super) use self::{assumptions::Settled, interrupts::stated as stated_interrupts};
use super::harness::{Harness, Moment, waiting};
use crate::{
    analysis::waits,
    c,
    error::{Diagnostic, Error, Result},
    requirements::{self, Branch, Document, Form, Formula, Item, Sentence, Term},
    spec::{
        Assumption, BinaryOp, BuiltIn, Expr, FunctionId, Requirement, Role, Rule, Scope, Source, Spec, Step, UnaryOp,
    },
};

#[derive(Clone, Debug)]
pub struct Bound {
    pub spec: Spec,
    pub warnings: Vec<Diagnostic>,
    /// In the documents' order.
    pub readings: Vec<Reading>,
    /// The guesses that bound a length.
    pub limits: Vec<String>,
    pub search_bounds: Vec<String>,
}

/// How one sentence was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub id: String,
    pub source: Source,
    pub text: String,
    /// On one line. It starts with `unread:` or `unsupported:` if the sentence is not checked.
    pub formal: String,
}

/// Why a sentence that fits a form is not checked.
#[derive(Debug)]
enum Refusal {
    Unread(String),
    Unsupported(String),
    BadInput(Vec<Diagnostic>),
}

type Binding<T> = std::result::Result<T, Refusal>;

enum Outcome {
    Rule(Rule),
    /// With its reading.
    Assumed(String),
}

pub fn bind(program: &c::Program, documents: &[Document]) -> Result<Bound> {
    let items: Vec<&Item> = documents.iter().flat_map(|document| &document.items).collect();
    let sentences: Vec<&Sentence> = items.iter().flat_map(|item| &item.sentences).collect();
    let (mut unbound, constants) = (program.spec.clone(), names::constants(program, &sentences)?);
    unbound.constants.extend(constants.values().cloned());
    let symbols = Symbols::new(program, &unbound, constants.clone(), documents);

    // Rules come last, since they depend on which functions clients call.
    let mut assumptions = Assumptions::new(&symbols);
    let mut assumed = assumptions.state(&sentences);
    let Settled { spec: declared, harness, guesses, limits, search_bounds, warnings: doubts } = assumptions.finish();
    let (symbols, mut spec) = (Symbols::new(program, &declared, constants, documents).with(&harness), declared.clone());
    let (mut problems, precedence) = (Vec::new(), Precedence::among(&sentences));
    let mut outcomes = Vec::new();
    for (index, sentence) in sentences.iter().enumerate() {
        let outcome = match assumed.remove(&index) {
            Some(reading) => reading.map(Outcome::Assumed),
            None => rule(&symbols, &harness, &precedence.applied_to(sentence)).map(Outcome::Rule),
        };
        match outcome {
            Ok(outcome) => outcomes.push(outcome),
            Err(Refusal::Unread(reason)) => outcomes.push(Outcome::Rule(Rule::Unread(reason))),
            Err(Refusal::Unsupported(reason)) => outcomes.push(Outcome::Rule(Rule::Unsupported(reason))),
            Err(Refusal::BadInput(found)) => problems.extend(found),
        }
    }
    Error::unless_empty(problems.into_iter().unique_by(Diagnostic::to_string).collect())?;

    let mut warnings: Vec<_> = documents.iter().flat_map(|document| warnings(document, &symbols)).collect();
    warnings.extend(doubts);
    let readings = record(&mut spec, &symbols, &items, &outcomes, &mut warnings);
    spec.assumptions.extend(guesses.into_iter().map(|text| Assumption { text, source: None }));
    harness.install(&mut spec);
    Ok(Bound { spec, warnings, readings, limits, search_bounds })
}

/// The program with the roles that a reviewed spec has, and under the assumptions that it states.
pub(super) fn assume_as(reviewed: &Spec) -> Result<Settled> {
    let sentence = |Assumption { text, source }: &Assumption| {
        Some(Sentence { source: source.clone()?, text: text.clone(), form: requirements::assumption(text) })
    };
    let sentences = reviewed.assumptions.iter().filter_map(sentence).collect_vec();
    let program = &c::read_with(&reviewed.origin, &interrupts::stated(&sentences))?;
    let sentences = sentences.iter().collect_vec();
    let (mut unbound, constants) = (program.spec.clone(), names::constants(program, &sentences)?);
    unbound.constants.extend(constants.values().cloned().chain(reviewed.constants.clone()));
    let symbols = Symbols::new(program, &unbound, constants, &[]);
    let mut assumptions = Assumptions::new(&symbols);
    assumptions.take_roles(reviewed);
    assumptions.state(&sentences);
    Ok(assumptions.finish())
}

fn warnings(document: &Document, symbols: &Symbols) -> Vec<Diagnostic> {
    let suspects = document.suspects.iter().filter(|it| it.names.iter().any(|name| symbols.is_in_c(name)));
    let warnings = document.warnings.iter().chain(suspects.map(|suspect| &suspect.warning));
    warnings.cloned().sorted_by_key(|warning| warning.source.clone()).collect()
}

/// Puts the requirements and the stated assumptions in the spec. There is one outcome for each sentence.
fn record(
    spec: &mut Spec,
    symbols: &Symbols,
    items: &[&Item],
    outcomes: &[Outcome],
    warnings: &mut Vec<Diagnostic>,
) -> Vec<Reading> {
    let (mut ids, mut outcomes, mut readings) = (Ids::new(), outcomes.iter(), Vec::new());
    for item in items {
        let (mut rules, mut read) = (Vec::new(), Vec::new());
        for (Sentence { source, text, .. }, outcome) in item.sentences.iter().zip(&mut outcomes) {
            let formal = match outcome {
                Outcome::Rule(rule) => {
                    rules.push(rule.clone());
                    reading::rule(symbols, rule)
                }
                Outcome::Assumed(formal) => {
                    spec.assumptions.push(Assumption { text: text.clone(), source: Some(source.clone()) });
                    formal.clone()
                }
            };
            read.push((source.clone(), text.clone(), formal));
        }
        let mut id = item.id.clone().unwrap_or_else(|| item.source.to_string());
        if !rules.is_empty() {
            id = ids.distinct(id, item, warnings);
            spec.requirements.push(Requirement {
                id: id.clone(),
                text: item.text.clone(),
                source: item.source.clone(),
                rules,
            });
        }
        readings.extend(read.into_iter().map(|(source, text, formal)| Reading {
            id: id.clone(),
            source,
            text,
            formal,
        }));
    }
    readings
}

/// The IDs that properties have been given.
struct Ids {
    taken: HashSet<String>,
    repeats: HashMap<String, usize>,
}

impl Ids {
    fn new() -> Self {
        Self { taken: BuiltIn::ALL.iter().map(|property| property.id().into()).collect(), repeats: HashMap::new() }
    }

    fn distinct(&mut self, id: String, item: &Item, warnings: &mut Vec<Diagnostic>) -> String {
        let mut distinct = id.clone();
        while !self.taken.insert(distinct.clone()) {
            let count = self.repeats.entry(id.clone()).or_insert(1);
            *count += 1;
            distinct = format!("{id}#{count}");
        }
        if distinct != id && item.id.is_some() {
            let cause = format!("the ID {id} is already in use, so this requirement is reported as {distinct}");
            warnings.push(Diagnostic::at(&item.source, cause).help("give it an ID of its own"));
        }
        distinct
    }
}

fn rule(symbols: &Symbols, harness: &Harness, sentence: &Sentence) -> Binding<Rule> {
    symbols.check(sentence)?;
    let lowering = Lowering::new(symbols, None, &sentence.source);
    let observed =
        |expr: Expr| harness.observed(symbols.spec, None, &expr, Moment::After).map_err(Refusal::Unsupported);
    match &sentence.form {
        Form::Always { once, during, holds } => {
            let limit = |it: &Option<Formula>| it.as_ref().map(|it| observed(lowering.in_one_state(it)?)).transpose();
            let scope = Scope { once: harness.once_started(limit(once)?), during: limit(during)?, exempt: Vec::new() };
            let holds = observed(lowering.condition(holds)?)?;
            Ok(if formula::reads_old(&holds) { Rule::Change { scope, holds } } else { Rule::State { scope, holds } })
        }
        Form::OnlyChanges { functions, unchanged } => {
            let exempt = functions.iter().map(|name| symbols.api_function(name)).try_collect()?;
            let scope = Scope { once: harness.once_started(None), during: None, exempt };
            Ok(Rule::Change { scope, holds: observed(lowering.condition(unchanged)?)? })
        }
        Form::NeverBlocks(function) => never_blocks(symbols, harness, function),
        Form::Call { function, branches } => call_rule(symbols, harness, function, branches, &sentence.source),
        Form::Possible(condition) => {
            let condition = observed(lowering.in_one_state(condition)?)?;
            Ok(Rule::Possible(harness.once_started(Some(condition.clone())).unwrap_or(condition)))
        }
        Form::BuiltIn(property) => Ok(Rule::BuiltIn(*property)),
        Form::Informal => Ok(Rule::Informal),
        Form::Unread(reason) => Ok(Rule::Unread(reason.clone())),
        _ => Err(Refusal::Unread("an assumption is not a rule".into())),
    }
}

fn called(symbols: &Symbols, name: &Term) -> Binding<FunctionId> {
    let function = symbols.api_function(name)?;
    match symbols.spec.functions[function].role {
        Role::Internal => {
            Err(Refusal::Unsupported(format!("the assumptions say that no client calls `{}`", name.text)))
        }
        _ => Ok(function),
    }
}

/// A rule about states, since one about calls would not judge a call that never returns.
fn never_blocks(symbols: &Symbols, harness: &Harness, name: &Term) -> Binding<Rule> {
    let (functions, id) = (&symbols.spec.functions, called(symbols, name)?);
    let callees = waits::behind(id, |id| functions[id].steps.values().filter_map(Step::callee).collect());
    let unseen = callees.into_iter().chain(Some(id).filter(|_| functions[id].role == Role::Destructor));
    let wait = unseen.flat_map(|id| functions[id].steps.values()).find(|step| waiting::is_wait(step));
    match (wait, harness.has_blocked(id)) {
        (None, Some(has)) => Ok(Rule::State { scope: Scope::default(), holds: Expr::unary(UnaryOp::Not, has) }),
        _ => Err(Refusal::Unsupported(
            "a wait in a destructor, or in a recursive or large function, is not watched".into(),
        )),
    }
}

fn call_rule(symbols: &Symbols, harness: &Harness, name: &Term, branches: &[Branch], source: &Source) -> Binding<Rule> {
    let (spec, function) = (symbols.spec, called(symbols, name)?);
    let lowering = Lowering::new(symbols, Some(function), source);
    let observed = |expr: &Expr, at| harness.observed(spec, Some(function), expr, at).map_err(Refusal::Unsupported);
    let joined =
        |op, first: Option<Expr>, then: Expr| first.into_iter().fold(then, |then, it| Expr::binary(op, it, then));
    // A branch that reads through an argument applies only where that is not NULL.
    let branch = |branch: &Branch| -> Binding<(Option<Expr>, Expr)> {
        let when = branch.when.as_ref().map(|when| lowering.condition(when)).transpose()?;
        let (when, ensures) = (when.as_ref().map(formula::without_old), lowering.condition(&branch.ensures)?);
        let given = harness.non_null(function, &when.iter().chain([&ensures]).collect_vec());
        let when = when.map(|when| observed(&when, Moment::Condition)).transpose()?;
        let ensures = observed(&ensures, Moment::After)?;
        Ok(match when {
            _ if branches.len() > 1 => (when, joined(BinaryOp::Implies, given, ensures)),
            Some(when) => (Some(joined(BinaryOp::And, given, when)), ensures),
            None => (given, ensures),
        })
    };
    let (when, ensures) = match branches {
        [only] => branch(only)?,
        // Two rules could each be true of a different state in one call, so these make one.
        _ => {
            let conditions = branches.iter().filter_map(|it| it.when.as_ref()).map(|it| lowering.condition(it));
            let conditions: Vec<_> = conditions.try_collect()?;
            let given = harness.non_null(function, &conditions.iter().collect_vec());
            (given, formula::first_that_applies(branches.iter().map(branch).try_collect()?))
        }
    };
    Ok(Rule::Call { function, when, ensures })
}
