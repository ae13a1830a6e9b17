//! Globals, static locals and string literals, and the constants that expressions name.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Lowered, Module, Unsupported, pointer};
use crate::{
    c::{
        ctype::CType,
        tree::{Storage, Term, TermKind, VariableId},
    },
    spec::{Expr, Global, GlobalId, Name, Place, Role, Source, Type},
};

#[derive(Default)]
pub struct Statics {
    /// Those that are not modelled have a global too, which is opaque.
    variables: HashMap<VariableId, (GlobalId, Option<Unsupported>)>,
    texts: HashMap<Vec<u8>, GlobalId>,
    hidden: HashMap<String, GlobalId>,
    names: HashSet<Name>,
    pub may_be_unset: HashSet<GlobalId>,
    pub read_only: HashSet<GlobalId>,
}

const TEXT_NAME: &str = "__string";

impl Module<'_> {
    pub(super) fn define_statics(&mut self) {
        let tree = self.tree;
        self.names.reserve("result");
        let defined = || tree.variables.iter().filter(|(_, variable)| matches!(variable.storage, Storage::Static(_)));
        for (id, variable) in defined() {
            let name = self.names.fresh(variable.name.as_deref().unwrap_or("__literal"), None);
            let ty = self.types.object(&variable.ty);
            let global =
                self.add_global(name, ty.clone().unwrap_or_else(|_| self.opaque(&variable.ty)), &variable.source);
            self.statics.variables.insert(id, (global, ty.err()));
            self.statics.may_be_unset.extend(self.facts.may_be_unset(id).then_some(global));
            self.statics.read_only.extend(variable.ty.is_const.then_some(global));
        }
        tree.enumerators.keys().for_each(|name| self.names.reserve(name));
        // A variable whose initialiser is not modelled becomes opaque, and so may those that point into it.
        while defined().filter(|(id, _)| !self.initialise_static(*id)).count() > 0 {}
    }

    /// Globals are numbered in the order of their first declarations.
    pub(super) fn globals_before(&self, variable: VariableId) -> usize {
        self.statics.variables.keys().filter(|&&id| id < variable).count()
    }

    fn opaque(&self, ty: &CType) -> Type {
        Type::Opaque(self.types.size(ty).unwrap_or(0))
    }

    fn add_global(&mut self, name: Name, ty: Type, source: &Source) -> GlobalId {
        self.statics.names.insert(name.clone());
        self.spec.globals.push(Global {
            name,
            ty,
            source: source.clone(),
            initial: Vec::new(),
            guarded_by: Vec::new(),
            of_clients: false,
        })
    }

    /// Says whether the variable keeps the type that it had.
    fn initialise_static(&mut self, id: VariableId) -> bool {
        let variable = &self.tree.variables[id];
        let (&(global, None), Storage::Static(initialiser)) = (&self.statics.variables[&id], &variable.storage) else {
            return true;
        };
        let zero = Term::new(TermKind::Zero, variable.ty.clone());
        let initialiser = initialiser.as_ref().unwrap_or(&zero);
        let Err(why) = self.set_initial(global, &variable.ty, initialiser) else { return true };
        (self.spec.globals[global].ty, self.spec.globals[global].initial) = (self.opaque(&variable.ty), Vec::new());
        self.statics.variables.insert(id, (global, Some(why)));
        false
    }

    fn set_initial(&mut self, global: GlobalId, ty: &CType, initialiser: &Term) -> Lowered<()> {
        let (place, source) = (self.spec.global_place(global), self.spec.globals[global].source.clone());
        let mut lowering = self.lowering(Role::Internal, &source, BTreeSet::new());
        let mut cells = lowering.initial_cells(&place, ty, initialiser)?;
        // Its steps are never run, so what they would refuse is refused now.
        lowering.graph.refusal().map_or(Ok(()), Err)?;
        if cells.iter().any(|(_, value)| !value.reads().is_empty()) {
            return Err(Unsupported::because("this static initialiser"));
        }
        cells.retain(|(cell, value)| cell.ty().is_sync() || *value != self.types.zero(cell));
        if self.types.holds(place.ty(), Type::is_sync) {
            let given: HashSet<_> = cells.iter().map(|(cell, _)| cell.clone()).collect();
            let locks =
                place.scalars(&self.types.layout).into_iter().filter(|it| it.ty().is_sync() && !given.contains(it));
            cells.extend(locks.map(|lock| (lock.clone(), self.types.zero(&lock))));
            cells.retain(|(cell, value)| !cell.ty().is_sync() || value.as_const().is_some());
        }
        self.spec.globals[global].initial = cells;
        Ok(())
    }

    pub(super) fn static_place(&self, variable: VariableId) -> Lowered<Place> {
        match self.statics.variables.get(&variable) {
            Some((global, None)) => Ok(self.spec.global_place(*global)),
            _ => Err(self.why_no_place(variable)),
        }
    }

    pub(super) fn why_no_place(&self, id: VariableId) -> Unsupported {
        let variable = &self.tree.variables[id];
        let name = variable.name.as_deref().unwrap_or("a compound literal");
        match (&variable.storage, self.statics.variables.get(&id)) {
            (_, Some((_, Some(Unsupported(why))))) => Unsupported(format!("{why}, which `{name}` needs")),
            (Storage::ThreadLocal(_) | Storage::Automatic, _) => Unsupported::because("this use of a variable"),
            _ => Unsupported(format!("`{name}` is defined in none of the files given")),
        }
    }

    /// Equal strings are one object, as they are under clang.
    pub(super) fn text_place(&mut self, bytes: &[u8], ty: &CType, source: &Source) -> Lowered<Place> {
        if !self.statics.texts.contains_key(bytes) {
            // No local has such a name, since it is the implementation's.
            let (lowered, name) = (self.types.object(ty)?, self.names.fresh(TEXT_NAME, None));
            let global = self.add_global(name, lowered, source);
            self.set_initial(global, ty, &Term::new(TermKind::Text(bytes.into()), ty.clone()))?;
            self.statics.texts.insert(bytes.into(), global);
            self.statics.read_only.insert(global);
        }
        Ok(self.spec.global_place(self.statics.texts[bytes]))
    }

    /// The string literal that this is the address of.
    pub(super) fn text_at(&self, address: &Expr) -> Option<&[u8]> {
        let (array, _) = pointer::element(pointer::uncast(address)).filter(|(_, index)| index.is_false())?;
        self.statics.texts.iter().find(|(_, global)| array.global() == Some(**global)).map(|(text, _)| &**text)
    }

    /// A global that is not in the C: the library's own state, or the mutex of lock functions that take none.
    pub(super) fn hidden(&mut self, name: &str, ty: Type, source: &Source) -> Place {
        if !self.statics.hidden.contains_key(name) {
            let fresh = self.names.fresh(name, None);
            let global = self.add_global(fresh, ty, source);
            let place = self.spec.global_place(global);
            self.spec.globals[global]
                .initial
                .extend(place.ty().is_sync().then(|| (place.clone(), super::primitives::ready(&place))));
            self.statics.hidden.insert(name.into(), global);
        }
        self.spec.global_place(self.statics.hidden[name])
    }

    /// An `argv` of this type that holds only the program's name, which is empty.
    pub(super) fn program_arguments(&mut self, ty: &Type, source: &Source) -> Option<Expr> {
        let (string, first) = (ty.element()?, |array: Place| array.index(Expr::constant(0, Type::I32)));
        let types = [("__program", string.element().filter(|it| it.is_scalar())?, 1), ("__argv", string, 2)];
        let [name, list] = types.map(|(name, element, length)| {
            let known = self.spec.globals.iter().find(|(_, global)| &*global.name == name).map(|(id, _)| id);
            known.unwrap_or_else(|| self.add_global(name.into(), Type::Array(element.clone().into(), length), source))
        });
        let (name, cell) = (first(self.spec.global_place(name)), first(self.spec.global_place(list)));
        self.spec.globals[list].initial = vec![(cell.clone(), name.address())];
        Some(cell.address())
    }

    /// Lists an enumerator among the spec's constants, unless its name means something else there.
    pub(super) fn name_constant(&mut self, name: &Name, value: Option<i128>) -> bool {
        let is_free = !self.statics.names.contains(name) && &**name != "result";
        let value = value.filter(|value| is_free && self.tree.enumerators.get(name) == Some(value));
        value.map(|value| self.spec.constants.insert(name.clone(), value)).is_some()
    }
}
