//! Reads CBMC's plain results, which end like this:
//!
//! ```text
//! cbmc.c function bimap_check_invest
//! [bimap_check_invest.assertion.1] line 212 rule: 1 R1: SUCCESS
//!
//! ../api.c function invest
//! [invest.unwind.0] line 30 unwinding assertion loop 0: FAILURE
//!
//! ** 1 of 2 failed (2 iterations)
//! VERIFICATION FAILED
//! ```

use itertools::Itertools;

use crate::process::Finished;

#[derive(Debug, PartialEq)]
pub struct Property {
    /// As `--property` takes it.
    pub id: String,
    pub kind: Kind,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Holds,
    Fails,
    Undecided,
}

#[derive(Debug, PartialEq)]
pub enum Kind {
    /// One of the harness's: the words before its number, the number, and the words after it.
    Labelled(String, usize, String),
    /// A loop or a recursion of this function was not followed to its end.
    Unwinding(String),
    /// A run-time error in the sources, in CBMC's words.
    Error(String),
    /// A call of a function with no body, or a check inside CBMC's own model of the C library.
    Irrelevant,
    Other(String),
}

impl Property {
    /// The number of a harness's assertion of this kind.
    pub fn number(&self, wanted: &str) -> Option<usize> {
        match &self.kind {
            Kind::Labelled(kind, number, _) if kind == wanted => Some(*number),
            _ => None,
        }
    }
}

pub fn properties(finished: &Finished) -> Result<Vec<Property>, String> {
    let text = String::from_utf8_lossy(&finished.stdout);
    let mut in_library = false;
    let results = text.lines().skip_while(|line| *line != "** Results:").filter_map(|line| {
        if !line.starts_with('[') {
            in_library = line.starts_with('<');
        }
        line.starts_with('[').then(|| property(line, in_library))
    });
    let properties: Option<Vec<_>> = results.collect();
    let is_whole = |properties: &Vec<Property>| {
        let failed = properties.iter().filter(|property| property.status == Status::Fails).count();
        let (code, verdict) = if failed == 0 { (0, "VERIFICATION SUCCESSFUL") } else { (10, "VERIFICATION FAILED") };
        let tally = format!("** {failed} of {} failed", properties.len());
        finished.code == Some(code)
            && text.lines().next_back() == Some(verdict)
            && (properties.is_empty() || text.lines().any(|line| line.starts_with(&tally)))
    };
    properties.filter(is_whole).ok_or_else(|| complaint(finished))
}

fn property(line: &str, in_library: bool) -> Option<Property> {
    let (id, rest) = line.strip_prefix('[')?.split_once("] ")?;
    let (description, status) = rest.rsplit_once(": ")?;
    let description =
        description.strip_prefix("line ").and_then(|it| it.split_once(' ')).map_or(description, |it| it.1);
    let status = match status {
        "SUCCESS" => Status::Holds,
        "FAILURE" => Status::Fails,
        "UNKNOWN" => Status::Undecided,
        _ => return None,
    };
    let mut pieces = id.split('.');
    let (function, class) = (pieces.next()?, pieces.next().unwrap_or_default());
    // What is asserted of a loop is in the function that has it.
    let is_ours = function.starts_with("bimap_") || description.starts_with("loop: ");
    let kind = match class {
        "assertion" if is_ours && label(description).is_some() => label(description)?,
        "unwind" | "recursion" => Kind::Unwinding(function.into()),
        _ if in_library => Kind::Irrelevant,
        "assertion" | "overflow" | "division-by-zero" | "array_bounds" => Kind::Error(description.into()),
        "no-body" => Kind::Irrelevant,
        _ => Kind::Other(description.into()),
    };
    Some(Property { id: id.into(), kind, status })
}

fn label(description: &str) -> Option<Kind> {
    let (kind, rest) = description.split_at(description.find(|letter: char| letter.is_ascii_digit())?);
    let (number, words) = rest.split_once(' ').unwrap_or((rest, ""));
    kind.contains(':').then_some(Kind::Labelled(
        kind.trim_end_matches([':', ' ']).into(),
        number.parse().ok()?,
        words.into(),
    ))
}

/// Why a run gave no results.
pub fn complaint(finished: &Finished) -> String {
    let text = String::from_utf8_lossy(if finished.stderr.is_empty() { &finished.stdout } else { &finished.stderr });
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let said = lines[lines.len().saturating_sub(4)..].iter().join("; ");
    let ending = finished.code.map_or("was ended by a signal".into(), |code| format!("exited with {code}"));
    format!("CBMC {ending} and gave no results that bimap recognises: {}", said.chars().take(400).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: &str = "** Results:\ncbmc.c function bimap_check_f\n\
        [bimap_check_f.assertion.1] line 9 reach: rule 12 R1: a: FAILURE\n\
        [f.unwind.0] line 3 unwinding assertion loop 0: SUCCESS\n\n\
        ** 1 of 2 failed (2 iterations)\nVERIFICATION FAILED\n";

    fn read(code: Option<i32>, text: &str) -> Result<Vec<Property>, String> {
        properties(&Finished { code, timed_out: false, stdout: text.into(), stderr: Vec::new() })
    }

    #[test]
    fn reads_labels_and_statuses() {
        let found = read(Some(10), OUTPUT).unwrap();
        assert_eq!((found[0].number("reach: rule"), found[0].status), (Some(12), Status::Fails));
        assert_eq!((&found[1].kind, found[1].status), (&Kind::Unwinding("f".into()), Status::Holds));
    }

    #[test]
    fn refuses_what_does_not_add_up() {
        assert!(read(Some(0), OUTPUT).is_err());
        assert!(read(None, OUTPUT).is_err());
        assert!(read(Some(0), "").is_err());
        assert!(read(Some(10), &OUTPUT.replace("of 2", "of 3")).is_err());
        assert!(read(Some(10), &OUTPUT.replace("SUCCESS", "ERROR")).is_err());
        assert!(read(Some(10), &OUTPUT.replace("VERIFICATION FAILED\n", "")).is_err());
    }
}
