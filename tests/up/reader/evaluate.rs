//! Gives parsed text its meaning. It panics where either tool might misbehave: on an undeclared name, a
//! mix of numbers and truth values, an overflow, a bad index or a value outside a channel's type.

use std::{collections::BTreeMap, collections::HashMap, ops::RangeInclusive, rc::Rc};

use indexmap::IndexSet;
use itertools::Itertools;

use super::syntax::{Declaration, Id, Language, Node, Parser};

/// A value for each cell. In CSPM, one that is not in the map has none.
pub type State = Rc<Vec<Option<i32>>>;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(i64),
    Truth(bool),
    /// An event or a constructor, with its fields so far.
    Dotted(Id, Vec<Value>),
    List(Rc<Vec<Value>>),
    Map(State),
}

enum Meaning {
    Definition(Vec<Id>, Node),
    /// The position of its first cell, and its length if it is an array.
    Variable(usize, Option<usize>),
    /// The position of its first cell, if it is used as one, and the set of each field.
    Dotted(usize, Vec<Rc<Vec<Value>>>),
}

pub struct Text {
    pub language: Language,
    names: IndexSet<String>,
    meanings: Vec<Option<Meaning>>,
    initial: Vec<Option<i32>>,
    /// By position. PAT does not enforce them, so they had better be true.
    ranges: HashMap<usize, RangeInclusive<i32>>,
}

impl Text {
    pub fn new(language: Language, text: &str) -> Self {
        let mut parser = Parser::new(language, text);
        let declarations = parser.declarations();
        let meanings = parser.names.iter().map(|_| None).collect();
        let mut text = Self { language, names: parser.names, meanings, initial: Vec::new(), ranges: HashMap::new() };
        declarations.into_iter().for_each(|declaration| text.declare(declaration));
        text
    }

    fn declare(&mut self, declaration: Declaration) {
        let first = self.initial.len();
        if let Declaration::Variable(_, Some(range), _) = &declaration {
            self.ranges.insert(first, range.clone());
        }
        let (name, meaning, cells) = match declaration {
            Declaration::Definition(name, parameters, body) => {
                (name, Meaning::Definition(parameters, body), Vec::new())
            }
            Declaration::Variable(name, _, Err(length)) => {
                (name, Meaning::Variable(first, Some(length)), vec![Some(0); length])
            }
            Declaration::Variable(name, _, Ok(node)) => match self.frame(&Rc::default()).value(&node) {
                Value::List(values) => {
                    (name, Meaning::Variable(first, Some(values.len())), values.iter().map(cell).collect())
                }
                value => (name, Meaning::Variable(first, None), vec![cell(&value)]),
            },
            Declaration::Dotted(name, fields) => {
                let set = |field: &Node| match field {
                    Node::Name(name) if self.names[*name] == "Condition" => Rc::default(),
                    _ => self.frame(&Rc::default()).list(field),
                };
                let sets = fields.iter().map(set).collect_vec();
                let cells = vec![None; sets.first().map_or(1, |set| set.len())];
                (name, Meaning::Dotted(first, sets), cells)
            }
        };
        self.initial.extend(cells);
        assert!(self.meanings[name].replace(meaning).is_none(), "{} is declared twice", self.names[name]);
    }

    fn frame(&self, state: &State) -> Frame<'_> {
        Frame { text: self, globals: state.clone(), locals: Vec::new(), base: 0 }
    }

    fn definition(&self, name: &str) -> (&[Id], &Node) {
        match &self.meanings[self.names.get_index_of(name).expect(name)] {
            Some(Meaning::Definition(parameters, body)) => (parameters, body),
            _ => panic!("{name} is not defined"),
        }
    }

    pub fn initial(&self) -> State {
        match self.language {
            Language::Csp => Rc::new(self.initial.clone()),
            Language::Cspm => self.frame(&Rc::default()).map(self.definition("Initial").1),
        }
    }

    /// The events that the process offers, each with the state in which `System` goes on.
    pub fn offers(&self, process: &str, arguments: &[i64], state: &State) -> Vec<(String, State)> {
        let ((parameters, body), mut frame, mut offers) = (self.definition(process), self.frame(state), Vec::new());
        let carried = (self.language == Language::Cspm).then(|| Value::Map(state.clone()));
        frame.locals = parameters
            .iter()
            .copied()
            .zip_eq(carried.into_iter().chain(arguments.iter().map(|it| Value::Number(*it))))
            .collect();
        frame.offers(body, &mut offers);
        offers
    }

    /// Of a CSP# proposition.
    pub fn holds(&self, name: &str, state: &State) -> bool {
        self.frame(state).truth(self.definition(name).1)
    }

    /// The labels, or in CSPM the channels, that `Looping` hides.
    pub fn hidden(&self) -> Vec<String> {
        let Node::Binary("\\", _, set) = self.definition("Looping").1 else { return Vec::new() };
        self.frame(&Rc::default()).list(set).iter().map(|event| self.label(event)).collect()
    }

    pub fn constant(&self, name: &str) -> i64 {
        self.frame(&Rc::default()).number(self.definition(name).1)
    }

    /// The value of a variable that is no array.
    pub fn cell(&self, state: &State, name: &str) -> i64 {
        match self.meanings[self.names.get_index_of(name).expect(name)] {
            Some(Meaning::Variable(first, _) | Meaning::Dotted(first, _)) => state[first].unwrap_or(0).into(),
            _ => panic!("{name} is no variable"),
        }
    }

    /// The value of each cell that is not 0.
    pub fn cells(&self, state: &State) -> BTreeMap<(&str, usize), i32> {
        let cells = self.names.iter().zip(&self.meanings).flat_map(|(name, meaning)| {
            let (first, length) = match meaning {
                Some(Meaning::Variable(first, length)) if name != "two_to" => (*first, length.unwrap_or(1)),
                Some(Meaning::Dotted(first, sets)) => (*first, sets.first().map_or(1, |set| set.len())),
                _ => (0, 0),
            };
            (0..length)
                .filter_map(move |index| Some(((name.as_str(), index), state[first + index].filter(|it| *it != 0)?)))
        });
        cells.collect()
    }

    fn label(&self, value: &Value) -> String {
        match value {
            Value::Dotted(name, fields) => {
                [self.names[*name].clone()].into_iter().chain(fields.iter().map(|it| self.label(it))).join(".")
            }
            Value::Number(number) => number.to_string(),
            _ => panic!("{value:?} in an event"),
        }
    }
}

fn cell(value: &Value) -> Option<i32> {
    let Value::Number(number) = value else { panic!("{value:?} is stored") };
    Some(*number as i32)
}

struct Frame<'a> {
    text: &'a Text,
    /// CSP#'s variables.
    globals: State,
    locals: Vec<(Id, Value)>,
    /// The locals before this position belong to callers.
    base: usize,
}

impl Frame<'_> {
    fn offers(&mut self, process: &Node, offers: &mut Vec<(String, State)>) {
        match process {
            Node::Binary("[]", a, b) => [a, b].into_iter().for_each(|side| self.offers(side, offers)),
            Node::Binary("&", guard, then) => {
                if self.truth(guard) {
                    self.offers(then, offers);
                }
            }
            Node::Each(name, set, body) => {
                for value in self.list(set).iter() {
                    self.locals.push((*name, value.clone()));
                    self.offers(body, offers);
                    self.locals.pop();
                }
            }
            Node::Call(name, arguments) => self.call(*name, arguments, |this, body| this.offers(body, offers)),
            Node::Prefix(event, block, next) => {
                let (event, before, depth) = (self.value(event), self.globals.clone(), self.locals.len());
                if let Value::Dotted(name, fields) = &event
                    && let Some(Meaning::Dotted(_, sets)) = &self.text.meanings[*name]
                {
                    assert_eq!(fields.len(), sets.len(), "{}", self.text.label(&event));
                }
                block.iter().for_each(|statement| self.run(statement));
                let after = match (self.text.language, &**next) {
                    (Language::Csp, Node::Call(name, none))
                        if self.text.names[*name] == "System" && none.is_empty() =>
                    {
                        self.globals.clone()
                    }
                    _ => self.map(next),
                };
                offers.push((self.text.label(&event), after));
                self.locals.truncate(depth);
                self.globals = before;
            }
            _ => panic!("{process:?} is no process"),
        }
    }

    fn run(&mut self, statement: &Node) {
        match statement {
            Node::Block(statements) => statements.iter().for_each(|statement| self.run(statement)),
            Node::If(condition, then, otherwise) => {
                let arm = if self.truth(condition) { then } else { otherwise };
                self.run(arm);
            }
            Node::Local(name, value) => {
                let value = self.value(value);
                self.locals.push((*name, value));
            }
            Node::Assign(target, value) => {
                let value = Value::Number(self.number(value));
                match **target {
                    Node::Name(name) if let Some(local) = self.local(name) => *local = value,
                    _ => {
                        let position = self.position(target);
                        Rc::make_mut(&mut self.globals)[position] = cell(&value);
                    }
                }
            }
            _ => panic!("{statement:?} is no statement"),
        }
    }

    fn local(&mut self, name: Id) -> Option<&mut Value> {
        self.locals[self.base..].iter_mut().rev().find(|(local, _)| *local == name).map(|(_, value)| value)
    }

    fn position(&mut self, variable: &Node) -> usize {
        let (Node::Name(name) | Node::Index(name, _)) = variable else { panic!("{variable:?} is no variable") };
        match (variable, &self.text.meanings[*name]) {
            (Node::Name(_), Some(Meaning::Variable(first, None))) => *first,
            (Node::Index(_, index), Some(Meaning::Variable(first, Some(length)))) => {
                first + usize::try_from(self.number(index)).ok().filter(|index| index < length).expect("a bad index")
            }
            _ => panic!("{} is not declared so", self.text.names[*name]),
        }
    }

    fn call<T>(&mut self, name: Id, arguments: &[Node], evaluate: impl FnOnce(&mut Self, &Node) -> T) -> T {
        let Some(Meaning::Definition(parameters, body)) = &self.text.meanings[name] else {
            panic!("{} is not defined", self.text.names[name])
        };
        let bindings =
            parameters.iter().zip_eq(arguments).map(|(name, argument)| (*name, self.value(argument))).collect_vec();
        let caller = std::mem::replace(&mut self.base, self.locals.len());
        self.locals.extend(bindings);
        let result = evaluate(self, body);
        self.locals.truncate(std::mem::replace(&mut self.base, caller));
        result
    }

    fn value(&mut self, node: &Node) -> Value {
        match node {
            Node::Number(number) => Value::Number(*number),
            Node::Truth(truth) => Value::Truth(*truth),
            Node::Name(name) if let Some(local) = self.local(*name) => local.clone(),
            Node::Name(name) | Node::Index(name, _) => match &self.text.meanings[*name] {
                Some(Meaning::Definition(..)) => self.call(*name, &[], Self::value),
                Some(Meaning::Variable(..)) => {
                    let position = self.position(node);
                    let value = self.globals[position].unwrap();
                    assert!(
                        self.text.ranges.get(&position).is_none_or(|it| it.contains(&value)),
                        "{node:?} is {value}"
                    );
                    Value::Number(value.into())
                }
                None if self.text.language == Language::Cspm => panic!("{} is not declared", self.text.names[*name]),
                _ => Value::Dotted(*name, Vec::new()),
            },
            Node::Call(name, arguments) => match &*self.text.names[*name] {
                "System" => self.value(&arguments[0]),
                built_in if built_in.starts_with("map") => self.map_function(built_in, arguments),
                _ => self.call(*name, arguments, Self::value),
            },
            Node::Not(operand) => Value::Truth(!self.truth(operand)),
            Node::Binary(op, a, b) => self.binary(op, a, b),
            Node::List(items) => Value::List(Rc::new(items.iter().map(|item| self.value(item)).collect())),
            Node::If(condition, then, otherwise) => {
                let arm = if self.truth(condition) { then } else { otherwise };
                self.value(arm)
            }
            Node::Let(definitions, body) => {
                let depth = self.locals.len();
                for (name, definition) in definitions {
                    assert!(self.local(*name).is_none(), "`let` is recursive, so it cannot redefine a name");
                    let value = self.value(definition);
                    self.locals.push((*name, value));
                }
                (self.value(body), self.locals.truncate(depth)).0
            }
            _ => panic!("{node:?} is no value"),
        }
    }

    fn binary(&mut self, op: &str, a: &Node, b: &Node) -> Value {
        match op {
            "&&" => return Value::Truth(self.truth(a) && self.truth(b)),
            "||" => return Value::Truth(self.truth(a) || self.truth(b)),
            "." => return self.dotted(a, b),
            _ => {}
        }
        let (a, b) = (self.number(a), self.number(b));
        let number = match op {
            "==" | "!=" => return Value::Truth((a == b) == (op == "==")),
            "<" | ">=" => return Value::Truth((a < b) == (op == "<")),
            ">" | "<=" => return Value::Truth((a > b) == (op == ">")),
            ".." => return Value::List(Rc::new((a..=b).map(Value::Number).collect())),
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            _ if b <= 0 || (a < 0 && self.text.language == Language::Csp) => panic!("{a} {op} {b}"),
            "/" => a.div_euclid(b),
            _ => a.rem_euclid(b),
        };
        assert!(number.abs() <= i32::MAX.into(), "{a} {op} {b} overflows");
        Value::Number(number)
    }

    fn dotted(&mut self, a: &Node, b: &Node) -> Value {
        let (Value::Dotted(name, mut fields), field) = (self.value(a), self.value(b)) else {
            panic!("{a:?} has no fields")
        };
        if let (Some(Meaning::Dotted(_, sets)), Value::Number(_)) = (&self.text.meanings[name], &field) {
            assert!(sets[fields.len()].contains(&field), "{field:?} is outside {}", self.text.names[name]);
        }
        fields.push(field);
        Value::Dotted(name, fields)
    }

    fn map_function(&mut self, name: &str, arguments: &[Node]) -> Value {
        if name == "mapFromList" {
            let mut map = self.text.initial.clone();
            for pair in self.list(&arguments[0]).iter() {
                let Value::List(pair) = pair else { panic!("{pair:?} is no pair") };
                map[self.key(&pair[0])] = cell(&pair[1]);
            }
            return Value::Map(map.into());
        }
        let (mut map, key) = (self.map(&arguments[0]), self.value(&arguments[1]));
        let key = self.key(&key);
        match name {
            "mapMember" => return Value::Truth(map[key].is_some()),
            "mapLookup" => return Value::Number(map[key].unwrap().into()),
            "mapDelete" => Rc::make_mut(&mut map)[key] = None,
            "mapUpdate" => Rc::make_mut(&mut map)[key] = cell(&self.value(&arguments[2])),
            _ => panic!("{name} is not built in"),
        }
        Value::Map(map)
    }

    fn key(&self, key: &Value) -> usize {
        let Value::Dotted(name, fields) = key else { panic!("{key:?} is no cell") };
        match (&self.text.meanings[*name], &fields[..]) {
            (Some(Meaning::Dotted(first, sets)), []) if sets.is_empty() => *first,
            (Some(Meaning::Dotted(first, _)), [Value::Number(index)]) => first + *index as usize,
            _ => panic!("{} is incomplete", self.text.label(key)),
        }
    }

    fn number(&mut self, node: &Node) -> i64 {
        if let Value::Number(number) = self.value(node) { number } else { panic!("{node:?} is no number") }
    }

    fn truth(&mut self, node: &Node) -> bool {
        if let Value::Truth(truth) = self.value(node) { truth } else { panic!("{node:?} is no condition") }
    }

    fn list(&mut self, node: &Node) -> Rc<Vec<Value>> {
        if let Value::List(list) = self.value(node) { list } else { panic!("{node:?} is no set") }
    }

    fn map(&mut self, node: &Node) -> State {
        if let Value::Map(map) = self.value(node) { map } else { panic!("{node:?} is no state") }
    }
}
