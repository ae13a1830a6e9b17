//! Compiles the user's C, and links it to the runtime and the harness and to nothing else.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use itertools::Itertools;
use object::{Object, ObjectSymbol};
use serde::Serialize;
use serde_json::json;

use super::{
    harness::Harness,
    protocol::{self, CellKind, Does, Fault, Home, Item, Op, Outcome, ValueKind},
};
use crate::{
    c,
    engine::Limits,
    process,
    spec::{Origin, Spec},
    templates::{self, NotGenerated},
};

const ALLOWANCE: Duration = Duration::from_secs(300);

/// With fixed addresses, and with no call to a library that is not there.
pub const PLAIN: &[&str] =
    &["-O0", "-w", "-fno-pic", "-fno-builtin", "-fno-stack-protector", "-fno-omit-frame-pointer"];

/// A hook at each access, in each basic block and at each run-time error, and a record of every variable, even an unused one.
const INSTRUMENTED: &[&str] = &[
    "-fsanitize=thread,signed-integer-overflow,shift,integer-divide-by-zero,array-bounds",
    "-femulated-tls",
    "-mllvm",
    "-tsan-instrument-read-before-write",
    "-fsanitize-coverage=trace-pc,no-prune",
    "-mllvm",
    "-trap-unreachable",
    "-femit-all-decls",
    "-fcommon",
    // So that an `inline` function has a definition.
    "-fgnu89-inline",
    "-gdwarf-4",
    "-fdebug-compilation-dir=.",
];

pub const LINKED: &[&str] = &["-nostdlib", "-static", "-Wl,--entry=bimap_start,--build-id=none,-z,muldefs"];

/// What clang calls for 128-bit arithmetic. They come from libgcc.
const WIDE_ARITHMETIC: &[&str] = &["__divti3", "__udivti3", "__modti3", "__umodti3", "__multi3"];

/// What the runtime uses of the harness and of the linker.
const LINKED_LATER: &[&str] = &["bimap_callers", "__executable_start", "__etext"];

pub struct Compiler<'a> {
    pub folder: &'a Path,
    pub templates: Option<&'a Path>,
    pub limits: &'a Limits,
}

impl Compiler<'_> {
    /// Gives the program's path.
    pub fn build(&self, spec: &Spec) -> Result<(PathBuf, Harness), String> {
        let clang = c::clang().map_err(|error| error.0[0].cause.clone())?;
        let runtime = self.generate("runtime.c", &runtime_view())?;
        let compile_runtime = || self.compile(&clang, &runtime, "runtime.o", Vec::new());
        let compile_sources = || {
            let objects = (sources(&spec.origin)?.into_iter().enumerate())
                .map(|(n, (file, flags))| self.compile(&clang, Path::new(file), &format!("{n}.o"), flags));
            objects.collect::<Result<Vec<_>, _>>()
        };
        let (runtime, sources) = thread::scope(|scope| {
            let runtime = scope.spawn(compile_runtime);
            let sources = compile_sources();
            (runtime.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), sources)
        });
        let objects = [sources?, vec![runtime?]].concat();

        let mut undefined =
            undefined_symbols(&objects).map_err(|error| format!("cannot read clang's output: {error}"))?;
        let needs_libgcc = WIDE_ARITHMETIC.iter().filter(|symbol| undefined.remove(**symbol)).count() > 0;
        undefined.retain(|symbol| !LINKED_LATER.contains(&symbol.as_str()));
        let harness = Harness::new(spec, &undefined)?;
        let program = self.folder.join("program");
        let options = PLAIN.iter().chain(LINKED).chain(&["-o"]);
        let files = [program.clone()].into_iter().chain(objects).chain([self.generate("harness.c", &harness)?]);
        let arguments = options.map(OsString::from).chain(files.map(OsString::from));
        self.run(&clang, arguments.chain(needs_libgcc.then(|| "-lgcc".into())).collect(), "link the C")?;
        Ok((program, harness))
    }

    fn generate(&self, name: &str, view: &impl Serialize) -> Result<PathBuf, String> {
        let text = templates::render(&format!("native/{name}"), view, self.templates)
            .map_err(|(NotGenerated::Refused(problem) | NotGenerated::BadInput(problem))| problem.to_string())?;
        let path = self.folder.join(name);
        fs::write(&path, text).map_err(|error| format!("cannot write a temporary file: {error}"))?;
        Ok(path)
    }

    fn compile(&self, clang: &Path, source: &Path, name: &str, flags: Vec<String>) -> Result<PathBuf, String> {
        let mut flags: Vec<_> = flags.into_iter().map(OsString::from).collect();
        let object = self.folder.join(name);
        flags.extend(PLAIN.iter().chain(&["-c", "-x", "c", "-o"]).map(OsString::from));
        // A file whose name starts with a dash must not be taken for an option.
        flags.extend([object.clone().into(), Path::new(".").join(source).into()]);
        self.run(clang, flags, &format!("compile {}", source.display()))?;
        Ok(object)
    }

    fn run(&self, clang: &Path, arguments: Vec<OsString>, purpose: &str) -> Result<(), String> {
        let command = process::command(clang, arguments).env("TMPDIR", self.folder);
        let finished = process::run(&command, ALLOWANCE, self.limits.deadline)
            .map_err(|error| format!("cannot run clang: {error}"))?;
        let errors = String::from_utf8_lossy(&finished.stderr);
        let cause = errors.lines().find(|line| line.contains("error:"));
        let cause = if finished.timed_out { "the time limit was reached" } else { cause.unwrap_or(errors.trim()) };
        let failure = format!("clang could not {purpose}: {cause}").replace(&format!("{}/", self.folder.display()), "");
        if finished.code == Some(0) { Ok(()) } else { Err(failure) }
    }
}

/// Each source once, with the options that it is compiled with.
pub fn sources(origin: &Origin) -> Result<Vec<(&str, Vec<String>)>, String> {
    let own = || c::LENIENT.iter().chain(INSTRUMENTED).map(|flag| flag.to_string());
    let files = origin.files.iter().unique_by(|file| fs::canonicalize(file).unwrap_or(file.into()));
    let compiled = files.map(|file| {
        let flags = c::file_flags(origin, file).map_err(|error| error.0[0].to_string())?;
        let is_foreign =
            |flag: &&String| flag.starts_with("--target=") && !(flag.contains("x86_64") && flag.contains("linux"));
        match flags.iter().find(is_foreign) {
            Some(target) => Err(format!("the native run needs Linux on x86-64 as the target, not `{target}`")),
            None => Ok((file.as_str(), flags.into_iter().chain(own()).collect())),
        }
    });
    compiled.collect()
}

pub fn runtime_view() -> impl Serialize {
    json!({
        "enums": [
            ["Item", Item::ALL], ["Op", Op::ALL], ["Cell", CellKind::ALL], ["Value", ValueKind::ALL],
            ["Outcome", Outcome::ALL], ["Fault", Fault::ALL], ["Home", Home::ALL], ["Does", Does::ALL],
        ],
        "max_threads": protocol::MAX_THREADS,
        "max_objects": protocol::MAX_OBJECTS,
        "buffer_bytes": protocol::BUFFER_BYTES,
        "refused": protocol::REFUSED,
    })
}

/// The symbols that these object files use and that none of them defines.
fn undefined_symbols(objects: &[PathBuf]) -> Result<BTreeSet<String>, Box<dyn std::error::Error>> {
    let (mut used, mut defined) = (BTreeSet::new(), BTreeSet::new());
    for path in objects {
        let bytes = fs::read(path)?;
        for symbol in object::File::parse(&*bytes)?.symbols().filter(|symbol| symbol.is_global()) {
            let names = if symbol.is_undefined() { &mut used } else { &mut defined };
            names.insert(symbol.name()?.to_string());
        }
    }
    Ok(&used - &defined)
}
