//! The state as the harness saves, overwrites and compares it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::expr::{Printer, scalar_type};
use crate::{
    down::{
        Target, obstacles,
        state::{Leaf, Part, Way, has_c_name, is_in_stand_in, leaves, suffix},
        text::{integer_type, literal},
    },
    spec::{Expr, Place, Type},
};

/// With no more parts than this, it costs little to follow them all in every check.
const FEW_PARTS: usize = 24;

#[derive(Serialize)]
pub struct PartView {
    global: u32,
    name: String,
    /// As the C names it.
    place: String,
    /// As messages name it.
    label: String,
    /// Of a scalar. An array has none.
    ty: Option<String>,
    /// "fixed" if the spec never writes it, "aside" if this file's functions never touch it, else "followed".
    kind: &'static str,
    /// What follows the `=` in a definition that has the spec's initial value, if C can say it.
    initial: Option<String>,
    leaves: Vec<LeafView>,
    /// The addresses of the mutexes that guard it.
    guards: Vec<String>,
    written_concurrently: bool,
    written_by_clients: bool,
    read_unprotected: bool,
}

#[derive(Serialize)]
struct LeafView {
    /// From the part to a cell, with the indexes `bimap_i0`, `bimap_i1` and so on.
    suffix: String,
    /// What each of those indexes is less than.
    lengths: Vec<u64>,
    /// "bool", "pointer", or an integer type of C.
    ty: Option<&'static str>,
}

pub fn views(printer: &Printer, touched: &BTreeSet<usize>) -> Vec<PartView> {
    let outline = printer.names.outline;
    let (spec, parts) = (outline.spec, &outline.state.parts);
    let mut initial = vec![Vec::new(); parts.len()];
    for (place, value) in spec.globals.values().flat_map(|global| &global.initial) {
        if let Some(part) = outline.state.part_of(place).filter(|_| !place.ty().is_sync() && !is_in_stand_in(place)) {
            initial[part].push((place, value));
        }
    }
    let view = |(number, part): (usize, &Part)| {
        let global = &spec.globals[part.global];
        let guards = global.guarded_by.iter().filter(|mutex| {
            mutex.is_fixed() && mutex.global().is_some_and(|it| has_c_name(&spec.globals[it])) && !is_in_stand_in(mutex)
        });
        let is_unknown = |value: &Expr| {
            value.any(&obstacles::may_be_function) || obstacles::in_condition(Target::Cbmc, spec, value).is_some()
        };
        let is_known = !initial[number].iter().any(|(_, value)| is_unknown(value));
        PartView {
            global: part.global.as_u32(),
            name: part.name.clone(),
            place: printer.place(&part.place).to_string(),
            label: literal(&format!("{}{}", global.name, suffix(&part.place.path, |_| String::new()))),
            ty: part.place.ty().is_scalar().then(|| scalar_type(part.place.ty())),
            kind: match (part.is_written, parts.len() <= FEW_PARTS || touched.contains(&number)) {
                (false, _) => "fixed",
                (true, false) => "aside",
                (true, true) => "followed",
            },
            initial: is_known.then(|| initialiser(printer, part, &initial[number])),
            leaves: leaves(&spec.layout, part.place.ty()).iter().map(leaf_view).collect(),
            guards: guards.map(|mutex| printer.address(mutex).to_string()).collect(),
            written_concurrently: part.is_written_concurrently,
            written_by_clients: part.is_written_by_clients,
            read_unprotected: part.is_read_unprotected,
        }
    };
    parts.iter().enumerate().map(view).collect()
}

fn initialiser(printer: &Printer, part: &Part, cells: &[(&Place, &Expr)]) -> String {
    let designated = |(place, value): &(&Place, &Expr)| {
        let designator = suffix(&place.path[part.place.path.len()..], |index| printer.text(index));
        format!("{designator} = {}", printer.text(value))
    };
    match (part.place.ty().is_scalar(), cells.last()) {
        (true, Some((_, value))) => printer.code(value).bracketed(),
        (true, None) => "0".into(),
        (false, Some(_)) => format!("{{ {} }}", cells.iter().map(designated).collect::<Vec<_>>().join(", ")),
        (false, None) => "{ 0 }".into(),
    }
}

fn leaf_view(leaf: &Leaf) -> LeafView {
    let ty = match leaf.ty {
        Type::Int(int) => integer_type(int),
        Type::Bool => Some("bool"),
        _ => Some("pointer"),
    };
    let mut view = LeafView { suffix: String::new(), lengths: Vec::new(), ty };
    for way in &leaf.path {
        match way {
            Way::Field(name) => view.suffix += &format!(".{name}"),
            Way::Element(length) => {
                view.suffix += &format!("[bimap_i{}]", view.lengths.len());
                view.lengths.push(*length);
            }
        }
    }
    view
}
