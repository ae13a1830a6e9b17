//! The program that `tools/fuzz` builds. It fuzzes the parser that `BIMAP_PARSER` names.
#![no_main]

mod parsers;

use std::{env, fs, path::Path, sync::LazyLock};

use parsers::{PARSERS, Parser};

static PARSER: LazyLock<&Parser> = LazyLock::new(|| {
    let name = env::var("BIMAP_PARSER").unwrap();
    PARSERS.iter().find(|parser| parser.name == name).expect("tests/fuzz/parsers.rs has no such parser")
});

fn sow() {
    let corpus = env::var("BIMAP_CORPUS").unwrap();
    for (number, seed) in PARSER.seeds().iter().enumerate() {
        fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: sow(), |bytes: &[u8]| (PARSER.read)(bytes));
