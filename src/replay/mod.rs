//! Plays a run on the plain interpreter and judges it as the manual words each property.
//!
//! No engine's counterexample counts until it is confirmed here. This shares nothing with the monitors
//! or the searches, so a mistake in those cannot become a false `violated`.

mod calls;
mod coverage;
mod delivery;
mod faults;
mod heap;
mod instances;
mod lasso;
mod names;
mod plot;
mod prospects;
mod races;
mod rules;
mod slice;
mod story;
mod stuck;
mod wakeups;

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

pub use self::{
    calls::{LoneCall, lone_calls},
    coverage::lines_taken,
    delivery::misdelivery,
    lasso::{Lasso, confirm_lasso, dead_end, ends_in_update},
};
use self::{
    faults::Faults,
    plot::Outline,
    slice::{Focus, Slicer},
    story::Story,
};
use crate::{
    analysis::flow::Flow,
    cancel,
    evidence::{Finding, TraceLine},
    spec::{
        Actor, BuiltIn, Call, Expr, FunctionId, Move, Question, RuleId, Run, Source, Spec, Unmodelled,
        interpret::{Event, Halt, Leap, Machine, Observer, Record, Shadow, Value},
    },
};

/// What went wrong, found once a run has been played so far.
struct Wrong {
    message: String,
    source: Source,
    function: FunctionId,
    object: String,
    /// Lines to end the story with.
    epilogue: Vec<TraceLine>,
    focus: Focus,
}

/// How long past a deadline a counterexample may still be played.
pub const GRACE: Duration = Duration::from_millis(700);

/// How long a run is played for. One that needs longer shows nothing.
#[derive(Clone, Copy)]
pub struct Patience {
    pub deadline: Option<Instant>,
    pub steps: usize,
}

impl Patience {
    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline) || cancel::age().is_some_and(|it| it >= GRACE)
    }
}

impl Default for Patience {
    fn default() -> Self {
        Self { deadline: None, steps: 4_000_000 }
    }
}

/// The finding, if the run does violate the property. Its run ends where the violation shows.
pub fn confirm(spec: &Spec, question: Question, run: &Run) -> Option<Finding> {
    confirm_within(spec, question, run, Patience::default())
}

pub fn confirm_within(spec: &Spec, question: Question, run: &Run, patience: Patience) -> Option<Finding> {
    finding(spec, question, run, patience, false)
}

/// As [`confirm_within`], with the lines marked that the violation depends on.
pub fn confirm_and_slice(spec: &Spec, question: Question, run: &Run, patience: Patience) -> Option<Finding> {
    finding(spec, question, run, patience, true)
}

fn finding(spec: &Spec, question: Question, run: &Run, patience: Patience, slices: bool) -> Option<Finding> {
    let mut player = Player::within(spec, patience);
    let (wrong, moves) = violation(&mut player, question, run)?;
    let run = Run { moves: run.moves[..moves].to_vec() };
    let Wrong { message, source, function, object, epilogue, focus } = wrong;
    let mut trace = [tell_within(spec, &run, patience, slices.then_some(focus)), epilogue].concat();
    let is_about_links = || match question {
        Question::Rule(id) => spec.rule(id).follows_links() || spec.has_lists(),
        Question::BuiltIn(property) => property.stops_run() && spec.has_lists(),
    };
    if let Some(last) = trace.last_mut().filter(|_| slices && is_about_links()) {
        last.scene.heap = Some(heap::picture(&player.machine)).filter(|it| !it.nodes.is_empty());
    }
    Some(Finding { message, source, function: spec.functions[function].name.clone(), object, trace, run: Some(run) })
}

/// Whether the run was judged, with patience to spare, and found not to violate the property.
pub fn refutes(spec: &Spec, question: Question, run: &Run, patience: Patience) -> bool {
    let mut player = Player::within(spec, patience);
    violation(&mut player, question, run).is_none() && player.patience.steps > 0 && !patience.is_late()
}

/// Whether the spec allows both runs, and their last calls give different results or leave different states.
pub fn end_differently(spec: &Spec, runs: [&Run; 2]) -> bool {
    #[derive(Default)]
    struct Results(Vec<Value>);
    impl<'a> Observer<'a> for Results {
        fn stepped(&mut self, _: &Machine<'a>, record: &Record, after: &Machine<'a>) {
            for (event, _) in record.events.iter().filter(|_| matches!(record.actor, Actor::Client(_))) {
                if let Event::Returned(frame) = event {
                    let result = after.spec.functions[frame.function].result();
                    self.0 = result.map(|it| frame.locals[it.as_u32() as usize].values.clone()).unwrap_or_default();
                }
            }
        }

        fn looks_back(&self) -> bool {
            false
        }
    }
    let [first, second] = runs.map(|run| {
        let (mut player, mut results) = (Player::within(spec, Patience::default()), Results::default());
        run.moves.iter().try_for_each(|turn| player.advance(turn, &mut results))?;
        // Nobody sees the state in which a whole program ends.
        Some((results.0, spec.main().is_none().then_some(player.machine.objects)))
    });
    first.zip(second).is_some_and(|(first, second)| first != second)
}

/// What an expression of a call's own variables is worth as the function last returns.
pub fn last_output(spec: &Spec, run: &Run, function: FunctionId, output: &Expr) -> Value {
    struct Last<'e>(FunctionId, &'e Expr, Value);
    impl<'a> Observer<'a> for Last<'_> {
        fn stepped(&mut self, _: &Machine<'a>, record: &Record, after: &Machine<'a>) {
            for (event, _) in &record.events {
                if let Event::Returned(frame) = event
                    && frame.function == self.0
                {
                    self.2 = after.view_in(&frame.locals, &[]).value(self.1);
                }
            }
        }

        fn looks_back(&self) -> bool {
            false
        }

        fn leaps(&mut self, _: &Leap) -> bool {
            true
        }
    }
    watched(spec, run, Patience::default(), Last(function, output, None)).2
}

/// Whether the run shows what the rule calls possible.
pub fn witnesses(spec: &Spec, rule: RuleId, run: &Run, patience: Patience) -> bool {
    let mut judge = rules::Judge::new(spec, spec.rule(rule));
    Player::within(spec, patience).play(run, &mut judge, |_, judge| judge.is_witnessed.then_some(())).is_some()
}

/// Why the run cannot be followed to its end, if it cannot.
pub fn obstacle(spec: &Spec, run: &Run, patience: Patience) -> Option<(Unmodelled, Source)> {
    let found = Player::within(spec, patience).play(run, &mut (), |player, ()| match &player.machine.halt {
        Some(Halt::Unsupported(reason, source)) => Some((reason.clone(), source.clone())),
        _ => None,
    });
    found.map(|(obstacle, _)| obstacle)
}

/// The run as a story on source lines.
pub fn tell(spec: &Spec, run: &Run) -> Vec<TraceLine> {
    tell_within(spec, run, Patience::default(), None)
}

fn tell_within(spec: &Spec, run: &Run, patience: Patience, focus: Option<Focus>) -> Vec<TraceLine> {
    let outline = watched(spec, run, patience, Outline::default());
    let slice = focus.filter(|_| outline.steps() <= slice::MAX_STEPS).map(Slicer::new);
    let slice = slice.map(|slicer| watched(spec, run, patience, slicer).finish());
    watched(spec, run, patience, Story::new(spec, outline.plot(slice.as_deref()))).finish()
}

fn watched<'a, O: Observer<'a>>(spec: &'a Spec, run: &Run, patience: Patience, mut observer: O) -> O {
    Player::within(spec, patience).play(run, &mut observer, |_, _| None::<()>);
    observer
}

/// Mends a run that has moves which handlers hold up. If they are the last, they wait for the handlers' end, and
/// otherwise they are made before their start.
pub fn around_handlers(spec: &Spec, run: Run) -> Run {
    const MAX_MOVES: usize = 1_000;
    let (mut player, mut moves) = (Player::within(spec, Patience::default()), run.moves);
    let is_held_up = |turn: &Move| player.machine.is_preempted(turn.actor) || player.advance(turn, &mut ()).is_none();
    let Some(at) = spec.has_handlers().then(|| moves.iter().position(is_held_up)).flatten() else {
        return Run { moves };
    };
    let actor = moves[at].actor;
    let held_up: Vec<_> = moves.extract_if(at.., |turn| turn.actor == actor).collect();
    if at < moves.len() {
        let start =
            moves[..at].iter().rposition(|it| it.actor.priority() <= actor.priority()).map_or(0, |last| last + 1);
        moves.splice(start..start, held_up);
        return Run { moves };
    }
    while player.machine.is_preempted(actor) {
        let Some(running) = player.machine.busy().find(|&it| !player.machine.is_preempted(it)) else { break };
        let onward = Move::onward(running);
        if moves.len() > at + MAX_MOVES || player.advance(&onward, &mut ()).is_none() {
            break;
        }
        moves.push(onward);
    }
    Run { moves: [moves, held_up].concat() }
}

/// Leaves out the calls that the violation does not need.
pub fn shrink(spec: &Spec, question: Question, mut run: Run, deadline: Option<Instant>) -> Run {
    let calls = |run: &Run| run.moves.iter().filter(|turn| turn.call.is_some()).count();
    if calls(&run) < 2 {
        return run;
    }
    let mut patience = Patience { deadline, steps: MAX_SHRINKING_STEPS };
    let mut subject = |run: &Run| {
        let mut player = Player::within(spec, patience);
        let found = violation(&mut player, question, run);
        patience.steps = player.patience.steps.saturating_sub(SETTING_UP_STEPS);
        (patience.steps > 0).then(|| found.map(|(wrong, moves)| ((wrong.function, wrong.object), moves)))
    };
    let Some(Some((wanted, _))) = subject(&run) else { return run };
    let mut span = calls(&run).div_ceil(2);
    while span > 0 {
        let mut first = 0;
        while first < calls(&run) {
            let mut shorter = without_calls(&run, first..first + span);
            let Some(found) = subject(&shorter) else { return run };
            match found.filter(|(subject, _)| *subject == wanted) {
                Some((_, moves)) => {
                    shorter.moves.truncate(moves);
                    run = shorter;
                }
                None => first += span,
            }
        }
        span /= 2;
    }
    run
}

const MAX_SHRINKING_STEPS: usize = 40_000;
const SETTING_UP_STEPS: usize = 10;
const MOVES_WATCHED_FOR_LEAKS: usize = 1_000;

fn without_calls(run: &Run, dropped: std::ops::Range<usize>) -> Run {
    let (mut calls, mut skipped) = (0, BTreeSet::new());
    let kept = run.moves.iter().filter(|turn| {
        if turn.call.is_some() {
            let _ = if dropped.contains(&calls) { skipped.insert(turn.actor) } else { skipped.remove(&turn.actor) };
            calls += 1;
        }
        !skipped.contains(&turn.actor)
    });
    Run { moves: kept.cloned().collect() }
}

fn violation(player: &mut Player, question: Question, run: &Run) -> Option<(Wrong, usize)> {
    let spec = player.machine.spec;
    match question {
        Question::Rule(id) => {
            let mut judge = rules::Judge::new(spec, spec.rule(id));
            player.play(run, &mut judge, |player, judge| {
                judge.abandon(&player.machine, &stuck::in_cycle(&player.machine));
                judge.wrong.take()
            })
        }
        Question::BuiltIn(BuiltIn::DataRace) => {
            // A run goes on past a race, and the one that it was made to show is its last.
            let mut last = None;
            player.play(run, &mut races::Detector::default(), |player, detector| {
                last = detector.wrong.take().map(|wrong| (wrong, player.moves)).or(last.take());
                None::<()>
            });
            last
        }
        Question::BuiltIn(BuiltIn::LostWakeup) => player.play(run, &mut (), |player, ()| wakeups::find(player)),
        Question::BuiltIn(property) => player.play(run, &mut Faults::default(), |player, faults| {
            let is_last = player.moves == run.moves.len();
            // A leak lasts, and looking for one takes as long as the heap is large.
            let is_due = is_last || player.machine.halt.is_some() || player.moves <= MOVES_WATCHED_FOR_LEAKS;
            is_due.then(|| faults.find(player, property))?.or_else(|| is_last.then(|| stuck::find(player, property))?)
        }),
    }
}

#[derive(Clone)]
struct Player<'a> {
    machine: Machine<'a>,
    shadow: Shadow<'a>,
    moves: usize,
    /// What is left of it.
    patience: Patience,
    /// The threads whose last move never ends. They keep their locks, and the others go on.
    looping: BTreeSet<Actor>,
}

impl<'a> Player<'a> {
    fn within(spec: &'a Spec, patience: Patience) -> Self {
        Self { machine: Machine::new(spec), shadow: Shadow::default(), moves: 0, patience, looping: BTreeSet::new() }
    }

    /// Plays until `look` finds something, and gives that with the number of moves played.
    fn play<O: Observer<'a>, T>(
        &mut self,
        run: &Run,
        observer: &mut O,
        mut look: impl FnMut(&Self, &mut O) -> Option<T>,
    ) -> Option<(T, usize)> {
        loop {
            if let Some(found) = look(self, observer) {
                return Some((found, self.moves));
            }
            self.advance(run.moves.get(self.moves)?, observer)?;
        }
    }

    fn advance(&mut self, turn: &Move, observer: &mut impl Observer<'a>) -> Option<()> {
        if self.looping.contains(&turn.actor) || self.patience.steps == 0 {
            return None;
        }
        let mut watch = TrapWatch {
            observer,
            patience: &mut self.patience,
            is_one_move: turn.after.is_none(),
            steps: 0,
            is_trapped: false,
        };
        self.machine.play_with(&mut self.shadow, turn, &mut watch).ok().filter(|()| watch.patience.steps > 0)?;
        self.moves += 1;
        if self.machine.halt.take_if(|halt| watch.is_trapped || matches!(halt, Halt::Loops(_))).is_some() {
            self.looping.insert(turn.actor);
        }
        Some(())
    }
}

/// Stops following a long move once it is where no case leads out, or patience has run out.
struct TrapWatch<'o, O> {
    observer: &'o mut O,
    patience: &'o mut Patience,
    is_one_move: bool,
    steps: usize,
    is_trapped: bool,
}

impl<'a, O: Observer<'a>> Observer<'a> for TrapWatch<'_, O> {
    fn called(&mut self, machine: &Machine<'a>, actor: Actor, call: &Call) {
        self.observer.called(machine, actor, call);
    }

    fn stepped(&mut self, before: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        self.observer.stepped(before, record, after);
        let left = self.patience.steps;
        let is_late = left.is_multiple_of(64) && self.patience.is_late();
        (self.steps, self.patience.steps) = (self.steps + 1, if is_late { 0 } else { left.saturating_sub(1) });
        if self.is_one_move && self.steps >= 1024 && self.steps.is_power_of_two() {
            self.is_trapped = Flow::new(&after.spec.functions[record.function]).traps.contains(record.step);
        }
    }

    fn looks_back(&self) -> bool {
        self.observer.looks_back()
    }

    fn leaps(&mut self, leap: &Leap) -> bool {
        self.observer.leaps(leap)
    }

    fn max_steps(&self) -> usize {
        usize::MAX
    }

    fn gives_up(&self) -> bool {
        self.is_trapped || self.patience.steps == 0 || self.observer.gives_up()
    }
}
