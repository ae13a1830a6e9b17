//! Sets a reviewed spec beside what its C would give today.

mod cases;

use std::collections::BTreeSet;

use indexmap::IndexMap;

pub use self::cases::changes;
use crate::spec::{
    Delivery, Expr, Function, FunctionId, Handover, Local, Name, Role, Rule, Scope, Source, Spec, Type,
    text::{Elaborator, Mode, Printer, SpecNames, parse},
};

pub enum Drift {
    /// The C declares something else than the spec, so no run of one is a run of the other.
    Declarations(Vec<Difference>),
    /// The C's own spec, with the reviewed one's assumptions and properties. It may only be written differently.
    Steps(Box<Spec>),
}

#[derive(Clone)]
pub struct Difference {
    pub name: Name,
    pub source: Source,
    pub message: String,
}

/// Gives the unreduced spec of the C, with its clients declared, the assumptions and properties of the reviewed spec.
pub fn transplant(reviewed: &Spec, code: Spec) -> Result<Spec, Vec<Difference>> {
    let differences = differences(reviewed, &code);
    if differences.is_empty() { carry_over(reviewed, code) } else { Err(differences) }
}

/// The same, even if the two declare other types.
pub fn carry_over(reviewed: &Spec, mut code: Spec) -> Result<Spec, Vec<Difference>> {
    (code.serial, code.assumptions, code.plant) =
        (reviewed.serial, reviewed.assumptions.clone(), reviewed.plant.clone());
    code.hints.clone_from(&reviewed.hints);
    let carrier =
        Carrier { reviewed, printer: Printer::new(reviewed, None).math(), code: &code, names: SpecNames::new(&code) };
    let mut functions = code.functions.clone();
    for (id, function) in &reviewed.functions {
        if let Some(twin) = code.function_named(&function.name) {
            let carry = |condition: &Option<Expr>| carrier.optional(Some(id), condition, &function.source);
            let (requires, succeeds) = (carry(&function.requires)?, carry(&function.succeeds)?);
            functions[twin] = Function {
                role: function.role,
                priority: function.priority,
                requires,
                succeeds,
                ..functions[twin].clone()
            };
        }
    }
    let mut requirements = reviewed.requirements.clone();
    for requirement in &mut requirements {
        for rule in &mut requirement.rules {
            *rule = carrier.rule(rule, &requirement.source)?;
        }
    }
    Ok(Spec { functions, requirements, ..code })
}

/// Moves expressions from one spec to the other by their text, since the two number things differently.
struct Carrier<'a> {
    reviewed: &'a Spec,
    printer: Printer<'a>,
    code: &'a Spec,
    names: SpecNames<'a>,
}

type Carried<T> = Result<T, Vec<Difference>>;

impl Carrier<'_> {
    fn rule(&self, rule: &Rule, source: &Source) -> Carried<Rule> {
        let carry = |expr| self.expr(rule.function(), expr, source);
        let scope = |scope: &Scope| -> Carried<_> {
            Ok(Scope {
                once: self.optional(None, &scope.once, source)?,
                during: self.optional(None, &scope.during, source)?,
                exempt: scope.exempt.iter().filter_map(|&function| self.twin(function)).collect(),
            })
        };
        Ok(match rule {
            Rule::State { scope: it, holds } => Rule::State { scope: scope(it)?, holds: carry(holds)? },
            Rule::Change { scope: it, holds } => Rule::Change { scope: scope(it)?, holds: carry(holds)? },
            Rule::Possible(condition) => Rule::Possible(carry(condition)?),
            Rule::Call { function, when, ensures } => match self.twin(*function) {
                Some(twin) => Rule::Call {
                    function: twin,
                    when: self.optional(Some(*function), when, source)?,
                    ensures: carry(ensures)?,
                },
                None => Rule::Informal,
            },
            Rule::Temporal(formula) => Rule::Temporal(formula.try_map(&mut |it| carry(it))?),
            Rule::Returns(function) => self.twin(*function).map_or(Rule::Informal, Rule::Returns),
            Rule::Delivery(delivery) if delivery.handovers().any(|it| self.twin(it.function).is_none()) => {
                Rule::Informal
            }
            Rule::Delivery(delivery) => {
                let [inlets, outlets] = [&delivery.inlets, &delivery.outlets]
                    .map(|all| all.iter().map(|it| self.handover(it, source)).collect::<Carried<_>>());
                let left_out = delivery.left_out.iter().filter_map(|&it| self.twin(it)).collect();
                Rule::Delivery(Delivery { inlets: inlets?, outlets: outlets?, left_out, ..delivery.clone() })
            }
            other => other.clone(),
        })
    }

    fn handover(&self, Handover { function, when, item }: &Handover, source: &Source) -> Carried<Handover> {
        let [when, item] = [when, item].map(|it| self.expr(Some(*function), it, source));
        Ok(Handover { function: self.twin(*function).unwrap_or(*function), when: when?, item: item? })
    }

    fn twin(&self, function: FunctionId) -> Option<FunctionId> {
        self.code.function_named(&self.reviewed.functions[function].name)
    }

    fn optional(&self, function: Option<FunctionId>, expr: &Option<Expr>, source: &Source) -> Carried<Option<Expr>> {
        expr.as_ref().map(|expr| self.expr(function, expr, source)).transpose()
    }

    fn expr(&self, function: Option<FunctionId>, expr: &Expr, source: &Source) -> Carried<Expr> {
        let (text, within) = match function.zip(function.and_then(|it| self.twin(it))) {
            Some((function, twin)) => {
                let twin = &self.code.functions[twin];
                let renamed = with_parameters_of(&self.reviewed.functions[function], twin);
                (self.printer.within(&renamed).expr(expr), Some(self.names.within(twin)))
            }
            None => (self.printer.expr(expr), None),
        };
        let elaborator = Elaborator::new(within.as_ref().unwrap_or(&self.names), Mode::Math);
        let meaning = |it| if *expr.ty() == Type::Bool { elaborator.condition(&it) } else { elaborator.value(&it) };
        parse(&text).and_then(meaning).map_err(|_| {
            vec![Difference {
                name: text.as_str().into(),
                source: source.clone(),
                message: format!("`{text}` has no meaning in the C as it is now"),
            }]
        })
    }
}

/// The C may have renamed a parameter, so texts take the C's name for it.
fn with_parameters_of(reviewed: &Function, twin: &Function) -> Function {
    let mut renamed = reviewed.clone();
    for (local, passed) in renamed.locals.values_mut().filter(|it| it.kind.is_passed()).zip(passed(twin)) {
        local.name = passed.name.clone();
    }
    renamed
}

fn passed(function: &Function) -> impl Iterator<Item = &Local> {
    function.locals.values().filter(|local| local.kind.is_passed())
}

fn differences(reviewed: &Spec, code: &Spec) -> Vec<Difference> {
    let mut differences = Vec::new();
    let (said, found) = (declarations(reviewed), declarations(code));
    for (name, (source, declared, matters)) in &said {
        let message = match found.get(name) {
            None if *matters => format!("the spec has `{name}`, which the C does not"),
            Some((_, actual, _)) if actual != declared && *matters => {
                format!("`{name}` is {actual} in the C, but {declared} in the spec")
            }
            _ => continue,
        };
        let source = found.get(name).map_or(source, |(source, ..)| source).clone();
        differences.push(Difference { name: name.clone(), source, message });
    }
    let added = found.iter().filter(|(name, (.., matters))| *matters && !said.contains_key(*name));
    differences.extend(added.map(|(name, (source, ..))| Difference {
        name: name.clone(),
        source: source.clone(),
        message: format!("the C has `{name}`, which the spec does not"),
    }));
    differences
}

/// Each function and variable with its line and its type in words, and whether the other side must have it too.
fn declarations(spec: &Spec) -> IndexMap<Name, (Source, String, bool)> {
    let cells = |ty| match spec.layout.fields(ty) {
        [] => ty.to_string(),
        fields => format!(
            "{ty} {{{}}}",
            fields.iter().map(|it| format!("{}: {}", it.name, it.ty)).collect::<Vec<_>>().join(", ")
        ),
    };
    let updates = spec.steps().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
    let written: BTreeSet<_> = updates.filter_map(|update| update.place.global()).collect();
    let globals = spec.globals.iter().map(|(id, it)| {
        (it.name.clone(), (it.source.clone(), format!("a `{}`", cells(&it.ty)), written.contains(&id)))
    });
    let functions = spec.functions.values().map(|function| {
        let parameters: Vec<_> = passed(function).map(|it| it.ty.to_string()).collect();
        let result = function.result().map_or("void".into(), |it| function.locals[it].ty.to_string());
        (
            function.name.clone(),
            (
                function.source.clone(),
                format!("`({}) -> {result}`", parameters.join(", ")),
                function.role != Role::Internal,
            ),
        )
    });
    globals.chain(functions).collect()
}
