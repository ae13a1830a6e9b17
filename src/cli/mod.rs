//! The command line. Only this layer prints, writes files or chooses an exit code.

mod check;
mod doctor;
mod explain;
mod export;
mod extract;
mod init;
mod inputs;
mod manual;
mod module;
mod options;
mod out;
mod printing;
mod progress;
mod project;
mod publish;
mod signals;
mod stored;
mod verify;
mod worker;

use std::{env, num::NonZeroUsize, process::ExitCode};

use clap::Parser;

use self::{
    options::{Cli, Command, Options},
    printing::{complain, warn},
};
use crate::error::{Diagnostic, Result};

const BAD_INPUT: u8 = 2;
/// Deeply nested C is read and compiled by recursion. Only the part of a stack that is used takes memory.
pub const STACK_BYTES: usize = 512 << 20;
const MAX_JOBS: usize = 64;

pub fn main() -> ExitCode {
    let outcome = if env::args_os().skip(1).eq([worker::ARGUMENT]) {
        worker::serve()
    } else {
        let Cli { command, options } = Cli::parse();
        signals::watch(signals::PATIENCE, || on_cores(options.jobs, || run(command, &options)))
    };
    progress::clear();
    let code = outcome.unwrap_or_else(|error| {
        complain(&error.to_string());
        BAD_INPUT
    });
    ExitCode::from(signals::exit_code().unwrap_or(code))
}

fn on_cores(jobs: Option<NonZeroUsize>, work: impl FnOnce() -> Result<u8> + Send) -> Result<u8> {
    let jobs = jobs.map_or(0, |jobs| jobs.get().min(MAX_JOBS));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_BYTES).build();
    pool.map_err(|error| Diagnostic::new(format!("cannot start threads: {error}")).help("try a lower --jobs"))?
        .install(work)
}

fn run(command: Command, options: &Options) -> Result<u8> {
    if let Some(folder) = options.templates.as_ref().filter(|folder| !folder.is_dir()) {
        return Err(Diagnostic::new(format!("--templates names `{}`, which is not a folder", folder.display())).into());
    }
    progress::start();
    match command {
        Command::Verify { files } => return verify::run(&files, options),
        Command::Merge { reports } => return verify::merge(&reports, options),
        Command::Check { model, fairness } => return check::run(&model, fairness, options),
        Command::Extract { files } => extract::run(&files, options)?,
        Command::Init { files } => init::run(&files, options)?,
        Command::Up { spec, to } => export::up(&spec, to, options)?,
        Command::Down { spec, to } => export::down(&spec, to, options)?,
        Command::Explain(request) => explain::run(&request, options)?,
        Command::Doctor => doctor::run(options),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::page(),
    }
    Ok(0)
}
