//! The decision tree, laid out for the rows of one layout.
//!
//! Each row follows one chain of entries through the whole tree. An entry may name an action, and says which field
//! picks the next entry. All the rows of a batch take one link at a time, so no branch depends on a row's contents.

use hashbrown::HashMap;

use super::{
    Effect, Machine, Novelties,
    codes::Novelty,
    tree::{Allowance, QuestionId, ROOT, Tree},
};
use crate::search::{Arrow, BATCH, DEFERRED, Field, Layout, Successors, known_length, with_known_length};

/// From this action on, the entry has not been filled, and the rest of the number is a [`Site`].
const UNFILLED: u32 = 1 << 31;
/// A question on a wider cell is looked up by hash, and so is any once the entries are too many.
const MAX_INDEXED_WIDTH: u8 = 16;
const NARROW_WIDTH: u8 = 5;
const ENTRIES: Allowance = Allowance { free: 1 << 19, states_for_one: 4 };

#[derive(Default)]
pub struct Table {
    pub tree: Tree,
    edition: Option<u32>,
    /// Entry 0 ends a chain, and entry 1 starts every one.
    entries: Vec<Entry>,
    sites: Vec<Site>,
    /// For sites that have no entry for each code.
    hashed: HashMap<(u32, u32), u32>,
    /// The chain of each question at which paths merge, by what follows it.
    merged: HashMap<(QuestionId, Entry), Entry>,
    /// Action 0 is none.
    actions: Vec<Action>,
    /// For each action and each word of a row, the bits to keep and the bits to set.
    masks: Vec<[u64; 2]>,
    novelties: Novelties,
    /// Entries that defer their rows until the novelties have codes, and what they were before.
    provisional: Vec<(usize, Entry)>,
    moving: Vec<Item>,
    turns: Vec<[Item; BATCH]>,
    acting: Vec<Item>,
    missed: Vec<Item>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Entry {
    action: u32,
    /// The first of the entries that the field picks from, or 0 at the end of the chain.
    next: u32,
    mask: u32,
    word: u16,
    shift: u8,
}

/// A question, in its place in a chain.
#[derive(Clone, Copy)]
struct Site {
    question: QuestionId,
    /// Its first entry, if it has one for each code.
    entries: Option<u32>,
    /// The entry that follows all its replies.
    after: u32,
}

#[derive(Clone, Copy, Default)]
struct Action {
    flags: u64,
    label: u32,
    is_step: bool,
}

/// A row of the batch, and an entry or an action.
#[derive(Clone, Copy, Default)]
struct Item {
    row: u32,
    at: u32,
}

/// One row's surroundings.
#[derive(Clone, Copy)]
struct Context<'c> {
    machine: &'c Machine<'c>,
    layout: &'c Layout,
    row: &'c [u64],
}

impl Table {
    pub fn expand(&mut self, machine: &Machine, layout: &Layout, rows: &[u64], successors: &mut Successors) {
        if self.tree.review() || self.edition != Some(layout.edition()) || self.actions.len() > 2 * self.entry_budget()
        {
            self.restart(layout);
        }
        self.tree.states_expanded += successors.flags.len();
        self.moving.extend((0..successors.flags.len() as u32).map(|row| Item { row, at: 1 }));
        while !self.moving.is_empty() {
            with_known_length!(LENGTH = layout.words() => {
                let acting = self.follow::<LENGTH>(layout.words(), rows);
                self.act::<LENGTH>(layout.words(), acting, rows, successors);
            });
            while let Some(Item { row: source, at: site }) = self.missed.pop() {
                let row = &rows[source as usize * layout.words()..][..layout.words()];
                let context = Context { machine, layout, row };
                let at = self.fill(site, context).unwrap_or_else(|| self.interpret(site, context, source, successors));
                self.moving.push(Item { row: source, at });
            }
        }
    }

    pub fn take_novelties(&mut self) -> impl Iterator<Item = Novelty> + use<> {
        self.provisional.drain(..).for_each(|(at, unfilled)| self.entries[at] = unfilled);
        std::mem::take(&mut self.novelties).into_iter()
    }

    fn entry_budget(&self) -> usize {
        ENTRIES.after(self.tree.states_expanded).min(1 << 26)
    }

    fn restart(&mut self, layout: &Layout) {
        self.edition = Some(layout.edition());
        self.entries.splice(.., [Entry::default(), Entry { action: UNFILLED, ..Entry::default() }]);
        self.sites.splice(.., [Site { question: ROOT, entries: Some(1), after: 0 }]);
        self.actions.splice(.., [Action::default()]);
        self.masks.splice(.., vec![[0; 2]; layout.words()]);
        self.turns.resize(2, [Item::default(); BATCH]);
        self.hashed.clear();
        self.merged.clear();
        self.provisional.clear();
    }

    /// Takes the moving rows to the ends of their chains. Gives the number of actions on the way.
    #[inline(never)]
    fn follow<const LENGTH: usize>(&mut self, words: usize, rows: &[u64]) -> usize {
        let (words, entries) = (known_length::<LENGTH>(words), &self.entries[..]);
        // Arrays of a batch's size need no check of their indexes.
        let (mut now, mut next) = self.turns.split_at_mut(1);
        let (mut count, mut acting) = (self.moving.len(), 0);
        now[0][..count].copy_from_slice(&self.moving);
        while count > 0 {
            if self.acting.len() < acting + BATCH {
                self.acting.resize(2 * (acting + BATCH), Item::default());
            }
            let (moving, actions) = (&mut next[0], &mut self.acting[acting..][..BATCH]);
            let (mut moved, mut acted) = (0, 0);
            for &Item { row, at } in &now[0][..count] {
                let entry = &entries[at as usize];
                let word = rows[row as usize * words + if LENGTH == 1 { 0 } else { entry.word as usize }];
                moving[moved % BATCH] =
                    Item { row, at: entry.next + ((word >> (entry.shift & 63)) as u32 & entry.mask) };
                moved += usize::from(entry.next != 0);
                actions[acted % BATCH] = Item { row, at: entry.action };
                acted += usize::from(entry.action != 0);
            }
            (count, acting, now, next) = (moved, acting + acted, next, now);
        }
        self.moving.clear();
        acting
    }

    #[inline(never)]
    fn act<const LENGTH: usize>(&mut self, words: usize, acting: usize, rows: &[u64], successors: &mut Successors) {
        let words = known_length::<LENGTH>(words);
        let Successors { rows: targets, arrows, flags } = successors;
        let mut steps = arrows.len();
        arrows.resize(steps + acting, Arrow::default());
        targets.resize((steps + acting) * words, 0);
        let (actions, masks, flags) = (&self.actions[..], &self.masks[..], &mut flags[..]);
        let (new_arrows, new_rows) = (&mut arrows[..], &mut targets[..]);
        for &Item { row, at } in &self.acting[..acting] {
            let Some(action) = actions.get(at as usize) else {
                self.missed.push(Item { row, at: at - UNFILLED });
                continue;
            };
            let (source, masks) = (&rows[row as usize * words..][..words], &masks[at as usize * words..][..words]);
            for ((target, source), [keep, set]) in new_rows[steps * words..][..words].iter_mut().zip(source).zip(masks)
            {
                *target = source & keep | set;
            }
            new_arrows[steps] = Arrow { source: row, label: action.label };
            flags[row as usize] |= action.flags;
            steps += usize::from(action.is_step);
        }
        arrows.truncate(steps);
        targets.truncate(steps * words);
    }

    /// The entry for a row at a site, unless the tree will not learn it.
    fn fill(&mut self, site: u32, context: Context) -> Option<u32> {
        let Site { question, entries, after } = self.sites[site as usize];
        let code = self.tree.code(question, context.layout, context.row);
        let known = entries.map(|first| first + code).or_else(|| self.hashed.get(&(site, code)).copied());
        if let Some(at) = known.filter(|&at| self.entries[at as usize].action < UNFILLED) {
            return Some(at);
        }
        let actions = self.actions.len();
        let entry = self.chain(question, self.entries[after as usize], context)?;
        let unfilled = Entry { action: UNFILLED + site, ..Entry::default() };
        let at = known.unwrap_or_else(|| self.add_entries(unfilled, 1));
        self.hashed.extend(known.is_none().then_some(((site, code), at)));
        self.entries[at as usize] = entry;
        if self.defers_since(actions) {
            self.provisional.push((at as usize, unfilled));
        }
        Some(at)
    }

    /// The start of a chain that does what the reply to a question says, and goes on as `rest` does.
    fn chain(&mut self, question: QuestionId, mut rest: Entry, context: Context) -> Option<Entry> {
        let Context { machine, layout, row } = context;
        let reply = self.tree.reply(question, machine, layout, row)?;
        let (questions, first_action) = (reply.questions.clone(), self.actions.len());
        for kept in &reply.effects {
            let masks = self.masks.len();
            self.masks.resize(masks + layout.words(), [u64::MAX, 0]);
            let (flags, label) = kept.effect().encode(&machine.codes, &mut self.novelties, |cell, code| {
                let field @ Field { word, shift, .. } = layout.field(cell);
                let [keep, set] = &mut self.masks[masks + word as usize];
                *keep &= !(field.mask() << shift);
                *set = *set & !(field.mask() << shift) | u64::from(code) << shift;
            });
            self.actions.push(Action { flags, label: label.unwrap_or(0), is_step: label.is_some() });
        }
        let actions = first_action..self.actions.len();
        for question in questions.into_iter().rev() {
            rest = self.link(question, rest, context);
        }
        for action in actions.rev() {
            if rest.action != 0 {
                rest = Entry { next: self.add_entries(rest, 1), ..Entry::default() };
            }
            rest.action = action as u32;
        }
        Some(rest)
    }

    fn link(&mut self, question: QuestionId, rest: Entry, context: Context) -> Entry {
        let (cell, actions) = (self.tree.questions[question].cell, self.actions.len());
        if let Some(&merged) = cell.is_none().then(|| self.merged.get(&(question, rest))).flatten() {
            return merged;
        }
        let field = cell.map(|cell| context.layout.field(cell)).unwrap_or_default();
        // A cell that has only ever held one thing need not be read.
        let skipping = if field.width == 0 { self.chain(question, rest, context) } else { None };
        let entry = skipping.unwrap_or_else(|| self.ask(question, field, rest));
        if cell.is_none() && !self.defers_since(actions) {
            self.merged.insert((question, rest), entry);
        }
        entry
    }

    fn defers_since(&self, action: usize) -> bool {
        self.actions[action..].iter().any(|action| action.flags & DEFERRED != 0)
    }

    fn ask(&mut self, question: QuestionId, field: Field, rest: Entry) -> Entry {
        // Wide questions leave half of the entries to narrow ones.
        let cost = if field.width > NARROW_WIDTH { 2 } else { 1 };
        let is_indexed = field.width <= MAX_INDEXED_WIDTH && cost * self.entries.len() < self.entry_budget();
        let mask = if is_indexed { field.mask() as u32 } else { 0 };
        let unfilled = Entry { action: UNFILLED + self.sites.len() as u32, ..Entry::default() };
        let (next, after) = (self.add_entries(unfilled, mask as usize + 1), self.add_entries(rest, 1));
        self.sites.push(Site { question, entries: is_indexed.then_some(next), after });
        Entry { action: 0, next, mask, word: field.word as u16, shift: field.shift }
    }

    fn add_entries(&mut self, entry: Entry, count: usize) -> u32 {
        self.entries.resize(self.entries.len() + count, entry);
        (self.entries.len() - count) as u32
    }

    /// Runs a site's alternatives on one row, and gives the entry to go on from.
    fn interpret(&mut self, site: u32, context: Context, source: u32, successors: &mut Successors) -> u32 {
        let (Context { machine, layout, row }, Site { question, after, .. }) = (context, self.sites[site as usize]);
        let (state, Tree { workspace, questions, .. }) = (machine.unpack(layout, row), &mut self.tree);
        machine.run(&state, workspace).all(&machine.conditions, &questions[question].alternatives, &mut |outcome| {
            let target = successors.push(Arrow { source, label: 0 }, row);
            let set = |cell, code| layout.field(cell).set(target, code);
            let (flags, label) = Effect::of(outcome).encode(&machine.codes, &mut self.novelties, set);
            successors.flags[source as usize] |= flags;
            successors.arrows.pop();
            successors.arrows.extend(label.map(|label| Arrow { source, label }));
            successors.rows.truncate(successors.arrows.len() * row.len());
        });
        after
    }
}
