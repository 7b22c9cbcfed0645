use crate::support::node::{labelled, listener, on_this_machine, with_conditions};
use crate::support::relay::{Mode, Relay};
use crate::support::*;
use serde_json::json;

fn can_stop(cluster: &Cluster, node: &str, flags: &str) -> Gate {
    gate("can-stop --timeout 4s --node").arg(node).args(flags).config(cluster.role_config("can-stop"))
}

/// Claudie went on to remove a control-plane node while the API servers were still restarting.
#[test]
#[ignore = "needs an API server"]
fn a_voter_is_refused_until_its_peers_prove_a_majority() {
    let cluster = Cluster::start();
    for name in ["a", "b", "c"] {
        cluster.create(labelled(healthy(name), "node-role.kubernetes.io/control-plane", ""));
        cluster.renew(name, 40);
    }
    let _b = cluster.keep_renewing("b", 40);
    // c died a moment ago: it reads Ready, and its Lease is fresh.
    can_stop(&cluster, "a", "--max-unavailable 100% --selector none")
        .run()
        .exits(1)
        .says("1 of the other 2 voters")
        .says("c: Lease not seen to renew");
    // Nor does a renewal count that fell somewhere in an outage.
    let relay = Relay::to(cluster.port, Mode::Open);
    let running = can_stop(&cluster, "a", "--timeout 8s").args(&relay.flag()).start().until("c: Lease");
    relay.set(Mode::Cut);
    let running = running.until("cannot reach");
    cluster.renew("c", 40);
    relay.set(Mode::Open);
    running.finish().exits(1).says("c: Lease not seen to renew");

    let running = can_stop(&cluster, "a", "--timeout 60s").start().until("c: Lease");
    let _c = cluster.keep_renewing("c", 40);
    running.finish().exits(0).says("a can stop");

    cluster
        .patch("c", json!({"status": {"conditions": [condition("Ready", "True"), condition("EtcdIsVoter", "False")]}}));
    can_stop(&cluster, "a", "--ignore EtcdIsVoter").run().exits(1).says("c: EtcdIsVoter=False");
    cluster.set_ready("c", "False");
    cluster.cordon("a", true);
    can_stop(&cluster, "a", "").run().exits(1).says("c: Ready=False");
    // This role cannot get Leases, which must not hide a lost majority behind exit 3.
    can_stop(&cluster, "a", "").config(cluster.role_config("cluster")).run().exits(1).says("c: Ready=False");

    ["a", "b"].into_iter().for_each(|name| {
        cluster.patch(name, json!({"metadata": {"labels": {"node-role.kubernetes.io/etcd": "true"}}}))
    });
    can_stop(&cluster, "a", "").run().exits(0).says("with 2 voter(s)");
    can_stop(&cluster, "c", "").run().exits(0).never_says("voter");
}

/// Lokomotive could not repair itself, because its check wanted every node healthy first.
#[test]
#[ignore = "needs an API server"]
fn the_budget_protects_the_pool_but_never_blocks_a_repair() {
    let cluster = Cluster::start();
    for (name, pool) in [("a", "one"), ("b", "one"), ("c", "one"), ("d", "two")] {
        cluster.create(labelled(healthy(name), "pool", pool));
    }
    can_stop(&cluster, "a", "").run().exits(0).says("1 of 4 nodes would be unavailable");
    cluster.set_ready("b", "False");
    cluster.cordon("d", true);
    let cases = [
        ("a", "", 1, "b: Ready=False; d: cordoned"),
        ("a", "--max-unavailable 3", 0, "3 allowed"),
        ("a", "--max-unavailable 74%", 1, "2 allowed"),
        ("a", "--max-unavailable 1% --selector pool=one", 1, "2 of 3 nodes would be unavailable, 1 allowed"),
        ("a", "--max-unavailable 2 --selector pool=one", 0, "can stop"),
        ("b", "", 0, "outside the budget"),
        ("d", "", 0, "outside the budget"),
        ("unregistered", "", 0, "not registered"),
    ];
    each_at_once(cases, |(node, flags, code, text)| _ = can_stop(&cluster, node, flags).run().exits(code).says(text));
    cluster.create(on_this_machine(healthy("true-name"), &listener()));
    can_stop(&cluster, "unregistered", "").run().exits(1).says("--node true-name");
}

/// In Monogon, nodes awaiting approval seemed to hold up the approved ones.
#[test]
#[ignore = "needs an API server"]
fn a_node_that_never_reported_or_is_being_deleted_blocks_nobody_and_is_named() {
    let cluster = Cluster::start();
    cluster.create(healthy("a"));
    cluster.create(labelled(with_conditions("bare", &[]), "node-role.kubernetes.io/etcd", "true"));
    cluster.create(serde_json::from_str(&read(repository("tests/fixtures/nodes/never-posted.json"))).unwrap());
    let mut leaving = with_conditions("leaving", &[("Ready", "False")]);
    leaving["metadata"]["finalizers"] = json!(["a.test/hold"]);
    cluster.create(leaving);
    cluster.delete("leaving");
    cluster.wait("a", AT_ONCE).run().exits(0);
    for command in [can_stop(&cluster, "a", ""), gate("cluster").args(AT_ONCE).config(cluster.role_config("cluster"))] {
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
    let cluster = Cluster::start();
    cluster.create(healthy("a"));
    cluster.renew("a", 1);
    for (command, role, permission) in [
        ("can-stop --node a", "deregister", "list nodes"),
        ("cluster", "can-stop", "list leases in kube-node-lease"),
        ("cluster --leaders --proof none", "can-stop", "get leases in kube-system"),
        ("deregister --node a", "wait", "delete nodes"),
    ] {
        gate(command)
            .args("--timeout 4s")
            .config(cluster.role_config(role))
            .run()
            .exits(3)
            .says(&format!("permission to {permission}"));
    }
    cluster.wait("b", BRIEFLY).args("--node a").run().exits(3).says("credential of node b");
}
