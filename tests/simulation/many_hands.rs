//! Plays scripts, hooks and an admin that all work on the same few nodes at once, over a bad network.

use super::generator::Draw;
use super::process::{self, Interruption, sleep};
use super::scenario::{Act, Cluster, Flaw, Workload};
use super::world::{SECOND, World, play, with_world};
use fastrand::Rng;

const COMMANDS: [&str; 12] = [
    "pre-stop --take-turn --drain",
    "pre-stop --take-turn --drain",
    "pre-stop --take-turn",
    "pre-stop --take-turn",
    "pre-stop --take-turn --drain --owner script",
    "pre-stop --drain",
    "pre-stop --owner hook",
    "post-start --stable-for 0s",
    "post-start --stable-for 2s",
    "post-start --stable-for 0s --owner hook",
    "park",
    "reset",
];

pub fn play_seed(seed: u64) -> World {
    let mut random = Rng::with_seed(seed);
    let nodes = random.usize(2..=3);
    let cluster = Cluster {
        nodes,
        workloads: vec![Workload {
            // Two drains with no turn could each count on the other's replica, so there is one to spare.
            placed: (1..=nodes).chain([nodes]).collect(),
            ends_in: random.pick(&[0, 2, 20]),
            ..Workload::default()
        }],
        ..Cluster::default()
    };
    play(&cluster, seed, async {
        with_world(|world| world.trouble = random.pick(&[0, 4, 12]));
        // Some seeds are all short updates.
        let (commands, longest_pause) = random.pick(&[
            (&COMMANDS[..], 6 * SECOND),
            (&COMMANDS[..], 6 * SECOND),
            (&["pre-stop", "post-start --stable-for 0s"], 6 * SECOND),
        ]);
        let mut processes = Vec::new();
        for _ in 0..random.usize(8..24) {
            let node = random.pick(&[1, 1, 1, 2, nodes]);
            if random.one_in(4) {
                let lost_gpu = Act::Break(node, Flaw::LosesGpu);
                let act = random.pick(&[
                    Act::Cordon(node),
                    Act::Cordon(node),
                    Act::Uncordon(node),
                    Act::Uncordon(node),
                    lost_gpu,
                    Act::Mend(node),
                ]);
                with_world(|world| world.apply(&act));
            } else {
                let command = format!("{} --timeout {}s", random.pick(commands), random.pick(&[4, 12]));
                let soon = random.pick(&[60, 3 * SECOND]);
                let after = random.u64(..soon);
                let interruption = random.pick(&[
                    None,
                    None,
                    None,
                    Some(Interruption::Kill(after)),
                    Some(Interruption::Signal(after)),
                ]);
                processes.push(tokio::task::spawn_local(async move {
                    process::run_until(node, &command, interruption).await
                }));
            }
            let longest = random.pick(&[10, 50, SECOND, 6 * SECOND]);
            sleep(random.u64(..longest.min(longest_pause))).await;
        }
        futures_util::future::try_join_all(processes).await.unwrap();
        // Writes that are still on their way arrive.
        sleep(15 * SECOND).await;
    })
}
