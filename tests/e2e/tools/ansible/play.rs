//! The example play, on stand-in Nodes.

use crate::support::ansible::playbook;
use crate::support::node::labelled;
use crate::support::*;
use serde_json::{Value, json};

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn the_example_play_leaves_the_hosts_after_the_bad_one_untouched() {
    let cluster = Cluster::start();
    let folder = &cluster.dir;
    cluster.create(labelled(healthy("server"), "node-role.kubernetes.io/control-plane", ""));
    (1..=4).for_each(|index| cluster.create(healthy(&format!("w{index}"))));
    let not_ready = json!({"status": {"conditions": [condition("Ready", "False")]}});
    let kubectl = format!("kubectl --kubeconfig {0}/admin.kubeconfig --cache-dir {0}/kubectl-cache", folder.display());
    let update = json!([
        {"file": {"path": folder.join("updated-{{ inventory_hostname }}"), "state": "touch"}},
        {"command": format!("{kubectl} patch node w2 --subresource status --type merge -p '{not_ready}'"), "when": "inventory_hostname == breaks"}]);
    let mut variables = json!({
        "breaks": "none", "update_tasks": write(folder.join("update.yml"), update.to_string()),
        "node_gate_binary": binary(), "node_gate_install_path": folder.join("node-gate-{{ inventory_hostname }}"),
        "node_gate_node": "{{ inventory_hostname }}", "node_gate_timeout": 6, "node_gate_cluster_kubeconfig": cluster.admin_config(),
        "node_gate_kubeconfig": cluster.role_config("update"), "node_gate_args": ["--proof", "none", "--stable-for", 0], "node_gate_cluster_args": ["--proof=none"]});
    let roll = |variables: &Value| {
        shell(folder, "rm -f updated-*");
        let play = repository("templates/ansible/rolling-update.yml");
        let run = playbook(folder, &play, "[control_plane]\nserver\n[workers]\nw[1:4]", variables).run();
        (run, shell(folder, "echo updated-* | sed s/updated-//g"))
    };
    let (run, updated) = roll(&variables);
    run.exits(0);
    assert_eq!(updated, "server w1 w2 w3 w4\n");

    variables["breaks"] = "w2".into();
    let (run, updated) = roll(&variables);
    run.exits(2).says("w2 is not healthy after").says("Ready=False");
    assert_eq!(updated, "server w1 w2\n");

    let (run, updated) = roll(&variables);
    run.exits(2).says("server cannot be spared");
    assert_eq!(updated, "*\n");
}
