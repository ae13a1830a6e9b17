//! What a C programmer would assume where the document is silent, as sentences.

use std::collections::HashSet;

use itertools::Itertools;

use crate::{
    c,
    extract::harness::{Interface, words},
    spec::{Choice, EffectKind, Function, FunctionId, Lifetime, Name, Operation, Role, Spec, StepId, Type, c_name},
};

const DESTRUCTORS: [&str; 7] = ["_destroy", "_free", "_dispose", "_deinit", "_uninit", "_fini", "_teardown"];
/// In the name of one that may well be called at any time.
const ENDINGS: [&str; 9] =
    ["destroy", "free", "dispose", "deinit", "cleanup", "close", "shutdown", "terminate", "exit"];

/// Which function is called first, and which last. `placed` are those whose role is stated.
pub fn roles(program: &c::Program, interface: &Interface, spec: &Spec, placed: &HashSet<FunctionId>) -> Vec<String> {
    if spec.main().is_some() {
        return Vec::new();
    }
    let guesser = Guesser { program, interface, spec };
    let open = |role| {
        let is_stated = spec.with_role(role).next().is_some();
        spec.with_role(Role::Api).filter(|id| !is_stated && !placed.contains(id)).collect_vec()
    };
    let (first, inner_first) = guesser.outermost(guesser.initialisers(&open(Role::Initialiser)));
    let object = interface.object_type(spec).or_else(|| interface.made_by(&first));
    let ends = |id: &FunctionId| !first.contains(id) && guesser.is_destructor(*id, object.as_ref());
    let mut enders = open(Role::Destructor).into_iter().filter(ends).collect_vec();
    if enders.is_empty() && (!first.is_empty() || spec.with_role(Role::Initialiser).next().is_some()) {
        enders.extend(open(Role::Destructor).into_iter().filter(|&id| guesser.only_frees(id, object.as_ref())));
    }
    let (last, inner_last) = guesser.outermost(enders);
    let first = guesser.sentences(&first, &inner_first, "before any other function");
    [first, guesser.sentences(&last, &inner_last, "after all other calls have returned")].concat()
}

struct Guesser<'a> {
    program: &'a c::Program,
    interface: &'a Interface<'a>,
    spec: &'a Spec,
}

impl Guesser<'_> {
    fn name(&self, function: FunctionId) -> &str {
        c_name(&self.spec.functions[function].name)
    }

    /// Those that no other candidate calls, and the rest.
    fn outermost(&self, candidates: Vec<FunctionId>) -> (Vec<FunctionId>, Vec<FunctionId>) {
        let callees = |&id| self.program.callees(self.name(id)).into_iter().filter(move |it| **it != *self.name(id));
        let called: HashSet<Name> = candidates.iter().flat_map(callees).collect();
        candidates.iter().partition(|&&id| !called.contains(self.name(id)))
    }

    fn sentences(&self, outer: &[FunctionId], inner: &[FunctionId], when: &str) -> Vec<String> {
        let subject = match outer {
            [] => return Vec::new(),
            [only] => format!("`{}`", self.name(*only)),
            _ => format!("One of `{}`", outer.iter().map(|&id| self.name(id)).join("` or `")),
        };
        let left_out = inner.iter().map(|&id| format!("`{}` is never called by clients.", self.name(id)));
        [format!("{subject} is called once {when}.")].into_iter().chain(left_out).collect()
    }

    /// The constructors of the commonest object, unless the library has an initialiser of its own state besides.
    fn initialisers(&self, open: &[FunctionId]) -> Vec<FunctionId> {
        let named = open.iter().copied().filter(|&id| self.interface.is_named_init(id)).collect_vec();
        let constructors = |ty| open.iter().copied().filter(|&id| self.interface.is_constructor(id, ty)).collect_vec();
        let types = self.interface.taken_types();
        let Some(makers) = types.iter().map(constructors).find(|makers| !makers.is_empty()) else { return named };
        let (outer, inner) = self.outermost(makers.iter().chain(&named).copied().sorted().dedup().collect());
        let is_rival = |id: &FunctionId| !makers.contains(id) && self.interface.pointers(*id).is_empty();
        match outer.iter().any(is_rival) {
            true => named.into_iter().filter(|id| !makers.contains(id)).collect(),
            false => makers.iter().copied().chain(inner.into_iter().filter(is_rival)).sorted().collect(),
        }
    }

    fn is_destructor(&self, id: FunctionId, object: Option<&Type>) -> bool {
        let (name, function) = (self.name(id).to_lowercase(), &self.spec.functions[id]);
        let is_named = DESTRUCTORS.iter().any(|suffix| name.ends_with(suffix));
        let Some((ty, handle)) = object.and_then(|ty| Some((ty, self.interface.handle(id, Role::Destructor, ty)?)))
        else {
            let destroys_lock = |kind: &EffectKind| matches!(kind, EffectKind::Destroy(it) if it.global().is_some());
            let ends = is_named && self.ends_state(id)
                || self.interface.has_effect(id, destroys_lock) && !self.interface.starts_anew(id);
            return function.parameters().next().is_none() && ends;
        };
        // One that counts references, or gives another object back, need not be the last call.
        if self.interface.retainer(id, handle).is_some() {
            return false;
        }
        let gives_pointer = function.result().is_some_and(|result| function.locals[result].ty.is_pointer());
        let is_indirect = self.interface.taken(id, ty).is_none();
        let is_freed =
            handle.usage.is_freed || is_indirect && self.interface.frees(id, ty) && !self.interface.starts_anew(id);
        let is_alone = function.parameters().count() == 1;
        (is_freed || is_alone && handle.usage.destroys_lock && !self.interface.starts_anew(id))
            && !gives_pointer
            && !name.contains("ref")
            || is_named && (handle.usage.destroys_lock || is_alone && self.ends_state(id))
    }

    /// Whether it is named for an ending and frees state, with no lock taken to keep other calls out.
    fn only_frees(&self, id: FunctionId, object: Option<&Type>) -> bool {
        let handle = object.and_then(|ty| self.interface.taken(id, ty));
        let steps = self.interface.reached_steps(id);
        words(self.name(id)).iter().any(|word| ENDINGS.contains(&word.as_str()))
            && self.spec.functions[id].parameters().count() == usize::from(object.is_some())
            && handle.is_some() == object.is_some()
            && handle.is_none_or(|it| !it.usage.is_freed)
            && self.interface.has_effect(id, |kind| matches!(kind, EffectKind::Free(_, Lifetime::Heap)))
            && !steps.iter().any(|step| step.operation.as_ref().is_some_and(|it| it.mutex().is_some()))
            && !self.interface.starts_anew(id)
    }

    /// Whether the function tears something down, or does nothing to the state but reset it. `slots_free`
    /// may well count the free slots, or give one back.
    fn ends_state(&self, function: FunctionId) -> bool {
        let steps = self.interface.reached_steps(function);
        let cases = steps.iter().flat_map(|step| &step.cases);
        let is_teardown =
            |kind: &EffectKind| matches!(kind, EffectKind::Destroy(_) | EffectKind::Free(_, Lifetime::Heap));
        let stores = cases.flat_map(|case| &case.updates).filter(|update| update.place.is_shared()).collect_vec();
        self.interface.has_effect(function, is_teardown)
            || steps.iter().any(|step| matches!(step.operation, Some(Operation::Join { .. })))
            || (!stores.is_empty() && stores.iter().all(|update| update.value.as_const().is_some()))
    }
}

/// What an initialiser returns if it has not failed. `fills` says that it fills in the caller's struct.
pub fn successes(program: &c::Program, function: &Function, fills: bool) -> Vec<String> {
    let name = c_name(&function.name);
    let errors = program.error_numbers(name);
    let refusals = if fills { refusals(function) } else { Vec::new() };
    let no_errors = errors
        .constants
        .iter()
        .filter(|it| **it > 0)
        .chain(&refusals)
        .unique()
        .map(|number| format!("a value other than {number}"));
    let values = match function.result().map(|result| &function.locals[result].ty) {
        Some(Type::Pointer(_)) => vec!["a non-NULL value".into()],
        Some(Type::Bool) => vec!["true".into()],
        Some(Type::Int(_)) if errors.from_pthread => vec!["0".into()],
        Some(Type::Int(int)) => {
            int.signed.then(|| "a non-negative value".into()).into_iter().chain(no_errors).collect()
        }
        _ => Vec::new(),
    };
    values.iter().map(|value| format!("Other functions are called only after `{name}` returns {value}.")).collect()
}

/// The numbers, other than negative ones, that the function returns only when it has stored nothing.
fn refusals(function: &Function) -> Vec<i128> {
    let (mut pending, mut seen, mut returned) = (vec![(StepId::ENTRY, false)], HashSet::new(), HashSet::new());
    while let Some((step, has_stored)) = pending.pop() {
        for case in &function.steps[step].cases {
            let has_stored = has_stored || case.updates.iter().any(|update| update.place.is_shared());
            let results = case
                .updates
                .iter()
                .filter(|update| update.place.local().is_some_and(|it| Some(it) == function.result()));
            returned.extend(results.map(|update| (update.value.as_const(), has_stored)));
            pending.extend(case.next().map(|next| (next, has_stored)).filter(|next| seen.insert(*next)));
        }
    }
    let is_plain = returned.iter().any(|(_, has_stored)| *has_stored) && !returned.contains(&(None, true));
    let early = returned.iter().filter_map(|(value, _)| value.filter(|_| !returned.contains(&(*value, true))));
    early.filter(|&value| is_plain && value >= 0).sorted().collect()
}

/// The functions with no body that the spec takes values from.
pub fn outside_functions(spec: &Spec) -> Vec<Name> {
    let names = spec.steps().filter_map(|step| match &step.operation {
        Some(Operation::Choose { choice: Choice::Outside(name), .. }) => Some(name.clone()),
        _ => None,
    });
    names.filter(|name| !c::NO_FUNCTIONS.contains(&&**name)).unique().collect()
}
