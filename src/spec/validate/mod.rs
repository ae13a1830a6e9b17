//! Checks what the interpreter and the engines take for granted, so that no edited spec can trip them.
//!
//! Declarations:
//! - Every name is an identifier. Globals and constants share one space, which no local may shadow.
//!   Functions, a function's locals and steps, a struct's fields and the properties' IDs are unique.
//! - Every type is known and sized. Structs do not contain themselves, and their fields are in order,
//!   apart and inside. No object has `void` or `integer` cells, more than [`super::Layout::MAX_CELLS`]
//!   of them, or 2 GiB.
//! - Parameters come first. There is at most one result, named `result`.
//! - There is at most one `main`, and then every other function is internal.
//!
//! Expressions:
//! - Every id is in range, every node is well typed, and a named constant has its declared value.
//! - No local's address is taken, and no mutex or condition variable is read or stored.
//! - Steps have no mathematical integers and no `old`. Nothing has `holds_any_lock`.
//! - An initial value is a constant or an address, for a cell of its own global.
//! - `requires` reads parameters and the state; `succeeds` and a rule about a call may also read the
//!   result; other rules read only the state. Only rules about calls and changes have `old`.
//!
//! Steps:
//! - The first is `entry`. No case leads to it, and it is inner only in an internal function.
//! - An inner step never blocks.
//! - Operations and effects have operands of the right types. Locks are shared; results go into locals,
//!   except those of a choice. Parameters are never assigned.
//! - A sleep is its case's last effect, and leads to a step that acquires a mutex.
//! - A case fails only with a run-time error.

mod code;
mod declarations;
mod expressions;
mod layout;

use super::{CaseId, FunctionId, GlobalId, Spec, StepId, text::is_name};
use crate::error::{Diagnostic, Error, Result};

pub fn validate(spec: &Spec) -> Result<()> {
    Error::unless_empty(faults(spec).into_iter().map(|fault| fault.diagnostic(spec)).collect())
}

pub(super) fn faults(spec: &Spec) -> Vec<Fault> {
    run(spec, &[Checker::layout, Checker::objects, Checker::declarations, Checker::code])
}

/// Just those that make it unsafe to ask the layout about the declared types.
pub(super) fn type_faults(spec: &Spec) -> Vec<Fault> {
    run(spec, &[Checker::layout, Checker::objects])
}

/// Each stage runs only if those before it found nothing, since it relies on them.
fn run<'a>(spec: &'a Spec, stages: &[fn(&mut Checker<'a>)]) -> Vec<Fault> {
    let mut checker = Checker { spec, shapes: layout::Shapes::new(), site: Site::Whole, faults: Vec::new() };
    for stage in stages {
        if checker.faults.is_empty() {
            stage(&mut checker);
        }
    }
    checker.faults.dedup();
    checker.faults
}

#[derive(Debug, PartialEq)]
pub(super) struct Fault {
    pub site: Site,
    pub cause: String,
}

/// The part of a spec that a fault is in. Numbers are positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Site {
    Whole,
    Constant(usize),
    Struct(usize),
    Global(GlobalId),
    Function(FunctionId),
    Step(FunctionId, StepId),
    Case(CaseId),
    Requirement(usize),
}

impl Fault {
    /// Says where it is by name, and by the line of C or of the document.
    pub fn diagnostic(&self, spec: &Spec) -> Diagnostic {
        let step = |function: FunctionId, step: StepId| {
            format!("step `{}` of `{}`", spec.functions[function].steps[step].name, spec.functions[function].name)
        };
        let (part, source) = match self.site {
            Site::Whole | Site::Constant(_) => return Diagnostic::new(&self.cause),
            Site::Struct(index) => {
                (spec.layout.structs.keys().skip(index).take(1).map(|name| format!("`struct {name}`")).collect(), None)
            }
            Site::Global(id) => (format!("`{}`", spec.globals[id].name), Some(&spec.globals[id].source)),
            Site::Function(id) => (format!("`{}`", spec.functions[id].name), Some(&spec.functions[id].source)),
            Site::Step(function, id) => (step(function, id), Some(&spec.functions[function].steps[id].source)),
            Site::Case(id) => (step(id.function, id.step), Some(&spec.case(id).source)),
            Site::Requirement(index) => (spec.requirements[index].id.clone(), Some(&spec.requirements[index].source)),
        };
        Diagnostic { source: source.cloned(), cause: format!("in {part}: {}", self.cause), help: None }
    }
}

struct Checker<'a> {
    spec: &'a Spec,
    shapes: layout::Shapes<'a>,
    /// What is being checked.
    site: Site,
    faults: Vec<Fault>,
}

impl Checker<'_> {
    fn report(&mut self, cause: impl Into<String>) {
        self.faults.push(Fault { site: self.site, cause: cause.into() });
    }

    /// Gives the condition back, so that a check that relies on it can be skipped.
    fn require(&mut self, condition: bool, cause: impl std::fmt::Display) -> bool {
        if !condition {
            self.report(cause.to_string());
        }
        condition
    }

    fn identifier(&mut self, name: &str) {
        self.require(is_name(name), format_args!("`{}` is not an identifier", name.escape_debug()));
    }

    /// `taken` holds the names that it must differ from, and then this one too.
    fn new_name<'n>(&mut self, name: &'n str, taken: &mut std::collections::HashSet<&'n str>) {
        self.identifier(name);
        self.require(taken.insert(name), format_args!("the name `{name}` is declared twice"));
    }
}
