//! `pre-stop --dry-run`. The drain's own tests also hold its verdict to the real run's.

use crate::support::deployment::Deployment;
use crate::support::stand_in::{StandIn, pool};
use crate::support::*;
use serde_json::{Value, json};

/// The versions of the Node and of its pods, and its Events.
fn snapshot(node: &StandIn) -> (Value, Vec<Value>, Vec<String>) {
    let pods = node
        .cluster
        .call("GET", node.pod_path("").trim_end_matches('/'), &Value::Null);
    let versions = pods["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|pod| pod["metadata"]["resourceVersion"].clone());
    (node.resource_version(), versions.collect(), node.events())
}

#[test]
#[ignore = "needs an API server"]
fn it_names_all_that_stands_in_the_way_and_changes_nothing() {
    let [node, holder] = pool("preview");
    let _workloads = [
        Deployment::new(&node, "web", 2, 2),
        Deployment::new(&node, "single", 1, 1),
    ];
    let before = snapshot(&node);
    node.take_turn("--drain --dry-run")
        .run()
        .exits(0)
        .says("turn: it would be given one")
        .says("record: it would have")
        .says("deployment/preview-0/web: 2 pods would be evicted")
        .says("deployment/preview-0/single: 1 pod would be evicted in step 2; it has one replica, so it would be down");
    assert_eq!(snapshot(&node), before);

    holder.take_turn("").run().exits(0);
    node.add_held_pod();
    node.add_pod("job", "Job/job", json!({"spec": {"restartPolicy": "Never"}}));
    node.add_pod(
        "db",
        "StatefulSet/db",
        json!({"spec": stand_in::with_data_in_an_empty_dir()}),
    );
    let before = snapshot(&node);
    node.take_turn("--drain --dry-run --timeout 1h")
        .run()
        .exits(1)
        .blames("preview-1: holds a turn")
        .blames("job has yet to finish")
        .blames("db has an emptyDir")
        .blames("tight")
        .never_says("waiting");
    assert_eq!(snapshot(&node), before);
}

#[test]
#[ignore = "needs an API server"]
fn it_shows_a_credential_that_may_not_write() {
    let [node] = pool("read-only");
    node.cluster
        .kubectl("create clusterrole reader --verb get,list --resource nodes,pods,leases,services,endpoints");
    node.cluster
        .kubectl("create clusterrolebinding reader --clusterrole reader --user reader");
    let reader = node.cluster.user_config("reader", "/CN=reader");
    let ask = |flags: &str| {
        gate("pre-stop --node read-only-0 --timeout 8s")
            .args(flags)
            .config(&reader)
    };
    ask(&node.turn_flags()).run_after_dry_run().exits(1).says("patch nodes");
    ask("").run_after_dry_run().exits(3);
}

#[test]
fn with_no_api_it_does_not_wait_for_the_timeout() {
    let folder = tempfile::tempdir().unwrap();
    gate("pre-stop --dry-run --node n --timeout 1h")
        .config(folder.path().join("absent"))
        .run()
        .exits(3);
}
