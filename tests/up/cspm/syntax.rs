//! Parses the CSPM that the template emits. It panics on anything else.

use indexmap::IndexSet;

/// A position in [`Parser::names`].
pub type Id = usize;

#[derive(Debug)]
pub enum Node {
    Number(i64),
    Truth(bool),
    Name(Id),
    Call(Id, Vec<Node>),
    Not(Box<Node>),
    Binary(&'static str, Box<Node>, Box<Node>),
    /// A set, a sequence or a tuple.
    List(Vec<Node>),
    If(Box<Node>, Box<Node>, Box<Node>),
    Let(Vec<(Id, Node)>, Box<Node>),
    /// An event and what follows.
    Prefix(Box<Node>, Box<Node>),
    /// A choice over the values of a set.
    Each(Id, Box<Node>, Box<Node>),
}

pub enum Declaration {
    Definition(Id, Vec<Id>, Node),
    /// A channel or constructor, with the set of each field.
    Dotted(Id, Vec<Node>),
}

const SYMBOLS: [&str; 28] = [
    "[]", "{|", "|}", "->", "..", "==", "!=", "<=", ">=", "(", ")", "{", "}", ",", ":", "@", ".", "=", "<", ">", "+",
    "-", "*", "/", "%", "&", "|", "\\",
];
/// Loosest first.
const LEVELS: [&[&str]; 10] = [
    &["\\"],
    &["[]"],
    &["&", "->"],
    &["."],
    &["or"],
    &["and"],
    &["==", "!=", "<", "<=", ">", ">="],
    &["+", "-"],
    &["*", "/", "%"],
    &[],
];

pub struct Parser {
    /// In reverse order.
    tokens: Vec<String>,
    pub names: IndexSet<String>,
}

impl Parser {
    pub fn new(text: &str) -> Self {
        let mut tokens = Vec::new();
        for line in text.lines() {
            let mut rest = line.split("--").next().unwrap().trim();
            while !rest.is_empty() {
                let word =
                    rest.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').unwrap_or(rest.len());
                let symbol = || SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)).expect(line).len();
                let (token, after) = rest.split_at(if word > 0 { word } else { symbol() });
                tokens.push(token.to_string());
                rest = after.trim_start();
            }
        }
        tokens.reverse();
        Self { tokens, names: IndexSet::new() }
    }

    pub fn declarations(&mut self) -> Vec<Declaration> {
        let mut all = Vec::new();
        while !self.tokens.is_empty() {
            if self.eat("datatype") {
                self.name();
                self.expect("=");
                all.extend(self.separated("|", |this| Declaration::Dotted(this.name(), this.fields("."))));
            } else if self.eat("channel") {
                all.push(Declaration::Dotted(self.name(), self.fields(":")));
            } else {
                let name = self.name();
                let parameters = if self.eat("(") { self.until(")", Self::name) } else { Vec::new() };
                self.expect("=");
                all.push(Declaration::Definition(name, parameters, self.expression()));
            }
        }
        all
    }

    fn fields(&mut self, opening: &str) -> Vec<Node> {
        if self.eat(opening) { self.separated(".", Self::primary) } else { Vec::new() }
    }

    fn expression(&mut self) -> Node {
        self.level(0)
    }

    fn level(&mut self, level: usize) -> Node {
        if level == LEVELS.len() {
            return self.primary();
        }
        let is_prefix = LEVELS[level].contains(&"->");
        let mut left = self.level(level + 1);
        if is_prefix && self.eat("->") {
            return Node::Prefix(left.into(), self.level(level).into());
        }
        while let Some(op) = LEVELS[level].iter().find(|op| self.eat(op)) {
            left = Node::Binary(op, left.into(), self.level(level + usize::from(!is_prefix)).into());
        }
        left
    }

    fn primary(&mut self) -> Node {
        match &*self.next() {
            "(" => match self.until(")", Self::expression) {
                mut items if items.len() == 1 => items.remove(0),
                items => Node::List(items),
            },
            "{" => self.set(),
            "{|" => Node::List(self.until("|}", Self::expression)),
            "<" => Node::List(self.until(">", Self::primary)),
            "not" => Node::Not(self.primary().into()),
            "-" => Node::Number(-self.next().parse::<i64>().unwrap()),
            "[]" => self.each(),
            "if" => {
                let [condition, then] = ["then", "else"].map(|after| (self.expression(), self.expect(after)).0);
                Node::If(condition.into(), then.into(), self.expression().into())
            }
            "let" => {
                let mut definitions = Vec::new();
                while !self.eat("within") {
                    let name = self.name();
                    self.expect("=");
                    definitions.push((name, self.expression()));
                }
                assert!(!definitions.is_empty(), "an empty `let`");
                Node::Let(definitions, self.expression().into())
            }
            word @ ("true" | "false") => Node::Truth(word == "true"),
            word if let Ok(number) = word.parse::<i32>() => Node::Number(number.into()),
            word => {
                self.tokens.push(word.into());
                self.named()
            }
        }
    }

    fn named(&mut self) -> Node {
        let name = self.name();
        if self.eat("(") {
            return Node::Call(name, self.until(")", Self::expression));
        }
        Node::Name(name)
    }

    fn set(&mut self) -> Node {
        let mut items = self.separated(",", Self::expression);
        let set = if self.eat("..") {
            Node::Binary("..", items.remove(0).into(), self.expression().into())
        } else {
            Node::List(items)
        };
        self.expect("}");
        set
    }

    fn each(&mut self) -> Node {
        let name = self.name();
        self.expect(":");
        let set = self.primary();
        if self.eat(",") {
            return Node::Each(name, set.into(), self.each().into());
        }
        self.expect("@");
        Node::Each(name, set.into(), self.expression().into())
    }

    fn separated<T>(&mut self, separator: &str, item: impl Fn(&mut Self) -> T) -> Vec<T> {
        let mut items = vec![item(self)];
        while self.eat(separator) {
            items.push(item(self));
        }
        items
    }

    fn until<T>(&mut self, closing: &str, item: impl Fn(&mut Self) -> T) -> Vec<T> {
        let items = if self.peek() == closing { Vec::new() } else { self.separated(",", item) };
        self.expect(closing);
        items
    }

    fn name(&mut self) -> Id {
        assert!(self.peek().starts_with(|letter: char| letter.is_ascii_alphabetic()), "no name at {}", self.context());
        let name = self.next();
        self.names.insert_full(name).0
    }

    fn peek(&self) -> &str {
        self.tokens.last().map_or("", String::as_str)
    }

    fn next(&mut self) -> String {
        self.tokens.pop().unwrap()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.tokens.pop_if(|next| next == token).is_some()
    }

    fn expect(&mut self, token: &str) {
        assert!(self.eat(token), "no `{token}` at {}", self.context());
    }

    fn context(&self) -> String {
        self.tokens.iter().rev().take(20).cloned().collect::<Vec<_>>().join(" ")
    }
}
