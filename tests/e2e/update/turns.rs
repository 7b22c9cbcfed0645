//! Nodes that ask for a turn at once.

use crate::support::gateway::Checkpoint;
use crate::support::stand_in::{RECORD, StandIn, grant_nodes_role, pool};
use crate::support::*;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering};

fn ask(node: &StandIn, flags: &str) -> Gate {
    node.pre_stop("--take-turn --peers-kubeconfig")
        .arg(node.cluster.role_config("can-stop"))
        .args(flags)
}

#[test]
#[ignore = "needs an API server"]
fn ten_nodes_all_get_through_two_at_a_time() {
    let cluster = Cluster::empty();
    let nodes: Vec<StandIn> = (0..10)
        .map(|index| StandIn::new(&cluster, &format!("n{index}")))
        .collect();
    let asks: Vec<Gate> = nodes
        .iter()
        .map(|node| ask(node, "--max-unavailable 2 --timeout 45s"))
        .collect();
    let (down, most_down) = (AtomicUsize::new(0), AtomicUsize::new(0));
    each_at_once(nodes.iter().zip(asks), |(node, ask)| {
        ask.run().exits(0).says("holds a turn");
        most_down.fetch_max(down.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        sleep(2.0);
        down.fetch_sub(1, Ordering::SeqCst);
        node.post_start("").run().exits(0);
    });
    assert_eq!(most_down.into_inner(), 2);
}

#[test]
#[ignore = "needs an API server"]
fn a_turn_ends_only_with_a_hand_back_or_with_its_node() {
    let cluster = Cluster::empty();
    let (holder, asker) = (StandIn::new(&cluster, "holder"), StandIn::new(&cluster, "asker"));
    asker
        .pre_stop("--take-turn --timeout 2s")
        .run()
        .exits(3)
        .says("node-gate manifests");
    asker.add_pod("bare", "", Value::Null);
    let version = asker.node()["metadata"]["resourceVersion"].clone();
    ask(&asker, "--drain --timeout 2s").run().exits(1).blames("asker/bare");
    assert_eq!(asker.node()["metadata"]["resourceVersion"], version);

    ask(&holder, "").run().exits(0);
    holder.post_start("--kubelet-version 9 --timeout 2s").run().exits(1);
    holder.patch(json!({"metadata": {"annotations": {"node-gate/halted": null}}}));
    for refused in [
        ask(&asker, ""),
        gate("can-stop --node asker").config(cluster.role_config("can-stop")),
    ] {
        let run = refused
            .args("--timeout 2s")
            .run()
            .exits(1)
            .blames("holder: holds a turn");
        run.says("s ago")
            .says("node-gate post-start on holder")
            .says("kubectl delete node holder");
    }
    assert_eq!(asker.marks(), "");

    // Asking again repeats the checks, and a refusal leaves the earlier turn in place.
    ask(&holder, "").run().exits(0);
    let record = holder.annotation(RECORD);
    asker.annotate(RECORD, "damaged");
    ask(&holder, "--timeout 2s")
        .run()
        .exits(1)
        .blames("asker: has a record that cannot be read");
    assert_eq!(holder.annotation(RECORD), record);
    asker.gate("reset").run().exits(0);

    let running = ask(&asker, "").start().until("holder: holds a turn");
    cluster.delete("holder");
    running.finish().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_list_that_does_not_show_the_turn_grants_none() {
    let node = StandIn::new(shared(), "cached");
    let cache = mock::Mock::always(200, mock::list("Node", json!([node.node()]), ""));
    let peers = write(
        shared().dir.join("cache"),
        shared().config_text(json!({"server": cache.url}), json!({})),
    );
    let run = node
        .pre_stop("--take-turn --timeout 4s --peers-kubeconfig")
        .arg(peers)
        .run();
    run.exits(3).logs("does not show this node and its turn");
    assert_eq!(node.marks(), "");
}

#[test]
#[ignore = "needs an API server"]
fn two_askers_that_were_killed_after_writing_their_turns_go_one_after_the_other() {
    let nodes: [_; 2] = pool("killed-askers");
    let checkpoints = nodes.each_ref().map(|node| {
        let checkpoint = Checkpoint::at_patch(node, 1);
        let _killed = checkpoint.gate("pre-stop").args(&node.turn_flags()).start();
        checkpoint.reached();
        checkpoint
    });
    assert_eq!(checkpoints.each_ref().map(Checkpoint::deliver), [200, 200]);

    let down = AtomicUsize::new(0);
    each_at_once(&nodes, |node| {
        node.take_turn("").run().exits(0);
        assert_eq!(down.fetch_add(1, Ordering::SeqCst), 0, "both have a turn");
        sleep(3.0);
        down.fetch_sub(1, Ordering::SeqCst);
        node.post_start("").run().exits(0);
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_rerun_that_is_refused_keeps_no_turn_that_was_never_confirmed() {
    let [killed, holder] = pool("unconfirmed");
    let checkpoint = Checkpoint::at_patch(&killed, 1);
    let running = checkpoint.gate("pre-stop").args(&killed.turn_flags()).start();
    checkpoint.reached();
    drop(running);
    holder.take_turn("").run().exits(0);
    assert_eq!(checkpoint.deliver(), 200);

    killed.take_turn("--timeout 6s").run().exits(1).blames(&holder.name);
    holder.post_start("").run().exits(0);
    holder.take_turn("--timeout 10s").run().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn the_role_for_nodes_is_all_that_a_kubelet_needs_for_a_turn_and_a_drain() {
    let cluster = Cluster::empty();
    let (node, peer) = (StandIn::new(&cluster, "n"), StandIn::new(&cluster, "peer"));
    node.add_pod("web", "ReplicaSet/web", Value::Null);
    let _kubelet = node.keep_ending_pods();
    let version = node.resource_version();
    let run = node.pre_stop("--take-turn --drain --timeout 4s").run();
    run.exits(3).says("kubectl apply").says("node-gate manifests");
    assert_eq!((node.resource_version(), node.pods()), (version, vec!["web".into()]));

    grant_nodes_role(&cluster);
    node.pre_stop("--take-turn --drain")
        .run()
        .exits(0)
        .never_says("may not");
    assert_eq!((node.marks(), node.pods()), ("record cordon".into(), vec![]));
    peer.pre_stop("--take-turn --timeout 4s")
        .run()
        .exits(1)
        .blames("n: holds a turn");
    let (status, _) = cluster.send("PATCH", "/api/v1/nodes/n", "{}", Some("peer")).unwrap();
    assert_eq!(status, 403, "the role lets a node write to another");
    node.post_start("").run().exits(0).never_says("may not");
    assert_eq!(node.marks(), "");
}
