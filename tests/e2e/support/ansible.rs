//! Runs Ansible's programs, with all that they keep in one folder.

use super::{Gate, Run, binary, repository, write};
use serde_json::{Value, json};
use std::path::Path;

const LOCAL_HOSTS: &str = "[all:vars]
ansible_connection=local
ansible_become=false
ansible_pipelining=true
ansible_python_interpreter={{ ansible_playbook_python }}
";

pub fn ansible(program: &str, folder: &Path) -> Gate {
    Gate::new(program)
        .env("ANSIBLE_HOME", folder)
        .env("ANSIBLE_REMOTE_TEMP", folder.join("remote"))
        .env("LC_ALL", "C.UTF-8")
        .dir(folder)
}

/// Every host is this machine, unless the inventory gives it an interpreter that leads elsewhere.
pub fn playbook(folder: &Path, play: &Path, inventory: &str, variables: &Value) -> Gate {
    let inventory = write(folder.join("inventory"), format!("{inventory}\n{LOCAL_HOSTS}"));
    ansible("ansible-playbook", folder)
        .arg("-i")
        .arg(inventory)
        .arg("-e")
        .arg(variables.to_string())
        .arg(play)
}

/// One of the collection's playbooks, with the checkout as the installed collection and the variables in the inventory.
pub fn shipped_playbook(name: &str, folder: &Path, inventory: &str, variables: &Value) -> Gate {
    let namespace = folder.join("collections/ansible_collections/node_gate");
    if !namespace.exists() {
        std::fs::create_dir_all(&namespace).unwrap();
        std::os::unix::fs::symlink(repository("templates/ansible"), namespace.join("rollout")).unwrap();
        std::fs::create_dir(folder.join("group_vars")).unwrap();
    }
    write(folder.join("group_vars/all.json"), variables.to_string());
    let play = format!("node_gate.rollout.{name}");
    playbook(folder, Path::new(&play), inventory, &json!({}))
}

/// The variables for hosts with no cluster, on which each step passes for as long as the file `bypass` is in the folder.
pub fn bypassed(folder: &Path) -> Value {
    let bypass = json!(["--bypass-file", write(folder.join("bypass"), "")]);
    json!({"node_gate_install_path": binary(), "node_gate_kubeconfig": "/dev/null", "node_gate_timeout": 1,
        "node_gate_args": bypass, "node_gate_pre_stop_args": bypass, "node_gate_cluster_args": bypass,
        "node_gate_deregister_args": bypass})
}

/// Runs the park command that a message gives, as an operator would paste it into a shell.
#[track_caller]
pub fn paste_park_command(folder: &Path, message: &str) -> Gate {
    let Some((_, command)) = message.lines().find_map(|line| line.split_once("park it: ")) else {
        panic!("no park command in: {message}")
    };
    ansible("sh", folder).arg("-c").arg(command)
}

/// The name and the message of the one task that failed.
#[track_caller]
pub fn failure(run: &Run) -> (String, String) {
    let mut failed = run
        .stdout
        .split("\nTASK [")
        .filter_map(|task| Some((task, task.split_once("FAILED! => ")?.1)));
    let (Some((task, result)), None) = (failed.next(), failed.next()) else {
        panic!("expected one task to fail:\n{}", run.stdout)
    };
    let result: Value = serde_json::from_str(result.lines().next().unwrap()).unwrap();
    (
        task.split_once("] *").unwrap().0.to_owned(),
        result["msg"].as_str().unwrap().to_owned(),
    )
}
