//! Asks the engines, and merges what they say into the report.

pub mod annotations;
mod certificates;
mod closed;
mod compiled;
mod confirmation;
mod document;
pub mod draft;
mod drift;
mod guidance;
mod inquiry;
mod lengths;
mod merge;
mod overview;
mod plant;
pub mod roster;
mod test_files;
mod theorems;
mod worst;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use itertools::Itertools;
use rayon::prelude::*;

pub use self::test_files::TEST_PREFIX;
use self::{inquiry::Inquiry, merge::Merged, roster::Roster};
use crate::{
    analysis::{
        sharing::Sharing,
        slice::{Criterion, Slice},
    },
    engine::native::Replay,
    error::{Diagnostic, Error, Result, nearest},
    evidence::{Answer, Evidence, Lessons, Side},
    extract::{Difference, Extraction},
    limits::Limits,
    report::{self, Report, Verdict},
    spec::{Assumption, BuiltIn, Exit, Question, Role, Rule, Spec},
    templates::Generated,
};

pub struct Options {
    pub roster: Roster,
    /// The IDs to check and report, or else none for all.
    pub only: Vec<String>,
    pub requires_proof: bool,
    pub limits: Limits,
    pub templates: Option<PathBuf>,
    /// Where the tests will be written, since they name the user's sources from there.
    pub out: PathBuf,
}

pub struct Verification {
    pub report: Report,
    pub warnings: Vec<Diagnostic>,
    /// For the annotated C.
    pub annotations: Lessons,
    /// The certificates, the theorems, and a stand-alone test for each counterexample that the compiled C showed.
    pub files: Vec<Generated>,
    pub timings: Vec<(&'static str, Duration)>,
}

const CONFORMANCE: Question = Question::BuiltIn(BuiltIn::Conformance);

/// Engines run side by side on rayon's current pool.
pub fn verify(extraction: &Extraction, options: &Options) -> Result<Verification> {
    let spec = &extraction.spec;
    check_ids(spec, &options.only)?;
    let is_wanted = |id: &str| options.only.is_empty() || options.only.iter().any(|it| it == id);
    // Drift shows where the C violates what the spec does not, whichever property that is.
    let is_asked = |id: &str| is_wanted(id) || extraction.drift.is_some();
    let rules = spec
        .rules()
        .filter(|(id, _)| is_asked(&spec.requirements[id.requirement].id))
        .filter_map(|(id, rule)| rule.question(id));
    // Every other verdict rests on conformance, so it is checked even when it is not reported.
    let built_in = BuiltIn::ALL.into_iter().filter(|it| is_asked(it.id())).map(Question::BuiltIn).chain([CONFORMANCE]);
    let questions = rules.chain(built_in).sorted().dedup().collect_vec();

    let (inquiry, (states, locks)) = rayon::join(
        || Inquiry::hold(extraction, &questions, options),
        || (overview::states(spec), overview::lock_order(spec)),
    );
    let mut answers = answers(&inquiry, &questions, extraction.drift.is_some());
    if !extraction.limits.is_empty() {
        let limits = format!("within what bimap guessed: {}", extraction.limits.join(" "));
        answers.iter_mut().for_each(|(&question, answer)| answer.hold_within(&limits, spec.asks_for_a_run(question)));
    }
    for (id, requirement) in spec.rules().map(|(id, _)| (id, &spec.requirements[id.requirement])) {
        let answer = answers.get_mut(&Question::Rule(id)).filter(|it| it.verdict == Verdict::Violated);
        answer.into_iter().zip(requirement.doubts.get(&id.sentence)).for_each(|(answer, doubt)| answer.doubt(doubt));
    }
    answers.par_iter_mut().for_each(|(question, answer)| {
        let Question::Rule(id) = *question else { return };
        answer.worst_cases = Vec::from_iter(worst::find(extraction, id, answer, options));
    });
    let contradictions = document::contradictions(spec, &answers, &options.limits);
    let examples = options.only.is_empty().then_some(&inquiry.lessons.runs);
    let unconstrained = examples.map(|runs| document::unconstrained(spec, runs, &options.limits)).unwrap_or_default();
    let tests = test_files::write(spec, &inquiry, &mut answers, &options.out);
    certificates::attach(extraction, &inquiry, &mut answers);
    let mut properties = properties(spec, &answers).filter(|property| is_wanted(&property.id)).collect_vec();
    let files = [tests, inquiry.audit.files(&mut properties), theorems::files(extraction, &answers)].concat();
    let (hints, warnings) = guidance::hints(spec, &inquiry.audit.dossier);
    let agrees = answers.values().all(|answer| answer.consistent);
    let api = spec.functions.values().filter(|function| function.role != Role::Internal);
    let examples =
        inquiry.lessons.runs.iter().chain(answers.values().flat_map(|it| &it.findings).flat_map(|it| &it.run));
    let module = report::Module {
        sources: spec.origin.files.clone(),
        api: api.map(|function| function.name.to_string()).collect(),
        contradicted: !agrees,
        states,
        locks,
        coverage: overview::coverage(extraction.detailed.as_ref().unwrap_or(spec), examples, &options.limits),
        ..report::Module::default()
    };
    let assumption = |it: &Assumption| report::Assumption {
        text: it.text.clone(),
        stated: it.source.is_some(),
        module: String::new(),
    };
    let change = |it: &Difference| report::Change {
        module: String::new(),
        name: it.name.to_string(),
        source: (&it.source).into(),
        text: it.message.clone(),
    };
    let mut report = Report {
        consistent: agrees && answers[&CONFORMANCE].verdict >= Verdict::Bounded,
        requires_proof: options.requires_proof,
        only: options.only.clone(),
        sources: module.sources.clone(),
        api: module.api.clone(),
        assumptions: spec.assumptions.iter().map(assumption).collect(),
        properties,
        hints,
        contradictions,
        unconstrained,
        drift: extraction.changes.iter().map(change).collect(),
        engines: inquiry.engines,
        modules: vec![module],
        ..Report::default()
    };
    report.judge();
    Ok(Verification { report, warnings, files, annotations: inquiry.annotations, timings: inquiry.timings })
}

/// The lines of C that can affect the property, given the other verdicts, unless it is no question about the spec.
pub fn static_slice(spec: &Spec, report: &Report, property: &report::Property) -> Option<Vec<report::Source>> {
    let id = property.own_id();
    let own = spec.rules().filter(|(rule, _)| spec.requirements[rule.requirement].id == id);
    let questions = own.filter_map(|(id, rule)| rule.question(id)).chain(BuiltIn::from_id(id).map(Question::BuiltIn));
    let questions = questions.filter(|it| *it != CONFORMANCE).collect_vec();
    let proved = report.properties.iter().filter(|it| it.module == property.module && it.verdict == Verdict::Proved);
    let proved =
        proved.filter_map(report::Property::built_in).filter(|&it| !questions.contains(&Question::BuiltIn(it)));
    let proved = proved.collect_vec();
    let is_impossible = |case| matches!(spec.case(case).exit, Exit::Fail(it, _) if proved.contains(&it));
    let criterion = Criterion { questions: &questions, is_impossible: &is_impossible, observer: None };
    (!questions.is_empty())
        .then(|| Slice::new(spec, &Sharing::new(spec), &criterion).lines().iter().map(Into::into).collect())
}

fn check_ids(spec: &Spec, only: &[String]) -> Result<()> {
    let ids = || spec.requirements.iter().map(|it| it.id.as_str()).chain(BuiltIn::ALL.map(BuiltIn::id));
    let problems = only.iter().filter(|id| !ids().contains(id.as_str())).map(|id| {
        Diagnostic::new(format!("--only names `{id}`, which is no property's ID"))
            .help(format!("did you mean `{}`?", nearest(id, ids()).unwrap_or_default()))
    });
    Error::unless_empty(problems.collect())
}

fn answers(inquiry: &Inquiry, questions: &[Question], has_drifted: bool) -> BTreeMap<Question, Merged> {
    let mut by_question = inquiry.testimonies.iter().into_group_map_by(|(_, evidence)| evidence.question);
    let mut answers: BTreeMap<_, _> =
        questions.iter().map(|&it| (it, Merged::of(&by_question.get(&it).cloned().unwrap_or_default()))).collect();

    let shown = answers
        .iter()
        .filter(|(it, _)| **it != CONFORMANCE)
        .filter_map(|(it, answer)| Some((*it, answer.findings.first()?.run.as_ref()?)))
        .collect_vec();
    let mut contradictions = Vec::new();
    for (question, replay) in inquiry.native.as_ref().map(|native| native.replay_all(shown)).unwrap_or_default() {
        let Some(answer) = answers.get_mut(&question) else { continue };
        match replay {
            Replay::Confirmed => answer.replayed = true,
            Replay::Contradicted(finding) => {
                answer.withdraw("the spec violates it, but the compiled C does not do the same; see conformance");
                contradictions.push(finding);
            }
            Replay::NotReplayed(_) => {}
        }
    }
    if !contradictions.is_empty() {
        let evidence = (
            "native",
            Evidence { question: CONFORMANCE, side: Side::Code, scope: None, answer: Answer::Violated(contradictions) },
        );
        let all = by_question.remove(&CONFORMANCE).unwrap_or_default().into_iter().chain([&evidence]).collect_vec();
        answers.insert(CONFORMANCE, Merged::of(&all));
    }
    if let Some(conformance) = answers.get_mut(&CONFORMANCE).filter(|it| it.verdict == Verdict::Violated) {
        // The spec is clang's reading of this very C, so the fault is either bimap's or the outside tool's.
        let has_run_amiss =
            conformance.evidence.iter().any(|it| it.engine == "native" && it.verdict == Verdict::Violated);
        let how = if has_drifted || has_run_amiss {
            "does"
        } else {
            conformance
                .doubt("no run of the compiled C showed that, and outside tools read some C in another way than clang");
            "may"
        };
        let of_the_spec = answers.values_mut().filter(|answer| answer.verdict != Verdict::Unknown && !answer.replayed);
        of_the_spec.filter(|answer| answer.evidence.iter().any(|it| it.side == report::Side::Model)).for_each(
            |answer| {
                answer.withdraw(&format!(
                    "it was decided for the spec, but the C {how} not conform to that; see conformance"
                ));
            },
        );
    }
    answers
}

fn properties<'a>(
    spec: &'a Spec,
    answers: &'a BTreeMap<Question, Merged>,
) -> impl Iterator<Item = report::Property> + 'a {
    let answer = |question| answers.get(&question).cloned().unwrap_or(Merged::without_evidence(Verdict::Unknown, None));
    let mut sentences = spec.rules().peekable();
    let requirements = spec.requirements.iter().enumerate().map(move |(index, requirement)| {
        let parts = sentences.peeking_take_while(|(id, _)| id.requirement == index).map(|(id, rule)| {
            match (rule, rule.question(id)) {
                (_, Some(question)) => answer(question),
                (Rule::Unread(reason), _) => Merged::without_evidence(Verdict::Unread, Some(reason.clone())),
                (Rule::Unsupported(reason), _) => Merged::without_evidence(Verdict::Unknown, Some(reason.clone())),
                _ => Merged::without_evidence(Verdict::Informal, None),
            }
        });
        // An ID that bimap made up has the line in it.
        let kind =
            if requirement.id.starts_with(&*requirement.source.file) { &requirement.text } else { &requirement.id };
        Merged::worst(parts.collect()).into_property(
            spec,
            [&requirement.id, &requirement.text, kind],
            Some((&requirement.source).into()),
            true,
        )
    });
    let built_in = BuiltIn::ALL.into_iter().map(move |property| {
        let required =
            property != BuiltIn::Determinism || spec.rules().any(|(_, rule)| *rule == Rule::BuiltIn(property));
        answer(Question::BuiltIn(property)).into_property(
            spec,
            [property.id(), property.text(), property.id()],
            None,
            required,
        )
    });
    requirements.chain(built_in)
}
