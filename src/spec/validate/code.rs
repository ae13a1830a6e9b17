//! Initial values, steps and rules.

use super::{Checker, Site, expressions::Context};
use crate::spec::{
    BuiltIn, Case, CaseId, Choice, EffectKind, Exit, Expr, ExprKind, Function, FunctionId, Global, GlobalId, Handover,
    LocalKind::{self, Parameter},
    Operation, Place, Role, Rule, StepId, Type, fold,
    text::typing::{is_data, is_integer},
};

impl<'a> Checker<'a> {
    pub(super) fn code(&mut self) {
        for (id, global) in &self.spec.globals {
            self.site = Site::Global(id);
            self.global(id, global);
        }
        for (id, function) in &self.spec.functions {
            self.function(id, function);
        }
        for (id, rule) in self.spec.rules() {
            self.site = Site::Requirement(id.requirement);
            self.rule(rule);
        }
    }

    fn global(&mut self, id: GlobalId, global: &Global) {
        for (place, value) in &global.initial {
            if self.place(place, Context::GLOBAL) {
                let is_own = place.global() == Some(id) && place.ty().is_scalar() && fold::is_within_bounds(place);
                self.require(is_own, "an initial value must be for one of its own cells, picked by constants");
                self.value(value, Context::GLOBAL, place.ty(), "the initial value");
                let varies = value.any(&|part| matches!(part.kind(), ExprKind::Read(_) | ExprKind::Held(_)));
                self.require(!varies, "an initial value must be a constant or an address");
            }
        }
        for mutex in &global.guarded_by {
            self.lock(mutex, Context::GLOBAL, &[Type::Mutex]);
        }
    }

    fn function(&mut self, id: FunctionId, function: &Function) {
        self.site = Site::Function(id);
        self.conditions(&function.requires, Context::contract(function, |kind| kind == Parameter));
        self.conditions(&function.succeeds, Context::contract(function, LocalKind::is_visible));
        for (step, code) in &function.steps {
            self.site = Site::Step(id, step);
            let starts_a_move = step == StepId::ENTRY && function.role != Role::Internal;
            self.require(!(code.inner && starts_a_move), "only an internal function's entry may be inner");
            if let Some(operation) = &code.operation {
                self.require(!(code.inner && operation.may_block()), "an inner step cannot acquire or join");
                self.operation(operation, function);
            }
            for (case, taken) in code.cases.iter().enumerate() {
                self.site = Site::Case(CaseId { function: id, step, case });
                self.case(taken, function);
            }
        }
    }

    fn conditions<'e>(&mut self, conditions: impl IntoIterator<Item = &'e Expr>, context: Context) {
        conditions.into_iter().for_each(|condition| self.value(condition, context, &Type::Bool, "a condition"));
    }

    fn operation(&mut self, operation: &Operation, function: &Function) {
        let context = Context::step(function);
        operation.mutex().into_iter().for_each(|mutex| self.lock(mutex, context, &[Type::Mutex]));
        let target = operation.target().filter(|into| self.assignable(into, function));
        let is_choice = matches!(operation, Operation::Choose { .. });
        self.require(is_choice || !target.is_some_and(Place::is_shared), "`into` must be a local");
        let into = target.map(Place::ty);
        let (fits, wanted) = match operation {
            Operation::Acquire(_) | Operation::AcquireShared(_) => return,
            Operation::Await(condition) => return self.conditions([condition], context),
            Operation::TryAcquire { .. } => (into.map(|ty| *ty == Type::Bool), "a `bool`"),
            Operation::Choose { choice, .. } => {
                if let Choice::Outside(name) | Choice::Failure(name) | Choice::Argument(name) = choice {
                    self.identifier(name);
                }
                match choice {
                    Choice::Outside(_) | Choice::Argument(_) => {
                        (into.map(|ty| self.object(ty) && !self.shape(ty).has_sync), "plain data")
                    }
                    Choice::Failure(_) | Choice::Order => (into.map(|ty| *ty == Type::Bool), "a `bool`"),
                }
            }
            Operation::Spawn { function, arguments, .. } => {
                self.arguments(*function, arguments, context);

                (into.map(is_integer), "an integer")
            }
            Operation::Join { thread, .. } => {
                self.integer(thread, context, "a thread's handle");
                (into.map(is_data), "a number or a pointer")
            }
            Operation::Call { function, arguments, .. } => {
                let Some(callee) = self.arguments(*function, arguments, context) else { return };
                let result = callee.result().map(|result| &callee.locals[result].ty);
                (into.map(|ty| Some(ty) == result), "of the type of the function's result")
            }
            Operation::Allocate { element, count, .. } => {
                self.storable(element);
                self.integer(count, context, "`count`");
                (into.map(Type::is_pointer), "a pointer")
            }
        };
        self.require(fits != Some(false), format_args!("`into` must be {wanted}"));
    }

    fn integer(&mut self, expr: &Expr, context: Context, what: &str) {
        if self.expr(expr, context) {
            self.require(is_integer(expr.ty()), format_args!("{what} must be an integer"));
        }
    }

    fn callee(&mut self, id: FunctionId) -> Option<&'a Function> {
        self.require(self.spec.functions.is_valid(id), "it names a function that is not declared");
        self.spec.functions.get(id)
    }

    fn arguments(&mut self, id: FunctionId, arguments: &[Expr], context: Context) -> Option<&'a Function> {
        let callee = self.callee(id)?;
        let wanted: u64 = callee.parameters().map(|parameter| self.shape(&callee.locals[parameter].ty).cells).sum();
        let cause =
            format_args!("the number of arguments to `{}` must be {wanted}, not {}", callee.name, arguments.len());
        if self.require(wanted == arguments.len() as u64, cause) {
            for (argument, cell) in arguments.iter().zip(callee.parameter_cells(&self.spec.layout)) {
                self.value(argument, context, cell.ty(), "an argument");
            }
        }
        Some(callee)
    }

    fn assignable(&mut self, place: &Place, function: &Function) -> bool {
        self.place(place, Context::step(function))
            && place.local().map(|id| &function.locals[id]).is_none_or(|local| {
                self.require(local.kind != Parameter, format_args!("the parameter `{}` cannot be assigned", local.name))
            })
    }

    fn case(&mut self, case: &Case, function: &Function) {
        let context = Context::step(function);
        self.conditions([&case.guard], context);
        for read in &case.reads {
            if self.place(&read.place, context) {
                self.require(read.place.is_shared() && is_data(read.place.ty()), "`reads` lists shared cells of data");
            }
        }
        for update in &case.updates {
            let ty = update.place.ty();
            if self.assignable(&update.place, function)
                && self.require(is_data(ty), format_args!("an update stores a number or a pointer, not `{ty}`"))
            {
                self.value(&update.value, context, ty, "the stored value");
            }
        }
        case.effects.iter().for_each(|effect| self.effect(&effect.kind, context));
        if let Some(sleep) = case.effects.iter().position(|effect| matches!(effect.kind, EffectKind::Sleep { .. })) {
            self.require(sleep + 1 == case.effects.len(), "a sleep must be its case's last effect");
            let next = case.next().and_then(|next| function.steps.get(next)?.operation.as_ref());
            self.require(matches!(next, Some(Operation::Acquire(_))), "a sleep must lead to a step that acquires");
        }
        self.exit(&case.exit, function);
    }

    fn effect(&mut self, effect: &EffectKind, context: Context) {
        match effect {
            EffectKind::Release(mutex) => self.lock(mutex, context, &[Type::Mutex]),
            EffectKind::Initialise(it) | EffectKind::Destroy(it) => self.lock(it, context, &[Type::Mutex, Type::Cond]),
            EffectKind::Signal(cond) | EffectKind::Broadcast(cond) => self.lock(cond, context, &[Type::Cond]),
            EffectKind::Sleep { cond, mutex, .. } => {
                self.lock(cond, context, &[Type::Cond]);
                self.lock(mutex, context, &[Type::Mutex]);
            }
            EffectKind::Free(pointer, _) => {
                if self.expr(pointer, context) {
                    self.require(pointer.ty().is_pointer(), "only a pointer can be freed");
                }
            }
        }
    }

    fn exit(&mut self, exit: &Exit, function: &Function) {
        match exit {
            Exit::Goto(StepId::ENTRY) => self.report("no case may lead back to `entry`: loop to a step after it"),
            Exit::Goto(next) if !function.steps.is_valid(*next) => self.report("it leads to a step that is not there"),
            Exit::Fail(property, _) if !property.stops_run() => {
                let errors = BuiltIn::ALL.into_iter().filter(|it| it.stops_run()).map(BuiltIn::id);
                self.report(format!(
                    "a case cannot fail as {}, only as {}",
                    property.id(),
                    itertools::join(errors, ", ")
                ));
            }
            _ => {}
        }
    }

    fn rule(&mut self, rule: &Rule) {
        let context = match rule {
            Rule::Change { .. } => Context { has_old: true, ..Context::STATE_RULE },
            Rule::Call { function, .. } => {
                let Some(function) = self.callee(*function) else { return };
                Context { has_old: true, ..Context::contract(function, LocalKind::is_visible) }
            }
            Rule::Returns(function) => return self.callee(*function).map_or((), drop),
            Rule::Delivery(delivery) => return delivery.handovers().for_each(|it| self.handover(it)),
            Rule::Analog { .. } => {
                self.require(self.spec.plant.is_some(), "this rule needs a `plant`");
                return;
            }
            _ => Context::STATE_RULE,
        };
        self.conditions(rule.expressions(), context);
    }

    fn handover(&mut self, Handover { function, when, item }: &Handover) {
        let Some(function) = self.callee(*function) else { return };
        let context = Context::contract(function, LocalKind::is_visible);
        self.conditions([when], context);
        if self.expr(item, context) {
            let is_own = !when.reads().into_iter().chain(item.reads()).any(Place::is_shared);
            self.require(is_own && item.ty().is_scalar(), "an item must be a number or a pointer of the call's own");
        }
    }
}
