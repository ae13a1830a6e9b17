//! Follows a protocol through the calls that it mentions, in a variable that numbers the sets of what is offered.

use std::rc::Rc;

use indexmap::IndexSet;
use itertools::Itertools;

use super::{Noted, Watcher, detour::Detour};
use crate::{
    c::marks,
    extract::rules::{Binding, Refusal, formula::Lowering},
    model,
    requirements::{Formula, Term},
    spec::{
        BinaryOp, CaseId, Expr, FunctionId, NOTED, Place, Source, Type, c_name, fold,
        protocol::{self, Holds, Offers, Protocol},
    },
};

const STATE: Type = Type::int(16, false);
const MAX_STATES: usize = 512;
/// Of one call's result, in one state.
const MAX_TESTS: usize = 8;
pub const AMOUNT: Type = Type::int(64, true);

pub struct Follower {
    /// A constant, if there is only one state.
    state: Expr,
    states: IndexSet<Offers>,
    pub calls: Vec<Taken>,
}

/// One place where a call that the protocol mentions is made. Its expressions read the state before that.
pub struct Taken {
    pub case: CaseId,
    pub cost: Expr,
    strays: Expr,
    /// Among the watcher's, if the state is shared, and so is changed in a detour.
    pub detour: Option<usize>,
}

impl Watcher<'_> {
    pub(super) fn strays(&mut self, function: Option<FunctionId>, text: &str, source: &Source) -> Binding<Noted> {
        let follower = self.follow(function, text, source)?;
        let alarm = self.global(&format!("{}{}", protocol::ALARM, identifier(parse(text)?.name)), Type::Bool, source);
        for Taken { case, strays, detour, .. } in follower.calls.iter().filter(|it| !it.strays.is_false()) {
            match detour {
                Some(at) => self.detours[*at].stores.push((alarm.clone(), fold::or(alarm.read(), strays.clone()))),
                None => {
                    let noted = self.local(case.function, NOTED, Type::Bool);
                    self.store(*case, noted.clone(), strays.clone());
                    self.detour(*case, noted.read(), vec![(alarm.clone(), Expr::bool(true))]);
                }
            }
        }
        Ok(alarm.read().into())
    }

    pub(super) fn completes(&mut self, function: FunctionId, text: &str, lowering: &Lowering) -> Binding<Noted> {
        let (protocol, follower) = (parse(text)?, self.follow(Some(function), text, lowering.source())?);
        let mut ways = Vec::new();
        for (number, offers) in follower.states.iter().enumerate() {
            let is_there = Expr::binary(
                BinaryOp::Eq,
                follower.state.clone().cast(Type::Math),
                Expr::constant(number as i128, Type::Math),
            );
            for condition in protocol.returns(offers) {
                let condition = condition.map(|it| lowering.in_one_state(&term(it, lowering.source()))).transpose()?;
                ways.push(condition.into_iter().fold(is_there.clone(), |a, b| Expr::binary(BinaryOp::And, a, b)));
            }
        }
        let never = || {
            format!(
                "`{}` never offers `return`; for one that runs on across calls, say that the API shall follow it",
                protocol.name
            )
        };
        let any = ways.into_iter().tree_reduce(|a, b| Expr::binary(BinaryOp::Or, a, b));
        any.map(Noted::from).ok_or_else(|| Refusal::Unread(never()))
    }

    /// During each call of the function, unless the protocol runs on across calls.
    pub(super) fn follow(
        &mut self,
        function: Option<FunctionId>,
        text: &str,
        source: &Source,
    ) -> Binding<Rc<Follower>> {
        let protocol = parse(text)?;
        let key = (function.filter(|_| !protocol.is_across_calls), text.to_string());
        if let Some(known) = self.followers.get(&key) {
            return Ok(known.clone());
        }
        let (function, states) = (key.0, states(&protocol)?);
        let mut sites = Vec::new();
        for (callee, is_tested) in protocol.callees() {
            self.symbols.require_function(&Term::code(callee, 0))?;
            sites.extend(self.sites(function, callee, is_tested)?.into_iter().map(|(case, it)| (case, callee, it)));
        }
        let name = format!("{}{}", protocol::STATE, identifier(protocol.name));
        let variable = (states.len() > 1).then(|| match function {
            Some(function) => self.local(function, &name, STATE),
            None => self.global(&name, STATE, source),
        });
        let state = variable.as_ref().map_or(Expr::constant(0, STATE), Place::read);
        let mut follower = Follower { state, states, calls: Vec::new() };
        for (case, callee, result) in sites {
            let is_shared = variable.as_ref().is_some_and(Place::is_shared);
            let mut tests = Vec::new();
            for test in follower.states.iter().flat_map(|it| protocol.tests(it, callee)).unique() {
                let holds = self.test_of_result(test, result.as_ref(), source)?;
                // The detour comes after the case, which may have let go of the result.
                let noted = is_shared.then(|| self.local(case.function, NOTED, Type::Bool));
                noted.iter().for_each(|it| self.store(case, it.clone(), holds.clone()));
                tests.push((test, noted.map_or(holds, |it| it.read())));
            }
            let (mut taken, next) = follower.take(&protocol, case, callee, &tests);
            match variable.clone() {
                Some(variable) if is_shared => {
                    taken.detour = Some(self.detour(case, Expr::bool(true), vec![(variable, next)]))
                }
                Some(variable) => self.store(case, variable, next),
                None => {}
            }
            follower.calls.push(taken);
        }
        Ok(self.followers.entry(key).or_insert(Rc::new(follower)).clone())
    }

    /// Where the call is about to be made or, if its result is tested, where it has just given that.
    fn sites(
        &self,
        function: Option<FunctionId>,
        callee: &str,
        is_tested: bool,
    ) -> Binding<Vec<(CaseId, Option<Expr>)>> {
        let sites = |wants_result: bool| {
            let find = |code, _, case| match wants_result {
                true => marks::result(code, case, callee).map(|it| Some(it.clone())),
                false => marks::call(code, case, callee).map(|_| None),
            };
            match function {
                Some(function) => self.own(function, &format!("calls `{callee}`"), find),
                None => Ok(self.symbols.spec.functions.keys().flat_map(|id| self.found(id, find)).collect()),
            }
        };
        let is_of_clients = self.symbols.api_function(&Term::code(callee, 0)).is_ok() && function.is_none();
        match sites(is_tested)? {
            _ if is_of_clients => Err(Refusal::Unsupported(format!(
                "clients call `{callee}`, and a protocol limits only the calls that the code itself makes"
            ))),
            none if none.is_empty() && !sites(false)?.is_empty() => {
                Err(Refusal::Unread(format!("`{callee}` gives no result here, so `when` has nothing to test")))
            }
            found => Ok(found),
        }
    }

    fn test_of_result(&self, test: &str, result: Option<&Expr>, source: &Source) -> Binding<Expr> {
        let Some(result) = result else { return Ok(Expr::bool(false)) };
        let holds = Lowering::returning(self.symbols, result, source).in_one_state(&term(test, source))?;
        match holds.reads().into_iter().any(Place::is_shared) {
            true => Err(Refusal::Unread(format!("`when {test}` may test only the `result` of the call before it"))),
            false => Ok(model::Formula::new(&holds).holds()),
        }
    }

    /// Gives its position.
    fn detour(&mut self, case: CaseId, condition: Expr, stores: Vec<(Place, Expr)>) -> usize {
        self.detours.push(Detour { site: (case.function, case.step), after: Some(case.case), condition, stores });
        self.detours.len() - 1
    }
}

impl Follower {
    /// With the next state. A call that is not offered leaves the state as it is.
    fn take(&self, protocol: &Protocol, case: CaseId, callee: &str, tests: &[(&str, Expr)]) -> (Taken, Expr) {
        let (mut cost, mut offered, mut next) = (Expr::constant(0, AMOUNT), Vec::new(), self.state.clone());
        for (number, offers) in self.states.iter().enumerate() {
            let Some(amount) = protocol.cost(offers, callee) else { continue };
            let is_there = fold::binary(BinaryOp::Eq, self.state.clone(), Expr::constant(number as i128, STATE));
            let own = protocol.tests(offers, callee);
            let own = tests.iter().filter(|(test, _)| own.contains(test)).collect_vec();
            let target = self.decide(&own, &[], &|holds| protocol.after(offers, callee, holds));
            next = fold::select(is_there.clone(), target, next);
            cost = fold::select(is_there.clone(), Expr::constant(amount.into(), AMOUNT), cost);
            offered.push(is_there);
        }
        (Taken { case, cost, strays: fold::not(fold::any(offered)), detour: None }, next)
    }

    /// The number of the state that follows, by each of the `open` tests, given those that have `passed`.
    fn decide(&self, open: &[&(&str, Expr)], passed: &[&str], after: &dyn Fn(Holds) -> Offers) -> Expr {
        let Some(((test, holds), rest)) = open.split_first() else {
            let number = self.states.get_index_of(&after(&|test| passed.contains(&test))).unwrap_or_default();
            return Expr::constant(number as i128, STATE);
        };
        fold::select(
            holds.clone(),
            self.decide(rest, &[passed, &[test]].concat(), after),
            self.decide(rest, passed, after),
        )
    }
}

/// Every set of offers that some calls and results lead to, the first one first.
fn states(protocol: &Protocol) -> Binding<IndexSet<Offers>> {
    let (mut states, mut done) = (IndexSet::from([protocol.start()]), 0);
    let callees = protocol.callees();
    while let Some(offers) = states.get_index(done).cloned() {
        for (callee, _) in callees.iter().filter(|(callee, _)| protocol.cost(&offers, callee).is_some()) {
            let tests = protocol.tests(&offers, callee);
            if tests.len() > MAX_TESTS || states.len() > MAX_STATES {
                let limits = format!("{MAX_STATES} states, and {MAX_TESTS} tests of one result");
                return Err(Refusal::Unsupported(format!("`{}` is too large: the limits are {limits}", protocol.name)));
            }
            states.extend(
                tests.into_iter().powerset().map(|it| protocol.after(&offers, callee, &|test| it.contains(&test))),
            );
        }
        done += 1;
    }
    Ok(states)
}

fn parse(text: &str) -> Binding<Protocol<'_>> {
    Protocol::parse(text).map_err(Refusal::Unread)
}

fn term(code: &str, source: &Source) -> Formula {
    Formula::Term(Term::code(code, source.line))
}

fn identifier(name: &str) -> String {
    super::identifier(&Term::code(c_name(name), 0))
}
