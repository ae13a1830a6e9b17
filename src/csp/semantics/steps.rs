//! The steps of each operator, but for those that run processes side by side.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    Content, Env, Halt,
    evaluate::as_element,
    run::{Flow, Run, Signal},
    term::{Term, deeper},
};
use crate::csp::{
    syntax::{Action, Cell, Channel, Composition, Expr, Index, Kind, Pattern, Process, Statement},
    value::{Form, Label, Value, Values},
};

const MAX_CALLS: usize = 10_000;

/// Which steps to look for.
#[derive(Clone, Copy)]
pub(super) enum Want<'w> {
    Any,
    Terminate,
    Event(&'w Label),
    /// The inputs that take this offer.
    Input(&'w Label),
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    /// The cell that holds the term.
    pub home: Cell,
    pub depth: usize,
}

/// Gets each step, and what the term becomes. That is None if only the cells of its parts change, or if it terminates.
pub(super) type Then<'t, 'a> = &'t dyn Fn(&mut Run<'a>, Signal, Option<Term>) -> Flow;

struct Prefix<'p> {
    process: Process,
    block: &'p Option<Box<Statement>>,
    rest: Process,
}

impl<'a> Run<'a> {
    pub(super) fn steps(&mut self, term: &Term, place: Place, want: Want, then: Then<'_, 'a>) -> Flow {
        let place = Place { depth: deeper(place.depth, self.trail.at)?, ..place };
        match term {
            Term::Done | Term::Stop => Ok(()),
            Term::Skip => self.terminate(want, then),
            Term::Closure(closure) => {
                let env = Env::new(&self.model.node(closure.process).free, &closure.values);
                self.written(closure.process, &env, place, want, then)
            }
            Term::Sequence(_) if matches!(want, Want::Terminate) => Ok(()),
            Term::Sequence(pair) => {
                self.trail.at = self.model.node(pair.1.process).at;
                self.steps(&pair.0, place, want, &|run, signal, next| {
                    let (signal, next) = match signal {
                        Signal::Terminate => (Signal::Tau("(next in sequence)"), Some(Term::Skip)),
                        signal => (signal, next),
                    };
                    let next = next.map(|first| run.sequence(first, &pair.1, 0)).transpose()?;
                    then(run, signal, next)
                })
            }
            Term::Interrupt(pair) => self.fork(2, |run, side| {
                run.steps(&pair[side], place, want, &|run, signal, next| {
                    let next = next.map(|next| match side {
                        0 => Term::Interrupt(Arc::new([next, pair[1].clone()])),
                        _ if signal.is_tau() => Term::Interrupt(Arc::new([pair[0].clone(), next])),
                        _ => next,
                    });
                    then(run, signal, next)
                })
            }),
            Term::Hide(pair) if matches!(want, Want::Event(label) if pair.1.contains(label)) => Ok(()),
            Term::Hide(pair) => self.steps(&pair.0, place, want, &|run, signal, next| {
                let signal = match signal {
                    Signal::Event(label) | Signal::Alone(label) if pair.1.contains(&label) => Signal::Hidden(label),
                    signal => signal,
                };
                then(run, signal, next.map(|next| next.hide(&pair.1)))
            }),
            Term::Atomic(inner) => {
                self.trail.is_atomic = true;
                self.steps(inner, place, want, &|run, signal, next| then(run, signal, next.map(Term::atomic)))
            }
            Term::External(branches) => self.fork(branches.len(), |run, chosen| {
                run.steps(&branches[chosen], place, want, &|run, signal, next| {
                    let others = branches[..chosen].iter().chain(&branches[chosen + 1..]).cloned();
                    let next = if signal.is_tau() { Some(Term::external(others.chain(next))) } else { next };
                    then(run, signal, next)
                })
            }),
            Term::Network(network) => self.network_steps(network, place, want, then),
            Term::Bag(members) => self.bag_steps(members, place, want, then),
        }
    }

    fn terminate(&mut self, want: Want, then: Then<'_, 'a>) -> Flow {
        if matches!(want, Want::Any | Want::Terminate) { then(self, Signal::Terminate, None) } else { Ok(()) }
    }

    /// The steps of a process in the model's text.
    fn written(&mut self, process: Process, env: &Env, place: Place, want: Want, then: Then<'_, 'a>) -> Flow {
        let node = self.model.node(process);
        self.trail.at = node.at;
        match &node.kind {
            Kind::Stop => Ok(()),
            Kind::Skip => {
                self.note_mover(process, env);
                self.terminate(want, then)
            }
            Kind::Assert(test) if self.eval.guard(test, env, node.at)? => self.terminate(want, then),
            Kind::Assert(_) => Err(Halt::fault(node.at, "this `assert` fails")),
            Kind::Prefix { action, block, then: rest } => {
                self.prefix(action, Prefix { process, block, rest: *rest }, env, want, then)
            }
            Kind::Branch { takes_step: true, .. } | Kind::Compose(Composition::Internal, ..)
                if !matches!(want, Want::Any) =>
            {
                Ok(())
            }
            Kind::Branch { arms, otherwise, takes_step } => {
                let mut chosen = otherwise.map(|rest| (rest, "(no condition holds)"));
                for (test, rest) in arms {
                    if self.eval.guard(test, env, node.at)? {
                        chosen = Some((*rest, "(the condition holds)"));
                        break;
                    }
                }
                match chosen {
                    None => Ok(()),
                    Some((rest, how)) if *takes_step => {
                        self.finish(Prefix { process, block: &None, rest }, env, Signal::Tau(how), then)
                    }
                    Some((rest, _)) => self.written(rest, env, place, want, then),
                }
            }
            Kind::Call(definition, arguments) => {
                self.trail.calls += 1;
                if self.trail.calls > MAX_CALLS {
                    return Err(Halt::exhausted(
                        node.at,
                        format!("this recurses more than {MAX_CALLS} times with no event"),
                    ));
                }
                let (definition, values) = (&self.model.definitions[*definition], self.eval.values(arguments, env)?);
                self.written(definition.body, &Env::new(&definition.parameters, &values), place, want, then)
            }
            Kind::Compose(Composition::Choice, indexes, operands) => {
                self.choose(indexes, operands, env, &|run, branch, env| run.written(branch, env, place, want, then))
            }
            Kind::Compose(Composition::Internal, indexes, operands) => {
                self.choose(indexes, operands, env, &|run, rest, env| {
                    run.finish(Prefix { process, block: &None, rest }, env, Signal::Tau("(an internal choice)"), then)
                })
            }
            _ => {
                let term = self.settle(process, env, place.depth)?;
                self.steps(&term, place, want, then)
            }
        }
    }

    fn choose(
        &mut self,
        indexes: &[Index],
        operands: &[Process],
        env: &Env,
        branch: &dyn Fn(&mut Self, Process, &Env) -> Flow,
    ) -> Flow {
        match (indexes, operands) {
            ([], [only]) => branch(self, *only, env),
            ([], _) => self.fork(operands.len(), |run, chosen| branch(run, operands[chosen], env)),
            ([Index(name, domain), rest @ ..], _) => {
                let span = self.eval.span(domain, env)?;
                self.fork(span.len(), |run, chosen| {
                    run.choose(rest, operands, &env.with(&[*name], &[span.get(chosen)]), branch)
                })
            }
        }
    }

    fn prefix(&mut self, action: &Action, prefix: Prefix, env: &Env, want: Want, then: Then<'_, 'a>) -> Flow {
        let signal = match (action, want) {
            (Action::Tau, Want::Any) => Signal::Tau("tau"),
            (Action::Event(event), Want::Any) if prefix.block.is_some() => Signal::Alone(self.eval.label(event, env)?),
            (Action::Event(event), Want::Any) => Signal::Event(self.eval.label(event, env)?),
            (Action::Event(event), Want::Event(wanted)) if prefix.block.is_none() && event.name == wanted.name => {
                let label = self.eval.label(event, env)?;
                if label != *wanted {
                    return Ok(());
                }
                Signal::Event(label)
            }
            (Action::Send(channel, fields), Want::Any) => {
                let Some(signal) = self.send(channel, fields, env)? else { return Ok(()) };
                signal
            }
            (Action::Receive { channel, guard, patterns }, _) => {
                let Some((signal, message)) = self.receive(channel, env, want)? else { return Ok(()) };
                let (mut names, mut values) = (SmallVec::<[_; 4]>::new(), Values::new());
                if patterns.len() != message.len() {
                    return Ok(());
                }
                for (pattern, field) in patterns.iter().zip(message) {
                    match pattern {
                        Pattern::Bind(name) => {
                            names.push(*name);
                            values.push(field);
                        }
                        Pattern::Match(expr) if self.eval.value(expr, &env.with(&names, &values))? == field => {}
                        Pattern::Match(_) => return Ok(()),
                    }
                }
                let env = env.with(&names, &values);
                if !guard.as_ref().map_or(Ok(true), |guard| self.eval.guard(guard, &env, channel.at))? {
                    return Ok(());
                }
                if channel.capacity > 0 {
                    let buffer = self.eval.buffer_of(channel, &env)?;
                    let rest = Value::array(self.eval.read(buffer)?.elements().iter().skip(1).cloned());
                    self.eval.journal.write(buffer, Content::Value(rest));
                }
                return self.finish(prefix, &env, signal, then);
            }
            _ => return Ok(()),
        };
        self.finish(prefix, env, signal, then)
    }

    fn finish(
        &mut self,
        Prefix { process, block, rest }: Prefix,
        env: &Env,
        signal: Signal,
        then: Then<'_, 'a>,
    ) -> Flow {
        self.note_mover(process, env);
        block.iter().try_for_each(|block| self.eval.block(block, env))?;
        let next = self.settle(rest, env, 0)?;
        then(self, signal, Some(next))
    }

    fn send(&mut self, channel: &Channel, fields: &[Expr], env: &Env) -> Result<Option<Signal>, Halt> {
        let buffer = self.eval.buffer_of(channel, env)?;
        if channel.capacity == 0 {
            return Ok(Some(Signal::Offer(label_on(channel, buffer, Form::Plain, self.eval.values(fields, env)?))));
        }
        if self.eval.read(buffer)?.elements().len() >= channel.capacity {
            return Ok(None);
        }
        let fields = self.eval.values(fields, env)?;
        let message = as_element(Value::array(fields.iter().cloned()), channel.at)?;
        let longer = Value::array(self.eval.read(buffer)?.elements().iter().cloned().chain([message]));
        self.eval.journal.write(buffer, Content::Value(longer));
        Ok(Some(Signal::Alone(label_on(channel, buffer, Form::Sent, fields))))
    }

    /// The message that an input could take.
    fn receive(&mut self, channel: &Channel, env: &Env, want: Want) -> Result<Option<(Signal, Values)>, Halt> {
        Ok(match want {
            Want::Input(offer) if offer.name == channel.name => {
                let own = label_on(channel, self.eval.buffer_of(channel, env)?, Form::Plain, Values::new());
                (own.index == offer.index).then(|| (Signal::Taken, offer.fields.clone()))
            }
            Want::Any if channel.capacity > 0 => {
                let buffer = self.eval.buffer_of(channel, env)?;
                self.eval.read(buffer)?.elements().first().map(|message| {
                    let fields: Values = message.elements().iter().cloned().collect();
                    (Signal::Alone(label_on(channel, buffer, Form::Received, fields.clone())), fields)
                })
            }
            _ => None,
        })
    }
}

pub(super) fn label_on(channel: &Channel, buffer: Cell, form: Form, fields: Values) -> Label {
    let index = channel.index.as_ref().map(|_| (buffer - channel.buffers.cells.start) as i32);
    Label { name: channel.name, index, form, fields }
}
