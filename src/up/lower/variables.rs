//! Places as flat variables. Each field of a struct is a variable of its own, the indexes on the way to
//! it are folded into one, and it has a row for each thread if it is a local, or for each block of a pool.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{
    Lowering, Result,
    objects::{Column, Holder},
};
use crate::{
    analysis::{
        liveness::{Locals, add_reads},
        points_to::Object,
    },
    error::Diagnostic,
    model::Action,
    spec::{
        Case, Expr, ExprKind, FunctionId, LocalId, Name, Place, Projection, Root, Spec, StepId, Type, arithmetic::sync,
    },
    up::{
        control::{self, Control},
        names::Names,
        system::Variable,
        term::{Range, Slot, Term},
    },
};

/// The most cells in one variable. Each is written out where the variable is declared.
pub const MAX_CELLS: i128 = 4096;
/// A local with more cells keeps its value until its function returns, since each takes a statement to clear.
const MAX_RESET_CELLS: u64 = 8;

#[derive(Default)]
pub struct Variables {
    pub declared: Vec<Variable>,
    /// The position of each among those declared, and how many cells it has in a row.
    by_origin: BTreeMap<(Column, Aspect), (usize, usize)>,
}

/// What a variable says about its cells.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    Value,
    IsSet,
    /// The watched access happens before the mutex's last release, or the atomic's last store.
    Ordered,
    /// The same, for any release of a read lock.
    ReadOrdered,
    /// How many read locks a thread has on it. There is a cell for each thread.
    Readers,
}

/// One cell that a place may be.
#[derive(Clone)]
pub struct Located {
    pub column: Column,
    pub ty: Type,
    /// Which of the column's `cells` it is. It may be evaluated only where `inside` holds.
    pub offset: Term,
    pub cells: usize,
    /// Whether the place is this cell. That holds of no two at once.
    pub inside: Term,
}

/// Gives each cell of some columns a number of its own, from 1.
#[derive(Default)]
pub struct Numbering {
    /// The number of each column's first cell, and how many it has.
    pub columns: BTreeMap<Column, (Term, i128)>,
    pub last: i128,
}

impl Numbering {
    /// `name` is for the number of the column's first cell.
    pub fn number(&mut self, at: &Located, names: &mut Names, name: &[&str]) -> Term {
        let (first, _) = self.columns.entry(at.column.clone()).or_insert_with(|| {
            self.last += at.cells as i128;
            (Term::constant(&names.fresh(name), self.last - at.cells as i128 + 1), at.cells as i128)
        });
        first.plus(&at.offset)
    }
}

impl Variables {
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.by_origin.keys().filter(|(_, aspect)| *aspect == Aspect::Value).map(|(column, _)| column)
    }
}

pub fn root_name<'s>(spec: &'s Spec, function: FunctionId, place: &Place) -> &'s str {
    match place.root {
        Root::Global(global) => &spec.globals[global].name,
        Root::Local(local) => &spec.functions[function].locals[local].name,
        Root::Deref(_) => "target",
    }
}

impl Lowering<'_> {
    /// The cells that a scalar place may be. If it is none of them, it is outside every object.
    pub(super) fn locate(&mut self, place: &Place) -> Result<Vec<Located>> {
        if let Some((_, cell)) = self.assumed.iter().find(|(assumed, _)| assumed == place) {
            return Ok(Vec::from_iter(cell.clone()));
        }
        let Some(column) = Column::of(self.function, place) else { return self.follow(place) };
        let (mut offset, mut cells, mut inside) = (Term::from(0), 1i128, Term::truth(true));
        for projection in place.projections() {
            match projection {
                (_, Projection::Field(_)) => {}
                (Type::Array(_, length @ 1..), Projection::Index(index))
                    if cells * i128::from(*length) <= MAX_CELLS =>
                {
                    let (index, valid) = (self.integer(index)?, Range::new(0, i128::from(*length) - 1));
                    let index = if self.may_stray {
                        let index = self.block.confined(&index, Range::WORD);
                        inside = inside.and(index.outside(valid).not());
                        index.within(valid)
                    } else {
                        self.block.confined(&index, valid)
                    };
                    offset = offset.times(i128::from(*length)).plus(index);
                    cells *= i128::from(*length);
                }
                _ => return Err(self.too_many_cells()),
            }
        }
        Ok(vec![Located { column, ty: place.ty().clone(), offset, cells: cells as usize, inside }])
    }

    /// The same, where no earlier case has ruled out an index that is out of bounds.
    pub(super) fn locate_unchecked(&mut self, place: &Place) -> Result<Vec<Located>> {
        let outer = std::mem::replace(&mut self.may_stray, true);
        let cells = self.locate(place);
        self.may_stray = outer;
        cells
    }

    pub(super) fn too_many_cells(&self) -> Diagnostic {
        self.refusal(&format!("an array that is empty or has more than {MAX_CELLS} elements"))
    }

    /// Acts on the cell that a place is, or else on `None`.
    pub(super) fn for_cell(
        &mut self,
        cells: &[Located],
        act: &impl Fn(&mut Self, Option<&Located>) -> Result<()>,
    ) -> Result<()> {
        let Some((first, rest)) = cells.split_first() else { return act(self, None) };
        self.either(
            &first.inside,
            |this, is_first| if is_first { act(this, Some(first)) } else { this.for_cell(rest, act) },
        )
    }

    /// Acts on the cell that a place is, if it is one.
    pub(super) fn on_cell(&mut self, cells: &[Located], act: impl Fn(&mut Self, &Located) -> Result<()>) -> Result<()> {
        self.for_cell(cells, &|this, at| at.map_or(Ok(()), |at| act(this, at)))
    }

    /// Keeps the cells as they are now, whatever is stored later in the variables that `changes`.
    pub(super) fn freeze(&mut self, cells: &mut [Located], changes: &impl Fn(&Name) -> bool) {
        for at in cells {
            if at.offset.reads(changes) {
                let offset = self.block.select(&at.inside, &at.offset, 0);
                at.offset = if at.inside.value().is_some() { self.block.saved(&offset) } else { offset };
            }
            if at.inside.reads(changes) {
                at.inside = self.block.select(&at.inside, 1, 0).equals(1);
            }
        }
    }

    /// A cell of the acting thread's view, and the range of what it holds.
    pub(super) fn slot(&mut self, at: &Located, aspect: Aspect) -> Result<(Slot, Range)> {
        let key = (at.column.clone(), aspect);
        let (index, row) = match self.variables.by_origin.get(&key) {
            Some(&known) => known,
            None => {
                let variable = self.declare(at, aspect)?;
                let found = (self.variables.declared.len(), variable.initial.len() / self.rows(at.column.holder));
                self.variables.declared.push(variable);
                *self.variables.by_origin.entry(key).or_insert(found)
            }
        };
        let (variable, is_local) = (&self.variables.declared[index], matches!(at.column.holder, Holder::Local(..)));
        let row = if is_local { self.me.times(row as i128) } else { 0.into() };
        Ok((cell(variable, row.plus(&at.offset)), variable.range))
    }

    fn rows(&self, holder: Holder) -> usize {
        match holder {
            Holder::Local(function, _) => self.threads[&function].high as usize + 1,
            Holder::Object(object) => self.aiming.space.pool(object).map_or(1, |(extent, _)| extent.blocks as usize),
            Holder::ExitValues => 1,
        }
    }

    /// The cells of a column that has been used: all of them, or one row.
    pub(super) fn value_slots(&self, column: &Column, row: Option<i128>) -> impl Iterator<Item = Slot> {
        let (index, length) = self.variables.by_origin[&(column.clone(), Aspect::Value)];
        let (variable, length) = (&self.variables.declared[index], length as i128);
        let cells = row.map_or(0..variable.initial.len() as i128, |row| row * length..(row + 1) * length);
        cells.map(|index| cell(variable, index.into()))
    }

    pub(super) fn load(&mut self, at: &Located, aspect: Aspect) -> Result<Term> {
        if aspect == Aspect::IsSet && !self.contents.may_be_unset(&at.column) {
            return Ok(1.into());
        }
        let (slot, range) = self.slot(at, aspect)?;
        Ok(self.block.read(&slot, range))
    }

    pub(super) fn put(&mut self, at: &Located, aspect: Aspect, value: impl Into<Term>) -> Result<()> {
        let (slot, _) = self.slot(at, aspect)?;
        self.block.set(slot, value);
        Ok(())
    }

    /// Stores a number, and 1 or 0 for whether it counts as set.
    pub(super) fn store(&mut self, cells: &[Located], value: &Term, is_set: &Term) -> Result<()> {
        self.on_cell(cells, |this, at| {
            let (slot, range) = this.slot(at, Aspect::Value)?;
            let value = if at.ty.is_sync() { value.clone() } else { this.block.wrapped(value, at.ty.representation()) };
            let value = this.block.confined(&value.within(this.contents.sure_range(&at.column)), range);
            if !this.is_ghost(at.column.holder) {
                this.forget(&at.column, &this.block.read(&slot, range));
            }
            // The index may read the very cell that is stored to, so the value goes last.
            if this.contents.may_be_unset(&at.column) {
                this.put(at, Aspect::IsSet, is_set)?;
            }
            this.block.set(slot, value);
            Ok(())
        })
    }

    /// Gives one row of these holders its first values, so that equal states look equal.
    pub(super) fn clear(&mut self, is_wanted: impl Fn(Holder) -> bool, row: &Term) {
        for (_, &(index, length)) in self.variables.by_origin.iter().filter(|((it, _), _)| is_wanted(it.holder)) {
            let variable = &self.variables.declared[index];
            for (offset, first) in (0..).zip(&variable.initial[..length]) {
                self.block.set(cell(variable, row.times(length as i128).plus(offset)), first);
            }
        }
    }

    /// Of the locals that were live at the step or are stored to, clears those that nothing reads after its case, or
    /// with no case, from the step on.
    pub(super) fn reset_dead_locals<'p>(
        &mut self,
        step: StepId,
        stored: impl Iterator<Item = &'p Place>,
        ghost_code: impl Iterator<Item = &'p Action>,
        case: Option<&Case>,
    ) {
        let Some(liveness) = self.liveness.as_ref().filter(|_| !case.is_some_and(|it| it.exit.stops_run())) else {
            return;
        };
        let (function, code) = (self.function, self.code());
        let mut needed = case.map_or(&liveness.at[step], |case| liveness.after(case)).clone();
        code.succeeds.iter().for_each(|condition| add_reads(condition, &mut needed));
        let stored = stored.chain(ghost_code.flat_map(Action::flattened).filter_map(Action::target));
        let used = stored.filter_map(Place::local).chain(liveness.at[step].iter().copied());
        let is_small = |local: &LocalId| self.spec.layout.cell_count(&code.locals[*local].ty) <= MAX_RESET_CELLS;
        let dead: Locals = used.filter(|local| !needed.contains(local)).filter(is_small).collect();
        if !dead.is_empty() {
            let is_dead = |it| matches!(it, Holder::Local(owner, local) if owner == function && dead.contains(&local));
            self.clear(is_dead, &self.me.clone());
        }
    }

    /// Whether it is a global of the monitors.
    pub(super) fn is_ghost(&self, holder: Holder) -> bool {
        matches!(holder, Holder::Object(Object::Global(id)) if id.as_u32() as usize >= self.model.real_globals)
    }

    /// As C would name the cell, with no indexes. A block is named for its type.
    pub(super) fn path(&self, column: &Column) -> String {
        let root = match column.holder {
            Holder::Object(Object::Global(global)) => &*self.spec.globals[global].name,
            Holder::Object(object) => &self.aiming.space.extents[&object].name,
            Holder::Local(function, local) => &self.spec.functions[function].locals[local].name,
            Holder::ExitValues => "",
        };
        [root].into_iter().chain(column.fields.iter().map(|field| &**field)).join(".")
    }

    fn range_of(&self, at: &Located) -> Range {
        let (space, numbers) = (&self.aiming.space, self.bounds.range_of(&at.ty));
        match at.ty {
            Type::Pointer(_) if self.aiming.content(&at.column).objects.is_empty() => space.plain,
            Type::Pointer(_) => space.pointers(),
            _ => self.contents.range(&at.column, &at.ty, numbers),
        }
    }

    fn declare(&mut self, at: &Located, aspect: Aspect) -> Result<Variable> {
        let (spec, path, holder) = (self.spec, self.path(&at.column), at.column.holder);
        let (owner, origin, starts_set) = match holder {
            Holder::Local(function, _) => {
                (Some(&*spec.functions[function].name), format!(" in {}", spec.functions[function].name), false)
            }
            Holder::Object(object) if let Some((_, pool)) = self.aiming.space.pool(object) => {
                (None, format!(", in each block allocated at {}", pool.source), pool.zeroed)
            }
            Holder::Object(Object::Global(id)) if !self.is_ghost(holder) => {
                (None, format!(", {}", spec.globals[id].source), true)
            }
            _ => (None, " (ghost)".into(), true),
        };
        let unusable = Term::from(control::UNINITIALISED);
        let (prefix, about, range, first) = match aspect {
            Aspect::Value if at.ty == Type::Mutex => ("v", "the holder of ", Control::RANGE, unusable),
            Aspect::Value if at.ty == Type::Cond => ("v", "the state of ", Control::RANGE, unusable),
            Aspect::Value => ("v", "", self.range_of(at), 0.into()),
            Aspect::IsSet => ("is_set", "1 if this is set: ", Range::FLAG, i128::from(starts_set).into()),
            Aspect::Ordered => ("ordered", "1 if the watched access is before a release of ", Range::FLAG, 0.into()),
            Aspect::ReadOrdered => ("read_ordered", "the same, for read locks on ", Range::FLAG, 0.into()),
            Aspect::Readers => ("readers", "each thread's read locks on ", Control::RANGE, 0.into()),
        };
        let name = self.names.fresh(&[prefix].into_iter().chain(owner).chain([&*path]).collect_vec());
        let mut initial: Vec<Term> = vec![first; at.cells * if owner.is_some() { self.rows(holder) } else { 1 }];
        if let (Holder::Object(Object::Global(global)), Aspect::Value | Aspect::IsSet) = (holder, aspect) {
            let outer = std::mem::replace(&mut self.source, spec.globals[global].source.clone());
            for (place, value) in &spec.globals[global].initial {
                if Column::of(self.function, place).as_ref() == Some(&at.column) {
                    let position = self.locate(place)?.first().and_then(|cell| cell.offset.value());
                    if let Some(cell) = position.and_then(|position| initial.get_mut(position as usize)) {
                        *cell = self.initial_value(value, aspect, range)?;
                    }
                }
            }
            self.source = outer;
        }
        Ok(Variable { name, is_array: initial.len() > 1, initial, range, note: format!("{about}{path}{origin}") })
    }

    fn initial_value(&mut self, value: &Expr, aspect: Aspect, range: Range) -> Result<Term> {
        let is_set = *value.kind() != ExprKind::Unset;
        match (aspect, value.ty().is_sync(), value.as_const()) {
            (Aspect::IsSet, ..) => Ok(i128::from(is_set).into()),
            (_, true, Some(sync::READY)) => Ok(control::FREE.into()),
            (_, true, Some(sync::DESTROYED)) => Ok(control::DESTROYED.into()),
            (_, true, None) => Ok(control::UNINITIALISED.into()),
            (_, true, _) => Err(self.refusal("a mutex that is held from the start")),
            _ => match self.in_guard(|this| this.integer(value))? {
                Some((stops, term))
                    if stops.value() == Some(0) && term.value().is_some_and(|it| range.contains(it)) =>
                {
                    Ok(term)
                }
                _ => Err(self.refusal(&format!("an initial value outside {} to {}", range.low, range.high))),
            },
        }
    }
}

fn cell(variable: &Variable, index: Term) -> Slot {
    Slot { variable: variable.name.clone(), index: variable.is_array.then_some(index) }
}
