//! Splits a formula that speaks of several moments into the parts to save at each.

use indexmap::IndexSet;

use super::{Action, ghosts::Builder};
use crate::spec::{
    Expr, ExprKind, Function, FunctionId, LocalKind, Place, Projection, Root, RuleId, Type, UnaryOp, fold,
};

/// No array with more cells than this is copied.
const MAX_COPIED_CELLS: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    /// What the caller holds is read as the call starts, or at its end.
    Call,
    Before,
    After,
    End,
}

/// A value to save, or all of an array whose index is known only later.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Part {
    Value(Expr),
    Array(Place),
}

pub struct Snapshots<'f> {
    function: Option<&'f Function>,
    parts: IndexSet<(Moment, Part)>,
}

/// A ghost for each of the parts that are saved.
#[derive(Clone, Default)]
pub struct Slots(Vec<Option<Place>>);

impl<'f> Snapshots<'f> {
    /// Fails, with the reason, if some part cannot be saved.
    pub fn new(builder: &Builder, function: Option<&'f Function>, formulas: &[&Expr]) -> Result<Self, String> {
        let mut parts = IndexSet::new();
        let mut snapshots = Self { function, parts: IndexSet::new() };
        let mut is_complete = true;
        for formula in formulas {
            snapshots.rebuild(formula, Moment::After, &mut |moment, part| {
                is_complete &= match &part {
                    Part::Array(place) => {
                        place.operands().all(|it| snapshots.is_known(it, moment))
                            && builder.spec.layout.cell_count(place.ty()) <= MAX_COPIED_CELLS
                    }
                    Part::Value(_) => true,
                };
                parts.insert((moment, part));
                None
            });
        }
        snapshots.parts = parts;
        // A list cannot be saved. It is as the call left it at its end only if no other thread runs.
        let is_alone = builder.spec.has_one_client() && !builder.spec.starts_threads() && !builder.spec.has_handlers();
        let spans = |part: &Expr| {
            let moments = snapshots.moments(part, Moment::After);
            matches!(part.kind(), ExprKind::Linked(_))
                && moments.len() > 1
                && (!is_alone || moments.contains(&Moment::Before))
        };
        let in_old = |part: &Expr| {
            let is_late =
                |it: &Expr| matches!(it.kind(), ExprKind::Linked(_)) && !snapshots.is_known(it, Moment::Before);
            matches!(part.kind(), ExprKind::Old(inner) if inner.any(&is_late))
        };
        if formulas.iter().any(|it| it.any(&spans) || it.any(&in_old)) {
            return Err("it follows a list from or to a pointer of another moment".into());
        }
        is_complete
            .then_some(snapshots)
            .ok_or("it picks from a large array or through a pointer by a value of another moment".into())
    }

    pub fn uses(&self, formula: &Expr, moment: Moment) -> bool {
        self.moments(formula, Moment::After).contains(&moment)
    }

    pub fn slots(
        &self,
        builder: &mut Builder,
        owner: Option<FunctionId>,
        rule: RuleId,
        role: &str,
        moments: &[Moment],
    ) -> Slots {
        let ghost = |(moment, part): &(Moment, Part)| {
            let ty = match part {
                Part::Value(value) => value.ty(),
                Part::Array(place) => place.ty(),
            };
            moments.contains(moment).then(|| builder.ghost(owner, rule, role, ty.clone()))
        };
        Slots(self.parts.iter().map(ghost).collect())
    }

    /// Fills the slots from the state as it is.
    pub fn save(&self, builder: &Builder, slots: &Slots) -> Vec<Action> {
        let layout = &builder.spec.layout;
        let saved = self.parts.iter().zip(&slots.0).filter_map(|((_, part), slot)| Some((part, slot.as_ref()?)));
        let copies = saved.flat_map(|(part, slot)| match part {
            Part::Value(value) => vec![(slot.clone(), value.clone())],
            Part::Array(place) => slot
                .scalars(layout)
                .into_iter()
                .zip(place.map(&mut now).scalars(layout).iter().map(Place::read))
                .collect(),
        });
        copies.map(|(slot, value)| Action::Assign(slot, value)).collect()
    }

    /// The formula over what these slots have saved. Parts with no slot read the state as it is.
    pub fn recall(&self, formula: &Expr, slots: &[&Slots]) -> Expr {
        self.rebuild(formula, Moment::After, &mut |moment, part| {
            let index = self.parts.get_index_of(&(moment, part))?;
            slots.iter().find_map(|slots| slots.0.get(index)?.clone())
        })
    }

    fn rebuild(&self, expr: &Expr, moment: Moment, slot: &mut impl FnMut(Moment, Part) -> Option<Place>) -> Expr {
        let mut inside = |operand: &Expr| self.rebuild(operand, moment, slot);
        match (expr.kind(), self.moments(expr, moment).as_slice()) {
            (ExprKind::Old(inner), _) => self.rebuild(inner, Moment::Before, slot),
            (_, [] | [Moment::End]) => now(expr),
            (_, &[only]) if expr.is_closed() => {
                slot(only, Part::Value(now(expr))).map_or_else(|| now(expr), |saved| saved.read())
            }
            (ExprKind::Read(place), _) if place.is_shared() => {
                let is_fixed = |(it, _): &&(Projection, Type)| !matches!(it, Projection::Index(index) if !self.is_known(index, moment));
                let fixed = place.path.iter().take_while(is_fixed).count();
                let whole = Place { path: place.path[..fixed].to_vec(), ..place.clone() };
                let place = place.map(&mut inside);
                let saved = slot(moment, Part::Array(whole));
                saved.map_or(place.clone(), |saved| Place { path: place.path[fixed..].to_vec(), ..saved }).read()
            }
            (other, _) => fold::node(other.map(&mut inside), expr.ty().clone()),
        }
    }

    /// Whether its value can be worked out at that moment.
    fn is_known(&self, expr: &Expr, moment: Moment) -> bool {
        expr.is_closed() && self.moments(expr, moment).iter().all(|it| *it == moment)
    }

    /// The moments that the expression's value depends on, when it is read at `moment`.
    fn moments(&self, expr: &Expr, moment: Moment) -> Vec<Moment> {
        // An argument that the client works out is not known as the call starts.
        let is_late = |local| {
            self.function.is_some_and(|function| {
                matches!(function.locals[local].kind, LocalKind::Result | LocalKind::Output | LocalKind::Argument(_))
            })
        };
        let (own, inner) = match expr.kind() {
            ExprKind::Old(_) => (None, Moment::Before),
            ExprKind::Read(Place { root: Root::Local(local), .. }) => (is_late(*local).then_some(Moment::End), moment),
            ExprKind::Read(_) | ExprKind::Unary(UnaryOp::IsValid | UnaryOp::IsCell, _) => (Some(moment), moment),
            ExprKind::Held(_) => (Some(if moment == Moment::Before { Moment::Call } else { Moment::End }), moment),
            _ => (None, moment),
        };
        let all: IndexSet<_> =
            own.into_iter().chain(expr.kind().operands().flat_map(|it| self.moments(it, inner))).collect();
        all.into_iter().collect()
    }
}

impl Slots {
    /// Zeroes the slots, so that states do not differ by what is no longer needed.
    pub fn clear(&self, builder: &Builder) -> Vec<Action> {
        let cells = self.0.iter().flatten().flat_map(|slot| slot.scalars(&builder.spec.layout));
        cells.map(|cell| Action::Assign(cell.clone(), Expr::constant(0, cell.ty().clone()))).collect()
    }
}

/// The expression with every moment taken as the present one.
pub fn now(expr: &Expr) -> Expr {
    fold::rewrite(expr, &mut |part| match part.kind() {
        ExprKind::Old(inner) => Some(now(inner)),
        _ => None,
    })
}
