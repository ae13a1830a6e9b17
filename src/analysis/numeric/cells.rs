//! The integer cells that the analysis follows, and who else may touch them.
//!
//! A cell is a local, a global, or a field of either. For guesses it may also be in a short array, or in the only
//! object of its kind.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use foldhash::fast::FixedState;
use indexmap::IndexMap;
use itertools::Itertools;

use super::{Mode, linear::Var};
use crate::{
    analysis::{
        holder::Holder,
        region::{Region, Shape},
        sharing::{Kind, Sharing},
        threads::Runner,
    },
    spec::{Expr, FunctionId, LocalId, Place, Projection, Root, Spec, Type},
};

/// The elements of a longer array are not followed.
const MAX_ELEMENTS: u64 = 4;

/// The cell that each place of one function is.
pub type Spellings = IndexMap<Place, Var, FixedState>;

pub struct Cells {
    all: Vec<Cell>,
    pub spellings: SecondaryMap<FunctionId, Spellings>,
    by_holder: BTreeMap<Holder, Vec<Var>>,
}

pub struct Cell {
    /// The first function that names it, and how.
    pub function: FunctionId,
    pub spelling: Place,
    /// It is the same for every spelling.
    pub place: Place,
    /// Who writes it once there may be more threads than one, and under which mutexes.
    writers: Vec<(Runner, Vec<Place>)>,
    /// The mutexes that are held at every such access.
    guards: Vec<Place>,
}

impl Cell {
    pub fn changes_after_start(&self) -> bool {
        !self.writers.is_empty()
    }

    /// Whether another thread may write it while this one rests with these mutexes.
    pub fn is_unstable(&self, runner: Runner, held: &[Place]) -> bool {
        self.writers
            .iter()
            .any(|(writer, locks)| writer.may_interrupt(runner) && !locks.iter().any(|it| held.contains(it)))
    }

    /// Whether no other thread so much as reads it then.
    pub fn is_private(&self, held: &[Place]) -> bool {
        self.guards.iter().any(|it| held.contains(it))
    }
}

impl std::ops::Index<Var> for Cells {
    type Output = Cell;

    fn index(&self, var: Var) -> &Cell {
        &self.all[var.cell as usize]
    }
}

impl Cells {
    pub fn new(spec: &Spec, sharing: &Sharing, mode: Mode) -> Self {
        let mut cells = Self { all: Vec::new(), spellings: SecondaryMap::new(), by_holder: BTreeMap::new() };
        let mut known = IndexMap::new();
        let may_settle = |holder| matches!(holder, Holder::Object(it) if sharing.may_settle(&Region::whole(it)));
        for (id, function) in &spec.functions {
            let steps = || function.steps.values();
            let expressions = steps().flat_map(|step| step.expressions()).chain(&function.requires);
            let stored = steps().flat_map(|step| &step.cases).flat_map(|case| &case.updates).map(|it| &it.place);
            let numbers = stored.chain(expressions.flat_map(Expr::reads)).filter(|it| is_number(it.ty()));
            // Whether an initialiser has succeeded is often told by a pointer.
            let outcomes =
                function.succeeds.iter().flat_map(Expr::reads).filter(|it| !it.is_shared() && it.ty().is_pointer());
            for spelling in numbers.chain(outcomes).filter(|it| is_followed(it, mode)) {
                if cells.spellings[id].contains_key(spelling) {
                    continue;
                }
                let place = canonical(sharing, id, spelling);
                if let Ok(holder) = Holder::all_of(&sharing.points_to, id, spelling).into_iter().exactly_one()
                    && let Some(place) = place.filter(|_| !may_settle(holder))
                {
                    let add = || cells.add(sharing, holder, (id, spelling), &place);
                    let var = *known.entry((holder, place.clone())).or_insert_with(add);
                    cells.spellings[id].insert(spelling.clone(), var);
                }
            }
        }
        cells
    }

    fn add(
        &mut self,
        sharing: &Sharing,
        holder: Holder,
        (function, spelling): (FunctionId, &Place),
        place: &Place,
    ) -> Var {
        let (mut writers, mut guards) = (Vec::new(), None::<Vec<Place>>);
        if let Holder::Object(object) = holder {
            let region = Region { object, shape: Shape::of(place) };
            for (access, _) in sharing.touching(&region).filter(|(it, _)| it.is_data() && it.runner != Runner::First) {
                writers.extend((access.kind == Kind::Write).then(|| (access.runner, access.locks.clone())));
                if !access.runner.is_solo() {
                    guards.get_or_insert_with(|| access.locks.clone()).retain(|it| access.locks.contains(it));
                }
            }
        }
        let var = Var::new(self.all.len(), place.ty().representation());
        let (spelling, place, guards) = (spelling.clone(), place.clone(), guards.unwrap_or_default());
        self.all.push(Cell { function, spelling, place, writers, guards });
        self.by_holder.entry(holder).or_default().push(var);
        var
    }

    pub fn of_local(&self, function: FunctionId, local: LocalId) -> &[Var] {
        self.by_holder.get(&Holder::Local(function, local)).map_or(&[], Vec::as_slice)
    }

    pub fn is_shared(&self, var: Var) -> bool {
        self[var].place.is_shared()
    }

    /// The cells that a store to the place may change.
    pub fn aliases(&self, sharing: &Sharing, function: FunctionId, place: &Place) -> Vec<Var> {
        let shape = Shape::of(canonical(sharing, function, place).as_ref().unwrap_or(place));
        let beside = Holder::all_of(&sharing.points_to, function, place)
            .into_iter()
            .filter_map(|it| self.by_holder.get(&it))
            .flatten();
        beside.copied().filter(|&var| Shape::of(&self[var].place).overlaps(&shape)).collect()
    }
}

fn is_followed(place: &Place, mode: Mode) -> bool {
    let is_plain = |pair| match pair {
        (_, &Projection::Field(_)) => true,
        (&Type::Array(_, length @ ..=MAX_ELEMENTS), Projection::Index(index)) => {
            mode == Mode::Likely && index.as_const().is_some_and(|it| (0..length.into()).contains(&it))
        }
        _ => false,
    };
    (mode == Mode::Likely || !matches!(place.root, Root::Deref(_))) && place.projections().all(is_plain)
}

fn is_number(ty: &Type) -> bool {
    matches!(ty, Type::Bool | Type::Int(_)) && ty.representation().bits <= 64
}

/// The place from a root that is one object, whoever asks.
fn canonical(sharing: &Sharing, function: FunctionId, place: &Place) -> Option<Place> {
    let root = sharing.identify(function, &Place::new(place.root.clone(), place.root_ty.clone()))?;
    Some(Place { path: place.path.clone(), ..root })
}
