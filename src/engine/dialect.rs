//! Finds the C whose meaning depends on who compiles it.
//!
//! The spec is of the C as clang reads it, a file at a time. CBMC and Frama-C have other macros and read all the sources
//! as one file, and the native run adds options. A difference that may come of that is not the C's doing.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
};

use itertools::Itertools;

use crate::{c, spec::Origin};

/// What the outside tools preprocess in another way than clang does, or ignore. See [`Text::find`].
const OF_CLANG: &str = "__clang…, __llvm__, __GNUC__ <, __GNUC__ >, __GNUC__ =, __GNUC__ *, __GNUC_MINOR__, \
    __GNUC_PREREQ, __has_feature, __has_extension, __has_builtin, __STDC_VERSION__, __STRICT_ANSI__, _REENTRANT, \
    __COUNTER__, __CPROVER…, __FRAMAC__, ( cleanup (, ( __cleanup__ (";

/// The sources in their order, and then the headers that they may include, but for the system's.
pub struct Text {
    files: Vec<File>,
    sources: usize,
}

struct File {
    path: PathBuf,
    /// Each with its line. An ACSL annotation starts with `@`, and is the only comment that has any.
    tokens: Vec<(String, usize)>,
}

impl Text {
    /// A file that cannot be read is left to the compiler to complain of.
    pub fn of(origin: &Origin) -> Self {
        let flags = origin.files.iter().flat_map(|file| c::file_flags(origin, file).unwrap_or_default()).collect_vec();
        let operands = flags.iter().filter_map(|flag| flag.strip_prefix("-I").or(flag.strip_prefix("-iquote")));
        let folders = operands.map(Path::new).unique().collect_vec();
        let mut seen = HashSet::new();
        let mut is_new = |path: &PathBuf| path.is_file() && fs::canonicalize(path).is_ok_and(|it| seen.insert(it));
        let mut paths = origin.files.iter().map(PathBuf::from).filter(&mut is_new).collect_vec();
        let (sources, mut files) = (paths.len(), Vec::new());
        while let Some(path) = paths.get(files.len()).cloned() {
            let bytes = fs::read(&path).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let places =
                text.lines().filter_map(included).cartesian_product(folders.iter().copied().chain(path.parent()));
            paths.extend(places.map(|(name, folder)| folder.join(name)).filter(&mut is_new));
            files.push(File { tokens: tokens(&text), path });
        }
        Self { files, sources }
    }

    /// The first of these runs of tokens that the C has, with its place. They have commas between them. `…` stands
    /// for the rest of a word, and `!x` for any token but `x`.
    pub fn find(&self, patterns: &str) -> Option<String> {
        let patterns = patterns.split(", ").map(|it| it.split(' ').collect_vec()).collect_vec();
        let fits = |wanted: &str, token: &str| match wanted.strip_prefix('!') {
            Some(other) => token != other,
            None => wanted.strip_suffix('…').map_or(wanted == token, |start| token.starts_with(start)),
        };
        self.files.iter().find_map(|file| {
            (0..file.tokens.len()).cartesian_product(&patterns).find_map(|(start, pattern)| {
                let run = file.tokens.get(start..start + pattern.len())?;
                let is_found = pattern.iter().zip(run).all(|(wanted, (token, _))| fits(wanted, token));
                is_found.then(|| file.mention(&run.iter().map(|(token, _)| token).join(""), run[0].1))
            })
        })
    }

    /// What may give an outside tool other code than clang has.
    pub fn preprocessed_otherwise(&self) -> Option<String> {
        self.find(OF_CLANG).or_else(|| self.leaked_macro())
    }

    /// A name that one source leaves defined as a macro, where a later source or a header may use it.
    fn leaked_macro(&self) -> Option<String> {
        let (sources, headers) = self.files.split_at(self.sources);
        let (mut defined, mut found) = (BTreeSet::new(), None);
        for source in sources {
            found = found.or(source.inherited(&defined));
            for ((hash, _), (directive, _), (name, _)) in source.tokens.iter().tuple_windows() {
                match (hash.as_str(), directive.as_str()) {
                    ("#", "define") => _ = defined.insert(name.as_str()),
                    ("#", "undef") => _ = defined.remove(name.as_str()),
                    _ => {}
                }
            }
        }
        // A guarded header is read only once, with the macros that are defined by then.
        let in_header = || headers.iter().filter(|_| sources.len() > 1).find_map(|it| it.inherited(&defined));
        found.or_else(in_header).map(|it| format!("{it}, a macro of another source"))
    }
}

impl File {
    fn mention(&self, code: &str, line: usize) -> String {
        format!("`{code}` at {}:{line}", self.path.display())
    }

    /// The first of these names that it uses before it has defined or undefined it.
    fn inherited(&self, macros: &BTreeSet<&str>) -> Option<String> {
        let uses = self.tokens.iter().tuple_windows().filter(|(_, (name, _))| macros.contains(name.as_str()));
        let mut first_uses = uses.unique_by(|(_, (name, _))| name);
        let (_, (name, line)) = first_uses.find(|((before, _), _)| before != "define" && before != "undef")?;
        Some(self.mention(name, *line))
    }
}

fn included(line: &str) -> Option<&str> {
    let operand = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
    operand.split(['"', '<', '>']).nth(1)
}

/// Words, `...` and single signs. Literals are left out.
fn tokens(text: &str) -> Vec<(String, usize)> {
    let (mut tokens, mut rest, mut line) = (Vec::new(), text, 1);
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest[2..].find(end).map_or(rest.len(), |at| 2 + at + end.len());
        let (length, counts) = match first {
            '/' if rest.starts_with("/*@") || rest.starts_with("//@") => (2, false),
            '/' if rest.starts_with("/*") => (through("*/"), false),
            '/' if rest.starts_with("//") => (through("\n"), false),
            '"' | '\'' => (literal_length(rest, first), false),
            '.' if rest.starts_with("...") => (3, true),
            _ if is_in_word(first) => (rest.find(|it| !is_in_word(it)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace() && first != '\\'),
        };
        let (token, after) = rest.split_at(length);
        tokens.extend(counts.then(|| (token.to_string(), line)));
        (rest, line) = (after, line + token.matches('\n').count());
    }
    tokens
}

/// One that is not closed ends with its line.
fn literal_length(text: &str, quote: char) -> usize {
    let mut letters = text.char_indices().skip(1);
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' => _ = letters.next(),
            _ if letter == quote || letter == '\n' => return at + 1,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(sources: &[&str]) -> Text {
        let files = sources.iter().map(|text| File { path: "a.c".into(), tokens: tokens(text) }).collect();
        Text { files, sources: sources.len() }
    }

    #[test]
    fn finds_code_and_annotations_but_no_comments_or_literals() {
        let text = text(&["/* ab */ // ab\n\"\\\" ab\" '\"'\nabc (x) //@ ensures\n"]);
        assert_eq!(text.find("ab, x ("), None);
        assert_eq!(text.find("z, ab… (").as_deref(), Some("`abc(` at a.c:3"));
        assert!(text.find("@ ensures").is_some());
    }

    #[test]
    fn a_macro_leaks_unless_it_is_undefined_or_defined_again() {
        let leaks = |first, second| text(&[first, second]).preprocessed_otherwise().is_some();
        assert!(leaks("#define N 4", "#ifndef N\n#define N 8\n#endif"));
        assert!(!leaks("#define N 4", "#define N 8\nint a[N];"));
        assert!(!leaks("#define N 4\n#undef N", "int N;"));
    }
}
