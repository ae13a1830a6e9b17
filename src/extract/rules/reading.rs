//! A rule on one line, so that its author can see how a sentence was read.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{formula, names::Symbols};
use crate::spec::{
    Expr, Function, FunctionId, Happening, Local, LocalKind, Role, Rule, Scope, Source, c_name, text::describe_rule,
};

/// In characters. The spec has the rest.
const MAX_LENGTH: usize = 400;

pub fn rule(symbols: &Symbols, rule: &Rule) -> String {
    let clause = |word, function, it: &Option<Expr>| {
        it.as_ref().map(|it| format!("{word} {}: ", expr(symbols, function, it))).unwrap_or_default()
    };
    let scoped = |scope: &Scope, kind, holds| {
        let (once, during) = (clause("once", None, &scope.once), clause("while", None, &scope.during));
        let exempt = scope.exemption(symbols.spec);
        format!("{once}{during}{kind}{exempt} {}", expr(symbols, None, holds))
    };
    match rule {
        Rule::State { scope, holds } => scoped(scope, "always", holds),
        Rule::Change { scope, holds } => scoped(scope, "at each change", holds),
        Rule::Call { function, when, ensures } => {
            let (name, function) = (&symbols.spec.functions[*function].name, Some(*function));
            format!("{}{name} ensures {}", clause("when", function, when), expr(symbols, function, ensures))
        }
        Rule::Possible(condition) => format!("possibly {}", expr(symbols, None, condition)),
        Rule::Temporal(_) | Rule::Returns(_) | Rule::Delivery(_) | Rule::Analog { .. } => {
            describe_rule(symbols.spec, rule)
        }
        Rule::BuiltIn(property) => format!("the built-in property {}", property.id()),
        Rule::Unread(reason) => format!("unread: {reason}"),
        Rule::Unsupported(reason) => format!("unsupported: {reason}"),
        Rule::Informal => "informal".into(),
    }
}

pub fn expr(symbols: &Symbols, function: Option<FunctionId>, expr: &Expr) -> String {
    let text = match function {
        Some(function) => of_a_call(symbols, &symbols.spec.functions[function], expr),
        None => symbols.printer.expr(expr),
    };
    match text.char_indices().nth(MAX_LENGTH) {
        Some((end, _)) => format!("{} ...", text[..end].trim_end()),
        None => text,
    }
}

/// The shared object has one name, and what is watched with operands as `frees(p)` or `calls(f, x)`.
fn of_a_call(symbols: &Symbols, function: &Function, expr: &Expr) -> String {
    let printer = symbols.printer.within(function);
    let own = symbols.spec.watches.iter().filter(|it| it.function.as_deref() == Some(c_name(&function.name)));
    let deeds = own.filter_map(|watch| {
        let verb = match watch.happening {
            Happening::Calls => "calls",
            Happening::Fails if watch.operands.len() > 1 => "returns",
            Happening::Frees => "frees",
            Happening::FreesAll => "frees_everything",
            Happening::ReturnsNew => "returns_new_object",
            Happening::Completes => "completes",
            _ => return None,
        };
        let operands = watch.protocols().next().map_or(watch.operands.join(", "), |it| it.name.into());
        Some((&symbols.notes.get(watch)?.as_ref().ok()?.expr, format!("{verb}({operands})")))
    });
    let deeds = deeds.flat_map(|(noted, words)| {
        let written = printer.expr(noted);
        [(format!("({written})"), words.clone()), (written, words)]
    });
    let is_shared = |name: &str| symbols.spec.globals.values().any(|it| it.of_clients && *it.name == *name);
    let arguments = function.locals.values().filter(|it| it.kind.is_passed() && it.name.contains('$'));
    let arguments = arguments.filter(|it| is_shared(c_name(&it.name)));
    let arguments = arguments.map(|it| (it.name.to_string(), c_name(&it.name).to_string()));
    let replacements = deeds.sorted_by_key(|(old, _)| Reverse(old.len())).chain(arguments);
    replacements.fold(printer.expr(expr), |text, (old, new)| text.replace(&old, &new))
}

/// A condition on an outside function's result, which is that value.
pub fn of_result(symbols: &Symbols, result: &Expr, condition: &Expr) -> String {
    let mut outside = Function {
        name: "".into(),
        source: Source::new("", 0),
        role: Role::Internal,
        locals: Default::default(),
        priority: None,
        requires: None,
        succeeds: None,
        buffers: Vec::new(),
        steps: Default::default(),
    };
    let local = outside.locals.push(Local { name: "result".into(), ty: result.ty().clone(), kind: LocalKind::Result });
    symbols.printer.within(&outside).expr(&formula::replaced(condition, result, &outside.local_place(local).read()))
}
