//! The arguments that the role gives the program.

use super::role::role;
use crate::support::*;
use serde_json::{Value, json};

/// Runs a step with a program that notes its arguments and passes them on to the real one, which is bypassed.
/// Returns the arguments too.
fn step(entry: &str, mut variables: Value) -> (Run, String) {
    let folder = tempfile::tempdir().unwrap();
    let noted = write(folder.path().join("noted"), "");
    let script = format!(
        "echo \"$@\" >{0}; exec {1} \"$@\" --bypass-file {0}",
        noted.display(),
        binary().display()
    );
    variables["node_gate_binary"] = json!(write_script(folder.path().join("source"), &script));
    variables["node_gate_install_path"] = json!(folder.path().join("installed"));
    variables["node_gate_kubeconfig"] = json!("/dev/null");
    (role(folder.path(), entry, &variables).run(), read(noted))
}

#[test]
#[ignore = "needs ansible-playbook"]
fn a_version_that_yaml_has_read_as_a_number_is_refused_before_the_node_is_changed() {
    for (entry, variables) in [
        ("main", json!({"node_gate_args": ["--kubelet-version", 1.3]})),
        (
            "pre_stop",
            json!({"node_gate_post_start_args": ["--kubelet-version", 1.34]}),
        ),
        (
            "post_start",
            json!({"wanted": 1.3, "node_gate_args": ["--kubelet-version={{ wanted }}"]}),
        ),
    ] {
        let (run, arguments) = step(entry, variables);
        run.exits(2).says("Quote it");
        assert_eq!(arguments, "");
    }
    let (run, arguments) = step(
        "main",
        json!({"node_gate_args": ["--kubelet-version", "1.30", "--stable-for", 1.5]}),
    );
    run.exits(0);
    assert!(
        arguments.contains("--kubelet-version 1.30 --stable-for 1.5"),
        "{arguments}"
    );

    // The update's own tasks may set what post-start is given.
    let (run, _) = step(
        "pre_stop",
        json!({"node_gate_args": ["--kubelet-version", "{{ not_yet_set }}"]}),
    );
    run.exits(0);
}
