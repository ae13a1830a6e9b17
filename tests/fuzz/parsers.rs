//! Each parser that bimap has of its own, as a function of any bytes that must not panic, hang or run out of memory.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::{Duration, Instant},
};

use bimap::{
    c, config, csp,
    engine::{cbmc, export::Kind, fdr, frama_c, native, pat, spin},
    extract,
    process::Finished,
    report::{
        Report,
        baseline::Baseline,
        combine,
        explain::Explanation,
        terminal::{self, Look},
    },
    requirements,
    search::Resources,
    spec::{
        Origin, Spec,
        text::{self, Elaborator, Mode, Printer, SpecNames},
        yaml,
    },
};
use tempfile::TempDir;

pub struct Parser {
    pub name: &'static str,
    pub read: fn(&[u8]),
    /// Patterns of files to start from.
    seeds: &'static [&'static str],
    /// Whether each of their lines is a seed of its own.
    by_line: bool,
}

pub const PARSERS: [Parser; 9] = [
    Parser::of("document", document, &["tests/requirements/documents/*.md", "examples/**/*.md"]),
    Parser::of("sentence", sentence, &["docs/requirements.md", "examples/*/req.md"]).by_line(),
    Parser::of("expression", expression, &["tests/fuzz/seeds/expressions.txt"]).by_line(),
    Parser::of("spec", spec, &["tests/spec/everything.yaml", "tests/fuzz/seeds/spec-*"]),
    Parser::of("model", model, &["tests/check/*.csp", "tools/models/*.csp"]),
    Parser::of("profile", profile, &["specs/profiles/*.yaml"]),
    Parser::of("configuration", configuration, &["examples/*/bimap.toml", "tests/fuzz/seeds/configuration-*"]),
    Parser::of("report", report, &["tests/fuzz/seeds/report*"]),
    Parser::of("output", output, &["tests/up/outputs/*", "tests/fuzz/seeds/output-*"]),
];

impl Parser {
    const fn of(name: &'static str, read: fn(&[u8]), seeds: &'static [&'static str]) -> Self {
        Self { name, read, seeds, by_line: false }
    }

    const fn by_line(self) -> Self {
        Self { by_line: true, ..self }
    }

    pub fn seeds(&self) -> Vec<String> {
        let paths = self.seeds.iter().flat_map(|pattern| glob::glob(pattern).unwrap());
        let texts = paths.map(|path| fs::read_to_string(path.unwrap()).unwrap());
        let lines = |text: String| Vec::from_iter(text.lines().filter(|it| !it.starts_with(' ')).map(String::from));
        if self.by_line { texts.flat_map(lines).collect() } else { texts.collect() }
    }
}

/// It lasts as long as the process, so that clang reads the C in it only once.
static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

fn file(name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = FOLDER.path().join(name);
    fs::write(&path, bytes).unwrap();
    path
}

fn shown(path: &Path) -> String {
    path.display().to_string()
}

fn document(bytes: &[u8]) {
    drop(requirements::read(&[file("req.md", bytes)]).map_err(|error| error.to_string()));
}

/// As a rule and as an assumption, of the C in the manual.
fn sentence(bytes: &[u8]) {
    const MANUAL: &str = include_str!("../../docs/requirements.md");
    static ORIGIN: LazyLock<Origin> = LazyLock::new(|| {
        let code: String = MANUAL.split("```c\n").skip(1).filter_map(|block| block.split("```").next()).collect();
        Origin { files: vec![shown(&file("manual.c", code))], ..Origin::default() }
    });
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| words(MANUAL).collect());
    let text = String::from_utf8_lossy(bytes);
    // Clang is asked about each new name, which would take nearly all the time.
    let is_worth_binding = words(&text).all(|word| WORDS.contains(word)) || text.len().is_multiple_of(32);
    for start in ["- R1: ", "# Assumptions\n\n- "] {
        let Ok(documents) = requirements::parse(&[("req.md", &format!("{start}{text}"))]) else { continue };
        if is_worth_binding
            && documents.sentences().any(|it| !matches!(it.form, requirements::Form::Unread(_)))
            && let Ok(bound) = extract::rules::bind(&ORIGIN, &documents)
        {
            assert_eq!(written_and_read(&bound.spec).requirements, bound.spec.requirements);
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|it| !it.starts_with(char::is_numeric))
}

fn written_and_read(spec: &Spec) -> Spec {
    yaml::read(&yaml::write(spec), "spec.yaml").unwrap_or_else(|error| panic!("what was written is refused: {error}"))
}

fn expression(bytes: &[u8]) {
    static SPEC: LazyLock<Spec> = LazyLock::new(|| yaml::read(include_str!("../spec/everything.yaml"), "").unwrap());
    let (source, function) = (String::from_utf8_lossy(bytes), &SPEC.functions[SPEC.function_named("invest").unwrap()]);
    let (names, printer) = (SpecNames::new(&SPEC).within(function), || Printer::new(&SPEC, Some(function)));
    drop(text::parse_type(&source).and_then(|name| Elaborator::new(&names, Mode::Machine).ty(&name)));
    for (mode, printer) in [(Mode::Machine, printer()), (Mode::Math, printer().math())] {
        let read = |source: &str| Elaborator::new(&names, mode).value(&text::parse(source)?);
        let Ok(expr) = read(&source) else { continue };
        // Printing spells out conversions, and so may pass the limit on nesting.
        let printed = printer.expr(&expr);
        assert!(read(&printed).map_or(printed.len() > text::MAX_NESTING, |again| again == expr), "{printed}");
    }
}

fn spec(bytes: &[u8]) {
    match yaml::read(&String::from_utf8_lossy(bytes), "spec.yaml") {
        Ok(spec) => assert!(written_and_read(&spec) == spec),
        Err(error) => drop(error.to_string()),
    }
}

fn model(bytes: &[u8]) {
    const EACH_SEARCH: Duration = Duration::from_millis(10);
    let Ok(model) = csp::parse("model.csp", &String::from_utf8_lossy(bytes)) else { return };
    let resources = Resources { jobs: 1, deadline: Some(Instant::now() + EACH_SEARCH), ..Resources::default() };
    csp::check(&model, &Vec::from_iter(&model.assertions), &csp::Options { resources, ..Default::default() });
}

fn profile(bytes: &[u8]) {
    drop(c::Profiles::load(&[shown(&file("profile.yaml", bytes))]));
}

/// As a project, a baseline and a compilation database.
fn configuration(bytes: &[u8]) {
    let (path, text) = (file("bimap.toml", bytes), String::from_utf8_lossy(bytes));
    // A pattern that starts outside the folder could list the whole disk.
    if !(text.contains('*') && ["\"/", "'/", "..", "\\"].iter().any(|start| text.contains(start))) {
        drop(config::read(&path));
    }
    drop(Baseline::read(&path));
    let origin = Origin { compile_commands: Some(shown(&path)), ..Origin::default() };
    drop(c::file_flags(&origin, &shown(&file("api.c", ""))));
}

/// What `merge` and `explain` do with one.
fn report(bytes: &[u8]) {
    let Ok(report) = Report::read(&file("report.json", bytes), "") else { return };
    for property in &report.properties {
        Explanation::new(property, None, &Default::default(), true).text();
    }
    let Ok(mut report) = combine::merge(vec![(String::new(), report)]) else { return };
    report.judge();
    Baseline::text_for(&report);
    drop(report.files(&Default::default(), None));
    terminal::render(&report, &Default::default(), "", Look { is_coloured: true, width: Some(60) });
}

/// As that of each outside tool, and of the compiled C.
fn output(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for code in [0, 10] {
        let finished = Finished { code: Some(code), timed_out: code > 0, stdout: bytes.into(), stderr: Vec::new() };
        drop((cbmc::output::properties(&finished), fdr::documents(&finished)));
    }
    drop([Kind::DeadlockFree, Kind::Reaches("goal")].map(|kind| pat::outcome(&text, kind)));
    drop((spin::extent(&text, spin::Search::Loops, 1), frama_c::rows(&text)));
    native::protocol::Report::read_all(bytes);
}
