//! SARIF 2.1.0, within GitHub's own rules and limits.

use indexmap::IndexMap;
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::MAX_MESSAGE_LENGTH;
use crate::report::{
    Excerpts, Report, Source,
    excerpts::content,
    problems::{Kind, Problem},
    text::shortened,
};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
const MAX_RESULTS: usize = 5_000;
const MAX_STEPS: usize = 1_000;
/// Of all results together, which keeps the file below the 10 MB that GitLab reads.
const MAX_STEPS_IN_ALL: usize = 8_000;
const MAX_PARTIES: usize = 99;

pub fn render(report: &Report, problems: &[Problem], excerpts: &Excerpts) -> String {
    let listed = &problems[..problems.len().min(MAX_RESULTS)];
    let mut rules = IndexMap::<_, Vec<_>>::new();
    let mut steps_left = MAX_STEPS_IN_ALL;
    let results = listed.iter().map(|problem| {
        let entry = rules.entry(problem.rule());
        let mut result = result(problem, entry.index(), excerpts);
        entry.or_default().push(problem);
        let steps = problem.steps().count().min(MAX_STEPS);
        if (1..=steps_left).contains(&steps) {
            steps_left -= steps;
            result["codeFlows"] = json!([{ "threadFlows": thread_flows(problem, excerpts) }]);
        }
        result
    });
    let results = results.collect_vec();
    let is_whole = !report.interrupted && report.modules.iter().all(|it| it.unchecked.is_none());
    let left_out = (listed.len() < problems.len()).then(|| {
        json!({ "level": "warning", "message": message(&format!("Only the worst {MAX_RESULTS} problems are listed.")) })
    });
    let driver = json!({
        "name": "bimap",
        "semanticVersion": env!("CARGO_PKG_VERSION"),
        "rules": rules.values().map(|problems| rule(problems)).collect_vec(),
    });
    let run = json!({
        "tool": { "driver": driver },
        "invocations": [{ "executionSuccessful": is_whole, "toolExecutionNotifications": Vec::from_iter(left_out) }],
        "columnKind": "utf16CodeUnits",
        "results": results,
    });
    format!("{}\n", json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] }))
}

fn rule(problems: &[&Problem]) -> Value {
    let (first, property) = (problems[0], problems[0].property());
    let (title, help) = match first.kind {
        Kind::Violated => (
            &*property.text,
            "The run that is shown violates this property. Fix the code or the requirement, or excuse the finding in the baseline, with a reason.",
        ),
        Kind::Contradicted => {
            ("Two engines contradict each other.", "One of them is at fault, so the verdict cannot be trusted.")
        }
        Kind::Fallen => (
            "A property that was proved no longer is.",
            "`bimap explain` shows what stands in the way of a proof. If that is accepted, update the baseline.",
        ),
        Kind::Undecided => {
            ("A required property is not decided.", "The message gives the reason. `bimap explain` says more.")
        }
    };
    let title = Some(title).filter(|it| !it.trim().is_empty()).unwrap_or(first.rule());
    let mut rule = json!({
        "id": first.rule(),
        "shortDescription": message(&shortened(title, 200)),
        "fullDescription": message(&shortened(title, 500)),
        "help": message(help),
        "defaultConfiguration": { "level": level(first) },
        "properties": { "tags": ["correctness"], "precision": "very-high" },
    });
    if first.kind == Kind::Violated {
        let numbers = problems.iter().flat_map(|it| it.finding).flat_map(|it| &it.cwe).sorted().dedup();
        // GitHub reads the first form, and GitLab the second.
        let tags = numbers.flat_map(|number| [format!("external/cwe/cwe-{number:03}"), format!("cwe-{number}")]);
        rule["properties"]["tags"] =
            ["security".into()].into_iter().chain(tags.sorted_by_key(|it| it.starts_with("cwe"))).collect();
        rule["properties"]["security-severity"] = format!("{:.1}", first.severity()).into();
    }
    rule
}

fn level(problem: &Problem) -> &'static str {
    if problem.fails() { "error" } else { "warning" }
}

fn result(problem: &Problem, rule: usize, excerpts: &Excerpts) -> Value {
    let parties = problem.parties().into_iter().take(MAX_PARTIES).zip(1..).map(|(line, id)| {
        let said = message(&format!("{}: {}", line.thread, line.text));
        json!({ "id": id, "physicalLocation": place(&line.source, excerpts), "message": said })
    });
    json!({
        "ruleId": problem.rule(),
        "ruleIndex": rule,
        "level": level(problem),
        "message": message(&problem.sentence()),
        "locations": [{ "physicalLocation": place(&problem.source, excerpts) }],
        "relatedLocations": parties.collect_vec(),
        // GitHub's uploader fills in the one key that GitHub reads.
        "partialFingerprints": { "bimap/v1": problem.fingerprint() },
    })
}

/// GitHub ignores `executionOrder`, so each message has its step's number too.
fn thread_flows(problem: &Problem, excerpts: &Excerpts) -> Vec<Value> {
    let mut threads = IndexMap::<_, Vec<_>>::new();
    let left_out = problem.steps().count().saturating_sub(MAX_STEPS);
    for (line, number) in problem.steps().zip(1..).skip(left_out) {
        let said = message(&format!("{number}. {}: {}", line.thread, line.text));
        let location = json!({ "physicalLocation": place(&line.source, excerpts), "message": said });
        threads.entry(&line.thread).or_default().push(json!({ "executionOrder": number, "location": location }));
    }
    threads
        .into_iter()
        .map(|(thread, steps)| json!({ "id": thread, "message": message(thread), "locations": steps }))
        .collect()
}

fn place(source: &Source, excerpts: &Excerpts) -> Value {
    let text = excerpts.line(source).unwrap_or_default();
    let [start, end] = [content(text).start, content(text).end].map(|byte| 1 + text[..byte].encode_utf16().count());
    let (line, uri) =
        (source.line.max(1), utf8_percent_encode(excerpts.path_in_repository(source), ENCODED).to_string());
    json!({
        "artifactLocation": { "uri": uri, "uriBaseId": "%SRCROOT%" },
        "region": { "startLine": line, "startColumn": start, "endLine": line, "endColumn": end.max(start + 1) },
    })
}

/// Braces would be placeholders, and `[a](b)` a link.
fn message(text: &str) -> Value {
    json!({ "text": shortened(text, MAX_MESSAGE_LENGTH).replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}
