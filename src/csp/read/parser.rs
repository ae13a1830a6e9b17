//! The cursor over a model's tokens, and what each name means there.

use hashbrown::HashMap;
use indexmap::IndexSet;

use super::token::{Class, Token};
use crate::{
    csp::{
        semantics::{Halt, evaluate_early},
        syntax::{Aside, At, Channel, Expr, Kind, Model, Node, Process, Symbol},
        value::Value,
    },
    error::{Diagnostic, nearest},
};

const MAX_NESTING: usize = 500;
/// Macros can double a model's size at each level.
const MAX_EXPANDED_TOKENS: usize = 4_000_000;
pub const RESERVED: [&str; 22] = [
    "var",
    "hvar",
    "channel",
    "enum",
    "if",
    "else",
    "ifa",
    "ifb",
    "case",
    "default",
    "while",
    "atomic",
    "interrupt",
    "Skip",
    "Stop",
    "tau",
    "terminate",
    "true",
    "false",
    "xor",
    "call",
    "assert",
];

pub type Parsed<T> = Result<T, Box<Diagnostic>>;

pub struct Parser<'t> {
    pub tokens: Vec<Token<'t>>,
    pub position: usize,
    pub model: Model,
    pub globals: HashMap<&'t str, (Global<'t>, At)>,
    pub scope: Vec<(&'t str, Binding)>,
    /// A macro's body sees only the scope from here on.
    pub floor: usize,
    /// The names of [`Binding::Bound`] that have been read, each with its place in the scope.
    pub mentions: Vec<(usize, Symbol)>,
    /// How often a variable or a buffer has been read.
    pub state_reads: usize,
    pub locals: usize,
    /// The definition being read.
    pub owner: usize,
    /// The macros being expanded.
    pub expanding: Vec<&'t str>,
    pub tokens_read: usize,
    nesting: usize,
    shapes: IndexSet<Node>,
}

#[derive(Clone)]
pub enum Global<'t> {
    Constant(Value),
    /// `body` is a token's position.
    Macro {
        parameters: Vec<&'t str>,
        body: usize,
    },
    /// A variable or a channel whose declaration has not been read yet.
    Later,
    Variable(usize),
    Channel(Channel),
    /// With the names of its parameters.
    Process(usize, Vec<&'t str>),
}

pub enum Binding {
    Bound,
    /// With the dimensions that it was declared with.
    Local(usize, Vec<usize>),
    /// Of a macro, with the number of its tokens.
    Argument(Expr, usize),
}

impl<'t> Parser<'t> {
    pub fn new(tokens: Vec<Token<'t>>, model: Model) -> Self {
        Self {
            tokens,
            position: 0,
            model,
            globals: HashMap::new(),
            scope: Vec::new(),
            floor: 0,
            mentions: Vec::new(),
            state_reads: 0,
            locals: 0,
            owner: 0,
            expanding: Vec::new(),
            tokens_read: 0,
            nesting: 0,
            shapes: IndexSet::new(),
        }
    }

    pub fn ahead(&self, distance: usize) -> Token<'t> {
        self.tokens[(self.position + distance).min(self.tokens.len() - 1)]
    }

    pub fn peek(&self) -> &'t str {
        self.ahead(0).text
    }

    pub fn at(&self) -> At {
        self.ahead(0).at
    }

    pub fn take(&mut self) -> Token<'t> {
        let token = self.ahead(0);
        self.position += 1;
        self.tokens_read += 1;
        token
    }

    pub fn accept(&mut self, text: &str) -> bool {
        (self.peek() == text).then(|| self.take()).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.accept(text) {
            return Ok(());
        }
        // A missing `;` belongs on the line before whatever follows it.
        let at = if text == ";" { self.tokens[self.position - 1].at } else { self.at() };
        Err(self.problem(at, self.expected(&format!("`{text}`")).cause))
    }

    pub fn expected(&self, wanted: &str) -> Box<Diagnostic> {
        let found = if self.ahead(0).class == Class::End { "the end".into() } else { format!("`{}`", self.peek()) };
        self.problem(self.at(), format!("expected {wanted}, but found {found}"))
    }

    pub fn problem(&self, at: At, cause: impl Into<String>) -> Box<Diagnostic> {
        Box::new(Diagnostic::at(&self.model.source(at), cause))
    }

    pub fn is_name(&self, distance: usize) -> bool {
        self.ahead(distance).class == Class::Word && !RESERVED.contains(&self.ahead(distance).text)
    }

    pub fn name(&mut self, wanted: &str) -> Parsed<Token<'t>> {
        if self.is_name(0) { Ok(self.take()) } else { Err(self.expected(wanted)) }
    }

    pub fn symbol(&mut self, name: &str) -> Symbol {
        let known = self.model.names.get_index_of(name);
        known.unwrap_or_else(|| self.model.names.insert_full(name.into()).0) as Symbol
    }

    /// One or more.
    pub fn separated<T>(&mut self, separator: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.accept(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn between<T>(&mut self, [open, close]: [&str; 2], inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect(open)?;
        let inner = inner(self)?;
        self.expect(close).map(|()| inner)
    }

    /// None or more, with commas.
    pub fn list<T>(&mut self, brackets: [&str; 2], item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.between(brackets, |it| if it.peek() == brackets[1] { Ok(Vec::new()) } else { it.separated(",", item) })
    }

    /// One level deeper. Names that are bound inside go out of scope after it.
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            return Err(self.problem(self.at(), format!("this is nested more than {MAX_NESTING} deep")));
        }
        if self.tokens_read > 2 * self.tokens.len() + MAX_EXPANDED_TOKENS {
            let cause = format!("the macros expand to more than {MAX_EXPANDED_TOKENS} words and signs");
            return Err(self.problem(self.at(), cause));
        }
        let scope = self.scope.len();
        self.nesting += 1;
        let inner = inner(self);
        self.nesting -= 1;
        self.scope.truncate(scope);
        inner
    }

    /// Also gives its place in the scope.
    pub fn binding(&self, name: &str) -> Option<(usize, &Binding)> {
        let place = self.floor + self.scope[self.floor..].iter().rposition(|it| it.0 == name)?;
        Some((place, &self.scope[place].1))
    }

    pub fn global(&self, name: &str) -> Option<&Global<'t>> {
        self.globals.get(name).map(|(global, _)| global)
    }

    pub fn unknown(&self, token: Token, kind: &str, is_of_kind: impl Fn(&Global) -> bool) -> Box<Diagnostic> {
        let mut names: Vec<_> = self.globals.iter().filter(|it| is_of_kind(&it.1.0)).map(|it| *it.0).collect();
        names.sort_unstable();
        let is_close = |name: &&str| strsim::damerau_levenshtein(&name.to_lowercase(), &token.text.to_lowercase()) <= 2;
        let names =
            self.scope[self.floor..].iter().map(|it| it.0).chain(names).chain(["Skip", "Stop", "true", "false"]);
        let help = nearest(token.text, names).filter(is_close).map(|name| format!("did you mean `{name}`?"));
        Box::new(Diagnostic { help, ..*self.problem(token.at, format!("there is no {kind} named `{}`", token.text)) })
    }

    /// Reads something that must be the same in every state.
    pub fn fixed<T>(&mut self, what: &str, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let (at, reads) = (self.at(), self.state_reads);
        let inner = inner(self)?;
        if self.state_reads == reads {
            Ok(inner)
        } else {
            Err(self.problem(at, format!("{what} cannot depend on a variable")))
        }
    }

    /// Variables have their initial values.
    pub fn value_of(&self, expr: &Expr, at: At) -> Parsed<Value> {
        evaluate_early(expr, &self.model.initial).map_err(|halt| match halt {
            Halt::Fault(fault) | Halt::Exhausted(fault) => self.problem(fault.at, fault.cause),
            _ => self.problem(at, "this must be a constant"),
        })
    }

    /// Adds a process, whose own expressions made these mentions. Its own names must be out of scope again.
    pub fn node(&mut self, kind: Kind, at: At, mentions: Vec<(usize, Symbol)>) -> Process {
        let (binds, operands) = (kind.binds(), kind.operands());
        let inner = operands.iter().flat_map(|&it| &self.model.node(it).free).filter(|name| !binds.contains(name));
        let own = mentions.iter().filter(|(place, _)| *place < self.scope.len()).map(|(_, name)| name);
        let mut free: Vec<_> = inner.chain(own).copied().collect();
        free.sort_unstable();
        free.dedup();
        let node = Node { kind, free, at, owner: Aside(self.owner) };
        let shape = self.shapes.get_index_of(&node).unwrap_or_else(|| self.shapes.insert_full(node.clone()).0);
        self.model.nodes.push(node);
        Process { shape: shape as u32, node: Aside(self.model.nodes.len() as u32 - 1) }
    }

    /// Reads the expressions of one process, and gives the mentions that they make.
    pub fn noting<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<(T, Vec<(usize, Symbol)>)> {
        let (earlier, locals) = (self.mentions.len(), std::mem::take(&mut self.locals));
        let inner = inner(self)?;
        self.locals = locals;
        Ok((inner, self.mentions.split_off(earlier)))
    }

    /// The tokens from `start` up to here, spaced as they were written.
    pub fn text_since(&self, start: usize) -> String {
        let spaced =
            self.tokens[start..self.position].iter().flat_map(|it| [if it.follows_space { " " } else { "" }, it.text]);
        spaced.skip(1).collect()
    }
}
