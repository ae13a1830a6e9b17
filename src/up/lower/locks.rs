//! Mutexes and read locks, and the steps that have to wait.

use super::{
    Lowering, Position, Result,
    objects::Holder,
    variables::{Aspect, Located},
};
use crate::{
    analysis::points_to::Object,
    spec::{BinaryOp, BuiltIn, Expr, Operation, Place, Step, StepId},
    up::{
        control::{self, *},
        term::{Range, Term},
    },
};

impl Lowering<'_> {
    /// Moves the thread to a step. A guard has no statements, so what it needs of them is done here.
    pub(super) fn arrive(&mut self, id: StepId) -> Result<()> {
        let (position, step) = (self.position(self.function, Position::Step(id)), &self.code().steps[id]);
        self.block.set(PC.slot_of(&self.me), position);
        self.note_masking(Some(id));
        if self.in_guard(|this| this.must_wait(step))?.is_some() {
            return Ok(());
        }
        match &step.operation {
            Some(Operation::Acquire(mutex) | Operation::AcquireShared(mutex)) => {
                let cells = self.locate(mutex)?;
                self.for_cell(&cells, &|this, at| {
                    let number = at.map_or(0.into(), |at| this.sync_number(at));
                    this.block.set(AWAITED.slot_of(&this.me), number);
                    Ok(())
                })?;
            }
            Some(Operation::Join { thread, .. }) => {
                let handle = self.handle(thread)?;
                self.block.set(AWAITED.slot_of(&self.me), handle);
            }
            _ => {}
        }
        Ok(())
    }

    /// Tells this mutex or condition variable from every other.
    pub(super) fn sync_number(&mut self, at: &Located) -> Term {
        let path = self.path(&at.column);
        self.sync_numbers.number(at, &mut self.names, &["id", &path])
    }

    fn must_wait(&mut self, step: &Step) -> Result<Term> {
        let Some(operation) = &step.operation else { return Ok(Term::truth(false)) };
        match operation {
            Operation::Await(condition) => Ok(self.condition(condition)?.not()),
            Operation::Acquire(mutex) | Operation::AcquireShared(mutex) => {
                self.by_cases(&mutex.operands().collect::<Vec<_>>(), &|this| {
                    let cells = this.locate(mutex)?;
                    this.is_unavailable(&cells, operation.is_shared())
                })
            }
            Operation::Join { thread, .. } => self.by_cases(&[thread], &|this| {
                let handle = this.handle(thread)?;
                Ok(this.is_running(&handle))
            }),
            _ => Ok(Term::truth(false)),
        }
    }

    /// Whether the step has to wait. One that would end the run as out of range does not.
    pub(super) fn is_blocked(&mut self, step: &Step) -> Result<Term> {
        if let Some((stops, must_wait)) = self.in_guard(|this| this.must_wait(step))? {
            return Ok(stops.not().and(must_wait));
        }
        self.flags.awaits = true;
        let awaited = AWAITED.read_of(&self.me);
        match &step.operation {
            Some(Operation::Await(_)) => Err(self.refusal("waiting for a condition that is computed in this way")),
            Some(operation) if operation.expressions().flat_map(Expr::reads).any(Place::is_shared) => {
                Err(self.refusal("a mutex or thread that is computed from shared state in this way"))
            }
            Some(operation) if let Some(mutex) = operation.mutex() => {
                let mut cells = self.aside(|this| this.locate(mutex))?.0;
                for at in &mut cells {
                    let first = self.sync_number(&Located { offset: 0.into(), ..at.clone() });
                    let numbers = Range::new(first.range.low, first.range.low + at.cells as i128 - 1);
                    (at.inside, at.offset) = (awaited.outside(numbers).not(), awaited.within(numbers).minus(first));
                }
                Ok(self.aside(|this| this.is_unavailable(&cells, operation.is_shared()))?.0)
            }
            _ => Ok(self.is_running(&awaited)),
        }
    }

    /// A thread that holds the mutex itself does not wait for it, but misuses it.
    fn is_unavailable(&mut self, cells: &[Located], shared: bool) -> Result<Term> {
        let mut any = Term::truth(false);
        for at in cells {
            let holder = self.load(at, Aspect::Value)?;
            let excludes = holder.compare(BinaryOp::Gt, FREE).and(self.holds(at)?.not());
            any = any.or(at.inside.and(if shared { excludes.and(holder.differs(READ_LOCKED)) } else { excludes }));
        }
        Ok(any)
    }

    /// Whether the acting thread holds it, if only for reading.
    pub(super) fn holds(&mut self, at: &Located) -> Result<Term> {
        let mut holds = self.load(at, Aspect::Value)?.equals(&self.me);
        if self.read_locked.contains(&at.column) {
            holds = holds.or(self.load(&self.reader(at, &self.me), Aspect::Readers)?.differs(0));
        }
        Ok(holds)
    }

    /// The cell that counts one thread's read locks on the mutex.
    fn reader(&self, at: &Located, thread: &Term) -> Located {
        let threads = self.bounds.threads();
        Located { offset: at.offset.times(threads as i128).plus(thread), cells: at.cells * threads, ..at.clone() }
    }

    /// Acts on a mutex or condition variable, given its state. It is a fault if there is none.
    pub(super) fn on_sync(
        &mut self,
        cells: &[Located],
        act: impl Fn(&mut Self, &Located, Term) -> Result<()>,
    ) -> Result<()> {
        self.for_cell(cells, &|this, at| {
            let Some(at) = at else {
                this.block.stop(control::fault(BuiltIn::Memory));
                return Ok(());
            };
            let state = this.load(at, Aspect::Value)?;
            act(this, at, state)
        })
    }

    /// The guard has ruled out another holder, so a mutex that cannot be taken is misused.
    pub(super) fn acquire(&mut self, mutex: &Place, shared: bool) -> Result<()> {
        let cells = self.locate(mutex)?;
        self.on_sync(&cells, |this, at, holder| {
            this.when(&can_take(&holder, shared).not(), |this| {
                this.misuse_if(&holder.below(FREE));
                this.block.stop(RELOCKED);
                Ok(())
            })?;
            this.take_mutex(at, shared)
        })
    }

    pub(super) fn try_acquire(&mut self, mutex: &Place, shared: bool, into: &Place) -> Result<()> {
        let (cells, taken) = (self.locate(mutex)?, self.block.new_scratch());
        self.on_sync(&cells, |this, at, holder| {
            this.misuse_if(&holder.below(FREE));
            this.when(&can_take(&holder, shared), |this| {
                this.block.set(taken.clone(), 1);
                this.take_mutex(at, shared)
            })
        })?;
        self.store_all(std::slice::from_ref(into), vec![(taken.read(Range::FLAG), 1.into())])
    }

    fn take_mutex(&mut self, at: &Located, shared: bool) -> Result<()> {
        if shared {
            let reader = self.reader(at, &self.me);
            let count = self.load(&reader, Aspect::Readers)?;
            self.block.stop_if(&count.equals(self.bounds.numbers.high), OUT_OF_RANGE);
            self.put(&reader, Aspect::Readers, count.plus(1))?;
        }
        self.put(at, Aspect::Value, if shared { READ_LOCKED.into() } else { self.me.clone() })?;
        self.count_lock(at, 1);
        self.order_after_release(at, Aspect::Ordered)?;
        if !shared && self.read_locked.contains(&at.column) {
            self.order_after_release(at, Aspect::ReadOrdered)?;
        }
        Ok(())
    }

    pub(super) fn release(&mut self, cells: &[Located]) -> Result<()> {
        self.on_sync(cells, |this, at, holder| {
            let is_held = this.holds(at)?;
            this.misuse_if(&is_held.not());
            this.count_lock(at, -1);
            let is_read_lock = Term::truth(this.read_locked.contains(&at.column)).and(holder.equals(READ_LOCKED));
            this.either(&is_read_lock, |this, is_read_lock| {
                let mut is_free = Term::truth(true);
                if is_read_lock {
                    let reader = this.reader(at, &this.me);
                    let count = this.load(&reader, Aspect::Readers)?;
                    this.put(&reader, Aspect::Readers, count.minus(1))?;
                    for thread in this.every_thread() {
                        is_free = is_free.and(this.load(&this.reader(at, &thread), Aspect::Readers)?.equals(0));
                    }
                }
                this.when(&is_free, |this| this.put(at, Aspect::Value, FREE))?;
                this.publish(at, if is_read_lock { Aspect::ReadOrdered } else { Aspect::Ordered })
            })
        })
    }

    fn count_lock(&mut self, at: &Located, change: i128) {
        let global = if let Holder::Object(Object::Global(global)) = at.column.holder { Some(global) } else { None };
        let is_lent = self.lent.contains(&None) || self.lent.contains(&global);
        self.count(if is_lent { LOANS } else { LOCKS }, change);
    }

    pub(super) fn holds_any_lock(&self, thread: &Term) -> Term {
        let counts = [Some(LOCKS), (!self.lent.is_empty()).then_some(LOANS)].into_iter().flatten();
        Term::any(counts.map(|count| count.read_of(thread).differs(0)))
    }

    pub(super) fn initialise(&mut self, cells: &[Located]) -> Result<()> {
        self.on_sync(cells, |this, at, holder| {
            this.misuse_if(&holder.compare(BinaryOp::Gt, FREE));
            this.put(at, Aspect::Value, FREE)
        })
    }

    pub(super) fn destroy(&mut self, cells: &[Located]) -> Result<()> {
        self.on_sync(cells, |this, at, holder| {
            this.misuse_if(&holder.differs(FREE));
            this.put(at, Aspect::Value, DESTROYED)
        })
    }

    pub(super) fn misuse_if(&mut self, condition: &Term) {
        self.block.stop_if(condition, control::fault(BuiltIn::LockMisuse));
    }
}

fn can_take(holder: &Term, shared: bool) -> Term {
    holder.equals(FREE).or(Term::truth(shared).and(holder.equals(READ_LOCKED)))
}
