//! The blocks of one state, and the pointers between them, as a picture.

use indexmap::IndexSet;
use itertools::Itertools;

use super::names::Names;
use crate::{
    evidence::picture::{Edge, Node, Picture},
    spec::{
        Lifetime, LocalKind,
        arithmetic::pointer,
        c_name,
        interpret::{Machine, Object, Value},
    },
};

const MAX_OBJECTS: usize = 24;
const MAX_FIELDS: usize = 4;

pub fn picture(machine: &Machine) -> Picture {
    let (spec, names) = (machine.spec, Names::new(machine.spec));
    let target =
        |value: &Value| pointer::split((*value)?).map(|(object, _)| object).filter(|&it| it < machine.objects.len());
    let frames = machine.threads.values().flat_map(|it| &it.frames);
    let locals = frames.flat_map(|frame| spec.functions[frame.function].locals.values().zip(&frame.locals));
    let locals = locals.filter(|(local, _)| local.kind.is_passed() || local.kind == LocalKind::Variable);
    let points = |object: &Object| object.values.iter().any(|it| target(it).is_some());
    let locals = locals.filter(|(_, it)| points(it)).take(MAX_OBJECTS).collect_vec();

    // What is live but out of reach is drawn too, since it may be the leak.
    let mut shown: IndexSet<_> = (0..spec.globals.len()).filter(|&it| points(&machine.objects[it])).collect();
    shown.extend(locals.iter().flat_map(|(_, it)| &it.values).filter_map(target));
    shown.extend(machine.objects.iter().positions(|it| it.live && it.lifetime == Some(Lifetime::Heap)));
    let onward = shown
        .iter()
        .map(|&it| &machine.objects[it])
        .filter(|it| it.live)
        .flat_map(|it| &it.values)
        .filter_map(target)
        .collect_vec();
    shown.extend(onward);
    let partial = shown.len() > MAX_OBJECTS;
    shown.truncate(MAX_OBJECTS);

    let title = |&it: &usize| names.part(machine, it, None);
    let objects = shown
        .iter()
        .map(|it| (title(it), &machine.objects[*it]))
        .chain(locals.iter().map(|(local, it)| (c_name(&local.name).into(), *it)));
    let (mut nodes, mut edges) = (Vec::new(), Vec::new());
    for (from, (title, object)) in objects.enumerate() {
        let mut lines = vec![if object.live { title } else { format!("{title}, freed") }];
        for (cell, value) in
            object.cells.iter().zip(&object.values).filter(|(cell, _)| object.live && !cell.ty.is_sync())
        {
            let way = spec.layout.path_to(&object.ty, cell.offset);
            let field =
                way.strip_prefix("[0].").filter(|_| object.lifetime.is_some()).unwrap_or(way.trim_start_matches('.'));
            match target(value).and_then(|it| shown.get_index_of(&it)) {
                Some(to) => edges.push(Edge {
                    from,
                    to,
                    labels: Vec::from_iter((!field.is_empty()).then(|| field.into())),
                    in_cycle: false,
                }),
                None if lines.len() <= MAX_FIELDS => {
                    lines.push(format!("{field} = {}", names.value(machine, &cell.ty, *value)))
                }
                None => {}
            }
        }
        nodes.push(Node::Box(lines));
    }
    Picture { nodes, edges, partial }
}
