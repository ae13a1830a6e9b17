//! Follows one thread from a place where its heap is summarised to the next such places, on every path.

use itertools::Itertools;
use z3::ast::Bool;

use super::{
    Stop,
    custody::WHOLE,
    evaluate::{Reader, Spot},
    fixpoint::{Analysis, Place as Station},
    forms::block_type,
    heap::{Address, Heap, Life, Object, Value},
    number::Number::{self, Known},
};
use crate::{
    evidence::Target,
    model::Action,
    spec::{
        BinaryOp, BuiltIn, Case, CaseId, EffectKind, Exit, Expr, FunctionId, Lifetime, Operation, Place, Role, Step,
        StepId,
    },
};

type Result<T> = std::result::Result<T, Stop>;

#[derive(Clone)]
pub struct Path {
    /// The globals, the function's locals, and the blocks.
    pub heap: Heap,
    pub thread: Thread,
    /// What holds on it, beyond the facts that it started from.
    pub known: Vec<Bool>,
    /// The conditions that it was split on.
    pub decided: Vec<(Number, bool)>,
    /// No other thread changes shared memory now.
    pub owns: bool,
    /// It got that with a read lock, so others may be reading.
    pub is_reader: bool,
    /// Others may have run since it got its copy of shared memory.
    pub is_stale: bool,
    pub has_slept: bool,
    /// Some run was shown to take it.
    pub is_checked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub function: FunctionId,
    pub step: StepId,
    /// How it holds the lock.
    pub hold: Option<Hold>,
    /// Rules about states are being judged.
    pub has_started: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hold {
    Exclusive,
    Shared,
}

impl Path {
    pub fn new(heap: Heap, thread: Thread, owns: bool) -> Self {
        Self {
            heap,
            thread,
            known: Vec::new(),
            decided: Vec::new(),
            owns,
            is_reader: thread.hold == Some(Hold::Shared),
            is_stale: false,
            has_slept: false,
            is_checked: true,
        }
    }

    fn holding(self, hold: Option<Hold>) -> Self {
        let hold = self.thread.hold.or(hold);
        Self { thread: Thread { hold, ..self.thread }, is_reader: hold == Some(Hold::Shared), ..self }
    }

    fn assuming(mut self, condition: &Number) -> Option<Self> {
        if condition.known().is_none() {
            self.known.push(condition.bool());
            self.is_checked = false;
        }
        (*condition != Known(0)).then_some(self)
    }
}

impl<'a> Analysis<'a> {
    pub(super) fn reader<'r>(&'r mut self, path: &'r mut Path, is_ghost: bool) -> Reader<'r> {
        Reader { layout: &self.model.spec.layout, custody: self.custody, path, is_ghost, subject: None }
    }

    /// Splits the path until `work` has a result on each part. It must store nothing.
    pub(super) fn each<T>(
        &mut self,
        path: Path,
        is_ghost: bool,
        work: impl Fn(&mut Reader) -> Result<T>,
    ) -> Result<Vec<(Path, T)>> {
        let (mut pending, mut done) = (vec![path], Vec::new());
        while let Some(mut path) = pending.pop() {
            self.spend(1)?;
            match work(&mut self.reader(&mut path, is_ghost)) {
                Ok(result) => done.push((path, result)),
                Err(Stop::Decide(condition)) => {
                    for (case, holds) in [(condition.clone(), true), (condition.not(), false)] {
                        let mut part = path.clone();
                        part.decided.push((condition.clone(), holds));
                        pending.extend(self.admitted(part, &case)?);
                    }
                }
                Err(Stop::Unfold(address)) => {
                    let length = path.heap.0[address.object].summary.as_ref().map_or(Known(1), |it| it.length.clone());
                    let is_single = length.compare(BinaryOp::Le, &Known(1));
                    if let Some(mut longer) = self.admitted(path.clone(), &is_single.not())? {
                        longer
                            .known
                            .push(longer.heap.materialise(address).ok_or(Stop::GiveUp("a list is too long".into()))?);
                        pending.push(longer);
                    }
                    if let Some(mut single) = self.admitted(path, &is_single)? {
                        single.heap.make_plain(address.object);
                        pending.push(single);
                    }
                }
                Err(other) => return Err(other),
            }
        }
        Ok(done)
    }

    /// The part of the path on which the condition holds, unless no run takes that.
    pub(super) fn admitted(&mut self, path: Path, condition: &Number) -> Result<Option<Path>> {
        let Some(path) = path.assuming(condition) else { return Ok(None) };
        let is_taken = path.is_checked || self.is_possible(&path, &Known(1))?;
        Ok(is_taken.then_some(Path { is_checked: true, ..path }))
    }

    /// The parts on which it holds, and those on which it may not.
    fn branch(&mut self, paths: Vec<Path>, condition: &Expr, is_ghost: bool) -> Result<[Vec<Path>; 2]> {
        let (mut taken, mut others) = (Vec::new(), Vec::new());
        for path in paths {
            for (path, holds) in self.each(path, is_ghost, |it| it.number(condition))? {
                match holds.known() {
                    Some(0) => others.push(path),
                    known => {
                        others.extend(known.is_none().then(|| path.clone().assuming(&holds.not())).flatten());
                        taken.extend(self.admitted(path, &holds)?);
                    }
                }
            }
        }
        Ok([taken, others])
    }

    /// Starts a call, on a heap of the globals and what they lead to.
    pub(super) fn call(&mut self, shared: &Heap, function: FunctionId, has_started: bool) -> Result<()> {
        let (code, own) = (&self.model.spec.functions[function], self.frame(function));
        let Some(heap) = self.custody.joined(shared, &own, own.0.len())? else { return Ok(()) };
        let thread = Thread { function, step: StepId::ENTRY, hold: None, has_started };
        let mut path = Path::new(heap, thread, !has_started || self.is_alone(thread));
        for object in (self.custody.globals..).take(code.parameters().count()) {
            for (index, cell) in path.heap.0[object].form.clone().cells.iter().enumerate() {
                let any = self.reader(&mut path, true).any(cell.ty.representation())?;
                path.heap.0[object].values[index] = Value::Number(any);
            }
        }
        let [allowed, _] = self.branch(vec![path], code.requires.as_ref().unwrap_or(&Expr::bool(true)), true)?;
        let paths = self.haunt(allowed, self.model.on_call.get(&function).map_or(&[], Vec::as_slice))?;
        self.run(paths)
    }

    fn frame(&self, function: FunctionId) -> Heap {
        Heap(self.forms.locals[function].iter().map(|it| Object::new(it, Life::Variable, false)).collect())
    }

    /// Each takes its first step without stopping.
    pub(super) fn run(&mut self, paths: Vec<Path>) -> Result<()> {
        let mut pending = paths.into_iter().map(|it| (it, true)).collect_vec();
        while let Some((mut path, is_first)) = pending.pop() {
            let Thread { function, step: id, .. } = path.thread;
            let step = &self.model.spec.functions[function].steps[id];
            self.source = &step.source;
            path.is_stale |= !is_first && !step.inner;
            let has_ghosts = (0..step.cases.len())
                .any(|case| self.model.monitors.contains_key(&CaseId { function, step: id, case }));
            let mutex = step.operation.as_ref().and_then(Operation::mutex);
            let located = self.each(path, false, |it| mutex.map(|mutex| it.locate(mutex)).transpose())?;
            for (path, mutex) in located {
                let takes_lock = mutex.flatten().is_some_and(|it| self.custody.is_lock(&path.heap, it));
                self.note_use(&path, step, mutex.flatten().filter(|_| takes_lock));
                let owns = takes_lock || path.thread.hold.is_some() || self.is_alone(path.thread);
                let lacks_state = !path.owns && ((owns && !is_first) || (has_ghosts && path.is_stale));
                if mutex == Some(None) {
                    self.allow(Target::BuiltIn(BuiltIn::Memory));
                } else if lacks_state || (!is_first && self.sharing.flows[function].loop_heads.contains(id)) {
                    self.arrive(path)?;
                } else {
                    for path in self.take_custody(path, step, owns)? {
                        let paths = self.operate(path, step, takes_lock)?;
                        pending.extend(self.choose_case(paths, step)?.into_iter().map(|it| (it, false)));
                    }
                }
            }
        }
        Ok(())
    }

    fn take_custody(&mut self, path: Path, step: &Step, owns: bool) -> Result<Vec<Path>> {
        let starts = matches!(step.operation, Some(Operation::Spawn { .. })) && self.model.spec.main().is_some();
        let mut paths = if starts && !path.thread.has_started { self.start(path)? } else { vec![path] };
        for path in &mut paths {
            if owns {
                path.owns = true;
            } else {
                self.let_go(path)?;
            }
        }
        Ok(paths)
    }

    pub(super) fn start(&mut self, mut path: Path) -> Result<Vec<Path>> {
        path.thread.has_started = true;
        self.haunt(vec![path], &self.model.on_start)
    }

    /// Leaves shared memory to whoever comes next.
    pub(super) fn let_go(&mut self, path: &mut Path) -> Result<()> {
        path.is_reader = false;
        if std::mem::take(&mut path.owns) {
            self.join(Station::Shared, path.heap.folded(self.custody.globals), path)?;
            self.note_leaks(path, self.real_locals(path.thread.function));
            self.custody.detach(&mut path.heap, |_, it| Value::Address(it));
        }
        Ok(())
    }

    fn operate(&mut self, mut path: Path, step: &'a Step, takes_lock: bool) -> Result<Vec<Path>> {
        let Some(operation) = &step.operation else { return Ok(vec![path]) };
        let hold = takes_lock.then_some(if operation.is_shared() { Hold::Shared } else { Hold::Exclusive });
        self.may_be_held_up |= operation.may_block() && !takes_lock;
        match operation {
            _ if takes_lock && path.thread.hold.is_some() => {
                Err(Stop::GiveUp("it may take a lock that it holds".into()))
            }
            Operation::Acquire(_) | Operation::AcquireShared(_) => Ok(vec![path.holding(hold)]),
            Operation::TryAcquire { into, .. } => {
                let taken = self.store(path.clone().holding(hold), into, &Value::Number(Known(1)))?;
                if takes_lock && !self.is_alone(path.thread) {
                    self.let_go(&mut path)?;
                }
                Ok([taken, self.store(path, into, &Value::Number(Known(0)))?].concat())
            }
            Operation::Await(condition) => self.branch(vec![path], condition, false).map(|[taken, _]| taken),
            Operation::Choose { into, .. } => self.choose(path, into),
            Operation::Join { into: None, .. } => Ok(vec![path]),
            Operation::Spawn { function, arguments, into } => {
                let mut paths = Vec::new();
                for (path, values) in
                    self.each(path, false, |it| arguments.iter().map(|argument| it.value(argument)).try_collect())?
                {
                    self.spawn(&path, *function, values)?;
                    paths.extend(self.choose(path, into)?);
                }
                Ok(paths)
            }
            Operation::Allocate { zeroed, lifetime, into, .. } => {
                let form = block_type(operation).and_then(|ty| self.forms.blocks.get(&ty));
                let form = form.ok_or(Stop::GiveUp("this block is large, or its size varies".into()))?;
                let address = Address { object: path.heap.0.len(), offset: 0, end: 0 };
                path.heap.0.push(Object::new(form, Life::Block(*lifetime), *zeroed));
                self.store(path, into, &Value::Address(address))
            }
            Operation::Join { .. } => Err(Stop::GiveUp("it takes a thread's result".into())),
            Operation::Call { .. } => Err(Stop::GiveUp("this call is recursive, or too large to inline".into())),
        }
    }

    fn choose(&mut self, mut path: Path, into: &Place) -> Result<Vec<Path>> {
        let Some(object) = into.local().map(|it| self.custody.globals + it.as_u32() as usize) else {
            return Err(Stop::GiveUp("it chooses shared values".into()));
        };
        if into.ty().is_scalar() {
            let value = Value::Number(self.reader(&mut path, false).any(into.ty().representation())?);
            return self.store(path, into, &value);
        }
        // Where only a part is chosen, the rest is forgotten too.
        for (index, cell) in path.heap.0[object].form.clone().cells.iter().enumerate() {
            let number = if cell.elements > 1 {
                Known(0)
            } else {
                self.reader(&mut path, false).any(cell.ty.representation())?
            };
            let value = &mut path.heap.0[object].values[index];
            *value = match value.number() {
                _ if into.path.is_empty() => Value::Number(number),
                Some(_) => Value::Doubtful(number, Number::fresh_truth()),
                None => return Err(Stop::GiveUp("it chooses part of a struct that holds an address".into())),
            };
        }
        Ok(vec![path])
    }

    fn spawn(&mut self, path: &Path, function: FunctionId, arguments: Vec<Value>) -> Result<()> {
        let (mut frame, globals) = (self.frame(function), self.custody.globals);
        frame.0.iter_mut().flat_map(|it| &mut it.values).zip(&arguments).for_each(|(cell, it)| *cell = it.clone());
        if arguments.iter().filter_map(Value::address).any(|it| !self.custody.is_shared(&path.heap, it.object)) {
            return Err(Stop::GiveUp("it gives a thread memory that no global leads to".into()));
        }
        let (count, locals) = (path.heap.0.len(), frame.0.len());
        let heap = Heap([path.heap.0.clone(), frame.0].concat()).gathered((0..globals).chain(count..count + locals));
        let thread = Thread { function, step: StepId::ENTRY, hold: None, has_started: path.thread.has_started };
        self.arrive(Path { heap, thread, owns: false, ..path.clone() })
    }

    /// Gives the paths that go on.
    fn choose_case(&mut self, mut paths: Vec<Path>, step: &'a Step) -> Result<Vec<Path>> {
        let mut onward = Vec::new();
        for (index, case) in step.cases.iter().enumerate() {
            let [taken, others] = self.branch(paths, &case.guard, false)?;
            for path in taken {
                onward.extend(
                    self.take(CaseId { function: path.thread.function, step: path.thread.step, case: index }, path)?,
                );
            }
            paths = others;
        }
        for path in paths {
            if self.is_possible(&path, &Known(1))? {
                return Err(Stop::GiveUp("no case of this step may apply".into()));
            }
        }
        Ok(onward)
    }

    fn take(&mut self, id: CaseId, path: Path) -> Result<Vec<Path>> {
        let (case, monitor) = (self.model.spec.case(id), self.model.monitor(id));
        self.source = &case.source;
        self.allow(Target::Case(id));
        let mut paths = Vec::new();
        for path in self.haunt(vec![path], &monitor.before)? {
            for (mut path, operands) in self.each(path, false, |it| Operands::of(it, case))? {
                if self.commit(&mut path, case, operands)? {
                    paths.push(path);
                }
            }
        }
        let mut onward = Vec::new();
        for mut path in self.haunt(paths, &monitor.after)? {
            if path.thread.hold.is_none() && !self.is_alone(path.thread) && !case.exit.stops_run() {
                self.let_go(&mut path)?;
            }
            onward.extend(self.leave(path, &case.exit)?);
        }
        Ok(onward)
    }

    /// Says whether the run goes on.
    fn commit(&mut self, path: &mut Path, case: &Case, operands: Operands) -> Result<bool> {
        for (spot, value) in operands.stores {
            self.note_store(path, spot);
            self.write(path, spot, value)?;
        }
        for (effect, (spots, pointer)) in case.effects.iter().zip(operands.effects) {
            let is_valid = match &effect.kind {
                EffectKind::Free(_, lifetime) => self.free(path, pointer, *lifetime)?,
                _ => spots.iter().all(|it| it.is_some_and(|(object, _)| path.heap.0[object].life != Life::Freed)),
            };
            if !is_valid {
                self.allow(Target::BuiltIn(BuiltIn::Memory));
                return Ok(false);
            }
            self.synchronise(path, &effect.kind, &spots.into_iter().flatten().collect_vec());
        }
        Ok(true)
    }

    fn free(&mut self, path: &mut Path, pointer: Value, lifetime: Lifetime) -> Result<bool> {
        if let Some(number) = pointer.number() {
            if self.is_possible(path, &number.not().not())? {
                self.allow(Target::BuiltIn(BuiltIn::Memory));
            }
            return Ok(true);
        }
        let address =
            pointer.address().ok_or(Stop::GiveUp("it frees what it has kept since it let go of the lock".into()))?;
        let is_valid = address.offset == 0 && path.heap.0[address.object].life == Life::Block(lifetime);
        if is_valid {
            self.note_write(path, (address.object, WHOLE), true)?;
            path.heap.0[address.object].free();
        }
        Ok(is_valid)
    }

    fn store(&mut self, path: Path, place: &Place, value: &Value) -> Result<Vec<Path>> {
        let located = self.each(path, false, |it| it.locate(place))?.into_iter();
        located
            .map(|(mut path, spot)| spot.map_or(Ok(()), |it| self.write(&mut path, it, value.clone())).map(|()| path))
            .collect()
    }

    pub(super) fn write(&mut self, path: &mut Path, (object, index): Spot, value: Value) -> Result<()> {
        let (form, old) = (path.heap.0[object].form.clone(), path.heap.0[object].values[index].clone());
        let cell = &form.cells[index];
        let mut value = self.reader(path, false).converted(value, cell.ty.representation(), true)?;
        let is_pointer = cell.ty.is_pointer() || value.number().and(old.number()).is_none();
        let is_blurred = !self.note_write(path, (object, index), is_pointer)? || cell.elements > 1;
        if is_blurred || self.custody.loose.contains(&(form.id, index)) {
            let stays_set = value.is_set() == Known(1) && (old.is_set() == Known(1) || !is_blurred);
            value = match () {
                _ if is_pointer || (value.is_set() != Known(1) && cell.elements == 1) => {
                    return Err(Stop::GiveUp("it loses track of what is stored here".into()));
                }
                _ if stays_set => Value::Number(Known(0)),
                _ => Value::Doubtful(Known(0), Number::fresh_truth()),
            };
        }
        path.heap.0[object].values[index] = value;
        Ok(())
    }

    /// Says whether the thread is the only one that may write there now.
    fn note_write(&mut self, path: &Path, (object, cell): Spot, is_pointer: bool) -> Result<bool> {
        if self.is_alone(path.thread) || !self.custody.is_shared(&path.heap, object) {
            return Ok(true);
        }
        let is_owner = path.owns && !path.is_reader;
        self.custody.note_write((path.heap.0[object].form.id, cell), is_pointer, is_owner).map(|()| is_owner)
    }

    /// Runs ghost code.
    fn haunt(&mut self, mut paths: Vec<Path>, actions: &'a [Action]) -> Result<Vec<Path>> {
        for action in actions {
            let mut onward = Vec::new();
            match action {
                Action::If(condition, body) => {
                    let [taken, others] = self.branch(paths, condition, true)?;
                    onward = [self.haunt(taken, body)?, others].concat();
                }
                Action::Assign(place, value) => {
                    for path in paths {
                        for (mut path, (spot, value)) in
                            self.each(path, true, |it| Ok((it.locate(place)?, it.value(value)?)))?
                        {
                            spot.map_or(Ok(()), |it| self.write(&mut path, it, value))?;
                            onward.push(path);
                        }
                    }
                }
                Action::Reach(goal, condition) => {
                    if !self.possible.contains_key(&Target::Goal(*goal))
                        && !self.branch(paths.clone(), condition, true)?[0].is_empty()
                    {
                        self.allow(Target::Goal(*goal));
                    }
                    onward = paths;
                }
                Action::Tell(..) => onward = paths,
            }
            paths = onward;
        }
        Ok(paths)
    }

    fn leave(&mut self, path: Path, exit: &Exit) -> Result<Option<Path>> {
        let (spec, function) = (self.task.spec, path.thread.function);
        let (code, globals) = (&self.model.spec.functions[function], self.custody.globals);
        match exit {
            Exit::Goto(next) => return Ok(Some(Path { thread: Thread { step: *next, ..path.thread }, ..path })),
            Exit::Unsupported(reason) => return Err(Stop::GiveUp(reason.reason.clone())),
            Exit::Fail(property, _) => self.allow(Target::BuiltIn(*property)),
            Exit::EndProcess | Exit::Discard => {}
            Exit::Return if code.role == Role::Main => {}
            _ if path.thread.hold.is_some() => return Err(Stop::GiveUp("it may return with the lock held".into())),
            Exit::Return | Exit::EndThread => {
                let kept = spec
                    .handed_over(&spec.functions[function])
                    .filter(|_| *exit == Exit::Return && code.role != Role::Internal);
                self.note_leaks(&path, kept.map(|it| globals + it.as_u32() as usize));
                let paths = match code.role {
                    Role::Initialiser if !path.owns => {
                        return Err(Stop::GiveUp("an initialiser leaves threads running".into()));
                    }
                    Role::Initialiser if *exit == Exit::Return => {
                        let [succeeded, _] =
                            self.branch(vec![path], code.succeeds.as_ref().unwrap_or(&Expr::bool(true)), true)?;
                        succeeded.into_iter().map(|it| self.start(it)).flatten_ok().try_collect()?
                    }
                    Role::Destructor if *exit == Exit::Return => Vec::new(),
                    _ => vec![path],
                };
                return paths.into_iter().try_for_each(|mut path| self.let_go(&mut path)).map(|()| None);
            }
        }
        self.note_leaks(&path, self.real_locals(function));
        Ok(None)
    }

    pub(super) fn real_locals(&self, function: FunctionId) -> std::ops::Range<usize> {
        self.custody.globals
            ..self.custody.globals + self.task.spec.functions.get(function).map_or(0, |it| it.locals.len())
    }

    pub(super) fn note_leaks(&mut self, path: &Path, locals: impl Iterator<Item = usize>) {
        let kept = path.heap.reached((0..self.model.real_globals).chain(locals));
        let mut blocks = path.heap.0.iter().positions(|it| it.life == Life::Block(Lifetime::Heap));
        if self.minds_leaks && blocks.any(|it| !kept.contains(&it)) {
            self.allow(Target::BuiltIn(BuiltIn::Memory));
        }
    }
}

/// What a case stores and acts on, worked out before anything is stored.
struct Operands {
    stores: Vec<(Spot, Value)>,
    /// For each effect, its mutexes and conditions, and what it frees.
    effects: Vec<(Vec<Option<Spot>>, Value)>,
}

impl Operands {
    fn of(reader: &mut Reader, case: &Case) -> Result<Self> {
        case.reads.iter().try_for_each(|it| reader.read(&it.place).map(drop))?;
        let (mut stores, mut effects) = (Vec::new(), Vec::new());
        for update in &case.updates {
            if !(update.only_settles() && reader.read(&update.place)?.is_set() == Known(1)) {
                stores.extend(reader.locate(&update.place)?.zip(Some(reader.value(&update.value)?)));
            }
        }
        for effect in &case.effects {
            let pointer =
                if let EffectKind::Free(pointer, _) = &effect.kind { reader.value(pointer)? } else { Value::Unset };
            effects.push((effect.kind.places().map(|it| reader.locate(it)).try_collect()?, pointer));
        }
        Ok(Self { stores, effects })
    }
}
