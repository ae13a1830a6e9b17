//! The shape of a spec file. The comments here become the descriptions in its JSON Schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::nodes::{At, Entry, Inline, List, Maybe, Stores, Table, Text};
use crate::spec;

/// A map with fixed keys. Those after the `;` may be left out, and are when they hold their default.
macro_rules! record {
    (
        $(#[$about:meta])* $name:ident {
            $($(#[$required_about:meta])* $required:ident: $required_type:ty),*;
            $($(#[$optional_about:meta])* $optional:ident: $optional_type:ty,)*
        }
    ) => {
        #[derive(Deserialize, JsonSchema, PartialEq, Serialize)]
        $(#[$about])*
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$required_about])* pub $required: $required_type,)*
            $(
                $(#[$optional_about])*
                #[serde(default, skip_serializing_if = "is_default")]
                pub $optional: $optional_type,
            )*
        }
    };
}

/// A choice of words, one for each variant of the spec's enum of the same name.
macro_rules! words {
    ($name:ident { $($variant:ident),* }) => {
        #[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq, Serialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($variant),* }

        impl From<spec::$name> for $name {
            fn from(value: spec::$name) -> Self {
                match value { $(spec::$name::$variant => Self::$variant),* }
            }
        }

        impl From<$name> for spec::$name {
            fn from(word: $name) -> Self {
                match word { $($name::$variant => Self::$variant),* }
            }
        }
    };
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

words!(Role { Api, Initialiser, Destructor, Main, Internal });
words!(Lifetime { Heap, Stack, Caller });
words!(Ordering { Relaxed, Acquire, Release, AcqRel, SeqCst });
words!(Happening {
    Blocks,
    Error,
    AllocationFails,
    Fails,
    Calls,
    Frees,
    FreesAll,
    ReturnsNew,
    ChangesNothing,
    AccessesWithout,
    WritesWithout,
    AcquiresUnder,
    CallsUnder,
    Strays,
    Completes,
    CountsCalls,
    CountsBytes,
    CountsCost
});
words!(BuiltIn {
    Deadlock,
    LostWakeup,
    DataRace,
    LockMisuse,
    Divergence,
    Determinism,
    Overflow,
    DivisionByZero,
    Memory,
    Uninitialized,
    Assertion,
    Conformance
});

record! {
    /// What some C does, step by step, and what is required of it.
    #[schemars(title = "bimap spec")]
    Document {
        /// The version of this format.
        #[schemars(extend("const" = super::FORMAT))]
        format: At<u32>;
        code: Code,
        /// Sizes in bytes, where they are not those of 64-bit Linux.
        target: Maybe<At<Inline<Target>>>,
        /// The enumerators and macros that expressions name.
        constants: Table<i128>,
        structs: Table<Struct>,
        /// The global and static variables.
        state: Table<Global>,
        functions: Table<Function>,
        /// Calls are never concurrent.
        serial: bool,
        /// A block that is never freed is no fault.
        allows_leaks: bool,
        /// For the reader and the report. Their effect is in `role`, `requires`, `succeeds` and `serial`.
        assumptions: Vec<Assumption>,
        /// What the steps take note of for the rules, so that the C can be read the same way again.
        watches: Vec<Inline<Watch>>,
        /// What the user offers the prover.
        hints: Vec<Inline<Hint>>,
        /// The world that calls one function, as the document has it.
        plant: Maybe<Plant>,
        /// The requirements, by ID.
        properties: Table<Property>,
    }
}

record! {
    /// The C that the spec describes, and the options that it is read with.
    #[derive(Default)]
    Code {;
        files: List,
        include_dirs: List,
        defines: List,
        flags: List,
        compile_commands: Maybe<Text>,
        api: List,
        profiles: List,
    }
}

record! {
    Plant {
        lines: Vec<String>;
        source: Maybe<Text>,
    }
}

record! {
    /// It is proved before it is used. It has one of `lemma`, `invariant` and `split`.
    Hint {;
        lemma: Maybe<Text>,
        invariant: Maybe<Text>,
        split: Maybe<Text>,
        /// The function whose loops it is about.
        r#in: Maybe<Text>,
        source: Maybe<Text>,
    }
}

record! {
    /// Each call that ends with `when` true hands over the `item`.
    Handover { call: Text, when: Text, item: Text; }
}

record! {
    Watch {
        event: Happening;
        /// The function whose calls it is about.
        r#in: Maybe<Text>,
        /// Functions' names and C expressions.
        of: Vec<String>,
    }
}

record! {
    Target { pointer_size: u64, mutex_size: u64, cond_size: u64; }
}

record! {
    Struct {
        /// In bytes.
        size: u64;
        /// In order of offset.
        fields: Table<Inline<Field>>,
    }
}

record! {
    Field { r#type: Text, offset: u64; }
}

record! {
    Global {
        r#type: Text;
        source: Maybe<Text>,
        /// Other cells start as 0, but a mutex or condition variable starts uninitialised.
        initial: Maybe<At<Stores>>,
        /// The mutexes that are held at every concurrent access.
        guarded_by: List,
        /// It is not in the C: the clients keep it.
        of_clients: bool,
    }
}

record! {
    Function {;
        source: Maybe<Text>,
        /// Who calls it, and when. The default is `api`: any client, at any time.
        role: Maybe<Role>,
        /// Each name with its type.
        params: Table<Text>,
        /// The type of `result`.
        result: Maybe<Text>,
        /// Each name with its type. Before the type, `temporary` hides it from traces, `argument N` makes it
        /// the C's parameter at that position, and `output` lets rules read it once the call has returned.
        locals: Table<Text>,
        /// Makes it an interrupt handler, which preempts clients, threads and handlers with a smaller number.
        priority: Maybe<u16>,
        /// Clients call it only when this holds.
        requires: Maybe<Text>,
        /// Clients start only if this holds of the initialiser's result.
        succeeds: Maybe<Text>,
        /// The client's blocks of any length, by the local that each is allocated into.
        buffers: Table<Inline<Buffer>>,
        /// The first is `entry`.
        steps: Table<Step>,
    }
}

record! {
    /// Its cells are all set, to any values. The steps fill and copy only as many elements as searches need.
    Buffer {;
        /// The local that has its first elements, as it is allocated.
        content: Maybe<Text>,
        /// The local that has all its elements, as it is allocated.
        before: Maybe<Text>,
        /// The local that has all its elements, as the call returns.
        after: Maybe<Text>,
        /// Its last element starts as 0.
        string: bool,
    }
}

record! {
    /// At most one operation, and then the first case that applies.
    #[derive(Default)]
    Step {;
        line: Maybe<Text>,
        /// No other thread runs between the step before and this one.
        inner: bool,
        /// Its accesses are atomic, with this memory order.
        atomic: Maybe<Ordering>,
        /// Waits for this mutex, and takes it.
        acquires: Maybe<Text>,
        /// The same, as a read lock.
        shares: Maybe<Text>,
        /// Waits until this holds.
        awaits: Maybe<Text>,
        tries: Maybe<Inline<Try>>,
        chooses: Maybe<Inline<Choose>>,
        /// Starts a thread, and gives its handle.
        spawns: Maybe<Inline<Call>>,
        joins: Maybe<Inline<Join>>,
        calls: Maybe<Inline<Call>>,
        allocates: Maybe<Inline<Allocate>>,
        cases: Vec<At<Case>>,
    }
}

record! {
    /// Takes the mutex if it is free, and says whether it did.
    Try { mutex: Text, into: Text; shared: bool, }
}

record! {
    /// Gives a place any value. With nothing else named, it is the order of two operands.
    Choose {
        into: Text;
        /// The function with no body that returns or stores it.
        from: Maybe<Text>,
        /// The function of which it says whether it fails.
        failure_of: Maybe<Text>,
        /// The parameter that a client passes it as, or in.
        argument: Maybe<Text>,
    }
}

record! {
    Call {
        function: Text;
        /// One for each scalar of its parameters.
        arguments: List,
        into: Maybe<Text>,
    }
}

record! {
    /// Waits for a thread to end, and gives its result.
    Join { thread: Text; into: Maybe<Text>, }
}

record! {
    /// Makes an object of `count` elements. It does not fail.
    Allocate { r#type: Text, count: Text, lifetime: Lifetime, into: Text; zeroed: bool, }
}

record! {
    /// It ends with one of `returns`, `goto`, `fails`, `unsupported` and `exit`.
    #[derive(Default)]
    Case {;
        /// Its guard. The default is `true`.
        when: Maybe<Text>,
        line: Maybe<Text>,
        /// Shared places that it reads with no lock to protect them.
        reads: List,
        /// Its updates. All places and values are worked out before any is stored.
        then: Maybe<At<Stores>>,
        /// Done in order, after the updates.
        effects: Vec<Effect>,
        /// Mutexes that it unlocks, after the effects.
        releases: List,
        /// Sets `result`, and returns.
        returns: Maybe<Text>,
        /// The next step.
        goto: Maybe<Text>,
        /// A run-time error, which stops the run.
        fails: Maybe<BuiltIn>,
        /// What the report says of that error.
        because: Maybe<String>,
        /// Why the C from here on is not modelled.
        unsupported: Maybe<String>,
        /// What to do about that.
        advice: Maybe<String>,
        exit: Maybe<Exit>,
    }
}

#[derive(Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Release(Text),
    Initialise(Text),
    Destroy(Text),
    Sleep(Inline<Sleep>),
    Signal(Text),
    Broadcast(Text),
    /// Frees the heap block that this pointer starts.
    Free(Text),
    /// Ends the stack object that this pointer starts.
    EndScope(Text),
}

record! {
    /// Releases the mutex and waits. The case leads to a step that acquires the mutex again.
    Sleep { cond: Text, mutex: Text; timed: bool, }
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exit {
    /// Returns whatever `result` holds.
    Return,
    EndThread,
    EndProcess,
    /// An assumption rules this run out.
    Discard,
}

record! {
    Assumption {
        text: String;
        /// Where the document states it. A guess has none.
        source: Maybe<Text>,
    }
}

record! {
    Property {
        text: String;
        source: Maybe<Text>,
        /// One for each sentence.
        rules: Vec<At<Rule>>,
    }
}

record! {
    /// One of `always`, `each_change`, `call`, `possible`, `formula`, `returns`, `accepts`, `analog_always`,
    /// `analog_possible`, `built_in`, `unread`, `unsupported` and `informal`.
    #[derive(Default)]
    Rule {;
        /// With `always` or `each_change`: from the first state in which this holds.
        once: Maybe<Text>,
        /// With `always` or `each_change`: in the states in which this holds.
        r#while: Maybe<Text>,
        /// Holds in each state.
        always: Maybe<Text>,
        /// Holds of each state, with `old` reading the one before.
        each_change: Maybe<Text>,
        /// With `each_change`: it skips the changes that only calls of these functions made.
        unless_by: Vec<Text>,
        /// The function that `when` and `ensures` speak of.
        call: Maybe<Text>,
        when: Maybe<Text>,
        ensures: Maybe<Text>,
        /// Some run reaches a state in which this holds.
        possible: Maybe<Text>,
        /// Of LTL or of CTL.
        formula: Maybe<Text>,
        /// Each call of this function eventually returns.
        returns: Maybe<Text>,
        /// What is accepted so is delivered exactly once: by `delivers`, or by a call of the callback in `calls_back`.
        accepts: Vec<Inline<Handover>>,
        delivers: Vec<Inline<Handover>>,
        calls_back: Maybe<Text>,
        in_order: bool,
        /// Functions that clients do not call while delivery is judged, since items would pass them uncounted.
        left_out: Vec<Text>,
        /// A condition that names the plant's variables, and holds at every moment.
        analog_always: Maybe<String>,
        /// One that holds at some moment of some run.
        analog_possible: Maybe<String>,
        built_in: Maybe<BuiltIn>,
        /// Why the sentence was not understood.
        unread: Maybe<String>,
        /// Why the sentence cannot be checked.
        unsupported: Maybe<String>,
        /// Why a run that breaks it may be no fault, and so only makes it unknown.
        doubt: Maybe<String>,
        /// The author marked it as not for checking.
        informal: bool,
    }
}

impl Entry for Struct {}

impl Entry for Global {}

impl Entry for Step {}

impl Entry for Property {}

impl Entry for Function {
    const IS_SPACED: bool = true;
}

/// The words before a local's type that give its kind. With none, it is a variable.
pub fn local_prefix(kind: spec::LocalKind) -> String {
    match kind {
        spec::LocalKind::Temporary => "temporary ".into(),
        spec::LocalKind::Result => "result ".into(),
        spec::LocalKind::Output => "output ".into(),
        spec::LocalKind::Argument(position) => format!("argument {} ", u16::from(position) + 1),
        spec::LocalKind::Parameter | spec::LocalKind::Variable => String::new(),
    }
}

/// A local's type and kind.
pub fn split_local(declared: &str) -> (&str, spec::LocalKind) {
    use spec::LocalKind::{Argument, Output, Result, Temporary, Variable};
    let position = declared.split(' ').nth(1).and_then(|word| word.parse::<u8>().ok()?.checked_sub(1));
    let mut kinds = [Temporary, Result, Output].into_iter().chain(position.map(Argument));
    kinds.find_map(|kind| Some((declared.strip_prefix(&local_prefix(kind))?, kind))).unwrap_or((declared, Variable))
}
