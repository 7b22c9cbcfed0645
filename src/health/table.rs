//! The conditions and taints that are known by name. The table comes before what `words` reads into a name.

use std::sync::LazyLock;
use wildmatch::WildMatch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// A condition that is healthy when `True`.
    Positive,
    /// A condition that is a fault when `True`.
    Alarm,
    /// A condition whose `True` only informs.
    Notice,
    /// A condition that nothing maintains any more.
    Retired,
    /// A taint that keeps pods off until the node has finished starting.
    StartupTaint,
    /// A taint that keeps pods off a node with a fault.
    FaultTaint,
}

use Meaning::{Alarm, FaultTaint, Notice, Positive, Retired, StartupTaint};

/// Glob, meaning, and who sets it.
const TABLE: &[(&str, Meaning, &str)] = &[
    ("EtcdIsVoter", Positive, "k3s and RKE2"),
    ("KernelReady", Positive, "EKS"),
    ("NetworkingReady", Positive, "EKS"),
    ("StorageReady", Positive, "EKS"),
    ("ContainerRuntimeReady", Positive, "EKS"),
    ("AcceleratedHardwareReady", Positive, "EKS"),
    ("SufficientIP", Positive, "Terway"),
    ("KubeletConfigOk", Positive, "old kubelets"),
    ("SystemdUnitsReady", Positive, "Gardener"),
    ("NetworkOperatorReady", Positive, "readiness reporters"),
    ("GracefulNodeShutdownInProgress", Alarm, "Kubernetes"),
    ("KubeletUnhealthy", Alarm, "node-problem-detector"),
    ("ContainerRuntimeUnhealthy", Alarm, "node-problem-detector"),
    ("falco.org/FalcoNotReady", Alarm, "Falco"),
    ("Drained", Notice, "Kubernetes"),
    ("DrainInProgress", Notice, "Kubernetes"),
    ("Maintenance*", Notice, "Kubernetes"),
    ("Autonomy", Notice, "OpenYurt"),
    ("SysctlChanged", Notice, "GKE"),
    ("Deprecated*", Notice, "GKE"),
    ("Swap", Notice, "GKE"),
    ("KubeletConfigChanged", Notice, "GKE"),
    ("VMEventScheduled", Notice, "AKS"),
    ("InPlaceUpdate", Notice, "Gardener"),
    ("OutOfDisk", Retired, "old kubelets"),
    ("", Retired, "old kubelets"),
    ("node.kubernetes.io/not-ready", StartupTaint, "the controller manager"),
    ("node.kubernetes.io/unreachable", StartupTaint, "the controller manager"),
    ("*/agent-not-ready", StartupTaint, "the CNI or CSI agent that it names"),
    (
        "node.cloudprovider.kubernetes.io/uninitialized",
        StartupTaint,
        "the cloud controller manager",
    ),
    ("node.cluster.x-k8s.io/uninitialized", StartupTaint, "Cluster API"),
    ("cni.istio.io/not-ready", StartupTaint, "Istio"),
    ("karpenter.sh/unregistered", StartupTaint, "Karpenter"),
    ("readiness.k8s.io/*", StartupTaint, "the node readiness controller"),
    (
        "node.gardener.cloud/critical-components-not-ready",
        StartupTaint,
        "Gardener",
    ),
    ("aci-containers-host/unavailable", StartupTaint, "the ACI CNI"),
    (
        "ignore-taint.cluster-autoscaler.kubernetes.io/*",
        StartupTaint,
        "the agent that it stands for",
    ),
    (
        "startup-taint.cluster-autoscaler.kubernetes.io/*",
        StartupTaint,
        "the agent that it stands for",
    ),
    (
        "node.kubernetes.io/out-of-service",
        FaultTaint,
        "whoever fenced the node",
    ),
    ("drbd.linbit.com/*", FaultTaint, "the Piraeus HA controller"),
];

static GLOBS: LazyLock<Vec<WildMatch>> = LazyLock::new(|| {
    TABLE
        .iter()
        .map(|(glob, ..)| WildMatch::new_case_insensitive(glob))
        .collect()
});

fn find(name: &str, is_taint: bool) -> Option<(Meaning, &'static str)> {
    let mut rows = TABLE.iter().zip(GLOBS.iter());
    let ((_, meaning, owner), _) = rows.find(|((_, meaning, _), glob)| {
        matches!(meaning, StartupTaint | FaultTaint) == is_taint && glob.matches(name)
    })?;
    Some((*meaning, owner))
}

pub fn condition(kind: &str) -> Option<Meaning> {
    find(kind, false).map(|(meaning, _)| meaning)
}

/// What the taint means, and who removes it.
pub fn taint(key: &str) -> Option<(Meaning, &'static str)> {
    find(key, true)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_row() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference.md")).unwrap();
        for (glob, ..) in super::TABLE.iter().filter(|(glob, ..)| !glob.is_empty()) {
            assert!(manual.contains(&format!("`{glob}`")), "docs/reference.md lacks {glob}");
        }
    }
}
