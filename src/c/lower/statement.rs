//! Statements and conditions.

use super::{Lowered, Lowering, value::Value};
use crate::{
    c::{
        bit_fields,
        tree::{self, Arm, BlockId, LabelId, Part, Statement, StatementKind, Term, TermKind, VariableId},
    },
    spec::{BinaryOp, Exit, Expr, StepId, UnaryOp, fold},
};

impl Lowering<'_, '_> {
    pub(super) fn statements(&mut self, statements: &[Statement]) {
        for (position, statement) in statements.iter().enumerate() {
            self.fills_bits = bit_fields::are_filled(self.tree, self.facts, &statements[position..]);
            self.statement(statement);
        }
        self.fills_bits = false;
    }

    pub(super) fn move_to(&mut self, statement: &Statement) {
        statement.source.iter().for_each(|source| self.graph.move_to(source));
    }

    fn statement(&mut self, statement: &Statement) {
        self.move_to(statement);
        match &statement.kind {
            StatementKind::Block(block, inner) => self.in_block(*block, |this| this.statements(inner)),
            StatementKind::Declare(variable, initialiser) => self.declare(*variable, initialiser.as_ref()),
            StatementKind::Evaluate(term) => {
                let (mark, outcome) = (self.mark(), self.discard(term));
                self.graph.settle(outcome);
                self.clear_since(mark);
            }
            StatementKind::Defer(term) => self.defer(term),
            StatementKind::If(condition, then, otherwise) => self.choice(condition, [then, otherwise]),
            StatementKind::Loop(round) => {
                let (head, repeated) = (self.graph.new_step(), std::mem::replace(&mut self.repeats, true));
                self.graph.enter(head);
                // A jump into the middle of the loop reaches its head too.
                self.graph.assume_reached();
                self.statements(round);
                self.move_to(statement);
                self.graph.leave(Exit::Goto(head));
                self.repeats = repeated;
                self.note_loop(head);
            }
            StatementKind::Label(label) => {
                let step = self.place_label(*label);
                self.graph.enter(step);
                self.graph.assume_reached();
            }
            StatementKind::Goto(label) => self.jump(*label),
            StatementKind::Switch(value, arms, default) => {
                let outcome = self.switch(value, arms, *default);
                self.graph.settle(outcome);
            }
            StatementKind::Return(value) => {
                let (mark, outcome) = (self.mark(), self.return_with(value.as_ref()));
                self.graph.settle(outcome);
                self.take_pointers(mark);
            }
            StatementKind::Unsupported(reason) => self.graph.leave(Exit::Unsupported(reason.into())),
        }
    }

    fn declare(&mut self, variable: VariableId, initialiser: Option<&Term>) {
        let declared = &self.tree.variables[variable];
        if let Some(length) = declared.length {
            let outcome = self.make_array(variable, length);
            return self.graph.settle(outcome).unwrap_or(());
        }
        if !declared.is_initialised {
            self.reset(variable);
        }
        let Some(initialiser) = initialiser else { return };
        let mark = self.mark();
        let outcome = self.initial_value(&declared.ty, initialiser).and_then(|value| self.initialise(variable, value));
        // A forwarded pointer goes on reading its temporaries.
        if self.graph.settle(outcome) != Some(true) {
            self.clear_since(mark);
        }
    }

    fn choice(&mut self, condition: &Term, arms: [&[Statement]; 2]) {
        let (mark, [then, otherwise, end]) = (self.mark(), [(); 3].map(|()| self.graph.new_step()));
        let source = self.graph.source.clone();
        self.branch(condition, then, otherwise);
        let pointers = self.take_pointers(mark);
        for (start, arm) in [then, otherwise].into_iter().zip(arms) {
            self.graph.resume(start);
            self.graph.move_to(&source);
            self.clear(&pointers);
            self.statements(arm);
            self.graph.leave(Exit::Goto(end));
        }
        self.graph.resume(end);
    }

    /// Goes to one step or the other, and closes the open one.
    pub(super) fn branch(&mut self, condition: &Term, then: StepId, otherwise: StepId) {
        match &condition.kind {
            TermKind::Unary(UnaryOp::Not, operand) => self.branch(operand, otherwise, then),
            TermKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let second = self.graph.new_step();
                match op {
                    BinaryOp::And => self.branch(left, second, otherwise),
                    _ => self.branch(left, then, second),
                }
                self.graph.resume(second);
                self.branch(right, then, otherwise);
            }
            _ => {
                let outcome = self.condition(condition).map(|holds| self.graph.fork(holds, then, otherwise));
                self.graph.settle(outcome);
            }
        }
    }

    fn switch(&mut self, value: &Term, arms: &[Arm], default: LabelId) -> Lowered<()> {
        let value = self.scalar(value)?;
        let mut bound = |op, term: &Term| -> Lowered<Expr> {
            Ok(fold::binary(op, value.clone(), fold::cast(self.scalar(term)?, value.ty())))
        };
        let guards = arms.iter().map(|arm| match &arm.high {
            Some(high) => Ok(fold::and(bound(BinaryOp::Ge, &arm.low)?, bound(BinaryOp::Le, high)?)),
            None => bound(BinaryOp::Eq, &arm.low),
        });
        let guards: Vec<_> = guards.collect::<Lowered<_>>()?;
        let labels = arms.iter().map(|arm| arm.label).chain([default]);
        let starts: Vec<_> = labels.map(|label| (self.graph.new_step(), label)).collect();
        for (guard, &(start, _)) in guards.into_iter().chain([Expr::bool(true)]).zip(&starts) {
            self.graph.leave_if(guard, Exit::Goto(start));
        }
        for (start, label) in starts {
            self.graph.resume(start);
            self.jump(label);
        }
        Ok(())
    }

    /// `({ statements; last; })`
    pub(super) fn statement_value(
        &mut self,
        block: BlockId,
        statements: &[Statement],
        last: Option<&Term>,
        is_used: bool,
    ) -> Lowered<Value> {
        if self.frames.is_empty() {
            return Err(super::Unsupported::because("statements in a static's initialiser"));
        }
        let source = self.graph.source.clone();
        let value = self.value_of_block(block, |this| {
            this.statements(statements);
            last.map_or(Ok(Value::Void), |last| this.evaluate(last, is_used))
        });
        tree::walk(statements, &mut |part| {
            if let Part::Statement(Statement { kind: StatementKind::Label(label), .. }) = part {
                self.forget_label(*label);
            }
        });
        self.graph.move_to(&source);
        value
    }
}
