//! Libraries of list operations with a slip or two in them. What shape analysis proves, no search may break.

use bimap::limits::Limits;
use fastrand::Rng;
use itertools::Itertools;

use super::{Trial, extracted, properties, verdicts, verify};
use crate::common::{Project, pick, verdict};

const HEADER: &str = "\
typedef struct { long it[5]; } pthread_mutex_t;
int pthread_mutex_lock(pthread_mutex_t *), pthread_mutex_unlock(pthread_mutex_t *);
void *malloc(unsigned long), free(void *);
static pthread_mutex_t m = {0};
static struct node { _Bool key; struct node *next, *prev; } *head, *tail;
static unsigned long count;
";

/// Each is right for a doubly linked list. Without the statements that set a `prev`, the first five are for a singly linked one.
const OPERATIONS: [&str; 7] = [
    "NEW | LOCK | n->next = head; | n->prev = 0; | if (head) head->prev = n; | if (!head) tail = n; | head = n; | count++; | UNLOCK",
    "NEW | n->next = 0; | LOCK | n->prev = tail; | if (tail) tail->next = n; else head = n; | tail = n; | count++; | UNLOCK",
    "LOCK | n = head; | if (n) { | head = n->next; | if (head) head->prev = 0; | if (!head) tail = 0; | count--; | } | UNLOCK | free(n);",
    "LOCK | for (n = head; n && n->key != key; n = n->next) p = n; | if (n) { | if (p) p->next = n->next; else head = n->next; \
     | if (n->next) n->next->prev = p; | if (n == tail) tail = p; | count--; | free(n); | } | UNLOCK",
    "LOCK | tail = n = head; | head = 0; | while (n) { | p = n->next; | n->next = head; | n->prev = p; | head = n; | n = p; | } | UNLOCK",
    "LOCK | n = tail; | if (n) { | tail = n->prev; | if (tail) tail->next = 0; else head = 0; | count--; | } | UNLOCK | free(n);",
    "LOCK | n = tail; | head = tail = 0; | count = 0; | UNLOCK | while (n) { | p = n->prev; | free(n); | n = p; | }",
];
const SLIPS: [(&str, &str); 10] = [
    ("head", "tail"),
    ("tail", "head"),
    ("next", "prev"),
    ("prev", "next"),
    ("= n;", "= p;"),
    ("= p;", "= n;"),
    ("= 0;", "= n;"),
    ("if (n)", "if (n && n->next)"),
    ("if (n)", "if (n && count != 4)"),
    ("count++", "count += count < 4"),
];
const RULES: &str = "# Rules

- R1: `list(head, next)` shall always hold.
- R2: `length(head, next) == count` shall always hold.
- R3: `reaches(head, tail, next)` shall always hold.
- R4: `length(tail, prev) == count` shall always hold.
- R5: `f0` shall ensure `length(head, next) >= old(length(head, next))`.
";

fn is_serial(seed: u64) -> bool {
    seed.is_multiple_of(3)
}

pub fn program(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let is_single = random.u8(..3) == 0;
    let chosen = [random.usize(..2), random.usize(2..if is_single { 5 } else { 7 }), random.usize(..5)];
    let statements = |at: usize| {
        OPERATIONS[at]
            .split('|')
            .map(str::trim)
            .filter(|it| !(is_single && it.contains("prev =")))
            .map(String::from)
            .collect_vec()
    };
    let mut functions = chosen.map(statements);
    for _ in 0..random.usize(..3) {
        let lines = &mut functions[random.usize(..3)];
        let at = random.usize(1..lines.len());
        let is_plain = |line: &String| !line.contains(['{', '}']);
        match random.u8(..4) {
            0 if is_plain(&lines[at]) => lines[at].clear(),
            1 if lines[at - 1..=at].iter().all(is_plain) => lines.swap(at - 1, at),
            _ => {
                let fitting = SLIPS.iter().filter(|(right, _)| lines[at].contains(right)).collect_vec();
                random
                    .choice(fitting)
                    .into_iter()
                    .for_each(|(right, wrong)| lines[at] = lines[at].replacen(right, wrong, 1));
            }
        }
    }
    let mut text = HEADER.to_string();
    for (index, lines) in functions.iter().enumerate() {
        text += &format!("void f{index}(_Bool key) {{\nstruct node *n = 0, *p = 0;\n{}\n}}\n", lines.join("\n"));
    }
    let new = pick(
        &mut random,
        &["n = malloc(sizeof *n); if (!n) return; n->key = key;", "if (!(n = malloc(sizeof *n))) return; n->key = 1;"],
    );
    let [unlock, lock] =
        if is_serial(seed) { ["", ""] } else { ["pthread_mutex_unlock(&m);", "pthread_mutex_lock(&m);"] };
    text.replace("NEW", new).replace("UNLOCK", unlock).replace("LOCK", lock)
}

pub fn try_out(seed: u64, code: &str) -> Option<Trial> {
    let assumptions = if is_serial(seed) { "# Assumptions\n\n- Calls are never concurrent.\n\n" } else { "" };
    let project = Project::new(&[("api.c", code), ("req.md", &format!("{assumptions}{RULES}"))]);
    let extraction = extracted(&project, true)?;
    let compare = || {
        let proofs = verify(&extraction, &["prove"], Limits::default())?;
        let search =
            verify(&extraction, &["explore"], Limits { clients: Some(2), calls: Some(3), ..Limits::default() })?;
        let is_false = |id: &&str| verdict(&proofs, id) == "proved" && verdict(&search, id) == "violated";
        match properties(&proofs).filter_map(|it| it["id"].as_str()).find(is_false) {
            Some(id) => Err(format!("{id} is proved: a search violates it")),
            None => Ok(verdicts(&proofs)
                .into_iter()
                .zip(verdicts(&search))
                .map(|(own, found)| if own == "unknown" { found } else { own })
                .collect()),
        }
    };
    Some(compare())
}
