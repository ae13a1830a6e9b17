//! Requirements documents, from their bytes to the rules in a spec.
//!
//! `docs/requirements.md` and `requirements/sentences.md` are both run: each has some C, and blocks of
//! sentences with their readings indented under them.

use std::{fmt::Write, fs, path::Path};

use bimap::{
    error::Result,
    extract::{
        self,
        rules::{Bound, bind},
    },
    requirements::{self, Documents},
    spec::{Origin, Role, Rule, Spec, validate::validate, yaml},
};
use itertools::Itertools;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use rayon::prelude::*;

const MANUAL: &str = include_str!("../docs/requirements.md");
const SENTENCES: &str = include_str!("requirements/sentences.md");

struct Code {
    origin: Origin,
    _folder: tempfile::TempDir,
}

impl Code {
    fn new(source: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("api.c");
        fs::write(&file, source).unwrap();
        let origin = Origin { files: vec![file.display().to_string()], ..Origin::default() };
        Self { origin, _folder: folder }
    }

    fn of_page(page: &str) -> Self {
        Self::new(&fenced(page, "c").concat())
    }

    fn try_bind(&self, text: &str) -> Result<Bound> {
        bind(&self.origin, &requirements::parse(&[("req.md", text)])?)
    }

    /// Also checks that the spec is valid, and survives being written and read.
    fn bind(&self, text: &str) -> Bound {
        let bound = self.try_bind(text).unwrap_or_else(|error| panic!("{error}"));
        validate(&bound.spec).unwrap_or_else(|error| panic!("{error}"));
        let reread = yaml::read(&yaml::write(&bound.spec), "spec.yaml").unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(reread.requirements, bound.spec.requirements);
        bound
    }
}

fn fenced(page: &str, language: &str) -> Vec<String> {
    let block = |pair| match pair {
        (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(found))), Event::Text(text)) if *found == *language => {
            Some(text.to_string())
        }
        _ => None,
    };
    Parser::new(page).tuple_windows().filter_map(block).collect()
}

/// Each sentence in these blocks, with the readings under it.
fn examples(page: &str, language: &str) -> Vec<(String, Vec<String>)> {
    let mut examples: Vec<(String, Vec<String>)> = Vec::new();
    for line in fenced(page, language).concat().lines() {
        match line.strip_prefix("    ") {
            Some(reading) => examples.last_mut().unwrap().1.push(reading.into()),
            None => examples.push((line.into(), Vec::new())),
        }
    }
    assert!(!examples.is_empty());
    examples
}

/// Of a refusal, and of a reading that ends in dots, only the start need be given.
fn misreading(bound: &Bound, id: &str, (sentence, expected): &(String, Vec<String>)) -> Option<String> {
    let found = bound.readings.iter().filter(|reading| reading.id == id).map(|it| it.formal.as_str()).collect_vec();
    let agrees = |(found, expected): (&&str, &String)| {
        found == expected
            || (expected.starts_with("un") && found.starts_with(expected.as_str()))
            || expected.strip_suffix("...").is_some_and(|start| found.starts_with(start))
    };
    let is_right = found.len() == expected.len() && found.iter().zip(expected).all(agrees);
    (!is_right).then(|| format!("{sentence}\n    {}", found.join("\n    ")))
}

fn run_page(page: &str) {
    let code = Code::of_page(page);
    let rules = examples(page, "requirements");
    let items = rules.iter().enumerate().map(|(at, (text, _))| format!("- R{at}: {text}\n"));
    let bound = code.bind(&items.chain(fenced(page, "glossary")).join(""));
    let wrong = rules.iter().enumerate().filter_map(|(at, example)| misreading(&bound, &format!("R{at}"), example));
    let assumptions = examples(page, "assumptions");
    let assumed =
        |example: &(String, _)| misreading(&code.bind(&format!("# Assumptions\n- A1: {}", example.0)), "A1", example);
    let wrong = wrong.chain(assumptions.par_iter().filter_map(assumed).collect::<Vec<_>>()).join("\n");
    assert!(wrong.is_empty(), "these were read otherwise:\n{wrong}");
}

fn guesses(spec: &Spec) -> Vec<&str> {
    spec.assumptions.iter().filter(|it| it.source.is_none()).map(|it| it.text.as_str()).collect()
}

fn report(bound: &Bound) -> String {
    let mut report = String::new();
    for reading in &bound.readings {
        writeln!(report, "{} (line {}) {}\n    {}", reading.id, reading.source.line, reading.text, reading.formal)
            .unwrap();
    }
    bound.warnings.iter().for_each(|warning| writeln!(report, "warning: {warning}").unwrap());
    report
}

fn read_bytes(bytes: &[u8]) -> Result<Documents> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    requirements::read(&[file.path().into()])
}

#[test]
fn every_sentence_in_the_manual_reads_as_it_says() {
    run_page(MANUAL);
    let code = Code::of_page(MANUAL);
    let spec = code.bind(&fenced(MANUAL, "markdown").concat()).spec;
    assert_eq!(spec.requirements.iter().map(|it| &it.id).join(" "), "R1 R2 R3 R4 req.md:9 R5 R6 R7");
    assert_eq!(
        spec.rules().filter(|(id, rule)| rule.question(*id).is_none()).map(|(_, it)| it).collect_vec(),
        [&Rule::Informal]
    );
    assert_eq!(guesses(&spec), fenced(MANUAL, "guesses").concat().lines().collect_vec());
}

#[test]
fn variants_are_read_and_near_misses_are_not() {
    run_page(SENTENCES);
}

#[test]
fn requirements_are_found_in_every_layout() {
    let code = Code::of_page(MANUAL);
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/requirements/documents");
    for file in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).sorted() {
        if file.extension().is_some_and(|extension| extension == "md") {
            let bound = code.bind(&fs::read_to_string(&file).unwrap());
            let name = file.file_stem().unwrap().to_str().unwrap();
            insta::with_settings!({ snapshot_path => &folder, prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(name, report(&bound));
            });
        }
    }
}

#[test]
fn how_a_file_was_saved_does_not_matter() {
    let clean = "# 需求\n\n- R1: `a` shall never\n  exceed 3.\n- R2：`a` 不得减少。\n";
    let content = |bytes: &[u8]| {
        let sentences = read_bytes(bytes).unwrap().items.into_iter().flat_map(|item| item.sentences);
        sentences.map(|sentence| (sentence.source.line, sentence.text, sentence.form)).collect_vec()
    };
    let marked = format!("\u{feff}{clean}");
    let saved = [
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        clean.replace(' ', "\u{a0}").into_bytes(),
    ];
    assert_eq!(content(clean.as_bytes()).len(), 2);
    saved.iter().for_each(|bytes| assert_eq!(content(bytes), content(clean.as_bytes())));
}

#[test]
fn what_cannot_be_read_is_refused_with_its_line() {
    let refusal = |bytes: &[u8]| read_bytes(bytes).unwrap_err().to_string();
    assert!(refusal(b"# Title\n\ncaf\xe9").contains(":3: this document cannot be decoded"));
    assert!(refusal(&"R1: x".encode_utf16().flat_map(u16::to_le_bytes).collect_vec()).contains("cannot be decoded"));
    assert!(
        refusal(b"text\n\n```c\nint x;\n\nR1: `x` shall never change.").contains(":3: this code block is never closed")
    );
    assert!(refusal(b"<!-- old\n\nR1: `x` shall never change.").contains(":1: this comment is never closed"));
    assert!(refusal(">".repeat(10_000).as_bytes()).contains("nested more than"));
    assert!(requirements::read(&["absent.md".into()]).unwrap_err().to_string().contains("absent.md: cannot read"));
}

#[test]
fn all_unknown_names_are_reported_at_once() {
    let text = "- R1: `balanse` shall never exceed\n  `LIMT`.\n- R2: `card_pai` shall return 0.\n\n\
                # Assumptions\n- `card_pay` is called only when `amuont > 0`.";
    let error = Code::of_page(MANUAL).try_bind(text).unwrap_err();
    let found = error.0.iter().map(|it| it.to_string().replace("\n ", "")).collect_vec();
    let expected =
        [(1, "balanse", "balance"), (2, "LIMT", "LIMIT"), (3, "card_pai", "card_pay"), (6, "amuont", "amount")];
    let message = |(line, word, name)| {
        let row = format!("to keep `{word}`, add \"| `{word}` | `{name}` |\" to a glossary");
        format!("req.md:{line}: `{word}` is not a name in the C help: the nearest name is `{name}`; {row}")
    };
    assert_eq!(found, expected.map(message));
    let error =
        Code::of_page(MANUAL).try_bind("R1: Cards shall shine.\n\nR2: `balanse` shall never change.").unwrap_err();
    assert!(matches!(&error.0[..], [first, _] if first.cause.starts_with("this sentence is unread")), "{error}");
}

#[test]
fn what_c_reads_otherwise_than_people_do_is_unread() {
    let text = "- R1: `0 <= balance <= LIMIT` shall always hold.\n- R2: `balance & 1 == 0` shall always hold.\n\
                - R3: `(balance & 1) == 0` shall always hold.";
    let kinds =
        Code::of_page(MANUAL).bind(text).readings.iter().map(|it| it.formal.split(' ').next().unwrap()).join(" ");
    assert_eq!(kinds, "unread: unread: always");
}

#[test]
fn each_item_under_a_lead_in_is_read_as_all_of_them_mean_it() {
    let code = Code::of_page(MANUAL);
    let kinds = |text| code.bind(text).readings.iter().map(|it| it.formal.split(' ').next().unwrap()).join(" ");
    let cases = "any of the following holds:\n- `amount` is 1, or\n- `amount` is 2";
    let text = format!(
        "R1: `card_pay` shall return 0 if {cases}\n\nR2: `card_pay` shall return 0 unless {cases}\n\n\
         R3: `card_pay` shall:\n- return 0, or\n- return -1\n\nR4: When `amount` is 1:\n- `card_pay` returns 0.\n\n\
         # Assumptions\n`card_pay` must be called only when {cases}"
    );
    assert_eq!(kinds(&text), "when when unread: unread: card_pay when unread: unread: unread:");
}

#[test]
fn pointers_that_the_code_compares_bound_verdicts() {
    let code = Code::new(
        "static int *kept; static void (*hook)(void);
         void keep(int *p, void (*cb)(void)) { kept = p; hook = cb; }
         int has(int *p, void (*cb)(void)) { return p == kept && cb == hook; }",
    );
    assert_eq!(
        code.bind("").limits,
        ["In `has`, `p` points to 1 element.", "In `has`, `cb` is always the same function."]
    );
}

#[test]
fn an_unknown_field_is_bad_input() {
    let error = Code::of_page(SENTENCES).try_bind("`pair.frist` shall never change.").unwrap_err().to_string();
    assert!(error.contains("req.md:1") && error.contains("`frist`") && error.contains("`first`"), "{error}");
}

#[test]
fn ids_are_distinct_across_documents() {
    let code = Code::of_page(MANUAL);
    let documents = ["a.md", "b.md"].map(|file| (file, "R1: `balance` shall never change."));
    let bound = bind(&code.origin, &requirements::parse(&documents).unwrap()).unwrap();
    assert_eq!(bound.spec.requirements.iter().map(|it| &it.id).join(" "), "R1 R1#2");
    assert!(
        bound.warnings.iter().exactly_one().unwrap().to_string().starts_with("b.md:1: the ID R1 is already in use")
    );
}

#[test]
fn guesses_mean_the_same_once_they_are_stated() {
    let code = Code::new(include_str!("requirements/guesses.c"));
    let guessed = code.bind("").spec;
    let expected = [
        "One of `pool_init` or `quick_init` is called once before any other function.",
        "`table_init` is never called by clients.",
        "`pool_deinit` is called once after all other calls have returned.",
        "Other functions are called only after `pool_init` returns a non-negative value.",
        "Other functions are called only after `pool_init` returns a value other than 22.",
        "Other functions are called only after `quick_init` returns true.",
        "`probe` returns any value.",
    ];
    assert_eq!(guesses(&guessed), expected);
    let stated = code.bind(&format!("# Assumptions\n- {}", expected.join("\n- "))).spec;
    assert_eq!((guesses(&stated), &stated.requirements), (vec![], &vec![]));
    assert_eq!(stated.functions, guessed.functions);
}

#[test]
fn guesses_about_pointers_mean_the_same_once_they_are_stated() {
    let code = Code::new(include_str!("requirements/pointers.c"));
    let guessed = code.bind("");
    let expected = [
        "`log_create` is called once before any other function.",
        "`log_delete` is called once after all other calls have returned.",
        "Other functions are called only after `log_create` returns a non-NULL value.",
        "All clients share the object `log`.",
        "In `log_create`, `name` points to a string of at most 2147483646 characters.",
        "In `log_write`, `bytes` points to `length` elements.",
        "In `log_tag`, `tag` is an opaque value.",
        "In `log_total`, `out` points to 1 element.",
        "In `log_total`, `out` may be NULL.",
        "`log_write` is called only when `length >= 0`.",
    ];
    assert_eq!(guesses(&guessed.spec), expected);
    assert_eq!(guessed.limits, [""; 0]);
    assert_eq!(
        guessed.search_bounds,
        ["`log_write` is called only when `length <= 4`.", "Strings have at most 3 characters."]
    );
    let stated = code.bind(&format!("# Assumptions\n- {}", expected.join("\n- ")));
    assert_eq!((guesses(&stated.spec), &stated.spec.requirements, &stated.limits), (vec![], &vec![], &vec![]));
    assert_eq!(stated.spec.functions, guessed.spec.functions);
}

#[test]
fn each_guess_about_the_clients_of_the_verdict_files_can_be_pasted_back() {
    let paths = fs::read_dir("tests/verdicts").unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.to_string_lossy().contains("client-")) {
        let text = fs::read_to_string(&path).unwrap();
        let code = Code::new(&text);
        let own = text.lines().filter_map(|line| line.strip_prefix("// assume: ")).collect_vec();
        let document =
            |more: &[&str]| format!("# Assumptions\n{}", own.iter().chain(more).map(|it| format!("- {it}\n")).join(""));
        let guessed = code.bind(&document(&[]));
        let stated = code.bind(&document(&guesses(&guessed.spec)));
        let left = (guesses(&stated.spec), &stated.spec.requirements, &stated.limits);
        assert_eq!(left, (vec![], &vec![], &vec![]), "{}", path.display());
        assert!(stated.spec.functions == guessed.spec.functions, "{}", path.display());
    }
}

#[test]
fn a_spec_with_clients_matches_the_code_that_it_came_from() {
    let origin = Origin { files: vec!["tests/requirements/pointers.c".into()], ..Origin::default() };
    let extraction = extract::extract(&origin, &["tests/requirements/pointers.md".into()], true).unwrap();
    let spec = extraction.written();
    assert!(spec.rules().all(|(id, rule)| rule.question(id).is_some()), "{:?}", spec.requirements);
    let reviewed = yaml::read(&yaml::write(spec), "spec.yaml").unwrap_or_else(|error| panic!("{error}"));
    assert!(extract::compare(reviewed, true).unwrap().drift.is_none());
}

#[test]
fn what_is_stated_replaces_a_guess() {
    let code = Code::new(include_str!("requirements/guesses.c"));
    let text = "# Assumptions\n- `slot_take` is called once before any other function.\n\
                - `pool_deinit` may be called at any time.\n- `pool_init` is called once before any other function.";
    let spec = code.bind(text).spec;
    let special = spec.functions.values().filter(|it| it.role != Role::Api).map(|it| (&*it.name, it.role));
    assert_eq!(special.collect_vec(), [("slot_take", Role::Initialiser)]);
    assert!(
        matches!(&spec.requirements[0].rules[..], [Rule::Unread(why)] if why.contains("the same is assumed of `slot_take`"))
    );
}

#[test]
fn a_whole_program_takes_no_assumptions_about_calls() {
    let code = Code::new("int x; void x_init(void) { x = 1; } int main(void) { x_init(); return 0; }");
    let bound = code.bind(
        "R1: `x` shall never exceed 1.\n\nR2: `x_init` shall set `x` to 1.\n\n\
         # Assumptions\n- Calls are never concurrent.\n- `x_init` is never called.",
    );
    let kinds = bound.readings.iter().map(|it| it.formal.split(' ').next().unwrap()).join(" ");
    assert_eq!(kinds, "always unsupported: unread: unread:");
    assert!(!bound.spec.serial && bound.spec.assumptions.is_empty());
}

#[test]
fn a_long_document_is_read_in_full() {
    let item =
        |n| format!("- R{n}: When `amount` is {n}, `card_pay` shall decrease `balance` by `LIMIT` and return 0.\n");
    let spec = Code::of_page(MANUAL).try_bind(&(0..2000).map(item).join("")).unwrap().spec;
    assert_eq!(spec.rules().filter(|(_, rule)| matches!(rule, Rule::Call { .. })).count(), 2000);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        cases: 500,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn no_markup_before_a_requirement_hides_it(
        noise in r"(R1|\*\*|\[|\]|:|：|`|\||\n|\n\n|- |# |> | |。|\. |应|shall|<b>|---|\(informal\)|formal:|假设|x|1){0,30}",
    ) {
        let document = requirements::parse(&[("req.md", &format!("Title\n\n{noise}\n\n# End\n\nZ9: `z` shall never change."))]);
        if let Ok(document) = document {
            let last = document.items.last().and_then(|item| item.id.as_deref());
            proptest::prop_assert!(last == Some("Z9") || noise.contains("```"));
        }
    }
}
