//! A step's operation and a case's effects, as the harness logs them.

use itertools::Itertools;
use serde::Serialize;

use super::{
    expr::any_value,
    steps::{CaseView, Target, Translator, spec_name},
    stubs,
};
use crate::{
    down::{
        client::{self, Provision},
        heap,
        state::{is_hidden, is_in_stand_in},
        text::identifier,
    },
    spec::{
        BinaryOp, Choice, Effect, EffectKind, Exit, Expr, ExprKind, Function, Lifetime, Name, Operation, Place, Role,
        Step, StepId, Type, fold,
    },
};

#[derive(Serialize, Default)]
pub struct OperationView {
    kind: &'static str,
    /// Follows `BIMAP_` in the log.
    logged: &'static str,
    site: usize,
    inner: bool,
    /// A mutex, a function or a thread.
    object: String,
    arguments: Vec<String>,
    /// What goes into the target, where that is any value.
    any: String,
    /// The bits that an outside function's result may have.
    mask: Option<String>,
    /// The process ends right after it. CBMC does not know which outside functions never return.
    is_last: bool,
    into: Option<Target>,
    /// Each cell of what the client chooses, with its value.
    choices: Vec<(Target, String)>,
    allocation: Option<AllocationView>,
}

#[derive(Serialize)]
struct AllocationView {
    /// Of the cut where there is no room for it.
    site: usize,
    /// "c", "client" or "scope".
    maker: &'static str,
    /// The blocks to choose from: each one's number and name.
    blocks: Vec<(usize, String)>,
    /// What the block held for an earlier call does not matter.
    is_reused: bool,
    count: String,
    element_size: u64,
    zeroed: bool,
    /// Statements that put the client's content in it.
    fills: Vec<String>,
}

#[derive(Serialize)]
pub struct EffectView {
    kind: &'static str,
    site: usize,
    objects: Vec<String>,
}

impl Translator<'_> {
    pub(super) fn operation(&mut self, id: StepId, operation: &Operation) -> OperationView {
        let (printer, outline, step) = (self.printer, self.printer.names.outline, &self.function.steps[id]);
        let named = |place: &Place| (printer.address(place).to_string(), outline.shown(self.function, place));
        let (mutex, shown) = operation.mutex().map(named).unwrap_or_default();
        let (kind, logged, object, words) = match operation {
            Operation::Acquire(_) => ("lock", "LOCK", mutex, format!("locks `{shown}`")),
            Operation::AcquireShared(_) => ("lock", "READ_LOCK", mutex, format!("locks `{shown}` for reading")),
            Operation::TryAcquire { shared, .. } => {
                ("try", if *shared { "READ_TRY" } else { "TRY" }, mutex, format!("tries to lock `{shown}`"))
            }
            Operation::Await(condition) => {
                let (object, shown) = awaited(condition).as_ref().map(named).unwrap_or(("0".into(), String::new()));
                ("await", "AWAIT", object, format!("waits on `{shown}`"))
            }
            Operation::Choose { choice: Choice::Outside(name), .. } => {
                ("choice", "OUTSIDE", identifier(name), format!("calls `{name}`"))
            }
            Operation::Choose { choice: Choice::Failure(name), .. } => {
                ("choice", stubs::failure_of(name).unwrap_or_default(), "0".into(), format!("calls `{name}`"))
            }
            Operation::Choose { choice: Choice::Argument(_), .. } => ("argument", "", String::new(), String::new()),
            Operation::Spawn { function, .. } => {
                let name = &outline.spec.functions[*function].name;
                ("spawn", "SPAWN", outline.name_of(*function), format!("starts `{name}` with the spec's argument"))
            }
            Operation::Join { thread, .. } => {
                ("join", "JOIN", printer.text(thread), format!("joins `{}`", printer.text(thread)))
            }
            Operation::Call { function, .. } => ("call", "", spec_name(printer.names, *function), String::new()),
            Operation::Allocate { element, .. } => {
                let size = outline.spec.layout.size_of(element);
                ("allocate", "ALLOCATE", String::new(), format!("allocates a block, with {size} bytes an element"))
            }
            Operation::Choose { .. } => ("order", "", String::new(), String::new()),
        };
        let arguments = match operation {
            Operation::Spawn { arguments, .. } | Operation::Call { arguments, .. } => arguments.as_slice(),
            Operation::Await(condition) => std::slice::from_ref(condition),
            _ => &[],
        };
        let target = operation.target();
        let any = match (target, printer.memory) {
            (Some(into), Some(memory)) if kind == "join" && into.ty().is_pointer() => {
                memory.any_argument(&printer, self.id, into)
            }
            (Some(into), _) if kind != "join" && into.ty().is_scalar() => any_value(into.ty()).to_string(),
            _ => any_value(&Type::Void.pointer_to()).to_string(),
        };
        let chosen = target.filter(|_| kind == "argument").map_or(Vec::new(), |into| self.data_cells(into));
        OperationView {
            kind,
            logged,
            site: self.site(&step.source, words),
            inner: step.inner,
            object,
            arguments: arguments.iter().map(|argument| printer.text(argument)).collect(),
            any,
            mask: target.and_then(|into| range_mask(self.function, into)).map(|mask| printer.text(mask)),
            is_last: outside_call(step).is_some() && ends_process(self.function, step),
            into: target.filter(|_| kind != "argument").map(|into| self.target(into)),
            choices: chosen.iter().map(|cell| (self.target(cell), any_value(cell.ty()).to_string())).collect(),
            allocation: self.allocation(id, operation),
        }
    }

    fn data_cells(&self, whole: &Place) -> Vec<Place> {
        let mut cells = whole.scalars(&self.printer.names.outline.spec.layout);
        cells.retain(|cell| !cell.ty().is_sync() && !is_hidden(cell));
        cells
    }

    fn allocation(&mut self, id: StepId, operation: &Operation) -> Option<AllocationView> {
        let Operation::Allocate { element, count, zeroed, lifetime, into } = operation else { return None };
        let (printer, memory) = (self.printer, self.printer.memory?);
        let blocks = memory.made_by(self.id, id).into_iter().map(|it| (it, memory.name(&printer, it))).collect_vec();
        let is_clients = *lifetime == Lifetime::Caller || client::opening(self.function).contains(&id);
        Some(AllocationView {
            site: self
                .site(&self.function.steps[id].source, "this block is larger, or one more, than the heap has room for"),
            maker: match lifetime {
                _ if is_clients => "client",
                Lifetime::Stack => "scope",
                _ => "c",
            },
            is_reused: *lifetime == Lifetime::Caller && blocks.len() == 1,
            blocks,
            count: printer.code(count).bracketed(),
            element_size: printer.names.outline.spec.layout.size_of(element),
            zeroed: *zeroed && !is_clients,
            fills: if is_clients { self.fills(id, into, count) } else { Vec::new() },
        })
    }

    /// The spec stores the client's content in later steps, which may have been merged with the function's own.
    fn fills(&self, id: StepId, block: &Place, count: &Expr) -> Vec<String> {
        let (printer, spec) = (self.printer, self.printer.names.outline.spec);
        let nth = |position: usize| {
            Place::deref(fold::binary(BinaryOp::Add, block.read(), Expr::constant(position as i128, Type::I64)))
        };
        let provision = Provision::of(self.function, id);
        let content = provision.content.map_or(Vec::new(), |content| self.data_cells(content));
        let length = count.as_const().map_or(heap::ELEMENTS as usize, |_| content.len());
        let cells = (0..length).flat_map(|position| self.data_cells(&nth(position)));
        let copied = cells.zip(&content).zip(1..).filter(|((cell, _), _)| !cell.ty().is_pointer());
        let copied = copied.map(|((cell, chosen), length)| {
            let is_end = fold::binary(BinaryOp::Le, count.clone(), Expr::constant(length, count.ty().clone()));
            let is_end = fold::and(Expr::bool(provision.is_string), is_end);
            (cell, fold::select(is_end, Expr::constant(0, chosen.ty().clone()), chosen.read()))
        });
        let handles = spec.globals.iter().filter(|(_, it)| client::is_handle(it) && it.ty == *nth(0).ty());
        let handles = handles.filter(|_| self.function.role != Role::Initialiser);
        let stores = copied.chain(handles.map(|(id, _)| (nth(0), spec.global_place(id).read())));
        stores.map(|(cell, value)| format!("{} = {}", printer.place(&cell), printer.text(&value))).collect()
    }

    pub(super) fn effect(&mut self, effect: &Effect, view: &mut CaseView) -> EffectView {
        let (kind, verb) = match &effect.kind {
            EffectKind::Release(_) => ("UNLOCK", "unlocks"),
            EffectKind::Initialise(_) => ("INIT", "initialises"),
            EffectKind::Destroy(_) => ("DESTROY", "destroys"),
            EffectKind::Sleep { timed: false, .. } => ("WAIT", "waits on"),
            EffectKind::Sleep { timed: true, .. } => ("TIMED_WAIT", "waits with a time limit on"),
            EffectKind::Signal(_) => ("SIGNAL", "signals"),
            EffectKind::Broadcast(_) => ("BROADCAST", "broadcasts"),
            EffectKind::Free(pointer, lifetime) => {
                let objects = vec![view.temporary("void *", self.printer.code(pointer)).to_string()];
                let outline = self.printer.names.outline;
                let shown = pointer.as_read().map(|it| format!("`{}`", outline.shown(self.function, it)));
                let site = self.site(&effect.source, format!("frees {}", shown.as_deref().unwrap_or("a block")));
                return EffectView { kind: if *lifetime == Lifetime::Heap { "FREE" } else { "END" }, site, objects };
            }
        };
        let objects = effect.kind.places().map(|place| match self.printer.address(place) {
            address if place.is_fixed() => address.to_string(),
            address => view.temporary("void *", address).to_string(),
        });
        let objects = objects.collect();
        let shown = effect.kind.places().next().map(|it| self.printer.names.outline.shown(self.function, it));
        EffectView { kind, site: self.site(&effect.source, format!("{verb} `{}`", shown.unwrap_or_default())), objects }
    }
}

/// The semaphore, barrier or once whose cells the condition reads.
fn awaited(condition: &Expr) -> Option<Place> {
    let mut object = condition.reads().into_iter().find(|place| is_in_stand_in(place))?.clone();
    object.path.pop();
    Some(object)
}

fn ends_process(function: &Function, step: &Step) -> bool {
    let after = step.successors().map(|next| &function.steps[next]).filter(|next| next.operation.is_none());
    [step].into_iter().chain(after).any(|step| matches!(&step.cases[..], [only] if only.exit == Exit::EndProcess))
}

/// The function with no body that the step calls, and where its result goes.
pub fn outside_call(step: &Step) -> Option<(&Name, &Place)> {
    match &step.operation {
        Some(Operation::Choose { choice: Choice::Outside(name), into }) => Some((name, into)),
        _ => None,
    }
}

/// A spec keeps a result such as `rand`'s in range by masking what was chosen. The C has no such mask, so its stub
/// must give only values that the mask leaves alone.
fn range_mask<'a>(function: &'a Function, chosen: &Place) -> Option<&'a Expr> {
    let mut found = None;
    let mut note = |expr: &'a Expr| {
        if let ExprKind::Binary(BinaryOp::BitAnd, value, mask) = expr.kind()
            && value.as_read() == Some(chosen)
            && mask.as_const().is_some_and(|mask| mask > 0 && mask.count_ones() >= 31)
        {
            found = Some(mask);
        }
    };
    let is_outside = function.steps.values().filter_map(outside_call).any(|(_, into)| into == chosen);
    function.steps.values().flat_map(Step::expressions).filter(|_| is_outside).for_each(|expr| expr.walk(&mut note));
    found
}
