//! RKE2's two units, each of which conflicts with the other.

use super::compare::last_line;
use super::manager::{GATE, LOG, Systemd, UNITS, install, options, write_unit};
use crate::support::*;

fn is_gated_at_a_restart_and_a_crash(own: &str) {
    for (unit, other) in [("rke2-server", "rke2-agent"), ("rke2-agent", "rke2-server")] {
        write_unit(
            &format!("{unit}.service"),
            format!(
                "[Unit]\nConflicts={other}.service\nStartLimitIntervalSec=0\n\
                 [Service]\nExecStart=sleep infinity\nRestart=always\nRestartSec=100ms\n"
            ),
        );
    }
    let files: Vec<_> = GATE.into_iter().filter(|file| !file.ends_with(".conf")).collect();
    install(&[&format!("node-gate.service.d/{own}.conf")]);
    let systemd = Systemd::with_kubelet(&files);
    write("/run/bypass", "");
    options("NODE_GATE_ARGS=--bypass-file /run/bypass\nNODE_GATE_RECORD_ARGS=--bypass-file /run/bypass");
    write_unit(
        "node-gate-record.service.d/announce.conf",
        "[Service]\nExecStop=echo recorded\n",
    );
    let records = || read(LOG).lines().filter(|line| *line == "recorded").count();
    systemd.run("enable node-gate").exits(0);

    // The record's unit is not tied to RKE2's yet.
    systemd.run(&format!("start {own} node-gate")).exits(1);
    systemd.run(&format!("is-active {own}")).exits(0);
    let advice = last_line();
    let (_, step) = advice.split_once("Run: ").unwrap();
    Gate::new("sh")
        .arg("-c")
        .arg(step.replace("/etc/systemd/system", UNITS))
        .env("PATH", "/usr/local/bin:/usr/bin:/bin")
        .env("XDG_RUNTIME_DIR", "/run/user/0")
        .run()
        .exits(0);
    assert_eq!(records(), 0);

    systemd.run(&format!("restart {own} node-gate")).exits(0);
    assert_eq!(records(), 1);

    let last_verdict = || systemd.run("show node-gate --property InvocationID").stdout;
    let before = last_verdict();
    systemd.run(&format!("kill --signal KILL {own}")).exits(0);
    eventually("the gate passes again", || {
        last_verdict() != before && systemd.run("is-active node-gate").code == Some(0)
    });
    systemd.run(&format!("is-active {own}")).exits(0);
    assert_eq!(records(), 2);
}

#[test]
#[ignore = "needs root and systemd"]
fn a_server_restarts_and_comes_back_from_a_crash_and_each_stop_is_recorded() {
    in_sandbox(|| is_gated_at_a_restart_and_a_crash("rke2-server"));
}

#[test]
#[ignore = "needs root and systemd"]
fn an_agent_restarts_and_comes_back_from_a_crash_and_each_stop_is_recorded() {
    in_sandbox(|| is_gated_at_a_restart_and_a_crash("rke2-agent"));
}
