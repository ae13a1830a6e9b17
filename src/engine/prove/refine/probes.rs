//! Notes the predicates of a site wherever its invariant is assumed or must be shown, so that one can be learnt later.

use std::rc::Rc;

use indexmap::IndexMap;

use super::predicates::{self, Predicates};
use crate::{
    engine::{
        prove::induction::Prover,
        symbolic::{
            Path,
            evaluate::{Frame, Scope},
            term::{BIT, FALSE, Term},
        },
    },
    evidence::proof::Site,
};

pub struct Probe {
    pub site: usize,
    /// The runs that pass here.
    pub guard: Term,
    pub places: [Term; 2],
    pub values: Vec<Term>,
    /// If the invariant is assumed here, the flag that stands for it.
    pub switch: Option<Term>,
    /// So many of its unit's concerns arose before it.
    pub position: usize,
}

/// The predicates of each site so far.
pub type Sites = IndexMap<Site, Rc<Predicates>>;

impl Prover<'_> {
    /// Gives what to assume. `old` is for the predicates that look back.
    pub(in super::super) fn probe_assumed(
        &mut self,
        site: &Site,
        frame: Frame,
        old: &Path,
        path: &Path,
    ) -> Option<Term> {
        let switch = self.strategy.plan.is_probing.then(|| Term::fresh(BIT))?;
        let probe = self.probe(site, frame, old, path);
        self.strategy.probes.push(Probe { guard: path.guard.and(&switch), switch: Some(switch.clone()), ..probe });
        Some(switch)
    }

    pub(in super::super) fn probe_shown(&mut self, site: &Site, frame: Frame, old: &Path, path: &Path) {
        if self.strategy.plan.is_probing && !matches!(site, Site::Round { .. }) {
            let probe = self.probe(site, frame, old, path);
            self.strategy.probes.push(probe);
        }
    }

    fn probe(&mut self, site: &Site, frame: Frame, old: &Path, path: &Path) -> Probe {
        if !self.strategy.sites.contains_key(site) {
            let predicates = Rc::new(predicates::at(self, site));
            self.strategy.sites.insert(site.clone(), predicates);
        }
        let (index, _, predicates) = self.strategy.sites.get_full(site).expect("it was just added");
        let scope = Scope { old: &old.state, ..self.scope(frame, path) };
        Probe {
            site: index,
            guard: path.guard.clone(),
            places: predicates.places.as_ref().map_or([FALSE; 2], |places| places.each_ref().map(|it| scope.value(it))),
            values: predicates.tests.iter().map(|test| scope.value(test)).collect(),
            switch: None,
            position: self.concerns.len(),
        }
    }
}
