//! A protocol as the arms of `switch` statements, with a number for each set of offers.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use itertools::Itertools;
use serde::Serialize;

use super::{Label, expr::Result};
use crate::spec::{protocol::Protocol, text};

const MAX_STATES: usize = 1_024;
const MAX_TESTS: usize = 6;

#[derive(Serialize)]
pub struct Follower {
    /// Whose calls it follows. With none, it runs on across all.
    pub function: Option<String>,
    #[serde(skip)]
    pub text: String,
    name: String,
    pub callees: BTreeMap<String, Steps>,
    /// For each state, the C condition under which the call may return.
    returns: Vec<String>,
    /// The requirements that say that it must be followed.
    pub labels: Vec<Label>,
    /// The functions whose cost it adds to.
    pub charges: Vec<String>,
}

#[derive(Serialize)]
pub struct Steps {
    needs_result: bool,
    /// For each state that offers the call: its number, the cost, and the next state as a C expression.
    arms: Vec<(usize, i32, String)>,
}

impl Follower {
    pub fn new(function: Option<&str>, text: &str) -> Result<Self> {
        let protocol = Protocol::parse(text).map_err(|_| "has a protocol that cannot be read")?;
        let is_plain_c = |it: &str| {
            text::parse(it).is_ok()
                && !["==>", "old(", "forall", "exists", "/*", "//", "\\"].iter().any(|word| it.contains(word))
        };
        protocol
            .conditions()
            .all(is_plain_c)
            .then_some(())
            .ok_or("has a protocol with a condition that is not plain C")?;
        let steps = |(name, needs_result): (&str, bool)| (name.to_string(), Steps { needs_result, arms: Vec::new() });
        let mut callees: BTreeMap<_, _> = protocol.callees().into_iter().map(steps).collect();
        let (mut states, mut returns) = (IndexSet::from([protocol.start()]), Vec::new());
        while let Some(offers) = states.get_index(returns.len()).cloned() {
            for (callee, steps) in &mut callees {
                let (Some(cost), tests) = (protocol.cost(&offers, callee), protocol.tests(&offers, callee)) else {
                    continue;
                };
                (tests.len() <= MAX_TESTS && states.len() <= MAX_STATES)
                    .then_some(())
                    .ok_or("has too large a protocol")?;
                let mut after =
                    |held: &[&str]| states.insert_full(protocol.after(&offers, callee, &|it| held.contains(&it))).0;
                steps.arms.push((returns.len(), cost, decision(&tests, &[], &mut after)));
            }
            let ways = protocol.returns(&offers).into_iter().map(|it| format!("({})", it.unwrap_or("1")));
            returns.push(ways.pad_using(1, |_| "0".into()).join(" || "));
        }
        let function = function.filter(|_| !protocol.is_across_calls).map(String::from);
        Ok(Self {
            function,
            text: text.into(),
            name: protocol.name.into(),
            callees,
            returns,
            labels: Vec::new(),
            charges: Vec::new(),
        })
    }
}

fn decision(tests: &[&str], held: &[&str], after: &mut impl FnMut(&[&str]) -> usize) -> String {
    let Some((test, rest)) = tests.split_first() else { return after(held).to_string() };
    let (then, otherwise) = (decision(rest, &[held, &[test]].concat(), after), decision(rest, held, after));
    if then == otherwise { then } else { format!("(({test}) ? {then} : {otherwise})") }
}
