//! What a proof takes from the shape of the code: which lock guards what, and in which order locks are taken.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use petgraph::graphmap::DiGraphMap;

use super::{Attempt, script::File, wording::Wording};
use crate::{
    analysis::{
        region::Region,
        sharing::{Kind, Sharing},
    },
    engine::symbolic::{Concern, memory::Key},
    spec::{BuiltIn, Exit, Expr, FunctionId, MADE_UP, Operation, Place, Source, Spec, Step},
};

/// What the property rests on besides obligations. `is_asked` says that it has some of its own.
pub fn facts(spec: &Spec, sharing: &Sharing, wording: &Wording, property: BuiltIn, is_asked: bool) -> Vec<String> {
    let may_fail =
        || spec.steps().flat_map(|it| &it.cases).any(|it| matches!(it.exit, Exit::Fail(p, _) if p == property));
    let fact = match property {
        BuiltIn::DataRace => return guards(spec, sharing, wording),
        BuiltIn::Deadlock if spec.has_waits() => {
            "From every state in which a thread sleeps, other threads can free it."
        }
        BuiltIn::Deadlock => "No thread sleeps on a condition variable.",
        BuiltIn::LostWakeup if spec.has_waits() => {
            "Whenever all threads sleep, each would go to sleep again if it woke."
        }
        BuiltIn::LostWakeup => "No thread sleeps on a condition variable.",
        BuiltIn::Divergence if spec.main().is_some() => "A whole program has no API call.",
        BuiltIn::Divergence => {
            "Each loop of a call counts to a constant, sleeps on each round, or is shown here to end."
        }
        BuiltIn::Determinism if spec.main().is_some() => "`main` has just one result.",
        BuiltIn::Determinism => "No function starts a thread, or uses what a function with no body gives.",
        _ if is_asked => return Vec::new(),
        _ if may_fail() => "Constants alone rule out each step that could fail in this way.",
        _ => "No step of the spec can fail in this way.",
    };
    let joins =
        property == BuiltIn::Deadlock && spec.steps().any(|it| matches!(it.operation, Some(Operation::Join { .. })));
    [fact].into_iter().chain(joins.then_some("No two threads wait for each other to end.")).map(String::from).collect()
}

/// For each shared variable, why no two of its accesses race.
fn guards(spec: &Spec, sharing: &Sharing, wording: &Wording) -> Vec<String> {
    let (mut locks, mut regions) = (HashMap::new(), IndexMap::new());
    for (id, function) in &spec.functions {
        for mutex in function.steps.values().filter_map(|step| step.operation.as_ref()?.mutex()) {
            locks.extend(sharing.identify(id, mutex).filter(|it| !locks.contains_key(it)).map(|it| (it, (id, mutex))));
        }
        for place in function.steps.values().flat_map(accessed).filter(|it| is_in_c(spec, it)) {
            for region in Region::all_of(&sharing.points_to, id, place) {
                regions.entry(region).or_insert((id, place));
            }
        }
    }
    let mut by_reason: IndexMap<String, IndexSet<String>> = IndexMap::new();
    for (region, (id, place)) in regions.into_iter().filter(|(it, _)| sharing.points_to.is_shared(it.object)) {
        let all = sharing.touching(&region).map(|(it, _)| it);
        let accesses = all.filter(|it| it.is_data() && !it.runner.is_solo()).collect_vec();
        let mut held = accesses.first().into_iter().flat_map(|it| &it.locks);
        let common = held.find(|lock| accesses.iter().all(|it| it.locks.contains(lock))).and_then(|it| locks.get(it));
        let reason = match common {
            _ if accesses.iter().all(|it| it.kind == Kind::Read) => "Not written while another thread can run".into(),
            Some(&(function, mutex)) => format!("Guarded by `{}`", wording.place(function, mutex)),
            None if accesses.iter().all(|it| it.is_atomic) => "Accessed only atomically".into(),
            None if accesses.iter().all(|a| accesses.iter().all(|b| !a.runner.may_meet(b.runner))) => {
                "Used by one thread at a time".into()
            }
            None if sharing.is_racy(&region) => "Kept from races by the invariants".into(),
            None => "Each write has a lock, or a priority, in common with each access that it could meet".into(),
        };
        let mut any_index = |it: &Expr| if it.ty().is_pointer() { it.clone() } else { Expr::unset(it.ty().clone()) };
        by_reason.entry(reason).or_default().insert(format!("`{}`", wording.place(id, &place.map(&mut any_index))));
    }
    let lines = by_reason.into_iter().map(|(reason, names)| format!("{reason}: {}.", names.iter().join(", ")));
    lines.pad_using(1, |_| "Threads share no memory.".into()).collect()
}

pub fn accessed(step: &Step) -> impl Iterator<Item = &Place> {
    let listed = step.cases.iter().flat_map(|case| {
        case.updates.iter().map(|update| &update.place).chain(case.reads.iter().map(|read| &read.place))
    });
    listed.chain(step.expressions().flat_map(Expr::reads)).filter(|it| it.is_shared() && !it.ty().is_sync())
}

fn is_in_c(spec: &Spec, place: &Place) -> bool {
    place.global().map(|id| &spec.globals[id]).is_none_or(|it| !it.of_clients && !it.name.starts_with(MADE_UP))
}

/// An edge leads from a mutex to one that may be taken while it is held, and has a line where that happens.
pub fn nestings<'a>(attempt: &Attempt<'a>) -> DiGraphMap<Key, Option<&'a Source>> {
    let concerns = attempt.obligations.units.iter().flat_map(|unit| &unit.concerns);
    let edges = concerns.filter(|(it, _)| attempt.possible.contains(it)).filter_map(|(concern, ways)| {
        let Concern::Nests(outer, inner) = *concern else { return None };
        Some((outer, inner, attempt.obligations.legend.line_of(concern, ways.first()?)))
    });
    DiGraphMap::from_edges(edges)
}

pub fn mutex(attempt: &Attempt, wording: &Wording, key: Key) -> String {
    let place = attempt.obligations.legend.mutexes.get(&key);
    place.map_or("a mutex".into(), |place| format!("`{}`", wording.place(FunctionId::NONE, place)))
}

/// The order of the mutexes that nest, in words and as a script that checks it.
pub fn lock_order(attempt: &Attempt, wording: &Wording) -> (String, Option<String>) {
    let (graph, name) = (nestings(attempt), |key| mutex(attempt, wording, key));
    let order = match petgraph::algo::toposort(&graph, None) {
        Ok(order) if order.is_empty() => {
            return (
                "No thread waits for a mutex while it holds another, but for a later one of an array.".into(),
                None,
            );
        }
        Ok(order) => order,
        Err(_) => return ("No two threads that take mutexes can run at once.".into(), None),
    };
    let mut file = File::new(&["Mutexes are taken in order of rank, so no ring of threads waits for them.".into()]);
    let ranks: HashMap<_, _> = order.iter().zip(1..).collect();
    for (&key, rank) in order.iter().zip(1..) {
        file.line(&format!("(define-fun rank{rank} () (_ BitVec 32) (_ bv{rank} 32))"), Some(&name(key)));
    }
    for (outer, inner, line) in graph.all_edges() {
        let place = line.map(|line| format!(", at {line}")).unwrap_or_default();
        file.section(&format!("{} may be taken while {} is held{place}", name(inner), name(outer)));
        file.ask(&format!("(not (bvult rank{} rank{}))", ranks[&outer], ranks[&inner]));
    }
    (format!("Mutexes are taken in this order: {}.", order.iter().map(|&key| name(key)).join(", ")), Some(file.text))
}
