//! Automatic variables: where each one lives, and what happens as blocks are entered and left.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{Lowered, Lowering, Unsupported, ambient::Rest, arithmetic::compare, value::Value};
use crate::{
    c::{
        Oddity,
        ctype::CType,
        loops::{Loop, Variable},
        tree::{BlockId, LabelId, Storage, Term, VariableId},
    },
    spec::{
        BinaryOp, BuiltIn, EffectKind, Exit, Expr, ExprKind, Lifetime, LocalKind, Operation, Place, StepId, Type,
        UnaryOp, fold,
    },
};

/// One call: the function itself, or one that is inlined in it.
#[derive(Default)]
pub struct Frame {
    bindings: HashMap<VariableId, Binding>,
    labels: HashMap<LabelId, StepId>,
    /// How many terms had been deferred in its block when each label was met.
    placed: HashMap<LabelId, usize>,
    /// Outermost first.
    scopes: Vec<Scope>,
    /// Where an inlined call goes on after `return`.
    pub exit: Option<StepId>,
    /// Where `return` stores its value, unless that is not used.
    pub result: Option<Place>,
    /// What the caller uses the `void *` that it returns as.
    pub wanted: Option<CType>,
    pub rest: Option<Rest>,
    /// It is the function itself, whose body is an atomic section.
    pub is_atomic: bool,
    /// The pointers to the blocks that `alloca` has made.
    blocks: Vec<Place>,
    /// Some way out of it has been lowered.
    has_ended: bool,
}

impl Frame {
    pub fn returning(exit: StepId, result: Option<Place>) -> Self {
        Self { exit: Some(exit), result, ..Self::default() }
    }

    pub fn bind(&mut self, variable: VariableId, place: Place) {
        self.bindings.insert(variable, Binding::Place(place));
    }

    pub fn place_of(&self, variable: VariableId) -> Option<Lowered<Place>> {
        Some(match self.bindings.get(&variable)? {
            Binding::Place(place) => Ok(place.clone()),
            Binding::Forwarded(Value::Opaque(why)) => Err(why.clone()),
            Binding::Forwarded(_) => Err(Unsupported::because("this use of a variable")),
        })
    }
}

struct Scope {
    block: BlockId,
    /// Temporaries that hold pointers. They are unset when done with, so that they hide no leak.
    pointers: Vec<Place>,
    deferred: Vec<Arc<Term>>,
}

#[derive(Clone)]
enum Binding {
    Place(Place),
    /// A pointer that is never assigned again, and stands for its value.
    Forwarded(Value),
}

impl Lowering<'_, '_> {
    pub(super) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("statements and automatic variables are inside a function")
    }

    pub(super) fn variable_place(&mut self, id: VariableId) -> Lowered<Place> {
        match (&self.tree.variables[id].storage, self.frames.last()) {
            (Storage::Automatic, Some(frame)) => frame.place_of(id).unwrap_or_else(|| self.new_variable(id)),
            (Storage::ThreadLocal(_), Some(_)) => self.thread_local(id),
            _ => self.module.static_place(id),
        }
    }

    /// The value that a variable stands for, if it has no place.
    pub(super) fn forwarded(&self, variable: VariableId) -> Option<Value> {
        match self.frames.last()?.bindings.get(&variable)? {
            Binding::Forwarded(value) => Some(value.clone()),
            Binding::Place(_) => None,
        }
    }

    pub(super) fn forward(&mut self, variable: VariableId, value: Value) {
        self.frame().bindings.insert(variable, Binding::Forwarded(value));
    }

    /// Lets a variable that never changes be this local.
    pub(super) fn bind(&mut self, variable: VariableId, place: Place) {
        self.frame().bind(variable, place);
    }

    pub(super) fn new_variable(&mut self, id: VariableId) -> Lowered<Place> {
        let variable = &self.tree.variables[id];
        let (name, ty) = (variable.name.as_deref().unwrap_or("tmp"), self.module.types.object(&variable.ty)?);
        let place = if self.needs_box(id) {
            let (local, pointer) = self.local(name, ty.pointer_to(), LocalKind::Temporary);
            self.boxes.insert(local);
            self.stable.insert(local);
            Place::deref(pointer.read())
        } else {
            let kind = if variable.name.is_some() { LocalKind::Variable } else { LocalKind::Temporary };
            let (local, place) = self.local(name, ty, kind);
            self.owners.insert(local, id);
            self.stable.extend(self.facts.is_fixed(self.tree, id).then_some(local));
            let is_plain = variable.ty.is_scalar() && !self.facts.address_taken.contains(&id);
            self.always_set.extend((is_plain && variable.is_initialised).then_some(local));
            place
        };
        self.bind(id, place.clone());
        Ok(place)
    }

    fn needs_box(&mut self, variable: VariableId) -> bool {
        let ty = self.module.types.lower(&self.tree.variables[variable].ty);
        self.boxed.contains(&variable) || self.module.types.holds(&ty, Type::is_sync)
    }

    /// Gives a variable its first value. Says whether it now stands for that value.
    pub(super) fn initialise(&mut self, variable: VariableId, value: Value) -> Lowered<bool> {
        let is_known = match &value {
            Value::Scalar(expr) => {
                let plain = super::pointer::uncast(expr);
                // A `void *` would lose the type of what it points to.
                let is_untyped = expr.ty().element() == Some(&Type::Void) && plain.ty() != expr.ty();
                is_untyped
                    || (expr.ty().is_pointer() && matches!(plain.kind(), ExprKind::Address(_) | ExprKind::Const(..)))
            }
            other => matches!(other, Value::Opaque(_)),
        };
        if is_known && self.facts.is_fixed(self.tree, variable) {
            let frozen = self.freeze(&value);
            self.forward(variable, frozen);
            return Ok(true);
        }
        let place = self.variable_place(variable)?;
        self.store(&place, value, &|| "a variable".into()).map(|()| false)
    }

    /// Makes a variable unset again, if it may still hold what an earlier round left.
    pub(super) fn reset(&mut self, variable: VariableId) {
        if self.repeats
            && let Ok(place) = self.variable_place(variable)
        {
            let mut cells = self.scalars(&place);
            cells.retain(|cell| !cell.is_shared());
            self.unset(cells);
        }
    }

    pub(super) fn unset(&mut self, cells: Vec<Place>) {
        self.graph.store(cells.into_iter().map(|cell| (cell.clone(), Expr::unset(cell.ty().clone()))));
    }

    /// Runs `inside` in the block, and leaves the block however that ends.
    pub(super) fn in_block<T>(&mut self, block: BlockId, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.start_block(block);
        self.frame().scopes.push(Scope { block, pointers: Vec::new(), deferred: Vec::new() });
        let made = inside(self);
        let depth = self.frame().scopes.len() - 1;
        self.run_deferred(depth, 0);
        self.end_scopes(self.frames.len() - 1, depth);
        self.frame().scopes.pop();
        made
    }

    /// As [`Self::in_block`], with a value that is still good afterwards.
    pub(super) fn value_of_block(
        &mut self,
        block: BlockId,
        inside: impl FnOnce(&mut Self) -> Lowered<Value>,
    ) -> Lowered<Value> {
        let first = self.locals.next_key();
        let (value, copies) = self.in_block(block, |this| {
            let value = inside(this);
            this.graph.settle(value.clone());
            let mark = this.mark();
            (value.map(|value| this.outlive(&value, first)), this.take_pointers(mark))
        });
        copies.iter().for_each(|copy| self.clear_later(copy));
        value
    }

    fn start_block(&mut self, block: BlockId) {
        for &variable in &self.tree.blocks[block].variables {
            if self.needs_box(variable) {
                self.make_box(variable);
            } else if self.tree.variables[variable].is_bypassed {
                self.reset(variable);
            }
        }
    }

    /// Does nothing for a variable that needs none.
    pub(super) fn make_box(&mut self, variable: VariableId) {
        if let Some((pointer, element)) = self.variable_place(variable).ok().as_ref().and_then(box_of) {
            let (count, lifetime) = (Expr::constant(1, Type::U64), Lifetime::Stack);
            let (here, declared) = (self.graph.source.clone(), &self.tree.variables[variable].source);
            self.graph.move_to(if declared.line == 0 { &here } else { declared });
            self.graph.operate(Operation::Allocate { element, count, zeroed: false, lifetime, into: pointer });
            self.graph.move_to(&here);
        }
    }

    /// Makes the elements of a variable-length array.
    pub(super) fn make_array(&mut self, pointer: VariableId, length: VariableId) -> Lowered<()> {
        let (into, count) = (self.variable_place(pointer)?, self.variable_place(length)?.read());
        let element = into.ty().element().cloned().filter(|it| self.module.types.layout.cell_count(it) > 0);
        let element = element.ok_or_else(|| Unsupported::because("a variable-length array of this type"))?;
        self.graph
            .fail_if(compare(BinaryOp::Lt, &count, 0), BuiltIn::Memory, || "an array's length is negative".into());
        self.graph.operate(Operation::Allocate { element, count, zeroed: false, lifetime: Lifetime::Stack, into });
        Ok(())
    }

    /// A block that ends when the current call does. Each place in the C may make only one in a call.
    pub(super) fn make_until_return(&mut self, element: &Type, count: Expr) -> Lowered<Expr> {
        const REPEATED: &str = "`alloca` in a loop";
        if self.repeats && self.frame().has_ended {
            return Err(Unsupported::because(REPEATED));
        }
        let (_, into) = self.local("alloca", element.clone().pointer_to(), LocalKind::Temporary);
        let is_again = fold::and(Expr::bool(self.repeats), fold::unary(UnaryOp::IsSet, into.read()));
        self.graph.unsupported_if(is_again, || REPEATED.into());
        self.frame().blocks.push(into.clone());
        let (block, element) = (into.read(), element.clone());
        self.graph.operate(Operation::Allocate { element, count, zeroed: false, lifetime: Lifetime::Stack, into });
        Ok(block)
    }

    pub(super) fn end_thread_locals(&mut self) {
        self.destroy_specifics();
        let places = self.thread_locals.iter().filter_map(|&variable| self.frames[0].place_of(variable)?.ok());
        for (pointer, _) in places.filter_map(|place| box_of(&place)).collect::<Vec<_>>() {
            self.graph.effect(EffectKind::Free(pointer.read(), Lifetime::Stack));
        }
    }

    pub(super) fn defer(&mut self, term: &Arc<Term>) {
        self.module.types.note(Oddity::Cleanup);
        self.frame().scopes.last_mut().into_iter().for_each(|scope| scope.deferred.push(term.clone()));
    }

    /// Evaluates what was deferred in the scopes from `depth` on, latest first, but for so many of the earliest.
    pub(super) fn run_deferred(&mut self, depth: usize, spared: usize) {
        let deferred: Vec<_> =
            self.frame().scopes.iter().skip(depth).flat_map(|scope| scope.deferred.clone()).collect();
        for term in deferred.iter().skip(spared).rev() {
            let outcome = self.discard(term);
            self.graph.settle(outcome);
        }
    }

    /// Ends the life of what is in a frame's scopes from `depth` on.
    pub(super) fn end_scopes(&mut self, frame: usize, depth: usize) {
        if self.boxes.is_empty() && !self.facts.uses_heap {
            return;
        }
        if depth == 0 {
            self.frames[frame].has_ended = true;
            let blocks = self.frames[frame].blocks.clone();
            blocks.iter().for_each(|it| self.graph.effect(EffectKind::Free(it.read(), Lifetime::Stack)));
            self.unset(blocks);
        }
        let Frame { scopes, bindings, .. } = &self.frames[frame];
        let scopes = &scopes[depth..];
        let variables = scopes.iter().rev().flat_map(|scope| &self.tree.blocks[scope.block].variables);
        let arrays = variables.clone().filter(|&&variable| self.tree.variables[variable].length.is_some());
        let arrays: Vec<_> = arrays.filter_map(|&array| self.frames[frame].place_of(array)?.ok()).collect();
        let mut places: Vec<_> = (variables.filter_map(|variable| match bindings.get(variable)? {
            Binding::Place(place) => Some(place.clone()),
            Binding::Forwarded(_) => None,
        }))
        .collect();
        places.extend(scopes.iter().flat_map(|scope| &scope.pointers).cloned());
        for pointer in places.iter().filter_map(box_of).map(|(pointer, _)| pointer).chain(arrays) {
            self.graph.effect(EffectKind::Free(pointer.read(), Lifetime::Stack));
        }
        // The function's own locals go with its frame.
        if (frame, depth) != (0, 0) {
            self.clear(&places);
        }
    }

    pub(super) fn clear(&mut self, places: &[Place]) {
        if self.facts.uses_heap {
            let is_variable =
                |place: &&Place| place.local().is_some_and(|it| self.locals[it].kind != LocalKind::Parameter);
            let holders =
                places.iter().filter(is_variable).filter(|it| self.module.types.holds(it.ty(), Type::is_pointer));
            self.unset(holders.flat_map(|place| self.scalars(place)).filter(|cell| cell.ty().is_pointer()).collect());
        }
    }

    fn pointers(&mut self) -> Option<&mut Vec<Place>> {
        self.frames.iter_mut().rev().find_map(|frame| frame.scopes.last_mut()).map(|scope| &mut scope.pointers)
    }

    pub(super) fn clear_later(&mut self, temporary: &Place) {
        if self.facts.uses_heap && self.module.types.holds(temporary.ty(), Type::is_pointer) {
            self.pointers().into_iter().for_each(|pointers| pointers.push(temporary.clone()));
        }
    }

    /// Where the temporaries of the next statement start.
    pub(super) fn mark(&mut self) -> usize {
        self.pointers().map_or(0, |pointers| pointers.len())
    }

    pub(super) fn take_pointers(&mut self, mark: usize) -> Vec<Place> {
        self.pointers().map_or(Vec::new(), |pointers| pointers.split_off(mark))
    }

    /// Is done with the temporaries made since the mark.
    pub(super) fn clear_since(&mut self, mark: usize) {
        let pointers = self.take_pointers(mark);
        self.clear(&pointers);
    }

    /// The loop that has just been lowered is all that the innermost block holds.
    pub(super) fn note_loop(&mut self, head: StepId) {
        let Some(frame) = self.frames.last() else { return };
        let Some(declared) = frame.scopes.last().and_then(|scope| self.tree.loops.get(&scope.block)) else { return };
        let variable = |id| match frame.bindings.get(&id) {
            Some(Binding::Place(place)) => Variable::At(place.clone()),
            Some(Binding::Forwarded(Value::Scalar(value))) => Variable::Equals(value.clone()),
            _ => self.module.static_place(id).map_or(Variable::Unused, Variable::At),
        };
        let variables = declared.names.iter().map(|(name, id)| (name.clone(), id.map_or(Variable::Constant, variable)));
        let globals = self.module.globals_before(declared.next_variable);
        self.graph.loops.push(Loop {
            written: declared.written.clone(),
            head,
            variables: variables.collect(),
            globals,
        });
    }

    pub(super) fn label_step(&mut self, label: LabelId) -> StepId {
        let step = self.frame().labels.get(&label).copied().unwrap_or_else(|| self.graph.new_step());
        self.frame().labels.insert(label, step);
        step
    }

    pub(super) fn place_label(&mut self, label: LabelId) -> StepId {
        let deferred = self.frame().scopes.last().map_or(0, |scope| scope.deferred.len());
        self.frame().placed.insert(label, deferred);
        self.label_step(label)
    }

    /// Lets code that holds this label be lowered again.
    pub(super) fn forget_label(&mut self, label: LabelId) {
        self.frame().labels.remove(&label);
        self.frame().placed.remove(&label);
    }

    /// Leaves the blocks that the label is not in, and enters those that it is.
    pub(super) fn jump(&mut self, label: LabelId) {
        let tree = self.tree;
        let open: HashSet<_> = self.frame().scopes.iter().map(|scope| scope.block).collect();
        let (shared, entered): (Vec<_>, Vec<_>) = tree.enclosing(tree.labels[label]).partition(|it| open.contains(it));
        // A jump back within a block also leaves what was declared there since the label.
        match self.frame().placed.get(&label).copied().filter(|_| entered.is_empty()) {
            Some(spared) => self.run_deferred(shared.len().saturating_sub(1), spared),
            None => self.run_deferred(shared.len(), 0),
        }
        self.end_scopes(self.frames.len() - 1, shared.len());
        entered.into_iter().rev().for_each(|block| self.start_block(block));
        let step = self.label_step(label);
        self.graph.leave(Exit::Goto(step));
    }
}

/// The pointer to a variable's box, and the variable's type.
fn box_of(variable: &Place) -> Option<(Place, Type)> {
    Some((variable.operands().next()?.as_read()?.clone(), variable.ty().clone()))
}
