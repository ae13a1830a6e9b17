//! Shows that a thread sleeps on although its condition has come true.

use super::{
    Player, Wrong,
    names::{Names, family},
    slice::Focus,
};
use crate::{
    analysis::waits::retests,
    engine::TraceLine,
    spec::{
        Actor, Move, c_name,
        interpret::{Event, Location, Machine, Observer, Record},
    },
};

const MAX_MOVES: usize = 1_000;

pub(super) fn find(player: &Player) -> Option<Wrong> {
    let machine = &player.machine;
    let all_sleep = machine.halt.is_none() && machine.busy().all(|actor| machine.threads[&actor].sleeps_for_good());
    let actor = machine.busy().filter(|_| all_sleep).find(|&actor| would_go_on(machine, actor))?;
    let (frame, source) = (machine.top(actor)?, machine.next_step(actor)?.source.clone());
    let object = Names::new(machine.spec).shared(machine, machine.threads[&actor].asleep_on?);
    let function = c_name(&machine.spec.functions[frame.function].name);
    let message = format!(
        "{} in `{function}` sleeps on `{object}` although what it waits for has come, and no thread is awake to signal it",
        actor.name(machine.spec)
    );
    let epilogue = vec![TraceLine::new(actor, &source, "sleeps on, though it would not wait if it tested again")];
    let focus = Focus { is_standstill: true, ..Focus::default() };
    Some(Wrong { message, source, function: frame.function, object: family(&object), epilogue, focus })
}

/// Wakes the thread, and sees whether it leaves its wait loop.
fn would_go_on(machine: &Machine, actor: Actor) -> bool {
    let (mut woken, mut outcome) = (machine.clone(), Outcome::default());
    let in_loop = machine.top(actor).is_some_and(|frame| retests(&machine.spec.functions[frame.function], frame.step));
    for _ in 0..MAX_MOVES {
        if !in_loop || outcome.0.is_some() || woken.play(&Move::onward(actor), &mut outcome).is_err() {
            break;
        }
    }
    outcome.0.is_some_and(|slept| slept != machine.threads[&actor].asleep_on)
}

/// Set once the thread has slept again, to what on, or has let go of a mutex in any other way.
#[derive(Default)]
struct Outcome(Option<Option<Location>>);

impl Observer<'_> for Outcome {
    fn stepped(&mut self, _: &Machine, record: &Record, _: &Machine) {
        let events = || record.events.iter().map(|(event, _)| event);
        let slept = events().find_map(|event| if let Event::Slept(cond) = event { Some(*cond) } else { None });
        if self.0.is_none() && events().any(|event| matches!(event, Event::Released(_) | Event::Returned(_))) {
            self.0 = Some(slept);
        }
    }
}
