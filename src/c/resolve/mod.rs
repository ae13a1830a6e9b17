//! Turns clang's dumps into one [`Tree`]: it resolves names and types, and links the files.
//!
//! This file has the declarations of variables and functions.

mod extensions;
mod length;
mod loops;
mod packed;
mod spelling;
mod statement;
mod term;
mod types;

use std::{collections::HashMap, fs, sync::Arc};

use super::{
    clang::{self, Dump},
    ctype::{CType, RecordId},
    json::{Location, Node},
    profile::Profiles,
    tree::{File, FileId, Routine, RoutineId, Span, Storage, Term, Tree, Variable, VariableId},
};
use crate::{
    error::{Diagnostic, Error, Result},
    spec::{Name, Origin, Source},
};

pub fn resolve(origin: &Origin, dumps: &[Arc<Dump>], profiles: Profiles) -> Result<Tree> {
    let (mut tree, mut external, mut problems) = (Tree { profiles, ..Tree::default() }, Linkage::default(), Vec::new());
    for (unit, dump) in dumps.iter().enumerate() {
        let declarations = dump.declarations()?;
        let mut resolver = Resolver {
            origin,
            dump,
            unit,
            tree: &mut tree,
            external: &mut external,
            problems: &mut problems,
            internal: Linkage::default(),
            files: HashMap::new(),
            texts: HashMap::new(),
            declared: HashMap::new(),
            matrices: HashMap::new(),
            attributes: extensions::operands(origin, &dump.file, &declarations)?,
            types: types::Scopes::new(&declarations, packed::measure(origin, &dump.file, &declarations)?),
            flow: statement::Flow::default(),
        };
        resolver.tree.layout.pointer_size = resolver.types.extent("pointer").map_or(8, |pointer| pointer.size);
        resolver.tree.is_big_endian = resolver.types.target_has("big_endian");
        declarations.iter().for_each(|declaration| resolver.declaration(declaration));
    }
    tree.routines.values_mut().for_each(|routine| tree.profiles.apply(routine));
    Error::unless_empty(problems).map(|()| tree)
}

/// Resolves one file that was given, with its headers.
struct Resolver<'a> {
    origin: &'a Origin,
    dump: &'a Dump,
    unit: usize,
    tree: &'a mut Tree,
    external: &'a mut Linkage,
    problems: &'a mut Vec<Diagnostic>,
    internal: Linkage,
    files: HashMap<Arc<str>, FileId>,
    /// Of the files that tokens have been looked up in.
    texts: HashMap<Arc<str>, Vec<u8>>,
    /// By clang's id.
    declared: HashMap<&'a str, Declared>,
    /// See [`extensions::operands`].
    attributes: HashMap<&'a str, String>,
    /// For each variable-length array of several dimensions, the variables that hold their lengths.
    matrices: HashMap<VariableId, Vec<VariableId>>,
    types: types::Scopes,
    flow: statement::Flow<'a>,
}

/// The names that several declarations may share.
#[derive(Default)]
struct Linkage {
    variables: HashMap<Name, VariableId>,
    routines: HashMap<Name, RoutineId>,
    /// The file whose definition of each variable counts, and whether that is weak.
    definers: HashMap<VariableId, (usize, bool)>,
}

#[derive(Clone)]
pub enum Declared {
    /// With the type that this declaration gives it.
    Variable(VariableId, CType),
    Routine(RoutineId, CType),
    Enumerator(i128),
    Member(RecordId, usize),
    /// A tag or a typedef.
    Type(CType),
}

impl<'a> Resolver<'a> {
    /// Any declaration but that of an automatic variable.
    fn declaration(&mut self, node: &'a Node<'a>) {
        match node.kind {
            "RecordDecl" => self.record(node),
            "EnumDecl" => self.enumeration(node),
            "TypedefDecl" => self.typedef(node),
            "VarDecl" => self.static_variable(node),
            "FunctionDecl" if node.is_used || node.is_referenced || self.user_source(&node.loc).is_some() => {
                self.function(node)
            }
            _ => {}
        }
    }

    /// Of a variable or an enumerator.
    fn declare(&mut self, node: &'a Node<'a>, declared: Declared) {
        self.types.innermost().values.insert(node.name.as_ref().into(), declared.clone());
        self.declared.insert(node.id, declared);
    }

    /// The token that starts at a location, as it is spelled.
    fn token(&mut self, location: &Location) -> Option<String> {
        let length = location.spelling_loc.as_deref().unwrap_or(location).tok_len;
        String::from_utf8(self.text_from(location)?.get(..length as usize)?.into()).ok()
    }

    /// The rest of the file in which it is spelled.
    fn text_from(&mut self, location: &Location) -> Option<&[u8]> {
        let location = location.spelling_loc.as_deref().unwrap_or(location);
        let file = location.file.as_ref()?;
        self.texts
            .entry(file.clone())
            .or_insert_with(|| fs::read(&**file).unwrap_or_default())
            .get(location.offset as usize..)
    }

    fn static_variable(&mut self, node: &'a Node<'a>) {
        let (ty, source) = (self.ctype(&node.ty), self.source(&node.loc));
        let is_static = node.storage_class == "static";
        let owner = self.flow.routine.filter(|_| is_static).map(|routine| &self.tree.routines[routine].name);
        let name: Name = owner.map_or(node.name.as_ref().into(), |owner| format!("{owner}::{}", node.name).into());
        let is_local = owner.is_some();
        let linkage = match is_static || self.internal.variables.contains_key(&name) {
            true => &mut self.internal,
            false => &mut *self.external,
        };
        let id = linkage.variables.get(&name).copied().filter(|_| !is_local).unwrap_or_else(|| {
            self.tree.variables.push(Variable::new(Some(name.clone()), ty.clone(), source.clone(), Storage::Outside))
        });
        linkage.variables.insert(name.clone(), id);
        self.declare(node, Declared::Variable(id, ty.clone()));

        let defines = node.storage_class != "extern" || !node.init.is_empty();
        if !node.tls.is_empty() {
            let initialiser = self.outside_function(|this| this.initialiser(node));
            let variable = &mut self.tree.variables[id];
            if defines && !matches!(variable.storage, Storage::ThreadLocal(Some(_))) {
                (variable.storage, variable.ty) = (Storage::ThreadLocal(initialiser), ty);
            }
        } else if defines && self.user_source(&node.loc).is_some() && !node.has("AliasAttr") {
            let initialiser = self.outside_function(|this| this.initialiser(node));
            let (variable, is_weak) = (&mut self.tree.variables[id], node.has("WeakAttr"));
            let elsewhere = self.external.definers.get(&id).filter(|(unit, _)| *unit != self.unit);
            match elsewhere {
                Some(_) if is_weak => return,
                Some((_, true)) => variable.storage = Storage::Outside,
                _ => {}
            }
            self.external.definers.insert(id, (self.unit, is_weak));
            match (&variable.storage, &initialiser) {
                (Storage::Static(Some(_)), Some(_)) if variable.source != source => {
                    self.problems.push(defined_twice(&name, &source, &variable.source));
                }
                (Storage::Static(Some(_)), _) => {}
                _ => (variable.storage, variable.ty, variable.source) = (Storage::Static(initialiser), ty, source),
            }
            self.note_section(node, id);
        }
    }

    fn initialiser(&mut self, variable: &'a Node<'a>) -> Option<Term> {
        variable.parts().next().filter(|_| !variable.init.is_empty()).map(|node| self.term(node))
    }

    fn function(&mut self, node: &'a Node<'a>) {
        let (id, ty) = (self.routine(node), self.ctype(&node.ty));
        self.declared.insert(node.id, Declared::Routine(id, ty.clone()));
        let in_user_file = self.user_source(&node.loc).is_some() && !node.is_implicit;
        let header =
            self.user_source(&node.loc).map(|it| it.file).filter(|file| in_user_file && **file != *self.dump.file);
        // Under its other name, such a function must not pass for one that has no body.
        let is_renamed = node.has("AsmLabelAttr") && in_user_file;
        if is_renamed && node.has("CompoundStmt") {
            self.built_in(&node.mangled_name);
        }
        let routine = &mut self.tree.routines[id];
        routine.headers.extend(header.filter(|header| !routine.headers.contains(header)));
        routine.in_user_file |= in_user_file;
        routine.is_system |= node.has("BuiltinAttr") || !(in_user_file || node.is_implicit);
        routine.is_system |= is_renamed || node.has("AliasAttr") || node.has("IFuncAttr");
        routine.is_weak |= node.has("WeakAttr");
        routine.is_pure |= node.has("PureAttr") || node.has("ConstAttr");
        routine.never_returns |= node.has("C11NoReturnAttr") || node.ty.qual_type.ends_with("((noreturn))");
        routine.is_constructor |= node.has("ConstructorAttr");
        routine.is_handler |=
            node.inner.iter().any(|it| it.kind.ends_with("InterruptAttr") || it.kind == "AVRSignalAttr");
        routine.is_destructor |= node.has("DestructorAttr");
        let Some(code) = node.child("CompoundStmt") else { return };

        let (mut body, source) = (self.body(id, node, code), self.source(&node.loc));
        body.is_replaceable = node.inline || node.has("WeakAttr");
        body.is_header_inline = node.inline && (*source.file != *self.dump.file || node.has("GNUInlineAttr"));
        let result = ty.result().cloned().unwrap_or(CType::UNKNOWN);
        let routine = &mut self.tree.routines[id];
        match &routine.body {
            Some(_) if body.is_replaceable || routine.source == source => {}
            Some(earlier) if !earlier.is_replaceable => {
                self.problems.push(defined_twice(&routine.name, &source, &routine.source));
            }
            _ => (routine.body, routine.source, routine.result) = (Some(body), source, result),
        }
    }

    /// The function that a declaration, or a reference to one, names.
    fn routine(&mut self, node: &Node) -> RoutineId {
        let key: &str = if node.has("OverloadableAttr") { &node.mangled_name } else { &node.name };
        let is_static = node.storage_class == "static" || self.internal.routines.contains_key(key);
        let linkage = if is_static { &self.internal } else { &*self.external };
        if let Some(&known) = linkage.routines.get(key) {
            return known;
        }
        let result = self.ctype(&node.ty).result().cloned().unwrap_or(CType::UNKNOWN);
        let routine = Routine { is_static, ..Routine::new(node.name.as_ref().into(), self.source(&node.loc), result) };
        let linkage = if is_static { &mut self.internal } else { &mut *self.external };
        *linkage.routines.entry(key.into()).or_insert(self.tree.routines.push(routine))
    }

    fn file(&mut self, location: &Location) -> Option<FileId> {
        let path = location.file.as_ref()?;
        if let Some(&known) = self.files.get(path) {
            return Some(known);
        }
        let is_users = self.dump.user_files.contains(clang::plain(path));
        let text = is_users.then(|| super::utf16::as_clang_reads(path).unwrap_or_default());
        let file = self.tree.files.push(File { name: clang::as_given(self.origin, path).into(), text });
        self.files.insert(path.clone(), file);
        Some(file)
    }

    /// The line, unless it is in a system header.
    fn user_source(&mut self, location: &Location) -> Option<Source> {
        let file = self.file(location.site())?;
        let File { name, text } = &self.tree.files[file];
        text.as_ref().map(|_| Source { file: name.clone(), line: location.site().line })
    }

    fn source(&mut self, location: &Location) -> Source {
        self.user_source(location).unwrap_or_else(|| Source::new(&self.dump.file, 0))
    }

    /// The text of a node: within a macro's argument if it all lies there, or else with its macros whole.
    fn span(&mut self, node: &Node) -> Option<Span> {
        fn in_argument(token: &Location) -> Option<&Location> {
            let (spelled, site) = (token.spelling_loc.as_deref()?, token.site());
            (site.is_macro_arg_expansion && spelled.file == site.file && spelled.offset > site.offset)
                .then_some(spelled)
        }
        let (begin, end) = (&node.range.begin, &node.range.end);
        let spelled = in_argument(begin).zip(in_argument(end));
        let spelled =
            spelled.filter(|(first, last)| begin.site().offset == end.site().offset && first.offset <= last.offset);
        let (first, last) = spelled.unwrap_or((begin.site(), end.site()));
        let ends_in_macro = spelled.is_none() && end.expansion_loc.is_some();
        let file = self.file(first).filter(|_| first.file == last.file)?;
        Some(Span { file, start: first.offset, end: last.offset + last.tok_len, ends_in_macro })
    }
}

impl Variable {
    fn new(name: Option<Name>, ty: CType, source: Source, storage: Storage) -> Self {
        Self { name, ty, source, storage, is_initialised: false, is_bypassed: false, length: None }
    }
}

fn defined_twice(name: &str, here: &Source, there: &Source) -> Diagnostic {
    Diagnostic::at(here, format!("`{name}` is already defined at {there}"))
        .help("give only files that link together, or verify each by itself")
}
