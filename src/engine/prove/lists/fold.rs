//! From any heap to one of finitely many shapes, if all that grows in it is lists.
//!
//! A node is summarised only if nothing points to it but its neighbours. So what is shared, what a variable points to,
//! and where a cycle closes all stay exact.

use itertools::Itertools;
use z3::ast::Bool;

use super::{
    forms::Class,
    heap::{Address, Heap, Life, Link, Object, Route, Summary, Value},
    number::Number,
};
use crate::spec::BinaryOp;

/// No list has more nodes than the address space has bytes.
pub const MOST_NODES: i128 = 1 << 48;

/// All of a heap but its numbers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape(Vec<(Kind, Vec<Link>, Vec<Mark>)>);

/// An object's form, its life, and whether each node has one.
type Kind = (usize, Life, bool);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Mark {
    Unset,
    Known(i128),
    Number,
    Doubtful,
    Address(Address),
    Stale,
    Anchored(Route, i64),
}

/// A number that the shape leaves open.
pub struct Dimension {
    pub object: usize,
    /// `None` for the length of a summary.
    pub cell: Option<usize>,
    pub class: Class,
    pub number: Number,
}

impl Heap {
    /// The first `variables` objects are the roots.
    pub fn folded(&self, variables: usize) -> Self {
        let mut heap = self.gathered(0..variables);
        for node in variables..heap.0.len() {
            heap.summarise(node);
        }
        while (variables..heap.0.len()).any(|first| heap.absorb_next(first).is_some()) {}
        heap.gathered(0..variables)
    }

    fn summarise(&mut self, node: usize) -> Option<()> {
        let object =
            Some(&self.0[node]).filter(|it| it.summary.is_none() && !it.is_per_node && it.life != Life::Freed)?;
        let is_alike = |other: usize| {
            other != node && self.0[other].form.id == object.form.id && self.0[other].life == object.life
        };
        let incoming = self.addresses().filter(|(.., to)| to.object == node).collect_vec();
        let &(before, cell, to) = incoming.first().filter(|_| incoming.iter().all(|it| is_alike(it.0)))?;
        let back = object.values.iter().enumerate().find_map(|(other, value)| {
            let offset = value.address().filter(|it| it.object == before && other != cell)?.offset;
            Some(Link { cell: other, offset })
        });
        let onward = Link { cell, offset: to.offset };
        let after = object.values[cell].address().map(|it| it.object);
        let is_from_next =
            |&(from, cell, to): &(_, _, Address)| Some(from) == after && back == Some(Link { cell, offset: to.offset });
        (incoming.len() <= 2 && incoming[1..].iter().all(is_from_next)).then_some(())?;

        let links = [onward].into_iter().chain(back).sorted().collect_vec();
        for (from, cell, to) in incoming {
            self.0[from].values[cell] =
                Value::Address(Address { end: links.iter().position(|it| it.cell == cell)?, ..to });
        }
        for cell in (0..self.0[node].values.len()).filter(|&cell| links.iter().all(|it| it.cell != cell)) {
            let payload = self.0[node].values[cell].address().map(|it| it.object).filter(|&it| self.is_payload(it));
            payload.into_iter().for_each(|it| self.0[it].is_per_node = true);
        }
        self.0[node].summary = Some(Summary { links, length: Number::Known(1), facts: Bool::from_bool(true) });
        Some(())
    }

    /// A block with one pointer to it, and none from it.
    fn is_payload(&self, block: usize) -> bool {
        let Object { life, summary, values, .. } = &self.0[block];
        *life != Life::Variable
            && summary.is_none()
            && values.iter().all(|it| it.address().is_none())
            && self.addresses().filter(|(.., to)| to.object == block).count() == 1
    }

    /// Joins a summary with the one that its first link leads to. That one is left with nothing pointing to it.
    fn absorb_next(&mut self, first: usize) -> Option<()> {
        let (own, links) = (&self.0[first], &self.0[first].summary.as_ref()?.links);
        let second = own.values[links[0].cell].address().map(|it| it.object).filter(|&it| it != first)?;
        let next = Some(&self.0[second]).filter(|it| (it.form.id, it.life) == (own.form.id, own.life))?;
        let lengths = [&own.summary.as_ref()?.length, &next.summary.as_ref().filter(|it| it.links == *links)?.length];
        // At the joint, each is pointed to by the other alone.
        for (end, (link, (from, object))) in links.iter().zip([(first, second), (second, first)]).enumerate() {
            let incoming = self.addresses().filter(|(.., to)| (to.object, to.end) == (object, end));
            (incoming.exactly_one().ok()? == (from, link.cell, Address { object, offset: link.offset, end }))
                .then_some(())?;
        }
        let is_of_first = Number::fresh_truth();
        let mut payloads = Vec::new();
        let joined = |cell: usize| match links.iter().position(|it| it.cell == cell) {
            None if let Some([a, b]) = self.payloads_in([own, next], cell) => {
                let (ours, theirs) = (&self.0[a], &self.0[b]);
                let values = (0..ours.values.len()).map(|cell| ours.either(theirs, cell, &is_of_first));
                payloads.push((a, values.collect::<Option<_>>()?));
                Some(own.values[cell].clone())
            }
            Some(0) => Some(next.values[cell].clone()),
            Some(_) => Some(own.values[cell].clone()),
            None => own.either(next, cell, &is_of_first),
        };
        let (values, length) =
            ((0..own.values.len()).map(joined).collect::<Option<_>>()?, lengths[0].exactly(BinaryOp::Add, lengths[1])?);
        payloads.into_iter().chain([(first, values)]).for_each(|(object, values)| self.0[object].values = values);
        self.0[first].summary.as_mut()?.length = length;
        self.0[second].free();
        self.redirect(|it| if it.object == second { Address { object: first, ..it } } else { it });
        Some(())
    }

    /// What that cell of each summary points to, if those are blocks of the nodes' own, and alike.
    fn payloads_in(&self, summaries: [&Object; 2], cell: usize) -> Option<[usize; 2]> {
        let addresses = [summaries[0].values[cell].address()?, summaries[1].values[cell].address()?];
        let [a, b] = addresses.map(|it| {
            Some(&self.0[it.object]).filter(|it| it.is_per_node).map(|block| (block.form.id, block.life, it.offset))
        });
        (a? == b?).then(|| addresses.map(|it| it.object))
    }

    pub fn shape(&self) -> Shape {
        let of_object = |it: &Object| {
            let links = it.summary.iter().flat_map(|it| it.links.clone()).collect();
            ((it.form.id, it.life, it.is_per_node), links, (0..it.values.len()).map(|cell| it.mark(cell)).collect())
        };
        Shape(self.0.iter().map(of_object).collect())
    }

    pub fn dimensions(&self) -> Vec<Dimension> {
        let mut dimensions = Vec::new();
        for (index, object) in self.0.iter().enumerate() {
            let length = object.summary.iter().map(|it| (None, Class::LENGTHS, it.length.clone()));
            let numbers = object
                .open_cells()
                .filter_map(|cell| Some((Some(cell), object.form.cells[cell].class, object.values[cell].number()?)));
            dimensions.extend(length.chain(numbers).map(|(cell, class, number)| Dimension {
                object: index,
                cell,
                class,
                number,
            }));
        }
        dimensions
    }

    /// The same shape, with an unknown for each dimension.
    pub fn generalised(mut self) -> Self {
        for object in &mut self.0 {
            for cell in object.open_cells().collect_vec() {
                let int = object.form.cells[cell].ty.representation();
                let number = Number::fresh(int.min(), int.max());
                object.values[cell] = match object.mark(cell) {
                    Mark::Number => Value::Number(number),
                    _ => Value::Doubtful(number, Number::fresh_truth()),
                };
            }
            object.summary.iter_mut().for_each(|it| it.length = Number::fresh(1, MOST_NODES));
        }
        self
    }
}

impl Object {
    /// One value for that cell of both. Numbers that are part of the shape keep nodes apart.
    fn either(&self, other: &Self, cell: usize, is_own: &Number) -> Option<Value> {
        let is_apart = matches!((self.mark(cell), other.mark(cell)), (Mark::Known(a), Mark::Known(b)) if a != b);
        (!is_apart || self.form.cells[cell].ty.is_pointer())
            .then(|| Value::select(is_own, &self.values[cell], &other.values[cell]))?
    }

    fn open_cells(&self) -> impl Iterator<Item = usize> {
        (0..self.values.len()).filter(|&cell| matches!(self.mark(cell), Mark::Number | Mark::Doubtful))
    }

    fn mark(&self, cell: usize) -> Mark {
        match &self.values[cell] {
            Value::Unset => Mark::Unset,
            Value::Number(Number::Known(value)) if self.form.cells[cell].is_mode => Mark::Known(*value),
            Value::Number(_) => Mark::Number,
            Value::Doubtful(..) => Mark::Doubtful,
            Value::Address(address) => Mark::Address(*address),
            Value::Stale => Mark::Stale,
            Value::Anchored(route, offset) => Mark::Anchored(route.clone(), *offset),
        }
    }
}
