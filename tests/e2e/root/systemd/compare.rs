//! The record before each stop, and the comparison after it.

use super::manager::{GATE, LOG, Systemd, install, options, write_unit};
use crate::support::kubelet::NODE;
use crate::support::pods::{Fault, Rig};
use crate::support::*;
use serde_json::{Value, json};

/// For a start that is expected to pass.
pub const PATIENT: &str = "NODE_GATE_ARGS=--stable-for 0s --timeout 80s";

/// For a start that is expected to fail.
const IMPATIENT: &str = "NODE_GATE_ARGS=--stable-for 0s --timeout 10s";

pub fn annotation(machine: &Machine, key: &str) -> Value {
    machine.cluster.node(NODE).unwrap()["metadata"]["annotations"][format!("node-gate/{key}")].clone()
}

pub fn last_line() -> String {
    read(LOG).lines().last().unwrap().to_owned()
}

#[test]
#[ignore = "needs root, systemd and a kubelet"]
fn each_stop_records_and_each_start_compares_also_after_one_that_failed() {
    in_sandbox(|| {
        let machine = Machine::prepared();
        let systemd = Systemd::with_kubelet(&GATE);
        let (record, halt) = (|| annotation(&machine, "record"), || annotation(&machine, "halted"));
        options(PATIENT);
        systemd.run("enable node-gate").exits(0);
        systemd.run("start kubelet node-gate").exits(0);
        systemd.run("stop kubelet").exits(0);
        assert!(record().is_string());
        systemd.run("start kubelet node-gate").exits(0);
        assert!(record().is_null());

        systemd.run("stop kubelet").exits(0);
        // Each pre-stop leaves its own mark in the record, so only the baseline stays the same.
        let baseline = || serde_json::from_str::<Value>(record().as_str().unwrap()).unwrap()["baseline"].clone();
        let first_baseline = baseline();
        machine.cluster.patch(
            NODE,
            json!({"spec": {"taints": [{"key": "a.test/new", "effect": "NoSchedule"}]}}),
        );
        options(IMPATIENT);
        for _try in 0..2 {
            systemd.run("restart kubelet node-gate").exits(1);
            assert!(last_line().contains("a.test/new"));
            assert_eq!(baseline(), first_baseline);
            assert!(halt().is_string());
            systemd.run("is-active kubelet").exits(0);
        }

        gate("reset").run().exits(0);
        assert!(record().is_null());
        systemd.run("is-failed node-gate").exits(0);
        systemd.run("stop kubelet").exits(0);
        assert!(
            record().is_string(),
            "a gate that stays failed must not cost the next stop its record"
        );
        options(PATIENT);
        systemd.run("start kubelet node-gate").exits(0);
        assert!(record().is_null() && halt().is_null());
    });
}

#[test]
#[ignore = "needs root, systemd and a kubelet"]
fn a_restart_of_the_kubelet_leaves_a_node_that_a_script_has_drained_to_that_script() {
    in_sandbox(|| {
        let machine = Machine::prepared();
        let systemd = Systemd::with_kubelet(&GATE);
        let is_cordoned = || machine.cluster.node(NODE).unwrap()["spec"]["unschedulable"] == true;
        options(PATIENT);
        systemd.run("enable node-gate").exits(0);
        systemd.run("start kubelet node-gate").exits(0);

        gate("pre-stop --drain").run().exits(0);
        let record = annotation(&machine, "record");
        systemd.run("restart kubelet node-gate").exits(0);
        assert!(is_cordoned() && record.is_string());
        assert_eq!(annotation(&machine, "record"), record);

        gate("post-start --stable-for 0s").run().exits(0);
        assert!(!is_cordoned() && annotation(&machine, "record").is_null());
    });
}

#[test]
#[ignore = "needs root, systemd and a kubelet"]
fn the_units_and_a_command_run_by_hand_share_the_copy_of_the_record() {
    in_sandbox(|| {
        let machine = Machine::prepared();
        let systemd = Systemd::with_kubelet(&GATE);
        options(PATIENT);
        systemd.run("enable node-gate").exits(0);
        systemd.run("start kubelet node-gate").exits(0);
        let gpus = json!({"a.test/gpu": "2"});
        machine
            .cluster
            .patch(NODE, json!({"status": {"capacity": gpus, "allocatable": gpus}}));
        systemd.run("stop kubelet").exits(0);

        // The kubelet registers anew, with no record and no GPUs.
        machine.cluster.delete(NODE);
        options("NODE_GATE_ARGS=--stable-for 0s --timeout 25s");
        systemd.run("start kubelet node-gate").exits(1);
        assert!(last_line().contains("a.test/gpu"));

        gate("reset").run().exits(0);
        options(PATIENT);
        systemd.run("restart node-gate").exits(0);
    });
}

#[test]
#[ignore = "needs root, systemd and a kubelet"]
fn a_shutdown_waits_for_the_record_and_goes_on_if_it_cannot_be_made() {
    in_sandbox(|| {
        let machine = Machine::prepared_for(Cluster::start());
        let announce = |unit: &str| format!("[Service]\nExecStop=sh -c 'echo {unit} stops >>{LOG}'\n");
        let stand_in = |unit: &str| announce(unit) + "Type=oneshot\nRemainAfterExit=yes\n";
        write_unit("kubelet.service.d/announce.conf", announce("kubelet"));
        write_unit("containerd.service", stand_in("containerd"));
        write_unit(
            "network.service",
            stand_in("network") + "[Unit]\nWants=network.target\nBefore=network.target\n",
        );
        write_unit("network.target", "[Unit]\n");
        let systemd = Systemd::with_kubelet(&GATE);
        options(&format!("{PATIENT}\nNODE_GATE_RECORD_ARGS=--timeout 3s"));
        systemd.run("enable node-gate").exits(0);
        systemd.run("start network containerd kubelet node-gate").exits(0);
        systemd
            .run("show node-gate-record")
            .says("--timeout 15s")
            .says("TimeoutStopUSec=30s");

        // The record now takes its whole timeout, so a stop that did not wait for it would come first.
        machine.cluster.order("stop-api");
        systemd.shut_down();
        let log = read(LOG);
        let mut stops: Vec<_> = log.rsplit_once("could not be").unwrap().1.lines().skip(1).collect();
        stops.sort_unstable();
        assert_eq!(stops, ["containerd stops", "kubelet stops", "network stops"]);
        systemd.run("is-failed node-gate-record").exits(0);
    });
}

#[test]
#[ignore = "needs root, systemd and nodes with real pods"]
fn both_probes_work_under_the_units_hardening() {
    in_sandbox(|| {
        let rig = Rig::start(&["n1"]);
        install(&GATE);
        let systemd = Systemd::on_node("n1");
        options(PATIENT);
        systemd.run("enable node-gate").exits(0);
        systemd.run("start kubelet node-gate").exits(0);
        systemd.run("stop kubelet").exits(0);

        rig.host("n1").inject(Fault::NoKubeProxy);
        options(IMPATIENT);
        systemd.run("start kubelet node-gate").exits(1);
        let log = read(LOG);
        assert!(log.contains("--accept-loss service-network") && log.contains("--accept-loss dns"));

        rig.host("n1").mend(Fault::NoKubeProxy);
        options(PATIENT);
        systemd.run("restart node-gate").exits(0);
        assert_eq!(rig.host("n1").annotation("node-gate/halted"), None);
    });
}
