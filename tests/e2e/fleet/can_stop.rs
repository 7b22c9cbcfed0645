use crate::support::node::{labelled, listener, on_this_machine, with_conditions};
use crate::support::relay::{Mode, Relay};
use crate::support::*;
use serde_json::json;

fn can_stop(cluster: &Cluster, node: &str, flags: &str) -> Gate {
    gate("can-stop --timeout 4s --node")
        .arg(node)
        .args(flags)
        .config(cluster.role_config("can-stop"))
}

/// Claudie went on to remove a control-plane node while the API servers were still restarting.
#[test]
#[ignore = "needs an API server"]
fn a_voter_is_refused_until_its_peers_prove_a_majority() {
    let cluster = Cluster::empty();
    for name in ["a", "b", "c"] {
        cluster.create(labelled(healthy(name), "node-role.kubernetes.io/control-plane", ""));
        cluster.renew(name, 400);
    }
    let _b = cluster.keep_renewing("b", 40);
    // c died a moment ago: it reads Ready, and its Lease is fresh.
    can_stop(&cluster, "a", "--max-unavailable 100%")
        .run()
        .exits(1)
        .says("1 of the other 2 voters")
        .says("c: Lease not seen to renew");
    // Nor does a renewal count that fell somewhere in an outage.
    let relay = Relay::to(cluster.port, Mode::Open);
    let running = can_stop(&cluster, "a", "--timeout 8s")
        .args(&relay.flag())
        .start()
        .until("c: Lease");
    relay.set(Mode::Cut);
    let running = running.until("cannot reach");
    cluster.renew("c", 400);
    relay.set(Mode::Open);
    running.finish().exits(1).says("c: Lease not seen to renew");

    // A restarted kubelet renews once, just before it reports that it is not Ready.
    let running = can_stop(&cluster, "a", "--timeout 6s").start().until("c: Lease");
    cluster.renew("c", 400);
    running.finish().exits(1).says("c: Lease seen to renew only once");

    let running = can_stop(&cluster, "a", "--timeout 60s").start().until("c: Lease");
    let _c = cluster.keep_renewing("c", 40);
    running.finish().exits(0).says("a can stop");

    cluster.patch(
        "c",
        json!({"status": {"conditions": [condition("Ready", "True"), condition("EtcdIsVoter", "False")]}}),
    );
    can_stop(&cluster, "a", "--ignore EtcdIsVoter")
        .run()
        .exits(1)
        .says("c: EtcdIsVoter=False");
    cluster.set_ready("c", "False");
    cluster.cordon("a", true);
    can_stop(&cluster, "a", "").run().exits(1).says("c: Ready=False");
    // This role cannot get Leases, which must not hide a lost majority behind exit 3.
    can_stop(&cluster, "a", "")
        .config(cluster.role_config("cluster"))
        .run()
        .exits(1)
        .says("c: Ready=False");

    ["a", "b"].into_iter().for_each(|name| {
        cluster.patch(
            name,
            json!({"metadata": {"labels": {"node-role.kubernetes.io/etcd": "true"}}}),
        )
    });
    can_stop(&cluster, "a", "--max-unavailable 2 --voters 2")
        .run()
        .exits(0)
        .says("with 2 voters");
    can_stop(&cluster, "c", "--max-unavailable 2")
        .run()
        .exits(0)
        .never_says("voter");
}

/// Lokomotive could not repair itself, because its check wanted every node healthy first.
#[test]
#[ignore = "needs an API server"]
fn the_budget_protects_the_pool_but_never_blocks_a_repair() {
    let cluster = Cluster::empty();
    for (name, pool) in [("a", "one"), ("b", "one"), ("c", "one"), ("d", "two")] {
        cluster.create(labelled(healthy(name), "pool", pool));
    }
    can_stop(&cluster, "a", "")
        .run()
        .exits(0)
        .says("1 of 4 nodes would be unavailable");
    cluster.set_ready_long_ago("b", "False");
    cluster.cordon("d", true);
    let cases = [
        ("a", "", 1, "b: Ready=False (WhyReady); d: cordoned"),
        ("a", "--max-unavailable 3", 0, "3 allowed"),
        ("a", "--max-unavailable 74%", 1, "2 allowed"),
        (
            "a",
            "--max-unavailable 1% --selector pool=one",
            1,
            "2 of 3 nodes would be unavailable, 1 allowed",
        ),
        ("a", "--max-unavailable 2 --selector pool=one", 0, "can stop"),
        ("b", "", 0, "outside the budget"),
        ("d", "", 1, "2 of 4 nodes would be unavailable"),
        ("d", "--selector pool=two", 0, "1 of 1 nodes"),
        ("a", "--selector pool=tow", 1, "no Node matches the selector pool=tow"),
        ("unregistered", "", 1, "no Node has this name"),
    ];
    each_at_once(cases, |(node, flags, code, text)| {
        _ = can_stop(&cluster, node, flags).run().exits(code).says(text)
    });
    cluster.create(on_this_machine(healthy("true-name"), &listener()));
    can_stop(&cluster, "unregistered", "")
        .run()
        .exits(1)
        .says("--node true-name");
}

/// In Monogon, nodes awaiting approval seemed to hold up the approved ones.
#[test]
#[ignore = "needs an API server"]
fn a_node_that_never_reported_or_is_being_deleted_blocks_nobody_and_is_named() {
    let cluster = Cluster::empty();
    cluster.create(healthy("a"));
    cluster.create(labelled(
        with_conditions("bare", &[]),
        "node-role.kubernetes.io/etcd",
        "true",
    ));
    cluster.create(serde_json::from_str(&read(repository("tests/fixtures/nodes/never-posted.json"))).unwrap());
    let mut leaving = with_conditions("leaving", &[("Ready", "False")]);
    leaving["metadata"]["finalizers"] = json!(["a.test/hold"]);
    cluster.create(leaving);
    cluster.delete("leaving");
    cluster.wait("a", AT_ONCE).run().exits(0);
    for command in [
        can_stop(&cluster, "a", ""),
        gate("cluster").args(AT_ONCE).config(cluster.role_config("cluster")),
    ] {
        command
            .run()
            .exits(0)
            .says("bare: Node: has never reported")
            .says("sample-never-posted: Node: has never")
            .says("leaving: Node: is being deleted");
    }
}

#[test]
#[ignore = "needs an API server"]
fn a_403_names_the_missing_permission() {
    let cluster = Cluster::empty();
    cluster.create(healthy("a"));
    cluster.create(healthy("peer"));
    cluster.renew("a", 1);
    cluster.kubectl("create clusterrole lister --verb list --resource nodes");
    cluster.kubectl("create clusterrolebinding lister --clusterrole lister --user lister");
    for (command, role, permission) in [
        ("can-stop --node a", "wait", "list nodes"),
        (
            "can-stop --node a --proof lease",
            "lister",
            "list leases in kube-node-lease",
        ),
        ("can-stop --node a", "lister", "list leases in kube-node-lease"),
        ("cluster", "lister", "list leases in kube-node-lease"),
        (
            "cluster --leaders --proof none",
            "can-stop",
            "get leases in kube-system",
        ),
        ("deregister --node a", "wait", "delete nodes"),
    ] {
        gate(command)
            .args("--timeout 4s")
            .config(if role == "lister" {
                cluster.user_config(role, "/CN=lister")
            } else {
                cluster.role_config(role)
            })
            .run()
            .exits(3)
            .says(&format!("permission to {permission}"))
            .says(&format!(
                "node-gate manifests --role {} | kubectl apply -f -",
                command.split(' ').next().unwrap()
            ));
    }
    cluster
        .wait("b", BRIEFLY)
        .args("--node a")
        .run()
        .exits(3)
        .says("credential of node b");
}

#[test]
#[ignore = "needs an API server"]
fn a_refusal_stands_when_the_api_drops_out_unless_a_reading_cleared_it() {
    let cluster = Cluster::empty();
    cluster.create(healthy("a"));
    cluster.create(with_conditions("b", &[("Ready", "False")]));
    each_at_once(
        ["can-stop --node a", "cluster --proof none", "wait --node b"],
        |command| {
            let relay = Relay::to(cluster.port, Mode::Open);
            let running = gate(command)
                .args("--timeout 5s")
                .args(&relay.flag())
                .config(cluster.admin_config())
                .start();
            let running = running.until("Ready=False");
            relay.set(Mode::Cut);
            running
                .finish()
                .exits(1)
                .says("Ready=False")
                .says("last seen at")
                .says("cannot reach");
        },
    );
    let relay = Relay::to(cluster.port, Mode::Open);
    let running = cluster
        .wait("b", "--proof none --stable-for 5s --timeout 7s")
        .args(&relay.flag())
        .start();
    let running = running.until("Ready=False");
    cluster.set_ready("b", "True");
    let running = running.until("holding");
    relay.set(Mode::Cut);
    running.finish().exits(3);
}

#[test]
#[ignore = "needs an API server"]
fn degraded_nodes_can_be_repaired_but_not_beside_one_that_is_down() {
    let cluster = Cluster::empty();
    for name in ["a", "b", "c"] {
        cluster.create(with_conditions(name, &[("Ready", "True"), ("Shared", "True")]));
        cluster.renew(name, 400);
    }
    can_stop(&cluster, "a", "")
        .run()
        .exits(0)
        .says("only nodes that are down count");
    let _b = cluster.keep_renewing("b", 40);
    let running = can_stop(&cluster, "a", "--proof lease --timeout 60s")
        .start()
        .until("allowed; c: Lease");
    let _c = cluster.keep_renewing("c", 40);
    running.finish().exits(0);
    cluster.set_ready("c", "Unknown");
    can_stop(&cluster, "a", "")
        .run()
        .exits(1)
        .says("c: Ready=Unknown")
        .never_says("b: Shared");
}

#[test]
#[ignore = "needs an API server"]
fn voters_are_counted_as_etcd_counts_them() {
    let cluster = Cluster::empty();
    let voter = |name| {
        labelled(
            healthy(name),
            "node.kubernetes.io/microk8s-controlplane",
            "microk8s-controlplane",
        )
    };
    ["a", "b"].into_iter().for_each(|name| cluster.create(voter(name)));
    let _renewals = ["b", "c"].map(|name| cluster.keep_renewing(name, 40));
    let asks = |flags: &str| can_stop(&cluster, "a", "--max-unavailable 100%").args(flags).run();
    asks("").exits(1).says("with 2 voters").says("--voters 2");
    asks("--voters 2").exits(0).says("with 2 voters");
    asks("--voters 3")
        .exits(1)
        .says("1 of the 3 voters that --voters states have no Node");

    let mut third = voter("c");
    third["metadata"]["finalizers"] = json!(["a.test/hold"]);
    cluster.create(third);
    asks("--voters 3 --timeout 60s").exits(0);
    cluster.delete("c");
    asks("").exits(1).says("c: being deleted");
    asks("--voters 0").exits(0).never_says("voter");
    let learner = json!({"type": "EtcdIsVoter", "status": "False", "reason": "MemberIsLearner"});
    cluster.patch(
        "c",
        json!({"status": {"conditions": [condition("Ready", "True"), learner]}}),
    );
    asks("").exits(1).says("with 2 voters");
    gate("deregister --node b --timeout 1s")
        .config(cluster.admin_config())
        .run()
        .exits(1)
        .says("never deleted");
}
