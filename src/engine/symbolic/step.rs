//! What one step does to a symbolic path. It mirrors the plain interpreter, which it is tested against.

use std::rc::Rc;

use super::{
    Concern, Executor, Exits, Loop, Path, Strategy,
    column::Column,
    evaluate::{Frame, Hit},
    memory::{Aspect, Block, Key, Owner},
    term::{BIT, FALSE, OFFSET, POINTER, TRUE, Term, WIDE},
};
use crate::{
    analysis::points_to::Object,
    evidence::Target,
    spec::{
        BinaryOp, BuiltIn, Case, CaseId, EffectKind, Exit, Expr, ExprKind, FunctionId, Layout, Lifetime, Operation,
        Place, Role, StepId, Type,
        arithmetic::{pointer, sync},
    },
};

const MAX_CALL_DEPTH: usize = 6;
/// In a block whose size is open, unless the strategy follows any size.
const MAX_OPEN_CELLS: u64 = 64;
/// Past this, no solver would get through the formulas.
const MAX_GUESSES: usize = 8_000;

impl<S: Strategy> Executor<'_, S> {
    pub(super) fn take_step(
        &mut self,
        frame: Frame,
        id: StepId,
        mut path: Path,
        within: Option<&Loop>,
        exits: &mut Exits,
    ) {
        let (function, step) = (self.function_id(frame), &self.function(frame).steps[id]);
        let Some(fuel) = self.fuel.checked_sub(1).filter(|_| self.memory.guesses.get() < MAX_GUESSES) else {
            return self.abandon(&step.source, "there is too much code to follow", &path);
        };
        self.fuel = fuel;
        if let Some(Err(reason)) =
            step.operation.as_ref().map(|operation| self.operate(frame, id, operation, &mut path))
        {
            return self.abandon(&step.source, reason, &path);
        }
        for (index, case) in step.cases.iter().enumerate() {
            let applies = self.scope(frame, &path).value(&case.guard);
            let guard = path.guard.and(&applies);
            if guard.is_false() {
                let leaves = within.is_some_and(|it| case.next().is_none_or(|next| !it.body.contains(&next)));
                exits.is_counted |= leaves && !case.exit.stops_run();
            } else {
                self.take_case(
                    frame,
                    CaseId { function, step: id, case: index },
                    case,
                    Path { guard, state: path.state.clone() },
                    exits,
                );
                path.assume(&applies.not());
            }
        }
        self.reach(Target::Unsupported, &path, &TRUE);
    }

    fn operate(
        &mut self,
        frame: Frame,
        step: StepId,
        operation: &Operation,
        path: &mut Path,
    ) -> Result<(), &'static str> {
        let layout = &self.model.spec.layout;
        // Strategies give handles and threads' results as wide as pointers, whatever the target machine.
        let fitted = |term: Term| term.cast(POINTER, operation.target().map_or(POINTER, |it| it.ty().representation()));
        let results = match operation {
            Operation::Await(condition) => {
                path.assume(&self.scope(frame, path).value(condition));
                Vec::new()
            }
            Operation::Acquire(mutex) | Operation::AcquireShared(mutex) | Operation::TryAcquire { mutex, .. } => {
                vec![(self.acquire(frame, mutex, operation, path), TRUE)]
            }
            Operation::Choose { into, .. } => {
                let cells: Vec<_> = layout.cells(into.ty()).iter().map(|cell| cell.ty.representation()).collect();
                S::choose(self, &cells, path).into_iter().map(|value| (value, TRUE)).collect()
            }
            Operation::Spawn { function, arguments, .. } => {
                if self.model.spec.main().is_some() {
                    self.start(frame, path);
                }
                let thread = self.new_thread();
                let started = self.enter(frame, *function, thread, arguments, path);
                vec![(fitted(S::spawn(self, started, path)), TRUE)]
            }
            Operation::Join { thread, .. } => {
                let handle = self.scope(frame, path).value(thread).cast(thread.ty().representation(), POINTER);
                vec![(fitted(S::join(self, &handle, path)), Term::fresh(BIT))]
            }
            Operation::Call { function, arguments, .. } => self.call(frame, *function, arguments, path),
            Operation::Allocate { element, count, zeroed, lifetime, .. } => {
                let count = self.scope(frame, path).value(count).cast(count.ty().representation(), WIDE);
                let most = Block::most_elements(layout, element);
                let is_listed = |count| {
                    u64::try_from(count)
                        .is_ok_and(|it: u64| it.saturating_mul(layout.cell_count(element)) <= Layout::MAX_CELLS)
                };
                if !S::FOLLOWS_ANY_SIZE && !count.as_const().is_some_and(is_listed) {
                    let is_small = count.is_below(WIDE, MAX_OPEN_CELLS / layout.cell_count(element).max(1) + 1);
                    let source = self.function(frame).steps[step].source.clone();
                    self.note(Concern::Abandons(source, "this block is large"), path, &is_small.not());
                    path.assume(&is_small);
                }
                let (fits, source) = (count.is_below(WIDE, most + 1), &self.function(frame).steps[step].source);
                self.note(Concern::Abandons(source.clone(), "this block may be of 2 GiB or more"), path, &fits.not());
                path.assume(&fits);
                let site = (self.function_id(frame), step);
                let block = Block::new(layout, element, count.cast(WIDE, OFFSET), site, *lifetime);
                vec![(self.allocate(block, *zeroed, path), TRUE)]
            }
        };
        if let Some(target) = operation.target() {
            self.assign(frame, path, &target.scalars(layout), results);
            self.provide_buffer(frame, target, path);
        }
        Ok(())
    }

    fn enter(
        &mut self,
        caller: Frame,
        function: FunctionId,
        thread: usize,
        arguments: &[Expr],
        path: &mut Path,
    ) -> Frame {
        let scope = self.scope(caller, path);
        let contents: Vec<_> =
            arguments.iter().map(|argument| (scope.value(argument), scope.is_set(argument))).collect();
        let frame = self.new_frame(function, thread);
        self.assign(frame, path, &self.function(frame).parameter_cells(&self.model.spec.layout), contents);
        frame
    }

    fn call(&mut self, caller: Frame, function: FunctionId, arguments: &[Expr], path: &mut Path) -> Vec<(Term, Term)> {
        let frame = self.enter(caller, function, caller.thread, arguments, path);
        match S::call(self, frame, path.clone()) {
            Some(returned) => *path = returned,
            None => path.guard = FALSE,
        }
        let result = self.result(frame, path);
        self.discard(frame, path);
        result
    }

    /// Gives the runs on which a call returns, from a path that holds its arguments.
    pub fn follow_call(&mut self, frame: Frame, path: Path) -> Option<Path> {
        if self.calls.iter().filter(|&&it| it == self.function_id(frame)).count() >= MAX_CALL_DEPTH {
            self.abandon(&self.function(frame).source, "this function is recursive", &path);
            return None;
        }
        let entered = self.arrive(frame, StepId::ENTRY, path)?;
        self.run(frame, StepId::ENTRY, entered)
    }

    /// Each cell of what a call has returned, with whether it is set.
    pub fn result(&self, frame: Frame, path: &Path) -> Vec<(Term, Term)> {
        let (function, scope) = (self.function(frame), self.scope(frame, path));
        let cells = function
            .result()
            .into_iter()
            .flat_map(|result| function.local_place(result).scalars(&self.model.spec.layout));
        cells.map(|cell| (scope.value(&cell.read()), scope.is_set(&cell.read()))).collect()
    }

    /// Drops the locals of a call that is over.
    pub fn discard(&self, frame: Frame, path: &mut Path) {
        path.state.retain(|key, _| !matches!(key.owner, Owner::Local { frame: number, .. } if number == frame.number));
    }

    fn allocate(&mut self, block: Block, zeroed: bool, path: &mut Path) -> Term {
        let resident = self.memory.number_of(Object::Allocated(block.site.0, block.site.1));
        let object = resident.unwrap_or(self.model.spec.globals.len() + self.memory.blocks.len());
        match self.memory.block(object) {
            Some(known) if known.is_pool => return self.allocate_in_pool(object, path),
            Some(known) => path.assume(&known.count.binary(BinaryOp::Eq, OFFSET, &block.count)),
            None => self.memory.blocks.push(block),
        }
        self.memory.write(&mut path.state, Key::live(Owner::Object(object)), &TRUE, &FALSE, &TRUE);
        let leaves = self.memory.leaves(Owner::Object(object));
        for key in
            self.memory.keys(Owner::Object(object)).filter(|key| zeroed && !leaves[key.leaf].place.ty().is_sync())
        {
            path.state.insert(key.with(Aspect::Set), Rc::new(Column::uniform(TRUE)));
        }
        Term::Const(pointer::new(object, 0))
    }

    /// Nothing is known of which blocks are reachable, so any may leak.
    fn allocate_in_pool(&mut self, object: usize, path: &mut Path) -> Term {
        self.reach(Target::BuiltIn(BuiltIn::Memory), path, &TRUE);
        self.memory.forget_block(&mut path.state, object);
        let offset = Term::fresh(OFFSET).cast(OFFSET, WIDE);
        path.assume(&offset.binary(BinaryOp::Lt, WIDE, &self.memory.size(object)));
        Term::Const(pointer::new(object, 0)).moved_by(&offset)
    }

    fn fail_if(&mut self, property: BuiltIn, condition: &Term, path: &mut Path) {
        self.reach(Target::BuiltIn(property), path, condition);
        path.assume(&condition.not());
    }

    fn flag(&self, frame: Frame, hits: &[Hit], aspect: Aspect, path: &Path) -> Term {
        self.scope(frame, path).load(hits, aspect, &Type::Bool)
    }

    fn state_of(&self, frame: Frame, mutex: &[Hit], path: &Path) -> Term {
        self.scope(frame, path).load(mutex, Aspect::Value, &Type::Mutex)
    }

    fn is_in_state(&self, frame: Frame, mutex: &[Hit], state: i128, path: &Path) -> Term {
        self.state_of(frame, mutex, path).equals(Type::Mutex.representation(), state)
    }

    fn set(&self, hits: &[Hit], aspect: Aspect, condition: &Term, value: Term, path: &mut Path) {
        for hit in hits {
            self.memory.write(
                &mut path.state,
                hit.key.with(aspect),
                &condition.and(&hit.condition),
                &hit.offset,
                &value,
            );
        }
    }

    fn require_cell(&mut self, hits: &[Hit], path: &mut Path) {
        self.fail_if(BuiltIn::Memory, &Term::any(hits.iter().map(|hit| hit.condition.clone())).not(), path);
    }

    fn require_usable(&mut self, frame: Frame, hits: &[Hit], path: &mut Path) {
        self.require_cell(hits, path);
        self.fail_if(BuiltIn::LockMisuse, &self.flag(frame, hits, Aspect::Set, path).not(), path);
    }

    /// Gives whether it took the mutex. A thread's second read lock on it is not followed.
    fn acquire(&mut self, frame: Frame, mutex: &Place, operation: &Operation, path: &mut Path) -> Term {
        let (hits, mine) = (self.scope(frame, path).locate(mutex), Aspect::HeldBy(frame.thread));
        self.require_usable(frame, &hits, path);
        let (is_mine, shared) = (self.flag(frame, &hits, mine, path), operation.is_shared());
        let is_available = if shared {
            self.is_in_state(frame, &hits, sync::LOCKED, path).not()
        } else {
            self.is_in_state(frame, &hits, sync::READY, path)
        };
        let mut is_free = is_available.and(&is_mine.not());
        self.reach(Target::Unsupported, path, &is_mine.and(&Term::Const(shared.into())));
        if operation.may_block() {
            self.reach(Target::BuiltIn(BuiltIn::Deadlock), path, &is_mine);
            self.fail_if(BuiltIn::LockMisuse, &is_mine, path);
            self.note_nesting(frame, &hits, path);
            path.assume(&std::mem::replace(&mut is_free, TRUE));
        }
        let state = if shared { with_reader(&self.state_of(frame, &hits, path)) } else { Term::Const(sync::LOCKED) };
        self.set(&hits, Aspect::Value, &is_free, state, path);
        self.set(&hits, mine, &is_free, TRUE, path);
        is_free
    }

    fn note_nesting(&mut self, frame: Frame, hits: &[Hit], path: &Path) {
        for held in self.scope(frame, path).held().collect::<Vec<_>>() {
            let (column, outer) = (self.memory.column(&path.state, held), held.with(Aspect::Value));
            for hit in hits {
                let cells = column.listed(BIT, &self.memory.leaves(held.owner)[held.leaf]).filter(|_| outer == hit.key);
                let is_later = |(offset, is_held): (u64, Term)| is_held.and(&hit.offset.is_below(OFFSET, offset));
                let is_nested = cells.map_or_else(|| column.any(), |cells| Term::any(cells.into_iter().map(is_later)));
                self.note(Concern::Nests(outer, hit.key), path, &hit.condition.and(&is_nested));
            }
        }
    }

    fn take_case(&mut self, frame: Frame, id: CaseId, case: &Case, mut path: Path, exits: &mut Exits) {
        let monitor = self.model.monitor(id);
        self.memory.move_to(&case.source);
        self.reach(Target::Case(id), &path, &TRUE);
        S::takes(self, frame, case, &path);
        self.haunt(frame, &monitor.before, &mut path, &TRUE);
        let old = path.clone();
        for update in &case.updates {
            let scope = self.scope(frame, &old);
            let (hits, content) =
                (scope.locate(&update.place), (scope.value(&update.value), scope.is_set(&update.value)));
            self.store(&mut path, &hits, &update.place, content);
        }
        case.effects.iter().for_each(|effect| self.perform(frame, &effect.kind, &old, &mut path));
        if case.exit == Exit::Return {
            self.take_back_buffers(frame, &mut path);
        }
        self.haunt(frame, &monitor.after, &mut path, &TRUE);
        match &case.exit {
            Exit::Goto(next) => exits.jumps.push((*next, path)),
            Exit::EndThread
                if self.calls.len() > 1 || !matches!(self.function(frame).role, Role::Internal | Role::Main) =>
            {
                self.abandon(&case.source, "a thread ends here, inside a call", &path);
            }
            Exit::Return | Exit::EndThread => exits.returns.push(path),
            Exit::Fail(property, _) => self.reach(Target::BuiltIn(*property), &path, &TRUE),
            Exit::Unsupported(_) => self.reach(Target::Unsupported, &path, &TRUE),
            Exit::EndProcess | Exit::Discard => {}
        }
    }

    fn perform(&mut self, frame: Frame, effect: &EffectKind, old: &Path, path: &mut Path) {
        let cells: Vec<_> = effect.places().map(|place| self.scope(frame, old).locate(place)).collect();
        match effect {
            EffectKind::Free(pointer, lifetime) => self.free(frame, pointer, *lifetime, old, path),
            EffectKind::Initialise(_) => self.require_cell(&cells[0], path),
            _ => cells.iter().for_each(|hits| self.require_usable(frame, hits, path)),
        }
        if let EffectKind::Initialise(_) | EffectKind::Destroy(_) = effect {
            self.fail_if(BuiltIn::LockMisuse, &self.is_in_state(frame, &cells[0], sync::READY, path).not(), path);
            self.set(
                &cells[0],
                Aspect::Set,
                &TRUE,
                Term::Const(matches!(effect, EffectKind::Initialise(_)).into()),
                path,
            );
        }
        if let Some(mutex) = cells.last().filter(|_| effect.released().is_some()) {
            let mine = Aspect::HeldBy(frame.thread);
            self.fail_if(BuiltIn::LockMisuse, &self.flag(frame, mutex, mine, path).not(), path);
            let state = self.has_read_locks.then(|| released(&self.state_of(frame, mutex, path)));
            self.set(mutex, Aspect::Value, &TRUE, state.unwrap_or(Term::Const(sync::READY)), path);
            self.set(mutex, mine, &TRUE, FALSE, path);
        }
    }

    fn free(&mut self, frame: Frame, pointer: &Expr, lifetime: Lifetime, old: &Path, path: &mut Path) {
        let scope = self.scope(frame, old);
        let mut is_valid = scope.value(pointer).equals(pointer.ty().representation(), 0);
        for (owner, inside, offset) in scope.extents(pointer, &FALSE, 0) {
            if self.memory.is_pool(owner) {
                self.memory.forget(&mut path.state, Key::live(owner));
                is_valid = is_valid.or(&inside.and(&Term::fresh(BIT)));
            } else if matches!(owner, Owner::Object(it) if self.memory.block(it).is_some_and(|it| it.lifetime == lifetime))
            {
                // An earlier effect of the same case may have freed it.
                let is_live = self.memory.read(&path.state, Key::live(owner), &FALSE);
                let is_start = inside.and(&is_live).and(&offset.equals(OFFSET, 0));
                self.memory.write(&mut path.state, Key::live(owner), &is_start, &FALSE, &FALSE);
                is_valid = is_valid.or(&is_start);
            }
        }
        self.fail_if(BuiltIn::Memory, &is_valid.not(), path);
    }

    /// Ends a client's call that has returned. Gives the runs on which clients go on.
    pub fn finish(&mut self, frame: Frame, mut path: Path) -> Option<Path> {
        let function = self.function(frame);
        if function.role == Role::Main {
            return None;
        }
        let holds_lock = self.scope(frame, &path).value(&Expr::new(ExprKind::HoldsAnyLock, Type::Bool));
        self.fail_if(BuiltIn::LockMisuse, &holds_lock, &mut path);
        path.state.retain(|key, _| key.aspect != Aspect::HeldBy(frame.thread));
        if function.role == Role::Initialiser {
            function.succeeds.iter().for_each(|condition| path.assume(&self.scope(frame, &path).value(condition)));
            self.start(frame, &mut path);
        }
        self.discard(frame, &mut path);
        (function.role != Role::Destructor).then_some(path)
    }
}

/// As [`sync::taken`] for a read lock, of a mutex that is not locked.
fn with_reader(state: &Term) -> Term {
    let int = Type::Mutex.representation();
    let one_more = state.binary(BinaryOp::Add, int, &Term::Const(1));
    state.is_below(int, sync::SHARED as u64).select(int, &Term::Const(sync::SHARED), &one_more)
}

/// As [`sync::released`].
fn released(state: &Term) -> Term {
    let int = Type::Mutex.representation();
    let one_fewer = state.binary(BinaryOp::Sub, int, &Term::Const(1));
    state.is_below(int, sync::SHARED as u64 + 1).select(int, &Term::Const(sync::READY), &one_fewer)
}
