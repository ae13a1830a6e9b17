//! The world that a controller acts on, as a linear hybrid automaton, and its text.
//!
//! A spec keeps that text. Its expressions are C's with decimals, and whatever names an analog variable or a
//! parameter, or names nothing at all, is a real number.

use itertools::Itertools;
use num_rational::BigRational;

use super::{
    Source,
    text::{self, Syntax},
};

/// What a decimal's name starts with, so that the parser of C can read it.
const DECIMAL: &str = "__decimal_";
/// Each makes every polyhedron dearer.
const MAX_VARIABLES: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    pub text: String,
    pub source: Source,
}

#[derive(Clone, Debug)]
pub struct Plant {
    /// Each with the range that it starts in.
    pub analogs: Vec<(String, Interval)>,
    pub parameters: Vec<(String, Option<Interval>)>,
    pub flows: Vec<Flow>,
    pub period: Syntax,
    pub function: String,
    pub arguments: Vec<(Rounding, Syntax)>,
}

/// Both ends are included.
pub type Interval = [Syntax; 2];

#[derive(Clone, Debug)]
pub struct Flow {
    pub when: Option<Syntax>,
    /// Its position among the analog variables.
    pub variable: usize,
    pub rate: Interval,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    /// For a condition, or a whole number.
    None,
    Floor,
    Ceiling,
    /// A half goes up.
    Nearest,
}

const ROUNDINGS: [(&str, Rounding); 3] =
    [("floor", Rounding::Floor), ("ceil", Rounding::Ceiling), ("round", Rounding::Nearest)];

impl Plant {
    /// Fails with the position of the line, and why.
    pub fn parse(text: &str) -> Result<Self, (usize, String)> {
        let mut reader = Reader::default();
        // A variable may be declared after its rates.
        let lines = lines(text).sorted_by_key(|(_, line)| declaration(line).is_none());
        lines.into_iter().try_for_each(|(at, line)| reader.line(line).map_err(|why| (at, why)))?;
        let Reader { analogs, parameters, flows, call } = reader;
        let lacks = |what: &str| (0, format!("the plant needs a line such as `{what}`"));
        let (period, function, arguments) = call.ok_or_else(|| lacks("every 1: control(floor(level))"))?;
        match (0..analogs.len()).find(|&variable| flows.iter().all(|it| it.variable != variable)) {
            _ if analogs.is_empty() => Err(lacks("analog level = 5")),
            Some(variable) => Err(lacks(&format!("{}' in [1, 2]", analogs[variable].0))),
            None => Ok(Self { analogs, parameters, flows, period, function, arguments }),
        }
    }

    /// The analog variables and the parameters, even if the rest cannot be read.
    pub fn declared(text: &str) -> impl Iterator<Item = &str> {
        lines(text).filter_map(|(_, line)| Some(declaration(line)?.1))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Syntax> {
        let ranges = self.analogs.iter().map(|it| &it.1).chain(self.parameters.iter().flat_map(|it| &it.1));
        let flows = self.flows.iter().flat_map(|it| it.when.iter().chain(&it.rate));
        ranges.flatten().chain(flows).chain([&self.period]).chain(self.arguments.iter().map(|it| &it.1))
    }
}

/// Reads an expression that may have decimals in it.
pub fn expression(text: &str) -> Result<Syntax, String> {
    let is_in_word = |it: char| it.is_alphanumeric() || "_.".contains(it);
    let words = text.chars().chunk_by(|&it| is_in_word(it));
    let words = words.into_iter().map(|(_, word)| String::from_iter(word));
    let is_digits = |it: &str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_digit());
    let renamed = words.map(|word| match word.split_once('.') {
        Some((whole, part)) if is_digits(whole) && is_digits(part) => format!("{DECIMAL}{whole}_{part}"),
        _ => word,
    });
    text::parse(&String::from_iter(renamed)).map_err(|error| format!("in `{}`: {error}", text.trim()))
}

/// The number that a name in such an expression stands for, if it is one.
pub fn decimal(name: &str) -> Option<BigRational> {
    let (whole, part) = name.strip_prefix(DECIMAL)?.split_once('_')?;
    format!("{whole}{part}/1{}", "0".repeat(part.len())).parse().ok()
}

/// Without comments, and each with its position.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let code = text.lines().map(|line| ["//", "#"].iter().fold(line, |it, mark| it.split(mark).next().unwrap_or(it)));
    code.map(|line| line.trim().trim_end_matches(';')).enumerate().filter(|(_, line)| !line.is_empty())
}

/// The text after the word, if it starts with that.
fn after<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    let (start, rest) = text.trim_start().split_at_checked(word.len())?;
    (start.eq_ignore_ascii_case(word) && !rest.starts_with(is_in_name)).then_some(rest.trim())
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn first_name(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_at(text.find(|it| !is_in_name(it)).unwrap_or(text.len()))
}

/// Whether it is of a parameter, the name, and the rest.
fn declaration(line: &str) -> Option<(bool, &str, &str)> {
    let (is_parameter, rest) =
        after(line, "analog").map(|it| (false, it)).or(after(line, "parameter").map(|it| (true, it)))?;
    let (name, rest) = first_name(rest);
    (!name.is_empty()).then_some((is_parameter, name, rest.trim()))
}

/// The parts between the commas that are outside all brackets.
fn listed(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = text.split(move |letter| {
        depth += i32::from("([".contains(letter)) - i32::from(")]".contains(letter));
        depth == 0 && ",;".contains(letter)
    });
    parts.filter(|it| !it.trim().is_empty())
}

/// `= 5` or `in [1, 2]`
fn interval(text: &str) -> Result<Interval, String> {
    if let Some(value) = text.trim().strip_prefix('=') {
        return expression(value.trim_start_matches('=')).map(|it| [it.clone(), it]);
    }
    let ends = after(text, "in").and_then(|it| listed(it.strip_prefix('[')?.strip_suffix(']')?).collect_array());
    let [low, high] = ends.ok_or_else(|| format!("\"{}\" should be like `= 5` or `in [1, 2]`", text.trim()))?;
    Ok([expression(low)?, expression(high)?])
}

type Call = (Syntax, String, Vec<(Rounding, Syntax)>);

#[derive(Default)]
struct Reader {
    analogs: Vec<(String, Interval)>,
    parameters: Vec<(String, Option<Interval>)>,
    flows: Vec<Flow>,
    call: Option<Call>,
}

impl Reader {
    fn line(&mut self, line: &str) -> Result<(), String> {
        let two_parts = |text| str::rsplit_once(text, ':').ok_or("a `:` is missing");
        if let Some((is_parameter, name, rest)) = declaration(line) {
            let mut names = self.analogs.iter().map(|it| &it.0).chain(self.parameters.iter().map(|it| &it.0));
            if names.contains(&name.to_string()) || self.analogs.len() + self.parameters.len() == MAX_VARIABLES {
                return Err(format!("`{name}` is declared twice, or is one of more than {MAX_VARIABLES} names"));
            }
            match is_parameter {
                true => self.parameters.push((name.into(), (!rest.is_empty()).then(|| interval(rest)).transpose()?)),
                false => self.analogs.push((name.into(), interval(rest)?)),
            }
        } else if let Some(rest) = after(line, "every") {
            let (period, call) = rest.split_once(':').ok_or("a `:` is missing")?;
            if self.call.replace(Self::call(expression(period)?, call)?).is_some() {
                return Err("a plant calls just one function; have that call the others".into());
            }
        } else if let Some(rest) = after(line, "while") {
            let (condition, rates) = two_parts(rest)?;
            self.rates(Some(expression(condition)?), rates)?;
        } else {
            self.rates(None, line)?;
        }
        Ok(())
    }

    fn rates(&mut self, when: Option<Syntax>, rates: &str) -> Result<(), String> {
        for rate in listed(rates) {
            let (name, rest) = first_name(rate);
            let unread = || format!("\"{}\" should be like `level' in [1, 2]`, of an analog variable", rate.trim());
            let found = self.analogs.iter().position(|it| it.0 == name).zip(rest.strip_prefix('\''));
            let (variable, rest) = found.ok_or_else(unread)?;
            self.flows.push(Flow { when: when.clone(), variable, rate: interval(rest)? });
        }
        Ok(())
    }

    fn call(period: Syntax, call: &str) -> Result<Call, String> {
        fn inside(text: &str) -> Option<&str> {
            text.trim().strip_prefix('(')?.strip_suffix(')')
        }
        let (function, rest) = first_name(call);
        let arguments = inside(rest).or(rest.is_empty().then_some("")).filter(|_| !function.is_empty());
        let arguments =
            arguments.ok_or_else(|| format!("\"{}\" should be like `control(floor(level))`", call.trim()))?;
        let argument = |text| {
            let rounded = ROUNDINGS.iter().find_map(|(name, rounding)| Some((*rounding, inside(after(text, name)?)?)));
            let (rounding, value) = rounded.unwrap_or((Rounding::None, text));
            expression(value).map(|it| (rounding, it))
        };
        Ok((period, function.into(), listed(arguments).map(argument).try_collect()?))
    }
}
