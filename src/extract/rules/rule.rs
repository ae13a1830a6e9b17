//! From one sentence's form to a rule of the spec.

use itertools::Itertools;

use super::{
    Binding, Refusal,
    formula::{self, Lowering},
    names::Symbols,
    over_time,
    precedence::Precedence,
};
use crate::{
    extract::harness::{Harness, Moment},
    requirements::{Branch, Form, Formula, Sentence, Term},
    spec::{BinaryOp, Expr, FunctionId, Role, Rule, Scope, Source, UnaryOp},
};

/// With why a run that breaks it may be no fault.
pub fn bind(
    symbols: &Symbols,
    harness: &Harness,
    precedence: &Precedence,
    sentence: &Sentence,
) -> Binding<(Rule, Option<String>)> {
    symbols.check(sentence)?;
    if let Some(name) = symbols.analog_name(sentence.form.terms()) {
        return over_time::analog(symbols, &sentence.form, &name).map(|rule| (rule, None));
    }
    let is_sound = |rival: &Sentence, condition: &Formula| {
        let Form::Call { function, .. } = &rival.form else { return false };
        let branch = Branch { when: Some(condition.clone()), ensures: Formula::Term(Term::code("true", 0)) };
        symbols.check_terms(condition.terms().collect(), &rival.source).is_ok()
            && call_rule(symbols, harness, function, &[branch], &rival.source).is_ok()
    };
    let (sentence, doubt) = precedence.applied_to(sentence, is_sound)?;
    let noted = |watch| symbols.notes.get(&watch)?.as_ref().ok()?.doubt.clone();
    Ok((rule(symbols, harness, &sentence)?, doubt.or_else(|| sentence.form.watches().into_iter().find_map(noted))))
}

fn rule(symbols: &Symbols, harness: &Harness, sentence: &Sentence) -> Binding<Rule> {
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
        Form::Never { function, event } => {
            let function = function.as_ref().map(|name| called(symbols, name)).transpose()?;
            let alarm = symbols.within(function).noted(event)?.expr;
            Ok(Rule::State { scope: Scope::default(), holds: Expr::unary(UnaryOp::Not, alarm) })
        }
        Form::Call { function, branches, .. } => call_rule(symbols, harness, function, branches, &sentence.source),
        Form::Possible(condition) => {
            let condition = observed(lowering.in_one_state(condition)?)?;
            Ok(Rule::Possible(harness.once_started(Some(condition.clone())).unwrap_or(condition)))
        }
        Form::Temporal(formula) => formula.try_map(&mut |it| observed(lowering.in_one_state(it)?)).map(Rule::Temporal),
        Form::Returns(function) => called(symbols, function).map(Rule::Returns),
        Form::Delivery { inlets, outlets, is_ordered } => {
            over_time::delivery((symbols, harness), [inlets, outlets], *is_ordered, &sentence.source)
        }
        Form::BuiltIn(property) => Ok(Rule::BuiltIn(*property)),
        Form::Informal => Ok(Rule::Informal),
        Form::Unread(reason) => Ok(Rule::Unread(reason.clone())),
        _ => Err(Refusal::Unread("an assumption is not a rule".into())),
    }
}

pub fn called(symbols: &Symbols, name: &Term) -> Binding<FunctionId> {
    let function = symbols.api_function(name)?;
    match symbols.spec.functions[function].role {
        Role::Internal => {
            Err(Refusal::Unsupported(format!("the assumptions say that no client calls `{}`", name.text)))
        }
        _ => Ok(function),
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
