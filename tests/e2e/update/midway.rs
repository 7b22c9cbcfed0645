//! Nodes that fail, or only seem to, while a drain waits.

use crate::support::node::labelled;
use crate::support::stand_in::{StandIn, grant_nodes_role, pool};
use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs an API server"]
fn a_dip_of_this_node_does_not_cut_its_drain_short() {
    let [node] = pool("dipping");
    node.add_held_pod();
    let mut running = node.pre_stop("--drain").start().until("tight");
    node.set_ready("False");
    sleep(2.5);
    node.set_ready("True");
    sleep(2.0);
    assert!(running.is_running(), "{}", running.finish().stdout);

    node.let_the_held_pod_go();
    let _kubelet = node.keep_ending_pods();
    running.finish().exits(0);
    assert_eq!((node.marks(), node.pods()), ("record cordon".into(), vec![]));
}

#[test]
#[ignore = "needs an API server"]
fn a_node_that_stays_down_is_let_go_after_30_seconds() {
    let [node] = pool("going-down");
    node.add_held_pod();
    let running = node.pre_stop("--drain --timeout 90s").start().until("tight");
    node.set_ready("False");
    // The status has whole seconds.
    let run = running.finish().exits(0).lasts_at_least(29.0);
    run.says(&format!("{}/held", node.name));
    assert_eq!(
        (node.marks(), node.pods()),
        ("record cordon".into(), vec!["held".into()])
    );
}

/// Runs a drain with a turn, during which the peer goes down. If it returns, it does so after the pods have gone.
fn drain_while_a_peer_fails(node: &StandIn, peer: &StandIn, flags: &str, returns: bool) {
    node.add_held_pod();
    let timeout = if returns { "60s" } else { "20s" };
    let command = node.pre_stop(flags).args("--drain --timeout").arg(timeout);
    let mut running = command.start().until("tight");
    peer.set_ready("False");
    node.let_the_held_pod_go();
    let _kubelet = node.keep_ending_pods();
    eventually("the pod is gone", || node.pods().is_empty());
    sleep(2.0);
    assert!(running.is_running(), "{}", running.finish().stdout);
    assert_eq!(node.marks(), "record cordon");
    if returns {
        peer.set_ready("True");
        running.finish().exits(0);
        assert_eq!(node.marks(), "record cordon");
    } else {
        running.finish().exits(1).blames(&peer.name);
        assert_eq!(node.marks(), "");
    }
}

#[test]
#[ignore = "needs an API server"]
fn the_budget_is_checked_again_when_the_drain_ends() {
    each_at_once([false, true], |returns| {
        let [node, peer] = pool(&format!("peer-returns-{returns}"));
        drain_while_a_peer_fails(&node, &peer, &node.turn_flags(), returns);
    });
}

#[test]
#[ignore = "needs an API server"]
fn quorum_is_checked_again_when_the_drain_ends() {
    let cluster = Cluster::start();
    grant_nodes_role(&cluster);
    let voters = ["voter-a", "voter-b", "voter-c"].map(|name| StandIn::new(&cluster, name));
    for voter in &voters {
        voter.patch(labelled(json!({}), "node-role.kubernetes.io/etcd", "true"));
    }
    let _renewals = voters.each_ref().map(|voter| cluster.keep_renewing(&voter.name, 40));
    let [a, b, c] = &voters;
    // The budget has room for all, so that only quorum can refuse.
    let flags = "--take-turn --max-unavailable 100%";
    drain_while_a_peer_fails(a, c, flags, false);
    c.set_ready("True");
    drain_while_a_peer_fails(b, c, flags, true);
}
