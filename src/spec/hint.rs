//! What the user offers the prover. None of it is believed until it has been proved.

use super::Source;

#[derive(Clone, Debug, PartialEq)]
pub struct Hint {
    pub kind: HintKind,
    /// The function whose loops it is about. With none, it is about any loop, or about shared state.
    pub function: Option<String>,
    /// A condition in C. It stays text, since which local a name means differs from loop to loop.
    pub claim: String,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HintKind {
    /// It holds wherever another call may come in.
    Lemma,
    /// It holds at the head of a loop.
    Invariant,
    /// Each guess is tried for where it holds, and for where it does not.
    Split,
}

impl Hint {
    /// As a document has it.
    pub fn sentence(kind: HintKind, function: Option<&str>, claim: &str) -> String {
        match (kind, function) {
            (HintKind::Lemma, _) => format!("`{claim}` always holds."),
            (HintKind::Invariant, Some(function)) => format!("A loop in `{function}` keeps `{claim}`."),
            (HintKind::Invariant, None) => format!("A loop keeps `{claim}`."),
            (HintKind::Split, Some(function)) => format!("Split `{function}` on `{claim}`."),
            (HintKind::Split, None) => format!("Split on `{claim}`."),
        }
    }
}
