//! Symbolic memory. An object is a few [`Column`]s, one for each scalar field.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
    rc::Rc,
};

use super::{
    column::{Column, Leaf},
    legend::Legend,
    term::{BIT, FALSE, OFFSET, TRUE, Term, WIDE},
};
use crate::{
    analysis::points_to::Object,
    spec::{
        BinaryOp, ExprKind, FunctionId, GlobalId, IntType, Layout, Lifetime, LocalId, Name, Place, Root, Spec, StepId,
        Type, arithmetic::pointer,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Owner {
    /// A global, or a block after them.
    Object(usize),
    Local {
        frame: usize,
        local: LocalId,
    },
    /// One flag: rules about states are being judged.
    Started,
    /// One flag: the thread of this number has been started, and not joined.
    Thread(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Aspect {
    /// 0 if the cell is unset.
    Value,
    /// For a mutex or a condition variable: initialised, and not destroyed.
    Set,
    HeldBy(usize),
    /// Of a whole block: allocated, and not freed.
    Live,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub owner: Owner,
    pub leaf: usize,
    pub aspect: Aspect,
}

impl Key {
    pub const STARTED: Self = Self { owner: Owner::Started, leaf: 0, aspect: Aspect::Value };

    pub fn live(owner: Owner) -> Self {
        Self { owner, leaf: 0, aspect: Aspect::Live }
    }

    pub fn with(self, aspect: Aspect) -> Self {
        Self { aspect, ..self }
    }
}

/// The columns that differ from the memory's ground state.
pub type State = BTreeMap<Key, Rc<Column>>;

pub struct Block {
    /// An array of as many elements as it may have.
    pub ty: Type,
    pub count: Term,
    pub site: (FunctionId, StepId),
    pub lifetime: Lifetime,
    /// It stands for all the blocks that its step ever makes, each at any offset, and is live byte by byte. No run
    /// touches so many between two points where all is forgotten that they would not fit.
    pub is_pool: bool,
}

impl Block {
    pub fn new(layout: &Layout, element: &Type, count: Term, site: (FunctionId, StepId), lifetime: Lifetime) -> Self {
        let most = Self::most_elements(layout, element);
        let length = count.as_const().and_then(|count| u64::try_from(count).ok()).map_or(most, |count| count.min(most));
        Self { ty: Type::Array(element.clone().into(), length), count, site, lifetime, is_pool: false }
    }

    /// Offsets fit in 31 bits.
    pub fn most_elements(layout: &Layout, element: &Type) -> u64 {
        (pointer::BIAS as u64 - 1) / layout.size_of(element).max(1)
    }
}

/// What all the paths of one symbolic execution share.
pub struct Memory<'a> {
    pub spec: &'a Spec,
    pub blocks: Vec<Block>,
    /// So many of the first blocks were made before any step, for the steps that allocate them once.
    pub residents: usize,
    /// The function of each call so far.
    pub frames: Vec<FunctionId>,
    pub ground: State,
    /// How many places have been tried for pointers whose values are open. Each makes formulas larger.
    pub guesses: Cell<usize>,
    /// The variables of the quantifiers that are being evaluated, outermost first.
    pub bound: RefCell<Vec<(Name, Term)>>,
    pub legend: RefCell<Legend>,
    leaves: RefCell<HashMap<Type, Rc<[Leaf]>>>,
}

impl<'a> Memory<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        Self {
            spec,
            blocks: Vec::new(),
            residents: 0,
            frames: Vec::new(),
            ground: State::new(),
            guesses: Cell::new(0),
            bound: RefCell::default(),
            legend: RefCell::default(),
            leaves: RefCell::default(),
        }
    }

    /// The globals and the residents, by their numbers.
    pub fn lasting(&self) -> Range<usize> {
        0..self.spec.globals.len() + self.residents
    }

    pub fn block(&self, number: usize) -> Option<&Block> {
        self.blocks.get(number.checked_sub(self.spec.globals.len())?)
    }

    pub fn is_pool(&self, owner: Owner) -> bool {
        matches!(owner, Owner::Object(number) if self.block(number).is_some_and(|it| it.is_pool))
    }

    /// Whether so many bytes at the offset are part of a global, or of a block that has not been freed.
    pub fn is_live(&self, state: &State, number: usize, offset: &Term, size: u64) -> Term {
        let at = |bytes: i128| {
            let offset = offset.binary(BinaryOp::Add, OFFSET, &Term::Const(OFFSET.wrap(bytes)));
            self.read(state, Key::live(Owner::Object(number)), &offset)
        };
        match self.block(number) {
            None => TRUE,
            Some(Block { is_pool: false, .. }) => self.read(state, Key::live(Owner::Object(number)), &FALSE),
            Some(_) if size == 0 => at(0).or(&at(-1)),
            Some(_) => at(0).and(&at(i128::from(size) - 1)),
        }
    }

    /// Gives each cell of the block any content, or none.
    pub fn forget_block(&self, state: &mut State, number: usize) {
        let owner = Owner::Object(number);
        let columns = self.keys(owner).flat_map(|key| [key, key.with(Aspect::Set)]);
        columns.chain([Key::live(owner)]).for_each(|key| self.forget(state, key));
    }

    pub fn object(&self, number: usize) -> Object {
        self.block(number)
            .map_or(Object::Global(GlobalId::from_u32(number as u32)), |it| Object::Allocated(it.site.0, it.site.1))
    }

    /// If it is a global or a resident.
    pub fn number_of(&self, object: Object) -> Option<usize> {
        match object {
            Object::Global(global) => Some(global.as_u32() as usize),
            _ => self.lasting().skip(self.spec.globals.len()).find(|&number| self.object(number) == object),
        }
    }

    /// The global or the resident that the place is part of, whichever call names it.
    pub fn home(&self, place: &Place) -> Option<usize> {
        match &place.root {
            Root::Deref(address) => {
                let start =
                    if let ExprKind::Binary(BinaryOp::Add, start, _) = address.kind() { start } else { address };
                Some(pointer::split(start.as_const()?)?.0).filter(|it| self.lasting().contains(it))
            }
            _ => self.number_of(Object::Global(place.global()?)),
        }
    }

    /// In bytes, as a `WIDE` number.
    pub fn size(&self, number: usize) -> Term {
        let bytes = |ty| Term::Const(self.spec.layout.size_of(ty).into());
        match self.block(number) {
            Some(Block { ty: Type::Array(element, _), count, .. }) => {
                count.cast(OFFSET, WIDE).binary(BinaryOp::Mul, WIDE, &bytes(element))
            }
            _ => bytes(self.type_of(Owner::Object(number))),
        }
    }

    pub fn type_of(&self, owner: Owner) -> &Type {
        match owner {
            Owner::Object(object) => match object.checked_sub(self.spec.globals.len()) {
                Some(block) => &self.blocks[block].ty,
                None => &self.spec.globals[GlobalId::from_u32(object as u32)].ty,
            },
            Owner::Local { frame, local } => &self.spec.functions[self.frames[frame]].locals[local].ty,
            Owner::Started | Owner::Thread(_) => &Type::Bool,
        }
    }

    pub fn leaves(&self, owner: Owner) -> Rc<[Leaf]> {
        self.leaves_of(self.type_of(owner))
    }

    fn leaves_of(&self, ty: &Type) -> Rc<[Leaf]> {
        let list = || Leaf::all_of(&self.spec.layout, ty).into();
        self.leaves.borrow_mut().entry(ty.clone()).or_insert_with(list).clone()
    }

    /// The leaves that a column's position counts in, and how its cells are represented.
    pub fn describe(&self, key: Key) -> (Rc<[Leaf]>, IntType) {
        let leaves = if key.aspect == Aspect::Live && !self.is_pool(key.owner) {
            self.leaves_of(&Type::Bool)
        } else {
            self.leaves(key.owner)
        };
        let int = if key.aspect == Aspect::Value { leaves[key.leaf].place.ty().representation() } else { BIT };
        (leaves, int)
    }

    /// The cell, if the column is the value of just one. A block is spelt by its address.
    pub fn place_of(&self, key: Key) -> Option<Place> {
        let leaves = Some(key).filter(|key| key.aspect == Aspect::Value).map(|key| self.leaves(key.owner))?;
        self.cell_of(key, Some(Some(&leaves[key.leaf]).filter(|leaf| leaf.count() == 1)?.first))
    }

    /// The value columns of an object.
    pub fn keys(&self, owner: Owner) -> impl Iterator<Item = Key> + use<> {
        (0..self.leaves(owner).len()).map(move |leaf| Key { owner, leaf, aspect: Aspect::Value })
    }

    pub fn column(&self, state: &State, key: Key) -> Rc<Column> {
        state.get(&key).or_else(|| self.ground.get(&key)).cloned().unwrap_or_else(|| {
            let is_global = matches!(key.owner, Owner::Object(object) if object < self.spec.globals.len());
            let is_set =
                key.aspect == Aspect::Set && is_global && !self.leaves(key.owner)[key.leaf].place.ty().is_sync();
            Rc::new(Column::uniform(Term::Const(is_set.into())))
        })
    }

    pub fn read(&self, state: &State, key: Key, offset: &Term) -> Term {
        self.column(state, key).read(self.describe(key).1, offset)
    }

    /// Stores if `condition` holds.
    pub fn write(&self, state: &mut State, key: Key, condition: &Term, offset: &Term, value: &Term) {
        let (column, (leaves, int)) = (self.column(state, key), self.describe(key));
        if !condition.is_false() && !column.has(int, offset, value) {
            Rc::make_mut(state.entry(key).or_insert(column)).write(int, &leaves[key.leaf], condition, offset, value);
        }
    }

    /// Gives each cell of the column any value.
    pub fn forget(&self, state: &mut State, key: Key) {
        let (leaves, int) = self.describe(key);
        let column = Column::fresh(int, &leaves[key.leaf]);
        column.unknowns().for_each(|(offset, term)| self.label(key, offset, term));
        state.insert(key, Rc::new(column));
    }

    /// Gives any value, or none, to each cell of the column that is unset. Of a long one, that may be any cell.
    pub fn forget_unset(&self, state: &mut State, key: Key) {
        let (set, (leaves, int)) = (key.with(Aspect::Set), self.describe(key));
        let [values, flags] = [key, set].map(|key| self.column(state, key));
        let listed = flags.listed(BIT, &leaves[key.leaf]);
        if flags.is_all_true() || listed.as_ref().is_some_and(|cells| cells.iter().all(|(_, it)| *it == TRUE)) {
            return;
        }
        [key, set].into_iter().for_each(|key| self.forget(state, key));
        for (offset, is_set) in listed.unwrap_or_default() {
            let offset = Term::Const(offset.into());
            self.write(state, key, &is_set, &offset, &values.read(int, &offset));
            self.write(state, set, &is_set, &offset, &TRUE);
        }
    }

    /// The columns in which two states differ.
    pub fn differences(&self, a: &State, b: &State) -> BTreeSet<Key> {
        let differs = |key: &Key| {
            let [x, y] = [a, b].map(|state| self.column(state, *key));
            !Rc::ptr_eq(&x, &y) && x != y
        };
        a.keys().chain(b.keys().filter(|key| !a.contains_key(key))).copied().filter(differs).collect()
    }

    /// `condition ? a : b`
    pub fn merged(&self, condition: &Term, a: &State, mut b: State) -> State {
        for key in self.differences(a, &b) {
            let column = Column::merged(condition, self.describe(key).1, &self.column(a, key), &self.column(&b, key));
            b.insert(key, Rc::new(column));
        }
        b
    }
}
