//! What a case stores and frees, and what that loses.

use itertools::Itertools;

use super::{
    Result, Stop,
    custody::WHOLE,
    evaluate::{Reader, Spot},
    fixpoint::Analysis,
    heap::{Life, Value},
    number::Number::{self, Known},
    path::Path,
};
use crate::{
    evidence::Target,
    spec::{BuiltIn, Case, EffectKind, FunctionId, Lifetime, Place},
};

/// What a case stores and acts on, worked out before anything is stored.
pub struct Operands {
    stores: Vec<(Spot, Value)>,
    /// For each effect, its mutexes and conditions, and what it frees.
    effects: Vec<(Vec<Option<Spot>>, Value)>,
}

impl Operands {
    pub fn of(reader: &mut Reader, case: &Case) -> Result<Self> {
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

impl Analysis<'_> {
    /// Says whether the run goes on.
    pub fn commit(&mut self, path: &mut Path, case: &Case, operands: Operands) -> Result<bool> {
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

    pub fn store(&mut self, path: Path, place: &Place, value: &Value) -> Result<Vec<Path>> {
        let located = self.each(path, false, |it| it.locate(place))?.into_iter();
        located
            .map(|(mut path, spot)| spot.map_or(Ok(()), |it| self.write(&mut path, it, value.clone())).map(|()| path))
            .collect()
    }

    pub fn write(&mut self, path: &mut Path, (object, index): Spot, value: Value) -> Result<()> {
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

    pub fn real_locals(&self, function: FunctionId) -> std::ops::Range<usize> {
        self.custody.globals
            ..self.custody.globals + self.task.spec.functions.get(function).map_or(0, |it| it.locals.len())
    }

    pub fn note_leaks(&mut self, path: &Path, locals: impl IntoIterator<Item = usize>) {
        let kept = path.heap.reached((0..self.model.real_globals).chain(locals));
        let mut blocks = path.heap.0.iter().positions(|it| it.life == Life::Block(Lifetime::Heap));
        if self.minds_leaks && blocks.any(|it| !kept.contains(&it)) {
            self.allow(Target::BuiltIn(BuiltIn::Memory));
        }
    }
}
