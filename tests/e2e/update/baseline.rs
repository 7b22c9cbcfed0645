//! What enters the baseline, and what counts as falling short of it.

use super::compare::furnished;
use crate::support::stand_in::StandIn;
use crate::support::*;
use serde_json::{Value, json};

const FAILING: &str = "--timeout 4s";

#[test]
#[ignore = "needs an API server"]
fn a_second_pre_stop_adds_what_was_gained_but_no_taint_and_lowers_nothing() {
    let node = StandIn::new(shared(), "gains");
    node.set_allocatable(json!({"a.test/nic": "2", "a.test/fpga": "1"}));
    node.pre_stop("").run().exits(0);
    node.set_allocatable(json!({"a.test/gpu": "8", "a.test/nic": "1", "a.test/fpga": "4"}));
    node.add_pod("agent", "DaemonSet/agent", Value::Null);
    node.patch(json!({"spec": {"taints": [{"key": "a.test/broken", "effect": "NoSchedule"}]}}));
    node.pre_stop("").run().exits(0);

    node.set_allocatable(json!({"a.test/gpu": null, "a.test/fpga": "1"}));
    node.remove_pod("agent");
    let run = node.post_start(FAILING).args("-o json").run().exits(1);
    for lost in [
        "a.test/gpu",
        "a.test/nic",
        "a.test/fpga",
        "daemonset/gains/agent",
        "a.test/broken",
    ] {
        assert_eq!(run.finding(lost)["state"], "fail", "{lost} in {}", run.stdout);
    }
    assert_eq!(node.marks(), "record halt");
}

/// What a bad update brought must not be required of its fix.
#[test]
#[ignore = "needs an API server"]
fn a_halted_node_gains_nothing() {
    let node = StandIn::new(shared(), "halted-gains");
    node.pre_stop("").run().exits(0);
    node.post_start(FAILING).args("--kubelet-version 9").run().exits(1);
    node.set_allocatable(json!({"a.test/gpu": "8"}));
    node.pre_stop("").run().exits(0);
    node.set_allocatable(json!({"a.test/gpu": null}));
    node.post_start("").run().exits(0);
    assert_eq!(node.marks(), "");
}

#[test]
#[ignore = "needs an API server"]
fn cpu_memory_and_storage_may_fall_by_a_tenth() {
    let cases = [
        ("memory", "128Gi", "2Gi", true),
        ("memory", "128Gi", "127Gi", false),
        ("memory", "100Gi", "92160Mi", false),
        ("memory", "100Gi", "92100Mi", true),
        ("cpu", "16", "8", true),
        ("cpu", "16", "15500m", false),
        ("ephemeral-storage", "500G", "20G", true),
        ("ephemeral-storage", "500G", "490000000000", false),
    ];
    each_at_once(
        cases.into_iter().enumerate(),
        |(index, (resource, before, after, is_loss))| {
            let node = StandIn::new(shared(), &format!("shrunk-{index}"));
            node.set_allocatable(json!({resource: before}));
            node.pre_stop("").run().exits(0);
            node.set_allocatable(json!({resource: after}));
            if is_loss {
                node.post_start(FAILING).run().exits(1).blames(resource);
                assert_eq!(node.marks(), "record halt");
                node.post_start("--accept-loss").arg(resource).run().exits(0);
            } else {
                node.post_start("").run().exits(0);
            }
            assert_eq!(node.marks(), "");
        },
    );
}

/// A kubeconfig that may write Nodes and Events, and read only these resources beside them.
fn config_that_reads(user: &str, resources: &str) -> std::path::PathBuf {
    let cluster = shared();
    let grants = [
        ("write", "get,list,watch,patch,create", "nodes,events"),
        ("read", "get,list,watch", resources),
    ];
    for (name, verbs, resources) in grants {
        cluster.kubectl(&format!(
            "create clusterrole {user}-{name} --verb {verbs} --resource {resources}"
        ));
        cluster.kubectl(&format!(
            "create clusterrolebinding {user}-{name} --clusterrole {user}-{name} --user {user}"
        ));
    }
    cluster.user_config(user, &format!("/CN={user}"))
}

#[test]
#[ignore = "needs an API server"]
fn what_was_recorded_and_may_not_be_read_is_no_pass() {
    each_at_once(
        [(1, "pods", "csinodes"), (2, "csinodes", "pods")],
        |(case, denied, allowed)| {
            let config = config_that_reads(&format!("reader-{case}"), allowed);
            let post_start = |node: &StandIn| node.post_start("--node").arg(&node.name).config(&config);
            let node = furnished(&format!("unseen-{case}"));
            node.pre_stop("").run().exits(0);
            post_start(&node).args("--timeout 6s").run().exits(3).says(denied);
            assert!(node.marks().starts_with("record"));
            post_start(&node).args("--accept-loss *").run().exits(0);
            assert_eq!(node.marks(), "");

            let empty = StandIn::new(shared(), &format!("nothing-to-see-{case}"));
            empty.pre_stop("").run().exits(0);
            post_start(&empty).run().exits(0);
        },
    );
}

/// k3s makes one such DaemonSet for each LoadBalancer Service, and replaces them in an upgrade.
#[test]
#[ignore = "needs an API server"]
fn a_service_load_balancer_may_be_gone_but_may_not_fail() {
    let node = StandIn::new(shared(), "k3s-svclb");
    let name = "daemonset/k3s-svclb/svclb-traefik-1a2b";
    node.add_pod("balancer", "DaemonSet/svclb-traefik-1a2b", Value::Null);
    node.pre_stop("").run().exits(0);
    node.set_pod("balancer", "False", 1);
    node.post_start(FAILING).run().exits(1).blames(name);

    node.remove_pod("balancer");
    let run = node.post_start("-o json").run().exits(0);
    assert_eq!(
        (&run.finding(name)["state"], node.marks()),
        (&json!("note"), String::new())
    );
}
