//! `deadlockfree`, `nonterminating`, `reaches` and invariants. One search answers all those of a process.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{
    Answer, Verdict,
    exploration::{Exploration, FOUND, Interruption, Job, Observer, PASSED_ON, Plan},
    story::Story,
};
use crate::{
    csp::{
        machine::{CONDITION_FAULT, ENDED, FAULT, MOVES},
        semantics::Fault,
        syntax::{Assertion, Claim, Condition, Objective, Process, StateClaim},
    },
    search::{Bearing, Dive, Keep, Layout, Resources, StateId, Successors},
};

const STATES_BEFORE_DIVES: usize = 4_000_000;
/// A state costs a dive several times as much.
const STATES_FOR_A_DIVED_ONE: usize = 64;

/// The flags that some open assertion wants. [`FOUND`] is a deadlock.
struct Wanted(u64);

struct Inquiry<'a> {
    claim: &'a StateClaim,
    flags: u64,
    best: Option<(i32, StateId)>,
    /// The states that are not counted: for a deadlock, as in PAT, those that have terminated.
    ignored: usize,
    answer: Option<Answer>,
}

/// Depth-first searches beside a long breadth-first one. They only find runs, and those need not be the shortest.
struct Dives<'j, 'm> {
    job: &'j Job<'m>,
    plan: Plan,
    explorations: Vec<Option<Searching<'m>>>,
}

type Searching<'m> = Exploration<'m, Wanted>;

pub fn check(job: &Job, process: Process, assertions: &[&Assertion]) -> Vec<Answer> {
    let (mut conditions, mut inquiries) = (Vec::new(), Vec::new());
    for assertion in assertions {
        let Claim::OfStates(claim) = &assertion.claim else { continue };
        let flags = match claim {
            StateClaim::Reaches(condition, _) | StateClaim::Avoids(condition) => {
                conditions.push(condition.clone());
                1 << (conditions.len() - 1)
            }
            StateClaim::NonTerminating => FOUND | ENDED,
            StateClaim::DeadlockFree => FOUND,
        };
        inquiries.push(Inquiry::new(claim, flags));
    }
    let plan = Plan { process, conditions, tells_labels: false, keep: Keep::None };
    let mut dives = Dives { job, plan: plan.clone(), explorations: Vec::new() };
    let unanswered = job.explore(
        plan,
        |_| Ok(Wanted(0)),
        |exploration| {
            while step(exploration, &mut inquiries.iter_mut().collect_vec())? {
                dives.keep_up_with(exploration.search.states(), &mut inquiries);
            }
            Ok(Answer::new(Verdict::Unknown, None))
        },
    );
    inquiries.into_iter().map(|inquiry| inquiry.answer_or(&unanswered)).collect()
}

/// Takes one level, unless all are answered.
fn step(exploration: &mut Searching, inquiries: &mut [&mut Inquiry]) -> Result<bool, Interruption> {
    let wanted = inquiries.iter().filter(|it| it.answer.is_none()).fold(0, |all, it| all | it.flags);
    if wanted == 0 {
        return Ok(false);
    }
    exploration.space.observer.0 = wanted | ENDED;
    let flagged = exploration.next_level()?;
    for inquiry in inquiries.iter_mut().filter(|it| it.answer.is_none()) {
        let answer = match &flagged {
            Some(flagged) => inquiry.inspect(exploration, flagged),
            None => inquiry.conclude(exploration).map(Some),
        };
        let answer = answer.unwrap_or_else(|interruption| Some(interruption.answer(Some(&exploration.search))));
        inquiry.answer =
            answer.map(|answer| Answer { states: exploration.search.states() - inquiry.ignored, ..answer });
    }
    Ok(true)
}

impl Dives<'_, '_> {
    fn keep_up_with(&mut self, states: usize, inquiries: &mut [Inquiry]) {
        let Some(budget) = states.checked_sub(STATES_BEFORE_DIVES).map(|it| it / STATES_FOR_A_DIVED_ONE) else {
            return;
        };
        if self.explorations.is_empty() {
            let job =
                Job { resources: Resources { jobs: 1, listener: None, ..self.job.resources.clone() }, ..*self.job };
            self.explorations.extend([Bearing::Steady, Bearing::Narrowing].map(|bearing| {
                let mut exploration =
                    Exploration::new(&job, Plan { keep: Keep::All, ..self.plan.clone() }, |_| Ok(Wanted(0))).ok()?;
                exploration.dive = Some(Dive::new(bearing));
                Some(exploration)
            }));
        }
        for (slot, seeks_only_deadlock) in self.explorations.iter_mut().zip([false, true]) {
            let suits = |it: &&mut Inquiry| match it.claim {
                StateClaim::Reaches(_, objective) => objective.is_none() && !seeks_only_deadlock,
                StateClaim::Avoids(_) => !seeks_only_deadlock,
                StateClaim::DeadlockFree | StateClaim::NonTerminating => seeks_only_deadlock,
            };
            let mut suited = inquiries.iter_mut().filter(suits).filter(|it| it.answer.is_none()).collect_vec();
            let mut copies = suited.iter().map(|it| Inquiry::new(it.claim, it.flags)).collect_vec();
            let mut open = copies.iter_mut().collect_vec();
            while let Some(dive) = slot.as_mut().filter(|dive| dive.search.states() < budget) {
                if !step(dive, &mut open).unwrap_or(false) {
                    *slot = None;
                }
            }
            for (inquiry, Inquiry { answer, .. }) in suited.iter_mut().zip(copies) {
                let answer = answer.filter(|answer| answer.verdict != Verdict::Unknown);
                inquiry.answer = answer.map(|answer| Answer { states: states + answer.states, ..answer });
            }
        }
    }
}

impl<'a> Inquiry<'a> {
    fn new(claim: &'a StateClaim, flags: u64) -> Self {
        Self { claim, flags, best: None, ignored: 0, answer: None }
    }

    fn inspect(
        &mut self,
        exploration: &mut Searching,
        flagged: &[(StateId, u64)],
    ) -> Result<Option<Answer>, Interruption> {
        if let StateClaim::Reaches(goal, Some(objective)) = self.claim {
            return self.improve(exploration, flagged, goal, objective).map(|()| None);
        }
        if matches!(self.claim, StateClaim::DeadlockFree) {
            self.ignored += flagged.iter().filter(|(_, flags)| flags & ENDED != 0).count();
        }
        let Some(state) = exploration.least(flagged, self.flags) else { return Ok(None) };
        let mut story = exploration.story_to(state)?;
        Ok(Some(match self.claim {
            StateClaim::Reaches(goal, _) => {
                reaching(story, goal)?.answer(Verdict::Holds, format!("this run reaches `{}`", goal.name))
            }
            StateClaim::Avoids(bad) => {
                reaching(story, bad)?.answer(Verdict::Fails, "this run ends in a state that breaks the formula")
            }
            _ => match story.moves() {
                moves if !moves.steps.is_empty() => return Err(Interruption::Unconfirmed),
                moves if moves.has_ended => story.answer(Verdict::Fails, "this run terminates"),
                _ => story.answer(Verdict::Fails, "this run ends in a deadlock"),
            },
        }))
    }

    fn improve(
        &mut self,
        exploration: &mut Searching,
        flagged: &[(StateId, u64)],
        goal: &Condition,
        objective: &Objective,
    ) -> Result<(), Interruption> {
        let measure = |&(state, flags): &(StateId, u64)| {
            let holds = if flags & CONDITION_FAULT == 0 {
                Ok(true)
            } else {
                exploration.evaluate(state, |run| run.holds(goal))
            };
            (holds.and_then(|_| exploration.evaluate(state, |run| run.number(&objective.measure, objective.at))), state)
        };
        // An error comes before any value.
        let rank = |value: &Result<i32, Fault>| value.as_ref().ok().map(|&it| objective.rank(it));
        let measured = flagged.iter().filter(|(_, flags)| flags & self.flags != 0).map(measure);
        match measured.min_by(|a, b| rank(&a.0).cmp(&rank(&b.0)).then_with(|| exploration.search.order(a.1, b.1))) {
            Some((Err(fault), state)) => return Err(exploration.story_to(state)?.fault(&fault)),
            Some((Ok(value), state))
                if self.best.is_none_or(|(best, _)| objective.rank(value) < objective.rank(best)) =>
            {
                self.best = Some((value, state));
            }
            _ => {}
        }
        Ok(())
    }

    /// Once every state has been seen.
    fn conclude(&self, exploration: &mut Searching) -> Result<Answer, Interruption> {
        match (self.claim, self.best) {
            (StateClaim::Reaches(goal, Some(objective)), Some((value, state))) => {
                let reason = format!("{} = {value}, and this run reaches `{}` with that", objective.text, goal.name);
                let answer = reaching(exploration.story_to(state)?, goal)?.answer(Verdict::Holds, reason);
                Ok(Answer { optimum: Some(value), ..answer })
            }
            (StateClaim::Reaches(goal, _), _) => {
                Ok(Answer::new(Verdict::Fails, Some(format!("no run reaches `{}`", goal.name))))
            }
            _ => Ok(Answer::new(Verdict::Holds, None)),
        }
    }

    fn answer_or(self, unanswered: &Answer) -> Answer {
        self.answer.unwrap_or_else(|| match (self.claim, self.best, &unanswered.reason) {
            (StateClaim::Reaches(goal, Some(objective)), Some((value, _)), Some(reason)) => {
                let so_far = format!("`{}` is reached, with {} = {value} so far", goal.name, objective.text);
                Answer { reason: Some(format!("{reason} ({so_far})")), ..unanswered.clone() }
            }
            _ => unanswered.clone(),
        })
    }
}

fn reaching<'m>(mut story: Story<'m>, goal: &Condition) -> Result<Story<'m>, Interruption> {
    match story.run().holds(goal) {
        Ok(true) => Ok(story),
        Ok(false) => Err(Interruption::Unconfirmed),
        Err(fault) => Err(story.fault(&fault)),
    }
}

impl Objective {
    /// Less is better.
    fn rank(&self, value: i32) -> (i32, Reverse<i32>) {
        if self.is_least { (value, Reverse(0)) } else { (0, Reverse(value)) }
    }
}

impl Observer for Wanted {
    type Notes = ();

    fn observe(&self, (): &mut (), _: &Layout, _: &[u64], successors: &mut Successors) {
        for flags in &mut successors.flags {
            let is_deadlock = *flags & (MOVES | ENDED | FAULT) == 0;
            let wanted = (*flags | if is_deadlock { FOUND } else { 0 }) & self.0;
            *flags = *flags & (PASSED_ON | if wanted == 0 { 0 } else { CONDITION_FAULT }) | wanted;
        }
    }
}
