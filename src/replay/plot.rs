//! Which steps of a run are told. Rounds that repeat are told at their two ends, and so is a run that is still long.

use std::{
    cmp::Reverse,
    hash::{BuildHasher, Hash},
    iter::successors,
    ops::Range,
};

use foldhash::{HashMap, fast::FixedState};
use itertools::Itertools;

use crate::spec::{
    Actor, Call, LocalKind,
    interpret::{Event, Leap, Location, Machine, Observer, Record},
};

/// So many steps are told at each end, and as many again of those that matter.
const KEPT_STEPS: usize = 110;
/// Fewer rounds than this are all told.
const LEAST_ROUNDS: usize = 10;
/// So many rounds are told before those that are left out. One is told after them.
const FIRST_ROUNDS: usize = 2;
const MAX_ROUND_LENGTH: usize = 1_000;
/// How many later occurrences of a step are tried as the start of the next round.
const MAX_TRIES: usize = 8;

/// Watches a run, and notes each call's start, step and leap.
#[derive(Default)]
pub struct Outline {
    beats: Vec<Beat>,
}

struct Beat {
    /// The same for steps that do the same, whichever thread takes them.
    mark: u32,
    is_call: bool,
    /// There is something to say of it.
    is_eventful: bool,
}

/// What the story does with a step.
pub struct Part {
    /// What is said in place of it, and of the steps after it that are left out.
    pub summary: Option<String>,
    pub matters: bool,
}

/// By position in the run. A step with no part is left out.
pub type Plot = HashMap<usize, Part>;

impl Outline {
    fn note(&mut self, what: impl Hash, is_call: bool, is_eventful: bool) {
        self.beats.push(Beat { mark: FixedState::default().hash_one(what) as u32, is_call, is_eventful });
    }

    pub fn steps(&self) -> usize {
        self.beats.len()
    }

    /// With no slice, every step matters.
    pub fn plot(&self, slice: Option<&[bool]>) -> Plot {
        let matters = |at: usize| slice.is_none_or(|slice| slice.get(at) != Some(&false));
        let told = self.beats.iter().positions(|beat| beat.is_eventful).collect_vec();
        let mark =
            |at: usize| self.beats[at].mark << 2 | u32::from(matters(at)) << 1 | u32::from(self.beats[at].is_call);
        let marks = told.iter().map(|&at| mark(at)).collect_vec();
        let (mut parts, mut next) = (Vec::new(), 0);
        let part = |&at: &usize| (at, Part { summary: None, matters: matters(at) });
        for Fold { start, period, rounds } in Rounds::new(&marks).folds(0..marks.len()) {
            let round = &told[start..start + period];
            let text = match round.iter().filter(|&&at| self.beats[at].is_call).count() {
                0 => format!("... {rounds} more rounds like those ..."),
                calls => format!("... {} more calls like those ...", rounds * calls),
            };
            parts.extend(told[next..start].iter().map(part));
            parts.push((told[start], Part { summary: Some(text), matters: round.iter().any(|&at| matters(at)) }));
            next = start + period * rounds;
        }
        parts.extend(told[next..].iter().map(part));
        at_both_ends(parts)
    }
}

fn at_both_ends(parts: Vec<(usize, Part)>) -> Plot {
    let is_near_end = |index: usize, count: usize| index < KEPT_STEPS || index + KEPT_STEPS >= count;
    let (all, mattering, mut passed) = (parts.len(), parts.iter().filter(|(_, it)| it.matters).count(), 0);
    let stretches = parts.into_iter().enumerate().chunk_by(|(index, (_, part))| {
        passed += usize::from(part.matters);
        is_near_end(*index, all) || (part.matters && is_near_end(passed - 1, mattering))
    });
    let mut plot = Plot::default();
    for (is_kept, stretch) in &stretches {
        let stretch = stretch.map(|(_, part)| part).collect_vec();
        if is_kept || stretch.len() == 1 {
            plot.extend(stretch);
        } else {
            let summary = Some(format!("... {} more steps ...", stretch.len()));
            plot.insert(stretch[0].0, Part { summary, matters: stretch.iter().any(|(_, it)| it.matters) });
        }
    }
    plot
}

/// Rounds that are left out.
#[derive(Debug, PartialEq)]
struct Fold {
    start: usize,
    period: usize,
    rounds: usize,
}

struct Rounds<'m> {
    /// Those of calls are odd.
    marks: &'m [u32],
    /// Where each mark next occurs.
    next: Vec<Option<usize>>,
}

impl<'m> Rounds<'m> {
    fn new(marks: &'m [u32]) -> Self {
        let mut seen = HashMap::default();
        let mut next = marks.iter().enumerate().rev().map(|(at, mark)| seen.insert(mark, at)).collect_vec();
        next.reverse();
        Self { marks, next }
    }

    /// In order. The rounds that are told may have folds of their own.
    fn folds(&self, Range { mut start, end }: Range<usize>) -> Vec<Fold> {
        let mut folds = Vec::new();
        while start < end {
            let again = successors(self.next[start], |&at| self.next[at]).take(MAX_TRIES);
            let periods = again.map(|at| at - start).take_while(|&it| it <= MAX_ROUND_LENGTH && start + it < end);
            let repeats = periods.map(|period| {
                let alike = (start + period..end).take_while(|&at| self.marks[at] == self.marks[at - period]).count();
                (period, 1 + alike / period)
            });
            let longest =
                repeats.filter(|it| it.1 >= LEAST_ROUNDS).min_by_key(|(period, rounds)| Reverse(period * rounds));
            let Some((period, rounds)) = longest else {
                start += 1;
                continue;
            };
            // A round reads best if it starts with a call.
            if let Some(call @ 1..) = self.marks[start..start + period].iter().position(|mark| mark % 2 == 1) {
                folds.extend(self.folds(start..start + call));
                start += call;
                continue;
            }
            folds.extend(self.folds(start..start + FIRST_ROUNDS * period));
            folds.push(Fold { start: start + FIRST_ROUNDS * period, period, rounds: rounds - FIRST_ROUNDS - 1 });
            start += (rounds - 1) * period;
        }
        folds
    }
}

impl<'a> Observer<'a> for Outline {
    fn called(&mut self, _: &Machine<'a>, _: Actor, call: &Call) {
        self.note(call.function, true, true);
    }

    fn stepped(&mut self, _: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        let locals = &after.spec.functions[record.function].locals;
        let is_told = |(event, _): &(Event, _)| match *event {
            Event::Wrote { location: Location::Local { local, .. }, .. } => {
                locals.get(local).is_some_and(|it| it.kind == LocalKind::Variable)
            }
            _ => true,
        };
        self.note((record.function, record.step, record.case), false, record.events.iter().any(is_told));
    }

    fn looks_back(&self) -> bool {
        false
    }

    fn leaps(&mut self, leap: &Leap) -> bool {
        self.note(&leap.source, false, true);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folds(text: &str) -> Vec<(usize, usize, usize)> {
        let marks = text.chars().map(|it| u32::from(it) * 2 + u32::from(it == 'c')).collect_vec();
        Rounds::new(&marks).folds(0..marks.len()).iter().map(|it| (it.start, it.period, it.rounds)).collect()
    }

    #[test]
    fn rounds_fold_within_rounds() {
        assert_eq!(folds(&"ab".repeat(9)), []);
        assert_eq!(folds(&format!("x{}y", "aab".repeat(50))), [(7, 3, 47)]);
        assert_eq!(folds(&"abc".repeat(20)), [(8, 3, 16)]);
        let outer = format!("c{}", "ab".repeat(12)).repeat(20);
        assert_eq!(folds(&outer), [(5, 2, 9), (30, 2, 9), (50, 25, 17), (480, 2, 9)]);
    }
}
