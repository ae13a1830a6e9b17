//! What is done to mutexes and condition variables. Only the lock is known to be used as it should be.

use super::{evaluate::Spot, fixpoint::Analysis, heap::Value, number::Number::Known, path::Path};
use crate::{
    evidence::Target,
    spec::{BuiltIn, EffectKind, Operation, Step, arithmetic::sync},
};

const MISUSE: Target = Target::BuiltIn(BuiltIn::LockMisuse);

fn is_ready(path: &Path, (object, cell): Spot) -> bool {
    matches!(path.heap.0[object].values[cell], Value::Number(Known(sync::READY)))
}

impl Analysis<'_> {
    /// `lock` is where the lock is, if the step takes that.
    pub fn note_use(&mut self, path: &Path, step: &Step, lock: Option<Spot>) {
        let is_watched = |it: &Operation| it.mutex().is_some() || matches!(it, Operation::Join { .. });
        if step.operation.as_ref().is_some_and(is_watched) && !lock.is_some_and(|it| is_ready(path, it)) {
            self.allow(MISUSE);
        }
    }

    pub fn note_store(&mut self, path: &Path, (object, cell): Spot) {
        if path.heap.0[object].form.cells[cell].ty.is_sync() && !self.is_unused(path, object) {
            self.allow(MISUSE);
        }
    }

    /// Whether no thread can hold, or be about to take, a mutex in the object.
    fn is_unused(&self, path: &Path, object: usize) -> bool {
        (self.is_alone(path.thread) && path.thread.hold.is_none()) || !self.custody.is_shared(&path.heap, object)
    }

    pub fn synchronise(&mut self, path: &mut Path, effect: &EffectKind, spots: &[Spot]) {
        let mut is_right = matches!(effect, EffectKind::Initialise(_)) || spots.iter().all(|&it| is_ready(path, it));
        match (effect, spots.last()) {
            (EffectKind::Initialise(_) | EffectKind::Destroy(_), Some(&(object, cell))) => {
                let state = if let EffectKind::Destroy(_) = effect { sync::DESTROYED } else { sync::READY };
                is_right &= self.is_unused(path, object);
                path.heap.0[object].values[cell] = Value::Number(Known(state));
            }
            (EffectKind::Release(_) | EffectKind::Sleep { .. }, Some(&mutex)) => {
                is_right &= self.custody.is_lock(&path.heap, mutex) && path.thread.hold.take().is_some();
                path.has_slept |= matches!(effect, EffectKind::Sleep { timed: false, .. });
            }
            _ => {}
        }
        if !is_right {
            self.allow(MISUSE);
        }
    }
}
