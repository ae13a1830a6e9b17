//! `bimap check`. The models in `check/` state their own verdicts.

use std::fs;

use crate::common::{Project, Ran};
use bimap::report::Report;
use itertools::Itertools;
use serde_json::Value;

const DINERS: &str = "#define N 3;
var meals[N];
Diner(i) = take.i.i -> take.i.(i+1)%N -> eat.i{meals[i] = 1} -> drop.i.i -> drop.i.(i+1)%N -> Diner(i);
Fork(f) = [] i:{f, (f-1)%N} @ take.i.f -> drop.i.f -> Fork(f);
Table = || i:{0..N-1} @ (Diner(i) || Fork(i));
#define fed meals[0] + meals[1] == 2;
#assert Table deadlockfree;
#assert Table reaches fed;
#assert Table |= [] <> eat.0;
#assert Table divergencefree;
";
const ENDLESS: &str = "var a; var b;
Count = up{a++} -> Count [] over{b++} -> Count;
Small = tick -> Small;
#assert Count deadlockfree;
#assert Small deadlockfree;
";

fn check(model: &str, options: &str) -> Ran {
    Project::new(&[("model.csp", model)]).run(&format!("check model.csp {options}"))
}

fn properties(ran: &Ran) -> Vec<Value> {
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("no report: {}", ran.stderr));
    report["properties"].as_array().unwrap().clone()
}

fn reason(property: &Value) -> &str {
    property["findings"][0]["message"].as_str().or(property["reason"].as_str()).unwrap_or_default()
}

#[test]
fn each_model_has_the_verdicts_that_it_states() {
    let mut wrong = Vec::new();
    for path in fs::read_dir("tests/check").unwrap().map(|entry| entry.unwrap().path()) {
        let (name, text) = (path.file_name().unwrap().to_str().unwrap(), fs::read_to_string(&path).unwrap());
        let stated =
            text.lines().filter(|it| it.starts_with("#assert")).map(|it| it.split_once("// ").unwrap().1).collect_vec();
        let fairnesses = if name == "formulas.csp" { &["none", "weak", "strong"][..] } else { &["none"] };
        for (column, fairness) in fairnesses.iter().enumerate() {
            let ran = Project::new(&[(name, &text)]).run(&format!("check {name} --fairness {fairness} --format json"));
            for (property, stated) in properties(&ran).iter().zip_eq(&stated) {
                let (verdicts, detail) = stated.split_once(", ").unwrap_or((stated, ""));
                let has_detail =
                    detail == format!("{} states", property["states"]) || reason(property).contains(detail);
                if property["verdict"] != verdicts.split(' ').cycle().nth(column).unwrap() || !has_detail {
                    let Value::Object(it) = property else { unreachable!() };
                    wrong.push(format!(
                        "{name}, {fairness}: {} is {}, {} states: {}",
                        it["id"],
                        it["verdict"],
                        it["states"],
                        reason(property)
                    ));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn traces_show_events_and_changed_variables() {
    let project = Project::new(&[("model.csp", DINERS)]);
    let ran = project.run("check model.csp");
    assert_eq!((ran.code, &*ran.stderr), (1, ""));
    insta::assert_snapshot!("diners", ran.stdout);
    let report = serde_json::from_str(&project.run("check model.csp --format json").stdout).unwrap();
    jsonschema::validate(&serde_json::from_str(&Report::schema()).unwrap(), &report).unwrap();
    assert_eq!(fs::read_dir(&project.0).unwrap().count(), 1, "it writes no file");
}

#[test]
fn only_takes_numbers_and_texts() {
    let model = "P(a, b) = e.a -> P(b, a);\n#assert P(1, 2) deadlockfree;\n#assert P(1,1) |= [] !e.1;\n#assert P(2,2) deterministic;";
    let ids = |only: &str| {
        properties(&check(model, &format!("--format json --only {only}")))
            .iter()
            .map(|it| it["id"].to_string())
            .join(" ")
    };
    assert_eq!(ids("3,P(1,2)deadlockfree"), r#""P(1, 2) deadlockfree" "P(2,2) deterministic""#);
    assert_eq!(["--only 1", "--only 2", "--only 4"].map(|only| check(model, only).code), [0, 1, 2]);
}

#[test]
fn the_report_is_the_same_whatever_the_jobs() {
    let model = DINERS.replace("N 3", "N 7");
    let reports = ["1", "2", "5"].map(|jobs| check(&model, &format!("--format json --fairness weak --jobs {jobs}")));
    assert!(properties(&reports[0]).iter().any(|it| it["states"].as_u64() > Some(50_000)), "too small to be shared");
    assert!(reports.iter().map(|ran| &ran.stdout).all_equal());
}

#[test]
fn a_search_stops_at_a_limit_and_the_others_are_answered() {
    for (limit, what) in [("--timeout 0.5", "time ran out"), ("--memory 60M", "memory ran out")] {
        let ran = check(ENDLESS, &format!("--format json {limit}"));
        let [endless, small] = &properties(&ran)[..] else { panic!() };
        assert_eq!((ran.code, &endless["verdict"], &small["verdict"]), (3, &"unknown".into(), &"proved".into()));
        assert!(reason(endless).starts_with(what) && endless["states"].as_u64() > Some(100), "{endless}");
    }
    assert_eq!(check(ENDLESS, "--memory 4").code, 2);
}

#[test]
fn a_deadlock_beyond_any_level_is_found() {
    let ran = check(&DINERS.replace("N 3", "N 24").replace("{meals[i] = 1}", ""), "--only 1 --format json");
    assert_eq!(reason(&properties(&ran)[0]), "this run ends in a deadlock");
}

#[test]
fn files_are_included_once_and_name_their_own_lines() {
    let project = Project::new(&[
        (
            "models/top.csp",
            "#include \"parts/a.csp\";\n#include \"parts\\b.csp\";\nvar y = x;\n#assert P deadlockfree;",
        ),
        ("models/parts/a.csp", "#include \"b.csp\";\n\nP = e{x = 1 / (y - 2)} -> P;"),
        ("models/parts/b.csp", "#include \"../top.csp\";\nvar x = 2;"),
    ]);
    let ran = project.run("check models/top.csp");
    assert_eq!((ran.code, &*ran.stderr), (3, "error: models/parts/a.csp:3: division by zero\n"));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = check(DINERS, "").stdout;
    for saved in [
        format!("\u{feff}{DINERS}"),
        DINERS.replace('\n', "\r\n"),
        DINERS.replace('\n', "\r"),
        DINERS.replace(" -> ", "\u{a0}->\t"),
    ] {
        assert_eq!(check(&saved, "").stdout, clean);
    }
    let project = Project::new(&[]);
    let wide = "\u{feff}".encode_utf16().chain(DINERS.encode_utf16()).flat_map(u16::to_le_bytes);
    fs::write(project.path("model.csp"), wide.collect_vec()).unwrap();
    assert_eq!(project.run("check model.csp").stdout, clean);
}

#[test]
fn mistakes_are_refused_with_their_line() {
    let doubling = (0..40).map(|n| format!("#define m{} (m{n} + m{n});", n + 1)).join(" ");
    let models = [
        "#import \"PAT.Lib.List\";",
        "var<List> items;",
        "#include \"missing.csp\";",
        "#include “other.csp”;",
        "P = a -> Q;",
        "P = a -> skip;",
        "P = a -> (b -> P;",
        "P = a{x = 1} -> P;",
        "P = a -> P\nQ = b -> Q;",
        "P = a -> P [] ;",
        "P(i) = a{i = 1} -> P(i);",
        "P(i) = a -> P;",
        "var P; P = Skip;",
        "var x; P = a{x += 1} -> P;",
        "var x; P = a{for (;;) {}} -> P;",
        "var x; channel c 0; P = c?x -> P;",
        "var x; P = ||| i:{0..x} @ Skip;",
        "P = c!1 -> P;",
        "channel c;",
        "var x = 4294967296;",
        "var a[100000];",
        "var a[2] = [1, 2, 3];",
        "#define a b; #define b a;",
        "/* never closed",
        "P = Skip; #assert P livelockfree;",
        "P = Skip; #assert P reaches goal;",
        "var x; P = Skip; #assert P |= [] x == 1;",
        "P = Skip;",
        &format!("P = {}Skip{};", "(".repeat(600), ")".repeat(600)),
        &format!("var m0; {doubling}"),
    ];
    let refusal = |model: &&str| {
        let ran = check(&format!("// A model\n{model}"), "");
        assert_eq!((ran.code, &*ran.stdout), (2, ""), "{model}");
        format!("{}\n{}", model.chars().take(60).collect::<String>(), ran.stderr)
    };
    insta::assert_snapshot!("mistakes", models.iter().map(refusal).join("\n"));
}

#[test]
fn an_atom_that_nothing_has_is_warned_of() {
    let ran = check("P = eat.1 -> P;\n#assert P |= [] !eats.1;", "");
    assert!(
        ran.code == 0 && ran.stderr.starts_with("warning: model.csp:2: no process has such an event `eats`"),
        "{}",
        ran.stderr
    );
}
