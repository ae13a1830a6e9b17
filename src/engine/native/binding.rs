//! Finds the spec's variables and functions in the linked program.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
    path::Path,
};

use itertools::Itertools;

use super::{
    harness::Harness,
    image::{Code, Declared, Image, Local},
};
use crate::{
    evidence::Finding,
    spec::{
        ExprKind, Function, FunctionId, Global, GlobalId, Layout, Name, Operation, Role, Source, Spec, Type, c_name,
    },
};

#[derive(Debug)]
pub struct Binding {
    pub globals: Vec<Bound>,
    /// Each that a client calls or that a thread starts in is here.
    pub functions: BTreeMap<FunctionId, Code>,
    /// By how many lines each function has moved since the spec was made.
    shifts: BTreeMap<FunctionId, i32>,
}

/// Where the compiled C has a global of the spec's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    At(u64),
    /// The clients keep it, and pass its address.
    Mirrored,
    /// The C never sees it.
    Ghost,
    /// It is somewhere that is not known.
    Lost,
}

impl Binding {
    /// Fails with what the spec has and the C lacks.
    pub fn new(spec: &Spec, image: &Image, harness: &Harness) -> Result<Self, Vec<Finding>> {
        let mut drifted = Vec::new();
        let mut taken = HashSet::new();
        let mut globals = Vec::new();
        let pointed_to = pointed_to(spec);
        for (id, global) in &spec.globals {
            if global.of_clients {
                globals.push(if pointed_to.contains(&id) { Bound::Mirrored } else { Bound::Ghost });
                continue;
            }
            let (name, wanted) = (&global.name, spec.layout.size_of(&global.ty));
            let problem = match find_global(global, image, &taken) {
                // A profile may name a lock of its own.
                None if is_optional(global, image, harness) || !spec.origin.profiles.is_empty() => {
                    globals.push(Bound::Lost);
                    continue;
                }
                None => format!("the spec has the variable `{name}`, which the C does not define"),
                Some((_, size)) if size != wanted && has_exact_size(&spec.layout, &global.ty) => {
                    format!("`{name}` takes {size} bytes in the C, and {wanted} in the spec")
                }
                Some((address, _)) => {
                    taken.insert(address);
                    globals.push(Bound::At(address));
                    continue;
                }
            };
            drifted.push(drift(problem, &global.source, "".into(), name));
        }

        let started = spec.steps().filter_map(|step| match step.operation {
            Some(Operation::Spawn { function, .. }) => Some(function),
            _ => None,
        });
        let started: HashSet<_> = started.collect();
        let (mut functions, mut shifts) = (BTreeMap::new(), BTreeMap::new());
        for (id, Function { name, source, role, .. }) in &spec.functions {
            if let Some(found) = nearest(image.functions.get(c_name(name)).into_iter().flatten(), source) {
                functions.insert(id, found.it);
                shifts.insert(id, found.source.line.wrapping_sub(source.line) as i32);
            } else if *role != Role::Internal || started.contains(&id) {
                let problem = format!("the spec has the function `{name}`, which the C does not define");
                drifted.push(drift(problem, source, name.clone(), ""));
            }
        }
        if drifted.is_empty() { Ok(Self { globals, functions, shifts }) } else { Err(drifted) }
    }

    /// The instructions of the expression that starts on this line.
    pub fn code_near(&self, image: &Image, function: FunctionId, source: &Source) -> Vec<Range<u64>> {
        let line = self.line(function, source);
        image.code_of(|it| (line..line.saturating_add(3)).contains(&it.line) && same_file(it, source)).collect()
    }

    fn line(&self, function: FunctionId, source: &Source) -> u32 {
        source.line.wrapping_add_signed(self.shifts.get(&function).copied().unwrap_or(0))
    }

    /// The local of that name that is declared on that line, or else the only one in the file.
    pub fn local<'a>(&self, image: &'a Image, name: &str, function: FunctionId, source: &Source) -> Option<&'a Local> {
        let line = self.line(function, source);
        let in_file =
            || image.locals.get(c_name(name)).into_iter().flatten().filter(|it| same_file(&it.source, source));
        let on_line = in_file().filter(|local| local.source.line == line).exactly_one().ok();
        on_line.or_else(|| in_file().exactly_one().ok()).map(|local| &local.it)
    }
}

/// The spec has one size for all kinds of lock, and may not know that of a variable which it does not model.
fn has_exact_size(layout: &Layout, ty: &Type) -> bool {
    layout.size_of(ty) > 0 && !ty.is_sync() && !matches!(ty, Type::Opaque(_))
}

/// Literals and the library's own state have no name in the C, and clang leaves out a static local that no path reaches.
fn is_optional(global: &Global, image: &Image, harness: &Harness) -> bool {
    let name = c_name(&global.name);
    name.starts_with("__")
        || name == "errno"
        || global.name.contains("::")
        || harness.stub_of(name).is_some()
        || image.thread_locals().any(|it| it == name)
}

/// The globals whose address is taken.
fn pointed_to(spec: &Spec) -> HashSet<GlobalId> {
    let initial = spec.globals.values().flat_map(|global| &global.initial).map(|(_, value)| value);
    let mut found = HashSet::new();
    for expr in spec.steps().flat_map(|step| step.expressions()).chain(initial) {
        expr.walk(&mut |part| {
            if let ExprKind::Address(place) = part.kind() {
                found.extend(place.global());
            }
        });
    }
    found
}

/// Its address and size.
fn find_global(global: &Global, image: &Image, taken: &HashSet<u64>) -> Option<(u64, u64)> {
    let function = global.name.rsplit_once("::").map(|(function, _)| c_name(function));
    let candidates = image.statics.get(c_name(&global.name)).into_iter().flatten();
    let candidates = candidates.filter(|it| it.it.function.as_deref() == function && !taken.contains(&it.it.address));
    nearest(candidates, &global.source).map(|found| (found.it.address, found.it.size))
}

/// Lines only break ties, since the C may have been edited since the spec was made.
fn nearest<'a, T>(candidates: impl Iterator<Item = &'a Declared<T>>, source: &Source) -> Option<&'a Declared<T>> {
    let distance = |it: &&Declared<T>| (!same_file(&it.source, source), it.source.line.abs_diff(source.line));
    candidates.min_by_key(distance)
}

fn same_file(a: &Source, b: &Source) -> bool {
    let (a, b) = (Path::new(a.file.trim_start_matches("./")), Path::new(b.file.trim_start_matches("./")));
    a.ends_with(b) || b.ends_with(a)
}

fn drift(message: String, source: &Source, function: Name, object: &str) -> Finding {
    Finding { message, source: source.clone(), function, object: object.into(), trace: Vec::new(), run: None }
}
