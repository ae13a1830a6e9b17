//! A *column*: the cells of one scalar field of an object, however many array elements have it.

use std::collections::BTreeMap;

use z3::{
    Sort,
    ast::{Array, Ast, Dynamic},
};

use super::term::{BIT, FALSE, OFFSET, TRUE, Term};
use crate::spec::{BinaryOp, Expr, GlobalId, IntType, Layout, Place, Root, Type};

/// A column with more cells than this is one of Z3's arrays, once it is stored in at an unknown index.
pub(super) const MAX_LISTED_CELLS: u64 = 64;

/// One scalar field of an object.
pub struct Leaf {
    /// The way to it from a stand-in root, with no index known.
    pub place: Place,
    pub(super) first: u64,
    /// The stride and length of each array that it is in, outermost first.
    arrays: Vec<(u64, u64)>,
}

impl Leaf {
    pub(super) fn all_of(layout: &Layout, ty: &Type) -> Vec<Self> {
        let (place, mut leaves) = (Place::new(Root::Global(GlobalId::from_u32(0)), ty.clone()), Vec::new());
        push_leaves(layout, Self { place, first: 0, arrays: Vec::new() }, &mut leaves);
        leaves
    }

    pub fn count(&self) -> u64 {
        self.arrays.iter().map(|(_, length)| length).product()
    }

    pub fn offsets(&self) -> Vec<u64> {
        let spread = |offsets: Vec<u64>, &(stride, length): &(u64, u64)| {
            offsets.into_iter().flat_map(|offset| (0..length).map(move |index| offset + index * stride)).collect()
        };
        self.arrays.iter().fold(vec![self.first], spread)
    }

    /// Whether one of its cells starts at the offset.
    pub fn is_at(&self, offset: &Term) -> Term {
        let (mut rest, mut inside) = (offset.binary(BinaryOp::Sub, OFFSET, &Term::Const(self.first.into())), TRUE);
        for &(stride, length) in &self.arrays {
            inside = inside.and(&rest.is_below(OFFSET, stride * length));
            rest = rest.binary(BinaryOp::Rem, OFFSET, &Term::Const(stride.into()));
        }
        inside.and(&rest.equals(OFFSET, 0))
    }
}

fn push_leaves(layout: &Layout, leaf: Leaf, leaves: &mut Vec<Leaf>) {
    match leaf.place.ty().clone() {
        Type::Array(element, length) if length > 0 => {
            let arrays = [leaf.arrays, vec![(layout.size_of(&element), length)]].concat();
            push_leaves(
                layout,
                Leaf { place: leaf.place.index(Expr::unset(Type::I32)), first: leaf.first, arrays },
                leaves,
            );
        }
        ty if ty.is_scalar() => leaves.push(leaf),
        ty => layout.fields(&ty).iter().for_each(|field| {
            let place = leaf.place.clone().field(field.name.clone(), field.ty.clone());
            push_leaves(layout, Leaf { place, first: leaf.first + field.offset, arrays: leaf.arrays.clone() }, leaves);
        }),
    }
}

/// Cells by their offset in the object. Those not listed come from `fill`.
#[derive(Clone, PartialEq)]
pub struct Column {
    fill: Fill,
    cells: BTreeMap<u64, Term>,
}

#[derive(Clone, PartialEq)]
enum Fill {
    Uniform(Term),
    Array(Array),
}

impl Fill {
    fn array(&self, int: IntType) -> Array {
        match self {
            Self::Uniform(term) => Array::const_array(&Sort::bitvector(32), &term.bits(int)),
            Self::Array(array) => array.clone(),
        }
    }
}

impl Column {
    pub fn uniform(term: Term) -> Self {
        Self { fill: Fill::Uniform(term), cells: BTreeMap::new() }
    }

    /// Each cell has any value.
    pub(super) fn fresh(int: IntType, leaf: &Leaf) -> Self {
        if leaf.count() > MAX_LISTED_CELLS {
            let array = Array::fresh_const("a", &Sort::bitvector(32), &Sort::bitvector(int.bits.into()));
            return Self { fill: Fill::Array(array), cells: BTreeMap::new() };
        }
        let cells = leaf.offsets().into_iter().map(|offset| (offset, Term::fresh(int))).collect();
        Self { fill: Fill::Uniform(FALSE), cells }
    }

    /// Its open terms, each with its offset unless it stands for all the cells.
    pub(super) fn unknowns(&self) -> impl Iterator<Item = (Option<u64>, Option<Dynamic>)> {
        let whole = if let Fill::Array(array) = &self.fill { Some((None, Some(array.into()))) } else { None };
        self.cells.iter().map(|(&offset, term)| (Some(offset), term.as_open())).chain(whole)
    }

    pub fn read(&self, int: IntType, offset: &Term) -> Term {
        let filled = || match &self.fill {
            Fill::Uniform(term) => term.clone(),
            Fill::Array(array) => {
                array.select(&offset.bits(OFFSET)).as_bv().map_or(FALSE, |bits| Term::from_bits(bits, int))
            }
        };
        match offset.as_const() {
            Some(offset) => self.cells.get(&(offset as u64)).cloned().unwrap_or_else(filled),
            None => self
                .cells
                .iter()
                .fold(filled(), |other, (&at, term)| offset.equals(OFFSET, at.into()).select(int, term, &other)),
        }
    }

    /// Whether storing the value there would plainly change nothing.
    pub(super) fn has(&self, int: IntType, offset: &Term, value: &Term) -> bool {
        let is_uniform = self.cells.is_empty() && self.fill == Fill::Uniform(value.clone());
        is_uniform || (offset.as_const().is_some() && self.read(int, offset) == *value)
    }

    /// Stores if `condition` holds.
    pub(super) fn write(&mut self, int: IntType, leaf: &Leaf, condition: &Term, offset: &Term, value: &Term) {
        let known = offset.as_const().map(|at| vec![(at as u64, self.read(int, offset))]);
        if let Some(cells) = known.or_else(|| self.listed(int, leaf)) {
            let stored = |(at, old): (u64, Term)| {
                (at, condition.and(&offset.equals(OFFSET, at.into())).select(int, value, &old))
            };
            self.cells.extend(cells.into_iter().map(stored));
            let is_last = self.cells.last_key_value().is_some_and(|(&last, _)| offset.as_const() == Some(last.into()));
            if is_last && self.cells.len() as u64 == leaf.count().max(MAX_LISTED_CELLS + 1) {
                self.condense(int);
            }
            return;
        }
        let value = condition.select(int, value, &self.read(int, offset));
        let cells = std::mem::take(&mut self.cells).into_iter().map(|(at, term)| (Term::Const(at.into()), term));
        let store = |array: Array, (at, term): (Term, Term)| array.store(&at.bits(OFFSET), &term.bits(int));
        self.fill = Fill::Array(cells.chain([(offset.clone(), value)]).fold(self.fill.array(int), store));
    }

    /// Each cell, unless there are too many to list.
    pub fn listed(&self, int: IntType, leaf: &Leaf) -> Option<Vec<(u64, Term)>> {
        let cell = |offset: u64| (offset, self.read(int, &Term::Const(offset.into())));
        (leaf.count() <= MAX_LISTED_CELLS).then(|| leaf.offsets().into_iter().map(cell).collect())
    }

    /// What it holds, but for the contents of one of Z3's arrays.
    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        let filled = if let Fill::Uniform(term) = &mut self.fill { Some(term) } else { None };
        filled.into_iter().chain(self.cells.values_mut())
    }

    pub fn is_all_true(&self) -> bool {
        self.fill == Fill::Uniform(TRUE) && self.cells.values().all(|term| *term == TRUE)
    }

    /// Whether some flag in it is set. Of one of Z3's arrays, nothing is known.
    pub fn any(&self) -> Term {
        let filled = match &self.fill {
            Fill::Uniform(term) => term.clone(),
            Fill::Array(_) => Term::fresh(BIT),
        };
        Term::any(self.cells.values().cloned().chain([filled]))
    }

    /// Where every cell is listed: lists none, if all are the same or were copied from one array.
    fn condense(&mut self, int: IntType) {
        let Some(first) = self.cells.values().next() else { return };
        let source =
            std::iter::successors(first.as_open(), |term| term.nth_child(0)).take(3).find_map(|it| it.as_array());
        let fill = source.filter(|it| it.get_sort().array_range() == Some(Sort::bitvector(int.bits.into())));
        let whole = Self { fill: fill.map_or(Fill::Uniform(first.clone()), Fill::Array), cells: BTreeMap::new() };
        if self.cells.iter().all(|(&at, term)| whole.read(int, &Term::Const(at.into())) == *term) {
            *self = whole;
        }
    }

    pub(super) fn merged(condition: &Term, int: IntType, a: &Self, b: &Self) -> Self {
        let fill = match (&a.fill, &b.fill) {
            (x, y) if x == y => x.clone(),
            (Fill::Uniform(x), Fill::Uniform(y)) => Fill::Uniform(condition.select(int, x, y)),
            (x, y) => Fill::Array(condition.bool().ite(&x.array(int), &y.array(int))),
        };
        let cell = |&offset: &u64| {
            let [x, y] = [a, b].map(|column| column.read(int, &Term::Const(offset.into())));
            (offset, condition.select(int, &x, &y))
        };
        Self {
            fill,
            cells: a
                .cells
                .keys()
                .chain(b.cells.keys().filter(|offset| !a.cells.contains_key(offset)))
                .map(cell)
                .collect(),
        }
    }
}
