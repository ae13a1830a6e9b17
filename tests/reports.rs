//! The forms of the report, as the programs that read them need them.

use std::{env, fs, sync::LazyLock};

use itertools::Itertools;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::common::{Project, Ran, property};

pub const FILE: &str = "src/a b,%<i>é.c";
pub const MARKUP: &str = "</script><img src=x onerror=document.title=1>";

/// A deadlock, a race and a false rule, amid text that would be markup or a command in any form.
pub static HOSTILE: LazyLock<(Project, Ran)> = LazyLock::new(|| {
    let code = format!(
        "#include <pthread.h>
static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;
static int level, hits;
void up(void) {{
    pthread_mutex_lock(&a);
    pthread_mutex_lock(&b);
    level = 7;
    pthread_mutex_unlock(&b);
    pthread_mutex_unlock(&a);
}}
void down(void) {{
    pthread_mutex_lock(&b);
    pthread_mutex_lock(&a);
    level = 0;
    pthread_mutex_unlock(&a);
    pthread_mutex_unlock(&b);
}}
void hit(void) {{
\t/* 𝄞 {MARKUP} ]]> \u{1b}[31m \u{202e} ##[error] */ hits = 1;
}}
int never(unsigned char x) {{
    if (x * x == 2)
        return 1;
    return 0;
}}
"
    );
    let rules = format!(
        "- R1: `level` shall never exceed 5.\n- R2: The API shall be free of deadlock.\n\
         - R3: `hit` shall feel `{MARKUP}` | [a](http://b.c) {{0}} 100% \u{ffff} ##[error] \u{1b}[31m quick.\n"
    );
    let project = Project::new(&[(&format!("lib/{FILE}"), &code), ("lib/::error::req.md", &rules), (".git/HEAD", "")]);
    let ran = project.shell(&format!("cd lib && bimap verify \"$PWD/{FILE}\" ::error::req.md --out ../out"));
    assert_eq!(ran.code, 1, "{}", ran.stderr);
    (project, ran)
});

fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().unwrap().iter()
}

#[test]
fn the_sarif_meets_its_schema_and_githubs_rules() {
    let log = HOSTILE.0.json("out/report.sarif");
    let schema = env::home_dir().unwrap().join(".local/share/bimap/sarif-schema.json");
    let mut schema: Value =
        serde_json::from_slice(&fs::read(schema).expect("`tools/setup test` installs the schema")).unwrap();
    // Its pattern for a language, which bimap never names, has a stray bracket.
    for part in ["run", "toolComponent"] {
        schema["definitions"][part]["properties"]["language"] = json!({});
    }
    jsonschema::options().should_validate_formats(true).build(&schema).unwrap().validate(&log).unwrap();

    let run = items(&log["runs"]).exactly_one().ok().unwrap();
    let (rules, results) = (&run["tool"]["driver"]["rules"], &run["results"]);
    assert_eq!(items(results).map(|it| &it["ruleId"]).collect_vec(), ["data-race", "R1", "deadlock", "not-decided"]);
    for result in items(results) {
        let rule = &rules[result["ruleIndex"].as_u64().unwrap() as usize];
        let texts = ["shortDescription", "fullDescription", "help"].map(|key| &rule[key]["text"]);
        assert!(
            rule["id"] == result["ruleId"] && texts.iter().all(|it| (1..=1024).contains(&it.as_str().unwrap().len()))
        );
        assert_eq!(rule["properties"]["security-severity"].is_string(), result["level"] == "error");
        let (region, text) =
            (&result["locations"][0]["physicalLocation"]["region"], result["message"]["text"].as_str().unwrap());
        assert!(["startLine", "endLine", "startColumn", "endColumn"].iter().all(|key| region[key].as_u64() >= Some(1)));
        assert!(!text.contains("](") && result["partialFingerprints"]["bimap/v1"].is_string());
    }
    assert_eq!(rules[2]["properties"]["tags"], json!(["security", "external/cwe/cwe-833", "cwe-833"]));
    let place = &results[0]["locations"][0]["physicalLocation"];
    let width = HOSTILE.0.read(&format!("lib/{FILE}")).lines().nth(18).unwrap().encode_utf16().count();
    assert_eq!(place["artifactLocation"]["uri"], "lib/src/a%20b%2C%25%3Ci%3E%C3%A9.c");
    assert_eq!(place["region"], json!({ "startLine": 19, "startColumn": 2, "endLine": 19, "endColumn": width + 1 }));

    let threads = items(&results[2]["codeFlows"][0]["threadFlows"]);
    let order = threads.clone().flat_map(|it| items(&it["locations"])).map(|it| it["executionOrder"].as_u64().unwrap());
    assert!(threads.count() == 2 && order.clone().sorted().eq(1..=order.count() as u64));
}

#[test]
fn the_junit_file_has_a_test_for_each_property() {
    let (project, _) = &*HOSTILE;
    let xml = project.read("out/report.junit.xml");
    assert!(!xml.contains(['\u{1b}', '\u{ffff}']) && !xml.contains("<img"));
    let tests = quick_junit::Report::deserialize_from_str(&xml).unwrap();
    let (suite, report) = (&tests.test_suites[0], project.json("out/report.json"));
    assert!(
        suite
            .test_cases
            .iter()
            .map(|it| it.name.as_str())
            .eq(items(&report["properties"]).map(|it| it["id"].as_str().unwrap()))
    );
    assert_eq!((tests.failures, tests.errors, xml.matches("<skipped").count()), (4, 0, 1));
}

#[test]
fn gitlab_and_github_get_each_open_problem_once() {
    let (project, _) = &*HOSTILE;
    let entries = project.json("out/gl-code-quality-report.json");
    assert_eq!(items(&entries).map(|it| &it["severity"]).collect_vec(), ["critical", "critical", "critical", "minor"]);
    assert!(items(&entries).map(|it| it["fingerprint"].as_str().unwrap()).all_unique());
    assert_eq!(entries[0]["location"], json!({ "path": format!("lib/{FILE}"), "lines": { "begin": 19 } }));

    let commands = project.read("out/github-annotations.txt");
    let starts = commands.lines().map(|line| line[2..].split_once("::").unwrap().0).collect_vec();
    assert_eq!(starts[0], "error file=lib/src/a b%2C%25<i>é.c,line=19,title=bimap%3A data-race");
    assert_eq!(starts[3..], ["warning file=lib/%3A%3Aerror%3A%3Areq.md,line=3,title=bimap%3A not-decided"]);
}

#[test]
fn users_text_stays_text_and_the_machine_stays_out() {
    let (project, ran) = &*HOSTILE;
    for name in ["summary.md", "report.md"] {
        let text = project.read(&format!("out/{name}"));
        let is_markup = |it: &Event| {
            matches!(it, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. }))
        };
        assert!(
            text.contains("\\<i\\>") && !Parser::new_ext(&text, Options::ENABLE_TABLES).any(|it| is_markup(&it)),
            "{text}"
        );
    }
    let log = format!("{}{}", ran.stdout, ran.stderr);
    assert!(log.contains("hits = 1;") && !log.contains(['\u{1b}', '\u{202e}']) && !log.contains("##["), "{log}");
    assert!(log.lines().map(str::trim_start).all(|line| !line.starts_with("::") || line.starts_with("::: ")), "{log}");
    assert!(!project.read("out/report.html").contains("<img"));

    let folder = project.0.path().file_name().unwrap().to_str().unwrap();
    let files = glob::glob(&format!("{}/out/**/*.*", project.0.path().display())).unwrap().map(Result::unwrap);
    assert_eq!(
        files.filter(|file| fs::read_to_string(file).unwrap().contains(folder)).collect_vec(),
        [""; 0].map(std::path::PathBuf::from)
    );
}

#[test]
fn each_memory_error_has_its_own_weakness() {
    let code = "#include <stdlib.h>
        int null(int is_set) { int x = 0, *p = is_set ? &x : NULL; return *p; }
        int gone(void) { int *p = calloc(1, sizeof *p); if (!p) return 0; free(p); return *p; }
        int past(unsigned char i) { int *p = calloc(2, sizeof *p); if (!p) return 0; int x = p[i]; free(p); return x; }
        void twice(void) { void *p = malloc(1); free(p); free(p); }
        int lost(void) { return !malloc(1); }";
    let report = Project::new(&[("api.c", code)]).report("api.c --engines explore --only memory");
    let findings = items(&property(&report, "memory")["findings"])
        .map(|it| (it["line"].as_u64(), it["cwe"].to_string(), it["stops"] == true));
    let findings = findings.sorted().map(|(_, cwe, stops)| format!("{cwe} {stops}")).collect_vec();
    assert_eq!(findings, ["[476] true", "[416] true", "[125,787] true", "[415] true", "[401] false"]);
}

#[test]
fn a_terminal_gets_colour_and_its_own_width() {
    let (project, _) = &*HOSTILE;
    let on_terminal = |settings: &str, options: &str| {
        let command = format!(
            "stty cols 60 rows 24; cd lib; {settings} bimap merge ../out/report.json --out ../shown {options} 2>/dev/null"
        );
        project
            .shell(&format!("env -u NO_COLOR -u COLUMNS CI=true TERM=xterm script -qec '{command}' /dev/null"))
            .stdout
    };
    let is_coloured = |(settings, options)| on_terminal(settings, options).contains("\u{1b}[");
    let ways =
        [("", ""), ("NO_COLOR=1", ""), ("TERM=dumb", ""), ("", "--color never"), ("NO_COLOR=1", "--color always")];
    assert_eq!(ways.map(is_coloured), [true, false, false, false, true]);
    let shown = on_terminal("NO_COLOR=1", "");
    assert!(
        shown.contains("violated[deadlock, R2]") && shown.lines().all(|line| line.chars().count() <= 60),
        "{shown}"
    );
    assert_eq!(project.shell("bimap merge out/report.json --out piped | true; echo ${PIPESTATUS[0]}").stdout, "1\n");
}

#[test]
fn a_long_run_shows_its_progress_on_a_terminal_alone() {
    let modules = "format = 1\n[modules.slow]\nsources = [\"api.c\"]\nengines = [\"prove\"]\n";
    let slow = "#!/bin/sh\nsleep 1\nexec clang \"$@\"\n";
    let project = Project::new(&[("bimap.toml", modules), ("api.c", "int one(void) { return 1; }"), ("cc", slow)]);
    let start = "chmod +x cc; export BIMAP_CLANG=./cc TERM=xterm";
    assert!(
        project
            .shell(&format!("{start}; script -qec 'stty cols 80 rows 24; bimap verify' /dev/null"))
            .stdout
            .contains("0/1 modules slow")
    );
    assert_eq!(project.shell(&format!("{start}; bimap verify")).stderr, "");
}
