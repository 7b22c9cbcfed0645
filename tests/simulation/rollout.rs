//! Plays a host that rolls an update through a cluster, and the operator who rolls a fix after a halt.

use super::generator::{self, Draw, Rollout};
use super::process::{self, Interruption, sleep};
use super::promises::Marks;
use super::scenario::{Act, NodeNumber, Update};
use super::world::{SECOND, World, play, with_world};
use std::cell::Cell;

const PRE_STOP: &str = "pre-stop --take-turn --drain";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Passed,
    /// For this cause, which the model confirms.
    Refused(&'static str),
    Halted,
    /// A bad update reached every node, since its flaw showed nowhere in time.
    Unnoticed,
}

pub fn play_seed(seed: u64) -> (World, Outcome) {
    let (rollout, outcome) = (generator::rollout(seed), Cell::new(Outcome::Passed));
    let world = play(&rollout.cluster, seed, async {
        with_world(|world| world.log(format!("{rollout:?}")));
        with_world(|world| world.reply_delay = rollout.reply_delay);
        tokio::task::spawn_local(play_acts(rollout.acts.clone()));
        outcome.set(roll(&rollout).await);
    });
    (world, outcome.get())
}

async fn play_acts(acts: Vec<(u64, Act)>) {
    let mut own_cordon = None;
    for (after, act) in acts {
        sleep(after).await;
        with_world(|world| match act {
            // This admin leaves the gate's cordon alone. `many_hands` has one who does not.
            Act::Cordon(node) if world.node(node).cordon.is_some() => {}
            Act::Uncordon(node) if own_cordon.take() != Some(node) => {}
            Act::Cordon(node) => {
                own_cordon = Some(node);
                world.apply(&act);
            }
            _ => world.apply(&act),
        });
    }
}

async fn roll(rollout: &Rollout) -> Outcome {
    let nodes = 1..=rollout.cluster.nodes;
    let mut outcome = Outcome::Passed;
    if rollout.is_crowd {
        outcome = roll_in_a_crowd(rollout).await;
    } else {
        for node in nodes {
            if outcome == Outcome::Passed {
                outcome = update_node(rollout, node, &rollout.update).await;
            }
        }
    }
    match outcome {
        Outcome::Passed if rollout.update.flaw.is_some() => return Outcome::Unnoticed,
        Outcome::Halted => roll_a_fix(rollout).await,
        _ => {}
    }
    outcome
}

/// Each node waits for its turn alone first, so that the drains which follow are judged as any other.
async fn roll_in_a_crowd(rollout: &Rollout) -> Outcome {
    let outcome = Cell::new(Outcome::Passed);
    let node_runs = (1..=rollout.cluster.nodes).map(async |node| {
        while outcome.get() == Outcome::Passed {
            if process::run(node, "pre-stop --take-turn --timeout 40s").await.code == 0 {
                return outcome.set(outcome.get().max(update_node(rollout, node, &rollout.update).await));
            }
            if with_world(|world| world.now > super::world::START + 3600 * SECOND) {
                return outcome.set(judge_failure(rollout, node, None));
            }
        }
    });
    futures_util::future::join_all(node_runs).await;
    outcome.get()
}

/// Runs a command as a host does: again if it was cut short or met trouble, and at last in peace. Returns whether it passed.
async fn run_hook(rollout: &Rollout, node: NodeNumber, command: &str) -> bool {
    let interruption = with_world(|world| {
        world.trouble = rollout.trouble;
        let longest = world.random.pick(&[100, 3 * SECOND, 20 * SECOND]);
        let after = world.random.u64(..longest);
        let interruption = world
            .random
            .pick(&[Interruption::Kill(after), Interruption::Signal(after)]);
        (rollout.has_kills && world.random.bool()).then_some(interruption)
    });
    let code = process::run_until(node, command, interruption).await.code;
    with_world(|world| world.trouble = 0);
    code == 0 || ((code > 3 || rollout.trouble > 0) && process::run(node, command).await.code == 0)
}

async fn update_node(rollout: &Rollout, node: NodeNumber, update: &Update) -> Outcome {
    let has_cause_to_wait = || with_world(|world| world.has_cause_to_wait(node));
    let mut is_refused_in_vain = false;
    if rollout.has_dry_runs && !has_cause_to_wait() {
        let dry_run = format!("{PRE_STOP} --dry-run");
        // An admin's cordon can come and go while it runs.
        let had_cause = Cell::new(false);
        let follow_cause = async {
            loop {
                had_cause.set(had_cause.get() || has_cause_to_wait());
                sleep(SECOND / 2).await;
            }
        };
        let code = tokio::select! {
            biased;
            exit = process::run(node, &dry_run) => exit.code,
            () = follow_cause => unreachable!(),
        };
        is_refused_in_vain = code != 0 && !had_cause.get() && !has_cause_to_wait();
    }
    // A failed drain lifts its cordon, and the pods that waited come back. So the cause is taken from just before.
    let cause = Cell::new(None);
    let follow_cause = async {
        loop {
            let is_cordoned = with_world(|world| world.node(node).cordon.is_some());
            cause
                .update(|earlier| with_world(|world| world.cause_to_refuse(node)).or(earlier.filter(|_| !is_cordoned)));
            sleep(5 * SECOND).await;
        }
    };
    let is_cleared = tokio::select! {
        biased;
        is_cleared = run_hook(rollout, node, PRE_STOP) => is_cleared,
        () = follow_cause => unreachable!(),
    };
    if !is_cleared {
        return judge_failure(rollout, node, cause.get());
    }
    if is_refused_in_vain {
        with_world(|world| world.breach(5, format!("the dry run refused node-{node}, with nothing to wait for")));
    }
    install(node, update).await;
    if run_hook(rollout, node, "post-start").await {
        Outcome::Passed
    } else {
        // After several drains, the replica that the model has broken can take the place of one that worked.
        let is_fix = update.flaw != rollout.update.flaw;
        let cause = with_world(|world| {
            let is_swapped = is_fix && world.has_a_broken_replica(node);
            world
                .cause_to_halt(node)
                .or(is_swapped.then_some("a broken replica has come"))
        });
        judge_failure(rollout, node, cause)
    }
}

pub async fn install(node: NodeNumber, update: &Update) {
    let downtime = with_world(|world| {
        world.apply(&Act::StopKubelet(node));
        if update.reboots {
            world.random.pick(&[20, 70])
        } else {
            2
        }
    });
    sleep(downtime * SECOND).await;
    with_world(|world| {
        let from = world.now + update.late_by * SECOND;
        world.node_mut(node).flaw = update.flaw.clone().map(|flaw| (flaw, from));
        world.apply(&if update.reboots {
            Act::Reboot(node)
        } else {
            Act::StartKubelet(node)
        });
    });
}

fn judge_failure(rollout: &Rollout, node: NodeNumber, earlier_cause: Option<&'static str>) -> Outcome {
    with_world(|world| {
        if world.nodes.iter().any(|node| node.flaw.is_some()) {
            return Outcome::Halted;
        }
        let Some(cause) = earlier_cause.or(world.cause_to_refuse(node)) else {
            let kind = if rollout.update.flaw.is_some() {
                "an update"
            } else {
                "a good update"
            };
            world.breach(1, format!("{kind} stopped at node-{node}, for no cause"));
            return Outcome::Refused("none");
        };
        Outcome::Refused(cause)
    })
}

/// The others are held until the operator parks what is halted or broken. Then the fix has to get through those nodes.
async fn roll_a_fix(rollout: &Rollout) {
    let nodes_that = |is_wanted: fn(&super::world::Node) -> bool| {
        with_world(|world| {
            Vec::from_iter(
                world
                    .nodes
                    .iter()
                    .filter(|node| is_wanted(node))
                    .map(|node| node.number),
            )
        })
    };
    if let Some(next) = nodes_that(|node| node.flaw.is_none()).last()
        && process::run(*next, &format!("{PRE_STOP} --timeout 20s")).await.code == 0
    {
        process::run(*next, "post-start --timeout 60s").await;
    }
    let broken = nodes_that(|node| node.flaw.is_some());
    let [node] = broken[..] else { return };
    for marked in nodes_that(|node| node.flaw.is_some() || Marks::of(node).words().contains("record")) {
        if process::run(marked, "park").await.code != 0 {
            return;
        }
    }
    let in_peace = Rollout {
        trouble: 0,
        has_kills: false,
        has_dry_runs: false,
        ..rollout.clone()
    };
    with_world(|world| world.log("the fix".into()));
    if update_node(&in_peace, node, &Update::default()).await == Outcome::Halted {
        with_world(|world| {
            if world.cause_to_refuse(node).is_none() && !world.has_pods_that_never_start() {
                world.breach(1, format!("the fix did not get through node-{node}"));
            }
        });
    }
}
