//! A specification with its nondeterminism taken out, as far as the implementation's traces need.
//!
//! A node is the set of states that the specification may be in after some trace.

use std::collections::BTreeMap;

use foldhash::fast::FixedState;
use hashbrown::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;

use super::exploration::{Exploration, Interruption, Job, Plan};
use crate::{
    csp::{
        machine::{Codes, TAU},
        syntax::{Process, Refinement},
    },
    search::{Keep, StateId},
};

pub struct NormalForm<'m> {
    exploration: Exploration<'m, ()>,
    refinement: Refinement,
    members: IndexSet<Box<[StateId]>, FixedState>,
    /// The node of each set of states, before its silent steps.
    kernels: HashMap<Box<[StateId]>, u32>,
    /// Those that have been worked out. The first is node 0.
    pub nodes: Vec<Option<Node>>,
    /// By state: 0 until it is expanded, and then the last closure that met it.
    marks: Vec<u32>,
    closures: u32,
    /// By the code of a label in the specification, its code in the implementation.
    labels: HashMap<u32, u32>,
}

/// Labels have the implementation's codes.
pub struct Node {
    /// Sorted by label.
    after: Box<[(u32, u32)]>,
    /// What each stable member offers, sorted, but for those that offer all that another does.
    pub offers: Box<[Vec<u32>]>,
    pub diverges: bool,
}

impl Node {
    #[inline]
    pub fn after(&self, label: u32) -> Option<u32> {
        self.after.binary_search_by_key(&label, |it| it.0).ok().map(|position| self.after[position].1)
    }

    /// Whether it can refuse all but these labels, which are sorted.
    pub fn can_offer_only(&self, offered: &[u32]) -> bool {
        self.offers.iter().any(|offer| is_subset(offer, offered))
    }
}

fn is_subset(some: &[u32], sorted: &[u32]) -> bool {
    some.iter().all(|label| sorted.binary_search(label).is_ok())
}

impl<'m> NormalForm<'m> {
    pub fn new(job: &Job<'m>, process: Process, refinement: Refinement) -> Result<Self, Interruption> {
        let job = Job { model: job.model, resources: job.resources.clone(), blurs: false };
        let plan = Plan { process, conditions: Vec::new(), tells_labels: true, keep: Keep::All };
        let (members, kernels, nodes, marks, labels) = Default::default();
        let exploration = Exploration::new(&job, plan, |_| Ok(()))?;
        let mut form = Self { exploration, refinement, members, kernels, nodes, marks, closures: 0, labels };
        form.node_of(vec![0]).map(|_| form)
    }

    pub fn work_out(&mut self, node: u32, codes: &mut Codes) -> Result<(), Interruption> {
        let (mut targets, mut offers) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for &member in &self.members[node as usize] {
            let edges = self.exploration.search.graph().edges(member);
            edges
                .iter()
                .filter(|edge| edge.label != TAU)
                .for_each(|edge| targets.entry(edge.label).or_default().push(edge.target));
            if self.refinement != Refinement::Traces && edges.iter().all(|edge| edge.label != TAU) {
                offers.push(edges.iter().map(|edge| edge.label).collect_vec());
            }
        }
        let diverges = self.refinement == Refinement::FailuresDivergences && self.has_silent_cycle(node);
        let mut after = Vec::new();
        for (label, kernel) in targets.into_iter().filter(|_| !diverges) {
            let own = self.exploration.space.machine.codes.label(label);
            let label =
                *self.labels.entry(label).or_insert_with(|| own.map_or(label, |it| codes.admit_label(it.clone())));
            after.push((label, self.node_of(kernel)?));
        }
        after.sort_unstable();
        let offers = offers
            .iter()
            .filter(|_| !diverges)
            .map(|offer| offer.iter().map(|it| self.labels[it]).sorted().dedup().collect_vec());
        let mut least: Vec<Vec<u32>> = Vec::new();
        for offer in offers.sorted_by_key(Vec::len) {
            least.extend((!least.iter().any(|it| is_subset(it, &offer))).then_some(offer));
        }
        self.nodes[node as usize] = Some(Node { after: after.into(), offers: least.into(), diverges });
        Ok(())
    }

    fn node_of(&mut self, mut kernel: Vec<StateId>) -> Result<u32, Interruption> {
        kernel.sort_unstable();
        kernel.dedup();
        if let Some(&node) = self.kernels.get(&*kernel) {
            return Ok(node);
        }
        self.exploration.search.check()?;
        self.closures += 1;
        let (mut members, mut waiting) = (Vec::new(), kernel.clone());
        while let Some(state) = waiting.pop() {
            self.expand_as_far_as(state)?;
            if std::mem::replace(&mut self.marks[state as usize], self.closures + 1) <= self.closures {
                members.push(state);
                waiting.extend(self.silent_steps(state));
            }
        }
        members.sort_unstable();
        let node = self.members.insert_full(members.into()).0;
        self.nodes.resize_with(self.members.len(), || None);
        self.kernels.insert(kernel.into(), node as u32);
        Ok(node as u32)
    }

    fn silent_steps(&self, state: StateId) -> impl Iterator<Item = StateId> {
        self.exploration.search.graph().edges(state).iter().filter(|edge| edge.label == TAU).map(|edge| edge.target)
    }

    fn expand_as_far_as(&mut self, state: StateId) -> Result<(), Interruption> {
        while self.marks.get(state as usize).is_none_or(|&mark| mark == 0) {
            self.exploration.next_level()?.ok_or(Interruption::Unconfirmed)?;
            self.exploration.report_fault()?;
            let search = &self.exploration.search;
            self.marks.resize(search.numbers(), 0);
            search.level(search.depth() - 1).iter().flat_map(Clone::clone).for_each(|it| self.marks[it as usize] = 1);
        }
        Ok(())
    }

    /// Peels off the members that no silent step leads to. What is left has a cycle.
    fn has_silent_cycle(&self, node: u32) -> bool {
        let members = &self.members[node as usize];
        let targets =
            |position: usize| self.silent_steps(members[position]).filter_map(|it| members.binary_search(&it).ok());
        let mut entering = vec![0; members.len()];
        (0..members.len()).flat_map(targets).for_each(|target| entering[target] += 1);
        let mut free = entering.iter().positions(|&count| count == 0).collect_vec();
        while let Some(position) = free.pop() {
            for target in targets(position) {
                entering[target] -= 1;
                free.extend((entering[target] == 0).then_some(target));
            }
        }
        entering.iter().any(|&count| count > 0)
    }
}
