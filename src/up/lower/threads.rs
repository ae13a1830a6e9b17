//! Starting and joining threads.

use super::{Lowering, Result, assignments::result_cells, objects::Column};
use crate::{
    spec::{BinaryOp, Expr, FunctionId, Place, StepId},
    up::{
        control::*,
        term::{Range, Term},
    },
};

impl Lowering<'_> {
    pub(super) fn spawn(&mut self, function: FunctionId, arguments: &[Expr], into: &Place) -> Result<()> {
        let pool = self.bounds.pool as i128;
        self.block.stop_if(&SPAWNED.read().equals(pool), OUT_OF_RANGE);
        self.block.set(SPAWNED.slot(), SPAWNED.read().plus(1));
        let handle = SPAWNED.slot().read(Range::new(1, pool));
        let child = self.thread_of(&handle);
        self.order_after(&self.me.clone(), &child);
        self.start_call(function, arguments, child)?;
        self.store_all(std::slice::from_ref(into), vec![(handle, 1.into())])?;
        let is_first = Term::truth(self.spec.main().is_some()).and(PHASE.read().equals(STARTING));
        self.when(&is_first, Self::start_running)
    }

    /// Puts that thread at the function's entry.
    pub(super) fn start_call(&mut self, function: FunctionId, arguments: &[Expr], thread: Term) -> Result<()> {
        let (cells, mut values) = (self.spec.functions[function].parameter_cells(&self.spec.layout), Vec::new());
        for (cell, argument) in cells.iter().zip(arguments) {
            values.push(self.value_for(function, cell, argument)?);
        }
        let caller = (std::mem::replace(&mut self.function, function), std::mem::replace(&mut self.me, thread));
        self.store_all(&cells, values)?;
        self.arrive(StepId::ENTRY)?;
        (self.function, self.me) = caller;
        Ok(())
    }

    fn exit_values(&self) -> Range {
        self.bounds.numbers.join(self.aiming.space.pointers())
    }

    pub(super) fn leave_exit_value(&mut self) -> Result<()> {
        let Some(result) = result_cells(self.spec, self.function).into_iter().next() else { return Ok(()) };
        let value = self.integer(&result.read())?;
        let value = self.block.confined(&value, self.exit_values());
        self.block.set(EXIT_VALUE.slot_of(&self.me), value);
        if self.contents.may_be_unset(&Column::EXIT_VALUES) {
            let is_set = self.is_set(&result.read())?;
            self.block.set(EXIT_VALUE_SET.slot_of(&self.me), is_set);
        }
        Ok(())
    }

    pub(super) fn join(&mut self, handle: &Expr, into: Option<&Place>) -> Result<()> {
        let handle = self.handle(handle)?;
        let (is_started, thread) = self.started(&handle);
        self.misuse_if(&is_started.not().or(JOINED.read_of(&thread).equals(1)));
        self.block.set(JOINED.slot_of(&thread), 1);
        self.order_after(&thread, &self.me.clone());
        let mut value = EXIT_VALUE.slot_of(&thread).read(self.exit_values());
        if self.aiming.content(&Column::EXIT_VALUES).has_blocks() {
            value = self.block.saved(&value);
            self.forget(&Column::EXIT_VALUES, &value);
            self.block.set(EXIT_VALUE.slot_of(&thread), 0);
        }
        let Some(into) = into else { return Ok(()) };
        let is_tracked = self.contents.may_be_unset(&Column::EXIT_VALUES);
        let is_set = if is_tracked { EXIT_VALUE_SET.slot_of(&thread).read(Range::FLAG) } else { 1.into() };
        self.store_all(std::slice::from_ref(into), vec![(value, is_set)])
    }

    pub(super) fn handle(&mut self, handle: &Expr) -> Result<Term> {
        let handle = self.integer(handle)?;
        Ok(self.block.confined(&handle, Range::WORD))
    }

    pub(super) fn is_running(&self, handle: &Term) -> Term {
        let (is_started, thread) = self.started(handle);
        is_started.and(is_idle(&thread).not())
    }

    /// Whether the handle is that of a thread that was started, and if so, the thread's number.
    fn started(&self, handle: &Term) -> (Term, Term) {
        let is_started = match self.bounds.pool {
            0 => Term::truth(false),
            _ => handle.compare(BinaryOp::Gt, 0).and(handle.compare(BinaryOp::Le, SPAWNED.read())),
        };
        (is_started, self.thread_of(&handle.within(Range::new(1, self.bounds.pool as i128))))
    }

    fn thread_of(&self, handle: &Term) -> Term {
        handle.plus(self.bounds.clients as i128 - 1)
    }
}
