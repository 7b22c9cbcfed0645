//! Finds the systemd unit that runs the kubelet.

use std::process::Command;

const UNITS: [&str; 8] = [
    "kubelet",
    "k3s",
    "k3s-agent",
    "rke2-server",
    "rke2-agent",
    "k0sworker",
    "k0scontroller",
    "snap.microk8s.daemon-kubelite",
];

/// Returns whether there is one. RKE2 installs both of its units, so it is not enough that one exists.
pub fn print() -> bool {
    let first_that = |question: &str| {
        UNITS.into_iter().find(|unit| {
            let answer = Command::new("systemctl").args([question, unit]).output();
            answer.is_ok_and(|answer| answer.status.success())
        })
    };
    let unit = first_that("is-active").or_else(|| first_that("is-enabled"));
    super::say(unit.unwrap_or(&format!(
        "none of these units is active or enabled: {}",
        UNITS.join(", ")
    )));
    unit.is_some()
}
