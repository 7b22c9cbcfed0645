//! Nodes that go for good.

use crate::support::node::labelled;
use crate::support::stand_in::{StandIn, grant_nodes_role, pool};
use crate::support::*;
use serde_json::json;

fn set_boot_id(node: &StandIn, boot_id: &str) {
    node.patch(json!({"status": {"nodeInfo": {"bootID": boot_id}}}));
}

#[test]
#[ignore = "needs an API server"]
fn a_node_that_has_left_is_not_counted_until_another_machine_has_its_name() {
    let [gone, other] = pool("gone");
    set_boot_id(&gone, "first");
    gone.halt_for_a_lost_gpu();
    gone.take_turn("--leaving --drain")
        .run()
        .exits(0)
        .says("marked as leaving");
    let record = gone.record();
    assert_eq!(gone.marks(), "record cordon");
    assert!(record["turn"].is_null() && record["baseline"].is_null() && record["leaving"]["bootID"] == "first");

    // The hook that runs as the machine shuts down.
    gone.pre_stop("--owner systemd").run().exits(0);
    assert_eq!(gone.record(), record);

    gone.cluster.set_ready_long_ago(&gone.name, "Unknown");
    let cluster = || {
        gate("cluster --proof none --stable-for 0s --timeout 4s --selector pool=gone")
            .config(gone.cluster.admin_config())
    };
    cluster().run().exits(0).says("gone-0: Node: is leaving");
    other.take_turn("").run().exits(0).says("gone-0: Node: is leaving");
    other.post_start("").run().exits(0);

    set_boot_id(&gone, "second");
    cluster().run().exits(1);
    other.take_turn("--timeout 4s").run().exits(1).blames("gone-0");
    gone.set_ready("True");
    gone.post_start("").run().exits(0);
    assert_eq!(gone.marks(), "");
}

#[test]
#[ignore = "needs an API server"]
fn the_mark_is_set_only_if_the_stop_goes_on() {
    let [node, holder] = pool("staying");
    holder.take_turn("").run().exits(0);
    node.take_turn("--leaving --timeout 4s").run().exits(1);
    assert_eq!(node.marks(), "");
    node.take_turn("--leaving --timeout 6s --warn-only").run().exits(0);
    assert!(node.record()["leaving"].is_object());
}

#[test]
#[ignore = "needs an API server"]
fn of_two_voters_that_leave_at_once_only_one_goes() {
    let cluster = Cluster::empty();
    grant_nodes_role(&cluster);
    let voters = ["a", "b", "c"].map(|name| {
        cluster.create(labelled(healthy(name), "node-role.kubernetes.io/etcd", "true"));
        StandIn {
            cluster: &cluster,
            name: name.into(),
        }
    });
    let _kubelets = ["a", "b", "c"].map(|name| cluster.keep_renewing(name, 40));
    let leave = |node: &StandIn| {
        node.pre_stop("--leaving --take-turn --max-unavailable 100% --timeout 20s")
            .start()
    };
    let runs = [leave(&voters[0]), leave(&voters[1])].map(|running| running.finish());
    let [first, second] = runs;
    let (passed, refused, gone) = if first.code == Some(0) {
        (first, second, "a")
    } else {
        (second, first, "b")
    };
    passed.exits(0);
    refused.exits(1).says(&format!("kubectl delete node {gone}\n"));
}

#[test]
#[ignore = "needs an API server"]
fn voters_that_are_left_over_from_a_scale_down_are_named() {
    let cluster = Cluster::empty();
    for name in ["a", "b", "c", "d", "e"] {
        cluster.create(labelled(healthy(name), "node-role.kubernetes.io/etcd", "true"));
    }
    ["d", "e"]
        .into_iter()
        .for_each(|name| cluster.set_ready_long_ago(name, "Unknown"));
    let _kubelets = ["b", "c"].map(|name| cluster.keep_renewing(name, 40));
    gate("can-stop --node a --voters 3 --max-unavailable 100% --timeout 4s")
        .config(cluster.admin_config())
        .run()
        .exits(1)
        .says("kubectl delete node d e\n");
}
