//! Many nodes that ask for a turn at once, and clusters that go several nodes at a time.

use super::generator::Draw;
use super::process::{self, Interruption, sleep};
use super::promises::Marks;
use super::rollout::install;
use super::scenario::{Cluster, Kind, Update, Workload};
use super::world::{SECOND, START, Time, World, play, with_world};
use fastrand::Rng;
use futures_util::FutureExt;
use futures_util::future::{join_all, select_all};

fn now() -> Time {
    with_world(|world| world.now)
}

fn without_pods(nodes: usize) -> Cluster {
    Cluster {
        nodes,
        ..Cluster::default()
    }
}

/// Node 1 holds the turn while `waiters` ask, and then hands it back. Returns how soon one of them has it, and how many
/// bytes a second they were sent while they waited.
async fn hand_over(waiters: usize, reply_delay: Time) -> (Time, usize) {
    process::run(1, "pre-stop --take-turn").await;
    with_world(|world| world.reply_delay = reply_delay);
    let ask = |node| tokio::task::spawn_local(process::run(node, "pre-stop --take-turn")).boxed_local();
    let asking = Vec::from_iter((2..waiters + 2).map(ask));
    sleep(10 * SECOND).await;
    let before = with_world(|world| world.bytes_sent);
    sleep(10 * SECOND).await;
    let traffic = with_world(|world| world.bytes_sent - before) / 10;
    process::run(1, "reset").await;
    let freed = now();
    assert_eq!(select_all(asking).await.0.unwrap().code, 0);
    let took = now() - freed;
    sleep(10 * SECOND).await;
    with_world(|world| {
        let holders = world
            .nodes
            .iter()
            .filter(|node| Marks::of(node).words().contains("turn"))
            .count();
        if holders != 1 || took > 5 * SECOND + 40 * reply_delay.saturating_sub(200) {
            world.breach(
                7,
                format!("a free turn was taken after {took} ms, and {holders} hold one"),
            );
        }
    });
    (took, traffic)
}

pub fn play_seed(seed: u64) -> World {
    let mut random = Rng::with_seed(seed);
    let waiters = random.pick(&[1, 2, 5, 12, 30]);
    let (cluster, delay) = (
        without_pods(waiters + random.usize(1..20)),
        random.pick(&[0, 50, 200, 600]),
    );
    play(&cluster, seed, hand_over(waiters, delay).map(drop))
}

/// A few nodes ask within moments, each several times, over a bad network. A run that gets a signal withdraws.
pub fn play_race(seed: u64) -> World {
    let mut random = Rng::with_seed(seed);
    let nodes = random.usize(2..=3);
    play(&without_pods(nodes), seed, async {
        with_world(|world| world.trouble = random.pick(&[4, 12, 24]));
        let within = random.pick(&[4, 40, 3 * SECOND]);
        let ask = |_| {
            let (node, delay) = (random.usize(1..=nodes), random.u64(..within));
            let signal = random
                .one_in(3)
                .then(|| Interruption::Signal(random.u64(..within + 10)));
            tokio::task::spawn_local(async move {
                sleep(delay).await;
                process::run_until(node, "pre-stop --take-turn --timeout 12s", signal).await
            })
        };
        join_all(Vec::from_iter((0..2 + seed % 7).map(ask))).await;
        // Writes that are still on their way arrive.
        sleep(15 * SECOND).await;
    })
}

#[test]
fn two_hundred_waiters_with_slow_replies_find_a_winner_within_five_seconds() {
    let world = play(
        &without_pods(201),
        1,
        hand_over(200, 200).map(|(took, _)| println!("after {took} ms")),
    );
    assert_eq!(world.ledger.breaches, [""; 0]);
}

#[test]
fn what_a_waiter_costs_does_not_grow_with_the_cluster() {
    let [small, large] = [20, 400].map(|nodes| {
        let mut traffic = 0;
        play(&without_pods(nodes), 1, async { traffic = hand_over(10, 0).await.1 });
        traffic
    });
    assert!(large < small * 3 / 2, "{small} and {large} bytes a second");
}

/// Every node asks at once. Returns the seconds that the rollout took.
fn roll(nodes: usize, budget: usize, workloads: Vec<Workload>, seed: u64) -> u64 {
    let cluster = Cluster {
        workloads,
        ..without_pods(nodes)
    };
    let update = async |node| {
        let command = format!("pre-stop --take-turn --drain --max-unavailable {budget} --timeout 4h");
        assert_eq!(
            process::run(node, &command).await.code,
            0,
            "{}",
            with_world(|world| world.story())
        );
        install(node, &Update::default()).await;
        assert_eq!(process::run(node, "post-start").await.code, 0);
    };
    let world = play(&cluster, seed, join_all((1..=nodes).map(update)).map(drop));
    assert_eq!(world.ledger.breaches, [""; 0], "{}", world.story());
    for workload in &world.workloads {
        assert!(
            workload.fewest_ready > workload.replicas / 3,
            "{}\n{}",
            workload.spec.name,
            world.story()
        );
    }
    (world.now - START) / SECOND
}

/// Replicas on nodes that follow each other, which are the likeliest to drain at once.
fn neighbours(nodes: usize) -> Vec<Workload> {
    let workload = |first: usize| Workload {
        name: format!("app{first}"),
        namespace: format!("team{}", first % 7),
        kind: if first % 5 == 1 {
            Kind::ParallelStatefulSet
        } else {
            Kind::Deployment
        },
        placed: Vec::from_iter(
            (first..)
                .take(if first % 5 == 1 { 3 } else { 2 })
                .map(|node| (node - 1) % nodes + 1),
        ),
        ..Workload::default()
    };
    Vec::from_iter((1..=nodes).step_by(2).map(workload))
}

#[test]
fn two_drains_at_once_keep_one_of_two_replicas_serving_and_both_end() {
    for seed in 1..=17 {
        let web = Workload {
            placed: vec![1, 2],
            ..Workload::default()
        };
        roll(3 + seed as usize % 2, 2, vec![web], seed);
    }
}

#[test]
fn a_cluster_rolls_ten_nodes_at_a_time_with_no_floor_broken() {
    roll(30, 10, neighbours(30), 1);
}

#[test]
#[ignore = "takes minutes; scripts/bench runs it"]
fn a_hundred_nodes_roll_at_budgets_of_one_and_ten() {
    for budget in [1, 10] {
        println!(
            "100 nodes at a budget of {budget}: {} s",
            roll(100, budget, neighbours(100), 1)
        );
    }
}

#[test]
fn one_429_in_twenty_at_most_doubles_a_drain_of_110_namespaces() {
    let workload = |index: usize| Workload {
        name: format!("app{index}"),
        namespace: format!("team{index}"),
        placed: vec![1, 2],
        ..Workload::default()
    };
    let cluster = Cluster {
        workloads: (0..110).map(workload).collect(),
        ..without_pods(3)
    };
    let [calm, busy] = [None, Some(20)].map(|busy_one_in| {
        let mut took = 0;
        play(&cluster, 1, async {
            with_world(|world| world.busy_one_in = busy_one_in);
            let exit = process::run(1, "pre-stop --drain").await;
            assert_eq!(exit.code, 0, "{}", exit.output);
            took = exit.took;
        });
        took
    });
    assert!(busy <= calm * 2, "{calm} and {busy} ms");
}
