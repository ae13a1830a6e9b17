//! Checks the modules of a project side by side.

use std::{
    num::NonZeroUsize,
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use itertools::Itertools;
use rayon::prelude::*;

use super::{
    Options, complain, out, progress,
    worker::{Done, INTERRUPTED, Job},
};
use crate::{
    cancel,
    config::Module,
    error::{Diagnostic, Error, Result, nearest},
    integrate::roster::Roster,
    report::{self, Report},
    search,
    spec::BuiltIn,
};

/// A module's part of `--timeout` is no less, while so much is left.
const LEAST_TIME: Duration = Duration::from_secs(2);

/// A module, with what is asked of it.
pub struct Assignment {
    pub name: String,
    pub sources: Vec<String>,
    pub job: Job,
}

/// One for each module that `--only` leaves in. The command line adds to a module's lists, and replaces its values.
pub fn assign(modules: Vec<Module>, options: &Options) -> Result<Vec<Assignment>> {
    check_ids(&modules, &options.only)?;
    let assignments =
        modules.into_iter().filter_map(|Module { name, origin, requirements, engines, clients, calls }| {
            let given = options.origin(&[]);
            let options = Options {
                only: ids_of(&name, &options.only)?,
                include_dirs: [origin.include_dirs, given.include_dirs].concat(),
                defines: [origin.defines, given.defines].concat(),
                flags: [origin.flags, given.flags].concat(),
                target: None,
                compile_commands: given.compile_commands.or(origin.compile_commands),
                api: if given.api.is_empty() { origin.api } else { given.api },
                profiles: [origin.profiles, given.profiles].concat(),
                engines: if options.engines.is_empty() { engines } else { options.engines.clone() },
                clients: options.clients.or(clients),
                calls: options.calls.or(calls),
                ..options.clone()
            };
            let files = origin.files.iter().chain(&requirements).map(PathBuf::from).collect();
            Some(Assignment { name, sources: origin.files, job: Job { files, options } })
        });
    let assignments = assignments.collect_vec();
    assignments.iter().map(|it| &it.job.options.engines).unique().try_for_each(|it| Roster::new(it).map(drop))?;
    Ok(assignments)
}

/// A word of `--only` is a module, `module/ID`, or a built-in property of every module. No IDs stands for all.
fn ids_of(module: &str, only: &[String]) -> Option<Vec<String>> {
    let words = only.iter().map(|word| word.trim());
    if only.is_empty() || words.clone().contains(module) {
        return Some(Vec::new());
    }
    let ids =
        words.filter_map(|word| word.strip_prefix(&format!("{module}/")).or(BuiltIn::from_id(word).map(BuiltIn::id)));
    Some(ids.map(String::from).collect_vec()).filter(|ids| !ids.is_empty())
}

fn check_ids(modules: &[Module], only: &[String]) -> Result<()> {
    let stray =
        only.iter().filter(|&word| modules.iter().all(|it| ids_of(&it.name, std::slice::from_ref(word)).is_none()));
    let problems = stray.map(|word| {
        let start = word.split('/').next().unwrap_or(word);
        let name = nearest(start, modules.iter().map(|it| it.name.as_str())).unwrap_or_default();
        Diagnostic::new(format!("--only names `{word}`, which is of no module")).help(format!(
            "name a module such as `{name}`, one of its properties as `{name}/ID`, or a built-in property"
        ))
    });
    Error::unless_empty(problems.collect())
}

/// Also says whether some module's input was bad.
pub fn check(assignments: &[Assignment], options: &Options) -> Result<(Report, bool)> {
    let (cores, deadline) = (rayon::current_num_threads(), options.timeout.map(|it| Instant::now() + it));
    let (at_once, waiting) = (cores.min(assignments.len()).max(1), AtomicUsize::new(assignments.len()));
    let memory = options.memory.unwrap_or_else(search::default_memory) / at_once as u64;
    let folders = assignments.iter().map(|it| out::inner_folder(&options.out, &report::Module::folder(&it.name)));
    let folders: Vec<_> = folders.try_collect()?;
    progress::count_modules(assignments.len());

    let check_one = |(Assignment { name, sources, job }, out): (&Assignment, PathBuf)| {
        let rounds = waiting.fetch_sub(1, Ordering::Relaxed).div_ceil(at_once) as u32;
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.map(|left| (left / rounds).max(LEAST_TIME).min(left));
        let own = Options {
            out,
            timeout,
            memory: Some(memory),
            jobs: NonZeroUsize::new(cores / at_once),
            ..job.options.clone()
        };
        progress::stage(name);
        let Done { report, is_bad_input, said } = match cancel::is_due(deadline) {
            true if cancel::is_requested() => Done::without_report(INTERRUPTED.into()),
            true => Done::without_report("the time ran out before its turn; raise --timeout".into()),
            false => Job { files: job.files.clone(), options: own }.run(),
        };
        complain(&said.lines().map(|line| format!("{name}: {line}")).join("\n"));
        progress::finish_module();
        (report.unwrap_or_else(|why| Report::unchecked(sources.clone(), &why)).named(name), is_bad_input)
    };
    let (reports, bad): (Vec<_>, Vec<bool>) =
        assignments.par_iter().zip(folders).with_max_len(1).map(check_one).unzip();
    Ok((Report::join(reports), bad.contains(&true)))
}
