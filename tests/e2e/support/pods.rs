//! A cluster whose nodes run real pods, and what an update can do to one of them. Use it within `in_sandbox`.

use super::stand_in::grant_nodes_role;
use super::{Cluster, Gate, Run, binary, repository};
use serde_json::Value;
use std::ffi::OsStr;
use std::sync::Once;

pub use super::stand_in::{HALTED, RECORD};

/// Where a pass is expected. The timeout leaves room for a kubelet's pauses between tries.
pub const PASSING: &str = "post-start --stable-for 2s --timeout 90s";

pub struct Rig {
    cluster: Cluster,
    load_balancer: Once,
    first_node: String,
}

impl Rig {
    /// Returns once every node takes pods and can resolve names. The one DNS pod is bound to the first node.
    ///
    /// The kubelets have the role of templates/rbac/nodes.yaml.
    pub fn start(nodes: &[&str]) -> Self {
        let rig = Self::start_without_role(nodes);
        grant_nodes_role(&rig);
        rig
    }

    /// The kubelets have only what Kubernetes gives them.
    pub fn start_without_role(nodes: &[&str]) -> Self {
        Self {
            cluster: Cluster::start_with_nodes(&[], nodes),
            load_balancer: Once::new(),
            first_node: nodes[0].into(),
        }
    }

    /// From then on, the test itself can reach Services.
    pub(super) fn start_load_balancer(&self) {
        self.load_balancer.call_once(|| {
            Gate::new(repository("tests/rig/load-balancer"))
                .arg(&self.first_node)
                .run()
                .exits(0);
        });
    }

    pub fn host<'a>(&'a self, name: &'a str) -> Host<'a> {
        Host { cluster: self, name }
    }
}

impl std::ops::Deref for Rig {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let overview = Gate::new("kubectl").args("get nodes,pods --all-namespaces --output wide --cache-dir");
            eprintln!(
                "{}",
                overview
                    .arg(self.dir.join("kubectl-cache"))
                    .config(self.admin_config())
                    .run()
                    .stdout
            );
        }
    }
}

/// Each of these leaves the Node Ready.
#[derive(Clone, Copy)]
pub enum Fault {
    /// No pod gets a network, or can give one up. It outlives a reboot.
    MissingCniPlugin,
    /// No container can be created. It outlives a reboot.
    FailingRunc,
    /// kube-proxy and its rules are gone.
    NoKubeProxy,
    /// kube-proxy is gone, and its rules still work.
    DeadKubeProxy,
    NoServingCertificate,
    NoIpForwarding,
    SmallerMtu,
    /// There is no route to other nodes' pods.
    UnreachablePeers,
    /// The node reaches everything, but its pods reach nothing.
    DroppedForwarding,
    /// Every fourth answer to the node from the `kubernetes` Service, and from DNS, is lost.
    LostPackets,
}

impl Fault {
    fn name(self) -> &'static str {
        match self {
            Self::MissingCniPlugin => "missing-cni-plugin",
            Self::FailingRunc => "failing-runc",
            Self::NoKubeProxy => "no-kube-proxy",
            Self::DeadKubeProxy => "dead-kube-proxy",
            Self::NoServingCertificate => "no-serving-certificate",
            Self::NoIpForwarding => "no-ip-forwarding",
            Self::SmallerMtu => "smaller-mtu",
            Self::UnreachablePeers => "unreachable-peers",
            Self::DroppedForwarding => "dropped-forwarding",
            Self::LostPackets => "lost-packets",
        }
    }
}

/// The machine behind a Node.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub cluster: &'a Cluster,
    pub name: &'a str,
}

impl Host<'_> {
    /// A program on this machine, with an empty environment. Signals to the result do not reach it.
    pub fn command(self, program: impl AsRef<OsStr>) -> Gate {
        Gate::bare(repository("tests/rig/on-node")).arg(self.name).arg(program)
    }

    /// node-gate on this machine, where the only credential to be found is the kubelet's.
    pub fn gate(self, arguments: &str) -> Gate {
        self.command(binary()).args(arguments)
    }

    /// Runs a script that must succeed, and returns its output.
    #[track_caller]
    pub fn shell(self, script: &str) -> String {
        self.command("/bin/bash")
            .args("-euo pipefail -c")
            .arg(script)
            .run()
            .exits(0)
            .stdout
    }

    /// Returns as the new kubelet starts.
    pub fn restart_kubelet(self) {
        self.operate("node", "restart kubelet");
    }

    /// Cuts the power, and returns as the kubelet starts under a new bootID. The pods' statuses are still the old ones.
    pub fn reboot(self) {
        self.operate("node", "reboot");
    }

    pub fn inject(self, fault: Fault) {
        self.operate("fault", &format!("inject {}", fault.name()));
    }

    pub fn mend(self, fault: Fault) {
        self.operate("fault", &format!("mend {}", fault.name()));
    }

    /// How many packets [`Fault::LostPackets`] has dropped, for each of the two Services.
    pub fn lost_packets(self) -> Vec<u32> {
        let table = self.shell("nft list table ip lost-packets");
        table
            .split("counter packets ")
            .skip(1)
            .map(|rest| rest.split(' ').next().unwrap().parse().unwrap())
            .collect()
    }

    pub fn is_cordoned(self) -> bool {
        self.node()["spec"]["unschedulable"] == true
    }

    pub fn annotation(self, key: &str) -> Option<String> {
        self.node()["metadata"]["annotations"][key].as_str().map(str::to_owned)
    }

    fn node(self) -> Value {
        self.cluster.node(self.name).unwrap()
    }

    fn operate(self, script: &str, order: &str) {
        Gate::new(repository("tests/rig").join(script))
            .arg(self.name)
            .args(order)
            .run()
            .exits(0);
    }
}

impl Run {
    /// The verdict's last line, which names the causes.
    pub fn summary(&self) -> &str {
        self.stdout.lines().last().unwrap_or_default()
    }

    #[track_caller]
    pub fn blames(self, cause: &str) -> Self {
        self.assert(
            |run| run.summary().contains(cause),
            &format!("{cause:?} in the last line"),
        )
    }
}
