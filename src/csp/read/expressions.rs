//! Expressions, and the macros that expand inside them.

use super::{
    parser::{Binding, Global, Parsed, Parser},
    token::{Class, Token},
};
use crate::csp::{
    syntax::{Channel, Domain, Expr, Item, Operator, Query},
    value::Value,
};

/// Loosest first.
const LEVELS: [&[(&str, Operator)]; 8] = [
    &[("||", Operator::Or)],
    &[("&&", Operator::And)],
    &[("xor", Operator::Xor)],
    &[("&", Operator::BitAnd), ("|", Operator::BitOr), ("^", Operator::BitXor)],
    &[("==", Operator::Equal), ("!=", Operator::Unequal)],
    &[("<", Operator::Less), (">", Operator::Greater), ("<=", Operator::AtMost), (">=", Operator::AtLeast)],
    &[("+", Operator::Add), ("-", Operator::Subtract)],
    &[("*", Operator::Multiply), ("/", Operator::Divide), ("%", Operator::Remainder)],
];
const LOGICAL_LEVELS: usize = 3;
const ADDITIVE_LEVEL: usize = 6;
const QUERIES: [(&str, Query); 5] = [
    ("cempty", Query::IsEmpty),
    ("cfull", Query::IsFull),
    ("ccount", Query::Count),
    ("csize", Query::Size),
    ("cpeek", Query::Peek),
];

impl<'t> Parser<'t> {
    pub fn expression(&mut self) -> Parsed<Expr> {
        self.nested(|it| it.chain(0))
    }

    /// As an event's field is.
    pub fn additive(&mut self) -> Parsed<Expr> {
        self.nested(|it| it.chain(ADDITIVE_LEVEL))
    }

    pub fn condition(&mut self) -> Parsed<Expr> {
        self.between(["(", ")"], Self::expression)
    }

    /// Of operators that bind as tightly as this level, or more.
    fn chain(&mut self, level: usize) -> Parsed<Expr> {
        let mut left = self.unary()?;
        for level in (level..LEVELS.len()).rev() {
            let mut rest = Vec::new();
            while let Some(&(_, operator)) = LEVELS[level].iter().find(|(sign, _)| *sign == self.peek()) {
                let at = self.take().at;
                rest.push((operator, self.chain(level + 1)?, at));
            }
            if !rest.is_empty() {
                let is_constant = rest.iter().map(|it| &it.1).chain([&left]).all(|it| matches!(it, Expr::Value(_)));
                left = Expr::Chain(Box::new(left), rest);
                // A fault counts only if a run comes to it.
                if is_constant && let Ok(value) = self.value_of(&left, self.at()) {
                    left = Expr::Value(value);
                }
            }
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let at = self.at();
        if self.accept("-") {
            return Ok(match self.ahead(0).class {
                Class::Number => Expr::int(self.number("-")?),
                _ => Expr::int(0).apply(Operator::Subtract, self.nested(Self::unary)?, at),
            });
        }
        if self.accept("!") {
            return Ok(Expr::Not(Box::new(self.nested(Self::unary)?), at));
        }
        if self.accept("+") {
            return self.nested(Self::unary);
        }
        match LEVELS[..LOGICAL_LEVELS].iter().map(|level| level[0]).find(|(sign, _)| *sign == self.peek()) {
            Some((_, operator)) if self.ahead(2).text == ":" => {
                self.take();
                self.quantified(operator)
            }
            _ => self.primary(),
        }
    }

    fn quantified(&mut self, operator: Operator) -> Parsed<Expr> {
        self.nested(|it| {
            let name = it.name("an index")?;
            it.expect(":")?;
            let domain = Box::new(it.domain()?);
            let local = it.declare_local(name.text, Vec::new());
            let body =
                if it.accept(";") { it.quantified(operator) } else { it.expect("@").and_then(|()| it.expression()) };
            Ok(Expr::Quantified { operator, local, domain, body: Box::new(body?), at: name.at })
        })
    }

    pub fn declare_local(&mut self, name: &'t str, dimensions: Vec<usize>) -> usize {
        self.scope.push((name, Binding::Local(self.locals, dimensions)));
        self.locals += 1;
        self.locals - 1
    }

    pub fn domain(&mut self) -> Parsed<Domain> {
        self.between(["{", "}"], |it| {
            let (at, mut values) = (it.at(), it.separated(",", Self::expression)?);
            match values.len() == 1 && it.accept("..") {
                true => Ok(Domain::Range(values.remove(0), it.expression()?, at)),
                false => Ok(Domain::List(values)),
            }
        })
    }

    fn number(&mut self, sign: &str) -> Parsed<i32> {
        let token = self.take();
        let text = format!("{sign}{}", token.text);
        text.parse().map_err(|_| self.problem(token.at, format!("{text} does not fit in CSP#'s 32-bit integers")))
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let at = self.at();
        match self.peek() {
            _ if self.ahead(0).class == Class::Number => Ok(Expr::int(self.number("")?)),
            "true" | "false" => Ok(Expr::Value(Value::Bool(self.take().text == "true"))),
            "(" => self.condition(),
            "[" => Ok(Expr::List(self.list(["[", "]"], Self::item)?, at)),
            "call" => match QUERIES.iter().find(|(name, _)| *name == self.ahead(2).text) {
                Some(&(_, query)) => self.query(query),
                None => self.expansion(Self::expression),
            },
            "new" if self.is_name(1) => Err(self.problem(at, "`new` makes a C# object, and bimap does not run C#")),
            _ if self.is_name(0) => self.named(),
            _ => Err(self.expected("a value")),
        }
    }

    fn item(&mut self) -> Parsed<Item> {
        let (at, value) = (self.at(), self.expression()?);
        Ok(match self.peek() {
            "(" => Item::Repeated(value, self.condition()?),
            _ if self.accept("..") => Item::Values(Domain::Range(value, self.expression()?, at)),
            _ => Item::Values(Domain::List(vec![value])),
        })
    }

    fn query(&mut self, query: Query) -> Parsed<Expr> {
        self.take();
        self.state_reads += 1;
        self.between(["(", ")"], |it| {
            it.take();
            it.expect(",")?;
            Ok(Expr::Query(query, Box::new(it.channel()?)))
        })
    }

    pub fn channel(&mut self) -> Parsed<Channel> {
        let name = self.name("a channel")?;
        let Some(Global::Channel(channel)) = self.global(name.text).cloned() else {
            return Err(self.unknown(name, "channel", |it| matches!(it, Global::Channel(_))));
        };
        let is_array = !channel.buffers.dimensions.is_empty();
        let index = is_array.then(|| self.between(["[", "]"], Self::expression)).transpose()?;
        Ok(Channel { index, at: name.at, ..channel })
    }

    pub fn named(&mut self) -> Parsed<Expr> {
        let name = self.ahead(0);
        let (mut expr, mut dimensions) = match (self.binding(name.text), self.global(name.text)) {
            (Some((place, Binding::Bound)), _) => {
                let symbol = self.symbol(name.text);
                self.mentions.push((place, symbol));
                (Expr::Bound(symbol), Vec::new())
            }
            (Some((_, Binding::Local(local, dimensions))), _) => (Expr::Local(*local), dimensions.clone()),
            (Some((_, &Binding::Argument(ref argument, tokens))), _) => {
                let argument = argument.clone();
                self.tokens_read += tokens;
                self.nested(|_| Ok((argument, Vec::new())))?
            }
            (None, Some(Global::Constant(value))) => (Expr::Value(value.clone()), Vec::new()),
            (None, Some(&Global::Variable(variable))) => {
                self.state_reads += 1;
                (Expr::Variable(Box::new(self.model.variables[variable].clone())), Vec::new())
            }
            (None, Some(Global::Macro { .. })) => return self.macro_value(name),
            (None, Some(Global::Later)) => {
                return Err(self.problem(name.at, format!("`{}` is used before its declaration", name.text)));
            }
            (None, _) => {
                let is_value = |it: &Global| !matches!(it, Global::Channel(_) | Global::Process(..));
                return Err(self.unknown(name, "variable or constant", is_value));
            }
        };
        self.take();
        if let Expr::Variable(variable) = &expr {
            dimensions.clone_from(&variable.dimensions);
        }
        if self.peek() == "[" {
            expr = self.element(expr, name, &dimensions)?;
        }
        Ok(expr)
    }

    fn macro_value(&mut self, name: Token<'t>) -> Parsed<Expr> {
        let has_parameters =
            matches!(self.global(name.text), Some(Global::Macro { parameters, .. }) if !parameters.is_empty());
        let expr = self.expansion(Self::expression)?;
        if let (Expr::Value(value), false, Some(global)) = (&expr, has_parameters, self.globals.get_mut(name.text)) {
            global.0 = Global::Constant(value.clone());
        }
        if self.peek() == "[" { self.element(expr, name, &[]) } else { Ok(expr) }
    }

    fn element(&mut self, array: Expr, name: Token, dimensions: &[usize]) -> Parsed<Expr> {
        let (at, mut index) = (self.at(), self.between(["[", "]"], Self::expression)?);
        let mut lengths = dimensions.iter().skip(1);
        while self.peek() == "[" {
            let too_many = || self.problem(at, format!("`{}` has fewer dimensions than this", name.text));
            let row = index.apply(Operator::Multiply, Expr::int(*lengths.next().ok_or_else(too_many)? as i32), at);
            index = row.apply(Operator::Add, self.between(["[", "]"], Self::expression)?, at);
        }
        Ok(Expr::Element(Box::new([array, index]), at))
    }

    /// Reads `call(f, 1)`, `f(1)` or `f`, and then the macro's text, as a `body`.
    pub fn expansion<T>(&mut self, body: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let is_call = self.accept("call");
        if is_call {
            self.expect("(")?;
        }
        let name = self.name("a macro")?;
        let Some(Global::Macro { parameters, body: start }) = self.global(name.text).cloned() else {
            return Err(self.unknown(name, "macro", |it| matches!(it, Global::Macro { .. })));
        };
        let argument = |it: &mut Self| {
            let read = it.tokens_read;
            Ok(Binding::Argument(it.expression()?, it.tokens_read - read))
        };
        let arguments = match (is_call, self.peek()) {
            (true, ",") => self.list([",", ")"], argument)?,
            (true, _) => self.expect(")").map(|()| Vec::new())?,
            (false, "(") if !parameters.is_empty() || self.ahead(1).text == ")" => self.list(["(", ")"], argument)?,
            (false, _) => Vec::new(),
        };
        self.count_arguments(name, parameters.len(), arguments.len())?;
        if self.expanding.contains(&name.text) {
            return Err(self.problem(name.at, format!("`{}` is defined in terms of itself", name.text)));
        }
        let (position, floor) = (self.position, self.floor);
        self.expanding.push(name.text);
        let expanded = self.nested(|it| {
            (it.position, it.floor) = (start, it.scope.len());
            it.scope.extend(parameters.into_iter().zip(arguments));
            let expanded = body(it)?;
            it.expect(";").map(|()| expanded)
        });
        self.expanding.pop();
        (self.position, self.floor) = (position, floor);
        expanded
    }

    pub fn count_arguments(&self, name: Token, wanted: usize, given: usize) -> Parsed<()> {
        let plural = if wanted == 1 { "" } else { "s" };
        let cause = || format!("`{}` takes {wanted} argument{plural}, but has {given} here", name.text);
        if wanted == given { Ok(()) } else { Err(self.problem(name.at, cause())) }
    }
}
