//! The C reader: from source files to a spec with one shared access a step.
//!
//! `clang` dumps each file as JSON, `resolve` links the dumps into a typed `tree`, and `lower` turns
//! that into steps. C that is not modelled is never an error and never skipped: it is an
//! [`Exit::Unsupported`](crate::spec::Exit) at the point where it would run. `docs/c.md` lists it.

mod atomic;
mod bit_fields;
mod clang;
mod ctype;
mod disguises;
mod errno;
mod facts;
mod footprint;
mod interface;
mod interrupts;
mod json;
pub mod loops;
mod lower;
pub mod marks;
mod options;
mod probe;
mod profile;
pub mod prototypes;
mod resolve;
mod roles;
mod tree;
pub mod utf16;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

pub use clang::{LENIENT, clang, operand};
pub use errno::ErrorNumbers;
pub use interface::{Parameter, Signature};
pub use interrupts::Interrupts;
use itertools::Itertools;
pub use lower::NO_FUNCTIONS;
pub use options::{file_flags, on_host};
pub use profile::{Convention, Entry, Meaning, Profiles};

use self::{
    ctype::Kind,
    facts::Facts,
    tree::{RoutineId, StatementKind, Tree},
};
use crate::{
    error::{Diagnostic, Error, Result},
    spec::text::BitField,
    spec::{Expr, FunctionId, Name, Origin, Role, Spec, Type, c_name},
};

/// What the C has that its spec's steps do not show, and that another tool may understand in another way.
#[derive(Clone, Copy)]
pub enum Oddity {
    /// It may take values apart into bytes.
    Bytes,
    /// It has the `cleanup` attribute.
    Cleanup,
    /// It orders addresses as integers, and the spec gives objects just one order.
    AddressOrder,
}

impl Oddity {
    /// The reader leaves an unused struct of this name.
    fn mark(self) -> &'static str {
        match self {
            Self::Bytes => "__bimap_bytes",
            Self::Cleanup => "__bimap_cleanup",
            Self::AddressOrder => "__bimap_address_order",
        }
    }

    pub fn is_in(self, spec: &Spec) -> bool {
        spec.layout.structs.contains_key(self.mark())
    }
}

/// The C that was read.
#[derive(Debug)]
pub struct Program {
    /// Unreduced, and with no requirements. Its functions are `Api`, `Main` or `Internal`.
    pub spec: Spec,
    origin: Origin,
    tree: Tree,
    facts: Facts,
    signatures: Vec<Signature>,
    callbacks: interface::Callbacks,
    handlers: Vec<FunctionId>,
    entry_points: Vec<(RoutineId, Role)>,
    /// The functions that could not be made to mask or unmask interrupts, and why.
    unfit: Vec<(Name, &'static str)>,
}

/// An API function's pointer parameters are ordinary pointers. Nothing here gives them targets.
pub fn read(origin: &Origin) -> Result<Program> {
    read_with(origin, &Interrupts::default(), &[])
}

/// The calls of the `watched` functions get [`marks`], and so do the results of those that have `true` beside them.
pub fn read_with(origin: &Origin, interrupts: &Interrupts, watched: &[(&str, bool)]) -> Result<Program> {
    if origin.files.is_empty() {
        return Err(Diagnostic::new("no C file was given").help("name at least one `.c` file").into());
    }
    clang()?;
    let profiles = Profiles::load(&origin.profiles)?;
    let flags: Vec<_> = origin.files.iter().map(|file| file_flags(origin, file)).try_collect()?;
    let files = origin.files.iter().unique_by(|file| fs::canonicalize(file).unwrap_or_else(|_| file.into()));
    let (dumps, errors): (Vec<_>, Vec<Error>) = files.map(|file| clang::Dump::of(origin, file)).partition_result();
    Error::unless_empty(errors.into_iter().flat_map(|error| error.0).collect())?;
    let mut tree = resolve::resolve(origin, &dumps, profiles)?;
    tree.wraps = flags.iter().all(|flags| options::wraps(flags));
    let mut facts = Facts::of(&tree);
    interrupts::mark_handlers(&mut tree, &facts, interrupts);
    let unfit = interrupts::give_meanings(&mut tree, &facts, interrupts);
    if !interrupts.masks.is_empty() {
        facts = Facts::of(&tree);
    }
    let mut entry_points = roles::entry_points(origin, &tree, &facts)?;
    let handlers = roles::add_handlers(&tree, &mut entry_points);
    let api = entry_points.iter().filter(|(_, role)| *role == Role::Api);
    let callbacks = interface::add_callbacks(&mut tree, api.map(|&(routine, _)| routine));
    if !callbacks.is_empty() {
        facts = Facts::of(&tree);
    }
    let watched = watched.iter().copied().into_grouping_map().max();
    tree.routines.values_mut().for_each(|it| it.marks_result = watched.get(&*it.name).copied());
    let (spec, signatures) = lower::lower(&tree, &facts, &entry_points);
    let spec = Spec { origin: origin.clone(), ..spec };
    Ok(Program { spec, origin: origin.clone(), tree, facts, signatures, callbacks, handlers, entry_points, unfit })
}

impl Program {
    /// Of one of the functions that `spec` was read with.
    pub fn signature(&self, function: FunctionId) -> Option<&Signature> {
        self.signatures.get(function.as_u32() as usize)
    }

    /// What a client passes as the function pointer of this name: a parameter, or a field of what one points to.
    /// A call of it is a call of an outside function of that name.
    pub fn callback(&self, name: &str) -> Option<Expr> {
        self.callbacks.get(name).map(|&routine| lower::to_routine(routine))
    }

    /// The functions that are said to be interrupt handlers, or look like them. They have no priority yet.
    pub fn handlers(&self) -> impl Iterator<Item = FunctionId> {
        self.handlers.iter().copied()
    }

    /// The functions that mask, unmask or restore interrupts. A call of one is a call of an outside function.
    pub fn masks(&self) -> impl Iterator<Item = (Name, Meaning)> {
        self.tree.routines.values().filter_map(|it| Some((it.name.clone(), it.meaning().filter(|it| it.is_mask())?)))
    }

    /// Fails with why the function was not given this one of those meanings.
    pub fn check_meaning(&self, function: &str, meaning: Meaning) -> std::result::Result<(), &'static str> {
        match self.unfit.iter().find(|(name, _)| **name == *function) {
            Some((_, why)) => Err(why),
            None if self.masks().any(|(name, does)| *name == *function && does == meaning) => Ok(()),
            None => Err("an earlier assumption gives it another"),
        }
    }

    /// The values of those names that are enumerators or integer macros. Clang runs again, once for each
    /// file, only while some name is not an enumerator.
    pub fn constants(&self, names: &[&str]) -> Result<BTreeMap<Name, i128>> {
        let enumerators = names.iter().filter_map(|&name| self.tree.enumerators.get_key_value(name));
        let mut found: BTreeMap<_, _> = enumerators.map(|(name, &value)| (name.clone(), value)).collect();
        for file in &self.origin.files {
            let missing: Vec<_> = names.iter().copied().filter(|&name| !found.contains_key(name)).unique().collect();
            found.extend(probe::macro_values(&self.origin, file, &missing)?);
        }
        Ok(found)
    }

    /// The enumerators and the macros with no parameters, for "did you mean". This runs clang again.
    pub fn constant_names(&self) -> Vec<Name> {
        let macros = self.origin.files.iter().flat_map(|file| probe::macro_names(&self.origin, file));
        self.tree.enumerators.keys().cloned().chain(macros).filter(|name| !name.starts_with('_')).unique().collect()
    }

    /// The integer type that a typedef names.
    pub fn integer_type(&self, name: &str) -> Option<Type> {
        match self.tree.typedefs.get(name)?.kind {
            Kind::Bool => Some(Type::Bool),
            Kind::Int(int) => Some(Type::Int(int)),
            _ => None,
        }
    }

    /// Every function that the user's files define or declare.
    pub fn function_names(&self) -> Vec<Name> {
        let own = self
            .tree
            .routines
            .values()
            .filter(|routine| routine.in_user_file || !(routine.is_system || routine.is_callback));
        own.map(|routine| routine.name.clone()).unique().collect()
    }

    pub fn bit_fields(&self, name: &str) -> Vec<BitField> {
        let of_record = |record: &ctype::Record| {
            let index = record.members.iter().position(|it| it.name.as_deref() == Some(name))?;
            let (member, run) = (&record.members[index], record.run(index)?);
            let ty = Type::int(member.width? as u8, matches!(member.ty.kind, Kind::Int(int) if int.signed));
            Some(BitField { owner: record.label().into(), cell: run.name, shift: member.bit - run.offset * 8, ty })
        };
        self.tree.records.0.values().filter_map(of_record).collect()
    }

    /// Whether the C has a function of this name, even one of the system's.
    pub fn has_function(&self, name: &str) -> bool {
        self.routine(name).is_some()
    }

    /// Whether the reader keeps what this outside function gives within a range, by masking the bits that it chooses.
    pub fn limits_result(&self, name: &str) -> bool {
        let meaning = self.routine(name).and_then(|id| self.tree.routines[id].meaning());
        use Meaning::*;
        matches!(meaning, Some(AnyUpTo | ReadClock | Format | Send | Receive))
    }

    /// The functions that this one calls in the C, directly or not.
    pub fn callees(&self, function: &str) -> BTreeSet<Name> {
        let reached = self.routine(function).into_iter().flat_map(|routine| self.facts.reached_from(routine));
        reached.map(|callee| self.tree.routines[callee].name.clone()).collect()
    }

    /// How the function reports failure with a positive number, if it does.
    pub fn error_numbers(&self, function: &str) -> ErrorNumbers {
        self.routine(function).map(|routine| errno::returned_by(&self.tree, routine)).unwrap_or_default()
    }

    /// The profile that says what this function does, unless its body does.
    pub fn profile_of(&self, function: &str) -> Option<&str> {
        Some(&self.tree.routines[self.routine(function)?].entry.as_ref()?.profile)
    }

    /// The spec of a library with only this function, if it has a body that ends by returning a value.
    pub fn alone(&self, function: &str) -> Option<Spec> {
        let id = self.routine(function).filter(|&it| {
            self.tree.routines.values().filter(|other| other.name == self.tree.routines[it].name).count() == 1
        })?;
        let last = self.tree.routines[id].body.as_ref()?.statements.last()?;
        matches!(last.kind, StatementKind::Return(Some(_)))
            .then(|| lower::lower(&self.tree, &self.facts, &[(id, Role::Api)]).0)
    }

    /// Its spec again, with these functions called and not inlined from now on.
    pub fn with_calls_of(&mut self, is_called: &dyn Fn(&str) -> bool) -> Spec {
        for (id, _) in self.tree.routines.iter().filter(|(_, it)| is_called(&it.name)) {
            self.facts.routines[id].is_inlined = false;
        }
        let (spec, signatures) = lower::lower(&self.tree, &self.facts, &self.entry_points);
        self.signatures = signatures;
        Spec { origin: self.origin.clone(), ..spec }
    }

    /// Of several with one name, the one that is not `static`.
    fn routine(&self, name: &str) -> Option<RoutineId> {
        let named = self.tree.routines.iter().filter(|(_, routine)| &*routine.name == c_name(name));
        named.min_by_key(|(_, routine)| routine.is_static).map(|(id, _)| id)
    }
}
