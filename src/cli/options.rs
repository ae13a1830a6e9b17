//! The commands and options, as clap reads them.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};
use serde::{Deserialize, Serialize};

use super::{check, export, progress};
use crate::{
    config::{MAX_CALLS, MAX_CLIENTS},
    files,
    integrate::{self, roster::Roster},
    limits::Limits,
    report::combine::MAX_SHARDS,
    spec::Origin,
};

const EXAMPLES: &str = "\
Examples:
  bimap verify src/api.c           Check the built-in properties
  bimap init src/api.c             Draft a requirements document
  bimap verify src/api.c req.md    Check the requirements too
  bimap explain R6                 Show one counterexample or proof
  bimap verify                     Check each module of bimap.toml

Exit codes:
  0 pass, 1 fail, 2 bad input, 3 inconclusive, 128 + N stopped by signal N";

const VERIFY_EXAMPLES: &str = "\
Examples:
  bimap verify src/api.c req.md -I include
  bimap verify src/api.c spec.yaml --require proved
  bimap verify --baseline baseline.toml
  bimap verify --shard 2/4 --out shard-2";

#[derive(Parser)]
#[command(version, about, after_help = EXAMPLES, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Subcommand)]
pub enum Command {
    /// Check C against its requirements, or against a reviewed spec, and write the reports
    #[command(after_help = VERIFY_EXAMPLES)]
    Verify {
        /// C files, then requirements documents (.md) or one spec (.yaml); or a project [default: bimap.toml]
        files: Vec<PathBuf>,
    },
    /// Make one report from those of the shards
    #[command(after_help = "Example:\n  bimap merge shard-*/report.json")]
    Merge {
        /// The report.json of each shard
        #[arg(required = true)]
        reports: Vec<PathBuf>,
    },
    /// Write the spec, the models and the annotated C, and say how each sentence was read
    #[command(after_help = "Example:\n  bimap extract src/api.c req.md")]
    Extract {
        /// C files, then requirements documents (.md)
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Draft a requirements document from the code, for you to review
    #[command(after_help = "Example:\n  bimap init src/api.c")]
    Init {
        /// C files
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Write one model of a spec
    #[command(after_help = "Example:\n  bimap up bimap-out/spec.yaml --to promela")]
    Up {
        /// As `extract` writes it
        spec: PathBuf,
        #[arg(long, value_enum)]
        to: export::Model,
    },
    /// Write one annotated form of a spec's C
    #[command(after_help = "Example:\n  bimap down bimap-out/spec.yaml --to acsl")]
    Down {
        /// As `extract` writes it
        spec: PathBuf,
        #[arg(long, value_enum)]
        to: export::Annotation,
    },
    /// Check the assertions of a CSP# model
    #[command(after_help = "Example:\n  bimap check model.csp --fairness weak")]
    Check {
        /// A .csp file
        model: PathBuf,
        /// The runs that a formula must hold on
        #[arg(long, value_enum, ignore_case = true, default_value = "none")]
        fairness: check::Fairness,
    },
    /// Show the proof or the counterexample of one property of the last run, or what stood in the way of a proof
    #[command(
        after_help = "Examples:\n  bimap explain R6\n  bimap explain queue/data-race --full\n  bimap explain R6 --to dot\n  bimap explain R6 --step 1 --with 'total <= 100 * i'"
    )]
    Explain(Explain),
    /// Say which outside tools were found, and how to get the others
    Doctor,
    /// Print a shell's script for completing bimap's commands
    #[command(after_help = "Example:\n  source <(bimap completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(after_help = "Example:\n  bimap man | man -l -")]
    Man,
}

#[derive(Args)]
pub struct Explain {
    /// A requirement's ID, or a built-in property's
    pub id: String,
    /// Show the whole trace or slice, and the data-flow graph's labels
    #[arg(long)]
    pub full: bool,
    /// Draw the proof tree and its data-flow graph, or the counterexample's heap
    #[arg(long, value_parser = ["dot"], conflicts_with = "step")]
    pub to: Option<String>,
    /// Take this one of the steps that apply to an open proof, and add it to hints.md
    #[arg(long, value_name = "N")]
    pub step: Option<NonZeroUsize>,
    /// The formula that the step needs
    #[arg(long, value_name = "FORMULA", requires = "step", allow_hyphen_values = true)]
    pub with: Option<String>,
}

#[derive(Args, Clone, Serialize, Deserialize)]
#[command(next_help_heading = "Shared options")]
pub struct Options {
    /// The folder to write in; nothing else is ever written
    #[arg(long, global = true, value_name = "DIR", default_value = "bimap-out")]
    pub out: PathBuf,
    /// What to print on standard output
    #[arg(long, global = true, value_enum, default_value = "text")]
    pub format: Format,
    /// A folder to look for headers in
    #[arg(short = 'I', global = true, value_name = "DIR")]
    pub include_dirs: Vec<String>,
    /// A macro to define
    #[arg(short = 'D', global = true, value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Another option for clang
    #[arg(long = "cflag", global = true, value_name = "FLAG", allow_hyphen_values = true)]
    pub flags: Vec<String>,
    /// Take each file's options from this compile_commands.json
    #[arg(long, global = true, value_name = "FILE")]
    pub compile_commands: Option<String>,
    /// The machine that the C is for, as clang names it
    #[arg(long, global = true, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// The functions that clients call: those that a header declares, or these
    #[arg(long, global = true, value_name = "HEADER|NAME,...", value_delimiter = ',')]
    pub api: Vec<String>,
    /// Give more outside functions a meaning
    #[arg(long = "profile", global = true, value_name = "NAME|FILE", value_delimiter = ',')]
    pub profiles: Vec<String>,
    /// builtin, or some of prove, explore, native, cbmc, frama-c, pat, fdr and spin [default: auto]
    #[arg(long, global = true, value_name = "NAME,...", value_delimiter = ',')]
    pub engines: Vec<String>,
    /// Check and report just these properties
    #[arg(long, global = true, value_name = "ID,...", value_delimiter = ',')]
    pub only: Vec<String>,
    /// The most clients in a search; proofs hold for any number
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=i64::from(MAX_CLIENTS)))]
    pub clients: Option<u8>,
    /// The most calls that each client makes in a search
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_CALLS)))]
    pub calls: Option<u32>,
    /// How many cores to use [default: all]
    #[arg(long, global = true, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Search for up to this long, then report what is known
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Stop searching at this much memory, such as 512M or 4G [default: three quarters of the machine's]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size)]
    pub memory: Option<u64>,
    /// Do not pass on a property that is only bounded
    #[arg(long, global = true, value_enum, value_name = "VERDICT")]
    pub require: Option<Require>,
    /// Excuse the findings that this file lists, and fail if one of its proofs is lost
    #[arg(long, global = true, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Use the theorems in this folder in place of their functions' bodies
    #[arg(long, global = true, value_name = "DIR")]
    pub theorems: Option<PathBuf>,
    /// Check only the Ith of N parts of the project, for `merge`
    #[arg(long, global = true, value_name = "I/N", value_parser = shard)]
    pub shard: Option<(usize, usize)>,
    /// Exit with 0 whatever the verdict
    #[arg(long, global = true)]
    pub report_only: bool,
    /// When to colour the report
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    #[serde(skip)]
    pub color: ColorChoice,
    /// Keep each shared access a step of its own
    #[arg(long, global = true)]
    pub no_reduce: bool,
    /// A folder of templates that replace the built-in ones of the same name
    #[arg(long, global = true, value_name = "DIR")]
    pub templates: Option<PathBuf>,
    /// Print the time that each stage took, on standard error
    #[arg(long, global = true)]
    pub timings: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum, Serialize, Deserialize)]
pub enum Require {
    Proved,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 1e9);
    seconds.map(Duration::from_secs_f64).ok_or("expected a positive number of seconds")
}

fn size(text: &str) -> Result<u64, &'static str> {
    const LEAST: ByteSize = ByteSize::mb(1);
    let size = text.trim().parse::<ByteSize>().ok().filter(|size| *size >= LEAST);
    size.map(|size| size.as_u64()).ok_or("expected a size of 1M or more, with its unit, such as 512M or 4G")
}

fn shard(text: &str) -> Result<(usize, usize), String> {
    let numbers =
        text.split_once('/').and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
    let numbers = numbers.filter(|&(index, count)| (1..=count).contains(&index) && count <= MAX_SHARDS);
    numbers.ok_or(format!("expected I/N, such as 2/4, with I from 1 to N and N up to {MAX_SHARDS}"))
}

impl Options {
    /// The C as the command line describes it.
    pub fn origin(&self, files: &[String]) -> Origin {
        let near = |path: &String| match Path::new(path).is_absolute() {
            true => files::near(Path::new(path)).to_string_lossy().into(),
            false => path.clone(),
        };
        Origin {
            files: files.to_vec(),
            include_dirs: self.include_dirs.iter().map(near).collect(),
            defines: self.defines.clone(),
            flags: self.target.iter().map(|triple| format!("--target={triple}")).chain(self.flags.clone()).collect(),
            compile_commands: self.compile_commands.as_ref().map(near),
            api: self.api.iter().map(near).collect(),
            profiles: self.profiles.iter().map(near).collect(),
        }
    }

    pub fn limits(&self) -> Limits {
        Limits {
            started: None,
            is_unreduced: self.no_reduce,
            clients: self.clients.map(usize::from),
            calls: self.calls.map(|calls| calls as usize),
            deadline: self.timeout.map(|timeout| Instant::now() + timeout),
            memory: self.memory,
            listener: progress::listener(),
            exhaustive: self.timeout.is_some() || self.require.is_some(),
            seeks_all: self.baseline.is_some(),
            is_glance: false,
            jobs: rayon::current_num_threads(),
        }
    }

    pub fn plan(&self, roster: Roster) -> integrate::Options {
        integrate::Options {
            roster,
            only: self.only.iter().map(|id| id.trim().into()).collect(),
            requires_proof: self.require.is_some(),
            limits: self.limits(),
            templates: self.templates.clone(),
            out: self.out.clone(),
        }
    }
}
