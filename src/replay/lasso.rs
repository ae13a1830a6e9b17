//! Judges a run that goes on for ever: that it can go round again, is fair, and breaks its rule.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Patience, Player, rules::Judge, tell};
use crate::{
    evidence::{Finding, TraceLine},
    spec::{
        Actor, FunctionId, Move, Rule, RuleId, Run, Source, Spec, c_name,
        interpret::Halt,
        temporal::{Bond, Connective, Temporal, Tense},
    },
};

/// The last two must be alike.
const ROUNDS: usize = 3;

pub struct Lasso {
    pub stem: Run,
    /// It is empty if nothing more happens. With none, the stem breaks the rule whatever follows.
    pub cycle: Option<Vec<Move>>,
}

/// What one round of the cycle showed.
#[derive(Default, PartialEq)]
struct Round {
    letters: Vec<Vec<bool>>,
    /// The threads that could move at some point.
    able: BTreeSet<Actor>,
    /// The clients that stayed in one call all through, each with its function.
    staying: BTreeSet<(Actor, FunctionId)>,
}

pub fn confirm_lasso(spec: &Spec, id: RuleId, Lasso { stem, cycle }: &Lasso) -> Option<Finding> {
    let (mut player, mut judge) = played(spec, id, stem)?;
    let mut rounds = Vec::new();
    for moves in cycle.iter().flat_map(|it| std::iter::repeat_n(it, ROUNDS)) {
        rounds.push(play_round(&mut player, &mut judge, moves)?);
    }
    let moving: BTreeSet<_> = cycle.iter().flatten().map(|it| it.actor).collect();
    let is_stopped = !matches!(player.machine.halt, None | Some(Halt::Ended));
    if matches!(&rounds[..], [.., before, last] if before != last || !last.able.is_subset(&moving) || is_stopped) {
        return None;
    }
    let still = player.machine.busy().filter(|it| cycle.is_some() && !moving.contains(it)).collect_vec();
    judge.abandon(&player.machine, &still);
    let ((values, culprit), machine) = (judge.latest(&player.machine), &player.machine);
    let ending = match cycle.as_deref() {
        None => "whatever follows".into(),
        Some([]) if machine.halt.is_some() => "as the process ends".into(),
        Some([]) => "if no further call is made".into(),
        Some(_) => format!(
            "while {} on for ever",
            [moving.iter().map(|it| it.name(spec)).join(" and "), if moving.len() > 1 { "go" } else { "goes" }.into()]
                .join(" ")
        ),
    };
    let (message, (function, source)) = match spec.rule(id) {
        Rule::Temporal(formula) => {
            let repeated = rounds.last().map(|it| it.letters.len().max(1));
            let word =
                Word { letters: &judge.letters, back_to: repeated.and_then(|it| judge.letters.len().checked_sub(it)) };
            (word.truths(&formula.numbered(), true).first() == Some(&false)).then_some(())?;
            (
                format!("the rule is broken {ending}, after a state with {values}"),
                culprit.unwrap_or_else(|| first_function(spec)),
            )
        }
        Rule::Returns(function) => {
            let (actor, _) = rounds.last()?.staying.iter().find(|(_, it)| it == function)?;
            let source = machine.next_step(*actor).map_or(&spec.functions[*function].source, |it| &it.source);
            (
                format!("`{}` never returns {ending}", c_name(&spec.functions[*function].name)),
                (*function, source.clone()),
            )
        }
        _ => return None,
    };
    let run = Run { moves: stem.moves.iter().chain(cycle.iter().flatten()).cloned().collect() };
    let (mut trace, start) = (tell(spec, &run), tell(spec, stem).len());
    if let Some(first) = trace.get(start).cloned() {
        trace.insert(start, TraceLine::new(first.actor, &first.source, "from here on, all this repeats for ever:"));
    }
    let stays = |actor: Actor| Some(TraceLine::new(actor, &machine.next_step(actor)?.source, "stays here for ever"));
    trace.extend(still.into_iter().filter(|_| machine.halt.is_none()).filter_map(stays));
    Some(Finding {
        message,
        source,
        function: spec.functions[function].name.clone(),
        object: String::new(),
        trace,
        run: Some(run),
    })
}

/// Whether the run ends the process while a thread is part-way through an update of what the rule names.
pub fn ends_in_update(spec: &Spec, id: RuleId, run: &Run) -> bool {
    played(spec, id, run).is_some_and(|(player, judge)| {
        player.machine.halt == Some(Halt::Ended) && !judge.is_quiet(&player.machine, &[])
    })
}

/// A run to a state of which a search has shown that part of a formula is false. Only the run can be confirmed.
pub fn dead_end(spec: &Spec, id: RuleId, run: &Run, false_part: &str) -> Option<Finding> {
    let (player, judge) = played(spec, id, run)?;
    let (values, culprit) = judge.latest(&player.machine);
    let (function, source) = culprit.unwrap_or_else(|| first_function(spec));
    Some(Finding {
        message: format!("`{false_part}` is false of a state with {values}"),
        source,
        function: spec.functions[function].name.clone(),
        object: String::new(),
        trace: tell(spec, run),
        run: Some(run.clone()),
    })
}

fn played<'s>(spec: &'s Spec, id: RuleId, run: &Run) -> Option<(Player<'s>, Judge<'s>)> {
    let (mut player, mut judge) = (Player::within(spec, Patience::default()), Judge::new(spec, spec.rule(id)));
    run.moves.iter().try_for_each(|turn| player.advance(turn, &mut judge))?;
    Some((player, judge))
}

fn first_function(spec: &Spec) -> (FunctionId, Source) {
    (FunctionId::from_u32(0), spec.functions.values().next().map_or(Source::new("", 0), |it| it.source.clone()))
}

fn play_round<'a>(player: &mut Player<'a>, judge: &mut Judge<'a>, moves: &[Move]) -> Option<Round> {
    let calls = |player: &Player| -> BTreeSet<_> {
        player.machine.threads.iter().filter_map(|(actor, it)| Some((*actor, it.frames.first()?.function))).collect()
    };
    let (mut round, first) = (Round { staying: calls(player), ..Round::default() }, judge.letters.len());
    for turn in moves.iter().map(Some).chain([None]) {
        let machine = &player.machine;
        let is_held_up = |&actor: &Actor| {
            machine.threads[&actor].sleeps_for_good() || machine.is_blocked(actor) || machine.is_preempted(actor)
        };
        let able =
            machine.busy().filter(|it| machine.halt.is_none() && !is_held_up(it) && !player.looping.contains(it));
        round.able.extend(able);
        round.staying = &round.staying & &calls(player);
        turn.into_iter().try_for_each(|turn| player.advance(turn, judge))?;
    }
    Some(Round { letters: judge.letters[first..].to_vec(), ..round })
}

struct Word<'w> {
    letters: &'w [Vec<bool>],
    /// The position that follows the last. With none, anything may follow.
    back_to: Option<usize>,
}

impl Word<'_> {
    /// At each position. If the word is not all known, `hopes` is what is taken to be true of the rest.
    fn truths(&self, formula: &Temporal<usize>, hopes: bool) -> Vec<bool> {
        let (all, each) = (vec![true; self.letters.len()], |it| self.truths(it, hopes));
        let negated = |it| self.truths(it, !hopes).into_iter().map(|it| !it).collect_vec();
        let zipped = |a: Vec<bool>, b: Vec<bool>, op: fn(bool, bool) -> bool| {
            a.into_iter().zip(b).map(|(a, b)| op(a, b)).collect_vec()
        };
        let (and, or) = (|a, b| zipped(a, b, |a, b| a && b), |a, b| zipped(a, b, |a, b| a || b));
        match formula {
            Temporal::Atom(at) => self.letters.iter().map(|letter| letter[*at]).collect(),
            Temporal::Not(inner) => negated(inner),
            Temporal::Logic(connective, pair) => match (connective, &**pair) {
                (Connective::And, [a, b]) => and(each(a), each(b)),
                (Connective::Or, [a, b]) => or(each(a), each(b)),
                (Connective::Implies, [a, b]) => or(negated(a), each(b)),
                (Connective::Same, [a, b]) => and(or(negated(a), each(b)), or(negated(b), each(a))),
            },
            Temporal::Prefix(_, Tense::Next, inner) => self.shifted(&each(inner), hopes),
            Temporal::Prefix(_, Tense::Finally, inner) => self.until(&all, &each(inner), false, hopes),
            Temporal::Prefix(_, Tense::Globally, inner) => {
                self.until(&each(inner), &vec![false; all.len()], true, hopes)
            }
            Temporal::Infix(_, Bond::Release, pair) => {
                self.until(&each(&pair[1]), &and(each(&pair[0]), each(&pair[1])), true, hopes)
            }
            Temporal::Infix(_, bond, pair) => {
                self.until(&each(&pair[0]), &each(&pair[1]), *bond == Bond::Unless, hopes)
            }
        }
    }

    fn shifted(&self, truths: &[bool], hopes: bool) -> Vec<bool> {
        truths.iter().copied().chain([self.back_to.map_or(hopes, |it| truths[it])]).skip(1).collect()
    }

    /// Two passes from the end settle it, since the first gets the cycle's start right.
    fn until(&self, kept: &[bool], goal: &[bool], may_never_end: bool, hopes: bool) -> Vec<bool> {
        let mut truths = vec![may_never_end; kept.len()];
        for _ in 0..2 {
            let mut later = self.back_to.map_or(hopes, |it| truths[it]);
            for at in (0..truths.len()).rev() {
                later = goal[at] || (kept[at] && later);
                truths[at] = later;
            }
        }
        truths
    }
}
