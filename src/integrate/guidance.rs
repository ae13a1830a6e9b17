//! What helps a person to read a proof: its tree, the theorems and axioms under it, and what became of the hints.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::merge::Merged;
use crate::{
    engine::prove,
    error::Diagnostic,
    evidence::{
        proof::{Dossier, Standing},
        tree::{Goal, Status, Tree},
    },
    report::{self, Verdict},
    spec::{Hint, Name, Question, Spec},
};

/// Those of the rule's function if no other can matter to it, and else those of all.
pub fn called_for(spec: &Spec, question: Question, by_caller: &BTreeMap<Name, BTreeSet<String>>) -> Vec<String> {
    let alone = match question {
        Question::Rule(id) if spec.globals.is_empty() => spec.rule(id).function().map(|it| &spec.functions[it].name),
        _ => None,
    };
    by_caller
        .iter()
        .filter(|(caller, _)| alone.is_none_or(|it| it == *caller))
        .flat_map(|(_, it)| it)
        .sorted()
        .dedup()
        .cloned()
        .collect()
}

/// The prover's tree, unless the verdict rests on something else. A counterexample refutes the leaf where it ends.
pub fn tree(mut tree: Tree, answer: &Merged, theorems: &[String]) -> Option<Tree> {
    let lines =
        answer.findings.iter().take(1).flat_map(|it| it.trace.iter().rev()).map(|it| Some(it.source.to_string()));
    let open =
        tree.root.leaves().into_iter().filter(|it| it.status == Status::Open).map(|it| it.line.clone()).collect_vec();
    let refuted = lines.into_iter().find(|it| open.contains(it)).or(open.iter().exactly_one().ok().cloned());
    match (answer.verdict, tree.root.status) {
        (Verdict::Proved, Status::Proved) if answer.settled_by() == Some(prove::NAME) => {
            tree.root.parts.extend(theorems.iter().map(|it| {
                Goal::leaf(
                    format!("Calls of {it} are folded away"),
                    "its theorem, whose precondition is part of coverage",
                    Status::Proved,
                )
            }));
        }
        (Verdict::Violated, Status::Open) => tree.root.revise(&mut |it| {
            if it.parts.is_empty() && it.status == Status::Open && refuted.as_ref() == Some(&it.line) {
                (it.status, it.by) = (Status::Refuted, "the counterexample".into());
            }
        }),
        (Verdict::Bounded | Verdict::Unknown, Status::Open) => {}
        _ => return None,
    }
    Some(tree)
}

/// What became of each hint, and a warning for each that is unread or rejected.
pub fn hints(spec: &Spec, dossier: &Dossier) -> (Vec<report::Hint>, Vec<Diagnostic>) {
    let judged = spec.hints.iter().enumerate().map(|(index, hint)| {
        let (standing, cause) = match (prove::problem_with_hint(spec, hint), dossier.hints.get(&index)) {
            (Some(problem), _) => (Standing::Unread, Some(format!("this hint is unread: {problem}"))),
            (_, Some(Standing::Rejected)) => (
                Standing::Rejected,
                Some("this hint is rejected: it is false, or induction needs more to keep it".into()),
            ),
            (_, standing) => (standing.copied().unwrap_or(Standing::Unused), None),
        };
        let text = Hint::sentence(hint.kind, hint.function.as_deref(), &hint.claim);
        (
            report::Hint { text, source: (&hint.source).into(), standing },
            cause.map(|it| Diagnostic::at(&hint.source, it)),
        )
    });
    let (hints, warnings): (_, Vec<_>) = judged.unzip();
    (hints, warnings.into_iter().flatten().collect())
}
