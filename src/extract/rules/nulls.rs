//! The arguments for which a rule has a case of NULL. Clients pass that, even if the function has forgotten to test for it.

use super::{clients::Clients, formula::Lowering};
use crate::{
    requirements::{Branch, Form, Formula, Passed},
    spec::{BinaryOp, Expr, ExprKind, FunctionId, Name, Place, Source, UnaryOp},
};

impl Clients<'_> {
    /// Those that a rule has such a case for, or that an earlier guess says may be NULL.
    pub fn expected_nulls(&self, form: &Form) -> Vec<(FunctionId, Name)> {
        let (Form::Call { function: name, .. } | Form::Passes { function: Some(name), .. }) = form else {
            return Vec::new();
        };
        let Ok(id) = self.symbols.api_function(name) else { return Vec::new() };
        match form {
            Form::Passes { parameter, passed: Passed::MayBeNull, .. } => vec![(id, parameter.text.as_str().into())],
            Form::Call { branches, .. } => self.with_a_case(id, branches).into_iter().map(|it| (id, it)).collect(),
            _ => Vec::new(),
        }
    }

    fn with_a_case(&self, function: FunctionId, branches: &[Branch]) -> Vec<Name> {
        let (source, code) = (Source::new("", 0), &self.symbols.spec.functions[function]);
        let lowering = Lowering::new(self.symbols, Some(function), &source);
        let untested = self.interface.pointers_and_fields(function).filter(|it| !it.usage.is_tested);
        let has_case = |place: &Place| {
            let case = Case { lowering: &lowering, pointer: place };
            branches.iter().enumerate().any(|(at, Branch { when, ensures })| {
                let has_otherwise = at + 1 < branches.len();
                when.iter().any(|it| case.is_in(it, true) || has_otherwise && case.is_in(it, false))
                    // After "only if".
                    || matches!(ensures, Formula::Before(it) if case.is_in(it, false))
            })
        };
        untested.filter(|it| has_case(&it.place(code))).map(|it| it.name).collect()
    }
}

/// That this pointer is NULL.
struct Case<'a> {
    lowering: &'a Lowering<'a>,
    pointer: &'a Place,
}

impl Case<'_> {
    /// Whether it helps to give the condition this truth value.
    fn is_in(&self, condition: &Formula, truth: bool) -> bool {
        match condition {
            Formula::Not(inner) => self.is_in(inner, !truth),
            Formula::Binary(BinaryOp::And | BinaryOp::Or, a, b) => self.is_in(a, truth) || self.is_in(b, truth),
            _ => self.lowering.condition(condition).is_ok_and(|it| self.is_in_code(&it, truth)),
        }
    }

    fn is_in_code(&self, condition: &Expr, truth: bool) -> bool {
        match condition.kind() {
            ExprKind::Unary(UnaryOp::Not, inner) => self.is_in_code(inner, !truth),
            ExprKind::Binary(op, a, b) if op.is_logical() => {
                self.is_in_code(a, truth != (*op == BinaryOp::Implies)) || self.is_in_code(b, truth)
            }
            ExprKind::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne), a, b) if truth == (*op == BinaryOp::Eq) => {
                [(a, b), (b, a)].iter().any(|(it, null)| it.as_read() == Some(self.pointer) && null.is_false())
            }
            _ => false,
        }
    }
}
