//! Guesses about a loop over an array. Most say of every round so far what one round does or finds.

use itertools::Itertools;

use super::elements::{
    Elements, assertions, failures, indexes, is_about_values, is_same_array, is_set_of, replaced, step_of,
};
use crate::spec::{
    BinaryOp, Case, Expr, ExprKind, Function, Layout, LocalKind, Name, Place, Quantified, Quantifier, Root, Step, Type,
    UnaryOp, Update, fold,
};

const MAX_GUESSES: usize = 40;
/// How many locals a value is followed back through.
const MAX_COPIES: usize = 3;

/// What is known of a loop without running it.
pub struct Round<'a> {
    pub layout: &'a Layout,
    pub function: &'a Function,
    pub steps: Vec<&'a Step>,
    /// The numbers that it changes, each with its value as the loop is entered.
    pub changed: Vec<(Place, Expr)>,
    /// What the function's monitors evaluate.
    pub watched: Vec<&'a Expr>,
    /// The conditions of the rules about its calls.
    pub occasions: Vec<Expr>,
}

/// A number that each round moves by one at most, and always the same way.
struct Counter {
    place: Place,
    /// Its value as the loop is entered.
    start: Expr,
    is_rising: bool,
}

impl Round<'_> {
    /// For its head. `old` reads the state in which the loop was entered.
    pub fn guesses(&self) -> Vec<Expr> {
        let counters = self.counters();
        let mut guesses = [self.kept(&counters), self.idle(&counters)].concat();
        for counter in &counters {
            guesses.extend(self.filled(counter).iter().map(|fact| counter.so_far(Quantifier::Forall, fact)));
            guesses.extend(self.terminated(counter));
        }
        if self.minds_values() {
            for counter in &counters {
                let facts = [self.stored(counter), self.tested(counter), self.asserted(counter)].concat();
                guesses.extend(facts.iter().map(|fact| counter.so_far(Quantifier::Forall, fact)));
                guesses.extend(self.found(counter).into_iter().chain(self.summed(counter)));
            }
        }
        guesses.into_iter().filter(|guess| guess.as_const().is_none()).unique().take(MAX_GUESSES).collect()
    }

    /// Whether an assertion or a rule looks at some element. These guesses are too costly to make for nothing.
    fn minds_values(&self) -> bool {
        let picks = |expr: &&Expr| expr.reads().into_iter().any(|place| indexes(place).next().is_some());
        failures(self.function).chain(self.watched.iter().copied()).any(|it| picks(&it))
    }

    /// Under a rule's condition on the arguments, no element may pass the test on which some number changes.
    fn idle(&self, counters: &[Counter]) -> Vec<Expr> {
        let is_passed = |read: &Place| read.local().is_some_and(|it| self.function.locals[it].kind.is_passed());
        let occasions = self.occasions.iter().filter(|it| it.reads().into_iter().all(is_passed));
        let is_tested = |place: &Place| {
            let mut cases = self.cases().filter(|case| case.updates.iter().any(|it| it.place == *place));
            counters.iter().all(|it| it.place != *place || !self.cases().any(|case| it.picks_in(&case.guard)))
                && cases.any(|case| counters.iter().any(|it| !self.condition(case, it).is_true()))
        };
        let tested = self.changed.iter().filter(|(place, _)| is_tested(place)).collect_vec();
        let guess = |(when, (place, start)): (&Expr, &(Place, Expr))| {
            fold::implies(when.clone(), fold::binary(BinaryOp::Eq, place.read(), start.clone()))
        };
        occasions.cartesian_product(tested).map(guess).collect()
    }

    fn is_asked_if_set(&self, place: &Place) -> bool {
        let asks = |part: &Expr| is_set_of(part).is_some_and(|it| is_same_array(it, place));
        self.function.steps.values().flat_map(Step::expressions).any(|expr| expr.any(&asks))
    }

    /// The elements that a round stores in.
    fn targets(&self, counter: &Counter) -> impl Iterator<Item = (&Case, &Update, Place)> {
        let stores = self.cases().flat_map(|case| case.updates.iter().map(move |update| (case, update)));
        let stores = stores.filter(|(_, update)| *update.value.kind() != ExprKind::Unset);
        stores.filter_map(|(case, update)| {
            let element = fold::place(update.place.map(&mut |operand| self.resolved(operand, MAX_COPIES)));
            (counter.picks(&element) && self.is_steady(&element.read(), counter)).then_some((case, update, element))
        })
    }

    fn filled(&self, counter: &Counter) -> Vec<Expr> {
        let elements = self.targets(counter).map(|(.., element)| element).unique();
        elements.filter(|it| self.is_asked_if_set(it)).map(|it| fold::unary(UnaryOp::IsSet, it.read())).collect()
    }

    fn cases(&self) -> impl Iterator<Item = &Case> {
        self.steps.iter().flat_map(|step| &step.cases).filter(|case| !case.guard.is_false())
    }

    fn updates(&self) -> impl Iterator<Item = &Update> {
        self.cases().flat_map(|case| &case.updates).filter(|update| *update.value.kind() != ExprKind::Unset)
    }

    fn counters(&self) -> Vec<Counter> {
        let counter = |(place, start): &(Place, Expr)| {
            let moves = self.updates().filter(|update| update.place == *place).map(|it| step_of(place, &it.value));
            let step = moves.dedup().exactly_one().ok()?.filter(|step| step.abs() == 1)?;
            Some(Counter { place: place.clone(), start: start.clone(), is_rising: step > 0 })
        };
        self.changed.iter().filter_map(counter).collect()
    }

    /// With each local that the loop gives only one value replaced by that.
    fn resolved(&self, expr: &Expr, depth: usize) -> Expr {
        fold::rewrite(expr, &mut |part| {
            let place = part.as_read().filter(|it| it.local().is_some() && it.path.is_empty() && depth > 0)?;
            let stores = self.cases().flat_map(|case| case.updates.iter().map(move |update| (case, update)));
            let (cases, values): (Vec<_>, Vec<_>) = stores
                .filter(|(_, it)| it.place == *place && *it.value.kind() != ExprKind::Unset)
                .map(|(case, it)| (case, &it.value))
                .unzip();
            let value = values.into_iter().dedup().exactly_one().ok().filter(|it| !it.reads().contains(&place))?;
            // One that is stored only if it compares so, as a maximum is, lasts from round to round.
            let is_copy = !cases.iter().any(|case| case.guard.reads().contains(&place)) && value.as_const().is_none();
            is_copy.then(|| self.resolved(value, depth - 1))
        })
    }

    /// Whether it reads no number that changes, but for the counter.
    fn is_steady(&self, expr: &Expr, counter: &Counter) -> bool {
        expr.reads().into_iter().all(|read| *read == counter.place || self.changed.iter().all(|(it, _)| it != read))
    }

    /// The parts of the case's guard that speak of the round's elements.
    fn condition(&self, case: &Case, counter: &Counter) -> Expr {
        let parts = case.guard.chain(BinaryOp::And).into_iter().map(|part| self.resolved(part, MAX_COPIES));
        fold::all(parts.filter(|it| is_about_values(it) && counter.picks_in(it) && self.is_steady(it, counter)))
    }

    /// The expression as it read before the loop stored in its arrays.
    fn before(&self, expr: &Expr) -> Expr {
        fold::rewrite(expr, &mut |part| part.as_read().filter(|read| self.overwrites(read)).map(|_| part.clone().old()))
    }

    /// Whether the loop stores in the array, other than to give an unset cell a value as it reads that.
    fn overwrites(&self, place: &Place) -> bool {
        let asks = |part: &Expr| is_set_of(part).is_some_and(|it| is_same_array(it, place));
        let settles = self.cases().any(|case| case.next().is_some() && case.guard.any(&asks));
        let is_chosen = |value: &Expr| self.steps.iter().any(|step| chooses(step, value));
        self.updates().any(|it| is_same_array(&it.place, place) && !(settles && is_chosen(&it.value)))
    }

    /// What a round leaves in the elements that it stores in.
    fn stored(&self, counter: &Counter) -> Vec<Expr> {
        let mut facts = Vec::new();
        for (case, update, element) in self.targets(counter) {
            let value = self.resolved(&update.value, MAX_COPIES);
            if self.is_steady(&value, counter) {
                let condition = self.condition(case, counter);
                for (value, condition) in [(self.before(&value), self.before(&condition)), (value, condition)] {
                    facts.push(fold::implies(condition, fold::binary(BinaryOp::Eq, element.read(), value)));
                }
            }
        }
        facts
    }

    /// The ways that its tests of an element may have come out.
    fn tested(&self, counter: &Counter) -> Vec<Expr> {
        let onward = self.cases().filter(|case| case.next().is_some());
        let parts = onward.flat_map(|case| case.guard.chain(BinaryOp::And)).map(|it| self.resolved(it, MAX_COPIES));
        let tests = parts.filter(|it| is_about_values(it) && counter.picks_in(it)).unique();
        let is_lasting = |test: &Expr| test.reads().into_iter().all(|read| !self.is_temporary(read));
        tests.filter(is_lasting).flat_map(|test| weakened(&test)).collect()
    }

    fn is_temporary(&self, place: &Place) -> bool {
        let is_number = matches!(place.ty(), Type::Int(_)) && place.path.is_empty();
        is_number && place.local().is_some_and(|it| self.function.locals[it].kind == LocalKind::Temporary)
    }

    /// What the function asserts, or its rules say, of the elements of an array that the loop stores in.
    fn asserted(&self, counter: &Counter) -> Vec<Expr> {
        let is_stored = |read: &Place| {
            self.overwrites(read) && self.updates().any(|it| counter.picks(&it.place) && is_same_array(&it.place, read))
        };
        let asserted = assertions(self.function).filter_map(|claim| {
            let index =
                claim.reads().into_iter().filter(|it| is_stored(it)).flat_map(indexes).find_map(Expr::as_read)?;
            Some(replaced(&claim, &index.read(), &counter.place.read()))
        });
        let stated = self.stated(Quantifier::Forall).into_iter().map(|it| counter.at(&it));
        let is_plain = |it: &Expr| !it.any(&|part| matches!(part.kind(), ExprKind::Unary(UnaryOp::IsCell, _)));
        let claims = asserted.chain(stated.filter(is_plain));
        claims
            .filter(|it| it.reads().into_iter().any(is_stored) && !it.reads().iter().any(|it| self.is_temporary(it)))
            .collect()
    }

    /// The rules' quantifiers of this kind, over the client's memory rather than its later copy.
    fn stated(&self, quantifier: Quantifier) -> Vec<Quantified> {
        let in_memory = |part: &Expr| {
            let place = part.as_read()?;
            let name = &self.function.locals[place.local()?].name;
            let buffer = self.function.buffers.iter().find(|it| it.after.as_ref() == Some(name))?;
            let (memory, index) = (self.function.local_named(&buffer.memory)?, place.operands().next()?);
            let element = fold::binary(BinaryOp::Add, memory.read(), fold::cast(index.clone(), &Type::I64));
            Some(Place { path: place.path[1..].to_vec(), ..Place::deref(element) }.read())
        };
        let mut found = Vec::new();
        for expr in &self.watched {
            expr.walk(&mut |part| match part.kind() {
                ExprKind::Quantified(it) if it.quantifier == quantifier && part.is_closed() => {
                    found.push(it.with(quantifier, fold::rewrite(&it.body, &mut |part| in_memory(part))))
                }
                _ => {}
            });
        }
        found.into_iter().unique().collect()
    }

    /// What follows from a number that a round sets when it finds some element: a flag, a maximum or a position.
    fn found(&self, counter: &Counter) -> Vec<Expr> {
        let mut facts = Vec::new();
        for (case, update) in self.cases().flat_map(|case| case.updates.iter().map(move |update| (case, update))) {
            let changed = self.changed.iter().find(|(it, _)| *it == update.place && !self.is_temporary(it));
            let Some((place, start)) = changed.filter(|(it, _)| *it != counter.place) else { continue };
            let (value, condition) = (self.resolved(&update.value, MAX_COPIES), self.condition(case, counter));
            let is = |value: &Expr| fold::binary(BinaryOp::Eq, place.read(), value.clone());
            if !condition.is_true() {
                let never = counter.so_far(Quantifier::Forall, &fold::not(condition.clone()));
                facts.push(fold::implies(is(start), never));
            }
            if self.is_steady(&value, counter) && (counter.picks_in(&value) || !condition.is_true()) {
                let cause = fold::and(condition, is(&value));
                facts.push(fold::or(is(start), counter.so_far(Quantifier::Exists, &cause)));
            }
        }
        facts
    }

    /// That a number is the part of a rule's sum that the loop has been through.
    fn summed(&self, counter: &Counter) -> Vec<Expr> {
        let grows = |place: &Place| self.updates().any(|it| it.place == *place && it.value.reads().contains(&place));
        let totals = self.changed.iter().filter(|(it, _)| *it != counter.place && !it.ty().is_pointer() && grows(it));
        let parts = self.stated(Quantifier::Sum).into_iter().cartesian_product(totals.collect_vec());
        let guess = |(sum, (total, _)): (Quantified, &(Place, Expr))| {
            let [from, to] = counter.range().map(|end| fold::cast(end, sum.from.ty()));
            let part = fold::quantified(Quantified { from, to, ..sum });
            let ty = [part.ty(), total.ty()].into_iter().max_by_key(|ty| ty.representation().bits).cloned()?;
            Some(fold::binary(BinaryOp::Eq, fold::cast(total.read(), &ty), fold::cast(part, &ty)))
        };
        parts.filter_map(guess).collect()
    }

    /// A loop that stops at some value, such as a string's terminator, may stay within its block for that reason.
    fn terminated(&self, counter: &Counter) -> Vec<Expr> {
        let has_string = self.function.buffers.iter().any(|it| it.is_string);
        let reads = self.cases().filter(|_| has_string).flat_map(|case| case.guard.reads());
        let pointers = reads.filter(|read| counter.picks(read)).filter_map(|read| match &read.root {
            Root::Deref(pointer) => Some(pointer.clone()),
            _ => None,
        });
        pointers.map(|pointer| fold::unary(UnaryOp::IsValid, pointer)).collect()
    }

    /// What the loop leaves as it was, of each array that it stores in.
    fn kept(&self, counters: &[Counter]) -> Vec<Expr> {
        let mut facts = Vec::new();
        for place in self.updates().map(|update| &update.place).unique() {
            let Some(all) = Elements::of(place, self.layout) else { continue };
            let (element, is_asked) = (all.element.read(), self.is_asked_if_set(place));
            let is_set = if is_asked { fold::unary(UnaryOp::IsSet, element.clone()) } else { Expr::bool(true) };
            let is_same = fold::binary(BinaryOp::Eq, element.clone(), element.old());
            let each = |claim| all.each(fold::implies(fold::node(ExprKind::Old(is_set.clone()), Type::Bool), claim));
            if !self.minds_values() {
                facts.push(each(is_set.clone()));
            } else if !self.overwrites(place) {
                facts.push(each(fold::and(is_set.clone(), is_same)));
            } else {
                facts.push(each(is_set.clone()));
                for counter in counters.iter().filter(|it| indexes(place).any(|index| *index == it.place.read())) {
                    let [from, to] = counter.range().map(|end| fold::cast(end, all.index.ty()));
                    let done = Quantified { from, to, ..all.range(Quantifier::Forall, Expr::bool(true)) };
                    facts.push(each(fold::or(done.contains(&all.index), is_same.clone())));
                }
            }
        }
        facts
    }
}

impl Counter {
    fn picks(&self, place: &Place) -> bool {
        indexes(place).any(|index| index.reads().contains(&&self.place))
    }

    fn picks_in(&self, expr: &Expr) -> bool {
        expr.reads().into_iter().any(|place| self.picks(place))
    }

    /// The values that it had in the rounds so far.
    fn range(&self) -> [Expr; 2] {
        let next = |it: Expr| fold::binary(BinaryOp::Add, it, Expr::constant(1, self.place.ty().clone()));
        let [start, now] = [self.start.clone(), self.place.read()];
        if self.is_rising { [start, now] } else { [next(now), next(start)] }
    }

    /// What `fact` says of this round, said of those so far.
    fn so_far(&self, quantifier: Quantifier, fact: &Expr) -> Expr {
        let (variable, now, ty) = (variable_for(fact), self.place.read(), self.place.ty());
        let index = Expr::bound(variable.clone(), ty.clone());
        // As in `for (i = n; i > 0; i--) a[i - 1] = 0`.
        let below = replaced(fact, &fold::binary(BinaryOp::Sub, now.clone(), Expr::constant(1, ty.clone())), &index);
        let ([from, to], body) = match self.is_rising || below.reads().contains(&&self.place) {
            true => (self.range(), replaced(fact, &now, &index)),
            false => ([now, self.start.clone()], below),
        };
        fold::quantified(Quantified { quantifier, variable, from, to, body })
    }

    fn at(&self, it: &Quantified) -> Expr {
        fold::rewrite(&it.instance(&fold::cast(self.place.read(), it.from.ty())), &mut |_| None)
    }
}

/// An order between two numbers may be all that lasts of a test.
fn weakened(test: &Expr) -> Vec<Expr> {
    match test.kind() {
        ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge, a, b) => {
            let orders = [BinaryOp::Le, BinaryOp::Ge].map(|op| fold::binary(op, a.clone(), b.clone()));
            [test.clone()].into_iter().chain(orders.into_iter().filter(|_| b.as_const().is_none())).collect()
        }
        _ => vec![test.clone()],
    }
}

fn chooses(step: &Step, value: &Expr) -> bool {
    step.operation.as_ref().and_then(|it| it.target()).is_some_and(|target| value.as_read() == Some(target))
}

/// One that no quantifier in the expression has.
fn variable_for(expr: &Expr) -> Name {
    let is_taken = |name: &str| expr.any(&|it| matches!(it.kind(), ExprKind::Quantified(it) if *it.variable == *name));
    let mut names = std::iter::once("k".to_string()).chain((2..).map(|number| format!("k{number}")));
    names.find(|name| !is_taken(name)).unwrap_or_default().into()
}
