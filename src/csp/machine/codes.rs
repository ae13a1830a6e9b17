//! Small numbers for what each cell has held, and for labels.
//!
//! A network that is running is *spread*: each part gets a cell, below the cell that holds the network. So a step
//! reads and writes only the parts that take it. Every cell that no part needs holds [`Term::Done`].

use foldhash::fast::FixedState;
use hashbrown::HashSet;
use indexmap::IndexSet;

use crate::{
    csp::{
        MAX_CELLS,
        semantics::{Content, Signal, State, Term, Write},
        syntax::Cell,
        value::Label,
    },
    search::{Layout, Search, Stop},
};

/// The codes of labels that are not events. A run that has ended goes on with `IDLE`.
pub const TAU: u32 = 0;
const TERMINATE: u32 = 1;
pub const IDLE: u32 = 2;
const FIRST_EVENT: u32 = 3;

/// These follow the whole process's cell.
const OBSERVERS_CELLS: usize = 2;

pub struct Codes {
    contents: Vec<IndexSet<Content, FixedState>>,
    parts: Vec<Vec<Cell>>,
    root: Cell,
    /// If there are none, all events have one code.
    labels: Option<IndexSet<Label, FixedState>>,
}

/// Something that has no code yet.
#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Novelty {
    Parts(Cell, usize),
    Content(Cell, Content),
    Label(Label),
}

pub type Novelties = HashSet<Novelty>;

/// A packed state, as the interpreter reads it.
pub struct Unpacked<'u, K> {
    pub codes: &'u Codes,
    pub layout: &'u Layout,
    pub row: &'u [u64],
    /// Which cells may be read.
    pub is_known: K,
}

impl Codes {
    /// Every cell of the first state has the code 0.
    pub fn new(first: &[Content], tells_labels: bool) -> Self {
        let cells = first.len() + OBSERVERS_CELLS;
        let (contents, parts) = (vec![IndexSet::default(); cells], vec![Vec::new(); cells]);
        let mut codes = Self { contents, parts, root: first.len() - 1, labels: tells_labels.then(IndexSet::default) };
        first.iter().enumerate().for_each(|(cell, content)| codes.start_with(cell, content));
        codes
    }

    fn start_with(&mut self, cell: Cell, content: &Content) {
        let (own, parts) = split(content);
        self.contents[cell].insert(own.unwrap_or_else(|| content.clone()));
        for part in parts.unwrap_or_default() {
            let home = self.add_part(cell);
            self.start_with(home, &Content::Term(part.clone()));
        }
    }

    fn add_part(&mut self, home: Cell) -> Cell {
        self.parts[home].push(self.contents.len());
        self.contents.push(IndexSet::default());
        self.parts.push(Vec::new());
        self.contents.len() - 1
    }

    pub fn observers_cells(&self) -> [Cell; OBSERVERS_CELLS] {
        std::array::from_fn(|offset| self.root + 1 + offset)
    }

    /// Gives `set` each cell that the writes reach, with its code. Says whether all had one.
    pub fn encode(&self, writes: &[Write], novelties: &mut Novelties, set: &mut impl FnMut(Cell, u32)) -> bool {
        writes
            .iter()
            .fold(true, |is_known, (cell, content)| self.encode_one(*cell, content, novelties, set) && is_known)
    }

    fn encode_one(
        &self,
        cell: Cell,
        content: &Content,
        novelties: &mut Novelties,
        set: &mut impl FnMut(Cell, u32),
    ) -> bool {
        let (own, parts) = split(content);
        let own = own.as_ref().unwrap_or(content);
        let code = self.contents[cell].get_index_of(own);
        match code {
            Some(code) => set(cell, code as u32),
            None => _ = novelties.insert(Novelty::Content(cell, own.clone())),
        }
        let Some(parts) = parts else { return code.is_some() };
        let has_room = parts.len() <= self.parts[cell].len();
        novelties.extend((!has_room).then_some(Novelty::Parts(cell, parts.len())));
        self.parts[cell].iter().enumerate().fold(code.is_some() && has_room, |is_known, (part, &home)| {
            let part = Content::Term(parts.get(part).cloned().unwrap_or(Term::Done));
            self.encode_one(home, &part, novelties, set) && is_known
        })
    }

    pub fn encode_label(&self, signal: &Signal, novelties: &mut Novelties) -> Option<u32> {
        match (signal.visible(), &self.labels) {
            (None, _) => Some(if signal.is_tau() { TAU } else { TERMINATE }),
            (Some(_), None) => Some(FIRST_EVENT),
            (Some(label), Some(labels)) => {
                let code = labels.get_index_of(label).map(|position| FIRST_EVENT + position as u32);
                novelties.extend(code.is_none().then(|| Novelty::Label(label.clone())));
                code
            }
        }
    }

    pub fn label(&self, code: u32) -> Option<&Label> {
        self.labels.as_ref()?.get_index(code.checked_sub(FIRST_EVENT)? as usize)
    }

    /// Its code, which may be new.
    pub fn admit_label(&mut self, label: Label) -> u32 {
        FIRST_EVENT + self.labels.as_mut().map_or(0, |labels| labels.insert_full(label).0 as u32)
    }

    pub fn admit(&mut self, novelty: Novelty, search: &mut Search) -> Result<(), Stop> {
        match novelty {
            Novelty::Content(cell, content) => search.fit(cell, self.contents[cell].insert_full(content).0 as u32),
            Novelty::Label(label) => _ = self.admit_label(label),
            Novelty::Parts(home, count) => {
                while self.parts[home].len() < count {
                    let cell = self.add_part(home);
                    self.contents[cell].insert(Content::Term(Term::Done));
                    search.fit(cell, 0);
                }
            }
        }
        if self.contents.len() > self.root + MAX_CELLS { Err(Stop::Memory) } else { Ok(()) }
    }
}

/// What the cell itself holds, if that is not the content as it is, and the parts that go below it. Those stay as
/// they are if there are none to give.
fn split(content: &Content) -> (Option<Content>, Option<&[Term]>) {
    let Content::Term(term) = content else { return (None, None) };
    match term.network().map(|network| &network.parts) {
        None => (None, Some(&[])),
        Some(None) => (None, None),
        Some(Some(parts)) => (Some(Content::Term(term.spread())), Some(parts)),
    }
}

impl<K: Fn(Cell) -> bool> State for Unpacked<'_, K> {
    fn content(&self, cell: Cell) -> Option<&Content> {
        let code = self.layout.field(cell).get(self.row) as usize;
        self.codes.contents[cell].get_index(code).filter(|_| (self.is_known)(cell))
    }

    fn part(&self, home: Cell, part: usize) -> Cell {
        self.codes.parts[home][part]
    }
}
