//! Writes obligations as standard SMT-LIB, on bit-vectors and arrays, with no quantifier.
//!
//! A guess that is not assumed leaves no trace, and one that is gets a name wherever it is used. Terms are numbered
//! as they are met, so the text does not depend on what else Z3 has seen.

use std::fmt::Write;

use indexmap::IndexMap;
use itertools::Itertools;
use z3::{
    DeclKind,
    ast::{Ast, BV, Bool, Dynamic},
};

use crate::engine::symbolic::{quantifiers::without_markers, term::Term};

/// A longer term gets a definition of its own.
const MAX_INLINE_LENGTH: usize = 90;
const FALSE: usize = 0;
const TRUE: usize = 1;

/// What a constant of the formulas is.
pub enum Constant {
    /// Any value, with what it stands for.
    Unknown(Option<String>),
    /// The flag of a guess, with the name of the invariant if it is assumed.
    Flag(Option<String>),
}

pub struct Script<'c> {
    constant: &'c dyn Fn(&Dynamic) -> Constant,
    nodes: Vec<Node>,
    numbers: IndexMap<Dynamic, usize>,
    /// Each has its comment.
    obligations: Vec<(String, usize)>,
}

struct Node {
    head: String,
    operands: Vec<usize>,
    /// A term of the same sort.
    like: Dynamic,
    role: Role,
    uses: usize,
}

enum Role {
    Plain,
    Unknown(Option<String>),
    /// Its one operand is what the invariant that its head names says at some point.
    Assumption,
}

impl<'c> Script<'c> {
    pub fn new(constant: &'c dyn Fn(&Dynamic) -> Constant) -> Self {
        let mut script = Self { constant, nodes: Vec::new(), numbers: IndexMap::new(), obligations: Vec::new() };
        for value in [false, true] {
            script.node(value.to_string(), Vec::new(), &Bool::from_bool(value).into(), Role::Plain);
        }
        script
    }

    /// Adds that the condition cannot hold.
    pub fn rule_out(&mut self, comment: String, condition: &Bool) {
        let node = self.convert(&without_markers(Term::Bool(condition.clone()), []).bool().into());
        self.obligations.push((comment, node));
    }

    fn node(&mut self, head: String, operands: Vec<usize>, like: &Dynamic, role: Role) -> usize {
        self.nodes.push(Node { head, operands, like: like.clone(), role, uses: 0 });
        self.nodes.len() - 1
    }

    fn convert(&mut self, term: &Dynamic) -> usize {
        if let Some(&known) = self.numbers.get(term) {
            return known;
        }
        let (kind, children) = (term.decl().kind(), term.children());
        let number = match (kind, children.as_slice()) {
            (DeclKind::False, _) => FALSE,
            (DeclKind::True, _) => TRUE,
            (DeclKind::Uninterpreted, _) => match (self.constant)(term) {
                Constant::Flag(name) => name.is_some().into(),
                Constant::Unknown(meaning) => self.node(String::new(), Vec::new(), term, Role::Unknown(meaning)),
            },
            (DeclKind::Or, [unless, claim]) if let Some(name) = self.invariant_behind(unless) => {
                let claim = self.convert(claim);
                self.node(name, vec![claim], term, Role::Assumption)
            }
            (DeclKind::And | DeclKind::Or, _) => self.connect(term, &children, (kind == DeclKind::Or).into()),
            (DeclKind::Not, [operand]) => match self.convert(operand) {
                constant @ (FALSE | TRUE) => TRUE - constant,
                other if self.nodes[other].head == "not" => self.nodes[other].operands[0],
                other => self.node("not".into(), vec![other], term, Role::Plain),
            },
            (DeclKind::Select, [array, index]) if let Some(cell) = opened(array, index) => self.convert(&cell),
            _ => {
                let operands = children.iter().map(|child| self.convert(child)).collect();
                self.node(head(term, &children), operands, term, Role::Plain)
            }
        };
        self.numbers.insert(term.clone(), number);
        number
    }

    /// The name of the invariant, if the term is the negation of the flag that assumes it.
    fn invariant_behind(&self, term: &Dynamic) -> Option<String> {
        let flag = Some(term).filter(|it| it.decl().kind() == DeclKind::Not)?.nth_child(0)?;
        let constant = (flag.decl().kind() == DeclKind::Uninterpreted).then(|| (self.constant)(&flag))?;
        if let Constant::Flag(name) = constant { name } else { None }
    }

    /// `decisive` is the value of an operand that settles the whole.
    fn connect(&mut self, term: &Dynamic, children: &[Dynamic], decisive: usize) -> usize {
        let mut operands = Vec::new();
        for child in children {
            match self.convert(child) {
                operand if operand == decisive => return decisive,
                FALSE | TRUE => {}
                operand => operands.push(operand),
            }
        }
        match operands[..] {
            [] => TRUE - decisive,
            [only] => only,
            _ => self.node(term.decl().name(), operands, term, Role::Plain),
        }
    }

    /// The whole file, after these lines of comment.
    pub fn finish(mut self, heading: &[String]) -> String {
        let obligations = std::mem::take(&mut self.obligations);
        obligations.iter().for_each(|&(_, node)| self.nodes[node].uses += 1);
        for number in (0..self.nodes.len()).rev().collect_vec() {
            for operand in if self.nodes[number].uses > 0 { self.nodes[number].operands.clone() } else { Vec::new() } {
                self.nodes[operand].uses += 1;
            }
        }
        let mut file = File::new(heading);
        let (mut texts, mut names) = (Vec::<String>::new(), 0..);
        for (comment, root) in obligations {
            file.section(&comment);
            for node in self.nodes.iter().take(root + 1).skip(texts.len()) {
                let text = if node.uses > 0 { node.write(&texts, &mut names, &mut file) } else { String::new() };
                texts.push(text);
            }
            file.ask(&texts[root]);
        }
        file.text
    }
}

impl Node {
    /// Gives its text, or the name under which it has put it in the file.
    fn write(&self, texts: &[String], names: &mut impl Iterator<Item = usize>, file: &mut File) -> String {
        let operands = self.operands.iter().map(|&operand| &texts[operand]).join(" ");
        let mut name = |stem: &str| format!("{stem}{}", names.next().unwrap_or_default());
        let (name, body) = match &self.role {
            Role::Unknown(meaning) => {
                let name = name("v");
                file.line(&format!("(declare-const {name} {})", self.like.get_sort()), meaning.as_deref());
                return name;
            }
            Role::Assumption => (name(&format!("{}.", self.head)), operands),
            Role::Plain if operands.is_empty() => return self.head.clone(),
            Role::Plain => match format!("({} {operands})", self.head) {
                text if self.uses == 1 && text.len() <= MAX_INLINE_LENGTH => return text,
                text => (name("t"), text),
            },
        };
        file.line(&format!("(define-fun {name} () {} {body})", self.like.get_sort()), None);
        name
    }
}

/// The text of a script.
pub struct File {
    pub text: String,
    obligations: usize,
}

impl File {
    pub fn new(heading: &[String]) -> Self {
        let mut file = Self { text: String::new(), obligations: 0 };
        heading.iter().for_each(|line| file.line("", Some(line)));
        file.line("", Some("Every answer must be `unsat`. Run: z3 FILE, or cvc4 --incremental FILE"));
        file.line("(set-logic QF_ABV)", None);
        file
    }

    /// Users' text cannot end the comment that it is in.
    pub fn line(&mut self, command: &str, comment: Option<&str>) {
        let comment = comment.map(|it| format!("; {}", it.replace(char::is_control, " ").trim_end()));
        let _ = writeln!(self.text, "{}", [command].into_iter().chain(comment.as_deref()).join(" ").trim());
    }

    pub fn section(&mut self, comment: &str) {
        self.text.push('\n');
        self.line("", Some(comment));
    }

    pub fn ask(&mut self, condition: &str) {
        self.obligations += 1;
        self.line(&format!("(define-fun obligation{} () Bool {condition})", self.obligations), None);
        self.line(&format!("(check-sat-assuming (obligation{}))", self.obligations), None);
    }
}

/// A cell of an array that was built up, in terms of its parts. The standard has no array that is all one value.
fn opened(array: &Dynamic, index: &Dynamic) -> Option<Dynamic> {
    let cell = |array: &Dynamic| Some(array.as_array()?.select(index));
    match (array.decl().kind(), array.children().as_slice()) {
        (DeclKind::ConstArray, [value]) => Some(value.clone()),
        (DeclKind::Store, [rest, at, value]) => Some(at.eq(index).ite(value, &cell(rest)?)),
        (DeclKind::Ite, [condition, a, b]) => Some(condition.as_bool()?.ite(&cell(a)?, &cell(b)?)),
        _ => None,
    }
}

fn head(term: &Dynamic, children: &[Dynamic]) -> String {
    match (term.decl().kind(), children) {
        (_, []) => term.to_string(),
        (DeclKind::Ite, _) => "ite".into(),
        // Only Z3's own printer gives an operator's indexes.
        (DeclKind::Extract | DeclKind::ZeroExt | DeclKind::SignExt, [operand]) => {
            let stand_in = BV::new_const("x", operand.as_bv().map_or(1, |it| it.get_size()));
            term.decl().apply(&[&stand_in]).to_string()[1..].trim_end_matches(" x)").into()
        }
        _ => term.decl().name(),
    }
}
