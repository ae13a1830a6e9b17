//! Which loop of the unreduced spec each loop of the spec came from.
//!
//! The passes renumber steps and locals, and drop some of both. They keep each loop's head and its line, and the
//! name of each local, which no other in its function has.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::{
    analysis::flow::Flow,
    spec::{Function, Place, Root, Source, StepId},
};

pub struct Shape {
    pub head: StepId,
    pub source: Source,
    /// The steps that lead back to the head.
    pub body: Vec<StepId>,
    depth: usize,
    /// The locals' names and the globals' numbers.
    stored: BTreeSet<String>,
}

impl Shape {
    /// In the order of their steps. One that can be entered in the middle is left out.
    pub fn all_in(function: &Function) -> Vec<Self> {
        let flow = Flow::new(function);
        let heads = flow.order.iter().filter(|&&step| flow.loop_heads.contains(step));
        let bodies = heads.filter_map(|&head| Some((head, flow.loop_body(head)?))).collect_vec();
        let name = |place: &Place| match place.root {
            Root::Local(local) => Some(function.locals[local].name.to_string()),
            Root::Global(global) => Some(global.as_u32().to_string()),
            Root::Deref(_) => None,
        };
        let shapes = bodies.iter().map(|(head, body)| Self {
            head: *head,
            source: function.steps[*head].source.clone(),
            body: body.clone(),
            depth: bodies.iter().filter(|(_, other)| other.contains(head)).count(),
            stored: stores(function, body).filter_map(name).collect(),
        });
        shapes.collect()
    }
}

/// What the steps store in on the way from one of them to another.
pub fn stores<'f>(function: &'f Function, body: &'f [StepId]) -> impl Iterator<Item = &'f Place> {
    body.iter().map(|&step| &function.steps[step]).flat_map(move |step| {
        let inside = step.cases.iter().filter(move |case| case.next().is_some_and(|next| body.contains(&next)));
        let updates = inside.flat_map(|case| &case.updates).map(|update| &update.place);
        updates.chain(step.operation.iter().filter_map(|operation| operation.target()))
    })
}

/// For each shape, the first original on its line that is left and that is most like it.
pub fn pair<'o>(shapes: &[Shape], originals: &'o [Shape]) -> Vec<Option<&'o Shape>> {
    let mut left = originals.iter().into_group_map_by(|it| &it.source);
    let twin = |shape: &Shape| {
        let candidates = left.get_mut(&shape.source)?;
        let unlikeness = |it: &&Shape| (shape.stored.difference(&it.stored).count(), it.depth.abs_diff(shape.depth));
        Some(candidates.remove(candidates.iter().position_min_by_key(unlikeness)?))
    };
    shapes.iter().map(twin).collect()
}
