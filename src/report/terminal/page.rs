//! Lines of text, wrapped and coloured as the terminal allows.

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

use crate::report::{
    Outcome, Verdict,
    text::{for_log, plain},
};

/// Text beside a margin gets at least so many columns, or else starts on the next line.
const LEAST_WIDTH: usize = 30;
const INDENT: usize = 6;

#[derive(Clone, Copy, Default)]
pub struct Look {
    pub is_coloured: bool,
    /// With none, as in a pipe, no line is broken.
    pub width: Option<usize>,
}

pub const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

pub fn of_outcome(outcome: Outcome) -> Style {
    let colour = match outcome {
        Outcome::Pass => AnsiColor::Green,
        Outcome::Fail => AnsiColor::Red,
        Outcome::Inconclusive => AnsiColor::Yellow,
    };
    colour.on_default().bold()
}

pub fn of_verdict(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Violated => of_outcome(Outcome::Fail),
        Verdict::Unread | Verdict::Unknown | Verdict::Vacuous => of_outcome(Outcome::Inconclusive),
        Verdict::Bounded => AnsiColor::Cyan.on_default(),
        Verdict::Proved => AnsiColor::Green.on_default(),
        Verdict::Informal => FAINT,
    }
}

pub struct Page {
    pub look: Look,
    text: String,
}

impl Page {
    pub fn new(look: Look) -> Self {
        Self { look, text: String::new() }
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// One blank line, however often it is asked for.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Lines that are safe and laid out already.
    pub fn block(&mut self, lines: &str) {
        self.text += lines;
        self.text.push('\n');
    }

    /// The parts of a margin, and then text, which wraps beside it.
    pub fn line(&mut self, margin: &[(Style, &str)], text: &str) {
        let parts =
            margin.iter().map(|(style, part)| (if self.look.is_coloured { *style } else { Style::new() }, plain(part)));
        let used: usize = parts.clone().map(|(_, part)| display_width(&part)).sum();
        let (mut start, text): (String, _) =
            (parts.map(|(style, part)| format!("{style}{part}{style:#}")).collect(), for_log(&plain(text)));
        let Some(width) = self.look.width.filter(|&width| used + display_width(&text) > width) else {
            return self.block(format!("{start}{text}").trim_end());
        };
        let is_cramped = used > INDENT && used + LEAST_WIDTH > width;
        let indent = " ".repeat(if is_cramped { INDENT } else { used });
        if is_cramped {
            self.block(std::mem::replace(&mut start, indent.clone()).trim_end());
        }
        let lines = textwrap::wrap(&text, width.saturating_sub(indent.len()).max(1));
        self.block(&(start + &lines.join(&format!("\n{indent}"))));
    }

    pub fn indented(&mut self, depth: usize, text: &str) {
        self.line(&[(Style::new(), &" ".repeat(depth))], text);
    }
}
