//! The choices, branches and loops that one construct of the C is built from.

use super::{Lowered, Lowering, arithmetic::plus};
use crate::spec::{BinaryOp, Choice, Exit, Expr, Operation, Place, StepId, Type, fold};

impl Lowering<'_, '_> {
    pub(super) fn choose(&mut self, ty: Type, choice: Choice) -> Expr {
        let into = self.temporary(ty);
        self.graph.operate(Operation::Choose { into: into.clone(), choice });
        into.read()
    }

    /// Lowers `arm` for where the condition holds and for where it does not, and joins the two.
    pub(super) fn either(&mut self, condition: Expr, mut arm: impl FnMut(&mut Self, bool) -> Lowered<()>) {
        let [then, otherwise, end] = [(); 3].map(|()| self.graph.new_step());
        self.graph.fork(condition, then, otherwise);
        for (start, holds) in [(then, true), (otherwise, false)] {
            self.graph.resume(start);
            let outcome = arm(self, holds);
            self.graph.settle(outcome);
            self.graph.leave(Exit::Goto(end));
        }
        self.graph.resume(end);
    }

    /// Lowers `then` for where the condition holds.
    pub(super) fn only_if(&mut self, condition: Expr, mut then: impl FnMut(&mut Self) -> Lowered<()>) {
        if !condition.is_false() {
            self.either(condition, |this, holds| if holds { then(this) } else { Ok(()) });
        }
    }

    /// As [`Self::either`], for arms that give a value of this type.
    pub(super) fn pick(
        &mut self,
        condition: Expr,
        ty: Type,
        mut arm: impl FnMut(&mut Self, bool) -> Lowered<Expr>,
    ) -> Lowered<Expr> {
        if condition.as_const().is_some() {
            return arm(self, condition.is_true()).map(|value| fold::cast(value, &ty));
        }
        let result = self.temporary(ty.clone());
        self.either(condition, |this, holds| {
            arm(this, holds).map(|value| this.graph.store([(result.clone(), fold::cast(value, &ty))]))
        });
        Ok(result.read())
    }

    /// Closes the open step with one set of stores or the other, and gives whether the condition held.
    pub(super) fn store_if(
        &mut self,
        condition: Expr,
        then: Vec<(Place, Expr)>,
        otherwise: Vec<(Place, Expr)>,
    ) -> Expr {
        let (held, next) = (self.temporary(Type::Bool), self.graph.new_step());
        let is_decided = condition.is_true();
        for (guard, mut stores, holds) in [(condition, then, true), (Expr::bool(!is_decided), otherwise, false)] {
            stores.push((held.clone(), Expr::bool(holds)));
            self.graph.store_and_leave_if(guard, stores, Exit::Goto(next));
        }
        self.graph.resume(next);
        held.read()
    }

    /// Lowers a loop over 0, 1, 2 and so on, which ends at `limit`, or where `round` goes to the step that it is
    /// given. Gives the index that it ended at.
    pub(super) fn count_up(
        &mut self,
        limit: Option<&Expr>,
        round: impl FnOnce(&mut Self, &Expr, StepId) -> Lowered<()>,
    ) -> Expr {
        let (index, [head, done]) = (self.temporary(Type::U64), [(); 2].map(|()| self.graph.new_step()));
        self.graph.store([(index.clone(), Expr::constant(0, Type::U64))]);
        self.graph.enter(head);
        if let Some(limit) = limit {
            self.graph.leave_if(
                fold::binary(BinaryOp::Ge, index.read(), fold::cast(limit.clone(), &Type::U64)),
                Exit::Goto(done),
            );
        }
        let outcome = round(self, &index.read(), done);
        self.graph.settle(outcome);
        self.graph.store([(index.clone(), plus(index.read(), 1))]);
        self.graph.leave(Exit::Goto(head));
        self.graph.resume(done);
        index.read()
    }
}
