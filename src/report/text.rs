//! Users' text, made safe to show.

use super::TraceLine;

/// It cannot steer a terminal, turn the writing round, start a line of its own, or spoil an XML file.
pub fn plain(line: &str) -> String {
    let is_unsafe = |it: char| {
        it.is_control() || matches!(it, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    line.replace(is_unsafe, " ")
}

/// Nothing in it is a command to a CI runner that reads the log. The `::: ` of a second excerpt names none.
pub fn for_log(text: &str) -> String {
    let lines = text.split_inclusive('\n').map(|line| {
        match line.trim_start().starts_with("::") && !line.trim_start().starts_with("::: ") {
            true => line.replacen("::", ": :", 1),
            false => line.into(),
        }
    });
    lines.collect::<String>().replace("##[", "## [").replace("##vso[", "## vso[")
}

/// One plain line of so many characters at most.
pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most).and(text.char_indices().nth(most.saturating_sub(1))) {
        Some((end, _)) => plain(&text[..end]) + "…",
        None => plain(text),
    }
}

pub fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

/// In brackets, to follow other words.
pub fn aside(remark: Option<impl std::fmt::Display>) -> String {
    remark.map(|remark| format!(" ({remark})")).unwrap_or_default()
}

/// The thread and the place of each line, in columns.
pub fn margins<'t>(trace: impl Iterator<Item = &'t TraceLine> + Clone) -> Vec<String> {
    let widest =
        |text: fn(&TraceLine) -> String| trace.clone().map(|line| text(line).chars().count()).max().unwrap_or(0);
    let (threads, sources) = (widest(|line| line.thread.clone()), widest(|line| line.source.to_string()));
    trace.map(|line| format!("{:threads$}  {:sources$}  ", line.thread, line.source.to_string())).collect()
}

pub fn story(trace: &[TraceLine]) -> Vec<String> {
    margins(trace.iter()).into_iter().zip(trace).map(|(margin, line)| margin + &line.text).collect()
}
