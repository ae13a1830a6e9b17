//! The clients of a library, written into its spec so that no engine needs to know of them.
//!
//! `interface` says what the API does with its pointers, from which the assumptions guess their [`Habits`].
//! [`Harness::declare`] then gives the spec the variables that rules may name, and once the rules are bound,
//! [`Harness::install`] puts the client's steps before and after each function's own. `docs/clients.md` is the manual.

mod callbacks;
mod declare;
mod edit;
pub mod errno;
mod extent;
mod fields;
mod handles;
mod interface;
pub mod interrupts;
mod observe;
mod opaque;
pub mod outside;
mod plan;
mod references;
mod script;
mod steps;
mod usage;
pub mod waiting;

use std::collections::{BTreeMap, BTreeSet};

pub use self::{
    declare::add_global,
    edit::{Namer, add_step, has_part, non_null, pointer_of, same_part},
    extent::{compared_with, may_wrap_if_huge, upper_bound},
    handles::Provenance,
    interface::{Guess, Interface, MAX_CELLS, Making, Pointer, is_stand_in, words},
    observe::Moment,
    steps::is_float,
};
use crate::spec::{Expr, FunctionId, GlobalId, Lifetime, Name, Place, Type, fold};

/// What the assumptions, stated or guessed, say that clients do.
#[derive(Default)]
pub struct Habits {
    pub targets: BTreeMap<(FunctionId, Name), Target>,
    pub may_be_null: BTreeSet<(FunctionId, Name)>,
    /// How many pointers of each type clients keep between calls.
    pub most_kept: u8,
    /// Outside functions, each with an API function that it may call.
    pub reentries: Vec<(Name, FunctionId)>,
    /// Functions, with how many calls of them may be in progress at once.
    pub crowds: Vec<(Vec<FunctionId>, u8)>,
    /// Set if handlers run only once `main` has lifted these.
    pub awaited_masks: Option<interrupts::Masks>,
}

/// What a pointer argument points to. Sizes are mathematical integers.
#[derive(Clone, PartialEq)]
pub enum Target {
    Elements(Expr),
    Bytes(Expr),
    /// At most so many characters, and a terminator.
    Text(u64),
    Opaque,
    Null,
    /// The struct that it is a field of, as in a ring of one.
    Itself,
    /// Any byte of what this pointer points to, or just past the last.
    Within(Expr),
    /// With whether the call takes it back.
    Kept(Provenance, bool),
}

/// Searches keep to so many characters of a string that may be too long to list.
pub const USUAL_CHARACTERS: u64 = 3;

impl Target {
    pub fn is_long_string(&self) -> bool {
        matches!(self, Self::Text(MAX_CELLS..))
    }
}

pub struct Harness {
    object: Option<Object>,
    clients: BTreeMap<FunctionId, Client>,
    tables: Vec<handles::Table>,
    reentries: Vec<(Name, FunctionId)>,
    start: Option<interrupts::Start>,
}

/// The object that all clients share.
struct Object {
    /// The object itself if the clients own its memory, or else a pointer to it.
    global: Place,
    /// What the functions call it.
    names: Vec<Name>,
}

/// What a client does round each call of one function.
#[derive(Default)]
struct Client {
    arguments: Vec<Argument>,
    /// The assumptions that read those arguments.
    conditions: Vec<Expr>,
    /// How an initialiser gives the clients their object.
    making: Option<Making>,
    /// Each counts calls in progress, up to a limit.
    counters: Vec<(GlobalId, u8)>,
}

/// Or a field of what one points to, which then comes after it.
struct Argument {
    /// As an identifier.
    name: String,
    place: Place,
    may_be_null: bool,
    passed: Passed,
}

enum Passed {
    Object,
    /// Unset memory, which the initialiser makes the object of.
    Blank(Type, Lifetime),
    Callback(Expr),
    Memory(Box<Memory>),
    /// From the table at this position, and whether the call takes it back.
    Kept(usize, bool),
    Opaque,
    Null,
    /// The address of the struct that is so many fields into the argument's memory.
    Itself(usize),
    Within(Expr),
}

/// Memory of the caller's own.
struct Memory {
    element: Type,
    /// How many elements. A string has none: its length is chosen.
    count: Option<Expr>,
    /// The most elements that the steps fill and copy.
    capacity: u64,
    /// The most that clients pass, if that may be more.
    longest: Option<u64>,
    /// Proofs can follow more, since it holds plain numbers and is the client's alone.
    can_be_long: bool,
    lifetime: Lifetime,
    /// It is a variable with the clients' pointer to the object in it.
    holds_object: bool,
    is_read: bool,
    is_written: bool,
    /// The library keeps a pointer to it.
    escapes: bool,
    /// The client initialises the locks in it.
    makes_locks: bool,
    /// The copies that rules read. One with locks in it has none, and these only stand in.
    before: Place,
    after: Place,
}

impl Harness {
    /// All of the object that the clients share.
    pub fn shared_object(&self) -> Option<Place> {
        self.object.as_ref().map(|object| fold::place(Place::deref(object.pointer())))
    }

    /// The argument in which a function gets that object, if it may get NULL instead.
    pub fn object_argument(&self, function: FunctionId) -> Option<&Place> {
        let mut arguments = self.clients.get(&function)?.arguments.iter();
        arguments.find(|it| it.is_object() && it.may_be_null).map(|it| &it.place)
    }

    /// Adds to a rule's condition that interrupts have been unmasked, if `main` starts with them masked.
    pub fn once_started(&self, mut condition: Option<Expr>) -> Option<Expr> {
        let late = self.start.iter().filter(|start| start.awaits.is_some());
        late.for_each(|start| edit::also(&mut condition, start.flag.read()));
        condition
    }

    /// The clients' variable for the shared object, under each name that rules may use.
    pub fn object_names(&self) -> impl Iterator<Item = (&str, GlobalId)> {
        let names = self.object.iter().flat_map(|object| object.names.iter().map(move |name| (name, object)));
        names.filter_map(|(name, object)| Some((&**name, object.global.global()?)))
    }
}

impl Object {
    fn is_in_place(&self) -> bool {
        !self.global.ty().is_pointer()
    }

    fn pointer(&self) -> Expr {
        if self.is_in_place() { self.global.address() } else { self.global.read() }
    }
}

impl Client {
    /// The argument that the pointer is, under any casts.
    fn argument(&self, pointer: &Expr) -> Option<&Argument> {
        let place = edit::uncast(pointer).as_read()?;
        self.arguments.iter().find(|argument| argument.place == *place)
    }
}

impl Argument {
    fn memory(&self) -> Option<&Memory> {
        match &self.passed {
            Passed::Memory(memory) => Some(memory),
            _ => None,
        }
    }

    fn is_object(&self) -> bool {
        matches!(self.passed, Passed::Object | Passed::Blank(..))
    }
}
