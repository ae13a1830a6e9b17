//! The Promela model and the `spin` engine, against SPIN itself. Each search compiles a verifier, so there are few.

use std::{process::Command, time::Instant};

use bimap::{
    engine::{
        Engine,
        spin::{Extent, Search, Spin},
    },
    evidence::Answer,
    spec::{BuiltIn, Question},
    up::Target,
};
use itertools::Itertools;

use crate::up::{
    reading::{Reading, search, spin},
    support::Subject,
};

#[test]
fn spin_finds_the_same_faults_in_the_same_states() {
    for (name, is_broken) in [("tickets", false), ("relay", true), ("sensor", true), ("publish", true), ("list", true)]
    {
        let subject = Subject::twin(name, is_broken);
        let [csp, promela] = [Target::Csp, Target::Promela].map(|target| Reading::of(&subject, target));
        assert_eq!(csp.differences(&promela), [""; 0], "{name}");
        assert_eq!(promela.unconfirmed(&subject), [""; 0], "{name}");
    }
}

#[test]
fn an_incomplete_search_is_no_pass() {
    let deep = "int n; active proctype P() { progress: do :: n < 2000000 -> n++ od }";
    assert_eq!(search(deep, Search::Loops).unwrap().extent, Extent::Lacked("search depth"));
    let wide = "byte cells[2000000]; active proctype P() { cells[1] = cells[0] }";
    assert_eq!(search(wide, Search::States("Plain")).unwrap().extent, Extent::Lacked("room in a state"));

    let mut subject = Subject::twin("lock_order", false);
    subject.questions = vec![Question::BuiltIn(BuiltIn::Deadlock)];
    for (lack, deadline, memory) in [("time", Some(Instant::now()), None), ("memory", None, Some(1 << 20))] {
        (subject.limits.deadline, subject.limits.memory) = (deadline, memory);
        let evidence = spin().check(&subject.task()).unwrap().into_iter().exactly_one().unwrap();
        let is_short = matches!(&evidence.answer, Answer::Unknown(it) if it.contains(&format!("ran out of {lack}")));
        assert!(is_short, "{evidence:?}");
    }
}

#[test]
fn an_error_that_is_not_the_models_own_is_no_verdict() {
    let stray = "byte cells[2], n; active proctype P() { n = 2; cells[n] = 1 }";
    assert!(search(stray, Search::States("Plain")).unwrap_err().contains("none of the model's assertions"));
    assert!(search("proctype {", Search::Loops).unwrap_err().contains("syntax error"));
    let silent = Spin { path: "/bin/true".into() }.check(&Subject::twin("lock_order", false).task());
    assert!(silent.unwrap_err().contains("gcc ended abnormally"));
}

#[test]
fn spin_takes_long_blocks_and_any_name() {
    let long = "n".repeat(600);
    let code = format!(
        "// clients: 1\n// calls: 1\n#include <assert.h>
        enum {{ code = 3, expr = -2 }}; int unix_, skip, {long}; static short table[300] = {{{}}};
        void init(void) {{}}
        void timeout(_Bool od) {{ char wide[700]; wide[od] = skip = code; {long} = expr * table[299 - od];
            assert(wide[od] + {long} != 1); }}",
        (0..300).map(|n| 1 - n % 2 * 2).join(", ")
    );
    let mut subject = Subject::from_text(&code, "- R1: `skip` shall never exceed 3.\n");
    subject.model.spec.requirements[0].text = "*/ assert(false) ??/ \" \\".into();
    subject.model.spec.origin.files = vec!["*\\\n/\n#error \\".into()];
    subject.questions.retain(|it| *it != Question::BuiltIn(BuiltIn::Divergence));
    let evidence = spin().check(&subject.task()).unwrap();
    let others = evidence.iter().filter(|it| !matches!(it.answer, Answer::Bounded(_))).collect_vec();
    assert!(matches!(others[..], [it] if matches!(it.answer, Answer::Violated(_))), "{others:?}");
    assert_eq!(others[0].question, Question::BuiltIn(BuiltIn::Assertion));
}

#[test]
fn the_command_in_the_model_finds_a_deadlock() {
    let (model, folder) =
        (Subject::twin("lock_order", true).render(Target::Promela).unwrap(), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("model.pml"), &model).unwrap();
    let command =
        model.lines().find_map(|line| line.strip_prefix(" *   spin ")).unwrap().replace("-run", "-run -O0 -w16");
    let output = Command::new(spin().path).args(command.split(' ')).current_dir(&folder).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("pan:1: invalid end state"), "{output:?}");
}

#[test]
fn verify_runs_spin_only_when_it_is_named() {
    let engines_of = |engines: &str| {
        let out = tempfile::tempdir().unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_bimap"))
            .args(["verify", "tests/up/twins/tick.c", "tests/up/twins/tick.md", "-D", "BROKEN", "--calls", "2"])
            .args(["--only", "R1", "--format", "json", "--engines", engines, "--out"])
            .arg(out.path())
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1), "{}", String::from_utf8_lossy(&output.stderr));
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let rule = &report["properties"][0];
        assert!(rule["trace"].as_array().unwrap().iter().any(|line| line["thread"] == "interrupt"), "{rule}");
        rule["evidence"].as_array().unwrap().iter().map(|it| it["engine"].as_str().unwrap().to_string()).collect_vec()
    };
    assert_eq!(engines_of("spin"), ["spin"]);
    assert!(!engines_of("auto").contains(&"spin".into()));
}
