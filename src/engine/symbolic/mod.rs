//! Symbolic execution of a model, on full-width data, for Z3. Paths are merged where they meet.
//!
//! What happens at a cut, in a loop and at a thread's start is left to a [`Strategy`]: proofs allow for
//! more than can happen there, and the search for values follows only some of it.

mod buffers;
pub mod column;
pub mod cores;
pub mod evaluate;
mod integers;
pub mod legend;
pub mod memory;
mod number;
pub mod quantifiers;
pub mod session;
pub mod solver;
mod step;
pub mod term;

use std::collections::{BTreeMap, BTreeSet};

use self::{
    evaluate::{Frame, Hit, Scope},
    memory::{Aspect, Key, Memory, Owner, State},
    term::{FALSE, TRUE, Term},
};
use crate::{
    analysis::sharing::Sharing,
    evidence::Target,
    model::{Action, Model},
    spec::{Case, Function, FunctionId, IntType, Operation, Place, Source, StepId},
};

/// The runs that have come this way, and their state.
#[derive(Clone)]
pub struct Path {
    pub guard: Term,
    pub state: State,
}

impl Path {
    pub fn assume(&mut self, condition: &Term) {
        self.guard = self.guard.and(condition);
    }
}

/// Something that happens on the runs where its condition holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Concern {
    Reaches(Target),
    /// The execution does not follow the run past this line, for this reason.
    Abandons(Source, &'static str),
    /// A mutex of the second column is taken while one of the first is held, and not in order of address.
    Nests(Key, Key),
    /// A candidate invariant is false where it should hold.
    Breaks(usize),
}

pub trait Strategy: Sized {
    /// Whether a block may be too large for the interpreter. If not, one whose size is open is a small one.
    const FOLLOWS_ANY_SIZE: bool;

    /// Other threads may run before this step. Gives the path that goes on.
    fn pause(executor: &mut Executor<Self>, frame: Frame, step: StepId, path: Path) -> Option<Path>;

    /// Runs a loop from its head, with [`Executor::run_round`].
    fn repeat(executor: &mut Executor<Self>, frame: Frame, looping: &Loop, path: Path, exits: &mut Exits);

    /// Runs a call whose arguments the path holds, and gives the runs that return.
    fn call(executor: &mut Executor<Self>, frame: Frame, path: Path) -> Option<Path> {
        executor.follow_call(frame, path)
    }

    /// Gives the handle of a thread that starts in `thread`, whose arguments the path holds.
    fn spawn(executor: &mut Executor<Self>, thread: Frame, path: &mut Path) -> Term;

    /// Gives the result of the thread that is joined.
    fn join(executor: &mut Executor<Self>, handle: &Term, path: &mut Path) -> Term;

    /// A case has been chosen, and nothing of it is stored yet.
    fn takes(_: &mut Executor<Self>, _: Frame, _: &Case, _: &Path) {}

    /// Gives the values of the cells of a choice.
    fn choose(executor: &mut Executor<Self>, cells: &[IntType], path: &Path) -> Vec<Term>;
}

pub struct Executor<'a, S> {
    pub model: &'a Model,
    pub sharing: &'a Sharing,
    pub memory: Memory<'a>,
    pub concerns: Vec<(Concern, Term)>,
    pub strategy: S,
    /// How many more steps it will execute.
    pub fuel: usize,
    /// How many have been started.
    pub threads: usize,
    /// Without any, no mutex's state counts readers, which keeps formulas small.
    pub has_read_locks: bool,
    calls: Vec<FunctionId>,
}

pub struct Loop {
    pub head: StepId,
    pub body: BTreeSet<StepId>,
}

/// The paths that leave a loop or a function.
#[derive(Default)]
pub struct Exits {
    pub jumps: Vec<(StepId, Path)>,
    pub returns: Vec<Path>,
    /// Some way out was ruled out by constants, as in a loop that counts to a fixed number.
    pub is_counted: bool,
}

impl<'a, S: Strategy> Executor<'a, S> {
    /// Also gives the first state.
    pub fn new(model: &'a Model, sharing: &'a Sharing, strategy: S) -> (Self, Path) {
        Self::with_memory(model, sharing, Memory::new(&model.spec), strategy)
    }

    pub fn with_memory(model: &'a Model, sharing: &'a Sharing, memory: Memory<'a>, strategy: S) -> (Self, Path) {
        let has_read_locks = model.spec.steps().flat_map(|step| &step.operation).any(Operation::is_shared);
        let (concerns, calls) = (Vec::new(), Vec::new());
        let mut executor =
            Self { model, sharing, memory, concerns, strategy, fuel: 0, threads: 0, has_read_locks, calls };
        let (frame, mut path) = (executor.new_frame(FunctionId::NONE, 0), Path { guard: TRUE, state: State::new() });
        for (place, value) in model.spec.globals.values().flat_map(|global| &global.initial) {
            let scope = executor.scope(frame, &path);
            let (hits, content) = (scope.locate(place), (scope.value(value), scope.is_set(value)));
            executor.store(&mut path, &hits, place, content);
        }
        let pools = executor.memory.lasting().filter(|&it| executor.memory.is_pool(Owner::Object(it)));
        pools.for_each(|pool| executor.memory.forget_block(&mut path.state, pool));
        executor.settle(&mut path);
        (executor, path)
    }

    /// Makes the path's shared state the ground that later paths start from, so that they need not copy it.
    pub fn settle(&mut self, path: &mut Path) {
        let is_shared =
            |key: &Key| !matches!(key.owner, Owner::Local { .. }) && !matches!(key.aspect, Aspect::HeldBy(_));
        self.memory.ground.extend(std::mem::take(&mut path.state).into_iter().filter(|(key, _)| is_shared(key)));
    }

    pub fn new_frame(&mut self, function: FunctionId, thread: usize) -> Frame {
        self.memory.legend.get_mut().line = self.model.spec.functions.get(function).map(|it| it.source.clone());
        self.memory.frames.push(function);
        Frame { number: self.memory.frames.len() - 1, thread }
    }

    pub fn new_thread(&mut self) -> usize {
        self.threads += 1;
        self.threads
    }

    pub fn function_id(&self, frame: Frame) -> FunctionId {
        self.memory.frames[frame.number]
    }

    pub fn function(&self, frame: Frame) -> &'a Function {
        &self.model.spec.functions[self.function_id(frame)]
    }

    pub fn scope<'s>(&'s self, frame: Frame, path: &'s Path) -> Scope<'s, 'a> {
        Scope { memory: &self.memory, points_to: &self.sharing.points_to, state: &path.state, old: &path.state, frame }
    }

    pub fn note(&mut self, concern: Concern, path: &Path, condition: &Term) {
        let happens = path.guard.and(condition);
        if !happens.is_false() {
            self.memory.legend.get_mut().place(&concern, &happens);
            self.concerns.push((concern, happens));
        }
    }

    pub fn reach(&mut self, target: Target, path: &Path, condition: &Term) {
        self.note(Concern::Reaches(target), path, condition);
    }

    pub fn abandon(&mut self, source: &Source, reason: &'static str, path: &Path) {
        self.note(Concern::Abandons(source.clone(), reason), path, &TRUE);
    }

    /// Stores a value, with whether it is set.
    fn store(&self, path: &mut Path, hits: &[Hit], place: &Place, (value, is_set): (Term, Term)) {
        for Hit { condition, key, offset } in hits {
            let value = value.cast(place.ty().representation(), self.memory.describe(*key).1);
            self.memory.write(&mut path.state, *key, condition, offset, &value);
            self.memory.write(&mut path.state, key.with(Aspect::Set), condition, offset, &is_set);
        }
    }

    /// Stores in each scalar of the places in turn.
    pub fn assign(
        &self,
        frame: Frame,
        path: &mut Path,
        places: &[Place],
        contents: impl IntoIterator<Item = (Term, Term)>,
    ) {
        for (place, content) in places.iter().zip(contents) {
            let hits = self.scope(frame, path).locate(place);
            self.memory.legend.borrow_mut().name(content.0.as_open(), self.function_id(frame), place, Aspect::Value);
            self.store(path, &hits, place, content);
        }
    }

    /// Starts a client's call, on the runs where its assumption holds.
    pub fn begin(&mut self, function: FunctionId, thread: usize, arguments: &[Term], path: &mut Path) -> Frame {
        let (frame, model) = (self.new_frame(function, thread), self.model);
        let code = self.function(frame);
        self.assign(
            frame,
            path,
            &code.parameter_cells(&model.spec.layout),
            arguments.iter().map(|it| (it.clone(), TRUE)),
        );
        if let Some(condition) = &code.requires {
            path.assume(&self.scope(frame, path).value(condition));
        }
        self.reach(Target::Called, path, &TRUE);
        if model.spec.main() == Some(function) && model.spec.has_handlers() {
            self.start(frame, path);
        }
        self.haunt(frame, model.on_call.get(&function).map_or(&[], Vec::as_slice), path, &TRUE);
        frame
    }

    /// From here on, rules about states are judged, if they were not yet.
    pub fn start(&mut self, frame: Frame, path: &mut Path) {
        let is_first = self.memory.read(&path.state, Key::STARTED, &FALSE).not();
        self.reach(Target::Started, path, &TRUE);
        self.haunt(frame, &self.model.on_start, path, &is_first);
        self.memory.write(&mut path.state, Key::STARTED, &TRUE, &FALSE, &TRUE);
    }

    /// Runs ghost code, on the runs where `condition` holds.
    pub fn haunt(&mut self, frame: Frame, actions: &[Action], path: &mut Path, condition: &Term) {
        for action in actions.iter().filter(|_| !condition.is_false()) {
            let scope = self.scope(frame, path);
            let value = scope.value(action.expr());
            match action {
                Action::Assign(place, _) => {
                    for hit in scope.locate(place) {
                        self.memory.write(&mut path.state, hit.key, condition, &hit.offset, &value);
                    }
                }
                Action::Reach(goal, _) => self.reach(Target::Goal(*goal), path, &condition.and(&value)),
                Action::If(_, body) => self.haunt(frame, body, path, &condition.and(&value)),
                Action::Tell(..) => {}
            }
        }
    }

    /// No run may be on two of the paths.
    pub fn merge(&self, paths: impl IntoIterator<Item = Path>) -> Option<Path> {
        let mut paths: Vec<_> = paths.into_iter().filter(|path| !path.guard.is_false()).collect();
        let guard = Term::any(paths.iter().map(|path| path.guard.clone()));
        let last = paths.pop()?.state;
        Some(Path {
            guard,
            state: paths.iter().fold(last, |state, path| self.memory.merged(&path.guard, &path.state, state)),
        })
    }

    /// Runs a call from a step at which its thread is free to move, and gives the runs that return.
    pub fn run(&mut self, frame: Frame, step: StepId, path: Path) -> Option<Path> {
        let mut exits = Exits::default();
        self.calls.push(self.function_id(frame));
        self.sweep(frame, step, path, None, &mut exits);
        self.calls.pop();
        self.merge(exits.returns)
    }

    /// Runs a loop's body once, and gives the runs that come back to its head.
    pub fn run_round(&mut self, frame: Frame, looping: &Loop, path: Path, exits: &mut Exits) -> Option<Path> {
        exits.is_counted = false;
        let path = self.arrive(frame, looping.head, path)?;
        self.run_body(frame, looping, path, exits)
    }

    /// The same, once the thread is free to move at the head.
    pub fn run_body(&mut self, frame: Frame, looping: &Loop, path: Path, exits: &mut Exits) -> Option<Path> {
        let mut left = Exits::default();
        self.sweep(frame, looping.head, path, Some(looping), &mut left);
        let (back, out): (Vec<_>, Vec<_>) = left.jumps.into_iter().partition(|(step, _)| *step == looping.head);
        exits.jumps.extend(out);
        exits.returns.extend(left.returns);
        exits.is_counted = left.is_counted;
        self.merge(back.into_iter().map(|(_, path)| path))
    }

    fn arrive(&mut self, frame: Frame, step: StepId, path: Path) -> Option<Path> {
        self.memory.move_to(&self.function(frame).steps[step].source);
        if self.function(frame).steps[step].inner { Some(path) } else { S::pause(self, frame, step, path) }
    }

    /// Takes steps in order, so that every path to one has been followed before it is taken.
    fn sweep(&mut self, frame: Frame, first: StepId, path: Path, within: Option<&Loop>, exits: &mut Exits) {
        let (function, flow) = (self.function(frame), &self.sharing.flows[self.function_id(frame)]);
        let is_inside = |step: StepId| within.is_none_or(|it| step != it.head && it.body.contains(&step));
        let (mut pending, mut taken) = (BTreeMap::<_, Vec<_>>::new(), Exits::default());
        self.take_step(frame, first, path, within, &mut taken);
        loop {
            for (step, path) in taken.jumps.drain(..) {
                if is_inside(step) {
                    pending.entry(flow.position[step]).or_default().push(path)
                } else {
                    exits.jumps.push((step, path))
                }
            }
            exits.returns.append(&mut taken.returns);
            exits.is_counted |= taken.is_counted;
            let Some((position, paths)) = pending.pop_first() else { return };
            let (step, Some(path)) = (flow.order[position], self.merge(paths)) else { continue };
            if !flow.loop_heads.contains(step) {
                self.arrive(frame, step, path)
                    .into_iter()
                    .for_each(|path| self.take_step(frame, step, path, within, &mut taken));
            } else if let Some(body) = flow.loop_body(step) {
                S::repeat(self, frame, &Loop { head: step, body: body.into_iter().collect() }, path, &mut taken);
                taken.is_counted = false;
            } else {
                self.abandon(&function.steps[step].source, "this loop can be entered in the middle", &path);
            }
        }
    }
}
