//! Writing and reading `spec.yaml`, and its schema.

use std::{env, fs};

use bimap::{
    c,
    extract::passes,
    spec::{
        Assumption, Case, Exit, LocalKind, Origin, Rule, Source, Spec, StepId, Type, Update,
        yaml::{read, schema, write},
    },
};

use crate::spec::{EVERYTHING, everything, generate::Generator};

fn assert_round_trip(spec: &Spec) {
    let text = write(spec);
    let again = read(&text, "spec.yaml").unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert!(again == *spec, "this reads as another spec:\n{text}\n{}", write(&again));
}

fn assert_fits_schema(text: &str) {
    let validator = jsonschema::validator_for(&serde_json::from_str(&schema()).unwrap()).unwrap();
    let document: serde_json::Value = serde_saphyr::from_str(text).unwrap();
    assert_eq!(validator.iter_errors(&document).map(|error| error.to_string()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn writes_every_key() {
    let spec = everything();
    insta::assert_snapshot!(write(&spec));
    assert_round_trip(&spec);
    assert_fits_schema(&write(&spec));
}

/// Puts random code and awkward text wherever they may go.
fn scrambled(plain: &Spec, seed: u64) -> Spec {
    let mut spec = plain.clone();
    let id = plain.function_named(if seed.is_multiple_of(2) { "invest" } else { "awkward" }).unwrap();
    let function = &plain.functions[id];
    let mut random = Generator::new(seed, plain, function, false);
    let source = |random: &mut Generator| Source::new(&random.awkward_text(), random.rng.u32(..3));
    let exits = [Exit::Return, Exit::EndThread, Exit::Unsupported(random.awkward_text().into())];
    for exit in exits {
        let mut case = Case { guard: random.expr(&Type::Bool, 3), ..Case::new(source(&mut random), exit) };
        for _ in 0..8 {
            let result = function.result().filter(|_| random.rng.u8(..4) == 0).map(|it| function.local_place(it));
            let place = result.unwrap_or_else(|| random.place(2));
            let is_parameter = place.local().is_some_and(|it| function.locals[it].kind == LocalKind::Parameter);
            if place.ty().is_scalar() && !place.ty().is_sync() && !is_parameter {
                case.updates.push(Update { value: random.expr(place.ty(), 3), place, source: source(&mut random) });
            }
        }
        spec.functions[id].steps[StepId::ENTRY].cases.push(case);
    }
    spec.functions[id].source = source(&mut random);
    spec.origin.defines.push(random.awkward_text());
    spec.assumptions.push(Assumption { text: random.awkward_text(), source: Some(source(&mut random)) });
    let ensures = Generator::new(seed, plain, function, true).expr(&Type::Bool, 4);
    let requirement = &mut spec.requirements[0];
    requirement.rules = vec![Rule::Call { function: id, when: None, ensures }, Rule::Unread(random.awkward_text())];
    (requirement.id, requirement.text) = (random.awkward_text(), random.awkward_text());
    spec
}

#[test]
fn reading_what_was_written_gives_the_same_spec() {
    let plain = everything();
    (0..250).for_each(|seed| assert_round_trip(&scrambled(&plain, seed)));
}

#[test]
fn a_place_may_be_longer_than_a_plain_yaml_key() {
    let index = vec!["i"; 400].join(" + ");
    let text =
        EVERYTHING.replace("then: {raised: old(raised) + value}", &format!("then: {{? 'first.tag[{index}]': 1}}"));
    assert_round_trip(&read(&text, "spec.yaml").unwrap());
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let text = format!("\u{feff}{}", write(&everything()).replace('\n', "\r\n"));
    assert_eq!(read(&text, "spec.yaml"), Ok(everything()));
}

#[test]
fn the_committed_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/specs/spec.schema.json");
    if env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(path, schema()).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == schema(), "run the tests with INSTA_UPDATE=always");
}

#[test]
fn reads_a_spec_of_megabytes() {
    let mut spec = everything();
    let model = spec.functions[spec.function_named("invest").unwrap()].clone();
    for number in 0..1500 {
        let copy = spec.functions.push(model.clone());
        spec.functions[copy].name = format!("invest_{number}").into();
    }
    let text = write(&spec);
    assert!(text.len() > 2_000_000);
    assert!(read(&text, "spec.yaml") == Ok(spec));
}

#[test]
fn damage_never_causes_a_panic() {
    let lines: Vec<_> = EVERYTHING.lines().collect();
    let words: Vec<_> = EVERYTHING.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..300 {
        let (position, mut damaged) = (rng.usize(..lines.len()), lines.clone());
        let found = words.iter().filter(|word| lines[position].contains(**word)).collect::<Vec<_>>();
        let line = lines[position].replacen(*rng.choice(found).unwrap(), rng.choice(&words).unwrap(), 1);
        damaged[position] = &line;
        match read(&damaged.join("\n"), "spec.yaml") {
            Ok(spec) => {
                assert_round_trip(&spec);
                accepted += 1;
            }
            Err(error) => assert!(error.0.iter().all(|it| it.source.is_some()), "{error}"),
        }
    }
    assert!((1..150).contains(&accepted), "{accepted}");
}

#[test]
fn the_example_in_the_manual_is_a_valid_spec() {
    let example =
        include_str!("../../docs/spec.md").split("```").find_map(|block| block.strip_prefix("yaml\n")).unwrap();
    assert_round_trip(&read(example, "spec.md").unwrap());
    assert_fits_schema(example);
}

#[test]
fn real_extractions_are_valid_and_read_back() {
    let folders = ["tests/spec", "tests/c_reader/outcomes", "tests/c_reader/values"];
    let paths = folders.into_iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
    let files: Vec<_> = paths.map(|path| path.display().to_string()).filter(|file| file.ends_with(".c")).collect();
    assert!(files.len() > folders.len());
    for file in files {
        let mut spec = c::read(&Origin { files: vec![file], ..Origin::default() }).unwrap().spec;
        assert_round_trip(&spec);
        passes::reduce(&mut spec, true);
        passes::condense(&mut spec);
        assert_round_trip(&spec);
        assert_fits_schema(&write(&spec));
    }
}
