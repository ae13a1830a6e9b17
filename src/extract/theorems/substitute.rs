//! Puts a theorem in place of each call of its function.

use super::Theorem;
use crate::{
    c::Program,
    model::Formula,
    spec::{
        Case, Choice, Exit, Expr, Function, Layout, LocalId, Operation, Place, Root, Spec, Step, StepId, UnaryOp,
        c_name, fold,
        text::{self, Elaborator, Meaning, Mode, Names},
    },
};

/// The program's spec with more runs than it has, and so only for proofs.
pub fn abridged(program: &mut Program, theorems: &[&Theorem]) -> Spec {
    let whole = program.with_calls_of(&|name| theorems.iter().any(|it| it.function == name));
    let mut spec = whole.clone();
    for function in spec.functions.values_mut() {
        function.steps.keys().for_each(|step| _ = replace(&whole, function, step, theorems));
    }
    spec
}

fn replace(whole: &Spec, caller: &mut Function, id: StepId, theorems: &[&Theorem]) -> Option<()> {
    let step = caller.steps[id].clone();
    let Some(Operation::Call { function, arguments, into }) = &step.operation else { return None };
    let callee = &whole.functions[*function];
    let theorem = theorems.iter().find(|it| it.function == c_name(&callee.name))?;
    (!arguments.iter().flat_map(Expr::reads).any(|it| it.is_shared() || Some(it) == into.as_ref())).then_some(())?;
    let condition = |text: &String| {
        let names = Signature { layout: &whole.layout, callee, theorem };
        let condition = Elaborator::new(&names, Mode::Math).condition(&text::parse(text).ok()?).ok()?;
        let mut passed = |it: &Expr| {
            let local = it.as_read()?.local()?;
            Some(
                arguments
                    .get(local.as_u32() as usize)
                    .cloned()
                    .or(into.as_ref().map(Place::read))
                    .unwrap_or(Expr::unset(it.ty().clone())),
            )
        };
        Some(Formula::new(&fold::rewrite(&condition, &mut passed)))
    };
    let are_set = arguments.iter().map(|it| fold::unary(UnaryOp::IsSet, it.clone()));
    let applies = fold::all(are_set.chain([condition(&theorem.requires)?.surely()]));
    let is_broken =
        fold::any(theorem.ensures.iter().filter_map(condition).filter(|_| into.is_some()).map(|it| it.fails()));

    let case = |guard, exit| Case { guard, ..Case::new(step.source.clone(), exit) };
    // The result follows from the arguments, so it is no outside value.
    let operation = into.clone().map(|into| Operation::Choose {
        into,
        choice: Choice::Argument(format!("the theorem on {}", theorem.function).into()),
    });
    let cases = [case(is_broken, Exit::Discard)].into_iter().chain(step.cases.clone()).collect();
    let returns =
        caller.steps.push(Step::new(format!("{}_theorem", step.name).into(), step.source.clone(), operation, cases));
    let unshown =
        Exit::Unsupported(format!("the precondition of the theorem on `{}` was not shown", theorem.function).into());
    let cases = vec![case(fold::not(applies), unshown), case(Expr::bool(true), Exit::Goto(returns))];
    caller.steps[id] = Step { operation: None, cases, ..step };
    Some(())
}

struct Signature<'s> {
    layout: &'s Layout,
    callee: &'s Function,
    theorem: &'s Theorem,
}

impl Names for Signature<'_> {
    fn layout(&self) -> &Layout {
        self.layout
    }

    fn lookup(&self, name: &str) -> Option<Meaning> {
        let parameter = self.theorem.parameters.iter().position(|it| it == name).map(|it| LocalId::from_u32(it as u32));
        let local = parameter.or(self.callee.result().filter(|_| name == "result"))?;
        Some(Meaning::Place(Place::new(Root::Local(local), self.callee.locals.get(local)?.ty.clone())))
    }
}
