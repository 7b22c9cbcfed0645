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
        "[ $1 != hook ] || exec {1} \"$@\"; echo \"$@\" >{0}; exec {1} \"$@\" --bypass-file {0}",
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
    let (run, _) = step("main", json!({"node_gate_args": ["--kubelet-version", 1.3]}));
    run.exits(2).says("Quote it");
    for variables in [
        json!({"node_gate_post_start_args": ["--kubelet-version", 1.3]}),
        json!({"wanted": 1.3, "node_gate_args": ["--kubelet-version={{ wanted }}"]}),
    ] {
        let (run, arguments) = step("pre_stop", variables);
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
}

#[test]
#[ignore = "needs ansible-playbook"]
fn each_variable_reaches_the_steps_that_take_it() {
    let variables = json!({"node_gate_drain": true, "node_gate_delete_emptydir_data": "yes", "node_gate_evict_jobs": true,
        "node_gate_ignore_workloads": true, "node_gate_uncordon_early": true, "node_gate_accept_loss": ["dns", "a.test/gpu=1"],
        "node_gate_cluster_kubeconfig": "/peers"});
    let both = "--peers-kubeconfig=/peers --accept-loss=dns --accept-loss=a.test/gpu=1";
    for (entry, own) in [
        (
            "pre_stop",
            "--drain --delete-emptydir-data --evict-jobs --ignore-workloads",
        ),
        ("post_start", "--uncordon-early"),
    ] {
        let (run, arguments) = step(entry, variables.clone());
        run.exits(0).says("registered bypassed");
        assert!(arguments.contains(&format!("{own} {both}")), "{arguments}");
    }
    let (run, arguments) = step("pre_stop", json!({"node_gate_drain": true}));
    run.exits(0);
    assert_eq!(arguments, "pre-stop --kubeconfig=/dev/null --drain --output=json\n");
}

#[test]
#[ignore = "needs ansible-playbook"]
fn each_boolean_means_what_the_check_of_the_arguments_took_it_for() {
    let all = |value: &str| {
        json!({"node_gate_take_turn": value, "node_gate_drain": value, "node_gate_delete_emptydir_data": value,
            "node_gate_evict_jobs": value, "node_gate_ignore_workloads": value, "node_gate_uncordon_early": value})
    };
    for (entry, value, flags) in [
        (
            "pre_stop",
            "y",
            "--take-turn --drain --delete-emptydir-data --evict-jobs --ignore-workloads ",
        ),
        ("post_start", "y", "--uncordon-early "),
        ("pre_stop", "n", ""),
    ] {
        let (run, arguments) = step(entry, all(value));
        run.exits(0);
        assert!(
            arguments.ends_with(&format!("/dev/null {flags}--output=json\n")),
            "{arguments}"
        );
    }
    let (run, arguments) = step("pre_stop", json!({"node_gate_uncordon_early": "maybe"}));
    run.exits(2).says("node_gate_uncordon_early");
    assert_eq!(arguments, "");
}
