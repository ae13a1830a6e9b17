//! The blocks that a call allocates and frees.

use itertools::Itertools;

use super::{Noted, Watcher, detour::Detour, identifier};
use crate::{
    analysis::points_to::Object,
    extract::{
        harness::non_null,
        rules::{
            Binding, Refusal,
            formula::{self, Lowering},
        },
    },
    requirements::Term,
    spec::{BinaryOp, Case, EffectKind, Expr, FunctionId, Lifetime, Operation, Place, Role, Step, Type, UnaryOp, fold},
};

impl Watcher<'_> {
    /// NULL needs no freeing.
    pub(super) fn frees(&mut self, function: FunctionId, pointer: &Term, lowering: &Lowering) -> Binding<Noted> {
        let wanted = lowering.operand(pointer)?;
        if !wanted.ty().is_pointer() {
            return Err(Refusal::Unread(format!("`{}` is not a pointer, so it cannot be freed", pointer.text)));
        }
        let sites = self.own(function, "frees memory", |_, _, case| Some(vec![freed(case)?.clone()]))?;
        let name = format!("freed_{}", identifier(pointer));
        let noted = self.passes(function, &name, sites, std::slice::from_ref(&wanted), lowering)?;
        let is_null = fold::not(non_null(formula::before(&wanted)));
        Ok(Noted { expr: Expr::binary(BinaryOp::Or, is_null, noted.expr), ..noted })
    }

    pub(super) fn returns_new(&mut self, function: FunctionId) -> Binding<Noted> {
        let code = self.code(function);
        let result = code.result().map(|it| code.local_place(it).read()).filter(|it| it.ty().is_pointer());
        let result = result.ok_or_else(|| Refusal::Unread(format!("`{}` returns no pointer", code.name)))?;
        let sites = self.own(function, "allocates", |_, step, _| Some(vec![allocated(step)?.read()]))?;
        let lowering = Lowering::new(self.symbols, Some(function), &code.source);
        let noted = self.passes(function, "allocated", sites, std::slice::from_ref(&result), &lowering)?;
        let is_live = Expr::unary(UnaryOp::IsValid, fold::cast(result, &Type::int(8, false).pointer_to()));
        Ok(Noted { expr: Expr::binary(BinaryOp::And, is_live, noted.expr), ..noted })
    }

    /// The clients count the library's blocks. Those of a function that only makes something for its caller are not.
    pub(super) fn frees_all(
        &mut self,
        function: FunctionId,
        owner: Option<&Term>,
        lowering: &Lowering,
    ) -> Binding<Noted> {
        let (code, spec, whole) = (self.code(function), self.symbols.spec, self.whole());
        if code.role == Role::Api {
            return Err(Refusal::Unread(format!(
                "`{}` is not called last, so \"everything\" is unclear; name each pointer, as in \"free `p`\"",
                code.name
            )));
        }
        if let Some(owner) = owner
            && lowering.operand(owner)?.ty().element()
                != self.harness.shared_object().as_ref().map(Place::ty).or(Some(&Type::Math))
        {
            return Err(Refusal::Unread(format!(
                "`{}` is not the shared object; name each pointer, as in \"free `p`\"",
                owner.text
            )));
        }
        let gives_own_block = |&id: &FunctionId| {
            let given = spec.handed_over(self.code(id)).map(|it| whole.spec.functions[id].local_place(it));
            let cells = given.flat_map(|place| place.scalars(&spec.layout)).filter(|it| it.ty().is_pointer());
            let mut targets = cells.flat_map(|cell| whole.sharing.points_to.targets(id, &cell.read()));
            self.code(id).role == Role::Api
                && targets.any(|it| matches!(it, Object::Allocated(maker, _) if maker == id))
        };
        let (makers, sharers): (Vec<_>, Vec<_>) = spec
            .functions
            .keys()
            .filter(gives_own_block)
            .partition(|&id| self.changes(id).is_ok_and(|it| it.is_empty()));
        let is_foreign = |object: Object| {
            let Object::Allocated(maker, step) = object else { return false };
            let into = allocated(&whole.spec.functions[maker].steps[step]).and_then(Place::local);
            makers.contains(&maker) || into.is_some_and(|local| !spec.functions[maker].locals.is_valid(local))
        };
        let count = self.global("live_blocks", Type::int(32, false), &code.source);
        for id in spec.functions.keys().filter(|id| !makers.contains(id)) {
            let gains = self.found(id, |_, step, _| allocated(step).map(|_| (BinaryOp::Add, Expr::bool(true))));
            let losses = self.found(id, |_, _, case| freed(case));
            if let Some((case, _)) =
                losses.iter().find(|(_, it)| whole.sharing.points_to.targets(id, it).into_iter().any(is_foreign))
            {
                let source = &spec.case(*case).source;
                return Err(Refusal::Unsupported(format!(
                    "{source}: this may free a client's block, which is not counted"
                )));
            }
            let losses = losses.into_iter().map(|(case, pointer)| (case, (BinaryOp::Sub, non_null(pointer.clone()))));
            self.detours.extend(gains.into_iter().chain(losses).map(|(case, (op, condition))| Detour {
                site: (id, case.step),
                after: Some(case.case),
                condition,
                stores: vec![(count.clone(), Expr::binary(op, count.read(), Expr::constant(1, Type::int(32, false))))],
            }));
        }
        let none_left = Expr::binary(BinaryOp::Eq, count.read().cast(Type::Math), Expr::constant(0, Type::Math));
        let is_given = self.harness.object_argument(function).map(|it| non_null(it.read()));
        let doubt =
            sharers.first().map(|&id| format!("the blocks that `{}` hands out are counted too", self.code(id).name));
        let expr = is_given.into_iter().fold(none_left, |then, given| Expr::binary(BinaryOp::Implies, given, then));
        Ok(Noted { doubt, ..expr.into() })
    }
}

pub(super) fn freed(case: &Case) -> Option<&Expr> {
    let pointers = case.effects.iter().filter_map(|effect| match &effect.kind {
        EffectKind::Free(pointer, Lifetime::Heap) => Some(pointer),
        _ => None,
    });
    pointers.at_most_one().ok()?
}

pub(super) fn allocated(step: &Step) -> Option<&Place> {
    match &step.operation {
        Some(Operation::Allocate { lifetime: Lifetime::Heap, into, .. }) => Some(into),
        _ => None,
    }
}
