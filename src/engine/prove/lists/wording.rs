//! The shapes that were found, for a person.

use itertools::Itertools;

use super::{
    facts::Equation,
    fixpoint::{Analysis, State, Station},
    heap::{Life, Value},
};
use crate::{
    evidence::proof::Lemma,
    spec::{Layout, c_name},
};

/// Of one place.
const MAX_SHOWN: usize = 8;

/// One for shared memory, and one for each loop.
pub fn lemmas(analysis: &Analysis) -> Vec<Lemma> {
    let spec = &analysis.model.spec;
    let whereabouts = |place: &Station| match place {
        Station::Shared => Some("wherever another thread or call may come in".to_string()),
        Station::Owning(it) | Station::Parked(it) => {
            let (code, is_loop) =
                (&spec.functions[it.function], analysis.sharing.flows[it.function].loop_heads.contains(it.step));
            is_loop.then(|| format!("at the loop at {}, in `{}`", code.steps[it.step].source, c_name(&code.name)))
        }
    };
    let states = analysis.states.iter().filter_map(|((place, _), state)| Some((whereabouts(place)?, state)));
    let states = states.collect_vec();
    let lemma = |holds: &String| {
        let own = states
            .iter()
            .filter(|(it, _)| it == holds)
            .map(|(_, it)| format!("({})", describe(&spec.layout, it)))
            .unique()
            .collect_vec();
        let more = own.len().checked_sub(MAX_SHOWN).filter(|&it| it > 0).map(|it| format!("one of {it} more shapes"));
        let ghosts = vec![
            "`n1`, `n2` and so on are blocks, and each `s` is a segment of a list, of `|s|` nodes, at least one".into(),
        ];
        Lemma {
            name: None,
            claim: own.into_iter().take(MAX_SHOWN).chain(more).join(" || "),
            holds: holds.clone(),
            ghosts,
        }
    };
    states.iter().map(|(holds, _)| holds).unique().map(lemma).collect()
}

fn describe(layout: &Layout, State { heap, facts, reading }: &State) -> String {
    let variables = heap.variables();
    let object = |index: usize| match (&heap.0[index].form.name, &heap.0[index].summary) {
        (Some(name), _) => c_name(name).to_string(),
        (_, summary) => format!(
            "{}{}",
            if summary.is_some() {
                "s"
            } else if heap.0[index].is_per_node {
                "each_n"
            } else {
                "n"
            },
            index + 1 - variables
        ),
    };
    let cell = |index: usize, cell: usize| {
        object(index) + &layout.path_to(&heap.0[index].form.ty, heap.0[index].form.cells[cell].offset)
    };
    let mut parts = Vec::new();
    for (index, it) in heap.0.iter().enumerate() {
        parts.extend((it.life == Life::Freed).then(|| format!("freed({})", object(index))));
        for (position, value) in it.values.iter().enumerate().filter(|(at, _)| it.form.cells[*at].ty.is_pointer()) {
            parts.extend(match value {
                Value::Address(to) => Some(format!("{} == &{}", cell(index, position), object(to.object))),
                Value::Number(number) if number.known() == Some(0) => {
                    Some(format!("{} == NULL", cell(index, position)))
                }
                _ => None,
            });
        }
    }
    let name = |index: usize| {
        let dimension = &reading.dimensions[index];
        dimension.cell.map_or_else(|| format!("|{}|", object(dimension.object)), |it| cell(dimension.object, it))
    };
    let is_fixed =
        |index: usize| facts.equations.iter().any(|it| it.factors.iter().positions(|&it| it != 0).eq([index]));
    parts.extend(facts.equations.iter().map(|it| equation(it, &name)));
    for (index, [low, high]) in facts.bounds.iter().enumerate().filter(|(index, _)| !is_fixed(*index)) {
        let (least, most) = reading.dimensions[index].number.range();
        parts.extend(low.filter(|&it| it > least).map(|it| format!("{} >= {it}", name(index))));
        parts.extend(high.filter(|&it| it < most).map(|it| format!("{} <= {it}", name(index))));
    }
    let orders = facts.orders.iter().filter(|&&(a, b)| !is_fixed(a) && !is_fixed(b) && !facts.orders.contains(&(b, a)));
    parts.extend(orders.map(|&(a, b)| format!("{} <= {}", name(a), name(b))));
    parts.extend((!facts.denied.is_empty()).then(|| "its nodes pass the assertions about them".into()));
    parts.join(" && ")
}

fn equation(Equation { factors, total, .. }: &Equation, name: &dyn Fn(usize) -> String) -> String {
    let sign = factors.iter().find(|&&it| it != 0).map_or(1, |it| it.signum());
    let side = |sign: i128| {
        let terms = factors.iter().positions(|it| it.signum() == sign);
        let terms = terms
            .map(|it| if factors[it].abs() == 1 { name(it) } else { format!("{} * {}", factors[it].abs(), name(it)) });
        terms.chain((total.signum() == -sign).then(|| total.abs().to_string())).pad_using(1, |_| "0".into()).join(" + ")
    };
    format!("{} == {}", side(sign), side(-sign))
}
