//! A run in words: who called what, with which values, and what changed.

use super::{
    names::Names,
    plot::{Part, Plot},
};
use crate::{
    evidence::{Scene, TraceLine},
    spec::{
        Actor, Call, Choice, Lifetime, LocalKind, Operation, Source, Spec, Type, c_name,
        interpret::{Event, Leap, Location, Machine, Observer, Record},
    },
};

const MAX_LINE_LENGTH: usize = 200;

pub struct Story<'a> {
    names: Names<'a>,
    lines: Vec<TraceLine>,
    plot: Plot,
    /// How many calls' starts, steps and leaps have gone by.
    position: usize,
    /// The last line may take more clauses about the same line of source.
    is_open: bool,
}

impl<'a> Story<'a> {
    pub fn new(spec: &'a Spec, plot: Plot) -> Self {
        Self { names: Names::new(spec), lines: Vec::new(), plot, position: 0, is_open: false }
    }

    pub fn finish(self) -> Vec<TraceLine> {
        self.lines
    }

    /// Moves on by one step. If the step itself is to be told, says whether it matters.
    fn advance(&mut self, actor: Actor, source: &Source) -> Option<bool> {
        self.position += 1;
        let Part { summary, matters } = self.plot.remove(&(self.position - 1))?;
        let Some(text) = summary else { return Some(matters) };
        self.say_apart(TraceLine { matters, ..TraceLine::new(actor, source, text) });
        None
    }

    fn say_apart(&mut self, line: TraceLine) {
        self.lines.push(line);
        self.is_open = false;
    }

    fn say(&mut self, line: TraceLine) {
        let has_room = |last: &&mut TraceLine| {
            (last.actor, &last.source) == (line.actor, &line.source) && last.text.len() < MAX_LINE_LENGTH
        };
        match self.lines.last_mut().filter(|_| self.is_open).filter(has_room) {
            Some(last) => {
                last.matters |= line.matters;
                last.scene.values.extend(line.scene.values);
                last.scene.locals.extend(line.scene.locals);
                last.scene.holds = line.scene.holds;
                if !last.text.ends_with(&line.text) {
                    last.text = format!("{}; {}", last.text, line.text);
                }
            }
            None => self.lines.push(line),
        }
        self.is_open = true;
    }

    fn held(&self, machine: &Machine, actor: Actor) -> Vec<String> {
        machine.held(actor).iter().map(|&mutex| self.names.shared(machine, mutex)).collect()
    }

    /// Notes in the scene what the event shows of the state.
    fn describe(
        &self,
        (before, after): (&Machine, &Machine),
        record: &Record,
        event: &Event,
        scene: &mut Scene,
    ) -> Option<String> {
        let (names, function) = (&self.names, &before.spec.functions[record.function]);
        let name = |location| names.shared(after, location);
        Some(match *event {
            // The clients' own variables are not in the C.
            Event::Read { location, .. }
                if before.global_of(location).is_some_and(|it| before.spec.globals[it].of_clients) =>
            {
                return None;
            }
            // The step has itself allocated the block.
            Event::Read { location: Location::Shared { object, .. }, .. } if object >= before.objects.len() => {
                return None;
            }
            Event::Read { location, .. } => {
                let name = names.shared(before, location);
                let value = names.content(before, location, before.view_in(&[], &[]).load(location));
                scene.values.insert(name.clone(), value.clone());
                format!("reads {name} = {value}")
            }
            Event::Wrote { location: location @ Location::Shared { .. }, old, new } => {
                let [old, new] = [old, new].map(|value| names.content(after, location, value));
                let was = if old == new { String::new() } else { format!(" (was {old})") };
                scene.values.insert(name(location), new.clone());
                format!("sets {} = {new}{was}", name(location))
            }
            Event::Wrote { location: location @ Location::Local { local, cell }, new, .. } => {
                let frame = before
                    .top(record.actor)
                    .filter(|_| after.top(record.actor).is_none_or(|it| it.function == record.function))?;
                let ty = &frame.locals.get(local.as_u32() as usize)?.cells.get(cell)?.ty;
                let is_shown = function.locals[local].kind == LocalKind::Variable && new.is_some();
                let shown = || (names.local(record.function, frame, location), names.value(after, ty, new));
                let (name, value) = is_shown.then(shown)?;
                scene.locals.insert(name.clone(), value.clone());
                format!("{name} = {value}")
            }
            Event::Acquired(mutex) => match before.threads.get(&record.actor).filter(|it| it.asleep_on.is_some()) {
                Some(sleeper) if sleeper.has_timer => format!("times out; locks {}", name(mutex)),
                Some(_) => format!("wakes spuriously, with no signal; locks {}", name(mutex)),
                None => format!("locks {}", name(mutex)),
            },
            Event::Released(mutex) => format!("unlocks {}", name(mutex)),
            Event::Initialised(it) => format!("initialises {}", name(it)),
            Event::Destroyed(it) => format!("destroys {}", name(it)),
            Event::Slept(cond) => format!("waits on {}", name(cond)),
            Event::Signalled(cond) => format!("signals {}", name(cond)),
            Event::Broadcast(cond) => format!("broadcasts {}", name(cond)),
            Event::Chose(ref values) => match function.steps[record.step].operation.as_ref()? {
                Operation::Choose { choice: Choice::Outside(name), into } => {
                    let is_result = into.local().is_some_and(|local| {
                        matches!(function.locals[local].kind, LocalKind::Temporary | LocalKind::Result)
                    });
                    format!(
                        "{}() {} {}",
                        c_name(name),
                        if is_result { "gives" } else { "stores" },
                        names.values(after, into.ty(), values.iter().map(|&it| Some(it)))
                    )
                }
                // A client's one flag for a pointer is whether it is NULL.
                Operation::Choose { choice: Choice::Argument(name), into }
                    if *into.ty() == Type::Bool
                        && into.local().is_some_and(|it| c_name(&function.locals[it].name).ends_with("_is_null")) =>
                {
                    (values[0] != 0).then(|| format!("passes NULL for {}", c_name(name)))?
                }
                Operation::Choose { choice: Choice::Argument(name), into } => {
                    format!(
                        "passes {} for {}",
                        names.values(after, into.ty(), values.iter().map(|&it| Some(it))),
                        c_name(name)
                    )
                }
                _ if values.iter().all(|&value| value == 0) => return None,
                Operation::Choose { choice: Choice::Failure(name), .. } => format!("{}() fails", c_name(name)),
                _ => "evaluates the operands from the right".into(),
            },
            Event::Spawned(thread) => {
                format!("starts {thread} in {}", c_name(&after.spec.functions[after.top(thread)?.function].name))
            }
            Event::Joined(thread) => format!("joins {thread}"),
            Event::Allocated(object) | Event::Freed(object)
                if after.objects[object].lifetime == Some(Lifetime::Stack) =>
            {
                return None;
            }
            Event::Allocated(object) => format!("allocates block{}", object + 1 - after.spec.globals.len()),
            Event::Freed(object) => format!("frees block{}", object + 1 - after.spec.globals.len()),
            Event::Returned(ref frame) => {
                names.result(after, frame).map_or("returns".into(), |result| format!("returns {result}"))
            }
        })
    }
}

impl<'a> Observer<'a> for Story<'a> {
    fn looks_back(&self) -> bool {
        self.plot.contains_key(&self.position)
    }

    fn leaps(&mut self, leap: &Leap) -> bool {
        let text = match leap.calls {
            0 => format!("goes round in the same way for {} more steps", leap.steps),
            calls => format!("makes {calls} more calls in the same way"),
        };
        if let Some(matters) = self.advance(leap.actor, &leap.source) {
            self.say_apart(TraceLine { matters, ..TraceLine::new(leap.actor, &leap.source, text) });
        }
        true
    }

    fn called(&mut self, machine: &Machine<'a>, actor: Actor, call: &Call) {
        let source = &machine.spec.functions[call.function].source;
        if let Some(matters) = self.advance(actor, source) {
            let locals = self.names.arguments(machine, call).into_iter().collect();
            let scene = Scene { call: true, locals, holds: self.held(machine, actor), ..Scene::default() };
            self.say_apart(TraceLine {
                matters,
                scene,
                ..TraceLine::new(actor, source, self.names.call(machine, call))
            });
        }
    }

    fn stepped(&mut self, before: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        let source = &after.spec.functions[record.function].steps[record.step].source;
        let Some(matters) = self.advance(record.actor, source) else { return };
        let mut holds = self.held(before, record.actor);
        for (event, source) in &record.events {
            match *event {
                Event::Acquired(mutex) => holds.push(self.names.shared(after, mutex)),
                Event::Released(_) => holds = self.held(after, record.actor),
                _ => {}
            }
            let mut scene = Scene { holds: holds.clone(), ..Scene::default() };
            if let Some(text) = self.describe((before, after), record, event, &mut scene) {
                self.say(TraceLine { matters, scene, ..TraceLine::new(record.actor, source, text) });
            }
        }
    }
}
