//! Shared by the unit and property tests.

use crate::api::{Condition, Node};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// A command's options, from its flags.
pub fn options<T: clap::Args>(flags: &str) -> T {
    let command = T::augment_args(clap::Command::new("test").no_binary_name(true).args_override_self(true));
    T::from_arg_matches(&command.try_get_matches_from(flags.split_whitespace()).unwrap()).unwrap()
}

/// What a stage makes of a snapshot.
pub fn assess<S: crate::engine::Stage>(stage: &S, snapshot: &S::Snapshot) -> crate::engine::Assessment {
    let mut out = Default::default();
    stage.judge(snapshot, &mut out);
    out
}

pub fn now() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1000)
}

/// With a heartbeat from second 600.
pub fn condition(kind: &str, status: &str) -> Condition {
    let last_heartbeat_time = "1970-01-01T00:10:00Z".into();
    Condition {
        kind: kind.into(),
        status: status.into(),
        last_heartbeat_time,
        ..Condition::default()
    }
}

pub fn healthy(name: &str) -> Node {
    let conditions = vec![condition("Ready", "True")];
    Node {
        name: name.into(),
        boot_id: "boot".into(),
        kubelet_port: 1,
        conditions,
        ..Node::default()
    }
}

/// The same cases on every run.
pub fn seeded() -> Config {
    Config {
        cases: 512,
        rng_seed: RngSeed::Fixed(10250),
        failure_persistence: None,
        ..Config::default()
    }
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

/// A file in tests/fixtures.
pub fn fixture(path: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}
