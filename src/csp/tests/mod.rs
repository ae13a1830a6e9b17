//! The checker against textbook algorithms on the plain interpreter's graph, on seeded models.

mod generate;
mod textbook;

use itertools::Itertools;

use self::{generate::model_text, textbook::Graph};
use super::{
    Fairness, Options, Verdict, check, parse,
    syntax::{Claim, StateClaim},
};

/// `BIMAP_SEEDS=FROM..TO` runs others.
fn seeds() -> std::ops::Range<u64> {
    let given = std::env::var("BIMAP_SEEDS").ok();
    let range = given.as_ref().and_then(|it| it.split_once(".."));
    range.map_or(0..120, |(from, to)| from.parse().unwrap()..to.parse().unwrap())
}

#[test]
fn it_agrees_with_textbook_algorithms() {
    let mut seen = Vec::new();
    for seed in seeds() {
        let text = model_text(seed);
        let model = parse("seeded.csp", &text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let graphs = model.assertions[..2].iter().map(|it| Graph::of(&model, it.subject)).collect::<Option<Vec<_>>>();
        let Some(graphs) = graphs else { continue };
        let fairness = [Fairness::None, Fairness::Weak, Fairness::Strong][seed as usize % 3];
        let answers =
            check(&model, &model.assertions.iter().collect_vec(), &Options { fairness, ..Options::default() });
        for (assertion, answer) in model.assertions.iter().zip(answers) {
            let graph_of = |process| &graphs[usize::from(process != model.assertions[0].subject)];
            let graph = graph_of(assertion.subject);
            let holds = match &assertion.claim {
                Claim::OfStates(claim) => graph.satisfies(claim),
                Claim::DivergenceFree => !(0..graph.len()).any(|state| graph.diverges(state)),
                Claim::Deterministic => graph.is_deterministic(),
                Claim::Satisfies(temporal) => graph.models(temporal, fairness),
                Claim::Refines(refinement, specification) => graph.refines(graph_of(*specification), *refinement),
            };
            let context = format!("seed {seed}, {fairness:?}: {}\n{answer:?}\n{text}", assertion.text);
            assert_eq!(answer.verdict, if holds { Verdict::Holds } else { Verdict::Fails }, "{context}");
            if let Claim::OfStates(StateClaim::Reaches(goal, Some(objective))) = &assertion.claim {
                assert_eq!((answer.optimum, answer.states), (graph.optimum(goal, objective), graph.len()), "{context}");
            }
            if let (Claim::OfStates(claim), false) = (&assertion.claim, answer.trace.is_empty()) {
                assert!(answer.optimum.is_some() || Some(answer.trace.len()) == graph.distance(claim), "{context}");
            }
            seen.push((std::mem::discriminant(&assertion.claim), holds));
        }
    }
    let counts = seen.into_iter().counts();
    assert!(counts.len() == 10 && counts.values().all(|&count| count >= 5), "too few of some verdict: {counts:?}");
}
