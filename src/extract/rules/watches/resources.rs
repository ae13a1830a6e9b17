//! Counts what a call uses: its calls of some function, the bytes that it allocates, and its cost.

use itertools::Itertools;

use super::{Noted, Watcher, calls::may_return, heap::allocated, identifier, protocols::AMOUNT};
use crate::{
    analysis::flow::Flow,
    c::marks,
    extract::rules::{Binding, Refusal},
    requirements::Term,
    spec::{BinaryOp, CaseId, Expr, FunctionId, NOTED, Operation, Place, Source, Tally, Type, fold, text::promote},
};

/// A count stops here, and so never wraps.
const MOST: i128 = 1 << 61;

impl Watcher<'_> {
    pub(super) fn counts_calls(&mut self, function: FunctionId, callee: &Term) -> Binding<Noted> {
        self.symbols.require_function(callee)?;
        let name = &callee.text;
        let one = |code, _, case| marks::call(code, case, name).map(|_| Expr::constant(1, AMOUNT));
        let amounts = self.own(function, &format!("calls `{name}`"), one)?;
        self.total(function, &format!("{}{}", Tally::Calls.name(), identifier(callee)), amounts)
    }

    pub(super) fn counts_bytes(&mut self, function: FunctionId) -> Binding<Noted> {
        let layout = &self.symbols.spec.layout;
        let amounts =
            self.own(function, "allocates", |_, step, _| match allocated(step).and(step.operation.as_ref())? {
                Operation::Allocate { element, count, .. } => {
                    let size = i128::from(layout.size_of(element).max(1));
                    let count = at_most(fold::cast(count.clone(), &Type::U64), MOST / size);
                    Some(fold::binary(BinaryOp::Mul, fold::cast(count, &AMOUNT), Expr::constant(size, AMOUNT)))
                }
                _ => None,
            })?;
        self.total(function, Tally::Bytes.name(), amounts)
    }

    pub(super) fn counts_cost(&mut self, function: FunctionId, protocols: &[Term], source: &Source) -> Binding<Noted> {
        let (mut amounts, mut shared, mut has_refunds) = (Vec::new(), Vec::new(), false);
        for protocol in protocols {
            let follower = self.follow(Some(function), &protocol.text, source)?;
            let costly = follower.calls.iter().filter(|it| !it.cost.is_false());
            if let Some(callee) = self.callees(function).find(|&id| costly.clone().any(|it| it.case.function == id)) {
                return Err(self.unseen(callee, "has a cost"));
            }
            for taken in costly.filter(|it| it.case.function == function) {
                has_refunds |= taken.cost.any(&|part| part.as_const().is_some_and(|it| it < 0));
                match taken.detour {
                    Some(at) => shared.push((at, taken.case, taken.cost.clone())),
                    None => amounts.push((taken.case, taken.cost.clone())),
                }
            }
        }
        let sums = amounts.into_iter().into_grouping_map().reduce(|a, _, b| fold::binary(BinaryOp::Add, a, b));
        let cases = sums.keys().copied().chain(shared.iter().map(|it| it.1)).collect_vec();
        let repeats = self.repeats(function, &cases)?;
        let highest = self.local(function, Tally::Cost.name(), AMOUNT);
        let running = has_refunds.then(|| self.local(function, NOTED, AMOUNT));
        let stores = |amount: Expr| match &running {
            Some(running) => {
                let now = added(running, amount, repeats);
                let is_higher = fold::binary(BinaryOp::Gt, now.clone(), highest.read());
                vec![(highest.clone(), fold::select(is_higher, now.clone(), highest.read())), (running.clone(), now)]
            }
            None => vec![(highest.clone(), added(&highest, amount, repeats))],
        };
        for (case, amount) in sums.into_iter().sorted_by_key(|it| it.0) {
            stores(amount).into_iter().for_each(|(place, value)| self.store(case, place, value));
        }
        shared.into_iter().for_each(|(at, _, amount)| self.detours[at].stores.extend(stores(amount)));
        Ok(promote(highest.read()).into())
    }

    fn total(&mut self, function: FunctionId, name: &str, amounts: Vec<(CaseId, Expr)>) -> Binding<Noted> {
        let repeats = self.repeats(function, &amounts.iter().map(|it| it.0).collect_vec())?;
        let may_wrap = repeats || amounts.iter().any(|(_, amount)| amount.as_const().is_none_or(|it| it > 1 << 32));
        let total = self.local(function, name, AMOUNT);
        amounts.into_iter().for_each(|(case, amount)| self.store(case, total.clone(), added(&total, amount, may_wrap)));
        Ok(promote(total.read()).into())
    }

    /// Whether any of these is in a loop. Only calls that return are judged, so it fails if that loop has no end.
    fn repeats(&self, function: FunctionId, cases: &[CaseId]) -> Binding<bool> {
        let (code, flow) = (self.code(function), Flow::new(self.code(function)));
        let looped = cases.iter().filter(|it| flow.in_cycle.contains(it.step)).map(|&it| self.symbols.spec.case(it));
        match looped.clone().find(|case| !may_return(code, case)) {
            Some(case) => {
                Err(Refusal::Unsupported(format!("{}: this loop never returns, so it has no total", case.source)))
            }
            None => Ok(looped.count() > 0),
        }
    }
}

fn added(total: &Place, amount: Expr, may_wrap: bool) -> Expr {
    let sum = fold::binary(BinaryOp::Add, total.read(), amount);
    if may_wrap { at_most(sum, MOST) } else { sum }
}

fn at_most(number: Expr, most: i128) -> Expr {
    let most = Expr::constant(most, number.ty().clone());
    fold::select(fold::binary(BinaryOp::Lt, number.clone(), most.clone()), number, most)
}
