//! The state as the harness saves, overwrites and compares it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::expr::{Printer, scalar_type};
use crate::{
    down::{
        Target, obstacles,
        state::{Leaf, Part, Way, has_c_name, is_hidden, is_in_stand_in, leaves, suffix},
        text::{integer_type, literal},
    },
    spec::{Expr, Layout, Place, Type},
};

/// With no more parts than this, it costs little to follow them all in every check.
const FEW_PARTS: usize = 24;

#[derive(Serialize, Default)]
pub struct PartView {
    pub global: u32,
    /// The harness's own block, if it is in one.
    pub block: Option<usize>,
    pub name: String,
    /// As the C names it.
    pub place: String,
    /// As messages name it.
    pub label: String,
    /// Of a scalar. An array has none.
    pub ty: Option<String>,
    /// "fixed" if the spec never writes it, "aside" if this file's functions never touch it, else "followed".
    pub kind: &'static str,
    /// What follows the `=` in a definition that has the spec's initial value, if C can say it.
    pub initial: Option<String>,
    pub leaves: Vec<LeafView>,
    /// The addresses of the mutexes that guard it.
    pub guards: Vec<String>,
    /// It has pointers that the clients forget after the destructor.
    pub is_forgotten: bool,
    /// Statements that make pointers of its arbitrary bits.
    pub aiming: Vec<String>,
    /// Statements that give it the spec's initial value, where the C keeps that in another form.
    pub preparing: Vec<String>,
    pub written_concurrently: bool,
    pub written_by_clients: bool,
    pub read_unprotected: bool,
}

#[derive(Serialize)]
pub struct LeafView {
    /// From the part to a cell, with the indexes `bimap_i0`, `bimap_i1` and so on.
    suffix: String,
    /// What each of those indexes is less than.
    pub lengths: Vec<u64>,
    /// "bool", "pointer", or an integer type of C.
    ty: Option<&'static str>,
}

pub fn views(printer: &Printer, touched: &BTreeSet<usize>) -> Vec<PartView> {
    let outline = printer.names.outline;
    let (spec, parts) = (outline.spec, &outline.state.parts);
    let mut initial = vec![Vec::new(); parts.len()];
    for (place, value) in spec.globals.values().flat_map(|global| &global.initial) {
        if let Some(part) = outline.state.part_of(place).filter(|_| !place.ty().is_sync() && !is_hidden(place)) {
            initial[part].push((place, value));
        }
    }
    let view = |(number, part): (usize, &Part)| {
        let global = &spec.globals[part.global];
        let guards = global.guarded_by.iter().filter(|mutex| {
            mutex.is_fixed() && mutex.global().is_some_and(|it| has_c_name(&spec.globals[it])) && !is_hidden(mutex)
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
            kind: match (part.is_written, parts.len() <= FEW_PARTS || touched.contains(&number)) {
                (false, _) => "fixed",
                (true, false) => "aside",
                (true, true) => "followed",
            },
            initial: is_known.then(|| initialiser(printer, part, &initial[number])),
            aiming: (printer.memory)
                .map_or(Vec::new(), |memory| memory.aim(printer, &part.place, |cell| printer.place(cell).to_string())),
            preparing: (initial[number].iter().filter(|(cell, _)| is_in_stand_in(cell)))
                .map(|(cell, value)| format!("{} = {}", printer.place(cell), printer.text(value)))
                .collect(),
            guards: guards.map(|mutex| printer.address(mutex).to_string()).collect(),
            written_concurrently: part.is_written_concurrently,
            written_by_clients: part.is_written_by_clients,
            read_unprotected: part.is_read_unprotected,
            ..followed(&spec.layout, part.place.ty())
        }
    };
    parts.iter().enumerate().map(view).collect()
}

/// What depends on its type alone.
pub fn followed(layout: &Layout, ty: &Type) -> PartView {
    let leaves = leaves(layout, ty).iter().map(leaf_view).collect();
    PartView { ty: ty.is_scalar().then(|| scalar_type(ty)), kind: "followed", leaves, ..PartView::default() }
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
