//! `list`, `length` and `reaches`: what following one link from node to node finds.

use super::{Expr, ExprKind, Layout, Name, Place, Root, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Walk {
    /// It ends in NULL.
    List,
    /// How many nodes come before that. Anything but a list has no length.
    Length,
    /// It comes to the goal, in no or more links.
    Reaches,
    /// Stands for each node in turn, so that a place can name all their links. Its value is the first.
    Node,
}

impl Walk {
    pub const WRITTEN: [Self; 3] = [Self::List, Self::Length, Self::Reaches];

    pub fn name(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Length => "length",
            Self::Reaches => "reaches",
            Self::Node => "each_node",
        }
    }

    /// `next` gives the link of the node at an address, unless there is no node there or the link is not set. `None` for
    /// a length that is not defined.
    pub fn follow(self, start: i128, goal: i128, mut next: impl FnMut(i128) -> Option<i128>) -> Option<i128> {
        // A cycle is seen as Brent sees one: by a mark that moves up after 1, 2, 4, ... links.
        let (mut node, mut mark, mut count) = (start, start, 0u64);
        let has_arrived = loop {
            match self {
                Self::Node => return Some(start),
                _ if node == goal => break true,
                _ => count += 1,
            }
            match next(node).filter(|&it| it != mark) {
                Some(following) => node = following,
                None => break false,
            }
            mark = if count.is_power_of_two() { node } else { mark };
        };
        if self == Self::Length { has_arrived.then_some(count.into()) } else { Some(has_arrived.into()) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Linked {
    pub walk: Walk,
    pub start: Expr,
    /// NULL, but for [`Walk::Reaches`].
    pub goal: Expr,
    /// The field that points to the next node.
    pub link: Name,
    /// A read of every node's link, so that whoever looks for reads finds those. [`Walk::Node`] has none.
    links: Option<Expr>,
}

impl Linked {
    pub fn new(walk: Walk, start: Expr, goal: Option<Expr>, link: Name) -> Self {
        let null = Expr::constant(0, start.ty().clone());
        let node = Self { walk: Walk::Node, start, goal: null.clone(), link, links: None };
        let links = (walk != Walk::Node).then(|| node.link_of(node.clone().expr()).read());
        Self { walk, goal: goal.unwrap_or(null), links, ..node }
    }

    /// The list whose every node the place lies in, if it is such a place.
    pub fn behind(place: &Place) -> Option<&Self> {
        let Root::Deref(pointer) = &place.root else { return None };
        if let ExprKind::Linked(it) = pointer.kind() { Some(it) } else { None }
    }

    /// Another walk along the same links.
    pub fn with(&self, walk: Walk, goal: Option<Expr>) -> Self {
        Self::new(walk, self.start.clone(), goal, self.link.clone())
    }

    pub fn link_of(&self, node: Expr) -> Place {
        Place::deref(node).field(self.link.clone(), self.start.ty().clone())
    }

    /// In bytes, from the start of a node.
    pub fn offset(&self, layout: &Layout) -> u64 {
        layout.field_position(self.start.ty().element().unwrap_or(&Type::Void), &self.link).0
    }

    pub fn ty(&self) -> Type {
        match self.walk {
            Walk::List | Walk::Reaches => Type::Bool,
            Walk::Length => Type::Math,
            Walk::Node => self.start.ty().clone(),
        }
    }

    pub fn expr(self) -> Expr {
        let ty = self.ty();
        Expr::new(ExprKind::Linked(self), ty)
    }

    pub(super) fn operands(&self) -> [Option<&Expr>; 3] {
        [Some(&self.start), Some(&self.goal), self.links.as_ref()]
    }

    pub(super) fn map(&self, f: &mut impl FnMut(&Expr) -> Expr) -> Self {
        Self::new(self.walk, f(&self.start), Some(f(&self.goal)), self.link.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_sees_every_node_of_a_lasso() {
        for (nodes, back) in itertools::iproduct!(1..12, 0..12).filter(|(nodes, back)| back <= nodes) {
            let next = |node| (1..=nodes).contains(&node).then_some(if node == nodes { back } else { node + 1 });
            assert_eq!(Walk::Length.follow(1, 0, next), (back == 0).then_some(nodes));
            let reached = (1..20).filter(|&goal| Walk::Reaches.follow(1, goal, next) == Some(1));
            assert_eq!(reached.count(), nodes as usize);
        }
    }
}
