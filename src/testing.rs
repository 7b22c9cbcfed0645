//! Shared by the unit and property tests.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
pub fn seeded() -> Config {
    Config { cases: 512, rng_seed: RngSeed::Fixed(10250), failure_persistence: None, ..Config::default() }
}

/// A valid document with a few bytes replaced, added or removed, and perhaps cut short.
pub fn damaged(document: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![prop::sample::select(&b"\n\t :-[]{}\"'&*!|>#,0~"[..]), any::<u8>()];
    let edits = prop::collection::vec((0..document.len(), byte, 0..3), 0..5);
    (edits, 0..document.len() * 4).prop_map(move |(edits, length)| {
        let mut bytes = document.as_bytes().to_vec();
        for (place, byte, kind) in edits {
            let place = place % bytes.len();
            match kind {
                0 => bytes[place] = byte,
                1 => bytes.insert(place, byte),
                _ => _ = bytes.remove(place),
            }
        }
        bytes.truncate(length);
        bytes
    })
}
