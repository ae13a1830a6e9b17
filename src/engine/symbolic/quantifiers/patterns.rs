//! Which instance of a quantifier speaks of the cell that some other formula reads. This only guesses: any instance is
//! true, so a wrong guess costs at most a proof.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use z3::{
    DeclKind,
    ast::{Ast, BV, Dynamic},
};

use super::{super::term::as_clamped, Marker};

/// A read of one of Z3's arrays.
pub struct Read {
    /// The arrays that it was made from, by stores and choices.
    origins: Vec<Dynamic>,
    /// Where those stores are.
    stores: Vec<Dynamic>,
    pub offset: Dynamic,
}

impl Read {
    pub fn of(term: &Dynamic) -> Option<Self> {
        let [array, offset] = (term.decl().kind() == DeclKind::Select).then(|| term.children())?.try_into().ok()?;
        let mut read = Self { origins: Vec::new(), stores: Vec::new(), offset };
        let (mut pending, mut seen) = (vec![array], IndexSet::new());
        while let Some(array) = pending.pop() {
            match array.decl().kind() {
                _ if !seen.insert(array.clone()) => {}
                DeclKind::Ite => pending.extend(array.children().into_iter().skip(1)),
                DeclKind::Store => {
                    pending.extend(array.nth_child(0));
                    read.stores.extend(array.nth_child(1));
                }
                _ => read.origins.push(array),
            }
        }
        Some(read)
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.origins.iter().any(|origin| other.origins.contains(origin))
    }
}

/// A read in a quantifier's body, at an index that moves with the variable.
pub struct Pattern {
    pub read: Read,
    variable: BV,
    /// In bytes, for each step of the index.
    stride: u64,
    /// The index where the variable is 0, unless that is 0 too.
    start: Option<BV>,
    is_falling: bool,
}

impl Pattern {
    /// `closed` has terms that are known not to hold the variable.
    pub fn all_of(marker: &Marker, closed: &IndexSet<Dynamic>) -> Vec<Self> {
        let variable = Dynamic::from(&marker.variable);
        let mut search =
            Search { closed, depends: IndexMap::from([(variable, true)]), reads: Vec::new(), nests: false };
        search.visit(&marker.body);
        std::mem::take(&mut search.reads).into_iter().filter_map(|read| Self::new(read, marker, &search)).collect()
    }

    fn new(read: Read, marker: &Marker, search: &Search) -> Option<Self> {
        let (stride, index) = indexes(&read.offset).into_iter().find(|(_, index)| search.moves(index))?;
        let start = at_zero(&index, &marker.variable)?;
        // Where quantifiers nest, it might hold an inner variable, which an instance would capture.
        if search.nests && start.as_u64().is_none() {
            return None;
        }
        let start = (start.as_u64() != Some(0)).then(|| resized(&start, marker.variable.get_size(), BV::sign_ext));
        Some(Self { read, variable: marker.variable.clone(), stride, start, is_falling: search.falls(&index) })
    }

    /// The values of the variable at which it may read at this offset.
    pub fn solve(&self, offset: &Dynamic) -> Vec<BV> {
        let width = self.variable.get_size();
        if let Some(offset) = number(offset) {
            let first = at_zero(&self.read.offset, &self.variable).and_then(|first| first.as_u64());
            let distance = first.and_then(|first| offset.checked_sub(first)).filter(|it| it % self.stride == 0);
            return Vec::from_iter(distance.map(|it| BV::from_u64(it / self.stride, width)));
        }
        let indexes = indexes(offset).into_iter().filter(|(stride, _)| *stride == self.stride);
        let values = indexes.filter_map(|(_, index)| Some(resized(&index.as_bv()?, width, BV::zero_ext)));
        let shifted = |index: BV| match (&self.start, self.is_falling) {
            (None, _) => index,
            (Some(start), true) => start.bvsub(index),
            (Some(start), false) => index.bvsub(start),
        };
        values.map(shifted).unique().collect()
    }

    /// The values at which it reads what was stored.
    pub fn stored(&self) -> impl Iterator<Item = BV> {
        self.read.stores.iter().flat_map(|offset| self.solve(offset))
    }
}

struct Search<'a> {
    closed: &'a IndexSet<Dynamic>,
    /// Whether each term holds the variable.
    depends: IndexMap<Dynamic, bool>,
    reads: Vec<Read>,
    nests: bool,
}

impl Search<'_> {
    fn visit(&mut self, term: &Dynamic) -> bool {
        if self.closed.contains(term) || self.depends.contains_key(term) {
            return self.moves(term);
        }
        let depends = term.children().iter().filter(|child| self.visit(child)).count() > 0;
        self.depends.insert(term.clone(), depends);
        if depends {
            self.reads.extend(Read::of(term));
            self.nests |= Marker::of(term).is_some();
        }
        depends
    }

    fn moves(&self, term: &Dynamic) -> bool {
        self.depends.get(term) == Some(&true)
    }

    /// Whether the variable is taken away in it.
    fn falls(&self, term: &Dynamic) -> bool {
        let Some((position, child)) = term.children().into_iter().enumerate().rfind(|(_, it)| self.moves(it)) else {
            return false;
        };
        (term.decl().kind() == DeclKind::Bsub && position == 1) != self.falls(&child)
    }
}

/// The indexes that an offset may be made of, each with its stride. The last is the offset itself.
fn indexes(offset: &Dynamic) -> Vec<(u64, Dynamic)> {
    use DeclKind::*;
    let (mut found, mut pending, mut seen) = (Vec::new(), vec![offset.clone()], IndexSet::new());
    while let Some(term) = pending.pop() {
        match term.decl().kind() {
            _ if !seen.insert(term.clone()) => {}
            Bmul => found.extend(scaled(&term)),
            Ite => pending.extend(term.children().into_iter().skip(1)),
            Badd | Bsub | Concat | Extract | SignExt | ZeroExt => pending.extend(term.children()),
            _ => {}
        }
    }
    found.push((1, bare(offset.clone())));
    found
}

/// The constant and the rest, if it is such a product.
fn scaled(term: &Dynamic) -> Option<(u64, Dynamic)> {
    let [a, b] = (term.decl().kind() == DeclKind::Bmul).then(|| term.children())?.try_into().ok()?;
    let (stride, rest) = number(&b).map(|it| (it, a.clone())).or_else(|| Some((number(&a)?, b)))?;
    let rest = bare(rest);
    let (inner, rest) = scaled(&rest).unwrap_or((1, rest));
    Some((stride.checked_mul(inner).filter(|&it| it > 0)?, rest))
}

fn number(term: &Dynamic) -> Option<u64> {
    let is_numeral = |term: &Dynamic| term.decl().kind() == DeclKind::Bnum;
    let is_wide = term.decl().kind() == DeclKind::Concat && term.children().iter().all(is_numeral);
    (is_numeral(term) || is_wide).then(|| term.simplify().as_bv()?.as_u64())?
}

fn at_zero(term: &Dynamic, variable: &BV) -> Option<BV> {
    let start = term.substitute(&[(variable, &BV::from_u64(0, variable.get_size()))]).as_bv()?;
    // What else Z3 makes of a term may have no translation into integers.
    Some(Some(start.simplify()).filter(|it| it.decl().kind() == DeclKind::Bnum).unwrap_or(start))
}

/// Without the conversions round it.
fn bare(term: Dynamic) -> Dynamic {
    let is_resized = matches!(term.decl().kind(), DeclKind::Extract | DeclKind::SignExt | DeclKind::ZeroExt);
    let inner = term.nth_child(0).filter(|_| is_resized).or_else(|| Some(as_clamped(&term)?.0.into()));
    inner.map_or(term, bare)
}

fn resized(value: &BV, width: u32, extend: fn(&BV, u32) -> BV) -> BV {
    match width.checked_sub(value.get_size()) {
        None => value.extract(width - 1, 0),
        Some(0) => value.clone(),
        Some(extra) => extend(value, extra),
    }
}
