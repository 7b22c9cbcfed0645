//! The example play, on nodes that run real pods.

use crate::support::ansible::{failure, rolling_update};
use crate::support::cluster::Repeating;
use crate::support::pods::Rig;
use crate::support::workloads::serving;
use crate::support::*;
use serde_json::json;
use std::path::Path;
use std::sync::mpsc;

/// In the play's order.
const NODES: [&str; 3] = ["control", "w1", "w2"];

const WEB: &str = "app=web";

/// The sandbox shares this with its nodes.
const FOLDER: &str = "/var/tmp/ansible";

/// With the canary, and on the first node three replicas of which two must serve.
fn cluster() -> Rig {
    let rig = Rig::start(&["w2", "w1", "control"]);
    rig.kubectl("label node control node-role.kubernetes.io/control-plane=");
    rig.let_nodes_read_each_other();
    rig.add_canary();
    rig.add_deployment("web", 3, "control");
    rig.add_budget("web", "web", 2);
    rig
}

/// Runs the play, whose update is this script in tests/rig. Returns the fewest replicas that served meanwhile too.
fn roll(rig: &Rig, update: &str, post_start_timeout: &str) -> (Run, usize) {
    let folder = Path::new(FOLDER);
    let python = shell("/", "command -v python3");
    let host = |name: &str| {
        let on_node = format!(
            "exec {} {name} {} \"$@\"",
            repository("tests/rig/on-node").display(),
            python.trim()
        );
        format!(
            "{name} ansible_python_interpreter={}",
            write_script(folder.join(name), &on_node).display()
        )
    };
    let [control, w1, w2] = NODES.map(host);
    let inventory = format!("[control_plane]\n{control}\n[workers]\n{w1}\n{w2}");
    let tasks = json!([{"shell": {"cmd": update, "chdir": repository("tests/rig")}, "delegate_to": "localhost"}]);
    let variables = json!({
        "update_tasks": write(folder.join("update.yml"), tasks.to_string()),
        "node_gate_binary": binary(), "node_gate_timeout": "90s",
        "node_gate_post_start_args": ["--stable-for=1s", "--timeout", post_start_timeout],
        "node_gate_cluster_args": ["--stable-for=0s", "--proof=none"]});

    let ((counted, counts), api) = (mpsc::channel(), rig.api.clone());
    let counting = Repeating::every(0.1, move || counted.send(serving(&api, WEB)).unwrap());
    let run = rolling_update(folder, &inventory, &variables).run();
    drop(counting);
    (run, counts.iter().min().unwrap())
}

fn boot_ids(rig: &Rig) -> [String; 3] {
    NODES.map(|name| rig.host(name).shell("cat /proc/sys/kernel/random/boot_id"))
}

#[test]
#[ignore = "needs root, ansible-playbook and nodes with real pods"]
fn a_healthy_rollout_reboots_every_node_and_keeps_the_disruption_budget_throughout() {
    in_sandbox(|| {
        let rig = cluster();
        let (boots, pods) = (boot_ids(&rig), rig.pods(WEB));
        let (run, fewest) = roll(&rig, "./node {{ inventory_hostname }} reboot", "90s");
        run.exits(0).says("Run node-gate cluster");
        assert_eq!(fewest, 2);
        // A pod that had only been restarted would keep its name.
        assert!(
            rig.pods(WEB)
                .iter()
                .all(|pod| pods.iter().all(|old| old.name != pod.name))
        );
        assert!(boot_ids(&rig).iter().all(|boot| !boots.contains(boot)));
        for host in NODES.map(|name| rig.host(name)) {
            assert!(
                !host.is_cordoned() && host.annotation("node-gate/record").is_none(),
                "{}",
                host.name
            );
        }
    });
}

#[test]
#[ignore = "needs root, ansible-playbook and nodes with real pods"]
fn a_bad_update_halts_at_the_first_node_which_stays_ready_cordoned_and_empty() {
    in_sandbox(|| {
        let rig = cluster();
        let boots = boot_ids(&rig);
        let update =
            "./fault {{ inventory_hostname }} inject missing-cni-plugin && ./node {{ inventory_hostname }} reboot";
        let (run, fewest) = roll(&rig, update, "20s");
        let (task, message) = failure(&run.exits(2));
        assert_eq!(task, "node_gate.rollout.node_gate : Run node-gate post-start");
        assert!(
            message.starts_with("control is not healthy") && message.contains("node-gate-canary"),
            "{message}"
        );

        let control = rig.host("control");
        assert_eq!(rig.ready("control")["status"], "True");
        assert!(control.is_cordoned() && control.annotation("node-gate/halted").is_some());
        assert_eq!((control.pods(WEB), fewest), (vec![], 2));
        assert_eq!(boot_ids(&rig)[1..], boots[1..]);
        assert!(!rig.host("w1").is_cordoned() && !rig.host("w2").is_cordoned());
    });
}
