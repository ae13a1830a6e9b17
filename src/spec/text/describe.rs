//! How a sentence was read, in one line.

use itertools::Itertools;

use super::Printer;
use crate::spec::{Expr, Handover, Rule, Scope, Spec};

pub fn describe_rule(spec: &Spec, rule: &Rule) -> String {
    let printer = Printer::new(spec, None).math();
    let scoped = |scope: &Scope, how: &str, holds: &Expr| {
        let (once, during) = (clause(&printer, "once", &scope.once), clause(&printer, "while", &scope.during));
        format!("{once}{during}{how}{} {}", scope.exemption(spec), printer.expr(holds))
    };
    match rule {
        Rule::State { scope, holds } => scoped(scope, "always", holds),
        Rule::Change { scope, holds } => scoped(scope, "at each change", holds),
        Rule::Call { function, when, ensures } => {
            let function = &spec.functions[*function];
            let printer = printer.within(function);
            format!("{}{} ensures {}", clause(&printer, "when", when), function.name, printer.expr(ensures))
        }
        Rule::Possible(condition) => format!("some run reaches {}", printer.expr(condition)),
        Rule::Temporal(formula) => formula.text(&|it| printer.expr(it)),
        Rule::Returns(function) => format!("each call of {} eventually returns", spec.functions[*function].name),
        Rule::Delivery(delivery) => {
            let handover = |it: &Handover| {
                let (function, when) = (&spec.functions[it.function], Some(&it.when).filter(|it| !it.is_true()));
                let printer = printer.within(function);
                let when = when.map(|it| format!(" when {}", printer.expr(it))).unwrap_or_default();
                format!("{} of {}{when}", printer.expr(&it.item), function.name)
            };
            let [inlets, outlets] =
                [&delivery.inlets, &delivery.outlets].map(|it| it.iter().map(handover).join(" or "));
            let outlets = delivery.callback.as_ref().map_or(outlets, |name| format!("a call of {name}"));
            let order = if delivery.is_ordered { ", in order" } else { "" };
            format!("each {inlets} comes out once as {outlets}{order}")
        }
        Rule::Analog { condition, is_wish: false } => format!("at every moment {condition}"),
        Rule::Analog { condition, is_wish: true } => format!("at some moment {condition}"),
        Rule::BuiltIn(property) => format!("the built-in property {}", property.id()),
        Rule::Unread(reason) => format!("not understood: {reason}"),
        Rule::Unsupported(reason) => format!("not checked: {reason}"),
        Rule::Informal => "informal, so not checked".into(),
    }
}

fn clause(printer: &Printer, word: &str, condition: &Option<Expr>) -> String {
    condition.as_ref().map_or_else(String::new, |condition| format!("{word} {}, ", printer.expr(condition)))
}
