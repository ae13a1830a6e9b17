//! What the harness calls things. Its own names of file scope start with `bimap_`; its locals keep the
//! spec's names unless they would hide something of the user's.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashSet},
};

use super::{Symbols, types::Types};
use crate::{
    down::{Outline, state::has_primitive, text::identifier},
    spec::{Function, GlobalId, Local, LocalKind, c_name},
};

pub struct Names<'a> {
    pub outline: &'a Outline<'a>,
    pub symbols: Option<&'a Symbols>,
    pub types: Types<'a>,
    /// Of the user's variables and functions.
    taken: HashSet<&'a str>,
    /// The locals that were named, each of which a macro of the user's might replace.
    pub used: RefCell<BTreeSet<String>>,
}

impl<'a> Names<'a> {
    pub fn new(outline: &'a Outline, symbols: Option<&'a Symbols>) -> Self {
        let spec = outline.spec;
        let globals = spec.globals.values().map(|global| &global.name);
        let taken = globals.chain(spec.functions.values().map(|function| &function.name)).map(|name| c_name(name));
        Self { outline, symbols, types: Types::new(&spec.layout), taken: taken.collect(), used: RefCell::default() }
    }

    /// With the fields that the spec gives it.
    pub fn global(&self, id: GlobalId) -> String {
        let (spec, name) = (self.outline.spec, self.variable(id));
        let global = &spec.globals[id];
        let is_recast = !global.of_clients && has_primitive(&spec.layout, &global.ty);
        if is_recast { format!("(*({} *)&{name})", self.types.name(&global.ty)) } else { name }
    }

    pub fn variable(&self, id: GlobalId) -> String {
        let global = &self.outline.spec.globals[id];
        if global.of_clients {
            format!("bimap_clients_{}", identifier(&global.name))
        } else if global.name.contains("::") {
            format!("bimap_static_{}_{}", id.as_u32(), identifier(c_name(&global.name)))
        } else {
            self.outline.global_name(id)
        }
    }

    /// CBMC's own name for a static local. Without its symbols, this takes it to be in the outermost block.
    pub fn static_local(&self, id: GlobalId) -> Option<String> {
        let name = &self.outline.spec.globals[id].name;
        let (function, _) = name.rsplit_once("::")?;
        let known = self.symbols.and_then(|symbols| symbols.static_locals.get(&id).cloned());
        Some(known.unwrap_or_else(|| format!("{}::1::{}", identifier(c_name(function)), identifier(c_name(name)))))
    }

    /// CBMC's own name for a parameter, unless the C is known not to have it.
    pub fn parameter(&self, function: &Function, parameter: &Local) -> Option<String> {
        let owner = self.outline.sources.name_of(&function.name, &function.source);
        let name = format!("{owner}::{}", identifier(c_name(&parameter.name)));
        self.symbols.is_none_or(|symbols| symbols.parameters.contains(&name)).then_some(name)
    }

    pub fn local(&self, function: &Function, local: &Local) -> String {
        let name = identifier(&local.name);
        if Self::is_static(local) {
            return format!("bimap_in_{}_{name}", identifier(&function.name));
        }
        // A `$` at the end sets it apart from the copies that `old` names.
        self.free(if name.starts_with("old_") { name + "$$" } else { name })
    }

    /// The spec works it out, and the call of the C or a rule then reads it.
    pub fn is_static(local: &Local) -> bool {
        matches!(local.kind, LocalKind::Argument(_) | LocalKind::Output)
    }

    pub fn old(&self, part: usize) -> String {
        self.free(format!("old_{}", self.outline.state.parts[part].name))
    }

    pub fn set_flag(local: &Local) -> Option<String> {
        (local.kind != LocalKind::Parameter).then(|| format!("bimap_has_{}", identifier(&local.name)))
    }

    fn free(&self, name: String) -> String {
        let name = if self.taken.contains(name.as_str()) { name + "$" } else { name };
        self.used.borrow_mut().insert(name.clone());
        name
    }
}
