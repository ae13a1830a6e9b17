//! Keeps account of the items that have been accepted and delivered.
//!
//! Two *tags* are each accepted once at most, among any number of other items. If some run delivers two items in the
//! wrong order, then, unless the code looks at them, some run does so with the first tag and the second.

use smallvec::SmallVec;

use super::graph::{Deed, Graph, NodeId, Watcher};
use crate::{
    model::Told,
    spec::{Delivery, Handover, Role, Spec},
};

/// A run that has more items under way is not followed.
const MAX_OWED: usize = 300;

pub struct Ledger<'s> {
    /// Runs with a spurious wake-up are left out.
    pub is_calm: bool,
    pub spec: &'s Spec,
    pub delivery: &'s Delivery,
    pub tags: [i128; 2],
}

/// Each `u32` is a set of places.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Account {
    offering: u32,
    taking: u32,
    /// Each value that has been accepted more often than delivered, with by how much.
    owed: SmallVec<[(i128, usize); 2]>,
    /// Each item that came out before any call had accepted it, with the calls that yet may.
    early: Vec<(i128, u32)>,
    is_accepted: [bool; 2],
    /// The offers that started after the first tag was accepted, and whether the second was one of them.
    offering_later: u32,
    is_second_later: bool,
    /// Once the second tag has come out before the first, the calls that were then in progress and still are.
    overtaking: Option<u32>,
    pub has_come_out: bool,
    pub is_wrong: bool,
}

impl Account {
    fn accept(&mut self, value: i128, place: u32) {
        if let Some(at) = self.early.iter().position(|it| it.0 == value && it.1 & place != 0) {
            self.early.remove(at);
            return;
        }
        match self.owed.binary_search_by_key(&value, |it| it.0) {
            Ok(at) => self.owed[at].1 += 1,
            Err(at) => self.owed.insert(at, (value, 1)),
        }
    }

    fn deliver(&mut self, value: i128) {
        match self.owed.iter_mut().find(|it| it.0 == value) {
            Some((_, count)) => *count -= 1,
            None => self.early.push((value, self.offering)),
        }
        self.owed.retain(|it| it.1 > 0);
    }

    fn owes(&self, value: i128) -> bool {
        self.owed.iter().any(|it| it.0 == value)
    }
}

impl Watcher for Ledger<'_> {
    type Memory = Account;

    fn after(&self, account: &Account, deed: &Deed) -> Option<Account> {
        (!self.is_calm || !deed.is_spurious).then_some(())?;
        let is_ending = deed.called.is_some_and(|it| self.spec.functions[it].role == Role::Destructor);
        (!is_ending && !account.is_wrong).then_some(())?;
        let (mut next, place, [first, second]) = (account.clone(), 1 << deed.place, self.tags);
        let starts = |ends: &[Handover]| if ends.iter().any(|it| Some(it.function) == deed.called) { place } else { 0 };
        next.offering |= starts(&self.delivery.inlets);
        next.taking |= starts(&self.delivery.outlets);
        next.offering_later |= if next.is_accepted[0] { starts(&self.delivery.inlets) } else { 0 };
        for &(told, value) in deed.told {
            let value = if self.delivery.callback.is_some() { 0 } else { value };
            if told == Told::Accepted {
                let tag = self.tags.iter().position(|&it| it == value);
                tag.is_none_or(|it| !std::mem::replace(&mut next.is_accepted[it], true)).then_some(())?;
                next.is_second_later |= value == second && next.offering_later & place != 0;
                next.accept(value, place);
            } else if told == Told::Delivered {
                if value == second && next.owes(first) && self.delivery.is_ordered {
                    next.overtaking = Some(next.taking);
                }
                next.overtaking.take_if(|calls| value == first && *calls & place != 0);
                next.deliver(value);
                next.has_come_out = true;
            }
        }
        if deed.has_returned {
            let sets = [&mut next.offering, &mut next.taking, &mut next.offering_later].into_iter();
            sets.chain(&mut next.overtaking)
                .chain(next.early.iter_mut().map(|it| &mut it.1))
                .for_each(|it| *it &= !place);
        }
        let is_overtaken = next.overtaking == Some(0) && next.is_second_later;
        next.is_wrong = is_overtaken
            || next.early.iter().any(|it| it.1 == 0)
            || next.early.len() > next.offering.count_ones() as usize;
        (next.owed.iter().map(|it| it.1).sum::<usize>() <= MAX_OWED).then_some(next)
    }
}

impl Graph<'_, '_, '_, Ledger<'_>> {
    /// The nodes with no call of either end in progress, from which no path delivers all that is owed.
    pub fn hopeless(&self) -> Vec<NodeId> {
        let is_settled = (0..self.nodes.len()).map(|it| self.memory(it).owed.is_empty() || self.memory(it).is_wrong);
        let has_hope = self.reaching(is_settled.collect(), |edge| !edge.is_spurious);
        let is_calm = |node| self.memory(node).offering | self.memory(node).taking == 0;
        let goes_on = |node| self.fate(node) == super::graph::Fate::GoesOn;
        (0..self.nodes.len()).filter(|&it| !has_hope[it] && is_calm(it) && goes_on(it) && self.is_inner(it)).collect()
    }
}
