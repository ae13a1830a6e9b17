//! One property in full: what its proof rests on, its counterexample, or what stood in the way of a proof.

use super::{Certificate, Property, terminal::plain};
use crate::engine::proof::{Lemma, Method};

/// The text of a certificate's own file.
pub fn certificate(property: &Property) -> String {
    let lines = heading(property).into_iter().chain(property.certificate.iter().flat_map(proof));
    lines.map(|line| plain(&line) + "\n").collect()
}

fn heading(property: &Property) -> Vec<String> {
    let place = property.source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
    let title = format!("{}: {}{place}: {}", property.verdict, property.id, property.text);
    [title].into_iter().chain(property.reason.iter().map(|reason| format!("  {reason}"))).collect()
}

/// A title after a blank line, and these lines below it, unless there are none.
fn section(title: &str, lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let lines: Vec<_> = lines.into_iter().map(|line| format!("  {line}")).collect();
    if lines.is_empty() { lines } else { [vec![String::new(), title.into()], lines].concat() }
}

fn proof(certificate: &Certificate) -> Vec<String> {
    let grounds = &certificate.grounds;
    let method = match grounds.method {
        Method::Induction if grounds.invariants.is_empty() => "By induction over the steps, with no invariant needed.",
        Method::Induction => "By induction over the steps.",
        Method::Shape => "By the shape of the code.",
        Method::Search => "By a search of every state.",
        Method::Run => "By a run that the plain interpreter has played again.",
        Method::Tool => "By an outside tool.",
    };
    let checked = match certificate.rechecked {
        true => "Obligations, each checked again on bits (`z3 FILE` must print only `unsat`):",
        false => "Obligations, NOT all checked again, since the effort or the time ran out:",
    };
    let facts = grounds.facts.iter().map(|fact| format!("  {fact}"));
    let invariants = section("Invariants:", grounds.invariants.iter().flat_map(lemma));
    [String::new(), method.into()]
        .into_iter()
        .chain(facts)
        .chain(invariants)
        .chain(section(checked, grounds.scripts.clone()))
        .collect()
}

fn lemma(lemma: &Lemma) -> Vec<String> {
    let name = lemma.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    let notes = [&lemma.holds].into_iter().chain(&lemma.ghosts).map(|note| format!("    {note}"));
    [format!("{name}{}", lemma.claim)].into_iter().chain(notes).collect()
}
