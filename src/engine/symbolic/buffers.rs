//! A client's buffer of any length, and its copies. Each is a whole column, so its length costs nothing.

use std::rc::Rc;

use super::{
    Executor, Path, Strategy,
    column::Column,
    evaluate::Frame,
    memory::{Aspect, Key, Owner},
    term::{OFFSET, TRUE, Term, WIDE},
};
use crate::spec::{BinaryOp, Name, Place, arithmetic::pointer};

impl<S: Strategy> Executor<'_, S> {
    /// Fills the block that has just been allocated into this local, if it is a buffer.
    pub(super) fn provide_buffer(&self, frame: Frame, memory: &Place, path: &mut Path) {
        let (function, layout) = (self.function(frame), &self.model.spec.layout);
        let buffer = function.buffers.iter().find(|it| function.local_named(&it.memory).as_ref() == Some(memory));
        let Some((buffer, object)) = buffer.zip(buffer.and_then(|it| self.block_in(frame, &it.memory, path))) else {
            return;
        };
        for key in self.memory.keys(Owner::Object(object)) {
            self.memory.forget(&mut path.state, key);
            path.state.insert(key.with(Aspect::Set), Rc::new(Column::uniform(TRUE)));
            if buffer.is_string {
                let (leaves, int) = self.memory.describe(key);
                let size = Term::Const(layout.size_of(leaves[key.leaf].place.ty()).into());
                let last = self.memory.size(object).binary(BinaryOp::Sub, WIDE, &size).cast(WIDE, OFFSET);
                path.assume(&self.memory.read(&path.state, key, &last).equals(int, 0));
            }
        }
        // With `content` the same, the steps that copy its first elements change nothing.
        for copy in buffer.content.iter().chain(&buffer.before) {
            self.copy_buffer(frame, Some(object), copy, path);
        }
    }

    /// As a call returns.
    pub(super) fn take_back_buffers(&self, frame: Frame, path: &mut Path) {
        for buffer in &self.function(frame).buffers {
            let object = self.block_in(frame, &buffer.memory, path);
            buffer.after.iter().for_each(|copy| self.copy_buffer(frame, object, copy, path));
        }
    }

    fn block_in(&self, frame: Frame, memory: &Name, path: &Path) -> Option<usize> {
        let address = self.scope(frame, path).value(&self.function(frame).local_named(memory)?.read());
        Some(pointer::split(address.as_const()?)?.0).filter(|&object| self.memory.block(object).is_some())
    }

    /// With no block, nothing is known of the copy.
    fn copy_buffer(&self, frame: Frame, object: Option<usize>, copy: &Name, path: &mut Path) {
        let Some(local) = self.function(frame).local_named(copy).and_then(|place| place.local()) else { return };
        let owner = Owner::Local { frame: frame.number, local };
        let is_alike = |&block: &Owner| self.memory.type_of(block).element() == self.memory.type_of(owner).element();
        for key in self.memory.keys(owner).flat_map(|key| [key, key.with(Aspect::Set)]) {
            match object.map(Owner::Object).filter(is_alike) {
                Some(block) => _ = path.state.insert(key, self.memory.column(&path.state, Key { owner: block, ..key })),
                None => self.memory.forget(&mut path.state, key),
            }
        }
    }
}
