//! The example play, on stand-in Nodes.

use crate::support::ansible::{failure, rolling_update};
use crate::support::node::labelled;
use crate::support::*;
use serde_json::{Value, json};
use std::path::Path;

const INVENTORY: &str = "[control_plane]\nserver\n[workers]\nw[1:3]";

/// Runs the play with an update that leaves a mark and then does `more`. Returns the hosts that it reached too.
fn roll(folder: &Path, variables: &Value, more: &[Value]) -> (Run, String) {
    let marks = write(folder.join("updated"), "");
    let mut tasks = vec![json!({"shell": format!("printf '%s ' {{{{ inventory_hostname }}}} >>{}", marks.display())})];
    tasks.extend_from_slice(more);
    let mut variables = variables.clone();
    variables["update_tasks"] = json!(write(folder.join("update.yml"), json!(tasks).to_string()));
    let run = rolling_update(folder, INVENTORY, &variables).run();
    (run, read(marks).trim().to_owned())
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn it_leaves_the_hosts_after_the_bad_one_untouched_and_goes_on_once_that_is_mended() {
    let cluster = Cluster::start();
    let folder = &cluster.dir;
    cluster.create(labelled(healthy("server"), "node-role.kubernetes.io/control-plane", ""));
    (1..=3).for_each(|index| cluster.create(healthy(&format!("w{index}"))));
    let mut variables = json!({
        "node_gate_binary": binary(), "node_gate_install_path": folder.join("node-gate"),
        "node_gate_node": "{{ inventory_hostname }}", "node_gate_timeout": 8,
        "node_gate_kubeconfig": cluster.role_config("update"), "node_gate_cluster_kubeconfig": cluster.role_config("can-stop"),
        "node_gate_args": ["--proof", "none", "--stable-for", 0], "node_gate_cluster_args": ["--proof=none", "--stable-for=0"]});
    let cordoned = || cluster.kubectl("get nodes --field-selector spec.unschedulable=true --output name");

    let not_ready = json!({"status": {"conditions": [condition("Ready", "False")]}});
    let kubectl = format!(
        "kubectl --kubeconfig {0}/admin.kubeconfig --cache-dir {0}/kubectl-cache",
        folder.display()
    );
    let break_w2 = json!({"command": format!("{kubectl} patch node w2 --subresource status --type merge -p '{not_ready}'"),
        "when": "inventory_hostname == 'w2'"});
    let (run, updated) = roll(folder, &variables, &[break_w2]);
    let (task, message) = failure(&run.exits(2));
    assert_eq!(
        (task.as_str(), updated.as_str()),
        ("node_gate.rollout.node_gate : Run node-gate post-start", "server w1 w2")
    );
    assert!(
        message.starts_with("w2 is not healthy after") && message.contains("Ready=False"),
        "{message}"
    );
    assert_eq!(cordoned(), "node/w2\n");

    // It reads healthy now, but still has the only turn.
    cluster.set_ready("w2", "True");
    let (run, updated) = roll(folder, &variables, &[]);
    let (task, message) = failure(&run.exits(2));
    assert_eq!(
        (task.as_str(), updated.as_str()),
        ("node_gate.rollout.node_gate : Run node-gate pre-stop", "")
    );
    assert!(
        message.contains("w2") && message.contains("node-gate reset"),
        "{message}"
    );

    variables["node_gate_can_stop_args"] = json!(["--max-unavailable", 2]);
    let (run, updated) = roll(folder, &variables, &[]);
    run.exits(0).says("Run node-gate cluster");
    assert_eq!((updated.as_str(), cordoned().as_str()), ("server w1 w2 w3", ""));
}

#[test]
#[ignore = "needs ansible-playbook"]
fn a_named_kubeconfig_that_one_host_lacks_fails_the_play_before_any_host_is_changed() {
    let folder = tempfile::tempdir().unwrap();
    for host in ["server", "w1", "w2"] {
        write(folder.path().join(host), "");
    }
    let all_but_w3 = json!({"node_gate_cluster_kubeconfig": folder.path().join("{{ inventory_hostname }}")});
    let (run, updated) = roll(folder.path(), &all_but_w3, &[]);
    run.exits(2)
        .says("[w3]: FAILED")
        .says("node_gate_cluster_kubeconfig names")
        .never_says("Run node-gate");
    assert_eq!(updated, "");
}
