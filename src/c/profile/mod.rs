//! Profiles: YAML files that say what functions and types mean. Those in `specs/profiles` are compiled in.

mod vocabulary;

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, LazyLock},
};

use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, de::DeserializeOwned};
use serde_saphyr::{MessageFormatter, Spanned, UserMessageFormatter};

pub use self::vocabulary::{Convention, Entry, Manner, Meaning, MutexKind, Position, Primitive};
use super::tree::Routine;
use crate::{
    error::{Diagnostic, Result, nearest},
    files,
    spec::Source,
};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/specs/profiles");
const DEFAULTS: [&str; 3] = ["libc", "c11", "posix"];
const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

/// The default profiles, and then those that were asked for. A later one overrides an earlier one.
#[derive(Clone, Debug, Default)]
pub struct Profiles {
    /// By name, or by a prefix and `*`.
    functions: HashMap<String, Arc<Entry>>,
    types: HashMap<String, Primitive>,
    mutex_kinds: HashMap<String, MutexKind>,
    conventions: Vec<Convention>,
}

#[derive(Deserialize)]
struct Versioned {
    format: Option<Spanned<u32>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    #[serde(rename = "format")]
    _format: u32,
    keeps_bodies: bool,
    assumes: Vec<Convention>,
    types: HashMap<String, Primitive>,
    mutex_kinds: HashMap<String, MutexKind>,
    functions: IndexMap<String, Spanned<Entry>>,
}

impl Profiles {
    /// Each is the name of a built-in profile, or a path.
    pub fn load(asked: &[String]) -> Result<Self> {
        static USUAL: LazyLock<Result<Profiles>> = LazyLock::new(|| Profiles::default().with(DEFAULTS));
        USUAL.clone()?.with(asked.iter().map(String::as_str).filter(|name| !DEFAULTS.contains(name)).unique())
    }

    fn with<'n>(mut self, names: impl IntoIterator<Item = &'n str>) -> Result<Self> {
        for name in names {
            match BUILT_IN.get_file(format!("{name}.yaml")).and_then(|file| file.contents_utf8()) {
                Some(text) => self.add(text, name)?,
                None => {
                    let text = read(name)?;
                    check_format(&text, name)?;
                    self.add(&text, name)?
                }
            }
        }
        Ok(self)
    }

    fn add(&mut self, text: &str, file: &str) -> Result<()> {
        let at = |line: u64, cause: String| Diagnostic::at(&Source::new(file, line as u32), cause);
        let document: Document = parse(text, file)?;
        let mut functions = HashMap::new();
        for (names, Spanned { value: mut entry, referenced, .. }) in document.functions {
            let problem = |cause, help| Err(at(referenced.line(), cause).help(help).into());
            if let Some(key) = entry.missing_key() {
                return problem(format!("`{names}` lacks the key `{key}`"), "see docs/profiles.md for what it needs");
            }
            if let Some(name) = entry.global.as_ref().filter(|name| !is_identifier(name)) {
                return problem(format!("`{name}` is not a C identifier"), "choose another name for the mutex");
            }
            entry.keeps_body.get_or_insert(document.keeps_bodies);
            entry.profile = file.rsplit('/').next().unwrap_or(file).into();
            let entry = Arc::new(entry);
            for name in names.split([' ', ',']).filter(|name| !name.is_empty()) {
                if !is_identifier(name.strip_suffix('*').unwrap_or(name)) {
                    return problem(format!("`{name}` is not a function's name"), "write a name, or its start and `*`");
                }
                if functions.insert(name.to_string(), entry.clone()).is_some() {
                    return problem(format!("`{name}` is given twice"), "remove one");
                }
            }
        }
        self.functions.extend(functions);
        self.types.extend(document.types);
        self.mutex_kinds.extend(document.mutex_kinds);
        self.conventions.extend(document.assumes);
        Ok(())
    }

    /// The entry with this name, or else the one with its longest prefix.
    pub fn function(&self, name: &str) -> Option<&Arc<Entry>> {
        let exact = [name, name.strip_prefix("__builtin_").unwrap_or(name)].map(str::to_string);
        let prefixes = (1..=name.len()).rev().filter_map(|end| Some(format!("{}*", name.get(..end)?)));
        exact.into_iter().chain(prefixes).find_map(|key| self.functions.get(&key))
    }

    /// By a typedef's name, or as `struct tag`.
    pub(super) fn primitive(&self, name: &str) -> Option<Primitive> {
        self.types.get(name).copied()
    }

    pub(super) fn mutex_kind(&self, enumerator: &str) -> Option<MutexKind> {
        self.mutex_kinds.get(enumerator).copied()
    }

    pub fn assume(&self, convention: Convention) -> bool {
        self.conventions.contains(&convention)
    }

    /// Leaves the function with either a body or an entry.
    pub(super) fn apply(&self, routine: &mut Routine) {
        let entry = self.function(&routine.name).filter(|entry| routine.is_system || !entry.system_only);
        let unlisted = |does| Arc::new(Entry { does, ..Entry::default() });
        routine.entry = match entry {
            Some(entry) if entry.does == Meaning::AtomicFunction => {
                routine.is_atomic = true;
                routine.body.is_none().then(|| unlisted(Meaning::Unmodelled))
            }
            Some(entry) if routine.body.is_none() || entry.keeps_body != Some(true) => Some(entry.clone()),
            _ if routine.body.is_some() => None,
            _ => Some(unlisted(if routine.is_system { Meaning::Unmodelled } else { Meaning::Outside })),
        };
        routine.body.take_if(|_| routine.entry.is_some());
    }
}

fn check_format(text: &str, file: &str) -> Result<()> {
    let at = |line: u64, cause: String| Diagnostic::at(&Source::new(file, line as u32), cause);
    match parse::<Versioned>(text, file)?.format {
        Some(format) if format.value == FORMAT => Ok(()),
        Some(format) => {
            let cause = format!("this profile has format {}, but this bimap reads format {FORMAT}", format.value);
            Err(at(format.referenced.line(), cause).help("see docs/profiles.md for that format").into())
        }
        None => {
            let cause = "this is not a bimap profile: it has no `format` key".into();
            Err(at(0, cause).help(format!("a profile starts with `format: {FORMAT}`")).into())
        }
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_numeric()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn read(path: &str) -> Result<String> {
    super::clang::regular_file(path).map_err(|why| {
        let names = BUILT_IN.files().filter_map(|file| file.path().file_stem()?.to_str());
        let names = names.filter(|name| !DEFAULTS.contains(name)).sorted().join(", ");
        Diagnostic::at(&Source::new(path, 0), format!("cannot read this profile: {why}"))
            .help(format!("name a YAML file, or one of {names}"))
    })?;
    Ok(files::text(Path::new(path), "profile", MAX_BYTES)?)
}

fn parse<T: DeserializeOwned>(text: &str, file: &str) -> Result<T> {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let source = Source::new(file, error.location().map_or(0, |location| location.line() as u32));
        let unknown = |what, word: &str, known: &[&str]| {
            let nearest = nearest(word, known.iter().copied()).unwrap_or_default();
            Diagnostic::at(&source, format!("unknown {what} `{word}`"))
                .help(format!("did you mean `{nearest}`? docs/profiles.md lists them all"))
        };
        match error.original_error() {
            serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => unknown("key", field, expected),
            serde_saphyr::Error::SerdeUnknownVariant { variant, expected, .. } => unknown("word", variant, expected),
            other => Diagnostic::at(&source, UserMessageFormatter.format_message(other))
                .help("write each function as `name: {does: lock}`, and count arguments from 1; see docs/profiles.md"),
        }
        .into()
    })
}
