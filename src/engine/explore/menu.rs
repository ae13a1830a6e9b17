//! The calls and the values that a search tries.
//!
//! A value's choices are *exact* if its type is tiny, or if it is only ever compared with constants. Otherwise
//! they are samples, and a search that used any proves nothing.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::world::{Frame, UNSET, World};
use crate::{
    model::Model,
    spec::{
        Call, Choice, Expr, ExprKind, FunctionId, Handover, IntType, LocalId, Operation, Place, Role, Run, Type,
        UnaryOp, arithmetic::pointer::OPAQUE_SAMPLES, fold,
    },
};

/// A value that is compared with constants no further apart than this takes each value between them.
const MAX_RANGE: u128 = 16;

/// Values that are known to matter, from the runs that the solver found.
#[derive(Default)]
pub struct Tips {
    pub calls: BTreeSet<(FunctionId, Vec<i128>)>,
    pub choices: BTreeSet<i128>,
}

impl Tips {
    pub fn count(&self) -> usize {
        self.calls.len() + self.choices.len()
    }

    pub fn learn(&mut self, run: &Run) {
        self.calls
            .extend(run.moves.iter().filter_map(|turn| turn.call.clone()).map(|call| (call.function, call.arguments)));
        self.choices.extend(run.moves.iter().flat_map(|turn| &turn.choices).filter(|it| !(0..=2).contains(*it)));
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Breadth {
    /// As a first test would: small numbers, one payload, no NULL, and nothing fails.
    Plain,
    /// A few small numbers, so that the search goes deep.
    Narrow,
    /// Also the ends of each type, and the constants in the code with their neighbours.
    Wide,
    /// As `Wide`, with allocation succeeding and operands in clang's order.
    Benign,
}

impl Breadth {
    fn is_wide(self) -> bool {
        matches!(self, Self::Wide | Self::Benign)
    }
}

pub struct Menu {
    openers: Vec<Offer>,
    /// The API functions, then the interrupt handlers, then the destructors. Each count is of all up to there.
    offers: Vec<Offer>,
    api: usize,
    handlers: usize,
    is_serial: bool,
    sampled: BTreeSet<FunctionId>,
    choices: HashMap<(FunctionId, u32), Domain>,
}

pub struct Offer {
    function: FunctionId,
    types: Vec<IntType>,
    domains: Vec<Domain>,
    arguments: Vec<Vec<i128>>,
}

#[derive(Clone)]
struct Domain {
    values: Vec<i128>,
    is_exact: bool,
    /// Random runs seldom take any but the first value.
    is_skewed: bool,
    /// An outside function gives it, and it is an integer.
    is_number: bool,
}

impl Menu {
    /// Clients call only `functions`, and the initialisers.
    pub fn new(model: &Model, functions: &[FunctionId], breadth: Breadth, tips: &Tips) -> Self {
        let spec = &model.spec;
        let (mut menu, mut handlers, mut destructors) = (Self::empty(spec.serial), Vec::new(), Vec::new());
        let constants = constants(model, functions);
        for &id in functions {
            let (function, uses) = (&spec.functions[id], Uses::of(model, id));
            let domain =
                |place: &Place, tips: &mut dyn Iterator<Item = i128>| uses.domain(place, breadth, &constants, tips);
            for (step, code) in &function.steps {
                if let Some(Operation::Choose { into, choice }) = &code.operation {
                    let is_mishap = matches!(choice, Choice::Failure(_) | Choice::Order);
                    let is_flag = is_mishap || (matches!(choice, Choice::Argument(_)) && *into.ty() == Type::Bool);
                    let is_number = matches!((choice, into.ty()), (Choice::Outside(_), Type::Int(_)));
                    let domain = match breadth {
                        Breadth::Benign if is_mishap => Domain::exactly(vec![0]),
                        Breadth::Plain if is_flag => Domain::sampled(vec![0]),
                        Breadth::Plain if matches!(choice, Choice::Argument(_)) => Domain::sampled(vec![1]),
                        _ => {
                            Domain { is_skewed: is_flag, is_number, ..domain(into, &mut tips.choices.iter().copied()) }
                        }
                    };
                    menu.choices.insert((id, step.as_u32()), domain);
                }
            }
            let cells = function.parameter_cells(&spec.layout);
            // A container shows some faults only once it has a first, a middle and a last place.
            let size = (breadth == Breadth::Plain && function.role == Role::Initialiser).then_some(3);
            let domains: Vec<_> = cells.iter().map(|cell| domain(cell, &mut size.into_iter())).collect();
            let (mut arguments, is_whole) = combinations(&domains, if breadth.is_wide() { 160 } else { 27 });
            if !is_whole || domains.iter().any(|domain| !domain.is_exact) {
                menu.sampled.insert(id);
                arguments.extend(
                    tips.calls.iter().filter(|(function, _)| *function == id).map(|(_, tip)| tip.clone()).take(12),
                );
            }
            let types = cells.iter().map(|cell| cell.ty().representation()).collect();
            let offer = Offer { function: id, types, domains, arguments: arguments.into_iter().unique().collect() };
            match function.role {
                Role::Initialiser | Role::Main => menu.openers.push(offer),
                Role::Api if function.priority.is_some() => handlers.push(offer),
                Role::Api => menu.offers.push(offer),
                Role::Destructor => destructors.push(offer),
                Role::Internal => {}
            }
        }
        menu.api = menu.offers.len();
        menu.offers.extend(handlers);
        menu.handlers = menu.offers.len();
        menu.offers.extend(destructors);
        menu
    }

    /// Has clients pass just these values as the item, whether in a parameter or in memory of their own.
    pub fn offer_items(&mut self, model: &Model, inlet: &Handover, items: &[i128]) {
        let (function, read) = (&model.spec.functions[inlet.function], inlet.item.reads());
        let cells = function.parameter_cells(&model.spec.layout);
        for offer in self.offers.iter_mut().filter(|it| it.function == inlet.function) {
            for at in cells.iter().positions(|cell| read.contains(&cell)) {
                offer.domains[at] = Domain::sampled(items.iter().map(|&it| offer.types[at].wrap(it)).collect());
                offer.arguments = combinations(&offer.domains, 27).0;
            }
        }
        let is_read =
            |name: &str| read.iter().filter_map(|it| it.local()).any(|it| function.locals[it].name.contains(name));
        for (step, code) in &function.steps {
            if let Some(Operation::Choose { into, choice: Choice::Argument(name) }) = &code.operation
                && *into.ty() != Type::Bool
                && is_read(name)
            {
                self.choices.insert((inlet.function, step.as_u32()), Domain::sampled(items.to_vec()));
            }
        }
    }

    /// Leaves these as the only calls that a client may make, once the initialiser has returned.
    pub fn only(&self, function: FunctionId, arguments: Vec<Vec<i128>>) -> Self {
        let offers = vec![Offer { function, types: Vec::new(), domains: Vec::new(), arguments }];
        Self { offers, api: 1, handlers: 1, choices: self.choices.clone(), ..Self::empty(self.is_serial) }
    }

    fn empty(is_serial: bool) -> Self {
        Self {
            openers: Vec::new(),
            offers: Vec::new(),
            api: 0,
            handlers: 0,
            is_serial,
            sampled: BTreeSet::new(),
            choices: HashMap::new(),
        }
    }

    pub fn openers(&self) -> &[Offer] {
        &self.openers
    }

    /// What an idle client may call.
    pub fn calls(&self, has_calls_left: bool, is_calm: bool) -> &[Offer] {
        let first = if has_calls_left && (is_calm || !self.is_serial) { 0 } else { self.api };
        &self.offers[first..if is_calm { self.offers.len() } else { self.handlers }]
    }

    /// The API functions and the handlers.
    pub fn repeatable(&self) -> &[Offer] {
        &self.offers[..self.handlers]
    }

    /// Whether what a client may call depends on the other clients.
    pub fn minds_others(&self) -> bool {
        self.is_serial || self.handlers < self.offers.len()
    }

    pub fn is_sampled(&self, function: FunctionId) -> bool {
        self.sampled.contains(&function)
    }
}

impl Domain {
    fn exactly(values: Vec<i128>) -> Self {
        Self { values, is_exact: true, is_skewed: false, is_number: false }
    }

    fn sampled(values: Vec<i128>) -> Self {
        Self { values, is_exact: false, is_skewed: false, is_number: false }
    }
}

/// All the ways to take one value from each domain, or else `most` of them in which every value appears.
fn combinations(domains: &[Domain], most: usize) -> (Vec<Vec<i128>>, bool) {
    let is_exact = domains.iter().all(|domain| domain.is_exact);
    let count = domains.iter().fold(1usize, |count, domain| count.saturating_mul(domain.values.len()));
    if count <= if is_exact { 4096 } else { most } {
        return (domains.iter().map(|domain| domain.values.iter().copied()).multi_cartesian_product().collect(), true);
    }
    let mut random = fastrand::Rng::with_seed(1);
    let longest = domains.iter().map(|domain| domain.values.len()).max().unwrap_or(0);
    let row = |row: usize| {
        let position = |length: usize, random: &mut fastrand::Rng| {
            if row < longest { row % length } else { random.usize(..length) }
        };
        domains.iter().map(|domain| domain.values[position(domain.values.len(), &mut random)]).collect()
    };
    ((0..most).map(row).collect(), false)
}

fn expressions(model: &Model, id: FunctionId) -> impl Iterator<Item = &Expr> {
    let function = &model.spec.functions[id];
    let ghostly = model.actions_of(id).flat_map(|action| action.flattened()).map(|action| action.expr());
    function
        .steps
        .values()
        .flat_map(|step| step.expressions())
        .chain(&function.requires)
        .chain(&function.succeeds)
        .chain(ghostly)
}

/// The constants that these functions compare with, the commonest first.
fn constants(model: &Model, functions: &[FunctionId]) -> Vec<i128> {
    let mut found = Vec::new();
    for expr in functions
        .iter()
        .filter(|&&id| functions.len() < 32 || model.spec.functions[id].role != Role::Initialiser)
        .flat_map(|&id| expressions(model, id))
    {
        expr.walk(&mut |part| found.extend(comparison(part).map(|(_, constant)| constant)));
    }
    let counts = found.into_iter().counts().into_iter();
    counts
        .sorted_by_key(|&(constant, count)| (std::cmp::Reverse(count), constant))
        .map(|(constant, _)| constant)
        .take(6)
        .collect()
}

fn comparison(expr: &Expr) -> Option<(&Expr, i128)> {
    match expr.kind() {
        ExprKind::Binary(op, left, right) if op.is_comparison() => Some((fold::unwidened(left), right.as_const()?)),
        _ => None,
    }
}

/// For each local of a function, how often it is read, and the constants that those reads are compared with.
struct Uses(HashMap<LocalId, (usize, Vec<i128>)>);

impl Uses {
    fn of(model: &Model, id: FunctionId) -> Self {
        let (mut uses, mut probed) = (HashMap::<_, (usize, Vec<_>)>::new(), Vec::new());
        uses.extend(model.spec.functions[id].result().map(|result| (result, (1, Vec::new()))));
        for expr in expressions(model, id) {
            expr.walk(&mut |part| {
                if let Some(local) = part.as_read().and_then(Place::local) {
                    uses.entry(local).or_default().0 += 1;
                }
                if let ExprKind::Unary(UnaryOp::IsSet, operand) = part.kind() {
                    probed.extend(operand.as_read().and_then(Place::local));
                }
                if let Some((local, constant)) =
                    comparison(part).and_then(|(left, it)| Some((left.as_read()?.local()?, it)))
                {
                    uses.entry(local).or_default().1.push(constant);
                }
            });
        }
        // Whatever is passed or chosen is set, so asking that is no use of its value.
        probed.into_iter().for_each(|local| uses.entry(local).or_default().0 -= 1);
        uses.retain(|_, (reads, _)| *reads > 0);
        Self(uses)
    }

    fn domain(
        &self,
        place: &Place,
        breadth: Breadth,
        constants: &[i128],
        tips: &mut dyn Iterator<Item = i128>,
    ) -> Domain {
        let int = place.ty().representation();
        let Some((reads, compared)) = place.local().and_then(|local| self.0.get(&local)) else {
            return Domain::exactly(vec![0]);
        };
        let near = |constants: &[i128]| {
            constants.iter().flat_map(|&it| [it, it.wrapping_sub(1), it.wrapping_add(1)]).collect_vec()
        };
        let fitting = |values: Vec<i128>| {
            values.into_iter().filter(|&it| int.wrap(it) == it && it != UNSET).unique().collect_vec()
        };
        if place.ty().is_pointer() && breadth == Breadth::Plain {
            return Domain::sampled(vec![OPAQUE_SAMPLES[0]]);
        }
        if place.ty().is_scalar() && int.bits <= 2 {
            return Domain::exactly((int.min()..=int.max()).collect());
        }
        if place.ty().is_scalar() && *reads == compared.len() {
            return Domain::exactly(fitting([vec![0], near(compared)].concat()));
        }
        let mut values = if place.ty().is_pointer() { [&OPAQUE_SAMPLES[..], &[0]].concat() } else { vec![1, 0, 2] };
        values.extend(tips.take(8));
        if breadth.is_wide() && !place.ty().is_pointer() {
            values.extend([-1, 3, int.max(), int.min(), int.wrap(int.max() >> 1).wrapping_add(1)]);
            values.extend(near(&compared[..compared.len().min(8)]).into_iter().chain(near(constants)));
            // It may well be an index, of which any one can matter.
            let ends = compared.iter().copied().minmax().into_option();
            values.extend(
                ends.filter(|(least, most)| most.abs_diff(*least) <= MAX_RANGE).into_iter().flat_map(|(a, b)| a..b),
            );
        }
        Domain::sampled(if place.ty().is_scalar() { fitting(values) } else { values.into_iter().unique().collect() })
    }
}

/// Makes each decision of a move: every way in turn, or at random.
pub enum Picker {
    /// The digits of a counter, each with its radix, and how many the move has used.
    InTurn(Vec<(usize, usize)>, usize),
    /// `habits` are the calls that it repeats, to drive the state a long way in one direction. If it `strays`, it
    /// also passes arguments and chooses values that the menu does not list.
    Random { random: fastrand::Rng, habits: Vec<Call>, most_habits: usize, strays: bool },
}

impl Default for Picker {
    fn default() -> Self {
        Self::in_turn()
    }
}

impl Picker {
    pub fn in_turn() -> Self {
        Self::InTurn(Vec::new(), 0)
    }

    pub fn pick(&mut self, count: usize) -> usize {
        match self {
            Self::InTurn(digits, used) => {
                if *used == digits.len() {
                    digits.push((0, count));
                }
                *used += 1;
                digits[*used - 1].0
            }
            Self::Random { random, .. } => random.usize(..count),
        }
    }

    /// Moves on to the next way of deciding, if there is one.
    pub fn advance(&mut self) -> bool {
        let Self::InTurn(digits, used) = self else { return false };
        *used = 0;
        while digits.pop_if(|(digit, radix)| *digit + 1 == *radix).is_some() {}
        digits.last_mut().map(|(digit, _)| *digit += 1).is_some()
    }

    /// Gives up the other ways of deciding what came after the call, and says whether there were any.
    pub fn skip_choices(&mut self, has_call: bool) -> bool {
        let Self::InTurn(digits, _) = self else { return false };
        let of_call = if has_call { digits.len().min(2) } else { 0 };
        digits.drain(of_call..).any(|(digit, radix)| digit + 1 < radix)
    }

    pub fn call(&mut self, offers: &[Offer], world: &World) -> Call {
        let offer = &offers[self.pick(offers.len())];
        let listed =
            Call { function: offer.function, arguments: offer.arguments[self.pick(offer.arguments.len())].clone() };
        let Self::Random { random, habits, most_habits, strays } = self else { return listed };
        let is_offered = |call: &&Call| offers.iter().any(|offer| offer.function == call.function);
        if let Some(habit) = random
            .choice(habits.iter())
            .filter(is_offered)
            .filter(|_| habits.len() == *most_habits && random.u8(..) > 2)
        {
            return habit.clone();
        }
        let mut call = listed;
        for ((argument, int), domain) in
            call.arguments.iter_mut().zip(&offer.types).zip(&offer.domains).filter(|(_, it)| *strays && !it.is_exact)
        {
            // Guards compare arguments with the state, so values near those in it are worth trying.
            let mut in_state = || random.choice(world.globals.iter().copied()).filter(|&it| it != UNSET).unwrap_or(0);
            let (a, b) = (in_state(), in_state());
            *argument = int.wrap(match random.u8(..8) {
                0 if int.bits != 64 || a.abs() < 1 << 52 => a.wrapping_add(random.i128(-1..=1)),
                1 if int.bits != 64 || a.abs().max(b.abs()) < 1 << 52 => {
                    a.wrapping_sub(b).wrapping_add(random.i128(-1..=1))
                }
                2 => random.i128(0..16),
                3 => domain.values[random.usize(..domain.values.len())],
                _ => *argument,
            });
        }
        if habits.len() < *most_habits && world.rest.begun {
            habits.push(call.clone());
        }
        call
    }

    /// Now and then, a number of any size up to some thousands, which may well count the rounds of a loop.
    fn stray(&mut self, domain: &Domain) -> Option<i128> {
        let Self::Random { random, strays: true, .. } = self else { return None };
        let bits = random.u8(2..13);
        (domain.is_number && !domain.is_exact && random.bool()).then(|| random.i128(0..1 << bits))
    }

    /// Says whether the values are samples.
    pub fn choose(&mut self, menu: &Menu, frame: Frame, cells: &[IntType], values: &mut Vec<i128>) -> bool {
        let domain = &menu.choices[&(frame.function, frame.step.as_u32())];
        // In turn, the cells of a buffer are all alike, or else take one sample after another.
        let (count, is_random) = (domain.values.len(), matches!(self, Self::Random { .. }));
        let (mut position, stride) = (self.pick(count), self.pick(cells.len().min(count).clamp(1, 2)));
        if is_random && domain.is_skewed && self.pick(4) > 0 {
            position = 0;
        }
        for int in cells {
            values.push(int.wrap(self.stray(domain).unwrap_or(domain.values[position % count])));
            position = if is_random && stride > 0 { self.pick(count) } else { position + stride };
        }
        !domain.is_exact
    }
}
