//! What the tests on a path have shown, so that a later test adds nothing to a condition twice.

use crate::spec::{BinaryOp, Expr, ExprKind, Type, fold};

#[derive(Clone, Default)]
pub struct Facts(Vec<Expr>);

impl Facts {
    pub fn learn(&mut self, condition: &Expr) {
        self.0.extend(condition.chain(BinaryOp::And).into_iter().cloned());
    }

    /// A constant, if they settle it.
    pub fn applied_to(&self, expr: Expr) -> Expr {
        if *expr.ty() != Type::Bool || expr.as_const().is_some() {
            return expr;
        }
        let opposite = fold::not(expr.clone());
        match [&expr, &opposite].map(|it| self.0.contains(it) || self.follows_from_bounds(it)) {
            [false, false] => expr,
            [holds, _] => Expr::bool(holds),
        }
    }

    fn follows_from_bounds(&self, condition: &Expr) -> bool {
        let Some((subject, op, constant)) = comparison(condition) else { return false };
        let Type::Int(int) = subject.ty() else { return false };
        let known = self.0.iter().filter_map(comparison).filter(|(it, ..)| *it == subject);
        let (least, most) = known.fold((int.min(), int.max()), |(least, most), (_, op, bound)| match op {
            BinaryOp::Eq => (bound, bound),
            BinaryOp::Ne => (least + i128::from(least == bound), most - i128::from(most == bound)),
            BinaryOp::Lt => (least, most.min(bound.saturating_sub(1))),
            BinaryOp::Le => (least, most.min(bound)),
            BinaryOp::Gt => (least.max(bound.saturating_add(1)), most),
            _ => (least.max(bound), most),
        });
        match op {
            BinaryOp::Eq => least == constant && most == constant,
            BinaryOp::Ne => !(least..=most).contains(&constant),
            BinaryOp::Lt => most < constant,
            BinaryOp::Le => most <= constant,
            BinaryOp::Gt => least > constant,
            _ => least >= constant,
        }
    }
}

fn comparison(condition: &Expr) -> Option<(&Expr, BinaryOp, i128)> {
    let ExprKind::Binary(op, subject, constant) = condition.kind() else { return None };
    let is_narrow = constant.ty().representation().bits <= 64;
    (op.is_comparison() && is_narrow).then_some((fold::unwidened(subject), *op, constant.as_const()?))
}
