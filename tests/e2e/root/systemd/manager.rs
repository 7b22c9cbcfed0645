//! A real systemd, in the sandbox or on one of its nodes.

use crate::support::kubelet::KUBELET_ARGUMENTS;
use crate::support::*;
use std::path::PathBuf;
use std::process::{Child, Stdio};

/// The sandbox shares /usr/local with its nodes, and it outlives their reboots.
const FOLDER: &str = "/usr/local/lib/rig";
pub const UNITS: &str = "/usr/local/lib/rig/units";

/// What the gate's units print. There is no journal here.
pub const LOG: &str = "/usr/local/lib/rig/log";

/// What the manual has a kubeadm node install.
pub const GATE: [&str; 5] = [
    "node-gate.service",
    "node-gate.service.d/kubelet.conf",
    "node-gate-record.service",
    "node-gate-recheck.service",
    "node-gate-recheck.timer",
];

pub const REBOOT: [&str; 2] = ["node-gate-reboot.service", "node-gate-reboot.timer"];

pub fn write_unit(name: &str, text: impl AsRef<str>) {
    write(format!("{UNITS}/{name}"), text.as_ref());
}

/// The binary, and these files from templates/systemd.
pub fn install(files: &[&str]) {
    std::fs::copy(binary(), "/usr/local/bin/node-gate").unwrap();
    super::logind::install_stand_in();
    write(LOG, "");
    for units in ["node-gate", "node-gate-"] {
        write_unit(
            &format!("{units}.service.d/log.conf"),
            format!("[Service]\nStandardOutput=append:{LOG}\n"),
        );
    }
    for file in files {
        write_unit(file, read(repository("templates/systemd").join(file)));
    }
}

pub fn options(variables: &str) {
    write("/etc/default/node-gate", format!("{variables}\n"));
}

pub struct Systemd {
    keeper: Child,
    /// The command that leads to its machine.
    way_in: Vec<PathBuf>,
}

impl Systemd {
    /// In the sandbox, with a real kubelet as kubelet.service, and these files from templates/systemd.
    pub fn with_kubelet(files: &[&str]) -> Self {
        install(files);
        let kubelet = shell("/", "command -v kubelet");
        let start = format!("ExecStart={} {KUBELET_ARGUMENTS}", kubelet.trim());
        write_unit(
            "kubelet.service",
            format!("[Service]\n{start}\nStandardOutput=append:/var/log/kubelet\n"),
        );
        Self::start(Vec::new())
    }

    /// In the sandbox, with only the units that the test has written.
    pub fn with_no_kubelet() -> Self {
        install(&[]);
        Self::start(Vec::new())
    }

    /// On a node with real pods. The rig runs that kubelet, so its unit is only a name to be ordered by.
    pub fn on_node(name: &str) -> Self {
        write_unit("kubelet.service", "[Service]\nExecStart=sleep infinity\n");
        // A hardened unit gets a new /proc, which lacks the bootID that the rig has mounted for this node.
        let boot_id = "[Service]\nBindReadOnlyPaths=/run/boot_id:/proc/sys/kernel/random/boot_id\n";
        for unit in ["node-gate", "node-gate-record"] {
            write_unit(&format!("{unit}.service.d/boot-id.conf"), boot_id);
        }
        Self::start(vec![repository("tests/rig/on-node"), name.into()])
    }

    fn start(way_in: Vec<PathBuf>) -> Self {
        let mut keeper = enter(&way_in).arg(repository("tests/rig/systemd")).arg(FOLDER);
        let systemd = Self {
            keeper: keeper.command.stdin(Stdio::piped()).spawn().unwrap(),
            way_in,
        };
        eventually("systemd runs", || {
            systemd.run("is-active default.target").code == Some(0)
        });
        systemd
    }

    /// systemctl, for this systemd.
    pub fn command(&self, arguments: &str) -> Gate {
        enter(&self.way_in)
            .args("systemctl --user")
            .args(arguments)
            .env("XDG_RUNTIME_DIR", "/run/user/0")
            .env("XDG_CONFIG_HOME", format!("{FOLDER}/config"))
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.command(arguments).run()
    }

    /// Stops every service, in the order of a shutdown. This target is the rig's, and does nothing more.
    pub fn shut_down(&self) {
        self.run("start shutdown.target").exits(0);
    }
}

impl Drop for Systemd {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the units' log\n{}", read(LOG));
        }
        // Waiting closes its standard input, which ends it.
        let _ = self.keeper.wait();
    }
}

fn enter(way_in: &[PathBuf]) -> Gate {
    way_in.iter().fold(Gate::new("env"), Gate::arg)
}
