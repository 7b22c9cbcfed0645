//! Many real processes that wait for one turn, through a relay that counts and delays the API server's replies.

use crate::measure::{at_most, command};
use crate::support::process::Owned;
use crate::support::relay::{Mode, Relay};
use crate::support::stand_in::grant_nodes_role;
use crate::support::*;
use crate::{LEASES, fleet_lease, fleet_node};
use std::ops::Range;
use std::process::Stdio;
use std::time::{Duration, Instant};

fn hand_over(program: &str, cluster: &Cluster, nodes: usize, waiters: usize, delay_ms: u64) {
    let (relay, config) = (Relay::to(cluster.api.port, Mode::Open), cluster.admin_config());
    let on =
        |index: usize, arguments: &str| format!("{arguments} --node node-{index:04} --kubeconfig {}", config.display());
    gate(&on(0, "pre-stop --take-turn")).run().exits(0);
    relay.delay_replies(Duration::from_millis(delay_ms));
    let ask = |index| {
        // A timer's nodes do not start in the same instant either.
        sleep(nodes as f64 / 10_000.0);
        let line = format!("{program} {} {}", on(index, "pre-stop --take-turn -q"), relay.flag());
        Owned(command(&line).stderr(Stdio::null()).spawn().unwrap())
    };
    let mut asking: Vec<Owned> = (1..=waiters).map(ask).collect();
    sleep(8.0);
    let before = relay.bytes_from_server();
    sleep(5.0);
    let megabytes = (relay.bytes_from_server() - before) as f64 / 5e6;
    gate(&on(0, "reset")).run().exits(0);
    let freed = Instant::now();
    eventually("one has the turn", || {
        asking
            .iter_mut()
            .any(|it| it.0.try_wait().unwrap().is_some_and(|end| end.success()))
    });
    println!("{waiters} wait among {nodes} Nodes, and each reply takes {delay_ms} ms more");
    at_most(
        "  until the free turn is taken",
        "s",
        freed.elapsed().as_secs_f64(),
        5.0,
    );
    println!(
        "  each is sent {:.1} kB a second while the turn is held",
        megabytes * 1000.0 / waiters as f64
    );
    if nodes == 500 {
        at_most("  all of them are sent", "kB/s", megabytes * 1000.0, 500.0);
    }
    drop(asking);
    let unmarked = serde_json::json!({"metadata": {"annotations": {"node-gate/record": null}}});
    (0..=waiters).for_each(|index| cluster.patch(&format!("node-{index:04}"), unmarked.clone()));
}

pub fn run(program: &str) {
    let cluster = Cluster::start();
    grant_nodes_role(&cluster);
    let add = |indexes: Range<usize>| {
        for index in indexes {
            cluster.create(fleet_node(index));
            cluster.call("POST", LEASES, &fleet_lease(index));
        }
    };
    add(0..51);
    hand_over(program, &cluster, 51, 50, 200);
    add(51..201);
    hand_over(program, &cluster, 201, 200, 200);
    add(201..500);
    hand_over(program, &cluster, 500, 100, 0);
}
