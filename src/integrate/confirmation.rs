//! Plays each counterexample of the model side again, statement by statement, and tells it from there.

use std::time::Instant;

use super::merge::Testimony;
use crate::{
    engine::{bdd, explore, prove},
    evidence::{Answer, Finding, Side},
    replay::{self, Patience},
    spec::Spec,
};

const MOST_STEPS_RETOLD: usize = 100_000;

/// `detailed` has the same runs as `spec`, with each statement a step of its own. A rule over time is left alone: its
/// engine has had the run played, with the cycle or dead end that only it knows.
pub fn confirm((spec, detailed): (&Spec, Option<&Spec>), testimonies: &mut [Testimony], deadline: Option<Instant>) {
    let usual = Patience { deadline: deadline.map(|it| it + replay::GRACE), ..Patience::default() };
    let brief = Patience { steps: MOST_STEPS_RETOLD, ..usual };
    for (engine, evidence) in
        testimonies.iter_mut().filter(|(_, it)| it.side == Side::Model && !spec.is_over_time(it.question))
    {
        let (question, Answer::Violated(findings)) = (evidence.question, &evidence.answer) else { continue };
        let stands_untold = |finding: &Finding| match &finding.run {
            // The explorer has had it confirmed, and it may be too long or too late to do that twice.
            Some(run) => {
                *engine == explore::NAME && ![brief, usual].iter().all(|&it| replay::refutes(spec, question, run, it))
            }
            // No one run shows that a state is out of reach, or that two calls differ.
            None => [prove::NAME, explore::NAME, bdd::NAME].contains(engine),
        };
        let confirmed = findings.iter().filter_map(|finding| {
            let tell = |spec| replay::confirm_and_slice(spec, question, finding.run.as_ref()?, brief);
            let told = detailed.into_iter().chain([spec]).find_map(tell);
            told.or_else(|| stands_untold(finding).then(|| finding.clone()))
        });
        match confirmed.collect::<Vec<_>>() {
            confirmed if !confirmed.is_empty() => {
                (evidence.answer, evidence.scope) = (Answer::Violated(confirmed), None)
            }
            _ if evidence.scope.is_some() => {}
            _ => evidence.answer = Answer::Unknown("it reports a violation that could not be played again".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        evidence::Evidence,
        spec::{BuiltIn, Question, Run, Source},
    };

    #[test]
    fn a_run_of_the_explorer_that_shows_nothing_is_no_violation() {
        let finding = Finding {
            message: "an assertion fails".into(),
            source: Source::new("api.c", 1),
            function: "main".into(),
            object: String::new(),
            trace: Vec::new(),
            run: Some(Run::default()),
        };
        let (question, answer) = (Question::BuiltIn(BuiltIn::Assertion), Answer::Violated(vec![finding]));
        let mut testimonies = [(explore::NAME, Evidence { question, side: Side::Model, scope: None, answer })];
        confirm((&Spec::default(), None), &mut testimonies, None);
        assert!(matches!(&testimonies[0].1.answer, Answer::Unknown(it) if it.contains("could not be played again")));
    }
}
