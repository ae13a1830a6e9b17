//! Guesses about shared arrays: that all the elements in use are like those that calls store, and how many there are.

use itertools::Itertools;

use super::elements::{Elements, assertions, indexes, is_about_values, is_same_array, is_set_of, replaced, step_of};
use crate::{
    analysis::points_to::Object,
    engine::prove::heap::Namer,
    spec::{
        BinaryOp::{self, *},
        Expr, ExprKind, Function, FunctionId, Place, Quantifier, Root, Spec, Step, Type, UnaryOp, Update,
        arithmetic::pointer,
        fold,
    },
};

const MAX_GUESSES: usize = 32;

/// A function's code, with the fields of residents spelt alike in all.
struct Code {
    /// Every outermost expression.
    exprs: Vec<Expr>,
    /// What holds on some way through it.
    conditions: Vec<Expr>,
    assertions: Vec<Expr>,
    updates: Vec<Update>,
}

impl Code {
    fn new(id: FunctionId, function: &Function, namer: &Namer) -> Self {
        let named = |expr: &Expr| named(namer, id, expr);
        let cases = || function.steps.values().flat_map(|step| &step.cases).filter(|case| !case.exit.stops_run());
        let conditions = cases().map(|case| &case.guard).chain(&function.requires).flat_map(|it| it.chain(And));
        let update = |it: &Update| Update {
            place: namer.place(id, &in_resident(namer, id, &it.place)),
            value: named(&it.value),
            ..it.clone()
        };
        Self {
            exprs: function.steps.values().flat_map(Step::expressions).map(named).collect(),
            conditions: conditions.filter(|it| is_about_values(it)).unique().map(named).collect(),
            assertions: assertions(function).map(|it| named(&it)).collect(),
            updates: cases().flat_map(|case| &case.updates).map(update).collect(),
        }
    }

    /// The shared numbers that it moves by one.
    fn counters(&self) -> impl Iterator<Item = &Place> {
        let moves = self.updates.iter().filter(|it| step_of(&it.place, &it.value).is_some_and(|step| step.abs() == 1));
        moves.map(|it| &it.place).filter(|place| is_number(place)).unique()
    }
}

pub fn guesses(spec: &Spec, namer: &Namer) -> Vec<Expr> {
    let all = spec.functions.iter().map(|(id, function)| Code::new(id, function, namer)).collect_vec();
    let stores = all.iter().flat_map(|code| code.updates.iter().map(move |update| (code, update)));
    let arrays = stores.filter(|(_, update)| namer.memory.home(&update.place).is_some()).filter_map(|(code, store)| {
        Some(Array { all: &all, code, store, elements: Elements::of(&store.place, &spec.layout)? })
    });
    let guesses = arrays.flat_map(|array| [array.counted(), array.alike()].concat());
    guesses.filter(|guess| guess.as_const().is_none()).unique().take(MAX_GUESSES).collect()
}

/// As [`Namer::expr`], and a pointer into a resident array is guessed to be to its start.
pub fn named(namer: &Namer, function: FunctionId, expr: &Expr) -> Expr {
    namer.expr(function, &fold::rewrite(expr, &mut |part| Some(in_resident(namer, function, part.as_read()?).read())))
}

fn in_resident(namer: &Namer, function: FunctionId, place: &Place) -> Place {
    if let Root::Deref(pointer) = &place.root
        && let ExprKind::Binary(Add, base, index) = pointer.kind()
        && let Ok(object @ Object::Allocated(..)) =
            namer.sharing.points_to.targets(function, base).into_iter().exactly_one()
        && let Some(number) = namer.memory.number_of(object)
    {
        let start = Expr::constant(pointer::new(number, 0), base.ty().clone());
        return Place { root: Root::Deref(Expr::binary(Add, start, index.clone())), ..place.clone() };
    }
    place.clone()
}

/// One store in an array.
struct Array<'a> {
    all: &'a [Code],
    code: &'a Code,
    store: &'a Update,
    elements: Elements,
}

impl Array<'_> {
    /// The condition as it reads of any element, if it reads one of this array's, and nothing of one call's.
    fn of_any(&self, condition: &Expr) -> Option<Expr> {
        let read = condition.reads().into_iter().find(|read| is_same_array(read, &self.store.place))?;
        Some(replaced(condition, &read.read(), &self.elements.element.read())).filter(is_of_state)
    }

    /// What may be true of each element that is in use.
    fn qualities(&self) -> Vec<Expr> {
        let (element, value) = (self.elements.element.read(), fold::unwidened(&self.store.value));
        let asks = |part: &Expr| is_set_of(part).is_some_and(|it| is_same_array(it, &self.store.place));
        let is_asked = self.all.iter().flat_map(|code| &code.exprs).any(|expr| expr.any(&asks));
        let is_set = is_asked.then(|| fold::unary(UnaryOp::IsSet, element.clone()));
        let checked =
            self.code.conditions.iter().filter(|it| value.as_read().is_some_and(|read| it.reads().contains(&read)));
        let checked = checked.map(|condition| replaced(condition, value, &element)).filter(is_of_state);
        let asserted = self.all.iter().flat_map(|code| &code.assertions).filter_map(|it| self.of_any(it));
        is_set.into_iter().chain(checked).chain(asserted).unique().collect()
    }

    fn alike(&self) -> Vec<Expr> {
        let qualities = self.qualities();
        let ends = indexes(&self.store.place).flat_map(Expr::reads).filter(|read| is_number(read)).collect_vec();
        let mut guesses = Vec::new();
        for quality in &qualities {
            guesses.push(self.elements.each(quality.clone()));
            let below = |end: &&Place| self.elements.below(&end.read(), quality.clone());
            guesses.extend(ends.iter().map(below));
        }
        for ring in ends.iter().filter(|_| !qualities.is_empty()).flat_map(|end| self.rings(end)) {
            let each = |quality: &Expr| fold::implies(ring.holds(&self.elements.index), quality.clone());
            guesses.extend(qualities.iter().map(|quality| self.elements.below(&ring.length, each(quality))));
            guesses.extend(ring.balance());
        }
        guesses
    }

    /// The ways in which the array may be a ring that is stored in at `end`.
    fn rings(&self, end: &Place) -> Vec<Ring> {
        let reads = self.all.iter().flat_map(|code| &code.exprs).flat_map(Expr::reads);
        let picks = reads.filter(|read| is_same_array(read, &self.store.place)).flat_map(indexes);
        let starts = picks.filter_map(Expr::as_read).filter(|start| is_number(start)).unique().collect_vec();
        let is_computed = indexes(&self.store.place).all(|index| index.as_read().is_none());
        let count = self.code.counters().find(|it| !starts.contains(it) && (is_computed || *it != end));
        let Some(length) = self.ring_length(end) else { return Vec::new() };
        let end = Some(end).filter(|_| !is_computed);
        let ring = |start: &Place| Ring {
            start: start.read(),
            end: end.map(Place::read),
            count: count.map(Place::read),
            length: length.clone(),
        };
        starts.into_iter().filter(|start| Some(*start) != end).map(ring).collect()
    }

    /// What the index is reduced by, or else compared with.
    fn ring_length(&self, index: &Place) -> Option<Expr> {
        if !self.elements.is_block {
            return Some(Expr::constant(self.elements.length.into(), Type::I32));
        }
        let mut found = Vec::new();
        for expr in &self.code.exprs {
            expr.walk(&mut |part| match part.kind() {
                ExprKind::Binary(Rem | Eq | Ne | Ge | Lt, a, b) if a.reads().contains(&index) && is_of_state(b) => {
                    found.push(b.clone())
                }
                _ => {}
            });
        }
        found.into_iter().find(|length| !length.is_false())
    }

    /// That a counter says how many elements pass some test, or how many do not.
    fn counted(&self) -> Vec<Expr> {
        let tests = self.all.iter().flat_map(|code| &code.conditions).filter_map(|it| self.of_any(it));
        let tests = tests.filter(|test| test.reads().len() == 1 && !self.elements.is_block);
        let tests = tests.flat_map(|test| [fold::not(test.clone()), test]).unique().collect_vec();
        let is_index = |counter: &Place| indexes(&self.store.place).any(|index| index.reads().contains(&counter));
        let guess = |(counter, test): (&Place, &Expr)| {
            let passes = self.elements.range(Quantifier::Sum, fold::cast(test.clone(), &Type::I32));
            compared(Eq, &counter.read(), &fold::quantified(passes))
        };
        self.code.counters().filter(|it| !is_index(it)).cartesian_product(&tests).map(guess).collect()
    }
}

/// The elements in use run from `start`, round the end of the array, up to `end` or for `count`.
struct Ring {
    start: Expr,
    end: Option<Expr>,
    count: Option<Expr>,
    length: Expr,
}

impl Ring {
    fn holds(&self, index: &Expr) -> Expr {
        let is_past_start = compared(Ge, index, &self.start);
        match (&self.count, &self.end) {
            (Some(count), _) => {
                let limit = added(&self.start, count);
                let is_early = fold::and(is_past_start, compared(Lt, index, &limit));
                fold::or(is_early, compared(Lt, &added(index, &self.length), &limit))
            }
            (None, Some(end)) => {
                let either = [is_past_start, compared(Lt, index, end)];
                fold::select(compared(Le, &self.start, end), fold::all(either.clone()), fold::any(either))
            }
            (None, None) => Expr::bool(false),
        }
    }

    fn balance(&self) -> Option<Expr> {
        let (limit, end) = (added(&self.start, self.count.as_ref()?), self.end.as_ref()?);
        Some(fold::or(compared(Eq, &limit, end), compared(Eq, &limit, &added(end, &self.length))))
    }
}

/// A signed type that holds the sum of the two.
fn type_for(a: &Expr, b: &Expr) -> Type {
    Type::int((a.ty().representation().bits.max(b.ty().representation().bits) + 2).min(128), true)
}

fn added(a: &Expr, b: &Expr) -> Expr {
    compared(Add, a, b)
}

fn compared(op: BinaryOp, a: &Expr, b: &Expr) -> Expr {
    let ty = type_for(a, b);
    fold::binary(op, fold::cast(a.clone(), &ty), fold::cast(b.clone(), &ty))
}

fn is_number(place: &Place) -> bool {
    place.is_shared() && matches!(place.ty(), Type::Int(_)) && indexes(place).next().is_none()
}

fn is_of_state(expr: &Expr) -> bool {
    expr.reads().into_iter().all(Place::is_shared)
}
