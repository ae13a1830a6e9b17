//! A heap in which a summary stands for one or more nodes of a list.

use std::rc::Rc;

use itertools::Itertools;
use z3::ast::Bool;

use super::{forms::Form, number::Number};
use crate::spec::{BinaryOp, Lifetime, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub object: usize,
    /// In bytes.
    pub offset: i64,
    /// In a summary, the link that leads inwards from the node that is meant. Otherwise 0.
    pub end: usize,
}

/// The number of a global, and then of each cell on the way from it.
pub type Route = Rc<[usize]>;

#[derive(Clone)]
pub enum Value {
    Unset,
    /// NULL is one, and so is any pointer that is no object's address.
    Number(Number),
    /// A number, and whether it is set.
    Doubtful(Number, Number),
    Address(Address),
    /// An address in shared memory that other threads may since have changed or freed.
    Stale,
    /// An address in a shared object that stays where it is, while the heap is the thread's own part.
    Anchored(Route, i64),
}

impl Value {
    /// What is not set counts as 0.
    pub fn number(&self) -> Option<Number> {
        match self {
            Self::Unset => Some(Number::Known(0)),
            Self::Number(it) | Self::Doubtful(it, _) => Some(it.clone()),
            _ => None,
        }
    }

    pub fn is_set(&self) -> Number {
        match self {
            Self::Doubtful(_, is_set) => is_set.clone(),
            other => (!matches!(other, Self::Unset)).into(),
        }
    }

    pub fn address(&self) -> Option<Address> {
        if let Self::Address(it) = self { Some(*it) } else { None }
    }

    /// `None` if one value cannot stand for both.
    pub fn select(condition: &Number, then: &Self, otherwise: &Self) -> Option<Self> {
        match (then, otherwise) {
            (Self::Unset, Self::Unset) | (Self::Stale, Self::Stale) => Some(then.clone()),
            (Self::Address(a), Self::Address(b)) if a == b => Some(then.clone()),
            (Self::Number(a), Self::Number(b)) => Some(Self::Number(condition.select(a, b))),
            _ => Some(Self::Doubtful(
                condition.select(&then.number()?, &otherwise.number()?),
                condition.select(&then.is_set(), &otherwise.is_set()),
            )),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Life {
    /// A global or a local.
    Variable,
    Block(Lifetime),
    Freed,
}

#[derive(Clone)]
pub struct Object {
    pub form: Rc<Form>,
    /// In a summary, a number is that of any one of its nodes, and a link is that of the last node which it leads to.
    pub values: Vec<Value>,
    pub life: Life,
    pub summary: Option<Summary>,
    /// It stands for one block for each node of the summary that points to it.
    pub is_per_node: bool,
}

impl Object {
    pub fn new(form: &Rc<Form>, life: Life, is_zeroed: bool) -> Self {
        let value = |ty: &Type| if is_zeroed && !ty.is_sync() { Value::Number(Number::Known(0)) } else { Value::Unset };
        Self {
            form: form.clone(),
            values: form.cells.iter().map(|it| value(&it.ty)).collect(),
            life,
            summary: None,
            is_per_node: false,
        }
    }

    pub fn free(&mut self) {
        (self.life, self.values, self.summary) = (Life::Freed, Vec::new(), None);
    }
}

#[derive(Clone)]
pub struct Summary {
    /// One, or for a doubly linked list two, in the order of their cells.
    pub links: Vec<Link>,
    pub length: Number,
    /// What is known of its numbers, and so of those of each node.
    pub facts: Bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Link {
    pub cell: usize,
    /// Where in the next node it points.
    pub offset: i64,
}

/// The variables come first.
#[derive(Clone, Default)]
pub struct Heap(pub Vec<Object>);

impl Heap {
    /// How many there are. They come before the blocks.
    pub fn variables(&self) -> usize {
        self.0.iter().take_while(|it| it.life == Life::Variable).count()
    }

    /// Each address, with the object and the cell that hold it.
    pub fn addresses(&self) -> impl Iterator<Item = (usize, usize, Address)> {
        let objects = self.0.iter().enumerate();
        objects.flat_map(|(holder, it)| {
            it.values.iter().enumerate().filter_map(move |(cell, it)| Some((holder, cell, it.address()?)))
        })
    }

    pub fn redirect(&mut self, change: impl Fn(Address) -> Address) {
        for value in self.0.iter_mut().flat_map(|it| &mut it.values) {
            if let Value::Address(address) = value {
                *address = change(*address);
            }
        }
    }

    /// The roots, and then what they lead to, depth first.
    pub fn reached(&self, roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let (mut order, mut is_seen) = (roots.into_iter().collect_vec(), vec![false; self.0.len()]);
        order.iter().for_each(|&root| is_seen[root] = true);
        let targets = |object: usize| self.0[object].values.iter().rev().filter_map(|it| Some(it.address()?.object));
        let mut pending = order.iter().rev().flat_map(|&root| targets(root)).collect_vec();
        while let Some(object) = pending.pop() {
            if !std::mem::replace(&mut is_seen[object], true) {
                order.push(object);
                pending.extend(targets(object));
            }
        }
        order
    }

    /// Only what is [reached](Self::reached), in that order, so that heaps of one shape are numbered alike.
    pub fn gathered(&self, roots: impl IntoIterator<Item = usize>) -> Self {
        let (order, mut position) = (self.reached(roots), vec![0; self.0.len()]);
        order.iter().enumerate().for_each(|(new, &old)| position[old] = new);
        let mut heap = Self(order.iter().map(|&old| self.0[old].clone()).collect());
        heap.redirect(|it| Address { object: position[it.object], ..it });
        heap
    }

    /// Takes a summary for the one node that it has.
    pub fn make_plain(&mut self, summary: usize) {
        self.0[summary].summary = None;
        self.payloads(summary).into_iter().for_each(|(_, it)| self.0[it.object].is_per_node = false);
        self.redirect(|it| if it.object == summary { Address { end: 0, ..it } } else { it });
    }

    /// The cells of a summary that point to a block of each node's own.
    fn payloads(&self, summary: usize) -> Vec<(usize, Address)> {
        let targets = self.0[summary].values.iter().enumerate().filter_map(|(cell, it)| Some((cell, it.address()?)));
        targets.filter(|(_, it)| self.0[it.object].is_per_node).collect()
    }

    /// Takes the node at that end out of a summary of two or more. Gives what is known of its numbers.
    pub fn materialise(&mut self, Address { object, end, .. }: Address) -> Option<Bool> {
        let Summary { links, length, mut facts } = self.0[object].summary.clone()?;
        let new = self.add_one_of(object, &mut facts);
        for (cell, payload) in self.payloads(object) {
            self.0[new].values[cell] =
                Value::Address(Address { object: self.add_one_of(payload.object, &mut facts), ..payload });
        }
        self.redirect(
            |it| if (it.object, it.end) == (object, end) { Address { object: new, end: 0, ..it } } else { it },
        );
        for (index, Link { cell, offset }) in links.into_iter().enumerate() {
            let (from, to) = if index == end {
                (new, Address { object, offset, end })
            } else {
                (object, Address { object: new, offset, end: 0 })
            };
            self.0[from].values[cell] = Value::Address(to);
        }
        self.0[object].summary.as_mut()?.length = length.exactly(BinaryOp::Sub, &Number::Known(1))?;
        Some(facts)
    }

    /// Adds a plain object that is any one of those which another stands for, and makes `facts` speak of it.
    fn add_one_of(&mut self, many: usize, facts: &mut Bool) -> usize {
        let mut one = Object { summary: None, is_per_node: false, ..self.0[many].clone() };
        for value in &mut one.values {
            if let Value::Number(number) | Value::Doubtful(number, _) = value
                && number.known().is_none()
            {
                let (low, high) = number.range();
                let old = std::mem::replace(number, Number::fresh(low, high));
                *facts = old.renamed(number, facts);
            }
            if let Value::Doubtful(_, is_set) = value {
                *is_set = Number::fresh_truth();
            }
        }
        self.0.push(one);
        self.0.len() - 1
    }
}
