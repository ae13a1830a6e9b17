//! The reduction, the explorer and the prover against the plain interpreter, on generated programs.
//!
//! `BIMAP_SEEDS=FROM..TO` runs other seeds, as `tools/campaign` does.

mod leaps;
mod numeric;
mod protocols;
mod reduction;
mod slices;

use std::{collections::HashSet, fs};

use bimap::{
    c,
    engine::{Task, explore, prove},
    evidence::{Answer, Evidence, Lessons, Target},
    extract::{Extraction, extract},
    limits::Limits,
    model::Model,
    spec::{
        Actor, BuiltIn, Call, Move, Origin, Question, Role, Run, Spec,
        interpret::{Event, Halt, Machine, Observer, Record},
        validate::validate,
    },
};
use fastrand::Rng;

use crate::common::{pick, seeds};

fn extracted(code: &str, document: &str, reduce: bool) -> Extraction {
    let folder = tempfile::tempdir().unwrap();
    let [source, rules] = ["api.c", "req.md"].map(|name| folder.path().join(name));
    fs::write(&source, code).unwrap();
    fs::write(&rules, document).unwrap();
    let origin = Origin { files: vec![source.display().to_string()], ..Origin::default() };
    let extraction = extract(&origin, &[rules], reduce).unwrap_or_else(|error| panic!("{error}\n{code}"));
    extraction.detailed.iter().chain([&extraction.spec]).for_each(|spec| validate(spec).unwrap());
    extraction
}

/// What the prover says, and what the explorer says with no help from it.
fn answers(spec: &Spec, limits: &Limits) -> [Vec<Evidence>; 2] {
    let questions = spec.questions();
    let (model, lessons) = (Model::new(spec, &questions), Lessons::default());
    let task = Task { spec, model: &model, questions: &questions, limits, lessons: &lessons, templates: None };
    [prove::check(&task).0, explore::check(&task).0]
}

fn answer(evidence: &[Evidence], question: Question) -> Option<&Answer> {
    evidence.iter().find(|it| it.question == question).map(|it| &it.answer)
}

/// Statements over a few variables that stay between 0 and 2, under any of two locks or none.
fn statements(random: &mut Rng, depth: u32, held: &str) -> String {
    let statement = |random: &mut Rng| {
        let [x, y] = [(); 2].map(|()| pick(random, &["x", "y", "x", "y", "cell[flag]", "seen"]));
        let (lock, number) = (pick(random, &["a", "a", "b"]), random.u8(..3));
        match random.u8(if held.is_empty() && depth == 0 { 0..24 } else { 0..13 }) {
            0 | 1 => format!("{x} = {y};"),
            2 | 3 => format!("{x} = ({y} + 1) % 3;"),
            4 => format!("{x} = {number};"),
            5 | 6 => format!("seen = {x};"),
            7 if random.u8(..3) == 0 => format!("assert({x} + {y} != 4);"),
            8 if depth < 2 => format!("for (int i = 0; i < 2; i++) {{ {} }}", statements(random, depth + 2, held)),
            9 | 10 if depth < 3 => {
                format!("if ({x} == {number} || flag) {{ {} }}", statements(random, depth + 1, held))
            }
            11 if !held.contains(lock) && random.bool() => {
                let body = statements(random, depth + 1, &format!("{held}{lock}"));
                format!("if (pthread_mutex_trylock(&{lock}) == 0) {{ {body} pthread_mutex_unlock(&{lock}); }}")
            }
            12 if held == "a" => match random.bool() {
                true => format!("while (x == {number}) pthread_cond_wait(&changed, &a);"),
                false => format!("x = {number}; pthread_cond_{}(&changed);", pick(random, &["signal", "broadcast"])),
            },
            11.. if !held.contains(lock) => {
                let body = statements(random, depth + 1, &format!("{held}{lock}"));
                format!("pthread_mutex_lock(&{lock}); {body} pthread_mutex_unlock(&{lock});")
            }
            _ => format!("if ({x} < 2 && {y} > 0) {{ {x} = ({x} + 1) % 3; {y} = ({y} + 2) % 3; }}"),
        }
    };
    (0..random.usize(1..=2)).map(|_| statement(random) + "\n").collect()
}

const HEADER: &str = "#include <assert.h>\n#include <pthread.h>\n\
    static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;\n\
    static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;\nstatic int x, y = 1, cell[2];\n";

pub fn rule(random: &mut Rng, about_calls: bool) -> String {
    let condition = |random: &mut Rng| {
        let (left, op) = (pick(random, &["x", "y", "x + y", "cell[1]"]), pick(random, &["==", "!=", "<=", "!="]));
        format!("`{left} {op} {}`", pick(random, &["0", "1", "2", "2", "y + 1"]))
    };
    let (p, q, x, f) = (condition(random), condition(random), pick(random, &["x", "y"]), pick(random, &["f", "g"]));
    match random.u8(..if about_calls { 12 } else { 6 }) {
        0 => format!("{p} shall always hold."),
        1 => format!("While {p}, {q} shall hold."),
        2 => format!("Once {p}, {q} shall always hold."),
        3 => format!("`{x}` shall never decrease."),
        4 => format!("Once {p}, `{x}` shall never change."),
        5 => format!("It shall be possible that {p} and {q}."),
        6 | 7 => format!("`{f}` shall return `{x}`."),
        8 => format!("When {p}, `{f}` shall leave `{x}` unchanged."),
        9 => format!("If `{f}` returns 1, it shall ensure {p}."),
        10 => format!("When {p}, `{f}` shall set `cell[flag]` to `{x}`."),
        _ => format!("`{f}` shall ensure `{x} != old({x}) + 2`."),
    }
}

fn program(seed: u64) -> (String, String) {
    let mut random = Rng::with_seed(seed);
    let is_whole = seed % 4 == 3;
    let mut code = HEADER.to_string();
    for name in ["f", "g"] {
        code +=
            &format!("int {name}(_Bool flag) {{\nint seen = 0;\n{}return seen;\n}}\n", statements(&mut random, 0, ""));
    }
    if is_whole {
        code += "static void *one(void *p) { f(0); return p; }\nstatic void *two(void *p) { g(1); f(1); return p; }\n\
            int main(void) { pthread_t s, t; pthread_create(&s, 0, one, 0); pthread_create(&t, 0, two, 0);\n\
            pthread_join(s, 0); g(0); pthread_join(t, 0); x = 2; y = x; }\n";
    }
    let serial = if seed % 8 == 2 { "# Assumptions\n\n- Calls are never concurrent.\n\n# Rules\n\n" } else { "" };
    (
        code,
        (0..5)
            .fold(serial.to_string(), |document, id| format!("{document}- R{id}: {}\n", rule(&mut random, !is_whole))),
    )
}

/// Of three clients, with each move picked at random among those that the interpreter allows.
pub fn random_run(spec: &Spec, random: &mut Rng) -> Run {
    let (mut machine, mut run, mut actor) = (Machine::new(spec), Run::default(), Actor::Client(0));
    let callable = spec.with_role(Role::Api).chain(spec.main()).collect::<Vec<_>>();
    let others = if spec.main().is_some() { [1, 2].map(Actor::Thread) } else { [1, 2].map(Actor::Client) };
    for _ in 0..100 {
        if random.u8(..3) == 0 {
            actor = [Actor::Client(0), others[0], others[1]][random.usize(..3)];
        }
        let function = callable[random.usize(..callable.len())];
        let arguments = spec.functions[function].parameters().map(|_| random.i128(0..2)).collect();
        let turn = Move::new(actor, machine.top(actor).is_none().then_some(Call { function, arguments }), Vec::new());
        if machine.play(&turn, &mut ()).is_ok() {
            run.moves.push(turn);
        }
    }
    run
}

#[test]
fn merging_cases_changes_no_run() {
    for seed in seeds(100..112) {
        let (code, document) = program(seed);
        let Extraction { spec, detailed, .. } = extracted(&code, &document, seed % 2 == 0);
        let mut random = Rng::with_seed(seed);
        for run in (0..20).map(|_| random_run(&spec, &mut random)) {
            let mut machines = [&spec, detailed.as_ref().unwrap()].map(Machine::new);
            for turn in &run.moves {
                let [merged, plain] = machines.each_mut().map(|machine| {
                    let mut results = Results::default();
                    machine.play(turn, &mut results).unwrap();
                    (machine.objects.clone(), machine.halt.clone(), results.0)
                });
                assert_eq!(merged, plain, "seed {seed}\n{code}");
            }
        }
    }
}

#[derive(Default)]
pub struct Results(pub Vec<Option<i128>>);

impl Observer<'_> for Results {
    fn stepped(&mut self, _: &Machine, record: &Record, after: &Machine) {
        for (event, _) in &record.events {
            if let Event::Returned(frame) = event {
                let result = after.spec.functions[frame.function].result();
                self.0.extend(result.map(|result| frame.locals[result.as_u32() as usize].values[0]));
            }
        }
    }
}

fn expression(random: &mut Rng, depth: u32) -> String {
    let types =
        ["signed char", "unsigned char", "short", "int", "unsigned", "long", "unsigned long", "_Bool", "__int128"];
    let operators = ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "<", ">=", "==", "&&", "||"];
    match random.u8(if depth == 0 { 0..3 } else { 3..10 }) {
        0 | 1 => pick(random, &["p", "q", "table[q & 3]"]).into(),
        2 => pick(random, &["1", "3", "31", "255", "(-1)", "2147483647", "4000000000u"]).into(),
        3 => format!("({})({})", pick(random, &types), expression(random, depth - 1)),
        4 => format!("{}({})", pick(random, &["-", "~", "!"]), expression(random, depth - 1)),
        5 => format!(
            "({} ? {} : {})",
            expression(random, 0),
            expression(random, depth - 1),
            expression(random, depth - 1)
        ),
        _ => format!(
            "({} {} {})",
            expression(random, depth - 1),
            pick(random, &operators),
            expression(random, depth - 1)
        ),
    }
}

/// Each function may be called with just one pair of arguments, which the engines must work out, and what
/// the interpreter returns for those is then a rule.
#[test]
fn the_engines_compute_as_the_interpreter_does() {
    for seed in seeds(0..4) {
        let mut random = Rng::with_seed(seed);
        let bodies = (0..25).map(|index| {
            format!("long f{index}(int p, unsigned char q) {{ return {}; }}\n", expression(&mut random, 3))
        });
        let code = "static const short table[4] = {7, -2, 300};\n".to_string() + &bodies.collect::<String>();
        let (plain, mut assumptions, mut rules, mut faults) =
            (extracted(&code, "", false).detailed.unwrap(), String::new(), String::new(), HashSet::new());
        for (function, code) in &plain.functions {
            let (p, q) = (
                *random.choice(&[0, 1, -1, 5, -77, i32::MAX, i32::MIN]).unwrap(),
                *random.choice(&[0, 1, 2, 30, 200]).unwrap(),
            );
            let (mut machine, mut results) = (Machine::new(&plain), Results::default());
            let mut call = Some(Call { function, arguments: vec![p.into(), q] });
            while call.is_some() || (machine.halt.is_none() && machine.busy().count() > 0) {
                machine.play(&Move::new(Actor::Client(0), call.take(), Vec::new()), &mut results).unwrap();
            }
            assumptions += &format!("- `{}` is called only when `p == {p} && q == {q}`.\n", code.name);
            match (machine.halt, results.0.pop().flatten()) {
                (None, Some(result)) => {
                    rules +=
                        &format!("- `{0}` shall return {result}.\n- `{0}` shall return {1}.\n", code.name, result ^ 4)
                }
                (Some(Halt::Fault(property, ..)), _) => _ = faults.insert(property),
                other => panic!("{other:?}"),
            }
        }
        let spec = extracted(&code, &format!("# Assumptions\n\n{assumptions}\n# Rules\n\n{rules}"), true).spec;
        let [proved, explored] = answers(&spec, &Limits::default());
        for question in spec.questions() {
            let is_broken = match question {
                Question::Rule(id) => id.requirement % 2 == 1,
                Question::BuiltIn(property) if property.stops_run() => faults.contains(&property),
                Question::BuiltIn(_) => continue,
            };
            let said = (
                answer(&proved, question) == Some(&Answer::Proved),
                matches!(answer(&explored, question), Some(Answer::Violated(_))),
            );
            assert_eq!(said, (!is_broken, is_broken), "seed {seed}, {question:?}\n{code}\n{assumptions}\n{rules}");
        }
    }
}

/// A monitor behind a handle, whose two counters stay between 0 and 2.
fn monitor(random: &mut Rng) -> String {
    let mut code = "#include <pthread.h>\n#include <stdlib.h>\n\
        struct box { pthread_mutex_t lock; pthread_cond_t up, down; unsigned char n, m; };\n\
        struct box *box_new(void) { struct box *b = calloc(1, sizeof *b); if (!b) return 0;\n\
        pthread_mutex_init(&b->lock, 0); pthread_cond_init(&b->up, 0); pthread_cond_init(&b->down, 0); return b; }\n"
        .to_string();
    let bodies = [("put", "b->n == 2", "b->n++;", "down", "up"), ("take", "b->n == 0", "b->n--;", "up", "down")];
    for (name, test, change, awaited, signalled) in bodies {
        let mut mostly = |usual, others: &[&'static str]| if random.u8(..4) > 0 { usual } else { pick(random, others) };
        let extra = mostly("", &["&& !b->m", "|| b->m == 2", "|| b->m"]);
        let (awaited, signalled) = (mostly(awaited, &["up"]), mostly(signalled, &["up", "down"]));
        let (when, how) = (mostly("1", &["b->n == 1", "b->n != 1", "b->m", "0"]), mostly("signal", &["broadcast"]));
        let (change, more) = (mostly(change, &["b->n = 1;", "b->n = 2 - b->n;", ""]), mostly("", &["b->m = b->n;"]));
        code += &format!(
            "void {name}(struct box *b) {{ pthread_mutex_lock(&b->lock);\n\
            while ({test} {extra}) pthread_cond_wait(&b->{awaited}, &b->lock);\n\
            if (!({test})) {{ {change} }} {more} if ({when}) pthread_cond_{how}(&b->{signalled});\n\
            pthread_mutex_unlock(&b->lock); }}\n"
        );
    }
    code
}

#[test]
fn no_wait_is_proved_that_a_search_doubts() {
    let (limits, mut kinds) = (Limits { clients: Some(4), ..Limits::default() }, HashSet::new());
    for seed in seeds(0..8) {
        let code = monitor(&mut Rng::with_seed(seed));
        let [proved, explored] = answers(&extracted(&code, "", true).spec, &limits);
        for question in [BuiltIn::Deadlock, BuiltIn::LostWakeup].map(Question::BuiltIn) {
            let is_proved = answer(&proved, question) == Some(&Answer::Proved);
            let is_doubted = matches!(answer(&explored, question), Some(Answer::Violated(_) | Answer::Unknown(_)));
            assert!(!(is_proved && is_doubted), "seed {seed}, {question:?}\n{code}");
            kinds.insert((is_proved, is_doubted));
        }
    }
    assert!(kinds.contains(&(true, false)) && kinds.contains(&(false, true)));
}

/// Pointers that wander through structs, arrays and blocks, at times as another type. `K` is 0, 1 or 2.
fn pointer_program(random: &mut Rng) -> String {
    let statement = |random: &mut Rng| {
        let node = |random: &mut Rng| pick(random, &["p", "p", "q", "&nodes[K]", "p->next", "(block + K)", "*link"]);
        let (a, b) = (format!("({})", node(random)), node(random));
        match random.u8(..14) {
            0 => format!("p = {b};"),
            1 => format!("q = {b};"),
            2 => format!("{a}->next = {b};"),
            3 => format!("link = &{a}->next;"),
            4 => format!("*link = {b};"),
            5 => format!("n = &{a}->cells[K];"),
            6 => format!("n += {};", pick(random, &["1", "K", "-1", "2"])),
            7 => format!("{a}->any = {};", pick(random, &["n", "q", "link", "(void *)(long)(K * 8000)"])),
            8 => format!("{} = {a}->any;", pick(random, &["n", "q", "link"])),
            9 => "q = (struct node *)((char *)link - offsetof(struct node, next));".into(),
            10 => "link = (struct node **)n;".into(),
            11 => "*n = K;".into(),
            12 => format!("sum += {a}->cells[K & 1];"),
            _ => "sum += *n & 1;".into(),
        }
    };
    format!(
        "#include <stddef.h>\n#include <stdlib.h>\n\
        struct node {{ int cells[2]; struct node *next; void *any; }};\n\
        static struct node nodes[3] = {{{{{{0}}, nodes + 1, nodes}}, {{{{0}}, nodes, nodes}}, {{{{0}}, nodes, nodes}}}};\n\
        static struct node *block;\n\
        int run(unsigned char K) {{ if (K > 2 || block || !(block = calloc(2, sizeof *block))) return 0;\n\
        struct node *p = nodes, *q = block, **link = &p->next; int *n = p->cells, sum = 0;\n{}return sum; }}\n",
        (0..8).map(|_| statement(random) + "\n").collect::<String>()
    )
}

#[test]
fn settling_pointer_checks_changes_no_outcome() {
    let outcome = |spec: &Spec, argument| {
        let (mut machine, mut results) = (Machine::new(spec), Results::default());
        let mut call = Some(Call { function: spec.function_named("run").unwrap(), arguments: vec![argument] });
        while call.is_some() || (machine.halt.is_none() && machine.busy().count() > 0) {
            machine.play(&Move::new(Actor::Client(0), call.take(), Vec::new()), &mut results).unwrap();
        }
        match machine.halt {
            Some(Halt::Fault(property, _, source)) => Err((Some(property), source.line)),
            Some(Halt::Unsupported(_, source)) => Err((None, source.line)),
            _ => Ok(results.0),
        }
    };
    let mut kinds = HashSet::new();
    for seed in seeds(0..30) {
        let (code, folder) = (pointer_program(&mut Rng::with_seed(seed)), tempfile::tempdir().unwrap());
        let source = folder.path().join("api.c");
        fs::write(&source, &code).unwrap();
        let read = c::read(&Origin { files: vec![source.display().to_string()], ..Origin::default() }).unwrap().spec;
        let settled = extracted(&code, "", true).spec;
        for argument in 0..3 {
            assert_eq!(outcome(&read, argument), outcome(&settled, argument), "seed {seed}, K = {argument}\n{code}");
            kinds.insert(outcome(&read, argument).err().map(|(property, _)| property));
        }
        // With the block kept to one call, induction follows it.
        let code = code
            .replace("static struct node *block;", "")
            .replace("{ if (K > 2 || block ||", "{ struct node *block; if (K > 2 ||");
        let spec = extracted(&code, "# Assumptions\n\n- Calls are never concurrent.\n", true).spec;
        let (questions, lessons, limits) = (spec.questions(), Lessons::default(), Limits::default());
        let model = Model::new(&spec, &questions);
        let task = Task {
            spec: &spec,
            model: &model,
            questions: &questions,
            limits: &limits,
            lessons: &lessons,
            templates: None,
        };
        let excluded = prove::check(&task).1.excluded;
        for (property, _) in (0..3).filter_map(|argument| outcome(&spec, argument).err()) {
            assert!(!excluded.contains(&property.map_or(Target::Unsupported, Target::BuiltIn)), "seed {seed}\n{code}");
        }
    }
    assert!([None, Some(None), Some(Some(BuiltIn::Memory))].iter().all(|it| kinds.contains(it)), "{kinds:?}");
}
