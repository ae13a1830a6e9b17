//! What a spec's steps take note of, so that rules can speak of what happens during a call.
//!
//! No engine reads these: their effect is in the steps. They are kept so that the C can be read the same way again.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Watch {
    /// The function whose calls it is about. One about locks has none.
    pub function: Option<String>,
    pub happening: Happening,
    /// Functions' names and C expressions, as each [`Happening`] says.
    pub operands: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Happening {
    /// The call waits on a condition variable or a semaphore.
    Blocks,
    /// An outside call fails. The operands are pairs, as for [`Self::Fails`].
    Error,
    AllocationFails,
    /// A call of this function gives NULL, or a `result` of which the second operand holds.
    Fails,
    /// It calls this function, with the other operands among its arguments.
    Calls,
    /// It frees this pointer.
    Frees,
    /// It leaves no block of the library's unfreed. An operand is the shared object.
    FreesAll,
    /// It returns a block that it has allocated.
    ReturnsNew,
    /// It leaves all static and shared state as it was.
    ChangesNothing,
    /// A thread accesses this state without that mutex.
    AccessesWithout,
    WritesWithout,
    /// A thread takes this mutex while it holds that one.
    AcquiresUnder,
    /// A thread calls this function while it holds that mutex.
    CallsUnder,
}

impl Watch {
    /// The functions whose calls the C reader must mark, each with whether its result matters.
    pub fn callees(&self) -> Vec<(&str, bool)> {
        let names = self.operands.iter().map(String::as_str);
        match self.happening {
            Happening::Error | Happening::Fails => names.step_by(2).map(|name| (name, true)).collect(),
            Happening::Calls | Happening::CallsUnder => names.take(1).map(|name| (name, false)).collect(),
            _ => Vec::new(),
        }
    }
}
