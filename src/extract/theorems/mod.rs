//! Theorems: the proved contracts of functions that touch nothing but their arguments, stored to be used in place of
//! their bodies.

mod substitute;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    hash::Hasher,
    path::Path,
};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub(super) use self::substitute::abridged;
use crate::{
    analysis::named::without_old,
    c::Program,
    error::{Diagnostic, Result},
    files,
    spec::{
        BinaryOp, Expr, ExprKind, Function, Name, Operation, Role, Rule, Source, Spec, Step, Type, c_name,
        text::Printer,
    },
    templates::Generated,
};

pub const FOLDER: &str = "theorems/";
const FORMAT: u32 = 1;
const HEADING: &str =
    "# A contract that bimap has proved. It is refused once the code, or anything here, has changed.\n";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Theorem {
    format: u32,
    pub function: String,
    parameters: Vec<String>,
    /// Under this assumption, a call returns with no run-time error.
    requires: String,
    ensures: Vec<String>,
    /// Of the code, and of all the above.
    hash: String,
    #[serde(skip)]
    file: String,
}

/// What the proofs about one module's functions may rest on, and may leave behind.
#[derive(Clone, Debug, Default)]
pub struct Library {
    /// For each entry point, the functions that it calls and that a profile describes, each with that profile.
    pub axioms: BTreeMap<Name, BTreeSet<String>>,
    /// The same, of those that have a theorem which is in force.
    pub theorems: BTreeMap<Name, BTreeSet<String>>,
    /// The code of each API function that could have a theorem, in a form that ignores lines and comments.
    code: BTreeMap<Name, String>,
}

/// Every file in the folder, and in those below it.
pub fn read(folder: &Path) -> Result<Vec<Theorem>> {
    let at = |path: &Path| Source::new(&path.to_string_lossy(), 0);
    let unreadable = |error| Diagnostic::at(&at(folder), format!("cannot read this folder of theorems: {error}"));
    let mut theorems = Vec::new();
    for entry in fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>).map_err(unreadable)? {
        let path = entry.path();
        if entry.file_type().is_ok_and(|it| it.is_dir()) {
            theorems.extend(read(&path)?);
        } else if path.to_string_lossy().ends_with(".theorem.toml") {
            theorems.push(Theorem {
                file: files::relative(&path).display().to_string(),
                ..files::toml(&path, "theorem", FORMAT)?.0
            });
        }
    }
    theorems.sort_by(|a, b| a.file.cmp(&b.file));
    Ok(theorems)
}

impl Theorem {
    fn hash_with(&self, code: &str) -> String {
        let mut hasher = fnv::FnvHasher::default();
        hasher.write(
            [code, &self.function, &self.requires]
                .into_iter()
                .chain(self.parameters.iter().chain(&self.ensures).map(String::as_str))
                .join("\0")
                .as_bytes(),
        );
        format!("{:016x}", hasher.finish())
    }
}

impl Library {
    /// Also gives the theorems that are in force, and a warning for each other one about a function that is called.
    pub(super) fn new<'t>(
        program: &Program,
        has_rule: impl Fn(&str) -> bool,
        stored: &'t [Theorem],
    ) -> (Self, Vec<&'t Theorem>, Vec<Diagnostic>) {
        let entries = program.spec.functions.values().filter(|it| it.role != Role::Internal);
        let callees: BTreeMap<_, _> = entries.clone().map(|it| (it.name.clone(), program.callees(&it.name))).collect();
        let is_called = |it: &&Theorem| {
            callees.iter().any(|(caller, all)| c_name(caller) != it.function && all.contains(&*it.function))
        };
        let (mut in_force, mut warnings) = (Vec::new(), Vec::new());
        for (function, own) in
            stored.iter().filter(is_called).into_group_map_by(|it| &it.function).into_iter().sorted_by_key(|it| it.0)
        {
            let code = code_of(program, function);
            match own.iter().find(|it| code.as_ref().is_some_and(|code| it.hash_with(code) == it.hash)) {
                Some(theorem) => in_force.push(*theorem),
                None => {
                    let cause = format!(
                        "this theorem is stale, and is refused: `{function}` is not the code that it was proved of, or it was edited"
                    );
                    let help = "name the function's C file among the sources; if it has changed, verify it and copy its new theorem";
                    warnings.push(Diagnostic::at(&Source::new(&own[0].file, 0), cause).help(help));
                }
            }
        }
        let among = |describe: &dyn Fn(&Name, &Name) -> Option<String>| {
            callees
                .iter()
                .map(|(caller, all)| (caller.clone(), all.iter().filter_map(|it| describe(caller, it)).collect()))
                .collect()
        };
        let candidates = entries.filter(|it| it.role == Role::Api && has_rule(c_name(&it.name)) && is_pure(it));
        let library = Self {
            axioms: among(&|_, callee| Some(format!("{callee} ({})", program.profile_of(callee)?))),
            theorems: among(&|caller, callee| {
                let theorem = in_force.iter().find(|it| it.function == **callee && caller != callee)?;
                Some(format!("{callee} ({})", theorem.file))
            }),
            code: candidates.filter_map(|it| Some((it.name.clone(), code_of(program, &it.name)?))).collect(),
        };
        (library, in_force, warnings)
    }

    /// One file for each function with some of these rules. They are proved, and so is that every call ends well.
    pub fn state<'r>(&self, spec: &Spec, proved: impl Iterator<Item = &'r Rule>) -> Vec<Generated> {
        let by_function = proved.filter_map(|it| Some((it.function()?, it))).into_group_map();
        let file = |(function, rules): (_, Vec<&Rule>)| {
            let function: &Function = &spec.functions[function];
            let is_visible = |it: &Expr| {
                it.reads().into_iter().all(|it| {
                    it.local().is_some_and(|it| function.locals[it].kind.is_passed() || Some(it) == function.result())
                })
            };
            let text = |it: &Expr| {
                is_visible(it).then(|| Printer::new(spec, Some(function)).math().expr(&unnamed(&without_old(it))))
            };
            let ensures = rules.into_iter().filter_map(|rule| match rule {
                // A condition that is not defined is false, where an implication would be undefined.
                Rule::Call { when: Some(when), .. } if when.any(&may_be_undefined) => None,
                Rule::Call { when, ensures, .. } => text(
                    &when.iter().fold(ensures.clone(), |it, when| Expr::binary(BinaryOp::Implies, when.clone(), it)),
                ),
                _ => None,
            });
            let mut theorem = Theorem {
                format: FORMAT,
                function: c_name(&function.name).into(),
                parameters: function.parameters().map(|it| function.locals[it].name.to_string()).collect(),
                requires: text(function.requires.as_ref().unwrap_or(&Expr::bool(true)))?,
                ensures: ensures.collect(),
                hash: String::new(),
                file: String::new(),
            };
            theorem.hash = theorem.hash_with(self.code.get(&function.name)?);
            Some(Generated {
                name: format!("{FOLDER}{}.theorem.toml", theorem.function),
                text: HEADING.to_string() + &toml::to_string(&theorem).ok()?,
            })
        };
        by_function.into_iter().sorted_by_key(|(function, _)| *function).filter_map(file).collect()
    }
}

/// Another module may not know the constants' names.
fn unnamed(expr: &Expr) -> Expr {
    let kind = expr.as_const().map_or_else(|| expr.kind().map(&mut unnamed), |it| ExprKind::Const(it, None));
    Expr::new(kind, expr.ty().clone())
}

fn may_be_undefined(part: &Expr) -> bool {
    matches!(part.kind(), ExprKind::Binary(op, _, by) if (op.is_shift() || matches!(op, BinaryOp::Div | BinaryOp::Rem)) && by.as_const().is_none_or(|it| it <= 0))
}

/// It takes and gives integers, and touches nothing else.
fn is_pure(function: &Function) -> bool {
    let is_number = |it| matches!(function.locals[it].ty, Type::Int(_) | Type::Bool);
    let is_own = |step: &Step| {
        matches!(step.operation, None | Some(Operation::Call { .. }))
            && !step.cases.iter().any(|it| it.touches_shared() || it.exit.leaves_early())
    };
    function.result().is_some_and(is_number)
        && function.parameters().all(is_number)
        && function.steps.values().all(is_own)
}

/// The steps of the function and of all that it calls, if they are pure.
fn code_of(program: &Program, function: &str) -> Option<String> {
    let spec = program.alone(function).filter(|it| it.functions.values().all(is_pure))?;
    let steps = spec.steps().map(|step| {
        let cases = step
            .cases
            .iter()
            .map(|it| (&it.guard, it.updates.iter().map(|it| (&it.place, &it.value)).collect_vec(), &it.exit));
        format!("{:?} {:?}", step.operation, cases.collect_vec())
    });
    Some(steps.chain(spec.functions.values().flat_map(|it| it.locals.values()).map(|it| it.ty.to_string())).collect())
}
