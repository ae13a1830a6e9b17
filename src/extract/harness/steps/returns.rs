//! The client's own steps after a function's last, in which it takes back its memory and keeps what it was given.

use super::{Installer, Value};
use crate::{
    extract::harness::{
        Argument, Making, Object, Passed, Provenance,
        edit::{non_null, null},
        errno,
        script::ONWARD,
    },
    spec::{BinaryOp, Case, Effect, EffectKind, Exit, Expr, Lifetime, Place, Role, Type, UnaryOp, fold},
};

impl Installer<'_> {
    pub(super) fn close_each_return(&mut self) {
        for step in self.function.steps.keys() {
            for case in 0..self.function.steps[step].cases.len() {
                let Case { exit: Exit::Return, source, .. } = &self.function.steps[step].cases[case] else { continue };
                self.script.source = source.clone();
                self.take_back_memory();
                self.object.into_iter().for_each(|object| self.keep_or_drop(object));
                self.keep_pointers();
                self.counters.iter().for_each(|counter| self.script.count(counter, BinaryOp::Sub));
                self.function.steps[step].cases[case].exit =
                    match errno::of(self.function).filter(|it| self.is_observed(it)) {
                        Some(place) => errno::settle(self.function, &place, &mut self.script, Exit::Return),
                        None => self.script.finish(self.function, Exit::Return),
                    };
            }
        }
    }

    fn take_back_memory(&mut self) {
        for (block, memory) in self.values.iter().filter_map(|it| Some((&it.pointer, it.argument.memory()?))) {
            if self.keeps_after(memory) {
                let cells = self.cells(block, memory, &memory.after).into_iter();
                self.script.add(None, None, cells.map(|(_, cell, copy)| (copy, cell.read())).collect());
            }
            if memory.lifetime == Lifetime::Heap {
                let (kind, source) = (EffectKind::Free(block.clone(), Lifetime::Heap), self.script.source.clone());
                let is_left = self.script.case(fold::unary(UnaryOp::IsValid, block.clone()), Vec::new(), ONWARD);
                self.script.add(None, Some(Case { effects: vec![Effect { kind, source }], ..is_left }), Vec::new());
            }
        }
    }

    /// Puts in the tables what the client still has, and what it has come by.
    fn keep_pointers(&mut self) {
        let result = self.function.result().map(|it| self.function.local_place(it).read());
        let is_accepted = result.as_ref().map_or(Expr::bool(true), |result| match result.ty() {
            Type::Int(_) => fold::binary(BinaryOp::Ge, result.clone(), null(result.ty())),
            _ => fold::cast(result.clone(), &Type::Bool),
        });
        for (position, table) in self.tables.iter().enumerate().filter(|_| self.function.role != Role::Destructor) {
            let is_of_table = |ty: &Type| ty.is_pointer() && ty.element() == Some(&table.pointee);
            let mut given =
                Vec::from_iter(result.clone().filter(|it| is_of_table(it.ty()) && self.client.making.is_none()));
            for Value { argument, is_null, pointer } in &self.values {
                match &argument.passed {
                    Passed::Kept(it, false) if *it == position => {
                        table.keep(&mut self.script, pointer, fold::not(is_null.clone()))
                    }
                    Passed::Kept(it, true) if *it == position => table.forget(&mut self.script, pointer),
                    Passed::Memory(it)
                        if it.escapes && it.element == table.pointee && table.provenance == Provenance::Lent =>
                    {
                        table.keep(
                            &mut self.script,
                            pointer,
                            fold::and(fold::not(is_null.clone()), is_accepted.clone()),
                        )
                    }
                    Passed::Memory(it) if is_of_table(it.after.ty()) && self.keeps_after(it) => {
                        given.push(it.after.read())
                    }
                    _ => {}
                }
            }
            for pointer in given {
                let is_other = self.is_not_the_object(&pointer);
                match table.provenance {
                    Provenance::HandedOut => table.keep(&mut self.script, &pointer, is_other),
                    Provenance::Lent => table.forget(&mut self.script, &pointer),
                }
            }
        }
    }

    fn is_not_the_object(&self, pointer: &Expr) -> Expr {
        let objects = self.values.iter().filter(|value| value.argument.is_object());
        fold::all(
            objects.map(|it| {
                fold::binary(BinaryOp::Ne, pointer.clone(), fold::cast(it.argument.place.read(), pointer.ty()))
            }),
        )
    }

    /// The clients keep what the initialiser made, and let go of it after the destructor, so that leaks show.
    fn keep_or_drop(&mut self, object: &Object) {
        let is_handle = |it: &&Argument| it.is_object() || it.memory().is_some_and(|memory| memory.holds_object);
        let handle = self.client.arguments.iter().find(is_handle).map(|argument| argument.place.read());
        let (global, result) = (&object.global, self.function.result().map(|it| self.function.local_place(it).read()));
        let made = match self.client.making {
            Some(Making::Returns) => result,
            Some(Making::Stores) => handle.clone().map(|variable| Place::deref(variable).read()),
            Some(Making::Fills) if !object.is_in_place() => handle.clone(),
            _ => None,
        };
        let kept = made.map(|made| (global.clone(), fold::cast(made, global.ty())));
        self.script.add(None, None, Vec::from_iter(kept));
        if let Some(handle) = handle.filter(|_| self.function.role == Role::Destructor) {
            let dropped = match object.is_in_place() {
                true => self.unset(global, Type::is_pointer),
                false => vec![(global.clone(), null(global.ty()))],
            };
            self.script.add(None, Some(self.script.case(fold::not(non_null(handle)), Vec::new(), ONWARD)), dropped);
        }
    }
}
