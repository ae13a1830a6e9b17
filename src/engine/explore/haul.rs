//! What the searches have found, and what they still look for. Only runs that the interpreter confirms count.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use super::{mover::RACE, world::Frame};
use crate::{
    engine::Task,
    evidence::{Finding, Target},
    model::GoalKind,
    replay::{self, Patience},
    spec::{BuiltIn, Question, Run, Source, Unmodelled},
};

/// How many runs to one target are tried before its alarms are taken to be false ones.
const MAX_ATTEMPTS: u32 = 40;
/// Long runs take long to play.
const MAX_FAR_ATTEMPTS: u32 = 3;
/// Of a whole program's findings of one property, unless all are sought.
const MAX_FINDINGS: usize = 20;
/// Where all findings are sought, a run that shows a known one again is a failed attempt, and there are so many times more.
const PERSISTENCE: u32 = 10;
/// For a rule whose monitor is meant to raise false alarms, many of which may come before a true one.
const MAX_WARY_ATTEMPTS: u32 = 1_000;

pub struct Haul<'t> {
    task: &'t Task<'t>,
    /// The first run to each target that was reached.
    pub runs: BTreeMap<Target, Run>,
    pub findings: BTreeMap<Question, Vec<Finding>>,
    /// Where a run met something that is not modelled.
    pub obstacle: Option<(Unmodelled, Source)>,
    /// The targets that some run seemed to reach, though the interpreter did not agree.
    pub unconfirmed: BTreeSet<Target>,
    /// The targets that more runs seemed to reach than were played.
    pub untried: BTreeSet<Target>,
    /// What the functions now being searched might reach, and have not: would-be violations, and the rest.
    pub faults: BTreeSet<Target>,
    pub examples: BTreeSet<Target>,
    /// They have reached a fault by one way, and might by others.
    pub wants_others: bool,
    attempts: HashMap<(Target, Frame), u32>,
    /// On suspicions, and on hunches.
    pub stuck_attempts: [u32; 2],
    far_attempts: HashMap<(Target, Frame), u32>,
    patience: Patience,
}

impl<'t> Haul<'t> {
    pub fn new(task: &'t Task<'t>) -> Self {
        let (runs, findings, attempts) = (BTreeMap::new(), BTreeMap::new(), HashMap::new());
        Self {
            task,
            runs,
            findings,
            obstacle: None,
            unconfirmed: BTreeSet::new(),
            untried: BTreeSet::new(),
            faults: BTreeSet::new(),
            examples: BTreeSet::new(),
            wants_others: false,
            attempts,
            stuck_attempts: [0; 2],
            far_attempts: HashMap::new(),
            patience: Patience { deadline: task.limits.deadline.map(|it| it + replay::GRACE), ..Patience::default() },
        }
    }

    pub fn is_excluded(&self, target: Target) -> bool {
        self.task.lessons.excluded.contains(&target)
    }

    pub fn aim_at(&mut self, targets: impl IntoIterator<Item = Target>) {
        let possible = targets.into_iter().filter(|target| !self.is_excluded(*target));
        let (reached, open): (Vec<_>, Vec<_>) = possible.partition(|target| self.runs.contains_key(target));
        self.wants_others = reached.into_iter().any(|target| self.may_show_more(target));
        (self.faults, self.examples) = open
            .into_iter()
            .partition(|target| target.question(self.task.model).is_some() || *target == Target::Unsupported);
        self.faults
            .retain(|target| target.question(self.task.model).is_none_or(|it| self.task.questions.contains(&it)));
    }

    pub fn seeks(&self, target: Target) -> bool {
        self.faults.contains(&target) || self.examples.contains(&target)
    }

    /// Whether another run to a target that has been reached is sought, since it may be another finding.
    fn may_show_more(&self, target: Target) -> bool {
        self.task.limits.seeks_all
            && match (target, target.question(self.task.model)) {
                (Target::Goal(_), Some(Question::Rule(rule))) => self.task.spec.rule(rule).function().is_none(),
                (Target::BuiltIn(it), _) => !it.stops_run() || matches!(it, BuiltIn::Memory | BuiltIn::LockMisuse),
                _ => false,
            }
    }

    /// Whether it looks for a finding that would matter. Each of a library's run-time errors does.
    pub fn is_undecided(&self) -> bool {
        let seeks_each = self.task.limits.seeks_all || self.task.spec.main().is_none();
        self.lacks_finding() || (seeks_each && self.faults.iter().any(|target| matches!(target, Target::Case(_))))
    }

    /// Whether it looks for a violation of some property that has none yet.
    pub fn lacks_finding(&self) -> bool {
        let mut questions = self.faults.iter().filter_map(|target| target.question(self.task.model));
        questions.any(|question| !self.findings.contains_key(&question))
    }

    /// Whether some verdict, and not only the coverage of cases, may depend on a further run.
    pub fn needs_more(&self) -> bool {
        !self.faults.is_empty() || self.wants_example()
    }

    pub fn wants_example(&self) -> bool {
        self.examples.iter().any(|target| !matches!(target, Target::Case(_)))
    }

    /// Whether it looks for a run that a requirement asks for.
    pub fn wants_witness(&self) -> bool {
        self.examples.iter().any(|&target| self.is_witness(target))
    }

    fn is_witness(&self, target: Target) -> bool {
        matches!(target, Target::Goal(it) if self.task.model.goals[it].kind == GoalKind::Witness)
    }

    /// Whether any run has gone wrong, or seemed to.
    pub fn is_troubled(&self) -> bool {
        !(self.findings.is_empty() && self.obstacle.is_none() && self.unconfirmed.is_empty() && self.untried.is_empty())
    }

    pub fn is_content(&self) -> bool {
        self.faults.is_empty() && self.examples.is_empty()
    }

    /// A built-in property is looked for at each step, since each may be a finding of its own.
    fn key(&self, target: Target, at: Frame) -> (Target, Frame) {
        (target, if matches!(target, Target::BuiltIn(_)) || self.may_show_more(target) { at } else { Frame::NOWHERE })
    }

    fn most_attempts(&self, target: Target, at: Frame) -> u32 {
        let model = self.task.model;
        let is_wary = matches!(target.question(model), Some(Question::Rule(it)) if model.overcautious.contains(&it));
        if is_wary && !self.runs.contains_key(&target) {
            return MAX_WARY_ATTEMPTS;
        }
        MAX_ATTEMPTS * if at == Frame::NOWHERE && self.may_show_more(target) { PERSISTENCE } else { 1 }
    }

    pub fn wants(&self, target: Target, at: Frame) -> bool {
        self.attempts.get(&self.key(target, at)).is_none_or(|&attempts| attempts < self.most_attempts(target, at))
    }

    pub fn offer(&mut self, target: Target, at: Frame, run: impl FnOnce() -> Run) {
        if self.wants(target, at) && self.patience.is_late() {
            self.untried.insert(target);
        } else if self.wants(target, at) {
            let is_confirmed = self.accept(target, run());
            let is_done = is_confirmed && !self.may_show_more(target);
            let attempts = self.attempts.entry(self.key(target, at)).or_default();
            *attempts = if is_done { MAX_ATTEMPTS } else { *attempts + 1 };
            self.unconfirmed.extend((!is_confirmed).then_some(target));
        }
    }

    /// A run that took so much work, and may rest on a guess. It casts no doubt if it is wrong.
    pub fn offer_far(&mut self, target: Target, at: Frame, work: u64, run: impl FnOnce() -> Run) {
        if !self.seeks(target) || !(self.is_witness(target) || target.question(self.task.model).is_some()) {
            return;
        }
        let attempts = self.far_attempts.entry(self.key(target, at)).or_default();
        *attempts += 1;
        if *attempts <= MAX_FAR_ATTEMPTS {
            let usual = self.patience;
            self.patience.steps = 2 * work as usize + usual.steps / 8;
            let is_confirmed = self.accept(target, run());
            self.unconfirmed.extend((!is_confirmed && self.task.limits.expired()).then_some(target));
            self.patience = usual;
        }
    }

    /// A long run after which no thread can move.
    pub fn offer_jam(&mut self, run: impl FnOnce() -> Run) {
        self.offer_far(Target::BuiltIn(BuiltIn::Deadlock), Frame::NOWHERE, 0, run);
    }

    /// A run after which some thread seems never to get on, as a deadlock or as a divergence. A hunch comes from a
    /// search that leaves out much, so it casts no doubt if it is wrong.
    pub fn offer_stuck(&mut self, is_hunch: bool, run: impl FnOnce() -> Run) {
        let most = self.most_attempts(Target::BuiltIn(BuiltIn::Deadlock), Frame::NOWHERE);
        if self.stuck_attempts[usize::from(is_hunch)] >= most {
            return;
        }
        let targets = [BuiltIn::Deadlock, BuiltIn::Divergence].map(Target::BuiltIn);
        if self.patience.is_late() {
            return self.untried.extend(targets);
        }
        let run = run();
        let confirmed = targets.map(|target| self.accept(target, run.clone()));
        let attempts = &mut self.stuck_attempts[usize::from(is_hunch)];
        *attempts += if confirmed[0] && !self.task.limits.seeks_all { MAX_ATTEMPTS / 4 } else { 1 };
        if !is_hunch {
            // Another such run may be of the other kind, and those that are not tried might have been.
            self.untried.extend(targets.into_iter().filter(|_| *attempts >= most));
            self.unconfirmed.extend(targets.into_iter().filter(|_| confirmed == [false, false]));
        }
        for &rule in self.task.model.judged_in_deadlock.iter().filter(|_| confirmed[0]) {
            self.record(Question::Rule(rule), run.clone());
        }
    }

    /// Runs of which one should have a race. Two moves that conflict come in both orders, since the first may end
    /// the run.
    pub fn offer_race(&mut self, is_hunch: bool, runs: impl IntoIterator<Item = Run>) {
        if !runs.into_iter().any(|run| self.accept(RACE, replay::around_handlers(self.task.spec, run))) && !is_hunch {
            self.unconfirmed.insert(RACE);
        }
    }

    fn accept(&mut self, target: Target, run: Run) -> bool {
        let (spec, model) = (self.task.spec, self.task.model);
        let is_confirmed = match (target, target.question(model)) {
            (_, Some(question)) => self.record(question, run.clone()),
            (Target::Goal(goal), _) if model.goals[goal].kind == GoalKind::Witness => {
                replay::witnesses(spec, model.goals[goal].rule, &run, self.patience)
            }
            (Target::Unsupported, _) => {
                self.obstacle = self.obstacle.take().or_else(|| replay::obstacle(spec, &run, self.patience));
                self.obstacle.is_some()
            }
            _ => true,
        };
        if is_confirmed {
            // A case that fails is a violation of its property, too.
            let property = target
                .question(model)
                .and_then(|it| if let Question::BuiltIn(it) = it { Some(Target::BuiltIn(it)) } else { None });
            for target in property.into_iter().chain([target]) {
                self.runs.entry(target).or_insert_with(|| run.clone());
                self.faults.remove(&target);
                self.wants_others |= self.may_show_more(target);
                self.examples.remove(&target);
            }
        }
        is_confirmed
    }

    fn record(&mut self, question: Question, run: Run) -> bool {
        let (spec, patience) = (self.task.spec, self.patience);
        if self.findings.get(&question).into_iter().flatten().any(|it| it.run.as_ref() == Some(&run)) {
            return true;
        }
        let Some(finding) = replay::confirm_within(spec, question, &run, patience) else { return false };
        let known = self.findings.entry(question).or_default();
        if (known.len() < MAX_FINDINGS || self.task.limits.seeks_all || spec.main().is_none())
            && known.iter().all(|it| (&it.function, &it.object) != (&finding.function, &finding.object))
        {
            let shorter = finding.run.clone().map(|run| replay::shrink(spec, question, run, patience.deadline));
            let shorter = shorter.filter(|run| Some(run) != finding.run.as_ref());
            let shorter = shorter.and_then(|run| replay::confirm_within(spec, question, &run, patience));
            known.push(shorter.unwrap_or(finding));
        }
        true
    }
}
