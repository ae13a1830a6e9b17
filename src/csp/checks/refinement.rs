//! `refines`: searches the implementation together with the node of the specification that the same trace leads to.

use hashbrown::HashSet;
use itertools::Itertools;

use super::{
    Answer, Fairness, Verdict,
    exploration::{Exploration, FOUND, Interruption, Job, Observer, PASSED_ON, Plan},
    lasso::{Lassos, Repetition},
    normal_form::NormalForm,
};
use crate::{
    csp::{
        machine::{Codes, FAULT, MOVES, Novelties, TAU},
        syntax::{Cell, Process, Refinement},
    },
    search::{Arrow, DEFERRED, Keep, Layout, PASSING, Search, StateId, Successors},
};

/// In a state's flags, for the time that it is observed: it has no silent step.
const STABLE: u64 = MOVES;

struct Follower<'m> {
    specification: NormalForm<'m>,
    refinement: Refinement,
    /// It holds the node.
    cell: Cell,
}

#[derive(Default)]
struct Notes {
    wanted: HashSet<u32>,
    offers: Vec<Arrow>,
    offer: Vec<u32>,
}

pub fn check(job: &Job, process: Process, specification: Process, refinement: Refinement) -> Answer {
    let keep = if refinement == Refinement::FailuresDivergences { Keep::Some } else { Keep::None };
    let plan = Plan { process, conditions: Vec::new(), tells_labels: true, keep };
    let follower = |codes: &Codes| {
        Ok(Follower {
            specification: NormalForm::new(job, specification, refinement)?,
            refinement,
            cell: codes.observers_cells()[0],
        })
    };
    job.explore(plan, follower, |exploration| {
        let mut lassos = Lassos::new(Fairness::None);
        while let Some(flagged) = exploration.next_level()? {
            if let Some(state) = exploration.least(&flagged, FOUND) {
                return show_difference(exploration, state);
            }
            if let Some(lasso) = lassos.look(&exploration.search, |_| 0)? {
                let (story, Repetition(repetition)) = lasso.tell(exploration)?;
                return Ok(story
                    .answer(Verdict::Fails, format!("this run diverges, and the specification cannot: {repetition}")));
            }
        }
        Ok(Answer::new(Verdict::Holds, None))
    })
}

fn show_difference(exploration: &mut Exploration<Follower>, state: StateId) -> Result<Answer, Interruption> {
    let mut story = exploration.story_to(state)?;
    let (follower, codes, steps) = (&exploration.space.observer, &exploration.space.machine.codes, story.moves().steps);
    let node = follower.specification.nodes[exploration.search.code(state, follower.cell) as usize].as_ref();
    let labels =
        steps.iter().map(|step| codes.encode_label(&step.signal, &mut Novelties::new())).collect::<Option<Vec<_>>>();
    let (node, labels) = node.zip(labels).ok_or(Interruption::Unconfirmed)?;
    if let Some(position) = labels.iter().position(|&label| label != TAU && node.after(label).is_none()) {
        let reason = format!(
            "the specification cannot do the last step of this run, `{}`",
            story.event(&steps[position].signal)
        );
        story.take(&steps[position]);
        return Ok(story.answer(Verdict::Fails, reason));
    }
    if labels.contains(&TAU) || node.can_offer_only(&labels.into_iter().sorted().collect_vec()) {
        return Err(Interruption::Unconfirmed);
    }
    let offered = steps.iter().map(|step| format!("`{}`", story.event(&step.signal))).unique().join(", ");
    let refused = if offered.is_empty() { "everything".into() } else { format!("all but {offered}") };
    Ok(story.answer(Verdict::Fails, format!("after this run it refuses {refused}, and the specification cannot")))
}

impl Follower<'_> {
    fn judge_refusals(&self, notes: &mut Notes, layout: &Layout, rows: &[u64], successors: &mut Successors) {
        let (Successors { arrows, flags, .. }, Notes { offers, offer, .. }) = (successors, notes);
        offers.splice(.., arrows.iter().copied().filter(|arrow| flags[arrow.source as usize] & STABLE != 0));
        offers.sort_unstable_by_key(|arrow| u64::from(arrow.source) << 32 | u64::from(arrow.label));
        let mut offers = offers.iter().peekable();
        for ((source, row), flags) in (0..).zip(rows.chunks_exact(layout.words())).zip(flags) {
            offer.splice(
                ..,
                offers.peeking_take_while(|arrow| arrow.source == source).map(|arrow| arrow.label & !PASSING),
            );
            let node = self.specification.nodes[layout.field(self.cell).get(row) as usize].as_ref();
            if *flags & (STABLE | FAULT) == STABLE && node.is_some_and(|node| !node.can_offer_only(offer)) {
                *flags |= FOUND;
            }
        }
    }
}

impl Observer for Follower<'_> {
    type Notes = Notes;

    fn observe(&self, notes: &mut Notes, layout: &Layout, rows: &[u64], successors: &mut Successors) {
        let (field, nodes) = (layout.field(self.cell), &self.specification.nodes[..]);
        for (row, flags) in rows.chunks_exact(layout.words()).zip(&mut successors.flags) {
            *flags = match &nodes[field.get(row) as usize] {
                None => {
                    notes.wanted.insert(field.get(row));
                    DEFERRED
                }
                // A specification that can diverge allows anything from there on.
                Some(node) if node.diverges => *flags & DEFERRED,
                Some(_) => *flags & PASSED_ON | STABLE,
            };
        }
        successors.retain(layout.words(), |arrow, row, flags| {
            let Some(node) = nodes[field.get(row) as usize].as_ref().filter(|node| !node.diverges) else {
                return false;
            };
            if arrow.label == TAU {
                *flags &= !STABLE;
                return true;
            }
            let after = node.after(arrow.label);
            after.map_or_else(|| *flags |= FOUND, |after| field.set(row, after));
            arrow.label |= PASSING;
            after.is_some()
        });
        if self.refinement != Refinement::Traces {
            self.judge_refusals(notes, layout, rows, successors);
        }
        successors.flags.iter_mut().for_each(|flags| *flags &= !STABLE);
    }

    fn learn(&mut self, notes: Vec<&mut Notes>, codes: &mut Codes, search: &mut Search) -> Result<(), Interruption> {
        for node in notes.into_iter().flat_map(|notes| notes.wanted.drain()).sorted_unstable().dedup() {
            self.specification.work_out(node, codes)?;
        }
        search.fit(self.cell, self.specification.nodes.len() as u32 - 1);
        Ok(())
    }
}
