//! Places as flat variables. Each field of a struct is a variable of its own, the indexes on the way to
//! it are folded into one, and a local has a row for each thread.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Lowering, Result, unset::Holder};
use crate::{
    spec::{Expr, ExprKind, FunctionId, Name, Place, Projection, Root, Type, arithmetic::sync},
    up::{
        control::{self, Control},
        system::Variable,
        term::{Range, Slot, Term},
    },
};

/// The most cells in one variable. Each is written out where the variable is declared.
const MAX_CELLS: u64 = 4096;

#[derive(Default)]
pub struct Variables {
    pub declared: Vec<Variable>,
    by_origin: BTreeMap<(Holder, Vec<Name>, Aspect), usize>,
    /// The variables of each function's locals, with how many cells each has for one thread.
    locals: BTreeMap<FunctionId, Vec<(usize, usize)>>,
}

/// What a variable says about its cells.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    Value,
    IsSet,
    /// The watched access happens before the mutex's last release.
    Ordered,
}

/// A place whose indexes have been worked out.
#[derive(Clone)]
pub struct Located {
    pub place: Place,
    pub holder: Holder,
    pub fields: Vec<Name>,
    /// Which of the `cells` that share these fields it is.
    pub offset: Term,
    pub cells: usize,
    /// Whether every index is in range. It is `true` except where a monitor reads.
    pub inside: Term,
}

impl Lowering<'_> {
    pub(super) fn locate(&mut self, place: &Place) -> Result<Located> {
        let holder = Holder::of(self.function, place).ok_or_else(|| self.refusal("an access through a pointer"))?;
        let (mut fields, mut offset, mut cells, mut inside) = (Vec::new(), Term::from(0), 1u64, Term::truth(true));
        for projection in place.projections() {
            match projection {
                (_, Projection::Field(name)) => fields.push(name.clone()),
                (Type::Array(_, length @ 1..), Projection::Index(index))
                    if cells.saturating_mul(*length) <= MAX_CELLS =>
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
                    cells *= length;
                }
                _ => return Err(self.refusal(&format!("an array that is empty or has more than {MAX_CELLS} elements"))),
            }
        }
        Ok(Located { place: place.clone(), holder, fields, offset, cells: cells as usize, inside })
    }

    /// A cell of the acting thread's view, and the range of what it holds.
    pub(super) fn slot(&mut self, at: &Located, aspect: Aspect) -> Result<(Slot, Range)> {
        let key = (at.holder, at.fields.clone(), aspect);
        let index = match self.variables.by_origin.get(&key) {
            Some(&index) => index,
            None => {
                let (variable, index) = (self.declare(at, aspect)?, self.variables.declared.len());
                self.variables.declared.push(variable);
                self.variables.by_origin.insert(key, index);
                if let Holder::Local(function, _) = at.holder {
                    self.variables.locals.entry(function).or_default().push((index, at.cells));
                }
                index
            }
        };
        let variable = &self.variables.declared[index];
        let row = if at.place.is_shared() { 0.into() } else { self.row(at.cells) };
        Ok((cell(variable, row.plus(&at.offset)), variable.range))
    }

    fn row(&self, cells: usize) -> Term {
        self.me.times(cells as i128)
    }

    pub(super) fn load(&mut self, at: &Located, aspect: Aspect) -> Result<Term> {
        let (slot, range) = self.slot(at, aspect)?;
        Ok(self.block.read(&slot, range))
    }

    /// Stores a number, and 1 or 0 for whether it counts as set.
    pub(super) fn store(&mut self, at: &Located, value: &Term, is_set: &Term) -> Result<()> {
        let (slot, range) = self.slot(at, Aspect::Value)?;
        let value = self.block.confined(value, range);
        let outer = self.block.open(&at.inside);
        // The index may read the very cell that is stored to, so the value goes last.
        if self.maybe_unset.includes(self.function, &at.place) {
            let (flag, _) = self.slot(at, Aspect::IsSet)?;
            self.block.set(flag, is_set);
        }
        self.block.set(slot, value);
        self.block.close_if(outer, &at.inside);
        Ok(())
    }

    /// Gives the acting thread's locals their first values, so that equal states look equal.
    pub(super) fn clear_locals(&mut self) {
        for &(index, cells) in self.variables.locals.get(&self.function).into_iter().flatten() {
            let (variable, row) = (&self.variables.declared[index], self.row(cells));
            for (offset, first) in (0..).zip(&variable.initial[..cells]) {
                self.block.set(cell(variable, row.plus(offset)), first);
            }
        }
    }

    pub(super) fn root_name(&self, place: &Place) -> &str {
        match place.root {
            Root::Global(global) => &self.spec.globals[global].name,
            Root::Local(local) => &self.code().locals[local].name,
            Root::Deref(_) => "target",
        }
    }

    /// As C would name the cell, with no indexes.
    pub(super) fn path(&self, at: &Located) -> String {
        [self.root_name(&at.place)].into_iter().chain(at.fields.iter().map(|field| &**field)).join(".")
    }

    fn declare(&mut self, at: &Located, aspect: Aspect) -> Result<Variable> {
        let (ty, code) = (at.place.ty(), (!at.place.is_shared()).then(|| self.code()));
        let path = self.path(at);
        let (prefix, about, range, first) = match aspect {
            Aspect::Value if ty.is_sync() => ("v", "the holder of ", Control::RANGE, control::UNINITIALISED.into()),
            Aspect::Value => ("v", "", self.bounds.range_of(ty), 0.into()),
            Aspect::IsSet => ("is_set", "1 if this is set: ", Range::FLAG, i128::from(at.place.is_shared()).into()),
            Aspect::Ordered => ("ordered", "1 if the watched access is before a release of ", Range::FLAG, 0.into()),
        };
        let owner = code.map(|code| &*code.name);
        let name = self.names.fresh(&[prefix].into_iter().chain(owner).chain([&*path]).collect_vec());
        let rows = if code.is_some() { self.threads[&self.function].high as usize + 1 } else { 1 };
        let mut initial: Vec<Term> = vec![first; rows * at.cells];
        let mut note = format!("{about}{path}{}", owner.map_or(String::new(), |owner| format!(" in {owner}")));
        if let Holder::Global(global) = at.holder {
            let spec = self.spec;
            let is_ghost = global.as_u32() as usize >= self.model.real_globals;
            note += &if is_ghost { " (ghost)".into() } else { format!(", {}", spec.globals[global].source) };
            let outer = std::mem::replace(&mut self.source, spec.globals[global].source.clone());
            for (place, value) in &spec.globals[global].initial {
                let other = self.locate(place)?;
                let cell = other.offset.value().filter(|_| other.fields == at.fields && aspect != Aspect::Ordered);
                if let Some(cell) = cell.and_then(|cell| initial.get_mut(cell as usize)) {
                    *cell = self.initial_value(value, aspect, range)?;
                }
            }
            self.source = outer;
        }
        Ok(Variable { name, is_array: initial.len() > 1, initial, range, note })
    }

    fn initial_value(&mut self, value: &Expr, aspect: Aspect, range: Range) -> Result<Term> {
        let is_set = *value.kind() != ExprKind::Unset;
        match (aspect, value.ty().is_sync(), value.as_const()) {
            (Aspect::IsSet, ..) => Ok(i128::from(is_set).into()),
            (_, true, Some(sync::READY)) => Ok(control::FREE.into()),
            (_, true, Some(sync::DESTROYED)) => Ok(control::DESTROYED.into()),
            (_, true, None) => Ok(control::UNINITIALISED.into()),
            (_, true, _) => Err(self.refusal("a mutex that is held from the start")),
            _ => match self.integer(value)? {
                term if term.value().is_some_and(|number| range.contains(number)) => Ok(term),
                _ => Err(self.refusal(&format!("an initial value outside {} to {}", range.low, range.high))),
            },
        }
    }
}

fn cell(variable: &Variable, index: Term) -> Slot {
    Slot { variable: variable.name.clone(), index: variable.is_array.then_some(index) }
}
