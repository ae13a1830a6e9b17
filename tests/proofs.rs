//! Induction over a handle on the heap: it proves the right code, and none of its broken variants.

mod common;

use bimap::spec::BuiltIn;
use common::{Project, verdict};
use serde_json::Value;

const RING: &str = include_str!("proofs/ring.c");
const RULES: &str = "# Assumptions

- `ring_create` is called only when `size >= 1 && size <= 1000000`.

# Rules

- R1: `ring->count` shall never exceed `ring->size`.
- R2: If `ring_get` returns 1, it shall decrease `ring->count` by 1.
";

/// Each replaces the first text by the second, which violates the property.
const FAULTS: [(&str, &str, &str); 13] = [
    ("ring->count < ring->size;", "ring->count <= ring->size;", "R1"),
    ("ring->count--;", "ring->count = 0;", "R2"),
    ("++ring->head == ring->size", "ring->head++ == ring->size", "memory"),
    ("calloc(size, sizeof", "calloc(size - 1, sizeof", "memory"),
    ("free(ring->totals); /* failed */", "", "memory"),
    ("free(ring->totals); /* ended */", "", "memory"),
    ("free(copy);", "if (has_item) free(copy);", "memory"),
    ("ring->totals->puts++;", "ring->totals = NULL;", "memory"),
    ("ring->totals->puts++;", "free(ring->totals);", "memory"),
    ("ring->head = 0;\n    ring->count", "ring->count", "uninitialized"),
    ("calloc(1, sizeof", "malloc(sizeof", "uninitialized"),
    ("pthread_mutex_init(&ring->lock, NULL);", "", "lock-misuse"),
    (
        "if (has_room) {",
        "if (has_room) { pthread_mutex_unlock(&ring->lock); pthread_mutex_lock(&ring->lock);",
        "assertion",
    ),
];

fn report(code: &str, options: &str) -> Value {
    Project::new(&[("ring.c", code), ("req.md", RULES)]).report(&format!("ring.c req.md {options}"))
}

#[test]
fn a_ring_of_any_size_is_proved() {
    let report = report(RING, "--engines prove");
    let built_in = BuiltIn::ALL.into_iter().filter(|it| *it != BuiltIn::Conformance).map(BuiltIn::id);
    let unproved: Vec<_> = built_in.chain(["R1", "R2"]).filter(|id| verdict(&report, id) != "proved").collect();
    assert_eq!(unproved, [""; 0]);
}

#[test]
fn no_fault_in_it_is_proved_away() {
    for (right, wrong, id) in FAULTS {
        assert_eq!(RING.matches(right).count(), 1, "{right}");
        let report = report(&RING.replace(right, wrong), &format!("--engines prove,explore --only {id}"));
        assert_eq!((verdict(&report, id), &report["verdict"]), ("violated", &"fail".into()), "{wrong}");
        let evidence = common::property(&report, id)["evidence"].as_array().unwrap();
        assert!(evidence.iter().all(|it| it["verdict"] != "proved"), "{wrong}");
    }
}
