//! What a spec's steps take note of, so that rules can speak of what happens during a call.
//!
//! No engine reads these: their effect is in the steps. They are kept so that the C can be read the same way again.

use super::{BinaryOp, Expr, ExprKind, LocalKind, Rule, Spec, fold, protocol::Protocol};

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
    /// A call is made that this protocol does not offer: during a call of the function or, with none, at any time.
    Strays,
    /// It returns where this protocol offers that.
    Completes,
    /// How often it calls this function.
    CountsCalls,
    /// How many bytes it allocates.
    CountsBytes,
    /// The most that its running cost comes to, by these protocols.
    CountsCost,
}

/// What a call counts, in an output whose name says so.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tally {
    Calls,
    Bytes,
    Cost,
}

impl Tally {
    pub const ALL: [Self; 3] = [Self::Calls, Self::Bytes, Self::Cost];

    /// How the output's name starts.
    pub fn name(self) -> &'static str {
        match self {
            Self::Calls => "calls_of_",
            Self::Bytes => "bytes_allocated",
            Self::Cost => "highest_cost",
        }
    }

    /// The count that the rule puts a limit on, if that is all that it does.
    pub fn limited_by<'r>(spec: &Spec, rule: &'r Rule) -> Option<(Self, &'r Expr)> {
        let Rule::Call { function, ensures, .. } = rule else { return None };
        let ExprKind::Binary(BinaryOp::Le | BinaryOp::Lt, count, _) = ensures.kind() else { return None };
        let read = if let ExprKind::Cast(read) = count.kind() { read } else { fold::unwidened(count) };
        let local = &spec.functions[*function].locals[read.as_read()?.local()?];
        let is_it = |it: &Self| local.kind == LocalKind::Output && local.name.starts_with(it.name());
        Some((Self::ALL.into_iter().find(is_it)?, count))
    }
}

impl Watch {
    /// The functions whose calls the C reader must mark, each with whether its result matters.
    pub fn callees(&self) -> Vec<(&str, bool)> {
        let names = self.operands.iter().map(String::as_str);
        match self.happening {
            Happening::Error | Happening::Fails => names.step_by(2).map(|name| (name, true)).collect(),
            Happening::Calls | Happening::CallsUnder | Happening::CountsCalls => {
                names.take(1).map(|name| (name, false)).collect()
            }
            _ => self.protocols().flat_map(|it| it.callees()).collect(),
        }
    }

    pub fn protocols(&self) -> impl Iterator<Item = Protocol<'_>> {
        let has_some = matches!(self.happening, Happening::Strays | Happening::Completes | Happening::CountsCost);
        self.operands.iter().filter(move |_| has_some).filter_map(|it| Protocol::parse(it).ok())
    }
}
