//! Data races in one run, by vector clocks.

use std::collections::{BTreeMap, HashMap};

use super::{
    Wrong,
    names::{Names, family},
    slice::Focus,
};
use crate::spec::{
    Actor, Call, FENCE, FunctionId, Operation, Ordering, Role, Source,
    arithmetic::sync,
    c_name,
    interpret::{Event, Leap, Location, Machine, Observer, Record},
    may_race,
};

/// For each thread, the number of its releases that are known to have happened before.
type Clock = BTreeMap<Actor, u32>;

#[derive(Default)]
pub struct Detector {
    /// The latest race.
    pub wrong: Option<Wrong>,
    clocks: HashMap<Actor, Clock>,
    /// What taking each mutex, or reading each atomic, is ordered after.
    released: HashMap<Location, Clock>,
    /// The same, by read locks, which only a write lock is ordered after.
    read_released: HashMap<Location, Clock>,
    /// For each handler, what its next start is ordered after, and what its last end was.
    handlers: HashMap<FunctionId, (Clock, Clock)>,
    /// For each thread, what an acquire fence would order it after, and what its last release fence published.
    fences: HashMap<Actor, (Clock, Clock)>,
    initialised: Clock,
    /// Of all the calls that have returned.
    returned: Clock,
    /// Each thread's last read and last write of each cell.
    accesses: HashMap<Location, BTreeMap<(Actor, bool, bool), Access>>,
}

struct Access {
    time: u32,
    writes: bool,
    is_locked: bool,
    is_atomic: bool,
    function: FunctionId,
    source: Source,
}

fn absorb(clock: &mut Clock, other: &Clock) {
    for (&actor, &time) in other {
        clock.entry(actor).and_modify(|known| *known = time.max(*known)).or_insert(time);
    }
}

impl Detector {
    fn clock(&mut self, actor: Actor) -> &mut Clock {
        self.clocks.entry(actor).or_insert_with(|| Clock::from([(actor, 1)]))
    }

    /// What the thread has done so far, for another to order itself after.
    fn publish(&mut self, actor: Actor) -> Clock {
        let published = self.clock(actor).clone();
        self.clock(actor).entry(actor).and_modify(|time| *time += 1);
        published
    }

    fn access(&mut self, machine: &Machine, record: &Record, location: Location, writes: bool, source: &Source) {
        let (actor, clock) = (record.actor, self.clock(record.actor).clone());
        let is_locked =
            !machine.held(actor).is_empty() || record.events.iter().any(|(it, _)| matches!(it, Event::Released(_)));
        let is_atomic = machine.spec.functions[record.function].steps[record.step].atomic.is_some();
        let access = Access {
            time: clock[&actor],
            writes,
            is_locked,
            is_atomic,
            function: record.function,
            source: source.clone(),
        };
        let earlier = self.accesses.entry(location).or_default();
        let rival = earlier.iter().find(|((other, ..), it)| {
            (writes || it.writes)
                && may_race((actor.priority(), is_atomic), (other.priority(), it.is_atomic))
                && clock.get(other).is_none_or(|&known| known < it.time)
        });
        if let Some((&(other, ..), rival)) = rival {
            // The side with no lock is the one to mend, so the finding points to it.
            let mut sides = [rival, &access];
            let name = |side: &Access| c_name(&machine.spec.functions[side.function].name);
            sides.sort_by_key(|side| (side.is_locked, !side.writes, name(side)));
            let [first, second] = sides.map(|side| {
                let verb = if side.writes { "writes" } else { "reads" };
                format!("`{}` {verb} it at {}", name(side), side.source)
            });
            let object = Names::new(machine.spec).shared(machine, location);
            let message = format!("data race on `{object}`: {first} while {second}");
            // Where either may be at fault, a new one makes a new finding.
            let is_pair = sides[0].is_locked == sides[1].is_locked && sides[0].function != sides[1].function;
            let object = [&*family(&object)]
                .into_iter()
                .chain(is_pair.then(|| name(sides[1])))
                .collect::<Vec<_>>()
                .join(" with ");
            self.wrong = Some(Wrong {
                message,
                source: sides[0].source.clone(),
                function: sides[0].function,
                object,
                epilogue: Vec::new(),
                focus: Focus { race: Some((location, [other, actor])), ..Focus::default() },
            });
        }
        earlier.insert((actor, writes, is_atomic), access);
    }

    fn order_after(&mut self, actor: Actor, earlier: Option<Clock>) {
        absorb(self.clock(actor), &earlier.unwrap_or_default());
    }

    /// The handlers that cannot preempt this step. To each of them, it is as if both held one lock.
    fn held_off(before: &Machine, record: &Record) -> Vec<FunctionId> {
        let step = &before.spec.functions[record.function].steps[record.step];
        let is_masked = step.atomic == Some(Ordering::SeqCst);
        let handlers = before.spec.handlers();
        let held_off =
            handlers.filter(|(id, it)| is_masked || it.priority == record.actor.priority() || !before.is_enabled(*id));
        held_off.map(|(id, _)| id).collect()
    }

    /// A fence lends its order to the atomic loads before it and the atomic stores after it.
    fn mind_fences(&mut self, machine: &Machine, record: &Record, order: Ordering) {
        for (event, _) in &record.events {
            let (seen, _) = self.fences.entry(record.actor).or_default();
            match *event {
                Event::Read { location, .. } => {
                    self.released.get(&location).into_iter().for_each(|it| absorb(seen, it))
                }
                Event::Wrote { location, .. }
                    if machine.global_of(location).is_some_and(|it| &*machine.spec.globals[it].name == FENCE) =>
                {
                    let seen = order.acquires().then(|| seen.clone());
                    self.order_after(record.actor, seen);
                    if order.releases() {
                        self.fences.entry(record.actor).or_default().1 = self.publish(record.actor);
                    }
                }
                _ => {}
            }
        }
    }

    /// A read-modify-write goes on a release sequence, and a plain store ends it.
    fn store_atomically(&mut self, record: &Record, order: Ordering) {
        let is_read =
            |cell| record.events.iter().any(|(it, _)| matches!(it, Event::Read { location, .. } if *location == cell));
        let published = if order.releases() {
            self.publish(record.actor)
        } else {
            self.fences.entry(record.actor).or_default().1.clone()
        };
        for (event, _) in &record.events {
            if let Event::Wrote { location, .. } = *event {
                let released = self.released.entry(location).or_default();
                released.retain(|_, _| is_read(location));
                absorb(released, &published);
            }
        }
    }
}

impl<'a> Observer<'a> for Detector {
    /// While one thread repeats itself, it is ordered after nothing new.
    fn leaps(&mut self, _: &Leap) -> bool {
        true
    }

    fn called(&mut self, machine: &Machine<'a>, actor: Actor, call: &Call) {
        let role = machine.spec.functions[call.function].role;
        let follows_all = (machine.spec.serial && actor.priority().is_none()) || role == Role::Destructor;
        self.order_after(actor, self.handlers.get(&call.function).map(|(start, _)| start.clone()));
        for (_, end) in self.handlers.clone().into_values().filter(|_| role == Role::Destructor) {
            self.order_after(actor, Some(end));
        }
        let earlier = if follows_all { self.returned.clone() } else { self.initialised.clone() };
        absorb(self.clock(actor), &earlier);
    }

    fn stepped(&mut self, before: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        let (actor, step) = (record.actor, &after.spec.functions[record.function].steps[record.step]);
        for (event, _) in record.events.iter().filter(|_| step.atomic.is_some_and(Ordering::acquires)) {
            if let Event::Read { location, .. } = event {
                self.order_after(actor, self.released.get(location).cloned());
            }
        }
        step.atomic.into_iter().for_each(|order| self.mind_fences(after, record, order));
        let held_off = Self::held_off(before, record);
        for handler in &held_off {
            self.order_after(actor, self.handlers.get(handler).map(|(_, end)| end.clone()));
        }
        let is_shared = step.operation.as_ref().is_some_and(Operation::is_shared);
        for (event, source) in &record.events {
            match *event {
                Event::Read { location, .. } => self.access(after, record, location, false, source),
                Event::Wrote { location: location @ Location::Shared { .. }, .. } => {
                    self.access(after, record, location, true, source)
                }
                Event::Acquired(mutex) => {
                    self.order_after(actor, self.released.get(&mutex).cloned());
                    self.order_after(actor, self.read_released.get(&mutex).filter(|_| !is_shared).cloned());
                }
                Event::Released(mutex) => {
                    let published = self.publish(actor);
                    let was_shared = is_shared
                        || matches!(mutex, Location::Shared { object, cell } if before.objects.get(object).is_some_and(|it| it.values[cell] >= Some(sync::SHARED)));
                    absorb(
                        if was_shared { &mut self.read_released } else { &mut self.released }.entry(mutex).or_default(),
                        &published,
                    );
                }
                Event::Spawned(thread) => {
                    let published = self.publish(actor);
                    absorb(self.clock(thread), &published);
                }
                Event::Joined(thread) => {
                    let published = self.publish(thread);
                    absorb(self.clock(actor), &published);
                }
                Event::Returned(ref frame) if matches!(actor, Actor::Client(_)) => {
                    let published = self.publish(actor);
                    absorb(&mut self.returned, &published);
                    if after.spec.functions[frame.function].role == Role::Initialiser {
                        self.initialised = published;
                    }
                }
                Event::Returned(ref frame) if actor.priority().is_some() => {
                    self.handlers.entry(frame.function).or_default().1 = self.publish(actor);
                }
                _ => {}
            }
        }
        step.atomic.into_iter().for_each(|order| self.store_atomically(record, order));
        for handler in held_off {
            let published = self.publish(actor);
            absorb(&mut self.handlers.entry(handler).or_default().0, &published);
        }
    }
}
