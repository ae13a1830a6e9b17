//! A run in words: who called what, with which values, and what changed.

use super::names::Names;
use crate::{
    engine::TraceLine,
    spec::{
        Actor, Call, Choice, Lifetime, LocalKind, Operation, Source, Spec, Type, c_name,
        interpret::{Event, Leap, Location, Machine, Observer, Record},
    },
};

/// A longer story keeps this many lines at each end.
const KEPT_LINES: usize = 60;
const MAX_LINE_LENGTH: usize = 200;

pub struct Story<'a> {
    names: Names<'a>,
    lines: Vec<TraceLine>,
    left_out: usize,
    /// The last line may take more clauses about the same line of source.
    is_open: bool,
}

impl<'a> Story<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        Self { names: Names::new(spec), lines: Vec::new(), left_out: 0, is_open: false }
    }

    pub fn finish(mut self) -> Vec<TraceLine> {
        self.trim();
        if self.left_out > 0 {
            let text = format!("... {} more lines ...", self.left_out);
            self.lines.insert(KEPT_LINES, TraceLine { text, ..self.lines[KEPT_LINES].clone() });
        }
        self.lines
    }

    fn trim(&mut self) {
        let excess = self.lines.len().saturating_sub(2 * KEPT_LINES);
        if excess > 0 {
            self.left_out += self.lines.drain(KEPT_LINES..KEPT_LINES + excess).len();
        }
    }

    fn say(&mut self, actor: Actor, source: &Source, text: String) {
        match self.lines.last_mut() {
            Some(last)
                if self.is_open
                    && last.actor == actor
                    && last.source == *source
                    && last.text.len() < MAX_LINE_LENGTH =>
            {
                if !last.text.ends_with(&text) {
                    last.text = format!("{}; {text}", last.text);
                }
            }
            _ => self.lines.push(TraceLine { actor, source: source.clone(), text }),
        }
        self.is_open = true;
        if self.lines.len() > 8 * KEPT_LINES {
            self.trim();
        }
    }

    fn describe(&self, before: &Machine, record: &Record, event: &Event, after: &Machine) -> Option<String> {
        let (names, function) = (&self.names, &before.spec.functions[record.function]);
        let name = |location| names.shared(after, location);
        Some(match *event {
            Event::Read { location, .. } => format!("reads {}", names.binding(before, location)),
            Event::Wrote { location: location @ Location::Shared { .. }, old, new } => {
                let [old, new] = [old, new].map(|value| names.content(after, location, value));
                let was = if old == new { String::new() } else { format!(" (was {old})") };
                format!("sets {} = {new}{was}", name(location))
            }
            Event::Wrote { location: location @ Location::Local { local, cell }, new, .. } => {
                let frame = before
                    .top(record.actor)
                    .filter(|_| after.top(record.actor).is_none_or(|it| it.function == record.function))?;
                let ty = &frame.locals.get(local.as_u32() as usize)?.cells.get(cell)?.ty;
                let is_shown = function.locals[local].kind == LocalKind::Variable && new.is_some();
                is_shown.then(|| {
                    format!("{} = {}", names.local(record.function, frame, location), names.value(after, ty, new))
                })?
            }
            Event::Acquired(mutex) => format!("locks {}", name(mutex)),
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
    fn leaps(&mut self, leap: &Leap) -> bool {
        let text = match leap.calls {
            0 => format!("goes round in the same way for {} more steps", leap.steps),
            calls => format!("makes {calls} more calls in the same way"),
        };
        self.is_open = false;
        self.say(leap.actor, &leap.source, text);
        self.is_open = false;
        true
    }

    fn called(&mut self, machine: &Machine<'a>, actor: Actor, call: &Call) {
        self.is_open = false;
        self.say(actor, &machine.spec.functions[call.function].source, self.names.call(machine, call));
        self.is_open = false;
    }

    fn stepped(&mut self, before: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        for (event, source) in &record.events {
            if let Some(text) = self.describe(before, record, event, after) {
                self.say(record.actor, source, text);
            }
        }
    }
}
