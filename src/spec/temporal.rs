//! Formulas of LTL and CTL, over any kind of atom, and their text.

use std::convert::Infallible;

use itertools::Itertools;

/// A letter has a bit for each.
pub const MAX_ATOMS: usize = 32;
const MAX_OPERATORS: usize = 48;
const MAX_DEPTH: usize = 200;
const MAX_BYTES: usize = 8_192;

/// In LTL no operator has a [`Paths`], and in CTL each has one.
#[derive(Clone, Debug, PartialEq)]
pub enum Temporal<A> {
    Atom(A),
    Not(Box<Self>),
    Logic(Connective, Box<[Self; 2]>),
    Prefix(Option<Paths>, Tense, Box<Self>),
    Infix(Option<Paths>, Bond, Box<[Self; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Connective {
    And,
    Or,
    Implies,
    Same,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Paths {
    All,
    Some,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tense {
    Next,
    Finally,
    Globally,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bond {
    Until,
    /// Until, or else for ever.
    Unless,
    Release,
}

type Operator = (Option<Paths>, Tense);

/// The loosest first.
const CONNECTIVES: [(&str, Connective); 5] = [
    ("<->", Connective::Same),
    (" -> ", Connective::Implies),
    ("==>", Connective::Implies),
    ("||", Connective::Or),
    ("&&", Connective::And),
];
const PATHS: [(&str, Paths); 2] = [("A", Paths::All), ("E", Paths::Some)];
const TENSES: [(&str, Tense); 5] = [
    ("X", Tense::Next),
    ("F", Tense::Finally),
    ("G", Tense::Globally),
    ("<>", Tense::Finally),
    ("[]", Tense::Globally),
];
const BONDS: [(&str, Bond); 3] = [(" U ", Bond::Until), (" W ", Bond::Unless), (" R ", Bond::Release)];

fn symbol<T: PartialEq>(table: &[(&'static str, T)], wanted: T) -> &'static str {
    table.iter().find(|(_, it)| *it == wanted).map_or("", |(symbol, _)| symbol.trim())
}

impl<A> Temporal<A> {
    pub fn prefixed(self, paths: Option<Paths>, tense: Tense) -> Self {
        Self::Prefix(paths, tense, Box::new(self))
    }

    pub fn joined(self, connective: Connective, other: Self) -> Self {
        Self::Logic(connective, Box::new([self, other]))
    }

    /// It and all that is in it, from left to right.
    fn parts(&self) -> Vec<&Self> {
        let operands = match self {
            Self::Atom(_) => &[][..],
            Self::Not(inner) | Self::Prefix(_, _, inner) => std::slice::from_ref(&**inner),
            Self::Logic(_, pair) | Self::Infix(_, _, pair) => &pair[..],
        };
        [self].into_iter().chain(operands.iter().flat_map(Self::parts)).collect()
    }

    pub fn atoms(&self) -> Vec<&A> {
        self.parts().into_iter().filter_map(|it| if let Self::Atom(atom) = it { Some(atom) } else { None }).collect()
    }

    /// Those of each temporal operator.
    pub fn paths(&self) -> impl Iterator<Item = Option<Paths>> {
        self.parts().into_iter().filter_map(|part| match part {
            Self::Prefix(paths, ..) | Self::Infix(paths, ..) => Some(*paths),
            _ => None,
        })
    }

    /// Whether it is of CTL.
    pub fn branches(&self) -> bool {
        self.paths().any(|it| it.is_some())
    }

    pub fn has_next(&self) -> bool {
        self.parts().iter().any(|it| matches!(it, Self::Prefix(_, Tense::Next, _)))
    }

    /// Whether it is of CTL, and has only `EF`, `AG` and `E[.. U ..]`, which fairness does not affect.
    pub fn asks_only_what_is_reached(&self) -> bool {
        self.parts().iter().all(|part| match part {
            Self::Prefix(paths, tense, _) => {
                matches!((paths, tense), (Some(Paths::Some), Tense::Finally) | (Some(Paths::All), Tense::Globally))
            }
            Self::Infix(paths, bond, _) => (*paths, *bond) == (Some(Paths::Some), Bond::Until),
            _ => true,
        })
    }

    /// The `P` of "always, `P` implies ...". If that never holds, the formula checks nothing.
    pub fn trigger(&self) -> Option<&A> {
        let Self::Prefix(None | Some(Paths::All), Tense::Globally, inner) = self else { return None };
        let Self::Logic(Connective::Implies, pair) = &**inner else { return None };
        if let Self::Atom(atom) = &pair[0] { Some(atom) } else { None }
    }

    pub fn try_map<'a, B, E>(&'a self, map: &mut impl FnMut(&'a A) -> Result<B, E>) -> Result<Temporal<B>, E> {
        let mut both = |[a, b]: &'a [Self; 2]| Ok(Box::new([a.try_map(map)?, b.try_map(map)?]));
        Ok(match self {
            Self::Logic(connective, pair) => Temporal::Logic(*connective, both(pair)?),
            Self::Infix(paths, bond, pair) => Temporal::Infix(*paths, *bond, both(pair)?),
            Self::Atom(atom) => Temporal::Atom(map(atom)?),
            Self::Not(inner) => Temporal::Not(Box::new(inner.try_map(map)?)),
            Self::Prefix(paths, tense, inner) => inner.try_map(map)?.prefixed(*paths, *tense),
        })
    }

    pub fn map<'a, B>(&'a self, mut map: impl FnMut(&'a A) -> B) -> Temporal<B> {
        let Ok(mapped) = self.try_map(&mut |atom| Ok::<_, Infallible>(map(atom)));
        mapped
    }

    /// With each atom's position among [`Self::atoms`] in its place.
    pub fn numbered(&self) -> Temporal<usize> {
        let mut numbers = 0..;
        self.map(|_| numbers.next().unwrap_or_default())
    }

    /// As [`Temporal::parse`] reads it.
    pub fn text(&self, atom: &impl Fn(&A) -> String) -> String {
        let operand = |it: &Self| match it {
            Self::Prefix(..) | Self::Infix(Some(_), ..) => it.text(atom),
            _ => format!("({})", it.text(atom)),
        };
        let quantifier = |paths: &Option<Paths>| paths.map_or("", |it| symbol(&PATHS, it));
        let infix = |[a, b]: &[Self; 2], symbol| format!("{} {symbol} {}", operand(a), operand(b));
        match self {
            Self::Atom(it) => atom(it),
            Self::Not(inner) => format!("!{}", operand(inner)),
            Self::Logic(connective, pair) => infix(pair, symbol(&CONNECTIVES, *connective)),
            Self::Prefix(paths, tense, inner) => {
                format!("{}{} {}", quantifier(paths), symbol(&TENSES, *tense), operand(inner))
            }
            Self::Infix(None, bond, pair) => infix(pair, symbol(&BONDS, *bond)),
            Self::Infix(paths, bond, pair) => format!("{}[{}]", quantifier(paths), infix(pair, symbol(&BONDS, *bond))),
        }
    }
}

impl Temporal<String> {
    /// An atom is as much C as has no temporal operator in it, and no implication with spaces round it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = Some(text.split_whitespace().join(" ")).filter(|it| it.len() <= MAX_BYTES).ok_or_else(too_long)?;
        let formula = read(&text, &mut (8 * MAX_OPERATORS), 0)?;
        if formula.atoms().len() > MAX_ATOMS || formula.paths().count() > MAX_OPERATORS {
            Err(too_long())
        } else if !formula.paths().map(|it| it.is_some()).all_equal() {
            Err("it mixes LTL and CTL; give each temporal operator an `A` or an `E`, or else none".into())
        } else {
            Ok(formula)
        }
    }
}

fn too_long() -> String {
    format!("a formula may have {MAX_ATOMS} conditions and {MAX_OPERATORS} temporal operators at most; split it")
}

/// `parts` is how many more may be read.
fn read(text: &str, parts: &mut usize, depth: usize) -> Result<Temporal<String>, String> {
    *parts = parts.checked_sub(1).filter(|_| depth < MAX_DEPTH).ok_or_else(too_long)?;
    let text = text.trim();
    let mut read = |part| read(part, parts, depth + 1);
    if let Some(inner) = bracketed(text, '(') {
        return read(inner);
    } else if text.is_empty() {
        return Err("an operator in it lacks an operand".into());
    } else if !is_temporal(text) {
        return Ok(Temporal::Atom(text.into()));
    }
    for (symbol, connective) in CONNECTIVES {
        // Conditions that stand side by side stay one atom.
        let mut splits = outermost(text, symbol).map(|at| (&text[..at], &text[at + symbol.len()..])).peekable();
        let first = splits.peek().copied();
        let is_associative = matches!(connective, Connective::And | Connective::Or);
        let plain_start = splits.take_while(|(left, _)| is_associative && !is_temporal(left)).last();
        if let Some((left, right)) = plain_start.or(first) {
            return Ok(read(left)?.joined(connective, read(right)?));
        }
    }
    if let Some((at, (symbol, bond))) = first_bond(text) {
        return Ok(Temporal::Infix(None, bond, Box::new([read(&text[..at])?, read(&text[at + symbol.len()..])?])));
    }
    if let Some(inner) = text.strip_prefix('!') {
        return Ok(Temporal::Not(Box::new(read(inner)?)));
    }
    if let Some((paths, inner)) = quantified(text) {
        let (at, (symbol, bond)) = first_bond(inner).ok_or("`A[...]` and `E[...]` need a `U` in them")?;
        let pair = [read(&inner[..at])?, read(&inner[at + symbol.len()..])?];
        return Ok(Temporal::Infix(Some(paths), bond, Box::new(pair)));
    }
    let (operators, inner) = prefixes(text).ok_or_else(|| format!("`{text}` uses a formula as a number"))?;
    Ok(operators.into_iter().rfold(read(inner)?, |inner, (paths, tense)| inner.prefixed(paths, tense)))
}

fn is_temporal(text: &str) -> bool {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_.$".contains(letter);
    let mut starts = text.char_indices().filter(|&(at, _)| !text[..at].ends_with(is_in_name));
    [" -> ", "<->"].iter().any(|it| text.contains(it))
        || starts.any(|(at, _)| prefixes(&text[at..]).is_some())
        || text.match_indices(' ').any(|(at, _)| bond_at(text, at).is_some())
}

fn starts_operand(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with(|it: char| it.is_alphanumeric() || "_(".contains(it))
        || (text.starts_with('!') && !text.starts_with("!="))
        || ["<>", "[]"].iter().any(|it| text.starts_with(it))
}

/// The operators that the text's first word is made of, as `AG` and `GF` are, if an operand follows.
fn prefixes(text: &str) -> Option<(Vec<Operator>, &str)> {
    let (mut rest, mut operators) = (text, Vec::new());
    loop {
        let paths = PATHS.iter().find(|(symbol, _)| rest.starts_with(symbol));
        let after = &rest[paths.map_or(0, |(symbol, _)| symbol.len())..];
        let Some((symbol, tense)) = TENSES.iter().find(|(symbol, _)| after.starts_with(symbol)) else { break };
        operators.push((paths.map(|it| it.1), *tense));
        rest = &after[symbol.len()..];
        if !symbol.starts_with(char::is_alphabetic) {
            return starts_operand(rest).then_some((operators, rest));
        }
    }
    let is_whole_word = !rest.starts_with(|it: char| it.is_alphanumeric() || it == '_');
    (!operators.is_empty() && is_whole_word && starts_operand(rest)).then_some((operators, rest))
}

/// The inside of `A[...]` or `E(...)`.
fn quantified(text: &str) -> Option<(Paths, &str)> {
    let (rest, paths) = PATHS.iter().find_map(|(symbol, paths)| Some((text.strip_prefix(symbol)?.trim(), *paths)))?;
    Some((paths, bracketed(rest, '[').or(bracketed(rest, '('))?))
}

fn bond_at(text: &str, at: usize) -> Option<(&'static str, Bond)> {
    let ends_operand = text[..at].ends_with(|it: char| it.is_alphanumeric() || "_)]'".contains(it));
    BONDS.into_iter().find(|(symbol, _)| ends_operand && text[at..].strip_prefix(symbol).is_some_and(starts_operand))
}

fn first_bond(text: &str) -> Option<(usize, (&'static str, Bond))> {
    outermost(text, " ").find_map(|at| Some((at, bond_at(text, at)?)))
}

/// Each character's offset, with how many brackets are open after it.
fn depths(text: &str) -> impl Iterator<Item = (usize, isize)> {
    text.char_indices().scan(0, |depth, (at, letter)| {
        *depth += isize::from("([".contains(letter)) - isize::from(")]".contains(letter));
        Some((at, *depth))
    })
}

/// Where the symbol stands outside all brackets.
fn outermost(text: &str, symbol: &str) -> impl Iterator<Item = usize> {
    depths(text).filter(move |&(at, depth)| depth == 0 && text[at..].starts_with(symbol)).map(|(at, _)| at)
}

/// What is inside, if all of the text is in one pair of such brackets.
fn bracketed(text: &str, opening: char) -> Option<&str> {
    let (end, _) = depths(text).find(|(_, depth)| *depth == 0).filter(|_| text.starts_with(opening))?;
    (end + 1 == text.len()).then(|| &text[1..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(text: &str) -> String {
        let formula = Temporal::parse(text).unwrap();
        let printed = formula.text(&String::clone);
        assert_eq!(Temporal::parse(&printed).unwrap(), formula);
        printed
    }

    #[test]
    fn c_is_told_from_the_operators_round_it() {
        for (written, read) in [
            ("G (q->n > 0 -> F q->n == 0)", "G ((q->n > 0) -> F (q->n == 0))"),
            ("[](a && b && <>c)", "G ((a && b) && F (c))"),
            ("GF state == F", "G F (state == F)"),
            ("G (X == 1 || !busy U done)", "G ((X == 1) || ((!busy) U (done)))"),
            ("AG EF(mode != G)", "AG EF (mode != G)"),
            ("!E[a[0] > 1 U AX b]", "!E[(a[0] > 1) U AX (b)]"),
            ("a -> b -> G FLAG", "(a) -> ((b) -> G (FLAG))"),
        ] {
            assert_eq!(reading(written), read);
        }
    }

    #[test]
    fn what_is_no_formula_is_refused() {
        for text in ["AG F p", "(F p) + 1 > 2", "G p && ()", "A[F p]", &"G (".repeat(500), &"p U ".repeat(500)] {
            assert!(Temporal::parse(text).is_err(), "{text}");
        }
    }
}
