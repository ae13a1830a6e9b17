//! Shows by induction that many rounds of a loop each add the same amounts, so that they need not be played.
//!
//! Say that one round takes the state from `S` to `S + D`. It is played again, with each cell standing for
//! `value + k * slope`: what it holds in round `k`, if the rounds before did the same. Every guard, index and pointer
//! must keep its value, and no number may wrap, which each hold up to some `k`. If the round ends with the slopes
//! that it began with, it takes `S + kD` to `S + (k + 1)D` for every `k` up to there.

use std::{collections::BTreeMap, sync::Arc};

use super::{Event, Location, Machine, Object, Observer, Record, Thread, Value, View};
use crate::spec::{
    Actor, BinaryOp, Call, CaseId, Exit, Expr, ExprKind, IntType, Operation, Place, Source, Type, UnaryOp, arithmetic,
};

/// Rounds that are skipped. One just like them was played before, and another is played next.
pub struct Leap {
    /// No other thread moves in them.
    pub actor: Actor,
    pub source: Source,
    pub steps: u64,
    /// That clients start.
    pub calls: u64,
    /// They only read and write locals whose addresses are not taken.
    pub is_private: bool,
}

/// A shared cell, or else a local of the thread's call at this depth.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cell {
    depth: usize,
    location: Location,
}

impl Cell {
    pub fn of(location: Location, machine: &Machine, actor: Actor) -> Self {
        Self::at(location, machine.threads[&actor].frames.len())
    }

    fn at(location: Location, depth: usize) -> Self {
        Self { depth: if matches!(location, Location::Local { .. }) { depth } else { 0 }, location }
    }

    /// Its object and its position there, if the machine has such a cell.
    fn find<'m>(self, machine: &'m Machine, actor: Actor) -> Option<(&'m Object, usize)> {
        let (object, cell) = match self.location {
            Location::Shared { object, cell } => (machine.objects.get(object)?, cell),
            Location::Local { local, cell } => {
                let frame = machine.threads.get(&actor)?.frames.get(self.depth.checked_sub(1)?)?;
                (frame.locals.get(local.as_u32() as usize)?, cell)
            }
        };
        (cell < object.values.len()).then_some((object, cell))
    }

    pub fn value(self, machine: &Machine, actor: Actor) -> Option<Value> {
        self.find(machine, actor).map(|(object, cell)| object.values[cell])
    }
}

/// Watches the round being played again.
pub(super) struct Slopes {
    actor: Actor,
    /// What the round added to each cell that it changed.
    added: BTreeMap<Cell, i128>,
    /// The slopes at this point of the round, but for those that are 0.
    slopes: BTreeMap<Cell, i128>,
    /// So many rounds, this one included, are the same up to this point.
    rounds: u64,
    /// The slopes of the result that a call is returning.
    returned: Option<Vec<i128>>,
    pub steps: u64,
    pub calls: u64,
    pub is_private: bool,
}

impl Slopes {
    /// `None` if the states differ in anything but the values of integers that this thread can reach.
    pub fn between(start: &Machine, end: &Machine, actor: Actor, rounds: u64) -> Option<Self> {
        let mut added = BTreeMap::new();
        let mut compare = |old: &Arc<Object>, new: &Arc<Object>, cell_at: &dyn Fn(usize) -> Cell| {
            let pairs = old.values.iter().zip(&new.values).enumerate().take_while(|_| !Arc::ptr_eq(old, new));
            for (index, pair) in pairs.filter(|(_, (a, b))| a != b) {
                may_vary(&old.cells[index].ty).then_some(())?;
                added.insert(cell_at(index), pair.1.as_ref()?.checked_sub(*pair.0.as_ref()?)?);
            }
            Some(())
        };
        for (object, (old, new)) in start.objects.iter().zip(&end.objects).enumerate() {
            compare(old, new, &|cell| Cell::at(Location::Shared { object, cell }, 0))?;
        }
        let frames = start.threads.get(&actor)?.frames.iter().zip(&end.threads.get(&actor)?.frames);
        for (depth, (old, new)) in (1..).zip(frames) {
            for (local, (old, new)) in
                start.spec.functions[old.function].locals.keys().zip(old.locals.iter().zip(&new.locals))
            {
                compare(old, new, &|cell| Cell::at(Location::Local { local, cell }, depth))?;
            }
        }
        let slopes =
            Self { actor, slopes: added.clone(), added, rounds, returned: None, steps: 0, calls: 0, is_private: true };
        let mut moved = start.clone();
        slopes.add(1, &mut moved);
        moved.is_like(end).then_some(slopes)
    }

    /// Once the round is over: how many there are like it, itself included.
    pub fn rounds(&self) -> u64 {
        if self.slopes == self.added { self.rounds } else { 0 }
    }

    pub fn add(&self, rounds: u64, machine: &mut Machine) {
        for (&Cell { depth, location }, added) in &self.added {
            let (object, cell) = match location {
                Location::Shared { object, cell } => (&mut machine.objects[object], cell),
                Location::Local { local, cell } => {
                    let Thread { frames, .. } = machine.threads.entry(self.actor).or_default();
                    (&mut frames[depth - 1].locals[local.as_u32() as usize], cell)
                }
            };
            Arc::make_mut(object).values[cell].iter_mut().for_each(|value| *value += added * i128::from(rounds));
        }
    }

    /// Nothing is skipped unless `follow` can follow this part of the round.
    fn require(&mut self, follow: impl FnOnce(&mut Self) -> Option<()>) {
        if self.gives_up() || follow(self).is_none() {
            self.rounds = 0;
        }
    }

    fn store(&mut self, machine: &Machine, cell: Cell, slope: i128) -> Option<()> {
        if slope == 0 {
            self.slopes.remove(&cell);
        } else {
            let (object, index) = cell.find(machine, self.actor)?;
            may_vary(&object.cells[index].ty).then_some(())?;
            self.slopes.insert(cell, slope);
        }
        Some(())
    }

    /// The place must be the same in every round.
    fn store_all(&mut self, machine: &Machine, place: &Place, slopes: impl IntoIterator<Item = i128>) -> Option<()> {
        let view = machine.view(self.actor);
        for (scalar, slope) in place.scalars(&machine.spec.layout).iter().zip(slopes) {
            self.store(machine, Cell::of(view.locate(scalar)?, machine, self.actor), slope)?;
        }
        Some(())
    }

    fn follow_operation(&mut self, machine: &Machine, operation: &Operation) -> Option<()> {
        let mut lines = Lines::new(self, machine);
        match operation {
            Operation::Spawn { .. } | Operation::Join { .. } | Operation::Allocate { .. } => None,
            Operation::Call { function, arguments, into } => {
                into.iter().all(Place::is_fixed).then_some(())?;
                let slopes: Vec<_> = arguments.iter().map(|it| lines.slope(it)).collect::<Option<_>>()?;
                let (depth, called) = (lines.depth + 1, &machine.spec.functions[*function]);
                let count = |local| machine.spec.layout.cell_count(&called.locals[local].ty) as usize;
                let cells = called.parameters().flat_map(|local| (0..count(local)).map(move |cell| (local, cell)));
                for ((local, cell), slope) in cells.zip(slopes).filter(|(_, slope)| *slope != 0) {
                    self.slopes.insert(Cell::at(Location::Local { local, cell }, depth), slope);
                }
                Some(())
            }
            _ => {
                operation.expressions().try_for_each(|it| lines.steady(it))?;
                operation.target().map_or(Some(()), |into| self.store_all(machine, into, std::iter::repeat(0)))
            }
        }
    }

    fn follow_case(&mut self, machine: &Machine, id: CaseId) -> Option<()> {
        let (function, case) = (&machine.spec.functions[id.function], machine.spec.case(id));
        let mut lines = Lines::new(self, machine);
        let guards = function.steps[id.step].cases[..=id.case].iter().map(|it| &it.guard);
        let places = case.reads.iter().map(|it| &it.place).chain(case.updates.iter().map(|it| &it.place));
        let operands = places.flat_map(Place::operands).chain(case.effects.iter().flat_map(|it| it.kind.expressions()));
        guards.chain(operands).try_for_each(|it| lines.steady(it))?;
        let (mut stores, depth) = (Vec::new(), lines.depth);
        for update in &case.updates {
            stores.push((Cell::at(lines.view.locate(&update.place)?, depth), lines.slope(&update.value)?));
        }
        stores.into_iter().try_for_each(|(cell, slope)| self.store(machine, cell, slope))?;
        if case.exit == Exit::Return {
            let own = self.slopes.extract_if(.., |cell, _| cell.depth == depth).collect::<BTreeMap<_, _>>();
            let cells = function.result().into_iter().flat_map(|local| {
                let count = machine.spec.layout.cell_count(&function.locals[local].ty) as usize;
                (0..count).map(move |cell| Cell::at(Location::Local { local, cell }, depth))
            });
            self.returned = Some(cells.map(|cell| own.get(&cell).copied().unwrap_or(0)).collect());
        }
        matches!(case.exit, Exit::Goto(_) | Exit::Return).then_some(())
    }

    /// Takes in the result of a call that has returned, and keeps each stored value within its cell's type.
    fn follow_stores(&mut self, machine: &Machine, record: &Record) -> Option<()> {
        let into = machine.next_step(self.actor).and_then(|step| step.operation.as_ref()?.target());
        if let Some((slopes, into)) = self.returned.take().zip(into) {
            into.is_fixed().then_some(())?;
            self.store_all(machine, into, slopes)?;
        }
        let entered = machine
            .top(self.actor)
            .filter(|_| record.case.is_none())
            .map(|_| machine.threads[&self.actor].frames.len());
        let parameters = self.slopes.keys().filter(|cell| Some(cell.depth) == entered).copied().collect::<Vec<_>>();
        let written = record.events.iter().filter_map(|(event, _)| match event {
            Event::Wrote { location, .. } => Some(Cell::of(*location, machine, self.actor)),
            _ => None,
        });
        for cell in written.chain(parameters) {
            if let Some(&slope) = self.slopes.get(&cell) {
                let (object, index) = cell.find(machine, self.actor)?;
                fit(&mut self.rounds, object.values[index]?, slope, &object.cells[index].ty)?;
            }
        }
        Some(())
    }
}

impl<'a> Observer<'a> for Slopes {
    fn called(&mut self, machine: &Machine<'a>, _: Actor, call: &Call) {
        let condition = &machine.spec.functions[call.function].requires;
        (self.calls, self.is_private) = (self.calls + 1, false);
        self.require(|this| condition.iter().try_for_each(|it| Lines::new(this, machine).steady(it)));
    }

    fn operating(&mut self, machine: &Machine<'a>, operation: &Operation) {
        self.is_private &= matches!(operation, Operation::Call { .. });
        self.require(|this| this.follow_operation(machine, operation));
    }

    fn taking(&mut self, machine: &Machine<'a>, case: CaseId) {
        self.is_private &= !machine.spec.case(case).touches_shared();
        self.require(|this| this.follow_case(machine, case));
    }

    fn stepped(&mut self, _: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        self.steps += 1;
        self.require(|this| this.follow_stores(after, record));
    }

    fn looks_back(&self) -> bool {
        false
    }

    fn gives_up(&self) -> bool {
        self.rounds <= 2
    }
}

fn may_vary(ty: &Type) -> bool {
    matches!(ty, Type::Int(IntType { bits: ..=64, .. }))
}

/// Lowers `rounds` to those in which `value + k * slope` is from `least` to `most`, as it must be at first.
fn keep(rounds: &mut u64, value: i128, slope: i128, [least, most]: [i128; 2]) -> Option<()> {
    (least..=most).contains(&value).then_some(())?;
    let room = value.abs_diff(if slope > 0 { most } else { least });
    if let Some(more) = room.checked_div(slope.unsigned_abs()) {
        *rounds = u64::try_from(more.saturating_add(1)).map_or(*rounds, |it| it.min(*rounds));
    }
    Some(())
}

/// Lowers `rounds` to those in which a value of this type does not wrap.
fn fit(rounds: &mut u64, value: i128, slope: i128, ty: &Type) -> Option<()> {
    let int = ty.representation();
    let is_number = matches!(ty, Type::Int(_) | Type::Math) && int != IntType::U128;
    if slope == 0 { Some(()) } else { keep(rounds, value, slope, [int.min(), int.max()]).filter(|()| is_number) }
}

/// Expressions as straight lines through their values in this round.
struct Lines<'l> {
    view: View<'l>,
    depth: usize,
    slopes: &'l BTreeMap<Cell, i128>,
    rounds: &'l mut u64,
}

impl<'l> Lines<'l> {
    fn new(Slopes { actor, slopes, rounds, .. }: &'l mut Slopes, machine: &'l Machine) -> Self {
        Self { view: machine.view(*actor), depth: machine.threads[actor].frames.len(), slopes, rounds }
    }

    fn steady(&mut self, expr: &Expr) -> Option<()> {
        (self.slope(expr)? == 0).then_some(())
    }

    /// What its value grows by from one round to the next, in those that `rounds` is lowered to.
    fn slope(&mut self, expr: &Expr) -> Option<i128> {
        let slope = match expr.kind() {
            ExprKind::Read(place) => {
                place.operands().try_for_each(|it| self.steady(it))?;
                let cell = self.view.locate(place).map(|it| Cell::at(it, self.depth));
                cell.and_then(|it| self.slopes.get(&it)).copied().unwrap_or(0)
            }
            ExprKind::Cast(operand) => self.slope(operand)?,
            ExprKind::Unary(UnaryOp::Neg | UnaryOp::BitNot, operand) => self.slope(operand)?.checked_neg()?,
            ExprKind::Unary(UnaryOp::IsSet, operand) => self.slope(operand).map(|_| 0)?,
            ExprKind::Select(condition, a, b) => {
                self.steady(condition)?;
                self.slope(if self.view.holds(condition) { a } else { b })?
            }
            ExprKind::Binary(op, a, b) if op.is_logical() => {
                self.steady(a)?;
                if self.view.holds(a) == (*op == BinaryOp::Or) { 0 } else { self.slope(b)? }
            }
            ExprKind::Binary(op, a, b) => match [self.line(a)?, self.line(b)?] {
                [(_, 0), (_, 0)] => 0,
                [a, b] if op.is_comparison() => self.compare(*op, a, b).map(|()| 0)?,
                [left, right] => self.combine(*op, a.ty().representation(), left, right)?,
            },
            ExprKind::Overflows(op, a, b) => match ([self.line(a)?, self.line(b)?], op) {
                ([(_, 0), (_, 0)], _) | ([_, (0.., 0)], BinaryOp::Div | BinaryOp::Rem) => 0,
                ([left, right], _) => {
                    let slope = self.combine(*op, a.ty().representation(), left, right)?;
                    fit(self.rounds, arithmetic::exact(*op, left.0, right.0)?, slope, a.ty()).map(|()| 0)?
                }
            },
            ExprKind::Const(..) | ExprKind::Unset => 0,
            ExprKind::Unary(..) | ExprKind::Address(_) | ExprKind::Held(_) => {
                expr.kind().operands().try_for_each(|it| self.steady(it)).map(|()| 0)?
            }
            _ => return None,
        };
        if slope != 0 {
            fit(self.rounds, self.view.value(expr)?, slope, expr.ty())?;
        }
        Some(slope)
    }

    /// Its value and its slope.
    fn line(&mut self, expr: &Expr) -> Option<(i128, i128)> {
        Some((self.view.number(expr), self.slope(expr)?))
    }

    /// Keeps the comparison as it is.
    fn compare(&mut self, op: BinaryOp, a: (i128, i128), b: (i128, i128)) -> Option<()> {
        let difference = a.0.checked_sub(b.0)?;
        let side = match (op, difference) {
            (BinaryOp::Le | BinaryOp::Gt, ..=0) => [i128::MIN, 0],
            (BinaryOp::Lt | BinaryOp::Ge, 0..) => [0, i128::MAX],
            (_, 0) => [0, 0],
            (_, ..0) => [i128::MIN, -1],
            (_, 1..) => [1, i128::MAX],
        };
        keep(self.rounds, difference, a.1.checked_sub(b.1)?, side)
    }

    /// The slope of `a op b`, as long as that does not wrap.
    fn combine(&mut self, op: BinaryOp, int: IntType, a: (i128, i128), b: (i128, i128)) -> Option<i128> {
        let power = |bits: i128| (0..i128::from(int.bits.min(64))).contains(&bits).then(|| 1 << bits);
        match (op, a, b) {
            (BinaryOp::Add | BinaryOp::Sub, (_, a), (_, b)) => arithmetic::exact(op, a, b),
            (BinaryOp::Mul, (_, slope), (factor, 0)) | (BinaryOp::Mul, (factor, 0), (_, slope)) => {
                slope.checked_mul(factor)
            }
            (BinaryOp::Shl, (_, slope), (bits, 0)) => slope.checked_mul(power(bits)?),
            (BinaryOp::Shr, _, (bits, 0)) => Some(self.divide(a, power(bits)?)?.0),
            (BinaryOp::Div, _, (divisor @ 1.., 0)) => Some(self.divide(a, divisor)?.0),
            (BinaryOp::Rem, _, (divisor @ 1.., 0)) => Some(self.divide(a, divisor)?.1),
            (BinaryOp::BitAnd, _, (mask @ 0.., 0)) if mask & mask.checked_add(1)? == 0 => {
                Some(self.divide(a, mask + 1)?.1)
            }
            _ => None,
        }
    }

    /// The slopes of the quotient and the remainder of a natural number. One of them is kept steady.
    fn divide(&mut self, (value, slope): (i128, i128), divisor: i128) -> Option<(i128, i128)> {
        keep(self.rounds, value, slope, [0, i128::MAX])?;
        if slope % divisor == 0 {
            return Some((slope / divisor, 0));
        }
        keep(self.rounds, value % divisor, slope, [0, divisor - 1]).map(|()| (0, slope))
    }
}
