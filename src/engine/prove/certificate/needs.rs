//! Which of the surviving invariants each part of a proof needs.

use std::collections::{BTreeMap, BTreeSet, HashMap, btree_map::Entry};

use itertools::Itertools;

use super::{super::heap, Attempt};
use crate::{
    engine::symbolic::{Concern, cores::Cores, quantifiers::without_markers, term::Term},
    evidence::Target,
    limits::Limits,
    spec::{BuiltIn, Exit, FunctionId},
};

/// Something that one file of a certificate shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// The execution follows every run.
    Coverage,
    /// It holds at first, and is kept. It goes by the first flag that stands for it.
    Invariant(usize),
    Unreachable(Target),
    /// No call that could lose a block stops at an error before it returns.
    Returns,
    /// The rules and invariants that are [`Needs::is_joined`].
    Joint,
}

/// Rules and invariants that concern so many units share a file, if that saves so many obligations.
const LEAST_JOINED_UNITS: usize = 4;
const LEAST_SAVING: usize = 500;

pub struct Needs<'a> {
    attempt: &'a Attempt<'a>,
    /// For each flag, the first that means the same, as those of a loop's unrolled or inlined copies do.
    first: Vec<usize>,
    /// For each claim and each unit, the concerns that cannot arise.
    concerns: BTreeMap<Claim, BTreeMap<usize, Vec<&'a Concern>>>,
    assumed: BTreeMap<Claim, BTreeSet<usize>>,
    joins: bool,
}

impl<'a> Needs<'a> {
    pub fn new(attempt: &'a Attempt<'a>) -> Self {
        let mut seen = HashMap::new();
        let first = attempt.obligations.flags.iter().enumerate().map(|(index, flag)| {
            flag.meaning.as_ref().filter(|_| attempt.alive[index]).map_or(index, |it| *seen.entry(it).or_insert(index))
        });
        let mut needs =
            Self { attempt, first: first.collect(), concerns: BTreeMap::new(), assumed: BTreeMap::new(), joins: false };
        let spec = &attempt.model.spec;
        let owners: BTreeSet<_> = spec.functions.keys().filter(|&id| heap::owns_blocks(&spec.functions[id])).collect();
        for (index, unit) in attempt.obligations.units.iter().enumerate() {
            for concern in unit.concerns.keys().filter(|it| !attempt.possible.contains(it)) {
                if let Some(claim) = needs.claim_against(concern, &owners) {
                    needs.concerns.entry(claim).or_default().entry(index).or_default().push(concern);
                }
            }
        }
        needs
    }

    fn claim_against(&self, concern: &Concern, owners: &BTreeSet<FunctionId>) -> Option<Claim> {
        match *concern {
            Concern::Breaks(flag) => self.attempt.alive[flag].then(|| self.invariant(flag)),
            Concern::Nests(..) => Some(Claim::Unreachable(Target::BuiltIn(BuiltIn::Deadlock))),
            Concern::Reaches(Target::Case(id)) => {
                let fails = matches!(self.attempt.model.spec.case(id).exit, Exit::Fail(..));
                (fails && owners.contains(&id.function)).then_some(Claim::Returns)
            }
            Concern::Reaches(target) if target != Target::Unsupported => Some(Claim::Unreachable(target)),
            _ => Some(Claim::Coverage),
        }
    }

    /// Whether [`Claim::Joint`] shows it, with one obligation a unit for all such claims.
    pub fn is_joined(&self, claim: Claim) -> bool {
        self.joins && self.is_wide(claim)
    }

    fn is_wide(&self, claim: Claim) -> bool {
        matches!(claim, Claim::Invariant(_) | Claim::Unreachable(Target::Goal(_)))
            && self.concerns.get(&claim).is_some_and(|units| units.len() >= LEAST_JOINED_UNITS)
    }

    pub fn invariant(&self, flag: usize) -> Claim {
        Claim::Invariant(self.first[flag])
    }

    /// Each unit that has something to show for the claim, with the concerns.
    pub fn units(&self, claim: Claim) -> impl Iterator<Item = (usize, &[&'a Concern])> {
        self.concerns.get(&claim).into_iter().flatten().map(|(&unit, concerns)| (unit, concerns.as_slice()))
    }

    /// For each unit, the concerns of all these claims.
    pub fn units_of_all(&self, claims: &[Claim]) -> BTreeMap<usize, Vec<&'a Concern>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (unit, concerns) in claims.iter().flat_map(|&claim| self.units(claim)) {
            all.entry(unit).or_default().extend(concerns);
        }
        all
    }

    /// The invariants that the claim's own obligations assume.
    pub fn assumed_by(&self, claim: Claim) -> impl Iterator<Item = usize> {
        self.assumed.get(&claim).into_iter().flatten().copied()
    }

    /// Whether the claim's obligations assume what the flag stands for.
    pub fn assumes(&self, claim: Claim, flag: usize) -> bool {
        self.attempt.alive[flag] && self.assumed.get(&claim).is_some_and(|it| it.contains(&self.first[flag]))
    }

    /// These claims, and all that they rest on.
    pub fn closure(&self, claims: impl IntoIterator<Item = Claim>) -> BTreeSet<Claim> {
        let (mut pending, mut all) = (claims.into_iter().collect_vec(), BTreeSet::new());
        while let Some(claim) = pending.pop() {
            if all.insert(claim) {
                pending.extend(self.assumed_by(claim).map(Claim::Invariant));
                pending.extend(self.is_joined(claim).then_some(Claim::Joint));
            }
        }
        all
    }

    /// Works out what these claims need, and what that needs in turn. It goes through the units in rounds.
    pub fn find(&mut self, claims: &[Claim], limits: &Limits) {
        let wide = claims.iter().copied().filter(|&it| self.is_wide(it)).sorted().dedup().collect_vec();
        let apart: usize = wide.iter().map(|&it| self.units(it).count()).sum();
        self.joins = apart - self.units_of_all(&wide).len() >= LEAST_SAVING;

        let (mut cores, mut pending, mut last) = (Cores::new(limits), BTreeSet::new(), 0);
        claims.iter().for_each(|&claim| self.open(claim, &mut pending));
        while let Some((unit, first)) = pending.range((last, Claim::Coverage)..).next().or(pending.first()).copied() {
            let is_with_first = |&(_, it): &(usize, Claim)| it == first || self.is_joined(first) && self.is_joined(it);
            let parts = pending.extract_if((unit, first)..=(unit, Claim::Joint), is_with_first);
            let concerns = parts.flat_map(|(_, it)| &self.concerns[&it][&unit]).copied().collect_vec();
            let claim = if self.is_joined(first) { Claim::Joint } else { first };
            if std::mem::replace(&mut last, unit) != unit {
                cores.start_afresh();
            }
            for flag in self.needed(unit, claim, &concerns, &mut cores) {
                self.assumed.entry(claim).or_default().insert(self.first[flag]);
                self.open(self.invariant(flag), &mut pending);
            }
        }
    }

    fn open(&mut self, claim: Claim, pending: &mut BTreeSet<(usize, Claim)>) {
        if let Entry::Vacant(entry) = self.assumed.entry(claim) {
            entry.insert(BTreeSet::new());
            pending.extend(self.units(claim).map(|(unit, _)| (unit, claim)));
        }
    }

    /// When any of these concerns of the unit arises, with no quantifier.
    pub fn ways(&self, index: usize, concerns: &[&Concern]) -> Term {
        let Attempt { obligations, alive, .. } = self.attempt;
        let unit = &obligations.units[index];
        let dead = unit.assumes.iter().filter(|&&flag| !alive[flag]).map(|&flag| obligations.flags[flag].term.not());
        without_markers(Term::any(concerns.iter().flat_map(|&concern| unit.concerns[concern].clone())), dead)
    }

    fn needed(&self, index: usize, claim: Claim, concerns: &[&Concern], cores: &mut Cores) -> Vec<usize> {
        let Attempt { obligations, alive, .. } = self.attempt;
        let (unit, term) = (&obligations.units[index], |flag: usize| &obligations.flags[flag].term);
        let (usable, dead): (Vec<_>, Vec<_>) =
            unit.assumes.iter().copied().filter(|&flag| term(flag).as_const().is_none()).partition(|&flag| alive[flag]);
        if usable.iter().all(|&flag| self.assumes(claim, flag)) {
            return usable;
        }
        let cost = |flag: usize| match self.invariant(flag) {
            own if own == claim || self.assumes(claim, flag) => 0,
            other if self.assumed.contains_key(&other) => 1,
            _ => 2,
        };
        let usable = usable.into_iter().sorted_by_key(|&flag| cost(flag)).collect_vec();
        let ways = self.ways(index, concerns);
        let condition = Term::any(dead.into_iter().map(|flag| term(flag).clone())).not().and(&ways);
        let flags = usable.iter().map(|&flag| term(flag).bool()).collect_vec();
        let counts = [0, 1].map(|most| usable.partition_point(|&flag| cost(flag) <= most));
        cores.needed(&condition.bool(), &flags, counts).into_iter().map(|position| usable[position]).collect()
    }
}
