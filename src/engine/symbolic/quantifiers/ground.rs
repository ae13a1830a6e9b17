//! Takes the markers out of a question. What may be false gets a witness, and what may be true is instantiated at the
//! cells that the question reads.
//!
//! Each thing that it says of a marker is true of the quantifier. So "cannot hold" is always right, and "can" may not be.

use indexmap::{IndexMap, IndexSet};
use z3::{
    DeclKind,
    ast::{Ast, BV, Bool, Dynamic},
};

use super::{
    HAS_MADE_MARKER, Marker,
    patterns::{Pattern, Read},
    sums,
};
use crate::{engine::symbolic::term::Term, spec::Quantifier};

const MAX_INSTANCES: usize = 1_500;
/// How many times over an instance may lead to one at a new index, as `a[k] <= a[k + 1]` would for ever.
const MAX_GENERATION: usize = 2;

/// The same facts and conditions with no marker in them, unless they had none.
pub fn ground(facts: &[Bool], conditions: &[Term]) -> Option<(Vec<Bool>, Vec<Term>)> {
    HAS_MADE_MARKER.get().then_some(())?;
    let denied = facts.iter().filter(|it| it.decl().kind() == DeclKind::Not).map(Dynamic::from).collect();
    let mut grounder = Grounder { denied, ..Grounder::default() };
    let conditions: Vec<_> = conditions.iter().map(Term::bool).collect();
    facts.iter().chain(&conditions).for_each(|formula| grounder.scan(&formula.into()));
    grounder.nodes.first()?;
    facts.iter().for_each(|fact| grounder.sign(&fact.into(), true));
    let mut formulas: Vec<_> = conditions.iter().map(|condition| grounder.with_witnesses(condition)).collect();
    grounder.saturate();
    formulas.extend(facts.iter().chain(&grounder.axioms).cloned().chain([Bool::from_bool(true)]));
    let mut plain = grounder.plain(&Bool::and(&formulas)).children().into_iter().filter_map(|it| it.as_bool());
    let conditions = plain.by_ref().take(conditions.len()).map(|it| match it.as_bool() {
        Some(value) => Term::Const(value.into()),
        None => Term::Bool(it),
    });
    let conditions = conditions.collect();
    Some((plain.collect(), conditions))
}

/// One condition, joined with what is said of its markers. That takes the facts for granted, and leaves them out.
pub fn without_markers(condition: Term, facts: impl IntoIterator<Item = Term>) -> Term {
    let facts: Vec<_> = facts.into_iter().filter(|_| HAS_MADE_MARKER.get()).map(|fact| fact.bool()).collect();
    let Some((mut all, grounded)) = ground(&facts, std::slice::from_ref(&condition)) else { return condition };
    all.splice(..facts.len(), grounded.iter().map(Term::bool));
    Term::Bool(Bool::and(&all))
}

/// The markers that differ only in their variables.
pub(super) struct Node {
    pub marker: Marker,
    /// It takes their place.
    pub unknown: Dynamic,
    pub patterns: Vec<Pattern>,
    /// Whether the question gains by its being false, and by its being true.
    wanted: [bool; 2],
    /// It is among the question's `and`s, `or`s and `not`s, so that `wanted` says all.
    is_signed: bool,
    has_witness: bool,
    instances: IndexSet<BV>,
    /// How many of the reads it has been matched with.
    matched: usize,
}

#[derive(Default)]
struct Grounder {
    nodes: Vec<Node>,
    by_marker: IndexMap<Dynamic, usize>,
    by_meaning: IndexMap<Dynamic, usize>,
    replacements: Vec<(Dynamic, Dynamic)>,
    /// The facts that are negations, as those of dropped guesses' flags are.
    denied: IndexSet<Dynamic>,
    scanned: IndexSet<Dynamic>,
    signed: IndexSet<(Dynamic, bool)>,
    reads: Vec<(Read, usize)>,
    /// That of the formula which is being scanned, and that at which each index first appeared.
    generation: usize,
    generations: IndexMap<BV, usize>,
    /// By position and width. The conditions are separate questions, so they can share these.
    pool: IndexMap<(usize, u32), BV>,
    witnesses: IndexSet<BV>,
    axioms: Vec<Bool>,
}

impl Grounder {
    /// Finds the markers, and the reads outside them.
    fn scan(&mut self, term: &Dynamic) {
        if !self.scanned.insert(term.clone()) {
            return;
        }
        let Some(marker) = Marker::of(term) else {
            term.children().iter().for_each(|child| self.scan(child));
            return self.reads.extend(Read::of(term).map(|read| (read, self.generation)));
        };
        let usual = BV::new_const("marker!variable", marker.variable.get_size());
        let index = *self.by_meaning.entry(term.substitute(&[(&marker.variable, &usual)])).or_insert(self.nodes.len());
        if index == self.nodes.len() {
            self.nodes.push(Node {
                unknown: marker.unknown(),
                patterns: Pattern::all_of(&marker, &self.scanned),
                marker,
                wanted: [false; 2],
                is_signed: false,
                has_witness: false,
                instances: IndexSet::new(),
                matched: 0,
            });
        }
        self.by_marker.insert(term.clone(), index);
        self.replacements.push((term.clone(), self.nodes[index].unknown.clone()));
    }

    fn plain<T: Ast>(&self, term: &T) -> T {
        term.substitute(&self.replacements.iter().map(|(marker, unknown)| (marker, unknown)).collect::<Vec<_>>())
    }

    /// Notes that the question gains by the formula's having this value.
    fn sign(&mut self, formula: &Dynamic, value: bool) {
        let mut signed = std::mem::take(&mut self.signed);
        for (index, value) in self.markers_in(formula, value, &mut signed) {
            self.nodes[index].wanted[usize::from(value)] = true;
        }
        self.signed = signed;
    }

    /// Those among its `and`s, `or`s and `not`s, each with the value that helps it to have this one.
    fn markers_in(
        &mut self,
        formula: &Dynamic,
        value: bool,
        seen: &mut IndexSet<(Dynamic, bool)>,
    ) -> Vec<(usize, bool)> {
        let (mut found, mut pending) = (Vec::new(), vec![(formula.clone(), value, true)]);
        while let Some((formula, value, matters)) = pending.pop() {
            if let Some(&index) = self.by_marker.get(&formula) {
                self.nodes[index].is_signed = true;
                found.extend(matters.then_some((index, value)));
            } else if !matters || seen.insert((formula.clone(), value)) {
                let (kind, children) = (formula.decl().kind(), formula.children());
                let is_idle = kind == DeclKind::Or && children.iter().any(|child| self.denied.contains(child));
                let operands = match kind {
                    DeclKind::And | DeclKind::Or | DeclKind::Not => &children[..],
                    DeclKind::Ite => &children[1..],
                    _ => &[],
                };
                let (value, matters) = (value != (kind == DeclKind::Not), matters && !is_idle);
                pending.extend(operands.iter().map(|operand| (operand.clone(), value, matters)));
            }
        }
        found
    }

    /// A condition is some ways, each a path's guard and then what is to be ruled out there.
    fn with_witnesses(&mut self, condition: &Bool) -> Bool {
        let parts: Vec<_> = condition.children().iter().filter_map(Dynamic::as_bool).collect();
        let (goal, guard) = match (condition.decl().kind(), parts.split_last()) {
            (DeclKind::Or, _) => {
                return Bool::or(&parts.iter().map(|way| self.with_witnesses(way)).collect::<Vec<_>>());
            }
            (DeclKind::And, Some(split)) => split,
            _ => (condition, &[][..]),
        };
        guard.iter().for_each(|part| self.sign(&part.into(), true));
        let mut all = vec![condition.clone()];
        for (index, value) in self.markers_in(&goal.into(), true, &mut IndexSet::new()) {
            let node = &mut self.nodes[index];
            if value {
                node.wanted[1] = true;
            } else {
                let shared = self.pool.entry((all.len(), node.marker.variable.get_size()));
                let witness = shared.or_insert_with(|| node.marker.any_value()).clone();
                all.push(self.refuted_at(index, witness));
            }
        }
        if all.len() == 1 { condition.clone() } else { Bool::and(&all) }
    }

    /// That the `forall` is true, or else false at the witness.
    fn refuted_at(&mut self, index: usize, witness: BV) -> Bool {
        let (all, instance) = self.instance(index, &witness, false);
        self.witnesses.insert(witness);
        Bool::or(&[all, instance.not()])
    }

    fn instance(&mut self, index: usize, at: &BV, wanted: bool) -> (Bool, Bool) {
        let instance = self.nodes[index].marker.at(at);
        self.scan(&instance);
        self.sign(&instance, wanted);
        let truth = |term: &Dynamic| term.as_bool().expect("only a sum's marker is not a truth value");
        (truth(&self.nodes[index].unknown), truth(&instance))
    }

    fn saturate(&mut self) {
        let (mut known, mut summed) = (usize::MAX, 0);
        while std::mem::replace(&mut known, self.axioms.len()) != self.axioms.len() && known < MAX_INSTANCES {
            for index in 0..self.nodes.len() {
                match self.nodes[index].marker.quantifier {
                    Quantifier::Sum => {}
                    _ => self.instantiate(index),
                }
            }
            for index in std::mem::replace(&mut summed, self.nodes.len())..summed {
                self.relate_sum(index);
            }
            known = if summed < self.nodes.len() { usize::MAX } else { known };
        }
    }

    fn instantiate(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        let [may_be_false, may_be_true] = node.wanted.map(|is_wanted| is_wanted || !node.is_signed);
        if may_be_false && !std::mem::replace(&mut node.has_witness, true) {
            let witness = node.marker.any_value();
            self.generation = 0;
            let axiom = self.refuted_at(index, witness);
            self.axioms.push(axiom);
        }
        if !may_be_true {
            return;
        }
        for (value, generation) in self.values_for(index) {
            // A marker in the value might have the same variable as one in the body.
            let value = self.plain(&value);
            self.generation = *self.generations.entry(value.clone()).or_insert(generation + 1);
            let is_due = self.generation <= MAX_GENERATION && self.axioms.len() < MAX_INSTANCES;
            if is_due && self.nodes[index].instances.insert(value.clone()) {
                let (all, instance) = self.instance(index, &value, true);
                self.axioms.push(Bool::or(&[all.not(), instance]));
            }
        }
    }

    /// Where the node may have to be instantiated, each with the generation of what suggests it.
    fn values_for(&mut self, index: usize) -> Vec<(BV, usize)> {
        let first = std::mem::replace(&mut self.nodes[index].matched, self.reads.len());
        let (node, mut values) = (&self.nodes[index], Vec::new());
        let Marker { quantifier, variable, from, to, .. } = &node.marker;
        for (read, generation) in &self.reads[first..] {
            let patterns = node.patterns.iter().filter(|pattern| pattern.read.meets(read));
            values.extend(patterns.flat_map(|pattern| pattern.solve(&read.offset)).map(|it| (it, *generation)));
        }
        if *quantifier == Quantifier::Exists || node.patterns.is_empty() {
            values.push((from.clone(), 0));
        }
        if node.patterns.is_empty() {
            let witnesses = self.witnesses.iter().filter(|it| it.get_size() == variable.get_size()).cloned();
            values.extend(witnesses.chain([to.bvsub(1)]).map(|it| (it, 0)));
        }
        values
    }

    fn relate_sum(&mut self, index: usize) {
        let node = &self.nodes[index];
        if node.marker.quantifier != Quantifier::Sum || self.axioms.len() >= MAX_INSTANCES {
            return;
        }
        let reads = self.reads.iter().filter(|(_, generation)| *generation == 0).map(|(read, _)| read);
        let axioms = sums::axioms(node, &self.nodes[..index], reads, &|value| self.plain(value));
        self.generation = 1;
        axioms.iter().for_each(|axiom| self.scan(&axiom.into()));
        self.axioms.extend(axioms);
    }
}
