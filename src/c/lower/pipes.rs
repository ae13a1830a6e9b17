//! Pipes, in a program that also reads. Each is a queue of what was written, and a read takes one write whole.
//!
//! Writing and closing never block. They are waits even so, which is how the native run knows when they are due.

use super::{
    Lowered, Lowering,
    arithmetic::{compare, outside, plus},
    pointer,
    primitives::{QUEUE_BYTES, queue_fields},
    request::{Request, number},
    value::Value,
};
use crate::{
    c::{
        profile::{Manner, Meaning},
        tree::RoutineId,
    },
    spec::{BinaryOp, Choice, Expr, Ordering, Place, Type, fold},
};

/// Each pipe has the next two. The native runtime counts in the same way.
const FIRST_DESCRIPTOR: i128 = 1000;
const MOST_PIPES: u64 = 4;
/// So many writes of so many bytes fit in any pipe, so that none blocks or is split.
const MOST_WRITES: i128 = 32;
const MOST_BYTES: u64 = 128;
/// The bits of the ends that are open.
const READING: i128 = 1;
const WRITING: i128 = 2;

impl Lowering<'_, '_> {
    pub(super) fn reads_pipes(&self) -> bool {
        self.facts.used.contains(&Meaning::Pipe) && self.facts.used.contains(&Meaning::Receive)
    }

    fn pipe(&mut self, index: Expr) -> Place {
        let mut fields = queue_fields(0);
        fields[0].0 = "ends";
        let one = self.module.types.made_up("pipe", QUEUE_BYTES, &fields);
        self.own_state("pipes", Type::Array(one.into(), MOST_PIPES)).index(index)
    }

    pub(super) fn use_pipe(&mut self, id: RoutineId, request: &Request) -> Lowered<Expr> {
        if request.entry.does == Meaning::Pipe {
            return self.open_pipe(id, request);
        }
        let position = plus(fold::cast(self.freeze(&request.object()?.0).scalar()?, &Type::I32), -FIRST_DESCRIPTOR);
        self.pick(outside(&position, 2 * MOST_PIPES), Type::I64, |this, is_other| {
            if is_other {
                this.check_buffers(request)?;
                return this.system_call(id, request);
            }
            let pipe = this.pipe(fold::binary(BinaryOp::Shr, position.clone(), number(1)));
            let end = plus(fold::binary(BinaryOp::BitAnd, position.clone(), number(1)), READING);
            let ends = this.part(&pipe, "ends");
            let open = fold::binary(BinaryOp::BitAnd, ends.read(), end);
            this.forget_errno();
            match request.entry.does {
                Meaning::Send => this.write_pipe(request, &pipe, &open),
                Meaning::Receive => this.read_pipe(request, &pipe, &open),
                _ => {
                    this.graph.wait_until(Expr::bool(true));
                    let closing = vec![(ends.clone(), fold::binary(BinaryOp::BitXor, ends.read(), open.clone()))];
                    let was_open = this.store_if(compare(BinaryOp::Ne, &open, 0), closing, Vec::new());
                    this.outcome(request, fold::not(was_open))
                }
            }
        })
    }

    fn open_pipe(&mut self, id: RoutineId, request: &Request) -> Lowered<Expr> {
        let (tree, (descriptors, term)) = (self.tree, request.object()?);
        let failed = match self.facts.is_result_used(id) {
            true => self.choose(Type::Bool, Choice::Failure(request.name.clone())),
            false => Expr::bool(false),
        };
        self.forget_errno();
        self.only_if(fold::not(failed.clone()), |this| {
            let made = this.own_state("pipes_made", Type::I32);
            let index =
                this.atomically(&made, Ordering::Relaxed, &|| "a pipe".into(), |_, old| Ok(Some(plus(old, 1))))?;
            this.graph.unsupported_if(outside(&index, MOST_PIPES), || format!("more than {MOST_PIPES} pipes"));
            let pipe = this.pipe(index.clone());
            let both = Value::Scalar(Expr::constant(READING | WRITING, Type::I32));
            this.atomic_store(&this.part(&pipe, "ends"), Ordering::Relaxed, both, &|| "a pipe".into())?;
            (0..2).try_for_each(|end| {
                let cell = pointer::target(pointer::offset(descriptors.clone().scalar()?, number(end)));
                let descriptor =
                    plus(fold::binary(BinaryOp::Mul, index.clone(), number(2)), FIRST_DESCRIPTOR + i128::from(end));
                this.store(&cell, Value::Scalar(descriptor), &|| tree.quote(term))
            })
        });
        self.outcome(request, failed)
    }

    fn transfer_size(&mut self, request: &Request) -> Lowered<Expr> {
        let size = self.freeze_scalar(fold::cast(request.scalar(request.entry.limit)?, &Type::U64))?;
        self.graph
            .unsupported_if(compare(BinaryOp::Eq, &size, 0), || format!("`{}` of no bytes on a pipe", request.name));
        Ok(size)
    }

    fn write_pipe(&mut self, request: &Request, pipe: &Place, open: &Expr) -> Lowered<Expr> {
        let (queue, size, is_open) =
            (self.queue(pipe), self.transfer_size(request)?, compare(BinaryOp::Eq, open, WRITING));
        self.graph.unsupported_if(outside(&size, MOST_BYTES + 1), || {
            format!("writing more than {MOST_BYTES} bytes to a pipe at once")
        });
        let node = self.pack(&queue, request.at(request.entry.item)?, &size)?;
        self.graph.wait_until(Expr::bool(true));
        let is_broken = fold::and(is_open.clone(), compare(BinaryOp::Eq, &self.part(pipe, "ends").read(), WRITING));
        self.graph.unsupported_if(is_broken, || "the signal for a write to a pipe that has no reader".into());
        self.graph.unsupported_if(compare(BinaryOp::Ge, &queue.count.read(), MOST_WRITES), || {
            format!("more than {MOST_WRITES} unread writes to a pipe")
        });
        let written = self.store_if(is_open, queue.linking(&node, Manner::Back), Vec::new());
        Ok(fold::select(written, fold::cast(size, &Type::I64), Expr::constant(-1, Type::I64)))
    }

    fn read_pipe(&mut self, request: &Request, pipe: &Place, open: &Expr) -> Lowered<Expr> {
        let (queue, room, is_open) =
            (self.queue(pipe), self.transfer_size(request)?, compare(BinaryOp::Eq, open, READING));
        let buffer = request.at(request.entry.result)?;
        self.graph.unsupported_if(fold::not(self.truth(buffer.0.clone().scalar()?)), || {
            "a read from a pipe into NULL".into()
        });
        let (item, size) = (self.temporary(Type::Void.pointer_to()), self.temporary(Type::I64));
        let (has_data, has_no_writer) = (
            fold::and(is_open.clone(), fold::not(queue.is_empty())),
            compare(BinaryOp::Eq, &self.part(pipe, "ends").read(), READING),
        );
        self.graph.wait_until(fold::any([fold::not(queue.is_empty()), has_no_writer, fold::not(is_open.clone())]));
        let next = |op| fold::binary(op, fold::cast(queue.front("size"), &Type::U64), room.clone());
        let takes_more = fold::and(next(BinaryOp::Lt), compare(BinaryOp::Gt, &queue.count.read(), 1));
        self.graph.unsupported_if(fold::and(has_data.clone(), fold::or(next(BinaryOp::Gt), takes_more)), || {
            "a read from a pipe that takes other than one whole write".into()
        });
        let taking =
            [queue.unlinking(), vec![(item.clone(), queue.front("item")), (size.clone(), queue.front("size"))]]
                .concat();
        let taken = self.store_if(has_data, taking, vec![(size.clone(), fold::select(is_open, number(0), number(-1)))]);
        self.only_if(taken, |this| this.unpack(buffer, item.read(), &size.read()));
        Ok(size.read())
    }
}
