//! A node that has not passed is judged again, and one that starts slowly is judged at all.

use super::compare::{PATIENT, annotation, last_line};
use super::manager::{GATE, LOG, REBOOT, Systemd, install, options, write_unit};
use crate::support::kubelet::NODE;
use crate::support::*;
use serde_json::json;

const BRIEF: &str = "NODE_GATE_ARGS=--stable-for 0s --timeout 3s";

#[test]
#[ignore = "needs root, systemd and a kubelet"]
fn a_node_that_recovers_is_handed_back_but_never_in_the_middle_of_an_update() {
    in_sandbox(|| {
        let machine = Machine::prepared();
        install(&REBOOT);
        let systemd = Systemd::with_kubelet(&GATE);
        let is_held = || {
            machine.cluster.node(NODE).unwrap()["spec"]["unschedulable"] == true
                && annotation(&machine, "halted").is_string()
        };
        let set_gpus = |count: &str| {
            let gpus = json!({"a.test/gpu": count});
            let status = json!({"status": {"capacity": gpus, "allocatable": gpus}});
            machine.cluster.patch(NODE, status);
        };
        let verdicts = || read(LOG).matches("\nagents-0 is not healthy").count();
        let recheck = || systemd.run("start node-gate-recheck").exits(0);
        options(PATIENT);
        systemd.run("enable node-gate").exits(0);
        systemd.run("start kubelet node-gate").exits(0);
        set_gpus("2");
        gate("pre-stop --owner systemd --drain").run().exits(0);
        recheck();
        assert!(annotation(&machine, "record").is_string());

        set_gpus("1");
        options(BRIEF);
        systemd.run("restart node-gate").exits(1);
        recheck();
        assert!(is_held() && verdicts() == 2);

        // From here on the node would pass. This unit has no role to read the other nodes with, so it waits.
        set_gpus("2");
        options(PATIENT);
        write("/run/reboot-required", "");
        systemd.run("start --no-block node-gate-reboot").exits(0);
        eventually("the reboot unit waits", || read(LOG).contains("Forbidden"));
        recheck();
        assert!(is_held());
        systemd.run("stop node-gate-reboot").exits(0);

        gate("pre-stop --owner systemd --drain").run().exits(0);
        recheck();
        assert!(is_held() && last_line().contains("not judging this node again"));

        set_gpus("1");
        options(BRIEF);
        systemd.run("restart node-gate").exits(1);
        gate("park").run().exits(0);
        recheck();
        assert!(is_held() && verdicts() == 4);

        // A reset from another machine leaves the copy of the record here. The node still fails, and stays reset.
        options(&format!("{BRIEF} --kubelet-version 9"));
        gate("reset").env("STATE_DIRECTORY", "/run/elsewhere").run().exits(0);
        recheck();
        assert!(annotation(&machine, "halted").is_null() && verdicts() == 5);

        gate("pre-stop --owner systemd --drain").run().exits(0);
        systemd.run("restart node-gate").exits(1);
        assert!(is_held());
        set_gpus("2");
        options(PATIENT);
        let sooner = "[Timer]\nOnUnitInactiveSec=1s\nAccuracySec=1ms\n";
        write_unit("node-gate-recheck.timer.d/sooner.conf", sooner);
        systemd.run("daemon-reload").exits(0);
        eventually("the gate passes", || systemd.run("is-active node-gate").code == Some(0));
        assert!(machine.cluster.node(NODE).unwrap()["spec"]["unschedulable"].is_null());
        assert!(annotation(&machine, "record").is_null() && annotation(&machine, "halted").is_null());
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_kubelet_that_starts_slowly_is_judged_all_the_same() {
    in_sandbox(|| {
        let systemd = Systemd::with_kubelet(&GATE);
        write_unit(
            "kubelet.service",
            "[Service]\nExecStartPre=sleep 4\nExecStart=sleep infinity\n",
        );
        // Whichever limit is shipped is scaled down.
        let shipped = read(repository("templates/systemd/node-gate.service"));
        assert!(shipped.contains("TimeoutSec=6min"));
        write_unit("node-gate.service", shipped.replace("TimeoutSec=6min", "TimeoutSec=3s"));
        write("/run/bypass", "");
        options("NODE_GATE_ARGS=--bypass-file /run/bypass\nNODE_GATE_RECORD_ARGS=--bypass-file /run/bypass");
        systemd.run("enable node-gate").exits(0);
        let await_pass = || eventually("the gate passes", || systemd.run("is-active node-gate").code == Some(0));
        systemd.run("start kubelet").exits(0);
        await_pass();

        // A restart's limit runs from the stop, so here the job is cancelled.
        systemd.run("restart kubelet node-gate").exits(1);
        eventually("the kubelet has started", || {
            systemd.run("is-active node-gate-record").code == Some(0)
        });
        systemd.run("is-active node-gate").says("inactive");
        systemd.run("is-active node-gate-recheck.timer").exits(0);
        systemd.run("start node-gate-recheck").exits(0);
        await_pass();

        systemd.run("stop kubelet").exits(0);
        systemd.run("is-active node-gate-recheck.timer").exits(3);
        systemd.run("start node-gate-recheck").exits(0);
        systemd.run("is-active node-gate").exits(3);
    });
}
