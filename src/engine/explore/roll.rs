//! What can be told of a state, and done to it, from the outlines of its threads alone.
//!
//! A state is a row of component numbers: the shared memory, the clients, then the threads that the C started.

use super::{
    codec::{IDLE, Outline},
    execute::Wait,
    kin::Kin,
    menu::Picker,
    mover::{Company, Outcome},
};

#[derive(Clone, Copy)]
pub struct Roll<'r> {
    pub outlines: &'r [Outline],
    pub kin: &'r Kin,
    pub clients: usize,
    pub is_whole: bool,
}

/// For each signal that found several sleepers, its place among the move's choices, and which of them it woke.
pub type Woken = Vec<(usize, i128)>;

impl<'r> Roll<'r> {
    #[inline]
    pub fn outline(&self, thread: u32) -> &'r Outline {
        &self.outlines[thread as usize]
    }

    /// A handler runs in the place of any idle client, and is no call.
    pub fn company(&self, state: &[u32]) -> Company {
        let clients = || state[1..=self.clients].iter().map(|&thread| self.outline(thread));
        let is_calm = clients().all(|client| client.is_idle || client.priority.is_some());
        Company { is_calm, level: state[1..].iter().map(|&it| self.outline(it).level).max().flatten(), ended: None }
    }

    /// Whether no thread at all is in a call.
    pub fn is_idle(&self, state: &[u32]) -> bool {
        state[1..].iter().all(|&thread| self.outline(thread).is_idle)
    }

    /// Whether the threads at two places may change places.
    #[inline]
    pub fn are_alike(&self, a: usize, b: usize) -> bool {
        a.max(b) <= self.clients || (a.min(b) > self.clients && self.kin.are_alike(a - self.clients, b - self.clients))
    }

    /// The places of the threads that a join of this one waits for.
    pub fn family(self, state: &[u32], handle: u32) -> impl Iterator<Item = usize> + Clone {
        let is_member = move |&it: &usize| state[it] != IDLE && self.are_alike(it, self.clients + handle as usize);
        (self.clients + 1..state.len()).filter(is_member)
    }

    /// Sorts the clients, and the threads of each family that are not yet joined. `swap` hears of each change.
    #[inline]
    pub fn arrange(&self, state: &mut [u32], mut swap: impl FnMut(usize, usize)) {
        for mut at in 2..=self.clients {
            while at > 1 && state[at - 1] > state[at] {
                state.swap(at - 1, at);
                swap(at - 1, at);
                at -= 1;
            }
        }
        let rank = |thread: u32| (self.outline(thread).rank, thread);
        for mut at in self.clients + 2..if self.kin.is_none() { 0 } else { state.len() } {
            while state[at] != IDLE
                && let Some(before) = (self.clients + 1..at).rfind(|&it| state[it] != IDLE && self.are_alike(it, at))
                && rank(state[before]) > rank(state[at])
            {
                state.swap(before, at);
                swap(before, at);
                at = before;
            }
        }
    }

    /// Puts a move's outcome into the state. `picker` says which sleeper each signal wakes, and `woken` records that,
    /// counting the sleepers in the order of `actor`.
    #[inline]
    pub fn apply(
        &self,
        state: &mut Vec<u32>,
        (index, outcome): (usize, &Outcome),
        (picker, woken): (&mut Picker, &mut Woken),
        actor: impl Fn(usize) -> usize,
    ) {
        (state[0], state[index]) = (outcome.shared, outcome.thread);
        woken.clear();
        let Some(others) = &outcome.others else { return };
        for signal in &others.signals {
            let sleeps =
                |state: &[u32], it: usize| it != index && self.outline(state[it]).asleep_on == Some(signal.cond);
            let sleepers = || (1..state.len()).filter(|&it| sleeps(state, it));
            let count = if signal.all { 0 } else { sleepers().count() };
            let picked = (count > 1).then(|| sleepers().nth(picker.pick(count))).flatten();
            let position = |picked| sleepers().filter(|&it| actor(it) < actor(picked)).count() as i128;
            woken.extend(picked.map(|picked| (signal.position, position(picked))));
            for other in picked.map_or(1..state.len(), |it| it..it + 1) {
                if sleeps(state, other) {
                    state[other] = self.outline(state[other]).woken;
                }
            }
        }
        others.joined.into_iter().for_each(|handle| state[self.clients + handle as usize] = IDLE);
        state.extend(&others.spawned);
    }

    /// Whether a call loops for ever, or a thread waits, through others, for itself or for one that never lets go.
    /// It uses up `waits`.
    pub fn is_stuck(&self, state: &[u32], waits: &mut [Option<Wait>]) -> bool {
        let (places, outline) = (1..state.len(), |index: usize| self.outline(state[index]));
        let blocks = |other: usize, wait: Option<Wait>| match wait {
            Some(Wait::Mutex(mutex)) => outline(other).held.contains(&mutex),
            Some(Wait::Thread(handle)) => self.are_alike(other, self.clients + handle as usize),
            _ => false,
        };
        // In a whole program, the end of the process may still free those that are not in a ring.
        let never_lets_go = |it| it > self.clients && outline(it).is_idle && waits.iter().any(|&wait| blocks(it, wait));
        if !self.is_whole && places.clone().any(|it| outline(it).looping.is_some() || never_lets_go(it)) {
            return true;
        }
        // What is left, once all are gone that wait for no other waiter, has a ring in it.
        let mut has_shrunk = true;
        while std::mem::take(&mut has_shrunk) {
            for index in places.clone() {
                if waits[index].is_some() && !places.clone().any(|it| waits[it].is_some() && blocks(it, waits[index])) {
                    (waits[index], has_shrunk) = (None, true);
                }
            }
        }
        waits.iter().any(Option::is_some)
    }

    /// Whether every thread in a call is asleep, and one of them would test its condition again if it woke.
    pub fn may_have_lost_wakeup(&self, state: &[u32]) -> bool {
        let mut busy = state[1..].iter().map(|&thread| self.outline(thread)).filter(|it| !it.is_idle);
        busy.clone().all(|it| it.sleeps_for_good) && busy.any(|it| it.retests)
    }

    /// A number for the thread at this place in the state. In a whole program with no families, it is the same in
    /// every state.
    pub fn worker(&self, state: &[u32], index: usize) -> usize {
        let outline = self.outline(state[index]);
        match self.is_whole && index <= self.clients {
            true if outline.is_idle || outline.priority.is_some() => self.clients,
            true => 1,
            false => index,
        }
    }

    /// The workers that must get on. A thread of a whole program may well work for ever.
    pub fn unfinished(self, state: &[u32]) -> impl Iterator<Item = usize> {
        let must_get_on = move |&index: &usize| {
            let outline = self.outline(state[index]);
            !(outline.is_idle || (self.is_whole && outline.looping == Some(true)))
        };
        let places = 1..if self.is_whole { state.len() } else { self.clients + 1 };
        places.filter(must_get_on).map(move |index| self.worker(state, index))
    }
}
