//! The library functions that the harness stands in for.

use std::collections::BTreeSet;

use crate::{
    down::{client, state::stand_in},
    spec::{EffectKind, Lifetime, Operation, Spec, Type},
};

/// Every harness has these, if the C declares them.
const COMMON: &str = "pthread_mutex_lock pthread_mutex_trylock pthread_mutex_timedlock pthread_mutex_clocklock \
    pthread_mutex_unlock pthread_mutex_init pthread_mutex_destroy pthread_mutexattr_init pthread_mutexattr_settype \
    pthread_mutexattr_destroy pthread_rwlock_init pthread_rwlock_destroy pthread_rwlock_rdlock pthread_rwlock_wrlock \
    pthread_rwlock_tryrdlock pthread_rwlock_trywrlock pthread_rwlock_timedrdlock pthread_rwlock_timedwrlock \
    pthread_rwlock_unlock pthread_spin_init pthread_spin_destroy pthread_spin_lock pthread_spin_trylock \
    pthread_spin_unlock pthread_cond_init pthread_cond_destroy pthread_cond_wait pthread_cond_timedwait \
    pthread_cond_clockwait pthread_cond_signal pthread_cond_broadcast pthread_create pthread_join pthread_exit \
    pthread_detach sched_yield mtx_init mtx_destroy mtx_lock mtx_trylock mtx_timedlock mtx_unlock cnd_init cnd_destroy \
    cnd_wait cnd_timedwait cnd_signal cnd_broadcast thrd_create thrd_join thrd_exit thrd_detach thrd_yield";

/// A harness has these only if the spec uses the family, since a program may define its own.
const FAMILIES: [(&str, &str); 4] = [
    ("heap", "malloc calloc free"),
    ("semaphore", "sem_init sem_destroy sem_wait sem_trywait sem_timedwait sem_post sem_getvalue"),
    ("barrier", "pthread_barrier_init pthread_barrier_wait pthread_barrier_destroy"),
    ("once", "pthread_once call_once"),
];

/// "heap", and what the spec's made-up structs stand for. With "mutex", mutexes have kinds.
pub fn families(spec: &Spec) -> BTreeSet<String> {
    let structs = spec.layout.structs.keys().filter_map(|name| Some(stand_in(&Type::Struct(name.clone()))?.into()));
    let allocates = spec.functions.values().any(|function| {
        let mut blocks = function
            .steps
            .iter()
            .filter(|(_, step)| matches!(step.operation, Some(Operation::Allocate { lifetime: Lifetime::Heap, .. })));
        blocks.any(|(step, _)| !client::opening(function).contains(&step))
    });
    let mut effects = spec.steps().flat_map(|step| &step.cases).flat_map(|case| &case.effects);
    let frees = effects.any(|effect| matches!(effect.kind, EffectKind::Free(_, Lifetime::Heap)));
    structs.chain((allocates || frees).then(|| "heap".into())).collect()
}

pub fn stubbed(families: &BTreeSet<String>) -> impl Iterator<Item = &'static str> {
    let chosen = FAMILIES.iter().filter(|(family, _)| families.contains(*family)).map(|(_, names)| *names);
    chosen.chain([COMMON]).flat_map(str::split_whitespace)
}

/// The kind of operation that says whether this function fails, if its stub asks that.
pub fn failure_of(name: &str) -> Option<&'static str> {
    match name {
        "malloc" | "calloc" => Some("ALLOCATION_FAILS"),
        "pthread_create" | "thrd_create" => Some("START_FAILS"),
        "pthread_cond_timedwait" | "pthread_cond_clockwait" | "cnd_timedwait" => Some("WAIT_FAILS"),
        _ => name.contains("atomic_compare_exchange").then_some("SWAP_FAILS"),
    }
}
