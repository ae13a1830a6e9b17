//! The commands that the docs and the CI examples show.
//!
//! A block marked `title=PATH` is saved under that path. In a `console` block, each line after `$ ` is run, and the
//! lines below it are what it prints, with `...` for any that are left out.

use std::fs;

use itertools::Itertools;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use serde_json::Value;

use crate::{common::Project, project::gateway};

fn prints(shown: &[&str], printed: &[&str]) -> bool {
    match shown {
        [] => printed.is_empty(),
        ["...", rest @ ..] => (0..=printed.len()).any(|skipped| prints(rest, &printed[skipped..])),
        [first, rest @ ..] => printed.first().is_some_and(|it| it.trim() == *first) && prints(rest, &printed[1..]),
    }
}

fn follow(page: &str, project: &Project) {
    let (text, mut commands) = (fs::read_to_string(page).unwrap(), 0);
    for pair in Parser::new(&text).tuple_windows() {
        let (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))), Event::Text(block)) = pair else { continue };
        if let Some((_, path)) = kind.split_once(" title=") {
            project.write(path, &block);
        } else if &*kind == "console" {
            let lines = block.lines().collect_vec();
            let turns = lines.chunk_by(|_, next| !next.starts_with("$ ")).collect_vec();
            let script = turns.iter().map(|turn| format!("{}; code=$?; printf '\\0'; (exit $code)\n", &turn[0][2..]));
            let ran = project.shell(&format!("exec 2>&1\n{}", String::from_iter(script)));
            for (turn, printed) in turns.iter().zip_eq(ran.stdout.split_terminator('\0')) {
                let shown = turn[1..].iter().map(|line| line.trim()).collect_vec();
                assert!(prints(&shown, &printed.lines().collect_vec()), "{page}: {} prints\n{printed}", turn[0]);
                commands += 1;
            }
        }
    }
    assert!(commands > 0, "{page}");
}

/// A folder with the examples where a checkout has them.
fn checkout() -> Project {
    let project = Project::example("");
    project.shell("mkdir .examples && mv * .examples && mv .examples examples");
    project
}

#[test]
fn the_readme_is_true() {
    follow("README.md", &checkout());
}

#[test]
fn the_page_on_time_is_true() {
    follow("docs/over-time.md", &checkout());
}

#[test]
fn the_pages_on_hints_and_lists_are_true() {
    ["docs/guiding.md", "docs/lists.md"].into_iter().for_each(|page| follow(page, &checkout()));
}

#[test]
fn the_tutorial_leads_to_a_gate() {
    let project =
        Project::new(&[("third_party/bimap/examples/ci/github.yml", include_str!("../examples/ci/github.yml"))]);
    follow("docs/tutorial.md", &project);
    assert!(project.has(".github/workflows/bimap.yml"));
}

#[test]
fn the_page_on_ci_is_true() {
    let project = checkout();
    follow("docs/ci.md", &project);
    let report = project.read("examples/gateway/build/bimap-out/report.json");
    assert!(report.contains("stats/data-race") && !report.contains(project.0.path().to_str().unwrap()));
}

#[test]
fn the_ci_jobs_report_and_gate() {
    let project = gateway();
    project.edit("bimap.toml", "[\"builtin\"]", "[\"prove\", \"explore\"]");
    let step = |arguments: &str| {
        let script = fs::canonicalize("tools/github-step").unwrap();
        let files = "BIMAP_OUT=out GITHUB_STEP_SUMMARY=summary GITHUB_OUTPUT=outputs";
        project.shell(&format!(": >outputs; BIMAP_ARGUMENTS='{arguments}' {files} {}", script.display()))
    };
    let ran = step("verify --only retry");
    assert!(ran.code == 1 && ran.stdout.contains("\n::error file=src/retry.c,line=10,"), "{}", ran.stdout);
    assert!(project.read("outputs") == "verdict=fail\n" && project.read("summary").contains("retry/overflow"));
    assert_eq!((step("verify $(false).c").code, &*project.read("outputs")), (2, ""));

    let jobs: Value = serde_saphyr::from_str(include_str!("../examples/ci/gitlab.yml")).unwrap();
    let run = |job: &str| {
        project.shell(&jobs[job]["script"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).join(" && "))
    };
    assert_eq!([run("bimap").code, run("bimap-gate").code], [0, 1]);
    assert!(
        jobs["bimap"]["artifacts"]["reports"].as_object().unwrap().values().all(|it| project.has(it.as_str().unwrap()))
    );
}

#[test]
fn the_shell_and_the_manual_page_know_every_command() {
    let project = Project::new(&[]);
    let complete =
        "source <(bimap completions bash); COMP_WORDS=(bimap verify --sh); COMP_CWORD=2; _bimap bimap --sh verify";
    assert_eq!(project.shell(&format!("{complete}; echo $COMPREPLY")).stdout, "--shard\n");
    let page = project.shell("bimap man | groff -man -Tascii -P-cbou -ww");
    let listed = fs::read_to_string("docs/commands.md").unwrap();
    let help = project.run("--help").stdout;
    let words = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for command in words.filter_map(|line| line.split_whitespace().next()).filter(|it| *it != "help") {
        assert!([&page.stdout, &listed].iter().all(|it| it.contains(&format!("bimap {command}"))), "{command}");
    }
    for option in help.split_whitespace().filter(|it| it.starts_with("--") && !["--help", "--version"].contains(it)) {
        assert!(page.stdout.contains(option) && listed.contains(option), "{option}");
    }
    assert!(page.stderr.is_empty() && help.contains("Examples:"), "{}", page.stderr);
}
