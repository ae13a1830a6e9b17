//! Finds and runs clang, and turns its complaints into errors.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::OsString,
    fs, io,
    os::unix::process::CommandExt,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use super::{
    json::{self, Node, Problem},
    options::file_flags,
    utf16,
};
use crate::{
    error::{Diagnostic, Error, Result},
    process::{self, Finished},
    spec::{Origin, Source},
};

/// Makes clang 15 and later accept the old C that clang 14 only warns about.
pub const LENIENT: [&str; 5] = [
    "-w",
    "-Wno-error=implicit-function-declaration",
    "-Wno-error=implicit-int",
    "-Wno-error=int-conversion",
    "-Wno-error=incompatible-function-pointer-types",
];

/// Read before the user's file, so that the one dump also describes the target.
const PRELUDE: &str = include_str!("prelude.h");
const DUMP_TREE: [&str; 3] = ["-fsyntax-only", "-Xclang", "-ast-dump=json"];
const TIME_LIMIT: Duration = Duration::from_secs(300);
const ERRORS_SHOWN: usize = 5;

/// A dump is indented, so it grows with the square of the nesting. It is cut off at a fixed allowance
/// plus so much for each byte of source.
const DUMP_ALLOWANCE: u64 = 256 << 20;
const DUMP_PER_BYTE: u64 = 2000;

/// The clang to use.
pub fn clang() -> Result<PathBuf> {
    let commands = ["clang", "clang-19", "clang-18", "clang-17", "clang-16", "clang-15", "clang-14"];
    process::find("clang", &commands).ok_or_else(|| {
        let help = format!(
            "install clang 14 or later (on Debian: `apt install clang`), or set {} to its path",
            process::variable("clang")
        );
        Diagnostic::new("clang was not found, and bimap needs it to read C").help(help).into()
    })
}

/// A path in a form that clang cannot take for an option or a response file.
pub fn operand(path: &str) -> String {
    if path.is_empty() || path.starts_with(['-', '@']) { format!("./{path}") } else { path.into() }
}

/// A path that clang printed, as the user would write it.
pub fn plain(mut path: &str) -> &str {
    while let Some(rest) = path.strip_prefix("./") {
        path = rest.trim_start_matches('/');
    }
    path
}

/// What clang made of one file.
pub struct Dump {
    pub file: String,
    json: String,
    /// The file itself, and the headers that are not the system's, each as [`plain`] gives it.
    pub user_files: HashSet<String>,
}

/// The dumps of the C that was read last, since one command may read it several times.
static KEPT: Mutex<Vec<Arc<Kept>>> = Mutex::new(Vec::new());
const MOST_BYTES_KEPT: usize = 64 << 20;

struct Kept {
    dump: Arc<Dump>,
    origin: Origin,
    flags: Vec<String>,
    contents: BTreeMap<PathBuf, Vec<u8>>,
}

impl Dump {
    pub fn of(origin: &Origin, file: &str) -> Result<Arc<Self>> {
        let (all, flags) = (|| KEPT.lock().unwrap_or_else(PoisonError::into_inner), file_flags(origin, file)?);
        let kept = all().iter().find(|it| it.origin == *origin && it.dump.file == file).cloned();
        if let Some(kept) = kept.filter(|it| it.flags == flags && it.contents == it.dump.contents()) {
            return Ok(kept.dump.clone());
        }
        let (dump, mut all) = (Arc::new(Self::make(origin, file)?), all());
        all.retain(|it| it.origin == *origin && it.dump.file != file);
        if all.iter().map(|it| it.dump.json.len()).sum::<usize>() + dump.json.len() <= MOST_BYTES_KEPT {
            all.push(Arc::new(Kept { dump: dump.clone(), origin: origin.clone(), flags, contents: dump.contents() }));
        }
        Ok(dump)
    }

    /// What the user's files hold now.
    fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let files = self.user_files.iter().filter(|file| regular_file(file).is_ok());
        files.filter_map(|file| Some((fs::canonicalize(file).ok()?, fs::read(file).ok()?))).collect()
    }

    fn make(origin: &Origin, file: &str) -> Result<Self> {
        let size = check_readable(file)?;
        let scratch = tempfile::tempdir().map_err(cannot_run)?;
        let (prelude, dependencies) = (scratch.path().join("prelude.h"), scratch.path().join("dependencies"));
        fs::write(&prelude, PRELUDE).map_err(cannot_run)?;
        let mut arguments: Vec<OsString> = DUMP_TREE.map(Into::into).into();
        arguments.extend(["-include".into(), prelude.into(), "-MMD".into(), "-MF".into(), (&dependencies).into()]);
        let limit = DUMP_ALLOWANCE + size.saturating_mul(DUMP_PER_BYTE);
        let finished = run(origin, file, arguments, operand(file).into(), limit)?;
        if finished.stdout.len() as u64 >= limit {
            return Err(too_deep(&Source::new(file, 0)));
        }
        if finished.code != Some(0) {
            return Err(complaints(origin, file, &finished));
        }
        let rule = fs::read(dependencies).map_err(cannot_run)?;
        let mut user_files = prerequisites(&String::from_utf8_lossy(&rule));
        user_files.insert(plain(file).into());
        Ok(Self { file: file.into(), json: text(finished.stdout), user_files })
    }

    /// The declarations at file scope.
    pub fn declarations(&self) -> Result<Vec<Node<'_>>> {
        let whole = Source::new(&self.file, 0);
        match json::parse(&self.json) {
            Ok(units) => Ok(units.into_iter().flat_map(|unit| unit.inner).collect()),
            Err(Problem::TooDeep(Some(file), line)) if self.user_files.contains(plain(&file)) => {
                Err(too_deep(&Source::new(plain(&file), line)))
            }
            Err(Problem::TooDeep(..)) => Err(too_deep(&whole)),
            Err(Problem::Malformed(why)) => Err(Diagnostic::at(&whole, format!("cannot read clang's output: {why}"))
                .help("use clang 14 or later")
                .into()),
        }
    }
}

/// The dump of the declarations in `probe` whose names contain `marker`, compiled after all of `file`.
/// Those that do not compile are left out or have no value.
pub fn probe(origin: &Origin, file: &str, probe: &str, marker: &str) -> Result<String> {
    let scratch = tempfile::NamedTempFile::new().map_err(cannot_run)?;
    fs::write(&scratch, probe).map_err(cannot_run)?;
    let (filter, included) = (format!("-ast-dump-filter={marker}"), operand(file));
    let options = ["-Xclang", &filter, "-ferror-limit=0", "-fno-spell-checking", "-include", &included];
    let arguments = DUMP_TREE.into_iter().chain(options).map(Into::into).collect();
    Ok(text(run(origin, file, arguments, scratch.path().into(), DUMP_ALLOWANCE)?.stdout))
}

/// The syntax tree as text, which has a little that the JSON lacks.
pub fn outline(origin: &Origin, file: &str) -> Result<String> {
    let arguments = ["-fsyntax-only", "-Xclang", "-ast-dump"].map(Into::into).into();
    Ok(text(run(origin, file, arguments, operand(file).into(), DUMP_ALLOWANCE)?.stdout))
}

/// The `#define` lines in force at the end of `file`.
pub fn definitions(origin: &Origin, file: &str) -> Result<String> {
    Ok(text(run(origin, file, vec!["-E".into(), "-dM".into()], operand(file).into(), DUMP_ALLOWANCE)?.stdout))
}

/// With the options of `file`.
fn run(
    origin: &Origin,
    file: &str,
    mut arguments: Vec<OsString>,
    input: OsString,
    output_limit: u64,
) -> Result<Finished> {
    let fixed = ["-fno-color-diagnostics", "-fno-caret-diagnostics", "-fno-crash-diagnostics", "-x", "c"];
    arguments.extend(LENIENT.into_iter().chain(fixed).map(Into::into));
    arguments.extend(file_flags(origin, file)?.into_iter().map(Into::into).chain([input]));
    let copies = tempfile::tempdir().map_err(cannot_run)?;
    loop {
        let (known, overlay) = (utf16::count(), utf16::options(copies.path()).map_err(cannot_run)?);
        let finished = run_within([&overlay[..], &arguments].concat(), output_limit)?;
        if !utf16::learn_from(&String::from_utf8_lossy(&finished.stderr)) || utf16::count() == known {
            return Ok(finished);
        }
    }
}

fn run_within(arguments: Vec<OsString>, output_limit: u64) -> Result<Finished> {
    let command = process::command(&clang()?, arguments).before_spawn(move |child| {
        let limit = libc::rlimit { rlim_cur: output_limit, rlim_max: output_limit };
        // SAFETY: `setrlimit` is a bare system call. If it fails, a stricter limit is already in force.
        unsafe {
            child.pre_exec(move || {
                libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
                Ok(())
            })
        };
        Ok(())
    });
    match process::run(&command, TIME_LIMIT, None).map_err(cannot_run)? {
        // What it has printed so far would pass for all of the file.
        Finished { timed_out: true, .. } => {
            let cause = format!("clang was stopped, or took over {} s to read the C", TIME_LIMIT.as_secs());
            Err(Diagnostic::new(cause).help("check that `clang -fsyntax-only` accepts it").into())
        }
        finished => Ok(finished),
    }
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Gives the file's size.
pub fn regular_file(file: &str) -> io::Result<u64> {
    fs::metadata(file).and_then(|metadata| match metadata.is_file() {
        true => fs::File::open(file).map(|_| metadata.len()),
        false => Err(io::Error::other("it is not a regular file")),
    })
}

fn check_readable(file: &str) -> Result<u64> {
    regular_file(file).map_err(|why| {
        Diagnostic::at(&Source::new(file, 0), format!("cannot read this C file: {why}"))
            .help("check the path, which is relative to the current folder")
            .into()
    })
}

/// The files that a Makefile rule depends on.
fn prerequisites(rule: &str) -> HashSet<String> {
    let joined = rule.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    joined.split([' ', '\n']).map(|word| plain(word).replace('\0', " ")).collect()
}

fn complaints(origin: &Origin, file: &str, finished: &Finished) -> Error {
    let stderr = String::from_utf8_lossy(&finished.stderr);
    let errors: Vec<_> = stderr.lines().filter_map(|line| complaint(origin, file, line)).take(ERRORS_SHOWN).collect();
    if !errors.is_empty() {
        return Error(errors);
    }
    let cause = match finished.code {
        Some(code) => format!("clang failed with exit status {code}: {}", stderr.lines().next().unwrap_or("")),
        None => "clang crashed on this file, as it does on code that nests very deeply".into(),
    };
    Diagnostic::at(&Source::new(file, 0), cause).help("check that `clang -fsyntax-only` accepts the file").into()
}

/// Reads `FILE:LINE:COLUMN: error: MESSAGE`.
fn complaint(origin: &Origin, compiled: &str, line: &str) -> Option<Diagnostic> {
    let (position, message) = line.split_once(": error: ").or_else(|| line.split_once(": fatal error: "))?;
    let mut parts = position.rsplitn(3, ':').skip(1);
    let source = match (parts.next().and_then(|line| line.parse().ok()), parts.next()) {
        (Some(line), Some(file)) if !file.starts_with('<') => Source::new(as_given(origin, file), line),
        _ => Source::new(compiled, 0),
    };
    let help = match message {
        _ if position.starts_with("/usr/include") && message.ends_with("file not found") => {
            "name the target's own headers with --cflag=--sysroot=FOLDER, or pass --cflag=-ffreestanding"
        }
        _ if message.ends_with("file not found") => "name the header's folder with -I",
        _ if position.starts_with('<') => "check the -D and --cflag options",
        _ if !position.contains(':') => "check the --cflag and --target options",
        _ => "fix the C, or pass the -I and -D options that its build uses",
    };
    Some(Diagnostic::at(&source, format!("the C does not compile: {message}")).help(help))
}

/// The user's own spelling of a path that clang printed.
pub fn as_given<'a>(origin: &'a Origin, path: &'a str) -> &'a str {
    origin.files.iter().find(|file| plain(file) == plain(path)).map_or(plain(path), String::as_str)
}

fn too_deep(source: &Source) -> Error {
    Diagnostic::at(
        source,
        format!("this code nests too deeply, or is too large: the limit is {} levels", json::MAX_DEPTH),
    )
    .help("split the longest expression or `else if` chain")
    .into()
}

fn cannot_run(why: io::Error) -> Error {
    Diagnostic::new(format!("cannot run clang: {why}"))
        .help("check that clang works and that the temporary folder is writable")
        .into()
}
