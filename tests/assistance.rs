//! Proofs that people read and help: trees, hints, theorems, and pictures of lists.

use itertools::Itertools;
use serde_json::Value;

use crate::common::{Project, property, verdict};

const BITMAP: &str = "src/api.c req.md --engines prove,explore --only R1";
const INVARIANT: &str = "rest != 0 && rest == slots >> position";

fn leaves(goal: &Value) -> Vec<String> {
    match goal["parts"].as_array() {
        Some(parts) => parts.iter().flat_map(leaves).collect(),
        None => vec![format!("{} {}", goal["status"].as_str().unwrap(), goal["line"].as_str().unwrap_or("-"))],
    }
}

fn standings(report: &Value) -> Vec<&str> {
    report["hints"].as_array().unwrap().iter().map(|it| it["standing"].as_str().unwrap()).collect()
}

#[test]
fn a_step_on_an_open_leaf_becomes_a_hint_that_closes_it() {
    let project = Project::example("bitmap");
    let alone = project.report(BITMAP);
    assert_eq!(verdict(&alone, "R1"), "bounded");
    assert_eq!(leaves(&property(&alone, "R1")["trees"][0]["root"])[0], "open src/api.c:11");
    assert!(project.run("explain R1").stdout.contains("1. fold a loop with an invariant"));
    for (options, cause) in
        [("--step 1", "needs a formula"), ("--step 9", "no step 9"), ("--step 1 --with 1+", "cannot read")]
    {
        assert!(project.run(&format!("explain R1 {options}")).stderr.contains(cause), "{options}");
    }

    project.shell(&format!("bimap explain R1 --step 1 --with '{INVARIANT}'"));
    assert_eq!(project.read("bimap-out/hints.md"), project.read("hints.md"));
    let helped = project.report(&format!("bimap-out/hints.md {BITMAP}"));
    let tree = &property(&helped, "R1")["trees"][0];
    assert_eq!((verdict(&helped, "R1"), standings(&helped)), ("proved", vec!["proved"]));
    assert!(leaves(&tree["root"]).iter().all(|it| it.starts_with("proved")));
    assert!(
        project
            .read(&format!("bimap-out/{}", tree["root"]["parts"][0]["script"].as_str().unwrap()))
            .contains("check-sat")
    );
    assert!(tree["flow"]["edges"].to_string().contains("position' == position + 1"), "{tree}");
    let drawn = project.shell("bimap explain R1 --to dot | dot -Tsvg").stdout;
    assert!(
        drawn.contains("The data flow of first_free") && project.read("bimap-out/report.html").contains("Data flow")
    );

    project.shell("cp bimap-out/spec.yaml kept.yaml");
    assert_eq!(verdict(&project.report("src/api.c kept.yaml --engines prove --only R1"), "R1"), "proved");
}

#[test]
fn a_false_hint_is_rejected_and_proves_nothing() {
    let project = Project::example("bitmap");
    project.edit("src/api.c", "position++;", "position += 1 + (position == 17);");
    let hints = ["A loop keeps `false`.", "`first_free` 的循环保持 `rest % 2 == 0`。", "A loop keeps `rets > 0`."];
    project.write("hints.md", &(project.read("hints.md") + &hints.map(|it| format!("- {it}\n")).concat()));
    let report = project.report(&format!("hints.md {BITMAP}"));
    assert_eq!(
        (verdict(&report, "R1"), standings(&report)),
        ("violated", vec!["rejected", "rejected", "rejected", "unread"])
    );
    assert_eq!(leaves(&property(&report, "R1")["trees"][0]["root"])[0], "refuted src/api.c:11");
    assert!(report["warnings"].to_string().contains("hints.md:6: this hint is unread"));
}

#[test]
fn a_lemma_and_a_split_each_help() {
    let code = "static unsigned a, b, parity, copy;
        void put(unsigned x) { parity ^= a ^ x; a = x; }
        void set(unsigned x) { parity ^= b ^ x; b = x; }
        void mend(void) { copy = a; a = parity; a ^= b; }
        int is_same(void) { unsigned x = parity; x ^= b; return x - a < 1; }
        int walk(_Bool is_up, unsigned n) { unsigned x = 0; for (unsigned i = 0; i < n; i++) if (is_up) x = i + 1; return !is_up || x == n; }";
    let rules = "# Assumptions\n- Calls are never concurrent.\n# Rules\n- R1: `is_same` shall return 1.\n- R2: `walk` shall return 1.\n";
    let project = Project::new(&[("api.c", code), ("req.md", rules)]);
    project.write("hints.md", "# Hints\n- `parity == (a ^ b)` always holds.\n- A loop keeps `is_up ==> x == i`.\n- Split `walk` on `is_up`.\n");
    let report = project.report("api.c req.md hints.md --engines prove --only R1,R2");
    assert_eq!((["R1", "R2"].map(|id| verdict(&report, id)), standings(&report)), (["proved"; 2], vec!["proved"; 3]));
}

#[test]
fn a_theorem_stands_in_for_a_body_unless_it_is_stale_or_does_not_apply() {
    let half = "int half(int x) { return x / 2; }";
    let own = "# Assumptions\n- `half` is called only when `x >= 0`.\n# Rules\n- R1: `half` shall ensure `result >= 0 && result <= x`.\n";
    let user = "int half(int), rand(void);\nint quarter(unsigned char y) { return half(half(y)); }\nint luck(void) { return rand(); }";
    let rules = "- Q1: `quarter` shall ensure `result >= 0 && result <= y`.\n- Q2: `quarter` shall return `y / 4`.\n";
    let project = Project::new(&[("half.c", half), ("half.md", own), ("user.c", user), ("user.md", rules)]);
    project.report("half.c half.md --engines prove --out proofs");
    let check = || {
        project
            .report("user.c half.c user.md --api quarter,luck --engines prove,explore --theorems proofs --only Q1,Q2")
    };
    let grounds = |report: &Value, id| {
        (verdict(report, id).to_string(), property(report, id)["certificate"]["theorems"] != Value::Null)
    };

    let report = check();
    assert_eq!([grounds(&report, "Q1"), grounds(&report, "Q2")], [("proved".into(), true), ("proved".into(), false)]);

    project.write("half.c", &format!("// A comment changes nothing.\n{half}"));
    assert_eq!(grounds(&check(), "Q1"), ("proved".into(), true));
    project.edit("user.c", "half(half(y))", "half(half(y) - 9)");
    assert_eq!(verdict(&check(), "Q1"), "violated");

    project.write("user.c", user);
    project.edit("half.c", "x / 2", "x / 2 - (x == 100)  * 99");
    let report = check();
    assert!(verdict(&report, "Q1") == "violated" && report["warnings"].to_string().contains("this theorem is stale"));

    project.write("half.c", half);
    project.edit("proofs/theorems/half.theorem.toml", "result <= x", "result < x");
    let report = check();
    assert!(!grounds(&report, "Q1").1 && report["warnings"].to_string().contains("this theorem is stale"));
}

#[test]
fn a_list_of_any_length_is_proved_and_a_broken_one_is_drawn() {
    let project = Project::example("spooler");
    let report = project.report("src/api.c req.md --engines prove");
    let ids = "R1 R2 R3 R4 R5 memory data-race lock-misuse deadlock divergence".split(' ');
    assert_eq!(ids.filter(|id| verdict(&report, id) != "proved").collect_vec(), [""; 0]);
    assert!(property(&report, "R2")["certificate"]["axioms"].to_string().contains("malloc (libc)"));

    project.edit("src/api.c", "newest = page->earlier;", ";");
    assert_eq!(verdict(&project.report("src/api.c req.md --engines explore --only R4"), "R4"), "violated");
    assert!(project.run("explain R4").stdout.contains("The heap then:\n  newest -> block1\n"));
    assert!(project.shell("bimap explain R4 --to dot | dot -Tsvg").stdout.contains("block1"));
    assert!(project.read("bimap-out/report.html").contains("The heap"));
}
