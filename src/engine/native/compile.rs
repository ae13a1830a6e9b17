//! Compiles the user's C, and links it to the runtime and the harness and to nothing else.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
    time::Duration,
};

use itertools::Itertools;
use object::{Object, ObjectSymbol};
use serde::Serialize;

use super::{
    harness::Harness,
    runtime::{self, PLAIN},
};
use crate::{
    c,
    limits::Limits,
    process,
    spec::{Origin, Spec},
    templates,
};

const ALLOWANCE: Duration = Duration::from_secs(300);

/// As `build.rs` compiled it. It is empty if there was no clang then.
const RUNTIME: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.o"));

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
    // So that an inline function has a definition, with `extern` or without.
    "-Dinline=",
    "-fgnu89-inline",
    "-gdwarf-4",
    "-fdebug-compilation-dir=.",
];

/// The C by which a program can tell that it has these options, or can shed its hooks.
pub const REVEALING: &str = "thread_sanitizer, undefined_behavior_sanitizer, no_sanitize…, __no_sanitize…, \
    disable_sanitizer_instrumentation, __PIC__, __pic__, __PIE__, __pie__, __GNUC_STDC_INLINE__, __GNUC_GNU_INLINE__, \
    nodebug, __nodebug__, ms_abi, __ms_abi__";

/// For the linker.
pub const LINKED: &[&str] = &["--entry=bimap_start", "--build-id=none", "-z", "muldefs"];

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
    /// Gives the program's path. Clang takes longer to start than to compile most files, so it is started seldom.
    pub fn build(&self, spec: &Spec) -> Result<(PathBuf, Harness), String> {
        let clang = c::clang().map_err(|error| error.0[0].cause.clone())?;
        let mut objects: Vec<_> = (sources(&spec.origin)?.into_iter().enumerate())
            .map(|(n, (file, flags))| self.compile(&clang, c::operand(file), &format!("{n}.o"), flags))
            .try_collect()?;
        if let Some(name) = objects.iter().find_map(|it| takes_the_start(it)) {
            return Err(format!("the C defines `{name}`, by which it could run before it is contained"));
        }
        objects.push(match self.templates.is_none() && !RUNTIME.is_empty() {
            true => self.write("runtime.o", RUNTIME)?,
            false => self.generate(&clang, "runtime", &runtime::view())?,
        });

        let mut undefined =
            undefined_symbols(&objects).map_err(|error| format!("cannot read clang's output: {error}"))?;
        let needs_libgcc = WIDE_ARITHMETIC.iter().filter(|symbol| undefined.remove(**symbol)).count() > 0;
        undefined.retain(|symbol| !LINKED_LATER.contains(&symbol.as_str()));
        let harness = Harness::new(spec, &undefined)?;
        let mut inputs = objects.into_iter().map(OsString::from).collect_vec();
        match harness.only_idle_stubs().filter(|_| self.templates.is_none()) {
            Some(symbols) => inputs.extend(symbols.map(|it| format!("--defsym={it}=bimap_idle").into())),
            None => inputs.push(self.generate(&clang, "harness", &harness)?.into()),
        }
        if needs_libgcc {
            let path = self.run(&clang, vec!["-print-libgcc-file-name".into()], "find libgcc")?;
            inputs.push(OsString::from_vec(path.trim_ascii_end().into()));
        }
        let program = self.folder.join("program");
        let linker = process::find("ld", &["ld"]).unwrap_or(clang.with_file_name("ld"));
        let options = LINKED.iter().chain(&["-static", "-o"]).map(OsString::from).chain([program.clone().into()]);
        self.run(&linker, options.chain(inputs).collect(), "link the C")?;
        Ok((program, harness))
    }

    /// Gives the object file of a template.
    fn generate(&self, clang: &Path, stem: &str, view: &impl Serialize) -> Result<PathBuf, String> {
        let text = templates::render(&format!("native/{stem}.c"), view, self.templates)
            .map_err(|reason| reason.into_diagnostic().to_string())?;
        self.compile(clang, self.write(&format!("{stem}.c"), text.as_bytes())?, &format!("{stem}.o"), Vec::new())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf, String> {
        let path = self.folder.join(name);
        fs::write(&path, bytes).map_err(|error| format!("cannot write a temporary file: {error}"))?;
        Ok(path)
    }

    fn compile(
        &self,
        clang: &Path,
        source: impl AsRef<Path>,
        name: &str,
        flags: Vec<String>,
    ) -> Result<PathBuf, String> {
        let source = source.as_ref();
        let mut flags: Vec<_> = flags.into_iter().map(OsString::from).collect();
        flags
            .extend(c::utf16::options(self.folder).map_err(|error| format!("cannot write a temporary file: {error}"))?);
        let object = self.folder.join(name);
        flags.extend(PLAIN.iter().chain(&["-c", "-x", "c", "-o"]).map(OsString::from));
        flags.extend([object.clone().into(), source.into()]);
        self.run(clang, flags, &format!("compile {}", source.display()))?;
        Ok(object)
    }

    /// Gives what the tool prints.
    fn run(&self, tool: &Path, arguments: Vec<OsString>, purpose: &str) -> Result<Vec<u8>, String> {
        let name = tool.file_name().unwrap_or_default().display();
        let command = process::command(tool, arguments).env("TMPDIR", self.folder);
        let finished = process::run(&command, ALLOWANCE, self.limits.deadline)
            .map_err(|error| format!("cannot run {name}: {error}"))?;
        let errors = String::from_utf8_lossy(&finished.stderr);
        let cause = errors.lines().find(|line| line.contains("error:"));
        let cause = if finished.timed_out { "the time limit was reached" } else { cause.unwrap_or(errors.trim()) };
        let failure =
            format!("{name} could not {purpose}: {cause}").replace(&format!("{}/", self.folder.display()), "");
        if finished.code == Some(0) { Ok(finished.stdout) } else { Err(failure) }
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

/// What the object file has that would take the place of the runtime's entry: its symbol, or the name of a loader.
fn takes_the_start(object: &Path) -> Option<&'static str> {
    let bytes = fs::read(object).ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    // A version may follow a symbol's name.
    let mut names = file.symbols().filter(|it| it.is_global()).filter_map(|it| it.name().ok()?.split('@').next());
    names.contains(&"bimap_start").then_some("bimap_start").or(file.section_by_name(".interp").map(|_| ".interp"))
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
