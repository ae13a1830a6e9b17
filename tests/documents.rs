//! What bimap says of a document as a whole, and the one that it drafts.

use std::fs;

use crate::common::{Project, verdict};
use itertools::Itertools;
use serde_json::{Value, json};

const TANK: &str = "static int level, alarms;

int fill(int amount) {
    if (amount <= 0) return -1;
    if (amount > 10 - level) return -2;
    level += amount;
    return 0;
}

void drain(void) { level = 0; }
int alarm_count(void) { return alarms; }
";

fn tank(rules: &[&str]) -> Value {
    let items = rules.iter().zip(1..).map(|(rule, number)| format!("- R{number}: {rule}\n")).join("");
    let document = format!("{items}\n# Assumptions\n\n- Calls are never concurrent.\n");
    Project::new(&[("api.c", TANK), ("req.md", &document)]).report("api.c req.md --engines prove,explore")
}

#[test]
fn a_contradiction_comes_with_the_call_that_shows_it() {
    let call = |rules: [&str; 2]| {
        let report = tank(&rules);
        let found = report["contradictions"].as_array().unwrap().iter().exactly_one().unwrap().clone();
        assert_eq!((&found["ids"], &report["verdict"]), (&json!(["R1", "R2"]), &json!("fail")), "{rules:?}");
        found["call"].as_str().unwrap_or("none").to_string()
    };
    let results = ["If `amount` is at most 0, `fill` shall return -1.", "If `amount` is 0, `fill` shall return 0."];
    assert_eq!(call(results), "`fill(0)`");
    let limit = ["`level` shall never exceed 10.", "If `amount` is 11, `fill` shall increase `level` by `amount`."];
    assert_eq!(call(limit), "`fill(11)` with level = 0");
    let trend = ["`level` shall never decrease.", "`drain` shall set `level` to 0."];
    assert!(call(trend).starts_with("`drain()` with level = "));
    assert_eq!(call(["`level` shall never exceed 10.", "It shall be possible that `level == 11`."]), "none");
}

#[test]
fn a_bug_is_no_contradiction() {
    let report = tank(&[
        "`level` shall never exceed 9.",
        "If `amount` is 0, `fill` shall return 0.",
        "If `amount` is negative, `fill` shall return -1.",
        "If `fill` returns 0, it shall increase `level` by `amount`.",
        "`drain` shall ensure `level == 1 && level == 2`.",
    ]);
    assert_eq!(
        ["R1", "R2", "R3", "R4", "R5"].map(|id| verdict(&report, id)),
        ["violated", "violated", "proved", "proved", "violated"]
    );
    assert_eq!(report["contradictions"], json!([]));
}

#[test]
fn functions_and_cases_that_no_rule_constrains_are_listed() {
    let gaps = |rules: &[&str]| {
        let report = tank(rules);
        let gaps = report["unconstrained"].as_array().unwrap().iter();
        gaps.map(|it| format!("{} {} {}", it["function"].as_str().unwrap(), it["line"], it["call"].is_string()))
            .collect_vec()
    };
    let refusal = "If `amount` is at most 0, `fill` shall return -1.";
    assert_eq!(gaps(&[refusal]), ["fill 5 true", "fill 7 true", "drain 10 false", "alarm_count 11 false"]);
    assert_eq!(gaps(&[refusal, "`level` shall never exceed 10."]), ["fill 5 true", "alarm_count 11 false"]);
    let all = [
        "`fill` shall return a value that is at most 0.",
        "`drain` shall set `level` to 0.",
        "`alarm_count` shall return 0.",
    ];
    assert_eq!(gaps(&all), [""; 0]);
}

#[test]
fn assumptions_that_allow_no_run_make_the_rules_vacuous() {
    let code = "static int x;\nint x_init(int n) { x = n; return 1; }\nint get(void) { return x; }\n";
    for assumption in [
        "`x_init` is called once before any other function and returns 0.",
        "`x_init` is called only when `n > 1 && n < 1`.",
    ] {
        let document =
            format!("- R1: `x` shall never change.\n- R2: `get` shall return `x`.\n# Assumptions\n- {assumption}");
        let report = Project::new(&[("api.c", code), ("req.md", &document)]).report("api.c req.md --engines builtin");
        assert_eq!([verdict(&report, "R1"), verdict(&report, "R2")], ["vacuous"; 2], "{assumption}");
        assert_eq!(report["verdict"], "inconclusive");
    }
}

fn draft(project: &Project, name: &str) -> String {
    fs::read_to_string(project.path("bimap-out").join(name)).unwrap()
}

#[test]
fn a_draft_reads_back_and_holds() {
    let sources = [
        ("crowdfund", include_str!("../examples/crowdfund/src/api.c")),
        ("broken", include_str!("../examples/crowdfund/broken/api.c")),
        ("heap", include_str!("verdicts/watch-heap.c")),
    ];
    for (name, code) in sources {
        let project = Project::new(&[("api.c", code)]);
        assert_eq!(project.run("init api.c").code, 0);
        insta::assert_snapshot!(name, draft(&project, "req.md"));
        let report = project.report("api.c bimap-out/req.md --engines prove,explore --out again");
        let stated = report["properties"].as_array().unwrap().iter().filter(|it| it["source"].is_object());
        assert!(
            stated.map(|it| it["verdict"].as_str().unwrap()).all(|it| ["proved", "bounded", "unknown"].contains(&it)),
            "{name}"
        );
        assert!(report["assumptions"].as_array().unwrap().iter().all(|it| it["stated"] == true), "{name}");
    }
}

#[test]
fn a_draft_never_replaces_what_someone_wrote() {
    let project = Project::new(&[("api.c", TANK), ("req.md", "mine")]);
    let written = |arguments: &str| project.run(arguments).stdout.split(' ').nth(1).unwrap().to_string();
    assert_eq!([written("init api.c"), written("init api.c")], ["bimap-out/req.md"; 2]);
    project.write("bimap-out/req.md", "reviewed");
    assert_eq!((written("init api.c"), draft(&project, "req.md")), ("bimap-out/req-2.md".into(), "reviewed".into()));
    assert_eq!((written("init api.c --out ."), draft(&project, "../req.md")), ("./req-2.md".into(), "mine".into()));
    assert!(project.run("init api.c req.md").stderr.contains("req.md: `init` reads only C"));
}

#[test]
fn a_reviewed_spec_keeps_what_its_rules_watch() {
    let document = "- R1: If `send` fails, `post` shall change nothing.\n- R2: `post` shall call `send` with `value`.\n\
        # Glossary\n| term | meaning | function |\n|---|---|---|\n| fails | `result < 0` | `send` |\n";
    let code = include_str!("verdicts/watch-errors.c");
    let project = Project::new(&[
        ("api.c", code),
        ("req.md", &format!("{document}# Assumptions\nCalls are never concurrent.\n")),
    ]);
    assert_eq!(project.run("extract api.c req.md --out reviewed").code, 0);
    let report = project.report("api.c reviewed/spec.yaml --engines builtin,cbmc");
    assert_eq!(["R1", "R2", "conformance"].map(|id| verdict(&report, id)), ["proved", "violated", "bounded"]);
    project.write("api.c", &code.replace("sent < 0", "sent < -1"));
    assert_eq!(verdict(&project.report("api.c reviewed/spec.yaml --engines builtin"), "conformance"), "violated");
}

#[test]
fn the_code_side_does_not_vouch_for_a_rule_about_locks() {
    let document = "R1: `count` shall be accessed only while `outer` is held.";
    let project = Project::new(&[("api.c", include_str!("verdicts/watch-locks.c")), ("req.md", document)]);
    let report = project.report("api.c req.md --engines cbmc,frama-c --only R1");
    assert_eq!(verdict(&report, "R1"), "unknown");
    assert!(report["engines"].as_array().unwrap().iter().all(|it| it["failure"].is_null()), "{}", report["engines"]);
}

#[test]
fn c_is_read_in_any_encoding_and_under_any_name() {
    let document = "R1: `level` shall never exceed `MOST`.\n# Assumptions\nCalls are never concurrent.";
    let project = Project::new(&[("需求/文档.md", document)]);
    let wide = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    fs::write(project.path("需求/most.h"), wide("#define MOST 10 /* 上限 */\r\n")).unwrap();
    let code = format!("#include \"most.h\"\n{TANK}");
    for bytes in [wide(&code), [b"/* \xc4\xe3\xba\xc3 caf\xe9 */ ", code.as_bytes()].concat()] {
        fs::write(project.path("需求/接口.c"), bytes).unwrap();
        let report = project.report("需求/接口.c 需求/文档.md --engines builtin");
        assert_eq!((verdict(&report, "R1"), &report["verdict"]), ("proved", &json!("pass")));
    }
}

#[test]
fn a_lead_in_that_narrows_an_assumption_is_not_dropped() {
    let code = "#include <stdlib.h>\nvoid f(void) { free(malloc(1)); }\nvoid g(void) { free(malloc(1)); }\n";
    let document = "# Assumptions\n\nFor `f`:\n\n- Allocation never fails.\n";
    let project = Project::new(&[("api.c", code), ("req.md", document)]);
    let report = project.report("api.c req.md --engines explore");
    let unread = report["properties"].as_array().unwrap().iter().filter(|it| it["verdict"] == "unread");
    assert_eq!(Vec::from_iter(unread.map(|it| &it["text"])), ["For `f`:"]);
}
