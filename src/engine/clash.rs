//! Finds pairs of rules that no code could meet together.
//!
//! Any code violates one of such a pair, so a counterexample's last call is a likely witness. What that call starts
//! with is fixed, all that it may change is left open, and the solver says whether any outcome suits both rules.
//! What is not arithmetic counts as an open value too, so a pair may be missed, but none is made up.

use indexmap::IndexMap;

use super::{
    symbolic::{
        solver::Solver,
        term::{TRUE, Term},
    },
    with_own_context,
};
use crate::{
    analysis::flow::Truth,
    limits::Limits,
    replay::{self, LoneCall, Patience},
    spec::{
        BinaryOp, Expr, ExprKind, IntType, Place, Rule, RuleId, Run, Scope, Spec, UnaryOp, fold, interpret::Location,
    },
};

const MAX_COMPARISONS: usize = 2_000;
/// Of a counterexample.
const MAX_STEPS: usize = 50_000;

pub struct Clash {
    pub rules: [RuleId; 2],
    /// The call for which no outcome suits both. With none, no state does.
    pub call: Option<String>,
}

/// Each violated rule comes with its counterexample, if it has one.
pub fn find(spec: &Spec, violated: &[(RuleId, Option<&Run>)], limits: &Limits) -> Vec<Clash> {
    with_own_context(|| {
        let mut judge = Judge { spec, solver: Solver::for_values(limits), comparisons: 0, found: Vec::new() };
        for &(id, run) in violated {
            judge.compare(id, None);
            let patience = Patience { deadline: limits.deadline, steps: MAX_STEPS };
            let Some(call) = run.and_then(|run| replay::lone_calls(spec, run, patience).pop()) else { continue };
            judge.compare(id, Some(&call));
        }
        judge.found
    })
}

struct Judge<'a> {
    spec: &'a Spec,
    solver: Solver<'a>,
    comparisons: usize,
    found: Vec<Clash>,
}

impl Judge<'_> {
    fn compare(&mut self, id: RuleId, call: Option<&LoneCall>) {
        let (spec, rule) = (self.spec, self.spec.rule(id));
        let mut outcome = Outcome { spec, call, open: IndexMap::new(), uses: Vec::new() };
        let Some(ours) = outcome.demanded_by(rule) else { return };
        let shared = outcome.open.len();
        for (other_id, other) in spec.rules().filter(|(other, _)| *other != id) {
            let rules = [id.min(other_id), id.max(other_id)];
            let are_wishes = matches!((rule, other), (Rule::Possible(_), Rule::Possible(_)));
            if are_wishes || self.comparisons >= MAX_COMPARISONS || self.found.iter().any(|it| it.rules == rules) {
                continue;
            }
            outcome.uses.clear();
            let Some(theirs) = outcome.demanded_by(other).filter(|it| it.as_const().is_none()) else { continue };
            if outcome.uses.iter().all(|&index| index >= shared) {
                continue;
            }
            self.comparisons += 1;
            let answers = self.solver.decide(&[], &[ours.and(&theirs), ours.clone(), theirs], |_, _| {});
            if answers == [Truth::No, Truth::Yes, Truth::Yes] {
                let call = call.map(|it| it.in_words([rule, other].into_iter().flat_map(Rule::expressions)));
                self.found.push(Clash { rules, call });
            }
        }
    }
}

/// What a call leaves open.
struct Outcome<'a> {
    spec: &'a Spec,
    /// With none, it is one state that is open.
    call: Option<&'a LoneCall<'a>>,
    open: IndexMap<Unknown, Term>,
    /// Positions in `open`.
    uses: Vec<usize>,
}

#[derive(PartialEq, Eq, Hash)]
enum Unknown {
    /// Rules about calls and about states spell a field of the shared object differently.
    Cell(Location, IntType),
    Value(Expr),
}

impl Outcome<'_> {
    /// `None` if the rule does not speak of it.
    fn demanded_by(&mut self, rule: &Rule) -> Option<Term> {
        let call = self.call;
        let has_begun = |scope: &Scope| scope.once.iter().all(|it| call.and_then(|call| call.meets(it)) == Some(true));
        let (condition, demand) = match (rule, call) {
            (Rule::State { scope, holds }, _) if has_begun(scope) => (scope.during.clone(), holds),
            (Rule::Possible(condition), None) => (None, condition),
            (Rule::Change { scope, holds }, Some(call)) if has_begun(scope) => {
                let changes = |it: &Place| Expr::binary(BinaryOp::Ne, it.read(), it.read().old());
                let applies = scope.during.iter().map(|it| it.clone().old());
                let applies = applies.chain([fold::any(holds.reads().into_iter().map(changes))]);
                (!scope.exempt.contains(&call.function())).then(|| (Some(fold::all(applies)), holds))?
            }
            (Rule::Call { function, when, ensures }, Some(call)) if *function == call.function() => {
                (when.as_ref().map(|it| as_it_started(it, call)), ensures)
            }
            _ => return None,
        };
        let applies = condition.map_or(TRUE, |it| self.term(&it));
        Some(if applies.is_false() { TRUE } else { applies.not().or(&self.term(demand)) })
    }

    /// Whether no code could make the call change it.
    fn is_fixed(&self, expr: &Expr, call: &LoneCall) -> bool {
        let is_handle =
            |it: &Place| it.root_ty.is_pointer() && it.global().is_some_and(|it| self.spec.globals[it].of_clients);
        let is_passed = |it: &Place| it.local().is_some_and(|it| call.code().locals[it].kind.is_passed());
        match expr.kind() {
            ExprKind::Old(_) => true,
            ExprKind::Read(place) if !is_handle(place) && !is_passed(place) => false,
            ExprKind::Held(_) | ExprKind::Bound(_) | ExprKind::Unary(UnaryOp::IsValid | UnaryOp::IsCell, _) => false,
            other => other.operands().all(|it| self.is_fixed(it, call)),
        }
    }

    fn term(&mut self, expr: &Expr) -> Term {
        let (int, call) = (expr.ty().representation(), self.call);
        if let Some(view) = call.filter(|call| self.is_fixed(expr, call)).map(LoneCall::view) {
            let (value, notes) = (view.value(expr), view.notes.take());
            if let Some(value) = value.filter(|_| !notes.undefined && !notes.too_large) {
                return Term::Const(value);
            }
        }
        match expr.kind() {
            ExprKind::Const(value, _) => Term::Const(*value),
            ExprKind::Unary(UnaryOp::Not, a) => self.term(a).not(),
            ExprKind::Binary(BinaryOp::And, a, b) => self.term(a).and(&self.term(b)),
            ExprKind::Binary(BinaryOp::Or, a, b) => self.term(a).or(&self.term(b)),
            ExprKind::Binary(BinaryOp::Implies, a, b) => self.term(a).not().or(&self.term(b)),
            ExprKind::Binary(op, a, b) if a.ty() == b.ty() && !op.is_shift() => {
                self.term(a).binary(*op, a.ty().representation(), &self.term(b))
            }
            ExprKind::Cast(a) => self.term(a).cast(a.ty().representation(), int),
            ExprKind::Select(condition, a, b) => self.term(condition).select(int, &self.term(a), &self.term(b)),
            _ => {
                let is_picked =
                    |(place, call): &(&Place, &LoneCall)| place.operands().all(|it| self.is_fixed(it, call));
                let cell =
                    expr.as_read().zip(call).filter(is_picked).and_then(|(place, call)| call.view().locate(place));
                let entry =
                    self.open.entry(cell.map_or_else(|| Unknown::Value(expr.clone()), |it| Unknown::Cell(it, int)));
                self.uses.push(entry.index());
                entry.or_insert_with(|| Term::fresh(int)).clone()
            }
        }
    }
}

/// All of a condition but the result is settled before the call can choose.
fn as_it_started(condition: &Expr, call: &LoneCall) -> Expr {
    let is_result =
        |part: &Expr| part.as_read().is_some_and(|it| it.local().is_some() && it.local() == call.code().result());
    match condition.any(&is_result) {
        true => Expr::new(condition.kind().map(&mut |it| as_it_started(it, call)), condition.ty().clone()),
        false => condition.clone().old(),
    }
}
