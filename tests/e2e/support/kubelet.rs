//! A real kubelet and containerd, on a machine of their own.

use super::process::Owned;
use super::{Cluster, Gate, eventually, repository, write};
use std::path::Path;
use std::process::Command;

/// It is not the sandbox's host name, so the gate has to find it in the credential.
pub const NODE: &str = "agents-0";

pub const KUBELET_ARGUMENTS: &str = "--config /run/kubelet.yaml --kubeconfig /etc/kubernetes/kubelet.conf --hostname-override agents-0 \
    --node-ip 192.0.2.10 --container-runtime-endpoint unix:///run/containerd/containerd.sock";

const KUBELET_CONFIG: &str = "apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
makeIPTablesUtilChains: false
oomScoreAdj: 0
volumePluginDir: /run/volume-plugins
";

const CONTAINERD_CONFIG: &str = r#"version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
disable_cgroup = true
restrict_oom_score_adj = true
containerd.snapshotter = "native"
cni = {bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni/net.d"}
"#;

const CNI_FILE: &str = "/etc/cni/net.d/10-test.conflist";

/// Runs the calling test again, as root in private namespaces, and there runs `test`.
pub fn in_sandbox(test: impl FnOnce()) {
    if std::env::var_os("NODE_GATE_SANDBOX").is_some() {
        return test();
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut again = Gate::new(repository("tests/rig/sandbox")).arg(std::env::current_exe().unwrap());
    // The sandbox covers /run and /var, where TMPDIR may be.
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    if let Some(door) = super::lending::open_door(folder.path()) {
        again = again.env(super::lending::DOOR, door);
    }
    again
        .args("--include-ignored --exact")
        .arg(name)
        .run()
        .exits(0)
        .says("1 passed");
}

pub struct Machine {
    pub kubelet: Option<Owned>,
    pub containerd: Option<Owned>,
    pub cluster: Cluster,
}

impl Machine {
    /// With containerd running and the kubelet's files in kubeadm's places.
    pub fn prepared() -> Self {
        Self::prepared_for(Cluster::empty())
    }

    pub fn prepared_for(cluster: Cluster) -> Self {
        assert!(std::env::var_os("NODE_GATE_SANDBOX").is_some());
        std::fs::copy(cluster.kubelet_config(NODE), "/etc/kubernetes/kubelet.conf").unwrap();
        write("/run/kubelet.yaml", KUBELET_CONFIG);
        write("/run/containerd.toml", CONTAINERD_CONFIG);
        write(
            CNI_FILE,
            r#"{"cniVersion": "0.3.1", "name": "test", "plugins": [{"type": "loopback"}]}"#,
        );
        let mut machine = Self {
            kubelet: None,
            containerd: None,
            cluster,
        };
        machine.start_containerd();
        machine
    }

    pub fn running() -> Self {
        let mut machine = Self::prepared();
        machine.restart_kubelet();
        // A kubelet can crash as it starts, and systemd would start it again.
        eventually("the kubelet reports Ready", || {
            if machine.kubelet.as_mut().unwrap().0.try_wait().unwrap().is_some() {
                machine.restart_kubelet();
            }
            machine.cluster.node(NODE).is_some() && machine.cluster.ready(NODE)["status"] == "True"
        });
        machine.await_kubelet();
        machine
    }

    pub fn await_kubelet(&self) {
        eventually("the kubelet listens", || {
            std::net::TcpStream::connect("127.0.0.1:10250").is_ok()
        });
        self.cluster.await_ready(NODE, "True");
    }

    pub fn start_containerd(&mut self) {
        const SOCKET: &str = "/run/containerd/containerd.sock";
        self.containerd = None;
        self.containerd = Some(Owned::daemon(
            Command::new("containerd").args(["--config", "/run/containerd.toml"]),
            Path::new("/var/log/containerd"),
        ));
        eventually("containerd listens", || {
            std::os::unix::net::UnixStream::connect(SOCKET).is_ok()
        });
    }

    pub fn restart_kubelet(&mut self) {
        self.restart_kubelet_as("kubelet");
    }

    pub fn restart_kubelet_as(&mut self, program: &str) {
        self.kubelet = None;
        self.kubelet = Some(Owned::daemon(
            Command::new(program).args(KUBELET_ARGUMENTS.split_whitespace()),
            Path::new("/var/log/kubelet"),
        ));
    }

    pub fn remove_cni(&mut self) {
        std::fs::remove_file(CNI_FILE).unwrap();
        self.start_containerd();
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = std::fs::read_to_string("/var/log/kubelet").unwrap_or_default();
            log.lines()
                .rev()
                .take(5)
                .for_each(|line| eprintln!("kubelet: {line:.300}"));
        }
    }
}
