//! Loop acceleration: guesses how many more rounds add what the next one does, by bisection, and skips them.
//!
//! A round is tried from the state that it would start in. It is like the first if it compares alike, indexes alike
//! and adds as much. That is no proof for the rounds in between: the interpreter makes one when it confirms the run.

use super::{
    runner::{Runner, Turn},
    world::{Frame, Rest, Thread, UNSET, World},
};
use crate::spec::{IntType, Move, Repeat, interpret::Pacer};

/// No machine would live to make more, so a counter of 64 bits is not driven to its end.
const MOST_ROUNDS: u64 = 1 << 36;

#[derive(Clone, PartialEq)]
struct Snapshot {
    globals: Vec<i128>,
    rest: Rest,
    thread: Thread,
    base: usize,
}

impl Snapshot {
    fn of(world: &World) -> Self {
        Self {
            globals: world.globals.clone(),
            rest: world.rest.clone(),
            thread: world.thread.clone(),
            base: world.base,
        }
    }

    fn restore(self, world: &mut World) {
        (world.globals, world.rest, world.thread, world.base) = (self.globals, self.rest, self.thread, self.base);
    }

    fn cells(&mut self) -> impl Iterator<Item = &mut i128> {
        let blocks = self.rest.blocks.iter_mut().flatten().flat_map(|block| &mut block.cells);
        self.globals.iter_mut().chain(&mut self.thread.locals).chain(blocks)
    }

    /// What each cell has grown by. `None` if one was set or unset, or is wider than a counter.
    fn growth_to(&mut self, later: &mut Self) -> Option<Vec<i128>> {
        let growth = |(old, new): (&mut i128, &mut i128)| {
            new.checked_sub(*old).filter(|&it| it == 0 || (*old != UNSET && it.unsigned_abs() < 1 << 64))
        };
        self.cells().zip(later.cells()).map(growth).collect()
    }

    fn after(&self, rounds: u64, growth: &[i128]) -> Self {
        let mut later = self.clone();
        later.cells().zip(growth).for_each(|(cell, it)| *cell = cell.wrapping_add(it * i128::from(rounds)));
        later
    }
}

impl Runner<'_, '_> {
    /// Skips rounds of the thread in the world, and gives their number. The next round is like them. `None` if a
    /// round changes nothing.
    pub fn leap(&mut self, round: impl Fn(&mut Self) -> bool) -> Option<u64> {
        let (log, covered) = (std::mem::take(&mut self.mover.log), self.mover.covered.clone());
        let mut start = Snapshot::of(&self.mover.world);
        let size = start.cells().count() as u64;
        let attempt = |this: &mut Self, from: Snapshot| {
            from.restore(&mut this.mover.world);
            this.mover.log.clear();
            this.mover.world.signature.set(0);
            this.mover.work += size / 16;
            let is_over = round(this) && !this.mover.program.is_late();
            is_over.then(|| (Snapshot::of(&this.mover.world), this.mover.world.signature.get()))
        };
        let work = self.mover.work + size / 16;
        let first = attempt(self, start.clone());
        let least = 2 + Pacer::LEAST_LEAP / (self.mover.work - work).max(1);
        let is_still = first.as_ref().is_some_and(|(end, _)| *end == start);
        let mut rounds = 0;
        if let Some((mut end, signature)) = first.filter(|_| !is_still)
            && let Some(growth) = start.growth_to(&mut end)
        {
            let (mut tried, mut unlike) = (least, MOST_ROUNDS);
            while tried >= least && tried > rounds {
                let is_like = attempt(self, start.after(tried, &growth))
                    .is_some_and(|it| it.1 == signature && it.0 == start.after(tried + 1, &growth));
                *(if is_like { &mut rounds } else { &mut unlike }) = tried;
                tried = rounds.midpoint(unlike);
            }
            start = start.after(rounds, &growth);
        }
        start.restore(&mut self.mover.world);
        (self.mover.log, self.mover.covered) = (log, covered);
        self.leaps += usize::from(rounds > 0);
        (!is_still).then_some(rounds)
    }

    /// Leaps over repeats of the run's last so many moves, which are all of the thread at this position. If it does,
    /// it makes the next move too. `None` if those moves change nothing.
    pub fn repeat(&mut self, index: usize, length: usize) -> Option<Turn> {
        let moves = self.run.moves[self.run.moves.len() - length..].to_vec();
        let round = |this: &mut Self| moves.iter().all(|turn| this.try_out(turn));
        let mut times = self.with_thread(index, |this| this.leap(round))?;
        if times == 0 {
            return Some(Turn::Moved);
        }
        while self.run.moves.ends_with(&moves) {
            self.run.moves.truncate(self.run.moves.len() - length);
            times += 1;
        }
        let turn = self.make(index, moves[0].call.clone(), &mut given(&moves[0]));
        let last = self.run.moves.last_mut().filter(|_| turn != Turn::Refused)?;
        last.after = Some(Box::new(Repeat { moves, times }));
        Some(turn)
    }

    fn try_out(&mut self, turn: &Move) -> bool {
        self.enter(turn.call.as_ref())
            && !self.is_blocked()
            && self.advance(Pacer::LEAST_LEAP as usize, &mut given(turn)) == Some(Ok(()))
    }
}

/// Chooses as the move did.
fn given(turn: &Move) -> impl FnMut(Frame, &[IntType], &mut Vec<i128>) {
    let mut choices = turn.choices.iter().copied();
    move |_, cells, values| values.extend(cells.iter().map(|int| int.wrap(choices.next().unwrap_or(0))))
}
