//! From text to [`Syntax`], by precedence climbing over the parsers in `token`.

use nom::{Parser, sequence::delimited};

use super::{
    Form, Function, Prefix, Problem, Syntax, TextError, TypeName,
    syntax::{SELECT, precedence},
    token::{self, symbol},
};
use crate::spec::{
    BinaryOp::{self, *},
    Quantifier, Walk,
};

/// The most brackets and operators that may be open at once.
pub const MAX_NESTING: usize = 200;
/// The most levels in an expression's tree. Each operator of a chain such as `a && b && c` is one.
pub const MAX_HEIGHT: usize = 1000;
/// The most quantifiers that may be open at once.
const MAX_QUANTIFIERS: usize = 6;

const QUANTIFIER_HELP: &str = "write `forall i in 0..n: a[i] > 0` or `sum(i in 0..n: a[i])`, where `n` is excluded";

/// Each comes before those that it starts with.
const OPERATORS: [BinaryOp; 19] =
    [Implies, And, Or, Shl, Shr, Eq, Ne, Le, Ge, Lt, Gt, Add, Sub, Mul, Div, Rem, BitAnd, BitOr, BitXor];
const SIDE_EFFECTS: [&str; 12] = ["++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="];

type Result<T> = std::result::Result<T, TextError>;

pub fn parse(text: &str) -> Result<Syntax> {
    let mut reader = Reader::new(text);
    let syntax = reader.expression(0)?;
    if reader.rest.is_empty() { Ok(syntax) } else { Err(reader.expected("an operator")) }
}

pub fn parse_type(text: &str) -> Result<TypeName> {
    let mut reader = Reader::new(text);
    let name = reader.take(token::type_name).filter(|_| reader.rest.is_empty());
    name.ok_or_else(|| reader.error("this is not a type").help("write one such as `u32`, `u8[4]` or `struct node*`"))
}

struct Reader<'a> {
    length: usize,
    rest: &'a str,
    nesting: usize,
    quantifiers: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        Self { length: text.len(), rest: text.trim_start(), nesting: 0, quantifiers: 0 }
    }

    /// An expression whose operators all bind at least as tightly as `lowest`.
    fn expression(&mut self, lowest: u8) -> Result<Syntax> {
        let mut left = self.nested(Self::operand)?;
        loop {
            self.refuse_side_effect()?;
            let at = self.position();
            let form = if let Some(op) = self.operator(lowest) {
                let level = precedence(op) + u8::from(op != Implies);
                Form::Binary(op, left, self.nested(|reader| reader.expression(level))?)
            } else if lowest <= SELECT && self.eat("?") {
                let then = self.nested(|reader| reader.closed_by(":"))?;
                Form::Select(left, then, self.nested(|reader| reader.expression(SELECT))?)
            } else {
                return Ok(left);
            };
            left = self.node(form, at)?;
        }
    }

    fn operator(&mut self, lowest: u8) -> Option<BinaryOp> {
        let op = OPERATORS.into_iter().find(|op| self.rest.starts_with(op.symbol()))?;
        (precedence(op) >= lowest && self.eat(op.symbol())).then_some(op)
    }

    fn operand(&mut self) -> Result<Syntax> {
        self.refuse_side_effect()?;
        let at = self.position();
        if let Some(op) = Prefix::ALL.into_iter().find(|op| self.rest.starts_with(op.symbol())) {
            self.rest = self.rest[1..].trim_start();
            let operand = self.nested(Self::operand)?;
            return self.node(Form::Prefix(op, operand), at);
        }
        if let Some(ty) = self.cast() {
            let operand = self.nested(Self::operand)?;
            return self.node(Form::Cast(ty, operand), at);
        }
        let primary = if self.eat("(") { self.closed_by(")")? } else { self.atom()? };
        self.postfixes(primary)
    }

    fn bracketed_type(&self) -> Option<(&'a str, TypeName)> {
        delimited(symbol("("), token::type_name, symbol(")")).parse(self.rest).ok()
    }

    fn cast(&mut self) -> Option<TypeName> {
        let (after, mut ty) = self.bracketed_type()?;
        let is_cast = match after.chars().next()? {
            _ if ty.is_certain() => true,
            _ if ["->", "!=", "&&"].iter().any(|operator| after.starts_with(operator)) => false,
            '-' | '+' | '*' | '&' => {
                ty.is_guessed = true;
                ty.is_likely()
            }
            next => next.is_alphanumeric() || "_$('!~".contains(next),
        };
        is_cast.then(|| {
            self.rest = after;
            ty
        })
    }

    fn postfixes(&mut self, mut base: Syntax) -> Result<Syntax> {
        loop {
            let at = self.position();
            let form = if self.eat("[") {
                Form::Index(base, self.closed_by("]")?)
            } else if self.eat("->") {
                Form::Arrow(base, self.field()?)
            } else if !self.rest.starts_with("..") && self.eat(".") {
                Form::Field(base, self.field()?)
            } else {
                return Ok(base);
            };
            base = self.node(form, at)?;
        }
    }

    fn field(&mut self) -> Result<String> {
        self.take(token::name).map(String::from).ok_or_else(|| self.expected("a field's name"))
    }

    fn atom(&mut self) -> Result<Syntax> {
        let at = self.position();
        if let Some((quantifier, variable)) = self.take(token::quantifier) {
            let form = self.quantified(quantifier, variable)?;
            return self.node(form, at);
        }
        let form = match self.take(token::name) {
            Some("sizeof") => self.size_of()?,
            Some(name) if self.eat("(") => self.call(name, at)?,
            Some(name) => Form::Name(name.into()),
            None => Form::Number(self.literal()?),
        };
        self.node(form, at)
    }

    /// The body reaches as far as it can.
    fn quantified(&mut self, quantifier: Quantifier, variable: &str) -> Result<Form> {
        if self.quantifiers == MAX_QUANTIFIERS {
            return Err(self.error(&format!("quantifiers nest more than {MAX_QUANTIFIERS} deep here")));
        }
        self.quantifiers += 1;
        let (from, to) = (self.range_end("..")?, self.range_end(":")?);
        let body = if quantifier == Quantifier::Sum { self.closed_by(")") } else { self.expression(0) }?;
        self.quantifiers -= 1;
        Ok(Form::Quantified(quantifier, variable.into(), [from, to, body]))
    }

    fn range_end(&mut self, mark: &'static str) -> Result<Syntax> {
        let end = self.expression(SELECT + 1)?;
        if self.eat(mark) { Ok(end) } else { Err(self.expected(&format!("`{mark}`")).help(QUANTIFIER_HELP)) }
    }

    fn literal(&mut self) -> Result<u128> {
        match self.rest.chars().next() {
            Some('0'..='9') => {
                self.take(token::number).ok_or_else(|| self.error("this is not an integer of at most 128 bits"))
            }
            // Above 127, the value depends on whether the target's `char` is signed.
            Some('\'') => (self.take(token::character).filter(|code| *code < 128))
                .ok_or_else(|| self.error("this is not one ASCII character").help("write its value as a number")),
            _ => Err(self.expected("a value")),
        }
    }

    fn size_of(&mut self) -> Result<Form> {
        if let Some((after, ty)) = self.bracketed_type().filter(|(_, ty)| ty.is_certain()) {
            self.rest = after;
            return Ok(Form::SizeOfType(ty));
        }
        let operand = if self.eat("(") { self.closed_by(")")? } else { self.nested(Self::operand)? };
        Ok(Form::Call(Function::SizeOf, operand))
    }

    fn call(&mut self, name: &str, at: usize) -> Result<Form> {
        match (Function::named(name), name) {
            (Some(function), _) => Ok(Form::Call(function, self.closed_by(")")?)),
            (None, "holds_any_lock") if self.eat(")") => Ok(Form::HoldsAnyLock),
            (None, "sum") => Err(self.expected("a variable and `in`").help(QUANTIFIER_HELP)),
            (None, _) if let Some(kind) = Walk::WRITTEN.into_iter().find(|it| it.name() == name) => {
                let start = self.closed_by(",")?;
                let goal = (kind == Walk::Reaches).then(|| self.closed_by(",")).transpose()?;
                let link = self.field()?;
                if self.eat(")") { Ok(Form::Linked(kind, start, goal, link)) } else { Err(self.expected("`)`")) }
            }
            _ => Err(TextError::new(at, Problem::Syntax(format!("an expression cannot call `{name}`")))
                .help("say it in terms of variables, parameters and `result`")),
        }
    }

    fn closed_by(&mut self, end: &'static str) -> Result<Syntax> {
        let inner = self.expression(0)?;
        if self.eat(end) { Ok(inner) } else { Err(self.expected(&format!("`{end}`"))) }
    }

    fn refuse_side_effect(&self) -> Result<()> {
        if let Some(effect) = SIDE_EFFECTS.iter().find(|effect| self.rest.starts_with(**effect)) {
            let error = self.error(&format!("`{effect}` would change a variable"));
            return Err(error.help("compare instead, as in `x == old(x) + 1`"));
        }
        if self.rest.starts_with('=') && !self.rest.starts_with("==") {
            return Err(self
                .error("`=` would change a variable")
                .help("write `==` to compare, or `==>` for `implies`"));
        }
        Ok(())
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Result<Syntax>) -> Result<Syntax> {
        if self.nesting == MAX_NESTING {
            return Err(self.too_deep(MAX_NESTING));
        }
        self.nesting += 1;
        let inner = read(self);
        self.nesting -= 1;
        inner
    }

    fn node(&self, form: Form, at: usize) -> Result<Syntax> {
        let syntax = Syntax::new(form, at);
        if syntax.height() > MAX_HEIGHT { Err(self.too_deep(MAX_HEIGHT)) } else { Ok(syntax) }
    }

    fn take<T>(&mut self, mut parser: impl Parser<&'a str, Output = T, Error = ()>) -> Option<T> {
        let (rest, found) = parser.parse(self.rest).ok()?;
        self.rest = rest;
        Some(found)
    }

    fn eat(&mut self, text: &'static str) -> bool {
        self.take(symbol(text)).is_some()
    }

    fn position(&self) -> usize {
        self.length - self.rest.len()
    }

    fn error(&self, cause: &str) -> TextError {
        TextError::new(self.position(), Problem::Syntax(cause.into()))
    }

    fn too_deep(&self, limit: usize) -> TextError {
        self.error(&format!("this expression is more than {limit} levels deep")).help("split it up")
    }

    fn expected(&self, wanted: &str) -> TextError {
        let word = token::name(self.rest).map(|(_, name)| name.to_string()).ok();
        match word.or_else(|| self.rest.chars().next().map(String::from)) {
            Some(found) => self.error(&format!("expected {wanted}, but found `{found}`")),
            None => self.error(&format!("expected {wanted} at the end")),
        }
    }
}
