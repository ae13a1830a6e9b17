//! The calls in a run that are made alone, so that one state is *before* for every rule.

use itertools::Itertools;

use super::{Patience, Player, names::Names, rules};
use crate::spec::{
    Actor, Call, Expr, Function, FunctionId, Local, LocalId, LocalKind, Place, Run, Source, Spec, c_name,
    interpret::{Event, Frame, Leap, Location, Machine, Observer, Record, View},
};

/// No other call was in progress as it started, and no other thread moved during it.
pub struct LoneCall<'a> {
    actor: Actor,
    call: Call,
    before: Machine<'a>,
    /// As it was last seen.
    frame: Frame,
    written: Vec<Location>,
    /// The last line that it ran, if it has returned.
    pub end: Option<Source>,
    pub result: Option<String>,
}

/// The last of them may be one that the run's end cuts short.
pub fn lone_calls<'a>(spec: &'a Spec, run: &Run, patience: Patience) -> Vec<LoneCall<'a>> {
    let mut finder = Finder { names: Names::new(spec), returned: Vec::new(), current: None };
    Player::within(spec, patience).play(run, &mut finder, |_, _| None::<()>);
    finder.returned.into_iter().chain(finder.current).collect()
}

impl LoneCall<'_> {
    pub fn function(&self) -> FunctionId {
        self.call.function
    }

    pub fn code(&self) -> &Function {
        &self.before.spec.functions[self.function()]
    }

    /// The shared state as the call started, with its locals as it ended.
    pub fn view(&self) -> View<'_> {
        self.before.view_in(&self.frame.locals, self.before.held(self.actor))
    }

    /// `None` if a number is too large to tell.
    pub fn meets(&self, condition: &Expr) -> Option<bool> {
        rules::is_true(&self.view(), condition)
    }

    pub fn writes(&self, places: &[Place]) -> bool {
        self.written.iter().any(|&location| rules::lies_in(&self.before, &self.frame.locals, location, places))
    }

    /// With the values that these read as it started.
    pub fn in_words<'e>(&self, expressions: impl IntoIterator<Item = &'e Expr>) -> String {
        let (names, view) = (Names::new(self.before.spec), self.view());
        let is_shown = |place: &&Place| place.is_shared() && !place.ty().is_pointer();
        let cells = expressions.into_iter().flat_map(Expr::reads).filter(is_shown).filter_map(|it| view.locate(it));
        let state = cells.unique().take(rules::MAX_BINDINGS).map(|it| names.binding(&self.before, it));
        let is_null = |(id, local): &(LocalId, &Local)| {
            let is_worked_out = matches!(local.kind, LocalKind::Argument(_)) && local.ty.is_pointer();
            is_worked_out && view.value(&self.code().local_place(*id).read()) == Some(0)
        };
        let nulls = self.code().locals.iter().filter(is_null).map(|(_, it)| format!("{} = NULL", c_name(&it.name)));
        let state = nulls.chain(state).join(", ");
        let call = names.call(&self.before, &self.call);
        if state.is_empty() { format!("`{call}`") } else { format!("`{call}` with {state}") }
    }
}

struct Finder<'a> {
    names: Names<'a>,
    returned: Vec<LoneCall<'a>>,
    current: Option<LoneCall<'a>>,
}

impl<'a> Observer<'a> for Finder<'a> {
    fn called(&mut self, machine: &Machine<'a>, actor: Actor, call: &Call) {
        let is_alone = machine.busy().all(|it| it == actor || matches!(it, Actor::Thread(_)));
        self.current = machine.top(actor).filter(|_| is_alone).map(|frame| LoneCall {
            actor,
            call: call.clone(),
            before: machine.clone(),
            frame: frame.clone(),
            written: Vec::new(),
            end: None,
            result: None,
        });
    }

    fn stepped(&mut self, _: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        let Some(mut call) = self.current.take().filter(|it| it.actor == record.actor) else { return };
        if let Some(frame) = after.threads.get(&record.actor).and_then(|it| it.frames.first()) {
            call.frame = frame.clone();
        }
        for (event, source) in &record.events {
            match event {
                Event::Wrote { location, .. } => call.written.push(*location),
                Event::Returned(frame) => {
                    call.result = self.names.result(after, frame);
                    (call.frame, call.end) = (frame.clone(), Some(source.clone()));
                }
                _ => {}
            }
        }
        if call.end.is_some() { self.returned.push(call) } else { self.current = Some(call) }
    }

    fn looks_back(&self) -> bool {
        false
    }

    /// What the rounds that are skipped write is not seen.
    fn leaps(&mut self, _: &Leap) -> bool {
        self.current = None;
        true
    }
}
