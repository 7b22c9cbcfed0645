//! The Ansible collection, installed by ansible-galaxy and used by its full names.

use super::{VERSION, is_recorded};
use crate::support::ansible::{ansible, playbook};
use crate::support::node::labelled;
use crate::support::*;
use serde_json::json;
use std::path::Path;

fn installs_and_gates_an_update(source: &str, node: &str) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let install = ansible("ansible-galaxy", folder)
        .args("collection install --offline")
        .arg(source);
    install
        .run()
        .exits(0)
        .says(&format!("node_gate.rollout:{VERSION} was installed"));

    // The selector keeps the other Nodes of the shared cluster out of it.
    shared().create(labelled(healthy(node), "rollout", node));
    let selector = format!("--selector=rollout={node}");
    let at_once = ["--proof=none", "--stable-for=0"];
    let reset = json!({"include_role": {"name": "node_gate.rollout.node_gate", "tasks_from": "reset"}});
    let variables = json!({
        "node_gate_binary": binary(), "node_gate_install_path": folder.join("node-gate"), "node_gate_timeout": "30s",
        "node_gate_kubeconfig": shared().kubelet_config(node), "node_gate_cluster_kubeconfig": shared().admin_config(),
        "node_gate_args": at_once, "node_gate_can_stop_args": [selector], "node_gate_cluster_args": [selector, at_once[0], at_once[1]],
        "update_tasks": write(folder.join("update.yml"), json!([{"debug": {"msg": "after {{ node_gate_report.command }}"}}]).to_string())});
    let run = |play: &Path| playbook(folder, play, &format!("[control_plane]\n{node}\n[workers]"), &variables).run();
    run(Path::new("node_gate.rollout.rolling_update"))
        .exits(0)
        .says("after pre-stop")
        .says("Run node-gate post-start");
    assert!(!is_recorded(node));

    gate("pre-stop").config(shared().kubelet_config(node)).run().exits(0);
    let own_play = json!([{"hosts": "all", "gather_facts": false, "tasks": [reset]}]);
    run(&write(folder.join("play.yml"), own_play.to_string()))
        .exits(0)
        .says("changed=1");
    assert!(!is_recorded(node));
}

#[test]
#[ignore = "needs scripts/dist, Ansible and an API server"]
fn from_its_tarball() {
    let name = format!("node_gate-rollout-{VERSION}.tar.gz");
    assert!(read(repository("dist/packages/SHA256SUMS")).contains(&name));
    installs_and_gates_an_update(
        repository("dist/packages").join(name).to_str().unwrap(),
        "collection-tarball",
    );
}

#[test]
#[ignore = "needs git, Ansible and an API server"]
fn from_git() {
    let url = format!("git+file://{}#/templates/ansible", repository("").display());
    installs_and_gates_an_update(&url, "collection-git");
}
