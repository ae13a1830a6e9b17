//! Process expressions.

use super::parser::{Binding, Global, Parsed, Parser};
use crate::csp::{
    syntax::{Action, At, Composition, Event, EventSet, Expr, Index, Kind, Pattern, Process, Statement, Symbol},
    value::Form,
};

/// Loosest first.
const COMPOSITIONS: [(&str, Composition); 5] = [
    ("|||", Composition::Interleave),
    ("||", Composition::Parallel),
    ("[]", Composition::Choice),
    ("<>", Composition::Internal),
    ("[*]", Composition::External),
];

/// What stands before a process, in a chain that is read with no recursion.
enum Lead {
    Guard(Expr),
    Prefix(Action, Option<Box<Statement>>),
}

impl<'t> Parser<'t> {
    pub fn process(&mut self) -> Parsed<Process> {
        self.nested(|it| it.composition(0))
    }

    fn plain(&mut self, kind: Kind, at: At) -> Process {
        self.node(kind, at, Vec::new())
    }

    fn composition(&mut self, level: usize) -> Parsed<Process> {
        let Some(&(sign, composition)) = COMPOSITIONS.get(level) else { return self.interruption() };
        let at = self.at();
        Ok(match self.separated(sign, |it| it.composition(level + 1))? {
            operands if operands.len() == 1 => operands[0],
            operands => self.plain(Kind::Compose(composition, Vec::new(), operands), at),
        })
    }

    fn interruption(&mut self) -> Parsed<Process> {
        let (at, mut process) = (self.at(), self.hiding()?);
        while self.accept("interrupt") {
            let kind = Kind::Interrupt(process, self.hiding()?);
            process = self.plain(kind, at);
        }
        Ok(process)
    }

    fn hiding(&mut self) -> Parsed<Process> {
        let mut process = self.sequence()?;
        while self.peek() == "\\" {
            let at = self.take().at;
            let (events, mentions) = self.noting(|it| it.fixed("a hidden event", Self::event_sets))?;
            process = self.node(Kind::Hide(process, events), at, mentions);
        }
        Ok(process)
    }

    pub fn event_sets(&mut self) -> Parsed<Vec<EventSet>> {
        self.list(["{", "}"], |it| {
            it.nested(|it| {
                let indexes = if it.ahead(1).text == ":" { it.indexes()? } else { Vec::new() };
                Ok(EventSet(indexes, it.any_event()?))
            })
        })
    }

    /// An event, or what a channel does.
    pub fn any_event(&mut self) -> Parsed<Event> {
        let name = self.name("an event")?;
        let index = (self.peek() == "[").then(|| self.between(["[", "]"], Self::expression)).transpose()?;
        let marks = [(".", Form::Plain), ("!", Form::Sent), ("?", Form::Received)];
        let form = marks.into_iter().find(|(mark, _)| self.accept(mark)).map(|(_, form)| form);
        let fields = if form.is_some() { self.separated(".", Self::additive)? } else { Vec::new() };
        Ok(Event { name: self.symbol(name.text), index, form: form.unwrap_or(Form::Plain), fields, at: name.at })
    }

    /// Up to the `@`. They stay in scope.
    fn indexes(&mut self) -> Parsed<Vec<Index>> {
        let indexes = self.separated(";", |it| {
            let name = it.name("an index")?;
            it.expect(":")?;
            let domain = it.domain()?;
            Ok(Index(it.bind(name.text), domain))
        })?;
        self.expect("@").map(|()| indexes)
    }

    pub fn bind(&mut self, name: &'t str) -> Symbol {
        self.scope.push((name, Binding::Bound));
        self.symbol(name)
    }

    fn sequence(&mut self) -> Parsed<Process> {
        let (mut earlier, mut last) = (Vec::new(), self.prefixed()?);
        while self.peek() == ";" && !self.starts_declaration(1) {
            let at = self.take().at;
            if matches!(self.peek(), "}" | ")") {
                break;
            }
            earlier.push((std::mem::replace(&mut last, self.prefixed()?), at));
        }
        Ok(earlier.into_iter().rev().fold(last, |second, (first, at)| self.plain(Kind::Sequence(first, second), at)))
    }

    fn prefixed(&mut self) -> Parsed<Process> {
        let mut leads = Vec::new();
        loop {
            let (at, scope) = (self.at(), self.scope.len());
            let (Some(lead), mentions) = self.noting(Self::lead)? else { break };
            leads.push((lead, at, scope, mentions));
        }
        let last = self.operand()?;
        Ok(leads.into_iter().rev().fold(last, |then, (lead, at, scope, mentions)| {
            self.scope.truncate(scope);
            let kind = match lead {
                Lead::Guard(test) => Kind::Branch { arms: vec![(test, then)], otherwise: None, takes_step: false },
                Lead::Prefix(action, block) => Kind::Prefix { action, block, then },
            };
            self.node(kind, at, mentions)
        }))
    }

    fn lead(&mut self) -> Parsed<Option<Lead>> {
        let is_channel = matches!(self.global(self.peek()), Some(Global::Channel(_)));
        let action = match (self.peek(), self.ahead(1).text) {
            ("[", _) => return Ok(Some(Lead::Guard(self.between(["[", "]"], Self::expression)?))),
            ("{", _) => Action::Tau,
            _ if self.accept("tau") => Action::Tau,
            _ if !self.is_name(0) => return Ok(None),
            (_, "!" | "?") if !matches!(self.global(self.peek()), Some(Global::Process(..))) => self.communication()?,
            _ if is_channel => self.communication()?,
            (_, "->" | "." | "{") => Action::Event(self.any_event()?),
            _ => return Ok(None),
        };
        let block = (self.peek() == "{").then(|| self.block().map(Box::new)).transpose()?;
        self.expect("->").map(|()| Some(Lead::Prefix(action, block)))
    }

    fn communication(&mut self) -> Parsed<Action> {
        let channel = Box::new(self.channel()?);
        if self.accept("!") {
            return Ok(Action::Send(channel, self.separated(".", Self::additive)?));
        }
        if !self.accept("?") {
            return Err(self.expected("`!` or `?` after a channel"));
        }
        // The guard speaks of names that are bound after it.
        let guard_start = (self.peek() == "[").then_some(self.position);
        if guard_start.is_some() {
            self.skip_group()?;
        }
        let patterns = self.separated(".", Self::pattern)?;
        let end = self.position;
        let guard = guard_start.map(|start| {
            self.position = start;
            self.between(["[", "]"], Self::expression)
        });
        self.position = end;
        Ok(Action::Receive { channel, guard: guard.transpose()?, patterns })
    }

    fn pattern(&mut self) -> Parsed<Pattern> {
        let name = self.ahead(0);
        if self.is_name(0) && matches!(self.ahead(1).text, "." | "->" | "{") && self.binding(name.text).is_none() {
            match self.global(name.text) {
                Some(Global::Constant(_) | Global::Macro { .. }) => {}
                Some(Global::Variable(_)) => {
                    let mut problem =
                        self.problem(name.at, format!("an input cannot set the variable `{}`", name.text));
                    problem.help = Some(format!("receive under a new name, and assign it: `c?v{{{} = v}}`", name.text));
                    return Err(problem);
                }
                _ => {
                    self.take();
                    return Ok(Pattern::Bind(self.bind(name.text)));
                }
            }
        }
        self.additive().map(Pattern::Match)
    }

    fn operand(&mut self) -> Parsed<Process> {
        let at = self.at();
        if let Some(&(_, composition)) = COMPOSITIONS.iter().find(|(sign, _)| *sign == self.peek()) {
            self.take();
            let (kind, mentions) = self.noting(|it| it.nested(|it| it.indexed(composition)))?;
            return Ok(self.node(kind, at, mentions));
        }
        if self.peek() == "(" {
            return self.between(["(", ")"], Self::process);
        }
        let (kind, mentions) = self.noting(|it| match it.peek() {
            "Skip" | "Stop" => {
                let kind = if it.take().text == "Skip" { Kind::Skip } else { Kind::Stop };
                if it.accept("(") { it.expect(")").map(|()| kind) } else { Ok(kind) }
            }
            "if" | "ifa" | "ifb" => it.nested(Self::branch),
            _ if it.accept("case") => it.between(["{", "}"], Self::cases),
            _ if it.accept("atomic") => it.braced().map(Kind::Atomic),
            _ if it.accept("assert") => it.condition().map(Kind::Assert),
            _ => it.call(),
        })?;
        Ok(self.node(kind, at, mentions))
    }

    fn indexed(&mut self, composition: Composition) -> Parsed<Kind> {
        if composition == Composition::Interleave && self.accept("{") {
            let count =
                (!self.accept("..")).then(|| self.fixed("the number of copies", Self::expression)).transpose()?;
            self.expect("}")?;
            self.expect("@")?;
            return Ok(Kind::Copies(count, self.process()?));
        }
        if !self.is_name(0) || self.ahead(1).text != ":" {
            self.position -= 1;
            return Err(self.expected("a process"));
        }
        let indexes = match composition {
            Composition::Choice | Composition::Internal => self.indexes()?,
            _ => self.fixed("the range of this operator", Self::indexes)?,
        };
        Ok(Kind::Compose(composition, indexes, vec![self.process()?]))
    }

    fn braced(&mut self) -> Parsed<Process> {
        self.between(["{", "}"], Self::process)
    }

    fn branch(&mut self) -> Parsed<Kind> {
        let word = self.take();
        let arms = vec![(self.condition()?, self.braced()?)];
        let otherwise = match word.text {
            "ifb" => None,
            _ if !self.accept("else") => Some(self.plain(Kind::Skip, word.at)),
            _ if matches!(self.peek(), "if" | "ifa" | "ifb") => Some(self.operand()?),
            _ => Some(self.braced()?),
        };
        Ok(Kind::Branch { arms, otherwise, takes_step: word.text != "ifa" })
    }

    fn cases(&mut self) -> Parsed<Kind> {
        let (at, mut arms) = (self.at(), Vec::new());
        while !matches!(self.peek(), "default" | "}") {
            let test = self.expression()?;
            self.expect(":")?;
            arms.push((test, self.process()?));
        }
        let otherwise = match self.accept("default") {
            true => self.expect(":").and_then(|()| self.process())?,
            false => self.plain(Kind::Skip, at),
        };
        Ok(Kind::Branch { arms, otherwise: Some(otherwise), takes_step: true })
    }

    pub fn call(&mut self) -> Parsed<Kind> {
        let name = self.name("a process")?;
        let definition = self.definition_named(name)?;
        let wanted = self.model.definitions[definition].parameters.len();
        // In a `case`, what follows may be the next condition.
        let has_arguments =
            self.peek() == "(" && (wanted > 0 || self.ahead(1).text == ")" || !self.ahead(0).follows_space);
        let arguments = if has_arguments { self.list(["(", ")"], Self::expression)? } else { Vec::new() };
        self.count_arguments(name, wanted, arguments.len())?;
        Ok(Kind::Call(definition, arguments))
    }
}
