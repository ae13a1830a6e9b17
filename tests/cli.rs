//! The commands, as the manual describes them.

use std::{env, fs};

use crate::common::{Project, Ran, property, verdict};
use bimap::report::Report;
use serde_json::Value;

const CODE: &str = include_str!("../examples/crowdfund/src/api.c");
const BROKEN: &str = include_str!("../examples/crowdfund/broken/api.c");
const RULES: &str = include_str!("../examples/crowdfund/req.md");
const BUILT_IN: &str = "src/api.c req.md --engines builtin";

fn crowdfund(code: &str) -> Project {
    Project::new(&[("src/api.c", code), ("req.md", RULES)])
}

impl Project {
    /// Extracts the spec, and keeps it as `reviewed.yaml` with one piece of text replaced.
    fn review(&self, from: &str, to: &str) {
        assert_eq!(self.run("extract src/api.c req.md").code, 0);
        let spec = self.read("bimap-out/spec.yaml");
        assert!(spec.contains(from), "{spec}");
        self.write("reviewed.yaml", &spec.replacen(from, to, 1));
    }
}

fn engines_saying<'r>(report: &'r Value, id: &str, verdict: &str) -> Vec<&'r str> {
    let evidence = property(report, id)["evidence"].as_array().unwrap().iter();
    evidence.filter(|it| it["verdict"] == verdict).map(|it| it["engine"].as_str().unwrap()).collect()
}

#[test]
fn crowdfund_is_proved() {
    let report = crowdfund(CODE).report(&format!("{BUILT_IN} --require proved"));
    for property in report["properties"].as_array().unwrap() {
        assert_eq!(
            property["verdict"],
            if property["id"] == "conformance" { "bounded" } else { "proved" },
            "{property}"
        );
    }
    assert_eq!((&report["verdict"], &report["consistent"]), (&"pass".into(), &true.into()));
}

#[test]
fn cbmc_and_frama_c_agree_on_crowdfund() {
    let report = crowdfund(CODE).report("src/api.c req.md --engines builtin,cbmc,frama-c");
    assert_eq!(engines_saying(&report, "conformance", "proved"), ["cbmc", "frama-c"]);
    for id in ["R1", "R2", "R3", "R5"] {
        assert_eq!(engines_saying(&report, id, "proved"), ["prove", "cbmc", "frama-c"], "{id}");
    }
}

#[test]
fn extract_says_how_it_read_each_sentence() {
    let project = crowdfund(CODE);
    insta::assert_snapshot!("extract", project.run("extract src/api.c req.md").stdout);
    insta::assert_snapshot!("spec", project.read("bimap-out/spec.yaml"));
}

#[test]
fn the_broken_twin_fails_with_a_story() {
    let project = crowdfund(BROKEN);
    let ran = project.run(&format!("verify {BUILT_IN}"));
    assert_eq!(ran.code, 1);
    insta::assert_snapshot!("terminal", ran.stdout);
    insta::assert_snapshot!("markdown", project.read("bimap-out/report.md"));

    let report: Value = serde_json::from_str(&project.read("bimap-out/report.json")).unwrap();
    jsonschema::validate(&serde_json::from_str(&Report::schema()).unwrap(), &report).unwrap();
    assert_eq!((verdict(&report, "R6"), &property(&report, "R6")["replayed"]), ("violated", &true.into()));
    let moved = crowdfund(&format!("\n\n{BROKEN}")).report(BUILT_IN);
    let [here, there] = [&report, &moved].map(|report| &property(report, "R6")["findings"][0]);
    assert!(here["fingerprint"] == there["fingerprint"] && here["line"] != there["line"]);
}

#[test]
fn the_broken_queue_gives_up_while_it_is_open() {
    let (code, rules) = (include_str!("../examples/queue/broken/api.c"), include_str!("../examples/queue/req.md"));
    let report = Project::new(&[("src/api.c", code), ("req.md", rules)]).report(&format!("{BUILT_IN} --only R7"));
    assert_eq!((verdict(&report, "R7"), &property(&report, "R7")["replayed"]), ("violated", &true.into()));
}

#[test]
fn cbmc_stands_aside_when_a_profile_changes_what_the_c_means() {
    let report = crowdfund(CODE).report("src/api.c req.md --engines builtin,cbmc --profile svcomp");
    let cbmc = report["engines"].as_array().unwrap().iter().find(|it| it["name"] == "cbmc").unwrap();
    assert!(cbmc["failure"].as_str().unwrap().contains("the profile `svcomp`"), "{cbmc}");
}

#[test]
fn thread_handles_fit_a_narrow_machine() {
    let code = "typedef unsigned long pthread_t;
        int pthread_create(pthread_t *, const void *, void *(*)(void *), void *);
        pthread_t threads[3];
        int shown;
        void *show(void *unused) { return shown / 2 ? unused : 0; }
        int main(void) { for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, show, 0); }";
    let report = Project::new(&[("main.c", code)]).report("main.c --engines prove --cflag=-m32");
    assert_eq!(verdict(&report, "data-race"), "proved");
}

#[test]
fn the_report_schema_is_current() {
    if env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        fs::write("specs/report.schema.json", Report::schema()).unwrap();
    }
    assert_eq!(fs::read_to_string("specs/report.schema.json").unwrap(), Report::schema());
}

#[test]
fn the_files_do_not_depend_on_jobs() {
    let [one, two] = [1, 2].map(|jobs| {
        let project = crowdfund(BROKEN);
        project.report(&format!("{BUILT_IN} --jobs {jobs}"));
        project.read("bimap-out/.bimap-files.json")
    });
    assert!(one == two && one.contains("report.json") && one.contains("model.csp"));
}

#[test]
fn a_reviewed_spec_gives_the_same_verdicts_and_exports() {
    let project = crowdfund(CODE);
    project.review("format: 1", "format: 1 # reviewed");
    assert_eq!(project.report("src/api.c reviewed.yaml --engines builtin --out second")["verdict"], "pass");
    for (command, target, file) in [
        ("up", "csp", "model.csp"),
        ("up", "cspm", "model.cspm"),
        ("up", "dot", "states.dot"),
        ("down", "cbmc", "cbmc.c"),
        ("down", "acsl", "acsl.c"),
    ] {
        let extracted = project.read(&format!("bimap-out/{file}"));
        fs::remove_file(project.path("bimap-out").join(file)).unwrap();
        assert_eq!(
            project.run(&format!("{command} reviewed.yaml --to {target}")).stdout,
            format!("wrote bimap-out/{file}\n")
        );
        assert_eq!(project.read(&format!("bimap-out/{file}")), extracted);
    }
}

#[test]
fn a_corrupted_spec_fails_conformance() {
    for (from, to) in [
        ("old(raised) + value", "old(raised) + value + 1"),
        ("value <= raised", "value < raised"),
        ("returns: -1", "returns: -2"),
    ] {
        let project = crowdfund(CODE);
        project.review(from, to);
        for (engines, engine) in [("builtin", "native"), ("cbmc", "cbmc")] {
            let report = project.report(&format!("src/api.c reviewed.yaml --engines {engines}"));
            assert!(engines_saying(&report, "conformance", "violated").contains(&engine), "{to} with {engines}");
            assert_eq!((&report["verdict"], &report["consistent"]), (&"fail".into(), &false.into()));
            assert_ne!(verdict(&report, "R4"), "proved");
        }
    }
}

#[test]
fn drifted_code_fails_conformance() {
    let rare = CODE.replace("raised += value;", "raised += value ^ (value * 3 == 0x1234567);");
    let hidden =
        CODE.replace("    raised += value;", "    static int calls;\n    raised += value + (++calls == 1000000);");
    let retyped = CODE.replace("static uint64_t raised", "static uint32_t raised");
    let added = format!("{CODE}void reset(void) {{ raised = 0; }}\n");
    for code in [BROKEN, &rare, &hidden, &retyped, &added] {
        let project = crowdfund(CODE);
        project.review("", "");
        project.write("src/api.c", code);
        assert_eq!(
            verdict(&project.report("src/api.c reviewed.yaml --engines builtin"), "conformance"),
            "violated",
            "{code}"
        );
    }
}

#[test]
fn code_that_only_reads_differently_still_conforms() {
    let project = crowdfund(CODE);
    project.review("", "");
    project.write(
        "src/api.c",
        &format!("\n{}", CODE.replace("value", "amount").replace("raised >= goal)", "!(goal > raised))")),
    );
    assert_eq!(project.report("src/api.c reviewed.yaml --engines builtin")["verdict"], "pass");
}

#[test]
fn options_narrow_and_bound_the_run() {
    let project = crowdfund(BROKEN);
    let only = project.report(&format!("{BUILT_IN} --only R1,data-race"));
    assert_eq!((only["properties"].as_array().unwrap().len(), &only["verdict"]), (2, &"pass".into()));
    let alone = project.report(&format!("{BUILT_IN} --clients 1 --calls 4"));
    assert_eq!(
        (verdict(&alone, "R6"), verdict(&alone, "R1"), &alone["verdict"]),
        ("bounded", "proved", &"pass".into())
    );
    assert!(property(&alone, "R6")["reason"].as_str().unwrap().contains("with 1 client of 4 calls each"));
    assert_eq!(
        project.report(&format!("{BUILT_IN} --clients 1 --calls 4 --require proved"))["verdict"],
        "inconclusive"
    );
    assert_eq!(project.report(&format!("{BUILT_IN} --timeout 0.0001"))["verdict"], "inconclusive");
}

#[test]
fn a_long_run_does_not_outlast_the_timeout() {
    let code = "#include <assert.h>\nstatic unsigned cells[100000];\nint main(void) {\n\
        for (unsigned long i = 1; i; i++) cells[i % 100000] = cells[i % 99991] * 3 + i;\nassert(cells[7] != 1);\n}\n";
    let start = std::time::Instant::now();
    let report = Project::new(&[("main.c", code)]).report("main.c --engines builtin --timeout 1");
    assert_ne!(verdict(&report, "assertion"), "proved");
    assert!(start.elapsed().as_secs() < 8, "{:?}", start.elapsed());
}

#[test]
fn include_folders_defines_and_templates_are_used() {
    let code = "#include <limit.h>\nstatic int n;\nvoid set(void) { n = START + STEP; }\n";
    let rules = "# Assumptions\n\n- Calls are never concurrent.\n\n# Rules\n\n- R1: `n` shall never exceed 9.\n";
    let project = Project::new(&[
        ("api.c", code),
        ("inc/limit.h", "#define START 5\n"),
        ("req.md", rules),
        ("own/report.md.j2", "It is a {{ verdict }}."),
    ]);
    assert_eq!(verdict(&project.report("api.c req.md -I inc -D STEP=4 --engines builtin"), "R1"), "proved");
    assert_eq!(
        verdict(&project.report("api.c req.md -Iinc -DSTEP=5 --engines builtin --templates own"), "R1"),
        "violated"
    );
    assert_eq!(project.read("bimap-out/report.md"), "It is a fail.");
}

#[test]
fn bad_input_exits_2_and_writes_nothing() {
    let project = crowdfund(CODE);
    project.write("bad.c", "int f(void) {\n  return 1\n}\n");
    project.write("typo.md", "\n- R1: `raisd` shall never decrease.\n");
    project.write("bad.yaml", "format: 1\nstate:\n  x: {type: u33x}\n");
    project.write("own/model.csp.j2", "\n{{ nothing.here }}");
    for (arguments, wanted) in [
        ("verify missing.c req.md", &["missing.c"][..]),
        ("verify src/api.c missing.md", &["missing.md", "cannot read"]),
        ("verify bad.c", &["bad.c:2", "expected ';'"]),
        ("extract src/api.c typo.md", &["typo.md:2", "`raisd`", "`raised`"]),
        ("up bad.yaml --to csp", &["bad.yaml:"]),
        ("verify src/api.c notes.pdf", &["notes.pdf", "help:"]),
        ("verify src/api.c req.md --only R99", &["R99", "did you mean"]),
        ("verify src/api.c req.md --engines cmbc", &["cmbc", "`cbmc`"]),
        ("verify src/api.c req.md --engines pat", &["not installed", "BIMAP_PAT"]),
        ("extract src/api.c req.md --templates own", &["own/model.csp.j2:2"]),
        ("extract src/api.c req.md --out req.md", &["req.md", "cannot write"]),
    ] {
        let ran = Ran::of(project.command(arguments).env("BIMAP_PAT", "nowhere"));
        assert!(ran.code == 2 && wanted.iter().all(|it| ran.stderr.contains(it)), "{arguments}: {}", ran.stderr);
    }
    let ran = Ran::of(project.command("verify src/api.c req.md").env("BIMAP_CLANG", "nowhere"));
    assert!(ran.code == 2 && ran.stderr.contains("clang") && ran.stderr.contains("help:"), "{}", ran.stderr);
    assert!(!project.has("bimap-out") && project.read("req.md") == RULES);
}

#[test]
fn nothing_of_the_users_is_overwritten() {
    let project = crowdfund(CODE);
    project.review("", "");
    let edited = project.read("reviewed.yaml") + "# my notes\n";
    project.write("bimap-out/spec.yaml", &edited);
    assert_eq!(project.report("src/api.c bimap-out/spec.yaml --engines builtin")["verdict"], "pass");
    assert_eq!(project.read("bimap-out/spec.yaml"), edited);
    assert!(project.run("extract src/api.c req.md").stderr.contains("spec.yaml.kept-1"));
    assert_eq!(project.read("bimap-out/spec.yaml.kept-1"), edited);
    assert_eq!(project.run("extract src/api.c req.md").stderr, "");

    project.write("report.md", RULES);
    assert_eq!(project.run("verify src/api.c report.md --engines builtin --out .").code, 2);
    assert!(project.read("report.md") == RULES && !project.has("spec.yaml"));
}

#[test]
fn doctor_says_what_is_missing_and_how_to_get_it() {
    let ran = Ran::of(Project::new(&[]).command("doctor --format json").env("BIMAP_FDR", "nowhere"));
    let tools: Value = serde_json::from_str(&ran.stdout).unwrap();
    let tool = |name: &str| tools["tools"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone();
    assert!(["clang", "z3", "cbmc", "frama-c"].iter().all(|name| tool(name)["found"] == true), "{tools}");
    assert!(tool("fdr")["found"] == false && tool("fdr")["detail"].as_str().unwrap().contains("BIMAP_FDR"));
}

#[test]
fn c_for_another_machine_is_tested_as_compiled_for_this_one() {
    let code = "int twice(int x) { return x > 0 && x < 20000 ? 2 * x : 0; }\nint half(int x) { return 100 / x; }\n";
    let project = Project::new(&[("api.c", code)]);
    let on_msp430 = project.report("api.c --engines builtin --target msp430");
    let reason = property(&on_msp430, "conformance")["reason"].as_str().unwrap();
    assert!(verdict(&on_msp430, "conformance") == "bounded" && reason.contains("not the target"), "{reason}");
    let outcome = |id| (verdict(&on_msp430, id), property(&on_msp430, id)["replayed"] == true);
    assert_eq!([outcome("overflow"), outcome("division-by-zero")], [("violated", false), ("violated", true)]);
    assert_eq!(project.run("verify api.c --engines builtin --target armv7m-none-eabi --only overflow").code, 0);
}

#[test]
fn a_race_is_found_behind_another_and_named_by_the_way_to_it() {
    let code = "#include <stdlib.h>
        struct totals { int sum; };
        struct meter { int is_used; struct totals *totals; };
        struct meter *meter_new(void) {
            struct meter *meter = calloc(1, sizeof *meter);
            if (meter && !(meter->totals = calloc(1, sizeof *meter->totals))) abort();
            return meter;
        }
        void meter_clear(struct meter *meter) { meter->is_used = 1; meter->totals->sum = 0; }";
    let report = Project::new(&[("api.c", code)]).report("api.c --engines builtin --only data-race");
    let findings = property(&report, "data-race")["findings"].as_array().unwrap();
    let objects: Vec<_> =
        findings.iter().map(|it| it["message"].as_str().unwrap().split('`').nth(1).unwrap()).collect();
    assert_eq!(objects, ["meter->is_used", "meter->totals->sum"]);
}

#[test]
fn a_shared_local_keeps_its_name() {
    let code = "#include <pthread.h>
        static void *peek(void *at) { return (void *)(long)*(int *)at; }
        int main(void) { pthread_t thread; int turn = 0; pthread_create(&thread, 0, peek, &turn); turn = 1; pthread_join(thread, 0); }";
    let report = Project::new(&[("main.c", code)]).report("main.c --engines builtin --only data-race");
    let message = property(&report, "data-race")["findings"][0]["message"].as_str().unwrap();
    assert!(message.starts_with("data race on `turn`"), "{message}");
}

#[test]
fn clang_reads_a_whole_program_once_and_compiles_it_once() {
    let code = "#include <stdio.h>\nint total;\nint main(void) { while (total < 20) total++; puts(\"done\"); }";
    let project = Project::new(&[("main.c", code), ("cc", "#!/bin/sh\necho >>\"$0.log\"\nexec clang \"$@\"\n")]);
    let wrapper = project.path("cc");
    fs::set_permissions(&wrapper, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let ran = Ran::of(project.command("verify main.c --engines builtin").env("BIMAP_CLANG", &wrapper));
    assert!(ran.code == 0 && ran.stdout.contains("the compiled C was tested on"), "{}", ran.stdout);
    assert_eq!(fs::read_to_string(wrapper.with_extension("log")).unwrap().lines().count(), 2);
}
