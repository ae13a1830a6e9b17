//! What holds of a shape's numbers. It starts as one solution, and is weakened by each that it does not allow.

use std::collections::BTreeSet;

use itertools::Itertools;
use num_integer::gcd;
use z3::ast::{Bool, Int};

use super::{
    fold::Dimension,
    forms::{Class, Forms},
    number::Number,
};
use crate::spec::BinaryOp;

/// Of one class. With more, no order between them is tried.
const MAX_ORDERED: usize = 12;

#[derive(Default)]
pub struct Facts {
    pub equations: Vec<Equation>,
    /// For each dimension, its least and its greatest value.
    pub bounds: Vec<[Option<i128>; 2]>,
    /// The first is at most the second.
    pub orders: Vec<(usize, usize)>,
    /// The positions of the tests that are false.
    pub denied: Vec<usize>,
}

/// The sum of each dimension times its factor is `total`.
pub struct Equation {
    pub factors: Vec<i128>,
    pub total: i128,
    class: Class,
}

/// One heap's numbers, and each test of each of its nodes.
pub struct Reading {
    pub dimensions: Vec<Dimension>,
    pub tests: Vec<Number>,
}

impl Reading {
    fn values(&self, model: &z3::Model) -> Option<Vec<i128>> {
        self.dimensions.iter().map(|it| it.number.value_in(model)).collect()
    }
}

impl Facts {
    /// Of a shape of which nothing is known, if the solution cannot be read.
    pub fn of(reading: &Reading, model: &z3::Model, forms: &Forms) -> Self {
        let (Some(values), dimensions) = (reading.values(model), &reading.dimensions) else { return Self::default() };
        let unit = |(index, &total): (usize, &i128)| Equation {
            factors: (0..values.len()).map(|it| (it == index).into()).collect(),
            total,
            class: dimensions[index].class,
        };
        let classes = (0..values.len()).into_group_map_by(|&it| dimensions[it].class).into_values().sorted();
        let pairs =
            classes.filter(|it| it.len() <= MAX_ORDERED).flat_map(|it| it.clone().into_iter().cartesian_product(it));
        let is_length = |it: usize| dimensions[it].cell.is_none();
        let mut facts = Self {
            equations: values.iter().enumerate().map(unit).collect(),
            bounds: vec![[Some(i128::MAX), Some(i128::MIN)]; values.len()],
            orders: pairs.filter(|&(a, b)| a != b && !is_length(a) && !is_length(b)).collect(),
            denied: (0..reading.tests.len()).collect(),
        };
        facts.allow(reading, model, forms);
        facts
    }

    pub fn allow(&mut self, reading: &Reading, model: &z3::Model, forms: &Forms) {
        let Some(values) = reading.values(model) else { return *self = Self::default() };
        self.orders.retain(|&(a, b)| values[a] <= values[b]);
        self.denied.retain(|&test| reading.tests[test].value_in(model) == Some(0));
        for (([low, high], value), dimension) in self.bounds.iter_mut().zip(&values).zip(&reading.dimensions) {
            let own = forms.thresholds.get(&dimension.class).into_iter().flatten();
            let thresholds: BTreeSet<_> = own.copied().chain([0]).collect();
            if low.is_some_and(|it| *value < it) {
                *low = thresholds.range(..=value).next_back().copied();
            }
            if high.is_some_and(|it| *value > it) {
                *high = thresholds.range(value..).next().copied();
            }
        }
        // Karr's join with a point: in each class, one equation that is off makes up for the others.
        let mut off = Vec::new();
        for equation in std::mem::take(&mut self.equations) {
            match equation.excess(&values) {
                Some(0) => self.equations.push(equation),
                excess => off.extend(excess.map(|it| (equation, it))),
            }
        }
        off.sort_by_key(|(equation, excess)| (equation.class, excess.unsigned_abs()));
        for class in off.chunk_by(|a, b| a.0.class == b.0.class) {
            self.equations.extend(class[1..].iter().filter_map(|it| Equation::cancelling(it, &class[0])));
        }
    }

    pub fn of_reading(&self, reading: &Reading) -> Bool {
        let number = |index: usize| &reading.dimensions[index].number;
        let equations = self.equations.iter().map(|Equation { factors, total, .. }| {
            let terms =
                factors.iter().positions(|&it| it != 0).map(|it| number(it).int() * Int::from_i128(factors[it]));
            Int::add(&terms.collect_vec()).eq(Int::from_i128(*total))
        });
        let bounds = self.bounds.iter().enumerate().flat_map(|(index, ends)| {
            let ends = ends.iter().zip([BinaryOp::Ge, BinaryOp::Le]);
            ends.filter_map(move |(end, op)| Some(number(index).compare(op, &Number::Known((*end)?))))
        });
        let orders = self.orders.iter().map(|&(a, b)| number(a).compare(BinaryOp::Le, number(b)));
        let others = bounds.chain(orders).chain(self.denied.iter().map(|&it| reading.tests[it].not()));
        Bool::and(&equations.chain(others.filter(|it| it.known() != Some(1)).map(|it| it.bool())).collect_vec())
    }
}

impl Equation {
    /// `None` on overflow, where the equation is dropped.
    fn excess(&self, values: &[i128]) -> Option<i128> {
        self.factors
            .iter()
            .zip(values)
            .try_fold(self.total.checked_neg()?, |sum, (factor, value)| sum.checked_add(factor.checked_mul(*value)?))
    }

    fn cancelling((own, excess): &(Self, i128), (other, by): &(Self, i128)) -> Option<Self> {
        let combined = |a: i128, b: i128| a.checked_mul(*by)?.checked_sub(b.checked_mul(*excess)?);
        let factors: Vec<_> =
            own.factors.iter().zip(&other.factors).map(|(a, b)| combined(*a, *b)).collect::<Option<_>>()?;
        let total = combined(own.total, other.total)?;
        let common = factors.iter().fold(total, |common, &it| gcd(common, it)).max(1);
        Some(Self { factors: factors.iter().map(|it| it / common).collect(), total: total / common, class: own.class })
    }
}
