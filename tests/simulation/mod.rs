//! The simulated cluster. The real commands run against a model, on tokio's paused clock, so that a rollout takes
//! milliseconds and a seed replays it exactly. It is compiled into the unit tests. See docs/development.md.

mod api_server;
mod controllers;
mod crowds;
mod floors;
mod generator;
mod kubelets;
pub mod machine;
mod manifests;
mod many_hands;
mod network;
mod objects;
mod process;
mod promises;
mod rollout;
#[allow(dead_code, reason = "tests/e2e reads a part of it")]
mod scenario;
mod scheduler;
mod steps;
mod surges;
mod world;

pub use network::transport;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use world::World;

/// `5000` plays the seeds 1 to 5000. `seed=17` plays one, and prints its whole history.
const VARIABLE: &str = "SIMULATE";

/// Plays the seeds on all cores. `play` also says how each has ended, and those endings are counted.
fn play_seeds(usual_count: u64, play: impl Fn(u64) -> (World, String) + Sync) {
    let wanted = std::env::var(VARIABLE).unwrap_or(usual_count.to_string());
    if let Some(seed) = wanted.strip_prefix("seed=") {
        let (world, ending) = play(seed.parse().unwrap());
        println!("{}{ending}", world.story());
        return assert_eq!(world.ledger.breaches, [""; 0]);
    }
    let (last, next) = (wanted.parse().unwrap(), AtomicU64::new(1));
    let results = Mutex::new((BTreeMap::<String, u64>::new(), BTreeMap::new()));
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed <= last) {
            let (world, ending) = play(seed);
            let (endings, breaches) = &mut *results.lock().unwrap();
            *endings.entry(ending).or_default() += 1;
            breaches.extend(world.ledger.breaches.first().map(|breach| (seed, breach.clone())));
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(work);
        }
    });
    let (endings, breaches) = results.into_inner().unwrap();
    println!("{endings:#?}");
    assert!(
        breaches.is_empty(),
        "{VARIABLE}=seed=N shows the history of each of these: {breaches:#?}"
    );
}

#[test]
fn generated_rollouts_keep_every_promise() {
    play_seeds(300, |seed| {
        let (world, outcome) = rollout::play_seed(seed);
        (world, format!("{outcome:?}"))
    });
}

#[test]
fn rare_meetings_of_rules_keep_every_promise() {
    // A release while a Service's last pod is here, and the end of a surge on a slow server.
    for seed in [5675, 9698] {
        assert_eq!(rollout::play_seed(seed).0.ledger.breaches, [""; 0], "seed {seed}");
    }
}

#[test]
fn many_hands_on_one_node_keep_every_promise() {
    play_seeds(300, |seed| (many_hands::play_seed(seed), "played".into()));
}

#[test]
fn a_free_turn_is_taken_in_any_crowd() {
    play_seeds(20, |seed| (crowds::play_seed(seed), "played".into()));
}

#[test]
fn races_for_a_turn_keep_every_promise() {
    play_seeds(300, |seed| (crowds::play_race(seed), "played".into()));
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 1..=5 {
        assert_eq!(rollout::play_seed(seed).0.story(), rollout::play_seed(seed).0.story());
        assert_eq!(many_hands::play_seed(seed).story(), many_hands::play_seed(seed).story());
    }
}

#[test]
fn named_scenarios_go_as_written() {
    let mut failures = Vec::new();
    for scenario in scenario::all_scenarios() {
        let world = steps::play_scenario(&scenario);
        if !world.ledger.breaches.is_empty() {
            println!("== {}\n{}", scenario.name, world.story());
            failures.push((scenario.name, world.ledger.breaches));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
