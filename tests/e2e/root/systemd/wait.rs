//! The wait for health, around a real kubelet.

use super::manager::{GATE, LOG, Systemd, options, write_unit};
use crate::support::*;

#[test]
#[ignore = "needs root, systemd and a kubelet"]
fn the_oneshot_passes_reruns_with_the_kubelet_and_fails_without_stopping_it() {
    in_sandbox(|| {
        let mut machine = Machine::prepared();
        let systemd = Systemd::with_kubelet(&GATE);
        let passes = || read(LOG).matches("agents-0 is healthy").count();
        systemd.run("enable node-gate").exits(0);
        systemd.run("restart kubelet node-gate").exits(0).lasts_at_least(15.0);
        assert_eq!(passes(), 1);

        options("NODE_GATE_ARGS=--stable-for 0s --timeout 60s -o json");
        systemd.run("restart kubelet").exits(0);
        eventually("a second run", || passes() == 2);
        assert!(
            read(LOG).contains("runs here and has reported"),
            "the hardening hides the kubelet: {}",
            read(LOG)
        );

        options("NODE_GATE_ARGS=--stable-for 2s --timeout 10s");
        machine.remove_cni();
        systemd.run("restart kubelet node-gate").exits(1);
        assert!(
            read(LOG).trim().ends_with("Ready=False (KubeletNotReady)"),
            "{}",
            read(LOG)
        );
        systemd.run("is-active kubelet").exits(0);
        systemd.run("is-failed node-gate").exits(0);
    });
}

#[test]
#[ignore = "needs root, systemd and a kubelet"]
fn a_kubelet_that_systemd_keeps_restarting_does_not_keep_the_caller_waiting() {
    in_sandbox(|| {
        let mut machine = Machine::prepared();
        machine.containerd = None;
        write_unit(
            "kubelet.service.d/restart.conf",
            "[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestart=always\nRestartSec=2\n",
        );
        let systemd = Systemd::with_kubelet(&GATE);
        systemd
            .run("show node-gate --property JobRunningTimeoutUSec")
            .says("=6min");
        options("NODE_GATE_ARGS=--timeout 10s");
        write_unit("node-gate.service.d/shorter.conf", "[Unit]\nJobRunningTimeoutSec=12s\n");
        systemd.run("enable node-gate").exits(0);
        let mut restart = systemd.command("restart kubelet node-gate").start();
        eventually("a verdict", || !restart.is_running());
        restart.finish().exits(1);
        assert!(read(LOG).contains("not registered"), "{}", read(LOG));
    });
}

#[test]
#[ignore = "needs root, systemd and a kubelet"]
fn as_exec_start_post_it_passes_or_stops_the_kubelet() {
    in_sandbox(|| {
        let mut machine = Machine::prepared();
        let systemd = Systemd::with_kubelet(&["kubelet.service.d/node-gate.conf"]);
        options("NODE_GATE_ARGS=--accept-loss *\nNODE_GATE_WAIT_ARGS=--stable-for 2s --timeout 60s");
        systemd.run("start kubelet").exits(0);
        assert!(read("/var/log/kubelet").contains("agents-0 is healthy"));
        options("NODE_GATE_WAIT_ARGS=--stable-for 2s --timeout 10s");
        machine.remove_cni();
        systemd.run("restart kubelet").exits(1);
        systemd.run("is-active kubelet").exits(3);
    });
}
