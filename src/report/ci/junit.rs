//! JUnit XML: a suite for each module, and a test for each property.

use itertools::Itertools;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::MAX_MESSAGE_LENGTH;
use crate::report::{
    Module, Outcome, Property, Report, Verdict,
    text::{aside, plain, shortened, story},
};

pub fn render(report: &Report) -> String {
    let suites = report.by_module().map(|(module, properties)| {
        // Jenkins takes what follows the last dot for the class.
        let name =
            plain(if module.name.is_empty() { module.sources.first().unwrap_or(&module.name) } else { &module.name });
        let (mut suite, class) = (TestSuite::new(&name), format!("bimap.{}", name.replace('.', "_")));
        for property in properties {
            let mut case = TestCase::new(plain(&property.id), status(report, module, property));
            case.set_classname(&class);
            suite.add_test_case(case);
        }
        suite
    });
    let mut tests = quick_junit::Report::new("bimap");
    tests.add_test_suites(suites).to_string().expect("writing to memory does not fail")
}

fn status(report: &Report, module: &Module, property: &Property) -> TestCaseStatus {
    let mut status = match property.outcome(report.requires_proof) {
        _ if module.unchecked.is_some() => TestCaseStatus::non_success(NonSuccessKind::Error),
        Outcome::Pass if matches!(property.verdict, Verdict::Proved | Verdict::Bounded) => {
            return TestCaseStatus::success();
        }
        Outcome::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Outcome::Inconclusive if report.requires_proof => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Outcome::Pass | Outcome::Inconclusive => TestCaseStatus::skipped(),
    };
    let findings = property.findings.iter().sorted_by_key(|it| it.excused.is_some()).collect_vec();
    let cause = findings.first().map(|it| &it.message).or(property.reason.as_ref()).unwrap_or(&property.text);
    let message = format!("{}{}: {cause}", property.verdict, aside(property.remark()));
    let told = findings.iter().flat_map(|finding| {
        let steps = finding.trace.iter().filter(|it| it.matters && finding.excused.is_none()).cloned().collect_vec();
        let excuse = aside(finding.excused.as_ref().map(|reason| format!("excused: {reason}")));
        [String::new(), format!("{}: {}{excuse}", finding.source, finding.message)].into_iter().chain(story(&steps))
    });
    let body = [&property.text].into_iter().chain(&property.reason).chain(&property.excused).cloned().chain(told);
    status.set_message(shortened(&message, MAX_MESSAGE_LENGTH)).set_description(body.map(|it| plain(&it)).join("\n"));
    status
}
