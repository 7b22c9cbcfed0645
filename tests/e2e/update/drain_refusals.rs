//! Evictions that webhooks, budgets and finalizers hold up, and storage that a drain must not stall.

use crate::support::stand_in::{StandIn, pool};
use crate::support::webhook::{WEBHOOK, refuse_evictions};
use crate::support::*;
use serde_json::{Value, json};

const FAILING: &str = "--drain --timeout 8s";

fn add_machine(node: &StandIn, name: &str) {
    node.add_pod(
        name,
        &format!("VirtualMachineInstance/{name}"),
        json!({"spec": {"restartPolicy": "Never"}}),
    );
}

#[test]
#[ignore = "needs an API server"]
fn only_the_pods_that_a_webhook_refuses_are_stuck_and_on_a_node_that_is_down_they_are_a_note() {
    let [node] = pool("machines");
    (0..9).for_each(|index| add_machine(&node, &format!("vm-{index}")));
    node.add_pod("web", "ReplicaSet/web", Value::Null);
    let _webhook = refuse_evictions(&node, |pod| {
        (pod.starts_with("vm-") && pod != "vm-8").then_some((429, "migrating"))
    });
    let _kubelet = node.keep_ending_pods();
    let report = node
        .pre_stop("--drain --timeout 12s -o json")
        .run_after_dry_run()
        .exits(1)
        .json();
    let blocking = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["state"] == "fail");
    let stuck: Vec<&str> = blocking
        .map(|finding| finding["subject"].as_str().unwrap().rsplit('/').next().unwrap())
        .collect();
    assert!(stuck.len() == 8 && stuck == node.pods(), "{report}");

    node.patch(json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}));
    node.pre_stop("--drain")
        .run_after_dry_run()
        .exits(0)
        .says("note    machines-0/vm-0")
        .says("migrating");
}

#[test]
#[ignore = "needs an API server"]
fn a_webhooks_403_is_given_in_its_own_words() {
    let [node] = pool("forbidding");
    node.add_pod("web", "ReplicaSet/web", Value::Null);
    let _webhook = refuse_evictions(&node, |_| Some((403, "a backup is running")));
    node.pre_stop(FAILING)
        .run_after_dry_run()
        .exits(1)
        .blames(WEBHOOK)
        .blames("a backup is running")
        .never_says("rbac");
}

#[test]
#[ignore = "needs an API server"]
fn a_pod_that_its_operator_moves_is_not_said_to_be_evicted() {
    let [node] = pool("operator");
    node.add_pod("broker", "StatefulSet/broker", Value::Null);
    let _webhook = refuse_evictions(&node, |_| Some((500, "the operator will roll it")));
    let running = node.pre_stop("--drain").start().until("will roll it");
    node.remove_pod("broker");
    running
        .finish()
        .exits(0)
        .says("something else then removed it")
        .says(WEBHOOK)
        .never_says("evictions: evicted");
}

#[test]
#[ignore = "needs an API server"]
fn a_pod_that_only_a_finalizer_keeps_is_a_note_at_every_run() {
    let [node] = pool("finalized");
    node.add_pod(
        "web",
        "ReplicaSet/web",
        json!({"metadata": {"finalizers": ["a.test/audit"]}}),
    );
    let running = node.pre_stop("--drain").start().until("still terminating");
    node.remove_pod("web");
    for run in [running.finish(), node.pre_stop("--drain").run_after_dry_run()] {
        run.exits(0).says("finalizer a.test/audit");
    }
}

#[test]
#[ignore = "needs an API server"]
fn a_budget_that_holds_a_broken_pod_names_the_policy() {
    let [node] = pool("unhealthy");
    node.add_held_pod();
    node.set_pod("held", "False", 5);
    let budget = format!(
        "/apis/policy/v1/namespaces/{}/poddisruptionbudgets/tight/status",
        node.name
    );
    node.cluster
        .call("PATCH", &budget, &json!({"status": {"currentHealthy": 0}}));
    let run = node
        .pre_stop(FAILING)
        .run_after_dry_run()
        .exits(1)
        .blames("is broken (CrashLoopBackOff)");
    run.says("unhealthyPodEvictionPolicy").never_says("make room");
}

#[test]
#[ignore = "needs an API server"]
fn the_csi_attacher_goes_after_the_volumes_have_detached() {
    let [node] = pool("attacher");
    let containers = json!([{"name": "main", "image": "none"}, {"name": "csi-attacher", "image": "none"}]);
    node.add_pod(
        "controller",
        "ReplicaSet/controller",
        json!({"spec": {"containers": containers}}),
    );
    node.add_pod(
        "db",
        "StatefulSet/db",
        json!({"spec": {"priorityClassName": "system-cluster-critical"}}),
    );
    node.patch(json!({"status": {"volumesAttached": [{"name": "disk", "devicePath": ""}]}}));
    let _kubelet = node.keep_ending_pods();
    let running = node.pre_stop("--drain").start().until("disk is still attached");
    sleep(1.5);
    assert_eq!(node.pods(), ["controller"]);
    node.patch(json!({"status": {"volumesAttached": null}}));
    running.finish().exits(0);
    assert!(node.pods().is_empty());
}

/// Longhorn's budget holds its instance manager until the pods that use its volumes have gone.
#[test]
#[ignore = "needs an API server"]
fn a_storage_operators_budget_does_not_hold_up_the_pods_that_it_waits_for() {
    let [node] = pool("storage");
    node.add_pod(
        "manager",
        "InstanceManager/manager",
        json!({"spec": {"restartPolicy": "Never"}}),
    );
    node.set_budget("manager", "manager", 0);
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    node.add_pod(
        "user",
        "StatefulSet/user",
        json!({"spec": {"priorityClassName": "system-cluster-critical", "volumes": volumes}}),
    );
    node.add_pod(
        "critical",
        "ReplicaSet/critical",
        json!({"spec": {"priorityClassName": "system-cluster-critical"}}),
    );
    let _kubelet = node.keep_ending_pods();
    let running = node.pre_stop("--drain").start();
    eventually("the user of the volume has gone", || {
        !node.pods().iter().any(|pod| pod.ends_with("user"))
    });
    assert_eq!(node.pods(), ["critical", "manager"]);
    node.set_budget("manager", "manager", 1);
    running.finish().exits(0);
}
