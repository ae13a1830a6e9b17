//! Seeded programs whose numbers stay from 0 to 2, so that a model has every run that two clients can make.

use fastrand::Rng;
use itertools::Itertools;

const DECLARATIONS: &str = "#include <assert.h>\n#include <pthread.h>\n#include <stdatomic.h>
static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t raised = PTHREAD_COND_INITIALIZER;
static atomic_bool ready; static unsigned char a, b = 1;
void mask(void); void unmask(void); _Bool sense(void);\n";

/// Each `V` is a variable and each `N` a number.
const STATEMENTS: [&str; 11] = [
    "V = N;",
    "V = V;",
    "V = (V + 1) % 3;",
    "own = V;",
    "if (V == N) V = up;",
    "if (a < 2 && b > 0) { a++; b = (b + 2) % 3; }",
    "assert(V + V != 4);",
    "own = 2 / (V + up) % 3;",
    "ready = up;",
    "if (ready) V = N;",
    "for (own = 0; own < 2; own++) a = (a + up) % 3;",
];
/// Each `S` is some statements.
const AMONG_THREADS: [&str; 8] = [
    "S",
    "pthread_mutex_lock(&outer); S pthread_mutex_unlock(&outer);",
    "pthread_mutex_lock(&outer); S pthread_mutex_unlock(&outer);",
    "pthread_mutex_lock(&outer); while (a == N) pthread_cond_wait(&raised, &outer); S pthread_mutex_unlock(&outer);",
    "pthread_mutex_lock(&outer); a = N; pthread_cond_signal(&raised); pthread_mutex_unlock(&outer);",
    "if (pthread_mutex_trylock(&outer) == 0) { S pthread_mutex_unlock(&outer); }",
    "pthread_rwlock_rdlock(&table); pthread_mutex_lock(&outer); S pthread_mutex_unlock(&outer); pthread_rwlock_unlock(&table);",
    "pthread_mutex_lock(&outer); pthread_rwlock_wrlock(&table); S pthread_rwlock_unlock(&table); pthread_mutex_unlock(&outer);",
];
const AMONG_HANDLERS: [&str; 4] =
    ["S", "mask(); S unmask();", "mask(); S if (sense()) { S } unmask();", "ready = 0; S ready = 1;"];
const RULES: [&str; 7] = [
    "`a + b != 4` shall always hold.",
    "While `a == N`, `b != N` shall hold.",
    "Once `b == N`, `a` shall never decrease.",
    "It shall be possible that `a == N && b == N`.",
    "When `a == N`, `first` shall leave `b` unchanged.",
    "If `second` returns N, it shall ensure `a != N`.",
    "`first` shall ensure `a != old(a) + 2`.",
];

fn filled(random: &mut Rng, forms: &[&str]) -> String {
    let form = *random.choice(forms).unwrap();
    let fill = |letter: char| match letter {
        'V' => random.choice(["a", "b", "a", "b", "own"]).unwrap().into(),
        'N' => random.u8(..3).to_string(),
        'S' => (0..random.usize(1..=2)).map(|_| filled(random, &STATEMENTS)).join(" "),
        other => other.to_string(),
    };
    form.chars().map(fill).collect()
}

/// C and its document: a library or a whole program, with threads or with interrupts.
pub fn program(seed: u64) -> (String, String) {
    let (random, is_whole, has_handlers) = (&mut Rng::with_seed(seed), seed % 3 == 2, seed % 2 == 1);
    let (mut code, mut document) = (DECLARATIONS.to_string(), "# Assumptions\n\n".to_string());
    let forms = if has_handlers { &AMONG_HANDLERS[..] } else { &AMONG_THREADS };
    for name in ["first", "second"] {
        code += &format!("int {name}(_Bool up) {{ int own = 0;\n{}\nreturn own; }}\n", filled(random, forms));
    }
    if has_handlers {
        document += "- `mask` masks interrupts.\n- `unmask` unmasks interrupts.\n";
        code += "static void prime(void) { mask(); unmask(); }\n";
        for name in &["tick", "tock"][..random.usize(1..=2)] {
            code += &format!("void {name}(void) {{ int own = 0, up = 1;\n{} }}\n", filled(random, forms));
            let enabled = random.choice(["", ", enabled while `ready`"]).unwrap();
            document += &format!("- `{name}` is an interrupt handler of priority {}{enabled}.\n", random.u8(..2));
        }
    }
    code += match (is_whole, has_handlers) {
        (true, true) => "int main(void) { prime(); first(1); second(0); first(0); }\n",
        (true, false) => {
            "static void *other(void *it) { second(1); first(0); return it; }
            int main(void) { pthread_t t; pthread_create(&t, 0, other, 0); first(1); pthread_join(t, 0); a = b; }\n"
        }
        _ => "",
    };
    if !is_whole && has_handlers && random.bool() {
        document += "- Calls are never concurrent.\n";
    }
    let rules = &RULES[..if is_whole { 4 } else { RULES.len() }];
    let rules = (1..=4).map(|id| format!("- R{id}: {}\n", filled(random, rules))).join("");
    (code, format!("{document}\n# Rules\n\n{rules}"))
}
