//! The command line. Only this layer prints, writes files or chooses an exit code.

mod check;
mod doctor;
mod explain;
mod export;
mod extract;
mod init;
mod inputs;
mod out;
mod progress;
mod verify;

use std::{
    io::{self, Write},
    num::NonZeroUsize,
    path::PathBuf,
    process::ExitCode,
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::{
    engine::Limits,
    error::{Diagnostic, Result},
    integrate::{self, roster::Roster},
    report::terminal::plain,
    spec::Origin,
};

const BAD_INPUT: u8 = 2;
/// Deeply nested C is read and compiled by recursion. Only the part of a stack that is used takes memory.
const STACK_BYTES: usize = 512 << 20;

#[derive(Parser)]
#[command(version, about, after_help = "Example:\n  bimap verify src/api.c req.md")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Check C against its requirements, or against a reviewed spec, and write the reports
    Verify {
        /// C files, then requirements documents (.md) or one spec (.yaml)
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Write the spec, the models and the annotated C, and say how each sentence was read
    Extract {
        /// C files, then requirements documents (.md)
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Draft a requirements document from the code, for you to review
    Init {
        /// C files
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Write one model of a spec
    Up {
        spec: PathBuf,
        #[arg(long, value_enum)]
        to: export::Model,
    },
    /// Write one annotated form of a spec's C
    Down {
        spec: PathBuf,
        #[arg(long, value_enum)]
        to: export::Annotation,
    },
    /// Check the assertions of a CSP# model
    Check {
        model: PathBuf,
        /// The runs that a formula must hold on
        #[arg(long, value_enum, ignore_case = true, default_value = "none")]
        fairness: check::Fairness,
    },
    /// Show the proof or the counterexample of one property of the last run, or what stood in the way of a proof
    Explain {
        /// A requirement's ID, or a built-in property's
        id: String,
        /// Show the whole trace or slice
        #[arg(long)]
        full: bool,
    },
    /// Say which outside tools were found, and how to get the others
    Doctor,
}

#[derive(Args)]
#[command(next_help_heading = "Shared options")]
struct Options {
    /// The folder to write in; nothing else is ever written
    #[arg(long, global = true, value_name = "DIR", default_value = "bimap-out")]
    out: PathBuf,
    /// What to print on standard output
    #[arg(long, global = true, value_enum, default_value = "text")]
    format: Format,
    /// A folder to look for headers in
    #[arg(short = 'I', global = true, value_name = "DIR")]
    include_dirs: Vec<String>,
    /// A macro to define
    #[arg(short = 'D', global = true, value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Another option for clang
    #[arg(long = "cflag", global = true, value_name = "FLAG", allow_hyphen_values = true)]
    flags: Vec<String>,
    /// Take each file's options from this compile_commands.json
    #[arg(long, global = true, value_name = "FILE")]
    compile_commands: Option<String>,
    /// The machine that the C is for, as clang names it
    #[arg(long, global = true, value_name = "TRIPLE")]
    target: Option<String>,
    /// The functions that clients call: those that a header declares, or these
    #[arg(long, global = true, value_name = "HEADER|NAME,...", value_delimiter = ',')]
    api: Vec<String>,
    /// Give more outside functions a meaning
    #[arg(long = "profile", global = true, value_name = "NAME|FILE", value_delimiter = ',')]
    profiles: Vec<String>,
    /// auto, builtin, or some of prove, explore, native, cbmc, frama-c, pat, fdr and spin
    #[arg(long, global = true, value_name = "NAME,...", value_delimiter = ',', default_value = "auto")]
    engines: Vec<String>,
    /// Check and report just these properties
    #[arg(long, global = true, value_name = "ID,...", value_delimiter = ',')]
    only: Vec<String>,
    /// The most clients in a search; proofs hold for any number
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    clients: Option<u8>,
    /// The most calls that each client makes in a search
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    calls: Option<u32>,
    /// How many cores to use [default: all]
    #[arg(long, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Search for up to this long, then report what is known
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Stop searching at this much memory, such as 512M or 4G [default: three quarters of the machine's]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size)]
    memory: Option<u64>,
    /// Do not pass on a property that is only bounded
    #[arg(long, global = true, value_enum, value_name = "VERDICT")]
    require: Option<Require>,
    /// Keep each shared access a step of its own
    #[arg(long, global = true)]
    no_reduce: bool,
    /// A folder of templates that replace the built-in ones of the same name
    #[arg(long, global = true, value_name = "DIR")]
    templates: Option<PathBuf>,
    /// Print the time that each stage took, on standard error
    #[arg(long, global = true)]
    timings: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Require {
    Proved,
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 1e9);
    seconds.map(Duration::from_secs_f64).ok_or("expected a positive number of seconds")
}

fn size(text: &str) -> std::result::Result<u64, &'static str> {
    const LEAST: ByteSize = ByteSize::mb(1);
    let size = text.trim().parse::<ByteSize>().ok().filter(|size| *size >= LEAST);
    size.map(|size| size.as_u64()).ok_or("expected a size of 1M or more, with its unit, such as 512M or 4G")
}

impl Options {
    /// The C as the command line describes it.
    fn origin(&self, files: &[String]) -> Origin {
        Origin {
            files: files.to_vec(),
            include_dirs: self.include_dirs.clone(),
            defines: self.defines.clone(),
            flags: self.target.iter().map(|triple| format!("--target={triple}")).chain(self.flags.clone()).collect(),
            compile_commands: self.compile_commands.clone(),
            api: self.api.clone(),
            profiles: self.profiles.clone(),
        }
    }

    fn limits(&self) -> Limits {
        Limits {
            is_unreduced: self.no_reduce,
            clients: self.clients.map(usize::from),
            calls: self.calls.map(|calls| calls as usize),
            deadline: self.timeout.map(|timeout| Instant::now() + timeout),
            memory: self.memory,
            listener: progress::listener(),
            exhaustive: self.timeout.is_some() || self.require.is_some(),
            is_glance: false,
            jobs: rayon::current_num_threads(),
        }
    }

    fn plan(&self, roster: Roster) -> integrate::Options {
        integrate::Options {
            roster,
            only: self.only.iter().map(|id| id.trim().into()).collect(),
            requires_proof: self.require.is_some(),
            limits: self.limits(),
            templates: self.templates.clone(),
            out: self.out.clone(),
        }
    }

    fn print(&self, text: impl FnOnce() -> String, json: impl FnOnce() -> serde_json::Value) {
        let printed = if self.format == Format::Text { text() } else { format!("{:#}\n", json()) };
        progress::clear();
        // A reader that has gone away, as `head` does, changes neither the files nor the exit code.
        let _ = io::stdout().write_all(printed.as_bytes());
    }

    fn note_time(&self, stage: &str, time: Duration) {
        if self.timings {
            complain(&format!("time: {stage} {:.3} s", time.as_secs_f64()));
        }
    }

    fn timed<T>(&self, stage: &str, work: impl FnOnce() -> T) -> T {
        let (start, outcome) = (Instant::now(), work());
        self.note_time(stage, start.elapsed());
        outcome
    }
}

fn complain(message: &str) {
    progress::clear();
    let _ = io::stderr().write_all(message.lines().map(|line| plain(line) + "\n").collect::<String>().as_bytes());
}

fn warn(warnings: &[Diagnostic]) {
    warnings.iter().for_each(|warning| complain(&format!("warning: {warning}")));
}

pub fn main() -> ExitCode {
    let Cli { command, options } = Cli::parse();
    let jobs = options.jobs.map_or(0, |jobs| jobs.get().min(64));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_BYTES).build();
    let outcome = match pool {
        Ok(pool) => pool.install(|| run(command, &options)),
        Err(error) => Err(Diagnostic::new(format!("cannot start threads: {error}")).help("try a lower --jobs").into()),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        complain(&error.to_string());
        BAD_INPUT
    }))
}

fn run(command: Command, options: &Options) -> Result<u8> {
    if let Some(folder) = options.templates.as_ref().filter(|folder| !folder.is_dir()) {
        return Err(Diagnostic::new(format!("--templates names `{}`, which is not a folder", folder.display())).into());
    }
    match command {
        Command::Verify { files } => return verify::run(&files, options),
        Command::Check { model, fairness } => return check::run(&model, fairness, options),
        Command::Extract { files } => extract::run(&files, options)?,
        Command::Init { files } => init::run(&files, options)?,
        Command::Up { spec, to } => export::up(&spec, to, options)?,
        Command::Down { spec, to } => export::down(&spec, to, options)?,
        Command::Explain { id, full } => explain::run(&id, full, options)?,
        Command::Doctor => doctor::run(options),
    }
    Ok(0)
}
