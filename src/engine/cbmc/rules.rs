//! One round of rule checks, and what each failed assertion puts in doubt.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    Batch, OUT_OF_TIME, Session,
    output::{Kind, Property, Status},
};
use crate::{
    down::{
        cbmc::{Bounds, CUTS},
        claims::{self, Claim},
    },
    engine::one_call::Round,
};

const FAILS: &str = "it fails from some state that the invariants allow, but no run may reach that state";
const NOT_REACHED: &str = "its condition never arises when calls are made one at a time";

pub fn check(session: &Session, batches: &[Batch], claims: &[&Claim]) -> Round {
    let mut round = Round::default();
    if let Some(reason) = session.survey.blind_spots.first() {
        claims.iter().for_each(|claim| round.doubt(claim.number, reason));
        return round;
    }
    let batches: Vec<_> = batches.iter().filter(|batch| claims.iter().any(|claim| concerns(claim, batch))).collect();
    let results = session.workshop.each(&batches, |batch| {
        let harness = session.harness(batch, claims)?;
        let run = |arguments: &[String]| session.properties(&harness.file, arguments)?.ok_or(OUT_OF_TIME.to_string());
        let mut properties = run(&harness.rule_arguments)?;
        // A loop whose invariants fail, or say too little, may still be short enough to unwind.
        let fails = |it: &Property| it.number("loop").or(it.number("rule")).is_some() && it.status != Status::Holds;
        if harness.rule_arguments.iter().any(|it| it == CUTS) && properties.iter().any(fails) {
            let unwound = run(&harness.rule_arguments.iter().filter(|it| *it != CUTS).cloned().collect_vec());
            let ends = |all: &Vec<Property>| all.iter().all(|it| doubt(session, batch, it).is_none());
            properties = unwound.ok().filter(ends).unwrap_or(properties);
        }
        Ok((properties, harness.bounds))
    });
    let (mut reached, mut all_bounds) = (BTreeSet::new(), Vec::new());
    for (batch, result) in batches.into_iter().zip(results) {
        let properties: Result<_, String> = result.map(|(properties, bounds)| {
            all_bounds.extend(bounds);
            properties
        });
        let of_all = match &properties {
            Ok(properties) => properties.iter().find_map(|property| doubt(session, batch, property)),
            Err(complaint) => Some(complaint.clone()),
        };
        if let Some(reason) = of_all {
            claims.iter().filter(|claim| concerns(claim, batch)).for_each(|claim| round.doubt(claim.number, &reason));
        }
        for property in properties.iter().flatten() {
            match (property.number("rule"), property.status) {
                (Some(claim), Status::Holds) => _ = round.passed.insert(claim),
                (Some(claim), _) => round.doubt(claim, FAILS),
                (None, Status::Fails) => reached.extend(property.number("reach: rule")),
                (None, _) => {}
            }
        }
    }
    claims.iter().filter(|claim| !reached.contains(&claim.number)).for_each(|it| round.doubt(it.number, NOT_REACHED));
    Round { bounds: Bounds::of_all(all_bounds).map(|bounds| bounds.to_string()), ..round }
}

fn concerns(claim: &Claim, batch: &Batch) -> bool {
    match claim.kind {
        claims::Kind::Call(function) => batch.functions.contains(&function),
        _ => true,
    }
}

/// Why the property's status means that no pass in its batch can be trusted, if it does.
fn doubt(session: &Session, batch: &Batch, property: &Property) -> Option<String> {
    match &property.kind {
        _ if property.status == Status::Holds => None,
        Kind::Labelled(kind, _, name) if kind == "frame" => {
            Some(format!("`{name}` may change more than the spec says"))
        }
        Kind::Labelled(kind, ..) if kind == "rule" || kind.starts_with("reach") => None,
        // The spec runs only beside a heap, where the answer is within bounds anyway.
        Kind::Labelled(kind, ..) if kind == "cut" || kind == "long" => None,
        Kind::Error(_) | Kind::Irrelevant => None,
        Kind::Unwinding(_) => {
            let names = batch.functions.iter().map(|&function| session.function_name(function)).join("`, `");
            Some(format!("a loop or a recursion in `{names}` could not be followed to its end"))
        }
        Kind::Labelled(_, _, words) | Kind::Other(words) => Some(format!("CBMC could not show this: {words}")),
    }
}
