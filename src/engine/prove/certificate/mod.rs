//! Certificates: for each answer of the prover, the few invariants that it needs and the obligations as SMT-LIB files.
//!
//! A file shows one claim of all the units: that an invariant holds at first and is kept, that a target is never
//! reached, or that the execution follows every run. Properties share the files of the claims that they share. Where
//! many rules each concern many units, one file shows them all.

mod flow;
mod hindrance;
mod needs;
mod script;
mod shape;
mod tree;
mod wording;
mod writer;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::{Either, Itertools};

use self::{
    needs::{Claim, Needs},
    script::{Constant, Script},
    tree::Grower,
    wording::Wording,
    writer::Writer,
};
use super::{absence, heap, induction::Obligations, lists, sleepers::Wait};
use crate::{
    analysis::sharing::Sharing,
    engine::{
        Task,
        conclusion::conclude,
        symbolic::{Concern, legend::Legend, solver::Solver, term::Term},
    },
    evidence::{
        Answer, Target,
        proof::{Certificate, Dossier, FOLDER, Hindrance, Invariant, Method, Site, Standing},
    },
    model::{GoalKind, Model},
    spec::{BuiltIn, Expr, Place, Question, Root, Source, arithmetic::pointer, c_name},
    templates::{Generated, Stems},
};

const COVERAGE: &str = "Every step has a case that applies, so no run goes where the proof does not follow it.";
const JOINT: &str = "It shares its obligations with other rules, so it may not need every invariant that they assume.";

const LISTS_ADVICE: &str = "docs/lists.md says which lists and locks it follows.";

/// Each takes questions of its own.
const MAX_OPEN_TREES: usize = 20;

/// How one induction ended.
pub struct Attempt<'a> {
    /// With all the ghosts that the obligations speak of.
    pub model: &'a Model,
    pub obligations: &'a Obligations,
    pub alive: &'a [bool],
    pub possible: &'a BTreeSet<Concern>,
    pub excluded: &'a BTreeSet<Target>,
    pub waits: &'a [Wait],
}

/// Adds to the dossier of the task's lessons. A question keeps its first certificate, and its last hindrance.
pub struct Notary<'a> {
    task: &'a Task<'a>,
    sharing: &'a Sharing,
    dossier: Dossier,
    stems: Stems,
    /// The number in the name of the last invariant that has one.
    named: usize,
}

impl<'a> Notary<'a> {
    pub fn new(task: &'a Task<'a>, sharing: &'a Sharing) -> Self {
        let (dossier, mut stems) = (task.lessons.dossier.clone(), Stems::default());
        for script in &dossier.scripts {
            stems.take(script.name.trim_start_matches(FOLDER).trim_end_matches(".smt2"));
        }
        let names = dossier.certificates.values().flat_map(|it| &it.invariants).flat_map(|it| &it.name);
        let named = names.filter_map(|name| name.strip_prefix('I')?.parse().ok()).max().unwrap_or(0);
        Self { task, sharing, stems, named, dossier }
    }

    /// Certifies what the attempt settles, and says what keeps it from the rest. Gives the invariants for the C.
    pub fn certify(&mut self, attempt: &Attempt) -> Vec<Invariant> {
        let shown = wording::as_in_c(&attempt.model.spec, &attempt.obligations.legend);
        let (wording, mut needs) =
            (Wording::new(attempt.model, &shown, &attempt.obligations.legend), Needs::new(attempt));
        let (settled, open) = self.sort_questions(attempt.excluded);
        let roots = settled.into_iter().map(|it| (it, self.roots(attempt, &needs, it))).collect_vec();
        // The annotated C needs each loop's measure, whatever was asked.
        let wanted = roots.iter().flat_map(|(_, it)| it).copied().chain(measures(attempt, &needs, false)).collect_vec();
        needs.find(&wanted, self.task.limits);

        let used = needs.closure(roots.iter().flat_map(|(_, it)| it).copied());
        let writer = Writer::new(attempt, &needs, &wording, &used, &mut self.named);
        let scripts: BTreeMap<_, _> = used
            .iter()
            .filter_map(|&claim| Some((claim, writer.script(claim)?)))
            .map(|(claim, text)| (claim, self.file(&writer.stem(claim), text)))
            .collect();
        let grower = Grower {
            task: self.task,
            attempt,
            needs: &needs,
            wording: &wording,
            lemmas: &writer.lemmas,
            scripts: &scripts,
        };
        let rules = open.iter().filter_map(|&it| if let Question::Rule(id) = it { Some(id) } else { None });
        let mut solver = None;
        for id in rules.take(MAX_OPEN_TREES) {
            let tree = grower.open(id, solver.get_or_insert_with(|| Solver::for_values(self.task.limits)));
            self.dossier.trees.extend(tree.map(|it| (Question::Rule(id), it)));
        }
        for (question, roots) in roots {
            let claims = needs.closure(roots);
            self.dossier.trees.remove(&question);
            if let Question::Rule(id) = question
                && conclude(self.task, question, attempt.excluded) == Some(Answer::Proved)
            {
                self.dossier.trees.extend(grower.proved(id, &claims).map(|it| (question, it)));
            }
            let is_asked =
                claims.iter().any(|&it| matches!(it, Claim::Unreachable(_)) && needs.units(it).next().is_some());
            let invariants = claims.iter().filter_map(|it| writer.lemmas.get(it)).cloned().collect_vec();
            let method = if is_asked || !invariants.is_empty() { Method::Induction } else { Method::Shape };
            let scripts = claims.iter().rev().filter_map(|it| scripts.get(it)).cloned().collect();
            let mut certificate = Certificate { method, invariants, facts: Vec::new(), scripts };
            certificate.facts = self.facts(&wording, question, is_asked);
            certificate.facts.extend(claims.contains(&Claim::Joint).then(|| JOINT.into()));
            if question == Question::BuiltIn(BuiltIn::Deadlock) {
                let (order, script) = shape::lock_order(attempt, &wording);
                certificate.facts.push(order);
                certificate.scripts.extend(script.map(|text| self.file("lock-order", text)));
            }
            self.dossier.certificates.insert(question, certificate);
        }
        self.dossier.hindrances.extend(hindrance::find(self.task, self.sharing, attempt, &wording, &open));
        self.for_the_c(attempt, &needs.closure(wanted), &wording)
    }

    /// Certifies what the text of the spec rules out, where induction met this obstacle.
    pub fn certify_absence(&mut self, excluded: &BTreeSet<Target>, obstacle: &str) {
        let (model, (settled, open)) = (self.task.model, self.sort_questions(excluded));
        self.dossier.hindrances.extend(open.into_iter().map(|it| (it, hindrance::unfollowed(obstacle))));
        if settled.is_empty() {
            return;
        }
        let mut script = Script::new(&|_| Constant::Unknown(Some("whether some comparison holds".into())));
        for function in model.spec.functions.values() {
            let gaps = Term::any(function.steps.values().map(absence::gap));
            script.rule_out(format!("The steps of `{}`", c_name(&function.name)), &gaps.bool());
        }
        let scripts = [self.file("coverage", script.finish(&[COVERAGE.into()]))];
        self.certify_shape(&settled, &scripts);
    }

    /// Certifies that the shape of the code settles these questions, given what the scripts show.
    pub fn certify_shape(&mut self, questions: &[Question], scripts: &[String]) {
        let (model, legend) = (self.task.model, Legend::default());
        let shown = wording::as_in_c(&model.spec, &legend);
        for &question in questions {
            let facts = self.facts(&Wording::new(model, &shown, &legend), question, false);
            let certificate =
                Certificate { method: Method::Shape, invariants: Vec::new(), facts, scripts: scripts.to_vec() };
            self.dossier.certificates.insert(question, certificate);
        }
    }

    /// Certifies what the shape analysis settles, or says what kept it from that. Gives what it rules out.
    pub fn certify_lists(&mut self, outcome: Result<lists::Outcome, Option<(Source, String)>>) -> BTreeSet<Target> {
        let excluded = outcome.as_ref().map(|it| it.excluded.clone()).unwrap_or_default();
        let (settled, open) = self.sort_questions(&excluded);
        match outcome {
            Ok(outcome) => {
                let lock = outcome
                    .has_lock
                    .then(|| "Whoever touches a shared pointer that changes is alone, or holds one mutex.".into());
                let facts = lock.into_iter().chain(["No list has more than 2^48 nodes.".into()]).collect();
                let certificate =
                    Certificate { method: Method::Lists, invariants: outcome.lemmas, facts, scripts: Vec::new() };
                self.dossier.certificates.extend(settled.into_iter().map(|it| (it, certificate.clone())));
                let lines =
                    outcome.lines.iter().filter_map(|(target, line)| Some((target.question(self.task.model)?, line)));
                let cause = "the shapes that its lists can have do not rule that out here";
                let hindrances = lines.map(|(it, line)| (it, hindrance::plain(Some(line), cause, LISTS_ADVICE)));
                self.dossier
                    .hindrances
                    .extend(hindrances.filter(|(it, _)| open.contains(it) && self.task.spec.involves_lists()));
            }
            Err(Some((line, reason))) if self.task.spec.involves_lists() => {
                let hindrance =
                    hindrance::plain(Some(&line), format!("shape analysis stops here, since {reason}"), LISTS_ADVICE);
                let is_about_heap = |it: &Question| match it {
                    Question::Rule(id) => self.task.spec.rule(*id).follows_links(),
                    Question::BuiltIn(it) => *it == BuiltIn::Memory,
                };
                self.dossier
                    .hindrances
                    .extend(open.into_iter().filter(is_about_heap).map(|it| (it, hindrance.clone())));
            }
            Err(_) => {}
        }
        excluded
    }

    /// Certifies that the rule is true of any code, since this condition for its failure cannot hold.
    pub fn certify_tautology(&mut self, question: Question, fails: &Term) {
        let (id, mut script) = (self.task.spec.id_of(question), Script::new(&|_| Constant::Unknown(None)));
        let fact = "No values of its variables make it false, whatever the code does.".to_string();
        script.rule_out("Any values".into(), &fails.bool());
        let scripts = vec![self.file(&format!("{id}-any-code"), script.finish(&[format!("{id}: {fact}")]))];
        let certificate = Certificate { method: Method::Shape, invariants: Vec::new(), facts: vec![fact], scripts };
        self.dossier.certificates.insert(question, certificate);
    }

    /// A hint stands as well as it did in any attempt.
    pub fn note_hints(&mut self, standings: BTreeMap<usize, Standing>) {
        for (hint, standing) in standings {
            self.dossier.hints.entry(hint).and_modify(|it| *it = standing.max(*it)).or_insert(standing);
        }
    }

    /// The answer to a question that has no certificate. If the time has run out, that is all there is to say.
    pub fn excuse(&mut self, question: Question) -> Answer {
        let hindrances = &mut self.dossier.hindrances;
        if self.task.limits.expired() {
            hindrances.insert(question, hindrance::plain(None, "the time ran out", "Raise --timeout."));
        }
        Answer::Unknown(hindrances.get(&question).map(Hindrance::summary).unwrap_or_default())
    }

    pub fn finish(self) -> Dossier {
        let Dossier { certificates, mut hindrances, mut scripts, trees, hints } = self.dossier;
        let named: HashSet<_> = certificates.values().flat_map(|it| &it.scripts).collect();
        scripts.retain(|script| named.contains(&script.name));
        hindrances.retain(|question, _| !certificates.contains_key(question));
        Dossier { certificates, hindrances, scripts, trees, hints }
    }

    /// Of those with no certificate yet, the questions that this settles and those that it leaves open.
    fn sort_questions(&self, excluded: &BTreeSet<Target>) -> (Vec<Question>, Vec<Question>) {
        let asked = self.task.questions.iter().filter(|it| !self.dossier.certificates.contains_key(it));
        let answers = asked.filter(|&&it| it != Question::BuiltIn(BuiltIn::Conformance));
        let answers = answers.map(|&it| (it, conclude(self.task, it, excluded)));
        let decidable = answers.filter(|(_, answer)| !matches!(answer, Some(Answer::Unknown(_))));
        decidable.partition_map(|(it, answer)| if answer.is_some() { Either::Left(it) } else { Either::Right(it) })
    }

    fn file(&mut self, stem: &str, text: String) -> String {
        let name = format!("{FOLDER}{}.smt2", self.stems.take(stem));
        self.dossier.scripts.push(Generated { name: name.clone(), text });
        name
    }

    fn facts(&self, wording: &Wording, question: Question, is_asked: bool) -> Vec<String> {
        match question {
            Question::BuiltIn(it) => shape::facts(&self.task.model.spec, self.sharing, wording, it, is_asked),
            Question::Rule(_) => Vec::from_iter((!is_asked).then(|| "Constants alone settle it at each step.".into())),
        }
    }

    /// The claims from which the answer to the question follows.
    fn roots(&self, attempt: &Attempt, needs: &Needs, question: Question) -> Vec<Claim> {
        let (model, spec) = (attempt.model, &attempt.model.spec);
        let of = |property| match attempt.excluded.contains(&Target::BuiltIn(property)) {
            true => self.roots(attempt, needs, Question::BuiltIn(property)),
            false => Vec::new(),
        };
        let own = match question {
            Question::BuiltIn(property) => vec![Target::BuiltIn(property)],
            Question::Rule(id) => [GoalKind::Violation, GoalKind::Witness, GoalKind::Trigger, GoalKind::TooLarge]
                .into_iter()
                .filter_map(|kind| Target::of_rule(model, id, kind))
                .chain([Target::Started])
                .collect(),
        };
        let more = match question {
            Question::Rule(id) if model.judged_in_deadlock.contains(&id) => of(BuiltIn::Deadlock),
            Question::BuiltIn(BuiltIn::Deadlock) => measures(attempt, needs, false).collect(),
            Question::BuiltIn(BuiltIn::Divergence) if spec.main().is_none() => {
                // A thread that spins may count on others to run on.
                let spins = attempt.obligations.candidates.iter().any(|it| it.is_about_peers);
                let held_up = spins.then_some(Claim::Unreachable(Target::BuiltIn(BuiltIn::Deadlock)));
                measures(attempt, needs, !spins).chain(held_up).collect()
            }
            Question::BuiltIn(BuiltIn::LostWakeup) => {
                let goals = attempt.waits.iter().filter_map(|wait| wait.kept_by(attempt.obligations, attempt.alive));
                goals.map(|flag| needs.invariant(flag)).collect()
            }
            // Leaks are looked for as calls return.
            Question::BuiltIn(BuiltIn::Memory) if !spec.allows_leaks && spec.steps().any(heap::allocates) => {
                let others = [BuiltIn::Divergence, BuiltIn::LockMisuse, BuiltIn::Deadlock];
                others.into_iter().flat_map(of).chain([Claim::Returns]).collect()
            }
            _ => Vec::new(),
        };
        let unreachable = own.into_iter().chain([Target::Called]).filter(|it| attempt.excluded.contains(it));
        unreachable.map(Claim::Unreachable).chain(more).chain([Claim::Coverage]).collect()
    }

    /// The invariants among the claims that are about the C's own state, and true wherever they were guessed.
    fn for_the_c(&self, attempt: &Attempt, claims: &BTreeSet<Claim>, wording: &Wording) -> Vec<Invariant> {
        let (spec, refuted) = (self.task.spec, refuted(attempt));
        let has_only_clients = self.sharing.threads.started.is_empty() && !spec.has_handlers();
        let is_real = |invariant: &Invariant| {
            let function = invariant.site.function().map(|id| &spec.functions[id]);
            let is_declared = |place: &Place| match place.root {
                Root::Global(global) => spec.globals.is_valid(global),
                Root::Local(local) => function.is_some_and(|it| it.locals.is_valid(local)),
                Root::Deref(_) => true,
            };
            let is_address = |it: &Expr| it.ty().is_pointer() && it.as_const().and_then(pointer::split).is_some();
            (function.is_some() || has_only_clients)
                && !invariant.claim.any(&is_address)
                && invariant.claim.reads().into_iter().all(|place| is_declared(place) && !place.ty().is_sync())
        };
        let flags = claims.iter().filter_map(|it| if let Claim::Invariant(flag) = it { Some(*flag) } else { None });
        let meant = flags.filter_map(|flag| attempt.obligations.flags[flag].meaning.as_ref());
        let respelt = meant.filter(|it| !refuted.contains(it)).map(|Invariant { site, claim }| {
            let site = match site {
                Site::Shared { unless_locked: Some(mutex) } => {
                    Site::Shared { unless_locked: Some(wording.respelt_place(mutex)) }
                }
                other => other.clone(),
            };
            Invariant { site, claim: wording.respelt(claim) }
        });
        respelt.filter(is_real).collect()
    }
}

/// One reason for each loop to end, if it has any.
fn measures(attempt: &Attempt, needs: &Needs, only_in_calls: bool) -> impl Iterator<Item = Claim> {
    let loops = attempt.obligations.measures.iter().filter(move |it| it.is_clients || !only_in_calls);
    loops.filter_map(|it| it.flags.clone().find(|&flag| attempt.alive[flag])).map(|flag| needs.invariant(flag))
}

/// What some copy of a loop does not keep.
fn refuted<'a>(attempt: &Attempt<'a>) -> HashSet<&'a Invariant> {
    let dead = attempt.obligations.flags.iter().zip(attempt.alive).filter(|(_, alive)| !**alive);
    dead.filter_map(|(flag, _)| flag.meaning.as_ref()).collect()
}

impl<'a> Attempt<'a> {
    fn name_of_unit(&self, index: usize) -> String {
        match self.obligations.units[index].function {
            Some(id) => format!("a call of `{}`", c_name(&self.model.spec.functions[id].name)),
            None if let Some(line) = self.wait_of_unit(index) => format!("the calls that could end the wait at {line}"),
            None if self.model.spec.main().is_some() => "the program".into(),
            None => "start-up".into(),
        }
    }

    /// The last units try, for each wait in turn, to free a thread that sleeps there.
    fn wait_of_unit(&self, index: usize) -> Option<&'a Source> {
        let units = &self.obligations.units;
        let position = (index + self.waits.len()).checked_sub(units.len());
        let wait = self.waits.get(position.filter(|_| index > 0 && units[index].function.is_none())?)?;
        Some(&self.model.spec.globals[wait.asleep.global()?].source)
    }

    /// Where the flag's guess is first checked.
    fn line_of_flag(&self, flag: usize) -> Option<&'a Source> {
        let (concern, Obligations { units, legend, .. }) = (Concern::Breaks(flag), self.obligations);
        units.iter().find_map(|unit| legend.line_of(&concern, unit.concerns.get(&concern)?.first()?))
    }
}
