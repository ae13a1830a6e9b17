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

impl Lowering<'_, '_> {
    pub(super) fn scalar_operands<const N: usize>(&mut self, terms: [&Term; N]) -> Lowered<[Expr; N]> {
        let values: Vec<_> = self.operands(&terms)?.into_iter().map(Value::scalar).try_collect()?;
        Ok(std::array::from_fn(|index| values[index].clone()))
    }

    /// The values of terms that are given in clang's order.
    pub(super) fn operands(&mut self, terms: &[&Term]) -> Lowered<Vec<Value>> {
        let (contested, own): (_, Vec<_>) = (self.contested(terms), (0..terms.len()).collect());
        let copies = (1..=contested.len()).fold(self.copies, usize::saturating_mul);
        if copies > MOST_COPIES {
            let reordered = self.choose(Type::Bool, Choice::Order);
            self.graph.unsupported_if(reordered, || "every order of so many operands that affect each other".into());
        }
        if contested.is_empty() || copies > MOST_COPIES {
            return self.in_order(terms, &own);
        }
        let orders = contested.iter().copied().permutations(contested.len()).map(|permuted| {
            let mut order = own.clone();
            contested.iter().zip(permuted).for_each(|(&position, operand)| order[position] = operand);
            order
        });
        let outer = std::mem::replace(&mut self.copies, copies);
        let values = self.in_each_order(terms, &orders.collect_vec());
        self.copies = outer;
        values
    }

    /// The positions of the operands that conflict with another.
    fn contested(&self, terms: &[&Term]) -> Vec<usize> {
        if terms.len() < 2 || !terms.iter().any(|term| term.has_effects) {
            return Vec::new();
        }
        let footprints = terms.iter().map(|term| self.module.footprints.of(term)).collect_vec();
        let active = terms.iter().positions(|term| term.has_effects).collect_vec();
        if active.len() > MOST_COMPARED {
            return active;
        }
        let pairs = active.into_iter().cartesian_product(0..terms.len());
        let conflicts = pairs.filter(|&(a, b)| a != b && footprints[a].conflicts(&footprints[b]));
        conflicts.flat_map(|(a, b)| [a, b]).sorted().dedup().collect()
    }

    fn in_order(&mut self, terms: &[&Term], order: &[usize]) -> Lowered<Vec<Value>> {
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
