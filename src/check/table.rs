//! The built-in knowledge of conditions and taints.
//!
//! It names each one, since no rule on suffixes is safe: `falco.org/FalcoNotReady` is bad when `True`.

use std::sync::LazyLock;
use wildmatch::WildMatch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// A condition that is healthy when `True`.
    Positive,
    /// A condition whose `True` only informs.
    Notice,
    /// A condition that nothing maintains any more.
    Retired,
    /// A taint that keeps pods off until the node has finished starting.
    StartupTaint,
}

use Meaning::{Notice, Positive, Retired, StartupTaint};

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
    ("node.cloudprovider.kubernetes.io/uninitialized", StartupTaint, "the cloud controller manager"),
    ("node.cluster.x-k8s.io/uninitialized", StartupTaint, "Cluster API"),
    ("cni.istio.io/not-ready", StartupTaint, "Istio"),
    ("karpenter.sh/unregistered", StartupTaint, "Karpenter"),
    ("readiness.k8s.io/*", StartupTaint, "the node readiness controller"),
    ("node.gardener.cloud/critical-components-not-ready", StartupTaint, "Gardener"),
];

static GLOBS: LazyLock<Vec<WildMatch>> =
    LazyLock::new(|| TABLE.iter().map(|(glob, ..)| WildMatch::new_case_insensitive(glob)).collect());

fn find(name: &str, is_taint: bool) -> Option<(Meaning, &'static str)> {
    let mut rows = TABLE.iter().zip(GLOBS.iter());
    let ((_, meaning, owner), _) =
        rows.find(|((_, meaning, _), glob)| (*meaning == StartupTaint) == is_taint && glob.matches(name))?;
    Some((*meaning, owner))
}

pub fn condition(kind: &str) -> Option<Meaning> {
    find(kind, false).map(|(meaning, _)| meaning)
}

/// Who removes this taint, if it is a start-up taint.
pub fn startup_taint_owner(key: &str) -> Option<&'static str> {
    find(key, true).map(|(_, owner)| owner)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_row() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/verdict.md")).unwrap();
        for (glob, ..) in super::TABLE.iter().filter(|(glob, ..)| !glob.is_empty()) {
            assert!(manual.contains(&format!("`{glob}`")), "docs/verdict.md lacks {glob}");
        }
    }
}
