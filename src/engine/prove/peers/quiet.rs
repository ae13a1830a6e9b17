//! What is known once every other thread has run on as far as it surely can.
//!
//! Each has then ended, or has come to a *stop*: a wait that is not over, or the head of a loop that may go on for ever.
//! If no thread has a share of a counter at those, the counter is back at its first value. That is why a semaphore or a
//! spin lock comes free.

use itertools::Itertools;

use super::Peers;
use crate::{
    analysis::{flow::Truth, sharing::Site, waits::sleeps},
    engine::{
        prove::{heap::Namer, induction::Prover},
        symbolic::{
            Path,
            evaluate::Frame,
            term::{FALSE, TRUE},
        },
    },
    spec::{BinaryOp, Expr, Operation, Step, fold},
};

/// Some of the stops.
pub struct Stops {
    /// That the first watched thread is at one.
    is_at: Expr,
    /// Where this holds, no thread stays at any.
    are_passed: Expr,
}

fn may_go_on_for_ever(namer: &Namer, (function, head): Site) -> bool {
    let (steps, flow) = (&namer.memory.spec.functions[function].steps, &namer.sharing.flows[function]);
    let body = flow.loop_heads.contains(head).then(|| flow.loop_body(head)).flatten().unwrap_or_default();
    body.iter().any(|&it| steps[it].atomic.is_some() || matches!(steps[it].operation, Some(Operation::Spawn { .. })))
}

impl Peers {
    /// There are none if a thread that has stopped may hold up another, as it does with a mutex or a priority.
    pub(super) fn find_stops(&self, namer: &Namer) -> Vec<Stops> {
        let (spec, sharing) = (namer.memory.spec, namer.sharing);
        let step = |(function, step): Site| -> &Step { &spec.functions[function].steps[step] };
        let wakes = |site: Site| spec.cases_of(site.0).any(|(_, case)| case.next() == Some(site.1) && sleeps(case));
        let ends_when = |site: Site| match &step(site).operation {
            _ if may_go_on_for_ever(namer, site) || wakes(site) => Some(Expr::bool(false)),
            Some(Operation::Await(condition)) => {
                let is_shared = |it: &Expr| it.reads().into_iter().all(|place| namer.memory.home(place).is_some());
                Some(Some(namer.expr(site.0, condition)).filter(is_shared).unwrap_or(Expr::bool(false)))
            }
            Some(Operation::Join { .. }) => Some(Expr::bool(false)),
            _ => None,
        };
        let stops = self.ghosts.rests.keys().filter_map(|&site| Some((site, ends_when(site)?))).collect_vec();
        if spec.has_handlers() || stops.iter().any(|(site, _)| sharing.held_at(*site).any() != Truth::No) {
            return Vec::new();
        }
        let is_idle =
            fold::binary(BinaryOp::Eq, self.places()[0].clone(), Expr::constant(0, self.places()[0].ty().clone()));
        let kinds = [Expr::bool(false)].into_iter().chain(stops.iter().map(|it| it.1.clone())).unique();
        let groups = kinds.map(|are_passed| {
            let is_at = self.is_where(0, |site, _| stops.contains(&(site, are_passed.clone())));
            Stops { is_at: if are_passed.is_false() { fold::or(is_idle.clone(), is_at) } else { is_at }, are_passed }
        });
        groups.collect()
    }

    /// That a thread has no share of some counter at some of the stops.
    pub fn guesses_about_stops(&self) -> impl Iterator<Item = Expr> {
        self.tallies
            .iter()
            .cartesian_product(&self.stops)
            .map(|(tally, stops)| fold::implies(stops.is_at.clone(), tally.has_no_share()))
    }

    /// Whether a thread that is at this loop's head has stopped.
    pub fn stops_at(&self, namer: &Namer, site: Site) -> bool {
        self.ghosts.rests.contains_key(&site) && may_go_on_for_ever(namer, site)
    }

    pub fn assume_quiet(&self, prover: &Prover, frame: Frame, path: &mut Path) {
        let (candidates, flags) = (&prover.strategy.candidates, &prover.strategy.flags);
        let mut guessed =
            self.guesses_about_stops().map(|guess| candidates.iter().position(|it| it.condition == guess));
        for tally in self.tallies.iter().filter(|_| !self.stops.is_empty()) {
            let scope = prover.scope(frame, path);
            let is_clear = self.stops.iter().zip(guessed.by_ref()).map(|(stops, flag)| {
                flag.map_or(FALSE, |it| flags[it].term.clone()).or(&scope.value(&stops.are_passed))
            });
            let follows = is_clear.fold(TRUE, |all, it| all.and(&it)).not().or(&scope.value(&tally.others_have_none()));
            path.assume(&follows);
        }
    }
}
