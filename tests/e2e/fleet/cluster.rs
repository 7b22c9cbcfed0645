use crate::support::node::labelled;
use crate::support::process::Owned;
use crate::support::*;
use serde_json::{Value, json};
use std::process::Command;

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

fn judge(cluster: &Cluster, flags: &str) -> Gate {
    gate("cluster").args(flags).config(cluster.role_config("cluster"))
}

fn leader(cluster: &Cluster, program: &str, flags: &[&str]) -> Owned {
    let mut command = Command::new(program);
    command
        .arg("--kubeconfig")
        .arg(cluster.admin_config())
        .arg("--secure-port=0")
        .args(flags);
    Owned::daemon(&mut command, &cluster.dir.join(program))
}

/// Lokomotive verified all nodes before the step that lets new ones join.
#[test]
#[ignore = "needs an API server, a scheduler and a controller manager"]
fn the_control_plane_is_gated_first_and_the_workers_after() {
    let cluster = Cluster::empty();
    cluster.create(labelled(healthy("server"), CONTROL_PLANE, ""));
    for name in ["w1", "w2", "w3"] {
        cluster.create(healthy(name));
        cluster.set_ready(name, "False");
    }
    let _renewals = ["server", "w1", "w2", "w3"].map(|name| cluster.keep_renewing(name, 40));
    let first = |timeout: &str| {
        judge(
            &cluster,
            &format!("--selector {CONTROL_PLANE} --api-ready --leaders --stable-for 1s --timeout {timeout}"),
        )
    };
    let running = first("90s").start().until("kube-scheduler Lease absent");
    let scheduler = leader(&cluster, "kube-scheduler", &[]);
    let _manager = leader(&cluster, "kube-controller-manager", &["--controllers=namespace"]);
    running.finish().exits(0).says("1 of 1 nodes are healthy");

    let running = judge(
        &cluster,
        &format!("--selector !{CONTROL_PLANE} --min-ready 51% --stable-for 1s --timeout 60s"),
    )
    .start()
    .until("0 of 3");
    cluster.set_ready("w1", "True");
    let running = running.until("1 of 3 nodes are healthy, 2 needed");
    cluster.set_ready("w2", "True");
    running.finish().exits(0).says("note    w3: Ready: False");

    drop(scheduler);
    first("9s").run().exits(1).says("kube-scheduler Lease not renewed\n");
}

#[test]
#[ignore = "needs an API server"]
fn a_node_counts_only_while_it_is_alive_and_steady() {
    let cluster = Cluster::empty();
    judge(&cluster, BRIEFLY).run().exits(1).says("no Nodes");
    ["steady", "dead", "flapping"]
        .into_iter()
        .for_each(|name| cluster.create(healthy(name)));
    cluster.renew("dead", 40);
    let _running = [
        cluster.keep_renewing("steady", 40),
        cluster.keep_renewing("flapping", 40),
        cluster.keep_dipping("flapping"),
    ];
    let cases = [
        ("--selector pool=none", 1, "no Node matches the selector pool=none"),
        ("", 1, "dead: Lease"),
        ("--min-ready 2", 1, "last restarted"),
        ("--min-ready 1", 0, "dead: Lease"),
        ("--min-ready 2 --proof none", 0, "2 needed"),
        ("--min-ready 4 --proof none", 1, "4 needed"),
    ];
    each_at_once(cases, |(flags, code, text)| {
        _ = judge(&cluster, "--stable-for 4s --timeout 12s")
            .args(flags)
            .run()
            .exits(code)
            .says(text)
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_list_is_read_to_its_last_page() {
    let cluster = Cluster::empty();
    (0..600).for_each(|index| cluster.create(healthy(&format!("n{index:03}"))));
    judge(&cluster, AT_ONCE).run().exits(0).says("600 of 600");
    cluster.cordon("n007", true);
    judge(&cluster, AT_ONCE)
        .run()
        .exits(0)
        .says("600 needed; cordoned: n007\n")
        .never_says("uncordon");
    cluster.set_ready("n599", "Unknown");
    judge(&cluster, BRIEFLY).run().exits(1).says("n599: Ready=Unknown");
    for format in ["json", "yaml"] {
        gate("check")
            .input(cluster.kubectl(&format!("get nodes --show-managed-fields -o {format}")))
            .run()
            .exits(1)
            .says("1 of 600 Nodes");
    }
}

#[test]
#[ignore = "needs an API server"]
fn selectors_mean_what_they_mean_to_the_api_server() {
    let cluster = Cluster::empty();
    for (index, labels) in [
        json!({}),
        json!({"a": "1"}),
        json!({"a": "7", "x.test/b": ""}),
        json!({"a": "in", "in": "B_c"}),
    ]
    .into_iter()
    .enumerate()
    {
        let mut node = healthy(&format!("n{index}"));
        node["metadata"]["labels"] = labels;
        cluster.create(node);
    }
    cluster.create(labelled(healthy("this"), "a", "1"));
    for selector in SELECTORS.split('|') {
        let encoded: String = selector.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let run = gate("can-stop --node this --timeout 2")
            .arg(format!("--selector={selector}"))
            .config(cluster.admin_config())
            .run();
        match cluster.try_call("GET", &format!("/api/v1/nodes?labelSelector={encoded}"), &Value::Null) {
            Ok(list) if list["items"] == json!([]) => run.exits(1).says("no Node matches"),
            Ok(list) => {
                let peers = list["items"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(|node| node["metadata"]["name"] != "this")
                    .count();
                run.exits(0).says(&format!("1 of {} nodes", peers + 1))
            }
            Err(_) => run.exits(2),
        };
    }
}
