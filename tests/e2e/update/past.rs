//! Labels, room for pods, taints and successors, and the good updates that must not halt. Any version has these.

use crate::support::stand_in::{Change, StandIn};
use crate::support::*;
use serde_json::{Value, json};

const OLD_DRIVER: &str = "driver-5.15.0-69-generic";
const NEW_DRIVER: &str = "driver-6.8.0-45-generic";

/// Fails for this cause, and halts the node.
#[track_caller]
pub fn halts(node: &StandIn, flags: &str, cause: &str) -> Run {
    let run = node.post_start("--timeout 6s").args(flags).run().exits(1).blames(cause);
    assert!(node.marks().contains("halt"));
    run
}

#[track_caller]
pub fn passes(node: &StandIn, flags: &str) -> Run {
    let run = node.post_start(flags).run().exits(0).says("has what it had");
    assert_eq!(node.marks(), "");
    run
}

fn label(node: &StandIn, labels: Value) {
    node.patch(json!({"metadata": {"labels": labels}}));
}

fn allocatable(node: &StandIn, resource: &str, quantity: &str) {
    node.patch(json!({"status": {"allocatable": {resource: quantity}}}));
}

/// Each label is named for what selects it.
fn labelled_node(name: &str) -> StandIn<'static> {
    let node = StandIn::new(shared(), name);
    for key in ["disk", "required", "topology", "preferred", "daemon", "job", "unused"] {
        label(&node, json!({key: "ssd"}));
    }
    let term = |key: &str| json!({"matchExpressions": [{"key": key, "operator": "In", "values": ["ssd"]}]});
    let affinity = json!({
        "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term("required"), term("absent")]},
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term("preferred")}],
        },
        "podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "topology"}]},
    });
    node.add_pod(
        "db-0",
        "StatefulSet/db",
        json!({"spec": {"nodeSelector": {"disk": "ssd"}}}),
    );
    node.add_pod("web-1", "ReplicaSet/web", json!({"spec": {"affinity": affinity}}));
    node.add_pod(
        "agent-1",
        "DaemonSet/agent",
        json!({"spec": {"nodeSelector": {"daemon": "ssd"}}}),
    );
    let job = json!({"spec": {"nodeSelector": {"job": "ssd"}, "restartPolicy": "Never"}});
    node.add_pod("job-1", "Job/job", job);
    node
}

#[test]
#[ignore = "needs an API server"]
fn a_label_that_a_workload_selected_has_to_stay() {
    let changes = [
        ("disk", Value::Null),
        ("required", json!("hdd")),
        ("topology", Value::Null),
    ];
    each_at_once(changes, |(key, value)| {
        let node = labelled_node(&format!("label-{key}"));
        node.pre_stop("").run().exits(0).says("3 labels");
        label(&node, json!({key: value}));
        node.pre_stop("").run().exits(0);
        halts(&node, "", &format!("{key}=ssd")).says(&format!("--accept-loss {key}\n"));
        passes(&node, &format!("--accept-loss {key}")).says("accepted");
    });
}

#[test]
#[ignore = "needs an API server"]
fn other_labels_may_change() {
    let node = labelled_node("relabelled");
    node.pre_stop("").run().exits(0);
    let changes = json!({"preferred": null, "daemon": "hdd", "job": null, "unused": "hdd", "absent": "new"});
    label(&node, changes);
    passes(&node, "").never_says("the label");
}

#[test]
#[ignore = "needs an API server"]
fn labels_are_recorded_before_a_drain_takes_the_pods_away() {
    let node = StandIn::new(shared(), "label-drained");
    let _kubelet = node.keep_ending_pods();
    label(&node, json!({"disk": "ssd"}));
    node.add_pod(
        "db-0",
        "StatefulSet/db",
        json!({"spec": {"nodeSelector": {"disk": "ssd"}}}),
    );
    node.pre_stop("--drain --ignore-workloads").run().exits(0);
    assert!(node.pods().is_empty());
    label(&node, json!({"disk": null}));
    halts(&node, "", "disk=ssd");
}

#[test]
#[ignore = "needs an API server"]
fn there_has_to_be_room_for_the_pods_that_it_ran() {
    let node = StandIn::new(shared(), "shrunk");
    allocatable(&node, "pods", "110");
    for index in 0..6 {
        node.add_pod(&format!("web-{index}"), "ReplicaSet/web", Value::Null);
    }
    let finished = json!({"status": {"phase": "Succeeded"}});
    shared().call("PATCH", &format!("{}/status", node.pod_path("web-5")), &finished);
    node.pre_stop("").run().exits(0);
    allocatable(&node, "pods", "3");
    halts(&node, "", "allocatable pods is 3, and it ran 5").says("--accept-loss pods=3\n");
    for room in ["58", "5"] {
        allocatable(&node, "pods", room);
        passes(&node, "");
        node.pre_stop("").run().exits(0);
    }
    allocatable(&node, "pods", "3");
    passes(&node, "--accept-loss pods=3");
    node.pre_stop("").run().exits(0);
    passes(&node, "");
}

#[test]
#[ignore = "needs an API server"]
fn a_taint_that_is_gone_is_a_note() {
    let node = StandIn::new(shared(), "untainted");
    node.patch(json!({"spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}}));
    node.pre_stop("").run().exits(0);
    node.patch(json!({"spec": {"taints": null}}));
    passes(&node, "").says("dedicated: this taint is gone");
}

fn add_daemon(node: &StandIn, set: &str, container: &str) {
    let spec = json!({"containers": [{"name": container, "image": "none"}]});
    node.add_pod(set, &format!("DaemonSet/{set}"), json!({"spec": spec}));
}

/// Its driver's pod has gone since `pre-stop`. A DaemonSet with the same container was there, and not Ready.
fn without_its_driver(name: &str) -> StandIn<'static> {
    let node = StandIn::new(shared(), name);
    add_daemon(&node, OLD_DRIVER, "main");
    add_daemon(&node, "was-broken", "main");
    node.set_pod("was-broken", "False", 1);
    node.pre_stop("").run().exits(0);
    node.remove_pod(OLD_DRIVER);
    node
}

#[test]
#[ignore = "needs an API server"]
fn a_ready_successor_in_any_namespace_takes_a_daemon_sets_place() {
    let node = without_its_driver("succeeded");
    add_daemon(&node, NEW_DRIVER, "main");
    node.pre_stop("").run().exits(0);
    passes(&node, "").says(&format!("its successor daemonset/succeeded/{NEW_DRIVER}"));

    node.pre_stop("").run().exits(0);
    node.remove_pod(NEW_DRIVER);
    let other_namespace = StandIn::new(shared(), "moved-to");
    other_namespace.add_pod("driver", "DaemonSet/driver", json!({"spec": {"nodeName": node.name}}));
    passes(&node, "").says("its successor daemonset/moved-to/driver");
}

#[test]
#[ignore = "needs an API server"]
fn nothing_else_is_a_successor() {
    let changes: [(&str, Change); 4] = [
        ("is not Ready", |node| {
            add_daemon(node, NEW_DRIVER, "main");
            node.set_pod(NEW_DRIVER, "False", 1);
        }),
        ("has no pod here", |node| add_daemon(node, NEW_DRIVER, "other-program")),
        ("has no pod here", |node| node.set_pod("was-broken", "True", 2)),
        ("has no pod here", |node| node.add_canary("canary-1")),
    ];
    each_at_once(changes.into_iter().enumerate(), |(index, (cause, change))| {
        let node = without_its_driver(&format!("unsucceeded-{index}"));
        change(&node);
        halts(&node, "", cause).says(&format!("--accept-loss daemonset/{}/{OLD_DRIVER}\n", node.name));
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_loss_is_accepted_only_down_to_its_number() {
    const ACCEPTED: &str = "--accept-loss example.com/fpga=1";
    let node = StandIn::new(shared(), "fpga");
    allocatable(&node, "example.com/fpga", "2");
    node.pre_stop("").run().exits(0);
    allocatable(&node, "example.com/fpga", "1");
    halts(&node, "", "example.com/fpga").says(ACCEPTED);
    passes(&node, ACCEPTED).says("accepted");

    node.pre_stop("").run().exits(0);
    allocatable(&node, "example.com/fpga", "0");
    halts(&node, ACCEPTED, "example.com/fpga has 0 allocatable");
    node.post_start("--accept-loss example.com/fpga=one")
        .run()
        .exits(2)
        .logs("the least that has to be left");
}

#[test]
#[ignore = "needs an API server"]
fn an_operator_that_waits_for_the_uncordon_needs_the_flag_that_the_halt_names() {
    let node = StandIn::new(shared(), "operated");
    allocatable(&node, "a.test/gpu", "1");
    node.pre_stop("--drain").run().exits(0);
    allocatable(&node, "a.test/gpu", "0");
    halts(&node, "", "a.test/gpu").says("add --uncordon-early");
    assert!(node.is_cordoned());
    halts(&node, "--uncordon-early", "a.test/gpu").never_says("add --uncordon-early");
    assert!(node.is_cordoned());

    let running = node.post_start("--uncordon-early").start();
    eventually("the operator may act", || !node.is_cordoned());
    allocatable(&node, "a.test/gpu", "1");
    running.finish().exits(0);
    assert_eq!(node.marks(), "");
}

#[test]
#[ignore = "needs an API server"]
fn a_slow_driver_is_told_that_a_second_post_start_lifts_the_halt() {
    let node = StandIn::new(shared(), "slow-driver");
    allocatable(&node, "a.test/gpu", "8");
    node.pre_stop("").run().exits(0);
    allocatable(&node, "a.test/gpu", "0");
    halts(&node, "", "a.test/gpu").says("a second post-start lifts the halt");
    allocatable(&node, "a.test/gpu", "8");
    let check = gate("check").input(node.node().to_string()).run();
    check.exits(1).says("once it is mended, run node-gate post-start there");
    passes(&node, "");
}

#[test]
#[ignore = "needs an API server"]
fn a_server_without_resource_slices_passes_in_silence() {
    let groups = shared().call("GET", "/apis", &Value::Null).to_string();
    let turned_off = [
        "--runtime-config=resource.k8s.io/v1=false",
        "--feature-gates=DynamicResourceAllocation=false",
    ];
    let own_cluster = groups
        .contains("resource.k8s.io")
        .then(|| Cluster::start_with(&turned_off));
    let cluster = own_cluster.as_ref().unwrap_or(shared());
    assert!(
        !cluster
            .call("GET", "/apis", &Value::Null)
            .to_string()
            .contains("resource.k8s.io")
    );
    let node = StandIn::new(cluster, "no-slices");
    // The server denies the first, and tells the second that there is no such thing.
    for config in [cluster.kubelet_config(&node.name), cluster.admin_config()] {
        for command in [node.pre_stop("--node no-slices"), node.post_start("--node no-slices")] {
            let run = command.config(&config).run().exits(0);
            run.never_says("Slices").never_says("handler").never_says("may not");
        }
    }
}
