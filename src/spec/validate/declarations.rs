//! The names and roles of what a spec declares.

use std::collections::HashSet;

use super::{Checker, Site};
use crate::spec::{Buffer, BuiltIn, Function, LocalKind, MASKED, Role, StepId, Type, arithmetic::pointer};

/// Half of the objects that a pointer can name. The rest are for allocations.
const MAX_GLOBALS: usize = 1 << (pointer::TAG_SHIFT - pointer::OBJECT_SHIFT - 1);

impl Checker<'_> {
    pub(super) fn declarations(&mut self) {
        let spec = self.spec;
        self.site = Site::Whole;
        self.require(spec.globals.len() <= MAX_GLOBALS, format_args!("there are over {MAX_GLOBALS} variables"));

        let mut shared = HashSet::new();
        for (index, name) in spec.constants.keys().enumerate() {
            self.site = Site::Constant(index);
            self.new_name(name, &mut shared);
        }
        for (id, global) in &spec.globals {
            self.site = Site::Global(id);
            self.new_name(&global.name, &mut shared);
        }

        let (mut names, main) = (HashSet::new(), spec.main());
        for (id, function) in &spec.functions {
            self.site = Site::Function(id);
            self.new_name(&function.name, &mut names);
            let is_handler = function.priority.is_some();
            let fits_program = main.is_none_or(|main| main == id) || function.role == Role::Internal || is_handler;
            self.require(fits_program, "in a spec with a `main`, every other function must be `internal` or a handler");
            self.require(!is_handler || function.role == Role::Api, "a handler has a `priority`, and no `role`");
            self.require(function.priority < MASKED, format_args!("a `priority` must be below {}", u16::MAX));
            let blocks = is_handler && function.steps.values().any(|step| step.may_block());
            self.require(!blocks, "a handler runs to its end, so no step of it may block");
            let may_succeed = function.succeeds.is_none() || function.role == Role::Initialiser;
            self.require(may_succeed, "only an initialiser has `succeeds`");
            self.locals(function, &shared);
            function.buffers.iter().for_each(|buffer| self.buffer(function, buffer));

            let entry = function.steps.get(StepId::ENTRY);
            self.require(entry.is_some_and(|step| &*step.name == "entry"), "the first step must be named `entry`");
            let mut steps = HashSet::new();
            for (step, code) in &function.steps {
                self.site = Site::Step(id, step);
                self.new_name(&code.name, &mut steps);
            }
        }

        let mut ids: HashSet<_> = BuiltIn::ALL.into_iter().map(BuiltIn::id).collect();
        for (index, requirement) in spec.requirements.iter().enumerate() {
            self.site = Site::Requirement(index);
            self.require(!requirement.id.is_empty(), "a property needs an ID");
            self.require(ids.insert(&requirement.id), "another property has this ID");
            self.require(!requirement.rules.is_empty(), "a property needs at least one rule");
        }
    }

    fn buffer(&mut self, function: &Function, buffer: &Buffer) {
        let type_of = |name| function.local_named(name).map(|local| local.root_ty);
        let Some(Type::Pointer(element)) = type_of(&buffer.memory) else {
            return self.report(format!("the buffer `{}` is not a local pointer", buffer.memory));
        };
        for copy in [&buffer.content, &buffer.before, &buffer.after].into_iter().flatten() {
            let fits = matches!(type_of(copy), Some(Type::Array(own, _)) if own == element);
            self.require(fits, format_args!("`{copy}` is not a local array of `{element}`"));
        }
    }

    fn locals(&mut self, function: &Function, shared: &HashSet<&str>) {
        let (mut names, parameters) = (HashSet::new(), function.parameters().count());
        for (position, local) in function.locals.values().enumerate() {
            let name = &*local.name;
            self.new_name(name, &mut names);
            self.require(!shared.contains(name), format_args!("`{name}` is also a global's or a constant's name"));

            match local.kind {
                LocalKind::Parameter => self.require(position < parameters, "parameters must come before other locals"),
                LocalKind::Result => self.require(name == "result", "the result must be named `result`"),
                _ => true,
            };
        }
    }
}
