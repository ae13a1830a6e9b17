//! An RTOS's queues, which copy their items.
//!
//! A queue is a list of nodes, each with a block that holds one item in the sender's own type. Both are filled in
//! before the one atomic step that links them, and last for as long as anything points to them.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{compare, plus},
    blocks::{Overlap, first_element},
    pointer,
    primitives::BYTE,
    request::{Argument, Request, number},
    value::Value,
};
use crate::{
    c::profile::{Entry, Manner, Meaning},
    spec::{BinaryOp, Expr, Lifetime, Operation, Place, Type, fold},
};

type Stores = Vec<(Place, Expr)>;

pub struct Queue {
    pub count: Place,
    first: Place,
    last: Place,
    node: Type,
}

impl Queue {
    fn field(&self, node: Expr, name: &str) -> Place {
        let ty = if name == "size" { Type::I32 } else { Type::Void.pointer_to() };
        Place::deref(fold::cast(node, &self.node.clone().pointer_to())).field(name.into(), ty)
    }

    /// The `item` or the `size` of the first node.
    pub fn front(&self, name: &str) -> Expr {
        self.field(self.first.read(), name).read()
    }

    pub fn is_empty(&self) -> Expr {
        compare(BinaryOp::Eq, &self.count.read(), 0)
    }

    /// An empty queue has no last node, and a store through that does nothing.
    pub fn linking(&self, node: &Expr, manner: Manner) -> Stores {
        let node = fold::cast(node.clone(), self.first.ty());
        let if_empty = |end: &Place| (end.clone(), fold::select(self.is_empty(), node.clone(), end.read()));
        let (first, last) = ((self.first.clone(), node.clone()), (self.last.clone(), node.clone()));
        let more = (self.count.clone(), plus(self.count.read(), 1));
        match manner {
            Manner::Overwrite => vec![first, last, (self.count.clone(), number(1))],
            Manner::Front => {
                vec![(self.field(node.clone(), "next"), self.first.read()), first, if_empty(&self.last), more]
            }
            _ => vec![(self.field(self.last.read(), "next"), node.clone()), if_empty(&self.first), last, more],
        }
    }

    pub fn unlinking(&self) -> Stores {
        let (is_only, null) = (compare(BinaryOp::Eq, &self.count.read(), 1), Expr::constant(0, self.last.ty().clone()));
        vec![
            (self.first.clone(), self.front("next")),
            (self.last.clone(), fold::select(is_only, null, self.last.read())),
            (self.count.clone(), plus(self.count.read(), -1)),
        ]
    }
}

impl Lowering<'_, '_> {
    pub(super) fn queue(&mut self, object: &Place) -> Queue {
        let link = || Type::Void.pointer_to();
        let node =
            self.module.types.made_up("node", 24, &[("next", 0, link()), ("item", 8, link()), ("size", 16, Type::I32)]);
        let [count, first, last] = ["count", "first", "last"].map(|cell| self.part(object, cell));
        Queue { count, first, last, node }
    }

    /// The type of the elements there, and the size. That is a constant if the pointer shows one whole object.
    fn extent_of(&mut self, (address, term): &Argument, size: &Expr) -> Lowered<(Type, Expr)> {
        let (tree, address) = (self.tree, pointer::uncast(&address.clone().scalar()?).clone());
        let (whole, size) = (pointer::target(address.clone()), fold::cast(size.clone(), &Type::U64));
        let element = first_element(&address).ty().element().filter(|it| **it != Type::Void).cloned().unwrap_or(BYTE);
        let bytes = self.module.types.layout.size_of(whole.ty());
        let is_named = self.is_direct(&whole) || !whole.path.is_empty();
        if *whole.ty() == Type::Void || pointer::element(&address).is_some() || (bytes == 1 && !is_named) {
            return Ok((element, size));
        }
        let what = || format!("an item of another size than {} points to", tree.quote(term));
        self.graph.unsupported_if(compare(BinaryOp::Ne, &size, bytes.into()), what);
        Ok((element, Expr::constant(bytes.into(), Type::U64)))
    }

    fn lasting(&mut self, element: Type, count: Expr, zeroed: bool) -> Expr {
        let into = self.temporary(element.clone().pointer_to());
        self.graph.operate(Operation::Allocate {
            element,
            count,
            zeroed,
            lifetime: Lifetime::Caller,
            into: into.clone(),
        });
        into.read()
    }

    /// A node with a copy of so many bytes.
    pub(super) fn pack(&mut self, queue: &Queue, from: &Argument, size: &Expr) -> Lowered<Expr> {
        let (element, size) = self.extent_of(from, size)?;
        let (count, is_ragged) = self.elements(size.clone(), self.module.types.layout.size_of(&element).max(1))?;
        self.graph.unsupported_if(is_ragged, || "an item that is a part of a value".into());
        let item = self.lasting(element, count, false);
        self.copy([&(Value::Scalar(item.clone()), from.1), from], size.clone(), Overlap::Impossible)?;
        let node = self.lasting(queue.node.clone(), Expr::constant(1, Type::U64), true);
        self.graph.store([(queue.field(node.clone(), "item"), item)]);
        self.graph.store([(queue.field(node.clone(), "size"), size)]);
        Ok(node)
    }

    pub(super) fn unpack(&mut self, to: &Argument, item: Expr, size: &Expr) -> Lowered<()> {
        let (element, size) = self.extent_of(to, size)?;
        let typed = self.temporary(element.pointer_to());
        self.graph.store([(typed.clone(), item)]);
        self.copy([to, &(Value::Scalar(typed.read()), to.1)], size, Overlap::Impossible).map(drop)
    }

    pub(super) fn use_queue(&mut self, request: &Request) -> Lowered<Expr> {
        let (entry, item) = (request.entry, request.at(request.entry.item)?);
        if entry.handle && item.0.clone().scalar()?.is_false() && entry.manner != Manner::Peek {
            let waits = entry.timeout.is_some();
            let does = match entry.does {
                Meaning::Put => Meaning::Give,
                _ if waits => Meaning::Take,
                _ => Meaning::TryTake,
            };
            return self.use_handle(&Request {
                entry: &Entry { does, ..entry.clone() },
                arguments: request.arguments.clone(),
                ..*request
            });
        }
        let manner = match entry.value.map(|it| request.scalar(Some(it))).transpose()? {
            None => Some(entry.manner),
            Some(value) => [Manner::Back, Manner::Front, Manner::Overwrite]
                .into_iter()
                .find(|&it| value.as_const() == Some(it as i128)),
        };
        let manner = manner.ok_or_else(|| Unsupported::because(format!("`{}` with these arguments", request.name)))?;
        let object = self.primitive(request, request.object()?, "first", None)?;
        let (queue, limit, size) = (self.queue(&object), self.part(&object, "limit"), self.temporary(Type::I32));
        self.use_counter(request, &limit, None)?;
        self.graph.store([(size.clone(), self.part(&object, "size").read())]);
        let taken = self.temporary(Type::Void.pointer_to());
        let (is_ready, stores) = match (entry.does, manner) {
            (Meaning::Put, _) => {
                let has_room = fold::binary(BinaryOp::Lt, queue.count.read(), limit.read());
                let node = self.pack(&queue, item, &size.read())?;
                (fold::or(Expr::bool(manner == Manner::Overwrite), has_room), queue.linking(&node, manner))
            }
            _ => {
                let unlinking = queue.unlinking().into_iter().filter(|_| manner != Manner::Peek);
                (fold::not(queue.is_empty()), unlinking.chain([(taken.clone(), queue.front("item"))]).collect())
            }
        };
        let blocks = fold::and(Expr::bool(entry.timeout.is_some()), request.blocks()?);
        let done = self.pick(blocks, Type::Bool, |this, blocks| {
            this.check_access(&limit, &|| "a queue".into());
            this.use_counter(request, &limit, blocks.then(|| is_ready.clone()))?;
            let is_long = fold::and(Expr::bool(manner == Manner::Overwrite), compare(BinaryOp::Ne, &limit.read(), 1));
            this.graph.unsupported_if(is_long, || "overwriting a queue of more than one item".into());
            Ok(this.store_if(fold::or(Expr::bool(blocks), is_ready.clone()), stores.clone(), Vec::new()))
        })?;
        self.only_if(fold::and(Expr::bool(entry.does == Meaning::Get), done.clone()), |this| {
            this.unpack(item, taken.read(), &size.read())
        });
        self.outcome(request, fold::not(done))
    }

    pub(super) fn purge(&mut self, request: &Request) -> Lowered<Expr> {
        let object = self.primitive(request, request.object()?, "first", None)?;
        self.use_counter(request, &self.part(&object, "limit"), None)?;
        self.graph.store(["count", "first", "last"].map(|cell| (self.part(&object, cell), number(0))));
        Ok(request.success())
    }
}
