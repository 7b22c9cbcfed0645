//! What `can-stop`, turns and `cluster` refuse with no flags, each beside the healthy case that passes.

use crate::support::mock::{Mock, list, reply};
use crate::support::node::labelled;
use crate::support::stand_in::StandIn;
use crate::support::*;
use serde_json::json;

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// Both ask the same question.
const ASKERS: [&str; 2] = ["can-stop", "pre-stop --take-turn"];

/// A cluster whose kubelets may read each other.
fn with_nodes_role() -> Cluster {
    let cluster = Cluster::empty();
    cluster.kubectl(&format!(
        "apply -f {}",
        repository("templates/rbac/nodes.yaml").display()
    ));
    cluster
}

#[track_caller]
fn refused(node: &StandIn, flags: &str, cause: &str) {
    let marks = node.marks();
    each_at_once(ASKERS, |asker| {
        node.gate(asker)
            .args("--timeout 5s")
            .args(flags)
            .run()
            .exits(1)
            .says(cause);
    });
    assert_eq!(node.marks(), marks);
}

/// Returns `can-stop`'s run.
#[track_caller]
fn spared(node: &StandIn, flags: &str) -> Run {
    let [run, _] = ASKERS.map(|asker| node.gate(asker).args("--timeout 60s").args(flags).run().exits(0));
    node.gate("reset").run().exits(0);
    run
}

#[test]
#[ignore = "needs an API server"]
fn neither_a_dip_nor_a_cordon_takes_this_node_out_of_the_budget() {
    let cluster = with_nodes_role();
    let [this, peer] = ["this", "peer"].map(|name| StandIn::new(&cluster, name));
    cluster.cordon("this", true);
    spared(&this, "").never_says("degraded");
    cluster.cordon("peer", true);
    refused(&this, "", "peer: cordoned");
    refused(&this, "--require-schedulable", "peer: cordoned");

    // Nor does a dip, with all that comes with it, make it a degraded node, for which a cordoned peer would not count.
    cluster.cordon("this", false);
    let conditions = [condition("Ready", "Unknown"), condition("MemoryPressure", "Unknown")];
    this.patch(json!({"status": {"conditions": conditions}}));
    this.patch(json!({"spec": {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]}}));
    refused(&this, "", "peer: cordoned");
    cluster.set_ready("this", "True");
    refused(&this, "", "peer: cordoned");

    cluster.cordon("peer", false);
    cluster.set_ready("peer", "False");
    cluster.set_ready("this", "False");
    refused(&this, "", "peer: Ready=False");
    assert_eq!(peer.marks(), "");
    cluster.set_ready_long_ago("this", "False");
    spared(&this, "").says("outside the budget");
}

#[test]
#[ignore = "needs an API server"]
fn a_worker_whose_lease_has_lapsed_is_down_though_it_reads_ready() {
    let cluster = with_nodes_role();
    let [this, ..] = ["this", "worker", "leaseless"].map(|name| StandIn::new(&cluster, name));
    // This Lease never renews, so the pass can only come from its age. The worker's own clock plays no part.
    cluster.renew("worker", 4000);
    let path = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/worker";
    let renewed_at = |time: &str, seconds: u32| {
        cluster.call(
            "PATCH",
            path,
            &json!({"spec": {"renewTime": time, "leaseDurationSeconds": seconds}}),
        )
    };
    renewed_at("2001-01-01T00:00:00.000000Z", 4000);
    spared(&this, "").says("1 of 3 nodes");
    refused(&this, "--proof lease", "worker: Lease not seen to renew");

    renewed_at("2101-01-01T00:00:00.000000Z", 1);
    sleep(2.0);
    refused(&this, "", "worker: Lease not renewed");
    spared(&this, "--proof none");
    spared(&this, "--max-unavailable 2").says("worker: Lease: not renewed for");

    // With no managed fields it has no age.
    cluster.renew("worker", 4000);
    cluster.call("PATCH", path, &json!({"metadata": {"managedFields": [{}]}}));
    refused(&this, "", "its age cannot be told");
    let _renewals = cluster.keep_renewing("worker", 40);
    spared(&this, "");
}

#[test]
#[ignore = "needs an API server"]
fn a_voter_is_dead_while_its_etcd_pod_is() {
    let cluster = with_nodes_role();
    let [a, ..] = ["a", "b", "c"].map(|name| StandIn::new(&cluster, name));
    let pods = "/api/v1/namespaces/kube-system/pods";
    let set_etcd = |node: &str, ready: &str| {
        let status = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}});
        cluster.call("PATCH", &format!("{pods}/etcd-{node}/status"), &status);
    };
    let _renewals = ["a", "b", "c"].map(|name| {
        cluster.patch(name, labelled(json!({}), CONTROL_PLANE, ""));
        let metadata = json!({"name": format!("etcd-{name}"), "labels": {"component": "etcd"},
            "annotations": {"kubernetes.io/config.mirror": "hash"}});
        let spec = json!({"nodeName": name, "containers": [{"name": "etcd", "image": "none"}]});
        cluster.call("POST", pods, &json!({"metadata": metadata, "spec": spec}));
        set_etcd(name, "True");
        cluster.keep_renewing(name, 40)
    });
    spared(&a, "");
    set_etcd("c", "False");
    refused(&a, "", "c: its etcd pod etcd-c is not Ready");
    refused(&a, "--proof none", "c: its etcd pod etcd-c is not Ready");
    spared(&a, "--voters 0");
    cluster.call("DELETE", &format!("{pods}/etcd-c"), &json!({"gracePeriodSeconds": 0}));
    refused(&a, "", "c: its etcd pod is missing");

    // A role that may not list pods hides the dead member, so it is no pass.
    let config = cluster.role_config("can-stop");
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}]});
    cluster.call(
        "PATCH",
        "/apis/rbac.authorization.k8s.io/v1/clusterroles/node-gate-can-stop",
        &rules,
    );
    let asks = || gate("can-stop --node a --timeout 8s").config(&config).run();
    asks()
        .exits(3)
        .says("lacks the permission to list pods in kube-system")
        .says("node-gate manifests --role can-stop | kubectl apply -f -");
    cluster.apply_manifests("--role can-stop");
    asks().exits(1).says("c: its etcd pod is missing");
}

#[test]
#[ignore = "needs an API server"]
fn one_of_two_voters_may_not_stop_and_k3s_servers_without_etcd_are_no_voters() {
    let cluster = with_nodes_role();
    let [a, b] = ["a", "b"].map(|name| StandIn::new(&cluster, name));
    a.patch(labelled(json!({}), CONTROL_PLANE, ""));
    spared(&a, "").says("with 1 voter,");
    b.patch(labelled(json!({}), CONTROL_PLANE, ""));
    refused(&a, "", "--voters 2");
    refused(&a, "--voters 1", "--voters 2");
    spared(&a, "--voters 2").says("with 2 voters");

    for server in [&a, &b] {
        server.patch(json!({"status": {"nodeInfo": {"kubeletVersion": "v1.34.3+k3s1"}}}));
    }
    spared(&a, "").never_says("voter");
    for server in [&a, &b] {
        server.patch(labelled(json!({}), "node-role.kubernetes.io/etcd", "true"));
    }
    refused(&a, "", "--voters 2");
}

#[test]
#[ignore = "needs an API server"]
fn a_typed_name_with_no_node_fails_unless_it_is_the_kubelets_own() {
    let cluster = Cluster::empty();
    let worker = StandIn::new(&cluster, "worker-1");
    let (admin, unregistered) = (cluster.admin_config(), cluster.kubelet_config("new"));
    let commands = ["can-stop", "pre-stop", "pre-stop --drain", "pre-stop --take-turn"];
    // A kubelet's credential is not told whether another Node exists.
    worker
        .pre_stop("--node worker1 --drain --timeout 4s")
        .run()
        .exits(3)
        .says("credential of node worker-1");
    gate("pre-stop --node new --drain --timeout 60s")
        .config(&unregistered)
        .run()
        .exits(0)
        .says("not registered");

    cluster.kubectl(&format!(
        "apply -f {}",
        repository("templates/rbac/nodes.yaml").display()
    ));
    each_at_once(commands, |command| {
        let own = gate(command).args("--node new --timeout 60s").config(&unregistered);
        own.run().exits(0).says("not registered");
        let typed = || gate(command).args("--timeout 4s").config(&admin);
        typed()
            .args("--node worker1")
            .run()
            .exits(1)
            .says("no Node has this name");
        typed()
            .env("NODE_NAME", "worker1")
            .run()
            .exits(1)
            .says("came from NODE_NAME");
        worker
            .gate(command)
            .args("--node worker1 --timeout 4s")
            .run()
            .exits(1)
            .says("kubectl get nodes");
    });
    assert_eq!(worker.marks(), "");
    gate("pre-stop --node worker-1 --drain --timeout 60s")
        .config(&admin)
        .run()
        .exits(0)
        .says("drained");
}

#[test]
#[ignore = "needs an API server"]
fn cluster_does_not_count_a_node_whose_update_is_unfinished() {
    let cluster = with_nodes_role();
    let [a, b] = ["a", "b"].map(|name| StandIn::new(&cluster, name));
    let judge = |flags: &str| b.gate("cluster --proof fresh --stable-for 0s").args(flags).run();
    for (flags, cause) in [
        ("--take-turn", "a: holds a turn"),
        ("--drain", "a: cordoned by pre-stop"),
    ] {
        a.pre_stop(flags).run().exits(0);
        judge("--timeout 4s")
            .exits(1)
            .says(cause)
            .says("node-gate post-start on a");
        judge("--min-ready 1 --timeout 60s").exits(0).says("1 of 2 nodes");
        a.post_start("").run().exits(0);
        judge("--timeout 60s").exits(0).says("2 of 2 nodes");
    }
    // A baseline holds nobody up, and an admin's cordon is no update.
    cluster.cordon("a", true);
    a.pre_stop("").run().exits(0);
    judge("--timeout 60s").exits(0).says("cordoned: a");
}

#[test]
#[ignore = "needs an API server"]
fn a_kubelet_is_told_to_apply_the_role_that_lets_it_read_its_peers_and_write_nothing_of_theirs() {
    let cluster = Cluster::empty();
    let [a, b] = ["a", "b"].map(|name| StandIn::new(&cluster, name));
    each_at_once(["can-stop", "cluster"], |command| {
        let run = a.gate(command).args("--timeout 4s").run();
        run.exits(3).says("node-gate manifests | kubectl apply -f -");
    });
    cluster.kubectl(&format!(
        "apply -f {}",
        repository("templates/rbac/nodes.yaml").display()
    ));
    spared(&a, "");
    a.pre_stop("--node b --timeout 4s")
        .run()
        .exits(3)
        .says("credential of node a");
    assert_eq!(b.marks(), "");

    cluster.kubectl("create deployment -n b web --image none");
    cluster.call(
        "POST",
        "/api/v1/namespaces/b/secrets",
        &json!({"metadata": {"name": "web"}}),
    );
    for (path, code) in [
        ("/apis/apps/v1/namespaces/b/deployments/web/scale", 200),
        ("/api/v1/namespaces/b/pods", 200),
        ("/apis/apps/v1/namespaces/b/deployments/web", 200),
        ("/apis/apps/v1/namespaces/b/deployments", 403),
        ("/api/v1/namespaces/b/secrets/web", 403),
    ] {
        assert_eq!(cluster.send("GET", path, "", Some("a")).unwrap().0, code, "{path}");
    }
}

/// No real server can be made to take a minute over its pages, or to leave the date out.
#[test]
fn a_list_of_leases_is_dated_by_its_first_page_and_with_no_date_it_proves_nothing() {
    let cases = [
        ("date: Mon, 01 Jan 2001 00:00:15 GMT", 0, "can stop"),
        ("date: Mon, 01 Jan 2001 00:00:16 GMT", 1, "b: Lease not renewed"),
        ("via: a proxy", 1, "b: Lease not seen to renew"),
    ];
    each_at_once(cases, |(first_header, code, text)| {
        let server = Mock::start(move |request, out| {
            let renewal = json!({"time": "2001-01-01T00:00:00Z", "fieldsV1": {"f:spec": {"f:renewTime": {}}}});
            let lease = json!({"metadata": {"name": "b", "managedFields": [renewal]}, "spec": {"renewTime": "t"}});
            let (header, page) = if !request.contains("/leases") {
                return reply(out, 200, &list("Node", json!([healthy("a"), healthy("b")]), ""));
            } else if request.contains("continue=") {
                ("date: Mon, 01 Jan 2001 00:01:15 GMT", list("Lease", json!([lease]), ""))
            } else {
                (first_header, list("Lease", json!([]), "more"))
            };
            let length = page.len();
            out.write_all(format!("HTTP/1.1 200 OK\r\n{header}\r\ncontent-length: {length}\r\n\r\n{page}").as_bytes())
        });
        server
            .gate("can-stop --node a --timeout 4s")
            .run()
            .exits(code)
            .says(text);
    });
}
