//! `bimap.toml`: the modules of a project.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use toml::Spanned;

use crate::{
    error::{Diagnostic, Error, Result},
    files,
    spec::{Origin, Source},
};

pub const FILE: &str = "bimap.toml";
pub const FORMAT: u32 = 1;
const MAX_NAME_LENGTH: usize = 100;

/// Each path in it leads from the current folder.
pub struct Project {
    pub baseline: Option<PathBuf>,
    pub requires_proof: bool,
    pub modules: Vec<Module>,
}

#[derive(Debug)]
pub struct Module {
    pub name: String,
    pub origin: Origin,
    /// Its documents, or its spec.
    pub requirements: Vec<String>,
    pub engines: Vec<String>,
    pub clients: Option<u8>,
    pub calls: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format")]
    _format: u32,
    baseline: Option<String>,
    require: Option<Require>,
    #[serde(default)]
    defaults: Settings,
    #[serde(default)]
    modules: IndexMap<Spanned<String>, Settings>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Require {
    Proved,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    sources: Vec<String>,
    documents: Vec<String>,
    spec: Option<String>,
    include: Vec<String>,
    define: Vec<String>,
    flags: Vec<String>,
    target: Option<String>,
    compile_commands: Option<String>,
    api: Vec<String>,
    profiles: Vec<String>,
    engines: Option<Vec<String>>,
    clients: Option<u8>,
    calls: Option<u32>,
}

pub const MAX_CLIENTS: u8 = 64;
pub const MAX_CALLS: u32 = 1_000_000;

pub fn read(path: &Path) -> Result<Project> {
    let (file, lines): (File, _) = files::toml(path, "project", FORMAT)?;
    let (at, folder) = (|line| Source::new(&path.to_string_lossy(), line), path.parent().unwrap_or(Path::new("")));
    if file.modules.is_empty() {
        let help = "add a table such as [modules.queue], with `sources = [\"src/queue.c\"]`";
        return Err(Diagnostic::at(&at(0), "this project has no module").help(help).into());
    }
    // Each has a folder of that name, and some file systems ignore case.
    let twins = file.modules.keys().duplicates_by(|name| name.get_ref().to_lowercase()).collect_vec();
    let modules = file.modules.iter().map(|(name, settings)| {
        let module = match twins.contains(&name) {
            true => Err("its name differs from another's only in case".into()),
            false => Module::new(name.get_ref(), [&file.defaults, settings], folder),
        };
        let source = at(lines.of(name.span().start));
        module.map_err(|cause: String| Diagnostic::at(&source, format!("module `{}`: {cause}", name.get_ref())))
    });
    let (modules, problems) = modules.partition_result();
    Error::unless_empty(problems)?;
    Ok(Project {
        baseline: file.baseline.map(|it| from(folder, &it).into()),
        requires_proof: file.require.is_some(),
        modules,
    })
}

fn from(folder: &Path, path: &str) -> String {
    let joined: PathBuf = files::near(folder).join(path).components().filter(|it| it.as_os_str() != ".").collect();
    Some(files::relative(&joined).to_string_lossy().into()).filter(|it: &String| !it.is_empty()).unwrap_or(".".into())
}

impl Module {
    /// Lists add to the defaults, and other values replace them.
    fn new(name: &str, both @ [defaults, own]: [&Settings; 2], folder: &Path) -> std::result::Result<Self, String> {
        let is_allowed = |it: char| it.is_alphanumeric() || "_-.".contains(it);
        if !name.chars().all(is_allowed) || name.starts_with(['.', '-']) || !(1..=MAX_NAME_LENGTH).contains(&name.len())
        {
            return Err(format!(
                "a name has up to {MAX_NAME_LENGTH} letters, digits, `_`, `-` and `.`, and starts with neither of the last two"
            ));
        }
        let list = |field: fn(&Settings) -> &Vec<String>| both.into_iter().flat_map(field).cloned();
        let value = |field: fn(&Settings) -> &Option<String>| field(own).as_ref().or(field(defaults).as_ref());
        let path = |path: String| from(folder, &path);
        let path_or_name = |word: String| if word.contains(['/', '.']) { path(word) } else { word };
        let expand = |patterns: Vec<String>| -> std::result::Result<Vec<_>, String> {
            let found: Vec<_> = patterns.iter().map(|pattern| matches(folder, pattern)).try_collect()?;
            Ok(found.concat().into_iter().unique().collect())
        };
        let (sources, spec) = (expand(list(|it| &it.sources).collect())?, value(|it| &it.spec));
        let (clients, calls) = (own.clients.or(defaults.clients), own.calls.or(defaults.calls));
        let faults = [
            (sources.is_empty() && spec.is_none(), "it has no `sources`".into()),
            (
                spec.is_some() && !own.documents.is_empty(),
                "its spec already holds its requirements, so leave out `documents`".into(),
            ),
            (
                clients.is_some_and(|it| !(1..=MAX_CLIENTS).contains(&it)),
                format!("`clients` is from 1 to {MAX_CLIENTS}"),
            ),
            (calls.is_some_and(|it| !(1..=MAX_CALLS).contains(&it)), format!("`calls` is from 1 to {MAX_CALLS}")),
        ];
        faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, cause)| Err(cause))?;
        let target = value(|it| &it.target).map(|triple| format!("--target={triple}"));
        Ok(Self {
            name: name.into(),
            origin: Origin {
                files: sources,
                include_dirs: list(|it| &it.include).map(path).collect(),
                defines: list(|it| &it.define).collect(),
                flags: target.into_iter().chain(list(|it| &it.flags)).collect(),
                compile_commands: value(|it| &it.compile_commands).cloned().map(path),
                api: list(|it| &it.api).map(path_or_name).collect(),
                profiles: list(|it| &it.profiles).map(path_or_name).collect(),
            },
            requirements: expand(spec.map_or_else(|| list(|it| &it.documents).collect(), |spec| vec![spec.clone()]))?,
            engines: own.engines.clone().or(defaults.engines.clone()).unwrap_or_default(),
            clients,
            calls,
        })
    }
}

/// The file of that name, or else those that it matches as a pattern, in order.
fn matches(folder: &Path, pattern: &str) -> std::result::Result<Vec<String>, String> {
    if folder.join(pattern).is_file() {
        return Ok(vec![from(folder, pattern)]);
    }
    let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let paths =
        glob::glob(&whole.to_string_lossy()).map_err(|error| format!("`{pattern}` is no pattern: {}", error.msg))?;
    let paths: Vec<_> = paths.try_collect().map_err(|error| format!("cannot look for `{pattern}`: {error}"))?;
    let found =
        paths.iter().filter(|it| it.is_file()).map(|it| from(Path::new(""), &it.to_string_lossy())).collect_vec();
    let advice = if pattern.contains('\\') { "; write `/` between folders" } else { "" };
    if found.is_empty() { Err(format!("no file matches `{pattern}`{advice}")) } else { Ok(found) }
}
