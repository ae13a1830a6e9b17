//! Stores that show where the C calls a function that some rule speaks of, since an inlined or a library call leaves no
//! other trace. They go to locals that nothing reads, and are [removed](erase) once they have been looked at.

use crate::spec::{Case, Expr, Function, MADE_UP, Update, c_name};

const MARK: &str = "mark_";

#[derive(Clone, Copy)]
pub(super) enum Mark {
    Call,
    /// Unset for one that is not a scalar.
    Argument,
    Result,
}

impl Mark {
    pub(super) fn name(self, callee: &str) -> String {
        format!("{MADE_UP}{MARK}{}_{callee}", self as u8)
    }

    fn values<'c>(self, function: &Function, case: &'c Case, callee: &str) -> Vec<&'c Expr> {
        let marked = case.updates.iter().filter(|it| name_of(function, it).is_some_and(|it| it == self.name(callee)));
        marked.map(|update| &update.value).collect()
    }
}

fn name_of<'f>(function: &'f Function, update: &Update) -> Option<&'f str> {
    let name = c_name(&function.locals[update.place.local()?].name);
    name.strip_prefix(MADE_UP)?.starts_with(MARK).then_some(name)
}

/// The arguments, if the case is about to call this function.
pub fn call<'c>(function: &Function, case: &'c Case, callee: &str) -> Option<Vec<&'c Expr>> {
    (!Mark::Call.values(function, case, callee).is_empty()).then(|| Mark::Argument.values(function, case, callee))
}

/// What this function has just returned, if it has.
pub fn result<'c>(function: &Function, case: &'c Case, callee: &str) -> Option<&'c Expr> {
    Mark::Result.values(function, case, callee).pop()
}

pub fn erase(function: &mut Function) {
    let mut steps = std::mem::take(&mut function.steps);
    for case in steps.values_mut().flat_map(|step| &mut step.cases) {
        case.updates.retain(|update| name_of(function, update).is_none());
    }
    function.steps = steps;
}
