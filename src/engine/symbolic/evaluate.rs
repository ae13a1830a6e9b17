//! The value of an expression in a symbolic state.

use super::{
    column::MAX_LISTED_CELLS,
    memory::{Aspect, Key, Memory, Owner, State},
    term::{BIT, FALSE, OFFSET, TRUE, Term, WIDE},
};
use crate::{
    analysis::points_to::{Object, PointsTo},
    spec::{BinaryOp, Expr, ExprKind, IntType, Place, Projection, Root, Type, UnaryOp, arithmetic::pointer},
};

/// One call of one thread.
#[derive(Clone, Copy, PartialEq)]
pub struct Frame {
    pub number: usize,
    pub thread: usize,
}

#[derive(Clone, Copy)]
pub struct Scope<'s, 'a> {
    pub memory: &'s Memory<'a>,
    pub points_to: &'s PointsTo,
    pub state: &'s State,
    /// Where `old` reads.
    pub old: &'s State,
    pub frame: Frame,
}

/// A cell that a place stands for, if `condition` holds.
pub struct Hit {
    pub condition: Term,
    pub key: Key,
    pub offset: Term,
}

impl Scope<'_, '_> {
    pub fn value(&self, expr: &Expr) -> Term {
        let int = expr.ty().representation();
        match expr.kind() {
            ExprKind::Const(value, _) => Term::Const(*value),
            ExprKind::Unset => FALSE,
            ExprKind::Read(place) => self.load(&self.locate(place), Aspect::Value, place.ty()),
            ExprKind::Address(place) => self.address(place),
            ExprKind::Unary(op, operand) => self.unary(*op, operand),
            ExprKind::Binary(BinaryOp::And, a, b) => self.value(a).and(&self.value(b)),
            ExprKind::Binary(BinaryOp::Or, a, b) => self.value(a).or(&self.value(b)),
            ExprKind::Binary(BinaryOp::Implies, a, b) => self.value(a).not().or(&self.value(b)),
            ExprKind::Binary(BinaryOp::Add, base, count) if base.ty().is_pointer() => {
                self.value(base).moved_by(&self.bytes(base.ty(), count))
            }
            ExprKind::Binary(op, a, b) => self.value(a).binary(*op, a.ty().representation(), &self.right(*op, a, b)),
            ExprKind::Overflows(op, a, b) => {
                self.value(a).overflows(*op, a.ty().representation(), &self.right(*op, a, b))
            }
            ExprKind::Cast(operand) => self.value(operand).cast(operand.ty().representation(), int),
            ExprKind::Select(condition, a, b) => self.value(condition).select(int, &self.value(a), &self.value(b)),
            ExprKind::Held(mutex) => self.load(&self.locate(mutex), Aspect::HeldBy(self.frame.thread), &Type::Bool),
            ExprKind::HoldsAnyLock => Term::any(self.held().map(|key| self.memory.column(self.state, key).any())),
            ExprKind::Old(operand) => Self { state: self.old, ..*self }.value(operand),
            ExprKind::Quantified(it) => self.quantified(it),
            ExprKind::Bound(variable) => self.bound(variable, int),
            // Only the shape analysis follows lists.
            ExprKind::Linked(_) => Term::fresh(int),
        }
    }

    /// The columns of the mutexes that this thread may hold.
    pub fn held(&self) -> impl Iterator<Item = Key> {
        self.state.keys().copied().filter(|key| key.aspect == Aspect::HeldBy(self.frame.thread))
    }

    /// The right operand at the left one's type. A shift's amount stays out of range if it was.
    fn right(&self, op: BinaryOp, left: &Expr, right: &Expr) -> Term {
        let (value, from, to) = (self.value(right), right.ty().representation(), left.ty().representation());
        if !op.is_shift() || from == to {
            return value;
        }
        let beyond = value.binary(BinaryOp::Lt, from, &FALSE).select(
            to,
            &Term::Const(to.wrap(-1)),
            &Term::Const(to.bits.into()),
        );
        value.is_below(from, to.bits.into()).select(to, &value.cast(from, to), &beyond)
    }

    pub fn is_set(&self, expr: &Expr) -> Term {
        match expr.kind() {
            ExprKind::Unset => FALSE,
            ExprKind::Select(condition, a, b) => self.value(condition).select(BIT, &self.is_set(a), &self.is_set(b)),
            ExprKind::Read(place) => {
                let hits = self.locate(place);
                if hits.iter().all(|hit| self.memory.column(self.state, hit.key.with(Aspect::Set)).is_all_true()) {
                    return TRUE;
                }
                self.load(&hits, Aspect::Set, &Type::Bool)
                    .or(&Term::any(hits.into_iter().map(|hit| hit.condition)).not())
            }
            _ => TRUE,
        }
    }

    fn unary(&self, op: UnaryOp, operand: &Expr) -> Term {
        let int = operand.ty().representation();
        match op {
            UnaryOp::Not => self.value(operand).not(),
            UnaryOp::Neg => FALSE.binary(BinaryOp::Sub, int, &self.value(operand)),
            UnaryOp::BitNot => self.value(operand).binary(BinaryOp::BitXor, int, &Term::Const(int.wrap(-1))),
            UnaryOp::SearchBound => TRUE,
            UnaryOp::IsSet => self.is_set(operand),
            UnaryOp::IsAddress => self.value(operand).is_address(),
            UnaryOp::IsCell => {
                Term::any(self.locate(&Place::deref(operand.clone())).into_iter().map(|hit| hit.condition))
            }
            UnaryOp::IsValid => {
                let size = self.memory.spec.layout.size_of(operand.ty().element().unwrap_or(&Type::Void));
                Term::any(self.extents(operand, &FALSE, size).into_iter().map(|(_, inside, _)| inside))
            }
        }
    }

    /// What the cell holds, or 0 if the place is none.
    pub fn load(&self, hits: &[Hit], aspect: Aspect, ty: &Type) -> Term {
        let int = ty.representation();
        hits.iter().fold(FALSE, |other, hit| {
            let key = hit.key.with(aspect);
            let content = self.memory.read(self.state, key, &hit.offset).cast(self.memory.describe(key).1, int);
            hit.condition.select(int, &content, &other)
        })
    }

    fn bytes(&self, sequence: &Type, count: &Expr) -> Term {
        let size = self.memory.spec.layout.size_of(sequence.element().unwrap_or(&Type::Void));
        self.value(count).cast(count.ty().representation(), WIDE).binary(BinaryOp::Mul, WIDE, &Term::Const(size.into()))
    }

    /// The place's offset from its root at this width, and whether every index is in range.
    fn offset(&self, place: &Place, int: IntType) -> (Term, Term) {
        let layout = &self.memory.spec.layout;
        place.projections().fold((FALSE, TRUE), |(offset, within), pair| match pair {
            (Type::Array(element, length), Projection::Index(index)) => {
                let (value, from) = (self.value(index), index.ty().representation());
                // A cell's offset matters only if the index is in range, and then integers see that it does not wrap.
                let is_long = int == OFFSET && *length > MAX_LISTED_CELLS;
                let counted = if is_long { value.clamped(from, *length) } else { value.clone() };
                let bytes =
                    counted.cast(from, int).binary(BinaryOp::Mul, int, &Term::Const(layout.size_of(element).into()));
                (offset.binary(BinaryOp::Add, int, &bytes), within.and(&value.is_below(from, *length)))
            }
            (ty, Projection::Field(name)) => {
                (offset.binary(BinaryOp::Add, int, &Term::Const(layout.field_position(ty, name).0.into())), within)
            }
            _ => (offset, FALSE),
        })
    }

    fn address(&self, place: &Place) -> Term {
        let root = match &place.root {
            Root::Global(global) => Term::Const(pointer::new(global.as_u32() as usize, 0)),
            Root::Deref(pointer) => self.value(pointer),
            Root::Local(_) => FALSE,
        };
        root.moved_by(&self.offset(place, WIDE).0)
    }

    /// The object and the `WIDE` offset, where the object is known. That spares the solver the pointer's bits.
    fn aim(&self, address: &Expr, moved: &Term) -> Option<(usize, Term)> {
        // A pointer that has strayed far never comes back, so two long moves are not one.
        let is_short = |bytes: &Term| bytes.as_const().is_some_and(|it| it.abs() < pointer::BIAS / 16);
        let sum =
            |bytes: Term| (is_short(moved) || is_short(&bytes)).then(|| moved.binary(BinaryOp::Add, WIDE, &bytes));
        match address.kind() {
            ExprKind::Cast(operand) if operand.ty().is_pointer() => self.aim(operand, moved),
            ExprKind::Binary(BinaryOp::Add, base, count) => self.aim(base, &sum(self.bytes(base.ty(), count))?),
            ExprKind::Address(place) => match (&place.root, sum(self.offset(place, WIDE).0)?) {
                (Root::Deref(base), moved) => self.aim(base, &moved),
                (_, moved) => Some((place.global()?.as_u32() as usize, moved)),
            },
            _ => {
                let (object, offset) = pointer::split(self.value(address).as_const()?)?;
                (object < self.memory.spec.globals.len() + self.memory.blocks.len())
                    .then_some((object, sum(Term::Const(offset.into()))?))
            }
        }
    }

    /// The objects that the pointer may be into once it has moved by so many bytes. Each has whether it is live and
    /// holds `size` bytes there, and the offset.
    pub fn extents(&self, pointer: &Expr, moved: &Term, size: u64) -> Vec<(Owner, Term, Term)> {
        let memory = self.memory;
        let extent = |(object, is_into, offset): (usize, Term, Term)| {
            let (owner, end) = (Owner::Object(object), offset.binary(BinaryOp::Add, WIDE, &Term::Const(size.into())));
            let is_live = memory.is_live(self.state, object, &offset.cast(WIDE, OFFSET), size);
            let fits =
                offset.binary(BinaryOp::Ge, WIDE, &FALSE).and(&end.binary(BinaryOp::Le, WIDE, &memory.size(object)));
            (owner, is_into.and(&is_live).and(&fits), offset.cast(WIDE, OFFSET))
        };
        let ways = match self.aim(pointer, moved) {
            Some((object, offset)) => vec![(object, TRUE, offset)],
            None => self.ways(pointer, &self.value(pointer).moved_by(moved)),
        };
        ways.into_iter().map(extent).filter(|(_, inside, _)| !inside.is_false()).collect()
    }

    /// Each object that the address may be into, with whether it is and the `WIDE` offset.
    fn ways(&self, pointer: &Expr, address: &Term) -> Vec<(usize, Term, Term)> {
        let (memory, globals) = (self.memory, self.memory.spec.globals.len());
        let targets = self.points_to.targets(memory.frames[self.frame.number], pointer);
        let blocks = (globals..globals + memory.blocks.len()).filter(|&it| targets.contains(&memory.object(it)));
        let named = targets.iter().filter(|it| matches!(it, Object::Global(_))).filter_map(|&it| memory.number_of(it));
        let way = |object| {
            let (is_into, offset) = address.offset_in(object);
            (object, is_into, offset.cast(OFFSET, WIDE))
        };
        let ways: Vec<_> = named.chain(blocks).map(way).collect();
        memory.guesses.update(|total| total + if address.as_const().is_some() { 0 } else { ways.len() });
        ways
    }

    /// At most one of the conditions holds.
    pub fn locate(&self, place: &Place) -> Vec<Hit> {
        let owner = match &place.root {
            Root::Global(global) => Owner::Object(global.as_u32() as usize),
            Root::Local(local) => Owner::Local { frame: self.frame.number, local: *local },
            Root::Deref(pointer) => return self.locate_through(pointer, place),
        };
        let is_alike = |leaf: &Place| {
            leaf.path.iter().zip(&place.path).all(|((a, _), (b, _))| matches!(a, Projection::Index(_)) || a == b)
        };
        let leaf = self.memory.leaves(owner).iter().position(|leaf| is_alike(&leaf.place));
        let (offset, condition) = self.offset(place, OFFSET);
        let hit = leaf.map(|leaf| Hit { condition, key: Key { owner, leaf, aspect: Aspect::Value }, offset });
        hit.into_iter().filter(|hit| !hit.condition.is_false()).collect()
    }

    fn locate_through(&self, pointer: &Expr, place: &Place) -> Vec<Hit> {
        let ((moved, within), mut hits) = (self.offset(place, WIDE), Vec::new());
        for (owner, inside, offset) in self.extents(pointer, &moved, self.memory.spec.layout.size_of(place.ty())) {
            for (leaf, it) in
                self.memory.leaves(owner).iter().enumerate().filter(|(_, leaf)| leaf.place.ty().aliases(place.ty()))
            {
                let condition = within.and(&inside).and(&it.is_at(&offset));
                hits.push(Hit { condition, key: Key { owner, leaf, aspect: Aspect::Value }, offset: offset.clone() });
            }
        }
        hits.retain(|hit| !hit.condition.is_false());
        self.memory.guesses.update(|total| total + hits.len().saturating_sub(1));
        hits
    }
}
