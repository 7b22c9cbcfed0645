//! Each entry point of the role.

use crate::support::ansible::{failure, playbook};
use crate::support::node::with_conditions;
use crate::support::*;
use serde_json::{Value, json};
use std::path::Path;

/// Runs one entry point of the role on one host, then shows the registered verdict, also after a failure.
pub fn role(folder: &Path, entry: &str, variables: &Value) -> Gate {
    let tasks = json!([{"block": [{"include_role": {"name": "node_gate", "tasks_from": entry}}],
        "always": [{"debug": {"msg": "registered {{ node_gate_report.verdict | default('nothing') }}"}}]}]);
    let play = write(
        folder.join("play.yml"),
        json!([{"hosts": "all", "gather_facts": false, "tasks": tasks}]).to_string(),
    );
    playbook(folder, &play, "host", variables).env("ANSIBLE_ROLES_PATH", repository("templates/ansible/roles"))
}

/// Creates the Node, and returns the variables for its kubelet's credential and a binary that is already in place.
fn host_of(node: Value) -> Value {
    let name = node["metadata"]["name"].as_str().unwrap();
    let installed = shared().dir.join(format!("node-gate-{name}"));
    std::fs::copy(binary(), &installed).unwrap();
    shared().create(node.clone());
    json!({"node_gate_kubeconfig": shared().kubelet_config(name), "node_gate_args": ["--proof=none", "--stable-for=0"],
        "node_gate_binary": binary(), "node_gate_install_path": installed})
}

fn annotation(node: &str, key: &str) -> Value {
    shared().node(node).unwrap()["metadata"]["annotations"][format!("node-gate/{key}")].clone()
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn a_check_reports_no_change_and_registers_its_report_in_check_mode_too() {
    shared().create(healthy("ansible"));
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let path = format!(
        "{}:{}",
        binary().parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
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
    role(folder, "main", &variables)
        .arg("--check")
        .run()
        .exits(0)
        .says("registered pass");
    assert!(!folder.join("installed").exists());
    role(folder, "main", &variables).run().exits(0).says("changed=1");
    role(folder, "main", &variables).run().exits(0).says("changed=0");

    // A later play finds what was installed, though it is not on the PATH.
    variables["node_gate_binary"] = json!("");
    role(folder, "main", &variables).run().exits(0).says("registered pass");
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn a_failure_says_why_and_cluster_text_is_never_a_template() {
    shared().create(with_conditions(
        "ansible-bad",
        &[("Ready", "True"), ("{{ 6 * 7 }}", "True")],
    ));
    let folder = tempfile::tempdir().unwrap();
    let with = |arguments: Value| {
        let variables = json!({"node_gate_kubeconfig": shared().kubelet_config("ansible-bad"), "node_gate_timeout": "2s", "node_gate_args": arguments,
            "node_gate_binary": binary(), "node_gate_install_path": folder.path().join("installed")});
        role(folder.path(), "main", &variables).run()
    };
    let (task, message) = failure(&with(json!([])).exits(2).says("registered fail").never_says("42=True"));
    assert_eq!(task, "node_gate : Stop at a failure of node-gate wait");
    assert!(
        message.starts_with("ansible-bad is not healthy after 2s: {{ 6 * 7 }}=True"),
        "{message}"
    );
    with(json!(["--warn-only"]))
        .exits(0)
        .says("after 2s: {{ 6 * 7 }}=True")
        .says("registered fail");
    with(json!(["--stable-for", "$PATH"]))
        .exits(2)
        .says("--stable-for '$PATH': expected a duration");
    with(json!(["--help"])).exits(2).says("printed no report");
    with(json!("--proof none")).exits(2).says("must be a list");
    role(
        folder.path(),
        "main",
        &json!({"node_gate_kubeconfig": "/dev/null", "node_gate_args": ["--help"]}),
    )
    .run()
    .exits(2)
    .says("set node_gate_binary");
    role(
        folder.path(),
        "main",
        &json!({"ansible_python_interpreter": "/bin/true"}),
    )
    .run()
    .exits(2)
    .says("Stop at a failure of node-gate wait");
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
    role(folder.path(), "deregister", &variables)
        .arg("--check")
        .run()
        .exits(0);
    assert!(shared().node("ansible-gone").is_some());
    role(folder.path(), "deregister", &variables)
        .run()
        .exits(0)
        .says("changed=1");
    role(folder.path(), "deregister", &variables)
        .run()
        .exits(0)
        .says("changed=0");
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
    role(folder.path(), "deregister", &variables)
        .run()
        .exits(2)
        .says("changed=1")
        .says("failed=1");
    assert!(shared().node("ansible-held").unwrap()["metadata"]["deletionTimestamp"].is_string());
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn the_steps_that_write_are_a_change_only_when_they_do_and_never_in_check_mode() {
    let variables = host_of(healthy("ansible-steps"));
    let folder = tempfile::tempdir().unwrap();
    let step = |entry: &str| role(folder.path(), entry, &variables);
    let is_recorded = || annotation("ansible-steps", "record").is_string();
    // This keyword leaves ansible_check_mode false.
    let checking = json!([{"hosts": "all", "gather_facts": false, "check_mode": true,
        "tasks": [{"include_role": {"name": "node_gate", "tasks_from": "pre_stop"}}]}]);
    let checking = write(folder.path().join("checking.yml"), checking.to_string());
    playbook(folder.path(), &checking, "host", &variables)
        .env("ANSIBLE_ROLES_PATH", repository("templates/ansible/roles"))
        .run()
        .exits(0)
        .says("changed=0");
    assert!(!is_recorded());
    for hand_back in ["post_start", "reset"] {
        step("pre_stop")
            .run()
            .exits(0)
            .says("changed=1")
            .says("registered pass");
        step(hand_back)
            .arg("--check")
            .run()
            .exits(0)
            .says("not run in check mode");
        assert!(is_recorded());
        step(hand_back).run().exits(0).says("changed=1");
        assert!(!is_recorded());
    }
    // Its Event is a write, but not a change.
    step("post_start")
        .run()
        .exits(0)
        .says("changed=0")
        .says("registered pass");
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn a_check_stays_text_and_fails_the_step() {
    let (mut variables, folder) = (host_of(healthy("ansible-check")), tempfile::tempdir().unwrap());
    variables["node_gate_timeout"] = "3s".into();
    variables["node_gate_check"] = r#"printf '%s, "$HOME" ~ \\1\n' "$NODE_NAME"; false"#.into();
    let (_, message) = failure(&role(folder.path(), "main", &variables).run().exits(2));
    assert!(message.contains(r#"exits 1: ansible-check, "$HOME" ~ \1"#), "{message}");
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn the_cluster_is_prepared_in_one_step() {
    let (cluster, folder) = (Cluster::empty(), tempfile::tempdir().unwrap());
    let variables = json!({"node_gate_binary": binary(), "node_gate_install_path": folder.path().join("node-gate"),
        "node_gate_cluster_kubeconfig": cluster.admin_config(), "node_gate_drain": true,
        "node_gate_manifests_args": ["--image", "a.test/busybox"]});
    role(folder.path(), "prepare_cluster", &variables).run().exits(0);
    assert_eq!(
        cluster.kubectl("get daemonsets -A -o jsonpath={..image}"),
        "a.test/busybox"
    );
    assert!(
        cluster
            .kubectl("get validatingadmissionpolicies")
            .contains("node-gate-surge")
    );
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn a_loss_fails_the_step_with_a_message_that_has_the_next_step() {
    let mut node = healthy("ansible-loss");
    node["status"]["allocatable"] = json!({"a.test/gpu": "2"});
    let mut variables = host_of(node);
    let folder = tempfile::tempdir().unwrap();
    role(folder.path(), "pre_stop", &variables).run().exits(0);
    shared().patch("ansible-loss", json!({"status": {"allocatable": {"a.test/gpu": "0"}}}));

    variables["node_gate_post_start_args"] = json!(["--timeout", "5s"]);
    let run = role(folder.path(), "post_start", &variables)
        .run()
        .exits(2)
        .says("changed=1")
        .says("registered fail");
    let (task, message) = failure(&run);
    assert_eq!(task, "node_gate : Stop at a failure of node-gate post-start");
    assert!(message.starts_with("ansible-loss is not healthy"), "{message}");
    assert!(
        message
            .split_once("next: ")
            .unwrap()
            .1
            .contains("--accept-loss a.test/gpu"),
        "{message}"
    );
    assert!(annotation("ansible-loss", "halted").is_string());

    role(folder.path(), "park", &variables).run().exits(0).says("changed=1");

    variables["node_gate_post_start_args"] = json!(["--accept-loss", "a.test/gpu"]);
    role(folder.path(), "post_start", &variables).run().exits(0);
    assert!(annotation("ansible-loss", "halted").is_null());
}
