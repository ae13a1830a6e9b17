//! The reduced search of a whole program with threads, which either shows that nothing at all goes wrong or gives up.
//!
//! It [fuses](super::fusion) moves, sorts [like threads](super::kin), [numbers blocks](super::heap) as they are reached,
//! and makes a thread's silent start, end or join before any other move. What it leaves out matters only once something
//! has gone wrong, so from the first suspicion on, the ordinary searches take over and find the shortest runs.

use super::{
    fusion::Guesses,
    haul::Haul,
    kin::Kin,
    menu::Menu,
    mover::{LEAK, Mover},
    program::Program,
    search::{self, Reach},
};
use crate::{
    analysis::{region::Region, sharing::Sharing},
    evidence::Target,
    limits::Limits,
    spec::{BuiltIn, Operation},
};

/// After so many searches, families are given up rather than split again.
const MOST_ATTEMPTS_WITH_FAMILIES: usize = 6;

pub enum Ending {
    /// Every run was tried. With whether `main` returns the same in all of them.
    Sound(Reach, bool),
    /// A search with a larger budget might end.
    Spent,
    GivenUp,
}

/// A plain store that ends a wait would be no race with it, and yet could not be moved past it.
pub fn applies(program: &Program, sharing: &Sharing) -> bool {
    let spec = &program.model.spec;
    let awaits_plain_store = spec.functions.iter().any(|(id, function)| {
        let awaited = function.steps.values().filter_map(|step| match &step.operation {
            Some(Operation::Await(condition)) => Some(condition.reads()),
            _ => None,
        });
        awaited.flatten().flat_map(|place| Region::all_of(&sharing.points_to, id, place)).any(|it| sharing.is_racy(&it))
    });
    program.is_whole && program.starts_threads && !spec.has_handlers() && !awaits_plain_store
}

/// `fresh` makes a haul for each attempt, of which the last is given back.
pub fn search<'t>(
    (program, sharing): (&Program, &Sharing),
    menu: &Menu,
    limits: &Limits,
    mut budget: u64,
    fresh: impl Fn() -> Haul<'t>,
) -> (Ending, Haul<'t>) {
    let (mut guesses, mut attempts) = (Guesses::hopeful(program), 0);
    loop {
        let (mut mover, mut haul) = (Mover::reducing(program, sharing, guesses), fresh());
        let allowance = |haul: &Haul, is_exact| if is_exact && !haul.is_troubled() { budget } else { 0 };
        let reach = search::run(&mut mover, menu, &mut haul, limits, allowance);
        let Some(fusion) = mover.fusion else { return (Ending::GivenUp, haul) };
        (guesses, attempts, budget) = (fusion.guesses, attempts + 1, budget.saturating_sub(mover.work));
        if reach.used_samples || reach.was_cut || !haul.findings.is_empty() {
            return (Ending::GivenUp, haul);
        } else if fusion.is_revised {
            guesses.kin = if attempts < MOST_ATTEMPTS_WITH_FAMILIES { guesses.kin } else { Kin::NONE };
        } else if haul.unconfirmed.contains(&LEAK) && guesses.drops_pointers {
            guesses.drops_pointers = false;
        } else if haul.unconfirmed.contains(&Target::BuiltIn(BuiltIn::Deadlock)) && !guesses.kin.is_none() {
            guesses.kin = Kin::NONE;
        } else if haul.is_troubled() {
            return (Ending::GivenUp, haul);
        } else if reach.is_complete() {
            return (Ending::Sound(reach, fusion.results.len() <= 1), haul);
        } else {
            return (Ending::Spent, haul);
        }
    }
}
