//! Streams. If the program ever closes one, each that it opens is a block of one byte, which never leaks.

use super::{
    Lowered, Lowering,
    arithmetic::compare,
    primitives::BYTE,
    request::{Request, number},
    value::Value,
};
use crate::spec::{BinaryOp, BuiltIn, Choice, EffectKind, Expr, Lifetime, Operation, Type, UnaryOp, fold};

const NOT_ITS_OWN: &str = "A stream that the C did not open itself is not used once it is closed.";

impl Lowering<'_, '_> {
    pub(super) fn open_stream(&mut self, request: &Request) -> Lowered<Expr> {
        self.part_from_compiled_c();
        self.forget_errno();
        let fails = self.choose(Type::Bool, Choice::Failure(request.name.clone()));
        self.pick(fails, Type::Void.pointer_to(), |this, fails| {
            if fails {
                return Ok(number(0));
            }
            let (into, count) = (this.temporary(BYTE.pointer_to()), Expr::constant(1, Type::U64));
            let block = into.read();
            this.graph.operate(Operation::Allocate {
                element: BYTE,
                count,
                zeroed: true,
                lifetime: Lifetime::Stack,
                into,
            });
            Ok(block)
        })
    }

    /// Checks the call's stream, if it has one, and closes it if the call does.
    pub(super) fn use_stream(&mut self, request: &Request) {
        let (tree, entry) = (self.tree, request.entry);
        let Ok((value, term)) = request.at(entry.stream) else { return };
        if entry.closes {
            self.module.assume(NOT_ITS_OWN.into());
        }
        let Value::Scalar(stream) = value else { return };
        if !stream.ty().is_pointer() {
            return;
        }
        let is_null = fold::and(Expr::bool(!entry.allows_null), compare(BinaryOp::Eq, stream, 0));
        self.graph.fail_if(is_null, BuiltIn::Memory, || format!("the stream {} is null", tree.quote(term)));
        if !self.facts.closes_streams {
            return;
        }
        let block = fold::cast(stream.clone(), &BYTE.pointer_to());
        let is_own = fold::unary(UnaryOp::IsAddress, block.clone());
        let is_closed = fold::and(is_own.clone(), fold::not(fold::unary(UnaryOp::IsValid, block.clone())));
        self.graph.fail_if(is_closed, BuiltIn::Memory, || format!("the stream {} has been closed", tree.quote(term)));
        self.only_if(fold::and(Expr::bool(entry.closes), is_own), |this| {
            this.graph.effect(EffectKind::Free(block.clone(), Lifetime::Stack));
            Ok(())
        });
    }
}
