//! `bimap check`

use std::{fs, path::Path};

use clap::ValueEnum;
use itertools::Itertools;

use super::{Options, complain, out::hash, warn};
use crate::{
    cancel,
    csp::{self, Assertion, Model},
    error::{Diagnostic, Result, nearest},
    files,
    report::assertions,
    spec::Source,
};

#[derive(Clone, Copy, ValueEnum)]
pub enum Fairness {
    /// Every run counts
    None,
    /// An event that stays enabled happens
    Weak,
    /// An event that is enabled again and again happens again and again
    Strong,
}

pub fn run(path: &Path, fairness: Fairness, options: &Options) -> Result<u8> {
    let fairness = match fairness {
        Fairness::None => csp::Fairness::None,
        Fairness::Weak => csp::Fairness::Weak,
        Fairness::Strong => csp::Fairness::Strong,
    };
    let plan = csp::Options { resources: options.limits().resources(), fairness };
    let model = options.timed("read", || read(path))?;
    let chosen = choose(&model, &options.only)?;
    warn(&model.warnings);
    let answers = options.timed("explore", || csp::check(&model, &chosen, &plan));
    let errors =
        answers.iter().filter_map(|it| Some(Diagnostic::at(it.error.as_ref()?, it.reason.as_ref()?).to_string()));
    errors.unique().for_each(|error| complain(&format!("error: {error}")));
    let mut report = assertions::report(&model, &chosen, answers);
    let regular = report.sources.iter().filter(|file| Path::new(file).is_file());
    report.modules[0].inputs = regular.filter_map(|file| Some((file.clone(), hash(&fs::read(file).ok()?)))).collect();
    report.interrupted = cancel::is_requested();
    report.judge();
    options.print(|| assertions::render(&report), || serde_json::json!(report));
    Ok(options.exit_code(&report))
}

fn read(path: &Path) -> Result<Model> {
    let problem = |cause: &str, help: &str| Diagnostic::at(&Source::new(&path.to_string_lossy(), 0), cause).help(help);
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("cspm") => Err(problem("this is CSPM, and `check` reads CSP#", "export the model with `--to csp`").into()),
        Some("c" | "h" | "i" | "yaml" | "yml") => Err(problem("`check` reads only CSP#", "use `bimap verify`").into()),
        _ => match csp::read(&files::relative(path))? {
            model if model.assertions.is_empty() => {
                Err(problem("this model has no assertion", "add one, such as `#assert System() deadlockfree;`").into())
            }
            model => Ok(model),
        },
    }
}

/// By its number, from 1, or by its text.
fn choose<'m>(model: &'m Model, only: &[String]) -> Result<Vec<&'m Assertion>> {
    let bare = |text: &str| text.replace(char::is_whitespace, "");
    // The option is cut at every comma, even one between a process's arguments.
    let is_open = |text: &str| text.matches('(').count() > text.matches(')').count();
    let wanted = only.iter().cloned().coalesce(|a, b| if is_open(&a) { Ok(format!("{a},{b}")) } else { Err((a, b)) });
    let mut is_chosen = vec![only.is_empty(); model.assertions.len()];
    for id in wanted {
        let named = (1..)
            .zip(&model.assertions)
            .positions(|(number, it)| id.trim().parse() == Ok(number) || bare(&id) == bare(&it.text));
        if named.map(|position| is_chosen[position] = true).count() == 0 {
            let closest = nearest(&id, model.assertions.iter().map(|it| it.text.as_str())).unwrap_or_default();
            let help = format!("give a number from 1 to {}, or a text such as `{closest}`", model.assertions.len());
            return Err(Diagnostic::new(format!("--only names `{id}`, which is not an assertion")).help(help).into());
        }
    }
    Ok(model
        .assertions
        .iter()
        .zip(is_chosen)
        .filter_map(|(assertion, is_chosen)| is_chosen.then_some(assertion))
        .collect())
}
