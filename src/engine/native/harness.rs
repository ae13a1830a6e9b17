//! The part of the program that depends on the user's C: how its functions are called, and what stands
//! in for each symbol that it leaves undefined.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::CString,
    num::NonZeroU8,
};

use indexmap::IndexSet;
use serde::Serialize;

use super::{
    outside,
    protocol::{BUFFER_BYTES, Does},
};
use crate::c::{Entry, Meaning};
use crate::down::client::passed;
use crate::engine::library;
use crate::spec::{Function, FunctionId, Layout, MADE_UP, Role, Spec, Type, c_name};

/// A larger struct is passed in memory.
const MAX_REGISTER_STRUCT: u64 = 16;

const CALLBACK_PREFIX: &str = "bimap_callback_";

/// The view of `templates/native/harness.c`.
#[derive(Debug, Default, Serialize)]
pub struct Harness {
    struct_sizes: BTreeSet<u64>,
    callers: IndexSet<Caller>,
    stubs: Vec<Stub>,
    #[serde(skip)]
    caller_of: BTreeMap<FunctionId, usize>,
    /// By C name.
    #[serde(skip)]
    stub_of: HashMap<String, usize>,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
struct Caller {
    parameters: Vec<Parameter>,
    result: String,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
struct Parameter {
    ty: String,
    /// In the buffer of arguments.
    offset: u64,
}

#[derive(Debug, Serialize)]
struct Stub {
    symbol: String,
    result: String,
    /// Each call of it must be a step of the spec. Only a library function, such as `printf`, may have none.
    is_listed: bool,
    stand_in: Option<StandIn>,
    /// The runtime's function that does it if it is given one of the program's own pipes.
    on_pipe: Option<&'static str>,
}

/// For a function that has a meaning of its own, which the runtime knows only roughly or not at all.
#[derive(Debug, Serialize)]
struct StandIn {
    /// A [`Does`].
    does: u8,
    /// The positions of some arguments, from 1. They are 0 for those that it lacks.
    object: u8,
    other: u8,
    value: u8,
    timeout: u8,
    /// A queue's manner, or whether it returns a thread's handle.
    manner: u8,
    success: i32,
    /// Of a clock, the largest fraction.
    failure: i64,
    busy: i64,
}

impl StandIn {
    fn new(entry: &Entry) -> Self {
        let does = match entry.does {
            Meaning::Wait | Meaning::TimedWait => Does::Wait,
            Meaning::CreateMutex | Meaning::CreateSemaphore => Does::Create,
            Meaning::ReadClock => Does::ReadClock,
            Meaning::Put => Does::Put,
            Meaning::Get => Does::Get,
            Meaning::InitialiseQueue | Meaning::Purge => Does::Purge,
            Meaning::Count => Does::Count,
            Meaning::Room => Does::Room,
            Meaning::StartThread => Does::StartThread,
            Meaning::StartScheduler => Does::StartScheduler,
            Meaning::JoinThread => Does::JoinThread,
            Meaning::EndThread => Does::EndThread,
            Meaning::CurrentThread => Does::CurrentThread,
            Meaning::GiveNotice => Does::GiveNotice,
            Meaning::TakeNotice => Does::TakeNotice,
            Meaning::Malloc => Does::Malloc,
            Meaning::Calloc => Does::Calloc,
            Meaning::Free | Meaning::Delete => Does::Free,
            Meaning::AssertionFailed => Does::Assert,
            Meaning::EndProcess => Does::Exit,
            other if other.is_primitive() => Does::Synchronise,
            _ => Does::Unknown,
        };
        let number = |position: Option<NonZeroU8>, otherwise| position.map_or(otherwise, NonZeroU8::get);
        let failure = entry.most.map_or(entry.failure.unwrap_or(-1).into(), |most| most as i64);
        Self {
            does: does as u8,
            object: number(entry.object.or(entry.result.filter(|_| does == Does::ReadClock)), 1),
            other: number(entry.mutex.or(entry.item).or(entry.start), 2),
            value: number(entry.value.or(entry.argument), 0),
            timeout: number(entry.timeout, 0),
            manner: entry.manner as u8 + u8::from(entry.returns_handle),
            success: entry.success,
            failure,
            busy: entry.busy.map_or(failure, i64::from),
        }
    }
}

impl Harness {
    pub fn new(spec: &Spec, undefined: &BTreeSet<String>) -> Result<Self, String> {
        let is_plain = |symbol: &&String| symbol.chars().all(|it| it.is_alphanumeric() || "_$.".contains(it));
        if let Some(symbol) = undefined.iter().find(|symbol| !is_plain(symbol)) {
            return Err(format!("the C uses the symbol {symbol:?}, which is not a C name"));
        }
        let mut harness = Self::default();
        for (id, function) in spec.functions.iter().filter(|(_, function)| is_called_by_clients(function)) {
            if let Some(caller) = harness.caller(&spec.layout, function) {
                harness.caller_of.insert(id, harness.callers.insert_full(caller).0);
            }
        }
        let (results, profiles) = (outside::results(spec), library::profiles(spec)?);
        let has_pipes = spec.globals.values().any(|it| it.name.strip_prefix(MADE_UP) == Some("pipes"));
        for symbol in undefined {
            // glibc's headers give some functions, such as `sscanf`, the symbol of a newer version.
            let name = ["__isoc99_", "__isoc23_", "__xpg_"].iter().find_map(|prefix| symbol.strip_prefix(prefix));
            let name = name.unwrap_or(symbol);
            let (result, entry) = (results.get(name).copied(), profiles.function(name));
            let is_library = entry.is_some() || name.starts_with("__") || is_in_c_library(symbol);
            let reads_clock = entry.is_some_and(|entry| entry.does == Meaning::ReadClock);
            let stand_in = match entry {
                Some(entry)
                    if library::is_plain(entry)
                        || entry.does == Meaning::Nothing && entry.success == 0 && entry.result.is_none() =>
                {
                    None
                }
                Some(entry) => Some(StandIn::new(entry)),
                None => (is_library && result.is_none()).then(|| StandIn::new(&Entry::default())),
            };
            let (is_listed, result) =
                (result.is_some() && !reads_clock || !is_library, harness.result_type(&spec.layout, result.flatten()));
            harness.add_stub(
                name,
                Stub {
                    symbol: symbol.clone(),
                    result,
                    is_listed,
                    stand_in,
                    on_pipe: entry.filter(|_| has_pipes).and_then(|it| on_pipe(it.does)),
                },
            );
        }
        let pointers = spec.functions.values().filter(|it| is_called_by_clients(it)).flat_map(|function| {
            passed(function).into_iter().flat_map(|local| {
                let local = &function.locals[local];
                let own = local.ty.is_pointer().then(|| c_name(&local.name));
                let fields = spec.layout.fields(local.ty.element().unwrap_or(&local.ty));
                own.into_iter().chain(fields.iter().filter(|it| it.ty.is_pointer()).map(|it| &*it.name))
            })
        });
        for name in pointers.filter(|name| !undefined.contains(*name)).collect::<BTreeSet<_>>() {
            if let Some(result) = results.get(name).filter(|_| is_plain(&&name.to_string())) {
                let result = harness.result_type(&spec.layout, *result);
                harness.add_stub(
                    name,
                    Stub { symbol: callback_symbol(name), result, is_listed: true, stand_in: None, on_pipe: None },
                );
            }
        }
        Ok(harness)
    }

    fn result_type(&mut self, layout: &Layout, ty: Option<&Type>) -> String {
        ty.and_then(|ty| self.c_type(layout, ty)).unwrap_or("u64".into())
    }

    fn add_stub(&mut self, name: &str, stub: Stub) {
        self.stub_of.insert(name.into(), self.stubs.len());
        self.stubs.push(stub);
    }

    /// The number of the function's caller, and where each argument goes. That of `main` is 0.
    pub fn caller_of(&self, function: FunctionId) -> Option<(usize, impl Iterator<Item = u64>)> {
        let index = *self.caller_of.get(&function)?;
        Some((index + 1, self.callers[index].parameters.iter().map(|parameter| parameter.offset)))
    }

    pub fn stub_of(&self, name: &str) -> Option<usize> {
        self.stub_of.get(outside::library_name(name)).copied()
    }

    /// The symbols to define, if the harness would hold nothing but stubs that return 0 and need not be compiled.
    pub fn only_idle_stubs(&self) -> Option<impl Iterator<Item = &str>> {
        let is_idle = |Stub { symbol, result, is_listed, stand_in, on_pipe }: &Stub| {
            !is_listed
                && stand_in.is_none()
                && on_pipe.is_none()
                && result == "u64"
                && symbol != "time"
                && symbol.is_ascii()
        };
        (self.callers.is_empty() && self.stubs.iter().all(is_idle)).then(|| self.stubs.iter().map(|it| &*it.symbol))
    }

    pub fn calls_outside(&self) -> bool {
        self.stubs.iter().any(|stub| stub.is_listed)
    }

    pub fn stub_symbol(&self, stub: usize) -> Option<&str> {
        Some(self.stubs.get(stub)?.symbol.trim_start_matches(CALLBACK_PREFIX))
    }

    fn caller(&mut self, layout: &Layout, function: &Function) -> Option<Caller> {
        let (mut parameters, mut offset) = (Vec::new(), 0);
        for ty in passed(function).into_iter().map(|parameter| &function.locals[parameter].ty) {
            parameters.push(Parameter { ty: self.c_type(layout, ty)?, offset });
            offset += layout.size_of(ty).next_multiple_of(16);
        }
        let result =
            function.result().map_or(Some("void".into()), |it| self.c_type(layout, &function.locals[it].ty))?;
        (offset <= BUFFER_BYTES).then_some(Caller { parameters, result })
    }

    /// A type that is passed as this one is. In the System V ABI a struct goes by its size alone, unless
    /// it is small and has floating-point members, which the spec does not tell from other opaque ones.
    fn c_type(&mut self, layout: &Layout, ty: &Type) -> Option<String> {
        let size = layout.size_of(ty);
        let has_opaque = || holds(layout, ty, |part| matches!(part, Type::Opaque(_)));
        match ty {
            Type::Bool => Some("_Bool".into()),
            Type::Pointer(_) => Some("u64".into()),
            Type::Int(int) => {
                let names = [(1, "char"), (2, "short"), (4, "int"), (8, "long"), (16, "__int128")];
                let (_, name) = names.iter().find(|(bytes, _)| *bytes == size)?;
                Some(format!("{} {name}", if int.signed { "signed" } else { "unsigned" }))
            }
            Type::Struct(_) if size <= BUFFER_BYTES && (size > MAX_REGISTER_STRUCT || !has_opaque()) => {
                self.struct_sizes.insert(size);
                Some(format!("Struct{size}"))
            }
            _ => None,
        }
    }
}

fn on_pipe(does: Meaning) -> Option<&'static str> {
    match does {
        Meaning::Pipe => Some("open"),
        Meaning::Close => Some("close"),
        Meaning::Send => Some("write"),
        Meaning::Receive => Some("read"),
        _ => None,
    }
}

/// The stub that clients pass for the function pointer of this name.
pub fn callback_symbol(name: &str) -> String {
    format!("{CALLBACK_PREFIX}{}", c_name(name))
}

/// Whether the byte at this offset is in a struct that a call could copy to the stack.
pub fn is_in_large_struct(layout: &Layout, ty: &Type, offset: u64) -> bool {
    if let Type::Array(element, _) = ty {
        return is_in_large_struct(layout, element, offset % layout.size_of(element).max(1));
    }
    let Some(field) = layout.fields(ty).iter().rfind(|field| field.offset <= offset) else { return false };
    (layout.size_of(ty) > MAX_REGISTER_STRUCT && !holds(layout, ty, Type::is_sync))
        || is_in_large_struct(layout, &field.ty, offset - field.offset)
}

fn is_in_c_library(symbol: &str) -> bool {
    // SAFETY: `dlsym` only reads the name, which outlives the call.
    CString::new(symbol).is_ok_and(|name| !unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.is_null())
}

fn is_called_by_clients(function: &Function) -> bool {
    !matches!(function.role, Role::Internal | Role::Main)
}

fn holds(layout: &Layout, ty: &Type, test: fn(&Type) -> bool) -> bool {
    match ty {
        Type::Array(element, _) => holds(layout, element, test),
        _ => test(ty) || layout.fields(ty).iter().any(|field| holds(layout, &field.ty, test)),
    }
}
