//! The options that each file is compiled with.
//!
//! They may come from a committed spec or a database, so clang gets only those that are known to affect the
//! meaning of C and nothing else. Each is one word, so that no operand can be taken for an option.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::clang::{operand, regular_file};
use crate::{
    error::{Diagnostic, Result},
    files,
    spec::{Origin, Source},
};

const WHOLE: &str = "-m16 -m32 -m64 -mx32 -marm -mthumb -ansi -pthread -nostdinc -nostdlibinc -undef -trigraphs \
    -ffreestanding -fhosted -fsigned-char -funsigned-char -fno-signed-char -fno-unsigned-char -fshort-enums \
    -fno-short-enums -fshort-wchar -fgnu89-inline -fms-extensions -fwrapv -fno-wrapv";
/// Each as it is written, and as it is passed on.
const WITH_WORD: [(&str, &str); 12] = [
    ("-D", "-D"),
    ("-U", "-U"),
    ("-std=", "-std="),
    ("--std=", "-std="),
    ("--target=", "--target="),
    ("-target", "--target="),
    ("-march=", "-march="),
    ("-mcpu=", "-mcpu="),
    ("-mmcu=", "-mmcu="),
    ("-mabi=", "-mabi="),
    ("-mfpu=", "-mfpu="),
    ("-mfloat-abi=", "-mfloat-abi="),
];
const WITH_PATH: [(&str, &str); 8] = [
    ("-I", "-I"),
    ("-isystem", "-isystem"),
    ("-iquote", "-iquote"),
    ("-idirafter", "-idirafter"),
    ("-include", "-include"),
    ("-imacros", "-imacros"),
    ("--sysroot=", "--sysroot="),
    ("--sysroot", "--sysroot="),
];
/// How those start that change nothing that bimap looks at.
const IDLE: &str = "-O -g -W -pedantic -pipe -fPI -fpi -fcommon -fno-common -fno-builtin -fstrict-aliasing \
    -fno-strict-aliasing -fvisibility= -fstack-protector -fno-stack-protector -fno-omit-frame-pointer \
    -ffunction-sections -fdata-sections";
/// How those start that change the meaning of the C in ways that bimap does not follow. A response file may hold any.
const UNMODELLED: &str = "-fpack-struct -mms-bitfields -mbig-endian -funsigned-bitfields -fno-signed-bitfields \
    -fsso-struct -malign-double -mint8 -fopenmp -fopenacc @";
/// The next word belongs to them.
const WITH_OTHER: &str = "-o -x -MF -MT -MQ -MJ -Xclang -Xpreprocessor -Xassembler -Xlinker -mllvm -include-pch";

/// It cancels every other option that picks a machine.
const HOST: &str = "--target=native";

#[derive(Deserialize)]
struct Command {
    directory: PathBuf,
    file: PathBuf,
    #[serde(default)]
    arguments: Vec<String>,
    #[serde(default)]
    command: String,
}

/// The options that apply to every file.
fn flags(origin: &Origin) -> Vec<String> {
    let includes = origin.include_dirs.iter().map(|directory| format!("-I{}", operand(directory)));
    let defines = origin.defines.iter().filter(|define| !define.is_empty()).map(|define| format!("-D{define}"));
    includes.chain(defines).chain(sort(&origin.flags, Path::new("")).0).collect()
}

/// The options of one file: the database's, and then the user's own.
pub fn file_flags(origin: &Origin, file: &str) -> Result<Vec<String>> {
    if let Some(flag) = sort(&origin.flags, Path::new("")).1.first() {
        return Err(Diagnostic::new(format!("bimap does not pass the option `{flag}` to clang"))
            .help("give only options that affect the meaning of the C, with their operands; docs/c.md lists them")
            .into());
    }
    let mut all = origin.compile_commands.as_ref().map_or(Ok(Vec::new()), |path| recorded(path, file))?;
    if Path::new(file).extension().is_some_and(|extension| extension == "i") {
        // The file has been through a preprocessor, so these are ordinary names in it.
        all.extend(["-Ulinux", "-Uunix", "-Ui386"].map(String::from));
    }
    all.extend(flags(origin));
    if all.iter().any(|flag| flag == HOST) {
        all.retain(|flag| !picks_machine(flag));
    }
    Ok(all)
}

/// The same C for the machine that bimap runs on, if it is for another.
pub fn on_host(origin: &Origin) -> Option<Origin> {
    let flags = origin.files.iter().flat_map(|file| file_flags(origin, file).unwrap_or_default());
    let is_foreign = flags.into_iter().any(|flag| picks_machine(&flag));
    is_foreign.then(|| Origin { flags: [origin.flags.as_slice(), &[HOST.into()]].concat(), ..origin.clone() })
}

fn picks_machine(flag: &str) -> bool {
    ["--target=", "--sysroot=", "-m"].iter().any(|start| flag.starts_with(start))
}

/// Whether signed arithmetic wraps under these options.
pub fn wraps(flags: &[String]) -> bool {
    flags.iter().rfind(|flag| matches!(flag.as_str(), "-fwrapv" | "-fno-wrapv")).is_some_and(|last| last == "-fwrapv")
}

/// The options to pass on, with paths taken from `directory`, and the words that are not understood.
fn sort<'w>(words: &'w [String], directory: &Path) -> (Vec<String>, Vec<&'w str>) {
    let (mut passed, mut refused, mut words) = (Vec::new(), Vec::new(), words.iter().map(String::as_str));
    while let Some(word) = words.next() {
        let mut with_operand = |options: &[(&str, &'static str)]| {
            let (rest, spelling) = options.iter().find_map(|(start, it)| Some((word.strip_prefix(start)?, *it)))?;
            let value = if rest.is_empty() && !word.ends_with('=') { words.next()? } else { rest.trim_start() };
            (!value.is_empty() && !value.starts_with('-')).then_some((spelling, value))
        };
        let is_forwarded = word.starts_with("-W") && word.contains(',');
        if WHOLE.split(' ').any(|option| option == word) {
            passed.push(word.into());
        } else if let Some((option, value)) = with_operand(&WITH_WORD) {
            passed.push(format!("{option}{value}"));
        } else if let Some((option, path)) = with_operand(&WITH_PATH) {
            passed.push(format!("{option}{}", operand(&files::near(&directory.join(path)).to_string_lossy())));
        } else if is_forwarded || !(word == "-w" || IDLE.split(' ').any(|start| word.starts_with(start))) {
            refused.push(word);
            words.by_ref().take(WITH_OTHER.split(' ').any(|option| option == word).into()).for_each(drop);
        }
    }
    (passed, refused)
}

const MAX_DATABASE_BYTES: u64 = 1 << 30;

/// What a `compile_commands.json` says of the file.
fn recorded(database: &str, file: &str) -> Result<Vec<String>> {
    let problem = |line: usize, cause: String| Diagnostic::at(&Source::new(database, line as u32), cause);
    regular_file(database).map_err(|why| {
        problem(0, format!("cannot read this compilation database: {why}")).help("name a compile_commands.json")
    })?;
    let text = files::text(Path::new(database), "compilation database", MAX_DATABASE_BYTES)?;
    let commands: Vec<Command> = serde_json::from_str(&text).map_err(|why| {
        problem(why.line(), format!("this is not a compilation database: {why}")).help("have the build write it again")
    })?;
    let (folder, wanted) = (Path::new(database).parent().unwrap_or(Path::new("")), fs::canonicalize(file).ok());
    let is_wanted = |it: &&Command| fs::canonicalize(folder.join(&it.directory).join(&it.file)).ok() == wanted;
    let mut namesakes = commands.iter().filter(|it| it.file.file_name() == Path::new(file).file_name());
    let command = namesakes.find(is_wanted).ok_or_else(|| {
        problem(0, format!("it has no command for `{file}`")).help("add the file to the build, or use -I and -D")
    })?;
    let words = if command.arguments.is_empty() { split(&command.command) } else { command.arguments.clone() };
    let (mut passed, refused) = sort(&words, &files::near(&folder.join(&command.directory)));
    if let Some(flag) = refused.iter().find(|flag| UNMODELLED.split(' ').any(|start| flag.starts_with(start))) {
        let cause = format!("`{file}` is compiled with `{flag}`, which bimap does not model");
        return Err(problem(0, cause).help("use -I and -D if the code does not depend on it").into());
    }
    passed.splice(..0, words.first().and_then(|compiler| target_of(compiler)).map(|it| format!("--target={it}")));
    Ok(passed)
}

/// A cross compiler is named after its target, as `arm-none-eabi-gcc` is.
fn target_of(compiler: &str) -> Option<&str> {
    let name = Path::new(compiler).file_name()?.to_str()?;
    ["-gcc", "-clang", "-cc"].iter().find_map(|tool| Some(name.split_once(tool)?.0))
}

/// Into words, as a shell does with no expansion.
fn split(command: &str) -> Vec<String> {
    let (mut words, mut word, mut quote, mut rest) = (Vec::new(), None::<String>, None, command.chars());
    while let Some(next) = rest.next() {
        match (next, quote) {
            ('\\', None | Some('"')) => word.get_or_insert_default().extend(rest.next()),
            ('"' | '\'', None) => (quote, word) = (Some(next), Some(word.unwrap_or_default())),
            _ if Some(next) == quote => quote = None,
            (_, None) if next.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(next),
        }
    }
    words.extend(word);
    words
}
