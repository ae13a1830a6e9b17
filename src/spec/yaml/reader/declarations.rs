//! Everything that an expression can name: structs, constants, globals, and functions with their locals.

use super::Log;
use crate::spec::{
    Assumption, Buffer, Field, Function, Global, Hint, HintKind, Layout, Local, LocalKind, Origin, Role, Spec, Struct,
    Type, plant,
    text::SpecNames,
    validate::Site,
    yaml::{
        document::{self as doc, Document},
        nodes::{Inline, List, Text},
        source,
    },
};

pub fn read(document: &Document, log: &Log) -> Spec {
    // Fields may point to any struct, so all are named before any is read.
    let mut named = Spec { layout: sizes(document, log), ..Spec::default() };
    let empty = Struct { size: 0, fields: Vec::new() };
    named.layout.structs = document.structs.0.iter().map(|(name, _)| ((**name).into(), empty.clone())).collect();
    let types = Types { names: SpecNames::new(&named), log };

    let mut spec = Spec {
        origin: origin(&document.code),
        serial: document.serial,
        allows_leaks: document.allows_leaks,
        watches: document
            .watches
            .iter()
            .map(|it| crate::spec::Watch {
                function: it.0.r#in.0.as_ref().map(|name| str::to_string(name)),
                happening: it.0.event.into(),
                operands: it.0.of.clone(),
            })
            .collect(),
        plant: document
            .plant
            .as_ref()
            .map(|it| plant::Written { text: it.lines.join("\n"), source: super::line_within(&it.source, &log.whole) }),
        ..named.clone()
    };
    for (index, (name, written)) in document.structs.0.iter().enumerate() {
        log.mark(Site::Struct(index), name.line());
        spec.layout.structs.insert((**name).into(), types.structure(written));
    }
    for (index, (name, value)) in document.constants.0.iter().enumerate() {
        log.mark(Site::Constant(index), name.line());
        spec.constants.insert((**name).into(), *value);
    }
    for (name, written) in &document.state.0 {
        let (ty, source) = (types.of(&written.r#type), log.source(&written.source, name));
        let global = Global {
            name: (**name).into(),
            ty,
            source,
            initial: Vec::new(),
            guarded_by: Vec::new(),
            of_clients: written.of_clients,
        };
        log.mark(Site::Global(spec.globals.push(global)), name.line());
    }
    for (name, written) in &document.functions.0 {
        log.mark(Site::Function(spec.functions.push(types.function(name, written))), name.line());
    }
    let assumptions = document.assumptions.iter().map(|written| Assumption {
        text: written.text.clone(),
        source: written.source.as_ref().map(|line| source::parse(line, &log.whole)),
    });
    let hints = document.hints.iter().map(|it| &it.0).flat_map(|it| {
        let claims = [(HintKind::Lemma, &it.lemma), (HintKind::Invariant, &it.invariant), (HintKind::Split, &it.split)];
        let source = it.source.as_ref().map_or(log.whole.clone(), |line| source::parse(line, &log.whole));
        claims.into_iter().filter_map(move |(kind, claim)| {
            let (function, claim) = (it.r#in.as_ref().map(|it| str::to_string(it)), str::to_string(claim.as_ref()?));
            Some(Hint { kind, function, claim, source: source.clone() })
        })
    });
    Spec { assumptions: assumptions.collect(), hints: hints.collect(), ..spec }
}

fn origin(code: &doc::Code) -> Origin {
    let strings = |list: &List| list.0.iter().map(|text| text.to_string()).collect();
    Origin {
        files: strings(&code.files),
        include_dirs: strings(&code.include_dirs),
        defines: strings(&code.defines),
        flags: strings(&code.flags),
        compile_commands: code.compile_commands.as_ref().map(|path| path.to_string()),
        api: strings(&code.api),
        profiles: strings(&code.profiles),
    }
}

fn sizes(document: &Document, log: &Log) -> Layout {
    let Some(target) = &*document.target else { return Layout::default() };
    log.mark(Site::Whole, target.line);
    let doc::Target { pointer_size, mutex_size, cond_size } = target.0;
    Layout { pointer_size, mutex_size, cond_size, ..Layout::default() }
}

struct Types<'a> {
    names: SpecNames<'a>,
    log: &'a Log,
}

impl Types<'_> {
    fn of(&self, written: &Text) -> Type {
        self.log.ty(written, written.line(), &self.names).unwrap_or(Type::Void)
    }

    fn structure(&self, written: &doc::Struct) -> Struct {
        let fields = written.fields.0.iter().map(|(name, field)| Field {
            name: (**name).into(),
            offset: field.0.offset,
            ty: self.of(&field.0.r#type),
        });
        Struct { size: written.size, fields: fields.collect() }
    }

    fn function(&self, name: &Text, written: &doc::Function) -> Function {
        let local = |name: &str, ty, kind| Local { name: name.into(), ty, kind };
        let parameters = written.params.0.iter().map(|(name, ty)| local(name, self.of(ty), LocalKind::Parameter));
        let result = written.result.iter().map(|ty| local("result", self.of(ty), LocalKind::Result));
        let others = written.locals.0.iter().filter_map(|(name, declared)| {
            let (ty, kind) = doc::split_local(declared);
            Some(local(name, self.log.ty(ty, declared.line(), &self.names)?, kind))
        });
        Function {
            name: (**name).into(),
            source: self.log.source(&written.source, name),
            role: written.role.map_or(Role::Api, Role::from),
            locals: parameters.chain(result).chain(others).collect(),
            priority: written.priority.0,
            requires: None,
            succeeds: None,
            buffers: written.buffers.0.iter().map(buffer).collect(),
            steps: Default::default(),
        }
    }
}

fn buffer((memory, Inline(written)): &(Text, Inline<doc::Buffer>)) -> Buffer {
    let [content, before, after] =
        [&written.content, &written.before, &written.after].map(|name| name.0.as_deref().map(Into::into));
    Buffer { memory: (**memory).into(), content, before, after, is_string: written.string }
}
