//! The runs that one thread may be on, and how they are split.

use z3::ast::Bool;

use super::{
    Result, Stop,
    evaluate::Reader,
    fixpoint::Analysis,
    heap::Heap,
    number::Number::{self, Known},
};
use crate::spec::{BinaryOp, Expr, FunctionId, StepId};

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

    pub fn holding(self, hold: Option<Hold>) -> Self {
        let hold = self.thread.hold.or(hold);
        Self { thread: Thread { hold, ..self.thread }, is_reader: hold == Some(Hold::Shared), ..self }
    }

    pub fn assuming(mut self, condition: &Number) -> Option<Self> {
        if condition.known().is_none() {
            self.known.push(condition.bool());
            self.is_checked = false;
        }
        (*condition != Known(0)).then_some(self)
    }
}

impl Analysis<'_> {
    pub fn reader<'r>(&'r mut self, path: &'r mut Path, is_ghost: bool) -> Reader<'r> {
        Reader { layout: &self.model.spec.layout, custody: self.custody, path, is_ghost, subject: None }
    }

    /// Splits the path until `work` has a result on each part. It must store nothing.
    pub fn each<T>(
        &mut self,
        path: Path,
        is_ghost: bool,
        work: impl Fn(&mut Reader) -> Result<T>,
    ) -> Result<Vec<(Path, T)>> {
        let (mut pending, mut done) = (vec![path], Vec::new());
        while let Some(mut path) = pending.pop() {
            self.allowance.pay_for_evaluation()?;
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
    pub fn admitted(&mut self, path: Path, condition: &Number) -> Result<Option<Path>> {
        let Some(path) = path.assuming(condition) else { return Ok(None) };
        let is_taken = path.is_checked || self.is_possible(&path, &Known(1))?;
        Ok(is_taken.then_some(Path { is_checked: true, ..path }))
    }

    /// The parts on which it holds, and those on which it may not.
    pub fn branch(&mut self, paths: Vec<Path>, condition: &Expr, is_ghost: bool) -> Result<[Vec<Path>; 2]> {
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
}
