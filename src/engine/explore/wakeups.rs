//! Whether a thread sleeps on although its condition has come true.

use super::{
    execute::Stop,
    menu::{Menu, Picker},
    mover::{Company, Mover},
};
use crate::{analysis::waits, spec::CaseId};

const MAX_MOVES: usize = 100;

/// What a sleeper would do if it woke.
enum Waking {
    GoesOn,
    /// On the same condition variable, with these components, after these cases.
    Sleeps([u32; 2], Vec<CaseId>),
    /// It would fail or block, or is not followed.
    Stops,
}

impl Mover<'_, '_> {
    /// Whether every thread in a call is asleep, and one of them would leave its wait loop if it woke.
    pub fn has_lost_wakeup(&mut self, state: &[u32], menu: &Menu) -> bool {
        if !self.roll().may_have_lost_wakeup(state) {
            return false;
        }
        let sleepers: Vec<_> = state[1..].iter().copied().filter(|&it| self.roll().outline(it).retests).collect();
        let fusion = self.fusion.take();
        let is_lost = self.try_out(|this| sleepers.into_iter().any(|it| this.would_leave([state[0], it], menu)));
        self.fusion = fusion;
        is_lost
    }

    fn would_leave(&mut self, at: [u32; 2], menu: &Menu) -> bool {
        let spec = &self.program.model.spec;
        match self.wake(at, menu) {
            Waking::GoesOn => true,
            Waking::Sleeps(next, first) if next != at => {
                matches!(self.wake(next, menu), Waking::Sleeps(_, second) if waits::has_left(spec, &first, &second))
            }
            _ => false,
        }
    }

    fn wake(&mut self, mut at: [u32; 2], menu: &Menu) -> Waking {
        let sleeper = self.roll().outline(at[1]);
        let (cond, held, mut cases) = (sleeper.asleep_on, sleeper.held.len(), Vec::new());
        for _ in 0..MAX_MOVES {
            let mut next = None;
            self.log.path = Some(Vec::new());
            self.expand(at, Company::default(), menu, &mut Picker::in_turn(), |mover, outcome| {
                let path = mover.log.path.take().into_iter().flatten();
                cases.extend(path.filter_map(|number| mover.program.cases.get(number as usize).copied()));
                next.get_or_insert(outcome);
            });
            self.log.path = None;
            let Some(outcome) = next.filter(|it| it.has_state() && it.stop != Some(Stop::Failed)) else { break };
            let outline = self.roll().outline(outcome.thread);
            at = [outcome.shared, outcome.thread];
            if outline.asleep_on == cond {
                return Waking::Sleeps(at, cases);
            } else if outline.is_idle || outline.held.len() <= held {
                return Waking::GoesOn;
            }
        }
        Waking::Stops
    }
}
