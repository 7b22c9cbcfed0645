//! The shipped play, on nodes that run real pods.

use crate::support::ansible::{failure, paste_park_command, shipped_playbook};
use crate::support::cluster::Repeating;
use crate::support::pods::{HALTED, Rig};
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
fn roll(rig: &Rig, update: &str, w1_timeout: &str) -> (Run, usize) {
    let folder = Path::new(FOLDER);
    let python = shell("/", "command -v python3");
    let host = |name: &str| {
        let on_node = format!(
            "exec {} {name} {} \"$@\"",
            repository("tests/rig/on-node").display(),
            python.trim()
        );
        format!(
            "host-{name} machine={name} ansible_python_interpreter={}",
            write_script(folder.join(name), &on_node).display()
        )
    };
    let [control, w1, w2] = NODES.map(host);
    let inventory = format!("[control_plane]\n{control}\n[workers]\n{w1}\n{w2}");
    let tasks = json!([{"shell": {"cmd": update, "chdir": repository("tests/rig")}, "delegate_to": "localhost"}]);
    write(folder.join("update.yml"), tasks.to_string());
    let variables = json!({
        "update_tasks": "update.yml",
        "node_gate_timeout": "90s",
        "node_gate_post_start_args": ["--stable-for=1s", "--timeout={{ post_start_timeout }}"],
        "post_start_timeout": format!("{{{{ '{w1_timeout}' if machine == 'w1' else '90s' }}}}"),
        "node_gate_cluster_args": ["--stable-for=0s", "--proof=none"]});

    let ((counted, counts), api) = (mpsc::channel(), rig.api.clone());
    let counting = Repeating::every(0.1, move || counted.send(serving(&api, WEB)).unwrap());
    // As in the manual, the binary is named on the command line, so the park command has to do without.
    let run = shipped_playbook("rolling_update", folder, &inventory, &variables)
        .arg(format!("-e node_gate_binary={}", binary().display()))
        .run();
    drop(counting);
    (run, counts.iter().min().unwrap())
}

fn boot_ids(rig: &Rig) -> [String; 3] {
    NODES.map(|name| rig.host(name).shell("cat /proc/sys/kernel/random/boot_id"))
}

/// The play must have halted at w1, which stays Ready, cordoned and empty. Returns the message.
#[track_caller]
fn halts_at_w1(rig: &Rig, (run, fewest): (Run, usize)) -> String {
    let (task, message) = failure(&run.exits(2));
    assert!(
        task.ends_with("post-start")
            && message.starts_with("w1 is not healthy")
            && message.contains("node-gate-canary"),
        "{task}: {message}"
    );
    let w1 = rig.host("w1");
    assert_eq!(rig.ready("w1")["status"], "True");
    assert!(w1.is_cordoned() && w1.annotation(HALTED).is_some());
    assert_eq!((w1.pods(WEB), fewest), (vec![], 2));
    assert!(!rig.host("control").is_cordoned() && !rig.host("w2").is_cordoned());
    message
}

#[test]
#[ignore = "needs root, ansible-playbook and nodes with real pods"]
fn a_bad_update_halts_and_so_does_a_fix_that_mends_nothing_and_the_rollback_passes_after_park() {
    in_sandbox(|| {
        let rig = cluster();
        let park = |message: &str| paste_park_command(Path::new(FOLDER), message).run().exits(0);
        let on_w1 = |script: &str| format!("test {{{{ machine }}}} != w1 || {{ {script}; }}");
        let (boots, pods) = (boot_ids(&rig), rig.pods(WEB));

        let update = on_w1("./fault w1 inject missing-cni-plugin && ./node w1 reboot");
        let halt = halts_at_w1(&rig, roll(&rig, &update, "20s"));
        park(&halt);
        let halt = halts_at_w1(&rig, roll(&rig, "true", "10s"));
        assert_eq!(boot_ids(&rig)[2], boots[2]);
        park(&halt);

        let boots = boot_ids(&rig);
        let rollback = on_w1("./fault w1 mend missing-cni-plugin") + " && ./node {{ machine }} reboot";
        let (run, fewest) = roll(&rig, &rollback, "90s");
        run.exits(0).says("Run node-gate cluster");
        assert_eq!(fewest, 2);
        // A pod that had only been restarted would keep its name.
        assert!(
            rig.pods(WEB)
                .iter()
                .all(|pod| pods.iter().all(|old| old.name != pod.name))
        );
        assert!(boot_ids(&rig).iter().all(|boot| !boots.contains(boot)));
        for name in NODES {
            let annotations = rig.node(name).unwrap()["metadata"]["annotations"].to_string();
            // The last pass is meant to stay.
            let annotations = annotations
                .replace("node-gate/passed", "")
                .replace("node-gate-canary", "");
            let is_marked = ["node-gate", "autoscaler", "karpenter"].map(|mark| annotations.contains(mark));
            assert_eq!(is_marked, [false; 3], "{name}: {annotations}");
            assert!(!rig.host(name).is_cordoned(), "{name}");
        }
    });
}
