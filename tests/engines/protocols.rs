//! Hand-made locks and counters, often a little wrong: refinement never proves what a search shows to be violated.

use super::*;

/// How a thread enters a section, and how it leaves.
const GATES: [(&str, &str); 5] = [
    ("while (atomic_exchange(&gate, 1)) {}", "atomic_store(&gate, 0);"),
    ("if (atomic_fetch_add(&gate, 1) > 0) { atomic_fetch_sub(&gate, 1); return 0; }", "atomic_fetch_sub(&gate, 1);"),
    ("int open = 0; if (!atomic_compare_exchange_strong(&gate, &open, 1)) return 0;", "atomic_fetch_sub(&gate, 1);"),
    (
        "pthread_mutex_lock(&a); int mine = x < 1; x += mine; pthread_mutex_unlock(&a); if (!mine) return 0;",
        "pthread_mutex_lock(&a); x -= 1; pthread_mutex_unlock(&a);",
    ),
    ("int mine = atomic_fetch_add(&gate, 1); if (mine > 0) { atomic_store(&gate, 1); return 0; }", ""),
];
const SECTIONS: [&str; 4] = [
    "cell[0] = 1;",
    "assert(atomic_fetch_add(&inside, 1) == 0); atomic_fetch_sub(&inside, 1);",
    "cell[0]++; assert(cell[0] == 1); cell[0] = 0;",
    "struct node *n = calloc(1, sizeof *n); if (n) { n->next = list; list = n; assert(n->mark++ == 0); }",
];
const SLIPS: [(&str, &str); 8] = [
    ("> 0", "> 1"),
    ("< 1", "< 2"),
    ("(&gate, 1)", "(&gate, 0)"),
    ("sub(&gate, 1)", "sub(&gate, 2)"),
    ("return 0;", ";"),
    ("x -= 1", "x -= 2"),
    ("n->next = list;", "n->next = n; if (list) list->mark = 0, n = list->next, n->mark = 1;"),
    ("atomic_store(&gate, 0);", "atomic_store(&gate, 0); cell[0] = 2;"),
];

fn protocol(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let (enter, leave) = GATES[random.usize(..GATES.len())];
    let mut code = format!("{HEADER}#include <stdatomic.h>\n#include <stdlib.h>\nstatic atomic_int gate, inside;\n");
    code += "static struct node { struct node *next; int mark; } *list;\n";
    for name in ["f", "g"].into_iter().take(random.usize(1..=2)) {
        let body = format!("{enter}\n{}\n{leave}\n", pick(&mut random, &SECTIONS));
        let slips = SLIPS.iter().filter(|(right, _)| body.contains(right));
        let slip = random.choice(slips.collect::<Vec<_>>()).filter(|_| random.bool());
        let body = slip.map_or(body.clone(), |(right, wrong)| body.replacen(right, wrong, 1));
        code += &format!("void *{name}(void *unused) {{\n{body}return 0;\n}}\n");
    }
    if seed % 3 == 2 {
        let last = if code.contains("*g(") { "g" } else { "f" };
        code += &format!("int main(void) {{ pthread_t t; pthread_create(&t, 0, {last}, 0);\n");
        code += pick(&mut random, &["", "pthread_join(t, 0); cell[0] = 0;", "cell[0] = 0;"]);
        code += "for (;;) pthread_create(&t, 0, f, 0); }\n";
    }
    code
}

#[test]
fn refinement_proves_nothing_that_a_search_shows_to_be_violated() {
    let (limits, mut kinds) = (Limits::default(), HashSet::new());
    for seed in seeds(0..6) {
        let code = protocol(seed);
        let (spec, questions) =
            (extracted(&code, "", true).spec, [BuiltIn::DataRace, BuiltIn::Assertion].map(Question::BuiltIn));
        let (model, lessons) = (Model::new(&spec, &questions), Lessons::default());
        let task = Task {
            spec: &spec,
            model: &model,
            questions: &questions,
            limits: &limits,
            lessons: &lessons,
            templates: None,
        };
        let explored = explore::check(&Task { limits: &Limits { is_glance: true, ..Limits::default() }, ..task }).0;
        let (first, lessons) = prove::check(&task);
        let open: Vec<_> = questions.into_iter().filter(|&it| answer(&first, it) != Some(&Answer::Proved)).collect();
        let refined = prove::refine(&Task { questions: &open, lessons: &lessons, ..task }).0;
        for question in questions {
            let is_violated = matches!(answer(&explored, question), Some(Answer::Violated(_)));
            let proofs = [&first, &refined].map(|it| answer(it, question) == Some(&Answer::Proved));
            assert!(!is_violated || proofs == [false; 2], "seed {seed}, {question:?}\n{code}");
            kinds.insert((is_violated, proofs[1]));
        }
    }
    assert!(kinds.contains(&(true, false)) && kinds.contains(&(false, true)), "{kinds:?}");
}
