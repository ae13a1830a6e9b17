//! What columns may hold, which may be more or less than the numbers that the bounds allow.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    aims::Aiming,
    assignments::{Assignment, Value, actions, expressions},
    objects::{Column, Holder},
};
use crate::{
    analysis::{numeric, points_to::Object, sharing::Sharing, waits::behind},
    model::Model,
    spec::{Expr, ExprKind, FunctionId, LocalKind, Type, UnaryOp},
    up::{bounds::Bounds, term::Range},
};

pub struct Contents {
    /// Those that may be unset, where the spec asks about that. Only they get a flag for it.
    maybe_unset: BTreeSet<Column>,
    /// The constants stored in each column that holds nothing else, such as a semaphore's limit.
    constants: BTreeMap<Column, Option<Range>>,
    /// No run stores anything else in them.
    ranges: BTreeMap<Column, Range>,
    /// The monitors' variables, which have room for any number that is held exactly where they look.
    ghosts: BTreeSet<Column>,
    watched: Range,
}

/// What a value is passed on from, as it is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin<'c> {
    Column(&'c Column),
    /// Stands for every test of whether a value is set.
    Tests,
    Unset,
}

impl Contents {
    pub fn new(model: &Model, sharing: &Sharing, aiming: &Aiming, assignments: &[Assignment]) -> Self {
        let (mut copies, mut constants) = (BTreeSet::new(), BTreeMap::new());
        for assignment in assignments {
            let (sources, constant) = match &assignment.value {
                Value::Of(function, value) => (passed_on(aiming, *function, value), value.as_const()),
                Value::Joined => (vec![Some(Column::EXIT_VALUES)], None),
                Value::Block(_) | Value::Number => (Vec::new(), None),
            };
            let constant = constant.map(|it| Range::new(it, it)).filter(|it| Range::WORD.includes(*it));
            for target in aiming.targets(assignment) {
                copies.extend(sources.iter().map(|source| (Some(target.clone()), source.clone())));
                let known: &mut Option<Range> = constants.entry(target).or_insert(constant);
                *known = known.zip(constant).map(|(known, constant)| known.join(constant));
            }
        }
        for (function, expr) in expressions(model) {
            expr.walk(&mut |part| {
                if let ExprKind::Unary(UnaryOp::IsSet, operand) = part.kind() {
                    copies.extend(passed_on(aiming, function, operand).into_iter().map(|source| (None, source)));
                }
            });
        }
        let (mut sources, mut targets) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for (target, source) in &copies {
            let target = target.as_ref().map_or(Origin::Tests, Origin::Column);
            let first = source.iter().filter(|it| starts_unset(model, aiming, it)).map(Origin::Column);
            targets.entry(Origin::Unset).or_default().extend(first);
            let source = source.as_ref().map_or(Origin::Unset, Origin::Column);
            sources.entry(target).or_default().push(source);
            targets.entry(source).or_default().push(target);
        }
        let [tested, unset] = [(Origin::Tests, &sources), (Origin::Unset, &targets)]
            .map(|(start, edges)| behind(start, |it| edges.get(&it).cloned().unwrap_or_default()));
        let both =
            tested.intersection(&unset).filter_map(|it| if let Origin::Column(it) = it { Some(*it) } else { None });
        let ranges = numeric::ranges(&model.spec, sharing).into_iter();
        let ranges: BTreeMap<_, _> =
            ranges.filter_map(|(function, place, range)| Some((Column::of(function, &place)?, range))).collect();
        let ghosts = actions(model).filter_map(|(id, action)| Column::of(id, action.target()?)).collect();
        let watched = actions(model).flat_map(|(id, action)| action.expr().reads().into_iter().map(move |it| (id, it)));
        let watched = watched
            .filter_map(|(id, it)| Some(Bounds::fitted(it.ty(), Range::FLAG, *ranges.get(&Column::of(id, it)?)?)))
            .fold(Range::FLAG, Range::join);
        Self { maybe_unset: both.cloned().collect(), constants, ranges, ghosts, watched }
    }

    pub fn may_be_unset(&self, column: &Column) -> bool {
        self.maybe_unset.contains(column)
    }

    pub fn sure_range(&self, column: &Column) -> Range {
        self.ranges.get(column).copied().unwrap_or(Range::ALL)
    }

    /// What a column of integers may hold, where the bounds allow these `numbers`.
    pub fn range(&self, column: &Column, ty: &Type, numbers: Range) -> Range {
        let watched = self.ghosts.contains(column).then(|| self.watched.meet(Range::of(ty.representation())));
        let more = self.constants.get(column).copied().flatten().into_iter().chain(watched);
        Bounds::fitted(ty, more.fold(numbers, Range::join), self.sure_range(column))
    }
}

fn starts_unset(model: &Model, aiming: &Aiming, column: &Column) -> bool {
    match column.holder {
        Holder::Object(Object::Global(_)) => false,
        Holder::Object(object) => aiming.space.pool(object).is_some_and(|(_, pool)| !pool.zeroed),
        Holder::Local(function, local) => model.spec.functions[function].locals[local].kind != LocalKind::Parameter,
        Holder::ExitValues => true,
    }
}

/// The columns whose content may be the expression's value as it is, and `None` if it may be unset outright.
fn passed_on(aiming: &Aiming, function: FunctionId, expr: &Expr) -> Vec<Option<Column>> {
    match expr.kind() {
        ExprKind::Unset => vec![None],
        ExprKind::Read(place) => aiming.columns(function, place).into_iter().map(Some).collect(),
        ExprKind::Select(_, a, b) => [a, b].into_iter().flat_map(|arm| passed_on(aiming, function, arm)).collect(),
        _ => Vec::new(),
    }
}
