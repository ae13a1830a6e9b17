//! Expressions that would be read otherwise than people mean them.

use crate::spec::{
    BinaryOp::{BitAnd, BitOr, BitXor},
    text::{Form, Prefix, Syntax},
};

const AS_NUMBER: &str = "C would take a condition here as the number 0 or 1; write `a <= x && x <= b` for `a <= x <= b`, \
    and `(x & m) == 0` for `x & m == 0`";
const NO_WRAP: &str = "numbers in rules never wrap, so this one is negative; cast it, as in `(unsigned)-1`";

/// Why the expression, which was parsed from this text, is one.
pub fn find(syntax: &Syntax, text: &str) -> Option<&'static str> {
    let mut found = wraps(syntax, text).then_some(NO_WRAP);
    syntax.walk(&mut |part| {
        let Form::Binary(op, left, right) = &*part.form else { return };
        let is_bare = |it: &Syntax| is_comparison(it) && !is_bracketed(it, part, text);
        let is_negation = |it: &Syntax| matches!(*it.form, Form::Prefix(Prefix::Not, _));
        let is_condition = |it: &Syntax| is_comparison(it) || is_negation(it);
        let is_as_number = match op {
            BitAnd | BitOr | BitXor => {
                (is_bare(left) || is_negation(left)) && !is_condition(right) || is_bare(right) && !is_condition(left)
            }
            _ => op.is_comparison() && (is_bare(left) || is_bare(right)),
        };
        let is_wrapped = op.is_comparison() && (wraps(left, text) || wraps(right, text));
        found = found.or(is_as_number.then_some(AS_NUMBER)).or(is_wrapped.then_some(NO_WRAP));
    });
    found
}

fn is_comparison(syntax: &Syntax) -> bool {
    matches!(*syntax.form, Form::Binary(op, ..) if op.is_comparison())
}

/// Whether a bracket that is round the operand's own operator is not round the other.
fn is_bracketed(operand: &Syntax, whole: &Syntax, text: &str) -> bool {
    let between = &text[operand.at.min(whole.at)..operand.at.max(whole.at)];
    between.matches('(').count() != between.matches(')').count()
}

/// As `~0u` and `-1U` do in C.
fn wraps(syntax: &Syntax, text: &str) -> bool {
    let Form::Prefix(Prefix::Minus | Prefix::Complement, number) = &*syntax.form else { return false };
    let mut literal = text[number.at..].chars().take_while(char::is_ascii_alphanumeric);
    matches!(*number.form, Form::Number(_)) && literal.any(|it| it.eq_ignore_ascii_case(&'u'))
}
