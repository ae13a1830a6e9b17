//! Which steps do not commute with other threads' steps.
//!
//! What a rule reads counts as an access, so a step is also pinned if moving it would hide a state that
//! a rule judges.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::{
    analysis::{
        flow::Truth,
        named::{are_alarms, named_state},
        region::Region,
        sharing::{Access, Kind, Sharing, Site},
    },
    spec::{EffectKind, Expr, FunctionId, Place, Spec},
};

pub struct Movers<'a> {
    sharing: &'a Sharing,
    pinned: HashSet<Site>,
    /// The functions whose releases end an update that another thread's may overlap.
    pinned_releases: BTreeSet<FunctionId>,
}

type Accesses<'a> = Vec<(&'a Access, &'a Vec<Site>)>;

impl<'a> Movers<'a> {
    pub fn new(spec: &Spec, sharing: &'a Sharing) -> Self {
        let pinned = sharing.contested().flat_map(|(_, sites)| sites).copied().collect();
        let mut movers = Self { sharing, pinned, pinned_releases: BTreeSet::new() };
        // Rules that name the same state are looked at together: for each, the functions that they are about.
        let mut watched: HashMap<Vec<Region>, (bool, BTreeSet<Option<FunctionId>>)> = HashMap::new();
        for (_, rule) in spec.rules() {
            let (named, function) = (named_state(spec, rule), rule.function());
            if are_alarms(spec, &named) {
                // They are judged even under a lock.
                let writes = movers.accesses(&movers.regions(None, &named)).into_iter();
                movers.pinned.extend(writes.filter(|(it, _)| it.kind == Kind::Write).flat_map(|(_, sites)| sites));
            }
            let is_one_cell = matches!(named.as_slice(), [place] if place.ty().is_scalar() && function.is_some());
            let entry = watched.entry(movers.regions(function, &named)).or_default();
            entry.0 |= !is_one_cell;
            entry.1.insert(function);
        }
        for (regions, (spans_cells, functions)) in &watched {
            let accesses = movers.accesses(regions);
            movers.pin_unlocked_writes(&accesses);
            if *spans_cells {
                movers.pin_overlapping_updates(&accesses, functions);
            }
        }
        for (id, function) in &spec.functions {
            let reads: Vec<_> = function.requires.iter().flat_map(Expr::reads).cloned().collect();
            let writes = movers.accesses(&movers.regions(Some(id), &reads)).into_iter();
            let concurrent = writes.filter(|(access, _)| access.kind == Kind::Write && !access.runner.is_solo());
            movers.pinned.extend(concurrent.flat_map(|(_, sites)| sites));
        }
        movers
    }

    fn regions(&self, function: Option<FunctionId>, places: &[Place]) -> Vec<Region> {
        let function = function.unwrap_or(FunctionId::NONE);
        places.iter().flat_map(|place| Region::all_of(&self.sharing.points_to, function, place)).collect()
    }

    fn accesses(&self, regions: &[Region]) -> Accesses<'a> {
        let sharing = self.sharing;
        regions
            .iter()
            .flat_map(|region| sharing.touching(region).collect::<Vec<_>>())
            .filter(|(it, _)| it.is_data())
            .collect()
    }

    /// The state after each of these is judged.
    fn pin_unlocked_writes(&mut self, accesses: &Accesses) {
        let sharing = self.sharing;
        let writes = accesses.iter().filter(|(access, _)| access.kind == Kind::Write).flat_map(|(_, sites)| *sites);
        self.pinned
            .extend(writes.filter(|&&site| !sharing.is_unobserved(site) && sharing.held_at(site).any() != Truth::Yes));
    }

    /// To a rule, all that it names is one variable, which writers and the calls that it is about contend for.
    fn pin_overlapping_updates(&mut self, accesses: &Accesses, functions: &BTreeSet<Option<FunctionId>>) {
        let counted = |access: &Access, site: &Site| access.kind == Kind::Write || functions.contains(&Some(site.0));
        let contenders: Vec<_> =
            accesses.iter().filter(|(access, sites)| sites.iter().any(|site| counted(access, site))).collect();
        for (access, sites) in &contenders {
            let contends = |(other, _): &&(&Access, _)| {
                (access.kind == Kind::Write || other.kind == Kind::Write)
                    && access.runner.may_meet(other.runner)
                    && !access.shares_fixed_lock(other)
            };
            if contenders.iter().any(contends) {
                self.pinned.extend(sites.iter().filter(|site| counted(access, site)));
                self.pinned_releases.extend(sites.iter().filter(|_| access.kind == Kind::Write).map(|site| site.0));
            }
        }
    }

    /// Whether the step's access, or its operation on a lock, must stay where it is.
    pub fn is_pinned(&self, spec: &Spec, site: Site) -> bool {
        let step = &spec.functions[site.0].steps[site.1];
        let is_seen_by = |mutex: &Place, kinds: &[Kind]| {
            self.sharing.beside(site, mutex).iter().any(|(other, _)| kinds.contains(&other.kind))
        };
        let mut released = step.cases.iter().flat_map(|case| &case.effects).filter_map(|effect| effect.kind.released());
        // Taking a lock is no access, so nothing is known to conflict with initialising or destroying it.
        let mut managed = step.cases.iter().flat_map(|case| &case.effects).filter_map(|effect| match &effect.kind {
            EffectKind::Initialise(lock) | EffectKind::Destroy(lock) => Some(lock),
            _ => None,
        });
        let points_to = &self.sharing.points_to;
        let is_shared = |lock| points_to.objects(site.0, lock).into_iter().any(|it| points_to.is_shared(it));
        self.pinned.contains(&site)
            || step
                .operation
                .iter()
                .filter_map(|operation| operation.mutex())
                .any(|mutex| is_seen_by(mutex, &[Kind::TryLock, Kind::Manage]))
            || (!self.sharing.runner(site).is_solo() && managed.any(is_shared))
            || released.any(|mutex| {
                self.pinned_releases.contains(&site.0) || is_seen_by(mutex, &[Kind::TryLock, Kind::Manage, Kind::Free])
            })
    }
}
