//! A model's declarations. Names may be used before they are declared, so a first pass only finds them all.

use super::{
    parser::{Binding, Global, Parsed, Parser},
    token::{Class, Token},
};
use crate::{
    csp::{
        MAX_CELLS,
        syntax::{Channel, Definition, Expr, Variable},
        value::Value,
    },
    error::Diagnostic,
};

const BRACKETS: [[&str; 2]; 3] = [["(", ")"], ["[", "]"], ["{", "}"]];

/// In the order in which they are read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Declaration {
    Storage,
    Macro,
    Process,
    Alphabet,
    Assertion,
}

impl<'t> Parser<'t> {
    /// Gives the position of each declaration that is still to be read.
    pub fn outline(&mut self) -> Parsed<Vec<(Declaration, usize)>> {
        let mut declarations = Vec::new();
        while self.position < self.tokens.len() {
            let start = self.position;
            if self.ahead(0).class == Class::End {
                self.take();
                continue;
            }
            if let Some(declaration) = self.introduce()? {
                declarations.push((declaration, start));
                self.skip_declaration(declaration)?;
            }
        }
        declarations.sort_unstable();
        Ok(declarations)
    }

    fn introduce(&mut self) -> Parsed<Option<Declaration>> {
        if self.accept("#") {
            return self.directive();
        }
        if self.accept("enum") {
            for (name, number) in self.list(["{", "}"], |it| it.name("a constant's name"))?.into_iter().zip(0..) {
                self.declare(name, Global::Constant(Value::Int(number)))?;
            }
            return self.expect(";").map(|()| None);
        }
        if self.accept("var") || self.accept("hvar") || self.accept("channel") {
            if self.peek() == "<" {
                let cause = format!("`{}` is a C# type, and bimap does not run C#", self.ahead(1).text);
                return Err(self.problem(self.at(), cause));
            }
            let name = self.name("a name")?;
            return self.declare(name, Global::Later).map(|()| Some(Declaration::Storage));
        }
        let name = self.name("a declaration or a process's definition")?;
        let names = self.parameters()?;
        let parameters = names.iter().map(|name| self.symbol(name)).collect();
        self.expect("=")?;
        self.declare(name, Global::Process(self.model.definitions.len(), names))?;
        let name = self.symbol(name.text);
        self.model.definitions.push(Definition { name, parameters, ..Definition::default() });
        Ok(Some(Declaration::Process))
    }

    fn directive(&mut self) -> Parsed<Option<Declaration>> {
        if self.accept("define") {
            let name = self.name("a name")?;
            let parameters = if self.has_parameters() { self.parameters()? } else { Vec::new() };
            return self
                .declare(name, Global::Macro { parameters, body: self.position })
                .map(|()| Some(Declaration::Macro));
        }
        match (self.peek(), self.ahead(1)) {
            ("import", library) => {
                let cause = format!("`#import {}` loads a C# library, and bimap does not run C#", library.text);
                let help = Some("write its types as arrays, and its methods as macros".into());
                Err(Box::new(Diagnostic { help, ..*self.problem(library.at, cause) }))
            }
            ("include", Token { class: Class::Quoted, .. }) => {
                self.position += 2;
                self.expect(";").map(|()| None)
            }
            _ if self.accept("include") => Err(self.expected("a file's name in quotes")),
            _ if self.accept("alphabet") => Ok(Some(Declaration::Alphabet)),
            _ if self.accept("assert") => Ok(Some(Declaration::Assertion)),
            _ => Err(self.expected("`define`, `assert`, `alphabet` or `include` after `#`")),
        }
    }

    /// `#define f(i) ...` has, and `#define goal (a) && b` has not.
    fn has_parameters(&self) -> bool {
        self.after_parameters(0).is_some_and(|end| match self.ahead(end) {
            Token { text: ";", .. } => false,
            Token { class: Class::Sign, text, .. } if !matches!(text, "{" | "(" | "!") => !self.ahead(0).follows_space,
            Token { text, .. } => text != "xor",
        })
    }

    /// The distance to what follows a list of names in parentheses.
    fn after_parameters(&self, start: usize) -> Option<usize> {
        let is_inside = |distance: &usize| self.is_name(*distance) || self.ahead(*distance).text == ",";
        let end = (self.ahead(start).text == "(").then(|| (start + 1..).find(|it| !is_inside(it)))??;
        (self.ahead(end).text == ")").then_some(end + 1)
    }

    fn parameters(&mut self) -> Parsed<Vec<&'t str>> {
        let mut names = Vec::new();
        if self.peek() == "(" {
            for name in self.list(["(", ")"], |it| it.name("a parameter's name"))? {
                if names.contains(&name.text) {
                    return Err(self.problem(name.at, format!("two parameters are named `{}`", name.text)));
                }
                names.push(name.text);
            }
        }
        Ok(names)
    }

    fn declare(&mut self, name: Token<'t>, global: Global<'t>) -> Parsed<()> {
        self.globals.insert(name.text, (global, name.at)).map_or(Ok(()), |(_, earlier)| {
            let cause = format!("`{}` is already declared, at {}", name.text, self.model.source(earlier));
            Err(self.problem(name.at, cause))
        })
    }

    pub fn starts_declaration(&self, distance: usize) -> bool {
        let equals = self.after_parameters(distance + 1).unwrap_or(distance + 1);
        self.ahead(distance).class == Class::End
            || matches!(self.ahead(distance).text, "#" | "var" | "hvar" | "channel" | "enum")
            || (self.is_name(distance) && self.ahead(equals).text == "=")
    }

    fn skip_declaration(&mut self, declaration: Declaration) -> Parsed<()> {
        // A macro may start as a definition does, with an assignment.
        let mut is_first = declaration == Declaration::Macro && self.is_name(0);
        while std::mem::take(&mut is_first) || !self.starts_declaration(0) {
            self.skip_group()?;
            let is_index = self.ahead(1).text == ":";
            if self.tokens[self.position - 1].text == ";" && declaration != Declaration::Process && !is_index {
                break;
            }
        }
        Ok(())
    }

    /// One token, or all up to the bracket that closes it.
    pub fn skip_group(&mut self) -> Parsed<()> {
        let mut open: Vec<(Token, &str)> = Vec::new();
        loop {
            let token = self.ahead(0);
            self.position += 1;
            if let Some([_, closer]) = BRACKETS.iter().find(|pair| pair[0] == token.text) {
                open.push((token, closer));
            } else if BRACKETS.iter().any(|pair| pair[1] == token.text) {
                match open.pop() {
                    None => return Err(self.problem(token.at, format!("this `{}` closes nothing", token.text))),
                    Some((opener, closer)) if closer != token.text => {
                        let (text, line) = (opener.text, opener.at.0.line);
                        let cause =
                            format!("expected `{closer}` for the `{text}` on line {line}, but found `{}`", token.text);
                        return Err(self.problem(token.at, cause));
                    }
                    Some(_) => {}
                }
            } else if let Some((opener, _)) = open.last().filter(|_| token.class == Class::End || token.text == "#") {
                return Err(self.problem(opener.at, format!("this `{}` is never closed", opener.text)));
            }
            if open.is_empty() {
                return Ok(());
            }
        }
    }

    pub fn declaration(&mut self, declaration: Declaration) -> Parsed<()> {
        self.nested(|it| {
            match declaration {
                Declaration::Storage => it.storage()?,
                Declaration::Macro => it.try_macro()?,
                Declaration::Process => it.definition()?,
                Declaration::Alphabet => it.alphabet()?,
                Declaration::Assertion => it.assertion()?,
            }
            it.expect(";")
        })
    }

    fn storage(&mut self) -> Parsed<()> {
        let (is_channel, name) = (self.take().text == "channel", self.take());
        let mut dimensions = self.dimensions()?;
        let length = dimensions.iter().product();
        let capacity = is_channel.then(|| self.size("a channel's capacity", 0)).transpose()?;
        let values = if is_channel { vec![Value::array([]); length] } else { self.initial_values(&mut dimensions)? };
        let cells = self.model.initial.len()..self.model.initial.len() + values.len();
        if cells.end > MAX_CELLS {
            return Err(self.problem(name.at, format!("the variables have more than {MAX_CELLS} elements in all")));
        }
        self.model.initial.extend(values);
        let variable = Variable { name: name.text.into(), cells, dimensions };
        let global = match capacity {
            Some(capacity) => {
                let (name, at) = (self.symbol(name.text), name.at);
                Global::Channel(Channel { name, buffers: variable.clone(), index: None, capacity, at })
            }
            None => Global::Variable(self.model.variables.len()),
        };
        self.model.variables.push(variable);
        self.globals.insert(name.text, (global, name.at));
        Ok(())
    }

    fn initial_values(&mut self, dimensions: &mut Vec<usize>) -> Parsed<Vec<Value>> {
        // PAT does not hold a variable to its range.
        if self.accept(":") {
            let bound = |it: &mut Self| (!matches!(it.peek(), ".." | "}")).then(|| it.expression()).transpose();
            self.between(["{", "}"], |it| bound(it).and_then(|_| it.expect("..")).and_then(|()| bound(it)))?;
        }
        let (at, length) = (self.at(), dimensions.iter().product());
        if !self.accept("=") {
            return Ok(vec![Value::Int(0); length]);
        }
        let initial = self.expression()?;
        match self.value_of(&initial, at)? {
            Value::Array(values) if dimensions.is_empty() => {
                dimensions.push(values.len());
                Ok(values.to_vec())
            }
            Value::Array(values) if values.len() <= length => {
                Ok(values.iter().cloned().chain(std::iter::repeat(Value::Int(0))).take(length).collect())
            }
            Value::Array(values) => {
                Err(self.problem(at, format!("{} values are too many for {length} elements", values.len())))
            }
            value if dimensions.is_empty() => Ok(vec![value]),
            _ => Err(self.problem(at, "an array starts as a list, such as `[1, 2]` or `[0(8)]`")),
        }
    }

    pub fn dimensions(&mut self) -> Parsed<Vec<usize>> {
        let (at, mut dimensions) = (self.at(), Vec::new());
        while self.peek() == "[" {
            dimensions.push(self.between(["[", "]"], |it| it.size("an array's length", 1))?);
            if dimensions.iter().product::<usize>() > MAX_CELLS {
                return Err(self.problem(at, format!("this array has more than {MAX_CELLS} elements")));
            }
        }
        Ok(dimensions)
    }

    fn size(&mut self, what: &str, least: i32) -> Parsed<usize> {
        if self.peek() == ";" {
            return Err(self.expected(what));
        }
        let (at, size) = (self.at(), self.fixed(what, Self::expression)?);
        match self.value_of(&size, at)? {
            Value::Int(size) if size >= least => Ok(size as usize),
            other => Err(self.problem(at, format!("{what} must be a number from {least} up, but this is {other}"))),
        }
    }

    /// So that a mistake in one that is never used is still reported.
    fn try_macro(&mut self) -> Parsed<()> {
        self.position += 2;
        let name = self.take();
        let Some(Global::Macro { parameters, body }) = self.global(name.text).cloned() else {
            return self.expression().map(drop);
        };
        self.position = body;
        // An argument may be anything that can be assigned or indexed.
        self.scope.extend(parameters.into_iter().map(|name| (name, Binding::Local(0, vec![1; 8]))));
        if self.peek() == "{" || self.expression().map(|_: Expr| matches!(self.peek(), "=" | "++" | "--"))? {
            self.position = body;
            self.macro_body()?;
        }
        Ok(())
    }

    pub fn definition_named(&self, name: Token) -> Parsed<usize> {
        match self.global(name.text) {
            Some(&Global::Process(definition, _)) => Ok(definition),
            _ => Err(self.unknown(name, "process", |it| matches!(it, Global::Process(..)))),
        }
    }

    fn definition(&mut self) -> Parsed<()> {
        let name = self.take();
        self.owner = self.definition_named(name)?;
        self.parameters()?.into_iter().for_each(|name| _ = self.bind(name));
        self.expect("=")?;
        self.model.definitions[self.owner].body = self.process()?;
        Ok(())
    }

    fn alphabet(&mut self) -> Parsed<()> {
        self.position += 2;
        let name = self.name("a process")?;
        let definition = self.definition_named(name)?;
        if let Some(Global::Process(_, parameters)) = self.global(name.text).cloned() {
            parameters.into_iter().for_each(|name| _ = self.bind(name));
        }
        let events = self.fixed("an alphabet", Self::event_sets)?;
        self.model.definitions[definition].alphabet.get_or_insert_default().extend(events);
        Ok(())
    }
}
