//! The order in which code may call some functions, as a labelled transition system, and its text.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;
use nom::{
    Parser,
    bytes::complete::take_while1,
    character::complete::{i32, multispace0, one_of},
    combinator::peek,
    sequence::preceded,
};

/// A protocol's text starts with this if it runs on across all calls.
pub const ACROSS_CALLS: &str = "across calls: ";
/// How the names start of the flag that says that a protocol was broken, and of the variable that follows it.
pub const ALARM: &str = "strayed_from_";
pub const STATE: &str = "state_of_";
const STOP: &str = "STOP";
const MAX_NESTING: usize = 200;

#[derive(Clone, Debug)]
pub struct Protocol<'t> {
    pub name: &'t str,
    pub is_across_calls: bool,
    /// The first is the start.
    nodes: Vec<Node<'t>>,
}

/// With the positions of the nodes that follow.
#[derive(Clone, Debug)]
enum Node<'t> {
    Choice(Vec<usize>),
    Named(&'t str),
    When(&'t str, usize),
    Call { callee: &'t str, cost: i32, next: usize },
    Return(Option<&'t str>),
}

/// The calls and returns that are offered at some moment, by their positions.
pub type Offers = BTreeSet<usize>;
/// Says whether a condition on the last call's result holds.
pub type Holds<'h> = &'h dyn Fn(&str) -> bool;

impl<'t> Protocol<'t> {
    pub fn parse(text: &'t str) -> Result<Self, String> {
        let own = text.strip_prefix(ACROSS_CALLS);
        let mut reader = Reader { rest: own.unwrap_or(text).trim(), nodes: vec![Node::Choice(Vec::new())] };
        let mut definitions = IndexMap::new();
        while !reader.rest.is_empty() || definitions.is_empty() {
            let name = reader.name().filter(|_| reader.eat("=")).ok_or_else(|| reader.expected("`Name =`"))?;
            if definitions.insert(name, reader.choice(0)?).is_some() {
                return Err(format!("`{name}` is defined twice"));
            }
            reader.eat(";");
        }
        let mut nodes = reader.nodes;
        nodes[0] = Node::Choice(vec![definitions[0]]);
        for node in &mut nodes {
            if let Node::Named(name) = *node {
                let unknown = || format!("no line defines `{name}`; if it is a call, write `{name} -> STOP`");
                *node = Node::Choice(vec![*definitions.get(name).ok_or_else(unknown)?]);
            }
        }
        let name = definitions.keys().next().copied().unwrap_or_default();
        let protocol = Self { name, is_across_calls: own.is_some(), nodes };
        match protocol.tests_from([0]).first() {
            Some(test) => Err(format!("`when {test}` follows no call, so it has no result to test")),
            None => Ok(protocol),
        }
    }

    /// The functions that it mentions, each with whether it tests the result.
    pub fn callees(&self) -> Vec<(&'t str, bool)> {
        let calls = self.nodes.iter().filter_map(|node| match *node {
            Node::Call { callee, next, .. } => Some((callee, !self.tests_from([next]).is_empty())),
            _ => None,
        });
        let mut callees = IndexMap::new();
        calls.for_each(|(callee, is_tested)| *callees.entry(callee).or_default() |= is_tested);
        callees.into_iter().collect()
    }

    /// Every C expression in it.
    pub fn conditions(&self) -> impl Iterator<Item = &'t str> {
        self.nodes.iter().filter_map(|node| match *node {
            Node::When(condition, _) => Some(condition),
            Node::Return(condition) => condition,
            _ => None,
        })
    }

    pub fn has_costs(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node, Node::Call { cost, .. } if *cost != 0))
    }

    pub fn start(&self) -> Offers {
        self.offers_from([0], &|_| false)
    }

    /// What each offer of this call costs, and the node that follows it.
    fn calls(&self, offers: &Offers, called: &str) -> Vec<(i32, usize)> {
        let offered = offers.iter().filter_map(|&at| match self.nodes[at] {
            Node::Call { callee, cost, next } if callee == called => Some((cost, next)),
            _ => None,
        });
        offered.collect()
    }

    /// `None` if the call is not offered. Of several offers, the dearest counts.
    pub fn cost(&self, offers: &Offers, callee: &str) -> Option<i32> {
        self.calls(offers, callee).into_iter().map(|(cost, _)| cost).max()
    }

    /// The conditions on the call's result that decide what is offered next.
    pub fn tests(&self, offers: &Offers, callee: &str) -> Vec<&'t str> {
        self.tests_from(self.calls(offers, callee).into_iter().map(|(_, next)| next))
    }

    pub fn after(&self, offers: &Offers, callee: &str, holds: Holds) -> Offers {
        self.offers_from(self.calls(offers, callee).into_iter().map(|(_, next)| next), holds)
    }

    /// For each return that is offered, its condition.
    pub fn returns(&self, offers: &Offers) -> Vec<Option<&'t str>> {
        offers.iter().filter_map(|&at| if let Node::Return(it) = self.nodes[at] { Some(it) } else { None }).collect()
    }

    fn tests_from(&self, starts: impl IntoIterator<Item = usize>) -> Vec<&'t str> {
        let reached = self.before_any_call(starts, &|_| true).into_iter();
        reached.filter_map(|at| if let Node::When(it, _) = self.nodes[at] { Some(it) } else { None }).unique().collect()
    }

    fn offers_from(&self, starts: impl IntoIterator<Item = usize>, holds: Holds) -> Offers {
        let reached = self.before_any_call(starts, holds).into_iter();
        reached.filter(|&at| matches!(self.nodes[at], Node::Call { .. } | Node::Return(_))).collect()
    }

    fn before_any_call(&self, starts: impl IntoIterator<Item = usize>, holds: Holds) -> Offers {
        let (mut pending, mut reached) = (Vec::from_iter(starts), BTreeSet::new());
        while let Some(at) = pending.pop() {
            match &self.nodes[at] {
                _ if !reached.insert(at) => {}
                Node::Choice(branches) => pending.extend(branches),
                Node::When(condition, next) if holds(condition) => pending.push(*next),
                _ => {}
            }
        }
        reached
    }
}

struct Reader<'t> {
    rest: &'t str,
    nodes: Vec<Node<'t>>,
}

impl<'t> Reader<'t> {
    fn choice(&mut self, depth: usize) -> Result<usize, String> {
        let mut branches = vec![self.branch(depth)?];
        while self.eat("|") || self.eat("[]") {
            branches.push(self.branch(depth)?);
        }
        Ok(self.add(Node::Choice(branches)))
    }

    fn branch(&mut self, depth: usize) -> Result<usize, String> {
        if depth > MAX_NESTING {
            return Err(format!("a line has more than {MAX_NESTING} steps in a row; name some of its states"));
        } else if self.eat("(") {
            let inner = self.choice(depth + 1)?;
            return if self.eat(")") { Ok(inner) } else { Err(self.expected("`)`")) };
        }
        let node = match self.name().ok_or_else(|| self.expected("a call or a state"))? {
            name if name.eq_ignore_ascii_case(STOP) && !self.rest.starts_with("->") => Node::Choice(Vec::new()),
            "when" => Node::When(self.up_to(" -> ")?, self.branch(depth + 1)?),
            "return" => {
                let condition = self.eat("{").then(|| self.up_to("}")).transpose()?;
                // Nothing can follow the return of the call that is watched.
                self.eat("->").then(|| self.branch(depth + 1)).transpose()?;
                Node::Return(condition)
            }
            callee => match (self.eat("()"), self.cost(), self.eat("->")) {
                (_, cost, true) => Node::Call { callee, cost: cost.unwrap_or(0), next: self.branch(depth + 1)? },
                (false, None, false) => Node::Named(callee),
                _ => return Err(self.expected("`->`")),
            },
        };
        Ok(self.add(node))
    }

    fn add(&mut self, node: Node<'t>) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn take<T>(&mut self, mut token: impl Parser<&'t str, Output = T, Error = ()>) -> Option<T> {
        let (rest, found) = token.parse(self.rest).ok()?;
        self.rest = rest.trim_start();
        Some(found)
    }

    fn name(&mut self) -> Option<&'t str> {
        self.take(take_while1(|it: char| it.is_alphanumeric() || it == '_'))
    }

    fn cost(&mut self) -> Option<i32> {
        self.take(preceded((multispace0, peek(one_of("+-"))), i32))
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn up_to(&mut self, end: &str) -> Result<&'t str, String> {
        let (before, after) = self.rest.split_once(end).ok_or_else(|| self.expected(&format!("`{end}`")))?;
        self.rest = after.trim_start();
        Ok(before.trim())
    }

    fn expected(&self, what: &str) -> String {
        match String::from_iter(self.rest.chars().take(30)) {
            rest if rest.is_empty() => format!("it ends where {what} should be"),
            rest => format!("{what} should be at \"{rest}\""),
        }
    }
}
