//! Random formulas of random programs, answered in ways that share no search.

use fastrand::Rng;
use itertools::Itertools;

use crate::common::{Project, pick, property, seeds, verdict};

const ATOMS: [&str; 5] = ["(a == 0)", "(a == 1)", "(b == 0)", "(b == 2)", "(a == b)"];

fn statement(random: &mut Rng, may_nest: bool) -> String {
    let ([own, other], value) = (if random.bool() { ["a", "b"] } else { ["b", "a"] }, random.u8(..3));
    match random.u8(..if may_nest { 7 } else { 3 }) {
        0 => format!("{own} = {value};"),
        1 => format!("{own} = ({other} + 1) % 3;"),
        2 => format!("if ({other} == {value}) {own} = {};", random.u8(..3)),
        3 => format!("while ({own} == {value}) ;"),
        4 => format!("if ({own} == {value}) return 0;"),
        _ => format!("pthread_mutex_lock(&m); {} pthread_mutex_unlock(&m);", statement(random, false)),
    }
}

fn program(random: &mut Rng) -> String {
    let mut thread = |name| {
        let body = (0..random.u8(2..4)).map(|_| statement(random, true)).join("\n");
        format!("static void *{name}(void *unused) {{ do {{\n{body}\n}} while ({}); return 0; }}\n", random.u8(..4))
    };
    let ending = ["pthread_join(one, 0);", "pthread_join(one, 0); pthread_join(two, 0);"];
    format!(
        "#include <pthread.h>\nstatic _Atomic int a, b;\nstatic pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;\n{}{}\
         int main(void) {{ pthread_t one, two; pthread_create(&one, 0, first, 0); pthread_create(&two, 0, second, 0); {} }}\n",
        thread("first"),
        thread("second"),
        pick(random, &ending)
    )
}

fn formula(random: &mut Rng, branches: bool, depth: u8) -> String {
    if depth == 0 {
        return format!("{}{}", pick(random, &["", "!"]), pick(random, &ATOMS));
    }
    let [a, b] = [depth - 1, random.u8(..depth)].map(|depth| formula(random, branches, depth));
    let paths = if branches { pick(random, &["A", "E"]) } else { "" };
    match (random.u8(..6), branches) {
        (0, _) => format!("{paths}G ({a} {} {b})", pick(random, &["&&", "||", "->"])),
        (1, true) => format!("{paths}[({a}) {} ({b})]", pick(random, &["U", "W"])),
        (1, false) => format!("(({a}) {} ({b}))", pick(random, &["U", "W", "R"])),
        (2, true) => format!("{paths}X ({a})"),
        _ => format!("{paths}{} ({a})", pick(random, &["F", "G"])),
    }
}

/// The project, with whether each of its rules holds by the explorer.
fn questions(seed: u64, logic: &str, count: usize) -> (Project, Vec<bool>) {
    let random = &mut Rng::with_seed(seed);
    let rules = (0..count).map(|at| format!("- R{at}: `{logic}: {}`\n", formula(random, logic == "CTL", 2))).join("");
    let project = Project::new(&[("api.c", &program(random)), ("req.md", &rules)]);
    let answers = answers(&project, "explore", count);
    (project, answers)
}

fn answers(project: &Project, engine: &str, count: usize) -> Vec<bool> {
    let ids = (0..count).map(|at| format!("R{at}")).collect_vec();
    let report = project.report(&format!("api.c req.md --engines {engine} --only {}", ids.join(",")));
    let holds = |id: &String| match verdict(&report, id) {
        "violated" => false,
        "proved" | "vacuous" => true,
        // A thread that polls under the lock may be part-way through an update for ever.
        "bounded" if report.to_string().contains("part-way through an update") => true,
        // The exports judge no state during an update.
        "unknown" if property(&report, id)["reason"].to_string().contains("can end during an update") => false,
        other => panic!("{engine}: {id} is {other}\n{}{}", project.read("api.c"), project.read("req.md")),
    };
    ids.iter().map(holds).collect()
}

#[test]
fn diagrams_and_the_explorer_agree_on_ctl() {
    let mut all = Vec::new();
    for seed in seeds(13..15) {
        let (project, expected) = questions(seed, "CTL", 10);
        assert_eq!(
            answers(&project, "bdd", 10),
            expected,
            "seed {seed}\n{}{}",
            project.read("api.c"),
            project.read("req.md")
        );
        all.extend(expected);
    }
    assert!(all.contains(&true) && all.contains(&false));
}

#[test]
fn spin_and_the_explorer_agree_on_ltl() {
    let mut all = Vec::new();
    for seed in seeds(0..1) {
        let (project, expected) = questions(seed, "LTL", 5);
        let about = format!("seed {seed}\n{}{}", project.read("api.c"), project.read("req.md"));
        project.run("up bimap-out/spec.yaml --to promela");
        let ran = project.shell(
            "cd bimap-out && spin -DSTART=Fair -a model.pml >/dev/null && gcc -w -DNOREDUCE -o pan pan.c &&
             for rule in 0 1 2 3 4; do ./pan -a -n -w20 -m300000 -N rule_R$rule | grep -o 'errors: .*\\|too small'; done",
        );
        assert_eq!(ran.stdout.lines().map(|it| it == "errors: 0").collect_vec(), expected, "{}{about}", ran.stderr);

        let checked: serde_json::Value =
            serde_json::from_str(&project.run("check bimap-out/model.csp --format json").stdout).unwrap();
        let formulas =
            checked["properties"].as_array().unwrap().iter().filter(|it| it["text"].to_string().contains("odd_lap"));
        assert_eq!(formulas.map(|it| it["verdict"] == "proved").collect_vec(), expected, "{about}");
        all.extend(expected);
    }
    assert!(all.contains(&true) && all.contains(&false));
}

#[test]
fn diagrams_and_the_explorer_agree_on_what_is_reached() {
    for seed in seeds(40..42) {
        let rules = (0..9).map(|at| format!("- R{at}: `a != {} || b != {}` shall always hold.\n", at / 3, at % 3));
        let project =
            Project::new(&[("api.c", &program(&mut Rng::with_seed(seed))), ("req.md", &String::from_iter(rules))]);
        let [explored, symbolic] = ["explore", "bdd"].map(|engine| {
            let report = project.report(&format!("api.c req.md --engines {engine}"));
            (0..9).map(|at| verdict(&report, &format!("R{at}")).replace("proved", "bounded")).collect_vec()
        });
        assert_eq!(symbolic, explored, "seed {seed}\n{}{}", project.read("api.c"), project.read("req.md"));
        assert_eq!(explored[0], "violated");
    }
}

#[test]
fn a_rule_that_rests_on_an_update_which_the_exit_cuts_off_is_unknown() {
    let code = "#include <pthread.h>
static _Atomic int a, is_done;
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static void *work(void *unused) { pthread_mutex_lock(&m); a = 1; is_done = 1; is_done = 2; pthread_mutex_unlock(&m); return 0; }
int main(void) { pthread_t one; pthread_create(&one, 0, work, 0); while (!is_done); }";
    let project = Project::new(&[("api.c", code), ("req.md", "- R0: `LTL: F (a == 1)`\n")]);
    let report = project.report("api.c req.md --engines explore --only R0");
    assert_eq!(verdict(&report, "R0"), "unknown");
    assert!(property(&report, "R0")["reason"].to_string().contains("can end during an update"));
}
