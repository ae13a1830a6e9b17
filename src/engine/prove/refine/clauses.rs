//! Learns clauses over predicates from examples. It knows nothing of programs or solvers.
//!
//! An example says that if some points are reachable, then another is, or a goal. A clause is added only to answer an
//! example, and must allow every point that is taken to be reachable. A point is taken so once no short clause tells its
//! example's premises from those that already are. This finds an invariant of short clauses if there is one.

use std::collections::{BTreeSet, HashSet};

use itertools::{Itertools, iproduct};

/// One bit for each predicate of a site.
pub type Bits = u128;

const MAX_EAGER_PREDICATES: u32 = 24;

/// A state at a site, as far as the site's predicates tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    pub site: usize,
    /// Where each of the two watched threads rests.
    pub places: [i128; 2],
    pub bits: Bits,
    /// The predicates that mean something there.
    pub usable: Bits,
}

/// Rules out the points of its site that agree with it on these places and on the predicates of the mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Clause {
    pub site: usize,
    pub places: [Option<i128>; 2],
    pub mask: Bits,
    pub bits: Bits,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Example {
    /// In groups that were assumed together. The latest comes last.
    pub premises: Vec<Vec<Point>>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Point(Point),
    Goal(usize),
}

#[derive(Default)]
pub struct Learner {
    pub clauses: Vec<Clause>,
    /// The goals that the clauses which are allowed cannot rule out.
    pub lost: BTreeSet<usize>,
    /// For each site, the predicates that clauses may have, and how many.
    allowed: Vec<Bits>,
    length: usize,
    is_eager: bool,
    /// So many of the first clauses are known to be invariants.
    settled: usize,
    examples: Vec<Example>,
    reachable: Vec<Point>,
    /// The points that no clause tells from those.
    inside: HashSet<Point>,
}

impl Clause {
    fn rules_out(&self, point: &Point) -> bool {
        self.site == point.site && (self.bits ^ point.bits) & self.mask == 0 && is_at(self.places, point)
    }
}

fn is_at(places: [Option<i128>; 2], point: &Point) -> bool {
    places.into_iter().zip(point.places).all(|(wanted, place)| wanted.is_none_or(|it| it == place))
}

impl Learner {
    pub fn invariants(&self) -> &[Clause] {
        &self.clauses[..self.settled]
    }

    /// No example speaks against the present clauses, so it keeps them for good.
    pub fn settle(&mut self) {
        self.settled = self.clauses.len();
    }

    /// Starts again, from its invariants and its examples.
    pub fn allow(&mut self, allowed: Vec<Bits>, length: usize) {
        let (clauses, examples) = (self.invariants().to_vec(), std::mem::take(&mut self.examples));
        *self = Self { allowed, length, settled: clauses.len(), clauses, examples, ..Self::default() };
        self.answer_all();
    }

    /// Afterwards the clauses agree with every example, but for those of lost goals.
    pub fn learn(&mut self, examples: impl IntoIterator<Item = Example>) {
        self.examples.extend(examples);
        self.answer_all();
    }

    /// From now on it starts from every short clause that the reachable points allow, so that each example adds to
    /// those. That costs more for each example, but none is spent on a wrong guess. It needs few predicates.
    pub fn be_eager(&mut self) {
        self.is_eager = self.allowed.iter().all(|it| it.count_ones() <= MAX_EAGER_PREDICATES);
        self.answer_all();
    }

    /// Keeps only the clauses that the examples need. Gives whether it was eager.
    pub fn stop_being_eager(&mut self) -> bool {
        let was_eager = std::mem::take(&mut self.is_eager);
        if was_eager {
            self.clauses.truncate(self.settled);
            self.answer_all();
        }
        was_eager
    }

    /// Of up to two predicates, and the first thread's place. None follows from a shorter one.
    fn short_clauses(&self, site: usize) -> Vec<Clause> {
        let points = self.reachable.iter().filter(|it| it.site == site);
        let named = self.examples.iter().flat_map(|it| it.premises.iter().flatten()).filter(|it| it.site == site);
        let places = named.map(|it| (Some(it.places[0]), it.usable)).unique_by(|it| it.0);
        let mut found: Vec<Clause> = Vec::new();
        for (place, usable) in [(None, Bits::MAX)].into_iter().chain(places) {
            let here = points.clone().filter(|it| is_at([place, None], it)).collect_vec();
            let predicates = each_bit(self.allowed[site] & usable).map(|index| -> Bits { 1 << index });
            let sets = (0..=2).flat_map(|length| predicates.clone().combinations(length));
            for (mask, bits) in sets.flat_map(|set| {
                set.clone()
                    .into_iter()
                    .powerset()
                    .map(move |ones| (set.iter().sum::<Bits>(), ones.iter().sum::<Bits>()))
            }) {
                let follows = |it: &Clause| {
                    it.places[0].is_none_or(|it| Some(it) == place) && it.mask & !mask == 0 && it.bits == bits & it.mask
                };
                if here.iter().all(|it| it.bits & mask != bits) && !found.iter().any(follows) {
                    found.push(Clause { site, places: [place, None], mask, bits });
                }
            }
        }
        found
    }

    fn allows(&self, point: &Point) -> bool {
        !self.clauses.iter().any(|clause| clause.rules_out(point))
    }

    fn is_open(&self, example: &Example) -> bool {
        let is_denied = match example.outcome {
            Outcome::Point(point) => !self.allows(&point),
            Outcome::Goal(goal) => !self.lost.contains(&goal),
        };
        is_denied && example.premises.iter().flatten().rev().all(|point| self.allows(point))
    }

    fn answer_all(&mut self) {
        self.answer_each();
        if self.is_eager {
            self.clauses.truncate(self.settled);
            self.clauses.extend((0..self.allowed.len()).flat_map(|site| self.short_clauses(site)).collect_vec());
            self.answer_each();
        }
    }

    fn answer_each(&mut self) {
        while let Some(example) = self.examples.iter().rev().find(|it| self.is_open(it)).cloned() {
            let clause = example.premises.iter().rev().find_map(|group| self.separate_any(group));
            match (clause, example.outcome) {
                (Some(clause), _) => self.clauses.push(clause),
                (None, Outcome::Point(point)) => {
                    self.reachable.push(point);
                    self.settled -= self.invariants().iter().filter(|it| it.rules_out(&point)).count();
                    self.clauses.retain(|clause| !clause.rules_out(&point));
                }
                (None, Outcome::Goal(goal)) => {
                    // Some clauses served only that goal, and showing them would be wasted work.
                    self.lost.insert(goal);
                    self.clauses.truncate(self.settled);
                }
            }
        }
    }

    /// The simplest clause that rules out one of the points, and none that is reachable. To name a place costs a
    /// little more than a predicate does.
    fn separate_any(&mut self, points: &[Point]) -> Option<Clause> {
        let points = points.iter().rev().filter(|it| !self.inside.contains(it)).collect_vec();
        let shapes = iproduct!(0..=self.length, [[false, false], [true, false], [false, true], [true, true]]);
        let shapes = shapes.sorted_by_key(|(length, named)| 2 * length + 3 * named.iter().filter(|it| **it).count());
        let clause = shapes.cartesian_product(&points).find_map(|((length, named), point)| {
            let places = [0, 1].map(|peer| named[peer].then_some(point.places[peer]));
            let rivals = self.reachable.iter().filter(|it| it.site == point.site && is_at(places, it));
            let usable = point.usable & self.allowed[point.site];
            let mask = hit_all(&rivals.map(|it| (it.bits ^ point.bits) & usable).collect_vec(), length)?;
            Some(Clause { site: point.site, places, mask, bits: point.bits & mask })
        });
        self.inside.extend(points.into_iter().filter(|_| clause.is_none()));
        clause
    }
}

/// At most so many bits, of which each set has one. Lower bits are preferred.
fn hit_all(sets: &[Bits], most: usize) -> Option<Bits> {
    let Some(&smallest) = sets.iter().min_by_key(|set| set.count_ones()) else { return Some(0) };
    match most {
        0 => None,
        1 => each_bit(sets.iter().fold(smallest, |common, set| common & set)).next().map(|index| 1 << index),
        _ => each_bit(smallest).find_map(|index| {
            let missed: Vec<_> = sets.iter().copied().filter(|set| set >> index & 1 == 0).collect();
            Some(hit_all(&missed, most - 1)? | 1 << index)
        }),
    }
}

pub fn each_bit(bits: Bits) -> impl Iterator<Item = usize> + Clone {
    let rests = std::iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BITS: u32 = 5;

    fn point(bits: Bits) -> Point {
        Point { site: 0, places: [0, 0], bits, usable: (1 << BITS) - 1 }
    }

    /// Clauses as long as a state can single out any, so the goal is lost just when it is reachable.
    #[test]
    fn it_agrees_with_a_search_of_random_systems() {
        let mut lost = 0;
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut any = || point(random.u128(0..1 << BITS));
            let (first, bad, moves) = (any(), any(), (0..60).map(|_| (any(), any())).collect::<Vec<_>>());
            let mut facts = vec![
                Example { premises: Vec::new(), outcome: Outcome::Point(first) },
                Example { premises: vec![vec![bad]], outcome: Outcome::Goal(0) },
            ];
            facts.extend(
                moves.iter().map(|&(from, to)| Example { premises: vec![vec![from]], outcome: Outcome::Point(to) }),
            );
            let mut learner = Learner::default();
            learner.allow(vec![Bits::MAX], BITS as usize);
            while let Some(example) = facts.iter().find(|it| learner.is_open(it)) {
                learner.learn([example.clone()]);
                if seed % 2 == 0 {
                    learner.be_eager();
                }
            }
            let onwards = |bits| moves.iter().filter(|it| it.0.bits == bits).map(|it| it.1.bits).collect();
            let is_reachable = first == bad || crate::analysis::waits::behind(first.bits, onwards).contains(&bad.bits);
            assert_eq!(learner.lost.contains(&0), is_reachable, "seed {seed}");
            lost += learner.lost.len();
        }
        assert!((20..180).contains(&lost), "{lost}");
    }
}
