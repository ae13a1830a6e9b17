//! Concurrent C with generated requirements. All values stay below 3, so that a search can be exhaustive.
//!
//! The prover, the reduced search and the plain one must not contradict each other, nor random runs of the
//! interpreter, and the compiled C must follow its random schedules.

use bimap::{
    extract::Extraction,
    limits::Limits,
    replay,
    spec::{BuiltIn, Question},
};
use fastrand::Rng;
use itertools::Itertools;

use super::{Trial, extracted, on_cores, properties, verdicts, verify};
use crate::{
    common::{Project, pick, verdict},
    engines::{random_run, rule},
    up::agreement,
};

const RANDOM_RUNS: usize = 30;
// One program in so many gets each of the costly checks. No multiple of 3, as the kinds of programs are.
const NATIVE_SHARE: u64 = 4;
const TWO_JOBS_SHARE: u64 = 20;
const EXPORTS_SHARE: u64 = 100;

/// The system's headers would take most of the time.
const HEADER: &str = "\
typedef struct { long it[5]; } pthread_mutex_t; typedef struct { long it[6]; } pthread_cond_t;
typedef struct { long it[7]; } pthread_rwlock_t; typedef unsigned long pthread_t;
int pthread_mutex_lock(pthread_mutex_t *), pthread_mutex_trylock(pthread_mutex_t *), pthread_mutex_unlock(pthread_mutex_t *);
int pthread_cond_wait(pthread_cond_t *, pthread_mutex_t *), pthread_cond_signal(pthread_cond_t *), pthread_cond_broadcast(pthread_cond_t *);
int pthread_rwlock_rdlock(pthread_rwlock_t *), pthread_rwlock_wrlock(pthread_rwlock_t *), pthread_rwlock_unlock(pthread_rwlock_t *);
int pthread_create(pthread_t *, const void *, void *(*)(void *), void *), pthread_join(pthread_t, void **);
void __assert_fail(const char *, const char *, unsigned, const char *) __attribute__((noreturn));
#define assert(it) ((it) ? (void)0 : __assert_fail(#it, \"\", 0, \"\"))
void *calloc(unsigned long, unsigned long), free(void *);
static pthread_mutex_t a = {0}, b = {0}, locks[2] = {{0}, {0}};
static pthread_rwlock_t rw = {0};
static pthread_cond_t changed = {0};
static int x, y = 1, cell[2], *at = &x, *block;
static _Atomic int turn;
";

fn is_whole(seed: u64) -> bool {
    seed % 3 == 2
}

pub fn program(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut writer = Writer {
        care: random.u8(..4),
        main_lock: pick(&mut random, &["a", "a", "a", "rw", "locks[flag]", "turn"]),
        random,
        text: HEADER.into(),
    };
    for name in ["f", "g"] {
        writer.text += &format!("int {name}(_Bool flag) {{\nint seen = 0;\n");
        (0..writer.random.usize(1..3)).for_each(|_| writer.section(1, &[]));
        writer.text += "return seen;\n}\n";
    }
    if is_whole(seed) {
        let [first, second, own] = [(); 3].map(|()| writer.pick(&["f(0);", "g(1);", "f(1); g(0);", "g(0); g(1);", ""]));
        let again = writer.pick(&["one", "two", "two"]);
        writer.text += &format!(
            "static void *one(void *p) {{ {first} return p; }}\nstatic void *two(void *p) {{ {second} return p; }}
int main(void) {{\npthread_t s, t; pthread_create(&s, 0, one, 0); pthread_create(&t, 0, {again}, 0);
{own} pthread_join(s, 0); pthread_join(t, 0);\n    assert(x + y != {});\n}}\n",
            writer.random.u8(..5)
        );
    }
    writer.text
}

struct Writer {
    random: Rng,
    text: String,
    /// From 0, where little is locked, to 3, where all is.
    care: u8,
    main_lock: &'static str,
}

impl Writer {
    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        pick(&mut self.random, options)
    }

    fn line(&mut self, depth: usize, text: &str) {
        self.text += &format!("{}{text}\n", "    ".repeat(depth));
    }

    fn slips(&mut self) -> bool {
        self.random.u8(..6) + 2 * self.care < 6
    }

    fn section(&mut self, depth: usize, held: &[&'static str]) {
        let lock = if held.is_empty() && !self.slips() {
            self.main_lock
        } else {
            self.pick(&["a", "b", "locks[flag]", "locks[!flag]", "none"])
        };
        let (start, end) = match (lock, self.random.u8(..5)) {
            _ if held.contains(&lock) => return self.statement(depth, held),
            ("none", _) => return self.statement(depth, held),
            ("rw", 0 | 1) => {
                let reader = self.pick(&["seen = x;", "seen = x == y;", "assert(x != 2 || y != 2);"]);
                return self.line(depth, &format!("pthread_rwlock_rdlock(&rw); {reader} pthread_rwlock_unlock(&rw);"));
            }
            ("rw", _) => ("pthread_rwlock_wrlock(&rw); {".into(), "} pthread_rwlock_unlock(&rw);".into()),
            ("turn", 0 | 1) => {
                ("if (__c11_atomic_compare_exchange_strong(&turn, &(int){0}, 1, 5, 5)) {".into(), "turn = 0; }".into())
            }
            ("turn", _) => ("while (__c11_atomic_exchange(&turn, 1, 5)) ; {".into(), "} turn = 0;".into()),
            (_, 0) => {
                (format!("if (pthread_mutex_trylock(&{lock}) == 0) {{"), format!("pthread_mutex_unlock(&{lock}); }}"))
            }
            _ => (format!("pthread_mutex_lock(&{lock}); {{"), format!("}} pthread_mutex_unlock(&{lock});")),
        };
        self.block(depth, (&start, &end), &[held, &[lock]].concat());
    }

    fn block(&mut self, depth: usize, (start, end): (&str, &str), held: &[&'static str]) {
        self.line(depth, start);
        (0..self.random.usize(1..3)).for_each(|_| self.statement(depth + 1, held));
        self.line(depth, end);
    }

    fn statement(&mut self, depth: usize, held: &[&'static str]) {
        let [x, y] = [(); 2].map(|()| self.pick(&["x", "y", "x", "y", "cell[flag]", "seen", "*at"]));
        let number = self.random.u8(..3);
        // Otherwise a value could grow between a test and its use, by one for each client.
        let is_guarded = self.care == 3 && self.main_lock != "locks[flag]";
        let text = match self.random.u8(..if depth < 3 { 20 } else { 15 }) {
            0 | 1 => format!("{x} = {y};"),
            2 => format!("{x} = ({y} + 1) % 3;"),
            3 => format!("{x} = {number};"),
            4 | 5 => format!("seen = {x};"),
            6 if is_guarded => format!("if ({x} < 2) {x} += 1;"),
            6 => format!("{{ int old = {x}; if (old < 2) {x} = old + 1; }}"),
            7 if is_guarded => "if (x < 2 && y > 0) { x++; y--; } else if (x > 0 && y < 2) { x--; y++; }".into(),
            7 => "{ int p = x, q = y, by = p < 2 && q > 0 ? 1 : -(p > 0 && q < 2); x = p + by; y = q - by; }".into(),
            8 => self
                .pick(&[
                    "assert(x + y != 4);",
                    "assert(x != 2);",
                    "seen = 2 / (y + 1 - x / 2) % 3;",
                    "seen = cell[x & y];",
                ])
                .into(),
            9 => format!("at = {};", self.pick(&["&y", "&x", "&cell[flag]"])),
            10 => self
                .pick(&[
                    "if (!block) block = calloc(1, sizeof *block);",
                    "free(block); block = 0;",
                    "if (block) *block = x;",
                    "if (block) seen = *block;",
                ])
                .into(),
            11 if self.slips() => format!("if ({x} == {number}) return 2;"),
            12 | 13 if held.contains(&"a") => {
                format!(
                    "{} (x == {number}) pthread_cond_wait(&changed, &a);",
                    if self.slips() { "if" } else { "while" }
                )
            }
            11..=14 => format!("x = {number}; pthread_cond_{}(&changed);", self.pick(&["signal", "broadcast"])),
            15 => return self.block(depth, ("for (int i = 0; i < 2; i++) {", "}"), held),
            16 | 17 => return self.block(depth, (&format!("if ({x} == {number} || flag) {{"), "}"), held),
            _ => return self.section(depth, held),
        };
        self.line(depth, &text);
    }
}

fn document(seed: u64) -> String {
    let mut random = Rng::with_seed(!seed);
    let rules = (0..4).map(|id| format!("- R{id}: {}\n", rule(&mut random, !is_whole(seed))));
    let serial = if seed % 9 == 1 { "# Assumptions\n\n- Calls are never concurrent.\n\n# Rules\n\n" } else { "" };
    serial.to_string() + &rules.collect::<String>()
}

pub fn try_out(seed: u64, code: &str) -> Option<Trial> {
    let document = document(seed);
    let project = Project::new(&[("api.c", code), ("req.md", &document)]);
    let (reduced, unreduced) = (extracted(&project, true)?, extracted(&project, false)?);
    let mut trial = compare([&reduced, &unreduced], seed);
    if seed % EXPORTS_SHARE == EXPORTS_SHARE - 1 {
        let faults = agreement::disagreements([&project.path("api.c"), &project.path("req.md")]);
        trial = faults.first().map_or(trial, |fault| Err(format!("an export differs: {fault}")));
    }
    Some(trial.map_err(|fault| format!("{fault}\n{document}")))
}

fn compare([reduced, unreduced]: [&Extraction; 2], seed: u64) -> Trial {
    let engines = &["prove", "explore", "native"][..if seed % NATIVE_SHARE == 1 { 3 } else { 2 }];
    let report = verify(reduced, engines, Limits::default())?;
    if seed.is_multiple_of(TWO_JOBS_SHARE) && on_cores(2, || verify(reduced, engines, Limits::default()))? != report {
        return Err("two jobs give another report".into());
    }
    let plain = unreduced.detailed.as_ref().unwrap();
    let unreduced =
        verify(unreduced, &["explore"], Limits { is_unreduced: true, clients: Some(2), ..Limits::default() })?;
    let mut random = Rng::with_seed(seed);
    let runs = (0..RANDOM_RUNS).map(|_| random_run(plain, &mut random)).collect_vec();
    for question in plain.questions() {
        let (id, wants_run) = (plain.id_of(question), plain.asks_for_a_run(question));
        if id == BuiltIn::Conformance.id() {
            continue;
        }
        let is_seen = runs.iter().any(|run| match question {
            Question::Rule(rule) if wants_run => replay::witnesses(plain, rule, run, Default::default()),
            _ => replay::confirm(plain, question, run).is_some(),
        });
        let (by_a_run, by_a_proof) = if wants_run { ("proved", "violated") } else { ("violated", "proved") };
        let found = [&report, &unreduced].map(|it| verdict(it, id));
        let is_trivial = properties(&report)
            .any(|it| it["id"] == id && it["reason"].as_str().is_some_and(|it| it.contains("any code")));
        // A search that says that it was cut short has not denied the run.
        let is_cut_short = properties(&report)
            .any(|it| it["id"] == id && it["reason"].as_str().is_some_and(|it| it.contains("every run of up to")));
        let is_denied = (is_seen || found[1] == by_a_run) && !(wants_run && is_trivial) && found[0] != by_a_run;
        if is_denied && is_cut_short && ["bounded", "unknown"].contains(&found[0]) {
            println!("seed {seed} is a miss: {id} is {} by default, and a longer run shows it is {by_a_run}", found[0]);
        } else if is_denied {
            return Err(format!("{id} is {} by default: a run shows it is {by_a_run}", found[0]));
        } else if (is_seen || found[0] == by_a_run) && [by_a_proof, "vacuous"].contains(&found[1]) {
            return Err(format!("{id} is {} unreduced: a run shows it is {by_a_run}", found[1]));
        }
    }
    Ok(verdicts(&report))
}
