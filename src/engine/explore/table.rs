//! The successors of a state, from moves that are already known. Any number of threads may read the table at once.
//!
//! What a thread does depends only on its own component and the shared one, so each such pair is worked out once.

use std::{ops::Range, sync::Arc};

use hashbrown::{HashMap, HashSet};

use super::{
    execute::{Stop, Wait},
    kin::Kin,
    memo::{Deeds, Memo},
    menu::{Menu, Picker},
    mover::{Company, Mover, Outcome},
    races::{Race, Touch, Touches},
    roll::{Roll, Woken},
};
use crate::{
    search::{Arrow, DEFERRED, Field, Layout, Space, Successors},
    spec::FunctionId,
};

const MAX_KNOWN: usize = 1 << 21;

/// Flags of a state.
pub const RACES: u64 = 1;
pub const LEAKS: u64 = 2;
pub const STUCK: u64 = 4;
pub const ALL_ASLEEP: u64 = 8;
pub const TRAPPED: u64 = 16;

/// The low bits of an edge's label are the worker that makes progress on it, or 0.
pub const WORKER: u32 = 0xffff;
/// Progress never counts on a spurious wake-up.
pub const SPURIOUS: u32 = 1 << 16;
/// An edge back to its state, which stands for a move that ends the run or is not followed.
pub const WAY_OUT: u32 = 1 << 17;
pub const IN_CALL: u32 = 1 << 18;

#[derive(Default)]
pub struct Table {
    moves: HashMap<u128, Moves>,
    pub outcomes: Vec<Outcome>,
    /// Each state with its heap put in order, and whether a block leaked.
    pub tidied: HashMap<State, (State, bool)>,
    /// The joins that are known to go on through these handles, which are all of one family.
    gatherings: HashMap<u128, Vec<Vec<usize>>>,
    /// The same moves and joins again, where the key's shared component is only its frame.
    pub deeds: Memo<u128, Deeds>,
    pub silent_joins: Memo<(u128, Vec<usize>), ()>,
    /// Those that have been reported.
    pub races: HashSet<Race>,
    pub traps: HashSet<FunctionId>,
    max_calls: Option<usize>,
    is_serial: bool,
    /// What a client may call depends on the other clients.
    minds_others: bool,
    /// The graph will show which states are stuck.
    pub minds_cycles: bool,
}

impl Table {
    pub fn new(mover: &Mover, menu: &Menu, minds_cycles: bool) -> Self {
        let (max_calls, is_serial) = (mover.max_calls, mover.program.model.spec.serial);
        Self { max_calls, is_serial, minds_others: menu.minds_others(), minds_cycles, ..Self::default() }
    }

    #[inline]
    pub fn moves(&self, key: Key) -> Option<&Moves> {
        self.moves.get(&packed(key))
    }

    pub fn add_moves(&mut self, key: Key, moves: Moves) {
        self.moves.insert(packed(key), moves);
    }

    pub fn add_gathering(&mut self, key: Key, family: Vec<usize>) {
        self.gatherings.entry(packed(key)).or_default().push(family);
    }

    pub fn forget_if_large(&mut self) {
        if self.outcomes.len() + self.moves.len() + self.tidied.len() > MAX_KNOWN {
            self.moves.clear();
            self.outcomes.clear();
            self.tidied.clear();
            self.gatherings.clear();
        }
        if self.deeds.size() + self.silent_joins.size() > MAX_KNOWN {
            (self.deeds, self.silent_joins) = Default::default();
        }
    }
}

/// It is quicker to hash and to compare so.
#[inline]
pub fn packed(([shared, thread], Company { is_calm, level, ended }): Key) -> u128 {
    let others = level.map_or(0, |it| u32::from(it) + 1) << 1 | u32::from(is_calm);
    [shared, thread, others, ended.map_or(0, |it| it + 1)].into_iter().fold(0, |all, part| all << 32 | u128::from(part))
}

type State = Box<[u32]>;

/// The shared component, a thread's, and what its moves depend on of the others.
pub type Key = ([u32; 2], Company);

#[derive(Default)]
pub struct Moves {
    pub outcomes: Range<usize>,
    pub wait: Option<Wait>,
    pub touches: Option<Arc<Touches>>,
    /// They commute with all that other threads can do, and are on no cycle. No other move need be tried before them.
    pub are_ample: bool,
}

static NO_MOVES: Moves = Moves { outcomes: 0..0, wait: None, touches: None, are_ample: false };

/// What must be worked out before a state can be expanded.
pub enum Miss {
    Moves(Key),
    Tidied(State),
    Gathering(Key, Vec<usize>),
    /// The families are wrong, and these may be right.
    Kin(Kin),
}

#[derive(Clone, Copy)]
pub struct View<'v> {
    pub table: &'v Table,
    pub roll: Roll<'v>,
}

/// One thread's working memory.
#[derive(Default)]
pub struct Pad {
    pub misses: Vec<Miss>,
    /// The most clients that were in a call, or held a lock, in any state.
    pub most_busy: usize,
    /// The place and the outcome of a move that leaks, in a state that is flagged so.
    pub leak: (usize, usize),
    next: Vec<u32>,
    waits: Vec<Option<Wait>>,
    state: Vec<u32>,
    fields: Vec<Field>,
    picker: Picker,
    woken: Woken,
}

impl Space for View<'_> {
    type Worker = Pad;

    fn expand(&self, pad: &mut Pad, layout: &Layout, rows: &[u64], successors: &mut Successors) {
        let (mut state, mut fields) = (std::mem::take(&mut pad.state), std::mem::take(&mut pad.fields));
        let mut moves = Vec::with_capacity(layout.cells());
        fields.clear();
        fields.extend((0..layout.cells()).map(|cell| layout.field(cell)));
        for (source, row) in (0..).zip(rows.chunks_exact(layout.words())) {
            state.clear();
            state.extend(fields.iter().map_while(|field| field.get(row).checked_sub(1)));
            let flags = self.visit(&state, &mut moves, pad, |next, label| {
                let row = successors.push(Arrow { source, label }, row);
                for (cell, &component) in next.iter().enumerate().filter(|(cell, it)| state.get(*cell) != Some(*it)) {
                    fields[cell].set(row, component + 1);
                }
            });
            successors.flags[source as usize] = flags;
        }
        (pad.state, pad.fields) = (state, fields);
    }
}

impl<'v> View<'v> {
    /// Gives each successor to `emit` with its label, and leaves each thread's moves in `moves`, by place from 1. If the
    /// state is [`DEFERRED`], the pad says why.
    pub fn visit(
        &self,
        state: &[u32],
        moves: &mut Vec<&'v Moves>,
        pad: &mut Pad,
        mut emit: impl FnMut(&[u32], u32),
    ) -> u64 {
        let (Self { table, roll }, company) = (self, self.roll.company(state));
        pad.misses.clear();
        moves.clear();
        moves.extend(
            (1..state.len()).map(|it| self.look_up(state, it, company, pad).map_or(&NO_MOVES, |found| found.1)),
        );
        if !pad.misses.is_empty() {
            return DEFERRED;
        }
        if let Some(ample) = moves.iter().position(|it| it.are_ample) {
            moves.truncate(ample + 1);
            moves[..ample].fill(&NO_MOVES);
        }
        let (mut flags, mut can_move, mut has_way_out) = (0, false, false);
        for (index, moves) in (1..).zip(moves.iter()) {
            if moves.outcomes.is_empty()
                || (index > 1 && state[index] == state[index - 1] && roll.are_alike(index - 1, index))
            {
                continue;
            }
            let (outline, outcomes) = (roll.outline(state[index]), &table.outcomes[moves.outcomes.clone()]);
            let is_awake = !outline.sleeps_for_good;
            // A run that an assumption is sure to rule out is not stuck. One that it only may rule out is not freed by that.
            has_way_out |= !outline.is_idle && outcomes.iter().all(|it| it.stop == Some(Stop::Discarded));
            let label = if is_awake { 0 } else { SPURIOUS } | if outline.is_idle { 0 } else { IN_CALL };
            for (position, outcome) in moves.outcomes.clone().zip(outcomes) {
                can_move |= is_awake && outcome.stop.is_none();
                has_way_out |= is_awake && !matches!(outcome.stop, None | Some(Stop::Preempted | Stop::Discarded));
                let worker = if outcome.progressed { roll.worker(state, index) as u32 } else { 0 };
                if self.follow(state, (index, outcome), pad, |next| emit(next, label | worker)) && flags == 0 {
                    (flags, pad.leak) = (LEAKS, (index, position));
                }
            }
        }
        if !pad.misses.is_empty() {
            return DEFERRED;
        }
        if has_way_out && table.minds_cycles {
            emit(state, WAY_OUT);
        }
        let is_jammed = !(table.minds_cycles || can_move || has_way_out);
        flags | self.inspect(state, moves, is_jammed, pad)
    }

    /// Whether a visit would miss anything, which the pad then has.
    pub fn misses(&self, state: &[u32], pad: &mut Pad) -> bool {
        let company = self.roll.company(state);
        pad.misses.clear();
        for index in 1..state.len() {
            let outcomes = self.look_up(state, index, company, pad).map_or(0..0, |(_, moves)| moves.outcomes.clone());
            for outcome in self.table.outcomes[outcomes].iter().filter(|it| it.needs_tidying) {
                self.follow(state, (index, outcome), pad, |_| {});
            }
        }
        !pad.misses.is_empty()
    }

    /// The moves of the thread at this place, unless it has none or they are missed.
    #[inline]
    pub fn look_up(&self, state: &[u32], index: usize, company: Company, pad: &mut Pad) -> Option<(Key, &'v Moves)> {
        let is_idle = self.roll.outline(state[index]).is_idle;
        (!is_idle || index <= self.roll.clients).then_some(())?;
        let is_calm = is_idle && self.table.minds_others && company.is_calm;
        let found @ (key, moves) = self.get(([state[0], state[index]], Company { is_calm, ..company }), pad)?;
        match moves.wait {
            Some(Wait::Thread(handle)) => self.join(state, index, (key, handle), pad).or(Some(found)),
            _ => Some(found),
        }
    }

    #[inline]
    fn get(&self, key: Key, pad: &mut Pad) -> Option<(Key, &'v Moves)> {
        let found = self.table.moves(key);
        pad.misses.extend(found.is_none().then_some(Miss::Moves(key)));
        Some((key, found?))
    }

    /// A thread that has no handle keeps its result to itself, so a join of it waits until it is told what that is.
    fn join(&self, state: &[u32], index: usize, (key, handle): (Key, u32), pad: &mut Pad) -> Option<(Key, &'v Moves)> {
        let (roll, family) = (self.roll, self.roll.family(state, handle));
        let ended = family.clone().map(|it| state[it]).filter(|&it| roll.outline(it).result.is_some());
        let first = ended.clone().next()?;
        let key = (key.0, Company { ended: Some(first), ..key.1 });
        let handles = family.clone().map(|it| it - roll.clients);
        if index > roll.clients && !roll.kin.is_none() {
            pad.misses.push(Miss::Kin(Kin::NONE));
        } else if ended.clone().any(|it| roll.outline(it).result != roll.outline(first).result) {
            let mut kin = roll.kin.clone();
            handles.for_each(|handle| kin.split_off([handle]));
            pad.misses.push(Miss::Kin(kin));
        } else if ended.count() == family.count() {
            return self.get(key, pad);
        } else {
            let mut known = self.table.gatherings.get(&packed(key)).into_iter().flatten();
            if !known.any(|it| handles.clone().eq(it.iter().copied())) {
                pad.misses.push(Miss::Gathering(key, handles.collect()));
            }
        }
        None
    }

    /// Gives each state that the move leads to. Says whether a block leaks.
    #[inline]
    fn follow(
        &self,
        state: &[u32],
        step @ (_, outcome): (usize, &Outcome),
        pad: &mut Pad,
        mut emit: impl FnMut(&[u32]),
    ) -> bool {
        let (Pad { next, picker, woken, misses, .. }, mut leaks) = (pad, false);
        while outcome.stop.is_none() || (outcome.has_state() && outcome.needs_tidying) {
            next.clear();
            next.extend_from_slice(state);
            self.roll.apply(next, step, (picker, woken), |place| place);
            self.roll.arrange(next, |_, _| {});
            let mut tidy = &next[..];
            if outcome.needs_tidying {
                match self.table.tidied.get(tidy) {
                    Some(found) => (tidy, leaks) = (&found.0, leaks || found.1),
                    None => misses.push(Miss::Tidied(tidy.into())),
                }
            }
            if outcome.stop.is_none() {
                emit(tidy);
            }
            if !picker.advance() {
                break;
            }
        }
        leaks
    }

    fn inspect(&self, state: &[u32], moves: &[&'v Moves], is_jammed: bool, pad: &mut Pad) -> u64 {
        let roll = self.roll;
        let clients = state[1..=roll.clients].iter().map(|&client| roll.outline(client));
        pad.most_busy = pad.most_busy.max(clients.filter(|it| !it.is_idle || !it.held.is_empty()).count());
        pad.waits.clear();
        pad.waits.push(None);
        pad.waits.extend(moves.iter().map(|moves| moves.wait));
        pad.waits.resize(state.len(), None);
        let is_stuck = (is_jammed && self.is_judged(state) && roll.unfinished(state).next().is_some())
            || roll.is_stuck(state, &mut pad.waits);
        let mut flags = if is_stuck { STUCK } else { 0 };
        flags |= if roll.may_have_lost_wakeup(state) { ALL_ASLEEP } else { 0 };
        flags |= if self.new_trap(state).is_some() { TRAPPED } else { 0 };
        self.new_races(state, moves, |_| flags |= RACES);
        flags
    }

    /// A function that some call can never leave, unless it has been reported.
    pub fn new_trap(&self, state: &[u32]) -> Option<FunctionId> {
        let mut traps = state[1..=self.roll.clients].iter().filter_map(|&it| self.roll.outline(it).trapped_in);
        traps.find(|it| !self.table.traps.contains(it))
    }

    /// Where every client is in a call or out of calls, one more might have helped.
    pub fn is_judged(&self, state: &[u32]) -> bool {
        let leaves_none_out = |&client: &u32| {
            let outline = self.roll.outline(client);
            outline.is_sole
                || (outline.is_idle && self.table.max_calls.is_none_or(|most| (outline.calls as usize) < most))
        };
        self.table.is_serial || self.roll.is_whole || state[1..=self.roll.clients].iter().any(leaves_none_out)
    }

    /// A race is two moves that are both possible, and conflict under no mutex that both have taken. One of them may be
    /// held up by a handler.
    pub fn new_races(&self, state: &[u32], moves: &[&'v Moves], mut found: impl FnMut([(usize, &'v Touch); 2])) {
        let roll = self.roll;
        let touching =
            |count| (1..).zip(&moves[..count]).filter_map(|(index, it)| Some((index, it.touches.as_deref()?)));
        for (i, mine) in touching(moves.len()) {
            for (j, theirs) in touching(i - 1).filter(|(_, theirs)| mine.may_conflict(theirs)) {
                let can_meet = |(a, b): &(&Touch, &Touch)| match a.priority.max(b.priority) {
                    _ if i <= roll.clients && (a.is_sole || b.is_sole) => false,
                    None if i <= roll.clients && self.table.is_serial => false,
                    higher => {
                        let own = roll.outline(state[i]).level.max(roll.outline(state[j]).level);
                        higher.max(own) >= roll.company(state).level
                    }
                };
                let new = mine.conflicts(theirs).filter(|(a, b)| !self.table.races.contains(&a.race_with(b)));
                new.filter(can_meet).for_each(|(a, b)| found([(i, a), (j, b)]));
            }
        }
    }
}
