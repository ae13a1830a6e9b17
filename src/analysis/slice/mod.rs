//! Static slices: the part of a spec that can affect some questions, by data and control dependence.
//!
//! A slice is itself a spec, with the same steps and cases, but without the stores and tests that do not matter. It
//! keeps whatever can block, loop, assume or fail, so its runs end just as the spec's do.

mod branches;
mod needs;
mod slicer;

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{PrimaryMap, SecondaryMap};
use itertools::Itertools;

use self::{needs::Needs, slicer::Slicer};
use super::{
    holder::Holder,
    region::Region,
    sharing::{Sharing, Site},
};
use crate::spec::{
    Case, CaseId, Expr, FunctionId, LocalKind, MADE_UP, Place, Projection, Question, Root, Source, Spec, StepId, Type,
    c_name,
};

/// What a slice is for.
pub struct Criterion<'c> {
    pub questions: &'c [Question],
    /// Whether no run takes the case, as a prover may have shown.
    pub is_impossible: &'c dyn Fn(CaseId) -> bool,
    /// With this, each run of the slice is a run of the spec, move for move.
    pub observer: Option<&'c dyn Observer>,
}

/// Code that runs beside a spec's own, and changes none of its variables.
pub trait Observer {
    fn reads(&self) -> Vec<(FunctionId, &Expr)>;

    fn watches(&self, case: CaseId) -> bool;

    /// Whether it does the same for both.
    fn confuses(&self, a: CaseId, b: CaseId) -> bool;
}

pub struct Slice {
    /// The sliced cases of each step that the flow reaches.
    cases: PrimaryMap<FunctionId, SecondaryMap<StepId, Vec<Case>>>,
    lines: BTreeMap<Site, Vec<Source>>,
    needs: Needs,
}

impl Slice {
    /// For people to read.
    pub fn of_question(spec: &Spec, question: Question, is_impossible: &dyn Fn(CaseId) -> bool) -> Self {
        Self::new(spec, &Sharing::new(spec), &Criterion { questions: &[question], is_impossible, observer: None })
    }

    pub fn new(spec: &Spec, sharing: &Sharing, criterion: &Criterion) -> Self {
        let cases = spec.functions.keys().map(|_| SecondaryMap::new()).collect();
        let mut slicer =
            Slicer::new(spec, sharing, criterion, Self { cases, lines: BTreeMap::new(), needs: Needs::default() });
        slicer.add_roots();
        let mut writers = BTreeMap::<_, BTreeSet<_>>::new();
        for (id, case) in spec.functions.keys().flat_map(|id| spec.cases_of(id)) {
            let holders = case.updates.iter().flat_map(|it| Holder::all_of(&sharing.points_to, id.function, &it.place));
            holders.for_each(|holder| _ = writers.entry(holder).or_default().insert(id.function));
        }
        let mut pending: BTreeSet<_> = spec.functions.keys().collect();
        while let Some(function) = pending.pop_first() {
            slicer.slice_function(function);
            let grown = std::mem::take(&mut slicer.slice.needs.grown);
            pending.extend(grown.iter().filter_map(|holder| writers.get(holder)).flatten());
        }
        slicer.slice
    }

    /// Whether anything in the slice depends on a cell of the region.
    pub fn needs(&self, region: &Region) -> bool {
        self.needs.of([Holder::Object(region.object)], &region.shape).is_some()
    }

    pub fn cases(&self, (function, step): Site) -> &[Case] {
        &self.cases[function][step]
    }

    /// The lines of its stores, tests, waits and failures.
    pub fn lines(&self) -> BTreeSet<Source> {
        self.lines.values().flatten().cloned().collect()
    }

    /// The variables of the C whose values matter: `total`, `parse::length`, and `queue.head` for a field of any
    /// `struct queue` that is reached through a pointer.
    pub fn variables(&self, spec: &Spec) -> BTreeSet<String> {
        let name = |(function, place): &(FunctionId, Place)| {
            let root = match (&place.root, &place.root_ty) {
                (Root::Global(global), _) => spec.globals[*global].name.to_string(),
                (Root::Local(local), _) => {
                    let (function, local) = (&spec.functions[*function], &spec.functions[*function].locals[*local]);
                    (local.kind != LocalKind::Temporary)
                        .then(|| format!("{}::{}", function.name, c_name(&local.name)))?
                }
                (Root::Deref(_), Type::Struct(name)) => name.to_string(),
                (Root::Deref(_), _) => return None,
            };
            let fields = place
                .path
                .iter()
                .filter_map(|(it, _)| if let Projection::Field(name) = it { Some(&**name) } else { None });
            Some(std::iter::once(&*root).chain(fields).join(".")).filter(|name| !name.contains(MADE_UP))
        };
        self.needs.places.iter().filter_map(name).collect()
    }
}
