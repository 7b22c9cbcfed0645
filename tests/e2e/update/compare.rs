//! What `post-start` makes of the record.

use crate::support::stand_in::{Change, StandIn};
use crate::support::*;
use serde_json::{Value, json};

const CSI_NODES: &str = "/apis/storage.k8s.io/v1/csinodes";

/// A node that has one of everything, and a DaemonSet that is broken already.
pub(super) fn furnished(name: &str) -> StandIn<'static> {
    let node = StandIn::new(shared(), name);
    let resources = json!({"cpu": "4", "memory": "8Gi", "a.test/gpu": "2", "hugepages-2Mi": "1Gi"});
    let addresses =
        json!([{"type": "InternalIP", "address": "192.0.2.1"}, {"type": "ExternalIP", "address": "192.0.2.2"}]);
    node.patch(json!({"status": {"allocatable": resources, "addresses": addresses, "nodeInfo": {"bootID": "first"}}}));
    node.patch(json!({"spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}}));
    shared().call(
        "POST",
        CSI_NODES,
        &json!({"metadata": {"name": name}, "spec": {"drivers": [{"name": "disk.test", "nodeID": "1"}]}}),
    );
    node.add_pod("agent-1", "DaemonSet/agent", Value::Null);
    node.add_pod("broken-1", "DaemonSet/broken", Value::Null);
    node.set_pod("broken-1", "False", 3);
    node.add_pod(
        "static",
        "",
        json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "1"}}}),
    );
    node.add_pod(
        "critical",
        "ReplicaSet/critical",
        json!({"spec": {"priorityClassName": "system-cluster-critical"}}),
    );
    node.add_pod("ordinary", "ReplicaSet/ordinary", Value::Null);
    node
}

#[test]
#[ignore = "needs an API server"]
fn each_loss_blocks_again_and_again_until_it_is_accepted() {
    let losses: [(&str, Change); 9] = [
        ("daemonset/NS/agent", |node| node.set_pod("agent-1", "False", 1)),
        ("daemonset/NS/agent", |node| node.remove_pod("agent-1")),
        ("pod/NS/static", |node| node.remove_pod("static")),
        ("replicaset/NS/critical", |node| node.set_pod("critical", "False", 1)),
        ("a.test/gpu", |node| node.set_allocatable(json!({"a.test/gpu": "1"}))),
        ("hugepages-2Mi", |node| {
            node.set_allocatable(json!({"hugepages-2Mi": null}))
        }),
        ("disk.test", |node| {
            _ = shared().call("DELETE", &format!("{CSI_NODES}/{}", node.name), &Value::Null)
        }),
        ("ExternalIP", |node| {
            node.patch(json!({"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.1"}]}}))
        }),
        ("a.test/new", |node| {
            node.patch(json!({"spec": {"taints": [{"key": "a.test/new", "effect": "NoExecute"}]}}))
        }),
    ];
    each_at_once(losses.into_iter().enumerate(), |(index, (name, lose))| {
        let node = furnished(&format!("loss-{index}"));
        let name = name.replace("NS", &node.name);
        node.pre_stop("").run().exits(0);
        let baseline = node.record()["baseline"].clone();
        assert!(baseline.is_object());
        lose(&node);
        for _ in 0..2 {
            node.post_start("--timeout 4s")
                .run()
                .exits(1)
                .says(&format!("--accept-loss {name}"))
                .blames(&name);
            node.pre_stop("").run().exits(0).says("is kept");
            assert_eq!(
                (node.marks(), &node.record()["baseline"]),
                ("record halt".into(), &baseline)
            );
        }
        node.post_start("--accept-loss")
            .arg(&name)
            .run()
            .exits(0)
            .says("accepted");
        assert_eq!(node.marks(), "");
    });
}

#[test]
#[ignore = "needs an API server"]
fn what_may_change_in_an_update_is_at_most_a_note() {
    let node = furnished("changed");
    node.pre_stop("")
        .run()
        .exits(0)
        .says("1 DaemonSet, 1 static pod, 2 workloads, 4 resources, 1 CSI driver");
    node.set_allocatable(json!({"cpu": "3700m", "a.test/gpu": "3", "hugepages-2Mi": "1024Mi"}));
    node.patch(json!({"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.9"}, {"type": "ExternalIP", "address": "192.0.2.2"}]}}));
    let taints = [
        ("node-role.kubernetes.io/x", "NoSchedule"),
        ("soft", "PreferNoSchedule"),
        ("known", "NoSchedule"),
        ("dedicated", "NoSchedule"),
    ];
    node.patch(json!({"spec": {"unschedulable": true, "taints": taints.map(|(key, effect)| json!({"key": key, "effect": effect}))}}));
    ["critical", "ordinary", "agent-1"]
        .into_iter()
        .for_each(|name| node.remove_pod(name));
    node.add_pod("agent-2", "DaemonSet/agent", Value::Null);
    node.post_start("--ignore-taint known --expect-uncordon --timeout 3s")
        .run()
        .exits(1)
        .blames(": still cordoned");
    let run = node
        .post_start("--ignore-taint known")
        .run()
        .exits(0)
        .says("has what it had");
    run.says("cpu: 3700m allocatable, down from 4")
        .says("changed from 192.0.2.1 to 192.0.2.9");
    assert_eq!(node.marks(), "cordon");

    node.pre_stop("").run().exits(0);
    node.post_start("--expect-uncordon").run().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn after_a_reboot_pods_have_to_start_anew_and_a_restart_in_the_hold_starts_it_again() {
    let node = furnished("rebooted");
    node.pre_stop("").run().exits(0);
    node.patch(json!({"status": {"nodeInfo": {"bootID": "second"}}}));
    let running = node
        .post_start("--stable-for 4s")
        .start()
        .until("agent is not Ready (not started since the reboot)");
    ["agent-1", "static", "critical", "ordinary"]
        .into_iter()
        .for_each(|name| node.set_pod(name, "True", 1));
    let running = running.until("holding");
    node.set_pod("agent-1", "True", 2);
    running
        .finish()
        .exits(0)
        .says("pod rebooted/agent-1 changed between readings");
}

#[test]
#[ignore = "needs an API server"]
fn with_no_record_it_is_wait_and_the_read_only_role_still_passes() {
    let node = furnished("unrecorded");
    node.add_canary("canary-1");
    let version = node.resource_version();
    let read_only = || {
        node.post_start("--node unrecorded")
            .config(shared().role_config("wait"))
    };
    read_only()
        .run()
        .exits(0)
        .says("nothing is compared")
        .says("may not delete the canary")
        .says("event: not written");
    node.gate("reset").run().exits(0).says("nothing to hand back");
    assert_eq!(node.resource_version(), version);

    node.remove_pod("canary-1");
    node.pre_stop("").run().exits(0);
    read_only()
        .args("--timeout 6s --accept-loss disk.test")
        .run()
        .exits(1)
        .blames("cannot hand back")
        .says("halt: not written");
}

#[test]
#[ignore = "needs an API server"]
fn the_canary_is_deleted_once_when_the_node_is_healthy_and_no_other_pod_is() {
    let node = StandIn::new(shared(), "canary");
    node.add_canary("canary-1");
    node.add_pod(
        "impostor",
        "ReplicaSet/impostor",
        json!({"metadata": {"labels": {"node-gate/canary": "true"}}}),
    );
    node.pre_stop("").run().exits(0);
    shared().set_ready("canary", "False");
    let running = node.post_start("").start().until("Ready=False");
    assert_eq!(node.pods(), ["canary-1", "impostor"]);
    shared().set_ready("canary", "True");
    let running = running.until("the canary daemonset/canary/canary has not been replaced");
    eventually("it is deleted", || node.pods() == ["-canary-1", "impostor"]);
    node.remove_pod("canary-1");
    let running = running.until("has no pod here");
    node.add_canary("canary-2");
    running.finish().exits(0).says("deleted canary/canary-1");
    assert_eq!(node.pods(), ["canary-2", "impostor"]);

    node.pre_stop("").run().exits(0);
    node.remove_pod("canary-2");
    node.post_start("--timeout 3s").run().exits(1).blames("the canary");
    node.gate("reset").run().exits(0);
    node.post_start("").run().exits(0).says("starting a pod was not tested");
}

#[test]
#[ignore = "needs an API server"]
fn the_shipped_role_is_enough_from_another_machine() {
    let node = furnished("remote");
    let _kubelet = node.keep_ending_pods();
    let remotely = |command: Gate| {
        command
            .args("--node remote")
            .config(shared().role_config("update"))
            .run()
            .exits(0)
    };
    remotely(node.pre_stop("--drain"))
        .says("not the node itself")
        .never_says("may not")
        .never_says("not written");
    remotely(node.post_start(""))
        .says("has what it had")
        .never_says("may not")
        .never_says("not written");
    remotely(node.gate("reset"));
    assert_eq!((node.marks(), node.events().len()), (String::new(), 2));
}

#[test]
#[ignore = "needs an API server"]
fn with_no_node_there_is_nothing_to_record_or_to_hand_back() {
    // The shared cluster has Nodes with this machine's boot ID, which a kubelet can list before 1.32.
    let cluster = Cluster::empty();
    for command in ["pre-stop --drain", "reset"] {
        gate(command)
            .args("--timeout 10s")
            .config(cluster.kubelet_config("unregistered"))
            .run()
            .exits(0)
            .says("not registered");
    }
}
