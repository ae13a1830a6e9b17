//! The blocks that events carry.

use super::parser::{Global, Parsed, Parser};
use crate::csp::{
    syntax::{At, Expr, Item, Operator, Statement},
    value::Value,
};

impl Parser<'_> {
    pub fn block(&mut self) -> Parsed<Statement> {
        self.nested(|it| {
            it.expect("{")?;
            let mut statements = Vec::new();
            while !it.accept("}") {
                statements.push(it.statement()?);
            }
            Ok(Statement::Block(statements))
        })
    }

    fn statement(&mut self) -> Parsed<Statement> {
        let at = self.at();
        let statement = match self.peek() {
            "{" => return self.block(),
            "if" => return self.conditional(),
            "while" => {
                self.take();
                return Ok(Statement::While(self.condition()?, Box::new(self.nested(Self::statement)?), at));
            }
            ";" => Statement::Block(Vec::new()),
            "var" => self.local()?,
            word @ ("for" | "break" | "continue" | "return" | "do") if !self.is_known(word) => {
                return Err(self.problem(at, format!("CSP# has no `{word}`; use `while` and `if`")));
            }
            _ if self.is_macro_statement() => self.expansion(Self::macro_body)?,
            _ => self.assignment()?,
        };
        if self.peek() != "}" {
            self.expect(";")?;
        }
        Ok(statement)
    }

    pub fn macro_body(&mut self) -> Parsed<Statement> {
        if self.peek() == "{" { self.block() } else { self.assignment() }
    }

    fn is_known(&self, name: &str) -> bool {
        self.binding(name).is_some() || self.global(name).is_some()
    }

    /// A macro may also stand for the variable that is assigned.
    fn is_macro_statement(&self) -> bool {
        let is_macro =
            self.binding(self.peek()).is_none() && matches!(self.global(self.peek()), Some(Global::Macro { .. }));
        self.peek() == "call" || (is_macro && matches!(self.ahead(1).text, "(" | ";" | "}"))
    }

    fn conditional(&mut self) -> Parsed<Statement> {
        let mut arms = Vec::new();
        loop {
            let at = self.at();
            let is_last = !self.accept("if");
            let condition = if is_last { Expr::Value(Value::Bool(true)) } else { self.condition()? };
            arms.push((condition, self.nested(Self::statement)?, at));
            if is_last || !self.accept("else") {
                return Ok(Statement::If(arms));
            }
        }
    }

    fn local(&mut self) -> Parsed<Statement> {
        self.take();
        let name = self.name("a variable's name")?;
        let dimensions = self.dimensions()?;
        let value = match self.accept("=") {
            true => self.expression()?,
            false if dimensions.is_empty() => Expr::int(0),
            false => {
                let length = Expr::int(dimensions.iter().product::<usize>() as i32);
                Expr::List(vec![Item::Repeated(Expr::int(0), length)], name.at)
            }
        };
        Ok(Statement::Assign(Expr::Local(self.declare_local(name.text, dimensions)), value, name.at))
    }

    fn assignment(&mut self) -> Parsed<Statement> {
        let (start, at) = (self.position, self.at());
        let target = self.name_first().and_then(|()| self.expression())?;
        self.assignment_to(target, start, at)
    }

    fn name_first(&self) -> Parsed<()> {
        if self.is_name(0) { Ok(()) } else { Err(self.expected("a statement or `}`")) }
    }

    fn assignment_to(&mut self, target: Expr, start: usize, at: At) -> Parsed<Statement> {
        let whole = if let Expr::Element(parts, _) = &target { &parts[0] } else { &target };
        if !matches!(self.peek(), "=" | "++" | "--") {
            return Err(self.expected("`=`, `++` or `--`"));
        }
        if !matches!(whole, Expr::Variable(_) | Expr::Local(_)) {
            let cause = format!("`{}` cannot be assigned, since it is not a variable", self.text_since(start));
            return Err(self.problem(at, cause));
        }
        let operator = match self.take().text {
            "++" => Operator::Add,
            "--" => Operator::Subtract,
            _ => {
                let (start, value) = (self.position, self.expression()?);
                if self.peek() != "=" {
                    return Ok(Statement::Assign(target, value, at));
                }
                let inner = self.nested(|it| it.assignment_to(value.clone(), start, at))?;
                return Ok(Statement::Block(vec![inner, Statement::Assign(target, value, at)]));
            }
        };
        Ok(Statement::Assign(target.clone(), target.apply(operator, Expr::int(1), at), at))
    }
}
