//! Expressions and places as closures over the unpacked state, with every name and layout looked up once.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::world::{Shapes, Slot, UNSET, World};
use crate::spec::{
    BinaryOp, Expr, ExprKind, GlobalId, Layout, Linked, LocalId, Place, Projection, Root, Type, UnaryOp,
    arithmetic::{self, pointer},
};

pub enum Code {
    Const(i128),
    Global(u32),
    Local(u32),
    Closure(Box<dyn Fn(&World) -> i128>),
}

impl Code {
    /// May be [`UNSET`].
    #[inline]
    pub fn value(&self, world: &World) -> i128 {
        match self {
            Self::Const(value) => *value,
            Self::Global(cell) => world.load(Slot::Global(*cell)),
            Self::Local(cell) => world.load(Slot::Local(*cell)),
            Self::Closure(closure) => closure(world),
        }
    }

    #[inline]
    pub fn number(&self, world: &World) -> i128 {
        let value = self.value(world);
        if value == UNSET { 0 } else { value }
    }

    #[inline]
    pub fn holds(&self, world: &World) -> bool {
        self.number(world) != 0
    }
}

fn closure(closure: impl Fn(&World) -> i128 + 'static) -> Code {
    Code::Closure(Box::new(closure))
}

/// A place, by its first cell.
pub enum Cells {
    Fixed(Slot),
    Indexed(Slot, Vec<Index>),
    /// `offset` and the indexes' strides are in bytes.
    Pointed {
        pointer: Code,
        offset: u64,
        indexes: Vec<Index>,
        ty: Type,
        size: u64,
    },
}

pub struct Index {
    value: Code,
    length: u64,
    stride: u64,
}

impl Index {
    /// How far the indexes lead, if all are in range.
    fn distance(indexes: &[Self], world: &World) -> Option<u64> {
        let step = |index: &Self| {
            Some(u64::try_from(index.value.number(world)).ok().filter(|&it| it < index.length)? * index.stride)
        };
        indexes.iter().map(step).sum::<Option<u64>>().inspect(|&distance| world.sign(distance))
    }
}

impl Cells {
    #[inline]
    pub fn slot(&self, world: &World) -> Slot {
        match self {
            Self::Fixed(slot) => *slot,
            Self::Indexed(first, indexes) => {
                Index::distance(indexes, world).map_or(Slot::Nowhere, |distance| first.plus(distance as u32))
            }
            Self::Pointed { .. } => self.follow(world).map_or(Slot::Nowhere, |(slot, _)| slot),
        }
    }

    /// The slot, and the value as that cell's own type holds it.
    #[inline]
    pub fn for_store(&self, world: &World, value: i128) -> (Slot, i128) {
        match self {
            Self::Pointed { .. } if value != UNSET => {
                self.follow(world).map_or((Slot::Nowhere, 0), |(slot, ty)| (slot, ty.representation().wrap(value)))
            }
            _ => (self.slot(world), value),
        }
    }

    fn follow<'w>(&self, world: &'w World) -> Option<(Slot, &'w Type)> {
        let Self::Pointed { pointer, offset, indexes, ty, size } = self else { return None };
        let (root, distance) = (pointer.number(world), Index::distance(indexes, world)?);
        world.sign(root as u64);
        world.resolve(pointer::add(root, (offset + distance).into()), ty, *size)
    }
}

impl Slot {
    pub fn plus(self, cells: u32) -> Self {
        match self {
            Self::Global(cell) => Self::Global(cell + cells),
            Self::Local(cell) => Self::Local(cell + cells),
            other => other,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Compiler<'a> {
    pub layout: &'a Layout,
    pub shapes: &'a Shapes,
    /// The position of each local's first cell in its frame.
    pub locals: &'a SecondaryMap<LocalId, u32>,
    /// The globals whose accesses may race, with `None` for whatever a pointer leads to.
    pub racy: &'a BTreeSet<Option<GlobalId>>,
}

impl Compiler<'_> {
    pub fn may_race(&self, place: &Place) -> bool {
        place.is_shared() && self.racy.contains(&place.global())
    }

    pub fn expr(&self, expr: &Expr) -> Code {
        let int = expr.ty().representation();
        match expr.kind() {
            ExprKind::Const(value, _) => Code::Const(*value),
            ExprKind::Unset => Code::Const(UNSET),
            ExprKind::Read(place) => self.read(place),
            ExprKind::Address(place) => self.address(place),
            ExprKind::Unary(op, operand) => self.unary(*op, operand),
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right),
            ExprKind::Overflows(op, left, right) => {
                let (op, ty, a, b) = (*op, left.ty().representation(), self.expr(left), self.expr(right));
                closure(move |world| arithmetic::overflows(op, ty, a.number(world), b.number(world)).into())
            }
            ExprKind::Cast(operand) => {
                let operand = self.expr(operand);
                closure(move |world| int.wrap(operand.number(world)))
            }
            ExprKind::Select(condition, a, b) => {
                let (condition, a, b) = (self.expr(condition), self.expr(a), self.expr(b));
                closure(move |world| if condition.holds(world) { a.value(world) } else { b.value(world) })
            }
            ExprKind::Held(mutex) => {
                let mutex = self.place(mutex);
                closure(move |world| world.thread.held.contains(&mutex.slot(world)).into())
            }
            ExprKind::HoldsAnyLock => closure(|world| (!world.thread.held.is_empty()).into()),
            ExprKind::Old(operand) => self.expr(operand),
            ExprKind::Quantified(it) => {
                let (ranging, [from, to, body]) =
                    (it.clone(), [&it.from, &it.to, &it.body].map(|part| self.expr(part)));
                closure(move |world| {
                    world.ranges.over(&ranging, from.number(world)..to.number(world), || body.number(world))
                })
            }
            ExprKind::Bound(name) => {
                let name = name.clone();
                closure(move |world| world.ranges.value_of(&name))
            }
            ExprKind::Linked(it) => self.linked(it),
        }
    }

    fn linked(&self, it: &Linked) -> Code {
        let (walk, start, goal, ty) = (it.walk, self.expr(&it.start), self.expr(&it.goal), it.start.ty().clone());
        let (offset, size) = (it.offset(self.layout).into(), self.layout.size_of(&ty));
        closure(move |world| {
            let next = |node| {
                world.sign(node as u64);
                Some(world.load(world.resolve(pointer::add(node, offset), &ty, size)?.0)).filter(|&it| it != UNSET)
            };
            walk.follow(start.number(world), goal.number(world), next).unwrap_or(0)
        })
    }

    fn read(&self, place: &Place) -> Code {
        let (int, may_race) = (place.ty().representation(), self.may_race(place));
        match self.place(place) {
            Cells::Fixed(Slot::Global(cell)) if !may_race => Code::Global(cell),
            Cells::Fixed(Slot::Local(cell)) => Code::Local(cell),
            cells => closure(move |world| {
                let slot = cells.slot(world);
                if may_race {
                    world.touched.borrow_mut().push((slot, false));
                }
                let value = world.load(slot);
                if value == UNSET { value } else { int.wrap(value) }
            }),
        }
    }

    fn address(&self, place: &Place) -> Code {
        let root = match &place.root {
            Root::Global(global) => Code::Const(pointer::new(global.as_u32() as usize, 0)),
            Root::Deref(pointer) => self.expr(pointer),
            Root::Local(_) => Code::Const(0),
        };
        let (offset, indexes) = self.path(place, true);
        closure(move |world| {
            let steps = indexes.iter().map(|index| index.value.number(world).saturating_mul(index.stride.into()));
            pointer::add(root.number(world), steps.fold(offset.into(), i128::saturating_add))
        })
    }

    fn unary(&self, op: UnaryOp, operand: &Expr) -> Code {
        let (code, int) = (self.expr(operand), operand.ty().representation());
        let target = operand.ty().element().cloned().unwrap_or(Type::Void);
        let size = self.layout.size_of(&target);
        match op {
            UnaryOp::SearchBound => code,
            UnaryOp::Not => closure(move |world| (!code.holds(world)).into()),
            UnaryOp::Neg => closure(move |world| arithmetic::binary(BinaryOp::Sub, int, 0, code.number(world))),
            UnaryOp::BitNot => closure(move |world| int.wrap(!code.number(world))),
            UnaryOp::IsSet => closure(move |world| (code.value(world) != UNSET).into()),
            UnaryOp::IsAddress => closure(move |world| pointer::split(code.number(world)).is_some().into()),
            UnaryOp::IsValid => closure(move |world| world.extent(code.number(world), size).is_some().into()),
            UnaryOp::IsCell => closure(move |world| world.resolve(code.number(world), &target, size).is_some().into()),
        }
    }

    fn binary(&self, op: BinaryOp, left: &Expr, right: &Expr) -> Code {
        let (a, b, int) = (self.expr(left), self.expr(right), left.ty().representation());
        // One closure an operator, so that each holds only its own arithmetic.
        macro_rules! specialised {
            ($($op:ident)*) => {
                match (op, left.ty()) {
                    (BinaryOp::And, _) => closure(move |world| (a.holds(world) && b.holds(world)).into()),
                    (BinaryOp::Or, _) => closure(move |world| (a.holds(world) || b.holds(world)).into()),
                    (BinaryOp::Implies, _) => closure(move |world| (!a.holds(world) || b.holds(world)).into()),
                    (BinaryOp::Add, Type::Pointer(element)) => {
                        let size = i128::from(self.layout.size_of(element));
                        closure(move |world| pointer::add(a.number(world), b.number(world).saturating_mul(size)))
                    }
                    $((BinaryOp::$op, _) => {
                        closure(move |world| {
                            let (a, b) = (a.number(world), b.number(world));
                            if BinaryOp::$op.is_comparison() {
                                world.sign(a.cmp(&b) as u64);
                            }
                            arithmetic::binary(BinaryOp::$op, int, a, b)
                        })
                    })*
                }
            };
        }
        specialised!(Add Sub Mul Div Rem Shl Shr BitAnd BitOr BitXor Eq Ne Lt Le Gt Ge)
    }

    pub fn place(&self, place: &Place) -> Cells {
        let first = match &place.root {
            Root::Global(global) => Slot::Global(self.shapes.globals[global.as_u32() as usize].0),
            Root::Local(local) => Slot::Local(self.locals[*local]),
            Root::Deref(pointer) => {
                let ((offset, indexes), ty) = (self.path(place, true), place.ty().clone());
                return Cells::Pointed {
                    pointer: self.expr(pointer),
                    offset,
                    indexes,
                    size: self.layout.size_of(&ty),
                    ty,
                };
            }
        };
        match self.path(place, false) {
            (offset, indexes) if indexes.is_empty() => Cells::Fixed(first.plus(offset as u32)),
            (offset, indexes) => Cells::Indexed(first.plus(offset as u32), indexes),
        }
    }

    /// The constant part of the way from a place's root, and the indexes that add to it.
    fn path(&self, place: &Place, in_bytes: bool) -> (u64, Vec<Index>) {
        let (mut offset, mut indexes) = (0, Vec::new());
        for pair in place.projections() {
            match pair {
                (ty, Projection::Field(name)) => {
                    let (bytes, cells) = self.layout.field_position(ty, name);
                    offset += if in_bytes { bytes } else { cells };
                }
                (Type::Array(element, length), Projection::Index(index)) => {
                    let stride = if in_bytes { self.layout.size_of(element) } else { self.layout.cell_count(element) };
                    match index.as_const().and_then(|index| u64::try_from(index).ok()).filter(|index| index < length) {
                        Some(index) => offset += index * stride,
                        None => indexes.push(Index { value: self.expr(index), length: *length, stride }),
                    }
                }
                _ => {}
            }
        }
        (offset, indexes)
    }
}
