//! Plays a named scenario.

use super::process::{self, Exit, KILLED, sleep};
use super::promises::Marks;
use super::scenario::{Run, Scenario, Step};
use super::world::{SECOND, World, play, with_world};
use std::collections::VecDeque;

/// What goes otherwise than the scenario says is among the breaches.
pub fn play_scenario(scenario: &Scenario) -> World {
    play(&scenario.cluster, 0, async {
        let mut started = VecDeque::new();
        for step in &scenario.steps {
            match step {
                Step::Run(run) => judge(run, &process::run(run.node, &run.command).await),
                Step::Start(run) => {
                    let (node, command) = (run.node, run.command.clone());
                    let process = tokio::task::spawn_local(async move { process::run(node, &command).await });
                    started.push_back((run, process));
                    tokio::task::yield_now().await;
                }
                Step::Finish => {
                    let (run, process) = started.pop_front().unwrap();
                    judge(run, &process.await.unwrap());
                }
                Step::Kill => {
                    let (run, process) = started.pop_front().unwrap();
                    expect(
                        run.exits == KILLED && !process.is_finished(),
                        "a command that still runs".into(),
                    );
                    process.abort();
                }
                Step::Sleep(seconds) => sleep(seconds * SECOND).await,
                Step::Act(act) => with_world(|world| world.apply(act)),
                Step::Marks(node, wanted) => {
                    expect_same(wanted, &with_world(|world| Marks::of(world.node(*node)).words()))
                }
                Step::Evicted(wanted) => expect_same(wanted, &with_world(evicted)),
                Step::PodsOn(name, wanted) => expect_same(wanted, &with_world(|world| nodes_of(world, name))),
                Step::FewestReady(name, wanted) => {
                    expect_same(
                        wanted,
                        &with_world(|world| world.workloads[world.workload_named(name).unwrap()].fewest_ready),
                    );
                }
            }
        }
        expect(started.is_empty(), "a finish for each start".into());
    })
}

fn nodes_of(world: &World, workload: &str) -> Vec<usize> {
    let pods = world
        .pods_of(world.workload_named(workload).unwrap())
        .filter(|pod| pod.is_live());
    let mut nodes = Vec::from_iter(pods.map(|pod| pod.node.unwrap_or(0)));
    nodes.sort_unstable();
    nodes
}

fn evicted(world: &mut World) -> Vec<String> {
    let evictions = world.ledger.evictions.iter();
    evictions
        .map(|(workload, _)| world.workloads[*workload].spec.name.clone())
        .collect()
}

fn expect(is_so: bool, what: String) {
    if !is_so {
        with_world(|world| {
            world.log(format!("EXPECTED {what}"));
            world.ledger.breaches.push(format!("expected {what}"));
        });
    }
}

fn expect_same<T: PartialEq + std::fmt::Debug>(wanted: &T, found: &T) {
    expect(wanted == found, format!("{wanted:?}, and found {found:?}"));
}

fn judge(run: &Run, exit: &Exit) {
    expect(exit.code == run.exits, format!("exit {} of {}", run.exits, run.command));
    for text in &run.says {
        expect(exit.output.contains(text), format!("{text:?}"));
    }
    for text in &run.never_says {
        expect(!exit.output.contains(text), format!("no {text:?}"));
    }
    let is_on_time = exit.took >= run.not_before * SECOND && run.within.is_none_or(|limit| exit.took <= limit * SECOND);
    expect(
        is_on_time,
        format!(
            "an end between {} and {:?} s, not after {} ms",
            run.not_before, run.within, exit.took
        ),
    );
}
