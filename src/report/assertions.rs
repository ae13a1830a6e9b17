//! The report of `bimap check`: one property for each assertion of a CSP# model.

use itertools::Itertools;

use super::{
    EngineRun, Evidence, Finding, Module, Property, Report, Side, TraceLine, Verdict, fingerprint,
    text::{plain, story},
};
use crate::csp::{self, Answer, Assertion, Model};

const ENGINE: &str = "explore";
/// Of a longer trace, the terminal shows so many steps at each end.
const STEPS_AT_EACH_END: usize = 100;

pub fn report(model: &Model, assertions: &[&Assertion], answers: Vec<Answer>) -> Report {
    let properties =
        assertions.iter().zip(answers).map(|(assertion, answer)| property(assertion, answer)).collect_vec();
    let sources = model.files.iter().map(ToString::to_string).collect_vec();
    let mut report = Report {
        requires_proof: true,
        modules: vec![Module { sources: sources.clone(), ..Module::default() }],
        sources,
        properties,
        engines: vec![EngineRun { name: ENGINE.into(), failure: None }],
        warnings: model.warnings.iter().map(|it| it.on_one_line()).collect(),
        ..Report::default()
    };
    report.judge();
    report
}

fn property(assertion: &Assertion, answer: Answer) -> Property {
    let verdict = match answer.verdict {
        csp::Verdict::Holds => Verdict::Proved,
        csp::Verdict::Fails => Verdict::Violated,
        csp::Verdict::Unknown => Verdict::Unknown,
    };
    let line = |step: &csp::TraceStep| TraceLine {
        thread: step.process.clone(),
        source: (&step.source).into(),
        text: step.to_string(),
        matters: true,
        scene: Default::default(),
    };
    let (trace, id) = (answer.trace.iter().map(line).collect_vec(), &assertion.text);
    let reason = answer.reason.map(|reason| match &answer.error {
        Some(source) => format!("{source}: run-time error: {reason}"),
        None => reason,
    });
    let finding = reason.as_ref().filter(|_| verdict == Verdict::Violated).map(|message| Finding {
        fingerprint: fingerprint(&["assertion", id]),
        message: message.clone(),
        source: (&assertion.source).into(),
        cwe: Vec::new(),
        stops: false,
        excused: None,
        trace: trace.clone(),
    });
    Property {
        source: Some((&assertion.source).into()),
        reason: reason.filter(|_| finding.is_none()),
        states: Some(answer.states),
        optimum: answer.optimum,
        evidence: vec![Evidence { side: Side::Model, engine: ENGINE.into(), verdict, scope: None, reason: None }],
        findings: Vec::from_iter(finding),
        trace,
        ..Property::new(id, id, verdict)
    }
}

/// A line for each assertion, and then each trace or reason.
pub fn render(report: &Report) -> String {
    let summary = |property: &Property| {
        let states = property.states.unwrap_or(0);
        format!("{:9} {}  ({states} state{})", property.verdict, property.id, if states == 1 { "" } else { "s" })
    };
    let mut lines = report.properties.iter().map(summary).collect_vec();
    for property in &report.properties {
        let Some(reason) = property.findings.first().map(|it| &it.message).or(property.reason.as_ref()) else {
            continue;
        };
        let place = property.source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
        lines.extend([String::new(), format!("{}: {}{place}", property.verdict, property.id), format!("  {reason}")]);
        lines.extend(numbered(&property.trace));
    }
    lines.extend([String::new(), format!("{}: {}", report.verdict.to_string().to_uppercase(), report.tally())]);
    lines.iter().map(|line| plain(line) + "\n").collect()
}

fn numbered(trace: &[TraceLine]) -> Vec<String> {
    let width = trace.len().to_string().len();
    let mut lines =
        (1..).zip(story(trace)).map(|(number, line): (usize, _)| format!("    {number:width$}  {line}")).collect_vec();
    if let Some(hidden @ 2..) = lines.len().checked_sub(2 * STEPS_AT_EACH_END) {
        lines.splice(
            STEPS_AT_EACH_END..STEPS_AT_EACH_END + hidden,
            [format!("    ({hidden} more steps; --format json has them)")],
        );
    }
    lines
}
