//! Projects, baselines and shards.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::common::{Project, property, verdict};

const FORMS: [&str; 9] = [
    "report.json",
    "report.html",
    "report.md",
    "report.sarif",
    "report.junit.xml",
    "summary.md",
    "gl-code-quality-report.json",
    "github-annotations.txt",
    "baseline.toml",
];

/// The example, with no need of CMake.
pub fn gateway() -> Project {
    let project = Project::example("gateway");
    let compiled = "include = [\"include\"]\ndefine = [\"MAX_SESSIONS=64\"]";
    project.edit("bimap.toml", "compile_commands = \"build/compile_commands.json\"", compiled);
    project
}

impl Project {
    fn adopt(&self, arguments: &str) {
        self.report(arguments);
        self.write("baseline.toml", &self.read("bimap-out/baseline.toml"));
    }

    /// What a CI service is told of.
    fn alerts(&self) -> Vec<String> {
        let entries = self.json("bimap-out/gl-code-quality-report.json");
        entries.as_array().unwrap().iter().map(|it| it["description"].as_str().unwrap().into()).collect()
    }
}

fn library(code: &str, rules: &str) -> Project {
    Project::new(&[("api.c", code), ("req.md", rules)])
}

const LONE: &str = "api.c req.md --engines prove,explore";
const GATED: &str = "api.c req.md --engines prove,explore --baseline baseline.toml";

#[test]
fn a_project_is_adopted_and_a_new_race_alone_fails_it_in_one_job_or_several() {
    let project = gateway();
    project.adopt("");
    assert_eq!(
        project.alerts().iter().map(|it| it.split(' ').next().unwrap()).collect_vec(),
        ["stats/data-race", "retry/overflow"]
    );
    project.edit("bimap.toml", "format = 1", "format = 1\nbaseline = \"baseline.toml\"");
    project.edit("baseline.toml", "Known when the baseline was made; not yet reviewed.", "Callers pass small numbers.");
    project.edit("src/stats.c", "void stats_count", "\n\n/* Moved down. */\nvoid stats_count");
    project.edit("src/retry.c", "return 0;", "return 1;");

    let green = project.report("");
    assert_eq!((&green["verdict"], project.alerts().len()), (&json!("pass"), 0));
    assert_eq!(property(&green, "retry/overflow")["findings"][0]["excused"], "Callers pass small numbers.");
    assert_eq!(
        ["retry/T1", "retry/memory", "sessions/S1", "stats/memory"].map(|id| verdict(&green, id)),
        ["bounded", "bounded", "proved", "proved"]
    );
    assert!(project.read("bimap-out/baseline.toml").contains("Callers pass small numbers."));
    assert!(project.run("explain sessions/S1").stdout.contains("modules/sessions/certificates/"));

    project
        .write("src/stats.c", &(project.read("src/stats.c") + "int stats_is_idle(void) { return requests == 0; }\n"));
    assert_eq!(project.report("")["verdict"], "fail");
    let alert = project.alerts().into_iter().exactly_one().unwrap();
    assert!(alert.starts_with("stats/data-race violated: data race on `requests`: `stats_is_idle` reads"), "{alert}");

    assert_eq!(
        [1, 2].map(|index| project.run(&format!("verify --shard {index}/2 --out {index} --jobs 1")).code),
        [1, 0]
    );
    assert_eq!(project.run("merge 2/report.json 1 --out merged").code, 1);
    for form in FORMS {
        assert_eq!(project.read(&format!("merged/{form}")), project.read(&format!("bimap-out/{form}")), "{form}");
    }

    assert_eq!(
        [project.run("merge 2/report.json").code, project.run("merge 2/report.json --report-only").code],
        [3, 0]
    );
    let partial = project.json("bimap-out/report.json");
    assert_eq!((verdict(&partial, "stats/data-race"), &partial["missing_shards"]), ("unknown", &json!([1])));
    assert_eq!(project.run("verify --shard 4/4 --out 4").code, 0);
    assert_eq!(project.run("merge 4/report.json").code, 3);
    project.write("cut/report.json", &project.read("2/report.json")[..500]);
    for (reports, cause) in [
        ("2 2", "and so is"),
        ("1 4", "not a shard of the same run"),
        ("1 merged", "not a shard of the same run"),
        ("merged merged", "is no shard"),
        ("1 cut", "cut/report.json:"),
        ("1 3/report.json", "no report"),
    ] {
        let ran = project.run(&format!("merge {reports}"));
        assert!(ran.code == 2 && ran.stderr.contains(cause), "{reports}: {}", ran.stderr);
    }
}

#[test]
fn shards_of_different_code_are_not_merged() {
    let modules = "format = 1\n[defaults]\nsources = [\"api.c\"]\nengines = [\"prove\"]\n[modules.a]\n[modules.b]\n";
    let project = Project::new(&[("bimap.toml", modules), ("api.c", "int one(void) { return 1; }")]);
    project.run("verify --shard 1/2 --out 1");
    project.edit("api.c", "1;", "2;");
    project.run("verify --shard 2/2 --out 2");
    assert!(project.run("merge 1 2").stderr.contains("another version of api.c"));
}

#[test]
fn a_lost_proof_fails_and_a_mended_finding_is_stale() {
    let code = "static unsigned level;\nint share(int parts) { return 100 / (parts & 7); }\n";
    let fill = "void fill(void) { if (level < 9) level++; }\n";
    let rules = "- R1: `level` shall never exceed 9.\n\n# Assumptions\n\n- Calls are never concurrent.\n";
    let project = library(&format!("{code}{fill}"), rules);
    project.adopt(LONE);
    project.edit("api.c", "& 7)", "& 7 | 1)");
    let gated = "api.c req.md --engines builtin --baseline baseline.toml";
    let mended = project.report(gated);
    assert_eq!(
        (&mended["verdict"], &mended["stale"]["finding"][0]["property"]),
        (&json!("pass"), &json!("division-by-zero"))
    );
    assert!(!project.read("bimap-out/baseline.toml").contains("[[finding]]"));
    let narrow = project.report(&format!("{gated} --only R1"));
    assert_eq!((&narrow["stale"], narrow["unverified"]["finding"].as_array().unwrap().len()), (&json!({}), 1));

    project.adopt(LONE);
    let searched = project.report("api.c req.md --engines explore,native --baseline baseline.toml");
    assert_eq!((verdict(&searched, "R1"), &property(&searched, "R1")["fallen"]), ("bounded", &json!(true)));
    assert!(searched["verdict"] == "fail" && project.alerts()[0].contains("it was proved, and is now bounded"));
    project.edit("req.md", "exceed 9.", "exceed 9. (informal)");
    assert!(project.report(gated)["verdict"] == "fail" && project.alerts()[0].ends_with("is now informal"));
}

#[test]
fn a_known_finding_hides_no_new_one_of_its_property() {
    let locks = "#include <pthread.h>\nstatic pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER, c = PTHREAD_MUTEX_INITIALIZER;
        #define NEST(name, x, y) void name(void) { pthread_mutex_lock(&x); pthread_mutex_lock(&y); pthread_mutex_unlock(&y); pthread_mutex_unlock(&x); }\n";
    let serial = "- R1: `n` shall never exceed 5.\n\n# Assumptions\n\n- Calls are never concurrent.\n";
    for (id, old, new, rules) in [
        ("data-race", "static int n[4]; void set(unsigned i) { n[i % 4] = 1; }", "int get(void) { return n[0]; }", ""),
        ("deadlock", &format!("{locks}NEST(ab, a, b) NEST(ba, b, a)"), "NEST(bc, b, c) NEST(cb, c, b)", ""),
        (
            "overflow",
            "int next(int x) { return x + 1; }",
            "int odd(int x) { return x % 1000003 == 77 ? x * 2 : 0; }",
            "",
        ),
        (
            "memory",
            "#include <stdlib.h>\nint one(void) { return !malloc(1); }",
            "int two(void) { return !malloc(2); }",
            "",
        ),
        ("R1", "static int n; void six(void) { n = 6; }", "void up(void) { if (n < 9) n += 2; }", serial),
    ] {
        let project = library(old, rules);
        let documents = if rules.is_empty() { "" } else { "req.md" };
        let arguments = format!("api.c {documents} --engines prove,explore --only {id}");
        project.adopt(&arguments);
        let gated = format!("{arguments} --baseline baseline.toml");
        assert_eq!(project.report(&gated)["verdict"], "pass", "{id}");
        project.write("api.c", &format!("\n{old}\n{new}"));
        let report = project.report(&gated);
        assert_eq!(
            (&report["verdict"], project.alerts().len(), &report["stale"]),
            (&json!("fail"), 1, &json!({})),
            "{id}"
        );
    }
}

#[test]
fn only_a_person_excuses_what_is_undecided() {
    let project = library("int one(void) { return 1; }", "- R1: `one` shall feel quick.\n");
    let [lone, gated] = [LONE, GATED].map(|arguments| format!("{arguments} --only R1"));
    project.adopt(&lone);
    assert_eq!(project.report(&gated)["verdict"], "inconclusive");
    let text = project.read("baseline.toml");
    let (head, offered) = text.split_at(text.find("# [[undecided]]").unwrap());
    project.write("baseline.toml", &format!("{head}{}", offered.replace("# ", "")));
    let report = project.report(&gated);
    assert_eq!((&report["verdict"], verdict(&report, "R1")), (&json!("pass"), "unread"));

    let in_place = project.read("bimap-out/baseline.toml") + "# mine\n";
    project.write("bimap-out/baseline.toml", &in_place);
    assert_eq!(project.report(&format!("{lone} --baseline bimap-out/baseline.toml"))["verdict"], "pass");
    assert!(project.read("bimap-out/baseline.toml") == in_place && project.has("bimap-out/baseline-next.toml"));
}

#[test]
fn drift_is_told_by_function_and_case() {
    let project = Project::example("crowdfund");
    project.run("extract src/api.c req.md");
    project.write("spec.yaml", &project.read("bimap-out/spec.yaml"));
    project.edit("src/api.c", "raised += value;", "raised += value + 1;");
    project.edit("src/api.c", "value > raised", "value >= raised");
    let ran = project.run("verify spec.yaml --engines builtin --only conformance");
    assert_eq!(ran.code, 1);
    insta::assert_snapshot!("drift", ran.stdout.lines().filter(|line| line.contains("= changed")).join("\n"));
    assert!(!project.read("bimap-out/baseline.toml").contains("conformance"));
}

#[test]
fn drift_into_a_fault_or_into_what_is_not_modelled_shows_in_conformance_alone() {
    let code = "static int cells[4];\nint get(unsigned at) { return at < 4 ? cells[at] : 0; }\n";
    let project = Project::new(&[("api.c", code)]);
    project.run("extract api.c --out reviewed");
    for (test, expected) in [("at < 4 || at == 77777", "violated"), ("at < 4 && (at * 0.1 < 1)", "unknown")] {
        project.write("api.c", &code.replace("at < 4", test));
        let report = project.report("reviewed/spec.yaml --engines prove,explore --only conformance");
        assert_eq!(verdict(&report, "conformance"), expected, "{report}");
        assert!(report.to_string().contains("api.c:2") || expected == "violated");
    }
}

#[test]
fn a_module_that_cannot_be_read_leaves_the_others_their_verdicts() {
    let modules = "\u{feff}format = 1\r\n[defaults]\r\nengines = [\"prove\"]\r\n[modules.good]\r\nsources = [\"src/g*.c\"]\r\n[modules.bad]\r\nsources = [\"src/bad.c\"]\r\n";
    let project = Project::new(&[
        ("my lib/all.toml", modules),
        ("my lib/src/good.c", "int one(void) { return 1; }"),
        ("my lib/src/bad.c", "\nint two("),
    ]);
    let ran = project.shell("bimap verify 'my lib/all.toml' --report-only");
    assert!(ran.code == 2 && ran.stderr.contains("bad: error: my lib/src/bad.c:2"), "{}", ran.stderr);
    let report = project.json("bimap-out/report.json");
    assert_eq!((verdict(&report, "good/memory"), verdict(&report, "bad/memory")), ("proved", "unknown"));
    assert!(report["verdict"] == "inconclusive" && project.read("bimap-out/report.junit.xml").contains("<error"));

    assert_eq!(project.shell("bimap verify 'my lib/all.toml' --only good/overflow").code, 0);
    let ids = |report: Value| report["properties"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect_vec();
    assert_eq!(ids(project.json("bimap-out/report.json")), ["good/overflow"]);
}

#[test]
fn bad_settings_are_refused_by_line() {
    let module = "format = 1\n[modules.a]\nsources = [\"api.c\"]\n";
    let entry = "format = 1\n[[finding]]\nproperty = \"memory\"\n";
    for (file, text, wanted) in [
        ("bimap.toml", "[modules.a]".to_string(), "bimap.toml: this project has no `format`"),
        ("bimap.toml", "format = 2\nnew = 1".into(), "has format 2"),
        ("bimap.toml", "format = 1".into(), "has no module"),
        (
            "bimap.toml",
            format!("{module}sorces = []"),
            "bimap.toml:4: cannot read this project: unknown field `sorces`",
        ),
        ("bimap.toml", format!("{module}api = [“f”]"), "straight quotes"),
        ("bimap.toml", format!("{module}documents = [\"*.md\"]"), "bimap.toml:2: module `a`: no file matches `*.md`"),
        ("bimap.toml", format!("{module}clients = 0"), "`clients` is from 1"),
        ("bimap.toml", format!("{module}engines = [\"cmbc\"]"), "no engine `cmbc`"),
        ("bimap.toml", format!("{module}[modules.A]"), "bimap.toml:4: module `A`: its name differs"),
        ("bimap.toml", module.replace(".a]", ".\"../up\"]"), "a name has"),
        (
            "known.toml",
            format!("{entry}fingerprint = \"12\"\nreason = \"x\""),
            "known.toml:4: cannot read this baseline: a fingerprint",
        ),
        (
            "known.toml",
            format!("{entry}fingerprint = \"0123456789abcdef\"\nreason = \" \""),
            "known.toml:5: cannot read this baseline: each entry needs a reason",
        ),
        ("known.toml", format!("{entry}fingerprint = \"0123456789abcdef\""), "missing field `reason`"),
    ] {
        let project =
            Project::new(&[("api.c", "int x;"), ("bimap.toml", module), ("known.toml", "format = 1"), (file, &text)]);
        let ran = project.run("verify --baseline known.toml");
        assert!(ran.code == 2 && ran.stderr.contains(wanted) && !project.has("bimap-out"), "{text}: {}", ran.stderr);
    }
    let project = Project::new(&[("api.c", "int x;"), ("all.toml", module)]);
    for (arguments, wanted) in
        [("", "no bimap.toml"), ("all.toml --only b/R1", "of no module"), ("all.toml --shard 3/2", "I/N")]
    {
        assert!(project.run(&format!("verify {arguments}")).stderr.contains(wanted), "{arguments}");
    }
}
