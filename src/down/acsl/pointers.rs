//! The client's memory as a contract can name it: through the function's parameters.

use itertools::Itertools;

use crate::{
    down::client,
    spec::{
        BinaryOp, Choice, Expr, ExprKind, Function, LocalKind, Operation, Place, Role, Root, Spec, Type, UnaryOp,
        c_name, fold,
    },
};

/// The parameter, or else the result, that points to the object that clients share.
pub fn object(spec: &Spec, function: &Function) -> Option<Place> {
    let is_clients = |part: &Expr| match part.kind() {
        ExprKind::Read(place) => place.global().is_some_and(|it| client::is_handle(&spec.globals[it])),
        ExprKind::Address(place) => place.global().is_some_and(|it| client::is_object(&spec.globals[it])),
        _ => false,
    };
    let passed = client::assignments(function).filter(|(_, update)| update.value.any(&is_clients));
    let (_, global) = spec.globals.iter().find(|(_, it)| client::is_handle(it) || client::is_object(it))?;
    let made = function.locals.iter().filter(|(_, local)| {
        function.role == Role::Initialiser
            && client::is_handle(global)
            && matches!(local.kind, LocalKind::Argument(_) | LocalKind::Result)
    });
    let candidates = passed.map(|(_, update)| update.place.clone()).chain(made.map(|(id, _)| function.local_place(id)));
    let ty = if global.ty.is_pointer() { global.ty.clone() } else { global.ty.clone().pointer_to() };
    candidates.filter(|place| *place.ty() == ty).unique().exactly_one().ok()
}

/// The pointer argument of this name.
fn argument(function: &Function, name: &str) -> Option<Place> {
    let mut locals = function.locals.iter();
    let found = locals.find(|(_, it)| matches!(it.kind, LocalKind::Argument(_)) && c_name(&it.name) == name);
    found.map(|(id, _)| function.local_place(id))
}

/// The argument that is this block of the client's, unless it has another type.
pub fn argument_for(function: &Function, block: &Place) -> Option<Place> {
    let mut assigned = client::assignments(function).map(|(_, update)| update);
    assigned.find(|it| it.value.reads().contains(&block) && it.place.ty() == block.ty()).map(|it| it.place.clone())
}

/// The cell of the client's memory that a cell of a copy stands for: `p[1].x` for `p_after[1].x`.
pub fn copied(function: &Function, cell: &Place, ending: &str) -> Option<Place> {
    let name = c_name(&function.locals[cell.local()?].name).strip_suffix(ending)?;
    behind(&argument(function, name)?, cell)
}

/// The same, for a copy of what this pointer leads to.
fn behind(pointer: &Place, cell: &Place) -> Option<Place> {
    let (start, path) = match cell.operands().next() {
        _ if pointer.ty().element() == Some(&cell.root_ty) => (pointer.read(), &cell.path[..]),
        Some(index) if matches!(cell.root_ty, Type::Array(..)) && pointer.ty().element() == cell.root_ty.element() => {
            (fold::binary(BinaryOp::Add, pointer.read(), fold::cast(index.clone(), &Type::I64)), &cell.path[1..])
        }
        _ => return None,
    };
    Some(Place { path: path.to_vec(), ..Place::deref(start) })
}

/// What each cell that one of the client's own operations sets stands for.
pub fn provided(spec: &Spec, function: &Function, operation: &Operation) -> Option<Vec<(Place, Expr)>> {
    match operation {
        Operation::Allocate { into, .. } => Some(vec![(into.clone(), argument_for(function, into)?.read())]),
        Operation::Choose { into, choice: Choice::Argument(name) } => {
            let pointer = argument(function, name)?;
            if client::null_flag(function, &pointer) == Some(into) {
                return Some(vec![(into.clone(), is_null(&pointer))]);
            }
            let is_content = |step| client::Provision::of(function, step).content == Some(into);
            client::opening(function).into_iter().find(|&step| is_content(step))?;
            let cells = into.scalars(&spec.layout).into_iter();
            cells.map(|cell| behind(&pointer, &cell).map(|it| (cell, it.read()))).collect()
        }
        _ => None,
    }
}

fn is_null(pointer: &Place) -> Expr {
    Expr::binary(BinaryOp::Eq, pointer.read(), Expr::constant(0, pointer.ty().clone()))
}

/// An argument that points to a block of the client's.
pub struct Buffer {
    pub pointer: Place,
    pub length: Expr,
    pub may_be_null: bool,
    /// Its last element is 0.
    pub is_string: bool,
}

fn blocks(function: &Function) -> impl Iterator<Item = Buffer> {
    client::opening(function).into_iter().filter_map(|step| {
        let Some(Operation::Allocate { into, count, .. }) = &function.steps[step].operation else { return None };
        let is_string = client::Provision::of(function, step).is_string;
        let pointer = argument_for(function, into).filter(|it| it.ty().element() != Some(&Type::Void))?;
        Some(Buffer { may_be_null: may_be_null(function, &pointer), is_string, pointer, length: count.clone() })
    })
}

/// The blocks that the parameters give the length of, unless that is just one element.
pub fn buffers(function: &Function) -> impl Iterator<Item = Buffer> {
    let is_parameter = |place: &Place| place.local().is_some_and(|it| function.locals[it].kind == LocalKind::Parameter);
    blocks(function)
        .filter(move |it| it.length.as_const() != Some(1) && it.length.reads().into_iter().all(is_parameter))
        .map(|it| {
            // A range that ends before it starts is empty anyway.
            let length = match it.length.kind() {
                ExprKind::Select(test, _, none)
                    if none.as_const() == Some(0)
                        && let ExprKind::Binary(BinaryOp::Gt, length, zero) = test.kind()
                        && zero.as_const() == Some(0) =>
                {
                    length.clone()
                }
                _ => it.length,
            };
            Buffer { length, ..it }
        })
}

pub fn strings(function: &Function) -> impl Iterator<Item = Buffer> {
    blocks(function).filter(|it| it.is_string)
}

pub fn passed_object(spec: &Spec, function: &Function) -> Option<Place> {
    object(spec, function).filter(|it| it.local() != function.result())
}

/// The arguments that point to the shared object and to blocks. No two point into one object.
pub fn given(spec: &Spec, function: &Function) -> impl Iterator<Item = Place> {
    passed_object(spec, function).into_iter().chain(blocks(function).map(|it| it.pointer)).unique()
}

fn may_be_null(function: &Function, pointer: &Place) -> bool {
    client::null_flag(function, pointer).is_some()
}

/// That the shared object, and each block of one element, is valid unless it may be NULL.
pub fn preconditions(spec: &Spec, function: &Function) -> Vec<Expr> {
    let object = passed_object(spec, function).filter(|it| it.ty().element() != Some(&Type::Void));
    let single = blocks(function).filter(|it| it.length.as_const() == Some(1)).map(|it| it.pointer);
    let valid = object.into_iter().chain(single).unique().map(|pointer| {
        let is_valid = Expr::unary(UnaryOp::IsValid, pointer.read());
        if may_be_null(function, &pointer) { Expr::binary(BinaryOp::Or, is_null(&pointer), is_valid) } else { is_valid }
    });
    valid.collect()
}

/// The pointer that a place is reached by, without its arithmetic.
pub fn base(place: &Place) -> Option<&Expr> {
    let Root::Deref(pointer) = &place.root else { return None };
    let mut pointer = pointer;
    while let ExprKind::Binary(BinaryOp::Add, start, _) = pointer.kind() {
        pointer = start;
    }
    Some(pointer)
}
