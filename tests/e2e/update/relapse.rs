//! The last pass, the clock and load balancers, on a real API server. The simulation has how relapses go over time.

use crate::support::stand_in::{GPU, StandIn, pool, with_nodes_role};
use crate::support::*;
use serde_json::json;
use std::time::{Duration, SystemTime};

const PASSED: &str = "node-gate/passed";

fn update(node: &StandIn) {
    node.pre_stop("").run().exits(0);
    node.post_start("").run().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_relapse_in_kube_system_is_seen_with_the_role_for_turns_alone() {
    let cluster = Cluster::empty();
    cluster.apply_manifests("");
    let [first, second] = ["first", "second"].map(|name| StandIn::new(&cluster, name));
    let system = StandIn {
        cluster: &cluster,
        name: "kube-system".into(),
    };
    system.add_pod("agent", "DaemonSet/agent", json!({"spec": {"nodeName": "first"}}));
    update(&first);
    second.gate("can-stop").run().exits(0);
    system.set_pod("agent", "False", 2);
    let refusal = second.pre_stop("--take-turn --timeout 3s").run().exits(1);
    refusal
        .blames("first: relapsed (daemonset/kube-system/agent fails")
        .says("node-gate park");
    second.gate("status").run().exits(1).says("relapsed");
    first.gate("reset").run().exits(0);
    assert_eq!(first.annotation(PASSED), None);
    second.gate("status").run().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_damaged_last_pass_is_a_note_and_the_next_pass_replaces_it() {
    let [node, peer] = pool("damaged-pass");
    node.set_gpus(1);
    node.annotate(PASSED, r#"{"version":1,"time":"#);
    peer.take_turn("--dry-run").run().exits(0);
    node.pre_stop("")
        .run()
        .exits(0)
        .says("node-gate/passed: it cannot be read");
    node.post_start("").run().exits(0);
    assert!(node.annotation(PASSED).unwrap().contains(GPU));
}

#[test]
#[ignore = "needs an API server"]
fn a_clock_that_is_wrong_after_the_update_halts_unless_it_is_set_right_in_time() {
    let node = StandIn::new(with_nodes_role(), "clock");
    node.cluster.renew("clock", 3600);
    let lease = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/clock";
    node.pre_stop("").run().exits(0);
    let stamp = humantime::format_rfc3339_micros(SystemTime::now() - Duration::from_secs(45 * 60));
    node.cluster
        .call("PATCH", lease, &json!({"spec": {"renewTime": stamp.to_string()}}));
    node.post_start("--timeout 4s")
        .run()
        .exits(1)
        .blames("clock: it is 45m behind");
    let running = node.post_start("").start().until("clock");
    node.cluster.renew("clock", 3600);
    running.finish().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_node_that_the_update_takes_out_of_load_balancers_halts() {
    const LABEL: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
    let node = StandIn::new(with_nodes_role(), "balanced");
    node.pre_stop("").run().exits(0);
    node.patch(json!({"metadata": {"labels": {LABEL: ""}}}));
    node.post_start("--timeout 4s").run().exits(1).blames(LABEL);
    node.post_start("--accept-loss").arg(LABEL).run().exits(0);
    update(&node);
}
