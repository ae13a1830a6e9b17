//! Follows one thread from a place where its heap is summarised to the next such places, on every path.

use itertools::Itertools;

use super::{
    Result, Stop,
    fixpoint::{Analysis, Station},
    forms::block_type,
    heap::{Address, Heap, Life, Object, Value},
    number::Number::{self, Known},
    path::{Hold, Path, Thread},
    store::Operands,
};
use crate::{
    evidence::Target,
    model::Action,
    spec::{BuiltIn, CaseId, Exit, Expr, FunctionId, Operation, Place, Role, Step, StepId},
};

impl<'a> Analysis<'a> {
    /// Starts a call, on a heap of the globals and what they lead to.
    pub fn call(&mut self, shared: &Heap, function: FunctionId, has_started: bool) -> Result<()> {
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
    pub fn run(&mut self, paths: Vec<Path>) -> Result<()> {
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

    pub fn start(&mut self, mut path: Path) -> Result<Vec<Path>> {
        path.thread.has_started = true;
        self.haunt(vec![path], &self.model.on_start)
    }

    /// Leaves shared memory to whoever comes next.
    pub fn let_go(&mut self, path: &mut Path) -> Result<()> {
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
        let Some(object) = into.local().map(|it| self.custody.object_of(it)) else {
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
        let code = &self.model.spec.functions[function];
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
                self.note_leaks(&path, kept.map(|it| self.custody.object_of(it)).collect_vec());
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
}
