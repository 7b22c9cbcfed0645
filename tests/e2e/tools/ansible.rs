//! The role and the example play, under a real ansible-playbook, with this machine as every host.

use crate::support::node::{labelled, with_conditions};
use crate::support::*;
use serde_json::{Value, json};
use std::path::Path;

fn playbook(folder: &Path, play: &Path, inventory: &str, variables: &Value) -> Gate {
    let local = "[all:vars]\nansible_connection=local\nansible_become=false\nansible_python_interpreter={{ ansible_playbook_python }}\n";
    let inventory = write(folder.join("inventory"), format!("{inventory}\n{local}"));
    let command = Gate::new("ansible-playbook").arg("-i").arg(inventory).arg("-e").arg(variables.to_string()).arg(play);
    command
        .env("ANSIBLE_ROLES_PATH", repository("templates/ansible/roles"))
        .env("ANSIBLE_HOME", folder)
        .env("LC_ALL", "C.UTF-8")
}

/// Runs one entry point of the role on one host, then shows the registered verdict.
fn role(folder: &Path, entry: &str, variables: &Value) -> Gate {
    let tasks = json!([{"include_role": {"name": "node_gate", "tasks_from": entry}}, {"debug": {"msg": "registered {{ node_gate_report.verdict | default('nothing') }}"}}]);
    let play =
        write(folder.join("play.yml"), json!([{"hosts": "all", "gather_facts": false, "tasks": tasks}]).to_string());
    playbook(folder, &play, "host", variables)
}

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
        "node_gate_node": "{{ inventory_hostname }}", "node_gate_timeout": 4, "node_gate_cluster_kubeconfig": cluster.admin_config(),
        "node_gate_kubeconfig": cluster.role_config("wait"), "node_gate_args": ["--proof", "none", "--stable-for", 0], "node_gate_cluster_args": ["--proof=none"]});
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
    run.exits(2).says("w2 is not healthy after 4s: Ready=False");
    assert_eq!(updated, "server w1 w2\n");

    let (run, updated) = roll(&variables);
    run.exits(2).says("server cannot be spared");
    assert_eq!(updated, "*\n");
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn a_check_reports_no_change_and_registers_its_report_in_check_mode_too() {
    shared().create(healthy("ansible"));
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let path = format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut variables = json!({"node_gate_kubeconfig": shared().kubelet_config("ansible"), "node_gate_args": ["--proof=none", "--stable-for=0"]});
    for mode in ["", "--check"] {
        role(folder, "main", &variables)
            .args(mode)
            .env("PATH", &path)
            .run()
            .exits(0)
            .says("registered pass")
            .says("changed=0");
    }
    variables["node_gate_binary"] = json!(binary());
    variables["node_gate_install_path"] = json!(folder.join("installed"));
    role(folder, "main", &variables).arg("--check").run().exits(0).says("not run in check mode");
    assert!(!folder.join("installed").exists());
    role(folder, "main", &variables).run().exits(0).says("changed=1");
    role(folder, "main", &variables).run().exits(0).says("changed=0");
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn a_failure_says_why_and_cluster_text_is_never_a_template() {
    shared().create(with_conditions("ansible-bad", &[("Ready", "True"), ("{{ 6 * 7 }}", "True")]));
    let folder = tempfile::tempdir().unwrap();
    let with = |arguments: Value| {
        let variables = json!({"node_gate_kubeconfig": shared().kubelet_config("ansible-bad"), "node_gate_timeout": "2s", "node_gate_args": arguments,
            "node_gate_binary": binary(), "node_gate_install_path": folder.path().join("installed")});
        role(folder.path(), "main", &variables).run()
    };
    with(json!([])).exits(2).says("ansible-bad is not healthy after 2s: {{ 6 * 7 }}=True");
    with(json!(["--warn-only"])).exits(0).says("is not healthy").says("registered fail");
    with(json!(["--stable-for", "$HOME"])).exits(2).says("--stable-for '$HOME': expected a duration");
    with(json!(["--help"])).exits(2).says("printed no report");
    with(json!("--proof none")).exits(2).says("must be a list");
    role(folder.path(), "main", &json!({"node_gate_kubeconfig": "/dev/null", "node_gate_args": ["--help"]}))
        .run()
        .exits(2)
        .says("set node_gate_binary");
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn deregister_is_a_change_only_when_it_deletes() {
    shared().create(healthy("ansible-gone"));
    shared().renew("ansible-gone", 1);
    let folder = tempfile::tempdir().unwrap();
    let installed = folder.path().join("installed");
    std::fs::copy(binary(), &installed).unwrap();
    let variables = json!({"node_gate_kubeconfig": shared().role_config("deregister"), "node_gate_node": "ansible-gone", "node_gate_binary": binary(), "node_gate_install_path": installed});
    role(folder.path(), "deregister", &variables).arg("--check").run().exits(0);
    assert!(shared().node("ansible-gone").is_some());
    role(folder.path(), "deregister", &variables).run().exits(0).says("changed=1");
    role(folder.path(), "deregister", &variables).run().exits(0).says("changed=0");
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn a_deletion_is_a_change_also_when_the_step_then_fails() {
    let mut node = healthy("ansible-held");
    node["metadata"]["finalizers"] = json!(["a.test/held"]);
    shared().create(node);
    shared().renew("ansible-held", 1);
    let folder = tempfile::tempdir().unwrap();
    let installed = folder.path().join("installed");
    std::fs::copy(binary(), &installed).unwrap();
    let variables = json!({"node_gate_kubeconfig": shared().role_config("deregister"), "node_gate_node": "ansible-held",
        "node_gate_timeout": 6, "node_gate_binary": binary(), "node_gate_install_path": installed});
    role(folder.path(), "deregister", &variables).run().exits(2).says("changed=1").says("failed=1");
    assert!(shared().node("ansible-held").unwrap()["metadata"]["deletionTimestamp"].is_string());
}
