//! Objects as rows of cells, and the value of an expression in one state.

use std::{cell::RefCell, sync::Arc};

use indexmap::IndexSet;

use crate::spec::{
    BinaryOp, Cell, Expr, ExprKind, IntType, Layout, Lifetime, Linked, LocalId, Place, Projection, Quantified, Root,
    Spec, Type, UnaryOp, Walk,
    arithmetic::{self, pointer},
};

/// `None` is a cell that was never set.
pub type Value = Option<i128>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub ty: Type,
    pub cells: Arc<[Cell]>,
    pub values: Vec<Value>,
    /// `None` for a global or a local.
    pub lifetime: Option<Lifetime>,
    pub live: bool,
}

impl Object {
    /// Zeroes leave a mutex or a condition variable uninitialised.
    pub fn new(layout: &Layout, ty: &Type, zeroed: bool, lifetime: Option<Lifetime>) -> Self {
        let cells: Arc<[Cell]> = layout.cells(ty).into();
        let values = cells.iter().map(|cell| (zeroed && !cell.ty.is_sync()).then_some(0)).collect();
        Self { ty: ty.clone(), cells, values, lifetime, live: true }
    }
}

/// One cell: of a shared object, or of a local of the running call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    Shared { object: usize, cell: usize },
    Local { local: LocalId, cell: usize },
}

/// What an evaluation met on its way.
#[derive(Debug, Default)]
pub struct Notes {
    pub reads: Vec<Location>,
    /// It read outside every object, divided by zero or shifted by a negative amount.
    pub undefined: bool,
    /// A mathematical integer did not fit in 128 bits, or a range was too long, so the value means nothing.
    pub too_large: bool,
    /// How many instances of quantifiers it went through.
    instances: u32,
}

/// The state as one call of one thread sees it.
pub struct View<'a> {
    pub spec: &'a Spec,
    pub objects: &'a [Arc<Object>],
    pub locals: &'a [Arc<Object>],
    pub held: &'a [Location],
    /// Where `old` reads. With none, it reads this state.
    pub old: Option<&'a View<'a>>,
    pub notes: RefCell<Notes>,
}

impl View<'_> {
    pub fn holds(&self, condition: &Expr) -> bool {
        self.number(condition) != 0
    }

    pub fn number(&self, expr: &Expr) -> i128 {
        self.value(expr).unwrap_or(0)
    }

    pub fn value(&self, expr: &Expr) -> Value {
        let int = expr.ty().representation();
        Some(match expr.kind() {
            ExprKind::Const(value, _) => *value,
            ExprKind::Unset => return None,
            ExprKind::Read(place) => int.wrap(self.read(place)?),
            ExprKind::Address(place) => self.address(place),
            ExprKind::Unary(op, operand) => self.unary(*op, operand),
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right),
            ExprKind::Overflows(op, left, right) => {
                arithmetic::overflows(*op, left.ty().representation(), self.number(left), self.number(right)).into()
            }
            ExprKind::Cast(operand) => {
                let value = self.number(operand);
                let lost = *expr.ty() == Type::Math && *operand.ty() == Type::Int(IntType::U128) && value < 0;
                self.notes.borrow_mut().too_large |= lost;
                int.wrap(value)
            }
            ExprKind::Select(condition, a, b) => return self.value(if self.holds(condition) { a } else { b }),
            ExprKind::Held(mutex) => self.locate(mutex).is_some_and(|mutex| self.held.contains(&mutex)).into(),
            ExprKind::HoldsAnyLock => (!self.held.is_empty()).into(),
            ExprKind::Old(operand) => return self.old.unwrap_or(self).value(operand),
            ExprKind::Quantified(it) => self.quantified(it),
            ExprKind::Bound(_) => 0,
            ExprKind::Linked(it) => self.follow(it, |_| {}).unwrap_or_else(|| {
                self.notes.borrow_mut().undefined = true;
                0
            }),
        })
    }

    /// The cells that link the nodes of a list, in order.
    pub fn links(&self, list: &Linked) -> Vec<Location> {
        let mut links = IndexSet::new();
        self.follow(&list.with(Walk::List, None), |link| _ = links.insert(link));
        links.into_iter().collect()
    }

    fn follow(&self, it: &Linked, mut visit: impl FnMut(Location)) -> Option<i128> {
        let offset = it.offset(&self.spec.layout).into();
        let mut next =
            |node| self.load(self.cell_at(pointer::add(node, offset), it.start.ty()).inspect(|&it| visit(it))?);
        it.walk.follow(self.number(&it.start), self.number(&it.goal), &mut next)
    }

    fn quantified(&self, it: &Quantified) -> i128 {
        let is_undefined = || [Some(self), self.old].into_iter().flatten().any(|view| view.notes.borrow().undefined);
        let mut result = it.quantifier.neutral();
        for value in self.number(&it.from)..self.number(&it.to) {
            self.notes.borrow_mut().instances += 1;
            if self.notes.borrow().instances > Quantified::MAX_INSTANCES {
                // What is not defined stays so, whatever the other instances are.
                let is_lost = !is_undefined();
                self.notes.borrow_mut().too_large |= is_lost;
                break;
            }
            let instance = self.number(&it.instance(&Expr::constant(value, it.from.ty().clone())));
            result = self.compute(it.quantifier.operator(), it.body.ty(), result, instance);
        }
        result
    }

    fn read(&self, place: &Place) -> Value {
        let Some(location) = self.locate(place) else {
            self.notes.borrow_mut().undefined = true;
            return Some(0);
        };
        self.notes.borrow_mut().reads.push(location);
        self.load(location)
    }

    pub fn load(&self, location: Location) -> Value {
        match location {
            Location::Shared { object, cell } => self.objects[object].values[cell],
            Location::Local { local, cell } => self.locals[local.as_u32() as usize].values[cell],
        }
    }

    fn unary(&self, op: UnaryOp, operand: &Expr) -> i128 {
        let (value, ty) = (self.value(operand), operand.ty());
        let (number, target) = (value.unwrap_or(0), ty.element().unwrap_or(&Type::Void));
        match op {
            UnaryOp::Not => (number == 0).into(),
            UnaryOp::SearchBound => number,
            UnaryOp::Neg => self.compute(BinaryOp::Sub, ty, 0, number),
            UnaryOp::BitNot => ty.representation().wrap(!number),
            UnaryOp::IsSet => value.is_some().into(),
            UnaryOp::IsAddress => pointer::split(number).is_some().into(),
            UnaryOp::IsValid => self.extent(number, target).is_some().into(),
            UnaryOp::IsCell => self.cell_at(number, target).is_some().into(),
        }
    }

    fn binary(&self, op: BinaryOp, left: &Expr, right: &Expr) -> i128 {
        match (op, self.number(left), left.ty()) {
            (BinaryOp::And, 0, _) => 0,
            (BinaryOp::Or, 1, _) | (BinaryOp::Implies, 0, _) => 1,
            (BinaryOp::Add, base, Type::Pointer(element)) => pointer::add(base, self.bytes(element, right)),
            (_, a, ty) => self.compute(op, ty, a, self.number(right)),
        }
    }

    fn compute(&self, op: BinaryOp, ty: &Type, a: i128, b: i128) -> i128 {
        let mut notes = self.notes.borrow_mut();
        notes.undefined |= (matches!(op, BinaryOp::Div | BinaryOp::Rem) && b == 0) || (op.is_shift() && b < 0);
        if *ty != Type::Math {
            return arithmetic::binary(op, ty.representation(), a, b);
        }
        let exact = arithmetic::exact(op, a, b);
        notes.too_large |= exact.is_none();
        exact.unwrap_or(0)
    }

    fn bytes(&self, element: &Type, count: &Expr) -> i128 {
        self.number(count).saturating_mul(self.spec.layout.size_of(element).into())
    }

    /// The place's offset from its root, and whether every index is in range.
    fn offset(&self, place: &Place) -> (i128, bool) {
        place.projections().fold((0, true), |(offset, within), pair| match pair {
            (ty, Projection::Field(name)) => {
                (offset.saturating_add(self.spec.layout.field_position(ty, name).0.into()), within)
            }
            (Type::Array(element, length), Projection::Index(index)) => {
                let inside = (0..i128::from(*length)).contains(&self.number(index));
                (offset.saturating_add(self.bytes(element, index)), within && inside)
            }
            _ => (offset, false),
        })
    }

    fn root_address(&self, place: &Place) -> i128 {
        match &place.root {
            Root::Global(global) => pointer::new(global.as_u32() as usize, 0),
            Root::Deref(address) => self.number(address),
            Root::Local(_) => 0,
        }
    }

    fn address(&self, place: &Place) -> i128 {
        pointer::add(self.root_address(place), self.offset(place).0)
    }

    /// The cell that a scalar place stands for, unless it is outside every object.
    pub fn locate(&self, place: &Place) -> Option<Location> {
        let (root, (offset, within)) = (self.root_address(place), self.offset(place));
        match place.root {
            _ if !within => None,
            Root::Local(local) => {
                let cell = cell_index(&self.locals[local.as_u32() as usize], offset as u64, place.ty())?;
                Some(Location::Local { local, cell })
            }
            _ => self.cell_at(pointer::add(root, offset), place.ty()),
        }
    }

    /// The live object that holds all of a `ty` at this address, and the offset in it.
    fn extent(&self, address: i128, ty: &Type) -> Option<(usize, u64)> {
        let (index, offset) = pointer::split(address)?;
        let (object, offset) = (self.objects.get(index)?, u64::try_from(offset).ok()?);
        let layout = &self.spec.layout;
        (object.live && offset.saturating_add(layout.size_of(ty)) <= layout.size_of(&object.ty))
            .then_some((index, offset))
    }

    fn cell_at(&self, address: i128, ty: &Type) -> Option<Location> {
        let (object, offset) = self.extent(address, ty)?;
        Some(Location::Shared { object, cell: cell_index(&self.objects[object], offset, ty)? })
    }
}

fn cell_index(object: &Object, offset: u64, ty: &Type) -> Option<usize> {
    let index = object.cells.binary_search_by_key(&offset, |cell| cell.offset).ok()?;
    object.cells[index].ty.aliases(ty).then_some(index)
}
