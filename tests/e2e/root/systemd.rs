//! The shipped units, under a real systemd, around a real kubelet.

use crate::support::kubelet::KUBELET_ARGUMENTS;
use crate::support::*;
use std::process::{Child, Command, Stdio};

const LOG: &str = "/run/gate.log";

struct Systemd(Child);

impl Systemd {
    /// With a kubelet.service, and these files from templates/systemd.
    fn start(files: &[&str]) -> Self {
        std::fs::copy(binary(), "/usr/local/bin/node-gate").unwrap();
        let kubelet = shell("/", "command -v kubelet");
        let service = format!(
            "[Service]\nExecStart={} {KUBELET_ARGUMENTS}\nStandardOutput=append:/var/log/kubelet\n",
            kubelet.trim()
        );
        write("/run/units/kubelet.service", service);
        // There is no journal here.
        write("/run/units/node-gate.service.d/log.conf", format!("[Service]\nStandardOutput=append:{LOG}\n"));
        for file in files {
            write(format!("/run/units/{file}"), read(repository("templates/systemd").join(file)));
        }
        let systemd = Self(Command::new(repository("tests/rig/systemd")).stdin(Stdio::piped()).spawn().unwrap());
        eventually("systemd runs", || systemctl("is-active default.target").code == Some(0));
        systemd
    }
}

impl Drop for Systemd {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

fn start_systemctl(arguments: &str) -> process::Running {
    Gate::new("systemctl")
        .arg("--user")
        .args(arguments)
        .env("XDG_RUNTIME_DIR", "/run/user/0")
        .env("XDG_CONFIG_HOME", "/run/config")
        .start()
}

fn systemctl(arguments: &str) -> Run {
    start_systemctl(arguments).finish()
}

fn options(arguments: &str) {
    write("/etc/default/node-gate", format!("NODE_GATE_ARGS={arguments}\n"));
}

const ONESHOT: [&str; 2] = ["node-gate.service", "node-gate.service.d/kubelet.conf"];

#[test]
#[ignore = "needs root, systemd and a kubelet"]
fn the_oneshot_passes_reruns_with_the_kubelet_and_fails_without_stopping_it() {
    in_sandbox(|| {
        let mut machine = Machine::prepared();
        let _systemd = Systemd::start(&ONESHOT);
        let passes = || read(LOG).matches("agents-0 is healthy").count();
        systemctl("enable node-gate").exits(0);
        systemctl("restart kubelet node-gate").exits(0).lasts_at_least(15.0);
        assert_eq!(passes(), 1);

        options("--stable-for 0s --timeout 60s -o json");
        systemctl("restart kubelet").exits(0);
        eventually("a second run", || passes() == 2);
        assert!(read(LOG).contains("runs here and has reported"), "the hardening hides the kubelet: {}", read(LOG));

        options("--stable-for 2s --timeout 10s");
        machine.remove_cni();
        systemctl("restart kubelet node-gate").exits(1);
        assert!(read(LOG).trim().ends_with("Ready=False (KubeletNotReady)"), "{}", read(LOG));
        systemctl("is-active kubelet").exits(0);
        systemctl("is-failed node-gate").exits(0);
    });
}

#[test]
#[ignore = "needs root, systemd and a kubelet"]
fn a_kubelet_that_systemd_keeps_restarting_does_not_keep_the_caller_waiting() {
    in_sandbox(|| {
        let mut machine = Machine::prepared();
        machine.containerd = None;
        write(
            "/run/units/kubelet.service.d/restart.conf",
            "[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestart=always\nRestartSec=2\n",
        );
        let _systemd = Systemd::start(&ONESHOT);
        systemctl("show node-gate --property JobTimeoutUSec").says("=6min");
        options("--timeout 10s");
        write("/run/units/node-gate.service.d/shorter.conf", "[Unit]\nJobTimeoutSec=12s\n");
        systemctl("enable node-gate").exits(0);
        let mut restart = start_systemctl("restart kubelet node-gate");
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
        let _systemd = Systemd::start(&["kubelet.service.d/node-gate.conf"]);
        options("--stable-for 2s --timeout 60s");
        systemctl("start kubelet").exits(0);
        assert!(read("/var/log/kubelet").contains("agents-0 is healthy"));
        options("--stable-for 2s --timeout 10s");
        machine.remove_cni();
        systemctl("restart kubelet").exits(1);
        systemctl("is-active kubelet").exits(3);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn every_unit_and_drop_in_verifies() {
    in_sandbox(|| {
        std::fs::copy(binary(), "/usr/local/bin/node-gate").unwrap();
        shell(repository("templates/systemd"), "cp -R . /run/units");
        write("/run/units/kubelet.service", "[Service]\nExecStart=/bin/true\n");
        let verify = || {
            Gate::new("systemd-analyze")
                .args("verify --recursive-errors=no /run/units/node-gate.service /run/units/kubelet.service")
                .run()
        };
        verify().exits(0).never_says("node-gate");
        write("/run/units/node-gate.service.d/typo.conf", "[Unit]\nPratOf=a.service\n");
        verify().logs("PratOf");
    });
}
