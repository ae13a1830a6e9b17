//! What every kind of monitor is built from: ghost variables, goals, and what a case writes.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use super::{Action, Formula, Goal, GoalKind, Model};
use crate::{
    analysis::{
        flow::Truth,
        named::is_part_of,
        region::Region,
        sharing::{Kind, Sharing},
    },
    spec::{
        Case, CaseId, EffectKind, Exit, Expr, Function, FunctionId, Global, Layout, Lifetime, Linked, Local, LocalKind,
        Name, Operation, Place, Projection, Root, RuleId, Source, Spec, Step, Type, UnaryOp, Update, Walk, fold,
    },
};

pub struct Builder<'a> {
    pub model: &'a mut Model,
    /// The model's spec before it had any ghost.
    pub spec: &'a Spec,
    pub sharing: &'a Sharing,
    /// Set while rules about states are judged, for code that also runs before or after that.
    pub judging: Option<Place>,
    names: HashSet<Name>,
}

impl<'a> Builder<'a> {
    pub fn new(model: &'a mut Model, spec: &'a Spec, sharing: &'a Sharing) -> Self {
        let locals = spec.functions.values().flat_map(|function| function.locals.values()).map(|local| &local.name);
        let names = spec.globals.values().map(|global| &global.name).chain(locals).chain(spec.constants.keys());
        Self { model, spec, sharing, judging: None, names: names.cloned().collect() }
    }

    /// A ghost of one function's calls, or else a global one, named after its rule.
    pub fn ghost(&mut self, function: Option<FunctionId>, rule: RuleId, role: &str, ty: Type) -> Place {
        let requirement = &self.spec.requirements[rule.requirement];
        let id: String = requirement.id.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).collect();
        let stem = format!("{role}_{id}");
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let mut candidates = std::iter::once(stem.clone()).chain(numbered).map(Name::from);
        let name = candidates.find(|name| self.names.insert(name.clone())).unwrap_or_default();
        self.declare(function, name, ty, requirement.source.clone())
    }

    fn declare(&mut self, function: Option<FunctionId>, name: Name, ty: Type, source: Source) -> Place {
        let spec = &mut self.model.spec;
        let root = match function {
            Some(id) => {
                Root::Local(spec.functions[id].locals.push(Local { name, ty: ty.clone(), kind: LocalKind::Temporary }))
            }
            None => Root::Global(spec.globals.push(Global {
                name,
                ty: ty.clone(),
                source,
                initial: Vec::new(),
                guarded_by: Vec::new(),
                of_clients: false,
            })),
        };
        Place::new(root, ty)
    }

    /// Declares the goal even if the condition is false, so that the goal is then seen to be unreachable.
    pub fn reach(&mut self, rule: RuleId, kind: GoalKind, condition: Expr) -> Option<Action> {
        if kind == GoalKind::TooLarge && condition.is_false() {
            return None;
        }
        let Model { goals, goal_ids, .. } = &mut *self.model;
        let goal = *goal_ids.entry(Goal { rule, kind }).or_insert_with(|| goals.push(Goal { rule, kind }));
        (!condition.is_false()).then_some(Action::Reach(goal, condition))
    }

    pub fn regions(&self, named: &[Named]) -> Vec<Region> {
        named.iter().flat_map(|it| Region::all_of(&self.sharing.points_to, it.function, &it.place)).collect()
    }

    /// The functions that may write any of this state.
    pub fn writers(&self, named: &[Named]) -> BTreeSet<FunctionId> {
        let regions = self.regions(named);
        let writes =
            regions.iter().flat_map(|region| self.sharing.touching(region)).filter(|(it, _)| it.kind == Kind::Write);
        writes.flat_map(|(_, sites)| sites).map(|site| site.0).collect()
    }

    /// When the function's accesses to these places touch the named state.
    pub fn touches<'p>(
        &self,
        function: FunctionId,
        places: impl IntoIterator<Item = &'p Place>,
        named: &[Named],
    ) -> Expr {
        let points_to = &self.sharing.points_to;
        let pairs = places
            .into_iter()
            .filter(|place| place.is_shared())
            .flat_map(|place| named.iter().map(move |it| (place, it)));
        fold::any(pairs.map(|(place, named)| {
            let regions = Region::all_of(points_to, named.function, &named.place);
            let may_touch =
                Region::all_of(points_to, function, place).iter().any(|a| regions.iter().any(|b| a.overlaps(b)));
            let is_in_scope =
                named.function == function || named.place.operands().flat_map(Expr::reads).all(Place::is_shared);
            if may_touch && is_in_scope {
                is_part_of(&self.spec.layout, place, &named.place)
            } else {
                Expr::bool(may_touch)
            }
        }))
    }

    pub fn writes(&self, function: FunctionId, case: &Case, named: &[Named]) -> Expr {
        self.touches(function, case.updates.iter().map(|update| &update.place), named)
    }

    /// When the case frees a block that holds named state.
    pub fn frees(&self, id: CaseId, named: &[Named]) -> Expr {
        let (spec, points_to) = (self.spec, &self.sharing.points_to);
        let freed = spec.case(id).effects.iter().filter_map(|effect| match &effect.kind {
            EffectKind::Free(pointer, Lifetime::Heap | Lifetime::Stack) => Some(pointer),
            _ => None,
        });
        // As with a destructor, what `main` clears away is not judged.
        let clears_away = || spec.main() == Some(id.function) && self.sharing.held_in(spec, id).any() == Truth::No;
        let pairs = freed.filter(|_| !clears_away()).cartesian_product(named.iter().filter(|it| it.may_dangle(spec)));
        let pairs = pairs.filter(|(pointer, named)| {
            !points_to.targets(id.function, pointer).is_disjoint(&points_to.objects(named.function, &named.place))
        });
        fold::any(pairs.map(|(pointer, Named { place, .. })| {
            if let Some(list) = Linked::behind(place) {
                let is_node = list.with(Walk::Reaches, Some(fold::cast(pointer.clone(), list.start.ty())));
                return fold::and(fold::unary(UnaryOp::IsAddress, pointer.clone()), is_node.expr());
            }
            let rest = Type::Array(place.root_ty.clone().into(), spec.layout.most_elements(&place.root_ty));
            let block = Place::deref(pointer.clone().cast(rest.pointer_to()));
            fold::and(fold::unary(UnaryOp::IsAddress, pointer.clone()), is_part_of(&spec.layout, place, &block))
        }))
    }
}

/// A piece of the state that a rule names, and the function whose arguments may pick it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Named {
    pub place: Place,
    pub function: FunctionId,
}

impl Named {
    pub fn new(place: &Place, function: Option<FunctionId>) -> Self {
        let place = Formula::place(place);
        let is_picked = place.operands().flat_map(Expr::reads).any(|read| !read.is_shared());
        Self { place, function: function.filter(|_| is_picked).unwrap_or(FunctionId::NONE) }
    }

    /// Whether it is in the same block for every call, and that is not the clients' object, whose end ends the rules.
    pub fn may_dangle(&self, spec: &Spec) -> bool {
        let Root::Deref(pointer) = &self.place.root else { return false };
        let is_handle = pointer.as_read().and_then(Place::global).is_some_and(|it| spec.globals[it].of_clients);
        self.function == FunctionId::NONE && !is_handle
    }

    /// With all the elements of an array in place of the one that an argument picks.
    pub fn for_any_arguments(&self) -> Self {
        let fixed = |(projection, _): &&(Projection, Type)| !matches!(projection, Projection::Index(it) if it.as_const().is_none());
        let place = Place { path: self.place.path.iter().take_while(fixed).cloned().collect(), ..self.place.clone() };
        Self::new(&place, Some(self.function))
    }
}

/// A ghost `Bool` of one call. It takes a variable only if some step cannot tell its value.
pub struct Flag(pub Option<Place>);

impl Flag {
    pub fn read(&self, truth: Truth) -> Expr {
        match (&self.0, truth) {
            (Some(place), Truth::Maybe) => place.read(),
            _ => Expr::bool(truth == Truth::Yes),
        }
    }

    pub fn set(&self, value: bool) -> Option<Action> {
        self.0.clone().map(|place| Action::Assign(place, Expr::bool(value)))
    }
}

/// What a flag becomes when it is raised if `condition` holds.
pub fn raised(truth: Truth, condition: &Expr) -> Truth {
    match (truth, condition.as_const()) {
        (_, Some(0)) => truth,
        (Truth::Yes, _) | (_, Some(_)) => Truth::Yes,
        _ => Truth::Maybe,
    }
}

pub fn when(condition: Expr, actions: impl IntoIterator<Item = Action>) -> Vec<Action> {
    let actions: Vec<_> = actions.into_iter().collect();
    match condition.as_const() {
        Some(0) => Vec::new(),
        None if !actions.is_empty() => vec![Action::If(condition, actions)],
        _ => actions,
    }
}

/// Makes a choice of shared cells a choice of locals and then a store, which a monitor can see.
pub fn choose_into_locals(function: &mut Function, layout: &Layout) {
    for id in function.steps.keys() {
        let step = function.steps[id].clone();
        let Some(Operation::Choose { into: target, choice }) = step.operation.clone() else { continue };
        if target.is_shared() {
            let name = format!("chosen${}", id.as_u32()).into();
            let local = function.locals.push(Local { name, ty: target.ty().clone(), kind: LocalKind::Temporary });
            let into = function.local_place(local);
            let copy =
                |(place, from): (Place, Place)| Update { place, value: from.read(), source: step.source.clone() };
            let updates = target.scalars(layout).into_iter().zip(into.scalars(layout)).map(copy).collect();
            let rest = function.steps.push(Step {
                name: format!("{}_done", step.name).into(),
                inner: true,
                operation: None,
                ..step.clone()
            });
            let cases = vec![Case { updates, ..Case::new(step.source.clone(), Exit::Goto(rest)) }];
            function.steps[id] = Step { operation: Some(Operation::Choose { into, choice }), cases, ..step };
        }
    }
}
