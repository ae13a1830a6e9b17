//! Operands whose order C leaves open.
//!
//! Those that cannot disturb each other run in clang's order. The others run in every order, picked by
//! `Choose` steps, and each order leaves its values in the same temporaries.

use itertools::Itertools;

use super::{Lowered, Lowering, Unsupported, value::Value};
use crate::{
    c::tree::Term,
    spec::{Choice, Exit, Expr, Place, Type},
};

/// No operand is lowered more often than this.
const MOST_COPIES: usize = 24;
/// More operands than this are not compared in pairs.
const MOST_COMPARED: usize = 64;
/// More operands than this are not permuted.
const MOST_CONTESTED: usize = 6;

/// One order for each way that the conflicts can go, clang's `own` first.
fn orders(own: &[usize], conflicts: &[(usize, usize)]) -> Option<Vec<Vec<usize>>> {
    let contested = conflicts.iter().flat_map(|&(a, b)| [a, b]).sorted().dedup().collect_vec();
    if contested.len() > MOST_CONTESTED {
        return None;
    }
    let distinct = contested.iter().copied().permutations(contested.len()).unique_by(|permuted| {
        let position = |operand| permuted.iter().position(|&it| it == operand);
        conflicts.iter().map(|&(a, b)| position(a) < position(b)).collect_vec()
    });
    let whole = |permuted| {
        let mut order = own.to_vec();
        contested.iter().zip(permuted).for_each(|(&position, operand)| order[position] = operand);
        order
    };
    Some(distinct.map(whole).collect())
}

impl Lowering<'_, '_> {
    pub(super) fn scalar_operands<const N: usize>(&mut self, terms: [&Term; N]) -> Lowered<[Expr; N]> {
        let values: Vec<_> = self.operands(&terms)?.into_iter().map(Value::scalar).try_collect()?;
        Ok(std::array::from_fn(|index| values[index].clone()))
    }

    /// The values of terms that are given in clang's order.
    pub(super) fn operands(&mut self, terms: &[&Term]) -> Lowered<Vec<Value>> {
        let own = (0..terms.len()).collect_vec();
        let orders = self.conflicts(terms).and_then(|conflicts| orders(&own, &conflicts));
        let Some(orders) = orders.filter(|orders| orders.len() * self.copies <= MOST_COPIES) else {
            let reordered = self.choose(Type::Bool, Choice::Order);
            self.graph.unsupported_if(reordered, || "every order of so many operands that affect each other".into());
            return self.in_order(terms, &own);
        };
        if orders.len() == 1 {
            return self.in_order(terms, &own);
        }
        let outer = self.copies;
        self.copies *= orders.len();
        let values = self.in_each_order(terms, &orders);
        self.copies = outer;
        values
    }

    /// The positions of each two operands whose order matters. `None` if there are too many to compare.
    fn conflicts(&self, terms: &[&Term]) -> Option<Vec<(usize, usize)>> {
        let active = terms.iter().positions(|term| term.has_effects).collect_vec();
        if terms.len() < 2 || active.is_empty() {
            return Some(Vec::new());
        }
        let footprints = terms.iter().map(|term| self.module.footprints.of(term)).collect_vec();
        let pairs = (active.len() <= MOST_COMPARED).then(|| active.into_iter().cartesian_product(0..terms.len()))?;
        Some(pairs.filter(|&(a, b)| a != b && footprints[a].conflicts(&footprints[b])).collect())
    }

    pub(super) fn in_order(&mut self, terms: &[&Term], order: &[usize]) -> Lowered<Vec<Value>> {
        let last_effect = order.iter().rposition(|&operand| terms[operand].has_effects).unwrap_or(0);
        let mut values = vec![Value::Void; terms.len()];
        for (position, &operand) in order.iter().enumerate() {
            let value = self.value(terms[operand])?;
            values[operand] = if position < last_effect { self.freeze(&value) } else { value };
        }
        Ok(values)
    }

    /// The first order is taken when every choice is false.
    fn in_each_order(&mut self, terms: &[&Term], orders: &[Vec<usize>]) -> Lowered<Vec<Value>> {
        let (end, mut holders, mut agreed) = (self.graph.new_step(), Vec::new(), None::<Lowered<Vec<Value>>>);
        for (position, order) in orders.iter().enumerate() {
            let next = self.graph.new_step();
            if position + 1 < orders.len() {
                let is_passed_over = self.choose(Type::Bool, Choice::Order);
                self.graph.leave_if(is_passed_over, Exit::Goto(next));
            }
            let mut values = self.in_order(terms, order).map(|values| self.hold(&values, &mut holders));
            if matches!((&values, &agreed), (Ok(these), Some(Ok(those))) if these != those) {
                values = Err(Unsupported::because("these operands in another order"));
            }
            self.graph.settle(values.clone());
            self.graph.leave(Exit::Goto(end));
            self.graph.resume(next);
            agreed = agreed.filter(Result::is_ok).or(Some(values));
        }
        self.graph.resume(end);
        agreed.unwrap_or(Ok(Vec::new()))
    }

    /// Moves the values' parts to the holders, which are made the first time.
    fn hold(&mut self, values: &[Value], holders: &mut Vec<Place>) -> Vec<Value> {
        let mut stores = Vec::new();
        let mut hold = |part: &Expr| {
            if part.as_read().and_then(Place::local).is_some_and(|local| self.boxes.contains(&local)) {
                return part.clone();
            }
            let holder = holders.get(stores.len()).filter(|holder| holder.ty() == part.ty()).cloned();
            let holder = holder.unwrap_or_else(|| self.temporary(part.ty().clone()));
            holders.extend((holders.len() == stores.len()).then(|| holder.clone()));
            stores.push((holder.clone(), part.clone()));
            holder.read()
        };
        let held = values.iter().map(|value| value.map_parts(&|_| true, &mut hold)).collect();
        self.graph.store(stores);
        held
    }
}
