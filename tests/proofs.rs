//! Induction over a handle on the heap: it proves the right code, and none of its broken variants.

use crate::common::{Project, sample, verdict};
use bimap::spec::BuiltIn;
use itertools::Itertools;
use rayon::prelude::*;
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
    for (right, wrong, id) in sample(FAULTS, 2) {
        assert_eq!(RING.matches(right).count(), 1, "{right}");
        let report = report(&RING.replace(right, wrong), &format!("--engines prove,explore --only {id}"));
        assert_eq!((verdict(&report, id), &report["verdict"]), ("violated", &"fail".into()), "{wrong}");
        let evidence = crate::common::property(&report, id)["evidence"].as_array().unwrap();
        assert!(evidence.iter().all(|it| it["verdict"] != "proved"), "{wrong}");
    }
}

const QUEUE: &str = include_str!("proofs/queue.c");

/// Whether induction proves `deadlock` and `lost-wakeup` of the queue with these replacements.
fn proves_of_queue(changes: &[(&str, &str)]) -> [bool; 2] {
    let code = changes.iter().fold(QUEUE.to_string(), |code, (right, wrong)| {
        assert!(code.contains(right), "{right}");
        code.replace(right, wrong)
    });
    let report = Project::new(&[("queue.c", &code)]).report("queue.c --engines prove");
    ["deadlock", "lost-wakeup"].map(|id| verdict(&report, id) == "proved")
}

#[test]
fn waits_are_proved_for_any_number_of_clients() {
    assert_eq!(proves_of_queue(&[]), [true, true]);
    assert_eq!(proves_of_queue(&[("_signal", "_broadcast"), ("&not_full", "&not_empty")]), [true, true]);
}

#[test]
fn no_faulty_wait_is_proved() {
    let signal = "pthread_cond_signal(&not_empty);";
    assert_eq!(proves_of_queue(&[(signal, "")]), [false, false]);
    // A second sleeper is not woken for the second item.
    assert!(!proves_of_queue(&[(signal, "if (count == 1) pthread_cond_signal(&not_empty);")])[1]);
    assert!(!proves_of_queue(&[("count++;", "count += count + 2 <= SLOTS ? 2 : 1;")])[1]);
    // A taker may get the signal that was meant for a putter.
    assert!(!proves_of_queue(&[("&not_full", "&not_empty"), ("1000", "1")])[1]);
    // It is signalled, but what it waits for never comes.
    assert_eq!(proves_of_queue(&[("count++;", "")]), [false, true]);
    assert_eq!(proves_of_queue(&[("1000", "0")]), [false, true]);
    // The sleeper keeps a mutex that its waker needs.
    let outer = "static unsigned count; static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER;";
    let nested = [
        ("static unsigned count;", outer),
        ("pthread_mutex_lock(&lock);", "pthread_mutex_lock(&outer); pthread_mutex_lock(&lock);"),
        ("pthread_mutex_unlock(&lock);", "pthread_mutex_unlock(&lock); pthread_mutex_unlock(&outer);"),
    ];
    assert!(!proves_of_queue(&nested)[0]);
}

/// The faults of one file in `tests/proofs/twins`. It says what induction `// proves:`, and each `// fault: A => B` is
/// a replacement that violates the first of those properties.
fn twin_faults(code: &str, tries_faults: bool) -> Vec<String> {
    let said = |label| code.lines().filter_map(move |line| line.strip_prefix(label));
    let (heading, body) = code.split_at(code.find("#include").unwrap());
    let proves = said("// proves: ").next().unwrap();
    let is_rule = proves.contains("shall");
    let ids: Vec<_> = if is_rule { vec!["R1"] } else { proves.split(", ").collect() };
    let assumed: String = said("// assume: ").map(|it| format!("- {it}\n")).collect();
    let rules = format!(
        "# Assumptions\n\n{assumed}\n# Rules\n\n{}",
        if is_rule { format!("- R1: {proves}\n") } else { String::new() }
    );
    let verdicts = |body: &str, engine, ids: &[&str]| {
        let project = Project::new(&[("api.c", body), ("req.md", &rules)]);
        let report = project.report(&format!("api.c req.md --engines {engine} --only {}", ids.join(",")));
        ids.iter().map(|id| verdict(&report, id).to_string()).collect::<Vec<_>>()
    };
    let found = verdicts(body, "prove", &ids);
    let mut faults = Vec::from_iter(found.iter().any(|it| it != "proved").then(|| format!("{heading}{found:?}")));
    for (right, wrong) in
        sample(said("// fault: ").filter(|_| tries_faults).map(|it| it.split_once(" => ").unwrap()), 6)
    {
        assert_eq!(body.matches(right).count(), 1, "{right}");
        let found =
            ["prove", "explore"].map(|engine| verdicts(&body.replace(right, wrong), engine, &ids[..1]).remove(0));
        faults.extend((found != ["unknown", "violated"]).then(|| format!("{heading}with `{wrong}`: {found:?}")));
    }
    faults
}

#[test]
fn each_technique_proves_a_program_and_none_of_its_broken_twins() {
    let paths = std::fs::read_dir("tests/proofs/twins").unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.sorted().collect();
    let broken = sample(&paths, 3);
    let faults_of = |path| twin_faults(&std::fs::read_to_string(path).unwrap(), broken.contains(&path));
    let faults: Vec<_> = paths.par_iter().with_max_len(1).flat_map(faults_of).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
