//! The obligations of one rule, arranged as a tree.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{
    Attempt, COVERAGE, flow,
    needs::{Claim, Needs},
    wording::Wording,
};
use crate::{
    analysis::flow::Truth,
    engine::{
        Task,
        symbolic::{Concern, solver::Solver, term::Term},
    },
    evidence::{
        Target,
        proof::{Lemma, Site},
        tree::{Goal, Status, Tree},
    },
    model::GoalKind,
    spec::{BinaryOp, Expr, FunctionId, Rule, RuleId, Source, Spec, StepId, c_name, text::Printer},
};

/// Of the invariants that an open proof has, and of the tests that it could be split on.
const MAX_LISTED: usize = 6;
const UNSAT: &str = "Z3, which finds no way to the contrary";

pub struct Grower<'g> {
    pub task: &'g Task<'g>,
    pub attempt: &'g Attempt<'g>,
    pub needs: &'g Needs<'g>,
    pub wording: &'g Wording<'g>,
    pub lemmas: &'g BTreeMap<Claim, Lemma>,
    pub scripts: &'g BTreeMap<Claim, String>,
}

/// An invariant's goal, with its formula, and the loop that it is about.
type Support = (Option<(FunctionId, StepId)>, String, Goal);

impl Grower<'_> {
    /// `claims` are all that its certificate rests on.
    pub fn proved(&self, id: RuleId, claims: &BTreeSet<Claim>) -> Option<Tree> {
        let own = Claim::Unreachable(Target::of_rule(self.attempt.model, id, GoalKind::Violation)?);
        let supports = claims.iter().filter_map(|&claim| {
            let (Claim::Invariant(flag), lemma) = (claim, self.lemmas.get(&claim)?) else { return None };
            let others =
                self.needs.assumed_by(claim).filter_map(|it| self.lemmas.get(&Claim::Invariant(it))?.name.as_ref());
            let by = ["induction".to_string()]
                .into_iter()
                .chain(others.filter(|it| lemma.name.as_ref() != Some(it)).cloned());
            let title = format!("{}: `{}`, {}", lemma.name.as_ref()?, lemma.claim, lemma.holds);
            let goal = Goal {
                script: self.script(claim),
                ..Goal::of(title, by.format(", with ").to_string(), self.leaves(claim))
            };
            Some((self.loop_of(flag), lemma.claim.clone(), goal))
        });
        let coverage = Goal { script: self.script(Claim::Coverage), ..Goal::leaf(COVERAGE, UNSAT, Status::Proved) };
        let mut tree = self.tree(id, (self.leaves(own), self.script(own)), supports.collect());
        tree.root.parts.push(coverage);
        Some(tree)
    }

    /// Z3 is asked about each way by itself.
    pub fn open(&self, id: RuleId, solver: &mut Solver) -> Option<Tree> {
        let Attempt { obligations, alive, model, .. } = self.attempt;
        let (concern, mut leaves) = (Concern::Reaches(Target::of_rule(model, id, GoalKind::Violation)?), Vec::new());
        for (index, unit) in obligations.units.iter().enumerate().filter(|(_, it)| it.concerns.contains_key(&concern)) {
            let (lines, ways): (Vec<_>, Vec<_>) = self.by_line(index, &[&concern]).into_iter().unzip();
            let answers = solver.decide(&unit.facts(obligations, alive), &ways, |_, _| {});
            leaves.extend(lines.into_iter().zip(answers).map(|(line, answer)| self.leaf(index, line, answer)));
        }
        let function = self.task.spec.rule(id).function();
        let known = obligations.flags.iter().enumerate().filter(|(flag, _)| alive[*flag]).filter_map(|(flag, it)| {
            let head = self.loop_of(flag).filter(|(owner, _)| Some(*owner) == function)?;
            let lemma = self.wording.lemma(it.meaning.as_ref().filter(|it| matches!(it.site, Site::Loop { .. }))?);
            Some((
                Some(head),
                lemma.claim.clone(),
                Goal::leaf(format!("`{}`", lemma.claim), "induction", Status::Proved),
            ))
        });
        let known = known.unique_by(|(head, claim, _)| (*head, claim.clone())).take(MAX_LISTED);
        let mut tree = self.tree(id, (leaves, None), known.collect());
        tree.has_loops |=
            function.is_some_and(|id| model.spec.functions[id].steps.keys().any(|it| self.is_folded((id, it))));
        tree.tests = function.map(|it| tests(self.task.spec, it)).unwrap_or_default();
        Some(tree).filter(|it| it.root.status == Status::Open)
    }

    fn is_folded(&self, head: (FunctionId, StepId)) -> bool {
        (0..self.attempt.obligations.flags.len()).any(|flag| self.loop_of(flag) == Some(head))
    }

    fn loop_of(&self, flag: usize) -> Option<(FunctionId, StepId)> {
        match self.attempt.obligations.flags[flag].meaning.as_ref()?.site {
            Site::Loop { function, head } | Site::Round { function, head } => Some((function, head)),
            _ => None,
        }
    }

    fn script(&self, claim: Claim) -> Option<String> {
        self.scripts.get(if self.needs.is_joined(claim) { &Claim::Joint } else { &claim }).cloned()
    }

    fn by_line(&self, unit: usize, concerns: &[&Concern]) -> BTreeMap<Option<&Source>, Term> {
        let obligations = self.attempt.obligations;
        let ways = concerns.iter().flat_map(|&it| {
            obligations.units[unit].concerns[it].iter().map(move |way| (obligations.legend.line_of(it, way), way))
        });
        ways.fold(BTreeMap::new(), |mut all, (line, way)| {
            all.entry(line).and_modify(|it: &mut Term| *it = it.or(way)).or_insert_with(|| way.clone());
            all
        })
    }

    fn leaves(&self, claim: Claim) -> Vec<Goal> {
        let lines = |(unit, concerns)| {
            self.by_line(unit, concerns).into_keys().map(move |line| self.leaf(unit, line, Truth::No))
        };
        self.needs.units(claim).flat_map(lines).collect()
    }

    fn leaf(&self, unit: usize, line: Option<&Source>, can_fail: Truth) -> Goal {
        let (by, status) = match can_fail {
            Truth::No => (UNSAT, Status::Proved),
            Truth::Yes => ("Z3, which finds values that the labels allow and that break it", Status::Open),
            Truth::Maybe => ("Z3, whose effort ran out", Status::Open),
        };
        Goal {
            line: line.map(Source::to_string),
            ..Goal::leaf(format!("It holds in {}", self.attempt.name_of_unit(unit)), by, status)
        }
    }

    fn tree(&self, id: RuleId, (leaves, script): (Vec<Goal>, Option<String>), supports: Vec<Support>) -> Tree {
        let (spec, rule) = (self.task.spec, self.task.spec.rule(id));
        let code = rule.function().map(|it| &spec.functions[it]);
        let text = |it: &Expr| Printer::new(spec, code).math().expr(it);
        let (claim, by, judged) = match (rule, code) {
            (Rule::Call { when, ensures, .. }, Some(code)) => {
                let given = code.requires.iter().map(text).pad_using(1, |_| "true".into()).join("");
                let promised = when.iter().map(|it| format!("({}) ==> ", text(it))).join("") + &text(ensures);
                (
                    format!("`{{{given}}} {} {{{promised}}}`", c_name(&code.name)),
                    "labelling its data-flow graph",
                    "where a call ends",
                )
            }
            _ => (
                spec.requirements[id.requirement].text.clone(),
                "induction over the steps",
                "where its state is judged",
            ),
        };
        let split = if leaves.is_empty() { "rewriting, which leaves `true` in each case" } else { "a split on cases" };
        let mut parts = vec![Goal { script, ..Goal::of(format!("The labels imply it {judged}"), split, leaves) }];
        let labels = supports.iter().filter_map(|(head, claim, _)| Some(((*head)?, claim.clone()))).into_group_map();
        for (head, own) in &supports.into_iter().sorted_by_key(|(head, ..)| *head).chunk_by(|(head, ..)| *head) {
            let goals = own.map(|(.., goal)| goal).collect();
            parts.push(match head {
                Some((function, head)) => Goal {
                    line: Some(spec.functions[function].steps[head].source.to_string()),
                    ..Goal::of("The loop is folded away", "its invariants", goals)
                },
                None => Goal::of("Earlier calls and other threads are folded away", "lemmas", goals),
            });
        }
        Tree {
            root: Goal::of(claim, by, parts),
            function: code.map(|it| c_name(&it.name).into()),
            flow: flow::picture(spec, rule, &labels),
            has_loops: labels.keys().any(|(function, _)| Some(*function) == rule.function()),
            tests: Vec::new(),
        }
    }
}

/// The comparisons that choose between its cases and that a hint could spell.
fn tests(spec: &Spec, function: FunctionId) -> Vec<String> {
    let code = &spec.functions[function];
    let guards = spec
        .cases_of(function)
        .filter(|(_, it)| !it.exit.stops_run())
        .flat_map(|(_, it)| it.guard.chain(BinaryOp::And));
    let is_given =
        |it: &&Expr| it.reads().into_iter().all(|it| it.local().is_none_or(|it| code.locals[it].kind.is_passed()));
    let tests = guards.filter(|it| it.as_const().is_none()).filter(is_given);
    let tests = tests.unique_by(|it| it.reads().into_iter().cloned().collect_vec());
    tests.map(|it| Printer::new(spec, Some(code)).expr(it)).take(MAX_LISTED).collect()
}
