//! What is said of a sum over a long range: how it differs from others, and how small it can be.

use itertools::Itertools;
use z3::ast::{Ast, BV, Bool, Dynamic};

use super::{
    ground::Node,
    patterns::{Pattern, Read},
};
use crate::spec::Quantifier;

/// The most instances that one axiom adds up.
const MAX_POINTS: usize = 4;
const MAX_PARTNERS: usize = 6;

/// `plain` takes the markers out of a value.
pub fn axioms<'r>(
    sum: &Node,
    earlier: &[Node],
    reads: impl Iterator<Item = &'r Read>,
    plain: &dyn Fn(&BV) -> BV,
) -> Vec<Bool> {
    let points = |values: Vec<BV>| values.iter().map(plain).unique().take(MAX_POINTS).collect_vec();
    let stored = |node: &Node| node.patterns.iter().flat_map(Pattern::stored).collect_vec();
    let read = reads.flat_map(|read| {
        sum.patterns.iter().filter(|it| it.read.meets(read)).flat_map(|it| it.solve(&read.offset)).collect_vec()
    });
    let least = lower_bound(sum, &points(read.collect()));
    let differences = earlier.iter().rev().filter(|other| are_alike(sum, other)).take(MAX_PARTNERS).map(|other| {
        let (a, b) = (&sum.marker, &other.marker);
        let ends = [(&a.to, &b.to), (&a.from, &b.from)].into_iter().filter(|(a, b)| a != b);
        let ends = ends.flat_map(|(a, b)| [a.clone(), b.clone()]).collect_vec();
        difference(sum, Some(other), &points([stored(sum), stored(other), ends].concat()))
    });
    [least, difference(sum, None, &points(stored(sum)))].into_iter().chain(differences).collect()
}

fn are_alike(a: &Node, b: &Node) -> bool {
    let meet = a.patterns.iter().cartesian_product(&b.patterns).any(|(a, b)| a.read.meets(&b.read));
    b.marker.quantifier == Quantifier::Sum
        && (a.marker.variable.get_size(), a.unknown.get_sort()) == (b.marker.variable.get_size(), b.unknown.get_sort())
        && (meet || a.patterns.is_empty() || b.patterns.is_empty())
}

/// If two sums have the same instances but at these points, they differ by what those add up to. With no `other`, it is
/// compared with a sum of zeroes.
fn difference(sum: &Node, other: Option<&Node>, points: &[BV]) -> Bool {
    let (witness, zero) = (sum.marker.any_value(), BV::from_u64(0, total(sum).get_size()));
    let differs = instance(sum, &witness).eq(other.map_or(zero.clone(), |it| instance(it, &witness))).not();
    let rest = |node: &Node| total(node).bvsub(added(node, points));
    let ways = [Bool::and(&[is_new(&witness, points), differs]), rest(sum).eq(other.map_or(zero, rest))];
    Bool::or(&[sum].into_iter().chain(other).map(may_wrap).chain(ways).collect_vec())
}

/// With no negative instance, it is at least what those at the points add up to.
fn lower_bound(sum: &Node, points: &[BV]) -> Bool {
    let has_negative = instance(sum, &sum.marker.any_value()).bvslt(0);
    Bool::or(&[may_wrap(sum), has_negative, total(sum).bvslt(added(sum, points)).not()])
}

/// Each point counts once.
fn added(sum: &Node, points: &[BV]) -> BV {
    let zero = BV::from_u64(0, total(sum).get_size());
    let each = points.iter().enumerate().map(|(index, at)| is_new(at, &points[..index]).ite(&instance(sum, at), &zero));
    each.reduce(|a, b| a.bvadd(b)).unwrap_or(zero.clone())
}

fn is_new(value: &BV, points: &[BV]) -> Bool {
    Bool::and(&points.iter().map(|point| value.eq(point).not()).chain([Bool::from_bool(true)]).collect_vec())
}

fn may_wrap(sum: &Node) -> Bool {
    sum.marker.is_exact.as_bool().map_or(Bool::from_bool(true), |is_exact| is_exact.not())
}

fn total(sum: &Node) -> BV {
    roomy(&sum.unknown)
}

fn instance(sum: &Node, at: &BV) -> BV {
    roomy(&sum.marker.at(at))
}

/// Wide enough that no axiom wraps.
fn roomy(number: &Dynamic) -> BV {
    number.as_bv().expect("a sum is of numbers").sign_ext(MAX_POINTS.ilog2() + 2)
}
