//! The PAT, FDR and NuSMV adapters, on shell scripts that print what those tools would.

use std::{
    fs,
    mem::discriminant,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use bimap::{
    engine::{Engine, Task, explore, fdr::Fdr, nusmv::NuSmv, pat::Pat},
    evidence::{Answer, Evidence},
    limits::Limits,
    spec::{Actor, BuiltIn, Question, RuleId, interpret::Machine},
    up::Target,
};
use indexmap::IndexSet;
use itertools::Itertools;
use serde_json::json;
use tempfile::TempDir;

use crate::up::{
    reading::{Found, Reading},
    support::{Subject, twin_names},
};

/// A folder with a program, which runs in that folder's `$here`.
struct Tool(TempDir);

impl Tool {
    fn new(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("script"), format!("#!/bin/sh\nhere=$(dirname \"$0\")\n{script}\n")).unwrap();
        // Another process makes the copy, so that no thread of this one forks with it open for writing.
        assert!(Command::new("install").args(["script", "tool"]).current_dir(&folder).status().unwrap().success());
        Self(folder)
    }

    fn with(self, name: &str, text: &str) -> Self {
        fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("tool")
    }

    fn check(&self, language: Target, subject: &Subject) -> Result<Vec<Evidence>, String> {
        match language {
            Target::Csp => Pat { path: self.path() }.check(&subject.task()),
            _ => Fdr { path: self.path() }.check(&subject.task()),
        }
    }
}

fn pat_result(assertion: &str, found: &Found) -> String {
    let verdict = if found.is_some() == assertion.contains(" reaches ") { "VALID" } else { "NOT valid" };
    let trace = found
        .iter()
        .map(|labels| format!("The following trace leads there.\n<init -> {}>\r\n", labels.join(" -> ")))
        .join("");
    format!("Assertion: {assertion}\r\nThe Assertion ({assertion}) is {verdict}.\r\n{trace}\r\nVisited States:9\r\n")
}

fn fdr_result(assertion: &str, found: &Found) -> String {
    let events: IndexSet<_> = found.iter().flatten().collect();
    let trace = found.iter().flatten().map(|label| events.get_index_of(label).unwrap() + 2).collect_vec();
    let counterexamples = found.iter().map(|_| json!({"implementation_behaviour": {"trace": trace}})).collect_vec();
    let result =
        json!({"assertion_string": assertion, "result": u8::from(found.is_none()), "counterexamples": counterexamples});
    let event_map: serde_json::Map<_, _> =
        events.iter().enumerate().map(|(at, label)| ((at + 2).to_string(), json!(label))).collect();
    json!({"results": [result], "event_map": event_map, "errors": []}).to_string() + "\n"
}

/// A tool that answers each assertion in the file that it is given, as the model reads back.
fn faithful_tool(language: Target, subject: &Subject) -> Tool {
    let Reading { assertions, .. } = Reading::of(subject, language);
    let lines = assertions.iter().map(|it| it.line.replace("|= [] !", "reaches ")).collect_vec();
    let answer = r#"cat "$here/$(grep -nxF "$line" "$here/assertions" | cut -d: -f1)""#;
    let (script, result): (_, fn(&str, &Found) -> String) = match language {
        Target::Csp => (format!(r#"line=$(sed -n 's/^#assert \(.*\);/\1/p' "$4"); {answer} > "$5""#), pat_result),
        _ => (format!(r#"sed -n 's/^assert //p' "$3" | while read -r line; do {answer}; done"#), fdr_result),
    };
    let tool = Tool::new(&script).with("assertions", &lines.join("\n"));
    let results = lines.iter().zip(&assertions).map(|(line, assertion)| result(line, &assertion.found));
    results.enumerate().fold(tool, |tool, (position, text)| tool.with(&(position + 1).to_string(), &text))
}

fn summary(subject: &Subject, evidence: &[Evidence]) -> String {
    let line = |evidence: &Evidence| {
        let id = match evidence.question {
            Question::BuiltIn(property) => property.id(),
            Question::Rule(rule) => &subject.spec.requirements[rule.requirement].id,
        };
        let answer = match &evidence.answer {
            Answer::Bounded(_) => return None,
            Answer::Violated(findings) => format!("violated at {}: {}", findings[0].source, findings[0].message),
            other => format!("{other:?}"),
        };
        Some(format!("  {id}{}: {answer}\n", if evidence.scope.is_some() { " (scoped)" } else { "" }))
    };
    evidence.iter().filter_map(line).collect()
}

/// Determinism is left out, since the models ask another question of it.
fn violated(evidence: &[Evidence]) -> Vec<Question> {
    let violations = evidence.iter().filter(|it| matches!(it.answer, Answer::Violated(_))).map(|it| it.question);
    violations.filter(|it| *it != Question::BuiltIn(BuiltIn::Determinism)).sorted().collect()
}

/// The explorer must find these faults, and at a glance no others. Only what that misses gets a whole search.
fn assert_explorer_agrees(name: &str, subject: &Subject, faults: &[Question]) {
    let limits = Limits { deadline: Some(Instant::now() + Duration::from_millis(200)), ..subject.limits.clone() };
    let mut found = violated(&explore::check(&Task { limits: &limits, ..subject.task() }).0);
    let missed = faults.iter().copied().filter(|fault| !found.contains(fault)).collect_vec();
    if !missed.is_empty() {
        found.extend(violated(&explore::check(&Task { questions: &missed, ..subject.task() }).0));
    }
    assert_eq!(found.into_iter().sorted().collect_vec(), faults, "{name}");
}

#[test]
fn traces_are_lifted_to_runs_that_show_the_faults_that_the_explorer_finds() {
    let mut summaries = String::new();
    for name in twin_names() {
        let subject = Subject::twin(&name, true);
        let evidence = faithful_tool(Target::Cspm, &subject).check(Target::Cspm, &subject).unwrap();
        for Evidence { answer, .. } in &evidence {
            let Answer::Violated(findings) = answer else { continue };
            let mut machine = Machine::new(&subject.spec);
            findings[0].run.as_ref().unwrap().moves.iter().for_each(|turn| machine.play(turn, &mut ()).unwrap());
        }
        assert_explorer_agrees(&name, &subject, &violated(&evidence));
        assert_explorer_agrees(&name, &Subject::twin(&name, false), &[]);
        summaries += &format!("{name}\n{}", summary(&subject, &evidence));
    }
    insta::assert_snapshot!("evidence", summaries);
}

#[test]
fn both_adapters_give_the_same_evidence() {
    for is_broken in [false, true] {
        let subject = Subject::twin("tickets", is_broken);
        let [pat, fdr] = [Target::Csp, Target::Cspm].map(|it| faithful_tool(it, &subject).check(it, &subject).unwrap());
        // Of two shortest traces, each checker may give its own.
        let kinds = |all: &[Evidence]| all.iter().map(|it| (it.question, discriminant(&it.answer))).collect_vec();
        assert_eq!(kinds(&pat), kinds(&fdr));
        let answer = |requirement| {
            &pat.iter().find(|it| it.question == Question::Rule(RuleId { requirement, sentence: 0 })).unwrap().answer
        };
        assert!(
            matches!(answer(2), Answer::Bounded(bounds) if bounds.starts_with("2 clients making at most 1 call each"))
        );
        assert_eq!(*answer(3), Answer::Proved);
        if let Answer::Violated(findings) = answer(0) {
            let calls = findings[0].trace.iter().filter(|line| line.text == "buy()");
            assert_eq!(calls.map(|line| line.actor).sorted().collect_vec(), [Actor::Client(0), Actor::Client(1)]);
        }
        assert_eq!(matches!(answer(0), Answer::Violated(_)), is_broken);
    }
}

fn asking_about_deadlock() -> Subject {
    let mut subject = Subject::twin("lock_order", true);
    subject.questions = vec![Question::BuiltIn(BuiltIn::Deadlock)];
    subject
}

fn outcome(result: Result<Vec<Evidence>, String>) -> String {
    match result.map(|evidence| evidence.into_iter().exactly_one().unwrap().answer) {
        Ok(Answer::Violated(findings)) => format!("violated: {}", findings[0].message),
        Ok(answer) => format!("{answer:?}"),
        Err(error) => format!("error: {error}"),
    }
}

#[test]
fn only_one_recognised_verdict_is_a_pass() {
    let (subject, mut outcomes) = (asking_about_deadlock(), String::new());
    for file in fs::read_dir("tests/up/outputs").unwrap().map(|entry| entry.unwrap().path()).sorted() {
        let name = file.file_name().unwrap().to_str().unwrap();
        let (language, script) = match name.starts_with("pat") {
            true if name.contains("console") => (Target::Csp, r#": > "$5"; cat "$here/output""#),
            true => (Target::Csp, r#"cp "$here/output" "$5"; echo PAT finished successfully."#),
            false => (Target::Cspm, r#"echo 'On ply 1' >&2; cat "$here/output""#),
        };
        let tool = Tool::new(script).with("output", &fs::read_to_string(&file).unwrap());
        let outcome = outcome(tool.check(language, &subject));
        assert_eq!(outcome.starts_with("Bounded"), name.contains("-pass."), "{name}: {outcome}");
        outcomes += &format!("{name}: {outcome}\n");
    }
    insta::assert_snapshot!("outputs", outcomes);
}

#[test]
fn a_tool_that_hangs_or_crashes_passes_nothing() {
    let mut subject = asking_about_deadlock();
    let pass = |name: &str| fs::read_to_string(Path::new("tests/up/outputs").join(name)).unwrap();
    for (language, fixture, target) in [(Target::Csp, "pat-pass.txt", r#"> "$5""#), (Target::Cspm, "fdr-pass.json", "")]
    {
        subject.limits.deadline = None;
        let crashing = Tool::new(&format!(r#"cat "$here/output" {target}; exit 3"#)).with("output", &pass(fixture));
        assert!(crashing.check(language, &subject).unwrap_err().contains("ended abnormally"));
        let hanging = Tool::new(r#"printf '{"results": ['; sleep 600"#);
        subject.limits.deadline = Some(Instant::now() + Duration::from_millis(200));
        assert!(outcome(hanging.check(language, &subject)).contains("ran out of time"));
    }
}

#[test]
fn nothing_passes_if_the_model_misses_part_of_the_code() {
    let cases = [
        ("int level;\nvoid lift(void) { __asm__(\"cld\" ::: \"memory\"); level = 1; }", "api.c:2"),
        (
            "unsigned level;\nvoid level_init(void) { level = -1; }\nvoid drop(void) { level = 0; }",
            "no initialiser succeeds",
        ),
    ];
    for (code, reason) in cases {
        let mut subject = Subject::from_text(code, "");
        subject.questions = vec![Question::BuiltIn(BuiltIn::Assertion)];
        let outcome = outcome(faithful_tool(Target::Csp, &subject).check(Target::Csp, &subject));
        assert!(outcome.starts_with("Unknown") && outcome.contains(reason), "{outcome}");
    }
}

#[test]
fn a_refusal_names_the_line_and_the_side() {
    let subject = Subject::from_text("int depth;\nvoid descend(int n) { depth = n; if (n > 0) descend(n - 1); }", "");
    for language in [Target::Csp, Target::Cspm] {
        let error = Tool::new("exit 1").check(language, &subject).unwrap_err();
        assert!(error.contains("api.c:2: ") && error.contains("has not checked the model side"), "{error}");
    }
}

#[test]
fn a_rule_does_not_pass_if_its_function_always_leaves_the_bounds() {
    let subject = Subject::from_text("unsigned all_ones(void) { return -1; }", "- R1: `all_ones` shall return 0.\n");
    let evidence = faithful_tool(Target::Csp, &subject).check(Target::Csp, &subject).unwrap();
    assert!(summary(&subject, &evidence).starts_with("  R1: Unknown(\"no call of `all_ones` returns"), "{evidence:?}");
}

#[test]
fn verify_finds_the_tools_through_the_environment() {
    let subject = Subject::twin("tickets", true);
    for (language, engine) in [(Target::Csp, "pat"), (Target::Cspm, "fdr")] {
        let (tool, out) = (faithful_tool(language, &subject), tempfile::tempdir().unwrap());
        let output = Command::new(env!("CARGO_BIN_EXE_bimap"))
            .args(["verify", "tests/up/twins/tickets.c", "tests/up/twins/tickets.md", "-D", "BROKEN", "--calls", "1"])
            .args(["--only", "R1", "--format", "json", "--engines", engine, "--out"])
            .arg(out.path())
            .env(format!("BIMAP_{}", engine.to_uppercase()), tool.path())
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1), "{}", String::from_utf8_lossy(&output.stderr));
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let evidence = report["properties"][0]["evidence"].as_array().unwrap();
        assert!(evidence.iter().any(|it| it["engine"] == engine && it["verdict"] == "violated"), "{report}");
    }
}

#[test]
fn a_trace_of_nusmv_lists_only_the_inputs_that_change() {
    let code = "static int n;\nvoid up(_Bool is_big) { if (n < 3) n += 1 + is_big; }";
    let subject = Subject::from_text(code, "- R1: `n` shall never exceed 3.\n- R2: `n` shall never exceed 4.");
    let (system, file) = bimap::up::export(Target::Smv, &subject.model, &subject.limits, None).ok().unwrap();
    assert!(file.text.contains("INVARSPEC !bad_R1\n"));
    let call = system.processes[0].transitions.iter().map(|it| format!("-> Input: 1.3 <-\n  event = {}#0\n", it.event));
    let call = call.map(|it| it + "-> State: 1.3 <-\n  variant = Plain\n").join("");
    let start = "-> Input: 1.2 <-\n  event = start_plain\n  in_is_big = 1\n-> State: 1.2 <-\n";
    let printed = format!("-- invariant !bad_R1  is false\n{start}{call}{call}-- invariant !bad_R2  is true\n");
    let tool = Tool::new(r#"cat "$here/printed""#).with("printed", &printed);
    let evidence = NuSmv { path: tool.path() }.check(&subject.task()).unwrap();
    let rules =
        evidence.iter().filter(|it| matches!(it.question, Question::Rule(_))).map(|it| &it.answer).collect_vec();
    assert!(matches!(rules[..], [Answer::Violated(_), Answer::Bounded(_)]), "{rules:?}");
    assert!(evidence.iter().any(|it| it.answer == Answer::Unknown("NuSMV did not answer this".into())));
}
