//! A quick slice of fuzzing, with no guidance. `tools/fuzz` runs the real thing.

mod parsers;

use std::thread;

use fastrand::Rng;
use rayon::prelude::*;

use self::parsers::PARSERS;
use crate::common::{pick, seeds};

const SCRAPS: [&str; 12] =
    ["", "", "(", "`", "\"", "\n", "-1", "4294967296", "340282366920938463463374607431768211456", "é", "\0", "[]"];

/// Replaces a few short stretches, each with a scrap or with another stretch.
fn mutate(text: &str, random: &mut Rng) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..random.usize(1..4) {
        let [old, other] =
            [(); 2].map(|()| random.usize(..=bytes.len())).map(|at| at..bytes.len().min(at + random.usize(..12)));
        let new = if random.bool() { bytes[other].to_vec() } else { pick(random, &SCRAPS).into() };
        bytes.splice(old, new);
    }
    bytes
}

#[test]
fn no_parser_panics_on_damaged_files() {
    let failures = PARSERS.par_iter().flat_map_iter(|parser| {
        let texts = parser.seeds();
        let fails = move |&seed: &u64| {
            let mut random = Rng::with_seed(seed);
            let bytes = mutate(random.choice(&texts).unwrap(), &mut random);
            let thread = thread::Builder::new().stack_size(bimap::cli::STACK_BYTES);
            let read = parser.read;
            thread.spawn(move || read(&bytes)).unwrap().join().is_err()
        };
        seeds(0..25).filter(fails).map(|seed| (parser.name, seed))
    });
    assert_eq!(failures.collect::<Vec<_>>(), []);
}
