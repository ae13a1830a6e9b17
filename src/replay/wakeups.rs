//! Shows that a thread sleeps on although its condition has come true.

use super::{
    Player, Wrong,
    names::{Names, family},
    slice::Focus,
};
use crate::{
    analysis::waits::{has_left, retests},
    evidence::TraceLine,
    spec::{
        Actor, CaseId, Move, c_name,
        interpret::{Event, Halt, Location, Machine, Observer, Record},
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
    if !machine.top(actor).is_some_and(|frame| retests(&machine.spec.functions[frame.function], frame.step)) {
        return false;
    }
    let (mut woken, cond) = (machine.clone(), machine.threads[&actor].asleep_on);
    let first = Waking::of(&mut woken, actor);
    if first.end != Some(cond) {
        return first.end.is_some();
    }
    let second = Waking::of(&mut woken, actor);
    second.end == Some(cond) && has_left(machine.spec, &first.cases, &second.cases)
}

#[derive(Default)]
struct Waking {
    cases: Vec<CaseId>,
    /// Set once the thread has slept again, to what on, or has ended or let go of a mutex in any other way.
    end: Option<Option<Location>>,
}

impl Waking {
    fn of(machine: &mut Machine, actor: Actor) -> Self {
        let mut waking = Self::default();
        for _ in 0..MAX_MOVES {
            if waking.end.is_some() || machine.play(&Move::onward(actor), &mut waking).is_err() {
                break;
            }
        }
        waking
    }
}

impl Observer<'_> for Waking {
    fn stepped(&mut self, _: &Machine, record: &Record, after: &Machine) {
        let events = || record.events.iter().map(|(event, _)| event);
        let slept = events().find_map(|event| if let Event::Slept(cond) = event { Some(*cond) } else { None });
        let lets_go = events().any(|event| matches!(event, Event::Released(_) | Event::Returned(_)));
        self.cases.extend(record.case);
        self.end = self.end.or((lets_go || after.halt == Some(Halt::Ended)).then_some(slept));
    }
}
