//! Whose the cordon is, and when ours is lifted before the verdict.

use crate::support::stand_in::{StandIn, grant_nodes_role, pool};
use crate::support::*;
use rustix::process::Signal;
use serde_json::{Value, json};

const DNS_ENDPOINTS: &str = "/api/v1/namespaces/kube-system/endpoints";

#[test]
#[ignore = "needs an API server"]
fn our_cordon_is_lifted_after_the_server_has_merged_our_name_with_other_managers() {
    let [node] = pool("merged");
    node.pre_stop("--drain").run().exits(0);
    // The server merges the oldest, and dates them to the second.
    sleep(1.1);
    for index in 0..12 {
        let path = format!("/api/v1/nodes/{}?fieldManager=agent-{index}", node.name);
        let label = json!({"metadata": {"labels": {format!("agent-{index}"): "here"}}});
        node.cluster.call("PATCH", &path, &label);
    }
    assert!(
        !node.node()["metadata"]["managedFields"]
            .to_string()
            .contains(r#""manager":"node-gate""#)
    );
    node.post_start("").run().exits(0);
    assert_eq!(node.marks(), "");
}

#[test]
#[ignore = "needs an API server"]
fn after_a_halt_our_cordon_is_lifted_and_one_that_an_admin_set_anew_stays() {
    let cases = [false, true].map(|is_admins| ["pass", "reset", "rerun"].map(|ending| (is_admins, ending)));
    each_at_once(cases.concat(), |(is_admins, ending)| {
        let [node] = pool(&format!("recordoned-{is_admins}-{ending}"));
        node.pre_stop("--drain").run().exits(0);
        node.post_start("--kubelet-version 9 --timeout 4s").run().exits(1);
        assert_eq!(node.marks(), "record halt cordon");
        if is_admins {
            node.set_cordon(false);
            node.set_cordon(true);
        }
        if ending == "rerun" {
            node.pre_stop("--drain").run().exits(0);
        }
        let hand_back = if ending == "reset" {
            node.gate("reset")
        } else {
            node.post_start("")
        };
        hand_back.run().exits(0);
        assert_eq!(node.marks(), if is_admins { "cordon" } else { "" }, "{ending}");
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_record_that_outlived_its_cordon_does_not_claim_an_admins() {
    let [node] = pool("outlived");
    node.pre_stop("--drain").run().exits(0);
    node.set_cordon(false);
    node.set_cordon(true);
    node.post_start("").run().exits(0);
    assert_eq!(node.marks(), "cordon");
}

/// DNS has a Service, and no Endpoints object yet.
fn cluster_with_dns() -> Cluster {
    let cluster = Cluster::empty();
    grant_nodes_role(&cluster);
    let metadata = json!({"name": "kube-dns", "labels": {"k8s-app": "kube-dns"}});
    let service = json!({"metadata": metadata, "spec": {"ports": [{"port": 53, "protocol": "UDP"}]}});
    cluster.call("POST", "/api/v1/namespaces/kube-system/services", &service);
    cluster
}

fn add_empty_endpoints(cluster: &Cluster) {
    cluster.call("POST", DNS_ENDPOINTS, &json!({"metadata": {"name": "kube-dns"}}));
}

/// Drains a pod with this `k8s-app` label. Afterwards a DaemonSet is not Ready, as one that needs DNS would be.
fn drained<'a>(cluster: &'a Cluster, name: &str, app: &str) -> StandIn<'a> {
    let node = StandIn::new(cluster, name);
    node.set_allocatable(json!({"a.test/gpu": "1"}));
    node.add_pod("agent", "DaemonSet/agent", Value::Null);
    node.add_pod(
        "evicted",
        "ReplicaSet/evicted",
        json!({"metadata": {"labels": {"k8s-app": app}}}),
    );
    let _kubelet = node.keep_ending_pods();
    node.pre_stop("--drain").run().exits(0);
    node.set_pod("agent", "False", 1);
    node
}

#[test]
#[ignore = "needs an API server"]
fn our_cordon_is_lifted_for_the_dns_that_we_evicted_and_set_again_unless_an_admin_has_set_theirs() {
    let cluster = cluster_with_dns();
    add_empty_endpoints(&cluster);
    let cases = [
        ("deadline", "kube-dns", 1, "record halt cordon"),
        ("signal", "coredns", 143, "record cordon"),
        ("theirs", "kube-dns", 0, "cordon"),
    ];
    each_at_once(cases, |(ending, app, code, marks)| {
        let node = drained(&cluster, ending, app);
        let flags = if ending == "deadline" { "--timeout 8s" } else { "" };
        let running = node.post_start(flags).start();
        eventually("the cordon is lifted", || !node.is_cordoned());
        if ending == "signal" {
            running.child.signal(Signal::TERM);
        } else if ending == "theirs" {
            node.set_cordon(true);
            node.set_pod("agent", "True", 1);
        }
        running.finish().exits(code);
        assert_eq!(node.marks(), marks, "{ending}");
    });

    // A version 1 record does not say what its drain evicted.
    let node = StandIn::new(&cluster, "version-1");
    node.add_pod("agent", "DaemonSet/agent", Value::Null);
    let record = read(repository("tests/fixtures/records/version-1-drained.json"));
    let patch = json!({"metadata": {"annotations": {stand_in::RECORD: record}}, "spec": {"unschedulable": true}});
    cluster.call("PATCH", "/api/v1/nodes/version-1?fieldManager=node-gate", &patch);
    let accepted = [
        "cpu",
        "memory",
        "a.test/gpu",
        "hugepages-2Mi",
        "disk.test",
        "InternalIP",
        "ExternalIP",
    ];
    let _running = node
        .post_start(&accepted.map(|name| format!("--accept-loss {name} ")).concat())
        .start();
    eventually("the cordon is lifted", || !node.is_cordoned());
}

#[test]
#[ignore = "needs an API server"]
fn our_cordon_stays_unless_evicted_dns_waits_for_a_node_that_lacks_nothing_else() {
    let cluster = cluster_with_dns();
    let stays_cordoned = |node: StandIn| {
        let mut running = node.post_start("--timeout 6s").start();
        while running.is_running() {
            assert!(node.is_cordoned(), "{} was uncordoned", node.name);
            sleep(0.1);
        }
        running.finish().exits(1);
        assert_eq!(node.marks(), "record halt cordon", "{}", node.name);
    };
    stays_cordoned(drained(&cluster, "dns-unknown", "kube-dns"));

    add_empty_endpoints(&cluster);
    let nodes = [
        ("no-dns-evicted", "web"),
        ("gpu-lost", "kube-dns"),
        ("not-ready", "kube-dns"),
    ]
    .map(|(name, app)| drained(&cluster, name, app));
    nodes[1].set_allocatable(json!({"a.test/gpu": "0"}));
    nodes[2].set_ready("False");
    each_at_once(nodes, stays_cordoned);

    let ready = json!({"subsets": [{"addresses": [{"ip": "192.0.2.53"}], "ports": [{"port": 53}]}]});
    cluster.call("PATCH", &format!("{DNS_ENDPOINTS}/kube-dns"), &ready);
    stays_cordoned(drained(&cluster, "dns-elsewhere", "kube-dns"));
}
