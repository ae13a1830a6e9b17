//! The calls that a call makes, and those of them that fail.

use itertools::Itertools;

use super::{Noted, Watcher, identifier};
use crate::{
    analysis::{flow::Flow, waits},
    c::marks,
    extract::{
        harness::{non_null, outside},
        rules::{
            Binding, Refusal,
            formula::{self, Lowering},
        },
    },
    model,
    requirements::{Formula, Term},
    spec::{
        BinaryOp, Case, CaseId, Choice, Exit, Expr, ExprKind, Function, FunctionId, NOTED, Operation, Place, Source,
        Step, c_name, fold,
    },
};

type Sites<T> = Vec<(CaseId, T)>;

/// Of a call whose arguments a sentence lists only some of, no more ways to match them are tried.
const MAX_MATCHES: usize = 64;

impl<'a> Watcher<'a> {
    /// `pairs` are the glossary's functions, each with when it has failed.
    pub(super) fn any_error(&mut self, function: FunctionId, pairs: &[Term], source: &Source) -> Binding<Noted> {
        let is_outside = |[callee, _]: &&[Term; 2]| self.symbols.api_function(callee).is_err();
        let listed = pairs.as_chunks().0.iter().filter(is_outside).collect_vec();
        let is_listed = |step| listed.iter().any(|[callee, _]| chooser(step) == Some(callee.text.as_str()));
        let mut failures = self.own(function, "can meet an error", |code, step, _| {
            outside::failure(code, step).filter(|_| !is_listed(step))
        })?;
        for [callee, condition] in &listed {
            failures.extend(self.failures(function, callee, Some(condition), source)?);
        }
        Ok(self.flag(function, "any_error", failures).into())
    }

    pub(super) fn allocation_fails(&mut self, function: FunctionId) -> Binding<Noted> {
        let failures = self.own(function, "allocates", |code, step, _| outside::failure_to_allocate(code, step))?;
        Ok(self.flag(function, "allocation_failed", failures).into())
    }

    pub(super) fn fails(
        &mut self,
        function: FunctionId,
        callee: &Term,
        condition: Option<&Term>,
        source: &Source,
    ) -> Binding<Noted> {
        self.symbols.require_function(callee)?;
        let failures = self.failures(function, callee, condition, source)?;
        if failures.is_empty() && self.symbols.api_function(callee).is_ok() {
            return Err(Refusal::Unread("it speaks of two functions, and a rule can speak of one call only".into()));
        }
        Ok(self.flag(function, &format!("{}_failed", identifier(callee)), failures).into())
    }

    fn failures(
        &self,
        function: FunctionId,
        callee: &Term,
        condition: Option<&Term>,
        source: &Source,
    ) -> Binding<Sites<Expr>> {
        let (name, does) = (&callee.text, &format!("calls `{}`", callee.text));
        let own_failure = |_, step: &Step, _| match &step.operation {
            Some(Operation::Choose { into, choice: Choice::Failure(_) }) if chooser(step) == Some(name.as_str()) => {
                Some(into.read())
            }
            _ => None,
        };
        let modelled = self.own(function, does, own_failure)?;
        if condition.is_none() && !modelled.is_empty() {
            return Ok(modelled);
        }
        let results = self.own(function, does, |code, _, case| marks::result(code, case, name))?;
        let calls = self.found(function, |code, _, case| marks::call(code, case, name));
        if results.is_empty() && !calls.is_empty() {
            return Err(Refusal::Unread(format!("`{name}` returns nothing, so it cannot be seen to fail")));
        }
        let fails = |result: &Expr| match condition {
            Some(condition) => {
                let holds = Lowering::returning(self.symbols, result, source)
                    .in_one_state(&Formula::Term(condition.clone()))?;
                match holds.reads().iter().any(|place| place.is_shared()) {
                    true => Err(Refusal::Unread(format!("whether `{name}` fails can depend only on its `result`"))),
                    false => Ok(model::Formula::new(&holds).holds()),
                }
            }
            None if result.ty().is_pointer() => Ok(fold::not(non_null(result.clone()))),
            None => Err(Refusal::Unread(format!(
                "no glossary says when `{name}` fails; add a row such as \"| fails | `result < 0` | `{name}` |\""
            ))),
        };
        results.into_iter().map(|(case, result)| Ok((case, fails(result)?))).collect()
    }

    pub(super) fn calls(
        &mut self,
        function: FunctionId,
        callee: &Term,
        wanted: &[Term],
        lowering: &Lowering,
    ) -> Binding<Noted> {
        self.symbols.require_function(callee)?;
        let name = &callee.text;
        let calls = self.own(function, &format!("calls `{name}`"), |code, _, case| marks::call(code, case, name))?;
        let last =
            calls.iter().map(|(case, _)| self.symbols.spec.case(*case)).find(|it| !may_return(self.code(function), it));
        let unseen = last.map(|case| {
            format!(
                "{}: the call never returns from calling `{name}` here, and only calls that return are judged",
                case.source
            )
        });
        let calls =
            calls.into_iter().map(|(case, arguments)| (case, arguments.into_iter().cloned().collect())).collect();
        let wanted: Vec<_> = wanted.iter().map(|it| lowering.operand(it)).try_collect()?;
        let noted = self.passes(function, &format!("called_{}", identifier(callee)), calls, &wanted, lowering)?;
        Ok(Noted { unseen: unseen.or(noted.unseen), ..noted })
    }

    /// That one of these cases was taken with the wanted values among its own, in their order. The wanted ones read
    /// the state before the call.
    pub(super) fn passes(
        &mut self,
        function: FunctionId,
        name: &str,
        sites: Sites<Vec<Expr>>,
        wanted: &[Expr],
        lowering: &Lowering,
    ) -> Binding<Noted> {
        let among = |values: &[Expr]| {
            let choices = values.iter().filter(|it| *it.kind() != ExprKind::Unset).combinations(wanted.len());
            let matches = choices.take(MAX_MATCHES).filter_map(|chosen| {
                let pairs =
                    chosen.into_iter().zip(wanted).map(|(a, b)| lowering.equal(a.clone(), formula::before(b)).ok());
                Some(formula::conjunction(&pairs.collect::<Option<Vec<_>>>()?))
            });
            let refusal = || Refusal::Unread("these values do not fit the arguments of that call in the C".into());
            matches.reduce(|a, b| Expr::binary(BinaryOp::Or, a, b)).ok_or_else(refusal)
        };
        let locals = &self.code(function).locals;
        let is_passed = |place: &&Place| place.local().is_some_and(|it| locals[it].kind.is_passed());
        if wanted.iter().all(|it| it.reads().iter().all(is_passed)) {
            let raisers = sites.iter().map(|(case, values)| Ok((*case, model::Formula::new(&among(values)?).holds())));
            let raisers = raisers.collect::<Binding<_>>()?;
            return Ok(self.flag(function, name, raisers).into());
        }
        // Only the rule knows those values, so each case keeps its own until then.
        let flow = Flow::new(self.code(function));
        let repeated = sites.iter().find(|(case, _)| flow.in_cycle.contains(case.step));
        let doubt = repeated.map(|(case, _)| {
            format!("only the last round of the loop at {} is watched", self.symbols.spec.case(*case).source)
        });
        let mut ways = Vec::new();
        for (case, values) in sites {
            let mut keep = |value: Expr| match value.as_const().is_some() || *value.kind() == ExprKind::Unset {
                true => value,
                false => {
                    let copy = self.local(function, NOTED, value.ty().clone());
                    self.store(case, copy.clone(), value);
                    copy.read()
                }
            };
            let kept = values.into_iter().map(&mut keep).collect_vec();
            let taken = self.flag(function, name, vec![(case, Expr::bool(true))]);
            ways.push(Expr::binary(BinaryOp::And, taken, among(&kept)?));
        }
        let expr = ways.into_iter().tree_reduce(|a, b| Expr::binary(BinaryOp::Or, a, b));
        Ok(Noted { expr: expr.unwrap_or_else(|| self.flag(function, name, Vec::new())), unseen: doubt.clone(), doubt })
    }
}

pub(super) fn may_return(function: &Function, case: &Case) -> bool {
    let later = case.next().into_iter().flat_map(|next| {
        waits::behind(next, |step| function.steps[step].successors().collect()).into_iter().chain([next])
    });
    let mut cases = later.flat_map(|step| &function.steps[step].cases).chain([case]);
    cases.any(|it| it.exit == Exit::Return)
}

/// The function whose result, or whose failure, the step chooses.
fn chooser(step: &Step) -> Option<&str> {
    match &step.operation {
        Some(Operation::Choose { choice: Choice::Outside(name) | Choice::Failure(name), .. }) => {
            Some(c_name(name).trim_start_matches("__builtin_"))
        }
        _ => None,
    }
}
