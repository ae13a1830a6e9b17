//! Certificates: what they hold, that a second solver accepts them, and that wrong ones are refused.

use std::{collections::BTreeSet, fs, process::Command};

use crate::common::{Project, Ran, property, verdict};
use bimap::{
    engine::recheck::{self, Outcome},
    limits::Limits,
    templates::Generated,
};
use serde_json::Value;

const STOCK: &str = include_str!("certificates/stock.c");
const RULES: &str = include_str!("certificates/stock.md");

fn proved(code: &str, rules: &str, engines: &str) -> (Project, Value) {
    let project = Project::new(&[("api.c", code), ("req.md", rules)]);
    let report = project.report(&format!("api.c req.md --engines {engines}"));
    (project, report)
}

fn read(project: &Project, name: &str) -> String {
    fs::read_to_string(project.path("bimap-out").join(name)).unwrap()
}

fn list<'r>(report: &'r Value, id: &str, field: &str) -> Vec<&'r str> {
    let items = property(report, id)["certificate"][field].as_array().unwrap().iter();
    items.map(|item| item.get("claim").unwrap_or(item).as_str().unwrap()).collect()
}

/// Gives how many obligations there are.
fn check_with_cvc4(project: &Project) -> usize {
    let files = fs::read_dir(project.path("bimap-out/certificates")).unwrap().map(|it| it.unwrap().path());
    let counts = files.filter(|path| path.extension().unwrap() == "smt2").map(|path| {
        let asked = fs::read_to_string(&path).unwrap().lines().filter(|it| it.starts_with("(check-sat")).count();
        let ran =
            Ran::of(Command::new("cvc4").args(["--incremental", "--strict-parsing", "--tlimit=60000"]).arg(&path));
        assert_eq!((ran.stdout + &ran.stderr, ran.code), ("unsat\n".repeat(asked), 0), "{}", path.display());
        asked
    });
    counts.sum()
}

#[test]
fn a_second_solver_accepts_the_files() {
    let examples = [
        (STOCK, RULES),
        (include_str!("../examples/crowdfund/src/api.c"), include_str!("../examples/crowdfund/req.md")),
        (include_str!("proofs/queue.c"), "- R1: `count` shall never exceed 1000.\n"),
        (include_str!("certificates/table.c"), "- R1: `table->used` shall never exceed 100.\n"),
    ];
    for (code, rules) in examples {
        let (project, report) = proved(code, rules, "prove");
        assert_eq!(verdict(&report, "R1"), "proved");
        for property in report["properties"].as_array().unwrap().iter().filter(|it| it["verdict"] == "proved") {
            assert_eq!(property["certificate"]["rechecked"], true, "{property}");
            assert!(read(&project, property["certificate"]["file"].as_str().unwrap()).starts_with("proved: "));
        }
        assert!(check_with_cvc4(&project) >= 5);
    }
}

#[test]
fn a_proof_shows_only_what_it_rests_on() {
    let (project, report) = proved(STOCK, RULES, "prove");
    assert_eq!(list(&report, "R1", "invariants"), ["stock <= LIMIT"]);
    assert_eq!(list(&report, "R2", "invariants"), [""; 0]);
    assert_eq!((verdict(&report, "R3"), list(&report, "R3", "invariants").len()), ("vacuous", 1));
    assert_eq!((verdict(&report, "R4"), list(&report, "R4", "scripts").len()), ("vacuous", 1));
    assert_eq!((verdict(&report, "R5"), list(&report, "R5", "invariants").len()), ("violated", 1));
    assert_eq!(list(&report, "data-race", "facts"), ["Guarded by `lock`: `stock`.", "Guarded by `log_lock`: `sales`."]);
    assert!(list(&report, "deadlock", "facts").contains(&"Mutexes are taken in this order: `lock`, `log_lock`."));
    insta::assert_snapshot!("script", read(&project, "certificates/R1.smt2"));

    let (_, report) =
        proved(include_str!("certificates/table.c"), "- R1: `table->used` shall never exceed 100.\n", "prove");
    assert!(list(&report, "memory", "invariants").iter().any(|it| it.contains("table->used")), "{report:#}");
}

#[test]
fn a_search_and_a_run_have_certificates_too() {
    let code = "static int phase; void turn(void) { phase = phase == 2 ? 0 : phase + 1; }";
    let rules = "# Assumptions\n\n- Calls are never concurrent.\n\n# Rules\n\n\
        - R1: `phase` shall never exceed 2.\n- R2: It shall be possible that `phase == 2`.\n";
    let (_, report) = proved(code, rules, "explore");
    assert_eq!(property(&report, "R1")["certificate"]["method"], "search");
    assert_eq!(list(&report, "R1", "facts")[1], "In all of them: 0 <= phase <= 2.");
    assert_eq!(property(&report, "R2")["certificate"]["method"], "run");
    assert!(list(&report, "R2", "facts").iter().any(|it| it.contains("sets phase = 2")));
}

#[test]
fn a_program_with_few_states_is_left_to_the_search() {
    let rules = "- R1: `tally` shall never exceed 3.\n- R2: `tally` shall always be at least 0.\n";
    let tally = |defines: &str| proved(include_str!("certificates/tally.c"), rules, &format!("builtin {defines}")).1;
    let grounds = |report: &Value, id| {
        format!(
            "{} by {}",
            verdict(report, id),
            property(report, id)["certificate"]["method"].as_str().unwrap_or("none")
        )
    };
    let few = tally("-DROUNDS=2 -DLIMIT=3 -DRESULT=0");
    assert_eq!(
        ["R1", "R2", "assertion", "determinism"].map(|id| grounds(&few, id)),
        ["proved by search", "vacuous by shape", "proved by search", "proved by shape"]
    );
    let varying = tally("-DROUNDS=2 -DLIMIT=4 -DRESULT=tally");
    assert_eq!(["R1", "determinism"].map(|id| grounds(&varying, id)), ["violated by none", "proved by search"]);
    let sampled = tally("-DROUNDS=rand() -DLIMIT=3 -DRESULT=0");
    assert_eq!(grounds(&sampled, "R1"), "proved by induction");
}

#[test]
fn many_rules_about_many_functions_share_their_obligations() {
    let functions =
        (1..=24).map(|step| format!("void add{step}(int key) {{ if (key == {step} && level != 100) level += 1; }}\n"));
    let code = format!("static unsigned level;\n{}", functions.collect::<String>());
    let rules: String = (0..=30).map(|it| format!("- R{it}: `level` shall never exceed {}.\n", 99 + it)).collect();
    let (project, report) =
        proved(&code, &format!("# Assumptions\n\n- Calls are never concurrent.\n\n# Rules\n\n{rules}"), "prove");
    assert_eq!(["R0", "R1", "R30"].map(|id| verdict(&report, id)), ["unknown", "proved", "proved"]);
    assert_eq!(list(&report, "R30", "scripts")[0], "certificates/joint.smt2");
    assert_eq!(property(&report, "R30")["certificate"]["rechecked"], true);
    assert!(!list(&report, "R30", "invariants").is_empty() && check_with_cvc4(&project) < 100);

    let joint = read(&project, "certificates/joint.smt2");
    assert!(joint.contains("No step violates R30:") && !joint.contains("R0:"));
    let tampered = Generated { name: String::new(), text: joint.replace("bvadd", "bvsub") };
    assert_eq!(recheck::check(&[tampered], &Limits::default()), [Outcome::Refuted]);
}

#[test]
fn a_tampered_file_and_a_false_invariant_are_refused() {
    let (project, report) = proved(STOCK, RULES, "prove");
    let [own, invariant] = [0, 1].map(|index| read(&project, list(&report, "R1", "scripts")[index]));
    let outcome = |text: &str, from: &str, to: &str| {
        assert!(text.contains(from), "{text}");
        recheck::check(&[Generated { name: String::new(), text: text.replace(from, to) }], &Limits::default())[0]
    };
    assert_eq!([&own, &invariant].map(|text| outcome(text, "", "")), [Outcome::Confirmed; 2]);
    // The code adds what it did not test for.
    assert_eq!(outcome(&own, "bvadd", "bvmul"), Outcome::Refuted);
    // It claims `stock <= 49`, of code that goes up to 50.
    assert_eq!(outcome(&invariant, "(bvult #x00000032 ", "(bvult #x00000031 "), Outcome::Refuted);
    assert_eq!(outcome(&own, "(set-logic QF_ABV)", "(assert false)"), Outcome::Refuted);
    assert_eq!(outcome(&own, "(check-sat", "; (check-sat"), Outcome::Refuted);
    assert_eq!(outcome(&own, "(_ BitVec 32)", "Nonsense"), Outcome::Refuted);
}

#[test]
fn users_text_stays_text() {
    let rules = "| ID | Requirement |\n|---|---|\n\
        | ../R1 | `stock` shall never exceed 50. |\n| 库存-1 | `stock` shall never exceed 51. |\n\
        | coverage | `stock` shall never exceed 52. |\n| COVERAGE | `stock` shall never exceed 53. |\n";
    let project = Project::new(&[("a\r(assert false)\n.c", STOCK), ("req.md", rules)]);
    Ran::of(project.command("verify req.md --engines prove").arg("a\r(assert false)\n.c"));
    let report: Value = serde_json::from_str(&read(&project, "report.json")).unwrap();
    let ids = report["properties"].as_array().unwrap()[..4].iter().map(|it| it["id"].as_str().unwrap());
    let files: BTreeSet<_> = ids.map(|id| list(&report, id, "scripts")[0].to_lowercase()).collect();
    assert!(files.len() == 4 && files.iter().all(|it| it.matches('/').count() == 1), "{files:?}");
    assert!(check_with_cvc4(&project) >= 5);
    assert!(!read(&project, list(&report, "overflow", "scripts")[0]).contains('\r'));
}

#[test]
fn stale_files_go_and_the_users_stay() {
    let (project, _) = proved(STOCK, RULES, "prove");
    project.write("bimap-out/certificates/notes.smt2", "mine");
    project.write("bimap-out/certificates/R2.txt", "edited");
    project.write("api.c", &STOCK.replace("count <= LIMIT - stock", "count <= LIMIT"));
    assert_eq!(verdict(&project.report("api.c req.md --engines prove --only R1"), "R1"), "unknown");
    let files = fs::read_dir(project.path("bimap-out/certificates")).unwrap().count();
    assert_eq!((files, read(&project, "certificates/R2.txt")), (2, "edited".into()));
}
