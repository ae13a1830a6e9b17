//! The part of the program that depends on the user's C: how its functions are called, and what stands
//! in for each symbol that it leaves undefined.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::CString,
};

use indexmap::IndexSet;
use serde::Serialize;

use super::{outside, protocol::BUFFER_BYTES};
use crate::spec::{Function, FunctionId, Layout, Role, Spec, Type};

/// A larger struct is passed in memory.
const MAX_REGISTER_STRUCT: u64 = 16;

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
        let results = outside::results(spec);
        for symbol in undefined {
            // glibc's headers give some functions, such as `sscanf`, the symbol of a newer version.
            let name = ["__isoc99_", "__isoc23_", "__xpg_"].iter().find_map(|prefix| symbol.strip_prefix(prefix));
            let name = name.unwrap_or(symbol);
            let result = results.get(name).copied().flatten().and_then(|ty| harness.c_type(&spec.layout, ty));
            harness.stub_of.insert(name.into(), harness.stubs.len());
            let (result, is_listed) =
                (result.unwrap_or("u64".into()), results.contains_key(name) || !is_in_c_library(symbol));
            harness.stubs.push(Stub { symbol: symbol.clone(), result, is_listed });
        }
        Ok(harness)
    }

    /// The number of the function's caller, and where each argument goes. That of `main` is 0.
    pub fn caller_of(&self, function: FunctionId) -> Option<(usize, impl Iterator<Item = u64>)> {
        let index = *self.caller_of.get(&function)?;
        Some((index + 1, self.callers[index].parameters.iter().map(|parameter| parameter.offset)))
    }

    pub fn stub_of(&self, name: &str) -> Option<usize> {
        self.stub_of.get(outside::library_name(name)).copied()
    }

    pub fn calls_outside(&self) -> bool {
        self.stubs.iter().any(|stub| stub.is_listed)
    }

    pub fn stub_symbol(&self, stub: usize) -> Option<&str> {
        Some(&self.stubs.get(stub)?.symbol)
    }

    fn caller(&mut self, layout: &Layout, function: &Function) -> Option<Caller> {
        let (mut parameters, mut offset) = (Vec::new(), 0);
        for ty in function.parameters().map(|parameter| &function.locals[parameter].ty) {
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
