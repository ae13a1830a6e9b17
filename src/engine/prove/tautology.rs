//! Rules that hold whatever the state is, and so say nothing of the code.

use super::certificate::Notary;
use crate::{
    analysis::{flow::Truth, sharing::Sharing},
    engine::{
        Task,
        symbolic::{
            evaluate::{Frame, Scope},
            memory::{Memory, Owner, State},
            solver::Solver,
            term::Term,
        },
    },
    evidence::Answer,
    model::Formula,
    spec::{BinaryOp, Expr, ExprKind, FunctionId, Question, Root, Rule, Spec},
};

pub struct Checker<'a> {
    spec: &'a Spec,
    sharing: &'a Sharing,
    memory: Memory<'a>,
}

impl<'a> Checker<'a> {
    pub fn new(task: &Task<'a>, sharing: &'a Sharing) -> Self {
        Self { spec: task.spec, sharing, memory: Memory::new(task.spec) }
    }

    /// There is one only if the rule is true of any code.
    pub fn answer(&mut self, question: Question, solver: &mut Solver, notary: &mut Notary) -> Option<Answer> {
        notary.certify_tautology(question, &self.refute(question, solver)?);
        Some(Answer::Vacuous("it would be true of any code".into()))
    }

    /// If the rule is true of any code, the condition under which it would fail.
    fn refute(&mut self, question: Question, solver: &mut Solver) -> Option<Term> {
        let Question::Rule(id) = question else { return None };
        let rule = self.spec.rule(id);
        let (given, claim) = match rule {
            Rule::State { scope, holds } => (scope.during.clone(), holds),
            Rule::Change { scope, holds } => (scope.during.clone().map(Expr::old), holds),
            Rule::Call { when, ensures, .. } => (when.clone().map(Expr::old), ensures),
            _ => return None,
        };
        let (given, claim) = (Formula::new(&given.unwrap_or(Expr::bool(true))), Formula::new(claim));
        let excused = Expr::binary(BinaryOp::Implies, given.holds(), claim.holds());
        if excused.any(&|part| {
            part.ty().is_pointer() && part.as_read().is_none() && part.as_const().is_none()
                || matches!(part.kind(), ExprKind::Held(_))
        }) {
            return None;
        }
        self.memory.frames.push(rule.function().unwrap_or(FunctionId::NONE));
        let (frame, mut state) = (Frame { number: self.memory.frames.len() - 1, thread: 0 }, State::new());
        let owners = excused.reads().into_iter().map(|place| match place.root {
            Root::Global(global) => Some(Owner::Object(global.as_u32() as usize)),
            Root::Local(local) => Some(Owner::Local { frame: frame.number, local }),
            Root::Deref(_) => None,
        });
        let owners = owners.collect::<Option<Vec<_>>>()?;
        let keys: Vec<_> = owners.into_iter().flat_map(|owner| self.memory.keys(owner)).collect();
        keys.iter().for_each(|&key| self.memory.forget(&mut state, key));
        let mut old = state.clone();
        keys.iter()
            .filter(|key| matches!(key.owner, Owner::Object(_)))
            .for_each(|&key| self.memory.forget(&mut old, key));
        let scope = Scope { memory: &self.memory, points_to: &self.sharing.points_to, state: &state, old: &old, frame };
        let may_fail =
            scope.value(&excused).not().or(&scope.value(&given.too_large)).or(&scope.value(&claim.too_large));
        (solver.decide(&[], std::slice::from_ref(&may_fail), |_, _| {}) == [Truth::No]).then_some(may_fail)
    }
}
