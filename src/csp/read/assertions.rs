//! `#assert` lines, and their formulas.

use super::{
    parser::{Global, Parsed, Parser},
    token::{Class, tokens},
};
use crate::{
    csp::{
        MAX_ATOMS,
        syntax::{
            Action, Assertion, Claim, Condition, Formula, Kind, Objective, Process, Refinement, StateClaim, Temporal,
        },
        value::{Label, Value},
    },
    error::Diagnostic,
};

const FORMS: &str = "`deadlockfree`, `divergencefree`, `nonterminating`, `deterministic`, `reaches`, `refines` or `|=`";
/// Each operator can bring one eventuality, and a word has a bit for each of those.
const MAX_EVENTUALITIES: usize = 64;

type Join = fn(Box<[Formula; 2]>) -> Formula;

/// Loosest first. All group to the right.
const CONNECTIVES: [&[(&str, Join)]; 6] = [
    &[("<->", Formula::Same)],
    &[("->", |pair| Formula::Or(negate_first(*pair)))],
    &[("||", Formula::Or), ("\\/", Formula::Or)],
    &[("xor", |pair| Formula::Same(negate_first(*pair)))],
    &[("&&", Formula::And), ("/\\", Formula::And)],
    &[("U", Formula::Until), ("R", Formula::Release), ("V", Formula::Release)],
];

fn negate_first([first, second]: [Formula; 2]) -> Box<[Formula; 2]> {
    Box::new([Formula::Not(Box::new(first)), second])
}

#[derive(Default)]
struct Atoms {
    conditions: Vec<Condition>,
    events: Vec<Label>,
}

impl Parser<'_> {
    pub fn assertion(&mut self) -> Parsed<()> {
        let source = self.model.source(self.at());
        self.position += 2;
        let (start, subject) = (self.position, self.subject()?);
        let claim = match () {
            _ if self.accept("deadlockfree") => Claim::OfStates(StateClaim::DeadlockFree),
            _ if self.accept("nonterminating") => Claim::OfStates(StateClaim::NonTerminating),
            _ if self.accept("divergencefree") => Claim::DivergenceFree,
            _ if self.accept("deterministic") => Claim::Deterministic,
            _ if self.accept("reaches") => {
                let goal = self.proposition()?;
                Claim::OfStates(StateClaim::Reaches(goal, self.accept("with").then(|| self.objective()).transpose()?))
            }
            _ if self.accept("refines") => Claim::Refines(self.refinement()?, self.subject()?),
            _ if self.accept("|=") => self.temporal()?,
            _ => return Err(self.expected(FORMS)),
        };
        self.model.assertions.push(Assertion { text: self.text_since(start), source, subject, claim });
        Ok(())
    }

    fn subject(&mut self) -> Parsed<Process> {
        let (at, call) = (self.at(), self.call()?);
        if let Kind::Call(definition, _) = call {
            self.owner = definition;
        }
        Ok(self.node(call, at, Vec::new()))
    }

    fn proposition(&mut self) -> Parsed<Condition> {
        let name = self.ahead(0);
        if !self.is_name(0) {
            return Err(self.expected("the name that a `#define` gives a condition"));
        }
        let is_value = |it: &Global| matches!(it, Global::Macro { .. } | Global::Constant(_) | Global::Variable(_));
        let Some((_, at)) = self.globals.get(name.text).filter(|it| is_value(&it.0)).cloned() else {
            return Err(self.unknown(name, "condition", is_value));
        };
        let (start, (test, _)) = (self.position, self.noting(Self::named)?);
        Ok(Condition { name: self.text_since(start).into(), test, at })
    }

    fn objective(&mut self) -> Parsed<Objective> {
        let (start, at, is_least) = (self.position, self.at(), self.accept("min"));
        if !is_least && !self.accept("max") {
            return Err(self.expected("`min` or `max`"));
        }
        let measure = self.condition()?;
        Ok(Objective { text: self.text_since(start), is_least, measure, at })
    }

    fn refinement(&mut self) -> Parsed<Refinement> {
        if self.peek() != "<" {
            return Ok(Refinement::Traces);
        }
        self.between(["<", ">"], |it| match () {
            _ if it.accept("F") => Ok(Refinement::Failures),
            _ if it.accept("FD") => Ok(Refinement::FailuresDivergences),
            _ => Err(it.expected("`F` or `FD`")),
        })
    }

    fn temporal(&mut self) -> Parsed<Claim> {
        let (at, start, mut atoms) = (self.at(), self.position, Atoms::default());
        let formula = self.formula(0, &mut atoms)?;
        let is_temporal = |text: &&str| matches!(*text, "[]" | "<>" | "G" | "F" | "U" | "R" | "V");
        let operators = self.tokens[start..self.position].iter().map(|it| it.text).filter(is_temporal).count();
        if atoms.conditions.len() + atoms.events.len() > MAX_ATOMS || operators > MAX_EVENTUALITIES {
            let cause =
                format!("a formula may have {MAX_ATOMS} atoms and {MAX_EVENTUALITIES} temporal operators at most");
            return Err(self.problem(at, cause));
        }
        let temporal = Temporal { formula, conditions: atoms.conditions, events: atoms.events };
        Ok(match temporal.forbidden(at) {
            Some(test) => {
                Claim::OfStates(StateClaim::Avoids(Condition { name: self.text_since(start).into(), test, at }))
            }
            None => Claim::Satisfies(temporal),
        })
    }

    fn formula(&mut self, level: usize, atoms: &mut Atoms) -> Parsed<Formula> {
        let Some(connectives) = CONNECTIVES.get(level) else { return self.nested(|it| it.modal(atoms)) };
        let left = self.formula(level + 1, atoms)?;
        if matches!(self.peek(), "/\\" | "\\/") && connectives.iter().any(|(sign, _)| *sign == self.peek()) {
            let problem = self.problem(self.at(), format!("PAT may ignore all that follows `{}`", self.peek()));
            self.model.warnings.push(problem.help("bimap reads it all; write `&&` and `||` to be sure of both"));
        }
        match connectives.iter().find(|(sign, _)| self.accept(sign)) {
            Some((_, join)) => Ok(join(Box::new([left, self.nested(|it| it.formula(level, atoms))?]))),
            None => Ok(left),
        }
    }

    fn modal(&mut self, atoms: &mut Atoms) -> Parsed<Formula> {
        // These letters are names too, where nothing follows that they could apply to.
        let next = self.ahead(1);
        let applies = matches!(next.text, "(" | "!" | "[]" | "<>") || matches!(next.class, Class::Word | Class::Quoted);
        let wrap: fn(Formula) -> Formula = match (self.peek(), applies) {
            ("!", _) => |inner| Formula::Not(Box::new(inner)),
            ("X", true) => |inner| Formula::Next(Box::new(inner)),
            ("[]", _) | ("G", true) => |inner| Formula::Release(Box::new([Formula::Constant(false), inner])),
            ("<>", _) | ("F", true) => |inner| Formula::Until(Box::new([Formula::Constant(true), inner])),
            ("(", _) => return self.between(["(", ")"], |it| it.formula(0, atoms)),
            ("true" | "false", _) => return Ok(Formula::Constant(self.take().text == "true")),
            _ => return self.atom(atoms),
        };
        self.take();
        self.nested(|it| it.modal(atoms)).map(wrap)
    }

    fn atom(&mut self, atoms: &mut Atoms) -> Parsed<Formula> {
        fn position<T: PartialEq>(known: &mut Vec<T>, atom: T) -> usize {
            known.iter().position(|it| *it == atom).unwrap_or_else(|| {
                known.push(atom);
                known.len() - 1
            })
        }
        let is_condition =
            matches!(self.global(self.peek()), Some(Global::Macro { .. } | Global::Constant(_) | Global::Variable(_)));
        let atom = match self.ahead(0).class {
            Class::Quoted => Formula::Event(position(&mut atoms.events, self.quoted_label()?)),
            _ if is_condition && self.ahead(1).text != "." => {
                Formula::Condition(position(&mut atoms.conditions, self.proposition()?))
            }
            _ if self.is_name(0) => Formula::Event(position(&mut atoms.events, self.label()?)),
            _ => return Err(self.expected("a condition's name or an event")),
        };
        if matches!(self.peek(), "==" | "!=" | "<" | ">" | "<=" | ">=" | "+" | "-" | "=") {
            let help = Some("name the comparison with `#define`, and use that name here".into());
            return Err(Box::new(Diagnostic {
                help,
                ..*self.problem(self.at(), "a formula cannot hold a comparison")
            }));
        }
        Ok(atom)
    }

    fn quoted_label(&mut self) -> Parsed<Label> {
        let quoted = self.take();
        let inner =
            tokens(quoted.text.trim_matches('"'), quoted.at.0).map_err(|(at, cause)| self.problem(at, cause))?;
        let (outer, position) = (self.tokens.len(), self.position);
        self.tokens.extend(inner);
        self.position = outer;
        let label =
            self.label().and_then(|it| if self.peek().is_empty() { Ok(it) } else { Err(self.expected("`\"`")) });
        self.tokens.truncate(outer);
        self.position = position;
        label
    }

    fn label(&mut self) -> Parsed<Label> {
        let (name, event) = (self.peek(), self.fixed("an event in a formula", Self::any_event)?);
        let is_done = |kind: &Kind| match kind {
            Kind::Prefix { action: Action::Event(it), .. } => {
                (it.name, it.fields.len()) == (event.name, event.fields.len())
            }
            Kind::Prefix { action: Action::Send(channel, fields), .. } => {
                (channel.name, fields.len()) == (event.name, event.fields.len())
            }
            _ => false,
        };
        if !self.model.nodes.iter().any(|node| is_done(&node.kind)) {
            let cause =
                format!("no process has such an event `{name}`, and no condition has that name, so it never holds");
            self.model.warnings.push(*self.problem(event.at, cause));
        }
        let index = match event.index.map(|index| self.value_of(&index, event.at)).transpose()? {
            None => None,
            Some(Value::Int(index)) => Some(index),
            Some(other) => {
                return Err(self.problem(event.at, format!("an index must be a number, but this is {other}")));
            }
        };
        let fields = event.fields.iter().map(|field| self.value_of(field, event.at)).collect::<Parsed<_>>()?;
        Ok(Label { name: event.name, index, form: event.form, fields })
    }
}
