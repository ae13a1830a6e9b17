//! A formula in the words of the exported models, where `has_x` says that the variable `x` is not 0.

use serde::Serialize;

use super::{names::comment, system::Formula};
use crate::spec::{
    Name,
    temporal::{Bond, Connective, Temporal, Tense},
};

#[derive(Serialize)]
pub struct Claim {
    name: Name,
    note: String,
    is_linear: bool,
    stage: Name,
    /// The stage and the atoms.
    variables: Vec<Name>,
    /// LTL with `!`, `&&`, `||`, `->`, `[]`, `<>` and `U`, which may read `odd_lap`. CTL with `E [.. U ..]` alone, where
    /// `is_` before the stage says that the state is judged.
    text: String,
}

impl Claim {
    pub fn new(formula: &Formula) -> Option<Self> {
        let (stage, is_linear) = (&formula.stage, formula.is_linear());
        let claim = text(&formula.claim, stage);
        let text = match is_linear {
            true => format!(
                "(([] (<> odd_lap)) && ([] (<> (! odd_lap)))) -> (! ((! has_{stage}) U (has_{stage} && (! {claim}))))"
            ),
            false => formula
                .claim
                .asks_only_what_is_reached()
                .then(|| format!("! E [ (! has_{stage}) U (is_{stage} && (! {claim})) ]"))?,
        };
        let variables = [stage].into_iter().chain(formula.claim.atoms()).cloned().collect();
        Some(Self {
            name: formula.name.clone(),
            note: comment(&formula.note),
            is_linear,
            stage: stage.clone(),
            variables,
            text,
        })
    }
}

fn text(formula: &Temporal<Name>, stage: &str) -> String {
    let both = |pair: &[Temporal<Name>; 2]| pair.each_ref().map(|it| text(it, stage));
    let reaches = |kept: &str, goal: &str| format!("E [ ({kept} || (! is_{stage})) U (is_{stage} && {goal}) ]");
    let inner = match formula {
        Temporal::Atom(name) => return format!("has_{name}"),
        Temporal::Not(inner) => format!("! {}", text(inner, stage)),
        Temporal::Logic(connective, pair) => match (connective, both(pair)) {
            (Connective::And, [a, b]) => format!("{a} && {b}"),
            (Connective::Or, [a, b]) => format!("{a} || {b}"),
            (Connective::Implies, [a, b]) => format!("{a} -> {b}"),
            (Connective::Same, [a, b]) => format!("({a} -> {b}) && ({b} -> {a})"),
        },
        Temporal::Prefix(paths, tense, inner) => match (paths, tense, text(inner, stage)) {
            (None, Tense::Globally, inner) => format!("[] {inner}"),
            (None, _, inner) => format!("<> {inner}"),
            (_, Tense::Globally, inner) => format!("! {}", reaches(&format!("is_{stage}"), &format!("(! {inner})"))),
            (_, _, inner) => reaches(&format!("is_{stage}"), &inner),
        },
        Temporal::Infix(paths, bond, pair) => match (paths, bond, both(pair)) {
            (Some(_), _, [a, b]) => reaches(&a, &b),
            (_, Bond::Until, [a, b]) => format!("{a} U {b}"),
            (_, Bond::Unless, [a, b]) => format!("! ((! {b}) U ((! {a}) && (! {b})))"),
            (_, Bond::Release, [a, b]) => format!("! ((! {a}) U (! {b}))"),
        },
    };
    format!("({inner})")
}
