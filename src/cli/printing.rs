//! Results go to standard output, and all else to standard error.

use std::{
    env,
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use clap::ColorChoice;

use super::{Options, options::Format, progress};
use crate::{
    error::Diagnostic,
    report::{
        Report,
        terminal::Look,
        text::{for_log, plain},
    },
};

impl Options {
    pub fn print(&self, text: impl FnOnce() -> String, json: impl FnOnce() -> serde_json::Value) {
        let printed = match self.format {
            Format::Text => for_log(&text()),
            // A CI runner would take these for the start of a command. They can only be in a string.
            Format::Json => format!("{:#}\n", json()).replace("##", "#\\u0023"),
        };
        print(printed.as_bytes());
    }

    pub fn look(&self) -> Look {
        let is_coloured = match self.color {
            // The library would colour a dumb terminal wherever `CI` is set.
            ColorChoice::Auto if io::stdout().is_terminal() && progress::is_dumb_terminal() => false,
            ColorChoice::Auto => anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never,
            choice => choice == ColorChoice::Always,
        };
        let said = env::var("COLUMNS").ok().and_then(|it| it.parse().ok()).filter(|&it| it > 0);
        let width = said.or_else(|| terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into()));
        Look { is_coloured, width: width.filter(|_| io::stdout().is_terminal()) }
    }

    pub fn exit_code(&self, report: &Report) -> u8 {
        if self.report_only { 0 } else { report.verdict.exit_code() }
    }

    pub fn note_time(&self, stage: &str, time: Duration) {
        if self.timings {
            complain(&format!("time: {stage} {:.3} s", time.as_secs_f64()));
        }
    }

    pub fn timed<T>(&self, stage: &str, work: impl FnOnce() -> T) -> T {
        progress::stage(stage);
        let (start, outcome) = (Instant::now(), work());
        self.note_time(stage, start.elapsed());
        outcome
    }
}

pub fn print(bytes: &[u8]) {
    progress::clear();
    // A reader that has gone away, as `head` does, changes neither the files nor the exit code.
    let _ = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
}

pub fn complain(message: &str) {
    let lines: String = message.lines().map(|line| plain(line) + "\n").collect();
    let _ = progress::suspend(|| io::stderr().write_all(for_log(&lines).as_bytes()));
}

pub fn warn(warnings: &[Diagnostic]) {
    warnings.iter().for_each(|warning| complain(&format!("warning: {warning}")));
}
