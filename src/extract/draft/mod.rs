//! Proposes sentences that describe the code as it is. None of them has been checked.

mod cases;
mod facts;
mod wording;

use itertools::Itertools;

use self::wording::Wording;
use crate::{
    analysis::{numeric::Guesses, sharing::Sharing},
    c,
    error::Result,
    spec::{Expr, Origin, Place, Role, Spec, c_name, fold},
};

const MAX_CASES: usize = 16;
const MAX_INVARIANTS: usize = 200;

pub struct Proposal {
    pub topic: Topic,
    /// Each is to be tried if the one before it is not true.
    pub wordings: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub enum Topic {
    Assumption,
    Invariant,
    Lock,
    Function(String),
}

/// `spec` is what the C gives with no document.
pub fn propose(origin: &Origin, spec: &Spec) -> Result<Vec<Proposal>> {
    let about = |topic: Topic| move |wordings| Proposal { topic: topic.clone(), wordings };
    let mut proposals =
        spec.assumptions.iter().map(|it| vec![it.text.clone()]).map(about(Topic::Assumption)).collect_vec();

    let wording = Wording::new(spec);
    let invariants = Guesses::new(spec, &Sharing::new(spec)).shared(|_, place| as_rules_name(spec, place));
    let invariants = invariants.iter().unique().take(MAX_INVARIANTS).map(|it| wording.of_invariant(it));
    proposals.extend(invariants.map(about(Topic::Invariant)));
    let guards = spec.globals.iter().flat_map(|(id, global)| global.guarded_by.iter().map(move |mutex| (id, mutex)));
    let guards = guards.filter_map(|(id, mutex)| wording.of_guard(&spec.global_place(id), mutex));
    proposals.extend(guards.map(|it| vec![it]).map(about(Topic::Lock)));

    // Its functions have none of the clients' steps in them.
    let code = c::read(origin)?.spec;
    let wording = Wording::new(&code);
    let called = spec.functions.values().filter(|it| !matches!(it.role, Role::Internal | Role::Main));
    for function in called.filter_map(|it| code.function_named(&it.name)).map(|id| &code.functions[id]) {
        let behaviours = cases::behaviours(&code, function);
        let said = behaviours.iter().map(|(behaviour, condition)| wording.of_behaviour(function, behaviour, condition));
        let said = said.filter(|it| !it.is_empty()).unique().take(MAX_CASES);
        proposals.extend(said.map(about(Topic::Function(c_name(&function.name).into()))));
    }
    proposals.retain(|it| !it.wordings.is_empty());
    Ok(proposals)
}

/// A pointer of the shared object's type is taken to lead to that object.
fn as_rules_name(spec: &Spec, place: &Place) -> Option<Place> {
    let shared = |pointer: &Expr| {
        let mut objects = spec.globals.iter().filter(|(_, it)| it.of_clients).map(|(id, _)| spec.global_place(id));
        let is_local = pointer.as_read().is_some_and(|it| !it.is_shared()) && pointer.ty().is_pointer();
        objects.find_map(|it| [it.read(), it.address()].into_iter().find(|it| is_local && it.ty() == pointer.ty()))
    };
    let named = fold::rewrite(&place.read(), &mut |part| shared(part));
    named.as_read().filter(|_| named.reads().iter().all(|it| it.is_shared())).cloned()
}
