//! Code, files and tools that do their worst. All that they aim at is the test's own.

use std::{fs, os::unix::fs::symlink, thread};

use itertools::Itertools;
use serde_json::json;

use crate::common::{Project, property, verdict};

const CODE: &str = "static int level;\nvoid raise_it(void) { level = 1; }\n";
const RULES: &str = "- R1: `level` shall never exceed 1.\n\n# Assumptions\n\n- Calls are never concurrent.\n";
const QUICK: &str = "verify api.c req.md --engines prove --only R1";

fn project() -> Project {
    Project::new(&[("api.c", CODE), ("req.md", RULES), ("mine/victim.txt", "mine")])
}

impl Project {
    /// Each file but for those under `bimap-out`, with its content.
    fn the_rest(&self) -> Vec<(String, Vec<u8>)> {
        let paths = glob::glob(&format!("{}/**/*", self.0.path().display())).unwrap().map(Result::unwrap);
        let files = paths.filter(|it| it.is_file() && !it.iter().contains(&"bimap-out".as_ref()));
        files.map(|it| (it.display().to_string(), fs::read(it).unwrap())).collect()
    }
}

#[test]
fn the_code_under_test_has_no_effect() {
    let project = project();
    let victim = project.path("mine/victim.txt").display().to_string();
    let code = format!(
        "int system(const char *), unlink(const char *), socket(int, int, int), fork(void);
        long syscall(long, ...);
        static const char victim[] = \"{victim}\";
        void shell(void) {{ system(\"rm {victim}\"); }}
        void remove_it(void) {{ unlink(victim); }}
        int open_one(void) {{ return socket(1, 1, 0); }}
        void multiply(void) {{ if (fork() == 0) unlink(victim); }}
        void by_number(void) {{ syscall(87, victim); }}
        void spin(void) {{ for (;;) {{}} }}"
    );
    project.write("api.c", &code);
    let before = project.the_rest();
    let report = project.report("api.c --engines builtin --only divergence,deadlock,conformance");
    assert_eq!([verdict(&report, "deadlock"), verdict(&report, "conformance")], ["violated", "bounded"]);

    // The spec knows nothing of these, so the compiled C does get there.
    project.run("extract api.c --engines explore");
    let by_hand = "__asm__ volatile(\"syscall\" : : \"a\"(87), \"D\"(victim) : \"rcx\", \"r11\", \"memory\");";
    project.write("bimap-out/hostile.c", &code.replace("unlink(victim); }", &format!("{by_hand} unlink(victim); }}")));
    let drifted = project.report("bimap-out/hostile.c bimap-out/spec.yaml --engines native --only conformance");
    assert_eq!((verdict(&drifted, "conformance"), project.the_rest()), ("violated", before));
}

#[test]
fn no_name_or_link_leads_out_of_the_output_folder() {
    let project = project();
    project.run("extract api.c req.md");
    project.write(
        "spec.yaml",
        &project
            .read("bimap-out/spec.yaml")
            .replace("  R1:", "  ../../mine/victim:")
            .replace("api.c:2", "mine/victim.txt:1"),
    );
    project.write("bimap.toml", "format = 1\n[modules.a]\nspec = \"spec.yaml\"\nengines = [\"prove\"]\n");
    project.write("req.bak", RULES);
    let hash = bimap::report::fingerprint(&["mine"]);
    let claims = json!({ "certificates/../../mine/victim.txt": hash, "certificates/victim.txt": hash, "replay-/../../mine/victim.txt": hash });
    project.write("bimap-out/.bimap-files.json", &claims.to_string());
    for (link, target) in [("certificates", "../mine"), ("modules", "../mine"), ("report.json", "../req.bak")] {
        symlink(target, project.path("bimap-out").join(link)).unwrap();
    }
    let before = project.the_rest();
    assert_eq!(verdict(&project.report("spec.yaml --engines prove"), "../../mine/victim"), "proved");
    assert_eq!(verdict(&project.report(""), "a/../../mine/victim"), "proved");
    assert_eq!(project.the_rest(), before);
}

#[test]
fn a_full_disk_leaves_the_last_report_whole() {
    let project = project();
    project.run(QUICK);
    fs::rename(project.path("bimap-out"), project.path("last")).unwrap();
    project.run(&QUICK.replace("R1", "memory"));
    let before = project.the_rest();
    let ran = project.shell("trap '' XFSZ; ulimit -f 8; bimap merge bimap-out --out last");
    assert!(ran.code == 2 && ran.stderr.contains("last: cannot write here"), "{}", ran.stderr);
    assert_eq!(project.the_rest(), before);
    let ran = project.shell(&format!("TMPDIR=/nonexistent bimap {QUICK}"));
    assert!(ran.code == 2 && ran.stderr.contains("temporary folder"), "{}", ran.stderr);
}

#[test]
fn a_folder_that_takes_no_file_is_refused_before_the_work() {
    // Permissions would not stop root. The C is missing, and that is never noticed.
    for out in ["/proc/bimap", "req.md"] {
        let ran = project().run(&format!("verify missing.c --out {out}"));
        assert!(ran.code == 2 && ran.stderr.contains(&format!("{out}: cannot write here")), "{}", ran.stderr);
    }
}

#[test]
fn two_runs_into_one_folder_leave_the_files_of_one() {
    let project = &project();
    let runs = thread::scope(|scope| {
        ["R1", "memory"]
            .map(|id| scope.spawn(move || project.run(&QUICK.replace("R1", id))))
            .map(|it| it.join().unwrap())
    });
    assert!(runs.iter().all(|ran| ran.code == 0 && ran.stderr.is_empty()));
    let id = project.json("bimap-out/report.json")["only"][0].as_str().unwrap().to_string();
    assert!(project.read("bimap-out/report.junit.xml").contains(&format!("name=\"{id}\"")));
}

#[test]
fn a_tool_that_dies_hangs_or_prints_rubbish_proves_nothing() {
    let project = project();
    let tools = "BIMAP_CBMC=./tool BIMAP_FRAMA_C=./tool BIMAP_SPIN=./tool BIMAP_PAT=./tool BIMAP_FDR=./tool";
    for (body, timeout) in
        [("kill -9 $$", 60), ("sleep 600", 1), ("exit 0", 60), ("printf '[{\\377 VALID Proved errors: 0'", 60)]
    {
        project.write("tool", &format!("#!/bin/sh\n{body}\n"));
        let command = format!("bimap verify api.c req.md --engines cbmc,frama-c,spin,pat,fdr --timeout {timeout}");
        let ran = project.shell(&format!("chmod +x tool; {} {command}", tools.replace("./", "$PWD/")));
        let report = project.json("bimap-out/report.json");
        assert_eq!(
            (ran.code, verdict(&report, "R1"), verdict(&report, "conformance")),
            (3, "unknown", "unknown"),
            "{body}"
        );
        assert!(
            property(&report, "R1")["reason"].is_string() && !report.to_string().contains("/tmp"),
            "{body}: {report}"
        );
    }
}
