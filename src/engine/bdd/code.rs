//! States as bits. A cell holds the position of its value among those that it is known to take.
//!
//! Each bit is an even variable, and the odd one after it is the same bit in the next state.

use std::collections::BTreeSet;

use biodivine_lib_bdd::{Bdd, BddPartialValuation, BddValuation, BddVariable, BddVariableSet, op_function};
use itertools::Itertools;

use super::lore::Lore;
use crate::up::play::{Cell, Values};

/// Operations on diagrams go deep by their length.
const MAX_BITS: usize = 8_000;

pub struct Code {
    variables: BddVariableSet,
    cells: Vec<Digits>,
    bits: usize,
}

/// Of one cell.
struct Digits {
    values: Vec<i32>,
    /// The lowest first, unless there is one for each value.
    bits: Vec<usize>,
}

impl Digits {
    fn of(&self, position: usize) -> impl Iterator<Item = (usize, bool)> {
        let is_unary = self.bits.len() == self.values.len();
        self.bits
            .iter()
            .enumerate()
            .map(move |(at, &bit)| (bit, if is_unary { at == position } else { position >> at & 1 == 1 }))
    }
}

/// The moves of one actor.
pub struct Relation {
    pub pairs: Bdd,
    /// Every other cell stays as it is.
    pub changed: Vec<Cell>,
    present: Vec<BddVariable>,
}

fn variable(bit: usize, is_next: bool) -> BddVariable {
    BddVariable::from_index(2 * bit + usize::from(is_next))
}

impl Code {
    pub fn new(lore: &Lore) -> Option<Self> {
        let digits = |values: &BTreeSet<i32>| Digits { values: values.iter().copied().collect(), bits: Vec::new() };
        let (mut cells, mut bits) = (lore.values.iter().map(digits).collect_vec(), 0);
        for (cell, value) in lore.order() {
            let Digits { values, bits: own } = &mut cells[cell];
            match value {
                Some(value) => {
                    own.resize(values.len(), 0);
                    own[values.binary_search(&value).ok()?] = bits;
                }
                None => own.extend((bits..bits + values.len().next_power_of_two().ilog2() as usize).rev()),
            }
            bits += if value.is_some() { 1 } else { own.len() };
        }
        (bits <= MAX_BITS).then(|| Self { variables: BddVariableSet::new_anonymous(2 * bits as u16), cells, bits })
    }

    pub fn none(&self) -> Bdd {
        self.variables.mk_false()
    }

    fn bits_of(&self, cell: Cell) -> impl Iterator<Item = usize> {
        self.cells[cell].bits.iter().copied()
    }

    /// `None` if some value has no code.
    pub fn cube(&self, values: impl IntoIterator<Item = (Cell, i32)>, is_next: bool) -> Option<Bdd> {
        let mut clause = BddPartialValuation::empty();
        for (cell, value) in values {
            let digits = self.cells[cell].of(self.cells[cell].values.binary_search(&value).ok()?);
            digits.for_each(|(bit, is_set)| clause.set_value(variable(bit, is_next), is_set));
        }
        Some(self.variables.mk_conjunctive_clause(&clause))
    }

    pub fn only(&self, state: &[i32]) -> Bdd {
        self.cube(state.iter().copied().enumerate(), false).unwrap_or_else(|| self.none())
    }

    /// One of a set of states that can be reached.
    pub fn pick(&self, states: &Bdd) -> Option<Vec<i32>> {
        let bits: BddValuation = states.first_valuation()?;
        let value = |cell: &Digits| {
            let fits = |&at: &usize| cell.of(at).all(|(bit, is_set)| bits.value(variable(bit, false)) == is_set);
            Some(cell.values[(0..cell.values.len()).find(fits)?])
        };
        self.cells.iter().map(value).collect()
    }

    pub fn count(&self, states: &Bdd) -> String {
        (states.exact_cardinality() >> self.bits).to_string()
    }

    pub fn relation(&self, changed: Vec<Cell>) -> Relation {
        let present = changed.iter().flat_map(|&it| self.bits_of(it)).map(|it| variable(it, false)).sorted().collect();
        Relation { pairs: self.none(), changed, present }
    }

    /// `None` if the relation cannot say it.
    pub fn pair(&self, relation: &Relation, from: &Bdd, writes: &Values) -> Option<Bdd> {
        let is_fixed = |cell: Cell| self.cells[cell].bits.is_empty();
        writes.iter().all(|it| is_fixed(it.0) || relation.changed.contains(&it.0)).then_some(())?;
        let kept = relation
            .changed
            .iter()
            .filter(|&&cell| writes.iter().all(|it| it.0 != cell))
            .flat_map(|&it| self.bits_of(it));
        let same = |bit| self.variables.mk_var(variable(bit, false)).iff(&self.variables.mk_var(variable(bit, true)));
        let unchanged = kept.sorted().map(same).tree_reduce(|a, b| a.and(&b)).unwrap_or(self.variables.mk_true());
        Some(from.and(&self.cube(writes.iter().copied(), true)?).and(&unchanged))
    }

    pub fn after(&self, relation: &Relation, states: &Bdd) -> Bdd {
        let image = Bdd::binary_op_with_exists(states, &relation.pairs, op_function::and, &relation.present);
        renamed(image, |it| it & !1)
    }

    pub fn before(&self, relation: &Relation, states: &Bdd) -> Bdd {
        let is_changed = |it| relation.present.binary_search(&BddVariable::from_index(it)).is_ok();
        let later = renamed(states.clone(), |it| it + usize::from(is_changed(it)));
        let is_next = |it: BddVariable| it.to_index() % 2 == 1;
        Bdd::binary_op_nested(&later, &relation.pairs, is_next, op_function::and, op_function::or)
    }
}

/// The new numbers are in the order of the old.
fn renamed(set: Bdd, number: impl Fn(usize) -> usize) -> Bdd {
    let mut nodes = set.to_nodes();
    nodes.iter_mut().skip(2).for_each(|it| it.var = BddVariable::from_index(number(it.var.to_index())));
    Bdd::from_nodes(&nodes).expect("a diagram stays one when its variables keep their order")
}
