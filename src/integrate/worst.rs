//! The most that a call uses of what a rule limits: asks whether it stays within the worst that has been seen so far.

use std::cell::LazyCell;

use super::{
    Options,
    merge::{self, Merged},
};
use crate::{
    engine::{
        Task, explore, prove,
        recheck::{self, Outcome},
        sliced,
    },
    evidence::{Evidence, Lessons},
    extract::Extraction,
    limits::Limits,
    model::Model,
    replay,
    report::{self, Verdict},
    spec::{BinaryOp, Expr, ExprKind, Question, Rule, RuleId, Run, Spec, Tally, Type, c_name},
};

/// Each question halves what is left open.
const MAX_QUESTIONS: usize = 12;
/// A count that is still growing after so many is not chased, since its runs grow with it.
const MAX_RISES: usize = 4;

/// `own` is the answer to the rule itself.
pub fn find(extraction: &Extraction, id: RuleId, own: &Merged, options: &Options) -> Option<report::WorstCase> {
    let (spec, verdict, limits) = (&extraction.spec, own.verdict, options.limits.for_part(0.25));
    let (Rule::Call { function, ensures, .. }, (tally, count)) =
        (spec.rule(id), Tally::limited_by(spec, spec.rule(id))?)
    else {
        return None;
    };
    let is_asked = options.roster.has(explore::NAME) && spec.plant.is_none();
    (is_asked && matches!(verdict, Verdict::Proved | Verdict::Bounded | Verdict::Violated)).then_some(())?;
    // The worst run so far, and the least number that none was found to exceed, with whether that was proved.
    let (mut worst, mut ceiling) = (None::<(i128, Run)>, None);
    let shown = |answer: &Merged| {
        let run = answer.findings.first()?.run.clone()?;
        Some((replay::last_output(spec, &run, *function, count)?, run))
    };
    if let ExprKind::Binary(op, _, limit) = ensures.kind() {
        let most = limit.as_const().map(|it| it - i128::from(*op == BinaryOp::Lt));
        (worst, ceiling) =
            (shown(own), most.filter(|_| verdict != Verdict::Violated).map(|it| (it, verdict == Verdict::Proved)));
    }
    for asked in 0..MAX_QUESTIONS {
        let bound = match (&worst, ceiling) {
            (None, _) if asked == 0 => -1,
            // The worst so far is often the worst there is, and so is the limit.
            (Some((most, _)), Some((least, _))) if *most < least && asked == 1 => least - 1,
            (Some((most, _)), Some((least, _))) if *most < least && asked == 2 => *most,
            (Some((most, _)), Some((least, _))) if *most < least => most.midpoint(least - 1),
            (Some((most, _)), None) if asked <= MAX_RISES => *most,
            _ => break,
        };
        let answer =
            ask(spec, id, Expr::binary(BinaryOp::Le, count.clone(), Expr::constant(bound, Type::Math)), &limits);
        match shown(&answer) {
            Some(found) => worst = Some(found),
            None => ceiling = Some((bound, answer.verdict == Verdict::Proved)),
        }
        if limits.expired() {
            break;
        }
    }
    let (value, run) = worst?;
    let is_whole = extraction.limits.is_empty() && !extraction.written().has_search_bounds();
    Some(report::WorstCase {
        function: c_name(&spec.functions[*function].name).to_string(),
        value: value.try_into().ok()?,
        unit: ["calls", "bytes", "units of cost"][tally as usize].into(),
        proved: is_whole && ceiling == Some((value, true)),
        trace: merge::told(spec, &replay::tell(extraction.detailed.as_ref().unwrap_or(spec), &run)),
    })
}

fn ask(spec: &Spec, id: RuleId, claim: Expr, limits: &Limits) -> Merged {
    let (mut spec, questions) = (spec.clone(), &[Question::Rule(id)]);
    if let Rule::Call { ensures, .. } = &mut spec.requirements[id.requirement].rules[id.sentence] {
        *ensures = claim;
    }
    let (model, limits) =
        (&Model::new(&spec, questions), &Limits { exhaustive: false, seeks_all: false, ..limits.clone() });
    let task = Task { spec: &spec, model, questions, limits, lessons: &Lessons::default(), templates: None };
    let glance = || sliced::answer(&Task { limits: &Limits { is_glance: true, ..limits.clone() }, ..task });
    let merged = |evidence: Vec<Evidence>| {
        let own: Vec<_> = evidence.into_iter().filter(|it| it.question == questions[0]).map(|it| ("", it)).collect();
        Merged::of(&Vec::from_iter(&own))
    };
    let rechecked = |(evidence, lessons): &(Vec<Evidence>, Lessons)| {
        let stands = recheck::check(&lessons.dossier.scripts, limits).iter().all(|it| *it == Outcome::Confirmed);
        if stands { evidence.clone() } else { Vec::new() }
    };
    let attempt = LazyCell::new(|| prove::check(&task));
    let refined = || rechecked(&prove::refine(&Task { lessons: &attempt.1, ..task }));
    let ways: [&dyn Fn() -> Vec<Evidence>; 3] = [&glance, &|| rechecked(&attempt), &refined];
    let mut answers = ways.into_iter().map(|way| merged(way()));
    let is_settled = |it: &Merged| it.verdict == Verdict::Proved || it.findings.iter().any(|it| it.run.is_some());
    answers.find(is_settled).unwrap_or_else(|| merged(sliced::answer(&task)))
}
