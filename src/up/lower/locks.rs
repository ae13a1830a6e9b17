//! Mutexes, and starting and joining threads.

use super::{
    Lowering, Result,
    variables::{Aspect, Located},
};
use crate::{
    spec::{BinaryOp, BuiltIn, EffectKind, Expr, FunctionId, Operation, Place, Step, StepId},
    up::{
        control::{self, *},
        term::{Range, Term},
    },
};

impl Lowering<'_> {
    /// Moves the thread to a step. A guard has no statements, so what it needs of them is done here.
    pub(super) fn arrive(&mut self, id: StepId) -> Result<()> {
        let (position, step) = (self.position(self.function, Some(id)), &self.code().steps[id]);
        self.block.set(PC.slot_of(&self.me), position);
        if self.in_guard(|this| this.awaited(step))?.is_none() {
            let awaited = self.awaited(step)?;
            self.block.set(AWAITED.slot_of(&self.me), awaited);
        }
        Ok(())
    }

    /// The position of the step's mutex in its array, or the handle that it joins.
    fn awaited(&mut self, step: &Step) -> Result<Term> {
        match &step.operation {
            Some(Operation::Acquire(mutex)) => Ok(self.locate(mutex)?.offset),
            Some(Operation::Join { thread, .. }) => self.handle(thread),
            _ => Ok(0.into()),
        }
    }

    /// Whether the step has to wait. One that would end the run as out of range does not.
    pub(super) fn is_blocked(&mut self, step: &Step) -> Result<Term> {
        let Some(operation) = step.operation.as_ref().filter(|it| it.may_block()) else {
            return Ok(Term::truth(false));
        };
        let (stops, awaited) = match self.in_guard(|this| this.awaited(step))? {
            Some(lowered) => lowered,
            None if operation.expressions().flat_map(Expr::reads).any(Place::is_shared) => {
                return Err(self.refusal("a mutex or thread that is computed from shared state in this way"));
            }
            None => {
                self.flags.awaits = true;
                (Term::truth(false), AWAITED.read_of(&self.me))
            }
        };
        let is_blocked = match operation.mutex() {
            Some(mutex) => {
                let mutex = Located { offset: awaited, ..self.aside(|this| this.locate(mutex))?.0 };
                let (holder, range) = self.slot(&mutex, Aspect::Value)?;
                holder.read(range).compare(BinaryOp::Gt, FREE).and(holder.read(range).differs(&self.me))
            }
            None => {
                let (is_started, thread) = self.started(&awaited);
                is_started.and(is_idle(&thread).not())
            }
        };
        Ok(stops.not().and(is_blocked))
    }

    /// The guard has ruled out another holder, so a mutex that is not free is misused.
    pub(super) fn acquire(&mut self, mutex: &Place) -> Result<()> {
        let mutex = self.locate(mutex)?;
        let holder = self.load(&mutex, Aspect::Value)?;
        self.misuse_if(&holder.differs(FREE));
        self.take_mutex(&mutex)
    }

    pub(super) fn try_acquire(&mut self, mutex: &Place, into: &Place) -> Result<()> {
        let mutex = self.locate(mutex)?;
        let holder = self.load(&mutex, Aspect::Value)?;
        self.misuse_if(&holder.below(FREE));
        let taken = self.block.select(&holder.equals(FREE), 1, 0);
        let outer = self.block.open(&taken.equals(1));
        self.take_mutex(&mutex)?;
        self.block.close_if(outer, &taken.equals(1));
        self.store_all(std::slice::from_ref(into), vec![(taken, 1.into())])
    }

    fn take_mutex(&mut self, mutex: &Located) -> Result<()> {
        self.pass_mutex(mutex, self.me.clone(), 1)?;
        self.order_after_acquire(mutex)
    }

    fn pass_mutex(&mut self, mutex: &Located, holder: Term, change: i128) -> Result<()> {
        let (slot, _) = self.slot(mutex, Aspect::Value)?;
        self.block.set(slot, holder);
        let is_lent = mutex.place.global().is_some_and(|global| self.lent.contains(&global));
        self.count(if is_lent { LOANS } else { LOCKS }, change);
        Ok(())
    }

    pub(super) fn effect_operand(&mut self, effect: &EffectKind) -> Result<Located> {
        match effect {
            EffectKind::Release(it) | EffectKind::Initialise(it) | EffectKind::Destroy(it) => self.locate(it),
            EffectKind::Free(..) => Err(self.refusal("the heap, or a local whose address is taken")),
            _ => Err(self.refusal("a condition variable")),
        }
    }

    pub(super) fn effect(&mut self, effect: &EffectKind, mutex: &Located) -> Result<()> {
        let (holder, (slot, _)) = (self.load(mutex, Aspect::Value)?, self.slot(mutex, Aspect::Value)?);
        match effect {
            EffectKind::Initialise(_) => {
                self.misuse_if(&holder.compare(BinaryOp::Gt, FREE));
                self.block.set(slot, FREE);
            }
            EffectKind::Destroy(_) => {
                self.misuse_if(&holder.differs(FREE));
                self.block.set(slot, DESTROYED);
            }
            _ => {
                self.misuse_if(&holder.differs(&self.me));
                self.pass_mutex(mutex, FREE.into(), -1)?;
                self.order_after_release(mutex)?;
            }
        }
        Ok(())
    }

    pub(super) fn misuse_if(&mut self, condition: &Term) {
        self.block.stop_if(condition, control::fault(BuiltIn::LockMisuse));
    }

    pub(super) fn spawn(&mut self, function: FunctionId, arguments: &[Expr], into: &Place) -> Result<()> {
        let (pool, cells) =
            (self.bounds.pool as i128, self.spec.functions[function].parameter_cells(&self.spec.layout));
        self.block.stop_if(&SPAWNED.read().equals(pool), OUT_OF_RANGE);
        self.block.set(SPAWNED.slot(), SPAWNED.read().plus(1));
        let handle = SPAWNED.slot().read(Range::new(1, pool));
        let (child, mut values) = (self.thread_of(&handle), Vec::new());
        for (cell, argument) in cells.iter().zip(arguments) {
            let is_set = if self.maybe_unset.includes(function, cell) { self.is_set(argument)? } else { 1.into() };
            values.push((self.integer(argument)?, is_set));
        }
        self.order_after(&self.me.clone(), &child);
        let parent = (std::mem::replace(&mut self.function, function), std::mem::replace(&mut self.me, child));
        self.store_all(&cells, values)?;
        self.arrive(StepId::ENTRY)?;
        (self.function, self.me) = parent;
        self.store_all(std::slice::from_ref(into), vec![(handle, 1.into())])?;
        if self.spec.main().is_some() {
            let is_first = PHASE.read().equals(STARTING);
            let outer = self.block.open(&is_first);
            self.start_running()?;
            self.block.close_if(outer, &is_first);
        }
        Ok(())
    }

    pub(super) fn join(&mut self, handle: &Expr, into: Option<&Place>) -> Result<()> {
        let handle = self.handle(handle)?;
        let (is_started, thread) = self.started(&handle);
        self.misuse_if(&is_started.not().or(JOINED.read_of(&thread).equals(1)));
        self.block.set(JOINED.slot_of(&thread), 1);
        self.order_after(&thread, &self.me.clone());
        let Some(into) = into else { return Ok(()) };
        let value = EXIT_VALUE.slot_of(&thread).read(self.bounds.numbers);
        let is_tracked = self.maybe_unset.exit_values();
        let is_set = if is_tracked { EXIT_VALUE_SET.slot_of(&thread).read(Range::FLAG) } else { 1.into() };
        let value = self.block.wrapped(&value, into.ty().representation());
        self.store_all(std::slice::from_ref(into), vec![(value, is_set)])
    }

    fn handle(&mut self, handle: &Expr) -> Result<Term> {
        let handle = self.integer(handle)?;
        Ok(self.block.confined(&handle, Range::WORD))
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
