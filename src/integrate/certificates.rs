//! What each verdict rests on, or what stood in the way of a proof.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::{
    guidance,
    inquiry::Inquiry,
    merge::{Merged, Testimony},
};
use crate::{
    engine::{bdd, explore, prove, recheck::Outcome},
    evidence::{
        Answer, Lessons,
        proof::{Census, Certificate, Dossier, FOLDER, Hindrance, Method},
    },
    extract::Extraction,
    model::Model,
    replay,
    report::{self, Property, Verdict},
    spec::{BuiltIn, Question, Rule, Spec, text::Printer},
    templates::{Generated, Stems},
};

/// The prover's dossier, once its scripts have been checked again.
#[derive(Default)]
pub struct Audit {
    pub dossier: Dossier,
    outcomes: HashMap<String, Outcome>,
}

impl Audit {
    pub fn new(dossier: Dossier, outcomes: Vec<Outcome>) -> Self {
        Self { outcomes: dossier.scripts.iter().map(|it| it.name.clone()).zip(outcomes).collect(), dossier }
    }

    /// The worst outcome of the certificate's scripts, with the first that has it.
    fn worst<'c>(&self, certificate: &'c Certificate) -> Option<(Outcome, &'c String)> {
        let outcomes =
            certificate.scripts.iter().map(|it| (self.outcomes.get(it).copied().unwrap_or(Outcome::Refuted), it));
        outcomes.rev().max_by_key(|(outcome, _)| *outcome)
    }

    /// Takes back each answer of the prover whose certificate does not stand. If there is any, gives the lessons that
    /// are left.
    pub fn withdraw(&mut self, testimonies: &mut [Testimony], model: &Model, lessons: &Lessons) -> Option<Lessons> {
        let mut has_withdrawn = false;
        for (_, evidence) in testimonies.iter_mut().filter(|(engine, _)| *engine == prove::NAME) {
            let worst = self.dossier.certificates.get(&evidence.question).and_then(|it| self.worst(it));
            let (cause, advice) = match worst {
                Some((Outcome::Refuted, script)) => (
                    format!("a proof was found, but checking it again showed that {script} does not hold"),
                    "This is a fault in bimap. Please report it, with that file.".into(),
                ),
                Some((Outcome::Undecided, script)) => (
                    format!("a proof was found, but the effort or the time ran out as {script} was checked again"),
                    "--require proved, or a longer --timeout, gives that check more effort.".into(),
                ),
                _ => continue,
            };
            evidence.answer = Answer::Unknown(cause.clone());
            let hindrance = Hindrance { source: None, cause, state: Vec::new(), known: Vec::new(), advice };
            self.dossier.hindrances.insert(evidence.question, hindrance);
            self.dossier.certificates.remove(&evidence.question);
            self.dossier.trees.remove(&evidence.question);
            has_withdrawn = true;
        }
        let stands = |question| self.dossier.certificates.contains_key(&question);
        let excluded = lessons.excluded.iter().copied().filter(|it| it.question(model).is_some_and(stands));
        has_withdrawn.then(|| Lessons { excluded: excluded.collect(), ..Lessons::default() })
    }

    /// Gives each certificate its own file. Gives those files, and the scripts that they name or that failed.
    pub fn files(&self, properties: &mut [Property]) -> Vec<Generated> {
        let (mut stems, mut files) = (Stems::default(), Vec::new());
        for property in properties.iter_mut() {
            let Some(certificate) = &mut property.certificate else { continue };
            certificate.file = format!("{FOLDER}{}.txt", stems.take(&property.id));
            files.push(Generated { name: certificate.file.clone(), text: report::explain::certificate(property) });
        }
        let named: HashSet<_> =
            properties.iter().flat_map(|it| &it.certificate).flat_map(|it| &it.grounds.scripts).collect();
        let is_kept = |it: &&Generated| named.contains(&it.name) || self.outcomes[&it.name] != Outcome::Confirmed;
        files.into_iter().chain(self.dossier.scripts.iter().filter(is_kept).cloned()).collect()
    }
}

pub fn attach(extraction: &Extraction, inquiry: &Inquiry, answers: &mut BTreeMap<Question, Merged>) {
    let (Inquiry { audit, lessons, .. }, spec, library) = (inquiry, &extraction.spec, &extraction.library);
    let census = census(spec, &lessons.census);
    for (&question, answer) in answers {
        if matches!(answer.verdict, Verdict::Bounded | Verdict::Unknown) {
            answer.obstacle = audit.dossier.hindrances.get(&question).map(obstacle);
        }
        let [axioms, mut theorems] =
            [&library.axioms, &library.theorems].map(|it| guidance::called_for(spec, question, it));
        theorems.retain(|_| inquiry.by_theorems.contains(&question));
        answer.trees = Vec::from_iter(
            audit.dossier.trees.get(&question).and_then(|it| guidance::tree(it.clone(), answer, &theorems)),
        );
        let Some(engine) = answer.settled_by() else { continue };
        let in_words = |method, facts| Certificate { method, invariants: Vec::new(), facts, scripts: Vec::new() };
        let grounds = match question {
            _ if engine == prove::NAME => audit.dossier.certificates.get(&question).cloned(),
            _ if engine == bdd::NAME => {
                let fact = "It held every state that can affect the property in a binary decision diagram.";
                Some(in_words(Method::Search, vec![fact.into()]))
            }
            _ if engine == explore::NAME && spec.plant.is_some() => {
                let fact =
                    "It followed the runs of the C and the plant that can affect the property, with no rounding.";
                Some(in_words(Method::Search, vec![fact.into()]))
            }
            Question::Rule(id) if answer.verdict == Verdict::Proved && matches!(spec.rule(id), Rule::Possible(_)) => {
                let run = lessons.runs.iter().find(|run| replay::witnesses(spec, id, run, Default::default()));
                let lines = run.into_iter().flat_map(|run| replay::tell(spec, run));
                let lines = lines.map(|it| format!("{}, {}: {}", it.actor.name(spec), it.source, it.text));
                Some(in_words(Method::Run, lines.pad_using(1, |_| format!("{engine} found it.")).collect()))
            }
            Question::BuiltIn(BuiltIn::Determinism) if engine == explore::NAME => {
                let fact = "It made each call, in every way, from each state that calls made one at a time reach.";
                Some(in_words(Method::Search, vec![fact.into()]))
            }
            _ if spec.is_over_time(question) => {
                let fact =
                    "It made every state and move that can affect the property, and judged every fair run of those.";
                Some(in_words(Method::Search, vec![fact.into()]))
            }
            _ if engine == explore::NAME => Some(in_words(Method::Search, census.clone())),
            _ => Some(in_words(Method::Tool, vec![format!("{engine} proved it, of {}.", input_of(engine))])),
        };
        answer.certificate = grounds.map(|grounds| {
            let rechecked = audit.worst(&grounds).is_some_and(|(outcome, _)| outcome == Outcome::Confirmed);
            report::Certificate { file: String::new(), rechecked, theorems, axioms, grounds }
        });
    }
}

fn input_of(tool: &str) -> &'static str {
    match tool {
        "cbmc" => "the harness that cbmc.c shows",
        "frama-c" => "the contracts that acsl.c shows",
        "pat" => "the model that model.csp shows",
        "nusmv" => "the model that `bimap up --to smv` writes",
        "spin" => "the model that `bimap up --to promela` writes",
        _ => "the model that model.cspm shows",
    }
}

fn census(spec: &Spec, census: &Census) -> Vec<String> {
    let printer = Printer::new(spec, None);
    let ranges =
        census.ranges.iter().map(|(place, least, most)| format!("{least} <= {} <= {most}", printer.place(place)));
    let ranges = (!census.ranges.is_empty()).then(|| format!("In all of them: {}.", ranges.format(", ")));
    let states = format!(
        "It visited all {} states of the reduced model, as far as it can affect the property, with no value sampled.",
        census.states
    );
    [states].into_iter().chain(ranges).collect()
}

fn obstacle(hindrance: &Hindrance) -> report::Obstacle {
    let Hindrance { source, cause, state, known, advice } = hindrance.clone();
    report::Obstacle { source: source.as_ref().map(Into::into), cause, state, known, advice }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        engine::recheck,
        evidence::{Evidence, Side, Target},
        limits::Limits,
        spec::BuiltIn::{Assertion, Overflow},
    };

    #[test]
    fn a_proof_falls_with_its_invariant() {
        let script = |name: &str, broken: &str| Generated {
            name: name.into(),
            text: format!(
                "(declare-const x (_ BitVec 8))\n(define-fun o () Bool {broken})\n(check-sat-assuming (o))\n"
            ),
        };
        let scripts = vec![script("true", "(bvult x #x00)"), script("false", "(bvult (bvadd x #x01) x)")];
        let certificates = [(Overflow, 2), (Assertion, 1)].map(|(property, count)| {
            let scripts = scripts[..count].iter().map(|it| it.name.clone()).collect();
            let certificate =
                Certificate { method: Method::Induction, invariants: Vec::new(), facts: Vec::new(), scripts };
            (Question::BuiltIn(property), certificate)
        });
        let mut testimonies = certificates.each_ref().map(|&(question, _)| {
            (prove::NAME, Evidence { question, side: Side::Model, scope: None, answer: Answer::Proved })
        });
        let outcomes = recheck::check(&scripts, &Limits::default());
        let mut audit =
            Audit::new(Dossier { certificates: certificates.into(), scripts, ..Dossier::default() }, outcomes);
        let lessons = Lessons { excluded: [Overflow, Assertion].map(Target::BuiltIn).into(), ..Lessons::default() };

        let left = audit.withdraw(&mut testimonies, &Model::new(&Spec::default(), &[]), &lessons).unwrap();
        assert!(matches!(&testimonies[0].1.answer, Answer::Unknown(it) if it.contains("false does not hold")));
        assert_eq!((&testimonies[1].1.answer, left.excluded), (&Answer::Proved, [Target::BuiltIn(Assertion)].into()));
    }
}
