//! Runs the engines, side by side where one does not need what another learns.

use std::{
    cell::LazyCell,
    time::{Duration, Instant},
};

use rayon::prelude::*;

use super::{
    Options, annotations,
    certificates::Audit,
    closed::{self, Settled},
    compiled::Compiled,
    confirmation, drift,
    lengths::{self, Widened},
    merge::Testimony,
    plant, theorems,
};
use crate::{
    engine::{Engine, Task, bdd, explore, prove, recheck, sliced},
    evidence::{Answer, Evidence, Lessons, Side, Target},
    extract::{Drift, Extraction},
    limits::Limits,
    model::Model,
    report::EngineRun,
    spec::{BuiltIn, Question, Rule, Spec},
};

#[derive(Default)]
pub struct Inquiry {
    pub testimonies: Vec<Testimony>,
    pub engines: Vec<EngineRun>,
    pub lessons: Lessons,
    pub audit: Audit,
    /// The questions that were settled from stored theorems.
    pub by_theorems: Vec<Question>,
    /// What the annotated C is made with.
    pub annotations: Lessons,
    pub native: Option<Compiled>,
    pub timings: Vec<(&'static str, Duration)>,
}

/// What one engine gave, and how long it took.
type Turn<T> = (&'static str, Result<T, String>, Duration);

fn timed<T>(name: &'static str, work: impl FnOnce() -> Result<T, String>) -> Turn<T> {
    let start = Instant::now();
    (name, work(), start.elapsed())
}

impl Inquiry {
    pub fn hold(extraction: &Extraction, all: &[Question], options: &Options) -> Self {
        let (over_time, questions): (Vec<_>, Vec<_>) = all.iter().partition(|&&it| extraction.spec.is_over_time(it));
        let (model, questions) = (&Model::new(&extraction.spec, &questions), &questions[..]);
        let (spec, roster, nothing) = (&extraction.spec, &options.roster, Lessons::default());
        let task = Task {
            spec,
            model,
            questions,
            limits: &options.limits,
            lessons: &nothing,
            templates: options.templates.as_deref(),
        };
        // Where the declarations differ, the C cannot be compiled against the spec.
        let is_comparable = !matches!(extraction.drift, Some(Drift::Declarations(_)));
        let widened = Widened::of(extraction.written(), questions);
        let build =
            || (roster.has("native") && is_comparable).then(|| timed("native", || Compiled::build(extraction, &task)));
        // Programs are cheaper to start while this process is small.
        let (native, mut inquiry) = rayon::join(build, || {
            Self::of_model(&task, (widened.as_ref(), extraction.abridged.as_ref()), options, is_comparable)
        });

        let mut runs = inquiry.lessons.runs.clone();
        if let Some(drift) = &extraction.drift {
            let (answer, more) = drift::examine(&task, drift, &inquiry.testimonies);
            runs.extend(more);
            inquiry.testimonies.extend(answer.map(|answer| (drift::NAME, conformance(answer))));
        }
        if let Some((name, native, time)) = native {
            let test = |compiled: &Compiled| vec![conformance(compiled.conformance(&runs, extraction.drift.is_some()))];
            let (_, answer, more) = timed(name, || native.as_ref().map(test).map_err(String::clone));
            let doubt =
                answer.as_ref().err().map(|why| conformance(Answer::Unknown(format!("the C was not run: {why}"))));
            inquiry.testimonies.extend(doubt.map(|evidence| (name, evidence)));
            inquiry.record((name, answer, time + more));
            inquiry.native = native.ok();
        }
        let specs = (&extraction.spec, extraction.detailed.as_ref());
        confirmation::confirm(specs, &mut inquiry.testimonies, options.limits.deadline);
        inquiry.follow_over_time(&Task { questions: &over_time, ..task }, extraction.detailed.as_ref(), options);
        inquiry.try_diagrams(&Task { questions: all, ..task }, extraction.detailed.as_ref(), options);
        if let Some(written) = &spec.plant {
            let (start, task) = (Instant::now(), Task { questions: all, lessons: &inquiry.lessons, ..task });
            plant::close(&task, extraction.detailed.as_ref().unwrap_or(spec), written, &mut inquiry.testimonies);
            inquiry.timings.push(("plant", start.elapsed()));
        }
        lengths::bound_searches(extraction, &mut inquiry.testimonies);
        inquiry
    }

    fn follow_over_time(&mut self, task: &Task, detailed: Option<&Spec>, options: &Options) {
        if task.questions.is_empty() || !options.roster.has(explore::NAME) {
            return;
        }
        let (start, task) = (Instant::now(), Task { lessons: &self.lessons, ..*task });
        let answer = |&question: &Question| {
            let Question::Rule(id) = question else { return None };
            (!matches!(task.spec.rule(id), Rule::Analog { .. })).then_some(())?;
            let answer = explore::check_over_time(&task, detailed.unwrap_or(task.spec), id);
            Some((explore::NAME, Evidence { question, side: Side::Model, scope: None, answer }))
        };
        let answers: Vec<_> = task.questions.par_iter().filter_map(answer).collect();
        self.testimonies.extend(answers);
        self.timings.push(("over time", start.elapsed()));
    }

    /// They win on CTL, and on the rules of a program with many threads, once a search has been cut short.
    fn try_diagrams(&mut self, task: &Task, detailed: Option<&Spec>, options: &Options) {
        const MANY_THREADS: usize = 8;
        let is_open = |question: &Question| {
            let said = self.testimonies.iter().filter(|(_, it)| it.question == *question && it.scope.is_none());
            said.into_iter().all(|(_, it)| matches!(it.answer, Answer::Bounded(_) | Answer::Unknown(_)))
        };
        let has_many_threads = LazyCell::new(|| bdd::threads_started(task.spec) >= MANY_THREADS);
        let is_suited = |question: &Question| match question {
            Question::Rule(id) if bdd::has_every_input(task.spec) => match task.spec.rule(*id) {
                Rule::Temporal(formula) => formula.branches(),
                rule => !rule.is_over_time() && *has_many_threads,
            },
            _ => false,
        };
        let asked = task.questions.iter().filter(|it| options.roster.names_bdd || (is_open(it) && is_suited(it)));
        let questions: Vec<_> = asked.copied().collect();
        if options.roster.has(bdd::NAME) && !questions.is_empty() {
            let own = Task { questions: &questions, lessons: &self.lessons, ..*task };
            let earlier = self.testimonies.len();
            self.record(timed(bdd::NAME, || bdd::check(&own, detailed.unwrap_or(task.spec))));
            confirmation::confirm((task.spec, detailed), &mut self.testimonies[earlier..], task.limits.deadline);
        }
    }

    /// The prover goes first, and leaves the search half of the time.
    pub fn of_prover(task: &Task, widened: Option<&Widened>, options: &Options) -> Self {
        let (mut inquiry, earliest) = (Self::default(), task.limits.for_part(0.5));
        if options.roster.has(prove::NAME) {
            let whole = widened.map_or(*task, |it| it.task(*task));
            let turn = timed(prove::NAME, || Ok(prove::check(&Task { limits: &earliest, ..whole })));
            inquiry.learn(turn);
            inquiry.refine_proofs(task, widened, options);
            widened.into_iter().for_each(|it| it.narrow(&mut inquiry.lessons, task.model));
        }
        inquiry
    }

    /// The bodies are looked at only for what the theorems leave open.
    fn of_theorems(task: &Task, abridged: &Spec, widened: Option<&Widened>, options: &Options) -> Self {
        let start = Instant::now();
        let (evidence, mut lessons) = theorems::prove(&Task { limits: &task.limits.for_part(0.25), ..*task }, abridged);
        lessons.excluded.retain(|it| widened.is_none() || matches!(it, Target::Goal(_) | Target::BuiltIn(_)));
        let (by_theorems, time) = (evidence.iter().map(|it| it.question).collect::<Vec<_>>(), start.elapsed());
        let is_open = |it: &Question| !by_theorems.contains(it) && *it != Question::BuiltIn(BuiltIn::Conformance);
        let questions = &task.questions.iter().copied().filter(is_open).collect::<Vec<_>>();
        let mut inquiry = Self::default();
        if questions.is_empty() {
            inquiry.learn((prove::NAME, Ok((evidence, lessons)), time));
        } else {
            inquiry = Self::of_prover(&Task { questions, lessons: &lessons, ..*task }, widened, options);
            inquiry.testimonies.extend(evidence.into_iter().map(|it| (prove::NAME, it)));
            inquiry.lessons.excluded.extend(lessons.excluded);
        }
        Self { by_theorems, ..inquiry }
    }

    /// A glance goes first. If the prover then finds it hard, and a search needs no samples, a longer one gets a turn.
    fn of_closed(task: &Task, options: &Options) -> (Self, Option<Settled>) {
        let (mut inquiry, start) = (Self::default(), Instant::now());
        let mut settled = Settled::at_a_glance(task);
        if settled.as_ref().is_err_and(|glanced| closed::may_yet_end(task, glanced)) {
            let begun = Instant::now();
            if let Some(answers) = prove::check_if_easy(&Task { limits: &task.limits.for_part(0.5), ..*task }) {
                inquiry.timings.push((closed::STAGE, begun - start));
                inquiry.learn((prove::NAME, Ok(answers), begun.elapsed()));
                inquiry.refine_proofs(task, None, options);
                return (inquiry, None);
            }
            settled = Settled::at_length(task);
        }
        let (settled, time) = (settled.ok(), start.elapsed());
        match settled {
            Some(_) => inquiry.learn(timed(prove::NAME, || Ok(prove::supplement(task)))),
            None => inquiry = Self::of_prover(task, None, options),
        }
        inquiry.timings.insert(0, (closed::STAGE, time));
        (inquiry, settled)
    }

    fn of_model(
        task: &Task,
        (widened, abridged): (Option<&Widened>, Option<&Spec>),
        options: &Options,
        is_comparable: bool,
    ) -> Self {
        // The search leaves the code side a fifth of the time.
        let early = task.limits.for_part(0.8);
        let has_both = options.roster.has(prove::NAME) && options.roster.has(explore::NAME);
        let (mut inquiry, settled) = match has_both && widened.is_none() && closed::is_worth_a_search(task) {
            true => Self::of_closed(task, options),
            false => match abridged.filter(|_| options.roster.has(prove::NAME)) {
                Some(abridged) => (Self::of_theorems(task, abridged, widened, options), None),
                None => (Self::of_prover(task, widened, options), None),
            },
        };
        let dossier = std::mem::take(&mut inquiry.lessons.dossier);
        let task = Task { lessons: &inquiry.lessons, ..*task };
        let search = |lessons: &Lessons| {
            let task = Task { limits: &early, lessons, ..task };
            let search = || Ok(settled.as_ref().map_or_else(|| sliced::explore(&task), |it| it.completed(&task)));
            options.roster.has(explore::NAME).then(|| timed(explore::NAME, search))
        };
        let ask = |engine: &dyn Engine, lessons: &Lessons| {
            timed(engine.name(), || {
                if let Some((_, handler)) = task.spec.handlers().next().filter(|_| !engine.follows_handlers()) {
                    Err(format!(
                        "{}: this tool has not checked its side, since it cannot follow how this interrupt handler preempts other code",
                        handler.source
                    ))
                } else if is_comparable {
                    let whole =
                        widened.filter(|_| lengths::follows_any(engine.name())).map_or(task, |it| it.task(task));
                    engine.check(&Task { lessons, ..whole })
                } else {
                    Err("the C does not declare what the spec does".into())
                }
            })
        };
        let ask_all = || {
            let lessons = annotations::complete(&Task { limits: &early, ..widened.map_or(task, |it| it.task(task)) });
            (options.roster.outside.par_iter().map(|it| ask(&**it, &lessons)).collect::<Vec<_>>(), lessons)
        };
        let check_again = || timed(recheck::NAME, || Ok(recheck::check(&dossier.scripts, task.limits)));
        let ((name, outcomes, time), (mut explored, (outside, annotations))) =
            rayon::join(check_again, || rayon::join(|| search(task.lessons), ask_all));
        inquiry.timings.extend((!dossier.scripts.is_empty()).then_some((name, time)));
        inquiry.annotations = annotations;
        inquiry.audit = Audit::new(dossier, outcomes.unwrap_or_default());
        // The search only glanced at what it took for proved.
        if let Some(lessons) = inquiry.audit.withdraw(&mut inquiry.testimonies, task.model, task.lessons) {
            explored = search(&lessons);
            inquiry.lessons = lessons;
        }
        explored.into_iter().for_each(|turn| inquiry.learn(turn));
        outside.into_iter().for_each(|turn| inquiry.record(turn));
        inquiry
    }

    /// Has the prover try harder, for a quarter of the time at most, on what a glance at the runs does not settle.
    fn refine_proofs(&mut self, task: &Task, widened: Option<&Widened>, options: &Options) {
        let (start, limits) = (Instant::now(), task.limits.for_part(0.25));
        let unknown = self.testimonies.iter().filter(|(_, it)| matches!(it.answer, Answer::Unknown(_)));
        let mut open: Vec<_> = unknown.map(|(_, it)| it.question).collect();
        open.retain(|&it| it != Question::BuiltIn(BuiltIn::Determinism));
        if !open.is_empty() && options.roster.has(explore::NAME) {
            let mut lessons = Lessons { excluded: self.lessons.excluded.clone(), ..Lessons::default() };
            widened.into_iter().for_each(|it| it.narrow(&mut lessons, task.model));
            let glance = Limits { is_glance: true, ..limits.clone() };
            let evidence = sliced::answer(&Task { questions: &open, lessons: &lessons, limits: &glance, ..*task });
            let is_settled = |it: &&Evidence| match it.answer {
                Answer::Violated(_) => true,
                Answer::Proved | Answer::Vacuous(_) => widened.is_none(),
                Answer::Bounded(_) | Answer::Unknown(_) => false,
            };
            open.retain(|&question| evidence.iter().filter(is_settled).all(|it| it.question != question));
        }
        if !open.is_empty() {
            let whole = widened.map_or(*task, |it| it.task(*task));
            let (evidence, lessons) =
                prove::refine(&Task { questions: &open, lessons: &self.lessons, limits: &limits, ..whole });
            self.testimonies.retain(|(_, old)| evidence.iter().all(|new| new.question != old.question));
            self.testimonies.extend(evidence.into_iter().map(|it| (prove::NAME, it)));
            self.lessons = lessons;
            self.timings.push(("refine", start.elapsed()));
        }
    }

    fn learn(&mut self, (name, outcome, time): Turn<(Vec<Evidence>, Lessons)>) {
        let evidence = outcome.map(|(evidence, lessons)| {
            self.lessons = lessons;
            evidence
        });
        self.record((name, evidence, time));
    }

    fn record(&mut self, (name, outcome, time): Turn<Vec<Evidence>>) {
        self.engines.push(EngineRun { name: name.into(), failure: outcome.as_ref().err().cloned() });
        self.testimonies.extend(outcome.into_iter().flatten().map(|evidence| (name, evidence)));
        self.timings.push((name, time));
    }
}

fn conformance(answer: Answer) -> Evidence {
    Evidence { question: Question::BuiltIn(BuiltIn::Conformance), side: Side::Code, scope: None, answer }
}
