//! Runs the conformance checks, and decides what they show.

use itertools::Itertools;

use super::{
    Batch, OUT_OF_TIME, Session,
    output::{Kind, Property, Status},
    trace,
};
use crate::{
    down::{
        Effort, Target,
        cbmc::{Bounds, Earlier, Harness},
    },
    evidence::{Answer, Evidence, Finding, Side},
    spec::{BuiltIn, FunctionId, Question, Role},
};

/// The kinds of assertion that hold the C to the spec. One mismatch may lead to those of later kinds.
const MISMATCHES: [&str; 7] = ["type", "initial", "state", "rest", "result", "order", "guards"];
/// Of one batch.
const MAX_TRACES: usize = 4;
/// How often loops are followed when following them further took too long.
const FEW_ROUNDS: u32 = 2;
/// How many calls may come between the initialiser and one that is checked from the start.
const EARLIER_CALLS: usize = 2;
const MAX_GAPS_SHOWN: usize = 6;

#[derive(Default)]
struct Outcome {
    findings: Vec<Finding>,
    /// What was not checked, in words.
    gaps: Vec<String>,
    bounds: Vec<Bounds>,
    /// Some function was checked, if only in part.
    has_checked: bool,
    /// CBMC found one, whether or not it counts.
    has_mismatch: bool,
}

impl Outcome {
    fn add(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.gaps.extend(other.gaps);
        self.bounds.extend(other.bounds);
        self.has_checked |= other.has_checked;
    }
}

pub fn check(session: &Session, batches: &[Batch]) -> Result<Evidence, String> {
    let mut all = Outcome::default();
    for outcome in session.workshop.each(batches, |batch| check_batch(session, batch)) {
        all.add(outcome?);
    }
    let findings: Vec<_> = all.findings.into_iter().unique_by(|finding| finding.function.clone()).collect();
    let left_out =
        session.outline.left_out(Target::Cbmc).into_iter().map(|(_, why)| format!("{why}, so it was left out"));
    let unseen = session.survey.blind_spots.iter().chain(&session.survey.unheld).cloned();
    let bounds = Bounds::of_all(all.bounds).map(|bounds| bounds.to_string());
    let gaps: Vec<_> = bounds.into_iter().chain(left_out).chain(unseen).chain(all.gaps).unique().collect();
    let more = gaps.len().checked_sub(MAX_GAPS_SHOWN + 1).map(|more| format!("and {} more", more + 1));
    let words = gaps.iter().take(MAX_GAPS_SHOWN).chain(&more).join("; ");
    let answer = if !findings.is_empty() {
        Answer::Violated(findings)
    } else if gaps.is_empty() {
        Answer::Proved
    } else if all.has_checked {
        Answer::Bounded(words)
    } else {
        Answer::Unknown(words)
    };
    Ok(Evidence { question: Question::BuiltIn(BuiltIn::Conformance), side: Side::Code, scope: None, answer })
}

fn check_batch(session: &Session, batch: &Batch) -> Result<Outcome, String> {
    let harness = session.harness(batch, &[])?;
    let names = batch.functions.iter().map(|&function| format!("`{}`", session.function_name(function))).join(", ");
    let unchecked = |reason: &str| Ok(Outcome { gaps: vec![format!("{names}: {reason}")], ..Outcome::default() });
    let properties = match session.properties(&harness.file, &harness.conformance_arguments) {
        Ok(Some(properties)) => properties,
        Ok(None) if batch.rounds > FEW_ROUNDS => {
            return check_batch(session, &Batch { rounds: FEW_ROUNDS, ..batch.clone() });
        }
        Ok(None) => return unchecked(OUT_OF_TIME),
        Err(complaint) if batch.functions.is_empty() => return Err(complaint),
        Err(complaint) if batch.functions.len() == 1 && !batch.start => return unchecked(&complaint),
        Err(_) => return check_singly(session, batch),
    };
    let mut outcome = Outcome { has_checked: !batch.functions.is_empty(), ..Outcome::default() };
    let failed = properties.iter().filter(|property| property.status == Status::Fails);
    let mut mismatches: Vec<_> =
        failed.filter(|it| rank(it).is_some()).sorted_by_key(|it| rank(it)).take(MAX_TRACES).collect();
    if let Some(used) = session.survey.doubt.as_ref().filter(|_| !mismatches.is_empty()) {
        return unchecked(&format!("a check failed, but that may be because the C has {used}"));
    }
    // Such a function is alone in its batch.
    let needs = batch.functions.first().map(|&function| session.outline.needs(function)).unwrap_or_default();
    if needs.any() && batch.earlier.is_none() && !mismatches.is_empty() {
        mismatches.retain(|it| it.number("type").or(it.number("initial")).is_some());
        if mismatches.is_empty() {
            return confirm(session, batch, &names);
        }
    }
    if !mismatches.is_empty() {
        outcome.has_mismatch = true;
        for found in trace::findings(session, &harness, &mismatches)? {
            match found {
                Ok(finding) => outcome.findings.push(finding),
                Err(doubt) => outcome.gaps.push(format!("{names}: {doubt}")),
            }
        }
        return Ok(outcome);
    }
    let gaps =
        properties.iter().filter(|it| it.status != Status::Holds).filter_map(|it| gap(session, &harness, &names, it));
    outcome.bounds.extend(harness.bounds);
    let limits = [
        (needs.memory && needs.names_function).then(|| "no call through a pointer was followed".into()),
        needs.atomics.then(|| "atomic accesses were not interleaved with other threads'".into()),
        needs.primitives.then(|| {
            "semaphores, barriers and kinds of mutex were checked by their counts, and where they block".into()
        }),
    ];
    let empty = batch.functions.iter().filter_map(|&it| emptiness(session, &properties, it));
    outcome.gaps = limits.into_iter().flatten().chain(gaps).chain(empty).collect();
    Ok(outcome)
}

/// Most heaps are ones that no run reaches, so a mismatch counts only if calls from the start lead to one too.
fn confirm(session: &Session, batch: &Batch, names: &str) -> Result<Outcome, String> {
    let (spec, checked) = (session.outline.spec, session.outline.checked_functions(Target::Cbmc));
    let role = |function: FunctionId| spec.functions[function].role;
    let having = |wanted| checked.iter().copied().filter(move |&function| role(function) == wanted);
    let can_start = having(Role::Initialiser).next().is_some() || spec.with_role(Role::Initialiser).next().is_none();
    let (callers, most_calls) = match batch.functions.first().map(|&function| role(function)) {
        Some(Role::Initialiser | Role::Main) => (&[][..], Some(0)),
        Some(Role::Api | Role::Destructor) if can_start => (&[Role::Initialiser, Role::Api][..], Some(EARLIER_CALLS)),
        _ => (&[][..], None),
    };
    for calls in most_calls.into_iter().flat_map(|most| 0..=most) {
        let roles = callers.iter().filter(|&&it| calls > 0 || it == Role::Initialiser);
        let functions = roles.flat_map(|&it| having(it)).collect_vec();
        let rounds = functions.iter().map(|&it| session.outline.rounds(it, Effort::Usual)).fold(batch.rounds, u32::max);
        let earlier = Some(Earlier { functions, calls });
        let outcome = check_batch(session, &Batch { earlier, start: false, rounds, ..batch.clone() })?;
        if outcome.has_mismatch {
            return Ok(Outcome { has_checked: false, ..outcome });
        }
    }
    let doubt = format!("{names}: a check failed, but only from a state that no run may reach");
    Ok(Outcome { gaps: vec![doubt], ..Outcome::default() })
}

/// CBMC refuses a whole file for one function's sake. If it refuses one with no function, nothing can be done.
fn check_singly(session: &Session, batch: &Batch) -> Result<Outcome, String> {
    let mut all = check_batch(session, &Batch { functions: Vec::new(), ..batch.clone() })?;
    for &function in &batch.functions {
        all.add(check_batch(session, &Batch { functions: vec![function], start: false, ..batch.clone() })?);
    }
    Ok(all)
}

/// Where the property comes among those whose failure is a mismatch, if it is one.
fn rank(property: &Property) -> Option<usize> {
    match &property.kind {
        Kind::Labelled(kind, ..) => MISMATCHES.iter().position(|mismatch| mismatch == kind),
        Kind::Error(_) => Some(MISMATCHES.len()),
        _ => None,
    }
}

/// What is left unchecked, given that this property does not hold.
fn gap(session: &Session, harness: &Harness, names: &str, property: &Property) -> Option<String> {
    let site = property.number("cut").and_then(|site| harness.sites.get(site));
    Some(match (&property.kind, site) {
        (_, Some(site)) => {
            format!(
                "{}: `{}` was followed no further: {}",
                site.source,
                session.function_name(site.function),
                site.words
            )
        }
        (Kind::Labelled(kind, ..), _) if kind == "reach: extra" => {
            format!("{names} may call a function with no body where the spec does not")
        }
        (Kind::Labelled(kind, ..), _) if kind.starts_with("reach") && property.status == Status::Fails => return None,
        (Kind::Labelled(kind, most, _), _) if kind == "long" => {
            format!("{names} was followed for {most} lock operations and outside calls")
        }
        (Kind::Irrelevant, _) => return None,
        (Kind::Unwinding(function), _) => format!("a loop or a recursion in `{function}` was not followed to its end"),
        (Kind::Labelled(_, _, words) | Kind::Error(words) | Kind::Other(words), _) => {
            format!("{names}: CBMC could not show this: {words}")
        }
    })
}

/// Why the function's check passed with nothing to check, if it did.
fn emptiness(session: &Session, properties: &[Property], function: FunctionId) -> Option<String> {
    let number = Some(function.as_u32() as usize);
    let reaches = |kind| properties.iter().any(|it| it.number(kind) == number && it.status == Status::Fails);
    let name = session.function_name(function);
    if !reaches("reach: call") {
        Some(format!("the assumptions allow no call of `{name}`"))
    } else if !reaches("reach: spec return") && session.outline.needs(function).memory {
        Some(format!("no call of `{name}` was followed to its return"))
    } else {
        (reaches("reach: spec return") && !reaches("reach: C return"))
            .then(|| format!("the spec's `{name}` returns, but the C's was not seen to"))
    }
}
