//! Writes the file of each claim: what it shows and assumes in words, and then its obligations.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use itertools::Itertools;
use z3::ast::Dynamic;

use super::{
    super::induction::Obligations,
    Attempt, COVERAGE,
    needs::{Claim, Needs},
    refuted,
    script::{Constant, Script},
    wording::Wording,
};
use crate::{
    engine::symbolic::term::Term,
    evidence::{Target, proof::Lemma},
    model::GoalKind,
    spec::Question,
};

/// A comment lists no more lines than this.
const MAX_LINES: usize = 8;

pub struct Writer<'w> {
    attempt: &'w Attempt<'w>,
    needs: &'w Needs<'w>,
    wording: &'w Wording<'w>,
    flags: IndexMap<Dynamic, usize>,
    /// What [`Claim::Joint`] stands for.
    joined: Vec<Claim>,
    pub lemmas: BTreeMap<Claim, Lemma>,
}

impl<'w> Writer<'w> {
    pub fn new(
        attempt: &'w Attempt,
        needs: &'w Needs,
        wording: &'w Wording,
        claims: &BTreeSet<Claim>,
        named: &mut usize,
    ) -> Self {
        let flags = attempt.obligations.flags.iter().enumerate();
        let flags = flags.filter_map(|(index, flag)| Some((flag.term.as_open()?, index))).collect();
        let joined = claims.iter().copied().filter(|&it| needs.is_joined(it)).collect();
        let (mut writer, refuted) =
            (Self { attempt, needs, wording, flags, joined, lemmas: BTreeMap::new() }, refuted(attempt));
        for &claim in claims {
            let Claim::Invariant(flag) = claim else { continue };
            let mut lemma = writer.lemma(flag);
            if attempt.obligations.flags[flag].meaning.as_ref().is_some_and(|it| refuted.contains(it)) {
                lemma.holds += ", on some of the ways there";
            }
            *named += 1;
            writer.lemmas.insert(claim, Lemma { name: Some(format!("I{named}")), ..lemma });
        }
        writer
    }

    fn lemma(&self, index: usize) -> Lemma {
        let Obligations { flags, legend, .. } = self.attempt.obligations;
        let kept = flags[index].term.as_open().and_then(|term| legend.unknown(&term));
        let (claim, line) = match (&flags[index].meaning, kept) {
            (Some(invariant), _) => return self.wording.lemma(invariant),
            (_, Some(kept)) => (format!("{0} == old({0})", self.wording.unknown(kept)), kept.line.as_ref()),
            _ => ("It ends if no other thread gets in its way.".into(), self.attempt.line_of_flag(index)),
        };
        let holds = line.map_or("of a loop".into(), |line| format!("of the loop at {line}"));
        Lemma { name: None, claim, holds, ghosts: Vec::new() }
    }

    fn name(&self, claim: Claim) -> Option<String> {
        self.lemmas.get(&claim)?.name.clone()
    }

    pub fn stem(&self, claim: Claim) -> String {
        let model = self.attempt.model;
        match claim {
            Claim::Invariant(_) => format!("invariant-{}", self.name(claim).unwrap_or_default()),
            Claim::Unreachable(Target::BuiltIn(property)) => property.id().into(),
            Claim::Unreachable(Target::Goal(goal)) => model.spec.id_of(Question::Rule(model.goals[goal].rule)).into(),
            Claim::Unreachable(_) => "no-run".into(),
            Claim::Returns => "returns".into(),
            Claim::Coverage => "coverage".into(),
            Claim::Joint => "joint".into(),
        }
    }

    /// The claims that this one's file shows.
    fn parts(&self, claim: Claim) -> Vec<Claim> {
        if claim == Claim::Joint { self.joined.clone() } else { vec![claim] }
    }

    fn described(&self, claim: Claim) -> impl Iterator<Item = String> {
        self.lemmas.get(&claim).into_iter().flat_map(move |it| {
            let title = format!("  {}: {}", self.name(claim).unwrap_or_default(), it.claim);
            [title].into_iter().chain([&it.holds].into_iter().chain(&it.ghosts).map(|it| format!("      {it}")))
        })
    }

    fn statement(&self, claim: Claim) -> Vec<String> {
        let model = self.attempt.model;
        let mut lines = match claim {
            Claim::Invariant(_) => vec!["This invariant holds at first, and is kept:".into()],
            Claim::Unreachable(Target::BuiltIn(it)) => vec![format!("No step violates {}: {}", it.id(), it.text())],
            Claim::Unreachable(Target::Goal(goal)) => {
                let requirement = &model.spec.requirements[model.goals[goal].rule.requirement];
                let what = match model.goals[goal].kind {
                    GoalKind::Violation => "violates",
                    GoalKind::Witness => "reaches the state of",
                    GoalKind::Trigger => "meets the condition of",
                    GoalKind::TooLarge => "needs too large a number for",
                };
                vec![format!("No step {what} {}: {}", requirement.id, requirement.text)]
            }
            Claim::Unreachable(_) => vec!["The assumptions allow no run.".into()],
            Claim::Returns => vec!["No call that allocates or frees stops at an error before it returns.".into()],
            Claim::Coverage => vec![COVERAGE.into()],
            Claim::Joint => self.joined.iter().flat_map(|&it| self.statement(it)).collect(),
        };
        lines.extend(self.described(claim));
        lines
    }

    fn heading(&self, claim: Claim) -> Vec<String> {
        let (mut lines, own) = (self.statement(claim), self.parts(claim));
        let assumed = self.needs.assumed_by(claim).map(Claim::Invariant).filter(|it| !own.contains(it)).collect_vec();
        lines.extend((!assumed.is_empty()).then(|| "It assumes these, which have files of their own:".into()));
        lines.extend(assumed.into_iter().flat_map(|it| self.described(it)));
        lines.push("Each obligation asks for a way to the contrary. Code that constants rule out has none.".into());
        lines
    }

    /// There is none if constants alone show the claim, or if the joint file does.
    pub fn script(&self, claim: Claim) -> Option<String> {
        (!self.needs.is_joined(claim)).then_some(())?;
        let Obligations { units, legend, settled, .. } = self.attempt.obligations;
        let constant = |term: &Dynamic| match self.flags.get(term) {
            Some(&flag) => {
                Constant::Flag(self.name(self.needs.invariant(flag)).filter(|_| self.needs.assumes(claim, flag)))
            }
            None => Constant::Unknown(legend.unknown(term).map(|it| {
                self.wording.unknown(it) + &it.line.as_ref().map(|line| format!(" at {line}")).unwrap_or_default()
            })),
        };
        let (mut script, mut is_empty) = (Script::new(&constant), true);
        if claim == Claim::Coverage && !settled.is_empty() {
            let comment = "Start-up succeeds only in the ways that the later obligations take it to".into();
            script.rule_out(comment, &Term::any(settled.clone()).bool());
            is_empty = false;
        }
        for (index, concerns) in self.needs.units_of_all(&self.parts(claim)) {
            let ways = || concerns.iter().flat_map(|&it| units[index].concerns[it].iter().map(move |way| (it, way)));
            let lines = ways().filter_map(|(concern, way)| legend.line_of(concern, way)).sorted().dedup().collect_vec();
            let more = if lines.len() > MAX_LINES { ", ..." } else { "" };
            let lines = lines.iter().take(MAX_LINES).map(|line| format!(", {line}")).join("");
            let comment = format!("In {}{lines}{more}", self.attempt.name_of_unit(index));
            script.rule_out(comment, &self.needs.ways(index, &concerns).bool());
            is_empty = false;
        }
        (!is_empty).then(|| script.finish(&self.heading(claim)))
    }
}
