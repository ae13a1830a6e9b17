//! Counts threads without saying how many there are.
//!
//! A thread's *share* of a counter is what its own stores have added to it. The counter is its first value plus all the
//! shares, so if no share is ever negative, it is at least its first value plus any three of them. That is why a count
//! of the clients inside never wraps, and why a flag that is tested and set lets only one thread in.

use itertools::Itertools;

use super::{Peers, set};
use crate::{
    engine::{
        prove::{heap::Namer, induction::Prover},
        symbolic::{
            Path,
            evaluate::Frame,
            term::{FALSE, Term},
        },
    },
    model::Action,
    spec::{BinaryOp, Expr, Place, Projection, Spec, Type, c_name, fold},
};

const MAX_COUNTERS: usize = 4;
/// No sum of three shares wraps, once each lies between 0 and what the counters have gained.
const SPARE_BITS: u8 = 6;

/// A counter, or the sum or difference of two that one function stores in.
pub struct Form {
    pub name: String,
    pub sum: Expr,
}

pub fn forms(namer: &Namer) -> Vec<Form> {
    let spec = namer.memory.spec;
    let cases = spec.functions.keys().flat_map(|id| spec.cases_of(id));
    let concurrent = cases.filter(|(id, _)| !namer.sharing.runner((id.function, id.step)).is_solo());
    let stores =
        concurrent.flat_map(|(id, case)| case.updates.iter().map(move |it| (namer.place(id.function, &it.place), id)));
    let is_counter = |place: &Place| {
        let is_number = matches!(place.ty(), Type::Bool) || matches!(place.ty(), Type::Int(it) if it.bits <= 64);
        is_number && namer.memory.home(place).is_some() && place.operands().all(|it| it.as_const().is_some())
    };
    let stores = stores
        .filter(|(place, _)| is_counter(place))
        .map(|(place, id)| (place, id.function, id.step))
        .unique()
        .collect_vec();
    let counters = stores.iter().map(|it| &it.0).duplicates().take(MAX_COUNTERS).collect_vec();
    let writers = |counter: &Place| stores.iter().filter(|it| it.0 == *counter).map(|it| it.1).collect_vec();
    let wide = |counters: &[&Place]| {
        let bits = counters.iter().map(|it| it.ty().representation().bits).max().unwrap_or(0);
        counters.iter().map(|it| fold::cast(it.read(), &Type::int(bits + SPARE_BITS, true))).collect_vec()
    };
    let singles = counters.iter().map(|it| Form { name: name_of(spec, it), sum: wide(&[it]).remove(0) });
    let pairs =
        counters.iter().array_combinations().filter(|[a, b]| writers(a).iter().any(|it| writers(b).contains(it)));
    let pairs =
        pairs.cartesian_product([(BinaryOp::Add, "plus"), (BinaryOp::Sub, "minus")]).map(|([a, b], (op, word))| {
            let parts = wide(&[a, b]);
            let sum = fold::binary(op, parts[0].clone(), parts[1].clone());
            Form { name: format!("{}_{word}_{}", name_of(spec, a), name_of(spec, b)), sum }
        });
    singles.chain(pairs).collect()
}

fn name_of(spec: &Spec, place: &Place) -> String {
    let root = place.global().map(|it| c_name(&spec.globals[it].name).to_string());
    let parts = place.path.iter().map(|(part, _)| match part {
        Projection::Field(name) => name.to_string(),
        Projection::Index(index) => index.as_const().unwrap_or(0).to_string(),
    });
    root.into_iter().chain(parts).join("_")
}

pub struct Tally {
    sum: Expr,
    /// Its value when there was last only one thread.
    first: Place,
    /// Its value but for the acting thread's share.
    rest: Place,
    /// Those of the watched threads.
    shares: [Place; 2],
}

impl Tally {
    pub fn new(form: Form, first: &Place, rest: &Place, shares: [Place; 2]) -> Self {
        Self { sum: form.sum, first: first.clone(), rest: rest.clone(), shares }
    }

    pub fn own_share(&self) -> Expr {
        fold::binary(BinaryOp::Sub, self.sum.clone(), self.rest.read())
    }

    pub fn restart(&self) -> [Action; 2] {
        [&self.first, &self.rest].map(|ghost| Action::Assign(ghost.clone(), self.sum.clone()))
    }

    /// Of the first thread that is watched.
    pub fn has_no_share(&self) -> Expr {
        fold::binary(BinaryOp::Eq, self.shares[0].read(), self.zero())
    }

    pub fn others_have_none(&self) -> Expr {
        fold::binary(BinaryOp::Eq, self.rest.read(), self.first.read())
    }

    fn zero(&self) -> Expr {
        Expr::constant(0, self.sum.ty().clone())
    }

    /// That every share compares so with 0, and what then follows.
    fn guess(&self, op: BinaryOp) -> (Expr, Expr) {
        let [one, other] = self.shares.each_ref().map(Place::read);
        let gain = fold::binary(BinaryOp::Sub, self.sum.clone(), self.first.read());
        let both = fold::binary(BinaryOp::Add, one.clone(), other.clone());
        let parts = [one.clone(), other, self.own_share(), fold::binary(BinaryOp::Add, both, self.own_share())];
        (fold::binary(op, one, self.zero()), fold::all(parts.map(|part| fold::binary(op, gain.clone(), part))))
    }
}

impl Peers {
    /// Each guess about the sign of all shares, with what follows from it.
    pub fn guesses_about_shares(&self) -> impl Iterator<Item = (Expr, Expr)> {
        self.tallies.iter().flat_map(|tally| [BinaryOp::Ge, BinaryOp::Le].map(|op| tally.guess(op)))
    }

    /// That a loop does not lessen, or does not add to, the acting thread's shares.
    pub fn trends_of_shares(&self) -> impl Iterator<Item = Expr> {
        let ways = self.tallies.iter().map(Tally::own_share).cartesian_product([BinaryOp::Ge, BinaryOp::Le]);
        ways.map(|(share, op)| Expr::binary(op, share.clone(), share.old()))
    }

    /// Each with the counters that it is about.
    pub fn tests_of_shares(&self) -> Vec<(Expr, Expr)> {
        let ways = self.tallies.iter().cartesian_product([BinaryOp::Gt, BinaryOp::Lt]);
        ways.flat_map(|(it, op)| {
            it.shares.each_ref().map(|share| (fold::binary(op, share.read(), it.zero()), it.sum.clone()))
        })
        .collect()
    }

    pub fn own_shares(&self, prover: &Prover, frame: Frame, path: &Path) -> Vec<Term> {
        self.tallies.iter().map(|tally| prover.scope(frame, path).value(&tally.own_share())).collect()
    }

    /// Once others have moved the counters. The shares that are left out are 0.
    pub fn keep_shares(&self, prover: &Prover, frame: Frame, shares: &[Term], path: &mut Path) {
        for (tally, share) in self.tallies.iter().zip(shares.iter().chain(std::iter::repeat(&FALSE))) {
            let sum = prover.scope(frame, path).value(&tally.sum);
            set(&tally.rest, sum.binary(BinaryOp::Sub, tally.sum.ty().representation(), share), path);
        }
    }
}
