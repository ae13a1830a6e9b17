//! The reduced search of whole programs against the search that leaves nothing out.

use std::collections::BTreeSet;

use bimap::{
    engine::{Task, explore},
    evidence::{Answer, Lessons},
    limits::Limits,
    model::Model,
    replay,
    spec::{BuiltIn, Question, Spec, interpret::Machine},
};
use fastrand::Rng;

use super::{extracted, pick, seeds};

const HEADER: &str = "#include <assert.h>\n#include <pthread.h>\n#include <semaphore.h>\n#include <stdatomic.h>\n\
    #include <stdlib.h>\n#define LOCKED(m, s) pthread_mutex_lock(&m); s; pthread_mutex_unlock(&m);\n\
    static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;\n\
    static pthread_rwlock_t rw = PTHREAD_RWLOCK_INITIALIZER;\nstatic pthread_cond_t c = PTHREAD_COND_INITIALIZER;\n\
    static sem_t s;\nstatic atomic_int p, q;\nstatic int x, y, z, note, out;\n\
    static struct node { int value; struct node *next; } *top;\n";

/// Whatever the others do, none of these goes wrong.
const SAFE: [&str; 16] = [
    "LOCKED(a, x = (2 * x + seen + 1) % 3)",
    "LOCKED(a, seen = x)",
    "LOCKED(b, y = (y + seen + 1) % 3)",
    "LOCKED(a, LOCKED(b, seen = y; y = x; x = seen))",
    "LOCKED(a, LOCKED(b, y = 1) seen = p; x = seen)",
    "seen = atomic_exchange(&p, (seen + 1) % 3);",
    "seen = q; p = 1;",
    "q = 2; seen = p;",
    "LOCKED(a, q = 1; x = 2; q = 0)",
    "if (pthread_mutex_trylock(&b) == 0) { y = 2; pthread_mutex_unlock(&b); } else seen = 2;",
    "pthread_rwlock_rdlock(&rw); seen = z; pthread_rwlock_unlock(&rw);",
    "pthread_rwlock_wrlock(&rw); z = (z + 1) % 3; pthread_rwlock_unlock(&rw);",
    "sem_wait(&s); seen = p; p = 2; sem_post(&s);",
    "{ struct node *n = malloc(sizeof *n); if (!n) exit(0); n->value = seen + 1; LOCKED(a, n->next = top; top = n) }",
    "{ struct node *n; LOCKED(a, n = top; if (n) top = n->next) if (n) seen = n->value % 3; free(n); }",
    "LOCKED(a, x = 1; pthread_cond_signal(&c))",
];

/// These race, block, leak or fail beside some others, and only on some schedules.
const RISKY: [&str; 14] = [
    "LOCKED(b, LOCKED(a, x = y))",
    "if (p == 2) note = 1;",
    "p = 2; seen = note;",
    "LOCKED(b, y = 0) if (seen) seen = x;",
    "pthread_rwlock_rdlock(&rw); if (seen) z = 0; pthread_rwlock_unlock(&rw);",
    "LOCKED(a, while (x == 2) pthread_cond_wait(&c, &a))",
    "LOCKED(a, while (x == 0) pthread_cond_wait(&c, &a); pthread_cond_broadcast(&c))",
    "while (q == 1) {}",
    "LOCKED(a, while (p == 1) {})",
    "sem_wait(&s); LOCKED(a, x = 0) sem_post(&s);",
    "LOCKED(a, sem_wait(&s); sem_post(&s))",
    "LOCKED(a, if (x == 2) top = 0)",
    "{ struct node *n; LOCKED(a, n = top) if (n) seen = n->value % 3; }",
    "LOCKED(b, q = 2)",
];

const ENDINGS: [&str; 8] = [
    "for (int i = 0; i < 3; i++) pthread_join(t[i], 0);",
    "for (int i = 2; i >= 0; i--) pthread_join(t[i], 0); pthread_mutex_destroy(&a);",
    "for (int i = 0; i < 3; i++) { void *r; pthread_join(t[i], &r); seen = (2 * seen + (int)(long)r) % 3; }",
    "pthread_join(t[0], 0); LOCKED(a, seen = x) pthread_join(t[1], 0); pthread_join(t[2], 0);",
    "pthread_join(t[2], 0); seen = p; pthread_join(t[1], 0); p = 0; pthread_join(t[0], 0);",
    "LOCKED(a, pthread_join(t[2], 0); seen = x) pthread_join(t[0], 0); pthread_join(t[1], 0);",
    "pthread_join(t[0], 0); pthread_join(t[1], 0); if (q == 2) pthread_mutex_init(&b, 0); pthread_join(t[2], 0);",
    "pthread_join(t[1], 0); pthread_join(t[2], 0); seen = note; pthread_join(t[0], 0);",
];

/// Two threads that are alike and one that is not. A rule asks after each thing that they may leave behind.
fn program(seed: u64) -> (String, String) {
    let (mut random, mut code) = (Rng::with_seed(seed), HEADER.to_string());
    // Each program keeps to a few kinds of statement, so that they meet.
    let (safe, risky) = ([(); 4].map(|()| pick(&mut random, &SAFE)), [(); 2].map(|()| pick(&mut random, &RISKY)));
    for (name, length) in [("twin", 2), ("other", 3)] {
        let statement = |_| if random.u8(..5) > 0 { pick(&mut random, &safe) } else { pick(&mut random, &risky) };
        let body = (0..length).map(statement).collect::<Vec<_>>().join("\n");
        code +=
            &format!("static void *{name}(void *id) {{ int seen = id != 0;\n{body}\nreturn (void *)(long)seen; }}\n");
    }
    code += &format!(
        "int main(void) {{ pthread_t t[3]; int seen = 0; sem_init(&s, 0, 1);\n\
        for (long i = 0; i < 2; i++) pthread_create(&t[i], 0, twin, (void *){});\npthread_create(&t[2], 0, other, 0);\n{}\n\
        int sum = seen + 3 * x + 9 * y + z + 2 * p;\nfor (struct node *n = top; n; n = n->next) sum = 2 * sum + n->value;\n\
        out = 1 + sum % 13; return 0; }}\n",
        pick(&mut random, &["0", "0", "i"]),
        ENDINGS[seed as usize % ENDINGS.len()],
    );
    let mut document: String =
        (1..=13).map(|it| format!("- R{it}: It shall be possible that `out == {it}`.\n")).collect();
    if seed.is_multiple_of(5) {
        document += pick(&mut random, &["- S: `x + y != 3` shall always hold.\n", "- S: `y` shall never decrease.\n"]);
    }
    (code, document)
}

/// Each answer's kind, and what the search learnt.
fn search(spec: &Spec, limits: Limits) -> (Vec<(Question, &'static str)>, Lessons) {
    let (questions, lessons) = (spec.questions(), Lessons::default());
    let (model, limits) = (&Model::new(spec, &questions), &limits);
    let (evidence, lessons) =
        explore::check(&Task { spec, model, questions: &questions, limits, lessons: &lessons, templates: None });
    let kind = |question, answer: &Answer| match answer {
        Answer::Proved => "proved",
        Answer::Violated(findings) => {
            let mut runs = findings.iter().filter_map(|it| it.run.as_ref());
            assert!(runs.all(|run| replay::confirm(spec, question, run).is_some()));
            "violated"
        }
        _ => "open",
    };
    (evidence.iter().map(|it| (it.question, kind(it.question, &it.answer))).collect(), lessons)
}

#[test]
fn the_reduced_search_answers_as_the_whole_one_does() {
    let (mut faults, mut reduced_in) = (BTreeSet::new(), 0);
    for seed in seeds(0..24) {
        let (code, document) = program(seed);
        let spec = extracted(&code, &document, seed % 3 > 0).spec;
        let (reduced, lessons) = search(&spec, Limits::default());
        let (whole, whole_lessons) = search(&spec, Limits { is_unreduced: true, ..Limits::default() });
        for (reduced, whole) in reduced.iter().zip(&whole).filter(|(_, whole)| whole.1 != "open") {
            assert_eq!(reduced, whole, "seed {seed}\n{code}\n{document}");
        }
        for run in &lessons.runs {
            let mut machine = Machine::new(&spec);
            assert!(run.moves.iter().all(|turn| machine.play(turn, &mut ()).is_ok()), "seed {seed}\n{code}");
        }
        faults.extend(whole.into_iter().filter(|it| it.1 == "violated").map(|it| it.0));
        reduced_in += usize::from(lessons.census.states < whole_lessons.census.states);
    }
    let kinds = [BuiltIn::Deadlock, BuiltIn::DataRace].map(Question::BuiltIn);
    assert!(reduced_in >= 8 && kinds.iter().all(|it| faults.contains(it)), "{reduced_in} {faults:?}");
}

/// So many threads, each of which runs `body` so many times.
fn crowd(threads: usize, rounds: usize, body: &str) -> Spec {
    let code = format!(
        "{HEADER}static void *work(void *id) {{ for (int r = 0; r < {rounds}; r++) {{ {body} }} return 0; }}\n\
        int main(void) {{ pthread_t t[{threads}];\nfor (long i = 0; i < {threads}; i++) pthread_create(&t[i], 0, work, (void *)i);\n\
        for (int i = 0; i < {threads}; i++) pthread_join(t[i], 0);\nassert(x == {threads} * {rounds}); return 0; }}\n"
    );
    extracted(&code, "", true).spec
}

#[test]
fn each_reduction_keeps_its_count_of_states() {
    let counts = [
        // Symmetry: as many states as there are ways to share out the rounds.
        "LOCKED(a, x++)",
        // Fusion: the threads differ, and nested locks add nothing.
        "LOCKED(a, LOCKED(b, x++; assert(id != &x)))",
        // A spin lock, which no lockset shows to protect anything.
        "while (atomic_exchange(&p, 1)) {} x++; p = 0;",
        // Waits.
        "LOCKED(a, while (y) pthread_cond_wait(&c, &a); y = 1) x++; LOCKED(a, y = 0; pthread_cond_signal(&c))",
        // Blocks, which are allocated in any order.
        "struct node *n = malloc(sizeof *n); if (!n) exit(0); p = 1; LOCKED(a, n->next = top; top = n; x++)",
    ]
    .map(|body| {
        let (answers, lessons) = search(&crowd(4, 2, body), Limits::default());
        assert!(answers.iter().all(|it| it.1 == "proved"), "{body}: {answers:?}");
        lessons.census.states
    });
    assert_eq!(counts, [73, 245, 153, 369, 255]);
}

#[test]
fn nothing_depends_on_the_number_of_jobs() {
    let spec = crowd(5, 2, "p = (int)(long)id; q = p; LOCKED(a, x++; y = id == 0 && x == 10 ? 1 : 0)");
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let [one, three] =
        [1, 3].map(|jobs| pool.install(|| search(&spec, Limits { jobs, is_glance: true, ..Limits::default() })));
    assert!(one.1.census.states > 20_000, "{}", one.1.census.states);
    assert_eq!((one.0, one.1.runs, one.1.census.states), (three.0, three.1.runs, three.1.census.states));
}
