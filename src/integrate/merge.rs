//! One verdict for each question, from every engine's evidence.
//!
//! A proof counts only if it is of the whole question, and a violation only if it was confirmed, so only
//! answers to the same question can contradict each other.

use itertools::Itertools;

use super::drift;
use crate::{
    engine::explore,
    evidence::{Answer, Evidence, Finding, Side, TraceLine, tree::Tree},
    report::{self, Verdict},
    spec::{Actor, BuiltIn, Question, Spec, interpret::message},
};

/// Evidence, with the engine that gave it.
pub type Testimony = (&'static str, Evidence);

#[derive(Clone)]
pub struct Merged {
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub consistent: bool,
    pub replayed: bool,
    pub test: Option<String>,
    pub certificate: Option<report::Certificate>,
    pub obstacle: Option<report::Obstacle>,
    pub trees: Vec<Tree>,
    pub worst_cases: Vec<report::WorstCase>,
    pub findings: Vec<Finding>,
    /// The question that each of those answers.
    questions: Vec<Question>,
    pub evidence: Vec<report::Evidence>,
}

impl Merged {
    pub fn without_evidence(verdict: Verdict, reason: Option<String>) -> Self {
        Self {
            verdict,
            reason,
            consistent: true,
            replayed: false,
            test: None,
            certificate: None,
            obstacle: None,
            trees: Vec::new(),
            worst_cases: Vec::new(),
            findings: Vec::new(),
            questions: Vec::new(),
            evidence: Vec::new(),
        }
    }

    pub fn of(testimonies: &[&Testimony]) -> Self {
        let whole = || testimonies.iter().filter(|(_, it)| it.scope.is_none()).map(|(_, it)| &it.answer);
        let findings =
            whole().filter_map(|it| if let Answer::Violated(findings) = it { Some(findings) } else { None }).flatten();
        let findings = findings.unique_by(|it| (&it.function, &it.object)).cloned().collect_vec();
        let said = |wanted| {
            testimonies
                .iter()
                .map(|(engine, it)| (engine, describe(&it.answer), &it.scope))
                .filter(move |(_, (verdict, _), _)| *verdict == wanted)
        };
        let settles =
            |verdict| said(verdict).find(|(.., scope)| scope.is_none()).map(|(_, (_, reason), _)| (verdict, reason));
        let settled = settles(Verdict::Vacuous).or_else(|| settles(Verdict::Proved));
        // What the explorer cannot vouch for, such as a rule whose condition it never met, no weaker search can.
        let doubt = said(Verdict::Unknown)
            .find(|(engine, ..)| [explore::NAME, drift::NAME].contains(engine))
            .map(|(_, it, _)| it);
        let bounds = said(Verdict::Bounded)
            .chain(said(Verdict::Proved))
            .map(|(_, (_, bounds), scope)| (Verdict::Bounded, Some(scope.iter().cloned().chain(bounds).join("; "))));
        let unknown = said(Verdict::Unknown).map(|(_, it, _)| it).chain([(Verdict::Unknown, Some(UNANSWERED.into()))]);
        let violated = (!findings.is_empty()).then_some((Verdict::Violated, None));
        let consistent = violated.is_none() || settled.is_none();
        let (verdict, reason) = violated
            .into_iter()
            .chain(settled)
            .chain(doubt)
            .chain(bounds)
            .chain(unknown)
            .next()
            .unwrap_or((Verdict::Unknown, None));
        let evidence = testimonies.iter().map(|it| shown(it)).collect();
        let questions = testimonies.first().map(|(_, it)| vec![it.question; findings.len()]).unwrap_or_default();
        Self { consistent, findings, questions, evidence, ..Self::without_evidence(verdict, reason) }
    }

    /// The engine whose proof the verdict is, if it is one. That no run gets somewhere is a finding with no trace.
    pub fn settled_by(&self) -> Option<&str> {
        let is_proof = match self.verdict {
            Verdict::Violated => self.findings.iter().all(|it| it.function.is_empty()),
            verdict => matches!(verdict, Verdict::Proved | Verdict::Vacuous),
        };
        let mut evidence = self.evidence.iter().filter(|it| is_proof && it.scope.is_none());
        evidence.find(|it| it.verdict == self.verdict).map(|it| it.engine.as_str())
    }

    /// A requirement of several sentences has the worst of their verdicts.
    pub fn worst(parts: Vec<Self>) -> Self {
        let parts = parts.into_iter().sorted_by_key(|part| part.verdict);
        let worst = parts.reduce(|mut worst, other| {
            worst.consistent &= other.consistent;
            if let Some((ours, theirs)) =
                worst.certificate.as_mut().zip(other.certificate.filter(|_| other.verdict == worst.verdict))
            {
                ours.join(theirs);
            }
            worst.worst_cases.extend(other.worst_cases);
            worst.trees.extend(other.trees);
            worst.findings.extend(other.findings);
            worst.questions.extend(other.questions);
            worst.evidence.extend(other.evidence);
            worst
        });
        worst.unwrap_or(Self::without_evidence(Verdict::Informal, None))
    }

    /// Takes back an answer that the code side has put in doubt.
    pub fn withdraw(&mut self, reason: &str) {
        (self.verdict, self.reason, self.replayed) = (Verdict::Unknown, Some(reason.into()), false);
        self.findings.clear();
        self.questions.clear();
    }

    /// For a violation that may be no fault.
    pub fn doubt(&mut self, why: &str) {
        let found = self.findings.iter().take(1).map(|it| format!("{}: {}; but ", it.source, it.message)).join("");
        self.withdraw(&format!("{found}{why}"));
    }

    /// For an answer about only some of the runs. That none of those gets somewhere says nothing of the rest.
    pub fn hold_within(&mut self, limits: &str, asks_for_a_run: bool) {
        match (self.verdict, asks_for_a_run) {
            (Verdict::Proved | Verdict::Bounded, false) => {
                let bounds = self.reason.iter().map(String::as_str).chain([limits]).join("; ");
                (self.verdict, self.reason) = (Verdict::Bounded, Some(bounds));
            }
            (Verdict::Vacuous, _) | (Verdict::Violated, true) => self.withdraw(&format!("no run gets there {limits}")),
            _ => {}
        }
    }

    /// `kind` is what the fingerprints of its findings start from.
    pub fn into_property(
        self,
        spec: &Spec,
        [id, text, kind]: [&str; 3],
        source: Option<report::Source>,
        required: bool,
    ) -> report::Property {
        let findings =
            self.findings.iter().zip(&self.questions).map(|(it, &question)| finding(spec, kind, question, it));
        let findings = findings.unique_by(|it| it.fingerprint.clone()).collect_vec();
        report::Property {
            source,
            required: required && self.verdict != Verdict::Informal,
            reason: self.reason,
            consistent: self.consistent,
            replayed: self.replayed,
            test: self.test,
            certificate: self.certificate,
            obstacle: self.obstacle,
            trees: self.trees,
            worst_cases: self.worst_cases,
            evidence: self.evidence,
            trace: findings.first().map(|it| it.trace.clone()).unwrap_or_default(),
            findings,
            ..report::Property::new(id, text, self.verdict)
        }
    }
}

const UNANSWERED: &str = "none of the engines that ran answers this; see the list of engines, and `bimap doctor`";

fn describe(answer: &Answer) -> (Verdict, Option<String>) {
    match answer {
        Answer::Proved => (Verdict::Proved, None),
        Answer::Violated(_) => (Verdict::Violated, None),
        Answer::Bounded(bounds) => (Verdict::Bounded, Some(bounds.clone())),
        Answer::Vacuous(reason) => (Verdict::Vacuous, Some(reason.clone())),
        Answer::Unknown(reason) => (Verdict::Unknown, Some(reason.clone())),
    }
}

fn shown((engine, evidence): &Testimony) -> report::Evidence {
    let (verdict, reason) = describe(&evidence.answer);
    let side = if evidence.side == Side::Model { report::Side::Model } else { report::Side::Code };
    report::Evidence { side, engine: (*engine).into(), verdict, scope: evidence.scope.clone(), reason }
}

pub fn told(spec: &Spec, trace: &[TraceLine]) -> Vec<report::TraceLine> {
    let is_whole = spec.main().is_some();
    let lines = trace.iter().map(|line| report::TraceLine {
        thread: if is_whole && line.actor == Actor::Client(0) { "main".into() } else { line.actor.to_string() },
        source: (&line.source).into(),
        text: line.text.clone(),
        matters: line.matters,
        scene: line.scene.clone(),
    });
    lines.collect()
}

fn finding(spec: &Spec, kind: &str, question: Question, finding: &Finding) -> report::Finding {
    let built_in = if let Question::BuiltIn(it) = question { Some(it) } else { None };
    report::Finding {
        fingerprint: report::fingerprint(&[kind, &finding.function, &finding.object]),
        message: finding.message.clone(),
        source: (&finding.source).into(),
        cwe: report::weakness::of_finding(built_in, &finding.message),
        stops: built_in.is_some_and(BuiltIn::stops_run) && finding.message != message::LEAK,
        excused: None,
        trace: told(spec, &finding.trace),
    }
}
