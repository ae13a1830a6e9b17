//! How a generated file reaches the user's sources, and what it calls the things that they define.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    path::{self, Path, PathBuf},
    sync::OnceLock,
};

use serde::Serialize;

use super::{
    copy::{Insertion, Original},
    text::{identifier, is_identifier, shell_word},
};
use crate::{
    error::Diagnostic,
    spec::{Name, Source, Spec, c_name},
    templates::NotGenerated,
};

#[derive(Serialize)]
pub struct Sources {
    /// What follows each `#define`.
    defines: Vec<String>,
    includes: Vec<Include>,
    /// The value of `CPATH`, since both tools would hand `-I` options to a shell. Its folders are named from the
    /// generated file's, which comes first if a path has to be written in `<>`.
    pub include_path: String,
    #[serde(skip)]
    folder: PathBuf,
    #[serde(skip)]
    renamed: HashMap<(Name, Name), String>,
}

#[derive(Serialize)]
struct Include {
    /// As the user named it.
    file: String,
    /// From the generated file's folder.
    path: String,
    /// What follows `#include`.
    operand: String,
    /// All the sources become one translation unit, so a static that shares its name gets another.
    renames: BTreeMap<String, String>,
    #[serde(skip)]
    original: OnceLock<Result<Original, &'static str>>,
}

impl Sources {
    pub fn new(spec: &Spec, folder: &Path) -> Result<Self, NotGenerated> {
        let folder = resolve(folder).map_err(|error| unreadable(&folder.to_string_lossy(), &error))?;
        let mut includes: Vec<_> =
            spec.origin.files.iter().map(|file| Include::new(file, &folder)).collect::<Result<_, _>>()?;
        let searches_here = includes.iter().any(|include| include.operand.starts_with('<'));
        let include_dirs = spec.origin.include_dirs.iter().map(|dir| {
            let path = relative(dir, &resolve(Path::new(dir)).map_err(|error| unreadable(dir, &error))?, &folder)?;
            if path.contains(':') { Err(unnameable(dir)) } else { Ok(path) }
        });
        let include_dirs = searches_here.then(|| Ok(".".into())).into_iter().chain(include_dirs);

        let globals = spec.globals.values().map(|global| (&global.name, &global.source));
        let defined = globals.chain(spec.functions.values().map(|function| (&function.name, &function.source)));
        let (mut first_file, mut renamed) = (HashMap::new(), HashMap::new());
        for (name, source) in defined.filter(|(name, _)| !name.contains("::") && is_identifier(c_name(name))) {
            if *first_file.entry(c_name(name)).or_insert(&source.file) != &source.file
                && let Some(position) = includes.iter().position(|include| *include.file == *source.file)
            {
                let new_name = format!("bimap_{}_{}", position + 1, c_name(name));
                includes[position].renames.insert(c_name(name).into(), new_name.clone());
                renamed.insert((source.file.clone(), c_name(name).into()), new_name);
            }
        }
        Ok(Self {
            defines: spec.origin.defines.iter().map(|it| definition(it)).collect::<Result<_, _>>()?,
            includes,
            include_path: include_dirs.collect::<Result<Vec<_>, _>>()?.join(":"),
            folder,
            renamed,
        })
    }

    /// Fails with why the file cannot be annotated.
    pub fn original(&self, file: &str) -> Result<&Original, &'static str> {
        let include = self.includes.iter().find(|it| it.file == file).ok_or("it is in a header")?;
        include.original.get_or_init(|| Original::read(file, &include.path)).as_ref().map_err(|reason| *reason)
    }

    /// By file, what stands for the `#include` of each that has something put in.
    pub fn copies(&self, insertions: &BTreeMap<Name, Vec<Insertion>>) -> BTreeMap<String, String> {
        insertions
            .iter()
            .filter_map(|(file, all)| Some((file.to_string(), self.original(file).ok()?.with(all))))
            .collect()
    }

    /// The command as a shell would read it, and safe inside a comment.
    pub fn command_line(&self, tool: &str, file: &str, arguments: &[String]) -> String {
        let environment = (!self.include_path.is_empty()).then(|| format!("CPATH={}", shell_word(&self.include_path)));
        let words = [tool, file].into_iter().chain(arguments.iter().map(String::as_str)).map(shell_word);
        environment.into_iter().chain(words).collect::<Vec<_>>().join(" ")
    }

    /// A source as the user named it, or else a header's path from the working folder.
    pub fn users_name(&self, included: &str) -> String {
        let source = self.includes.iter().find(|include| include.path == included.trim_start_matches("./"));
        let header = || pathdiff::diff_paths(resolve(&self.folder.join(included)).ok()?, resolve(Path::new(".")).ok()?);
        let named = source.map(|include| include.file.clone()).or_else(|| Some(header()?.to_string_lossy().into()));
        named.unwrap_or(included.into())
    }

    /// What the generated file calls a function or a variable of file scope.
    pub fn name_of(&self, name: &str, source: &Source) -> String {
        let renamed = self.renamed.get(&(source.file.clone(), c_name(name).into()));
        renamed.cloned().unwrap_or_else(|| identifier(c_name(name)))
    }
}

impl Include {
    fn new(file: &str, folder: &Path) -> Result<Self, NotGenerated> {
        // The file itself may be a link. Its own includes are looked for beside the link, so that stays.
        let locate = || {
            let path = path::absolute(file)?;
            path.metadata()?;
            Ok(resolve(path.parent().unwrap_or(&path))?.join(path.file_name().unwrap_or_default()))
        };
        let path = relative(file, &locate().map_err(|error| unreadable(file, &error))?, folder)?;
        let operand = match (path.contains('"'), path.contains('>')) {
            (false, _) => format!("\"{path}\""),
            (true, false) => format!("<{path}>"),
            (true, true) => return Err(unnameable(file)),
        };
        Ok(Self { file: file.into(), path, operand, renames: BTreeMap::new(), original: OnceLock::new() })
    }
}

/// The path with no links in it. Its last components need not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in path::absolute(Path::new(".").join(path))?.components() {
        if component == path::Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    Ok(resolved)
}

fn relative(named: &str, path: &Path, folder: &Path) -> Result<String, NotGenerated> {
    match pathdiff::diff_paths(path, folder).as_deref().and_then(Path::to_str) {
        Some("") => Ok(".".into()),
        Some(path) if !path.contains(char::is_control) => Ok(path.into()),
        _ => Err(unnameable(named)),
    }
}

fn definition(define: &str) -> Result<String, NotGenerated> {
    if define.contains(['\n', '\r']) || define.trim_end().ends_with('\\') {
        let cause = format!("the definition {define:?} does not fit on one `#define` line");
        return Err(NotGenerated::Refused(Diagnostic::new(cause).help("move it into a header")));
    }
    let (name, value) = define.split_once('=').unwrap_or((define, "1"));
    Ok(format!("{name} {value}"))
}

fn unreadable(path: &str, error: &io::Error) -> NotGenerated {
    let problem = Diagnostic::at(&Source::new(path, 0), format!("the annotated C cannot include this: {error}"));
    NotGenerated::BadInput(problem.help("run bimap in the folder that the spec's paths start from"))
}

fn unnameable(path: &str) -> NotGenerated {
    let problem = Diagnostic::at(&Source::new(path, 0), "the annotated C cannot name this path");
    NotGenerated::Refused(problem.help("rename it, with no quotes, colons or control characters"))
}
