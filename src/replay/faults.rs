//! Looks for run-time errors and leaks.

use itertools::Itertools;

use super::{
    Player, Wrong,
    names::{Names, family},
    slice::Focus,
};
use crate::{
    evidence::TraceLine,
    spec::{
        Actor, BuiltIn, Call, CaseId, ExprKind, FunctionId, Source, UnaryOp,
        arithmetic::pointer,
        c_name,
        interpret::{Event, Halt, Leap, Machine, Observer, Record, message},
    },
};

#[derive(Default)]
pub struct Faults {
    /// Who took the last step, and in which function.
    last: Option<(Actor, FunctionId)>,
    case: Option<CaseId>,
    /// Where each block was allocated.
    origins: Vec<(usize, FunctionId, Source)>,
    /// The pointers that clients were handed, and those that `main` held as it returned.
    kept: Vec<i128>,
}

impl<'a> Observer<'a> for Faults {
    fn called(&mut self, _: &Machine<'a>, _: Actor, _: &Call) {
        self.last = None;
    }

    fn stepped(&mut self, _: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        for (event, source) in &record.events {
            match event {
                Event::Allocated(object) => self.origins.push((*object, record.function, source.clone())),
                Event::Returned(frame) if matches!(record.actor, Actor::Client(_)) => {
                    let kept = after.spec.handed_over(&after.spec.functions[frame.function]);
                    let values = kept.flat_map(|local| frame.locals[local.as_u32() as usize].values.iter().flatten());
                    self.kept.extend(values.filter(|&&value| pointer::split(value).is_some()));
                }
                _ => {}
            }
        }
        (self.last, self.case) = (Some((record.actor, record.function)), record.case);
    }

    fn looks_back(&self) -> bool {
        false
    }

    fn leaps(&mut self, _: &Leap) -> bool {
        true
    }
}

impl Faults {
    pub fn find(&self, player: &Player, property: BuiltIn) -> Option<Wrong> {
        let (machine, (actor, last)) = (&player.machine, self.last?);
        let line = |source: &Source, text: &str| vec![TraceLine::new(actor, source, text)];
        match &machine.halt {
            Some(Halt::Fault(kind, text, source))
                if *kind == property || (property == BuiltIn::Deadlock && text == message::RELOCK) =>
            {
                let function = c_name(&machine.spec.functions[last].name);
                let held = machine.held(actor).iter().map(|&mutex| Names::new(machine.spec).shared(machine, mutex));
                let held = held.sorted().join(", ");
                let object = if text == message::LEFT_HELD { family(&held) } else { text.clone() };
                let exact = text.strip_suffix(message::BAD_POINTER).zip(self.flaw_of_pointer(machine, actor));
                let text = &exact.map_or(text.clone(), |(subject, flaw)| format!("{subject}{flaw}"));
                let message = match text.as_str() {
                    message::LEFT_HELD => format!("`{function}` {text}: `{held}`"),
                    _ if *kind == BuiltIn::LockMisuse => format!("`{function}` {text}"),
                    _ => format!("in `{function}`, {text}"),
                };
                let is_omission = matches!(kind, BuiltIn::LockMisuse | BuiltIn::Uninitialized);
                let focus = Focus { is_omission, ..Focus::default() };
                Some(Wrong {
                    message,
                    source: source.clone(),
                    function: last,
                    object,
                    epilogue: line(source, text),
                    focus,
                })
            }
            // That call has let go of its result, which its client never got.
            Some(Halt::Fault(_, text, _)) if text == message::LEFT_HELD => None,
            None | Some(Halt::Ended | Halt::Fault(..)) if property == BuiltIn::Memory && !self.origins.is_empty() => {
                let leaked = *machine.leaked(&self.kept).first()?;
                let (_, function, source) = self.origins.iter().find(|(object, ..)| *object == leaked)?;
                let message = message::LEAK.to_string();
                Some(Wrong {
                    epilogue: line(source, &message),
                    message,
                    source: source.clone(),
                    function: *function,
                    object: "leak".into(),
                    focus: Focus { block: Some(leaked), is_omission: true, ..Focus::default() },
                })
            }
            _ => None,
        }
    }

    /// What is wrong with the pointer that the last case tested, if the state still shows that.
    fn flaw_of_pointer(&self, machine: &Machine, actor: Actor) -> Option<&'static str> {
        let case = Some(machine.spec.case(self.case?)).filter(|it| it.updates.is_empty() && it.effects.is_empty())?;
        let (view, mut tested) = (machine.view(actor), Vec::new());
        case.guard.walk(&mut |part| match part.kind() {
            ExprKind::Unary(UnaryOp::IsValid, address) if !view.holds(part) => tested.push(view.value(address)),
            _ => {}
        });
        let address = tested.into_iter().all_equal_value().ok()??;
        Some(match pointer::split(address) {
            None => (0..pointer::NULL_PAGE).contains(&address).then_some(message::NULL_POINTER)?,
            Some((object, _)) if machine.objects.get(object)?.live => message::STRAY_POINTER,
            Some(_) => message::DANGLING_POINTER,
        })
    }
}
